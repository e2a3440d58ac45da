//! Macros and `.irp`: their parameters and arguments, and putting the one in place of the other.

use super::Assembler;
use super::control::BYTE_LIMIT;
use super::statements::{is_in_name, separate, split_name, unit_length};
use crate::Result;

/// Remembered while `.altmacro` holds.
const ALTERNATE: &str = "alternate macros";

/// A macro is remembered under this key, as the line of its parameters and then its body.
pub(crate) fn macro_key(name: &str) -> String {
    format!("macro {}", name.to_ascii_lowercase())
}

/// A parameter, and the text that stands in its place.
type Binding<'a> = (&'a str, String);

/// The name that `text` starts with, and the rest. Either may be empty.
fn leading_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|letter| !is_in_name(letter)).unwrap_or(text.len()))
}

/// `text` without the spaces, and the one comma, that separate two arguments.
fn skip_separator(text: &str) -> &str {
    text.trim_start().strip_prefix(',').unwrap_or(text).trim_start()
}

/// Takes an argument up to a comma, or up to a space between two operands. Other spaces outside brackets are dropped.
fn take_plain(text: &mut &str) -> String {
    let (mut value, mut depth) = (String::new(), 0);
    while let Some(first) = text.chars().next().filter(|&first| first != ',' || depth > 0) {
        if first.is_whitespace() && depth <= 0 {
            *text = text.trim_start();
            let is_operand = |others: &'static str| move |letter: char| is_in_name(letter) || others.contains(letter);
            if value.ends_with(is_operand(")]\"'")) && text.starts_with(is_operand("\"'\\%")) && !text.starts_with("% ")
            {
                break;
            }
            continue;
        }
        depth += i64::from("([".contains(first)) - i64::from(")]".contains(first));
        let unit;
        (unit, *text) = text.split_at(unit_length(text));
        value += unit;
    }
    value
}

/// Takes the rest of a `<string>`, in which `!` quotes a character.
fn take_bracketed(text: &mut &str) -> Result<String> {
    let (mut value, mut letters, mut depth) = (String::new(), text[1..].chars(), 0);
    while let Some(letter) = letters.next() {
        if letter == '>' && depth == 0 {
            *text = letters.as_str();
            return Ok(value);
        }
        depth += i64::from(letter == '<') - i64::from(letter == '>');
        value.extend(if letter == '!' { letters.next() } else { Some(letter) });
    }
    Err("a `<` is never closed".into())
}

/// Appends `body` with each parameter replaced. The alternate syntax needs no backslash before one.
fn substitute(text: &mut String, mut body: &str, bindings: &[Binding<'_>], is_alternate: bool) -> Result<()> {
    let bound = |name: &str| bindings.iter().find(|binding| binding.0 == name).map(|binding| binding.1.as_str());
    while let Some(first) = body.chars().next() {
        let after = &body[first.len_utf8()..];
        let (name, rest) = if after.starts_with('@') { after.split_at(1) } else { leading_name(after) };
        let piece;
        (piece, body) = match first {
            '\\' if let Some(literal) = after.strip_prefix('(').and_then(|inner| inner.split_once(')')) => literal,
            '\\' if let Some(value) = bound(name) => (value, rest),
            '&' if is_alternate && let Some(value) = bound(name) => (value, rest.strip_prefix('&').unwrap_or(rest)),
            _ if is_alternate && is_in_name(first) => {
                let (name, rest) = leading_name(body);
                (bound(name).unwrap_or(name), rest)
            }
            _ => body.split_at(first.len_utf8()),
        };
        *text += piece;
        if text.len() > BYTE_LIMIT {
            return Err(format!("it expands to over {BYTE_LIMIT} bytes").into());
        }
    }
    Ok(())
}

struct Parameter<'a> {
    name: &'a str,
    /// `req`, `vararg` or nothing.
    kind: &'a str,
    default: String,
}

impl Assembler<'_, '_> {
    fn has_alternate_macros(&mut self) -> bool {
        self.recall(ALTERNATE).is_some()
    }

    pub(super) fn set_alternate_macros(&mut self, is_on: bool) {
        self.remember(ALTERNATE, is_on.then_some(""));
    }

    fn take_argument(&mut self, text: &mut &str) -> Result<String> {
        let is_alternate = self.has_alternate_macros();
        let value = match text.as_bytes() {
            [b'<', ..] if is_alternate => take_bracketed(text)?,
            [b'%', ..] if is_alternate => {
                *text = &text[1..];
                self.number(&take_plain(text))?.to_string()
            }
            [b'"', ..] if !is_alternate => {
                let quoted;
                (quoted, *text) = text.split_at(unit_length(text));
                quoted[1..].strip_suffix('"').ok_or("a string is never closed")?.into()
            }
            _ => take_plain(text),
        };
        *text = skip_separator(text);
        Ok(value)
    }

