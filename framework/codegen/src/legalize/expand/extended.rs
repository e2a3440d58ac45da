//! The 80-bit format, for integer code that knows only the interchange formats. It has the exponents of binary128, and
//! stores the leading bit of its significand.

use tenon_abi::{Condition, Type, Value};

use crate::legalize::Legalizer;

const BITS: Type = Type::integer(80);
const FRACTION: u32 = 63;
/// The high words of two NaNs of binary128.
const SIGNALLING_NAN: i64 = 0x7fff_4000 << 32;
const QUIET_NAN: i64 = 0x7fff_8000 << 32;

impl Legalizer<'_, '_> {
    /// An `f80` as the same `f128`, and any other number as it is. This raises nothing and keeps a NaN signalling. One
    /// that lacks the leading bit that its exponent calls for is no number, and becomes such a NaN.
    pub(in crate::legalize) fn in_interchange_format(&mut self, value: Value) -> Value {
        self.widen_extended(value, SIGNALLING_NAN)
    }

    /// The same for a test of the class, in which LLVM takes such an encoding for a NaN that does not signal.
    pub(super) fn for_classifying(&mut self, value: Value) -> Value {
        self.widen_extended(value, QUIET_NAN)
    }

    fn widen_extended(&mut self, value: Value, if_invalid: i64) -> Value {
        if self.ty(value) != Type::F80 {
            return value;
        }
        let bits = self.as_integer(value);
        let (significand, top) = (self.field(Type::I64, bits, 0), self.field(Type::I64, bits, 64));
        let exponent = self.and_constant(top, 0x7fff);
        let signs =
            [self.compare_constant(Condition::NE, exponent, 0), self.compare_constant(Condition::SGE, significand, 0)];
        let is_invalid = self.and(signs[0], signs[1]);
        // A subnormal number that has the leading bit is as large as one with the least normal exponent.
        let leading = self.lshr_constant(significand, FRACTION);
        let zero = self.constant(Type::I64, 0);
        let raised = self.select(signs[0], zero, leading);
        let top = self.or(top, raised);
        let fraction = self.shl_constant(significand, 1);
        let (top, upper) = (self.shl_constant(top, 48), self.lshr_constant(fraction, 16));
        let (high, nan) = (self.or(top, upper), self.constant(Type::I64, if_invalid));
        let (low, high) = (self.shl_constant(fraction, 48), self.select(is_invalid, nan, high));
        let quad = self.pair(low, high);
        self.bitcast(Type::F128, quad)
    }

    /// The bits of the `f80` whose exponent and fraction are `packed`.
    pub(super) fn with_leading_bit(&mut self, packed: Value) -> Value {
        let packed = self.zero_extend(BITS, packed);
        let (fraction, exponent) =
            (self.zero_extend_in_register(packed, FRACTION), self.lshr_constant(packed, FRACTION));
        let is_normal = self.compare_constant(Condition::NE, exponent, 0);
        let (leading, exponent) = (self.zero_extend(BITS, is_normal), self.shl_constant(exponent, 1));
        let top = self.or(exponent, leading);
        let top = self.shl_constant(top, FRACTION);
        self.or(top, fraction)
    }
}
