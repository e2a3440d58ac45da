//! Compiles the tables and rules.

fn main() {
    tenon_rules::build(&["src/machine.rules"]);
}
