//! The programs in `tests/cases`, and those that all targets share.

use std::fs;

use tenon::FileType;
use tenon_testing::{Bench, case, options};

use crate::ARCHITECTURES;

tenon_testing::cases! {
    ARCHITECTURES;
    abi_float_aggregates ".c",
    abi_small_structs ".c",
    abi_varargs ".c",
    asm_goto ".c",
    atomicrmw_threads ".ll",
    control_flow ".c" "-fstack-protector-strong -fstack-clash-protection",
    counters ".ll",
    empty_arrays ".ll",
    exact_operations ".ll",
    exact_signbit ".c",
    exceptions ".cpp",
    far_branches ".c",
    float_registers ".c",
    fp_int_convert ".c",
    inline_asm ".c",
    int_intrinsics ".ll",
    large_frames ".c",
    likely_choices ".c",
    long_double_pairs ".c",
    long_double_wide_integers ".c",
    must_tail ".ll",
    must_tail_copies ".ll",
    odd_width_memory ".ll",
    record_forms ".c",
    resumable ".c",
    scoped_variables ".c",
    stepped_loops ".c" "-ffp-contract=off",
    strict_fp_rounding ".c" "-frounding-math",
    symbols ".c" "-fcommon",
    tls_models ".c",
    trampolines ".ll",
    vector_odd_lanes ".ll",
    vla_frame_address ".c",
    wide_comparisons ".c",
}

#[test]
fn stepped_loops_that_are_not_unrolled() {
    Bench::new("powerpc64").check("stepped_loops.c", "-ffp-contract=off -fno-unroll-loops -mcpu=pwr7");
}

#[test]
fn a_loop_that_is_entered_by_several_edges_is_counted() {
    let program = r#"@format = constant [9 x i8] c"%d %d %d\00"
        @numbers = global [4 x i32] [i32 1, i32 20, i32 300, i32 4000]
        declare i32 @printf(ptr, ...)
        define i32 @sum(i32 %n) noinline {
          entry: %few = icmp ult i32 %n, 3 br i1 %few, label %loop, label %more
          more: %all = icmp eq i32 %n, 4 br i1 %all, label %loop, label %some
          some: store volatile i32 2, ptr @numbers br label %loop
          loop:
            %i = phi i32 [0, %entry], [0, %more], [0, %some], [%next, %loop]
            %sum = phi i32 [%n, %entry], [50000, %more], [-1, %some], [%new, %loop]
            %at = getelementptr i32, ptr @numbers, i32 %i
            %number = load i32, ptr %at
            %new = add i32 %sum, %number
            %next = add i32 %i, 1
            %done = icmp eq i32 %next, %n
            br i1 %done, label %end, label %loop
          end: ret i32 %new
        }
        define i32 @main() {
          %a = call i32 @sum(i32 2)
          %b = call i32 @sum(i32 4)
          %c = call i32 @sum(i32 3)
          call i32 (ptr, ...) @printf(ptr @format, i32 %a, i32 %b, i32 %c)
          ret i32 0
        }"#;
    for architecture in ARCHITECTURES {
        let bench = Bench::new(architecture);
        let ir = bench.write("ll", program);
        bench.expect(&ir, &[], "23 54321 321");
        assert!(fs::read_to_string(bench.tenon(&ir, &options(2, FileType::Assembly))).unwrap().contains("bdnz"));
    }
}

#[test]
fn altivec_builtins() {
    ARCHITECTURES[..2]
        .iter()
        .for_each(|architecture| Bench::new(architecture).check("altivec_builtins.c", "-maltivec"));
}

#[test]
fn power8_builtins() {
    for architecture in &ARCHITECTURES[..2] {
        Bench::new(architecture).check("power8_builtins.c", "-mcpu=pwr8");
    }
}

#[test]
fn a_call_that_reaches_a_shared_return_becomes_a_jump() {
    let bench = Bench::new("powerpc64le");
    let object = bench.tenon(&bench.ir(&case("control_flow.c"), "-DDEPTH=1000001"), &options(2, FileType::Object));
    assert_eq!(bench.output_of(&[&object]), fs::read_to_string(case("control_flow.expected")).unwrap());
}

