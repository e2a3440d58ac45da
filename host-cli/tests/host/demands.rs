//! The table of what a module can ask for: each row does what it says, and the manual's page is made from it.

use std::{env, fmt::Write, fs};

use tenon::{
    Compiler, Input, Options, WarningKind,
    internal::{Inspection, Row, Subject, Treatment},
};

use crate::{Folder, fails_saying, output_of, plugin, succeeds};

const TARGETS: [(&str, &str); 4] = [
    ("NVPTX", "nvptx64-nvidia-cuda"),
    ("PowerPC", "powerpc64le-unknown-linux-gnu"),
    ("RISC-V", "riscv64-unknown-linux-gnu"),
    ("x86-64", "x86_64-unknown-linux-gnu"),
];

fn compiler() -> Compiler {
    let mut compiler = Compiler::new();
    ["nvptx", "powerpc", "riscv", "x86"].into_iter().for_each(|name| compiler.load(plugin(name)).unwrap());
    compiler
}

fn for_triple(triple: &str) -> Options {
    let mut options = Options::default();
    options.triple = Some(triple.into());
    options
}

fn compile(compiler: &Compiler, source: impl AsRef<[u8]>, options: &Options) -> Result<Vec<u8>, String> {
    let output = compiler.compile(&Input::new("given", source.as_ref()), options);
    output.map(|output| output.bytes).map_err(|error| error.to_string())
}

/// The bitcode for a module, unless LLVM cannot parse it.
fn assemble(folder: &Folder, text: &str) -> Option<Vec<u8>> {
    folder.write("in.ll", format!("source_filename = \"in\"\n{text}"));
    let output = output_of(&mut folder.command("llvm-as-22", &["-disable-verify", "in.ll", "-o", "-"]));
    output.status.success().then_some(output.stdout)
}

/// A function whose frame is larger than a page, with these words after its parameters.
fn function(convention: &str, parameter: &str, attributes: &str) -> String {
    format!(
        "define {convention} void @f(ptr {parameter} %p) {attributes} {{\n  %a = alloca [9000 x i8]\n  \
         store volatile i8 0, ptr %a\n  ret void\n}}\n"
    )
}

/// A module that uses a name which the host does not honour.
fn sample(subject: Subject, name: &str) -> String {
    match (subject, name) {
        (Subject::Keyword, "inalloca" | "preallocated") => function("", &format!("{name}(i32)"), ""),
        (Subject::Keyword, "swiftself" | "swiftasync" | "swifterror") => function("", name, ""),
        (Subject::Keyword, _) => function("", "", name),
        (Subject::Quoted, "probe-stack") => function("", "", r#""probe-stack"="inline-asm""#),
        (Subject::Quoted, "stack-probe-size") => {
            function("", "", r#""probe-stack"="inline-asm" "stack-probe-size"="1024""#)
        }
        (Subject::Quoted, _) => function("", "", &format!("\"{name}\"=\"1\"")),
        (Subject::Property, "gc") => function("", "", "gc \"shadow-stack\""),
        (Subject::Property, "partition") => function("", "", "partition \"part\""),
        (Subject::Property, "sanitize_memtag") => "@g = global i32 0, sanitize_memtag".into(),
        (Subject::Property, _) => format!("$g = comdat {name}\n@g = global i32 0, comdat"),
        (Subject::Attachment, _) => format!("define void @f() {{\n  ret void, !{name} !0\n}}\n!0 = !{{!\"s\"}}"),
        (Subject::Bundle, _) => format!("define void @f(ptr %p) {{\n  call void %p() [ \"{name}\"() ]\n  ret void\n}}"),
        (Subject::Flag, "stack-protector-guard-reg") => {
            function("", "", "") + &format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"{name}\", !\"gs\"}}")
        }
        (Subject::Flag, _) => {
            function("", "", "") + &format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"{name}\", i32 1}}")
        }
        (Subject::Convention, _) => function(name, "", ""),
        _ => function("", "", ""),
    }
}

