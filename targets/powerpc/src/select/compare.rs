//! Comparisons. Each is made afresh for the branch, choice or boolean that needs it; the host shares equal ones.

use tenon_sdk::{Condition, Flags, Instruction, Node, Opcode, Operand, Selector, Type, Value};

use super::bits::width_mask;
use crate::PowerPc;
use crate::table::{class, immediate, instruction, make, operation, register};

/// The bits of a condition field.
pub(crate) const LESS: i64 = 0;
pub(crate) const GREATER: i64 = 1;
pub(crate) const EQUAL: i64 = 2;
pub(crate) const UNORDERED: i64 = 3;
/// Added to a bit, in a branch, to test that it is clear.
pub(crate) const CLEAR: i64 = 4;

/// A condition holds if a bit of a condition field is set, or if it is clear.
#[derive(Clone, Copy)]
pub(crate) struct Test {
    field: Value,
    bit: i64,
    if_set: bool,
}

/// The bits of a field that accept what the low four bits of a [`Condition`] do.
fn bits(accepted: u8) -> impl Iterator<Item = i64> {
    [EQUAL, GREATER, LESS, UNORDERED]
        .into_iter()
        .zip(0..)
        .filter(move |(_, at)| accepted >> at & 1 != 0)
        .map(|(bit, _)| bit)
}

/// A vector predicate that is compared with a constant is tested in its own condition field.
fn test_predicate(selector: &mut Selector<'_>, condition: Condition, left: Value, right: Value) -> Option<Test> {
    let constant = selector.constant_of(right).filter(|constant| matches!(constant, 0 | 1))?;
    let node = Some(selector.node(left)).filter(|node| node.opcode == operation::PREDICATE)?;
    let wants_true = (condition == Condition::EQ) == (constant == 1);
    Some(Test {
        field: node.operands[0],
        bit: node.immediate & !CLEAR,
        if_set: wants_true == (node.immediate & CLEAR == 0),
    })
}

/// Subtracts the pairs of a `borrow_mask` node, for the carry alone. A `subfe` of a register from itself then
/// gives the mask.
fn subtract_for_carry(selector: &mut Selector<'_>, node: Node) {
    let [a_low, a_high, b_low, b_high] = node.operands;
    selector.push(make::subfc(register::R0, b_low, a_low));
    selector.push(make::subfe(register::R0, b_high, a_high));
}

/// How `fsel`, which takes its first choice if a number is at least zero, makes a choice between floats.
#[derive(Clone, Copy)]
struct SignTest {
    /// The number is the second operand less the first, not the other way round.
    is_reversed: bool,
    /// `fsel` takes its first choice if the condition fails.
    is_inverted: bool,
    is_against_zero: bool,
}

impl PowerPc {
    /// Matches a choice by a comparison of floats that is just a test of the sign of their difference.
    fn sign_test(&self, selector: &mut Selector<'_>, node: Node) -> Option<SignTest> {
        let (right, accepted) = (selector.node(node.operands[1]), node.condition().0 & 15);
        let is_against_zero = right.opcode == Opcode::FLOAT_CONSTANT && right.immediate == 0;
        let cared = if node.flags.contains(Flags::NO_NANS) { 7 } else { 15 };
        let exact = [Condition::OGE, Condition::OLE, Condition::FULT, Condition::FUGT];
        let position = exact.iter().position(|exact| exact.0 & cared == accepted & cared)?;
        // The difference of equal infinities is a NaN.
        (self.has_fsel && (is_against_zero || node.flags.contains(Flags::NO_INFINITIES))).then_some(SignTest {
            is_reversed: position % 2 == 1,
            is_inverted: position >= 2,
            is_against_zero,
        })
    }

    /// Matches C's `a > b ? a : b` and its kin.
    fn extremum(&self, selector: &mut Selector<'_>, node: Node) -> Option<(Instruction, [Value; 2])> {
        let [left, right, if_true, if_false] = node.operands;
        let (is_greater, choices) = match node.condition() {
            _ if !self.has.power9_vector => return None,
            Condition::OGT | Condition::OLT => (node.condition() == Condition::OGT, [if_true, if_false]),
            Condition::FULE | Condition::FUGE => (node.condition() == Condition::FULE, [if_false, if_true]),
            _ => return None,
        };
        let row = if is_greater == (choices[0] == left) { instruction::XSMAXCDP } else { instruction::XSMINCDP };
        // Of two zeros, qemu 7.2's `xsmaxcdp` gives the first and the ISA's the second.
        let other = selector.node(right);
        let is_exact = row == instruction::XSMINCDP
            || node.flags.contains(Flags::NO_SIGNED_ZEROS)
            || other.opcode == Opcode::FLOAT_CONSTANT && other.immediate << (65 - other.ty.bits()) != 0;
        (is_exact && (choices == [left, right] || choices == [right, left])).then_some((row, choices))
    }

