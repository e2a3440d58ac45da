//! Turns ordered blocks into one list of final instructions: labels, jumps, expansions and unwind records.

use smallvec::SmallVec;
use tenon_abi::{Block, Instruction, Operand, OperandKind, Properties, Symbol, UnwindRule};

use super::{CallSite, Linearizer};
use crate::{Description, Failure, Function, Hooks, InstructionData, JumpTable, Origin, renew};

/// A block that ends in an indirect jump or a return is repeated in place of a jump to it, up to these sizes. Each
/// copy of an interpreter's dispatch then has a prediction of its own.
const REPEATED_DISPATCH: usize = 8;
const REPEATED_RETURN: usize = 3;

pub(super) type Operands = SmallVec<[Operand; 8]>;

/// What the unwind records so far say.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Recorded {
    NoFrame,
    Frame,
    /// An epilogue has restored the frame address, but the records of some saved registers may still stand.
    Popped,
}

struct Expansion<'h, 'a, H> {
    out: &'h mut Linearizer<'a, H>,
    /// The final instructions of the prologue and the epilogue.
    prologue: Vec<InstructionData>,
    epilogue: Vec<InstructionData>,
    recorded: Recorded,
    labels: Vec<Symbol>,
    /// A copy of the operands that the target is looking at, while it appends to their arena.
    operands: Vec<Operand>,
}

/// Whether the target's `expand` is to see `instruction`.
#[inline]
fn may_expand(description: &Description, instruction: &InstructionData) -> bool {
    let is_move = matches!(instruction.opcode, Instruction::COPY | Instruction::SPILL | Instruction::RELOAD);
    instruction.properties.contains(Properties::PSEUDO)
        || !description.has_final_moves() && (is_move || instruction.kinds.has(OperandKind::SLOT))
}

/// Whether `instruction` needs no look from the target, and names no block.
#[inline]
fn is_final(description: &Description, instruction: &InstructionData) -> bool {
    !may_expand(description, instruction)
        && !instruction.kinds.has(OperandKind::EDGE)
        && !matches!(instruction.opcode, Instruction::PROLOGUE | Instruction::EPILOGUE)
}

/// Makes `instruction` final if it addresses a slot that its row can reach.
#[inline]
fn resolve_slot(function: &mut Function, description: &Description, instruction: &InstructionData) -> Option<()> {
    let reach = Some(description.slot_offsets(instruction.opcode)).filter(|&reach| reach != 0)?;
    let &[offset, slot] = function.operands_of(instruction).last_chunk()?;
    let at = function.anchor_of(slot).filter(|_| offset.kind == OperandKind::IMMEDIATE)?;
    let offset = at.offset.checked_add(offset.value).filter(|offset| offset.unsigned_abs() & !u64::from(reach) == 0)?;
    *function.operands[instruction.operands.range()].last_chunk_mut()? =
        [Operand::immediate(offset), Operand::register(at.base)];
    Some(())
}

impl<H: Hooks> Linearizer<'_, H> {
    pub(super) fn expand(&mut self, order: &[Block]) -> Result<(), Failure> {
        self.call(|emit, host| emit.prologue(host))?;
        let prologue = self.function.code.instructions.drain(..).collect();
        self.call(|emit, host| emit.epilogue(host))?;
        let epilogue = self.function.code.instructions.drain(..).collect();
        let labels = vec![Symbol::NONE; self.function.blocks.len()];
        let count: usize = self.function.blocks.iter().map(|block| block.instructions.len() + 2).sum();
        renew(&mut self.function.code.instructions, count + count / 8 + 32);
        let mut expansion =
            Expansion { out: self, prologue, epilogue, recorded: Recorded::NoFrame, labels, operands: Vec::new() };
        expansion.run(order)
    }
}

impl<H: Hooks> Expansion<'_, '_, H> {
    fn run(&mut self, order: &[Block]) -> Result<(), Failure> {
        let mut starts = Vec::with_capacity(order.len());
        for (position, &block) in order.iter().enumerate() {
            self.out.set_origin(Origin::default());
            let data = *self.out.function.block(block);
            self.record(data.flags.framed);
            if let Some(bytes) = self.out.description.loop_alignment().filter(|_| data.flags.tops_loop) {
                self.out.push(Instruction::ALIGN, &[Operand::immediate(bytes.into())]);
            }
            if data.address != Symbol::NONE {
                self.out.push(Instruction::LABEL, &[Operand::symbol(data.address, 0)]);
            }
            starts.push(self.out.function.code.instructions.len());
            self.out.push(Instruction::NONE, &[Operand::symbol(Symbol::NONE, 0)]);
            if let Some(ban) = self.out.description.unrolling_ban().filter(|_| data.flags.rolled) {
                self.out.push(ban, &[]);
            }
            self.block(block, order.get(position + 1).copied())?;
        }
        if !self.out.function.tables.jump_tables.is_empty() {
            self.fill_jump_tables(order)?;
        }
        let mut pads: Vec<_> = self.out.function.code.call_sites.iter().map(|site| site.pad).collect();
        pads.sort_unstable();
        // Only the blocks that something names get a label.
        for (&block, start) in order.iter().zip(starts).filter(|(block, _)| self.labels[block.index()] != Symbol::NONE)
        {
            let instruction = &mut self.out.function.code.instructions[start];
            instruction.opcode = Instruction::LABEL;
            let label = self.labels[block.index()];
            self.out.function.operands[instruction.operands.start as usize] =
                Operand::symbol(label, pads.binary_search(&label).is_ok().into());
        }
        self.out.function.code.instructions.retain(|instruction| instruction.opcode != Instruction::NONE);
        Ok(())
    }

