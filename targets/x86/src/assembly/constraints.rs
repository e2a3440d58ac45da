//! GCC's constraints.

use tenon_sdk::{Constraint, Register, RegisterClass, Type};
use tenon_x86_code::{Bank, Mnemonic, op};

use super::mark;
use crate::X86;
use crate::operands::class_of;
use crate::subtarget::Feature;
use crate::table::class;
use crate::table::register::{FP0, FP1, RAX, RBX, RCX, RDI, RDX, RSI, RSP, XMM0};

/// Whether the constraint `code` takes `number`.
fn takes(code: &str, number: i64) -> bool {
    match code {
        "I" => (0..32).contains(&number),
        "J" => (0..64).contains(&number),
        "K" => i8::try_from(number).is_ok(),
        "L" => matches!(number, 0xff | 0xffff | 0xffff_ffff),
        "M" => (0..4).contains(&number),
        "N" => u8::try_from(number).is_ok(),
        "O" => (0..128).contains(&number),
        "e" => i32::try_from(number).is_ok(),
        "Z" => u32::try_from(number).is_ok(),
        _ => false,
    }
}

/// Whether `name` is a register or a state in which compiled code keeps nothing.
fn is_unused(name: &str) -> bool {
    let others = ["cc", "flags", "eflags", "rflags", "dirflag", "df", "fpsr", "fpsw", "fpcr", "fpcw", "mxcsr", "ssp"];
    let bank = tenon_x86_code::Register::named(name).map(|register| register.bank);
    others.contains(&name)
        || tenon_x86_code::read::is_newer_register(name)
        || matches!(bank, Some(Bank::Stack | Bank::Mmx | Bank::Segment | Bank::Control | Bank::Debug))
}

/// General registers. A value has its whole register, and the mark says how much of it the text names.
fn general(class: RegisterClass, ty: Type) -> Option<Constraint> {
    let constraint = Constraint::register(class, if ty.bits() <= 32 { Type::I32 } else { Type::I64 });
    (ty.bits() <= 128).then(|| constraint.tagged(ty.bytes().next_power_of_two().min(8) as u8))
}

impl X86 {
    fn vector_constraint(&self, ty: Type) -> Option<Constraint> {
        let held = match ty.bits() {
            _ if matches!(ty, Type::F32 | Type::F64) || self.vector_types().contains(&ty) => ty,
            ..=128 => Type::I64.vector(2),
            256 if self.has(Feature::Avx) => Type::I64.vector(4),
            _ => return None,
        };
        Some(Constraint::register(class_of(held), held).tagged(held.bytes().max(16) as u8))
    }

    fn stack_constraint(&self, class: RegisterClass, ty: Type) -> Option<Constraint> {
        let is_held = matches!(ty, Type::F32 | Type::F64 | Type::F80) && self.has(Feature::X87);
        is_held.then_some(Constraint::register(class, Type::F80))
    }

    fn named_constraint(&self, name: &str, ty: Type) -> Option<Constraint> {
        if let Some(condition) = name.strip_prefix("@cc") {
            let code =
                Mnemonic::find(&format!("set{condition}"))?.0.checked_sub(op!(seto).0).filter(|&code| code < 16)?;
            return Some(general(class::GPR64, ty).filter(|_| ty.bits() <= 64)?.tagged(mark::FLAG + code as u8));
        }
        if let Some(depth) = ["st", "st(0)", "st(1)"].iter().position(|&known| known == name && ty != Type::VOID) {
            return Some(self.stack_constraint(class::STACK, ty)?.fixed(if depth == 2 { FP1 } else { FP0 }));
        }
        let narrowed = name.strip_prefix("zmm").map(|number| format!("xmm{number}"));
        let Some(named) = tenon_x86_code::Register::named(narrowed.as_deref().unwrap_or(name))
            .filter(|_| !is_unused(name) || narrowed.is_some())
        else {
            return (ty == Type::VOID && is_unused(name)).then_some(Constraint::IGNORED);
        };
        let number = u16::from(named.number);
        Some(match named.bank {
            Bank::Xmm | Bank::Ymm => self.vector_constraint(ty)?.fixed(Register(XMM0.0 + number)),
            Bank::HighByte if ty == Type::VOID => general(class::GPR64, ty)?.fixed(Register(number - 4)),
            Bank::Byte | Bank::Word | Bank::Double | Bank::Quad => {
                let register = Register(RAX.0 + number);
                let class = if register == RSP && ty == Type::I32 { class::GPR32 } else { class::GPR64 };
                general(class, ty).filter(|_| ty.bits() <= 64 || register == RAX)?.fixed(register)
            }
            _ => return None,
        })
    }

    pub(crate) fn meet(&self, code: &str, ty: Type) -> Option<Constraint> {
        let fixed = |register| Some(general(class::GPR64, ty).filter(|_| ty.bits() <= 64)?.fixed(register));
        match code {
            "r" | "q" | "l" | "jr" | "jR" => general(class::GPR64, ty),
            "Q" => general(class::LETTERED, ty),
            "R" => general(class::LEGACY, ty),
            "a" => fixed(RAX),
            "b" => fixed(RBX),
            "c" => fixed(RCX),
            "d" | "A+" | "{ax}+" | "{rax}+" => fixed(RDX),
            "S" => fixed(RSI),
            "D" => fixed(RDI),
            "A" => Some(general(class::GPR64, ty)?.fixed(RAX)),
            "x" | "v" | "Y2" | "Yi" | "Yt" => self.vector_constraint(ty),
            "f" => self.stack_constraint(class::SHALLOW, ty),
            "t" => self.named_constraint("st", ty),
            "u" => self.named_constraint("st(1)", ty),
            "X" if (ty.is_float() || ty.is_vector()) && ty != Type::F80 => self.vector_constraint(ty),
            "Yz" => Some(self.vector_constraint(ty)?.fixed(XMM0)),
            "m" | "o" | "V" | "p" if ty == Type::I64 => Some(Constraint::memory(class::GPR64, ty).tagged(mark::MEMORY)),
            "s" | "Ws" | "I" | "J" | "K" | "L" | "M" | "N" | "O" | "e" | "Z" => Some(Constraint::IMMEDIATE),
            _ if let Some((code, number)) = code.split_once('=') => {
                takes(code, number.parse().ok()?).then_some(Constraint::IMMEDIATE)
            }
            _ => self.named_constraint(&code.strip_prefix('{')?.strip_suffix('}')?.to_ascii_lowercase(), ty),
        }
    }
}
