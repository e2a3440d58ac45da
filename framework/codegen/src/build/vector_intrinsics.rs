//! The target-independent intrinsics on vectors: reductions and rearrangements.

use tenon_abi::{Condition, Flags, Node, Opcode, Type, Value};
use tenon_graph::Values;
use tenon_ir::{self as ir, Intrinsic, TypeId};

use super::Builder;

pub(super) fn reduction(intrinsic: Intrinsic) -> Option<Opcode> {
    Some(match intrinsic {
        Intrinsic::ReduceAdd => Opcode::ADD,
        Intrinsic::ReduceMul => Opcode::MUL,
        Intrinsic::ReduceAnd => Opcode::AND,
        Intrinsic::ReduceOr => Opcode::OR,
        Intrinsic::ReduceXor => Opcode::XOR,
        Intrinsic::ReduceSMax => Opcode::SMAX,
        Intrinsic::ReduceSMin => Opcode::SMIN,
        Intrinsic::ReduceUMax => Opcode::UMAX,
        Intrinsic::ReduceUMin => Opcode::UMIN,
        Intrinsic::ReduceFAdd => Opcode::FADD,
        Intrinsic::ReduceFMul => Opcode::FMUL,
        Intrinsic::ReduceFMax => Opcode::FMAXNUM,
        Intrinsic::ReduceFMin => Opcode::FMINNUM,
        Intrinsic::ReduceFMaximum => Opcode::FMAXIMUM,
        Intrinsic::ReduceFMinimum => Opcode::FMINIMUM,
        _ => return None,
    })
}

