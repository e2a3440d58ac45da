//! Operations on vectors that no register holds: register by register where the target can, and else lane by lane.

use tenon_abi::{Action, Flags, Node, Opcode, Shape, Type, Value};
use tenon_graph::{Key, TypeAction, Values};

use super::Legalizer;

impl Legalizer<'_, '_> {
    fn is_mask(&self, ty: Type) -> bool {
        matches!(self.target.type_action(ty), TypeAction::Mask(_))
    }

    pub(super) fn legalize_vector(&mut self, node: &Node) -> Option<Value> {
        let (ty, first) = (node.ty, *self.graph.operands(node).first()?);
        match node.opcode {
            Opcode::BUILD_VECTOR | Opcode::SPLAT => return self.legalize_build(node),
            Opcode::EXTRACT_ELEMENT => return self.legalize_extract(node),
            Opcode::INSERT_ELEMENT => return self.legalize_insert(node),
            Opcode::SHUFFLE => return Some(self.legalize_shuffle(node)),
            Opcode::REDUCE => return Some(self.expand_reduction(node)),
            _ => {}
        }
        let source = self.ty(first);
        let by_masks = if self.is_mask(ty) || self.is_mask(source) { self.on_masks(node) } else { None };
        by_masks.or_else(|| self.by_registers(node)).or_else(|| self.resize_lanes(node)).or_else(|| self.unroll(node))
    }

    /// Does `node` on each register in turn, if all its vectors have the same lanes in a register.
    fn by_registers(&mut self, node: &Node) -> Option<Value> {
        let (operands, register) = (self.operands(node), self.vector_register(node.ty)?);
        let is_alike = |&operand: &Value| {
            self.vector_register(self.ty(operand)).is_some_and(|own| own.lanes() == register.lanes())
        };
        if !operands.iter().all(is_alike) {
            return None;
        }
        // Unrolling here spares the lanes that only pad the last register, and which a division could trap on.
        let key = self.key(node);
        let in_registers = |ty: Type| self.vector_register(ty).unwrap_or(ty);
        let key = Key::new(node.opcode, in_registers(key.ty), in_registers(key.second));
        let is_padded = !node.ty.lanes().is_multiple_of(register.lanes());
        let is_risky = node.opcode.traits().contains(tenon_abi::Traits::TRAPS)
            && self.constant_of(node.operands[1]).is_none()
            || node.flags.contains(Flags::STRICT);
        if is_padded
            && (is_risky || self.target.action(key) == Action::EXPAND && !self.expands_in_vectors(node, register))
        {
            return None;
        }
        let parts: Vec<Values> = operands.iter().map(|&operand| self.parts(operand)).collect();
        let apply =
            |index: usize| self.rebuild(node, register, &parts.iter().map(|parts| parts[index]).collect::<Values>());
        let results: Values = (0..parts[0].len()).map(apply).collect();
        Some(self.in_registers(node.ty, &results))
    }

    /// Does `node` on each lane in turn.
    pub(super) fn unroll(&mut self, node: &Node) -> Option<Value> {
        let (operands, source) = (self.operands(node), self.ty(node.operands[0]));
        let is_test = matches!(node.opcode.shape(), Shape::Test(_)) && node.ty != Type::TUPLE;
        let element = if is_test { Type::I1 } else { node.ty.element() };
        let lanes: Vec<Values> = operands
            .iter()
            .map(|&operand| if self.ty(operand).is_vector() { self.lanes(operand) } else { [operand][..].into() })
            .collect();
        let mut results = Values::new();
        for lane in 0..source.lanes().max(node.ty.lanes()) as usize {
            let mut scalars: Values = lanes.iter().map(|lanes| lanes[lane.min(lanes.len() - 1)]).collect();
            if node.opcode == Opcode::SELECT && source.is_vector() {
                scalars[0] = self.resize(Type::I1, scalars[0]);
            }
            let result = self.rebuild(node, element, &scalars);
            results.push(if is_test { self.sign_extend(node.ty.element(), result) } else { result });
        }
        if node.ty != Type::TUPLE {
            return Some(self.vector(node.ty, &results));
        }
        let gather = |(position, ty)| {
            let lanes: Values = results.iter().map(|&result| self.result(result, position)).collect();
            self.vector(ty, &lanes)
        };
        let types = if node.opcode == Opcode::FFREXP { [source, source.with_element(Type::I32)] } else { [source; 2] };
        let vectors: Values = types.into_iter().enumerate().map(gather).collect();
        Some(self.tuple(&vectors))
    }

