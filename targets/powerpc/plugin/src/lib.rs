//! The PowerPC target as a library that a host loads.

use tenon_powerpc as _;

tenon_sdk::export_plugin!();
