//! Text and bitcode give the same module. LLVM converts between them, so each reader is the other's oracle.

use tenon_ir::{Body, Module};

use crate::{LANGUAGE, assemble, assert_mentions, assert_same, libdevice, listed, refused, tool};

fn assert_both_forms_agree(bitcode: &[u8]) -> String {
    let listing = listed(bitcode);
    assert_same(&listed(tool("llvm-dis-22", bitcode)), &listing);
    listing
}

#[test]
fn the_whole_language_reads_alike_in_both_forms() {
    assert_same(&listed(LANGUAGE), &assert_both_forms_agree(&assemble(LANGUAGE)));
}

#[test]
fn hints_locations_and_block_addresses_are_kept() {
    let listing = listed(LANGUAGE);
    for fact in [
        "taken [3, 4, 5]",
        "%6 = br void (%5, block2, block3) weights [2000, 1] no-unroll",
        "(%2) range 4294967292..4",
        r"at /h\xc3\xa9ader.h:22:7 DILexicalBlock(Line 21 ) at /source/language.c:5:3 DISubprogram(located",
        "taken [] DISubprogram(located_Z7located DIFile(language.c/source)",
        r#"bundle Other("deopt")"#,
        r#"Metadata("round.upward")"#,
        r#"Metadata("r1")"#,
        "0[ align 16 ] (@llvm.masked.load, argument0, argument1, <4 x i32> Poison)",
        r#"!nvvm.annotations { @arithmetic "custom" { i64 18446744073709551615 i1 1 } }"#,
    ] {
        assert_mentions(&listing, fact);
    }
}

#[test]
fn output_of_clang_reads_alike_in_both_forms() {
    for options in [
        "-O0 -g --target=powerpc64le-linux-gnu",
        "-O2 -g --target=x86_64-linux-gnu",
        "-O2 --target=x86_64-apple-macos13",
    ] {
        let bitcode =
            tool(&format!("clang-22 -x c++ {options} -c -emit-llvm -o - -"), include_str!("samples/program.cpp"));
        assert_eq!(bitcode.starts_with(b"\xde\xc0\x17\x0b"), options.contains("apple"), "the wrapper header");
        assert_mentions(&assert_both_forms_agree(&bitcode), "= landingpad");
    }
}

#[test]
fn output_of_rustc_reads_alike_in_both_forms() {
    let program =
        "pub fn words(text: &str) -> Vec<String> { text.split(' ').map(|word| format!(\"{word}!\")).collect() }";
    let bitcode = tool("rustc --crate-type=lib -O -g --emit=llvm-bc=- -", program);
    assert_mentions(&assert_both_forms_agree(&bitcode), "= invoke");
}

#[test]
fn random_modules_read_alike_in_both_forms() {
    for seed in 1..=10 {
        let text = tool(&format!("llvm-stress-22 -size=300 -seed={seed}"), "");
        assert_same(&listed(&text), &listed(assemble(&text)));
    }
}

#[test]
fn libdevice_reads_as_shipped() {
    let source = libdevice();
    let module = Module::read("libdevice", &source).unwrap();
    let upgraded = tool("llvm-dis-22", &source);
    let reference = Module::read("upgraded", &upgraded).unwrap();
    let (mut body, mut reference_body) = (Body::default(), Body::default());
    assert!(module.definitions().count() > 300);
    assert_eq!(module.definitions().count(), reference.definitions().count());
    for function in module.definitions() {
        module.read_body(function, &mut body).unwrap();
        reference
            .read_body(reference.find_global(&module.global(function).name).unwrap(), &mut reference_body)
            .unwrap();
        // LLVM expands some of NVIDIA's old intrinsics in place, which leaves the blocks as they are.
        let edges = |body: &Body| body.blocks().map(|block| body.successors(block).collect()).collect::<Vec<Vec<_>>>();
        assert_eq!(edges(&body), edges(&reference_body));
    }
}

#[test]
fn bodies_are_read_on_many_threads_at_once() {
    let bitcode = assemble(LANGUAGE);
    for source in [LANGUAGE.as_bytes(), &bitcode] {
        let module = Module::read("input", source).unwrap();
        let list = || crate::listing::list(&module, usize::MAX).unwrap();
        let listings =
            std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(list)).map(|thread| thread.join().unwrap()));
        assert_eq!(listings, [(); 4].map(|()| listed(LANGUAGE)));
    }
}

#[test]
fn a_fault_in_bitcode_is_given_a_byte_offset() {
    let invalid = "define i32 @f() {\n  %x = add i32 %x, 1\n  ret i32 %x\n}";
    let error = refused(tool("llvm-as-22 -disable-verify -o -", invalid));
    assert!(error.starts_with("input: byte "), "{error}");
    assert_mentions(&error, "in @f: invalid `add`: the definition of operand 1 does not dominate this use");
    let bitcode = assemble(LANGUAGE);
    assert_mentions(&refused(&bitcode[..bitcode.len() / 2]), "is the file cut short?");
}

#[test]
fn a_scalable_vector_is_no_variable() {
    let error = refused("@g = global { <vscale x 2 x i8> } zeroinitializer");
    assert_mentions(&error, "a variable cannot have the type { <vscale x 2 x i8> }");
}
