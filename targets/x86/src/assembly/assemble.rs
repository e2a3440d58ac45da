//! Assembly text in an object. The SDK reads labels, directives and expressions, and the opcode table's crate reads
//! instructions. What is left is the choice of relocations, and of short branches.

use std::cell::Cell;
use std::sync::LazyLock;

use tenon_sdk::assembler::{Assembler, Dialect, Expression, Forms, assemble};
use tenon_sdk::table::Immediate;
use tenon_sdk::{Emit, Encode, Operand, Output, Relocation, RelocationFlags as Is, Result, Symbol};
use tenon_x86_code::read::{Reference, Syntax, read};
use tenon_x86_code::{Encoded, Field, Mnemonic, op};

use crate::X86;
use crate::emit::encode::{R_32S, R_GOTPCRELX, R_PLT32, R_REX_GOTPCRELX};
use crate::table::TABLE;

/// What a relocation's value is counted from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Zero,
    /// Its own place, whatever the field is used for.
    Place,
}

/// Each modifier with its relocations for 4 and for 8 bytes, or zero.
const MODIFIERS: [(&str, [u32; 2], Origin, Is); 14] = [
    ("@plt", [4, 0], Origin::Place, Is::NONE),
    ("@got", [3, 27], Origin::Zero, Is::NONE),
    ("@gotpcrel", [9, 28], Origin::Place, Is::NONE),
    ("@gotpcrel_norelax", [9, 0], Origin::Place, Is::NONE),
    ("@gotoff", [0, 25], Origin::Zero, Is::NONE),
    ("@gotplt", [0, 30], Origin::Zero, Is::NONE),
    ("@pltoff", [0, 31], Origin::Zero, Is::NONE),
    ("@size", [32, 33], Origin::Zero, Is::NONE),
    ("@tlsgd", [19, 0], Origin::Place, Is::THREAD_LOCAL),
    ("@tlsld", [20, 0], Origin::Place, Is::THREAD_LOCAL),
    ("@dtpoff", [21, 17], Origin::Zero, Is::THREAD_LOCAL),
    ("@gottpoff", [22, 0], Origin::Place, Is::THREAD_LOCAL),
    ("@tpoff", [23, 18], Origin::Zero, Is::THREAD_LOCAL),
    ("@tlsdesc", [34, 0], Origin::Place, Is::THREAD_LOCAL),
];
const R_TLSDESC_CALL: u32 = 35;

/// The relocation for `size` bytes under a modifier.
fn modified(value: &Expression, size: u8) -> Result<(u32, Origin, Is)> {
    let known = MODIFIERS.iter().find(|known| known.0 == value.modifier);
    let &(name, numbers, origin, flags) =
        known.ok_or_else(|| format!("the modifier {} is not known", value.modifier))?;
    match (size, numbers) {
        _ if value.symbol.is_none() || value.minus.is_some() => Err(format!("{name} needs one symbol").into()),
        (4, [number @ (1..), _]) | (8, [_, number @ (1..)]) => Ok((number, origin, flags | Is::NEEDS_SYMBOL)),
        _ => Err(format!("{name} has no relocation of {size} bytes").into()),
    }
}

struct Reader<'t> {
    target: &'t X86,
    syntax: Cell<Syntax>,
}

