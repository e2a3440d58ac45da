//! A function's variables and labels with their locations, and the calls whose arguments a debugger may ask for.

use smallvec::SmallVec;
use tenon_abi::{OperandKind, Properties, SymbolKind};
use tenon_ir::{DebugNode, Decoder, Field, GlobalId, MetadataId, NodeKind, Opcode, RecordKind, debug_operation};
use tenon_machine::Span;
use tenon_machine::debug::{Point, Step};

use super::bindings::{Binder, Record};
use super::locations::{Bits, Pieces, covered};
use super::scopes::{InCalls, Scopes};
use super::values::{Code, Values, look_up};
use crate::entries::size_of;
use crate::heads::Head;
use crate::stream::{Excerpt, Stream};

/// A variable whose records cut it into more stretches of bits than this has no location.
const MOST_SEGMENTS: usize = 256;

/// A variable or a label in one scope.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Local {
    pub node: MetadataId,
    pub kind: NodeKind,
    pub scope: u32,
    pub rank: u16,
    /// Its location if that is the same in all its scope, and otherwise its part of [`Variables::ranges`].
    pub location: Option<Excerpt>,
    pub ranges: Span,
    pub is_in_frame: bool,
    /// Where a label is.
    pub spot: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    /// Its position in the final code.
    pub instruction: u32,
    pub callee: Option<GlobalId>,
    pub is_tail: bool,
    /// Its part of [`Variables::arguments`].
    pub arguments: Span,
}

#[derive(Default)]
pub(crate) struct Variables {
    /// Sorted by scope, and then by rank.
    pub locals: Vec<Local>,
    /// The other nodes that the function retains, such as its imports.
    pub retained: Vec<MetadataId>,
    /// All tail calls, and the other calls that have a known argument.
    pub calls: Vec<Call>,
    /// DWARF's number for a register, and the value that is passed in it.
    pub arguments: Vec<(u16, Excerpt)>,
    pub ranges: Vec<(Span, Excerpt)>,
    pub expressions: Stream,
    pub names_floats: bool,
}

/// What the node of a variable or a label says.
#[derive(Clone, Copy)]
struct Facts {
    kind: NodeKind,
    scope: MetadataId,
    rank: u16,
    ty: Option<MetadataId>,
}

fn facts(Head { kind, rank, scope, ty, .. }: Head) -> Option<Facts> {
    scope.filter(|_| matches!(kind, NodeKind::LocalVariable | NodeKind::Label)).map(|scope| Facts {
        kind,
        scope,
        rank,
        ty,
    })
}

struct Finder<'a> {
    found: Variables,
    values: Values<'a>,
    /// It is made for the first variable that is not simply declared.
    binder: Option<Binder<'a>>,
    /// Stretches of a variable's bits that no record cuts, each with its part of `bindings`.
    segments: Vec<(Bits, Span)>,
    bindings: Vec<(Span, Record)>,
}

impl Variables {
    pub(super) fn find(
        code: Code<'_>,
        subprogram: &DebugNode,
        scopes: &mut Scopes<'_>,
        decoder: &mut Decoder<'_>,
        numbers: &mut InCalls<Option<u32>>,
    ) -> Self {
        let (found, binder, segments, bindings) = Default::default();
        let mut finder = Finder { found, values: Values::new(code), binder, segments, bindings };
        // Variables are numbered as they are met: the function's own in the order of the source.
        let room = code.view.body.debug_records().len();
        let mut locals = Vec::with_capacity(room.min(1 << 12));
        numbers.clear();
        for id in subprogram
            .reference(Field::Elements)
            .map_or_else(Vec::new, |list| decoder.elements(list))
            .into_iter()
            .flatten()
        {
            match scopes.heads.get(decoder, id).and_then(facts) {
                Some(facts) => {
                    let scope = scopes.find_block(decoder, facts.scope, None);
                    numbers.get_or_insert_with((id, None), || add(&mut locals, id, facts, scope));
                }
                None => finder.found.retained.push(id),
            }
        }
        let (body, mut records, mut last) = (code.view.body, Vec::with_capacity(room), None);
        for (index, record) in
            (0..).zip(body.debug_records()).filter(|(_, record)| record.before.index() < body.instructions().len())
        {
            if last.is_none_or(|(id, _)| id != record.location) {
                last = Some((record.location, record.location.and_then(|id| decoder.location(body, id))));
            }
            let Some((_, Some(location))) = last else { continue };
            let (id, inlined_at) = (record.variable, location.inlined_at);
            let number = numbers.get_or_insert_with((id, inlined_at), || {
                let facts = scopes.heads.get(decoder, id).and_then(facts)?;
                add(&mut locals, id, facts, scopes.find_block(decoder, facts.scope, inlined_at))
            });
            records.extend(number.map(|number| u64::from(number) << 32 | index));
        }
        records.sort_unstable();
        finder.found.locals.reserve(locals.len());
        let (mut rest, mut own) = (&records[..], Vec::new());
        for (number, (mut local, ty)) in (0..).zip(locals) {
            own.clear();
            own.extend(
                rest.split_off(..rest.iter().take_while(|&record| record >> 32 == number).count())
                    .into_iter()
                    .flatten()
                    .map(|&record| record as Record),
            );
            let scope = &scopes.list[local.scope as usize];
            if scope.ranges.is_empty() {
                continue;
            }
            let mut size = None;
            finder.values.is_inlined = scope.is_inlined;
            match (local.kind, own.first()) {
                (_, None) => {}
                (NodeKind::Label, Some(&record)) => local.spot = finder.binder().spot_of(record, &scope.ranges),
                _ => {
                    _ = finder
                        .locate(&mut local, &own, &scope.ranges, || *size.get_or_insert_with(|| size_of(decoder, ty)))
                }
            }
            // An inlined call has the others from its abstract function.
            if !scope.is_inlined
                || local.location.is_some()
                || !local.ranges.is_empty()
                || local.spot.is_some()
                || local.rank != u16::MAX
            {
                scopes.note_local(local.scope);
                finder.found.locals.push(local);
            }
        }
        finder.found.locals.sort_by_cached_key(|local| u64::from(local.scope) << 16 | u64::from(local.rank));
        if code.info.output.frame_space.is_none() {
            finder.find_calls(decoder);
        }
        Self { names_floats: finder.values.names_floats, ..finder.found }
    }
}

