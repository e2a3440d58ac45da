//! The symbols that a function's graph can name.

use tenon_abi::{Node, Opcode, Setting, Symbol, SymbolFacts, SymbolFlags, SymbolKind, Value};
use tenon_ir::{Constant, Global, GlobalId, GlobalKind};

use super::Editor;
use crate::graph::internal;

/// How many nodes an address is followed through to find its variable.
const BASE_DEPTH: usize = 6;

pub fn global_symbol(id: GlobalId) -> Symbol {
    Symbol::new(SymbolKind::GLOBAL, id.index())
}

impl<'a> Editor<'a> {
    #[inline]
    pub fn global_of(&self, symbol: Symbol) -> Option<&'a Global<'a>> {
        self.view.module.globals().get(symbol.index()).filter(|_| symbol.kind() == SymbolKind::GLOBAL)
    }

    pub fn symbol_name(&self, symbol: Symbol) -> Option<&[u8]> {
        match symbol.kind() {
            SymbolKind::EXTERNAL => self.machine.tables.externals.get(symbol.index()).map(|name| name.as_bytes()),
            _ => self.global_of(symbol).map(|global| &*global.name),
        }
    }

    /// `None` if there is no such symbol.
    pub fn symbol_facts(&self, symbol: Symbol) -> Option<SymbolFacts> {
        let (tables, index) = (&self.machine.tables, symbol.index());
        let own = SymbolFlags::DEFINED | SymbolFlags::LOCAL | SymbolFlags::INTERNAL | SymbolFlags::CONSTANT;
        let plain =
            |flags, count: usize| (index < count).then(|| SymbolFacts { flags, alignment: 1, ..Default::default() });
        let data_space = self.target.space(Setting::GLOBAL_SPACE);
        match symbol.kind() {
            SymbolKind::GLOBAL if self.recent_global.get().0 == symbol => Some(self.recent_global.get().1),
            SymbolKind::GLOBAL => {
                let global = self.global_of(symbol)?;
                let mut facts =
                    tenon_values::symbol_facts(self.view.module, GlobalId::new(index), self.options.shared_library);
                if global.variable().is_some() && Some(facts.address_space) == self.target.space(Setting::FLAT_SPACE) {
                    facts.address_space = data_space.unwrap_or(facts.address_space);
                }
                let own = self.view.module.global(self.view.body.function()).function();
                let is_same = global.function().zip(own).is_some_and(|(function, own)| {
                    function.attributes().function().shares_strings_with(own.attributes().function())
                });
                facts.flags |= SymbolFlags::SAME_ATTRIBUTES.when(is_same);
                self.recent_global.set((symbol, facts));
                Some(facts)
            }
            SymbolKind::EXTERNAL => plain(SymbolFlags::FUNCTION, tables.externals.len()),
            SymbolKind::POOL => tables.pool.get(index).map(|entry| SymbolFacts {
                flags: own,
                alignment: entry.alignment,
                size: entry.bytes.len() as u64,
                address_space: data_space.unwrap_or(0),
                ..Default::default()
            }),
            SymbolKind::JUMP_TABLE => plain(own, tables.jump_tables.len()),
            SymbolKind::BLOCK_ADDRESS => plain(own, tables.block_addresses.len()),
            SymbolKind::LABEL => plain(own, tables.label_count as usize),
            _ => None,
        }
    }

    /// The symbol of this name: the module's own if it has one, whatever its linkage.
    pub fn external(&mut self, name: &str) -> Symbol {
        match self.view.module.find_global(name.as_bytes()) {
            Some(id) => global_symbol(id),
            None => self.machine.tables.external(name),
        }
    }

    /// The address of `symbol` in the space that it lives in.
    pub fn address(&mut self, symbol: Symbol) -> Value {
        let space = self.symbol_facts(symbol).map_or(0, |facts| facts.address_space);
        self.insert(Node::new(Opcode::ADDRESS, self.pointer_type(space), []).with_extra(symbol.0))
    }

    /// The value of one of the current function's string attributes.
    pub fn own_attribute(&self, key: &str) -> Option<&'a str> {
        self.function_attribute(global_symbol(self.view.body.function()), key)
    }

    /// An alias has the attributes of the function that it names.
    pub fn function_attribute(&self, function: Symbol, key: &str) -> Option<&'a str> {
        let mut global = self.global_of(function)?;
        if let GlobalKind::Alias(named) = global.kind {
            global = self.view.module.global(named.as_global()?);
        }
        self.view.string_attribute(global.function()?.attributes().function(), key)
    }

    /// The facts of the variable that `address` is a few pointer additions and casts away from.
    pub fn base_variable(&self, address: Value) -> Option<SymbolFacts> {
        let bases = std::iter::successors(Some(self.graph.node(address)), |node| {
            matches!(node.opcode, internal::POINTER_ADD | Opcode::ADDRESS_SPACE_CAST)
                .then(|| self.graph.node(node.operands[0]))
        });
        self.symbol_facts(bases.take(BASE_DEPTH).find(|node| node.opcode == Opcode::ADDRESS)?.symbol())
    }

    /// The C string at `address`, if that is within a constant global.
    pub fn constant_string(&self, mut address: Value) -> Option<&'a [u8]> {
        let mut offset = 0;
        let node = loop {
            let node = self.graph.node(address);
            match node.opcode {
                Opcode::ADDRESS => break node,
                Opcode::ADDRESS_SPACE_CAST => {}
                Opcode::ADD | internal::POINTER_ADD => offset += self.constant_of(node.operands[1])?,
                _ => return None,
            }
            address = node.operands[0];
        };
        let variable = self.global_of(node.symbol())?.variable().filter(|variable| variable.is_constant)?;
        let bytes = match self.view.constant(variable.initializer?.as_constant()?) {
            Constant::Data(bytes) => bytes.get(usize::try_from(offset + node.immediate).ok()?..)?,
            Constant::Zero => &[],
            _ => return None,
        };
        bytes.split(|&byte| byte == 0).next()
    }
}