    /// The table of a block that was dropped stays empty.
    fn fill_jump_tables(&mut self, order: &[Block]) -> Result<(), Failure> {
        let mut is_placed = vec![false; self.labels.len()];
        order.iter().for_each(|block| is_placed[block.index()] = true);
        for JumpTable { block, edges } in self.out.function.tables.jump_tables.clone() {
            let edges = edges.into_iter().filter(|_| is_placed.get(block.index()) == Some(&true));
            let targets = edges.map(|edge| self.edge_label(block, edge)).collect::<Result<_, _>>()?;
            self.out.function.code.jump_tables.push(targets);
        }
        Ok(())
    }

    fn label(&mut self, block: Block) -> Symbol {
        if self.labels[block.index()] == Symbol::NONE {
            self.labels[block.index()] = self.out.function.tables.label();
        }
        self.labels[block.index()]
    }

    fn edge_label(&mut self, block: Block, edge: u32) -> Result<Symbol, Failure> {
        let edge = self
            .out
            .function
            .edges_of(block)
            .get(edge as usize)
            .ok_or_else(|| Failure::plugin("a branch names an edge that is not there"))?;
        Ok(self.label(edge.target))
    }

    fn block(&mut self, block: Block, next: Option<Block>) -> Result<(), Failure> {
        let function = &*self.out.function;
        let (mut range, edges) = (function.block(block).instructions.range(), function.edges_of(block));
        let (first, last) = (edges.first().copied(), edges.last().copied());
        let terminator = function.terminator(block).copied();
        let is_conditional = terminator.is_some_and(|last| last.properties.contains(Properties::CONDITIONAL_BRANCH));
        let is_invoke = terminator.is_none()
            && edges.len() == 2
            && function.instructions_of(block).last().is_some_and(|last| {
                last.properties.contains(Properties::CALL)
                    && function.operands_of(last).iter().all(|operand| operand.kind != OperandKind::EDGE)
            });
        let special = if is_conditional || is_invoke {
            range.next_back().map(|index| function.instructions[index])
        } else {
            None
        };
        for index in range {
            let function = &mut *self.out.function;
            let instruction = function.instructions[index];
            let description = self.out.description;
            if is_final(description, &instruction) || resolve_slot(function, description, &instruction).is_some() {
                function.code.instructions.push(instruction);
                function.code.origin = Some(instruction.origin);
            } else {
                self.instruction(block, instruction)?;
            }
        }
        let (Some(first), Some(last)) = (first, last) else { return Ok(()) };
        match special {
            Some(invoke) if is_invoke => self.invoke(block, invoke, last.target)?,
            Some(branch) => {
                self.out.set_origin(branch.origin);
                let wants_inverse =
                    next == Some(first.target) || (next != Some(last.target) && first.probability < last.probability);
                if !(wants_inverse && self.invert(branch, last.target)?) {
                    self.instruction(block, branch)?;
                    return self.go_to(last.target, next);
                }
            }
            None if terminator.is_some() => return Ok(()),
            None => {}
        }
        self.go_to(first.target, next)
    }

    fn invoke(&mut self, block: Block, call: InstructionData, pad: Block) -> Result<(), Failure> {
        let (start, end) = (self.out.function.tables.label(), self.out.function.tables.label());
        self.out.push(Instruction::LABEL, &[Operand::symbol(start, 0)]);
        self.instruction(block, call)?;
        self.out.push(Instruction::LABEL, &[Operand::symbol(end, 0)]);
        let invoke = self
            .out
            .function
            .input_location(call.origin.location)
            .checked_sub(1)
            .ok_or_else(|| Failure::internal("an invoke has no location"))?;
        let site = CallSite { start, end, pad: self.label(pad), invoke };
        self.out.function.code.call_sites.push(site);
        Ok(())
    }

