//! The x86-64 target, tested by running what it makes.

mod assembly;
mod calls;
mod debugging;
mod intrinsics;
mod linking;
mod protections;
mod subtargets;

use tenon_testing::Bench;
use tenon_testing::expressions::{compare, scalar_program, vector_program};

const X86: &str = "x86_64";

/// The first level of the psABI, and that with AVX2.
fn both_levels() -> [Bench; 2] {
    [Bench::new(X86), Bench::new(X86).with_cpu("x86-64-v3")]
}

tenon_testing::cases! {
    [X86];
    abi_float_aggregates ".c",
    abi_small_structs ".c",
    abi_varargs ".c",
    atomicrmw_threads ".ll",
    compare_exchange ".c",
    control_flow ".c" "-fstack-protector-strong -fstack-clash-protection -fcf-protection",
    empty_arrays ".ll",
    exact_operations ".ll",
    exceptions ".cpp",
    far_branches ".c",
    fp_int_convert ".c",
    huge_frames ".c",
    int_intrinsics ".ll",
    large_frames ".c",
    likely_choices ".c",
    must_tail ".ll",
    must_tail_copies ".ll",
    odd_width_memory ".ll",
    resumable ".c",
    scoped_variables ".c",
    segments ".c" "-mcx16",
    stepped_loops ".c" "-ffp-contract=off",
    strict_fp_rounding ".c" "-frounding-math",
    symbols ".c" "-fcommon",
    tls_models ".c",
    uncaught_type ".ll",
    unsupported_numbers ".c",
    vector_odd_lanes ".ll",
    vla_frame_address ".c",
    wide_comparisons ".c",
}

tenon_testing::shared_tests!([X86]);

#[test]
fn random_expressions_agree_with_gcc() {
    compare(X86, &["x86-64", "x86-64-v3"], scalar_program);
    compare(X86, &["x86-64", "x86-64-v3"], vector_program);
}

#[test]
fn long_double_leaves_its_stack_empty() {
    both_levels().iter().for_each(|bench| bench.check("long_double.c", "-fno-math-errno"));
}

#[test]
fn atomics_of_128_bits_are_whole() {
    let benches = both_levels().into_iter().chain([Bench::new(X86).with_cpu("x86-64-v2")]);
    benches.for_each(|bench| bench.check("wide_atomics.c", ""));
}

#[test]
fn halves_convert_with_f16c() {
    let bench = Bench::new(X86).with_cpu("x86-64-v3");
    tenon_testing::floats::strict_operations_see_the_rounding_mode(&bench);
    tenon_testing::floats::moves_keep_a_signalling_nan(&bench);
}
