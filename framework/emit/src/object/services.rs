//! The services `relax.1` and `assemble.1`.

#![allow(unsafe_code, reason = "a plugin hands back the handle that it was given")]

use std::fs;
use std::path::{Path, PathBuf};

use abi_stable::std_types::{ROption, RSlice, RStr, RString, RVec, Tuple2};
use tenon_abi::{
    Answer, AssembleService, EmissionHandle, Outcome, RelaxService, Relaxation, Relocation, SectionRequest, ShortForm,
    Symbol, UnwindFact,
};
use tenon_machine::Failure;

use super::SECTION_LIMIT;
use super::part::{Fixup, Key, Place, SectionName, Version};
use crate::services::{Host, name_of};
use crate::sink::{Name, Section};

/// The service `relax.1`.
pub static RELAX: RelaxService = RelaxService { let_linker_relax, offer_short_form };

/// The service `assemble.1`.
pub static ASSEMBLE: AssembleService = AssembleService {
    section,
    version,
    read_file,
    recall,
    remember,
    start_attempt,
    end_attempt,
    frame_address,
    unwind_bytes,
    unwind_fact,
};

fn host<'h>(handle: &'h mut EmissionHandle<'_>) -> &'h mut Host<'h> {
    // SAFETY: `Host::call` makes every handle that a plugin gets, from a host that outlives the hook. No service stores
    // anything in the host that lives less long than that does.
    unsafe { handle.obj.unchecked_downcast_as_mut() }
}

impl Host<'_> {
    /// Has a field of what is appended next await `symbol - minus + addend`.
    #[inline]
    pub(crate) fn add_relocation(
        &mut self,
        Relocation { number, flags, offset }: Relocation,
        [symbol, minus]: [Symbol; 2],
        addend: i64,
    ) -> Result<(), Failure> {
        let (symbol, minus) = (self.key_of(symbol)?, self.key_of(minus)?);
        let encoder = self.encoder()?;
        let at = Place { offset: encoder.offset() + u64::from(offset), ..encoder.here() };
        encoder.part.fixups.push(Fixup { at, number, flags, data_size: 0, is_relaxable: false, symbol, minus, addend });
        Ok(())
    }

    #[inline(always)]
    fn key_of(&mut self, symbol: Symbol) -> Result<Key, Failure> {
        let writer = self.writer.as_mut().ok_or_else(|| Failure::plugin("no object is being written"))?;
        if symbol == Symbol::NONE {
            return Ok(Key::Nothing);
        }
        let name = writer.refer(name_of(self.emitter, self.id, self.function, symbol)?);
        Ok(writer.object()?.key(name))
    }
}

extern "C" fn let_linker_relax(handle: &mut EmissionHandle<'_>, relaxation: Relaxation) -> Answer<()> {
    host(handle).answer(|host| host.encoder()?.let_linker_relax(relaxation))
}

extern "C" fn offer_short_form(handle: &mut EmissionHandle<'_>, form: ShortForm) -> Answer<()> {
    host(handle).answer(|host| host.encoder()?.offer_short_form(form))
}

extern "C" fn section(handle: &mut EmissionHandle<'_>, request: SectionRequest<'_>) -> Answer<()> {
    host(handle).answer(|host| {
        let link = (request.link != Symbol::NONE).then(|| host.global_id(request.link)).transpose()?;
        let encoder = host.encoder()?;
        let own = &encoder.part.pieces[0];
        if request.name.is_empty() {
            let (name, section) = (own.section.clone(), Section::new("", own.flags));
            encoder.enter_piece(name, request.subsection, &section);
            return Ok(());
        }
        let named = (!request.group.is_empty()).then(|| (request.group.as_bytes().to_vec(), request.is_comdat));
        let group = if request.joins_function_group { own.section.group.clone() } else { named };
        let name = SectionName { name: request.name.as_bytes().to_vec(), group, link, unique: request.unique };
        let section = Section { entry_size: request.entry_size, ..Section::new("", request.flags) };
        encoder.enter_piece(name, request.subsection, &section);
        encoder.piece().kind = encoder.piece().kind.max(request.kind);
        Ok(())
    })
}

