//! Integer arithmetic that rules alone cannot choose: sums as `lea`, products by constants, and updates in memory.

use tenon_sdk::{Family, Node, Opcode, Operand, Properties, RegisterClass, Selector, Type, Value};
use tenon_x86_code::{Mnemonic, op};

use super::addresses::{Term, Terms};
use crate::X86;
use crate::general::General;
use crate::operands::{Address, gpr};
use crate::subtarget::Feature;
use crate::table::{immediate, make};

/// `number` as an instruction of so many bytes takes it.
pub(super) fn narrowed(number: i64, bytes: u32) -> i64 {
    number << (64 - 8 * bytes) >> (64 - 8 * bytes)
}

impl X86 {
    /// An immediate if `value` is a constant that fits in one, and else its register.
    #[inline]
    pub(crate) fn source(&self, selector: &mut Selector<'_>, value: Value) -> Operand {
        let constant = selector.constant_of(value).filter(|&constant| immediate::S32.fits(constant));
        constant.map_or(Operand::read(value, RegisterClass::NONE), Operand::immediate)
    }

    /// The same for the low `bytes` of a value.
    pub(super) fn low_part(&self, selector: &mut Selector<'_>, value: Value, bytes: u32) -> Operand {
        let constant = selector.constant_of(value).map(|constant| narrowed(constant, bytes));
        constant
            .filter(|&constant| immediate::S32.fits(constant))
            .map_or(Operand::read(value, gpr(bytes)), Operand::immediate)
    }

    /// What has the same bits as `value` under `mask`, with no extension or mask of its own.
    fn within(&self, selector: &mut Selector<'_>, mut value: Value, mask: i64) -> Value {
        loop {
            let node = selector.node(value);
            let is_idle = match node.opcode {
                Opcode::ZEXT | Opcode::SEXT | Opcode::ANYEXT | Opcode::TRUNC => true,
                Opcode::AND => selector.constant_of(node.operands[1]).is_some_and(|kept| kept & mask == mask),
                _ => false,
            };
            if !is_idle || !selector.can_fold(value) {
                return value;
            }
            value = node.operands[0];
        }
    }

    pub(crate) fn count32(&self, selector: &mut Selector<'_>, value: Value) -> Operand {
        Operand::read(self.within(selector, value, 31), RegisterClass::NONE)
    }

    pub(crate) fn count64(&self, selector: &mut Selector<'_>, value: Value) -> Operand {
        Operand::read(self.within(selector, value, 63), RegisterClass::NONE)
    }

    /// The count of `bzhi`, which reads a whole byte.
    pub(crate) fn bit_count(&self, selector: &mut Selector<'_>, value: Value) -> Value {
        self.within(selector, value, 255)
    }

    pub(crate) fn constant(&self, selector: &mut Selector<'_>, value: Value, number: i64) {
        selector.push(if immediate::U32.fits(number) {
            make::constant32(value, number)
        } else {
            make::constant64(value, number)
        });
    }

    /// The address of `term`, if that is a whole load which its user can do itself.
    #[inline]
    pub(super) fn loaded(&self, selector: &mut Selector<'_>, term: Term) -> Option<Address> {
        (term.node.opcode == Opcode::LOAD && selector.can_fold(term.value))
            .then(|| self.address(selector, term.node.operands[0]))
    }

    pub(crate) fn sum(&self, selector: &mut Selector<'_>, value: Value, left: Value, right: Value) {
        let (left, right) = (Term::of(selector, left), Term::of(selector, right));
        let ty = left.node.ty;
        for (rest, carry) in [(left, right), (right, left)] {
            if let Some(test) = self.carry_of(selector, carry) {
                return self.with_carry(selector, value, op!(adc), rest.value, test);
            }
        }
        match Terms::of_sum(selector, left, right) {
            Terms { base: Some(base), index: None, offset, .. } if !base.is_place() => {
                selector.push(sized!(ty, sum32 | sum64(value, base.value, offset)));
            }
            Terms { base: Some(base), index: Some(index), scale: 1, offset: 0 }
                if base.node.opcode != Opcode::FRAME_SLOT =>
            {
                for (rest, load) in [(base, index), (index, base)] {
                    if let Some(at) = self.loaded(selector, load) {
                        return selector
                            .push(sized!(ty, add_memory32 | add_memory64(value, rest.value, at.0, at.1, at.2)));
                    }
                }
                selector.push(sized!(ty, sum32 | sum64(value, base.value, index.value)));
            }
            terms => {
                let at = self.address_of(selector, terms);
                selector.push(sized!(ty, lea32 | lea64(value, at.0, at.1, at.2)));
            }
        }
    }

