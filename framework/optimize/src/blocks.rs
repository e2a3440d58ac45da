//! Removes the blocks that only jump, and joins those that always run one after the other.

use smallvec::SmallVec;
use tenon_ir::draft::{Position, Unrolling};
use tenon_ir::{BlockId, InstructionId, Opcode, Value};

use crate::function::{Change, ENTRY, Function, block};

pub(crate) fn clean_blocks(function: &mut Function<'_>) -> Change {
    if function.order.len() == 1 {
        return Change::Nothing;
    }
    bypass_empty_blocks(function).max(join_blocks(function))
}

/// The inputs of the phis of one block, by predecessor.
#[derive(Default)]
struct Inputs {
    phis: Vec<InstructionId>,
    /// The predecessor of each row, unless it has been bypassed.
    sources: Vec<Option<BlockId>>,
    /// Row after row, a value for each phi.
    values: Vec<Value>,
    /// For each block, the block whose inputs it has a row in, and that row.
    rows: Vec<Option<(BlockId, usize)>>,
}

impl Inputs {
    fn read(&mut self, function: &Function<'_>, target: BlockId) {
        self.phis.clear();
        self.phis.extend(function.phis(target));
        self.sources.clear();
        self.values.clear();
        self.rows.resize(function.block_count(), None);
        for from in function.distinct_predecessors(target) {
            self.rows[from.index()] = Some((target, self.sources.len()));
            self.sources.push(Some(from));
        }
        self.values.resize(self.sources.len() * self.phis.len(), target.into());
        for (column, &phi) in self.phis.iter().enumerate() {
            for (value, from) in function.inputs(phi) {
                let start = self.start(target, from).expect("a phi has inputs only from predecessors");
                self.values[start + column] = value;
            }
        }
    }

    /// Where the row of a predecessor starts.
    fn start(&self, target: BlockId, from: BlockId) -> Option<usize> {
        self.rows[from.index()].filter(|row| row.0 == target).map(|row| row.1 * self.phis.len())
    }

    /// Gives the row of `empty` to its predecessors, unless one has a different row already.
    fn pass_on(&mut self, function: &Function<'_>, empty: BlockId, target: BlockId) -> Option<()> {
        let (sources, start, count) =
            (function.distinct_predecessors(empty), self.start(target, empty)?, self.phis.len());
        let has_phis = function.phis(empty).next().is_some();
        let row = start..start + count;
        let is_same = |other: usize| !has_phis && self.values[other..other + count] == self.values[row.clone()];
        // The result of an `invoke` exists only on one of its edges.
        let may_repeat = |from| function[function.terminator(from)].opcode != Opcode::Invoke;
        if !sources
            .iter()
            .all(|&from| self.start(target, from).is_none_or(|other| count == 0 || is_same(other) && may_repeat(from)))
        {
            return None;
        }
        self.sources[self.rows[empty.index()]?.1] = None;
        for from in sources {
            if self.start(target, from).is_none() {
                self.rows[from.index()] = Some((target, self.sources.len()));
                self.sources.push(Some(from));
                self.values.extend_from_within(row.clone());
            }
        }
        for column in 0..count {
            let own = function
                .made_by(Opcode::Phi, self.values[start + column])
                .filter(|&phi| function.block_of(phi) == empty);
            for (value, from) in own.iter().flat_map(|&phi| function.inputs(phi)) {
                let start = self.start(target, from)?;
                self.values[start + column] = value;
            }
        }
        Some(())
    }

    fn write(&self, function: &mut Function<'_>) {
        for (column, &phi) in self.phis.iter().enumerate() {
            let input = |(row, from): (usize, &Option<BlockId>)| {
                Some([self.values[row * self.phis.len() + column], (*from)?.into()])
            };
            let operands: SmallVec<[_; 8]> = self.sources.iter().enumerate().filter_map(input).flatten().collect();
            function.set_operands(phi, &operands);
        }
    }
}

/// Whether the edges into a block can lead straight to `target`.
fn may_bypass(function: &Function<'_>, empty: BlockId, target: BlockId) -> bool {
    let terminator = function.terminator(empty);
    let last = function.previous(terminator);
    last.is_none_or(|last| function[last].opcode == Opcode::Phi)
        && function.jump_target(empty).is_some()
        && empty != ENTRY
        && !function.is_header(empty)
        && !function.is_address_taken(empty)
        // Otherwise its phis may be used beyond those of the target.
        && (last.is_none() || !function.dominates(empty, target))
        // A loop keeps its one entry and its one back edge.
        && (!function.is_header(target) || function.predecessors(empty).len() == 1 && function.dominates(target, empty))
        && function.predecessors(empty).all(|from| function.has_plain_edges(from))
}

/// Finds another place for the debug records of a block that is bypassed.
fn keep_records(function: &mut Function<'_>, empty: BlockId, target: BlockId) {
    if !function.may_have_records() {
        return;
    }
    match function.only_predecessor(empty).filter(|&from| function.jump_target(from).is_some()) {
        Some(from) => function.move_records(empty, Position::Before(function.terminator(from))),
        None if function.only_predecessor(target) == Some(empty) => {
            function.move_records(empty, function.after_phis(target))
        }
        None => function.forget_assignments(empty, function.after_phis(target)),
    }
}

