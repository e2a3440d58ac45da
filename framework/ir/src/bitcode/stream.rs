//! The bitstream container: blocks, abbreviations and records.
//!
//! Reading past the end of the file yields zeros, and each entry is checked once against the end of its block.

use std::ops::Range;

use super::{block, check_room};
use crate::error::{bail, ensure};
use crate::{Error, Result, limits};

#[derive(Clone, Copy)]
pub(super) struct Bits<'a> {
    bytes: &'a [u8],
    pub position: u64,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8], position: u64) -> Self {
        Self { bytes, position }
    }

    /// At least the next 56 bits.
    #[inline(always)]
    fn peek(&self) -> u64 {
        #[cold]
        fn last_bytes(bytes: &[u8], start: usize) -> u64 {
            bytes.iter().skip(start).rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
        }
        let start = (self.position / 8) as usize;
        let word = match self.bytes.get(start..start + 8).and_then(<[u8]>::first_chunk) {
            Some(&word) => u64::from_le_bytes(word),
            None => last_bytes(self.bytes, start),
        };
        word >> (self.position % 8)
    }

    /// A field of at most 32 bits.
    #[inline(always)]
    fn fixed(&mut self, width: u8) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.position += u64::from(width);
        value
    }

    /// A number in chunks of 2 to 32 bits, of which the highest says that another follows. Bits above 64 are lost.
    #[inline(always)]
    pub fn variable(&mut self, width: u8) -> u64 {
        let more = 1 << (width - 1);
        let mut chunk = self.fixed(width);
        let (mut value, mut shift) = (chunk & (more - 1), 0);
        while chunk & more != 0 && shift < 64 {
            chunk = self.fixed(width);
            shift += u32::from(width) - 1;
            value |= (chunk & (more - 1)).unbounded_shl(shift);
        }
        value
    }

    /// A number in chunks of 6 bits, as most are. The only branch tells one or two chunks from up to five.
    #[inline(always)]
    fn sixes(&mut self) -> u64 {
        const MORE: u64 = 0o4040404040;
        #[cold]
        fn long_number(mut bits: Bits<'_>) -> (u64, u64) {
            (bits.variable(6), bits.position)
        }
        let word = self.peek();
        if word & 0o4040 != 0o4040 {
            let has_second = word >> 5 & 1;
            self.position += 6 + 6 * has_second;
            return word & 31 | ((word >> 1 & 31 << 5) * has_second);
        }
        let ends = !word & MORE;
        if ends == 0 {
            let value;
            (value, self.position) = long_number(*self);
            return value;
        }
        self.position += u64::from(ends.trailing_zeros()) + 1;
        let word = word & (ends ^ (ends - 1));
        (0..5).fold(0, |value, chunk| value | word >> chunk & 31 << (5 * chunk))
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }

    /// The only branch tells the fields and numbers that end with their first chunk, as most do, from the others.
    #[inline(always)]
    fn scalar(&mut self, field: &Field) -> u64 {
        const CHARACTERS: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        let chunk = self.peek() & field.mask | field.literal;
        if chunk & field.more == 0 {
            self.position += field.width;
            return chunk;
        }
        match field.more {
            Field::IS_CHARACTER => CHARACTERS[self.fixed(6) as usize].into(),
            _ if field.width == 6 => self.sixes(),
            _ => self.variable(field.width as u8),
        }
    }

    /// Appends `count` numbers in chunks of 6 bits. One load serves all that end within nine chunks.
    #[inline(always)]
    fn many_sixes(&mut self, count: usize, numbers: &mut Vec<u64>) {
        const MORE: u64 = 0o404040404040404040;
        let (mut word, mut ends) = (0, 0_u64);
        numbers.extend((0..count).map(|_| {
            if ends == 0 {
                word = self.peek();
                ends = !word & MORE;
            }
            let width = ends.trailing_zeros() + 1;
            if width > 24 {
                ends = 0;
                return self.variable(6);
            }
            let own = word & (ends ^ (ends - 1));
            (word, ends, self.position) = (word >> width, ends >> width, self.position + u64::from(width));
            let pairs = own & 0o00370037 | own >> 1 & 0o17401740;
            pairs & 0o1777 | pairs >> 2 & 0o3776000
        }));
    }

    /// Passes over `count` numbers in chunks of 6 bits, nine chunks at a time.
    #[inline]
    fn skip_sixes(&mut self, mut count: u64) {
        const LOWEST: u64 = 0o010101010101010101;
        while count != 0 {
            // Each chunk gets the number of those that end in it or before it.
            let ended = (!self.peek() >> 5 & LOWEST).wrapping_mul(LOWEST);
            let total = ended >> 48 & 63;
            if count <= total {
                let enough = ended.wrapping_add((32 - count) * LOWEST) & LOWEST << 5;
                self.position += u64::from(enough.trailing_zeros()) + 1;
                return;
            }
            (self.position, count) = (self.position + 54, count - total);
        }
    }
}

