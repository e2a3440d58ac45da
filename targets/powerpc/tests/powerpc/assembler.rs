//! Assembly text in objects, compared with what GNU as makes of it.

use std::fs;
use std::path::{Path, PathBuf};

use tenon::FileType;
use tenon_testing::{Bench, options};

use crate::ARCHITECTURES;

fn module(bench: &Bench, assembly: &str) -> PathBuf {
    let escaped = assembly.replace('\\', "\\5C").replace('"', "\\22");
    bench.write("ll", escaped.lines().map(|line| format!("module asm \"{line}\"\n")).collect::<String>())
}

/// All that matters of an object, whatever the order of its sections and symbols.
fn facts(bench: &Bench, object: &Path) -> Vec<String> {
    let dump = |tool: &str| bench.tool(&format!("{}-linux-gnu-{tool}", bench.architecture), &[object]);
    let contents = dump("objdump -s -r");
    let blocks = contents.replace("\nContents", "\n\nContents");
    let blocks = blocks.split("\n\n").filter(|block| !block.contains(".eh_frame") && !block.contains("file format"));
    let mut facts: Vec<String> =
        blocks.filter(|block| !block.contains("section .group")).map(|block| block.trim().into()).collect();
    let symbols = dump("objdump -t");
    facts.extend(
        symbols.lines().skip(4).filter(|line| !line.contains("l    d") && !line.contains(".L")).map(Into::into),
    );
    let sections = dump("objdump -h -w");
    for words in sections.lines().skip(5).map(|line| line.split_whitespace().collect::<Vec<_>>()) {
        if words[1] != ".eh_frame" && words[2] != "00000000" {
            facts.push(format!("{} {}", words[1], words[7..].join(" ")));
        }
    }
    // The rules at each address, without the headers, whose factors are a matter of choice.
    facts.extend(
        dump("readelf -wF").lines().filter(|line| !line.contains("CIE") && !line.contains("FDE")).map(Into::into),
    );
    facts.retain(|fact| !fact.is_empty() && fact != "no symbols" && !fact.contains(".comment"));
    facts.sort();
    facts
}

#[test]
fn objects_hold_what_the_assembler_makes() {
    for bench in ARCHITECTURES.map(Bench::new) {
        let relocations = if bench.architecture == "powerpc" { "relocations32.s" } else { "relocations64.s" };
        let later = ["power10.s", "vectors.s"].map(|name| (name, "-Wa,-mpower10"));
        let later = later.into_iter().filter(|_| bench.architecture != "powerpc");
        let sources = ["mnemonics.s", "directives.s", "macros.s", relocations].map(|name| (name, "-Wa,-mpower8"));
        for (name, flags) in sources.into_iter().chain(later) {
            let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/assembly").join(name);
            let ours =
                bench.tenon(&module(&bench, &fs::read_to_string(&source).unwrap()), &options(2, FileType::Object));
            let (ours, theirs) = (facts(&bench, &ours), facts(&bench, &bench.gcc(&source, flags)));
            let (ours, theirs) = (ours.join("\n"), theirs.join("\n"));
            let difference = ours.lines().zip(theirs.lines()).find(|(ours, theirs)| ours != theirs);
            assert!(ours == theirs && ours.contains(".text"), "{} {name}: {difference:#?}", bench.architecture);
        }
    }
}

#[test]
fn a_function_in_module_assembly_is_called_at_its_local_entry() {
    let source = r#"
        #include <stdio.h>
        int value = 42, fetch(void);
        __asm__(".globl fetch; .type fetch,@function\n fetch: li 3,-1; blr\n .localentry fetch,.-fetch\n"
                "addis 3,2,value@toc@ha; lwz 3,value@toc@l(3); blr");
        int main(void) { printf("%d\n", fetch()); }
    "#;
    let bench = Bench::new("powerpc64le");
    bench.expect(&bench.ir(&bench.write("c", source), ""), &[], "42\n");
}

#[test]
fn what_is_not_known_is_refused_with_advice() {
    let (bench, deep) = (Bench::new("powerpc64le"), format!(".long {}1", "(".repeat(100_000)));
    let refusal =
        |assembly| bench.try_tenon(&module(&bench, assembly), &options(2, FileType::Object)).unwrap_err().to_string();
    for (assembly, cause) in [
        ("frobnicate 3,4", "`frobnicate 3,4`: the instruction is not known"),
        (".frobnicate", "the directive is not known"),
        ("add 3,4", "with 2 operands"),
        ("add 32,4,5", "`32` is out of range"),
        ("ld 3,2(4)", "`2` is out of range"),
        ("li 3,0x8000", "out of range"),
        ("lwz. 3,0(4)", "not known"),
        ("slwi 3,4,32", "out of range"),
        ("rlwinm 3,4,0,5", "not one run"),
        ("li 3,x@nonsense", "@nonsense"),
        ("srawi 3,4,x", "no relocation"),
        ("b 1f", "the label 1"),
        ("b 1b", "no label 1"),
        (".long 1/0", "no value"),
        (".long x*2", "no value"),
        (".byte 256", "does not fit"),
        (".space -1", "not between"),
        (".rept 3", "never ended"),
        (".popsection", "no section"),
        (".cfi_offset 3,8", ".cfi_startproc"),
        (".ascii \"open", "no string"),
        (&deep, "nests"),
    ] {
        let message = refusal(assembly);
        assert!(message.contains(cause) && message.contains("-filetype=asm"), "{cause}: {message}");
    }
    for (assembly, cause) in [
        ("x: x:", "x is defined twice"),
        ("b .Lnowhere", ".Lnowhere is used but never defined"),
        ("beq 1f; .space 40000; 1:", "out of range"),
        (".set a,b; .set b,a", "alias of itself"),
        (".bss; .byte 1", "only zeros"),
        ("a: .data; .long b-a", "another section"),
    ] {
        assert!(refusal(assembly).contains(cause), "{cause}: {}", refusal(assembly));
    }
}
