//! What a function asks of its frame and its calls, on each Linux target: every check is shown to stop a program that is wrong.

use tenon::FileType;
use tenon_testing::{Bench, options};

pub const ARCHITECTURES: [&str; 5] = ["powerpc64le", "powerpc64", "powerpc", "riscv64", "x86_64"];

/// Checks what a C program prints when clang has been given `flags`.
pub fn c_prints(architectures: &[&'static str], source: &str, flags: &str, expected: &str) {
    for &architecture in architectures {
        let bench = Bench::new(architecture);
        bench.expect(&bench.ir(&bench.write("c", source), flags), &[], expected);
    }
}

fn assembly(bench: &Bench, ir: &str) -> tenon::Result<String> {
    let bytes = bench.try_tenon(&bench.write("ll", ir), &options(2, FileType::Assembly))?;
    Ok(String::from_utf8(bytes).unwrap())
}

#[test]
fn arrays_lie_between_the_guard_and_the_other_variables() {
    let source = r#"
        #include <stdio.h>
        char *volatile at[5];
        __attribute__((noinline)) void scoped(void) {
            char large[16];
            at[0] = large;
            { long scalar; at[1] = (char *)&scalar; }
            { char other[64]; at[2] = other; }
        }
        int main(void) {
            struct { long user, group, flags[1]; } holder;
            struct { long a, b, c, d, e, f; } account;
            char large[16], small[3];
            at[0] = large, at[1] = small, at[2] = (char *)&account;
            printf("%d %d ", at[0] > at[1], at[1] > at[2]);
            at[3] = (char *)&holder;
            printf("%d ", at[3] > at[2]);
            scoped();
            printf("%d\n", at[1] < at[0]);
        }"#;
    for flags in ["-fstack-protector-strong", "-fstack-protector-all"] {
        c_prints(&ARCHITECTURES, source, flags, "1 1 1 1\n");
    }
}

const OVERFLOW: &str = r#"
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    volatile int length = 6 + 24;
    long secret = 0x5a5a5a00;
    void __stack_chk_fail(void) { puts("caught"); exit(0); }
    __attribute__((noinline)) void overflow(void) {
        struct { char text[2][3]; } buffer;
        for (int i = 0; i < length && i < 6 + 2 * sizeof(long); i++) ((volatile char *)&buffer)[i] = 'x';
        __asm__ volatile("" : : "r"(&buffer) : "memory");
    }
    int main(void) { overflow(); puts("missed"); }"#;

#[test]
fn a_small_buffer_is_guarded_if_the_size_says_so() {
    c_prints(&ARCHITECTURES, OVERFLOW, "-fstack-protector --param=ssp-buffer-size=4", "caught\n");
    let bench = Bench::new("riscv64");
    let unguarded = "define void @f() ssp {\n %b = alloca [6 x i8]\n call void @f(ptr %b)\n ret void }";
    assert!(!assembly(&bench, unguarded).unwrap().contains("__stack_chk_fail"));
}

#[test]
fn the_secret_is_where_the_module_or_the_system_has_it() {
    let guarded = "define void @f() sspreq { ret void }\n";
    let flags = |flags: &[(&str, &str)]| {
        let nodes = flags.iter().map(|(name, value)| format!("!{{i32 1, !\"stack-protector-guard{name}\", {value}}}"));
        let nodes: Vec<_> = nodes.enumerate().map(|(number, node)| (format!("!{number}"), node)).collect();
        let list: Vec<_> = nodes.iter().map(|node| node.0.as_str()).collect();
        let definitions: String = nodes.iter().map(|(name, node)| format!("{name} = {node}\n")).collect();
        format!("{guarded}!llvm.module.flags = !{{{}}}\n{definitions}", list.join(", "))
    };
    let bench = Bench::new("powerpc64le");
    let text = |flags: &str| assembly(&bench, flags).unwrap();
    assert!(text(guarded).contains("-28688(13)"));
    assert!(text(&flags(&[("", "!\"global\"")])).contains("__stack_chk_guard"));
    assert!(text(&flags(&[("", "!\"global\""), ("-symbol", "!\"secret\"")])).contains("secret@"));
    let kernel = text(&flags(&[("", "!\"tls\""), ("-reg", "!\"r13\""), ("-offset", "i32 -24")]));
    assert!(kernel.contains("-24(") && !kernel.contains("-28688"), "{kernel}");
    for refused in [flags(&[("", "!\"sysreg\"")]), flags(&[("", "!\"tls\""), ("-reg", "!\"r5\"")])] {
        assert!(assembly(&bench, &refused).unwrap_err().to_string().contains("stack-protector-guard"));
    }
    let folder = crate::Folder::new();
    folder.write("in.ll", guarded);
    for triple in
        ["powerpc64le-unknown-freebsd14", "powerpc-unknown-none-eabi", "powerpc64-unknown-unknown", "powerpc-netbsd"]
    {
        let text = crate::succeeds(folder.host(&["powerpc"], &["-mtriple", triple, "in.ll", "-o", "-"]));
        assert!(text.contains("__stack_chk_guard"), "{triple}: {text}");
    }
}

#[test]
fn the_guard_is_checked_before_an_exception_leaves() {
    let source = OVERFLOW
        .replace("void __stack", "extern \"C\" void __stack")
        .replace(": \"memory\");", ": \"memory\"); throw 1;");
    let source = source.replace("{ overflow();", "{ try { overflow(); } catch (int) {}");
    let bench = Bench::new("powerpc64le");
    bench.expect(&bench.ir(&bench.write("cpp", source), "-fstack-protector-strong"), &[], "caught\n");
}

const WRONG_TYPE: &str = r#"
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    static void caught(int signal) { puts("caught"); exit(0); }
    __attribute__((aligned(64))) int takes_int(int n) { return n + 1; }
    void *volatile pointer = takes_int;
    int main(void) {
        signal(SIGILL, caught), signal(SIGTRAP, caught);
        printf("%d %d ", ((int (*)(int))pointer)(41), (int)(long)pointer % 64);
        ((long (*)(char *))pointer)("wrong type");
        puts("missed");
    }"#;

#[test]
fn a_call_of_the_wrong_type_traps() {
    let without_descriptors = ["powerpc64le", "powerpc", "riscv64", "x86_64"];
    let sanitizer = "-fsanitize=function -fsanitize-trap=function";
    c_prints(&without_descriptors, WRONG_TYPE, sanitizer, "42 0 caught\n");
    // For RISC-V and x86 clang leaves the check to the back end; for PowerPC it writes it out.
    c_prints(&without_descriptors, WRONG_TYPE, "-fsanitize=kcfi", "42 0 caught\n");
    let bench = Bench::new("powerpc64");
    let refusal = assembly(&bench, "define void @f() !kcfi_type !{i32 1} { ret void }");
    assert!(refusal.unwrap_err().to_string().contains("`kcfi_type` is not supported"));
}

#[test]
fn a_trap_can_be_a_call() {
    let source = r#"
        #include <stdio.h>
        #include <stdlib.h>
        void stop(void) { puts("stopped"); exit(0); }
        int main(void) { __builtin_trap(); }"#;
    c_prints(&ARCHITECTURES, source, "-ftrap-function=stop", "stopped\n");
}

#[test]
fn hooks_see_each_entry_and_exit() {
    let source = r#"
        #include <stdio.h>
        #define QUIET __attribute__((no_instrument_function))
        __attribute__((noinline)) int inner(int n) { return printf("%d ", n); }
        __attribute__((noinline)) int outer(int n) { return inner(n); }
        QUIET void __cyg_profile_func_enter(void *function, void *site) { printf("<%d ", function == inner); }
        QUIET void __cyg_profile_func_exit(void *function, void *site) { printf("%d> ", function == inner); }
        QUIET int main(void) { printf("%d\n", outer(7)); }"#;
    c_prints(&ARCHITECTURES, source, "-finstrument-functions-after-inlining", "<0 <1 7 1> 0> 2\n");
}

fn reading_stack_pointer(architecture: &str) -> &'static str {
    match architecture {
        "riscv64" => "mv $0, sp",
        "x86_64" => "mov %rsp, ${0:q}",
        _ => "mr $0, 1",
    }
}

