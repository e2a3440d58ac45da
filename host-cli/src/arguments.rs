//! The command line. Its options have llc's names.

use std::path::PathBuf;

use clap::{
    ArgAction, Parser, Subcommand, ValueEnum,
    builder::{BoolishValueParser, PossibleValuesParser},
};
use serde::Deserialize;
use tenon::internal::LISTED_STAGES;

use crate::configuration::Defaults;

const EXAMPLES: &str = "\
Options take one dash or two, and `=` or a space before their value. A BOOL that is left out is true.
@FILE stands for the arguments in that file.

Plugins come from --load, then --config, then the folders in TENON_PLUGIN_PATH, then ../lib/tenon from this program.

Examples:
  host --load targets/libnvptx.so -mcpu=sm_80 kernel.ll -o kernel.ptx
  host -mcpu=sm_80 --link libdevice.10.bc kernel.bc -o kernel.ptx
  host -O2 -filetype=obj program.bc -o program.o
  host --optimize -filetype=obj unoptimized.bc -o program.o
  host -march=ppc64le -mcpu=help
  host --dot=legalize --function main program.ll -o - | dot -Tsvg > main.svg";

const FILES: &str = "Input and output";
const TARGET: &str = "Target";
const CODE: &str = "Code";
const INSIDE: &str = "Seeing inside";

#[derive(Clone, Copy, PartialEq, ValueEnum, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RelocationModel {
    Pic,
    Static,
}

#[derive(Clone, Copy, ValueEnum, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CodeModel {
    Tiny,
    Small,
    Kernel,
    Medium,
    Large,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum FileType {
    Asm,
    Obj,
    Null,
}

#[derive(Clone, Copy, ValueEnum)]
enum FramePointer {
    None,
    Reserved,
    NonLeafNoReserve,
    NonLeaf,
    All,
}

#[derive(Clone, Copy, ValueEnum)]
enum Contraction {
    Fast,
    On,
    Off,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Check a plugin: its manifest and tables, and every operation on every type
    Check(Box<crate::check::Arguments>),
    /// Write a small working target, as a plugin crate to start from
    NewTarget(crate::new_target::Arguments),
    /// Print the script that completes this program's options in a shell
    Completions { shell: clap_complete::Shell },
}

