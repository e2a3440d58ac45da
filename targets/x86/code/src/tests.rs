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

/// The bytes of a line whose expressions are sums of numbers, or have a name in them.
fn read_back(syntax: read::Syntax, line: &str) -> Result<Vec<u8>, String> {
    let mut depth = 0;
    let is_comma = |letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        letter == ',' && depth == 0
    };
    let parts: Vec<&str> = line.trim_end_matches("; 1:").split(is_comma).collect();
    let number =
        |term: &str| term.strip_prefix("0x").map_or(term.parse(), |digits| i64::from_str_radix(digits, 16)).ok();
    let mut evaluate = |text: &str| {
        let text = text.replace([' ', '(', ')'], "");
        Ok((text.split('+').filter(|term| !term.is_empty()).map(number).sum(), ()))
    };
    let statement = read::read(syntax, &parts, &mut evaluate)?;
    let code = statement.short.filter(|_| line.contains("1f")).or(statement.code.map(|code| code.1));
    Ok([&statement.prefixes[..], code.as_ref().map_or(&[], Encoded::as_slice)].concat())
}

#[test]
fn every_form_is_read_back_in_both_syntaxes() {
    for case in cases().iter().filter(|case| !case.arguments.ends_with(&[Argument::Symbolic; 2])) {
        assert_eq!(read_back(read::Syntax::Att, &case.att).as_ref(), Ok(&case.bytes), "{}", case.att);
        assert_eq!(read_back(read::Syntax::Intel, &case.intel).as_ref(), Ok(&case.bytes), "{}", case.intel);
    }
}

#[test]
fn other_spellings_are_read_as_gnu_as_reads_them() {
    let att = "lock|rep|rep nop|rep ret|repz cmpsb|lock xaddw %ax, %fs:4+(%rdi)|xacquire lock incl (%rax)|cs nopw 0(%rax,%rax,1)|\
        notrack jmp *%rax|call *8(%rax)|call *symbol|callq symbol|rex64 call symbol|data16 leaq symbol(%rip), %rdi|int $3|\
        mov %eax, (%rbx)|MOVQ %RAX, %XMM1|movq $0x123456789, %rcx|movabs $1, %rax|sal %eax|sarq (%rax)|shld %rax, %rbx|\
        imul $5, %eax|divl %ecx, %eax|cmovzq %rax, %rbx|setnab %al|movzb (%rax), %ecx|movzxw (%rax), %rcx|movsx %al, %cx|\
        movslq %eax, %rax|movsxd %eax, %rax|cltq|cdqe|ret|retq $8|leave|push (%rax)|pushf|popfq|cvtsi2sd (%rax), %xmm0|\
        cvttsd2siq (%rax), %rax|cmpltps %xmm1, %xmm2|vcmpngt_uqsd (%rax), %xmm1, %xmm2|pclmulhqlqdq %xmm1, %xmm2|\
        blendvps %xmm0, %xmm1, %xmm2|sha256rnds2 %xmm0, %xmm1, %xmm2|rep movsq (%rsi), (%rdi)|stos %eax, %es:(%rdi)|\
        lodsb (%rsi)|outsb (%rsi), (%dx)|in (%dx), %al|outb %al, $0x80|monitor %rax, %ecx, %edx|fildq (%rax)|fsub|\
        fdivrp|fsub %st, %st(2)|fsubr %st(2), %st|fxch|fstsw %ax|leal 0xd76aa478(%eax,%r10d), %eax|\
        lea 0xd76aa478(%rax), %eax|mov (,%rax,8), %rax|andl $0xfffffff0, %eax|enter $8, $0|lgdt (%rax)|mov %cr3, %rax|\
        xchg %ax, %ax|xchg %eax, %eax|bt $3, %eax|crc32b (%rax), %eax|vcvtpd2psy (%rax), %xmm0|{disp32} jmp symbol";
    let intel = "mov rax, [rbx + rcx*4 + 8]|mov rax, [8 + 4*rcx + rbx]|mov eax, 8[rbx][rcx]|mov rax, [rbx + rsp]|\
        mov rax, qword ptr fs:0x28|mov rax, QWORD PTR fs:[0]|mov eax, [rax + (rbx*2)]|mov eax, symbol|mov eax, symbol[rip]|\
        mov eax, offset symbol|mov eax, OFFSET FLAT:symbol|lea rax, [rip + symbol]|lea eax, [eax + ebx]|call [rax]|call rax|\
        call qword ptr [rip + symbol]|jmp short 1f; 1:|push 5|push qword ptr [rax]|shl eax|imul eax, 5|mov %rax, [%rbx]|\
        rep movsb byte ptr [rdi], byte ptr [rsi]|stos qword ptr es:[rdi], rax|movsd|fsub st(1), st|fsubp|fld tbyte ptr [rax]|\
        movzx eax, byte ptr [rax]|vpgatherdd ymm0, [rax + ymm1*4], ymm2|lock cmpxchg16b [rdi]|cmpeqsd xmm0, xmm1|in al, dx";
    for (syntax, header, lines) in
        [(read::Syntax::Att, "", att), (read::Syntax::Intel, ".intel_syntax noprefix", intel)]
    {
        let lines: Vec<&str> = lines.split('|').collect();
        for (line, theirs) in lines.iter().zip(assemble(GNU, header, &lines)) {
            assert_eq!(read_back(syntax, line), Ok(theirs), "{line}");
        }
    }
}

#[test]
fn what_cannot_be_encoded_is_refused() {
    for (line, cause) in [
        ("inc (%rax)", "size of the access"),
        ("addq %eax, %ebx", "does not take"),
        ("addq $0x80000000, %rax", "does not take"),
        ("mov (%rax,%rsp), %eax", "does not take"),
        ("mov 0x80000000(%rax), %eax", "does not fit"),
        ("mov (%rax,%ebx), %eax", "cannot be in this address"),
        ("mov (%rax,%rbx,3), %eax", "scale"),
        ("movb %ah, %sil", "REX"),
        ("vaddps %zmm0, %zmm1, %zmm2", "AVX-512"),
        ("vpdpbusd %xmm0, %xmm1, %xmm2", "AVX-512"),
        ("frobnicate", "not known"),
    ] {
        assert!(read_back(read::Syntax::Att, line).is_err_and(|error| error.contains(cause)), "{line}");
    }
    for line in ["mov eax, [rax - rbx]", "mov eax, [rax + rbx + rcx]", "mov eax, rax + 1", "kmovw k1, eax", "mov eax,"]
    {
        assert!(read_back(read::Syntax::Intel, line).is_err(), "{line}");
    }
}

#[test]
fn damaged_text_is_read_or_refused() {
    let (mut random, mut refused) = (Random(2), 0);
    let pieces =
        ["", "(", ")", "[", "]", "%", "$", "*", ":", ",", "+", "-", "'", "\"", "{", "é", " ", "ptr", "rip", "0"];
    for case in cases() {
        for (syntax, mut line) in [(read::Syntax::Att, case.att), (read::Syntax::Intel, case.intel)] {
            let start = random.below(line.len());
            line.replace_range(start..line.len().min(start + random.below(4)), random.pick(&pieces));
            refused += usize::from(read_back(syntax, &line).is_err());
        }
    }
    assert!(refused > 10_000);
    let nested = format!("mov eax, [{}rax{}]", "(".repeat(20_000), ")".repeat(20_000));
    assert!(read_back(read::Syntax::Intel, &nested).is_err());
}
