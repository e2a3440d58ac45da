//! Identities of integer arithmetic, logic and shifts.

use tenon_abi::{Flags, Node, Opcode, SymbolFlags, Type, Value};

use crate::{
    combine::Combiner,
    graph::{internal, low_mask},
};

impl Combiner<'_, '_> {
    /// Arithmetic on one bit is logic. It can only be shifted by nothing, and divided by itself.
    fn on_booleans(&mut self, node: &Node) -> Option<Value> {
        let opcode = match node.opcode {
            Opcode::ADD | Opcode::SUB => Opcode::XOR,
            Opcode::MUL | Opcode::UMIN | Opcode::SMAX => Opcode::AND,
            Opcode::UMAX | Opcode::SMIN => Opcode::OR,
            Opcode::SHL | Opcode::LSHR | Opcode::ASHR | Opcode::SDIV | Opcode::UDIV => return Some(node.operands[0]),
            Opcode::SREM | Opcode::UREM => return Some(self.constant(node.ty, 0)),
            _ => return None,
        };
        Some(self.apply(opcode, [node.operands[0], node.operands[1]]))
    }

    pub(super) fn simplify_integer(&mut self, node: &mut Node) -> Option<Value> {
        let (ty, [left, right, ..]) = (node.ty, node.operands);
        if node.operand_count != 2 {
            return self.simplify_other_integer(node);
        }
        if ty.element() == Type::I1
            && let Some(simpler) = self.on_booleans(node)
        {
            return Some(simpler);
        }
        if self.is_undefined(left) || self.is_undefined(right) {
            match node.opcode {
                Opcode::ADD | Opcode::SUB | Opcode::XOR if left != right => return Some(self.undefined(ty)),
                Opcode::OR => return Some(if self.is_undefined(left) { right } else { left }),
                Opcode::AND | Opcode::MUL | Opcode::SHL | Opcode::LSHR | Opcode::ASHR => {
                    return Some(self.constant(ty, 0));
                }
                _ => {}
            }
        }
        if left == right {
            match node.opcode {
                Opcode::AND | Opcode::OR | Opcode::SMIN | Opcode::SMAX | Opcode::UMIN | Opcode::UMAX => {
                    return Some(left);
                }
                Opcode::SUB | Opcode::XOR => return Some(self.constant(ty, 0)),
                _ => {}
            }
        }
        if let Some(constant) = self.constant_of(right)
            && let Some(simpler) = self.simplify_with_constant(node, constant)
        {
            return Some(simpler);
        }
        match node.opcode {
            Opcode::ADD if self.may_form(Opcode::SUB, ty, Type::VOID) => {
                let (kept, negated) =
                    self.negated(right).map(|x| (left, x)).or_else(|| Some((right, self.negated(left)?)))?;
                Some(self.subtract(kept, negated))
            }
            Opcode::SUB => self.negated(right).map(|negated| self.add(left, negated)),
            Opcode::AND => {
                let (first, second) = (self.graph.bits(left)?, self.graph.bits(right)?);
                if first.possible() & second.possible() == 0 {
                    return Some(self.constant(ty, 0));
                }
                (first.possible() & !second.ones == 0).then_some(left)
            }
            Opcode::OR => {
                let (first, second) = (self.graph.bits(left)?, self.graph.bits(right)?);
                node.flags |= Flags::DISJOINT.when(first.possible() & second.possible() == 0);
                (second.possible() & !first.ones == 0).then_some(left)
            }
            Opcode::SHL | Opcode::LSHR | Opcode::ASHR if self.constant_of(left) == Some(0) => Some(left),
            Opcode::SDIV | Opcode::SREM if !self.is_legalizing() => {
                let is_unsigned = self.graph.bits(left)?.is_non_negative() && self.graph.bits(right)?.is_non_negative();
                let opcode = if node.opcode == Opcode::SDIV { Opcode::UDIV } else { Opcode::UREM };
                is_unsigned.then(|| self.insert(Node { opcode, ..*node }))
            }
            _ => None,
        }
    }

