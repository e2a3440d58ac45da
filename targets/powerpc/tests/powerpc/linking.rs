//! Relocation models, shared libraries, and the sections that a linker may drop.

use tenon::FileType;
use tenon_testing::{Bench, both_ways, linking};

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

/// No C library is at hand for this ABI, so the program makes its own system calls.
#[test]
fn big_endian_elf_v2_links_with_gcc() {
    let shared = "typedef struct { float x, y, z; } Point; typedef struct { char a, b, c; } Small;
        Point scale(Point, Small, Small (*)(long, Small));";
    let peer = "Point scale(Point p, Small s, Small (*back)(long, Small)) {
        s = back(1, s);
        return (Point){p.x * s.a, p.y * s.b, p.z * s.c};
    }";
    let program = r#"
        static volatile long step = 2;
        static Small back(long n, Small s) { return (Small){s.c, s.b + n, s.a + step}; }
        static void call(long number, long a, const char *b, long c) {
            __asm__ volatile("mr 0, %0; mr 3, %1; mr 4, %2; mr 5, %3; sc"
                : : "r"(number), "r"(a), "r"(b), "r"(c) : "r0", "r3", "r4", "r5", "memory");
        }
        void _start(void) {
            Point (*volatile pointer)(Point, Small, Small (*)(long, Small)) = scale;
            Point p = pointer((Point){1, 2, 3}, (Small){1, 2, 4}, back);
            char digits[] = {'0' + p.x, '0' + p.y, '0' + p.z};
            call(4, 1, digits, 3);
            call(1, 0, 0, 0);
        }
    "#;
    let bench = Bench::new("powerpc64");
    let [peer, program] = [peer, program].map(|text| bench.write("c", [shared, text].concat()));
    let (peer, ir) = (bench.gcc(&peer, "-O1 -mabi=elfv2"), bench.ir(&program, "-mabi=elfv2"));
    for options in both_ways() {
        let program = bench.write("out", "");
        let mut object = bench.tenon(&ir, &options);
        if options.file_type == FileType::Assembly {
            object = bench.gcc(&object, "-mabi=elfv2");
        }
        bench.tool("powerpc64-linux-gnu-ld -o", &[&program, &object, &peer]);
        assert_eq!(bench.run(&program), "469");
    }
}
