//! The fields of a section of debug information that await addresses. They outnumber all other fixups, and count from few
//! labels. So each label is resolved once, and a field becomes a relocation only as the file is written.

use tenon_abi::RelocationFlags;
use tenon_debug::Field;
use tenon_machine::Failure;

use super::join::{Object, Relocation};
use super::part::{Encoder, Fixup, Key, Place};
use super::symbols::Value;
use crate::sink::Name;

/// Fields in ascending order.
pub(crate) struct Table {
    /// The label that their offsets count from.
    start: Key,
    /// For each number in [`Field::base`], a label and the size of the field.
    bases: Vec<(Key, u8)>,
    fields: Vec<Field>,
}

pub(super) struct ResolvedTable {
    /// For each base, the relocation of a field that has no offset and no addend.
    bases: Vec<Relocation>,
    pub fields: Vec<Field>,
}

impl ResolvedTable {
    #[inline]
    pub fn relocation(&self, field: &Field) -> Relocation {
        let base = self.bases[field.base as usize];
        let addend = base.addend.wrapping_add(field.addend.into());
        Relocation { offset: base.offset + u64::from(field.offset), addend, ..base }
    }
}

impl Encoder<'_> {
    /// A table of `fields` that lie after the label `start`. All labels are such as any part may name.
    pub fn table<'n>(
        &mut self,
        start: Name<'_>,
        bases: impl Iterator<Item = (Name<'n>, u8)>,
        fields: Vec<Field>,
    ) -> Table {
        Table { start: self.key(start), bases: bases.map(|(name, size)| (self.key(name), size)).collect(), fields }
    }
}

impl Object<'_> {
    /// Resolves a table, once its labels are defined. A section has at most one.
    pub(super) fn add_table(&mut self, Table { start, bases, fields }: Table) -> Result<(), Failure> {
        let Value::At(start) = self.look_up(start, &[]).0 else {
            return Err(Failure::internal("a table of addresses lies in no section"));
        };
        let absolute = self.format.facts.absolute;
        let fixup = |(symbol, data_size): (Key, u8), offset: u32, addend: u32| Fixup {
            at: Place { offset: start.offset + u64::from(offset), ..start },
            number: absolute[data_size.ilog2() as usize],
            flags: RelocationFlags::NONE,
            data_size,
            is_relaxable: false,
            symbol,
            minus: Key::Nothing,
            addend: addend.into(),
        };
        // A linker that deletes bytes needs a symbol at each address.
        if self.relaxation.is_some() || fields.is_empty() {
            let mut fixups = fields.iter().map(|field| fixup(bases[field.base as usize], field.offset, field.addend));
            return fixups.try_for_each(|fixup| self.resolve_in_section(fixup, &[]).map(drop));
        }
        // The address of a label is never known, so each gives one relocation.
        let section = start.piece as usize;
        let others = std::mem::replace(&mut self.sections[section].relocations, Vec::with_capacity(bases.len()));
        bases.into_iter().try_for_each(|base| self.resolve_in_section(fixup(base, 0, 0), &[]).map(drop))?;
        let bases = std::mem::replace(&mut self.sections[section].relocations, others);
        self.sections[section].table = Some(Box::new(ResolvedTable { bases, fields }));
        Ok(())
    }
}
