//! Finds the registers and slots that hold each virtual register, without help from the allocator.
//!
//! It runs the allocated code symbolically, and keeps where paths meet only what holds on all of them. So a value is found
//! even after its last use, until it is overwritten.
//!
//! Invariants:
//! - A value is never found where its definition does not dominate, since some path there lacks it. So what an earlier
//!   trip of a loop left behind is never taken for the current one.
//! - A block's entry state only ever shrinks, and its residences are those of its last visit.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use tenon_abi::{Block, Instruction, Operand, OperandKind, Properties, Register, Slot, SlotKind, Value};

use super::{DebugTables, Step};
use crate::{Description, Edge, Function, InstructionData, Mask, Span};

/// No more than this many places are followed at once, which keeps the time linear.
const MOST_HOLDINGS: usize = 256;

/// Where a value can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// In a register.
    Register(Register),
    /// In a spill slot.
    Slot(Slot),
}

/// A stretch of one block in which a place holds a value.
#[derive(Clone, Copy, Debug)]
pub struct Residence {
    /// Where it is.
    pub place: Place,
    /// Moment `2 * p` is just before point `p`. The next is while that runs, when what it overwrites is gone and its
    /// results are not there yet.
    pub moments: Span,
}

/// What allocation would forget. Constants that are made the same way have one name.
#[derive(Clone, Debug, Default)]
pub(super) struct Names {
    /// The number of blocks.
    pub blocks: usize,
    /// The value of each operand that is a definition, by its place in the arena, which allocation keeps.
    defined: Vec<Value>,
    of_value: Vec<Value>,
    of_recipe: FxHashMap<u64, Value>,
}

fn recipe(function: &Function, description: &Description, instruction: &InstructionData) -> u64 {
    FxBuildHasher.hash_one((description.keeping_flags(instruction.opcode), function.operands_of(instruction).get(1..)))
}

impl Function {
    /// Before allocation: notes the values that the instructions define.
    pub(crate) fn note_names(&mut self, description: &Description) {
        let Some(mut debug) = self.debug.take() else { return };
        debug.names = Names { blocks: self.blocks.len(), ..Names::default() };
        if description.allocates() && debug.steps.iter_mut().any(|step| step.value().is_some()) {
            let names = &mut debug.names;
            names.of_value.extend((0..self.classes.len() as u32).map(Value));
            names.defined.extend(self.operands.iter().map(|operand| Value(operand.id)));
            let mut recipes = FxHashMap::<u64, &InstructionData>::default();
            recipes.reserve(self.instructions.len() / 16);
            names.of_recipe.reserve(self.instructions.len() / 16);
            for instruction in self.block_ids().flat_map(|block| self.instructions_of(block)) {
                let Some(value) = self.rematerializes(instruction) else { continue };
                let key = recipe(self, description, instruction);
                let first = *recipes.entry(key).or_insert(instruction);
                let (own, other) = (self.operands_of(instruction), self.operands_of(first));
                let is_same = own[1..] == other[1..]
                    && description.keeping_flags(first.opcode) == description.keeping_flags(instruction.opcode);
                names.of_recipe.insert(key, if is_same { Value(other[0].id) } else { Value::NONE });
                names.of_value[value.index()] = if is_same { Value(other[0].id) } else { value };
            }
            let of_value = std::mem::take(&mut names.of_value);
            debug.rename(|value| of_value.get(value.index()).copied().unwrap_or(value));
            debug.names.of_value = of_value;
        }
        self.debug = Some(debug);
    }

    /// Once the frame is laid out: numbers the points, and finds the residences.
    pub(crate) fn track_values(&mut self, description: &Description) {
        let Some(mut debug) = self.debug.take() else { return };
        self.number_points(&mut debug);
        if !debug.names.defined.is_empty() {
            (debug.residences, debug.residences_of) = Tracker::new(self, description, &mut debug).run();
        }
        self.debug = Some(debug);
        self.forget_parameters();
    }
}

/// A place and a value that it holds, as one number, which sorts as the pair would.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Holding(u64);

impl Holding {
    /// The slots follow the registers.
    const FIRST_SLOT: u32 = 1 << u16::BITS;

    #[inline]
    fn new(place: Place, value: Value) -> Self {
        let place = match place {
            Place::Register(register) => register.0.into(),
            Place::Slot(slot) => Self::FIRST_SLOT + slot.0,
        };
        Self(u64::from(place) << 32 | u64::from(value.0))
    }

