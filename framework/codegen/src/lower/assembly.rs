//! Inline assembly: reads the constraints, asks the target what each code means, and makes one machine instruction.
//!
//! An operand that takes several registers becomes as many operands, in memory order, and the template is renumbered
//! to match.

use smallvec::SmallVec;
use tenon_abi::{
    Access, Block, CallFlags, Constraint, ConstraintKind, Flags, Instruction, Opcode, Operand, OperandKind, Piece,
    Properties, Register, RegisterClass, Setting, Signature, Type, Value,
};
use tenon_graph::{Edge, Values};
use tenon_ir::{self as ir, Callee, InstructionId, Operation};
use tenon_machine::Span;

use super::Lowerer;
use crate::services::CallPlugin;

type Lowered<T> = Result<T, String>;

/// The codes of a constraint's first alternative, such as `r`, `wa`, `{r3}` or `0`.
fn codes(text: &str) -> SmallVec<[&str; 4]> {
    let (mut rest, mut codes) = (text.split('|').next().unwrap_or(""), SmallVec::new());
    while let Some(first) = rest.chars().next() {
        let (start, end) = match first {
            '{' => (0, rest.find('}').map_or(rest.len(), |end| end + 1)),
            '^' => (1, 3),
            '0'..='9' => (0, rest.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(rest.len())),
            _ => (0, first.len_utf8()),
        };
        codes.extend(rest.get(start..end));
        rest = rest.get(end..).unwrap_or("");
    }
    codes
}

/// `template` with each operand's number replaced by its position.
fn renumber(template: &str, positions: &[usize]) -> Lowered<String> {
    let (mut text, mut rest) = (String::with_capacity(template.len() + 8), template);
    while let Some((before, after)) = rest.split_once('$') {
        let opening = usize::from(after.starts_with(['{', '$']));
        let digits =
            after[opening..].bytes().take_while(|byte| byte.is_ascii_digit() && !after.starts_with('$')).count();
        text.push_str(&rest[..before.len() + 1 + opening]);
        if digits != 0 {
            let number = &after[opening..opening + digits];
            let position = number.parse().ok().and_then(|number: usize| positions.get(number));
            let position = position.ok_or_else(|| format!("the assembly has no operand {number}"))?;
            text.push_str(itoa::Buffer::new().format(*position));
        }
        rest = &after[opening + digits..];
    }
    Ok(text + rest)
}

/// A register output: the type that it gives, the registers that hold it, and where to store it if it is indirect.
struct Output {
    ty: Type,
    constraint: Constraint,
    count: usize,
    address: Option<Value>,
}

#[derive(Default)]
struct Statement {
    operands: SmallVec<[Operand; 16]>,
    clobbers: Vec<Operand>,
    /// For each numbered operand, its position after the template.
    positions: SmallVec<[usize; 16]>,
    /// For each numbered operand, its constraint if it is a register output.
    ties: SmallVec<[Option<Constraint>; 16]>,
    outputs: SmallVec<[Output; 8]>,
    /// The operands that take one register of their own choice, each with its position and its codes.
    flexible: Vec<(usize, String)>,
    properties: Properties,
}

impl Statement {
    /// Ties each input to the early output that names the same register, since only a tie lets the two share it.
    fn tie_early_outputs(&mut self) {
        for position in 0..self.operands.len() {
            let input = self.operands[position];
            let is_same = |output: &Operand| {
                output.kind == OperandKind::EARLY_DEF && output.fixed_register() == input.fixed_register()
            };
            if input.kind == OperandKind::USE
                && input.fixed_register().is_some()
                && let Some(output) = self.operands.iter().position(is_same)
            {
                let class = RegisterClass(input.detail);
                self.operands[position] = Operand::tied(Value(input.id), class, 1 + output).tagged(input.tag);
            }
        }
    }
}

