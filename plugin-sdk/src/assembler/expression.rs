//! Expressions, with the operators and precedence of the GNU assembler.

use super::Assembler;
use super::statements::{split_name, string, unit_length};
use crate::{Result, Symbol};

/// The deepest that parentheses and signs may nest.
const DEPTH_LIMIT: usize = 128;

/// Each with its precedence, and ahead of those that it starts with.
const OPERATORS: [(&str, u8); 19] = [
    ("<<", 5),
    (">>", 5),
    ("*", 5),
    ("/", 5),
    ("%", 5),
    ("&&", 1),
    ("||", 0),
    ("|", 4),
    ("&", 4),
    ("^", 4),
    ("+", 3),
    ("-", 3),
    ("==", 2),
    ("!=", 2),
    ("<>", 2),
    ("<=", 2),
    (">=", 2),
    ("<", 2),
    (">", 2),
];

/// `symbol - minus + addend`, under a modifier.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Expression {
    /// The symbol that is added.
    pub symbol: Option<Symbol>,
    /// The symbol that is subtracted.
    pub minus: Option<Symbol>,
    /// The number that is added.
    pub addend: i64,
    /// Such as `@got@l` or `%lo`, in lower case, from wherever in the expression it stood; or empty.
    pub modifier: String,
}

impl Expression {
    /// Its value, if it has no symbol and no modifier.
    pub fn number(&self) -> Option<i64> {
        (self.symbol.is_none() && self.minus.is_none() && self.modifier.is_empty()).then_some(self.addend)
    }
}

impl From<i64> for Expression {
    fn from(addend: i64) -> Self {
        Self { addend, ..Self::default() }
    }
}

fn literal(text: &str) -> Option<i64> {
    // C's suffixes come along with constants from headers.
    let text = text.trim_end_matches(['u', 'U', 'l', 'L']);
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    u64::from_str_radix(digits, radix).ok().map(|number| number as i64)
}

fn calculate(left: i64, operator: &str, right: i64) -> Option<i64> {
    let truth = |holds: bool| -i64::from(holds);
    Some(match operator {
        "<<" => left.unbounded_shl(right.try_into().ok()?),
        ">>" => (left as u64).unbounded_shr(right.try_into().ok()?) as i64,
        "*" => left.wrapping_mul(right),
        "/" => left.checked_div(right)?,
        "%" => left.checked_rem(right)?,
        "|" => left | right,
        "&" => left & right,
        "^" => left ^ right,
        "&&" => (left != 0 && right != 0).into(),
        "||" => (left != 0 || right != 0).into(),
        "==" => truth(left == right),
        "<=" => truth(left <= right),
        ">=" => truth(left >= right),
        "<" => truth(left < right),
        ">" => truth(left > right),
        _ => truth(left != right),
    })
}

struct Parser<'p, 'a, 'o> {
    assembler: &'p mut Assembler<'a, 'o>,
    rest: &'p str,
    /// Whether the dialect's constants hide symbols of the same name.
    has_constants: bool,
}

