//! Numbers that are loaded or stored in pieces, and short comparisons of memory. About half of them can be merged.

use std::fmt::Write;

use fastrand::Rng;

use crate::Bench;

const FUNCTIONS: usize = 150;

/// The width of each piece, and the offset and the shift of each, in any order.
fn pieces(random: &mut Rng, bits: u32) -> (u32, Vec<(u32, u32)>) {
    let width = [8, 8, 8, 16, bits / 2][random.usize(..5)];
    let (count, start, is_reversed) = (random.u32(2..=bits / width), random.u32(..8), random.bool());
    let count = if random.bool() { bits / width } else { count };
    let shift = |index| width * if is_reversed { count - 1 - index } else { index };
    let mut pieces: Vec<_> = (0..count).map(|index| (start + index * width / 8, shift(index))).collect();
    let spoiled = &mut pieces[random.usize(..count as usize)];
    match random.u8(..10) {
        0 => spoiled.0 += 1,
        1 => spoiled.1 = random.u32(..bits),
        _ => {}
    }
    random.shuffle(&mut pieces);
    (width, pieces)
}

/// Now and then an access that may touch the same bytes.
fn interference(random: &mut Rng, index: usize) -> String {
    match random.u8(..30) {
        0 => "  store i32 -1717986919, ptr %other, align 1\n".into(),
        1 => format!("  %seen{index} = load i32, ptr %other, align 1\n  store i32 %seen{index}, ptr @seen\n"),
        _ => String::new(),
    }
}

fn gathering(random: &mut Rng, bits: u32) -> String {
    let ((width, pieces), mut body, mut whole) = (pieces(random, bits), String::new(), "0".to_owned());
    for (index, (offset, shift)) in pieces.into_iter().enumerate() {
        let extension = if random.u8(..30) == 0 { "sext" } else { "zext" };
        writeln!(
            body,
            "{}  %at{index} = getelementptr i8, ptr %bytes, i32 {offset}
  %piece{index} = load i{width}, ptr %at{index}, align 1
  %wide{index} = {extension} i{width} %piece{index} to i{bits}
  %placed{index} = shl i{bits} %wide{index}, {shift}
  %whole{index} = or i{bits} {whole}, %placed{index}",
            interference(random, index)
        )
        .unwrap();
        whole = format!("%whole{index}");
    }
    format!("{body}  store i{bits} {whole}, ptr @result\n")
}

fn scattering(random: &mut Rng, bits: u32) -> String {
    let (width, pieces) = pieces(random, bits);
    let mut body = format!("  %whole = load i{bits}, ptr %other, align 1\n");
    for (index, (offset, shift)) in pieces.into_iter().enumerate() {
        writeln!(
            body,
            "{}  %at{index} = getelementptr i8, ptr %bytes, i32 {offset}
  %shifted{index} = lshr i{bits} %whole, {shift}
  %piece{index} = trunc i{bits} %shifted{index} to i{width}
  store i{width} %piece{index}, ptr %at{index}, align 1",
            interference(random, index)
        )
        .unwrap();
    }
    body
}

/// Compares the bytes with a copy in which two have changed.
fn comparing(random: &mut Rng, size: &str) -> String {
    let (length, function) = (random.u32(1..36), if random.bool() { "memcmp" } else { "bcmp" });
    let mut body = "  call void @llvm.memcpy.p0.p0.i32(ptr @copy, ptr %bytes, i32 40, i1 false)\n".to_owned();
    for _ in 0..2 {
        let (byte, offset) = (random.i8(..), random.u32(..length + 4));
        writeln!(body, "  store i8 {byte}, ptr getelementptr (i8, ptr @copy, i32 {offset})").unwrap();
    }
    let sign = if function == "memcmp" { "scmp" } else { "ucmp" };
    body + &format!(
        "  %order = call i32 @{function}(ptr %bytes, ptr @copy, {size} {length})
  %sign = call i32 @llvm.{sign}.i32.i32(i32 %order, i32 0)
  store i32 %sign, ptr @result\n"
    )
}

pub fn merged_accesses_agree_with_llc(bench: &Bench) {
    let (mut random, size) = (Rng::with_seed(7), if bench.architecture == "powerpc" { "i32" } else { "i64" });
    let start: String = (0..48).map(|_| format!("\\{:02X}", random.u8(..))).collect();
    let mut module = format!(
        r#"@start = constant [48 x i8] c"{start}"
@bytes = global [48 x i8] zeroinitializer, align 8
@copy = global [48 x i8] zeroinitializer
@result = global i64 0
@seen = global i32 0
@format = constant [22 x i8] c"%llx %llx %llx %x %d\0A\00"
declare i32 @printf(ptr, ...)
declare i32 @memcmp(ptr, ptr, {size})
declare i32 @bcmp(ptr, ptr, {size})
define void @try(ptr %function, i32 %number) {{
  call void @llvm.memcpy.p0.p0.i32(ptr @bytes, ptr @start, i32 48, i1 false)
  call void %function(ptr @bytes, ptr getelementptr (i8, ptr @bytes, i32 5))
  %first = load i64, ptr @bytes
  %second = load i64, ptr getelementptr (i8, ptr @bytes, i32 8)
  %result = load i64, ptr @result
  %seen = load i32, ptr @seen
  call i32 (ptr, ...) @printf(ptr @format, i64 %first, i64 %second, i64 %result, i32 %seen, i32 %number)
  ret void
}}
"#
    );
    let mut calls = String::new();
    for number in 0..3 * FUNCTIONS {
        let bits = if random.bool() { 32 } else { 64 };
        let body = match number % 3 {
            0 => gathering(&mut random, bits),
            1 => scattering(&mut random, bits),
            _ => comparing(&mut random, size),
        };
        writeln!(module, "define void @f{number}(ptr %bytes, ptr %other) {{\n{body}  ret void\n}}").unwrap();
        writeln!(calls, "  call void @try(ptr @f{number}, i32 {number})").unwrap();
    }
    let ir = bench.write("ll", format!("{module}define i32 @main() {{\n{calls}  ret i32 0\n}}\n"));
    bench.expect(&ir, &[], &bench.output_of(&[&bench.llc(&ir)]));
}

/// A program's own `memcmp` is called where the caller says that it is not the library's.
pub fn memcmp_may_be_the_programs_own(bench: &Bench) {
    let own =
        bench.gcc(&bench.write("c", "int memcmp(const void *a, const void *b, __SIZE_TYPE__ n) { return 7; }"), "");
    let caller = bench.write(
        "c",
        r#"#include <stdio.h>
#include <string.h>
char a[4], b[4];
int main(void) { printf("%d\n", memcmp(a, b, 4)); }"#,
    );
    for flag in ["-fno-builtin", "-fno-builtin-memcmp"] {
        bench.expect(&bench.ir(&caller, flag), &[&own], "7\n");
    }
}