fn open_names() -> impl Iterator<Item = (Subject, &'static Row, &'static str)> {
    let rows = Subject::ALL.into_iter().flat_map(|subject| subject.rows().iter().map(move |row| (subject, row)));
    let open = rows.filter(|(_, row)| matches!(row.treatment, Treatment::LeftToTarget | Treatment::Refused));
    open.flat_map(|(subject, row)| row.names.iter().map(move |&name| (subject, row, name)))
}

fn honours(compiler: &Compiler, triple: &str, subject: Subject, name: &str) -> bool {
    let has_system = || {
        let manifest = compiler.target_for(None, &for_triple(triple)).unwrap().0;
        manifest.triples.iter().any(|own| own.ends_with(name))
    };
    let subtarget = Inspection::new(compiler, &for_triple(triple)).unwrap();
    subtarget.honours(name, "") || subject == Subject::System && has_system()
}

#[test]
fn what_is_not_honoured_is_refused_by_name() {
    let (compiler, folder) = (compiler(), Folder::new());
    for (subject, row, name) in open_names() {
        let text = sample(subject, name);
        // A triple and a convention are stored alike whatever they are, and LLVM 22 has lost a few conventions.
        let bitcode =
            (!matches!(subject, Subject::System | Subject::Convention)).then(|| assemble(&folder, &text).unwrap());
        for (target, triple) in TARGETS {
            let is_honoured = row.treatment == Treatment::LeftToTarget && honours(&compiler, triple, subject, name);
            let own = format!("{}-unknown-{name}1", triple.split('-').next().unwrap());
            let options = for_triple(if subject == Subject::System { &own } else { triple });
            for source in [text.as_bytes()].into_iter().chain(bitcode.as_deref()) {
                match compile(&compiler, source, &options) {
                    Ok(_) => assert!(is_honoured, "{target} drops {name}"),
                    // The frame needs probes of that size only if it needs probes.
                    Err(error) if name == "stack-probe-size" => {
                        assert!(!is_honoured && error.contains("probe"), "{error}")
                    }
                    Err(error) => assert!(!is_honoured && error.contains(name), "{target}, {name}: {error}"),
                }
            }
        }
    }
}

#[test]
fn a_value_that_asks_for_nothing_passes() {
    let compiler = compiler();
    for (subject, row, name) in open_names() {
        for value in row.idle_values {
            let source = sample(subject, name).replace("=\"1\"", &format!("=\"{value}\"")).replace("i32 1}", "i32 0}");
            compile(&compiler, source, &for_triple("powerpc64le")).unwrap();
        }
    }
    let small = "define void @f() \"probe-stack\"=\"inline-asm\" \"of-our-own\"=\"1\" { ret void }";
    TARGETS.iter().for_each(|target| drop(compile(&compiler, small, &for_triple(target.1)).unwrap()));
}

#[test]
fn a_call_is_checked_as_a_function_is() {
    let (compiler, options) = (compiler(), for_triple("powerpc64le"));
    for (call, name) in [
        ("preserve_mostcc void %p()", "preserve_mostcc"),
        ("cc 11 void %p()", "cc 11"),
        ("void %p() \"no_callee_saved_registers\"", "no_callee_saved"),
    ] {
        let source = format!("define void @f(ptr %p) {{\n  call {call}\n  ret void\n}}");
        assert!(compile(&compiler, source, &options).unwrap_err().contains(name), "{name}");
    }
}

