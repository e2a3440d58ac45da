//! What the tests of the Linux targets share: programs, generators of more, and the means to run them under qemu.

mod bench;
pub mod conventions;
pub mod expressions;
pub mod floats;
pub mod frames;
pub mod linking;
pub mod operands;
pub mod programs;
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

/// Makes a test of each function that is listed, which takes a [`Bench`], on each of some architectures.
#[macro_export]
macro_rules! shared_tests {
    ($architectures:expr; $($module:ident::$name:ident,)*) => {$(
        #[test]
        fn $name() {
            $architectures.map($crate::Bench::new).iter().for_each($module::$name);
        }
    )*};
}
