//! Live ranges, over an order of the blocks in which loops are contiguous.
//!
//! Each instruction has two *points*: it reads at the even one and writes at the odd one. A block starts with two
//! points of its own, and defines its phis at the second; the arguments of its edges are read at its last point. A
//! *position* is a block's place in the order. Each value is followed from its uses back to its definition, a whole
//! loop at a time, so there is no table of blocks by values.
//!
//! Invariants:
//! - A block comes after its dominators, and the blocks of a loop have consecutive positions.
//! - A value's ranges are sorted and do not touch, and hold every point at which it is live. They may hold more, which
//!   costs a register but is never wrong.

use std::cell::Cell;

use tenon_abi::{Block, Instruction, Operand, OperandKind, Properties, Register, RegisterClass, Value};

use super::NONE;
use crate::{ControlFlow, Description, Function, InstructionData, Mask, Span, renew};

/// Every block counts as if it ran this much more often, in runs of the function. Spills and moves take room even where
/// they seldom run, and "seldom" is mostly a guess.
const SIZE_WEIGHT: f32 = 0.2;

/// Once this many values are live into a block, a long-lived one is not traced exactly but given one coarse range.
const CROWD: u32 = 192;
const LONG_LIVED_BLOCKS: u32 = 32;

#[derive(Clone, Copy)]
pub(super) struct BlockFacts {
    pub block: Block,
    pub points: Span,
    pub frequency: f32,
    /// The innermost loop around it, or `NONE`.
    pub in_loop: u32,
    /// Its part of [`Liveness::incoming`], ordered by source.
    pub incoming: Span,
    /// Its part of [`Liveness::uses`].
    pub uses: Span,
}

