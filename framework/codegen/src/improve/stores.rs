//! Stores to neighbouring bytes, of constants or of the parts of one number, merged into one that stands where the last of them did.

use rustc_hash::FxHashMap;
use tenon_abi::{Access, Flags, Node, Opcode, Traits, Type, Value};
use tenon_graph::{low_mask, sign_extend};

use super::{Improver, demand::Wants};

/// The most stores in a run, which keeps a long block linear.
const RUN_LENGTH: usize = 32;

#[derive(Clone, Copy)]
struct Store {
    value: Value,
    /// Its place in its run.
    position: usize,
    offset: i64,
    access: Access,
    /// It stores the bits of `source` from `shift` up.
    source: Value,
    shift: u32,
}

#[derive(Clone, Copy)]
enum Stored {
    Constant(i64),
    Number(Value),
    Swapped(Value),
}

/// A store that serves for several, at `distance` bytes from the address of the one that it replaces.
#[derive(Clone, Copy)]
struct Merged {
    distance: i64,
    access: Access,
    stored: Stored,
}

#[derive(Default)]
pub(super) struct Stores {
    /// Stores off one base that do not overlap, with no other access between them. Any order of them does the same.
    run: Vec<Store>,
    /// What replaces each store that is merged; nothing, for all but one.
    plan: FxHashMap<Value, Option<Merged>>,
}

impl Stores {
    pub fn plan(&mut self, improver: &Improver<'_, '_>, wants: &[Wants]) {
        self.plan.clear();
        let (graph, mut run_base) = (&improver.graph, None);
        // Every block ends in a node that ends its last run.
        for &value in improver.flow.order().iter().flat_map(|&block| graph.nodes_of(block)) {
            if !graph.facts(value).traits.intersects(Traits::EFFECT | Traits::READS | Traits::TERMINATOR) {
                continue;
            }
            let node = graph.node(value);
            let is_plain = matches!(node.opcode, Opcode::STORE | Opcode::TRUNC_STORE)
                && !node.flags.contains(Flags::VOLATILE)
                && wants[value.index()].part_in_loop == 0;
            if !is_plain {
                self.end_run(improver);
                continue;
            }
            let (access, (base, offset)) = (node.access(), improver.base_and_offset(node.operands[1]));
            let overlaps = |other: &Store| {
                let below = if other.offset < offset { other.access } else { access };
                other.offset.abs_diff(offset) < below.ty.bytes().into()
            };
            let kind = Some((base, access.address_space, node.flags));
            if std::mem::replace(&mut run_base, kind) != kind
                || self.run.len() == RUN_LENGTH
                || self.run.iter().any(overlaps)
            {
                self.end_run(improver);
            }
            let (source, shift) = (node.operands[0], 0);
            self.run.push(Store { value, position: self.run.len(), offset, access, source, shift });
        }
    }

    #[inline]
    fn end_run(&mut self, improver: &Improver<'_, '_>) {
        if self.run.len() < 2 {
            return self.run.clear();
        }
        self.run.retain(|store| matches!(store.access.ty, Type::I8 | Type::I16 | Type::I32));
        self.run.iter_mut().for_each(|store| (store.source, store.shift) = improver.source_of(store));
        self.run.sort_unstable_by_key(|store| store.offset);
        let mut rest = &self.run[..];
        while rest.len() > 1 {
            let longest =
                (2..=rest.len().min(8)).rev().find_map(|count| Some((count, improver.merged(&rest[..count])?)));
            let count = longest.map_or(1, |longest| longest.0);
            if let Some((_, merged)) = longest
                && let Some(last) = rest[..count].iter().max_by_key(|store| store.position)
            {
                self.plan.extend(rest[..count].iter().map(|store| (store.value, None)));
                self.plan.insert(last.value, Some(Merged { distance: rest[0].offset - last.offset, ..merged }));
            }
            rest = &rest[count..];
        }
        self.run.clear();
    }

