//! Conversions between integers and floating-point formats, each rounded exactly once.

use rustc_apfloat::{Float, Round, ieee::Quad};
use tenon_abi::{Condition, Node, Opcode, Type, Value};
use tenon_graph::evaluate::{Format, convert_float};

use crate::legalize::Legalizer;

impl Legalizer<'_, '_> {
    pub(super) fn expand_conversion(&mut self, node: &Node) -> Option<Value> {
        let (ty, value) = (node.ty, node.operands[0]);
        let source = self.ty(value);
        match node.opcode {
            Opcode::TRUNC | Opcode::ZEXT | Opcode::SEXT | Opcode::ANYEXT => self.expand_resize(node),
            Opcode::ADDRESS_SPACE_CAST => Some(self.zero_extend(ty, value)),
            Opcode::FP_TO_SINT_SAT | Opcode::FP_TO_UINT_SAT => {
                self.saturating_conversion(ty, value, node.opcode == Opcode::FP_TO_SINT_SAT)
            }
            Opcode::FPEXT if source == Type::BF16 && !self.sees_float_environment() => {
                let bits = self.as_integer(value);
                let bits = self.resize(Type::I32, bits);
                let bits = self.shl_constant(bits, 16);
                let single = self.bitcast(Type::F32, bits);
                Some(self.convert(Opcode::FPEXT, ty, single))
            }
            Opcode::FPEXT if source.bits() == 16 && ty != Type::F32 => {
                let single = self.convert(Opcode::FPEXT, Type::F32, value);
                Some(self.convert(Opcode::FPEXT, ty, single))
            }
            Opcode::FPEXT | Opcode::FPTRUNC => {
                self.in_registers_or_library(node, None).or_else(|| self.change_format(ty, value))
            }
            Opcode::FP_TO_SINT | Opcode::FP_TO_UINT => {
                let native = self.native_to_integer(node);
                let converted = if self.shuns_conversion_helper(source) {
                    native
                } else {
                    self.in_registers_or_library(node, native)
                };
                converted.or_else(|| {
                    self.signal_conversion_to_integer(node);
                    self.integer_from_float(ty, value)
                })
            }
            Opcode::SINT_TO_FP | Opcode::UINT_TO_FP => {
                let native = self.native_to_float(node);
                self.in_registers_or_library(node, native)
                    .or_else(|| self.float_from_integer(ty, value, node.opcode == Opcode::SINT_TO_FP))
            }
            _ => None,
        }
    }

    fn in_registers_or_library(&mut self, node: &Node, native: Option<Value>) -> Option<Value> {
        native.or_else(|| self.has_runtime().then(|| self.library_call(node))?)
    }

    /// Changes between legal integers in terms of the changes that the target has.
    fn expand_resize(&mut self, node: &Node) -> Option<Value> {
        let (ty, value) = (node.ty, node.operands[0]);
        let source = self.ty(value);
        if ty == Type::I1 {
            let bit = self.and_constant(value, 1);
            return Some(self.compare_constant(Condition::NE, bit, 0));
        }
        if source == Type::I1 {
            let (one, zero) =
                (self.constant(ty, if node.opcode == Opcode::SEXT { -1 } else { 1 }), self.constant(ty, 0));
            return Some(self.select(value, one, zero));
        }
        let other = [Opcode::ANYEXT, Opcode::ZEXT, Opcode::SEXT]
            .into_iter()
            .find(|&other| self.target.has_pair(other, ty, source));
        let extended = self.convert(other.filter(|_| node.opcode != Opcode::TRUNC)?, ty, value);
        Some(match node.opcode {
            Opcode::ZEXT => self.zero_extend_in_register(extended, source.bits()),
            Opcode::SEXT => self.sign_extend_in_register(extended, source.bits()),
            _ => extended,
        })
    }

    /// The narrowest integer wider than `ty` that the target converts, given the key for it.
    fn wider_with(&self, ty: Type, has: impl Fn(Type) -> bool) -> Option<Type> {
        self.target.integers().find(|&wider| wider.bits() > ty.bits() && has(wider))
    }

    fn native_to_integer(&mut self, node: &Node) -> Option<Value> {
        let (ty, value, target) = (node.ty, node.operands[0], self.target);
        let source = self.ty(value);
        if !target.is_legal(source) {
            return None;
        }
        if let Some(wider) = self.wider_with(ty, |wider| target.has_pair(Opcode::FP_TO_SINT, wider, source)) {
            let number = self.operand_in_range(node);
            let converted = self.convert(Opcode::FP_TO_SINT, wider, number);
            return Some(self.resize(ty, converted));
        }
        if source.bits() == 16 || source == Type::F32 && target.has_pair(node.opcode, ty, Type::F64) {
            let extended = self.convert(Opcode::FPEXT, if source == Type::F32 { Type::F64 } else { Type::F32 }, value);
            return Some(self.convert(node.opcode, ty, extended));
        }
        if node.opcode == Opcode::FP_TO_SINT || !target.has_pair(Opcode::FP_TO_SINT, ty, source) {
            return None;
        }
        // The upper half of the range is moved down exactly, and its top bit put back.
        let value = self.operand_in_range(node);
        let half = self.float(source, 2_f64.powi(ty.bits() as i32 - 1));
        let (is_small, none, zero) =
            (self.compare(Condition::OLT, value, half), self.float(source, 0.0), self.constant(ty, 0));
        let (removed, top) = (self.select(is_small, none, half), self.single_bit(ty, ty.bits() - 1));
        let (reduced, restored) = (self.apply(Opcode::FSUB, [value, removed]), self.select(is_small, zero, top));
        let converted = self.convert(Opcode::FP_TO_SINT, ty, reduced);
        Some(self.xor(converted, restored))
    }

