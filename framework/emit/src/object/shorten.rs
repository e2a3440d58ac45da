//! Instructions that get shorter after they are encoded: branches that the host replaces once it knows their distances,
//! the padding in front of loops, and those that the linker may relax.
//!
//! All happen only in a function's own piece, and only from its `frozen` offset on. What lies before that stays as it
//! is, since padding or a finished unwind record has counted its bytes. Distances only ever shrink, so a branch that
//! reaches its label goes on doing so.

use tenon_abi::{Relaxation, ShortForm};
use tenon_machine::Failure;

use super::part::{Encoder, Key, Place};
use crate::sink::LocalKind;

/// Each round shortens the branches that the one before brought into range. Later ones would find almost none.
const ROUNDS: usize = 3;

/// A branch that has a short form.
struct Branch {
    fixup: usize,
    form: ShortForm,
    at: u64,
    to: u64,
    /// How many such branches lie before its label.
    before_label: usize,
    is_short: bool,
}

impl Branch {
    fn saving(&self) -> u64 {
        (self.form.long_size - self.form.size).into()
    }
}

/// Padding of `size` bytes, of which only as many stay as bring the code after it to a multiple of `alignment`.
pub(super) struct Gap {
    at: u64,
    size: usize,
    alignment: usize,
}

/// The offset of each branch or gap that was shortened, and the bytes that it and all before it saved.
#[derive(Default)]
pub(crate) struct Savings(Vec<(u64, u64)>);

impl Savings {
    /// Where the instruction that started at `offset` now does.
    fn moved(&self, offset: u64) -> u64 {
        let count = self.0.partition_point(|saving| saving.0 < offset);
        offset - count.checked_sub(1).map_or(0, |last| self.0[last].1)
    }

    /// The same for offsets that are in order.
    pub fn move_all(&self, offsets: &mut [u64]) {
        let (mut rest, mut saved) = (self.0.iter().peekable(), 0);
        for offset in offsets {
            while let Some(saving) = rest.next_if(|saving| saving.0 < *offset) {
                saved = saving.1;
            }
            *offset -= saved;
        }
    }

    fn apply(&self, place: &mut Place) {
        if place.piece == 0 {
            place.offset = self.moved(place.offset);
        }
    }

    /// The same for places that are mostly in order, where each search can go on from the last.
    fn apply_to_rising<'p>(&self, places: impl Iterator<Item = &'p mut Place>) {
        let (mut count, mut last, mut saved) = (0, 0, 0);
        for place in places.filter(|place| place.piece == 0) {
            if place.offset < last {
                self.apply(place);
                continue;
            }
            last = place.offset;
            while let Some(saving) = self.0.get(count).filter(|saving| saving.0 < last) {
                (count, saved) = (count + 1, saving.1);
            }
            place.offset = last - saved;
        }
    }
}

/// Decides which of `branches`, which are in order, are short.
fn choose(branches: &mut [Branch]) {
    let mut saved = vec![0; branches.len() + 1];
    for _ in 0..ROUNDS {
        let mut has_changed = false;
        for (index, branch) in branches.iter_mut().enumerate().filter(|(_, branch)| !branch.is_short) {
            let own = if branch.before_label > index { branch.saving() } else { 0 };
            let distance = (branch.to - saved[branch.before_label] - own).abs_diff(branch.at - saved[index]);
            branch.is_short = distance < branch.form.range.into();
            has_changed |= branch.is_short;
        }
        if !has_changed {
            return;
        }
        for (index, branch) in branches.iter().enumerate() {
            saved[index + 1] = saved[index] + if branch.is_short { branch.saving() } else { 0 };
        }
    }
}

