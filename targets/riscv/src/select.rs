//! Selection: the Rust that `select.rules` calls.

use tenon_sdk::{
    Condition, Flags, Node, Opcode, Operand, Ordering, Result, Scope, Select, Selector, Symbol, SymbolFlags, Type,
    Value,
};

use crate::RiscV;
use crate::emit::expand::constant_steps;
use crate::emit::modifier::{Modifier, split};
use crate::table::register::ZERO;
use crate::table::{class, immediate, instruction, make};

/// The kinds of access that a fence orders.
const READS: i64 = 2;
const WRITES: i64 = 1;

/// An offset goes into a relocation only if it is this small, so that the sum stays in the relocation's range.
const FOLDED_OFFSET: u64 = 1 << 24;

/// The operand of an `auipc` that reaches `symbol` itself.
pub(crate) fn near_symbol(symbol: Symbol, offset: i64) -> Operand {
    Modifier::RelativeHigh.of(Operand::symbol(symbol, offset))
}

/// The `aq` and `rl` bits of an atomic instruction.
pub(crate) fn ordering_bits(node: Node) -> i64 {
    let ordering = node.access().ordering;
    2 * i64::from(ordering.acquires()) + i64::from(ordering.releases())
}

/// Whether `number` is one bit, too high for an immediate operand.
pub(crate) fn is_high_bit(number: i64) -> bool {
    number.count_ones() == 1 && !immediate::S12.fits(number)
}

pub(crate) fn odd_part(number: i64) -> i64 {
    number.unbounded_shr(number.trailing_zeros())
}

/// What a load or store adds its own offset to. Neighbouring accesses have equal ones, which the host then shares.
#[derive(Clone, Copy)]
pub(crate) enum Base {
    Ready(Operand),
    Symbol(Symbol),
    /// A value plus a distance that no offset can hold.
    Far(Value, i64),
}

/// Whether code reaches a symbol without the global offset table. A weak one that nothing defines is zero, which may be
/// out of reach.
fn is_near(selector: &mut Selector<'_>, symbol: Symbol) -> bool {
    let flags = selector.symbol_facts(symbol).flags;
    flags.contains(SymbolFlags::LOCAL) && (flags.contains(SymbolFlags::DEFINED) || !flags.contains(SymbolFlags::WEAK))
}

impl Select for RiscV {
    fn select(&self, selector: &mut Selector<'_>, value: Value) -> Result<bool> {
        self.select_by_rules(selector, value)
    }
}

impl RiscV {
    /// The register that holds `value`.
    pub(crate) fn source(&self, selector: &mut Selector<'_>, value: Value) -> Operand {
        match selector.constant_of(value) {
            Some(0) => Operand::register(ZERO),
            _ => Operand::read(value, class::GPR),
        }
    }

    /// A register that holds `value`, sign-extended.
    pub(crate) fn whole(&self, selector: &mut Selector<'_>, value: Value) -> Operand {
        let node = selector.node(value);
        if node.ty == Type::I64 || node.opcode == Opcode::CONSTANT {
            return self.source(selector, value);
        }
        let extended = selector.temporary();
        selector.push(make::sext_w(extended, value));
        Operand::read(extended, class::GPR)
    }

    /// Whether the operand of a `ZEXT` may as well be sign-extended, which is cheaper.
    pub(crate) fn is_non_negative(&self, selector: &mut Selector<'_>, node: Node) -> bool {
        node.flags.contains(Flags::NON_NEGATIVE) || selector.known_bits(node.operands[0]).zeros >> 31 & 1 != 0
    }

    /// Whether a `ZEXT` takes real work.
    pub(crate) fn needs_zeros(&self, selector: &mut Selector<'_>, value: Value) -> bool {
        let node = selector.node(value);
        !self.is_non_negative(selector, node)
    }

    /// Matches a word that is extended with zeros, where that takes work.
    pub(crate) fn unsigned_word(&self, selector: &mut Selector<'_>, value: Value) -> Option<Value> {
        let node = selector.node(value);
        let is_extended = match node.opcode {
            Opcode::ZEXT => !self.is_non_negative(selector, node),
            Opcode::AND => selector.constant_of(node.operands[1]) == Some(u32::MAX.into()),
            _ => false,
        };
        is_extended.then_some(node.operands[0])
    }

    /// At most how many low bits of the register that holds the `i32` `value` are set. Known bits would not do, since they
    /// say nothing of the upper half and may be false of poison.
    pub(crate) fn width(&self, selector: &mut Selector<'_>, value: Value, depth: u32) -> i64 {
        let node = selector.node(value);
        let mut of = |position: usize| self.width(selector, node.operands[position], depth + 1);
        match node.opcode {
            Opcode::ZEXT_LOAD => node.access().ty.bits().into(),
            Opcode::OR if depth < 3 => of(0).max(of(1)),
            Opcode::SHL if depth < 3 => {
                let bits = of(0).saturating_add(selector.constant_of(node.operands[1]).map_or(64, |n| n & 63));
                if bits < 32 { bits } else { 64 }
            }
            _ => 64,
        }
    }