#[derive(Clone, Copy)]
pub(super) struct LoopFacts {
    pub positions: Span,
    pub points: Span,
    pub parent: u32,
    /// A loop further out, or itself if it is outermost, and by how many levels.
    leap: u32,
    leap_length: u32,
    /// The levels of loops inside it.
    pub height: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Incoming {
    pub source: u32,
    pub edge: u32,
}

#[derive(Clone)]
pub(super) struct ValueFacts {
    /// The point and the position of its definition.
    pub def: u32,
    pub position: u32,
    /// Its parts of [`Liveness::use_points`] and [`Liveness::ranges`].
    pub uses: Span,
    pub ranges: Span,
    /// The range that was asked about last, which is mostly asked about next.
    recent: Cell<Span>,
    /// The instruction that rematerializes it, or `NONE`.
    pub recipe: u32,
    /// Its own class, narrowed to suit its uses.
    pub class: RegisterClass,
    /// A register that its definition or a use demands.
    pub hint: Register,
}

#[derive(Clone, Copy)]
pub(super) struct Use {
    pub value: Value,
    pub point: u32,
    pub position: u32,
    /// What it would cost to find the value in no register here.
    pub weight: f32,
}

/// Two values that would save a move by sharing a register.
#[derive(Clone, Copy)]
pub(super) struct Affinity {
    pub to: Value,
    /// The use that feeds `to`.
    pub from: u32,
    pub frequency: f32,
    /// Whether `to` is computed in place of the other value, rather than being a copy of it.
    pub is_tie: bool,
    /// The point of that use.
    pub point: u32,
}

#[derive(Default)]
pub(super) struct Liveness {
    pub blocks: Vec<BlockFacts>,
    pub positions: Vec<u32>,
    pub loops: Vec<LoopFacts>,
    pub incoming: Vec<Incoming>,
    pub values: Vec<ValueFacts>,
    /// Every value, in the order of definition.
    pub defined: Vec<Value>,
    /// Every use, in order.
    pub uses: Vec<Use>,
    pub affinities: Vec<Affinity>,
    /// The even point of each call, and the summed frequency of the calls up to and including it.
    calls: Vec<(u32, f64)>,
    /// For each even point, by its half, how many calls come before it.
    calls_before: Vec<u32>,
    /// The registers that some call destroys.
    pub call_clobbers: Mask,
    /// The registers that some operand demands or that some other instruction destroys.
    pub contested: Mask,
    /// The even points of the calls that return twice.
    pub returns_twice: Vec<u32>,
    /// The instructions that join or split a register tuple, with their frequencies.
    pub tuples: Vec<(InstructionData, f32)>,
    /// Points and positions of the uses, grouped by value.
    use_points: Vec<(u32, u32)>,
    ranges: Vec<Span>,
    order: Vec<Block>,
    loop_spans: Vec<Span>,
    marks: Vec<Marks>,
    pieces: Vec<Span>,
    stack: Vec<(u32, u32)>,
}

/// The last values found live into and out of a block, and how many were live into it.
#[derive(Clone, Copy)]
struct Marks {
    live_in: Value,
    live_out: Value,
    crowd: u32,
}

impl Liveness {
    pub fn compute(
        &mut self,
        function: &Function,
        description: &Description,
        flow: &ControlFlow,
    ) -> Result<(), String> {
        self.number_blocks(function, flow);
        let unused = Span::default();
        let (class, hint) = (RegisterClass::NONE, Register::NONE);
        self.values.clear();
        self.values.resize(
            function.classes.len(),
            ValueFacts {
                def: NONE,
                position: NONE,
                uses: unused,
                ranges: unused,
                recent: Cell::default(),
                recipe: NONE,
                class,
                hint,
            },
        );
        renew(&mut self.defined, function.instructions.len());
        renew(&mut self.uses, function.operands.len() / 2);
        self.affinities.clear();
        self.calls.clear();
        let points = self.point_count() as usize;
        renew(&mut self.calls_before, points / 2 + 1);
        self.returns_twice.clear();
        self.tuples.clear();
        (self.call_clobbers, self.contested) = (Mask::EMPTY, Mask::EMPTY);
        for position in 0..self.blocks.len() as u32 {
            self.scan_block(function, description, position)?;
        }
        self.calls_before.push(self.calls.len() as u32);
        self.group_uses();
        self.ranges.clear();
        self.marks.clear();
        self.marks.resize(self.blocks.len(), Marks { live_in: Value::NONE, live_out: Value::NONE, crowd: 0 });
        if description.allocates() {
            return (0..self.defined.len())
                .try_for_each(|index| self.find_ranges(self.defined[index], flow.is_irreducible()));
        }
        // Virtual registers never compete, so only those that may be joined need ranges.
        for index in 0..self.affinities.len() {
            let affinity = self.affinities[index];
            for value in [affinity.to, self.uses[affinity.from as usize].value] {
                if self.value(value).ranges.is_empty() {
                    self.find_ranges(value, flow.is_irreducible())?;
                }
            }
        }
        Ok(())
    }

