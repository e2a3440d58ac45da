//! How many threads a driver may use within a parallel build.

use std::{env, num::NonZero, thread};

use jobserver::{Acquired, Client};

use crate::memory;

/// A thread is worth starting for each so many bytes of bitcode.
const BYTES_FOR_A_THREAD: usize = 128 << 10;

/// Where threads come from, besides the one that the process is.
pub enum Supply {
    /// One for each token that is free at once. Waiting for one would only hold up the job that has started already.
    Jobserver(Client),
    Nothing,
    /// No build tool counts them.
    AllCores,
}

/// Leave to run some threads, until it is dropped.
pub struct Threads {
    pub count: usize,
    _tokens: Vec<Acquired>,
}

impl Supply {
    /// Call it before any file is opened, which could take the number of a descriptor that make has closed.
    pub fn from_environment() -> Self {
        #[allow(unsafe_code, reason = "the descriptors are inherited")]
        // SAFETY: nothing else in this process owns them, and they are checked to be pipes.
        let found = unsafe { Client::from_env_ext(true) };
        match found.client {
            _ if memory::limit().is_some() => Self::Nothing,
            Ok(client) => Self::Jobserver(client),
            // A serial make has no jobserver, and one before 4.4 keeps it from all but recursive rules.
            Err(_) if found.var.is_some() || env::var_os("MAKELEVEL").is_some() => Self::Nothing,
            Err(_) => Self::AllCores,
        }
    }

    /// The threads for compiling so many bytes of bitcode.
    pub fn take(&self, bytes: usize) -> Threads {
        let wanted = match bytes.div_ceil(BYTES_FOR_A_THREAD) {
            0 | 1 => 1,
            worth => worth.min(thread::available_parallelism().map_or(1, NonZero::get)),
        };
        match self {
            Self::Jobserver(client) => {
                let tokens: Vec<_> = (1..wanted).map_while(|_| client.try_acquire().ok()?).collect();
                Threads { count: 1 + tokens.len(), _tokens: tokens }
            }
            Self::Nothing => Threads { count: 1, _tokens: Vec::new() },
            Self::AllCores => Threads { count: wanted, _tokens: Vec::new() },
        }
    }
}
