//! Restates a record whose operand is no longer computed in terms of what that was computed from.

use gimli::constants as dw;
use tenon_ir::debug_operation::{CONVERT, DEREF, split, without_fragment};
use tenon_ir::draft::{Position, Record};
use tenon_ir::{InstructionId, Opcode, RecordKind, TypeId, Value};

use super::{Words, with_fragment};
use crate::function::Function;
use crate::simplify::mask;

/// How many words an expression may grow to, and how many instructions back it may reach.
const LONGEST: usize = 24;
const DEEPEST: usize = 6;

pub(super) const fn word(operation: dw::DwOp) -> u64 {
    operation.0 as u64
}

const CONSTANT: u64 = word(dw::DW_OP_constu);
const STACK_VALUE: u64 = word(dw::DW_OP_stack_value);

/// The operations whose low bits depend only on the low bits of their operands. A debugger computes in whole words.
const MODULAR: [(Opcode, dw::DwOp); 7] = [
    (Opcode::Add, dw::DW_OP_plus),
    (Opcode::Sub, dw::DW_OP_minus),
    (Opcode::Mul, dw::DW_OP_mul),
    (Opcode::And, dw::DW_OP_and),
    (Opcode::Or, dw::DW_OP_or),
    (Opcode::Xor, dw::DW_OP_xor),
    (Opcode::Shl, dw::DW_OP_shl),
];

impl Function<'_> {
    /// Leaves a record with operands that exist, or withdraws it. Gives the entry that stands for it.
    pub(super) fn salvage(&mut self, id: InstructionId, record: Record) -> InstructionId {
        self.resolve_operands(id);
        if !self.operands(id).iter().any(|&operand| self.is_gone(operand)) {
            return id;
        }
        let Some((operand, words)) = self.recomputed(id, &record) else {
            self.withdraw(id);
            return id;
        };
        let (record, location) = (self.restate(record, record.kind, &words), self[id].location);
        self.add_record(Position::Before(id), record, location, &[operand]);
        self.remove(id);
        InstructionId::new(self.id_count() - 1)
    }

    fn is_gone(&self, value: Value) -> bool {
        value.as_instruction().is_some_and(|id| self.is_removed(id))
    }

    fn recomputed(&mut self, id: InstructionId, record: &Record) -> Option<(Value, Words)> {
        let (&[mut operand], (own, fragment)) = (self.operands(id), without_fragment(self.expression(record))) else {
            return None;
        };
        let is_address = record.kind == RecordKind::Declare || split(own).last().is_some_and(|last| last.0 == DEREF);
        let is_modular = |code: u64| {
            matches!(code, CONSTANT | CONVERT | STACK_VALUE | DEREF)
                || code == word(dw::DW_OP_plus_uconst)
                || MODULAR.iter().any(|known| word(known.1) == code)
        };
        let mut words = Some(Words::from_slice(own)).filter(|own| split(own).all(|step| is_modular(step.0)))?;
        for _ in 0..DEEPEST {
            let gone = operand.as_instruction()?;
            self.resolve_operands(gone);
            let steps = self.steps_of(gone)?;
            if words.is_empty() && !steps.is_empty() && !is_address {
                words.push(STACK_VALUE);
            }
            words.insert_from_slice(0, &steps);
            operand = self.operands(gone)[0];
            if !self.is_gone(operand) {
                return (words.len() <= LONGEST).then(|| (operand, with_fragment(&words, fragment)));
            }
        }
        None
    }

    /// The operations that make the result of an instruction from its first operand.
    fn steps_of(&self, id: InstructionId) -> Option<Words> {
        let (instruction, operands, word_bits) = (&self[id], self.operands(id), self.module.layout().pointer_bits(0));
        let width =
            |ty| if ty == TypeId::PTR { Some(word_bits) } else { self.width(ty).filter(|&bits| bits <= word_bits) };
        let (to, from) = (width(instruction.ty)?, width(self.type_of(*operands.first()?))?);
        let extension = |encoding: dw::DwAte| [from, to].map(|bits| [CONVERT, bits.into(), encoding.0.into()]).concat();
        Some(match instruction.opcode {
            Opcode::PtrToInt | Opcode::IntToPtr | Opcode::Bitcast if to == from => Words::new(),
            Opcode::Trunc => [CONSTANT, mask(to), word(dw::DW_OP_and)][..].into(),
            Opcode::ZExt => extension(dw::DW_ATE_unsigned).into(),
            Opcode::SExt => extension(dw::DW_ATE_signed).into(),
            Opcode::GetElementPtr => {
                match tenon_values::constant_offset(&self.view(), instruction.element(), &operands[1..])? {
                    0 => Words::new(),
                    offset @ 1.. => [word(dw::DW_OP_plus_uconst), offset as u64][..].into(),
                    offset => [CONSTANT, offset.unsigned_abs(), word(dw::DW_OP_minus)][..].into(),
                }
            }
            opcode => {
                let (_, operation) = MODULAR.iter().find(|known| known.0 == opcode && to.is_multiple_of(8))?;
                [CONSTANT, self.signed(operands[1])? as u64, word(*operation)][..].into()
            }
        })
    }
}
