//! The room that `-fpatchable-function-entry` leaves around a function's entry, and the record of where it is.

use tenon_abi::Instruction;
use tenon_ir::View;
use tenon_machine::Failure;

use crate::services::Host;
use crate::sink::{Expression, LocalKind, Name};

/// As in clang's option.
const MOST_INSTRUCTIONS: u32 = u16::MAX as u32;

/// How many instructions that do nothing lie before the function's symbol, and how many ahead of its prologue.
#[derive(Default)]
pub(crate) struct PatchRoom {
    pub before: u32,
    after: u32,
    /// The instruction, and the label of the first of them.
    filler: Option<(Instruction, Name<'static>)>,
}

fn attribute<'a>(view: &View<'a>, key: &str) -> Option<&'a str> {
    view.string_attribute(view.module.global(view.body.function()).function()?.attributes().function(), key)
}

impl Host<'_> {
    /// A target that names no such instruction makes the room itself, or the function is refused later.
    pub(crate) fn patch_room(&mut self, view: &View<'_>) -> Result<PatchRoom, Failure> {
        let Some(instruction) = self.description.no_operation() else { return Ok(PatchRoom::default()) };
        let count = |key| {
            let Some(text) = attribute(view, key) else { return Ok(0) };
            let count = text.parse().ok().filter(|&count| count <= MOST_INSTRUCTIONS);
            count.ok_or_else(|| format!("the attribute `{key}` must be a number from 0 to {MOST_INSTRUCTIONS}"))
        };
        let (before, after) = (count("patchable-function-prefix")?, count("patchable-function-entry")?);
        let function = view.body.function().index() as u32;
        let mut label = || Name::Local(LocalKind::Label, function, self.function.tables.label().index() as u32);
        let filler = (before + after != 0).then(|| (instruction, label()));
        Ok(PatchRoom { before, after, filler })
    }

    /// Writes the part of the room that lies before the symbol, or the rest.
    pub(crate) fn write_patch_room(&mut self, room: &PatchRoom, is_before: bool) -> Result<(), Failure> {
        let Some((instruction, label)) = room.filler else { return Ok(()) };
        if is_before == (room.before != 0) {
            self.out().sink().define(label);
        }
        let count = if is_before { room.before } else { room.after };
        (0..count).try_for_each(|_| self.write_instruction(instruction, &[]))
    }

    pub(crate) fn write_patch_record(&mut self, view: &View<'_>, room: &PatchRoom) {
        let Some((_, label)) = room.filler else { return };
        let name = attribute(view, "patchable-function-entry-section");
        let (section, size) =
            (self.emitter.patch_section(view.body.function(), name), view.module.layout().pointer_bits(0) / 8);
        let sink = self.out().sink();
        sink.section(&section, size.into());
        sink.address(size, Expression::of(label));
    }
}
