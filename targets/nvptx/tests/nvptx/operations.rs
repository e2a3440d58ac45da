//! Every operation on every type, on edge and random inputs. The CPU's answer is the same IR under `lli`.

use std::fmt::Write;

use crate::{
    arguments, random,
    tools::{Module, run},
};

/// The bytes that each operand and result has to itself.
const CELL: usize = 32;
const CASES: usize = 48;

/// Instructions that make `%r` of `%a`, `%b` and `%c`, with the types of those and of `%r`.
struct Operation {
    input: String,
    output: String,
    body: String,
}

/// `<2 x i8>` as `("<2 x ", "i8", ">")`.
fn parts(ty: &str) -> (&str, &str, &str) {
    ty.rfind(' ').map_or(("", ty, ""), |at| (&ty[..=at], &ty[at + 1..ty.len() - 1], ">"))
}

/// Each body on each type. In a body `T` is the type, `B` its boolean, `W` the width of its integers, and `K(n)` a constant.
/// A body that starts with a type and a colon gives that type, in the same shape.
fn operations(types: &[&str], bodies: &[&str]) -> Vec<Operation> {
    let operation = |ty: &str, body: &str| {
        let (open, element, close) = parts(ty);
        let (output, body) = body
            .split_once(": ")
            .map_or((ty.to_owned(), body), |(output, body)| (format!("{open}{output}{close}"), body));
        let body = body
            .replace('T', ty)
            .replace('B', &format!("{open}i1{close}"))
            .replace('R', &output)
            .replace('W', &element[1..]);
        let constant = |rest: &str| {
            let (number, rest) = rest.split_once(')').unwrap();
            if open.is_empty() { format!("{number}{rest}") } else { format!("splat ({element} {number}){rest}") }
        };
        let mut pieces = body.split("K(");
        let body = pieces.next().unwrap().to_owned() + &pieces.map(constant).collect::<String>();
        Operation { input: ty.to_owned(), output, body: body.replace("; ", "\n") }
    };
    types.iter().flat_map(|ty| bodies.iter().map(|body| operation(ty, body))).collect()
}

/// Cells that hold one pattern in every lane of any width, or random bits, or numbers of moderate size.
fn inputs() -> Vec<u8> {
    let numbers = random(3 * CASES * 5);
    let cell = |numbers: &[u64]| -> Vec<u8> {
        let words = numbers[1..].iter().map(|&word| match numbers[0] % 12 {
            0 => 0,
            1 => u64::MAX,
            2 => 0x8000_0000_8000_8080,
            3 => 0x7fff_ffff_7fff_7f7f,
            4 => word & 0x0000_0003_0000_0307,
            5..=7 => word & 0x80ff_ffff_83ff_87ff | 0x4000_0000_4000_4000,
            _ => word,
        });
        words.flat_map(u64::to_le_bytes).collect()
    };
    numbers.chunks(5).flat_map(cell).collect()
}

/// A function `@all(in, out)` that stores the result of each operation in a cell of its own.
fn functions(operations: &[Operation]) -> String {
    let (mut text, mut calls) = (String::new(), String::new());
    for (position, Operation { input, output, body }) in operations.iter().enumerate() {
        let (open, element, close) = parts(output);
        // A NaN's bits are unspecified, and so are those beyond an integer's width.
        let (stored, last) = match element.strip_prefix('i').map(|bits| bits.parse::<u32>().unwrap()) {
            None => (
                output.clone(),
                format!(
                    "%nan = fcmp uno {output} %r, %r\n%s = select {open}i1{close} %nan, {output} zeroinitializer, {output} %r"
                ),
            ),
            Some(bits) if bits >= 8 && bits.is_power_of_two() => {
                (output.clone(), format!("%s = bitcast {output} %r to {output}"))
            }
            Some(bits) => {
                let wide = format!("{open}i{}{close}", bits.next_power_of_two().max(8));
                (wide.clone(), format!("%s = sext {output} %r to {wide}"))
            }
        };
        let load = |(cell, name)| {
            let address = format!("%p{name} = getelementptr i8, ptr %in, i64 {}", cell * CELL);
            match input.strip_prefix('i').filter(|bits| *bits != "128") {
                Some(_) => format!(
                    "{address}\n%w{name} = load i128, ptr %p{name}, align 16\n%{name} = trunc i128 %w{name} to {input}\n"
                ),
                None => format!("{address}\n%{name} = load {input}, ptr %p{name}, align 16\n"),
            }
        };
        let loads: String = ["a", "b", "c"].into_iter().enumerate().map(load).collect();
        writeln!(text, "define internal void @f{position}(ptr %in, ptr %out) noinline {{\n{loads}{body}\n{last}")
            .unwrap();
        writeln!(text, "store {stored} %s, ptr %out, align 16\nret void\n}}").unwrap();
        writeln!(calls, "%o{position} = getelementptr i8, ptr %out, i64 {}", position * CELL).unwrap();
        writeln!(calls, "call void @f{position}(ptr %in, ptr %o{position})").unwrap();
    }
    format!("{text}define internal void @all(ptr %in, ptr %out) {{\n{calls}ret void\n}}\n")
}