/// One scalar of an abbreviation.
#[derive(Clone, Copy)]
struct Field {
    /// The bits of its first chunk: how many, and as a mask.
    width: u64,
    mask: u64,
    /// The bits that it has whatever the file says.
    literal: u64,
    /// The bit that says that the first chunk is not its value.
    more: u64,
}

impl Field {
    const IS_CHARACTER: u64 = 1 << 63;
    const CHARACTER: Self = Self { literal: Self::IS_CHARACTER, more: Self::IS_CHARACTER, ..Self::fixed(6) };

    const fn literal(literal: u64) -> Self {
        Self { literal, ..Self::fixed(0) }
    }

    const fn fixed(width: u64) -> Self {
        Self { width, mask: (1 << width) - 1, literal: 0, more: 0 }
    }

    const fn variable(width: u64) -> Self {
        Self { more: 1 << (width - 1), ..Self::fixed(width) }
    }
}

#[derive(Clone, Copy)]
enum Tail {
    None,
    Array(Field),
    Blob,
}

#[derive(Clone)]
pub(super) struct Abbreviation {
    code: Field,
    fields: Box<[Field]>,
    tail: Tail,
}

/// The abbreviations that every block of a kind starts with, by the id of the kind.
#[derive(Default)]
pub(super) struct BlockInfo([Vec<Abbreviation>; 32]);

/// Where a block is. Positions count bits.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub id: u64,
    id_width: u8,
    pub start: u64,
    pub end: u64,
}

#[derive(Clone, Default)]
pub(super) struct Record {
    /// If it is read by its position, the operands after so many may be left out.
    pub limit: Option<usize>,
    pub code: u64,
    pub operands: Vec<u64>,
    /// The byte offsets of its blob.
    pub blob: Range<usize>,
    /// Where it starts, in bits.
    pub position: u64,
}

impl Record {
    #[inline]
    pub fn offset(&self) -> usize {
        (self.position / 8) as usize
    }

    #[inline]
    pub fn fields(&self) -> Fields<'_> {
        Fields(&self.operands)
    }

    /// Names the record, and the kind of block that it is in, in an error.
    #[cold]
    pub fn blame(&self, block: &str, error: Error) -> Error {
        error.within(format_args!("{block} record {}", self.code)).at(self.offset())
    }
}

/// The operands of a record that have not been read yet.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(pub &'a [u64]);

impl<'a> Fields<'a> {
    #[inline]
    pub fn required(&mut self) -> Result<u64> {
        self.0.split_off_first().copied().ok_or_else(too_short)
    }

