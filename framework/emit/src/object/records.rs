//! The records of an ELF file, in its class and byte order.
//!
//! The `object` crate's writer sorts all names to share their ends, which was a thirtieth of a C++ program's compile, and on
//! one thread.

use object::elf;

use tenon_abi::ObjectFormat;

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

/// A table of strings, each in two pieces.
pub(super) struct Strings<'a> {
    pub list: Vec<[&'a [u8]; 2]>,
    size: usize,
}

impl<'a> Strings<'a> {
    pub fn with_capacity(count: usize) -> Self {
        let mut strings = Self { list: Vec::with_capacity(count + 1), size: 0 };
        strings.add(b"", b"");
        strings
    }

    /// Gives the offset of the string that these pieces make.
    pub fn add(&mut self, prefix: &'a [u8], rest: &'a [u8]) -> u32 {
        let offset = self.size as u32;
        self.list.push([prefix, rest]);
        self.size += Self::size_of(&[prefix, rest]);
        offset
    }

    pub fn size_of([prefix, rest]: &[&[u8]; 2]) -> usize {
        prefix.len() + rest.len() + 1
    }
}

/// The number of a section if 16 bits can say it, and else the sign that another place does.
pub(super) fn short_number(section: u32) -> u16 {
    if section < elf::SHN_LORESERVE.into() { section as u16 } else { elf::SHN_XINDEX }
}

/// How a file holds numbers.
#[derive(Clone, Copy)]
pub(super) struct Class {
    pub is_64_bit: bool,
    pub is_big_endian: bool,
}

impl Class {
    /// The bytes of an address.
    pub fn word_size(self) -> usize {
        if self.is_64_bit { 8 } else { 4 }
    }

    pub fn header_size(self) -> usize {
        40 + 3 * self.word_size()
    }

    pub fn section_header_size(self) -> usize {
        16 + 6 * self.word_size()
    }

    pub fn relocation_size(self) -> usize {
        3 * self.word_size()
    }

    pub fn symbol_size(self) -> usize {
        8 + 2 * self.word_size()
    }
}

/// A place in a file.
pub(super) struct File<'a> {
    pub class: Class,
    /// The bytes from there on, which are zeros.
    pub rest: &'a mut [u8],
}

impl File<'_> {
    /// Passes over so many bytes, and gives them.
    #[inline]
    fn take(&mut self, count: usize) -> &mut [u8] {
        self.rest.split_off_mut(..count).expect("the file has room for what was planned")
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.take(bytes.len()).copy_from_slice(bytes);
        }
    }

    #[inline]
    pub fn string(&mut self, pieces: &[&[u8]; 2]) {
        pieces.iter().for_each(|piece| self.bytes(piece));
        self.take(1);
    }

    #[inline]
    fn put<const BYTES: usize>(&mut self, number: u64) {
        match self.class.is_big_endian {
            true => self.bytes(&number.to_be_bytes()[8 - BYTES..]),
            false => self.bytes(&number.to_le_bytes()[..BYTES]),
        }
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
        if self.class.is_64_bit { self.put::<8>(number) } else { self.put::<4>(number) }
    }

    #[inline]
    pub fn relocation(&mut self, offset: u64, symbol: u32, number: u32, addend: i64) {
        if !self.class.is_64_bit {
            return [offset as u32, symbol << 8 | number, addend as u32].into_iter().for_each(|word| self.number(word));
        }
        let words = [offset, u64::from(symbol) << 32 | u64::from(number), addend as u64];
        let words = if self.class.is_big_endian { words.map(u64::to_be_bytes) } else { words.map(u64::to_le_bytes) };
        self.bytes(words.as_flattened());
    }

    pub fn symbol(&mut self, entry: &Entry) {
        let place = |file: &mut Self| [entry.value, entry.size].into_iter().for_each(|word| file.word(word));
        self.number(entry.name);
        if !self.class.is_64_bit {
            place(self);
        }
        self.bytes(&[entry.info, entry.other]);
        self.half(short_number(entry.section) | entry.special);
        if self.class.is_64_bit {
            place(self);
        }
    }

    pub fn section_header(&mut self, header: &Header) {
        [header.name, header.kind].into_iter().for_each(|number| self.number(number));
        [header.flags, 0, header.offset, header.size].into_iter().for_each(|word| self.word(word));
        [header.link, header.info].into_iter().for_each(|number| self.number(number));
        [header.alignment, header.entry_size].into_iter().for_each(|word| self.word(word));
    }

    /// The file's own header. Those of its `count` sections lie at `start`, and the last is that of the sections' names.
    pub fn header(&mut self, facts: &ObjectFormat, start: u64, count: u32, os_abi: u8) {
        let class = if self.class.is_64_bit { elf::ELFCLASS64 } else { elf::ELFCLASS32 };
        let order = if self.class.is_big_endian { elf::ELFDATA2MSB } else { elf::ELFDATA2LSB };
        self.bytes(&elf::ELFMAG);
        self.bytes(&[class, order, elf::EV_CURRENT, os_abi]);
        self.take(8);
        [elf::ET_REL, facts.machine].into_iter().for_each(|half| self.half(half));
        self.number(elf::EV_CURRENT.into());
        [0, 0, start].into_iter().for_each(|word| self.word(word));
        self.number(facts.flags);
        let (own, each) = (self.class.header_size() as u16, self.class.section_header_size() as u16);
        let stated = if short_number(count) == elf::SHN_XINDEX { 0 } else { count as u16 };
        [own, 0, 0, each, stated, short_number(count - 1)].into_iter().for_each(|half| self.half(half));
    }
}

impl Header {
    /// The first of `count` headers, which has the numbers that are too large for the file's own.
    pub fn first(count: u32) -> Self {
        let [size, link] =
            [count, count - 1].map(|number| if short_number(number) == elf::SHN_XINDEX { number } else { 0 });
        Self { size: size.into(), link, ..Self::default() }
    }
}