/// C has no such arguments there, but Rust's standard library does.
#[test]
fn wide_arguments_of_32_bit_code_are_where_llc_puts_them() {
    let callee = "define i128 @mix(i32 %a, i128 %b, i32 %c, i32 %d, i32 %e, i128 %f) {
          %sum = add i128 %b, %f
          ret i128 %sum
        }
        define <2 x i32> @second(i32 %a, <2 x i32> %b) { ret <2 x i32> %b }";
    let caller = r#"@format = constant [13 x i8] c"%llx %llx %d\00"
        declare i32 @printf(ptr, ...)
        declare i128 @mix(i32, i128, i32, i32, i32, i128)
        declare <2 x i32> @second(i32, <2 x i32>)
        define i32 @main() {
          %sum = call i128 @mix(i32 9, i128 u0x01000000020000000300000004, i32 9, i32 9, i32 9, i128 u0x10000000200000003000000040)
          %shifted = lshr i128 %sum, 64
          %high = trunc i128 %shifted to i64
          %low = trunc i128 %sum to i64
          %pair = call <2 x i32> @second(i32 9, <2 x i32> <i32 5, i32 6>)
          %lane = extractelement <2 x i32> %pair, i32 0
          call i32 (ptr, ...) @printf(ptr @format, i64 %high, i64 %low, i32 %lane)
          ret i32 0
        }"#;
    let bench = Bench::new("powerpc");
    let [callee, caller] = [callee, caller].map(|text| bench.write("ll", text));
    for (ours, theirs) in [(&callee, &caller), (&caller, &callee)] {
        bench.expect(ours, &[&bench.llc(theirs)], "1100000022 3300000044 5");
    }
}

