//! Code that gets shorter after it is encoded: compressed branches, and what the linker relaxes.

use std::path::{Path, PathBuf};

use tenon::FileType;
use tenon_testing::{Bench, case, options};

use crate::RISCV;

const PROGRAM: &str = r#"
    #include <cstdint>
    #include <cstdio>
    static thread_local int own = 3;
    static long total;
    struct Guard { int id; ~Guard() { printf("%d ", id); } };
    [[gnu::noinline]] static int twice(int x) { total += x; if (x == 5) throw x; return 2 * x + own++; }
    static inline int both(int x) { return twice(x) + twice(x + 10); }
    [[gnu::noinline, gnu::aligned(64)]] int choose(int x) {
        Guard guard{x};
        switch (x) {
            case 0: return both(1) + 1;
            case 1: return twice(2) * 3;
            case 2: puts("two"); return 7;
            case 3: return both(twice(3));
            case 4: putchar('4'); return twice(4);
            case 5: return twice(5) - 1;
        }
        return 0;
    }
    [[gnu::noinline, gnu::aligned(16)]] int padded(int x) {
        uintptr_t place;
        if (x) x = twice(x);
        asm volatile(".balign 32; auipc %0, 0" : "=r"(place));
        return (x ? twice(x) : 0) + place % 32;
    }
    int main() {
        for (int x = 0; x < 7; x++) {
            try { printf("%d\n", choose(x)); } catch (int thrown) { printf("caught %d\n", thrown); }
        }
        volatile uintptr_t first = (uintptr_t)choose, second = (uintptr_t)padded;
        printf("%d %ld %d\n", padded(1), total, int(first % 64 + second % 16));
    }"#;

fn link(bench: &Bench, object: &Path, linker: &str, flags: &str) -> PathBuf {
    if linker == "bfd" {
        return bench.link(&[object], flags);
    }
    let program = bench.write("out", "");
    bench.tool(&format!("clang++-22 --target=riscv64-linux-gnu -fuse-ld=lld {flags} -o"), &[&program, object]);
    program
}

/// For each instruction of `function`: its mnemonic, its lines through the inlined calls, and the unwind rules that start
/// at it.
fn story(bench: &Bench, program: &Path, function: &str) -> Vec<String> {
    let listing =
        bench.tool(&format!("llvm-objdump-22 --no-show-raw-insn --disassemble-symbols={function}"), &[program]);
    let instructions: Vec<_> =
        listing.lines().filter_map(|line| line.strip_prefix(' ')?.trim().split_once(':')).collect();
    let padding =
        instructions.iter().rev().take_while(|(_, text)| text.contains("nop") || text.contains("unimp")).count();
    let instructions = &instructions[..instructions.len() - padding];
    let addresses: String = instructions.iter().map(|(address, _)| format!(" 0x{address}")).collect();
    let places = bench.tool(&format!("llvm-addr2line-22 -i -p -a{addresses} -e"), &[program]);
    let rules = bench.tool("llvm-dwarfdump-22 --eh-frame", &[program]);
    let tell = |((address, text), place): (&(&str, &str), &str)| {
        let rule = rules
            .lines()
            .filter_map(|line| line.trim().strip_prefix(&format!("0x{address}: ")).map(String::from))
            .next_back();
        format!("{} {} {rule:?}", text.split_whitespace().next().unwrap(), place.split_once(": ").unwrap().1.trim())
    };
    instructions.iter().zip(places[2..].split("\n0x")).map(tell).collect()
}

/// GNU as makes its own relocations from the text, so it is an independent answer.
#[test]
fn branches_tables_and_lines_stay_right_when_linkers_relax() {
    let bench = Bench::new(RISCV);
    let source = bench.write("cpp", PROGRAM);
    let expected = bench.output_of(&[&bench.gcc(&source, "-O1")]);
    let ir = bench.ir(&source, "-g -fPIE");
    let object = bench.tenon(&ir, &options(2, FileType::Object));
    let assembled = bench.gcc(&bench.tenon(&ir, &options(2, FileType::Assembly)), "");
    let relocations = bench.tool("llvm-objdump-22 -r", &[&object]);
    assert!(["RELAX", "ALIGN", "RVC_", "SUB8"].iter().all(|kind| relocations.contains(&format!("R_RISCV_{kind}"))));
    for (linker, flags) in [("bfd", "-pie"), ("bfd", "-no-pie"), ("lld", "-pie")] {
        let [ours, theirs] = [&object, &assembled].map(|object| link(&bench, object, linker, flags));
        assert_eq!([bench.run(&ours), bench.run(&theirs)], [&*expected; 2], "{linker} {flags}");
        bench.tool("llvm-dwarfdump-22 --verify", &[&ours]);
        for function in ["_Z6choosei", "_ZL5twicei", "main"] {
            let told = story(&bench, &ours, function);
            assert!(told.iter().any(|line| line.starts_with("jal ")) && told.iter().any(|line| line.contains("CFA=")));
            assert_eq!(told, story(&bench, &theirs, function), "{linker} {flags} {function}");
        }
    }
}

#[test]
fn nothing_is_relaxed_unless_a_function_asks() {
    let bench = Bench::new(RISCV);
    let ir = bench.ir(&bench.write("cpp", PROGRAM), "-mno-relax");
    let assembled = bench.gcc(&bench.tenon(&ir, &options(2, FileType::Assembly)), "");
    for object in [bench.tenon(&ir, &options(2, FileType::Object)), assembled] {
        let relocations = bench.tool("llvm-objdump-22 -r", &[&object]);
        assert!(!relocations.contains("RELAX") && !relocations.contains("ALIGN"));
    }
}

#[test]
fn branches_are_compressed_as_often_as_the_assembler_does() {
    let bench = Bench::new(RISCV);
    let ir = bench.ir(&case("exceptions.cpp"), "");
    let assembled = bench.gcc(&bench.tenon(&ir, &options(2, FileType::Assembly)), "");
    let [ours, theirs] = [bench.tenon(&ir, &options(2, FileType::Object)), assembled].map(|object| {
        let listing = bench.tool("llvm-objdump-22 -d -M no-aliases", &[&object]);
        ["c.j\t", "c.beqz", "c.bnez"].iter().map(|name| listing.matches(name).count()).sum::<usize>()
    });
    assert!(ours >= 10 && ours * 100 >= theirs * 98, "{ours} of {theirs}");
}
