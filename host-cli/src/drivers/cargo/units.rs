//! Turns the codegen units of one crate from bitcode into objects.

use std::{
    env,
    fs::{self, OpenOptions},
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use serde::{Deserialize, Serialize};
use tenon::{Compiler, FileType, Input, Options};
use xxhash_rust::xxh3::Xxh3;

use super::STAMP;
use crate::{
    Result,
    drivers::{Refusal, cannot_run, threads::Supply},
    files, memory, messages,
};

const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";

/// How to compile a crate's units. The wrapper of rustc hands it on to the linker.
#[derive(Serialize, Deserialize)]
pub struct Units {
    pub name: String,
    pub is_optimized: bool,
    pub is_position_independent: bool,
    pub cache: Option<Cache>,
    /// The command that runs rustc.
    pub rustc: Vec<PathBuf>,
    /// The file that gathers warnings, each ended by a zero byte. rustc hides what a linker that succeeds has said.
    pub warnings: PathBuf,
}

impl Units {
    /// The object for each of `files` that is bitcode.
    pub fn compile(&self, files: &[&[u8]], compiler: &Compiler, supply: &Supply) -> Result<Vec<Option<Vec<u8>>>> {
        memory::blame(&self.name);
        let (mut objects, mut missing) = (vec![None; files.len()], Vec::new());
        for (index, bitcode) in files.iter().enumerate().filter(|file| file.1.starts_with(BITCODE_MAGIC)) {
            let entry = self.cache.as_ref().map(|cache| (cache, self.key(bitcode)));
            objects[index] = entry.as_ref().and_then(|(cache, key)| cache.find(key));
            missing.extend(objects[index].is_none().then_some((index, entry)));
        }
        // The largest go first, so that none is left to run alone at the end.
        missing.sort_by_key(|unit| std::cmp::Reverse(files[unit.0].len()));
        let sizes = missing.iter().map(|unit| files[unit.0].len());
        #[cfg(target_env = "gnu")]
        crate::heap::prepare(sizes.clone().next().unwrap_or(0) as u64);
        let threads = supply.take(sizes.sum());
        let options = self.options(if missing.len() == 1 { threads.count } else { 1 });
        let compile = |(): &mut (), number: usize| {
            Ok::<_, tenon::Error>(compiler.compile(&Input::new(&self.name, files[missing[number].0]), &options))
        };
        let outputs = tenon::internal::map(missing.len(), threads.count, compile)?.0;
        drop(threads);

        for ((index, entry), output) in missing.into_iter().zip(outputs) {
            objects[index] = Some(match output {
                Ok(output) => {
                    output.warnings.iter().try_for_each(|warning| self.warn(&warning.to_string()))?;
                    entry.map_or(Ok(()), |(cache, key)| cache.keep(&key, &output.bytes))?;
                    output.bytes
                }
                // It is not cached, so that each build warns of it.
                Err(error) => self.fall_back(&Refusal::of(error)?, files[index])?,
            });
        }
        Ok(objects)
    }

    fn options(&self, jobs: usize) -> Options {
        let mut options = Options::default();
        options.file_type = FileType::Object;
        options.optimization = if self.is_optimized { 2 } else { 0 };
        options.position_independent = self.is_position_independent;
        (options.function_sections, options.data_sections) = (true, true);
        options.include_folders = vec![".".into()];
        options.jobs = jobs;
        options
    }

    fn key(&self, bitcode: &[u8]) -> String {
        let mut hasher = Xxh3::new();
        hasher.update(env::var(STAMP).unwrap_or_default().as_bytes());
        hasher.update(&[self.is_optimized.into(), self.is_position_independent.into()]);
        hasher.update(bitcode);
        format!("{:032x}.o", hasher.digest128())
    }

    /// Has rustc's own LLVM compile a unit. rustc takes no bitcode, but the linker that comes with it does. Running rustc
    /// again is no way out: other crates are being compiled against the metadata of this run already.
    fn fall_back(&self, refusal: &Refusal, bitcode: &[u8]) -> Result<Vec<u8>> {
        let warning = refusal.hand_to("rustc's LLVM")?;
        let run = |command: &mut Command| -> Result<Vec<u8>> {
            let output = command.output().map_err(|error| format!("{}\n{}", refusal.0, cannot_run(command, error)))?;
            match output.status.success() {
                true => Ok(output.stdout),
                false => Err(format!("{}: {}", self.name, String::from_utf8_lossy(&output.stderr).trim_end()).into()),
            }
        };
        let libraries = run(Command::new(&self.rustc[0]).args(&self.rustc[1..]).arg("--print=target-libdir"))?;
        let mut lld = Command::new(Path::new(String::from_utf8(libraries)?.trim_end()).with_file_name("bin/rust-lld"));
        let [input, output] = ["unit.bc", "unit.o"].map(|name| self.warnings.with_file_name(name));
        fs::write(&input, bitcode)?;
        lld.args(["-flavor", "gnu", "--relocatable", "--threads=1", "--lto-O0"]);
        run(lld.arg(if self.is_optimized { "--lto-CGO2" } else { "--lto-CGO0" }).arg(input).arg("-o").arg(&output))?;
        self.warn(&warning)?;
        Ok(fs::read(output)?)
    }

    fn warn(&self, message: &str) -> Result<()> {
        Ok(write!(OpenOptions::new().create(true).append(true).open(&self.warnings)?, "{message}\0")?)
    }

    /// Once all units are compiled: shows the warnings, and forgets the objects that this build has not used.
    pub fn conclude(&self) -> Result<()> {
        let text = fs::read_to_string(&self.warnings).unwrap_or_default();
        let mut warnings: Vec<_> = text.split_terminator('\0').collect();
        warnings.sort_unstable();
        warnings.dedup();
        warnings.into_iter().for_each(messages::warning);
        self.cache.as_ref().map_or(Ok(()), Cache::turn_over)
    }
}

/// A folder of one crate's objects, by the hash of all that they depend on. `last` in it holds those of the last build that
/// succeeded, and `next` those that builds have used since.
#[derive(Serialize, Deserialize)]
pub struct Cache(pub PathBuf);

impl Cache {
    fn next(&self) -> std::io::Result<PathBuf> {
        let folder = self.0.join("next");
        fs::create_dir_all(&folder).map(|()| folder)
    }

    fn find(&self, key: &str) -> Option<Vec<u8>> {
        let path = self.next().ok()?.join(key);
        _ = fs::rename(self.0.join("last").join(key), &path);
        fs::read(path).ok()
    }

    fn keep(&self, key: &str, object: &[u8]) -> Result<()> {
        files::write(&self.next()?.join(key), object)
    }

    fn turn_over(&self) -> Result<()> {
        _ = fs::remove_dir_all(self.0.join("last"));
        Ok(fs::rename(self.next()?, self.0.join("last"))?)
    }
}
