//! Where a value is at a spot, as a DWARF expression.
//!
//! Each question lowers `until` to the first spot at which its answer may be another.

use gimli::constants as dw;
use tenon_abi::{Condition, Opcode, Register, Slot, SlotKind, Value};
use tenon_ir::{GlobalId, View};
use tenon_machine::debug::{DebugTables, Part, Place, Residence, Step};
use tenon_machine::{Description, Function, Span};

use super::Spot;
use super::narrowed::UsedBits;
use crate::DebugInfo;
use crate::stream::{Hole, Stream};

/// A function's final code, with all that is known of it.
#[derive(Clone, Copy)]
pub(super) struct Code<'a> {
    pub info: &'a DebugInfo<'a>,
    pub view: &'a View<'a>,
    pub function: &'a Function,
    pub description: &'a Description,
    pub tables: &'a DebugTables,
    pub spots: &'a [Spot],
}

/// Where a virtual register's value may be taken from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Place(Place),
    /// What this register held on entry, which a debugger asks the caller for.
    Entry(u16),
}

pub(super) struct Values<'a> {
    pub code: Code<'a>,
    /// The spot that is asked about, and how far the answers hold.
    pub spot: u32,
    pub until: u32,
    /// Whether an expression has named the block of locals, or a floating-point type.
    pub names_frame: bool,
    pub names_floats: bool,
    /// Whether the question is about an inlined call. There gdb looks for entry values in the wrong frame.
    pub is_inlined: bool,
    /// It is made when first needed.
    pub used_bits: Option<UsedBits>,
    /// The spots of each moment.
    moments: Vec<Span>,
    revised: Vec<(Register, u32)>,
    /// For each value that was asked about, one place for each stretch of spots, in order.
    known: Vec<Option<Span>>,
    stays: Vec<(Span, Place)>,
    scratch: Vec<(Span, Place)>,
}

impl<'a> Values<'a> {
    pub fn new(code: Code<'a>) -> Self {
        let mut moments =
            vec![Span::default(); if code.tables.residences.is_empty() { 0 } else { 2 * code.tables.points.len() }];
        for (index, spot) in (0..).zip(code.spots).filter(|(_, spot)| spot.moment != 0) {
            if let Some(span) = moments.get_mut(spot.moment as usize) {
                *span = Span { start: if span.is_empty() { index } else { span.start }, end: index + 1 };
            }
        }
        let aliases = |&(register, moment): &(Register, u32)| {
            code.description.register(register).aliases.registers().map(move |alias| (alias, moment))
        };
        let mut revised: Vec<_> = code.tables.revised.iter().flat_map(aliases).collect();
        revised.sort_unstable();
        let (known, (stays, scratch)) = (vec![None; code.tables.residences_of.len()], Default::default());
        Self {
            code,
            spot: 0,
            until: 0,
            names_frame: false,
            names_floats: false,
            is_inlined: false,
            used_bits: None,
            moments,
            revised,
            known,
            stays,
            scratch,
        }
    }

    /// The spots of a residence, if a debugger can name its place.
    fn spots_of(&self, &Residence { place, mut moments, .. }: &Residence) -> Option<Span> {
        if let Place::Register(register) = place {
            self.code.description.register(register).dwarf?;
            let edit = self.revised.get(self.revised.partition_point(|&edit| edit < (register, moments.start)));
            moments.end = edit.filter(|edit| edit.0 == register).map_or(moments.end, |edit| edit.1.min(moments.end));
        }
        let mut spans = self.moments.get(moments.range())?.iter().filter(|span| !span.is_empty());
        let first = spans.next()?;
        Some(Span { start: first.start, end: spans.next_back().unwrap_or(first).end })
    }

