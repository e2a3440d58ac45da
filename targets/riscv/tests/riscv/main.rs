//! The RISC-V target, tested by running what it makes under qemu.

use tenon::FileType;
use tenon_testing::expressions::{compare, scalar_program, vector_program};
use tenon_testing::{Bench, linking, options, signatures};

const RISCV: &str = "riscv64";

tenon_testing::cases! {
    [RISCV];
    abi_float_aggregates ".c",
    abi_small_structs ".c",
    abi_varargs ".c",
    atomicrmw_threads ".ll",
    control_flow ".c" "-fstack-protector-strong -DNO_BUILTIN_SETJMP",
    exact_operations ".ll",
    exceptions ".cpp",
    far_branches ".c",
    far_jumps ".c",
    fp_int_convert ".c",
    inline_asm ".c",
    int_intrinsics ".ll",
    large_frames ".c",
    long_double_pairs ".c",
    must_tail ".ll",
    odd_signatures ".ll",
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

#[test]
fn random_expressions_agree_with_gcc() {
    compare(RISCV, &["sifive-u54"], scalar_program);
    compare(RISCV, &["sifive-u54"], vector_program);
}

#[test]
fn random_signatures_agree_with_gcc() {
    (1..3).for_each(|seed| signatures::agree_with_gcc(&Bench::new(RISCV), seed));
}

#[test]
fn shared_libraries_run_with_every_kind_of_program() {
    linking::shared_libraries_run_with_every_kind_of_program(&Bench::new(RISCV));
}

#[test]
fn static_programs_survive_the_collection_of_sections() {
    linking::static_programs_survive_the_collection_of_sections(&Bench::new(RISCV));
}

#[test]
fn data_holds_differences_of_addresses() {
    let source = r#"
        @far = private global [4 x i64] zeroinitializer, section ".first"
        @other = global i64 0, section ".second"
        @own = global i64 sub (i64 ptrtoint (ptr getelementptr (i8, ptr @far, i64 8) to i64), i64 ptrtoint (ptr @own to i64))
        @apart = global i32 trunc (i64 sub (i64 ptrtoint (ptr @other to i64), i64 ptrtoint (ptr @far to i64)) to i32)
        @text = private constant [9 x i8] c"%ld %ld\0A\00"
        declare i32 @printf(ptr, ...)
        define i32 @main() {
          %own = load volatile i64, ptr @own
          %at = add i64 %own, ptrtoint (ptr @own to i64)
          %first = sub i64 %at, ptrtoint (ptr @far to i64)
          %apart = load volatile i32, ptr @apart
          %wide = sext i32 %apart to i64
          %to = add i64 %wide, ptrtoint (ptr @far to i64)
          %second = sub i64 %to, ptrtoint (ptr @other to i64)
          call i32 (ptr, ...) @printf(ptr @text, i64 %first, i64 %second)
          ret i32 0
        }"#;
    let bench = Bench::new(RISCV);
    bench.expect(&bench.write("ll", source), &[], "8 0\n");
}

/// qemu needs no flush, so running cannot show that there is one.
#[test]
fn clearing_the_cache_asks_the_kernel() {
    let bench = Bench::new(RISCV);
    let source = bench.write("c", "void flush(char *start, char *end) { __builtin___clear_cache(start, end); }");
    let object = bench.tenon(&bench.ir(&source, ""), &options(2, FileType::Object));
    assert!(bench.tool("llvm-nm-22 -u", &[&object]).contains("__riscv_flush_icache"));
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let bench = Bench::new(RISCV);
    for (body, message) in [
        ("define void @f(ptr %p, ...) { musttail call void (ptr, ...) %p(ptr %p, ...) ret void }", "tail call"),
        ("define ghccc void @f() { ret void }", "calling convention 10"),
        (r#"define void @f() "target-features"="-d" { ret void }"#, "`d` is switched off"),
        (r#"define void @f() "target-features"="+reserve-x18" { ret void }"#, "reserve-x18"),
        (r#"define void @f() "interrupt"="machine" { ret void }"#, "interrupt"),
        (r#"define ptr @f(i64 %n) "probe-stack"="inline-asm" { %p = alloca i8, i64 %n ret ptr %p }"#, "probes"),
        (r#"!llvm.module.flags = !{!0} !0 = !{i32 1, !"target-abi", !"lp64"}"#, "not lp64"),
        (r#"!llvm.module.flags = !{!0} !0 = !{i32 1, !"Code Model", i32 4}"#, "large"),
        (r#"define void @f() { call void asm sideeffect "fadd.d a0, fa0, fa0", ""() ret void }"#, "`a0`"),
        (
            r#"define void @f() "frame-pointer"="all" { call void asm sideeffect "", "~{x8}"() ret void }"#,
            "clobbers s0",
        ),
        (r#"define void @f() { call void asm sideeffect "clz a0, a0", ""() ret void }"#, "clz"),
        (
            "define i32 @f(i32 %x) { %r = call i32 @llvm.riscv.orc.b.i32(i32 %x) ret i32 %r }
          declare i32 @llvm.riscv.orc.b.i32(i32)",
            "llvm.riscv.orc.b",
        ),
    ] {
        let error = bench.try_tenon(&bench.write("ll", body), &options(2, FileType::Object)).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}
