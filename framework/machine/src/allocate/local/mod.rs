//! Allocation block by block, in one pass backwards and with no analysis before it.
//!
//! Going backwards, a value gets a register at its last use and gives it up at its definition. One that is still
//! awaited at the top of a block, or whose register is needed, is reloaded there, and spilled where it is defined. A block
//! that only the one before it leads to goes on with that one's registers. The edges store the arguments of a phi in a
//! slot, which only the top of its block reads, so no edge needs code of its own.
//!
//! It gives up on what is rare or wrong, such as register tuples, and leaves that to the global allocator.
//!
//! Invariants:
//! - A value has a register exactly if the code that is done, which comes later, expects it there.
//! - No two such registers overlap. `blockers` counts how many of them each register overlaps.
//! - All uses of a value are met before its definition, since the blocks are in reverse post-order.

mod constrained;

use tenon_abi::{Block, Instruction, Operand, OperandKind, Properties, Register, RegisterClass, Slot, Symbol, Value};

use crate::description::positions;
use crate::{Description, Function, InstructionData, Kinds, Mask, Origin, Span, renew};

#[derive(Clone, Copy)]
struct ValueState {
    register: Register,
    /// The register that it arrives in.
    hint: Register,
    /// Where it is reloaded from, if it is.
    slot: Slot,
}

#[derive(Clone, Copy)]
struct BlockState {
    /// How many edges lead to it, and the source of the last that passed it arguments.
    arrivals: u32,
    last_source: Block,
    /// The slot of its first phi, which those of the others follow.
    first_slot: Slot,
    /// The length of the code when it was finished.
    top: usize,
}

/// The memory that is reused between functions.
#[derive(Default)]
pub(super) struct Scratch {
    /// The operands as they were selected.
    selected: Vec<Operand>,
    state: State,
}

#[derive(Default)]
struct State {
    values: Vec<ValueState>,
    blocks: Vec<BlockState>,
    /// The new code, backwards.
    code: Vec<InstructionData>,
    /// The values that have registers.
    residents: Vec<Value>,
    /// The copies in front of the current instruction, and what stores its results, in the order that they run.
    before: Vec<InstructionData>,
    after: Vec<InstructionData>,
}

/// Each method gives `None` to give up.
struct Local<'a> {
    function: &'a mut Function,
    description: &'a Description,
    selected: &'a [Operand],
    state: &'a mut State,
    blockers: [u8; Mask::CAPACITY],
    /// The registers that no further input of the current instruction may take, and those that none may be read in.
    held: Mask,
    early: Mask,
    /// The operands of the current instruction, as they were selected.
    current: &'a [Operand],
    origin: Origin,
    /// How many values are reloaded and yet to be defined.
    unspilled: usize,
    /// Whether the code may be worse than the best.
    may_move: bool,
}

/// Allocates `function`, or leaves it as it was and says so. Unless it `may_move` values, it takes only code that then
/// needs no instruction more and no register saved.
pub(super) fn run(function: &mut Function, description: &Description, may_move: bool, scratch: &mut Scratch) -> bool {
    let Scratch { selected, state } = scratch;
    let slots = function.tables.frame.slots.len();
    selected.clone_from(&function.operands);
    let mut local = Local {
        function,
        description,
        selected,
        state,
        blockers: [0; _],
        held: Mask::EMPTY,
        early: Mask::EMPTY,
        current: &[],
        origin: Origin::default(),
        unspilled: 0,
        may_move,
    };
    if local.allocate().is_none() {
        std::mem::swap(&mut function.operands, selected);
        function.tables.frame.slots.truncate(slots);
        return false;
    }
    state.code.reverse();
    std::mem::swap(&mut function.instructions, &mut state.code);
    let end = function.instructions.len();
    let ends = state.blocks[1..].iter().map(|next| end - next.top).chain([end]);
    for ((block, own), next) in function.blocks.iter_mut().zip(&state.blocks).zip(ends) {
        block.instructions = Span::new(end - own.top, next);
    }
    true
}

