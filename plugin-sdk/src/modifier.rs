//! Relocation modifiers: which part of which address a symbol operand stands for.

/// Declares a target's relocation modifiers as an enum, each with its spelling in assembly. The first is that of a
/// plain symbol.
///
/// ```
/// use tenon_sdk::{Operand, Symbol};
///
/// tenon_sdk::modifiers! {
///     enum Modifier { None = "", High = "%hi", Low = "%lo" }
/// }
///
/// let high = Modifier::High.of(Operand::symbol(Symbol(0), 0));
/// assert_eq!(Modifier::on(high).spelling(), "%hi");
/// assert_eq!(Modifier::spelled("%lo"), Ok(Modifier::Low));
/// assert!(Modifier::spelled("%middle").is_err());
/// ```
#[macro_export]
macro_rules! modifiers {
    (
        $(#[$meta:meta])*
        $visibility:vis enum $modifier:ident { $($(#[$item_meta:meta])* $name:ident = $spelling:literal),* $(,)? }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility enum $modifier {
            $($(#[$item_meta])* $name,)*
        }

        #[allow(dead_code)]
        impl $modifier {
            const ALL: &[(Self, &str)] = &[$((Self::$name, $spelling)),*];

            /// `symbol` under this modifier.
            pub fn of(self, symbol: $crate::Operand) -> $crate::Operand {
                symbol.modified(self as u16)
            }

            /// The modifier that a `SYMBOL` operand is under.
            pub fn on(symbol: $crate::Operand) -> Self {
                Self::ALL[usize::from(symbol.detail)].0
            }

            /// How assembly writes it.
            pub fn spelling(self) -> &'static str {
                Self::ALL[self as usize].1
            }

            /// The modifier that assembly writes so.
            pub fn spelled(spelling: &str) -> $crate::Result<Self> {
                let known = Self::ALL.iter().find(|known| known.1 == spelling);
                Ok(known.ok_or_else(|| format!("the modifier {spelling} is not known"))?.0)
            }
        }
    };
}