    fn simplify_with_constant(&mut self, node: &Node, constant: i64) -> Option<Value> {
        let (ty, width, left) = (node.ty, node.ty.element_bits(), node.operands[0]);
        let power =
            |editor: &Self| editor.bits_of(node.operands[1]).filter(|bits| bits.is_power_of_two()).map(u128::ilog2);
        Some(match (node.opcode, constant) {
            (Opcode::ADD | Opcode::SUB | Opcode::OR | Opcode::XOR | Opcode::UMAX, 0) => left,
            (Opcode::SHL | Opcode::LSHR | Opcode::ASHR | Opcode::ROTL | Opcode::ROTR, 0) => left,
            (Opcode::AND | Opcode::UMIN, -1) | (Opcode::MUL | Opcode::SDIV | Opcode::UDIV, 1) => left,
            (Opcode::AND | Opcode::MUL | Opcode::UMUL_HIGH | Opcode::SMUL_HIGH | Opcode::UMIN, 0)
            | (Opcode::OR, -1) => node.operands[1],
            (Opcode::SREM, 1 | -1) | (Opcode::UMUL_HIGH, 1) => self.constant(ty, 0),
            (Opcode::MUL | Opcode::SDIV, -1) => self.negate(left),
            (Opcode::SUB, _) if width <= 64 || constant != i64::MIN => self.add_constant(left, constant.wrapping_neg()),
            (Opcode::MUL, _) => self.editor.shl_constant(left, power(self)?),
            (Opcode::UDIV, _) => self.editor.lshr_constant(left, power(self)?),
            (Opcode::UREM, _) => self.editor.zero_extend_in_register(left, power(self)?),
            (Opcode::ADD, _) => return self.simplify_offset(node, constant),
            (Opcode::AND | Opcode::OR | Opcode::XOR, _) => return self.simplify_logic(node, constant),
            (Opcode::SHL | Opcode::LSHR | Opcode::ASHR, _) => match u32::try_from(constant) {
                Ok(amount) if amount < width => return self.simplify_shift(node, amount),
                _ => self.constant(ty, 0),
            },
            _ => return None,
        })
    }

    pub(super) fn simplify_pointer_add(&mut self, node: &Node) -> Option<Value> {
        match self.constant_of(node.operands[1])? {
            0 => Some(node.operands[0]),
            offset => self.simplify_offset(node, offset),
        }
    }

    /// Folds a constant into a sum or an address.
    fn simplify_offset(&mut self, node: &Node, offset: i64) -> Option<Value> {
        let base = self.node(node.operands[0]);
        let takes_offset = match base.opcode {
            Opcode::ADD | internal::POINTER_ADD if node.ty.element_bits() <= 64 => {
                let sum = self.editor.constant(node.ty, self.constant_of(base.operands[1])?.wrapping_add(offset));
                return Some(self.apply(base.opcode, [base.operands[0], sum]));
            }
            // An offset stays within its object, so it commutes with a cast.
            Opcode::ADDRESS_SPACE_CAST if self.graph.node(base.operands[0]).opcode == Opcode::FRAME_SLOT => {
                let inner = self.offset(base.operands[0], offset as u64);
                return Some(self.rebuild(&base, base.ty, &[inner]));
            }
            Opcode::FRAME_SLOT => true,
            // The address of a symbol in another image is loaded from a table, with no room for an offset.
            Opcode::ADDRESS => self.symbol_facts(base.symbol()).is_some_and(|facts| {
                facts.flags.contains(SymbolFlags::LOCAL) && !facts.flags.contains(SymbolFlags::FUNCTION)
            }),
            _ => false,
        };
        let sum = base.immediate.checked_add(offset).filter(|sum| takes_offset && sum.unsigned_abs() < 1 << 24)?;
        Some(self.insert(base.with_immediate(sum)))
    }

    fn simplify_logic(&mut self, node: &Node, constant: i64) -> Option<Value> {
        let (opcode, inner) = (node.opcode, self.node(node.operands[0]));
        if let Some((value, first)) = self.with_constant(opcode, node.operands[0]) {
            let merged = match opcode {
                Opcode::AND => first & constant,
                Opcode::OR => first | constant,
                _ => first ^ constant,
            };
            return Some(self.apply_constant(opcode, value, merged));
        }
        let width = node.ty.element_bits();
        match (opcode, inner.opcode) {
            (Opcode::XOR, Opcode::SETCC) if constant == self.truth(node.ty) => {
                let (inverse, compared) = (inner.condition().inverted(), self.ty(inner.operands[0]));
                let is_supported = !self.is_legalizing() || self.target.has_condition(Opcode::SETCC, compared, inverse);
                (is_supported && !inner.flags.contains(Flags::STRICT))
                    .then(|| self.insert(inner.with_condition(inverse)))
            }
            (Opcode::AND, Opcode::SEXT_IN_REGISTER)
                if width <= 64 && constant as u64 & low_mask(width) & !low_mask(inner.immediate as u32) == 0 =>
            {
                Some(self.and_constant(inner.operands[0], constant))
            }
            _ => None,
        }
    }

