//! Addresses of symbols, and addressing modes.

use tenon_sdk::table::Kind;
use tenon_sdk::{
    Graph, Instruction, Node, Opcode, Operand, Properties, Register, Selector, SlotKind, Symbol, SymbolFlags, Type,
    Value,
};

use crate::PowerPc;
use crate::emit::is_laborious;
use crate::emit::modifier::{Modifier, halves};
use crate::subtarget::FunctionState;
use crate::table::{TABLE, attribute, class, immediate, instruction, make, register};

/// An offset goes into a relocation only if it is this small, so that the sum stays in the relocation's range.
const FOLDED_OFFSET: u64 = 1 << 24;

fn gpr(value: Value) -> Operand {
    Operand::read(value, class::GPR)
}

/// The indexed form of a row that has a displacement.
pub(crate) fn indexed(row: Instruction) -> Instruction {
    Instruction(row.0 + 1)
}

/// Selects a load or store that also gives its address, unless its offset is no small constant.
pub(super) fn update_access(selector: &mut Selector<'_>, value: Value, node: &Node) -> bool {
    use instruction::*;
    let (ty, is_store) = (node.access().ty, node.opcode == Opcode::UPDATE_STORE);
    let [base, offset] = [0, 1].map(|position| node.operands[position + usize::from(is_store)]);
    let Some(offset) = selector.constant_of(offset).filter(|&offset| immediate::S16.fits(offset)) else { return false };
    let rows = match ty {
        Type::I8 => [LBZU_STEP, STBU_STEP],
        Type::I16 => [LHZU_STEP, STHU_STEP],
        Type::I32 => [LWZU_STEP, STWU_STEP],
        Type::I64 => [LDU_STEP, STDU_STEP],
        Type::F32 => [LFSU_STEP, STFSU_STEP],
        _ => [LFDU_STEP, STFDU_STEP],
    };
    let class = if ty.is_float() { class::FPR } else { class::GPR };
    let [first, second] = if is_store {
        [Operand::write(value, class::GPR), Operand::read(node.operands[0], class)]
    } else {
        [Operand::write(selector.result(value, 0), class), Operand::write(selector.result(value, 1), class::GPR)]
    };
    let base = Operand::tied(base, class::GPR, usize::from(!is_store));
    selector.emit(rows[usize::from(is_store)], &[first, second, Operand::immediate(offset), base]);
    true
}

impl PowerPc {
    /// The prefixed form of a row that has a displacement, if this subtarget has one.
    pub(crate) fn prefixed(&self, row: Instruction) -> Option<Instruction> {
        let has_one = self.has_long_immediates() && TABLE.attribute(row, attribute::PREFIXABLE).is_some();
        has_one.then_some(Instruction(row.0 + 2))
    }

    /// The register that points to the global offset table or the TOC; `r0` if code is PC-relative and has none.
    pub(crate) fn table_pointer(&self, graph: &mut Graph<'_>) -> Register {
        if self.has.pc_relative {
            return register::R0;
        } else if self.is_64_bit {
            return register::R2;
        }
        graph.state::<FunctionState>().uses_got = true;
        register::R30
    }

    /// The register that the address of `symbol` is a link-time constant away from, if there is one. `r0` stands
    /// for zero, or in PC-relative code for the instruction's own address.
    fn direct_base(&self, graph: &mut Graph<'_>, symbol: Symbol) -> Option<Register> {
        if !self.is_64_bit {
            return (!self.is_position_independent).then_some(register::R0);
        }
        let is_own = graph.symbol_facts(symbol).flags.contains(SymbolFlags::LOCAL | SymbolFlags::DEFINED);
        (is_own && !self.is_large).then(|| self.table_pointer(graph))
    }

    /// The displacement and base with which a prefixed instruction reaches `symbol` plus `offset`, if one can.
    pub(crate) fn relative_mode(&self, graph: &mut Graph<'_>, symbol: Symbol, offset: i64) -> Option<[Operand; 2]> {
        let reaches =
            self.has.pc_relative && offset.unsigned_abs() < FOLDED_OFFSET && self.direct_base(graph, symbol).is_some();
        reaches.then(|| [Modifier::Relative.of(Operand::symbol(symbol, offset)), Operand::register(register::R0)])
    }

