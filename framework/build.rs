//! Tells the library which machine it is built for.

fn main() {
    println!("cargo::rustc-env=OWN_TRIPLE={}", std::env::var("TARGET").unwrap_or_default());
    println!("cargo::rerun-if-changed=build.rs");
}
