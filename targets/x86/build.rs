//! Compiles the tables and rules.

fn main() {
    tenon_rules::build(&[
        "src/registers.rules",
        "src/instructions.rules",
        "src/select.rules",
        "src/floats.rules",
        "src/vectors.rules",
    ]);
}
