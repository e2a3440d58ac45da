//! The records of an ELF file, in its class and byte order.
//!
//! The `object` crate's writer sorts all names to share their ends, which was a thirtieth of a C++ program's compile, and on
//! one thread.

use object::elf;

use super::Format;

/// A section's header.
#[derive(Clone, Copy, Default)]
pub(super) struct Header {
    pub name: u32,
    pub kind: u32,
    pub flags: u64,
    pub offset: u64,
    pub size: u64,
    pub link: u32,
    pub info: u32,
    pub alignment: u64,
    pub entry_size: u64,
}

/// An entry of the symbol table.
#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    pub name: u32,
    pub info: u8,
    pub other: u8,
    /// Its section, or else zero and one of the special numbers.
    pub section: u32,
    pub special: u16,
    pub value: u64,
    pub size: u64,
}

/// A table of strings.
pub(super) struct Strings(pub Vec<u8>);

impl Strings {
    pub fn new() -> Self {
        Self(vec![0])
    }

    /// Gives the offset of the string that these pieces make.
    pub fn add(&mut self, pieces: &[&[u8]]) -> u32 {
        let offset = self.0.len() as u32;
        pieces.iter().for_each(|piece| self.0.extend_from_slice(piece));
        self.0.push(0);
        offset
    }
}

/// The number of a section if 16 bits can say it, and else the sign that another place does.
pub(super) fn short_number(section: u32) -> u16 {
    if section < elf::SHN_LORESERVE.into() { section as u16 } else { elf::SHN_XINDEX }
}

pub(super) struct File<'a> {
    pub format: Format<'a>,
    pub bytes: Vec<u8>,
}

impl File<'_> {
    /// The bytes of an address.
    pub fn word_size(&self) -> u64 {
        if self.format.is_64_bit { 8 } else { 4 }
    }

    pub fn header_size(&self) -> u64 {
        40 + 3 * self.word_size()
    }

    fn section_header_size(&self) -> u64 {
        16 + 6 * self.word_size()
    }

    /// Pads to a multiple of `alignment`, and gives the offset.
    pub fn align(&mut self, alignment: u64) -> u64 {
        self.bytes.resize(self.bytes.len().next_multiple_of(alignment.max(1) as usize), 0);
        self.bytes.len() as u64
    }

    #[inline]
    fn put<const BYTES: usize>(&mut self, number: u64) {
        let mut bytes = [0; BYTES];
        self.format.store(&mut bytes, number);
        self.bytes.extend_from_slice(&bytes);
    }

    #[inline]
    fn half(&mut self, number: u16) {
        self.put::<2>(number.into());
    }

    #[inline]
    pub fn number(&mut self, number: u32) {
        self.put::<4>(number.into());
    }

    #[inline]
    fn word(&mut self, number: u64) {
        if self.format.is_64_bit { self.put::<8>(number) } else { self.put::<4>(number) }
    }

    #[inline]
    pub fn relocation(&mut self, offset: u64, symbol: u32, number: u32, addend: i64) {
        self.word(offset);
        self.word(u64::from(symbol) << if self.format.is_64_bit { 32 } else { 8 } | u64::from(number));
        self.word(addend as u64);
    }

    pub fn symbol(&mut self, entry: &Entry) {
        let place = |file: &mut Self| [entry.value, entry.size].into_iter().for_each(|word| file.word(word));
        self.number(entry.name);
        if !self.format.is_64_bit {
            place(self);
        }
        self.bytes.extend([entry.info, entry.other]);
        self.half(short_number(entry.section) | entry.special);
        if self.format.is_64_bit {
            place(self);
        }
    }

    /// Appends the `headers`, whose last is that of the sections' names, and fills in the file's own at its start.
    pub fn finish(mut self, headers: &mut [Header], os_abi: u8) -> Vec<u8> {
        let (start, count) = (self.align(self.word_size()), headers.len() as u32);
        // The first header has the numbers that are too large for the file's.
        let [is_long, names_are_far] = [count, count - 1].map(|number| short_number(number) == elf::SHN_XINDEX);
        (headers[0].size, headers[0].link) =
            (u64::from(is_long) * u64::from(count), u32::from(names_are_far) * (count - 1));
        for header in headers {
            [header.name, header.kind].into_iter().for_each(|number| self.number(number));
            [header.flags, 0, header.offset, header.size].into_iter().for_each(|word| self.word(word));
            [header.link, header.info].into_iter().for_each(|number| self.number(number));
            [header.alignment, header.entry_size].into_iter().for_each(|word| self.word(word));
        }
        let (mut whole, facts) = (std::mem::take(&mut self.bytes), self.format.facts);
        let class = if self.format.is_64_bit { elf::ELFCLASS64 } else { elf::ELFCLASS32 };
        let order = if self.format.is_big_endian { elf::ELFDATA2MSB } else { elf::ELFDATA2LSB };
        self.bytes.extend(elf::ELFMAG.into_iter().chain([class, order, elf::EV_CURRENT, os_abi]));
        self.align(16);
        [elf::ET_REL, facts.machine].into_iter().for_each(|half| self.half(half));
        self.number(elf::EV_CURRENT.into());
        [0, 0, start].into_iter().for_each(|word| self.word(word));
        self.number(facts.flags);
        let (own, each) = (self.header_size() as u16, self.section_header_size() as u16);
        [own, 0, 0, each, if is_long { 0 } else { count as u16 }, short_number(count - 1)]
            .into_iter()
            .for_each(|half| self.half(half));
        whole[..self.bytes.len()].copy_from_slice(&self.bytes);
        whole
    }
}
