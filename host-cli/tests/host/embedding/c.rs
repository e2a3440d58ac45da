//! The C library, laid out as it is installed.

use std::os::unix::fs::symlink;
use std::process::Stdio;
use std::{env, fs};

use super::{ROOT, blocks};
use crate::{Folder, plugin, succeeds};

/// A folder with the examples, and with the library under `prefix`.
fn installed() -> Folder {
    let (folder, library) = (Folder::new(), plugin("tenon_capi"));
    succeeds(folder.command(format!("{ROOT}/framework/capi/install"), &[library.to_str().unwrap(), "prefix", "1.0.0"]));
    fs::create_dir(folder.path("prefix/lib/tenon")).unwrap();
    for name in ["x86", "nvptx"] {
        symlink(plugin(name), folder.path(&format!("prefix/lib/tenon/lib{name}.so"))).unwrap();
    }
    symlink(format!("{ROOT}/examples"), folder.path("examples")).unwrap();
    folder
}

/// Builds a program of `framework/capi/tests` as `program`.
fn built(name: &str) -> Folder {
    let (folder, source) = (installed(), format!("{ROOT}/framework/capi/tests/{name}.c"));
    let strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-g", "-pthread", "-Iprefix/include"];
    let link = [&source, "-o", "program", "-Lprefix/lib", "-ltenon", "-Wl,-rpath,$ORIGIN/prefix/lib"];
    succeeds(folder.command("gcc", &[&strict[..], &link].concat()));
    folder
}

#[test]
fn the_example_builds_both_ways_and_is_clean_under_valgrind() {
    let folder = installed();
    let valgrind =
        "valgrind -q --error-exitcode=9 --leak-check=full --errors-for-leak-kinds=definite ./square".to_owned();
    for commands in blocks("c", "sh").into_iter().chain([valgrind]) {
        let mut shell = folder.command("bash", &["-ec", &commands]);
        shell.env("PREFIX", folder.path("prefix")).env_remove("MAKEFLAGS");
        let printed = succeeds(shell);
        assert!(printed.contains(".target sm_80") && printed.ends_with("square(6) + 6 = 42\n"), "{printed}");
    }
}

#[test]
fn errors_are_values_and_threads_share_handles() {
    let folder = built("handles");
    assert_eq!(succeeds(folder.command(folder.path("program"), &[plugin("riscv").to_str().unwrap()])), "done\n");
}

#[test]
fn memory_and_mappings_stay_level() {
    let (folder, count) = (built("level"), if env::var("STRESS_SEEDS").is_ok() { "100000" } else { "4000" });
    let mut command = folder.command(folder.path("program"), &[count]);
    // glibc counts the freed blocks in its cache as used.
    command.env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");
    assert!(succeeds(command).starts_with("level"));
}

#[test]
fn gdb_and_perf_can_name_its_functions() {
    let folder = built("run");
    folder.write("in.c", "static __attribute__((noinline)) int five_less(int count) {\nreturn count - 5;\n}\nint outer(void) { return five_less(5); }");
    succeeds(folder.command("clang-22", &["-g", "-c", "-emit-llvm", "in.c"]));
    let commands = ["set breakpoint pending on", "break five_less", "run", "backtrace", "continue"]
        .map(|command| ["-ex", command]);
    let arguments = [&["-nx", "-batch"], commands.as_flattened(), &["--args", "./program", "in.bc", "outer"]].concat();
    let said = succeeds(folder.command("gdb-multiarch", &arguments));
    let parts = ["five_less (count=5) at in.c:2", "in outer () at in.c:4", "in main (", "exited normally"];
    assert!(parts.iter().all(|part| said.contains(part)), "{said}");

    for wanted in ["0", "1"] {
        let mut command = folder.command(folder.path("program"), &["in.bc", "outer"]);
        let child = command.env("TENON_PERF_MAP", wanted).stdout(Stdio::piped()).spawn().unwrap();
        let (path, output) = (format!("/tmp/perf-{}.map", child.id()), child.wait_with_output().unwrap());
        let (address, map) = (String::from_utf8(output.stdout).unwrap(), fs::read_to_string(&path).unwrap_or_default());
        _ = fs::remove_file(path);
        let has = |start: &str, name| map.lines().any(|line| line.starts_with(start) && line.ends_with(name));
        assert!(
            output.status.success() && (has(&address, " outer") && has("", " five_less")) == (wanted == "1"),
            "{map}"
        );
    }
}
