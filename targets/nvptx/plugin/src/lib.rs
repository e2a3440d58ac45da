//! The NVPTX target as a plugin.

use tenon_nvptx as _;

tenon_sdk::export_plugin!();

// Kernels are small, and loading the shared unwinder would be a twenty-fifth of the time that one takes.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code, reason = "it declares nothing")]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}
