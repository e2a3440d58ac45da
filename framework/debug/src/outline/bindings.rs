//! Which record holds for a variable at each spot.
//!
//! That is decided on the input's blocks, as the last record on every path to the instruction that the spot comes from. So
//! it does not matter how the stages have merged, split and ordered blocks. A record holds in the blocks that it
//! dominates, but for those of its iterated dominance frontier: there it holds only if all predecessors agree.

use smallvec::SmallVec;
use tenon_abi::Block;
use tenon_ir::{Body, DebugRecord};
use tenon_machine::{ControlFlow, Span};

use super::Spot;

/// How many joins deep a join is looked into.
const DEEPEST_JOIN: u32 = 12;
/// The steps that a function may take, and those that each of its spots and records adds. Variables that would need more
/// get no location, which keeps the time linear.
const BUDGET: [usize; 2] = [1 << 20, 400];

/// The position of a record in its body.
pub(super) type Record = u32;

/// Spots of one input block, whose anchors do not fall.
#[derive(Clone, Copy)]
struct Run {
    spots: Span,
    block: Block,
}

#[derive(Clone, Copy, Default)]
enum Join {
    #[default]
    None,
    Unresolved,
    Resolved(Option<Record>),
}

/// What is known of a block for the variable with the number `stamp`.
#[derive(Clone, Copy, Default)]
struct State {
    stamp: u32,
    last: Option<Record>,
    join: Join,
    /// The nearest block above it that has a record or is a join, once that is known.
    source: Option<Block>,
}

pub(super) struct Binder<'a> {
    body: &'a Body,
    flow: &'a ControlFlow,
    block_of: Vec<Block>,
    anchors: Vec<u32>,
    runs: Vec<Run>,
    /// For each spot, the first run that ends after it.
    first_runs: Vec<u32>,
    frontiers: Vec<SmallVec<[Block; 2]>>,
    states: Vec<State>,
    stamp: u32,
    /// The least position in reverse post-order of a block that has a record.
    earliest: u32,
    budget: usize,
}

impl<'a> Binder<'a> {
    pub fn new(body: &'a Body, spots: &[Spot]) -> Self {
        let mut block_of = Vec::with_capacity(body.instructions().len());
        body.blocks()
            .for_each(|block| block_of.resize(body.terminator(block).index() + 1, Block(block.index() as u32)));
        let (mut runs, mut anchors) = (Vec::<Run>::new(), Vec::<u32>::with_capacity(spots.len()));
        let mut first_runs = Vec::with_capacity(spots.len());
        for (index, spot) in spots.iter().enumerate() {
            let (block, before) =
                (block_of.get(spot.anchor.wrapping_sub(1) as usize), anchors.last().copied().unwrap_or(0));
            let last = runs.last_mut().filter(|run| run.spots.end as usize == index && Some(&run.block) == block);
            // An instruction that has moved down its block does not take the variables back with it.
            match last.filter(|_| spot.anchor >= before || spot.moment > spots[index - 1].moment) {
                Some(run) => {
                    run.spots.end += 1;
                    anchors.push(spot.anchor.max(before));
                }
                None => {
                    runs.extend(block.map(|&block| Run { spots: Span::new(index, index + 1), block }));
                    anchors.push(spot.anchor);
                }
            }
            first_runs.push(runs.len() as u32 - u32::from(block.is_some()));
        }
        let (budget, (frontiers, states)) =
            (BUDGET[0] + BUDGET[1] * (spots.len() + body.debug_records().len()), Default::default());
        Self {
            body,
            flow: body.flow(),
            block_of,
            anchors,
            runs,
            first_runs,
            frontiers,
            states,
            stamp: 0,
            earliest: 0,
            budget,
        }
    }

    /// Takes so many steps from the budget, if it has them.
    #[inline]
    pub fn spend(&mut self, steps: usize) -> Option<()> {
        self.budget = self.budget.saturating_sub(steps);
        (self.budget != 0).then_some(())
    }

