//! Finding plugins, and listing their targets.

use std::{
    env,
    fmt::Write,
    fs, io,
    path::{Path, PathBuf},
};

use tenon::{Compiler, Manifest};

use crate::{Result, messages};

pub const HOW_TO_ADD: &str = "add one with --load PLUGIN, with --config FILE, or by a folder in TENON_PLUGIN_PATH";

/// The targets of every place that is searched. Of two places that have an architecture, the earlier wins.
pub fn find(loaded: &[PathBuf], configured: &[PathBuf]) -> Result<Compiler> {
    let mut compiler = Compiler::new();
    loaded.iter().try_for_each(|plugin| compiler.load(plugin))?;

    let mut named = Compiler::new();
    for path in configured {
        if path.is_dir() { load_folder(&mut named, path)? } else { named.load(path)? }
    }
    compiler.fall_back_on(named);

    // An empty entry does not stand for the current folder, as it does in PATH.
    let search_path = env::var_os("TENON_PLUGIN_PATH").unwrap_or_default();
    let listed = env::split_paths(&search_path).filter(|folder| *folder != *"");
    let installed = env::current_exe().ok().and_then(|own| Some(own.parent()?.parent()?.join("lib/tenon")));
    for folder in listed.chain(installed) {
        let mut found = Compiler::new();
        load_folder(&mut found, &folder)?;
        compiler.fall_back_on(found);
    }

    #[cfg(feature = "bundled")]
    compiler.fall_back_on(bundled()?);
    Ok(compiler)
}

#[cfg(feature = "bundled")]
fn bundled() -> Result<Compiler> {
    // A crate that is never named is not linked, and so registers nothing.
    use {tenon_nvptx as _, tenon_powerpc as _, tenon_riscv as _, tenon_x86 as _};

    let mut compiler = Compiler::new();
    compiler.add_bundled(tenon_sdk::private::registered_targets(&tenon::internal::HOST))?;
    Ok(compiler)
}

/// Loads each `.so` file of a folder. Nobody named it, so one that cannot be loaded does not stop the others.
fn load_folder(compiler: &mut Compiler, folder: &Path) -> Result<()> {
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = match paths {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        paths => paths.map_err(|error| format!("plugin folder {}: {error}", folder.display()))?,
    };
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "so"));
    paths.sort();
    for path in paths {
        match compiler.load(&path) {
            Ok(()) => {}
            // A plugin that is sound by itself clashes with another.
            Err(error) if Compiler::new().load(&path).is_ok() => return Err(error.into()),
            Err(error) => messages::warning(format_args!("{error}; it is left out")),
        }
    }
    Ok(())
}

pub fn list<'a>(targets: impl IntoIterator<Item = &'a Manifest>) -> String {
    let mut text = String::new();
    for target in targets {
        let _ = writeln!(text, "{} {}: {}", target.name, target.version, target.description);
        for (label, names) in [
            ("triples", &target.triples),
            ("CPUs", &target.cpus),
            ("features", &target.features),
            ("code models", &target.code_models),
            ("options", &target.options),
        ] {
            if !names.is_empty() {
                let _ = writeln!(text, "  {label}: {}", names.join(", "));
            }
        }
    }
    if text.is_empty() { format!("no targets are loaded; {HOW_TO_ADD}\n") } else { text }
}
