//! The pure nodes of a function, to find a node's equal among. Of equal ones, it has the one that was entered last.
//!
//! It is a hash table with open addressing, in which one search serves both to find a node and to enter it. A node that
//! is changed in place stays under its old hash too, where nothing equals it.

use std::hash::Hasher;

use rustc_hash::FxHasher;
use tenon_abi::{Node, Value};

use crate::graph::FunctionGraph;

#[derive(Clone, Copy)]
struct Entry {
    hash: u32,
    value: Value,
}

const EMPTY: Entry = Entry { hash: u32::MAX, value: Value::NONE };

/// Its length is a power of two, and at least three eighths of it are empty.
#[derive(Default)]
pub(super) struct SharedNodes {
    entries: Vec<Entry>,
    /// How many more nodes it may take.
    room: usize,
}

/// Where a node is in the table, or would be.
#[derive(Clone, Copy)]
pub(super) struct Found {
    position: usize,
    hash: u32,
    /// Its equal, or `NONE`.
    pub equal: Value,
}

#[inline(always)]
fn hash(graph: &FunctionGraph, node: &Node) -> u32 {
    let mut hasher = FxHasher::default();
    hasher.write_u64(u64::from(node.opcode.0) << 48 ^ u64::from(node.ty.0) << 16 ^ u64::from(node.extra));
    hasher.write_i64(node.immediate);
    if node.operand_count <= 4 {
        let (pairs, _) = node.operands.as_chunks();
        pairs.iter().for_each(|[low, high]| hasher.write_u64(u64::from(high.0) << 32 | u64::from(low.0)));
    } else {
        graph.operands(node).iter().for_each(|operand| hasher.write_u32(operand.0));
    }
    hasher.finish() as u32
}

#[inline(always)]
fn is_same(graph: &FunctionGraph, first: &Node, second: &Node) -> bool {
    let outline = |node: &Node| (node.opcode, node.ty, node.operand_count, node.extra, node.immediate);
    outline(first) == outline(second)
        && if first.operand_count <= 4 {
            first.operands == second.operands
        } else {
            graph.operands(first) == graph.operands(second)
        }
}

impl SharedNodes {
    /// Empties it, and makes room for at least `count` nodes.
    pub fn reset(&mut self, count: usize) {
        self.entries.clear();
        self.entries.resize((2 * count).next_power_of_two().max(64), EMPTY);
        self.room = self.entries.len() / 8 * 5;
    }

    #[inline(always)]
    pub fn find(&self, graph: &FunctionGraph, node: &Node) -> Found {
        let (hash, mask) = (hash(graph, node), self.entries.len() - 1);
        let mut position = hash as usize & mask;
        loop {
            let entry = self.entries[position];
            if entry.value == Value::NONE || entry.hash == hash && is_same(graph, graph.node(entry.value), node) {
                return Found { position, hash, equal: entry.value };
            }
            position = (position + 1) & mask;
        }
    }

    /// Enters `value` as the node that has just been looked for.
    #[inline(always)]
    pub fn enter(&mut self, found: Found, value: Value) {
        self.entries[found.position] = Entry { hash: found.hash, value };
        self.room -= usize::from(found.equal == Value::NONE);
        if self.room == 0 {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let old = std::mem::take(&mut self.entries);
        self.reset(old.len());
        let mask = self.entries.len() - 1;
        for &entry in old.iter().filter(|entry| entry.value != Value::NONE) {
            let mut position = entry.hash as usize & mask;
            while self.entries[position].value != Value::NONE {
                position = (position + 1) & mask;
            }
            self.entries[position] = entry;
            self.room -= 1;
        }
    }
}
