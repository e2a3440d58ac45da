//! Objects under both linkers: thread-local models across shared libraries, exceptions, comdats and many sections.

use std::os::unix::fs::symlink;
use std::path::Path;

use tenon::{FileType, Options};
use tenon_testing::{Bench, case, options};

use crate::ARCHITECTURES;

/// Runs `test` with GCC's flags for each linker that knows the architecture's ABI. lld has no ELFv1.
fn with_each_linker(test: impl Fn(&Bench, &str)) {
    let folder = tempfile::tempdir().unwrap();
    let lld = Bench::new("powerpc").tool("which ld.lld-22", &[]);
    symlink(lld.trim(), folder.path().join("ld")).unwrap();
    for bench in ARCHITECTURES.map(Bench::new) {
        test(&bench, "-Wl,--fatal-warnings");
        if bench.architecture != "powerpc64" {
            test(&bench, &format!("-Wl,--fatal-warnings -B{}", folder.path().display()));
        }
    }
}

fn object() -> Options {
    options(2, FileType::Object)
}

const THREAD_LIBRARY: &str = r#"
    #define MODEL(name) __attribute__((tls_model(name)))
    __thread int general MODEL("global-dynamic") = 1;
    static __thread int local[2] MODEL("local-dynamic") = {20, 30};
    __thread int initial MODEL("initial-exec") = 300;
    extern __thread int from_program;
    int bump(int i) { return ++general + ++local[i] + ++initial + ++from_program; }
"#;

const THREAD_PROGRAM: &str = r#"
    #include <pthread.h>
    #include <stdio.h>
    #define MODEL(name) __attribute__((tls_model(name)))
    extern __thread int general MODEL("global-dynamic"), initial MODEL("initial-exec");
    __thread int from_program MODEL("local-exec") = 4000;
    static __thread int zeroed[20000] MODEL("local-exec");
    int bump(int);
    static void *work(void *unused) {
        for (volatile int i = 0; i < 2; i++) {
            int sum = bump(i);
            printf("%d %d %d %d %d\n", sum, general, initial, from_program, ++zeroed[19999 - i / 2]);
        }
        return unused;
    }
    int main(void) {
        pthread_t thread;
        work(0);
        pthread_create(&thread, 0, work, 0);
        pthread_join(thread, 0);
    }
"#;

#[test]
fn every_thread_local_model_works_across_a_shared_library() {
    let expected = "4325 2 301 4001 1\n4338 3 302 4002 2\n".repeat(2);
    with_each_linker(|bench, linker| {
        let library = bench.tenon(&bench.ir(&bench.write("c", THREAD_LIBRARY), ""), &object());
        let shared = bench.link(&[&library], &format!("{linker} -shared -Wl,-z,text"));
        for (model, linking) in [("-fPIC", "-pie"), ("-fPIE", "-pie"), ("-fno-pic", "-no-pie"), ("-fno-pic", "-static")]
        {
            let mut options = object();
            options.position_independent = linking == "-pie";
            let program = bench.tenon(&bench.ir(&bench.write("c", THREAD_PROGRAM), model), &options);
            let library = if linking == "-static" { &library } else { &shared };
            let program = bench.link(&[&program, library], &format!("{linker} {linking}"));
            assert_eq!(bench.run(&program), expected, "{} {linker} {model} {linking}", bench.architecture);
        }
    });
}

/// Both modules hold the inline function, its variable and its exception table, and the linker keeps one of each.
const SHARED_HEADER: &str = r#"
    extern "C" int printf(const char *, ...);
    struct Loud { int n; ~Loud() { printf("~%d ", n); } };
    __attribute__((noinline)) inline int next(int limit) {
        static int calls;
        Loud loud{++calls};
        if (calls > limit) throw calls;
        return calls;
    }
    int other(int);
"#;

#[test]
fn comdats_are_kept_once_and_exceptions_cross_libraries() {
    let main = "int main() { try { next(5); other(5); other(2); } catch (int n) { printf(\"%d\\n\", n); } }";
    let other = "int other(int limit) { Loud loud{0}; return next(limit); }";
    with_each_linker(|bench, linker| {
        let compile =
            |code| bench.tenon(&bench.ir(&bench.write("cpp", [SHARED_HEADER, code].concat()), "-g"), &object());
        let (main, other) = (compile(main), compile(other));
        let shared = bench.link(&[&other], &format!("{linker} -shared -Wl,-z,text"));
        for other in [&other, &shared] {
            let program = bench.link(&[&main, other], &format!("{linker} -Wl,--gc-sections"));
            assert_eq!(bench.run(&program), "~1 ~2 ~0 ~3 ~0 3\n", "{} {linker}", bench.architecture);
            let headers = bench.tool("llvm-readelf-22 -l", &[&program]);
            assert!(headers.lines().any(|line| line.contains("GNU_STACK") && line.contains(" RW ")), "{headers}");
        }
    });
}

#[test]
fn objects_have_the_symbols_that_assembly_gives() {
    let symbols = |bench: &Bench, object: &Path| {
        let table = bench.tool("llvm-readelf-22 -s", &[object]);
        let rows = table.lines().skip(3).map(|line| line.split_whitespace().skip(1).collect::<Vec<_>>());
        let named = rows.filter(|row| !row.contains(&"SECTION") && !row.last().unwrap().starts_with(".L"));
        // All but the number of the section.
        let mut rows: Vec<_> = named.map(|row| format!("{:?} {}", &row[..row.len() - 2], row[row.len() - 1])).collect();
        rows.retain(|row| !row.ends_with("spaces"));
        rows.sort();
        rows
    };
    for bench in ARCHITECTURES.map(Bench::new) {
        for file in ["symbols.c", "exceptions.cpp", "tls_models.c"] {
            let ir = bench.ir(&case(file), "-fcommon");
            let assembled = bench.gcc(&bench.tenon(&ir, &options(2, FileType::Assembly)), "");
            let (ours, theirs) = (symbols(&bench, &bench.tenon(&ir, &object())), symbols(&bench, &assembled));
            let difference = ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs);
            assert!(ours == theirs && ours.len() > 10, "{} {file}: {difference:#?}", bench.architecture);
        }
    }
}

#[test]
fn an_object_may_have_more_sections_than_its_header_can_count() {
    let variables: String = (0..70_000).map(|n| format!("@v{n} = global i32 {}\n", n + 1)).collect();
    let bench = Bench::new("powerpc");
    let mut options = object();
    options.data_sections = true;
    let data = bench.tenon(&bench.write("ll", variables), &options);
    let main = bench.write("c", "#include <stdio.h>\nextern int v69999; int main(void) { printf(\"%d\", v69999); }");
    assert_eq!(bench.run(&bench.link(&[&bench.gcc(&main, ""), &data], "-Wl,--gc-sections")), "70000");
}

#[test]
fn the_linker_drops_unused_sections_but_not_retained_ones() {
    let source = "__attribute__((used, retain)) static int kept(void) { return 1; } int dropped(void) { return 2; }
        __attribute__((used, retain, section(\"mine\"))) static int kept_too = 3; int dropped_too = 4; int main() {}";
    let bench = Bench::new("powerpc64le");
    for mut options in [object(), options(2, FileType::Assembly)] {
        (options.function_sections, options.data_sections) = (true, true);
        let program =
            bench.link(&[&bench.tenon(&bench.ir(&bench.write("c", source), ""), &options)], "-Wl,--gc-sections");
        let symbols = bench.tool("llvm-nm-22", &[&program]);
        assert_eq!((symbols.matches(" kept").count(), symbols.matches(" dropped").count()), (2, 0), "{symbols}");
    }
}