extern "C" fn version(handle: &mut EmissionHandle<'_>, symbol: Symbol, name: RStr<'_>, renames: bool) -> Answer<()> {
    host(handle).writing(|writer, name_of, _| {
        let encoder = writer.object()?;
        let [defined, undefined] =
            ["@@", "@"].map(|sign| encoder.key(Name::External(name.replacen("@@@", sign, 1).as_bytes())));
        let (symbol, renames) = (encoder.key(name_of(symbol)?), renames || name.contains("@@@"));
        encoder.part.versions.push(Version { symbol, defined, undefined, renames });
        Ok(())
    })
}

/// Reads the first file of this name in `folders`. Neither `..` nor a link leads out of them.
fn read_within(folders: &[PathBuf], name: &Path) -> Result<Vec<u8>, String> {
    let roots: Vec<_> = folders.iter().filter_map(|folder| folder.canonicalize().ok()).collect();
    let is_allowed = |path: &PathBuf| roots.iter().any(|root| path.starts_with(root)) && path.is_file();
    let path = roots.iter().filter_map(|root| root.join(name).canonicalize().ok()).find(is_allowed);
    let path = path.ok_or_else(|| format!("{name:?} is no file in the folders that -I names"))?;
    if path.metadata().is_ok_and(|facts| facts.len() >= SECTION_LIMIT) {
        return Err(format!("{path:?} is too large"));
    }
    fs::read(&path).map_err(|error| format!("cannot read {path:?}: {error}"))
}

extern "C" fn read_file(handle: &mut EmissionHandle<'_>, name: RStr<'_>) -> Answer<Outcome<RVec<u8>>> {
    host(handle).answer(|host| {
        let contents = read_within(&host.emitter.options.include_folders, name.as_str().as_ref());
        Ok(contents.map(RVec::from).map_err(RString::from).into())
    })
}

extern "C" fn recall(handle: &mut EmissionHandle<'_>, key: RStr<'_>) -> Answer<ROption<RString>> {
    host(handle).answer(|host| Ok(host.emitter.memory.recall(host.id, &key).map(RString::from).into()))
}

extern "C" fn remember(handle: &mut EmissionHandle<'_>, key: RStr<'_>, value: ROption<RStr<'_>>) -> Answer<()> {
    host(handle).answer(|host| {
        host.emitter.memory.remember(host.id, &key, value.into_option().map(String::from));
        Ok(())
    })
}

extern "C" fn start_attempt(handle: &mut EmissionHandle<'_>) -> Answer<()> {
    host(handle).encoding(|encoder| encoder.start_attempt())
}

extern "C" fn end_attempt(handle: &mut EmissionHandle<'_>, keeps: bool) -> Answer<()> {
    host(handle).encoding(|encoder| encoder.end_attempt(keeps))
}

extern "C" fn frame_address(handle: &mut EmissionHandle<'_>) -> Answer<ROption<Tuple2<u16, i64>>> {
    host(handle).encoding(|encoder| encoder.frame_address().map(Tuple2::from).into())
}

extern "C" fn unwind_bytes(handle: &mut EmissionHandle<'_>, bytes: RSlice<'_, u8>) -> Answer<()> {
    host(handle).encoding(|encoder| encoder.add_raw_rules(&bytes))
}

extern "C" fn unwind_fact(handle: &mut EmissionHandle<'_>, fact: UnwindFact, number: u8, symbol: Symbol) -> Answer<()> {
    host(handle).writing(|writer, name_of, _| {
        let symbol = (symbol != Symbol::NONE).then(|| name_of(symbol).map(|name| writer.refer(name))).transpose()?;
        Ok(writer.object()?.state_unwind_fact(fact, number, symbol)?)
    })
}
