//! Small cases for every operation, and an interpreter that gives their right results. The kit checks a target with them,
//! and the tests here check the graph stages.

mod bytes;
pub mod cases;
mod interpreter;
#[cfg(test)]
mod tests;

use tenon_abi::Opcode;

pub use bytes::{ByteOrder, Lanes, agrees};
pub use interpreter::{Interpreter, REGION};

/// The operations that have no expansion.
pub const CORE: &[Opcode] = &[
    Opcode::ADD,
    Opcode::AND,
    Opcode::OR,
    Opcode::XOR,
    Opcode::SHL,
    Opcode::LSHR,
    Opcode::ASHR,
    Opcode::LOAD,
    Opcode::STORE,
    Opcode::ZEXT_LOAD,
    Opcode::TRUNC_STORE,
    Opcode::TRUNC,
    Opcode::ZEXT,
    Opcode::BRANCH_CC,
    Opcode::COMPARE_SWAP,
];
