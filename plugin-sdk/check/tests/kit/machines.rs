//! Machines unlike those that ship can be described, and their code runs right.

use std::{fs, process::Command};

use tenon::{FileType, Input, Options};
use tenon_check::Check;

use crate::{NATIVELY, PAIRS, SLIVER, interpreter, load, options, passes};

fn compile(source: &str, options: &Options) -> Vec<u8> {
    load("test_plugins").compile(&Input::new("test.ll", source.as_bytes()), options).unwrap().bytes
}

/// What a program prints that is made of this IR and this C.
fn run_with_c(source: &str, peer: &str, file_type: FileType) -> String {
    let folder = tempfile::tempdir().unwrap();
    let name = if file_type == FileType::Object { "own.o" } else { "own.s" };
    fs::write(folder.path().join(name), compile(source, &options(SLIVER, file_type))).unwrap();
    fs::write(folder.path().join("peer.c"), peer).unwrap();
    let script = format!("gcc -O1 -rdynamic peer.c {name} && ./a.out");
    let output = Command::new("sh").args(["-c", &script]).current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn two_address_code_with_flags_and_variable_lengths_passes_the_kit() {
    let compiler = load("test_plugins");
    passes(&Check::new(&compiler).options(options(SLIVER, FileType::Object)).samples(16).command(NATIVELY).run(), 3000);
}

#[test]
fn pairs_and_16_bit_pointers_pass_the_kit() {
    let (compiler, run) =
        (load("test_plugins"), |_: &str, file: &[u8]| interpreter::run(&String::from_utf8_lossy(file)));
    passes(&Check::new(&compiler).options(options(PAIRS, FileType::Assembly)).samples(8).runner(run).run(), 3000);
}

#[test]
fn a_pushed_return_address_agrees_with_gcc_and_with_the_unwinder() {
    let source = "declare i64 @inner(i64, i64, i64, i64, i64, i64, i64, i64)
        define i64 @middle(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h) {
          %x = call i64 @inner(i64 %h, i64 %g, i64 %f, i64 %e, i64 %d, i64 %c, i64 %b, i64 %a)
          %y = add i64 %x, %g
          ret i64 %y
        }
        declare void @trace()
        define void @bare() {
          call void @trace()
          ret void
        }";
    let peer = r#"
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <execinfo.h>
        #include <stdio.h>
        long middle(long, long, long, long, long, long, long, long);
        void bare(void);
        void trace(void) {
            void *frames[5];
            Dl_info found;
            for (int i = 1, count = backtrace(frames, 5); i < count; i++)
                printf("%s ", dladdr(frames[i], &found) && found.dli_sname ? found.dli_sname : "?");
        }
        long inner(long a, long b, long c, long d, long e, long f, long g, long h) {
            bare();
            return printf("%ld%ld%ld%ld%ld%ld%ld%ld ", a, b, c, d, e, f, g, h);
        }
        int main(void) { return printf("%ld", middle(1, 2, 3, 4, 5, 6, 7, 8)) < 0; }"#;
    for file_type in [FileType::Assembly, FileType::Object] {
        assert_eq!(run_with_c(source, peer, file_type), "bare inner middle main 87654321 16");
    }
}

#[test]
fn flags_that_outlive_a_clobber_are_spilled() {
    let source = "define i64 @both(i64 %a, i64 %b, i64 %c) {
          %less = icmp slt i64 %a, %b
          %x = select i1 %less, i64 %c, i64 %a
          %y = sub i64 %x, %b
          %z = select i1 %less, i64 %y, i64 %c
          ret i64 %z
        }";
    let peer = r#"#include <stdio.h>
        long both(long, long, long);
        int main(void) { return printf("%ld %ld", both(1, 2, 10), both(3, 4, -10)) < 0; }"#;
    assert!(String::from_utf8(compile(source, &options(SLIVER, FileType::Assembly))).unwrap().contains("pushfq"));
    assert_eq!(run_with_c(source, peer, FileType::Object), "8 -14");
}

#[test]
fn a_machine_without_floats_calls_its_library() {
    // (7 * 2.5 + 0.5) / 4.5 - 1.5 is 2.5, and prints as 2 if it is also below 3.
    let source = "@seven = global i16 7
        declare i16 @putchar(i16)
        define i16 @main() {
          %n = load i16, ptr @seven
          %a = sitofp i16 %n to float
          %b = fmul float %a, 2.5
          %c = fadd float %b, 0.5
          %d = fdiv float %c, 4.5
          %e = fadd float %d, -1.5
          %whole = fptosi float %e to i16
          %small = fcmp olt float %e, 3.0
          %shown = select i1 %small, i16 %whole, i16 99
          call i16 @putchar(i16 %shown)
          ret i16 0
        }";
    let mut options = options(PAIRS, FileType::Assembly);
    options.features = "+runtime".into();
    let text = String::from_utf8(compile(source, &options)).unwrap();
    assert!(text.contains("__mulsf3"));
    assert_eq!(interpreter::run(&text), Ok(vec![2]));
}

/// `encode.1` came after the interfaces that the machine with pairs offers, and this host knows it.
#[test]
fn a_plugin_that_lacks_a_later_interface_does_all_that_it_did() {
    let (compiler, source) = (load("test_plugins"), b"define i16 @main() {\n ret i16 0\n}");
    let compile = |file_type| compiler.compile(&Input::new("test.ll", source), &options(PAIRS, file_type));
    let refusal = compile(FileType::Object).unwrap_err().to_string();
    assert!(refusal.contains("object"), "{refusal}");
    assert_eq!(
        interpreter::run(&String::from_utf8(compile(FileType::Assembly).unwrap().bytes).unwrap()),
        Ok(Vec::new())
    );
}

#[test]
fn structures_on_the_stack_and_a_returned_result_pointer_agree_with_gcc() {
    let source = "declare i64 @inner(i64, ptr byval([23 x i8]) align 1, ptr byval([101 x i8]) align 1)
        define i64 @middle(ptr byval([101 x i8]) align 1 %long, ptr byval([23 x i8]) align 1 %short, i64 %n) {
          %sum = call i64 @inner(i64 %n, ptr byval([23 x i8]) align 1 %short, ptr byval([101 x i8]) align 1 %long)
          ret i64 %sum
        }
        declare void @other()
        define void @fill(ptr sret([3 x i64]) %to, i64 %n) {
          store i64 %n, ptr %to
          %is_zero = icmp eq i64 %n, 0
          br i1 %is_zero, label %done, label %more
        more:
          call void @other()
          br label %done
        done:
          ret void
        }";
    let peer = r#"
        #include <stdio.h>
        typedef struct { char bytes[23]; } Short;
        typedef struct { char bytes[101]; } Long;
        long middle(Long, Short, long), *fill(long *, long);
        void other(void) {}
        long inner(long n, Short s, Long l) {
            for (int i = 0; i < 23; i++) n += s.bytes[i] == i + 1;
            for (int i = 0; i < 101; i++) n += l.bytes[i] == 127 - i;
            return n;
        }
        int main(void) {
            Short s; Long l; long result[3];
            for (int i = 0; i < 23; i++) s.bytes[i] = i + 1;
            for (int i = 0; i < 101; i++) l.bytes[i] = 127 - i;
            printf("%ld %d", middle(l, s, 1000), fill(result, 7) == result);
        }"#;
    for file_type in [FileType::Assembly, FileType::Object] {
        assert_eq!(run_with_c(source, peer, file_type), "1124 1");
    }
}
