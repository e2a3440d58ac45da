//! The operations on the stack, on frames and on the state of the machine, and accesses in segments.

use tenon_sdk::{
    Access, Action, Actions, Builder, Condition, Family, Flags, Node, Opcode, Operand, Properties, Result, SlotKind,
    Type, Value,
};
use tenon_x86_code::{Mnemonic, op};

use super::ANY;
use super::atomics::wide_atomic;
use crate::X86;
use crate::emit::frame::{STACK_ALIGNMENT, probe};
use crate::general::General;
use crate::operands::{Address, tag};
use crate::subtarget::{FS_SPACE, Feature, GS_SPACE};
use crate::table::register::{RAX, RBP, RDX};
use crate::table::{class, make, operation};

/// Where glibc and musl keep the stack protector's secret in the thread's segment.
const SECRET_OFFSET: i64 = 0x28;
/// The address space of 32-bit pointers that are extended with their sign.
const SIGNED_POINTER_SPACE: u32 = 270;
/// Where the two bits of the rounding mode lie in the x87's control word, and in `mxcsr`.
const X87_ROUNDING: i64 = 10;
const SSE_ROUNDING: i64 = 13;

impl X86 {
    pub(super) fn system_actions(&self, actions: &mut Actions<'_>) {
        use Opcode as O;
        actions.set(Action::LEGAL, &[O::TRAP, O::DEBUG_TRAP, O::STACK_SAVE, O::STACK_RESTORE], ANY);
        actions.set(Action::LEGAL, &[O::THREAD_POINTER, O::PREFETCH], ANY);
        actions.set(Action::CUSTOM, &[O::LANDING_PAD, O::DYNAMIC_ALLOCA, O::STACK_GUARD, O::CLEAR_CACHE], ANY);
        actions.set(Action::CUSTOM, &[O::FRAME_ADDRESS, O::RETURN_ADDRESS, O::CALL_FRAME_ADDRESS], ANY);
        actions.set(
            Action::CUSTOM,
            &[O::RETURN_ADDRESS_PLACE, O::GET_ROUNDING, O::SET_ROUNDING, O::CYCLE_COUNTER],
            ANY,
        );
        actions.set(Action::CUSTOM, &[O::SETJMP, O::LONGJMP, O::INIT_TRAMPOLINE], ANY);
        actions.set_pairs(Action::CUSTOM, &[O::ADDRESS_SPACE_CAST], &[Type::I64], &[Type::I32]);
        let accesses =
            O::NAMED.iter().map(|named| named.1).filter(|opcode| opcode.is_in(Family::PLAIN_ACCESS | Family::ATOMIC));
        let accesses: Vec<_> = accesses.collect();
        for space in [GS_SPACE, FS_SPACE] {
            actions.set_in_space(space, Action::CUSTOM, &accesses, ANY, ANY);
        }
        self.atomic_actions(actions);
        self.format_actions(actions);
    }