impl Lowerer<'_, '_> {
    pub(super) fn lower_assembly(
        &mut self,
        id: InstructionId,
        signature: Signature<'_>,
        arguments: &[Value],
        properties: Properties,
    ) -> Value {
        let (Operation::Call(call) | Operation::Invoke { call, .. } | Operation::CallBranch { call, .. }) =
            self.view.operation(id)
        else {
            return self.nothing();
        };
        let is_goto = self.view.body.instruction(id).opcode == ir::Opcode::CallBr;
        let numbers_exit = is_goto && !properties.contains(Properties::HAS_EDGES);
        self.assemble(&call, signature, arguments, (properties, numbers_exit))
            .unwrap_or_else(|message| self.refuse(Type::TUPLE, message))
    }

    /// If `numbers_exit`, the signature has one more result than the assembly, for the label that it left by.
    fn assemble(
        &mut self,
        call: &ir::Call<'_>,
        signature: Signature<'_>,
        arguments: &[Value],
        (properties, numbers_exit): (Properties, bool),
    ) -> Lowered<Value> {
        let Callee::Asm(assembly) = call.callee else { return Err("this is no inline assembly".into()) };
        let row = self.target.setting(Setting::INLINE_ASSEMBLY).ok_or("the target does not support inline assembly")?;
        let pointees = (0..signature.parameters.len()).filter_map(|position| call.attributes.parameter(position).ty);
        let types = pointees.filter_map(|ty| tenon_values::value_type(&self.view, ty));
        let mut types = types.chain(signature.pieces.iter().map(|piece| piece.ty));
        if let Some(ty) = types.find(|ty| ty.bits() > ir::limits::INTEGER_WIDTH) {
            return Err(format!("a {ty:#} is too large for an operand of inline assembly"));
        }
        if assembly.intel_dialect {
            return Err("inline assembly with `inteldialect` is not supported".into());
        }
        // Either mark says that the text calls a function, which needs a frame and may throw.
        let properties =
            properties | (Properties::CALL | Properties::EFFECT).when(assembly.aligns_stack || assembly.can_unwind);
        let has_effect = assembly.has_side_effects || signature.flags.contains(CallFlags::CONVERGENT);
        let mut statement =
            Statement { properties: properties | Properties::EFFECT.when(has_effect), ..Statement::default() };
        let (mut results, mut inputs, mut label) =
            (signature.pieces_of(&signature.result).iter(), signature.parameters.iter().enumerate(), 0);
        let mismatch = || format!("the constraints \"{}\" do not match the operands", assembly.constraints);
        for constraint in assembly.constraints.split(',').filter(|constraint| !constraint.is_empty()) {
            if let Some(name) = constraint.strip_prefix('~') {
                self.add_clobber(&mut statement, name)?;
                continue;
            }
            statement.positions.push(statement.operands.len());
            statement.ties.push(None);
            let text = constraint.trim_start_matches(['=', '&', '*', '%', '!']);
            let has = |mark| constraint[..constraint.len() - text.len()].contains(mark);
            let (codes, first) = (codes(text), statement.operands.len());
            if has('!') {
                label += 1;
                statement.operands.push(Operand::edge(label));
            } else if has('=') && !has('*') {
                self.add_output(&mut statement, &codes, results.next().ok_or_else(mismatch)?.ty, has('&'), None)?;
            } else {
                let (position, parameter) = inputs.next().ok_or_else(mismatch)?;
                let value = match &arguments[parameter.pieces()] {
                    [] => return Err("an empty aggregate cannot be an operand of inline assembly".into()),
                    &[only] => only,
                    members => self.aggregate_operand(&codes, members, signature.pieces_of(parameter), parameter.size),
                };
                let pointee =
                    call.attributes.parameter(position).ty.and_then(|ty| tenon_values::value_type(&self.view, ty));
                // An output that an input is tied to must be in a register.
                let number = statement.positions.len() - 1;
                let is_tied = || assembly.constraints.split([',', '|']).any(|other| other.parse() == Ok(number));
                if !has('*') {
                    self.add_input(&mut statement, &codes, value)?;
                } else if let Some(memory) = self.choose(&codes, self.ty(value), ConstraintKind::MEMORY)
                    && !is_tied()
                {
                    statement.properties |= Properties::LOADS | Properties::STORES.when(has('='));
                    statement.operands.push(Operand::read(value, memory.class).tagged(memory.tag));
                } else if has('=') {
                    self.add_output(&mut statement, &codes, pointee.ok_or_else(mismatch)?, has('&'), Some(value))?;
                } else {
                    let loaded = self.load(value, Access::new(pointee.ok_or_else(mismatch)?, 1), Flags::NONE);
                    self.add_input(&mut statement, &codes, loaded)?;
                }
            }
            let is_flexible = statement.operands.len() == first + 1 && statement.operands[first].value < 0 && !has('*');
            if is_flexible && self.target.description.allocates() {
                statement.flexible.push((first, codes.concat()));
            }
        }
        let has_exits = numbers_exit || label as usize <= self.exits().len().saturating_sub(1);
        if results.len() != usize::from(numbers_exit) || !has_exits {
            return Err(mismatch());
        }

        statement.tie_early_outputs();
        self.use_last_resort(&mut statement);
        for operand in statement.operands.iter_mut().filter(|operand| operand.is_use()) {
            operand.id = self.cross_classes(Value(operand.id), RegisterClass(operand.detail), true).0;
        }
        let template = str::from_utf8(assembly.text).map_err(|_| "the assembly is not UTF-8")?;
        let template = self.machine.tables.add_text(&renumber(template, &statement.positions)?);
        let operands = [&[Operand::text(template)], &statement.operands[..], &statement.clobbers].concat();
        let types: SmallVec<[Type; 8]> = statement
            .outputs
            .iter()
            .flat_map(|output| std::iter::repeat_n(output.constraint.ty, output.count))
            .collect();
        let place = |editor: &mut Self, extra| {
            editor.machine_node(Instruction(row as u16), statement.properties | extra, &operands, &types)
        };
        let (node, exit_number) = if numbers_exit {
            let (node, number) = self.rejoining(label, |editor| place(editor, Properties::HAS_EDGES));
            (node, Some(number))
        } else {
            (place(self, Properties::NONE), None)
        };
        let (mut next, mut values) = (0, Values::new());
        for output in statement.outputs {
            let take = |position| {
                let register = self.result(node, position);
                self.cross_classes(register, output.constraint.class, false)
            };
            let registers: Values = (next..next + output.count).map(take).collect();
            next += output.count;
            let value = self.gather_operand(output.ty, registers);
            match output.address {
                Some(address) => drop(self.store(value, address, Access::new(output.ty, 1), Flags::NONE)),
                None => values.push(value),
            }
        }
        values.extend(exit_number);
        Ok(self.tuple(&values))
    }

