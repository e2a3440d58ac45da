//! `long double`: constants, and conversions, which all go through memory.

use tenon_sdk::{Node, Opcode, Operand, Properties, Selector, Slot, SlotKind, Type, Value};
use tenon_x86_code::{Mnemonic, op};

use crate::X86;
use crate::emit::x87::{IS_USED, OWN_CONTROL, TRUNCATING_CONTROL};
use crate::general::General;
use crate::operands::{ABSENT, Address, class_of};
use crate::subtarget::Feature;
use crate::table::make;

/// The bits of the control word that make it round towards zero.
const TOWARDS_ZERO: i64 = 0xc00;

/// The one slot that all of a function's conversions share.
#[derive(Default)]
struct Passage(Option<Slot>);

fn passage(selector: &mut Selector<'_>) -> Slot {
    let slot = selector.state::<Passage>().0.unwrap_or_else(|| selector.slot(SlotKind::LOCAL, 0, 12, 8));
    *selector.state::<Passage>().0.insert(slot)
}

fn load(selector: &mut Selector<'_>, value: Value, at: Address, mnemonic: Mnemonic, bytes: u32) {
    selector.set_variable(IS_USED, 1);
    selector.push(make::stack_load(value, at.0, at.1, at.2, i64::from(mnemonic.0), i64::from(bytes)));
}

impl X86 {
    fn load_bits(&self, selector: &mut Selector<'_>, value: Value, bits: u128) {
        let (mnemonic, at, bytes) = match bits {
            0 => (op!(fldz), Address::of(ABSENT), 0),
            0x3fff_8000_0000_0000_0000 => (op!(fld1), Address::of(ABSENT), 0),
            _ => (op!(fld), self.pooled(selector, &bits.to_le_bytes()), 10),
        };
        selector.set_variable(IS_USED, 1);
        selector.push(make::stack_constant(value, at.0, at.1, at.2, i64::from(mnemonic.0), bytes));
    }

    pub(crate) fn stack_constant(&self, selector: &mut Selector<'_>, value: Value) {
        let bits = selector.data(value).iter().rev().fold(0, |bits, &word| bits << 32 | u128::from(word as u32));
        self.load_bits(selector, value, bits);
    }

    /// To copy an empty register raises an exception, so an undefined value is zero.
    pub(super) fn select_undefined(&self, selector: &mut Selector<'_>, value: Value) -> bool {
        let node = selector.node(value);
        (node.opcode == Opcode::UNDEFINED && node.ty == Type::F80).then(|| self.load_bits(selector, value, 0)).is_some()
    }

    pub(crate) fn stack_load(
        &self,
        selector: &mut Selector<'_>,
        value: Value,
        address: Value,
        mnemonic: Mnemonic,
        bytes: u32,
    ) {
        let at = self.address(selector, address);
        load(selector, value, at, mnemonic, bytes);
    }

    /// The move between memory and a register of type `ty`, without its operands.
    fn plain_move(&self, ty: Type) -> General {
        if ty.is_float() { self.vector_move(ty.bytes()) } else { General::new(op!(mov)) }
    }

    pub(crate) fn onto_stack(&self, selector: &mut Selector<'_>, value: Value, input: Value, mnemonic: Mnemonic) {
        let node = selector.node(input);
        if node.opcode == Opcode::LOAD && selector.can_fold(input) {
            return self.stack_load(selector, value, node.operands[0], mnemonic, node.ty.bytes());
        }
        let at = Address::in_slot(passage(selector), 0);
        self.plain_move(node.ty).memory(at, 0).read(input, class_of(node.ty)).with(Properties::STORES).select(selector);
        load(selector, value, at, mnemonic, node.ty.bytes());
    }

    pub(crate) fn off_stack(&self, selector: &mut Selector<'_>, value: Value, input: Value, node: Node) {
        let (slot, bytes) = (passage(selector), i64::from(node.ty.bytes()));
        let at = Address::in_slot(slot, 0);
        if node.ty.is_float() || self.has(Feature::Sse3) {
            let mnemonic = if node.ty.is_float() { op!(fstp) } else { op!(fisttp) };
            selector.push(make::stack_store(at.0, at.1, at.2, input, i64::from(mnemonic.0), bytes));
        } else {
            let [own, changed] = [OWN_CONTROL, TRUNCATING_CONTROL].map(|offset| Address::in_slot(slot, offset));
            let [word, truncating] = [selector.temporary(), selector.temporary()];
            General::new(op!(fnstcw)).memory(own, 2).with(Properties::LOADS | Properties::STORES).select(selector);
            selector.push(make::load_zext16(word, own.0, own.1, own.2));
            selector.push(make::or32(truncating, word, TOWARDS_ZERO));
            selector.push(make::store16(changed.0, changed.1, changed.2, truncating));
            selector.push(make::stack_truncate(Operand::slot(slot, 0), input, bytes));
        }
        self.plain_move(node.ty).write(value, class_of(node.ty)).memory(at, 0).with(Properties::LOADS).select(selector);
    }
}
