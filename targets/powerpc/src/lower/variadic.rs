//! Variable arguments.
//!
//! A 64-bit `va_list` points into the parameter save area. A 32-bit one is a record: how many GPRs and FPRs are used
//! up, a byte each; then at 4 the next argument in memory, and at 8 the saved registers, GPRs first.

use tenon_sdk::{Access, Builder, Condition, Opcode, Result, Slot, SlotKind, Type, Value};

use super::convention::{ARGUMENT_GPRS, Assignment, SVR4_FPRS, nth};
use crate::PowerPc;
use crate::table::register;

const SAVED_FPRS: u64 = 4 * ARGUMENT_GPRS;
const RECORD: u64 = 12;

/// What `va_start` puts in a 32-bit record.
#[derive(Clone, Copy, Default)]
struct FirstRecord {
    counts: u64,
    in_memory: u64,
    saved: Slot,
}

fn field(builder: &mut Builder<'_>, list: Value, offset: i64, ty: Type) -> (Value, Access) {
    (builder.apply_constant(Opcode::ADD, list, offset), Access::new(ty, ty.bytes().into()))
}

impl PowerPc {
    pub(super) fn save_variadic_registers(&self, builder: &mut Builder<'_>, named: &Assignment) {
        let (size, gprs, fprs) = (named.stack.size(), named.gprs.taken() as u64, named.fprs.taken() as u64);
        if self.is_64_bit {
            let left: Vec<_> = (size / 8..ARGUMENT_GPRS).map(|position| nth(register::R3, position)).collect();
            return builder.save_variadic_words(&left, self.linkage_bytes() + size.max(8 * ARGUMENT_GPRS));
        }
        let slot = builder.slot(SlotKind::LOCAL, 0, SAVED_FPRS + 8 * SVR4_FPRS, 8);
        *builder.state() = FirstRecord { counts: gprs << 24 | fprs << 16, in_memory: size, saved: slot };
        let gprs = (gprs..ARGUMENT_GPRS).map(|position| (nth(register::R3, position), Type::I32, 4 * position));
        let fprs =
            (fprs..SVR4_FPRS).map(|position| (nth(register::F1, position), Type::F64, SAVED_FPRS + 8 * position));
        for (register, ty, offset) in gprs.chain(fprs) {
            let (value, area) = (builder.live_in(register, ty), builder.slot_address(slot));
            let (address, access) = field(builder, area, offset as i64, ty);
            builder.store(value, address, access);
        }
    }

    /// Replaces an operation on a 32-bit `va_list`.
    pub(super) fn lower_record(&self, builder: &mut Builder<'_>, value: Value) -> Result<Value> {
        let node = builder.node(value);
        let list = node.operands[0];
        Ok(match node.opcode {
            Opcode::VA_START => {
                let FirstRecord { counts, in_memory, saved } = *builder.state();
                let (in_memory, _) = self.parameter_slot(builder, SlotKind::INCOMING, in_memory, self.word(), 0);
                let (counts, saved) = (builder.constant(Type::I32, counts as i64), builder.slot_address(saved));
                let [.., last] = [(0, counts), (4, in_memory), (8, saved)].map(|(offset, value)| {
                    let (address, access) = field(builder, list, offset, Type::I32);
                    builder.store(value, address, access)
                });
                last
            }
            Opcode::VA_COPY => builder.copy((list, self.word_access()), (node.operands[1], self.word_access()), RECORD),
            _ => self.next_argument(builder, list, node.ty)?,
        })
    }

    fn next_argument(&self, builder: &mut Builder<'_>, list: Value, ty: Type) -> Result<Value> {
        // Where the count is, the size of a register, how many it takes, and where they were saved.
        let (counter, step, count, saved_at) = match ty {
            Type::F64 => (1, 8, 1, SAVED_FPRS),
            Type::DOUBLE_DOUBLE => (1, 8, 2, SAVED_FPRS),
            Type::I64 => (0, 4, 2, 0),
            _ if ty.is_vector() => (0, 16, 0, 0),
            _ if ty.is_integer() && ty.bits() <= 32 => (0, 4, 1, 0),
            _ => return Err(format!("va_arg of {ty} is not supported on 32-bit PowerPC").into()),
        };
        let [counter, in_memory, saved] =
            [(counter, Type::I8), (4, Type::I32), (8, Type::I32)].map(|(offset, ty)| field(builder, list, offset, ty));
        let (memory_case, _) = builder.block(&[]);
        let (done, address) = builder.block(&[Type::I32]);
        if count == 0 {
            builder.jump(memory_case, &[]);
        } else {
            let used = builder.load(counter.0, counter.1);
            let mut used = builder.convert(Opcode::ZEXT, Type::I32, used);
            if ty == Type::I64 {
                let odd = builder.apply_constant(Opcode::AND, used, 1);
                used = builder.apply(Opcode::ADD, [used, odd]);
            }
            let (after, limit) = (builder.apply_constant(Opcode::ADD, used, count), builder.constant(Type::I32, 8));
            let (kept, is_full) =
                (builder.apply(Opcode::UMIN, [after, limit]), builder.compare(Condition::UGT, after, limit));
            builder.store(kept, counter.0, counter.1);
            builder.branch_if(is_full, memory_case, &[]);
            let (area, offset) = (builder.load(saved.0, saved.1), builder.apply_constant(Opcode::MUL, used, step));
            let start = builder.apply(Opcode::ADD, [area, offset]);
            let start = builder.apply_constant(Opcode::ADD, start, saved_at as i64);
            builder.jump(done, &[start]);
        }
        builder.switch_to(memory_case);
        let size = i64::from(ty.bytes().next_multiple_of(4));
        let alignment = if ty.is_vector() { 16 } else { size.min(8) };
        let next = builder.load(in_memory.0, in_memory.1);
        let next = builder.apply_constant(Opcode::ADD, next, alignment - 1);
        let next = builder.apply_constant(Opcode::AND, next, -alignment);
        let after = builder.apply_constant(Opcode::ADD, next, size);
        builder.store(after, in_memory.0, in_memory.1);
        builder.jump(done, &[next]);
        builder.switch_to(done);
        let whole = builder.load(address[0], Access::new(if size == 4 && !ty.is_vector() { Type::I32 } else { ty }, 4));
        Ok(builder.convert(Opcode::TRUNC, ty, whole))
    }
}
