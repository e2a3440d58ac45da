//! Compiling a module into this process.

#![allow(unsafe_code, reason = "it runs the module's constructors")]

use std::{fmt, ptr::NonNull, sync::Arc, time::Instant};

use tenon_jit::{Image, Need};

use crate::{
    Compiler, ErrorKind, FileType, Input, Options, Result, Warning,
    compiler::OWN_TRIPLE,
    error::{Site, catching_panics},
    job,
    plugin::architecture,
    subtargets::Subtargets,
};

/// Gives the address of the symbol with a name, if it knows it.
pub type Resolver<'a> = dyn Fn(&[u8]) -> Option<NonNull<u8>> + 'a;

/// Where a module's undefined symbols are looked for: first by the callback, then in earlier code, then in the process.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct Imports<'a> {
    /// It is called on the caller's thread.
    pub callback: Option<&'a Resolver<'a>>,
    /// Earlier modules, the first of which counts. The new code keeps those alive that it uses.
    pub modules: &'a [Code],
}

/// A module in this process. When its last clone is dropped, its destructors run and its memory is freed.
#[derive(Clone)]
pub struct Code(Arc<Loaded>);

/// The image goes before the modules that its destructors may call.
struct Loaded {
    image: Image,
    warnings: Vec<Warning>,
    used: Used,
}

struct Used(Vec<Code>);

impl Drop for Used {
    /// Each module of a session may use the one before, so this does not recurse.
    fn drop(&mut self) {
        while let Some(code) = self.0.pop() {
            if let Some(Loaded { image, mut used, .. }) = Arc::into_inner(code.0) {
                drop(image);
                self.0.append(&mut used.0);
            }
        }
    }
}

impl Code {
    /// The address of a function or a variable that the module defines, unless that is `internal` or `private`.
    pub fn address(&self, name: impl AsRef<[u8]>) -> Option<NonNull<u8>> {
        NonNull::new(self.0.image.address(name.as_ref())? as *mut u8)
    }

    /// What the user should hear of.
    pub fn warnings(&self) -> &[Warning] {
        &self.0.warnings
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Code").finish_non_exhaustive()
    }
}

impl Compiler {
    /// Compiles a module for this machine, links it into this process and runs its constructors.
    ///
    /// The options' `file_type` and `position_independent` are not read.
    ///
    /// # Safety
    ///
    /// The module's constructors and destructors must be safe to run, and the `imports` must be what it takes them for.
    pub unsafe fn jit(&self, input: &Input<'_>, options: &Options, imports: Imports<'_>) -> Result<Code> {
        let started = Instant::now();
        catching_panics(|| {
            let mut module = input.read(options)?;
            let mut options =
                Options { file_type: FileType::Object, position_independent: true, ..input.settle(options) };
            let is_named = |triple: &&str| !matches!(architecture(triple), "" | "unknown");
            let stated = [&options.triple, &module.triple].into_iter().filter_map(Option::as_deref).find(is_named);
            options.triple = Some(stated.unwrap_or(OWN_TRIPLE).to_owned());
            let (target, triple) = self.choose(Some(&module), &options)?;
            let (name, site) = (module.name().to_owned(), Site::of_module(&module));
            let own = target.manifest.accepts(OWN_TRIPLE).then(|| target.manifest.complete(architecture(OWN_TRIPLE)));
            if own.is_none_or(|own| architecture(&own) != architecture(&triple)) {
                let message = format!("{name}: code for {triple} cannot run on this machine, which is {OWN_TRIPLE}");
                return Err(ErrorKind::Options.error(message).at(site));
            }
            let subtargets = Subtargets::new(target, &triple, &module, &options)?;
            let Some(relocator) =
                subtargets.default().relocator().map_err(|fault| target.fault(format_args!("{fault}")))?
            else {
                let message = format!("{name}: the target {} has no JIT", target.manifest.name);
                return Err(ErrorKind::Refused.error(message).at(site));
            };
            module.loosen_bindings();
            let output = job::compile(input, module, (target, &triple), &options, started)?;

            let mut used = Used(Vec::new());
            let mut resolve = |symbol: &[u8], need: Need| {
                let is_undefined = need == Need::Undefined;
                let answered = imports.callback.filter(|_| is_undefined).and_then(|callback| callback(symbol));
                let earlier = || {
                    let (code, address) =
                        imports.modules.iter().find_map(|code| Some((code, code.address(symbol)?)))?;
                    if !used.0.iter().any(|known| Arc::ptr_eq(&known.0, &code.0)) {
                        used.0.push(code.clone());
                    }
                    Some(address)
                };
                let found = answered.or_else(earlier).map(|address| address.as_ptr() as usize);
                found.or_else(|| is_undefined.then(|| tenon_jit::in_process(symbol)).flatten())
            };
            // SAFETY: the caller says so.
            let image = unsafe { Image::load(output.bytes, relocator, &mut resolve) };
            let image = image.map_err(|failure| target.error(failure.blame, format!("{name}: {failure}")).at(site))?;
            Ok(Code(Arc::new(Loaded { image, warnings: output.warnings, used })))
        })
    }
}
