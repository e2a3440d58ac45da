//! Inline assembly: reads the constraints, asks the target what each code means, and makes one machine instruction.
//!
//! An operand that takes several registers becomes as many operands, in memory order, and the template is renumbered
//! to match.

mod operands;
mod syntax;

use smallvec::SmallVec;
use tenon_abi::{
    Access, Block, CallFlags, Constraint, ConstraintKind, Flags, Instruction, Operand, OperandKind, Piece, Properties,
    Register, RegisterClass, Setting, Signature, Type, Value,
};
use tenon_graph::{Edge, Values};
use tenon_ir::{self as ir, Callee, InstructionId, Operation};
use tenon_machine::Span;

use super::Lowerer;
use syntax::{codes, renumber, split_marks};

type Lowered<T> = Result<T, String>;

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
    /// How many numbered operands it has in all.
    count: usize,
    /// For each numbered operand, its position after the template.
    positions: SmallVec<[usize; 16]>,
    /// For each numbered operand, its constraint if it is a register output.
    ties: SmallVec<[Option<Constraint>; 16]>,
    /// The outputs in memory, each with its number, its constraint, its address and the space of that.
    memories: Vec<(usize, Constraint, Value, u32)>,
    /// For a fixed register, the next one of an operand that takes two, if that is not the next by number.
    partners: Vec<(Register, Register)>,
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
        (id, node): (InstructionId, Value),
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
        self.assemble((&call, node), signature, arguments, (properties, numbers_exit))
            .unwrap_or_else(|message| self.refuse(Type::TUPLE, message))
    }

    /// If `numbers_exit`, the signature has one more result than the assembly, for the label that it left by.
    fn assemble(
        &mut self,
        (call, node): (&ir::Call<'_>, Value),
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
        let dialect = if assembly.intel_dialect { self.target.setting(Setting::ASSEMBLY_DIALECT_TAG) } else { Some(0) };
        let dialect = dialect.ok_or("inline assembly with `inteldialect` is not supported")?;
        let alternative = self.alternative(call, assembly.constraints, signature, arguments);
        // For each result, its type if it is in a register that the target ignores.
        let mut ignored = SmallVec::<[Option<Type>; 8]>::new();
        // Either mark says that the text calls a function, which needs a frame and may throw.
        let properties =
            properties | (Properties::CALL | Properties::EFFECT).when(assembly.aligns_stack || assembly.can_unwind);
        let has_effect = assembly.has_side_effects || signature.flags.contains(CallFlags::CONVERGENT);
        let mut statement =
            Statement { properties: properties | Properties::EFFECT.when(has_effect), ..Statement::default() };
        let (mut results, mut inputs, mut label) =
            (signature.pieces_of(&signature.result).iter(), signature.parameters.iter().enumerate(), 0);
        let mismatch = || format!("the constraints \"{}\" do not match the operands", assembly.constraints);
        let constraints = assembly.constraints.split(',').filter(|constraint| !constraint.is_empty());
        for name in constraints.clone().filter_map(|constraint| constraint.strip_prefix('~')) {
            self.add_clobber(&mut statement, name)?;
        }
        let numbered = constraints.filter(|constraint| !constraint.starts_with('~'));
        statement.count = numbered.clone().count();
        for constraint in numbered {
            statement.positions.push(statement.operands.len());
            statement.ties.push(None);
            let (marks, text) = split_marks(constraint);
            let has = |mark| marks.contains(mark);
            let (codes, first) = (codes(text, alternative), statement.operands.len());
            if has('!') {
                label += 1;
                statement.operands.push(Operand::edge(label));
            } else if has('=') && !has('*') {
                let ty = results.next().ok_or_else(mismatch)?.ty;
                // An output that nothing reads is one more way to write a clobber.
                let is_ignored = self.choose(&codes, ty, ConstraintKind::REGISTER).is_none()
                    && self.choose(&codes, Type::VOID, ConstraintKind::IGNORED).is_some()
                    && !self.is_read(node, ignored.len(), has_effect);
                ignored.push(is_ignored.then_some(ty));
                if is_ignored {
                    statement.operands.push(Operand::immediate(0));
                } else {
                    self.add_output(&mut statement, &codes, ty, has('&'), None)?;
                }
            } else {
                let (position, parameter) = inputs.next().ok_or_else(mismatch)?;
                let value = match &arguments[parameter.pieces()] {
                    [] => return Err("an empty aggregate cannot be an operand of inline assembly".into()),
                    &[only] => only,
                    members => self.aggregate_operand(&codes, members, signature.pieces_of(parameter), parameter.size),
                };
                let pointee =
                    call.attributes.parameter(position).ty.and_then(|ty| tenon_values::value_type(&self.view, ty));
                // An output that a value is tied to is in a register if it can be.
                let number = statement.positions.len() - 1;
                let names =
                    |other: &str| syntax::codes(other, alternative).iter().any(|code| code.parse() == Ok(number));
                let is_tied = has('=')
                    && assembly.constraints.split(',').filter(|other| !other.starts_with('*')).any(names)
                    && pointee.is_some_and(|ty| self.choose(&codes, ty, ConstraintKind::REGISTER).is_some());
                let shared =
                    statement.memories.iter().find(|memory| codes.iter().any(|code| code.parse() == Ok(memory.0)));
                let is_address = if has('*') { !is_tied } else { codes[..] == ["p"] };
                if let Some(&(_, memory, address, space)) = shared {
                    if !has('*') {
                        let mut access = Access::new(self.ty(value), 1);
                        access.address_space = space;
                        self.store(value, address, access, Flags::NONE);
                    }
                    self.add_memory(&mut statement, memory, if has('*') { value } else { address }, space);
                } else if is_address && let Some(memory) = self.choose(&codes, self.ty(value), ConstraintKind::MEMORY) {
                    statement.properties |= Properties::LOADS | Properties::STORES.when(has('='));
                    statement.memories.extend(has('=').then_some((number, memory, value, parameter.address_space)));
                    self.add_memory(&mut statement, memory, value, parameter.address_space);
                } else if !has('*') {
                    self.add_input(&mut statement, &codes, value)?;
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
        let always = self.target.setting(Setting::ASSEMBLY_CLOBBERS);
        statement.clobbers.extend(always.map(|set| Operand::clobber_set(tenon_abi::RegisterSet(set as u16))));
        let template = str::from_utf8(assembly.text).map_err(|_| "the assembly is not UTF-8")?;
        let template = self.machine.tables.add_text(&renumber(template, &statement.positions)?);
        let operands =
            [&[Operand::text(template).tagged(dialect as u8)], &statement.operands[..], &statement.clobbers].concat();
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
        for (position, ty) in ignored.into_iter().enumerate() {
            if let Some(ty) = ty {
                values.insert(position, self.undefined(ty));
            }
        }
        values.extend(exit_number);
        Ok(self.tuple(&values))
    }

    /// Whether anything may read result number `position` of the call `node`.
    fn is_read(&self, node: Value, position: usize, has_effect: bool) -> bool {
        match self.ty(node) {
            Type::TUPLE => self.uses(Value(node.0 + 1 + position as u32)) != 0,
            _ => self.uses(node) > has_effect.into(),
        }
    }

    /// The first of the alternatives, as in `r|m`, that every operand can meet; or the very first if there is none.
    fn alternative(
        &mut self,
        call: &ir::Call<'_>,
        constraints: &str,
        signature: Signature<'_>,
        arguments: &[Value],
    ) -> usize {
        let count = constraints.split(',').map(|constraint| constraint.split('|').count()).max().unwrap_or(1);
        let is_met = |&alternative: &usize| {
            let mut results = signature.pieces_of(&signature.result).iter();
            let mut inputs = signature.parameters.iter().enumerate();
            let numbered = constraints.split(',').filter(|constraint| !constraint.starts_with(['~', '!']));
            numbered.map(split_marks).all(|(marks, text)| {
                let (codes, is_indirect) = (codes(text, alternative), marks.contains('*'));
                let has_register = |editor: &mut Self, ty: Option<Type>| {
                    ty.is_some_and(|ty| editor.choose(&codes, ty, ConstraintKind::REGISTER).is_some())
                };
                if marks.contains('=') && !is_indirect {
                    return has_register(self, results.next().map(|piece| piece.ty));
                }
                let Some((position, parameter)) = inputs.next() else { return false };
                let value = arguments[parameter.pieces()].first().copied();
                let pointee =
                    call.attributes.parameter(position).ty.and_then(|ty| tenon_values::value_type(&self.view, ty));
                codes.iter().any(|code| code.starts_with(|first: char| first.is_ascii_digit()))
                    || self.choose(&codes, self.pointer_type(0), ConstraintKind::MEMORY).is_some()
                    || has_register(self, if is_indirect { pointee } else { value.map(|value| self.ty(value)) })
                    || value.is_some_and(|value| !is_indirect && self.literal_for(&codes, value).is_some())
            })
        };
        // Each try reads all the constraints, so their number is bounded as it is in GCC.
        if count == 1 { 0 } else { (0..count.min(35)).find(is_met).unwrap_or(0) }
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
}
