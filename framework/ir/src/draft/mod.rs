//! A body that is being changed.
//!
//! Instructions keep their ids for as long as a [`Draft`] lives, and each block links its own in order. There are no lists
//! of uses: a replaced instruction forwards to its replacement, and a pass resolves operands as it meets them. A phi has
//! one input for each predecessor, however many edges come from there. Debug records lie in the same lists as the
//! instructions, so they move with their blocks, but only [`Draft::entries`] shows them.

mod constants;
mod import;
mod module;
mod records;
mod saved;

use std::ops::{Deref, Index, IndexMut};

use smallvec::SmallVec;

pub use self::import::Import;
pub use self::records::Record;
pub use self::saved::Saved;
use crate::body::CallRecord;
use crate::ids::Span;
use crate::{
    Attributes, BlockId, Body, Call, CallingConvention, Flags, GlobalId, Instruction, InstructionId, IntPredicate,
    MetadataId, Module, Opcode, Ordering, Range, Tables, TailKind, TypeId, Value, View,
};

const NONE: u32 = u32::MAX;

/// What a loop asks for, on the branch that closes it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unrolling {
    /// Nothing.
    #[default]
    Unstated,
    /// To stay a loop.
    Disabled,
    /// To be unrolled.
    Wanted,
}

/// The decoded attachments of one instruction.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hint {
    /// One weight for each successor, or the two of a `select`; or none.
    pub weights: SmallVec<[u32; 2]>,
    /// The range of the result.
    pub range: Option<Range>,
    /// Whether the result is never null.
    pub is_non_null: bool,
    /// What its loop asks for.
    pub unrolling: Unrolling,
}

/// What an instruction has beyond the record that the readers make.
#[derive(Clone, Copy)]
struct Notes {
    /// Its position among the hints, or `NONE`.
    hint: u32,
    /// Its `!tbaa` node, or `NONE`.
    alias_tag: u32,
}

impl Notes {
    const NONE: Self = Self { hint: NONE, alias_tag: NONE };
}

#[derive(Clone, Copy)]
struct Link {
    previous: u32,
    /// A removed instruction keeps this, so that a cursor which stands on it can go on.
    next: u32,
    /// `NONE` once it is removed.
    block: u32,
    /// Itself, until it is replaced.
    replacement: Value,
    is_record: bool,
    /// Whether its operands have room up to the next power of two.
    has_room: bool,
}

#[derive(Clone, Copy)]
struct Ends {
    first: u32,
    last: u32,
}

/// Where to put an instruction.
#[derive(Clone, Copy, Debug)]
pub enum Position {
    /// Just ahead of this one.
    Before(InstructionId),
    /// Just behind this one.
    After(InstructionId),
    /// First in a block.
    Start(BlockId),
    /// Last in a block.
    End(BlockId),
}

/// A walk along a block that does not borrow it. It misses what is put just behind the instruction that it last gave.
#[derive(Clone, Copy)]
pub struct Cursor(u32);

impl Cursor {
    /// The next instruction.
    #[inline]
    pub fn next(&mut self, draft: &Draft<'_>) -> Option<InstructionId> {
        loop {
            let (id, link) = (self.0, draft.links.get(self.0 as usize)?);
            self.0 = link.next;
            if link.block != NONE && !link.is_record {
                return Some(InstructionId(id));
            }
        }
    }
}

/// A function's body, in a form that is cheap to change.
pub struct Draft<'m> {
    /// The module of the function.
    pub module: &'m Module<'m>,
    /// Its arrays are the arenas. The order of its instructions, and its blocks, mean nothing.
    body: Body,
    links: Vec<Link>,
    notes: Vec<Notes>,
    hints: Vec<Hint>,
    blocks: Vec<Ends>,
    records: Vec<Record>,
}

impl Index<InstructionId> for Draft<'_> {
    type Output = Instruction;

    #[inline]
    fn index(&self, id: InstructionId) -> &Instruction {
        &self.body.code.instructions[id.index()]
    }
}

impl IndexMut<InstructionId> for Draft<'_> {
    #[inline]
    fn index_mut(&mut self, id: InstructionId) -> &mut Instruction {
        &mut self.body.code.instructions[id.index()]
    }
}

impl Instruction {
    /// An instruction that has no more than an opcode and a type.
    #[inline]
    pub fn of(opcode: Opcode, ty: TypeId) -> Self {
        Self { ty, alignment_log2: 0, ..Self::new(opcode, 0) }
    }

    /// An `icmp` of scalars.
    #[inline]
    pub fn comparison(predicate: IntPredicate) -> Self {
        Self { variant: predicate as u8, ..Self::of(Opcode::ICmp, TypeId::I1) }
    }

    /// The same with these flags.
    #[inline]
    pub fn with_flags(self, flags: Flags) -> Self {
        Self { flags, ..self }
    }

