//! The templates of inline assembly: filling in their operands, and bounding their size.

use crate::{Context, Operand, OperandKind, Result, Style, StyleFlags, Text};

/// What is assumed of a count that is not a plain number.
const UNKNOWN_COUNT: u32 = 1 << 16;

/// `template` with only the alternative numbered `dialect` of each `$(first$|second$)`.
fn in_dialect(template: &str, dialect: usize) -> Result<String> {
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
        None => Ok(text),
    }
}

impl Context<'_> {
    fn template(&mut self, operands: &[Operand]) -> Result<String> {
        let first = operands.first().filter(|first| first.kind == OperandKind::TEXT);
        Ok(self.text(Text(first.ok_or("inline assembly has no template")?.id)))
    }

    /// The text of an inline-assembly instruction, whose first operand is its template.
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
        let chosen = in_dialect(&template, style.flags.contains(StyleFlags::SECOND_DIALECT).into())?;
        let (mut text, mut rest) = (Vec::new(), chosen.as_str());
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
        let (mut size, mut repeats) = (0u32, vec![1u32]);
        for statement in self.template(operands).unwrap_or_default().split(['\n', ';']) {
            // A colon that follows the first word is in an operand or a comment.
            let mut unlabelled = statement;
            while let Some((label, rest)) = unlabelled.split_once(':')
                && !label.trim().contains([' ', '\t'])
            {
                unlabelled = rest;
            }
            let mut words = unlabelled.split([' ', '\t', ',']).filter(|word| !word.is_empty());
            let (Some(first), times) = (words.next(), repeats.last().copied().unwrap_or(1)) else { continue };
            let count = words.next().and_then(|count| count.parse().ok()).unwrap_or(UNKNOWN_COUNT);
            let bytes = match first {
                ".rept" => {
                    repeats.push(times.saturating_mul(count));
                    0
                }
                ".endr" => repeats.pop().map_or(0, |_| 0),
                ".space" | ".skip" | ".zero" | ".balign" => count,
                ".fill" => count.saturating_mul(8),
                ".align" | ".p2align" => 1 << count.min(16),
                _ if first.starts_with('.') => 8 * statement.len() as u32,
                _ => instruction_size,
            };
            size = size.saturating_add(bytes.saturating_mul(times));
        }
        size
    }
}
