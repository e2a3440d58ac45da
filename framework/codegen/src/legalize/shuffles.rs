//! Building vectors, reading and writing their lanes, and shuffling them.

use tenon_abi::{Access, Condition, Flags, Node, Opcode, Type, Value};
use tenon_graph::{TypeAction, Values};

use super::Legalizer;

impl Legalizer<'_, '_> {
    /// The scalar of a legal type that carries a lane into a legal vector, if one does.
    fn lane_carrier(&mut self, scalar: Value) -> Option<Value> {
        let wide = self.promoted(self.ty(scalar));
        // A literal keeps its sign, so that equal lanes stay equal and small ones stay small.
        let conversion = if self.constant_of(scalar).is_some() { Opcode::SEXT } else { Opcode::ANYEXT };
        self.target.is_legal(wide).then(|| self.convert(conversion, wide, scalar))
    }

    fn as_lane(&mut self, element: Type, scalar: Value) -> Value {
        if element.is_integer() { self.resize(element, scalar) } else { scalar }
    }

    fn lanes_of_build(&self, node: &Node) -> Values {
        if node.opcode == Opcode::SPLAT {
            Values::from_elem(node.operands[0], node.ty.lanes() as usize)
        } else {
            self.operands(node)
        }
    }

    pub(super) fn legalize_build(&mut self, node: &Node) -> Option<Value> {
        let (ty, lanes) = (node.ty, self.lanes_of_build(node));
        let parts: Values = match self.target.type_action(ty) {
            TypeAction::Legal if self.target.is_bit_vector(ty) => {
                let mut bits: Values = lanes.into_iter().map(|lane| self.resize(Type::I1, lane)).collect();
                if self.is_big_endian() {
                    bits.reverse();
                }
                let integer = self.concatenate_bits(Type::integer(ty.bits()), &bits);
                return Some(self.through_stack(ty, integer));
            }
            TypeAction::Legal => {
                let carriers: Option<Values> =
                    self.operands(node).into_iter().map(|lane| self.lane_carrier(lane)).collect();
                return Some(match carriers {
                    Some(carriers) => self.rebuild(node, ty, &carriers),
                    None => self.build_on_stack(ty, &lanes),
                });
            }
            TypeAction::Vectors(register) => self.fill_registers(register, &lanes),
            TypeAction::Mask(wide) => {
                let booleans: Values = lanes.into_iter().map(|lane| self.resize(Type::I1, lane)).collect();
                let lanes: Values = booleans.into_iter().map(|lane| self.sign_extend(wide.element(), lane)).collect();
                [self.vector(wide, &lanes)][..].into()
            }
            _ => lanes.into_iter().map(|lane| self.as_lane(ty.element(), lane)).collect(),
        };
        Some(self.wrap(ty, &parts))
    }

    fn build_on_stack(&mut self, ty: Type, lanes: &[Value]) -> Value {
        let ((slot, access), element) = (self.temporary_slot(ty), ty.element());
        for (position, &lane) in lanes.iter().enumerate() {
            if !self.is_undefined(lane) {
                let lane = self.as_lane(element, lane);
                self.store_part((slot, access, Flags::NONE), lane, position as u64 * u64::from(element.bytes()));
            }
        }
        self.load(slot, access, Flags::NONE)
    }

    /// The integer that a legal vector can be moved to and from whole, if it is as small as one or is only bits.
    fn packed(&self, ty: Type) -> Option<Type> {
        let is_moved = |&integer: &Type| self.target.has_pair(Opcode::BITCAST, integer, ty);
        Some(Type::integer(ty.bits())).filter(|integer| is_moved(integer) || self.target.is_bit_vector(ty))
    }

    /// Expands `BUILD_VECTOR` or `SPLAT` on legal types.
    pub(super) fn expand_build(&mut self, node: &Node) -> Value {
        let (ty, lanes) = (node.ty, self.lanes_of_build(node));
        let undefined = self.undefined(ty);
        let inserts = self.target.has(Opcode::INSERT_ELEMENT, ty);
        if node.opcode == Opcode::SPLAT && inserts && self.target.has(Opcode::SHUFFLE, ty) {
            let first = self.with_lane(undefined, 0, lanes[0]);
            self.shuffle(first, undefined, &vec![0; lanes.len()])
        } else if node.opcode == Opcode::SPLAT {
            self.vector(ty, &lanes)
        } else if inserts || self.packed(ty).is_some() {
            (0..ty.lanes()).fold(undefined, |vector, lane| self.with_lane(vector, lane, lanes[lane as usize]))
        } else {
            self.build_on_stack(ty, &lanes)
        }
    }