    pub(crate) fn choose_float(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        let [left, right, if_true, if_false] = node.operands;
        if let Some((row, [first, second])) = self.extremum(selector, node) {
            let [first, second] = [first, second].map(|operand| Operand::read(operand, class::FPR));
            return selector.emit(row, &[Operand::write(value, class::FPR), first, second]);
        }
        let Some(test) = self.sign_test(selector, node) else {
            let test = self.test(selector, node);
            return self.choose(selector, value, test, if_true, if_false);
        };
        let number = if test.is_against_zero && !test.is_reversed { left } else { selector.temporary() };
        match (test.is_against_zero, test.is_reversed) {
            (true, false) => {}
            (true, true) => selector.push(make::fneg(number, left)),
            (false, false) => selector.push(make::fsub(number, left, right)),
            (false, true) => selector.push(make::fsub(number, right, left)),
        }
        let (first, second) = if test.is_inverted { (if_false, if_true) } else { (if_true, if_false) };
        selector.push(make::fsel(value, number, first, second));
    }

    pub(crate) fn signal_unordered(&self, selector: &mut Selector<'_>, _: Value, left: Value, right: Value) {
        let field = selector.temporary();
        selector.push(make::fcmpo(field, left, right));
    }

    pub(crate) fn borrow_mask(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        subtract_for_carry(selector, node);
        selector.push(make::subfe(value, register::R1, register::R1));
    }

    pub(crate) fn test_boolean(&self, selector: &mut Selector<'_>, boolean: Value) -> Test {
        let node = selector.node(boolean);
        // A strict comparison has raised its exception where it stands, and must not do so again here.
        if node.opcode == Opcode::SETCC && !node.flags.contains(Flags::STRICT) {
            return self.test(selector, node);
        }
        let field = selector.temporary();
        if !self.record(selector, field, boolean, true) {
            selector.push(make::cmpwi(field, boolean, 0));
        }
        Test { field, bit: EQUAL, if_set: false }
    }

    /// Compares the first two operands of `node`.
    pub(crate) fn test(&self, selector: &mut Selector<'_>, node: Node) -> Test {
        let ([left, right, ..], condition) = (node.operands, node.condition());
        if condition.is_equality()
            && let Some(test) = test_predicate(selector, condition, left, right)
        {
            return test;
        }
        let field = selector.temporary();
        let mut accepted = condition.0 & 15;
        if condition.is_integer() {
            self.compare_integers(selector, field, condition, left, right);
        }
        // Where operands are never unordered, that bit may be accepted or not, whichever leaves one bit to test.
        if condition.is_integer() || node.flags.contains(Flags::NO_NANS) {
            accepted = if (accepted & 7).count_ones() >= 2 { accepted | 8 } else { accepted & 7 };
        }
        let if_set = accepted.count_ones() <= 2;
        let mut bits = bits(if if_set { accepted } else { !accepted });
        match (bits.next(), bits.next()) {
            (Some(bit), None) if condition.is_integer() => return Test { field, bit, if_set },
            (Some(bit), None) => {
                let is_quad = selector.type_of(left) == Type::F128;
                selector.push(if is_quad {
                    make::xscmpuqp(field, left, right)
                } else {
                    make::fcmpu(field, left, right)
                });
                return Test { field, bit, if_set };
            }
            (Some(first), Some(second)) if selector.type_of(left) == Type::F128 => {
                selector.push(make::xscmpuqp_either(field, left, right, first, second));
            }
            (Some(first), Some(second)) => selector.push(make::fcmpu_either(field, left, right, first, second)),
            // No bit at all: nothing is less than itself.
            _ => selector.push(make::cmplw(field, register::R1, register::R1)),
        }
        Test { field, bit: if accepted.count_ones() == 2 { EQUAL } else { LESS }, if_set }
    }

