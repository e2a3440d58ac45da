//! An installed `host` in real builds, by the commands of docs/recipes.md.

use std::{env, fs, os::unix::fs::symlink};

use crate::{COLLATZ, Folder, SAXPY, plugin, succeeds};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// What the commands under a heading print, in a folder with the examples, and with `host` laid out as installed.
fn follow(heading: &str) -> (Folder, String) {
    let folder = Folder::new();
    let script = format!("mkdir -p bin lib/tenon; cp -r '{ROOT}/examples' .; cp '{}' bin", env!("CARGO_BIN_EXE_host"));
    succeeds(folder.command("bash", &["-ec", &script]));
    for name in ["nvptx", "powerpc"] {
        symlink(plugin(name), folder.path(&format!("lib/tenon/lib{name}.so"))).unwrap();
    }
    let page = fs::read_to_string(format!("{ROOT}/docs/recipes.md")).unwrap();
    let section = page.split_once(&format!("## {heading}\n")).unwrap().1;
    let commands = section.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0;
    let mut shell = folder.command("bash", &["-ec", commands]);
    shell.env("PATH", format!("{}:{}", folder.path("bin").display(), env::var("PATH").unwrap()));
    shell.env_remove("MAKEFLAGS");
    let printed = succeeds(shell);
    (folder, printed)
}

#[test]
fn make_builds_a_program() {
    let printed = follow("C with make").1;
    assert!(printed.contains("host -O2") && printed.ends_with("1229 primes below 10000\n"), "{printed}");
}

#[test]
fn cmake_builds_a_program() {
    let (folder, printed) = follow("C or C++ with CMake");
    assert!(printed.ends_with("1229 primes below 10000\n"), "{printed}");
    assert!(folder.path("target/primes/CMakeFiles/primes.dir/primes.c.o.bc").exists());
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
