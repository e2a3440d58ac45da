//! The location of a variable at one spot, put together from the records that hold for its bits.

use gimli::constants as dw;
use tenon_ir::{Constant, DebugRecord, RecordKind, Value, debug_operation};
use tenon_machine::debug::Part;

use super::narrowed::{UsedBits, position};
use super::values::Values;
use crate::expression::Expression;
use crate::stream::Stream;

/// Some bits of a variable, from the first up to the second, which may be past its end.
pub(super) type Bits = [u64; 2];

/// Writes the pieces of one location, in rising order.
pub(super) struct Pieces<'a, F> {
    pub out: &'a mut Stream,
    /// Gives the size of the variable in bits.
    pub size: F,
    /// How many bits are described or passed over; `u64::MAX` if all are.
    pub done: u64,
}

impl<F: FnMut() -> Option<u64>> Pieces<'_, F> {
    /// Has `write` append the location of `bits`, which are all there is if they have no end.
    fn add(&mut self, [start, mut end]: Bits, write: impl FnOnce(&mut Stream) -> Option<()>) -> Option<()> {
        let (mark, is_whole) = (self.out.mark(), [start, end] == [0, u64::MAX]);
        if !is_whole {
            let size = (self.size)();
            end = if end == u64::MAX { size? } else { end };
            // A debugger rejects a location that is larger than its variable.
            (self.done <= start && start < end && size.is_none_or(|size| end <= size)).then_some(())?;
        }
        if start > self.done {
            self.out.piece(start - self.done);
        }
        if write(self.out).is_none() {
            self.out.truncate(mark);
            return None;
        }
        if !is_whole {
            self.out.piece(end - start);
        }
        self.done = end;
        Some(())
    }

    /// Says that the bits which are left have no location, and whether any have one.
    pub fn finish(mut self) -> bool {
        if !matches!(self.done, 0 | u64::MAX)
            && let Some(rest @ 1..) = (self.size)().and_then(|size| size.checked_sub(self.done))
        {
            self.out.piece(rest);
        }
        self.done != 0
    }
}

