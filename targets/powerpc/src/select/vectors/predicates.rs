//! The comparisons of intrinsics. One that is wanted both as a mask and as a predicate is made once.

use tenon_sdk::{Builder, Instruction, Node, Opcode, Operand, Properties, Result, Selector, Type, Value};

use crate::PowerPc;
use crate::select::{CLEAR, EQUAL, GREATER, LESS, UNORDERED};
use crate::subtarget::WORDS;
use crate::table::{class, make, operation, register};

fn inputs(mask: &Node) -> [Operand; 2] {
    [0, 1].map(|position| Operand::read(mask.operands[position], class::VR))
}

impl PowerPc {
    /// The mask that the comparison `row` gives.
    pub(crate) fn lane_mask(&self, builder: &mut Builder<'_>, row: Instruction, operands: [Value; 2]) -> Value {
        let operands = operands.map(|operand| builder.convert(Opcode::BITCAST, WORDS, operand));
        builder.add(Node::new(operation::COMPARE_LANES, WORDS, operands).with_immediate(row.0.into()))
    }

    /// The condition field that the record form `row` sets.
    pub(crate) fn recorded_field(&self, builder: &mut Builder<'_>, row: Instruction, inputs: &[Value]) -> Value {
        let mut operands =
            vec![Operand::write(Value::NONE, class::CR).fixed(register::CR6), Operand::write(Value::NONE, class::VR)];
        operands.extend(
            inputs.iter().map(|&input| Operand::read(builder.convert(Opcode::BITCAST, WORDS, input), class::VR)),
        );
        let both = builder.machine(row, Properties::NONE, &operands, &[Type::I32, WORDS]);
        builder.result(both, 0)
    }

    /// Tests a bit of `field`. `kind` is one of the `__CR6_` constants of `altivec.h`, of which the odd ones negate.
    pub(crate) fn field_predicate(
        &self,
        builder: &mut Builder<'_>,
        ty: Type,
        kind: Value,
        field: Value,
    ) -> Result<Value> {
        let kind = builder.constant_of(kind).ok_or("the kind of a vector predicate must be a constant")?;
        let test = [EQUAL, LESS, GREATER, UNORDERED][kind as usize >> 1 & 3] + (kind & 1) * CLEAR;
        Ok(builder.add(Node::new(operation::PREDICATE, ty, [field]).with_immediate(test)))
    }

    pub(crate) fn compare_lanes(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        let [a, b] = inputs(&node);
        selector.emit(Instruction(node.immediate as u16), &[Operand::write(value, class::VR), a, b]);
    }

    pub(crate) fn lanes_field(&self, selector: &mut Selector<'_>, value: Value, mask: Value) {
        let node = selector.node(mask);
        let (mask, [a, b]) = (if selector.take_over(mask) { mask } else { selector.temporary() }, inputs(&node));
        let field = Operand::write(value, class::CR).fixed(register::CR6);
        selector.emit(Instruction(node.immediate as u16 + 1), &[field, Operand::write(mask, class::VR), a, b]);
    }

    /// Makes 0 or 1 of a vector predicate.
    pub(crate) fn predicate(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        if self.has.isa_3_1 {
            let make = if node.immediate & CLEAR == 0 { make::setbc } else { make::setbcr };
            return selector.push(make(value, node.operands[0], node.immediate & !CLEAR));
        }
        let bit = if node.immediate & CLEAR == 0 { value } else { selector.temporary() };
        selector.push(make::condition_bit(bit, node.operands[0], node.immediate & !CLEAR));
        if bit != value {
            selector.push(make::xori(value, bit, 1));
        }
    }
}
