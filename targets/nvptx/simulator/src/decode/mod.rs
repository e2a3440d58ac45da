//! Turns one instruction into operations. Each family's module gives both the syntax and the meaning.
//!
//! A decoder takes the modifiers that it understands, and any left over is an error: none is ignored by accident.

mod access;
mod bits;
mod compare;
mod control;
mod convert;
mod float;
mod integer;
mod operand;
mod warp;

use rustc_apfloat::Round;

use crate::Fallible;
use crate::program::{FRAME, Formula, Operation, Slot};
use crate::read::{Reader, Token};
use crate::types::{Mode, Type};

/// Instructions that exist and are not simulated: they are an error only when executed.
const UNSIMULATED: [&str; 22] = [
    "mma",
    "wmma",
    "wgmma",
    "tcgen05",
    "ldmatrix",
    "stmatrix",
    "movmatrix",
    "mbarrier",
    "tensormap",
    "multimem",
    "mapa",
    "getctarank",
    "clusterlaunchcontrol",
    "createpolicy",
    "tex",
    "tld4",
    "txq",
    "istypep",
    "suld",
    "sust",
    "sured",
    "suq",
];
/// Modifiers that make any instruction one of those.
const UNSIMULATED_MODIFIERS: [&str; 11] = [
    "bulk",
    "mbarrier",
    "cluster",
    "shared::cluster",
    "e4m3x2",
    "e5m2x2",
    "e2m1x2",
    "e2m3x2",
    "e3m2x2",
    "ue8m0x2",
    "rs",
];

const ROUNDINGS: [Round; 4] =
    [Round::NearestTiesToEven, Round::TowardZero, Round::TowardNegative, Round::TowardPositive];

struct Decoder<'r, 'a> {
    reader: &'r mut Reader<'a>,
    opcode: &'a str,
    /// The modifiers not yet taken, types apart.
    modifiers: Vec<&'a str>,
    /// The types not yet taken.
    types: Vec<Type>,
    spelling: String,
    mode: Mode,
    /// How many scratch slots are in use. The first is the carry flag.
    scratch_used: usize,
}

pub fn instruction(reader: &mut Reader) -> Fallible {
    let mut decoder = Decoder {
        reader,
        opcode: "",
        modifiers: Vec::new(),
        types: Vec::new(),
        spelling: String::new(),
        mode: Mode::new(Type::U64),
        scratch_used: 1,
    };
    let guard = decoder.guard()?;
    decoder.mnemonic()?;
    decoder.guarded(guard).map_err(|cause| format!("{cause} in `{}`", decoder.spelling))?;
    decoder.reader.tokens.expect(';')
}

impl Decoder<'_, '_> {
    /// The guarding predicate, and the value with which it lets the instruction run.
    fn guard(&mut self) -> Fallible<Option<(Slot, bool)>> {
        if !self.reader.tokens.eat('@') {
            return Ok(None);
        }
        let when = !self.reader.tokens.eat('!');
        Ok(Some((self.source(Type::PREDICATE)?, when)))
    }

    fn mnemonic(&mut self) -> Fallible {
        self.opcode = self.reader.tokens.name()?;
        self.spelling = self.opcode.into();
        while let Some(word) = self.reader.tokens.dotted() {
            self.spelling.extend([".", word]);
            match Type::parse(word) {
                Some(ty) => self.types.push(ty),
                None => self.modifiers.push(word),
            }
        }
        Ok(())
    }

    fn guarded(&mut self, guard: Option<(Slot, bool)>) -> Fallible {
        if self.opcode == "bra" {
            self.branch(guard)?;
        } else if let Some((condition, when)) = guard {
            let label = self.reader.new_label();
            self.reader.emit(Operation::Branch { condition, when: !when, label });
            self.dispatch()?;
            self.reader.function.labels[label as usize] = self.reader.function.code.len() as u32;
        } else {
            self.dispatch()?;
        }
        match self.modifiers.first() {
            Some(word) => Err(format!("unknown modifier `.{word}`")),
            None if self.types.is_empty() => Ok(()),
            None => Err("too many types".into()),
        }
    }

