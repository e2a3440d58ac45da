//! Which operations on vectors AltiVec and VSX have, and how the others are built.

use tenon_sdk::{
    Access, Action, Actions, Builder, Condition, Family, Flags, Node, Opcode, Operand, Properties, SlotKind, Type,
    Value,
};

use super::vector_int128::QUADWORD;
use crate::PowerPc;
use crate::subtarget::{ACCUMULATOR, BYTES, DOUBLES, DOUBLEWORDS, HALFWORDS, SINGLES, WORDS};
use crate::table::instruction::*;
use crate::table::{class, make};

/// Whether AltiVec may do an operation on floats. It always rounds to nearest, raises no exception, and in the mode
/// that Linux sets takes subnormal operands and results for zeros of the same sign.
pub(crate) fn altivec_is_exact_enough(builder: &mut Builder<'_>, node: &Node) -> bool {
    if node.flags.contains(Flags::STRICT) {
        return false;
    }
    // These give no subnormal number, and the same for one as for a zero.
    if matches!(
        node.opcode,
        Opcode::FTRUNC | Opcode::FP_TO_SINT | Opcode::FP_TO_UINT | Opcode::SINT_TO_FP | Opcode::UINT_TO_FP
    ) {
        return true;
    }
    let function = builder.function();
    let mode =
        ["denormal-fp-math-f32", "denormal-fp-math"].iter().find_map(|key| builder.function_attribute(function, key));
    matches!(mode.as_deref(), Some("preserve-sign" | "preserve-sign,preserve-sign"))
}

impl PowerPc {
    pub(crate) fn vector_actions(&self, actions: &mut Actions<'_>) {
        use Opcode as O;
        let (all, has) = (self.vectors(), self.has);
        let keep =
            |wanted: &dyn Fn(Type) -> bool| -> Vec<Type> { all.iter().copied().filter(|&ty| wanted(ty)).collect() };
        let (integers, floats) = (keep(&Type::is_integer), keep(&Type::is_float));
        let narrow = keep(&|ty| ty.is_integer() && ty != DOUBLEWORDS);
        let (arithmetic, none) = (if has.power8_altivec { &integers } else { &narrow }, &Vec::new());
        // AltiVec's own floating point is not always exact enough, so each use of it is a decision.
        let float_action = if has.vsx { Action::LEGAL } else { Action::CUSTOM };
        actions.set(
            float_action,
            &[O::FADD, O::FSUB, O::FMUL, O::FMA, O::FTRUNC, O::FCEIL, O::FFLOOR, O::SETCC],
            &floats,
        );
        for (opcodes, types) in [
            (&[O::LOAD, O::STORE, O::SHUFFLE][..], &all.to_vec()),
            (&[O::AND, O::OR, O::XOR], &integers),
            (
                &[O::ADD, O::SUB, O::SHL, O::LSHR, O::ASHR, O::ROTL, O::SMIN, O::SMAX, O::UMIN, O::UMAX, O::SETCC],
                arithmetic,
            ),
            (&[O::MUL, O::SADD_SAT, O::UADD_SAT, O::SSUB_SAT, O::USUB_SAT], &narrow),
            (&[O::CTLZ, O::CTPOP], if has.power8_altivec { &integers } else { none }),
            (
                &[O::FDIV, O::FSQRT, O::FABS, O::FNEG, O::FCOPYSIGN, O::FROUND, O::FRINT, O::FMINNUM, O::FMAXNUM],
                if has.vsx { &floats } else { none },
            ),
            (&[O::EXTRACT_ELEMENT], &keep(&|ty| self.moves_lanes(ty))),
        ] {
            actions.set(Action::LEGAL, opcodes, types);
        }
        actions.set(Action::CUSTOM, &[O::SPLAT, O::BUILD_VECTOR], all);
        actions.set(Action::CUSTOM, &[O::STORE], if has.vsx { &[] } else { all });
        actions.set_pairs(Action::LEGAL, &[O::BITCAST], all, all);
        actions.set_pairs(Action::LEGAL, &[O::SELECT], all, &[&integers[..], &[Type::I32]].concat());
        for &float in &floats {
            actions.set_pairs(float_action, &[O::FP_TO_SINT, O::FP_TO_UINT], &[float.as_integer()], &[float]);
            actions.set_pairs(float_action, &[O::SINT_TO_FP, O::UINT_TO_FP], &[float], &[float.as_integer()]);
        }
        self.conversion_actions(actions);
        actions.conditions(&[O::SETCC], &integers, &[Condition::EQ, Condition::SGT, Condition::UGT]);
        actions.conditions(&[O::SETCC], &floats, &[Condition::OEQ, Condition::OGT, Condition::OGE]);
        self.quadword_actions(actions);
        if has.power9_altivec {
            actions.set(Action::LEGAL, &[O::CTTZ], &integers);
            actions.conditions(&[O::SETCC], &narrow, &[Condition::EQ, Condition::NE, Condition::SGT, Condition::UGT]);
        }
        if has.power9_vector {
            actions.set(Action::LEGAL, &[O::BSWAP], &[HALFWORDS, WORDS, DOUBLEWORDS]);
            actions.set_pairs(Action::LEGAL, &[O::SEXT_IN_REGISTER], &[WORDS, DOUBLEWORDS], &[Type::I8, Type::I16]);
            actions.set_pairs(Action::LEGAL, &[O::SEXT_IN_REGISTER], &[DOUBLEWORDS], &[Type::I32]);
        }
        if has.power10_vector {
            actions.set(Action::LEGAL, &[O::MUL, O::SMUL_HIGH, O::UMUL_HIGH], &[WORDS, DOUBLEWORDS]);
            actions.set(Action::CUSTOM, &[O::SDIV, O::UDIV, O::SREM, O::UREM], &[WORDS, DOUBLEWORDS]);
        }
        if self.has_quads() {
            actions.set(Action::CUSTOM, &[O::EXTRACT_ELEMENT], &[BYTES, HALFWORDS, WORDS, SINGLES]);
            actions.set(Action::CUSTOM, &[O::INSERT_ELEMENT], if has.power10_vector { all } else { &[] });
            self.quad_actions(actions);
        }
        self.matrix_actions(actions);
    }

