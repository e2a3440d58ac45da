//! What clang would do with a command line, as `clang -###` prints it.

use std::{
    ffi::{OsStr, OsString},
    io::{self, Write},
    os::unix::ffi::{OsStrExt, OsStringExt},
    process::{Command, ExitCode, ExitStatus},
};

use crate::{
    Result,
    drivers::{cannot_run, exit_code},
};

/// What starts the lines that `-###` prints about clang itself, besides that of its version.
const INTRODUCTIONS: [&str; 8] = [
    "Target: ",
    "Thread model: ",
    "InstalledDir: ",
    "Build config: ",
    "Configuration file: ",
    "System configuration file directory: ",
    "User configuration file directory: ",
    " (in-process)",
];

#[derive(Default)]
pub struct Plan {
    pub jobs: Vec<Job>,
    /// What clang says of itself under `-v`.
    pub introduction: Vec<u8>,
    /// The warnings about the command line.
    pub diagnostics: Vec<u8>,
}

/// One program that clang would run.
#[derive(Clone)]
pub struct Job {
    pub program: OsString,
    pub arguments: Vec<OsString>,
}

impl Plan {
    pub fn parse(mut text: &[u8]) -> Self {
        let mut plan = Self::default();
        while !text.is_empty() {
            match Job::parse(&mut text).ok_or_else(|| take_line(&mut text)) {
                Ok(job) => plan.jobs.push(job),
                Err(line) if is_introduction(&String::from_utf8_lossy(line)) => plan.introduction.extend(line),
                Err(line) => plan.diagnostics.extend(line),
            }
        }
        plan
    }
}

fn take_line<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let line = text.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
    *text = &text[line.len()..];
    line
}

fn is_introduction(line: &str) -> bool {
    line.contains("clang version ") || INTRODUCTIONS.iter().any(|start| line.starts_with(start))
}

/// Takes a space and a word in double quotes from the start of `text`. The word may span lines.
fn quoted_word(text: &mut &[u8]) -> Option<OsString> {
    let (mut bytes, mut word) = (text.strip_prefix(b" \"")?.iter(), Vec::new());
    loop {
        match bytes.next()? {
            b'"' => break,
            b'\\' => word.push(*bytes.next()?),
            &byte => word.push(byte),
        }
    }
    *text = bytes.as_slice();
    Some(OsString::from_vec(word))
}

/// A space and the word, in quotes if it needs them, as both clang's `-v` and a response file have it.
fn spaced(word: &OsStr, is_quoted: bool) -> Vec<u8> {
    let is_escaped = |byte: &u8| b"\"\\$".contains(byte);
    let is_special = |byte: &u8| is_escaped(byte) || byte.is_ascii_whitespace() || *byte == b'\'';
    let bytes = word.as_bytes();
    if !is_quoted && !bytes.is_empty() && !bytes.iter().any(is_special) {
        return [b" ", bytes].concat();
    }
    let escaped = bytes.iter().flat_map(|byte| is_escaped(byte).then_some(b'\\').into_iter().chain([*byte]));
    [b' ', b'"'].into_iter().chain(escaped).chain([b'"']).collect()
}

impl Job {
    /// Takes a job's line from the start of `text`, if one is there.
    pub fn parse(text: &mut &[u8]) -> Option<Self> {
        let mut words = std::iter::from_fn(|| quoted_word(text));
        let job = Self { program: words.next()?, arguments: words.collect() };
        take_line(text);
        Some(job)
    }

    pub fn has(&self, flag: &str) -> bool {
        self.arguments.iter().any(|word| word == flag)
    }

    /// The word after each `flag`.
    pub fn values(&self, flag: &str) -> impl DoubleEndedIterator<Item = &OsStr> {
        self.arguments.windows(2).filter(move |pair| pair[0] == flag).map(|pair| pair[1].as_os_str())
    }

    pub fn value(&self, flag: &str) -> Option<&str> {
        self.values(flag).next_back()?.to_str()
    }

    /// The rest of the last word that starts with `prefix`.
    pub fn joined(&self, prefix: &str) -> Option<&str> {
        self.arguments.iter().rev().find_map(|word| word.to_str()?.strip_prefix(prefix))
    }

    /// Whether clang itself does the work, and so reports its own failure.
    pub fn is_clang(&self) -> bool {
        self.arguments.first().is_some_and(|first| first == "-cc1" || first == "-cc1as")
    }

    /// The line that `clang -v` prints, in which CMake and libtool look for the linker's folders.
    pub fn line(&self) -> Vec<u8> {
        [spaced(&self.program, true), self.spaced_arguments(), b"\n".into()].concat()
    }

    fn spaced_arguments(&self) -> Vec<u8> {
        self.arguments.iter().flat_map(|word| spaced(word, false)).collect()
    }

    /// Runs it by `execute`, with a response file if the system cannot take all the arguments.
    pub fn run(&self, mut execute: impl FnMut(&mut Command) -> io::Result<ExitStatus>) -> Result<ExitCode> {
        let mut command = Command::new(&self.program);
        let mut outcome = execute(command.args(&self.arguments));
        if outcome.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::ArgumentListTooLong) {
            let mut file = tempfile::NamedTempFile::new()?;
            file.write_all(&self.spaced_arguments())?;
            outcome =
                execute(Command::new(&self.program).arg(["@".as_ref(), file.path().as_os_str()].join(OsStr::new(""))));
        }
        exit_code(&command, outcome.map_err(|error| cannot_run(&command, error))?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_word_survives_printing_and_parsing() {
        let words = [&b"plain"[..], b"", b"a b", b"\"q\" \\ $x 'y'", b"two\n \"lines\"", b"\xff"];
        let line: Vec<u8> = words.iter().flat_map(|word| spaced(OsStr::from_bytes(word), true)).collect();
        let text = [&b"clang version 22\nTarget: x\nclang: warning: unused\n"[..], &line, b"\n \"ld\"\n"].concat();
        let plan = Plan::parse(&text);
        assert_eq!(plan.diagnostics, b"clang: warning: unused\n");
        assert_eq!(plan.jobs.iter().map(|job| &job.program).collect::<Vec<_>>(), ["plain", "ld"]);
        assert!(plan.jobs[0].arguments.iter().map(|word| word.as_bytes()).eq(words[1..].iter().copied()));
    }
}
