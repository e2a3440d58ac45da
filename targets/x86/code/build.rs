//! Expands `table/*.txt` to arrays without pointers.
//!
//! A line is `operands : encoding : names`. Of a mnemonic's lines, the first that takes the arguments is used.
//!
//! `{a,b}` makes several lines of one, and all the braces of a line move together.
//!
//! **Names** are Intel's. Each has a value for the `*` of the encoding: `=HEX`, or one more than the name before it,
//! from 0. `a/b` gives `a` the other name `b`, a last `?` stands for the 16 conditions, and `~x` ends all names with `x`.
//!
//! **Operands** are in Intel's order, as a letter and a size, or several with `/`. `-` is none.
//!
//! | In            | General                        | Vector                         | MMX           | Other                         |
//! |---------------|--------------------------------|--------------------------------|---------------|-------------------------------|
//! | `reg`         | `G`                            | `V`                            | `P`           | `S` segment, `C`, `D`         |
//! | `r/m`         | `E`, `R` register, `M` memory  | `W`, `U` register, `Y` indexed | `Q`, `N`      | `F` x87                       |
//! | `vvvv`        | `B`                            | `H`                            |               |                               |
//! | elsewhere     | `Z` in the opcode, `X` but `A` | `L` in an immediate            |               | `I` immediate, `J` branch     |
//! | nowhere       | `A` accumulator, `cl`, `dx`    |                                |               | `st`, `fs`, `gs`, `1`         |
//!
//! The sizes `b w d q t o n` are 1, 2, 4, 8, 10, 16 and 32 bytes. Others make several forms: `y` is `d` and `q`, `v` also
//! `w`, and `a` also `b`, where the wider ones add 1 to the opcode. `x` is the vector's length, and `h f e` are a half, a
//! fourth and an eighth of it. `Ia` has the operation's size up to 4 bytes, and `Is` and `Iz` are 1 and 4 signed bytes.
//!
//! **The encoding** has prefixes, the opcode (`BASE+*` and `BASE+8*` use the name's value) and `/digit`, and these words:
//!
//! - `vex`: has a VEX prefix. `avx`: is an SSE form without `H`, and a VEX form whose name begins with `v`.
//! - `mmx`: has an MMX form too. `W1`, `L1`, `wait`, `turn`, `indirect`, `unreversed`, `marked`: see `form::flag`.
//! - `narrow`: has no 64-bit form. `wide+8`: adds 8 to the opcode, not 1.
//! - `att=NAME`, `+SUFFIX`, `sized`, `bare`: the name in AT&T's syntax. Without them, a form of size `a`, `v` or `y`
//!   with no vector operand has its size as a suffix.

#[allow(dead_code)]
#[path = "src/form.rs"]
mod form;

use form::{Entry, Form, Name, Operand, Place, class::*, flag};
use std::collections::BTreeMap;
use std::fmt::Write;

const CONDITIONS: &str = "o no b/c/nae ae/nb/nc e/z ne/nz be/na a/nbe s ns p/pe np/po l/nge ge/nl le/ng g/nle";

const MEMORY: u64 = UNSIZED | M1 | M2 | M4 | M8 | M10 | M16 | M32 | OTHER_SIZE;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Legacy,
    Vex,
    Mmx,
}

/// One of the forms that a line stands for.
#[derive(Clone, Copy)]
struct Variant {
    kind: Kind,
    /// The bytes that `a`, `v` and `y` stand for, or 0.
    size: u8,
    /// The bytes that `x` stands for.
    length: u8,
}

#[derive(Default)]
struct Table {
    text: String,
    operands: Vec<Operand>,
    /// In the order in which the table first names them.
    mnemonics: Vec<(String, Vec<Form>)>,
    aliases: Vec<(String, String)>,
}

fn hex(text: &str) -> u8 {
    u8::from_str_radix(text, 16).unwrap_or_else(|_| panic!("`{text}` is not a byte"))
}

fn expand_braces(line: &str) -> Vec<String> {
    let pieces: Vec<&str> = line.split(['{', '}']).collect();
    let count = pieces.get(1).map_or(1, |group| group.split(',').count());
    let choose = |which| {
        let chosen = pieces.iter().enumerate().map(|(at, &piece)| match at % 2 {
            0 => piece,
            _ => piece.split(',').nth(which).expect(line),
        });
        chosen.collect()
    };
    (0..count).map(choose).collect()
}

