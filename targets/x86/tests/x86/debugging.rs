//! What gdb shows of other languages, older IR, several units and thread-local variables.

use std::fs;

use tenon::FileType;
use tenon_testing::{Bench, both_ways, case, options};

use crate::X86;

#[test]
fn gdb_prints_rust_enums() {
    let (bench, source) = (Bench::new(X86), case("debugger/enums.rs"));
    let ir = bench.make("ll", "rustc --edition=2024 -g --emit=llvm-ir", &[&source], "");
    // The program's own code is ours, and the standard library is the shared one.
    let folder = bench.tool("rustc --print target-libdir", &[]);
    let mut libraries = fs::read_dir(folder.trim()).unwrap().map(|entry| entry.unwrap().path());
    let library =
        libraries.find(|path| path.to_string_lossy().contains("/libstd-") && path.extension().unwrap() == "so");
    let object = bench.tenon(&ir, &options(0, FileType::Object));
    bench.tool("llvm-dwarfdump-22 --verify", &[&object]);
    bench.converse(&source, &bench.link(&[&object, &library.unwrap()], &format!("-Wl,-rpath,{}", folder.trim())));
}

#[test]
fn gdb_prints_fortran_arrays_and_strings() {
    both_ways().iter().for_each(|options| Bench::new(X86).debug_case("arrays.ll", "", options));
}

#[test]
fn each_unit_has_its_own_statics_and_threads_their_variables() {
    let (bench, source) = (Bench::new(X86), case("debugger/threads.c"));
    let other = bench.write("c", "static volatile int zeroed = 5;\nint other(void) { return zeroed; }");
    let units = [&source, &other].map(|source| bench.ir(source, "-O0 -g"));
    let ir = bench.make("ll", "llvm-link-22 -S", &[&units[0], &units[1]], "");
    for options in both_ways() {
        let program = bench.debuggee(&bench.tenon(&ir, &options));
        assert_eq!(bench.tool("llvm-dwarfdump-22", &[&program]).matches("DW_TAG_compile_unit").count(), 2);
        bench.converse(&source, &program);
    }
}

#[test]
fn the_older_intrinsics_say_what_records_do() {
    let bench = Bench::new(X86);
    let module = |declare: &str, value: &str| {
        let text = format!(
            r#"define i32 @f(i32 %a) !dbg !3 {{
              %slot = alloca i32
              {declare}
              %b = add i32 %a, 1, !dbg !6
              {value}
              store volatile i32 %b, ptr %slot, !dbg !6
              ret i32 %b, !dbg !6
            }}
            declare void @llvm.dbg.declare(metadata, metadata, metadata)
            declare void @llvm.dbg.value(metadata, metadata, metadata)
            !llvm.dbg.cu = !{{!0}}
            !llvm.module.flags = !{{!2}}
            !0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: FullDebug)
            !1 = !DIFile(filename: "a.c", directory: "/src")
            !2 = !{{i32 2, !"Debug Info Version", i32 3}}
            !3 = distinct !DISubprogram(name: "f", file: !1, line: 1, type: !DISubroutineType(types: !{{}}), spFlags: DISPFlagDefinition, unit: !0)
            !4 = !DILocalVariable(name: "x", scope: !3, type: !7)
            !5 = !DILocalVariable(name: "y", scope: !3, type: !7)
            !6 = !DILocation(line: 2, scope: !3)
            !7 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)"#
        );
        let object = bench.tenon(&bench.write("ll", text), &options(2, FileType::Object));
        bench.tool("llvm-dwarfdump-22", &[&object]).split_once('\n').unwrap().1.to_owned()
    };
    let records =
        module("#dbg_declare(ptr %slot, !4, !DIExpression(), !6)", "#dbg_value(i32 %b, !5, !DIExpression(), !6)");
    let calls = module(
        "call void @llvm.dbg.declare(metadata ptr %slot, metadata !4, metadata !DIExpression()), !dbg !6",
        "call void @llvm.dbg.value(metadata i32 %b, metadata !5, metadata !DIExpression()), !dbg !6",
    );
    assert!(calls == records && calls.matches("DW_AT_location").count() == 2, "{calls}\n{records}");
}

/// One reference between debug nodes at a time leads somewhere else, which makes cycles and wrong kinds.
#[test]
fn tangled_nodes_end_in_code_or_in_an_error() {
    let bench = Bench::new(X86);
    let mut random = fastrand::Rng::with_seed(1);
    for (name, flags) in [("steps.c", "-g -O0"), ("optimized.c", "-g"), ("arrays.ll", "")] {
        let text = fs::read_to_string(bench.ir(&case(&format!("debugger/{name}")), flags)).unwrap();
        let digits = |at: usize| text[at..].bytes().take_while(u8::is_ascii_digit).count();
        let places = text.match_indices(" !").map(|(at, _)| at + 2..at + 2 + digits(at + 2));
        let places: Vec<_> = places.filter(|place| !place.is_empty()).collect();
        for place in random.choose_multiple(&places, 200) {
            let mut tangled = text.clone();
            tangled.replace_range(place.clone(), &text[random.choice(&places).unwrap().clone()]);
            if let Err(error) = bench.try_tenon(&bench.write("ll", tangled), &options(2, FileType::Object)) {
                assert_eq!(error.kind(), tenon::ErrorKind::Input, "{error}");
            }
        }
    }
}

/// Threads share the encoding of so many functions' types, and the writing of so large a file.
#[test]
fn a_large_object_is_the_same_for_any_number_of_threads() {
    let bench = Bench::new(X86);
    let functions = (0..300).map(|n| {
        format!(
            "struct shape{n} {{ long member_{n}; }};\nlong f{n}(struct shape{n} *s) {{ return s->member_{n} + own; }}\n"
        )
    });
    let data = "_Thread_local int own;\nchar large[5 << 20] = {1};\n";
    let ir = bench.ir(&bench.write("c", data.to_owned() + &functions.collect::<String>()), "-O1 -g");
    let objects = [1, 2, 5].map(|jobs| {
        let mut options = options(2, FileType::Object);
        options.jobs = jobs;
        bench.tenon(&ir, &options)
    });
    bench.tool("llvm-dwarfdump-22 --verify", &[&objects[0]]);
    let [first, others @ ..] = objects.map(|object| fs::read(object).unwrap());
    assert!(others.iter().all(|other| *other == first));
}
