//! `float` and `double`: conversions, signs, comparisons and choices.

use tenon_sdk::{Condition, Flags, Node, Selector, Type, Value};
use tenon_x86_code::{Mnemonic, op};

use super::compare::{ABOVE, BELOW, EQUAL, ORDERED_EQUAL, OVERFLOW, PARITY};
use crate::X86;
use crate::general::{General, Source};
use crate::operands::class_of;
use crate::subtarget::Feature;
use crate::table::{class, instruction, make};

fn for_type(ty: Type, single: Mnemonic, double: Mnemonic) -> Mnemonic {
    if ty == Type::F32 { single } else { double }
}

impl X86 {
    /// An instruction that writes only the low lane of its result.
    pub(crate) fn merging(
        &self,
        selector: &mut Selector<'_>,
        value: Value,
        mnemonic: Mnemonic,
        input: Value,
        mode: Option<i64>,
    ) {
        let source = self.vector_source(selector, input);
        let general = self.sse(mnemonic).write(value, class::SCALAR).source(source);
        mode.into_iter().fold(general, General::immediate).as_row(instruction::GENERAL_MERGING).select(selector);
    }

    /// Moves bits between a general register and a vector register.
    pub(crate) fn move_across(&self, selector: &mut Selector<'_>, value: Value, mnemonic: Mnemonic, input: Value) {
        let (to, from) = (class_of(selector.type_of(value)), class_of(selector.type_of(input)));
        self.sse(mnemonic).write(value, to).read(input, from).select(selector);
    }

    /// A bitwise operation with the sign bit, or with all the others.
    pub(crate) fn with_sign_mask(
        &self,
        selector: &mut Selector<'_>,
        value: Value,
        mnemonic: Mnemonic,
        input: Value,
        is_inverted: bool,
    ) {
        let sign = 1_u128 << (selector.type_of(input).bits() - 1);
        let mask = self.pooled(selector, &(sign - u128::from(is_inverted)).to_le_bytes());
        self.combining(mnemonic, value, input, class::SCALAR).source(Source::Constant(mask)).select(selector);
    }

    /// A bitwise operation on two scalars. It reads 16 bytes, so neither may be in memory.
    fn bitwise(&self, selector: &mut Selector<'_>, value: Value, mnemonic: Mnemonic, left: Value, right: Value) {
        self.combining(mnemonic, value, left, class::SCALAR).read(right, class::SCALAR).select(selector);
    }

    pub(crate) fn copy_sign(&self, selector: &mut Selector<'_>, value: Value, magnitude: Value, sign: Value) {
        let parts = [selector.temporary(), selector.temporary()];
        self.with_sign_mask(selector, parts[0], op!(andps), magnitude, true);
        self.with_sign_mask(selector, parts[1], op!(andps), sign, false);
        self.bitwise(selector, value, op!(orps), parts[0], parts[1]);
    }

    pub(crate) fn compare_by(
        &self,
        selector: &mut Selector<'_>,
        _: Value,
        mnemonic: Mnemonic,
        left: Value,
        right: Value,
    ) {
        let right = self.vector_source(selector, right);
        self.sse(mnemonic).read(left, class::SCALAR).source(right).select(selector);
    }

    /// Unordered operands set the flags of both "below" and "equal", so only "above" rules them out.
    pub(super) fn compare_floats(
        &self,
        selector: &mut Selector<'_>,
        condition: Condition,
        left: Value,
        right: Value,
    ) -> i64 {
        let code = |condition| match condition {
            // The comparison clears that flag.
            Condition::FALSE => Some(OVERFLOW),
            Condition::OGT => Some(ABOVE),
            Condition::FULT => Some(BELOW),
            Condition::UEQ => Some(EQUAL),
            Condition::UNO => Some(PARITY),
            Condition::OEQ => Some(ORDERED_EQUAL),
            _ => None,
        };
        let Some(code) = code(condition).or(code(condition.inverted()).map(|code| code ^ 1)) else {
            return self.compare_floats(selector, condition.swapped(), right, left);
        };
        match selector.type_of(left) {
            Type::F80 => selector.push(make::stack_compare(left, right, i64::from(op!(fucomip).0))),
            ty => self.compare_by(selector, Value::NONE, for_type(ty, op!(ucomiss), op!(ucomisd)), left, right),
        }
        code
    }

    /// A choice by a comparison of the same type: a minimum or a maximum, or else a mask.
    pub(crate) fn choose_float(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        let (ty, mut condition, [mut left, mut right, mut if_true, mut if_false]) =
            (node.ty, node.condition(), node.operands);
        if condition.accepts(None) {
            (condition, if_true, if_false) = (condition.inverted(), if_false, if_true);
        }
        if matches!(condition, Condition::OGT | Condition::OGE) {
            (condition, left, right) = (condition.swapped(), right, left);
        }
        let is_strict =
            condition == Condition::OLT || (condition == Condition::OLE && node.flags.contains(Flags::NO_SIGNED_ZEROS));
        if is_strict && (if_true, if_false) == (left, right) {
            return self.binary(selector, value, for_type(ty, op!(minss), op!(minsd)), left, right);
        } else if is_strict && (if_true, if_false) == (right, left) {
            return self.binary(selector, value, for_type(ty, op!(maxss), op!(maxsd)), right, left);
        }
        let [mask, first, second] = [(); 3].map(|()| selector.temporary());
        let compare = |selector: &mut Selector<'_>, to: Value, predicate: i64| {
            let mnemonic = for_type(ty, op!(cmpss), op!(cmpsd));
            self.combining(mnemonic, to, left, class::SCALAR)
                .read(right, class::SCALAR)
                .immediate(predicate)
                .select(selector);
        };
        match condition {
            Condition::OEQ => compare(selector, mask, 0),
            Condition::OLT => compare(selector, mask, 1),
            Condition::OLE => compare(selector, mask, 2),
            Condition::ORD => compare(selector, mask, 7),
            _ => {
                let (unequal, ordered) = (selector.temporary(), selector.temporary());
                compare(selector, unequal, 4);
                compare(selector, ordered, 7);
                self.bitwise(selector, mask, op!(andps), unequal, ordered);
            }
        }
        if self.has(Feature::Avx) {
            let blend = self.combining(for_type(ty, op!(blendvps), op!(blendvpd)), value, if_false, class::SCALAR);
            return blend.read(if_true, class::SCALAR).read(mask, class::SCALAR).select(selector);
        }
        self.bitwise(selector, first, op!(andps), if_true, mask);
        self.bitwise(selector, second, op!(andnps), mask, if_false);
        self.bitwise(selector, value, op!(orps), second, first);
    }
}