    fn invert(&mut self, branch: InstructionData, target: Block) -> Result<bool, Failure> {
        let mut operands = Operands::from_slice(self.out.function.operands_of(&branch));
        for operand in operands.iter_mut().filter(|operand| operand.kind == OperandKind::EDGE) {
            *operand = Operand::symbol(self.label(target), 0).tagged(operand.tag);
        }
        self.out.call(|emit, host| emit.invert(host, branch.opcode, operands[..].into()))
    }

    fn go_to(&mut self, target: Block, next: Option<Block>) -> Result<(), Failure> {
        if next == Some(target) {
            return Ok(());
        }
        if self.is_repeated(target) {
            return self.block(target, None);
        }
        let label = self.label(target);
        self.out.call(|emit, host| emit.jump(host, label, false))
    }

    fn is_repeated(&self, block: Block) -> bool {
        let function = &*self.out.function;
        let instructions = function.instructions_of(block);
        let limit = match instructions.last() {
            _ if !self.out.description.allocates() || instructions.len() > REPEATED_DISPATCH => return false,
            Some(last) if last.properties.contains(Properties::RETURN) => REPEATED_RETURN,
            _ if function.jumps_indirectly(block) => REPEATED_DISPATCH,
            _ => return false,
        };
        let size = |instruction: &InstructionData| match instruction.opcode {
            Instruction::EPILOGUE => self.epilogue.len(),
            Instruction::LABEL | Instruction::PROLOGUE => usize::from(u16::MAX),
            _ if function.operands_of(instruction).iter().any(|operand| operand.kind == OperandKind::TEXT) => {
                usize::from(u16::MAX)
            }
            _ => 1,
        };
        instructions.iter().map(size).sum::<usize>() <= limit
    }

    fn instruction(&mut self, block: Block, instruction: InstructionData) -> Result<(), Failure> {
        self.out.set_origin(instruction.origin);
        match instruction.opcode {
            Instruction::PROLOGUE => {
                let own = self.prologue.iter().map(|step| InstructionData { origin: instruction.origin, ..*step });
                self.out.function.code.instructions.extend(own);
                self.recorded = Recorded::Frame;
                return Ok(());
            }
            Instruction::EPILOGUE => {
                self.out.call(|emit, host| emit.epilogue(host))?;
                self.recorded = Recorded::Popped;
                return Ok(());
            }
            _ => {}
        }
        if instruction.kinds.has(OperandKind::EDGE) {
            for index in instruction.operands.range() {
                let operand = self.out.function.operands[index];
                if operand.kind == OperandKind::EDGE {
                    self.out.function.operands[index] =
                        Operand::symbol(self.edge_label(block, operand.id)?, 0).tagged(operand.tag);
                }
            }
        }
        if may_expand(self.out.description, &instruction) {
            self.operands.clear();
            self.out.function.operands_of(&instruction).iter().for_each(|&operand| self.operands.push(operand));
            if self.out.call(|emit, host| emit.expand(host, instruction.opcode, self.operands[..].into()))? {
                return Ok(());
            }
        }
        self.out.function.code.instructions.push(instruction);
        Ok(())
    }

    /// Brings the unwind records in line with a block that is entered with or without the frame.
    #[inline]
    fn record(&mut self, framed: bool) {
        let wanted = if framed { Recorded::Frame } else { Recorded::NoFrame };
        let before = std::mem::replace(&mut self.recorded, wanted);
        if before != wanted {
            self.change_records(before, framed);
        }
    }

    fn change_records(&mut self, before: Recorded, framed: bool) {
        let function = &*self.out.function;
        let records = |code: &[InstructionData]| -> SmallVec<[[Operand; 3]; 16]> {
            let records = code.iter().filter(|instruction| instruction.opcode == Instruction::UNWIND);
            records.filter_map(|record| function.operands_of(record).try_into().ok()).collect()
        };
        let is_address = |record: &[Operand; 3]| record[0].value == UnwindRule::FRAME_ADDRESS.0.into();
        let (mut saves, pops) = (records(&self.prologue), records(&self.epilogue));
        let address = if framed { &saves } else { &pops }.iter().copied().rfind(is_address);
        // After an epilogue, the registers that it named have no record, and the others still have theirs.
        saves.retain(|save| {
            let is_restored = || pops.iter().any(|pop| !is_address(pop) && pop[1] == save[1]);
            !is_address(save) && (before != Recorded::Popped || is_restored() == framed)
        });
        if !framed {
            saves.iter_mut().for_each(|save| save[0].value = UnwindRule::RESTORED.0.into());
        }
        for record in address.filter(|_| framed || before == Recorded::Frame).into_iter().chain(saves) {
            self.out.push(Instruction::UNWIND, &record);
        }
    }
}
