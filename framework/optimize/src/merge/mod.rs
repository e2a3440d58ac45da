//! Removes a copy between two variables by making the one a part of the other, as a register allocator coalesces.
//!
//! A *pair* is a small variable, and the region of a large one that all of it is copied to or from. The two may be the same
//! bytes if neither is written while the other is live, but by copies between them, and no instruction sees both. One whose
//! address has escaped counts as live for the rest of its lifetime, and as written by whatever may write anywhere.

mod events;

use tenon_ir::draft::Position;
use tenon_ir::{InstructionId, Intrinsic, Opcode, Value};

use self::events::{Event, Events, Sides, opposite};
use crate::function::{ENTRY, Function, node};
use crate::records::StaleMemory;

/// How many pairs are judged together, a bit for each, and how often in one run.
const BATCH: usize = 64;
const MOST_BATCHES: usize = 4;
/// A function whose liveness has not settled after this many sweeps keeps its copies.
const SWEEPS: usize = 8;

#[derive(Clone, Copy)]
struct Pair {
    copy: InstructionId,
    /// The small variable and the large one.
    variables: [InstructionId; 2],
    /// Which of them the copy writes.
    target: usize,
    /// The region of the large one.
    offset: u64,
    size: u64,
}

/// What may hold at a point, of each side of each pair.
#[derive(Clone, Copy, Default, PartialEq)]
struct State {
    alive: Sides,
    dead: Sides,
    escaped: Sides,
}

impl State {
    fn join(self, other: Self) -> Self {
        Self { alive: self.alive | other.alive, dead: self.dead | other.dead, escaped: self.escaped | other.escaped }
    }

    fn after(self, event: &Event) -> Self {
        Self {
            alive: self.alive & !event.ends | event.starts,
            dead: self.dead & !event.starts | event.ends,
            escaped: self.escaped | event.escapes,
        }
    }
}

pub(crate) fn merge_variables(function: &mut Function<'_>) -> bool {
    let pairs = find_pairs(function);
    if pairs.is_empty() || function.all().any(|id| function.returns_twice(id)) {
        return false;
    }
    let (objects, mut merges) = (function.objects(), Vec::new());
    for batch in pairs.chunks(BATCH).take(MOST_BATCHES) {
        let events = Events::find(function, &objects, batch);
        let Some(states) = states(function, &events) else { continue };
        let Some(conflicts) = conflicts(function, &events, &states) else { continue };
        let is_free = |number: &usize| conflicts & events::both(*number) == 0;
        let plan = |number: usize| Merge::plan(function, (number, batch[number]), &events, &states);
        merges.extend((0..batch.len()).filter(is_free).map(plan));
    }
    let mut stale = StaleMemory::new(function, &objects);
    merges.iter().for_each(|merge| merge.apply(function, &mut stale));
    !merges.is_empty()
}

/// No variable is in two of them.
fn find_pairs(function: &Function<'_>) -> Vec<Pair> {
    let (mut pairs, mut taken) = (Vec::new(), rustc_hash::FxHashSet::default());
    if function.instructions(ENTRY).filter(|&id| function[id].opcode == Opcode::Alloca).nth(1).is_none() {
        return pairs;
    }
    for copy in function.all() {
        if let Some(pair) = pair_of(function, copy).filter(|pair| !pair.variables.iter().any(|own| taken.contains(own)))
        {
            taken.extend(pair.variables);
            pairs.push(pair);
        }
    }
    pairs
}

fn pair_of(function: &Function<'_>, copy: InstructionId) -> Option<Pair> {
    function.fill(copy).filter(|&kind| kind != Intrinsic::Memset)?;
    let (operands, view) = (function.operands(copy), function.view());
    let side = |address: Value| {
        let (base, offset) = function.base_and_offset(address);
        let variable = base.as_instruction().filter(|&id| function.is_static_variable(id))?;
        Some((variable, u64::try_from(offset).ok()?, tenon_values::object_size(&view, base)?))
    };
    let (size, sides) = (function.unsigned(operands[3])?, [side(operands[1])?, side(operands[2])?]);
    let whole = sides.iter().rposition(|&(_, offset, own)| (offset, own) == (0, size))?;
    let ((small, ..), (large, offset, room)) = (sides[whole], sides[1 - whole]);
    let fits = offset.checked_add(size)? <= room && offset.is_multiple_of(function[small].alignment());
    (fits && small != large && function[small].ty == function[large].ty).then_some(Pair {
        copy,
        variables: [small, large],
        target: whole,
        offset,
        size,
    })
}

