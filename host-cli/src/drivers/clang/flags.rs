//! What the flags of a `clang -cc1` job mean to Tenon.
//!
//! Nearly all reach a back end in the IR, where the library honours or refuses each. Those that clang gives only to its own
//! code generator are here: each becomes an option, or a refusal. A pattern that ends in `*` is a prefix.

use std::path::PathBuf;

use tenon::{Contraction, FileType, Options, WarningKind};

use super::plan::Job;
use crate::drivers::Refusal;

/// What only LLVM's code generator or assembler does. Left out are the flags that only allow something, or tune what is
/// right either way: `-faddrsig`, `-debugger-tuning`, `-fno-unique-section-names`, `-gcall-site-info`, `-mrelax-all`,
/// `-fverbose-asm` and `-fveclib`.
#[rustfmt::skip]
const UNSUPPORTED: &[&str] = &[
    // Sections and placement.
    "-fno-zero-initialized-in-bss", "-fno-use-init-array", "-fseparate-named-sections", "-fbasic-block-sections=*",
    "-fsplit-machine-functions", "-fpartition-static-data-sections", "-falign-loops=*",
    // The ABI and the runtime.
    "-femulated-tls", "-enable-tlsdesc", "-mtls-size=*", "-exception-model=sjlj", "-exception-model=seh",
    "-exception-model=wasm", "-fjmc", "-mlimit-float-precision",
    // Tables and files about the code.
    "-fstack-size-section", "-stack-usage-file", "-fbasic-block-address-map", "-fexperimental-call-graph-section",
    "-fpseudo-probe-for-profiling", "-fforce-dwarf-frame", "--gsframe", "--crel",
    // The assembler.
    "-mrelax-relocations=no", "-msse2avx", "-msave-temp-labels", "-mregnames", "--output-asm-variant=1",
    "-fbinutils-version=1*", "-fbinutils-version=2.1*", "-fbinutils-version=2.2*", "-fbinutils-version=2.3*",
];

/// The same, but they matter only with debug information.
#[rustfmt::skip]
const UNSUPPORTED_IN_DWARF: &[&str] = &[
    "-split-dwarf-file", "--compress-debug-sections", "--compress-debug-sections=z*", "-compress-debug-sections*", "-dwarf-version=2",
    "-dwarf-version=3", "-gdwarf64", "-gembed-source", "-debug-info-macro", "-gpubnames", "-ggnu-pubnames", "-fdebug-info-for-profiling",
];

/// Flags whose value is a word of its own, and the values that ask for nothing new.
const USUAL_VALUES: [(&str, &[&str]); 4] = [
    ("-mrelocation-model", &["pic", "static"]),
    ("-mthread-model", &["posix", "single"]),
    ("-mfloat-abi", &["hard"]),
    // Any other may be meant for the code generator. clang's driver adds these by itself.
    (
        "-mllvm",
        &["-x86-asm-syntax=att", "-treat-scalable-fixed-error-as-warning", "-enable-memcpyopt-without-libcalls"],
    ),
];

/// What LLVM's optimizer does besides optimizing: instrumenting, reading profiles, reporting and running plugins.
#[rustfmt::skip]
const FOR_LLVM_OPTIMIZER: &[&str] = &[
    "-fsanitize*", "-fexperimental-sanitize-metadata*", "-fprofile-*", "-fmemory-profile*", "-coverage-*", "-fpass-plugin=*",
    "-Rpass*", "-opt-record-file", "-fdiagnostics-misexpect*", "-Wmisexpect", "-fmerge-functions", "-fenable-matrix", "-fobjc-arc",
    "-vectorize-loops", "-vectorize-slp", "-funroll-loops", "-fveclib=*", "-finline-max-stacksize=*", "-fembed-bitcode=*",
    "-disable-llvm-passes", "-fcuda-is-device", "-fopenmp-is-target-device",
];

pub fn matches(word: &str, patterns: &[&str]) -> bool {
    patterns.iter().any(|pattern| pattern.strip_suffix('*').map_or(word == *pattern, |start| word.starts_with(start)))
}

fn find<'a>(job: &'a Job, patterns: &[&str]) -> Option<&'a str> {
    job.arguments.iter().filter_map(|word| word.to_str()).find(|word| matches(word, patterns))
}