    /// Where a value has several places, it is taken from the one that keeps it longest.
    fn find_stays(&mut self, value: Value) -> Span {
        let (tables, mut all) = (self.code.tables, std::mem::take(&mut self.scratch));
        all.clear();
        for residence in &tables.residences[tables.residences_of[value.index()].range()] {
            match (self.spots_of(residence), all.last_mut()) {
                // Most go on from block to block, and so need no sorting.
                (Some(spots), Some(last))
                    if (last.1, last.0.end) == (residence.place, spots.start)
                        && last.0.start < spots.start
                        && spots.start < spots.end =>
                {
                    last.0.end = spots.end;
                }
                (Some(spots), _) => all.push((spots, residence.place)),
                (None, _) => {}
            }
        }
        all.sort_unstable_by_key(|stay| (stay.1, stay.0.start));
        all.dedup_by(|next, first| {
            let continues = next.1 == first.1 && next.0.start <= first.0.end;
            first.0.end = if continues { next.0.end.max(first.0.end) } else { first.0.end };
            continues
        });
        all.sort_by_key(|stay| stay.0.start);
        let (start, mut rest, mut done) = (self.stays.len(), &all[..], 0);
        while let Some(first) = rest.first() {
            done = first.0.start.max(done);
            let begun = rest.split_off(..rest.partition_point(|stay| stay.0.start <= done)).unwrap_or_default();
            if let Some(&(spots, place)) = begun.iter().max_by_key(|stay| stay.0.end).filter(|stay| stay.0.end > done) {
                self.stays.push((Span { start: done, end: spots.end }, place));
                done = spots.end;
            }
        }
        self.scratch = all;
        Span::new(start, self.stays.len())
    }

    fn source(&mut self, value: Value, is_on_entry: bool) -> Option<Source> {
        let stays = match self.known.get(value.index()) {
            Some(&Some(stays)) => stays,
            Some(None) => {
                let stays = self.find_stays(value);
                *self.known[value.index()].insert(stays)
            }
            None => Span::default(),
        };
        let place = look_up(&self.stays[stays.range()], self.spot, &mut self.until).map(Source::Place);
        let is_on_entry = is_on_entry && !self.is_inlined;
        place.or_else(|| {
            let arrival = self.code.tables.arrivals.iter().find(|arrival| is_on_entry && arrival.0 == value)?;
            self.code.description.register(arrival.1).dwarf.map(Source::Entry)
        })
    }

    fn push_slot(&mut self, out: &mut Stream, slot: Slot, offset: i64) -> Option<()> {
        let Code { info, function, tables, .. } = self.code;
        let (facts, layout) = (function.tables.frame.slots[slot.index()], function.frame_plan.layout);
        let anchor = match facts.kind {
            SlotKind::INCOMING => layout.incoming,
            SlotKind::LOCAL if tables.placed[slot.index()] => layout.locals,
            _ => return None,
        };
        let offset = facts.offset.wrapping_add(offset);
        if info.output.frame_space.is_some() {
            self.names_frame = true;
            out.op(dw::DW_OP_addr);
            out.hole(Hole::Frame, info.format.address_size);
            out.add_offset(offset as u64);
        } else if info.output.has_unwind_records && anchor.base == layout.incoming.base {
            out.op(dw::DW_OP_fbreg);
            out.signed(offset.wrapping_add(anchor.offset.wrapping_sub(layout.incoming.offset)));
        } else {
            out.push_register(
                self.code.description.registers().get(anchor.base.index())?.dwarf?,
                offset.wrapping_add(anchor.offset),
            );
        }
        Some(())
    }

    fn slot_size(&self, slot: Slot) -> u64 {
        self.code.function.tables.frame.slots[slot.index()].size
    }

    pub fn push_global(&self, out: &mut Stream, global: GlobalId) -> Option<()> {
        // To name a symbol that the code does not would make the linker look for it.
        let info = self.code.info;
        (info.is_defined[global.index()] && info.module.global(global).thread_local.is_none()).then(|| {
            out.op(dw::DW_OP_addr);
            out.hole(Hole::Global(global), info.format.address_size);
        })
    }

    fn load(&self, out: &mut Stream, size: u64) -> Option<()> {
        match size.cmp(&self.code.info.format.address_size.into()) {
            std::cmp::Ordering::Less => out.bytes.extend([dw::DW_OP_deref_size.0, size as u8]),
            std::cmp::Ordering::Equal => out.op(dw::DW_OP_deref),
            std::cmp::Ordering::Greater => return None,
        }
        Some(())
    }

