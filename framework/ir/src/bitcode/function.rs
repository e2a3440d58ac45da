//! A function block: its nested blocks, its debug locations, and the numbering of its values.
//!
//! Values are numbered in one sequence: the module's, the parameters, the function's constants, and each instruction
//! that has a result. An instruction names an operand by how far back it is.

use rustc_hash::FxHashMap;

use super::metadata::{MetadataScratch, Numbers};
use super::stream::{Entry, Extent, Fields, Record};
use super::{Numbering, block, check_room, constants, debug_records, missing};
use crate::builder::Builder;
use crate::error::{bail, ensure};
use crate::global::BodySource;
use crate::ids::Span;
use crate::pool::Interner;
use crate::{
    BlockId, Body, GlobalId, InstructionId, Location, LocationId, MetadataId, Module, Result, TypeId, Value, limits,
};

const DECLARE_BLOCKS: u64 = 1;
const LOCATION_AGAIN: u64 = 33;
const LOCATION: u64 = 35;
const OPERAND_BUNDLE: u64 = 55;
const BLOCK_ADDRESS_USERS: u64 = 60;

/// Scratch memory.
#[derive(Default)]
pub(crate) struct Locals {
    /// Where the words of each expression that a debug record has named are.
    pub(super) expressions: FxHashMap<MetadataId, Span>,
    values: Vec<Value>,
    /// The value number that each forward reference stands for.
    forward_numbers: Vec<u32>,
    /// The numbers of the instruction records that made no instruction, in ascending order.
    dropped: Vec<u32>,
    record: Record,
}

impl Locals {
    pub(crate) fn clear(&mut self) {
        if !self.expressions.is_empty() {
            self.expressions = FxHashMap::default();
        }
        self.values.clear();
        self.forward_numbers.clear();
        self.dropped.clear();
    }

    #[inline]
    pub(super) fn value(&self, numbering: &Numbering, number: u64) -> Option<Value> {
        let shared = &numbering.values;
        shared.get(number as usize).or_else(|| self.values.get(number as usize - shared.len())).copied()
    }
}

pub(super) struct Reader<'a> {
    pub module: &'a Module<'a>,
    pub numbering: &'a Numbering,
    pub builder: Builder<'a>,
    pub locals: &'a mut Locals,
    /// The byte offset of the record being read.
    pub offset: usize,
    /// The operand bundles of the next call: the tag of each, and its first value if that is defined already.
    pub bundles: Vec<(u64, Option<Value>)>,
    pub numbers: Numbers,
    pub metadata: MetadataScratch<'a>,
    block_count: u64,
    location: Option<LocationId>,
}

pub(crate) fn read_body(module: &Module<'_>, numbering: &Numbering, index: u32, body: &mut Body) -> Result<()> {
    let locals = &mut body.bitcode;
    locals.values.extend((0..body.code.parameters.len() as u32).map(Value::argument));
    let mut record = std::mem::take(&mut locals.record);
    let interner = Interner { shared: &module.pool, local: &mut body.pool, layout: &module.layout };
    let builder = Builder { interner, code: &mut body.code, globals: &module.globals };
    let extent = numbering.bodies[index as usize];
    let (numbers, (metadata, bundles)) = (numbering.metadata.numbers(Some(extent)), Default::default());
    let mut reader = Reader {
        module,
        numbering,
        builder,
        locals,
        offset: 0,
        bundles,
        numbers,
        metadata,
        block_count: 0,
        location: None,
    };
    let result = reader.read(extent, &mut record);
    body.bitcode.record = record;
    result
}