    /// The same access or `alloca`, aligned to a power of two.
    #[inline]
    pub fn with_alignment(self, bytes: u64) -> Self {
        Self { alignment_log2: bytes.trailing_zeros() as u8, ..self }
    }

    /// The same `alloca` or `getelementptr`, of this type.
    #[inline]
    pub fn with_element(self, ty: TypeId) -> Self {
        Self { extra: ty.0, ..self }
    }

    /// The type that an `alloca` allocates, or a `getelementptr` indexes.
    #[inline]
    pub fn element(&self) -> TypeId {
        TypeId(self.extra)
    }

    /// The alignment of an access or an `alloca`, in bytes.
    #[inline]
    pub fn alignment(&self) -> u64 {
        1 << self.alignment_log2
    }

    /// The predicate of an `icmp`.
    #[inline]
    pub fn predicate(&self) -> IntPredicate {
        IntPredicate::ALL[usize::from(self.variant)]
    }

    /// Changes the predicate of an `icmp`.
    #[inline]
    pub fn set_predicate(&mut self, predicate: IntPredicate) {
        self.variant = predicate as u8;
        self.flags -= Flags::SAME_SIGN;
    }

    /// The number of the predicate of a comparison, or of the like.
    #[inline]
    pub fn variant(&self) -> u8 {
        self.variant
    }

    /// Makes an `fcmp` give the opposite answer.
    pub fn invert_float_predicate(&mut self) {
        self.variant ^= 15;
    }

    /// The marker of a call.
    #[inline]
    pub fn tail(&self) -> TailKind {
        TailKind::ALL[usize::from(self.variant)]
    }

    /// Changes the marker of a call.
    #[inline]
    pub fn set_tail(&mut self, kind: TailKind) {
        self.variant = kind as u8;
    }

    /// Whether an access is neither volatile nor atomic.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.ordering == Ordering::NotAtomic && !self.flags.contains(Flags::VOLATILE)
    }
}

impl<'m> Draft<'m> {
    /// An empty draft. Reuse it: it keeps its memory.
    pub fn new(module: &'m Module<'m>) -> Self {
        let (body, links, notes, hints, blocks, records) = Default::default();
        Self { module, body, links, notes, hints, blocks, records }
    }

