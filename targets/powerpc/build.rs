//! Compiles the tables and rules.

fn main() {
    tenon_rules::build(&[
        "src/registers.rules",
        "src/instructions.rules",
        "src/pseudos.rules",
        "src/select.rules",
        "src/vector_instructions.rules",
        "src/builtins.rules",
        "src/newer_vector_instructions.rules",
        "src/vector_select.rules",
        "src/quad.rules",
        "src/matrix.rules",
        "src/assembly.rules",
        "src/decimal.rules",
    ]);
}
