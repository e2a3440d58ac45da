//! Record forms, which compare their result with zero in `cr0`. They look at the whole register, so in 64-bit code an
//! `i32` has them only where they extend its sign, or for equality where they clear its upper half.

use tenon_sdk::{Instruction, Node, Opcode, Operand, Selector, Type, Value};

use super::bits::{Form, width_mask};
use crate::PowerPc;
use crate::table::instruction::*;
use crate::table::{class, immediate, register};

/// A record form, and the operands that follow its two results.
struct Record(Instruction, Value, [Option<Operand>; 3]);

fn with_numbers(row: Instruction, source: Value, numbers: &[i64]) -> Option<Record> {
    Some(Record(row, source, std::array::from_fn(|position| numbers.get(position).copied().map(Operand::immediate))))
}

impl PowerPc {
    /// Sets `field` as comparing `value` with zero would, if one instruction can do so and compute `value` too.
    pub(super) fn record(&self, selector: &mut Selector<'_>, field: Value, value: Value, is_equality: bool) -> bool {
        let node = selector.node(value);
        let Some(Record(row, source, rest)) = self.record_form(selector, value, node, is_equality) else {
            return false;
        };
        let result = if selector.can_fold(value) {
            Operand::register(register::R0)
        } else if selector.take_over(value) {
            Operand::write(value, class::GPR)
        } else {
            return false;
        };
        let mut operands = [result; 6];
        operands[1] = Operand::write(field, class::CR).fixed(register::CR0);
        operands[2] = Operand::read(source, class::GPR);
        let count = operands[3..].iter_mut().zip(rest.into_iter().flatten()).map(|(to, from)| *to = from).count();
        selector.emit(row, &operands[..3 + count]);
        true
    }

    fn record_form(&self, selector: &mut Selector<'_>, value: Value, node: Node, is_equality: bool) -> Option<Record> {
        let ([left, right, ..], is_whole) = (node.operands, node.ty == self.word());
        let row = match node.opcode {
            Opcode::ADD => ADD_RECORD,
            Opcode::SUB => SUBF_RECORD,
            Opcode::AND => AND_RECORD,
            Opcode::OR => OR_RECORD,
            Opcode::XOR => XOR_RECORD,
            Opcode::SHL | Opcode::LSHR => Instruction::NONE,
            // These fill the whole register with the sign.
            Opcode::SEXT => return with_numbers(EXTSW_RECORD, left, &[]),
            Opcode::SEXT_IN_REGISTER => {
                return with_numbers(
                    [EXTSB_RECORD, EXTSH_RECORD, EXTSW_RECORD][node.immediate as usize / 16],
                    left,
                    &[],
                );
            }
            Opcode::ASHR if node.ty == Type::I32 => {
                let amount = selector.constant_of(right).filter(|&amount| immediate::U5.fits(amount))?;
                return with_numbers(SRAWI_RECORD, left, &[amount]);
            }
            _ => return None,
        };
        match (node.opcode, selector.constant_of(right)) {
            (Opcode::ADD, Some(addend)) => {
                return with_numbers(ADDIC_RECORD, left, &[addend]).filter(|_| is_whole && immediate::S16.fits(addend));
            }
            (Opcode::AND | Opcode::SHL | Opcode::LSHR, Some(constant)) if is_whole || is_equality => {
                if let Some(record) = self.masking_record(selector, value, node, constant) {
                    return Some(record);
                }
            }
            (_, Some(_)) => return None,
            (_, None) => {}
        }
        let (first, second) = if row == SUBF_RECORD { (right, left) } else { (left, right) };
        let record = Record(row, first, [Some(Operand::read(second, class::GPR)), None, None]);
        (is_whole && row != Instruction::NONE).then_some(record)
    }

    fn masking_record(&self, selector: &mut Selector<'_>, value: Value, node: Node, constant: i64) -> Option<Record> {
        let chain = self.field_of(selector, value, node);
        let (source, mask) = match chain {
            Some((field, _)) => (field.source, (field.shift == 0).then_some(field.mask)),
            None => (node.operands[0], (node.opcode == Opcode::AND).then(|| constant as u64 & width_mask(node.ty))),
        };
        match (mask, chain.map(|chain| chain.1)) {
            (Some(mask @ ..=0xffff), _) => with_numbers(ANDI_RECORD, source, &[mask as i64]),
            (Some(mask), _) if mask & !0xffff_0000 == 0 => with_numbers(ANDIS_RECORD, source, &[mask as i64 >> 16]),
            (_, form) => match form? {
                Form::Word { rotation, first, last } => with_numbers(RLWINM_RECORD, source, &[rotation, first, last]),
                Form::ClearLeft { rotation, first } => with_numbers(RLDICL_RECORD, source, &[rotation, first]),
                Form::ClearRight { rotation, last } => with_numbers(RLDICR_RECORD, source, &[rotation, last]),
                Form::ClearBoth { rotation, first } => with_numbers(RLDIC_RECORD, source, &[rotation, first]),
            },
        }
    }
}
