//! The target's own options.

use tenon_sdk::{Options, Result};

/// How a `float` is divided.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Division {
    Approximate,
    /// To within two units in the last place, over the full range.
    Full,
    Exact,
    /// Exact, even where the function's mode flushes subnormal numbers.
    Unflushed,
}

pub(super) fn division(options: &Options<'_>) -> Result<Option<Division>> {
    let level = |text: &str| match text {
        "0" => Ok(Division::Approximate),
        "1" => Ok(Division::Full),
        "2" => Ok(Division::Exact),
        "3" => Ok(Division::Unflushed),
        _ => Err(format!("nvptx-prec-divf32 is 0, 1, 2 or 3, not `{text}`").into()),
    };
    options.get("nvptx-prec-divf32").map(level).transpose()
}

pub(super) fn switch(options: &Options<'_>, name: &str) -> Result<Option<bool>> {
    let is_on = |text: &str| match text {
        "true" | "1" => Ok(true),
        "false" | "0" => Ok(false),
        _ => Err(format!("{name} is true, 1, false or 0, not `{text}`").into()),
    };
    options.get(name).map(is_on).transpose()
}