    fn number_blocks(&mut self, function: &Function, flow: &ControlFlow) {
        flow.nested_order(&mut self.order, &mut self.loop_spans);
        self.blocks.clear();
        self.positions.clear();
        self.positions.resize(function.blocks.len(), NONE);
        let (mut point, mut edges) = (0, 0);
        for (position, &block) in self.order.iter().enumerate() {
            let data = function.block(block);
            let points = Span::new(point, point + 2 + 2 * data.instructions.len());
            self.positions[block.index()] = position as u32;
            self.blocks.push(BlockFacts {
                block,
                points,
                frequency: (data.frequency + SIZE_WEIGHT).clamp(1e-9, 1e20),
                in_loop: flow.loop_of(block).map_or(NONE, |id| id.0),
                incoming: Span::new(edges, edges),
                uses: Span::default(),
            });
            point = points.end as usize;
            edges += flow.predecessors(block).len();
        }
        self.incoming.clear();
        self.incoming.resize(edges, Incoming::default());
        for (source, &block) in self.order.iter().enumerate() {
            for edge in function.block(block).edges.range() {
                let target = self.positions[function.edges[edge].target.index()];
                let next = &mut self.blocks[target as usize].incoming.end;
                self.incoming[*next as usize] = Incoming { source: source as u32, edge: edge as u32 };
                *next += 1;
            }
        }
        self.loops.clear();
        self.loops.extend(flow.loops().iter().zip(&self.loop_spans).map(|(facts, &positions)| {
            let (first, last) = (&self.blocks[positions.start as usize], &self.blocks[positions.end as usize - 1]);
            let points = Span { start: first.points.start, end: last.points.end };
            LoopFacts {
                positions,
                points,
                parent: facts.parent.map_or(NONE, |id| id.0),
                leap: NONE,
                leap_length: 0,
                height: 0,
            }
        }));
        // Two leaps of one length in a row make a longer one, which keeps a walk out of a deep nest logarithmic.
        for id in 0..self.loops.len() {
            let parent = self.loops[id].parent;
            (self.loops[id].leap, self.loops[id].leap_length) = match self.loops.get(parent as usize) {
                None => (id as u32, 0),
                Some(near) if near.leap_length == self.loops[near.leap as usize].leap_length => {
                    (self.loops[near.leap as usize].leap, 2 * near.leap_length + 1)
                }
                Some(_) => (parent, 1),
            };
        }
        for id in (0..self.loops.len()).rev() {
            let LoopFacts { parent, height, .. } = self.loops[id];
            if let Some(parent) = self.loops.get_mut(parent as usize) {
                parent.height = parent.height.max(height + 1);
            }
        }
    }

    fn scan_block(&mut self, function: &Function, description: &Description, position: u32) -> Result<(), String> {
        let BlockFacts { block, points, frequency, .. } = self.blocks[position as usize];
        let first_use = self.uses.len();
        self.calls_before.push(self.calls.len() as u32);
        for &parameter in function.parameters_of(block) {
            self.define(function, parameter, points.start + 1, position)?;
        }
        let mut point = points.start;
        for index in function.block(block).instructions.range() {
            point += 2;
            self.calls_before.push(self.calls.len() as u32);
            let instruction = &function.instructions[index];
            self.scan_instruction(function, description, instruction, point, position)
                .map_err(|fault| format!("{fault}, in `{}`", function.show_instruction(description, instruction)))?;
            if description.allocates()
                && let Some(value) = function.rematerializes(instruction)
            {
                self.values[value.index()].recipe = index as u32;
            }
        }
        for edge in function.edges_of(block).iter().filter(|edge| !edge.arguments.is_empty()) {
            let frequency = frequency * edge.probability;
            for (&argument, &to) in function.arguments_of(edge).iter().zip(function.parameters_of(edge.target)) {
                let (from, point) = (self.uses.len() as u32, points.end - 1);
                self.affinities.push(Affinity { to, from, frequency, is_tie: false, point });
                self.read(Use { value: argument, point, position, weight: frequency }, true)?;
            }
        }
        self.blocks[position as usize].uses = Span::new(first_use, self.uses.len());
        Ok(())
    }

