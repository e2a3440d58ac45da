//! Demanded bits: what each value's users look at, found in one backward sweep, and the work that this makes needless.
//!
//! A demand follows only from the user's own demand and its constants, never from what is known of another operand,
//! so simplifying all values at once is as sound as simplifying one.

use tenon_abi::{Flags, Node, Opcode, Type, Value};
use tenon_graph::low_mask;

use super::Improver;

/// What the users of a value want of it.
#[derive(Clone, Copy, Default)]
pub(super) struct Wants {
    pub bits: u64,
    /// How many users extend it with zeros, and with its sign, and the widest type that any extends it to.
    pub zero_extensions: u8,
    pub sign_extensions: u8,
    pub widest: Type,
    /// What the plan of a loop has for it to do; zero for nothing.
    pub part_in_loop: u16,
}

pub(super) fn find_wants(improver: &Improver<'_, '_>, wants: &mut Vec<Wants>) {
    let (graph, order) = (&improver.graph, improver.flow.order());
    wants.clear();
    let absent = Value(graph.nodes.len() as u32);
    wants.resize(absent.index() + 1, Wants::default());
    for edge in order.iter().flat_map(|&block| graph.edges_of(block)) {
        graph.arguments_of(edge).iter().for_each(|argument| wants[argument.index()].bits = u64::MAX);
    }
    for &value in order.iter().rev().flat_map(|&block| graph.nodes_of(block).iter().rev()) {
        if improver.uses(value) == 0 {
            continue;
        }
        let node = graph.node(value);
        let (first, others) = improver.demands(node, wants[value.index()].bits);
        graph.visit_operands_or(node, absent, |position, operand| {
            wants[operand.index()].bits |= if position == 0 { first } else { others };
        });
        if matches!(node.opcode, Opcode::ZEXT | Opcode::SEXT | Opcode::SEXT_IN_REGISTER) {
            let (operand, widest) = (graph.node(node.operands[0]), wants[value.index()].widest.max(node.ty));
            let is_signed = node.opcode != Opcode::ZEXT;
            let is_whole =
                node.opcode != Opcode::SEXT_IN_REGISTER || i64::from(Type(operand.extra).bits()) == node.immediate;
            let wanted = &mut wants[node.operands[0].index()];
            let count = if is_signed { &mut wanted.sign_extensions } else { &mut wanted.zero_extensions };
            *count = count.saturating_add(is_whole.into());
            wanted.widest = wanted.widest.max(widest);
        }
    }
    wants.pop();
}

impl Improver<'_, '_> {
    /// The bits that `node` needs of its first operand and of the others, to get the `wanted` bits right.
    #[inline]
    fn demands(&self, node: &Node, wanted: u64) -> (u64, u64) {
        const ALL: u64 = u64::MAX;
        if node.opcode == Opcode::TRUNC_STORE {
            return (low_mask(node.access().ty.bits()), ALL);
        }
        if node.ty.0.wrapping_sub(1) >= 64 || node.flags.intersects(Flags::DISJOINT | Flags::NON_NEGATIVE) {
            return (ALL, ALL);
        }
        let (width, wanted) = (node.ty.0, wanted & low_mask(node.ty.0));
        let constant = || self.graph.node(node.operands[1]).constant().map(|constant| constant as u64);
        let amount = || constant().filter(|&amount| amount < width.into());
        let with_sign =
            |bits: u64, width: u32| bits & low_mask(width) | u64::from(bits >> (width - 1) != 0) << (width - 1);
        match node.opcode {
            Opcode::AND => (wanted & constant().unwrap_or(ALL), wanted),
            Opcode::OR | Opcode::XOR => (wanted, wanted),
            Opcode::ADD | Opcode::SUB | Opcode::MUL => [low_mask(64 - wanted.leading_zeros()); 2].into(),
            Opcode::SHL => (amount().map_or(ALL, |amount| wanted >> amount), ALL),
            Opcode::LSHR => (amount().map_or(ALL, |amount| wanted << amount), ALL),
            Opcode::TRUNC | Opcode::ANYEXT | Opcode::ZEXT if self.ty(node.operands[0]).bits() <= 64 => (wanted, ALL),
            Opcode::SEXT => (with_sign(wanted, self.ty(node.operands[0]).bits()), ALL),
            Opcode::SEXT_IN_REGISTER => (with_sign(wanted, node.immediate as u32), ALL),
            Opcode::SELECT => (ALL, wanted),
            _ => (ALL, ALL),
        }
    }

    /// A cheaper value that has the same `wanted` bits as `node`.
    pub(super) fn drop_unwanted_work(&mut self, node: &Node, wanted: u64) -> Option<Value> {
        if node.ty.0.wrapping_sub(2) >= 63 || node.operand_count == 0 {
            return None;
        }
        let (width, first) = (node.ty.0, node.operands[0]);
        let wanted = wanted & low_mask(width);
        if wanted == low_mask(width) {
            return None;
        }
        match node.opcode {
            Opcode::AND => (wanted & !self.constant_of(node.operands[1])? as u64 == 0).then_some(first),
            Opcode::OR | Opcode::XOR => (wanted & self.constant_of(node.operands[1])? as u64 == 0).then_some(first),
            Opcode::SEXT_IN_REGISTER => (wanted >> node.immediate == 0).then_some(first),
            Opcode::ZEXT | Opcode::SEXT if self.target.has_pair(Opcode::ANYEXT, node.ty, self.ty(first)) => {
                (wanted >> self.ty(first).bits() == 0 && self.ty(first) != Type::I1)
                    .then(|| self.resize(node.ty, first))
            }
            Opcode::ASHR => {
                let amount = self.constant_of(node.operands[1])? as u32;
                (wanted >> (width - amount).min(63) == 0).then(|| self.lshr_constant(first, amount))
            }
            _ => None,
        }
    }
}