fn check(operations: &[Operation], configure: impl Fn(Module) -> Vec<Module>) {
    let (functions, inputs, row) = (functions(operations), inputs(), operations.len() * CELL);
    let one_case = |index: &str| {
        format!(
            "%from = getelementptr [{} x i8], ptr %in, i32 {index}\n%to = getelementptr [{row} x i8], ptr %out, i32 {index}
             call void @all(ptr %from, ptr %to)",
            3 * CELL
        )
    };
    let data: String = inputs.iter().map(|byte| format!("\\{byte:02X}")).collect();
    let native = format!(
        "{functions}{}@in = global [{} x i8] c\"{data}\", align 32\n@out = global [{size} x i8] zeroinitializer, align 32
         declare i64 @write(i32, ptr, i64)
         define i32 @main() {{\nstart:\n%in = bitcast ptr @in to ptr\n%out = bitcast ptr @out to ptr\nbr label %loop
         loop:\n%i = phi i32 [0, %start], [%next, %loop]\n{}\n%next = add i32 %i, 1\n%more = icmp ult i32 %next, {CASES}
         br i1 %more, label %loop, label %done\ndone:\ncall i64 @write(i32 1, ptr @out, i64 {size})\nret i32 0\n}}",
        include_str!("../kernels/bfloat.ll"),
        inputs.len(),
        one_case("%i"),
        size = CASES * row,
    );
    let expected = run(&["lli-22", "-O0", "-jit-kind=mcjit", "-"], native.as_bytes());
    assert_eq!(expected.len(), CASES * row);
    let kernel = format!(
        "{functions}define ptx_kernel void @run(ptr %in, ptr %out) {{\n%i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n{}\nret void\n}}",
        one_case("%i")
    );
    for module in configure(Module::text(&kernel)) {
        module.each(|device| {
            let (input, output) = (device.upload(&inputs), device.zeros(expected.len()));
            device.run("run", 1, CASES as u32, arguments![input, output]);
            let actual = device.download::<u8>(output);
            for (cell, (actual, expected)) in actual.chunks(CELL).zip(expected.chunks(CELL)).enumerate() {
                let (body, given) = (
                    &operations[cell % operations.len()].body,
                    &inputs[cell / operations.len() * 3 * CELL..][..3 * CELL],
                );
                assert!(actual == expected, "{body}\nof {given:02x?}\ngave {actual:02x?}\n not {expected:02x?}");
            }
        });
    }
}

