//! Moving scalars into the lanes of vectors, and out of them.

use tenon_sdk::{Node, Opcode, Operand, Properties, Selector, Type, Value};
use tenon_x86_code::op;

use super::permute::{ANY, Picks};
use super::{Steps, Vector, literal};
use crate::X86;
use crate::general::{General, Source};
use crate::operands::{Address, gpr};
use crate::packed::size_index;
use crate::subtarget::Feature;
use crate::table::{class, make};

/// The picks whose lane `n`, of `size` bytes, is lane `pick(n)` of the two inputs, or with `None`, any.
fn by_lanes(size: usize, pick: impl Fn(usize) -> Option<usize>) -> Picks {
    std::array::from_fn(|byte| pick(byte / size).map_or(ANY, |lane| (lane * size + byte % size) as i8))
}

impl Steps<'_, '_> {
    /// An integer as the input of an instruction that reads `size` bytes of it.
    fn scalar_source(&mut self, scalar: Value, size: u32) -> Source {
        let node = self.selector.node(scalar);
        let is_loaded = matches!(node.opcode, Opcode::LOAD | Opcode::ZEXT_LOAD | Opcode::SEXT_LOAD)
            && node.access().ty.bytes() >= size;
        match is_loaded && self.selector.can_fold(scalar) {
            true => Source::Memory(self.target.address(self.selector, node.operands[0]), size),
            false => Source::Operand(Operand::read(scalar, gpr(size.max(4)))),
        }
    }

    /// A register whose first lane, of `size` bytes, is `scalar`.
    fn with_first(&mut self, scalar: Value, size: u32) -> Vector {
        let node = self.selector.node(scalar);
        if node.ty.is_float() {
            return self.of(scalar);
        }
        let mnemonic = if size == 8 { op!(movq) } else { op!(movd) };
        match self.scalar_source(scalar, size.max(4)) {
            Source::Operand(operand) => {
                self.emit(|steps, result| steps.target.sse(mnemonic).write(result, class::XMM).operand(operand), None)
            }
            source => self.with_source(mnemonic, source, None),
        }
    }

    /// The 128 bits of `vector` with `scalar` in one lane.
    fn insert(&mut self, vector: Vector, scalar: Value, element: Type, lane: usize) -> Vector {
        let (size, immediate) = (element.bytes(), Some(lane as u8));
        let pinsr = |steps: &mut Self, mnemonic, source, immediate| match source {
            // Its register is wider than what it would read of a slot.
            Source::Operand(operand) => steps.emit(
                |steps, result| steps.target.combining(mnemonic, result, vector.0, class::XMM).operand(operand),
                immediate,
            ),
            source => steps.combined(mnemonic, vector, source, immediate),
        };
        match element {
            _ if element == Type::I16 || (element.is_integer() && self.has(Feature::Sse41)) => {
                let source = self.scalar_source(scalar, size);
                pinsr(
                    self,
                    [op!(pinsrb), op!(pinsrw), op!(pinsrd), op!(pinsrq)][size_index(element)],
                    source,
                    immediate,
                )
            }
            Type::I8 => {
                let ([kept, byte, placed, pair], shift) =
                    ([(); 4].map(|()| self.selector.temporary()), 8 * (lane as i64 % 2));
                let old = self.extract(vector, Type::I16, lane / 2);
                self.selector.push(make::and32(kept, old.0, 0xff00 >> shift));
                self.selector.push(make::zext8(byte, scalar));
                self.selector.push(make::shl_constant32(placed, byte, shift));
                self.selector.push(make::or32(pair, kept, placed));
                pinsr(self, op!(pinsrw), Source::Operand(Operand::read(pair, class::GPR32)), Some(lane as u8 / 2))
            }
            Type::F32 if self.has(Feature::Sse41) => {
                let source = self.target.vector_source(self.selector, scalar);
                self.combined(op!(insertps), vector, source, Some((lane as u8) << 4))
            }
            _ => {
                let (new, count) = (self.with_first(scalar, size), 16 / size as usize);
                self.permute(
                    [vector, new],
                    by_lanes(size as usize, |place| Some(if place == lane { count } else { place })),
                    element.is_float(),
                )
            }
        }
    }

