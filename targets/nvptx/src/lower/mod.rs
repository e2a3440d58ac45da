//! Lowers calls, intrinsics and the operands of inline assembly.

mod calls;
pub(crate) mod intrinsics;
pub(crate) mod parameters;

use tenon_sdk::{Builder, Call, Constraint, ConstraintKind, Lower, Register, Result, Signature, Type, Value};

use crate::{Nvptx, emit::print::tag, subtarget::types::class_of};

impl Lower for Nvptx {
    fn arguments(&self, builder: &mut Builder<'_>, signature: &Signature<'_>) -> Result<Vec<Value>> {
        self.lower_arguments(builder, signature)
    }

    fn call(&self, builder: &mut Builder<'_>, call: &Call<'_>) -> Result<Vec<Value>> {
        self.lower_call(builder, call)
    }

    fn leave(&self, builder: &mut Builder<'_>, signature: &Signature<'_>, values: &[Value]) -> Result<()> {
        self.lower_return(builder, signature, values)
    }

    fn variadic(&self, builder: &mut Builder<'_>, value: Value) -> Result<Option<Value>> {
        self.lower_variadic(builder, value)
    }

    fn intrinsic(&self, builder: &mut Builder<'_>, name: &str, call: &Call<'_>) -> Result<Option<Vec<Value>>> {
        name.strip_prefix("llvm.nvvm.").map_or(Ok(None), |name| self.lower_intrinsic(builder, name, call))
    }

    fn constraint(&self, code: &str, ty: Type) -> Option<Constraint> {
        let (kind, register) = match code {
            _ if ty == Type::VOID => (ConstraintKind::IGNORED, Type::I32),
            "b" => (ConstraintKind::REGISTER, Type::I1),
            "c" | "h" => (ConstraintKind::REGISTER, Type::I16),
            "r" | "f" => (ConstraintKind::REGISTER, Type::I32),
            "l" | "N" | "d" | "q" => (ConstraintKind::REGISTER, Type::I64),
            "m" => (ConstraintKind::MEMORY, Type::I64),
            _ => return None,
        };
        let (tag, fits) = match code {
            "q" => (tag::QUAD, ty.bits() == 128),
            "m" => (tag::MEMORY, true),
            // Triton passes shared pointers this way whatever their size, and means the low half.
            "r" => (0, ty.bits() <= 64),
            _ => (0, ty.bits() <= register.bits()),
        };
        let is_own = ty.bits() == register.bits() && self.is_legal(ty);
        let ty = if is_own { ty } else { register };
        fits.then_some(Constraint { kind, tag, class: class_of(ty), register: Register::NONE, ty })
    }
}