    /// An operand that older versions lack, and that is then 0.
    #[inline]
    pub fn optional(&mut self) -> u64 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    #[inline]
    pub fn take(&mut self, count: u64) -> Result<&'a [u64]> {
        usize::try_from(count).ok().and_then(|count| self.0.split_off(..count)).ok_or_else(too_short)
    }

    /// A run of operands after its length.
    #[inline]
    pub fn counted(&mut self) -> Result<&'a [u64]> {
        let count = self.required()?;
        self.take(count)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[cold]
fn too_short() -> Error {
    Error::new("the record has too few operands")
}

pub(super) enum Entry {
    End,
    Record,
    /// A nested block, which has been passed over.
    Block(Extent),
}

/// A position in a block.
pub(super) struct Cursor<'a> {
    pub bits: Bits<'a>,
    extent: Extent,
    inherited: &'a [Abbreviation],
    /// The abbreviations that the block has defined so far.
    pub abbreviations: Vec<Abbreviation>,
}

impl BlockInfo {
    pub fn enter<'a>(&'a self, source: &'a [u8], extent: Extent) -> Cursor<'a> {
        let inherited = self.0.get(extent.id as usize).map_or(&[][..], Vec::as_slice);
        Cursor { bits: Bits::new(source, extent.start), extent, inherited, abbreviations: Vec::new() }
    }

    /// Reads the block that defines abbreviations for other blocks.
    pub fn read(source: &[u8], extent: Extent) -> Result<Self> {
        const SET_BLOCK: u64 = 1;
        let (empty, mut info) = (Self::default(), Self::default());
        let mut cursor = empty.enter(source, Extent { id: block::BLOCK_INFO, ..extent });
        let (mut record, mut subject) = (Record::default(), None);
        loop {
            let entry = cursor.next(&mut record)?;
            let defined = std::mem::take(&mut cursor.abbreviations);
            if let Some(list) = subject.and_then(|id| info.0.get_mut(id as usize)) {
                list.extend(defined);
            }
            match entry {
                Entry::End => return Ok(info),
                Entry::Record if record.code == SET_BLOCK => subject = record.operands.first().copied(),
                _ => {}
            }
        }
    }

    /// Calls `each` on the records of a block, and passes over the blocks in it. `name` is for errors.
    pub fn records(
        &self,
        source: &[u8],
        extent: Extent,
        name: &str,
        record: &mut Record,
        mut each: impl FnMut(&Record) -> Result<()>,
    ) -> Result<()> {
        let mut cursor = self.enter(source, extent);
        loop {
            match cursor.next(record)? {
                Entry::End => return Ok(()),
                Entry::Record => each(record).map_err(|error| record.blame(name, error))?,
                Entry::Block(_) => {}
            }
        }
    }
}

/// The blocks at the top of a file, in the given range of bytes.
pub(super) fn top_level_blocks(source: &[u8], range: Range<usize>) -> Result<Vec<Extent>> {
    let extent = Extent { id: u64::MAX, id_width: 2, start: range.start as u64 * 8, end: range.end as u64 * 8 };
    let info = BlockInfo::default();
    let mut cursor = info.enter(source, extent);
    let mut blocks = Vec::new();
    // Padding may follow the last block.
    while cursor.bits.position + 64 <= extent.end && cursor.bits.fixed(2) == ENTER_BLOCK {
        let start = (cursor.bits.position / 8) as usize;
        blocks.push(cursor.skip_block().map_err(|error| error.at(start))?);
    }
    Ok(blocks)
}

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const UNABBREVIATED: u64 = 3;

