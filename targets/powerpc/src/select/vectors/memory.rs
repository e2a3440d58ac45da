//! Loading and storing vectors.

use tenon_sdk::{Instruction, Node, Opcode, Operand, RegisterClass, Selector, Value};

use crate::PowerPc;
use crate::select::indexed;
use crate::table::{class, instruction, make, register};

impl PowerPc {
    /// A row whose displacement is a multiple of 16, or in 32-bit code, which has no relocation for that, its indexed form.
    pub(crate) fn displaced(&self, row: Instruction) -> Instruction {
        if self.is_64_bit { row } else { indexed(row) }
    }

    /// A new register with what `row` loads.
    pub(crate) fn loaded(&self, selector: &mut Selector<'_>, row: Instruction, address: Value) -> Value {
        let loaded = selector.temporary();
        self.load(selector, loaded, row, address);
        loaded
    }

    /// `lxv` or `stxv`, with a register of any class.
    fn access_quadword(&self, selector: &mut Selector<'_>, row: Instruction, data: Operand, address: Value) {
        let (row, [second, third]) = self.mode(selector, self.displaced(row), address);
        selector.emit(row, &[data, second, third]);
    }

    /// `vector` in a register from which it can enter an accumulator.
    pub(crate) fn row(&self, selector: &mut Selector<'_>, vector: Value) -> Value {
        let (node, row) = (selector.node(vector), selector.temporary());
        let written = Operand::write(row, class::ROW);
        if node.opcode == Opcode::LOAD && selector.can_fold(vector) {
            self.access_quadword(selector, instruction::LXV, written, node.operands[0]);
        } else {
            selector.emit(Instruction::COPY, &[written, Operand::read(vector, RegisterClass::NONE)]);
        }
        row
    }

    pub(crate) fn load_vector(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        let address = node.operands[0];
        if self.has.power9_vector {
            self.access_quadword(selector, instruction::LXV, Operand::write(value, class::VSR), address);
        } else if node.access().alignment >= 16 {
            self.load(selector, value, instruction::LVX, address);
        } else if self.has.vsx && self.is_big_endian {
            self.load(selector, value, instruction::LXVD2X, address);
        } else if self.has.vsx {
            let exchanged = self.loaded(selector, instruction::LXVD2X, address);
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
        if self.has.power9_vector {
            let class = if self.has_accumulators() { class::VSR_OR_ROW } else { class::VSR };
            return self.access_quadword(selector, instruction::STXV, Operand::read(stored, class), address);
        }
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

    /// Has the shuffle that makes `whole`, if one does, put `size` bytes straight where a store wants them. They would
    /// otherwise have to move left by `rotation`.
    fn shuffle_for_store(
        &self,
        selector: &mut Selector<'_>,
        source: Value,
        whole: Value,
        size: usize,
        rotation: usize,
    ) -> bool {
        let node = selector.node(whole);
        let shuffled =
            if node.opcode == Opcode::BITCAST && selector.can_fold(whole) { node.operands[0] } else { whole };
        if selector.node(shuffled).opcode != Opcode::SHUFFLE || !selector.can_fold(shuffled) {
            return false;
        }
        let original = self.bytes_of_shuffle(selector, shuffled);
        let mut moved = original;
        moved.picks = std::array::from_fn(|place| {
            original.picks[(place + rotation) % 16].filter(|_| (8 - size..8).contains(&place))
        });
        let pays = self.direct_way(selector, moved).is_some() || self.direct_way(selector, original).is_none();
        if pays {
            self.permute(selector, source, moved);
        }
        pays
    }

    /// Stores the lane that `extracted` takes from a vector. The store wants it to end at byte 8.
    pub(crate) fn store_lane(&self, selector: &mut Selector<'_>, value: Value, extracted: Value, address: Value) {
        let [whole, index, ..] = selector.node(extracted).operands;
        let (node, lane) = (selector.node(whole), selector.constant_of(index).unwrap_or(0));
        let size = node.ty.element().bytes() as usize;
        let rotation = ((self.place(node.ty, lane as usize) + 1) * size + 8) % 16;
        let source = if rotation == 0 { whole } else { selector.temporary() };
        if rotation != 0 && !self.shuffle_for_store(selector, source, whole, size, rotation) {
            selector.push(make::vsldoi(source, whole, whole, rotation as i64));
        }
        let rows = [instruction::STXSIBX, instruction::STXSIHX, instruction::STXSIWX, instruction::STXSDX];
        self.store(selector, value, rows[size.ilog2() as usize], source, address);
    }
}
