//! Loading and storing vectors.
//!
//! On a little-endian machine, an unaligned VSX access exchanges the two doublewords, and another instruction must
//! exchange them back. But where loads reach a store only through operations that treat all lanes alike, the
//! exchanges cancel. A store is selected before those loads, and leaves each a note to do without its own.
//! That is right only if nothing else reads the exchanged values, which the use counts tell: in selection they are exact.

use std::collections::BTreeSet;

use tenon_sdk::{Node, Opcode, Selector, Shape, Value};

use super::lanes::period;
use crate::PowerPc;
use crate::table::{instruction, make, register};

/// How many operands a store looks through.
const LOOK_THROUGH: usize = 40;

/// The loads whose users want their doublewords exchanged.
#[derive(Default)]
struct ExchangedLoads(BTreeSet<Value>);

/// The loads that `stored` is computed from, if exchanging the doublewords of each exchanges its own and no other's.
fn exchangeable_loads(selector: &mut Selector<'_>, stored: Value) -> Option<Vec<Value>> {
    // Each value that is met, and how many of its uses have not been.
    let (mut pending, mut met, mut loads) = (vec![stored], Vec::<(Value, u32)>::new(), Vec::new());
    for _ in 0..LOOK_THROUGH {
        let Some(value) = pending.pop() else { return met.iter().all(|entry| entry.1 == 0).then_some(loads) };
        if let Some(entry) = met.iter_mut().find(|entry| entry.0 == value) {
            entry.1 -= 1;
            continue;
        }
        let node = selector.node(value);
        if period(selector, value) <= 8 {
            continue;
        }
        met.push((value, selector.uses(value) - 1));
        match (node.opcode, node.opcode.shape()) {
            _ if !node.ty.is_vector() => return None,
            (Opcode::LOAD, _) => loads.push(value),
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
    pub(crate) fn load_vector(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        let (address, is_exchanged) = (node.operands[0], selector.state::<ExchangedLoads>().0.contains(&value));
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
            Some(loads) => selector.state::<ExchangedLoads>().0.extend(loads),
            None if is_aligned => return self.store(selector, value, instruction::STVX, stored, address),
            None if self.is_big_endian => {}
            None => {
                let whole = std::mem::replace(&mut stored, selector.temporary());
                selector.push(make::xxpermdi(stored, whole, whole, 2));
            }
        }
        self.store(selector, value, instruction::STXVD2X, stored, address);
    }

    pub(crate) fn splat_word(&self, selector: &mut Selector<'_>, value: Value, address: Value) {
        let loaded = selector.temporary();
        self.load(selector, loaded, instruction::LXSIWZX, address);
        selector.push(make::vspltw(value, loaded, 1));
    }

    /// Stores a word or doubleword that `extracted` takes from a vector. The store wants it to end at byte 8.
    pub(crate) fn store_lane(&self, selector: &mut Selector<'_>, value: Value, extracted: Value, address: Value) {
        let [mut source, index, ..] = selector.node(extracted).operands;
        let (ty, lane) = (selector.type_of(source), selector.constant_of(index).unwrap_or(0));
        let size = ty.element().bytes() as usize;
        let rotation = ((self.place(ty, lane as usize) + 1) * size + 8) % 16;
        if rotation != 0 {
            let whole = std::mem::replace(&mut source, selector.temporary());
            selector.push(make::vsldoi(source, whole, whole, rotation as i64));
        }
        self.store(
            selector,
            value,
            if size == 8 { instruction::STXSDX } else { instruction::STXSIWX },
            source,
            address,
        );
    }
}
