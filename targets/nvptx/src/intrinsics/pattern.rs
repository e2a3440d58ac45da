//! Matches an intrinsic's name against a family of names.
//!
//! A pattern is text with groups of alternatives, such as `(a|b=c|)`. A group captures the alternative that matched,
//! or what follows its `=`. A final `*` stands for the types that overload a name: nothing, or a `.` and anything.

/// What each group of `pattern` captures, if it matches `name`.
pub(super) fn captures(pattern: &'static str, name: &str) -> Option<Vec<&'static str>> {
    let mut captured = Vec::new();
    matches(pattern, name, &mut captured).then_some(captured)
}

fn matches(pattern: &'static str, name: &str, captured: &mut Vec<&'static str>) -> bool {
    let shared = pattern.bytes().zip(name.bytes()).take_while(|(one, other)| one == other && *one != b'(').count();
    let (pattern, name) = (&pattern[shared..], &name[shared..]);
    let Some((group, rest)) = pattern.strip_prefix('(').and_then(|group| group.split_once(')')) else {
        return name.is_empty() && matches!(pattern, "" | "*") || pattern == "*" && name.starts_with('.');
    };
    group.split('|').any(|alternative| {
        let (text, capture) = alternative.split_once('=').unwrap_or((alternative, alternative));
        captured.push(capture);
        name.strip_prefix(text).is_some_and(|name| matches(rest, name, captured)) || captured.pop().is_none()
    })
}

/// `template` with each `#1` to `#9` replaced by that capture.
pub(super) fn fill(template: &str, captured: &[&str]) -> String {
    let mut pieces = template.split('#');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        text.extend([captured[usize::from(piece.as_bytes()[0] - b'1')], &piece[1..]]);
    }
    text
}
