//! The scalar `llvm.riscv.*` intrinsics. Each is the instruction of the same name.

use tenon_sdk::{Builder, Call, Instruction, Opcode, Operand, Properties, Result, Type, Value};

use crate::RiscV;
use crate::extensions::is_among;
use crate::table::{TABLE, class, instruction};

/// Intrinsics, and the extensions of which any one brings them.
#[rustfmt::skip]
const INTRINSICS: &[(&str, &str)] = &[
    ("orcb", "zbb"), ("brev8", "zbkb"), ("clmul clmulh", "zbc zbkc"), ("clmulr", "zbc"), ("xperm4 xperm8", "zbkx"),
    ("aes64ds aes64dsm aes64im", "zknd"), ("aes64es aes64esm", "zkne"), ("aes64ks1i aes64ks2", "zknd zkne"),
    ("sha256* sha512*", "zknh"), ("sm3p0 sm3p1", "zksh"), ("sm4ed sm4ks", "zksed"), ("mopr moprr", "zimop"),
    ("pause", "zihintpause"),
];

impl RiscV {
    pub(crate) fn lower_intrinsic(
        &self,
        builder: &mut Builder<'_>,
        name: &str,
        call: &Call<'_>,
    ) -> Result<Option<Vec<Value>>> {
        let Some(rest) = name.strip_prefix("llvm.riscv.") else { return Ok(None) };
        let bare = rest.trim_end_matches(".i32").trim_end_matches(".i64").replace('.', "");
        let known = INTRINSICS.iter().find(|known| is_among(&bare, known.0));
        let number = TABLE.rows.iter().position(|row| row.name.eq_ignore_ascii_case(&bare));
        let (Some((_, needed)), Some(number)) = (known, number) else { return Ok(None) };
        if !needed.split(' ').any(|extension| self.extensions.has(extension)) {
            return Err(format!("{name} needs the extension {}", needed.replace(' ', " or ")).into());
        }
        let (row, result) = (Instruction(number as u16), call.signature.pieces_of(&call.signature.result));
        let (outputs, inputs) = TABLE.row(row).operands.split_at(usize::from(row != instruction::PAUSE));
        let are_words = call.signature.pieces.iter().all(|piece| matches!(piece.ty, Type::I32 | Type::I64));
        if !are_words || (outputs.len(), inputs.len()) != (result.len(), call.arguments.len()) {
            return Err(format!("{name} is called with the wrong types").into());
        }
        let Some(ty) = result.first().map(|piece| piece.ty) else {
            builder.machine(row, Properties::NONE, &[], &[]);
            return Ok(Some(Vec::new()));
        };

        // The upper half of a product of words is that of the product of the same words at the top of their registers.
        let shift = if ty == Type::I32 && matches!(row, instruction::CLMULH | instruction::CLMULR) { 32 } else { 0 };
        let extension = if bare.starts_with("xperm") { Opcode::ZEXT } else { Opcode::ANYEXT };
        let mut operands = vec![Operand::write(Value::NONE, class::GPR)];
        for (input, &argument) in inputs.iter().zip(call.arguments) {
            operands.push(if let Some(range) = input.kind.range() {
                let number = builder.constant_of(argument).filter(|&number| range.fits(number));
                Operand::immediate(
                    number.ok_or_else(|| format!("{name} needs a constant from 0 to {}", range.greatest))?,
                )
            } else {
                let wide = builder.convert(extension, Type::I64, argument);
                Operand::read(builder.apply_constant(Opcode::SHL, wide, shift), class::GPR)
            });
        }
        let wide = builder.machine(row, Properties::NONE, &operands, &[Type::I64]);
        let wide = builder.apply_constant(Opcode::LSHR, wide, shift);
        Ok(Some(vec![builder.convert(Opcode::TRUNC, ty, wide)]))
    }
}
