//! Puts the sections together, unit by unit, and fills the holes.

mod tables;
mod tree;

use gimli::{SectionId, constants as dw};
use rustc_hash::FxHashMap;
use tenon_ir::{Decoder, GlobalId, MetadataId};

use self::tables::{Abbreviations, Buffer, Strings};
use self::tree::{NO_LINK, Tree};
use crate::function::end_list;
use crate::stream::{Batch, Excerpt, Hole, Stream, Writer};
use crate::{DebugInfo, Files, Format, FunctionDebug, lines};

const FLOAT_SHAPE: &[u8] = {
    const FORM: u8 = dw::DW_FORM_data1.0 as u8;
    &[dw::DW_TAG_base_type.0 as u8, 0, dw::DW_AT_encoding.0 as u8, 0, FORM, dw::DW_AT_byte_size.0 as u8, 0, FORM]
};
#[rustfmt::skip]
const CALLEE_SHAPE: &[u8] = &[
    dw::DW_TAG_subprogram.0 as u8, 0,
    dw::DW_AT_linkage_name.0 as u8, 0, dw::DW_FORM_string.0 as u8,
    dw::DW_AT_declaration.0 as u8, 0, dw::DW_FORM_flag_present.0 as u8,
];
const UNKNOWN_SHAPE: &[u8] = &[dw::DW_TAG_unspecified_type.0 as u8, 0];

/// What an address in a section is counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Referent {
    /// A label of a function; in an object, always number 0.
    Label(GlobalId, u32),
    /// A function's block of locals.
    Frame(GlobalId),
    /// A global.
    Global(GlobalId),
    /// The offset of a thread-local variable in its module's block.
    ThreadOffset(GlobalId),
    /// The start of a section.
    Section(SectionId),
}

/// `size` bytes at `offset` in a section, which await an address.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "it is said above")]
pub struct Reference {
    pub offset: u32,
    pub size: u8,
    pub referent: Referent,
    pub addend: u32,
}

/// A [`Reference`] whose referent and size many others share.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// Where it is in its section.
    pub offset: u32,
    /// The position of those in [`Section::bases`].
    pub base: u32,
    /// What is added to the referent's address.
    pub addend: u32,
}

/// One section.
pub struct Section {
    /// Which.
    pub id: SectionId,
    /// Its contents.
    pub bytes: Vec<u8>,
    /// The addresses in them, in ascending order.
    pub references: Vec<Reference>,
    /// In an object, those that count from a label or a section are here instead, in the same order.
    pub fields: Vec<Field>,
    /// The referents of the fields, each with a size.
    pub bases: Vec<(Referent, u8)>,
}

/// The sections that streams are copied to.
#[derive(Clone, Copy)]
enum To {
    Info,
    Locations,
    Ranges,
    Lines,
}

/// An entry that joining makes itself.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Extra {
    Callee(GlobalId),
    /// It stands for what bad input names but does not place.
    Unknown,
}

struct Joiner<'a, 'm> {
    info: &'a DebugInfo<'m>,
    decoder: Decoder<'m>,
    files: &'a mut Files,
    tree: Tree<'a>,
    buffers: [Buffer; 4],
    abbreviations: Abbreviations,
    /// The numbers of the shapes of the entries that the join makes up.
    float_shape: u32,
    callee_shape: u32,
    unknown_shape: u32,
    strings: Strings<'m>,
    // These are the current unit's.
    start: u32,
    /// Where its line table and its range list start, and the lists of the function being written.
    unit_offsets: [u32; 2],
    list_offsets: [u32; 2],
    /// The offsets of the floating-point types of 4 and 8 bytes.
    floats: [u32; 2],
    instances: FxHashMap<MetadataId, u32>,
    /// The references to entries, which are filled in once all are written.
    forward: Vec<(u32, Hole)>,
}