    fn compare_integers(
        &self,
        selector: &mut Selector<'_>,
        field: Value,
        condition: Condition,
        mut left: Value,
        right: Value,
    ) {
        let other = selector.node(right);
        let is_wide = other.ty == Type::I64;
        let pick = |narrow, wide| if is_wide { wide } else { narrow };
        let mut row = if condition.is_signed() {
            pick(instruction::CMPW, instruction::CMPD)
        } else {
            pick(instruction::CMPLW, instruction::CMPLD)
        };
        let mut operand = Operand::read(right, class::GPR);
        if let Some(constant) = other.constant() {
            let (is_equality, bits) = (condition.is_equality(), constant as u64 & width_mask(other.ty));
            let tested = selector.node(left);
            if constant == 0 && is_equality && tested.opcode == operation::BORROW_MASK && selector.can_fold(left) {
                subtract_for_carry(selector, tested);
                return selector.push(make::subfe_record(register::R0, field, register::R1, register::R1));
            } else if constant == 0
                && (is_equality || condition.is_signed())
                && self.record(selector, field, left, is_equality)
            {
                return;
            } else if immediate::S16.fits(constant) && (is_equality || condition.is_signed()) {
                (row, operand) = (pick(instruction::CMPWI, instruction::CMPDI), Operand::immediate(constant));
            } else if (bits <= 0xffff && !condition.is_signed()) || (is_equality && bits >> 32 == 0) {
                if bits > 0xffff {
                    let flipped = selector.temporary();
                    selector.push(make::xoris(flipped, std::mem::replace(&mut left, flipped), bits as i64 >> 16));
                }
                (row, operand) =
                    (pick(instruction::CMPLWI, instruction::CMPLDI), Operand::immediate(bits as i64 & 0xffff));
            }
        }
        selector.emit(row, &[Operand::write(field, class::CR), Operand::read(left, class::GPR), operand]);
    }

    pub(crate) fn branch(&self, selector: &mut Selector<'_>, _: Value, test: Test) {
        selector.push(make::branch_if(test.bit + if test.if_set { 0 } else { CLEAR }, test.field, Operand::edge(0)));
    }

    pub(crate) fn choose(
        &self,
        selector: &mut Selector<'_>,
        value: Value,
        test: Test,
        if_true: Value,
        if_false: Value,
    ) {
        let (set, clear) = if test.if_set { (if_true, if_false) } else { (if_false, if_true) };
        let (Test { field, bit, .. }, ty) = (test, selector.type_of(value));
        if ty.bits() == 128 {
            selector.push(make::select_vr(value, set, clear, field, bit));
        } else if ty.is_float() {
            selector.push(make::select_fpr(value, set, clear, field, bit));
        } else if !self.has.isel {
            selector.push(make::select_gpr(value, set, clear, field, bit));
        } else if selector.constant_of(set) == Some(0) {
            selector.push(make::isel_zero(value, clear, field, bit));
        } else {
            selector.push(make::isel(value, set, clear, field, bit));
        }
    }

    /// A choice by a comparison. Only the first choice of `isel` can be zero for free.
    pub(crate) fn choose_by(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        let [_, _, if_true, if_false] = node.operands;
        let zero = [if_false, if_true].into_iter().position(|choice| selector.constant_of(choice) == Some(0));
        let test = match zero {
            Some(position) => self.test_that_sets(selector, node, position == 1),
            None => self.test(selector, node),
        };
        self.choose(selector, value, test, if_true, if_false);
    }

    /// As [`Self::test`], but where a neighbouring constant allows it, the bit is set just when the result is `holds`.
    fn test_that_sets(&self, selector: &mut Selector<'_>, node: Node, holds: bool) -> Test {
        let (condition, other) = (node.condition(), selector.node(node.operands[1]));
        let (is_strict, is_less) = (condition.0 & 1 == 0, condition.0 & 4 != 0);
        // Zero is left alone, since a record form may compare with it.
        let is_adjustable = |&constant: &i64| constant != 0 && (-0x7fff..0x7fff).contains(&constant);
        let constant = other.constant().filter(is_adjustable).filter(|&constant| condition.is_signed() || constant > 0);
        let Some(constant) = constant.filter(|_| !condition.is_equality() && is_strict != holds) else {
            return self.test(selector, node);
        };
        let row = match (condition.is_signed(), other.ty == Type::I64) {
            (true, false) => instruction::CMPWI,
            (true, true) => instruction::CMPDI,
            (false, false) => instruction::CMPLWI,
            (false, true) => instruction::CMPLDI,
        };
        // `x < k` fails just when `x > k - 1`, and `x >= k` holds just then.
        let (neighbour, bit) = if is_less == is_strict { (constant - 1, GREATER) } else { (constant + 1, LESS) };
        let (field, left) = (selector.temporary(), Operand::read(node.operands[0], class::GPR));
        selector.emit(row, &[Operand::write(field, class::CR), left, Operand::immediate(neighbour)]);
        Test { field, bit, if_set: holds }
    }

