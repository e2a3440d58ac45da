//! Assembly text in objects, compared with what LLVM's assembler makes of it, and run.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use tenon::FileType;
use tenon_testing::{Bench, options};

use crate::RISCV;

/// The extensions whose instructions the assembler knows. Left to itself it does not compress to Zcb, and LLVM's does.
const EXTENSIONS: &str = "+m,+a,+f,+d,+c,+b,+v,+zabha,+zacas,+zawrs,+zbc,+zcmop,+zfa,+zfbfmin,+zfh,+zicbom,+zicbop,\
    +zicboz,+zicond,+zifencei,+zihintntl,+zihintpause,+zimop,+zk,+zks,+zvbb,+zvbc,+zvfbfwma,+zvkng,+zvksg,+svinval";

fn module(bench: &Bench, assembly: &str) -> PathBuf {
    bench.write("ll", format!("module asm \"{}\"", assembly.replace('\\', "\\5C").replace('"', "\\22")))
}

/// What the two assemblers make of `text`: the code, and each relocation's place and type.
fn both(bench: &Bench, text: &str, more: &str) -> [(Vec<u8>, Vec<String>); 2] {
    let (mut options, theirs) = (options(2, FileType::Object), bench.write("o", ""));
    options.features = EXTENSIONS.into();
    let command =
        format!("llvm-mc-22 -triple=riscv64 -mattr={EXTENSIONS}{more} -position-independent -filetype=obj -o");
    bench.tool(&command, &[&theirs, &bench.write("s", text)]);
    [bench.tenon(&module(bench, text), &options), theirs].map(|object| {
        let code = object.with_extension("bin");
        bench.tool("llvm-objcopy-22 -O binary -j .text", &[&object, &code]);
        let relocations = bench.tool("llvm-objdump-22 -r", &[&object]);
        let rows = relocations.lines().filter(|line| line.contains("R_RISCV"));
        let mut rows: Vec<_> = rows.map(|line| line.split_whitespace().take(2).collect::<String>()).collect();
        rows.sort();
        (fs::read(code).unwrap(), rows)
    })
}

fn disassemble(bench: &Bench, words: impl Iterator<Item = Vec<u8>>, flags: &str) -> BTreeSet<String> {
    let object = bench.write("o", "");
    let text: String = words.flatten().map(|byte| format!(".byte {byte}\n")).collect();
    bench.tool("llvm-mc-22 -triple=riscv64 -filetype=obj -o", &[&object, &bench.write("s", text)]);
    // Its symbols would mark the bytes as data.
    bench.tool("llvm-objcopy-22 --strip-all", &[&object]);
    let command =
        format!("llvm-objdump-22 -D -j .text --no-show-raw-insn --no-leading-addr --mattr={EXTENSIONS},+zcb {flags}");
    let listing = bench.tool(&command, &[&object]);
    // A branch is listed with its target's address, in angle brackets like anything unknown.
    let lines = listing
        .lines()
        .filter(|line| line.starts_with([' ', '\t']) && !line.contains(['<', '#']) && !line.contains("..."));
    lines.map(|line| line.trim().replace('\t', " ")).collect()
}

fn assert_same_code(bench: &Bench, lines: &[String], size: usize, start: &str, more: &str) {
    let [(ours, _), (theirs, _)] = both(bench, &format!("{start}\n{}", lines.join("\n")), more);
    let pairs = lines.iter().zip(ours.chunks(size).zip(theirs.chunks(size)));
    let wrong: Vec<_> = pairs.filter(|(_, (ours, theirs))| ours != theirs).take(10).collect();
    assert!(wrong.is_empty() && ours.len() == size * lines.len(), "{wrong:x?}");
}

