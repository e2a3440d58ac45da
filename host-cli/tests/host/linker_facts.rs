//! What a module tells the linker, the loader and the unwinder, as text and as an object.

use std::path::{Path, PathBuf};

use tenon_testing::{Bench, both_ways};

use crate::protections::{ARCHITECTURES, PRINT, c_prints};
use crate::{Folder, succeeds};

fn ir_prints(ir: &str, expected: &str) {
    for bench in ARCHITECTURES.map(Bench::new) {
        bench.expect(&bench.write("ll", format!("{PRINT}{ir}")), &[], expected);
    }
}

/// The object that Tenon writes, and the one that the GNU assembler makes of its text.
fn objects(bench: &Bench, ir: &Path) -> [PathBuf; 2] {
    let [object, text] = both_ways().map(|mut options| {
        options.function_sections = true;
        bench.tenon(ir, &options)
    });
    [object, bench.gcc(&text, "")]
}

/// Checks that each object has a section whose line in the listing has these words.
fn has_sections(ir: &str, sections: &[&[&str]]) {
    let bench = Bench::new("powerpc64le");
    for object in objects(&bench, &bench.write("ll", ir)) {
        let listing = bench.tool("llvm-readelf-22 -SW", &[&object]);
        for words in sections {
            let has_all = |line: &str| words.iter().all(|word| line.split_whitespace().any(|own| own == *word));
            assert!(listing.lines().any(has_all), "{words:?} in {listing}");
        }
    }
}

#[test]
fn an_associated_variable_goes_with_its_function() {
    let ir = r#"
        @kept = internal global i64 1, section "counters", !associated !0
        @dropped = internal global i64 2, section "counters", !associated !1
        @__start_counters = external hidden global i8
        @__stop_counters = external hidden global i8
        define void @unused() { ret void }
        define i32 @main() {
          %start = ptrtoint ptr @__start_counters to i32
          %stop = ptrtoint ptr @__stop_counters to i32
          %size = sub i32 %stop, %start
          call i32 (ptr, ...) @printf(ptr @format, i32 signext %size)
          ret i32 0
        }
        !0 = !{ptr @main}
        !1 = !{ptr @unused}"#;
    for bench in ["powerpc64le", "riscv64"].map(Bench::new) {
        for object in objects(&bench, &bench.write("ll", format!("{PRINT}{ir}"))) {
            assert_eq!(bench.run(&bench.link(&[&object], "-Wl,--gc-sections,-z,start-stop-gc")), "8\n");
        }
    }
}

#[test]
fn named_metadata_and_embedded_data_get_their_sections() {
    let ir = r#"
        @llvm.embedded.object = private constant [3 x i8] c"abc", section ".llvm.offloading", !exclude !{}
        @llvm.embedded.module = private constant [2 x i8] c"BC", section ".llvmbc"
        !llvm.dependent-libraries = !{!0, !1}
        !llvm.commandline = !{!1}
        !llvm.linker.options = !{!2}
        !0 = !{!"pthread"}
        !1 = !{!"m"}
        !2 = !{!"key", !"value"}"#;
    has_sections(
        ir,
        &[
            &[".llvm.offloading", "LLVM_OFFLOADING", "000003", "E"],
            &[".llvmbc", "PROGBITS", "000002"],
            &[".deplibs", "LLVM_DEPENDENT_LIBRARIES", "00000a", "MS"],
            &[".GCC.command.line", "000002", "MS"],
            &[".linker-options", "LLVM_LINKER_OPTIONS", "00000a", "E"],
        ],
    );
}

#[test]
fn pragmas_choose_sections() {
    let ir = r#"
        @zero = global i32 0 #0
        @one = global i16 1 #0
        @fixed = constant i8 1 #0
        @address = constant ptr @one #0
        define void @f() "implicit-section-name"="code" { ret void }
        attributes #0 = { "bss-section"="zeros" "data-section"="values" "rodata-section"="constants" "relro-section"="addresses" }"#;
    has_sections(
        ir,
        &[
            &["zeros", "NOBITS", "000004", "WA"],
            &["values", "000002", "WA"],
            &["constants", "000001", "A"],
            &["addresses", "000008", "WA"],
            &["code", "AX"],
        ],
    );
}

