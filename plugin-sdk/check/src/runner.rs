//! Running one compiled program.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use tenon::{FileType, internal::architecture};

/// What a program printed, or why it did not end well.
pub(crate) type Outcome = Result<Vec<u8>, String>;
type Function<'a> = dyn Fn(&str, &[u8]) -> Outcome + Sync + 'a;

/// The exit status of `timeout` when time ran out.
const TIMED_OUT: i32 = 124;
/// How much of a failed command's diagnostics is shown.
const SHOWN_LINES: usize = 8;

pub(crate) enum Runner<'a> {
    Command(String),
    Function(Box<Function<'a>>),
}

impl Runner<'_> {
    pub fn run(&self, triple: &str, file: &[u8], file_type: FileType, time_limit: Duration) -> Outcome {
        let command = match self {
            Self::Function(function) => return function(triple, file),
            Self::Command(command) => command,
        };
        let folder = tempfile::tempdir().map_err(|error| format!("no temporary folder can be made: {error}"))?;
        let path = folder.path().join(if file_type == FileType::Object { "cases.o" } else { "cases.s" });
        fs::write(&path, file).map_err(|error| format!("{}: {error}", path.display()))?;
        // The shell gets the words as parameters, so none of them needs quoting.
        let words: [(_, &Path); 4] = [
            ("{file}", &path),
            ("{program}", &folder.path().join("cases")),
            ("{triple}", triple.as_ref()),
            ("{arch}", architecture(triple).as_ref()),
        ];
        let script = (1..)
            .zip(words)
            .fold(command.clone(), |script, (n, word)| script.replace(word.0, &format!("\"${{{n}}}\"")));
        let output = Command::new("timeout")
            .args([&time_limit.as_secs_f64().to_string(), "sh", "-c", &script, "sh"])
            .args(words.map(|word| word.1))
            .stdin(Stdio::null())
            .output()
            .map_err(|error| format!("`timeout` cannot be run: {error}"))?;
        match output.status.code() {
            Some(0) => Ok(output.stdout),
            Some(TIMED_OUT) => Err(format!("the command did not end within {time_limit:?}")),
            _ => {
                let errors = String::from_utf8_lossy(&output.stderr);
                let errors: String = errors.lines().take(SHOWN_LINES).map(|line| format!("\n{line}")).collect();
                Err(format!("the command ended with {}{errors}", output.status))
            }
        }
    }
}