    pub(crate) fn symbol_address(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        self.address_of(selector, value, node.symbol(), node.immediate);
    }

    pub(crate) fn address_of(&self, selector: &mut Selector<'_>, value: Value, symbol: Symbol, offset: i64) {
        let direct = self.direct_base(selector, symbol);
        let folded = if direct.is_some() && offset.unsigned_abs() < FOLDED_OFFSET { offset } else { 0 };
        let start = if folded == offset { value } else { selector.temporary() };
        match direct {
            Some(base) => selector.push(make::direct_address(start, base, Operand::symbol(symbol, folded))),
            None => {
                let base = self.table_pointer(selector);
                selector.push(make::got_address(start, base, Operand::symbol(symbol, 0)));
            }
        }
        match halves(offset).filter(|_| folded != offset) {
            Some((0, low)) => selector.push(make::addi(value, start, low)),
            Some((high, low)) => self.add_halves(selector, value, start, high, low),
            None if folded == offset => {}
            None => {
                let constant = selector.temporary();
                selector.push(make::constant(constant, offset));
                selector.push(make::add(value, start, constant));
            }
        }
    }

    /// A displacement, which is a multiple of `step`, and a base that together reach `symbol` plus `offset`.
    pub(crate) fn symbol_mode(
        &self,
        selector: &mut Selector<'_>,
        symbol: Symbol,
        offset: i64,
        step: i64,
    ) -> [Operand; 2] {
        let base = selector.temporary();
        let is_aligned = step == 1 || (selector.symbol_facts(symbol).alignment as i64 | offset) & (step - 1) == 0;
        let has_halves = !self.has.pc_relative && is_aligned && offset.unsigned_abs() < FOLDED_OFFSET;
        if let Some(from) = self.direct_base(selector, symbol).filter(|_| has_halves) {
            let operand = Operand::symbol(symbol, offset);
            selector.push(make::address_high(base, from, operand));
            return [if self.is_64_bit { Modifier::TocLow } else { Modifier::Low }.of(operand), gpr(base)];
        }
        let displacement = if immediate::S16.fits(offset) && offset & (step - 1) == 0 { offset } else { 0 };
        self.address_of(selector, base, symbol, offset - displacement);
        [Operand::immediate(displacement), gpr(base)]
    }

    /// The form of `row`, and the two operands, that reach `address`.
    pub(crate) fn mode(
        &self,
        selector: &mut Selector<'_>,
        row: Instruction,
        address: Value,
    ) -> (Instruction, [Operand; 2]) {
        let whole = selector.node(address);
        let Kind::Immediate(range) = TABLE.row(row).operands[1].kind else {
            let [left, right, ..] = whole.operands;
            return (
                row,
                if whole.is_sum() { [gpr(left), gpr(right)] } else { [Operand::register(register::R0), gpr(address)] },
            );
        };
        let (mut base, mut node, mut offset) = (address, whole, 0);
        if whole.is_sum() {
            let [left, right, ..] = whole.operands;
            match selector.constant_of(right).filter(|&constant| halves(constant).is_some()) {
                Some(constant) => (base, node, offset) = (left, selector.node(left), constant),
                None => return (indexed(row), [gpr(left), gpr(right)]),
            }
        }
        let operands = match (node.opcode, halves(offset)) {
            (Opcode::FRAME_SLOT, _) => {
                [Operand::immediate(0), Operand::slot(node.slot(), node.immediate.wrapping_add(offset))]
            }
            (Opcode::ADDRESS, _) => {
                let offset = node.immediate.wrapping_add(offset);
                if let Some(long) = self.prefixed(row)
                    && let Some(operands) = self.relative_mode(selector, node.symbol(), offset)
                {
                    return (long, operands);
                }
                self.symbol_mode(selector, node.symbol(), offset, range.step)
            }
            (_, Some((0, low))) if range.fits(low) => [Operand::immediate(low), gpr(base)],
            _ if let Some(long) = self.prefixed(row) => return (long, [Operand::immediate(offset), gpr(base)]),
            (_, Some((high, low))) if range.fits(low) => {
                let near = selector.temporary();
                selector.push(make::addis(near, base, high));
                [Operand::immediate(low), gpr(near)]
            }
            _ => return (indexed(row), [gpr(base), gpr(whole.operands[1])]),
        };
        (row, operands)
    }

