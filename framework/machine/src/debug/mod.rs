//! What debug information needs to know of a function's code. All of it is in side tables that no stage reads, so it
//! cannot change the code.
//!
//! Selection says how each value of the input can be computed from virtual registers. Once the frame is laid out, the
//! instructions are numbered as *points*, and [`tracking`] finds where each of those registers is at each point.

mod tracking;

use tenon_abi::{
    Block, Condition, Edit, Instruction, Opcode, Operand, OperandKind, Properties, Register, Slot, Symbol, Value,
};

pub use self::tracking::{Place, Residence};
use crate::{Function, InstructionData, Origin, Span};

/// How a target's registers and spill slots hold values.
#[derive(Clone, Copy, Debug, Default)]
pub struct Formats {
    /// A floating-point number that does not fill them is their low bits.
    pub floats_are_low: bool,
    /// It is converted to `f64`.
    pub floats_are_widened: bool,
    /// A vector's slot has it as a store would.
    pub vectors_are_plain: bool,
}

/// One step of a computation on a stack of address-sized integers, in which the bits above a value's width may be anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Pushes a virtual register that holds an integer.
    Integer(Value),
    /// A virtual register that holds a floating-point number. It is the only step.
    Float(Value),
    /// A virtual register that holds a vector, or an integer that is wider than an address. It is the only step.
    Vector(Value),
    /// Pushes a number.
    Constant(i64),
    /// Pushes the address of a slot, plus an offset.
    Slot(Slot, i64),
    /// Pushes the address of the global with this number.
    Global(u32),
    /// Replaces an address by so many bytes there.
    Load(u8),
    /// Extends so many low bits, with their sign if that is true.
    Extend(u8, bool),
    /// Replaces two numbers by their sum, or by the result of another such operation.
    Apply(Opcode),
    /// Replaces two numbers by 1 if they meet the condition as signed numbers, and else by 0.
    Compare(Condition),
}

impl Step {
    /// The virtual register that it reads.
    #[inline]
    pub fn value(&mut self) -> Option<&mut Value> {
        let (Self::Integer(value) | Self::Float(value) | Self::Vector(value)) = self else { return None };
        Some(value)
    }
}

/// How to compute some bits of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// Where those bits start, if the value were in memory.
    pub offset: u32,
    /// Their number.
    pub bits: u32,
    /// The best way and the second best, each a part of [`DebugTables::steps`] that may be empty.
    pub ways: [Span; 2],
}

/// One instruction, as it was when the frame had been laid out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Point {
    /// The input instruction that it comes from, as in [`Origin`].
    pub location: u32,
    /// The same, but for an instruction that has none, that of a neighbour in its block.
    pub anchor: u32,
    /// Whether it is the first of its block.
    pub is_first: bool,
    /// Its properties, which the instructions that it expands to may lack.
    pub properties: Properties,
}

/// A value that a call passes in a register.
#[derive(Clone, Copy, Debug)]
pub struct Passed {
    /// The input instruction that makes the call, as in [`Origin`].
    pub location: u32,
    /// The function that it calls.
    pub callee: Symbol,
    /// The register.
    pub register: Register,
    /// The value.
    pub part: Part,
}

/// The side tables of one function.
#[derive(Clone, Debug, Default)]
pub struct DebugTables {
    /// The parts of the instructions and parameters of the input that debug records name, by the index of the
    /// instruction; the parameters follow the last. Each is a part of [`Self::parts`].
    pub values: Vec<Option<Span>>,
    /// The parts of all values.
    pub parts: Vec<Part>,
    /// The steps of all parts.
    pub steps: Vec<Step>,
    /// The arguments of calls, sorted by location.
    pub passed: Vec<Passed>,
    /// The virtual registers that arrive in a register, whether or not the code reads them.
    pub arrivals: Vec<(Value, Register)>,
    /// From the frame on: the points. An instruction's [`Origin::location`] is then its index here, and the first is none.
    pub points: Vec<Point>,
    /// Where the virtual registers that the steps read are, sorted by register.
    pub residences: Vec<Residence>,
    /// The part of those that each virtual register has, if any has one.
    pub residences_of: Vec<Span>,
    /// Which slots have a place in the frame.
    pub placed: Vec<bool>,
    /// The points whose instructions have become one, in the order of the merges. The first of each pair stays.
    pub merges: Vec<[u32; 2]>,
    /// The registers that the target's last pass has made unreliable, each from a moment on. See [`Residence`].
    pub revised: Vec<(Register, u32)>,
    names: tracking::Names,
}

