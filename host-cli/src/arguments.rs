//! The command line, which takes llc's spellings.

use std::{ffi::OsString, path::PathBuf};

use clap::{CommandFactory, Parser, ValueEnum, builder::PossibleValuesParser};

const EXAMPLES: &str = "\
Long options take one dash or two, and `=` or a space before their value.

Examples:
  host --load targets/libnvptx.so -mcpu=sm_80 kernel.ll -o kernel.ptx
  host --load targets/libpowerpc.so -O2 -filetype=obj program.bc -o program.o
  host --verify-only module.ll";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum RelocationModel {
    Pic,
    Static,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum FileType {
    Asm,
    Obj,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum FramePointer {
    None,
    NonLeaf,
    All,
}

/// Compiles LLVM IR through target plugins.
#[derive(Parser)]
#[command(name = "host", version, after_help = EXAMPLES, args_override_self = true)]
pub struct Arguments {
    /// LLVM IR as text or bitcode; `-` is standard input
    #[arg(default_value = "-")]
    pub input: PathBuf,
    /// Where to write; `-` is standard output [default: INPUT with the output's extension]
    #[arg(short, value_name = "OUT")]
    output: Option<PathBuf>,
    /// What to write
    #[arg(long, value_name = "TYPE", default_value = "asm")]
    filetype: FileType,
    /// Take the definitions that the module needs from this library of IR
    #[arg(long, value_name = "FILE")]
    pub link: Vec<PathBuf>,
    /// Only read and verify the input, which needs no plugin
    #[arg(long)]
    pub verify_only: bool,
    /// Threads that compile functions; the output is the same for any number [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,

    /// Load the targets of this plugin
    #[arg(long, value_name = "PLUGIN", help_heading = "Target")]
    pub load: Vec<PathBuf>,
    /// List the loaded targets with their triples, CPUs and features
    #[arg(long, help_heading = "Target")]
    pub list_targets: bool,
    /// The target triple [default: the module's, else the only loaded target's]
    #[arg(long, value_name = "TRIPLE", help_heading = "Target")]
    mtriple: Option<String>,
    /// The CPU of functions that name none
    #[arg(long, value_name = "CPU", help_heading = "Target")]
    mcpu: Option<String>,
    /// Features to switch on or off
    #[arg(long, value_name = "+A,-B", allow_hyphen_values = true, help_heading = "Target")]
    mattr: Vec<String>,
    /// An option of the target's own, from those that --list-targets shows
    #[arg(long, value_name = "NAME[=VALUE]", help_heading = "Target")]
    target_option: Vec<String>,

    /// 0 compiles quickest; 1 to 3 all optimize
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 2, value_parser = clap::value_parser!(u8).range(..=3), help_heading = "Code")]
    level: u8,
    /// Whether the code may be loaded at any address
    #[arg(long, value_name = "MODEL", default_value = "pic", help_heading = "Code")]
    relocation_model: RelocationModel,
    /// Give each function a section of its own
    #[arg(long, help_heading = "Code")]
    function_sections: bool,
    /// Give each variable a section of its own
    #[arg(long, help_heading = "Code")]
    data_sections: bool,
    /// Which functions keep a frame pointer [default: as each one's attribute says]
    #[arg(long, value_name = "WHICH", help_heading = "Code")]
    frame_pointer: Option<FramePointer>,

    /// List each function on standard error after these stages
    #[arg(long, value_name = "STAGE", value_delimiter = ',', value_parser = stage_names(), help_heading = "Seeing inside")]
    print_after: Vec<String>,
    /// List only this function
    #[arg(long, value_name = "NAME", help_heading = "Seeing inside")]
    function: Option<String>,
    /// Print where the time went on standard error
    #[arg(long, help_heading = "Seeing inside")]
    time_passes: bool,
    /// Check each function after legalizing and after register allocation
    #[arg(long, help_heading = "Seeing inside")]
    verify_machineinstrs: bool,
}

fn stage_names() -> PossibleValuesParser {
    PossibleValuesParser::new(tenon::STAGES.iter().copied().chain(["all"]))
}

impl Arguments {
    /// Exits with a message if the command line is wrong, or asks for help.
    pub fn from_command_line() -> Self {
        let command = Self::command();
        let is_long = |name: &str| {
            ["help", "version"].contains(&name)
                || command.get_arguments().any(|argument| argument.get_long() == Some(name))
        };
        let respell = |word: OsString| match word.to_str().and_then(|text| text.strip_prefix('-')) {
            Some(text) if is_long(text.split('=').next().unwrap_or(text)) => format!("--{text}").into(),
            _ => word,
        };
        Self::parse_from(std::env::args_os().map(respell))
    }

    pub fn options(&self) -> tenon::Options {
        let mut options = tenon::Options::default();
        options.triple = self.mtriple.clone();
        options.cpu = self.mcpu.clone();
        options.features = self.mattr.join(",");
        options.optimization = self.level;
        options.position_independent = self.relocation_model == RelocationModel::Pic;
        options.file_type = match self.filetype {
            FileType::Asm => tenon::FileType::Assembly,
            FileType::Obj => tenon::FileType::Object,
        };
        options.function_sections = self.function_sections;
        options.data_sections = self.data_sections;
        options.frame_pointer = self.frame_pointer.map(|choice| match choice {
            FramePointer::None => tenon::FramePointer::None,
            FramePointer::NonLeaf => tenon::FramePointer::NonLeaf,
            FramePointer::All => tenon::FramePointer::All,
        });
        let pairs = self.target_option.iter().map(|option| option.split_once('=').unwrap_or((option, "true")));
        options.target_options = pairs.map(|(name, value)| (name.into(), value.into())).collect();
        options.jobs = self.jobs.map_or(0, usize::from);
        options.verify_stages = self.verify_machineinstrs;
        let is_wanted = |stage: &&&str| self.print_after.iter().any(|wanted| wanted == **stage || wanted == "all");
        options.print_after = tenon::STAGES.iter().filter(is_wanted).map(|&stage| stage.into()).collect();
        options.print_function = self.function.clone();
        options.time_stages = self.time_passes;
        options
    }

    /// As with llc: standard output for standard input, and otherwise the input's name with a new extension.
    pub fn output_path(&self) -> PathBuf {
        let new = if self.filetype == FileType::Obj { "o" } else { "s" };
        self.output.clone().unwrap_or_else(|| match self.input.extension() {
            _ if self.input.as_os_str() == "-" => "-".into(),
            Some(extension) if extension == "ll" || extension == "bc" => self.input.with_extension(new),
            _ => self.input.with_added_extension(new),
        })
    }
}