const INTEGER: &[&str] = &[
    "%r = add T %a, %b",
    "%m = mul T %a, %b; %r = sub T %c, %m",
    "%m = and T %a, %b; %n = xor T %m, K(-1); %r = or T %n, %c",
    "%n = urem T %b, K(W); %r = shl T %a, %n",
    "%n = urem T %b, K(W); %r = lshr T %a, %n",
    "%n = urem T %b, K(W); %r = ashr T %a, %n",
    "%d = or T %b, K(1); %q = udiv T %a, %d; %m = urem T %c, %d; %r = xor T %q, %m",
    "%e = and T %b, K(-4); %d = or T %e, K(2); %q = sdiv T %a, %d; %m = srem T %c, %d; %r = xor T %q, %m",
    "%q = sdiv T %a, K(7); %m = udiv T %b, K(10); %r = add T %q, %m",
    "%p = icmp slt T %a, %b; %r = select B %p, T %c, T %a",
    "i1: %p = icmp ule T %a, %b; %q = icmp eq T %b, %c; %r = xor B %p, %q",
    "%m = call T @llvm.smin(T %a, T %b); %r = call T @llvm.umax(T %m, T %c)",
    "%r = call T @llvm.abs(T %a, i1 false)",
    "%r = call T @llvm.ctpop(T %a)",
    "%r = call T @llvm.ctlz(T %a, i1 false)",
    "%r = call T @llvm.cttz(T %a, i1 false)",
    "%r = call T @llvm.bitreverse(T %a)",
    "%m = call T @llvm.fshl(T %a, T %b, T %c); %r = call T @llvm.fshr(T %m, T %m, T %b)",
    "%m = call T @llvm.sadd.sat(T %a, T %b); %r = call T @llvm.usub.sat(T %m, T %c)",
];

#[test]
fn scalar_integers() {
    let mut all = operations(&["i8", "i16", "i24", "i32", "i64", "i128"], INTEGER);
    all.extend(operations(&["i16", "i32", "i64", "i128"], &["%r = call T @llvm.bswap(T %a)"]));
    let booleans = [
        "%m = add T %a, %b; %r = mul T %m, %c",
        "%r = icmp slt T %a, %b",
        "%r = select T %a, T %b, T %c",
        "float: %r = sitofp T %a to R",
    ];
    all.extend(operations(&["i1"], &booleans));
    let widening = [
        "i64: %x = sext T %a to R; %y = sext T %b to R; %r = mul R %x, %y",
        "i64: %x = zext T %a to R; %y = sext T %b to R; %z = mul R %x, 4000000000; %w = shl R %y, 30; %r = add R %z, %w",
        "i64: %x = zext T %a to R; %y = zext T %b to R; %z = shl R %x, 32; %r = or R %z, %y",
        "i1: %p = call { T, i1 } @llvm.smul.with.overflow(T %a, T %b); %r = extractvalue { T, i1 } %p, 1",
    ];
    all.extend(operations(&["i16", "i32"], &widening));
    check(&all, |module| vec![module]);
}

#[test]
fn packed_and_long_vectors() {
    let mut all = operations(&["<4 x i8>", "<2 x i16>", "<3 x i32>"], INTEGER);
    let lanes = [
        "%r = shufflevector T %a, T %b, <4 x i32> <i32 5, i32 0, i32 3, i32 6>",
        "%w = load i32, ptr %pc; %i = and i32 %w, 3; %e = extractelement T %b, i32 %i; %r = shufflevector T %a, T %c, <4 x i32> <i32 1, i32 1, i32 7, i32 4>",
        "i32: %r = sext T %a to R",
        "i1: %r = trunc T %a to R",
    ];
    all.extend(operations(&["<4 x i8>", "<4 x i16>"], &lanes));
    for (ty, element) in [("<4 x i8>", "i8"), ("<2 x i16>", "i16"), ("<8 x half>", "half"), ("<16 x i8>", "i8")] {
        let moved = format!(
            "%w = load i32, ptr %pc; %i = and i32 %w, 1; %e = extractelement T %b, i32 %i; %x = insertelement T %a, {element} %e, i32 1; %j = xor i32 %i, 1; %f = extractelement T %c, i32 1; %r = insertelement T %x, {element} %f, i32 %j"
        );
        all.extend(operations(&[ty], &[&moved]));
    }
    check(&all, |module| vec![module]);
}

