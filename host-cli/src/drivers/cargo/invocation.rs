//! What one run of rustc is asked for, and how Tenon can take part in it.

use std::{env, ffi::OsString, fs, path::PathBuf};

use tenon::Compiler;

use crate::{Result, drivers::Refusal};

/// Options for LLVM itself, or for what its code generator alone does.
const UNSUPPORTED: [&str; 6] =
    ["llvm-args", "passes", "no-prepopulate-passes", "soft-float", "remark", "linker-flavor"];
/// The unstable options that cargo passes by itself, which do not bear on code.
const HARMLESS_UNSTABLE: [&str; 5] =
    ["unstable-options", "binary-dep-depinfo", "threads", "checksum-hash-algorithm", "allow-features"];

pub struct Invocation {
    /// The arguments, with response files opened.
    words: Vec<String>,
}

/// Who generates a crate's code.
pub enum Route {
    /// Nobody in this run: its bitcode waits for link-time optimization.
    NoCode,
    /// Tenon, once rustc has these further flags.
    Tenon(Vec<String>),
    /// rustc, for this reason, which is no shortcoming of the back end.
    Rustc(&'static str),
    Refused(Refusal),
}

impl Invocation {
    pub fn new(arguments: &[OsString]) -> Result<Self> {
        let mut words = Vec::new();
        for word in arguments.iter().map(|word| word.to_string_lossy()) {
            match word.strip_prefix('@') {
                Some(file) => words.extend(
                    fs::read_to_string(file).map_err(|error| format!("{file}: {error}"))?.lines().map(Into::into),
                ),
                None => words.push(word.into_owned()),
            }
        }
        Ok(Self { words })
    }

    /// The values of an option, in each of the ways that it may be written.
    fn values<'a>(&'a self, options: &'a [&str]) -> impl Iterator<Item = &'a str> {
        self.words.iter().enumerate().filter_map(|(index, word)| {
            options.iter().find_map(|option| match word.strip_prefix(option)? {
                "" => self.words.get(index + 1).map(String::as_str),
                rest if option.starts_with("--") => rest.strip_prefix('='),
                rest => Some(rest),
            })
        })
    }

    fn list<'a>(&'a self, options: &'a [&str]) -> impl Iterator<Item = &'a str> {
        self.values(options).flat_map(|list| list.split(','))
    }

    /// The last value of a `-C` option; it is empty if the option stands alone.
    pub fn codegen(&self, name: &str) -> Option<&str> {
        let settings =
            self.values(&["-C", "--codegen"]).map(|setting| setting.split_once('=').unwrap_or((setting, "")));
        settings.filter(|setting| setting.0.replace('_', "-") == name).last().map(|setting| setting.1)
    }

    fn is_on(&self, name: &str) -> bool {
        self.codegen(name).is_some_and(|value| !["n", "no", "off", "false"].contains(&value))
    }

    pub fn crate_name(&self) -> &str {
        self.values(&["--crate-name"]).last().unwrap_or_default()
    }

    /// What the names of the crate's files start with, which no other crate's do.
    pub fn stem(&self) -> String {
        [self.crate_name(), self.codegen("extra-filename").unwrap_or_default()].concat()
    }

    pub fn output(&self, name: String) -> PathBuf {
        PathBuf::from(self.values(&["--out-dir"]).last().unwrap_or_default()).join(name)
    }

    pub fn emits(&self, kind: &str) -> bool {
        self.list(&["--emit"]).any(|emitted| emitted == kind)
    }

    fn crate_types(&self) -> impl Iterator<Item = &str> {
        self.list(&["--crate-type"])
    }

    /// The archives that hold the crate's units.
    pub fn archives(&self) -> impl Iterator<Item = PathBuf> {
        self.crate_types().filter_map(|kind| match kind {
            "lib" | "rlib" => Some(self.output(format!("lib{}.rlib", self.stem()))),
            "staticlib" => Some(self.output(format!("lib{}.a", self.stem()))),
            _ => None,
        })
    }

    pub fn links(&self) -> bool {
        self.crate_types().count() != self.archives().count() || self.crate_types().next().is_none()
    }

    pub fn level(&self) -> &str {
        self.codegen("opt-level").unwrap_or(if self.words.iter().any(|word| word == "-O") { "3" } else { "0" })
    }