impl<'a> Local<'a> {
    fn allocate(&mut self) -> Option<()> {
        self.prepare();
        let mut is_continued = false;
        for block in self.function.block_ids().rev() {
            self.block(block, is_continued)?;
            is_continued = self.continues_previous(block);
            if !is_continued {
                self.displace(|_| true)?;
            }
            self.state.blocks[block.index()].top = self.state.code.len();
        }
        (self.unspilled == 0).then_some(())
    }

    fn prepare(&mut self) {
        let State { values, blocks, code, residents, before, after } = &mut *self.state;
        renew(code, self.function.instructions.len() * 5 / 4);
        [before, after].into_iter().for_each(Vec::clear);
        residents.clear();
        values.clear();
        let nowhere = ValueState { register: Register::NONE, hint: Register::NONE, slot: Slot::NONE };
        values.resize(self.function.classes.len(), nowhere);
        blocks.clear();
        let unreached = BlockState { arrivals: 0, last_source: Block::NONE, first_slot: Slot::NONE, top: 0 };
        blocks.resize(self.function.blocks.len(), unreached);
        self.function.edges.iter().for_each(|edge| blocks[edge.target.index()].arrivals += 1);
        if let Some(first) = self.live_ins(Block(0)) {
            for operand in &self.selected[first.operands.range()] {
                self.state.values[operand.id as usize].hint = operand.fixed_register().unwrap_or(Register::NONE);
            }
        }
    }

    fn live_ins(&self, block: Block) -> Option<InstructionData> {
        self.function.instructions_of(block).first().filter(|first| first.opcode == Instruction::LIVE_IN).copied()
    }

    /// Whether the one way to `block` is from the end of the block before it.
    fn continues_previous(&self, block: Block) -> bool {
        let data = self.function.block(block);
        self.state.blocks[block.index()].arrivals == 1
            && block != Block(0)
            && data.parameters.is_empty()
            && data.address == Symbol::NONE
            && self.live_ins(block).is_none()
            && self.function.edges_of(Block(block.0 - 1)).iter().any(|edge| edge.target == block)
    }

    /// If it `is_continued`, the next block starts with what must follow its branch.
    fn block(&mut self, block: Block, is_continued: bool) -> Option<()> {
        let (mut instructions, live_ins) = (self.function.block(block).instructions.range(), self.live_ins(block));
        instructions.start += usize::from(live_ins.is_some());
        self.origin = self.function.instructions_of(block).last().map_or(Origin::default(), |last| last.origin);
        if self.function.ends_in_branch(block) {
            self.branch(block, self.function.instructions[instructions.next_back()?], is_continued)?;
        }
        self.pass_arguments(block)?;
        for index in instructions.rev() {
            let instruction = self.function.instructions[index];
            self.assign_operands(&instruction)?;
            self.push(instruction);
        }
        self.receive_arguments(block)?;
        if let Some(instruction) = live_ins {
            let own = &self.selected[instruction.operands.range()];
            self.displace_values(|value, _| own.iter().all(|operand| operand.id != value.0))?;
            self.assign_operands(&instruction)?;
            self.push(instruction);
        }
        Some(())
    }

    fn branch(&mut self, block: Block, branch: InstructionData, is_continued: bool) -> Option<()> {
        self.assign_operands(&branch)?;
        if !self.state.after.is_empty() {
            // Only the next block gets the results, so no other may need them.
            let others = self.function.edges_of(block).get(1..)?;
            let unwinds = others.iter().all(|edge| self.function.block(edge.target).flags.landing_pad);
            (is_continued && unwinds).then_some(())?;
            self.state.code.extend(self.state.after.drain(..).rev());
        }
        if is_continued {
            self.state.blocks[block.index() + 1].top = self.state.code.len();
        }
        self.push(branch);
        Some(())
    }

