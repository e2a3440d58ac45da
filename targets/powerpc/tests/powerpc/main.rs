//! The PowerPC target, tested by running what it makes under qemu, for all three ABIs.

mod assembler;
mod builtins;
mod cases;
mod debugging;
mod environment;
mod generated;
mod later_cpus;
mod linking;
mod matrices;
mod objects;
mod selection;
mod vector_intrinsics;
mod vector_unit;

const ARCHITECTURES: [&str; 3] = ["powerpc64le", "powerpc64", "powerpc"];
