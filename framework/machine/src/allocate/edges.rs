//! The moves that take each edge from the state at its source to the state that its target expects.
//!
//! They go at the end of the source if that has no other way out, in front of its branch if the other way does not mind,
//! and else in a new block on the edge.
//!
//! Invariants:
//! - After an edge's moves, each value of the target's entry state is in its register, and is clean if that state says
//!   so. Every other value that is live there is in its slot, or can be rematerialized.
//! - Moves that run on another edge too write no slot, and no register that is read from the branch on along that edge.
//!   They pass only a branch that writes no register.

use tenon_abi::{Instruction, Operand, OperandKind, Properties, Value};

use super::NONE;
use super::liveness::Incoming;
use super::moves::{Move, Place};
use super::walk::Walk;
use crate::{InstructionData, Mask, Origin, Span};

/// What the jump of a block on an edge costs, in moves.
const JUMP_COST: f32 = 2.0;

impl Walk<'_> {
    pub fn reconcile_edges(&mut self) {
        let liveness = self.liveness;
        self.origin = Origin::default();
        let indirect: Vec<_> =
            self.function.block_ids().filter(|&block| self.function.jumps_indirectly(block)).collect();
        for (position, &block) in (0..).zip(&liveness.blocks) {
            let Some(entry) = self.scratch.blocks[position as usize].entry else { continue };
            self.block = block;
            self.mark_entry(entry, true);
            for &incoming in liveness.incoming_of(position) {
                let start = self.scratch.code.len();
                self.reconcile(incoming, entry);
                let code = Span::new(start, self.scratch.code.len());
                if code.is_empty() {
                    continue;
                }
                let source = liveness.blocks[incoming.source as usize].block;
                if self.function.ends_in_branch(source) && !self.may_precede_branch(incoming, code) {
                    let by_address = indirect.binary_search(&source).is_ok();
                    let middle = self.function.split_edge(source, incoming.edge as usize, by_address);
                    self.scratch.edge_blocks.push((middle, code));
                } else {
                    self.scratch.blocks[incoming.source as usize].tail = code;
                }
            }
            self.mark_entry(entry, false);
        }
    }

    /// Whether the `code` of one edge of a conditional branch is harmless on the other, and cheaper there than a block.
    fn may_precede_branch(&self, incoming: Incoming, code: Span) -> bool {
        let (function, liveness) = (&*self.function, self.liveness);
        let (source, state) =
            (&liveness.blocks[incoming.source as usize], &self.scratch.blocks[incoming.source as usize]);
        let writes = |operand: &Operand| {
            (operand.kind == OperandKind::REGISTER && operand.value != 0)
                || !self.description.clobbers(*operand).is_empty()
        };
        let branch = function.terminator(source.block).filter(|last| {
            last.properties.contains(Properties::CONDITIONAL_BRANCH) && !function.operands_of(last).iter().any(writes)
        });
        let share = function.edges[incoming.edge as usize].probability;
        let Some(branch) =
            branch.filter(|_| state.tail.is_empty() && code.len() as f32 * (1.0 - share) <= JUMP_COST * share)
        else {
            return false;
        };
        let edges = function.block(source.block).edges;
        let mut other = &function.edges[(2 * edges.start + 1 - incoming.edge) as usize];
        if other.target.index() >= liveness.positions.len() {
            other = &function.edges_of(other.target)[0];
        }
        let start = liveness.blocks[liveness.positions[other.target.index()] as usize].points.start;
        let is_needed = |value: Value| {
            value != Value::NONE && (liveness.is_live_in(value, start) || function.arguments_of(other).contains(&value))
        };
        let residents = self.scratch.residents[state.exit.range()].iter().filter(|resident| is_needed(resident.value));
        let read = function.operands_of(branch).iter().filter(|operand| operand.kind == OperandKind::REGISTER);
        let needed: Mask = residents
            .map(|resident| resident.register.index())
            .chain(read.map(|operand| operand.id as usize))
            .collect();
        // Outside loops, the other way may be one that needs no frame.
        let saved = if source.in_loop == NONE { self.description.callee_saved_aliases() } else { Mask::EMPTY };
        self.scratch.code[code.range()].iter().all(|instruction| {
            let to = function.operands_of(instruction)[0];
            (instruction.opcode != Instruction::SPILL && to.kind == OperandKind::REGISTER)
                && !self.aliases(to.as_register()).intersects(&(needed | saved))
                && (source.in_loop != NONE
                    || function.operands_of(instruction).iter().all(|operand| operand.kind != OperandKind::SLOT))
        })
    }

    /// Puts the moves `tail` in front of the branch that the function's code ends in so far. They go in front of its
    /// comparison too if they can, since some CPUs take the two as one.
    pub fn insert_before_branch(&mut self, tail: Span) {
        let (function, moves) = (&mut *self.function, &self.scratch.code[tail.range()]);
        let named = |instruction: &InstructionData, only_written: bool| {
            let registers =
                function.operands_of(instruction).iter().filter(|operand| operand.kind == OperandKind::REGISTER);
            self.description.aliases_of(
                registers
                    .filter(|operand| !only_written || operand.value != 0)
                    .map(|operand| operand.id as usize)
                    .collect(),
            )
        };
        let passes = |setter: &InstructionData| {
            setter.properties & (Properties::FLAGS_ARE_READ | Properties::READS_FLAGS) == Properties::FLAGS_ARE_READ
                && function.operands_of(setter).iter().all(|&operand| self.description.clobbers(operand).is_empty())
                && moves.iter().all(|step| {
                    !named(step, true).intersects(&named(setter, false))
                        && !named(step, false).intersects(&named(setter, true))
                })
        };
        let (branch, earlier) = function.instructions.split_last().expect("the block ends in a branch");
        let reads_flags = branch.properties.contains(Properties::READS_FLAGS);
        let is_early = reads_flags && earlier.last().is_some_and(passes);
        let place = earlier.len() - usize::from(is_early);
        let keep_flags = |&step: &InstructionData| match reads_flags && !is_early {
            true => InstructionData { opcode: self.description.keeping_flags(step.opcode), ..step },
            false => step,
        };
        function.instructions.splice(place..place, moves.iter().map(keep_flags));
    }

    fn mark_entry(&mut self, entry: Span, marked: bool) {
        for index in entry.range() {
            if let Some(state) = self.scratch.values.get_mut(self.scratch.residents[index].value.index()) {
                state.entry = if marked { index as u32 } else { NONE };
            }
        }
    }

    fn reconcile(&mut self, incoming: Incoming, entry: Span) {
        let (liveness, start) = (self.liveness, self.block.points.start);
        let (source, edge) = (&liveness.blocks[incoming.source as usize], self.function.edges[incoming.edge as usize]);
        (self.point, self.frequency) = (source.points.end - 2, source.frequency * edge.probability);
        let exit = self.scratch.blocks[incoming.source as usize].exit;
        self.show_state(exit, true);
        let expected = |walk: &Self, value: Value| {
            walk.scratch.residents.get(walk.scratch.values[value.index()].entry as usize).copied()
        };

        for index in exit.range() {
            let resident = self.scratch.residents[index];
            if resident.value != Value::NONE
                && !resident.clean
                && expected(self, resident.value).is_none_or(|expected| expected.clean)
                && liveness.is_live_in(resident.value, start)
            {
                self.store(resident.value);
            }
        }
        for index in entry.range() {
            let resident = self.scratch.residents[index];
            if resident.value != Value::NONE
                && self.register(resident.value) != resident.register
                && liveness.value(resident.value).def != start + 1
            {
                self.add_move(Place::Register(resident.register), resident.value);
            }
        }
        for (parameter, argument) in
            self.function.block(self.block.block).parameters.range().zip(edge.arguments.range())
        {
            let (parameter, argument) = (self.function.value_lists[parameter], self.function.value_lists[argument]);
            if let Some(resident) = expected(self, parameter) {
                self.add_move(Place::Register(resident.register), argument);
            } else if self.webs.id(parameter) == self.webs.id(argument) && liveness.value(argument).recipe == NONE {
                if !liveness.value(parameter).uses.is_empty() {
                    self.store(argument);
                }
            } else if !liveness.value(parameter).uses.is_empty() {
                // The slot is written here, so no web that is live here may share it.
                let web = self.webs.id(parameter);
                self.webs.webs[web as usize].ranges.push(Span { start: self.point, end: self.point + 2 });
                self.add_move(Place::Slot(web), argument);
            }
        }
        self.show_state(exit, false);
        self.resolve_moves(|walk| {
            let residents =
                walk.scratch.residents[entry.range()].iter().filter(|resident| resident.value != Value::NONE);
            walk.arriving_registers() | residents.map(|resident| resident.register.index()).collect()
        });
    }

    fn add_move(&mut self, to: Place, value: Value) {
        let (from, class) = (self.source(value), self.function.classes[value.index()]);
        if from != to {
            self.scratch.moves.push(Move { to, from, class });
        }
    }
}
