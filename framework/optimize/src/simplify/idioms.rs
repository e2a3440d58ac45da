//! Rotations and byte swaps, which C spells with shifts.

use tenon_ir::{InstructionId, Intrinsic, Opcode, TypeId, Value};

use super::Simplifier;

/// For each byte of a value, the byte of one other value that it is, or none if it is zero.
type Bytes = [Option<u8>; 8];

/// How many instructions a byte swap may be made of.
const SWAP_SIZE: u32 = 48;

impl Simplifier<'_, '_> {
    /// The value and the two amounts, if one operand is that value shifted left and the other is it shifted right.
    fn opposite_shifts(&self, left: Value, right: Value) -> Option<(Value, Value, Value)> {
        let shifts = |left, right| Some((self.pair(Opcode::Shl, left)?, self.pair(Opcode::LShr, right)?));
        let (up, down) = shifts(left, right).or_else(|| shifts(right, left))?;
        (up[0] == down[0]).then_some((up[0], up[1], down[1]))
    }

    /// An amount of a shift, without the extension that gave it its type.
    fn unextended(&self, amount: Value) -> Value {
        self.source(Opcode::ZExt, amount).unwrap_or(amount)
    }

    /// Whether `second` is the width less `first`.
    fn is_rest_of(&self, width: u32, first: Value, second: Value) -> bool {
        if let (Some(first), Some(second)) = (self.unsigned(first), self.unsigned(second)) {
            return first != 0 && second != 0 && first.wrapping_add(second) == width.into();
        }
        let difference = self.pair(Opcode::Sub, self.unextended(second));
        difference.is_some_and(|[whole, part]| {
            self.unsigned(whole) == Some(width.into()) && self.unextended(part) == self.unextended(first)
        })
    }

    /// Whether `second` is the negation of `first`, where both are taken modulo the width.
    fn is_masked_rest_of(&self, width: u32, first: Value, second: Value) -> bool {
        let unmasked = |amount| {
            let masked = self.with_constant(Opcode::And, self.unextended(amount));
            masked.filter(|masked| width.is_power_of_two() && masked.1 == u64::from(width) - 1).map(|masked| masked.0)
        };
        unmasked(second).and_then(|second| self.pair(Opcode::Sub, second)).is_some_and(|[whole, part]| {
            self.unsigned(whole).is_some_and(|whole| whole.is_multiple_of(width.into()))
                && (self.unextended(part) == self.unextended(first) || Some(part) == unmasked(first))
        })
    }

    pub(super) fn rotation(&mut self, width: u32, left: Value, right: Value) -> Option<Value> {
        let (value, up, down) = self.opposite_shifts(left, right)?;
        // With masks both amounts may be zero, and then only `or` gives the value.
        let is_or = self[self.at].opcode == Opcode::Or;
        let fits = |first, second| {
            self.is_rest_of(width, first, second) || is_or && self.is_masked_rest_of(width, first, second)
        };
        if fits(up, down) {
            Some(self.apply(Intrinsic::Fshl, &[value, value, up]))
        } else {
            fits(down, up).then(|| self.apply(Intrinsic::Fshr, &[value, value, down]))
        }
    }

    /// A rotation of a narrow value by a constant, which is done in a wider type and then truncated to `ty`.
    pub(super) fn narrow_rotation(&mut self, ty: TypeId, width: u32, left: Value, right: Value) -> Option<Value> {
        let (wide, up, down) = self.opposite_shifts(left, right)?;
        let value = self.source(Opcode::ZExt, wide).filter(|&value| self.type_of(value) == ty)?;
        let amount = self.unsigned(up).filter(|_| self.unsigned(down).is_some() && self.is_rest_of(width, up, down))?;
        let amount = self.integer(ty, amount);
        Some(self.apply(Intrinsic::Fshl, &[value, value, amount]))
    }

    pub(super) fn byte_swap(&mut self, id: InstructionId, width: u32) -> Option<Value> {
        let count = matches!(width, 16 | 32 | 64).then_some(width as usize / 8)?;
        // Its top and its bottom byte come from different operands, so neither is a constant.
        if self.operands(id)[1].as_constant().is_some() || self.possible(id.into(), width) == 0 {
            return None;
        }
        let (mut source, mut budget) = (None, SWAP_SIZE);
        let bytes = self.trace_bytes(id.into(), &mut source, &mut budget)?;
        let source = source.filter(|&source| self.type_of(source) == self[id].ty)?;
        (0..count)
            .all(|byte| bytes[byte] == Some((count - 1 - byte) as u8))
            .then(|| self.apply(Intrinsic::Bswap, &[source]))
    }

    fn trace_bytes(&self, value: Value, source: &mut Option<Value>, budget: &mut u32) -> Option<Bytes> {
        *budget = budget.checked_sub(1)?;
        let count = self.width(self.type_of(value)).filter(|width| width.is_multiple_of(8))? as usize / 8;
        let within =
            |byte: &dyn Fn(usize) -> Option<u8>| Some(std::array::from_fn(|at| byte(at).filter(|_| at < count)));
        if let Some(id) = value.as_instruction() {
            let operands = self.operands(id);
            let constant = operands.get(1).and_then(|&operand| self.unsigned(operand));
            match (self[id].opcode, constant) {
                (Opcode::Or | Opcode::Xor, None) => {
                    let left = self.trace_bytes(operands[0], source, budget)?;
                    let right = self.trace_bytes(operands[1], source, budget)?;
                    let is_disjoint = left.iter().zip(right).all(|(left, right)| left.is_none() || right.is_none());
                    return is_disjoint.then(|| std::array::from_fn(|at| left[at].or(right[at])));
                }
                (opcode @ (Opcode::Shl | Opcode::LShr), Some(bits @ ..64)) if bits.is_multiple_of(8) => {
                    let (inner, by) = (self.trace_bytes(operands[0], source, budget)?, bits as usize / 8);
                    return within(&|at| {
                        *inner.get(if opcode == Opcode::Shl { at.checked_sub(by)? } else { at + by })?
                    });
                }
                (Opcode::And, Some(kept)) if kept.to_le_bytes().iter().all(|byte| matches!(byte, 0 | 0xff)) => {
                    let inner = self.trace_bytes(operands[0], source, budget)?;
                    return within(&|at| inner[at].filter(|_| kept.to_le_bytes()[at] != 0));
                }
                (Opcode::ZExt | Opcode::Trunc, _) => {
                    let inner = self.trace_bytes(operands[0], source, budget)?;
                    return within(&|at| inner[at]);
                }
                (Opcode::Call, _) if self.intrinsic(id) == Some(Intrinsic::Bswap) => {
                    let inner = self.trace_bytes(operands[1], source, budget)?;
                    return within(&|at| inner[count.checked_sub(at + 1)?]);
                }
                (Opcode::Call, _)
                    if self.intrinsic(id) == Some(Intrinsic::Fshl)
                        && operands[1] == operands[2]
                        && let Some(bits) = self.unsigned(operands[3]).filter(|bits| bits.is_multiple_of(8)) =>
                {
                    let (inner, by) =
                        (self.trace_bytes(operands[1], source, budget)?, (bits / 8 % count as u64) as usize);
                    return within(&|at| inner[(at + count - by) % count]);
                }
                _ => {}
            }
        }
        (*source.get_or_insert(value) == value).then(|| within(&|at| Some(at as u8)))?
    }
}