    /// A choice by whether `both` of two comparisons hold, or else either.
    pub(crate) fn choose_twice(
        &self,
        selector: &mut Selector<'_>,
        value: Value,
        both: bool,
        booleans: [Value; 2],
        if_true: Value,
        if_false: Value,
    ) {
        let inner = selector.temporary();
        let outer = if both { [inner, if_false] } else { [if_true, inner] };
        for (result, boolean, [if_true, if_false]) in
            [(inner, booleans[0], [if_true, if_false]), (value, booleans[1], outer)]
        {
            let Test { field, bit, if_set } = self.test_boolean(selector, boolean);
            let (set, clear) = if if_set { (if_true, if_false) } else { (if_false, if_true) };
            selector.push(make::isel(result, set, clear, field, bit));
        }
    }

    /// Matches a comparison that is made a number, of either width.
    pub(crate) fn comparison(&self, selector: &mut Selector<'_>, value: Value) -> Option<Value> {
        let node = selector.node(value);
        let boolean = if node.opcode == Opcode::ZEXT { node.operands[0] } else { value };
        (selector.node(boolean).opcode == Opcode::SETCC).then_some(boolean)
    }

    /// Makes 0 or -1 of a comparison.
    pub(crate) fn set_mask(&self, selector: &mut Selector<'_>, value: Value, boolean: Value) {
        match self.test_boolean(selector, boolean) {
            Test { field, bit, if_set: true } => selector.push(make::setnbc(value, field, bit)),
            Test { field, bit, .. } => selector.push(make::setnbcr(value, field, bit)),
        }
    }

    /// Makes 0 or 1 of a comparison.
    pub(crate) fn set_condition(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        if self.has.isa_3_1 {
            return match self.test(selector, node) {
                Test { field, bit, if_set: true } => selector.push(make::setbc(value, field, bit)),
                Test { field, bit, .. } => selector.push(make::setbcr(value, field, bit)),
            };
        } else if node.condition().is_equality() {
            return self.set_equality(selector, value, node);
        }
        let Test { field, bit, if_set } = self.test_that_sets(selector, node, !self.has.isel);
        if !self.has.isel {
            let raw = if if_set { value } else { selector.temporary() };
            selector.push(make::condition_bit(raw, field, bit));
            if !if_set {
                selector.push(make::xori(value, raw, 1));
            }
            return;
        }
        let one = selector.temporary();
        selector.push(make::li(one, 1));
        if if_set {
            let zero = selector.temporary();
            selector.push(make::li(zero, 0));
            selector.push(make::isel(value, one, zero, field, bit));
        } else {
            selector.push(make::isel_zero(value, one, field, bit));
        }
    }

    /// Equality needs no condition field: only zero has as many leading zeros as bits, and only it has no carry.
    fn set_equality(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        let [left, right, ..] = node.operands;
        let (other, mut difference) = (selector.node(right), left);
        if other.constant() != Some(0) {
            difference = selector.temporary();
            match other.constant() {
                Some(constant @ -0x7fff..=0x8000) => selector.push(make::addi(difference, left, -constant)),
                _ => selector.push(make::xor(difference, left, right)),
            }
        }
        let (step, is_equal) = (selector.temporary(), node.condition() == Condition::EQ);
        if !is_equal && other.ty == self.word() {
            selector.push(make::addic(step, difference, -1));
            return selector.push(make::subfe_boolean(value, step, difference));
        }
        let equal = if is_equal { value } else { selector.temporary() };
        if other.ty == Type::I64 {
            selector.push(make::cntlzd(step, difference));
        } else {
            selector.push(make::cntlzw(step, difference));
        }
        selector.push(make::rlwinm_positive(equal, step, 32 - i64::from(other.ty.bits().ilog2()), 31, 31));
        if !is_equal {
            selector.push(make::xori(value, equal, 1));
        }
    }
}
