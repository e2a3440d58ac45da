//! Puts inline and module-level assembly in an object, for any target with an instruction table.
//!
//! It reads GNU syntax. Instructions come from the table's own text, and a [`Dialect`] adds what is particular to the
//! target. Whatever it does not know is an error, never a guess.
//!
//! One pass is nearly always enough. If a statement fails, that may be for want of a label or a number that is defined
//! further on. The output is then taken back and the text is read again, with what the last pass found for those, until
//! a pass finds the same.

mod control;
mod directives;
mod expression;
mod forms;
mod macros;
mod sections;
mod statements;
mod symbols;
mod unwind;

pub use expression::Expression;
pub use forms::{Encoded, Forms, expand_alias, split_base};
pub(crate) use macros::macro_key;

use crate::error::answered;
use crate::services::assemble_service;
use crate::table::Immediate;
use crate::{Error, Operand, Output, Register, Result, Style};
use control::Source;
use statements::{split_arguments, split_name, split_word};
use symbols::{Findings, Symbols};

/// Text whose labels still move after this many passes defines them in a circle.
const PASS_LIMIT: usize = 16;

/// What is particular to a target's assembly language.
pub trait Dialect {
    /// The instructions of its table. Make them once, and keep them.
    fn forms(&self) -> &Forms;

    /// Whether the most significant byte of data and instructions comes first.
    fn is_big_endian(&self) -> bool;

    /// An instruction of more bytes than this is several such units, the most significant first in either byte order.
    fn code_unit(&self) -> usize {
        8
    }

    /// Comes before the relocations and the bytes of each instruction of the table.
    fn start_instruction(&self, _output: &mut Output<'_>, _bytes: usize) {}

    /// The register with this name.
    fn register(&self, name: &str) -> Option<Register> {
        self.forms().table().register(name)
    }

    /// The number that a name stands for, in an operand that cannot be an address or is a `numeric` register.
    fn constant(&self, _name: &str) -> Option<i64> {
        None
    }

    /// The number for an operand that has a symbol or a modifier. This records its relocation, if it needs one.
    fn operand(&self, output: &mut Output<'_>, value: &Expression, range: &'static Immediate) -> Result<i64>;

    /// Records the relocation for `size` bytes of data that have a modifier.
    fn data(&self, _output: &mut Output<'_>, value: &Expression, _size: u32) -> Result<()> {
        Err(format!("the modifier {} is not known in data", value.modifier).into())
    }

    /// Gets the first look at each directive and instruction, for those of its own. Gives false to pass.
    fn statement(&self, _assembler: &mut Assembler<'_, '_>, _name: &str, _arguments: &[&str]) -> Result<bool> {
        Ok(false)
    }
}

/// Appends what `text` stands for to an object. `operands` are those of inline assembly, whose symbols it may spell.
pub fn assemble(
    dialect: &dyn Dialect,
    style: &Style,
    output: &mut Output<'_>,
    text: &[u8],
    operands: &[Operand],
) -> Result<()> {
    let advise = |fault: String| format!("{fault}; -filetype=asm leaves assembly text to the system's assembler");
    let text = str::from_utf8(text).map_err(|_| advise("assembly text is not UTF-8".into()))?;
    let text = statements::separate(text, style.comment());
    let (service, mut earlier) = (assemble_service().ok(), Findings::default());
    for pass in 0..PASS_LIMIT {
        service.into_iter().for_each(|service| answered((service.start_attempt)(output.host())));
        let (symbols, sections) = (Symbols::new(output, operands, earlier), sections::Sections::new(operands));
        let source = Source::new(&text);
        let mut assembler = Assembler { dialect, style, output, source, symbols, sections, unwind: Default::default() };
        assembler.symbols.is_late = pass >= PASS_LIMIT / 2;
        let outcome = assembler.read_all().map_err(|fault| advise(fault.to_string()))?;
        let (is_settled, has_guessed) = (assembler.symbols.is_settled(), assembler.symbols.has_guessed);
        match (outcome, service) {
            (Ok(()), _) if is_settled || !has_guessed => {
                assembler.keep_symbols();
                service.into_iter().for_each(|service| answered((service.end_attempt)(output.host(), true)));
                return Ok(());
            }
            (_, Some(service)) if !is_settled => {
                earlier = assembler.symbols.found;
                answered((service.end_attempt)(output.host(), false));
            }
            (outcome, _) => return Ok(outcome.map_err(|fault| advise(fault.to_string()))?),
        }
    }
    Err(advise("the places of its labels depend on themselves".into()).into())
}

/// The state of one pass over a piece of assembly text.
pub struct Assembler<'a, 'o> {
    dialect: &'a dyn Dialect,
    style: &'a Style,
    output: &'a mut Output<'o>,
    source: Source,
    symbols: Symbols,
    sections: sections::Sections,
    unwind: unwind::State,
}

fn within(statement: &str) -> impl Fn(Error) -> Error {
    const SHOWN: usize = 200;
    let (shown, more) =
        (&statement[..statement.floor_char_boundary(SHOWN)], if statement.len() > SHOWN { "..." } else { "" });
    move |fault| format!("cannot assemble `{shown}{more}`: {fault}").into()
}

impl<'o> Assembler<'_, 'o> {
    /// The object.
    pub fn output(&mut self) -> &mut Output<'o> {
        self.output
    }

    /// Makes one pass. The outer error ends it at once; the inner one is the first that another pass might mend.
    fn read_all(&mut self) -> Result<Result<()>> {
        let mut outcome = Ok(());
        while let Some(statement) = self.source.next()? {
            let obeyed = self.statement(&statement);
            outcome = match obeyed.map_err(within(&statement)) {
                Ok(obeyed) => outcome.and(obeyed.map_err(within(&statement))),
                Err(fault) if outcome.is_ok() => return Err(fault),
                Err(_) => break,
            };
        }
        Ok(outcome.and_then(|()| self.finish()))
    }

    /// Obeys one statement, with errors as for [`Assembler::read_all`].
    fn statement(&mut self, mut text: &str) -> Result<Result<()>> {
        while let Some((name, rest)) = split_name(text).filter(|_| self.source.is_active()) {
            if let Some(value) = rest.trim_start().strip_prefix('=') {
                return Ok(self.set(name, value));
            }
            let Some(rest) = rest.trim_start().strip_prefix(':') else { break };
            self.label(name)?;
            text = rest.trim_start();
        }
        let (name, rest) = split_word(text);
        let name = name.to_ascii_lowercase();
        if name.is_empty() || self.control(&name, rest)? || self.invoke_macro(text)? {
            return Ok(Ok(()));
        }
        let arguments = split_arguments(rest);
        Ok(match self.dialect.statement(self, &name, &arguments) {
            Ok(false) if name.starts_with('.') => self.directive(&name, &arguments),
            Ok(false) => self.instruction(&name, &arguments, 0),
            outcome => outcome.map(drop),
        })
    }

    /// Appends the low `size` bytes of `number` in the target's order, `count` times.
    fn integers(&mut self, number: u64, size: usize, count: usize) {
        let (big, little) = (number.to_be_bytes(), number.to_le_bytes());
        self.output.data(&if self.dialect.is_big_endian() { &big[8 - size..] } else { &little[..size] }.repeat(count));
    }

    fn integer(&mut self, number: u64, size: usize) {
        self.integers(number, size, 1);
    }

    fn finish(&mut self) -> Result<()> {
        self.source.check_end()?;
        self.symbols.check_end()?;
        if self.unwind.open_records != 0 && !self.symbols.is_in_function {
            return Err("a `.cfi_startproc` is never ended".into());
        }
        self.return_home()
    }
}
