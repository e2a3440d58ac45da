//! Doing an operation in a wider type, because its own is illegal or the table says `PROMOTE`.

use tenon_abi::{Action, Flags, Node, Opcode, Shape, Type, Value};
use tenon_graph::{Key, Values};

use super::Legalizer;

impl Legalizer<'_, '_> {
    /// Legalizes a scalar integer node with a type that is promoted.
    pub(super) fn promote_type(&mut self, node: &Node) -> Option<Value> {
        let (ty, first) = (node.ty, node.operands[0]);
        let wide = self.promoted(ty);
        match node.opcode {
            Opcode::TRUNC | Opcode::ZEXT | Opcode::SEXT | Opcode::ANYEXT => Some(self.promote_conversion(node)),
            Opcode::FP_TO_SINT | Opcode::FP_TO_UINT => {
                // Every unsigned value of the narrow type is a signed one of the wide type.
                let number = self.operand_in_range(node);
                let converted = self.convert(Opcode::FP_TO_SINT, wide, number);
                Some(self.resize(ty, converted))
            }
            Opcode::SINT_TO_FP | Opcode::UINT_TO_FP => {
                let extended =
                    self.editor.extend(node.opcode == Opcode::SINT_TO_FP, self.promoted(self.ty(first)), first);
                Some(self.convert(Opcode::SINT_TO_FP, ty, extended))
            }
            Opcode::MEMSET => {
                let byte = self.editor.zero_extend(self.promoted(self.ty(node.operands[1])), node.operands[1]);
                Some(self.rebuild(node, ty, &[first, byte, node.operands[2]]))
            }
            // The target's own test gives a boolean of the legal type.
            _ if ty == Type::I1
                && matches!(node.opcode.shape(), Shape::Test(_))
                && self.target.is_legal(self.ty(first)) =>
            {
                if !self.target.has(node.opcode, self.ty(first)) {
                    return self.expand(node);
                }
                let test = self.insert(Node { ty: wide, ..*node });
                Some(self.wrap(ty, &[test]))
            }
            _ => match node.opcode.shape() {
                Shape::Uniform(_) => self.widen(node, wide).or_else(|| self.expand(node)),
                Shape::Mixed(0) => {
                    let value = self.insert(Node { ty: wide, ..*node });
                    Some(self.resize(ty, value))
                }
                _ => self.expand(node),
            },
        }
    }

    fn promote_conversion(&mut self, node: &Node) -> Value {
        let (ty, mut value) = (node.ty, node.operands[0]);
        let (source, wide) = (self.ty(value), self.promoted(ty));
        if self.promoted(source) != source {
            value = self.part(value);
            // Narrowing first leaves the extension with less to do.
            if self.ty(value).bits() > wide.bits() {
                value = self.resize(wide, value);
            }
            value = match node.opcode {
                Opcode::SEXT if source == Type::I1 => self.negate(value),
                Opcode::SEXT => self.sign_extend_in_register(value, source.bits()),
                Opcode::ZEXT if source != Type::I1 => self.zero_extend_in_register(value, source.bits()),
                _ => value,
            };
        }
        value = self.convert(if node.opcode == Opcode::TRUNC { Opcode::ANYEXT } else { node.opcode }, wide, value);
        if ty == Type::I1 {
            value = self.and_constant(value, 1);
        }
        if wide == ty { value } else { self.wrap(ty, &[value]) }
    }

    /// Does an integer operation in the type `wide`. `None` if it has no such form.
    fn widen(&mut self, node: &Node, wide: Type) -> Option<Value> {
        let (ty, operands) = (node.ty, self.operands(node));
        let (bits, spare) = (ty.element_bits(), wide.element_bits() - ty.element_bits());
        let plain = Node { flags: node.flags & Flags::EXACT, ..*node };
        let with = |editor: &mut Self, opcode, extensions: [Opcode; 2]| {
            let extended: Values = operands
                .iter()
                .zip(extensions)
                .map(|(&operand, extension)| editor.convert(extension, wide, operand))
                .collect();
            editor.rebuild(&Node { opcode, ..plain }, wide, &extended)
        };
        let (any, zero, sign) = ([Opcode::ANYEXT; 2], [Opcode::ZEXT; 2], [Opcode::SEXT; 2]);
        let result = match node.opcode {
            Opcode::ADD
            | Opcode::SUB
            | Opcode::MUL
            | Opcode::AND
            | Opcode::OR
            | Opcode::XOR
            | Opcode::SEXT_IN_REGISTER => with(self, node.opcode, any),
            Opcode::UDIV
            | Opcode::UREM
            | Opcode::LSHR
            | Opcode::UMIN
            | Opcode::UMAX
            | Opcode::CTPOP
            | Opcode::USUB_SAT
            | Opcode::ASSERT_ZEXT => with(self, node.opcode, zero),
            Opcode::SDIV | Opcode::SREM | Opcode::SMIN | Opcode::SMAX | Opcode::ABS | Opcode::ASSERT_SEXT => {
                with(self, node.opcode, sign)
            }
            Opcode::SHL => with(self, node.opcode, [Opcode::ANYEXT, Opcode::ZEXT]),
            Opcode::ASHR => with(self, node.opcode, [Opcode::SEXT, Opcode::ZEXT]),
            Opcode::CTLZ => {
                let count = with(self, node.opcode, zero);
                self.add_constant(count, -i64::from(spare))
            }
            Opcode::CTTZ => {
                let (value, stop) = (self.resize(wide, operands[0]), self.single_bit(wide, bits));
                let stopped = self.or(value, stop);
                self.apply(Opcode::CTTZ, [stopped])
            }
            Opcode::BSWAP | Opcode::BITREVERSE
                if bits > 16 || node.opcode == Opcode::BITREVERSE || self.target.has(node.opcode, wide) =>
            {
                let reversed = with(self, node.opcode, any);
                self.lshr_constant(reversed, spare)
            }
            Opcode::UMUL_HIGH | Opcode::SMUL_HIGH if spare >= bits => {
                let product = with(self, Opcode::MUL, if node.opcode == Opcode::SMUL_HIGH { sign } else { zero });
                self.lshr_constant(product, bits)
            }
            // Raising one factor to the top raises the product's high half to the wide type's.
            Opcode::UMUL_HIGH | Opcode::SMUL_HIGH => {
                let (left, right) =
                    (self.resize(wide, operands[0]), self.extend(node.opcode == Opcode::SMUL_HIGH, wide, operands[1]));
                let raised = self.shl_constant(left, spare);
                self.apply(node.opcode, [raised, right])
            }
            Opcode::UADD_SAT => {
                let (sum, most) = (with(self, Opcode::ADD, zero), self.low_bits(wide, bits));
                self.apply(Opcode::UMIN, [sum, most])
            }
            Opcode::SADD_SAT | Opcode::SSUB_SAT => {
                let exact = with(self, if node.opcode == Opcode::SADD_SAT { Opcode::ADD } else { Opcode::SUB }, sign);
                self.clamp(exact, bits, true)
            }
            _ => return None,
        };
        Some(self.resize(ty, result))
    }

