//! Computing on vectors whose doublewords are exchanged.
//!
//! Before POWER9, an unaligned access on a little-endian machine exchanges the two doublewords, and another instruction
//! must exchange them back. But where loads reach a store only through operations that treat all lanes alike, the
//! exchanges cancel. The store, which is selected first, then gives each of those values a *twin*: a second register
//! that holds it exchanged.
//!
//! Invariant: a value's own register always holds the value itself. One that has a twin is computed in the twin, and
//! exchanged from there. That instruction is dead unless something reads the value, so use counts decide only whether
//! twins pay, never whether the code is right.

use std::collections::BTreeMap;

use tenon_sdk::{Flags, Opcode, Result, Selector, Shape, Value};

use super::shuffles::period;
use crate::PowerPc;
use crate::table::{instruction, make};

/// How many operands a store looks through.
const LOOK_THROUGH: usize = 40;

/// For each value that has a twin: the twins of all that its store is computed from.
#[derive(Default)]
struct Twins(BTreeMap<Value, Vec<(Value, Value)>>);

/// `stored` and the values that it is computed from, if all can be computed exchanged and nothing else wants them.
fn exchangeable(selector: &mut Selector<'_>, stored: Value) -> Option<Vec<Value>> {
    // Each value that is met, and how many of its uses have not been.
    let (mut pending, mut met) = (vec![stored], Vec::<(Value, u32)>::new());
    for _ in 0..LOOK_THROUGH {
        let Some(value) = pending.pop() else {
            return met.into_iter().map(|(value, others)| (others == 0).then_some(value)).collect();
        };
        if let Some(entry) = met.iter_mut().find(|entry| entry.0 == value) {
            entry.1 = entry.1.saturating_sub(1);
            continue;
        }
        // Such a value is its own twin.
        if period(selector, value) <= 8 {
            continue;
        }
        met.push((value, selector.uses(value).saturating_sub(1)));
        let node = selector.node(value);
        match (node.opcode, node.opcode.shape()) {
            _ if !node.ty.is_vector() || selector.state::<Twins>().0.contains_key(&value) => return None,
            // All that is emitted for these is an effect, so the exchange would stay.
            _ if node.flags.intersects(Flags::VOLATILE | Flags::STRICT) => return None,
            (Opcode::LOAD, _) => {}
            (Opcode::FREEZE | Opcode::REDUCE, _) => return None,
            (Opcode::SELECT | Opcode::SETCC, _) | (_, Shape::Uniform(_) | Shape::Convert(_)) => {
                pending.extend(&node.operands[..node.operand_count as usize]);
            }
            _ => return None,
        }
    }
    None
}

impl PowerPc {
    /// Whether unaligned accesses exchange the doublewords.
    pub(crate) fn exchanges_doublewords(&self) -> bool {
        self.has.vsx && !self.is_big_endian && !self.has.power9_vector
    }

    /// The register that holds `stored` exchanged at no cost, if there can be one.
    pub(super) fn twin_for_store(&self, selector: &mut Selector<'_>, stored: Value) -> Option<Value> {
        let values = exchangeable(selector, stored)?;
        let twins: Vec<_> = values.into_iter().map(|value| (value, selector.temporary())).collect();
        for &(value, _) in &twins {
            // The host selects only what has been read.
            let reader = selector.temporary();
            selector.alias(reader, value);
            selector.state::<Twins>().0.insert(value, twins.clone());
        }
        Some(twins.first().map_or(stored, |pair| pair.1))
    }

    /// Selects `value` by way of its twin, if it has one.
    pub(crate) fn select_twin(&self, selector: &mut Selector<'_>, value: Value) -> Result<bool> {
        let node = selector.node(value);
        let twins = node.ty.is_vector().then(|| selector.state::<Twins>().0.remove(&value)).flatten();
        let twins = twins.unwrap_or_default();
        let Some(&(_, twin)) = twins.iter().find(|pair| pair.0 == value) else { return Ok(false) };
        if node.opcode == Opcode::LOAD {
            self.load(selector, twin, instruction::LXVD2X, node.operands[0]);
        } else if !selector.renaming(twins, |selector| self.select_by_rules(selector, value))? {
            return Ok(false);
        }
        selector.push(make::xxpermdi(value, twin, twin, 2));
        Ok(true)
    }
}
