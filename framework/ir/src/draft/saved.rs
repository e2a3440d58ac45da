//! Into a draft and out of it: from the input, to a compact form that other drafts can copy from, and to a [`Body`].

use smallvec::SmallVec;

use super::{ByValue, Draft, Ends, Hint, NONE, Notes, Record, State, Unrolling};
use crate::body::{Attachment, Code};
use crate::debug::DebugCode;
use crate::ids::Span;
use crate::metadata::Hints;
use crate::pool::Pool;
use crate::{
    Attributes, BlockId, Body, GlobalId, Instruction, InstructionId, Metadata, MetadataId, Opcode, Result, Value, View,
    verify,
};

/// A draft at rest: its blocks are contiguous, and nothing dead is left.
#[derive(Clone, Default)]
pub struct Saved {
    pub(super) code: Code,
    pub(super) pool: Pool,
    pub(super) notes: Vec<Notes>,
    pub(super) hints: Vec<Hint>,
    /// Its debug records, each with the position that it has among the instructions.
    pub(super) records: Vec<(InstructionId, Record)>,
}

fn wants_unrolling(view: &View<'_>, node: MetadataId) -> bool {
    let name = |property: &Metadata| match property {
        Metadata::Tuple(elements) => view.metadata((*elements.first()?)?).ok(),
        _ => None,
    };
    view.tuple(node).unwrap_or_default().iter().filter_map(name).any(|name| {
        matches!(name, Metadata::String(name) if matches!(&name[..], b"llvm.loop.unroll.full" | b"llvm.loop.unroll.enable"))
    })
}

