//! Modules under test, and the compilers that they go through.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

use crate::device::Device;

/// Runs a tool on `input`, and gives what it wrote or its complaint.
fn attempt(words: &[&str], input: &[u8]) -> Result<Vec<u8>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, input).unwrap();
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).stdin(Stdio::from(file.reopen().unwrap()));
    // llc would otherwise spend seconds on a backtrace for each failure.
    let output = command.env("LLVM_DISABLE_SYMBOLIZATION", "1").output().expect(words[0]);
    let complaint = || format!("{words:?}: {}", String::from_utf8_lossy(&output.stderr));
    if output.status.success() { Ok(output.stdout) } else { Err(complaint()) }
}

/// Runs a tool on `input` and gives what it wrote.
pub fn run(words: &[&str], input: &[u8]) -> Vec<u8> {
    attempt(words, input).unwrap_or_else(|complaint| panic!("{complaint}"))
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set; `make test` sets it"))
}

pub fn kernel_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kernels").join(name)
}

/// Cargo builds the plugin, as a dependency, beside the test's executable.
static COMPILER: LazyLock<tenon::Compiler> = LazyLock::new(|| {
    let mut compiler = tenon::Compiler::new();
    compiler.load(env::current_exe().unwrap().with_file_name("libnvptx.so")).unwrap();
    compiler
});

#[derive(Clone)]
pub struct Module {
    source: String,
    cpu: &'static str,
    features: &'static str,
    library: Option<PathBuf>,
    suits_llc: bool,
    triple: &'static str,
    options: Vec<(String, String)>,
}

impl Module {
    pub fn text(source: &str) -> Self {
        let (source, triple) = (source.to_owned(), "nvptx64-nvidia-cuda");
        Self { source, cpu: "sm_80", features: "+ptx78", library: None, suits_llc: true, triple, options: Vec::new() }
    }

    /// IR, CUDA or OpenCL from `tests/kernels`.
    pub fn file(name: &str) -> Self {
        Self::file_with(name, "-O3")
    }

    pub fn file_with(name: &str, flags: &str) -> Self {
        let path = kernel_path(name);
        let language = match path.extension().and_then(|extension| extension.to_str()) {
            Some("cu") => "--cuda-device-only --cuda-gpu-arch=sm_80 --cuda-feature=+ptx78 -nocudainc -nocudalib",
            Some("cl") => "--target=nvptx64-nvidia-cuda -march=sm_80 -Xclang -target-feature -Xclang +ptx78",
            _ => return Self::text(&fs::read_to_string(path).unwrap()),
        };
        let command = format!("clang-22 -S -emit-llvm -o - {language} {flags}");
        let words: Vec<_> = command.split(' ').chain(path.to_str()).collect();
        Self::text(&String::from_utf8(run(&words, b"")).unwrap())
    }

    pub fn cpu(self, cpu: &'static str) -> Self {
        Self { cpu, ..self }
    }

    pub fn features(self, features: &'static str) -> Self {
        Self { features, ..self }
    }

    pub fn for_opencl(self) -> Self {
        Self { triple: "nvptx64-nvidia-nvcl", ..self }
    }

    /// One of the target's options, which llc takes as a flag.
    pub fn option(mut self, name: &str, value: &str) -> Self {
        self.options.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn with_library(self, name: &str) -> Self {
        Self { library: Some(kernel_path(name)), ..self }
    }

    pub fn with_libdevice(self) -> Self {
        Self { library: Some(variable("LIBDEVICE").into()), ..self }
    }

    /// For what llc cannot compile, or gets wrong.
    pub fn without_llc(self) -> Self {
        Self { suits_llc: false, ..self }
    }

    /// Our PTX, or our complaint.
    pub fn compile(&self, optimization: u8) -> Result<String, String> {
        let mut options = tenon::Options::default();
        (options.cpu, options.features) = (Some(self.cpu.to_owned()), self.features.to_owned());
        (options.optimization, options.verify_stages) = (optimization, true);
        options.target_options.extend(self.options.clone());
        options.triple = Some(self.triple.to_owned()).filter(|triple| triple.ends_with("nvcl"));
        let library = self.library.as_ref().map(|path| fs::read(path).unwrap());
        let input = tenon::Input::new("test.ll", self.source.as_bytes());
        let input = library.iter().fold(input, |input, bytes| input.link("library", bytes));
        let output = COMPILER.compile(&input, &options).map_err(|error| error.to_string())?;
        Ok(String::from_utf8(output.bytes).unwrap())
    }

    /// Our PTX, which ptxas has accepted.
    pub fn assembled(&self, optimization: u8) -> String {
        let ptx = self.compile(optimization).unwrap_or_else(|error| panic!("{error}"));
        self.ptxas(&ptx).unwrap_or_else(|complaint| panic!("{complaint}"));
        ptx
    }

    fn ptxas(&self, ptx: &str) -> Result<Vec<u8>, String> {
        attempt(&[&variable("PTXAS"), "-O0", "-arch", self.cpu, "-o", "/dev/null", "-"], ptx.as_bytes())
    }

    /// A listing of the debug entries that ptxas makes of our unoptimized PTX.
    pub fn debug_entries(&self) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        let path = file.path().to_str().unwrap();
        run(&[&variable("PTXAS"), "-g", "-arch", self.cpu, "-o", path, "-"], self.compile(0).unwrap().as_bytes());
        String::from_utf8(run(&["llvm-dwarfdump-22", path], b"")).unwrap()
    }

    /// What ptxas says as it optimizes our PTX.
    pub fn remarks(&self) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, self.assembled(2)).unwrap();
        let mut command = Command::new(variable("PTXAS"));
        let output = command.args(["-v", "-arch", self.cpu, "-o", "/dev/null"]).arg(file.path()).output().unwrap();
        String::from_utf8(output.stderr).unwrap()
    }

    pub fn llc_assembles(&self) -> bool {
        self.try_llc().and_then(|ptx| self.ptxas(&ptx)).is_ok()
    }

    pub fn llc(&self) -> String {
        self.try_llc().unwrap_or_else(|complaint| panic!("{complaint}"))
    }

    fn try_llc(&self) -> Result<String, String> {
        let mut source = self.source.clone().into_bytes();
        if let Some(library) = &self.library {
            source = run(&["llvm-link-22", "--only-needed", "--internalize", "-", library.to_str().unwrap()], &source);
        }
        let flags: Vec<_> = self.options.iter().map(|(name, value)| format!("-{name}={value}")).collect();
        let mut words = vec!["llc-22", "-O2", "-mtriple", self.triple, "-mcpu", self.cpu, "-mattr", self.features];
        words.extend(flags.iter().map(String::as_str));
        Ok(String::from_utf8(attempt(&words, &source)?).unwrap())
    }

    pub fn only_kernel(&self) -> String {
        let name = self.source.split("define void @\"").nth(1).and_then(|rest| rest.split('"').next());
        name.expect("a kernel").to_owned()
    }

    /// Runs `test` on each compiler's PTX.
    pub fn each(&self, test: impl Fn(&mut Device)) {
        let reference = self.suits_llc.then(|| ("llc", self.llc()));
        let ours = [("-O0", 0), ("-O2", 2)].into_iter().map(|(name, level)| (name, self.assembled(level)));
        for (name, ptx) in reference.into_iter().chain(ours) {
            println!("running {name} for {}", self.cpu);
            test(&mut Device::load(&ptx));
        }
        #[cfg(feature = "gpu")]
        if self.suits_llc {
            crate::timing::compare(&self.assembled(2), &self.llc(), &test);
        }
    }
}