    #[inline]
    fn scan_instruction(
        &mut self,
        function: &Function,
        description: &Description,
        instruction: &InstructionData,
        point: u32,
        position: u32,
    ) -> Result<(), String> {
        let frequency = self.blocks[position as usize].frequency;
        let operands = function.operands_of(instruction);
        let mut is_call = false;
        // From the lowest bit up: whether each operand that is yet to come would like the register of the first.
        let mut soft_ties = match instruction.opcode {
            Instruction::COPY => u8::MAX,
            opcode => description.freedom(opcode).soft_ties,
        };
        for &operand in operands {
            let (value, is_softly_tied) = (Value(operand.id), soft_ties & 1 != 0);
            soft_ties >>= 1;
            match operand.kind {
                OperandKind::USE | OperandKind::TIED_USE => {
                    let partner = match operand.kind {
                        OperandKind::TIED_USE => operands.get(operand.value as usize),
                        _ => operands.first().filter(|_| is_softly_tied),
                    };
                    if let Some(def) = partner.filter(|partner| partner.is_def()) {
                        let is_new = || self.tuples.last().is_none_or(|last| last.0.operands != instruction.operands);
                        let is_tuple = instruction.properties.contains(Properties::SUB_REGISTERS);
                        if is_tuple && is_new() {
                            self.tuples.push((*instruction, frequency));
                        }
                        let is_tie = !is_tuple && instruction.opcode != Instruction::COPY && description.allocates();
                        self.affinities.push(Affinity {
                            to: Value(def.id),
                            from: self.uses.len() as u32,
                            frequency,
                            is_tie,
                            point,
                        });
                    }
                    self.read(Use { value, point, position, weight: frequency }, operand.value >= 0)?;
                    self.note_demand(description, operand);
                }
                OperandKind::DEF | OperandKind::EARLY_DEF => {
                    self.define(function, value, point + u32::from(operand.kind == OperandKind::DEF), position)?;
                    self.note_demand(description, operand);
                }
                OperandKind::CLOBBER | OperandKind::EARLY_CLOBBER => self.contested |= description.clobbers(operand),
                OperandKind::CLOBBER_SET => {
                    self.call_clobbers |= description.clobbers(operand);
                    is_call = true;
                }
                _ => {}
            }
        }
        if is_call {
            self.calls.push((point, self.calls.last().map_or(0.0, |call| call.1) + f64::from(frequency)));
        }
        if instruction.properties.contains(Properties::RETURNS_TWICE) {
            self.returns_twice.push(point);
        }
        Ok(())
    }

    #[inline]
    fn define(&mut self, function: &Function, value: Value, point: u32, position: u32) -> Result<(), String> {
        let class = function.classes.get(value.index()).copied().unwrap_or(RegisterClass::NONE);
        if class == RegisterClass::NONE || self.values[value.index()].def != NONE {
            return Err(fault(value, "has no register class, or is defined twice"));
        }
        let facts = &mut self.values[value.index()];
        (facts.def, facts.position, facts.class) = (point, position, class);
        self.defined.push(value);
        Ok(())
    }

    /// Records a use. One that `moves` the value to a given place gains nothing from keeping a constant around.
    #[inline]
    fn read(&mut self, Use { value, point, position, weight }: Use, moves: bool) -> Result<(), String> {
        let facts = self.values.get_mut(value.index()).filter(|facts| facts.def <= point);
        let Some(facts) = facts else { return Err(fault(value, "is used before it is defined")) };
        facts.uses.end += 1;
        let weight = if moves & (facts.recipe != NONE) { 0.0 } else { weight };
        self.uses.push(Use { value, point, position, weight });
        Ok(())
    }

    #[inline]
    fn note_demand(&mut self, description: &Description, operand: Operand) {
        let facts = &mut self.values[operand.id as usize];
        if let Some(register) = operand.fixed_register() {
            self.contested |= description.register(register).aliases;
            if facts.hint == Register::NONE {
                facts.hint = register;
            }
        } else if operand.detail != facts.class.0 && operand.detail != RegisterClass::NONE.0 {
            facts.class = narrowed(description, facts.class, RegisterClass(operand.detail)).unwrap_or(facts.class);
        }
    }

    fn group_uses(&mut self) {
        let mut next = 0;
        for value in &self.defined {
            let uses = &mut self.values[value.index()].uses;
            let count = uses.end;
            *uses = Span { start: next, end: next };
            next += count;
        }
        self.use_points.resize(next as usize, (0, 0));
        for entry in &self.uses {
            let next = &mut self.values[entry.value.index()].uses.end;
            self.use_points[*next as usize] = (entry.point, entry.position);
            *next += 1;
        }
    }