    fn parameters<'t>(&mut self, mut text: &'t str) -> Result<Vec<Parameter<'t>>> {
        let mut parameters = Vec::new();
        while !text.is_empty() {
            let (name, rest) = split_name(text).ok_or_else(|| format!("`{text}` is no parameter"))?;
            let (kind, rest) = rest.trim_start().strip_prefix(':').map_or(("", rest), |rest| leading_name(rest.trim()));
            if !matches!(kind, "" | "req" | "vararg") {
                return Err(format!("`{kind}` is no kind of parameter").into());
            }
            let default = rest.trim_start().strip_prefix('=');
            text = default.map_or(skip_separator(rest), str::trim_start);
            let default = if default.is_some() { self.take_argument(&mut text)? } else { String::new() };
            parameters.push(Parameter { name, kind, default });
        }
        Ok(parameters)
    }

    pub(super) fn define_macro(&mut self, header: &str, body: &str) -> Result<()> {
        let (name, parameters) = split_name(header).ok_or("the macro has no name")?;
        let (key, parameters) = (macro_key(name), skip_separator(parameters));
        self.parameters(parameters)?;
        if self.recall(&key).is_some() {
            return Err("the macro is defined twice".into());
        }
        self.remember(&key, Some(&format!("{parameters}\n{body}")));
        Ok(())
    }

    pub(super) fn forget_macro(&mut self, name: &str) {
        self.remember(&macro_key(name), None);
    }

    /// Matches the arguments in `text` with the parameters, by position or as `name=value`.
    fn bind<'t>(&mut self, parameters: &'t str, mut text: &str) -> Result<Vec<Binding<'t>>> {
        let parameters = self.parameters(parameters)?;
        let (mut values, mut positions) = (vec![String::new(); parameters.len()], 0..parameters.len());
        while !text.is_empty() {
            let (name, rest) = leading_name(text);
            let value = rest.trim_start().strip_prefix('=').filter(|value| !value.starts_with('='));
            let position = match value.zip(parameters.iter().position(|parameter| parameter.name == name)) {
                Some((value, position)) => {
                    text = value.trim_start();
                    position
                }
                None => positions.next().ok_or("the macro has fewer parameters")?,
            };
            values[position] = match parameters[position].kind {
                "vararg" => std::mem::take(&mut text).into(),
                _ => self.take_argument(&mut text)?,
            };
        }
        let binding = |(parameter, value): (Parameter<'t>, String)| match value.is_empty() {
            true if parameter.kind == "req" => Err(format!("the macro needs a value for `{}`", parameter.name).into()),
            true => Ok((parameter.name, parameter.default)),
            false => Ok((parameter.name, value)),
        };
        parameters.into_iter().zip(values).map(binding).collect()
    }

    /// Expands the statement if it names a macro.
    pub(super) fn invoke_macro(&mut self, statement: &str) -> Result<bool> {
        let (name, arguments) = leading_name(statement);
        let Some(definition) = self.recall(&macro_key(name)) else { return Ok(false) };
        let (parameters, mut body) = definition.split_once('\n').unwrap_or_default();
        let (mut bindings, is_alternate) = (self.bind(parameters, arguments.trim())?, self.has_alternate_macros());
        // No two invocations in a module have the same number.
        let count = self.source.invocations;
        let serial =
            if self.symbols.is_in_function { format!("{}{count:08}", self.output.unique()) } else { count.to_string() };
        self.source.invocations += 1;
        while let Some((line, rest)) = body.split_once('\n').filter(|_| is_alternate)
            && let Some((word, names)) = line.split_once(char::is_whitespace)
            && word.eq_ignore_ascii_case("local")
        {
            let label = |name: &str| format!("{}local${serial}${name}", self.style.private_prefix());
            bindings.extend(names.split(',').map(str::trim).map(|name| (name, label(name))));
            body = rest;
        }
        bindings.push(("@", serial));
        let mut text = String::new();
        substitute(&mut text, body, &bindings, is_alternate)?;
        self.source.insert(separate(&text, self.style.comment()), 1, true).map(|()| true)
    }

    /// `.irp`, or with `by_letters`, `.irpc`.
    pub(super) fn repeat_for_each(&mut self, header: &str, body: &str, by_letters: bool) -> Result<()> {
        let (name, rest) = split_name(header).ok_or("the parameter has no name")?;
        let (mut rest, mut values, mut text) = (skip_separator(rest), Vec::new(), String::new());
        while !rest.is_empty() {
            let value = self.take_argument(&mut rest)?;
            if by_letters { values.extend(value.chars().map(String::from)) } else { values.push(value) }
        }
        values.resize(values.len().max(1), String::new());
        for value in values {
            substitute(&mut text, body, &[(name, value)], self.has_alternate_macros())?;
        }
        self.source.insert(separate(&text, self.style.comment()), 1, false)
    }
}
