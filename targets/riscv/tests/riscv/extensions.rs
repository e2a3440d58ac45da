//! CPUs, features and the attributes that record them.

use std::fs;
use std::process::Command;

use tenon::FileType;
use tenon_testing::{Bench, options};

use crate::RISCV;

/// The CPUs and the features that llc lists.
fn names_of_llc() -> [Vec<String>; 2] {
    let help = Command::new("llc-22").args(["-mtriple=riscv64", "-mcpu=help"]).output().unwrap().stderr;
    let help = String::from_utf8(help).unwrap();
    let names = |part: &str| part.lines().filter_map(|line| Some(line.split_once(" - ")?.0.trim().into())).collect();
    let (cpus, features) = help.split_once("Available features").unwrap();
    [names(cpus), names(features)]
}

#[test]
fn every_feature_of_llc_is_taken_or_refused_for_a_reason() {
    let (bench, [_, features]) = (Bench::new(RISCV), names_of_llc());
    let source = bench.write("ll", "define i64 @f(i64 %x) { ret i64 %x }");
    let mut refused = Vec::new();
    for feature in &features {
        let mut options = options(0, FileType::Object);
        options.features = format!("+{feature}");
        if let Err(error) = bench.try_tenon(&source, &options) {
            assert!(error.to_string().contains(&format!("does not support `{feature}`")), "{error}");
            refused.extend((!feature.starts_with("reserve-x")).then_some(feature.as_str()));
        }
    }
    let expected = "32bit e exact-asm experimental-rvm23u32 experimental-zicfilp rvi20u32 tagged-globals zce zcmp zcmt \
        zdinx zfinx zhinx zhinxmin";
    assert_eq!((refused.join(" "), features.len() > 300), (expected.into(), true));
}

#[test]
fn text_names_the_extensions_of_the_module_and_of_each_function() {
    let source = r#"
        #include <stdio.h>
        __attribute__((target("arch=+zbc"), noinline)) long product(long a, long b) {
            asm("clmul %0, %0, %1" : "+r"(a) : "r"(b));
            return a;
        }
        int main(void) {
            long x = product(3, 3);
            asm("cpop %0, %0; fence.i" : "+r"(x));
            printf("%ld", x);
        }"#;
    let bench = Bench::new(RISCV);
    let text = bench.tenon(&bench.ir(&bench.write("c", source), "-march=rva22u64"), &options(2, FileType::Assembly));
    assert_eq!(bench.output_of(&[&text]), "2");
    let text = fs::read_to_string(text).unwrap();
    let isa = text.lines().find(|line| line.contains(".attribute arch")).unwrap();
    assert!(isa.contains("_zbb1p0") && !isa.contains("zbc"), "{isa}");
}