    /// The operations that make or use a vector of booleans without taking it apart.
    fn on_masks(&mut self, node: &Node) -> Option<Value> {
        let (ty, [first, second, third, _]) = (node.ty, node.operands);
        let source = self.ty(first);
        let has_lanes = |editor: &Self, ty: Type| {
            editor.vector_register(ty).is_some() && editor.vector_register(ty.as_integer()).is_some()
        };
        let mask = match node.opcode {
            Opcode::AND | Opcode::OR | Opcode::XOR => {
                let (first, second) =
                    if self.is_literal(&self.node(first)) { (second, first) } else { (first, second) };
                let left = self.part(first);
                let right = self.editor.sign_extend(self.ty(left), second);
                self.apply(node.opcode, [left, right])
            }
            Opcode::SETCC if has_lanes(self, source) => self.insert(Node { ty: source.as_integer(), ..*node }),
            Opcode::TRUNC if has_lanes(self, source) => {
                let top = self.shl_constant(first, source.element_bits() - 1);
                self.sign_mask(top)
            }
            Opcode::SEXT | Opcode::ANYEXT | Opcode::ZEXT if !self.is_mask(ty) => {
                let mask = self.part(first);
                let mask = self.resize_mask(ty, mask);
                return Some(if node.opcode == Opcode::ZEXT { self.and_constant(mask, 1) } else { mask });
            }
            Opcode::SELECT if self.is_mask(ty) => {
                let difference = self.xor(second, third);
                let chosen = self.and(first, difference);
                return Some(self.xor(third, chosen));
            }
            Opcode::SELECT if has_lanes(self, ty) => {
                let mask = self.sign_extend(ty.as_integer(), first);
                return Some(self.rebuild(node, ty, &[mask, second, third]));
            }
            _ if matches!(node.opcode.shape(), Shape::Test(_)) && has_lanes(self, source) && self.is_mask(ty) => {
                return self.expand_by_formula(node);
            }
            _ => return None,
        };
        Some(self.wrap(ty, &[mask]))
    }

    /// A vector of all-ones and zeros with lanes of another width. Widening one only repeats each lane.
    fn resize_mask(&mut self, ty: Type, mask: Value) -> Value {
        let ratio = ty.element_bits() / self.ty(mask).element_bits();
        if ratio < 2 || !self.shuffles_between(self.ty(mask), ty) || self.is_literal(&self.node(mask)) {
            return self.sign_extend(ty, mask);
        }
        let lanes: Vec<i32> = (0..ty.lanes() * ratio).map(|lane| (lane / ratio) as i32).collect();
        let repeated = self.shuffle(mask, mask, &lanes);
        self.bitcast(ty, repeated)
    }

    /// Whether lanes can change from `narrow` to `wide`, or back, by shuffling registers of the narrow ones.
    fn shuffles_between(&self, narrow: Type, wide: Type) -> bool {
        let registers = self.vector_register(narrow).zip(self.vector_register(wide));
        wide.bits() / narrow.element_bits() <= Type::MAX_LANES
            && registers
                .is_some_and(|(narrow, wide)| narrow.bits() == wide.bits() && self.target.has(Opcode::SHUFFLE, narrow))
    }

