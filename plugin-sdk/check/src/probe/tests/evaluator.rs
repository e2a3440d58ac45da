//! The evaluator, and with it graph building and its folds, against Rust's arithmetic and against LLVM's.

use std::{fmt::Write, process::Command};

use tenon_abi::{Node, Opcode, Type};
use tenon_graph::evaluate::evaluate;

use super::{
    Interpreter, Loaded, Machine, agrees,
    cases::{self, Case, types},
    module_text, random_inputs, run, with_graph,
};

#[test]
fn integers_agree_with_rust() {
    type Operation = fn(i32, i32) -> Option<i32>;
    let operations: [(Opcode, Operation); 12] = [
        (Opcode::MUL, |a, b| Some(a.wrapping_mul(b))),
        (Opcode::SDIV, i32::checked_div),
        (Opcode::SREM, i32::checked_rem),
        (Opcode::ASHR, |a, b| a.checked_shr(b as u32)),
        (Opcode::ROTR, |a, b| Some(a.rotate_right(b as u32))),
        (Opcode::SMUL_HIGH, |a, b| Some(((i64::from(a) * i64::from(b)) >> 32) as i32)),
        (Opcode::UMUL_HIGH, |a, b| Some(((u64::from(a as u32) * u64::from(b as u32)) >> 32) as i32)),
        (Opcode::SSUB_SAT, |a, b| Some(a.saturating_sub(b))),
        (Opcode::SMUL_OVERFLOWS, |a, b| Some(a.overflowing_mul(b).1.into())),
        (Opcode::CTLZ, |a, _| Some(a.leading_zeros() as i32)),
        (Opcode::BSWAP, |a, _| Some(a.swap_bytes())),
        (Opcode::ABS, |a, _| Some(a.wrapping_abs())),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for (opcode, operation) in operations.into_iter().cycle().take(20_000) {
        let operands = [0, 1].map(|_| cases::sample(Type::I32, &mut random));
        let expected = operation(operands[0] as i32, operands[1] as i32).map(|result| u128::from(result as u32));
        assert_eq!(
            evaluate(&Node::new(opcode, Type::I32, []), Type::I32, &operands),
            expected,
            "{opcode:?} {operands:x?}"
        );
    }
}

#[test]
fn floats_agree_with_rust() {
    type Operation = fn(f64, f64) -> f64;
    let operations: [(Opcode, Operation); 7] = [
        (Opcode::FADD, |a, b| a + b),
        (Opcode::FDIV, |a, b| a / b),
        (Opcode::FREM, |a, b| a % b),
        (Opcode::FCOPYSIGN, f64::copysign),
        (Opcode::FROUND, |a, _| a.round()),
        (Opcode::FROUNDEVEN, |a, _| a.round_ties_even()),
        (Opcode::FFLOOR, |a, _| a.floor()),
    ];
    let mut random = fastrand::Rng::with_seed(2);
    for (opcode, operation) in operations.into_iter().cycle().take(20_000) {
        let operands = [0, 1].map(|_| cases::sample(Type::F64, &mut random));
        let expected = operation(f64::from_bits(operands[0] as u64), f64::from_bits(operands[1] as u64));
        let actual = evaluate(&Node::new(opcode, Type::F64, []), Type::F64, &operands);
        assert!(agrees(Type::F64, &[Some(expected.to_bits().into())], &[actual]), "{opcode:?} {operands:x?}");
    }
}

/// Runs every case in `lli-22`, on those of its inputs for which the evaluator specifies a result.
#[test]
fn built_graphs_agree_with_lli() {
    let loaded = Loaded::new(Machine::all().into_iter().find(|machine| !machine.big_endian).unwrap());
    // The rounding of a fixed-point result is LLVM's to choose, and lli's C library may lack bfloat's helpers.
    let is_fixed = |case: &Case| case.body.contains(".fix") || case.output == Type::BF16;
    let all = types("i8 i33 i64 i128").flat_map(cases::integer).chain(types("f32 f64").flat_map(cases::float));
    // A division whose result goes unused can still trap.
    let chains = (0..1200).map(cases::chain).filter(|case| !case.body.contains("div") && !case.body.contains("rem"));
    let cases: Vec<Case> = all.chain(chains).filter(|case| !is_fixed(case)).collect();

    let (mut functions, mut calls, mut table, mut expected) = (String::new(), Vec::new(), String::new(), Vec::new());
    for (number, case) in cases.iter().enumerate() {
        functions += &case.function(&format!("f{number}"));
        with_graph(case, &loaded, true, |stages| {
            let inputs = random_inputs(case, 24);
            let results = run(stages, case, &inputs);
            for (inputs, result) in inputs.into_iter().zip(results).filter(|(_, result)| result[0].is_some()) {
                for lanes in &inputs {
                    lanes[0].unwrap().to_le_bytes().iter().for_each(|byte| write!(table, "\\{byte:02x}").unwrap());
                }
                calls.push(format!("ptr @f{number}"));
                expected.push((case, inputs, result));
            }
        });
    }
    let (count, calls) = (calls.len(), calls.join(", "));
    let main = format!(
        "@calls = constant [{count} x ptr] [{calls}]\n@table = constant [{} x i8] c\"{table}\"\ndeclare i64 @write(i32, ptr, i64)
        define i32 @main() {{\nentry:\nbr label %loop\nloop:\n%i = phi i64 [0, %entry], [%next, %loop]
        {}%slot = getelementptr ptr, ptr @calls, i64 %i\n%f = load ptr, ptr %slot\ncall void %f()
        call i64 @write(i32 1, ptr @r, i64 16)\n%next = add i64 %i, 1\n%more = icmp ult i64 %next, {count}
        br i1 %more, label %loop, label %done\ndone:\nret i32 0\n}}\n",
        count * 48,
        [(0, 'a'), (1, 'b'), (2, 'c')].map(|(n, name)| format!(
            "%p{n} = getelementptr [3 x i128], ptr @table, i64 %i, i64 {n}\n%v{n} = load i128, ptr %p{n}, align 1\nstore i128 %v{n}, ptr @{name}\n"
        )).concat(),
    );
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, module_text(&functions) + &main).unwrap();
    let output = Command::new("lli-22").arg(file.path()).output().expect("lli-22 is needed");
    assert!(
        output.status.success() && output.stdout.len() == 16 * count,
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );

    with_graph(&cases[0], &loaded, true, |stages| {
        let interpreter = Interpreter::new(stages.inspect());
        for ((case, inputs, result), bytes) in expected.iter().zip(output.stdout.chunks(16)) {
            let theirs = interpreter.order.decode(case.output, bytes);
            assert!(
                agrees(case.output, result, &theirs),
                "{} on {inputs:x?}: {result:x?}, and in lli {theirs:x?}",
                case.body
            );
        }
    });
}
