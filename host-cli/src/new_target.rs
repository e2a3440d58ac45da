//! `host new-target`: writes a small working plugin crate, from the files in `template/`.

use std::{
    fs, io,
    path::{self, Path, PathBuf},
};

use crate::{Result, files};

/// Each file's path and text. Cargo would leave a folder with a `Cargo.toml` out of this package, hence `.in`.
const TEMPLATE: [(&str, &str); 11] = [
    (".gitignore", "/target\n"),
    ("Cargo.toml", include_str!("../template/Cargo.toml.in")),
    ("build.rs", include_str!("../template/build.rs")),
    ("manifest.toml", include_str!("../template/manifest.toml")),
    ("src/emit.rs", include_str!("../template/src/emit.rs")),
    ("src/legalize.rs", include_str!("../template/src/legalize.rs")),
    ("src/lib.rs", include_str!("../template/src/lib.rs")),
    ("src/lower.rs", include_str!("../template/src/lower.rs")),
    ("src/machine.rules", include_str!("../template/src/machine.rules")),
    ("src/select.rs", include_str!("../template/src/select.rs")),
    ("src/subtarget.rs", include_str!("../template/src/subtarget.rs")),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder to make, after which the target is named
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The plugin-sdk folder of a checkout of Tenon, or the git URL of one
    #[arg(long, value_name = "SOURCE")]
    sdk: String,
}

pub fn run(Arguments { folder, sdk }: &Arguments) -> Result<()> {
    let within = |error: &dyn std::fmt::Display| format!("{}: {error}", folder.display());
    match fs::read_dir(folder).map(|mut entries| entries.next()) {
        Ok(Some(_)) => return Err(within(&"the folder is not empty").into()),
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(within(&error).into()),
        _ => {}
    }
    let package =
        package_name(folder).ok_or_else(|| within(&"its name needs a letter or a digit, to name the target"))?;
    let name = package.replace('-', "_");
    let [sdk, rules] = dependencies(sdk)?;
    for (file, text) in TEMPLATE {
        // A path may hold anything, so those are put in last.
        let text = text.replace("@PACKAGE@", &package).replace("@NAME@", &name);
        let (path, text) = (folder.join(file), text.replace("@RULES@", &rules).replacen("@SDK@", &sdk, 1));
        let written = fs::create_dir_all(folder.join("src")).and_then(|()| fs::write(&path, text));
        written.map_err(|error| format!("{}: {error}", path.display()))?;
    }
    let folder = folder.to_string_lossy();
    let steps = format!(
        "  cd {}\n  cargo build --release\n  host check target/release/lib{name}.so\n",
        shell_words::quote(&folder)
    );
    files::print(format!("Wrote the target {name}. To build and check it:\n{steps}").as_bytes())
}

/// The folder's name as Cargo and a triple can have it: lower-case words joined by dashes, starting with a letter.
fn package_name(folder: &Path) -> Option<String> {
    let name = path::absolute(folder).ok()?.file_name()?.to_string_lossy().to_ascii_lowercase();
    let is_separator = |letter: char| !letter.is_ascii_alphanumeric() && letter != '_';
    let name = name.split(is_separator).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    Some(if name.chars().next()?.is_ascii_lowercase() { name } else { format!("target-{name}") })
}

/// Where Cargo finds `tenon-sdk` and `tenon-rules`, as TOML.
fn dependencies(source: &str) -> Result<[String; 2]> {
    let dependency = |key, place: &str| format!("{{ {key} = {} }}", toml::Value::from(place));
    // Cargo takes git's short form `user@host:path` only as a URL.
    let short = source.split_once(':').filter(|(host, _)| host.contains('@') && !host.contains('/'));
    let url = if source.contains("://") {
        Some(source.to_owned())
    } else {
        short.map(|(host, path)| format!("ssh://{host}/{path}"))
    };
    if let Some(url) = url {
        return Ok([dependency("git", &url), dependency("git", &url)]);
    }
    let folder = fs::canonicalize(source).map_err(|error| format!("--sdk {source}: {error}"))?;
    if !folder.join("rules/Cargo.toml").is_file() {
        return Err(format!("--sdk {source}: it is neither the plugin-sdk folder of a checkout nor a git URL").into());
    }
    let folder = folder.to_str().ok_or_else(|| format!("--sdk {source}: its whole path is not UTF-8"))?;
    Ok([dependency("path", folder), dependency("path", &format!("{folder}/rules"))])
}
