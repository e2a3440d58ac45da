//! Literals, constant expressions and the initializers of variables.

use rustc_apfloat::Round;

use super::{Reader, Symbol, Token};
use crate::types::Type;
use crate::{Fallible, softfloat};

/// How deeply an expression may nest.
const DEPTH_LIMIT: u32 = 100;

/// A binary operator, which gives nothing where it is undefined.
type Operator = fn(u64, u64) -> Option<u64>;

/// The bits and the type of a floating-point literal.
fn float_literal(text: &str) -> Option<(u64, Type)> {
    match text.split_at_checked(2) {
        Some(("0f" | "0F", digits)) if digits.len() == 8 => Some((u64::from_str_radix(digits, 16).ok()?, Type::F32)),
        Some(("0d" | "0D", digits)) if digits.len() == 16 => Some((u64::from_str_radix(digits, 16).ok()?, Type::F64)),
        _ if text.contains(['.', 'e', 'E']) => Some((text.parse::<f64>().ok()?.to_bits(), Type::F64)),
        _ => None,
    }
}

fn integer_literal(text: &str) -> Fallible<u64> {
    let plain = text.strip_suffix('U').unwrap_or(text);
    let (digits, radix) = match plain.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (digits, 16),
        Some(("0b" | "0B", digits)) => (digits, 2),
        _ => (plain, if plain.starts_with('0') { 8 } else { 10 }),
    };
    u64::from_str_radix(digits, radix).map_err(|_| format!("`{text}` is not a 64-bit integer"))
}

impl Reader<'_> {
    /// The bits of a constant of type `ty`.
    pub fn constant(&mut self, ty: Type) -> Fallible<u64> {
        let is_negated = self.tokens.peek() == Token::Mark('-');
        if let Token::Number(text) = self.tokens.ahead(is_negated.into())
            && let Some((bits, written)) = float_literal(text)
        {
            self.tokens.eat('-');
            self.tokens.advance();
            let bits = if is_negated { bits ^ written.sign_bit() } else { bits };
            let wanted = if ty.is_float() { ty } else { Type { bits: ty.bits, ..Type::F32 } };
            return match wanted.bits {
                _ if wanted == written => Ok(bits),
                16 | 32 | 64 if ty.lanes == 1 => {
                    Ok(softfloat::narrow(wanted, softfloat::widen(written, bits), Round::NearestTiesToEven))
                }
                _ => Err(format!("`{text}` does not have the operand's type")),
            };
        }
        if ty.is_float() && ty.bits > 16 {
            return Err(self.tokens.unexpected("a floating-point constant"));
        }
        self.integer()
    }

    /// An integer expression, which may name functions and variables with fixed addresses.
    pub fn integer(&mut self) -> Fallible<u64> {
        self.expression(0, 0)
    }

    fn expression(&mut self, least_precedence: u8, depth: u32) -> Fallible<u64> {
        let mut left = self.term(depth)?;
        while let Token::Mark(mark) = self.tokens.peek() {
            let is_doubled = self.tokens.ahead(1) == Token::Mark(mark);
            let (precedence, apply): (u8, Operator) = match mark {
                '|' => (0, |a, b| Some(a | b)),
                '^' => (1, |a, b| Some(a ^ b)),
                '&' => (2, |a, b| Some(a & b)),
                '<' if is_doubled => (3, |a, b| a.checked_shl(b as u32)),
                '>' if is_doubled => (3, |a, b| Some((a as i64).checked_shr(b as u32)? as u64)),
                '+' => (4, |a, b| Some(a.wrapping_add(b))),
                '-' => (4, |a, b| Some(a.wrapping_sub(b))),
                '*' => (5, |a, b| Some(a.wrapping_mul(b))),
                '/' => (5, |a, b| Some((a as i64).checked_div(b as i64)? as u64)),
                _ => break,
            };
            if precedence < least_precedence {
                break;
            }
            self.tokens.advance();
            if precedence == 3 {
                self.tokens.advance();
            }
            left = apply(left, self.expression(precedence + 1, depth + 1)?).ok_or("undefined constant expression")?;
        }
        Ok(left)
    }

    fn term(&mut self, depth: u32) -> Fallible<u64> {
        if depth > DEPTH_LIMIT {
            return Err(format!("an expression nests more than {DEPTH_LIMIT} deep"));
        }
        if !matches!(self.tokens.peek(), Token::Name(_) | Token::Number(_) | Token::Mark('-' | '+' | '~' | '(')) {
            return Err(self.tokens.unexpected("a constant"));
        }
        Ok(match (self.tokens.advance(), self.tokens.peek() == Token::Mark('(')) {
            (Token::Mark('-'), _) => self.term(depth + 1)?.wrapping_neg(),
            (Token::Mark('+'), _) => self.term(depth + 1)?,
            (Token::Mark('~'), _) => !self.term(depth + 1)?,
            (Token::Number(text), true) => {
                let mask = integer_literal(text)?;
                (self.term(depth + 1)? & mask).unbounded_shr(mask.trailing_zeros())
            }
            (Token::Number(text), false) => integer_literal(text)?,
            (Token::Name("WARP_SZ"), _) => 32,
            (Token::Name("generic"), true) => {
                self.tokens.advance();
                let name = self.tokens.name()?;
                self.tokens.expect(')')?;
                self.fixed_address(name, true)?
            }
            (Token::Name(name), _) => self.fixed_address(name, false)?,
            _ => {
                let value = self.expression(0, depth + 1)?;
                self.tokens.expect(')')?;
                value
            }
        })
    }

    fn fixed_address(&self, name: &str, is_generic: bool) -> Fallible<u64> {
        match self.scopes.iter().rev().find_map(|scope| scope.symbols.get(name)) {
            Some(&Symbol::Fixed { space, address }) => Ok(address + if is_generic { space.window() } else { 0 }),
            Some(_) => Err(format!("`{name}` is not a constant")),
            None => Err(format!("`{name}` is not declared")),
        }
    }

    /// The bytes of an initializer. `shape` has the lengths of the array's dimensions, outermost first.
    pub(super) fn initializer(&mut self, ty: Type, shape: &[u64]) -> Fallible<Vec<u8>> {
        let (mut bytes, mut list_starts) = (Vec::new(), Vec::new());
        loop {
            while self.tokens.eat('{') {
                list_starts.push(bytes.len());
            }
            if self.tokens.peek() != Token::Mark('}') {
                bytes.extend(&u128::from(self.constant(ty)?).to_le_bytes()[..ty.bytes() as usize]);
            }
            while let Some(&start) = list_starts.last()
                && self.tokens.eat('}')
            {
                list_starts.pop();
                if !list_starts.is_empty() {
                    let row: u64 = shape.iter().skip(list_starts.len()).product();
                    bytes.resize(bytes.len().max(start + (row * u64::from(ty.bytes())) as usize), 0);
                }
            }
            if list_starts.is_empty() {
                return Ok(bytes);
            }
            self.tokens.expect(',')?;
        }
    }
}