fn add(
    locals: &mut Vec<(Local, Option<MetadataId>)>,
    node: MetadataId,
    facts: Facts,
    scope: Option<u32>,
) -> Option<u32> {
    let (Facts { kind, rank, ty, .. }, ranges) = (facts, Span::default());
    locals
        .push((Local { node, kind, scope: scope?, rank, location: None, ranges, is_in_frame: false, spot: None }, ty));
    Some(locals.len() as u32 - 1)
}

impl<'a> Finder<'a> {
    fn binder(&mut self) -> &mut Binder<'a> {
        let code = self.values.code;
        self.binder.get_or_insert_with(|| Binder::new(code.view.body, code.spots))
    }

    /// Cuts a variable into segments, and finds the records that hold for each.
    fn bind(&mut self, records: &[Record], ranges: &[Span]) -> Option<()> {
        let body = self.values.code.view.body;
        let record = |record: Record| &body.debug_records()[record as usize];
        let bits = |&index: &Record| covered(debug_operation::without_fragment(body.debug_expression(record(index))).1);
        self.segments.clear();
        self.bindings.clear();
        let (first, others) = records.split_first()?;
        if let whole @ [start, end] = bits(first)
            && start < end
            && others.iter().all(|other| bits(other) == whole)
        {
            return self.bind_segment(whole, records, ranges);
        }
        let all: SmallVec<[Bits; 8]> = records.iter().map(bits).collect();
        let mut cuts: SmallVec<[u64; 16]> = all.iter().flatten().copied().collect();
        cuts.sort_unstable();
        cuts.dedup();
        (cuts.len() <= MOST_SEGMENTS).then_some(())?;
        for &[start, end] in cuts.array_windows() {
            let own = records.iter().zip(&all).filter(|(_, bits)| bits[0] <= start && end <= bits[1]);
            self.bind_segment([start, end], &own.map(|pair| *pair.0).collect::<SmallVec<[_; 8]>>(), ranges)?;
        }
        Some(())
    }

    /// Adds a segment, if any `records` cover its `bits`.
    fn bind_segment(&mut self, bits: Bits, records: &[Record], ranges: &[Span]) -> Option<()> {
        let (code, first) = (self.values.code, self.bindings.len());
        match *records {
            [] => return Some(()),
            [only, ref rest @ ..]
                if code.view.body.debug_records()[only as usize].kind == RecordKind::Declare
                    && rest.iter().all(|&other| self.binder().is_same(only, other)) =>
            {
                self.bindings.push((Span { start: 0, end: u32::MAX }, only));
            }
            _ => {
                let binder = self.binder.get_or_insert_with(|| Binder::new(code.view.body, code.spots));
                binder.bind(records, ranges, &mut self.bindings)?;
            }
        }
        self.segments.push((bits, Span::new(first, self.bindings.len())));
        Some(())
    }

    /// Finds the locations of a variable that has these records, in a scope that has these ranges.
    fn locate(
        &mut self,
        local: &mut Local,
        records: &[Record],
        ranges: &[Span],
        mut size: impl FnMut() -> Option<u64>,
    ) -> Option<()> {
        self.bind(records, ranges)?;
        let Self { found: Variables { ranges: found, expressions, .. }, values, segments, bindings, binder } = self;
        let (body, first, end) = (values.code.view.body, found.len(), ranges.last()?.end);
        let (mut rest, mut has_gap, mut follows) = (ranges, false, false);
        (values.until, values.names_frame) = (0, false);
        while let Some(range) = rest.first() {
            if range.end <= values.until {
                rest = &rest[1..];
                continue;
            }
            if binder.as_mut().is_some_and(|binder| values.until != 0 && binder.spend(segments.len()).is_none()) {
                has_gap = true;
                break;
            }
            (values.spot, values.until) = (range.start.max(values.until), end);
            let mut held = SmallVec::<[(Bits, Record); 4]>::new();
            for &(bits, own) in segments.iter() {
                match (look_up(&bindings[own.range()], values.spot, &mut values.until), held.last_mut()) {
                    (Some(record), Some(last)) if (last.1, last.0[1]) == (record, bits[0]) => last.0[1] = bits[1],
                    (Some(record), _) => held.push((bits, record)),
                    (None, _) => {}
                }
            }
            let start = expressions.mark();
            let mut pieces = Pieces { out: expressions, size: &mut size, done: 0 };
            held.iter().for_each(|&(bits, record)| {
                _ = values.describe(&mut pieces, &body.debug_records()[record as usize], bits)
            });
            // Before DWARF 5, the length of an expression in a list has 16 bits.
            let is_located = pieces.finish() && expressions.since(start).bytes.len() <= u16::MAX.into();
            let (spots, location) = (Span { start: values.spot, end: values.until }, expressions.since(start));
            match found.last_mut().filter(|last| is_located && follows && expressions.are_equal(last.1, location)) {
                Some(last) => {
                    last.0.end = spots.end;
                    expressions.truncate(start);
                }
                None => found.extend(is_located.then_some((spots, location))),
            }
            (follows, has_gap) = (is_located, has_gap || !is_located);
        }
        if let ([(_, only)], false) = (&found[first..], has_gap) {
            (local.location, local.is_in_frame) = (Some(*only), values.names_frame);
        }
        if local.location.is_some() || values.code.info.output.frame_space.is_some() {
            found.truncate(first);
        }
        local.ranges = Span::new(first, found.len());
        Some(())
    }

    fn find_calls(&mut self, decoder: &mut Decoder<'_>) {
        let body = self.values.code.view.body;
        let (Code { function, tables, spots, description, .. }, found) = (self.values.code, &mut self.found);
        let code = &function.code.instructions;
        for (index, [spot, next]) in (0..).zip(spots.array_windows()) {
            let call = &code[spot.instruction as usize];
            let Point { location, properties, .. } = tables.points[call.origin.location as usize];
            if !spot.is_inside && !properties.contains(Properties::RETURN) {
                continue;
            }
            let input = body.instructions().get(location.wrapping_sub(1) as usize);
            // Not every target says that its tail calls are calls. The jump is the last that one expands to.
            let is_tail = properties.contains(Properties::RETURN)
                && (properties.contains(Properties::CALL) || input.is_some_and(|input| input.opcode == Opcode::Call))
                && code.get(next.instruction as usize).is_none_or(|next| next.origin.location != call.origin.location);
            if !(is_tail || spot.is_inside && call.properties.contains(Properties::CALL)) {
                continue;
            }
            let passed = &tables.passed[tables.passed.partition_point(|passed| passed.location < location)..];
            if !is_tail && passed.first().is_none_or(|passed| passed.location != location) {
                continue;
            }
            let symbol = function.operands_of(call).iter().find(|operand| operand.kind == OperandKind::SYMBOL);
            let symbol = symbol.map(|operand| operand.as_symbol()).filter(|symbol| symbol.kind() == SymbolKind::GLOBAL);
            let start = found.arguments.len();
            let site = input.and_then(|input| input.location);
            self.values.is_inlined =
                site.and_then(|id| decoder.location(body, id)).is_none_or(|site| site.inlined_at.is_some());
            for passed in passed.iter().take_while(|passed| passed.location == location && spot.anchor != 0) {
                // After a tail call, nothing is left of the caller.
                let is_lasting = || {
                    tables.steps[passed.part.ways[0].range()]
                        .iter()
                        .all(|step| matches!(step, Step::Constant(_) | Step::Global(_)))
                };
                let mark = found.expressions.mark();
                self.values.spot = index;
                if let Some(number) = description.register(passed.register).dwarf
                    && Some(passed.callee) == symbol
                    && (!is_tail || is_lasting())
                    && self.values.push(&mut found.expressions, &passed.part).is_some()
                {
                    found.arguments.push((number, found.expressions.since(mark)));
                }
            }
            let (arguments, callee) =
                (Span::new(start, found.arguments.len()), symbol.map(|symbol| GlobalId::new(symbol.index())));
            if is_tail || !arguments.is_empty() {
                found.calls.push(Call { instruction: spot.instruction, callee, is_tail, arguments });
            }
        }
    }
}
