//! What debuggers learn of one function: its lines, and the calls that were inlined into it.

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use tenon_ir::{CompileUnit, EmissionKind, GlobalId, LocationId, MetadataId, SourceFile, Subprogram, View};

/// Code that is inlined deeper than this, or in a cycle, counts as the function's own.
const DEEPEST: usize = 256;

/// Whether the distance between two offsets is final, if the linker may delete bytes at the sorted `relaxable` ones.
#[inline]
pub fn is_rigid(relaxable: &[u64], first: u64, second: u64) -> bool {
    let next = relaxable.partition_point(|&offset| offset < first.min(second));
    relaxable.get(next).is_none_or(|&offset| offset >= first.max(second))
}

/// The source files that one function mentions.
#[derive(Default)]
pub struct Files {
    pub list: Vec<SourceFile>,
    positions: FxHashMap<SourceFile, usize>,
    of_scope: FxHashMap<MetadataId, Option<usize>>,
    of_node: FxHashMap<MetadataId, Option<usize>>,
}

impl Files {
    /// The position in the list of the file of `scope`.
    pub fn of(&mut self, view: &View<'_>, scope: MetadataId) -> Option<usize> {
        self.of_scope.get(&scope).copied().unwrap_or_else(|| self.enter(view, scope, view.file_node(scope)))
    }

    /// The same for a scope that is decoded already, and whose file is `node`.
    fn enter(&mut self, view: &View<'_>, scope: MetadataId, node: Option<MetadataId>) -> Option<usize> {
        let position = node.and_then(|node| {
            *self.of_node.entry(node).or_insert_with(|| {
                let file = view.file(node)?;
                Some(*self.positions.entry(file).or_insert_with_key(|file| {
                    self.list.push(file.clone());
                    self.list.len() - 1
                }))
            })
        });
        self.of_scope.insert(scope, position);
        position
    }
}

/// A place in the source; `file` counts in the function's [`Files`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub file: usize,
    pub line: u32,
    pub column: u32,
}

/// One inlined call.
#[derive(Debug)]
pub(crate) struct Inlined {
    /// The inlined call that it lies in, which comes before it.
    pub parent: Option<usize>,
    depth: usize,
    /// Counts in [`DebugFunction::callees`].
    pub callee: usize,
    pub call: Position,
    /// The points that its code lies between.
    pub spans: SmallVec<[(u64, u64); 2]>,
}

/// All that is kept of one function until the module is described.
#[derive(Debug)]
pub struct DebugFunction {
    pub(crate) id: GlobalId,
    pub(crate) subprogram: Subprogram,
    pub(crate) file: usize,
    pub(crate) unit: CompileUnit,
    pub(crate) end: u64,
    /// The points at which the linker may delete bytes, in order.
    pub(crate) relaxable: Vec<u64>,
    pub(crate) rows: Vec<(u64, Position)>,
    /// Each with its file.
    pub(crate) callees: Vec<(Subprogram, usize)>,
    pub(crate) inlined: Vec<Inlined>,
}

struct Reader<'a> {
    view: &'a View<'a>,
    function: DebugFunction,
    files: &'a mut Files,
    /// Each location's position and the inlined call that it lies in.
    known: FxHashMap<LocationId, (Position, Option<usize>)>,
    /// The inlined calls, by their location.
    calls: FxHashMap<LocationId, usize>,
    callee_of_scope: FxHashMap<MetadataId, Option<usize>>,
}

