//! Every intrinsic that the installed LLVM declares: ptxas assembles ours, and its instruction and operands are llc's.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fmt::Write,
};

use crate::tools::{Module, kernel_path, run};

/// The starts of the names that only move bits, which the optimizer is left to do in its own way.
const MOVES: &[&str] = &["d2i.hi", "d2i.lo", "fabs.f64", "move."];

/// These take a variable, and have tests of their own.
const VARIABLES: &[&str] = &["reflect", "texsurf."];

/// Whether PTX has no such instruction, so that llc or ptxas fails.
fn is_impossible(name: &str) -> bool {
    let is_bfloat = name.starts_with('f') && name.contains(".bf16") && !name.starts_with("fabs");
    is_bfloat && (name.contains(".ftz") || name.contains(".sat."))
        || name.starts_with("sust.p.") && !name.contains("i32")
        || name.starts_with("bf2h")
        || name == "lg2.approx.d"
}

#[derive(Clone)]
struct Call {
    name: String,
    result: String,
    /// Each one's type, and its value if it must be a constant.
    arguments: Vec<(String, Option<i64>)>,
}

/// The items of a list, which may hold brackets.
fn items(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_end = |letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        letter == ',' && depth == 0
    };
    list.split(is_end).map(str::trim).filter(|item| !item.is_empty()).collect()
}

/// The type at the start of a parameter.
fn type_of(text: &str) -> &str {
    let end = match text {
        _ if text.starts_with("ptr addrspace") => text.find(')').unwrap() + 1,
        _ if text.starts_with('<') => text.find('>').unwrap() + 1,
        _ if text.starts_with('{') => text.len(),
        _ => text.find(' ').unwrap_or(text.len()),
    };
    &text[..end]
}

/// The values to try for a parameter that must be a constant.
fn constants(name: &str, position: usize, parameter: &str) -> Option<Vec<i64>> {
    let range = parameter.split_once("range(").map(|(_, rest)| {
        let bounds: Vec<_> = rest.split([' ', ',', ')']).filter_map(|word| word.parse().ok()).collect();
        (bounds[0]..bounds[1]).collect()
    });
    let is = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    match position {
        _ if is(&["setmaxnreg"]) => Some(vec![64]),
        1 if is(&["applypriority", "discard", "fence.proxy.tensormap"]) => Some(vec![128]),
        1 if is(&["ldu"]) => Some(vec![8]),
        2 if is(&["st.bulk"]) => Some(vec![0]),
        _ => parameter.contains("immarg").then(|| range.unwrap_or(vec![0, 1])),
    }
}

/// The calls of a declaration: with each constant at its first value, then one at a time at its others, then all at
/// their last.
fn calls(declaration: &str) -> Vec<Call> {
    let (before, after) = declaration.split_once(" @llvm.nvvm.").unwrap();
    let (name, parameters) = after.rsplit_once(')').unwrap().0.split_once('(').unwrap();
    let starts = [" {", " <", " ptr addrspace"].iter().find_map(|start| before.find(start));
    let result = &before[starts.or(before.rfind(' ')).unwrap() + 1..];
    let parameters = items(parameters);
    let choices: Vec<_> =
        parameters.iter().enumerate().map(|(position, parameter)| constants(name, position, parameter)).collect();
    let call = |choose: &dyn Fn(usize, &[i64]) -> i64| {
        let value = |position: usize| choices[position].as_ref().map(|values| choose(position, values));
        let arguments = (0..parameters.len()).map(|position| (type_of(parameters[position]).into(), value(position)));
        Call { name: name.into(), result: result.into(), arguments: arguments.collect() }
    };
    let mut all = vec![call(&|_, values| values[0])];
    for (varied, values) in choices.iter().enumerate() {
        for &value in values.iter().flatten().skip(1) {
            all.push(call(&|position, values| if position == varied { value } else { values[0] }));
        }
    }
    if choices.iter().flatten().count() > 1 {
        all.push(call(&|_, values| values[values.len() - 1]));
    }
    all
}

fn all_calls() -> Vec<Call> {
    let (folder, source) = (tempfile::tempdir().unwrap(), kernel_path("list-intrinsics.c"));
    let program = folder.path().join("list");
    let program = program.to_str().unwrap();
    run(&["clang-22", source.to_str().unwrap(), "-l:libLLVM.so.22.1", "-o", program], b"");
    let module = String::from_utf8(run(&[program], b"")).unwrap();
    module.lines().filter(|line| line.starts_with("declare")).flat_map(calls).collect()
}

/// The number of lanes and their type, for a vector that takes a register for each.
fn lanes(ty: &str) -> Option<(usize, &str)> {
    let (count, element) = ty.strip_prefix('<')?.strip_suffix('>')?.split_once(" x ")?;
    matches!(element, "i32" | "float").then(|| (count.parse().unwrap(), element))
}

