//! Selection: the Rust that `select.rules` calls.

use tenon_sdk::{
    Flags, Node, Opcode, Operand, Ordering, Result, Scope, Select, Selector, Symbol, SymbolFlags, Type, Value,
};

use crate::RiscV;
use crate::emit::expand::constant_steps;
use crate::emit::modifier::Modifier;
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

    /// Matches any address, as an offset and a base. The offset from a slot is known only once the frame is laid out.
    pub(crate) fn address(&self, selector: &mut Selector<'_>, address: Value) -> Option<(i64, Operand)> {
        let (base, offset) = selector.base_and_offset(address);
        let node = selector.node(base);
        Some(match node.opcode {
            Opcode::FRAME_SLOT => (0, Operand::slot(node.slot(), node.immediate.wrapping_add(offset))),
            _ if immediate::S12.fits(offset) => (offset, Operand::read(base, class::GPR)),
            _ => (0, Operand::read(address, class::GPR)),
        })
    }

    pub(crate) fn symbol_address(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        // A weak symbol that nothing defines is zero, which may be out of reach.
        let (symbol, offset) = (node.symbol(), node.immediate);
        let flags = selector.symbol_facts(symbol).flags;
        let may_be_absent = flags.contains(SymbolFlags::WEAK) && !flags.contains(SymbolFlags::DEFINED);
        let is_near = flags.contains(SymbolFlags::LOCAL) && !may_be_absent;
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
