//! `tenon-cc` and `tenon-c++`.

use super::{Project, has_once};

const MAIN: (&str, &str) =
    ("main.c", "#include <stdio.h>\nint answer(void);\nint main(void) { printf(\"%d\\n\", answer()); }");
const ANSWER: (&str, &str) =
    ("answer.c", "static int twice(int n) { return 2 * n; }\nint answer(void) { return twice(21); }");
/// Tenon's assembler has no AVX-512. The front end warns of the other function.
const REFUSED: (&str, &str) = (
    "refused.c",
    "void wide(void) { __asm__(\"vpaddd %zmm0, %zmm1, %zmm2\"); }\nint answer(void) { int idle; return 42; }\n",
);

#[test]
fn every_level_builds_a_program_from_several_inputs() {
    let project = Project::new(&[MAIN, ANSWER]);
    for flags in [
        "",
        "-O1 -g",
        "-Og -g",
        "-O2",
        "-Os -fno-pic -no-pie",
        "-O3 -ftenon-optimize",
        "-save-temps",
        "-fno-integrated-as",
    ] {
        let script = format!("mkdir -p tmp; TMPDIR=tmp tenon-cc {flags} main.c answer.c -o program; ./program; ls tmp");
        assert_eq!(project.run(&script), "42\n", "{flags}");
        assert!(project.is_tenons("program"), "{flags}");
    }
    let cross = "tenon-cc --target=powerpc64le-linux-gnu -mcpu=power9 -O2 -static main.c answer.c; qemu-ppc64le -cpu power9 a.out";
    assert!(project.run(cross) == "42\n" && project.is_tenons("a.out"));
}

#[test]
fn the_rest_is_as_with_clang() {
    let project = Project::new(&[MAIN, ANSWER, ("wrong.c", "int f(void) { return absent; }")]);
    for words in [
        "-E answer.c",
        "-MM main.c",
        "-c -MD -MF - -MT 'a $b' answer.c",
        "-c -MJ entry.json answer.c; cat entry.json",
        "-c answer.c -lm",
        "-c wrong.c answer.c; echo $?; ls *.o",
        "wrong.c main.c; echo $?; ls a.out",
        "-c absent.c; echo $?",
        "-c answer.c -fno-such-flag; echo $?",
        "-dumpmachine",
        "-S -emit-llvm answer.c -o -",
    ] {
        let [ours, theirs] = ["tenon-cc", "clang-22"]
            .map(|name| project.run(&format!("set +e; rm -f *.o *.json; {name} {words}; true")));
        assert!(ours == theirs && !ours.is_empty(), "{words}\n{ours}\n{theirs}");
    }
    assert!(project.run("tenon-cc --version").starts_with(&project.run("clang-22 --version")));
}

#[test]
fn names_and_definitions_stay_as_they_are() {
    let source = "#include <stdio.h>\nint main(void) { puts(TEXT); }";
    let project =
        Project::new(&[("a \"b\" $c.c", source), ("flags", "-ftenon-optimize -O2\r\n'-DTEXT=\"\\\\\\\\ $x\"'\r\n")]);
    assert_eq!(project.run("tenon-cc @flags a*.c -o \"it's\"; ./it*"), "\\ $x\n");
    let long = "seq -f -DUNUSED_MACRO_%g=1 20000 > many; ulimit -s 1024; tenon-cc @many -DTEXT='\"a b\"' a*.c; ./a.out";
    assert!(project.run(long) == "a b\n" && project.is_tenons("a.out"));
}

#[test]
fn cxx_has_exceptions_and_coroutines() {
    let source = r#"#include <coroutine>
        #include <cstdio>
        struct Task { struct promise_type {
            Task get_return_object() { return {}; }
            std::suspend_never initial_suspend() { return {}; }
            std::suspend_never final_suspend() noexcept { return {}; }
            void return_void() {}
            void unhandled_exception() { std::puts("caught"); }
        }; };
        Task task(int n) { if (n) throw n; co_return; }
        int main(int count, char **) { task(count); }"#;
    let project = Project::new(&[("task.cpp", source)]);
    for level in ["-O0", "-O1"] {
        assert_eq!(project.run(&format!("tenon-c++ -std=c++20 {level} task.cpp; ./a.out")), "caught\n");
        assert!(project.is_tenons("a.out"));
    }
}

