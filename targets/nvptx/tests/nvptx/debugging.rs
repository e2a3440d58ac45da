//! The sections that cuda-gdb reads, as ptxas completes them.

use crate::tools::Module;

#[test]
fn unoptimized_variables_have_places_in_their_address_spaces() {
    let module = Module::file_with("variables.cu", "-O0 -g");
    assert!(module.assembled(0).contains(".target sm_80, debug"));
    let entries = module.debug_entries();
    let entry = |name: &str| {
        let found = entries.split("DW_TAG_").find(|entry| entry.contains(&format!("DW_AT_name\t(\"{name}\")")));
        found.unwrap_or_else(|| panic!("no {name} in {entries}"))
    };
    // ptxas turns an address in a function's block of locals into an offset in its frame.
    for (name, class, place) in [
        ("counter", 5, "addr"),
        ("scale", 4, "addr"),
        ("tile", 8, "addr"),
        ("out", 6, "fbreg"),
        ("lane", 6, "fbreg"),
        ("total", 6, "fbreg"),
        ("this", 6, "fbreg"),
        ("i", 6, "fbreg"),
    ] {
        let (class, place) = (format!("DW_AT_address_class\t(0x0{class})"), format!("DW_AT_location\t(DW_OP_{place}"));
        let mut with_place = entries.split("DW_TAG_").filter(|entry| entry.contains(&class) && entry.contains(&place));
        assert!(with_place.any(|entry| entry.contains(&format!("(\"{name}\")"))), "{}", entry(name));
    }
    assert!(entries.contains("DW_TAG_inlined_subroutine") && entry("high").contains("float[3]"), "{entries}");
}

#[test]
fn optimized_code_gets_only_lines() {
    let ptx = Module::file_with("variables.cu", "-O2 -g").assembled(2);
    assert!(ptx.contains(".loc") && !ptx.contains("debug"), "{ptx}");
}
