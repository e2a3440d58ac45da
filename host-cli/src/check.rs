//! `host check`: the conformance kit's command line.

use std::{path::PathBuf, time::Duration};

use clap::Args;
use tenon::{Compiler, FileType, Options};
use tenon_check::Check;

use crate::{Result, files};

const EXAMPLES: &str = "\
In COMMAND, {file} is the compiled file, {program} a path that is free to write, {triple} the triple and {arch} its
first part. The file defines C's main and calls putchar.

Examples:
  host check targets/libriscv.so
  host check targets/libriscv.so --run 'riscv64-linux-gnu-gcc -static {file} -lm -latomic -o {program} && qemu-riscv64 {program}'
  host check targets/libnvptx.so --mcpu sm_90 --run 'ptx-run {file}'";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The plugin to check
    plugin: PathBuf,
    /// Run the cases with this shell command, which links and runs one program
    #[arg(long, value_name = "COMMAND")]
    run: Option<String>,
    /// What the command is given
    #[arg(long, value_name = "TYPE", default_value = "asm", value_parser = ["asm", "obj"])]
    filetype: String,
    /// Check only this triple [default: all that the manifest lists]
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// The CPU [default: the target's]
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Features to switch on or off
    #[arg(long, value_name = "+A,-B", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// An option of the target's own
    #[arg(long, value_name = "NAME[=VALUE]")]
    target_option: Vec<String>,
    /// The optimization level
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 2, value_parser = clap::value_parser!(u8).range(..=3))]
    level: u8,
    /// Take only the cases whose IR contains this text, such as `sdiv i32`
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    /// Leave out the cases whose IR contains this text, such as `fp128`
    #[arg(long, value_name = "TEXT")]
    skip: Vec<String>,
    /// Draw other inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Run each case on about this many inputs
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..))]
    samples: u16,
    /// Stop a command that takes longer
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..))]
    time_limit: u64,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut compiler = Compiler::new();
    compiler.load(&arguments.plugin)?;
    let mut options = Options::default();
    options.triple = arguments.mtriple.clone();
    options.cpu = arguments.mcpu.clone();
    options.features = arguments.mattr.join(",");
    options.target_options = crate::arguments::target_options(&arguments.target_option);
    options.optimization = arguments.level;
    options.file_type = if arguments.filetype == "obj" { FileType::Object } else { FileType::Assembly };
    let mut check = Check::new(&compiler)
        .options(options)
        .only(arguments.only.as_deref().unwrap_or_default())
        .seed(arguments.seed)
        .samples(arguments.samples.into())
        .time_limit(Duration::from_secs(arguments.time_limit));
    check = arguments.skip.iter().fold(check, |check, text| check.skip(text));
    if let Some(command) = &arguments.run {
        check = check.command(command);
    }
    let report = check.run();
    files::print(report.to_string().as_bytes())?;
    if report.passed() { Ok(()) } else { Err(format!("plugin {} fails the check", arguments.plugin.display()).into()) }
}
