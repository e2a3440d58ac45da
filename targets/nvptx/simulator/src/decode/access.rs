//! Loads, stores, atomics, asynchronous copies, address conversion and the stack.
//!
//! Memory is sequentially consistent and has no caches, so orderings, scopes, hints and fences change nothing.

use super::compare::SELECT;
use super::{Decoder, bits, float, integer};
use crate::memory::Space;
use crate::program::{Address, AsyncCopy, Formula, Operation, Slot};
use crate::read::Symbol;
use crate::types::{Mode, Type};
use crate::{Fallible, softfloat};

pub const ORDERINGS: [&str; 6] = ["weak", "volatile", "relaxed", "acquire", "release", "acq_rel"];
pub const SCOPES: [&str; 4] = ["cta", "cluster", "gpu", "sys"];
const CACHE_OPERATORS: [&str; 7] = ["ca", "cg", "cs", "lu", "cv", "wb", "wt"];

/// What an access moves: `length` elements, as words of at most 64 bits.
#[derive(Clone, Copy)]
struct Shape {
    element: Type,
    length: u32,
    word: Type,
    size: u32,
}

impl Decoder<'_, '_> {
    pub fn access(&mut self) -> Fallible {
        let opcode = self.opcode;
        match opcode {
            "ld" | "ldu" | "st" | "atom" | "red" => return self.transfer(),
            "cp" => return self.copy_async(),
            "cvta" => {
                let (ty, space) = (self.main_type()?, self.take_with(Space::parse).ok_or("missing state space")?);
                let addend = if self.take("to") { space.window().wrapping_neg() } else { space.window() };
                let sources = (self.result(ty)?, self.source(ty)?, self.reader.constant_slot(addend));
                self.compute(sources.0, &[sources.1, sources.2], |_, [a, b, ..]| a.wrapping_add(b));
            }
            "isspacep" => {
                self.mode.choice = self.take_with(Space::parse).ok_or("missing state space")? as u8;
                let formula: Formula = |m, [a, ..]| (Space::of_generic(a).0 as u8 == m.choice).into();
                self.simple(Type::PREDICATE, &[Type::U64], formula)?;
            }
            "fence" if self.take("proxy") => self.skip_rest(),
            "membar" if self.take("proxy") => self.skip_rest(),
            "membar" => _ = self.require(&["cta", "gl", "sys"])?,
            "fence" => {
                self.take_any(&["sc", "acq_rel", "acquire", "release"]);
                self.take_any(&["mbarrier_init", "sync_restrict::shared::cta", "sync_restrict::shared::cluster"]);
                self.require(&SCOPES)?;
            }
            "alloca" => {
                let ty = self.main_type()?;
                let (result, size) = (self.result(ty)?, self.source(ty)?);
                let size = self.derive(&[size], |m, [a, ..]| m.ty.truncate(a));
                let align = if self.has_operand() { self.immediate()? } else { 8 };
                if !align.is_power_of_two() || align > 1 << 23 {
                    return Err(format!("bad alignment {align}"));
                }
                self.reader.emit(Operation::Allocate { result, size, align: align.max(8) });
            }
            "stacksave" | "stackrestore" => {
                let ty = self.main_type()?;
                let slot = self.result(ty)?;
                let saves = self.opcode == "stacksave";
                self.reader.emit(if saves { Operation::SaveStack(slot) } else { Operation::RestoreStack(slot) });
            }
            _ => self.skip_rest(),
        }
        Ok(())
    }

    /// Takes the cache hints, and says whether a cache policy follows the operands.
    pub fn take_hints(&mut self) -> bool {
        self.take_any(&CACHE_OPERATORS);
        self.take_any(&["L2::64B", "L2::128B", "L2::256B"]);
        self.take_any(&["L2::evict_normal", "L2::evict_first", "L2::evict_last"]);
        self.take_any(&[
            "L1::evict_normal",
            "L1::evict_unchanged",
            "L1::evict_first",
            "L1::evict_last",
            "L1::no_allocate",
        ]);
        self.take("L2::cache_hint")
    }

    fn transfer(&mut self) -> Fallible {
        let (element, space) = (self.next_type()?, self.take_with(Space::parse).unwrap_or(Space::Generic));
        let length = self.take_any(&["v2", "v4", "v8"]).map_or(1, |index| 2 << index);
        let word = if element.bits > 64 { Type::U64 } else { element };
        let shape = Shape { element, length, word, size: element.bytes() * length };
        if element == Type::PREDICATE || shape.size > 32 {
            return Err("wrong type".into());
        }
        let is_ordered =
            self.take_any(&ORDERINGS).is_some_and(|index| !matches!(ORDERINGS[index], "weak" | "volatile"));
        self.take_any(&SCOPES);
        self.take("mmio");
        let has_policy = self.take_hints();
        match self.opcode {
            "ld" | "ldu" => {
                _ = space == Space::Global && self.take("nc");
                let results = self.vector(element, length, Self::fitting_result)?;
                let address = self.checked_address(space, shape.size, is_ordered)?;
                self.load(shape, address, &results);
            }
            "st" => {
                let address = self.checked_address(space, shape.size, is_ordered)?;
                let values = self.vector(element, length, Self::fitting_source)?;
                self.store(shape, address, &values);
            }
            _ => self.atomic(shape, space)?,
        }
        if has_policy {
            self.source(Type::U64)?;
        }
        Ok(())
    }

