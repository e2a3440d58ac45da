//! Time and memory grow in step with the input, for the shapes that tempt a compiler to be quadratic.
//!
//! Each shape is compiled at one size and at eight times that. Processor time is measured, not the clock's, the bound
//! lies far from both 8 and 64 times, and a miss is measured again, so a busy machine does not fail it.

use std::env;
use std::time::Duration;

use crate::Folder;

const TRIPLES: [&str; 5] = ["powerpc64le", "riscv64", "nvptx64", "powerpc", "x86_64"];

/// The processor time and the peak KiB of one compile.
#[allow(unsafe_code, clippy::zombie_processes, reason = "only the C library's wait tells what one child used")]
fn cost(folder: &Folder, arguments: &[&str]) -> (Duration, i64) {
    let child =
        folder.host(&["nvptx", "powerpc", "riscv", "x86"], arguments).args(["--jobs=1", "-o", "out"]).spawn().unwrap();
    let mut status = -1;
    // SAFETY: `rusage` is plain numbers, and `wait4` only fills it and the status in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        usage
    };
    assert_eq!(status, 0, "{arguments:?}");
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    (time(usage.ru_utime) + time(usage.ru_stime), usage.ru_maxrss)
}

/// Checks the module of size `large` against the one an eighth of that. `make test-stress` tries every target in every
/// way; otherwise the shapes take turns.
fn grows_in_step_on(triples: &[&str], large: usize, module: impl Fn(usize) -> String) {
    let (folder, text) = (Folder::new(), module(large));
    folder.write("small.ll", module(large / 8));
    folder.write("large.ll", &text);
    let ways = triples.iter().flat_map(|triple| [(triple, "-O2"), (triple, "-O0"), (triple, "--optimize")]);
    let is_tried = |way: usize| env::var("STRESS_SEEDS").is_ok() || way == 0 || way == text.len() % (3 * triples.len());
    for (_, (triple, level)) in ways.enumerate().filter(|(way, _)| is_tried(*way)) {
        check_growth(&folder, triple, level, &module);
    }
}

/// Checks the cost of `large.ll` against that of `small.ll`.
pub(crate) fn check_growth(folder: &Folder, triple: &str, level: &str, module: impl Fn(usize) -> String) {
    let (choice, mut seen) = (format!("-mtriple={triple}"), Vec::new());
    let form = if triple == "nvptx64" { "-filetype=asm" } else { "-filetype=obj" };
    let is_in_step = (0..3).any(|_| {
        let [small, large] = ["small.ll", "large.ll"].map(|input| cost(folder, &[&choice, level, form, input]));
        seen.push((small, large));
        large.0 <= 22 * small.0 + Duration::from_millis(50) && large.1 <= 12 * small.1
    });
    assert!(is_in_step, "{triple} {level}: {seen:?} for\n{}", module(8));
}

fn grows_in_step(large: usize, module: impl Fn(usize) -> String) {
    grows_in_step_on(&TRIPLES, large, module);
}

pub(crate) fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

fn function(body: String) -> String {
    format!("define void @f(ptr %p, ptr %q) {{\nentry:\n{body}\nret void\n}}\n")
}

/// `%r`, of the type `result`, from `%a` and `%b` of the wide type `T`.
fn wide(result: &str, operation: &str) {
    grows_in_step(32_000, |bits| {
        let body = format!("%a = load T, ptr %p\n%b = load T, ptr %q\n{operation}\nstore {result} %r, ptr %p");
        function(body.replace('T', &format!("i{bits}")).replace("LANES", &(bits / 8).to_string()))
    });
}

#[test]
fn wide_operators() {
    for operation in ["add", "sub", "mul", "sdiv", "urem", "shl", "ashr"] {
        wide("T", &format!("%r = {operation} T %a, %b"));
    }
    wide("T", "%r = srem T %a, 10");
    wide("i1", "%r = icmp sle T %a, %b");
}

#[test]
fn wide_intrinsics() {
    for name in ["smin", "sadd.sat", "usub.sat", "sshl.sat", "scmp", "clmul"] {
        wide("T", &format!("%r = call T @llvm.{name}(T %a, T %b)"));
    }
    for call in [
        "ctpop(T %a)",
        "ctlz(T %a, i1 0)",
        "cttz(T %a, i1 0)",
        "bswap(T %a)",
        "bitreverse(T %a)",
        "fshl(T %a, T %a, T %b)",
    ] {
        wide("T", &format!("%r = call T @llvm.{call}"));
    }
    for name in ["uadd", "ssub", "umul", "smul"] {
        wide("{T, i1}", &format!("%r = call {{T, i1}} @llvm.{name}.with.overflow(T %a, T %b)"));
    }
    for name in ["smul.fix.sat", "sdiv.fix.sat"] {
        wide("T", &format!("%r = call T @llvm.{name}(T %a, T %b, i32 5)"));
    }
}

