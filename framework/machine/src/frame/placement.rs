//! The parts of frame layout that all targets share: packing the locals, and choosing where the frame is set up.

use tenon_abi::{Block, Instruction, Operand, OperandKind, Properties, Slot, SlotKind, Symbol};

use crate::{ControlFlow, Description, Function, InstructionData, Kinds, Mask, Origin, Span};

/// A frame is set up late only if that needs no more epilogues on edges than this.
const EDGE_EPILOGUES: usize = 4;

const LARGEST_FRAME: u64 = 1 << 62;

/// What a function's code asks of its frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameUse {
    /// The registers that it names or clobbers, and those that overlap them.
    pub registers: Mask,
    /// It makes a call that is no tail call.
    pub calls: bool,
    /// The size of the block of locals.
    pub locals_size: u64,
    /// The alignment of that block.
    pub locals_alignment: u64,
}

impl Function {
    /// Before allocation: what the frame must provide so far, if the code names all its slots.
    pub(super) fn estimate_frame(&self, description: &Description) -> FrameUse {
        let mut used = self.survey(description, Kinds::CLOBBERS | Kinds::of(&[OperandKind::REGISTER]), |_| {});
        for slot in self.tables.frame.slots.iter().filter(|slot| slot.kind == SlotKind::LOCAL) {
            used.locals_alignment = used.locals_alignment.max(slot.alignment);
            used.locals_size =
                used.locals_size.saturating_add(slot.size.max(1)).saturating_add(slot.alignment.max(1) - 1);
        }
        FrameUse { locals_size: used.locals_size.min(LARGEST_FRAME), ..used }
    }

    /// Finds the calls, and the registers and slots of the instructions that have any of these `kinds` of operand.
    #[inline(always)]
    fn survey(&self, description: &Description, kinds: Kinds, mut note_slot: impl FnMut(usize)) -> FrameUse {
        // The last entry takes the operands that are no registers, which spares a branch that cannot be predicted.
        let (mut is_named, mut clobbered, mut calls) = ([false; Mask::CAPACITY + 1], Mask::EMPTY, false);
        for block in &self.blocks {
            for instruction in &self.instructions[block.instructions.range()] {
                calls |= is_call(instruction);
                if !instruction.kinds.intersects(kinds) {
                    continue;
                }
                let operands = self.operands_of(instruction);
                for operand in operands {
                    let (is_register, own) =
                        (operand.kind == OperandKind::REGISTER, operand.id as usize % Mask::CAPACITY);
                    is_named[std::hint::select_unpredictable(is_register, own, Mask::CAPACITY)] = true;
                    if operand.kind == OperandKind::SLOT {
                        note_slot(operand.id as usize);
                    }
                }
                if instruction.kinds.intersects(Kinds::CLOBBERS) && !instruction.properties.contains(Properties::RETURN)
                {
                    operands.iter().for_each(|&operand| clobbered |= description.clobbers(operand));
                }
            }
        }
        let named = Mask::of_flags(&is_named);
        FrameUse { registers: description.aliases_of(named) | clobbered, calls, locals_size: 0, locals_alignment: 1 }
    }

    /// Gives each local slot that the code names its offset in one block, those first that it names most for their
    /// size, since a small offset is the cheapest. Sums up what the frame must provide.
    pub fn pack_frame(&mut self, description: &Description) -> Result<FrameUse, String> {
        let mut mentions = vec![0u32; self.tables.frame.slots.len()];
        let used = self.survey(description, Kinds::ALL, |slot| mentions[slot] += 1);
        let frame = &mut self.tables.frame;
        let mut ranks = Vec::with_capacity(mentions.len());
        for (slot, (facts, &count)) in (0..).zip(frame.slots.iter().zip(&mentions)) {
            if count != 0 && facts.kind == SlotKind::LOCAL {
                let bytes_per_mention = facts.size.next_multiple_of(8) as f32 / count as f32;
                let layer = frame.guarded.get(&Slot(slot)).map_or(0, |&layer| layer as u64 + 1);
                ranks.push(layer << 61 | u64::from(bytes_per_mention.to_bits() >> 2) << 32 | u64::from(slot));
            }
        }
        ranks.sort_unstable();
        let (mut locals_size, mut locals_alignment) = (0u64, 1);
        for rank in ranks {
            let slot = &mut frame.slots[rank as u32 as usize];
            locals_alignment = locals_alignment.max(slot.alignment);
            let offset = locals_size.checked_next_multiple_of(slot.alignment.max(1));
            let end = offset.and_then(|offset| offset.checked_add(slot.size.max(1))).filter(|&end| end < LARGEST_FRAME);
            locals_size = end.ok_or("the stack frame is too large")?;
            slot.offset = (locals_size - slot.size.max(1)) as i64;
        }
        Ok(FrameUse { locals_size, locals_alignment, ..used })
    }