pub const PRINT: &str = "@format = constant [4 x i8] c\"%d\\0A\\00\"\ndeclare i32 @printf(ptr, ...)\n";

#[test]
fn alignstack_aligns_the_stack_pointer() {
    for architecture in ARCHITECTURES {
        let ir = format!(
            r#"{PRINT}define i32 @misalignment() noinline alignstack(256) {{
              %sp = call i32 asm sideeffect "{}", "=r"()
              %low = and i32 %sp, 255
              ret i32 %low
            }}
            define i32 @main() {{
              %first = call i32 @misalignment()
              br label %deeper
            deeper:
              %gap = alloca [16 x i8]
              store volatile i8 0, ptr %gap
              %second = call i32 @misalignment()
              %either = or i32 %first, %second
              call i32 (ptr, ...) @printf(ptr @format, i32 signext %either)
              ret i32 0
            }}"#,
            reading_stack_pointer(architecture)
        );
        let bench = Bench::new(architecture);
        bench.expect(&bench.write("ll", ir), &[], "0\n");
    }
}

#[test]
fn a_naked_function_has_only_its_assembly() {
    for architecture in ARCHITECTURES {
        let (body, clobber) = match architecture {
            "riscv64" => ("mv a0, sp\\0Aret", "x18"),
            "x86_64" => ("lea 8(%rsp), %rax\\0Aret", "rbx"),
            _ => ("mr 3, 1\\0Ablr", "r20"),
        };
        let ir = format!(
            r#"{PRINT}define ptr @stack_pointer(i32 %n, ...) naked noinline nounwind sspreq "frame-pointer"="all" {{
              call void asm sideeffect "{body}", "~{{{clobber}}},~{{memory}}"()
              unreachable
            }}
            define i32 @main() {{
              %seen = call ptr (i32, ...) @stack_pointer(i32 1, i32 2)
              %own = call ptr asm sideeffect "{}", "=r"()
              %same = icmp eq ptr %own, %seen
              %number = zext i1 %same to i32
              call i32 (ptr, ...) @printf(ptr @format, i32 signext %number)
              ret i32 0
            }}"#,
            reading_stack_pointer(architecture)
        );
        let bench = Bench::new(architecture);
        bench.expect(&bench.write("ll", ir), &[], "1\n");
        let with_slot = "define void @f() naked {\n %a = alloca i8\n store volatile i8 0, ptr %a\n unreachable }";
        assert!(assembly(&bench, with_slot).unwrap_err().to_string().contains("`naked`"));
    }
}

