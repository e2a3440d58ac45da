//! Loading and storing vectors.
//!
//! On a little-endian machine, an unaligned VSX access exchanges the two doublewords, and another instruction must
//! exchange them back. But where loads reach a store only through operations that treat all lanes alike, the
//! exchanges cancel. A store is selected before those loads, and leaves each a note to do without its own.

use tenon_sdk::{Node, Opcode, Selector, Shape, Value};

use super::lanes::period;
use crate::table::{instruction, make, register};
use crate::{PowerPc, variable};

/// How many nodes a store looks through.
const LOOK_THROUGH: usize = 24;

fn note(load: Value) -> u32 {
    variable::FIRST_EXCHANGED_LOAD + load.0
}

/// The loads that `stored` is computed from, if exchanging the doublewords of each exchanges its own and no other's.
fn exchangeable_loads(selector: &mut Selector<'_>, stored: Value) -> Option<Vec<Value>> {
    let (mut pending, mut loads) = (vec![stored], Vec::new());
    for _ in 0..LOOK_THROUGH {
        let Some(value) = pending.pop() else { return Some(loads) };
        let node = selector.node(value);
        if period(selector, value) <= 8 {
            continue;
        }
        if !node.ty.is_vector() || selector.uses(value) != 1 {
            return None;
        }
        match (node.opcode, node.opcode.shape()) {
            (Opcode::LOAD, _) => loads.push(value),
            (Opcode::FREEZE | Opcode::REDUCE, _) => return None,
            // Equal operands count as two uses, so each node is met once.
            (Opcode::SELECT | Opcode::SETCC, _) | (_, Shape::Uniform(_) | Shape::Convert(_)) => {
                pending.extend(&node.operands[..node.operand_count as usize]);
            }
            _ => return None,
        }
    }
    None
}

impl PowerPc {
    pub(crate) fn load_vector(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        let (address, is_exchanged) = (node.operands[0], selector.variable(note(value)) != 0);
        if node.access().alignment >= 16 && !is_exchanged {
            self.load(selector, value, instruction::LVX, address);
        } else if self.has.vsx && (self.is_big_endian || is_exchanged) {
            self.load(selector, value, instruction::LXVD2X, address);
        } else if self.has.vsx {
            let exchanged = selector.temporary();
            self.load(selector, exchanged, instruction::LXVD2X, address);
            selector.push(make::xxpermdi(value, exchanged, exchanged, 2));
        } else {
            // The two aligned vectors that hold its first and its last byte.
            let [control, first, last, distance] = [(); 4].map(|()| selector.temporary());
            selector.push(make::lvx(first, register::R0, address));
            selector.push(make::li(distance, 15));
            selector.push(make::lvx(last, address, distance));
            if self.is_big_endian {
                selector.push(make::lvsl(control, register::R0, address));
                selector.push(make::vperm(value, first, last, control));
            } else {
                selector.push(make::lvsr(control, register::R0, address));
                selector.push(make::vperm(value, last, first, control));
            }
        }
    }

    pub(crate) fn store_vector(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        let ([mut stored, address, ..], is_aligned) = (node.operands, node.access().alignment >= 16);
        let loads = (self.has.vsx && !self.is_big_endian).then(|| exchangeable_loads(selector, stored)).flatten();
        match loads {
            Some(loads) => loads.into_iter().for_each(|load| selector.set_variable(note(load), 1)),
            None if is_aligned => return self.store(selector, value, instruction::STVX, stored, address),
            None if self.is_big_endian => {}
            None => {
                let whole = std::mem::replace(&mut stored, selector.temporary());
                selector.push(make::xxpermdi(stored, whole, whole, 2));
            }
        }
        self.store(selector, value, instruction::STXVD2X, stored, address);
    }
}
