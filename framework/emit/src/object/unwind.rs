//! `.eh_frame`. Each worker writes its function's record, which points back to a header that joining adds.

use gimli::constants as dwarf;
use tenon_abi::{SectionFlags, UnwindRule};
use tenon_ir::GlobalId;

use super::part::{Encoder, Key, Place};
use crate::assembly::{INDIRECT, RELATIVE};
use crate::exceptions::{signed, unsigned};
use crate::sink::{Handler, LocalKind, Name, Section, Sink};

/// The record of the code that is being written. Its rules count code and stack in single bytes.
pub(super) struct OpenRecord {
    start: Place,
    /// The offset that the rules have advanced to.
    reached: u64,
    handler: Option<Handler>,
    rules: Vec<u8>,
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

    fn distance_to(&mut self, symbol: Key) {
        self.data(4, symbol, Key::At(self.here()), 0);
    }

    /// Writes one entry of `.eh_frame`, which `contents` fills after its length.
    fn entry(&mut self, label: Option<Name<'_>>, contents: impl FnOnce(&mut Self)) {
        let previous = self.current;
        self.section(&Section::new(".eh_frame", SectionFlags::NONE), 4);
        label.into_iter().for_each(|label| self.define(label));
        let start = self.offset() as usize;
        self.word(0);
        contents(self);
        self.zeros(self.offset().wrapping_neg() % 4);
        let (format, length) = (self.format, self.offset() - start as u64 - 4);
        if let Some(field) = self.piece().bytes.get_mut(start..start + 4) {
            format.store(field, length);
        }
        self.current = previous;
    }

    /// Writes the header that functions with this personality routine share.
    pub fn write_unwind_header(&mut self, routine: Option<GlobalId>) {
        let facts = self.format.facts;
        self.entry(Some(header_label(routine)), |this| {
            this.word(0);
            this.bytes(if routine.is_some() { b"\x01zPLR\0" } else { b"\x01zR\0" });
            // The factors for code and for the stack are 1 and -1.
            this.bytes(&[1, 0x7f, facts.return_address as u8]);
            match routine {
                Some(routine) => {
                    this.bytes(&[7, INDIRECT]);
                    let pointer = this.key(Name::External(&this.emitter.personality_pointer(routine)));
                    this.distance_to(pointer);
                    this.bytes(&[RELATIVE, RELATIVE]);
                }
                None => this.bytes(&[1, RELATIVE]),
            }
            let pushed = i64::from(facts.pushed_bytes);
            write_rule(&mut this.piece().bytes, UnwindRule::FRAME_ADDRESS, facts.stack_pointer, pushed);
            if pushed != 0 {
                write_rule(&mut this.piece().bytes, UnwindRule::SAVED_AT, facts.return_address, -pushed);
            }
        });
    }

    pub(super) fn open_record(&mut self, handler: Option<Handler>) {
        let start = self.here();
        if self.record.replace(OpenRecord { start, reached: start.offset, handler, rules: Vec::new() }).is_some() {
            self.check(Err("an unwind record starts within another".into()));
        }
    }

    pub(super) fn add_rule(&mut self, rule: UnwindRule, register: u16, number: i64) {
        let here = self.here();
        let Some(record) = self.record.as_mut().filter(|record| record.start.piece == here.piece) else {
            return self.check(Err("an unwind rule lies outside its record".into()));
        };
        match here.offset - std::mem::replace(&mut record.reached, here.offset) {
            0 => {}
            step @ ..64 => record.rules.push(dwarf::DW_CFA_advance_loc.0 | step as u8),
            step @ ..256 => record.rules.extend([dwarf::DW_CFA_advance_loc1.0, step as u8]),
            step => {
                let mut bytes = [dwarf::DW_CFA_advance_loc4.0; 5];
                self.format.store(&mut bytes[1..], step);
                record.rules.extend(bytes);
            }
        }
        write_rule(&mut record.rules, rule, register, number);
    }

    pub(super) fn close_record(&mut self) {
        let end = self.here();
        let Some(OpenRecord { start, handler, rules, .. }) =
            self.record.take().filter(|open| open.start.piece == end.piece)
        else {
            return self.check(Err("an unwind record ends in a section where it did not start".into()));
        };
        self.part.has_plain_records |= handler.is_none();
        self.entry(None, |this| {
            let header = this.key(header_label(handler.map(|handler| handler.routine)));
            this.data(4, Key::At(this.here()), header, 0);
            this.distance_to(Key::At(start));
            this.word(end.offset - start.offset);
            this.bytes(&[if handler.is_some() { 4 } else { 0 }]);
            if let Some(handler) = handler {
                let table = this.key(handler.table);
                this.distance_to(table);
            }
            this.bytes(&rules);
        });
    }
}