    fn spill_vector(&mut self, vector: Value) -> (Value, Access) {
        let (slot, access) = self.editor.temporary_slot(self.ty(vector));
        self.store(vector, slot, access, Flags::NONE);
        (slot, access)
    }

    /// A slot that holds `vector` and is only read. Lanes tend to be taken one after another, and share it.
    fn spill_to_read(&mut self, vector: Value) -> (Value, Access) {
        let key = (vector, self.current(), self.walk_number());
        let place = self.own.spilled.get().filter(|last| last.0 == key).map(|last| last.1);
        let place = place.unwrap_or_else(|| self.spill_vector(vector));
        self.own.spilled.set(Some((key, place)));
        place
    }

    /// The place of the lane at `index` of a vector in memory.
    fn lane_in_memory(&mut self, (slot, access): (Value, Access), index: Value) -> (Value, Access) {
        let (ty, size) = (access.ty, access.ty.element().bytes());
        // An index out of range gives an unspecified lane, but may not reach outside the slot.
        let index = self.apply_constant(
            if ty.lanes().is_power_of_two() { Opcode::AND } else { Opcode::UMIN },
            index,
            (ty.lanes() - 1).into(),
        );
        let index = self.editor.resize(self.ty(slot), index);
        let offset = self.multiply_constant(index, size);
        (self.add(slot, offset), access.part(ty.element(), size.into()))
    }

    /// Whether a variable lane is better chosen by comparing its index with each.
    fn prefers_selects(&self, ty: Type) -> bool {
        !ty.element_bits().is_multiple_of(8) || ty.lanes() <= 4 && self.vector_register(ty).is_none()
    }

    /// The integer that holds a legal vector, and the shift that brings a lane to its bottom.
    fn packed_lane(&mut self, vector: Value, index: Value) -> Option<(Value, Value)> {
        let ty = self.ty(vector);
        let integer = self.packed(ty).filter(|_| self.target.is_legal(ty))?;
        let (bits, index) = (self.bitcast(integer, vector), self.resize(integer, index));
        let position = self.editor.xor_constant(index, if self.is_big_endian() { ty.lanes() - 1 } else { 0 });
        Some((bits, self.multiply_constant(position, ty.element_bits())))
    }

    /// Legalizes or expands `EXTRACT_ELEMENT`.
    pub(super) fn legalize_extract(&mut self, node: &Node) -> Option<Value> {
        let [vector, index, ..] = node.operands;
        let (source, constant) = (self.ty(vector), self.unsigned_of(index).map(|lane| lane as u32));
        let (element, wide) = (source.element(), self.promoted(node.ty));
        let lane = match (self.target.type_action(source), constant) {
            (TypeAction::Legal, _) if self.target.is_bit_vector(source) => self.extract_bit(vector, index),
            (TypeAction::Legal, _) if wide != node.ty && self.target.is_legal(wide) => {
                let lane = self.insert(Node { ty: wide, ..*node });
                return Some(self.resize(node.ty, lane));
            }
            (TypeAction::Mask(_), _) => {
                let mask = self.part(vector);
                let lane = self.editor.rebuild(node, self.ty(mask).element(), &[mask, index]);
                self.resize(Type::I1, lane)
            }
            (TypeAction::Scalarize, Some(lane)) => {
                let list = self.as_list(vector);
                self.member_at(list, lane as usize, None)
            }
            (TypeAction::Vectors(register), Some(lane)) => {
                let list = self.as_list(vector);
                let part = self.member_at(list, (lane / register.lanes()) as usize, None);
                self.lane(part, lane % register.lanes())
            }
            (_, None) if self.prefers_selects(source) => {
                let lanes = self.lanes(vector);
                (1..source.lanes()).fold(lanes[0], |earlier, lane| {
                    let is_this = self.compare_constant(Condition::EQ, index, lane);
                    self.select(is_this, lanes[lane as usize], earlier)
                })
            }
            _ => match self.packed_lane(vector, index) {
                Some((bits, shift)) => {
                    let shifted = self.lshr(bits, shift);
                    let lane = self.resize(element.as_integer(), shifted);
                    self.bitcast(element, lane)
                }
                None => {
                    let whole = self.spill_to_read(vector);
                    let (address, access) = self.lane_in_memory(whole, index);
                    self.load(address, access, Flags::NONE)
                }
            },
        };
        Some(if element.is_integer() { self.zero_extend(node.ty, lane) } else { lane })
    }

