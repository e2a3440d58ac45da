//! Loads and stores of illegal types, odd sizes and too little alignment, as smaller ones.

use tenon_abi::{Access, Flags, Node, Opcode, Setting, Type, Value};
use tenon_graph::{TypeAction, Values};
use tenon_ir::limits::INTEGER_WIDTH;

use super::Legalizer;

/// An address, what is accessed there, and how.
type Place = (Value, Access, Flags);

/// The greatest power of two below `count`.
fn first_share(count: u32) -> u32 {
    count.next_power_of_two() / 2
}

impl Legalizer<'_, '_> {
    fn is_aligned(&self, access: Access) -> bool {
        access.alignment >= self.target.access_alignment(access.ty)
    }

    /// The offsets of the low `low` bytes and of the rest, in an integer of `total` bytes.
    fn byte_offsets(&self, low: u32, total: u32) -> (u64, u64) {
        if self.is_big_endian() { ((total - low).into(), 0) } else { (0, low.into()) }
    }

    /// How many low bytes an integer access must be cut after, if it cannot be made whole in a `register`.
    fn cut(&self, register: Type, access: Access) -> Option<u32> {
        let bytes = access.ty.bytes();
        let is_whole =
            bytes.is_power_of_two() && self.target.is_legal(register) && (bytes == 1 || self.is_aligned(access));
        (!is_whole).then(|| first_share(bytes))
    }

    fn load_extended(
        &mut self,
        opcode: Opcode,
        ty: Type,
        (address, access, flags): Place,
        part: Type,
        offset: u64,
    ) -> Value {
        let (address, opcode) = (self.offset(address, offset), if ty == part { Opcode::LOAD } else { opcode });
        self.insert(Node::new(opcode, ty, [address]).with_access(access.part(part, offset)).with_flags(flags))
    }

    pub(super) fn legalize_load(&mut self, node: &Node) -> Option<Value> {
        let (ty, access) = (node.ty, node.access());
        let (place, memory, signed) =
            ((node.operands[0], access, node.flags), access.ty, node.opcode == Opcode::SEXT_LOAD);
        let extension = if signed { Opcode::SEXT_LOAD } else { Opcode::ZEXT_LOAD };
        if memory.is_vector() {
            let loaded = self.load_vector(place)?;
            return Some(self.extend(signed, ty, loaded));
        }
        if ty == Type::DOUBLE_DOUBLE {
            let halves = [0, 8].map(|offset| self.load_part(place, Type::F64, offset));
            return Some(self.wrap(ty, &halves));
        }
        if ty.is_float() || !memory.bits().is_multiple_of(8) {
            let bits = self.load_part(place, Type::integer(memory.bytes() * 8), 0);
            let bits = self.resize(memory.as_integer(), bits);
            return Some(if ty.is_float() { self.bitcast(ty, bits) } else { self.extend(signed, ty, bits) });
        }
        match self.target.type_action(ty) {
            TypeAction::Promote(wide) => {
                let loaded = self.load_extended(extension, wide, place, memory, 0);
                return Some(self.wrap(ty, &[loaded]));
            }
            TypeAction::Split(half) if memory.bits() <= half.bits() => {
                let loaded = self.load_extended(extension, half, place, memory, 0);
                return Some(self.extend(signed, ty, loaded));
            }
            TypeAction::Split(half) => {
                let (low, high) = self.byte_offsets(half.bytes(), memory.bytes());
                let rest = Type::integer(memory.bits() - half.bits());
                let halves = [self.load_part(place, half, low), self.load_extended(extension, half, place, rest, high)];
                return Some(self.wrap(ty, &halves));
            }
            _ => {}
        }
        if let Some(bytes) = self.cut(ty, access) {
            let (low, high) = self.byte_offsets(bytes, memory.bytes());
            let low = self.load_extended(Opcode::ZEXT_LOAD, ty, place, Type::integer(bytes * 8), low);
            let high = self.load_extended(extension, ty, place, Type::integer(memory.bits() - bytes * 8), high);
            let high = self.shl_constant(high, bytes * 8);
            return Some(self.or(high, low));
        }
        let has = |editor: &Self, opcode, ty| {
            editor.target.has_pair(if ty == memory { Opcode::LOAD } else { opcode }, ty, memory)
        };
        let others = || self.target.integers().filter(|other| *other != ty && other.bits() >= memory.bits());
        if let Some(other) = others().find(|&other| has(self, extension, other)) {
            let loaded = self.load_extended(extension, other, place, memory, 0);
            return Some(self.extend(signed, ty, loaded));
        }
        let opposite = if signed { Opcode::ZEXT_LOAD } else { Opcode::SEXT_LOAD };
        let is_possible = ty != memory && (has(self, opposite, ty) || others().any(|other| has(self, opposite, other)));
        let loaded = is_possible.then(|| self.load_extended(opposite, ty, place, memory, 0))?;
        Some(if signed {
            self.sign_extend_in_register(loaded, memory.bits())
        } else {
            self.zero_extend_in_register(loaded, memory.bits())
        })
    }

    fn store_low(&mut self, (address, access, flags): Place, value: Value, part: Type, offset: u64) -> Value {
        let address = self.offset(address, offset);
        self.store(value, address, access.part(part, offset), flags)
    }

