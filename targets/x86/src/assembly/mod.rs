//! Inline and module assembly: its constraints, its text, and that text in an object.

mod assemble;
mod constraints;
mod template;

use tenon_sdk::{Description, Output, SectionFlags, Setting};

use crate::X86;
use crate::subtarget::CodeModel;
use crate::table::{instruction, set};

/// The marks on the operands of inline assembly. That of a register is the bytes that the operand's type has of it.
pub(crate) mod mark {
    /// On the template: it is in Intel's syntax.
    pub const INTEL: u8 = 1;
    /// The base of a memory operand. Its offset follows.
    pub const MEMORY: u8 = 0x40;
    /// Plus a condition code: an output that says whether the flags meet that.
    pub const FLAG: u8 = 0x80;
}

/// `text` as GNU as must be given it. For LLVM, `.intel_syntax` means `noprefix`, and ends with the text.
fn for_gnu_as(text: &[u8]) -> Vec<u8> {
    const DIRECTIVE: &[u8] = b".intel_syntax";
    let (mut result, mut rest) = (Vec::with_capacity(text.len()), text);
    while let Some(start) = rest.windows(DIRECTIVE.len()).position(|window| window == DIRECTIVE) {
        let done;
        (done, rest) = rest.split_at(start + DIRECTIVE.len());
        result.extend(done);
        if rest.iter().find(|byte| !b" \t".contains(byte)).is_none_or(|next| b"\r\n;#/".contains(next)) {
            result.extend(b" noprefix");
        }
    }
    let has_switched = !result.is_empty();
    result.extend(rest);
    if has_switched {
        result.extend(b"\n\t.att_syntax");
    }
    result
}

impl X86 {
    pub(crate) fn describe_assembly(&self, description: &mut Description<'_>) {
        description.set(Setting::INLINE_ASSEMBLY, instruction::ASSEMBLY.0.into());
        description.set(Setting::ASSEMBLY_DIALECT_TAG, mark::INTEL.into());
        // It may push and pop, which renumbers the x87's registers.
        description.set(Setting::ASSEMBLY_CLOBBERS, set::X87.0.into());
        // Such an offset leaves room for that of a symbol or a slot.
        description.set(Setting::ASSEMBLY_OFFSET_BITS, 25);
        let symbols = match self.code_model {
            CodeModel::Medium | CodeModel::Large => 0,
            _ if self.is_position_independent => 1,
            _ => 2,
        };
        description.set(Setting::ASSEMBLY_SYMBOLS, symbols);
    }

    /// In text, prints the module's own assembly.
    pub(crate) fn print_module_assembly(&self, output: &mut Output<'_>) {
        let text = if output.is_object() { Vec::new() } else { output.module_assembly() };
        if !text.is_empty() {
            output.section(".text", SectionFlags::CODE, 1);
            output.write(for_gnu_as(&text));
            output.write("\n");
        }
    }
}
