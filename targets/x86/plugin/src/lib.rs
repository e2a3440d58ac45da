//! The x86-64 target as a library that a host loads.

use tenon_x86 as _;

tenon_sdk::export_plugin!();