    pub(super) fn legalize_store(&mut self, node: &Node) -> Option<Value> {
        let (value, access) = (node.operands[0], node.access());
        let (place, ty, memory) = ((node.operands[1], access, node.flags), self.ty(value), access.ty);
        if memory.is_vector() {
            let value = self.resize(memory, value);
            return self.store_vector(place, value);
        }
        if ty == Type::DOUBLE_DOUBLE {
            let (larger, smaller) = self.halves(value);
            self.store_part(place, larger, 0);
            return Some(self.store_part(place, smaller, 8));
        }
        if ty.is_float() || !memory.bits().is_multiple_of(8) {
            let bits = if ty.is_float() { self.as_integer(value) } else { self.resize(memory, value) };
            let bits = self.zero_extend(Type::integer(memory.bytes() * 8), bits);
            return Some(self.store_part(place, bits, 0));
        }
        let (low, high, bytes) = match self.target.type_action(ty) {
            TypeAction::Split(half) if memory.bits() > half.bits() => {
                let (low, high) = self.halves(value);
                (low, high, half.bytes())
            }
            TypeAction::Promote(_) | TypeAction::Split(_) => {
                let low = self.part(value);
                let low = self.unmasked(low, memory.bits()).unwrap_or(low);
                return Some(self.store_low(place, low, memory, 0));
            }
            _ => match self.cut(ty, access) {
                Some(bytes) => (value, self.lshr_constant(value, bytes * 8), bytes),
                None => {
                    let opcode = |other| if other == memory { Opcode::STORE } else { Opcode::TRUNC_STORE };
                    let suits = |&other: &Type| {
                        other.bits() >= memory.bits() && self.target.has_pair(opcode(other), other, memory)
                    };
                    let other = self.target.integers().filter(|&other| other != ty).find(suits)?;
                    let value = self.resize(other, value);
                    return Some(self.store_low(place, value, memory, 0));
                }
            },
        };
        let offsets = self.byte_offsets(bytes, memory.bytes());
        self.store_low(place, low, Type::integer(bytes * 8), offsets.0);
        Some(self.store_low(place, high, Type::integer(memory.bits() - bytes * 8), offsets.1))
    }

    /// The integer through which a whole vector is better accessed: it is packed more tightly than bytes, or is a
    /// power of two in size, fits a word, and lives in a vector register.
    fn vector_as_integer(&self, access: Access) -> Option<Type> {
        let ty = access.ty;
        let is_small = ty.bits() <= self.target.word().bits() && ty.lanes().is_power_of_two();
        let is_in_vectors = matches!(self.target.type_action(ty), TypeAction::Legal | TypeAction::Vectors(_));
        let is_suitable = !ty.element_bits().is_multiple_of(8) || is_small && is_in_vectors;
        (is_suitable && ty.bits() <= INTEGER_WIDTH).then(|| Type::integer(ty.bits()))
    }

    /// Halving, rather than going straight to registers, gives a target the chance to take several at once.
    fn load_vector(&mut self, place: Place) -> Option<Value> {
        let ty = place.1.ty;
        if let Some(integer) = self.vector_as_integer(place.1) {
            let bits = self.load_part(place, integer, 0);
            return Some(self.bitcast(ty, bits));
        }
        let (first, size) = (first_share(ty.lanes()), u64::from(ty.element().bytes()));
        if first == 0 {
            let lane = self.load_part(place, ty.element(), 0);
            return Some(self.vector(ty, &[lane]));
        }
        let low = ty.element_bits().is_multiple_of(8).then(|| self.load_part(place, ty.vector(first), 0))?;
        let high = self.load_part(place, ty.vector(ty.lanes() - first), u64::from(first) * size);
        if self.target.type_action(ty) == TypeAction::Scalarize {
            let lanes: Values = self.parts(low).into_iter().chain(self.parts(high)).collect();
            return Some(self.wrap(ty, &lanes));
        }
        Some(self.concatenate(low, high))
    }

    fn store_vector(&mut self, place: Place, value: Value) -> Option<Value> {
        let ty = place.1.ty;
        if let Some(integer) = self.vector_as_integer(place.1) {
            let bits = self.bitcast(integer, value);
            return Some(self.store_part(place, bits, 0));
        }
        let (first, size) = (first_share(ty.lanes()), u64::from(ty.element().bytes()));
        if first == 0 {
            let lane = self.lane(value, 0);
            return Some(self.store_part(place, lane, 0));
        }
        let low = ty.element_bits().is_multiple_of(8).then(|| self.subvector(value, 0, first))?;
        self.store_part(place, low, 0);
        let high = self.subvector(value, first, ty.lanes() - first);
        Some(self.store_part(place, high, u64::from(first) * size))
    }

    /// `value` without a mask that keeps all its low `bits`, where no later stage would drop that.
    fn unmasked(&mut self, value: Value, bits: u32) -> Option<Value> {
        if !self.target.wants(Setting::OPTIMIZED_LATER) {
            return None;
        }
        let wide = self.matching(Opcode::TRUNC, value).map_or(value, |truncation| truncation.operands[0]);
        let (inner, _) = self.with_constant(Opcode::AND, wide).filter(|(_, mask)| mask.trailing_ones() >= bits)?;
        let ty = self.ty(value);
        Some(self.resize(ty, inner))
    }
}