impl Encoder<'_> {
    /// The fixup of the instruction that comes next, if that is in the function's own piece.
    fn next_fixup(&self) -> Result<Option<usize>, Failure> {
        let last = self.part.fixups.len().checked_sub(1).filter(|&last| self.part.fixups[last].at == self.here());
        let last = last.ok_or_else(|| Failure::plugin("it relaxed an instruction that has no relocation"))?;
        Ok((self.current == 0 && self.attempt.is_none()).then_some(last))
    }

    pub(super) fn let_linker_relax(&mut self, relaxation: Relaxation) -> Result<(), Failure> {
        self.relaxable.extend(self.next_fixup()?);
        self.part.relaxation = Some(relaxation);
        Ok(())
    }

    pub(super) fn offer_short_form(&mut self, form: ShortForm) -> Result<(), Failure> {
        if !(1..form.long_size.min(9)).contains(&form.size) {
            return Err(Failure::plugin("it offered a short form that is not shorter"));
        }
        self.short_forms.extend(self.next_fixup()?.map(|fixup| (fixup, form)));
        Ok(())
    }

    fn branches(&mut self) -> Vec<Branch> {
        let (piece, mut free) = (&self.part.pieces[0], self.part.pieces[0].frozen);
        let branch = |(index, form): (usize, ShortForm)| {
            let fixup = &self.part.fixups[index];
            let Key::Own(LocalKind::Label, label) = fixup.symbol else { return None };
            let to = (*self.own[LocalKind::Label as usize].get(label as usize)?)?;
            let (at, end) = (fixup.at.offset, fixup.at.offset + u64::from(form.long_size));
            (to.piece == 0 && fixup.addend == 0 && at >= free && end <= piece.bytes.len() as u64).then(|| {
                free = end;
                Branch { fixup: index, form, at, to: to.offset, before_label: 0, is_short: false }
            })
        };
        let mut branches = Vec::with_capacity(self.short_forms.len());
        branches.extend(self.short_forms.drain(..).filter_map(branch));
        for index in 0..branches.len() {
            branches[index].before_label = branches.partition_point(|other| other.at < branches[index].to);
        }
        branches
    }

    /// Brings the code that follows to a multiple of `alignment` bytes, unless it is frozen before it settles.
    pub fn align_loop(&mut self, alignment: u64) {
        let size = alignment.saturating_sub(self.format.facts.padding_size.max(1).into());
        if self.current == 0 && size != 0 {
            self.gaps.push(Gap { at: self.offset(), size: size as usize, alignment: alignment as usize });
            let piece = &mut self.part.pieces[0];
            piece.alignment = piece.alignment.max(alignment);
            let padded = piece.pad(&self.format, size);
            self.check(padded);
        }
    }

    fn shorten(&mut self) -> Savings {
        let mut branches = self.branches();
        let mut savings = Savings(Vec::with_capacity(branches.len() + self.gaps.len()));
        choose(&mut branches);
        let (piece, mut done, mut saved, mut outcome) = (&mut self.part.pieces[0], 0, 0, Ok(()));
        let mut branches = branches.into_iter().filter(|branch| branch.is_short).peekable();
        let mut gaps = std::mem::take(&mut self.gaps).into_iter().filter(|gap| gap.at >= piece.frozen).peekable();
        loop {
            let gap = gaps.next_if(|gap| branches.peek().is_none_or(|branch| gap.at < branch.at));
            let Some(at) = gap.as_ref().map(|gap| gap.at).or(branches.peek().map(|branch| branch.at)) else { break };
            let start = at as usize;
            piece.bytes.copy_within(done..start, done - saved);
            let (room, mut sizes) = (&mut piece.bytes[start - saved..], (0, 0));
            if let Some(Gap { size, alignment, .. }) = gap {
                sizes = (size, ((start - saved).wrapping_neg() & (alignment - 1)).min(size));
                outcome = outcome.and(self.format.pad(&mut room[..sizes.1]));
            } else if let Some(Branch { fixup, form, .. }) = branches.next() {
                sizes = (form.long_size.into(), form.size.into());
                room[..sizes.1].copy_from_slice(&form.bytes[..sizes.1]);
                self.part.fixups[fixup].number = form.relocation;
            }
            (done, saved) = (start + sizes.0, saved + sizes.0 - sizes.1);
            savings.0.push((at, saved as u64));
        }
        piece.bytes.drain(done - saved..done);
        self.check(outcome);
        savings
    }

    /// Follows the last instruction of a function. It moves every place that the encoder holds.
    pub fn settle_code(&mut self) -> Savings {
        let savings =
            if self.short_forms.is_empty() && self.gaps.is_empty() { Savings::default() } else { self.shorten() };
        let part = &mut self.part;
        if !savings.0.is_empty() {
            self.own.iter_mut().flatten().flatten().for_each(|place| savings.apply(place));
            part.definitions.iter_mut().for_each(|definition| savings.apply(&mut definition.1));
            part.facts.iter_mut().for_each(|fact| savings.apply(&mut fact.2));
            savings.apply_to_rising(part.fixups.iter_mut().map(|fixup| &mut fixup.at));
            for record in self.records.iter_mut().filter(|record| record.start.piece == 0) {
                savings.apply(&mut record.start);
                record.steps.iter_mut().for_each(|step| step.0 = savings.moved(step.0));
            }
        }
        for index in self.relaxable.drain(..) {
            let (fixup, piece) = (&mut part.fixups[index], &mut part.pieces[0]);
            fixup.is_relaxable = fixup.at.offset >= piece.frozen;
            piece.relaxable.extend(fixup.is_relaxable.then_some(fixup.at.offset));
        }
        savings
    }

    /// How far the function's code has got.
    #[inline]
    pub fn code_size(&self) -> u64 {
        self.part.pieces[0].size()
    }

    /// The offsets in the function's code at which the linker may delete bytes.
    pub fn relaxable_offsets(&self) -> &[u64] {
        &self.part.pieces[0].relaxable
    }
}
