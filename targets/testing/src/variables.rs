//! Random programs whose variables gdb prints at every stop, in every frame.
//!
//! The variables are only promoted to registers, which keeps their debug records exact. So every value that differs from
//! that in GCC's unoptimized program is our fault.

use std::fmt::Write;
use std::path::Path;
use std::{env, iter};

use fastrand::Rng;
use tenon::FileType;

use crate::{Bench, options};

const INTEGERS: [&str; 7] = ["signed char", "unsigned char", "short", "unsigned short", "int", "unsigned", "long long"];
const FUNCTIONS: usize = 4;

/// Prints the function, the line and the variables of each frame between `stop` and `main`, until the program ends.
const PROBE: &str = r#"
gdb.execute("break stop", to_string=True)
while gdb.execute("continue", to_string=True) is not None and gdb.selected_inferior().pid:
    frame = gdb.newest_frame().older()
    while frame.name() != "main":
        print("=", frame.name(), frame.find_sal().line)
        for symbol in sorted(frame.block(), key=str):
            if symbol.is_variable or symbol.is_argument:
                try:
                    value = str(symbol.value(frame))
                except gdb.error as error:
                    value = error
                print("=", frame.name(), symbol.name, value)
        frame = frame.older()
"#;

/// An expression of the type `word` over the first `count` variables.
fn expression(random: &mut Rng, count: usize, depth: u32) -> String {
    let mut operand = || expression(random, count, depth.saturating_sub(1));
    if depth == 0 {
        return match random.u8(..8) {
            0 => "source".into(),
            1 => format!("{}ull", random.u32(..) >> random.u8(..32)),
            _ => format!("(word)(long long)v{}", random.usize(..count)),
        };
    }
    let (left, right) = (operand(), operand());
    match random.u8(..9) {
        0 => format!("({left} << {})", random.u8(..40)),
        1 => format!("({left} >> {})", random.u8(..40)),
        2 => format!("({left} & {})", random.u16(..) >> random.u8(..16)),
        3 => format!("(word)({left} < {right})"),
        operator => format!("({left} {} {right})", ["+", "-", "*", "^", "|"][operator as usize - 4]),
    }
}

fn assignment(random: &mut Rng, types: &[&str], variable: usize, count: usize) -> String {
    let (ty, depth) = (types[variable], random.u32(..3));
    let value = expression(random, count, depth);
    if INTEGERS.contains(&ty) {
        format!("v{variable} = ({ty}){value};")
    } else {
        format!("v{variable} = ({ty})(int)({value} & 4095) / 8;")
    }
}

/// A C program in which each function assigns, branches, loops, and calls `stop` and the next.
pub fn program(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let mut text = "typedef unsigned long long word;\nvolatile word sink, source = 77;\n\
        __attribute__((noinline)) void stop(void) { sink = sink + 1; }\n"
        .to_owned();
    for function in 0..FUNCTIONS {
        let others = iter::repeat_with(|| {
            random.choice(INTEGERS.iter().chain(&["float", "double"]).copied().collect::<Vec<_>>()).unwrap()
        });
        let types: Vec<_> = ["long long", "int"].into_iter().chain(others.take(3 + 4 * function)).collect();
        let inlining = if random.bool() { "always_inline" } else { "noinline" };
        writeln!(text, "static __attribute__(({inlining})) word f{function}(long long v0, int v1) {{\nint i = 0;")
            .unwrap();
        for variable in 2..types.len() {
            writeln!(text, "{} {}", types[variable], assignment(&mut random, &types, variable, variable)).unwrap();
        }
        let count = types.len();
        let statement = |random: &mut Rng| {
            let variable = random.usize(..count);
            assignment(random, &types, variable, count)
        };
        for step in 0..8 {
            let (first, second) = (statement(&mut random), statement(&mut random));
            let [a, b] = [(); 2].map(|()| expression(&mut random, count, 1));
            text += &match random.u8(..5) {
                _ if step == 4 && function > 0 => format!("v0 ^= f{}({a}, {b});\n", function - 1),
                0 => format!("if ({a} & 1) {{\n{first}\nstop();\n}} else {{\n{second}\n}}\n"),
                1 => format!("for (i = 0; i < (int)source - 75; i++) {{\n{first}\nstop();\n{second}\n}}\n"),
                2 => format!("{first}\nsink = {a};\n"),
                _ => format!("{first}\nstop();\n"),
            };
        }
        writeln!(text, "return {};\n}}", expression(&mut random, count, 3)).unwrap();
    }
    let last = FUNCTIONS - 1;
    format!("{text}int main(void) {{ sink = f{last}(source, source); }}\n")
}

fn observe(bench: &Bench, program: &Path) -> Vec<String> {
    let probe = format!("source {}", bench.write("py", PROBE).display());
    let answer = bench.gdb(program, &[&probe]).remove(0);
    assert!(!answer.contains("Traceback"), "{answer}");
    answer.lines().filter(|line| line.starts_with("= ")).map(String::from).collect()
}

/// `STRESS_SEEDS` is the number of programs.
pub fn no_variable_shows_a_wrong_value(bench: &Bench) {
    let (mut shown, mut shown_by_llc) = (0, 0);
    for seed in 1..=env::var("STRESS_SEEDS").map_or(2, |count| count.parse().unwrap()) {
        let source = bench.write("c", program(seed));
        let truth = observe(bench, &bench.link(&[&bench.gcc(&source, "-g -Dalways_inline=noinline")], "-static"));
        // GNU ld 2.40 cannot link llc's DWARF 5 for RISC-V.
        let raw = bench.ir(&source, "-gdwarf-4 -Xclang -disable-llvm-passes");
        let ir = bench.make("ll", "opt-22 -S -passes=always-inline,mem2reg", &[&raw], "");
        let ours = observe(bench, &bench.debuggee(&bench.tenon(&ir, &options(2, FileType::Object))));
        assert_eq!(ours.len(), truth.len(), "{}, seed {seed}", bench.architecture);
        for (ours, truth) in ours.iter().zip(&truth) {
            assert!(
                ours == truth || ours.ends_with("<optimized out>"),
                "{}, seed {seed}: {ours}, not {truth}",
                bench.architecture
            );
        }
        let right = |lines: &[String]| lines.iter().zip(&truth).filter(|(line, truth)| line == truth).count();
        shown += right(&ours);
        shown_by_llc += right(&observe(bench, &bench.link(&[&bench.llc(&ir)], "-static")));
    }
    assert!(
        shown > 100 && 10 * shown > 9 * shown_by_llc,
        "{}: {shown} shown, by llc {shown_by_llc}",
        bench.architecture
    );
}
