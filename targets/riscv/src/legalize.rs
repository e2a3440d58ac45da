//! Which operations the hardware has. The host expands whatever is not listed here.

use tenon_sdk::{
    Access, Action, Actions, Builder, Condition, Flags, Legalize, Node, Opcode, Ordering, Properties, Result, SlotKind,
    Type, Value,
};

use crate::RiscV;
use crate::emit::frame::{FRAME_POINTER, SAVED_FRAME_POINTER, SAVED_RETURN_ADDRESS, STACK_ALIGNMENT};
use crate::table::register::{A0, A1, SP, ZERO};
use crate::table::{instruction, make};

const INTEGERS: &[Type] = &[Type::I32, Type::I64];
const FLOATS: &[Type] = &[Type::F32, Type::F64];
const ANY: &[Type] = &[Type::VOID];

/// The control register that holds the rounding mode.
const ROUNDING_MODE: i64 = 2;

impl Legalize for RiscV {
    fn actions(&self, actions: &mut Actions<'_>) {
        use Opcode as O;
        let narrow = &[Type::I8, Type::I16, Type::I32];
        let mut legal = |opcodes: &[Opcode], types, seconds| actions.set_pairs(Action::LEGAL, opcodes, types, seconds);

        legal(&[O::ADD, O::SUB, O::MUL, O::SDIV, O::UDIV, O::SREM, O::UREM], INTEGERS, ANY);
        legal(&[O::SMUL_HIGH, O::UMUL_HIGH], &[Type::I64], ANY);
        legal(&[O::AND, O::OR, O::XOR, O::SHL, O::LSHR, O::ASHR], INTEGERS, ANY);
        legal(&[O::TRUNC, O::ZEXT, O::SEXT, O::ANYEXT], INTEGERS, INTEGERS);
        legal(&[O::SEXT_IN_REGISTER, O::SEXT_LOAD, O::ZEXT_LOAD, O::TRUNC_STORE], INTEGERS, narrow);
        legal(&[O::LOAD, O::STORE, O::SETCC, O::BRANCH_CC, O::BRANCH], INTEGERS, ANY);
        legal(&[O::TABLE_BRANCH, O::INDIRECT_BRANCH], &[Type::I64], ANY);
        legal(&[O::TRAP, O::DEBUG_TRAP, O::FENCE, O::STACK_RESTORE], ANY, ANY);
        legal(&[O::STACK_SAVE, O::THREAD_POINTER, O::CYCLE_COUNTER, O::STEADY_COUNTER], &[Type::I64], ANY);

        legal(&[O::FLOAT_CONSTANT, O::LOAD, O::STORE, O::SETCC], FLOATS, ANY);
        legal(&[O::FADD, O::FSUB, O::FMUL, O::FDIV, O::FMA, O::FSQRT, O::FNEG, O::FABS, O::FCOPYSIGN], FLOATS, ANY);
        legal(&[O::FMINNUM, O::FMAXNUM, O::FMINIMUMNUM, O::FMAXIMUMNUM], FLOATS, ANY);
        legal(&[O::FPEXT, O::FPTRUNC], FLOATS, FLOATS);
        legal(&[O::FP_TO_SINT, O::FP_TO_UINT], INTEGERS, FLOATS);
        legal(&[O::SINT_TO_FP, O::UINT_TO_FP], FLOATS, INTEGERS);

        for (integer, float) in INTEGERS.chunks(1).zip(FLOATS.chunks(1)) {
            legal(&[O::BITCAST], integer, float);
            legal(&[O::BITCAST], float, integer);
            legal(&[O::COMPARE_SWAP, O::ATOMIC_SWAP, O::ATOMIC_ADD, O::ATOMIC_SUB], integer, integer);
            legal(&[O::ATOMIC_AND, O::ATOMIC_OR, O::ATOMIC_XOR], integer, integer);
            legal(&[O::ATOMIC_SMIN, O::ATOMIC_SMAX, O::ATOMIC_UMIN, O::ATOMIC_UMAX], integer, integer);
        }

        if self.has.zbb {
            legal(&[O::CTLZ, O::CTTZ, O::CTPOP, O::SMIN, O::SMAX, O::UMIN, O::UMAX, O::ABS], INTEGERS, ANY);
        }
        if self.has.rotations {
            legal(&[O::ROTL, O::ROTR, O::BSWAP], INTEGERS, ANY);
        }
        if self.has.zicond {
            legal(&[O::SELECT], INTEGERS, ANY);
        }

        actions.conditions(&[O::SETCC], INTEGERS, &[Condition::EQ, Condition::NE, Condition::SLT, Condition::ULT]);
        actions.conditions(&[O::SETCC], FLOATS, &[Condition::OEQ, Condition::OLT, Condition::OLE]);

        if !self.has.zbb {
            actions.set(Action::CUSTOM, &[O::CTLZ, O::CTTZ], INTEGERS);
        }
        actions.set(Action::CUSTOM, &[O::SIGNAL_UNORDERED], FLOATS);
        actions.set(Action::CUSTOM, &[O::ATOMIC_LOAD, O::ATOMIC_STORE], INTEGERS);
        actions.set(Action::CUSTOM, &[O::GET_ROUNDING, O::SET_ROUNDING, O::LANDING_PAD, O::DYNAMIC_ALLOCA], ANY);
        actions.set(Action::CUSTOM, &[O::FRAME_ADDRESS, O::RETURN_ADDRESS, O::CALL_FRAME_ADDRESS, O::CLEAR_CACHE], ANY);
    }

