//! Building and running programs, with Tenon and with the compilers that it is compared with.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs};

use tempfile::TempDir;
use tenon::{Compiler, FileType, Input, Options};

/// The file with this name in the package's own `tests/cases`, or else among the cases that all targets share.
pub fn case(name: &str) -> PathBuf {
    let own = Path::new("tests/cases").join(name);
    if own.exists() { own } else { Path::new(env!("CARGO_MANIFEST_DIR")).join("cases").join(name) }
}

/// An optimization level and a file type, with every check on.
pub fn options(optimization: u8, file_type: FileType) -> Options {
    let mut options = Options::default();
    (options.optimization, options.file_type, options.verify_stages, options.jobs) = (optimization, file_type, true, 1);
    options
}

/// Between them, these take every path through the target.
pub fn both_ways() -> [Options; 2] {
    [options(2, FileType::Object), options(0, FileType::Assembly)]
}

/// A folder in which programs for one architecture are built.
pub struct Bench {
    pub architecture: &'static str,
    /// The CPU that every compiler but GCC compiles for, and that qemu emulates, if that is not the usual one.
    cpu: Option<&'static str>,
    compiler: Compiler,
    folder: TempDir,
    files: AtomicUsize,
}

impl Bench {
    pub fn new(architecture: &'static str) -> Self {
        // Cargo builds the plugin, as a dependency, beside the test's executable.
        let plugin = match architecture {
            "riscv64" => "libriscv.so",
            "x86_64" => "libx86.so",
            _ => "libpowerpc.so",
        };
        let mut compiler = Compiler::new();
        compiler.load(env::current_exe().unwrap().with_file_name(plugin)).unwrap();
        Self { architecture, cpu: None, compiler, folder: TempDir::new().unwrap(), files: AtomicUsize::new(0) }
    }

    /// The same for another CPU, such as `pwr9` or `x86-64-v3`.
    pub fn with_cpu(self, cpu: &'static str) -> Self {
        Self { cpu: Some(cpu), ..self }
    }

    /// Whether its programs run without qemu.
    pub(crate) fn is_native(&self) -> bool {
        self.architecture == "x86_64"
    }

    fn cpu_flag(&self) -> String {
        self.cpu.map(|cpu| format!("-mcpu={cpu}")).unwrap_or_default()
    }

    fn triple(&self) -> String {
        format!("{}-unknown-linux-gnu", self.architecture)
    }

    pub(crate) fn fresh(&self, extension: &str) -> PathBuf {
        self.folder.path().join(format!("file{}.{extension}", self.files.fetch_add(1, Ordering::Relaxed)))
    }

    pub fn write(&self, extension: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.fresh(extension);
        fs::write(&path, contents).unwrap();
        path
    }

    /// Runs `command`, whose words are separated by spaces, on `files`. Gives what it printed.
    pub fn tool(&self, command: &str, files: &[&Path]) -> String {
        let mut words = command.split_whitespace();
        let output = Command::new(words.next().unwrap()).args(words).args(files).output();
        let output = output.unwrap_or_else(|error| panic!("cannot run `{command}`: {error}"));
        let [printed, errors] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        assert!(output.status.success(), "`{command}` on {files:?}: {}\n{errors}{printed}", output.status);
        printed
    }

    pub fn make(&self, extension: &str, command: &str, inputs: &[&Path], libraries: &str) -> PathBuf {
        let made = self.fresh(extension);
        let libraries = libraries.split_whitespace().map(Path::new);
        self.tool(
            &format!("{command} -o"),
            &[&*made].into_iter().chain(inputs.iter().copied()).chain(libraries).collect::<Vec<_>>(),
        );
        made
    }

    /// The IR of a C or C++ file; IR stays as it is.
    pub fn ir(&self, source: &Path, flags: &str) -> PathBuf {
        if source.extension().is_some_and(|extension| extension == "ll") {
            return source.to_owned();
        }
        let flags = format!("{} {flags}", self.cpu_flag());
        let flags = if self.is_native() { flags.replace("-mcpu=", "-march=") } else { flags };
        self.make(
            "ll",
            &format!("clang-22 --target={}-linux-gnu -O2 -w -fPIC -S -emit-llvm {flags}", self.architecture),
            &[source],
            "",
        )
    }