    /// The answer for a `CUSTOM` node that the files on the vector unit have asked for, if it is one of those.
    pub(super) fn custom_in_vector_unit(
        &self,
        builder: &mut Builder<'_>,
        value: Value,
        node: &Node,
    ) -> Option<Option<Value>> {
        let source = if node.operand_count == 0 { Type::VOID } else { builder.type_of(node.operands[0]) };
        let involves = |ty| node.ty == ty || source == ty;
        Some(match node.opcode {
            Opcode::EXTRACT_ELEMENT | Opcode::INSERT_ELEMENT => self.variable_lane(builder, value, node, source),
            Opcode::SEXT => Some(self.unpack(builder, node, source)),
            _ if involves(QUADWORD) => Some(self.on_quadword(builder, node)),
            _ if involves(ACCUMULATOR) => Some(self.access_accumulator(builder, node)),
            _ if involves(Type::F16) || involves(Type::F128) => Some(self.convert_format(builder, node, source)),
            opcode if opcode.is_in(Family::DIVISION) && node.ty.is_vector() => {
                // The host multiplies instead of dividing by a constant.
                let divisor = builder.node(node.operands[1]);
                let constant = (divisor.opcode == Opcode::SPLAT).then(|| builder.constant_of(divisor.operands[0]));
                constant.flatten().is_none_or(|constant| constant == 0).then_some(value)
            }
            _ => return None,
        })
    }

    /// Takes or replaces the lane that a register names. The rules take a constant one, and a shuffle replaces it.
    fn variable_lane(&self, builder: &mut Builder<'_>, value: Value, node: &Node, ty: Type) -> Option<Value> {
        let (takes, index) = (node.opcode == Opcode::EXTRACT_ELEMENT, node.operands[node.operand_count as usize - 1]);
        if builder.constant_of(index).is_some() {
            return takes.then_some(value);
        }
        let (size, integer) = (ty.element().bytes().ilog2(), Type::integer(ty.element_bits().max(32)));
        let at = Operand::read(builder.apply_constant(Opcode::SHL, index, size.into()), class::GPR);
        let (vector, side) = (node.operands[0], usize::from(!self.is_big_endian));
        if takes {
            let row = [[VEXTUBLX, VEXTUBRX], [VEXTUHLX, VEXTUHRX], [VEXTUWLX, VEXTUWRX]][size as usize][side];
            let operands = [Operand::write(Value::NONE, class::GPR), at, Operand::read(vector, class::VR)];
            let lane =
                builder.machine(row, Properties::NONE, &operands, &[if ty.is_float() { integer } else { node.ty }]);
            return Some(builder.convert(Opcode::BITCAST, node.ty, lane));
        }
        let rows = [[VINSBLX, VINSBRX], [VINSHLX, VINSHRX], [VINSWLX, VINSWRX], [VINSDLX, VINSDRX]];
        let lane =
            builder.convert(if ty.is_float() { Opcode::BITCAST } else { Opcode::ANYEXT }, integer, node.operands[1]);
        let [result, into] = [Operand::write(Value::NONE, class::VR), Operand::tied(vector, class::VR, 0)];
        let operands = [result, into, at, Operand::read(lane, class::GPR)];
        Some(builder.machine(rows[size as usize][side], Properties::NONE, &operands, &[ty]))
    }