    #[inline(always)]
    fn find_ranges(&mut self, value: Value, irreducible: bool) -> Result<(), String> {
        let ValueFacts { def, position, uses, .. } = *self.value(value);
        let first = self.ranges.len();
        let last_use = self.use_points[uses.range()].last().copied().unwrap_or((def, position));
        let mut recent = Span { start: def, end: (last_use.0 + 1).max((def | 1) + 1) };
        if last_use.1 == position {
            self.ranges.push(recent);
        } else {
            self.add_ranges_across_blocks(value, last_use, irreducible)?;
            recent = self.ranges[first];
        }
        let facts = &mut self.values[value.index()];
        (facts.ranges, facts.recent) = (Span::new(first, self.ranges.len()), recent.into());
        Ok(())
    }

    fn add_ranges_across_blocks(
        &mut self,
        value: Value,
        (last_point, last_position): (u32, u32),
        irreducible: bool,
    ) -> Result<(), String> {
        let (first, facts) = (self.ranges.len(), self.value(value).clone());
        if self.trace(value)? {
            self.pieces.sort_unstable_by_key(|piece| piece.start);
            for &piece in &self.pieces {
                match self.ranges[first..].last_mut() {
                    Some(last) if piece.start <= last.end => last.end = last.end.max(piece.end),
                    _ => self.ranges.push(piece),
                }
            }
        } else if irreducible {
            self.ranges.push(Span { start: 0, end: self.point_count() });
        } else {
            let around = self.loop_after(last_position, facts.position);
            self.ranges.push(Span { start: facts.def, end: around.map_or(last_point + 1, |(_, points)| points.end) });
        }
        Ok(())
    }

    /// The positions and points of the outermost loop that holds the block at `position` and starts after the block at `def`.
    #[inline]
    fn loop_after(&self, position: u32, def: u32) -> Option<(Span, Span)> {
        let (mut found, mut id) = (None, self.blocks[position as usize].in_loop);
        while let Some(facts) = self.loops.get(id as usize).filter(|facts| facts.positions.start > def) {
            let leaps = facts.leap_length > 1 && self.loops[facts.leap as usize].positions.start > def;
            (found, id) = (Some((facts.positions, facts.points)), if leaps { facts.leap } else { facts.parent });
        }
        found
    }

    /// Collects the pieces of `value`'s ranges, or gives up because too much is live.
    fn trace(&mut self, value: Value) -> Result<bool, String> {
        let facts = self.value(value).clone();
        self.pieces.clear();
        self.stack.clear();
        self.stack.extend(self.use_points[facts.uses.range()].iter().map(|&(point, position)| (position, point + 1)));
        let mut entered = 0;
        while let Some((mut position, end)) = self.stack.pop() {
            if position == facts.position {
                self.add_piece(Span { start: facts.def, end });
                continue;
            }
            if position == 0 {
                return Err(format!("the definition of %{} does not dominate its uses", value.0));
            }
            let around = self.loop_after(position, facts.position);
            let start = self.blocks[position as usize].points.start;
            self.add_piece(around.map_or(Span { start, end }, |(_, points)| points));
            position = around.map_or(position, |(positions, _)| positions.start);
            let marks = &mut self.marks[position as usize];
            if std::mem::replace(&mut marks.live_in, value) == value {
                continue;
            }
            marks.crowd += 1;
            entered += 1;
            if marks.crowd > CROWD && entered > LONG_LIVED_BLOCKS {
                return Ok(false);
            }
            for incoming in &self.incoming[self.blocks[position as usize].incoming.range()] {
                let source = incoming.source;
                if around.is_some_and(|(positions, _)| positions.range().contains(&(source as usize))) {
                    continue;
                }
                if std::mem::replace(&mut self.marks[source as usize].live_out, value) != value {
                    self.stack.push((source, self.blocks[source as usize].points.end));
                }
            }
        }
        Ok(true)
    }

