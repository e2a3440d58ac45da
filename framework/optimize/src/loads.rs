//! Redundant loads. From each load a search goes back along all paths, for a bounded number of steps. If each path meets
//! an access that shows what is in the place before anything that may change it, the load is replaced.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;
use tenon_ir::draft::ByValue;
use tenon_ir::{BlockId, Instruction, InstructionId, Intrinsic, Opcode, TypeId, Value};

use crate::alias::{Access, Objects, Place};
use crate::function::{ENTRY, Function, borrows_function};
use crate::pieces::alignment_at;
use crate::promote::promote;
use crate::simplify::mask;

/// How many accesses and blocks one search may pass.
const STEPS: u32 = 200;

/// How a search along one block ends.
enum Found {
    /// This access covers the place.
    Source(usize),
    Changed,
    Nothing,
}

/// Which bytes near an address are accessed at all, and which more than once. Each bit stands for the groups of four bytes
/// whose numbers are equal modulo 64. Most loads are the only access of their bytes, and need no search.
#[derive(Clone, Copy, Default)]
struct Coverage {
    once: u64,
    twice: u64,
}

impl Coverage {
    fn add(&mut self, place: &Place) {
        let count = place.size.saturating_add(place.offset as u64 % 4).div_ceil(4).clamp(1, 64);
        let groups = mask(count as u32).rotate_left((place.offset >> 2) as u32);
        (self.once, self.twice) = (self.once | groups, self.twice | self.once & groups);
    }

    fn is_shared(self, place: &Place) -> bool {
        self.twice.rotate_right((place.offset >> 2) as u32) & 1 != 0
    }
}

struct Forwarder<'f, 'm> {
    function: &'f mut Function<'m>,
    objects: Arc<Objects>,
    /// Those of all blocks. A load that was replaced stays, and stands for its replacement.
    accesses: Vec<Access>,
    ranges: Vec<Range<usize>>,
    /// By base.
    coverage: ByValue<Coverage>,
    /// For each block, one more than the last access whose search went through it.
    searched_for: Vec<usize>,
    variables: Vec<InstructionId>,
    variable_loads: Vec<InstructionId>,
    steps: u32,
}

borrows_function!(Forwarder);

pub(crate) fn forward_loads(function: &mut Function<'_>) -> bool {
    let (objects, mut ranges) = (function.objects(), vec![0..0; function.block_count()]);
    let mut accesses = Vec::with_capacity(function.length() / 2);
    for position in 0..function.order.len() {
        let (block, start) = (function.order[position], accesses.len());
        let mut cursor = function.cursor(block);
        while let Some(id) = cursor.next(function) {
            accesses.extend(objects.access(function, id));
        }
        ranges[block.index()] = start..accesses.len();
    }
    let (searched_for, mut coverage) = (vec![0; ranges.len()], ByValue::new(function, Coverage::default()));
    for place in accesses.iter().filter_map(|access| access.place.as_ref()) {
        coverage.entry(place.base).add(place);
    }
    let first_new = function.id_count();
    let mut forwarder = Forwarder {
        function,
        objects,
        accesses,
        ranges,
        coverage,
        searched_for,
        variables: Vec::new(),
        variable_loads: Vec::new(),
        steps: 0,
    };
    let mut has_changed = false;
    for position in 0..forwarder.accesses.len() {
        let Access { id, place: Some(place), .. } = &mut forwarder.accesses[position] else { continue };
        let (id, base) = (*id, forwarder.function.resolve(place.base));
        // Its address may have been loaded twice.
        if base != place.base {
            forwarder.resolve_operands(id);
            forwarder.refresh(position);
        }
        forwarder.steps = STEPS;
        has_changed |= match forwarder[id].opcode {
            Opcode::Load => forwarder.forward_load(position).is_some(),
            Opcode::Call => forwarder.forward_copy(position).is_some(),
            _ => false,
        };
    }
    let users = (first_new..forwarder.id_count()).map(InstructionId::new).chain(forwarder.variable_loads);
    promote(forwarder.function, &forwarder.variables, users);
    has_changed
}