impl DebugInfo<'_> {
    /// Encodes the units, with the globals and types that they list.
    pub fn encode_units(&self) {
        let mut writer = Writer::new(self, self.module.decoder());
        self.units.iter().for_each(|unit| writer.claim(unit.0));
        writer.encode_claimed();
    }

    /// After [`Self::encode_units`]: the sections that describe `functions` and the module's globals. Where the
    /// assembler makes the line table, that section is empty, and the caller declares `files`.
    pub fn join<'a>(
        &self,
        functions: impl Iterator<Item = &'a FunctionDebug>,
        files: &mut Files,
    ) -> Result<Vec<Section>, String> {
        let (format, mut of_unit) = (self.format, vec![Vec::new(); self.units.len()]);
        functions.for_each(|function| of_unit[function.unit].push(function));
        let batches = std::mem::take(&mut *self.batches.lock());
        self.heads.lock().clear();
        self.outline_memory.lock().clear();
        self.writer_memory.lock().clear();
        let [float_shape, callee_shape, unknown_shape] =
            [FLOAT_SHAPE, CALLEE_SHAPE, UNKNOWN_SHAPE].map(|shape| self.shapes.number(shape));
        let tree = Tree::new(&self.claimed, &batches, of_unit.iter().map(Vec::len).sum());
        let mut joiner = Joiner {
            info: self,
            decoder: self.module.decoder(),
            files,
            strings: Strings::new(self.module.has_unique_strings(), tree.nodes.capacity()),
            tree,
            buffers: std::array::from_fn(|_| Buffer::new(self.output.is_object)),
            abbreviations: Abbreviations::new(self.shapes.take()),
            float_shape,
            callee_shape,
            unknown_shape,
            start: 0,
            unit_offsets: [0; 2],
            list_offsets: [0; 2],
            floats: [0; 2],
            instances: FxHashMap::default(),
            forward: Vec::new(),
        };
        joiner.reserve(&batches, &of_unit);
        let header_size = if format.version == 5 { 12 } else { 0 };
        for lists in &mut joiner.buffers[To::Locations as usize..=To::Ranges as usize] {
            lists.out.fixed(format, 0, 4);
            lists.out.fixed(format, 5, 2);
            lists.out.bytes.extend([format.address_size, 0, 0, 0, 0, 0]);
            lists.out.bytes.truncate(header_size);
        }
        self.units.iter().zip(&of_unit).for_each(|(unit, functions)| joiner.unit(unit.0, functions));

        let Joiner { buffers: [entries, mut locations, mut ranges, lines], abbreviations, strings, .. } = joiner;
        if entries.out.bytes.is_empty() {
            return Ok(Vec::new());
        }
        for lists in [&mut locations, &mut ranges] {
            match lists.out.bytes.len() - header_size {
                0 => lists.out.bytes.clear(),
                _ if format.version == 5 => lists.close(format, 0),
                _ => {}
            }
        }
        let sections = [
            (SectionId::DebugAbbrev, Buffer::plain(abbreviations.into_bytes())),
            (SectionId::DebugStr, Buffer::plain(strings.into_bytes())),
            (SectionId::DebugLine, lines),
            (list_section(format, To::Locations), locations),
            (list_section(format, To::Ranges), ranges),
            (SectionId::DebugInfo, entries),
        ];
        if let Some((id, _)) = sections.iter().find(|section| section.1.out.bytes.len() >= 0xffff_fff0) {
            return Err(format!("the section {} is too large for 32-bit DWARF", id.name()));
        }
        let sections = sections.into_iter().filter(|(id, buffer)| buffer.len() != 0 || *id == SectionId::DebugLine);
        Ok(sections.map(|(id, buffer)| buffer.into_section(id)).collect())
    }
}

fn list_section(format: Format, list: To) -> SectionId {
    match (list, format.version) {
        (To::Locations, 5) => SectionId::DebugLocLists,
        (To::Locations, _) => SectionId::DebugLoc,
        (_, 5) => SectionId::DebugRngLists,
        _ => SectionId::DebugRanges,
    }
}