/// What the job writes, if that is machine code. Code for link-time optimization is left to the linker's LLVM.
pub fn file_type(job: &Job) -> Option<FileType> {
    if job.arguments.first()? != "-cc1" || find(job, &["-flto", "-flto=*", "-fthinlto-index=*"]).is_some() {
        return None;
    }
    // The last action wins, and `-Xclang` can add any.
    let is_action = |word: &&str| {
        ["-S", "-E", "-Eonly", "-fsyntax-only", "-analyze", "-plugin", "-verify"].contains(word)
            || ["-emit-", "-ast-", "-rewrite-"].iter().any(|start| word.starts_with(start))
                && *word != "-emit-llvm-uselists"
    };
    match job.arguments.iter().filter_map(|word| word.to_str()).rfind(is_action)? {
        "-emit-obj" => Some(FileType::Object),
        "-S" => Some(FileType::Assembly),
        _ => None,
    }
}

fn level(job: &Job) -> &str {
    job.joined("-O").unwrap_or("0")
}

/// Whether Tenon's optimizer takes the place of clang's. `choice` is the user's.
pub fn replaces_optimizer(job: &Job, choice: Option<bool>) -> bool {
    let (level, is_vectorizing) =
        (level(job), |pattern: &&str| pattern.starts_with("-vectorize") || *pattern == "-funroll-loops");
    // Higher levels bring those flags with them.
    let needed: Vec<_> =
        FOR_LLVM_OPTIMIZER.iter().copied().filter(|flag| choice.is_none() || !is_vectorizing(flag)).collect();
    level != "0" && choice.unwrap_or(["", "1", "g"].contains(&level)) && find(job, &needed).is_none()
}

/// Refuses the flags that no option stands for.
pub fn check(job: &Job) -> Result<(), Refusal> {
    let in_dwarf = job.joined("-debug-info-kind=").and_then(|_| find(job, UNSUPPORTED_IN_DWARF));
    let unusual = USUAL_VALUES.iter().find_map(|(flag, usual)| {
        let value = job.values(flag).find(|value| !usual.iter().any(|usual| value == usual))?;
        Some(format!("{flag} {}", value.display()))
    });
    if let Some(flag) = find(job, UNSUPPORTED).or(in_dwarf).or(unusual.as_deref()) {
        return Err(Refusal(format!("Tenon has nothing for the flag `{flag}` of clang's code generator")));
    }
    Ok(())
}

pub fn options(job: &Job, file_type: FileType) -> Options {
    let mut options = Options::default();
    options.file_type = file_type;
    options.triple = job.value("-triple").map(Into::into);
    // Each function states its own features, which these options would overrule.
    options.cpu = job.value("-target-cpu").map(Into::into);
    options.abi = job.value("-target-abi").map(Into::into);
    options.optimization = if level(job) == "0" { 0 } else { 2 };
    options.position_independent = job.value("-mrelocation-model") != Some("static");
    // Under `off` the IR asks for no fusing, except where a pragma does.
    options.contraction =
        if job.joined("-ffp-contract=") == Some("fast") { Contraction::Fast } else { Contraction::On };
    options.function_sections = job.has("-ffunction-sections");
    options.data_sections = job.has("-fdata-sections");
    options.include_folders = [".".into()].into_iter().chain(job.values("-I").map(PathBuf::from)).collect();
    options
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Ignored,
    Warning,
    Error,
}

/// What the `-W` flags make of one of a back end's warnings.
pub fn severity(job: &Job, kind: WarningKind) -> Severity {
    let group = match kind {
        WarningKind::DiscouragedCall => "attribute-warning",
        WarningKind::LargeFrame => "frame-larger-than",
        _ => "backend-plugin",
    };
    let (mut is_on, mut is_error, mut are_all_errors) = (true, None, false);
    for flag in job.arguments.iter().filter_map(|word| word.to_str()?.strip_prefix("-W")) {
        match flag.trim_end_matches('=').strip_suffix(group) {
            Some("") => is_on = true,
            Some("no-") => is_on = false,
            Some("error=") => (is_on, is_error) = (true, Some(true)),
            Some("no-error=") => is_error = Some(false),
            _ if flag == "error" || flag == "no-error" => are_all_errors = flag == "error",
            _ => {}
        }
    }
    match is_error.unwrap_or(are_all_errors) {
        _ if !is_on || job.has("-w") => Severity::Ignored,
        true => Severity::Error,
        false => Severity::Warning,
    }
}