    pub(super) fn custom_system(&self, builder: &mut Builder<'_>, node: Node) -> Result<Option<Value>> {
        let ([first, ..], word) = (node.operands, Access::new(Type::I64, 8));
        Ok(Some(match node.opcode {
            opcode
                if opcode.is_in(Family::PLAIN_ACCESS | Family::ATOMIC) && node.access().address_space >= GS_SPACE =>
            {
                in_segment(builder, node)
            }
            opcode if opcode.is_in(Family::ATOMIC) => wide_atomic(builder, node),
            Opcode::LANDING_PAD => {
                let values = [builder.live_in(RAX, Type::I64), builder.live_in(RDX, Type::I32)];
                builder.tuple(&values)
            }
            Opcode::DYNAMIC_ALLOCA => dynamic_alloca(builder, node)?,
            Opcode::STACK_GUARD => {
                let offset = builder.constant(Type::I64, SECRET_OFFSET);
                let load = Node::new(Opcode::LOAD, Type::I64, [offset]).with_access(word.in_space(self.thread_space));
                builder.add(load.with_flags(Flags::VOLATILE))
            }
            // The instruction cache follows the stores.
            Opcode::CLEAR_CACHE => builder.push(make::barrier(), &[]),
            Opcode::FRAME_ADDRESS => frame_address(builder, node.immediate),
            Opcode::CALL_FRAME_ADDRESS => incoming(builder, 0),
            Opcode::RETURN_ADDRESS_PLACE => incoming(builder, -8),
            Opcode::RETURN_ADDRESS => {
                let frame = frame_address(builder, node.immediate);
                let place = builder.apply_constant(Opcode::ADD, frame, 8);
                builder.load(place, word)
            }
            Opcode::GET_ROUNDING => {
                let control = read_control(builder, op!(fnstcw), Type::I16).1;
                let mode = builder.apply_constant(Opcode::LSHR, control, X87_ROUNDING);
                look_up(builder, mode, [1, 3, 2, 0])
            }
            Opcode::SET_ROUNDING => {
                let mode = look_up(builder, first, [3, 0, 2, 1]);
                set_control(builder, [op!(fnstcw), op!(fldcw)], Type::I16, X87_ROUNDING, mode);
                let moves =
                    if self.has(Feature::Avx) { [op!(vstmxcsr), op!(vldmxcsr)] } else { [op!(stmxcsr), op!(ldmxcsr)] };
                set_control(builder, moves, Type::I32, SSE_ROUNDING, mode)
            }
            Opcode::CYCLE_COUNTER => {
                let halves = [RAX, RDX].map(|register| Operand::write(Value::NONE, class::GPR64).fixed(register));
                let read = halves.into_iter().fold(General::new(op!(rdtsc)), General::hidden);
                let count = read.with(Properties::EFFECT).build(builder, &[Type::I64; 2]);
                let (low, high) = (builder.result(count, 0), builder.result(count, 1));
                let high = builder.apply_constant(Opcode::SHL, high, 32);
                builder.apply(Opcode::OR, [high, low])
            }
            Opcode::SETJMP => builder.push(make::set_jump(Value::NONE, first), &[Type::I32]),
            Opcode::LONGJMP => builder.push(make::long_jump(first), &[]),
            Opcode::INIT_TRAMPOLINE => self.write_trampoline(builder, node),
            Opcode::ADDRESS_SPACE_CAST if node.extra == SIGNED_POINTER_SPACE => {
                builder.convert(Opcode::SEXT, node.ty, first)
            }
            _ => return Ok(self.custom_format(builder, node)),
        }))
    }

    /// `movabs r11, function; movabs r10, nest; jmp r11`, behind an `endbr64` where that is needed.
    fn write_trampoline(&self, builder: &mut Builder<'_>, node: Node) -> Value {
        let [mut at, function, nest, _] = node.operands;
        let mut code = |ty, bits| builder.constant(ty, bits);
        let parts = [
            code(Type::I32, 0xfa1e_0ff3),
            code(Type::I16, 0xbb49),
            function,
            code(Type::I16, 0xba49),
            nest,
            code(Type::I16, 0xff49),
            code(Type::I8, 0xe3),
        ];
        for &part in &parts[usize::from(!self.protection.tracks_branches)..] {
            let ty = builder.type_of(part);
            builder.store(part, at, Access::new(ty, 1));
            at = builder.apply_constant(Opcode::ADD, at, ty.bytes().into());
        }
        at
    }
}

/// The same access in the ordinary address space, at an address that names the segment.
fn in_segment(builder: &mut Builder<'_>, mut node: Node) -> Value {
    let segment = if node.access().address_space == GS_SPACE { tag::GS } else { tag::FS };
    let address = &mut node.operands[usize::from(node.ty == Type::VOID)];
    *address = builder.add(Node::new(operation::SEGMENTED, Type::I64, [*address]).with_immediate(segment.into()));
    builder.add(node.with_access(node.access().in_space(0)))
}

