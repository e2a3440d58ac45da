//! Combines that need to know a value's users.

use tenon_sdk::{Builder, Condition, Node, Opcode, Type, Value};

/// The operations that [`combine`] looks at.
pub(crate) const COMBINED: [Opcode; 3] = [Opcode::SHL, Opcode::MUL, Opcode::SELECT_CC];

pub(super) fn combine(builder: &mut Builder<'_>, node: Node) -> Option<Value> {
    match node.opcode {
        Opcode::SHL if !node.ty.is_vector() => scaled_field(builder, node),
        Opcode::MUL if node.ty == Type::I64 => scaled_product(builder, node),
        Opcode::SELECT_CC if matches!(node.ty, Type::I32 | Type::I64) => chained_choice(builder, node),
        _ => None,
    }
}

/// Brings out the power of two in a factor such as 24, for an address to scale by.
fn scaled_product(builder: &mut Builder<'_>, node: Node) -> Option<Value> {
    let factor = builder.constant_of(node.operands[1])?;
    let shift = Some(factor.trailing_zeros())
        .filter(|&shift| (1..=3).contains(&shift) && matches!(factor >> shift, 3 | 5 | 9))?;
    let product = builder.apply_constant(Opcode::MUL, node.operands[0], factor >> shift);
    Some(builder.apply_constant(Opcode::SHL, product, shift.into()))
}

/// A choice by both or either of two comparisons takes two conditional moves, and no booleans.
fn chained_choice(builder: &mut Builder<'_>, node: Node) -> Option<Value> {
    let [tested, zero, if_true, if_false] = node.operands;
    let joined = builder.node(tested);
    if !matches!(joined.opcode, Opcode::AND | Opcode::OR)
        || !matches!(node.condition(), Condition::EQ | Condition::NE)
        || builder.constant_of(zero) != Some(0)
        || [tested, joined.operands[0], joined.operands[1]].iter().any(|&value| builder.uses(value) != 1)
    {
        return None;
    }
    let tests = [0, 1].map(|side| builder.node(joined.operands[side]));
    let (set, clear) = if node.condition() == Condition::NE { (if_true, if_false) } else { (if_false, if_true) };
    let is_both = joined.opcode == Opcode::AND;
    tests.iter().all(|test| test.opcode == Opcode::SETCC && test.condition().is_integer()).then(|| {
        tests.iter().fold(if is_both { set } else { clear }, |so_far, test| {
            let (if_true, if_false) = if is_both { (so_far, clear) } else { (set, so_far) };
            let choice = Node::new(Opcode::SELECT_CC, node.ty, [test.operands[0], test.operands[1], if_true, if_false]);
            builder.add(choice.with_condition(test.condition()).with_flags(test.flags))
        })
    })
}

/// The other operand and the constant of `value`, if that is an `opcode` which nothing else uses.
fn with_constant(builder: &mut Builder<'_>, opcode: Opcode, value: Value) -> Option<(Value, i64)> {
    let node = Some(builder.node(value)).filter(|node| node.opcode == opcode && builder.uses(value) == 1)?;
    Some((node.operands[0], builder.constant_of(node.operands[1])?))
}

/// A field of bits that is shifted left further than an address can scale it takes one shift and one mask.
fn scaled_field(builder: &mut Builder<'_>, node: Node) -> Option<Value> {
    let (scale, extended) = (
        builder.constant_of(node.operands[1]).filter(|scale| (4..31).contains(scale))?,
        builder.node(node.operands[0]),
    );
    let is_extended = extended.opcode == Opcode::ZEXT && builder.uses(node.operands[0]) == 1;
    let (shifted, mask) =
        with_constant(builder, Opcode::AND, if is_extended { extended.operands[0] } else { node.operands[0] })?;
    let (whole, start) = with_constant(builder, Opcode::LSHR, shifted)?;
    if !(0..1 << (31 - scale)).contains(&mask) || !(scale..i64::from(builder.type_of(whole).bits())).contains(&start) {
        return None;
    }
    let shifted = builder.apply_constant(Opcode::LSHR, whole, start - scale);
    let field = builder.apply_constant(Opcode::AND, shifted, mask << scale);
    Some(if is_extended { builder.convert(Opcode::ZEXT, Type::I64, field) } else { field })
}
