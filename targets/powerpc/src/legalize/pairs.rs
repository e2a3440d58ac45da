//! Integers of two registers.

use tenon_sdk::{Builder, Condition, Node, Opcode, Value};

use crate::PowerPc;
use crate::table::{make, operation};

pub(super) fn borrows(builder: &mut Builder<'_>, node: &Node) -> Value {
    let (a, b) = (builder.split(node.operands[0]), builder.split(node.operands[1]));
    let mask = builder.apply(operation::BORROW_MASK, [a[0], a[1], b[0], b[1]]);
    let word = builder.type_of(mask);
    let zero = builder.constant(word, 0);
    builder.compare(Condition::NE, mask, zero)
}

impl PowerPc {
    pub(super) fn add_pair(&self, builder: &mut Builder<'_>, node: &Node) -> Value {
        let (a, b, none) = (builder.split(node.operands[0]), builder.split(node.operands[1]), Value::NONE);
        let pair = match node.opcode {
            Opcode::ADD => builder.push(make::add_pair(none, none, a[0], a[1], b[0], b[1]), &[self.word(); 2]),
            _ => builder.push(make::subtract_pair(none, none, a[0], a[1], b[0], b[1]), &[self.word(); 2]),
        };
        let halves = [builder.result(pair, 0), builder.result(pair, 1)];
        builder.join(node.ty, &halves)
    }

    /// A logical shift of a pair by a variable amount, which needs no choice since long shifts give zero.
    pub(super) fn shift_pair(&self, builder: &mut Builder<'_>, node: &Node) -> Option<Value> {
        let (word, bits) = (self.word(), i64::from(self.word().bits()));
        let amount = builder.split(node.operands[1])[0];
        if builder.constant_of(amount).is_some() {
            return None;
        }
        let mut halves = builder.split(node.operands[0]);
        let (onward, back, from, to) = match node.opcode {
            Opcode::SHL => (operation::SHIFT_LEFT, operation::SHIFT_RIGHT, 0, 1),
            _ => (operation::SHIFT_RIGHT, operation::SHIFT_LEFT, 1, 0),
        };
        let width = builder.constant(word, bits);
        let (rest, excess) =
            (builder.apply(Opcode::SUB, [width, amount]), builder.apply_constant(Opcode::ADD, amount, -bits));
        let parts = [(onward, to, amount), (back, from, rest), (onward, from, excess), (onward, from, amount)];
        let [own, crossing, beyond, leaving] =
            parts.map(|(shift, half, amount)| builder.apply(shift, [halves[half], amount]));
        let near = builder.apply(Opcode::OR, [own, crossing]);
        (halves[to], halves[from]) = (builder.apply(Opcode::OR, [near, beyond]), leaving);
        Some(builder.join(node.ty, &halves))
    }
}