fn operand(text: &str, variant: Variant) -> Operand {
    let new = |classes, place, bytes| Operand { classes, place, bytes };
    if let Some((first, rest)) = text.split_once('/') {
        let first = operand(first, variant);
        return new(first.classes | operand(rest, variant).classes, first.place, 0);
    }
    let implied = [("cl", CL), ("dx", DX), ("st", ST0), ("fs", FS), ("gs", GS), ("1", ONE)];
    if let Some(&(_, classes)) = implied.iter().find(|(name, _)| *name == text) {
        return new(classes, Place::Implied, 0);
    }
    let (mut letter, size) = text.split_at(1);
    let mut bytes = match size {
        "" | "s" | "z" => 0,
        "a" | "v" | "y" => variant.size,
        "b" => 1,
        "w" => 2,
        "d" => 4,
        "q" => 8,
        "t" => 10,
        "o" => 16,
        "n" => 32,
        "x" => variant.length,
        "h" => variant.length / 2,
        "f" => variant.length / 4,
        "e" => variant.length / 8,
        _ => panic!("`{text}` has no known size"),
    };
    if variant.kind == Kind::Mmx && "VWU".contains(letter) {
        letter = ["P", "Q", "N"]["VWU".find(letter).unwrap()];
        bytes = 8;
    }
    let (accumulator, others) = match bytes {
        1 => (AL, CL | BYTE),
        2 => (AX, DX | WORD),
        4 => (EAX, DOUBLE),
        _ => (RAX, QUAD),
    };
    let general = accumulator | others;
    let vector = if bytes == 32 { YMM } else { XMM };
    let sizes = [(1, M1), (2, M2), (4, M4), (8, M8), (10, M10), (16, M16), (32, M32)];
    let memory = sizes.iter().find(|size| size.0 == bytes).map_or(MEMORY, |size| size.1 | UNSIZED);
    let byte = ONE | I8 | U8 | SYMBOLIC;
    let word = byte | TOP16 | I16_OR_U16;
    let (classes, place) = match letter {
        "I" => {
            let top = [(2, TOP16), (4, TOP32)].iter().find(|top| top.0 == variant.size).map_or(0, |top| top.1);
            return match (size, bytes) {
                ("s", _) => new(ONE | I8 | top, Place::SignedImmediate, 1),
                ("z", _) | ("a", 8) => new(word | I32, Place::SignedImmediate, 4),
                (_, 1) => new(byte, Place::Immediate, 1),
                (_, 2) => new(word, Place::Immediate, 2),
                (_, 4) => new(word | I32 | TOP32 | U32, Place::Immediate, 4),
                _ => new(word | I32 | TOP32 | U32 | I64, Place::Immediate, 8),
            };
        }
        "J" => return new(if bytes == 1 { SHORT_TARGET } else { TARGET }, Place::Relative, bytes),
        "A" => (accumulator, Place::Implied),
        "G" => (general, Place::Reg),
        "E" => (general | memory, Place::Rm),
        "R" => (general, Place::Rm),
        "M" => (memory, Place::Rm),
        "B" => (general, Place::Vvvv),
        "Z" => (general, Place::Opcode),
        "X" => (others, Place::Opcode),
        "V" => (vector, Place::Reg),
        "W" => (vector | memory, Place::Rm),
        "U" => (vector, Place::Rm),
        "Y" => (if bytes == 32 { YMM_INDEXED } else { XMM_INDEXED }, Place::Rm),
        "H" => (vector, Place::Vvvv),
        "L" => (vector, Place::Trailing),
        "P" => (MMX, Place::Reg),
        "Q" => (MMX | memory, Place::Rm),
        "N" => (MMX, Place::Rm),
        "F" => (ST0 | STACK, Place::Rm),
        "S" => (FS | GS | SEGMENT, Place::Reg),
        "C" => (CONTROL, Place::Reg),
        "D" => (DEBUG, Place::Reg),
        _ => panic!("`{text}` is no known operand"),
    };
    new(classes, place, 0)
}

fn has_size(operands: &[&str], sizes: &str) -> bool {
    let is_sized = |part: &str| part.len() == 2 && part.starts_with(char::is_uppercase) && sizes.contains(&part[1..]);
    operands.iter().flat_map(|text| text.split('/')).any(|part| is_sized(part) && !part.starts_with('I'))
}

