//! Modules that name no target, so that every plugin compiles the same ones.

/// A module's text, and how many IR instructions it has.
pub struct Module {
    pub name: &'static str,
    pub text: String,
    pub instructions: u64,
}

/// `body` once for each of `count` functions, with `#` standing for the function's number.
fn module(name: &'static str, count: usize, body: &str) -> Module {
    let function = |number: usize| {
        let body = body.replace('#', &number.to_string());
        format!("define i64 @f{number}(ptr %data, i64 %count, i64 %seed) {{\n{body}\n}}\n")
    };
    let instructions = body.lines().filter(|line| line.starts_with(' ')).count() * count;
    Module { name, text: (0..count).map(function).collect(), instructions: instructions as u64 }
}

/// Integer loops with memory accesses, branches with calls, and types that must be legalized.
pub fn all() -> [Module; 3] {
    [
        module("loops", 1000, include_str!("loops.ll")),
        module("control", 1000, include_str!("control.ll")),
        module("odd-types", 300, include_str!("odd_types.ll")),
    ]
}