    /// Adds the carry that `test` gives to `rest`, or subtracts it. If `rest` is a sum or a difference, this does that too.
    pub(crate) fn with_carry(
        &self,
        selector: &mut Selector<'_>,
        value: Value,
        mnemonic: Mnemonic,
        rest: Value,
        test: Node,
    ) {
        let (node, is_addition) = (selector.node(rest), mnemonic == op!(adc));
        let is_same = if is_addition { node.is_sum() } else { node.opcode == Opcode::SUB };
        let (first, second) = match is_same && selector.can_fold(rest) {
            true => (node.operands[0], self.source(selector, node.operands[1])),
            false => (rest, Operand::immediate(0)),
        };
        self.set_carry(selector, test);
        selector.push(match is_addition {
            true => sized!(node.ty, adc32 | adc64(value, first, second)),
            false => sized!(node.ty, sbb32 | sbb64(value, first, second)),
        });
    }

    /// One or two quick instructions where they do, since `imul` takes three cycles.
    pub(crate) fn multiply(&self, selector: &mut Selector<'_>, value: Value, factor: Value, constant: i64) {
        let ty = selector.type_of(factor);
        let times = |selector: &mut Selector<'_>, to: Value, from: Value, small: i64| {
            let at = Address::indexed(from, from, small as u8 - 1);
            selector.push(sized!(ty, lea32 | lea64(to, at.0, at.1, at.2)));
        };
        let is_small = |number: i64| matches!(number, 3 | 5 | 9);
        let is_quick = |rest: i64| is_small(rest) || (rest > 0 && rest.count_ones() == 1);
        match [9, 5, 3].into_iter().find(|small| constant % small == 0 && is_quick(constant / small)) {
            None => selector.push(sized!(ty, imul_constant32 | imul_constant64(value, factor, constant))),
            Some(small) if small == constant => times(selector, value, factor, small),
            Some(small) => {
                let (partial, rest) = (selector.temporary(), constant / small);
                times(selector, partial, factor, small);
                match is_small(rest) {
                    true => times(selector, value, partial, rest),
                    false => selector
                        .push(sized!(ty, shl_constant32 | shl_constant64(value, partial, i64::from(rest.ilog2())))),
                }
            }
        }
    }

    pub(crate) fn store(&self, selector: &mut Selector<'_>, _: Value, stored: Value, address: Value, node: Node) {
        let (bytes, term) = (node.access().ty.bytes(), Term::of(selector, stored));
        let at = self.address(selector, address);
        if term.node.operand_count != 0 && self.store_result(selector, term, (address, at), node).is_some() {
            return;
        }
        let stored = self.low_part(selector, stored, bytes);
        selector.push(match bytes {
            1 => make::store8(at.0, at.1, at.2, stored),
            2 => make::store16(at.0, at.1, at.2, stored),
            4 => make::store32(at.0, at.1, at.2, stored),
            _ => make::store64(at.0, at.1, at.2, stored),
        });
    }

    /// Computes `term` right in the memory that `store` puts it in, if an instruction can.
    fn store_result(
        &self,
        selector: &mut Selector<'_>,
        term: Term,
        (address, at): (Value, Address),
        store: Node,
    ) -> Option<()> {
        let (memory, [left, right, ..]) = (store.access().ty, term.node.operands);
        let is_old = |selector: &mut Selector<'_>, value: Value| {
            let load = selector.node(value);
            load.opcode.is_in(Family::PLAIN_ACCESS)
                && load.operands[0] == address
                && (load.access().ty, load.access().address_space) == (memory, store.access().address_space)
                && selector.can_fold(value)
        };
        let mnemonic = match term.node.opcode {
            Opcode::ADD => op!(add),
            Opcode::SUB => op!(sub),
            Opcode::AND => op!(and),
            Opcode::OR => op!(or),
            Opcode::XOR => op!(xor),
            Opcode::EXTRACT_ELEMENT => return self.store_lane(selector, term.node, at, memory.bytes()),
            Opcode::BSWAP if self.has(Feature::Movbe) && term.node.ty == memory && selector.can_fold(term.value) => {
                General::new(op!(movbe))
                    .memory(at, memory.bytes())
                    .read(left, gpr(memory.bytes()))
                    .with(Properties::STORES)
                    .select(selector);
                return Some(());
            }
            Opcode::SETCC
                if memory == Type::I8 && selector.type_of(left).is_integer() && selector.can_fold(term.value) =>
            {
                let code = self.flags(selector, term.node.condition(), left, right);
                General::new(op!(seto).on(code as u8))
                    .memory(at, 1)
                    .with(Properties::STORES | Properties::READS_FLAGS)
                    .select(selector);
                return Some(());
            }
            _ => return None,
        };
        let other = if is_old(selector, left) {
            right
        } else {
            (mnemonic != op!(sub) && is_old(selector, right)).then_some(left)?
        };
        selector.can_fold(term.value).then(|| {
            let operand = self.low_part(selector, other, memory.bytes());
            let update = |mnemonic| {
                General::new(mnemonic).memory(at, memory.bytes()).with(Properties::LOADS | Properties::STORES)
            };
            match (mnemonic == op!(add) && !operand.is_use(), operand.value) {
                (true, 1) => update(op!(inc)),
                (true, -1) => update(op!(dec)),
                _ => update(mnemonic).operand(operand),
            }
            .select(selector);
        })
    }
}
