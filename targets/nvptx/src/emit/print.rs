//! Prints instructions and their operands.

use tenon_sdk::{GlobalKind, Operand, OperandKind, Output, Result, Style, Symbol, SymbolKind, Text};

use crate::{
    Nvptx,
    emit::globals,
    lower::{
        intrinsics::leading_number,
        parameters::{Name, prototype},
    },
    select::memory::Modifiers,
    subtarget::{space, variable},
};

/// The marks on operands that are not printed in the usual way.
pub(crate) mod tag {
    /// The bits of an `f32`.
    pub const SINGLE: u8 = 1;
    /// The bits of an `f64`.
    pub const DOUBLE: u8 = 2;
    /// A packed [`Name`](crate::lower::parameters::Name).
    pub const PARAMETER: u8 = 3;
    /// One of the two halves of a 128-bit operand of inline assembly.
    pub const QUAD: u8 = 4;
    /// The address of a memory operand of inline assembly.
    pub const MEMORY: u8 = 5;
    /// A local address that stands in for the generic one of an access.
    pub const LOCAL: u8 = 6;
}

/// The bits of a floating-point instruction's mode.
pub(crate) const ROUND: i64 = 1;
pub(crate) const FLUSH: i64 = 2;

/// For each class, its type and the prefix of its registers.
pub(super) const CLASSES: [(&str, &str); 4] = [(".pred", "%p"), (".b16", "%rs"), (".b32", "%r"), (".b64", "%rd")];

pub(super) const STYLE: Style = Style::own(globals::LABEL_PREFIX, "//");

/// Each condition's modifier, by its low four bits.
const CONDITIONS: [&str; 15] =
    ["", ".eq", ".gt", ".ge", ".lt", ".le", ".ne", ".num", ".nan", ".equ", ".gtu", ".geu", ".ltu", ".leu", ".neu"];

/// Prints a floating-point literal. Formatting would write each of its leading zeros singly.
fn print_bits(output: &mut Output<'_>, kind: u8, digits: usize, bits: i64) {
    let mut text = [b'0'; 18];
    text[1] = kind;
    for (position, digit) in text[2..2 + digits].iter_mut().rev().enumerate() {
        *digit = b"0123456789ABCDEF"[(bits >> (4 * position)) as usize & 15];
    }
    output.write(&text[..2 + digits]);
}

/// Prints an operand, with `offset` added to it.
fn print_operand(output: &mut Output<'_>, operand: Operand, mut offset: i64) {
    match (operand.kind, operand.tag) {
        (OperandKind::IMMEDIATE, tag::SINGLE) => print_bits(output, b'f', 8, operand.value),
        (OperandKind::IMMEDIATE, tag::DOUBLE) => print_bits(output, b'd', 16, operand.value),
        (OperandKind::IMMEDIATE, tag::PARAMETER) => {
            let (stem, position) = Name::unpack(operand.value).parts();
            output.write(stem);
            position.into_iter().for_each(|position| output.integer(position as i64));
        }
        (OperandKind::IMMEDIATE, _) => output.integer(operand.value),
        (OperandKind::SYMBOL, _) => {
            output.symbol(Symbol(operand.id), 0);
            offset += operand.value;
        }
        (OperandKind::SLOT, _) => {
            let name = super::debug::frame_name(output);
            output.write(name);
            offset += output.slot_address(operand).offset;
        }
        _ => {
            output.write(CLASSES[usize::from(operand.detail)].1);
            output.integer(operand.id.into());
        }
    }
    // PTX spells a negative offset `+-4`.
    if offset != 0 {
        output.write("+");
        output.integer(offset);
    }
}

fn print_list<T>(output: &mut Output<'_>, items: impl IntoIterator<Item = T>, print: impl Fn(&mut Output<'_>, T)) {
    for (position, item) in items.into_iter().enumerate() {
        if position != 0 {
            output.write(", ");
        }
        print(output, item);
    }
}

/// Prints the first of `operands` in one of the styles that the instruction table names.
pub(super) fn print_styled(output: &mut Output<'_>, style: &str, operands: &[Operand]) -> Result<()> {
    let (first, number) = (operands[0], operands[0].value);
    match style {
        "" => print_operand(output, first, 0),
        "address" => {
            output.write("[");
            print_operand(output, first, operands[1].value);
            output.write("]");
        }
        "access" => Modifiers::unpack(number).print(output)?,
        "fence" => Modifiers::unpack(number).print_fence(output),
        "space" => output.write(space::suffix(number as u32)?),
        "mode" => output.write(["", ".rn", ".ftz", ".rn.ftz"][number as usize]),
        "condition" => {
            let condition = tenon_sdk::Condition(number as u8);
            output.write(CONDITIONS[number as usize & 15]);
            if condition.is_integer() {
                output.write(if condition.is_signed() || condition.is_equality() { ".s" } else { ".u" });
            }
        }
        "vector" => {
            output.write("{");
            print_list(output, operands, |output, &operand| print_operand(output, operand, 0));
            output.write("}");
        }
        "targets" => {
            print_operand(output, first, 0);
            output.write(": .branchtargets ");
            let labels = output.jump_table(Symbol(first.id));
            print_list(output, labels, |output, label| output.symbol(label, 0));
            output.write(";\n\t");
        }
        _ => return Err(format!("there is no style `{style}`").into()),
    }
    Ok(())
}

