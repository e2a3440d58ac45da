//! CPUs, features, the attributes that record them, and the intrinsics that they bring.

use std::fs;
use std::process::Command;

use tenon::FileType;
use tenon_testing::{Bench, both_ways, case, options};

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

#[test]
fn objects_record_the_extensions_that_llc_does() {
    let (bench, [cpus, _]) = (Bench::new(RISCV), names_of_llc());
    let (source, mut compared) = (bench.write("ll", "@x = global i8 0"), 0);
    let profiles =
        "rva20s64 rva22s64 rva23s64 rvb23s64 rva23u64,-zve64d,-zbs,+zk".split(' ').map(|name| ("generic", name));
    for (cpu, feature) in cpus.iter().map(|cpu| (cpu.as_str(), "m")).chain(profiles) {
        let mut options = options(0, FileType::Object);
        (options.cpu, options.features) = (Some(cpu.into()), format!("+m,+a,+d,+c,+{feature}"));
        let mut llc = Command::new("llc-22");
        llc.args(["-mtriple=riscv64", "-o=-", &format!("-mcpu={cpu}"), &format!("-mattr={}", options.features)]);
        let text = String::from_utf8(llc.arg(&source).output().unwrap().stdout).unwrap();
        // It makes nothing for a 32-bit CPU. Code here has no landing pads, so it never claims Zicfilp.
        let Some(isa) = text.split('"').nth(1).map(|isa| isa.replace("_zicfilp1p0", "")) else { continue };
        let said = bench.tool("llvm-readelf-22 -A", &[&bench.tenon(&source, &options)]);
        assert!(
            said.contains(&format!("Value: {isa}\n")) && said.contains("16-bytes"),
            "{cpu} {feature}: {isa} {said}"
        );
        compared += 1;
    }
    assert!(compared > 30);
}

#[test]
fn intrinsics_agree_with_llc() {
    let source = r#"
        #include <stdio.h>
        #define B(name) __builtin_riscv_##name
        volatile unsigned long inputs[] = {0, 1, 0x8000000000000000, 0x0123456789abcdef, 0xfedc00007654ff10, -1, 0x102030400};
        int main(void) {
            for (int i = 0; i < 49; i++) {
                unsigned long a = inputs[i / 7], b = inputs[i % 7];
                B(pause)();
                unsigned long all[] = {
                    B(orc_b_32)(a), B(orc_b_64)(a), B(brev8_32)(a), B(brev8_64)(a), B(clmul_32)(a, b), B(clmul_64)(a, b),
                    B(clmulh_64)(a, b), B(clmulr_64)(a, b), B(xperm4_64)(a, b), B(xperm8_64)(a, b), B(aes64ds)(a, b),
                    B(aes64dsm)(a, b), B(aes64es)(a, b), B(aes64esm)(a, b), B(aes64im)(a), B(aes64ks1i)(a, 10),
                    B(aes64ks2)(a, b), B(sha256sig0)(a), B(sha256sig1)(a), B(sha256sum0)(a), B(sha256sum1)(a),
                    B(sha512sig0)(a), B(sha512sig1)(a), B(sha512sum0)(a), B(sha512sum1)(a), B(sm3p0)(a), B(sm3p1)(a),
                    B(sm4ed)(a, b, 3), B(sm4ks)(a, b, 1), high(a, b), reversed(a, b),
                };
                for (int j = 0; j < sizeof all / 8; j++) printf("%lx\n", all[j]);
            }
        }"#;
    let words = r#"unsigned high(unsigned, unsigned) asm("llvm.riscv.clmulh.i32");
        unsigned reversed(unsigned, unsigned) asm("llvm.riscv.clmulr.i32");"#;
    let bench = Bench::new(RISCV);
    let ir =
        bench.ir(&bench.write("c", [words, source].join("\n")), "-march=rv64gc_zbb_zbc_zk_zks_zihintpause -mno-relax");
    let qemu = "qemu-riscv64 -cpu rv64,zk=true,zks=true -L /usr/riscv64-linux-gnu";
    let run = |object: std::path::PathBuf| bench.tool(qemu, &[&bench.link(&[&object], "")]);
    let expected = run(bench.llc(&ir));
    both_ways().iter().for_each(|options| assert!(run(bench.tenon(&ir, options)) == expected));
    assert_eq!(expected.lines().count(), 49 * 31);
}

#[test]
fn programs_run_with_the_extensions_of_rva23() {
    let bench = Bench::new(RISCV);
    let emulator = bench.gcc(&case("zicond_emulator.c"), "-O1");
    let mut options = options(2, FileType::Object);
    options.features = "+rva23u64,+unaligned-scalar-mem".into();
    for name in ["int_intrinsics.ll", "odd_width_memory.ll", "wide_comparisons.c"] {
        let ir = bench.ir(&case(name), "");
        let object = bench.tenon(&ir, &options);
        assert!(bench.output_of(&[&object, &emulator]) == bench.output_of(&[&bench.llc(&ir)]), "{name}");
    }
}
