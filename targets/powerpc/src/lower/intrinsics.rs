//! The intrinsics that the host leaves to the target.

use tenon_sdk::{Builder, Call, Opcode, Result, Type, Value};

use crate::PowerPc;
use crate::table::make;

impl PowerPc {
    pub(super) fn lower_intrinsic(
        &self,
        builder: &mut Builder<'_>,
        name: &str,
        call: &Call<'_>,
    ) -> Result<Option<Vec<Value>>> {
        if name == "llvm.eh.unwind.init" {
            builder.push(make::save_all(self.preserved_clobber()), &[]);
            return Ok(Some(Vec::new()));
        }
        let Some(name) = name.strip_prefix("llvm.ppc.") else { return Ok(None) };
        let results: Vec<Type> =
            call.signature.pieces_of(&call.signature.result).iter().map(|piece| piece.ty).collect();
        let (words, result): (Vec<&str>, _) = (name.split('.').collect(), results.first().copied());
        if let Some(values) = self.lower_vector_intrinsic(builder, &words, call.arguments, &results)? {
            return Ok(Some(values));
        }
        let value = match (&words[..], call.arguments, result) {
            (["fnmsub", ..], &[a, b, c], Some(_)) => {
                let negated = builder.apply(Opcode::FNEG, [c]);
                let sum = builder.apply(Opcode::FMA, [a, b, negated]);
                builder.apply(Opcode::FNEG, [sum])
            }
            // Each format has numbers that the other lacks.
            (["convert", _, "to", _], &[number], Some(ty)) => builder.convert(Opcode::FPTRUNC, ty, number),
            (["pack", "longdouble"], halves @ [_, _], Some(ty)) => builder.join(ty, halves),
            (["unpack", "longdouble"], &[pair, position], Some(_)) => {
                let position = builder.constant_of(position).ok_or("the half of a long double must be a constant")?;
                builder.split(pair)[usize::from(position != 0)]
            }
            _ => return self.lower_builtin(builder, &words, call.arguments, result),
        };
        Ok(Some(vec![value]))
    }
}
