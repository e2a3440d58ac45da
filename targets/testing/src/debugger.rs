//! Debug information, as gdb shows it of a running program.
//!
//! A case under `cases/debugger` ends with a dialogue in comments: a command after `(gdb)`, and then lines that its answer
//! must contain, in that order.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use tenon::{FileType, Options};

use crate::{Bench, case, options};

const SEPARATOR: &str = "<next command>";

impl Bench {
    /// Runs a program under gdb to the start of `main`, and gives the answer to each of `commands`.
    pub fn gdb(&self, program: &Path, commands: &[&str]) -> Vec<String> {
        let (socket, log) = (self.fresh("socket"), self.fresh("log"));
        let qemu = (!self.is_native()).then(|| {
            let mut qemu = Command::new("timeout");
            qemu.arg("120").args(self.qemu().split(' ')).arg("-g").args([&socket, program]);
            let mut qemu = qemu.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            while !socket.exists() && qemu.try_wait().unwrap().is_none() {
                sleep(Duration::from_millis(5));
            }
            qemu
        });
        let connect = format!("target remote {}", socket.display());
        let start: &[&str] =
            if qemu.is_some() { &[&connect, "tbreak main", "continue"] } else { &["tbreak main", "run"] };
        let separator = format!("echo {SEPARATOR}");
        let all = start.iter().copied().chain(commands.iter().flat_map(|&command| [&separator, command]));
        let mut gdb = Command::new("timeout");
        gdb.args(["120", "gdb-multiarch", "-nx", "-batch"]).args(all.flat_map(|command| ["-ex", command]));
        let output = File::create(&log).unwrap();
        gdb.args(["-ex", &separator, "-ex", "kill"]).arg(program).stderr(output.try_clone().unwrap()).stdout(output);
        gdb.status().unwrap();
        qemu.into_iter().for_each(|mut qemu| _ = qemu.wait());
        let said = fs::read_to_string(log).unwrap();
        let answers: Vec<_> = said.split(SEPARATOR).skip(1).take(commands.len()).map(String::from).collect();
        assert_eq!(answers.len(), commands.len(), "{said}");
        answers
    }

    /// Checks the DWARF of `code`, and links it for a debugger.
    pub fn debuggee(&self, code: &Path) -> std::path::PathBuf {
        // gdb cannot find the libraries of a program in qemu, and needs them for a thread-local variable.
        let program = self.link(&[code], if self.is_native() { "" } else { "-static" });
        let is_object = code.extension().is_some_and(|extension| extension == "o");
        let object = if is_object { code.into() } else { self.gcc(code, "") };
        self.tool("llvm-dwarfdump-22 --verify", &[&object]);
        program
    }

    /// Holds the dialogue at the end of `source` with gdb.
    pub fn converse(&self, source: &Path, program: &Path) {
        let text = fs::read_to_string(source).unwrap();
        let lines = text.lines().skip_while(|line| !line.contains("(gdb) "));
        let mut dialogue = Vec::<(&str, Vec<&str>)>::new();
        for line in lines.map(|line| line.trim_start_matches(['/', ';', ' '])) {
            match line.strip_prefix("(gdb) ") {
                Some(command) => dialogue.push((command, Vec::new())),
                None => dialogue.last_mut().unwrap().1.push(line),
            }
        }
        assert!(dialogue.iter().any(|turn| !turn.1.is_empty()));
        let answers = self.gdb(program, &dialogue.iter().map(|turn| turn.0).collect::<Vec<_>>());
        for ((command, expected), answer) in dialogue.iter().zip(&answers) {
            let rest = expected.iter().try_fold(&answer[..], |rest, part| Some(rest.split_once(part)?.1));
            assert!(rest.is_some(), "{}: `{command}` should say {expected:#?}, not\n{answer}", self.architecture);
        }
    }

    /// Holds the dialogue of a case that clang compiles with `flags`.
    pub fn debug_case(&self, name: &str, flags: &str, options: &Options) {
        let source = case(&format!("debugger/{name}"));
        self.converse(&source, &self.debuggee(&self.tenon(&self.ir(&source, flags), options)));
    }
}

pub fn gdb_steps_through_c_and_changes_a_variable(bench: &Bench) {
    bench.debug_case("steps.c", "-O0 -gdwarf-5", &options(0, FileType::Object));
    bench.debug_case("steps.c", "-O0 -gdwarf-4", &options(0, FileType::Assembly));
}

pub fn gdb_prints_cpp_classes_and_containers(bench: &Bench) {
    bench.debug_case("classes.cpp", "-O0 -g", &options(0, FileType::Object));
}

pub fn gdb_follows_optimized_variables(bench: &Bench) {
    bench.debug_case("optimized.c", "-gdwarf-4", &options(2, FileType::Object));
    bench.debug_case("optimized.c", "-gdwarf-5", &options(2, FileType::Assembly));
}

pub fn debug_information_leaves_the_code_alone(bench: &Bench) {
    let random = bench.write("c", crate::variables::program(7));
    for (source, level) in
        [(case("exceptions.cpp"), 0), (case("exceptions.cpp"), 2), (case("debugger/optimized.c"), 2), (random, 2)]
    {
        let described = bench.ir(&source, &format!("-g -O{level}"));
        let plain = bench.make("ll", "opt-22 -S -strip-debug", &[&described], "");
        let [described, plain] = [described, plain].map(|ir| {
            let object = bench.tenon(&ir, &options(level, FileType::Object));
            let listing = bench.tool("llvm-objdump-22 -d --no-leading-addr", &[&object]);
            // Labels have other names where debug information adds its own.
            let lines = listing.lines().skip(2).filter(|line| line.contains('\t'));
            lines.map(|line| line.split('\t').next().unwrap().to_owned()).collect::<Vec<_>>()
        });
        assert!(plain.len() > 100 && described == plain, "{} -O{level}: {}", bench.architecture, source.display());
    }
}
