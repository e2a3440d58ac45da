//! What profilers and tracers need of a function, and what a profile decides.

use crate::{Bench, both_ways};

pub fn gprof_sees_who_calls_whom(bench: &Bench) {
    let source = bench.write(
        "c",
        r#"
        #include <stdio.h>
        #include <unistd.h>
        #define KEPT __attribute__((noinline))
        volatile int calls;
        KEPT double leaf(int a, double b) { calls++; return a * b; }
        KEPT double often(int n) { double sum = 0; for (int i = 0; i < n; i++) sum += leaf(i, 0.5); return sum; }
        KEPT double seldom(int n) { return n ? leaf(n, 2) + leaf(3, n) : 0; }
        int main(int count, char **words) {
            if (chdir(FOLDER)) return 1;
            printf("%g\n", often(6 + count) + seldom(count));
        }
        "#,
    );
    let folder = source.parent().unwrap();
    let ir = bench.ir(&source, &format!("-pg -DFOLDER=\"{}\"", folder.display()));
    for options in both_ways() {
        let program = bench.link(&[&bench.tenon(&ir, &options)], "-pg -static");
        assert_eq!(bench.run(&program), "15.5\n");
        let gprof = format!("{}-linux-gnu-gprof --brief --graph", bench.architecture);
        let graph = bench.tool(&gprof, &[&program, &folder.join("gmon.out")]);
        for (share, caller) in [(" 7/9 ", "often"), (" 2/9 ", "seldom")] {
            let is_listed = graph.lines().any(|line| line.contains(share) && line.contains(caller));
            assert!(is_listed, "{}: {graph}", bench.architecture);
        }
    }
}

pub fn patchable_entries_are_listed_and_empty(bench: &Bench) {
    let room = r#"
        #define ROOM(all, before) __attribute__((patchable_function_entry(all, before), noinline))
        int five(void);
        ROOM(3, 0) int after(int n) { return five() + n; }
        // It has no TOC pointer to set up, so nothing lies between the two parts of its room.
        ROOM(5, 2) int around(int n) { return 7 * n; }
        ROOM(0, 0) int none(int n) { return n; }
        ROOM(4, 4) int before(int n) { return n; }
    "#;
    let reader = r#"
        #include <stdio.h>
        #include <string.h>
        extern char *__start___patchable_function_entries[], *__stop___patchable_function_entries[];
        extern char filler[], filler_end[];
        asm(".text\nfiller: nop\nfiller_end:");
        int after(int), around(int), none(int), before(int);
        int five(void) { return 5; }
        int main(void) {
            int size = filler_end - filler;
            for (char **at = __start___patchable_function_entries; at < __stop___patchable_function_entries; at++) {
                int count = 0;
                while (!memcmp(*at + count * size, filler, size)) count++;
                printf("%d ", count);
            }
            printf("%d\n", before(around(none(after(2)))));
        }
    "#;
    let (ir, reader) = (bench.ir(&bench.write("c", room), "-fno-pic"), bench.gcc(&bench.write("c", reader), ""));
    for mut options in both_ways() {
        (options.function_sections, options.position_independent) = (true, false);
        let program = bench.link(&[&bench.tenon(&ir, &options), &reader], "-static -Wl,--gc-sections");
        assert_eq!(bench.run(&program), "3 5 4 49\n", "{}", bench.architecture);
    }
}

pub fn a_profile_sorts_functions_into_sections(bench: &Bench) {
    let ir = bench.write(
        "ll",
        r#"
        define void @called_often() !prof !{!"function_entry_count", i64 900} { ret void }
        define void @called_sometimes() !prof !{!"function_entry_count", i64 50} { ret void }
        define void @never_called() !prof !{!"function_entry_count", i64 0} { ret void }
        define void @looping(ptr %flag) !prof !{!"function_entry_count", i64 1} {
          br label %again
        again:
          %is_set = load volatile i1, ptr %flag
          br i1 %is_set, label %again, label %done, !prof !{!"branch_weights", i32 100000, i32 1}
        done:
          ret void
        }
        define void @declared_cold() cold { ret void }
        define void @marked() !section_prefix !{!"section_prefix", !"startup"} { ret void }
        define void @placed() hot section "own" { ret void }
        define void @unknown() { ret void }
        !llvm.module.flags = !{!0}
        !0 = !{i32 1, !"ProfileSummary", !1}
        !1 = !{!{!"ProfileFormat", !"InstrProf"}, !{!"DetailedSummary", !2}}
        !2 = !{!{i32 10000, i64 100000, i32 1}, !{i32 990000, i64 800, i32 2}, !{i32 999999, i64 2, i32 3}}
        "#,
    );
    let expected = ".text.hot.called_often .text.called_sometimes .text.unlikely.never_called .text.hot.looping \
        .text.unlikely.declared_cold .text.startup.marked own .text.unknown";
    for mut options in both_ways() {
        options.function_sections = true;
        let object = bench.link(&[&bench.tenon(&ir, &options)], "-r -nostdlib");
        let sections = bench.tool("llvm-readelf-22 --sections --wide", &[&object]);
        for name in expected.split(' ') {
            assert!(sections.contains(&format!("] {name} ")), "{name} in {sections}");
        }
    }
}
