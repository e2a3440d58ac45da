//! Runs a grid: one block after another, and within a block one thread after another.

mod block;
mod system;
mod thread;

use crate::memory::{DYNAMIC_SHARED_LIMIT, Memory};
use crate::program::{Function, Place, Program};
use crate::{Error, Fallible, Grid, Machine};

/// What the threads of a launch have in common.
struct Device<'a> {
    program: &'a Program,
    memory: &'a mut Memory,
    output: &'a mut Vec<u8>,
    grid: Grid,
    /// The running block's coordinates.
    block: [u32; 3],
    /// Branches taken and calls made so far. It is also the clock.
    branches: u64,
    branch_limit: u64,
}

fn volume(extent: [u32; 3]) -> u128 {
    extent.map(u128::from).iter().product()
}

/// Every point of a box, with x varying fastest.
fn points([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
}

fn check_launch(function: &Function, grid: Grid, arguments: &[&[u8]]) -> Fallible {
    let name = &function.name;
    let wanted: Vec<_> = function.parameters.iter().map(|place| place.size()).collect();
    let given: Vec<_> = arguments.iter().map(|argument| argument.len()).collect();
    if wanted != given {
        return Err(format!("`{name}` takes arguments of {wanted:?} bytes, not {given:?}"));
    }
    let limit = function.max_threads.map_or(1024, volume).min(1024);
    if !(1..=limit).contains(&volume(grid.threads))
        || function.required_threads.is_some_and(|required| required != grid.threads)
        || volume(grid.blocks) == 0
        || grid.shared_bytes > DYNAMIC_SHARED_LIMIT
    {
        return Err(format!("`{name}` cannot be launched on {grid:?}"));
    }
    Ok(())
}

/// Gives the result of the last block's first thread.
pub fn grid(machine: &mut Machine, name: &str, grid: Grid, arguments: &[&[u8]]) -> Result<Vec<u8>, Error> {
    let Machine { program, memory, output, branch_limit } = machine;
    let function = program.defined(name)?;
    check_launch(function, grid, arguments)?;
    memory.parameters = Memory::no_parameters();
    for (&place, argument) in function.parameters.iter().zip(arguments) {
        if let Place::Kernel { size, align } = place {
            let address = memory.parameters.allocate(size as u64, align, 0)?;
            *memory.parameters.allocation(address).expect("it was just allocated") = argument.to_vec();
        }
    }
    let mut device = Device { program, memory, output, grid, block: [0; 3], branches: 0, branch_limit: *branch_limit };
    let mut result = Vec::new();
    for block in points(grid.blocks) {
        device.block = block;
        device.memory.reset_shared(grid.shared_bytes);
        result = block::run(&mut device, function, arguments)?;
    }
    Ok(result)
}