    /// The number of a bit, without a mask that the instruction applies anyway.
    pub(crate) fn bit_number(&self, selector: &mut Selector<'_>, value: Value) -> Value {
        let node = selector.node(value);
        if node.opcode == Opcode::AND && selector.constant_of(node.operands[1]) == Some(63) {
            node.operands[0]
        } else {
            value
        }
    }

    /// Chooses between two values with Zicond, which tests any register against zero.
    pub(crate) fn choose(
        &self,
        selector: &mut Selector<'_>,
        value: Value,
        boolean: Value,
        first: Value,
        second: Value,
    ) {
        let node = selector.node(boolean);
        let tests_zero = node.opcode == Opcode::SETCC && selector.constant_of(node.operands[1]) == Some(0);
        let (test, if_set, if_zero) = match tests_zero.then(|| node.condition()) {
            Some(Condition::EQ) => (node.operands[0], second, first),
            Some(Condition::NE) => (node.operands[0], first, second),
            _ => (boolean, first, second),
        };
        let test = self.whole(selector, test);
        if selector.constant_of(if_zero) == Some(0) {
            selector.push(make::czero_eqz(value, if_set, test));
        } else if selector.constant_of(if_set) == Some(0) {
            selector.push(make::czero_nez(value, if_zero, test));
        } else {
            let halves = [selector.temporary(), selector.temporary()];
            selector.push(make::czero_eqz(halves[0], if_set, test));
            selector.push(make::czero_nez(halves[1], if_zero, test));
            selector.push(make::or(value, halves[0], halves[1]));
        }
    }

    /// Matches any address, as an offset and a base. The offset from a slot is known only once the frame is laid out.
    pub(crate) fn address(&self, selector: &mut Selector<'_>, address: Value) -> Option<(i64, Base)> {
        let (base, offset) = selector.base_and_offset(address);
        let node = selector.node(base);
        let (whole, (_, low)) = (node.immediate.wrapping_add(offset), split(offset));
        Some(match node.opcode {
            Opcode::FRAME_SLOT => (0, Base::Ready(Operand::slot(node.slot(), whole))),
            Opcode::ADDRESS if whole != 0 && immediate::S12.fits(whole) => (whole, Base::Symbol(node.symbol())),
            _ if low == offset => (offset, Base::Ready(Operand::read(base, class::GPR))),
            _ => (low, Base::Far(base, offset.wrapping_sub(low))),
        })
    }

    pub(crate) fn base(&self, selector: &mut Selector<'_>, base: Base) -> Operand {
        let sum = match base {
            Base::Ready(operand) => return operand,
            _ => selector.temporary(),
        };
        if let Base::Far(start, distance) = base {
            let constant = selector.temporary();
            selector.push(make::constant(constant, distance));
            selector.push(make::add(sum, start, constant));
        } else if let Base::Symbol(symbol) = base {
            self.symbol_address(selector, sum, symbol, 0);
        }
        Operand::read(sum, class::GPR)
    }

    pub(crate) fn symbol_address(&self, selector: &mut Selector<'_>, value: Value, symbol: Symbol, offset: i64) {
        let is_near = is_near(selector, symbol);
        let folded = if is_near && offset.unsigned_abs() < FOLDED_OFFSET { offset } else { 0 };
        let start = if folded == offset { value } else { selector.temporary() };
        selector.push(match is_near {
            true => make::relative(start, near_symbol(symbol, folded), instruction::ADDI),
            false => make::relative(start, Modifier::Got.of(Operand::symbol(symbol, 0)), instruction::LD),
        });
        if folded != offset && immediate::S12.fits(offset) {
            selector.push(make::addi(value, start, offset));
        } else if folded != offset {
            let distance = selector.temporary();
            selector.push(make::constant(distance, offset));
            selector.push(make::add(value, start, distance));
        }
    }

    /// Whether it is quicker to load `number` than to make it.
    pub(crate) fn is_costly(&self, number: i64) -> bool {
        let mut steps = 0;
        constant_steps(ZERO, number, &mut |_, _| steps += 1);
        steps > 3
    }

    /// The operand of an `auipc` that reaches a copy of the constant `node`.
    pub(crate) fn pooled(&self, selector: &mut Selector<'_>, node: Node) -> Operand {
        let size = node.ty.bytes();
        near_symbol(selector.pool(&node.immediate.to_le_bytes()[..size as usize], size.into()), 0)
    }

    pub(crate) fn fence(&self, selector: &mut Selector<'_>, _: Value, node: Node) {
        match node.access().ordering {
            _ if node.access().scope == Scope::SINGLE_THREAD => {}
            Ordering::ACQUIRE => selector.push(make::fence(READS, READS | WRITES)),
            Ordering::RELEASE => selector.push(make::fence(READS | WRITES, WRITES)),
            _ => selector.push(make::fence(READS | WRITES, READS | WRITES)),
        }
    }
}