    /// A lane of a bit vector, by way of the byte that holds it.
    fn extract_bit(&mut self, vector: Value, index: Value) -> Value {
        let (slot, access) = self.spill_to_read(vector);
        let (bytes, byte_index) = (Type::I8.vector(access.ty.bytes()), self.lshr_constant(index, 3));
        let (address, access) = self.lane_in_memory((slot, access.part(bytes, 0)), byte_index);
        let (byte, position) = (self.load(address, access, Flags::NONE), self.resize(Type::I8, index));
        let position = self.editor.xor_constant(position, if self.is_big_endian() { 7 } else { 0 });
        let position = self.and_constant(position, 7);
        let shifted = self.lshr(byte, position);
        self.resize(Type::I1, shifted)
    }

    /// Legalizes or expands `INSERT_ELEMENT`.
    pub(super) fn legalize_insert(&mut self, node: &Node) -> Option<Value> {
        let (ty, [vector, given, index, _]) = (node.ty, node.operands);
        let (action, constant) = (self.target.type_action(ty), self.unsigned_of(index).map(|lane| lane as u32));
        if action == TypeAction::Legal
            && !self.target.is_legal(self.ty(given))
            && let Some(carrier) = self.lane_carrier(given)
        {
            return Some(self.rebuild(node, ty, &[vector, carrier, index]));
        }
        let scalar = self.as_lane(ty.element(), given);
        if let (TypeAction::Scalarize | TypeAction::Vectors(_), Some(lane)) = (action, constant) {
            return Some(self.insert_into_part(vector, scalar, lane));
        }
        let mut parts = self.parts(vector);
        match (action, constant) {
            (TypeAction::Mask(_), _) => {
                let lane = self.editor.sign_extend(self.ty(parts[0]).element(), scalar);
                parts[0] = self.apply(Opcode::INSERT_ELEMENT, [parts[0], lane, index]);
            }
            (TypeAction::Legal, Some(lane))
                if self.target.has(Opcode::SPLAT, ty) && self.target.has(Opcode::SHUFFLE, ty) =>
            {
                let (filled, count) = (self.splat(ty, scalar), ty.lanes());
                let lanes: Vec<i32> = (0..count)
                    .map(|position| (if position == lane { count + position } else { position }) as i32)
                    .collect();
                return Some(self.shuffle(vector, filled, &lanes));
            }
            (_, None) if self.prefers_selects(ty) && action != TypeAction::Legal => {
                for (lane, part) in (0..).zip(&mut parts) {
                    let is_this = self.compare_constant(Condition::EQ, index, lane);
                    *part = self.select(is_this, scalar, *part);
                }
            }
            _ => return Some(self.insert_anywhere(vector, scalar, index)),
        }
        Some(self.wrap(ty, &parts))
    }

    /// Changes the one scalar or register of an illegal vector that holds `lane`.
    fn insert_into_part(&mut self, vector: Value, scalar: Value, lane: u32) -> Value {
        let list = self.as_list(vector);
        let Some(register) = self.vector_register(self.ty(vector)) else {
            return self.with_member(list, lane as usize, scalar);
        };
        let position = (lane / register.lanes()) as usize;
        let old = self.member_at(list, position, None);
        let new = self.with_lane(old, lane % register.lanes(), scalar);
        self.with_member(list, position, new)
    }

    fn insert_anywhere(&mut self, vector: Value, scalar: Value, index: Value) -> Value {
        let Some((bits, shift)) = self.packed_lane(vector, index) else {
            let whole = self.spill_vector(vector);
            let lane = self.lane_in_memory(whole, index);
            self.store(scalar, lane.0, lane.1, Flags::NONE);
            return self.load(whole.0, whole.1, Flags::NONE);
        };
        let (integer, lane) = (self.ty(bits), self.as_integer(scalar));
        let (lane, field) = (self.zero_extend(integer, lane), self.editor.low_bits(integer, self.ty(scalar).bits()));
        let (placed, mask) = (self.shl(lane, shift), self.shl(field, shift));
        let others = self.not(mask);
        let kept = self.and(bits, others);
        let merged = self.or(kept, placed);
        self.editor.bitcast(self.ty(vector), merged)
    }

