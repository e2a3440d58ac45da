//! Vectors: the operations that work lane by lane, and what all of the selection of vectors shares.

mod lanes;
mod permute;
mod shuffles;

use tenon_sdk::{Condition, Node, Opcode, Operand, RegisterClass, Selector, Traits, Type, Value};
use tenon_x86_code::{Mnemonic, op};

use crate::X86;
use crate::general::{General, Source};
use crate::operands::class_of;
use crate::packed::{LANEWISE, Packed, Shape, rounding_mode, size_index};
use crate::subtarget::Feature;
use crate::table::{class, make};

/// The bytes of a vector of constants.
fn literal(selector: &mut Selector<'_>, value: Value) -> Option<Vec<u8>> {
    let node = Some(selector.node(value)).filter(|node| matches!(node.opcode, Opcode::SPLAT | Opcode::BUILD_VECTOR))?;
    let (size, mut bytes) = (node.ty.element().bytes() as usize, Vec::with_capacity(32));
    for lane in selector.operands(value) {
        let lane = Some(selector.node(lane))
            .filter(|lane| matches!(lane.opcode, Opcode::CONSTANT | Opcode::FLOAT_CONSTANT | Opcode::UNDEFINED))?;
        bytes.extend(&lane.immediate.to_le_bytes()[..size]);
    }
    Some(bytes.repeat(node.ty.bytes() as usize / bytes.len()))
}

fn is_filled_with(selector: &mut Selector<'_>, value: Value, byte: u8) -> bool {
    literal(selector, value).is_some_and(|bytes| bytes.iter().all(|&own| own == byte))
}

/// The scalar in the first lane of the vector `value`, if all others are unspecified.
pub(super) fn sole_lane(selector: &mut Selector<'_>, value: Value, node: Node) -> Option<Value> {
    let [first, second, third, _] = node.operands;
    match node.opcode {
        Opcode::INSERT_ELEMENT => (selector.node(first).opcode == Opcode::UNDEFINED
            && selector.constant_of(third) == Some(0))
        .then_some(second),
        Opcode::BUILD_VECTOR => selector.operands(value)[1..]
            .iter()
            .all(|&lane| selector.node(lane).opcode == Opcode::UNDEFINED)
            .then_some(first),
        _ => None,
    }
}

/// A value in a vector register whose first `bytes` are those of `value`, and which may spare a move.
pub(super) fn without_recast(selector: &mut Selector<'_>, value: Value, bytes: u32) -> Value {
    let node = selector.node(value);
    let is_same = match node.opcode {
        Opcode::EXTRACT_ELEMENT => node.ty.is_float() && selector.constant_of(node.operands[1]) == Some(0),
        Opcode::SHUFFLE => (0..)
            .zip(selector.data(value))
            .take(bytes.div_ceil(node.ty.element().bytes()) as usize)
            .all(|(place, lane)| {
                lane < 0 || (lane == place && (lane as u32) < selector.type_of(node.operands[0]).lanes())
            }),
        _ => false,
    };
    if is_same { node.operands[0] } else { value }
}

/// A virtual register, and the class that it was defined in.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Vector(Value, RegisterClass);

/// Emits the instructions of a node one by one, each into a new register of `class`.
struct Steps<'s, 'g> {
    target: &'s X86,
    selector: &'s mut Selector<'g>,
    class: RegisterClass,
}

impl<'g> Steps<'_, 'g> {
    fn has(&self, feature: Feature) -> bool {
        self.target.has(feature)
    }

    fn in_class(&mut self, class: RegisterClass) -> Steps<'_, 'g> {
        Steps { target: self.target, selector: self.selector, class }
    }

    fn bytes(&self) -> u32 {
        if self.class == class::YMM { 32 } else { 16 }
    }

    /// The register of a node.
    fn of(&mut self, value: Value) -> Vector {
        Vector(value, class_of(self.selector.type_of(value)))
    }

    fn emit(&mut self, make: impl FnOnce(&mut Self, Value) -> General, immediate: Option<u8>) -> Vector {
        let result = self.selector.temporary();
        immediate.into_iter().map(i64::from).fold(make(self, result), General::immediate).select(self.selector);
        Vector(result, self.class)
    }

    fn source(&mut self, input: Vector) -> Source {
        self.target.low_bytes(self.selector, input.0, self.bytes(), self.class)
    }

    fn unary(&mut self, mnemonic: Mnemonic, input: Vector, immediate: Option<u8>) -> Vector {
        let source = self.source(input);
        self.with_source(mnemonic, source, immediate)
    }

    fn with_source(&mut self, mnemonic: Mnemonic, source: Source, immediate: Option<u8>) -> Vector {
        self.emit(|steps, result| steps.target.sse(mnemonic).write(result, steps.class).source(source), immediate)
    }

    fn binary(&mut self, mnemonic: Mnemonic, left: Vector, right: Vector, immediate: Option<u8>) -> Vector {
        let source =
            if left == right { Source::Operand(Operand::read(right.0, self.class)) } else { self.source(right) };
        self.combined(mnemonic, left, source, immediate)
    }

    fn combined(&mut self, mnemonic: Mnemonic, left: Vector, source: Source, immediate: Option<u8>) -> Vector {
        self.emit(
            |steps, result| steps.target.combining(mnemonic, result, left.0, steps.class).source(source),
            immediate,
        )
    }

    /// An instruction whose only other operand is an immediate.
    fn shift(&mut self, mnemonic: Mnemonic, input: Vector, count: u8) -> Vector {
        self.emit(|steps, result| steps.target.combining(mnemonic, result, input.0, steps.class), Some(count))
    }

    /// A constant. One of 16 bytes is repeated to fill the register.
    fn constant(&mut self, bytes: &[u8]) -> Vector {
        let result = self.selector.temporary();
        self.target.load_constant(self.selector, result, &bytes.repeat(self.bytes() as usize / bytes.len()));
        Vector(result, self.class)
    }

    fn undefined(&mut self) -> Vector {
        let result = self.selector.temporary();
        self.selector.emit(tenon_sdk::Instruction::UNDEFINED, &[Operand::write(result, self.class)]);
        Vector(result, self.class)
    }

    /// Gives the node `value` the register `result`.
    fn finish(&mut self, value: Value, result: Vector) {
        let class = class_of(self.selector.type_of(value));
        if class == result.1 {
            self.selector.alias(value, result.0);
        } else {
            self.selector.push(make::recast(Operand::write(value, class), Operand::read(result.0, result.1)));
        }
    }
}

