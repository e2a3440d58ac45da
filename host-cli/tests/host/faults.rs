//! Interrupts, limits and errors while writing.

use std::{
    fs::{self, Permissions},
    os::unix::{
        fs::{PermissionsExt, symlink},
        process::ExitStatusExt,
    },
    process::Command,
};

use crate::{COLLATZ, Folder, fails_saying, output_of, plugin, succeeds};

/// `host` with one plugin, after a line of the shell.
fn limited(folder: &Folder, line: &str, target: &str, arguments: &[&str]) -> Command {
    let script = format!("ulimit -c 0; {line}; exec \"$@\"");
    let mut command = folder.command("sh", &["-c", &script, "sh", env!("CARGO_BIN_EXE_host"), "-load"]);
    command.arg(plugin(target)).args(arguments);
    command
}

fn names(folder: &Folder) -> Vec<String> {
    let mut names: Vec<_> =
        folder.path("").read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn functions(count: usize) -> String {
    let function =
        |index| format!("define i64 @f{index}(i64 %x) {{\n  %y = call i64 @f{}(i64 %x)\n  ret i64 %y\n}}\n", index / 2);
    (0..count).map(function).collect()
}

#[test]
fn an_interrupt_during_the_write_leaves_nothing_behind() {
    let folder = Folder::new();
    folder.write("in.ll", "@a = global { i8, [50000000 x i8] } { i8 1, [50000000 x i8] zeroinitializer }");
    let place = folder.path("").canonicalize().unwrap();
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGKILL] {
        folder.write("out.o", "old");
        let mut child = folder.host(&["powerpc"], &["-filetype=obj", "in.ll", "-o", "out.o"]).spawn().unwrap();
        let descriptors = format!("/proc/{}/fd", child.id());
        let is_writing = || {
            let open = fs::read_dir(&descriptors).into_iter().flatten().flatten();
            let mut open = open.filter_map(|entry| entry.path().read_link().ok());
            open.any(|file| file.starts_with(&place) && !file.ends_with("in.ll"))
        };
        while child.try_wait().unwrap().is_none() {
            if is_writing() {
                #[allow(unsafe_code, reason = "this is a call into the C library")]
                // SAFETY: the child has not been waited for, so the number is still its own.
                unsafe {
                    libc::kill(child.id() as i32, signal)
                };
                break;
            }
        }
        let status = child.wait().unwrap();
        assert!(status.success() || status.signal() == Some(signal), "{status}");
        assert_eq!(names(&folder), ["in.ll", "out.o"]);
        assert!(matches!(folder.path("out.o").metadata().unwrap().len(), 3 | 50_000_001..));
    }
}

#[test]
fn a_write_error_names_the_output_and_leaves_nothing_behind() {
    let folder = Folder::new();
    symlink("new", folder.path("link")).unwrap();
    for name in ["out", "link", "missing/out"] {
        let output = output_of(&mut limited(&folder, "ulimit -f 0", "powerpc", &[COLLATZ, "-o", name]));
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1));
        assert!(message.contains(&format!("cannot write {name}: ")) && !message.contains(".tmp"), "{message}");
        assert_eq!(names(&folder), ["link"]);
    }
    let redirected = limited(&folder, "ulimit -f 0; exec > file", "powerpc", &[COLLATZ, "-o", "-"]);
    fails_saying(redirected, &["cannot write to standard output"]);
}

#[test]
fn a_replaced_output_keeps_its_mode_and_a_new_one_follows_the_mask() {
    let folder = Folder::new();
    let mode_of = |name| folder.path(name).metadata().unwrap().permissions().mode() & 0o7777;
    symlink("out", folder.path("link")).unwrap();
    succeeds(limited(&folder, "umask 027", "powerpc", &[COLLATZ, "-o", "link"]));
    assert_eq!(mode_of("out"), 0o640);
    for (name, mode) in [("out", 0o600), ("out", 0o777), ("link", 0o444)] {
        fs::set_permissions(folder.path("out"), Permissions::from_mode(mode)).unwrap();
        succeeds(limited(&folder, "umask 027", "powerpc", &[COLLATZ, "-o", name]));
        assert_eq!(mode_of("out"), mode);
    }
}

#[test]
fn running_out_of_memory_is_an_error() {
    let folder = Folder::new();
    folder.write("out", "old");
    folder.write("many.ll", functions(100_000));
    // The plugin spells this out, in several times the memory that the host needs for it.
    folder.write("data.ll", "@a = global { [40000000 x i8], i8 } { [40000000 x i8] zeroinitializer, i8 1 }");
    for (line, target, input, name) in [
        ("ulimit -v 60000", "powerpc", "many.ll", "many.ll"),
        ("ulimit -d 30000", "powerpc", "many.ll", "many.ll"),
        ("ulimit -v 200000", "nvptx", "data.ll", "data.ll"),
        ("ulimit -v 60000; exec < /dev/zero", "powerpc", "-", "<stdin>"),
    ] {
        fails_saying(limited(&folder, line, target, &[input, "-o", "out"]), &[name, "out of memory"]);
        assert_eq!(folder.read("out"), "old");
    }
}

#[test]
fn what_fits_with_one_thread_fits_with_many() {
    let folder = Folder::new();
    // The second needs most of its limit only after the threads have taken theirs.
    let data = "@a = global { i8, [170000000 x i8] } { i8 1, [170000000 x i8] zeroinitializer }\n";
    for (text, line) in [(functions(10_000), "ulimit -v 400000"), (functions(2000) + data, "ulimit -v 545000")] {
        folder.write("in.ll", text);
        for jobs in ["--jobs=1", "--jobs=64"] {
            succeeds(limited(&folder, line, "powerpc", &[jobs, "-filetype=obj", "in.ll", "-o", "/dev/null"]));
        }
    }
}
