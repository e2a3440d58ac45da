//! Encodes an outline: the function's entry with all that lies in it, and the lists that those name.

use gimli::constants as dw;
use tenon_ir::{DebugNode, EmissionKind, Field, GlobalId, MetadataId};
use tenon_machine::Span;

use crate::entries::local_tag;
use crate::outline::{Local, Outline, Scope, ScopeKind, Spot, Variables};
use crate::stream::{Entry, Excerpt, Hole, Mark, Role, Stream, Writer};
use crate::{Format, lines};

/// How the places in a function's code are named.
#[derive(Clone, Copy)]
pub enum Addresses<'a> {
    /// In text, by the labels that [`Outline::labelled`] asks for.
    Labels {
        /// The function's name as the text spells it, if another compiler reads that.
        symbol: Option<&'a [u8]>,
    },
    /// In an object, by their distances from label 0.
    Offsets {
        /// That of the function's entry.
        entry: u64,
        /// That of each instruction, and then of the end.
        instructions: &'a [u64],
        /// Those at which the linker may delete bytes, in order.
        relaxable: &'a [u64],
    },
}

/// One function's share of the sections.
#[derive(Debug)]
pub struct FunctionDebug {
    pub(crate) id: GlobalId,
    pub(crate) unit: usize,
    /// What the others are parts of.
    pub(crate) stream: Stream,
    pub(crate) entry: Entry,
    pub(crate) locations: Excerpt,
    pub(crate) ranges: Excerpt,
    pub(crate) lines: Excerpt,
    /// Its entry in its unit's range list.
    pub(crate) extent: Excerpt,
    pub(crate) names_floats: bool,
}

impl FunctionDebug {
    /// The function.
    pub fn function(&self) -> GlobalId {
        self.id
    }
}

/// A place in the code, as a label and a distance from it. Only from label 0 is that ever more than one byte.
pub(crate) type Address = (u32, u32);

pub(crate) fn hole((label, addend): Address) -> Hole {
    if label == 0 { Hole::Code(addend) } else { Hole::Label(label, addend != 0) }
}

/// The codes of the entries of a list in DWARF 5.
struct ListCodes {
    base: u8,
    offsets: u8,
    start_and_end: u8,
    start_and_length: u8,
}

const LOCATION_CODES: ListCodes = ListCodes {
    base: dw::DW_LLE_base_address.0,
    offsets: dw::DW_LLE_offset_pair.0,
    start_and_end: dw::DW_LLE_start_end.0,
    start_and_length: dw::DW_LLE_start_length.0,
};

const RANGE_CODES: ListCodes = ListCodes {
    base: dw::DW_RLE_base_address.0,
    offsets: dw::DW_RLE_offset_pair.0,
    start_and_end: dw::DW_RLE_start_end.0,
    start_and_length: dw::DW_RLE_start_length.0,
};

#[derive(Clone, Copy)]
struct Code<'a> {
    format: Format,
    addresses: Addresses<'a>,
    spots: &'a [Spot],
}

