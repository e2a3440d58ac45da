//! Defines things that may refer to later ones, such as named types, without recursion.

use crate::{Error, Result};

/// Calls `define` for each of `count` items until it has succeeded for all.
///
/// `define` returns the items that it must wait for, and nothing once it has defined its own. It is called at most
/// twice for an item. `cycle` makes the error for an item that waits for itself.
pub(crate) fn define_in_order(
    count: usize,
    mut define: impl FnMut(usize) -> Result<Vec<usize>>,
    cycle: impl FnOnce(usize) -> Error,
) -> Result<()> {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        Untried,
        Waiting,
        Defined,
    }
    let mut states = vec![State::Untried; count];
    let mut stack: Vec<usize> = (0..count).rev().collect();
    while let Some(index) = stack.pop() {
        if states[index] == State::Defined {
            continue;
        }
        let awaited = define(index)?;
        if awaited.is_empty() {
            states[index] = State::Defined;
        } else if std::mem::replace(&mut states[index], State::Waiting) == State::Waiting {
            return Err(cycle(index));
        } else {
            stack.push(index);
            stack.extend(awaited);
        }
    }
    Ok(())
}
