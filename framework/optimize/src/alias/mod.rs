//! Which accesses may touch the same bytes.
//!
//! Each address points into an *object*, which is what is left of it without its offsets. Two accesses are apart if their
//! objects are different ones, if they lie at different constant offsets from one address, or if their `!tbaa` says so.

mod objects;
mod tags;

use tenon_ir::{Attribute, InstructionId, Intrinsic, Opcode, Value, ValueKind};

pub(crate) use self::objects::{Kind, Objects, Use};
pub(crate) use self::tags::Tags;
use crate::effects::Effects;
use crate::function::Function;

/// The size of an access that may reach anywhere in its object.
const UNKNOWN: u64 = u64::MAX;

/// The bytes that an instruction accesses.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub object: Value,
    pub kind: Kind,
    /// They lie at `offset` from this address.
    pub base: Value,
    pub offset: i64,
    pub size: u64,
    tag: Option<u32>,
}

impl Place {
    /// How far into these bytes `inner` begins, if it lies within them.
    #[inline]
    pub fn position_of(&self, inner: &Self) -> Option<u64> {
        let start = u64::try_from(inner.offset.checked_sub(self.offset).filter(|_| self.base == inner.base)?).ok()?;
        (self.size != UNKNOWN && start.checked_add(inner.size)? <= self.size).then_some(start)
    }

    /// Whether two places that have one base have a byte in common.
    #[inline]
    pub fn meets(&self, other: &Self) -> bool {
        let lower = if self.offset <= other.offset { self } else { other };
        self.offset.abs_diff(other.offset) < lower.size || self.size.max(other.size) == UNKNOWN
    }

    /// The same bytes, as an access of any type may touch them.
    pub fn untyped(self) -> Self {
        Self { tag: None, ..self }
    }

    /// `size` bytes from `start` on.
    pub fn part(self, start: u64, size: u64) -> Self {
        Self { offset: self.offset.wrapping_add(start as i64), size, ..self }
    }
}

/// What an instruction does to memory.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub id: InstructionId,
    pub effects: Effects,
    /// The one place that it writes, or if it writes nothing, reads. Calls have none.
    pub place: Option<Place>,
}

impl Objects {
    pub fn place(&self, function: &mut Function<'_>, address: Value, size: u64) -> Place {
        let (base, offset) = function.base_and_offset(address);
        let (base, object) = (function.resolve(base), self.object(function, base));
        // Offsets wrap around in a narrow address space.
        let size = if offset.unsigned_abs() < 1 << 30 { size } else { UNKNOWN };
        Place { object, kind: self.kind(function, object), base, offset, size, tag: None }
    }

    /// What an instruction does to memory, if anything.
    pub fn access(&self, function: &mut Function<'_>, id: InstructionId) -> Option<Access> {
        let effects =
            Some(function.effects(id)).filter(|effects| effects.intersects(Effects::MEMORY | Effects::LEAVES))?;
        let size_of = |ty| function.tables().store_size(ty);
        let touched = match (function[id].opcode, function.operands(id)) {
            (Opcode::Load, &[address]) if function[id].is_plain() => Some((address, size_of(function[id].ty))),
            (Opcode::Store, &[value, address]) if function[id].is_plain() => {
                Some((address, size_of(function.type_of(value))))
            }
            (Opcode::Call, &[_, address]) if function.is_lifetime_marker(id) => Some((address, UNKNOWN)),
            (Opcode::Call, &[_, to, _, size, _]) if function.fill(id).is_some() => {
                Some((to, function.unsigned(size).unwrap_or(UNKNOWN)))
            }
            _ => None,
        };
        let tag = (function[id].opcode != Opcode::Call).then(|| function.tag_of(id)).flatten();
        let place = touched.map(|(address, size)| Place { tag, ..self.place(function, address, size) });
        Some(Access { id, effects, place })
    }