impl DebugFunction {
    /// Describes the function in `view`, whose location changes at the points in `rows` and whose last is `end`. The linker
    /// may delete bytes at the `relaxable` ones.
    pub fn new(
        view: &View<'_>,
        files: &mut Files,
        rows: &[(u64, LocationId)],
        end: u64,
        relaxable: &[u64],
    ) -> Option<Self> {
        let subprogram = view.subprogram(view.body.subprogram().filter(|_| end > 0)?)?;
        let unit = view.compile_unit(subprogram.unit?).filter(|unit| unit.emission_kind != EmissionKind::NoDebug)?;
        let (id, file) = (view.body.function(), files.enter(view, subprogram.id, subprogram.file)?);
        let first = vec![(0, Position { file, line: subprogram.scope_line.max(subprogram.line), column: 0 })];
        let (relaxable, (callees, inlined)) = (relaxable.to_vec(), Default::default());
        let function = Self { id, subprogram, file, unit, end, relaxable, rows: first, callees, inlined };
        let known = FxHashMap::with_capacity_and_hasher(rows.len(), FxBuildHasher);
        let (calls, callee_of_scope) = Default::default();
        let mut reader = Reader { view, function, files, known, calls, callee_of_scope };
        for (index, &(from, location)) in rows.iter().enumerate() {
            let to = rows.get(index + 1).map_or(end, |next| next.0);
            let Some((position, mut call)) = (from < to).then(|| reader.read(location)).flatten() else { continue };
            if reader.function.rows.last().is_none_or(|last| last.1 != position) {
                reader.function.rows.push((from, position));
            }
            while let Some(inlined) = call.map(|call| &mut reader.function.inlined[call]) {
                match inlined.spans.last_mut() {
                    Some(last) if last.1 == from => last.1 = to,
                    _ => inlined.spans.push((from, to)),
                }
                call = inlined.parent;
            }
        }
        Some(reader.function)
    }
}

impl Reader<'_> {
    fn read(&mut self, id: LocationId) -> Option<(Position, Option<usize>)> {
        let (mut chain, mut next) = (SmallVec::<[_; 8]>::new(), Some(id));
        while let Some(id) = next.filter(|id| chain.len() < DEEPEST && !self.known.contains_key(id)) {
            let location = self.view.location(id)?;
            chain.push((id, location));
            next = location.inlined_at;
        }
        for (id, location) in chain.into_iter().rev() {
            let call = location
                .inlined_at
                .and_then(|at| self.calls.get(&at).copied().or_else(|| self.add_call(at, location.scope)));
            let file = self.files.of(self.view, location.scope).unwrap_or(self.function.file);
            self.known.insert(id, (Position { file, line: location.line, column: location.column }, call));
        }
        self.known.get(&id).copied()
    }

    fn add_call(&mut self, at: LocationId, scope: MetadataId) -> Option<usize> {
        let &(call, parent) = self.known.get(&at)?;
        let depth = Some(parent.map_or(0, |parent| self.function.inlined[parent].depth + 1))
            .filter(|&depth| depth < DEEPEST)?;
        let (callee, inlined) = (self.callee(scope)?, &mut self.function.inlined);
        self.calls.insert(at, inlined.len());
        inlined.push(Inlined { parent, depth, callee, call, spans: SmallVec::new() });
        Some(inlined.len() - 1)
    }

    /// The inlined function that `scope` lies in. Each scope on the way is visited once, even in a cycle.
    fn callee(&mut self, mut scope: MetadataId) -> Option<usize> {
        let mut path = SmallVec::<[MetadataId; 8]>::new();
        let callee = loop {
            if let Some(&known) = self.callee_of_scope.get(&scope) {
                break known;
            }
            self.callee_of_scope.insert(scope, None);
            path.push(scope);
            match self.view.enclosing_scope(scope) {
                Some(outer) => scope = outer,
                None => break self.add_callee(scope),
            }
        };
        self.callee_of_scope.extend(path.into_iter().map(|scope| (scope, callee)));
        callee
    }

    fn add_callee(&mut self, scope: MetadataId) -> Option<usize> {
        let callee = self.view.subprogram(scope)?;
        let file = self.files.enter(self.view, callee.id, callee.file).unwrap_or(self.function.file);
        self.function.callees.push((callee, file));
        Some(self.function.callees.len() - 1)
    }
}