#[test]
fn wide_conversions() {
    wide("double", "%r = sitofp T %a to double");
    wide("T", "%x = load double, ptr %q\n%r = call T @llvm.fptosi.sat(double %x)");
    grows_in_step(8000, |lanes| {
        let ty = format!("<{lanes} x i1>");
        function(format!("%a = load {ty}, ptr %p\n%b = load {ty}, ptr %q\n%r = xor {ty} %a, %b\nstore {ty} %r, ptr %p"))
    });
    wide("<LANES x i8>", "%r = bitcast T %a to <LANES x i8>");
    wide("T", "%x = load <LANES x i8>, ptr %q\n%r = bitcast <LANES x i8> %x to T");
}

/// A chain of `count` changes to a value of type `ty`, where `change` makes `%next` from `%last` and `%x`.
fn chain(ty: &str, count: usize, change: impl Fn(usize) -> String) -> String {
    let step = |number: usize| {
        let names = [("%last", format!("%a{number}")), ("%next", format!("%a{}", number + 1))];
        let text = format!("%x = load volatile i32, ptr %q\n{}", change(number));
        let text = ["%x", "%y", "%z"].iter().fold(text, |text, name| text.replace(name, &format!("{name}{number}")));
        names.iter().fold(text, |text, (name, own)| text.replace(name, own))
    };
    function(format!("%a0 = load {ty}, ptr %p\n{}store {ty} %a{count}, ptr %p", lines(count, step)))
}

#[test]
fn chains_of_insertvalue() {
    grows_in_step(16_000, |count| {
        let ty = format!("[{count} x i32]");
        chain(&ty, count, |index| format!("%next = insertvalue {ty} %last, i32 %x, {index}"))
    });
    grows_in_step(16_000, |count| {
        let change =
            |index| format!("%y = extractvalue %T %last, {}\n%next = insertvalue %T %last, i32 %y, {index}", index / 2);
        format!("%T = type {{{}}}\n{}", vec!["i32"; count].join(", "), chain("%T", count, change))
    });
    grows_in_step(16_000, |count| {
        let (row, ty) = (format!("[{count} x i32]"), format!("{{i8, [{count} x i32]}}"));
        chain(&ty, count, |index| {
            format!(
                "%y = extractvalue {ty} %last, 1\n%z = insertvalue {row} %y, i32 %x, {index}\n%next = insertvalue {ty} %last, {row} %z, 1"
            )
        })
    });
}

#[test]
fn chains_of_insertelement() {
    grows_in_step(16_000, |count| {
        let ty = format!("<{count} x i32>");
        chain(&ty, count, |index| {
            format!(
                "%y = extractelement {ty} %last, i32 {}\n%z = add i32 %x, %y\n%next = insertelement {ty} %last, i32 %z, i32 {index}",
                index / 2
            )
        })
    });
}

#[test]
fn phis_that_rotate_swap_or_shift() {
    let sources: [fn(usize, usize) -> usize; 4] = [
        |phi, count| (phi + 1) % count,
        |phi, count| (phi + count - 1) % count,
        |phi, _| phi ^ 1,
        |phi, count| (phi + 1).min(count - 1),
    ];
    for source in sources {
        grows_in_step(16_000, |count| {
            let phis =
                lines(count, |phi| format!("%x{phi} = phi i64 [{phi}, %entry], [%x{}, %loop]", source(phi, count)));
            let uses = lines(count, |phi| format!("store volatile i64 %x{phi}, ptr %q"));
            function(format!(
                "br label %loop\nloop:\n{phis}%again = load volatile i1, ptr %p\nbr i1 %again, label %loop, label %done\ndone:\n{uses}"
            ))
        });
    }
}

#[test]
fn deep_nests_of_loops() {
    let nest = |depth: usize, counts: bool| {
        let heads = lines(depth, |level| {
            let from = level.checked_sub(1).map_or("entry".into(), |outer| format!("head{outer}"));
            let phi = if counts {
                format!("%i{level} = phi i32 [0, %{from}], [%n{level}, %latch{level}]")
            } else {
                String::new()
            };
            format!("br label %head{level}\nhead{level}: {phi}\nstore volatile i64 {level}, ptr %p")
        });
        let latches = lines(depth, |inner| {
            let level = depth - 1 - inner;
            let test = match counts {
                true => format!("%n{level} = add i32 %i{level}, 1\n%c{level} = icmp eq i32 %n{level}, 9"),
                false => format!("%c{level} = load volatile i1, ptr %p"),
            };
            format!(
                "br label %latch{level}\nlatch{level}: {test}\nbr i1 %c{level}, label %out{level}, label %head{level}\nout{level}:"
            )
        });
        function(heads + &latches)
    };
    grows_in_step(24_000, |depth| nest(depth, false));
    grows_in_step(16_000, |depth| nest(depth, true));
}

