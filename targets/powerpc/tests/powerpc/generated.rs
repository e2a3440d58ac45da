//! Random expressions and signatures, against GCC's code.

use tenon_testing::expressions::{compare, scalar_program, vector_program};
use tenon_testing::{Bench, signatures};

use crate::ARCHITECTURES;

#[test]
fn scalar_expressions_agree_with_gcc() {
    compare("powerpc64le", &["pwr8", "pwr9", "pwr10"], scalar_program);
    compare("powerpc64", &["ppc64"], scalar_program);
    compare("powerpc", &["ppc"], scalar_program);
}

#[test]
fn vector_expressions_agree_with_gcc() {
    compare("powerpc64le", &["pwr8"], vector_program);
    compare("powerpc64", &["970", "pwr7", "pwr8"], vector_program);
    compare("powerpc", &["g4"], vector_program);
}

#[test]
fn random_signatures_agree_with_gcc() {
    (1..)
        .zip(ARCHITECTURES)
        .for_each(|(seed, architecture)| signatures::agree_with_gcc(&Bench::new(architecture), seed));
}