impl Code<'_> {
    fn instruction(&self, position: u32) -> Address {
        match self.addresses {
            Addresses::Labels { .. } => (position + 1, 0),
            Addresses::Offsets { instructions, .. } => (0, instructions[position as usize] as u32),
        }
    }

    /// What the target puts in front of the first instruction counts as a part of that.
    fn spot(&self, spot: u32) -> Address {
        let Spot { instruction, is_inside, .. } = self.spots[spot as usize];
        let (label, offset) = self.instruction(instruction);
        match (spot, self.addresses) {
            (0, Addresses::Labels { .. }) => (0, 0),
            (0, Addresses::Offsets { entry, .. }) => (0, entry as u32),
            _ => (label, offset + u32::from(is_inside)),
        }
    }

    fn span(&self, spots: Span) -> [Address; 2] {
        [self.spot(spots.start), self.spot(spots.end)]
    }

    /// Whether the distances within the function are final.
    fn is_rigid(&self) -> bool {
        matches!(self.addresses, Addresses::Offsets { relaxable: [], .. })
    }

    /// Appends the bounds of an entry of a list, as distances if the list has a `base`.
    fn bounds(&self, out: &mut Stream, codes: &ListCodes, base: Option<u32>, [start, end]: [Address; 2]) {
        let size = self.format.address_size;
        match (base, self.format.version) {
            (Some(base), 5) => {
                out.byte(codes.offsets);
                [start, end].into_iter().for_each(|address| out.unsigned((address.1 - base).into()));
            }
            (Some(base), _) => [start, end]
                .into_iter()
                .for_each(|address| out.fixed(self.format, (address.1 - base).into(), size.into())),
            (None, 5) if self.is_rigid() => {
                out.byte(codes.start_and_length);
                out.hole(hole(start), size);
                out.unsigned((end.1 - start.1).into());
            }
            (None, version) => {
                out.bytes.extend((version == 5).then_some(codes.start_and_end));
                [start, end].into_iter().for_each(|address| out.hole(hole(address), size));
            }
        }
    }

    /// Appends a list, and gives where it starts. `rest` appends what follows the bounds of an entry.
    fn list<T>(
        &self,
        out: &mut Stream,
        codes: &ListCodes,
        entries: &[T],
        spots: fn(&T) -> Span,
        rest: impl Fn(&mut Stream, &T),
    ) -> u32 {
        let (offset, format, first) = (out.bytes.len() as u32, self.format, self.spot(spots(&entries[0]).start));
        // GNU addr2line does not recognize a 32-bit base address before DWARF 5.
        let base = (self.is_rigid() && entries.len() > 1 && (format.version == 5 || format.address_size == 8))
            .then_some(first.1);
        if base.is_some() {
            if format.version == 5 {
                out.byte(codes.base)
            } else {
                out.fixed(format, u128::MAX, format.address_size.into())
            }
            out.hole(hole(first), format.address_size);
        }
        for entry in entries {
            let bounds = self.span(spots(entry));
            if bounds[0] < bounds[1] {
                self.bounds(out, codes, base, bounds);
                rest(out, entry);
            }
        }
        end_list(format, out);
        offset
    }
}

pub(crate) fn end_list(format: Format, out: &mut Stream) {
    out.fixed(format, 0, if format.version == 5 { 1 } else { 2 * usize::from(format.address_size) });
}

struct Encoder<'a, 'm> {
    out: Writer<'a, 'm>,
    code: Code<'a>,
    variables: &'a Variables,
}

impl Outline<'_, '_> {
    /// Encodes the function `id`, and the nodes that it is the first to name. `None` if it has no code.
    pub fn encode(self, id: GlobalId, addresses: Addresses<'_>) -> Option<FunctionDebug> {
        let Self { info, decoder, subprogram: (node_id, node), unit, entry, rows, spots, scopes, variables } = self;
        let code = Code { format: info.format, addresses, spots: &spots };
        let whole = code.span(scopes[0].ranges[0]);
        (whole[0] < whole[1]).then_some(())?;
        let mut encoder = Encoder { out: Writer::new(info, decoder), code, variables: &variables };
        encoder.out.claim(info.units[unit].0);
        let parent = encoder.function(&node, &scopes, info.units[unit].1 == EmissionKind::FullDebug);
        let mut out = encoder.out;
        parent.into_iter().for_each(|parent| out.claim(parent));
        let stream = &mut out.batch.stream;
        let own = Entry { id: node_id, parent, role: Role::Ordinary, excerpt: stream.since(Mark::default()) };
        let [locations, ranges] = [&mut out.location_lists, &mut out.range_lists].map(|list| {
            let excerpt = stream.excerpt(|stream| stream.append(list, list.since(Mark::default())));
            list.truncate(Mark::default());
            excerpt
        });
        let extent = stream.excerpt(|stream| code.bounds(stream, &RANGE_CODES, None, whole));
        let relaxable = if let Addresses::Offsets { relaxable, .. } = addresses { relaxable } else { &[] };
        let lines = stream.excerpt(|stream| {
            if info.has_line_tables() {
                lines::sequence(stream, info.format, (entry, &rows), whole, |at| code.instruction(at), relaxable);
            }
        });
        let (stream, names_floats) = (stream.take(), variables.names_floats);
        out.encode_claimed();
        Some(FunctionDebug { id, unit, stream, entry: own, locations, ranges, lines, extent, names_floats })
    }
}

