//! Integer and floating-point literals, in every spelling from LLVM 3 to LLVM 24.

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::ppc::DoubleDouble;
use rustc_apfloat::{Float, FloatConvert, Round};
use smallvec::{SmallVec, smallvec};

use super::token::decimal;
use crate::FloatKind;

/// The two's complement words of an integer, least significant first, and whether ones extend them.
pub(super) type Words = (SmallVec<[u64; 2]>, bool);

/// Parses `12`, `-12`, `u0xC` or `s0xC`.
#[inline]
pub(super) fn integer(text: &[u8]) -> Option<Words> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let mut words = match (decimal(digits), text) {
        (Some(word), _) => smallvec![word],
        (_, [b'u', b'0', b'x', digits @ ..]) => magnitude(digits, 16)?,
        (_, [b's', b'0', b'x', digits @ ..]) => {
            // The highest bit that is set is the sign.
            let mut words = magnitude(digits, 16)?;
            let top = words.last_mut()?;
            let negative = *top != 0;
            *top |= !(u64::MAX.checked_shr(top.leading_zeros()).unwrap_or(u64::MAX));
            return Some((words, negative));
        }
        _ => magnitude(digits, 10)?,
    };
    let mut carry = digits.len() != text.len();
    if !carry {
        return Some((words, false));
    }
    for word in &mut words {
        (*word, carry) = (!*word).overflowing_add(carry.into());
    }
    Some((words, !carry))
}

fn magnitude(digits: &[u8], radix: u32) -> Option<SmallVec<[u64; 2]>> {
    let mut words: SmallVec<[u64; 2]> = smallvec![0];
    // Fifteen digits of either radix fit in a word.
    for chunk in digits.chunks(15) {
        let mut carry = chunk.iter().try_fold(0, |value: u64, &byte| {
            Some(value * u64::from(radix) + u64::from(char::from(byte).to_digit(radix)?))
        })?;
        for word in &mut words {
            (*word, carry) = word.carrying_mul(u64::from(radix).pow(chunk.len() as u32), carry);
        }
        words.extend((carry != 0).then_some(carry));
    }
    (!digits.is_empty()).then_some(words)
}

/// The bits of a double that are written as `0x` and sixteen digits, as most literals are.
#[inline]
fn double_bits(text: &[u8]) -> Option<u64> {
    const INVALID: u8 = 16;
    const DIGITS: [u8; 256] = {
        let (mut table, mut byte) = ([INVALID; 256], 0);
        while byte < 128 {
            if let Some(digit) = (byte as u8 as char).to_digit(16) {
                table[byte] = digit as u8;
            }
            byte += 1;
        }
        table
    };
    let digits = <[u8; 16]>::try_from(text.strip_prefix(b"0x")?).ok()?.map(|byte| DIGITS[usize::from(byte)]);
    let (bits, seen) = digits.iter().fold((0, 0), |(bits, seen), &digit| (bits << 4 | u64::from(digit), seen | digit));
    (seen < INVALID).then_some(bits)
}

/// A number of the given format that the text wrote as the bits of a double.
#[inline]
fn from_double(kind: FloatKind, bits: u64) -> Option<u128> {
    match kind {
        FloatKind::Half => narrow::<Half>(bits),
        FloatKind::BFloat => narrow::<BFloat>(bits),
        FloatKind::Float => {
            // The common case, which needs no software floating point.
            let single = f64::from_bits(bits) as f32;
            let is_plain = single.is_normal() && f64::from(single).to_bits() == bits;
            if is_plain { Some(single.to_bits().into()) } else { narrow::<Single>(bits) }
        }
        FloatKind::Double => Some(bits.into()),
        _ => None,
    }
}

fn hexadecimal(digits: &str) -> Option<u128> {
    u128::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

/// The bits of a literal of the given format. `payload` is what followed a NaN in parentheses.
pub(super) fn float(kind: FloatKind, text: &[u8], payload: Option<&[u8]>) -> Option<u128> {
    if let Some(bits) = double_bits(text) {
        return from_double(kind, bits);
    }
    let text = str::from_utf8(text).ok()?;
    let is_decimal = text.bytes().any(|byte| byte == b'.') && !text.bytes().any(|byte| matches!(byte, b'x' | b'X'));
    match kind {
        FloatKind::Float if is_decimal => return text.parse().ok().map(|value| f32::to_bits(value).into()),
        FloatKind::Double if is_decimal => return text.parse().ok().map(|value| f64::to_bits(value).into()),
        _ => {}
    }
    let fits = |bits: &u128| bits.checked_shr(kind.bits()).unwrap_or(0) == 0;
    if let Some(digits) = text.strip_prefix("f0x") {
        return hexadecimal(digits).filter(fits);
    }
    match (kind, text.split_at_checked(3)) {
        (FloatKind::Half, Some(("0xH", digits)))
        | (FloatKind::BFloat, Some(("0xR", digits)))
        | (FloatKind::X86Fp80, Some(("0xK", digits))) => return hexadecimal(digits).filter(fits),
        // These two write the low word first.
        (FloatKind::Fp128, Some(("0xL", digits))) | (FloatKind::PpcFp128, Some(("0xM", digits))) => {
            return hexadecimal(digits).filter(|_| digits.len() == 32).map(|bits| bits.rotate_left(64));
        }
        _ => {}
    }
    if let Some(bits) = text.strip_prefix("0x").and_then(hexadecimal) {
        return from_double(kind, bits.try_into().ok()?);
    }
    let payload = match payload {
        Some(payload) => Some(hexadecimal(str::from_utf8(payload.strip_prefix(b"0x")?).ok()?)?),
        None => None,
    };
    match kind {
        FloatKind::Half => spelled::<Half>(text, payload),
        FloatKind::BFloat => spelled::<BFloat>(text, payload),
        FloatKind::Float => spelled::<Single>(text, payload),
        FloatKind::Double => spelled::<Double>(text, payload),
        FloatKind::X86Fp80 => spelled::<X87DoubleExtended>(text, payload),
        FloatKind::Fp128 => spelled::<Quad>(text, payload),
        FloatKind::PpcFp128 => spelled::<DoubleDouble>(text, payload),
    }
}

/// A narrower number that the text wrote as the bits of a double. The conversion must be exact.
fn narrow<F: Float>(bits: u64) -> Option<u128>
where
    Double: FloatConvert<F>,
{
    let double = Double::from_bits(bits.into());
    if double.is_nan() {
        // A conversion would make a signalling NaN quiet.
        let (fraction, dropped) = (bits & ((1 << 52) - 1), Double::PRECISION - F::PRECISION);
        let sign = u128::from(bits >> 63) << (F::BITS - 1);
        let exact = fraction.trailing_zeros() as usize >= dropped;
        return exact.then(|| sign | F::INFINITY.to_bits() | u128::from(fraction >> dropped));
    }
    let mut inexact = false;
    let narrowed: F = double.convert(&mut inexact).value;
    (!inexact).then(|| narrowed.to_bits())
}

/// A decimal or C-style hexadecimal number, rounded to nearest, or an infinity or a NaN.
fn spelled<F: Float>(text: &str, payload: Option<u128>) -> Option<u128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let value = match unsigned {
        "inf" => F::INFINITY,
        "nan" | "qnan" => F::qnan(payload),
        "snan" => F::snan(payload),
        _ if unsigned.starts_with(|first: char| first.is_ascii_digit()) && unsigned.contains(['.', 'p', 'P']) => {
            F::from_str_r(unsigned, Round::NearestTiesToEven).ok()?.value
        }
        _ => return None,
    };
    Some(if text.starts_with('-') { -value } else { value }.to_bits())
}
