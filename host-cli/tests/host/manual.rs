//! The commands in the manual, with `host` laid out as it is installed.

use std::{env, fs, os::unix::fs::symlink};

use crate::{
    COLLATZ, Folder, SAXPY,
    drivers::{PROGRAMS, is_tenons},
    plugin, succeeds,
};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The shell commands of a page from `heading` on, a block at a time.
fn blocks(page: &str, heading: &str) -> Vec<String> {
    let text = fs::read_to_string(format!("{ROOT}/{page}")).unwrap();
    let blocks = text.split_once(heading).unwrap().1.split("```sh\n").skip(1);
    blocks.map(|block| block.split_once("```").unwrap().0.to_owned()).collect()
}

/// Runs commands in a folder that has what a built checkout has, and gives what they print.
fn run(commands: &str) -> (Folder, String) {
    let folder = Folder::new();
    let layout = "mkdir -p bin lib targets target; ln -s ../targets lib/tenon; ln -s ../bin target/release";
    let script = format!("{layout}; cp -r '{ROOT}/examples' .; cp '{}' bin", PROGRAMS.join("' '"));
    succeeds(folder.command("bash", &["-ec", &script]));
    for name in ["nvptx", "powerpc", "riscv", "x86"] {
        symlink(plugin(name), folder.path(&format!("targets/lib{name}.so"))).unwrap();
    }
    let mut shell = folder.command("bash", &["-eo", "pipefail", "-c", commands]);
    shell.env("PATH", format!("{}:{}", folder.path("bin").display(), env::var("PATH").unwrap()));
    shell.env_remove("MAKEFLAGS").env_remove("MAKELEVEL");
    let printed = succeeds(shell);
    (folder, printed)
}

fn follow(heading: &str) -> (Folder, String) {
    run(&blocks("docs/recipes.md", &format!("## {heading}\n"))[0])
}

#[test]
fn the_first_commands_of_each_page_work() {
    let pages = ["command", "input", "nvptx", "objects", "optimizer", "powerpc", "riscv", "x86"];
    let firsts = pages.map(|page| blocks(&format!("docs/{page}.md"), "#").remove(0));
    for commands in firsts.iter().chain(&blocks("README.md", "`make` builds")[..1]) {
        assert!(commands.contains("host "), "{commands}");
        run(commands);
    }
}

#[test]
fn make_builds_a_program() {
    let (folder, printed) = follow("C with make");
    assert!(is_tenons(&folder, "examples/c/primes") && printed.ends_with("1229 primes below 10000\n"), "{printed}");
}

#[test]
fn cmake_builds_a_program() {
    let (folder, printed) = follow("C or C++ with CMake");
    assert!(printed.ends_with("1229 primes below 10000\n"), "{printed}");
    assert!(is_tenons(&folder, "target/primes/primes"));
}

#[test]
fn host_alone_builds_a_program() {
    assert_eq!(follow("C without the drivers").1, "1229 primes below 10000\n");
}

#[test]
fn a_kernel_links_with_libdevice() {
    let ptx = follow("CUDA with libdevice").0.read("wave.ptx");
    assert!(ptx.contains(".entry wave") && ptx.contains("ex2.approx") && !ptx.contains(".extern"), "{ptx}");
}

#[test]
fn the_output_does_not_depend_on_where_or_how_it_is_made() {
    let folder = Folder::new();
    fs::create_dir(folder.path("elsewhere")).unwrap();
    for (source, kind) in [(SAXPY, "-filetype=asm"), (COLLATZ, "-filetype=asm"), (COLLATZ, "-filetype=obj")] {
        // Without a name of its own, the module must not take that of its file.
        let text = fs::read_to_string(source).unwrap().replace("source_filename", ";");
        folder.write("one.ll", &text);
        folder.write("elsewhere/other.ll", &text);
        succeeds(folder.host(&["nvptx", "powerpc"], &[kind, "--jobs=1", "one.ll", "-o", "first"]));
        let mut other = folder.host(&["powerpc", "nvptx"], &[kind, "--jobs=3", "./other.ll", "-o", "../second"]);
        other.current_dir(folder.path("elsewhere")).env_clear().env("TZ", "Asia/Tokyo");
        succeeds(other);
        assert!(fs::read(folder.path("first")).unwrap() == fs::read(folder.path("second")).unwrap(), "{source} {kind}");
    }
}