impl Forwarder<'_, '_> {
    fn refresh(&mut self, position: usize) {
        self.accesses[position] =
            self.objects.access(self.function, self.accesses[position].id).unwrap_or(self.accesses[position]);
        if let Some(place) = &self.accesses[position].place {
            self.coverage.entry(place.base).add(place);
        }
    }

    /// The value that a load or a store shows.
    fn shown(&self, id: InstructionId) -> Option<Value> {
        match self[id].opcode {
            Opcode::Load => Some(id.into()),
            Opcode::Store => Some(self.operands(id)[0]),
            _ => None,
        }
    }

    /// Whether a value of type `ty` can be had from an access that covers it.
    fn can_give(&self, id: InstructionId, ty: Option<TypeId>) -> bool {
        match (self.shown(id).map(|value| self.type_of(value)), ty) {
            (Some(own), Some(ty)) if own == ty => true,
            // A narrow load is as cheap as taking a wider one apart.
            (Some(own), Some(ty)) => {
                let is_whole = |ty| self.is_divisible(ty) && self.tables().size_in_bits(ty).is_multiple_of(8);
                let is_worthwhile =
                    self[id].opcode == Opcode::Store || self.tables().store_size(own) == self.tables().store_size(ty);
                is_whole(own) && self.is_divisible(ty) && is_worthwhile
            }
            (Some(_), None) => false,
            (None, _) => self.fill(id).is_some() && ty.is_none_or(|ty| self.is_divisible(ty)),
        }
    }

    fn search(&mut self, range: Range<usize>, place: &Place, ty: Option<TypeId>) -> Found {
        for position in range.rev() {
            let access = &self.accesses[position];
            if access.place.is_some_and(|own| own.position_of(place).is_some()) && self.can_give(access.id, ty) {
                return Found::Source(position);
            }
            if self.steps == 0 || self.objects.may_write(self.function, access, place) {
                return Found::Changed;
            }
            self.steps -= 1;
        }
        Found::Nothing
    }

    /// The accesses that give a load its value, each with its block. The search never passes the definition of the address,
    /// so that names the same bytes throughout.
    fn sources(&mut self, position: usize, place: &Place) -> Option<SmallVec<[(BlockId, usize); 4]>> {
        let id = self.accesses[position].id;
        let (own, ty) = (self.block_of(id), self[id].ty);
        let top = place.base.as_instruction().map_or(ENTRY, |base| self.block_of(base));
        let mut pending: SmallVec<[_; 8]> = [(own, self.ranges[own.index()].start..position)].into_iter().collect();
        let mut sources = SmallVec::new();
        while let Some((block, range)) = pending.pop() {
            match self.search(range, place, Some(ty)) {
                Found::Source(source) => sources.push((block, source)),
                Found::Changed => return None,
                Found::Nothing if block == top => return None,
                Found::Nothing => {
                    self.steps = self.steps.checked_sub(self.function.predecessors(block).len() as u32)?;
                    for from in self.function.predecessors(block) {
                        if std::mem::replace(&mut self.searched_for[from.index()], position + 1) != position + 1 {
                            pending.push((from, self.ranges[from.index()].clone()));
                        }
                    }
                }
            }
        }
        Some(sources)
    }

