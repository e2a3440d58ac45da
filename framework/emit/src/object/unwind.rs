//! `.eh_frame`. Each worker writes its function's record, which points back to a header that joining adds.

use gimli::constants as dwarf;
use tenon_abi::{SectionFlags, UnwindFact, UnwindRule};
use tenon_ir::GlobalId;

use super::part::{Encoder, Key, Place};
use crate::assembly::{INDIRECT, RELATIVE};
use crate::exceptions::{signed, unsigned};
use crate::sink::{Handler, LocalKind, Name, Section, Sink};

/// `DW_EH_PE_omit`.
const OMITTED: u8 = 0xff;

/// Most entries fit in so many bytes.
const USUAL_ENTRY: usize = 48;

/// A symbol, and the `DW_EH_PE` encoding of its address.
type Pointer = (u8, Key);

/// What a record's header says, and its exception table.
#[derive(Clone, Copy, Default)]
struct Facts {
    is_simple: bool,
    is_signal_frame: bool,
    return_column: Option<u8>,
    personality: Option<Pointer>,
    table: Option<Pointer>,
}

/// The record of the code that is being written. Its rules count code and stack in single bytes.
#[derive(Clone)]
pub(super) struct OpenRecord {
    pub start: Place,
    /// Each offset at which rules take effect, and where those start in `rules`.
    pub steps: Vec<(u64, usize)>,
    rules: Vec<u8>,
    facts: Facts,
    /// The personality routine that tells which shared header it has. Assembly text can make it need one of its own.
    shared_header: Option<Option<GlobalId>>,
    frame_address: (u16, i64),
    remembered: Vec<(u16, i64)>,
}

/// The label of the header for functions with this personality routine, or with none.
fn header_label(routine: Option<GlobalId>) -> Name<'static> {
    Name::Local(LocalKind::UnwindHeader, routine.map_or(u32::MAX, |id| id.index() as u32), 0)
}

fn write_rule(bytes: &mut Vec<u8>, rule: UnwindRule, register: u16, number: i64) {
    let register = usize::from(register);
    if rule == UnwindRule::SAVED_AT && register < 64 && number <= 0 {
        bytes.push(dwarf::DW_CFA_offset.0 | register as u8);
        return unsigned(bytes, number.unsigned_abs() as usize);
    }
    let operation = match rule {
        UnwindRule::FRAME_ADDRESS if number >= 0 => dwarf::DW_CFA_def_cfa,
        UnwindRule::FRAME_ADDRESS => dwarf::DW_CFA_def_cfa_sf,
        UnwindRule::SAVED_AT => dwarf::DW_CFA_offset_extended_sf,
        UnwindRule::SAVED_IN => dwarf::DW_CFA_register,
        _ => dwarf::DW_CFA_restore_extended,
    };
    bytes.push(operation.0);
    unsigned(bytes, register);
    match operation {
        dwarf::DW_CFA_def_cfa | dwarf::DW_CFA_register => unsigned(bytes, number as usize),
        dwarf::DW_CFA_restore_extended => {}
        _ => signed(bytes, number.wrapping_neg()),
    }
}