impl DebugTables {
    /// Gives the virtual registers the numbers that a stage has changed them to.
    pub fn rename(&mut self, mut new: impl FnMut(Value) -> Value) {
        let arriving = self.arrivals.iter_mut().map(|arrival| &mut arrival.0);
        self.steps.iter_mut().filter_map(Step::value).chain(arriving).for_each(|value| *value = new(*value));
    }
}

impl InstructionData {
    /// It as it should be in another block, where its line would make a debugger jump to and fro.
    #[inline]
    pub(crate) fn moved(self) -> Self {
        Self { origin: Origin { location: 0, ..self.origin }, ..self }
    }
}

impl Function {
    /// The input instruction that an [`Origin::location`] stands for.
    #[inline]
    pub fn input_location(&self, location: u32) -> u32 {
        self.debug
            .as_ref()
            .and_then(|debug| debug.points.get(location as usize))
            .map_or(location, |point| point.location)
    }

    /// Notes that the last `length` instructions of two blocks become one.
    pub(crate) fn note_merge(&mut self, blocks: [Block; 2], length: usize) {
        let Some(debug) = &mut self.debug else { return };
        let ends = blocks.map(|block| self.blocks[block.index()].instructions.end as usize);
        debug.merges.extend((1..=length).map(|back| ends.map(|end| self.instructions[end - back].origin.location)));
    }

    /// Notes the registers that the target's `edits` write at other moments than the code did.
    pub(crate) fn note_edits(&mut self, edits: &[Edit]) {
        let Some(debug) = &mut self.debug else { return };
        let written = |operands: &[Operand]| -> Vec<Register> {
            let written = operands.iter().filter(|operand| operand.kind == OperandKind::REGISTER && operand.value != 0);
            written.map(|operand| operand.as_register()).collect()
        };
        for edits in edits.chunk_by(|a, b| a.position == b.position) {
            let Some(old) = self.code.instructions.get(edits[0].position as usize) else { continue };
            let (operands, moment) = (&self.operands[old.operands.range()], 2 * old.origin.location);
            let new: Vec<_> = edits.iter().flat_map(|edit| written(&edit.operands)).collect();
            debug.revised.extend(new.iter().map(|&register| (register, moment + 1)));
            if edits.iter().any(|edit| edit.instruction == Instruction::NONE) {
                // A copy onto itself is not missed.
                let is_idle = matches!(operands, [to, from] if (to.kind, to.id) == (from.kind, from.id));
                let missed = written(operands).into_iter().filter(|register| !is_idle && !new.contains(register));
                debug.revised.extend(missed.map(|register| (register, moment + 2)));
            }
        }
    }

    /// Numbers the instructions, block by block.
    fn number_points(&mut self, debug: &mut DebugTables) {
        debug.points.reserve(self.instructions.len() + 1);
        debug.points.push(Point::default());
        debug.placed.resize(self.tables.frame.slots.len(), false);
        // A block on an edge has no location, and comes after its source.
        let mut inherited = vec![0; self.blocks.len()];
        for (index, block) in self.blocks.iter().enumerate() {
            let instructions = &mut self.instructions[block.instructions.range()];
            let mut located = instructions.iter().map(|instruction| instruction.origin.location);
            let (first, mut anchor) = (debug.points.len(), located.find(|&at| at != 0).unwrap_or(inherited[index]));
            for instruction in instructions {
                let location = std::mem::replace(&mut instruction.origin.location, debug.points.len() as u32);
                anchor = if location == 0 { anchor } else { location };
                let (is_first, properties) = (debug.points.len() == first, instruction.properties);
                debug.points.push(Point { location, anchor, is_first, properties });
                for slot in self.operands[instruction.operands.range()].iter().filter(|it| it.kind == OperandKind::SLOT)
                {
                    debug.placed[slot.id as usize] = true;
                }
            }
            let added = self.edges[block.edges.range()].iter().filter(|edge| edge.target.index() >= debug.names.blocks);
            added.for_each(|edge| inherited[edge.target.index()] = anchor);
        }
    }
}
