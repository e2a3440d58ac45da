//! Which statement comes next: conditions, repetitions, and the texts that macros and `.include` put in.

use std::rc::Rc;

use super::Assembler;
use super::statements::{separate, split_arguments, split_word, string, unlabelled};
use crate::Result;

/// The most statements, and bytes of them, that repetitions and macros may come to.
const STATEMENT_LIMIT: usize = 1 << 24;
pub(super) const BYTE_LIMIT: usize = 1 << 28;
/// The deepest that they may nest.
const DEPTH_LIMIT: usize = 256;

/// Text that is being read, with one statement to a line.
struct Input {
    text: Rc<str>,
    position: usize,
    /// How many more times it is read.
    repeats: u64,
    /// For the body of a macro: how many conditions were open at its start.
    conditions: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Branch {
    Taken,
    /// None has been taken yet.
    Awaited,
    /// One has been taken, or the whole condition is skipped.
    Passed,
}

/// The texts that are being read and the conditions that are open, innermost last.
pub(super) struct Source {
    inputs: Vec<Input>,
    /// Each with whether its `.else` has come.
    conditions: Vec<(Branch, bool)>,
    statements: usize,
    bytes: usize,
    /// How many macros have been invoked.
    pub invocations: u64,
}

impl Source {
    pub fn new(text: &str) -> Self {
        let inputs = vec![Input { text: text.into(), position: 0, repeats: 0, conditions: None }];
        Self { inputs, conditions: Vec::new(), statements: 0, bytes: 0, invocations: 0 }
    }

    pub fn next(&mut self) -> Result<Option<String>> {
        while let Some(input) = self.inputs.last_mut() {
            let Some(line) = input.text[input.position..].split_inclusive('\n').next() else {
                match input.repeats.checked_sub(1).filter(|_| input.position != 0) {
                    Some(repeats) => (input.position, input.repeats) = (0, repeats),
                    None => drop(self.inputs.pop()),
                }
                continue;
            };
            input.position += line.len();
            (self.statements, self.bytes) = (self.statements + 1, self.bytes + line.len());
            if self.statements > STATEMENT_LIMIT || self.bytes > BYTE_LIMIT {
                return Err(format!("it makes over {STATEMENT_LIMIT} statements, or {BYTE_LIMIT} bytes of them").into());
            }
            if !line.trim().is_empty() {
                return Ok(Some(line.trim().into()));
            }
        }
        Ok(None)
    }

    /// Has `text` read next, `count` times.
    pub fn insert(&mut self, text: String, count: u64, is_macro: bool) -> Result<()> {
        if self.inputs.len() > DEPTH_LIMIT {
            return Err(format!("macros, repetitions or included files nest more than {DEPTH_LIMIT} deep").into());
        }
        let conditions = is_macro.then_some(self.conditions.len());
        self.inputs.extend(count.checked_sub(1).map(|repeats| Input {
            text: text.into(),
            position: 0,
            repeats,
            conditions,
        }));
        Ok(())
    }

    /// Takes the statements up to the `end` that matches the current one, which is one of `starts`.
    pub fn body(&mut self, starts: &[&str], end: &str) -> Result<String> {
        let (mut body, mut depth) = (String::new(), 0);
        while let Some(statement) = self.next()? {
            let rest = unlabelled(&statement);
            let name = split_word(rest).0.to_ascii_lowercase();
            if name == end && depth == 0 {
                return Ok(body + &statement[..statement.len() - rest.len()] + "\n");
            }
            depth += i64::from(starts.contains(&name.as_str())) - i64::from(name == end);
            body.extend([&statement, "\n"]);
        }
        Err(format!("it is never ended by `{end}`").into())
    }

    fn leave_macro(&mut self) -> Result<()> {
        let innermost =
            self.inputs.iter().enumerate().rev().find_map(|(depth, input)| Some((depth, input.conditions?)));
        let (depth, conditions) = innermost.ok_or("it is in no macro")?;
        self.inputs.truncate(depth);
        self.conditions.truncate(conditions);
        Ok(())
    }

