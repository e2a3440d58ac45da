//! What one hook tells another about a function.

use tenon_sdk::{Slot, Symbol};

#[derive(Clone, Copy, Default)]
pub(crate) struct FunctionState {
    /// Whether 32-bit code needs `r30` to point to the global offset table, or to the module's own table.
    pub uses_got: bool,
    /// Whether it calls through a pointer, and then needs its TOC pointer back.
    pub restores_toc: bool,
    /// Whether the prologue saves the TOC pointer for all those calls.
    pub saves_toc_once: bool,
    /// Whether the prologue saves `lr`.
    pub saves_link: bool,
    /// Whether the function preserves the registers of `coldcc`.
    pub is_cold: bool,
    /// Whether its caller need not have made the parameter area that ELFv1 otherwise always has.
    pub lacks_parameter_area: bool,
    /// The slot through which an integer leaves a float register.
    pub transfer_slot: Option<Slot>,
    /// The thread-local variable that stands for all the local-dynamic ones.
    pub module_tls_symbol: Option<Symbol>,
}
