//! LLVM's own calling conventions, from Tenon's code to llc's and back.

use std::fmt::Write;

use fastrand::Rng;
use tenon::FileType;

use crate::{Bench, options};

const FUNCTIONS: usize = 24;
const SCALARS: [&str; 7] = ["i8", "i32", "i64", "i64", "float", "double", "double"];
const LARGER: [&str; 9] = [
    "i128",
    "half",
    "fp128",
    "[3 x float]",
    "[2 x i128]",
    "{i32, float}",
    "{double, double}",
    "<4 x i32>",
    "<4 x float>",
];
/// Those that only the x86 target passes as LLVM does.
const ODD: &str = "x86_fp80; bfloat; i72; i192; {i128}; {double, float, double}; {x86_fp80, x86_fp80}; {fp128, fp128, half}; \
    <8 x i1>; <16 x i1>; <24 x i1>; <32 x i1>; <2 x i4>; <4 x i24>; <4 x i40>; <3 x i8>; <2 x i16>; <3 x i32>; <6 x float>; \
    <3 x double>; <8 x i32>; <8 x double>; <1 x i64>; <1 x float>; <2 x i128>; <2 x fp128>; <3 x half>; <8 x bfloat>; \
    <16 x half>";
const BY_VALUE: [usize; 4] = [3, 8, 20, 72];

/// Each callee stores its arguments in a row and returns one, and the caller prints what arrived.
fn program(architecture: &str, convention: &str, random: &mut Rng) -> [String; 2] {
    let mut callees = String::from("@seen = external global [4096 x i8]\n");
    let (mut declarations, mut calls) = (String::new(), String::new());
    let mut larger = LARGER[..if architecture == "powerpc" { LARGER.len() - 2 } else { LARGER.len() }].to_vec();
    larger.extend(ODD.split("; ").filter(|_| architecture == "x86_64"));
    for number in 0..FUNCTIONS.max(larger.len()) {
        let (mut parameters, mut arguments, mut stores, mut result) = (Vec::new(), Vec::new(), String::new(), None);
        let count = random.usize(1..44);
        for position in 0..count {
            // Each of the larger types is the result of one function.
            let result_type = larger.get(number).filter(|_| position + 1 == count);
            let (name, place) = (format!("%a{number}.{position}"), 80 * position);
            let [from, to] = ["@given", "@seen"].map(|base| format!("getelementptr (i8, ptr {base}, i32 {place})"));
            if position != 0 && result_type.is_none() && random.u8(..12) == 0 {
                let size = BY_VALUE[random.usize(..BY_VALUE.len())];
                // llc misplaces one that is aligned to more than 8 bytes, and then relies on the alignment.
                let ty = format!("ptr byval([{size} x i8]) align {}", 1 << random.u8(2..4));
                parameters.push(format!("{ty} {name}"));
                arguments.push(format!("{ty} {from}"));
                writeln!(stores, "call void @llvm.memcpy(ptr {to}, ptr {name}, i32 {size}, i1 false)").unwrap();
                continue;
            }
            let ty = if let Some(ty) = result_type {
                ty
            } else if random.u8(..4) == 0 {
                larger[random.usize(..larger.len())]
            } else {
                SCALARS[random.usize(..SCALARS.len())]
            };
            parameters.push(format!("{ty} {name}"));
            arguments.push(format!("{ty} {name}"));
            writeln!(calls, "{name} = load volatile {ty}, ptr {from}, align 16").unwrap();
            writeln!(stores, "store {ty} {name}, ptr {to}, align 16").unwrap();
            result = Some((ty, name));
        }
        let ((ty, returned), parameters) = (result.unwrap(), parameters.join(", "));
        let head = format!("{convention} {ty} @f{number}");
        writeln!(callees, "define {head}({parameters}) {{\n{stores}ret {ty} {returned}\n}}").unwrap();
        writeln!(declarations, "declare {head}({parameters})").unwrap();
        writeln!(calls, "%r{number} = call {head}({})", arguments.join(", ")).unwrap();
        writeln!(
            calls,
            "store {ty} %r{number}, ptr getelementptr (i8, ptr @seen, i32 4000), align 16\ncall void @show()"
        )
        .unwrap();
    }
    let data = "@given = external global [4096 x i8]\n@seen = external global [4096 x i8]\ndeclare void @show()";
    [callees, format!("{data}\n{declarations}define void @calls() {{\n{calls}ret void\n}}")]
}

const DRIVER: &str = r#"
    #include <stdio.h>
    _Alignas(32) unsigned char given[4096], seen[4096];
    void calls(void);
    void show(void) {
        for (int i = 0; i < 4096; i++) {
            if (seen[i]) printf("%c", seen[i] == given[i] ? '.' : seen[i] % 26 + 'a');
            if (i % 80 == 79) printf(" ");
            seen[i] = 0;
        }
        puts("");
    }
    int main(void) {
        for (int i = 0; i < 4096; i++) given[i] = 1 + (i * 7 + i / 80) % 113;
        calls();
    }
"#;

/// Checks that calls with random signatures give what they give between functions of the C convention.
pub fn agree_with_llc(bench: &Bench, convention: &str, seed: u64) {
    let driver = bench.gcc(&bench.write("c", DRIVER), "");
    let [plain, special] = ["ccc", convention].map(|convention| {
        program(bench.architecture, convention, &mut Rng::with_seed(seed)).map(|text| bench.write("ll", text))
    });
    let [callees, caller] = plain.map(|ir| bench.tenon(&ir, &options(2, FileType::Object)));
    let expected = bench.output_of(&[&callees, &caller, &driver]);
    for (ours, theirs) in [(0, 1), (1, 0)] {
        bench.expect(&special[ours], &[&bench.llc(&special[theirs]), &driver], &expected);
    }
    // The PLT must not lose an argument.
    let [callees, caller] = [0, 1].map(|side| bench.tenon(&special[side], &options(2, FileType::Object)));
    assert_eq!(bench.output_of(&[&caller, &driver, &bench.link(&[&callees], "-shared")]), expected);
}
