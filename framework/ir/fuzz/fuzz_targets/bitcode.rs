//! Like the `text` target, but keeps to inputs that start as bitcode does.
#![no_main]

use libfuzzer_sys::Corpus;

#[path = "../../tests/reader/listing.rs"]
mod listing;

libfuzzer_sys::fuzz_target!(|source: &[u8]| -> Corpus {
    if !source.starts_with(b"BC\xc0\xde") && !source.starts_with(b"\xde\xc0\x17\x0b") {
        return Corpus::Reject;
    }
    if let Err(error) = listing::read("input", source) {
        assert!(error.to_string().starts_with("input"));
    }
    Corpus::Keep
});
