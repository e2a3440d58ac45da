//! The parts of frame layout that all targets share: packing the locals, and choosing where the frame is set up.

use tenon_abi::{Block, Instruction, Operand, OperandKind, Properties, Slot, SlotKind, Symbol};

use crate::{ControlFlow, Description, Function, InstructionData, Mask, Origin, Span};

/// A frame is set up late only if that needs no more epilogues on edges than this.
const EDGE_EPILOGUES: usize = 4;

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
    /// Gives each local slot that the code names its offset in one block, those first that it names most for their
    /// size, since a small offset is the cheapest. Sums up what the frame must provide.
    pub fn pack_frame(&mut self, description: &Description) -> Result<FrameUse, String> {
        let (mut named, mut clobbered, mut calls) = (Mask::EMPTY, Mask::EMPTY, false);
        let mut mentions = vec![0u32; self.tables.frame.slots.len()];
        for block in &self.blocks {
            for instruction in &self.instructions[block.instructions.range()] {
                calls |= is_call(instruction);
                for operand in self.operands_of(instruction) {
                    if operand.kind == OperandKind::REGISTER {
                        named.insert(operand.id as usize);
                    } else if operand.kind == OperandKind::SLOT {
                        mentions[operand.id as usize] += 1;
                    } else if is_clobber(operand) && !instruction.properties.contains(Properties::RETURN) {
                        clobbered |= description.clobbers(*operand);
                    }
                }
            }
        }
        let frame = &mut self.tables.frame;
        let mut slots: Vec<usize> = (0..mentions.len())
            .filter(|&slot| mentions[slot] != 0 && frame.slots[slot].kind == SlotKind::LOCAL)
            .collect();
        slots.sort_unstable_by_key(|&slot| {
            let bytes_per_mention = frame.slots[slot].size.next_multiple_of(8) as f32 / mentions[slot] as f32;
            (frame.guarded.get(&Slot(slot as u32)).copied(), bytes_per_mention.to_bits(), slot)
        });

        let (mut locals_size, mut locals_alignment) = (0u64, 1);
        for slot in slots {
            let slot = &mut frame.slots[slot];
            locals_alignment = locals_alignment.max(slot.alignment);
            let offset = locals_size.checked_next_multiple_of(slot.alignment.max(1));
            let end = offset.and_then(|offset| offset.checked_add(slot.size.max(1))).filter(|&end| end < 1 << 62);
            locals_size = end.ok_or("the stack frame is too large")?;
            slot.offset = (locals_size - slot.size.max(1)) as i64;
        }
        Ok(FrameUse { registers: description.aliases_of(named) | clobbered, calls, locals_size, locals_alignment })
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
                start = needy.fold(first, |common, block| flow.common_dominator(common, block));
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
                || self.operands_of(instruction).iter().any(|&operand| match operand.kind {
                    OperandKind::SLOT => true,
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
