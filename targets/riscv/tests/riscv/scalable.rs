//! Scalable vectors and `llvm.vp.*`, which become ordinary code.

use std::fmt::Write;
use std::fs;

use tenon::FileType;
use tenon_testing::{Bench, case, options};

use crate::RISCV;

#[test]
fn vectorized_loops_agree_with_gcc() {
    let (bench, source) = (Bench::new(RISCV), case("vectorized_loops.c"));
    let expected = bench.output_of(&[&bench.gcc(&source, "-O1")]);
    for style in ["", "-mllvm -prefer-predicate-over-epilogue=scalar-epilogue", "-mrvv-vector-bits=256"] {
        let ir = bench.ir(&source, &format!("-march=rv64gcv {style}"));
        assert!(fs::read_to_string(&ir).unwrap().contains("<vscale x"));
        bench.expect(&ir, &[], &expected);
    }
}

/// The result's lane, the intrinsic, and its arguments. `I`, `F` and `M` are vectors of `i32`, `float` and `i1`. `E` is the
/// mask and the length, and a `*` says that only the lanes which those enable are defined.
const CALLS: &str = "
    *i32 vp.add I %a, I %b, E
    *i32 vp.sdiv I %a, I %b, E
    *i32 vp.urem I %a, I %b, E
    *i32 vp.smax I %a, I %b, E
    *i32 vp.abs I %a, i1 0, E
    *i32 vp.fshl I %a, I %b, I %a, E
    *i32 vp.ctpop I %a, E
    *i8 vp.trunc I %a, E
    *i1 vp.icmp I %a, I %b, metadata !\"slt\", E
    *i1 vp.fcmp F %x, F %y, metadata !\"oge\", E
    *float vp.sitofp I %a, E
    *float vp.fneg F %x, E
    *float vp.fma F %x, F %y, F %x, E
    *float vp.roundtozero F %x, E
    *i32 vp.select M %mask, I %a, I %b, i32 %length
    i32 vp.merge M %mask, I %a, I %b, i32 %length
    *i32 vp.load ptr align 4 %in, E
    *i32 experimental.vp.strided.load ptr align 4 %in, i64 8, E
    *i32 experimental.vp.reverse I %a, M splat (i1 1), i32 %length
    *i1 experimental.vp.reverse M %mask, M splat (i1 1), i32 %length
    *i32 experimental.vp.splice I %a, I %b, i32 2, M splat (i1 1), i32 5, i32 %length
    *i32 experimental.vp.splice I %a, I %b, i32 -1, M splat (i1 1), i32 %length, i32 %length
    i32 vector.splice.left I %a, I %b, i32 3
    i32 vector.splice.right I %a, I %b, i32 1
    i32 vector.insert I %a, <vscale x 2 x i32> splat (i32 5), i64 2
    i32 vector.insert I %a, <2 x i32> <i32 1, i32 2>, i64 4
    i32 vector.partial.reduce.add I %a, <vscale x 4 x i32> %b
    =i32 vp.reduce.add i32 5, I %a, E
    =i32 vp.reduce.and i32 -2, I %a, E
    =i32 vp.reduce.smin i32 3, I %a, E
    =float vp.reduce.fadd float 1.0, F %x, E
    =float vp.reduce.fmax float -4.0, F %x, E
    =i32 vp.cttz.elts M %is_odd, i1 0, E
    =i32 experimental.vector.extract.last.active I %a, M %mask, i32 77
    -void vp.store I %a, ptr align 4 %out, E
    -void experimental.vp.strided.store I %a, ptr align 4 %last, i32 -4, E";

const CALLER: &str = r#"
    #include <stdio.h>
    extern void (*const functions[])(int *, const int *, int);
    int main(void) {
        unsigned seed = 7;
        for (int f = 0; functions[f]; f++) for (int round = 0; round < 24; round++) {
            int in[24], out[8] = {0};
            for (int i = 0; i < 24; i++) in[i] = (int)((seed = seed * 1103515245 + 12345) >> 20) % 41 - 20;
            // A disabled lane divides by zero.
            for (int i = 8; i < 16; i++) in[i] = in[i + 8] > -5 ? in[i] | 1 : 0;
            functions[f](out, in, round % 8 + 1);
            printf("%d: %x %x %x %x %x %x %x %x\n", f, out[0], out[1], out[2], out[3], out[4], out[5], out[6], out[7]);
        }
    }
