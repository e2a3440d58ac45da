//! The text of constraints and templates.

use smallvec::SmallVec;

use super::Lowered;

/// A constraint's marks, such as `=&`, and its codes.
pub fn split_marks(constraint: &str) -> (&str, &str) {
    constraint.split_at(constraint.len() - constraint.trim_start_matches(['=', '&', '*', '%', '!']).len())
}

/// The codes of one of a constraint's alternatives, such as `r`, `wa`, `{r3}` or `0`.
pub fn codes(text: &str, alternative: usize) -> SmallVec<[&str; 4]> {
    let (mut rest, mut codes) = (text.split('|').take(alternative + 1).last().unwrap_or(""), SmallVec::new());
    while let Some(first) = rest.chars().next() {
        let (start, end) = match first {
            '{' => (0, rest.find('}').map_or(rest.len(), |end| end + 1)),
            '^' => (1, 3),
            '0'..='9' => (0, rest.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(rest.len())),
            _ => (0, first.len_utf8()),
        };
        codes.extend(rest.get(start..end));
        rest = rest.get(end..).unwrap_or("");
    }
    codes
}

/// `template` with each operand's number replaced by its position.
pub fn renumber(template: &str, positions: &[usize]) -> Lowered<String> {
    let (mut text, mut rest) = (String::with_capacity(template.len() + 8), template);
    while let Some((before, after)) = rest.split_once('$') {
        let opening = usize::from(after.starts_with(['{', '$']));
        let digits =
            after[opening..].bytes().take_while(|byte| byte.is_ascii_digit() && !after.starts_with('$')).count();
        text.push_str(&rest[..before.len() + 1 + opening]);
        if digits != 0 {
            let number = &after[opening..opening + digits];
            let position = number.parse().ok().and_then(|number: usize| positions.get(number));
            let position = position.ok_or_else(|| format!("the assembly has no operand {number}"))?;
            text.push_str(itoa::Buffer::new().format(*position));
        }
        rest = &after[opening + digits..];
    }
    Ok(text + rest)
}
