//! Conversions between doubles and 32-bit lanes. VSX takes and leaves those in the upper word of each doubleword.

use tenon_sdk::{Action, Actions, Builder, Flags, Instruction, Node, Opcode, Operand, Properties, Type, Value};

use crate::PowerPc;
use crate::subtarget::DOUBLES;
use crate::table::class;
use crate::table::instruction::*;

/// Each operation, the lanes that it gives and takes, and the instruction that does two of them.
const CONVERSIONS: [(Opcode, Type, Type, Instruction); 6] = [
    (Opcode::FPEXT, Type::F64, Type::F32, XVCVSPDP),
    (Opcode::SINT_TO_FP, Type::F64, Type::I32, XVCVSXWDP),
    (Opcode::UINT_TO_FP, Type::F64, Type::I32, XVCVUXWDP),
    (Opcode::FPTRUNC, Type::F32, Type::F64, XVCVDPSP),
    (Opcode::FP_TO_SINT, Type::I32, Type::F64, XVCVDPSXWS),
    (Opcode::FP_TO_UINT, Type::I32, Type::F64, XVCVDPUXWS),
];

impl PowerPc {
    pub(super) fn conversion_actions(&self, actions: &mut Actions<'_>) {
        for (opcode, to, from, _) in CONVERSIONS.into_iter().filter(|_| self.has.vsx) {
            for lanes in [2, 4, 8, 16] {
                actions.set_pairs(Action::CUSTOM, &[opcode], &[to.vector(lanes)], &[from.vector(lanes)]);
            }
        }
    }

    pub(crate) fn change_lane_width(&self, builder: &mut Builder<'_>, node: &Node) -> Option<Value> {
        let from = builder.type_of(node.operands[0]).element();
        let conversion =
            CONVERSIONS.into_iter().find(|row| (row.0, row.1, row.2) == (node.opcode, node.ty.element(), from));
        let (.., row) = conversion.filter(|_| !node.flags.contains(Flags::STRICT))?;
        let convert = |builder: &mut Builder<'_>, source, ty| {
            let operands = [Operand::write(Value::NONE, class::VSR), Operand::read(source, class::VSR)];
            builder.machine(row, Properties::NONE, &operands, &[ty])
        };
        let sources = builder.split(node.operands[0]);
        let parts: Vec<Value> = if from == Type::F64 {
            let pack = |pair: &[Value]| {
                let halves: Vec<_> = pair.iter().map(|&source| convert(builder, source, node.ty.vector(4))).collect();
                self.upper_words(builder, halves[0], halves[halves.len() - 1], [0, 2, 4, 6])
            };
            sources.chunks(2).map(pack).collect()
        } else {
            let spread = |pair: i32| {
                let (source, first) = (sources[pair as usize / 2], pair % 2 * 2);
                let doubled = builder.shuffle(source, source, &[first, first, first + 1, first + 1]);
                convert(builder, doubled, DOUBLES)
            };
            (0..node.ty.lanes() as i32 / 2).map(spread).collect()
        };
        Some(builder.join(node.ty, &parts))
    }

    /// Gathers the upper words of the doublewords that start at these lanes of two registers.
    fn upper_words(&self, builder: &mut Builder<'_>, first: Value, second: Value, lanes: [i32; 4]) -> Value {
        builder.shuffle(first, second, &lanes.map(|lane| lane + i32::from(!self.is_big_endian)))
    }
}
