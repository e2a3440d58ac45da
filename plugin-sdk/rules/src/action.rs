//! Reads and type-checks the right side of a rule, and writes the Rust that emits it.

use heck::ToSnakeCase;
use tenon_abi::Type;

use crate::{
    cursor::Cursor,
    instruction::{Kind, Operand, Role},
    model::{Model, Range},
    pattern::Variable,
    source::Result,
};

/// A Rust expression, and what it stands for.
type Term = (String, Variable);

pub(crate) struct Action<'a> {
    model: &'a Model,
    variables: Vec<(String, Variable)>,
    /// The types of the root's value, where they are known.
    result: &'a [Type],
    pub code: String,
    /// What the instructions require of the subtarget, as Rust.
    pub requires: Vec<String>,
    locals: usize,
}

impl<'a> Action<'a> {
    pub fn read(
        model: &'a Model,
        cursor: &mut Cursor<'_>,
        variables: Vec<(String, Variable)>,
        result: &'a [Type],
    ) -> Result<Self> {
        let mut action = Self { model, variables, result, code: String::new(), requires: Vec::new(), locals: 0 };
        cursor.separated(";", |cursor| action.step(cursor))?;
        cursor.finish()?;
        Ok(action)
    }

    fn step(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        if cursor.at("{") {
            put!(self.code, "{};", cursor.rust()?);
            return Ok(());
        }
        let name = cursor.name()?;
        if cursor.eat("=") {
            let (code, variable) = self.term(cursor)?;
            put!(self.code, "let {name} = {code};");
            self.variables.push((name.to_owned(), variable));
        } else if name.starts_with(char::is_uppercase) {
            self.instruction(name, cursor, true)?;
        } else if cursor.at("(") {
            let arguments = self.arguments(cursor)?;
            put!(self.code, "self.{name}(selector, value, {arguments});");
        } else if let (code, Variable::Value(_) | Variable::Temporary(_) | Variable::Opaque) =
            self.name(name, cursor)?
        {
            put!(self.code, "selector.alias(value, {code});");
        } else {
            return Err(cursor.error(format!("ill-typed: `{name}` is not a value")));
        }
        Ok(())
    }

    /// Evaluates `code` now, since it may borrow the selector.
    fn local(&mut self, code: &str) -> String {
        self.locals += 1;
        put!(self.code, "let local_{} = {code};", self.locals);
        format!("local_{}", self.locals)
    }

    fn arguments(&mut self, cursor: &mut Cursor<'_>) -> Result<String> {
        Ok(cursor.list("(", ")", |cursor| Ok(self.term(cursor)?.0))?.join(", "))
    }

    fn name(&self, name: &str, cursor: &Cursor<'_>) -> Result<Term> {
        if let Some((_, variable)) = self.variables.iter().rev().find(|variable| variable.0 == name) {
            Ok((name.to_owned(), variable.clone()))
        } else if let Some(register) = self.model.registers.position(name) {
            Ok((format!("sdk::Register({register})"), Variable::Opaque))
        } else if matches!(name, "node" | "value") {
            Ok((name.to_owned(), Variable::Opaque))
        } else {
            Err(cursor.error(format!("`{name}` is not a variable of the rule or a register")))
        }
    }

    fn term(&mut self, cursor: &mut Cursor<'_>) -> Result<Term> {
        if cursor.at_number() {
            let number = cursor.number()?;
            return Ok((number.to_string(), Variable::Immediate(Range::only(number))));
        }
        if cursor.at("{") {
            return Ok((self.local(&cursor.rust()?), Variable::Opaque));
        }
        let name = cursor.name()?;
        if name.starts_with(char::is_uppercase) {
            let result = self.instruction(name, cursor, false)?;
            result.ok_or_else(|| cursor.error(format!("ill-typed: `{name}` gives no result")))
        } else if cursor.at("(") {
            let arguments = self.arguments(cursor)?;
            let call = match name {
                "edge" => format!("sdk::Operand::edge({arguments})"),
                _ => format!("self.{name}(selector, {arguments})"),
            };
            Ok((self.local(&call), Variable::Opaque))
        } else {
            self.name(name, cursor)
        }
    }

