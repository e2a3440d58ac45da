//! Compares every form with two independent assemblers.

use crate::form::{Form, class, flag};
use crate::select::class;
use crate::table::ENTRIES;
use crate::*;
use std::process::Command;

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    fn argument(&mut self) -> Argument {
        use Bank::*;
        let number = self.below(16) as u8;
        match self.below(8) {
            0..4 => {
                let bank =
                    self.pick(&[Byte, Word, Double, Quad, Xmm, Ymm, Stack, HighByte, Mmx, Segment, Control, Debug]);
                Argument::Register(Register { bank, number })
            }
            4 | 5 => {
                let index = Register { bank: self.pick(&[Quad, Quad, Xmm, Ymm]), number: self.below(16) as u8 };
                let index = self.pick(&[None, Some(index)]);
                let base = Base::Register(number);
                Argument::Memory(Memory {
                    bytes: self.pick(&[1, 2, 4, 8, 10, 16, 32]),
                    base: self.pick(&[base, base, base, Base::Rip, Base::None]),
                    index,
                    scale: if index.is_some() { self.pick(&[1, 2, 4, 8]) } else { 1 },
                    displacement: self.pick(&[0, 0, 1, 127, 128, -128, -129, i32::MAX, i32::MIN]),
                    is_symbolic: self.below(8) == 0,
                    segment: self.pick(&[
                        crate::Segment::None,
                        crate::Segment::None,
                        crate::Segment::Fs,
                        crate::Segment::Gs,
                    ]),
                })
            }
            6 => {
                let limit = self.pick(&[0, 0, 1 << 7, 1 << 8, 1 << 15, 1 << 16, 1 << 31, 1 << 32, 1 << 62]);
                Argument::Immediate(self.pick(&[limit, -limit]) + self.pick(&[-1, 0, 1]))
            }
            _ => self.pick(&[Argument::Symbolic, Argument::Target, Argument::ShortTarget]),
        }
    }

    fn arguments(&mut self, form: &Form) -> Vec<Argument> {
        let operands = (0..4).map(|at| form.operand(at).classes).take_while(|&classes| classes != class::ABSENT);
        let fitting = |classes| loop {
            let mut argument = self.argument();
            if let (Argument::Memory(memory), true) =
                (&mut argument, classes & class::OTHER_SIZE != 0 || classes & class::UNSIZED == 0)
            {
                memory.bytes = 0;
            }
            if class(&argument) & classes != 0 {
                break argument;
            }
        };
        operands.map(fitting).collect()
    }
}

pub(crate) struct Case {
    pub mnemonic: Mnemonic,
    pub arguments: Vec<Argument>,
    pub bytes: Vec<u8>,
    pub att: String,
    pub intel: String,
}

pub(crate) fn cases() -> Vec<Case> {
    let mut random = Random(1);
    let mut cases = Vec::new();
    for mnemonic in (0..ENTRIES.len() as u16 - 1).map(Mnemonic) {
        for form in mnemonic.forms().iter().flat_map(|form| [form; 8]) {
            let arguments = random.arguments(form);
            let instruction = Instruction { mnemonic, prefixes: Prefixes::NONE, arguments: &arguments };
            let encoded = match instruction.encode() {
                Err(error) if error.cause().contains("REX") => continue,
                result => result.unwrap(),
            };
            // A short branch goes to its own end, so that its field is 0 too.
            let symbol = if arguments == [Argument::ShortTarget] { "1f; 1:" } else { "symbol" };
            let mut att = String::new();
            instruction.print(&mut att, |out, _| out.push_str(symbol)).unwrap();
            let operands: Vec<_> =
                arguments.iter().map(|argument| argument.to_string().replace("symbol", symbol)).collect();
            let mark = if form.has(flag::MARKED) { "{vex} " } else { "" };
            let intel = format!("{mark}{} {}", mnemonic.name(), operands.join(", "));
            cases.push(Case { mnemonic, bytes: encoded.as_slice().to_vec(), arguments, att, intel });
        }
    }
    cases
}

