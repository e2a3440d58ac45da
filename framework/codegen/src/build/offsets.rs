//! Constant offsets split from indices, so that neighbouring accesses share one address.

use tenon_abi::{Flags, Node, Opcode, SymbolFlags, Type, Value};

use super::Builder;

/// How many operations deep a constant is looked for.
const DEPTH: u32 = 5;
/// Two numbers of less magnitude than this have a difference that fits 32 bits.
const SMALL: u64 = 1 << 30;

/// How a narrow value becomes an index.
#[derive(Clone, Copy, PartialEq)]
enum Extension {
    None,
    Signed,
    Unsigned,
    /// As `Unsigned`. The value is not negative, so neither is any term of it.
    NonNegative,
}

impl Builder<'_, '_> {
    /// `index` as a sum of a value and a constant. It stays within the object that `within` points into, if that is given.
    pub(super) fn separate_constant(&mut self, index: Value, within: Option<Value>) -> (Value, i64) {
        let ty = self.ty(index);
        (!ty.is_vector() && self.options.optimize)
            .then(|| self.separate(index, ty, Extension::None, DEPTH).or_else(|| self.separate_bounded(index, within?)))
            .flatten()
            .unwrap_or((index, 0))
    }

    /// An index into a small variable is small. If it is a sum with a small constant, then that sum did not wrap.
    fn separate_bounded(&mut self, index: Value, within: Value) -> Option<(Value, i64)> {
        let sum = self.matching(Opcode::SEXT, index)?.operands[0];
        let (rest, constant) = self.with_constant(Opcode::ADD, sum)?;
        let facts = self.base_variable(within)?;
        let is_final = facts.flags.contains(SymbolFlags::DEFINED) && !facts.flags.contains(SymbolFlags::WEAK);
        let is_small = (1..SMALL).contains(&facts.size) && constant.unsigned_abs() < SMALL;
        let ty = self.ty(index);
        (is_final && is_small && self.ty(sum).bits() >= 32).then(|| (self.sign_extend(ty, rest), constant))
    }

    /// Separates `value`, extended to `ty`, if it holds a constant.
    fn separate(&mut self, value: Value, ty: Type, how: Extension, depth: u32) -> Option<(Value, i64)> {
        let (node, depth) = (self.node(value), depth.checked_sub(1)?);
        let [left, right, ..] = node.operands;
        // An extension distributes only over what does not wrap in its own sense.
        let is_unsigned = matches!(how, Extension::Unsigned | Extension::NonNegative);
        let no_wrap = if is_unsigned { Flags::NO_UNSIGNED_WRAP } else { Flags::NO_SIGNED_WRAP };
        let is_exact = how == Extension::None || node.flags.contains(no_wrap);
        let constant = |editor: &Self| {
            if is_unsigned { editor.unsigned_of(right).map(|bits| bits as i64) } else { editor.constant_of(right) }
        };
        let widen = |editor: &mut Self, value| match how {
            Extension::NonNegative => {
                editor.insert(Node::new(Opcode::ZEXT, ty, [value]).with_flags(Flags::NON_NEGATIVE))
            }
            _ => editor.extend(!is_unsigned, ty, value),
        };
        match node.opcode {
            Opcode::SEXT if how == Extension::None => self.separate(left, ty, Extension::Signed, depth),
            // The neighbour that has no constant is extended as it is written, so the same way is tried first.
            Opcode::ZEXT if how == Extension::None && node.flags.contains(Flags::NON_NEGATIVE) => self
                .separate(left, ty, Extension::NonNegative, depth)
                .or_else(|| self.separate(left, ty, Extension::Signed, depth)),
            Opcode::ZEXT if how == Extension::None => self.separate(left, ty, Extension::Unsigned, depth),
            Opcode::ADD | Opcode::OR
                if node.flags.contains(Flags::DISJOINT) || node.opcode == Opcode::ADD && is_exact =>
            {
                let first = self.separate(left, ty, how, depth);
                if let Some(constant) = constant(self) {
                    let (rest, inner) = first.unwrap_or_else(|| (widen(self, left), 0));
                    return Some((rest, inner.wrapping_add(constant)));
                }
                let second = self.separate(right, ty, how, depth);
                first.or(second)?;
                let [first, second] = [(first, left), (second, right)]
                    .map(|(found, whole)| found.unwrap_or_else(|| (widen(self, whole), 0)));
                Some((self.add(first.0, second.0), first.1.wrapping_add(second.1)))
            }
            Opcode::SHL | Opcode::MUL if is_exact => {
                let factor = constant(self)?;
                let factor = if node.opcode == Opcode::SHL { 1_i64.checked_shl(factor as u32)? } else { factor };
                let (rest, inner) = self.separate(left, ty, how, depth)?;
                Some((self.multiply_constant(rest, factor), inner.wrapping_mul(factor)))
            }
            _ => None,
        }
    }
}