    /// Conversions between vectors whose lanes differ in width.
    fn resize_lanes(&mut self, node: &Node) -> Option<Value> {
        let (ty, value) = (node.ty, node.operands[0]);
        let source = self.ty(value);
        let (narrow, wide) = if ty.bits() < source.bits() { (ty, source) } else { (source, ty) };
        if narrow.bits() == wide.bits() || !narrow.is_integer() || !self.shuffles_between(narrow, wide.as_integer()) {
            return None;
        }
        let (ratio, count) = ((wide.element_bits() / narrow.element_bits()) as i32, ty.lanes() as i32);
        let (lowest, highest) = if self.is_big_endian() { (ratio - 1, 0) } else { (0, ratio - 1) };
        let spread = |editor: &mut Self, place: i32, filler: Option<Value>| {
            let pick = |lane: i32| {
                if lane % ratio == place {
                    lane / ratio
                } else if filler.is_some() {
                    count + lane / ratio
                } else {
                    -1
                }
            };
            let spread =
                editor.shuffle(value, filler.unwrap_or(value), &(0..count * ratio).map(pick).collect::<Vec<_>>());
            editor.bitcast(ty, spread)
        };
        Some(match node.opcode {
            Opcode::TRUNC => {
                let view = self.bitcast(narrow.vector((count * ratio) as u32), value);
                self.shuffle(view, view, &(0..count).map(|lane| lane * ratio + lowest).collect::<Vec<_>>())
            }
            Opcode::ANYEXT => spread(self, lowest, None),
            Opcode::ZEXT => {
                let zero = self.constant(source, 0);
                spread(self, lowest, Some(zero))
            }
            Opcode::SEXT => {
                let raised = spread(self, highest, None);
                self.ashr_constant(raised, wide.element_bits() - narrow.element_bits())
            }
            Opcode::SINT_TO_FP | Opcode::UINT_TO_FP => {
                let extended = self.extend(node.opcode == Opcode::SINT_TO_FP, wide.as_integer(), value);
                self.convert(Opcode::SINT_TO_FP, ty, extended)
            }
            Opcode::FP_TO_SINT | Opcode::FP_TO_UINT => {
                let number = self.operand_in_range(node);
                let converted = self.convert(Opcode::FP_TO_SINT, wide.as_integer(), number);
                self.resize(ty, converted)
            }
            _ => return None,
        })
    }

    /// Expands a comparison or a lane-wise select of legal vectors.
    pub(super) fn expand_vector_choice(&mut self, node: &Node) -> Option<Value> {
        let [mask, if_true, if_false, _] = node.operands;
        let integer = self.ty(mask);
        if node.opcode == Opcode::SETCC
            || self.target.action(Key::new(Opcode::XOR, integer, Type::VOID)) == Action::EXPAND
        {
            return self.unroll(node);
        }
        let (if_true, if_false) = (self.bitcast(integer, if_true), self.bitcast(integer, if_false));
        let difference = self.xor(if_true, if_false);
        let chosen = self.and(mask, difference);
        let result = self.xor(if_false, chosen);
        Some(self.bitcast(node.ty, result))
    }

    /// Folds the upper half of the lanes onto the lower while that is one vector operation, then goes lane by lane.
    pub(super) fn expand_reduction(&mut self, node: &Node) -> Value {
        let (opcode, mut vector) = (Opcode(node.immediate as u16), node.operands[0]);
        let combine = |editor: &mut Self, left, right| {
            editor.editor.insert(Node::new(opcode, editor.ty(left), [left, right]).with_flags(node.flags))
        };
        let mut strays = Values::new();
        let holder = if self.is_mask(self.ty(vector)) { self.part(vector) } else { vector };
        let halves = self.vector_register(self.ty(holder)).is_some_and(|register| {
            self.target.has(Opcode::SHUFFLE, register)
                && (holder != vector || self.target.action(Key::new(opcode, register, Type::VOID)) != Action::EXPAND)
        });
        while halves && self.ty(vector).lanes() > 2 {
            let count = self.ty(vector).lanes();
            if count % 2 == 1 {
                strays.push(self.lane(vector, count - 1));
            }
            let (low, high) = (self.subvector(vector, 0, count / 2), self.subvector(vector, count / 2, count / 2));
            vector = combine(self, low, high);
        }
        let mut lanes = self.lanes(vector);
        lanes.extend(strays);
        let reduced = lanes[1..].iter().fold(lanes[0], |so_far, &lane| combine(self, so_far, lane));
        if node.ty.is_integer() { self.zero_extend(node.ty, reduced) } else { reduced }
    }
}