    /// Whether it is one of cargo's own runs that make code. Others come from build scripts that probe the compiler.
    pub fn makes_code(&self) -> bool {
        self.emits("link")
            && self.emits("dep-info")
            && env::var("CARGO_CRATE_NAME").is_ok_and(|name| name == self.crate_name())
            && self.values(&["--out-dir"]).next().is_some()
            && self.values(&["--print"]).all(|subject| ["native-static-libs", "link-args"].contains(&subject))
    }

    /// `is_forced` says that nothing may be left to rustc.
    pub fn route(&self, compiler: &Compiler, is_forced: bool) -> Route {
        let (has_lto, is_rlib) = (self.is_on("lto"), self.crate_types().any(|kind| kind == "lib" || kind == "rlib"));
        if is_rlib && self.is_on("linker-plugin-lto") {
            return Route::NoCode;
        }
        // cargo says `embed-bitcode=no` unless link-time optimization will read the library.
        if is_rlib && self.codegen("embed-bitcode").is_none_or(|_| self.is_on("embed-bitcode")) {
            return Route::Rustc("link-time optimization needs this library to hold bitcode beside its code");
        }
        if let Some(cause) = self.obstacle(compiler) {
            return Route::Refused(Refusal(format!("{}: {cause}", self.crate_name())));
        }
        let mut flags = vec!["-Clinker-plugin-lto".into()];
        match self.level() {
            _ if has_lto && self.codegen("lto") == Some("thin") => {
                return Route::Rustc("ThinLTO is a part of rustc's code generator");
            }
            // rustc finishes fat link-time optimization itself, and writes one unit.
            _ if has_lto => {}
            "0" => {}
            _ if self.codegen("incremental").is_some() && !is_forced => {
                return Route::Rustc(
                    "rustc optimizes an incremental crate in parts, and Tenon would need it whole at each change",
                );
            }
            // That flag stops LLVM's optimizer early, and loses inlining between units. So there is one unit, and the whole
            // pipeline runs in place of rustc's choice.
            level => flags.extend([
                "-Ccodegen-units=1".into(),
                "-Cno-prepopulate-passes".into(),
                format!("-Cpasses=default<O{level}>"),
            ]),
        }
        Route::Tenon(flags)
    }

    fn obstacle(&self, compiler: &Compiler) -> Option<String> {
        let is_served = |target: &str| {
            let mut triples = compiler.targets().flat_map(|manifest| &manifest.triples);
            let is_same = |triple: &String| {
                triple.contains("-linux") && target.starts_with(tenon::internal::architecture(triple))
            };
            triples.any(is_same) && ["-linux-gnu", "-linux-musl"].iter().any(|system| target.ends_with(system))
        };
        let own = format!("{}-unknown-linux-gnu", env::consts::ARCH);
        let target = self.values(&["--target"]).last().unwrap_or(&own);
        if !is_served(target) {
            return Some(format!("no loaded plugin compiles for {target}"));
        }
        let has_debug_information = self.codegen("debuginfo").is_some_and(|level| level != "0" && level != "none");
        let is_unsupported = |name: &&str| match *name {
            "split-debuginfo" => has_debug_information && self.is_on(name),
            "dwarf-version" => has_debug_information && matches!(self.codegen(name), Some("2" | "3")),
            "relocation-model" => self.codegen(name).is_some_and(|model| !["pic", "pie", "static"].contains(&model)),
            _ => self.is_on(name),
        };
        let mut names = UNSUPPORTED.into_iter().chain([
            "linker-plugin-lto",
            "split-debuginfo",
            "dwarf-version",
            "relocation-model",
        ]);
        let unstable =
            self.values(&["-Z"]).find(|option| !HARMLESS_UNSTABLE.iter().any(|name| option.starts_with(name)));
        let emitted =
            self.list(&["--emit"]).find(|kind| ["asm", "obj", "llvm-"].iter().any(|start| kind.starts_with(start)));
        let flag = names.find(is_unsupported).map(|name| format!("-C{name}"));
        let flag =
            flag.or(unstable.map(|option| format!("-Z{option}"))).or(emitted.map(|kind| format!("--emit={kind}")))?;
        Some(format!("Tenon has nothing for rustc's flag `{flag}`"))
    }
}