    fn push_source(&mut self, out: &mut Stream, source: Source) -> Option<()> {
        match source {
            Source::Place(Place::Register(register)) => {
                out.push_register(self.code.description.register(register).dwarf?, 0)
            }
            Source::Place(Place::Slot(slot)) => {
                self.push_slot(out, slot, 0)?;
                self.load(out, self.slot_size(slot))?;
            }
            Source::Entry(number) => {
                let mut register = Stream::default();
                register.register(number);
                out.op(if self.code.info.format.version >= 5 {
                    dw::DW_OP_entry_value
                } else {
                    dw::DW_OP_GNU_entry_value
                });
                out.unsigned(register.bytes.len() as u64);
                out.bytes.extend(register.bytes);
            }
        }
        Some(())
    }

    fn push_steps(&mut self, out: &mut Stream, steps: &[Step], is_on_entry: bool) -> Option<()> {
        for &step in steps {
            match step {
                Step::Integer(value) => {
                    self.source(value, is_on_entry).and_then(|source| self.push_source(out, source))?
                }
                Step::Float(_) | Step::Vector(_) => return None,
                Step::Constant(number) => out.push_constant(number),
                Step::Slot(slot, offset) => self.push_slot(out, slot, offset)?,
                Step::Global(global) => self.push_global(out, GlobalId::new(global as usize))?,
                Step::Load(size) => self.load(out, size.into())?,
                Step::Extend(bits, is_signed) => out.extend(self.code.info.format, bits.into(), is_signed),
                Step::Apply(opcode) => out.op(operation(opcode)?),
                Step::Compare(condition) => out.op(comparison(condition)),
            }
        }
        Some(())
    }

    /// Tries the ways to a part in turn, and only then those that need a value from the function's entry.
    fn first_way(
        &mut self,
        out: &mut Stream,
        part: &Part,
        write: impl Fn(&mut Self, &mut Stream, &[Step], bool) -> Option<()>,
    ) -> Option<()> {
        let (start, tables) = (out.mark(), self.code.tables);
        for is_on_entry in [false, true] {
            for way in part.ways.iter().filter(|way| !way.is_empty()) {
                out.truncate(start);
                if write(self, out, &tables.steps[way.range()], is_on_entry).is_some() {
                    return Some(());
                }
            }
        }
        None
    }

    /// Appends what puts an integer on the stack.
    pub fn push(&mut self, out: &mut Stream, part: &Part) -> Option<()> {
        (part.bits <= 8 * u32::from(self.code.info.format.address_size)).then_some(())?;
        self.first_way(out, part, Self::push_steps)
    }

    /// Appends the location of a part. It `is_whole` if it is all of its variable.
    pub fn locate(&mut self, out: &mut Stream, part: &Part, is_whole: bool) -> Option<()> {
        self.first_way(out, part, |values, out, steps, is_on_entry| {
            let (format, bytes) = (values.code.info.format, u64::from(part.bits / 8));
            let is_bytes = part.bits.is_multiple_of(8);
            match *steps {
                [Step::Constant(number)] => out.constant_value(format, number as u128, part.bits),
                [Step::Float(value)] => values.locate_float(out, value, bytes, is_whole)?,
                [Step::Vector(value)] => match values.source(value, false)? {
                    Source::Place(Place::Slot(slot)) if values.code.description.formats.vectors_are_plain => {
                        values.push_slot(out, slot, 0)?
                    }
                    Source::Place(Place::Register(register)) => {
                        out.register(values.code.description.register(register).dwarf?)
                    }
                    _ => return None,
                },
                [Step::Integer(value)] if is_bytes && let Some(Source::Place(place)) = values.source(value, false) => {
                    values.locate_low_bytes(out, place, bytes)?;
                }
                [Step::Slot(slot, offset), Step::Load(size)] if is_bytes => {
                    let unused = u64::from(size).checked_sub(bytes)?;
                    values.push_slot(out, slot, offset + if format.is_big_endian { unused as i64 } else { 0 })?;
                }
                _ => {
                    (bytes <= format.address_size.into()).then(|| values.push_steps(out, steps, is_on_entry))??;
                    if !is_bytes {
                        out.extend(format, part.bits.into(), false);
                    }
                    out.op(dw::DW_OP_stack_value);
                }
            }
            Some(())
        })
    }

