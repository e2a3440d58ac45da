//! Intrinsics against llc's instruction and operands, which covers those that the simulator cannot run.

use std::{collections::HashMap, fmt::Write};

use crate::tools::Module;

/// The types in `4*float 2*i32`, each with its constraint; or a constant such as `i32=1`, with none.
fn operands(list: &str) -> Vec<(String, Option<char>)> {
    let operand = |word: &str| {
        let (count, ty) = word.split_once('*').map_or((1, word), |(count, ty)| (count.parse().unwrap(), ty));
        let operand = match ty {
            "i1" => (ty.into(), Some('b')),
            "i16" | "half" | "bfloat" => (ty.into(), Some('h')),
            "i32" | "float" => (ty.into(), Some('r')),
            "half2" => ("<2 x half>".into(), Some('r')),
            "bfloat2" => ("<2 x bfloat>".into(), Some('r')),
            "i64" | "double" | "ptr" => (ty.into(), Some('l')),
            "global" => ("ptr addrspace(1)".into(), Some('l')),
            "shared" => ("ptr addrspace(3)".into(), Some('l')),
            "local" => ("ptr addrspace(5)".into(), Some('l')),
            "cluster" => ("ptr addrspace(7)".into(), Some('l')),
            _ => (ty.replace('=', " "), None),
        };
        vec![operand; count]
    };
    list.split_whitespace().flat_map(operand).collect()
}

/// A function that calls an intrinsic between comments which name the registers of its operands.
fn function(number: usize, name: &str, arguments: &str, results: &str) -> String {
    let (mut text, results) = (format!("define void @f{number}() {{\n"), operands(results));
    let pass = |(position, (ty, constraint)): (usize, (String, Option<char>))| {
        let Some(constraint) = constraint else { return ty };
        writeln!(text, "%a{position} = call {ty} asm sideeffect \"// is a{position} $0\", \"={constraint}\"()")
            .unwrap();
        format!("{ty} %a{position}")
    };
    let arguments = operands(arguments).into_iter().enumerate().map(pass).collect::<Vec<_>>().join(", ");
    let tuple = format!("{{{}}}", results.iter().map(|result| result.0.as_str()).collect::<Vec<_>>().join(", "));
    match &results[..] {
        [] => writeln!(text, "call void @llvm.nvvm.{name}({arguments})"),
        [only] => writeln!(text, "%r0 = call {} @llvm.nvvm.{name}({arguments})", only.0),
        _ => writeln!(text, "%all = call {tuple} @llvm.nvvm.{name}({arguments})"),
    }
    .unwrap();
    for (position, (ty, constraint)) in results.iter().enumerate() {
        if results.len() > 1 {
            writeln!(text, "%r{position} = extractvalue {tuple} %all, {position}").unwrap();
        }
        let constraint = constraint.unwrap();
        writeln!(text, "call void asm sideeffect \"// is r{position} $0\", \"{constraint}\"({ty} %r{position})")
            .unwrap();
    }
    text + "ret void\n}\n"
}

/// The instructions of each function: each as its sorted modifiers, then its operands by the names of the comments.
fn instructions(ptx: &str) -> Vec<Vec<String>> {
    let body = |function: &str| {
        let named = function.lines().filter_map(|line| line.trim().strip_prefix("// is ")?.split_once(' '));
        let names: HashMap<_, _> = named.map(|(name, register)| (register, name)).collect();
        let code = function.lines().skip_while(|line| *line != "{").skip(1).filter(|line| !line.contains("//"));
        let code = code.collect::<Vec<_>>().join(" ");
        let lines = code.split(';').map(str::trim).filter(|line| !line.starts_with(['.', '}']));
        let instruction = |line: &str| {
            let mut words = line.split([' ', '\t', ',', ';', '|', '{', '}', '[', ']']).filter(|word| !word.is_empty());
            let mut modifiers: Vec<_> = words.next().unwrap().split('.').collect();
            // The order of types matters, and that of other modifiers does not.
            modifiers.sort_by_key(|word| {
                if word.contains(char::is_numeric) || matches!(*word, "row" | "col") { "" } else { word }
            });
            let shape = |words: &str| words.matches(['{', '[']).count();
            let operands: Vec<_> = words.map(|word| names.get(word).copied().unwrap_or(word)).collect();
            format!("{} {} in {} groups", modifiers.join("."), operands.join(" "), shape(line))
        };
        lines.map(instruction).collect()
    };
    // A declaration has no body.
    ptx.split(".visible .func").filter(|function| function.contains("\n{\n")).map(body).collect()
}

#[test]
fn each_becomes_the_instruction_that_llc_makes() {
    let lines: Vec<_> =
        include_str!("../kernels/intrinsics.txt").lines().filter(|line| !line.starts_with('#')).collect();
    let source = |(number, line): (usize, &&str)| {
        let (name, types) = line.split_once(' ').unwrap_or((line, ""));
        let (arguments, results) = types.split_once("->").unwrap_or((types, ""));
        function(number, name, arguments, results)
    };
    let module =
        Module::text(&lines.iter().enumerate().map(source).collect::<String>()).cpu("sm_90a").features("+ptx87");
    let (ours, expected) = (instructions(&module.assembled(2)), instructions(&module.llc()));
    assert_eq!((ours.len(), expected.len()), (lines.len(), lines.len()));
    let pairs = lines.iter().zip(ours.iter().zip(&expected));
    let differences: Vec<_> = pairs.filter(|(_, (ours, expected))| ours != expected).collect();
    assert!(differences.is_empty(), "{differences:#?}");
}
