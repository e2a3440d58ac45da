//! Gives a file its new contents all at once, or leaves it as it was, with nothing beside it however the process ends.

#![allow(unsafe_code, reason = "these are calls into the C library")]

use std::{
    ffi::CString,
    fs::{self, File, Metadata, OpenOptions, Permissions},
    io::{self, Write},
    mem::MaybeUninit,
    os::{
        fd::AsRawFd,
        unix::{
            ffi::OsStrExt,
            fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown},
        },
    },
    path::{Path, PathBuf},
    ptr::null_mut,
};

/// As many links as Linux follows.
const MOST_LINKS: usize = 40;

/// A plain file, old or new.
pub struct Replaceable {
    path: PathBuf,
    old: Option<Metadata>,
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref())
}

impl Replaceable {
    /// The file that `path` leads to. Anything else can only be written through: a device, a pipe, or an open stream
    /// such as `/dev/stdout`.
    pub fn at(path: &Path) -> Option<Self> {
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            match path.symlink_metadata().ok() {
                Some(link) if link.is_symlink() => {
                    let folder = folder_of(&path).canonicalize().ok().filter(|folder| !folder.starts_with("/proc"))?;
                    path = folder.join(path.read_link().ok()?);
                }
                old => return old.as_ref().is_none_or(Metadata::is_file).then_some(Self { path, old }),
            }
        }
        None
    }

    pub fn replace(&self, bytes: &[u8]) -> io::Result<()> {
        let mut options = OpenOptions::new();
        options.write(true).mode(if self.old.is_some() { 0o600 } else { 0o666 });
        // A file without a name vanishes even if the process is killed. Some file systems have none, such as NFS.
        if let Ok(file) = options.clone().custom_flags(libc::O_TMPFILE).open(folder_of(&self.path)) {
            self.fill(&file, bytes)?;
            let is_named = self.old.is_none() && link(&file, &self.path).is_ok();
            if is_named || self.rename_from(|name| link(&file, name), |()| Ok(())).is_ok() {
                return Ok(());
            }
        }
        self.rename_from(|name| options.create_new(true).open(name), |file| self.fill(file, bytes))
    }

    fn fill(&self, mut file: &File, bytes: &[u8]) -> io::Result<()> {
        file.write_all(bytes)?;
        let Some(old) = &self.old else { return Ok(()) };
        // Only root may give a file away, and set-ID bits must not pass to another owner or group.
        let has_group = fchown(file, None, Some(old.gid())).is_ok();
        let has_owner = fchown(file, Some(old.uid()), None).is_ok();
        let mode = old.mode() & if has_group && has_owner { 0o7777 } else { 0o777 };
        // A file system without modes, such as FAT, refuses this, and has none to keep.
        _ = file.set_permissions(Permissions::from_mode(mode));
        Ok(())
    }

    /// Has `create` make a file of a temporary name and `finish` complete it, then renames it. Interrupts wait until
    /// that name is gone.
    fn rename_from<T>(
        &self,
        create: impl FnMut(&Path) -> io::Result<T>,
        finish: impl FnOnce(&T) -> io::Result<()>,
    ) -> io::Result<()> {
        let _held = HeldSignals::new();
        let temporary = tempfile::Builder::new().make_in(folder_of(&self.path), create)?;
        finish(temporary.as_file())?;
        fs::rename(temporary.path(), &self.path)?;
        temporary.into_temp_path().disable_cleanup(true);
        Ok(())
    }
}

/// Gives an open file a name.
fn link(file: &File, name: &Path) -> io::Result<()> {
    let (from, to) =
        (CString::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?, CString::new(name.as_os_str().as_bytes())?);
    // SAFETY: both are C strings.
    match unsafe { libc::linkat(libc::AT_FDCWD, from.as_ptr(), libc::AT_FDCWD, to.as_ptr(), libc::AT_SYMLINK_FOLLOW) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Blocks all signals while it lives, and holds the mask from before. No other thread runs by then.
struct HeldSignals(MaybeUninit<libc::sigset_t>);

impl HeldSignals {
    fn new() -> Self {
        let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        // SAFETY: the first call fills `all`, and the second `before`.
        unsafe {
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), before.as_mut_ptr());
        }
        Self(before)
    }
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        // SAFETY: `new` filled the mask.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, self.0.as_ptr(), null_mut()) };
    }
}
