//! The types of graph values, encoded by their structure so that a type is the same number in every module.

use std::{fmt, str::FromStr};

use abi_stable::StableAbi;

/// An integer, a floating-point number, or a vector of either. A pointer is the integer of its address space's width.
///
/// The low half is the element (an integer's width, or a code from `0xff00` up) and the high half the lane count,
/// zero for a scalar. Lane 0 lies at the lowest address in both byte orders, and a bitcast is a store and a load.
#[repr(transparent)]
#[derive(StableAbi, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Type(pub u32);

const FLOATS: [(Type, &str, u32); 7] = [
    (Type::F16, "f16", 16),
    (Type::BF16, "bf16", 16),
    (Type::F32, "f32", 32),
    (Type::F64, "f64", 64),
    (Type::F128, "f128", 128),
    (Type::DOUBLE_DOUBLE, "ppcf128", 128),
    (Type::F80, "f80", 80),
];

impl Type {
    /// The type of a node that gives no value. In an action table it matches any type.
    pub const VOID: Self = Self(0);
    /// The type of a node that gives several values.
    pub const TUPLE: Self = Self(0xfffe);
    /// A boolean.
    pub const I1: Self = Self(1);
    /// An 8-bit integer.
    pub const I8: Self = Self(8);
    /// A 16-bit integer.
    pub const I16: Self = Self(16);
    /// A 32-bit integer.
    pub const I32: Self = Self(32);
    /// A 64-bit integer.
    pub const I64: Self = Self(64);
    /// A 128-bit integer.
    pub const I128: Self = Self(128);
    /// IEEE binary16.
    pub const F16: Self = Self(0xff00);
    /// bfloat16.
    pub const BF16: Self = Self(0xff01);
    /// IEEE binary32.
    pub const F32: Self = Self(0xff02);
    /// IEEE binary64.
    pub const F64: Self = Self(0xff03);
    /// IEEE binary128.
    pub const F128: Self = Self(0xff04);
    /// The sum of two doubles (`ppc_fp128`). The larger is first in memory, and is the low half of a constant's bits.
    pub const DOUBLE_DOUBLE: Self = Self(0xff05);
    /// The x87's 80-bit format.
    pub const F80: Self = Self(0xff06);

    /// The widest integer that can be encoded.
    pub const MAX_BITS: u32 = 0xfeff;
    /// The longest vector that can be encoded.
    pub const MAX_LANES: u32 = 0xffff;

    /// The integer of `bits` bits, at most [`Type::MAX_BITS`].
    #[inline]
    pub const fn integer(bits: u32) -> Self {
        assert!(bits != 0 && bits <= Self::MAX_BITS, "integer width out of range");
        Self(bits)
    }

    /// The vector of `lanes` of this type's element, at most [`Type::MAX_LANES`].
    #[inline]
    pub const fn vector(self, lanes: u32) -> Self {
        assert!(lanes != 0 && lanes <= Self::MAX_LANES, "vector length out of range");
        Self(self.0 & 0xffff | lanes << 16)
    }

    /// A vector's element, or the scalar itself.
    #[inline]
    pub const fn element(self) -> Self {
        Self(self.0 & 0xffff)
    }

    /// This shape with another element.
    #[inline]
    pub const fn with_element(self, element: Self) -> Self {
        Self(self.0 & !0xffff | element.0 & 0xffff)
    }

    /// This shape with integer elements of the same width.
    #[inline]
    pub const fn as_integer(self) -> Self {
        self.with_element(Self(self.element_bits()))
    }

    /// The number of lanes; one for a scalar.
    #[inline]
    pub const fn lanes(self) -> u32 {
        if self.is_vector() { self.0 >> 16 } else { 1 }
    }

    /// Whether it is a vector, even of one lane.
    #[inline]
    pub const fn is_vector(self) -> bool {
        self.0 > 0xffff
    }

    /// Whether it is an integer or a vector of them.
    #[inline]
    pub const fn is_integer(self) -> bool {
        (self.0 & 0xffff).wrapping_sub(1) < Self::MAX_BITS
    }

    /// Whether it is a floating-point number or a vector of them.
    #[inline]
    pub const fn is_float(self) -> bool {
        ((self.0 & 0xffff).wrapping_sub(Self::F16.0) as usize) < FLOATS.len()
    }

    /// The width of one lane.
    #[inline]
    pub const fn element_bits(self) -> u32 {
        let code = self.0 & 0xffff;
        if code <= Self::MAX_BITS {
            code
        } else if self.is_float() {
            FLOATS[(code - Self::F16.0) as usize].2
        } else {
            0
        }
    }

    /// The width of the whole value.
    #[inline]
    pub const fn bits(self) -> u32 {
        self.element_bits() * self.lanes()
    }

    /// The bytes that a store of it writes.
    #[inline]
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }
}

/// Writes `i33`, `f64` or `v13i32`, and with `{:#}` a vector as `<13 x i32>`.
impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::VOID => formatter.write_str("void"),
            Self::TUPLE => formatter.write_str("tuple"),
            _ if self.is_vector() && formatter.alternate() => {
                write!(formatter, "<{} x {}>", self.lanes(), self.element())
            }
            _ if self.is_vector() => write!(formatter, "v{}{}", self.lanes(), self.element()),
            _ if self.is_float() => formatter.write_str(FLOATS[(self.0 - Self::F16.0) as usize].1),
            _ => write!(formatter, "i{}", self.0),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{self}")
    }
}

/// Reads what `Display` writes without `#`.
impl FromStr for Type {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let count = |digits: &str, limit: u32| digits.parse().ok().filter(|count| (1..=limit).contains(count));
        let scalar = |text: &str| match FLOATS.iter().find(|float| float.1 == text) {
            Some(float) => Some(float.0),
            None => count(text.strip_prefix('i')?, Self::MAX_BITS).map(Self),
        };
        let vector = |text: &str| {
            let (lanes, element) = text.split_at(text.find(|letter: char| !letter.is_ascii_digit())?);
            Some(scalar(element)?.vector(count(lanes, Self::MAX_LANES)?))
        };
        text.strip_prefix('v').map_or_else(|| scalar(text), vector).ok_or_else(|| format!("`{text}` is not a type"))
    }
}
