//! `mov`, with its packing forms, and `cvt`.

use rustc_apfloat::Round;

use super::operand::Fit;
use super::{Decoder, ROUNDINGS, narrow};
use crate::program::{Formula, Slot};
use crate::read::Token;
use crate::types::{Kind, Mode, Type};
use crate::{Fallible, softfloat};

const INTEGRAL: u8 = 1;
const FINITE: u8 = 2;

/// The floating-point source of a conversion. `.ftz` concerns single precision only.
fn float_source(mode: &Mode, bits: u64) -> f64 {
    let is_flushed = mode.flush && mode.from == Type::F32;
    let value = softfloat::widen(mode.from, if is_flushed { softfloat::flush(mode.from, bits) } else { bits });
    match mode.rounding {
        _ if mode.choice & INTEGRAL == 0 => value,
        Round::TowardZero => value.trunc(),
        Round::TowardNegative => value.floor(),
        Round::TowardPositive => value.ceil(),
        _ => value.round_ties_even(),
    }
}

fn to_float(mode: &Mode, [a, ..]: [u64; 4]) -> u64 {
    let ty = mode.ty;
    let bits = if mode.from.is_float() {
        softfloat::narrow(ty, float_source(mode, a), mode.rounding)
    } else {
        softfloat::from_integer(ty, mode.from.number(a), mode.rounding)
    };
    let is_limited = mode.choice & FINITE != 0 && bits & !ty.sign_bit() == softfloat::infinity(ty);
    Mode { flush: mode.flush && ty == Type::F32, ..*mode }.finish(bits - u64::from(is_limited))
}

/// A NaN gives zero, unless a 64-bit type is involved: then it gives the result's highest bit.
fn float_to_integer(mode: &Mode, [a, ..]: [u64; 4]) -> u64 {
    match float_source(mode, a) {
        value if value.is_nan() && mode.from.bits.max(mode.ty.bits) == 64 => mode.ty.extend(mode.ty.sign_bit()),
        value => mode.ty.clamp(value as i128),
    }
}

/// TensorFloat-32 is single precision without the 13 lowest bits.
fn to_tensor_float(mode: &Mode, [a, ..]: [u64; 4]) -> u64 {
    let increment = match mode.rounding {
        _ if !mode.value(a).is_finite() => 0,
        Round::NearestTiesToAway => 0x1000,
        Round::NearestTiesToEven => 0xFFF + (a >> 13 & 1),
        _ => 0,
    };
    let bits = mode.finish(mode.operand(a) + increment) & !0x1FFF;
    if mode.choice & FINITE != 0 && mode.value(bits).is_infinite() { bits - 0x2000 } else { bits }
}

impl Decoder<'_, '_> {
    pub fn copy(&mut self) -> Fallible {
        let ty = self.next_type()?;
        if self.reader.tokens.peek() == Token::Mark('{') {
            let (part, results) = self.parts(ty, Self::result)?;
            let whole = self.source(ty)?;
            for (index, result) in (0..).zip(results) {
                self.mode.choice = (index * part.width() % 64) as u8;
                self.compute(result, &[whole + index * part.width() / 64], |m, [a, ..]| a >> m.choice);
            }
            return Ok(());
        }
        let result = self.result(ty)?;
        if self.reader.tokens.peek() == Token::Mark('{') {
            let (part, sources) = self.parts(ty, Self::source)?;
            self.mode.ty = part;
            for (word, sources) in (result..).zip(sources.chunks(64 / usize::from(part.bits))) {
                self.compute(word, sources, |m, parts| {
                    parts
                        .iter()
                        .rev()
                        .fold(0, |whole: u64, &part| whole.unbounded_shl(m.ty.width()) | m.ty.truncate(part))
                });
            }
            return Ok(());
        }
        let source = self.source(ty)?;
        (0..ty.width().div_ceil(64)).for_each(|word| self.assign(result + word, source + word));
        Ok(())
    }

    /// The braced parts of a value of type `whole`, lowest first, and their type.
    fn parts(&mut self, whole: Type, part: fn(&mut Self, Type) -> Fallible<Slot>) -> Fallible<(Type, Vec<Slot>)> {
        let inside = (1..).map(|distance| self.reader.tokens.ahead(distance));
        let inside = inside.take_while(|token| !matches!(token, Token::Mark('}') | Token::End));
        let count = 1 + inside.filter(|&token| token == Token::Mark(',')).count() as u32;
        if !matches!(count, 1 | 2 | 4) || !(8..=64).contains(&(whole.width() / count)) {
            return Err(format!("cannot split {} bits into {count} parts", whole.width()));
        }
        let ty = Type::new(Kind::Bits, (whole.width() / count) as u8);
        self.reader.tokens.expect('{')?;
        let slots = (0..count).map(|_| part(self, ty)).collect::<Fallible<_>>()?;
        self.reader.tokens.expect('}')?;
        self.end_operand((ty, slots))
    }

    pub fn convert(&mut self) -> Fallible {
        if let Some(format) = self.take_any(&narrow::PAIRS) {
            return self.convert_narrow(format);
        }
        let to = self.main_type()?;
        self.mode.relu = self.take("relu");
        self.mode.choice = if self.take("satfinite") { FINITE } else { 0 };
        let is_rounded = self.take_rounding();
        if self.take("tf32") {
            if !is_rounded {
                self.require(&["rna"])?;
                self.mode.rounding = Round::NearestTiesToAway;
            }
            return self.simple(to, &[to], to_tensor_float);
        }
        let from = self.next_narrow_type()?;
        self.mode.from = from;
        self.mode.flush = self.take("ftz");
        self.mode.saturate = self.take("sat");
        if let Some(index) = self.take_any(&["rni", "rzi", "rmi", "rpi"]) {
            self.mode.rounding = ROUNDINGS[index];
            self.mode.choice |= INTEGRAL;
        }
        let may_be_inexact = !from.is_float() || to.bits < from.bits;
        let formula: Formula = match (to.is_float(), from.is_float()) {
            (true, _) if may_be_inexact && !is_rounded => return Err("missing rounding modifier".into()),
            (true, _) => to_float,
            (false, true) if self.mode.choice & INTEGRAL == 0 => return Err("missing rounding modifier".into()),
            (false, true) => float_to_integer,
            (false, false) if self.mode.saturate => |m, [a, ..]| m.ty.clamp(m.from.number(a)),
            (false, false) => |m, [a, ..]| m.ty.extend(m.from.extend(a)),
        };
        if to.lanes == 2 {
            // The first source becomes the upper half.
            return self.simple(to, &[from, from], |m, [a, b, ..]| to_float(m, [a; 4]) << 16 | to_float(m, [b; 4]));
        }
        let (result, source) = (self.fitting_result(to, Fit::AtLeast)?, self.fitting_source(from, Fit::AtLeast)?);
        self.compute(result, &[source], formula);
        Ok(())
    }
}