impl Draft<'_> {
    /// Becomes the body that the input has for a function.
    pub fn read(&mut self, function: GlobalId) -> Result<()> {
        self.body.code.keeps_promises = true;
        self.module.read_body(function, &mut self.body)?;
        self.link_all();
        self.notes.clear();
        self.notes.resize(self.links.len(), Notes::NONE);
        self.hints.clear();
        for position in 0..self.body.code.hints.len() {
            self.decode_hint(self.body.code.hints[position].instruction);
        }
        for position in 0..self.body.code.attachments.len() {
            match self.body.code.attachments[position] {
                (id, Attachment::AliasTag, node) => self.set_alias_tag(id, Some(node)),
                (id, Attachment::NonNull, _) => self.change_hint(id, |hint| hint.is_non_null = true),
                (id, Attachment::Loop, node) if wants_unrolling(&self.view(), node) => {
                    self.change_hint(id, |hint| hint.unrolling = Unrolling::Wanted);
                }
                (id, ..) => self.decode_hint(id),
            }
        }
        self.body.code.attachments.clear();
        self.body.code.hints.clear();
        self.drop_repeated_inputs();
        self.read_records();
        Ok(())
    }

    fn decode_hint(&mut self, id: InstructionId) {
        let (view, opcode) = (self.view(), self[id].opcode);
        let weights = (!opcode.is_call()).then(|| view.branch_weights(id)).flatten().unwrap_or_default();
        let (range, is_rolled) = (view.range(id), view.is_unrolling_disabled(id));
        self.change_hint(id, |hint| {
            (hint.weights, hint.range) = (weights, range);
            hint.unrolling = if is_rolled { Unrolling::Disabled } else { hint.unrolling };
        });
    }

    /// Links the instructions as the code has them.
    fn link_all(&mut self) {
        self.links.clear();
        self.blocks.clear();
        self.records.clear();
        let mut first = 0;
        for block in 0..self.body.code.block_ends.len() {
            let end = self.body.code.block_ends[block];
            self.link_run(first..end, block as u32);
            self.blocks.push(Ends { first, last: end - 1 });
            first = end;
        }
        self.states.resize(self.body.parameters().len(), self.links.len(), State::empty());
    }

    fn drop_repeated_inputs(&mut self) {
        let mut seen_by = Vec::new();
        for block in (0..self.blocks.len()).map(BlockId::new) {
            let mut cursor = self.cursor(block);
            while let Some(phi) = cursor.next(self).filter(|&id| self[id].opcode == Opcode::Phi) {
                seen_by.resize(self.blocks.len(), NONE);
                self.retain_inputs(phi, |from| std::mem::replace(&mut seen_by[from.index()], phi.0) != phi.0);
            }
        }
    }

    /// Keeps the inputs of a phi that come from the blocks which `keeps` accepts.
    #[inline]
    pub fn retain_inputs(&mut self, phi: InstructionId, mut keeps: impl FnMut(BlockId) -> bool) {
        let (inputs, mut kept) = (self.operands_mut(phi).as_chunks_mut::<2>().0, 0);
        for position in 0..inputs.len() {
            if keeps(BlockId(inputs[position][1].payload())) {
                inputs[kept] = inputs[position];
                kept += 1;
            }
        }
        self.truncate_operands(phi, 2 * kept);
    }

    /// Becomes what was saved. It copies that, since its own arrays have room to grow.
    pub fn restore(&mut self, saved: &Saved) {
        fn refilled<T: Clone>(own: &mut Vec<T>, items: &[T]) -> Vec<T> {
            items.clone_into(own);
            std::mem::take(own)
        }
        let (own, code) = (&mut self.body.code, &saved.code);
        let mut header = code.header();
        header.debug.words = refilled(&mut own.debug.words, &code.debug.words);
        header.debug.locations = refilled(&mut own.debug.locations, &code.debug.locations);
        *own = Code {
            instructions: refilled(&mut own.instructions, &code.instructions),
            operands: refilled(&mut own.operands, &code.operands),
            block_ends: refilled(&mut own.block_ends, &code.block_ends),
            calls: refilled(&mut own.calls, &code.calls),
            attributes: refilled(&mut own.attributes, &code.attributes),
            indices: refilled(&mut own.indices, &code.indices),
            ..header
        };
        self.body.pool = saved.pool.clone();
        self.notes.clone_from(&saved.notes);
        self.hints.clone_from(&saved.hints);
        self.link_all();
        for &(id, record) in &saved.records {
            (self.links[id.index()].is_record, self[id].extra) = (true, self.records.len() as u32);
            self.records.push(record);
        }
    }

    /// The blocks of `order`, in that order but for those whose address is taken, which keep their numbers. A number
    /// that is left over has no block.
    fn place_blocks(&self, order: impl Iterator<Item = BlockId>) -> Vec<Option<BlockId>> {
        let taken = &self.body.code.address_taken;
        let mut placed = vec![None; taken.last().map_or(0, |last| last.index() + 1)];
        let mut free = 0;
        for block in order {
            if self.is_address_taken(block) {
                placed[block.index()] = Some(block);
                continue;
            }
            while self.is_address_taken(BlockId::new(free)) {
                free += 1;
            }
            placed.resize(placed.len().max(free + 1), None);
            placed[free] = Some(block);
            free += 1;
        }
        placed
    }

    /// Saves the blocks of `order`, which are all that can be reached. Their operands have been resolved.
    pub fn save(&self, order: impl Iterator<Item = BlockId>) -> Saved {
        let (own, placed) = (&self.body.code, self.place_blocks(order));
        let (mut block_numbers, mut block_ends) = (vec![NONE; self.blocks.len()], Vec::with_capacity(placed.len()));
        // The entries in order, and what must be added to each to give its new number.
        let (mut ids, mut shifts) = (Vec::with_capacity(self.links.len()), ByValue::new(self, 0_u32));
        // An operand that names what is gone must not pass for another instruction.
        shifts.instructions_mut().iter_mut().zip(0..).for_each(|(shift, id)| *shift = NONE - id);
        let mut operand_count = 0;
        for (number, block) in placed.into_iter().enumerate() {
            if let Some(block) = block {
                block_numbers[block.index()] = number as u32;
                for id in self.entries(block) {
                    *shifts.entry(id) = (ids.len() as u32).wrapping_sub(id.0);
                    operand_count += self[id].operands.len as usize;
                    ids.push(Some(id));
                }
            } else {
                ids.push(None);
            }
            block_ends.push(ids.len() as u32);
        }
        let code = Code {
            instructions: Vec::with_capacity(ids.len()),
            operands: Vec::with_capacity(operand_count),
            calls: Vec::with_capacity(own.calls.len().min(ids.len() / 4)),
            block_ends,
            ..own.header()
        };
        let notes = Vec::with_capacity(ids.len());
        let mut saved = Saved { code, pool: self.body.pool.clone(), notes, ..Saved::default() };
        for id in ids {
            let Some(id) = id else {
                saved.code.instructions.push(Instruction::of(Opcode::Unreachable, crate::TypeId::VOID));
                saved.notes.push(Notes::NONE);
                continue;
            };
            let (mut instruction, code, position) = (self[id], &mut saved.code, saved.notes.len());
            let first = code.operands.len();
            code.operands.extend(self.operands(id).iter().map(|&operand| {
                let block = operand.as_block().map(|block| BlockId(block_numbers[block.index()]).into());
                block.unwrap_or(Value(operand.0.wrapping_add(shifts.get(operand))))
            }));
            instruction.operands = Span::since(first, &code.operands);
            match instruction.opcode {
                _ if let Some(&record) = self.record(id) => saved.records.push((InstructionId::new(position), record)),
                Opcode::Call | Opcode::Invoke | Opcode::CallBr => {
                    code.calls.push(own.calls[instruction.extra as usize]);
                    instruction.extra = code.calls.len() as u32 - 1;
                }
                Opcode::ExtractValue | Opcode::InsertValue => {
                    let list = &own.indices[instruction.extra as usize..][..=self.indices(id).len()];
                    instruction.extra = Span::push(&mut code.indices, list).start;
                }
                _ => {}
            }
            code.instructions.push(instruction);
            let hint = self.hint(id).map_or(NONE, |hint| {
                saved.hints.push(hint.clone());
                saved.hints.len() as u32 - 1
            });
            saved.notes.push(Notes { hint, ..self.notes[id.index()] });
        }
        saved.code.keep_attributes(&own.attributes);
        saved.keep_expressions(&own.debug);
        saved.keep_locations(&own.debug);
        saved
    }
}

