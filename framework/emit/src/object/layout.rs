//! Places the pieces of all parts in their sections. Their bytes stay where they are until the file is written.

use rustc_hash::FxHashMap;
use tenon_abi::{Relaxation, SectionFlags};

use super::Format;
use super::join::Relocation;
use super::part::{Key, Part, Piece, Place, SectionName};
use super::tables::ResolvedTable;

/// The bytes of one piece of a section.
pub(super) struct Member {
    /// How many bytes of [`Section::contents`] come before it.
    pub padding: usize,
    pub bytes: Vec<u8>,
}

/// A whole section.
pub(super) struct Section {
    /// Its bytes are only those between the members. It counts the members' own as zeros.
    pub contents: Piece,
    pub members: Vec<Member>,
    pub relocations: Vec<Relocation>,
    /// Further relocations.
    pub table: Option<Box<ResolvedTable>>,
    /// Whether a relocation is counted from its start.
    pub is_base: bool,
}

/// Where a piece has gone: its start, and its number among the members of that section.
#[derive(Clone, Copy)]
pub(super) struct Start {
    pub place: Place,
    pub member: u32,
}

impl Section {
    pub fn has_relocations(&self) -> bool {
        !self.relocations.is_empty() || self.table.is_some()
    }

    /// Appends `piece`, and gives where it starts.
    fn append(&mut self, format: &Format<'_>, piece: Piece, relaxation: Option<Relaxation>) -> Result<u64, String> {
        let (whole, step) = (&mut self.contents, u64::from(format.facts.padding_size.max(1)));
        whole.admit(piece.flags, piece.entry_size);
        whole.kind = whole.kind.max(piece.kind);
        if whole.flags.contains(SectionFlags::ZEROED) && !piece.bytes.is_empty() {
            return Err(format!("the section {} can hold only zeros", piece.section.name.escape_ascii()));
        }
        match relaxation.filter(|_| !whole.relaxable.is_empty() && piece.alignment > step) {
            // Only the linker knows how much padding is needed, and it can only delete.
            Some(relaxation) => {
                whole.align(format, step)?;
                let (offset, most) = (whole.size(), piece.alignment - step);
                whole.pad(format, most)?;
                whole.relaxable.push(offset);
                whole.alignment = whole.alignment.max(piece.alignment);
                self.relocations
                    .push(Relocation { addend: most as i64, ..Relocation::marker(offset, relaxation.alignment) });
            }
            None => whole.make_room_for(format, &piece)?,
        }
        let start = whole.size();
        whole.zeros += piece.bytes.len() as u64;
        self.members.push(Member { padding: whole.bytes.len(), bytes: piece.bytes });
        whole.relaxable.extend(piece.relaxable.iter().map(|offset| start + offset));
        whole.grow(piece.zeros).map(|()| start)
    }
}

/// Moves the pieces of `parts` to their sections, and gives where each starts.
pub(super) fn lay_out(
    sections: &mut Vec<Section>,
    parts: &mut [&mut Part],
    format: &Format<'_>,
    relaxation: Option<Relaxation>,
) -> Result<Vec<Start>, String> {
    let mut pieces: Vec<_> = parts.iter_mut().flat_map(|part| &mut part.pieces).enumerate().collect();
    pieces.sort_by_key(|(_, piece)| piece.subsection);
    let mut starts = vec![Start { place: Place { piece: 0, offset: 0 }, member: 0 }; pieces.len()];
    let (numbers, counts) = (number_sections(sections, &pieces), &mut vec![0; sections.len()]);
    numbers.iter().for_each(|&number| counts[number as usize] += 1);
    for ((index, piece), number) in pieces.into_iter().zip(numbers) {
        let section = &mut sections[number as usize];
        section.members.reserve_exact(std::mem::take(&mut counts[number as usize]));
        let (member, offset) =
            (section.members.len() as u32, section.append(format, std::mem::take(piece), relaxation)?);
        starts[index] = Start { place: Place { piece: number, offset }, member };
    }
    Ok(starts)
}

/// The number of each piece's section. The sections that are missing are added.
fn number_sections(sections: &mut Vec<Section>, pieces: &[(usize, &mut Piece)]) -> Vec<u32> {
    // A table that grows would hash the long names again. Each group has a section of its own.
    let room = sections.len() + pieces.iter().filter(|(_, piece)| piece.section.group.is_some()).count() + 16;
    let mut known = FxHashMap::<&SectionName, u32>::with_capacity_and_hasher(room, Default::default());
    known.extend(sections.iter().map(|section| &section.contents.section).zip(0..));
    let mut firsts = Vec::new();
    let numbers = pieces.iter().map(|(_, piece)| {
        *known.entry(&piece.section).or_insert_with(|| {
            firsts.push(piece);
            (sections.len() + firsts.len() - 1) as u32
        })
    });
    let numbers = numbers.collect();
    sections.extend(firsts.into_iter().map(|piece| Section {
        contents: Piece { zeros: 0, ..piece.without_contents() },
        members: Vec::new(),
        relocations: Vec::new(),
        table: None,
        is_base: false,
    }));
    numbers
}

/// Where the pieces of one part have gone.
#[derive(Clone, Copy)]
pub(super) struct Moved<'a>(pub &'a [Start]);

impl Moved<'_> {
    #[inline]
    pub fn place(self, place: Place) -> Place {
        let start = self.0[place.piece as usize].place;
        Place { offset: start.offset + place.offset, ..start }
    }

    #[inline]
    pub fn key(self, key: Key) -> Key {
        if let Key::At(place) = key { Key::At(self.place(place)) } else { key }
    }
}
