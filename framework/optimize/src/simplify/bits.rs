//! The bits of integers of at most 64 bits that are known, and those that do not matter.

use tenon_ir::{InstructionId, Intrinsic, Opcode, Range, Value, ValueKind};

use super::{Simplifier, mask, sign_extend};

/// Neither has a bit above the value's width.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Bits {
    pub zeros: u64,
    pub ones: u64,
}

impl Bits {
    pub const UNKNOWN: Self = Self { zeros: 0, ones: 0 };

    fn at_most(most: u64) -> Self {
        Self { zeros: !u64::MAX.unbounded_shr(most.leading_zeros()), ones: 0 }
    }

    fn either(self, other: Self) -> Self {
        Self { zeros: self.zeros & other.zeros, ones: self.ones & other.ones }
    }

    fn map(self, change: impl Fn(u64) -> u64) -> Self {
        Self { zeros: change(self.zeros), ones: change(self.ones) }
    }

    fn with_zeros(self, zeros: u64) -> Self {
        Self { zeros: self.zeros | zeros, ..self }
    }
}

fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

impl Simplifier<'_, '_> {
    #[inline]
    pub(super) fn bits(&self, value: Value) -> Bits {
        match value.kind() {
            ValueKind::Instruction(id) => self.known.get(id.index()).copied().unwrap_or(Bits::UNKNOWN),
            _ => match (self.unsigned(value), self.width(self.type_of(value))) {
                (Some(ones), Some(width)) => Bits { zeros: !ones & mask(width), ones },
                _ => Bits::UNKNOWN,
            },
        }
    }

    /// The bits that may be set in an integer of `width` bits.
    #[inline]
    pub(super) fn possible(&self, value: Value, width: u32) -> u64 {
        !self.bits(value).zeros & mask(width)
    }

    /// The range that the input promises for a result.
    pub(super) fn stated_range(&self, value: Value) -> Option<Range> {
        match value.kind() {
            ValueKind::Instruction(id) => match self[id].opcode {
                Opcode::Load => self.hint(id)?.range,
                // A call that is shared takes on the users of another, which may have promised less.
                Opcode::Call if self.intrinsic(id).is_none() => {
                    self.hint(id).and_then(|hint| hint.range).or(self.call(id).attributes.result().range)
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// Finds the known bits of an instruction, and gives the constant that it is if all are known.
    pub(super) fn note_bits(&mut self, id: InstructionId) -> Option<Value> {
        let ty = self[id].ty;
        let width = self.width(ty)?;
        let bits = self.derive_bits(id, width)?.map(|bits| bits & mask(width));
        if self.known.len() <= id.index() {
            self.known.resize(self.function.id_count(), Bits::UNKNOWN);
        }
        self.known[id.index()] = bits;
        (bits.zeros | bits.ones == mask(width) && !self.is_needed(id)).then(|| self.integer(ty, bits.ones))
    }

    fn derive_bits(&self, id: InstructionId, width: u32) -> Option<Bits> {
        let operands = self.operands(id);
        let of = |index: usize| self.bits(operands[index]);
        let most = |index: usize| self.possible(operands[index], width);
        let amount = || self.unsigned(operands[1]).filter(|&amount| amount < width.into()).map(|amount| amount as u32);
        let trailing = |index: usize| of(index).zeros.trailing_ones();
        let bounded = |most: Option<u64>| most.map_or(Bits::UNKNOWN, Bits::at_most);
        Some(match self[id].opcode {
            Opcode::And => Bits { zeros: of(0).zeros | of(1).zeros, ones: of(0).ones & of(1).ones },
            Opcode::Or => Bits { zeros: of(0).zeros & of(1).zeros, ones: of(0).ones | of(1).ones },
            Opcode::Xor => {
                let (left, right) = (of(0), of(1));
                let ones = left.zeros & right.ones | left.ones & right.zeros;
                Bits { zeros: left.zeros & right.zeros | left.ones & right.ones, ones }
            }
            Opcode::Add => bounded(most(0).checked_add(most(1))).with_zeros(low_bits(trailing(0).min(trailing(1)))),
            Opcode::Sub => Bits::UNKNOWN.with_zeros(low_bits(trailing(0).min(trailing(1)))),
            Opcode::Mul => bounded(most(0).checked_mul(most(1))).with_zeros(low_bits(trailing(0) + trailing(1))),
            Opcode::UDiv => Bits::at_most(most(0) / of(1).ones.max(1)),
            Opcode::URem => Bits::at_most(most(0).min(most(1).wrapping_sub(1))),
            Opcode::Shl if let Some(amount) = amount() => of(0).map(|bits| bits << amount).with_zeros(low_bits(amount)),
            Opcode::LShr if let Some(amount) = amount() => {
                of(0).map(|bits| bits >> amount).with_zeros(!(mask(width) >> amount))
            }
            Opcode::AShr if let Some(amount) = amount() => {
                of(0).map(|bits| (sign_extend(bits, width) >> amount) as u64)
            }
            Opcode::Trunc => of(0),
            Opcode::ZExt => of(0).with_zeros(!mask(self.width(self.type_of(operands[0]))?)),
            Opcode::SExt => {
                let from = self.width(self.type_of(operands[0]))?;
                of(0).map(|bits| sign_extend(bits, from) as u64)
            }
            Opcode::Select => of(1).either(of(2)),
            Opcode::Phi => self.inputs(id).map(|input| self.bits(input.0)).reduce(Bits::either)?,
            Opcode::Call if let Some(intrinsic) = self.intrinsic(id) => match intrinsic {
                Intrinsic::Ctlz | Intrinsic::Cttz | Intrinsic::Ctpop => Bits::at_most(width.into()),
                Intrinsic::UMin => Bits::at_most(most(1).min(most(2))),
                Intrinsic::UMax | Intrinsic::SMin | Intrinsic::SMax => of(1).either(of(2)),
                _ => return None,
            },
            _ => Bits::at_most(self.stated_range(id.into()).filter(|range| range.low < range.high)?.high - 1),
        })
    }

    /// An operand of `value` that has the same `wanted` bits.
    pub(super) fn same_in(&self, wanted: u64, value: Value) -> Option<Value> {
        let id = value.as_instruction()?;
        let &[left, right] = self.operands(id) else { return None };
        let leaves_alone = |other: Value| match self[id].opcode {
            Opcode::Or | Opcode::Xor => wanted & !self.bits(other).zeros == 0,
            Opcode::And => wanted & !self.bits(other).ones == 0,
            // A carry comes from below.
            Opcode::Add => u64::MAX.unbounded_shr(wanted.leading_zeros()) & !self.bits(other).zeros == 0,
            _ => false,
        };
        if leaves_alone(right) { Some(left) } else { leaves_alone(left).then_some(right) }
    }
}
