//! Atomic operations of up to 64 bits. Plain loads acquire and plain stores release, and a locked instruction is a fence.

use tenon_sdk::{Node, Operand, Ordering, Properties, Scope, Selector, Value};
use tenon_x86_code::{Mnemonic, op};

use crate::X86;
use crate::emit::frame::probe;
use crate::general::General;
use crate::operands::gpr;
use crate::table::make;
use crate::table::register::RAX;

const UPDATES: Properties = Properties::LOADS.with(Properties::STORES);

/// Whether later loads must wait for what other threads see of earlier stores.
fn is_full_fence(node: Node) -> bool {
    node.access().ordering == Ordering::SEQUENTIAL && node.access().scope != Scope::SINGLE_THREAD
}

/// Has `emit` put so many bytes in a register, and gives `value` those with zeros above.
fn extended(selector: &mut Selector<'_>, value: Value, bytes: u32, emit: impl FnOnce(&mut Selector<'_>, Value)) {
    let is_whole = bytes == selector.type_of(value).bytes();
    let low = if is_whole { value } else { selector.temporary() };
    emit(selector, low);
    match bytes {
        _ if is_whole => {}
        1 => selector.push(make::zext8(value, low)),
        2 => selector.push(make::zext16(value, low)),
        _ => selector.push(make::zext32(value, low)),
    }
}

impl X86 {
    /// A locked instruction that changes nothing is quicker than `mfence`.
    pub(crate) fn fence(&self, selector: &mut Selector<'_>, _: Value, node: Node) {
        if is_full_fence(node) {
            probe().locked().with(UPDATES).select(selector);
        } else {
            selector.push(make::barrier());
        }
    }

    pub(crate) fn atomic_load(&self, selector: &mut Selector<'_>, value: Value, address: Value, node: Node) {
        let at = self.address(selector, address);
        selector.push(match node.access().ty.bytes() {
            1 => make::load_zext8(value, at.0, at.1, at.2),
            2 => make::load_zext16(value, at.0, at.1, at.2),
            4 => make::load32(value, at.0, at.1, at.2),
            _ => make::load64(value, at.0, at.1, at.2),
        });
    }

    pub(crate) fn atomic_store(
        &self,
        selector: &mut Selector<'_>,
        _: Value,
        stored: Value,
        address: Value,
        node: Node,
    ) {
        let (bytes, at) = (node.access().ty.bytes(), self.address(selector, address));
        if is_full_fence(node) {
            let exchange = General::new(op!(xchg)).write(selector.temporary(), gpr(bytes)).tied(stored, gpr(bytes));
            return exchange.memory(at, bytes).with(UPDATES).select(selector);
        }
        let stored = self.low_part(selector, stored, bytes);
        General::new(op!(mov)).memory(at, bytes).operand(stored).with(Properties::STORES).select(selector);
    }

    pub(crate) fn compare_swap(
        &self,
        selector: &mut Selector<'_>,
        value: Value,
        address: Value,
        expected: Value,
        new: Value,
        node: Node,
    ) {
        let (bytes, at) = (node.access().ty.bytes(), self.address(selector, address));
        extended(selector, value, bytes, |selector, old| {
            General::new(op!(cmpxchg))
                .locked()
                .hidden(Operand::write(old, gpr(bytes)).fixed(RAX))
                .hidden(Operand::read(expected, gpr(bytes)).fixed(RAX))
                .memory(at, bytes)
                .read(new, gpr(bytes))
                .with(UPDATES)
                .select(selector);
        });
    }

    pub(crate) fn atomic_update(
        &self,
        selector: &mut Selector<'_>,
        value: Value,
        mnemonic: Mnemonic,
        address: Value,
        mut other: Value,
        node: Node,
    ) {
        let (bytes, at) = (node.access().ty.bytes(), self.address(selector, address));
        // An effect counts as a use of itself.
        if mnemonic != op!(xchg) && selector.uses(value) == 1 {
            let other = self.low_part(selector, other, bytes);
            return General::new(mnemonic).locked().memory(at, bytes).operand(other).with(UPDATES).select(selector);
        }
        if [op!(and), op!(or), op!(xor)].contains(&mnemonic) {
            let (new, other) = (selector.temporary(), Operand::read(other, gpr(bytes)));
            return selector.push(make::atomic_loop(value, new, at.0, at.1, at.2, other, i64::from(mnemonic.0)));
        }
        if mnemonic == op!(sub) {
            let negated = selector.temporary();
            match selector.constant_of(other) {
                Some(constant) => self.constant(selector, negated, constant.wrapping_neg()),
                None => selector.push(sized!(node.ty, neg32 | neg64(negated, other))),
            }
            other = negated;
        }
        extended(selector, value, bytes, |selector, old| {
            let general = if mnemonic == op!(xchg) { General::new(mnemonic) } else { General::new(op!(xadd)).locked() };
            let general = general.hidden(Operand::write(old, gpr(bytes))).memory(at, bytes);
            general.operand(Operand::tied(other, gpr(bytes), 0)).with(UPDATES).select(selector);
        });
    }
}
