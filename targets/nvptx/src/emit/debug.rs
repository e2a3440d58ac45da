//! The sections that cuda-gdb reads, which ptxas completes (PTX ISA, "Debugging Directives").

use tenon_sdk::{Context, Dwarf, DwarfAddress, Output, Result};

use crate::Nvptx;
use crate::subtarget::{space, variable};

/// ptxas takes only so many numbers in one directive.
const BYTES_PER_LINE: usize = 40;

/// The name of the current function's block of locals. The sections can name it only if no other has the same.
pub(super) fn frame_name(context: &mut Context<'_>) -> String {
    match context.variable(variable::IS_DEBUGGED) {
        0 => "%frame".into(),
        _ => format!("%frame{}", context.function().index()),
    }
}

fn print_bytes(output: &mut Output<'_>, bytes: &[u8]) {
    for line in bytes.chunks(BYTES_PER_LINE) {
        for (position, &byte) in line.iter().enumerate() {
            output.write(if position == 0 { "\n.b8 " } else { "," });
            output.integer(byte.into());
        }
    }
}

impl Dwarf for Nvptx {
    fn frame_space(&self) -> Option<u32> {
        Some(space::LOCAL)
    }

    fn address_classes(&self) -> &[(u32, u8)] {
        // A global in the generic space is put in the global one.
        &[(space::CONSTANT, 4), (space::GENERIC, 5), (space::GLOBAL, 5), (space::LOCAL, 6), (space::SHARED, 8)]
    }

    fn frame_symbol(&self, context: &mut Context<'_>) -> Result<Vec<u8>> {
        context.set_variable(variable::IS_DEBUGGED, 1);
        Ok(frame_name(context).into())
    }

    fn section(&self, output: &mut Output<'_>, name: &str, bytes: &[u8], addresses: &[DwarfAddress]) -> Result<()> {
        output.raise(variable::IS_DEBUGGED, 1);
        write!(output, "\n.section {name}\n{{");
        let mut done = 0;
        for DwarfAddress { offset, size, name, addend } in addresses {
            print_bytes(output, &bytes[done..*offset as usize]);
            write!(output, "\n.b{} ", 8 * size);
            output.write(name);
            if *addend != 0 {
                write!(output, "+{addend}");
            }
            done = (offset + size) as usize;
        }
        print_bytes(output, &bytes[done..]);
        output.write("\n}\n");
        Ok(())
    }
}