    #[inline]
    fn place(self) -> Place {
        let place = (self.0 >> 32) as u32;
        place
            .checked_sub(Self::FIRST_SLOT)
            .map_or(Place::Register(Register(place as u16)), |slot| Place::Slot(Slot(slot)))
    }

    #[inline]
    fn value(self) -> Value {
        Value(self.0 as u32)
    }

    #[inline]
    fn is_in(self, place: Place) -> bool {
        self.0 >> 32 == Self::new(place, Value(0)).0 >> 32
    }

    /// The same place, with another value.
    #[inline]
    fn with(self, value: Value) -> Self {
        Self(self.0 >> 32 << 32 | u64::from(value.0))
    }
}

struct Tracker<'a> {
    function: &'a Function,
    description: &'a Description,
    debug: &'a DebugTables,
    /// Whether a step reads the value, or it flows into a phi that one reads.
    is_tracked: Vec<bool>,
    is_wanted: Vec<bool>,
    /// Each with the moment since which it holds.
    state: Vec<(Holding, u32)>,
    /// It has at least the registers of the state.
    occupied: Mask,
    /// The residences of all visits.
    ended: Vec<(Holding, Span)>,
}

impl<'a> Tracker<'a> {
    fn new(function: &'a Function, description: &'a Description, debug: &'a mut DebugTables) -> Self {
        let mut pending: Vec<_> = debug.steps.iter_mut().filter_map(Step::value).map(|value| *value).collect();
        let count = pending.iter().map(|value| value.index() + 1).fold(function.classes.len(), usize::max);
        let (mut is_wanted, state) = (vec![false; count], Vec::with_capacity(32));
        let ended = Vec::with_capacity(function.instructions.len());
        pending.retain(|value| !std::mem::replace(&mut is_wanted[value.index()], true));
        let is_tracked = is_wanted.clone();
        let mut tracker =
            Self { function, description, debug, is_tracked, is_wanted, state, occupied: Mask::EMPTY, ended };
        let edges = function.block_ids().flat_map(|block| function.edges_of(block));
        let mut inputs: Vec<_> = edges.flat_map(|edge| tracker.passed(edge)).collect();
        inputs.sort_unstable();
        while let Some(phi) = pending.pop() {
            for &(_, input) in inputs[inputs.partition_point(|pair| pair.0 < phi)..].iter().take_while(|it| it.0 == phi)
            {
                if !std::mem::replace(&mut tracker.is_tracked[input.index()], true) {
                    pending.push(input);
                }
            }
        }
        tracker
    }