    fn locate_low_bytes(&mut self, out: &mut Stream, place: Place, bytes: u64) -> Option<()> {
        match place {
            Place::Register(register) => {
                self.code.description.register(register).dwarf.map(|number| out.register(number))
            }
            Place::Slot(slot) => {
                let unused = self.slot_size(slot).checked_sub(bytes)?;
                self.push_slot(out, slot, if self.code.info.format.is_big_endian { unused as i64 } else { 0 })
            }
        }
    }

    fn locate_float(&mut self, out: &mut Stream, value: Value, bytes: u64, is_whole: bool) -> Option<()> {
        let Source::Place(place) = self.source(value, false)? else { return None };
        let Code { description, function, info, .. } = self.code;
        let class = function.classes.get(value.index()).and_then(|class| description.classes().get(class.index()));
        let fills = class.is_some_and(|class| u64::from(class.spill_size) == bytes);
        // A debugger knows how a register holds a variable of a floating-point type.
        if fills || description.formats.floats_are_low || is_whole && matches!(place, Place::Register(_)) {
            return self.locate_low_bytes(out, place, bytes);
        }
        (description.formats.floats_are_widened && bytes == 4).then_some(())?;
        let typed = |standard, own| if info.format.version >= 5 { standard } else { own };
        match place {
            Place::Register(register) => {
                out.op(typed(dw::DW_OP_regval_type, dw::DW_OP_GNU_regval_type));
                out.unsigned(description.register(register).dwarf?.into());
            }
            Place::Slot(slot) => {
                self.push_slot(out, slot, 0)?;
                out.bytes.extend([typed(dw::DW_OP_deref_type, dw::DW_OP_GNU_deref_type).0, 8]);
            }
        }
        self.names_floats = true;
        out.hole(Hole::Float(8), 4);
        out.op(typed(dw::DW_OP_convert, dw::DW_OP_GNU_convert));
        out.hole(Hole::Float(4), 4);
        out.op(dw::DW_OP_stack_value);
        Some(())
    }
}

/// What holds at `spot`, of stretches that are in order.
#[inline]
pub(super) fn look_up<T: Copy>(stretches: &[(Span, T)], spot: u32, until: &mut u32) -> Option<T> {
    let &(spots, found) = stretches.get(stretches.partition_point(|stretch| stretch.0.end <= spot))?;
    *until = (*until).min(if spots.start <= spot { spots.end } else { spots.start });
    (spots.start <= spot).then_some(found)
}

fn operation(opcode: Opcode) -> Option<dw::DwOp> {
    Some(match opcode {
        Opcode::ADD => dw::DW_OP_plus,
        Opcode::SUB => dw::DW_OP_minus,
        Opcode::MUL => dw::DW_OP_mul,
        Opcode::AND => dw::DW_OP_and,
        Opcode::OR => dw::DW_OP_or,
        Opcode::XOR => dw::DW_OP_xor,
        Opcode::SHL => dw::DW_OP_shl,
        Opcode::LSHR => dw::DW_OP_shr,
        Opcode::ASHR => dw::DW_OP_shra,
        _ => return None,
    })
}

fn comparison(condition: Condition) -> dw::DwOp {
    use std::cmp::Ordering::{Equal, Greater, Less};
    match [Less, Equal, Greater].map(|order| condition.accepts(Some(order))) {
        [true, false, false] => dw::DW_OP_lt,
        [true, true, false] => dw::DW_OP_le,
        [false, false, true] => dw::DW_OP_gt,
        [false, true, true] => dw::DW_OP_ge,
        [true, false, true] => dw::DW_OP_ne,
        _ => dw::DW_OP_eq,
    }
}