    /// Puts a `PROLOGUE` where the frame is set up and an `EPILOGUE` at each way out from there, and marks the blocks
    /// that are entered with the frame in place.
    ///
    /// With `frame_registers`, the saved registers and those that address the frame, paths that need none of them, no
    /// slot and no call may get no frame.
    pub fn place_frame(&mut self, description: &Description, flow: &mut ControlFlow, frame_registers: Option<Mask>) {
        let mut start = Block(0);
        if let Some(registers) = frame_registers.filter(|&registers| !self.needs_frame(description, start, registers)) {
            self.analyze_flow(flow);
            let mut needy =
                flow.order().iter().copied().filter(|&block| self.needs_frame(description, block, registers));
            let Some(first) = needy.next() else { return };
            if !flow.is_irreducible() && self.blocks.iter().all(|block| block.address == Symbol::NONE) {
                let meet = |common, block| Some(flow.common_dominator(common, block)).filter(|&met| met != Block(0));
                start = needy.try_fold(first, meet).unwrap_or(Block(0));
            }
            while let Some(id) = flow.loop_of(start) {
                start = flow.dominator(flow.loops()[id.index()].header).unwrap_or(Block(0));
            }
        }
        let mut exits = Vec::new();
        if start != Block(0) {
            for &block in flow.order().iter().filter(|&&block| flow.dominates(start, block)) {
                let leaves = |&edge: &usize| !flow.dominates(start, self.edges[edge].target);
                exits.extend(self.block(block).edges.range().filter(leaves).map(|edge| (block, edge)));
            }
            if exits.len() > EDGE_EPILOGUES || self.block(start).frequency > 0.95 * self.block(Block(0)).frequency {
                start = Block(0);
                exits.clear();
            }
        }
        for block in self.block_ids().filter(|&block| start == Block(0) || flow.dominates(start, block)) {
            self.blocks[block.index()].flags.framed = block != start;
            if self.terminator(block).is_some_and(|last| last.properties.contains(Properties::RETURN)) {
                self.insert(block, self.block(block).instructions.len() - 1, Instruction::EPILOGUE);
            }
        }
        self.insert(start, 0, Instruction::PROLOGUE);
        for (block, edge) in exits {
            let middle = self.split_edge(block, edge, false);
            self.blocks[middle.index()].flags.framed = true;
            self.insert(middle, 0, Instruction::EPILOGUE);
        }
    }

    fn needs_frame(&self, description: &Description, block: Block, registers: Mask) -> bool {
        self.instructions_of(block).iter().any(|instruction| {
            is_call(instruction)
                || instruction.kinds.has(OperandKind::SLOT)
                || self.operands_of(instruction).iter().any(|&operand| match operand.kind {
                    OperandKind::REGISTER => registers.contains(operand.id as usize),
                    _ => is_clobber(&operand) && description.clobbers(operand).intersects(&registers),
                })
        })
    }

    fn insert(&mut self, block: Block, position: usize, opcode: Instruction) {
        let old = self.block(block).instructions.range();
        let origin = self
            .instructions_of(block)
            .get(position)
            .filter(|_| opcode == Instruction::EPILOGUE)
            .map_or(Origin::default(), |next| next.origin);
        let instruction = self.make(opcode, &[], origin);
        // A block can grow only at the end of the list.
        if old.end != self.instructions.len() {
            self.instructions.extend_from_within(old.clone());
        }
        let start = self.instructions.len() - old.len();
        self.instructions.insert(start + position, instruction);
        self.blocks[block.index()].instructions = Span::new(start, self.instructions.len());
    }
}

#[inline]
fn is_clobber(operand: &Operand) -> bool {
    matches!(operand.kind, OperandKind::CLOBBER | OperandKind::EARLY_CLOBBER | OperandKind::CLOBBER_SET)
}

fn is_call(instruction: &InstructionData) -> bool {
    instruction.properties.contains(Properties::CALL) && !instruction.properties.contains(Properties::RETURN)
}