    /// Each parameter that `edge` passes a value to, and the name of that.
    fn passed(&self, edge: &Edge) -> impl Iterator<Item = (Value, Value)> + use<'a> {
        let (function, names) = (self.function, &self.debug.names);
        let name = |value: &Value| names.of_value.get(value.index()).copied().unwrap_or(*value);
        function.parameters_of(edge.target).iter().copied().zip(function.arguments_of(edge).iter().map(name))
    }

    /// Gives the residences, and the part of them that each value has.
    fn run(mut self) -> (Vec<Residence>, Vec<Span>) {
        let count = self.function.blocks.len();
        let (mut entries, mut found) = (vec![None::<Span>; count], vec![Span::default(); count]);
        let live_ins =
            self.function.instructions_of(Block(0)).iter().filter(|first| first.opcode == Instruction::LIVE_IN);
        let live_ins = live_ins.flat_map(|first| first.operands.range());
        let live_ins = live_ins.map(|index| (self.name(index), self.function.operands[index].as_register()));
        // The entry state of each block is a part of this.
        let mut states: Vec<_> = (live_ins.chain(self.debug.arrivals.iter().copied()))
            .filter(|arrival| self.is_tracked.get(arrival.0.index()) == Some(&true))
            .map(|(value, register)| Holding::new(Place::Register(register), value))
            .collect();
        states.sort_unstable();
        states.dedup();
        entries[0] = Some(Span::new(0, states.len()));
        // Blocks are numbered in reverse post-order. One that was added on an edge takes the rank of its source.
        let (mut sweep, mut next_sweep) = (BinaryHeap::from([Reverse((0, Block(0)))]), BinaryHeap::new());
        let (mut is_pending, [mut leaving, mut arriving]) = (vec![false; count], Default::default());
        loop {
            if sweep.is_empty() {
                std::mem::swap(&mut sweep, &mut next_sweep);
            }
            let Some(Reverse((rank, block))) = sweep.pop() else { break };
            is_pending[block.index()] = false;
            let start = self.ended.len();
            self.visit(block, &states[entries[block.index()].unwrap_or_default().range()], &mut leaving);
            found[block.index()] = Span::new(start, self.ended.len());
            for edge in self.function.edges_of(block) {
                let target = edge.target;
                if meet(&mut states, &mut entries[target.index()], self.cross(edge, &leaving, &mut arriving))
                    && !std::mem::replace(&mut is_pending[target.index()], true)
                {
                    let is_added = target.index() >= self.debug.names.blocks;
                    let queue = if is_added || target.0 > rank { &mut sweep } else { &mut next_sweep };
                    queue.push(Reverse((if is_added { rank } else { target.0 }, target)));
                }
            }
        }
        self.sort_by_value(&found)
    }

    /// Sorts these parts of the residences by counting.
    fn sort_by_value(&self, found: &[Span]) -> (Vec<Residence>, Vec<Span>) {
        let all = || found.iter().flat_map(|span| &self.ended[span.range()]);
        let (mut spans, mut count) = (vec![Span::default(); self.is_wanted.len()], 0);
        all().for_each(|(holding, _)| spans[holding.value().index()].end += 1);
        for span in &mut spans {
            (*span, count) = (Span { start: count, end: count }, count + span.end);
        }
        let nowhere = Residence { place: Place::Slot(Slot(0)), moments: Span::default() };
        let mut residences = vec![nowhere; count as usize];
        all().for_each(|&(holding, moments)| {
            let span = &mut spans[holding.value().index()];
            residences[span.end as usize] = Residence { place: holding.place(), moments };
            span.end += 1;
        });
        (residences, spans)
    }

    fn name(&self, operand: usize) -> Value {
        let names = &self.debug.names;
        names.defined.get(operand).and_then(|value| names.of_value.get(value.index())).copied().unwrap_or(Value::NONE)
    }

    /// Runs a block, and gives the state that it leaves, sorted.
    fn visit(&mut self, block: Block, entry: &[Holding], leaving: &mut Vec<Holding>) {
        let instructions = self.function.instructions_of(block);
        let since = instructions.first().map_or(0, |first| 2 * first.origin.location);
        self.state.clear();
        self.occupied = Mask::EMPTY;
        // Only tracked values come this far.
        self.state.extend(entry.iter().take(MOST_HOLDINGS).map(|&holding| (holding, since)));
        for &(holding, _) in &self.state {
            let Place::Register(register) = holding.place() else { break };
            self.occupied.insert(register.index());
        }
        // The entry's state has its live-ins already, together with those that nothing reads.
        for instruction in instructions.iter().filter(|it| block != Block(0) || it.opcode != Instruction::LIVE_IN) {
            self.step(instruction);
        }
        let end = since + 2 * instructions.len() as u32;
        let lasting =
            self.state.iter().filter(|(holding, since)| *since < end && self.is_wanted[holding.value().index()]);
        self.ended.extend(lasting.map(|&(holding, start)| (holding, Span { start, end })));
        leaving.clear();
        leaving.extend(self.state.iter().map(|held| held.0));
        leaving.sort_unstable();
    }

    #[inline]
    fn hold(&mut self, place: Place, value: Value, since: u32) {
        if self.is_tracked.get(value.index()) == Some(&true) && self.state.len() < MOST_HOLDINGS {
            if let Place::Register(register) = place {
                self.occupied.insert(register.index());
            }
            self.state.push((Holding::new(place, value), since));
        }
    }

    fn overwrite(&mut self, end: u32, is_lost: impl Fn(Place) -> bool) {
        self.state.retain(|&(holding, start)| {
            let is_lost = is_lost(holding.place());
            if is_lost && self.is_wanted[holding.value().index()] {
                self.ended.push((holding, Span { start, end }));
            }
            !is_lost
        });
    }

    #[inline]
    fn clobber(&mut self, end: u32, registers: &Mask) {
        if self.occupied.intersects(registers) {
            self.occupied -= *registers;
            self.overwrite(
                end,
                |place| matches!(place, Place::Register(register) if registers.contains(register.index())),
            );
        }
    }

    fn step(&mut self, instruction: &InstructionData) {
        let (function, description, during) = (self.function, self.description, 2 * instruction.origin.location + 1);
        let operands = function.operands_of(instruction);
        let is_original = instruction.operands.end as usize <= self.debug.names.defined.len();
        match (instruction.opcode, operands) {
            (Instruction::EPILOGUE, _) => {
                self.clobber(during, &description.callee_saved_aliases());
                let slots = &function.tables.frame.slots;
                self.overwrite(
                    during,
                    |place| matches!(place, Place::Slot(slot) if slots[slot.index()].kind == SlotKind::LOCAL),
                );
            }
            (Instruction::COPY | Instruction::RELOAD, &[to, from]) | (Instruction::SPILL, &[from, to])
                if !is_original =>
            {
                self.copy(place(to), place(from), during);
            }
            _ => {
                for &operand in operands {
                    match operand.kind {
                        OperandKind::REGISTER if operand.value != 0 => {
                            self.clobber(during, &description.register(operand.as_register()).aliases);
                        }
                        OperandKind::CLOBBER | OperandKind::EARLY_CLOBBER | OperandKind::CLOBBER_SET => {
                            self.clobber(during, &description.clobbers(operand));
                        }
                        _ => {}
                    }
                }
                if instruction.properties.contains(Properties::RETURNS_TWICE) {
                    self.overwrite(during, |place| matches!(place, Place::Register(_)));
                }
                for (index, &operand) in instruction.operands.range().zip(operands) {
                    if operand.kind == OperandKind::REGISTER && operand.value != 0 {
                        let remade = || self.debug.names.of_recipe.get(&recipe(function, description, instruction));
                        let value = if is_original { self.name(index) } else { *remade().unwrap_or(&Value::NONE) };
                        self.hold(place(operand), value, during + 1);
                    }
                }
            }
        }
    }

    fn copy(&mut self, to: Place, from: Place, during: u32) {
        if to == from {
            return;
        }
        match to {
            Place::Register(register) => self.clobber(during, &self.description.register(register).aliases),
            Place::Slot(_) => self.overwrite(during, |place| place == to),
        }
        for index in 0..self.state.len() {
            if self.state[index].0.is_in(from) {
                self.hold(to, self.state[index].0.value(), during + 1);
            }
        }
    }

    /// The state on the far side of `edge`, sorted. Whatever holds an argument holds its parameter there.
    fn cross<'s>(&self, edge: &Edge, leaving: &'s [Holding], arriving: &'s mut Vec<Holding>) -> &'s [Holding] {
        let passed = || self.passed(edge).filter(|pair| self.is_tracked[pair.0.index()]);
        if passed().next().is_none() {
            return leaving;
        }
        arriving.clear();
        arriving.extend_from_slice(leaving);
        passed().for_each(|(parameter, _)| arriving.retain(|holding| holding.value() != parameter));
        for (parameter, argument) in passed() {
            let holders = leaving.iter().filter(|holding| holding.value() == argument);
            arriving.extend(holders.map(|holding| holding.with(parameter)));
        }
        arriving.sort_unstable();
        arriving
    }
}