    pub(super) fn access(
        &self,
        selector: &mut Selector<'_>,
        row: Instruction,
        data: Value,
        address: Value,
        extra: Properties,
    ) {
        let first = &TABLE.row(row).operands[0];
        let Kind::Register(class) = first.kind else { unreachable!("an access starts with its register") };
        let data = if first.written { Operand::write(data, class) } else { Operand::read(data, class) };
        let (row, [second, third]) = self.mode(selector, row, address);
        selector.emit_with(row, extra, &[data, second, third]);
    }

    pub(crate) fn load(&self, selector: &mut Selector<'_>, value: Value, row: Instruction, address: Value) {
        self.access(selector, row, value, address, Properties::NONE);
    }

    pub(crate) fn store(&self, selector: &mut Selector<'_>, _: Value, row: Instruction, stored: Value, address: Value) {
        self.access(selector, row, stored, address, Properties::NONE);
    }

    pub(crate) fn long_constant(&self, selector: &mut Selector<'_>, value: Value, number: i64) {
        if self.is_large || !is_laborious(number, self.has_long_immediates()) {
            return selector.push(make::constant(value, number));
        }
        let symbol = selector.pool(&if self.is_big_endian { number.to_be_bytes() } else { number.to_le_bytes() }, 8);
        let base = self.table_pointer(selector);
        selector.push(make::pool_constant(value, base, Operand::symbol(symbol, 0)));
    }

    pub(crate) fn float_constant(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        let (bits, size) = (node.immediate, node.ty.bytes() as usize);
        let bytes = if self.is_big_endian { &bits.to_be_bytes()[8 - size..] } else { &bits.to_le_bytes()[..size] };
        let symbol = selector.pool(bytes, size as u64);
        let pick = |single, double| if node.ty == Type::F32 { single } else { double };
        let (row, [displacement, base]) = match self.relative_mode(selector, symbol, 0) {
            Some(operands) => (pick(instruction::PLFS_CONSTANT, instruction::PLFD_CONSTANT), operands),
            None => {
                (pick(instruction::LFS_CONSTANT, instruction::LFD_CONSTANT), self.symbol_mode(selector, symbol, 0, 1))
            }
        };
        selector.emit(row, &[Operand::write(value, class::FPR), displacement, base]);
    }

    /// Moves the integer in a float register to a general one, where only memory connects them.
    pub(crate) fn take_through_memory(&self, selector: &mut Selector<'_>, value: Value, bits: Value) {
        let slot =
            selector.state::<FunctionState>().transfer_slot.unwrap_or_else(|| selector.slot(SlotKind::LOCAL, 0, 8, 8));
        selector.state::<FunctionState>().transfer_slot = Some(slot);
        selector.push(make::stfd(bits, 0, Operand::slot(slot, 0)));
        if selector.type_of(value) == Type::I64 {
            selector.push(make::ld(value, 0, Operand::slot(slot, 0)));
        } else {
            selector.push(make::lwz(value, 0, Operand::slot(slot, if self.is_big_endian { 4 } else { 0 })));
        }
    }

    pub(crate) fn table_branch(&self, selector: &mut Selector<'_>, _: Value, node: Node, index: Value) {
        let [table, offset, distance, target] = [(); 4].map(|()| selector.temporary());
        self.address_of(selector, table, node.symbol(), 0);
        // The index is in range, so its low word is all of it.
        let extended = selector.node(index);
        let index = if extended.opcode == Opcode::ZEXT { extended.operands[0] } else { index };
        selector.push(make::rlwinm(offset, index, 2, 0, 29));
        if self.is_64_bit {
            selector.push(make::lwax(distance, table, offset));
        } else {
            selector.push(make::lwzx(distance, table, offset));
        }
        selector.push(make::add(target, table, distance));
        selector.push(make::jump_to(target));
    }
}
