//! The x86-64 target, tested by running what it makes.

mod assembly;
mod intrinsics;

use tenon_testing::expressions::{compare, scalar_program, vector_program};
use tenon_testing::{Bench, conventions, linking, signatures};

const X86: &str = "x86_64";

tenon_testing::cases! {
    [X86];
    abi_float_aggregates ".c",
    abi_small_structs ".c",
    abi_varargs ".c",
    atomicrmw_threads ".ll",
    control_flow ".c" "-fstack-protector-strong -fstack-clash-protection -fcf-protection",
    empty_arrays ".ll",
    exact_operations ".ll",
    exceptions ".cpp",
    far_branches ".c",
    fp_int_convert ".c",
    int_intrinsics ".ll",
    large_frames ".c",
    long_double_pairs ".c",
    must_tail ".ll",
    must_tail_copies ".ll",
    odd_width_memory ".ll",
    resumable ".c",
    scoped_variables ".c",
    stepped_loops ".c" "-ffp-contract=off",
    strict_fp_rounding ".c" "-frounding-math",
    symbols ".c" "-fcommon",
    tls_models ".c",
    uncaught_type ".ll",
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
fn random_signatures_agree_with_gcc() {
    (1..3).for_each(|seed| signatures::agree_with_gcc(&Bench::new(X86), seed));
}

#[test]
fn random_signatures_agree_with_llc() {
    conventions::agree_with_llc(&Bench::new(X86), "ccc", 1);
    conventions::agree_with_llc(&Bench::new(X86).with_cpu("x86-64-v3"), "fastcc", 2);
}

#[test]
fn shared_libraries_run_with_every_kind_of_program() {
    linking::shared_libraries_run_with_every_kind_of_program(&Bench::new(X86));
}

#[test]
fn static_programs_survive_the_collection_of_sections() {
    linking::static_programs_survive_the_collection_of_sections(&Bench::new(X86));
}
