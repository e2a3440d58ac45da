//! Instructions: the table's text, read backwards.

use std::collections::HashMap;

use super::{Assembler, Expression};
use crate::table::{Class, ENCODED_OPERANDS, Immediate, Kind, Row, Syntax, Table};
use crate::{Instruction, RegisterClass, Result};

/// An operand whose range is no wider than this holds no address but under a `%` modifier, so names in it are the dialect's constants.
const WIDEST_SMALL_RANGE: u64 = 4095;

/// What stands between two commas: an operand, by its position, and perhaps another in parentheses.
type Argument = (usize, Option<usize>);

/// The rows of a table that can be read back: those with an encoding, whose text is a mnemonic and then arguments of
/// the form `{a}` or `{k}({a})`, with no operand twice. Of the rows with one mnemonic, the first that fits is taken.
#[derive(Debug)]
pub struct Forms {
    table: &'static Table,
    by_mnemonic: HashMap<&'static str, Vec<(Instruction, Vec<Argument>)>>,
}

fn form(row: &'static Row) -> Option<(&'static str, Vec<Argument>)> {
    use Syntax::{Operand, Text};
    let [Text(mnemonic), rest @ ..] = row.syntax else { return None };
    let (mut rest, mut arguments) = (rest, Vec::new());
    while !rest.is_empty() {
        let (argument, separator, more) = match *rest {
            [Operand(outer, ""), Text("("), Operand(inner, ""), Text(text), ref more @ ..] => {
                ((outer, Some(inner)), text.strip_prefix(')')?, more)
            }
            [Operand(only, _), Text(text), ref more @ ..] => ((only, None), text, more),
            [Operand(only, _)] => ((only, None), "", &[][..]),
            _ => return None,
        };
        if separator.trim() != if more.is_empty() { "" } else { "," } || arguments.contains(&argument) {
            return None;
        }
        arguments.push(argument);
        rest = more;
    }
    let is_one_word = !mnemonic.trim_end().contains(char::is_whitespace);
    (row.encoding.is_some() && is_one_word).then_some((mnemonic.trim_end(), arguments))
}

/// `k` and `a` of `k(a)`. Where `k` is left out, it is 0.
pub fn split_base(text: &str) -> Option<(&str, &str)> {
    let (inner, mut depth) = (text.strip_suffix(')')?, 1);
    let open = inner.bytes().rposition(|byte| {
        depth += i64::from(byte == b')') - i64::from(byte == b'(');
        depth == 0
    })?;
    Some((if inner[..open].trim().is_empty() { "0" } else { &inner[..open] }, &inner[open + 1..]))
}

impl Forms {
    /// Finds the rows of `table` that can be read back.
    pub fn new(table: &'static Table) -> Self {
        let mut by_mnemonic = HashMap::<_, Vec<_>>::new();
        for (number, (mnemonic, arguments)) in
            (0..).zip(table.rows).filter_map(|(number, row)| Some((number, form(row)?)))
        {
            by_mnemonic.entry(mnemonic).or_default().push((Instruction(number), arguments));
        }
        Self { table, by_mnemonic }
    }

    pub(super) fn table(&self) -> &'static Table {
        self.table
    }

    /// Whether assembly spells the registers of `class` by name, and not as numbers.
    fn has_names(&self, class: RegisterClass) -> bool {
        self.table.classes[class.index()].members.iter().all(|member| !self.table.registers[member.index()].numeric)
    }

    /// Whether some row has this mnemonic.
    pub fn contains(&self, mnemonic: &str) -> bool {
        self.by_mnemonic.contains_key(mnemonic)
    }
}