fn constraint(ty: &str) -> char {
    match ty {
        "i1" => 'b',
        "i16" | "half" | "bfloat" => 'h',
        "ptr addrspace(6)" => 'r',
        _ if ty.starts_with("ptr") || matches!(ty, "i64" | "double") => 'l',
        _ => 'r',
    }
}

/// Defines `%name`, in registers that comments name.
fn define(text: &mut String, name: &str, ty: &str) {
    if let Some((count, element)) = lanes(ty) {
        let mut last = "poison".to_owned();
        for lane in 0..count {
            let next = if lane + 1 == count { format!("%{name}") } else { format!("%{name}.to{lane}") };
            define(text, &format!("{name}.{lane}"), element);
            writeln!(text, "{next} = insertelement {ty} {last}, {element} %{name}.{lane}, i32 {lane}").unwrap();
            last = next;
        }
    } else if ty == "i128" {
        for half in ["low", "high"] {
            define(text, &format!("{name}.{half}"), "i64");
            writeln!(text, "%{name}.wide.{half} = zext i64 %{name}.{half} to i128").unwrap();
        }
        writeln!(text, "%{name}.top = shl i128 %{name}.wide.high, 64\n%{name} = or i128 %{name}.top, %{name}.wide.low")
            .unwrap();
    } else {
        writeln!(text, "%{name} = call {ty} asm sideeffect \"// is {name} $0\", \"={}\"()", constraint(ty)).unwrap();
    }
}

/// Uses `%name` in comments that name its registers.
fn show(text: &mut String, name: &str, ty: &str) {
    let (members, extraction) = match (ty.strip_prefix('{'), lanes(ty)) {
        (Some(members), _) => (items(members.trim_end_matches('}')), format!("extractvalue {ty} %{name},")),
        (_, Some((count, element))) => (vec![element; count], format!("extractelement {ty} %{name}, i32")),
        _ => {
            let constraint = constraint(ty);
            return writeln!(text, "call void asm sideeffect \"// is {name} $0\", \"{constraint}\"({ty} %{name})")
                .unwrap();
        }
    };
    for (position, member) in members.into_iter().enumerate() {
        writeln!(text, "%{name}.{position} = {extraction} {position}").unwrap();
        show(text, &format!("{name}.{position}"), member);
    }
}

impl Call {
    /// A kernel that makes the call, with arguments in registers or else constant.
    fn kernel(&self, number: usize, has_constants: bool) -> String {
        let mut text = format!("define ptx_kernel void @k{number}() {{\n");
        let pass = |(position, (ty, constant)): (usize, &(String, Option<i64>))| match constant {
            Some(constant) => format!("{ty} {constant}"),
            // These are counts.
            None if has_constants
                && ty == "i32"
                && position > 0
                && self.starts_with(&["barrier", "mbarrier.arrive", "tcgen05"]) =>
            {
                "i32 32".to_owned()
            }
            None if has_constants => format!("{ty} zeroinitializer"),
            None => {
                define(&mut text, &format!("a{position}"), ty);
                format!("{ty} %a{position}")
            }
        };
        let arguments = self.arguments.iter().enumerate().map(pass).collect::<Vec<_>>().join(", ");
        let (Self { name, result, .. }, has_result) = (self, self.result != "void");
        writeln!(text, "{}call {result} @llvm.nvvm.{name}({arguments})", if has_result { "%r = " } else { "" })
            .unwrap();
        if has_result {
            show(&mut text, "r", result);
        }
        text + "ret void\n}\n"
    }

    fn starts_with(&self, starts: &[&str]) -> bool {
        starts.iter().any(|start| self.name.starts_with(start))
    }

    /// An architecture that has it, and a PTX version for llc.
    fn machine(&self) -> (&'static str, &'static str) {
        let has = |part| self.name.contains(part);
        match self.name.split('.').next().unwrap() {
            "shfl" | "vote" if !has(".sync") => ("sm_60", "+ptx60"),
            "wmma" if has(".f") && has("satfinite") => ("sm_70", "+ptx63"),
            "wgmma" => ("sm_90a", "+ptx88"),
            "mma" if has("f4") => ("sm_120a", "+ptx88"),
            "tensormap" if has("swizzle.mode") => ("sm_103a", "+ptx88"),
            // These cannot share a module with those that take no sampler.
            "tex" | "tld4" if !has("unified") => ("sm_52", "+ptx88"),
            "tex" | "tld4" | "suld" | "sust" | "txq" | "suq" => ("sm_50", "+ptx88"),
            "wmma" | "mma" => ("sm_90", "+ptx88"),
            _ => ("sm_100a", "+ptx88"),
        }
    }
}

