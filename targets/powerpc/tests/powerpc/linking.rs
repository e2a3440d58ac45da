//! Relocation models, shared libraries, and the sections that a linker may drop.

use tenon_testing::{Bench, linking};

use crate::ARCHITECTURES;

#[test]
fn shared_libraries_run_with_every_kind_of_program() {
    ARCHITECTURES.map(Bench::new).iter().for_each(linking::shared_libraries_run_with_every_kind_of_program);
}

#[test]
fn the_large_code_model_reaches_data_beyond_two_gibibytes() {
    let source = r#"
        #include <stdio.h>
        static volatile char first[1UL << 31] __attribute__((section(".bss.first"))), last[8] __attribute__((section(".bss.last")));
        int main(void) { last[3] = first[9] + 7; printf("%g\n", last[3] * 0.3); }
    "#;
    for bench in ARCHITECTURES[..2].iter().copied().map(Bench::new) {
        bench.expect(&bench.ir(&bench.write("c", source), "-mcmodel=large"), &[], "2.1\n");
    }
}

#[test]
fn static_programs_survive_the_collection_of_sections() {
    ARCHITECTURES.map(Bench::new).iter().for_each(linking::static_programs_survive_the_collection_of_sections);
}
