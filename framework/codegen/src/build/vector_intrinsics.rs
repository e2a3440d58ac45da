//! The target-independent intrinsics on vectors: reductions, rearrangements and masked accesses.

use tenon_abi::{Condition, Flags, Node, Opcode, Type, Value};
use tenon_graph::Values;
use tenon_ir::{self as ir, Intrinsic};

use super::Builder;

fn reduction(intrinsic: Intrinsic) -> Option<Opcode> {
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
        ty: Type,
        arguments: &[Value],
        flags: Flags,
    ) -> Option<Value> {
        use Intrinsic as Is;
        if let Some(opcode) = reduction(intrinsic) {
            return Some(self.reduce(opcode, ty, arguments, flags));
        }
        let count = ty.lanes() as i32;
        let shuffle = |builder: &mut Self, first, second, count: i32, pick: &dyn Fn(i32) -> i32| {
            builder.shuffle(first, second, &(0..count).map(pick).collect::<Vec<_>>())
        };
        let index = |builder: &Self, value, range: std::ops::RangeInclusive<i32>| {
            i32::try_from(builder.constant_of(value)?).ok().filter(|index| range.contains(index))
        };
        Some(match (intrinsic, arguments) {
            (Is::VectorReverse, &[vector]) => shuffle(self, vector, vector, count, &|lane| count - 1 - lane),
            (Is::VectorExtract, &[vector, start]) => {
                let start = index(self, start, 0..=self.ty(vector).lanes() as i32)?;
                self.subvector(vector, start as u32, ty.lanes())
            }
            (Is::VectorInsert, &[vector, part, start]) => {
                let (start, length) = (index(self, start, 0..=count)?, self.ty(part).lanes() as i32);
                let part = self.subvector(part, 0, ty.lanes());
                shuffle(self, vector, part, count, &|lane| {
                    if (start..start + length).contains(&lane) { count + lane - start } else { lane }
                })
            }
            (Is::VectorSplice, &[first, second, start]) => {
                let start = index(self, start, -count..=count - 1)?.rem_euclid(count);
                shuffle(self, first, second, count, &|lane| start + lane)
            }
            (Is::VectorInterleave2, &[first, second]) => {
                shuffle(self, first, second, count, &|lane| lane / 2 + lane % 2 * (count / 2))
            }
            (Is::VectorDeinterleave2, &[vector]) => {
                let half = self.ty(vector).lanes() as i32 / 2;
                let halves = [0, 1].map(|odd| shuffle(self, vector, vector, half, &|lane| 2 * lane + odd));
                self.tuple(&halves)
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
                let (set, lanes) = (self.compare_constant(Condition::NE, vector, 0), self.ty(vector).lanes());
                (0..lanes).rev().fold(self.constant(ty, lanes.into()), |later, lane| {
                    let (is_set, position) = (self.lane(set, lane), self.constant(ty, lane.into()));
                    self.select(is_set, position, later)
                })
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
            (Is::MaskedLoad | Is::MaskedExpandLoad | Is::MaskedGather, &[address, mask, rest]) => {
                self.masked(intrinsic, call, 0, [rest, address, mask])?
            }
            (Is::MaskedStore | Is::MaskedCompressStore | Is::MaskedScatter, &[vector, address, mask]) => {
                self.masked(intrinsic, call, 1, [vector, address, mask])?
            }
            _ => return None,
        })
    }

    fn steps(&mut self, ty: Type) -> Value {
        let lanes: Values = (0..ty.lanes()).map(|lane| self.constant(ty.element(), lane.into())).collect();
        self.vector(ty, &lanes)
    }

    fn reduce(&mut self, opcode: Opcode, ty: Type, arguments: &[Value], flags: Flags) -> Value {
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

    /// Loads or stores each lane under its own branch, since a lane that is masked off may not be touched.
    fn masked(
        &mut self,
        intrinsic: Intrinsic,
        call: &ir::Call<'_>,
        pointer: usize,
        [vector, address, mask]: [Value; 3],
    ) -> Option<Value> {
        let ty = self.ty(vector);
        let (element, is_store) = (ty.element(), pointer == 1);
        let is_packed = matches!(intrinsic, Intrinsic::MaskedExpandLoad | Intrinsic::MaskedCompressStore);
        let (is_scattered, size) = (self.ty(address).is_vector(), u64::from(element.bytes()));
        if !is_scattered && !element.bits().is_multiple_of(8) {
            return None;
        }
        let access = self.argument_access(call, pointer, element);
        let access = if is_scattered { access } else { access.part(element, size) };
        let (mut lanes, mut next) = (self.lanes(vector), address);
        for (lane, value) in lanes.iter_mut().enumerate() {
            let is_set = self.lane(mask, lane as u32);
            let place = if is_scattered { self.lane(address, lane as u32) } else { next };
            let given = *value;
            [*value] = self.when(is_set, [given], |editor| {
                let accessed = if is_store {
                    editor.store(given, place, access, Flags::NONE)
                } else {
                    editor.load(place, access, Flags::NONE)
                };
                [if is_store { given } else { accessed }]
            });
            if !is_scattered {
                let after = self.offset(next, size);
                next = if is_packed { self.select(is_set, after, next) } else { after };
            }
        }
        Some(if is_store { self.nothing() } else { self.vector(ty, &lanes) })
    }
}
