//! Compiles some patterns, and counts what they match in a made-up log.

use std::collections::BTreeMap;

use regex::Regex;

fn main() {
    let line = |n: u64| {
        format!("{}-{:02} user{}@host{}.org took {} ms\n", 1990 + n % 37, n % 12, n * 7919 % 211, n % 7, n * n % 997)
    };
    let log: String = (0..3000).map(line).collect();
    for pattern in [r"(\w+)@(\w+)\.org", r"(?m)^(\d{4})-0[1-6]\b", r"(?i)TOOK (\d*[05]) ms", r"(user1\d|host[2-4])\D"] {
        let mut counts = BTreeMap::new();
        for found in Regex::new(pattern).unwrap().captures_iter(&log) {
            *counts.entry(found[1].to_owned()).or_insert(0) += 1;
        }
        println!("{pattern}: {} kinds, the last {:?}", counts.len(), counts.last_key_value());
    }
}
