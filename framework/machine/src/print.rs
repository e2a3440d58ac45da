//! Listings of machine functions, at any stage. Printing never fails, whatever is wrong with the function.

use std::fmt::{self, Display, Formatter, from_fn};

use tenon_abi::{Block, Operand, OperandKind, Symbol, SymbolKind, Text, Value};

use crate::{Description, Function, InstructionData};

impl Function {
    /// A listing. `global_name` names a global by number, and `rule_name` the rule behind an instruction.
    pub fn display<'a>(
        &'a self,
        description: &'a Description,
        global_name: &'a dyn Fn(u32) -> String,
        rule_name: &'a dyn Fn(u16) -> Option<String>,
    ) -> impl Display + 'a {
        Listing { function: self, description, global_name, rule_name }
    }

    /// A listing in which globals are numbered and rules are left out.
    pub fn display_plain<'a>(&'a self, description: &'a Description) -> impl Display + 'a {
        self.display(description, &|global| global.to_string(), &|_| None)
    }

    /// One instruction, as in [`Self::display_plain`].
    pub fn show_instruction(&self, description: &Description, instruction: &InstructionData) -> String {
        let global_name = &|global: u32| global.to_string();
        let listing = Listing { function: self, description, global_name, rule_name: &|_| None };
        from_fn(|out| listing.instruction(out, instruction)).to_string()
    }
}

struct Listing<'a> {
    function: &'a Function,
    description: &'a Description,
    global_name: &'a dyn Fn(u32) -> String,
    rule_name: &'a dyn Fn(u16) -> Option<String>,
}

impl Display for Listing<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        for (index, slot) in self.function.tables.frame.slots.iter().enumerate() {
            let (kind, size, alignment, offset) = (slot.kind, slot.size, slot.alignment, slot.offset);
            writeln!(out, "slot{index}: {kind:?}, size {size}, align {alignment}, offset {offset}")?;
        }
        for (index, table) in self.function.tables.jump_tables.iter().enumerate() {
            writeln!(out, "jump_table{index}: edges {:?} of block{}", table.edges, table.block.0)?;
        }
        self.function.block_ids().try_for_each(|block| self.block(out, block))
    }
}

impl Listing<'_> {
    fn block(&self, out: &mut Formatter<'_>, block: Block) -> fmt::Result {
        let data = self.function.block(block);
        write!(out, "block{}", block.0)?;
        self.values(out, self.function.parameters_of(block))?;
        write!(out, ":  ; frequency {:.3}", data.frequency)?;
        let flags = [
            (data.address != Symbol::NONE, "address taken"),
            (data.flags.landing_pad, "landing pad"),
            (data.flags.cold, "cold"),
        ];
        flags.iter().filter(|flag| flag.0).try_for_each(|flag| write!(out, ", {}", flag.1))?;
        // After layout there is one empty block, which stands for the final code.
        for instruction in self.function.instructions_of(block).iter().chain(&self.function.code.instructions) {
            out.write_str("\n    ")?;
            self.instruction(out, instruction)?;
        }
        for edge in self.function.edges_of(block) {
            write!(out, "\n    -> block{}", edge.target.0)?;
            self.values(out, self.function.arguments_of(edge))?;
            if data.edges.len() > 1 {
                write!(out, "  ; {:.0}%", edge.probability * 100.0)?;
            }
        }
        writeln!(out)
    }

    fn values(&self, out: &mut Formatter<'_>, values: &[Value]) -> fmt::Result {
        for (position, value) in values.iter().enumerate() {
            write!(out, "{}%{}", if position == 0 { "(" } else { ", " }, value.0)?;
        }
        out.write_str(if values.is_empty() { "" } else { ")" })
    }

    fn instruction(&self, out: &mut Formatter<'_>, instruction: &InstructionData) -> fmt::Result {
        out.write_str(self.description.instruction_name(instruction.opcode))?;
        for (position, &operand) in self.function.operands_of(instruction).iter().enumerate() {
            out.write_str(if position == 0 { " " } else { ", " })?;
            self.operand(out, operand)?;
        }
        match (self.rule_name)(instruction.origin.rule) {
            Some(rule) => write!(out, "  ; {rule}"),
            None => Ok(()),
        }
    }

    fn register(&self, register: usize) -> &str {
        self.description.registers().get(register).map_or("?", |facts| &facts.name)
    }

    fn operand(&self, out: &mut Formatter<'_>, operand: Operand) -> fmt::Result {
        let Operand { kind, id, detail, value, .. } = operand;
        let offset = from_fn(|out| if value == 0 { Ok(()) } else { write!(out, "{value:+}") });
        match kind {
            OperandKind::USE | OperandKind::TIED_USE | OperandKind::DEF | OperandKind::EARLY_DEF => {
                let early = if kind == OperandKind::EARLY_DEF { "early " } else { "" };
                write!(out, "{early}{}%{id}", if operand.is_def() { "def " } else { "" })?;
                match (operand.fixed_register(), self.description.classes().get(usize::from(detail))) {
                    (Some(register), _) => write!(out, ":{}", self.register(register.index()))?,
                    (None, Some(class)) => write!(out, ":{}", class.name)?,
                    (None, None) => {}
                }
                if kind == OperandKind::TIED_USE { write!(out, " tied to {value}") } else { Ok(()) }
            }
            OperandKind::REGISTER => out.write_str(self.register(id as usize)),
            OperandKind::CLOBBER => write!(out, "clobber {}", self.register(id as usize)),
            OperandKind::EARLY_CLOBBER => write!(out, "early clobber {}", self.register(id as usize)),
            OperandKind::CLOBBER_SET => write!(out, "clobber set{id}"),
            OperandKind::IMMEDIATE => write!(out, "{value}"),
            OperandKind::SYMBOL => {
                self.symbol(out, Symbol(id))?;
                if detail == 0 { write!(out, "{offset}") } else { write!(out, "{offset}@{detail}") }
            }
            OperandKind::SLOT => write!(out, "slot{id}{offset}"),
            OperandKind::EDGE => write!(out, "edge{id}"),
            OperandKind::TEXT => write!(out, "{:?}", self.function.tables.text(Text(id)).unwrap_or("?")),
            _ => write!(out, "{operand:?}"),
        }
    }

    fn symbol(&self, out: &mut Formatter<'_>, symbol: Symbol) -> fmt::Result {
        match (symbol.kind(), self.function.tables.externals.get(symbol.index())) {
            (SymbolKind::GLOBAL, _) => write!(out, "@{}", (self.global_name)(symbol.index() as u32)),
            (SymbolKind::EXTERNAL, Some(name)) => write!(out, "@{name}"),
            (kind, _) => write!(out, "{kind:?}{}", symbol.index()),
        }
    }
}