    /// One lane of 128 bits. An integer is extended with zeros.
    fn extract(&mut self, vector: Vector, element: Type, lane: usize) -> Vector {
        let (size, result) = (element.bytes(), self.selector.temporary());
        let to_integer = |steps: &mut Self, mnemonic, vector: Vector| {
            steps.target.sse(mnemonic).write(result, gpr(size.max(4))).read(vector.0, class::XMM)
        };
        match element {
            _ if element == Type::I16
                || (element.is_integer() && self.has(Feature::Sse41) && (lane != 0 || size == 1)) =>
            {
                let mnemonic = [op!(pextrb), op!(pextrw), op!(pextrd), op!(pextrq)][size_index(element)];
                to_integer(self, mnemonic, vector).immediate(lane as i64).select(self.selector);
            }
            Type::I8 => {
                let pair = self.extract(vector, Type::I16, lane / 2).0;
                if lane.is_multiple_of(2) {
                    self.selector.push(make::zext8(result, pair))
                } else {
                    self.selector.push(make::shr_constant32(result, pair, 8))
                }
            }
            _ => {
                let first = self.permute(
                    [vector; 2],
                    by_lanes(size as usize, |place| (place == 0).then_some(lane)),
                    element.is_float(),
                );
                if element.is_float() {
                    return first;
                }
                to_integer(self, if size == 8 { op!(movq) } else { op!(movd) }, first).select(self.selector);
            }
        }
        Vector(result, gpr(size.max(4)))
    }

    /// 128 bits of these lanes, where `None` is any.
    fn build(&mut self, element: Type, lanes: &[Option<Value>]) -> Vector {
        let size = element.bytes() as usize;
        let number = |steps: &mut Self, lane: Option<Value>| {
            Some(steps.selector.node(lane?))
                .filter(|node| matches!(node.opcode, Opcode::CONSTANT | Opcode::FLOAT_CONSTANT))
                .map(|node| node.immediate)
        };
        let numbers: Vec<_> = lanes.iter().map(|&lane| number(self, lane)).collect();
        let mut variables =
            (0..).zip(lanes).filter_map(|(place, &lane)| Some((place, lane.filter(|_| numbers[place].is_none())?)));
        let has_constants = numbers.iter().any(Option::is_some);
        let inserts = element == Type::I16 || (self.has(Feature::Sse41) && element != Type::F64);
        if !inserts && variables.clone().count() > 1 {
            return self.interleave(element, lanes).expect("some lanes are specified");
        }
        let start = match lanes[0] {
            Some(first) if !has_constants => variables.next().map(|_| self.with_first(first, size as u32)),
            _ => None,
        };
        let bytes: Vec<u8> =
            numbers.iter().flat_map(|number| number.unwrap_or(0).to_le_bytes().into_iter().take(size)).collect();
        let start = start.unwrap_or_else(|| self.constant(&bytes));
        variables.fold(start, |vector, (place, lane)| self.insert(vector, lane, element, place))
    }

    /// A register that starts with these lanes, from those that start with each half of them.
    fn interleave(&mut self, element: Type, lanes: &[Option<Value>]) -> Option<Vector> {
        if let [only] = lanes {
            return Some(self.with_first((*only)?, element.bytes()));
        }
        let (low, high) = lanes.split_at(lanes.len() / 2);
        let size = low.len() * element.bytes() as usize;
        match [low, high].map(|half| self.interleave(element, half)) {
            [low, None] => low,
            [low, Some(high)] => Some(self.permute(
                [low.unwrap_or(high), high],
                by_lanes(size, |place| (place < 2).then_some(place * 16 / size)),
                element.is_float(),
            )),
        }
    }

