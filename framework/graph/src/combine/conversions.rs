//! Conversions that cancel or merge.

use tenon_abi::{Flags, Node, Opcode, Type, Value};

use super::Combiner;

impl Combiner<'_, '_> {
    pub(super) fn simplify_conversion(&mut self, node: &mut Node) -> Option<Value> {
        let (ty, value) = (node.ty, node.operands[0]);
        let inner = self.node(value);
        if node.opcode == Opcode::ADDRESS_SPACE_CAST {
            let is_undone = inner.opcode == node.opcode && i64::from(inner.extra) == node.immediate;
            return if i64::from(node.extra) == node.immediate {
                Some(value)
            } else {
                is_undone.then_some(inner.operands[0])
            };
        }
        if inner.ty == ty {
            return Some(value);
        }
        if matches!(node.opcode, Opcode::ZEXT | Opcode::SEXT | Opcode::ANYEXT) && ty.bits() < inner.ty.bits() {
            *node = Node::new(Opcode::TRUNC, ty, [value]);
        }
        let source = inner.operands[0];
        Some(match (node.opcode, inner.opcode) {
            (Opcode::TRUNC | Opcode::ANYEXT | Opcode::BITCAST, Opcode::UNDEFINED) => self.undefined(ty),
            (_, Opcode::UNDEFINED) => self.constant_bits(ty, 0),
            (Opcode::TRUNC | Opcode::SEXT | Opcode::ANYEXT, Opcode::CONSTANT) => self.constant(ty, inner.immediate),
            (Opcode::BITCAST, Opcode::BITCAST)
                if self.ty(source) == ty || self.may_form(node.opcode, ty, self.ty(source)) =>
            {
                self.bitcast(ty, source)
            }
            (Opcode::BITCAST, _) if self.is_literal(&inner) => return self.fold_bitcast(ty, value),
            (Opcode::TRUNC | Opcode::ANYEXT, Opcode::ZEXT | Opcode::SEXT | Opcode::ANYEXT | Opcode::TRUNC)
            | (Opcode::ZEXT | Opcode::SEXT, Opcode::ZEXT)
            | (Opcode::SEXT, Opcode::SEXT) => {
                let opcode = match inner.opcode {
                    _ if ty.bits() < self.ty(source).bits() => Opcode::TRUNC,
                    Opcode::TRUNC => Opcode::ANYEXT,
                    extension => extension,
                };
                if self.ty(source) != ty && !self.may_form(opcode, ty, self.ty(source)) {
                    return None;
                }
                self.convert(opcode, ty, source)
            }
            (Opcode::ZEXT | Opcode::SEXT, Opcode::TRUNC) => return self.simplify_reextension(node, source),
            (Opcode::FPTRUNC, Opcode::FPEXT) if self.ty(source) == ty && !inner.flags.contains(Flags::STRICT) => source,
            (Opcode::SEXT, _) if !self.is_legalizing() && self.graph.bits(value)?.is_non_negative() => {
                self.zero_extend(ty, value)
            }
            _ => return None,
        })
    }

    /// An extension of a truncation of `source`.
    fn simplify_reextension(&mut self, node: &Node, source: Value) -> Option<Value> {
        let (ty, narrow) = (node.ty, self.ty(node.operands[0]));
        let (bits, signed) = (narrow.element_bits(), node.opcode == Opcode::SEXT);
        let either = node.flags.contains(Flags::NON_NEGATIVE);
        if let Some(known) = self.graph.bits(source)
            && (!self.is_legalizing() || self.ty(source) == ty)
        {
            if (signed || either) && known.signed_significant() <= bits {
                return Some(self.sign_extend(ty, source));
            }
            if !signed && known.significant() <= bits {
                return Some(self.zero_extend(ty, source));
            }
        }
        // Between register types the pair stays, since the truncation is free and the extension may prove so later.
        if self.ty(source) != ty || self.target.is_legal(narrow) && narrow != Type::I1 {
            return None;
        }
        Some(if signed {
            self.sign_extend_in_register(source, bits)
        } else {
            self.zero_extend_in_register(source, bits)
        })
    }

    /// Regroups the bytes of a literal.
    fn fold_bitcast(&mut self, ty: Type, literal: Value) -> Option<Value> {
        let is_plain = |ty: Type| ty.element_bits().is_multiple_of(8) && ty.element() != Type::DOUBLE_DOUBLE;
        if !is_plain(ty) || !is_plain(self.ty(literal)) {
            return None;
        }
        let (bytes, is_big_endian) = (self.literal_bytes(literal), self.is_big_endian());
        let lane = |bytes: &[u8]| {
            let byte = |index: usize| bytes[if is_big_endian { bytes.len() - 1 - index } else { index }];
            self.constant_with(ty.element(), |bit| byte(bit as usize / 8) >> (bit % 8) & 1 != 0)
        };
        let lanes: Vec<Value> = bytes.chunks(ty.element().bytes() as usize).map(lane).collect();
        Some(if ty.is_vector() { self.vector(ty, &lanes) } else { lanes[0] })
    }
}
