//! What each instruction does to the two sides of up to 64 pairs.

use std::ops::Range;

use tenon_ir::{BlockId, InstructionId, Intrinsic, Opcode};

use super::{BATCH, Pair};
use crate::alias::{Access, Kind, Objects, Place, Use};
use crate::effects::Effects;
use crate::function::Function;

/// A bit for the small variable of each pair, and above those one for each region.
pub(super) type Sides = u128;

/// The number of a variable's pair and its side, if it has one.
type Role = Option<(usize, usize)>;

pub(super) fn side(pair: usize, which: usize) -> Sides {
    1 << (pair + which * BATCH)
}

pub(super) fn both(pair: usize) -> Sides {
    side(pair, 0) | side(pair, 1)
}

/// The other side of each.
pub(super) fn opposite(sides: Sides) -> Sides {
    sides.rotate_left(BATCH as u32)
}

#[derive(Clone, Copy, Default)]
pub(super) struct Event {
    pub id: InstructionId,
    pub reads: Sides,
    pub writes: Sides,
    /// Those of which it writes every byte.
    pub overwrites: Sides,
    /// Both sides of the pair, if it copies all of one to the other.
    pub copies: Sides,
    pub escapes: Sides,
    pub starts: Sides,
    pub ends: Sides,
    /// Whether it may write through an address that has escaped.
    pub writes_anywhere: bool,
}

pub(super) struct Events {
    /// In the order of the blocks.
    pub all: Vec<Event>,
    ranges: Vec<Range<usize>>,
    /// The sides that have a lifetime marker for less than their variable.
    pub odd: Sides,
}

impl Events {
    pub fn find(function: &mut Function<'_>, objects: &Objects, pairs: &[Pair]) -> Self {
        let mut roles = vec![None; function.id_count()];
        for (number, pair) in pairs.iter().enumerate() {
            (0..2).for_each(|which| roles[pair.variables[which].index()] = Some((number, which)));
        }
        let mut events = Self { all: Vec::new(), ranges: vec![0..0; function.block_count()], odd: 0 };
        for position in 0..function.order.len() {
            let (block, start) = (function.order[position], events.all.len());
            let mut cursor = function.cursor(block);
            while let Some(id) = cursor.next(function) {
                events.note(function, objects, (pairs, &roles), id);
            }
            events.ranges[block.index()] = start..events.all.len();
        }
        events
    }

    /// The positions of a block's events.
    pub fn of(&self, block: BlockId) -> Range<usize> {
        self.ranges[block.index()].clone()
    }

    fn note(
        &mut self,
        function: &mut Function<'_>,
        objects: &Objects,
        (pairs, roles): (&[Pair], &[Role]),
        id: InstructionId,
    ) {
        let access = objects.access(function, id);
        let is_wild = |access: Access| {
            access.effects.intersects(Effects::WRITES)
                && access.place.is_none_or(|place| matches!(place.kind, Kind::Found | Kind::Unknown))
        };
        let (mut event, mut exact) =
            (Event { id, writes_anywhere: access.is_some_and(is_wild), ..Event::default() }, 0);
        for index in 0..function.operands(id).len() {
            let object = objects.object(function, function.operands(id)[index]);
            let Some((number, which)) = object.as_instruction().and_then(|object| roles[object.index()]) else {
                continue;
            };
            let (own, pair) = (side(number, which), &pairs[number]);
            let compares = (function[id].opcode == Opcode::ICmp).then_some(Use::Lent);
            let Some(how) = objects.use_of(function, id, index, object).or(compares) else { continue };
            let place = match how {
                Use::Read => objects.source(function, id).or(access.and_then(|access| access.place)),
                Use::Written => access.and_then(|access| access.place),
                _ => None,
            };
            let place = place.filter(|place| place.base == object);
            if function.is_lifetime_marker(id) {
                self.odd |= if place.is_some_and(|place| place.offset == 0) { 0 } else { own };
                *if function.intrinsic(id) == Some(Intrinsic::LifetimeStart) {
                    &mut event.starts
                } else {
                    &mut event.ends
                } |= own;
                continue;
            }
            let start = if which == 0 { 0 } else { pair.offset };
            let region = |place: &Place| place.untyped().part(start.wrapping_sub(place.offset as u64), pair.size);
            if place.is_some_and(|place| !place.meets(&region(&place))) {
                continue;
            }
            let is_covered = place.is_some_and(|place| place.position_of(&region(&place)).is_some());
            exact |= if is_covered && place.is_some_and(|place| place.size == pair.size) { own } else { 0 };
            event.reads |= if how == Use::Written { 0 } else { own };
            event.writes |= if matches!(how, Use::Read | Use::Lent) { 0 } else { own };
            event.overwrites |= if how == Use::Written && is_covered { own } else { 0 };
            event.escapes |= if how == Use::Escapes { own } else { 0 };
        }
        event.copies = exact & opposite(exact);
        if event.reads | event.writes | event.starts | event.ends != 0 || event.writes_anywhere {
            self.all.push(event);
        }
    }
}
