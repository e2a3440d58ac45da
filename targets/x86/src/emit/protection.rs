//! What `-fcf-protection` and `-mfentry` put in the code: the marks where indirect branches may land, the note that
//! promises them, and the profiler's call.

use tenon_sdk::{Instruction, Operand, Output, Properties, Result, Revision, SectionFlags, Symbol, SymbolKind};
use tenon_x86_code::op;

use super::encode::Encoder;
use super::lines::{Sink, put};
use super::print::Printer;
use super::system::call;
use crate::X86;
use crate::operands::Modifier;
use crate::table::{instruction, make};

const NT_GNU_PROPERTY_TYPE_0: u32 = 5;
const GNU_PROPERTY_X86_FEATURE_1_AND: u32 = 0xc000_0002;

impl X86 {
    /// Writes what must come first in a function, even before the room to patch it.
    pub(super) fn mark_entry(&self, output: &mut Output<'_>, function: Symbol) -> Result<()> {
        let is_profiled = output.attribute(function, "fentry-call").is_some_and(|value| value == "true");
        if !is_profiled && !self.protection.tracks_branches {
            Ok(())
        } else if output.is_object() {
            self.write_entry(&mut Encoder(output), is_profiled)
        } else {
            output.write("\t");
            self.write_entry(&mut Printer::new(output), is_profiled).map(|()| output.write("\n"))
        }
    }

    fn write_entry<'o>(&self, sink: &mut impl Sink<'o>, is_profiled: bool) -> Result<()> {
        if self.protection.tracks_branches {
            put(sink, op!(endbr64), &[])?;
        }
        if is_profiled {
            // Binding it lazily would overwrite the static chain.
            let modifier = if self.is_position_independent { Modifier::Got } else { Modifier::None };
            let profiler = sink.output().external("__fentry__");
            call(sink, modifier.of(Operand::symbol(profiler, 0)))?;
        }
        Ok(())
    }

    /// Marks the blocks whose address is taken, landing pads, and where a call returns for the second time. A jump
    /// table cannot be written to, so its jump goes unchecked and its targets need no mark.
    pub(super) fn mark_branch_targets(&self, code: &mut Revision<'_>) {
        if !self.protection.tracks_branches {
            return;
        }
        for position in code.positions() {
            let is_followed_by_target = match (code.instruction(position), code.operands(position)) {
                (instruction::JUMP_IN_TABLE, &[to]) => {
                    code.replace(position, make::jump_untracked(to));
                    false
                }
                (Instruction::LABEL, &[label]) => {
                    label.value == 1 || label.as_symbol().kind() == SymbolKind::BLOCK_ADDRESS
                }
                _ => code.properties(position).contains(Properties::RETURNS_TWICE),
            };
            if is_followed_by_target && position + 1 < code.positions().end {
                code.insert(position + 1, make::branch_target());
            }
        }
    }

    /// A program has a protection only if each of its objects says so.
    pub(super) fn write_property_note(&self, output: &mut Output<'_>) {
        let features = u32::from(self.protection.tracks_branches) | u32::from(self.protection.has_shadow_stack) << 1;
        if features != 0 {
            let owner = u32::from_le_bytes(*b"GNU\0");
            let words = [4, 16, NT_GNU_PROPERTY_TYPE_0, owner, GNU_PROPERTY_X86_FEATURE_1_AND, 4, features, 0];
            output.section(".note.gnu.property", SectionFlags::NONE, 8);
            output.data(words.map(u32::to_le_bytes).as_flattened());
        }
    }
}
