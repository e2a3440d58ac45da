//! The plugins that are installed with the library.

use std::ffi::{CStr, OsStr};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use tenon::Compiler;

fn own_path() -> Option<PathBuf> {
    // SAFETY: `Dl_info` is plain pointers, and its name lives as long as this library is loaded.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(own_path as *const _, &mut info) != 0).then(|| CStr::from_ptr(info.dli_fname))?
    };
    fs::canonicalize(OsStr::from_bytes(name.to_bytes())).ok()
}

/// A compiler with each plugin of the folder `tenon` beside this library.
pub fn installed() -> tenon::Result<Compiler> {
    let entries = own_path().and_then(|path| fs::read_dir(path.with_file_name("tenon")).ok());
    let mut paths: Vec<_> = entries.into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "so"));
    paths.sort();
    let mut compiler = Compiler::new();
    paths.iter().try_for_each(|path| compiler.load(path))?;
    Ok(compiler)
}