    fn custom(&self, builder: &mut Builder<'_>, value: Value) -> Result<Option<Value>> {
        let node = builder.node(value);
        Ok(Some(match node.opcode {
            Opcode::ATOMIC_LOAD | Opcode::ATOMIC_STORE => fenced_access(builder, node),
            Opcode::CTLZ | Opcode::CTTZ => count_zeros(builder, node),
            Opcode::SIGNAL_UNORDERED => {
                let [left, right, ..] = node.operands;
                let row = if builder.type_of(left) == Type::F32 { instruction::FLT_S } else { instruction::FLT_D };
                builder.machine(row, Properties::EFFECT, &make::flt_d(ZERO, left, right).operands, &[])
            }
            Opcode::GET_ROUNDING => {
                let mode = builder.push(make::csrrs(Value::NONE, ROUNDING_MODE, ZERO), &[Type::I32]);
                renumber_rounding_mode(builder, mode)
            }
            Opcode::SET_ROUNDING => {
                let mode = renumber_rounding_mode(builder, node.operands[0]);
                builder.push(make::csrrw(ZERO, ROUNDING_MODE, mode), &[])
            }
            Opcode::LANDING_PAD => {
                let values = [builder.live_in(A0, Type::I64), builder.live_in(A1, Type::I32)];
                builder.tuple(&values)
            }
            Opcode::DYNAMIC_ALLOCA => dynamic_alloca(builder, node)?,
            Opcode::FRAME_ADDRESS => frame_address(builder, node.immediate),
            Opcode::RETURN_ADDRESS => {
                let frame = frame_address(builder, node.immediate);
                saved_in_frame(builder, frame, SAVED_RETURN_ADDRESS)
            }
            Opcode::CALL_FRAME_ADDRESS => {
                let slot = builder.slot(SlotKind::INCOMING, 0, 0, STACK_ALIGNMENT);
                builder.slot_address(slot)
            }
            // Only the kernel can reach the other processors, and libgcc's `__clear_cache` does not ask it.
            Opcode::CLEAR_CACHE => {
                let ([start, end, ..], all_threads) = (node.operands, builder.constant(Type::I64, 0));
                builder.call_runtime("__riscv_flush_icache", Type::VOID, &[start, end, all_threads])
            }
            _ => return Ok(None),
        }))
    }
}

/// Leaves one bit where the zeros end, and looks its position up. Each shift of a de Bruijn sequence starts with other
/// bits, and none with as many zeros as the index has bits, so the table has room for having no bit at all.
fn count_zeros(builder: &mut Builder<'_>, node: Node) -> Value {
    let (ty, bits, value, is_leading) = (node.ty, node.ty.bits(), node.operands[0], node.opcode == Opcode::CTLZ);
    let bit = if is_leading {
        let filled = (0..bits.ilog2()).fold(value, |value, step| {
            let lower = builder.apply_constant(Opcode::LSHR, value, 1 << step);
            builder.apply(Opcode::OR, [value, lower])
        });
        builder.apply_constant(Opcode::ADD, filled, 1)
    } else {
        let zero = builder.constant(ty, 0);
        let negated = builder.apply(Opcode::SUB, [zero, value]);
        builder.apply(Opcode::AND, [value, negated])
    };
    let (sequence, shift): (u64, _) = if ty == Type::I32 { (0x077c_b531, 26) } else { (0x03f7_9d71_b4cb_0a89, 57) };
    let mut table = vec![0; 2 * bits as usize];
    for position in 0..=bits {
        let index = (sequence.unbounded_shl(position) >> shift) as usize % table.len();
        table[index] = if is_leading { bits - position } else { position } as u8;
    }
    let product = builder.apply_constant(Opcode::MUL, bit, sequence as i64);
    let index = builder.apply_constant(Opcode::LSHR, product, shift);
    let (index, table) = (builder.convert(Opcode::ZEXT, Type::I64, index), builder.pool(&table, 1));
    let start = builder.address(table);
    let address = builder.apply(Opcode::ADD, [start, index]);
    builder.add(Node::new(Opcode::ZEXT_LOAD, ty, [address]).with_access(Access::new(Type::I8, 1)))
}

