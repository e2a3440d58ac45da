//! The order of a draft's entries in their blocks, and what has replaced those that are gone.

use super::{Cursor, Draft, Ends, Link, NONE, Notes, Position, Unrolling};
use crate::ids::Span;
use crate::{BlockId, Instruction, InstructionId, Opcode, Value};

impl Draft<'_> {
    /// A new block, which is empty.
    pub fn add_block(&mut self) -> BlockId {
        self.blocks.push(Ends { first: NONE, last: NONE });
        BlockId::new(self.blocks.len() - 1)
    }

    /// The block of an instruction that has not been removed.
    #[inline]
    pub fn block_of(&self, id: InstructionId) -> BlockId {
        BlockId(self.links[id.index()].block)
    }

    /// Whether the instruction is in no block any more.
    #[inline]
    pub fn is_removed(&self, id: InstructionId) -> bool {
        self.links[id.index()].block == NONE
    }

    /// Whether a block has nothing in it, as one that was deleted has.
    #[inline]
    pub fn is_empty(&self, block: BlockId) -> bool {
        self.blocks[block.index()].last == NONE
    }

    /// The last instruction of a block.
    #[inline]
    pub fn terminator(&self, block: BlockId) -> InstructionId {
        InstructionId(self.blocks[block.index()].last)
    }

    /// The target of each edge out of a block, with repeats.
    #[inline]
    pub fn successors(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        let operands = if self.is_empty(block) { &[] } else { self.operands(self.terminator(block)) };
        operands.iter().filter_map(|operand| operand.as_block())
    }

    /// A walk from the start of a block.
    #[inline]
    pub fn cursor(&self, block: BlockId) -> Cursor {
        Cursor(self.blocks[block.index()].first)
    }

    /// A walk from just behind an instruction.
    #[inline]
    pub fn cursor_after(&self, id: InstructionId) -> Cursor {
        Cursor(self.links[id.index()].next)
    }

    /// The instructions of a block.
    #[inline]
    pub fn instructions(&self, block: BlockId) -> impl Iterator<Item = InstructionId> {
        let mut cursor = self.cursor(block);
        std::iter::from_fn(move || cursor.next(self))
    }

    /// The instructions and the debug records of a block.
    #[inline]
    pub fn entries(&self, block: BlockId) -> impl Iterator<Item = InstructionId> {
        let entry = |id: u32| (id != NONE).then_some(InstructionId(id));
        std::iter::successors(entry(self.blocks[block.index()].first), move |id| entry(self.links[id.index()].next))
    }

    /// The instruction ahead of this one in its block.
    #[inline]
    pub fn previous(&self, id: InstructionId) -> Option<InstructionId> {
        let mut id = self.links[id.index()].previous;
        while self.links.get(id as usize)?.is_record {
            id = self.links[id as usize].previous;
        }
        Some(InstructionId(id))
    }

    /// The phis of a block.
    #[inline]
    pub fn phis(&self, block: BlockId) -> impl Iterator<Item = InstructionId> {
        self.instructions(block).take_while(|&id| self[id].opcode == Opcode::Phi)
    }

    /// The first place in a block where an instruction other than a phi may stand.
    pub fn after_phis(&self, block: BlockId) -> Position {
        let heads =
            self.instructions(block).take_while(|&id| matches!(self[id].opcode, Opcode::Phi | Opcode::LandingPad));
        heads.last().map_or(Position::Start(block), Position::After)
    }

    /// Adds an instruction as it is.
    #[inline]
    pub fn insert(&mut self, position: Position, mut instruction: Instruction, operands: &[Value]) -> InstructionId {
        instruction.operands = Span::push(&mut self.body.code.operands, operands);
        self.push(position, instruction, Notes::NONE, false)
    }

    /// Adds an instruction that takes its place in the source from `origin`.
    #[inline]
    pub fn insert_for(
        &mut self,
        origin: InstructionId,
        position: Position,
        instruction: Instruction,
        operands: &[Value],
    ) -> InstructionId {
        let Instruction { location, offset, .. } = self[origin];
        self.insert(position, Instruction { location, offset, ..instruction }, operands)
    }

    /// Adds a copy of an instruction or a debug record.
    pub fn copy(&mut self, id: InstructionId, position: Position) -> InstructionId {
        let (mut instruction, arena) = (self[id], &mut self.body.code.operands);
        arena.extend_from_within(instruction.operands.range());
        instruction.operands.start = arena.len() as u32 - instruction.operands.len;
        self.push(position, instruction, self.notes[id.index()], self.links[id.index()].is_record)
    }

    /// Makes an instruction another, in the same place of its block and of the source.
    pub fn change(&mut self, id: InstructionId, instruction: Instruction, operands: &[Value]) {
        let Instruction { location, offset, operands: span, .. } = self[id];
        self[id] = Instruction { location, offset, operands: span, ..instruction };
        self.set_operands(id, operands);
        let unrolling = self.hint(id).map_or(Unrolling::Unstated, |hint| hint.unrolling);
        self.notes[id.index()] = Notes::NONE;
        if unrolling != Unrolling::Unstated {
            self.change_hint(id, |hint| hint.unrolling = unrolling);
        }
    }

    #[inline]
    pub(super) fn push(
        &mut self,
        position: Position,
        instruction: Instruction,
        notes: Notes,
        is_record: bool,
    ) -> InstructionId {
        let id = InstructionId::new(self.links.len());
        self.body.code.instructions.push(instruction);
        self.notes.push(notes);
        self.links.push(Link {
            previous: NONE,
            next: NONE,
            block: NONE,
            replacement: id.into(),
            is_record,
            has_room: false,
        });
        self.link(id, position);
        id
    }

    #[inline]
    fn link(&mut self, id: InstructionId, position: Position) {
        let link = |anchor: InstructionId| self.links[anchor.index()];
        let (block, previous, next) = match position {
            Position::Before(anchor) => (link(anchor).block, link(anchor).previous, anchor.0),
            Position::After(anchor) => (link(anchor).block, anchor.0, link(anchor).next),
            Position::Start(block) => (block.0, NONE, self.blocks[block.index()].first),
            Position::End(block) => (block.0, self.blocks[block.index()].last, NONE),
        };
        let own = &mut self.links[id.index()];
        (own.block, own.previous, own.next) = (block, previous, next);
        self.join(block, previous, id.0);
        self.join(block, id.0, next);
    }

    #[inline]
    fn join(&mut self, block: u32, previous: u32, next: u32) {
        let ends = &mut self.blocks[block as usize];
        *self.links.get_mut(previous as usize).map_or(&mut ends.first, |link| &mut link.next) = next;
        *self.links.get_mut(next as usize).map_or(&mut ends.last, |link| &mut link.previous) = previous;
    }

    /// Takes an instruction or a debug record out of its block.
    #[inline]
    pub fn remove(&mut self, id: InstructionId) {
        let Link { block, previous, next, .. } = self.links[id.index()];
        self.links[id.index()].block = NONE;
        self.join(block, previous, next);
    }

    /// Moves an instruction or a debug record.
    pub fn move_to(&mut self, id: InstructionId, position: Position) {
        self.remove(id);
        self.link(id, position);
    }

    /// Moves all that is behind an instruction to the end of another block.
    pub fn move_rest(&mut self, id: InstructionId, to: BlockId) {
        while self.links[id.index()].next != NONE {
            self.move_to(InstructionId(self.links[id.index()].next), Position::End(to));
        }
    }

    /// Moves all of a block to a place in another.
    pub fn move_block(&mut self, from: BlockId, mut position: Position) {
        while !self.is_empty(from) {
            let id = InstructionId(self.blocks[from.index()].first);
            self.move_to(id, position);
            position = Position::After(id);
        }
    }

    /// Removes all that is behind an instruction.
    pub fn remove_rest(&mut self, id: InstructionId) {
        while self.links[id.index()].next != NONE {
            self.remove(InstructionId(self.links[id.index()].next));
        }
    }

    /// Removes all of a block.
    pub fn clear_block(&mut self, block: BlockId) {
        while !self.is_empty(block) {
            self.remove(self.terminator(block));
        }
    }

    /// Has the users of an instruction use `value`.
    #[inline]
    pub fn forward(&mut self, id: InstructionId, value: Value) {
        self.links[id.index()].replacement = self.resolve(value);
    }

    /// Removes an instruction, whose users are to use `value`.
    #[inline]
    pub fn replace(&mut self, id: InstructionId, value: Value) {
        self.forward(id, value);
        self.remove(id);
    }

    /// What has taken the place of a value, or else the value.
    #[inline]
    pub fn resolve(&mut self, value: Value) -> Value {
        match value.as_instruction() {
            Some(id) if self.links[id.index()].replacement != value => follow(&mut self.links, id),
            _ => value,
        }
    }

    /// Resolves all operands of an instruction.
    #[inline]
    pub fn resolve_operands(&mut self, id: InstructionId) {
        self.resolve_operands_and(id, drop);
    }

    /// The same, and tells `note` of each that is an instruction.
    #[inline]
    pub fn resolve_operands_and(&mut self, id: InstructionId, mut note: impl FnMut(InstructionId)) {
        let Self { body, links, .. } = self;
        for operand in &mut body.code.operands[body.code.instructions[id.index()].operands.range()] {
            let Some(used) = operand.as_instruction() else { continue };
            if links[used.index()].replacement == *operand {
                note(used);
            } else {
                *operand = follow(links, used);
                operand.as_instruction().into_iter().for_each(&mut note);
            }
        }
    }
}

/// The end of a chain of replacements. Each step halves the path for the next time.
fn follow(links: &mut [Link], mut id: InstructionId) -> Value {
    loop {
        let value = links[id.index()].replacement;
        match value.as_instruction() {
            Some(next) if links[next.index()].replacement != value => {
                links[id.index()].replacement = links[next.index()].replacement;
                id = next;
            }
            _ => return value,
        }
    }
}
