//! PTX's scalar and packed types, and the modifiers that say how an instruction computes.
//!
//! A value travels as a `u64` whose bits above its type's width are arbitrary: whoever reads it narrows it.

use rustc_apfloat::Round;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bits,
    Unsigned,
    Signed,
    Float,
    BrainFloat,
    Predicate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    /// The width of one lane.
    pub bits: u8,
    pub lanes: u8,
}

impl Type {
    pub const PREDICATE: Self = Self::new(Kind::Predicate, 1);
    pub const U32: Self = Self::new(Kind::Unsigned, 32);
    pub const U64: Self = Self::new(Kind::Unsigned, 64);
    pub const F32: Self = Self::new(Kind::Float, 32);
    pub const F64: Self = Self::new(Kind::Float, 64);

    pub const fn new(kind: Kind, bits: u8) -> Self {
        Self { kind, bits, lanes: 1 }
    }

    pub fn parse(name: &str) -> Option<Self> {
        let (element, lanes) = name.strip_suffix("x2").map_or((name, 1), |element| (element, 2));
        let (letters, digits) = element.split_at(element.find(|c: char| c.is_ascii_digit()).unwrap_or(element.len()));
        let (kind, bits) = match (letters, digits.parse().unwrap_or(0), lanes) {
            ("pred", 0, 1) => (Kind::Predicate, 1),
            ("b", bits @ (8 | 16 | 32 | 64 | 128), 1) => (Kind::Bits, bits),
            ("u", bits @ (8 | 16 | 32 | 64), 1) | ("u", bits @ 16, _) => (Kind::Unsigned, bits),
            ("s", bits @ (8 | 16 | 32 | 64), 1) | ("s", bits @ 16, _) => (Kind::Signed, bits),
            ("f", bits @ (16 | 32), _) | ("f", bits @ 64, 1) => (Kind::Float, bits),
            ("bf", 16, _) => (Kind::BrainFloat, 16),
            _ => return None,
        };
        Some(Self { kind, bits, lanes })
    }

    /// The width of all lanes together.
    pub fn width(self) -> u32 {
        u32::from(self.bits) * u32::from(self.lanes)
    }

    pub fn bytes(self) -> u32 {
        self.width().div_ceil(8)
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float | Kind::BrainFloat)
    }

    pub fn is_signed(self) -> bool {
        self.kind == Kind::Signed
    }

    /// The lowest lane, zero-extended.
    pub fn truncate(self, value: u64) -> u64 {
        value & (u64::MAX >> (64 - self.bits))
    }

    /// The lowest lane, extended as its signedness says.
    pub fn extend(self, value: u64) -> u64 {
        let spare = 64 - self.bits;
        if self.is_signed() { ((value << spare) as i64 >> spare) as u64 } else { self.truncate(value) }
    }

    /// The integer that the lowest lane stands for.
    pub fn number(self, value: u64) -> i128 {
        let value = self.extend(value);
        if self.is_signed() { (value as i64).into() } else { value.into() }
    }

    /// The integer of this type nearest to `number`.
    pub fn clamp(self, number: i128) -> u64 {
        let limit = 1i128 << (self.bits - u8::from(self.is_signed()));
        number.clamp(if self.is_signed() { -limit } else { 0 }, limit - 1) as u64
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits - 1)
    }

    /// Applies `operation` to each lane of the sources.
    #[inline]
    pub fn map_lanes(self, sources: [u64; 4], operation: impl Fn([u64; 4]) -> u64) -> u64 {
        let low = operation(sources);
        if self.lanes == 1 {
            return low;
        }
        self.truncate(low) | operation(sources.map(|source| source >> self.bits)) << self.bits
    }
}

#[derive(Clone, Copy)]
pub struct Mode {
    pub ty: Type,
    /// The second type of an instruction that has two, otherwise the same as `ty`.
    pub from: Type,
    pub rounding: Round,
    pub flush: bool,
    pub saturate: bool,
    pub relu: bool,
    /// Whatever else the instruction's modifiers choose; its decoder gives the meaning.
    pub choice: u8,
}

impl Mode {
    pub fn new(ty: Type) -> Self {
        Self { ty, from: ty, rounding: Round::NearestTiesToEven, flush: false, saturate: false, relu: false, choice: 0 }
    }
}
