//! The operands of both syntaxes.

use super::Evaluate;
use crate::argument::ACCESS_SIZES;
use crate::{Argument, Bank, Base, Memory, Register, Segment};

pub const NO_EVEX: &str = "it needs the EVEX encoding of AVX-512, which is not supported in objects";

pub struct Operand<E> {
    pub argument: Argument,
    /// What a relocation must fill in.
    pub expression: Option<E>,
    /// Whether its address has 32-bit registers.
    pub is_narrow: bool,
    /// Whether its displacement is right only in its low 32 bits.
    pub wraps: bool,
}

impl<E> Operand<E> {
    fn new(argument: Argument, expression: Option<E>) -> Self {
        Self { argument, expression, is_narrow: false, wraps: false }
    }

    fn immediate((number, expression): (Option<i64>, E)) -> Self {
        match number {
            Some(number) => Self::new(Argument::Immediate(number), None),
            None => Self::new(Argument::Symbolic, Some(expression)),
        }
    }
}

pub fn segment(name: &str) -> Option<Segment> {
    let all = [Segment::Fs, Segment::Gs, Segment::Es, Segment::Cs, Segment::Ss, Segment::Ds];
    all.into_iter().find(|segment| segment.name()[..2].eq_ignore_ascii_case(name))
}

/// Whether `name` is a register that only AVX-512, AMX or APX has.
pub fn is_newer_register(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let kinds = [("zmm", 0..32), ("xmm", 16..32), ("ymm", 16..32), ("k", 0..8), ("tmm", 0..8), ("r", 16..32)];
    kinds.iter().any(|(stem, range)| {
        name.strip_prefix(stem)
            .filter(|rest| !rest.starts_with(['+', '-']))
            .and_then(|rest| rest.parse().ok())
            .is_some_and(|n| range.contains(&n))
    })
}

/// Intel's words for operators.
const OPERATORS: [(&str, &str); 7] =
    [("shl", "<<"), ("shr", ">>"), ("and", "&"), ("or", "|"), ("xor", "^"), ("not", "~"), ("mod", "%")];
const OTHER_SIZES: [(&str, u8); 4] = [("fword", 6), ("mmword", 8), ("xword", 10), ("oword", 16)];

/// Whether Intel's syntax takes `name` for something else than a symbol.
pub fn is_reserved_word(name: &str) -> bool {
    let sizes = ACCESS_SIZES.iter().chain(&OTHER_SIZES).map(|size| size.0);
    let mut words =
        sizes.chain(OPERATORS.map(|operator| operator.0)).chain(["rip", "eip", "offset", "short", "ptr", "flat"]);
    words.any(|word| word.eq_ignore_ascii_case(name)) || Register::named(name).is_some() || is_newer_register(name)
}

fn register(name: &str) -> Result<Option<Register>, String> {
    match is_newer_register(name) {
        true => Err(NO_EVEX.into()),
        false => Ok(Register::named(&name.replace(char::is_whitespace, ""))),
    }
}

/// An address, as its parts are read.
struct Address {
    memory: Memory,
    /// Of its general registers.
    bank: Option<Bank>,
}

impl Address {
    fn new(segment: Segment, bytes: u8) -> Self {
        Self { memory: Memory { segment, bytes, ..Memory::ABSOLUTE }, bank: None }
    }

    /// Adds the register `name`, or gives false if there is none. With no scale it is the base if it can be.
    fn add(&mut self, name: &str, scale: Option<i64>) -> Result<bool, String> {
        let rip = ["rip", "eip"].iter().position(|rip| rip.eq_ignore_ascii_case(name));
        let found = rip.map(|at| Register { bank: [Bank::Quad, Bank::Double][at], number: 0 }).or(register(name)?);
        let Some(Register { bank, number }) = found else { return Ok(false) };
        let (memory, is_vector) = (&mut self.memory, matches!(bank, Bank::Xmm | Bank::Ymm));
        if !is_vector && (!matches!(bank, Bank::Quad | Bank::Double) || *self.bank.get_or_insert(bank) != bank) {
            return Err(format!("{name} cannot be in this address"));
        }
        let index = |number| Some(Register { bank: if is_vector { bank } else { Bank::Quad }, number });
        match (memory.base, scale) {
            (Base::None, None) if rip.is_some() => memory.base = Base::Rip,
            (Base::None, None) if !is_vector => memory.base = Base::Register(number),
            _ if memory.index.is_some() || rip.is_some() => return Err("the address has too many registers".into()),
            // The stack pointer can only be a base.
            (Base::Register(base), None) if number == 4 && !is_vector => {
                (memory.base, memory.index) = (Base::Register(4), index(base));
            }
            (_, None | Some(1 | 2 | 4 | 8)) => (memory.index, memory.scale) = (index(number), scale.unwrap_or(1) as u8),
            _ => return Err("the scale is not 1, 2, 4 or 8".into()),
        }
        Ok(true)
    }