"#;

#[test]
fn predicated_operations_agree_with_a_vector_unit() {
    let (mut ir, mut list) = (String::new(), String::new());
    for (number, line) in CALLS.trim().lines().enumerate() {
        let [result, name, arguments] = line.trim().splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let lane = result.trim_start_matches(['*', '=', '-']);
        let ty = if result.starts_with(['=', '-']) { lane.to_owned() } else { format!("<vscale x 4 x {lane}>") };
        let call = format!("call {ty} @llvm.{name}({arguments})");
        let rest = match (&result[..1], lane) {
            ("-", _) => call,
            ("*", _) => format!(
                "%all = {call}
                 %kept = call {ty} @llvm.vp.merge(M %mask, {ty} %all, {ty} zeroinitializer, i32 %length)
                 store {ty} %kept, ptr %out, align 4"
            ),
            _ => format!("%all = {call}\n store {ty} %all, ptr %out, align 4"),
        };
        let _ = write!(list, "ptr @f{number}, ");
        let _ = writeln!(
            ir,
            "define void @f{number}(ptr %out, ptr %in, i32 %length) #0 {{
               %second = getelementptr i32, ptr %in, i64 8
               %third = getelementptr i32, ptr %in, i64 16
               %last = getelementptr i32, ptr %out, i64 7
               %a = load I , ptr %in, align 4
               %b = load I , ptr %second, align 4
               %c = load I , ptr %third, align 4
               %mask = icmp sgt I %c, splat (i32 -5)
               %is_odd = trunc I %a to M \n %whole = sitofp I %a to F \n %y = sitofp I %b to F \n
               %x = fmul F %whole, splat (float 0.25)
               {rest}
               ret void
             }}"
        );
    }
    let mut ir = ir.replace("E)", "M %mask, i32 %length)");
    for (letter, lane) in [("I ", "i32"), ("F ", "float"), ("M ", "i1")] {
        ir = ir.replace(letter, &format!("<vscale x 4 x {lane}> "));
    }
    let _ = writeln!(ir, "@functions = constant [{} x ptr] [{list}ptr null]", list.matches(',').count() + 1);
    ir += "attributes #0 = { vscale_range(2,2) \"target-features\"=\"+m,+a,+f,+d,+c,+v\" }";
    let bench = Bench::new(RISCV);
    // That declares the intrinsics, and gives their names the suffixes.
    let (plain, ir) = (bench.write("ll", ir), bench.write("bc", ""));
    bench.tool("llvm-as-22 -o", &[&ir, &plain]);
    let caller = bench.gcc(&bench.write("c", CALLER), "");
    let program = bench.link(&[&bench.llc(&ir), &caller], "-static");
    bench.expect(&ir, &[&caller], &bench.tool("qemu-riscv64 -cpu rv64,v=true,vlen=128,vext_spec=v1.0", &[&program]));
}

#[test]
fn a_length_that_other_code_could_see_is_refused() {
    let bench = Bench::new(RISCV);
    for (function, cause) in [
        ("void @f(V %v) { ret void }", "as an argument or a result"),
        ("void @f(ptr %p) { %v = call {V, V} %p() \n ret void }", "as an argument or a result"),
        ("void @f() { call void asm \"\", \"vr\"(V poison) \n ret void }", "as an argument or a result"),
        ("void @f(ptr %p, ptr %q) { %v = load V, ptr %p \n store V %v, ptr %q \n ret void }", "in memory"),
        ("i64 @f(ptr %p) { %v = alloca V \n %n = call i64 @llvm.vscale.i64() \n ret i64 %n }", "in memory"),
        ("i64 @f() { %n = call i64 @llvm.vscale.i64() \n ret i64 %n }", "outside a vectorized loop"),
        (
            "i64 @f() vscale_range(2,2) { %n = call i64 @llvm.vscale.i64() \n ret i64 %n }
             define void @g() vscale_range(4,8) { ret void }",
            "contradicts",
        ),
    ] {
        let ir = format!("declare i64 @llvm.vscale.i64()\ndefine {function}").replace('V', "<vscale x 2 x i32>");
        let error = bench.try_tenon(&bench.write("ll", ir), &options(2, FileType::Object)).unwrap_err();
        assert!(error.kind() == tenon::ErrorKind::Refused && error.to_string().contains(cause), "{error}");
    }
}
