//! Reads operands, each with the comma after it, and checks the widths of registers.

use super::Decoder;
use crate::Fallible;
use crate::memory::Space;
use crate::program::{Address, FRAME, Operation, Slot, Special};
use crate::read::{Symbol, Token};
use crate::types::{Kind, Type};

/// How a register's width must compare with the instruction's type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    Exact,
    /// Loads, stores and conversions accept wider registers.
    AtLeast,
}

fn check_width(name: &str, actual: Type, wanted: Type, fit: Fit) -> Fallible {
    let (actual, wanted) = (actual.width(), wanted.width());
    if actual == wanted || (fit == Fit::AtLeast && (wanted..=64).contains(&actual)) {
        return Ok(());
    }
    Err(format!("`{name}` has {actual} bits where {wanted} are needed"))
}

impl Decoder<'_, '_> {
    pub fn has_operand(&self) -> bool {
        self.reader.tokens.peek() != Token::Mark(';')
    }

    /// What the operand `distance` tokens ahead names.
    pub fn symbol_ahead(&mut self, distance: usize) -> Option<Symbol> {
        let Token::Name(name) = self.reader.tokens.ahead(distance) else { return None };
        self.reader.lookup(name)
    }

    pub fn end_operand<T>(&mut self, operand: T) -> Fallible<T> {
        self.reader.tokens.eat(',');
        Ok(operand)
    }

    pub fn result(&mut self, ty: Type) -> Fallible<Slot> {
        self.fitting_result(ty, Fit::Exact)
    }

    pub fn fitting_result(&mut self, ty: Type, fit: Fit) -> Fallible<Slot> {
        let name = self.reader.tokens.name()?;
        let slot = match self.reader.lookup(name) {
            _ if name == "_" && ty.bits <= 64 => self.scratch(),
            Some(Symbol::Register { slot, ty: actual }) => check_width(name, actual, ty, fit).map(|()| slot)?,
            _ => return Err(format!("`{name}` is not a declared register")),
        };
        self.end_operand(slot)
    }

    /// The predicate after `|`, if there is one.
    pub fn second_result(&mut self) -> Fallible<Option<Slot>> {
        self.reader.tokens.eat('|').then(|| self.result(Type::PREDICATE)).transpose()
    }

    pub fn source(&mut self, ty: Type) -> Fallible<Slot> {
        self.fitting_source(ty, Fit::Exact)
    }

    pub fn sources(&mut self, types: &[Type]) -> Fallible<Vec<Slot>> {
        types.iter().map(|&ty| self.source(ty)).collect()
    }

    pub fn immediate(&mut self) -> Fallible<u64> {
        let value = self.reader.integer()?;
        self.end_operand(value)
    }

    pub fn fitting_source(&mut self, ty: Type, fit: Fit) -> Fallible<Slot> {
        let is_negated = ty.kind == Kind::Predicate && self.reader.tokens.eat('!');
        let slot = match (self.reader.tokens.peek(), self.symbol_ahead(0)) {
            (_, Some(Symbol::Register { slot, ty: actual })) => {
                check_width(self.reader.tokens.name()?, actual, ty, fit)?;
                slot
            }
            _ if ty.bits > 64 => return Err(self.reader.tokens.unexpected("a 128-bit register")),
            (_, Some(Symbol::Frame { offset, .. })) => {
                self.reader.tokens.advance();
                let offset = offset.wrapping_add(self.displacement()? as u64);
                let slot = self.reader.new_slot(offset);
                self.reader.function.frame_slots.push(slot);
                slot
            }
            (Token::Name(name), None) if name.starts_with('%') => self.special_register()?,
            _ => {
                let value = self.reader.constant(ty)?;
                self.reader.constant_slot(if ty.kind == Kind::Predicate { (value != 0).into() } else { value })
            }
        };
        let slot = if is_negated { self.derive(&[slot], |_, [a, ..]| !a) } else { slot };
        self.end_operand(slot)
    }