/// Every function code under every major opcode, with operands at random, as the disassembler spells them.
#[test]
fn every_instruction_that_llvm_disassembles_is_encoded_as_it_does() {
    let (bench, mut random) = (Bench::new(RISCV), fastrand::Rng::with_seed(3));
    let mut words = Vec::new();
    for opcode in (3..128).step_by(4).filter(|opcode| opcode & 31 != 31) {
        let has_selectors = matches!(opcode, 7 | 19 | 27 | 39 | 83 | 87 | 115 | 119);
        for (function, selector) in
            (0..1024).flat_map(|function| (0..if has_selectors { 32 } else { 1 }).map(move |it| (function, it)))
        {
            let shift = if matches!(opcode, 87 | 119) { 15 } else { 20 };
            // Many instructions need a zero in some field.
            let mut fields = random.u32(..) & [0x1ff_8f80, 0x1ff_8f80, 0xf_8f80, 0x1f0_0f80][random.usize(..4)];
            fields = if has_selectors { fields & !(31 << shift) | selector << shift } else { fields };
            words.push(opcode | (function & 7) << 12 | function >> 3 << 25 | fields);
        }
    }
    let bytes = || words.iter().map(|word| word.to_le_bytes().to_vec());
    let all = &disassemble(&bench, bytes(), "") | &disassemble(&bench, bytes(), "-M no-aliases");
    // The disassembler prints what no assembler takes, such as a result that overlaps its mask.
    let text: String = all.iter().map(|line| format!("{line}\n")).collect();
    let mut command = std::process::Command::new("llvm-mc-22");
    command.args(["-triple=riscv64", &format!("-mattr={EXTENSIONS}")]).arg(bench.write("s", text));
    let errors = String::from_utf8(command.output().unwrap().stderr).unwrap();
    let refused: BTreeSet<_> = errors.lines().collect();
    // It knows more names of privileged registers.
    let names_register = |line: &str| {
        let position = if line.starts_with("csrr") { 2 } else { 1 };
        line.starts_with("csr")
            && line.split(' ').nth(position).is_some_and(|word| word.starts_with(char::is_alphabetic))
    };
    let mut lines: Vec<_> =
        all.into_iter().filter(|line| !refused.contains(line.as_str()) && !names_register(line)).collect();
    // A few of each mnemonic.
    random.shuffle(&mut lines);
    lines.sort_by_key(|line| line.split(' ').next().map(String::from));
    let groups = lines.chunk_by(|first, second| first.split(' ').next() == second.split(' ').next());
    let chosen: Vec<_> = groups.clone().flat_map(|group| group.iter().take(16).cloned()).collect();
    assert!(groups.count() > 1100);
    assert_same_code(&bench, &chosen, 4, ".option norvc", "");
}

#[test]
fn every_compressed_instruction_is_encoded_as_llvm_does() {
    let bench = Bench::new(RISCV);
    let bytes = || (0..=u16::MAX).filter(|half| half & 3 != 3 && half % 5 == 0).map(|half| half.to_le_bytes().to_vec());
    // The encodings that change nothing are hints, which have no meaning yet.
    let is_hint = |line: &str| {
        line.contains(" zero,")
            || line.starts_with("c.nop ")
            || line.contains("i64")
            || ["c.addi ", "c.slli", "c.srli", "c.srai"].iter().any(|name| line.starts_with(name))
                && line.ends_with(" 0x0")
    };
    let named: Vec<_> =
        disassemble(&bench, bytes(), "-M no-aliases").into_iter().filter(|line| !is_hint(line)).collect();
    assert!(named.len() > 6000);
    assert_same_code(&bench, &named, 2, "", ",+zcb");
}

#[test]
fn pseudo_instructions_and_insn_are_encoded_as_llvm_does() {
    let [ours, theirs] = both(&Bench::new(RISCV), &fs::read_to_string("tests/assembly/pseudos.s").unwrap(), "");
    let difference = ours.0.iter().zip(&theirs.0).position(|(ours, theirs)| ours != theirs);
    assert_eq!((difference, ours.0.len()), (None, theirs.0.len()));
    assert_eq!(ours.1, theirs.1);
}

