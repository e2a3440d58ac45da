//! Links `host` so that it starts quickly. Of the time that a small kernel takes, relocating it would be a tenth, and
//! loading the shared unwinder a twenty-fifth.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|library| library == "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