/// An atomic load or store is a plain one between fences.
fn fenced_access(builder: &mut Builder<'_>, node: Node) -> Value {
    let (access, is_store) = (node.access(), node.opcode == Opcode::ATOMIC_STORE);
    let (opcode, before, after) = match (is_store, builder.type_of(node.operands[0]), access.ordering) {
        (true, ty, Ordering::SEQUENTIAL) => (store_of(ty, access), Ordering::RELEASE, Ordering::SEQUENTIAL),
        (true, ty, ordering) => (store_of(ty, access), ordering, Ordering::RELAXED),
        (false, _, Ordering::SEQUENTIAL) => (load_of(node.ty, access), Ordering::SEQUENTIAL, Ordering::ACQUIRE),
        (false, _, ordering) => (load_of(node.ty, access), Ordering::RELAXED, ordering),
    };
    let fence = |builder: &mut Builder<'_>, ordering| {
        if ordering != Ordering::RELAXED {
            builder.add(Node::new(Opcode::FENCE, Type::VOID, []).with_access(access.atomic(ordering, access.scope)));
        }
    };
    fence(builder, before);
    let plain = Node { opcode, flags: Flags::VOLATILE, ..node }.with_access(Access::new(access.ty, access.alignment));
    let value = builder.add(plain);
    fence(builder, after);
    value
}

fn load_of(ty: Type, access: Access) -> Opcode {
    if ty == access.ty { Opcode::LOAD } else { Opcode::ZEXT_LOAD }
}

fn store_of(ty: Type, access: Access) -> Opcode {
    if ty == access.ty { Opcode::STORE } else { Opcode::TRUNC_STORE }
}

/// Between the hardware's numbers and C's, in either direction: 0 and 1 trade places, as do 2 and 3, and 4 stays.
fn renumber_rounding_mode(builder: &mut Builder<'_>, mode: Value) -> Value {
    let (digits, position) = (builder.constant(Type::I32, 0x4_2301), builder.apply_constant(Opcode::SHL, mode, 2));
    let digit = builder.apply(Opcode::LSHR, [digits, position]);
    builder.apply_constant(Opcode::AND, digit, 7)
}

fn dynamic_alloca(builder: &mut Builder<'_>, node: Node) -> Result<Value> {
    let top = builder.push(make::stack_top(Value::NONE), &[Type::I64]);
    let below = builder.apply(Opcode::SUB, [top, node.operands[0]]);
    let aligned = builder.apply_constant(Opcode::AND, below, -node.immediate.max(STACK_ALIGNMENT as i64));
    let interval = builder.probe_interval(STACK_ALIGNMENT)?.unwrap_or(0) as i64;
    let move_to = |builder: &mut Builder<'_>, top: Value| {
        builder.push(make::set_stack_top(top), &[]);
        if interval != 0 {
            builder.machine(instruction::LB, Properties::EFFECT, &make::lb(ZERO, 0, SP).operands, &[]);
        }
    };
    if interval != 0 {
        let ((head, reached), (done, _)) = (builder.block(&[Type::I64]), builder.block(&[]));
        builder.jump(head, &[top]);
        builder.switch_to(head);
        let (left, most) = (builder.apply(Opcode::SUB, [reached[0], aligned]), builder.constant(Type::I64, interval));
        let fits = builder.compare(Condition::ULE, left, most);
        builder.branch_if(fits, done, &[]);
        let next = builder.apply_constant(Opcode::ADD, reached[0], -interval);
        move_to(builder, next);
        builder.jump(head, &[next]);
        builder.switch_to(done);
    }
    move_to(builder, aligned);
    Ok(aligned)
}

/// The frame pointer of the function `depth` calls up.
fn frame_address(builder: &mut Builder<'_>, depth: i64) -> Value {
    let own = builder.push(make::mv(Value::NONE, FRAME_POINTER), &[Type::I64]);
    (0..depth).fold(own, |frame, _| saved_in_frame(builder, frame, SAVED_FRAME_POINTER))
}

fn saved_in_frame(builder: &mut Builder<'_>, frame: Value, offset: i64) -> Value {
    let address = builder.apply_constant(Opcode::ADD, frame, offset);
    builder.load(address, Access::new(Type::I64, 8))
}
