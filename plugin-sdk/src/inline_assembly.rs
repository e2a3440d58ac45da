//! The templates of inline assembly: filling in their operands, and bounding their size.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::assembler::macro_key;
use crate::error::answered;
use crate::services::assemble_service;
use crate::{Context, Operand, OperandKind, Result, Style, StyleFlags, Text};

/// What is assumed of a count that is not a plain number.
const UNKNOWN_COUNT: u32 = 1 << 16;

/// The most macros whose bodies are looked into.
const MACRO_LIMIT: usize = 256;

/// `template` with only the alternative numbered `dialect` of each `$(first$|second$)`.
fn in_dialect(template: &str, dialect: usize) -> Result<Cow<'_, str>> {
    if !template.as_bytes().array_windows().any(|pair| matches!(pair, [b'$', b'(' | b'|' | b')'])) {
        return Ok(template.into());
    }
    let (mut text, mut alternative, mut letters) = (String::new(), None, template.chars());
    while let Some(letter) = letters.next() {
        let escaped = if letter == '$' { letters.next() } else { None };
        match (escaped, alternative) {
            (Some('('), None) => alternative = Some(0),
            (Some('('), Some(_)) => return Err(format!("the inline assembly {template:?} nests its dialects").into()),
            (Some('|'), Some(number)) => alternative = Some(number + 1),
            (Some(')'), Some(_)) => alternative = None,
            // Elsewhere they are the characters that GCC's syntax has for them.
            (Some('|'), None) => text.push('|'),
            (Some(')'), None) => text.push('}'),
            (_, Some(number)) if number != dialect => {}
            _ => text.extend([letter].into_iter().chain(escaped)),
        }
    }
    match alternative {
        Some(_) => Err(format!("the inline assembly {template:?} has a `$(` without its `$)`").into()),
        None => Ok(text.into()),
    }
}