/// The state just ahead of each event.
fn states(function: &Function<'_>, events: &Events) -> Option<Vec<State>> {
    let started = events.all.iter().fold(0, |all, event| all | event.starts);
    let (mut exits, mut states) =
        (vec![State::default(); function.block_count()], vec![State::default(); events.all.len()]);
    for _ in 0..SWEEPS {
        let mut is_settled = true;
        for &block in &function.order {
            let first =
                if block == ENTRY { State { alive: !started, dead: started, escaped: 0 } } else { State::default() };
            let mut state = function.predecessors(block).fold(first, |state, from| state.join(exits[from.index()]));
            for position in events.of(block) {
                (states[position], state) = (state, state.after(&events.all[position]));
            }
            is_settled &= std::mem::replace(&mut exits[block.index()], state) == state;
        }
        if is_settled {
            return Some(states);
        }
    }
    None
}

/// A side of each pair that must stay two.
fn conflicts(function: &Function<'_>, events: &Events, states: &[State]) -> Option<Sides> {
    let (mut entries, mut found) = (vec![0; function.block_count()], events.odd);
    for _ in 0..SWEEPS {
        let mut is_settled = true;
        for &block in function.order.iter().rev() {
            let mut live: Sides = function.successors(block).fold(0, |live, target| live | entries[target.index()]);
            for position in events.of(block).rev() {
                let event = &events.all[position];
                let state = states[position].after(event);
                let (exposed, seen) = (state.alive & state.escaped, (event.reads | event.writes) & !event.copies);
                let written = event.writes & !event.copies | if event.writes_anywhere { exposed } else { 0 };
                found |=
                    written & opposite(live | exposed | seen) | seen & opposite(seen) | exposed & opposite(exposed);
                live = live & !(event.overwrites | event.starts | event.ends) | event.reads;
            }
            is_settled &= std::mem::replace(&mut entries[block.index()], live) == live;
        }
        if is_settled {
            return Some(found);
        }
    }
    None
}

struct Merge {
    pair: Pair,
    /// The lifetime markers of both, and whether each is one of the merged variable.
    markers: Vec<(InstructionId, bool)>,
    /// Whether the copy's target has no value before it, and is all that the bytes are used for after it.
    keeps_records: bool,
}

impl Merge {
    fn plan(function: &Function<'_>, (number, pair): (usize, Pair), events: &Events, states: &[State]) -> Self {
        let (both, target) = (events::both(number), events::side(number, pair.target));
        let loop_of = |id| function.flow.loop_of(node(function.block_of(id)));
        let (mut markers, mut is_plain) = (Vec::new(), true);
        let (mut is_past_copy, mut keeps_records, mut is_renewed) = (false, true, loop_of(pair.copy).is_none());
        for (event, state) in events.all.iter().zip(states) {
            let marked = (event.starts | event.ends) & both;
            if marked != 0 {
                // The merged variable is alive while either is, which each marker must be able to tell.
                let other = opposite(marked);
                is_plain &= state.alive & state.dead & other == 0;
                markers.push((event.id, state.alive & other == 0));
                is_renewed |= event.starts & target != 0 && loop_of(event.id) == loop_of(pair.copy);
            } else if event.id == pair.copy {
                is_past_copy = true;
            } else {
                keeps_records &=
                    (event.reads | event.writes) & if is_past_copy { opposite(target) } else { target } == 0;
            }
        }
        let started = events.all.iter().fold(0, |all, event| all | event.starts);
        markers.iter_mut().for_each(|marker| marker.1 &= is_plain && started & both == both);
        Self { pair, markers, keeps_records: keeps_records && is_renewed }
    }

    fn apply(&self, function: &mut Function<'_>, stale: &mut StaleMemory) {
        let Pair { copy, variables: variables @ [small, large], target, offset, .. } = self.pair;
        stale.withdraw(function, variables[1 - target].into());
        if !self.keeps_records {
            stale.withdraw(function, variables[target].into());
        }
        for &(marker, stays) in &self.markers {
            if stays { function.operands_mut(marker)[1] = large.into() } else { function.remove(marker) }
        }
        function.remove(copy);
        function[large] = function[large].with_alignment(function[large].alignment().max(function[small].alignment()));
        function.move_to(large, Position::Start(ENTRY));
        let region = function.add_offset(small, large.into(), offset);
        function.replace(small, region);
    }
}