    /// What replaces the store `value`, if it is merged.
    #[inline]
    pub fn rewrite(&self, improver: &mut Improver<'_, '_>, value: Value, node: &Node) -> Option<Value> {
        let Some(Merged { distance, access, stored }) = *self.plan.get(&value)? else {
            return Some(improver.nothing());
        };
        let ty = improver.promoted(access.ty);
        let mut number = |old: Value| {
            let new = Some(improver.replacements()[old.index()]).filter(|&new| new != Value::NONE).unwrap_or(old);
            improver.resize(ty, new)
        };
        let stored = match stored {
            Stored::Constant(bits) => improver.constant(ty, bits),
            Stored::Number(old) => number(old),
            Stored::Swapped(old) => {
                let whole = number(old);
                improver.apply(Opcode::BSWAP, [whole])
            }
        };
        let address = improver.add_constant(node.operands[1], distance);
        Some(improver.store(stored, address, access, node.flags))
    }
}

impl Improver<'_, '_> {
    /// The number that `store` takes its bits from, and the first of those.
    fn source_of(&self, store: &Store) -> (Value, u32) {
        let whole = |value: Value| self.matching(Opcode::TRUNC, value).map_or(value, |node| node.operands[0]);
        let stored = whole(store.source);
        let is_within = |&(_, shift): &(Value, i64)| {
            (0..=i64::from(self.ty(stored).bits() - store.access.ty.bits())).contains(&shift)
        };
        let (source, shift) = self.with_constant(Opcode::LSHR, stored).filter(is_within).unwrap_or((stored, 0));
        (whole(source), shift as u32)
    }

    /// The one store that does what these do, in order of address, if there is one.
    fn merged(&self, stores: &[Store]) -> Option<Merged> {
        let (first, mut width) = (stores[0], 0);
        for store in stores {
            if store.offset.abs_diff(first.offset) != u64::from(width / 8) {
                return None;
            }
            width += store.access.ty.bits();
        }
        if !width.is_power_of_two() || width > self.target.word().bits() {
            return None;
        }
        let ty = Type::integer(width);
        let stored = self.merged_constant(stores, width).or_else(|| self.merged_number(stores, ty))?;
        let (access, held) = (first.access.part(ty, 0), self.promoted(ty));
        let (opcode, store) =
            (if held == ty { Opcode::STORE } else { Opcode::TRUNC_STORE }, self.graph.node(first.value));
        let is_aligned = access.alignment >= self.target.access_alignment(ty)
            && (first.offset % i64::from(ty.bytes() / 2) == 0 || !matches!(stored, Stored::Constant(_)));
        (is_aligned && self.has_access(opcode, held, store, ty)).then_some(Merged { distance: 0, access, stored })
    }

    /// Each store with the number of the bit at which it starts, in a store of `width` bits that does what they all do.
    fn positions<'s>(
        &self,
        stores: &'s [Store],
        width: u32,
    ) -> impl Iterator<Item = (&'s Store, u32)> + Clone + use<'s> {
        let is_big_endian = self.is_big_endian();
        stores.iter().map(move |store| {
            let before = 8 * (store.offset - stores[0].offset) as u32;
            (store, if is_big_endian { width - before - store.access.ty.bits() } else { before })
        })
    }

    fn merged_constant(&self, stores: &[Store], width: u32) -> Option<Stored> {
        let mut bits = 0;
        for (store, position) in self.positions(stores, width) {
            let own = self.graph.node(store.source).constant()? >> store.shift;
            bits |= (own as u64 & low_mask(store.access.ty.bits())) << position;
        }
        let number = sign_extend(bits as i64, width);
        // A constant of two instructions only pays if it replaces two constants, or more than two stores.
        let is_cheap = i16::try_from(number).is_ok()
            || i32::try_from(number).is_ok() && (stores.len() > 2 || stores[0].source != stores[1].source);
        is_cheap.then_some(Stored::Constant(number))
    }

    fn merged_number(&self, stores: &[Store], ty: Type) -> Option<Stored> {
        let (source, mut positions) = (stores[0].source, self.positions(stores, ty.bits()));
        if stores.iter().any(|store| store.source != source) || self.graph.is_unpinned(source) {
            return None;
        }
        if positions.clone().all(|(store, position)| store.shift == position) {
            return Some(Stored::Number(source));
        }
        let is_swapped =
            positions.all(|(store, position)| store.access.ty == Type::I8 && store.shift == ty.bits() - 8 - position);
        (is_swapped && self.promoted(ty) == ty && self.target.has(Opcode::BSWAP, ty)).then_some(Stored::Swapped(source))
    }
}