impl Builder<'_, '_> {
    pub(super) fn vector_intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        call: &ir::Call<'_>,
        result: TypeId,
        arguments: &[Value],
        flags: Flags,
    ) -> Option<Value> {
        use Intrinsic as Is;
        let (view, ty) = (self.view, self.graph_type(result));
        if let Some(opcode) = reduction(intrinsic) {
            return Some(self.reduce(opcode, ty, arguments, flags));
        }
        let count = ty.lanes() as i32;
        let shuffle = |builder: &mut Self, first, second, count: i32, pick: &dyn Fn(i32) -> i32| {
            builder.shuffle(first, second, &(0..count).map(pick).collect::<Vec<_>>())
        };
        // Where `part` starts in `whole`, unless it sticks out and the result is poison.
        let start_of = |builder: &Self, part: TypeId, whole, index| {
            let start = builder.unsigned_of(index)?.checked_mul(view.scale_of(part).into())?;
            let room = builder.ty(whole).lanes().checked_sub(view.vector_length(part)?)?;
            (start <= room.into()).then_some(start as i32)
        };
        Some(match (intrinsic, arguments) {
            (Is::VectorReverse, &[vector]) => shuffle(self, vector, vector, count, &|lane| count - 1 - lane),
            (Is::VectorExtract, &[vector, index]) => match start_of(self, result, vector, index) {
                Some(start) => self.subvector(vector, start as u32, ty.lanes()),
                None => self.undefined(ty),
            },
            (Is::VectorInsert, &[vector, part, index]) => {
                let Some(start) = start_of(self, view.type_of(call.arguments[1]), vector, index) else {
                    return Some(self.undefined(ty));
                };
                let (length, part) = (self.ty(part).lanes() as i32, self.subvector(part, 0, ty.lanes()));
                shuffle(self, vector, part, count, &|lane| {
                    if (start..start + length).contains(&lane) { count + lane - start } else { lane }
                })
            }
            (Is::VectorSplice | Is::VectorSpliceLeft | Is::VectorSpliceRight, &[first, second, offset]) => {
                let length = self.constant(Type::I32, count.into());
                let start = match intrinsic {
                    Is::VectorSpliceRight => self.subtract(length, offset),
                    _ if self.constant_of(offset).is_some_and(i64::is_negative) => self.add(length, offset),
                    _ => offset,
                };
                self.splice([first, second], length, start)
            }
            (Is::VectorInterleave, &[first, second]) => {
                shuffle(self, first, second, count, &|lane| lane / 2 + lane % 2 * (count / 2))
            }
            (Is::VectorInterleave, parts) => {
                let ways = parts.len() as i32;
                parts.iter().zip(0..).fold(self.undefined(ty), |woven, (&part, way)| {
                    let part = self.subvector(part, 0, ty.lanes());
                    shuffle(self, woven, part, count, &|lane| {
                        if lane % ways == way { count + lane / ways } else { lane }
                    })
                })
            }
            (Is::VectorDeinterleave, &[vector]) => {
                let length = view.vector_length(view.member_type(result, 0)?)? as i32;
                let ways = self.ty(vector).lanes() as i32 / length;
                let parts: Values =
                    (0..ways).map(|way| shuffle(self, vector, vector, length, &|lane| ways * lane + way)).collect();
                self.tuple(&parts)
            }
            (Is::PartialReduceAdd | Is::PartialReduceFAdd, &[sum, vector]) => {
                let opcode = if intrinsic == Is::PartialReduceAdd { Opcode::ADD } else { Opcode::FADD };
                (0..self.ty(vector).lanes()).step_by(count as usize).fold(sum, |sum, start| {
                    let part = self.subvector(vector, start, ty.lanes());
                    self.insert(Node::new(opcode, ty, [sum, part]).with_flags(flags))
                })
            }
            (Is::ExtractLastActive, &[vector, mask, otherwise]) => {
                (0..self.ty(vector).lanes()).fold(otherwise, |earlier, lane| {
                    let (is_set, value) = (self.lane(mask, lane), self.lane(vector, lane));
                    self.select(is_set, value, earlier)
                })
            }
            (Is::StepVector, _) => self.steps(ty),
            (Is::GetActiveLaneMask, &[base, limit]) => {
                let counters = ty.with_element(self.ty(base));
                let (steps, base, limit) =
                    (self.steps(counters), self.splat(counters, base), self.splat(counters, limit));
                let positions = self.apply(Opcode::UADD_SAT, [base, steps]);
                self.compare(Condition::ULT, positions, limit)
            }
            (Is::CttzElts, &[vector, _]) => {
                let set = self.compare_constant(Condition::NE, vector, 0);
                self.first_set_lane(ty, set)
            }
            (Is::VectorCompress, &[vector, mask, rest]) => {
                let word = self.pointer_type(0);
                let start = (rest, self.constant(word, 0));
                let place = |(packed, next), lane| {
                    let (is_set, value) = (self.lane(mask, lane), self.lane(vector, lane));
                    let (placed, step) =
                        (self.apply(Opcode::INSERT_ELEMENT, [packed, value, next]), self.zero_extend(word, is_set));
                    (self.select(is_set, placed, packed), self.add(next, step))
                };
                (0..ty.lanes()).fold(start, place).0
            }
            _ => return None,
        })
    }

    /// The position of the first lane of `mask` that is set, or else the number of lanes.
    pub(super) fn first_set_lane(&mut self, ty: Type, mask: Value) -> Value {
        let lanes = self.ty(mask).lanes();
        (0..lanes).rev().fold(self.constant(ty, lanes.into()), |later, lane| {
            let (is_set, position) = (self.lane(mask, lane), self.constant(ty, lane.into()));
            self.select(is_set, position, later)
        })
    }

    /// The lanes from `start` on, where `second` follows `length` lanes of `first`. Those beyond both are unspecified.
    pub(super) fn splice(&mut self, [first, second]: [Value; 2], length: Value, start: Value) -> Value {
        let (ty, count) = (self.ty(first), self.ty(first).lanes());
        let [length, start] = [length, start].map(|lanes| self.apply_constant(Opcode::UMIN, lanes, count.into()));
        if let (Some(length), Some(start)) = (self.constant_of(length), self.constant_of(start)) {
            let (count, length, start) = (count as i32, length as i32, start as i32);
            let pick = |lane: i32| if lane < length { lane } else { count + (lane - length).min(count - 1) };
            return self.shuffle(first, second, &(start..start + count).map(pick).collect::<Vec<_>>());
        }
        // In memory, each lane needs an address of its own.
        let bits = ty.element_bits().next_multiple_of(8);
        let stored = if bits == ty.element_bits() { ty } else { ty.with_element(Type::integer(bits)) };
        let (slot, access) = self.temporary_slot(stored.element().vector(2 * count));
        let (access, word) = (access.part(stored, (bits / 8).into()), self.ty(slot));
        let [middle, start] = [length, start].map(|lane| {
            let lane = self.zero_extend(word, lane);
            let offset = self.multiply_constant(lane, bits / 8);
            self.pointer_add(slot, offset)
        });
        for (vector, address) in [(first, slot), (second, middle)] {
            let vector = if stored == ty { vector } else { self.zero_extend(stored, vector) };
            self.store(vector, address, access, Flags::NONE);
        }
        let spliced = self.load(start, access, Flags::NONE);
        if stored == ty { spliced } else { self.resize(ty, spliced) }
    }

    /// The vector 0, 1, 2 and so on.
    pub(super) fn steps(&mut self, ty: Type) -> Value {
        let lanes: Values = (0..ty.lanes()).map(|lane| self.constant(ty.element(), lane.into())).collect();
        self.vector(ty, &lanes)
    }

    pub(super) fn reduce(&mut self, opcode: Opcode, ty: Type, arguments: &[Value], flags: Flags) -> Value {
        let combine =
            |builder: &mut Self, left, right| builder.insert(Node::new(opcode, ty, [left, right]).with_flags(flags));
        let in_any_order = |builder: &mut Self, vector| {
            builder.insert(Node::new(Opcode::REDUCE, ty, [vector]).with_immediate(opcode.0.into()).with_flags(flags))
        };
        match *arguments {
            [start, vector] if flags.contains(Flags::REASSOCIATE) => {
                let reduced = in_any_order(self, vector);
                combine(self, start, reduced)
            }
            [start, vector] => self.lanes(vector).into_iter().fold(start, |so_far, lane| combine(self, so_far, lane)),
            _ => in_any_order(self, arguments[0]),
        }
    }
}
