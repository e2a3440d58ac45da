//! Calls with random signatures, from Tenon's code to GCC's and back.

use std::fmt::Write;

use fastrand::Rng;

use crate::Bench;

const FUNCTIONS: usize = 60;
const SCALARS: [&str; 11] = [
    "signed char",
    "unsigned short",
    "int",
    "unsigned",
    "long",
    "long long",
    "float",
    "double",
    "double",
    "float",
    "long double",
];

/// A C type, and how to reach each number in a value of it.
#[derive(Clone)]
struct Kind {
    name: String,
    leaves: Vec<String>,
}

fn kinds(random: &mut Rng, architecture: &str, header: &mut String) -> Vec<Kind> {
    let wide = (architecture != "powerpc").then_some("__int128");
    let mut kinds: Vec<_> =
        SCALARS.into_iter().chain(wide).map(|name| Kind { name: name.into(), leaves: vec![String::new()] }).collect();
    if architecture == "x86_64" {
        kinds.push(Kind { name: "__float128".into(), leaves: vec![String::new()] });
    }
    if matches!(architecture, "powerpc64le" | "x86_64") {
        header.push_str("typedef int words __attribute__((vector_size(16)));\n");
        kinds.push(Kind { name: "words".into(), leaves: (0..4).map(|lane| format!("[{lane}]")).collect() });
    }
    let simple = kinds.clone();
    for number in 0..12 {
        // Half are made of one kind of member, which ELFv2 may pass in float or vector registers.
        let (is_uniform, mut member) = (random.bool(), &simple[random.usize(..simple.len())]);
        let (mut members, mut leaves) = (String::new(), Vec::new());
        for field in 0..random.usize(2..8) {
            member = if is_uniform { member } else { &simple[random.usize(..8)] };
            write!(members, "{} m{field}; ", member.name).unwrap();
            leaves.extend(member.leaves.iter().map(|leaf| format!(".m{field}{leaf}")));
        }
        writeln!(header, "struct s{number} {{ {members}}};").unwrap();
        kinds.push(Kind { name: format!("struct s{number}"), leaves });
    }
    kinds
}

/// Source that defines `OWN(n)` and calls `OTHER(n)` for each signature. Every number is checked where it arrives.
fn source(seed: u64, architecture: &str) -> String {
    let mut random = Rng::with_seed(seed);
    let mut text = "#include <stdarg.h>\n#include <stdio.h>\n".to_owned();
    let kinds = kinds(&mut random, architecture, &mut text);
    let mut calls = String::new();
    for function in 0..FUNCTIONS {
        let favourite = random.usize(..kinds.len());
        let pick = |random: &mut Rng| &kinds[if random.u8(..3) == 0 { favourite } else { random.usize(..kinds.len()) }];
        let (result, mut parameters): (_, Vec<_>) =
            (pick(&mut random), (0..random.usize(1..18)).map(|_| pick(&mut random)).collect());
        let named = if random.u8(..4) == 0 { random.usize(1..=parameters.len()) } else { usize::MAX };
        // Some kinds are promoted on their way through `...`. On 32-bit PowerPC, clang misaligns others when fetching them.
        let is_misread = |kind: &Kind| architecture == "powerpc" && kind.name.starts_with("struct");
        let is_plain = |kind: &Kind| {
            !(kind.name.contains("char")
                || kind.name.contains("short")
                || ["float", "long double"].contains(&&*kind.name))
        };
        parameters
            .iter_mut()
            .skip(named - 1)
            .filter(|kind| !is_plain(kind) || is_misread(kind))
            .for_each(|kind| *kind = &kinds[2]);
        let (mut list, mut checks, mut fills) = (Vec::new(), String::new(), String::new());
        let mut number = 0;
        for (position, kind) in parameters.iter().chain([&result]).enumerate() {
            let (name, mut fill, mut check) = (&kind.name, format!("{} a{position}; ", kind.name), String::new());
            for leaf in &kind.leaves {
                number += 1;
                let value = format!("(__typeof__(a{position}{leaf})) {}", (number * 37 + function) % 120 + 1);
                write!(fill, "a{position}{leaf} = {value}; ").unwrap();
                write!(check, "if (a{position}{leaf} != {value}) puts(\"f{function}: a{position}{leaf}\"); ").unwrap();
            }
            if position == parameters.len() {
                let arguments: Vec<_> = (0..position).map(|position| format!("a{position}")).collect();
                let (list, arguments) =
                    (list.join(", ") + if named <= position { ", ..." } else { "" }, arguments.join(", "));
                writeln!(text, "{name} OTHER({function})({list});\n{name} OWN({function})({list}) {{ {checks}{fill}return a{position}; }}").unwrap();
                writeln!(calls, "{{ {fills}{name} a{position} = OTHER({function})({arguments}); {check}}}").unwrap();
            } else if position < named {
                list.push(format!("{name} a{position}"));
            } else {
                let start = if position == named {
                    format!("va_list rest; va_start(rest, a{}); ", named - 1)
                } else {
                    String::new()
                };
                write!(checks, "{start}{name} a{position} = va_arg(rest, {name}); ").unwrap();
            }
            checks += &check;
            fills += &fill;
        }
    }
    text + &format!("void OWN(_all)(void) {{\n{calls}puts(\"done\"); }}\n")
}

pub fn agree_with_gcc(bench: &Bench, seed: u64) {
    let source = source(seed, bench.architecture);
    let side = |own, other, rest| {
        bench.write("c", format!("#define OWN(n) {own}##n\n#define OTHER(n) {other}##n\n{source}{rest}"))
    };
    let peer =
        bench.gcc(&side("peer", "ours", "void ours_all(void);\nint main(void) { peer_all(); ours_all(); }"), "-O0");
    bench.expect(&bench.ir(&side("ours", "peer", ""), "-O1"), &[&peer], "done\ndone\n");
}
