//! The choices for one compilation.

use std::path::PathBuf;

use crate::{ErrorKind, Result};

/// What to write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileType {
    /// Assembly text, or PTX.
    #[default]
    Assembly,
    /// An ELF object. Not every target has them.
    Object,
    /// No code, but a Graphviz picture of each function's graph after one of the [`STAGES`](crate::STAGES) from
    /// `build` to `improve`. It is for people: its form may change.
    Graph(&'static str),
}

/// How far apart a program's code and data may lie. Each target's ABI gives the distances.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names are all that targets agree on")]
pub enum CodeModel {
    Tiny,
    Small,
    Kernel,
    Medium,
    Large,
}

/// When a floating-point multiplication and an addition may be fused, and so rounded once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Contraction {
    /// Never, but for `llvm.fma`.
    Off,
    /// Where the IR allows it, by the `contract` flag or `llvm.fmuladd`.
    #[default]
    On,
    /// Wherever the operations are not strict ones.
    Fast,
}

/// Which functions keep a frame pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FramePointer {
    /// Only those that need one.
    None,
    /// Those that make calls. The others leave its register alone.
    NonLeaf,
    /// All.
    All,
    /// Those that make calls. The others may use its register for anything.
    NonLeafNoReserve,
    /// Only those that need one. The others leave its register alone.
    Reserved,
}

/// How to compile. Start from `Options::default()` and set what differs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The target triple. By default it is the module's, or else the first of the only target that is no fallback.
    pub triple: Option<String>,
    /// An architecture to put in place of the triple's first part.
    pub architecture: Option<String>,
    /// The CPU of the functions that name none.
    pub cpu: Option<String>,
    /// Features to switch on or off after each function's own, as in `+vsx,-altivec`.
    pub features: String,
    /// The variant of the target's ABI, such as `lp64d`. A module's `target-abi` flag must agree with it.
    pub abi: Option<String>,
    /// 0 skips the stages that only make the code better; 1 to 3 all run them.
    pub optimization: u8,
    /// Whether to optimize the IR first, as LLVM's `opt` would: for the input of a front end that has no optimizer.
    pub optimize: bool,
    /// Has the optimizer take only so many steps, on one thread, and say in the listings what the last did. Bisecting on
    /// it finds the step that breaks a program.
    pub step_limit: Option<u64>,
    /// The passes that the optimizer leaves out, by name.
    pub skipped_passes: Vec<String>,
    /// Whether the code may be loaded at any address. It may by default.
    pub position_independent: bool,
    /// Overrules the module's code model. A target that lacks it refuses it.
    pub code_model: Option<CodeModel>,
    /// When to fuse floating-point operations.
    pub contraction: Contraction,
    /// What to write.
    pub file_type: FileType,
    /// Whether each function gets a section of its own, which the linker can drop.
    pub function_sections: bool,
    /// Whether each variable gets a section of its own.
    pub data_sections: bool,
    /// The folders in which `.incbin` and `.include` find files for an object, in order. No other file is ever read.
    pub include_folders: Vec<PathBuf>,
    /// Holds for the functions that have no `frame-pointer` attribute.
    pub frame_pointer: Option<FramePointer>,
    /// Options that the target's manifest lists, and their values.
    pub target_options: Vec<(String, String)>,
    /// Attributes to drop that would otherwise be errors. An unknown one in bitcode is named by its number.
    pub ignored_attributes: Vec<String>,
    /// How many threads compile functions; 0, the default, is one for each core. The output does not depend on it.
    pub jobs: usize,
    /// Whether to check each function after each pass of the optimizer, after legalizing and after register allocation.
    pub verify_stages: bool,
    /// The [`STAGES`](crate::STAGES) after which to list each function: any but `read` and `write`.
    pub print_after: Vec<String>,
    /// Whether to list a function after each pass of the optimizer that changes it.
    pub print_changes: bool,
    /// The only function to list or draw.
    pub print_function: Option<String>,
    /// Whether to time each stage.
    pub time_stages: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            triple: None,
            architecture: None,
            cpu: None,
            features: String::new(),
            abi: None,
            optimization: 2,
            optimize: false,
            step_limit: None,
            skipped_passes: Vec::new(),
            position_independent: true,
            code_model: None,
            contraction: Contraction::On,
            file_type: FileType::Assembly,
            function_sections: false,
            data_sections: false,
            include_folders: Vec::new(),
            frame_pointer: None,
            target_options: Vec::new(),
            ignored_attributes: Vec::new(),
            jobs: 0,
            verify_stages: false,
            print_after: Vec::new(),
            print_changes: false,
            print_function: None,
            time_stages: false,
        }
    }
}

/// The one of `choices` that `value` names.
fn choose<T: Copy>(name: &str, value: &str, choices: &[(&str, T)]) -> Result<T> {
    choices.iter().find(|choice| choice.0 == value).map(|choice| choice.1).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
        ErrorKind::Options.error(format!("`{name}` is one of {}, and not `{value}`", names.join(", ")))
    })
}

impl Options {
    /// Sets the field with this name from text, as the libraries for C and Python do. It adds to a field that is a list.
    /// The fields for listings and times cannot be set so.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let switch = || choose(name, value, &[("true", true), ("false", false)]);
        let wrong = |what: &str| ErrorKind::Options.error(format!("`{name}` is {what}, and not `{value}`"));
        match name {
            "triple" => self.triple = Some(value.into()),
            "architecture" => self.architecture = Some(value.into()),
            "cpu" => self.cpu = Some(value.into()),
            "features" => self.features = value.into(),
            "abi" => self.abi = Some(value.into()),
            "optimization" => self.optimization = choose(name, value, &[("0", 0), ("1", 1), ("2", 2), ("3", 3)])?,
            "optimize" => self.optimize = switch()?,
            "position_independent" => self.position_independent = switch()?,
            "function_sections" => self.function_sections = switch()?,
            "data_sections" => self.data_sections = switch()?,
            "verify_stages" => self.verify_stages = switch()?,
            "file_type" => {
                self.file_type =
                    choose(name, value, &[("assembly", FileType::Assembly), ("object", FileType::Object)])?;
            }
            "code_model" => {
                use CodeModel::{Kernel, Large, Medium, Small, Tiny};
                let models =
                    [("tiny", Tiny), ("small", Small), ("kernel", Kernel), ("medium", Medium), ("large", Large)];
                self.code_model = Some(choose(name, value, &models)?);
            }
            "contraction" => {
                let kinds = [("off", Contraction::Off), ("on", Contraction::On), ("fast", Contraction::Fast)];
                self.contraction = choose(name, value, &kinds)?;
            }
            "frame_pointer" => {
                let kinds =
                    [("none", FramePointer::None), ("non-leaf", FramePointer::NonLeaf), ("all", FramePointer::All)];
                self.frame_pointer = Some(choose(name, value, &kinds)?);
            }
            "jobs" => self.jobs = value.parse().map_err(|_| wrong("a number"))?,
            "include_folders" => self.include_folders.push(value.into()),
            "ignored_attributes" => self.ignored_attributes.push(value.into()),
            "target_options" => {
                let (name, value) = value.split_once('=').ok_or_else(|| wrong("NAME=VALUE"))?;
                self.target_options.push((name.into(), value.into()));
            }
            _ => return Err(ErrorKind::Options.error(format!("there is no option `{name}`"))),
        }
        Ok(())
    }

    /// How many threads may take functions. Steps are counted in the order that they are taken.
    pub(crate) fn threads(&self) -> usize {
        if self.step_limit.is_some() { 1 } else { self.jobs }
    }
}
