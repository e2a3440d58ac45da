//! `freeze`, whose users must all see one value even if its operand is poison.
//!
//! What is known of a value may rest on a flag or an annotation, and so be false of the bits that the machine computes
//! for poison; an undefined operand may differ at each use. So nothing is known of a `FREEZE` and no fold looks
//! through one. It is dropped only here, where its operand has one value whatever the input says.

use tenon_abi::{Flags, Node, Opcode, Type, Value};

use super::Combiner;

impl Combiner<'_, '_> {
    pub(super) fn simplify_freeze(&mut self, value: Value) -> Option<Value> {
        let node = self.node(value);
        match node.opcode {
            Opcode::UNDEFINED => Some(self.constant_bits(node.ty, 0)),
            Opcode::FREEZE | Opcode::CONSTANT | Opcode::WIDE_CONSTANT | Opcode::ADDRESS | Opcode::FRAME_SLOT => {
                Some(value)
            }
            // Earlier, a load may yet be replaced by the value that was stored.
            Opcode::LOAD | Opcode::ZEXT_LOAD | Opcode::SEXT_LOAD if self.is_legalizing() => Some(value),
            // A frozen boolean would hide its comparisons from branches, so their operands are frozen instead.
            _ if node.ty == Type::I1 && !self.is_legalizing() => {
                let is_logic = matches!(node.opcode, Opcode::AND | Opcode::OR | Opcode::XOR);
                let is_simple =
                    |&operand: &Value| self.is_plain_comparison(operand) || self.constant_of(operand).is_some();
                (self.is_plain_comparison(value) || is_logic && node.operands[..2].iter().all(is_simple)).then(|| {
                    let [left, right] = [0, 1].map(|position| self.apply(Opcode::FREEZE, [node.operands[position]]));
                    self.rebuild(&Node { flags: Flags::NONE, ..node }, node.ty, &[left, right])
                })
            }
            _ => None,
        }
    }

    fn is_plain_comparison(&self, value: Value) -> bool {
        let node = self.graph.node(value);
        node.opcode == Opcode::SETCC && !node.flags.contains(Flags::STRICT) && self.ty(node.operands[0]) != Type::I1
    }
}
