//! The bytes of a file. It is first planned as stretches of known sizes, so that each byte is written once, by any thread.

use std::sync::{Mutex, PoisonError};

use super::records::{Class, File};
use crate::Spread;

/// A thread writes about so many bytes at a time. That pays for starting it, and is the size of a huge page, which two
/// threads that touch it together would both clear.
const SHARE: usize = 2 << 20;

/// A stretch has at most so many records, or so many bytes of one run, so that shares come out even.
const MOST_RECORDS: usize = 1024;
const MOST_BYTES: usize = 64 << 10;

/// An offset, and what writes the bytes from there on.
type Stretch<'a> = (usize, Box<dyn Fn(&mut File<'_>) + Sync + 'a>);

/// A file that is being planned. What no stretch writes is zero.
#[derive(Default)]
pub(super) struct Image<'a> {
    size: usize,
    stretches: Vec<Stretch<'a>>,
}

impl<'a> Image<'a> {
    pub fn size(&self) -> u64 {
        self.size as u64
    }

    /// Pads to a multiple of `alignment`, and gives the offset.
    pub fn align(&mut self, alignment: u64) -> u64 {
        self.size = self.size.next_multiple_of(alignment.max(1) as usize);
        self.size()
    }

    /// Appends `size` bytes.
    pub fn add(&mut self, size: usize, write: impl Fn(&mut File<'_>) + Sync + 'a) {
        self.stretches.push((self.size, Box::new(write)));
        self.size += size;
    }

    pub fn bytes(&mut self, bytes: &'a [u8]) {
        bytes.chunks(MOST_BYTES).for_each(|bytes| self.add(bytes.len(), move |file| file.bytes(bytes)));
    }

    /// Appends records, each of which has a `size`.
    pub fn records<T: Sync>(
        &mut self,
        records: &'a [T],
        size: impl Fn(&T) -> usize,
        write: impl Fn(&mut File<'_>, &T) + Copy + Sync + 'a,
    ) {
        for records in records.chunks(MOST_RECORDS) {
            self.add(records.iter().map(&size).sum(), move |file| records.iter().for_each(|it| write(file, it)));
        }
    }

    pub fn write(&self, class: Class, spread: Spread<'_>) -> Vec<u8> {
        let mut bytes = vec![0; self.size];
        let (mut rest, mut shares) = (&mut bytes[..], Vec::new());
        // The last share takes what is left over, which may be too little for a thread.
        let last = (self.size.saturating_sub(SHARE / 4)) / SHARE;
        for stretches in self.stretches.chunk_by(|a, b| (a.0 / SHARE).min(last) == (b.0 / SHARE).min(last)).rev() {
            let own;
            (rest, own) = rest.split_at_mut(stretches[0].0);
            shares.push((stretches, Mutex::new(own)));
        }
        spread(shares.len(), &|index| {
            let (stretches, own) = &shares[index];
            let own = &mut **own.lock().unwrap_or_else(PoisonError::into_inner);
            for (offset, write) in *stretches {
                write(&mut File { class, rest: &mut own[offset - stretches[0].0..] });
            }
        });
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_that_are_written_in_any_order_make_the_planned_file() {
        let mut random = fastrand::Rng::with_seed(1);
        let bytes: Vec<_> = (0..SHARE + 1).map(|_| random.u8(1..)).collect();
        let numbers: Vec<_> = (0..3 * MOST_RECORDS).map(|_| random.u32(..)).collect();
        for size in [0, 100, SHARE, 4 * SHARE] {
            let (mut image, mut expected) = (Image::default(), Vec::new());
            image.add(0, |_| {});
            while expected.len() < size {
                let most = size >> random.u32(..12);
                let (bytes, numbers) =
                    (&bytes[..random.usize(..=most.min(SHARE))], &numbers[random.usize(..numbers.len())..]);
                image.bytes(bytes);
                expected.extend_from_slice(bytes);
                expected.resize(image.align(16) as usize, 0);
                image.records(numbers, |_| 4, |file, &number| file.number(number));
                expected.extend(numbers.iter().flat_map(|number| number.to_be_bytes()));
            }
            let spread = |count: usize, job: &(dyn Fn(usize) + Sync)| {
                assert!((expected.len() / (2 * SHARE)..=expected.len() / SHARE + 1).contains(&count));
                (0..count).rev().for_each(job);
            };
            assert!(image.write(Class { is_64_bit: true, is_big_endian: true }, &spread) == expected);
        }
    }
}