#[test]
fn each_kind_of_frame_pointer_is_kept() {
    let loads: String = (0..40).map(|n| format!("%v{n} = load volatile i64, ptr %p\n")).collect();
    let stores: String = (0..40).map(|n| format!("store volatile i64 %v{n}, ptr %p\n")).collect();
    let bench = Bench::new("riscv64");
    // Whether a function that calls sets `s0` up, and whether a crowded leaf does, or takes it for a value.
    for (kind, expected) in [
        ("all", [true, true, false]),
        ("non-leaf", [true, false, false]),
        ("non-leaf-no-reserve", [true, false, true]),
        ("reserved", [false, false, false]),
        ("none", [false, false, true]),
    ] {
        let function =
            |body: &str| format!("define void @f(ptr %p) \"frame-pointer\"=\"{kind}\" {{\n{body}\nret void }}");
        let [caller, leaf] =
            ["call void %p()", &(loads.clone() + &stores)].map(|body| assembly(&bench, &function(body)).unwrap());
        let found = [caller.contains("addi s0, sp"), leaf.contains("addi s0, sp"), leaf.contains("ld s0, 0(a0)")];
        assert_eq!(found, expected, "{kind}: {caller}{leaf}");
    }
    let unknown = assembly(&bench, "define void @f() \"frame-pointer\"=\"some\" { ret void }");
    assert!(unknown.unwrap_err().to_string().contains("`some`"));
}