    #[inline]
    fn add_piece(&mut self, piece: Span) {
        match self.pieces.last_mut() {
            Some(last) if piece.start <= last.end && last.start <= piece.end => {
                *last = Span { start: last.start.min(piece.start), end: last.end.max(piece.end) };
            }
            _ => self.pieces.push(piece),
        }
    }

    pub fn point_count(&self) -> u32 {
        self.blocks.last().map_or(0, |block| block.points.end)
    }

    #[inline]
    pub fn value(&self, value: Value) -> &ValueFacts {
        &self.values[value.index()]
    }

    /// The instruction that defines `value`, unless that is a phi.
    pub fn definition<'f>(&self, function: &'f Function, value: Value) -> Option<&'f InstructionData> {
        let facts = self.value(value);
        let block = &self.blocks[facts.position as usize];
        let index = ((facts.def - block.points.start) / 2).checked_sub(1)?;
        function.instructions_of(block.block).get(index as usize)
    }

    #[inline]
    pub fn ranges_of(&self, value: Value) -> &[Span] {
        &self.ranges[self.value(value).ranges.range()]
    }

    /// The end of the range of `value` that holds `point`.
    #[inline]
    pub fn live_until(&self, value: Value, point: u32) -> Option<u32> {
        let facts = self.value(value);
        match facts.recent.get() {
            Span { start, end } if (start..=end).contains(&point) => (point < end).then_some(end),
            _ if facts.ranges.len() <= 1 => None,
            _ => self.search_ranges(facts, point),
        }
    }

    #[inline(never)]
    fn search_ranges(&self, facts: &ValueFacts, point: u32) -> Option<u32> {
        let ranges = &self.ranges[facts.ranges.range()];
        let range = *ranges.get(ranges.partition_point(|range| range.end <= point))?;
        facts.recent.set(range);
        (range.start <= point).then_some(range.end)
    }

    #[inline]
    pub fn is_live(&self, value: Value, point: u32) -> bool {
        self.live_until(value, point).is_some()
    }

    /// Whether `value`, which is not one of its phis, is live on entry to the block that starts at `start`.
    #[inline]
    pub fn is_live_in(&self, value: Value, start: u32) -> bool {
        self.is_live(value, start) && self.value(value).def != start + 1
    }

    /// The first use of `value` in the order, at or after `point`.
    #[inline]
    pub fn next_use(&self, value: Value, point: u32) -> Option<u32> {
        let uses = &self.use_points[self.value(value).uses.range()];
        uses.get(uses.partition_point(|entry| entry.0 < point)).map(|entry| entry.0)
    }

    /// The summed frequency of the calls that lie wholly within `range`.
    #[inline]
    pub fn call_frequency(&self, range: Span) -> f32 {
        let before = |point: u32| self.calls_before[point.div_ceil(2) as usize] as usize;
        let (first, end) = (before(range.start), before(range.end - 1));
        if (first >= end) | (range.len() < 3) {
            return 0.0;
        }
        let earlier = first.checked_sub(1).map_or(0.0, |previous| self.calls[previous].1);
        ((self.calls[end - 1].1 - earlier) as f32).max(f32::MIN_POSITIVE)
    }

    pub fn incoming_of(&self, position: u32) -> &[Incoming] {
        &self.incoming[self.blocks[position as usize].incoming.range()]
    }
}

#[cold]
fn fault(value: Value, complaint: &str) -> String {
    format!("%{} {complaint}", value.0)
}

/// The smaller of two classes, if the other holds it and it is not so small that it would crowd its values.
pub(super) fn narrowed(description: &Description, a: RegisterClass, b: RegisterClass) -> Option<RegisterClass> {
    let size = |class| description.class(class).order.len();
    let (small, large) = if size(b) < size(a) { (b, a) } else { (a, b) };
    let inside = (description.class(small).members - description.class(large).members).is_empty();
    (inside && 2 * size(small) >= size(large)).then_some(small)
}