    /// Emits an instruction and gives its first output. If it is a whole step and the last, that is the root's value.
    fn instruction(&mut self, name: &str, cursor: &mut Cursor<'_>, is_step: bool) -> Result<Option<Term>> {
        let row = self.model.instructions.get(name);
        let row = row.ok_or_else(|| cursor.error(format!("`{name}` is not an instruction")))?;
        let terms = cursor.list("(", ")", |cursor| self.term(cursor))?;
        let takes_term = |operand: &&Operand| operand.is_input() && operand.part.is_none_or(|(_, part)| part == 0);
        let count = row.operands.iter().filter(takes_term).count();
        if terms.len() != count {
            return Err(cursor.error(format!("ill-typed: `{name}` takes {count} inputs, not {}", terms.len())));
        }
        self.requires.extend(row.requires.clone().filter(|condition| !self.requires.contains(condition)));
        let is_last = is_step && cursor.at_end();
        let (mut terms, mut arguments, mut outputs) = (terms.into_iter(), Vec::new(), Vec::new());
        let mut parts = String::new();
        for operand in &row.operands {
            if let Some((compound, part)) = operand.part {
                if part == 0 {
                    let method = &self.model.compounds.0[compound].1.method;
                    parts = match terms.next().expect("the inputs were counted") {
                        (code, Variable::Value(_)) => self.local(&format!("self.{method}(selector, {code})")),
                        (code, Variable::Opaque) => code,
                        _ => return Err(cursor.error(format!("ill-typed: a compound operand of `{name}` takes a value of the pattern, or a tuple from Rust"))),
                    };
                }
                arguments.push(format!("{parts}.{part}"));
                continue;
            }
            if operand.is_input() {
                let term = terms.next().expect("the inputs were counted");
                let ill_typed = |why| cursor.error(format!("ill-typed: `{}` of `{name}` {why}", operand.name));
                arguments.push(self.input(operand, term).map_err(ill_typed)?);
                continue;
            }
            let Kind::Register(class, _) = operand.kind else { unreachable!("an output is a register") };
            let is_result = operand.role != Role::Scratch;
            let register = if is_last && is_result {
                if outputs.is_empty() {
                    let ill_typed = |why| cursor.error(format!("ill-typed: the result of `{name}` {why}"));
                    self.holds(class, self.result).map_err(ill_typed)?;
                }
                self.local(&format!("selector.definition(value, node.ty, {})", outputs.len()))
            } else {
                self.local("selector.temporary()")
            };
            outputs.extend(is_result.then(|| (register.clone(), Variable::Temporary(class))));
            arguments.push(register);
        }
        if is_last && outputs.is_empty() && !self.result.is_empty() {
            return Err(cursor.error(format!("ill-typed: `{name}` gives no result")));
        }
        put!(self.code, "selector.push(make::r#{}({}));", name.to_snake_case(), arguments.join(", "));
        Ok(outputs.into_iter().next())
    }

    fn holds(&self, class: usize, types: &[Type]) -> Result<(), String> {
        let (name, class) = &self.model.classes.0[class];
        match types.iter().find(|ty| !class.types.is_empty() && !class.types.contains(ty)) {
            Some(ty) => Err(format!("is in `{name}`, which does not hold {ty}")),
            None => Ok(()),
        }
    }

    /// Checks what is given for an input, and gives the Rust for it.
    fn input(&mut self, operand: &Operand, (code, variable): Term) -> Result<String, String> {
        match (&operand.kind, variable) {
            (Kind::List, Variable::Opaque) => return Ok(format!("&{code}")),
            (_, Variable::Opaque) | (Kind::Register(_, Some(_)), Variable::Immediate(_)) => {}
            (Kind::Register(class, method), Variable::Value(types)) => {
                self.holds(*class, &types)?;
                if let Some(method) = method {
                    return Ok(self.local(&format!("self.{method}(selector, {code})")));
                }
            }
            (Kind::Register(class, _), Variable::Temporary(given)) => {
                let (wanted, given) = (&self.model.classes.0[*class], &self.model.classes.0[given]);
                if wanted.0 != given.0 && !wanted.1.members.iter().any(|member| given.1.members.contains(member)) {
                    return Err(format!("is in `{}`, but is given a result in `{}`", wanted.0, given.0));
                }
            }
            (Kind::Immediate(kind, range), Variable::Immediate(given)) => {
                if !given.within(*range) {
                    return Err(format!("is `{kind}`, which not every constant that it is given fits"));
                }
            }
            (Kind::Immediate(..), Variable::Condition) => return Ok(format!("i64::from({code}.0)")),
            (Kind::Register(..), _) => return Err("is a register, but is not given a value".to_owned()),
            (Kind::Immediate(..), _) => return Err("is an immediate, but is not given a constant".to_owned()),
            (Kind::List, _) => return Err("is a list, which Rust must make".to_owned()),
        }
        Ok(code)
    }
}
