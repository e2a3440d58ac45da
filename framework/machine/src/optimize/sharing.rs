//! Propagates copies, shares equal instructions and moves invariant ones out of loops, in one sweep.
//!
//! Constants are shared and hoisted freely, because the allocator rematerializes one at its uses unless it can spare a
//! register. Other instructions are shared only nearby, and hoisted only while the loop is likely to have room.

use rustc_hash::FxHashMap;
use tenon_abi::{Block, Instruction, Operand, Properties, RegisterClass, Value};

use super::{Moved, pure_result};
use crate::function::hash_operands;
use crate::{ControlFlow, Description, Function, InstructionData};

/// An instruction leaves a loop only for a block that runs at most this share as often.
const HOISTING_GAIN: f32 = 0.6;
/// One that is no constant must also run on this share of the loop's trips.
const HOISTING_SHARE: f32 = 0.25;
/// Classes with fewer registers, such as condition fields, are too dear to hold across a loop.
const ROOMY_CLASS: usize = 12;

#[derive(Clone, Copy)]
struct ValueFacts {
    replacement: Value,
    /// The block that defines it, and whether that is done by the block's branch.
    block: Block,
    is_late: bool,
    /// A use wants it in a given place, so that sharing it would only trade it for a move.
    is_placed: bool,
}

#[derive(Clone, Copy)]
struct Known {
    instruction: InstructionData,
    block: Block,
    /// The stretch of code, between calls and the places where paths join, in which it was seen.
    stretch: u32,
}

#[derive(Default)]
pub(super) struct Sharing {
    /// Instructions that have moved to the end of another block. Their old places have the opcode `NONE`.
    pub hoisted: Vec<Moved>,
    values: Vec<ValueFacts>,
    known: FxHashMap<u64, Known>,
    /// For each loop, how many instructions other than constants have left it.
    departures: Vec<usize>,
    /// For each block, the stretch that it ends in.
    last_stretches: Vec<u32>,
}

impl Sharing {
    pub fn run(&mut self, function: &mut Function, description: &Description, flow: &ControlFlow) {
        self.prepare(function, flow);
        let mut fresh = 1..;
        for &block in flow.order() {
            let mut stretch = match *flow.predecessors(block) {
                [only] if flow.position(only) < flow.position(block) => self.last_stretches[only.index()],
                _ => fresh.next().unwrap_or(0),
            };
            function.parameters_of(block).iter().for_each(|parameter| self.values[parameter.index()].block = block);
            let range = function.block(block).instructions.range();
            let branch = range.end - function.branch_length(block);
            for index in range {
                let instruction = function.instructions[index];
                for operand in &mut function.operands[instruction.operands.range()] {
                    if operand.is_def() {
                        let facts = &mut self.values[operand.id as usize];
                        (facts.block, facts.is_late) = (block, index >= branch);
                    } else if operand.is_use() && self.values[operand.id as usize].replacement != Value::NONE {
                        if operand.detail == RegisterClass::NONE.0 {
                            operand.detail = function.classes[operand.id as usize].0;
                        }
                        operand.id = self.values[operand.id as usize].replacement.0;
                    }
                }
                if instruction.properties.intersects(Properties::CALL | Properties::HAS_EDGES) {
                    stretch = fresh.next().unwrap_or(0);
                }
                if self.is_gone(function, description, flow, Known { instruction, block, stretch }) {
                    function.instructions[index].opcode = Instruction::NONE;
                }
            }
            self.last_stretches[block.index()] = stretch;
        }
        for value in &mut function.value_lists {
            if self.values[value.index()].replacement != Value::NONE {
                *value = self.values[value.index()].replacement;
            }
        }
        if let Some(debug) = &mut function.debug {
            let replacement = |value: Value| self.values.get(value.index()).map(|facts| facts.replacement);
            debug.rename(|value| replacement(value).filter(|&other| other != Value::NONE).unwrap_or(value));
        }
    }