    fn forward_load(&mut self, position: usize) -> Option<()> {
        let Access { id, place, .. } = self.accesses[position];
        let (place, ty) = (place.filter(|place| self.coverage.get(place.base).is_shared(place))?, self[id].ty);
        let sources = self.sources(position, &place)?;
        let is_copy = |&(_, source): &(BlockId, usize)| {
            self.fill(self.accesses[source].id).is_some_and(|kind| kind != Intrinsic::Memset)
        };
        if sources.iter().any(is_copy) {
            let &[(_, source)] = &sources[..] else { return None };
            let (address, alignment) = self.original(source, position, &place)?;
            (self.operands_mut(id)[0], self[id]) = (address, self[id].with_alignment(alignment));
            self.set_alias_tag(id, None);
            self.note_edit(id);
            self.refresh(position);
            return Some(());
        }
        if let [(_, source)] = sources[..] {
            let value = self.value_from(source, id, id, &place)?;
            self.replace(id, value);
            return Some(());
        }
        let variable = self.add_variable(ty, 1);
        for (block, source) in sources {
            let end = self.terminator(block);
            let value = self.value_from(source, end, id, &place).expect("the source covers the place");
            self.add(end, Instruction::of(Opcode::Store, TypeId::VOID), &[value, variable.into()]);
        }
        self.change(id, Instruction::of(Opcode::Load, ty), &[variable.into()]);
        self.variables.push(variable);
        self.variable_loads.push(id);
        Some(())
    }

    /// What `load` would give just after an earlier access, made ahead of `anchor`.
    fn value_from(
        &mut self,
        source: usize,
        anchor: InstructionId,
        load: InstructionId,
        place: &Place,
    ) -> Option<Value> {
        let (access, ty) = (self.accesses[source], self[load].ty);
        let Some(value) = self.shown(access.id) else {
            let byte = self.operands(access.id)[2];
            return Some(self.repeat_byte(anchor, byte, ty));
        };
        // An earlier load now serves other users too, and may promise only what holds for both.
        let earlier = self
            .resolve(value)
            .as_instruction()
            .filter(|&id| value == access.id.into() && self[id].opcode == Opcode::Load);
        if let Some(earlier) = earlier {
            if self.hint(earlier).is_some_and(|hint| Some(hint) != self.hint(load)) {
                self.change_hint(earlier, |hint| *hint = Default::default());
            }
            if self.alias_tag(earlier) != self.alias_tag(load) {
                self.set_alias_tag(earlier, None);
            }
        }
        Some(self.extract(anchor, value, access.place?.position_of(place)?, ty))
    }

    /// The address that a copy in the same block took the bytes of `place` from, if they are still there when access `user`
    /// runs, and its alignment.
    fn original(&mut self, copy: usize, user: usize, place: &Place) -> Option<(Value, u64)> {
        let (access, anchor) = (self.accesses[copy], self.accesses[user].id);
        let (start, is_near) =
            (access.place?.position_of(place)?, self.block_of(access.id) == self.block_of(anchor) && copy < user);
        let source = self.objects.source(self.function, access.id).filter(|_| is_near)?.part(start, place.size);
        if self.accesses[copy..user].iter().any(|between| self.objects.may_write(self.function, between, &source)) {
            return None;
        }
        let (from, alignment) =
            (self.operands(access.id)[2], self.call(access.id).attributes.parameter(1).alignment().unwrap_or(1));
        Some((self.add_offset(anchor, from, start), alignment_at(alignment, start)))
    }

    /// A copy of what was copied or filled just before takes its bytes from where that did.
    fn forward_copy(&mut self, position: usize) -> Option<()> {
        let Access { id, place: target, .. } = self.accesses[position];
        let place = self.objects.source(self.function, id)?;
        let start = self.ranges[self.block_of(id).index()].start;
        let Found::Source(earlier) = self.search(start..position, &place, None) else { return None };
        let (&[_, to, _, size, _], first) = (self.operands(id), self.accesses[earlier].id) else { return None };
        let alignment = self.call(id).attributes.parameter(0).alignment().unwrap_or(1);
        if self.fill(first)? == Intrinsic::Memset {
            let byte = self.operands(first)[2];
            self.add_fill(id, Intrinsic::Memset, [to, byte, size], &[alignment]);
        } else {
            let source = self.objects.source(self.function, first)?;
            if self.objects.may_overlap(self.function, &source, &target?) {
                return None;
            }
            let (from, from_alignment) = self.original(earlier, position, &place)?;
            self.add_fill(id, Intrinsic::Memcpy, [to, from, size], &[alignment, from_alignment]);
        }
        self.accesses[position].id = self.previous(id)?;
        self.remove(id);
        Some(())
    }
}
