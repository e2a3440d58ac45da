//! Reads one instruction of assembly text, in either syntax. Expressions are left to the caller.

mod names;
mod operands;

use crate::form::flag;
use crate::{Argument, Base, Encoded, Instruction, Memory, Mnemonic, Prefixes, op};
use operands::Operand;

pub use operands::{is_newer_register, is_reserved_word};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Att,
    Intel,
}

/// Gives an expression's value if that is a plain number, and the caller's own form of it.
pub type Evaluate<'e, E> = &'e mut dyn FnMut(&str) -> Result<(Option<i64>, E), String>;

/// What a displacement is counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reference {
    Absolute,
    /// Data, from the end of the instruction.
    Rip,
    /// Code, from the end of the instruction.
    Branch,
}

/// The bytes of one statement, and the expressions that its fields await.
#[derive(Debug)]
pub struct Statement<E> {
    /// Prefixes that come before `code`.
    pub prefixes: Vec<u8>,
    /// `None` for prefixes that stand alone.
    pub code: Option<(Mnemonic, Encoded)>,
    /// The same branch with an 8-bit distance.
    pub short: Option<Encoded>,
    pub displacement: Option<(Reference, E)>,
    pub immediate: Option<E>,
}

/// The byte of a prefix, and what stands for it in an instruction.
fn prefix(name: &str) -> Option<(u8, Prefixes)> {
    Some(match name {
        "lock" => (0xf0, Prefixes::LOCK),
        "rep" | "repe" | "repz" | "xrelease" => (0xf3, Prefixes::REP),
        "repne" | "repnz" | "xacquire" | "bnd" => (0xf2, Prefixes::REPNE),
        "notrack" => (0x3e, Prefixes::NOTRACK),
        "data16" => (0x66, Prefixes::DATA16),
        "addr32" => (0x67, Prefixes::ADDR32),
        "rex64" | "rex.w" => (0x48, Prefixes::REX64),
        _ => (operands::segment(name)?.prefix(), Prefixes::NONE),
    })
}

fn split_word(text: &str) -> (String, &str) {
    let is_end = |letter: char| !letter.is_ascii_alphanumeric() && !"_.{}".contains(letter);
    let (word, rest) = text.split_at(text.find(is_end).unwrap_or(text.len()));
    (word.to_ascii_lowercase(), rest.trim_start())
}

/// Reads the statement whose parts between commas are `parts`. The first has the prefixes and the mnemonic too.
pub fn read<E>(syntax: Syntax, parts: &[&str], evaluate: Evaluate<'_, E>) -> Result<Statement<E>, String> {
    let mut statement =
        Statement { prefixes: Vec::new(), code: None, short: None, displacement: None, immediate: None };
    let (mut rest, others) = parts.split_first().map_or(("", parts), |(first, others)| (first.trim(), others));
    let (mut prefixes, mut is_marked, mut is_far) = (Prefixes::NONE, false, false);
    let name = loop {
        let name;
        (name, rest) = split_word(rest);
        match (prefix(&name), &name[..]) {
            (Some((byte, known)), _) => {
                rest = rest.trim_start_matches('/');
                if prefixes.contains(known) {
                    statement.prefixes.push(byte);
                }
                prefixes = prefixes | known;
                if rest.is_empty() && others.is_empty() {
                    let nop = Instruction { mnemonic: op!(nop), prefixes, arguments: &[] };
                    let nop = nop.encode().map_err(|error| error.cause())?;
                    statement.prefixes.extend(&nop.bytes[..nop.length as usize - 1]);
                    return Ok(statement);
                }
            }
            (_, "{vex}" | "{vex2}") => is_marked = true,
            (_, "{disp32}") => is_far = true,
            _ => break name,
        }
    };

    let is_branch = name.starts_with('j') || ["call", "loop", "xbegin"].iter().any(|stem| name.starts_with(stem));
    let texts =
        Some(rest).filter(|rest| !rest.is_empty() || !others.is_empty()).into_iter().chain(others.iter().copied());
    let read = |text: &str| match syntax {
        Syntax::Att => operands::att(text.trim(), is_branch, evaluate),
        Syntax::Intel => operands::intel(text.trim(), is_branch, evaluate),
    };
    let mut operands = texts.map(read).collect::<Result<Vec<Operand<E>>, String>>()?;
    if syntax == Syntax::Att && !name.starts_with("enter") {
        operands.reverse();
    }
    let mut arguments: Vec<Argument> = operands.iter().map(|operand| operand.argument).collect();
    if operands.iter().any(|operand| operand.is_narrow) {
        prefixes = prefixes | Prefixes::ADDR32;
    }
    let (mnemonic, form) = names::resolve(syntax, &name, &mut arguments)?;
    let is_truncated = prefixes.contains(Prefixes::ADDR32) || (mnemonic == op!(lea) && !form.has(flag::WIDE));
    if operands.iter().any(|operand| operand.wraps) && !is_truncated {
        return Err("the displacement does not fit in 32 bits with a sign".into());
    } else if form.has(flag::MARKED) && !is_marked {
        return Err(format!("without `{{vex}}`, {}", operands::NO_EVEX));
    } else if is_far && arguments != [Argument::Target] {
        return Err("`{disp32}` is supported only for branches".into());
    }

    let instruction = Instruction { mnemonic, prefixes, arguments: &arguments };
    statement.code = Some((mnemonic, instruction.encode_as(form).map_err(|error| error.cause())?));
    if arguments == [Argument::Target] && !is_far {
        statement.short = Instruction { arguments: &[Argument::ShortTarget], ..instruction }.encode().ok();
    }
    for Operand { argument, expression, .. } in operands {
        let Some(expression) = expression else { continue };
        match argument {
            Argument::Symbolic if statement.immediate.is_some() => {
                return Err("only one immediate may have a symbol".into());
            }
            Argument::Symbolic => statement.immediate = Some(expression),
            Argument::Memory(Memory { base: Base::Rip, .. }) => {
                statement.displacement = Some((Reference::Rip, expression))
            }
            Argument::Memory(_) => statement.displacement = Some((Reference::Absolute, expression)),
            _ => statement.displacement = Some((Reference::Branch, expression)),
        }
    }
    Ok(statement)
}
