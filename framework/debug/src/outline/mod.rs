//! What a debugger must know of a function's final code: its lines, its scopes, and where each variable is.
//!
//! Places in the code are *spots*. Each instruction is one, and a call has a second from its second byte on. A debugger
//! looks a caller's variables up just before the return address, and must not find them in registers that the call destroys.

mod bindings;
mod locations;
mod narrowed;
mod scopes;
mod values;
mod variables;

use tenon_abi::{Instruction, Properties};
use tenon_ir::{DebugNode, Decoder, EmissionKind, Field, MetadataId, NodeKind, View};
use tenon_machine::debug::DebugTables;
use tenon_machine::{Description, Function};

use self::scopes::{InCalls, Scopes};
pub(crate) use self::scopes::{Scope, ScopeKind};
pub(crate) use self::variables::{Local, Variables};
use crate::DebugInfo;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Spot {
    /// The position of its instruction in the final code.
    pub instruction: u32,
    /// Whether it starts at the second byte of that.
    pub is_inside: bool,
    /// The moment that tells where values are, or zero if none does.
    moment: u32,
    /// The input instruction that tells what the variables' values are, counted from one; or zero if none does.
    anchor: u32,
}

/// A place in the source, and the scope that it lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Site {
    pub file: Option<MetadataId>,
    pub line: u32,
    pub column: u32,
    pub scope: u32,
}

/// A row of the line table.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// The position in the final code from which it holds.
    pub instruction: u32,
    /// Its file.
    pub file: MetadataId,
    /// Its line, or zero for code that belongs to none.
    pub line: u32,
    /// Its column, or zero.
    pub column: u32,
    /// Whether a breakpoint on the function goes here.
    pub ends_prologue: bool,
}

/// What a thread keeps from one outline for the next.
#[derive(Default)]
pub(crate) struct OutlineMemory {
    /// The scope that each node stands for, and its file.
    scopes: InCalls<(u32, Option<MetadataId>)>,
    /// The number of each variable or label, if any code lies in its scope.
    locals: InCalls<Option<u32>>,
}

/// What a debugger must know of one function.
pub struct Outline<'a, 'm> {
    pub(crate) info: &'a DebugInfo<'m>,
    pub(crate) decoder: Decoder<'m>,
    pub(crate) subprogram: (MetadataId, DebugNode),
    pub(crate) unit: usize,
    /// The row that holds from the function's entry, and the others.
    pub entry: Row,
    /// In order.
    pub rows: Vec<Row>,
    /// The last stands for the function's end.
    pub(crate) spots: Vec<Spot>,
    /// The first is the function's own. Each comes after the one that it lies in.
    pub(crate) scopes: Vec<Scope>,
    pub(crate) variables: Variables,
}

impl<'a, 'm> Outline<'a, 'm> {
    /// Of `function`, which is the final code of the body in `view`. `None` if it has no debug information.
    pub fn new(
        info: &'a DebugInfo<'m>,
        view: &View<'_>,
        function: &Function,
        description: &Description,
    ) -> Option<Self> {
        let (id, tables, mut decoder) = (view.body.subprogram()?, function.debug.as_deref()?, info.module.decoder());
        let subprogram = decoder.node(id).filter(|node| node.kind == NodeKind::Subprogram)?;
        let ((unit, kind), file) = (info.unit_of(&subprogram)?, subprogram.reference(Field::File)?);
        let line = subprogram.number(Field::ScopeLine).max(subprogram.number(Field::Line)) as u32;
        let entry = Row { instruction: 0, file, line, column: 0, ends_prologue: false };
        let mut memory = info.outline_memory.lock().pop().unwrap_or_default();
        let mut heads = info.take_heads();
        let mut scopes = Scopes::new(id, file, view.body, &mut heads, &mut memory.scopes);
        let sites = find_sites(&mut scopes, &mut decoder, view, tables);
        let (rows, spots) = walk(function, tables, &sites, entry, &mut scopes);
        let mut variables = Variables::default();
        if kind == EmissionKind::FullDebug && (info.output.frame_space.is_some() || description.allocates()) {
            let code = values::Code { info, view, function, description, tables, spots: &spots };
            variables = Variables::find(code, &subprogram, &mut scopes, &mut decoder, &mut memory.locals);
        }
        let scopes = scopes.list;
        info.heads.lock().push(heads);
        info.outline_memory.lock().push(memory);
        Some(Self { info, decoder, subprogram: (id, subprogram), unit, entry, rows, spots, scopes, variables })
    }