/// GNU as reads the same module as text, in one pass from its start.
#[test]
fn each_function_sees_what_earlier_assembly_defined() {
    let source = r#"
        #include <stdio.h>
        asm(".equ BASE, 100\n.macro bump r, by=1\naddi \\r, \\r, \\by\n.endm");
        #define PROBE(x) asm volatile(".ifndef once\n.pushsection .data\nonce: .8byte 5\n.popsection\n.set count, 0\n" \
            ".endif\n.set count, count + 1\nbump %0, count" : "+r"(x))
        #define STEP(name, text) __attribute__((noinline)) long name(long x) { PROBE(x); asm volatile(text : "+r"(x)); return x; }
        STEP(first, "bump %0, BASE\n.macro negate r\nneg \\r, \\r\n.endm")
        STEP(second, "negate %0\n.purgem bump\n.macro bump r, by\nslli \\r, \\r, \\by\n.endm")
        STEP(third, ".ifdef first\nld %0, once\n.endif")
        int main(void) {
            long sum;
            asm volatile("li s10, 0; li s11, 3; 1: addi s10, s10, 7; j 2f; unimp" ::: "s10", "s11");
            asm volatile("2: addi s11, s11, -1; bnez s11, 1b; mv %0, s10" : "=r"(sum) :: "s10", "s11");
            long x = 1;
            PROBE(x);
            printf("%ld %ld %ld %ld %ld", first(0), second(0), third(0), x, sum);
        }"#;
    let bench = Bench::new(RISCV);
    let ir = bench.ir(&bench.write("c", source), "-fno-integrated-as");
    let mut objects = [1, 4].map(|_| options(2, FileType::Object));
    objects[1].jobs = 4;
    assert!(bench.try_tenon(&ir, &objects[0]).unwrap() == bench.try_tenon(&ir, &objects[1]).unwrap());
    for options in [options(2, FileType::Assembly), options(2, FileType::Object)] {
        assert_eq!(bench.output_of(&[&bench.tenon(&ir, &options)]), "101 -2 5 16 21");
    }
}

#[test]
fn unwind_directives_add_to_the_functions_own_record() {
    let source = r#"
        #include <stdio.h>
        #include <unwind.h>
        static _Unwind_Reason_Code count(struct _Unwind_Context *context, void *frames) {
            return *(int *)frames += _Unwind_GetIP(context) != 0, _URC_NO_REASON;
        }
        __attribute__((noinline)) int depth(void) { int frames = 0; _Unwind_Backtrace(count, &frames); return frames; }
        __attribute__((noinline)) int outermost(void) { asm volatile(".cfi_undefined ra"); return depth() + 100; }
        __attribute__((noinline)) int lowered(void) {
            register int result asm("a0");
            asm volatile(".cfi_remember_state; addi sp, sp, -64; .cfi_adjust_cfa_offset 64; call depth; addi sp, sp, 64\n"
                ".cfi_restore_state" : "=r"(result) :: "ra", "a1", "a2", "a3", "a4", "a5", "a6", "a7", "t0", "t2", "t3", "t4", "t5", "t6");
            return result + depth();
        }
        int main(void) { printf("%d %d", outermost(), lowered() - 2 * depth()); }"#;
    let bench = Bench::new(RISCV);
    let ir = bench.ir(&bench.write("c", source), "");
    assert_eq!(bench.output_of(&[&bench.tenon(&ir, &options(2, FileType::Object))]), "102 2");
}

