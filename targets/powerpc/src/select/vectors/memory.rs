//! Loading and storing vectors.

use tenon_sdk::{Node, Selector, Value};

use crate::PowerPc;
use crate::table::{instruction, make, register};

impl PowerPc {
    pub(crate) fn load_vector(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        let address = node.operands[0];
        if node.access().alignment >= 16 {
            self.load(selector, value, instruction::LVX, address);
        } else if self.has.vsx && self.is_big_endian {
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
        match self.exchanges_doublewords().then(|| self.twin_for_store(selector, stored)).flatten() {
            Some(twin) => stored = twin,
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
