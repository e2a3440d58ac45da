//! Meets one constraint: with registers, a constant or memory.

use smallvec::SmallVec;
use tenon_abi::{
    Constraint, ConstraintKind, Flags, Opcode, Operand, OperandKind, Properties, Register, Setting, Slot, Symbol,
    SymbolFlags, Type, Value,
};
use tenon_graph::Values;

use super::{Lowered, Lowerer, Output, Statement};
use crate::services::CallPlugin;

impl Lowerer<'_, '_> {
    /// The first of `codes` that the target meets in the way `kind`.
    pub(super) fn choose(&mut self, codes: &[&str], ty: Type, kind: ConstraintKind) -> Option<Constraint> {
        let lower = self.plugin.lower;
        let plain = if kind == ConstraintKind::MEMORY { "m" } else { "r" };
        let codes = codes.iter().flat_map(|&code| [Some(code), matches!(code, "X" | "g").then_some(plain)]).flatten();
        codes.into_iter().find_map(|code| {
            self.call_plugin(|_| lower.constraint(code.into(), ty)).filter(|constraint| constraint.kind == kind)
        })
    }

    pub(super) fn add_clobber(&mut self, statement: &mut Statement, name: &str) -> Lowered<()> {
        if name == "{memory}" {
            statement.properties |= Properties::LOADS | Properties::STORES;
        } else if let Some(constraint) = self.choose(&[name], Type::VOID, ConstraintKind::REGISTER) {
            statement.clobbers.push(Operand::clobber(constraint.register).early());
        } else if self.choose(&[name], Type::VOID, ConstraintKind::IGNORED).is_none() {
            return Err(format!("the target does not know the clobber {name}"));
        }
        Ok(())
    }

    fn register_for(&mut self, codes: &[&str], ty: Type) -> Lowered<Constraint> {
        let constraint = self.choose(codes, ty, ConstraintKind::REGISTER);
        constraint.ok_or_else(|| format!("the constraint \"{}\" cannot be met for type {ty:#}", codes.concat()))
    }

    pub(super) fn add_output(
        &mut self,
        statement: &mut Statement,
        codes: &[&str],
        ty: Type,
        early: bool,
        address: Option<Value>,
    ) -> Lowered<()> {
        let constraint = self.register_for(codes, ty)?;
        let count = register_count(ty, constraint.ty);
        self.find_partner(statement, codes, constraint, count);
        for position in 0..count {
            let operand = statement.fix(Operand::write(Value::NONE, constraint.class), constraint, position);
            statement.operands.push(if early { operand.early() } else { operand });
        }
        statement.ties.last_mut().into_iter().for_each(|tie| *tie = Some(constraint));
        statement.outputs.push(Output { ty, constraint, count, address });
        Ok(())
    }

    pub(super) fn add_input(&mut self, statement: &mut Statement, codes: &[&str], value: Value) -> Lowered<()> {
        let ty = self.ty(value);
        if let Some(number) = codes.iter().find_map(|code| code.parse::<usize>().ok()) {
            let constraint = statement
                .ties
                .get(number)
                .copied()
                .flatten()
                .ok_or(format!("operand {number} is no output in a register"))?;
            // An input may be wider than its output, as long as the output's registers hold it.
            let is_one_register =
                self.target.class_of(ty) == Some(constraint.class) && ty.bits() > constraint.ty.bits();
            let registers = self.spread_operand(value, if is_one_register { ty } else { constraint.ty });
            if registers.len() > statement.positions[number + 1] - statement.positions[number] {
                return Err(format!("an input of type {ty:#} does not fit in operand {number}, to which it is tied"));
            }
            for (position, register) in registers.into_iter().enumerate() {
                let tied = Operand::tied(register, constraint.class, 1 + statement.positions[number] + position);
                let is_fixed = constraint.register != Register::NONE;
                statement.operands.push(if is_fixed {
                    statement.fix(Operand::read(register, constraint.class), constraint, position)
                } else {
                    tied.tagged(constraint.tag)
                });
            }
            return Ok(());
        }
        if let Some(literal) = self.literal_for(codes, value) {
            statement.operands.push(literal);
            return Ok(());
        }
        if self.choose(codes, ty, ConstraintKind::REGISTER).is_none_or(|register| self.is_crowded(statement, register))
            && let Some(memory) = self.choose(codes, self.pointer_type(0), ConstraintKind::MEMORY)
        {
            let (slot, access) = self.temporary_slot(ty);
            self.store(value, slot, access, Flags::NONE);
            statement.properties |= Properties::LOADS;
            self.add_memory(statement, memory, slot, 0);
            return Ok(());
        }
        let constraint = self.register_for(codes, ty)?;
        let registers = self.spread_operand(value, constraint.ty);
        self.find_partner(statement, codes, constraint, registers.len());
        for (position, register) in registers.into_iter().enumerate() {
            statement.operands.push(statement.fix(Operand::read(register, constraint.class), constraint, position));
        }
        Ok(())
    }

