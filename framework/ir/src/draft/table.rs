//! A table by value, for the loops over operands. Which kind of value an operand is can hardly be predicted, so finding
//! its entry takes no branch.

use super::Draft;
use crate::Value;

/// An entry for each parameter and each instruction that a draft had when the table was made. All other values share one.
#[derive(Clone)]
pub struct ByValue<T> {
    /// Those of the parameters, those of the instructions, and the shared one.
    entries: Vec<T>,
    parameters: u32,
}

impl<T: Default> Default for ByValue<T> {
    fn default() -> Self {
        Self { entries: vec![T::default()], parameters: 0 }
    }
}

impl<T: Copy> ByValue<T> {
    /// A table whose entries are all `entry`.
    pub fn new(draft: &Draft<'_>, entry: T) -> Self {
        let parameters = draft.parameters().len();
        Self { entries: vec![entry; parameters + draft.id_count() + 1], parameters: parameters as u32 }
    }

    /// Becomes a table with the entries of another, as `convert` makes them. It keeps its memory.
    pub(super) fn convert_from<U: Copy>(&mut self, other: &ByValue<U>, convert: impl Fn(U) -> T) {
        self.entries.clear();
        self.entries.extend(other.entries.iter().map(|&entry| convert(entry)));
        self.parameters = other.parameters;
    }

    pub(super) fn resize(&mut self, parameters: usize, instructions: usize, entry: T) {
        self.entries.clear();
        self.entries.resize(parameters + instructions + 1, entry);
        self.parameters = parameters as u32;
    }

    /// Gives so many more instructions entries of their own, which are like the shared one.
    #[inline]
    pub fn grow(&mut self, count: usize) {
        let length = self.entries.len();
        self.entries.resize(length + count, self.entries[length - 1]);
    }

    /// Instructions are the least values and parameters the next, so the term for any other kind is too large.
    #[inline]
    fn position(&self, value: Value) -> usize {
        let (instruction, parameter) = (value.0 + self.parameters, value.0.wrapping_sub(Value::argument(0).0));
        (instruction.min(parameter) as usize).min(self.entries.len() - 1)
    }

    /// The entry of any value.
    #[inline]
    pub fn get(&self, value: impl Into<Value>) -> T {
        self.entries[self.position(value.into())]
    }

    /// The entry of any value, to change it.
    #[inline]
    pub fn entry(&mut self, value: impl Into<Value>) -> &mut T {
        let position = self.position(value.into());
        &mut self.entries[position]
    }

    /// The entry of a value, unless that is the shared one.
    #[inline]
    pub fn own_entry(&mut self, value: impl Into<Value>) -> Option<&mut T> {
        let position = self.position(value.into());
        self.entries.split_last_mut()?.1.get_mut(position)
    }

    /// Sets the entry of a value, unless that is the shared one.
    #[inline]
    pub fn set(&mut self, value: impl Into<Value>, entry: T) {
        self.own_entry(value).into_iter().for_each(|own| *own = entry);
    }

    /// Sets the shared entry.
    pub fn set_shared(&mut self, entry: T) {
        self.entries.last_mut().into_iter().for_each(|shared| *shared = entry);
    }

    /// The entries of the instructions.
    pub(super) fn instructions_mut(&mut self) -> &mut [T] {
        let end = self.entries.len() - 1;
        &mut self.entries[self.parameters as usize..end]
    }

    pub(super) fn all_mut(&mut self) -> &mut [T] {
        &mut self.entries
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{BlockId, ConstantId, GlobalId, InstructionId};

    #[test]
    fn only_its_parameters_and_instructions_have_entries_of_their_own() {
        for (parameters, instructions) in [(0, 0), (0, 3), (3, 0), (2, 5), (5, 2)] {
            let mut table = ByValue::default();
            table.resize(parameters, instructions / 2, None);
            table.grow(instructions - instructions / 2);
            let ids = (0..instructions).map(|id| Value::from(InstructionId::new(id)));
            let own: Vec<_> = (0..parameters as u32).map(Value::argument).chain(ids).collect();
            let others = [0, 1, Value::INDEX_LIMIT - 1].into_iter().flat_map(|index| {
                let later = InstructionId(index.max(instructions as u32));
                [later.into(), ConstantId(index).into(), GlobalId(index).into(), BlockId(index).into()]
            });
            let all: Vec<Value> = own.iter().copied().chain(others).collect();
            all.iter().for_each(|&value| table.set(value, Some(value)));
            for value in all {
                assert_eq!(table.get(value), own.contains(&value).then_some(value));
            }
        }
    }
}