#[test]
fn every_keyword_of_llvm_reads_alike_as_text_and_as_bitcode() {
    let (compiler, folder, mut unknown_to_llvm) = (compiler(), Folder::new(), Vec::new());
    for &name in Subject::Keyword.rows().iter().flat_map(|row| row.names) {
        let arguments = match name {
            "align" => " 8",
            "alignstack" | "dereferenceable" | "dereferenceable_or_null" | "vscale_range" => "(8)",
            "byval" | "byref" | "sret" | "inalloca" | "preallocated" | "elementtype" => "(i32)",
            "memory" | "captures" => "(none)",
            "allocsize" => "(0)",
            "allockind" => "(\"free\")",
            "nofpclass" => "(nan)",
            "range" => "(i64 0, 9)",
            "initializes" => "((0, 4))",
            "denormal_fpenv" => "(ieee)",
            _ => "",
        };
        let ty = if name == "range" { "i64" } else { "ptr" };
        let attribute = format!("{name}{arguments}");
        let places = [(&*attribute, "", ""), ("", &attribute, ""), ("", "", &attribute)];
        let texts = places.map(|(own, parameter, call)| {
            format!("source_filename = \"in\"\ndefine void @f({ty} {parameter}) {own} {{ call void @f({ty} poison) {call}\n ret void }}")
        });
        let Some((text, bitcode)) = texts.iter().find_map(|text| Some((text, assemble(&folder, text)?))) else {
            compile(&compiler, &texts[0], &for_triple("riscv64")).unwrap();
            unknown_to_llvm.push(name);
            continue;
        };
        let [from_text, from_bitcode] =
            [text.as_bytes(), &bitcode].map(|source| compile(&compiler, source, &for_triple("riscv64")));
        assert!(from_text.as_ref().ok() == from_bitcode.as_ref().ok(), "{name}: {from_text:?} {from_bitcode:?}");
        assert!(from_bitcode.err().is_none_or(|error| error.contains(name)), "{name}");
    }
    assert_eq!(unknown_to_llvm, ["denormal_fpenv", "flatten", "noipa", "nooutline"]);
}

#[test]
fn an_unknown_keyword_is_an_error_unless_it_is_named() {
    let folder = Folder::new();
    folder.write("in.ll", "define void @f(i32 sigenxt %n) sspstrnog(1) safestack {\n  ret void\n}");
    let host = |more: &[&str]| folder.host(&["riscv"], &[&["in.ll", "-o", "-"], more].concat());
    fails_saying(host(&[]), &["in.ll:1:20", "unknown attribute `sigenxt`", "--ignore-attribute=sigenxt"]);
    fails_saying(host(&["--ignore-attribute=sigenxt"]), &["`sspstrnog`"]);
    fails_saying(host(&["--ignore-attribute=sigenxt,sspstrnog"]), &["`safestack`"]);
    assert!(
        succeeds(host(&["--ignore-attribute=sigenxt,sspstrnog", "--ignore-attribute", "safestack"])).contains("ret")
    );
}

#[test]
fn an_unknown_attribute_in_bitcode_goes_by_its_number() {
    let (compiler, mut options) = (compiler(), for_triple("riscv64"));
    let folder = Folder::new();
    let assembled = |name| assemble(&folder, &format!("define void @f() {name} {{ ret void }}")).unwrap();
    // These are 104 and 105, so they differ in their number's lowest bit. Two bits up, 104 becomes 108.
    let (mut bitcode, other) = (assembled("sanitize_alloc_token"), assembled("nocreateundeforpoison"));
    let byte = bitcode.iter().zip(&other).position(|(first, second)| first != second).unwrap();
    let bit = 8 * byte + (bitcode[byte] ^ other[byte]).trailing_zeros() as usize + 2;
    bitcode[bit / 8] ^= 1 << (bit % 8);
    assert!(compile(&compiler, &bitcode, &options).unwrap_err().contains("unknown attribute `108`"));
    options.ignored_attributes.push("108".into());
    compile(&compiler, &bitcode, &options).unwrap();
}

const FORBIDDEN_CALLS: &str = r#"
    declare void @never() "dontcall-error"="the buffer is too small"
    declare void @rather_not() "dontcall-warn"="it is slow"
    define void @checked(i64 %n) {
      %known = call i1 @llvm.is.constant.i64(i64 %n)
      br i1 %known, label %bad, label %good
    bad:
      call void @never()
      ret void
    good:
      tail call void @rather_not()
      ret void
    }
    define void @large() "warn-stack-size"="100" {
      %a = alloca [4000 x i8]
      store volatile i8 0, ptr %a
      ret void
    }
    define void @small() "warn-stack-size"="100" { ret void }"#;