    /// Copies a value into `class`, or else out of it, if that has no register in common with its type's own class. A
    /// value that was in both could be spilled or rematerialized as one, and taken for the other.
    fn cross_classes(&mut self, value: Value, class: RegisterClass, is_input: bool) -> Value {
        let (ty, description) = (self.ty(value), &self.target.description);
        let is_apart = |own: &RegisterClass| {
            description.allocates() && !description.class(*own).members.intersects(&description.class(class).members)
        };
        let Some(own) = self.target.class_of(ty).filter(is_apart) else { return value };
        let (to, from) = if is_input { (class, own) } else { (own, class) };
        let operands = [Operand::write(Value::NONE, to), Operand::read(value, from)];
        self.machine_node(Instruction::COPY, Properties::NONE, &operands, &[ty])
    }

    /// Where the clobbers leave a class a register short, puts operands in the reserved register that the target
    /// gives for their code followed by `!`.
    fn use_last_resort(&mut self, statement: &mut Statement) {
        for (position, code) in std::mem::take(&mut statement.flexible) {
            let operand = statement.operands[position];
            if !(operand.kind == OperandKind::USE || operand.is_def()) {
                continue;
            }
            let mut free = self.target.description.class(RegisterClass(operand.detail)).members;
            statement.clobbers.iter().for_each(|clobber| free.remove(clobber.id as usize));
            if statement.operands.len() <= free.len() {
                continue;
            }
            let tied = |other: &Operand| other.kind == OperandKind::TIED_USE && other.value == 1 + position as i64;
            let tie = statement.operands.iter().position(tied);
            // Registers are needed on the way in and on the way out, and by some operands at both times.
            let is_early = |other: &Operand| other.is_use() || other.kind == OperandKind::EARLY_DEF;
            let times: [&dyn Fn(&Operand) -> bool; 2] = [&is_early, &|other| other.is_def()];
            let own = times.into_iter().filter(|is_then| tie.is_some() || is_then(&operand));
            let rivals = |is_then: &dyn Fn(&Operand) -> bool| -> Vec<Option<Register>> {
                let rivals = statement.operands.iter().filter(|other| is_then(other) && other.detail == operand.detail);
                rivals.map(|other| other.fixed_register()).collect()
            };
            let rivals: Vec<_> = own.map(rivals).collect();
            let takes_one = |fixed: &&Option<Register>| fixed.is_none_or(|fixed| free.contains(fixed.index()));
            if rivals.iter().any(|rivals| rivals.iter().filter(takes_one).count() > free.len())
                && let Some(Constraint { register, .. }) =
                    self.choose(&[&(code + "!")], Type::VOID, ConstraintKind::REGISTER)
                && !statement.clobbers.iter().any(|clobber| clobber.as_register() == register)
                && !rivals.iter().any(|rivals| rivals.contains(&Some(register)))
                && (tie.is_none() || operand.kind != OperandKind::EARLY_DEF)
            {
                statement.operands[position] = operand.fixed(register);
                if let Some(input) = tie.map(|tie| &mut statement.operands[tie]) {
                    *input = Operand { kind: OperandKind::USE, ..*input }.fixed(register);
                }
            }
        }
    }

