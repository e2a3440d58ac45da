//! Where to cut a variable.

use tenon_ir::{InstructionId, Type, TypeId};

use super::{Access, Splitter};
use crate::pieces::WIDEST;

/// A run of bytes that are only copied becomes scalars if it is no longer than this.
const LONGEST_GAP: u64 = 32;
/// A variable stays whole if its copies and fills would come to more scalar accesses than this, on average.
const LONGEST_COPY: usize = 48;

/// Bytes of a variable.
#[derive(Clone, Copy)]
pub(super) struct Slice {
    pub start: u64,
    pub end: u64,
    /// Its type and its own `alloca`, unless it stays in the variable.
    pub scalar: Option<(TypeId, InstructionId)>,
}

type Plan = Vec<(u64, u64, Option<TypeId>)>;

impl Splitter<'_, '_> {
    /// Makes the slices of a variable, and adds the `alloca`s of the scalar ones to `scalars`.
    pub(super) fn cut(&mut self, number: usize, scalars: &mut Vec<InstructionId>) {
        let variable = &mut self.variables[number];
        let (mut accesses, filled) = (std::mem::take(&mut variable.accesses), std::mem::take(&mut variable.filled));
        let mut cuts: Vec<u64> = filled.iter().flat_map(|&(start, end)| [start, end]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        accesses.sort_by_key(|access| (access.start, std::cmp::Reverse(access.end)));
        let (mut plan, mut done, mut rest) = (Plan::new(), 0, &accesses[..]);
        while let Some(first) = rest.first() {
            let (mut end, mut count) = (first.end, 1);
            while let Some(next) = rest.get(count).filter(|next| next.start < end) {
                (end, count) = (end.max(next.end), count + 1);
            }
            self.plan_gap(&mut plan, &cuts, done, first.start);
            self.plan_overlapping(&mut plan, &cuts, &rest[..count], end);
            (done, rest) = (end, &rest[count..]);
        }
        self.plan_gap(&mut plan, &cuts, done, u64::MAX);

        let position = |offset| plan.partition_point(|slice| slice.1 <= offset);
        let copied: usize = filled.iter().map(|&(start, end)| position(end) - position(start)).sum();
        // What is left of a variable would be cut again and again.
        let has_rest = plan.iter().any(|slice| slice.2.is_none());
        let is_worthless = plan.iter().all(|slice| slice.2.is_none()) || accesses.is_empty() && has_rest;
        if is_worthless || copied > LONGEST_COPY * filled.len() {
            return;
        }
        for (start, end, ty) in plan {
            let scalar = ty.map(|ty| (ty, self.add_variable(ty, 1)));
            scalars.extend(scalar.map(|scalar| scalar.1));
            self.variables[number].slices.push(Slice { start, end, scalar });
        }
    }

    /// Plans the bytes between two groups of accesses, as far as copies reach.
    fn plan_gap(&mut self, plan: &mut Plan, cuts: &[u64], start: u64, end: u64) {
        let (Some(&first), Some(&last)) = (cuts.first(), cuts.last()) else { return };
        let (mut start, end) = (start.max(first), end.min(last));
        let word = u64::from(self.module.layout().pointer_bits(0) / 8).max(4);
        let is_short = end.saturating_sub(start) <= LONGEST_GAP;
        while start < end {
            let limit = end.min(cuts[cuts.partition_point(|&cut| cut <= start)]);
            let size = if is_short {
                (1 << (limit - start).ilog2()).min(1 << (start | word).trailing_zeros())
            } else {
                end - start
            };
            plan.push((start, start + size, is_short.then(|| self.integer_type(8 * size as u32))));
            start += size;
        }
    }

    /// Plans the bytes of accesses that overlap, up to `end`.
    fn plan_overlapping(&mut self, plan: &mut Plan, cuts: &[u64], accesses: &[Access], end: u64) {
        let first = accesses[0];
        let inner_cuts = &cuts[cuts.partition_point(|&cut| cut <= first.start)..cuts.partition_point(|&cut| cut < end)];
        let is_filled = cuts.first().is_some_and(|&cut| cut < end) && cuts.last().is_some_and(|&cut| cut > first.start);
        let is_uniform =
            inner_cuts.is_empty() && accesses.iter().all(|access| (access.start, access.ty) == (first.start, first.ty));
        if !accesses.iter().all(|access| self.is_divisible(access.ty)) {
            return plan.push((first.start, end, (is_uniform && !is_filled).then_some(first.ty)));
        }
        // Of the types that fit, one other than an integer is what the program computes with.
        let type_for = |splitter: &mut Self, start: u64, end: u64| {
            let same = &accesses[accesses.partition_point(|access| access.start < start)..];
            let same = same.iter().take_while(|access| access.start == start).filter(|access| access.end == end);
            let is_integer = |ty: &TypeId| matches!(splitter.tables().ty(*ty), Type::Integer(_));
            let other = same.map(|access| access.ty).find(|ty| !is_integer(ty));
            other.unwrap_or_else(|| splitter.integer_type(8 * (end - start) as u32))
        };
        if is_uniform && !is_filled {
            return plan.push((first.start, end, Some(first.ty)));
        }
        let whole = accesses.iter().filter(|access| (access.start, access.end) == (first.start, end)).count();
        if whole != 0 && end - first.start <= WIDEST {
            let ty = type_for(self, first.start, end);
            let partial_stores = accesses[whole..].iter().filter(|access| access.is_store).count();
            if self.width(ty).is_none() && ty != TypeId::I128 || whole > partial_stores || whole == accesses.len() {
                return plan.push((first.start, end, Some(ty)));
            }
        }
        let mut points: Vec<u64> = accesses.iter().flat_map(|access| [access.start, access.end]).collect();
        points.sort_unstable();
        points.dedup();
        for pair in points.windows(2) {
            plan.push((pair[0], pair[1], Some(type_for(self, pair[0], pair[1]))));
        }
    }
}
