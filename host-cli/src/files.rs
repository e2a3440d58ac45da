//! Reading inputs and writing the output, where `-` is the standard stream.

use std::{
    fs,
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use crate::Result;

/// A file's contents, and its name for messages.
pub struct Source {
    pub name: String,
    pub bytes: Vec<u8>,
}

pub fn read(path: &Path) -> Result<Source> {
    let (name, bytes) = if path == "-" {
        let mut bytes = Vec::new();
        ("<stdin>".to_owned(), io::stdin().read_to_end(&mut bytes).map(|_| bytes))
    } else {
        (path.display().to_string(), fs::read(path))
    };
    Ok(Source { bytes: bytes.map_err(|error| format!("{name}: {error}"))?, name })
}

pub fn read_all<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Vec<Source>> {
    paths.into_iter().map(|path| read(path)).collect()
}

/// The other end of the pipe was closed, as `head` does. That needs no message.
#[derive(Debug, thiserror::Error)]
#[error("the output's reader has left")]
pub struct ReaderLeft;

pub fn print(bytes: &[u8]) -> Result<()> {
    write("-".as_ref(), bytes)
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let written = if path == "-" {
        io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())
    } else if let Some(file) = replaceable(path) {
        replace(&file, bytes)
    } else {
        fs::write(path, bytes)
    };
    written.map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => ReaderLeft.into(),
        _ if path == "-" => format!("cannot write to standard output: {error}").into(),
        _ => format!("cannot write {}: {error}", path.display()).into(),
    })
}

/// The plain file, old or new, that `path` stands for. Anything else can only be written through: a device, a pipe, an
/// open stream such as `/dev/stdout`, or a link that leads to no name.
fn replaceable(path: &Path) -> Option<PathBuf> {
    match path.is_symlink() {
        _ if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) => None,
        true if path.starts_with("/dev") || path.starts_with("/proc") => None,
        true => path.canonicalize().ok(),
        false => Some(path.to_owned()),
    }
}

/// Gives `path` its new contents all at once, or leaves it as it was.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // A limit on the size of files would otherwise end the process, and leave the temporary file behind.
    #[allow(unsafe_code, reason = "this is a call into the C library")]
    // SAFETY: it installs no handler.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN)
    };
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
    let mut file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