    /// The view of its instructions. What the view says of blocks, hints and debug records is not to be trusted.
    #[inline]
    pub fn view(&self) -> View<'_> {
        self.body.view(self.module)
    }

    /// Its types and constants.
    #[inline]
    pub fn tables(&self) -> Tables<'_> {
        *self.view().deref()
    }

    /// The function that this is the body of.
    #[inline]
    pub fn function(&self) -> GlobalId {
        self.body.function()
    }

    /// The types of the parameters.
    #[inline]
    pub fn parameters(&self) -> &[TypeId] {
        self.body.parameters()
    }

    /// What the attachments of the function say.
    pub fn marks(&self) -> &crate::Marks {
        self.body.marks()
    }

    /// The type of any value.
    #[inline]
    pub fn type_of(&self, value: Value) -> TypeId {
        self.view().type_of(value)
    }

    /// One more than the largest instruction id.
    #[inline]
    pub fn id_count(&self) -> usize {
        self.links.len()
    }

    /// One more than the largest block id.
    #[inline]
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// Whether a `blockaddress` names the block.
    #[inline]
    pub fn is_address_taken(&self, block: BlockId) -> bool {
        self.body.code.address_taken.binary_search(&block).is_ok()
    }

    /// The operands of an instruction, in the order that [`Body::operands`] has.
    #[inline]
    pub fn operands(&self, id: InstructionId) -> &[Value] {
        self.body.operands(id)
    }

    /// The same, to change them.
    #[inline]
    pub fn operands_mut(&mut self, id: InstructionId) -> &mut [Value] {
        let range = self[id].operands.range();
        &mut self.body.code.operands[range]
    }

    /// Gives an instruction other operands.
    pub fn set_operands(&mut self, id: InstructionId, operands: &[Value]) {
        if operands.len() <= self[id].operands.len as usize {
            self.truncate_operands(id, operands.len());
            self.operands_mut(id).copy_from_slice(operands);
        } else {
            self[id].operands = Span::push(&mut self.body.code.operands, operands);
            self.links[id.index()].has_room = false;
        }
    }

    /// Keeps the first operands of an instruction.
    #[inline]
    pub fn truncate_operands(&mut self, id: InstructionId, count: usize) {
        self[id].operands.len = count as u32;
    }

    /// Appends an operand, in amortized constant time.
    pub fn push_operand(&mut self, id: InstructionId, operand: Value) {
        let (mut span, arena) = (self[id].operands, &mut self.body.code.operands);
        if !self.links[id.index()].has_room || span.len.is_power_of_two() {
            let start = arena.len();
            arena.extend_from_within(span.range());
            arena.resize(start + (span.len as usize + 1).next_power_of_two(), operand);
            (span.start, self.links[id.index()].has_room) = (start as u32, true);
        }
        arena[span.range().end] = operand;
        self[id].operands = Span { len: span.len + 1, ..span };
    }

    /// The indices of an `extractvalue` or `insertvalue`.
    pub fn indices(&self, id: InstructionId) -> &[u32] {
        self.body.indices(&self[id])
    }

    /// An `extractvalue` or `insertvalue` with these indices.
    pub fn member_access(&mut self, opcode: Opcode, ty: TypeId, indices: &[u32]) -> Instruction {
        let list = &mut self.body.code.indices;
        let extra = list.len() as u32;
        list.push(indices.len() as u32);
        list.extend_from_slice(indices);
        Instruction { extra, ..Instruction::of(opcode, ty) }
    }

    /// A `call`, `invoke` or `callbr`.
    #[inline]
    pub fn call(&self, id: InstructionId) -> Call<'_> {
        self.view().call(id)
    }

    /// A call of an intrinsic with these operands, the callee first. The first arguments have these alignments.
    pub fn intrinsic_call(&mut self, result: TypeId, operands: &[Value], alignments: &[u64]) -> Instruction {
        let parameters: SmallVec<[_; 4]> = operands[1..].iter().map(|&operand| self.type_of(operand)).collect();
        let signature = crate::FunctionType { result, parameters: &parameters, variadic: false };
        let function_type = self.intern_type(crate::Type::Function(signature));
        let code = &mut self.body.code;
        let start = code.attributes.len();
        if !alignments.is_empty() {
            code.attributes.extend([Attributes::NONE; 2]);
            let aligned = |bytes: &u64| Attributes { alignment_log2: Some(bytes.ilog2() as u8), ..Attributes::NONE };
            code.attributes.extend(alignments.iter().map(aligned));
        }
        code.calls.push(CallRecord {
            function_type,
            calling_convention: CallingConvention::C,
            argument_count: parameters.len() as u32,
            attributes: Span::since(start, &code.attributes),
            bundle: None,
        });
        Instruction { extra: code.calls.len() as u32 - 1, ..Instruction::of(Opcode::Call, result) }
    }

    /// The hint of an instruction.
    #[inline]
    pub fn hint(&self, id: InstructionId) -> Option<&Hint> {
        self.hints.get(self.notes[id.index()].hint as usize)
    }

    /// Changes the hint of an instruction, and of none that was copied from it.
    pub fn change_hint(&mut self, id: InstructionId, change: impl FnOnce(&mut Hint)) {
        let mut hint = self.hint(id).cloned().unwrap_or_default();
        change(&mut hint);
        self.notes[id.index()].hint = if hint == Hint::default() { NONE } else { self.hints.len() as u32 };
        self.hints.extend((hint != Hint::default()).then_some(hint));
    }

    /// The `!tbaa` of an access.
    #[inline]
    pub fn alias_tag(&self, id: InstructionId) -> Option<MetadataId> {
        Some(MetadataId(self.notes[id.index()].alias_tag)).filter(|tag| tag.0 != NONE)
    }

    /// Changes it.
    #[inline]
    pub fn set_alias_tag(&mut self, id: InstructionId, tag: Option<MetadataId>) {
        self.notes[id.index()].alias_tag = tag.map_or(NONE, |tag| tag.0);
    }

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
        let heads = self.instructions(block).take_while(|&id| matches!(self[id].opcode, Opcode::Phi | Opcode::LandingPad));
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
    fn push(&mut self, position: Position, instruction: Instruction, notes: Notes, is_record: bool) -> InstructionId {
        let id = InstructionId::new(self.links.len());
        self.body.code.instructions.push(instruction);
        self.notes.push(notes);
        self.links.push(Link { previous: NONE, next: NONE, block: NONE, replacement: id.into(), is_record, has_room: false });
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
            Some(id) if self.links[id.index()].replacement != value => self.follow(id),
            _ => value,
        }
    }

    /// Each step halves the path for the next time.
    fn follow(&mut self, mut id: InstructionId) -> Value {
        loop {
            let value = self.links[id.index()].replacement;
            match value.as_instruction() {
                Some(next) if self.links[next.index()].replacement != value => {
                    self.links[id.index()].replacement = self.links[next.index()].replacement;
                    id = next;
                }
                _ => return value,
            }
        }
    }

    /// Resolves all operands of an instruction.
    #[inline]
    pub fn resolve_operands(&mut self, id: InstructionId) {
        for position in self[id].operands.range() {
            self.body.code.operands[position] = self.resolve(self.body.code.operands[position]);
        }
    }
}
