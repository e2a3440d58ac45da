//! The registers, instructions and selector that the `.rules` files generate.

use tenon_sdk::{Flags, Operand};

use crate::PowerPc;

include!(concat!(env!("OUT_DIR"), "/rules.rs"));
