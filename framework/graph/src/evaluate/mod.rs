//! What each pure operation means, on scalars of at most 128 bits. It folds constants, and is the oracle that
//! expansions are tested against.

mod float;
mod integer;

use tenon_abi::{Node, Opcode, Type};

pub use float::{Format, convert_float};

/// The low `width` bits.
#[inline]
pub const fn truncate(bits: u128, width: u32) -> u128 {
    if width >= 128 { bits } else { bits & ((1 << width) - 1) }
}

/// The signed number that the low `width` bits make.
#[inline]
pub const fn signed(bits: u128, width: u32) -> i128 {
    (bits << (128 - width)) as i128 >> (128 - width)
}

/// The bits of one lane of `node`, given those of its operands, of which the first has type `source`. `None` means
/// that the result is unspecified, or is not defined bit for bit.
pub fn evaluate(node: &Node, source: Type, operands: &[u128]) -> Option<u128> {
    let (ty, source) = (node.ty.element(), source.element());
    if !(1..=128).contains(&ty.bits()) || source.bits() > 128 || [ty, source].contains(&Type::DOUBLE_DOUBLE) {
        return None;
    }
    let bits = match (node.opcode, operands) {
        (Opcode::BITCAST | Opcode::FREEZE | Opcode::ASSERT_ZEXT | Opcode::ASSERT_SEXT, &[value]) => value,
        (Opcode::SELECT, &[condition, if_true, if_false]) => {
            if condition != 0 {
                if_true
            } else {
                if_false
            }
        }
        (Opcode::SETCC, &[left, right]) => {
            let truth = if node.ty.is_vector() { u128::MAX } else { 1 };
            if holds(node, source, left, right)? { truth } else { 0 }
        }
        (Opcode::SELECT_CC, &[left, right, if_true, if_false]) => {
            if holds(node, source, left, right)? {
                if_true
            } else {
                if_false
            }
        }
        _ if source.is_float() || ty.is_float() => float::evaluate(node, source, operands)?,
        _ => integer::evaluate(node, source.bits(), operands)?,
    };
    Some(truncate(bits, ty.bits()))
}

/// Whether two scalars of type `ty` stand in the relation that `node` tests.
pub fn holds(node: &Node, ty: Type, left: u128, right: u128) -> Option<bool> {
    let condition = node.condition();
    Some(condition.accepts(if ty.is_float() {
        float::compare(ty, left, right)?
    } else if condition.is_signed() {
        Some(signed(left, ty.bits()).cmp(&signed(right, ty.bits())))
    } else {
        Some(left.cmp(&right))
    }))
}
