//! The `llvm.vp.*` intrinsics that are an ordinary operation followed by a mask and a length.

use crate::intrinsic::base_name;
use crate::{Call, Constant, FloatPredicate, IntPredicate, Intrinsic, Opcode, Operation, View};

/// What such a call does to the lanes that are enabled.
#[derive(Clone, Copy, Debug)]
pub enum Unpredicated<'a> {
    /// An instruction.
    Operation(Operation<'a>),
    /// An intrinsic that works lane by lane, and its call without the mask and the length.
    Intrinsic(Intrinsic, Call<'a>),
    /// One of `llvm.vector.reduce.*`. The call's arguments begin with a start value and the vector.
    Reduction(Intrinsic),
}

fn is_lanewise(intrinsic: Intrinsic) -> bool {
    let (result, parameters) = intrinsic.signature().split_at(1);
    "IFjM".contains(result) && parameters[1..].starts_with(['I', 'F']) && !parameters.contains(['+', 'm', '*'])
}

impl<'a> View<'a> {
    /// What a call of [`Intrinsic::Predicated`] does; `None` if its name or its number of arguments is wrong.
    pub fn unpredicated(&self, call: &Call<'a>) -> Option<Unpredicated<'a>> {
        let name = base_name(&self.module.global(call.target.as_global()?).name)?;
        let name = name.strip_prefix("vp.")?;
        let [arguments @ .., _, _] = call.arguments else { return None };
        let text = |value: crate::Value| match self.constant(value.as_constant()?) {
            Constant::Metadata(text) => Some(text),
            _ => None,
        };
        Some(Unpredicated::Operation(match (Opcode::from_name(name), arguments) {
            (Some(opcode), &[left, right]) if opcode.is_binary() => Operation::Binary { opcode, left, right },
            (Some(opcode), &[value]) if opcode.is_cast() => Operation::Cast { opcode, value },
            (Some(Opcode::FNeg), &[value]) => Operation::FNeg(value),
            (Some(Opcode::ICmp), &[left, right, predicate]) => {
                Operation::ICmp { predicate: IntPredicate::from_name(text(predicate)?)?, left, right }
            }
            (Some(Opcode::FCmp), &[left, right, predicate]) => {
                Operation::FCmp { predicate: FloatPredicate::from_name(text(predicate)?)?, left, right }
            }
            (None, [_, _]) if name.starts_with("reduce.") => {
                return Intrinsic::from_base_name(&format!("vector.{name}")).map(Unpredicated::Reduction);
            }
            (None, [_, ..]) => {
                let intrinsic = Intrinsic::from_base_name(if name == "roundtozero" { "trunc" } else { name })?;
                return is_lanewise(intrinsic)
                    .then_some(Unpredicated::Intrinsic(intrinsic, Call { arguments, ..*call }));
            }
            _ => return None,
        }))
    }
}