fn dynamic_alloca(builder: &mut Builder<'_>, node: Node) -> Result<Value> {
    let top = builder.push(make::stack_top(Value::NONE), &[Type::I64]);
    let below = builder.apply(Opcode::SUB, [top, node.operands[0]]);
    let alignment = node.immediate.max(builder.align_calls(STACK_ALIGNMENT) as i64);
    let aligned = builder.apply_constant(Opcode::AND, below, -alignment);
    if let Some(interval) = builder.probe_interval(STACK_ALIGNMENT)? {
        let ((head, reached), (done, _)) = (builder.block(&[Type::I64]), builder.block(&[]));
        builder.jump(head, &[top]);
        builder.switch_to(head);
        probe().with(Properties::EFFECT).build(builder, &[]);
        let (left, most) =
            (builder.apply(Opcode::SUB, [reached[0], aligned]), builder.constant(Type::I64, interval as i64));
        let fits = builder.compare(Condition::ULT, left, most);
        builder.branch_if(fits, done, &[]);
        let next = builder.apply(Opcode::SUB, [reached[0], most]);
        builder.push(make::set_stack_top(next), &[]);
        builder.jump(head, &[next]);
        builder.switch_to(done);
    }
    builder.push(make::set_stack_top(aligned), &[]);
    Ok(aligned)
}

/// The address so many bytes above the stack pointer as it was before the call.
fn incoming(builder: &mut Builder<'_>, offset: i64) -> Value {
    let slot = builder.slot(SlotKind::INCOMING, offset, 8, 8);
    builder.slot_address(slot)
}

/// The frame pointer of the function `depth` calls up.
fn frame_address(builder: &mut Builder<'_>, depth: i64) -> Value {
    let copy =
        General::new(op!(mov)).write(Value::NONE, class::GPR64).operand(Operand::allocated(RBP, class::GPR64, false));
    let own = copy.build(builder, &[Type::I64]);
    (0..depth).fold(own, |frame, _| builder.load(frame, Access::new(Type::I64, 8)))
}

/// The entry of `table` that the low two bits of `index` number. All are below four.
fn look_up(builder: &mut Builder<'_>, index: Value, table: [i64; 4]) -> Value {
    let digits = builder.constant(Type::I32, table.iter().rev().fold(0, |digits, digit| digits << 2 | digit));
    let index = builder.apply_constant(Opcode::AND, index, 3);
    let position = builder.apply_constant(Opcode::SHL, index, 1);
    let digit = builder.apply(Opcode::LSHR, [digits, position]);
    builder.apply_constant(Opcode::AND, digit, 3)
}

fn move_control(builder: &mut Builder<'_>, mnemonic: Mnemonic, place: Value) -> Value {
    let effects = Properties::EFFECT | Properties::LOADS | Properties::STORES;
    General::new(mnemonic).memory(Address::at(place, 0), 0).with(effects).build(builder, &[])
}

/// Stores a control register of type `ty`. Gives where, and its value as an `i32`.
fn read_control(builder: &mut Builder<'_>, store: Mnemonic, ty: Type) -> (Value, Value) {
    let slot = builder.slot(SlotKind::LOCAL, 0, 4, 4);
    let place = builder.slot_address(slot);
    move_control(builder, store, place);
    let control = builder.load(place, Access::new(ty, 4));
    (place, builder.convert(Opcode::ZEXT, Type::I32, control))
}

/// Replaces the two bits at `position` of a control register by `mode`.
fn set_control(builder: &mut Builder<'_>, [store, load]: [Mnemonic; 2], ty: Type, position: i64, mode: Value) -> Value {
    let (place, control) = read_control(builder, store, ty);
    let kept = builder.apply_constant(Opcode::AND, control, !(3 << position));
    let mode = builder.apply_constant(Opcode::SHL, mode, position);
    let control = builder.apply(Opcode::OR, [kept, mode]);
    builder.store(control, place, Access::new(ty, 4));
    move_control(builder, load, place)
}