    /// For text: which instructions need a label. That of instruction `n` has the number `n + 1`, the function's entry has
    /// zero, and its end counts as one more instruction.
    pub fn labelled(&self) -> Vec<bool> {
        let mut labelled = vec![false; self.spots.last().map_or(0, |end| end.instruction as usize + 1)];
        let scopes = self.scopes.iter().filter(|scope| scope.is_shown()).flat_map(|scope| &scope.ranges);
        let ranges =
            scopes.chain(self.variables.ranges.iter().map(|range| &range.0)).flat_map(|span| [span.start, span.end]);
        let labels = self.variables.locals.iter().filter_map(|local| local.spot);
        for spot in ranges.chain(labels).filter(|&spot| spot != 0) {
            labelled[self.spots[spot as usize].instruction as usize] = true;
        }
        self.variables.calls.iter().for_each(|call| labelled[call.instruction as usize + 1] = true);
        let rows = self.rows.iter().filter(|_| self.info.has_line_tables());
        rows.for_each(|row| labelled[row.instruction as usize] = true);
        labelled
    }
}

/// The site of each point. One without a location takes that of the point before it in its block, or else after it.
fn find_sites(
    scopes: &mut Scopes<'_>,
    decoder: &mut Decoder<'_>,
    view: &View<'_>,
    tables: &DebugTables,
) -> Vec<Option<Site>> {
    let location = |at: u32| view.body.instructions().get(at.checked_sub(1)? as usize)?.location;
    let (mut sites, mut last) = (Vec::with_capacity(tables.points.len()), (None, None));
    for block in tables.points.chunk_by(|_, next| !next.is_first) {
        // What comes first in the function is its prologue.
        let first = || block.iter().find_map(|point| location(point.location)).or_else(|| location(block[0].anchor));
        let mut current = if sites.len() > 1 { first() } else { None };
        for point in block {
            current = location(point.location).or(current);
            if current != last.0 {
                last = (current, current.and_then(|id| scopes.site(decoder, id)));
            }
            sites.push(last.1);
        }
    }
    for &[kept, dropped] in &tables.merges {
        if let (Some(first), Some(second)) = (sites[kept as usize], sites[dropped as usize]) {
            let same =
                |a: u32, b: u32| if a == b && (first.file, first.line) == (second.file, second.line) { a } else { 0 };
            let (line, column) = (same(first.line, second.line), same(first.column, second.column));
            sites[kept as usize] =
                Some(Site { line, column, scope: scopes.common(first.scope, second.scope), ..first });
        }
    }
    sites
}

/// Goes through the final code, and gives its rows and its spots. The scopes get their ranges.
fn walk(
    function: &Function,
    tables: &DebugTables,
    sites: &[Option<Site>],
    entry: Row,
    scopes: &mut Scopes<'_>,
) -> (Vec<Row>, Vec<Spot>) {
    let code = &function.code.instructions;
    let (mut rows, mut spots) =
        (Vec::<Row>::with_capacity(code.len() / 2), Vec::<Spot>::with_capacity(code.len() + code.len() / 4 + 2));
    // Code that several places share has the variables of none. Nor are values followed in the second copy of a block.
    let (points, [mut is_shared, mut is_spent]) = (&tables.points, [(); 2].map(|()| vec![false; tables.points.len()]));
    for &[kept, _] in &tables.merges {
        (is_shared[kept as usize], is_spent[kept as usize]) = (true, true);
    }
    is_spent[0] = true;
    let (mut last, mut moment) = (0, 0);
    for (instruction, data) in (0..).zip(code) {
        if matches!(data.opcode, Instruction::LABEL | Instruction::UNWIND | Instruction::ALIGN) {
            continue;
        }
        let point = data.origin.location as usize;
        let is_first = std::mem::replace(&mut last, point) != point;
        if is_first {
            moment = if std::mem::replace(&mut is_spent[point], true) { 0 } else { 2 * point as u32 };
            if let Some(Site { file, line, column, scope }) = sites[point] {
                let file = file.unwrap_or(entry.file);
                if rows.last().is_none_or(|last| (last.file, last.line, last.column) != (file, line, column)) {
                    rows.push(Row { instruction, file, line, column, ends_prologue: rows.is_empty() });
                }
                scopes.enter(scope, spots.len() as u32);
            }
        }
        let anchor = if is_shared[point] { 0 } else { points[point].anchor };
        spots.push(Spot { instruction, is_inside: false, moment, anchor });
        moment |= u32::from(moment != 0);
        if data.properties.contains(Properties::CALL) || is_first && points[point].properties.contains(Properties::CALL)
        {
            spots.push(Spot { instruction, is_inside: true, moment, anchor });
        }
    }
    scopes.finish(spots.len() as u32);
    spots.push(Spot { instruction: code.len() as u32, is_inside: false, moment: 0, anchor: 0 });
    (rows, spots)
}
