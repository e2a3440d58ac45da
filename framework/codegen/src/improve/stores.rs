//! Stores of constants to neighbouring bytes, merged into one that stands where the last of them did.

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
    bits: Option<u64>,
}

/// A store that serves for several, at `distance` bytes from the address of the one that it replaces.
#[derive(Clone, Copy)]
struct Merged {
    distance: i64,
    access: Access,
    number: i64,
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
            let bits = graph.node(node.operands[0]).constant().filter(|_| matches!(access.ty.0, 8 | 16 | 32));
            let bits = bits.map(|bits| bits as u64 & low_mask(access.ty.bits()));
            self.run.push(Store { value, position: self.run.len(), offset, access, bits });
        }
    }

    #[inline]
    fn end_run(&mut self, improver: &Improver<'_, '_>) {
        if self.run.len() < 2 {
            return self.run.clear();
        }
        self.run.retain(|store| store.bits.is_some());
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
        let Some(Merged { distance, access, number }) = *self.plan.get(&value)? else {
            return Some(improver.nothing());
        };
        let ty = improver.promoted(access.ty);
        let (stored, address) = (improver.constant(ty, number), improver.add_constant(node.operands[1], distance));
        Some(improver.store(stored, address, access, node.flags))
    }
}

impl Improver<'_, '_> {
    /// The one store that does what these do, in order of address, if there is one and its constant is cheap.
    fn merged(&self, stores: &[Store]) -> Option<Merged> {
        let (first, mut width, mut bits) = (stores[0], 0, 0);
        for store in stores {
            let own = store.access.ty.bits();
            if store.offset.abs_diff(first.offset) != u64::from(width / 8) || width + own > 64 {
                return None;
            }
            bits = if self.is_big_endian() { bits << own | store.bits? } else { bits | store.bits? << width };
            width += own;
        }
        let (ty, number) = (Type::integer(width), sign_extend(bits as i64, width));
        if !width.is_power_of_two() || width > self.target.word().bits() {
            return None;
        }
        let (access, held) = (first.access.part(ty, 0), self.promoted(ty));
        let (opcode, store) =
            (if held == ty { Opcode::STORE } else { Opcode::TRUNC_STORE }, self.graph.node(first.value));
        // A constant of two instructions only pays if it replaces two constants, or more than two stores.
        let is_cheap = i16::try_from(number).is_ok()
            || i32::try_from(number).is_ok() && (stores.len() > 2 || first.bits != stores[1].bits);
        let is_aligned =
            access.alignment >= self.target.access_alignment(ty) && first.offset % i64::from(ty.bytes() / 2) == 0;
        (is_cheap && is_aligned && self.has_access(opcode, held, store, ty)).then_some(Merged {
            distance: 0,
            access,
            number,
        })
    }
}