    /// Whether no condition has the current statement skipped.
    pub fn is_active(&self) -> bool {
        self.conditions.last().is_none_or(|condition| condition.0 == Branch::Taken)
    }

    pub fn check_end(&self) -> Result<()> {
        if self.conditions.is_empty() { Ok(()) } else { Err("an `.if` is never ended".into()) }
    }
}

const REPETITIONS: [&str; 5] = [".rept", ".rep", ".irp", ".irpc", ".irep"];

impl Assembler<'_, '_> {
    /// Whether the condition of `.if` with this suffix holds.
    fn holds(&mut self, kind: &str, text: &str) -> Result<bool> {
        let sides = || text.split_once(',').ok_or("it needs two operands");
        let bare = |side: &str| side.trim().trim_matches('\'').to_owned();
        Ok(match kind {
            "" | "ne" => self.number(text)? != 0,
            "eq" => self.number(text)? == 0,
            "lt" => self.number(text)? < 0,
            "le" => self.number(text)? <= 0,
            "gt" => self.number(text)? > 0,
            "ge" => self.number(text)? >= 0,
            "def" | "ndef" | "notdef" => self.is_defined(text)? == (kind == "def"),
            "b" | "nb" => text.is_empty() == (kind == "b"),
            "c" | "nc" => (bare(sides()?.0) == bare(sides()?.1)) == (kind == "c"),
            "eqs" | "nes" => match split_arguments(text)[..] {
                [first, second] => (string(first)? == string(second)?) == (kind == "eqs"),
                _ => return Err("it needs two operands".into()),
            },
            _ => return Err("the directive is not known".into()),
        })
    }

    fn branch(&mut self, kind: &str, text: &str) -> Result<Branch> {
        Ok(if self.holds(kind, text)? { Branch::Taken } else { Branch::Awaited })
    }

    /// Obeys a statement if it steers which others are read, or skips it if a condition says so. Gives false otherwise.
    pub(super) fn control(&mut self, name: &str, rest: &str) -> Result<bool> {
        match name {
            _ if let Some(kind) = name.strip_prefix(".if") => {
                let branch = if self.source.is_active() { self.branch(kind, rest)? } else { Branch::Passed };
                self.source.conditions.push((branch, false));
            }
            ".else" | ".elseif" => {
                let branch = match self.source.conditions.pop().ok_or("there is no `.if`")? {
                    (_, true) => return Err("it follows an `.else`".into()),
                    (Branch::Awaited, _) if name == ".else" => Branch::Taken,
                    (Branch::Awaited, _) => self.branch("", rest)?,
                    _ => Branch::Passed,
                };
                self.source.conditions.push((branch, name == ".else"));
            }
            ".endif" => drop(self.source.conditions.pop().ok_or("there is no `.if`")?),
            _ if !self.source.is_active() => {}
            ".rept" | ".rep" => {
                let (count, body) = (self.number(rest)?, self.source.body(&REPETITIONS, ".endr")?);
                self.source.insert(body, count.max(0) as u64, false)?;
            }
            ".irp" | ".irep" | ".irpc" => {
                let body = self.source.body(&REPETITIONS, ".endr")?;
                self.repeat_for_each(rest, &body, name == ".irpc")?;
            }
            ".macro" => {
                let body = self.source.body(&[".macro"], ".endm")?;
                self.define_macro(rest, &body)?;
            }
            ".purgem" => split_arguments(rest).into_iter().for_each(|name| self.forget_macro(name)),
            ".altmacro" | ".noaltmacro" => self.set_alternate_macros(name == ".altmacro"),
            ".exitm" => self.source.leave_macro()?,
            ".endr" | ".endm" => return Err("it ends nothing".into()),
            ".include" => {
                let text = String::from_utf8(self.read_file(rest)?).map_err(|_| "the file is not UTF-8")?;
                self.source.insert(separate(&text, self.style.comment()), 1, false)?;
            }
            ".end" => self.source.inputs.clear(),
            ".err" | ".error" | ".abort" => return Err("the text asks for an error".into()),
            _ => return Ok(false),
        }
        Ok(true)
    }
}