    fn finish<E>(mut self, (number, expression): (Option<i64>, E)) -> Result<Operand<E>, String> {
        let displacement = number.unwrap_or(0);
        if !(i32::MIN.into()..=u32::MAX.into()).contains(&displacement) {
            return Err("the displacement does not fit in 32 bits".into());
        }
        (self.memory.displacement, self.memory.is_symbolic) = (displacement as i32, number.is_none());
        Ok(Operand {
            argument: Argument::Memory(self.memory),
            expression: number.is_none().then_some(expression),
            is_narrow: self.bank == Some(Bank::Double),
            wraps: displacement > i32::MAX.into(),
        })
    }
}

fn scale<E>(text: &str, evaluate: Evaluate<'_, E>) -> Result<i64, String> {
    evaluate(text)?.0.ok_or_else(|| format!("the scale `{text}` is no number"))
}

pub fn att<E>(text: &str, is_branch: bool, evaluate: Evaluate<'_, E>) -> Result<Operand<E>, String> {
    if let Some(value) = text.strip_prefix('$') {
        return Ok(Operand::immediate(evaluate(value)?));
    } else if text.ends_with('}') {
        return Err(NO_EVEX.into());
    }
    let (mut rest, mut address) = (text.strip_prefix('*').unwrap_or(text).trim_start(), Address::new(Segment::None, 0));
    let unknown = |name: &str| format!("there is no register {name}");
    if let Some(name) = rest.strip_prefix('%') {
        let Some((name, after)) = name.split_once(':') else {
            return Ok(Operand::new(Argument::Register(register(name)?.ok_or_else(|| unknown(rest))?), None));
        };
        (address.memory.segment, rest) = (segment(name.trim()).ok_or_else(|| unknown(name))?, after.trim_start());
    }
    let registers = rest.strip_suffix(')').and_then(|open| open.rsplit_once('('));
    let Some((displacement, registers)) = registers.filter(|split| split.1.trim_start().starts_with(['%', ','])) else {
        let value = evaluate(rest)?;
        return match is_branch && rest == text {
            true => Ok(Operand::new(Argument::Target, Some(value.1))),
            false => address.finish(value),
        };
    };
    let parts: Vec<&str> = registers.split(',').map(str::trim).collect();
    let (base, index, factor) = match parts[..] {
        // The port of `in` and `out`.
        ["%dx"] if displacement.is_empty() => return att("%dx", false, evaluate),
        [base] => (base, "", 1),
        [base, index] | [base, index, ""] => (base, index, 1),
        [base, index, factor] => (base, index, scale(factor, evaluate)?),
        _ => return Err("the address has too many parts".into()),
    };
    for (name, factor) in [(base, None), (index, Some(factor))].into_iter().filter(|part| !part.0.is_empty()) {
        if !address.add(name.strip_prefix('%').ok_or_else(|| unknown(name))?, factor)? {
            return Err(unknown(name));
        }
    }
    // `4+%0` leaves a sign at the end if the operand has no displacement of its own.
    let is_open = displacement.trim_end().ends_with(['+', '-']) || displacement.trim().is_empty();
    address.finish(evaluate(&format!("{displacement}{}", if is_open { "0" } else { "" }))?)
}

/// Names, numbers, strings and single other characters, with Intel's own spellings replaced by those of GNU as.
fn tokens(mut text: &str) -> Vec<String> {
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let is_in_name = |letter: char| !letter.is_ascii() || letter.is_ascii_alphanumeric() || "_.$@".contains(letter);
        let length = match first {
            '"' | '\'' => text[1..].find(first).map_or(text.len(), |end| end + 2),
            _ if is_in_name(first) => text.find(|letter| !is_in_name(letter)).unwrap_or(text.len()),
            '<' | '>' | '=' | '!' | '&' | '|' => text.find(|letter| !"<>=!&|".contains(letter)).unwrap_or(text.len()),
            _ => 1,
        };
        let (token, rest) = text.split_at(length);
        let operator = OPERATORS.iter().find(|operator| operator.0.eq_ignore_ascii_case(token));
        let hexadecimal = token.strip_suffix(['h', 'H']).filter(|_| first.is_ascii_digit());
        match (operator, hexadecimal) {
            (Some(operator), _) => tokens.push(operator.1.into()),
            (_, Some(digits)) => tokens.push(format!("0x{digits}")),
            _ if first == '%' && rest.starts_with(char::is_alphabetic) && is_register_next(rest) => {}
            _ => tokens.push(token.into()),
        }
        text = rest.trim_start();
    }
    tokens
}

fn is_register_next(text: &str) -> bool {
    is_reserved_word(text.split(|letter: char| !letter.is_ascii_alphanumeric()).next().unwrap_or(""))
}

