//! Output that can be taken back, so that an assembler can read its text again once it knows where the labels are.

use super::part::{Encoder, Piece};
use super::unwind::OpenRecord;
use crate::sink::LocalKind;

/// What an [`Encoder`] held when an attempt started. Nearly every attempt is kept, so pieces and unwind records are
/// noted only when it comes to change them.
pub(super) struct Attempt {
    current: usize,
    piece_count: usize,
    /// The lengths of the part's definitions, facts, fixups and versions.
    lengths: [usize; 4],
    has_plain_records: bool,
    failure: Option<String>,
    /// Pieces without their bytes, each with its number and the length of those.
    pieces: Vec<(usize, usize, Piece)>,
    /// The part's own labels that it has defined.
    pub labels: Vec<(LocalKind, usize)>,
    pub records: Option<Vec<OpenRecord>>,
}

impl Encoder<'_> {
    pub(super) fn start_attempt(&mut self) {
        let part = &self.part;
        self.attempt = Some(Box::new(Attempt {
            current: self.current,
            piece_count: part.pieces.len(),
            lengths: [part.definitions.len(), part.facts.len(), part.fixups.len(), part.versions.len()],
            has_plain_records: part.has_plain_records,
            failure: self.failure.clone(),
            pieces: Vec::new(),
            labels: Vec::new(),
            records: None,
        }));
        self.note_piece(self.current);
    }

    /// Comes before a piece is entered.
    pub(super) fn note_piece(&mut self, index: usize) {
        if let Some(attempt) = self.attempt.as_mut().filter(|attempt| index < attempt.piece_count) {
            let piece = &self.part.pieces[index];
            attempt.pieces.push((index, piece.bytes.len(), piece.without_contents()));
        }
    }

    pub(super) fn end_attempt(&mut self, keeps: bool) {
        let Some(attempt) = self.attempt.take().filter(|_| !keeps) else { return };
        let (part, [definitions, facts, fixups, versions]) = (&mut self.part, attempt.lengths);
        for piece in part.pieces.drain(attempt.piece_count..) {
            self.later_pieces.remove(&(piece.section, piece.subsection));
        }
        for (index, length, before) in attempt.pieces.into_iter().rev() {
            let mut bytes = std::mem::take(&mut part.pieces[index].bytes);
            bytes.truncate(length);
            part.pieces[index] = Piece { bytes, ..before };
        }
        part.definitions.truncate(definitions);
        part.facts.truncate(facts);
        part.fixups.truncate(fixups);
        part.versions.truncate(versions);
        part.has_plain_records = attempt.has_plain_records;
        attempt.labels.into_iter().for_each(|(kind, index)| self.own[kind as usize][index] = None);
        if let Some(records) = attempt.records {
            self.records = records;
        }
        (self.current, self.failure) = (attempt.current, attempt.failure);
    }
}
