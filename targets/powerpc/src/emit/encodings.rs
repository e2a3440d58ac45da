//! Compares the encoding of every row of the table with what GNU as makes of its text.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::process::Command;

use tenon_sdk::table::Syntax;
use tenon_sdk::{Instruction, Operand, Register, RegisterClass, Symbol};
use tenon_testing::operands::samples;

use super::print::TESTS;
use crate::table::{TABLE, instruction};

/// Why the assembler may refuse operands that are each within their range.
const INVALID_FORMS: [&str; 12] = [
    "incompatible L operand value",
    "illegal WC operand value",
    "illegal PL operand value",
    "VSR overlaps ACC operand",
    "invalid register operand when updating",
    "index register in load range",
    "invalid conditional option",
    "invalid counter access",
    "invalid mask field",
    "illegal L operand value",
    "source and target register operands must be different",
    "address register in load range",
];

/// All of the register files that a class draws on, reserved registers included.
fn registers(class: RegisterClass) -> Vec<Register> {
    let file = |register: Register| TABLE.registers[register.index()].name.trim_end_matches(char::is_numeric);
    let class = &TABLE.classes[class.index()];
    let is_in = |&register: &Register| {
        class.members.iter().any(|&member| file(member) == file(register))
            || class.name == "Vsr" && file(register) == "f"
    };
    (0..TABLE.registers.len() as u16).map(Register).filter(is_in).collect()
}

fn text(row: Instruction, operands: &[Operand]) -> String {
    // The call of `__tls_get_addr` has only symbols for operands.
    let (row, mut text) = (if row == instruction::BL_TLS { instruction::BL } else { row }, String::new());
    let style = |text: &mut String, style, operands: &[Operand]| {
        assert_eq!(style, "test");
        text.push_str(TESTS[operands[0].value as usize]);
        Ok(())
    };
    TABLE.print(row, operands, &mut text, style).unwrap();
    text
}

#[test]
fn every_instruction_is_encoded_as_the_assembler_does() {
    let (mut random, mut lines) = (fastrand::Rng::with_seed(6), Vec::new());
    let printed = TABLE.rows.iter().enumerate().filter(|(_, row)| matches!(row.syntax, [Syntax::Text(_), ..]));
    for (index, row) in printed.clone() {
        let instruction = Instruction(index as u16);
        for operands in samples(row, &mut random, registers) {
            let symbolic = |operand: Operand, _| panic!("{:?} is no number", Symbol(operand.id));
            let (bits, bytes) = TABLE.encode(instruction, &operands, symbolic).unwrap();
            // Each takes a doubleword, so that no prefixed one needs padding.
            let (text, bits) = match (text(instruction, &operands), bytes) {
                (text, 4) => (text + "; .long 0", bits << 32),
                (text, _) => (text, bits),
            };
            lines.push((row.name, text, bits));
        }
    }

    let folder = tempfile::tempdir().unwrap();
    let run = |tool: &str, arguments: &str| {
        let mut command = Command::new(format!("powerpc64-linux-gnu-{tool}"));
        command.args(arguments.split(' ')).current_dir(folder.path()).env("LC_ALL", "C").output().unwrap()
    };
    let assemble = |lines: &[(&str, String, u64)]| {
        let source = lines.iter().fold(String::new(), |mut source, line| {
            writeln!(source, "{}", line.1).unwrap();
            source
        });
        fs::write(folder.path().join("all.s"), source).unwrap();
        String::from_utf8(run("as", "-a64 -mpower10 -many -W all.s -o all.o").stderr).unwrap()
    };
    let mut invalid = BTreeSet::new();
    for error in assemble(&lines).lines().filter(|line| line.contains("Error:")) {
        let line = error.split(':').nth(1).unwrap().parse::<usize>().unwrap() - 1;
        assert!(INVALID_FORMS.iter().any(|reason| error.contains(reason)), "`{}`: {error}", lines[line].1);
        invalid.insert(line);
    }
    let lines: Vec<_> =
        lines.into_iter().enumerate().filter(|line| !invalid.contains(&line.0)).map(|line| line.1).collect();
    assert_eq!(assemble(&lines), "");
    assert!(run("objcopy", "-O binary -j .text all.o all.bin").status.success());
    let bytes = fs::read(folder.path().join("all.bin")).unwrap();

    assert_eq!(bytes.len(), 8 * lines.len());
    assert_eq!(lines.iter().map(|line| line.0).collect::<BTreeSet<_>>().len(), printed.count());
    let mut wrong = Vec::new();
    for ((name, text, ours), &theirs) in lines.iter().zip(bytes.as_chunks().0) {
        // The assembler makes `mtocrf` of an `mtcrf` that names one field, and they do the same.
        let theirs = u64::from_be_bytes(theirs) & !(u64::from(text.starts_with("mtcrf")) << 52);
        if *ours != theirs && wrong.last().is_none_or(|(last, _)| last != name) {
            wrong.push((*name, format!("`{text}` is {theirs:016x}, not {ours:016x}")));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
