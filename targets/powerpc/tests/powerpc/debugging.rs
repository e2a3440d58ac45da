//! Line tables and inlined calls, as addr2line reads them.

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