/// Cuts `tokens` before each of `signs` that is outside parentheses and has an operand on its left.
fn split_before<'t>(tokens: &'t [String], signs: &[&str]) -> Vec<&'t [String]> {
    let (mut pieces, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, token) in tokens.iter().enumerate() {
        depth += i32::from(token == "(") - i32::from(token == ")");
        if depth == 0
            && at > 0
            && signs.contains(&&token[..])
            && !tokens[at - 1].ends_with(|last| "+-*/%<>&|^~".contains(last))
        {
            pieces.push(&tokens[start..at]);
            start = at;
        }
    }
    pieces.push(&tokens[start..]);
    pieces
}

/// Moves the registers of a sum to `address`, and the other terms to `displacement`.
fn take_registers<E>(
    sum: &[String],
    address: &mut Address,
    displacement: &mut String,
    evaluate: Evaluate<'_, E>,
) -> Result<(), String> {
    let mut terms = split_before(sum, &["+", "-"]);
    terms.reverse();
    // Each pair of parentheses round a register costs another look at all that it holds.
    let mut openings = 0..32;
    while let Some(term) = terms.pop() {
        let term = &term[term.iter().take_while(|&token| token == "+").count()..];
        if !term.iter().any(|token| is_reserved_word(token)) {
            if !term.is_empty() {
                *displacement += &format!(" + {}", term.join(" "));
            }
            continue;
        }
        let factors: Vec<&[String]> =
            split_before(term, &["*"]).into_iter().enumerate().map(|(at, factor)| &factor[at.min(1)..]).collect();
        let (named, numbers): (Vec<_>, Vec<_>) =
            factors.iter().partition(|factor| matches!(factor, [one] if is_reserved_word(one)));
        let numbers: Vec<String> = numbers.iter().map(|factor: &&&[String]| factor.join(" ")).collect();
        let is_taken = match (&named[..], term) {
            ([], [open, inner @ .., close])
                if open == "(" && close == ")" && factors.len() == 1 && openings.next().is_some() =>
            {
                terms.extend(split_before(inner, &["+", "-"]).into_iter().rev());
                true
            }
            ([name], _) if numbers.is_empty() => address.add(&name[0], None)?,
            ([name], _) => address.add(&name[0], Some(scale(&numbers.join("*"), evaluate)?))?,
            _ => false,
        };
        if !is_taken {
            return Err(format!("`{}` cannot be part of an address", term.join(" ")));
        }
    }
    Ok(())
}

pub fn intel<E>(text: &str, is_branch: bool, evaluate: Evaluate<'_, E>) -> Result<Operand<E>, String> {
    if let Some(register) = register(text.strip_prefix('%').unwrap_or(text))? {
        return Ok(Operand::new(Argument::Register(register), None));
    } else if text.ends_with('}') || text.to_ascii_lowercase().starts_with("zmmword") {
        return Err(NO_EVEX.into());
    }
    let (tokens, mut address) = (tokens(text), Address::new(Segment::None, 0));
    let (mut is_memory, mut is_offset, mut sum) = (false, false, Vec::new());
    let mut rest = &tokens[..];
    while let [first, more @ ..] = rest {
        let word = first.to_ascii_lowercase();
        let size = ACCESS_SIZES.iter().chain(&OTHER_SIZES).find(|size| size.0 == word);
        let next = more.first().map_or(String::new(), |next| next.to_ascii_lowercase());
        rest = more;
        match (&word[..], &next[..], size, segment(&word)) {
            (_, "ptr", Some(size), _) => (address.memory.bytes, rest) = (size.1, &more[1..]),
            (_, ":", _, Some(segment)) => (address.memory.segment, is_memory, rest) = (segment, true, &more[1..]),
            ("flat", ":", ..) => rest = &more[1..],
            ("offset", ..) => is_offset = true,
            ("short", ..) if is_branch => {}
            ("[", ..) => {
                is_memory = true;
                sum.extend(["+", "("].map(String::from));
            }
            ("]", ..) => sum.push(")".into()),
            _ => sum.push(first.clone()),
        }
    }
    if sum.is_empty() {
        return Err("an operand is missing".into());
    }
    let mut displacement = String::from("0");
    take_registers(&sum, &mut address, &mut displacement, evaluate)?;
    let value = evaluate(&displacement)?;
    let has_registers = address.memory.base != Base::None || address.memory.index.is_some();
    match () {
        _ if has_registers && !is_memory => Err("an address needs brackets".into()),
        _ if is_memory => address.finish(value),
        _ if is_branch && address.memory.bytes == 0 => Ok(Operand::new(Argument::Target, Some(value.1))),
        _ if is_offset || (value.0.is_some() && !is_branch) => Ok(Operand::immediate(value)),
        _ => address.finish(value),
    }
}