#[test]
fn vectors_of_wide_lanes_are_where_llc_puts_them() {
    let cases = [
        ("powerpc64le", "pwr8", "", &["<2 x i128>", "<2 x fp128>", "<1 x fp128>"][..]),
        ("powerpc64le", "pwr8", "-vsx", &["fp128", "[2 x fp128]", "<2 x i64>", "<2 x i128>"]),
        ("powerpc64", "970", "", &["fp128", "<1 x i128>", "<2 x i128>", "<2 x fp128>"]),
        ("powerpc", "g4", "", &["<2 x i64>"]),
    ];
    for (architecture, cpu, features, types) in cases {
        let attributes = format!(r#"attributes #0 = {{ "target-cpu"="{cpu}" "target-features"="{features}" }}"#);
        let (mut callee, mut caller, mut calls) = (attributes.clone(), attributes, String::new());
        for (n, ty) in types.iter().enumerate() {
            callee +=
                &format!("\ndefine {ty} @pass{n}(i32 %a, {ty} %v, ptr %p) #0 {{ store {ty} %v, ptr %p ret {ty} %v }}");
            caller += &format!("\ndeclare {ty} @pass{n}(i32, {ty}, ptr) #0");
            calls += &format!(
                "%stored{n} = alloca [33 x i8], align 32
                 %returned{n} = alloca [33 x i8], align 32
                 store [33 x i8] zeroinitializer, ptr %stored{n}
                 store [33 x i8] zeroinitializer, ptr %returned{n}
                 %v{n} = load volatile {ty}, ptr @text
                 %r{n} = call {ty} @pass{n}(i32 9, {ty} %v{n}, ptr %stored{n})
                 store {ty} %r{n}, ptr %returned{n}
                 call i32 @puts(ptr %stored{n})
                 call i32 @puts(ptr %returned{n})\n"
            );
        }
        caller += &format!(
            r#"
            @text = global [32 x i8] c"abcdefghijklmnopqrstuvwxyz012345", align 32
            declare i32 @puts(ptr)
            define i32 @main() #0 {{ {calls} ret i32 0 }}"#
        );
        let bench = Bench::new(architecture);
        let [callee, caller] = [callee, caller].map(|text| bench.write("ll", text));
        let [their_callee, their_caller] = [&callee, &caller].map(|ir| bench.llc(ir));
        let expected = bench.output_of(&[&their_callee, &their_caller]);
        assert!(expected.lines().all(|line| line.starts_with("abcdefghijklmnop")), "{expected}");
        for (ours, theirs) in [(&callee, &their_caller), (&caller, &their_callee)] {
            let ours = bench.tenon(ours, &options(2, FileType::Object));
            assert_eq!(bench.output_of(&[&ours, theirs]), expected, "{architecture} {cpu} {features}");
        }
    }
}

/// Spilling or reloading a vector takes `r0`.
#[test]
fn an_operand_in_r0_survives_the_spills_around_inline_assembly() {
    let vectors: String = (0..32).map(|number| format!(",~{{v{number}}}")).collect();
    let program = format!(
        r#"@format = constant [6 x i8] c"%d %d\00"
        @lanes = global <4 x i32> splat (i32 7)
        declare i32 @printf(ptr, ...)
        define i32 @main(i32 %one) {{
          %v = load volatile <4 x i32>, ptr @lanes
          call void asm sideeffect "", "~{{memory}}{vectors}"()
          %both = call {{ <4 x i32>, i32 }} asm "vadduwm $0, $2, $2; add $1, $3, $3", "=v,={{r0}},v,{{r0}}"(<4 x i32> %v, i32 %one)
          call void asm sideeffect "", "~{{memory}}{vectors}"()
          %sums = extractvalue {{ <4 x i32>, i32 }} %both, 0
          %two = extractvalue {{ <4 x i32>, i32 }} %both, 1
          %lane = extractelement <4 x i32> %sums, i32 0
          call i32 (ptr, ...) @printf(ptr @format, i32 %two, i32 %lane)
          ret i32 0
        }}"#
    );
    let bench = Bench::new("powerpc64le");
    bench.expect(&bench.write("ll", program), &[], "2 14");
}

#[test]
fn a_variable_that_states_no_alignment_has_what_the_optimizer_assumes() {
    let program = r#"@odd = global i8 1
        @text = global [17 x i8] c"abcdefghijklmnop\00"
        declare i32 @puts(ptr)
        define i32 @main() {
          %copy = alloca [32 x i8], align 16
          store [32 x i8] zeroinitializer, ptr %copy
          %v = load volatile <4 x i32>, ptr @text, align 16
          store <4 x i32> %v, ptr %copy
          call i32 @puts(ptr %copy)
          ret i32 0
        }"#;
    let bench = Bench::new("powerpc64");
    bench.expect(&bench.write("ll", program), &[], "abcdefghijklmnop\n");
}

#[test]
fn a_section_is_kept_for_any_of_its_members() {
    let program = r#"@first = global i8 1, section "mine"
        @kept = global i8 2, section "mine"
        @llvm.used = appending global [1 x ptr] [ptr @kept], section "llvm.metadata"
        define i32 @main() { ret i32 0 }"#;
    let bench = Bench::new("powerpc64le");
    let object = bench.tenon(&bench.write("ll", program), &options(2, FileType::Object));
    assert!(bench.tool("llvm-nm-22", &[&bench.link(&[&object], "-Wl,--gc-sections")]).contains("kept"));
}

#[test]
fn a_section_may_hold_both_code_and_data() {
    let program = r#"@text = constant [6 x i8] c"first\00", section "early"
        @changed = global [6 x i8] c"later\00", section "late"
        declare i32 @puts(ptr)
        define void @change() section "late" { store i8 119, ptr @changed ret void }
        define i32 @main() section "early" {
          call void @change()
          call i32 @puts(ptr @text)
          call i32 @puts(ptr @changed)
          ret i32 0
        }"#;
    let bench = Bench::new("powerpc64le");
    bench.expect(&bench.write("ll", program), &[], "first\nwater\n");
}

#[test]
fn no_instruction_is_newer_than_the_cpu() {
    let cpus = [
        ("powerpc", "ppc", "-mppc"),
        ("powerpc", "g4", "-m7400"),
        ("powerpc", "pwr7", "-mpower7"),
        ("powerpc64", "pwr4", "-mpower4"),
        ("powerpc64", "970", "-mpower4 -maltivec"),
        ("powerpc64", "pwr7", "-mpower7"),
    ];
    for (architecture, cpu, flags) in cpus {
        let (bench, mut options) = (Bench::new(architecture), options(2, FileType::Assembly));
        options.cpu = Some(cpu.into());
        for file in [
            "atomicrmw_threads.ll",
            "int_intrinsics.ll",
            "vector_odd_lanes.ll",
            "fp_int_convert.c",
            "float_registers.c",
            "stepped_loops.c",
        ] {
            let text = fs::read_to_string(bench.tenon(
                &bench.ir(&case(file), &format!("-mcpu={cpu} {}", if cpu == "pwr4" { "-mno-altivec" } else { "" })),
                &options,
            ))
            .unwrap();
            let strict = bench.write("s", text.replace(".machine \"any\"", ""));
            bench.tool(&format!("{architecture}-linux-gnu-as {flags} -o"), &[&strict.with_extension("o"), &strict]);
        }
    }
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let bench = Bench::new("powerpc64le");
    for (body, message) in [
        ("define ghccc void @f() { ret void }", "`ghccc`"),
        ("declare void @g()\ndefine void @f() { musttail call void @g()\n ret void }", "tail call"),
        (
            "declare i32 @llvm.ppc.darn32()\ndefine i32 @f() { %r = call i32 @llvm.ppc.darn32()\n ret i32 %r }",
            "llvm.ppc.darn32",
        ),
        ("define void @f() { call void asm sideeffect \"nop ${0:q}\", \"r\"(i32 1)\n ret void }", "modifier `q`"),
        (
            r#"define void @f() "frame-pointer"="all" { call void asm sideeffect "", "~{r31}"() ret void }"#,
            "clobbers r31",
        ),
        (
            r#"define void @f(i64 %x) "frame-pointer"="all" { call void asm sideeffect "", "{r31}"(i64 %x) ret void }"#,
            "clobbers r31",
        ),
        (r#"define void @f(i64 %x) { call void asm sideeffect "", "{r0},{r0}"(i64 1, i64 %x) ret void }"#, "twice"),
        (
            r#"define i64 @f() { %r = callbr i64 asm "", "={r0},!i"() to label %a [label %b] a: ret i64 %r b: ret i64 0 }"#,
            "reserved register",
        ),
        ("define void @f(ptr %p) { call void @llvm.ppc.dcbt.with.hint(ptr %p, i32 32) ret void }", "do not fit"),
        (r#"define void @f() "target-cpu"="pwr7" "target-features"="+rop-protect" { ret void }"#, "rop-protect"),
        (
            r#"define i64 @f() { %r = call i64 @llvm.read_register.i64(metadata !0) ret i64 %r } !0 = !{!"r5"}"#,
            "r5 is allocated",
        ),
        (
            r#"define i64 @f() { %r = call i64 @llvm.read_register.i64(metadata !0) ret i64 %r } !0 = !{!"x"}"#,
            "no register \"x\"",
        ),
        ("define void @f() \"target-features\"=\"-hard-float\" { ret void }", "FPU"),
        (r#"define void @f() "target-features"="-fpu" { ret void }"#, "`-fpu`"),
        (r#"define void @f() "target-features"="+efpu2" { ret void }"#, "`+efpu2`"),
        (r#"define void @f() { call void asm inteldialect "nop", ""() ret void }"#, "inteldialect"),
        (r#"define void @f() { call void asm sideeffect "$(nop", ""() ret void }"#, "without its `$)`"),
        (r#"define void @f() "probe-stack"="inline-asm" "stack-probe-size"="big" { ret void }"#, "stack-probe-size"),
        (r#"!llvm.module.flags = !{!0} !0 = !{i32 1, !"target-abi", !"elfv1"}"#, "elfv1"),
        (r#"!llvm.module.flags = !{!0} !0 = !{i32 1, !"float-abi", !"soft"}"#, "soft"),
    ] {
        let error = bench.try_tenon(&bench.write("ll", body), &options(2, FileType::Assembly)).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}
