//! The x86-64 target as a library that a host loads.

use tenon_x86 as _;

tenon_sdk::export_plugin!();

// Loading the shared unwinder would be a noticeable part of a small module's compile.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code, reason = "it declares nothing")]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}
