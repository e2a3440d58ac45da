//! The `ptx-run` command.

use std::process::{Command, Output};

fn run(text: &str) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Command::new(env!("CARGO_BIN_EXE_ptx-run")).arg(file.path()).output().unwrap()
}

#[test]
fn main_prints_and_gives_the_exit_status() {
    let output = run(&crate::compiled::compile(
        r#"DEVICE int printf(const char *, ...);
        DEVICE int start(int argc, char **argv) asm("main");
        DEVICE int start(int argc, char **argv) {
            printf("%d|%5s|%-4c|%#x|%lld|%hhu|%%|", -3, "ab", 'z', 255, -1ll << 40, 257);
            printf("%08.3f|%g|%.2e|%*d|%.2s|%+.3d\n", 3.14159, 1e-5, 12345.678, -3, 7, "xyz", 5);
            return 42;
        }"#,
        "-O2",
    ));
    let expected = "-3|   ab|z   |0xff|-1099511627776|1|%|0003.142|1e-05|1.23e+04|7  |xy|+005\n";
    assert_eq!(String::from_utf8_lossy(&output.stdout), expected, "{output:?}");
    assert_eq!(output.status.code(), Some(42));
}

#[test]
fn a_fault_is_reported() {
    let output = run(".func main() {\n trap;\n}");
    assert!(String::from_utf8_lossy(&output.stderr).contains("line 2: trap"), "{output:?}");
    assert_eq!(output.status.code(), Some(125));
}
