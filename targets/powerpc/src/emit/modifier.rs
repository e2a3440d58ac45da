//! Relocation modifiers: which part of which address a symbol operand stands for.

tenon_sdk::modifiers! {
    /// Its spelling follows the symbol.
    pub(crate) enum Modifier {
        None = "",
        /// The upper half, adjusted for the sign of the lower.
        High = "@ha",
        Low = "@l",
        /// Of the distance from this instruction.
        RelativeHigh = "-.@ha",
        RelativeLow = "-.@l",
        TocHigh = "@toc@ha",
        TocLow = "@toc@l",
        Got = "@got",
        GotHigh = "@got@ha",
        GotLow = "@got@l",
        Plt = "@plt",
        ThreadHigh = "@tprel@ha",
        ThreadLow = "@tprel@l",
        GotThread = "@got@tprel",
        GotThreadHigh = "@got@tprel@ha",
        GotThreadLow = "@got@tprel@l",
        /// Marks the addition of the thread pointer, for the linker to rewrite.
        ThreadMarker = "@tls",
        GotDynamic = "@got@tlsgd",
        GotDynamicHigh = "@got@tlsgd@ha",
        GotDynamicLow = "@got@tlsgd@l",
        /// Marks the call of `__tls_get_addr`, for the linker to rewrite.
        DynamicMarker = "@tlsgd",
        /// Those of the local-dynamic model, from here to the marker of its call.
        ModuleHigh = "@dtprel@ha",
        ModuleLow = "@dtprel@l",
        GotModule = "@got@tlsld",
        GotModuleHigh = "@got@tlsld@ha",
        GotModuleLow = "@got@tlsld@l",
        ModuleMarker = "@tlsld",
        /// Of the distance from `r30` to the symbol's entry in the module's own table of addresses.
        Table = "-.Lgot2..start",
        TableHigh = "-.Lgot2..start@ha",
        TableLow = "-.Lgot2..start@l",
        /// Of the distance from a prefixed instruction, from here to `GotModuleRelative`.
        Relative = "@pcrel",
        GotRelative = "@got@pcrel",
        GotThreadRelative = "@got@tprel@pcrel",
        GotDynamicRelative = "@got@tlsgd@pcrel",
        GotModuleRelative = "@got@tlsld@pcrel",
        RelativeThreadMarker = "@tls@pcrel",
        /// Of a call from code that keeps no TOC pointer.
        NoToc = "@notoc",
        Thread = "@tprel",
        Module = "@dtprel",
        // Only assembly text has those below. A plain high half is not adjusted.
        PlainHigh = "@h",
        Higher = "@higher",
        HigherAdjusted = "@highera",
        Highest = "@highest",
        HighestAdjusted = "@highesta",
        Local = "@local",
        Toc = "@toc",
        TocPlainHigh = "@toc@h",
        GotPlainHigh = "@got@h",
        ThreadPlainHigh = "@tprel@h",
        ModulePlainHigh = "@dtprel@h",
    }
}

impl Modifier {
    /// Whether it makes a prefixed instruction PC-relative.
    pub(crate) fn is_pc_relative(self) -> bool {
        (Self::Relative as u16..=Self::GotModuleRelative as u16).contains(&(self as u16))
    }
}

/// The halves of a 32-bit number that `addis` and a signed displacement add up to it.
pub(crate) fn halves(number: i64) -> Option<(i64, i64)> {
    let low = i64::from(number as i16);
    i16::try_from(number.checked_sub(low)? >> 16).ok().map(|high| (high.into(), low))
}
