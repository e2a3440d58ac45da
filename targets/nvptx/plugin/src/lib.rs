//! The NVPTX target as a plugin.

use tenon_nvptx as _;

tenon_sdk::export_plugin!();