/// The mnemonics of a fused multiply-add in the order 132, 213, 231, by what it negates and then by its type.
const FUSED: [[[Mnemonic; 3]; 4]; 4] = {
    macro_rules! forms {
        ($($name:literal)*) => { [$(forms!($name: "ss" "sd" "ps" "pd")),*] };
        ($name:literal: $($ty:literal)*) => {
            [$([Mnemonic::named(concat!($name, "132", $ty)), Mnemonic::named(concat!($name, "213", $ty)), Mnemonic::named(concat!($name, "231", $ty))]),*]
        };
    }
    forms!("vfmadd" "vfmsub" "vfnmadd" "vfnmsub")
};

impl X86 {
    fn steps<'s, 'g>(&'s self, selector: &'s mut Selector<'g>, ty: Type) -> Steps<'s, 'g> {
        Steps { target: self, selector, class: if ty.bits() == 256 { class::YMM } else { class::XMM } }
    }

    pub(crate) fn all_ones(&self, selector: &mut Selector<'_>, value: Value) -> bool {
        is_filled_with(selector, value, 0xff)
    }

    /// A bitwise instruction for `ty`. AVX alone has only those for floats on 256 bits.
    fn bitwise_for(&self, ty: Type, integer: Mnemonic) -> Mnemonic {
        let floats =
            [(op!(pand), op!(andps)), (op!(pandn), op!(andnps)), (op!(por), op!(orps)), (op!(pxor), op!(xorps))];
        floats
            .into_iter()
            .find(|pair| pair.0 == integer && (ty.is_float() || self.works_by_halves(ty)))
            .map_or(integer, |pair| pair.1)
    }

    pub(crate) fn and_not(&self, selector: &mut Selector<'_>, value: Value, inverted: Value, other: Value) {
        let mnemonic = self.bitwise_for(selector.type_of(value), op!(pandn));
        self.binary(selector, value, mnemonic, inverted, other);
    }

    pub(crate) fn lanewise(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        let row = LANEWISE.iter().find(|row| row.0 == node.opcode).and_then(|row| self.mnemonic_in(&row.1, node.ty));
        let (mnemonic, [left, right, ..]) =
            (self.bitwise_for(node.ty, row.expect("the table made it legal")), node.operands);
        match rounding_mode(node.opcode) {
            Some(mode) => {
                let source = self.vector_source(selector, left);
                self.sse(mnemonic).write(value, class_of(node.ty)).source(source).immediate(mode).select(selector);
            }
            None if node.operand_count == 1 => self.unary(selector, value, mnemonic, left),
            None if node.opcode.traits().contains(Traits::COMMUTATIVE) => {
                self.commutative(selector, value, mnemonic, left, right)
            }
            None => self.binary(selector, value, mnemonic, left, right),
        }
    }

    pub(crate) fn compare_lanes(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        use Condition as C;
        let ([left, right, ..], size) = (node.operands, size_index(node.ty));
        let predicates = [C::OEQ, C::OLT, C::OLE, C::UNO, C::UNE, C::FUGE, C::FUGT, C::ORD];
        match predicates.iter().position(|&predicate| predicate == node.condition()) {
            Some(predicate) => {
                let (source, mnemonic) = (self.vector_source(selector, right), [op!(cmpps), op!(cmppd)][size - 2]);
                self.combining(mnemonic, value, left, class_of(node.ty))
                    .source(source)
                    .immediate(predicate as i64)
                    .select(selector);
            }
            None if node.condition() == C::EQ => {
                self.commutative(
                    selector,
                    value,
                    [op!(pcmpeqb), op!(pcmpeqw), op!(pcmpeqd), op!(pcmpeqq)][size],
                    left,
                    right,
                );
            }
            None => self.binary(
                selector,
                value,
                [op!(pcmpgtb), op!(pcmpgtw), op!(pcmpgtd), op!(pcmpgtq)][size],
                left,
                right,
            ),
        }
    }

