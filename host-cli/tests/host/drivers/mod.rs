//! `tenon-cc`, `tenon-c++` and `cargo tenon`, run from a shell as they are installed.

mod cargo;
mod clang;
mod shared_builds;

use std::{env, fs, os::unix::fs::symlink, path::Path, process::Command};

use crate::{Folder, output_of, plugin, succeeds};

pub const PROGRAMS: [&str; 5] = [
    env!("CARGO_BIN_EXE_host"),
    env!("CARGO_BIN_EXE_tenon"),
    env!("CARGO_BIN_EXE_tenon-cc"),
    env!("CARGO_BIN_EXE_tenon-cxx"),
    env!("CARGO_BIN_EXE_cargo-tenon"),
];

/// Whether Tenon has made some of the code in a file.
pub fn is_tenons(folder: &Folder, file: &str) -> bool {
    let comment = succeeds(folder.command("llvm-readelf-22", &["--string-dump=.comment", file]));
    comment.contains(concat!("Tenon ", env!("CARGO_PKG_VERSION")))
}

/// A folder with some files, and with Tenon installed in it.
struct Project {
    folder: Folder,
}

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let folder = Folder::new();
        let place = |name: &str| {
            fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
            folder.path(name)
        };
        for program in PROGRAMS.map(Path::new) {
            symlink(program, place("bin/_").with_file_name(program.file_name().unwrap())).unwrap();
        }
        symlink("tenon-cxx", place("bin/tenon-c++")).unwrap();
        for name in ["powerpc", "x86"] {
            symlink(plugin(name), place(&format!("plugins/lib{name}.so"))).unwrap();
        }
        files.iter().for_each(|(name, text)| fs::write(place(name), text).unwrap());
        Self { folder }
    }

    /// A shell in which a refusal is an error, and which has nothing of the build that runs the tests.
    fn shell(&self, script: &str) -> Command {
        let mut shell = self.folder.command("bash", &["-eo", "pipefail", "-c", script]);
        let kept = ["HOME", "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"];
        shell.env_clear().envs(env::vars_os().filter(|variable| kept.iter().any(|name| variable.0 == *name)));
        shell.env("PATH", format!("{}:{}", self.folder.path("bin").display(), env::var("PATH").unwrap()));
        shell.env("TENON_PLUGIN_PATH", self.folder.path("plugins")).env("TENON_FALLBACK", "0");
        shell
    }

    /// Both streams of a script that must succeed.
    #[track_caller]
    fn run(&self, script: &str) -> String {
        let output = output_of(&mut self.shell(&format!("exec 2>&1\n{script}")));
        let printed = String::from_utf8_lossy(&output.stdout).into_owned();
        assert!(output.status.success(), "{script}\n{printed}");
        printed
    }

    /// Both streams of a command that must fail.
    #[track_caller]
    fn fails(&self, command: &str) -> String {
        self.run(&format!("if {command}; then exit 1; fi"))
    }

    fn is_tenons(&self, file: &str) -> bool {
        is_tenons(&self.folder, file)
    }
}

#[track_caller]
fn has_once(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.matches(word).count() == 1), "{words:?} in {text}");
}

#[test]
fn host_has_a_second_name() {
    let project = Project::new(&[]);
    has_once(&project.fails("tenon absent.ll"), &["tenon: error: absent.ll"]);
    assert!(project.run("tenon completions bash").contains("_tenon()"));
}
