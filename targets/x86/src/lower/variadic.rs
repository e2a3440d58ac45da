//! `va_list`, and the area in which a variadic function saves its argument registers.

use tenon_sdk::{Access, Builder, Condition, Node, Opcode, Result, SlotKind, Type, Value};

use super::convention::{INTEGER_ARGUMENTS, Places, VECTOR_ARGUMENTS};

/// The offsets of the fields of a `va_list`, and its size.
const NEXT_INTEGER: i64 = 0;
const NEXT_VECTOR: i64 = 4;
const NEXT_IN_STACK: i64 = 8;
const SAVE_AREA: i64 = 16;
const LIST_SIZE: u64 = 24;

/// Where the two kinds of register end in the save area.
const INTEGERS_END: i64 = 8 * INTEGER_ARGUMENTS.len() as i64;
const VECTORS_END: i64 = INTEGERS_END + 16 * VECTOR_ARGUMENTS.len() as i64;

/// Each field of the current function's new `va_list`, with its first value.
#[derive(Default)]
struct Start(Vec<(i64, Value)>);

fn store(builder: &mut Builder<'_>, value: Value, base: Value, offset: i64) -> Value {
    let (ty, address) = (builder.type_of(value), builder.apply_constant(Opcode::ADD, base, offset));
    builder.store(value, address, Access::new(ty, ty.bytes().into()))
}

fn load(builder: &mut Builder<'_>, ty: Type, base: Value, offset: i64) -> Value {
    let address = builder.apply_constant(Opcode::ADD, base, offset);
    builder.load(address, Access::new(ty, ty.bytes().into()))
}

pub(super) fn save_registers(builder: &mut Builder<'_>, taken: &Places<'_>) {
    let area = builder.slot(SlotKind::LOCAL, 0, VECTORS_END as u64, 16);
    let in_stack = builder.slot(SlotKind::INCOMING, taken.stack.size() as i64, 8, 8);
    let (area, in_stack) = (builder.slot_address(area), builder.slot_address(in_stack));
    let mut fields = vec![(NEXT_IN_STACK, in_stack), (SAVE_AREA, area)];
    for (field, registers, ty, end) in [
        (NEXT_INTEGER, taken.integers.left(), Type::I64, INTEGERS_END),
        (NEXT_VECTOR, taken.vectors.left(), Type::F32.vector(4), VECTORS_END),
    ] {
        let start = end - i64::from(ty.bytes()) * registers.len() as i64;
        for (&register, offset) in registers.iter().zip((start..).step_by(ty.bytes() as usize)) {
            let value = builder.live_in(register, ty);
            store(builder, value, area, offset);
        }
        fields.push((field, builder.constant(Type::I32, start)));
    }
    builder.state::<Start>().0 = fields;
}

pub(super) fn replace(builder: &mut Builder<'_>, value: Value) -> Result<Value> {
    let node = builder.node(value);
    let [list, source, ..] = node.operands;
    match node.opcode {
        Opcode::VA_START => {
            let fields = builder.state::<Start>().0.clone();
            let stores = fields.into_iter().map(|(offset, first)| store(builder, first, list, offset));
            Ok(stores.reduce(|_, last| last).ok_or("`va_start` is used in a function that takes no `...`")?)
        }
        Opcode::VA_COPY => {
            let access = Access::new(Type::I8, 8);
            Ok(builder.copy((list, access), (source, access), LIST_SIZE))
        }
        _ => Ok(next_argument(builder, node)),
    }
}

fn next_argument(builder: &mut Builder<'_>, node: Node) -> Value {
    let (ty, list) = (node.ty, node.operands[0]);
    let size = i64::from(ty.bytes().next_multiple_of(8));
    let (done, found) = builder.block(&[Type::I64]);
    if size <= 16 && ty != Type::F80 {
        let is_vector = ty.is_float() || ty.is_vector();
        let (field, step, end) =
            if is_vector { (NEXT_VECTOR, 16, VECTORS_END) } else { (NEXT_INTEGER, size, INTEGERS_END) };
        let (in_stack, offset) = (builder.block(&[]).0, load(builder, Type::I32, list, field));
        let last = builder.constant(Type::I32, end - step);
        let is_full = builder.compare(Condition::UGT, offset, last);
        builder.branch_if(is_full, in_stack, &[]);
        let next = builder.apply_constant(Opcode::ADD, offset, step);
        store(builder, next, list, field);
        let (area, offset) =
            (load(builder, Type::I64, list, SAVE_AREA), builder.convert(Opcode::ZEXT, Type::I64, offset));
        let address = builder.apply(Opcode::ADD, [area, offset]);
        builder.jump(done, &[address]);
        builder.switch_to(in_stack);
    }
    let mut address = load(builder, Type::I64, list, NEXT_IN_STACK);
    if node.immediate > 8 {
        address = builder.apply_constant(Opcode::ADD, address, node.immediate - 1);
        address = builder.apply_constant(Opcode::AND, address, -node.immediate);
    }
    let next = builder.apply_constant(Opcode::ADD, address, size);
    store(builder, next, list, NEXT_IN_STACK);
    builder.jump(done, &[address]);
    builder.switch_to(done);
    builder.load(found[0], Access::new(ty, 8))
}