    /// Whether the registers that meet `constraint` may run out, where memory would take none.
    fn is_crowded(&self, statement: &Statement, constraint: Constraint) -> bool {
        self.target.wants(Setting::ASSEMBLY_OFFSET_BITS) && {
            let mut free = self.target.description.class(constraint.class).members;
            statement.clobbers.iter().for_each(|clobber| free.remove(clobber.id as usize));
            // One may be the frame pointer.
            statement.count >= free.len()
        }
    }

    /// Asks for the second register of an operand that takes `count` fixed ones.
    fn find_partner(&mut self, statement: &mut Statement, codes: &[&str], first: Constraint, count: usize) {
        if count == 2
            && first.register != Register::NONE
            && let Some(second) = self.choose(&[&(codes.concat() + "+")], first.ty, ConstraintKind::REGISTER)
        {
            statement.partners.push((first.register, second.register));
        }
    }

    /// The operand for `value`, if it is a constant and `codes` have it written as one.
    pub(super) fn literal_for(&mut self, codes: &[&str], value: Value) -> Option<Operand> {
        let (node, ty) = (self.node(value), self.ty(value));
        let literal = match (node.opcode, self.base_and_offset(value)) {
            (Opcode::CONSTANT, _) => Operand::immediate(if ty == Type::I1 { -node.immediate } else { node.immediate }),
            (_, ((Opcode::ADDRESS, symbol), offset)) => Operand::symbol(Symbol(symbol), offset),
            _ => return None,
        };
        let has_register = self.choose(codes, ty, ConstraintKind::REGISTER).is_some();
        if literal.kind == OperandKind::SYMBOL && has_register && !codes.contains(&"X") {
            let is_absolute = self.target.setting(Setting::ASSEMBLY_SYMBOLS).is_none_or(|reach| reach == 2);
            return (is_absolute && codes.iter().any(|code| matches!(*code, "i" | "n" | "g"))).then_some(literal);
        } else if codes.iter().any(|code| matches!(*code, "i" | "n" | "X" | "g")) {
            return Some(literal);
        }
        let unsigned = literal.value & (u64::MAX >> (64 - ty.bits().min(64))) as i64;
        for number in [literal.value, unsigned].into_iter().filter(|_| literal.kind == OperandKind::IMMEDIATE) {
            if codes
                .iter()
                .any(|code| self.choose(&[&format!("{code}={number}")], ty, ConstraintKind::IMMEDIATE).is_some())
            {
                return Some(Operand::immediate(number));
            }
        }
        // The target has not said that the constant is in range, so a register is safer if it is allowed.
        self.choose(codes, ty, ConstraintKind::IMMEDIATE).filter(|_| !has_register).map(|_| literal)
    }