impl Encoder<'_, '_> {
    /// Gives the function's parent.
    fn function(&mut self, node: &DebugNode, scopes: &[Scope], is_full: bool) -> Option<MetadataId> {
        let symbol = if let Addresses::Labels { symbol } = self.code.addresses { symbol } else { None };
        let (parent, types) = self.out.function(node, symbol);
        self.extent(&scopes[0].ranges);
        if is_full {
            let mut base = Stream::default();
            base.op(dw::DW_OP_call_frame_cfa);
            self.out.expression(dw::DW_AT_frame_base, &base, base.since(Mark::default()));
            // A debugger trusts a caller's arguments only if it can tell that no tail call has come between.
            let name = if self.code.format.version == 5 {
                dw::DW_AT_call_all_tail_calls
            } else {
                dw::DW_AT_GNU_all_tail_call_sites
            };
            self.out.flag(name, self.code.format.version >= 4);
            self.out.template_parameters(node, Field::TemplateParameters);
            self.variables.retained.iter().for_each(|&id| self.out.needs(id));
        }
        self.scopes(scopes, types.len() > 1 && types.last() == Some(&None));
        self.calls();
        self.out.end();
        parent
    }

    fn extent(&mut self, ranges: &[Span]) {
        let &[only] = ranges else {
            let offset = self.code.list(&mut self.out.range_lists, &RANGE_CODES, ranges, |&range| range, |_, _| {});
            return self.out.offset(dw::DW_AT_ranges, Hole::Ranges(offset));
        };
        let [start, end] = self.code.span(only);
        self.out.address(dw::DW_AT_low_pc, hole(start));
        if self.code.is_rigid() {
            self.out.number(dw::DW_AT_high_pc, (end.1 - start.1).into())
        } else {
            self.out.address(dw::DW_AT_high_pc, hole(end))
        }
    }

    /// Writes the function's own variables, and the tree of its scopes with theirs.
    fn scopes(&mut self, scopes: &[Scope], is_variadic: bool) {
        const NONE: u32 = u32::MAX;
        let (mut first_child, mut next_sibling) = (vec![NONE; scopes.len()], vec![NONE; scopes.len()]);
        for (index, scope) in scopes.iter().enumerate().skip(1).rev().filter(|(_, scope)| !scope.ranges.is_empty()) {
            next_sibling[index] = std::mem::replace(&mut first_child[scope.parent as usize], index as u32);
        }
        let (all, mut starts) = (&self.variables.locals, vec![0; scopes.len() + 1]);
        all.iter().for_each(|local| starts[local.scope as usize + 1] += 1);
        (1..starts.len()).for_each(|scope| starts[scope] += starts[scope - 1]);
        let locals = |scope: u32| all[starts[scope as usize]..starts[scope as usize + 1]].iter();
        locals(0).for_each(|local| self.local(local, false));
        if is_variadic {
            self.out.begin(dw::DW_TAG_unspecified_parameters);
            self.out.end();
        }
        let (mut parent, mut next) = (0, first_child[0]);
        while (parent, next) != (0, NONE) {
            let Some(scope) = scopes.get(next as usize) else {
                if scopes[parent as usize].is_shown() {
                    self.out.end();
                }
                (parent, next) = (scopes[parent as usize].parent, next_sibling[parent as usize]);
                continue;
            };
            if scope.is_shown() {
                self.scope(scope);
                locals(next).for_each(|local| self.local(local, scope.is_inlined));
            }
            (parent, next) = (next, first_child[next as usize]);
        }
    }

