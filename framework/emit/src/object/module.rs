//! Makes a module's object of its data, its functions and its debug information.

use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;
use tenon_abi::SectionFlags;
use tenon_debug::Files;
use tenon_ir::GlobalId;
use tenon_machine::Failure;

use super::join::Object;
use super::{Encoder, Format, Part};
use crate::services::Host;
use crate::sink::Section;
use crate::writer::Writer;
use crate::{Emitter, FunctionOutput, Spread};

/// Joining so many functions, or their debug information, takes several times as long as starting a thread.
const FUNCTIONS_FOR_A_THREAD: usize = 200;

/// Runs two jobs, at once if it is given threads.
fn run_both(spread: Option<Spread<'_>>, first: impl FnOnce() + Send, second: impl FnOnce() + Send) {
    let jobs: [Box<dyn FnOnce() + Send>; 2] = [Box::new(first), Box::new(second)];
    let jobs = jobs.map(|job| Mutex::new(Some(job)));
    let run = |index: usize| jobs[index].lock().unwrap_or_else(PoisonError::into_inner).take().map_or((), |job| job());
    spread.map_or_else(|| (0..jobs.len()).for_each(run), |spread| spread(jobs.len(), &run));
}

impl Emitter<'_> {
    /// The part that `host` is writing goes ahead of the functions, whose personality `routines` these are. Debug information
    /// comes last, so that one thread can join it while another joins the rest.
    pub(crate) fn finish_object<'h>(
        &'h self,
        format: Format<'_>,
        mut host: Host<'h>,
        functions: &mut [Box<FunctionOutput>],
        routines: &[GlobalId],
        spread: Spread<'_>,
    ) -> Result<Vec<u8>, Failure> {
        host.call(|emit, host| emit.start_module(host))?;
        if !self.module.assembly.is_empty() {
            self.assemble_module(format, &mut host)?;
        }
        host.call(|emit, host| emit.end_module(host))?;
        let finish = |host: &mut Host<'_>| {
            host.writer.take().and_then(|writer| writer.encoder).map_or(Ok(Part::default()), Encoder::finish)
        };
        let mut data = finish(&mut host)?;
        // Unwind records point back to their headers.
        let mut headers = Encoder::new(self, format, &Section::new(".text", SectionFlags::CODE));
        let has_plain = data.has_plain_records || functions.iter().any(|function| function.part.has_plain_records);
        for routine in has_plain.then_some(None).into_iter().chain(routines.iter().copied().map(Some)) {
            headers.write_unwind_header(routine);
        }
        let (mut headers, mut debug) = (headers.finish()?, None);
        let (mut parts, mut described) = (Vec::with_capacity(2 + functions.len()), Vec::new());
        parts.extend([&mut headers, &mut data]);
        for function in functions {
            described.extend(function.debug.take());
            parts.push(&mut function.part);
        }

        let mut object = Object::new(self, format, described.len());
        let (spread_both, mut sections, mut added) =
            ((described.len() >= FUNCTIONS_FOR_A_THREAD).then_some(spread), Ok(Vec::new()), Ok(()));
        run_both(
            spread_both,
            || sections = self.join_debug_information(described, &mut Files::default()),
            || added = object.add(parts),
        );
        let (sections, mut tables) = (added.and(sections.map_err(Failure::from))?, Vec::new());
        if !sections.is_empty() {
            host.writer = Some(Writer::new(self, None, 0));
            tables = host.write_debug_sections(sections, &FxHashMap::default())?;
            object.add(vec![debug.insert(finish(&mut host)?)])?;
        }
        object.finish(tables, &self.module.source_filename, spread)
    }
}
