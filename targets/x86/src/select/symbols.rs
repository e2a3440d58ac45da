//! How code reaches a symbol in each code model, and addresses in the segments `fs` and `gs`.

use tenon_sdk::{Graph, Node, Operand, Properties, Result, Selector, Symbol, SymbolFlags, SymbolKind, Value};
use tenon_x86_code::op;

use super::addresses::{FOLDED_OFFSET, Term, Terms};
use crate::X86;
use crate::general::General;
use crate::operands::{ABSENT, Address, Modifier, tag};
use crate::subtarget::{CodeModel, Feature};
use crate::table::{class, make, operation};

/// The size of the largest variable that the medium model keeps near, unless the module gives another.
const LARGE_DATA_THRESHOLD: i64 = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// Its address is a 32-bit number, and as near as for `Relative`.
    Absolute,
    Relative,
    Got,
    /// A 64-bit number under this modifier: its address, or a distance from the global offset table.
    Far(Modifier),
}

fn is_segmented(term: &Option<Term>) -> bool {
    term.is_some_and(|term| term.node.opcode == operation::SEGMENTED)
}

impl Terms {
    #[inline]
    pub(super) fn is_segmented(&self) -> bool {
        is_segmented(&self.base) || (is_segmented(&self.index) && self.scale == 1)
    }
}

fn thread_offset(node: Node, offset: i64) -> Operand {
    Modifier::LocalExec.of(Operand::symbol(node.symbol(), node.immediate + offset))
}

impl X86 {
    /// Whether `symbol` may be more than 2 GiB from the code. A function's own constants and tables never are.
    fn is_far(&self, graph: &mut Graph<'_>, symbol: Symbol) -> bool {
        match (self.code_model, symbol.kind()) {
            (CodeModel::Medium, SymbolKind::GLOBAL) => {
                let facts = graph.symbol_facts(symbol);
                let most = graph.module_flag("Large Data Threshold").unwrap_or(LARGE_DATA_THRESHOLD);
                !facts.flags.contains(SymbolFlags::FUNCTION) && !(1..=most as u64).contains(&facts.size)
            }
            (CodeModel::Large, kind) => !matches!(kind, SymbolKind::POOL | SymbolKind::JUMP_TABLE),
            _ => false,
        }
    }

    /// A weak symbol that nothing defines is zero, which may be out of reach.
    #[inline]
    pub(super) fn reach(&self, selector: &mut Selector<'_>, symbol: Symbol) -> Reach {
        let flags = selector.symbol_facts(symbol).flags;
        let may_be_absent = flags.contains(SymbolFlags::WEAK) && !flags.contains(SymbolFlags::DEFINED);
        let (is_local, is_large) =
            (flags.contains(SymbolFlags::LOCAL) && !may_be_absent, self.code_model == CodeModel::Large);
        if self.code_model >= CodeModel::Medium && self.is_far(selector, symbol) {
            return match is_local {
                _ if !self.is_position_independent => Reach::Far(Modifier::None),
                true => Reach::Far(Modifier::FromGot),
                false if is_large => Reach::Far(Modifier::InGot),
                false => Reach::Got,
            };
        }
        match is_local {
            // A kernel has no table, and a signed 32-bit number holds both its addresses and zero.
            _ if self.code_model == CodeModel::Kernel && !self.is_position_independent && !may_be_absent => {
                Reach::Absolute
            }
            false => Reach::Got,
            true if self.is_position_independent || is_large => Reach::Relative,
            true => Reach::Absolute,
        }
    }

    pub(crate) fn symbol_address(&self, selector: &mut Selector<'_>, value: Value, symbol: Symbol, offset: i64) {
        let reach = self.reach(selector, symbol);
        let is_in_table = matches!(reach, Reach::Got | Reach::Far(Modifier::InGot));
        let folded = if !is_in_table && offset.unsigned_abs() < FOLDED_OFFSET { offset } else { 0 };
        let start = if folded == offset { value } else { selector.temporary() };
        let (near, own) = (Address::relative(symbol, folded), Operand::symbol(symbol, folded));
        match reach {
            Reach::Absolute if self.code_model == CodeModel::Kernel => selector.push(make::constant64(start, own)),
            Reach::Absolute if folded >= 0 => selector.push(make::constant32(start, own)),
            Reach::Got => selector.push(make::entry(start, ABSENT, ABSENT, Modifier::Got.of(own))),
            Reach::Far(modifier) => self.far_address(selector, start, modifier.of(own)),
            _ => selector.push(make::place(start, near.0, near.1, near.2)),
        }
        if folded != offset {
            self.add_offset(selector, value, start, offset);
        }
    }

