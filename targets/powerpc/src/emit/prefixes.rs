//! Prefixed instructions: two words, which may not lie on both sides of a multiple of 64 bytes.

use std::collections::HashSet;
use std::sync::LazyLock;

use tenon_sdk::assembler::Assembler;
use tenon_sdk::table::{Row, Syntax};
use tenon_sdk::{Operand, OperandKind, Output, Result};

use super::modifier::Modifier;
use crate::table::{TABLE, immediate};

/// The bytes of a prefixed instruction and the `nop` that may precede it.
pub(crate) const LONGEST_INSTRUCTION: u32 = 12;
/// The bit of a prefix that adds the instruction's own address to its displacement.
pub(super) const RELATIVE: u64 = 1 << 52;

pub(crate) fn is_prefixed(row: &Row) -> bool {
    row.encoding.is_some_and(|encoding| encoding.bytes == 8)
}

/// Comes before the relocations and the bytes of a prefixed instruction.
pub(super) fn make_room(output: &mut Output<'_>) {
    output.keep_within(8, 64);
}

/// Whether a prefixed instruction with these operands is PC-relative.
pub(super) fn is_relative(operands: &[Operand]) -> bool {
    operands.iter().any(|&operand| operand.kind == OperandKind::SYMBOL && Modifier::on(operand).is_pc_relative())
}

/// Whether this is the mnemonic of a row with a displacement of 34 bits.
fn has_long_displacement(mnemonic: &str) -> bool {
    static MNEMONICS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        let is_long = |row: &&Row| row.operands.iter().any(|operand| operand.kind.range() == Some(&immediate::S34));
        let mnemonic = |row: &Row| if let Some(Syntax::Text(text)) = row.syntax.first() { text.trim_end() } else { "" };
        TABLE.rows.iter().filter(is_long).map(mnemonic).collect()
    });
    mnemonic.starts_with('p') && MNEMONICS.contains(mnemonic)
}

/// Assembles an instruction with a displacement of 34 bits, and gives false for any other. Its text may leave out the
/// base, and may end in an operand that says whether it is PC-relative.
pub(super) fn assemble(assembler: &mut Assembler<'_, '_>, mnemonic: &str, arguments: &[&str]) -> Result<bool> {
    fn split_base(address: &str) -> (&str, Option<&str>) {
        let is_operator = |last: char| "+-*/%<>&|^~!(".contains(last);
        let split = address.strip_suffix(')').and_then(|address| address.rsplit_once('('));
        let split = split.filter(|split| !split.0.trim_end().ends_with(is_operator) && !split.0.is_empty());
        split.map_or((address, None), |(displacement, base)| (displacement, Some(base)))
    }
    let (data, (displacement, base), rest) = match (mnemonic, arguments) {
        ("paddi" | "psubi", &[to, base, number, ref rest @ ..]) => (to, (number, Some(base)), rest),
        ("pli", &[to, number]) => (to, (number, Some("0")), &[][..]),
        (_, &[data, address, ref rest @ ..]) if mnemonic == "pla" || has_long_displacement(mnemonic) => {
            (data, split_base(address), rest)
        }
        _ => return Ok(false),
    };
    let has_modifier = displacement.to_ascii_lowercase().contains("@pcrel");
    let is_relative = match rest {
        [] => has_modifier || base.is_none(),
        [choice] => match assembler.number(choice)? {
            0 if !has_modifier => false,
            1 => true,
            _ => return Err(format!("the operand `{choice}` is out of range").into()),
        },
        _ => return Err(format!("it is not known with {} operands", arguments.len()).into()),
    };
    let (base, bits) = (base.unwrap_or("0"), if is_relative { RELATIVE } else { 0 });
    if is_relative && assembler.number(base)? != 0 {
        return Err("a PC-relative address has no base register".into());
    }
    match mnemonic {
        "psubi" => assembler.instruction("paddi", &[data, base, &format!("-({displacement})")], bits)?,
        "paddi" | "pli" | "pla" => assembler.instruction("paddi", &[data, base, displacement], bits)?,
        _ => assembler.instruction(mnemonic, &[data, &format!("{displacement}({base})")], bits)?,
    }
    Ok(true)
}
