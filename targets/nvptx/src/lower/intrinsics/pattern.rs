//! Matches an intrinsic's name against a family of names.
//!
//! A pattern is text with groups of alternatives, such as `(a|b=c|)`. A group captures the alternative that matched,
//! or what follows its `=`. A final `*` stands for the types that overload a name: nothing, or a `.` and anything.

use std::ops::Range;

/// What the groups of a pattern captured.
pub(super) struct Captures {
    pattern: &'static str,
    groups: [Range<usize>; 9],
}

/// What each group of `pattern` captures, if it matches `name`.
pub(super) fn captures(pattern: &'static str, name: &str) -> Option<Captures> {
    let mut groups = [const { 0..0 }; 9];
    matches(pattern.as_bytes(), 0, name.as_bytes(), &mut groups).then_some(Captures { pattern, groups })
}

/// The first three bytes that the names of a pattern can have, each as a set of their low five bits. Testing those rules
/// out nearly every row of a table at once.
#[derive(Clone, Copy)]
pub(super) struct Starts([u32; 3]);

impl Starts {
    pub(super) const NONE: Self = Self([0; _]);

    pub(super) const fn of(pattern: &str) -> Self {
        let (pattern, mut starts) = (pattern.as_bytes(), Self::NONE);
        // Each is a set of places in a name: where this byte may be, where its group starts, and where the group ends.
        let (mut places, mut group_starts, mut group_ends) = (1_u64, 0, 0);
        let mut at = 0;
        while at < pattern.len() {
            match pattern[at] {
                b'(' => (group_starts, group_ends) = (places, 0),
                b'=' => (group_ends, places) = (group_ends | places, 0),
                b'|' => (group_ends, places) = (group_ends | places, group_starts),
                b')' => places |= group_ends,
                // Whatever follows may come at any later place.
                b'*' => starts.add(places | places.wrapping_neg(), u32::MAX),
                byte => {
                    starts.add(places, 1 << (byte & 31));
                    places <<= 1;
                }
            }
            at += 1;
        }
        starts
    }

    const fn add(&mut self, places: u64, bytes: u32) {
        let mut place = 0;
        while place < self.0.len() {
            self.0[place] |= bytes * (places >> place & 1) as u32;
            place += 1;
        }
    }

    /// Whether the pattern may match a name, whose `own` starts are given.
    #[inline]
    pub(super) fn admits(self, own: Self) -> bool {
        self.0.iter().zip(own.0).fold(0, |missing, (set, byte)| missing | byte & !set) == 0
    }

    pub(super) fn of_name(name: &str) -> Self {
        Self(std::array::from_fn(|place| name.as_bytes().get(place).map_or(0, |byte| 1 << (byte & 31))))
    }
}

/// This works on bytes and gives up at the first that differs.
fn matches(pattern: &[u8], mut at: usize, mut name: &[u8], groups: &mut [Range<usize>]) -> bool {
    loop {
        match (pattern.get(at), name) {
            (None, _) => return name.is_empty(),
            (Some(b'*'), _) => return matches!(name, [] | [b'.', ..]),
            (Some(b'('), _) => break,
            (Some(wanted), [first, rest @ ..]) if wanted == first => (at, name) = (at + 1, rest),
            _ => return false,
        }
    }
    let until =
        |from: usize, ends: fn(u8) -> bool| from + pattern[from..].iter().take_while(|&&byte| !ends(byte)).count();
    while pattern[at] != b')' {
        let start = at + 1;
        let shared = pattern[start..]
            .iter()
            .zip(name)
            .take_while(|(one, other)| one == other && !matches!(one, b'=' | b'|' | b')'))
            .count();
        at = until(start + shared, |byte| matches!(byte, b'|' | b')'));
        if matches!(pattern[start + shared], b'=' | b'|' | b')') {
            groups[0] = if at == start + shared { start..at } else { start + shared + 1..at };
            if matches(pattern, until(at, |byte| byte == b')') + 1, &name[shared..], &mut groups[1..]) {
                return true;
            }
        }
    }
    false
}

impl Captures {
    /// What the first groups captured.
    pub(super) fn get<const COUNT: usize>(&self) -> [&'static str; COUNT] {
        std::array::from_fn(|group| &self.pattern[self.groups[group].clone()])
    }

    /// `template` with each `#1` to `#9` replaced by that capture.
    pub(super) fn fill(&self, template: &str) -> String {
        let (mut text, mut copied) = (String::with_capacity(64), 0);
        for (at, pair) in template.as_bytes().windows(2).enumerate().filter(|(_, pair)| pair[0] == b'#') {
            text.push_str(&template[copied..at]);
            text.push_str(&self.pattern[self.groups[usize::from(pair[1] - b'1')].clone()]);
            copied = at + 2;
        }
        text + &template[copied..]
    }
}
