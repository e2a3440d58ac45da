//! Which atomic operations the hardware has, and those of 128 bits.

use tenon_sdk::{Access, Action, Actions, Builder, Node, Opcode, Operand, Ordering, Properties, Register, Type, Value};
use tenon_x86_code::op;

use super::{ANY, INTEGERS};
use crate::X86;
use crate::general::General;
use crate::operands::{Address, tag};
use crate::subtarget::Feature;
use crate::table::register::{RAX, RBX, RCX, RDX};
use crate::table::{class, operation};

const HALVES: Type = Type::I64.vector(2);

/// The address in `value`, which no register can hold if it is in the segment `gs`.
fn address(builder: &mut Builder<'_>, value: Value) -> Address {
    let node = builder.node(value);
    if node.opcode != operation::SEGMENTED || node.immediate != tag::GS.into() {
        return Address::at(value, 0);
    }
    let at = Address::at(node.operands[0], 0);
    Address(at.0, at.1, at.2.tagged(tag::GS))
}

impl X86 {
    pub(super) fn atomic_actions(&self, actions: &mut Actions<'_>) {
        use Opcode as O;
        actions.set(Action::LEGAL, &[O::FENCE], ANY);
        actions.set(Action::LEGAL, &[O::ATOMIC_LOAD, O::ATOMIC_STORE, O::COMPARE_SWAP, O::ATOMIC_SWAP], INTEGERS);
        actions.set(
            Action::LEGAL,
            &[O::ATOMIC_ADD, O::ATOMIC_SUB, O::ATOMIC_AND, O::ATOMIC_OR, O::ATOMIC_XOR],
            INTEGERS,
        );
        if self.has(Feature::Cx16) {
            actions.set(Action::CUSTOM, &[O::COMPARE_SWAP], &[Type::I128]);
            // On a CPU with AVX, an aligned move of 16 bytes is atomic.
            if self.has(Feature::Avx) {
                actions.set(Action::CUSTOM, &[O::ATOMIC_LOAD, O::ATOMIC_STORE], &[Type::I128]);
            }
        }
    }
}

pub(super) fn wide_atomic(builder: &mut Builder<'_>, node: Node) -> Value {
    let ([first, second, third, _], access) = (node.operands, node.access());
    let effects = Properties::EFFECT | Properties::LOADS | Properties::STORES;
    let (at, moved) = (
        address(builder, if node.ty == Type::VOID { second } else { first }),
        General::new(op!(vmovdqa)).with(effects),
    );
    match node.opcode {
        Opcode::ATOMIC_LOAD => {
            let halves = moved.write(Value::NONE, class::XMM).memory(at, 16).build(builder, &[HALVES]);
            builder.convert(Opcode::BITCAST, Type::I128, halves)
        }
        Opcode::ATOMIC_STORE => {
            let halves = builder.convert(Opcode::BITCAST, HALVES, first);
            let stored = moved.memory(at, 16).read(halves, class::XMM).build(builder, &[]);
            if access.ordering == Ordering::SEQUENTIAL {
                let ordering = Access::new(Type::VOID, 1).atomic(access.ordering, access.scope);
                builder.add(Node::new(Opcode::FENCE, Type::VOID, []).with_access(ordering));
            }
            stored
        }
        _ => {
            let written = |register: Register| Operand::write(Value::NONE, class::GPR64).fixed(register);
            let inputs = [builder.split(second), builder.split(third)].concat().into_iter().zip([RAX, RDX, RBX, RCX]);
            let inputs = inputs.map(|(half, register)| Operand::read(half, class::GPR64).fixed(register));
            let swap = General::new(op!(cmpxchg16b)).locked().with(effects).hidden(written(RAX)).hidden(written(RDX));
            let old = inputs.fold(swap, General::hidden).memory(at, 16).build(builder, &[Type::I64; 2]);
            let halves = [builder.result(old, 0), builder.result(old, 1)];
            builder.join(Type::I128, &halves)
        }
    }
}
