//! Atomic accesses, with the barriers of Power ISA book II, appendix B.

use tenon_sdk::{Instruction, Node, Opcode, Ordering, Properties, Scope, Selector, Value};

use crate::PowerPc;
use crate::table::{instruction, make};

impl PowerPc {
    fn barrier(&self, node: &Node, is_full: bool) -> Option<Instruction> {
        let is_full = is_full || self.has.only_full_sync || self.has.e500;
        let row = if is_full { instruction::SYNC } else { instruction::LWSYNC };
        (node.access().scope != Scope::SINGLE_THREAD).then_some(row)
    }

    pub(crate) fn fence(&self, selector: &mut Selector<'_>, _: Value, node: Node) {
        if let Some(row) = self.barrier(&node, node.access().ordering == Ordering::SEQUENTIAL) {
            selector.emit(row, &[]);
        }
    }

    /// What the ordering of an atomic access needs before it, and after it.
    pub(crate) fn barriers(&self, node: &Node) -> [Option<Instruction>; 2] {
        let ordering = node.access().ordering;
        [
            self.barrier(node, ordering == Ordering::SEQUENTIAL).filter(|_| ordering.releases()),
            self.barrier(node, false).filter(|_| ordering.acquires() && node.opcode != Opcode::ATOMIC_STORE),
        ]
    }

    fn ordered(&self, selector: &mut Selector<'_>, node: &Node, access: impl FnOnce(&mut Selector<'_>)) {
        let [before, after] = self.barriers(node);
        before.into_iter().for_each(|row| selector.emit(row, &[]));
        access(selector);
        after.into_iter().for_each(|row| selector.emit(row, &[]));
    }

    pub(crate) fn atomic_access(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        use instruction::{LBZ, LD, LHZ, LWZ, STB, STD, STH, STW};
        let (bytes, [first, mut second, third, _]) = (node.access().ty.bytes(), node.operands);
        let size = bytes.ilog2() as usize;
        self.ordered(selector, &node, |selector| match node.opcode {
            Opcode::ATOMIC_LOAD => self.access(selector, [LBZ, LHZ, LWZ, LD][size], value, first, Properties::EFFECT),
            Opcode::ATOMIC_STORE => {
                self.access(selector, [STB, STH, STW, STD][size], first, second, Properties::EFFECT)
            }
            _ => {
                if bytes < 4 {
                    let clean = selector.temporary();
                    selector.push(make::rlwinm(
                        clean,
                        std::mem::replace(&mut second, clean),
                        0,
                        i64::from(32 - 8 * bytes),
                        31,
                    ));
                }
                selector.push(make::atomic_compare_swap(value, first, second, third, i64::from(bytes)));
            }
        });
    }

    pub(crate) fn atomic_update(&self, selector: &mut Selector<'_>, value: Value, operation: Instruction, node: Node) {
        let (bytes, [address, operand, ..]) = (i64::from(node.access().ty.bytes()), node.operands);
        self.ordered(selector, &node, |selector| {
            selector.push(make::atomic_update(value, address, operand, i64::from(operation.0), bytes))
        });
    }
}
