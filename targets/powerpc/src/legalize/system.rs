//! Operations on the machine's state: the stack and its frames, the rounding mode, the thread and the time base.

use tenon_sdk::{Builder, Condition, Node, Opcode, Operand, Properties, Result, SlotKind, Type, Value, table::Made};

use crate::PowerPc;
use crate::subtarget::Abi;
use crate::table::{make, register};

/// No processor that Linux runs on with an FPU has a shorter cache line.
const CACHE_LINE: i64 = 32;

/// The hardware's rounding modes 0 and 1 are the other way round from C's.
fn swap_rounding_modes(builder: &mut Builder<'_>, mode: Value) -> Value {
    let (mode, inverse) = (builder.apply_constant(Opcode::AND, mode, 3), builder.apply_constant(Opcode::XOR, mode, -1));
    let high_is_clear = builder.apply_constant(Opcode::AND, inverse, 2);
    let flip = builder.apply_constant(Opcode::LSHR, high_is_clear, 1);
    builder.apply(Opcode::XOR, [mode, flip])
}

/// The bits of the floating-point status and control register.
pub(crate) fn float_status(builder: &mut Builder<'_>) -> Value {
    let status = builder.push(make::mffs(Value::NONE), &[Type::F64]);
    builder.convert(Opcode::BITCAST, Type::I64, status)
}

/// Sets one of the hardware's rounding modes, 0 to 3, and keeps the rest of the current `status`.
pub(crate) fn set_rounding(builder: &mut Builder<'_>, status: Value, mode: Value) -> Value {
    let (mode, others) =
        (builder.convert(Opcode::ZEXT, Type::I64, mode), builder.apply_constant(Opcode::AND, status, !3));
    let status = builder.apply(Opcode::OR, [others, mode]);
    let status = builder.convert(Opcode::BITCAST, Type::F64, status);
    builder.push(make::mtfsf(1, status), &[])
}

impl PowerPc {
    pub(super) fn system_operation(&self, builder: &mut Builder<'_>, node: &Node) -> Option<Value> {
        let (first, word) = (node.operands[0], self.word());
        Some(match node.opcode {
            Opcode::GET_ROUNDING => {
                let status = float_status(builder);
                let mode = builder.convert(Opcode::TRUNC, node.ty, status);
                swap_rounding_modes(builder, mode)
            }
            Opcode::SET_ROUNDING => {
                let (mode, status) = (swap_rounding_modes(builder, first), float_status(builder));
                set_rounding(builder, status, mode)
            }
            Opcode::LANDING_PAD => {
                let values = [builder.live_in(register::R3, word), builder.live_in(register::R4, Type::I32)];
                builder.tuple(&values)
            }
            Opcode::THREAD_POINTER => builder.push(make::mr(Value::NONE, self.thread_pointer()), &[word]),
            // The C library keeps the secret in the thread control block.
            Opcode::STACK_GUARD if self.is_64_bit => {
                self.effect(builder, make::ld(Value::NONE, -0x7010, register::R13))
            }
            Opcode::STACK_GUARD => self.effect(builder, make::lwz(Value::NONE, -0x7008, register::R2)),
            Opcode::DYNAMIC_AREA_OFFSET => {
                let (area, bottom) =
                    (builder.push(make::dynamic_area(Value::NONE), &[word]), self.frame_up(builder, 0));
                let offset = builder.apply(Opcode::SUB, [area, bottom]);
                builder.convert(Opcode::ZEXT, node.ty, offset)
            }
            Opcode::FRAME_ADDRESS if node.immediate == 0 => builder.push(make::frame_address(Value::NONE), &[word]),
            Opcode::FRAME_ADDRESS => self.frame_up(builder, node.immediate),
            Opcode::RETURN_ADDRESS => {
                let frame = self.frame_up(builder, node.immediate + 1);
                let address = builder.apply_constant(Opcode::ADD, frame, self.return_address_offset());
                builder.load(address, self.word_access())
            }
            Opcode::CALL_FRAME_ADDRESS => {
                let slot = builder.slot(SlotKind::INCOMING, 0, 0, 16);
                builder.slot_address(slot)
            }
            Opcode::CYCLE_COUNTER | Opcode::STEADY_COUNTER => self.time_base(builder),
            Opcode::CLEAR_CACHE => self.clear_cache(builder, first, node.operands[1]),
            Opcode::INIT_TRAMPOLINE => self.make_trampoline(builder, node),
            Opcode::ADJUST_TRAMPOLINE => first,
            _ => return None,
        })
    }