    /// An aggregate of `size` bytes as the integer that has them. If no register takes that, it is its first member.
    fn aggregate_operand(&mut self, codes: &[&str], members: &[Value], pieces: &[Piece], size: u64) -> Value {
        let whole = Type::integer(8 * size.min(16) as u32);
        if size > 16 || self.choose(codes, whole, ConstraintKind::REGISTER).is_none() {
            return members[0];
        }
        members.iter().zip(pieces).fold(self.constant(whole, 0), |packed, (&member, piece)| {
            let bits = self.bitcast(Type::integer(piece.ty.bits()), member);
            let (bits, after) = (self.zero_extend(whole, bits), size - piece.offset - u64::from(piece.ty.bytes()));
            let placed =
                self.editor.shl_constant(bits, 8 * if self.is_big_endian() { after } else { piece.offset } as u32);
            self.or(packed, placed)
        })
    }

    /// Has `place` end the block with an instruction that has `labels` abnormal edges, and goes on where all its edges
    /// meet. Gives the instruction, and the number of the edge that it took.
    fn rejoining(&mut self, labels: u32, place: impl FnOnce(&mut Self) -> Value) -> (Value, Value) {
        let (join, number) = self.new_block(&[Type::I32]);
        let arrivals: Vec<Block> = (0..labels).map(|_| self.new_block(&[]).0).collect();
        let edges: Vec<Edge> = [join].iter().chain(&arrivals).map(|&block| self.edge(block, &[])).collect();
        let exits = Span::append(&mut self.graph.edges, edges);
        self.set_exits(exits);
        let node = place(self);
        for (position, next) in (0..).zip(arrivals.into_iter().chain([join])) {
            let position = self.constant(Type::I32, position);
            self.jump(join, &[position]);
            self.switch_to(next);
        }
        (node, number[0])
    }

