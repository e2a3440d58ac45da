//! The PowerPC target, tested by running what it makes under qemu, for all three ABIs.

mod cases;
mod generated;
mod linking;
mod signatures;
mod tools;
