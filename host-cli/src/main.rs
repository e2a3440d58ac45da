//! The `host` command: arguments, files and diagnostics around the `tenon` library.

mod arguments;
mod files;

use std::{error::Error, fmt::Write, io::IsTerminal, process::ExitCode, time::Duration};

use arguments::Arguments;
use tenon::{Compiler, FileType, Input};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    // A panic while compiling reaches the user as an error that names the function.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let outcome = std::panic::catch_unwind(|| run(&Arguments::from_command_line()).map_err(|error| error.to_string()));
    match outcome.unwrap_or_else(|_| Err("internal error; set RUST_BACKTRACE=1 to see where".into())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("host: error: {message}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Result<()> {
    let mut compiler = Compiler::new();
    for plugin in &arguments.load {
        compiler.load(plugin)?;
    }
    if arguments.list_targets {
        return files::write("-".as_ref(), list_targets(&compiler).as_bytes());
    }
    let module = files::read(&arguments.input)?;
    let libraries = arguments.link.iter().map(|path| files::read(path)).collect::<Result<Vec<_>>>()?;
    let input = libraries
        .iter()
        .fold(Input::new(&module.name, &module.bytes), |input, library| input.link(&library.name, &library.bytes));
    let options = arguments.options();
    if arguments.verify_only {
        return Ok(tenon::verify(input, &options)?);
    }
    if options.file_type == FileType::Object && arguments.output_path() == *"-" && std::io::stdout().is_terminal() {
        return Err("an object file is not written to a terminal; name a file with -o".into());
    }
    let output = compiler.compile(input, &options).map_err(|error| match error {
        tenon::Error::Target(message) if message.contains("loaded targets") => {
            format!("{message}\nadd one with --load PLUGIN")
        }
        error => error.to_string(),
    })?;
    eprint!("{}{}", output.listings, time_table(&output.times));
    files::write(&arguments.output_path(), &output.bytes)
}

fn time_table(times: &[(&str, Duration)]) -> String {
    let total: Duration = times.iter().map(|entry| entry.1).sum();
    let row = |&(stage, time): &(&str, Duration)| {
        format!("{stage:<10}{:>10.3} ms {:>5.1}%\n", time.as_secs_f64() * 1e3, 100.0 * time.div_duration_f64(total))
    };
    times.iter().chain((!times.is_empty()).then_some(&("total", total))).map(row).collect()
}

fn list_targets(compiler: &Compiler) -> String {
    let mut text = String::new();
    for target in compiler.targets() {
        let _ = writeln!(text, "{} {}: {}", target.name, target.version, target.description);
        for (label, names) in [
            ("triples", &target.triples),
            ("CPUs", &target.cpus),
            ("features", &target.features),
            ("options", &target.options),
        ] {
            if !names.is_empty() {
                let _ = writeln!(text, "  {label}: {}", names.join(", "));
            }
        }
    }
    if text.is_empty() { "no targets are loaded; add one with --load PLUGIN\n".into() } else { text }
}
