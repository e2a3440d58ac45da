//! Conversions that change the width of lanes. VSX takes and leaves 32-bit ones in the upper word of each doubleword.

use tenon_sdk::{Action, Actions, Builder, Flags, Instruction, Node, Opcode, Operand, Properties, Type, Value};

use crate::PowerPc;
use crate::subtarget::DOUBLES;
use crate::table::instruction::*;
use crate::table::{class, operation};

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
        let widest = if self.has.power8_vector { 64 } else { 32 * u32::from(self.has.altivec) };
        for (from, to) in
            [(8, 16), (8, 32), (16, 32), (8, 64), (16, 64), (32, 64)].into_iter().filter(|row| row.1 <= widest)
        {
            for lanes in [2, 4, 8, 16, 32] {
                let [from, to] = [from, to].map(|bits| Type::integer(bits).vector(lanes));
                actions.set_pairs(Action::CUSTOM, &[Opcode::SEXT], &[to], &[from]);
            }
        }
    }

    /// Sign-extends a vector by doubling the width of its lanes, half a register at a time.
    pub(super) fn unpack(&self, builder: &mut Builder<'_>, node: &Node, source: Type) -> Value {
        let (mut registers, mut bits) = (builder.split(node.operands[0]), source.element_bits());
        let halves = if self.is_big_endian { [0, 1] } else { [1, 0] };
        while bits < node.ty.element_bits() {
            bits *= 2;
            let ty = Type::integer(bits).vector(128 / bits);
            let nodes = registers.iter().flat_map(|&register| {
                halves.map(|half| Node::new(operation::UNPACK, ty, [register]).with_immediate(half))
            });
            registers =
                nodes.take(source.lanes().div_ceil(ty.lanes()) as usize).map(|node| builder.add(node)).collect();
        }
        builder.join(node.ty, &registers)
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
