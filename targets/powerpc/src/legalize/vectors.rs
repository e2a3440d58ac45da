//! Which operations on vectors AltiVec and VSX have, and how the others are built.

use tenon_sdk::{Access, Action, Actions, Builder, Condition, Family, Flags, Node, Opcode, SlotKind, Type, Value};

use crate::PowerPc;
use crate::subtarget::{DOUBLES, DOUBLEWORDS, SINGLES};
use crate::table::make;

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
