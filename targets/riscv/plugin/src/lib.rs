//! The RISC-V target as a library that a host loads.

use tenon_riscv as _;

tenon_sdk::export_plugin!();