    /// Legalizes or expands `SHUFFLE`.
    pub(super) fn legalize_shuffle(&mut self, node: &Node) -> Value {
        let (ty, inputs, lanes) = (node.ty, [node.operands[0], node.operands[1]], self.graph.data(node));
        let source = self.ty(inputs[0]);
        if matches!(
            (self.target.type_action(source), self.target.type_action(ty)),
            (TypeAction::Mask(_), TypeAction::Mask(_))
        ) {
            let first = self.part(inputs[0]);
            let second = self.editor.sign_extend(self.ty(first), inputs[1]);
            // Even an unspecified lane must be all ones or all zeros, so it repeats one of the first operand.
            let fillers = (0..source.lanes() as i32).cycle();
            let lanes: Vec<i32> =
                lanes.iter().zip(fillers).map(|(&lane, any)| if lane < 0 { any } else { lane }).collect();
            let mask = self.shuffle(first, second, &lanes);
            return self.wrap(ty, &[mask]);
        }
        let registers = self.vector_register(ty).zip(self.vector_register(source));
        let has_shuffle = |&(to, from): &(Type, Type)| {
            (to == from || self.target.shuffles_across(to, from)) && (ty, source) != (to, from)
        };
        let Some((register, from)) = registers.filter(has_shuffle) else {
            let scalars = inputs
                .map(|input| (self.target.type_action(source) == TypeAction::Scalarize).then(|| self.parts(input)));
            let pick = |&lane: &i32| match u32::try_from(lane)
                .map(|lane| ((lane / source.lanes()) as usize, lane % source.lanes()))
            {
                Ok((input, lane)) => scalars[input]
                    .as_ref()
                    .map_or_else(|| self.lane(inputs[input], lane), |scalars| scalars[lane as usize]),
                Err(_) => self.undefined(ty.element()),
            };
            let picked: Values = lanes.iter().map(pick).collect();
            return self.vector(ty, &picked);
        };
        let (parts, count) = (inputs.map(|input| self.parts(input)), register.lanes());
        let locate = |lane: u32| {
            (
                parts[(lane / source.lanes()) as usize][(lane % source.lanes() / from.lanes()) as usize],
                lane % source.lanes() % from.lanes(),
            )
        };
        let gather = |chunk: &[i32]| {
            let picks: Vec<_> =
                (0..count as usize).map(|position| u32::try_from(*chunk.get(position)?).ok().map(locate)).collect();
            if from == register { self.gather_lanes(register, &picks) } else { self.gather_across(register, &picks) }
        };
        let registers: Values = lanes.chunks(count as usize).map(gather).collect();
        self.in_registers(ty, &registers)
    }

    /// As `gather_lanes`, from registers of another length. Each two of those first give their lanes in one of type `ty`.
    fn gather_across(&mut self, ty: Type, picks: &[Option<(Value, u32)>]) -> Value {
        let mut sources = Values::new();
        for &(source, _) in picks.iter().flatten() {
            sources.extend((!sources.contains(&source)).then_some(source));
        }
        let mut placed = vec![None; picks.len()];
        for pair in sources.chunks(2) {
            let count = self.ty(pair[0]).lanes();
            let lane = |pick: &Option<(Value, u32)>| {
                let (source, lane) = (*pick)?;
                Some(pair.iter().position(|&own| own == source)? as u32 * count + lane)
            };
            let lanes: Vec<i32> = picks.iter().map(|pick| lane(pick).map_or(-1, |lane| lane as i32)).collect();
            let part = self.shuffle(pair[0], pair[pair.len() - 1], &lanes);
            (0..)
                .zip(&mut placed)
                .filter(|(lane, _)| lanes[*lane as usize] >= 0)
                .for_each(|(lane, pick)| *pick = Some((part, lane)));
        }
        self.gather_lanes(ty, &placed)
    }

    /// The register with these lanes of other registers: one shuffle for two sources, and one more for each further.
    fn gather_lanes(&mut self, ty: Type, picks: &[Option<(Value, u32)>]) -> Value {
        let (mut gathered, mut lanes) = (self.undefined(ty), vec![-1; picks.len()]);
        let mut is_first = true;
        while let Some((source, _)) = picks.iter().zip(&lanes).find_map(|(pick, &lane)| pick.filter(|_| lane < 0)) {
            for (lane, pick) in lanes.iter_mut().zip(picks) {
                if let Some((_, from)) = pick.filter(|pick| pick.0 == source) {
                    *lane = (from + if is_first { 0 } else { ty.lanes() }) as i32;
                }
            }
            let is_last = picks.iter().zip(&lanes).all(|(pick, &lane)| pick.is_none() || lane >= 0);
            if is_first && !is_last {
                gathered = source;
            } else {
                gathered = self.shuffle(if is_first { source } else { gathered }, source, &lanes);
                lanes.iter_mut().zip(0..).filter(|(lane, _)| **lane >= 0).for_each(|(lane, position)| *lane = position);
            }
            is_first = false;
        }
        gathered
    }
}
