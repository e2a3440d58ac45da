//! Tells what a file is when it is not LLVM IR, so that the commonest mistakes get an error that names them.

use crate::error::{bail, ensure};
use crate::{Result, limits};

/// Files that are known by their first bytes.
const SIGNATURES: &[(&[u8], &str)] = &[
    (b"\x7fELF", "an ELF object file or executable"),
    (b"\xcf\xfa\xed\xfe", "a Mach-O object file or executable"),
    (b"MZ\x90\0", "a Windows executable"),
    (b"\0asm", "a WebAssembly module"),
    (b"!<arch>\n", "an archive"),
    (b"!<thin>\n", "an archive"),
    (b"PK\x03\x04", "a zip archive"),
    (b"\x1f\x8b", "compressed with gzip"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd"),
    (b"\xfd7zXZ", "compressed with xz"),
    (b"\x03\x02\x23\x07", "a SPIR-V module"),
    (b"ML\xefR", "MLIR bytecode"),
];

/// Refuses a file that is too large, empty, or of a known other kind.
pub(crate) fn check(source: &[u8]) -> Result<()> {
    ensure!(source.len() <= limits::FILE_SIZE, "the file is larger than the limit of {} bytes", limits::FILE_SIZE);
    ensure!(!source.trim_ascii_start().is_empty(), "the file is empty");
    if let Some((_, kind)) = SIGNATURES.iter().find(|(signature, _)| source.starts_with(signature)) {
        bail!("this file is {kind}, not LLVM IR");
    }
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [(1..), 0, (1..), 0, ..] | [0, (1..), 0, (1..), ..] = source {
        bail!("the file is UTF-16 or UTF-32 text; save it as UTF-8");
    }
    Ok(())
}

/// The cause to report when the first thing in a text is not LLVM IR. `rest` starts at that thing.
pub(crate) fn describe_text(rest: &[u8]) -> &'static str {
    let start = &rest[..rest.len().min(4096)];
    let mentions = |words: &[&str]| words.iter().any(|word| memchr::memmem::find(start, word.as_bytes()).is_some());
    if start.contains(&0) {
        "this is a binary file, not LLVM IR or bitcode"
    } else if mentions(&[".version ", "\t.text", "\t.file", ".globl", ".section"]) {
        "this looks like assembly, not LLVM IR"
    } else if mentions(&["#include", "#define", "#pragma", "typedef ", "return ", ");", "};"]) {
        "this looks like C or C++ source, not LLVM IR; compile it first with `clang -S -emit-llvm`"
    } else {
        "this does not look like LLVM IR: expected a definition, a declaration or a `target` line"
    }
}
