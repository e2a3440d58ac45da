//! What the tests of the Linux targets share: programs, generators of more, and the means to run them under qemu.

mod bench;
pub mod expressions;
pub mod linking;
pub mod operands;
pub mod signatures;

pub use bench::{Bench, both_ways, case, options};

/// Makes a test of each case that is listed, with its extension and clang's flags, on each of some architectures.
#[macro_export]
macro_rules! cases {
    ($architectures:expr; $($name:ident $extension:literal $($flags:literal)?,)*) => {$(
        #[test]
        fn $name() {
            for architecture in $architectures {
                $crate::Bench::new(architecture).check(concat!(stringify!($name), $extension), concat!($($flags)?));
            }
        }
    )*};
}