    /// Whether a lane of `ty` gets to and from a scalar register without going through memory.
    fn moves_lanes(&self, ty: Type) -> bool {
        if ty == DOUBLES { self.has.vsx } else { self.has.direct_move }
    }

    /// Legalizes a `SPLAT`, a `BUILD_VECTOR` or a `STORE` of a vector.
    pub(crate) fn custom_vector(&self, builder: &mut Builder<'_>, value: Value, node: &Node) -> Option<Value> {
        if node.opcode == Opcode::STORE {
            if node.access().alignment >= 16 {
                return Some(value);
            }
            // AltiVec could store it only by rewriting its neighbours, which another thread may own.
            let slot = builder.slot(SlotKind::LOCAL, 0, 16, 16);
            let (address, ty) = (builder.slot_address(slot), node.access().ty);
            builder.store(node.operands[0], address, Access::new(ty, 16));
            let bits = builder.load(address, Access::new(Type::I128, 16));
            let store = Node::new(Opcode::STORE, Type::VOID, [bits, node.operands[1]]).with_flags(node.flags);
            return Some(builder.add(store.with_access(node.access().part(Type::I128, 0))));
        }
        let (ty, lanes) = (node.ty, builder.operands(value));
        let is_literal = lanes.iter().all(|&lane| builder.node(lane).opcode.is_in(Family::SCALAR_LITERAL));
        let given: Vec<Value> =
            lanes.iter().copied().filter(|&lane| builder.node(lane).opcode != Opcode::UNDEFINED).collect();
        if let (&[only], false, true) = (&given[..], is_literal, self.moves_lanes(ty) && lanes.len() > 1) {
            // A splat is the shortest way in for one lane, above all from memory.
            return Some(builder.add(Node::new(Opcode::SPLAT, ty, [only])));
        }
        if is_literal || (self.moves_lanes(ty) && lanes.len() <= 2) {
            return Some(value);
        }
        match (node.opcode, self.moves_lanes(ty)) {
            (Opcode::SPLAT, _) => {
                let slot = builder.slot(SlotKind::LOCAL, 0, 16, 16);
                let address = builder.slot_address(slot);
                builder.store(lanes[0], address, Access::new(ty.element(), 16));
                let first = builder.load(address, Access::new(ty, 16));
                Some(builder.shuffle(first, first, &vec![0; ty.lanes() as usize]))
            }
            (_, false) => None,
            _ if ty == SINGLES => {
                // `xvcvdpsp` would convert two at once, but makes a signalling NaN quiet.
                let [a, b, c, d] = [0, 1, 2, 3].map(|lane| match builder.node(lanes[lane]).opcode {
                    Opcode::UNDEFINED => builder.undefined(SINGLES),
                    _ => builder.push(make::put_single(Value::NONE, lanes[lane]), &[SINGLES]),
                });
                let (pair, both) =
                    if self.is_big_endian { ([0, 4, -1, -1], [0, 1, 4, 5]) } else { ([-1, -1, 3, 7], [2, 3, 6, 7]) };
                let (first, second) = (builder.shuffle(a, b, &pair), builder.shuffle(c, d, &pair));
                Some(builder.shuffle(first, second, &both))
            }
            _ => {
                let halves: Vec<Value> =
                    lanes.chunks(lanes.len() / 2).map(|half| self.pack(builder, ty.element(), half)).collect();
                let doublewords = builder.vector(DOUBLEWORDS, &halves);
                Some(builder.convert(Opcode::BITCAST, ty, doublewords))
            }
        }
    }

    /// The doubleword that holds these integer lanes.
    fn pack(&self, builder: &mut Builder<'_>, element: Type, lanes: &[Value]) -> Value {
        let mut packed = None;
        for (position, &lane) in lanes.iter().enumerate() {
            if builder.node(lane).opcode != Opcode::UNDEFINED {
                let place = if self.is_big_endian { lanes.len() - 1 - position } else { position };
                let wide = builder.convert(Opcode::ANYEXT, Type::I64, lane);
                let field = builder.apply_constant(Opcode::AND, wide, (1 << element.bits()) - 1);
                let field = builder.apply_constant(Opcode::SHL, field, place as i64 * i64::from(element.bits()));
                packed = Some(packed.map_or(field, |others| builder.apply(Opcode::OR, [others, field])));
            }
        }
        packed.unwrap_or_else(|| builder.undefined(Type::I64))
    }
}