#[test]
fn the_code_generators_flags_reach_tenon() {
    let sum = "double sum(double a, double b) { double product = a * a; return product + b; }\nint data = 1;
        int *address(void) { return &data; }\n__asm__(\".incbin \\\"bytes\\\"\");";
    let project = Project::new(&[("sum.c", sum), ("files/bytes", "from a file")]);
    let listing = |flags: &str| {
        project.run(&format!("tenon-cc -O2 -mfma -Ifiles -c sum.c {flags}; llvm-objdump-22 -hdr sum.o; strings sum.o"))
    };
    let usual = listing("");
    assert!(usual.contains("from a file"), "{usual}");
    for (flags, sign) in [
        ("-ffunction-sections", ".text.sum"),
        ("-fdata-sections", ".data.data"),
        ("-ffp-contract=fast", "vfmadd"),
        ("-fno-pic", "R_X86_64_32"),
    ] {
        assert!(listing(flags).contains(sign) && !usual.contains(sign), "{flags}");
    }
    for flags in [
        "-fno-zero-initialized-in-bss",
        "-fstack-usage",
        "-g -gsplit-dwarf",
        "-g -gz",
        "-g -Wa,--compress-debug-sections",
        "-femulated-tls",
        "-mllvm -enable-ipra",
    ] {
        has_once(
            &project.fails(&format!("tenon-cc -Ifiles -c sum.c {flags}")),
            &["sum.c: Tenon has nothing for the flag"],
        );
    }
}

#[test]
fn a_refusal_goes_to_clang_with_one_warning() {
    let project = Project::new(&[MAIN, REFUSED]);
    for source in ["refused.c", "-xc - < refused.c", "-xc <(cat refused.c)"] {
        let printed = project.run(&format!("TENON_FALLBACK= tenon-cc -O1 -Wall -c {source} -o refused.o"));
        has_once(&printed, &["tenon-cc: warning:", "in function @wide", "clang generates", "unused variable"]);
        assert!(!project.is_tenons("refused.o"));
        assert_eq!(project.run("tenon-cc main.c refused.o; ./a.out; rm refused.o"), "42\n");
    }
    has_once(&project.fails("tenon-cc -c refused.c"), &["tenon-cc: error: refused.c", "TENON_FALLBACK=0"]);
    assert!(!project.folder.path("refused.o").exists());
    has_once(
        &project.run("TENON_FALLBACK=1 tenon-cc --target=aarch64-linux-gnu -c -xc /dev/null"),
        &["warning", "aarch64"],
    );
    has_once(&project.fails("TENON_FALLBACK=no tenon-cc -c main.c"), &["must be 0 or 1"]);
}

fn project_with_warning() -> Project {
    let source = "#include \"b c.h\"\n#warning heed\nint f(int x) { int y = x * B; return y + y; }";
    Project::new(&[("src/a.x.c", source), ("src/b c.h", "#define B 3")])
}

#[test]
fn a_plain_line_starts_clang_once_and_gives_the_same() {
    let project = project_with_warning();
    let lines = [
        "-g",
        "-O1 -MD -Wl,-unused",
        "-O1 -fno-tenon-optimize -MMD -MP -o 'out/a $#b.c.o'",
        "-O2 -ftenon-optimize -o out/a.o -MD -MT other",
        "-O1 -fvectorize -MD -MF /dev/stdout -fno-pic -ffunction-sections",
        "-O2 --target=powerpc64le-linux-gnu -I src -D B=3 -MD -MQ 'x y' -MF out/a.Tpo",
    ];
    for line in lines {
        // `-x` makes it no plain line.
        let [(plain, once), (planned, twice)] = ["", "-x c"].map(|language| {
            project.run("rm -rf out a.x.* loaded.*; mkdir out");
            let compile = format!("LD_DEBUG=files LD_DEBUG_OUTPUT=loaded tenon-cc -c {language} src/a.x.c {line}");
            let outcome =
                project.run(&format!("{compile} | cat; find . -type f ! -name 'loaded.*' -exec cksum {{}} + | sort"));
            (outcome, project.run("grep -l libclang-cpp loaded.* | wc -l"))
        });
        assert_eq!(plain, planned, "{line}");
        has_once(&plain, &["warning: heed", ".o\n"]);
        // clang's driver spells `-fvectorize` anew, so only the job shows that the optimizer must be clang's.
        assert_eq!([once, twice], [if line.contains("-fvectorize") { "2\n" } else { "1\n" }, "2\n"], "{line}");
    }
}

#[test]
fn flags_that_a_plain_line_does_not_show_are_heeded() {
    let project = project_with_warning();
    project.run("CCC_OVERRIDE_OPTIONS='# +-MD +--coverage' tenon-cc -w -c src/a.x.c -o b.o; grep -q '^b.o:' b.d; test -s b.gcno");
    assert!(project.is_tenons("b.o"));
    project.run("CCC_OVERRIDE_OPTIONS='# +-flto' tenon-cc -w -c src/a.x.c; llvm-dis-22 a.x.o -o /dev/null");
    let printed =
        project.run("CCC_OVERRIDE_OPTIONS='# +-femulated-tls' TENON_FALLBACK=1 tenon-cc -c src/a.x.c -Wl,-unused");
    has_once(&printed, &["warning: heed", "'linker' input unused", "clang generates this code"]);
    has_once(&project.fails("cp b.o old; tenon-cc -Werror -c src/a.x.c -o b.o"), &["error: heed"]);
    project.run("cmp b.o old");
}

#[test]
fn faults_are_not_hidden() {
    let project = Project::new(&[ANSWER, ("wrong.c", "void f(void) { __asm__(\"nonsense\"); }")]);
    let printed = project.fails("TENON_FALLBACK=1 tenon-cc -c wrong.c");
    assert!(printed.contains("wrong.c:1:24: error: invalid instruction") && !printed.contains("warning"), "{printed}");
    has_once(&project.fails("TENON_FALLBACK=1 TENON_PLUGIN_PATH= tenon-cc -c answer.c"), &["found no plugins"]);
    has_once(&project.fails("TENON_CLANG=absent tenon-cc -c answer.c"), &["cannot run absent"]);
    has_once(&project.fails("PATH=$PWD/bin tenon-cc -c answer.c"), &["found no clang"]);
    assert!(project.fails("tenon-cc answer.c").contains("undefined reference to `main'"));
}

#[test]
fn a_back_ends_warnings_obey_the_flags() {
    let project =
        Project::new(&[("old.c", "__attribute__((warning(\"too old\"))) void old(void);\nvoid f(void) { old(); }")]);
    for flags in ["", "-Werror -Wno-error=attribute-warning"] {
        has_once(&project.run(&format!("tenon-cc -c old.c {flags}")), &["tenon-cc: warning:", "too old"]);
    }
    assert_eq!(project.run("tenon-cc -c old.c -w; tenon-cc -c old.c -Werror -Wno-attribute-warning"), "");
    has_once(&project.fails("TENON_FALLBACK=1 tenon-cc -c old.c -Werror"), &["old.c:2:16: error:"]);
}

#[test]
fn link_time_optimization_inlines_across_files() {
    let project = Project::new(&[MAIN, ANSWER]);
    let printed =
        project.run("tenon-cc -O2 -flto -c main.c answer.c; tenon-cc -O2 -flto main.o answer.o; ./a.out; nm a.out");
    assert!(printed.starts_with("42\n") && printed.contains("main") && !printed.contains("answer"), "{printed}");
}

#[test]
fn the_level_or_a_flag_chooses_the_optimizer() {
    // Both inline, and only clang's turns the sum of a series into a product.
    let source = "static int twice(int n) { return 2 * n; }
        int sum(int count) { int total = 0; for (int n = 0; n < count; n++) total += twice(n); return total; }";
    let project = Project::new(&[("sum.c", source), ("own", "-ftenon-optimize")]);
    let is_own = |flags: &str| {
        let text = project.run(&format!("tenon-cc {flags} -S sum.c -o -"));
        assert!(!text.contains("twice"), "{flags}: {text}");
        !text.contains("imul")
    };
    assert_eq!(["-O1", "-Og", "-O2 -ftenon-optimize", "-Os @own"].map(is_own), [true; 4]);
    assert_eq!(["-O2", "-Os", "-O1 -fno-tenon-optimize", "-O3 @own -fno-tenon-optimize"].map(is_own), [false; 4]);
}

#[test]
fn instrumenting_keeps_clangs_optimizer() {
    let project = Project::new(&[ANSWER, ("load.c", "int load(int *address) { return *address; }")]);
    for (flags, sign) in
        [("-fsanitize=address", "__asan_report"), ("--coverage", "llvm_gcda"), ("-fprofile-generate", "__profc_")]
    {
        assert!(project.run(&format!("tenon-cc -O1 {flags} -c load.c; nm load.o")).contains(sign), "{flags}");
        assert!(project.is_tenons("load.o"));
    }
}

#[test]
fn cmake_builds_headers_assembly_and_sections_for_another_machine() {
    let lists = r#"cmake_minimum_required(VERSION 3.20)
        project(mixed C CXX ASM)
        if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL ppc64le OR NOT stdc++ IN_LIST CMAKE_CXX_IMPLICIT_LINK_LIBRARIES)
            message(FATAL_ERROR "CMake has not understood the compiler")
        endif()
        add_executable(mixed main.c answer.S unused.cpp)
        target_precompile_headers(mixed PRIVATE $<$<COMPILE_LANGUAGE:CXX>:<cstdlib$<ANGLE-R>>)
        target_compile_options(mixed PRIVATE -ffunction-sections)
        target_link_options(mixed PRIVATE -static -Wl,--gc-sections)"#;
    let project = Project::new(&[
        ("CMakeLists.txt", lists),
        ("tenon.cmake", include_str!("../../../../examples/c/tenon.cmake")),
        MAIN,
        ("answer.S", "#define ANSWER 42\n.abiversion 2\n.globl answer\nanswer: li 3, ANSWER\nblr\n"),
        ("unused.cpp", "int absent(); int unused() { return std::abs(absent()); }"),
    ]);
    let printed = project.run("cmake -B build --toolchain tenon.cmake; cmake --build build; qemu-ppc64le build/mixed");
    assert!(printed.ends_with("\n42\n") && project.is_tenons("build/mixed"), "{printed}");
}
