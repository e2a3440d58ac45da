//! What a kernel does with its parameters, and with the addresses that it derives from them.

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_abi::{Flags, Opcode, Value};
use tenon_graph::{Edge, internal};

use super::Preparer;
use super::address_spaces::{address_position, needed};

/// Each phi with each of its arguments.
pub(super) fn phi_arguments<'a>(preparer: &'a Preparer<'_, '_>) -> impl Iterator<Item = (Value, Value)> + 'a {
    let pairs = |edge: &'a Edge| {
        let phis = preparer.graph.parameters_of(edge.target).iter().copied();
        phis.zip(preparer.graph.arguments_of(edge).iter().copied())
    };
    preparer.flow.order().iter().flat_map(|&block| preparer.graph.edges_of(block)).flat_map(pairs)
}

/// The loads through `pointers` and the addresses derived from them, if nothing else is done with any of those. With
/// `may_merge` they may also be compared with each other, and selects and phis may choose among them.
pub(super) fn only_loads(
    preparer: &Preparer<'_, '_>,
    pointers: impl Iterator<Item = Value>,
    may_merge: bool,
) -> Option<Vec<Value>> {
    let (graph, mut derived, mut loads) = (&preparer.graph, FxHashSet::from_iter(pointers), Vec::new());
    // One sweep finds all that is derived only from the pointers. It may find more, which the checks then refuse.
    for &block in preparer.flow.order() {
        for &value in graph.nodes_of(block) {
            let node = graph.node(value);
            let bases = match node.opcode {
                internal::POINTER_ADD => &node.operands[..1],
                Opcode::SELECT if may_merge => &node.operands[1..3],
                _ => continue,
            };
            if bases.iter().all(|base| derived.contains(base)) {
                derived.insert(value);
            }
        }
        let is_forward = |edge: &&Edge| preparer.flow.position(edge.target) > preparer.flow.position(block);
        for edge in graph.edges_of(block).iter().filter(|_| may_merge).filter(is_forward) {
            for (&phi, argument) in graph.parameters_of(edge.target).iter().zip(graph.arguments_of(edge)) {
                if derived.contains(argument) {
                    derived.insert(phi);
                }
            }
        }
    }
    for value in needed(preparer) {
        let node = graph.node(value);
        for (position, _) in graph.operands(node).iter().enumerate().filter(|(_, operand)| derived.contains(*operand)) {
            match (node.opcode, position) {
                (Opcode::LOAD, 0) if !node.flags.contains(Flags::VOLATILE) => loads.push(value),
                (internal::POINTER_ADD, 0) | (Opcode::MEMCPY, 1) => {}
                (Opcode::SELECT, 1 | 2) if derived.contains(&value) => {}
                (Opcode::SETCC, 0 | 1) if may_merge && derived.contains(&node.operands[1 - position]) => {}
                _ => return None,
            }
        }
    }
    phi_arguments(preparer)
        .all(|(phi, argument)| derived.contains(&phi) == derived.contains(&argument))
        .then_some(loads)
}

/// Keeps those of `integers` that are accessed through in the `flat` space, with or without offsets, and put to no other use.
pub(super) fn keep_addresses(preparer: &Preparer<'_, '_>, integers: &mut Vec<Value>, flat: u32) {
    if integers.is_empty() {
        return;
    }
    let mut roots: FxHashMap<_, _> = integers.iter().map(|&integer| (integer, integer)).collect();
    let mut verdicts = FxHashMap::default();
    for value in needed(preparer) {
        let node = preparer.graph.node(value);
        for (position, operand) in preparer.graph.operands(node).iter().enumerate() {
            let Some(&root) = roots.get(operand) else { continue };
            if (node.opcode, position) == (internal::POINTER_ADD, 0) {
                roots.insert(value, root);
            } else {
                *verdicts.entry(root).or_insert(true) &=
                    address_position(node) == Some(position) && node.access().address_space == flat;
            }
        }
    }
    verdicts.extend(phi_arguments(preparer).filter_map(|(_, argument)| Some((*roots.get(&argument)?, false))));
    integers.retain(|integer| verdicts.get(integer) == Some(&true));
}