/// Prints an intrinsic. Its first operand is a template, in which `$0` stands for the next.
pub(super) fn print_template(output: &mut Output<'_>, operands: &[Operand]) {
    let template = output.text(Text(operands[0].id));
    let mut pieces = template.as_bytes().split(|&byte| byte == b'$');
    output.write(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (position, rest) = leading_number(piece);
        print_operand(output, operands[1 + position], 0);
        output.write(rest);
    }
}

/// Prints a call. One that disagrees with its callee's declaration goes through a register, as ptxas demands.
pub(super) fn print_call(output: &mut Output<'_>, operands: &[Operand]) {
    let (expected, callee) = (output.text(Text(operands[0].id)), operands[1]);
    let symbol = (callee.kind == OperandKind::SYMBOL).then_some(Symbol(callee.id));
    let is_direct = symbol.is_some_and(|symbol| {
        let is_declared = symbol.kind() == SymbolKind::GLOBAL && output.global(symbol).kind == GlobalKind::FUNCTION;
        !is_declared || prototype(&output.signature(symbol).get()) == expected
    });
    if !is_direct {
        output.write(".reg .b64 %callee;\n\tmov.u64 %callee, ");
        print_operand(output, callee, 0);
        write!(output, ";\n\t%prototype: .callprototype {expected};\n\t");
    }
    output.write(if is_direct { "call.uni " } else { "call " });
    if operands[3].value != 0 {
        write!(output, "({}), ", Name::Returned);
    }
    if is_direct {
        print_operand(output, callee, 0)
    } else {
        output.write("%callee")
    }
    output.write(", (");
    print_list(output, 0..operands[2].value as usize, |output, position| {
        write!(output, "{}", Name::Argument(position))
    });
    output.write(if is_direct { ")" } else { "), %prototype" });
}

impl Nvptx {
    /// Prints inline assembly. A 128-bit operand is two of ours, and lives in a `.b128` register for the while.
    pub(super) fn print_assembly(&self, output: &mut Output<'_>, operands: &[Operand]) -> Result<()> {
        let halves: Vec<_> = operands.iter().copied().filter(|operand| operand.tag == tag::QUAD).collect();
        let pairs = halves.as_chunks::<2>().0;
        // An input that is tied to an output has the same halves, and so the same register.
        let name = |halves: &[Operand]| {
            let is_same = |[low, high]: &[Operand; 2]| [low.id, high.id] == [halves[0].id, halves[1].id];
            format!("%quad{}", pairs.iter().position(is_same).unwrap_or(0))
        };
        if !pairs.is_empty() {
            self.check(70, 83, "the constraint `q`")?;
            output.raise(variable::VERSION, 83);
            write!(output, "{{ .reg .b128 %quad<{}>;\n\t", pairs.len());
        }
        for pair @ [low, high] in pairs.iter().filter(|pair| pair[0].is_use()) {
            write!(output, "mov.b128 {}, {{%rd{}, %rd{}}};\n\t", name(pair), low.id, high.id);
        }
        let text = output.inline_assembly(&STYLE, operands, |_, operands, modifier| {
            let operand = operands[0];
            match operand.tag {
                _ if !matches!(modifier, "" | "r") => None,
                tag::QUAD => Some(name(operands)),
                tag::MEMORY => Some(format!("[%rd{}]", operand.id)),
                _ if operand.kind == OperandKind::IMMEDIATE => Some(operand.value.to_string()),
                _ if operand.kind == OperandKind::SYMBOL => None,
                _ => Some(format!("{}{}", CLASSES[usize::from(operand.detail)].1, operand.id)),
            }
        })?;
        output.write(text);
        for pair @ [low, high] in pairs.iter().filter(|pair| pair[0].is_def()) {
            write!(output, "\n\tmov.b128 {{%rd{}, %rd{}}}, {};", low.id, high.id, name(pair));
        }
        if !pairs.is_empty() {
            output.write("\n\t}");
        }
        Ok(())
    }
}
