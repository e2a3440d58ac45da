//! The relocation modifiers: which part of which address of a symbol an instruction takes.

use tenon_sdk::Operand;

/// A `High` part is 20 bits, and a `Low` part is the signed 12 bits that remain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Modifier {
    None,
    High,
    Low,
    RelativeHigh,
    /// Its symbol is the label of the `auipc` that has the high part.
    RelativeLow,
    /// The entry of the global offset table that holds the address.
    Got,
    /// The offset from the thread pointer.
    ThreadHigh,
    ThreadLow,
    /// The entry that holds that offset.
    InitialExec,
    /// The entry that `__tls_get_addr` takes.
    GeneralDynamic,
}

impl Modifier {
    /// Each in order, with its spelling.
    pub const ALL: [(Self, &str); 10] = [
        (Self::None, ""),
        (Self::High, "%hi"),
        (Self::Low, "%lo"),
        (Self::RelativeHigh, "%pcrel_hi"),
        (Self::RelativeLow, "%pcrel_lo"),
        (Self::Got, "%got_pcrel_hi"),
        (Self::ThreadHigh, "%tprel_hi"),
        (Self::ThreadLow, "%tprel_lo"),
        (Self::InitialExec, "%tls_ie_pcrel_hi"),
        (Self::GeneralDynamic, "%tls_gd_pcrel_hi"),
    ];

    /// `symbol` under this modifier.
    pub fn of(self, symbol: Operand) -> Operand {
        symbol.modified(self as u16)
    }

    /// The modifier that `symbol` is under, and its spelling.
    pub fn on(symbol: Operand) -> (Self, &'static str) {
        Self::ALL[usize::from(symbol.detail)]
    }
}

/// The high and low parts of the low word of `number`.
pub(crate) fn split(number: i64) -> (i64, i64) {
    (number.wrapping_add(0x800) >> 12 & 0xf_ffff, number << 52 >> 52)
}