impl Encoder<'_> {
    fn word(&mut self, number: u64) {
        let mut bytes = [0; 4];
        self.format.store(&mut bytes, number);
        self.bytes(&bytes);
    }

    /// The size of an address in this encoding, if it is one that relocations can give.
    fn pointer_size(&self, encoding: u8) -> Option<u32> {
        match encoding & !(dwarf::DW_EH_PE_indirect.0 | dwarf::DW_EH_PE_pcrel.0) {
            0 => Some(self.emitter.pointer_size()),
            form @ (2..=4 | 10..=12) => Some(1 << (form % 8 - 1)),
            _ => None,
        }
    }

    fn pointer(&mut self, (encoding, symbol): Pointer) {
        let from = if encoding & dwarf::DW_EH_PE_pcrel.0 != 0 { Key::At(self.here()) } else { Key::Nothing };
        self.data(self.pointer_size(encoding).unwrap_or(4), symbol, from, 0);
    }

    /// Writes one entry of `.eh_frame`, which `contents` fills after its length.
    fn entry(&mut self, label: Option<Name<'_>>, contents: impl FnOnce(&mut Self)) {
        let previous = self.current;
        self.section(&Section::new(".eh_frame", SectionFlags::NONE), 4);
        label.into_iter().for_each(|label| self.define(label));
        let start = self.offset() as usize;
        self.piece().bytes.reserve(USUAL_ENTRY);
        self.word(0);
        contents(self);
        self.zeros(self.offset().wrapping_neg() % 4);
        let (format, length) = (self.format, self.offset() - start as u64 - 4);
        if let Some(field) = self.piece().bytes.get_mut(start..start + 4) {
            format.store(field, length);
        }
        self.current = previous;
    }

    /// The facts of a function with this personality routine and exception table.
    fn facts(&mut self, handler: Option<Handler>) -> Facts {
        let Some(Handler { routine, table }) = handler else { return Facts::default() };
        let (routine, table) = (self.key(Name::External(&self.emitter.personality_pointer(routine))), self.key(table));
        Facts { personality: Some((INDIRECT, routine)), table: Some((RELATIVE, table)), ..Facts::default() }
    }

    /// Writes the header that functions with this personality routine share.
    pub fn write_unwind_header(&mut self, routine: Option<GlobalId>) {
        let facts = self.facts(routine.map(|routine| Handler { routine, table: header_label(None) }));
        self.write_header(Some(header_label(routine)), facts);
    }

    fn write_header(&mut self, label: Option<Name<'_>>, facts: Facts) -> Place {
        let (format, mut start) = (self.format.facts, self.here());
        self.entry(label, |this| {
            start = Place { offset: this.offset() - 4, ..this.here() };
            this.word(0);
            this.bytes(b"\x01z");
            let (has_routine, has_table) = (facts.personality.is_some(), facts.table.is_some());
            let letters = [(has_routine, b'P'), (has_table, b'L'), (true, b'R'), (facts.is_signal_frame, b'S')];
            this.piece().bytes.extend(letters.iter().filter(|letter| letter.0).map(|letter| letter.1));
            // The factors for code and for the stack are 1 and -1.
            this.bytes(&[0, 1, 0x7f, facts.return_column.unwrap_or(format.return_address as u8)]);
            let routine_size = facts.personality.and_then(|routine| this.pointer_size(routine.0));
            this.bytes(&[routine_size.map_or(0, |size| size as u8 + 1) + u8::from(has_table) + 1]);
            if let Some(routine) = facts.personality {
                this.bytes(&[routine.0]);
                this.pointer(routine);
            }
            this.piece().bytes.extend(facts.table.map(|table| table.0).into_iter().chain([RELATIVE]));
            let pushed = i64::from(format.pushed_bytes);
            if !facts.is_simple {
                write_rule(&mut this.piece().bytes, UnwindRule::FRAME_ADDRESS, format.stack_pointer, pushed);
            }
            if !facts.is_simple && pushed != 0 {
                write_rule(&mut this.piece().bytes, UnwindRule::SAVED_AT, format.return_address, -pushed);
            }
        });
        start
    }

    fn record_position(&self) -> Option<usize> {
        self.records.iter().position(|record| record.start.piece as usize == self.current)
    }

    /// The open records, for a change that an attempt may take back.
    fn records_mut(&mut self) -> &mut Vec<OpenRecord> {
        if let Some(attempt) = &mut self.attempt {
            attempt.records.get_or_insert_with(|| self.records.clone());
        }
        &mut self.records
    }

    /// The current piece's record, ready for rules that hold from here on.
    fn advanced_record(&mut self) -> Option<&mut OpenRecord> {
        let (Some(position), offset) = (self.record_position(), self.offset()) else {
            self.check(Err("an unwind rule lies outside its record".into()));
            return None;
        };
        let record = &mut self.records_mut()[position];
        if record.steps.last().is_none_or(|last| last.0 != offset) {
            record.steps.push((offset, record.rules.len()));
        }
        Some(record)
    }

    pub(super) fn open_record(&mut self, handler: Option<Handler>) {
        if self.record_position().is_some() {
            return self.check(Err("an unwind record starts within another".into()));
        }
        let (start, facts) = (self.here(), self.facts(handler));
        let (steps, rules, remembered) = (Vec::with_capacity(16), Vec::with_capacity(64), Vec::new());
        let shared_header = Some(handler.map(|handler| handler.routine));
        let frame_address = (self.format.facts.stack_pointer, self.format.facts.pushed_bytes.into());
        self.records_mut().push(OpenRecord { start, steps, rules, facts, shared_header, frame_address, remembered });
    }

    pub(super) fn frame_address(&self) -> Option<(u16, i64)> {
        self.record_position().map(|position| self.records[position].frame_address)
    }

    pub(super) fn add_rule(&mut self, rule: UnwindRule, register: u16, number: i64) {
        let Some(record) = self.advanced_record() else { return };
        write_rule(&mut record.rules, rule, register, number);
        if rule == UnwindRule::FRAME_ADDRESS {
            record.frame_address = (register, number);
        }
    }

    pub(super) fn add_raw_rules(&mut self, bytes: &[u8]) {
        let Some(record) = self.advanced_record() else { return };
        record.rules.extend_from_slice(bytes);
        if bytes == [dwarf::DW_CFA_remember_state.0] {
            record.remembered.push(record.frame_address);
        } else if bytes == [dwarf::DW_CFA_restore_state.0] {
            record.frame_address = record.remembered.pop().unwrap_or(record.frame_address);
        }
    }

    pub(super) fn state_unwind_fact(
        &mut self,
        fact: UnwindFact,
        number: u8,
        symbol: Option<Name<'_>>,
    ) -> Result<(), String> {
        let pointer = symbol.filter(|_| number != OMITTED).map(|symbol| (number, self.key(symbol)));
        if pointer.is_some() && self.pointer_size(number).is_none() {
            return Err(format!("an unwind record cannot hold an address in the encoding {number:#x}"));
        }
        let Some(record) = self.advanced_record() else { return Ok(()) };
        record.shared_header = None;
        match fact {
            UnwindFact::SIMPLE => record.facts.is_simple = true,
            UnwindFact::SIGNAL_FRAME => record.facts.is_signal_frame = true,
            UnwindFact::RETURN_COLUMN => record.facts.return_column = Some(number),
            UnwindFact::PERSONALITY => record.facts.personality = pointer,
            UnwindFact::EXCEPTION_TABLE => record.facts.table = pointer,
            _ => return Err(format!("the target stated {fact:?}, which this host does not know")),
        }
        Ok(())
    }

    /// Appends the distance between two offsets of a piece. If it may yet shrink, that takes relocations.
    fn distance(&mut self, size: u32, piece: u32, from: u64, to: u64) {
        if self.part.pieces[piece as usize].is_rigid(from, to) {
            let mut bytes = [0; 4];
            self.format.store(&mut bytes[..size as usize], to - from);
            return self.bytes(&bytes[..size as usize]);
        }
        self.data(size, Key::At(Place { piece, offset: to }), Key::At(Place { piece, offset: from }), 0);
    }

    fn advance(&mut self, piece: u32, from: u64, to: u64) {
        let (operation, size) = match to - from {
            0 => return,
            step @ 1..64 if self.part.pieces[piece as usize].is_rigid(from, to) => {
                return self.bytes(&[dwarf::DW_CFA_advance_loc.0 | step as u8]);
            }
            1..256 => (dwarf::DW_CFA_advance_loc1, 1),
            256..65536 => (dwarf::DW_CFA_advance_loc2, 2),
            _ => (dwarf::DW_CFA_advance_loc4, 4),
        };
        self.bytes(&[operation.0]);
        self.distance(size, piece, from, to);
    }

    pub(super) fn close_record(&mut self) {
        let Some(position) = self.record_position() else {
            return self.check(Err("an unwind record ends in a section where it did not start".into()));
        };
        let (end, OpenRecord { start, steps, rules, facts, shared_header, .. }) =
            (self.offset(), self.records_mut().swap_remove(position));
        self.freeze();
        self.part.has_plain_records |= shared_header == Some(None);
        let header = match shared_header {
            Some(routine) => self.key(header_label(routine)),
            None => Key::At(self.write_header(None, facts)),
        };
        self.entry(None, |this| {
            this.data(4, Key::At(this.here()), header, 0);
            this.pointer((RELATIVE, Key::At(start)));
            this.distance(4, start.piece, start.offset, end);
            this.bytes(&[facts.table.and_then(|table| this.pointer_size(table.0)).unwrap_or(0) as u8]);
            facts.table.into_iter().for_each(|table| this.pointer(table));
            let mut reached = start.offset;
            for (index, &(offset, first)) in steps.iter().enumerate() {
                this.advance(start.piece, std::mem::replace(&mut reached, offset), offset);
                this.bytes(&rules[first..steps.get(index + 1).map_or(rules.len(), |next| next.1)]);
            }
        });
    }
}
