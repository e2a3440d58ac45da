//! Combines that need to know a value's users.

use tenon_sdk::{Builder, Node, Opcode, Type, Value};

/// The operations that [`combine`] looks at.
pub(crate) const COMBINED: [Opcode; 1] = [Opcode::SHL];

pub(super) fn combine(builder: &mut Builder<'_>, node: Node) -> Option<Value> {
    match node.opcode {
        Opcode::SHL if !node.ty.is_vector() => scaled_field(builder, node),
        _ => None,
    }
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
