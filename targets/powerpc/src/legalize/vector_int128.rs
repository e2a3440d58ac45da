//! `vector __int128`. It is no register type, but what the vector unit can do to it is done there; the moves out of one
//! such operation and into the next cancel.

use tenon_sdk::{Action, Actions, Builder, Instruction, Node, Opcode, Operand, Properties, Type, Value};

use crate::PowerPc;
use crate::subtarget::DOUBLEWORDS;
use crate::table::class;
use crate::table::instruction::*;

pub(super) const QUADWORD: Type = Type::I128.vector(1);

const ARITHMETIC: [(Opcode, Instruction); 11] = [
    (Opcode::ADD, VADDUQM),
    (Opcode::SUB, VSUBUQM),
    (Opcode::BSWAP, XXBRQ),
    (Opcode::SHL, VSLQ),
    (Opcode::LSHR, VSRQ),
    (Opcode::ASHR, VSRAQ),
    (Opcode::ROTL, VRLQ),
    (Opcode::SDIV, VDIVSQ),
    (Opcode::UDIV, VDIVUQ),
    (Opcode::SREM, VMODSQ),
    (Opcode::UREM, VMODUQ),
];

impl PowerPc {
    pub(super) fn quadword_actions(&self, actions: &mut Actions<'_>) {
        if self.has.power8_vector && self.has.direct_move {
            let mut opcodes = vec![Opcode::LOAD, Opcode::STORE, Opcode::AND, Opcode::OR, Opcode::XOR];
            opcodes.extend(ARITHMETIC.iter().filter(|row| self.has_instruction(row.1)).map(|row| row.0));
            actions.set(Action::CUSTOM, &opcodes, &[QUADWORD]);
        }
    }

    pub(super) fn on_quadword(&self, builder: &mut Builder<'_>, node: &Node) -> Value {
        let mut changed = Node { ty: if node.ty == QUADWORD { DOUBLEWORDS } else { node.ty }, ..*node };
        let operands = &mut changed.operands[..node.operand_count as usize];
        for operand in operands.iter_mut() {
            if builder.type_of(*operand) == QUADWORD {
                *operand = builder.convert(Opcode::BITCAST, DOUBLEWORDS, *operand);
            }
        }
        if matches!(node.opcode, Opcode::SHL | Opcode::LSHR | Opcode::ASHR | Opcode::ROTL) {
            // The amount goes in the more significant doubleword.
            operands[1] = builder.shuffle(operands[1], operands[1], &[self.is_big_endian.into(); 2]);
        }
        let result = match ARITHMETIC.iter().find(|row| row.0 == node.opcode) {
            Some(&(_, row)) => {
                let inputs = operands.iter().map(|&operand| Operand::read(operand, class::VR));
                let operands: Vec<_> = [Operand::write(Value::NONE, class::VR)].into_iter().chain(inputs).collect();
                builder.machine(row, Properties::NONE, &operands, &[DOUBLEWORDS])
            }
            None if matches!(node.opcode, Opcode::LOAD | Opcode::STORE) => {
                builder.add(changed.with_access(node.access().part(DOUBLEWORDS, 0)))
            }
            None => builder.add(changed),
        };
        if node.ty == QUADWORD { builder.convert(Opcode::BITCAST, QUADWORD, result) } else { result }
    }
}
