//! Integer arithmetic, with and without the carry flag.

use super::Decoder;
use crate::Fallible;
use crate::program::Formula;
use crate::types::{Kind, Mode, Type};

/// The full product. Only its low 128 bits are ever used, so wrapping loses nothing.
fn product(ty: Type, a: u64, b: u64) -> i128 {
    ty.number(a).wrapping_mul(ty.number(b))
}

fn product24(ty: Type, a: u64, b: u64) -> i128 {
    product(Type { bits: 24, ..ty }, a, b)
}

fn saturating_add(mode: &Mode, [a, b, ..]: [u64; 4]) -> u64 {
    mode.ty.clamp(mode.ty.number(a) + mode.ty.number(b))
}

pub fn minimum(mode: &Mode, sources: [u64; 4]) -> u64 {
    mode.ty.map_lanes(sources, |[a, b, ..]| rectify(mode, mode.ty.number(a).min(mode.ty.number(b))))
}

pub fn maximum(mode: &Mode, sources: [u64; 4]) -> u64 {
    mode.ty.map_lanes(sources, |[a, b, ..]| rectify(mode, mode.ty.number(a).max(mode.ty.number(b))))
}

fn rectify(mode: &Mode, number: i128) -> u64 {
    if mode.relu && number < 0 { 0 } else { number as u64 }
}

/// `dp4a` and `dp2a`. The choice is the first byte of `b` that is used.
fn dot_product(mode: &Mode, [a, b, c, _]: [u64; 4]) -> u64 {
    let term = |index| mode.ty.number(a >> (index * mode.ty.bits)) * mode.from.number(b >> (8 * (index + mode.choice)));
    c.wrapping_add((0..32 / mode.ty.bits).map(term).sum::<i128>() as u64)
}

impl Decoder<'_, '_> {
    pub fn integer(&mut self) -> Fallible {
        let has_carry = self.modifiers.contains(&"cc");
        let opcode = self.opcode;
        let (arity, formula): (usize, Formula) = match opcode {
            "addc" | "subc" | "madc" => return self.with_carry(),
            "add" | "sub" | "mad" if has_carry => return self.with_carry(),
            "mul" | "mad" | "mul24" | "mad24" => return self.multiply(),
            "dp4a" | "dp2a" => return self.dot_product(),
            "add" if self.take("sat") => (2, saturating_add),
            "sub" if self.take("sat") => (2, |m, [a, b, ..]| m.ty.clamp(m.ty.number(a) - m.ty.number(b))),
            "add" => (2, |m, sources| m.ty.map_lanes(sources, |[a, b, ..]| a.wrapping_add(b))),
            "sub" => (2, |_, [a, b, ..]| a.wrapping_sub(b)),
            // Division by zero does not trap; its result is unspecified.
            "div" => (2, |m, [a, b, ..]| m.ty.number(a).checked_div(m.ty.number(b)).unwrap_or(-1) as u64),
            "rem" => (2, |m, [a, b, ..]| m.ty.number(a).checked_rem(m.ty.number(b)).unwrap_or(-1) as u64),
            "abs" => (1, |m, [a, ..]| m.ty.number(a).unsigned_abs() as u64),
            "neg" => (1, |_, [a, ..]| a.wrapping_neg()),
            "min" => (2, minimum),
            "max" => (2, maximum),
            "sad" => (3, |m, [a, b, c, _]| c.wrapping_add(m.ty.number(a).abs_diff(m.ty.number(b)) as u64)),
            _ => return Err("unknown instruction".into()),
        };
        let ty = self.integer_type(matches!(self.opcode, "add" | "min" | "max"))?;
        self.mode.relu = matches!(self.opcode, "min" | "max") && self.take("relu");
        self.simple(ty, &[ty; 3][..arity], formula)
    }

