//! The relocation modifiers: which part of which address of a symbol an instruction takes.

tenon_sdk::modifiers! {
    /// A `High` part is 20 bits, and a `Low` part is the signed 12 bits that remain.
    pub(crate) enum Modifier {
        None = "",
        High = "%hi",
        Low = "%lo",
        RelativeHigh = "%pcrel_hi",
        /// Its symbol is the label of the `auipc` that has the high part.
        RelativeLow = "%pcrel_lo",
        /// The entry of the global offset table that holds the address.
        Got = "%got_pcrel_hi",
        /// The offset from the thread pointer.
        ThreadHigh = "%tprel_hi",
        ThreadLow = "%tprel_lo",
        /// Marks the instruction that adds the thread pointer to the high part.
        ThreadAdd = "%tprel_add",
        /// The entry that holds the offset.
        InitialExec = "%tls_ie_pcrel_hi",
        /// The entry that `__tls_get_addr` takes.
        GeneralDynamic = "%tls_gd_pcrel_hi",
    }
}

/// The high and low parts of the low word of `number`.
pub(crate) fn split(number: i64) -> (i64, i64) {
    (number.wrapping_add(0x800) >> 12 & 0xf_ffff, number << 52 >> 52)
}
