//! The module block: everything but the bodies. Its parts are located first, and then read in the order in which they
//! depend on each other, which is not the same in every version's files.

use std::borrow::Cow;
use std::ops::Range;

use super::stream::{BlockInfo, Entry, Extent, Fields, Record, top_level_blocks};
use super::{MAGIC, Numbering, WRAPPER_MAGIC, alignment_log2, attributes, block, bytes, check_room, constants};
use super::{entry, metadata, types};
use crate::builder::AttachmentKind;
use crate::error::{bail, ensure};
use crate::global::BodySource;
use crate::pool::Pool;
use crate::{
    CallingConvention, Comdat, ComdatId, ComdatSelection, Error, Function, Global, GlobalId, GlobalKind, Linkage,
    Module, Result, ThreadLocalModel, UnnamedAddress, Value, Variable, Visibility,
};

const VERSION: u64 = 1;
const TRIPLE: u64 = 2;
const DATA_LAYOUT: u64 = 3;
const ASSEMBLY: u64 = 4;
const SECTION_NAME: u64 = 5;
const VARIABLE: u64 = 7;
const FUNCTION: u64 = 8;
const OLD_ALIAS: u64 = 9;
const COMDAT: u64 = 12;
const ALIAS: u64 = 14;
const SOURCE_FILENAME: u64 = 16;
const IFUNC: u64 = 18;

/// `sanitize_memtag`, among the bits that a variable has for sanitizers.
const MEMORY_TAG: u64 = 4;

/// About the least that a global takes in a file, which bounds the room that a count of records is worth.
const LEAST_GLOBAL_BYTES: usize = 16;

/// The bytes after the magic number, inside the wrapper if there is one.
fn content(source: &[u8]) -> Result<Range<usize>> {
    let mut range = 0..source.len();
    if source.starts_with(WRAPPER_MAGIC) {
        let &[_, _, offset, size, ..] = source.as_chunks().0 else { bail!("the bitcode wrapper is cut short") };
        let [offset, size] = [offset, size].map(|word| u32::from_le_bytes(word) as usize);
        range = offset..offset + size;
    }
    let is_bitcode = range.start % 4 == 0 && source.get(range.clone()).is_some_and(|inner| inner.starts_with(MAGIC));
    ensure!(is_bitcode, "the bitcode wrapper does not point to bitcode; is the file cut short?");
    Ok(range.start + MAGIC.len()..range.end)
}

struct Reader<'a, 'source> {
    module: &'a mut Module<'source>,
    source: &'source [u8],
    numbering: Numbering,
    blocks: Vec<Extent>,
    /// Where the names are, from LLVM 5 on.
    string_table: Option<&'source [u8]>,
    sections: Vec<Vec<u8>>,
    /// The constants that globals refer to, which are read after them.
    references: Vec<(GlobalId, Role, u64)>,
    /// The attributes of functions, by the number of their list and of their parameters.
    attributes: rustc_hash::FxHashMap<(u64, usize), std::sync::Arc<[crate::Attributes]>>,
}

#[derive(Clone, Copy)]
enum Role {
    /// The initializer, aliasee or resolver.
    Definition,
    Prologue,
    Prefix,
    Personality,
}

