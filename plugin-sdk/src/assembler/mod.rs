//! Puts inline and module-level assembly in an object, for any target with an instruction table.
//!
//! It reads GNU syntax in one pass. Instructions come from the table's own text, and a [`Dialect`] adds what is
//! particular to the target. Whatever it does not know is an error, never a guess.

mod directives;
mod expression;
mod forms;
mod sections;
mod statements;

use std::collections::{HashMap, HashSet};

pub use expression::Expression;
pub use forms::{Forms, expand_alias};

use crate::table::Immediate;
use crate::{Declaration, Operand, OperandKind, Output, Register, Result, Style, Symbol};
use statements::{Statements, split_arguments, split_name};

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
    let mut names = HashMap::new();
    for symbol in
        operands.iter().filter(|operand| operand.kind == OperandKind::SYMBOL).map(|operand| Symbol(operand.id))
    {
        names.insert(String::from_utf8_lossy(&output.symbol_name(symbol)).into_owned(), symbol);
    }
    let (constants, places, behind, ahead, locals, sections, frame) = Default::default();
    let mut assembler = Assembler { dialect, output, names, constants, places, behind, ahead, locals, sections, frame };
    let mut statements = Statements::new(&text);
    while let Some(statement) = statements.next() {
        assembler
            .statement(statement, &mut statements)
            .map_err(|fault| advise(format!("cannot assemble `{statement}`: {fault}")))?;
    }
    Ok(assembler.finish(&statements).map_err(|fault| advise(fault.to_string()))?)
}

/// The state of one piece of assembly text.
pub struct Assembler<'a, 'o> {
    dialect: &'a dyn Dialect,
    output: &'a mut Output<'o>,
    /// Symbols, as the text spells them.
    names: HashMap<String, Symbol>,
    /// The symbols that have been set to numbers.
    constants: HashMap<String, i64>,
    /// The section and offset of each label so far.
    places: HashMap<Symbol, (usize, u64)>,
    /// The labels that `1b` and `1f` stand for.
    behind: HashMap<u64, Symbol>,
    ahead: HashMap<u64, Symbol>,
    /// The symbols that `.local` has named.
    locals: HashSet<Symbol>,
    sections: sections::Sections,
    /// Within `.cfi_startproc`: the register and offset of the canonical frame address.
    frame: Option<(u16, i64)>,
}

impl<'o> Assembler<'_, 'o> {
    /// The object.
    pub fn output(&mut self) -> &mut Output<'o> {
        self.output
    }

    /// The symbol that `name`, with or without quotes, stands for.
    pub fn symbol(&mut self, name: &str) -> Result<Symbol> {
        if let Some(&symbol) = self.names.get(name) {
            return Ok(symbol);
        }
        let symbol = match split_name(name) {
            Some((_, "")) if !name.starts_with(|first: char| first.is_ascii_digit()) => {
                self.output.external(&statements::unquote(name)?)
            }
            _ => return Err(format!("`{name}` is no name of a symbol").into()),
        };
        self.names.insert(name.into(), symbol);
        Ok(symbol)
    }

    /// Defines a new label here, and gives a name that stands for it in expressions.
    pub fn label_here(&mut self) -> String {
        let label = self.output.label();
        let name = format!(".Lhere${}", label.index());
        self.define(label);
        self.names.insert(name.clone(), label);
        name
    }

    fn define(&mut self, symbol: Symbol) {
        self.output.define(symbol);
        self.places.insert(symbol, (self.sections.current(), self.output.offset()));
    }

    fn label(&mut self, name: &str) -> Result<()> {
        let symbol = match name.parse() {
            Ok(number) => {
                let label = self.ahead.remove(&number).unwrap_or_else(|| self.output.label());
                self.behind.insert(number, label);
                label
            }
            Err(_) => self.symbol(name)?,
        };
        self.define(symbol);
        Ok(())
    }

    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let (symbol, value) = (self.symbol(name)?, self.expression(value)?);
        match value.number() {
            Some(number) => self.constants.insert(name.into(), number),
            None if value.minus.is_none() && value.modifier.is_empty() => self.constants.remove(name),
            None => return Err("a symbol can only be set to a number, or to a symbol plus a number".into()),
        };
        self.output.declare(symbol, Declaration::EQUAL, value.symbol, value.addend);
        Ok(())
    }

    fn statement(&mut self, mut text: &str, statements: &mut Statements<'_>) -> Result<()> {
        while let Some((name, rest)) = split_name(text) {
            if let Some(value) = rest.trim_start().strip_prefix('=') {
                return self.set(name, value);
            }
            let Some(rest) = rest.trim_start().strip_prefix(':') else { break };
            self.label(name)?;
            text = rest.trim_start();
        }
        let (name, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let (name, arguments) = (name.to_ascii_lowercase(), split_arguments(rest));
        match (name.as_str(), &arguments[..]) {
            ("", _) => Ok(()),
            (".rept", [count]) => statements.repeat(self.number(count)?),
            (".endr", []) => statements.end_repeat(),
            (".if", [condition]) => statements.start_if(self.number(condition)? != 0),
            (".else", []) => statements.skip_else(),
            (".endif", []) => Ok(()),
            _ if self.dialect.statement(self, &name, &arguments)? => Ok(()),
            _ if name.starts_with('.') => self.directive(&name, &arguments),
            _ => self.instruction(&name, &arguments, 0),
        }
    }

    /// Appends the low `size` bytes of `number` in the target's order, `count` times.
    fn integers(&mut self, number: u64, size: usize, count: usize) {
        let (big, little) = (number.to_be_bytes(), number.to_le_bytes());
        self.output.data(&if self.dialect.is_big_endian() { &big[8 - size..] } else { &little[..size] }.repeat(count));
    }

    fn integer(&mut self, number: u64, size: usize) {
        self.integers(number, size, 1);
    }

    fn finish(&mut self, statements: &Statements<'_>) -> Result<()> {
        if let Some(number) = self.ahead.keys().min() {
            return Err(format!("the label {number} does not follow `{number}f` in the same assembly text").into());
        }
        if statements.is_repeating() || self.frame.is_some() {
            return Err("a `.rept` or a `.cfi_startproc` is never ended".into());
        }
        self.return_home();
        Ok(())
    }
}
