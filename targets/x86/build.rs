//! Compiles the tables and rules.

fn main() {
    tenon_rules::build(&[
        "src/registers.rules",
        "src/instructions.rules",
        "src/system.rules",
        "src/select.rules",
        "src/floats.rules",
        "src/x87.rules",
        "src/vectors.rules",
    ]);
}