pub(crate) fn read_module(module: &mut Module<'_>, ignored_attributes: &[String]) -> Result<Numbering> {
    let source = module.source;
    let top = top_level_blocks(source, content(source)?)?;
    let mut modules = top.iter().filter(|extent| extent.id == block::MODULE);
    let extent = *modules.next().ok_or_else(|| Error::new("the bitcode holds no module; is the file cut short?"))?;
    ensure!(modules.next().is_none(), "the bitcode holds more than one module");
    let (no_info, mut record) = (BlockInfo::default(), Record::default());
    // Only the positions of the records are kept, since their operands would take many times the room of the file's.
    let (mut records, mut blocks, mut version) = (Vec::new(), Vec::new(), None);
    let mut cursor = no_info.enter(source, extent);
    loop {
        match cursor.skip_record(|code| matches!(code, FUNCTION | VARIABLE | COMDAT)) {
            Some(position) => records.push(position),
            None => match cursor.next(&mut record)? {
                Entry::End => break,
                Entry::Record if record.code == VERSION && version.is_none() => {
                    version = Some(record.fields().optional());
                    records.push(record.position);
                }
                Entry::Record => records.push(record.position),
                Entry::Block(extent) => blocks.push(extent),
            },
        }
        check_room(records.len(), "globals")?;
    }
    let version = version.unwrap_or(0);
    ensure!(matches!(version, 1 | 2), "the bitcode has format version {version}; only 1 and 2 are supported");
    let mut string_table = None;
    if version == 2 {
        for &extent in top.iter().filter(|extent| extent.id == block::STRING_TABLE) {
            no_info.records(source, extent, "string table", &mut record, |record| {
                string_table = Some(&source[record.blob.clone()]);
                Ok(())
            })?;
        }
        ensure!(string_table.is_some(), "the bitcode has no string table; is the file cut short?");
    }
    let (numbering, sections, references, attributes) = Default::default();
    let mut reader = Reader { module, source, numbering, blocks, string_table, sections, references, attributes };
    reader.types_and_attributes(ignored_attributes)?;
    reader.module.globals.reserve(records.len().min(source.len() / LEAST_GLOBAL_BYTES));
    for position in records {
        cursor.record_at(position, &cursor.abbreviations, &mut record)?;
        reader.record(&record).map_err(|error| record.blame("module", error))?;
    }
    reader.old_names()?;
    reader.constants()?;
    reader.bodies()?;
    reader.metadata()?;
    reader.numbering.bundle_tags = reader.strings(block::BUNDLE_TAGS)?;
    reader.numbering.sync_scopes = reader.strings(block::SYNC_SCOPES)?;
    if reader.numbering.sync_scopes.is_empty() {
        reader.numbering.sync_scopes = vec![b"singlethread".to_vec(), Vec::new()];
    }
    Ok(reader.numbering)
}

fn linkage(number: u64) -> Result<Linkage> {
    Ok(match number {
        0 | 5 | 6 | 15 => Linkage::External,
        2 => Linkage::Appending,
        3 => Linkage::Internal,
        7 => Linkage::ExternWeak,
        8 => Linkage::Common,
        9 | 13 | 14 => Linkage::Private,
        12 => Linkage::AvailableExternally,
        1 | 16 => Linkage::Weak,
        10 | 17 => Linkage::WeakOdr,
        4 | 18 => Linkage::LinkOnce,
        11 | 19 => Linkage::LinkOnceOdr,
        _ => bail!("unknown linkage {number}"),
    })
}

/// The entry of a table that an operand names by one more than its number, or by 0 for none.
fn optional<T: Clone>(table: &[T], operand: u64, what: &str) -> Result<Option<T>> {
    operand.checked_sub(1).map(|number| entry(table, number, what).cloned()).transpose()
}

/// The operands that all kinds of global have, though in different places. One that a kind lacks is 0.
#[derive(Default)]
struct Common {
    address_space: u64,
    linkage: u64,
    alignment: u64,
    section: u64,
    visibility: u64,
    thread_local: u64,
    unnamed_address: u64,
    comdat: u64,
    dso_local: u64,
    partition_length: u64,
}

