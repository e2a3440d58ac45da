//! Links `host` at a fixed address. Relocating it would be a tenth of the time that a small kernel takes.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|library| library == "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