const DEBUG_NODES: &str = r#"!llvm.dbg.cu = !{!0}
    !llvm.module.flags = !{!2}
    !0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: LineTablesOnly)
    !1 = !DIFile(filename: "a.c", directory: "/src")
    !2 = !{i32 2, !"Debug Info Version", i32 3}
    !3 = !DISubroutineType(types: !{})
    !4 = distinct !DISubprogram(name: "f", file: !1, line: 1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
    !7 = !DILocation(line: 1, scope: !4)
    !8 = distinct !DISubprogram(name: "g", file: !1, line: 1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
    "#;

#[test]
fn many_files_scopes_and_inlined_calls() {
    let described = |count: usize, nodes: &dyn Fn(usize, usize) -> String| {
        let stores = lines(count, |number| format!("store volatile i32 {number}, ptr %p, !dbg !{}", 10 + 3 * number));
        function(stores).replace(") {", ") !dbg !4 {")
            + DEBUG_NODES
            + &lines(count, |number| {
                let (own, scope, file) = (10 + 3 * number, 11 + 3 * number, 12 + 3 * number);
                format!(
                    "!{file} = !DIFile(filename: \"part{number}.h\", directory: \"/src/{number}\")\n{}",
                    nodes(own, scope)
                )
            })
    };
    let block = |scope: usize, parent: usize| {
        format!("!{scope} = distinct !DILexicalBlock(scope: !{parent}, file: !{})", scope + 1)
    };
    grows_in_step(24_000, |count| {
        described(count, &|own, scope| format!("!{own} = !DILocation(line: 1, scope: !{scope})\n{}", block(scope, 4)))
    });
    // Each scope lies in the one before, in a call of its own.
    grows_in_step(4000, |count| {
        described(count, &|own, scope| {
            let call = "distinct !DILocation(line: 1, scope: !4)";
            format!("!{own} = !DILocation(line: 1, scope: !{scope}, inlinedAt: {call})\n{}", block(scope, scope - 3))
        })
    });
    // Each function is inlined into the one before.
    grows_in_step(16_000, |count| {
        described(count, &|own, scope| {
            format!(
                "!{own} = !DILocation(line: 1, scope: !{scope}, inlinedAt: !{})
                !{scope} = distinct !DISubprogram(name: \"g{own}\", file: !{}, type: !3, spFlags: DISPFlagDefinition, unit: !0)",
                own - 3,
                scope + 1
            )
        })
    });
}

#[test]
fn many_variables_and_types() {
    type Text<'a> = &'a dyn Fn(usize) -> String;
    let described = |count: usize, step: &dyn Fn(usize, Text<'_>) -> String| {
        let code = lines(count, |number| {
            let record = |variable| format!("#dbg_value(i32 %v{number}, !{}, !DIExpression(), !7)", 10 + 2 * variable);
            format!("%v{number} = load volatile i32, ptr %p, !dbg !7\n{}", step(number, &record))
        });
        function(code).replace(") {", ") !dbg !4 {")
            + &DEBUG_NODES.replace("LineTablesOnly", "FullDebug")
            + "!9 = !DIBasicType(name: \"int\", size: 32, encoding: DW_ATE_signed)\n"
            + &lines(count, |number| {
                let (own, ty) = (10 + 2 * number, 11 + 2 * number);
                format!(
                    "!{own} = !DILocalVariable(name: \"v{number}\", scope: !4, type: !{ty})
                    !{ty} = !DIDerivedType(tag: DW_TAG_typedef, name: \"t{number}\", baseType: !{})",
                    ty - 2
                )
            })
    };
    let branch = |number: usize, record: String| {
        format!(
            "%c{number} = icmp eq i32 %v{number}, 0\nbr i1 %c{number}, label %then{number}, label %next{number}, !dbg !7
            then{number}: {record}\nstore volatile i32 %v{number}, ptr %q, !dbg !7\nbr label %next{number}\nnext{number}:"
        )
    };
    grows_in_step(16_000, |count| described(count, &|number, record| record(number)));
    grows_in_step(8000, |count| described(count, &|number, record| branch(number, record(0))));
    grows_in_step(8000, |count| {
        described(count, &|number, record| record(number) + "\n" + &branch(number, record(number / 2)))
    });
}

#[test]
fn many_types_of_exception() {
    let module = |count: usize, body: String| {
        lines(count, |number| format!("@type{number} = external constant ptr"))
            + "declare void @g()\ndeclare i32 @personality(...)\n"
            + &function(body).replace(") {", ") personality ptr @personality {")
    };
    let selects = |number| {
        format!("%id{number} = call i32 @llvm.eh.typeid.for(ptr @type{number})\nstore i32 %id{number}, ptr %p")
    };
    for clause in ["catch ptr @", "filter [1 x ptr] [ptr @]"] {
        let clause = |number: usize| clause.replace('@', &format!("@type{number}"));
        grows_in_step_on(&TRIPLES[..2], 24_000, |count| {
            let pad = |number| {
                format!(
                    "invoke void @g() to label %on{number} unwind label %pad{number}
                    pad{number}: landingpad {{ptr, i32}} {}\n{}\nbr label %on{number}\non{number}:",
                    clause(number),
                    selects(number)
                )
            };
            module(count, lines(count, pad))
        });
        grows_in_step_on(&TRIPLES[..2], 24_000, |count| {
            let calls =
                lines(count, |number| format!("invoke void @g() to label %on{number} unwind label %pad\non{number}:"));
            module(count, format!("{calls}ret void\npad: landingpad {{ptr, i32}} {}", lines(count, clause)))
        });
    }
}
