//! Moves what a loop computes or loads anew on each trip ahead of the loop.

use tenon_flow::LoopId;
use tenon_ir::draft::Position;
use tenon_ir::{BlockId, InstructionId, Opcode};

use super::Loop;
use crate::alias::{Access, Objects};
use crate::effects::{CALL_COST, Effects};
use crate::function::{Change, Function, block, node};

/// No load leaves a loop that writes memory in more places than this.
const MOST_WRITES: usize = 64;
/// How many loops an instruction may leave.
const DEEPEST: usize = 6;

#[derive(Clone, Default)]
struct Contents {
    writes: Vec<Access>,
    /// Whether a call in it may not return.
    may_leave: bool,
    /// Whether it calls a function on a path that goes on. A value would have to be kept across that call.
    calls: bool,
    /// Once the loop is entered, each block that dominates this one runs unless a call or an inner loop does not end.
    last_certain: Option<BlockId>,
    has_inner: bool,
}

fn survey(function: &mut Function<'_>, objects: &Objects) -> Vec<Contents> {
    let is_cold = function.cold_blocks();
    let mut all = vec![Contents::default(); function.flow.loops().len()];
    for position in 0..function.order.len() {
        let own = function.order[position];
        let Some(id) = function.flow.loop_of(node(own)) else { continue };
        let (contents, mut cursor) = (&mut all[id.index()], function.cursor(own));
        let header = block(function.flow.loops()[id.index()].header);
        if function.successors(own).any(|target| target == header || !function.is_in_loop(id, target)) {
            let common = |other| block(function.flow.common_dominator(node(other), node(own)));
            contents.last_certain = Some(contents.last_certain.map_or(own, common));
        }
        while let Some(id) = cursor.next(function) {
            contents.calls |=
                function[id].opcode.is_call() && function.cost(id) >= CALL_COST && !function.is_cold(id, &is_cold);
            let effects = function.effects(id);
            contents.may_leave |= effects.intersects(Effects::LEAVES);
            if effects.intersects(Effects::WRITES) && contents.writes.len() <= MOST_WRITES {
                contents.writes.extend(objects.access(function, id));
            }
        }
    }
    for (id, own) in function.flow.loops().iter().enumerate().rev() {
        let Some(parent) = own.parent else { continue };
        let [outer, inner] = all.get_disjoint_mut([parent.index(), id]).expect("a loop is not its own parent");
        outer.writes.extend(inner.writes.iter().take((MOST_WRITES + 1).saturating_sub(outer.writes.len())));
        (outer.may_leave, outer.calls, outer.has_inner) =
            (outer.may_leave | inner.may_leave, outer.calls | inner.calls, true);
    }
    all
}

pub(crate) fn hoist_invariants(function: &mut Function<'_>) -> Change {
    let objects = function.objects();
    let contents = survey(function, &objects);
    let loops: Vec<_> = (0..contents.len() as u32).map(|id| function.formed_loop(LoopId(id))).collect();
    let mut change = Change::Nothing;
    for position in 0..function.order.len() {
        let own = function.order[position];
        if function.flow.loop_of(node(own)).is_none() {
            continue;
        }
        let (mut cursor, mut is_first) = (function.cursor(own), true);
        while let Some(id) = cursor.next(function) {
            for _ in 0..DEEPEST {
                let home = function.block_of(id);
                let Some(around) = function.flow.loop_of(node(home)).and_then(|id| loops[id.index()]) else { break };
                let contents = &contents[around.id.index()];
                let is_certain = home == around.header && home == own && is_first
                    || !(contents.may_leave || contents.has_inner || function.flow.is_irreducible())
                        && contents.last_certain.is_some_and(|last| function.dominates(home, last));
                if !may_hoist(function, &objects, (&around, contents), id, is_certain) {
                    break;
                }
                let end = function.terminator(around.preheader);
                function.move_to(id, Position::Before(end));
                (function[id].location, change) = (function[end].location, Change::Places);
            }
            is_first &= !function.effects(id).intersects(Effects::LEAVES);
        }
    }
    change
}

fn may_hoist(
    function: &mut Function<'_>,
    objects: &Objects,
    (own, contents): (&Loop, &Contents),
    id: InstructionId,
    is_certain: bool,
) -> bool {
    let instruction = function[id];
    if !function.operands(id).iter().all(|&operand| function.is_invariant(own.id, operand)) {
        return false;
    }
    match instruction.opcode {
        Opcode::Load if instruction.is_plain() && contents.writes.len() <= MOST_WRITES => {
            let Some(place) = objects.access(function, id).and_then(|access| access.place) else { return false };
            let is_safe = || {
                !contents.calls
                    && function.is_dereferenceable(function.operands(id)[0], place.size, instruction.alignment())
            };
            (is_certain || is_safe()) && !contents.writes.iter().any(|write| objects.may_write(function, write, &place))
        }
        Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem if is_certain => true,
        _ => {
            function.may_speculate(id)
                && (!contents.calls || function.cost(id) == 0 && instruction.opcode == Opcode::GetElementPtr)
        }
    }
}
