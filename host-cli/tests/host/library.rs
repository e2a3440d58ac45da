//! The `tenon` library, as a JIT or a front end uses it.

#[path = "../../../framework/examples/embed.rs"]
mod embed;

use std::{fs, thread};

use tenon::{Compiler, ErrorKind, FileType, Input, Options};

use crate::{COLLATZ, SAXPY, plugin};

fn compiler() -> Compiler {
    let mut compiler = Compiler::new();
    ["nvptx", "powerpc"].into_iter().for_each(|name| compiler.load(plugin(name)).unwrap());
    compiler
}

#[test]
fn the_example_compiles_its_functions() {
    let ptx = embed::run(plugin("nvptx").to_str().unwrap()).unwrap();
    assert!(["times3(", "times10(", "times1000(", ", 1000;"].iter().all(|word| ptx.contains(word)), "{ptx}");
}

#[test]
fn many_threads_share_one_compiler() {
    let compile = |compiler: &Compiler, round: usize| {
        let mut options = Options::default();
        options.optimization = (round % 3) as u8;
        options.file_type = if round % 4 == 1 { FileType::Object } else { FileType::Assembly };
        let source = fs::read([SAXPY, COLLATZ][round % 2]).unwrap();
        compiler.compile(&Input::new("module", &source), &options).unwrap().bytes
    };
    let expected: Vec<_> = (0..12).map(|round| compile(&compiler(), round)).collect();
    // No plugin of this one is open yet, so the threads race to open them too.
    let (shared, expected) = (&compiler(), &expected);
    thread::scope(|scope| {
        for first in 0..8 {
            scope.spawn(move || {
                (first..first + 50).for_each(|round| assert!(compile(shared, round) == expected[round % 12]))
            });
        }
    });
}

#[test]
fn errors_say_whose_fault_they_are() {
    let mut compiler = compiler();
    assert_eq!(compiler.load("absent.so").unwrap_err().kind(), ErrorKind::Plugin);
    let wide = "define x86_fp80 @f(x86_fp80 %x) {\n  %y = fadd x86_fp80 %x, %x\n  ret x86_fp80 %y\n}";
    for (source, triple, cpu, kind) in [
        ("define @", "nvptx64", "sm_80", ErrorKind::Input),
        (wide, "mips-linux-gnu", "sm_80", ErrorKind::NoTarget),
        (wide, "nvptx64", "sm_1", ErrorKind::Options),
        (wide, "nvptx64", "sm_80", ErrorKind::Refused),
    ] {
        let mut options = Options::default();
        (options.triple, options.cpu) = (Some(triple.into()), Some(cpu.into()));
        let error = compiler.compile(&Input::new("given.ll", source.as_bytes()), &options).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains("given.ll"), "{error:?}");
    }
}

#[test]
fn errors_have_their_function_and_place_as_data() {
    let located = r#"
define void @f(ptr %p) !dbg !3 {
  %x = load x86_fp80, ptr %p
  %y = fadd x86_fp80 %x, %x, !dbg !4
  store x86_fp80 %y, ptr %p
  ret void
}
!1 = !DIFile(filename: "f.c", directory: "/")
!3 = distinct !DISubprogram(name: "f", file: !1)
!4 = !DILocation(line: 7, column: 9, scope: !3)"#;
    let mut options = Options::default();
    options.triple = Some("powerpc64le".into());
    let error = |source: &str| compiler().compile(&Input::new("given.ll", source.as_bytes()), &options).unwrap_err();
    let parts = |place: Option<&tenon::Place>| place.map(|place| (place.file.clone(), place.line, place.column));
    let refusal = error(located);
    assert_eq!((refusal.kind(), refusal.function()), (ErrorKind::Refused, Some("f")));
    assert_eq!(parts(refusal.place()), Some(("given.ll".into(), Some(4), Some(3))));
    assert_eq!(parts(refusal.source_place()), Some(("f.c".into(), Some(7), Some(9))));
    let invalid = error(&located.replace("%x, %x", "%x, %p"));
    assert_eq!((invalid.kind(), invalid.function()), (ErrorKind::Input, Some("f")));
    assert_eq!(parts(invalid.place()), Some(("given.ll".into(), Some(4), Some(26))));
    // A name from the input is no evidence of whose fault an error is.
    let misleading = error(&located.replace("@f", "@\"the plugin is at fault: internal error\""));
    assert_eq!(misleading.kind(), ErrorKind::Refused);
}