    /// An access's address. An atomic one must be in global or shared memory.
    fn checked_address(&mut self, space: Space, size: u32, is_atomic: bool) -> Fallible<Address> {
        let address = self.address(space, size)?;
        match space {
            Space::Generic if is_atomic => self.reader.emit(Operation::CheckAtomic(address)),
            Space::Local | Space::Const | Space::Param if is_atomic => return Err("wrong state space".into()),
            _ => {}
        }
        Ok(address)
    }

    /// Each word's address and alignment. The first word answers for the alignment of the whole.
    fn words(shape: Shape, address: Address) -> impl Iterator<Item = (Address, u8)> {
        (0..shape.size).step_by(shape.word.bytes() as usize).map(move |start| {
            let align = if start == 0 { shape.size as u8 } else { 1 };
            (Address { offset: address.offset.wrapping_add(start as i32), ..address }, align)
        })
    }

    fn load(&mut self, shape: Shape, mut address: Address, results: &[Slot]) {
        if results.len() > 1 && results.contains(&address.base) {
            address.base = self.derive(&[address.base], |_, [a, ..]| a);
        }
        let ty = Type::new(shape.word.kind, shape.word.width() as u8);
        for ((address, align), &result) in Self::words(shape, address).zip(results) {
            self.reader.emit(Operation::Load { ty, align, address, result });
        }
    }

    fn store(&mut self, shape: Shape, address: Address, values: &[Slot]) {
        for ((address, align), &value) in Self::words(shape, address).zip(values) {
            self.reader.emit(Operation::Store { ty: shape.word, align, address, value });
        }
    }

    /// The operations that `atom`, `red` and `redux` have in common.
    pub fn take_reduction(&mut self) -> Fallible<Formula> {
        let (add, minimum, maximum): (Formula, Formula, Formula) = if self.mode.ty.is_float() {
            (softfloat::add, float::MINIMUM, float::MAXIMUM)
        } else {
            (|_, [a, b, ..]| a.wrapping_add(b), integer::minimum, integer::maximum)
        };
        let index = self.require(&["add", "min", "max", "and", "or", "xor"])?;
        Ok([add, minimum, maximum, bits::AND, bits::OR, bits::XOR][index])
    }

    fn atomic(&mut self, shape: Shape, space: Space) -> Fallible {
        let Shape { element, length, word, size } = shape;
        self.mode = Mode::new(word);
        // Single-precision addition flushes subnormal numbers in global memory only.
        self.mode.flush = !self.take("noftz") && word.is_float() && word.bits == 32 && space != Space::Shared;
        let results = if self.opcode == "atom" { self.vector(element, length, Self::fitting_result)? } else { vec![] };
        let address = self.checked_address(space, size, true)?;
        let operands = self.vector(element, length, Self::fitting_source)?;
        let old: Vec<Slot> = operands.iter().map(|_| self.scratch()).collect();
        self.load(shape, address, &old);
        let new: Vec<Slot> = if self.take("cas") {
            let replacements = self.vector(element, length, Self::fitting_source)?;
            let mut is_equal = self.reader.constant_slot(1);
            for (&old, &expected) in old.iter().zip(&operands) {
                is_equal =
                    self.derive(&[old, expected, is_equal], |m, [a, b, c, _]| c & u64::from(m.ty.truncate(a ^ b) == 0));
            }
            old.iter().zip(replacements).map(|(&old, new)| self.derive(&[new, old, is_equal], SELECT)).collect()
        } else {
            let formula: Formula = match self.take_any(&["exch", "inc", "dec"]) {
                Some(0) => |_, [_, b, ..]| b,
                Some(1) => |m, [a, b, ..]| if a >= m.ty.truncate(b) { 0 } else { a + 1 },
                Some(_) => |m, [a, b, ..]| if a == 0 || a > m.ty.truncate(b) { b } else { a - 1 },
                None => self.take_reduction()?,
            };
            old.iter().zip(operands).map(|(&old, operand)| self.derive(&[old, operand], formula)).collect()
        };
        self.store(shape, address, &new);
        results.into_iter().zip(old).for_each(|(result, old)| self.assign(result, old));
        Ok(())
    }

    fn copy_async(&mut self) -> Fallible {
        self.require(&["async"])?;
        let operation = match self.take_any(&["commit_group", "wait_group", "wait_all"]) {
            Some(0) => Operation::CommitCopies,
            Some(1) => Operation::AwaitCopies { pending: self.immediate()? },
            Some(_) => {
                self.reader.emit(Operation::CommitCopies);
                Operation::AwaitCopies { pending: 0 }
            }
            None => Operation::CopyAsync(Box::new(self.copy_operands()?)),
        };
        self.reader.emit(operation);
        Ok(())
    }

    fn copy_operands(&mut self) -> Fallible<AsyncCopy> {
        self.require(&["shared", "shared::cta"])?;
        self.require(&["global"])?;
        let has_policy = self.take_hints();
        let (to, from, size) = (self.address(Space::Shared, 0)?, self.address(Space::Global, 0)?, self.immediate()?);
        if !matches!(size, 4 | 8 | 16) {
            return Err(format!("cannot copy {size} bytes"));
        }
        let whole = self.reader.constant_slot(size);
        let source_size = match self.symbol_ahead(0) {
            Some(Symbol::Register { ty: Type::PREDICATE, .. }) => {
                let sources = [self.reader.constant_slot(0), whole, self.source(Type::PREDICATE)?];
                self.derive(&sources, SELECT)
            }
            Some(Symbol::Register { ty, .. }) if ty.width() == 64 => whole,
            _ if self.has_operand() => self.source(Type::U32)?,
            _ => whole,
        };
        if has_policy {
            self.source(Type::U64)?;
        }
        Ok(AsyncCopy { to, from, size: size as usize, source_size })
    }
}