    fn special_register(&mut self) -> Fallible<Slot> {
        let name = self.reader.tokens.name()?;
        let axis = self.reader.tokens.dotted().and_then(|word| ["x", "y", "z"].iter().position(|&axis| axis == word));
        // Each block is a cluster of its own, on a card with one multiprocessor.
        let special = match (&name[1..], axis) {
            ("tid", Some(axis)) => Special::Thread(axis),
            ("ntid", Some(axis)) => Special::Threads(axis),
            ("ctaid" | "clusterid", Some(axis)) => Special::Block(axis),
            ("nctaid" | "nclusterid", Some(axis)) => Special::Blocks(axis),
            ("laneid", None) => Special::Lane,
            ("warpid", None) => Special::Warp,
            ("lanemask_lt", None) => Special::LaneMask(0b001),
            ("lanemask_eq", None) => Special::LaneMask(0b010),
            ("lanemask_le", None) => Special::LaneMask(0b011),
            ("lanemask_gt", None) => Special::LaneMask(0b100),
            ("lanemask_ge", None) => Special::LaneMask(0b110),
            ("dynamic_smem_size", None) => Special::DynamicSharedSize,
            ("nwarpid", None) => return Ok(self.reader.constant_slot(64)),
            ("nsmid" | "gridid" | "cluster_nctarank", None) | ("cluster_nctaid", Some(_)) => {
                return Ok(self.reader.constant_slot(1));
            }
            ("smid" | "cluster_ctarank" | "is_explicit_cluster", None) | ("cluster_ctaid", Some(_)) => {
                return Ok(self.reader.constant_slot(0));
            }
            ("clock" | "clock64" | "globaltimer" | "globaltimer_lo" | "clock_hi" | "globaltimer_hi", None) => {
                let time = self.scratch();
                self.reader.emit(Operation::Clock(time));
                return Ok(if name.ends_with("_hi") { self.derive(&[time], |_, [a, ..]| a >> 32) } else { time });
            }
            (word, None) if word.starts_with("envreg") => return Ok(self.reader.constant_slot(0)),
            _ => return Err(format!("`{name}` is not a declared register")),
        };
        let slot = self.reader.new_slot(0);
        self.reader.function.special_slots.push((special, slot));
        Ok(slot)
    }

    /// The `+ 8` or `- 8` after a name.
    fn displacement(&mut self) -> Fallible<i32> {
        let value = if let Token::Mark('+' | '-') = self.reader.tokens.peek() { self.reader.integer()? } else { 0 };
        i32::try_from(value as i64).map_err(|_| format!("offset {} has more than 32 bits", value as i64))
    }

    /// The bracketed address of an access of `size` bytes.
    pub fn address(&mut self, mut space: Space, size: u32) -> Fallible<Address> {
        self.reader.tokens.expect('[')?;
        let symbol = self.symbol_ahead(0);
        if let Some(Symbol::Fixed { space: home, .. } | Symbol::Frame { space: home, .. }) = symbol {
            if space != home && space != Space::Generic {
                return Err(format!("`{}` is in another state space", self.reader.tokens.name()?));
            }
            space = home;
        }
        let address = match symbol {
            Some(Symbol::Register { slot, ty }) => {
                check_width(self.reader.tokens.name()?, ty, Type::U32, Fit::AtLeast)?;
                // The address of a function's parameter is a local one.
                let space = if space == Space::Param && !self.reader.function.is_kernel { Space::Local } else { space };
                Address { space, base: slot, offset: self.displacement()?, is_short: ty.width() == 32 }
            }
            Some(Symbol::Frame { offset: start, size: length, .. }) => {
                let (name, offset) = (self.reader.tokens.name()?, self.displacement()?);
                if offset < 0 || offset as u64 + u64::from(size) > length {
                    let cause = format!("out-of-range access of {size} bytes at offset {offset} of `{name}`");
                    self.reader.emit(Operation::Fail(cause.into()));
                }
                Address { space: Space::Local, base: FRAME, offset: offset.wrapping_add(start as i32), is_short: false }
            }
            _ => {
                let address = self.reader.integer()?;
                Address { space, base: self.reader.constant_slot(address), offset: 0, is_short: false }
            }
        };
        self.reader.tokens.expect(']')?;
        self.end_operand(address)
    }

    /// The slots of `length` elements, in braces unless there is one. A 128-bit element gives two slots.
    pub fn vector(
        &mut self,
        ty: Type,
        length: u32,
        element: fn(&mut Self, Type, Fit) -> Fallible<Slot>,
    ) -> Fallible<Vec<Slot>> {
        let is_braced = self.reader.tokens.eat('{');
        if length > 1 && !is_braced {
            return Err(self.reader.tokens.unexpected("`{`"));
        }
        let mut slots = Vec::new();
        for _ in 0..length {
            let slot = element(self, ty, Fit::AtLeast)?;
            slots.extend(slot..slot + ty.width().div_ceil(64));
        }
        if is_braced {
            self.reader.tokens.expect('}')?;
        }
        self.end_operand(slots)
    }
}