    fn dispatch(&mut self) -> Fallible {
        let is_fence = matches!(self.opcode, "fence" | "membar");
        let is_scoped = matches!(self.opcode, "ld" | "st" | "atom" | "red") && !self.modifiers.contains(&"async");
        let is_unsimulated = |word: &&str| UNSIMULATED_MODIFIERS.contains(word) && !(is_scoped && *word == "cluster");
        if UNSIMULATED.contains(&self.opcode) || (!is_fence && self.modifiers.iter().any(is_unsimulated)) {
            self.reader.emit(Operation::Fail(format!("`{}` is not simulated", self.spelling).into()));
            self.skip_rest();
            return Ok(());
        }
        match self.opcode {
            "mov" => self.copy(),
            "cvt" => self.convert(),
            "setp" | "set" | "selp" | "slct" | "testp" => self.comparison(),
            "ld" | "ldu" | "st" | "atom" | "red" | "cvta" | "isspacep" | "cp" | "fence" | "membar" | "prefetch"
            | "prefetchu" | "alloca" | "stacksave" | "stackrestore" => self.access(),
            "call" | "ret" | "exit" | "trap" | "brkpt" | "brx" | "nanosleep" | "pmevent" | "setmaxnreg"
            | "griddepcontrol" => self.control(),
            "bar" | "barrier" | "shfl" | "vote" | "match" | "redux" | "activemask" | "elect" => self.collective(),
            "and" | "or" | "xor" | "not" | "cnot" | "shl" | "shr" | "shf" | "lop3" | "prmt" | "bfe" | "bfi"
            | "popc" | "clz" | "brev" | "bfind" | "bmsk" | "szext" | "fns" => self.bitwise(),
            _ if self.types.first().is_some_and(|ty| ty.is_float()) => self.float(),
            _ => self.integer(),
        }
    }

    fn skip_rest(&mut self) {
        self.modifiers.clear();
        self.types.clear();
        while !matches!(self.reader.tokens.peek(), Token::Mark(';') | Token::End) {
            self.reader.tokens.advance();
        }
    }

    /// Takes the first modifier to which `meaning` gives one.
    fn take_with<T>(&mut self, meaning: impl Fn(&str) -> Option<T>) -> Option<T> {
        let (index, found) =
            self.modifiers.iter().enumerate().find_map(|(index, word)| Some((index, meaning(word)?)))?;
        self.modifiers.remove(index);
        Some(found)
    }

    /// Takes one of `words`, and gives its index.
    fn take_any(&mut self, words: &[&str]) -> Option<usize> {
        self.take_with(|word| words.iter().position(|&known| known == word))
    }

    fn take(&mut self, word: &str) -> bool {
        self.take_any(&[word]).is_some()
    }

    fn require(&mut self, words: &[&str]) -> Fallible<usize> {
        self.take_any(words).ok_or_else(|| format!("expected one of the modifiers .{}", words.join(" .")))
    }

    /// Takes `.rn`, `.rz`, `.rm` or `.rp`, if there is one.
    fn take_rounding(&mut self) -> bool {
        self.take_any(&["rn", "rz", "rm", "rp"]).map(|index| self.mode.rounding = ROUNDINGS[index]).is_some()
    }

    /// Takes the next type, which may be `.b128`.
    fn next_type(&mut self) -> Fallible<Type> {
        if self.types.is_empty() {
            let unknown = self.modifiers.last().map(|word| format!("unknown type `.{word}`"));
            return Err(unknown.unwrap_or("missing type".into()));
        }
        Ok(self.types.remove(0))
    }

    fn next_narrow_type(&mut self) -> Fallible<Type> {
        Some(self.next_type()?).filter(|ty| ty.bits <= 64).ok_or("unexpected type `.b128`".into())
    }

    /// Takes the next type as the instruction's own, and resets the mode.
    fn main_type(&mut self) -> Fallible<Type> {
        self.mode = Mode::new(self.next_narrow_type()?);
        Ok(self.mode.ty)
    }

    fn scratch(&mut self) -> Slot {
        self.scratch_used += 1;
        self.reader.scratch_slot(self.scratch_used - 1)
    }

    fn compute(&mut self, result: Slot, sources: &[Slot], formula: Formula) {
        let sources = std::array::from_fn(|index| sources.get(index).copied().unwrap_or(FRAME));
        self.reader.emit(Operation::Compute { formula, mode: self.mode, result, sources });
    }

    /// Computes into a scratch slot.
    fn derive(&mut self, sources: &[Slot], formula: Formula) -> Slot {
        let result = self.scratch();
        self.compute(result, sources, formula);
        result
    }

    fn assign(&mut self, result: Slot, source: Slot) {
        self.compute(result, &[source], |_, [a, ..]| a);
    }

    /// Reads a result and sources of these types, and computes the one from the others.
    fn simple(&mut self, result: Type, sources: &[Type], formula: Formula) -> Fallible {
        let (result, sources) = (self.result(result)?, self.sources(sources)?);
        self.compute(result, &sources, formula);
        Ok(())
    }
}
