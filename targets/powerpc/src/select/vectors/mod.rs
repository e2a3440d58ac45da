//! Selection for AltiVec and VSX.
//!
//! Instructions number the bytes of a register from the most significant. So on a little-endian machine, lane 0 is
//! last in *register order*; with that, a bitcast is free on either kind.

mod constants;
mod exchange;
mod lanes;
mod memory;
mod predicates;
mod shuffles;
