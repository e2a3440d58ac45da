//! Small targets that test the boundary, written with the public SDK alone. They share one library, since linking is
//! the slowest part of building them.

mod faulty;
mod pairs;
mod sliver;

tenon_sdk::export_plugin!();