#[test]
fn an_empty_variable_takes_no_room_in_a_linker_set() {
    let source = r#"
        #include <stdio.h>
        #define MEMBER __attribute__((used, section("plugins")))
        MEMBER long anchor[0] = {}, first = 11, second = 22;
        extern long __start_plugins[], __stop_plugins[];
        int main(void) { printf("%d\n", (int)(__stop_plugins - __start_plugins)); }"#;
    c_prints(&ARCHITECTURES, source, "", "2\n");
}

#[test]
fn a_weak_symbol_that_only_assembly_names_is_null() {
    let ir = r#"
        module asm ".pushsection .data; .balign 8; .globl hook_address; hook_address: .dc.a hook; .popsection"
        @hook_address = external global i32
        declare extern_weak void @hook()
        define i32 @main() {
          %address = load i32, ptr @hook_address
          call i32 (ptr, ...) @printf(ptr @format, i32 signext %address)
          ret i32 0
        }"#;
    for bench in ARCHITECTURES.map(Bench::new) {
        let ir = ir.replace(".dc.a", if bench.architecture == "powerpc" { ".long" } else { ".quad" });
        bench.expect(&bench.write("ll", format!("{PRINT}{ir}")), &[], "0\n");
    }
}

#[test]
fn an_absolute_symbol_is_a_number_in_a_position_independent_program() {
    let ir = r#"
        @answer = external hidden global i8, !absolute_symbol !{i32 0, i32 256}
        define i32 @main() {
          call i32 (ptr, ...) @printf(ptr @format, i32 signext ptrtoint (ptr @answer to i32))
          ret i32 0
        }"#;
    let bench = Bench::new("powerpc64le");
    for object in objects(&bench, &bench.write("ll", format!("{PRINT}{ir}"))) {
        assert_eq!(bench.run(&bench.link(&[&object], "-pie -Wl,--defsym=answer=42")), "42\n");
    }
}

#[test]
fn a_library_keeps_its_own_local_definitions() {
    let library = r#"
        @count = dso_local global i32 20
        @own = dso_local thread_local global i32 300
        @other_name = dso_local alias i32 (), ptr @helper
        define dso_local i32 @helper() noinline { ret i32 1 }
        define i32 @entry() {
          %first = call i32 @helper()
          %second = call i32 @other_name()
          %count = load i32, ptr @count
          %own = load i32, ptr @own
          %calls = add i32 %first, %second
          %variables = add i32 %count, %own
          %sum = add i32 %calls, %variables
          ret i32 %sum
        }
        !llvm.module.flags = !{!0, !1}
        !0 = !{i32 8, !"PIC Level", i32 2}
        !1 = !{i32 7, !"PIE Level", i32 0}"#;
    let program = r#"
        #include <stdio.h>
        int count = 9000, entry(void);
        __thread int own = 9000;
        int helper(void) { return 9000; }
        int other_name(void) { return 9000; }
        int main(void) { printf("%d\n", entry()); }"#;
    for bench in ARCHITECTURES.map(Bench::new) {
        let program = bench.gcc(&bench.write("c", program), "");
        for object in objects(&bench, &bench.write("ll", library)) {
            let library = bench.link(&[&object], "-shared");
            assert_eq!(bench.output_of(&[&program, &library]), "322\n", "{}", bench.architecture);
        }
    }
}

#[test]
fn a_language_s_own_personality_routine_sees_each_frame() {
    let ir = r#"
        @exception = global [8 x i64] zeroinitializer, align 16
        define i32 @own_personality() {
          call i32 (ptr, ...) @printf(ptr @format, i32 signext 1)
          call void @exit(i32 signext 0)
          unreachable
        }
        define i32 @main() personality ptr @own_personality {
          call i32 @_Unwind_RaiseException(ptr @exception)
          ret i32 1
        }
        declare i32 @_Unwind_RaiseException(ptr)
        declare void @exit(i32 signext)"#;
    ir_prints(ir, "1\n");
}

