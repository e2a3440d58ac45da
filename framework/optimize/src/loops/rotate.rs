//! Loop rotation: the test at the top of a loop is copied ahead of it, which leaves the original at the bottom.

use crate::duplicate::Duplicator;
use crate::effects::Copies;
use crate::function::Function;

/// The most that a header may cost.
const LARGEST: u32 = 16;

pub(crate) fn rotate_loops(function: &mut Function<'_>) -> bool {
    let largest = if function.is_for_size() { 2 } else { LARGEST };
    let mut loops = function.formed_loops();
    loops.retain(|own| {
        let stays_in = |&target: &_| function.is_in_loop(own.id, target);
        // An exit that only leads to a trap is a check, and no test of the loop.
        let ends_loop = |target| !stays_in(&target) && !function.is_dead_end(target);
        function
            .branch(own.header)
            .is_some_and(|(_, targets)| targets.iter().any(stays_in) && targets.into_iter().any(ends_loop))
            && !function.successors(own.latch).any(ends_loop)
            && function.cost_of_copy(own.header, largest, Copies::OnOtherPaths).is_some()
    });
    if loops.is_empty() {
        return false;
    }
    let mut duplicator = Duplicator::new(function, loops.iter().map(|own| std::slice::from_ref(&own.header)));
    for own in loops {
        duplicator.duplicate(function, &[own.header], &[own.preheader]);
        function.pass_on_loop_hint(own.latch, own.header);
    }
    duplicator.finish(function);
    true
}
