//! Makes zero the subnormal operands that a function's denormal mode says are, on a machine that has no such mode.

use tenon_abi::{Condition, Value};
use tenon_graph::{
    evaluate::Format,
    subnormals::{Input, Modes, number_count},
};

use super::Preparer;

pub(super) fn zero_operands(preparer: &mut Preparer<'_, '_>) {
    let Some(modes) = Modes::of(preparer).filter(|_| !preparer.has_failed()) else { return };
    preparer.begin_walk();
    preparer.walk(|preparer, value| {
        let old = preparer.node(value);
        let mut node = old;
        for position in 0..number_count(&old) {
            let operand = preparer.node(old.operands[position]);
            let input = modes.of_operand(&old, operand.ty, preparer.is_literal(&operand));
            if let Some(format) = Format::of(operand.ty).filter(|_| input != Input::Kept) {
                node.operands[position] = preparer.zero_subnormal(old.operands[position], format, input);
            }
        }
        (node != old).then(|| preparer.insert(node))
    });
}

impl Preparer<'_, '_> {
    fn zero_subnormal(&mut self, value: Value, format: Format, input: Input) -> Value {
        let (ty, bits) = (self.ty(value), self.as_integer(value));
        let integer = ty.as_integer();
        let (sign, zero) = (self.single_bit(integer, format.width - 1), self.constant(integer, 0));
        let exponents = self.constant_bits(integer, format.infinity());
        let exponent = self.and(bits, exponents);
        let replacement = if input == Input::SignedZero {
            self.and(bits, sign)
        } else {
            self.select_if((bits, Condition::EQ, sign), sign, zero)
        };
        let chosen = self.select_if((exponent, Condition::EQ, zero), replacement, bits);
        self.bitcast(ty, chosen)
    }
}