    /// The first of `codes` that the target meets in the way `kind`.
    fn choose(&mut self, codes: &[&str], ty: Type, kind: ConstraintKind) -> Option<Constraint> {
        let lower = self.plugin.lower;
        let codes = codes.iter().map(|&code| if matches!(code, "X" | "g") { "r" } else { code });
        codes.into_iter().find_map(|code| {
            self.call_plugin(|_| lower.constraint(code.into(), ty)).filter(|constraint| constraint.kind == kind)
        })
    }

    fn add_clobber(&mut self, statement: &mut Statement, name: &str) -> Lowered<()> {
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

    fn add_output(
        &mut self,
        statement: &mut Statement,
        codes: &[&str],
        ty: Type,
        early: bool,
        address: Option<Value>,
    ) -> Lowered<()> {
        let constraint = self.register_for(codes, ty)?;
        let count = register_count(ty, constraint.ty);
        for position in 0..count {
            let operand = fix(Operand::write(Value::NONE, constraint.class), constraint, position);
            statement.operands.push(if early { operand.early() } else { operand });
        }
        statement.ties.last_mut().into_iter().for_each(|tie| *tie = Some(constraint));
        statement.outputs.push(Output { ty, constraint, count, address });
        Ok(())
    }

    fn add_input(&mut self, statement: &mut Statement, codes: &[&str], value: Value) -> Lowered<()> {
        let (node, ty) = (self.node(value), self.ty(value));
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
                    fix(Operand::read(register, constraint.class), constraint, position)
                } else {
                    tied.tagged(constraint.tag)
                });
            }
            return Ok(());
        }
        let literal = match node.opcode {
            Opcode::CONSTANT => Some(Operand::immediate(if ty == Type::I1 { -node.immediate } else { node.immediate })),
            Opcode::ADDRESS => Some(Operand::symbol(node.symbol(), node.immediate)),
            _ => self.with_constant(Opcode::ADD, value).and_then(|(base, offset)| {
                self.matching(Opcode::ADDRESS, base).map(|base| Operand::symbol(base.symbol(), base.immediate + offset))
            }),
        };
        if let Some(literal) = literal {
            let is_general = codes.iter().any(|code| matches!(*code, "i" | "n" | "X" | "g"));
            // The target's own immediate codes have ranges that the host cannot see, so a register is safer if allowed.
            let is_particular = |editor: &mut Self| {
                editor.choose(codes, ty, ConstraintKind::IMMEDIATE).is_some()
                    && editor.choose(codes, ty, ConstraintKind::REGISTER).is_none()
            };
            if is_general || is_particular(self) {
                statement.operands.push(literal);
                return Ok(());
            }
        }
        if self.choose(codes, ty, ConstraintKind::REGISTER).is_none()
            && let Some(memory) = self.choose(codes, self.pointer_type(0), ConstraintKind::MEMORY)
        {
            let (slot, access) = self.temporary_slot(ty);
            self.store(value, slot, access, Flags::NONE);
            statement.properties |= Properties::LOADS;
            statement.operands.push(Operand::read(slot, memory.class).tagged(memory.tag));
            return Ok(());
        }
        let constraint = self.register_for(codes, ty)?;
        for (position, register) in self.spread_operand(value, constraint.ty).into_iter().enumerate() {
            statement.operands.push(fix(Operand::read(register, constraint.class), constraint, position));
        }
        Ok(())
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
    fn gather_operand(&mut self, ty: Type, mut registers: Values) -> Value {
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

/// The operand for register number `position` of those that a constraint asks for.
fn fix(operand: Operand, constraint: Constraint, position: usize) -> Operand {
    let operand = operand.tagged(constraint.tag);
    if constraint.register == Register::NONE {
        operand
    } else {
        operand.fixed(Register(constraint.register.0 + position as u16))
    }
}