fn variants(operands: &[&str], words: &[&str]) -> Vec<Variant> {
    let has = |word| words.contains(&word);
    // The sizes that compilers use most come first.
    let sizes: &[u8] = match () {
        _ if has_size(operands, "a") => &[8, 4, 1, 2],
        _ if has_size(operands, "v") => &[8, 4, 2],
        _ if has_size(operands, "y") => &[4, 8],
        _ => &[0],
    };
    let has_vex = has("vex") || has("avx");
    let kinds = [
        (Kind::Legacy, 16, !has("vex")),
        (Kind::Mmx, 8, has("mmx")),
        (Kind::Vex, 16, has_vex),
        (Kind::Vex, 32, has_vex && has_size(operands, "x")),
    ];
    let sizes = sizes.iter().filter(|&&size| !(size == 8 && has("narrow")));
    let kinds = kinds.into_iter().filter(|kind| kind.2);
    kinds.flat_map(|(kind, length, _)| sizes.clone().map(move |&size| Variant { kind, size, length })).collect()
}

impl Table {
    fn name(&mut self, name: &str) -> Name {
        let start = self.text.find(name).unwrap_or_else(|| {
            self.text.push_str(name);
            self.text.len() - name.len()
        });
        Name(start.try_into().unwrap(), name.len() as u8)
    }

    fn add_line(&mut self, line: &str) {
        let [operands, encoding, names] = line.split(" : ").collect::<Vec<_>>()[..] else {
            panic!("`{line}` does not have three columns");
        };
        let operands: Vec<&str> = operands.split(',').filter(|&text| text != "-").collect();
        let words: Vec<&str> = encoding.split_whitespace().collect();
        let mut names: Vec<String> = names.split_whitespace().map(String::from).collect();
        if let Some(stem) = names[0].strip_suffix('?').map(String::from) {
            let spell = |condition: &str| format!("{stem}{}", condition.replace('/', &format!("/{stem}")));
            names = CONDITIONS.split(' ').map(spell).collect();
        }
        let ending = if names[0].starts_with('~') { names.remove(0)[1..].to_owned() } else { String::new() };
        let mut next = 0;
        for text in &names {
            let (spellings, value) = text.split_once('=').map_or((&text[..], next), |(name, value)| (name, hex(value)));
            next = value.wrapping_add(1);
            let mut spellings = spellings.split('/');
            let name = format!("{}{ending}", spellings.next().unwrap());
            self.aliases.extend(spellings.map(|alias| (alias.to_owned(), name.clone())));
            for variant in variants(&operands, &words) {
                let is_twin = variant.kind == Kind::Vex && words.contains(&"avx");
                let name = if is_twin { format!("v{name}") } else { name.clone() };
                let form = self.form(&name, value, &operands, &words, variant);
                match self.mnemonics.iter_mut().find(|known| known.0 == name) {
                    Some(known) => known.1.push(form),
                    None => self.mnemonics.push((name, vec![form])),
                }
            }
        }
    }

    fn form(&mut self, name: &str, value: u8, operands: &[&str], words: &[&str], variant: Variant) -> Form {
        let is_vex = variant.kind == Kind::Vex;
        let mut form = Form { operands: [0; 4], flags: 0, map: 0, opcode: 0, extension: 0, att: Name(0, 0) };
        let written = operands.iter().filter(|text| is_vex || !text.starts_with('H'));
        for (slot, text) in form.operands.iter_mut().zip(written) {
            let operand = operand(text, variant);
            if !self.operands.contains(&operand) {
                self.operands.push(operand);
            }
            *slot = self.operands.iter().position(|&known| known == operand).unwrap().try_into().unwrap();
        }
        let size_suffix = match variant.size {
            1 => "b",
            2 => "w",
            4 => "l",
            8 => "q",
            _ => "",
        };
        let has_vectors = operands.iter().any(|text| text.starts_with(['V', 'W']));
        let (mut att, mut suffix) = (name, if has_vectors { "" } else { size_suffix });
        let mut bytes = Vec::new();
        for &word in words {
            match word {
                "NP" | "W0" | "L0" | "vex" | "avx" | "mmx" | "narrow" | "wide+8" => {}
                "66" if bytes.is_empty() && variant.kind == Kind::Mmx => {}
                "66" if bytes.is_empty() => form.flags |= flag::PREFIX_66,
                "67" if bytes.is_empty() => form.flags |= flag::PREFIX_67,
                "F2" if bytes.is_empty() => form.flags |= flag::PREFIX_F2,
                "F3" if bytes.is_empty() => form.flags |= flag::PREFIX_F3,
                "W1" => form.flags |= flag::WIDE,
                "L1" => form.flags |= flag::LONG,
                "wait" => form.flags |= flag::WAIT,
                "turn" => form.flags |= if is_vex { flag::TURN } else { 0 },
                "indirect" => form.flags |= flag::INDIRECT,
                "unreversed" => form.flags |= flag::UNREVERSED,
                "marked" => form.flags |= flag::MARKED,
                "bare" => suffix = "",
                "sized" if variant.size == 0 && is_vex => suffix = if variant.length == 32 { "y" } else { "x" },
                "sized" => suffix = size_suffix,
                "/*" => form.extension = value,
                "*" => bytes.push(value),
                _ if word.starts_with("att=") => att = &word[4..],
                _ if word.starts_with('+') => suffix = &word[1..],
                _ if word.starts_with('/') => form.extension = hex(&word[1..]),
                _ => bytes.push(match word.strip_suffix('*').and_then(|sum| sum.split_once('+')) {
                    Some((base, step)) => hex(base) + step.parse().unwrap_or(1) * value,
                    None => hex(word),
                }),
            }
        }
        let (map, opcode) = match &bytes[..] {
            [0x0f, 0x38, rest @ ..] if !rest.is_empty() => (2, rest),
            [0x0f, 0x3a, rest @ ..] if !rest.is_empty() => (3, rest),
            [0x0f, rest @ ..] => (1, rest),
            rest => (0, rest),
        };
        (form.map, form.opcode) = (map, opcode[0]);
        if let [_, second] = *opcode {
            form.flags |= flag::SECOND_BYTE;
            form.extension = second;
        }
        if variant.size > 1 && has_size(operands, "a") {
            form.opcode += if words.contains(&"wide+8") { 8 } else { 1 };
        }
        let implied = [
            (variant.size == 2, flag::PREFIX_66),
            (variant.size == 8, flag::WIDE),
            (is_vex, flag::VEX),
            (variant.length == 32 || has_size(operands, "n"), flag::LONG),
        ];
        form.flags |= implied.iter().filter(|flag| flag.0).map(|flag| flag.1).sum::<u16>();
        form.att = self.name(&format!("{att}{suffix}"));
        form
    }