    fn simplify_shift(&mut self, node: &Node, amount: u32) -> Option<Value> {
        let (ty, width, value) = (node.ty, node.ty.element_bits(), node.operands[0]);
        if let Some((inner, first)) = self.with_constant(node.opcode, value) {
            let total = first + i64::from(amount);
            let total = if node.opcode == Opcode::ASHR { total.min(i64::from(width) - 1) } else { total };
            return Some(if total < width.into() {
                self.apply_constant(node.opcode, inner, total)
            } else {
                self.constant(ty, 0)
            });
        }
        let undone =
            |editor: &Self, opcode| editor.with_constant(opcode, value).filter(|inner| inner.1 == amount.into());
        let known = self.graph.bits(value);
        match node.opcode {
            Opcode::SHL if width <= 64 => {
                let (inner, _) = undone(self, Opcode::LSHR).or(undone(self, Opcode::ASHR))?;
                let is_exact = self.graph.node(value).flags.contains(Flags::EXACT);
                Some(if is_exact { inner } else { self.and_constant(inner, -1_i64 << amount) })
            }
            Opcode::LSHR if known.is_some_and(|known| known.significant() <= amount) => Some(self.constant(ty, 0)),
            Opcode::LSHR => {
                undone(self, Opcode::SHL).map(|(inner, _)| self.zero_extend_in_register(inner, width - amount))
            }
            Opcode::ASHR if known.is_some_and(|known| known.signs == width) => Some(value),
            Opcode::ASHR if known.is_some_and(|known| known.is_non_negative()) => {
                Some(self.lshr_constant(value, amount))
            }
            Opcode::ASHR => {
                let (inner, _) = undone(self, Opcode::SHL)?;
                let is_available = self.target.has_pair(Opcode::SEXT_IN_REGISTER, ty, Type::integer(width - amount));
                if self.graph.bits(inner).is_some_and(|known| known.signs > amount) {
                    return Some(inner);
                }
                is_available.then(|| self.sign_extend_in_register(inner, width - amount))
            }
            _ => None,
        }
    }

    fn simplify_other_integer(&mut self, node: &Node) -> Option<Value> {
        let (ty, width, [first, second, third, _]) = (node.ty, node.ty.element_bits(), node.operands);
        let (known, bits) = (self.graph.bits(first), node.immediate as u32);
        match node.opcode {
            Opcode::FREEZE => self.simplify_freeze(first),
            Opcode::ASSERT_ZEXT => (bits >= width || known?.significant() <= bits).then_some(first),
            Opcode::ASSERT_SEXT | Opcode::SEXT_IN_REGISTER if bits >= width || known?.signed_significant() <= bits => {
                Some(first)
            }
            Opcode::SEXT_IN_REGISTER => {
                let inner = self.node(first);
                let keeps_low_bits = match inner.opcode {
                    Opcode::SEXT_IN_REGISTER => true,
                    Opcode::AND => !self.constant_of(inner.operands[1])? as u64 & low_mask(bits) == 0,
                    _ => false,
                };
                keeps_low_bits.then(|| self.sign_extend_in_register(inner.operands[0], bits))
            }
            Opcode::ABS => known?.is_non_negative().then_some(first),
            Opcode::BSWAP if width == 8 => Some(first),
            Opcode::BSWAP | Opcode::BITREVERSE => self.matching(node.opcode, first).map(|inner| inner.operands[0]),
            Opcode::FSHL | Opcode::FSHR if first == second => {
                let rotate = if node.opcode == Opcode::FSHL { Opcode::ROTL } else { Opcode::ROTR };
                self.may_form(rotate, ty, Type::VOID).then(|| self.apply(rotate, [first, third]))
            }
            _ => None,
        }
    }
}