    fn broadcast(&mut self, scalar: Value, element: Type) -> Vector {
        let size = element.bytes();
        let loaded = match element.is_float() {
            true => self.target.vector_source(self.selector, scalar),
            false => self.scalar_source(scalar, size),
        };
        let is_loaded = !matches!(loaded, Source::Operand(_));
        if self.has(Feature::Avx2) || (self.has(Feature::Avx) && is_loaded && size >= 4) {
            let source = if is_loaded {
                loaded
            } else {
                Source::Operand(Operand::read(self.in_class(class::XMM).with_first(scalar, size).0, class::XMM))
            };
            let of_eight = if self.class == class::YMM { op!(vbroadcastsd) } else { op!(vmovddup) };
            return self.with_source(
                [op!(vpbroadcastb), op!(vpbroadcastw), op!(vbroadcastss), of_eight][size_index(element)],
                source,
                None,
            );
        }
        let mut short = self.in_class(class::XMM);
        let first = short.with_first(scalar, size);
        let half = short.permute([first; 2], by_lanes(size as usize, |_| Some(0)), element.is_float());
        if self.class == class::YMM { self.with_half(half, half, 1) } else { half }
    }
}

impl X86 {
    pub(crate) fn build_vector(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        if let Some(bytes) = literal(selector, value) {
            return self.load_constant(selector, value, &bytes);
        }
        let is_specified = |selector: &mut Selector<'_>, lane: Value| {
            (selector.node(lane).opcode != Opcode::UNDEFINED).then_some(lane)
        };
        let lanes: Vec<_> = selector.operands(value).into_iter().map(|lane| is_specified(selector, lane)).collect();
        let (mut steps, element) = (self.steps(selector, node.ty), node.ty.element());
        let result = if node.opcode == Opcode::SPLAT {
            steps.broadcast(node.operands[0], element)
        } else {
            let (low, high) = lanes.split_at(16 / element.bytes() as usize);
            let low = steps.in_class(class::XMM).build(element, low);
            let high = high.iter().any(Option::is_some).then(|| steps.in_class(class::XMM).build(element, high));
            high.map_or(low, |high| steps.with_half(low, high, 1))
        };
        steps.finish(value, result);
    }

    pub(crate) fn insert_lane(
        &self,
        selector: &mut Selector<'_>,
        value: Value,
        vector: Value,
        scalar: Value,
        lane: i64,
    ) {
        let (old, ty) = (selector.node(vector), selector.type_of(value));
        let (mut steps, element, count) = (self.steps(selector, ty), ty.element(), 128 / i64::from(ty.element_bits()));
        let result = if old.opcode == Opcode::UNDEFINED && lane == 0 {
            steps.in_class(class::XMM).with_first(scalar, element.bytes())
        } else {
            let (whole, half) = (steps.of(vector), (lane / count) as u8);
            let old = steps.half(whole, half);
            let new = steps.in_class(class::XMM).insert(old, scalar, element, (lane % count) as usize);
            if ty.bits() == 256 { steps.with_half(whole, new, half) } else { new }
        };
        steps.finish(value, result);
    }

    pub(crate) fn extract_lane(&self, selector: &mut Selector<'_>, value: Value, vector: Value, lane: i64) {
        let element = selector.type_of(vector).element();
        let (mut steps, count) = (self.steps(selector, element), 128 / i64::from(element.bits()));
        let whole = steps.of(vector);
        let half = steps.half(whole, (lane / count) as u8);
        let result = steps.extract(half, element, (lane % count) as usize);
        if element.is_float() { steps.finish(value, result) } else { selector.alias(value, result.0) }
    }

    /// Stores the integer lane that `extract` takes straight from its vector, if an instruction can.
    pub(crate) fn store_lane(&self, selector: &mut Selector<'_>, extract: Node, at: Address, bytes: u32) -> Option<()> {
        let (vector, ty) = (extract.operands[0], selector.type_of(extract.operands[0]));
        let offset = selector.constant_of(extract.operands[1])? as u32 * ty.element().bytes();
        let with = |mnemonic| -> General {
            self.sse(mnemonic).memory(at, bytes).read(vector, class::XMM).with(Properties::STORES)
        };
        match (bytes, offset) {
            _ if bytes > ty.element().bytes() || offset >= 16 => return None,
            (4, 0) => with(op!(movd)),
            (8, 0) => with(op!(movq)),
            (8, _) => with(op!(movhps)),
            _ if self.has(Feature::Sse41) => {
                with([op!(pextrb), op!(pextrw), op!(pextrd)][bytes.ilog2() as usize]).immediate((offset / bytes).into())
            }
            _ => return None,
        }
        .select(selector);
        Some(())
    }
}