    fn far_address(&self, selector: &mut Selector<'_>, value: Value, symbol: Operand) {
        let modifier = Modifier::on(symbol);
        let number = if modifier == Modifier::None { value } else { selector.temporary() };
        let load = General::new(op!(movabs)).write(number, class::GPR64).operand(symbol);
        load.with(Properties::REMATERIALIZABLE).select(selector);
        if modifier == Modifier::None {
            return;
        }
        let [here, distance, table] = [(); 3].map(|()| selector.temporary());
        selector.push(make::far_table(here, distance));
        selector.push(make::sum64(table, here, distance));
        let at = Address::indexed(table, number, 1);
        match modifier {
            Modifier::InGot => General::new(op!(mov)).write(value, class::GPR64).memory(at, 8).select(selector),
            _ => selector.push(make::sum64(value, table, number)),
        }
    }

    /// The address of `terms`, one of which names a segment.
    #[cold]
    pub(super) fn segmented_address(&self, selector: &mut Selector<'_>, mut terms: Terms) -> Address {
        if !is_segmented(&terms.base) {
            (terms.base, terms.index) = (terms.index, terms.base);
        }
        let segmented = terms.base.expect("it has a segment").node;
        let inner = Term::of(selector, segmented.operands[0]);
        let index = terms.index.map_or(ABSENT, |index| Operand::read(index.value, class::GPR64));
        let mut at = if inner.node.opcode != operation::THREAD_OFFSET {
            let is_whole = terms.index.is_none() && terms.offset == 0;
            let terms =
                if is_whole { Terms::of_address(selector, inner.value) } else { Terms { base: Some(inner), ..terms } };
            self.address_of(selector, terms)
        } else if terms.offset.unsigned_abs() >= FOLDED_OFFSET {
            return self.address_of(selector, terms);
        } else if terms.scale == 1 {
            Address(index, ABSENT, thread_offset(inner.node, terms.offset))
        } else {
            Address(ABSENT, index.tagged(terms.scale), thread_offset(inner.node, terms.offset))
        };
        // A user may add a little to the offset, and could not keep the segment if that overflowed.
        if at.2.value >= FOLDED_OFFSET as i64 {
            let sum = selector.temporary();
            selector.push(make::lea64(sum, at.0, at.1, at.2));
            at = Address::at(sum, 0);
        }
        Address(at.0, at.1, at.2.tagged(segmented.immediate as u8))
    }

    /// The first word of the segment `fs` holds its own address.
    pub(crate) fn thread_pointer(&self, selector: &mut Selector<'_>, value: Value) {
        selector.push(make::load64(value, ABSENT, ABSENT, ABSENT.tagged(tag::FS)));
    }

    /// Puts the ordinary address for the operation `segmented` in `value`.
    pub(crate) fn leave_segment(
        &self,
        selector: &mut Selector<'_>,
        value: Value,
        node: Node,
        offset: Value,
    ) -> Result<()> {
        if node.immediate != tag::FS.into() {
            return Err("this access cannot be made in the segment gs".into());
        }
        let (start, inner) = (selector.temporary(), selector.node(offset));
        self.thread_pointer(selector, start);
        match inner.opcode {
            operation::THREAD_OFFSET => selector.push(make::lea64(value, start, ABSENT, thread_offset(inner, 0))),
            _ => selector.push(make::sum64(value, start, offset)),
        }
        Ok(())
    }

    /// A hint to write is one to read on the CPUs that lack `prefetchw`.
    pub(crate) fn prefetch(&self, selector: &mut Selector<'_>, _: Value, address: Value, node: Node) {
        let mnemonic = match node.immediate {
            _ if node.extra == 1 && self.has(Feature::Prfchw) => op!(prefetchw),
            0 => op!(prefetchnta),
            1 => op!(prefetcht2),
            2 => op!(prefetcht1),
            _ => op!(prefetcht0),
        };
        let at = self.address(selector, address);
        General::new(mnemonic).memory(at, 0).with(Properties::EFFECT).select(selector);
    }
}
