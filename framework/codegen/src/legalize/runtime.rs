//! Operations as calls of libgcc and the C library.

use tenon_abi::{Access, Flags, Node, Opcode, Setting, Type, Value};
use tenon_graph::Values;

use super::Legalizer;
use crate::lower;

/// GCC's name for a type, as it appears in the names of its helpers.
fn mode(ty: Type) -> Option<&'static str> {
    Some(match ty {
        Type::I16 => "hi",
        Type::I32 => "si",
        Type::I64 => "di",
        Type::I128 => "ti",
        Type::F32 => "sf",
        Type::F64 => "df",
        Type::F80 => "xf",
        Type::F128 | Type::DOUBLE_DOUBLE => "tf",
        _ => return None,
    })
}

/// The C library's name for an operation on doubles.
fn math_function(opcode: Opcode) -> Option<&'static str> {
    macro_rules! table {
        ($($opcode:ident $name:literal,)*) => {
            match opcode {
                $(Opcode::$opcode => Some($name),)*
                _ => None,
            }
        };
    }
    table! {
        FREM "fmod", FMA "fma", FSQRT "sqrt", FMINNUM "fmin", FMAXNUM "fmax", FFLOOR "floor", FCEIL "ceil",
        FTRUNC "trunc", FRINT "rint", FNEARBYINT "nearbyint", FROUND "round", FROUNDEVEN "roundeven", FLDEXP "ldexp",
        FFREXP "frexp", FMODF "modf", FSINCOS "sincos", FSIN "sin", FCOS "cos", FTAN "tan", FASIN "asin", FACOS "acos",
        FATAN "atan", FATAN2 "atan2", FSINH "sinh", FCOSH "cosh", FTANH "tanh", FEXP "exp", FEXP2 "exp2",
        FEXP10 "exp10", FLOG "log", FLOG2 "log2", FLOG10 "log10", FPOW "pow",
    }
}

impl Legalizer<'_, '_> {
    pub fn has_runtime(&self) -> bool {
        self.target.wants(Setting::RUNTIME_LIBRARY)
    }

    /// Whether a library function can make this access. It cannot where the same address means other memory.
    pub(super) fn is_library_memory(&self, access: Access) -> bool {
        let ordinary = self.target.space(Setting::ORDINARY_SPACES);
        ordinary.is_none_or(|count| access.address_space < count) || self.target.space(Setting::FLAT_SPACE).is_some()
    }

    /// Whether libgcc has helpers for this integer type, which it does up to two words.
    fn has_helpers_for(&self, ty: Type) -> bool {
        ty.is_float() || ty.bits() <= 2 * self.target.word().bits().max(32)
    }

    /// The call that does `node`, if a library has one.
    pub(super) fn library_call(&mut self, node: &Node) -> Option<Value> {
        let (ty, mut operands) = (node.ty, self.operands(node));
        let source = self.ty(*operands.first()?);
        if source.is_vector() {
            return self.unroll(node);
        }
        if let Some(function) = math_function(node.opcode) {
            return self.call_math(node, function, source);
        }
        let is_double_double = [ty, source].contains(&Type::DOUBLE_DOUBLE);
        let signed = matches!(
            node.opcode,
            Opcode::SDIV | Opcode::SREM | Opcode::SINT_TO_FP | Opcode::FP_TO_SINT | Opcode::FPOWI
        );
        let whole = |ty: Type| Type::integer(ty.bits().next_power_of_two().max(if is_double_double { 64 } else { 32 }));
        let mut result = ty;
        let name = match node.opcode {
            Opcode::FADD | Opcode::FSUB | Opcode::FMUL | Opcode::FDIV => {
                let operation = match node.opcode {
                    Opcode::FADD => "add",
                    Opcode::FSUB => "sub",
                    Opcode::FMUL => "mul",
                    _ => "div",
                };
                if is_double_double { format!("__gcc_q{operation}") } else { format!("__{operation}{}3", mode(ty)?) }
            }
            Opcode::MUL | Opcode::SDIV | Opcode::UDIV | Opcode::SREM | Opcode::UREM => {
                let operation = match node.opcode {
                    Opcode::MUL => "mul",
                    Opcode::SDIV => "div",
                    Opcode::UDIV => "udiv",
                    Opcode::SREM => "mod",
                    _ => "umod",
                };
                format!("__{operation}{}3", mode(ty).filter(|_| ty.bits() >= self.target.word().bits())?)
            }
            Opcode::FPOWI => format!("__powi{}2", mode(ty)?),
            Opcode::FPEXT | Opcode::FPTRUNC if is_double_double => {
                if ty == Type::F128 { "__trunctfkf2" } else { "__extendkftf2" }.into()
            }
            Opcode::FPEXT => format!("__extend{}{}2", mode(source)?, mode(ty)?),
            Opcode::FPTRUNC => format!("__trunc{}{}2", mode(source)?, mode(ty)?),
            Opcode::FP_TO_SINT | Opcode::FP_TO_UINT => {
                result = whole(ty);
                // Not every helper minds its range, and a narrower type has a range of its own.
                operands[0] = self.operand_in_range(node);
                format!("__fix{}{}{}", if signed { "" } else { "uns" }, mode(source)?, mode(result)?)
            }
            Opcode::SINT_TO_FP | Opcode::UINT_TO_FP => {
                let name = format!("__float{}{}{}", if signed { "" } else { "un" }, mode(whole(source))?, mode(ty)?);
                operands[0] = self.extend(signed, whole(source), operands[0]);
                name
            }
            _ => return None,
        };
        if !self.has_helpers_for(result) || !self.has_helpers_for(self.ty(operands[0])) {
            return None;
        }
        // Where double-doubles exist, the usual names of the 128-bit helpers are theirs, and binary128's are renamed.
        let name = if is_double_double { &name } else { self.target.runtime_name(&name) };
        let value = lower::call_external(self, name, result, &operands, signed);
        Some(if result == ty { value } else { self.resize(ty, value) })
    }

    fn call_math(&mut self, node: &Node, function: &str, ty: Type) -> Option<Value> {
        let suffix = match ty {
            Type::F32 => "f",
            Type::F64 => "",
            Type::F128 if self.target.setting(Setting::LONG_DOUBLE) != Some(ty.0.into()) => "f128",
            Type::F80 | Type::F128 | Type::DOUBLE_DOUBLE => "l",
            _ => return self.in_wider_format(node, ty, Type::F32),
        };
        let (name, mut arguments) = (format!("{function}{suffix}"), self.operands(node));
        // Further results come back through pointers.
        let (returned, stored) = match node.opcode {
            Opcode::FSINCOS => (Type::VOID, &[ty, ty][..]),
            Opcode::FMODF => (ty, &[ty][..]),
            Opcode::FFREXP => (ty, &[Type::I32][..]),
            _ => return Some(lower::call_runtime(self, &name, ty, &arguments, true)),
        };
        let slots: Vec<_> = stored.iter().map(|&ty| self.temporary_slot(ty)).collect();
        arguments.extend(slots.iter().map(|&(slot, access)| self.cast_address(slot, access.address_space, 0)));
        let value = lower::call_runtime(self, &name, returned, &arguments, true);
        let mut results: Values = (returned != Type::VOID).then_some(value).into_iter().collect();
        results.extend(slots.into_iter().map(|(slot, access)| self.load(slot, access, Flags::NONE)));
        Some(self.tuple(&results))
    }
}