    fn record(&self, record: Record) -> &'a DebugRecord {
        &self.body.debug_records()[record as usize]
    }

    fn block(&self, record: Record) -> Block {
        self.block_of[self.record(record).before.index()]
    }

    /// The first of `spots` that comes after a record of their block.
    fn first_after(&self, record: Record, spots: Span) -> u32 {
        let before = self.record(record).before.index() as u32;
        spots.start + self.anchors[spots.range()].partition_point(|&anchor| anchor <= before) as u32
    }

    /// The spot of a label in a scope that has these ranges.
    pub fn spot_of(&mut self, record: Record, ranges: &[Span]) -> Option<u32> {
        let block = self.block(record);
        self.spend(self.runs.len() / 16)?;
        let runs = self.runs.iter().filter(|run| run.block == block);
        let spot =
            runs.map(|run| (self.first_after(record, run.spots), run.spots.end)).find(|found| found.0 < found.1)?.0;
        ranges.iter().any(|range| range.range().contains(&(spot as usize))).then_some(spot)
    }

    pub fn is_same(&self, first: Record, second: Record) -> bool {
        let (body, first, second) = (self.body, self.record(first), self.record(second));
        (first.kind, body.debug_operands(first), body.debug_expression(first))
            == (second.kind, body.debug_operands(second), body.debug_expression(second))
    }

    /// Appends the stretches of `ranges` in which each of `records` holds. One goes on across a gap between ranges if it
    /// holds on both sides.
    pub fn bind(&mut self, records: &[Record], ranges: &[Span], out: &mut Vec<(Span, Record)>) -> Option<()> {
        let (&first, &last) = (records.first()?, records.last()?);
        let only = Some(self.block(first)).filter(|&block| block == self.block(last));
        if only.is_none() {
            self.mark(records)?;
        }
        let (start, mut end) = (out.len(), 0);
        for range in ranges {
            let mut is_unbroken = out.len() > start && out.last().is_some_and(|last| last.0.end == end);
            end = range.end;
            let mut done = range.start;
            for index in self.first_runs[range.start as usize] as usize..self.runs.len() {
                let Run { spots, block } = self.runs[index];
                if spots.start >= range.end {
                    break;
                }
                self.spend(1)?;
                let spots = Span { start: spots.start.max(range.start), end: spots.end.min(range.end) };
                let mut current = match only {
                    Some(only) => (only != block && self.flow.dominates(only, block)).then_some(last),
                    None => self.at_entry(block, DEEPEST_JOIN),
                };
                let has_own = only.map_or_else(|| self.state(block).last.is_some(), |only| only == block);
                let own = if has_own {
                    &records[records.partition_point(|&record| self.block(record) < block)..]
                } else {
                    &[]
                };
                let mut own = own.iter().copied().take_while(|&record| self.block(record) == block);
                let mut from = spots.start;
                while from < spots.end {
                    let next = own.next();
                    let to = next.map_or(spots.end, |next| self.first_after(next, spots));
                    if let Some(record) = current.filter(|_| from < to) {
                        match out.last_mut().filter(|last| {
                            is_unbroken && done == from && (last.1 == record || self.is_same(last.1, record))
                        }) {
                            Some(last) => last.0.end = to,
                            None => out.push((Span { start: from, end: to }, record)),
                        }
                        (is_unbroken, done) = (true, to);
                    }
                    (from, current) = (to, next);
                }
            }
        }
        Some(())
    }

    fn state(&mut self, block: Block) -> &mut State {
        let state = &mut self.states[block.index()];
        if state.stamp != self.stamp {
            *state = State { stamp: self.stamp, ..State::default() };
        }
        state
    }

    fn find_frontiers(&mut self) -> Option<()> {
        let flow = self.flow;
        self.states.resize(self.body.block_count(), State::default());
        self.frontiers.resize(self.body.block_count(), SmallVec::new());
        for &join in flow.order().iter().filter(|&&block| flow.predecessors(block).len() > 1) {
            for &predecessor in flow.predecessors(join) {
                let mut next = Some(predecessor);
                while let Some(block) = next.filter(|&block| {
                    next != flow.dominator(join) && self.frontiers[block.index()].last() != Some(&join)
                }) {
                    self.spend(1)?;
                    self.frontiers[block.index()].push(join);
                    next = flow.dominator(block);
                }
            }
        }
        Some(())
    }

    /// Starts on a variable: marks the blocks of its records, and the joins of those.
    fn mark(&mut self, records: &[Record]) -> Option<()> {
        if self.states.is_empty() {
            self.find_frontiers()?;
        }
        (self.stamp, self.earliest) = (self.stamp + 1, u32::MAX);
        let mut pending = SmallVec::<[Block; 16]>::new();
        for &record in records {
            let block = self.block(record);
            if self.flow.is_reachable(block) && self.state(block).last.replace(record).is_none() {
                self.earliest = self.earliest.min(self.flow.position(block));
                pending.push(block);
            }
        }
        while let Some(block) = pending.pop() {
            self.spend(1 + self.frontiers[block.index()].len())?;
            for index in 0..self.frontiers[block.index()].len() {
                let join = self.frontiers[block.index()][index];
                if let state @ State { join: Join::None, .. } = self.state(join) {
                    state.join = Join::Unresolved;
                    pending.push(join);
                }
            }
        }
        Some(())
    }

    /// The nearest block from `start` up that has a record or is a join. No record reaches any before the earliest.
    fn source(&mut self, start: Block) -> Option<Block> {
        let (mut path, mut block) = (SmallVec::<[Block; 16]>::new(), start);
        let source = loop {
            let state = *self.state(block);
            match state {
                State { source: Some(source), .. } => break source,
                State { last: None, join: Join::None, .. } if self.flow.position(block) > self.earliest => {
                    path.push(block)
                }
                _ => break block,
            }
            block = self.flow.dominator(block)?;
        };
        self.spend(path.len())?;
        path.into_iter().for_each(|block| self.state(block).source = Some(source));
        Some(source)
    }

    fn at_exit(&mut self, source: Block, depth: u32) -> Option<Record> {
        match *self.state(source) {
            State { last: None, join: Join::None, .. } => None,
            State { last, .. } => last.or_else(|| self.at_entry(source, depth)),
        }
    }

    fn at_entry(&mut self, block: Block, depth: u32) -> Option<Record> {
        match self.state(block).join {
            Join::None => self.source(self.flow.dominator(block)?).and_then(|source| self.at_exit(source, depth)),
            Join::Resolved(record) => record,
            Join::Unresolved => {
                // A cycle through another join finds nothing here.
                self.state(block).join = Join::Resolved(None);
                let (depth, mut agreed) = (depth.checked_sub(1)?, None);
                for &predecessor in self.flow.predecessors(block) {
                    self.spend(1)?;
                    let source = self.source(predecessor)?;
                    if source != block || self.state(block).last.is_some() {
                        let record = self.at_exit(source, depth)?;
                        let first = *agreed.get_or_insert(record);
                        self.is_same(first, record).then_some(())?;
                    }
                }
                self.state(block).join = Join::Resolved(agreed);
                agreed
            }
        }
    }
}
