//! A program: its modules, and what its last compilation gave.

use std::sync::LazyLock;

use tenon::{Compiler, ErrorKind, Input};
// A crate that is never named is not linked, and so registers nothing.
use tenon_nvptx as _;

use crate::Status;
use crate::options::Choices;

static COMPILER: LazyLock<tenon::Result<Compiler>> = LazyLock::new(|| {
    let mut compiler = Compiler::new();
    compiler.add_bundled(tenon_sdk::private::registered_targets(&tenon::internal::HOST))?;
    Ok(compiler)
});

pub struct Module {
    pub name: String,
    pub bytes: Vec<u8>,
    /// Whether only what the others need is taken from it.
    pub is_lazy: bool,
}

#[derive(Default)]
pub struct Program {
    pub modules: Vec<Module>,
    pub ptx: Vec<u8>,
    pub log: String,
}

type Outcome<T> = Result<T, (Status, String)>;

fn failure(error: &tenon::Error) -> (Status, String) {
    let status = match error.kind() {
        ErrorKind::Input => Status::InvalidIr,
        ErrorKind::Options => Status::InvalidOption,
        _ => Status::Compilation,
    };
    (status, error.to_string())
}

impl Program {
    /// Does `work` on all modules together.
    fn run<T>(
        &self,
        words: &[String],
        work: impl FnOnce(&Input<'_>, &tenon::Options) -> tenon::Result<T>,
    ) -> Outcome<T> {
        let choices = Choices::parse(words).map_err(|message| (Status::InvalidOption, message))?;
        let (lazy, whole): (Vec<_>, Vec<_>) = self.modules.iter().partition(|module| module.is_lazy);
        let mut input = match whole.first() {
            Some(first) => Input::new(&first.name, &first.bytes),
            None if lazy.is_empty() => return Err((Status::NoModule, "the program has no module".into())),
            None => Input::new("<empty>", b"source_filename = \"\""),
        };
        input = whole.iter().skip(1).fold(input, |input, module| input.join(&module.name, &module.bytes));
        input = lazy.iter().fold(input, |input, module| input.link(&module.name, &module.bytes));
        work(&input.amend(&choices.flags, &choices.attributes), &choices.options).map_err(|error| failure(&error))
    }

    fn report(&mut self, outcome: Outcome<String>) -> Status {
        let (status, log) = outcome
            .map_or_else(|(status, message)| (status, format!("error: {message}\n")), |log| (Status::Success, log));
        self.log = log;
        status
    }

    pub fn verify(&mut self, words: &[String]) -> Status {
        self.report(self.run(words, tenon::verify).map(|()| String::new()))
    }

    pub fn compile(&mut self, words: &[String]) -> Status {
        self.ptx.clear();
        let output = self.run(words, |input, options| COMPILER.as_ref().map_err(Clone::clone)?.compile(input, options));
        let outcome = output.map(|output| {
            self.ptx = output.bytes;
            output.warnings.iter().map(|warning| format!("warning: {warning}\n")).collect()
        });
        self.report(outcome)
    }
}
