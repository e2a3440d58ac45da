//! The module `tenon._native`. The package around it has the types, the exceptions and the documentation.

#![allow(unsafe_code, reason = "a JIT runs the module's constructors")]

use std::collections::HashMap;
use std::path::PathBuf;
use std::ptr::NonNull;

use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use tenon::{Imports, Input, Options, Place, Warning};
// A crate that is never named is not linked, and so registers nothing.
use {tenon_nvptx as _, tenon_powerpc as _, tenon_riscv as _, tenon_x86 as _};

type Module = (String, PyBackedBytes);
/// A module, its libraries, and the names and values of the options.
type Request = (Module, Vec<Module>, Vec<(String, String)>);

fn exception(py: Python<'_>, error: &tenon::Error) -> PyErr {
    let fields = |place: &Place| (place.file.clone(), place.line, place.column, place.offset);
    let (kind, places) = (format!("{:?}", error.kind()), [error.place().map(fields), error.source_place().map(fields)]);
    let made = py
        .import("tenon")
        .and_then(|package| package.call_method1("_error", (kind, error.to_string(), error.function(), places)));
    made.map_or_else(|failure| failure, PyErr::from_value)
}

fn messages(warnings: &[Warning]) -> Vec<String> {
    warnings.iter().map(ToString::to_string).collect()
}

/// Does `work` on a module with its libraries and options, while other threads of Python run.
fn run<T: Send>(
    py: Python<'_>,
    (module, libraries, settings): &Request,
    work: impl FnOnce(&Input<'_>, &Options) -> tenon::Result<T> + Send,
) -> PyResult<T> {
    let input = libraries.iter().fold(Input::new(&module.0, &module.1), |input, (name, bytes)| input.link(name, bytes));
    let result = py.detach(|| {
        let mut options = Options::default();
        settings.iter().try_for_each(|(name, value)| options.set(name, value))?;
        work(&input, &options)
    });
    result.map_err(|error| exception(py, &error))
}

#[pyclass(frozen, module = "tenon._native")]
struct Compiler(tenon::Compiler);

#[pymethods]
impl Compiler {
    #[new]
    fn new(py: Python<'_>, plugins: Vec<PathBuf>) -> PyResult<Self> {
        let load = || {
            let (mut compiler, mut shipped) = (tenon::Compiler::new(), tenon::Compiler::new());
            plugins.iter().try_for_each(|path| compiler.load(path))?;
            shipped.add_bundled(tenon_sdk::private::registered_targets(&tenon::internal::HOST))?;
            compiler.fall_back_on(shipped);
            Ok(Self(compiler))
        };
        py.detach(load).map_err(|error| exception(py, &error))
    }

    fn triples(&self) -> Vec<String> {
        self.0.targets().flat_map(|target| target.triples.clone()).collect()
    }

    fn compile<'py>(&self, py: Python<'py>, request: Request) -> PyResult<(Bound<'py, PyBytes>, Vec<String>)> {
        let output = run(py, &request, |input, options| self.0.compile(input, options))?;
        Ok((PyBytes::new(py, &output.bytes), messages(&output.warnings)))
    }

    fn jit(
        &self,
        py: Python<'_>,
        request: Request,
        symbols: HashMap<String, usize>,
        modules: Vec<Py<Code>>,
    ) -> PyResult<(Code, Vec<String>)> {
        let modules: Vec<_> = modules.iter().map(|module| module.get().0.clone()).collect();
        let code = run(py, &request, |input, options| {
            let callback = |name: &[u8]| NonNull::new(*symbols.get(str::from_utf8(name).ok()?)? as *mut u8);
            let mut imports = Imports::default();
            imports.callback = Some(&callback);
            imports.modules = &modules;
            // SAFETY: whoever asks for code to be run vouches for it.
            unsafe { self.0.jit(input, options, imports) }
        })?;
        let warnings = messages(code.warnings());
        Ok((Code(code), warnings))
    }
}

/// A module in this process. Its addresses hold only for as long as it lives.
#[pyclass(frozen, module = "tenon")]
struct Code(tenon::Code);

#[pymethods]
impl Code {
    /// The address of a function or a variable that is not internal. Raises KeyError if there is none.
    fn address(&self, name: &str) -> PyResult<usize> {
        self.0
            .address(name)
            .map(|address| address.as_ptr() as usize)
            .ok_or_else(|| PyKeyError::new_err(name.to_owned()))
    }
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<Compiler>()?;
    module.add_class::<Code>()
}
