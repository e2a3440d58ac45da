//! The table through which position-independent 32-bit code finds addresses.
//!
//! The GOT serves a whole library, and start-up code needs all of it within one displacement. So unless a module was
//! made for `-fpic`, it has a table of its own in `.got2`, as with GCC, and `r30` points 32 KiB into that. The entries
//! for globals come first, and are shared; those for a function's own symbols follow the function.

use std::collections::BTreeMap;

use tenon_sdk::{
    Code, Context, Instruction, Operand, Output, Register, Relocation, RelocationFlags, SectionFlags, Symbol,
    SymbolKind, ThreadLocalModel,
};

use super::modifier::Modifier;
use crate::PowerPc;
use crate::table::register::R30;
use crate::table::{instruction, make};

const SECTION: &str = ".got2";
/// The label that the `Table` modifiers name.
pub(super) const START: &str = ".Lgot2..start";
/// How far into the table `r30` points.
const BIAS: i64 = 0x8000;

/// The numbers that functions raise: whether any uses the table, and plus a global's index, whether it has an entry.
const IS_USED: u32 = 0;
const FIRST_GLOBAL: u32 = 1;

/// The words that say where a thread-local variable is, each as its modifier and its relocation.
const THREAD_OFFSET: [(&str, u32); 1] = [("@tprel", 73)];
const MODULE_AND_OFFSET: [(&str, u32); 2] = [("@dtpmod", 68), ("@dtprel", 78)];

/// The label of the entry for each of the function's own symbols.
#[derive(Default)]
struct OwnEntries(BTreeMap<Symbol, Symbol>);

fn shared_entry(context: &mut Context<'_>, global: Symbol) -> Symbol {
    context.external(&format!(".Lgot2..{}", global.index()))
}

/// If `operand` has one of the `Table` modifiers: the same with its symbol's entry, which is made if need be.
pub(super) fn entry_for(output: &mut Output<'_>, operand: Operand) -> Operand {
    if !(Modifier::Table as u16..=Modifier::TableLow as u16).contains(&operand.detail) {
        return operand;
    }
    let symbol = operand.as_symbol();
    let entry = if symbol.kind() == SymbolKind::GLOBAL {
        // The host declares a weak or hidden symbol only if a function names it.
        output.symbol_name(symbol);
        output.raise(FIRST_GLOBAL + symbol.index() as u32, 1);
        shared_entry(output, symbol)
    } else {
        let entry = output.state::<OwnEntries>().0.get(&symbol).copied().unwrap_or_else(|| output.label());
        output.state::<OwnEntries>().0.insert(symbol, entry);
        entry
    };
    Operand::symbol(entry, -BIAS).modified(operand.detail)
}

/// Puts the address of `symbol` plus `offset` in `to`, by way of `lr`, which the prologue has saved.
fn find_from_here(code: &mut Code<'_>, to: Register, symbol: &str, offset: i64) {
    let symbol = code.external(symbol);
    code.push(make::link_to_next());
    code.push(make::mflr(to));
    code.push(make::addis(to, to, Modifier::RelativeHigh.of(Operand::symbol(symbol, offset + 4))));
    code.push(make::addi(to, to, Modifier::RelativeLow.of(Operand::symbol(symbol, offset + 8))));
}

pub(super) fn find_got(code: &mut Code<'_>, to: Register) {
    find_from_here(code, to, "_GLOBAL_OFFSET_TABLE_", 0);
}

impl PowerPc {
    pub(super) fn find_table(&self, code: &mut Code<'_>) {
        if !self.has_own_table {
            return find_got(code, R30);
        }
        code.raise(IS_USED, 1);
        find_from_here(code, R30, START, BIAS);
    }

    /// The operand of a call through the PLT, whose addend tells the linker where `r30` points.
    pub(crate) fn through_plt(&self, function: Symbol) -> Operand {
        Modifier::Plt.of(Operand::symbol(function, if self.has_own_table { BIAS } else { 0 }))
    }

    /// Applies `row`, which is `lwz` or `addi`, to the entry for `symbol` in the module's own table.
    pub(super) fn use_entry(&self, code: &mut Code<'_>, row: Instruction, to: Register, symbol: Symbol) {
        let is_global = symbol.kind() == SymbolKind::GLOBAL;
        let entry = Operand::symbol(symbol, 0);
        let entry_size = if self.tabulates_thread_locals { 8 } else { 4 };
        let (displacement, base) =
            if is_global && code.symbols(SymbolKind::GLOBAL).size_hint().0 * entry_size <= 2 * BIAS as usize {
                (Modifier::Table.of(entry), R30)
            } else {
                code.push(make::addis(to, R30, Modifier::TableHigh.of(entry)));
                (Modifier::TableLow.of(entry), to)
            };
        if row == instruction::ADDI {
            code.push(make::addi(to, base, displacement));
        } else {
            code.push(make::lwz(to, displacement, base));
        }
    }

    /// Starts the table, with the entries for globals.
    pub(super) fn write_shared_entries(&self, output: &mut Output<'_>) {
        if output.raise(IS_USED, 0) == 0 {
            return;
        }
        output.section(SECTION, SectionFlags::WRITABLE, 4);
        let start = output.external(START);
        output.define(start);
        for global in output.symbols(SymbolKind::GLOBAL) {
            if output.raise(FIRST_GLOBAL + global.index() as u32, 0) == 0 {
                continue;
            }
            let entry = shared_entry(output, global);
            output.define(entry);
            match output.symbol_facts(global).thread_local {
                ThreadLocalModel::NONE => output.address(4, global, None, 0),
                ThreadLocalModel::INITIAL_EXEC => write_thread_words(output, global, &THREAD_OFFSET),
                _ => write_thread_words(output, global, &MODULE_AND_OFFSET),
            }
        }
        output.function_section();
    }

    /// Adds the entries for the current function's own symbols.
    pub(super) fn write_own_entries(&self, output: &mut Output<'_>) {
        if !self.has_own_table {
            return;
        }
        let entries = output.state::<OwnEntries>().0.clone();
        if entries.is_empty() {
            return;
        }
        output.section(SECTION, SectionFlags::WRITABLE, 4);
        for (symbol, label) in entries {
            output.define(label);
            output.address(4, symbol, None, 0);
        }
        output.function_section();
    }
}

fn write_thread_words(output: &mut Output<'_>, variable: Symbol, words: &[(&str, u32)]) {
    for &(modifier, number) in words {
        if output.is_object() {
            let flags = RelocationFlags::NEEDS_SYMBOL | RelocationFlags::THREAD_LOCAL;
            output.relocate(Relocation { number, flags, offset: 0 }, variable, None, 0);
            output.data(&[0; 4]);
        } else {
            output.write("\t.long ");
            output.symbol(variable, 0);
            writeln!(output, "{modifier}");
        }
    }
}
