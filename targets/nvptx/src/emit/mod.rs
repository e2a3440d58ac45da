//! Writes the PTX of a module and its functions.

mod debug;
mod globals;
mod images;
pub(crate) mod print;
mod properties;

use tenon_sdk::{Code, Dwarf, Emit, Instruction, Linkage, Operand, Output, Result, Style, Symbol, SymbolKind, Text};

use self::print::{CLASSES, STYLE, print_call, print_styled, print_template};
use crate::{
    Nvptx,
    subtarget::variable,
    table::{TABLE, class, instruction, make},
};

impl Emit for Nvptx {
    fn style(&self) -> Style {
        STYLE
    }

    fn dwarf(&self) -> Option<&dyn Dwarf> {
        Some(self)
    }

    fn mangle(&self, name: &[u8], _linkage: Linkage) -> Result<Vec<u8>> {
        Ok(globals::mangle(name))
    }

    fn expand(&self, code: &mut Code<'_>, instruction: Instruction, operands: &[Operand]) -> Result<bool> {
        if instruction == Instruction::COPY {
            let mov = match tenon_sdk::RegisterClass(operands[0].detail) {
                class::PRED => instruction::MOV_PRED,
                class::B16 => instruction::MOV16,
                class::B32 => instruction::MOV32,
                _ => instruction::MOV64,
            };
            code.emit(mov, operands);
        }
        Ok(instruction == Instruction::COPY)
    }

    fn jump(&self, code: &mut Code<'_>, label: Symbol, _far: bool) -> Result<()> {
        let jump = make::jump(Operand::symbol(label, 0));
        code.emit(jump.instruction, &jump.operands);
        Ok(())
    }

    fn invert(&self, code: &mut Code<'_>, branch: Instruction, operands: &[Operand]) -> Result<bool> {
        code.emit(
            if branch == instruction::BRANCH_IF { instruction::BRANCH_UNLESS } else { instruction::BRANCH_IF },
            operands,
        );
        Ok(true)
    }

    fn start_module(&self, output: &mut Output<'_>) -> Result<()> {
        self.print_module(output)
    }

    fn start_function(&self, output: &mut Output<'_>) -> Result<()> {
        for key in [variable::VERSION, variable::HAS_SAMPLERS, variable::HAS_UNIFIED_TEXTURES] {
            let needed = output.variable(key);
            if needed != 0 {
                output.raise(key, needed);
            }
        }
        let function = output.function();
        let header = self.function_header(output, function)?;
        write!(output, "\n{header}\n{{\n");
        for (class, (ty, prefix)) in (0..).map(tenon_sdk::RegisterClass).zip(CLASSES) {
            let count = output.virtual_count(class);
            if count != 0 {
                writeln!(output, "\t.reg {ty} {prefix}<{count}>;");
            }
        }
        let frame = output.frame_needs();
        if frame.locals_alignment != 0 && (frame.locals_size != 0 || frame.locals_alignment > 1) {
            // An atomic operation on a byte, through a generic address, reads the word around it.
            let (alignment, size) = (frame.locals_alignment.max(4), frame.locals_size.max(1).next_multiple_of(4));
            let name = debug::frame_name(output);
            writeln!(output, "\t.local .align {alignment} .b8 {name}[{size}];");
        }
        for constant in output.symbols(SymbolKind::POOL) {
            let definition = self.variable(output, constant, "")?;
            writeln!(output, "\t{definition}");
        }
        Ok(())
    }

    fn print(&self, output: &mut Output<'_>, instruction: Instruction, operands: &[Operand]) -> Result<()> {
        match instruction {
            instruction::INLINE_ASSEMBLY => return self.print_assembly(output, operands),
            instruction::INTRINSIC => print_template(output, operands),
            instruction::OPEN_CALL => {
                let declarations = output.text(Text(operands[0].id));
                write!(output, "{{{declarations}");
            }
            instruction::CLOSE_CALL => output.write("}"),
            // These end with a brace, which takes no semicolon.
            instruction::LOAD128 | instruction::STORE128 | instruction::SWAP128 | instruction::COMPARE_SWAP128 => {
                TABLE.print(instruction, operands, output, print_styled)?;
            }
            _ => {
                match instruction {
                    instruction::CALL => print_call(output, operands),
                    _ => TABLE.print(instruction, operands, output, print_styled)?,
                }
                output.write(";");
            }
        }
        Ok(())
    }

    fn end_function(&self, output: &mut Output<'_>) -> Result<()> {
        output.write("}\n");
        Ok(())
    }

    fn end_module(&self, output: &mut Output<'_>) -> Result<()> {
        globals::print_aliases(output);
        Ok(())
    }
}