#[test]
fn the_stack_is_executable_only_for_a_trampoline_on_it() {
    let ir = r#"
        @elsewhere = global [64 x i8] zeroinitializer, align 16
        define internal i32 @nested(ptr nest %frame) {
          %value = load i32, ptr %frame
          ret i32 %value
        }
        define i32 @main() {
          %frame = alloca i32
          %space = alloca [64 x i8], align 16
          store i32 42, ptr %frame
          call void @llvm.init.trampoline(ptr %space, ptr @nested, ptr %frame)
          %function = call ptr @llvm.adjust.trampoline(ptr %space)
          %value = call i32 %function()
          call i32 (ptr, ...) @printf(ptr @format, i32 signext %value)
          ret i32 0
        }"#;
    for (architecture, is_code) in [("powerpc64le", true), ("powerpc64", false), ("powerpc", true)] {
        let bench = Bench::new(architecture);
        bench.expect(&bench.write("ll", format!("{PRINT}{ir}")), &[], "42\n");
        for (place, expected) in [("ptr %space", is_code), ("ptr @elsewhere", false)] {
            for object in objects(&bench, &bench.write("ll", format!("{PRINT}{}", ir.replace("ptr %space", place)))) {
                let listing = bench.tool("llvm-readelf-22 -SW", &[&object]);
                let note = listing.lines().find(|line| line.contains(".note.GNU-stack")).unwrap();
                assert_eq!(note.contains(" X "), expected, "{architecture}, {place}");
            }
        }
    }
}

#[test]
fn a_linked_library_brings_its_constructors_first() {
    let list = |name: &str, entries: &[(&str, &str)]| {
        let entry =
            |(function, key): &(&str, &str)| format!("{{ i32, ptr, ptr }} {{ i32 65535, ptr @{function}, ptr {key} }}");
        let entries: Vec<_> = entries.iter().map(entry).collect();
        format!(
            "@llvm.global_{name} = appending global [{} x {{ i32, ptr, ptr }}] [{}]\n",
            entries.len(),
            entries.join(", ")
        )
    };
    let printing = |name: &str, number: u32| {
        format!(
            "define internal void @{name}() {{ call i32 (ptr, ...) @printf(ptr @format, i32 signext {number}) ret void }}\n"
        )
    };
    let folder = Folder::new();
    let library = [
        PRINT.into(),
        "@table = global i32 0\n@spare = global i32 0\n".into(),
        list("ctors", &[("start", "null"), ("fill", "@table"), ("fill_spare", "@spare")]),
        list("dtors", &[("stop", "null")]),
        [("start", 1), ("fill", 2), ("fill_spare", 99), ("stop", 4)]
            .map(|(name, number)| printing(name, number))
            .concat(),
    ];
    folder.write("library.ll", library.concat());
    folder.write("unneeded.ll", [PRINT.into(), list("ctors", &[("start", "null")]), printing("start", 98)].concat());
    let main = "@table = external global i32\ndefine i32 @main() { %value = load i32, ptr @table ret i32 %value }";
    folder.write(
        "main.ll",
        [PRINT.into(), list("ctors", &[("start", "null")]), printing("start", 3), main.into()].concat(),
    );
    succeeds(folder.host(&["riscv"], &["-filetype=obj", "--link", "unneeded.ll", "--link", "library.ll", "main.ll"]));
    assert_eq!(Bench::new("riscv64").output_of(&[&folder.path("main.o")]), "1\n2\n3\n4\n");
}

#[test]
fn an_object_names_its_makers() {
    let bench = Bench::new("powerpc64le");
    let ir = r#"module asm ".pushsection .comment; .asciz \22by hand\22; .popsection"
        !llvm.ident = !{!0}
        !0 = !{!"a front end"}"#;
    for object in objects(&bench, &bench.write("ll", ir)) {
        let listing = bench.tool("llvm-readelf-22 -p .comment", &[&object]);
        let makers = ["by hand", "a front end", concat!("Tenon ", env!("CARGO_PKG_VERSION"))];
        assert!(makers.iter().all(|maker| listing.contains(maker)), "{listing}");
    }
}