    /// The nearest value that an integer of `bits` bits can hold.
    pub fn clamp(&mut self, value: Value, bits: u32, signed: bool) -> Value {
        let ty = self.ty(value);
        if !signed {
            let most = self.low_bits(ty, bits);
            return self.apply(Opcode::UMIN, [value, most]);
        }
        let (greatest, least) =
            (self.constant_with(ty, |bit| bit < bits - 1), self.constant_with(ty, |bit| bit >= bits - 1));
        let capped = self.apply(Opcode::SMIN, [value, greatest]);
        self.apply(Opcode::SMAX, [capped, least])
    }

    /// Carries out the action `PROMOTE`.
    pub(super) fn promote_operation(&mut self, node: &Node) -> Option<Value> {
        let key = self.key(node);
        let is_bitwise = matches!(node.opcode, Opcode::AND | Opcode::OR | Opcode::XOR | Opcode::LOAD | Opcode::STORE)
            && key.ty.is_vector();
        let is_converted = matches!(node.opcode, Opcode::SINT_TO_FP | Opcode::UINT_TO_FP);
        let narrow = if is_converted { key.second } else { key.ty };
        let suits = |&wide: &Type| {
            let is_alike = wide.is_integer() == narrow.is_integer()
                && wide.lanes() == narrow.lanes()
                && wide.bits() > narrow.bits();
            let key = match node.opcode.shape() {
                _ if is_converted => Key { second: wide, ..key },
                Shape::Access(_) => Key { ty: wide, second: wide, ..key },
                _ => Key { ty: wide, ..key },
            };
            (if is_bitwise { wide.is_vector() && wide.is_integer() && wide.bits() == narrow.bits() } else { is_alike })
                && !matches!(self.target.action(key), Action::PROMOTE | Action::EXPAND)
        };
        let Some(wide) = self.target.types.iter().copied().find(suits) else { return self.expand(node) };
        let first = node.operands[0];
        match node.opcode {
            Opcode::LOAD if is_bitwise => {
                let loaded = self.load(first, node.access().part(wide, 0), node.flags);
                Some(self.bitcast(narrow, loaded))
            }
            Opcode::STORE if is_bitwise => {
                let value = self.bitcast(wide, first);
                Some(self.store(value, node.operands[1], node.access().part(wide, 0), node.flags))
            }
            _ if is_bitwise => {
                let operands = [first, node.operands[1]].map(|operand| self.bitcast(wide, operand));
                let result = self.apply(node.opcode, operands);
                Some(self.bitcast(narrow, result))
            }
            _ if is_converted => {
                let extended = self.extend(node.opcode == Opcode::SINT_TO_FP, wide, first);
                Some(self.convert(node.opcode, node.ty, extended))
            }
            Opcode::FP_TO_SINT | Opcode::FP_TO_UINT => {
                let number = self.operand_in_range(node);
                let converted = self.convert(node.opcode, wide, number);
                Some(self.resize(narrow, converted))
            }
            Opcode::SETCC | Opcode::BRANCH_CC => Some(self.compare_wider(node, wide)),
            Opcode::SELECT | Opcode::SELECT_CC if narrow.is_integer() => Some(self.select_wider(node, wide)),
            _ if narrow.is_float() => self.in_wider_format(node, narrow, wide),
            _ if matches!(node.opcode.shape(), Shape::Uniform(_)) => {
                self.widen(node, wide).or_else(|| self.expand(node))
            }
            _ => self.expand(node),
        }
    }
}