    pub(crate) fn blend(
        &self,
        selector: &mut Selector<'_>,
        value: Value,
        mut mask: Value,
        mut if_true: Value,
        mut if_false: Value,
    ) {
        let (ty, inner) = (selector.type_of(value), selector.node(mask));
        if inner.opcode == Opcode::XOR && self.all_ones(selector, inner.operands[1]) {
            (mask, if_true, if_false) = (inner.operands[0], if_false, if_true);
        }
        if is_filled_with(selector, if_false, 0) {
            return self.commutative(selector, value, self.bitwise_for(ty, op!(pand)), mask, if_true);
        } else if is_filled_with(selector, if_true, 0) {
            return self.and_not(selector, value, mask, if_false);
        }
        let (mnemonic, source) = (
            [op!(vpblendvb), op!(vpblendvb), op!(vblendvps), op!(vblendvpd)][size_index(ty)],
            self.vector_source(selector, if_true),
        );
        self.combining(mnemonic, value, if_false, class_of(ty))
            .source(source)
            .read(mask, class_of(ty))
            .select(selector);
    }

    pub(crate) fn packed(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        let (packed, [left, right, ..], class) = (Packed::of(node), node.operands, class_of(node.ty));
        let (input, whole) = (class_of(selector.type_of(left)), self.sse(packed.mnemonic).write(value, class));
        let general = match (packed.shape, packed.bytes) {
            (Shape::Commutative, _) => return self.commutative(selector, value, packed.mnemonic, left, right),
            _ if node.operand_count == 2 => return self.binary(selector, value, packed.mnemonic, left, right),
            (Shape::Shift, _) => self.combining(packed.mnemonic, value, left, class),
            (Shape::InRegister, _) => whole.read(left, input),
            (_, Some(bytes)) => whole.source(self.low_bytes(selector, left, bytes.into(), input)),
            _ => whole.source(self.vector_source(selector, left)),
        };
        packed.immediate.into_iter().map(i64::from).fold(general, General::immediate).select(selector);
    }

    pub(crate) fn fused(&self, selector: &mut Selector<'_>, value: Value, first: Value, second: Value, addend: Value) {
        let (ty, mut negations) = (selector.type_of(value), 0);
        let [first, second, addend] = [(first, 2), (second, 2), (addend, 1)].map(|(input, negation)| {
            let unnegated = negated(selector, input);
            negations ^= unnegated.map_or(0, |_| negation);
            unnegated.unwrap_or(input)
        });
        let (forms, class) =
            (FUSED[negations][2 * usize::from(ty.is_vector()) + usize::from(ty.element() == Type::F64)], class_of(ty));
        let overwriting = |form: usize, old: Value, other: Value| {
            General::new(forms[form]).write(value, class).tied(old, class).read(other, class)
        };
        for (factor, loaded) in [(first, second), (second, first)] {
            if let source @ (Source::Memory(..) | Source::Constant(_)) = self.vector_source(selector, loaded) {
                let accumulates =
                    selector.uses(addend) == 1 && !selector.can_fold(addend) || selector.uses(factor) != 1;
                return if accumulates { overwriting(2, addend, factor) } else { overwriting(0, factor, addend) }
                    .source(source)
                    .select(selector);
            }
        }
        if let source @ (Source::Memory(..) | Source::Constant(_)) = self.vector_source(selector, addend) {
            let (old, other) = if selector.uses(first) == 1 { (first, second) } else { (second, first) };
            return overwriting(1, old, other).source(source).select(selector);
        }
        let [first, second, addend] = [first, second, addend].map(|input| Operand::read(input, class));
        let forms = forms.iter().rev().fold(0, |all, form| all << 16 | i64::from(form.0));
        selector.push(make::fused(Operand::write(value, class), first, second, addend, forms));
    }
}

/// What `value` is the negation of. That of a vector has become a flip of its sign bits.
fn negated(selector: &mut Selector<'_>, value: Value) -> Option<Value> {
    let node = selector.node(value);
    if node.opcode != Opcode::BITCAST || !node.ty.is_vector() {
        return (node.opcode == Opcode::FNEG).then_some(node.operands[0]);
    }
    let flip = Some(selector.node(node.operands[0])).filter(|flip| flip.opcode == Opcode::XOR)?;
    let (bits, size) = (selector.node(flip.operands[0]), node.ty.element().bytes() as usize);
    let is_sign =
        literal(selector, flip.operands[1])?.chunks(size).all(|lane| lane == &(1_u64 << 63).to_le_bytes()[8 - size..]);
    (is_sign && bits.opcode == Opcode::BITCAST && selector.type_of(bits.operands[0]) == node.ty)
        .then_some(bits.operands[0])
}