impl Context<'_> {
    fn template(&mut self, operands: &[Operand]) -> Result<String> {
        let first = operands.first().filter(|first| first.kind == OperandKind::TEXT);
        Ok(self.text(Text(first.ok_or("inline assembly has no template")?.id)))
    }

    /// The text of an inline-assembly instruction, whose first operand is its template. One with a tag is in the second
    /// dialect: see [`Setting::ASSEMBLY_DIALECT_TAG`](crate::Setting).
    ///
    /// `spell` gets the first look at each operand that the template names. It is given the operands from that one on,
    /// and the modifier: `w` for `${0:w}`, and empty for `$0`. If it gives `None`, numbers and symbols are spelled as
    /// usual, under GCC's modifiers `a`, `c`, `l` and `n`, and anything else is an error.
    pub fn inline_assembly(
        &mut self,
        style: &Style,
        operands: &[Operand],
        mut spell: impl FnMut(&mut Self, &[Operand], &str) -> Option<String>,
    ) -> Result<Vec<u8>> {
        let template = self.template(operands)?;
        let bad = || format!("the inline assembly {template:?} has a `$` that names no operand");
        let is_tagged = operands[0].tag != 0;
        let chosen = in_dialect(&template, (is_tagged || style.flags.contains(StyleFlags::SECOND_DIALECT)).into())?;
        let (mut text, mut rest) = (Vec::with_capacity(2 * chosen.len()), &*chosen);
        while let Some((before, after)) = rest.split_once('$') {
            text.extend(before.bytes());
            let digits = after.bytes().take_while(u8::is_ascii_digit).count();
            let name;
            (name, rest) = match after.as_bytes().first() {
                Some(b'$') => after.split_at(1),
                Some(b'{') => after[1..].split_once('}').ok_or_else(bad)?,
                _ => after.split_at(digits),
            };
            match name.split_once(':').unwrap_or((name, "")) {
                // In LLVM's second dialect, that only marks a number.
                ("$", "") if is_tagged && rest.starts_with(|next: char| next.is_ascii_digit() || next == '-') => {}
                ("$", "") => text.push(b'$'),
                ("", "uid") => text.extend(self.unique().to_string().bytes()),
                ("", "comment") => text.extend(style.comment().bytes()),
                ("", "private") => text.extend(style.private_prefix().bytes()),
                (number, modifier) => {
                    let position = number.parse::<usize>().ok().filter(|&number| number < operands.len() - 1);
                    let named = &operands[position.ok_or_else(bad)? + 1..];
                    let spelled = spell(self, named, modifier).map(String::into_bytes);
                    let unfit =
                        || format!("the modifier `{modifier}` does not apply to operand {number} of inline assembly");
                    text.extend(spelled.or_else(|| self.spell_constant(named[0], modifier)).ok_or_else(unfit)?);
                }
            }
        }
        text.extend(rest.bytes());
        Ok(text)
    }

    fn spell_constant(&mut self, operand: Operand, modifier: &str) -> Option<Vec<u8>> {
        match (operand.kind, modifier) {
            (OperandKind::IMMEDIATE, "" | "a" | "c") => Some(operand.value.to_string().into()),
            (OperandKind::IMMEDIATE, "n") => Some(operand.value.wrapping_neg().to_string().into()),
            (OperandKind::SYMBOL, "" | "a" | "c" | "l") => {
                let offset = if operand.value == 0 { String::new() } else { format!("{:+}", operand.value) };
                Some([self.symbol_name(operand.as_symbol()), offset.into()].concat())
            }
            _ => None,
        }
    }

    /// At most how many bytes an inline-assembly instruction takes, if no machine instruction in its GNU-style text
    /// takes more than `instruction_size`.
    pub fn inline_assembly_size(&mut self, operands: &[Operand], instruction_size: u32) -> u32 {
        let template = self.template(operands).unwrap_or_default();
        self.bound_size(&template, instruction_size, &mut HashMap::new())
    }

    /// The same for a statement, if it invokes a macro that the module's own assembly or an earlier function defines.
    fn macro_size(&mut self, name: &str, instruction_size: u32, macros: &mut HashMap<String, u32>) -> Option<u32> {
        let key = macro_key(name);
        if !macros.contains_key(&key) && macros.len() < MACRO_LIMIT && answered(self.0.is_object()) {
            let definition =
                answered((assemble_service().ok()?.recall)(&mut self.0, key.as_str().into())).into_option()?;
            // That is its size if it invokes itself.
            macros.insert(key.clone(), UNKNOWN_COUNT);
            let size = self.bound_size(definition.split_once('\n')?.1, instruction_size, macros);
            macros.insert(key.clone(), size);
        }
        macros.get(&key).copied()
    }

    fn bound_size(&mut self, text: &str, instruction_size: u32, macros: &mut HashMap<String, u32>) -> u32 {
        // Each block that is open: the size before it, how often it counts, and the macro that it defines.
        let (mut size, mut blocks) = (0u32, Vec::<(u32, u32, Option<String>)>::new());
        for statement in text.split(['\n', ';']) {
            // A colon that follows the first word is in an operand or a comment.
            let mut unlabelled = statement;
            while let Some((label, rest)) = unlabelled.split_once(':')
                && !label.trim().contains([' ', '\t'])
            {
                unlabelled = rest;
            }
            let mut words = unlabelled.split([' ', '\t', ',']).filter(|word| !word.is_empty());
            let Some(first) = words.next() else { continue };
            let second = words.next().unwrap_or("");
            let count = second.parse().unwrap_or(UNKNOWN_COUNT);
            let mut open = |times: usize, name: Option<String>| {
                blocks.push((std::mem::take(&mut size), times as u32, name));
                0
            };
            let bytes = match first {
                ".rept" => open(count as usize, None),
                ".irp" => open(words.count().max(1), None),
                ".irpc" => open(statement.len(), None),
                ".pushsection" => open(second.contains(".text").into(), None),
                ".macro" => {
                    macros.insert(macro_key(second), UNKNOWN_COUNT);
                    open(0, Some(macro_key(second)))
                }
                ".endr" | ".endm" | ".popsection" => blocks.pop().map_or(0, |(before, times, name)| {
                    macros.extend(name.map(|name| (name, size)));
                    std::mem::replace(&mut size, before).saturating_mul(times)
                }),
                ".space" | ".skip" | ".zero" | ".balign" | ".incbin" | ".include" => count,
                ".fill" => count.saturating_mul(8),
                ".align" | ".p2align" => 1 << count.min(16),
                _ if let Some(size) = self.macro_size(first, instruction_size, macros) => size,
                _ if first.starts_with('.') => 8 * statement.len() as u32,
                _ => instruction_size,
            };
            size = size.saturating_add(bytes);
        }
        blocks.into_iter().fold(size, |size, block| size.saturating_add(block.0))
    }
}
