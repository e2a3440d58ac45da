//! Reads any bytes as a module, and asks for everything in it. An error must print; nothing may panic or hang.
#![no_main]

#[path = "../../tests/reader/listing.rs"]
mod listing;

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    if let Err(error) = listing::read("input", source) {
        assert!(error.to_string().starts_with("input"));
    }
});
