//! The keys of the options that the host gives every target, beside those that its manifest lists.

/// The whole target triple.
pub const TRIPLE: &str = "triple";
/// The CPU, if one was chosen.
pub const CPU: &str = "cpu";
/// Features with commas between them, each after `+`, `-` or neither. Some may be empty.
pub const FEATURES: &str = "features";
/// A digit from 0 to 3.
pub const OPTIMIZATION: &str = "optimization";
/// `pic` or `static`.
pub const RELOCATION_MODEL: &str = "relocation-model";
/// The code model, if one was chosen.
pub const CODE_MODEL: &str = "code-model";
/// The data layout, if the module states one.
pub const DATA_LAYOUT: &str = "data-layout";
/// The module flag of this name, if it has one.
pub const TARGET_ABI: &str = "target-abi";
/// The module flag of this name, if it has one.
pub const FLOAT_ABI: &str = "float-abi";
/// The module flag `PIC Level`, if it has one: 1 for `-fpic`, and 2 for `-fPIC`.
pub const PIC_LEVEL: &str = "pic-level";
/// How many thread-local variables the module names, rounded up to a power of two, if it names any.
pub const THREAD_LOCALS: &str = "thread-locals";
/// With its name after this: a module flag that the host does not know, and whose value is a string or a list of them.
/// Commas separate those.
pub const MODULE_FLAG: &str = "module-flag:";

/// The names that no target's own option may have. Any other name is the target's if its manifest lists it.
pub const RESERVED: [&str; 8] =
    [TRIPLE, CPU, FEATURES, OPTIMIZATION, RELOCATION_MODEL, CODE_MODEL, DATA_LAYOUT, TARGET_ABI];