    fn prepare(&mut self, function: &Function, flow: &ControlFlow) {
        self.hoisted.clear();
        self.known.clear();
        if self.known.capacity() > 4 * function.instructions.len().max(256) {
            self.known.shrink_to(0);
        }
        self.last_stretches.resize(function.blocks.len(), 0);
        self.departures.clear();
        self.departures.resize(flow.loops().len(), 0);
        self.values.clear();
        let unseen = ValueFacts { replacement: Value::NONE, block: Block(0), is_late: false, is_placed: false };
        // One more entry takes the other operands, which spares a branch that cannot be predicted.
        let others = function.classes.len();
        self.values.resize(others + 1, unseen);
        for operand in &function.operands {
            let is_placed = operand.is_use() & (operand.value >= 0);
            self.values[std::hint::select_unpredictable(is_placed, operand.id as usize, others)].is_placed = true;
        }
        // Besides the arguments of edges, these are phis, which are no constants.
        function.value_lists.iter().for_each(|argument| self.values[argument.index()].is_placed = true);
    }

    /// Replaces or moves the instruction if it can, and says whether it has left its place.
    #[inline]
    fn is_gone(&mut self, function: &Function, description: &Description, flow: &ControlFlow, mut this: Known) -> bool {
        let instruction = this.instruction;
        let constant = function.rematerializes(&instruction);
        let Some(value) = constant.or_else(|| pure_result(function, &instruction)) else { return false };
        let inputs = &function.operands_of(&instruction)[1..];
        let class = function.classes[value.index()];
        if let (Instruction::COPY, [source]) = (instruction.opcode, inputs)
            && source.is_use()
            && stands_for(description, function.classes[source.id as usize], class)
        {
            self.values[value.index()].replacement = Value(source.id);
            return true;
        }
        if constant.is_some() && self.values[value.index()].is_placed {
            return false;
        }
        let origin = this.block;
        if flow.loop_of(origin).is_some() {
            let room = description.class(class).order.len();
            this.block = self.destination(function, flow, origin, inputs, constant.is_none().then_some(room));
        }
        let key = hash_operands(u64::from(instruction.opcode.0) << 16 | u64::from(class.0), inputs);
        let travels = constant.is_some() && !instruction.properties.contains(Properties::CHEAP);
        if let Some(known) = self.known.get(&key)
            && (known.stretch == this.stretch || travels || known.stretch == 0)
            && flow.dominates(known.block, origin)
            && let [result, known_inputs @ ..] = function.operands_of(&known.instruction)
            && (known.instruction.opcode, function.classes[result.id as usize], known_inputs)
                == (instruction.opcode, class, inputs)
            && (this.block == origin || flow.dominates(known.block, this.block))
        {
            self.values[value.index()].replacement = Value(result.id);
            return true;
        }
        if this.block != origin {
            self.hoisted.push((this.block, instruction.moved()));
            self.values[value.index()].block = this.block;
            this.stretch = 0;
            if let Some(left) = flow.loop_of(origin).filter(|_| constant.is_none()) {
                self.departures[left.index()] += 1;
            }
        }
        self.known.insert(key, this);
        this.block != origin
    }

    /// The block outside as many loops as pays. `room` is the size of the result's class, unless it is a constant.
    fn destination(
        &self,
        function: &Function,
        flow: &ControlFlow,
        mut block: Block,
        inputs: &[Operand],
        room: Option<usize>,
    ) -> Block {
        let frequency = |block| function.block(block).frequency;
        while let Some(id) = flow.loop_of(block) {
            let header = flow.loops()[id.index()].header;
            let Some(before) = flow.dominator(header) else { break };
            let is_ready = |input: &Operand| {
                let facts = &self.values[input.id as usize];
                flow.dominates(facts.block, before) && !(facts.is_late && facts.block == before)
            };
            let is_crowded = |room: usize| {
                room < ROOMY_CLASS
                    || self.departures[id.index()] >= room / 3
                    || frequency(block) < HOISTING_SHARE * frequency(header)
            };
            if !inputs.iter().filter(|input| input.is_use()).all(is_ready)
                || frequency(before) > HOISTING_GAIN * frequency(block)
                || room.is_some_and(is_crowded)
            {
                break;
            }
            block = before;
        }
        block
    }
}

/// Whether a value of the class `source` serves wherever a copy of it in the class `copy` would.
fn stands_for(description: &Description, source: RegisterClass, copy: RegisterClass) -> bool {
    source == copy || {
        let (source, copy) = (description.class(source), description.class(copy));
        source.spill_size == copy.spill_size && source.members.intersects(&copy.members)
    }
}