    /// Adds the operands for the memory at `address`, which is in `space`.
    pub(super) fn add_memory(&mut self, statement: &mut Statement, memory: Constraint, address: Value, space: u32) {
        let in_register = |value| Operand::read(value, memory.class);
        let Some(bits) = self.target.setting(Setting::ASSEMBLY_OFFSET_BITS) else {
            return statement.operands.push(in_register(address).tagged(memory.tag));
        };
        let is_near = |symbol| {
            let flags = self.symbol_facts(symbol).map_or(SymbolFlags::NONE, |facts| facts.flags);
            flags.contains(SymbolFlags::LOCAL)
                && !flags.contains(SymbolFlags::THREAD_LOCAL)
                && self.target.wants(Setting::ASSEMBLY_SYMBOLS)
        };
        let (base, offset) = match self.base_and_offset(address) {
            (_, offset) if !matches!(offset >> (bits - 1).clamp(0, 63), 0 | -1) => (in_register(address), 0),
            ((Opcode::FRAME_SLOT, slot), offset) => (Operand::slot(Slot(slot), 0), offset),
            ((Opcode::ADDRESS, symbol), offset) if is_near(Symbol(symbol)) => {
                (Operand::symbol(Symbol(symbol), 0), offset)
            }
            ((Opcode::UNDEFINED, base), offset) => (in_register(Value(base)), offset),
            _ => (in_register(address), 0),
        };
        statement.operands.extend([base.tagged(memory.tag), Operand::immediate(offset).modified(space as u16)]);
    }

    /// The registers of type `register` that hold an operand.
    fn spread_operand(&mut self, value: Value, register: Type) -> SmallVec<[Value; 8]> {
        let ty = self.ty(value);
        if is_converted(ty, register) {
            return [self.convert(Opcode::FPEXT, register, value)][..].into();
        }
        let (count, part) = (register_count(ty, register) as u32, Type::integer(register.bits()));
        let bits = self.bitcast(Type::integer(ty.bits()), value);
        let bits = self.editor.extend(self.is_passed_signed(value), Type::integer(count * part.bits()), bits);
        let spread = |position| {
            let field = self.editor.field(
                part,
                bits,
                part.bits() * if self.is_big_endian() { count - 1 - position } else { position },
            );
            self.bitcast(register, field)
        };
        if ty == register { [value][..].into() } else { (0..count).map(spread).collect() }
    }

    /// Whether a narrow operand fills its register with its sign, as it does in a call or did when it arrived.
    fn is_passed_signed(&self, value: Value) -> bool {
        let bits = self.ty(value).bits();
        let whole = self
            .matching(Opcode::TRUNC, value)
            .and_then(|narrow| self.matching(Opcode::ASSERT_SEXT, narrow.operands[0]));
        bits == 32 && self.target.setting(Setting::EXTEND_RUNTIME_ARGUMENTS) == Some(2)
            || whole.is_some_and(|whole| whole.immediate <= bits.into())
    }

    /// The inverse of `spread_operand`.
    pub(super) fn gather_operand(&mut self, ty: Type, mut registers: Values) -> Value {
        let register = self.ty(registers[0]);
        if is_converted(ty, register) || ty == register {
            return self.convert(Opcode::FPTRUNC, ty, registers[0]);
        }
        if self.is_big_endian() {
            registers.reverse();
        }
        let parts: Values =
            registers.iter().map(|&value| self.bitcast(Type::integer(register.bits()), value)).collect();
        let bits = self.concatenate_bits(Type::integer(ty.bits()), &parts);
        self.bitcast(ty, bits)
    }
}

/// Whether a register holds the operand as a number in a wider format, not as bits.
fn is_converted(ty: Type, register: Type) -> bool {
    ty.is_float() && register.is_float() && !ty.is_vector() && !register.is_vector() && ty.bits() < register.bits()
}

fn register_count(ty: Type, register: Type) -> usize {
    ty.bits().div_ceil(register.bits().max(1)) as usize
}

impl Statement {
    /// The operand for register number `position` of those that a constraint asks for.
    fn fix(&self, operand: Operand, constraint: Constraint, position: usize) -> Operand {
        let (operand, first) = (operand.tagged(constraint.tag), constraint.register);
        match self.partners.iter().find(|partners| position == 1 && partners.0 == first) {
            _ if first == Register::NONE => operand,
            Some(partners) => operand.fixed(partners.1),
            None => operand.fixed(Register(first.0 + position as u16)),
        }
    }
}