impl Reader<'_> {
    fn relocate(
        &self,
        output: &mut Output<'_>,
        (mnemonic, code): (Mnemonic, &Encoded),
        field: Field,
        reference: Reference,
        value: &Expression,
    ) -> Result<()> {
        let (format, size) = (self.target.format(), field.size.ilog2() as usize);
        let (number, flags, is_from_end) = match reference {
            _ if !value.modifier.is_empty() => {
                let (number, origin, flags) = modified(value, field.size)?;
                // The linker may replace these by instructions that need no entry.
                let relaxes = [op!(mov), op!(call), op!(jmp)].contains(&mnemonic)
                    && (&value.modifier[..], value.addend, reference) == ("@gotpcrel", 0, Reference::Rip)
                    && code.length == field.offset + 4;
                if origin == Origin::Zero && reference != Reference::Absolute {
                    return Err(format!("{} is no distance from the instruction", value.modifier).into());
                }
                let relaxed = if code.has_rex { R_REX_GOTPCRELX } else { R_GOTPCRELX };
                (if relaxes { relaxed } else { number }, flags, reference != Reference::Absolute)
            }
            Reference::Branch if value.minus.is_some() => return Err("a distance is no place to go to".into()),
            _ if value.minus.is_some() => (format.relative[size], Is::RELATIVE, false),
            Reference::Branch if field.size == 4 && value.symbol.is_some() && value.addend == 0 => {
                (R_PLT32, Is::RELATIVE, true)
            }
            Reference::Branch | Reference::Rip => (format.relative[size], Is::RELATIVE, true),
            Reference::Absolute if field.size == 4 && field.is_signed => (R_32S, Is::NONE, false),
            Reference::Absolute => (format.absolute[size], Is::NONE, false),
        };
        let addend = value.addend.wrapping_sub(if is_from_end { (code.length - field.offset).into() } else { 0 });
        let relocation = Relocation { number, flags, offset: field.offset };
        output.relocate(relocation, value.symbol.unwrap_or(Symbol::NONE), value.minus, addend);
        Ok(())
    }

    fn instruction(&self, assembler: &mut Assembler<'_, '_>, name: &str, arguments: &[&str]) -> Result<()> {
        let first = format!("{name} {}", arguments.first().unwrap_or(&""));
        let parts: Vec<&str> = [&first[..]].into_iter().chain(arguments.iter().skip(1).copied()).collect();
        let mut evaluate = |text: &str| {
            let value = assembler.expression(text).map_err(|error| error.to_string())?;
            // This one marks an instruction, and is no part of its address.
            if let (Some(symbol), "@tlscall") = (value.symbol, &value.modifier[..]) {
                let relocation =
                    Relocation { number: R_TLSDESC_CALL, flags: Is::NEEDS_SYMBOL | Is::THREAD_LOCAL, offset: 0 };
                assembler.output().relocate(relocation, symbol, None, 0);
                return Ok((Some(0), value));
            }
            Ok((value.number(), value))
        };
        let statement = read(self.syntax.get(), &parts, &mut evaluate)?;
        assembler.output().data(&statement.prefixes);
        let Some((mnemonic, code)) = statement.code else { return Ok(()) };
        if let (Some(mut short), Some((_, target))) =
            (statement.short.filter(|&short| short != code), &statement.displacement)
        {
            let length = i64::from(short.length);
            if let Some(distance) = assembler.short_distance(target, length - 128..=length + 127) {
                short.bytes[length as usize - 1] = (distance - length) as u8;
                assembler.output().data(short.as_slice());
                return Ok(());
            }
        }
        let output = assembler.output();
        if let (Some(field), Some((reference, value))) = (code.displacement, &statement.displacement) {
            self.relocate(output, (mnemonic, &code), field, *reference, value)?;
        }
        if let (Some(field), Some(value)) = (code.immediate, &statement.immediate) {
            self.relocate(output, (mnemonic, &code), field, Reference::Absolute, value)?;
        }
        output.data(code.as_slice());
        Ok(())
    }
}

impl Dialect for Reader<'_> {
    fn forms(&self) -> &Forms {
        static FORMS: LazyLock<Forms> = LazyLock::new(|| Forms::new(&TABLE));
        &FORMS
    }

    fn is_big_endian(&self) -> bool {
        false
    }

    fn operand(&self, _: &mut Output<'_>, _: &Expression, _: &'static Immediate) -> Result<i64> {
        Err("no row of the table has an encoding".into())
    }

    fn data(&self, output: &mut Output<'_>, value: &Expression, size: u32) -> Result<()> {
        // `f@PLT - .` is how data spells what that relocation means in any case.
        let is_distance = value.modifier == "@plt" && value.minus.is_some();
        let mut plain = value.clone();
        plain.minus = value.minus.filter(|_| !is_distance);
        let (number, _, flags) = modified(&plain, size as u8)?;
        let relocation = Relocation { number, flags: flags | Is::RELATIVE.when(is_distance), offset: 0 };
        output.relocate(relocation, value.symbol.unwrap_or(Symbol::NONE), value.minus, value.addend);
        Ok(())
    }

    fn statement(&self, assembler: &mut Assembler<'_, '_>, name: &str, arguments: &[&str]) -> Result<bool> {
        let is_rip = |argument: &str| argument.trim_start_matches('%') == "rip";
        match (name, arguments) {
            (".intel_syntax", [] | ["noprefix" | "prefix"]) => self.syntax.set(Syntax::Intel),
            (".att_syntax", [] | ["prefix"]) => self.syntax.set(Syntax::Att),
            (".code64" | ".arch", _) => {}
            (".align", _) => assembler.directive(".balign", arguments)?,
            (".word" | ".value", _) => assembler.directive(".short", arguments)?,
            (".nops", [count]) => {
                let count = usize::try_from(assembler.number(count)?).ok().filter(|&count| count <= 1 << 20);
                let mut bytes = vec![0; count.ok_or("the count is out of range")?];
                tenon_x86_code::pad(&mut bytes);
                assembler.output().data(&bytes);
            }
            _ if name.starts_with(".cfi_") && arguments.iter().any(|argument| is_rip(argument)) => {
                let numbered: Vec<&str> =
                    arguments.iter().map(|&argument| if is_rip(argument) { "16" } else { argument }).collect();
                assembler.directive(name, &numbered)?;
            }
            _ if name.starts_with('.') => return Ok(false),
            _ => self.instruction(assembler, name, arguments)?,
        }
        Ok(true)
    }
}

impl X86 {
    /// Appends what `text` stands for. `operands` are those of inline assembly.
    pub(crate) fn assemble_text(&self, output: &mut Output<'_>, text: &[u8], operands: &[Operand]) -> Result<()> {
        // Each pass starts in the same syntax.
        let text = [b".att_syntax\n", text].concat();
        assemble(&Reader { target: self, syntax: Cell::new(Syntax::Att) }, &self.style(), output, &text, operands)
    }
}