/// The instructions of each kernel: each as its sorted modifiers, then its operands by the names of the comments.
fn instructions(ptx: &str) -> Vec<Vec<String>> {
    let body = |function: &str| {
        let named = function.lines().filter_map(|line| line.trim().strip_prefix("// is ")?.split_once(' '));
        let mut names: HashMap<_, _> = named.map(|(name, register)| (register.to_owned(), name.to_owned())).collect();
        let code = function.lines().skip_while(|line| *line != "{").skip(1).filter(|line| !line.contains("//"));
        let code = code.collect::<Vec<_>>().join(" ");
        let lines = code.split(';').map(|line| line.trim_start_matches(['{', '}', ' ', '\t']));
        let instruction = |line: &str| {
            let (mnemonic, operands) = line.split_once([' ', '\t']).unwrap_or((line, ""));
            let mut modifiers: Vec<_> = mnemonic.split('.').collect();
            // The order of types and layouts matters, and that of other modifiers does not.
            modifiers.sort_by_key(|word| {
                if word.contains(char::is_numeric) || matches!(*word, "row" | "col") { "" } else { word }
            });
            let operands = operands.replace([' ', '\t'], "");
            let mut words = operands
                .split_inclusive([',', '|', '{', '}', '[', ']'])
                .map(|piece| piece.split_at(piece.trim_end_matches([',', '|', '{', '}', '[', ']']).len()));
            // llc gives `tcgen05.commit` a generic address as if it were one in the cluster's memory.
            if mnemonic == "cvta.to.shared::cluster.u64" {
                let (to, from) = (words.next()?.0, words.next()?.0);
                names.insert(to.into(), names[from].clone());
                return None;
            }
            let rename = |(word, mark): (&str, &str)| match names.get(word) {
                Some(name) => format!("{name}{mark}"),
                None if ["%t", "%clc_handle", "%e2m1x2_in", "%e2m1x2_out"].contains(&word) => format!("scratch{mark}"),
                None => format!("{word}{mark}"),
            };
            Some(format!("{} {}", modifiers.join("."), words.map(rename).collect::<String>()))
        };
        lines.filter(|line| !line.is_empty() && !line.starts_with('.')).filter_map(instruction).collect()
    };
    ptx.split(".entry ").skip(1).map(body).collect()
}

fn module(calls: &[Call], has_constants: bool) -> Module {
    let source: String = calls.iter().enumerate().map(|(number, call)| call.kernel(number, has_constants)).collect();
    let (cpu, features) = calls[0].machine();
    Module::text(&source).cpu(cpu).features(features)
}

#[test]
fn each_becomes_the_instruction_that_llc_makes() {
    let (impossible, calls): (Vec<_>, Vec<_>) = all_calls().into_iter().partition(|call| is_impossible(&call.name));
    for call in impossible.chunks(1) {
        let (module, name) = (module(call, false), &call[0].name);
        assert!(module.compile(2).is_err() && !module.llc_assembles(), "{name}");
    }

    let mut groups = BTreeMap::<_, Vec<_>>::new();
    calls.iter().filter(|call| !call.starts_with(VARIABLES)).for_each(|call| {
        groups.entry(call.machine()).or_default().push(call.clone());
    });
    let mut differences = String::new();
    for calls in groups.values().flat_map(|calls| calls.chunks(400)) {
        let module = module(calls, false);
        // Left to itself, the version is just what the intrinsics ask for.
        let (ours, expected) = (instructions(&module.clone().features("").assembled(2)), instructions(&module.llc()));
        assert_eq!((ours.len(), expected.len()), (calls.len(), calls.len()));
        for (call, (ours, expected)) in calls.iter().zip(ours.iter().zip(expected)) {
            // An atomic one spells out its ordering, and has a way round for local memory.
            let is_same = match ours.iter().find(|instruction| instruction.contains(".atom")) {
                Some(atom) => atom.replace(".relaxed", "") == expected[0].replace("s32.add", "u32.add"),
                None => *ours == expected,
            };
            if !is_same && !call.starts_with(MOVES) {
                writeln!(differences, "{}: {ours:?} is not {expected:?}", call.name).unwrap();
            }
        }
    }
    assert!(differences.is_empty(), "{differences}");
    assert!(calls.len() > 4000, "LLVM declared too few");
}

/// PTX takes an immediate for some operands and not for others. One call stands for those whose names differ only in
/// their numbers.
#[test]
fn constant_arguments_assemble() {
    let (mut groups, mut seen) = (BTreeMap::<_, Vec<_>>::new(), HashSet::new());
    for call in all_calls().into_iter().filter(|call| !is_impossible(&call.name) && !call.starts_with(VARIABLES)) {
        if seen.insert(call.name.replace(char::is_numeric, "")) {
            groups.entry(call.machine()).or_default().push(call);
        }
    }
    for calls in groups.values() {
        module(calls, true).assembled(0);
    }
}