    fn native_to_float(&mut self, node: &Node) -> Option<Value> {
        let (ty, value, target) = (node.ty, node.operands[0], self.target);
        let (source, signed) = (self.ty(value), node.opcode == Opcode::SINT_TO_FP);
        // Going through a format that holds the integer exactly rounds once. So does any that a half overflows first.
        let is_exact =
            |wide: Type| Format::of(wide).is_some_and(|format| format.fraction + 1 >= source.bits()) || ty == Type::F16;
        let through = [Type::F32, Type::F64]
            .into_iter()
            .find(|&wide| wide.bits() > ty.bits() && target.is_legal(wide) && is_exact(wide));
        if target.is_legal(ty)
            && let Some(wider) = self.wider_with(source, |wider| target.has_pair(Opcode::SINT_TO_FP, ty, wider))
        {
            let extended = self.extend(signed, wider, value);
            return Some(self.convert(Opcode::SINT_TO_FP, ty, extended));
        }
        if let Some(wide) = through {
            let exact = self.convert(node.opcode, wide, value);
            return Some(self.convert(Opcode::FPTRUNC, ty, exact));
        }
        if ty == Type::F64 && source == Type::I32 && target.has(Opcode::FSUB, ty) {
            // Beneath an exponent of 52, the low word of a double counts in ones.
            let offset = if signed { 1 << 31 } else { 0 };
            let (low, high) = (self.xor_constant(value, offset), self.constant(Type::I32, 0x4330_0000));
            let (bits, base) = (self.pair(low, high), self.float(ty, 2_f64.powi(52) + offset as f64));
            let raised = self.bitcast(ty, bits);
            let difference = self.apply(Opcode::FSUB, [raised, base]);
            // Rounding down makes that difference -0 when it is nothing.
            let sign = if signed { self.sign_extend(Type::I64, value) } else { self.constant(Type::I64, 0) };
            let sign = self.bitcast(ty, sign);
            return Some(if !self.is_strict() {
                difference
            } else {
                self.apply(Opcode::FCOPYSIGN, [difference, sign])
            });
        }
        if signed
            || !target.has_pair(Opcode::SINT_TO_FP, ty, source)
            || !target.is_legal(source)
            || Format::of(ty)?.fraction + 3 > source.bits()
        {
            return None;
        }
        // A value with its top bit set is halved, keeping the lost bit for rounding, and doubled afterwards.
        let (is_large, parts) = (
            self.compare_constant(Condition::SLT, value, 0),
            [self.lshr_constant(value, 1), self.and_constant(value, 1)],
        );
        let halved = self.apply(Opcode::OR, parts);
        let operand = self.select(is_large, halved, value);
        let converted = self.convert(Opcode::SINT_TO_FP, ty, operand);
        let doubled = self.apply(Opcode::FADD, [converted, converted]);
        Some(self.select(is_large, doubled, converted))
    }

    fn saturating_conversion(&mut self, ty: Type, value: Value, signed: bool) -> Option<Value> {
        let (source, bits) = (self.ty(value), ty.bits());
        let magnitude = bits - u32::from(signed);
        // A power of two is exact in any format, or else infinite, and both serve as a bound.
        let bound = Quad::from_u128(1).value.scalbn_r(magnitude as i32, Round::NearestTiesToEven);
        let constant = |editor: &mut Self, number: Quad| {
            editor.constant_bits(source, convert_float(Type::F128, number.to_bits(), source))
        };
        let (above, below) = (constant(self, bound), constant(self, if signed { -bound } else { Quad::ZERO }));
        let (greatest, zero) = (self.low_bits(ty, magnitude), self.constant(ty, 0));
        let least = if signed { self.not(greatest) } else { zero };
        let converted = self.convert(if signed { Opcode::FP_TO_SINT } else { Opcode::FP_TO_UINT }, ty, value);
        let capped = self.select_if((value, Condition::OGE, above), greatest, converted);
        let clamped = self.select_if((value, Condition::FULE, below), least, capped);
        Some(if signed { self.select_if((value, Condition::UNO, value), zero, clamped) } else { clamped })
    }
}
