//! The shapes of entries, of which the join makes abbreviations. A shape is a tag in two bytes, and then each attribute in
//! two with its form in one.
//!
//! Shapes are numbered as any thread meets them, so a number must never reach the output.

use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

type Numbers = FxHashMap<Box<[u8]>, u32>;

/// All shapes of a module.
#[derive(Default)]
pub(crate) struct Shapes(Mutex<Numbers>);

/// Those that one thread has met, which it finds without the lock.
#[derive(Default)]
pub(crate) struct KnownShapes(Numbers);

impl Shapes {
    pub fn number(&self, shape: &[u8]) -> u32 {
        let mut numbers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let next = numbers.len() as u32;
        *numbers.entry(shape.into()).or_insert(next)
    }

    /// Takes them all, in the order of their numbers.
    pub fn take(&self) -> Vec<Box<[u8]>> {
        let numbers = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let mut list = vec![Box::default(); numbers.len()];
        numbers.into_iter().for_each(|(shape, number)| list[number as usize] = shape);
        list
    }
}

impl KnownShapes {
    #[inline]
    pub fn number(&mut self, all: &Shapes, shape: &[u8]) -> u32 {
        self.0.get(shape).copied().unwrap_or_else(|| *self.0.entry(shape.into()).or_insert(all.number(shape)))
    }
}
