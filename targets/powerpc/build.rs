//! Compiles the tables and rules.

fn main() {
    tenon_rules::build(&[
        "src/registers.rules",
        "src/instructions.rules",
        "src/pseudos.rules",
        "src/select.rules",
        "src/vector_instructions.rules",
        "src/vector_select.rules",
        "src/builtins.rules",
        "src/assembly.rules",
    ]);
}
