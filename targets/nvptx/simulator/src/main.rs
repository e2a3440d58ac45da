//! `ptx-run FILE.ptx` calls the module's `main` on one thread and exits with its result.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use ptx_run::Machine;

/// The exit status when the simulator, rather than the program, ends the run.
const STOPPED: u8 = 125;

fn run(path: &Path) -> Result<u8, Box<dyn std::error::Error>> {
    let mut machine = Machine::load(&std::fs::read_to_string(path)?)?;
    let zeros: Vec<Vec<u8>> = machine.parameter_sizes("main")?.into_iter().map(|size| vec![0; size]).collect();
    let result = machine.call("main", &zeros.iter().map(Vec::as_slice).collect::<Vec<_>>());
    std::io::stdout().write_all(&machine.take_output())?;
    Ok(result?.first().copied().unwrap_or(0))
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [path] = arguments.as_slice() else {
        eprintln!("usage: ptx-run FILE.ptx");
        return STOPPED.into();
    };
    let status = run(Path::new(path)).unwrap_or_else(|error| {
        eprintln!("ptx-run: {}: {error}", path.display());
        STOPPED
    });
    status.into()
}
