//! Operands for a row of an instruction table, with which to compare its encoding with an assembler's.

use std::collections::BTreeSet;

use tenon_sdk::table::{Kind, Row};
use tenon_sdk::{Operand, Register, RegisterClass};

/// Every value of a small operand; of a wide one, its ends and each single bit.
fn values(kind: Kind, registers: impl Fn(RegisterClass) -> Vec<Register>) -> Vec<Operand> {
    match kind {
        Kind::Register(class) => registers(class).into_iter().map(Operand::register).collect(),
        Kind::Immediate(range) => {
            let (least, greatest) = if range.least == i64::MIN { (0, 1023) } else { (range.least, range.greatest) };
            let bits = (0..32).flat_map(|bit| [1 << bit, -(1 << bit), greatest - (1 << bit)]);
            let numbers = (-64..256).chain(bits).chain([least, greatest & -range.step]);
            let fitting = numbers.filter(|&number| range.fits(number) && (least..=greatest).contains(&number));
            fitting.collect::<BTreeSet<_>>().into_iter().map(Operand::immediate).collect()
        }
        _ => vec![Operand::immediate(0)],
    }
}

/// Runs through each operand's values, with the others at random. `registers` lists those that a class's field can name.
pub fn samples(
    row: &Row,
    random: &mut fastrand::Rng,
    registers: impl Fn(RegisterClass) -> Vec<Register>,
) -> Vec<Vec<Operand>> {
    let values: Vec<_> = row.operands.iter().map(|operand| values(operand.kind, &registers)).collect();
    let mut any = || values.iter().map(|values| values[random.usize(..values.len())]).collect::<Vec<_>>();
    let mut samples = vec![any()];
    for (position, &value) in
        values.iter().enumerate().flat_map(|(at, values)| values.iter().map(move |value| (at, value)))
    {
        samples.push(any());
        samples.last_mut().unwrap()[position] = value;
    }
    samples
}
