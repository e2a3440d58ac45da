//! Values as the bytes that hold them in memory.

use smallvec::SmallVec;
use tenon_abi::Type;
use tenon_graph::evaluate::{Format, truncate};

/// The lanes of a value. `None` is poison.
pub type Lanes = SmallVec<[Option<u128>; 1]>;

/// A target's byte order.
#[derive(Clone, Copy)]
pub struct ByteOrder {
    /// Whether the most significant byte comes first.
    pub is_big: bool,
}

impl ByteOrder {
    /// Where bit `bit` of lane `lane` lies in memory, as a byte and a bit.
    fn locate(self, ty: Type, lane: u32, bit: u32) -> (usize, u32) {
        let position = if self.is_big { ty.lanes() - 1 - lane } else { lane } * ty.element_bits() + bit;
        ((if self.is_big { ty.bytes() - 1 - position / 8 } else { position / 8 }) as usize, position % 8)
    }

    /// What a store of these lanes writes.
    pub fn encode(self, ty: Type, lanes: &[Option<u128>]) -> SmallVec<[Option<u8>; 32]> {
        let mut bytes = SmallVec::<[Option<u8>; 32]>::from_elem(Some(0), ty.bytes() as usize);
        let step = if ty.element_bits().is_multiple_of(8) { 8 } else { 1 };
        for (lane, value) in (0..).zip(lanes) {
            for bit in (0..ty.element_bits()).step_by(step as usize) {
                let (byte, shift) = self.locate(ty, lane, bit);
                bytes[byte] =
                    bytes[byte].zip(*value).map(|(byte, value)| byte | (truncate(value >> bit, step) as u8) << shift);
            }
        }
        bytes
    }

    /// What a load from these bytes gives.
    pub fn decode(self, ty: Type, bytes: &[impl Copy + Into<Option<u8>>]) -> Lanes {
        let step = if ty.element_bits().is_multiple_of(8) { 8 } else { 1 };
        let lane = |lane| {
            (0..ty.element_bits()).step_by(step as usize).try_fold(0, |value, bit| {
                let (byte, shift) = self.locate(ty, lane, bit);
                Some(value | truncate((bytes[byte].into()? >> shift).into(), step) << bit)
            })
        };
        (0..ty.lanes()).map(lane).collect()
    }
}

/// Whether `actual` is what was `expected`, where that is specified. Any NaN may stand for another.
pub fn agrees(ty: Type, expected: &[Option<u128>], actual: &[Option<u128>]) -> bool {
    let is_nan = |bits| match Format::of(ty) {
        Some(format) => truncate(bits, format.width - 1) > format.infinity(),
        None => ty.element() == Type::F80 && truncate(bits, 79) > 0xffff << 63,
    };
    let same = |(lane, expected): (usize, &Option<u128>)| {
        expected.is_none_or(|expected| {
            let actual = actual.get(lane).copied().flatten();
            actual.is_some_and(|actual| actual == expected || is_nan(actual) && is_nan(expected))
        })
    };
    expected.iter().enumerate().all(same)
}