    /// The slot of the phi at `position` of `block`.
    fn arrival_slot(&mut self, block: Block, position: u32) -> Operand {
        if self.state.blocks[block.index()].first_slot == Slot::NONE {
            self.state.blocks[block.index()].first_slot = Slot(self.function.tables.frame.slots.len() as u32);
            for index in self.function.block(block).parameters.range() {
                self.add_slot(self.function.value_lists[index]);
            }
        }
        Operand::slot(Slot(self.state.blocks[block.index()].first_slot.0 + position), 0)
    }

    fn pass_arguments(&mut self, block: Block) -> Option<()> {
        for edge in self.function.block(block).edges.range() {
            let crate::Edge { target, arguments, .. } = self.function.edges[edge];
            if arguments.is_empty() {
                continue;
            }
            // Two edges to one block would need the same slots.
            (std::mem::replace(&mut self.state.blocks[target.index()].last_source, block) != block).then_some(())?;
            self.current = &[];
            for (position, index) in (0..).zip(arguments.range()) {
                let (value, slot) = (self.function.value_lists[index], self.arrival_slot(target, position));
                let (register, class) = (self.locate(value)?, self.function.classes[value.index()]);
                (self.description.class(class).spill_size as u64
                    <= self.function.tables.frame.slots[slot.id as usize].size)
                    .then_some(())?;
                let store = self.make(Instruction::SPILL, [Operand::allocated(register, class, false), slot])?;
                self.state.code.push(store);
            }
        }
        Some(())
    }

    fn receive_arguments(&mut self, block: Block) -> Option<()> {
        self.current = &[];
        for (position, index) in (0..).zip(self.function.block(block).parameters.range()) {
            let (phi, slot) = (self.function.value_lists[index], self.arrival_slot(block, position));
            let to = Operand::allocated(self.define(phi)?, self.function.classes[phi.index()], true);
            let load = self.make(Instruction::RELOAD, [to, slot])?;
            self.push(load);
        }
        Some(())
    }

    /// Adds `instruction` with the moves around it.
    #[inline(always)]
    fn push(&mut self, instruction: InstructionData) {
        let State { code, before, after, .. } = &mut *self.state;
        while let Some(step) = after.pop() {
            code.push(step);
        }
        code.push(instruction);
        while let Some(step) = before.pop() {
            code.push(step);
            self.held = Mask::EMPTY;
        }
    }

    #[inline(always)]
    fn assign_operands(&mut self, instruction: &InstructionData) -> Option<()> {
        (self.origin, self.current) = (instruction.origin, &self.selected[instruction.operands.range()]);
        let start = instruction.operands.start as usize;
        if instruction.kinds.intersects(Kinds::CONSTRAINED | Kinds::CLOBBERS | Kinds::of(&[OperandKind::EARLY_DEF]))
            || instruction.properties.intersects(Properties::RETURNS_TWICE | Properties::SUB_REGISTERS)
        {
            self.assign_constrained(instruction)?;
        } else {
            let mut result = Register::NONE;
            for (index, operand) in (start..).zip(self.current) {
                match operand.kind {
                    OperandKind::USE => self.read(index, result)?,
                    OperandKind::DEF => {
                        result = self.define(Value(operand.id))?;
                        self.rewrite(index, result);
                    }
                    _ => {}
                }
            }
        }
        (self.may_move || self.is_ideal(instruction)).then_some(())
    }

    /// Whether an allocated instruction names no callee-saved register, and has its result in place of an input if it
    /// would like to.
    fn is_ideal(&self, instruction: &InstructionData) -> bool {
        let (operands, saved) = (self.function.operands_of(instruction), self.description.callee_saved_aliases());
        let ties = if instruction.opcode == Instruction::COPY {
            2
        } else {
            self.description.freedom(instruction.opcode).soft_ties
        };
        let is_met =
            |position: usize| (operands[position].kind, operands[position].id) == (operands[0].kind, operands[0].id);
        let mut pairs = self.current.iter().zip(operands);
        pairs.all(|(old, new)| old == new || !saved.contains(new.id as usize))
            && (ties == 0 || positions(ties, operands.len()).any(is_met))
    }

