//! Living within a limit on memory, and what happens when there is no more.
//!
//! Rust aborts when an allocation fails, and each plugin has a runtime of its own that does so too. The command ends in
//! good order instead. Threads take address space for their stacks and arenas, and compile several functions at once,
//! so if they may be to blame it starts again with one.

#![allow(unsafe_code, reason = "these are calls into the C library")]

use std::{
    env,
    ffi::{CString, OsString, c_char, c_int},
    io,
    num::NonZero,
    os::unix::ffi::OsStringExt,
    path::Path,
    ptr::null,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use crate::program::Program;

/// A thread is started for each such part of a limit. glibc reserves half of this to make a thread's arena.
const THREAD_SHARE: u64 = 256 << 20;
/// Set in the environment of the run that starts again.
const ONE_THREAD: &str = "TENON_RETRYING_WITH_ONE_THREAD";

/// The last words. They are made beforehand, since nothing can be allocated by then.
static MESSAGE: OnceLock<String> = OnceLock::new();
/// The arguments and the environment of the run that starts again, each as the addresses of C strings and a null.
static RETRY: OnceLock<[Vec<usize>; 2]> = OnceLock::new();

/// The lower of the limits that `ulimit -v` and `ulimit -d` set, in bytes.
pub fn limit() -> Option<u64> {
    let limits = [libc::RLIMIT_AS, libc::RLIMIT_DATA].map(|resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: it only fills `limit`.
        unsafe { libc::getrlimit(resource, &mut limit) };
        limit.rlim_cur
    });
    limits.into_iter().filter(|&bytes| bytes != libc::RLIM_INFINITY).min()
}

/// Takes over the aborts that a failed allocation causes.
pub fn catch_exhaustion() {
    extern "C" fn on_abort(_: c_int) {
        // The C library left this in the thread that then aborted. After any other cause, the abort goes on.
        if io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM) {
            exhausted();
        }
    }
    // A backtrace would come before the abort. It takes much memory, and may overwrite the cause.
    if env::var_os("RUST_BACKTRACE").is_some() && limit().is_some() {
        // SAFETY: no other thread runs yet.
        unsafe { env::set_var("RUST_BACKTRACE", "0") };
    }
    // SAFETY: all zeros is an action with an empty mask, and the handler makes only calls that are safe in one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (on_abort as extern "C" fn(c_int) as usize, libc::SA_NODEFER);
        libc::sigaction(libc::SIGABRT, &action, std::ptr::null_mut());
    }
}

/// Names the input in the message.
pub fn blame(name: &str) {
    MESSAGE.get_or_init(|| format!("{}: error: {name}: out of memory\n", Program::current().name()));
}

/// How many threads to use in place of `jobs`, where zero means all cores, to compile from these files.
pub fn threads<'a>(jobs: usize, mut inputs: impl Iterator<Item = &'a Path>) -> usize {
    let Some(limit) = limit() else { return jobs };
    let wanted = if jobs == 0 { thread::available_parallelism().map_or(1, NonZero::get) } else { jobs };
    let threads = wanted.min((limit / THREAD_SHARE) as usize);
    // A pipe cannot be read twice.
    let is_file = |path: &Path| path != "-" && path.is_file();
    let responses = || env::args_os().filter_map(|word| Some(word.into_vec().strip_prefix(b"@")?.to_vec()));
    let can_retry = env::var_os(ONE_THREAD).is_none()
        && inputs.all(is_file)
        && responses().all(|name| is_file(OsString::from_vec(name).as_ref()));
    if threads <= 1 || !can_retry {
        return 1;
    }
    let variables = env::vars_os().chain([(ONE_THREAD.into(), "1".into())]);
    let variables = variables.map(|(name, value)| [name, value].join("=".as_ref()));
    RETRY.get_or_init(|| [c_strings(env::args_os()), c_strings(variables)]);
    threads
}

fn c_strings(words: impl Iterator<Item = OsString>) -> Vec<usize> {
    let strings = words.filter_map(|word| CString::new(word.into_vec()).ok());
    strings.map(|string| string.into_raw().cast_const()).chain([null()]).map(<*const _>::expose_provenance).collect()
}

/// Starts again with one thread if there were more, and else ends the process. It may run in a signal handler.
#[cold]
pub fn exhausted() -> ! {
    static IS_ENDING: AtomicBool = AtomicBool::new(false);
    let message = MESSAGE.get().map_or("host: error: out of memory\n", String::as_str);
    // SAFETY: the lists end in a null and their strings are never freed, and the message has that length.
    unsafe {
        if IS_ENDING.swap(true, Ordering::Relaxed) {
            loop {
                libc::pause();
            }
        }
        if let Some(lists) = RETRY.get() {
            let [arguments, environment] = lists.each_ref().map(|list| list.as_ptr().cast::<*const c_char>());
            libc::execve(c"/proc/self/exe".as_ptr(), arguments, environment);
        }
        libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        libc::_exit(1)
    }
}