impl Cursor<'_> {
    /// Reads up to the next record, which goes to `record`, or the next nested block.
    #[inline]
    pub fn next(&mut self, record: &mut Record) -> Result<Entry> {
        self.read_entry(record).map_err(|error| error.at(record.offset()))
    }

    #[inline(always)]
    fn read_entry(&mut self, record: &mut Record) -> Result<Entry> {
        loop {
            record.position = self.bits.position;
            let id = self.bits.fixed(self.extent.id_width);
            let entry = if id >= UNABBREVIATED {
                self.bits.position = self.read_record(self.bits.position, id, &self.abbreviations, record)?;
                Some(Entry::Record)
            } else {
                self.read_other(id)?
            };
            ensure!(self.bits.position <= self.extent.end, "a record runs past the end of its block");
            if let Some(entry) = entry {
                return Ok(entry);
            }
        }
    }

    /// Reads what is no record, after its id. The definition of an abbreviation gives no entry.
    #[inline(never)]
    fn read_other(&mut self, id: u64) -> Result<Option<Entry>> {
        match id {
            END_BLOCK => {
                ensure!(self.bits.position.next_multiple_of(32) == self.extent.end, "a block's end is misplaced");
                Ok(Some(Entry::End))
            }
            ENTER_BLOCK => Ok(Some(Entry::Block(self.skip_block()?))),
            _ => self.define_abbreviation().map(|()| None),
        }
    }

    /// Passes over the next entry, if it is a record without an abbreviation and with a code that is `unwanted`. Gives where it
    /// starts.
    #[inline]
    pub fn skip_record(&mut self, is_unwanted: impl Fn(u64) -> bool) -> Option<u64> {
        let mut bits = self.bits;
        (bits.fixed(self.extent.id_width) == UNABBREVIATED && is_unwanted(bits.sixes())).then_some(())?;
        let count = Some(bits.sixes()).filter(|&count| count <= self.extent.end.saturating_sub(bits.position))?;
        bits.skip_sixes(count);
        (bits.position <= self.extent.end).then(|| std::mem::replace(&mut self.bits, bits).position)
    }

    /// Moves to a position that the file states.
    pub fn seek(&mut self, position: u64) -> Result<()> {
        ensure!((self.bits.position..self.extent.end).contains(&position), "an offset leads out of its block");
        self.bits.position = position;
        Ok(())
    }

    /// Reads the record at a position, given all the abbreviations that its block defines.
    #[inline]
    pub fn record_at(&self, position: u64, abbreviations: &[Abbreviation], record: &mut Record) -> Result<()> {
        record.position = position;
        let mut bits = Bits { position: position.min(self.extent.end), ..self.bits };
        let id = bits.fixed(self.extent.id_width);
        self.read_record(bits.position, id, abbreviations, record).map(drop).map_err(|error| error.at(record.offset()))
    }

    fn skip_block(&mut self) -> Result<Extent> {
        let (id, id_width) = (self.bits.variable(8), self.bits.variable(4));
        ensure!((2..=32).contains(&id_width), "a block has abbreviation ids of {id_width} bits");
        self.bits.align();
        let length = self.bits.fixed(32) * 32;
        let start = self.bits.position;
        let is_whole = start + length <= self.extent.end;
        ensure!(is_whole, "block {id} claims {} bytes, more than there are; is the file cut short?", length / 8);
        self.bits.position += length;
        Ok(Extent { id, id_width: id_width as u8, start, end: start + length })
    }

    fn define_abbreviation(&mut self) -> Result<()> {
        const MOST_FIELDS: u64 = 128;
        const MOST_LITERALS: usize = 16;
        check_room(self.abbreviations.len(), "abbreviations")?;
        let count = self.bits.variable(5);
        ensure!(count <= MOST_FIELDS, "an abbreviation has more than the limit of {MOST_FIELDS} fields");
        let (mut fields, mut tail, mut is_array) = (smallvec::SmallVec::<[_; 24]>::new(), Tail::None, false);
        for remaining in (0..count).rev() {
            let encoding = if self.bits.fixed(1) == 1 { None } else { Some(self.bits.fixed(3)) };
            match (encoding, remaining) {
                (None, _) => fields.push(Field::literal(self.bits.variable(8))),
                (Some(kind @ (1 | 2)), _) => fields.push(match (kind, self.bits.variable(5)) {
                    (_, 0) => Field::literal(0),
                    (1, width @ ..=32) => Field::fixed(width),
                    (_, width @ 2..=32) => Field::variable(width),
                    (_, width) => bail!("an abbreviation has a field of {width} bits"),
                }),
                (Some(3), 1) => is_array = true,
                (Some(4), _) => fields.push(Field::CHARACTER),
                (Some(5), 0) if !is_array => tail = Tail::Blob,
                _ => bail!("an abbreviation has an unknown or misplaced field"),
            }
        }
        if let Some(element) = is_array.then(|| fields.pop()).flatten() {
            ensure!(element.width != 0, "an abbreviation has an array whose elements take no bits");
            tail = Tail::Array(element);
        }
        // A literal takes no room in a record, so many would let a small file stand for a huge one.
        let literals = fields.iter().filter(|field| field.width == 0).count();
        ensure!(literals <= MOST_LITERALS, "an abbreviation has more than the limit of {MOST_LITERALS} literals");
        ensure!(!fields.is_empty(), "an abbreviation has no record code");
        self.abbreviations.push(Abbreviation { code: fields[0], fields: fields[1..].into(), tail });
        Ok(())
    }

    /// Reads a record after its abbreviation id, and returns the position after it.
    #[inline(never)]
    fn read_record(&self, position: u64, id: u64, own: &[Abbreviation], record: &mut Record) -> Result<u64> {
        let mut bits = Bits { position, ..self.bits };
        let length = |count: u64, position: u64| {
            ensure!(
                count <= self.extent.end.saturating_sub(position),
                "a record claims {count} operands, more than fit in its block"
            );
            Ok(count as usize)
        };
        record.operands.clear();
        record.blob = 0..0;
        let array_length = |bits: &mut Bits<'_>| {
            let (count, limit) = (length(bits.sixes(), bits.position)?, limits::RECORD_OPERANDS);
            ensure!(count <= limit, "a record has more than the limit of {limit} operands");
            Ok(count)
        };
        if id == UNABBREVIATED {
            record.code = bits.sixes();
            let count = array_length(&mut bits)?;
            bits.many_sixes(record.limit.map_or(count, |limit| count.min(limit)), &mut record.operands);
            return Ok(bits.position);
        }
        let index = id.wrapping_sub(UNABBREVIATED + 1) as usize;
        let abbreviation = self.inherited.get(index).or_else(|| own.get(index - self.inherited.len()));
        let abbreviation = abbreviation.ok_or_else(|| super::missing("abbreviation", id))?;
        let code = &abbreviation.code;
        record.code = if code.width == 0 { code.literal } else { bits.scalar(code) };
        record.operands.extend(abbreviation.fields.iter().map(|field| bits.scalar(field)));
        match &abbreviation.tail {
            Tail::None => {}
            Tail::Array(element) => {
                let count = array_length(&mut bits)?;
                record.operands.extend((0..count).map(|_| bits.scalar(element)));
            }
            Tail::Blob => {
                let count = length(bits.variable(6), bits.position)?;
                bits.align();
                let start = (bits.position / 8) as usize;
                bits.position += count as u64 * 8;
                bits.align();
                ensure!(bits.position <= self.extent.end, "a blob runs past the end of its block");
                record.blob = start..start + count;
            }
        }
        Ok(bits.position)
    }
}

#[cfg(test)]
mod tests {
    use super::Bits;

    #[test]
    fn both_ways_of_reading_six_bit_chunks_agree() {
        let mut random = fastrand::Rng::with_seed(1);
        // Mostly ones, so that long numbers are common.
        let bytes: Vec<u8> = (0..4096).map(|_| random.u8(..) | random.u8(..)).collect();
        for position in 0..8 * bytes.len() as u64 + 64 {
            let [mut quick, mut plain] = [Bits::new(&bytes, position); 2];
            assert_eq!((quick.sixes(), quick.position), (plain.variable(6), plain.position), "at bit {position}");
        }
    }
}