    fn integer_type(&mut self, may_be_packed: bool) -> Fallible<Type> {
        let ty = self.main_type()?;
        if matches!(ty.kind, Kind::Signed | Kind::Unsigned) && ty.bits >= 16 && (may_be_packed || ty.lanes == 1) {
            return Ok(ty);
        }
        Err("wrong type".into())
    }

    /// The part of the product that the modifiers choose, plus the third source; and the result's type.
    fn product_formula(&mut self, ty: Type) -> Fallible<(Formula, Type)> {
        let formula: Formula = match (self.require(&["lo", "hi", "wide"])?, self.opcode.ends_with("24")) {
            (0, false) => |_, [a, b, c, _]| a.wrapping_mul(b).wrapping_add(c),
            (1, false) => |m, [a, b, c, _]| c.wrapping_add((product(m.ty, a, b) >> m.ty.bits) as u64),
            (0, true) => |m, [a, b, c, _]| c.wrapping_add(product24(m.ty, a, b) as u64),
            (1, true) => |m, [a, b, c, _]| c.wrapping_add((product24(m.ty, a, b) >> 16) as u64),
            (_, false) if ty.bits < 64 => {
                let wide = Type { bits: 2 * ty.bits, ..ty };
                return Ok((|m, [a, b, c, _]| c.wrapping_add(product(m.ty, a, b) as u64), wide));
            }
            _ => return Err("no `.wide` form".into()),
        };
        Ok((formula, ty))
    }

    fn multiply(&mut self) -> Fallible {
        let ty = self.integer_type(false)?;
        let (formula, result_type) = self.product_formula(ty)?;
        let (result, a, b) = (self.result(result_type)?, self.source(ty)?, self.source(ty)?);
        let (zero, adds) = (self.reader.constant_slot(0), self.opcode.starts_with("mad"));
        let addend = if adds { self.source(result_type)? } else { zero };
        if adds && self.take("sat") {
            let product = self.derive(&[a, b, zero], formula);
            self.compute(result, &[product, addend], saturating_add);
        } else {
            self.compute(result, &[a, b, addend], formula);
        }
        Ok(())
    }

    fn with_carry(&mut self) -> Fallible {
        let ty = self.integer_type(false)?;
        let (flag, zero) = (self.reader.scratch_slot(0), self.reader.constant_slot(0));
        let (result, mut a, mut b) = (self.result(ty)?, self.source(ty)?, self.source(ty)?);
        if self.opcode.starts_with("mad") {
            let formula = self.product_formula(ty)?.0;
            (a, b) = (self.derive(&[a, b, zero], formula), self.source(ty)?);
        }
        let (value, carry): (Formula, Formula) = if self.opcode.starts_with("sub") {
            (
                |_, [a, b, c, _]| a.wrapping_sub(b).wrapping_sub(c),
                |m, [a, b, c, _]| (u128::from(m.ty.truncate(a)) < u128::from(m.ty.truncate(b)) + u128::from(c)).into(),
            )
        } else {
            (
                |_, [a, b, c, _]| a.wrapping_add(b).wrapping_add(c),
                |m, [a, b, c, _]| {
                    ([a, b, c].map(|x| u128::from(m.ty.truncate(x))).iter().sum::<u128>() >> m.ty.bits) as _
                },
            )
        };
        let sources = [a, b, if self.opcode.ends_with('c') { flag } else { zero }];
        let value = self.derive(&sources, value);
        if self.take("cc") {
            self.compute(flag, &sources, carry);
        }
        self.assign(result, value);
        Ok(())
    }

    fn dot_product(&mut self) -> Fallible {
        self.integer_type(false)?;
        self.mode.from = Type { bits: 8, ..self.next_type()? };
        self.mode.ty.bits = 8;
        if self.opcode == "dp2a" {
            self.mode.ty.bits = 16;
            self.mode.choice = 2 * self.require(&["lo", "hi"])? as u8;
        }
        self.simple(Type::U32, &[Type::U32; 3], dot_product)
    }
}
