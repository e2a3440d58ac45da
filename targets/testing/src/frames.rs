//! What frames owe to the operating system: probes, and unwind tables that hold at every instruction.

use tenon::FileType;

use crate::{Bench, case, options};

/// clang's driver does not pass this on for every architecture.
const PROBES: &str = "-Xclang -fstack-clash-protection";

pub fn probes_skip_no_page(bench: &Bench) {
    for flags in ["", "-mstack-probe-size=1000 -fno-omit-frame-pointer"] {
        bench.check("stack_probes.c", &format!("{PROBES} {flags}"));
    }
}

/// Running cannot show a step that is less than a page.
pub fn probes_are_as_close_as_asked(bench: &Bench) {
    let ir = bench.write(
        "ll",
        r#"define void @f() "probe-stack"="probe" "stack-probe-size"="600" {
          %bytes = alloca [3000 x i8]
          store volatile i8 0, ptr %bytes
          ret void
        }"#,
    );
    let text = String::from_utf8(bench.try_tenon(&ir, &options(2, FileType::Assembly)).unwrap()).unwrap();
    assert!(text.contains(", -512\n") || text.contains("$512, %rsp"), "{text}");
}

pub fn unwinding_works_at_every_instruction(bench: &Bench) {
    let peer = bench.gcc(&case("interrupted_frames.peer.c"), "-O1 -fno-pic -fasynchronous-unwind-tables");
    for flags in ["", &format!("{PROBES} -fno-omit-frame-pointer")] {
        let ir = bench.ir(&case("interrupted_frames.c"), &format!("-fasynchronous-unwind-tables {flags}"));
        let program = bench.link(&[&bench.tenon(&ir, &options(2, FileType::Object)), &peer], "-static");
        assert_eq!(bench.run_stepping(&program), "0\n", "{} {flags}", bench.architecture);
    }
}
