//! `cargo tenon`.

use super::{Project, has_once};

const MANIFEST: &str = "[package]\nname = 'app'\nedition = '2024'\n[workspace]\n";

/// A program that prints what its library's `answer` gives.
pub fn with_library(library: &str) -> Project {
    let main = "fn main() { println!(\"{}\", app::answer()); }";
    Project::new(&[("Cargo.toml", MANIFEST), ("src/lib.rs", library), ("src/main.rs", main)])
}

#[test]
fn a_workspace_builds_runs_and_tests() {
    let macros =
        "#[proc_macro] pub fn two(_: proc_macro::TokenStream) -> proc_macro::TokenStream { \"2\".parse().unwrap() }";
    let library = r#"/// ```
        /// assert_eq!(app::check(1), 2);
        /// ```
        pub fn check(amount: u32) -> u32 {
            assert!(amount < 9, env!("COMPLAINT"));
            amount * macros::two!()
        }
        #[test] #[should_panic] fn panics() { check(9); }"#;
    let project = Project::new(&[
        (
            "Cargo.toml",
            &format!("{MANIFEST}[dependencies]\nmacros.path = 'macros'\n[lib]\ncrate-type = ['lib', 'cdylib']"),
        ),
        ("build.rs", "fn main() { println!(\"cargo::rustc-env=COMPLAINT=too much\"); }"),
        ("macros/Cargo.toml", "[package]\nname = 'macros'\nedition = '2024'\n[lib]\nproc-macro = true"),
        ("macros/src/lib.rs", macros),
        ("src/lib.rs", library),
        (
            "src/main.rs",
            "fn main() { assert!(std::panic::catch_unwind(|| app::check(9)).is_err()); println!(\"unwound\"); }",
        ),
    ]);
    let printed = project.run("RUST_BACKTRACE=1 cargo tenon run -q");
    has_once(&printed, &["too much", "app::check\n", "at ./src/lib.rs:5:13", "unwound"]);
    assert!(
        ["app", "libapp.so", "libapp.rlib"].iter().all(|file| project.is_tenons(&format!("target/tenon/debug/{file}")))
    );
    assert_eq!(project.run("ls target/tenon/debug/deps/*.so | wc -l; test ! -e target/debug"), "2\n");
    assert_eq!(project.run("cargo tenon test").matches("ok. 1 passed").count(), 2);
    assert!(!project.run("cargo tenon build").contains("Compiling"));
}

#[test]
fn a_change_compiles_only_the_units_that_it_touches() {
    let project =
        with_library("mod one { pub fn f() -> u32 { 40 } }\nmod two;\npub fn answer() -> u32 { one::f() + two::f() }");
    let build = |number: u32| {
        let edit = format!("echo 'pub fn f() -> u32 {{ {number} }}' > src/two.rs");
        assert_eq!(project.run(&format!("{edit}; cargo tenon run -q")), format!("4{number}\n"));
        project.run("stat -c '%n %y' target/tenon/debug/incremental/tenon/*/*/*")
    };
    let (first, second) = (build(2), build(3));
    let kept = second.lines().filter(|line| first.contains(line)).count();
    assert!(
        first.lines().count() == second.lines().count() && kept >= 2 && kept < first.lines().count(),
        "{first}{second}"
    );
}

#[test]
fn a_refused_unit_goes_to_rustcs_code_generator() {
    let project = with_library(
        "pub mod odd { pub static mut N: u32 = 42; pub fn wide() { unsafe { std::arch::asm!(\"vpaddd zmm0, zmm1, zmm2\") } }
            pub fn get() -> u32 { unsafe { N } } }\npub fn answer() -> u32 { odd::get() }",
    );
    let printed = project.run("TENON_FALLBACK=1 cargo tenon run -q");
    has_once(&printed, &["cargo-tenon: warning: app:", "rustc's LLVM generates", "\n42\n"]);
    has_once(&project.fails("cargo tenon build -q"), &["cargo-tenon: error: app:", "TENON_FALLBACK=0"]);

    project.folder.write("src/lib.rs", "pub fn answer() -> u32 { 42 }");
    project.folder.write("src/main.rs", "fn main() { unsafe { std::arch::asm!(\"nonsense\") } }");
    assert!(project.fails("TENON_FALLBACK=1 cargo tenon build -q").contains("invalid instruction mnemonic"));
    project.folder.write(
        "src/main.rs",
        "fn main() { if std::env::args().len() > 1 { unsafe { std::arch::asm!(\"kmovw k1, k2\") } } }",
    );
    has_once(&project.run("TENON_FALLBACK=1 cargo tenon run -q"), &["cargo-tenon: warning: app:"]);
}

#[test]
fn an_optimized_build_is_optimized_or_left_to_rustc() {
    // The call stays unless it is inlined from one module into the other.
    let project = with_library(
        "mod one { pub fn far(n: u32) -> u32 { std::hint::black_box(n) + u32::from(n == 0) } }
        mod two { pub fn near() -> u32 { super::one::far(42) } }\n#[inline(never)] pub fn answer() -> u32 { two::near() }",
    );
    let symbols = project.run("cargo tenon run -qr; nm -C target/tenon/release/libapp.rlib");
    assert!(symbols.starts_with("42\n") && symbols.contains("app::answer") && !symbols.contains("::far"), "{symbols}");
    assert!(project.is_tenons("target/tenon/release/libapp.rlib"));

    let printed = project.run("TENON_FALLBACK=1 CARGO_PROFILE_DEV_OPT_LEVEL=1 cargo tenon run -q");
    assert!(printed.contains("cargo-tenon: note: app:") && !project.is_tenons("target/tenon/debug/app"), "{printed}");
    has_once(&project.fails("RUSTFLAGS=-Cllvm-args=-enable-ipra cargo tenon build -q"), &["`-Cllvm-args`"]);
}

#[test]
fn the_users_linker_and_folder_are_kept() {
    let project = with_library("#[unsafe(no_mangle)] pub extern \"C\" fn answer() -> u32 { 42 }");
    let script = "mkdir .cargo; printf '#!/bin/sh\\ntouch linked; exec gcc -fuse-ld=bfd \"$@\"' > bin/my-gcc; chmod +x bin/my-gcc
        echo \"target.'cfg(unix)'.linker = 'my-gcc'\" > .cargo/config.toml
        cargo tenon run -q --target-dir 'else where'; rm linked
        cargo tenon rustc -q --lib --crate-type staticlib
        echo 'int answer(void); int main(void) { return answer() != 42; }' | gcc -xc - -xnone target/tenon/debug/libapp.a; ./a.out";
    assert!(
        project.run(script) == "42\n" && project.is_tenons("else where/tenon/debug/app") && project.is_tenons("a.out")
    );
}