/// Compiles LLVM IR through target plugins.
#[derive(Parser)]
#[command(name = "host", version = concat!("(Tenon) ", env!("CARGO_PKG_VERSION")), after_help = EXAMPLES)]
#[command(args_override_self = true, args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
#[command(mut_args = as_in_llc)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,

    /// LLVM IR as text or bitcode; `-` is standard input
    #[arg(default_value = "-")]
    pub input: PathBuf,
    // Without this, clap takes a second input for a subcommand, and says so.
    #[arg(hide = true, value_name = "INPUT", value_parser = |_: &str| Err::<String, _>("host takes one input at a time"))]
    _second_input: Option<String>,
    /// Where to write; `-` is standard output [default: INPUT with the output's extension]
    #[arg(short, value_name = "OUT", help_heading = FILES)]
    output: Option<PathBuf>,
    /// What to write; null compiles and writes nothing
    #[arg(long, value_name = "TYPE", default_value = "asm", help_heading = FILES)]
    filetype: FileType,
    /// Take the definitions that the module needs from this library of IR
    #[arg(long, value_name = "FILE", help_heading = FILES)]
    pub link: Vec<PathBuf>,
    /// Let `.incbin` and `.include` in assembly text read files from this folder
    #[arg(short = 'I', value_name = "FOLDER", help_heading = FILES)]
    include: Vec<PathBuf>,
    /// Drop an attribute that would be an error; one that is unknown in bitcode goes by its number
    #[arg(long, value_name = "NAME", value_delimiter = ',', help_heading = FILES)]
    ignore_attribute: Vec<String>,
    /// Only read and verify the input, which needs no plugin
    #[arg(long, help_heading = FILES)]
    pub verify_only: bool,
    /// Threads that compile functions; the output is the same for any number [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..), help_heading = FILES)]
    jobs: Option<u16>,

    /// Load the targets of this plugin
    #[arg(long, value_name = "PLUGIN", help_heading = TARGET)]
    pub load: Vec<PathBuf>,
    /// Read plugin paths and each target's defaults from this TOML file
    #[arg(long, value_name = "FILE", help_heading = TARGET)]
    pub config: Option<PathBuf>,
    /// List the targets with their triples, CPUs and features
    #[arg(long, help_heading = TARGET)]
    list_targets: bool,
    /// The target triple [default: the module's, else the only loaded target's]
    #[arg(long, value_name = "TRIPLE", help_heading = TARGET)]
    mtriple: Option<String>,
    /// The architecture, in place of the triple's
    #[arg(long, value_name = "ARCH", help_heading = TARGET)]
    march: Option<String>,
    /// The CPU of functions that name none; `help` lists them
    #[arg(long, value_name = "CPU", help_heading = TARGET)]
    mcpu: Option<String>,
    /// Features to switch on or off; `help` lists them
    #[arg(long, value_name = "+A,-B", allow_hyphen_values = true, help_heading = TARGET)]
    mattr: Vec<String>,
    /// The variant of the target's ABI, such as lp64d or elfv2 [default: the module's, else the triple's]
    #[arg(long, value_name = "ABI", help_heading = TARGET)]
    target_abi: Option<String>,
    /// An option of the target's own, from those that --list-targets shows
    #[arg(long, value_name = "NAME[=VALUE]", help_heading = TARGET)]
    target_option: Vec<String>,
    /// The same as --target-option nvptx-short-ptr
    #[arg(long, value_name = "BOOL", help_heading = TARGET)]
    nvptx_short_ptr: Option<bool>,
    /// Divide floats approximately (0), to two ulps (1), exactly (2), or exactly and never flushing (3)
    #[arg(long, value_name = "LEVEL", help_heading = TARGET, value_parser = clap::value_parser!(u8).range(..=3))]
    nvptx_prec_divf32: Option<u8>,
    /// Whether the square root of a float is exact
    #[arg(long, value_name = "BOOL", help_heading = TARGET)]
    nvptx_prec_sqrtf32: Option<bool>,

    /// 0 compiles quickest; 1 to 3 all optimize
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 2, help_heading = CODE)]
    #[arg(value_parser = clap::value_parser!(u8).range(..=3))]
    level: u8,
    /// Optimize the IR first, as opt would: inline, turn variables into values, and so on
    #[arg(long, value_name = "BOOL", help_heading = CODE)]
    optimize: Option<bool>,
    /// Whether the code may be loaded at any address [default: pic]
    #[arg(long, value_name = "MODEL", help_heading = CODE)]
    relocation_model: Option<RelocationModel>,
    /// How far apart code and data may lie [default: the module's, else the target's]
    #[arg(long, value_name = "MODEL", help_heading = CODE)]
    code_model: Option<CodeModel>,
    /// Fuse multiplications and additions: wherever possible, where the IR allows, or never
    #[arg(long, value_name = "WHEN", default_value = "on", help_heading = CODE)]
    fp_contract: Contraction,
    /// Give each function a section of its own
    #[arg(long, value_name = "BOOL", help_heading = CODE)]
    function_sections: Option<bool>,
    /// Give each variable a section of its own
    #[arg(long, value_name = "BOOL", help_heading = CODE)]
    data_sections: Option<bool>,
    /// Which functions keep a frame pointer, of those whose attribute does not say [default: none]
    #[arg(long, value_name = "WHICH", help_heading = CODE)]
    frame_pointer: Option<FramePointer>,

    /// List each function on standard error after these stages
    #[arg(long, value_name = "STAGE", value_delimiter = ',', help_heading = INSIDE)]
    #[arg(value_parser = PossibleValuesParser::new(LISTED_STAGES.iter().copied().chain(["all"])))]
    print_after: Vec<String>,
    /// Write no code, but a Graphviz picture of each function's graph after this stage, from build to improve
    #[arg(long, value_name = "STAGE", value_parser = stage, help_heading = INSIDE)]
    #[arg(conflicts_with_all = ["filetype", "print_after", "time_passes"])]
    dot: Option<&'static str>,
    /// List a function on standard error after each pass of --optimize that changes it
    #[arg(long, value_name = "BOOL", help_heading = INSIDE, conflicts_with = "dot")]
    print_changed: Option<bool>,
    /// Take only the first N steps of --optimize, and say what the last did
    #[arg(long, value_name = "N", help_heading = INSIDE, requires = "optimize")]
    opt_bisect_limit: Option<u64>,
    /// Leave out these passes of --optimize
    #[arg(long, value_name = "PASS", value_delimiter = ',', help_heading = INSIDE, requires = "optimize")]
    skip_pass: Vec<String>,
    /// List or draw only this function
    #[arg(long, value_name = "NAME", help_heading = INSIDE)]
    function: Option<String>,
    /// Print where the time went on standard error
    #[arg(long, value_name = "BOOL", help_heading = INSIDE)]
    time_passes: Option<bool>,
    /// Check each function after each pass of --optimize, after legalizing and after register allocation
    #[arg(long, value_name = "BOOL", help_heading = INSIDE)]
    verify_machineinstrs: Option<bool>,
}

/// llc's switches stand alone, or take `=true`, `=0` and the like.
fn as_in_llc(option: clap::Arg) -> clap::Arg {
    if option.get_value_names().is_none_or(|names| names[0] != "BOOL") {
        return option;
    }
    let option = option.action(ArgAction::Set).value_parser(BoolishValueParser::new()).hide_possible_values(true);
    option.num_args(0..=1).require_equals(true).default_missing_value("true")
}

