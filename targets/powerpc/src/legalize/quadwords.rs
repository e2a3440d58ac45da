//! Atomic accesses to 128 bits, in a pair of registers.

use tenon_sdk::{Builder, Node, Opcode, Properties, Type, Value};

use crate::PowerPc;
use crate::table::{instruction, make};

pub(super) const ATOMICS: &[Opcode] = &[
    Opcode::ATOMIC_LOAD,
    Opcode::ATOMIC_STORE,
    Opcode::COMPARE_SWAP,
    Opcode::ATOMIC_SWAP,
    Opcode::ATOMIC_ADD,
    Opcode::ATOMIC_SUB,
    Opcode::ATOMIC_AND,
    Opcode::ATOMIC_NAND,
    Opcode::ATOMIC_OR,
    Opcode::ATOMIC_XOR,
];

/// One of [`ATOMICS`] with no barrier. `halves` are those of its operands, and it gives those of what memory held;
/// low ones first.
pub(crate) fn quadword_access(builder: &mut Builder<'_>, opcode: Opcode, at: Value, halves: &[Value]) -> Vec<Value> {
    let (none, pair) = (Value::NONE, &[Type::I64; 2]);
    let made = match opcode {
        Opcode::ATOMIC_LOAD => builder.push(make::quad_load(none, none, at), pair),
        Opcode::ATOMIC_STORE => {
            builder.push(make::quad_store(halves[0], halves[1], at), &[]);
            return Vec::new();
        }
        Opcode::COMPARE_SWAP => {
            builder.push(make::quad_compare_swap(none, none, at, halves[0], halves[1], halves[2], halves[3]), pair)
        }
        _ => {
            let row = match opcode {
                Opcode::ATOMIC_ADD => instruction::ADD,
                Opcode::ATOMIC_SUB => instruction::SUBF,
                Opcode::ATOMIC_AND => instruction::AND,
                Opcode::ATOMIC_NAND => instruction::NAND,
                Opcode::ATOMIC_OR => instruction::OR,
                Opcode::ATOMIC_XOR => instruction::XOR,
                _ => instruction::MR,
            };
            builder.push(make::quad_update(none, none, none, none, at, halves[0], halves[1], row), &[Type::I64; 4])
        }
    };
    vec![builder.result(made, 0), builder.result(made, 1)]
}

impl PowerPc {
    pub(super) fn quadword_atomic(&self, builder: &mut Builder<'_>, node: &Node) -> Value {
        let mut operands = node.operands[..node.operand_count as usize].to_vec();
        let at = operands.remove(usize::from(node.opcode == Opcode::ATOMIC_STORE));
        let halves: Vec<_> = operands.into_iter().flat_map(|operand| builder.split(operand)).collect();
        let [before, after] = self.barriers(node);
        before.into_iter().for_each(|row| _ = builder.machine(row, Properties::NONE, &[], &[]));
        let old = quadword_access(builder, node.opcode, at, &halves);
        after.into_iter().for_each(|row| _ = builder.machine(row, Properties::NONE, &[], &[]));
        if old.is_empty() { builder.tuple(&[]) } else { builder.join(node.ty, &old) }
    }
}