    fn scope(&mut self, scope: &Scope) {
        let call = if let ScopeKind::Call(call) = scope.kind { Some(call) } else { None };
        self.out.begin(if call.is_some() { dw::DW_TAG_inlined_subroutine } else { dw::DW_TAG_lexical_block });
        self.out.reference(dw::DW_AT_abstract_origin, scope.is_inlined.then_some(scope.node));
        match scope.ranges[..] {
            [first, .., last] if self.code.format.version < 4 => {
                self.extent(&[Span { start: first.start, end: last.end }])
            }
            _ => self.extent(&scope.ranges),
        }
        if let Some(call) = call {
            self.out.file(dw::DW_AT_call_file, call.file);
            self.out.number(dw::DW_AT_call_line, call.line.into());
            self.out.number_unless_zero(dw::DW_AT_call_column, call.column.into());
        }
    }

    fn local(&mut self, local: &Local, is_inlined: bool) {
        let (info, Variables { expressions, ranges, .. }) = (self.out.info, self.variables);
        match (!is_inlined).then(|| self.out.heads.get(&mut self.out.decoder, local.node)).flatten() {
            Some(head) => {
                self.out.batch.stream.hole(Hole::Instance(local.node), 0);
                self.out.local(&head);
            }
            None => {
                self.out.begin(local_tag(local.kind, local.rank));
                self.out.reference(dw::DW_AT_abstract_origin, Some(local.node));
            }
        }
        if let Some(spot) = local.spot {
            self.out.address(dw::DW_AT_low_pc, hole(self.code.spot(spot)));
        } else if let Some(location) = local.location {
            self.out.expression(dw::DW_AT_location, expressions, location);
        } else if !local.ranges.is_empty() {
            let format = info.format;
            let location = |out: &mut Stream, &(_, location): &(Span, Excerpt)| {
                let length = location.bytes.len();
                if format.version == 5 {
                    out.unsigned(length as u64)
                } else {
                    out.fixed(format, length as u128, 2)
                }
                out.append(expressions, location);
            };
            let offset = self.code.list(
                &mut self.out.location_lists,
                &LOCATION_CODES,
                &ranges[local.ranges.range()],
                |entry| entry.0,
                location,
            );
            self.out.offset(dw::DW_AT_location, Hole::Locations(offset));
        }
        if let Some(class) =
            info.output.frame_space.filter(|_| local.is_in_frame).and_then(|space| info.address_class(space))
        {
            self.out.attribute(dw::DW_AT_address_class, dw::DW_FORM_data1).byte(class);
        }
        self.out.end();
    }

    /// DWARF 4 has these only as GNU's extension.
    fn calls(&mut self) {
        let (Variables { calls, arguments, expressions, .. }, mut register) = (self.variables, Stream::default());
        let ([site, parameter], [address, origin, tail, value]) = match self.code.format.version {
            5 => (
                [dw::DW_TAG_call_site, dw::DW_TAG_call_site_parameter],
                [dw::DW_AT_call_return_pc, dw::DW_AT_call_origin, dw::DW_AT_call_tail_call, dw::DW_AT_call_value],
            ),
            _ => (
                [dw::DW_TAG_GNU_call_site, dw::DW_TAG_GNU_call_site_parameter],
                [dw::DW_AT_low_pc, dw::DW_AT_abstract_origin, dw::DW_AT_GNU_tail_call, dw::DW_AT_GNU_call_site_value],
            ),
        };
        for call in calls {
            self.out.begin(site);
            self.out.address(address, hole(self.code.instruction(call.instruction + 1)));
            call.callee
                .into_iter()
                .for_each(|callee| self.out.attribute(origin, dw::DW_FORM_ref4).hole(Hole::Callee(callee), 4));
            self.out.flag(tail, call.is_tail);
            for &(number, argument) in &arguments[call.arguments.range()] {
                register.truncate(Mark::default());
                register.register(number);
                self.out.begin(parameter);
                self.out.expression(dw::DW_AT_location, &register, register.since(Mark::default()));
                self.out.expression(value, expressions, argument);
                self.out.end();
            }
            self.out.end();
        }
    }
}
