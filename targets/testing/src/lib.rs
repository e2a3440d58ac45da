//! What the tests of the Linux targets share: programs, generators of more, and the means to run them, most under qemu.

mod bench;
pub mod bytes;
pub mod conventions;
pub mod debugger;
pub mod expressions;
pub mod floats;
pub mod frames;
pub mod linking;
pub mod operands;
pub mod profiles;
pub mod programs;
pub mod signatures;
pub mod variables;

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

/// Makes a test of each function that every Linux target must pass, on each of some architectures.
#[macro_export]
macro_rules! shared_tests {
    ($architectures:expr) => {
        $crate::shared_tests! {
            $architectures;
            bytes::merged_accesses_agree_with_llc,
            bytes::memcmp_may_be_the_programs_own,
            debugger::gdb_steps_through_c_and_changes_a_variable,
            debugger::gdb_prints_cpp_classes_and_containers,
            debugger::gdb_follows_optimized_variables,
            debugger::debug_information_leaves_the_code_alone,
            floats::strict_comparisons_raise_just_their_exceptions,
            floats::strict_conversions_raise_invalid_outside_their_range,
            floats::strict_operations_see_the_rounding_mode,
            floats::vector_arithmetic_keeps_subnormal_numbers,
            floats::moves_keep_a_signalling_nan,
            frames::probes_skip_no_page,
            frames::probes_are_as_close_as_asked,
            frames::unwinding_works_at_every_instruction,
            profiles::gprof_sees_who_calls_whom,
            profiles::patchable_entries_are_listed_and_empty,
            profiles::a_profile_sorts_functions_into_sections,
            variables::no_variable_shows_a_wrong_value,
        }
    };
    ($architectures:expr; $($module:ident::$name:ident,)*) => {$(
        #[test]
        fn $name() {
            $architectures.map($crate::Bench::new).iter().for_each($crate::$module::$name);
        }
    )*};
}
