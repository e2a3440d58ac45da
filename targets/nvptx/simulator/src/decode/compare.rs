//! Comparisons and selections. A condition is the set of outcomes that make it true.

use std::cmp::Ordering;

use super::{Decoder, bits};
use crate::program::{Formula, Slot};
use crate::types::{Kind, Mode, Type};
use crate::{Fallible, softfloat};

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

fn condition(word: &str, ty: Type) -> Option<u8> {
    let unordered = word.strip_suffix('u').filter(|_| ty.is_float());
    let outcomes = match (unordered.unwrap_or(word), ty.kind) {
        ("eq", _) => EQUAL,
        ("ne", _) => LESS | GREATER,
        (_, Kind::Bits) => return None,
        ("lt", _) | ("lo", Kind::Unsigned) => LESS,
        ("le", _) | ("ls", Kind::Unsigned) => LESS | EQUAL,
        ("gt", _) | ("hi", Kind::Unsigned) => GREATER,
        ("ge", _) | ("hs", Kind::Unsigned) => GREATER | EQUAL,
        ("num", _) if ty.is_float() => LESS | EQUAL | GREATER,
        ("nan", _) if ty.is_float() => UNORDERED,
        _ => return None,
    };
    Some(if unordered.is_some() { outcomes | UNORDERED } else { outcomes })
}

fn holds(mode: &Mode, ordering: Option<Ordering>) -> u64 {
    let outcome = ordering.map_or(UNORDERED, |ordering| 1 << (ordering as i8 + 1));
    (mode.choice & outcome != 0).into()
}

/// Each lane's answer is its lowest bit.
fn compare(ty: Type) -> Formula {
    if ty.is_float() {
        |m, sources| m.ty.map_lanes(sources, |[a, b, ..]| holds(m, m.value(a).partial_cmp(&m.value(b))))
    } else {
        |m, [a, b, ..]| holds(m, Some(m.ty.number(a).cmp(&m.ty.number(b))))
    }
}

pub const SELECT: Formula = |_, [a, b, condition, _]| if condition & 1 == 1 { a } else { b };

const CLASSES: [&str; 6] = ["finite", "infinite", "number", "notanumber", "normal", "subnormal"];

/// The choice indexes `CLASSES`. PTX counts zero as normal.
fn classify(mode: &Mode, [a, ..]: [u64; 4]) -> u64 {
    let value = mode.value(a);
    let is_subnormal = value != 0.0 && a & softfloat::infinity(mode.ty) == 0;
    let is_normal = value.is_finite() && !is_subnormal;
    let answers = [value.is_finite(), value.is_infinite(), !value.is_nan(), value.is_nan(), is_normal, is_subnormal];
    answers[usize::from(mode.choice)].into()
}

impl Decoder<'_, '_> {
    pub fn comparison(&mut self) -> Fallible {
        let ty = self.main_type()?;
        match self.opcode {
            "selp" => self.simple(ty, &[ty, ty, Type::PREDICATE], SELECT),
            "testp" => {
                self.mode.choice = self.require(&CLASSES)? as u8;
                self.simple(Type::PREDICATE, &[ty], classify)
            }
            "slct" => {
                let tested = self.main_type()?;
                self.mode.flush = self.take("ftz");
                self.simple(ty, &[ty, ty, tested], |m, [a, b, c, _]| {
                    let picks_first = if m.ty.is_float() { m.value(c) >= 0.0 } else { m.ty.number(c) >= 0 };
                    if picks_first { a } else { b }
                })
            }
            "set" => self.set(ty),
            _ => {
                let results = (self.result(Type::PREDICATE)?, self.second_result()?);
                self.set_predicates(results.0, results.1)
            }
        }
    }

    /// Reads the sources of `setp` or `set`. The second result is the upper lane's answer, or else the complement.
    fn set_predicates(&mut self, first: Slot, second: Option<Slot>) -> Fallible {
        let ty = self.mode.ty;
        self.mode.flush = ty.is_float() && self.take("ftz");
        self.mode.choice = self.take_with(|word| condition(word, ty)).ok_or("no comparison that suits the type")?;
        let sources = self.sources(&[ty, ty])?;
        let (logic, other) = match self.take_any(&["and", "or", "xor"]) {
            Some(index) => ([bits::AND, bits::OR, bits::XOR][index], self.source(Type::PREDICATE)?),
            None if second.is_some() => (bits::OR, self.reader.constant_slot(0)),
            None => {
                self.compute(first, &sources, compare(ty));
                return Ok(());
            }
        };
        let answer = self.derive(&sources, compare(ty));
        let combined = self.derive(&[answer, other], logic);
        if let Some(second) = second {
            let opposite = self.derive(&[answer], |m, [a, ..]| if m.ty.lanes == 2 { a >> m.ty.bits } else { !a });
            self.compute(second, &[opposite, other], logic);
        }
        self.assign(first, combined);
        Ok(())
    }

    /// True is 1.0 in a floating-point result and all ones in an integer.
    fn set(&mut self, mut result_type: Type) -> Fallible {
        let (compared, result) = (self.main_type()?, self.result(result_type)?);
        let (first, second) = (self.scratch(), self.scratch());
        self.set_predicates(first, Some(second))?;
        if compared.lanes == 2 {
            result_type = Type { bits: 16, lanes: 2, ..result_type };
        }
        self.mode = Mode::new(result_type);
        self.compute(result, &[first, second], |m, [low, high, ..]| {
            let truth = if m.ty.is_float() { m.result(1.0) } else { u64::MAX };
            let answers = if m.ty.lanes == 2 { low & 1 | high << 16 } else { low };
            m.ty.map_lanes([answers; 4], |[answer, ..]| truth * (answer & 1))
        });
        Ok(())
    }
}
