//! Code models, the ways around the PLT, and thread-local accesses, with both linkers.

use tenon::{CodeModel, FileType};
use tenon_testing::{Bench, both_ways, case, linking, options};

use crate::X86;

const LINKERS: [&str; 2] = ["", "-fuse-ld=lld -B/usr/lib/llvm-22/bin"];

#[test]
fn shared_libraries_run_with_every_kind_of_program() {
    linking::shared_libraries_run_with_every_kind_of_program(&Bench::new(X86));
}

#[test]
fn static_programs_survive_the_collection_of_sections() {
    linking::static_programs_survive_the_collection_of_sections(&Bench::new(X86));
}

/// Each linker turns the general sequences into those of an executable.
#[test]
fn both_linkers_relax_thread_local_accesses() {
    let bench = Bench::new(X86);
    let expected = bench.output_of(&[&bench.gcc(&case("tls_models.c"), "-O1")]);
    for (flags, options) in ["", "-fno-plt"].into_iter().flat_map(|flags| both_ways().map(|options| (flags, options))) {
        let object = bench.tenon(&bench.ir(&case("tls_models.c"), flags), &options);
        for linker in LINKERS {
            let program = bench.link(&[&object], linker);
            assert_eq!(bench.run(&program), expected, "{flags} {linker}");
            let code = bench.tool("objdump -d", &[&program]);
            assert!(!code.lines().any(|line| line.contains("call") && line.contains("__tls_get_addr")), "{code}");
        }
    }
}

#[test]
fn without_the_plt_calls_go_through_the_table() {
    let bench = Bench::new(X86);
    let source = r#"
        #include <stdio.h>
        volatile __int128 wide = 700;
        __attribute__((noinline)) int say(int n) { return printf("%d\n", n); }
        int main(void) { say(wide / (wide - 600)); }"#;
    let ir = bench.ir(&bench.write("c", source), "-fno-plt -fno-semantic-interposition -fvisibility=hidden");
    bench.expect(&ir, &[], "7\n");
    let relocations = bench.tool("llvm-readelf-22 -r", &[&bench.tenon(&ir, &options(2, FileType::Object))]);
    for name in ["printf", "__divti3"] {
        assert!(relocations.lines().any(|line| line.contains("GOTPCRELX") && line.contains(name)), "{relocations}");
    }
}

const FAR_APART: &str = r#"
    #include <stdio.h>
    #include <stdlib.h>
    char first[3l << 30];
    static char second[3l << 30];
    const int table[20000] = {1, 2, 3};
    int small = 5, *pointers[10000] = {&small};
    __thread int own = 6;
    extern int absent __attribute__((weak));
    static int twice(int n) { return 2 * n; }
    int (*volatile function)(int) = twice;
    int main(int count) {
        static void *labels[] = {&&one, &&two};
        volatile char *last = &second[sizeof second - count];
        *last = first[sizeof first - 1] = 7;
        switch (count) {
        case 0: abort();
        case 1: small += function(table[count]); break;
        case 2: puts("two");
        case 3: return 3;
        case 4: own++;
        }
        goto *labels[count];
    one:
        return 1;
    two:
        printf("%d %d %d %g %d\n", *last + second[count], *pointers[count - 1], own, count * 1.5, &absent == 0);
        return 0;
    }"#;

#[test]
fn large_variables_lie_far_from_the_code() {
    let bench = Bench::new(X86);
    let source = bench.write("c", FAR_APART);
    for model in ["medium", "large"] {
        for (relocation, linking) in [("-fno-pic", "-no-pie"), ("-fPIE", "-pie"), ("-fPIC", "-pie")] {
            let ir = bench.ir(&source, &format!("-std=gnu89 -mcmodel={model} {relocation}"));
            for (mut options, linker) in both_ways().into_iter().zip(LINKERS) {
                options.position_independent = linking == "-pie";
                let program = bench.link(&[&bench.tenon(&ir, &options)], &format!("{linking} {linker}"));
                assert_eq!(bench.run(&program), "7 9 6 1.5 1\n", "{model} {relocation} {linker}");
            }
        }
    }
}

#[test]
fn large_code_reaches_a_function_anywhere() {
    let bench = Bench::new(X86);
    let source = r#"
        #include <stdio.h>
        int count = 2;
        __attribute__((noinline, section(".far"))) void far(double x) { printf("%g\n", x * 1.25 + count); }
        int main(void) { far(count); }"#;
    let ir = bench.ir(&bench.write("c", source), "-mcmodel=large -fno-pic -fno-asynchronous-unwind-tables");
    for mut options in both_ways() {
        options.position_independent = false;
        let program = bench.link(&[&bench.tenon(&ir, &options)], "-no-pie -Wl,--section-start=.far=0x300000000");
        assert_eq!(bench.run(&program), "4.5\n");
    }
}

/// Such code runs in the lowest 2 GiB too.
#[test]
fn kernel_code_links_at_the_top_of_memory() {
    let bench = Bench::new(X86);
    let ir = bench.ir(&case("symbols.c"), "-fno-pic");
    let mut options = options(2, FileType::Object);
    (options.position_independent, options.code_model) = (false, Some(CodeModel::Kernel));
    let object = bench.tenon(&ir, &options);
    let expected = bench.output_of(&[&bench.llc(&bench.ir(&case("symbols.c"), ""))]);
    assert_eq!(bench.run(&bench.link(&[&object], "-no-pie")), expected);
    bench.link(
        &[&object],
        "-static -nostdlib -Wl,-e,main,-Ttext-segment=0xffffffff81000000,--defsym=printf=main,--defsym=puts=main",
    );
}