fn stage(name: &str) -> Result<&'static str, &'static str> {
    tenon::STAGES.iter().copied().find(|stage| *stage == name).ok_or("there is no such stage")
}

/// The name and the value in each `NAME[=VALUE]`.
pub fn target_options<'a>(words: impl IntoIterator<Item = &'a String>) -> Vec<(String, String)> {
    let pairs = words.into_iter().map(|option| option.split_once('=').unwrap_or((option, "true")));
    pairs.map(|(name, value)| (name.into(), value.into())).collect()
}

impl Arguments {
    pub fn asks_for_targets(&self) -> bool {
        self.list_targets || self.mcpu.iter().chain(&self.mattr).any(|word| word == "help")
    }

    /// The library's options. A flag overrules a default, and a list of either kind continues the default's.
    pub fn options(&self, defaults: &Defaults) -> tenon::Options {
        let mut options = tenon::Options::default();
        options.triple = self.mtriple.clone();
        options.architecture = self.march.clone();
        options.cpu = self.mcpu.clone().or(defaults.mcpu.clone()).filter(|cpu| !cpu.is_empty());
        options.features = defaults.mattr.iter().chain(&self.mattr).cloned().collect::<Vec<_>>().join(",");
        options.abi = self.target_abi.clone().filter(|abi| !abi.is_empty());
        options.target_options = target_options(defaults.target_option.iter().chain(&self.target_option));
        for (name, value) in [
            ("nvptx-short-ptr", self.nvptx_short_ptr.map(|on| on.to_string())),
            ("nvptx-prec-divf32", self.nvptx_prec_divf32.map(|level| level.to_string())),
            ("nvptx-prec-sqrtf32", self.nvptx_prec_sqrtf32.map(|on| on.to_string())),
        ] {
            options.target_options.extend(value.map(|value| (name.into(), value)));
        }

        options.optimization = self.level;
        options.optimize = self.optimize == Some(true);
        options.step_limit = self.opt_bisect_limit;
        options.skipped_passes = self.skip_pass.clone();
        options.position_independent =
            self.relocation_model.or(defaults.relocation_model) != Some(RelocationModel::Static);
        options.code_model = self.code_model.or(defaults.code_model).map(|model| match model {
            CodeModel::Tiny => tenon::CodeModel::Tiny,
            CodeModel::Small => tenon::CodeModel::Small,
            CodeModel::Kernel => tenon::CodeModel::Kernel,
            CodeModel::Medium => tenon::CodeModel::Medium,
            CodeModel::Large => tenon::CodeModel::Large,
        });
        options.contraction = match self.fp_contract {
            Contraction::Fast => tenon::Contraction::Fast,
            Contraction::On => tenon::Contraction::On,
            Contraction::Off => tenon::Contraction::Off,
        };
        options.file_type = match (self.dot, self.filetype) {
            (Some(stage), _) => tenon::FileType::Graph(stage),
            (None, FileType::Asm | FileType::Null) => tenon::FileType::Assembly,
            (None, FileType::Obj) => tenon::FileType::Object,
        };
        options.function_sections = self.function_sections == Some(true);
        options.data_sections = self.data_sections == Some(true);
        options.frame_pointer = self.frame_pointer.map(|choice| match choice {
            FramePointer::None => tenon::FramePointer::None,
            FramePointer::NonLeaf => tenon::FramePointer::NonLeaf,
            FramePointer::Reserved => tenon::FramePointer::Reserved,
            FramePointer::NonLeafNoReserve => tenon::FramePointer::NonLeafNoReserve,
            FramePointer::All => tenon::FramePointer::All,
        });

        options.include_folders = self.include.clone();
        options.ignored_attributes = self.ignore_attribute.clone();
        options.jobs = self.jobs.map_or(0, usize::from);
        options.verify_stages = self.verify_machineinstrs == Some(true);
        let is_wanted = |stage: &&&str| self.print_after.iter().any(|wanted| wanted == **stage || wanted == "all");
        options.print_after = LISTED_STAGES.iter().filter(is_wanted).map(|&stage| stage.into()).collect();
        options.print_changes = self.print_changed == Some(true);
        options.print_function = self.function.clone();
        options.time_stages = self.time_passes == Some(true);
        options
    }

    /// As with llc: standard output for standard input, and otherwise the input's name with a new extension.
    pub fn output_path(&self) -> Option<PathBuf> {
        let new = match self.filetype {
            _ if self.dot.is_some() => "dot",
            FileType::Asm => "s",
            FileType::Obj => "o",
            FileType::Null => return None,
        };
        Some(self.output.clone().unwrap_or_else(|| match self.input.extension() {
            _ if self.input.as_os_str() == "-" => "-".into(),
            Some(extension) if extension == "ll" || extension == "bc" => self.input.with_extension(new),
            _ => self.input.with_added_extension(new),
        }))
    }
}