    fn source(mut self) -> String {
        let all = std::mem::take(&mut self.mnemonics);
        let find = |name: &str| all.iter().find(|known| known.0 == name);
        let (mut entries, mut forms, mut index) = (Vec::new(), Vec::<Form>::new(), BTreeMap::new());
        let mut att_index = BTreeMap::new();
        for mnemonic in all.iter().filter(|known| known.0.strip_prefix('v').and_then(find).is_none()) {
            let twin = find(&format!("v{}", mnemonic.0));
            for ((name, own), has_twin) in
                [(mnemonic, twin.is_some())].into_iter().chain(twin.map(|twin| (twin, false)))
            {
                index.insert(name.clone(), entries.len());
                entries.push(Entry { name: self.name(name), first_form: forms.len() as u16, has_twin });
                forms.extend(own);
                let text = |Name(start, length)| self.text[start as usize..][..length as usize].to_owned();
                att_index.extend(own.iter().map(|form| ((text(form.att), entries.len() - 1), form.att)));
            }
        }
        entries.push(Entry { name: Name(0, 0), first_form: forms.len() as u16, has_twin: false });
        for (alias, name) in std::mem::take(&mut self.aliases) {
            index.insert(alias, index[&name]);
        }
        let index: Vec<_> = index.iter().map(|(name, &number)| (self.name(name), number)).collect();
        let mut out = format!("pub const NAMES: &str = {:?};\n", self.text);
        let mut array = |name, item, length: usize, items: String| {
            writeln!(out, "pub static {name}: [{item}; {length}] = {items};").unwrap();
        };
        // With 256 operands, an index needs no check.
        self.operands.resize(256, self.operands[0]);
        array("OPERANDS", "Operand", 256, format!("{:?}", self.operands));
        array("FORMS", "Form", forms.len(), format!("{forms:?}"));
        array("ENTRIES", "Entry", entries.len(), format!("{entries:?}"));
        array("BY_NAME", "(Name, u16)", index.len(), format!("{index:?}"));
        let att_index: Vec<_> = att_index.into_iter().map(|((_, number), name)| (name, number)).collect();
        array("BY_ATT_NAME", "(Name, u16)", att_index.len(), format!("{att_index:?}"));
        out
    }
}

fn main() {
    println!("cargo::rerun-if-changed=table");
    let mut table = Table::default();
    table.operands.push(Operand { classes: ABSENT, place: Place::Implied, bytes: 0 });
    for part in ["integer", "vector", "x87", "system"] {
        let text = std::fs::read_to_string(format!("table/{part}.txt")).unwrap();
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            expand_braces(line).iter().for_each(|line| table.add_line(line));
        }
    }
    let path = std::path::Path::new(&std::env::var_os("OUT_DIR").unwrap()).join("table.rs");
    std::fs::write(path, table.source()).unwrap();
}
