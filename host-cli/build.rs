//! Links `host` so that it starts quickly. Of the time that a small kernel takes, relocating it would be a tenth.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|library| library == "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
