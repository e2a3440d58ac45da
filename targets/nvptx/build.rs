fn main() {
    tenon_rules::build(&[
        "src/registers.rules",
        "src/integer.rules",
        "src/float.rules",
        "src/memory.rules",
        "src/control.rules",
    ]);
}