    /// The register that an unconstrained definition writes.
    #[inline(always)]
    fn define(&mut self, value: Value) -> Option<Register> {
        let register = match self.release(value) {
            Register::NONE => self.take(self.function.classes[value.index()], |_| true)?,
            expected => expected,
        };
        self.spill(value, register)?;
        Some(register)
    }

    /// Stores a result after the current instruction, if it is ever reloaded.
    #[inline(always)]
    fn spill(&mut self, value: Value, register: Register) -> Option<()> {
        let slot = std::mem::replace(&mut self.state.values[value.index()].slot, Slot::NONE);
        if slot != Slot::NONE {
            let from = Operand::allocated(register, self.function.classes[value.index()], false);
            let store = self.make(Instruction::SPILL, [from, Operand::slot(slot, 0)])?;
            self.state.after.push(store);
            self.unspilled -= 1;
        }
        Some(())
    }

    /// Gives a register to the unconstrained use at `index` of the arena. It would like that of the `result`.
    #[inline(always)]
    fn read(&mut self, index: usize, result: Register) -> Option<()> {
        let operand = self.selected[index];
        let (value, class) = (Value(operand.id), self.class_of(operand));
        let own = self.function.classes[value.index()];
        let (allowed, members) = (&self.description.class(class).members, &self.description.class(own).members);
        let ValueState { mut register, hint, .. } = self.state.values[value.index()];
        if register == Register::NONE && (class == own || allowed.intersects(members)) {
            let suits = |register: Register| allowed.contains(register.index()) && members.contains(register.index());
            register = match [hint, result].into_iter().find(|&liked| suits(liked) && self.is_free(liked)) {
                Some(liked) => liked,
                None => self.take(class, |register| members.contains(register.index()))?,
            };
            self.assign(value, register);
        } else if !allowed.contains(register.index()) || self.early.contains(register.index()) {
            register = self.read_copy(value, class)?;
        }
        self.rewrite(index, register);
        Some(())
    }

    /// A register of `class` that has a copy of `value` for the current instruction alone.
    #[cold]
    fn read_copy(&mut self, value: Value, class: RegisterClass) -> Option<Register> {
        let register = self.take(class, |_| true)?;
        self.held |= self.description.register(register).aliases;
        self.copy_in(value, register).map(|()| register)
    }

    /// Copies `value` to `register` in front of the current instruction. A target may use a reserved register in any other
    /// move, so those are written last.
    fn copy_in(&mut self, value: Value, register: Register) -> Option<()> {
        let from = self.locate(value)?;
        let copy = self.make_copy(value, register, from)?;
        let place = if self.description.is_reserved(register) { self.state.before.len() } else { 0 };
        self.state.before.insert(place, copy);
        Some(())
    }

    /// The register of `value`, which gets one now if it has none.
    fn locate(&mut self, value: Value) -> Option<Register> {
        if self.state.values[value.index()].register == Register::NONE {
            let register = self.take(self.function.classes[value.index()], |_| true)?;
            self.assign(value, register);
        }
        Some(self.state.values[value.index()].register)
    }

    #[inline(always)]
    fn is_free(&self, register: Register) -> bool {
        self.blockers[register.index() % Mask::CAPACITY] == 0 && !self.held.contains(register.index())
    }

    /// A register of `class` that `suits`, and is free or has been made so.
    #[inline(always)]
    fn take(&mut self, class: RegisterClass, suits: impl Fn(Register) -> bool) -> Option<Register> {
        let mut order = self.description.class(class).order.iter().copied();
        order.find(|&register| self.is_free(register) && suits(register)).or_else(|| self.evict(class, &suits))
    }