impl<'source> Reader<'_, 'source> {
    fn find(&self, id: u64) -> Option<Extent> {
        self.blocks.iter().copied().find(|extent| extent.id == id)
    }

    fn types_and_attributes(&mut self, ignored: &[String]) -> Result<()> {
        if let Some(extent) = self.find(block::BLOCK_INFO) {
            self.numbering.block_info = BlockInfo::read(self.source, extent)?;
        }
        let attribute_blocks = self.find(block::ATTRIBUTE_GROUPS).zip(self.find(block::ATTRIBUTE_LISTS));
        let (type_block, empty) = (self.find(block::TYPES), Pool::default());
        let interner = &mut self.module.interner(&empty);
        if let Some(extent) = type_block {
            self.numbering.types = types::read(&self.numbering, self.source, extent, interner)?;
        }
        if let Some(extents) = attribute_blocks {
            self.numbering.attribute_lists =
                attributes::read(&self.numbering, self.source, extents.into(), ignored, interner)?;
        }
        Ok(())
    }

    fn record(&mut self, record: &Record) -> Result<()> {
        let text = || bytes(&record.operands);
        match record.code {
            TRIPLE => self.module.state_triple(&text()),
            DATA_LAYOUT => self.module.state_layout(&text())?,
            ASSEMBLY => self.module.add_assembly(&text()),
            SOURCE_FILENAME => self.module.source_filename = text().into(),
            SECTION_NAME => self.sections.push(text()),
            COMDAT => {
                let mut fields = record.fields();
                let mut name = self.name(&mut fields)?;
                let selection = *entry(ComdatSelection::ALL, fields.required()?.wrapping_sub(1), "selection kind")?;
                if self.string_table.is_none() {
                    name = bytes(fields.counted()?).into();
                }
                self.module.comdats.push(Comdat { name, selection });
            }
            VARIABLE | FUNCTION | ALIAS | IFUNC => self.global(record)?,
            OLD_ALIAS => bail!("aliases from before LLVM 3.8 are not supported"),
            _ => {}
        }
        Ok(())
    }

    /// Takes the name that a record starts with, if the module has a string table.
    fn name(&self, fields: &mut Fields<'_>) -> Result<Cow<'source, [u8]>> {
        let Some(table) = self.string_table else { return Ok(Cow::default()) };
        let (start, length) = (fields.required()? as usize, fields.required()? as usize);
        let name = table.get(start..).and_then(|rest| rest.get(..length));
        name.map(Cow::from).ok_or_else(|| Error::new("a name lies outside the string table"))
    }

    fn global(&mut self, record: &Record) -> Result<()> {
        let id = GlobalId::new(self.module.globals.list.len());
        let mut fields = record.fields();
        let mut global = Global::new(self.name(&mut fields)?, record.offset());
        global.value_type = self.numbering.ty(fields.required()?)?;
        ensure!(fields.0.len() >= 3, "the record has too few operands");
        let at = |index: usize| fields.0.get(index).copied().unwrap_or(0);
        let mut refer =
            |role, operand: u64| self.references.extend(operand.checked_sub(1).map(|number| (id, role, number)));
        let common = match record.code {
            VARIABLE => {
                ensure!(at(0) & 2 != 0, "variables from before LLVM 3.7 are not supported");
                refer(Role::Definition, at(1));
                if at(15) & MEMORY_TAG != 0 {
                    global.marks_mut().is_tagged = true;
                }
                global.kind = GlobalKind::Variable(Variable {
                    initializer: None,
                    is_constant: at(0) & 1 != 0,
                    externally_initialized: at(8) != 0,
                    attributes: self.numbering.attribute_lists.get(at(11))?.first(),
                });
                Common {
                    address_space: at(0) >> 2,
                    linkage: at(2),
                    alignment: at(3),
                    section: at(4),
                    visibility: at(5),
                    thread_local: at(6),
                    unnamed_address: at(7),
                    comdat: at(10),
                    dso_local: at(12),
                    partition_length: at(14),
                }
            }
            FUNCTION => {
                refer(Role::Prologue, at(9));
                refer(Role::Prefix, at(12));
                refer(Role::Personality, at(13));
                let mut function = Function {
                    calling_convention: CallingConvention(at(0) as u32),
                    has_garbage_collector: at(7) != 0,
                    body: (at(1) == 0).then_some(BodySource::Bitcode(0)),
                    ..Function::default()
                };
                let count = self.module.view().function_type(global.value_type).map_or(0, |ty| ty.parameters.len());
                let list = self.numbering.attribute_lists.get(at(3))?;
                let slots = self.attributes.entry((at(3), count)).or_insert_with(|| {
                    let mut slots = Vec::new();
                    list.expand(count, &mut slots);
                    slots.into()
                });
                function.attributes = slots.clone();
                global.kind = GlobalKind::Function(function);
                Common {
                    address_space: at(15),
                    linkage: at(2),
                    alignment: at(4),
                    section: at(5),
                    visibility: at(6),
                    thread_local: 0,
                    unnamed_address: at(8),
                    comdat: at(11),
                    dso_local: at(14),
                    partition_length: at(17),
                }
            }
            code => {
                self.references.push((id, Role::Definition, at(1)));
                let common = Common { address_space: at(0), linkage: at(2), visibility: at(3), ..Common::default() };
                if code == ALIAS {
                    global.kind = GlobalKind::Alias(Value::NONE);
                    Common {
                        thread_local: at(5),
                        unnamed_address: at(6),
                        dso_local: at(7),
                        partition_length: at(9),
                        ..common
                    }
                } else {
                    global.kind = GlobalKind::IFunc(Value::NONE);
                    Common { dso_local: at(4), partition_length: at(6), ..common }
                }
            }
        };
        self.add_global(global, &common)
    }

    fn add_global(&mut self, mut global: Global<'source>, common: &Common) -> Result<()> {
        let pointer = self.module.interner(&Pool::default()).pointer_type(common.address_space)?;
        global.address_space = common.address_space as u32;
        global.linkage = linkage(common.linkage)?;
        global.alignment = alignment_log2(common.alignment)?.map(|log2| 1 << log2);
        global.section = optional(&self.sections, common.section, "section")?.map(Cow::from);
        global.visibility = *entry(Visibility::ALL, common.visibility, "visibility")?;
        global.thread_local = optional(ThreadLocalModel::ALL, common.thread_local, "thread-local model")?;
        global.unnamed_address = *entry(UnnamedAddress::ALL, common.unnamed_address, "kind of unnamed address")?;
        global.dso_local = common.dso_local != 0;
        if common.partition_length != 0 {
            global.marks_mut().has_partition = true;
        }
        if let Some(number) = common.comdat.checked_sub(1) {
            global.comdat = Some(entry(&self.module.comdats, number, "comdat").map(|_| ComdatId(number as u32))?);
        }
        global.complete();
        self.module.pool.global_types.push(pointer);
        self.numbering.values.push(self.module.globals.push(global)?.into());
        Ok(())
    }

    /// Reads the names of a module that has no string table.
    fn old_names(&mut self) -> Result<()> {
        const VALUE: u64 = 1;
        const VALUE_WITH_OFFSET: u64 = 3;
        let Some(extent) = self.find(block::VALUE_NAMES).filter(|_| self.string_table.is_none()) else { return Ok(()) };
        let globals = &mut self.module.globals;
        self.numbering.block_info.records(self.source, extent, "name", &mut Record::default(), |record| {
            let (number, name) = match (record.code, &record.operands[..]) {
                (VALUE, [number, name @ ..]) | (VALUE_WITH_OFFSET, [number, _, name @ ..]) => (*number, name),
                _ => return Ok(()),
            };
            ensure!(entry(&globals.list, number, "global")?.name.is_empty(), "a global has two names");
            let global = &mut globals.list[number as usize];
            global.name = bytes(name).into();
            global.complete();
            globals.register(GlobalId(number as u32))
        })
    }

    fn constants(&mut self) -> Result<()> {
        let (mut values, mut block_addresses, empty) = (Vec::new(), Vec::new(), Pool::default());
        for &extent in self.blocks.iter().filter(|extent| extent.id == block::CONSTANTS) {
            let interner = &mut self.module.interner(&empty);
            let (values, block_addresses) = (&mut values, &mut block_addresses);
            let mut reader = constants::Reader { numbering: &self.numbering, interner, values, block_addresses };
            reader.read(self.source, extent, &mut Record::default())?;
        }
        self.numbering.values.append(&mut values);
        self.module.address_taken = block_addresses;
        for &(id, role, number) in &self.references {
            let global = &mut self.module.globals.list[id.index()];
            let value =
                *entry(&self.numbering.values, number, "constant").map_err(|error| error.at(global.offset as usize))?;
            match (&mut global.kind, role) {
                (GlobalKind::Variable(variable), _) => variable.initializer = Some(value),
                (GlobalKind::Alias(target) | GlobalKind::IFunc(target), _) => *target = value,
                (GlobalKind::Function(function), Role::Prologue) => function.prologue = Some(value),
                (GlobalKind::Function(function), Role::Prefix) => function.prefix = Some(value),
                (GlobalKind::Function(function), _) => function.personality = Some(value),
            }
        }
        Ok(())
    }

    /// Pairs the function blocks with the functions that have a body, which are in the same order.
    fn bodies(&mut self) -> Result<()> {
        self.numbering.bodies = self.blocks.iter().copied().filter(|extent| extent.id == block::FUNCTION).collect();
        let mut count = 0;
        for global in &mut self.module.globals.list {
            if let GlobalKind::Function(Function { body: Some(body), .. }) = &mut global.kind {
                *body = BodySource::Bitcode(count);
                count += 1;
            }
        }
        let found = self.numbering.bodies.len();
        ensure!(found == count as usize, "the module defines {count} functions, but has {found} bodies");
        Ok(())
    }

    fn metadata(&mut self) -> Result<()> {
        const MOST_BLOCKS: usize = 16;
        let mut kinds = Vec::new();
        let (mut name, mut attachments) = (Vec::new(), Vec::new());
        for &extent in self.blocks.iter().filter(|extent| matches!(extent.id, block::METADATA | block::METADATA_KINDS))
        {
            ensure!(self.numbering.metadata.shared.len() < MOST_BLOCKS, "the module has too many blocks of metadata");
            let table = metadata::Table::read(&self.numbering, self.source, extent, |record| {
                match record.code {
                    metadata::NAME => name = bytes(&record.operands),
                    metadata::NAMED_NODE => {
                        let nodes = record.operands.iter().copied().map(metadata::id).collect();
                        self.module.named_metadata.push((std::mem::take(&mut name).into(), nodes));
                    }
                    metadata::GLOBAL_ATTACHMENT => {
                        let Some((&global, pairs)) = record.operands.split_first() else { return Ok(()) };
                        attachments.extend(pairs.as_chunks().0.iter().map(|&[kind, node]| (global, kind, node)));
                    }
                    _ => metadata::add_kind(&mut kinds, record),
                }
                check_room(self.module.named_metadata.len(), "named metadata")
            })?;
            self.numbering.metadata.add_shared(table);
        }
        self.numbering.metadata.expect_bodies(&self.numbering.bodies);
        for (global, kind, node) in attachments {
            let Some(&(_, kind)) = kinds.iter().find(|entry| entry.0 == kind) else { continue };
            entry(self.module.globals(), global, "global")?;
            let (global, node) = (GlobalId(global as u32), metadata::id(node));
            match kind {
                AttachmentKind::Mark(kind) => self.module.undecoded_marks.push((global, kind, node)),
                AttachmentKind::Location => self.module.debug_attachments.push((global, node)),
                _ => {}
            }
        }
        self.numbering.attachment_bits = kinds.iter().fold(0, |bits, kind| bits | 1 << (kind.0 % 64));
        self.numbering.attachment_kinds = kinds;
        Ok(())
    }

    /// Reads a block that has a string in each record.
    fn strings(&self, id: u64) -> Result<Vec<Vec<u8>>> {
        let mut strings = Vec::new();
        if let Some(extent) = self.find(id) {
            self.numbering.block_info.records(self.source, extent, "name", &mut Record::default(), |record| {
                strings.push(bytes(&record.operands));
                check_room(strings.len(), "names")
            })?;
        }
        Ok(strings)
    }
}