    pub fn try_tenon(&self, ir: &Path, options: &Options) -> tenon::Result<Vec<u8>> {
        let mut options = options.clone();
        options.triple = Some(self.triple());
        options.cpu = options.cpu.or(self.cpu.map(Into::into));
        Ok(self.compiler.compile(&Input::new(&ir.to_string_lossy(), &fs::read(ir).unwrap()), &options)?.bytes)
    }

    pub fn tenon(&self, ir: &Path, options: &Options) -> PathBuf {
        let bytes = self.try_tenon(ir, options).unwrap_or_else(|error| panic!("{}: {error}", self.architecture));
        self.write(if options.file_type == FileType::Object { "o" } else { "s" }, bytes)
    }

    pub fn llc(&self, ir: &Path) -> PathBuf {
        // IR that names no features gets the usual ones, and no attributes that GNU ld 2.40 does not know.
        let riscv = "-mattr=+m,+a,+f,+d,+c -target-abi=lp64d";
        let flags = if self.architecture == "riscv64" { riscv } else { &self.cpu_flag() };
        let command = format!("llc-22 -O1 -mtriple={} {flags} -relocation-model=pic -filetype=obj", self.triple());
        let object = self.make("o", &command, &[ir], "");
        self.tool("llvm-objcopy-22 -R .riscv.attributes", &[&object]);
        object
    }

    pub fn gcc(&self, source: &Path, flags: &str) -> PathBuf {
        self.make("o", &format!("{}-linux-gnu-gcc -w -Wno-psabi -fPIC -c {flags}", self.architecture), &[source], "")
    }

    pub fn link(&self, inputs: &[&Path], flags: &str) -> PathBuf {
        self.make("out", &format!("{}-linux-gnu-g++ {flags}", self.architecture), inputs, "-lm -latomic")
    }

    /// Runs a program, and gives what it printed.
    pub fn run(&self, program: &Path) -> String {
        self.emulate("", program)
    }

    /// The same, where a signal may arrive at any instruction rather than only after a branch.
    pub fn run_stepping(&self, program: &Path) -> String {
        self.emulate("-singlestep", program)
    }

    fn emulate(&self, flags: &str, program: &Path) -> String {
        if self.is_native() {
            return self.tool("timeout 60", &[program]);
        }
        self.tool(&format!("timeout 60 {} {flags}", self.qemu()), &[program])
    }

    /// The command that runs a program of another architecture.
    pub(crate) fn qemu(&self) -> String {
        let qemu = match self.architecture {
            "powerpc64le" => "qemu-ppc64le -cpu power8",
            "powerpc64" => "qemu-ppc64 -cpu power8",
            "riscv64" => "qemu-riscv64",
            _ => "qemu-ppc -cpu g4",
        };
        let qemu = qemu.replace("power8", &self.cpu.unwrap_or("pwr8").replace("pwr", "power"));
        format!("{qemu} -L /usr/{}-linux-gnu", self.architecture)
    }

    pub fn output_of(&self, inputs: &[&Path]) -> String {
        self.run(&self.link(inputs, ""))
    }

    /// Checks that a [`case`] prints what its `.expected` file holds, or else what llc's code prints. Its `.peer.c`
    /// file is built by GCC and linked in.
    pub fn check(&self, name: &str, flags: &str) {
        let source = case(name);
        let peer = source.with_extension("peer.c");
        let (ir, peer) = (self.ir(&source, flags), peer.exists().then(|| self.gcc(&peer, "-O1")));
        let peer = peer.as_deref();
        let expected = fs::read_to_string(source.with_extension("expected"));
        let expected = expected.unwrap_or_else(|_| self.output_of(&[&[&*self.llc(&ir)], peer.as_slice()].concat()));
        self.expect(&ir, peer.as_slice(), &expected);
    }

    /// Checks that the program made of `ir` and `others` prints `expected`, however Tenon compiles it.
    pub fn expect(&self, ir: &Path, others: &[&Path], expected: &str) {
        assert!(!expected.is_empty());
        for options in both_ways() {
            let printed = self.output_of(&[&[&*self.tenon(ir, &options)], others].concat());
            let difference = printed.lines().zip(expected.lines()).find(|(printed, expected)| printed != expected);
            let (architecture, level) = (self.architecture, options.optimization);
            assert!(printed == expected, "{architecture} -O{level}: (printed, expected) = {difference:?}");
        }
    }
}
