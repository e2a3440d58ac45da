//! From blocks to one list of final instructions: their order, their expansions, and branches that reach.

mod expand;
mod order;
mod relax;
mod revise;
mod tails;

use tenon_abi::{Block, EmissionHandle, EmitBox, Instruction, Operand, Outcome, Symbol};

pub use self::order::Layout;
use crate::{Description, Failure, Function, Hooks, InstructionData, Origin};

/// A call that has a landing pad.
#[derive(Clone, Copy, Debug)]
pub struct CallSite {
    /// The label before it.
    pub start: Symbol,
    /// The label after it.
    pub end: Symbol,
    /// The label of its landing pad.
    pub pad: Symbol,
    /// The index of the `invoke` in the input.
    pub invoke: u32,
}

/// A function's final instructions, and the tables that name their labels.
#[derive(Clone, Debug, Default)]
pub struct FinalCode {
    /// The instructions, in order.
    pub instructions: Vec<InstructionData>,
    /// The labels of each jump table.
    pub jump_tables: Vec<Vec<Symbol>>,
    /// The calls that have landing pads, in order.
    pub call_sites: Vec<CallSite>,
    /// While the target may append instructions: where those come from.
    pub origin: Option<Origin>,
}

impl FinalCode {
    pub(crate) fn clear(&mut self) {
        self.instructions.clear();
        self.jump_tables.clear();
        self.call_sites.clear();
        self.origin = None;
    }
}

impl Function {
    /// Appends a final instruction.
    #[inline]
    pub fn push_final(&mut self, description: &Description, opcode: Instruction, operands: &[Operand]) {
        let mut instruction = self.make(opcode, operands, self.code.origin.unwrap_or_default());
        instruction.properties = description.properties(opcode);
        self.code.instructions.push(instruction);
    }
}

/// Fills a function's [`FinalCode`].
pub(crate) struct Linearizer<'a, H> {
    pub function: &'a mut Function,
    pub description: &'a Description,
    pub hooks: &'a mut H,
}

impl<H: Hooks> Linearizer<'_, H> {
    pub fn run(mut self, order: &[Block]) -> Result<(), Failure> {
        self.set_origin(Origin::default());
        let outcome = self.expand(order).and_then(|()| self.revise()).and_then(|()| self.relax());
        let function = self.function;
        let origin = function.code.origin.take().unwrap_or_default();
        outcome.map_err(|failure| failure.at(function.input_location(origin.location)))?;
        function.blocks.clear();
        function.add_block(1.0);
        Ok(())
    }

    #[inline]
    fn set_origin(&mut self, origin: Origin) {
        self.function.code.origin = Some(origin);
    }

    #[inline]
    fn push(&mut self, opcode: Instruction, operands: &[Operand]) {
        self.function.push_final(self.description, opcode, operands);
    }

    #[inline]
    fn call<T>(&mut self, hook: impl FnOnce(&EmitBox, EmissionHandle<'_>) -> Outcome<T>) -> Result<T, Failure> {
        self.hooks.call(self.function, hook)
    }
}
