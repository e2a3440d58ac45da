//! Tests of the simulator itself: PTX written by hand or by llc, against answers worked out without it.

mod compiled;
mod faults;
mod grids;
mod instructions;
mod programs;

use ptx_run::{Error, Grid, Machine};

const REGISTERS: &str = ".reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %r<8>, %id, %out; .reg .b64 %d<8>;";

/// Runs `body` on every thread of one block, with its index in `%id`, and gives each thread's `%out`.
/// The body starts on line 2.
fn run_block(threads: u32, body: &str) -> Result<Vec<u32>, Error> {
    let mut machine = Machine::load(&format!(
        ".entry test(.param .u64 out) {{ {REGISTERS} mov.u32 %id, %tid.x;\n{body}
         ld.param.u64 %d0, [out]; mad.wide.u32 %d0, %id, 4, %d0; st.u32 [%d0], %out; }}"
    ))?;
    machine.set_branch_limit(1 << 22);
    let out = machine.allocate(&vec![0; 4 * threads as usize])?;
    machine.launch("test", Grid::linear(1, threads), &[&out.to_le_bytes()])?;
    Ok(words(&machine.read(out, 4 * threads as usize)?))
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

/// A repeatable stream of well-mixed numbers.
fn random_numbers() -> impl Iterator<Item = u64> {
    let step = |state: &u64| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
    std::iter::successors(Some(0x5EED), step).map(|state| state ^ state >> 29)
}
