//! Tenon's code generator, from LLVM IR to allocated machine instructions.