/// Each block takes over the edges into the empty blocks ahead of it, and then those into the empty blocks ahead of these.
fn bypass_empty_blocks(function: &mut Function<'_>) -> Change {
    // A block that has taken over edges, or has given them up, is its own entry here, or has its target.
    let mut targets: Vec<Option<BlockId>> = vec![None; function.block_count()];
    let (mut inputs, mut pending, mut has_changed) = (Inputs::default(), Vec::new(), false);
    for position in (0..function.order.len()).rev() {
        let target = block(function.flow.order()[position]);
        if targets[target.index()].is_some() {
            continue;
        }
        pending.extend(function.predecessors(target).filter(|&from| may_bypass(function, from, target)));
        if pending.is_empty() {
            continue;
        }
        inputs.read(function, target);
        while let Some(empty) = pending.pop() {
            if targets[empty.index()].is_some() || inputs.pass_on(function, empty, target).is_none() {
                continue;
            }
            (targets[empty.index()], targets[target.index()], has_changed) = (Some(target), Some(target), true);
            pending.extend(function.predecessors(empty).filter(|&from| may_bypass(function, from, target)));
            keep_records(function, empty, target);
            for from in function.distinct_predecessors(empty) {
                function.pass_on_loop_hint(empty, from);
            }
        }
        inputs.write(function);
    }
    if !has_changed {
        return Change::Nothing;
    }
    let mut change = Change::Edges;
    for position in 0..function.order.len() {
        let own = function.order[position];
        if targets[own.index()].is_some_and(|target| target != own) {
            function.clear_block(own);
            continue;
        }
        let id = function.terminator(own);
        for operand in function.operands_mut(id) {
            *operand = operand.as_block().and_then(|target| targets[target.index()]).map_or(*operand, Value::from);
        }
        if let Some((_, [first, second])) = function.branch(own)
            && first == second
        {
            function.make_jump(id, first);
            change = Change::Any;
        }
    }
    change
}

/// It needs no analysis but the order, in which a block still comes after its only predecessor.
fn join_blocks(function: &mut Function<'_>) -> Change {
    let mut arrivals = vec![0_u32; function.block_count()];
    for &from in &function.order {
        function.successors(from).for_each(|target| arrivals[target.index()] += 1);
    }
    let (mut owners, mut change) = (vec![None; function.block_count()], Change::Nothing);
    for position in 0..function.order.len() {
        let (owner, mut from) = (function.order[position], function.order[position]);
        while !function.is_empty(owner)
            && let Some(own) = function.jump_target(owner)
            && arrivals[own.index()] == 1
            && !function.is_address_taken(own)
        {
            change = change.max(Change::Edges);
            let mut cursor = function.cursor(own);
            while let Some(phi) = cursor.next(function).filter(|&id| function[id].opcode == Opcode::Phi) {
                let value = function.input(phi, from);
                function.replace(phi, value);
                change = Change::Any;
            }
            let jump = function.terminator(owner);
            function.remove(jump);
            function.move_block(own, Position::End(owner));
            (owners[own.index()], from) = (Some(owner), own);
        }
    }
    if change != Change::Nothing {
        function.rename_inputs(0..owners.len(), |from| owners[from.index()]);
    }
    change
}

impl Function<'_> {
    /// Has the terminator of `to` say of its loop what that of `from` does.
    pub fn pass_on_loop_hint(&mut self, from: BlockId, to: BlockId) {
        let unrolling = self.hint(self.terminator(from)).map_or(Unrolling::Unstated, |hint| hint.unrolling);
        if unrolling != Unrolling::Unstated {
            let id = self.terminator(to);
            self.change_hint(id, |hint| hint.unrolling = unrolling);
        }
    }

    /// Leads the edges from `sources` to `target` through a new block.
    pub fn split_edges(&mut self, sources: &[BlockId], target: BlockId) -> BlockId {
        let (between, mut sorted) = (self.add_block(), SmallVec::<[_; 4]>::from_slice(sources));
        sorted.sort_unstable();
        let is_moved = |from: BlockId| sorted.binary_search(&from).is_ok();
        let mut cursor = self.cursor(target);
        while let Some(phi) = cursor.next(self).filter(|&id| self[id].opcode == Opcode::Phi) {
            let moved = self.inputs(phi).filter(|input| is_moved(input.1));
            let operands: SmallVec<[_; 4]> = moved.flat_map(|(value, from)| [value, from.into()]).collect();
            let value = match operands.iter().step_by(2).all(|&value| value == operands[0]) {
                true => operands[0],
                false => self.add_phi(between, self[phi].ty, &operands).into(),
            };
            self.retain_inputs(phi, |from| !is_moved(from));
            self.add_input(phi, value, between);
        }
        self.append_jump(self.terminator(sources[0]), between, target);
        sources.iter().for_each(|&source| self.redirect(source, target, between));
        between
    }
}
