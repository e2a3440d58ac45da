//! Long lists of values that change one member at a time: the pieces of an aggregate, and the parts of a vector.
//!
//! Copying the list for each change would make a chain of them quadratic. A `PATCHED` node instead names a stretch of a
//! plain list and a persistent trie of the members that differ, by position. A change copies one path of the trie, so
//! all older versions stay valid.

use tenon_abi::{Node, Traits, Type, Value};

use super::Editor;
use crate::graph::{Values, internal};

/// Each level of a trie takes two bits of a position, which has 16.
const LEVELS: u32 = 8;

/// No branch, and at the lowest level no value.
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Patched {
    /// The node whose operands are the plain list.
    base: Value,
    start: usize,
    count: usize,
    root: u32,
}

fn digit(position: usize, level: u32) -> usize {
    position >> (2 * level) & 3
}

impl Editor<'_> {
    fn patched(&self, list: Value) -> Patched {
        let node = self.graph.node(list);
        if node.opcode != internal::PATCHED {
            return Patched { base: list, start: 0, count: node.operand_count as usize, root: NONE };
        }
        let (start, count) = ((node.immediate >> 32) as usize, node.immediate as u32 as usize);
        Patched { base: node.operands[0], start, count, root: node.extra }
    }

    fn create_patched(&mut self, Patched { base, start, count, root }: Patched) -> Value {
        let node = Node::new(internal::PATCHED, self.ty(base), [base]).with_extra(root);
        self.create(node.with_immediate((start as i64) << 32 | count as i64), Traits::HOST)
    }

    fn branches(&self, trie: u32) -> [u32; 4] {
        self.graph.patches.get(trie as usize).copied().unwrap_or([NONE; 4])
    }

    fn with_leaf(&mut self, trie: u32, level: u32, position: usize, member: Value) -> u32 {
        let (mut branches, digit) = (self.branches(trie), digit(position, level));
        branches[digit] =
            if level == 0 { member.0 } else { self.with_leaf(branches[digit], level - 1, position, member) };
        self.graph.patches.push(branches);
        self.graph.patches.len() as u32 - 1
    }

    /// `list` with `member` at `position`. A member that is an aggregate stands for all its pieces from there on.
    pub fn with_member(&mut self, list: Value, position: usize, member: Value) -> Value {
        let patched = self.patched(list);
        let root = self.with_leaf(patched.root, LEVELS - 1, position, member);
        self.create_patched(Patched { root, ..patched })
    }

    /// The member at `position`: one value, or an aggregate of so many `pieces`.
    pub fn member_at(&mut self, list: Value, position: usize, pieces: Option<usize>) -> Value {
        let Patched { base, start, root, .. } = self.patched(list);
        match ((0..LEVELS).rev().fold(root, |trie, level| self.branches(trie)[digit(position, level)]), pieces) {
            (NONE, None) => self.graph.operands(self.graph.node(base))[start + position],
            (NONE, Some(count)) => self.create_patched(Patched { base, start: start + position, count, root: NONE }),
            (member, _) => Value(member),
        }
    }

    /// Appends all values of a list, plain or not.
    pub fn append_members(&self, list: Value, values: &mut Values) {
        let first = values.len();
        values.resize(first + self.patched(list).count, Value::NONE);
        self.write_members(list, &mut values[first..]);
    }

    fn write_members(&self, list: Value, values: &mut [Value]) {
        let Patched { base, start, count, root } = self.patched(list);
        values[..count].copy_from_slice(&self.graph.operands(self.graph.node(base))[start..][..count]);
        let mut pending = smallvec::SmallVec::<[_; 32]>::from_slice(&[(root, LEVELS, 0)]);
        while let Some((trie, levels, position)) = pending.pop() {
            match (trie, levels) {
                (NONE, _) => {}
                (member, 0) if self.ty(Value(member)) == Type::TUPLE => {
                    self.write_members(Value(member), &mut values[position..]);
                }
                (member, 0) => values[position] = Value(member),
                _ => {
                    pending.extend((0..4).map(|digit| (self.branches(trie)[digit], levels - 1, position << 2 | digit)))
                }
            }
        }
    }
}
