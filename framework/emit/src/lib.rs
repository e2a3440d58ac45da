//! Tenon's output: sections, symbols and data, as assembly text or ELF.
