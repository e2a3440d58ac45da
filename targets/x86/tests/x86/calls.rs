//! Calling conventions, against GCC and llc.

use tenon::FileType;
use tenon_testing::{Bench, case, conventions, options, signatures};

use crate::{X86, both_levels};

#[test]
fn random_signatures_agree_with_gcc() {
    (1..3).for_each(|seed| signatures::agree_with_gcc(&Bench::new(X86), seed));
}

#[test]
fn random_signatures_agree_with_llc() {
    for (bench, seed) in both_levels().iter().zip(1..) {
        ["ccc", "fastcc"].into_iter().for_each(|convention| conventions::agree_with_llc(bench, convention, seed));
    }
}

#[test]
fn other_conventions_keep_their_registers() {
    let bench = Bench::new(X86);
    let halves = ["-DCALLEES", ""].map(|flags| bench.ir(&case("conventions.c"), flags));
    let theirs = [0, 1].map(|half| bench.llc(&halves[half]));
    let expected = bench.output_of(&[&theirs[0], &theirs[1]]);
    bench.expect(&halves[0], &[&theirs[1]], &expected);
    bench.expect(&halves[1], &[&theirs[0]], &expected);
}

#[test]
fn sibling_calls_overwrite_their_own_arguments() {
    let bench = Bench::new(X86);
    let object = bench.tenon(&bench.ir(&case("jumps.c"), ""), &options(2, FileType::Object));
    assert_eq!(bench.output_of(&[&object]), "-1499829 3 415\n");
}

#[test]
fn a_jump_passes_the_variadic_arguments_on() {
    both_levels().iter().for_each(|bench| bench.check("odd_calls.ll", ""));
}

#[test]
fn vectors_for_the_registers_of_avx512_stay_within_the_module() {
    let bench = Bench::new(X86);
    let compile = |body: &str, features: &str| {
        let source = bench.write("ll", format!(r#"{body} attributes #0 = {{ "target-features"="{features}" }}"#));
        bench.try_tenon(&source, &options(2, FileType::Object))
    };
    compile("define internal fastcc <16 x i32> @f(<16 x i32> %v) #0 { ret <16 x i32> %v }", "+avx512f").unwrap();
    for visible in [
        "define void @f(<16 x i32> %v) #0 { ret void }",
        "define <64 x i32> @f() #0 { ret <64 x i32> zeroinitializer }",
        "define void @f(ptr %g) #0 { call void %g(<64 x i1> zeroinitializer) ret void }",
    ] {
        for features in ["+avx512f", "+avx512bw", "+avx10.1"] {
            let error = compile(visible, features).unwrap_err().to_string();
            assert!(error.contains("AVX-512"), "{error}");
        }
        compile(visible, "+avx2").unwrap();
    }
}
