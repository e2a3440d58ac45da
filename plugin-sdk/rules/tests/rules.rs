//! Bad tables and rules fail with their file and line, and good ones are tried in the documented order.

use std::{fs, path::Path, process::Command};

const TABLE: &str = r#"
target Toy
register r0..r7
class Gpr: i32|i64 = r0..r7 size 8
class Fpr: f64 size 8
immediate S8 = signed 8
immediate U8 = unsigned 8
immediate U4 = unsigned 4
format R(op, d, a, b) = op:7 d:3 a:3 b:3
inst Add(out d: Gpr, a: Gpr, b: Gpr) "add {d}, {a}, {b}" = R(1, d, a, b)
inst Addi(out d: Gpr, a: Gpr, k: S8)
inst Addu(out d: Gpr, a: Gpr, k: U8)
inst Fneg(out d: Fpr, a: Fpr)
inst Store(a: Gpr, at: Gpr) stores
operand Address = (base: Gpr, index: Gpr, scale: U4, offset: S8) "{offset}({base},{index},{scale})" via address
inst Load(out d: Gpr, at: Address) "load {at}, {d}" loads
"#;

fn compile(rules: &str) -> Result<String, String> {
    tenon_rules::compile(&[("table.rules", TABLE), ("toy.rules", rules)]).map_err(|error| error.to_string())
}

/// The lines of the rules, in the order that the selector tries them.
fn order(rules: &str) -> Vec<u32> {
    let code = compile(rules).unwrap();
    code.split("set_rule(").skip(1).map(|rest| rest.split(')').next().unwrap().parse().unwrap()).collect()
}

#[test]
fn mistakes_name_their_line() {
    let good = "rule add.i32(a, k: S8) -> Addi(a, k)";
    for (bad, complaint) in [
        ("rule add.i32(a) -> a", "ill-typed: `add` takes 2 operands, not 1"),
        ("rule add.i32(a: i64, b) -> a", "ill-typed: [i64] stands where [i32] must"),
        ("rule bitcast.i64(a: f64) -> Add(a, a)", "ill-typed: `a` of `Add` is in `Gpr`, which does not hold f64"),
        ("rule bitcast.f64(a: i64) -> Add(a, a)", "ill-typed: the result of `Add` is in `Gpr`"),
        ("rule or.i32(a, k: U8) -> Addi(a, k)", "ill-typed: `k` of `Addi` is `S8`"),
        ("rule or.i32(a, b) -> Addi(a, b)", "is an immediate, but is not given a constant"),
        ("rule or.i32(a, k: U8) -> Add(a, k)", "is a register, but is not given a value"),
        ("rule fneg.f64(a) -> Fneg(Add(r0, r0))", "is given a result in `Gpr`"),
        ("rule or.i32(a, b) -> Store(a, b)", "ill-typed: `Store` gives no result"),
        ("rule or.i32(a, b) -> Add(a)", "ill-typed: `Add` takes 2 inputs, not 1"),
        ("rule setcc.f64[slt](a, b) -> a", "ill-typed: [slt] cannot compare [f64]"),
        ("rule or.i32(a, b) -> Add(a, c)", "`c` is not a variable"),
        ("rule plus.i32(a, b) -> a", "`plus` is no operation"),
        ("rule add.i32(b, n: S8) -> b", "unreachable: it matches just what this one does: toy.rules:1"),
        ("rule add.i32(n: S8, b) -> b", "unreachable"),
        ("rule phi.i32 -> Add(r0, r0)", "unreachable"),
        ("rule add.i32(a, k: U8) -> Addu(a, k)", "ambiguous"),
        ("rule sub.i32(a, &load(b)) -> Add(a, b)", "`&` would repeat `load`"),
        ("inst Neg(out d: Gpr) requires {self.a} requires {self.b}", "`requires` is given twice"),
        ("rule load.i32(a) -> Load(a, a, 1, 0)", "ill-typed: `Load` takes 1 inputs, not 4"),
        ("rule load.i32(a) -> Load(0)", "a compound operand of `Load` takes a value"),
        ("operand Odd = (out a: Gpr, b: Gpr) via odd", "each a register that is read"),
        ("inst Lea(out at: Address)", "`at` must be a register"),
        ("inst Lea(at_base: Gpr, at: Address)", "`at_base` is declared twice"),
        ("inst Put(output: Gpr) = {[0]}", "`output` is taken"),
        ("target Other", "`target` is declared twice"),
        ("inst Add(out d: Gpr)", "`Add` is declared twice"),
        ("inst Neg(out d: Gpr) \"neg {a}\"", "`a` is not an operand"),
        ("inst Neg(out d: Gpr) = R(200, d, 0, 0)", "200 does not fit in the field `op`"),
        ("format Odd(a) = a:9", "9 bits"),
        ("class Pair = r0..r9 size 8", "`r8` is not a register"),
        ("for a b in 1 2, 3 {\n}", "the row `3` should have 2 cells"),
        ("for a in 1 {", "a `for` needs"),
    ] {
        let error = compile(&format!("{good}\n// A comment.\n{bad}")).expect_err(bad);
        assert!(error.starts_with("toy.rules:3: ") && error.contains(complaint), "{bad}: {error}");
    }
}

