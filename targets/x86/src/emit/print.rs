//! Assembly text, in AT&T's syntax.

use tenon_sdk::{Output, Result, Symbol};
use tenon_x86_code::Argument;

use super::lines::{Line, Sink};
use crate::operands::Modifier;

/// Prints the lines of one row. The host indents the first, and ends the last.
pub(super) struct Printer<'p, 'o> {
    output: &'p mut Output<'o>,
    separator: &'static str,
}

impl<'p, 'o> Printer<'p, 'o> {
    pub fn new(output: &'p mut Output<'o>) -> Self {
        Self { output, separator: "" }
    }
}

impl<'o> Sink<'o> for Printer<'_, 'o> {
    fn output(&mut self) -> &mut Output<'o> {
        self.output
    }

    fn write(&mut self, line: &Line) -> Result<()> {
        self.output.write(std::mem::replace(&mut self.separator, "\n\t"));
        let instruction = line.instruction();
        let printed = instruction.print(self.output, |output, position| {
            let symbol =
                if instruction.arguments[position] == Argument::Symbolic { line.immediate } else { line.displacement };
            // Without parentheses, a name that starts with `$` would be an immediate.
            let is_enclosed = output.symbol_name(symbol.as_symbol()).starts_with(b"$");
            output.write(if is_enclosed { "(" } else { "" });
            output.symbol(symbol.as_symbol(), 0);
            output.write(if is_enclosed { ")" } else { "" });
            output.write(Modifier::on(symbol).spelling());
            if symbol.value != 0 {
                write!(output, "{:+}", symbol.value);
            }
        });
        Ok(printed.map_err(|error| error.to_string())?)
    }

    fn bytes(&mut self, bytes: &[u8]) {
        for byte in bytes {
            self.output.write(std::mem::replace(&mut self.separator, "\n\t"));
            write!(self.output, ".byte\t{byte:#x}");
        }
    }

    fn define(&mut self, label: Symbol) {
        self.output.write("\n");
        self.output.symbol(label, 0);
        self.output.write(":");
    }
}