const FLOAT: &[&str] = &[
    "%r = fadd T %a, %b",
    "%r = fsub T %a, %b",
    "%r = fmul T %a, %b",
    "%r = fdiv T %a, %b",
    "%r = call T @llvm.sqrt(T %a)",
    "%m = call T @llvm.fabs(T %a); %r = fneg T %m",
    "%r = call T @llvm.copysign(T %a, T %b)",
    "%m = call T @llvm.minnum(T %a, T %b); %r = fadd T %m, zeroinitializer",
    "%r = call T @llvm.maximum(T %a, T %b)",
    "%r = call T @llvm.floor(T %a)",
    "%r = call T @llvm.rint(T %a)",
    "%r = call T @llvm.round(T %a)",
    "i1: %p = fcmp olt T %a, %b; %q = fcmp uge T %b, %c; %r = xor B %p, %q",
    "i1: %p = fcmp one T %a, %b; %q = fcmp uno T %b, %c; %r = xor B %p, %q",
    "i32: %r = call R @llvm.fptosi.sat(T %a)",
    "i64: %r = call R @llvm.fptoui.sat(T %a)",
];

#[test]
fn floating_point_on_each_generation() {
    let mut all = operations(&["half", "bfloat", "float", "double", "<2 x half>", "<2 x bfloat>"], FLOAT);
    all.extend(operations(
        &["float", "double"],
        &["%r = call T @llvm.fma(T %a, T %b, T %c)", "half: %r = fptrunc T %a to R"],
    ));
    all.extend(operations(
        &["float", "<2 x float>"],
        &["bfloat: %r = fptrunc T %a to R", "half: %r = fptrunc T %a to R"],
    ));
    all.extend(operations(&["half", "bfloat", "float"], &["double: %r = fpext T %a to R"]));
    let conversions = ["float: %r = sitofp T %a to R", "double: %r = uitofp T %a to R"];
    all.extend(operations(&["i8", "i16", "i32", "i64"], &conversions));
    all.extend(operations(&["i16"], &["half: %r = sitofp T %a to R", "bfloat: %r = uitofp T %a to R"]));
    check(&all, |module| ["sm_50", "sm_80", "sm_90"].map(|cpu| module.clone().cpu(cpu)).into());
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a Blackwell card")]
fn pairs_of_floats() {
    let types = ["<2 x float>", "<3 x float>", "<8 x float>"];
    let mut all = operations(&types, FLOAT);
    all.retain(|operation| operation.output != "<8 x i64>");
    let others = [
        "%r = call T @llvm.fma(T %a, T %b, T %c)",
        "%m = fmul T %a, K(3.0); %r = fadd T %m, K(-0.5)",
        "%p = fcmp ogt T %a, %b; %r = select B %p, T %c, T %a",
        "%w = load i32, ptr %pc; %p = trunc i32 %w to i1; %r = select i1 %p, T %a, T %b",
        "%w = load i32, ptr %pc; %i = and i32 %w, 1; %e = extractelement T %b, i32 %i; %r = insertelement T %a, float %e, i32 %i",
        "%e = extractelement T %b, i32 1; %r = insertelement T %a, float %e, i32 0",
        "half: %r = fptrunc T %a to R",
        "bfloat: %r = fptrunc T %a to R",
        "i32: %r = bitcast T %a to R",
    ];
    all.extend(operations(&types, &others));
    all.extend(operations(&["<2 x float>"], &["%r = shufflevector T %a, T %b, <2 x i32> <i32 3, i32 0>"]));
    all.extend(operations(&["<2 x half>", "<4 x bfloat>"], &["float: %r = fpext T %a to R", "%r = fdiv T %a, %b"]));
    all.extend(operations(&["<2 x i32>"], &["float: %r = sitofp T %a to R", "float: %r = bitcast T %a to R"]));
    check(&all, |module| vec![module.cpu("sm_100").features("+ptx88")]);
}

/// llc's `frem` is inexact, and it cannot convert between `i128` and floating point.
#[test]
fn what_llc_lacks() {
    let mut all = operations(&["float", "double"], &["%r = frem T %a, %b", "i128: %r = call R @llvm.fptosi.sat(T %a)"]);
    all.extend(operations(&["i128"], &["float: %r = uitofp T %a to R", "double: %r = sitofp T %a to R"]));
    check(&all, |module| vec![module.without_llc()]);
}
