//! Moving pairs and accumulators. An accumulator's rows can be reached only while it is not primed, so whatever reads them
//! primes it again.

use tenon_sdk::{Anchor, Code, Register};

use crate::PowerPc;
use crate::table::make;
use crate::table::register::{ACC0, V0, VP0, VS0};

fn rows(accumulator: Register) -> [Register; 4] {
    [0, 1, 2, 3].map(|row| Register(VS0.0 + 4 * (accumulator.0 - ACC0.0) + row))
}

fn prime(code: &mut Code<'_>, accumulator: Register) {
    let [a, b, c, d] = rows(accumulator);
    code.push(make::xxmtacc(accumulator, a, b, c, d));
}

fn deprime(code: &mut Code<'_>, accumulator: Register) {
    let [a, b, c, d] = rows(accumulator);
    code.push(make::xxmfacc(a, b, c, d, accumulator));
}

pub(super) fn copy_pair(code: &mut Code<'_>, to: Register, from: Register) {
    for half in 0..2 {
        let [to, from] = [to, from].map(|pair| Register(V0.0 + 2 * (pair.0 - VP0.0) + half));
        code.push(make::vmr(to, from));
    }
}

pub(super) fn copy_accumulator(code: &mut Code<'_>, to: Register, from: Register) {
    deprime(code, from);
    rows(to).into_iter().zip(rows(from)).for_each(|(to, from)| code.push(make::xxmr(to, from)));
    prime(code, from);
    prime(code, to);
}

/// Each row of `accumulator`, with its place in a spill slot.
fn spilled_rows(accumulator: Register, at: Anchor) -> impl Iterator<Item = (Register, Anchor)> {
    rows(accumulator).into_iter().zip((0..).map(move |row| Anchor { offset: at.offset + 16 * row, ..at }))
}

impl PowerPc {
    pub(super) fn store_accumulator(&self, code: &mut Code<'_>, accumulator: Register, at: Anchor) {
        deprime(code, accumulator);
        spilled_rows(accumulator, at).for_each(|(row, at)| self.store_register(code, row, at));
        prime(code, accumulator);
    }

    pub(super) fn load_accumulator(&self, code: &mut Code<'_>, accumulator: Register, at: Anchor) {
        spilled_rows(accumulator, at).for_each(|(row, at)| self.load_register(code, row, at));
        prime(code, accumulator);
    }
}