impl Parser<'_, '_, '_> {
    fn take(&mut self, text: &str) -> bool {
        self.rest.trim_start().strip_prefix(text).inspect(|rest| self.rest = rest).is_some()
    }

    fn binary(&mut self, least: u8, depth: usize) -> Result<Expression> {
        let mut left = self.unary(depth)?;
        let next = |rest: &str| OPERATORS.into_iter().find(|operator| rest.trim_start().starts_with(operator.0));
        while let Some((operator, precedence)) = next(self.rest).filter(|operator| operator.1 >= least) {
            self.take(operator);
            let right = self.binary(precedence + 1, depth)?;
            left = self.combine(left, operator, right)?;
        }
        Ok(left)
    }

    fn combine(&mut self, left: Expression, operator: &str, mut right: Expression) -> Result<Expression> {
        let unknown = || format!("`{operator}` has no value here that a linker can compute");
        let is_sum = matches!(operator, "+" | "-");
        // A modifier is for all that stands before it.
        let modifier = left.modifier.clone() + &std::mem::take(&mut right.modifier);
        if !is_sum {
            let value = left.number().zip(right.number()).and_then(|(left, right)| calculate(left, operator, right));
            return Ok(Expression { modifier, ..value.ok_or_else(unknown)?.into() });
        }
        if operator == "-" {
            right = Expression { symbol: right.minus, minus: right.symbol, ..right.addend.wrapping_neg().into() };
        }
        let one = |a: Option<_>, b: Option<_>| (a.is_none() || b.is_none()).then_some(a.or(b)).ok_or_else(unknown);
        let (symbol, minus) = (one(left.symbol, right.symbol)?, one(left.minus, right.minus)?);
        let addend = left.addend.wrapping_add(right.addend);
        let distance = |(to, from)| if to == from { Some(0) } else { self.assembler.symbols.distance(from, to) };
        Ok(match symbol.zip(minus).and_then(distance) {
            Some(distance) => Expression { modifier, ..addend.wrapping_add(distance).into() },
            None => Expression { symbol, minus, addend, modifier },
        })
    }

    fn unary(&mut self, depth: usize) -> Result<Expression> {
        if depth > DEPTH_LIMIT {
            return Err(format!("an expression nests more than {DEPTH_LIMIT} deep").into());
        }
        for (sign, left, operator) in [("-", 0, "-"), ("+", 0, "+"), ("~", -1, "^"), ("!", 0, "==")] {
            if self.take(sign) {
                let right = self.unary(depth + 1)?;
                let value = self.combine(left.into(), operator, right)?;
                return Ok(if sign == "!" { Expression { addend: -value.addend, ..value } } else { value });
            }
        }
        let prefix =
            self.rest.trim_start().strip_prefix('%').and_then(split_name).filter(|name| name.1.starts_with('('));
        let prefix = prefix.inspect(|name| self.rest = name.1).map(|name| format!("%{}", name.0.to_ascii_lowercase()));
        let mut value = if self.take("(") {
            let has_constants = self.has_constants;
            self.has_constants &= prefix.is_none();
            let mut inner = self.binary(0, depth + 1)?;
            self.has_constants = has_constants;
            inner.modifier.extend(prefix);
            self.take(")").then_some(inner).ok_or("a parenthesis is never closed")?
        } else {
            self.primary()?
        };
        while self.take("@") {
            let name;
            (name, self.rest) = split_name(self.rest).ok_or("a modifier has no name")?;
            value.modifier += &format!("@{}", name.to_ascii_lowercase());
        }
        Ok(value)
    }

    fn primary(&mut self) -> Result<Expression> {
        let is_register = self.take("%");
        if let Some(quoted) = self.rest.trim_start().strip_prefix('\'') {
            // The closing quote may be left out.
            let length = quoted.strip_prefix('\\').map_or(1, |escaped| 1 + unit_length(escaped));
            let (letter, rest) = quoted.split_at_checked(length).ok_or("a quote is followed by no character")?;
            self.rest = rest.strip_prefix('\'').unwrap_or(rest);
            return Ok(i64::from(if length == 1 {
                letter.as_bytes()[0]
            } else {
                string(&format!("\"{letter}\""))?[0]
            })
            .into());
        }
        let (name, assembler) = (split_name(self.rest.trim_start()), &mut *self.assembler);
        let name = name.inspect(|name| self.rest = name.1).ok_or("an operand is missing")?.0;
        let number = if name.starts_with(|first: char| first.is_ascii_digit()) {
            literal(name)
        } else {
            assembler.value_of(name)?
        };
        if let Some(number) =
            number.or_else(|| assembler.dialect.constant(name).filter(|_| self.has_constants || is_register))
        {
            return Ok(number.into());
        }
        let local = |suffix| name.strip_suffix(suffix).and_then(|digits: &str| digits.parse().ok());
        let symbol = if is_register {
            return Err(format!("there is no register {name}").into());
        } else if let Some(number) = local('b') {
            assembler.label_behind(number)?
        } else if let Some(number) = local('f') {
            assembler.label_ahead(number)
        } else if matches!(name, "." | "$") {
            assembler.here()
        } else {
            assembler.symbol(name)?
        };
        Ok(Expression { symbol: Some(symbol), ..Expression::default() })
    }
}

impl Assembler<'_, '_> {
    pub(super) fn evaluate(&mut self, text: &str, has_constants: bool) -> Result<Expression> {
        let mut parser = Parser { assembler: self, rest: text, has_constants };
        let value = parser.binary(0, 0)?;
        match parser.rest.trim() {
            "" if value.symbol.is_none() && value.minus.is_some() => Err("no linker can negate an address".into()),
            "" => Ok(value),
            rest => Err(format!("`{rest}` is not expected").into()),
        }
    }

    /// The value of `text`. The distance between two labels of this text may be a number.
    pub fn expression(&mut self, text: &str) -> Result<Expression> {
        self.evaluate(text, false)
    }

    /// The value of `text`, which must be a number. It may use the dialect's constants.
    pub fn number(&mut self, text: &str) -> Result<i64> {
        Ok(self.evaluate(text, true)?.number().ok_or_else(|| format!("`{text}` is no number that is known here"))?)
    }
}
