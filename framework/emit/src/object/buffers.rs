//! The lists that grow while a function is encoded. A worker keeps them, and the function's part gets copies that just fit.

use std::mem::{swap, take};

use tenon_abi::ShortForm;
use tenon_machine::Failure;

use super::part::{Encoder, Fixup, Part, Place};

/// After more bytes of code than this, the lists are not kept.
const LARGEST_KEPT: usize = 16 << 10;

/// All are empty.
#[derive(Default)]
pub(crate) struct Buffers {
    code: Vec<u8>,
    fixups: Vec<Fixup>,
    own: [Vec<Option<Place>>; 3],
    short_forms: Vec<(usize, ShortForm)>,
}

impl Encoder<'_> {
    fn exchange(&mut self, buffers: &mut Buffers) {
        swap(&mut self.part.pieces[0].bytes, &mut buffers.code);
        swap(&mut self.part.fixups, &mut buffers.fixups);
        swap(&mut self.own, &mut buffers.own);
        swap(&mut self.short_forms, &mut buffers.short_forms);
    }

    /// Has a new encoder fill `buffers`, with room for so many `bytes` of code.
    pub fn start_function(&mut self, buffers: &mut Buffers, bytes: usize) {
        self.exchange(buffers);
        self.part.pieces[0].bytes.reserve(bytes + 16);
    }

    /// As `finish`, and gives the buffers back.
    pub fn finish_function(mut self, buffers: &mut Buffers) -> Result<Part, Failure> {
        self.settle()?;
        if self.part.pieces[0].bytes.len() <= LARGEST_KEPT {
            self.exchange(buffers);
            (self.part.pieces[0].bytes, self.part.fixups) = (buffers.code.clone(), buffers.fixups.clone());
            buffers.code.clear();
            buffers.fixups.clear();
            buffers.own.iter_mut().for_each(Vec::clear);
            buffers.short_forms.clear();
        }
        // It lives until the whole module is compiled.
        let mut part = take(&mut self.part);
        part.fixups.shrink_to_fit();
        part.definitions.shrink_to_fit();
        part.facts.shrink_to_fit();
        part.pieces.shrink_to_fit();
        part.pieces.iter_mut().for_each(|piece| piece.bytes.shrink_to_fit());
        Ok(part)
    }
}
