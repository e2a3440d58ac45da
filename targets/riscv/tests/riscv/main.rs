//! The RISC-V target, tested by running what it makes under qemu.

mod assembler;
mod extensions;
mod relaxation;
mod scalable;

use tenon::FileType;
use tenon_testing::expressions::{compare, scalar_program, vector_program};
use tenon_testing::{Bench, conventions, linking, options, signatures};

const RISCV: &str = "riscv64";

tenon_testing::cases! {
    [RISCV];
    abi_float_aggregates ".c",
    abi_small_structs ".c",
    abi_varargs ".c",
    atomicrmw_threads ".ll",
    control_flow ".c" "-fstack-protector-strong -fstack-clash-protection -DNO_BUILTIN_SETJMP",
    counters ".ll",
    exact_operations ".ll",
    exceptions ".cpp",
    far_branches ".c",
    far_jumps ".c",
    fp_int_convert ".c",
    inline_asm ".c",
    int_intrinsics ".ll",
    large_frames ".c",
    likely_choices ".c",
    long_double_pairs ".c",
    must_tail ".ll",
    must_tail_copies ".ll",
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

tenon_testing::shared_tests!([RISCV]);

#[test]
fn fastcc_agrees_with_llc() {
    conventions::agree_with_llc(&Bench::new(RISCV), "fastcc", 1);
}

#[test]
fn a_word_is_sign_extended_for_inline_assembly() {
    let source = r#"
        #include <stdio.h>
        volatile unsigned word = -5;
        int main(void) {
            long loaded, constant, tied;
            asm("mv %0, %2; mv %1, %3" : "=&r"(loaded), "=r"(constant) : "r"(word + 1), "r"(-7));
            unsigned both = word;
            asm("mv %1, %0" : "+r"(both), "=r"(tied));
            printf("%ld %ld %ld", loaded, constant, tied);
        }"#;
    let bench = Bench::new(RISCV);
    bench.expect(&bench.ir(&bench.write("c", source), ""), &[], "-4 -7 -5");
}

#[test]
fn inline_assembly_may_clobber_vector_registers() {
    let source = r#"
        #include <stdio.h>
        int main(int count) {
            asm("addi %0, %0, 6" : "+r"(count) :: "v0", "v31", "vl", "vtype", "vxrm", "vxsat");
            printf("%d", count);
        }"#;
    let bench = Bench::new(RISCV);
    bench.expect(&bench.ir(&bench.write("c", source), "-std=gnu89"), &[], "7");
}

#[test]
fn a_reserved_register_is_neither_used_nor_restored() {
    let source = r#"
        #include <stdio.h>
        volatile long cell = 1;
        __attribute__((noinline)) static long read(void) { long x; asm volatile("mv %0, s2" : "=r"(x)); return x; }
        __attribute__((noinline)) static void write(void) { asm volatile("li s2, 77" ::: "s2"); }
        int main(void) {
            long a = cell, b = cell, c = cell, d = cell, e = cell;
            write();
            long kept = read();
            printf("%ld %ld", kept, (((a * kept + b) * kept + c) * kept + d) * kept + e);
            fflush(stdout);
            _exit(0);
        }"#;
    let bench = Bench::new(RISCV);
    bench.expect(&bench.ir(&bench.write("c", source), "-ffixed-x18 -std=gnu89"), &[], "77 35615581");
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
        ("define ghccc void @f() { ret void }", "`ghccc`"),
        (r#"define void @f() "target-features"="-d" { ret void }"#, "`d` is switched off"),
        (r#"define void @f() "target-features"="+reserve-x10" { ret void }"#, "reserve-x10"),
        (r#"define void @f() "target-features"="+experimental-zicfilp" { ret void }"#, "zicfilp"),
        (r#"define void @f() "target-features"="-zalrsc" { ret void }"#, "`zalrsc` is switched off"),
        (r#"define void @f() "interrupt"="machine" { ret void }"#, "interrupt"),
        (r#"!llvm.module.flags = !{!0} !0 = !{i32 1, !"target-abi", !"lp64"}"#, "not lp64"),
        (r#"!llvm.module.flags = !{!0} !0 = !{i32 1, !"Code Model", i32 4}"#, "large"),
        (r#"define void @f() { call void asm sideeffect "fadd.d a0, fa0, fa0", ""() ret void }"#, "`a0`"),
        (
            r#"define void @f() "frame-pointer"="all" { call void asm sideeffect "", "~{x8}"() ret void }"#,
            "clobbers s0",
        ),
        (r#"define void @f() { call void asm sideeffect ".previous", ""() ret void }"#, "same text"),
        (r#"define void @f() { call void asm sideeffect "th.rev a0, a0", ""() ret void }"#, "th.rev"),
        (
            "define i32 @f(i32 %x) { %r = call i32 @llvm.riscv.orc.b.i32(i32 %x) ret i32 %r }
          declare i32 @llvm.riscv.orc.b.i32(i32)",
            "needs the extension zbb",
        ),
    ] {
        let error = bench.try_tenon(&bench.write("ll", body), &options(2, FileType::Object)).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn vectors_that_llvm_passes_in_vector_registers_stay_within_the_module() {
    let bench = Bench::new(RISCV);
    let compile = |body: &str, attributes: &str| {
        let source = bench.write("ll", format!("{body} attributes #0 = {{ {attributes} }}"));
        bench.try_tenon(&source, &options(2, FileType::Object))
    };
    let internal = "define internal fastcc <8 x i32> @g(<8 x i32> %v) #0 { ret <8 x i32> %v }
        declare void @h()
        define void @f(ptr %p) #0 {
          %v = call fastcc <8 x i32> @g(<8 x i32> zeroinitializer)
          store <8 x i32> %v, ptr %p
          call void @h()
          ret void
        }";
    for vector in [r#""target-features"="+v""#, r#""target-features"="+zve32x""#, r#""target-cpu"="sifive-x280""#] {
        compile(internal, vector).unwrap();
        for visible in [
            "define void @f(<2 x i32> %v) #0 { ret void }",
            "@p = global ptr @f define internal void @f(<2 x i32> %v) #0 { ret void }",
            "define <8 x i32> @f() #0 { ret <8 x i32> zeroinitializer }",
            "declare <8 x i32> @g() define void @f() #0 { call <8 x i32> @g() ret void }",
            "define void @f(ptr %g) #0 { call void %g(<2 x i32> zeroinitializer) ret void }",
        ] {
            let error = compile(visible, vector).unwrap_err().to_string();
            assert!(error.contains("vector extension"), "{error}");
            compile(visible, "nounwind").unwrap();
        }
    }
}

#[test]
fn the_chosen_abi_reaches_the_target_and_must_be_the_modules() {
    let bench = Bench::new(RISCV);
    let compile = |module: &str, abi: &str| {
        let mut options = options(2, FileType::Object);
        options.abi = Some(abi.into());
        bench.try_tenon(&bench.write("ll", module), &options).map_err(|error| error.to_string())
    };
    let flagged = r#"!llvm.module.flags = !{!0} !0 = !{i32 1, !"target-abi", !"lp64d"}"#;
    let plain = "@x = external global i8";
    assert_eq!(compile(plain, "lp64d").unwrap(), compile(flagged, "lp64d").unwrap());
    assert!(compile(plain, "lp64").unwrap_err().contains("not lp64"));
    assert!(compile(flagged, "lp64f").unwrap_err().contains("the options ask for lp64f"));
}

#[test]
fn the_user_can_reserve_a_register() {
    let bench = Bench::new(RISCV);
    let source = bench.write("ll", r#"define void @f() { call void asm sideeffect "", "~{x18}"() ret void }"#);
    let saves = |features: &str| {
        let mut options = options(2, FileType::Assembly);
        options.features = features.into();
        std::fs::read_to_string(bench.tenon(&source, &options)).unwrap().contains("sd s2")
    };
    assert!(saves("") && !saves("+reserve-x18"));
}