impl<'a> Values<'a> {
    fn parts(&self, operand: Value) -> &'a [Part] {
        let tables = self.code.tables;
        let parts = position(self.code.view, operand).and_then(|index| *tables.values.get(index)?);
        parts.map_or(&[], |parts| &tables.parts[parts.range()])
    }

    /// The bits of an operand that is a number, and how many they are.
    fn number(&self, operand: Value) -> Option<(u128, u32)> {
        let view = self.code.view;
        let number = match view.constant(operand.as_constant()?) {
            Constant::Integer(words) => words.iter().take(2).rev().fold(0, |bits, &word| bits << 64 | u128::from(word)),
            // The halves of a double-double lie in memory as two doubles do.
            Constant::Float(bits) if self.is_double_double(operand) && self.code.info.format.is_big_endian => {
                bits.rotate_left(64)
            }
            Constant::Float(bits) => bits,
            Constant::Zero => 0,
            _ => return None,
        };
        let bits = view.size_in_bits(view.type_of(operand));
        (1..=128).contains(&bits).then_some((number, if bits == 80 { 128 } else { bits as u32 }))
    }

    fn is_double_double(&self, operand: Value) -> bool {
        let view = self.code.view;
        matches!(view.ty(view.type_of(operand)), tenon_ir::Type::Float(tenon_ir::FloatKind::PpcFp128))
    }

    /// Appends what puts an operand on the stack, extended as `extension` says.
    fn push_operand(&mut self, out: &mut Stream, operand: Value, extension: Option<bool>) -> Option<()> {
        let format = self.code.info.format;
        let bits = match (self.parts(operand), self.number(operand)) {
            ([part], _) if self.is_all_of(part, operand) => self.push(out, part).map(|()| part.bits)?,
            (_, Some((number, bits))) if bits <= 8 * u32::from(format.address_size) => {
                out.push_constant(number as i64);
                bits
            }
            _ => return self.push_global(out, operand.as_global()?),
        };
        if let Some(is_signed) = extension.or((!bits.is_multiple_of(8)).then_some(false)) {
            out.extend(format, bits.into(), is_signed);
        }
        Some(())
    }

    fn is_all_of(&self, part: &Part, operand: Value) -> bool {
        part.offset == 0 && u64::from(part.bits) >= self.code.view.size_in_bits(self.code.view.type_of(operand))
    }

    fn compute(&mut self, out: &mut Stream, expression: &Expression<'_>, operands: &[Value]) -> Option<()> {
        let (format, extension) = (self.code.info.format, expression.extension());
        if !expression.is_variadic {
            self.push_operand(out, *operands.first()?, extension)?;
        }
        expression.translate(format, out, |out, number| self.push_operand(out, *operands.get(number)?, extension))
    }

    fn least_used_bits(&mut self, operands: &[Value]) -> Option<u64> {
        let view = self.code.view;
        let used = self.used_bits.get_or_insert_with(|| UsedBits::new(view));
        operands.iter().filter_map(|&operand| used.narrowed(view, operand)).min()
    }

    /// Adds the pieces for those `bits` of its variable that `record` holds for.
    pub fn describe(
        &mut self,
        pieces: &mut Pieces<'_, impl FnMut() -> Option<u64>>,
        record: &DebugRecord,
        bits: Bits,
    ) -> Option<()> {
        let (body, format) = (self.code.view.body, self.code.info.format);
        let expression = Expression::new(body.debug_expression(record), record.kind == RecordKind::Declare);
        let (operands, own) = (body.debug_operands(record), covered(expression.fragment));
        if !expression.is_value {
            let skipped = Some(bits[0] - own[0]).filter(|skipped| skipped.is_multiple_of(8))?;
            return pieces
                .add(bits, |out| self.compute(out, &expression, operands).map(|()| out.add_offset(skipped / 8)));
        }
        if is_salvaged(body.debug_expression(record))
            && let Some(used) = self.least_used_bits(operands)
            && expression.fragment.map(|[_, size]| size).or_else(&mut pieces.size).is_none_or(|size| used < size)
        {
            return None;
        }
        if let ([], &[operand]) = (expression.words, operands) {
            // An integer that is wider than its variable stands for its low end, which on such a machine comes last.
            let excess = match format.is_big_endian.then(|| self.code.view.ty(self.code.view.type_of(operand))) {
                Some(tenon_ir::Type::Integer(width)) => {
                    let size = expression.fragment.map(|[_, size]| size).or_else(&mut pieces.size);
                    size.map_or(0, |size| u64::from(width).saturating_sub(size) as u32)
                }
                _ => 0,
            };
            if let Some((number, width)) = self.number(operand) {
                let width = width - excess;
                // Only the low end of a number is at a known end of its bits.
                let number = match bits[0] - own[0] {
                    _ if bits == own => number,
                    skipped if !format.is_big_endian && bits[1] - own[0] <= width.into() => number >> skipped,
                    _ => return None,
                };
                let width = if bits == own { width } else { (bits[1] - bits[0]) as u32 };
                return pieces.add(bits, |out| {
                    out.constant_value(format, number, width);
                    Some(())
                });
            }
            if operand.as_global().is_none() {
                for whole in self.parts(operand).iter().filter(|part| part.offset + part.bits > excess) {
                    let cut = excess.saturating_sub(whole.offset);
                    let part = &Part { offset: whole.offset + cut - excess, bits: whole.bits - cut, ..*whole };
                    let start = own[0].saturating_add(part.offset.into());
                    let end = start.saturating_add(part.bits.next_multiple_of(8).into()).min(own[1]);
                    let place = if self.is_all_of(whole, operand) { own } else { [start, end] };
                    if bits[0] <= place[0] && place[1] <= bits[1] {
                        pieces.add(place, |out| self.locate(out, part, place == [0, u64::MAX]));
                    }
                }
                return Some(());
            }
        }
        (bits == own).then_some(())?;
        pieces.add(bits, |out| self.compute(out, &expression, operands).map(|()| out.op(dw::DW_OP_stack_value)))
    }
}

/// Whether an expression stands in for instructions that the optimizer has deleted.
fn is_salvaged(words: &[u64]) -> bool {
    debug_operation::split(words).any(|operation| operation.0 == u64::from(dw::DW_OP_stack_value.0))
}

/// The bits that an expression with this fragment describes.
pub(super) fn covered(fragment: Option<[u64; 2]>) -> Bits {
    fragment.map_or([0, u64::MAX], |[offset, size]| [offset, offset.saturating_add(size)])
}
