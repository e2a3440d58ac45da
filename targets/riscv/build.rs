//! Compiles the tables and rules.

fn main() {
    tenon_rules::build(&[
        "src/registers.rules",
        "src/instructions.rules",
        "src/pseudos.rules",
        "src/select.rules",
        "src/extensions.rules",
        "src/assembly.rules",
    ]);
}
