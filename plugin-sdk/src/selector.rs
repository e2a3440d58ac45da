//! Emitting the machine instructions for one node.

use std::ops::{Deref, DerefMut};

use crate::{Graph, Instruction, Operand, Properties, Value, error::answered};

/// Emits instructions for the node being selected, in the order that they run.
///
/// A graph value is its own virtual register: define the node's value, and read any value that it depends on, which
/// is then selected in its turn. A value that floats is computed afresh for each use.
pub struct Selector<'a> {
    pub(crate) graph: Graph<'a>,
    pub(crate) rule: u16,
    /// Values, each with the register that stands in for it; see [`Selector::renaming`].
    pub(crate) renamed: Vec<(Value, Value)>,
}

impl<'a> Deref for Selector<'a> {
    type Target = Graph<'a>;

    fn deref(&self) -> &Graph<'a> {
        &self.graph
    }
}

impl DerefMut for Selector<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.graph
    }
}

impl Selector<'_> {
    /// A new virtual register, whose class is that of the one operand that defines it.
    #[inline]
    pub fn temporary(&mut self) -> Value {
        answered(self.graph.0.temporary())
    }

    /// The virtual register of value number `position` of a node that gives several.
    #[inline]
    pub fn result(&self, value: Value, position: usize) -> Value {
        Value(value.0 + 1 + position as u32)
    }

    /// Credits the instructions that follow to the rule with this number.
    #[inline]
    pub fn set_rule(&mut self, rule: u16) {
        self.rule = rule;
    }

    /// Appends an instruction. Those of a volatile, atomic or strict node are effects, whatever the table says.
    #[inline]
    pub fn emit(&mut self, instruction: Instruction, operands: &[Operand]) {
        self.emit_with(instruction, Properties::NONE, operands);
    }

    /// Appends an instruction that has further properties this once.
    #[inline]
    pub fn emit_with(&mut self, instruction: Instruction, properties: Properties, operands: &[Operand]) {
        if !self.renamed.is_empty() {
            return self.emit_renamed(instruction, properties, operands);
        }
        answered(self.graph.0.emit(instruction, properties, operands.into(), self.rule));
    }

    #[cold]
    fn emit_renamed(&mut self, instruction: Instruction, properties: Properties, operands: &[Operand]) {
        let rename = |&operand: &Operand| {
            let is_virtual = operand.is_use() || operand.is_def();
            if is_virtual { Operand { id: self.name_of(Value(operand.id)).0, ..operand } } else { operand }
        };
        let operands: Vec<Operand> = operands.iter().map(rename).collect();
        answered(self.graph.0.emit(instruction, properties, operands[..].into(), self.rule));
    }

    fn name_of(&self, value: Value) -> Value {
        self.renamed.iter().find(|pair| pair.0 == value).map_or(value, |pair| pair.1)
    }

    /// Runs `select` with the first value of each pair replaced by the second, in all that it emits. The same rules
    /// then compute a node on another representation of its operands, such as one with the lanes in another order.
    pub fn renaming<T>(&mut self, pairs: Vec<(Value, Value)>, select: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.renamed, pairs);
        let outcome = select(self);
        self.renamed = outer;
        outcome
    }

    /// Asks to compute `value`, a pure operand that others use too, along with the node being selected, as an
    /// instruction that also sets flags does. It may instead be the operand of a folded `SECOND_RESULT` operation.
    /// The host agrees if nothing needs it sooner. The caller must then define
    /// it, and it is not selected in its own turn.
    #[inline]
    pub fn take_over(&mut self, value: Value) -> bool {
        answered(self.graph.0.take_over(value))
    }

    /// Says that `value` needs no instruction: it is whatever register holds `same`.
    #[inline]
    pub fn alias(&mut self, value: Value, same: Value) {
        answered(self.graph.0.alias(self.name_of(value), self.name_of(same), self.rule));
    }
}
