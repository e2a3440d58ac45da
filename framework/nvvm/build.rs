//! Gives the library the name that clients of libNVVM look for.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libnvvm.so.4");
}
