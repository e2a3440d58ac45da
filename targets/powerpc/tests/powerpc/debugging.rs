//! Line tables, inlined calls and unwind tables, as addr2line and a backtrace read them.

use tenon::FileType;
use tenon_testing::{Bench, options};

use crate::ARCHITECTURES;

/// Prints the address of each call of `report`. The `#line`s put its functions in three files.
const PROGRAM: &str = r#"
    #include <stdio.h>
    __attribute__((noinline)) void report(void) { printf("%p\n", (char *)__builtin_return_address(0) - 4); }
    volatile int count = 1;
    #line 10 "inner.h"
    static inline __attribute__((always_inline)) void inner(void) {
        report();
        count++;
    }
    #line 20 "include/middle.h"
    static inline __attribute__((always_inline)) void middle(int n) {
        if (__builtin_expect(n == 2, 0))
            inner();
        report();
        count++;
    }
    #line 30 "main.c"
    int main(void) {
        inner();
        middle(count);
        report();
        return 0;
    }
"#;

const STACKS: &str = "inner inner.h:11 main main.c:31 \
    inner inner.h:11 middle middle.h:22 main main.c:32 \
    middle middle.h:23 main main.c:32 \
    main main.c:33";

#[test]
fn addresses_lead_to_lines_through_inlined_calls() {
    for bench in ARCHITECTURES.map(Bench::new) {
        let ir = bench.ir(&bench.write("c", PROGRAM), "-g");
        for (level, file_type) in [(2, FileType::Object), (2, FileType::Assembly), (0, FileType::Object)] {
            let mut options = options(level, file_type);
            options.function_sections = level == 0;
            let program = bench.link(&[&bench.tenon(&ir, &options)], "-no-pie");
            bench.tool("llvm-dwarfdump-22 --verify", &[&program]);
            let addresses = bench.run(&program);
            for tool in [&format!("{}-linux-gnu-addr2line", bench.architecture), "llvm-addr2line-22"] {
                let stacks = bench.tool(&format!("{tool} -f -i -s {addresses} -e"), &[&program]);
                let stacks: Vec<_> = stacks.split_whitespace().collect();
                assert_eq!(stacks.join(" "), STACKS, "{} -O{level} {file_type:?}, {tool}", bench.architecture);
            }
        }
    }
}

/// Prints its callers twice, by the unwind tables and by the back chain, from beneath every kind of frame.
const BACKTRACE: &str = r#"
    #include <stdio.h>
    #include <unwind.h>
    #define APART __attribute__((noinline))
    void *volatile sink;
    static _Unwind_Reason_Code print(struct _Unwind_Context *context, void *left) {
        if (--*(int *)left < 4) printf("%p\n", (char *)_Unwind_GetIP(context) - 4);
        return *(int *)left ? _URC_NO_REASON : _URC_END_OF_STACK;
    }
    #define UP(depth) printf("%p\n", (char *)__builtin_return_address(depth) - 4)
    APART void report(void) { int left = 5; _Unwind_Backtrace(print, &left); UP(0); UP(1); UP(2); UP(3); sink = 0; }
    #line 1 "frames.c"
    static inline __attribute__((always_inline)) void inlined(void) { report(); sink = 0; }
    APART void grown(int n) { sink = __builtin_alloca(n); inlined(); }
    APART void large(int n) { _Alignas(64) char bytes[70000]; sink = bytes; grown(n); sink = 0; }
    APART int late(int n) { if (n < 1) return 0; large(n); return !sink; }
    int main(int count) { return late(count) - 1; }
"#;

#[test]
fn a_backtrace_passes_through_every_kind_of_frame() {
    let expected = "inlined frames.c:1 grown frames.c:2 large frames.c:3 late frames.c:4 main frames.c:5";
    for bench in ARCHITECTURES.map(Bench::new) {
        let ir = bench.ir(&bench.write("c", BACKTRACE), "-g");
        let program = bench.link(&[&bench.tenon(&ir, &options(2, FileType::Object))], "-no-pie");
        let stacks = bench.tool(&format!("llvm-addr2line-22 -f -i -s {} -e", bench.run(&program)), &[&program]);
        let stacks: Vec<_> = stacks.split_whitespace().collect();
        assert_eq!(stacks.join(" "), [expected; 2].join(" "), "{}", bench.architecture);
    }
}
