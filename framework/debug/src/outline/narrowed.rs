//! Finds the integers of which the input uses only the low bits.
//!
//! LLVM's optimizer rewrites arithmetic in place if that keeps the bits which are used, and leaves its debug records as
//! they were. So a record that computes a wider variable from such an integer may state a value that it never had.

use tenon_ir::{BlockId, Opcode, Type, Value, ValueKind, View};

const ALL: u8 = u8::MAX;

/// For each instruction and then each parameter, how many of its low bits are used.
pub(super) struct UsedBits(Vec<u8>);

/// The position of an instruction or a parameter in a table of both.
pub(super) fn position(view: &View<'_>, value: Value) -> Option<usize> {
    match value.kind() {
        ValueKind::Instruction(id) => Some(id.index()),
        ValueKind::Argument(index) => Some(view.body.instructions().len() + index as usize),
        _ => None,
    }
}

impl UsedBits {
    /// One walk backwards, which meets each use before its definition. Phis are the exception, and use all bits.
    pub fn new(view: &View<'_>) -> Self {
        let body = view.body;
        let mut used = vec![0; body.instructions().len() + body.parameters().len()];
        let note = |used: &mut [u8], values: &[Value], bits: u8| {
            values.iter().filter_map(|&value| position(view, value)).for_each(|at| used[at] = used[at].max(bits));
        };
        for block in body.blocks() {
            let phis = body.block(block).take_while(|&id| body.instruction(id).opcode == Opcode::Phi);
            phis.for_each(|phi| note(&mut used, body.operands(phi), ALL));
        }
        for id in body.flow().order().iter().rev().flat_map(|block| body.block(BlockId::new(block.index())).rev()) {
            let (instruction, operands) = (body.instruction(id), body.operands(id));
            let Type::Integer(width @ ..=64) = view.ty(instruction.ty) else {
                note(&mut used, operands, ALL);
                continue;
            };
            let own = used[id.index()].min(width as u8);
            let constant = || view.unsigned(operands[1]);
            let amount = || constant().map(|amount| amount.min(64) as u8);
            let bits = match instruction.opcode {
                Opcode::And => constant().map_or(own, |mask| own.min((u64::BITS - mask.leading_zeros()) as u8)),
                Opcode::Shl => amount().map_or(ALL, |amount| own.saturating_sub(amount)),
                Opcode::LShr | Opcode::AShr => amount().map_or(ALL, |amount| own + amount),
                Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Or | Opcode::Xor => own,
                Opcode::Trunc | Opcode::ZExt | Opcode::SExt | Opcode::Select => own,
                _ => ALL,
            };
            note(&mut used, operands, bits);
        }
        Self(used)
    }

    /// How many bits of `value` are used, if that is some but not all.
    pub fn narrowed(&self, view: &View<'_>, value: Value) -> Option<u64> {
        let used = self.0[position(view, value)?];
        (!matches!(used, 0 | ALL) && u64::from(used) < view.size_in_bits(view.type_of(value))).then_some(used.into())
    }
}