/// The bytes of each line.
pub(crate) fn assemble(tool: &[&str], header: &str, lines: &[&str]) -> Vec<Vec<u8>> {
    let name = std::thread::current().name().unwrap().replace(':', "");
    let path = std::env::temp_dir().join(format!("tenon-{}-{name}", std::process::id()));
    let body: String = lines.iter().map(|line| format!(".byte 3f-2f; 2: {line}; 3:\n")).collect();
    std::fs::write(&path, format!("{header}\n{body}")).unwrap();
    let object = path.with_extension("o");
    let run = |command: &mut Command| {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    };
    run(Command::new(tool[0]).args(&tool[1..]).arg(&path).arg("-o").arg(&object));
    run(Command::new("x86_64-linux-gnu-objcopy").args(["-Obinary", "-j.text"]).arg(&object));
    let code = std::fs::read(&object).unwrap();
    [path, object].iter().for_each(|path| std::fs::remove_file(path).unwrap());
    let mut rest = &code[..];
    let next = |_| {
        let bytes;
        (bytes, rest) = rest[1..].split_at(rest[0] as usize);
        bytes.to_vec()
    };
    lines.iter().map(next).collect()
}

pub(crate) const GNU: &[&str] = &["x86_64-linux-gnu-as", "-W"];
const LLVM: &[&str] = &["llvm-mc-22", "-triple=x86_64", "-filetype=obj", "--no-warn"];

fn compare(cases: &[Case], tool: &[&str], header: &str, text: fn(&Case) -> &str, is_same: fn(&Case, &[u8]) -> bool) {
    let theirs = assemble(tool, header, &cases.iter().map(text).collect::<Vec<_>>());
    let differing = cases.iter().zip(&theirs).filter(|(case, theirs)| !is_same(case, theirs));
    let report: String =
        differing.map(|(case, theirs)| format!("{}: {:02x?}, not {theirs:02x?}\n", text(case), case.bytes)).collect();
    assert!(cases.len() > 15_000 && report.is_empty(), "{report}");
}

#[test]
fn gnu_as_makes_the_same_bytes_of_the_text() {
    compare(&cases(), GNU, "", |case| &case.att, |case, theirs| case.bytes == theirs);
}

/// This ties Intel's name, the order of the operands and the size of the access to the bytes.
#[test]
fn gnu_as_makes_the_same_bytes_of_intels_syntax() {
    let mut cases = cases();
    // These names are AT&T's.
    let att = ["movsl", "cmpsl", "stosl", "lodsl", "scasl", "insl", "outsl", "iretl", "sysretl", "sysexitl"];
    cases.retain(|case| !att.contains(&case.mnemonic.name()));
    compare(&cases, GNU, ".intel_syntax noprefix", |case| &case.intel, |case, theirs| case.bytes == theirs);
}

#[test]
fn llvm_mc_makes_the_same_instructions_of_the_text() {
    let mut cases = cases();
    // It has no name for `int1`, keeps a needless REX.W for selectors, and misses the accumulator's forms with symbols.
    cases.retain(|case| match case.arguments[..] {
        [Argument::Register(Register { number: 0, .. }), Argument::Symbolic] => false,
        [Argument::Register(one), Argument::Register(other)] => ![one.bank, other.bank].contains(&Bank::Segment),
        _ => ![op!(int1), op!(sldt), op!(str)].contains(&case.mnemonic),
    });
    compare(
        &cases,
        LLVM,
        "",
        |case| &case.att,
        |case, theirs| {
            // It exchanges operands that commute where that is shorter, and orders prefixes in its own way.
            let mut arguments = case.arguments.clone();
            let count = arguments.len().min(3);
            if count >= 2 {
                arguments.swap(count - 2, count - 1);
            }
            let exchanged = Instruction { mnemonic: case.mnemonic, prefixes: Prefixes::NONE, arguments: &arguments };
            let may_exchange = theirs.len() < case.bytes.len() || case.mnemonic == op!(xchg);
            case.bytes == theirs || may_exchange && exchanged.encode().is_ok_and(|encoded| encoded.as_slice() == theirs)
        },
    );
}

#[test]
fn mnemonics_are_numbered_in_families() {
    assert_eq!([op!(addps).vex(), op!(vaddps).vex(), op!(add).vex()], [op!(vaddps), op!(vaddps), op!(add)]);
    assert_eq!([op!(jo).on(4), op!(seto).on(15), op!(cmovo).on(2)], [op!(jz), op!(setg), op!(cmovb)]);
    assert_eq!(Mnemonic::find("addq"), None);
}
