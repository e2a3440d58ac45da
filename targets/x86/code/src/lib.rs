//! The x86-64 instruction set as one table, and the text and bytes that follow from it.
