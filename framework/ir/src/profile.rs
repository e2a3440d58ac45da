//! What a profile says of a function as a whole: whether it is hot, cold or neither.

use crate::{Attribute, InstructionId, Metadata, Module, View};

/// In millionths of all that ran: the blocks that make up the first share are hot, and those beyond the second cold.
const HOT_SHARE: u64 = 990_000;
const COLD_SHARE: u64 = 999_999;

/// The counts that divide the blocks of a profiled program.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    least_hot: u64,
    most_cold: u64,
}

impl Module<'_> {
    /// What the module flag `ProfileSummary` says. It is a hint, so one that cannot be decoded says nothing.
    pub fn thresholds(&self) -> Option<Thresholds> {
        let view = self.view();
        let (_, Metadata::Tuple(fields)) = self.flags().ok()?.iter().find(|flag| flag.0 == "ProfileSummary")? else {
            return None;
        };
        let rows = fields.iter().flatten().find_map(|&field| match &view.tuple(field).ok()?[..] {
            [Metadata::String(key), Metadata::Tuple(rows)] if key == b"DetailedSummary" => Some(rows.clone()),
            _ => None,
        })?;
        // Each row has a share, and the least count among the blocks that make it up.
        let count_at = |wanted| {
            rows.iter().flatten().find_map(|&row| match view.tuple(row).ok()?[..] {
                [Metadata::Integer { value: share, .. }, Metadata::Integer { value, .. }, ..] => {
                    (share >= wanted).then_some(value)
                }
                _ => None,
            })
        };
        Some(Thresholds { least_hot: count_at(HOT_SHARE)?, most_cold: count_at(COLD_SHARE)? })
    }
}

impl View<'_> {
    /// The word after `.text.` in the name of the function's section, by which the linker gathers its like.
    pub fn section_prefix(&self, thresholds: Option<Thresholds>) -> Option<Vec<u8>> {
        let (marks, function) = (self.body.marks(), self.module.global(self.body.function()).function()?);
        if let Some(prefix) = &marks.section_prefix {
            return Some(prefix.to_vec());
        }
        let judged = thresholds.zip(marks.entry_count).map(|(thresholds, entries)| {
            let ids = (0..self.body.instructions().len()).map(InstructionId::new);
            let branches = ids.filter(|&id| entries != 0 && self.body.instruction(id).opcode.is_terminator());
            let counts = branches.filter_map(|id| Some(self.branch_weights(id)?.into_iter().map(u64::from).sum()));
            let most = counts.fold(entries, u64::max);
            (most >= thresholds.least_hot && most != 0, most <= thresholds.most_cold)
        });
        let ((is_hot, is_cold), attributes) = (judged.unwrap_or_default(), function.attributes().function());
        if is_hot || attributes.has(Attribute::HOT) {
            Some(b"hot".into())
        } else {
            (is_cold || attributes.has(Attribute::COLD)).then(|| b"unlikely".into())
        }
    }
}
