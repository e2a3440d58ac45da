//! Comparisons: the instructions that set the flags, and those that read them.
//!
//! Each method that sets the flags gives the condition code to test. Its caller must emit the reader next.

use tenon_sdk::{Condition, Node, Opcode, Operand, Properties, Selector, Type, Value};
use tenon_x86_code::op;

use super::addresses::Term;
use super::arithmetic::narrowed;
use crate::X86;
use crate::general::General;
use crate::legalize::overflowing;
use crate::operands::{ABSENT, Address, class_of, gpr};
use crate::table::{class, immediate, make, operation};

// The machine's condition codes. The lowest bit inverts one.
pub(super) const OVERFLOW: i64 = 0;
pub(crate) const BELOW: i64 = 2;
pub(crate) const EQUAL: i64 = 4;
pub(crate) const NOT_EQUAL: i64 = 5;
pub(super) const ABOVE: i64 = 7;
pub(crate) const SIGN: i64 = 8;
pub(crate) const PARITY: i64 = 10;
const LESS: i64 = 12;
const GREATER: i64 = 15;
// These two take a test of `PARITY` as well as of `EQUAL`.
pub(crate) const UNORDERED_OR_UNEQUAL: i64 = 16;
pub(crate) const ORDERED_EQUAL: i64 = 17;

fn code_of(condition: Condition) -> i64 {
    match condition {
        Condition::EQ => EQUAL,
        Condition::ULT => BELOW,
        Condition::UGT => ABOVE,
        Condition::SLT => LESS,
        Condition::SGT => GREATER,
        _ => code_of(condition.inverted()) ^ 1,
    }
}

/// The low bytes of a register or some bytes of memory, of which a value is the extension.
#[derive(Clone, Copy)]
struct Narrow {
    /// The register's value, or the address.
    source: Value,
    is_in_memory: bool,
    bytes: u32,
    is_signed: bool,
}

impl Narrow {
    #[inline]
    fn of(selector: &mut Selector<'_>, Term { value, node }: Term) -> Option<Self> {
        let (is_in_memory, bits, is_signed) = match node.opcode {
            Opcode::LOAD | Opcode::ZEXT_LOAD | Opcode::SEXT_LOAD => {
                (true, node.access().ty.bits(), node.opcode == Opcode::SEXT_LOAD)
            }
            Opcode::SEXT_IN_REGISTER => (false, node.immediate as u32, true),
            Opcode::AND => (
                false,
                selector.constant_of(node.operands[1]).filter(|mask| matches!(mask, 0xff | 0xffff))?.count_ones(),
                false,
            ),
            _ => return None,
        };
        selector.can_fold(value).then_some(Self { source: node.operands[0], is_in_memory, bytes: bits / 8, is_signed })
    }

    /// Whether `other` is the same kind of extension of as many bytes.
    fn suits(self, selector: &mut Selector<'_>, other: Term) -> bool {
        let (bits, width) = (8 * self.bytes, other.node.ty.bits());
        match other.node.constant() {
            _ if bits == width => true,
            // A 16-bit immediate stalls the decoder of some CPUs.
            Some(constant) if bits == 16 && !(-128..128).contains(&constant) => false,
            Some(constant) if self.is_signed => narrowed(constant, self.bytes) == constant,
            Some(constant) => constant >> bits == 0,
            None if self.is_signed => selector.known_bits(other.value).sign_bits > width - bits,
            None => (selector.known_bits(other.value).zeros << (64 - width)).leading_ones() >= width - bits,
        }
    }
}

impl X86 {
    pub(crate) fn flags(&self, selector: &mut Selector<'_>, condition: Condition, left: Value, right: Value) -> i64 {
        if !condition.is_integer() {
            return self.compare_floats(selector, condition, left, right);
        }
        let (left, right) = (Term::of(selector, left), Term::of(selector, right));
        let is_zero = right.node.constant() == Some(0);
        if is_zero && let Some(code) = self.flags_of_result(selector, condition, left) {
            return code;
        }
        for (sum, addend, condition) in [(left, right, condition), (right, left, condition.swapped())] {
            if sum.node.opcode == Opcode::ADD
                && matches!(condition, Condition::ULT | Condition::UGE)
                && sum.node.operands.contains(&addend.value)
                && selector.take_over(sum.value)
            {
                self.compute(selector, sum.value, sum.node);
                return code_of(condition);
            }
        }
        self.compare(selector, condition, left, right)
    }

