//! Where `atom` differs from LLVM's atomic operations: it cannot reach local memory, and its single-precision addition
//! flushes subnormal numbers in global memory, and 128 bits need a register of their own.

use tenon_sdk::{Builder, Condition, Flags, Node, Opcode, Operand, Properties, Result, Scope, Type, Value};

use crate::{
    Nvptx,
    subtarget::{space, variable},
    table::{class, instruction, make, operation},
};

/// Marks a generic access whose address is known not to be local.
const NOT_LOCAL: Flags = Flags::DISJOINT;
/// Marks an addition that `atom` will do for.
pub(crate) const MAY_FLUSH: Flags = Flags::APPROXIMATE;

/// 2^-101. Adding a number of this magnitude or more gives no subnormal, and absorbs any that was in memory.
const LEAST_EXACT: u64 = 26 << 23;
const MINUS_ZERO: u64 = 1 << 31;

/// Legalizes an atomic access that PTX has, in the generic or the global space.
pub(crate) fn legalize(builder: &mut Builder<'_>, value: Value, node: Node) -> Value {
    if node.access().address_space == space::GENERIC && !node.flags.contains(NOT_LOCAL) {
        return choose_space(builder, node);
    }
    let needs_care = node.opcode == Opcode::ATOMIC_FADD && node.ty == Type::F32 && !node.flags.contains(MAY_FLUSH);
    if needs_care && builder.variable(variable::FLUSHES) == 0 { add_exactly(builder, node) } else { value }
}

impl Nvptx {
    /// Legalizes a 128-bit load, store, swap or compare-and-swap, unless it is in local memory.
    pub(super) fn access_wide(&self, builder: &mut Builder<'_>, node: Node) -> Result<Option<Value>> {
        let (access, is_store) = (node.access(), node.opcode == Opcode::ATOMIC_STORE);
        match access.address_space {
            space::GENERIC if !node.flags.contains(NOT_LOCAL) => return Ok(Some(choose_space(builder, node))),
            space::LOCAL => return Ok(None),
            _ => {}
        }
        self.require(builder, 90, if access.scope == Scope::SYSTEM { 84 } else { 83 }, "a 128-bit atomic access")?;
        let mut values = node.operands[..node.operand_count as usize].to_vec();
        let Some((base, offset)) = self.address(builder, values.remove(usize::from(is_store))) else { return Ok(None) };
        let halves: Vec<_> = values.into_iter().flat_map(|value| builder.split(value)).collect();
        let (fence, how) = self.plan_access(builder, node, base)?;
        fence.into_iter().for_each(|fence| _ = builder.push(make::fence(fence), &[]));

        let results: &[Type] = if is_store { &[] } else { &[Type::I64; 2] };
        let mut operands = vec![Operand::write(Value::NONE, class::B64); results.len()];
        operands.extend([Operand::immediate(how), base, Operand::immediate(offset)]);
        operands.extend(halves.into_iter().map(|half| Operand::read(half, class::B64)));
        let instruction = match node.opcode {
            Opcode::ATOMIC_LOAD => instruction::LOAD128,
            Opcode::ATOMIC_STORE => instruction::STORE128,
            Opcode::ATOMIC_SWAP => instruction::SWAP128,
            _ => instruction::COMPARE_SWAP128,
        };
        let made = builder.machine(instruction, Properties::EFFECT, &operands, results);
        if is_store {
            return Ok(Some(made));
        }
        let halves = [0, 1].map(|position| builder.result(made, position));
        Ok(Some(builder.join(Type::I128, &halves)))
    }
}

