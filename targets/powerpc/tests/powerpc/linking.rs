//! Relocation models, shared libraries, and the sections that a linker may drop.

use tenon_testing::{Bench, linking};

use crate::ARCHITECTURES;

#[test]
fn shared_libraries_run_with_every_kind_of_program() {
    ARCHITECTURES.map(Bench::new).iter().for_each(linking::shared_libraries_run_with_every_kind_of_program);
}

#[test]
fn static_programs_survive_the_collection_of_sections() {
    ARCHITECTURES.map(Bench::new).iter().for_each(linking::static_programs_survive_the_collection_of_sections);
}
