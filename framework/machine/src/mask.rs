//! Small fixed sets of registers or of overlap units.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub, SubAssign};

use tenon_abi::Register;

const WORDS: usize = 4;

/// A set of registers, or of overlap units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mask([u64; WORDS]);

impl Mask {
    /// Members are numbered below this.
    pub const CAPACITY: usize = WORDS * 64;
    /// The empty set.
    pub const EMPTY: Self = Self([0; WORDS]);

    /// The positions of those that are set among the first [`Self::CAPACITY`] of `flags`.
    #[inline]
    pub fn of_flags(flags: &[bool]) -> Self {
        // The product has the lowest bits of eight bytes side by side in its highest.
        let byte =
            |flags: &[bool; 8]| u64::from_le_bytes(flags.map(u8::from)).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        let word = |flags: &[bool; 64]| flags.as_chunks().0.iter().rev().fold(0, |word, flags| word << 8 | byte(flags));
        Self(std::array::from_fn(|position| word(&flags.as_chunks().0[position])))
    }

    /// Adds `member`.
    #[inline]
    pub fn insert(&mut self, member: usize) {
        self.0[member / 64 % WORDS] |= 1 << (member % 64);
    }

    /// Takes `member` out.
    #[inline]
    pub fn remove(&mut self, member: usize) {
        self.0[member / 64 % WORDS] &= !(1 << (member % 64));
    }

    /// Whether `member` is in the set.
    #[inline]
    pub fn contains(&self, member: usize) -> bool {
        self.0.get(member / 64).is_some_and(|word| word >> (member % 64) & 1 != 0)
    }

    /// Whether the set has no members.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |all, word| all | word) == 0
    }

    /// Whether the two sets share a member.
    #[inline]
    pub fn intersects(&self, other: &Self) -> bool {
        !(*self & *other).is_empty()
    }

    /// The number of members.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The members in rising order.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = usize> {
        // The words move down, so that all can stay in registers.
        let ([mut word, mut second, mut third, mut fourth], mut base) = (self.0, 0);
        std::iter::from_fn(move || {
            while word == 0 {
                if second | third | fourth == 0 {
                    return None;
                }
                (word, second, third, fourth, base) = (second, third, fourth, 0, base + 64);
            }
            let bit = word.trailing_zeros() as usize;
            word &= word - 1;
            Some((base + bit) % Self::CAPACITY)
        })
    }

    /// The members of a set of registers, in rising order.
    #[inline]
    pub fn registers(self) -> impl Iterator<Item = Register> {
        self.iter().map(|member| Register(member as u16))
    }
}

impl FromIterator<usize> for Mask {
    fn from_iter<I: IntoIterator<Item = usize>>(members: I) -> Self {
        let mut mask = Self::EMPTY;
        members.into_iter().for_each(|member| mask.insert(member));
        mask
    }
}

impl BitOr for Mask {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl BitAnd for Mask {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl Sub for Mask {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }
}

impl BitOrAssign for Mask {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl SubAssign for Mask {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}