impl<'a> Joiner<'a, '_> {
    fn entries(&mut self) -> &mut Buffer {
        &mut self.buffers[To::Info as usize]
    }

    /// Gives the sections about the room that they will need, since growing would leave as much again unused.
    fn reserve(&mut self, batches: &[Batch], of_unit: &[Vec<&FunctionDebug>]) {
        let mut sizes = [(0, 0); 4];
        let mut add = |to: To, bytes: usize, holes: usize| {
            sizes[to as usize] = (sizes[to as usize].0 + bytes, sizes[to as usize].1 + holes);
        };
        batches.iter().for_each(|batch| add(To::Info, batch.stream.bytes.len(), batch.stream.holes.len()));
        for FunctionDebug { entry, locations, ranges, lines, extent, .. } in of_unit.iter().flatten() {
            let lists = [(To::Locations, locations), (To::Ranges, ranges), (To::Ranges, extent), (To::Lines, lines)];
            for (to, excerpt) in [(To::Info, &entry.excerpt)].into_iter().chain(lists) {
                add(to, excerpt.bytes.len(), excerpt.holes.len());
            }
        }
        // Only some holes of entries are addresses, and headers need room too.
        for (index, (buffer, (bytes, holes))) in self.buffers.iter_mut().zip(sizes).enumerate() {
            buffer.out.bytes.reserve(bytes + holes + bytes / 8 + 256);
            buffer.reserve_fields(if index == To::Info as usize { holes / 2 } else { holes });
        }
        self.forward.reserve(sizes[To::Info as usize].1 / 3);
    }

    /// The offset in the unit of the entry that is written next.
    fn offset(&mut self) -> u32 {
        self.entries().len() - self.start
    }

    fn unit(&mut self, id: MetadataId, functions: &[&'a FunctionDebug]) {
        if !self.tree.gather(id, functions) {
            return;
        }
        let format = self.info.format;
        self.unit_offsets = [To::Lines, To::Ranges].map(|to| self.buffers[to as usize].len());
        if format.version >= 4 {
            functions.iter().for_each(|function| self.copy_own(To::Ranges, function, function.extent));
            end_list(format, &mut self.buffers[To::Ranges as usize].out);
        }
        self.start = self.entries().len();
        let out = &mut self.entries().out;
        out.fixed(format, 0, 4);
        out.fixed(format, format.version.into(), 2);
        out.bytes
            .extend((format.version == 5).then_some([dw::DW_UT_compile.0, format.address_size]).into_iter().flatten());
        let offset = out.bytes.len() as u32;
        out.fixed(format, 0, 4);
        out.bytes.extend((format.version != 5).then_some(format.address_size));
        self.entries().refer(offset, 4, Referent::Section(SectionId::DebugAbbrev), 0);

        self.write_entry(self.tree.root, true);
        if functions.iter().any(|function| function.names_floats) {
            self.floats = [4, 8].map(|size| self.float_type(size));
        }
        self.write_children();
        self.fill_references();
        let start = self.start;
        self.entries().out.byte(0);
        self.entries().close(format, start);
        if self.info.has_line_tables() {
            self.line_table(id, functions);
        }
    }

    /// Writes all that lies in the unit's own entry.
    fn write_children(&mut self) {
        // For each open entry, the link to its next child.
        let mut stack = vec![self.tree.states[self.tree.root as usize].first_child];
        while let Some(next) = stack.last_mut() {
            let Some(&link) = self.tree.links.get(*next as usize) else {
                stack.pop();
                self.entries().out.bytes.extend(stack.last().map(|_| 0));
                continue;
            };
            *next = link.next;
            let (offset, state) = (self.offset(), &mut self.tree.states[link.child as usize]);
            // A static variable may be written twice.
            let mut first_child = NO_LINK;
            if state.offset == 0 {
                (state.offset, first_child) = (offset, state.first_child);
            }
            if self.write_entry(link.child, first_child != NO_LINK) {
                stack.push(first_child);
            }
        }
    }

    /// Writes an entry but for the zero that ends its children, and says whether it has any.
    fn write_entry(&mut self, number: u32, has_children: bool) -> bool {
        let Some(node) = self.tree.nodes[number as usize] else { return false };
        let Some(&(_, Hole::Abbreviation(shape, has_own))) = node.holes().first() else { return false };
        if let Some(function) = node.function {
            self.list_offsets = [To::Locations, To::Ranges].map(|to| self.buffers[to as usize].len());
            self.copy_own(To::Locations, function, function.locations);
            self.copy_own(To::Ranges, function, function.ranges);
        }
        self.abbreviation(shape, has_children || has_own);
        let mut excerpt = node.entry.excerpt;
        excerpt.holes.start += 1;
        self.copy(To::Info, node.stream, excerpt, node.function.map(|function| function.id).unwrap_or_default());
        has_children || has_own
    }

    #[inline]
    fn abbreviation(&mut self, shape: u32, has_children: bool) {
        let code = self.abbreviations.code(shape, has_children);
        self.entries().out.unsigned(code.into());
    }

    fn copy_own(&mut self, to: To, function: &FunctionDebug, excerpt: Excerpt) {
        self.copy(to, &function.stream, excerpt, function.id);
    }

    fn copy(&mut self, to: To, stream: &Stream, excerpt: Excerpt, function: GlobalId) {
        let (format, buffer) = (self.info.format, &mut self.buffers[to as usize]);
        let (size, mut done) = (format.address_size, excerpt.bytes.start as usize);
        let [locations, ranges] = [To::Locations, To::Ranges].map(|to| Referent::Section(list_section(format, to)));
        for &(at, hole) in &stream.holes[excerpt.holes.range()] {
            // The bytes of most holes are copied with those after them.
            let offset = buffer.len() + (at - done as u32);
            let mut catch_up = |buffer: &mut Buffer, skipped: usize| {
                buffer.append(&stream.bytes, std::mem::replace(&mut done, at as usize + skipped)..at as usize);
            };
            match hole {
                Hole::Abbreviation(shape, has_children) => {
                    catch_up(buffer, 0);
                    buffer.out.unsigned(self.abbreviations.code(shape, has_children).into());
                }
                Hole::File(id) => {
                    catch_up(buffer, 0);
                    buffer.out.unsigned(self.files.number(&mut self.decoder, id).into());
                }
                Hole::Float(size) => {
                    catch_up(buffer, 4);
                    let offset = self.floats[usize::from(size / 8)];
                    buffer.out.bytes.extend([0, 7, 14].map(|shift| (offset >> shift) as u8 | 0x80));
                    buffer.out.byte(0);
                }
                Hole::Instance(id) if self.tree.instances.contains(&id) => {
                    _ = self.instances.entry(id).or_insert(offset - self.start)
                }
                Hole::Instance(_) | Hole::Needs(_) => {}
                Hole::Entry(_) | Hole::InstanceOf(_) | Hole::Callee(_) => self.forward.push((offset, hole)),
                Hole::String(id) => {
                    let addend = self.strings.offset(&mut self.decoder, id);
                    buffer.refer(offset, 4, Referent::Section(SectionId::DebugStr), addend);
                }
                Hole::Locations(own) => buffer.refer(offset, 4, locations, self.list_offsets[0] + own),
                Hole::Ranges(own) => buffer.refer(offset, 4, ranges, self.list_offsets[1] + own),
                Hole::UnitLines => {
                    buffer.refer(offset, 4, Referent::Section(SectionId::DebugLine), self.unit_offsets[0])
                }
                Hole::UnitRanges => buffer.refer(offset, 4, ranges, self.unit_offsets[1]),
                Hole::Code(addend) => buffer.refer(offset, size, Referent::Label(function, 0), addend),
                Hole::Label(label, is_inside) => {
                    buffer.refer(offset, size, Referent::Label(function, label), is_inside.into())
                }
                Hole::Frame => buffer.refer(offset, size, Referent::Frame(function), 0),
                Hole::Global(id) => buffer.refer(offset, size, Referent::Global(id), 0),
                Hole::ThreadOffset(id) => buffer.refer(offset, size, Referent::ThreadOffset(id), 0),
            }
        }
        buffer.append(&stream.bytes, done..excerpt.bytes.end as usize);
    }

    fn float_type(&mut self, size: u8) -> u32 {
        let offset = self.offset();
        self.abbreviation(self.float_shape, false);
        self.entries().out.bytes.extend([dw::DW_ATE_float.0, size]);
        offset
    }

    fn write_extra(&mut self, extra: Extra) -> u32 {
        let offset = self.offset();
        self.abbreviation(if extra == Extra::Unknown { self.unknown_shape } else { self.callee_shape }, false);
        if let Extra::Callee(id) = extra {
            let name = &self.info.module.global(id).name;
            self.entries().out.text(name.strip_prefix(b"\x01").unwrap_or(name));
        }
        offset
    }

    fn fill_references(&mut self) {
        let (instances, mut extras) = (std::mem::take(&mut self.instances), FxHashMap::default());
        let (format, mut forward) = (self.info.format, std::mem::take(&mut self.forward));
        for (at, hole) in forward.drain(..) {
            let entry = |id| self.tree.offset_of(id).ok_or(Extra::Unknown);
            let found = match hole {
                Hole::Entry(id) => entry(id),
                Hole::InstanceOf(id) => instances.get(&id).map_or_else(|| entry(id), |&offset| Ok(offset)),
                Hole::Callee(id) => Err(Extra::Callee(id)),
                _ => Err(Extra::Unknown),
            };
            let offset = found.unwrap_or_else(|extra| *extras.entry(extra).or_insert_with(|| self.write_extra(extra)));
            self.entries().store(format, at, offset);
        }
        self.forward = forward;
    }

    fn line_table(&mut self, unit: MetadataId, functions: &[&FunctionDebug]) {
        // The header lists the files that the rows name.
        for function in functions {
            for &(_, hole) in &function.stream.holes[function.lines.holes.range()] {
                if let Hole::File(id) = hole {
                    self.files.number(&mut self.decoder, id);
                }
            }
        }
        let own = self.decoder.node(unit).and_then(|unit| unit.reference(tenon_ir::Field::File));
        let own = lines::named(own.and_then(|file| self.decoder.file(file)));
        let (format, table) = (self.info.format, &mut self.buffers[To::Lines as usize]);
        let start = table.len();
        table.out.fixed(format, 0, 4);
        table.out.bytes.extend(lines::header(format, &own, &self.files.list).bytes);
        functions.iter().for_each(|function| self.copy_own(To::Lines, function, function.lines));
        self.buffers[To::Lines as usize].close(format, start);
        *self.files = Files::default();
    }
}
