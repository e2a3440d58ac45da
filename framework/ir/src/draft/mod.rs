//! A body that is being changed.
//!
//! Instructions keep their ids for as long as a [`Draft`] lives, and each block links its own in order. There are no lists
//! of uses: a replaced instruction forwards to its replacement, and a pass resolves operands as it meets them. A phi has
//! one input for each predecessor, however many edges come from there. Debug records lie in the same lists as the
//! instructions, so they move with their blocks, but only [`Draft::entries`] shows them.
//!
//! A value counts as *edited* if a pass has made it, has given it other operands, or has put it in the place of another.
//! That is a guide to where a pass may find work, and nothing relies on it to be right.

mod constants;
mod import;
mod links;
mod module;
mod records;
mod saved;
mod shapes;
mod table;

use std::ops::{Deref, Index, IndexMut};

use smallvec::SmallVec;

pub use self::import::Import;
pub use self::records::Record;
pub use self::saved::Saved;
pub use self::table::ByValue;
use crate::body::CallRecord;
use crate::ids::Span;
use crate::{
    AttributeList, Attributes, BlockId, Body, Call, CallingConvention, GlobalId, Instruction, InstructionId,
    MetadataId, Module, Opcode, Range, Tables, TypeId, Value, View,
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

bitflags::bitflags! {
    /// What has happened to a value.
    #[derive(Clone, Copy, Default)]
    struct State: u8 {
        const REPLACED = 1;
        const EDITED = 1 << 1;
    }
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
    states: ByValue<State>,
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

impl<'m> Draft<'m> {
    /// An empty draft. Reuse it: it keeps its memory.
    pub fn new(module: &'m Module<'m>) -> Self {
        let (body, links, notes, hints, blocks, records) = Default::default();
        Self { module, body, links, states: ByValue::default(), notes, hints, blocks, records }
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
        match value.as_instruction() {
            Some(id) => self[id].ty,
            None => self.view().type_of(value),
        }
    }

    /// One more than the largest instruction id.
    #[inline]
    pub fn id_count(&self) -> usize {
        self.links.len()
    }

    /// The instructions that `is_wanted` accepts, in no useful order. That is quicker than a walk if they are few.
    #[inline]
    pub fn search(&self, is_wanted: impl Fn(&Instruction) -> bool) -> impl Iterator<Item = InstructionId> {
        let wanted = self.body.code.instructions.iter().zip(&self.links).enumerate();
        wanted
            .filter(move |(_, (instruction, link))| is_wanted(instruction) && link.block != NONE && !link.is_record)
            .map(|(id, _)| InstructionId::new(id))
    }

    /// Whether a value counts as edited.
    #[inline]
    pub fn is_edited(&self, value: impl Into<Value>) -> bool {
        self.states.get(value).contains(State::EDITED)
    }

    /// Has a value count as edited.
    #[inline]
    pub fn note_edit(&mut self, value: impl Into<Value>) {
        self.states.own_entry(value).into_iter().for_each(|state| *state |= State::EDITED);
    }

    /// Has no value count as edited.
    pub fn forget_edits(&mut self) {
        self.states.all_mut().iter_mut().for_each(|state| *state -= State::EDITED);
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
        self.note_edit(id);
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

    /// The attributes of a call, which are quicker to get than all of it.
    #[inline]
    pub fn call_attributes(&self, id: InstructionId) -> AttributeList<'_> {
        let code = &self.body.code;
        AttributeList(&code.attributes[code.calls[self[id].extra as usize].attributes.range()])
    }

    /// The function type of a call.
    #[inline]
    pub fn call_type(&self, id: InstructionId) -> TypeId {
        self.body.code.calls[self[id].extra as usize].function_type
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
}