    /// `cmp` itself, which leaves the operands in their order unless only the second is in memory.
    fn compare(&self, selector: &mut Selector<'_>, condition: Condition, left: Term, right: Term) -> i64 {
        let narrow = |selector: &mut Selector<'_>, own, other| {
            Narrow::of(selector, own).filter(|narrow| narrow.suits(selector, other))
        };
        let (first, second) = (narrow(selector, left, right), narrow(selector, right, left));
        let (whole, is_swapped) = (
            left.node.ty.bytes(),
            second.is_some_and(|second| first.is_none_or(|first| second.is_in_memory && !first.is_in_memory)),
        );
        let (own, partner, other) = if is_swapped { (second, first, left) } else { (first, second, right) };
        let own = own.unwrap_or(Narrow { source: left.value, is_in_memory: false, bytes: whole, is_signed: true });
        let partner = partner.filter(|partner| !partner.is_in_memory && partner.bytes >= own.bytes);
        let other = self.low_part(selector, partner.map_or(other.value, |partner| partner.source), own.bytes);
        if own.is_in_memory {
            let (at, general) = (self.address(selector, own.source), General::new(op!(cmp)).with(Properties::LOADS));
            let is_reversed = is_swapped && other.is_use();
            if is_reversed {
                general.operand(other).memory(at, own.bytes)
            } else {
                general.memory(at, own.bytes).operand(other)
            }
            .select(selector);
        } else {
            let own = Operand::read(own.source, gpr(own.bytes));
            match other {
                ABSENT => selector.push(make::test_itself(own)),
                _ if is_swapped && other.is_use() => selector.push(make::cmp(other, own)),
                _ => selector.push(make::cmp(own, other)),
            }
        }
        let condition = if is_swapped && !other.is_use() { condition.swapped() } else { condition };
        code_of(if own.bytes < whole && !own.is_signed { condition.unsigned() } else { condition })
    }

    /// Compares a value with zero by the instruction that computes it, or by one that tests the same bits.
    fn flags_of_result(&self, selector: &mut Selector<'_>, condition: Condition, term: Term) -> Option<i64> {
        let code = match condition {
            Condition::EQ | Condition::NE => code_of(condition),
            Condition::SLT => SIGN,
            Condition::SGE => SIGN ^ 1,
            _ => return None,
        };
        match term.node.opcode {
            operation::OVERFLOWS if condition.is_equality() && selector.can_fold(term.value) => {
                Some(self.overflow(selector, term.node) ^ i64::from(code == EQUAL))
            }
            operation::INTRINSIC if condition.is_equality() && selector.can_fold(term.value) => {
                Some(self.intrinsic_flags(selector, term.node)? ^ i64::from(code == EQUAL))
            }
            Opcode::AND if condition.is_equality() && selector.can_fold(term.value) => {
                Some(self.test_bits(selector, term.node) ^ i64::from(code == EQUAL))
            }
            Opcode::AND if Narrow::of(selector, term).is_some() => None,
            Opcode::ADD | Opcode::SUB | Opcode::AND | Opcode::OR | Opcode::XOR if selector.take_over(term.value) => {
                self.compute(selector, term.value, term.node);
                Some(code)
            }
            _ => None,
        }
    }

    /// Puts the operation `node` in `value` by the one instruction whose flags describe it.
    fn compute(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        let (ty, left, right) = (node.ty, node.operands[0], self.source(selector, node.operands[1]));
        selector.push(match node.opcode {
            Opcode::ADD => sized!(ty, add32 | add64(value, left, right)),
            Opcode::SUB => sized!(ty, sub32 | sub64(value, left, right)),
            Opcode::AND => sized!(ty, and32 | and64(value, left, right)),
            Opcode::OR => sized!(ty, or32 | or64(value, left, right)),
            Opcode::XOR => sized!(ty, xor32 | xor64(value, left, right)),
            _ if right.is_use() => sized!(ty, imul32 | imul64(value, left, right)),
            _ => sized!(ty, imul_constant32 | imul_constant64(value, left, right)),
        });
    }

    /// Gives the code that holds if the `AND` `node` is not zero.
    fn test_bits(&self, selector: &mut Selector<'_>, node: Node) -> i64 {
        let (left, right, whole) =
            (Term::of(selector, node.operands[0]), Term::of(selector, node.operands[1]), node.ty.bytes());
        if let Some((bits, number)) = self.single_bit(selector, left, right) {
            General::new(op!(bt)).read(bits, gpr(whole)).operand(number).select(selector);
            return BELOW;
        }
        let load = Narrow::of(selector, left).filter(|narrow| narrow.is_in_memory);
        let mask = right.node.constant().map(|mask| if whole == 4 { i64::from(mask as u32) } else { mask });
        // Memory may be tested in any one byte.
        let byte = mask.map_or(0, |mask| if load.is_some() { (mask.trailing_zeros() / 8).min(7) } else { 0 });
        let (bytes, mask) = match mask {
            Some(mask) if (mask as u64 >> (8 * byte)) < 0x100 => {
                (1, Operand::immediate(narrowed(mask >> (8 * byte), 1)))
            }
            Some(0xffff) => (2, Operand::immediate(-1)),
            Some(mask) if immediate::U32.fits(mask) => (4, Operand::immediate(narrowed(mask, 4))),
            _ => (whole, self.low_part(selector, right.value, whole)),
        };
        let skipped = if bytes == 1 { byte } else { 0 };
        let (is_all, register) = (mask == Operand::immediate(-1), Operand::read(left.value, gpr(bytes)));
        match load.filter(|load| skipped + bytes <= load.bytes) {
            Some(load) => {
                let at = self.address(selector, load.source);
                let at = self.further(selector, at, skipped.into());
                let (mnemonic, operand) = if is_all { (op!(cmp), ABSENT) } else { (op!(test), mask) };
                General::new(mnemonic).memory(at, bytes).operand(operand).with(Properties::LOADS).select(selector);
            }
            None if skipped != 0 => {
                let mask = self.low_part(selector, right.value, whole);
                selector.push(make::test(Operand::read(left.value, gpr(whole)), mask));
            }
            None if is_all => selector.push(make::test_itself(register)),
            None => selector.push(make::test(register, mask)),
        }
        NOT_EQUAL
    }

    /// The address a few bytes after `at`.
    pub(super) fn further(&self, selector: &mut Selector<'_>, at: Address, bytes: i64) -> Address {
        if immediate::S32.fits(at.2.value + bytes) {
            return Address(at.0, at.1, Operand { value: at.2.value + bytes, ..at.2 });
        }
        let whole = selector.temporary();
        selector.push(make::lea64(whole, at.0, at.1, at.2));
        Address::at(whole, bytes)
    }

    /// The value and the bit number for a `bt` that tests what `left & right` does, where `test` would take more.
    fn single_bit(&self, selector: &mut Selector<'_>, left: Term, right: Term) -> Option<(Value, Operand)> {
        let ty = left.node.ty;
        let number = |selector: &mut Selector<'_>, value| {
            let count = if ty == Type::I64 { self.count64(selector, value) } else { self.count32(selector, value) };
            Operand::read(Value(count.id), class_of(ty))
        };
        for (bits, shifted) in [(left, right), (right, left)] {
            let [first, amount, ..] = shifted.node.operands;
            match shifted.node.opcode {
                Opcode::SHL if selector.constant_of(first) == Some(1) => {
                    return Some((bits.value, number(selector, amount)));
                }
                Opcode::LSHR if bits.node.constant() == Some(1) && selector.can_fold(shifted.value) => {
                    let constant = selector.constant_of(amount).map(|amount| Operand::immediate(amount & 63));
                    return Some((first, constant.unwrap_or_else(|| number(selector, amount))));
                }
                _ => {}
            }
        }
        let bit = right
            .node
            .constant()
            .filter(|&bit| ty == Type::I64 && bit.count_ones() == 1 && bit.trailing_zeros() >= 32)?;
        (left.node.opcode != Opcode::LOAD).then_some((left.value, Operand::immediate(bit.trailing_zeros().into())))
    }

    /// Sets the flags for the operation `overflows`, and computes its result too if that is wanted nearby.
    pub(crate) fn overflow(&self, selector: &mut Selector<'_>, node: Node) -> i64 {
        let (test, [result, left, right, _]) = (Opcode(node.immediate as u16), node.operands);
        let (found, ty) = (selector.node(result), selector.type_of(left));
        let wanted = Node::new(overflowing(test), ty, [left, right]);
        let is_swapped = wanted.opcode != Opcode::SUB && found.operands[..2] == [right, left];
        let is_same =
            (found.opcode, found.ty) == (wanted.opcode, ty) && (found.operands == wanted.operands || is_swapped);
        let is_taken = is_same && selector.uses(result) > 1 && selector.take_over(result);
        let result = if is_taken { result } else { selector.temporary() };
        if test == Opcode::UMUL_OVERFLOWS {
            let high = selector.temporary();
            selector.push(sized!(ty, unsigned_product32 | unsigned_product64(result, high, left, right)));
        } else if wanted.opcode == Opcode::SUB && !is_taken {
            let right = self.low_part(selector, right, ty.bytes());
            selector.push(make::cmp(Operand::read(left, class_of(ty)), right));
        } else {
            self.compute(selector, result, wanted);
        }
        if matches!(test, Opcode::UADD_OVERFLOWS | Opcode::USUB_OVERFLOWS) { BELOW } else { OVERFLOW }
    }

    /// Matches a boolean that an instruction can leave in the carry flag.
    pub(crate) fn carry(&self, selector: &mut Selector<'_>, value: Value) -> Option<Node> {
        let term = Term::of(selector, value);
        self.carry_of(selector, term)
    }

    #[inline]
    pub(super) fn carry_of(&self, selector: &mut Selector<'_>, term: Term) -> Option<Node> {
        let [left, right, ..] = term.node.operands;
        let test = match term.node.opcode {
            Opcode::ZEXT => self.carry(selector, left)?,
            operation::OVERFLOWS
                if matches!(Opcode(term.node.immediate as u16), Opcode::UADD_OVERFLOWS | Opcode::USUB_OVERFLOWS) =>
            {
                term.node
            }
            Opcode::SETCC if term.node.condition() == Condition::ULT => term.node,
            Opcode::SETCC if term.node.condition() == Condition::UGT && selector.constant_of(right).is_none() => {
                Node::new(Opcode::SETCC, term.node.ty, [right, left])
            }
            _ => return None,
        };
        selector.can_fold(term.value).then_some(test)
    }

    /// Sets the carry flag as the `test` that [`Self::carry`] gave says.
    pub(super) fn set_carry(&self, selector: &mut Selector<'_>, test: Node) {
        if test.opcode == Opcode::SETCC {
            let ty = selector.type_of(test.operands[0]);
            let right = self.low_part(selector, test.operands[1], ty.bytes());
            selector.push(make::cmp(Operand::read(test.operands[0], class_of(ty)), right));
        } else {
            self.overflow(selector, test);
        }
    }

    /// Puts 1 in `value` if the flags meet `code`, and else 0.
    pub(crate) fn boolean(&self, selector: &mut Selector<'_>, value: Value, code: i64) {
        if code < UNORDERED_OR_UNEQUAL {
            return selector.push(make::boolean(value, code));
        }
        let (halves, inversion) = ([selector.temporary(), selector.temporary()], code & 1);
        selector.push(make::boolean(halves[0], NOT_EQUAL ^ inversion));
        selector.push(make::boolean(halves[1], PARITY ^ inversion));
        selector.push(if code == ORDERED_EQUAL {
            make::and32(value, halves[0], halves[1])
        } else {
            make::or32(value, halves[0], halves[1])
        });
    }

    pub(crate) fn choose(
        &self,
        selector: &mut Selector<'_>,
        value: Value,
        (condition, left, right): (Condition, Value, Value),
        mut if_true: Value,
        mut if_false: Value,
    ) {
        let (ty, constants) =
            (selector.type_of(value), selector.constant_of(if_true).zip(selector.constant_of(if_false)));
        let mut code = self.flags(selector, condition, left, right);
        if let Some((first, second)) = constants
            && let (least, distance) = (first.min(second), first.abs_diff(second))
            && immediate::S32.fits(least)
            && distance.is_power_of_two()
            && (distance <= 8 || least == 0)
        {
            let bit = if (least, distance) == (0, 1) { value } else { selector.temporary() };
            self.boolean(selector, bit, code ^ i64::from(first < second));
            let index = Operand::read(bit, class::GPR64).tagged(distance as u8);
            return match (least, distance) {
                (0, 1) => {}
                (0, _) => {
                    selector.push(sized!(ty, shl_constant32 | shl_constant64(value, bit, i64::from(distance.ilog2()))))
                }
                (_, 1) => selector.push(sized!(ty, sum32 | sum64(value, bit, least))),
                _ => selector.push(sized!(ty, lea32 | lea64(value, ABSENT, index, least))),
            };
        }
        if code >= UNORDERED_OR_UNEQUAL {
            if code == ORDERED_EQUAL {
                (if_true, if_false) = (if_false, if_true);
            }
            let if_ordered = selector.temporary();
            selector.push(sized!(ty, cmov32 | cmov64(if_ordered, if_false, if_true, NOT_EQUAL)));
            (if_false, code) = (if_ordered, PARITY);
        }
        selector.push(sized!(ty, cmov32 | cmov64(value, if_false, if_true, code)));
    }
}
