//! The command without a subcommand: one module in, one file out.

use std::{error::Error, io::IsTerminal};

use tenon::{Compiler, ErrorKind, FileType, Input};

use crate::{
    Result,
    arguments::Arguments,
    configuration::{Configuration, Defaults},
    files::{self, Module},
    memory, messages, plugins,
};

pub fn run(arguments: &Arguments) -> Result<()> {
    memory::blame(&files::name(&arguments.input));
    #[cfg(target_env = "gnu")]
    crate::heap::prepare_once(|| arguments.input.metadata().map_or(0, |file| file.len()));
    let options = arguments.options(&Defaults::default());
    if arguments.verify_only {
        let (module, libraries) = (files::map(&arguments.input)?, files::map_all(&arguments.link)?);
        return Ok(tenon::verify(&linked(&module, &libraries), &within_limits(arguments, &Defaults::default()))?);
    }
    let configuration = arguments.config.as_deref().map(Configuration::read).transpose()?.unwrap_or_default();
    let compiler = plugins::find(&arguments.load, &configuration.plugins)?;
    configuration.check_architectures(&compiler)?;
    if arguments.asks_for_targets() {
        return list_targets(&compiler, arguments, &options);
    }
    let destination = arguments.output_path();
    let is_printed = destination.as_ref().is_some_and(|path| *path == *"-");
    if options.file_type == FileType::Object && is_printed && std::io::stdout().is_terminal() {
        return Err("an object file is not written to a terminal; name a file with -o".into());
    }

    let module = files::map(&arguments.input)?;
    let triple = || Ok(compiler.target_for(Some(&linked(&module, &[])), &options).map_err(with_advice)?.1);
    let defaults = configuration.defaults(triple)?;
    let libraries = files::map_all(arguments.link.iter().chain(&defaults.link))?;
    let options = within_limits(arguments, &defaults);
    let output = compiler.compile(&linked(&module, &libraries), &options).map_err(with_advice)?;
    // The process is about to end, which frees the targets' tables sooner.
    std::mem::forget(compiler);
    messages::report(&output);
    destination.map_or(Ok(()), |path| files::write(&path, &output.bytes))
}

/// The options, with no more threads than there is room for.
fn within_limits(arguments: &Arguments, defaults: &Defaults) -> tenon::Options {
    let mut options = arguments.options(defaults);
    let inputs = [&arguments.input].into_iter().chain(&arguments.config).chain(&arguments.link).chain(&defaults.link);
    options.jobs = memory::threads(options.jobs, inputs.map(AsRef::as_ref));
    options
}

fn linked<'a>(module: &'a Module, libraries: &'a [Module]) -> Input<'a> {
    let input = Input::new(&module.name, &module.bytes);
    libraries.iter().fold(input, |input, library| input.link(&library.name, &library.bytes))
}

fn with_advice(error: tenon::Error) -> Box<dyn Error> {
    match error.kind() {
        ErrorKind::NoTarget => format!("{error}\nchoose one with -mtriple, or {}", plugins::HOW_TO_ADD).into(),
        _ => error.into(),
    }
}

/// Lists the target that the command line chooses, or all of them if it chooses none.
fn list_targets(compiler: &Compiler, arguments: &Arguments, options: &tenon::Options) -> Result<()> {
    let module = (arguments.input != *"-").then(|| files::map(&arguments.input)).transpose()?;
    let input = module.as_ref().map(|module| linked(module, &[]));
    let is_chosen = module.is_some() || options.triple.is_some() || options.architecture.is_some();
    let listing = match is_chosen {
        true => plugins::list([compiler.target_for(input.as_ref(), options).map_err(with_advice)?.0]),
        false => plugins::list(compiler.targets()),
    };
    files::print(listing.as_bytes())
}
