//! Compares the encoding of every row of the table, whole and compressed, with what LLVM's assembler makes of its text.

use std::fs;

use tenon::FileType;
use tenon_sdk::{Instruction, Operand, Register};
use tenon_testing::operands::samples;
use tenon_testing::{Bench, options};

use super::compress::compress;
use super::{ROUNDING_MODES, accesses};
use crate::table::{TABLE, class, immediate};

/// Samples of each row that takes no symbol, with their text.
fn lines() -> Vec<(Instruction, Vec<Operand>, String)> {
    let (mut random, mut lines) = (fastrand::Rng::with_seed(8), Vec::new());
    let registers = |class| (if class == class::GPR { 0..32 } else { 32..64 }).map(Register).collect();
    for (row, facts) in (0..).map(Instruction).zip(TABLE.rows) {
        let takes = |range| facts.operands.iter().position(|operand| operand.kind.range() == Some(range));
        if facts.encoding.is_none() || takes(&immediate::ANYWHERE).or(takes(&immediate::MARKER)).is_some() {
            continue;
        }
        let mut all = samples(facts, &mut random, registers);
        // Most compressed forms need a register twice, or the stack pointer for a base.
        for mut operands in all.clone().into_iter().filter(|operands| operands.len() == 3) {
            match facts.operands.iter().map(|operand| operand.kind.range().is_some()).collect::<Vec<_>>()[..] {
                [_, true, false] => operands[2] = Operand::register(Register([2, 9][random.usize(..2)])),
                [false, false, _] if operands[0].id / 32 == operands[1].id / 32 => operands[1] = operands[0],
                _ => {}
            }
            all.push(operands);
        }
        for mut operands in all {
            // A tag has the table ask how to print a distance.
            takes(&immediate::NEAR).or(takes(&immediate::FAR)).into_iter().for_each(|at| operands[at].tag = 1);
            let mut text = String::new();
            let printed = TABLE.print(row, &operands, &mut text, |text, style, operands| {
                *text += &match (style, operands[0].value) {
                    ("rounding", 5 | 6) => return Err("the mode is reserved".into()),
                    ("rounding", mode) => ROUNDING_MODES[mode as usize].into(),
                    ("accesses", mask) => accesses(mask),
                    (_, distance) => format!(".{distance:+}"),
                };
                Ok(())
            });
            lines.extend(printed.map(|()| (row, operands, text)));
        }
    }
    lines
}

fn code_of(bench: &Bench, object: &std::path::Path) -> Vec<u8> {
    let code = object.with_extension("bin");
    bench.tool("llvm-objcopy-22 -O binary -j .text", &[object, &code]);
    fs::read(code).unwrap()
}

fn assembled(bench: &Bench, text: &str) -> Vec<u8> {
    let extensions = "+m,+a,+d,+c,+b,+h,+svinval,+zawrs,+zbc,+zfa,+zfbfmin,+zfh,+zicbom,+zicbop,+zicboz,+zicond,+zihintpause,\
        +zimop,+zk,+zks";
    let object = bench.write("o", "");
    bench.tool(
        &format!("llvm-mc-22 -triple=riscv64 -mattr={extensions} -filetype=obj -o"),
        &[&object, &bench.write("s", text)],
    );
    code_of(bench, &object)
}

fn assert_same<'a>(theirs: &[u8], ours: impl Iterator<Item = (&'a String, Vec<u8>)>) {
    let mut rest = theirs;
    for (text, bytes) in ours {
        assert_eq!(bytes, rest.split_off(..bytes.len()).unwrap(), "`{text}`");
    }
    assert!(rest.len() < 4 && theirs.len() > 1000);
}

#[test]
fn every_instruction_is_encoded_and_read_as_the_assembler_does() {
    let (bench, lines) = (Bench::new("riscv64"), lines());
    let text: String = lines.iter().map(|line| format!("{}\n", line.2)).collect();
    let text = format!(".option norvc\n.option arch, +zbb\n{text}");
    let theirs = assembled(&bench, &text);
    let encode = |row, operands| TABLE.encode(row, operands, |_, _| unreachable!()).unwrap().0 as u32;
    assert_same(&theirs, lines.iter().map(|(row, operands, text)| (text, encode(*row, operands).to_le_bytes().into())));

    let module = bench.write("ll", format!("module asm \"{text}\""));
    let read = code_of(&bench, &bench.tenon(&module, &options(2, FileType::Object)));
    assert_same(&theirs, lines.iter().map(|line| &line.2).zip(read.chunks(4).map(Vec::from)));
}

#[test]
fn what_is_compressed_is_compressed_as_the_assembler_does() {
    let (bench, lines) = (Bench::new("riscv64"), lines());
    let short: Vec<_> = lines.iter().filter_map(|line| Some((&line.2, compress(line.0, &line.1)? as u16))).collect();
    let text: String = short.iter().map(|line| format!("{}\n", line.0)).collect();
    let theirs = assembled(&bench, &text);
    assert_same(&theirs, short.iter().map(|&(text, bits)| (text, bits.to_le_bytes().into())));
}
