//! The functions that the driver supplies to a module: `vprintf`, `malloc`, `free` and `__assertfail`; and `putchar`,
//! which the conformance kit prints with.

use fish_printf::ToArg;

use super::Device;
use crate::memory::{Access, Memory, Space, little_endian};
use crate::types::{Kind, Type};
use crate::{Fallible, POISON};

/// The largest width or precision of a conversion.
const FIELD_LIMIT: u64 = 1 << 20;

/// Memory as one thread sees it through generic addresses.
struct View<'a> {
    memory: &'a mut Memory,
    stack: &'a mut [u8],
}

impl View<'_> {
    fn load(&mut self, address: u64, size: usize) -> Fallible<u64> {
        Ok(little_endian(self.memory.access(self.stack, Access::read(Space::Generic, address, size))?))
    }

    fn string(&mut self, address: u64, limit: Option<u64>) -> Fallible<Vec<u8>> {
        let bytes = (0..limit.unwrap_or(u64::MAX)).map(|index| Ok(self.load(address.wrapping_add(index), 1)? as u8));
        bytes.take_while(|byte| *byte != Ok(0)).collect()
    }
}

/// `arguments` has the bytes of all arguments, one after another.
pub fn call(device: &mut Device, stack: &mut [u8], name: &str, arguments: &[u8]) -> Fallible<u64> {
    let mut view = View { memory: device.memory, stack };
    let word = |start: usize| little_endian(&arguments[start..start + 8]);
    match (name, arguments.len()) {
        ("vprintf", 16) => {
            let format = view.string(word(0), None)?;
            Printer { view, rest: &format, next_argument: word(8), count: 0 }.print(device.output)
        }
        ("putchar", 4) => {
            device.output.push(arguments[0]);
            Ok(arguments[0].into())
        }
        ("malloc", 8) => Ok(view.memory.global.allocate(word(0), 16, POISON).unwrap_or(0)),
        ("free", 8) if word(0) == 0 => Ok(0),
        ("free", 8) => {
            *view.memory.global.allocation(word(0)).ok_or("`free` of an address that was not allocated")? = Vec::new();
            Ok(0)
        }
        ("__assertfail", 36) => {
            Err(format!("assertion failed: {}", String::from_utf8_lossy(&view.string(word(0), None)?)))
        }
        (_, size) => Err(format!("call of undefined function `{name}` with {size} bytes of arguments")),
    }
}

struct Printer<'a> {
    view: View<'a>,
    /// What is left of the format.
    rest: &'a [u8],
    next_argument: u64,
    count: u64,
}

impl<'a> Printer<'a> {
    /// Like the driver's, this returns the number of arguments used.
    fn print(mut self, output: &mut Vec<u8>) -> Fallible<u64> {
        loop {
            output.extend(self.take_while(|byte| byte != b'%'));
            if !self.eat(b'%') {
                return Ok(self.count);
            }
            output.extend(self.conversion()?);
        }
    }

    fn take_while(&mut self, test: impl Fn(u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.rest.split_at(self.rest.iter().take_while(|&&byte| test(byte)).count());
        self.rest = rest;
        taken
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.rest.strip_prefix(&[byte]).map(|rest| self.rest = rest).is_some()
    }

    /// Arguments are naturally aligned.
    fn argument(&mut self, size: u64) -> Fallible<u64> {
        let address = self.next_argument.wrapping_add(size - 1) & !(size - 1);
        self.next_argument = address.wrapping_add(size);
        self.count += 1;
        self.view.load(address, size as usize)
    }

    /// A width or a precision.
    fn field(&mut self) -> Fallible<i64> {
        let number = if self.eat(b'*') {
            (self.argument(4)? as i32).into()
        } else {
            let digits = self.take_while(|byte| byte.is_ascii_digit());
            digits.iter().fold(0i64, |number, digit| number.saturating_mul(10).saturating_add((digit - b'0').into()))
        };
        if number.unsigned_abs() > FIELD_LIMIT { Err(format!("`vprintf` field of {number} bytes")) } else { Ok(number) }
    }

    fn conversion(&mut self) -> Fallible<Vec<u8>> {
        let mut flags = String::from_utf8_lossy(self.take_while(|byte| b"-+ #0".contains(&byte))).into_owned();
        let width = self.field()?;
        flags.extend((width < 0).then_some('-'));
        let width = width.unsigned_abs() as usize;
        let precision = if self.eat(b'.') { u64::try_from(self.field()?).ok() } else { None };
        let bits = match self.take_while(|byte| b"hljztL".contains(&byte)) {
            b"hh" => 8,
            b"h" => 16,
            b"" => 32,
            _ => 64,
        };
        let letter = char::from(*self.rest.split_off_first().ok_or("`vprintf` format ends within a conversion")?);
        let pad = |text: Vec<u8>| {
            let spaces = vec![b' '; width.saturating_sub(text.len())];
            if flags.contains('-') { [text, spaces] } else { [spaces, text] }.concat()
        };
        let integer_size = if bits == 64 { 8 } else { 4 };
        let argument = match letter {
            '%' => return Ok(b"%".into()),
            'c' => return Ok(pad(vec![self.argument(4)? as u8])),
            'p' => return Ok(pad(format!("{:#x}", self.argument(8)?).into())),
            's' => {
                let address = self.argument(8)?;
                return Ok(pad(if address == 0 { b"(null)".into() } else { self.view.string(address, precision)? }));
            }
            'd' | 'i' => (Type::new(Kind::Signed, bits).extend(self.argument(integer_size)?) as i64).to_arg(),
            'u' | 'o' | 'x' | 'X' => Type::new(Kind::Unsigned, bits).extend(self.argument(integer_size)?).to_arg(),
            'f' | 'F' | 'e' | 'E' | 'g' | 'G' | 'a' | 'A' => f64::from_bits(self.argument(8)?).to_arg(),
            _ => return Err(format!("unknown `vprintf` conversion `%{letter}`")),
        };
        let precision = precision.map(|digits| format!(".{digits}")).unwrap_or_default();
        let (format, mut text) = (format!("%{flags}*{precision}{letter}"), String::new());
        fish_printf::printf_c_locale(&mut text, format.as_str(), &mut [width.to_arg(), argument])
            .map_err(|error| format!("`vprintf` conversion `{format}`: {error:?}"))?;
        Ok(text.into())
    }
}