fn place(operand: Operand) -> Place {
    if operand.kind == OperandKind::SLOT {
        Place::Slot(Slot(operand.id))
    } else {
        Place::Register(operand.as_register())
    }
}

/// Keeps in the `known` part of `states` only what `arriving` has too, and says whether that changed it. Both are sorted.
fn meet(states: &mut Vec<Holding>, known: &mut Option<Span>, arriving: &[Holding]) -> bool {
    let Some(known) = known else { return known.replace(Span::append(states, arriving.iter().copied())).is_none() };
    let (own, mut kept, mut index, mut other) = (&mut states[known.range()], 0, 0, 0);
    while let (Some(&holding), Some(&arrived)) = (own.get(index), arriving.get(other)) {
        own[kept] = holding;
        kept += usize::from(holding == arrived);
        index += usize::from(holding <= arrived);
        other += usize::from(holding > arrived);
    }
    known.end = known.start + kept as u32;
    kept != own.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn states_meet_in_what_both_have() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut state = || {
            let places = [Register(0), Register(u16::MAX)].map(Place::Register).into_iter();
            let places = places.chain([Slot(0), Slot(1 << 20)].map(Place::Slot));
            let all = places.flat_map(|place| [Value(0), Value(7), Value(1 << 31)].map(|value| (place, value)));
            all.filter(|_| random.u8(..4) != 0).collect::<Vec<_>>()
        };
        let pack = |state: &[(Place, Value)]| state.iter().map(|it| Holding::new(it.0, it.1)).collect::<Vec<_>>();
        let mut states = Vec::new();
        for _ in 0..200 {
            let (first, second, mut known) = (state(), state(), None);
            let both: Vec<_> = first.iter().copied().filter(|pair| second.contains(pair)).collect();
            assert!(meet(&mut states, &mut known, &pack(&first)));
            assert_eq!(meet(&mut states, &mut known, &pack(&second)), both != first);
            assert!(states[known.unwrap().range()].iter().map(|it| (it.place(), it.value())).eq(both));
        }
    }
}
