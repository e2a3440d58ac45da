//! Checks the instructions that a plugin makes.

use tenon_abi::{Instruction, Operand, OperandKind, Symbol, Text};
use tenon_graph::Editor;

use super::{Checked, ensure};

#[inline]
pub(crate) fn check_row(editor: &Editor<'_>, instruction: Instruction) -> Checked<()> {
    let is_hosts = || matches!(instruction, Instruction::COPY | Instruction::UNDEFINED | Instruction::LABEL);
    let exists = instruction.index() < editor.target.description.instruction_count() || is_hosts();
    ensure(exists, || format!("there is no instruction {}", instruction.0))
}

/// Checks one of the `operands` of `instruction`. Until selection, a definition names no value.
#[inline(always)]
pub(crate) fn check_operand(
    editor: &Editor<'_>,
    (instruction, operands): (Instruction, &[Operand]),
    operand: &Operand,
    is_selecting: bool,
) -> Checked<()> {
    let (description, id) = (&editor.target.description, operand.id as usize);
    let has_class = || usize::from(operand.detail) < description.classes().len() || operand.detail == u16::MAX;
    let has_place = || operand.value < description.registers().len() as i64;
    let is_value = || id < editor.graph.nodes.len();
    let is_valid = match operand.kind {
        OperandKind::IMMEDIATE | OperandKind::EDGE => true,
        OperandKind::USE => is_value() && has_class() && has_place(),
        OperandKind::DEF | OperandKind::EARLY_DEF => (is_value() || !is_selecting) && has_class() && has_place(),
        OperandKind::TIED_USE => {
            is_value() && has_class() && operands.get(operand.value as usize).is_some_and(|def| def.is_def())
        }
        OperandKind::REGISTER | OperandKind::CLOBBER | OperandKind::EARLY_CLOBBER => id < description.registers().len(),
        OperandKind::CLOBBER_SET => id < description.sets().len(),
        OperandKind::SLOT => id < editor.machine.tables.frame.slots.len(),
        OperandKind::TEXT => editor.machine.tables.text(Text(operand.id)).is_some(),
        OperandKind::SYMBOL => {
            editor.global_of(Symbol(operand.id)).is_some() || editor.symbol_facts(Symbol(operand.id)).is_some()
        }
        _ => false,
    };
    if is_valid { Ok(()) } else { Err(complaint(editor, instruction, operand)) }
}

#[cold]
fn complaint(editor: &Editor<'_>, instruction: Instruction, operand: &Operand) -> String {
    let name = editor.target.description.instruction_name(instruction);
    format!("instruction {name} has an operand out of range: {operand:?}")
}
