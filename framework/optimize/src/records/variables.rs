//! The variables that are declared to be in memory, as that memory is cut up, becomes values, or misses stores.

use std::ops::Range;

use gimli::constants as dw;
use rustc_hash::FxHashMap;
use tenon_ir::debug_operation::{DEREF, split, without_fragment};
use tenon_ir::draft::{Position, Record};
use tenon_ir::{BlockId, InstructionId, LocationId, RecordKind, TypeId, Value};

use super::salvage::word;
use super::{Entry, Words, with_fragment};
use crate::alias::Objects;
use crate::function::Function;

/// An object keeps no more declarations than this once it changes.
const MOST_DECLARATIONS: usize = 16;

const CONSTANT: u64 = word(dw::DW_OP_constu);
const OFFSET: u64 = word(dw::DW_OP_plus_uconst);
const SWAP: u64 = word(dw::DW_OP_swap);
const LOAD_FROM_SPACE: u64 = word(dw::DW_OP_xderef);

/// An expression without the address space that a GPU's front end ends it with.
fn without_space(words: &[u64]) -> &[u64] {
    if let [rest @ .., CONSTANT, _, SWAP, LOAD_FROM_SPACE] = words { rest } else { words }
}

/// What a store to each of the variables that are being promoted says, by the variable's number.
#[derive(Default)]
pub(crate) struct Declarations(FxHashMap<u32, Vec<(Record, Option<LocationId>)>>);

impl Declarations {
    #[inline]
    pub fn describes(&self, number: u32) -> bool {
        !self.0.is_empty() && self.0.contains_key(&number)
    }

    /// Says that a variable has this value from `position` on.
    pub fn assign(&self, function: &mut Function<'_>, number: u32, position: Position, value: Value) {
        for &(record, location) in self.0.get(&number).into_iter().flatten() {
            function.add_record(position, record, location, &[value]);
        }
    }
}

impl Function<'_> {
    /// Removes the declarations of variables that are being promoted. `promoted` gives an `alloca`'s number and the type
    /// that it is accessed with.
    pub fn take_declarations(&mut self, promoted: impl Fn(InstructionId) -> Option<(u32, TypeId)>) -> Declarations {
        let mut declarations = Declarations::default();
        for (id, record) in self.records_where(|_, record| record.kind == RecordKind::Declare) {
            self.resolve_operands(id);
            let &[address] = self.operands(id) else { continue };
            let Some((number, ty)) = address.as_instruction().and_then(&promoted) else { continue };
            self.remove(id);
            let Some(words) = self.as_value(&record, address, ty) else { continue };
            let (known, location) = (declarations.0.entry(number).or_default(), self[id].location);
            let is_same = |(other, at): &(Record, _)| {
                (other.variable, *at, self.expression(other)) == (record.variable, location, &words[..])
            };
            if known.len() < MOST_DECLARATIONS && !known.iter().any(is_same) {
                known.push((self.restate(record, RecordKind::Value, &words), location));
            }
        }
        declarations
    }

    /// The expression that says of a value which is stored at `address` what a declaration says of the address.
    fn as_value(&self, record: &Record, address: Value, ty: TypeId) -> Option<Words> {
        let ((words, fragment), tables) = (without_fragment(self.expression(record)), self.tables());
        match without_space(words) {
            _ if ty == TypeId::VOID => None,
            [] => {
                let stored = 8 * tables.store_size(ty);
                let is_whole = tables.allocation_size(ty) >= tenon_values::object_size(&self.view(), address)?;
                match fragment {
                    Some([offset, size]) => (stored <= size).then(|| with_fragment(&[], Some([offset, stored]))),
                    None => Some(with_fragment(&[], (!is_whole).then_some([0, stored]))),
                }
            }
            [DEREF, rest @ ..] if self.is_pointer(ty) => Some(with_fragment(&[rest, &[DEREF]].concat(), fragment)),
            _ => None,
        }
    }

    /// Gives the bytes of an `alloca` of `size` bytes their own declarations, in place of the record `id` that names an
    /// address in it. Each of `parts` has moved to another `alloca`, or stays.
    pub fn split_record(
        &mut self,
        (id, record): Entry,
        (alloca, size): (InstructionId, u64),
        parts: &[(Range<u64>, Option<InstructionId>)],
    ) {
        let ((words, fragment), location) = (without_fragment(self.expression(&record)), self[id].location);
        let start = match without_space(words) {
            _ if record.kind != RecordKind::Declare || self.operands(id) != [alloca.into()] => None,
            [] => Some(0),
            &[OFFSET, start] => fragment.map(|_| start),
            _ => None,
        };
        let [first, bits] = fragment.unwrap_or([0, 8 * size]);
        for (Range { start: from, end: to }, moved) in start.iter().flat_map(|_| parts.iter().cloned()) {
            let Some(skipped) = start.and_then(|start| from.checked_sub(start)) else { continue };
            let own = Some([first.saturating_add(8 * skipped), 8 * (to - from)]);
            let offset = if moved.is_some() || from == 0 { &[][..] } else { &[OFFSET, from] };
            if 8 * (skipped + to - from) <= bits {
                let part = self.restate(
                    record,
                    RecordKind::Declare,
                    &with_fragment(offset, if to - from == size { fragment } else { own }),
                );
                self.add_record(Position::Before(id), part, location, &[moved.unwrap_or(alloca).into()]);
            }
        }
        self.withdraw(id);
    }
}

/// The records that would show the old bytes of an object if a store to it were removed.
pub(crate) struct StaleMemory {
    /// By object, with the last block that has lost a store to it.
    records: FxHashMap<Value, (Vec<Entry>, Option<BlockId>)>,
}

impl StaleMemory {
    pub fn new(function: &Function<'_>, objects: &Objects) -> Self {
        let mut records = FxHashMap::<_, (Vec<_>, _)>::default();
        let reads_memory = |_, record: &Record| {
            record.kind == RecordKind::Declare || split(function.expression(record)).any(|step| step.0 == DEREF)
        };
        for (id, record) in function.records_where(reads_memory) {
            for &operand in function.operands(id) {
                records.entry(objects.object(function, operand)).or_default().0.push((id, record));
            }
        }
        Self { records }
    }

    /// Takes back all that is said of the bytes of an object.
    pub fn withdraw(&mut self, function: &mut Function<'_>, object: Value) {
        for (id, _) in self.records.remove(&object).into_iter().flat_map(|records| records.0) {
            if !function.is_removed(id) {
                function.withdraw(id);
            }
        }
    }

    /// Takes note that `store` is about to go. Unless the object `is_lost` for good, it is right again by the end of the block.
    pub fn note(&mut self, function: &mut Function<'_>, store: InstructionId, object: Value, is_lost: bool) {
        let Some((records, last)) = self.records.get_mut(&object) else { return };
        let (block, is_kept) = (function.block_of(store), !is_lost && records.len() <= MOST_DECLARATIONS);
        let is_first = last.replace(block) != Some(block);
        records.retain(|&(id, record)| {
            let stays = is_kept && record.kind == RecordKind::Declare;
            if stays {
                function.end_value((id, record), Position::Before(store));
                if is_first {
                    let end = function.terminator(block);
                    function.copy(id, Position::Before(end));
                }
            } else if !function.is_removed(id) {
                function.withdraw(id);
            }
            stays
        });
    }
}