impl Reader<'_> {
    fn read(&mut self, extent: Extent, record: &mut Record) -> Result<()> {
        let mut cursor = self.numbering.block_info.enter(self.module.source, extent);
        loop {
            match cursor.next(record)? {
                Entry::Record => self.record(record).map_err(|error| record.blame("function", error))?,
                Entry::Block(extent) => self.nested_block(extent, record)?,
                Entry::End => return self.finish().map_err(|error| error.at(record.offset())),
            }
        }
    }

    fn finish(&mut self) -> Result<()> {
        let code = &mut *self.builder.code;
        let is_closed = code.block_ends.last().is_some_and(|&end| end as usize == code.instructions.len());
        ensure!(is_closed, "the last block does not end in a terminator");
        let found = code.block_ends.len() as u64;
        ensure!(found == self.block_count, "the body declares {} blocks, but has {found}", self.block_count);
        code.attachments.sort_by_key(|entry| entry.0);
        code.address_taken.sort_unstable();
        code.address_taken.dedup();
        for (forward, &number) in self.locals.forward_numbers.iter().enumerate() {
            if let Some(value) = self.locals.value(self.numbering, number.into()) {
                self.builder.resolve(forward, value)?;
            }
        }
        self.resolve_debug_operands();
        self.builder.finish()
    }

    #[inline]
    fn record(&mut self, record: &Record) -> Result<()> {
        let mut fields = record.fields();
        match record.code {
            DECLARE_BLOCKS => {
                ensure!(self.block_count == 0, "the blocks are declared twice");
                self.block_count = fields.required()?;
                check_room(self.block_count as usize, "blocks")?;
            }
            LOCATION | LOCATION_AGAIN => {
                let code = &mut *self.builder.code;
                if let Some(&[line, column, scope, inlined_at]) = record.operands.first_chunk() {
                    let inlined_at = self.numbers.optional(inlined_at).map(|id| LocationId(id.0));
                    self.location = self.numbers.optional(scope).map(|scope| {
                        code.debug.add_location(Location {
                            line: line as u32,
                            column: column as u32,
                            scope,
                            inlined_at,
                        })
                    });
                }
                let count = code.instructions.len() + self.locals.dropped.len();
                let is_dropped = self.locals.dropped.last().is_some_and(|&last| last as usize + 1 == count);
                match (is_dropped, code.instructions.last_mut(), code.debug.records.last_mut()) {
                    (false, Some(instruction), _) => instruction.location = self.location,
                    (true, _, Some(call)) => call.location = self.location,
                    _ => {}
                }
            }
            OPERAND_BUNDLE => {
                let tag = fields.required()?;
                let first =
                    fields.0.first().and_then(|&back| self.locals.value(self.numbering, self.number(back).into()));
                self.bundles.push((tag, first));
            }
            BLOCK_ADDRESS_USERS => self.find_block_addresses(fields.0)?,
            debug_records::FIRST..=debug_records::LAST => self.debug_record(record.code, fields.0),
            code => {
                self.offset = record.offset();
                let id = self.instruction(code, fields)?;
                let code = &self.builder.code;
                let count = code.instructions.len() + self.locals.dropped.len();
                match id {
                    Some(id) if code.instructions[id.index()].ty != TypeId::VOID => self.locals.values.push(id.into()),
                    Some(_) => {}
                    None => self.locals.dropped.push(count as u32),
                }
                let limit = limits::RECORD_OPERANDS;
                ensure!(code.operands.len() <= limit, "the function has more than the limit of {limit} operands");
                check_room(count + usize::from(id.is_none()), "instructions")?;
            }
        }
        Ok(())
    }

    fn nested_block(&mut self, extent: Extent, record: &mut Record) -> Result<()> {
        match extent.id {
            block::CONSTANTS => {
                let mut block_addresses = Vec::new();
                let (interner, values) = (&mut self.builder.interner, &mut self.locals.values);
                constants::Reader {
                    numbering: self.numbering,
                    interner,
                    values,
                    block_addresses: &mut block_addresses,
                }
                .read(self.module.source, extent, record)?;
                block_addresses.into_iter().try_for_each(|(function, block)| self.take_address(function, block))
            }
            block::ATTACHMENTS => {
                let info = &self.numbering.block_info;
                info.records(self.module.source, extent, "attachment", record, |record| self.attach(&record.operands))
            }
            _ => Ok(()),
        }
    }

    /// The instruction that the instruction record with this number made, if any.
    #[inline]
    fn numbered_instruction(&self, number: u64) -> Result<Option<InstructionId>> {
        let dropped = &self.locals.dropped;
        if number >= (self.builder.code.instructions.len() + dropped.len()) as u64 {
            return Err(missing("instruction", number));
        }
        Ok(dropped.binary_search(&(number as u32)).err().map(|before| InstructionId::new(number as usize - before)))
    }

    /// A record has pairs of a kind and a node, after the number of an instruction unless they are the function's.
    fn attach(&mut self, operands: &[u64]) -> Result<()> {
        let (subject, pairs) = operands.as_rchunks();
        let instruction = subject.first().map(|&number| self.numbered_instruction(number)).transpose()?;
        for &[kind, node] in pairs.iter().filter(|pair| self.numbering.attachment_bits >> (pair[0] % 64) & 1 != 0) {
            match (self.numbering.attachment_kinds.iter().find(|entry| entry.0 == kind), instruction) {
                (Some(&(_, kind)), Some(Some(id))) => self.builder.attach(id, kind, self.numbers.id(node)),
                (Some(&(_, kind)), None) => self.builder.attach_to_global(kind, self.numbers.id(node)),
                _ => {}
            }
        }
        Ok(())
    }

    fn body_of(&self, function: GlobalId) -> Result<Extent> {
        match self.module.global(function).function().and_then(|function| function.body) {
            Some(BodySource::Bitcode(index)) => Ok(self.numbering.bodies[index as usize]),
            _ => bail!("a blockaddress involves {}, which has no body", self.module.global(function).display_name()),
        }
    }

    /// Notes a `blockaddress` of this function, or checks one of another.
    fn take_address(&mut self, function: GlobalId, block: BlockId) -> Result<()> {
        if function == self.builder.code.function {
            self.builder.code.address_taken.push(block);
            return Ok(());
        }
        let mut first = Record::default();
        self.numbering.block_info.enter(self.module.source, self.body_of(function)?).next(&mut first)?;
        let exists = first.code == DECLARE_BLOCKS && (1..first.fields().optional()).contains(&block.0.into());
        ensure!(exists, "a blockaddress names no block of {}", self.module.global(function).display_name());
        Ok(())
    }

    /// Looks through the constants of other functions that use the addresses of this one's blocks.
    fn find_block_addresses(&mut self, users: &[u64]) -> Result<()> {
        let (info, source, code) = (&self.numbering.block_info, self.module.source, &self.builder.code);
        let (mut record, mut blocks) = (Record::default(), Vec::new());
        for user in users.iter().collect::<std::collections::BTreeSet<_>>() {
            super::entry(self.module.globals(), *user, "function")?;
            let mut cursor = info.enter(source, self.body_of(GlobalId(*user as u32))?);
            // The constants come right after the count of blocks.
            cursor.next(&mut record)?;
            if let Entry::Block(extent @ Extent { id: block::CONSTANTS, .. }) = cursor.next(&mut record)? {
                info.records(source, extent, "constant", &mut record, |record| {
                    if let (constants::BLOCK_ADDRESS, &[_, function, block]) = (record.code, &record.operands[..]) {
                        blocks.extend((function == code.function.0.into()).then_some(BlockId(block as u32)));
                    }
                    Ok(())
                })?;
            }
        }
        self.builder.code.address_taken.append(&mut blocks);
        Ok(())
    }

    /// The number of the value that is `distance` before the instruction being read.
    #[inline]
    pub fn number(&self, distance: u64) -> u32 {
        ((self.numbering.values.len() + self.locals.values.len()) as u32).wrapping_sub(distance as u32)
    }

    /// The value with a number. `ty` gives its type, and is asked only if the value is defined later.
    #[inline(always)]
    pub fn numbered(&mut self, number: u32, ty: impl FnOnce(&Self) -> Result<TypeId>) -> Result<Value> {
        match self.locals.value(self.numbering, number.into()) {
            Some(value) => Ok(value),
            None => ty(self).map(|ty| self.forward(number, ty)),
        }
    }

    #[inline(never)]
    fn forward(&mut self, number: u32, ty: TypeId) -> Value {
        self.locals.forward_numbers.push(number);
        self.builder.forward(ty, self.offset)
    }

    /// Reads a value whose type is known.
    #[inline]
    pub fn value(&mut self, fields: &mut Fields<'_>, ty: TypeId) -> Result<Value> {
        self.numbered(self.number(fields.required()?), |_| Ok(ty))
    }

    /// Reads a value, and after it its type if it is defined later.
    #[inline(always)]
    pub fn typed_value(&mut self, fields: &mut Fields<'_>) -> Result<Value> {
        self.numbered(self.number(fields.required()?), |reader| reader.numbering.ty(fields.required()?))
    }

    #[inline]
    pub fn block(&self, number: u64) -> Result<Value> {
        if number < self.block_count { Ok(BlockId(number as u32).into()) } else { Err(missing("block", number)) }
    }
}
