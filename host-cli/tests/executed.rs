//! Programs that check themselves, on every target: those in `programs`, and random ones whose checksums LLVM gives.
//!
//! `STRESS_SEEDS` is a count of seeds or a range such as `17-17`. A program that fails is kept.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::{env, fs};

use tenon::{Compiler, FileType, Input, Options};
use tenon_testing::programs::Program;
use tenon_testing::{Bench, options};

/// Compiles and runs a module, and panics unless its `main` gives zero.
type Runner = fn(&'static str, &Path, Options);

const TARGETS: [(&str, &str, Runner); 9] = [
    ("powerpc64le", "pwr8", on_linux),
    ("powerpc64", "ppc64", on_linux),
    ("powerpc64", "pwr7", on_linux),
    ("powerpc", "ppc", on_linux),
    ("powerpc", "g4", on_linux),
    ("riscv64", "sifive-u54", on_linux),
    ("x86_64", "x86-64", on_linux),
    ("x86_64", "x86-64-v3", on_linux),
    ("nvptx64", "sm_80", in_the_simulator),
];

fn on_linux(architecture: &'static str, module: &Path, options: Options) {
    let bench = Bench::new(architecture);
    bench.output_of(&[&bench.tenon(module, &options)]);
}

fn in_the_simulator(architecture: &'static str, module: &Path, mut options: Options) {
    let mut compiler = Compiler::new();
    compiler.load(env::current_exe().unwrap().with_file_name("libnvptx.so")).unwrap();
    (options.triple, options.file_type) = (Some(architecture.into()), FileType::Assembly);
    let output = compiler.compile(&Input::new(&module.to_string_lossy(), &fs::read(module).unwrap()), &options);
    let mut machine = ptx_run::Machine::load(str::from_utf8(&output.unwrap().bytes).unwrap()).unwrap();
    assert_eq!(machine.call("main", &[]).unwrap()[0], 0, "the number of the function that is wrong");
}

/// The ways of compiling `module` that fail, as arguments of `host`.
fn failures_of(module: &Path) -> Vec<String> {
    let ways = TARGETS.into_iter().flat_map(|target| [(target, "-O0"), (target, "-O2"), (target, "--optimize")]);
    let try_way = |((architecture, cpu, run), level): ((_, &str, Runner), _)| {
        let mut options = options(if level == "-O0" { 0 } else { 2 }, FileType::Object);
        (options.cpu, options.optimize) = (Some(cpu.into()), level == "--optimize");
        let outcome = catch_unwind(AssertUnwindSafe(|| run(architecture, module, options)));
        outcome.err().map(|_| format!("-mtriple={architecture} -mcpu={cpu} {level} {}", module.display()))
    };
    ways.filter_map(try_way).collect()
}

#[test]
fn every_target_computes_the_checksums() {
    let seeds = env::var("STRESS_SEEDS").unwrap_or("3".into());
    let (first, last) = seeds.split_once('-').unwrap_or(("1", &seeds));
    let mut failures = Vec::new();
    for seed in first.parse().unwrap()..=last.parse().unwrap() {
        let module = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("seed{seed}.ll"));
        fs::write(&module, Program::new(seed).self_checking()).unwrap();
        match failures_of(&module) {
            none if none.is_empty() => fs::remove_file(module).unwrap(),
            some => failures.extend(some),
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn every_target_runs_the_written_programs() {
    let programs = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs")).unwrap();
    let failures: Vec<String> = programs.flat_map(|entry| failures_of(&entry.unwrap().path())).collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

/// Each access to the stack is checked through a pointer that the compiler cannot follow. The offsets lie around those
/// that 12 and 16 bits can hold, from either end of the frame, and some are no multiples of four.
#[test]
fn every_target_reaches_slots_at_the_limits_of_its_offsets() {
    const SIZE: usize = 33_000;
    let near_limits = (1_900..2_100).chain(32_600..32_800).step_by(7).flat_map(|offset| [offset, SIZE - offset]);
    let accesses = near_limits.flat_map(|offset| [("i8", offset, 1), ("i64", offset & !1, 2), ("i64", offset & !7, 8)]);
    let mut body = String::new();
    for (n, (ty, offset, align)) in accesses.enumerate() {
        let (next, value) = (n + 1, n % 127 + 1);
        body += &format!(
            "%slot{n} = getelementptr i8, ptr %frame, i32 {offset}
            %same{n} = getelementptr i8, ptr %hidden, i32 {offset}
            store volatile {ty} {value}, ptr %slot{n}, align {align}
            %stored{n} = load volatile {ty}, ptr %same{n}, align {align}
            %inverse{n} = xor {ty} %stored{n}, -1
            store volatile {ty} %inverse{n}, ptr %same{n}, align {align}
            %loaded{n} = load volatile {ty}, ptr %slot{n}, align {align}
            %differs{n} = icmp ne {ty} %loaded{n}, -{}
            %wrong{next} = or i1 %wrong{n}, %differs{n}\n",
            value + 1
        );
    }
    let count = body.matches("icmp").count();
    for pointer in ["none", "all"] {
        let module = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("slots-{pointer}.ll"));
        let text = format!(
            "@escape = global ptr null
            define i32 @main() \"frame-pointer\"=\"{pointer}\" {{
            %frame = alloca [{SIZE} x i8], align 8
            store volatile ptr %frame, ptr @escape
            %hidden = load volatile ptr, ptr @escape
            %wrong0 = or i1 false, false
            {body}%status = zext i1 %wrong{count} to i32
            ret i32 %status
            }}"
        );
        fs::write(&module, text).unwrap();
        assert_eq!(failures_of(&module), [""; 0]);
    }
}