    #[cold]
    fn evict(&mut self, class: RegisterClass, suits: &dyn Fn(Register) -> bool) -> Option<Register> {
        let inputs = self.current.iter().filter(|operand| operand.is_use());
        let read = inputs.map(|operand| self.state.values[operand.id as usize].register);
        let read = read.filter(|&register| register != Register::NONE).map(Register::index).collect();
        let needed = self.held | self.description.aliases_of(read);
        let mut order = self.description.class(class).order.iter().copied();
        let register = order.rfind(|&register| !needed.contains(register.index()) && suits(register))?;
        let aliases = &self.description.register(register).aliases;
        self.displace(|other| aliases.contains(other.index())).map(|()| register)
    }

    /// Frees the registers that are `lost`, and reloads their values after the current instruction.
    #[inline]
    fn displace(&mut self, is_lost: impl Fn(Register) -> bool) -> Option<()> {
        self.displace_values(|_, register| is_lost(register))
    }

    #[inline]
    fn displace_values(&mut self, is_lost: impl Fn(Value, Register) -> bool) -> Option<()> {
        for position in (0..self.state.residents.len()).rev() {
            let value = self.state.residents[position];
            if is_lost(value, self.state.values[value.index()].register) {
                let register = self.release(value);
                self.reload(value, register)?;
            }
        }
        Some(())
    }

    fn reload(&mut self, value: Value, register: Register) -> Option<()> {
        if self.state.values[value.index()].slot == Slot::NONE {
            self.state.values[value.index()].slot = self.add_slot(value);
            self.unspilled += 1;
        }
        let to = Operand::allocated(register, self.function.classes[value.index()], true);
        let load = self.make(Instruction::RELOAD, [to, Operand::slot(self.state.values[value.index()].slot, 0)])?;
        self.state.code.push(load);
        Some(())
    }

    fn add_slot(&mut self, value: Value) -> Slot {
        let class = self.description.class(self.function.classes[value.index()]);
        self.function.tables.frame.add_local(class.spill_size.into(), class.spill_alignment.into())
    }

    #[inline(always)]
    fn assign(&mut self, value: Value, register: Register) {
        self.state.values[value.index()].register = register;
        self.state.residents.push(value);
        self.count_blockers(register, 1);
    }

    /// Takes its register from `value`, and gives that or `NONE`.
    #[inline(always)]
    fn release(&mut self, value: Value) -> Register {
        let register = std::mem::replace(&mut self.state.values[value.index()].register, Register::NONE);
        if register != Register::NONE {
            let residents = &mut self.state.residents;
            if let Some(position) = residents.iter().rposition(|&resident| resident == value) {
                residents.swap_remove(position);
            }
            self.count_blockers(register, -1);
        }
        register
    }

    #[inline(always)]
    fn count_blockers(&mut self, register: Register, change: i8) {
        let mut count = |blocked: &Register| {
            let count = &mut self.blockers[blocked.index() % Mask::CAPACITY];
            *count = count.wrapping_add_signed(change);
        };
        count(&register);
        self.description.register(register).alias_list.iter().for_each(count);
    }

    #[inline(always)]
    fn class_of(&self, operand: Operand) -> RegisterClass {
        let class = RegisterClass(operand.detail);
        if class == RegisterClass::NONE { self.function.classes[operand.id as usize] } else { class }
    }

    #[inline(always)]
    fn rewrite(&mut self, index: usize, register: Register) {
        let operand = self.selected[index];
        self.function.operands[index] =
            Operand::allocated(register, self.class_of(operand), operand.is_def()).tagged(operand.tag);
    }

    #[inline]
    fn make(&mut self, opcode: Instruction, operands: [Operand; 2]) -> Option<InstructionData> {
        self.may_move.then(|| self.function.make(opcode, &operands, self.origin))
    }

    fn make_copy(&mut self, value: Value, to: Register, from: Register) -> Option<InstructionData> {
        let class = self.function.classes[value.index()];
        self.make(Instruction::COPY, [Operand::allocated(to, class, true), Operand::allocated(from, class, false)])
    }
}
