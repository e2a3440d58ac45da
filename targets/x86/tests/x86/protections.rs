//! Control-flow protection, the stack protector's secret, profilers and sanitizers.

use tenon::FileType;
use tenon_testing::{Bench, both_ways, case, options};

use crate::X86;

/// No machine at hand enforces the marks, so this steps through a program as one that does.
const TRACKER: &str = r#"
    #define _GNU_SOURCE
    #include <signal.h>
    #include <stdio.h>
    #include <string.h>
    #include <ucontext.h>
    extern char __start_tracked[], __stop_tracked[];
    static int is_awaited, checked, missing;
    static int is_own(unsigned char *at) { return (char *)at >= __start_tracked && (char *)at < __stop_tracked; }
    static void step(int signal, siginfo_t *info, void *context) {
        unsigned char *at = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
        if (is_awaited && is_own(at)) checked++, missing += memcmp(at, "\xf3\x0f\x1e\xfa", 4) != 0;
        at += *at >> 4 == 4;
        is_awaited = at[0] == 0xff && ((at[1] & 0x38) == 0x10 || (at[1] & 0x38) == 0x20);
    }
    int run(void);
    int main(void) {
        sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = step, .sa_flags = SA_SIGINFO}, 0);
        asm volatile("pushf; orl $0x100, (%%rsp); popf" ::: "memory");
        int result = run();
        asm volatile("pushf; andl $~0x100, (%%rsp); popf" ::: "memory");
        printf("%d %d %d\n", result, checked, missing);
    }"#;

const TRACKED: &str = r#"
    #include <setjmp.h>
    #pragma clang section text="tracked"
    #define APART __attribute__((noinline))
    volatile int one = 1;
    static jmp_buf place;
    static void *quick[5];
    APART static int called(int n) { return n + 1; }
    APART static void leave(void) { longjmp(place, 1); }
    APART static void leave_quickly(void) { __builtin_longjmp(quick, 1); }
    APART static void fail() { if (one) throw 4; }
    int (*volatile function)(int) = called;
    extern "C" int run(void) {
        static void *labels[] = {&&first, &&second};
        volatile int sum = function(one);
        if (!setjmp(place)) leave();
        if (!__builtin_setjmp(quick)) leave_quickly();
        try { fail(); } catch (int n) { sum += n; }
        switch (one) {
        case 0: sum *= 3;
        case 1: sum += one;
        case 2: sum ^= 8; break;
        case 3: sum = 0;
        case 4: sum--;
        }
        goto *labels[one];
    first:
        return 0;
    second:
        return sum;
    }"#;

#[test]
fn each_indirect_branch_lands_on_a_mark() {
    let bench = Bench::new(X86);
    let (ir, tracker) = (
        bench.ir(&bench.write("cpp", TRACKED), "-fcf-protection"),
        bench.gcc(&bench.write("c", TRACKER), "-mno-red-zone"),
    );
    for options in both_ways() {
        let object = bench.tenon(&ir, &options);
        assert_eq!(bench.run(&bench.link(&[&object, &tracker], "-Wl,-z,now")), "15 5 0\n");
        let notes = bench.tool("llvm-readelf-22 -n", &[&bench.link(&[&object], "-r -nostdlib")]);
        assert!(notes.contains("x86 feature: IBT, SHSTK"), "{notes}");
    }
}

#[test]
fn the_secret_is_in_the_segment_that_the_module_names() {
    let bench = Bench::new(X86);
    let source = bench.write("c", "void f(void) {}");
    for (flags, place) in [
        ("", "%fs:40"),
        ("-mcmodel=kernel -fno-pic", "%gs:40"),
        ("-mstack-protector-guard-reg=gs -mstack-protector-guard-offset=24", "%gs:24"),
        ("-mstack-protector-guard-reg=gs -mstack-protector-guard-symbol=secret", "secret@GOTPCREL"),
        ("-mstack-protector-guard=global", "__stack_chk_guard"),
    ] {
        let ir = bench.ir(&source, &format!("-fstack-protector-all {flags}"));
        let text = String::from_utf8(bench.try_tenon(&ir, &options(2, FileType::Assembly)).unwrap()).unwrap();
        assert!(
            text.contains(place) && text.contains("%gs:") == (flags.contains("gs") || flags.contains("kernel")),
            "{text}"
        );
    }
}

