//! GCC's constraints for inline assembly.

use tenon_sdk::{Constraint, ConstraintKind, Register, Type};

use crate::PowerPc;
use crate::subtarget::{ACCUMULATOR, PAIR, WORDS};
use crate::table::{TABLE, class, register};

/// Marks an operand that is the address of a memory operand.
pub(crate) const MEMORY_TAG: u8 = 1;
/// Marks a condition field that stands for its last bit, where a copy puts the lowest bit of an integer.
pub(crate) const BIT_TAG: u8 = 2;

/// The register with one of GCC's or LLVM's names.
fn named(name: &str) -> Option<Register> {
    let digits = name.trim_start_matches(|letter: char| letter.is_ascii_lowercase());
    match (&name[..name.len() - digits.len()], digits.parse::<u16>()) {
        ("" | "x", Ok(number @ ..32)) => Some(Register(register::R0.0 + number)),
        ("fr" | "vs" | "vsl", Ok(number @ ..32)) => Some(Register(register::F0.0 + number)),
        ("vs", Ok(number @ 32..64)) => Some(Register(register::V0.0 + number - 32)),
        ("vf", Ok(number @ ..32)) => Some(Register(register::V0.0 + number)),
        (special @ ("lr" | "ctr"), Ok(8)) => TABLE.register(special),
        ("cc" | "cr", Err(_)) => Some(register::CR0),
        ("sp", _) => Some(register::R1),
        _ => TABLE.register(name),
    }
}

impl PowerPc {
    pub(super) fn meet(&self, code: &str, ty: Type) -> Option<Constraint> {
        let is_float = matches!(ty, Type::F32 | Type::F64);
        let (integer, float) =
            (if ty.bits() <= 32 { Type::I32 } else { self.word() }, if is_float { ty } else { Type::F64 });
        let vector = if ty.is_vector() && ty.element_bits() < 64 && ty.bits() == 128 { ty } else { WORDS };
        let plain = Constraint {
            kind: ConstraintKind::REGISTER,
            tag: 0,
            class: class::GPR,
            register: Register::NONE,
            ty: integer,
        };
        let (fpr, vr) = (
            Constraint { class: class::FPR, ty: float, ..plain },
            Constraint { class: class::VR, ty: vector, ..plain },
        );
        Some(match code {
            "r" | "b" => plain,
            // Only `b` rules `r0` out, but it is taken only when nothing else is left.
            "r!" => Constraint { register: register::R0, ..plain },
            "d" | "wD" if ty == ACCUMULATOR && self.has_accumulators() => Constraint { class: class::ACC, ty, ..plain },
            "v" | "wa" if ty == PAIR && self.has_pairs() => Constraint { class: class::PAIR, ty, ..plain },
            "f" | "d" => fpr,
            "v" if self.has.altivec => vr,
            "wa" | "wd" | "wf" | "ws" | "ww" | "wi" if self.has.vsx => {
                if ty.bits() == 128 {
                    vr
                } else {
                    fpr
                }
            }
            "y" | "x" => Constraint {
                class: class::CR,
                register: if code == "x" { register::CR0 } else { Register::NONE },
                ..plain
            },
            "wc" => Constraint { class: class::CR, tag: BIT_TAG, ty: Type::I32, ..plain },
            "m" | "o" | "a" | "Q" | "Y" | "Z" | "Zy" | "es" => {
                Constraint { kind: ConstraintKind::MEMORY, tag: MEMORY_TAG, ..plain }
            }
            "I" | "J" | "K" | "L" | "M" | "N" | "O" | "P" | "s" => {
                Constraint { kind: ConstraintKind::IMMEDIATE, ..plain }
            }
            "{xer}" | "{ca}" | "{carry}" | "{vscr}" | "{vrsave}" | "{fpscr}" if ty == Type::VOID => {
                Constraint { kind: ConstraintKind::IGNORED, ..plain }
            }
            _ => {
                let register = named(&code.strip_prefix('{')?.strip_suffix('}')?.to_ascii_lowercase())?;
                let kind = match register {
                    _ if ty == Type::VOID || register < register::F0 => plain,
                    _ if register < register::V0 => fpr,
                    _ if register < register::CR0 && self.has.altivec => vr,
                    _ if (register::CR0..=register::CR7).contains(&register) => {
                        Constraint { class: class::CR, ..plain }
                    }
                    _ => return None,
                };
                Constraint { register, ..kind }
            }
        })
    }
}
