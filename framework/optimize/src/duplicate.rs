//! Copies of regions of blocks, which is all that jump threading, loop rotation and unrolling do.
//!
//! A copy does what its region does, so making one is right wherever it is made. A value that is used outside its region
//! first goes through a variable, which the copies store too, and promoting those variables restores SSA form.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tenon_ir::draft::{ByValue, Position};
use tenon_ir::{BlockId, Flags, Instruction, InstructionId, Opcode, TypeId, Value};

use crate::effects::Copies;
use crate::function::Function;
use crate::promote::{FOR_RECORD, promote};

/// A region is not copied if that takes searching a phi or a terminator with more operands than this.
const SEARCHED: usize = 512;

impl Function<'_> {
    /// The cost of a block, if it may be copied.
    pub fn cost_of_copy(&self, block: BlockId, most: u32, copies: Copies) -> Option<u32> {
        let mut total = 0;
        for (count, id) in self.instructions(block).enumerate() {
            total += self.cost(id);
            // Even what is free must end somewhere.
            if total > most
                || count as u32 > 4 * most + 64
                || !self.may_duplicate(id, copies)
                || self.operands(id).len() > SEARCHED
            {
                return None;
            }
        }
        let is_small = |target| self.phis(target).next().is_none_or(|phi| self.operands(phi).len() <= SEARCHED);
        (!self.is_address_taken(block) && self.successors(block).all(is_small)).then_some(total)
    }

    /// Whether the edges out of a block may be led to a copy.
    pub fn may_lead_to_copy(&self, source: BlockId) -> bool {
        let id = self.terminator(source);
        matches!(self[id].opcode, Opcode::Br | Opcode::Switch) && self.operands(id).len() <= SEARCHED
    }
}

pub(crate) struct Duplicator {
    variables: Vec<InstructionId>,
    /// All accesses of the variables have ids from here on.
    first_id: usize,
    /// What the instructions and blocks of the region have become in the latest copy.
    copies: FxHashMap<Value, Value>,
    /// The blocks that copies lead to.
    joins: Vec<BlockId>,
}

impl Duplicator {
    /// Prepares to copy these regions, which have no block in common.
    pub fn new<'r>(function: &mut Function<'_>, regions: impl Iterator<Item = &'r [BlockId]>) -> Self {
        // The number of the region that each block and each instruction is in, or zero.
        let (mut numbers, mut homes) = (vec![0; function.block_count()], ByValue::new(function, 0));
        for (number, blocks) in (1_u32..).zip(regions) {
            for &block in blocks {
                numbers[block.index()] = number;
                function.instructions(block).for_each(|id| *homes.entry(id) = number);
            }
        }
        // Each value that leaves its region, its user, which operand it is, and the block where it is needed.
        let mut uses = Vec::new();
        for &own in &function.order {
            for id in function.entries(own) {
                let operands = function.operands(id);
                for (index, &used) in operands.iter().enumerate().filter(|(_, used)| homes.get(**used) != 0) {
                    let is_phi = function[id].opcode == Opcode::Phi;
                    let place = if is_phi { operands[index + 1].as_block().unwrap_or(own) } else { own };
                    if homes.get(used) != numbers[place.index()] {
                        uses.extend(used.as_instruction().map(|used| (used, id, index, place)));
                    }
                }
            }
        }
        uses.sort_by_key(|entry| entry.0);
        let (mut variables, first_id) = (Vec::new(), function.id_count());
        for uses in uses.chunk_by(|first, second| first.0 == second.0) {
            let (used, ty) = (uses[0].0, function[uses[0].0].ty);
            if uses.iter().all(|entry| function.record(entry.1).is_some()) {
                let nothing = function.undefined(ty);
                uses.iter().for_each(|&(_, record, index, _)| function.operands_mut(record)[index] = nothing);
                continue;
            }
            let (variable, store) = (function.add_variable(ty, 1), Instruction::of(Opcode::Store, TypeId::VOID));
            let end = function.terminator(function.block_of(used));
            function.insert(Position::Before(end), store, &[used.into(), variable.into()]);
            for &(_, user, index, place) in uses {
                let anchor = if function[user].opcode == Opcode::Phi { function.terminator(place) } else { user };
                let flags = if function.record(user).is_some() { FOR_RECORD } else { Flags::empty() };
                let load = Instruction::of(Opcode::Load, ty).with_flags(flags);
                let load = function.insert(Position::Before(anchor), load, &[variable.into()]);
                function.operands_mut(user)[index] = load.into();
            }
            variables.push(variable);
        }
        Self { variables, first_id, copies: FxHashMap::default(), joins: Vec::new() }
    }

    /// What a value or a block has become in the latest copy.
    pub fn copy_of(&self, value: Value) -> Value {
        self.copies.get(&value).copied().unwrap_or(value)
    }

    /// Copies a region that is entered only at its first block, and leads the edges from `sources` to that block to the
    /// copy. An edge from the copy back to that block leads to the original. Gives the copy's first block.
    pub fn duplicate(&mut self, function: &mut Function<'_>, blocks: &[BlockId], sources: &[BlockId]) -> BlockId {
        let (entry, first_id) = (blocks[0], function.id_count());
        self.copies.clear();
        let copies: SmallVec<[_; 4]> = blocks.iter().map(|_| function.add_block()).collect();
        for (&block, &copy) in blocks.iter().zip(&copies) {
            self.copies.insert(block.into(), copy.into());
            for id in function.entries(block).collect::<SmallVec<[_; 16]>>() {
                self.copies.insert(id.into(), function.copy(id, Position::End(copy)).into());
            }
        }
        for id in (first_id..function.id_count()).map(InstructionId::new) {
            let is_phi = function[id].opcode == Opcode::Phi;
            if is_phi && function.block_of(id) == copies[0] {
                function.retain_inputs(id, |from| sources.contains(&from));
                continue;
            }
            for operand in function.operands_mut(id).iter_mut().filter(|operand| is_phi || **operand != entry.into()) {
                *operand = self.copy_of(*operand);
            }
        }
        for (&block, &copy) in blocks.iter().zip(&copies) {
            let is_outside = |target: &BlockId| *target == entry || !self.copies.contains_key(&(*target).into());
            let mut targets: SmallVec<[_; 4]> = function.successors(block).filter(is_outside).collect();
            targets.sort_unstable();
            targets.dedup();
            self.joins.extend(&targets);
            for phi in targets.into_iter().flat_map(|target| function.phis(target)).collect::<SmallVec<[_; 8]>>() {
                let value = self.copy_of(function.input(phi, block));
                function.add_input(phi, value, copy);
            }
        }
        for phi in function.phis(entry).collect::<SmallVec<[_; 8]>>() {
            function.retain_inputs(phi, |from| !sources.contains(&from));
        }
        sources.iter().for_each(|&source| function.redirect(source, entry, copies[0]));
        copies[0]
    }

    pub fn finish(mut self, function: &mut Function<'_>) {
        function.analyze();
        promote(function, &self.variables, (self.first_id..function.id_count()).map(InstructionId::new));
        if function.may_have_records() {
            self.joins.sort_unstable();
            self.joins.dedup();
            self.joins.into_iter().for_each(|join| function.describe_join(join));
        }
    }
}
