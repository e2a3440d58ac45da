//! Reads `table.txt`, when a module first calls an intrinsic.
//!
//! A line is `features : operands : names`, and of the lines with one name, the first whose features the function has
//! is used. **Names** follow `llvm.x86.`, and each `{a,b}` in one is a choice. `$1` is then what the first choice took,
//! anywhere in the line. The mnemonic follows `=`, or else is the name without its family, dots and width. With AVX,
//! its VEX form is used. A fourth column is a template of inline assembly in its place, which is always an effect.
//!
//! **Operands** are in Intel's order, where a digit is an argument of the call:
//!
//! | | |
//! |---|---|
//! | `r`, `0` | The next result, or an argument, in a register. With `:rax`, in that one, which the instruction implies |
//! | `0m` | An argument that may be in memory |
//! | `=0`, `~0` | The old value of the result's register. With AVX, `~0` is an operand of its own |
//! | `&0` | An argument that is overwritten early, and shares its register with nothing. The first gives the result |
//! | `#0` | A constant byte |
//! | `[0]`, `[0+1*2]` | The memory at an address, or at a vector of them |
//! | `?e` | The next result is whether the flags meet this condition |
//! | `!rcx`, `!vectors`, `!x87` | A clobber |
//!
//! The other words are those of [`Row`].

use std::collections::HashMap;
use std::sync::LazyLock;

use tenon_sdk::{Properties, Register};
use tenon_x86_code::{Mnemonic, op};

use crate::select::{ORDERED_EQUAL, UNORDERED_OR_UNEQUAL};
use crate::subtarget::Feature;
use crate::table::TABLE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Result(Option<Register>),
    Argument(usize, Option<Register>),
    Source(usize),
    Tied(usize),
    TiedWithoutAvx(usize),
    Overwritten(usize),
    Byte(usize),
    Memory(usize),
    Gathered { base: usize, index: usize, scale: usize },
    Condition(i64),
    Clobber(Register),
    ClobberVectors,
    ClobberX87,
}

pub(super) enum Code {
    Instruction(Mnemonic),
    Template(&'static str),
}

pub(super) struct Row {
    pub features: Vec<Feature>,
    pub code: Code,
    pub parts: Vec<Part>,
    /// From `loads` and `effect`. `rounds` reads the rounding mode, and `pushes` cannot have a red zone.
    pub properties: Properties,
    /// `halves`: its first two results are the low and the high half of one.
    pub has_halves: bool,
    /// `shifts`: its count may be any number, or no constant at all.
    pub shifts: bool,
    /// `signs`: its result has one bit for each lane.
    pub has_signs: bool,
}

#[derive(Default)]
pub(super) struct Intrinsics {
    pub rows: Vec<Row>,
    pub by_name: HashMap<String, Vec<u32>>,
}

/// Each name that `pattern` stands for, with the choices that make it.
fn spellings(pattern: &str) -> Vec<(String, Vec<&str>)> {
    let mut all = vec![(String::new(), Vec::new())];
    for (position, piece) in pattern.split(['{', '}']).enumerate() {
        let is_choice = position % 2 == 1;
        let extended = |(name, choices): &(String, Vec<_>)| {
            let each = piece
                .split(',')
                .map(|next| (format!("{name}{next}"), [&choices[..], &[next][..is_choice.into()]].concat()));
            each.collect::<Vec<_>>()
        };
        all = all.iter().flat_map(extended).collect();
    }
    all
}

fn mnemonic(name: &str) -> Mnemonic {
    let is_family =
        |word: &str| ["sse", "ssse", "avx", "aesni", "bmi", "mmx"].iter().any(|family| word.starts_with(family));
    let name: String = name.split('.').filter(|word| !is_family(word) && word.parse::<u16>().is_err()).collect();
    Mnemonic::find(&name)
        .or(Mnemonic::find(&format!("v{name}")))
        .unwrap_or_else(|| panic!("there is no instruction {name}"))
}

fn part(word: &str) -> Part {
    let digit = |position: usize| usize::from(word.as_bytes()[position] - b'0');
    let register = |name: &str| TABLE.register(name).unwrap_or_else(|| panic!("there is no register {name}"));
    let fixed = word.split_once(':').map(|split| register(split.1));
    match word.split_at(1) {
        ("r", _) => Part::Result(fixed),
        ("=", _) => Part::Tied(digit(1)),
        ("~", _) => Part::TiedWithoutAvx(digit(1)),
        ("&", _) => Part::Overwritten(digit(1)),
        ("#", _) => Part::Byte(digit(1)),
        ("[", _) if word.len() == 3 => Part::Memory(digit(1)),
        ("[", _) => Part::Gathered { base: digit(1), index: digit(3), scale: digit(5) },
        ("?", "ordered_equal") => Part::Condition(ORDERED_EQUAL),
        ("?", "not_ordered_equal") => Part::Condition(UNORDERED_OR_UNEQUAL),
        ("?", name) => Part::Condition((Mnemonic::named(&format!("set{name}")).0 - op!(seto).0).into()),
        ("!", "vectors") => Part::ClobberVectors,
        ("!", "x87") => Part::ClobberX87,
        ("!", name) => Part::Clobber(register(name)),
        (_, "m") => Part::Source(digit(0)),
        _ => Part::Argument(digit(0), fixed),
    }
}

fn row(features: &str, operands: &str, code: Code) -> Row {
    let effect = Properties::EFFECT | Properties::LOADS | Properties::STORES;
    let features =
        features.split_whitespace().map(|name| Feature::named(name).unwrap_or_else(|| panic!("no feature {name}")));
    let properties = effect.when(matches!(code, Code::Template(_)));
    let mut row = Row {
        features: features.collect(),
        code,
        parts: Vec::new(),
        properties,
        has_halves: false,
        shifts: false,
        has_signs: false,
    };
    for word in operands.split_whitespace() {
        match word {
            "loads" | "rounds" => row.properties |= Properties::LOADS,
            "effect" => row.properties |= effect,
            "pushes" => row.properties |= Properties::CALL,
            "halves" => row.has_halves = true,
            "shifts" => row.shifts = true,
            "signs" => row.has_signs = true,
            _ => row.parts.push(part(word)),
        }
    }
    row
}

pub(super) static INTRINSICS: LazyLock<Intrinsics> = LazyLock::new(|| {
    let mut table = Intrinsics::default();
    for line in include_str!("table.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let columns: Vec<&'static str> = line.split(": ").map(str::trim).collect();
        for entry in columns[2].split(' ') {
            let (pattern, stated) = entry.split_once('=').map_or((entry, None), |split| (split.0, Some(split.1)));
            for (name, choices) in spellings(pattern) {
                let filled = |text: &str| {
                    choices
                        .iter()
                        .zip(["$1", "$2"])
                        .fold(text.to_owned(), |text, (choice, mark)| text.replace(mark, choice))
                };
                let code = match columns.get(3) {
                    Some(template) => Code::Template(template),
                    None => Code::Instruction(mnemonic(&stated.map_or(name.clone(), filled))),
                };
                table.by_name.entry(name).or_default().push(table.rows.len() as u32);
                table.rows.push(row(&filled(columns[0]), &filled(columns[1]), code));
            }
        }
    }
    table
});
