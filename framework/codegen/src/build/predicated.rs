//! The `llvm.vp.*` intrinsics that touch no memory. A disabled lane of a result is poison, so most just compute it too.

use tenon_abi::{Condition, Flags, Node, Opcode, Type, Value};
use tenon_ir::{self as ir, Intrinsic, Operation, TypeId, Unpredicated};

use super::vector_intrinsics::reduction;
use super::{Builder, graph_opcode};

impl<'a> Builder<'_, 'a> {
    /// An ordinary operation, followed by a mask and a length.
    pub(super) fn predicated(&mut self, call: &ir::Call<'a>, result: TypeId, flags: Flags) -> Value {
        use ir::Opcode::{SDiv, SRem, UDiv, URem};
        let (Some(plain), &[.., mask, length]) = (self.view.unpredicated(call), call.arguments) else {
            unreachable!("the call has been verified");
        };
        let ty = self.graph_type(result);
        let filled = |builder: &mut Self, vector, filler| {
            let [vector, mask, length] = builder.values([vector, mask, length]);
            let (enabled, filler) = (builder.enabled(mask, length), builder.editor.splat(builder.ty(vector), filler));
            builder.select(enabled, vector, filler)
        };
        match plain {
            Unpredicated::Operation(Operation::Binary {
                opcode: opcode @ (SDiv | SRem | UDiv | URem),
                left,
                right,
            }) => {
                let one = self.constant(ty.element(), 1);
                let operands = [self.operand(left), filled(self, right, one)];
                self.apply(graph_opcode(opcode), operands)
            }
            Unpredicated::Operation(operation) => self.expression(operation, result, flags),
            Unpredicated::Intrinsic(intrinsic, call) => self.intrinsic(intrinsic, &call, result, flags),
            Unpredicated::Reduction(intrinsic) => {
                let (opcode, start) =
                    (reduction(intrinsic).expect("it is a reduction"), self.operand(call.arguments[0]));
                let neutral = match opcode {
                    Opcode::ADD | Opcode::XOR => self.constant(ty, 0),
                    Opcode::MUL => self.constant(ty, 1),
                    Opcode::FADD => self.float(ty, -0.0),
                    Opcode::FMUL => self.float(ty, 1.0),
                    // The others do not mind seeing a value twice.
                    _ => start,
                };
                let vector = filled(self, call.arguments[1], neutral);
                if matches!(opcode, Opcode::FADD | Opcode::FMUL) {
                    return self.reduce(opcode, ty, &[start, vector], flags);
                }
                let reduced = self.reduce(opcode, ty, &[vector], flags);
                self.insert(Node::new(opcode, ty, [start, reduced]).with_flags(flags))
            }
        }
    }

    /// Those for which the length means more than which lanes are poison.
    pub(super) fn length_intrinsic(&mut self, intrinsic: Intrinsic, ty: Type, arguments: &[Value]) -> Option<Value> {
        use Intrinsic as Is;
        Some(match (intrinsic, arguments) {
            (Is::GetVectorLength, &[count, lanes, is_scalable]) => {
                let scale = if self.constant_of(is_scalable)? == 0 { 1 } else { self.view.body.vscale() };
                let most = (self.unsigned_of(lanes)? * u64::from(scale)).min(u32::MAX.into());
                let count = self.editor.zero_extend(Type::integer(self.ty(count).bits().max(32)), count);
                let length = self.apply_constant(Opcode::UMIN, count, most as i64);
                self.resize(ty, length)
            }
            (Is::VpSelect, &[condition, if_true, if_false, _]) => self.select(condition, if_true, if_false),
            (Is::VpMerge, &[mask, if_true, if_false, length]) => {
                let enabled = self.enabled(mask, length);
                self.select(enabled, if_true, if_false)
            }
            (Is::VpSplat, &[scalar, ..]) => self.splat(ty, scalar),
            (Is::VpReverse, &[vector, _, length]) => {
                let reversed = self.shuffle(vector, vector, &(0..ty.lanes() as i32).rev().collect::<Vec<_>>());
                let (all, rest) = (self.constant(Type::I32, ty.lanes().into()), self.undefined(ty));
                let start = self.subtract(all, length);
                self.splice([reversed, rest], all, start)
            }
            (Is::VpSplice, &[first, second, offset, _, length, _]) => {
                let start = if self.constant_of(offset)? < 0 { self.add(length, offset) } else { offset };
                self.splice([first, second], length, start)
            }
            (Is::VpCttzElts, &[vector, _, mask, length]) => {
                let set = self.compare_constant(Condition::NE, vector, 0);
                let set = self.and(set, mask);
                let first = self.first_set_lane(Type::I32, set);
                let first = self.apply(Opcode::UMIN, [first, length]);
                self.zero_extend(ty, first)
            }
            _ => return None,
        })
    }

    /// The lanes of `mask` that are among the first `length`.
    fn enabled(&mut self, mask: Value, length: Value) -> Value {
        let counters = self.ty(mask).with_element(Type::I32);
        let (steps, length) = (self.steps(counters), self.splat(counters, length));
        let within = self.compare(Condition::ULT, steps, length);
        self.and(mask, within)
    }
}