#[test]
fn warnings_are_values() {
    let compiler = compiler();
    for (level, (_, triple)) in [0, 2].into_iter().flat_map(|level| TARGETS.map(|target| (level, target))) {
        let mut options = for_triple(triple);
        options.optimization = level;
        let warnings = compiler.compile(&Input::new("given", FORBIDDEN_CALLS.as_bytes()), &options).unwrap().warnings;
        let found: Vec<_> = warnings.iter().map(|warning| (warning.kind(), warning.function())).collect();
        assert_eq!(found, [(WarningKind::DiscouragedCall, "checked"), (WarningKind::LargeFrame, "large")], "{triple}");
        let error =
            compile(&compiler, FORBIDDEN_CALLS.replace("constant.i64(i64 %n)", "constant.i64(i64 1)"), &options);
        assert!(error.unwrap_err().contains("@never, which is marked `dontcall-error`: the buffer is too small"));
    }
}

#[test]
fn the_command_prints_warnings_and_succeeds() {
    let folder = Folder::new();
    folder.write("in.ll", FORBIDDEN_CALLS);
    let output = output_of(&mut folder.host(&["riscv"], &["in.ll"]));
    let printed = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && folder.read("in.s").contains("rather_not"), "{printed}");
    for words in ["warning: in.ll: in function @checked", "it is slow", "in.ll:11:7", "exceeds the limit (100)"] {
        assert!(printed.contains(words), "{printed}");
    }
}

fn page_tables(compiler: &Compiler) -> String {
    let mut page = String::new();
    for subject in Subject::ALL {
        let (heading, before, after) = match subject {
            Subject::Keyword => ("Attributes", "", ""),
            Subject::Quoted => ("Quoted attributes", "\"", "\""),
            Subject::Property => ("Properties of globals", "", ""),
            Subject::Attachment => ("Metadata attachments", "!", ""),
            Subject::Bundle => ("Operand bundles", "\"", "\""),
            Subject::Flag => ("Module flags", "", ""),
            Subject::NamedMetadata => ("Named metadata", "!", ""),
            Subject::Convention => ("Calling conventions", "", ""),
            Subject::System => ("Systems", "", ""),
        };
        let list =
            |names: &[&str]| names.iter().map(|name| format!("`{before}{name}{after}`")).collect::<Vec<_>>().join(", ");
        writeln!(page, "\n### {heading}\n\n| Names | Treatment | Note |\n|---|---|---|").unwrap();
        for row in subject.rows() {
            let by = |name: &str| {
                TARGETS
                    .iter()
                    .filter(|target| honours(compiler, target.1, subject, name))
                    .map(|target| target.0)
                    .collect::<Vec<_>>()
            };
            // Names that different targets honour get lines of their own.
            let mut lines: Vec<(String, Vec<&str>)> = Vec::new();
            for &name in row.names {
                let treatment = match row.treatment {
                    Treatment::Honoured => "Honoured".into(),
                    Treatment::Harmless => "Harmless".into(),
                    Treatment::Refused => "Refused".into(),
                    Treatment::LeftToTarget if by(name).is_empty() => "Left to the target".into(),
                    Treatment::LeftToTarget => format!("Left to the target: {}", by(name).join(", ")),
                };
                match lines.iter_mut().find(|line| line.0 == treatment) {
                    Some(line) => line.1.push(name),
                    None => lines.push((treatment, vec![name])),
                }
            }
            let idle: Vec<_> = row.idle_values.iter().map(|value| format!("`{value}`")).collect();
            let idle = if idle.is_empty() {
                String::new()
            } else {
                format!(". The value {} asks for nothing", idle.join(" or "))
            };
            for (treatment, names) in lines {
                writeln!(page, "| {} | {treatment} | {}{idle} |", list(&names), row.note).unwrap();
            }
        }
    }
    page
}

#[test]
fn the_support_page_has_the_table() {
    const MARK: &str = "<!-- The rest is generated from framework/src/demands/table.rs. -->\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/support.md");
    let page = fs::read_to_string(path).unwrap();
    let wanted = format!("{}{MARK}{}", page.split_once(MARK).unwrap().0, page_tables(&compiler()));
    if env::var_os("TENON_RECORD").is_some() {
        fs::write(path, &wanted).unwrap();
    } else {
        assert!(page == wanted, "refresh it with `TENON_RECORD=1 cargo test -p tenon-host --test host support_page`");
    }
}
