//! The order of a draft's entries in their blocks, and what has replaced those that are gone.

use super::{ByValue, Cursor, Draft, Ends, Link, NONE, Notes, Position, State, Unrolling};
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
        self.states.grow(1);
        *self.states.entry(id) = State::EDITED;
        self.link(id, position);
        id
    }

    /// The block of a position, and the entries on either side of it.
    #[inline]
    pub(super) fn locate(&self, position: Position) -> (u32, u32, u32) {
        let link = |anchor: InstructionId| self.links[anchor.index()];
        match position {
            Position::Before(anchor) => (link(anchor).block, link(anchor).previous, anchor.0),
            Position::After(anchor) => (link(anchor).block, anchor.0, link(anchor).next),
            Position::Start(block) => (block.0, NONE, self.blocks[block.index()].first),
            Position::End(block) => (block.0, self.blocks[block.index()].last, NONE),
        }
    }

    #[inline]
    fn link(&mut self, id: InstructionId, position: Position) {
        let (block, previous, next) = self.locate(position);
        self.links[id.index()].block = block;
        self.join(block, previous, id.0);
        self.join(block, id.0, next);
    }

    /// Gives the entries of `ids`, which have no links yet, those of a run in `block`. Nothing leads to its ends.
    #[inline]
    pub(super) fn link_run(&mut self, ids: std::ops::Range<u32>, block: u32) {
        let (first, last) = (ids.start as usize, ids.end as usize - 1);
        self.links.extend(ids.map(|id| Link {
            previous: id.wrapping_sub(1),
            next: id + 1,
            block,
            replacement: InstructionId(id).into(),
            is_record: false,
            has_room: false,
        }));
        self.links[first].previous = NONE;
        self.links[last].next = NONE;
    }

    #[inline]
    pub(super) fn join(&mut self, block: u32, previous: u32, next: u32) {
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

    /// Takes the entries from `first` on out of `block`, and says that they are in `to`. They keep their order.
    fn detach(&mut self, block: u32, first: u32, to: u32) {
        let Some(&Link { previous, .. }) = self.links.get(first as usize) else { return };
        self.join(block, previous, NONE);
        let mut next = first;
        while let Some(link) = self.links.get_mut(next as usize) {
            (link.block, next) = (to, link.next);
        }
    }

    /// Moves the entries from `first` on to a place in another block.
    fn move_run(&mut self, from: u32, first: u32, position: Position) {
        if first != NONE {
            let (last, (block, previous, next)) = (self.blocks[from as usize].last, self.locate(position));
            self.detach(from, first, block);
            self.join(block, previous, first);
            self.join(block, last, next);
        }
    }

    /// Moves all that is behind an instruction to the end of another block.
    pub fn move_rest(&mut self, id: InstructionId, to: BlockId) {
        let Link { block, next, .. } = self.links[id.index()];
        self.move_run(block, next, Position::End(to));
    }

    /// Moves all of a block to a place in another.
    pub fn move_block(&mut self, from: BlockId, position: Position) {
        self.move_run(from.0, self.blocks[from.index()].first, position);
    }

    /// Removes all that is behind an instruction.
    pub fn remove_rest(&mut self, id: InstructionId) {
        let Link { block, next, .. } = self.links[id.index()];
        self.detach(block, next, NONE);
    }

    /// Removes all of a block.
    #[inline]
    pub fn clear_block(&mut self, block: BlockId) {
        self.detach(block.0, self.blocks[block.index()].first, NONE);
    }

    /// Has the users of an instruction use `value`.
    #[inline]
    pub fn forward(&mut self, id: InstructionId, value: Value) {
        let value = self.resolve(value);
        self.links[id.index()].replacement = value;
        *self.states.entry(id) |= State::REPLACED;
        self.note_edit(value);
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
        if self.states.get(value).contains(State::REPLACED) {
            follow(&mut self.links, InstructionId(value.0))
        } else {
            value
        }
    }

    /// Resolves all operands of an instruction.
    #[inline]
    pub fn resolve_operands(&mut self, id: InstructionId) {
        self.resolve_operands_and(id, |_, _| ());
    }

    /// The same, and tells `note` of each, and whether it counts as edited.
    #[inline]
    pub fn resolve_operands_and(&mut self, id: InstructionId, mut note: impl FnMut(Value, bool)) {
        let Self { body, links, states, .. } = self;
        for operand in &mut body.code.operands[body.code.instructions[id.index()].operands.range()] {
            let state = states.get(*operand);
            if state.contains(State::REPLACED) {
                *operand = follow(links, InstructionId(operand.0));
                *states.entry(id) |= State::EDITED;
            }
            note(*operand, !state.is_empty());
        }
    }

    /// Makes `table` one that has `mark` for the instructions that were replaced, and zero for all other values.
    pub fn mark_replaced(&self, table: &mut ByValue<u32>, mark: u32) {
        table.convert_from(&self.states, |state| if state.contains(State::REPLACED) { mark } else { 0 });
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