/// Gives what `usual` builds, or if `condition` holds what `rare` does.
fn either(
    builder: &mut Builder<'_>,
    (condition, ty): (Value, Type),
    rare: impl FnOnce(&mut Builder<'_>) -> Value,
    usual: impl FnOnce(&mut Builder<'_>) -> Value,
) -> Value {
    let count = usize::from(ty != Type::VOID);
    let (aside, (join, results)) = (builder.block(&[]).0, builder.block(&[ty][..count]));
    builder.branch_if(condition, aside, &[]);
    let result = usual(builder);
    builder.jump(join, &[result][..count]);
    builder.switch_to(aside);
    let result = rare(builder);
    builder.jump(join, &[result][..count]);
    builder.switch_to(join);
    results.first().copied().unwrap_or(result)
}

/// A generic access, in local memory if its address may lie there.
fn choose_space(builder: &mut Builder<'_>, node: Node) -> Value {
    let position = usize::from(node.opcode == Opcode::ATOMIC_STORE);
    let address = node.operands[position];
    let in_space = |builder: &mut Builder<'_>, space: u32| {
        let mut moved = node.with_access(node.access().in_space(space));
        moved.operands[position] = builder.cast_address(address, space::GENERIC, space);
        builder.add(moved)
    };
    let elsewhere = |builder: &mut Builder<'_>| builder.add(node.with_flags(node.flags | NOT_LOCAL));
    // Inference comes before the intrinsics are lowered, and so leaves their casts.
    match builder.node(address) {
        Node { opcode: Opcode::ADDRESS_SPACE_CAST, extra, .. } => match extra {
            space::GLOBAL | space::SHARED | space::LOCAL => in_space(builder, extra),
            _ => elsewhere(builder),
        },
        _ => {
            let is_local = builder.add(Node::new(operation::IS_LOCAL, Type::I1, [address]));
            either(builder, (is_local, node.ty), |builder| in_space(builder, space::LOCAL), elsewhere)
        }
    }
}

/// An addition that keeps subnormal numbers.
fn add_exactly(builder: &mut Builder<'_>, node: Node) -> Value {
    let plain = |builder: &mut Builder<'_>| builder.add(node.with_flags(node.flags | MAY_FLUSH));
    let addend = builder.node(node.operands[1]);
    if addend.opcode == Opcode::FLOAT_CONSTANT {
        return match addend.immediate as u64 & (MINUS_ZERO - 1) {
            0 => add_tiny(builder, node, true),
            1..LEAST_EXACT => add_tiny(builder, node, false),
            _ => plain(builder),
        };
    }
    let (magnitude, least) =
        (builder.apply(Opcode::FABS, [node.operands[1]]), builder.float_bits(Type::F32, LEAST_EXACT));
    let is_tiny = builder.compare(Condition::OLT, magnitude, least);
    either(builder, (is_tiny, Type::F32), |builder| add_tiny(builder, node, false), plain)
}

/// Adds by compare-and-swap. It is done as soon as it sees a number that the addend does not change, so that a zero or a
/// negligible addend takes one try however many threads compete. The first guess is -0, which alone a zero can change.
fn add_tiny(builder: &mut Builder<'_>, node: Node, is_zero: bool) -> Value {
    let [address, addend, ..] = node.operands;
    let swap = |builder: &mut Builder<'_>, expected, new| {
        let swap = Node::new(Opcode::COMPARE_SWAP, Type::I32, [address, expected, new]);
        builder.add(swap.with_access(node.access().part(Type::I32, 0)).with_flags(node.flags))
    };
    let first = [builder.constant(Type::I32, i32::MIN.into()), builder.convert(Opcode::BITCAST, Type::I32, addend)];
    if is_zero {
        let seen = swap(builder, first[0], first[1]);
        return builder.convert(Opcode::BITCAST, Type::F32, seen);
    }
    let (again, tried) = builder.block(&[Type::I32; 2]);
    builder.jump(again, &first);
    builder.switch_to(again);
    let seen = swap(builder, tried[0], tried[1]);
    let old = builder.convert(Opcode::BITCAST, Type::F32, seen);
    let sum = builder.apply(Opcode::FADD, [old, addend]);
    let sum = builder.convert(Opcode::BITCAST, Type::I32, sum);
    let [has_failed, would_change] = [tried[0], sum].map(|other| builder.compare(Condition::NE, seen, other));
    let goes_on = builder.apply(Opcode::AND, [has_failed, would_change]);
    builder.branch_if(goes_on, again, &[seen, sum]);
    old
}