#[test]
fn a_mistake_in_a_family_names_the_line_within_it() {
    let error = compile("for ty in i32, f64 {\n    rule add.$ty(a, b)\n        -> Add(a, b)\n}").unwrap_err();
    assert!(error.starts_with("toy.rules:2: ill-typed"), "{error}");
}

#[test]
fn larger_then_narrower_then_earlier_rules_come_first() {
    let rules = "rule add.i32(a, b) -> Add(a, b)\n\
                 rule add.i32(a, k: S8) -> Addi(a, k)\n\
                 fallback add.i32(a, k: U8) -> Addu(a, k)\n\
                 rule add.i32(a, k: U4) -> Addu(a, k)\n\
                 rule add.i32(a, k: S8) if self.is_new -> Addi(a, k)";
    assert_eq!(order(rules), [4, 5, 2, 3, 1]);
}

#[test]
fn commutative_operands_match_in_each_order_that_can_occur() {
    assert_eq!(order("rule add.i32(sub(a, b), c) -> Add(a, c)"), [1, 1]);
    assert_eq!(order("rule add.i32(a, b) -> Add(a, b)"), [1]);
    assert_eq!(order("rule add.i32(k: S8, a) -> Addi(a, k)"), [1]);
    assert_eq!(order("rule sub.i32(sub(a, b), c) -> Add(a, c)"), [1]);
}

#[test]
fn only_a_shared_node_is_matched_without_asking() {
    assert!(compile("rule sub.i32(sub(a, b), c) -> Add(a, c)").unwrap().contains("can_fold"));
    assert!(!compile("rule sub.i32(&sub(a, b), c) -> Add(a, c)").unwrap().contains("can_fold"));
}

#[test]
fn a_commutative_operation_that_its_operands_key_is_one_rule() {
    assert_eq!(order("rule uadd_overflows.i64(a, b) -> Add(a, b)"), [1]);
}

#[test]
fn a_rule_declares_the_address_spaces_that_it_names() {
    let code = compile("rule load.i64[space 256|257](a) -> Add(a, a)").unwrap();
    assert!(code.contains("ACCESSIBLE_SPACE, 256)") && code.contains("ACCESSIBLE_SPACE, 257)"));
}

#[test]
fn a_preferred_rule_beats_its_rival_but_not_its_own_special_cases() {
    let rules = "rule add.i32(a, k: S8) -> Addi(a, k)\nprefer add.i32(a, k: U8) -> Addu(a, k)";
    assert_eq!(order(rules), [2, 1]);
    assert_eq!(order("prefer add.i32(a, k: S8) -> Addi(a, k)\nrule add.i32(a, k: U8) -> Addu(a, k)"), [1, 2]);
    let special =
        "rule add.i32(a, k: S8) -> Addi(a, k)\nrule add.i32(a, 200) -> a\nprefer add.i32(a, k: U8) -> Addu(a, k)";
    assert_eq!(order(special), [2, 3, 1]);
    assert!(compile(&rules.replace("rule", "prefer")).unwrap_err().contains("ambiguous"));
}

#[test]
fn a_compound_operand_is_one_input_of_a_rule_and_several_of_its_instruction() {
    let code = compile("rule load.i32(a) -> Load(a)").unwrap();
    assert!(code.contains("let local_2 = self.address(selector, a);"), "{code}");
    assert!(code.contains("load(local_1, local_2.0, local_2.1, local_2.2, local_2.3)"), "{code}");
    assert!(
        code.contains(r#"Syntax::Text("load "), Syntax::Operand(4, ""), Syntax::Text("("), Syntax::Operand(1, "")"#)
    );
}

/// What `rustc` says of the test of `pattern`, given a method that gives two values.
fn extractor_errors(pattern: &str) -> String {
    let code = compile(&format!("\nrule load.i32({pattern}) -> Load({{address}})")).unwrap();
    let condition = code.split_once("if true && ").unwrap().1.split_once(" {\nselector.set_rule").unwrap().0;
    let source = format!(
        "pub struct Toy {{ operands: [u8; 1] }}
        impl Toy {{
            fn pair(&self, _: (), _: u8) -> Option<(u8, i64)> {{ None }}
            pub fn select(&self, selector: (), node: Toy) {{ if {condition} {{}} }}
        }}"
    );
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    fs::write(folder.join("extractor.rs"), source).unwrap();
    let arguments = "--edition=2024 --crate-type=lib --emit=metadata --error-format=short -Awarnings extractor.rs";
    let output = Command::new("rustc").args(arguments.split(' ')).current_dir(folder).output().unwrap();
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn an_extractor_with_the_wrong_number_of_names_is_reported_at_its_rule() {
    assert_eq!(extractor_errors("?pair(a, k)"), "");
    for (pattern, wanted) in [("?pair(a, b, k)", "an `Option` of 3 values"), ("?pair", "a `bool`")] {
        let errors = extractor_errors(pattern);
        let expected = format!("toy.rules:2: `?pair` must give {wanted} here, but gives `Option<(u8, i64)>`");
        assert!(errors.lines().next().unwrap().contains(&expected), "{errors}");
    }
}
