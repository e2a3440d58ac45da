//! Which loads from a kernel's written `byval` parameter can only give data of the launch.
//!
//! The host that launches a kernel knows global addresses alone, so an address is global if all its bits come from the
//! kernel's parameters and from constants. A store keeps that true if its value comes from those too, or is a truth
//! value or floating-point arithmetic, which carry no address. Any other store taints the bytes that it may reach.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_abi::{Family, Flags, Opcode, ParameterFlags, Value};
use tenon_graph::{FunctionGraph, internal};

use super::Preparer;
use super::address_spaces::needed;
use super::pointer_uses::phi_arguments;

/// What an access at a variable offset may reach.
const ANYWHERE: Range<i64> = i64::MIN..i64::MAX;

/// More stores than this that taint are not told apart.
const MOST_TAINTS: usize = 16;

/// A load or a store, and the bytes of the structure that it may reach.
type Accesses = Vec<(Value, Range<i64>)>;

/// The untainted loads from the parameter whose address is `structure`; `None` if nothing is seen to store there.
pub(super) fn loads_from_written(preparer: &Preparer<'_, '_>, structure: Value) -> Option<Vec<Value>> {
    let (loads, stores, escapes) = accesses(preparer, structure);
    if stores.is_empty() || escapes {
        return (!stores.is_empty()).then(Vec::new);
    }
    let tainted = |trusted: &[(Value, Range<i64>)]| -> Vec<_> {
        let clean = launch_values(preparer, trusted.iter().map(|load| load.0));
        let taints = |store: &&(Value, _)| !is_clean(preparer, &clean, preparer.graph.node(store.0).operands[0]);
        stores.iter().filter(taints).map(|store| store.1.clone()).collect()
    };
    // While no store taints, every load is clean. Otherwise one might carry the taint to another place.
    let taints = if tainted(&loads).is_empty() { Vec::new() } else { tainted(&[]) };
    let is_untainted = |bytes: &Range<i64>| {
        taints.len() <= MOST_TAINTS && taints.iter().all(|taint| taint.end <= bytes.start || bytes.end <= taint.start)
    };
    Some(loads.into_iter().filter(|load| is_untainted(&load.1)).map(|load| load.0).collect())
}

/// The loads and the stores through `structure`, and whether anything else is done with an address within it.
fn accesses(preparer: &Preparer<'_, '_>, structure: Value) -> (Accesses, Accesses, bool) {
    let mut offsets = FxHashMap::from_iter([(structure, Some(0_i64))]);
    let (mut loads, mut stores, mut escapes) = (Vec::new(), Vec::new(), false);
    for value in needed(preparer) {
        let node = preparer.graph.node(value);
        for (position, operand) in preparer.graph.operands(node).iter().enumerate() {
            let Some(&offset) = offsets.get(operand) else { continue };
            let bytes =
                || offset.map_or(ANYWHERE, |start| start..start.saturating_add(node.access().ty.bytes().into()));
            match (node.opcode, position) {
                (internal::POINTER_ADD, 0) => {
                    let step = preparer.constant_of(node.operands[1]);
                    offsets.insert(value, offset.zip(step).and_then(|(offset, step)| offset.checked_add(step)));
                }
                (Opcode::LOAD, 0) if !node.flags.contains(Flags::VOLATILE) => loads.push((value, bytes())),
                (Opcode::STORE, 1) => stores.push((value, bytes())),
                (Opcode::MEMCPY, 1) => {}
                _ => escapes = true,
            }
        }
    }
    (loads, stores, escapes || phi_arguments(preparer).any(|(_, argument)| offsets.contains_key(&argument)))
}

fn is_clean(preparer: &Preparer<'_, '_>, clean: &FxHashSet<Value>, value: Value) -> bool {
    clean.contains(&value) || preparer.is_literal(preparer.graph.node(value))
}

/// The values that carry no address but those of the launch, given that the `trusted` ones do not.
fn launch_values(preparer: &Preparer<'_, '_>, trusted: impl Iterator<Item = Value>) -> FxHashSet<Value> {
    let (graph, mut clean) = (&preparer.graph, FxHashSet::from_iter(trusted));
    let first_result = graph.nodes_of(FunctionGraph::ENTRY)[0].0 + 1;
    for parameter in &graph.signature.parameters {
        if !parameter.flags.contains(ParameterFlags::BY_VALUE) && parameter.address_space == 0 {
            clean.extend(parameter.pieces().map(|piece| Value(first_result + piece as u32)));
        }
    }
    for value in needed(preparer) {
        let node = graph.node(value);
        let has_clean = |operands: &[Value]| operands.iter().all(|&operand| is_clean(preparer, &clean, operand));
        let is_clean = match node.opcode {
            Opcode::SETCC | Opcode::FADD | Opcode::FSUB | Opcode::FMUL | Opcode::FDIV | Opcode::FMA => true,
            // A sum points into what its base does.
            internal::POINTER_ADD => clean.contains(&node.operands[0]),
            Opcode::ADDRESS_SPACE_CAST => false,
            opcode => {
                (opcode == Opcode::SELECT || opcode.is_in(Family::INTEGER | Family::FLOAT | Family::CONVERSION))
                    && has_clean(graph.operands(node))
            }
        };
        if is_clean {
            clean.insert(value);
        }
    }
    clean
}