#[test]
fn fentry_is_called_before_the_frame_exists() {
    let bench = Bench::new(X86);
    let profiler = r#"
        #include <stdio.h>
        char *seen;
        asm(".pushsection .text; .globl __fentry__; __fentry__: pop seen(%rip); push seen(%rip); ret; .popsection");
        int twice(int);
        int main(void) { int n = twice(4); printf("%d %d\n", n, seen - (char *)twice <= 10); }"#;
    let ir = bench.ir(
        &bench.write("c", "int twice(int n) { volatile int m = n; return 2 * m; }"),
        "-pg -mfentry -fcf-protection",
    );
    bench.expect(&ir, &[&bench.gcc(&bench.write("c", profiler), "")], "8 1\n");
}

#[test]
fn unwinding_needs_no_red_zone() {
    let bench = Bench::new(X86);
    let peer = bench.gcc(&case("interrupted_frames.peer.c"), "-O1");
    let ir = bench.ir(&case("interrupted_frames.c"), "-mno-red-zone");
    assert_eq!(bench.output_of(&[&bench.tenon(&ir, &options(2, FileType::Object)), &peer]), "0\n");
    assert!(
        String::from_utf8(bench.try_tenon(&ir, &options(2, FileType::Assembly)).unwrap())
            .unwrap()
            .contains(".cfi_restore")
    );
}

/// GCC's runtimes serve clang's instrumentation too.
#[test]
fn sanitizers_report_their_faults() {
    let bench = Bench::new(X86);
    let source = r#"
        #include <stdio.h>
        volatile int index = 4, large = 0x7fffffff;
        char global[4];
        int main(int count) {
            char local[4], dynamic[index], *volatile all[] = {global, local, dynamic};
            for (int i = 0; i < 3; i++) all[i][index - 1] = 1;
            puts("sound"), fflush(stdout);
            FAULT;
        }"#;
    let source = bench.write("c", source);
    for (sanitizer, fault, report) in [
        ("address", "all[0][index]=1", "global-buffer-overflow"),
        ("address", "all[1][index]=1", "stack-buffer-overflow"),
        ("address", "all[2][index]=1", "dynamic-stack-buffer-overflow"),
        ("signed-integer-overflow", "large+=count", "signed integer overflow"),
    ] {
        let ir = bench.ir(&source, &format!("-std=gnu89 -fno-builtin -fsanitize={sanitizer} -DFAULT={fault}"));
        for options in both_ways() {
            let program = bench.link(&[&bench.tenon(&ir, &options)], &format!("-fsanitize={sanitizer}"));
            let output = std::process::Command::new(program).env("ASAN_OPTIONS", "symbolize=0").output().unwrap();
            let errors = String::from_utf8_lossy(&output.stderr);
            assert!(output.stdout == b"sound\n" && errors.contains(report), "{errors}");
        }
    }
}

/// Their runtimes need a layout of memory that not every kernel gives, so the instrumented code is only assembled.
#[test]
fn the_other_sanitizers_compile() {
    let bench = Bench::new(X86);
    for (sanitizer, hook) in [("thread", "__tsan_func_entry"), ("memory", "__msan_param_tls")] {
        for file in ["exceptions.cpp", "long_double.c"] {
            let ir = bench.ir(&case(file), &format!("-fsanitize={sanitizer} -fno-sanitize-memory-param-retval"));
            let object = bench.link(&[&bench.tenon(&ir, &options(2, FileType::Assembly))], "-r -nostdlib");
            assert!(bench.tool("llvm-nm-22 -u", &[&object]).contains(hook));
        }
    }
}

#[test]
fn a_sanitizers_trap_has_the_number_of_its_check() {
    let bench = Bench::new(X86);
    let source = r#"
        #include <signal.h>
        #include <stdio.h>
        #include <stdlib.h>
        volatile int least = -0x7fffffff;
        static void caught(int signal, siginfo_t *info, void *context) {
            for (int i = 0; i < 5; i++) printf("%02x ", ((unsigned char *)info->si_addr)[i]);
            exit(0);
        }
        int main(void) {
            sigaction(SIGILL, &(struct sigaction){.sa_sigaction = caught, .sa_flags = SA_SIGINFO}, 0);
            return least - least * -1;
        }"#;
    let ir = bench.ir(&bench.write("c", source), "-fsanitize=signed-integer-overflow -fsanitize-trap=all");
    bench.expect(&ir, &[], &bench.output_of(&[&bench.llc(&ir)]));
}
