//! LLVM's numbers for PTX's state spaces.

pub const GENERIC: u32 = 0;
pub const GLOBAL: u32 = 1;
pub const SHARED: u32 = 3;
pub const CONSTANT: u32 = 4;
pub const LOCAL: u32 = 5;
pub const TENSOR: u32 = 6;
pub const CLUSTER: u32 = 7;
pub const PARAMETER: u32 = 101;

/// The modifier that names a space.
pub fn suffix(space: u32) -> Result<&'static str, String> {
    Ok(match space {
        GENERIC => "",
        GLOBAL => ".global",
        SHARED => ".shared",
        CONSTANT => ".const",
        LOCAL => ".local",
        CLUSTER => ".shared::cluster",
        PARAMETER => ".param",
        _ => return Err(format!("PTX cannot access address space {space}")),
    })
}