/// The numbers of an instruction's operands, and the operands that only the dialect can make numbers of.
type Operands = ([i64; ENCODED_OPERANDS], Vec<(usize, Expression, &'static Immediate)>);

/// An instruction that has been read, and is not yet appended.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Encoded {
    /// Its row.
    pub instruction: Instruction,
    /// The number of each operand.
    pub numbers: [i64; ENCODED_OPERANDS],
    /// Whether an operand had a symbol or a modifier.
    pub is_symbolic: bool,
    /// Its encoding.
    pub bits: u64,
    /// Its length.
    pub bytes: usize,
}

impl Assembler<'_, '_> {
    /// Appends the row of the table that this text fits, with `extra_bits` set in its encoding.
    pub fn instruction(&mut self, mnemonic: &str, arguments: &[impl AsRef<str>], extra_bits: u64) -> Result<()> {
        let Encoded { bits, bytes, .. } = self.read_instruction(mnemonic, arguments)?;
        self.append_code(bits | extra_bits, bytes);
        Ok(())
    }

    /// Appends an instruction of at most eight `bytes`.
    pub fn append_code(&mut self, bits: u64, bytes: usize) {
        let unit = self.dialect.code_unit();
        for below in (0..bytes).step_by(unit).rev() {
            self.integer(bits >> (8 * below), unit.min(bytes - below));
        }
    }

    /// Finds the row of the table that this text fits, and records its relocations. The caller must append it next.
    pub fn read_instruction(&mut self, mnemonic: &str, arguments: &[impl AsRef<str>]) -> Result<Encoded> {
        let forms = self.dialect.forms().by_mnemonic.get(mnemonic).ok_or("the instruction is not known")?;
        let mut first_fault = None;
        for &(instruction, ref form) in forms.iter().filter(|form| form.1.len() == arguments.len()) {
            let row = self.dialect.forms().table.row(instruction);
            match (self.read_operands(row, form, arguments), row.encoding) {
                (Ok((mut numbers, deferred)), Some(encoding)) => {
                    let (is_symbolic, bytes) = (!deferred.is_empty(), encoding.bytes);
                    self.dialect.start_instruction(self.output, bytes);
                    for (position, value, range) in deferred {
                        numbers[position] = self.dialect.operand(self.output, &value, range)?;
                    }
                    return Ok(Encoded { instruction, numbers, is_symbolic, bits: (encoding.bits)(&numbers), bytes });
                }
                (outcome, _) => first_fault = first_fault.or(outcome.err()),
            }
        }
        Err(first_fault.unwrap_or_else(|| format!("it is not known with {} operands", arguments.len()).into()))
    }

    fn read_operands(&mut self, row: &Row, form: &[Argument], arguments: &[impl AsRef<str>]) -> Result<Operands> {
        let mut operands = Operands::default();
        for (&(position, base), text) in form.iter().zip(arguments.iter().map(AsRef::as_ref)) {
            match base {
                None => self.read_operand(row, position, text, &mut operands)?,
                Some(base) => {
                    let (outer, inner) = split_base(text).ok_or_else(|| format!("`{text}` has no base register"))?;
                    self.read_operand(row, position, outer, &mut operands)?;
                    self.read_operand(row, base, inner, &mut operands)?;
                }
            }
        }
        Ok(operands)
    }

    fn read_operand(&mut self, row: &Row, position: usize, text: &str, operands: &mut Operands) -> Result<()> {
        let (number, fits) = match row.operands[position].kind {
            Kind::Register(class) if self.dialect.forms().has_names(class) => {
                let (table, register) = (self.dialect.forms().table, self.dialect.register(text.trim()));
                let register = register.ok_or_else(|| format!("`{text}` is no register"))?;
                // A register that no class has is one that allocation must not use, such as the stack pointer. It counts
                // as one of its neighbours' kind.
                let gap = |class: &Class| class.members.iter().map(|member| member.0.abs_diff(register.0)).min();
                let class = &table.classes[class.index()];
                (class.numbers[register.index()].into(), gap(class) == table.classes.iter().filter_map(gap).min())
            }
            Kind::Register(class) => {
                // A class leaves out the registers that allocation must not use, and its field has room for them.
                let class = &self.dialect.forms().table.classes[class.index()];
                // A bit that is clear in all their numbers, as in those of pairs, is not in the field.
                let bits = class.members.iter().fold(0, |bits, member| bits | class.numbers[member.index()]);
                let (number, step) = (self.number(text)?, 1 << bits.trailing_zeros());
                (number, (0..i64::from((bits + 1).next_power_of_two())).contains(&number) && number % step == 0)
            }
            Kind::Immediate(range) => {
                let is_small = range.greatest.abs_diff(range.least) <= WIDEST_SMALL_RANGE;
                let value = self.evaluate(text, is_small)?;
                let Some(number) = value.number() else {
                    operands.1.push((position, value, range));
                    return Ok(());
                };
                (number, range.fits(number))
            }
            Kind::List => (0, false),
        };
        *operands
            .0
            .get_mut(position)
            .filter(|_| fits)
            .ok_or_else(|| format!("the operand `{text}` is out of range"))? = number;
        Ok(())
    }
}

/// The mnemonic and arguments that an instruction stands for, if it is one of `aliases`. Each of those is a mnemonic and
/// its meaning, in which `A` to `Z` are its arguments: `("mv", "addi A,B,0")`. The number of arguments must match too.
pub fn expand_alias<'a>(
    aliases: &[(&str, &'a str)],
    mnemonic: &str,
    arguments: &[&str],
) -> Option<(&'a str, Vec<String>)> {
    let position = |letter: char| letter.is_ascii_uppercase().then(|| letter as usize - 'A' as usize);
    let count = |meaning: &str| meaning.chars().filter_map(position).max().map_or(0, |last| last + 1);
    let (_, meaning) = aliases.iter().find(|alias| alias.0 == mnemonic && count(alias.1) == arguments.len())?;
    let (mnemonic, operands) = meaning.split_once(' ').unwrap_or((meaning, ""));
    let fill = |operand: &str| {
        operand.chars().map(|letter| position(letter).map_or(letter.to_string(), |at| arguments[at].into())).collect()
    };
    Some((mnemonic, operands.split_terminator(',').map(fill).collect()))
}