    /// What a `memcpy` or `memmove` reads.
    pub fn source(&self, function: &mut Function<'_>, id: InstructionId) -> Option<Place> {
        function.fill(id).filter(|&kind| kind != Intrinsic::Memset)?;
        let operands = function.operands(id);
        let (from, size) = (operands[2], function.unsigned(operands[3]).unwrap_or(UNKNOWN));
        Some(self.place(function, from, size))
    }

    #[inline]
    pub fn may_overlap(&self, function: &Function<'_>, first: &Place, second: &Place) -> bool {
        if first.base == second.base {
            return first.meets(second);
        }
        // Variables of different types may have been merged into one.
        first.object == second.object && first.kind == Kind::Variable
            || self.may_be_same((first.object, first.kind), (second.object, second.kind))
                && first.tag.zip(second.tag).is_none_or(|(first, second)| function.tags.may_alias(first, second))
    }

    /// Whether an instruction may change what is in a place.
    #[inline]
    pub fn may_write(&self, function: &Function<'_>, access: &Access, place: &Place) -> bool {
        access.effects.intersects(Effects::WRITES)
            && place.kind != Kind::Constant
            && match &access.place {
                Some(own) => self.may_overlap(function, own, place),
                None => self.may_reach(function, access, Effects::WRITES, place),
            }
    }

    pub fn may_read(&self, function: &mut Function<'_>, access: &Access, place: &Place) -> bool {
        access.effects.intersects(Effects::READS)
            && match self.source(function, access.id).or(access.place) {
                Some(own) => self.may_overlap(function, &own, place),
                None => self.may_reach(function, access, Effects::READS, place),
            }
    }

    /// Whether a call or the like may read a place, or write it.
    fn may_reach(&self, function: &Function<'_>, access: &Access, how: Effects, place: &Place) -> bool {
        let (id, effects) = (access.id, access.effects & how);
        let is_in_reach = || match place.kind {
            Kind::Variable | Kind::Allocation => self.escapes(place.object),
            // Other threads may use it as well, between barriers.
            Kind::Restricted => {
                self.escapes(place.object) || !function[id].opcode.is_call() || function.is_convergent(id)
            }
            _ => true,
        };
        if effects.intersects(Effects::READS_OTHERS | Effects::WRITES_OTHERS) && is_in_reach() {
            return true;
        }
        let is_call = function[id].opcode.is_call();
        function.operands(id).iter().enumerate().skip(is_call.into()).any(|(index, &operand)| {
            let ty = function.type_of(operand);
            let object = || Some(self.object(function, operand)).map(|object| (object, self.kind(function, object)));
            function.is_pointer(function.tables().scalar_type(ty))
                && object().is_some_and(|object| self.may_be_same(object, (place.object, place.kind)))
                && (how == Effects::READS || !is_call || function.argument_use(id, index - 1) != Use::Lent)
        })
    }
}

impl Function<'_> {
    /// Whether `size` bytes at an address can be loaded anywhere in the function, with this alignment.
    pub fn is_dereferenceable(&self, address: Value, size: u64, alignment: u64) -> bool {
        let (base, offset) = self.base_and_offset(address);
        let (room, own_alignment) = match base.kind() {
            ValueKind::Argument(index) => {
                let attributes = self.attributes().parameter(index as usize);
                let room = attributes.has(Attribute::DEREFERENCEABLE).then_some(attributes.dereferenceable.into());
                (room, attributes.alignment())
            }
            ValueKind::Instruction(id) if self.is_static_variable(id) => (None, Some(self[id].alignment())),
            ValueKind::Global(id) => (None, self.module.global(id).alignment),
            _ => return false,
        };
        let room = room.or_else(|| tenon_values::object_size(&self.view(), base));
        u64::try_from(offset).is_ok_and(|offset| {
            room.is_some_and(|room| offset.saturating_add(size) <= room)
                && crate::pieces::alignment_at(own_alignment.unwrap_or(1), offset) >= alignment
        })
    }
}
