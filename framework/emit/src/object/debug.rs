//! What debuggers learn of one function: its lines, and the calls that were inlined into it.

use rustc_hash::FxHashMap;
use tenon_ir::{CompileUnit, LocationId, MetadataId, SourceFile, Subprogram, View};

use super::fragment::Place;

/// A place in the source; `file` counts in [`DebugFunction::files`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Position {
    pub file: usize,
    pub line: u32,
    pub column: u32,
}

/// One inlined call.
#[derive(Debug)]
pub(super) struct Inlined {
    /// The inlined call that it lies in, which comes before it.
    pub parent: Option<usize>,
    pub callee: Subprogram,
    pub call: Position,
    /// Offsets from the function's start.
    pub ranges: Vec<(u64, u64)>,
}

#[derive(Debug)]
pub(crate) struct DebugFunction {
    pub(super) subprogram: Subprogram,
    pub(super) unit: Option<CompileUnit>,
    pub(super) size: u64,
    /// The function's own is first.
    pub(super) files: Vec<SourceFile>,
    pub(super) rows: Vec<(u64, Position)>,
    pub(super) inlined: Vec<Inlined>,
}

struct Reader<'a> {
    view: &'a View<'a>,
    function: DebugFunction,
    files: FxHashMap<MetadataId, usize>,
    /// Each location's position and the inlined call that it lies in.
    known: FxHashMap<LocationId, (Position, Option<usize>)>,
    calls: FxHashMap<LocationId, usize>,
}

impl DebugFunction {
    /// Describes the function in `view`, whose code is at `code` and changes location at `rows`.
    pub fn new(view: &View<'_>, (start, size): (Place, u64), rows: &[(u64, LocationId)]) -> Option<Self> {
        let subprogram = view.subprogram(view.body.subprogram().filter(|_| size > 0)?)?;
        let (files, unit) =
            (vec![view.source_file(subprogram.id)?], subprogram.unit.and_then(|unit| view.compile_unit(unit)));
        let first = (0, Position { file: 0, line: subprogram.scope_line.max(subprogram.line), column: 0 });
        let function = Self { subprogram, unit, size, files, rows: vec![first], inlined: Vec::new() };
        let (files, known, calls) = Default::default();
        let mut reader = Reader { view, function, files, known, calls };
        let offset = |row: &(u64, LocationId)| row.0.saturating_sub(start.offset).min(size);
        for (index, row) in rows.iter().enumerate() {
            let (from, to) = (offset(row), rows.get(index + 1).map_or(size, offset));
            let Some((position, mut call)) = reader.read(row.1).filter(|_| from < to) else { continue };
            reader.function.rows.push((from, position));
            while let Some(inlined) = call.map(|call| &mut reader.function.inlined[call]) {
                match inlined.ranges.last_mut() {
                    Some(last) if last.1 == from => last.1 = to,
                    _ => inlined.ranges.push((from, to)),
                }
                call = inlined.parent;
            }
        }
        Some(reader.function)
    }
}

impl Reader<'_> {
    fn read(&mut self, id: LocationId) -> Option<(Position, Option<usize>)> {
        /// Inlining deeper than this is taken for a cycle.
        const DEEPEST: usize = 4096;
        let (mut chain, mut next) = (Vec::new(), Some(id));
        while let Some(id) = next.filter(|id| !self.known.contains_key(id)) {
            let location = self.view.location(id).filter(|_| chain.len() < DEEPEST)?;
            chain.push((id, location));
            next = location.inlined_at;
        }
        for (id, location) in chain.into_iter().rev() {
            let position = Position { file: self.file(location.scope), line: location.line, column: location.column };
            let call = location
                .inlined_at
                .and_then(|at| self.calls.get(&at).copied().or_else(|| self.add_call(at, location.scope)));
            self.known.insert(id, (position, call));
        }
        self.known.get(&id).copied()
    }

    fn add_call(&mut self, at: LocationId, scope: MetadataId) -> Option<usize> {
        let (&(call, parent), callee) = (self.known.get(&at)?, self.view.subprogram(scope)?);
        self.calls.insert(at, self.function.inlined.len());
        self.function.inlined.push(Inlined { parent, callee, call, ranges: Vec::new() });
        Some(self.function.inlined.len() - 1)
    }

    fn file(&mut self, scope: MetadataId) -> usize {
        let files = &mut self.function.files;
        *self.files.entry(scope).or_insert_with(|| {
            let Some(file) = self.view.source_file(scope) else { return 0 };
            files.iter().position(|known| *known == file).unwrap_or_else(|| {
                files.push(file);
                files.len() - 1
            })
        })
    }
}
