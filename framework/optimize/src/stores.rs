//! Dead stores: those to a variable that nothing reads, and those whose bytes are overwritten or go out of scope later in
//! their block before anything reads them.

use tenon_ir::{InstructionId, Intrinsic, Opcode};

use crate::alias::{Kind, Place};
use crate::effects::Effects;
use crate::function::Function;
use crate::records::StaleMemory;

/// How many places are remembered as dead.
const REMEMBERED: usize = 16;

pub(crate) fn remove_dead_stores(function: &mut Function<'_>) -> bool {
    let objects = function.objects();
    // Each place whose bytes no longer matter, and whether that goes for all of its object.
    let (mut dead, mut has_changed) = (Vec::<(Place, bool)>::new(), false);
    let mut stale = None;
    for position in 0..function.order.len() {
        dead.clear();
        let mut next = Some(function.terminator(function.order[position]));
        while let Some(id) = next {
            next = function.previous(id);
            if dead.is_empty() && !function.effects(id).intersects(Effects::WRITES) {
                continue;
            }
            let Some(access) = objects.access(function, id) else { continue };
            let written = access.place.filter(|_| access.effects.intersects(Effects::WRITES));
            if let Some(place) = written {
                let is_unread = |alloca: InstructionId| objects.uses(alloca.into()).is_only_written();
                let covers = |(later, is_all): &(Place, bool)| match is_all {
                    true => later.object == place.object,
                    false => later.position_of(&place).is_some(),
                };
                let is_lost = function.made_by(Opcode::Alloca, place.object).is_some_and(is_unread);
                if is_lost || !function.is_lifetime_marker(id) && dead.iter().any(covers) {
                    let stale = stale.get_or_insert_with(|| StaleMemory::new(function, &objects));
                    stale.note(function, id, place.object, is_lost);
                    function.remove(id);
                    has_changed = true;
                    continue;
                }
            }
            if let Some(place) = written.filter(|_| dead.len() < REMEMBERED) {
                match function.intrinsic(id) {
                    Some(Intrinsic::LifetimeEnd) if (place.base, place.offset) == (place.object, 0) => {
                        dead.push((place, true))
                    }
                    Some(Intrinsic::LifetimeEnd | Intrinsic::LifetimeStart) => {}
                    // The bytes may have been read as another type until this store.
                    _ => dead.push((place.untyped(), false)),
                }
            }
            // After an exception or the end of the program, only what is in the frame can no longer be seen.
            let may_leave = access.effects.intersects(Effects::LEAVES);
            dead.retain(|(place, _)| {
                !(may_leave && place.kind != Kind::Variable || objects.may_read(function, &access, place))
            });
        }
    }
    has_changed
}
