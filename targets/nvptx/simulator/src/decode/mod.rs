//! Turns one instruction into operations. Each family's module gives both the syntax and the meaning.
//!
//! A decoder takes the modifiers that it understands, and any left over is an error: none is ignored by accident.

mod access;
mod bits;
mod bulk;
mod compare;
mod control;
mod convert;
mod float;
mod integer;
mod matrix;
mod narrow;
mod operand;
mod texture;
mod warp;

use rustc_apfloat::Round;

use crate::Fallible;
use crate::memory::Memory;
use crate::program::{FRAME, Formula, Operation, Slot};
use crate::read::{Reader, Token};
use crate::types::{Mode, Type};

/// Instructions that exist and are not simulated: they are an error only when executed.
#[rustfmt::skip]
const UNSIMULATED: &[&str] = &[
    "wmma", "wgmma", "tcgen05", "movmatrix", "tensormap", "multimem", "mapa", "getctarank", "clusterlaunchcontrol",
    "createpolicy", "sured",
];
/// Modifiers that make any instruction one of those.
#[rustfmt::skip]
const UNSIMULATED_MODIFIERS: &[&str] = &[
    "tensor", "reduce", "multicast::cluster", "rs", "sp", "sp::ordered_metadata", "block_scale", "kind::f8f6f4", "m16n16",
    "m8n16", "m16n8", "cube", "acube", "2dms", "a2dms", "channel_order", "channel_data_type",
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
        let has = |word| self.modifiers.contains(&word);
        let is_unsimulated = match self.opcode {
            "barrier" => has("cluster"),
            "st" | "red" => has("async"),
            "cp" if has("mbarrier") => true,
            // Only this shape divides its warp into four.
            "mma" if has("m8n8k4") && self.types.first() != Some(&Type::F64) => true,
            opcode => UNSIMULATED.contains(&opcode) || UNSIMULATED_MODIFIERS.iter().any(|&word| has(word)),
        };
        if is_unsimulated {
            self.reader.emit(Operation::Fail(format!("`{}` is not simulated", self.spelling).into()));
            self.skip_rest();
            return Ok(());
        }
        match self.opcode {
            "cp" | "st" if has("bulk") => self.bulk(),
            "mbarrier" => self.memory_barrier(),
            "mma" => self.multiply_matrices(),
            "ldmatrix" | "stmatrix" => self.move_matrices(),
            "tex" | "tld4" | "txq" | "suld" | "sust" | "suq" | "istypep" => self.image(),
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

    fn routine(&mut self, routine: impl Fn(&mut [u64], &mut Memory) -> Fallible + Send + Sync + 'static) -> Fallible {
        self.reader.emit(Operation::Routine(Box::new(routine)));
        Ok(())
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