    /// Adds an instruction that gives a word and stays where it is.
    fn effect(&self, builder: &mut Builder<'_>, made: Made<impl AsRef<[Operand]>>) -> Value {
        builder.machine(made.instruction, Properties::EFFECT, made.operands.as_ref(), &[self.word()])
    }

    /// The stack pointer of the function `depth` calls up, by the back chain.
    fn frame_up(&self, builder: &mut Builder<'_>, depth: i64) -> Value {
        let own = self.effect(builder, make::mr(Value::NONE, register::R1));
        (0..depth).fold(own, |frame, _| builder.load(frame, self.word_access()))
    }

    fn make_trampoline(&self, builder: &mut Builder<'_>, node: &Node) -> Value {
        let [trampoline, function, chain, _] = node.operands;
        if self.abi != Abi::ElfV1 {
            let size = builder.constant(self.word(), if self.is_64_bit { 48 } else { 40 });
            return builder.call_runtime("__trampoline_setup", Type::VOID, &[trampoline, size, function, chain]);
        }
        // It needs no code: a descriptor has a place for the chain.
        builder.copy((trampoline, self.word_access()), (function, self.word_access()), 16);
        let place = builder.apply_constant(Opcode::ADD, trampoline, 16);
        builder.store(chain, place, self.word_access())
    }

    fn time_base(&self, builder: &mut Builder<'_>) -> Value {
        let read = |builder: &mut Builder<'_>, number| self.effect(builder, make::mfspr(Value::NONE, number));
        if self.is_64_bit {
            return read(builder, 268);
        }
        // The upper half is read twice, in case the lower one wraps in between.
        let (again, _) = builder.block(&[]);
        builder.jump(again, &[]);
        builder.switch_to(again);
        let (high, low, later) = (read(builder, 269), read(builder, 268), read(builder, 269));
        let wrapped = builder.compare(Condition::NE, high, later);
        builder.branch_if(wrapped, again, &[]);
        builder.join(Type::I64, &[low, high])
    }

    /// libgcc's `__clear_cache` does nothing here, though the instruction cache does not see stores.
    fn clear_cache(&self, builder: &mut Builder<'_>, start: Value, end: Value) -> Value {
        let first = builder.apply_constant(Opcode::AND, start, -CACHE_LINE);
        for made in [make::dcbst, make::icbi] {
            let ((head, line), (done, _)) = (builder.block(&[self.word()]), builder.block(&[]));
            builder.jump(head, &[first]);
            builder.switch_to(head);
            let is_past = builder.compare(Condition::UGE, line[0], end);
            builder.branch_if(is_past, done, &[]);
            builder.push(made(register::R0, line[0]), &[]);
            let next = builder.apply_constant(Opcode::ADD, line[0], CACHE_LINE);
            builder.jump(head, &[next]);
            builder.switch_to(done);
            builder.push(make::sync(), &[]);
        }
        builder.push(make::isync(), &[])
    }

    pub(super) fn dynamic_alloca(&self, builder: &mut Builder<'_>, size: Value, alignment: i64) -> Result<Value> {
        let (word, slack) = (self.word(), (alignment - 16).max(0));
        let size = builder.apply_constant(Opcode::ADD, size, slack + 15);
        let (mut size, interval) =
            (builder.apply_constant(Opcode::AND, size, -16), builder.probe_interval(16)?.unwrap_or(0) as i64);
        if interval != 0 {
            let ((head, left), (done, last)) = (builder.block(&[word]), builder.block(&[word]));
            builder.jump(head, &[size]);
            builder.switch_to(head);
            let (most, step) = (builder.constant(word, interval), builder.constant(word, -interval));
            let fits = builder.compare(Condition::ULE, left[0], most);
            builder.branch_if(fits, done, &left);
            builder.push(make::grow_stack(step), &[]);
            let rest = builder.apply_constant(Opcode::ADD, left[0], -interval);
            builder.jump(head, &[rest]);
            builder.switch_to(done);
            size = last[0];
        }
        let zero = builder.constant(word, 0);
        let change = builder.apply(Opcode::SUB, [zero, size]);
        builder.push(make::grow_stack(change), &[]);
        let area = builder.push(make::dynamic_area(Value::NONE), &[word]);
        if slack == 0 {
            return Ok(area);
        }
        let area = builder.apply_constant(Opcode::ADD, area, slack);
        Ok(builder.apply_constant(Opcode::AND, area, -alignment))
    }
}
