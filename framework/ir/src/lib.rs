//! Tenon's LLVM IR readers, data layout and verifier.
