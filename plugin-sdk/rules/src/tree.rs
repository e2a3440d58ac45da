//! Writes the selector: a jump on the root's operation, then a tree in which neighbouring rules share their tests.
//! A node is read when a test first needs it, and never twice.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    order::Variant,
    pattern::{Path, Test, Variable},
};

const SIGNATURE: &str = "&self, selector: &mut sdk::Selector<'_>, value: sdk::Value";

pub(crate) fn write(target: &str, roots: &BTreeMap<String, Vec<Variant>>, out: &mut String) {
    put!(out, "#[allow(unused, clippy::all)]\nimpl {target} {{");
    put!(out, "/// Selects `value` by the first rule that applies, and says whether one did.");
    put!(out, "pub(crate) fn select_by_rules({SIGNATURE}) -> sdk::Result<bool> {{");
    put!(out, "let node = selector.node(value);\nmatch node.opcode {{");
    for (index, root) in roots.keys().enumerate() {
        put!(out, "{root} => self.select_root_{index}(selector, value, node),");
    }
    put!(out, "_ => Ok(false),\n}}\n}}");
    for (index, rules) in roots.values().enumerate() {
        put!(out, "fn select_root_{index}({SIGNATURE}, node: sdk::Node) -> sdk::Result<bool> {{");
        let mut read = BTreeSet::new();
        let rules: Vec<_> = rules.iter().map(|rule| (steps(rule, &mut read), body(rule))).collect();
        for path in read {
            put!(out, "let mut cached_{} = None;", node(&path));
        }
        branch(&rules, 0, out);
        put!(out, "Ok(false)\n}}");
    }
    put!(out, "}}");
}

fn node(path: &[usize]) -> String {
    path.iter().fold("node".to_owned(), |name, position| format!("{name}_{position}"))
}

fn value(path: &[usize]) -> String {
    path.split_last().map_or("value".to_owned(), |(position, parent)| format!("{}.operands[{position}]", node(parent)))
}

/// The lines that lead to a rule's body, each opening one brace.
fn steps(rule: &Variant, read: &mut BTreeSet<Path>) -> Vec<String> {
    let (mut steps, mut last) = (Vec::new(), Vec::new());
    for (path, test) in &rule.flat.tests[1..] {
        let (node, value) = (node(path), value(path));
        let condition = match test {
            Test::Operation(opcode) => format!("{node}.opcode == {opcode}"),
            Test::OneOf(field, numbers) => {
                format!(
                    "matches!({node}.{field}, {})",
                    numbers.iter().map(i64::to_string).collect::<Vec<_>>().join(" | ")
                )
            }
            Test::Immediate(range) => format!(
                "matches!({node}.immediate, {}..={}) && {node}.immediate % {} == 0",
                range.least, range.greatest, range.step
            ),
            Test::Flag(flag) => format!("{node}.flags.contains(sdk::Flags({}))", flag.0),
            Test::Same(other) => {
                steps.push(format!("if {value} == {} {{", self::value(other)));
                continue;
            }
            // Asking the host costs more than any test of a node that is already here.
            Test::Folds => {
                last.push(format!("if selector.can_fold({value}) {{"));
                continue;
            }
            Test::Extracts(..) => continue,
        };
        let fetch = format!("{{ let {node} = *cached_{node}.get_or_insert_with(|| selector.node({value}));");
        if !path.is_empty() && !steps.contains(&fetch) {
            read.insert(path.clone());
            steps.push(fetch);
        }
        steps.push(format!("if {condition} {{"));
    }
    [steps, last].concat()
}

fn body(rule: &Variant) -> String {
    let mut out = "{\n".to_owned();
    for (name, path, variable) in &rule.flat.variables {
        match variable {
            Variable::Value(_) => put!(out, "let {name} = {};", value(path)),
            Variable::Immediate(_) => put!(out, "let {name} = {}.immediate;", node(path)),
            Variable::Condition => put!(out, "let {name} = {}.condition();", node(path)),
            Variable::Node => put!(out, "let {name} = {};", node(path)),
            Variable::Temporary(_) | Variable::Opaque => {}
        }
    }
    let extractors = rule.flat.tests.iter().filter_map(|(path, test)| match test {
        Test::Extracts(method, names) => Some(extraction(&rule.place, method, names, &value(path))),
        _ => None,
    });
    let guards =
        rule.guards.iter().map(|guard| if guard.contains("let ") { guard.clone() } else { format!("({guard})") });
    let conditions: Vec<_> = ["true".to_owned()].into_iter().chain(extractors).chain(guards).collect();
    put!(out, "if {} {{\nselector.set_rule({});", conditions.join(" && "), rule.number);
    put!(out, "{}return Ok(true);\n}}\n}}", rule.code);
    out
}

/// The condition that `method` accepts `value`, which binds `names`. Only the Rust compiler knows what the method gives,
/// so that passes through a trait whose absence is reported with the rule's place.
fn extraction(place: &str, method: &str, names: &[String], value: &str) -> String {
    let parameters: String = (0..names.len()).map(|position| format!("T{position}, ")).collect();
    let (binding, shape, wanted) = match names {
        [] => (String::new(), "bool".to_owned(), "a `bool`".to_owned()),
        [name] => (format!("let Some({name}) = "), "Option<T0>".to_owned(), "an `Option`".to_owned()),
        _ => (
            format!("let Some(({})) = ", names.join(", ")),
            format!("Option<({parameters})>"),
            format!("an `Option` of {} values", names.len()),
        ),
    };
    let place = place.replace('{', "{{").replace('}', "}}");
    let message = format!("{place}: `?{method}` must give {wanted} here, but gives `{{Self}}`");
    format!(
        "{binding}({{
#[diagnostic::on_unimplemented(message = {message:?})]
trait Extracted {{ type Same; fn same(self) -> Self::Same; }}
impl<{parameters}> Extracted for {shape} {{ type Same = Self; #[inline] fn same(self) -> Self {{ self }} }}
Extracted::same(self.{method}(selector, {value}))
}})"
    )
}

fn branch(rules: &[(Vec<String>, String)], depth: usize, out: &mut String) {
    for group in rules.chunk_by(|one, next| one.0.get(depth) == next.0.get(depth)) {
        match group[0].0.get(depth) {
            Some(step) => {
                put!(out, "{step}");
                branch(group, depth + 1, out);
                put!(out, "}}");
            }
            None => out.extend(group.iter().map(|rule| rule.1.as_str())),
        }
    }
}