#[test]
fn files_are_included_only_from_the_named_folders() {
    let bench = Bench::new(RISCV);
    let outside = bench.write("bin", "secret");
    let folder = outside.with_file_name("included");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("text"), "0123456789").unwrap();
    fs::write(folder.join("macros.s"), ".macro part from # a comment\n.incbin \"text\", \\from, 2\n.endm").unwrap();
    std::os::unix::fs::symlink(&outside, folder.join("link")).unwrap();
    let compile = |text: &str, folders: &[&Path]| {
        let mut options = options(2, FileType::Object);
        options.include_folders = folders.iter().map(PathBuf::from).collect();
        bench.try_tenon(&module(&bench, text), &options).map_err(|error| error.to_string())
    };
    let object = compile(".data; .include \"macros.s\"; part 7; .incbin \"text\"; part 1", &[&folder]).unwrap();
    assert!(object.windows(14).any(|bytes| bytes == b"78012345678912"));
    let upward = format!("../{}", outside.file_name().unwrap().display());
    for name in [&upward, "link", ".", "absent", outside.to_str().unwrap()] {
        assert!(compile(&format!(".incbin \"{name}\""), &[&folder]).unwrap_err().contains("-I"), "{name}");
    }
    assert!(compile(&format!(".incbin {:?}", folder.join("text")), &[]).unwrap_err().contains("-I"));
    assert!(compile(".incbin \"text\", 4, 7", &[&folder]).unwrap_err().contains("not that long"));
}

#[test]
fn symbols_get_versions() {
    let library = r#"
        int old_size(void) { return 1; }
        int new_size(void) { return 2; }
        int gone(void) { return 3; }
        asm(".symver old_size, size@V1; .symver new_size, size@@V2; .symver gone, other@@@V2; .symver unused, unused@V9");"#;
    let program = r#"
        #include <stdio.h>
        int size(void), first_size(void), other(void);
        asm(".symver first_size, size@V1");
        int main(void) { printf("%d %d %d", first_size(), size(), other()); }"#;
    let bench = Bench::new(RISCV);
    let object = |source| bench.tenon(&bench.ir(&bench.write("c", source), ""), &options(2, FileType::Object));
    let script = bench.write("map", "V1 { global: size; local: *; }; V2 { global: size; other; } V1;");
    let library = object(library);
    assert!(!bench.tool("llvm-nm-22", &[&library]).contains("gone"));
    let library = bench.link(&[&library], &format!("-shared -Wl,--version-script={}", script.display()));
    assert_eq!(bench.output_of(&[&object(program), &library]), "1 2 3");
}

#[test]
fn bad_text_is_refused_with_its_cause() {
    let bench = Bench::new(RISCV);
    for (text, cause) in [
        (".macro m; m; .endm; m", "nest more than"),
        (".macro m; .endm; .macro m; .endm", "defined twice"),
        (".macro m a:req; .endm; m", "needs a value for `a`"),
        (".macro m a; .endm; m 1, 2", "fewer parameters"),
        (".macro m; nop", "never ended"),
        (".exitm", "in no macro"),
        (".if 1; .else; .else; .endif", "follows an `.else`"),
        (".if 1", "never ended"),
        (".if 1; .error \"too old\"; .endif", "too old"),
        ("1: .skip 2f - 1b + 1; 2:", "depend on themselves"),
        ("1: nop; .org 1b", "backwards"),
        (".symver a, b", "no version"),
        (".symver a, b@@V; call a", "default version"),
        (".cfi_startproc; .cfi_escape 0x81, 2; .cfi_endproc", "factors"),
        (".cfi_startproc; .cfi_personality 1, x; .cfi_endproc", "encoding"),
        (".option pop", "no options were pushed"),
        (".insn 2, 0x13", "another length"),
        ("fadd.d t1, fa0, fa0", "`t1` is out of range"),
        ("c.lw a0, 0(t0)", "do not fit"),
        ("vadd.vi v1, v2, 16", "out of range"),
        ("vadd.vf v1, v2, fa0", "not known"),
        ("vmand.mm v1, v2, v3, v0.t", "no mask"),
    ] {
        let error = bench.try_tenon(&module(&bench, text), &options(2, FileType::Object)).unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
}