impl Code {
    /// All but the instructions and what belongs to them.
    fn header(&self) -> Self {
        Self {
            function: self.function,
            parameters: self.parameters.clone(),
            address_taken: self.address_taken.clone(),
            debug: DebugCode { attachments: self.debug.attachments.clone(), ..DebugCode::default() },
            marks: self.marks.clone(),
            vscale: self.vscale,
            inherits_personality: self.inherits_personality,
            mentions_vscale: self.mentions_vscale,
            ..Self::default()
        }
    }

    /// Takes the attributes that its calls need from `all`. They are much of a body, so calls that have one list there, as
    /// the copies of one call do, have one here.
    fn keep_attributes(&mut self, all: &[Attributes]) {
        // By where a list starts. Lists that are not empty do not overlap.
        let (mut starts, mut lists, mut count) = (vec![NONE; all.len()], Vec::with_capacity(self.calls.len()), 0);
        for list in self.calls.iter_mut().map(|call| &mut call.attributes) {
            if list.len != 0 && starts[list.start as usize] == NONE {
                (starts[list.start as usize], count) = (count, count + list.len);
                lists.push(*list);
            }
            list.start = if list.len == 0 { 0 } else { starts[list.start as usize] };
        }
        self.attributes.reserve_exact(count as usize);
        lists.into_iter().for_each(|list| self.attributes.extend_from_slice(&all[list.range()]));
    }

    /// Gives each phi an input for every edge, where it has one for every predecessor.
    fn repeat_inputs(&mut self) {
        let mut edges: Vec<(u32, u32)> = Vec::new();
        for (block, &end) in self.block_ends.iter().enumerate() {
            let operands = &self.operands[self.instructions[end as usize - 1].operands.range()];
            let mut targets: SmallVec<[_; 4]> = operands.iter().filter_map(|operand| operand.as_block()).collect();
            targets.sort_unstable();
            let repeats = targets.windows(2).filter(|pair| pair[0] == pair[1]);
            edges.extend(repeats.map(|pair| (pair[0].0, block as u32)));
        }
        edges.sort_unstable();
        for repeats in edges.chunk_by(|first, second| first.0 == second.0) {
            let first = self.block_ends[repeats[0].0 as usize - 1] as usize;
            for phi in self.instructions[first..].iter_mut().take_while(|phi| phi.opcode == Opcode::Phi) {
                let start = self.operands.len();
                for input in phi.operands.range().step_by(2) {
                    let from = self.operands[input + 1].payload();
                    let later = &repeats[repeats.partition_point(|edge| edge.1 < from)..];
                    for _ in 0..=later.iter().take_while(|edge| edge.1 == from).count() {
                        self.operands.extend_from_within(input..input + 2);
                    }
                }
                phi.operands = Span::since(start, &self.operands);
            }
        }
    }
}

impl Saved {
    /// How many instructions it has.
    pub fn instruction_count(&self) -> usize {
        self.code.instructions.len()
    }

    /// The same, without its debug records.
    pub fn length(&self) -> usize {
        self.code.instructions.len() - self.records.len()
    }

    /// Whether it is one block, which returns.
    pub fn is_straight(&self) -> bool {
        self.code.block_ends.len() == 1 && self.code.instructions.last().is_some_and(|last| last.opcode == Opcode::Ret)
    }

    /// Makes it a body like one that was read, and verifies that.
    pub fn into_body(mut self, module: &crate::Module<'_>, body: &mut Body) -> Result<()> {
        self.separate_records();
        let Self { mut code, pool, notes, hints, .. } = self;
        code.repeat_inputs();
        let hinted = notes.iter().enumerate().filter_map(|(id, notes)| Some((id, hints.get(notes.hint as usize)?)));
        code.hints.extend(hinted.map(|(id, hint)| Hints {
            instruction: InstructionId::new(id),
            weights: Some(hint.weights.clone()).filter(|weights| !weights.is_empty()),
            range: hint.range,
            unrolling_disabled: hint.unrolling == Unrolling::Disabled,
        }));
        (body.code, body.pool) = (code, pool);
        verify::body(module, body)
    }
}
