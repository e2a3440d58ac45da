//! Conversions between integers and floats. The hardware does them all in float registers.

use tenon_sdk::{Builder, Condition, Flags, Node, Opcode, Type, Value};

use crate::PowerPc;
use crate::table::operation;

impl PowerPc {
    pub(super) fn float_to_integer(&self, builder: &mut Builder<'_>, node: &Node) -> Option<Value> {
        let conversion = match (node.opcode == Opcode::FP_TO_SINT, node.ty == Type::I64, self.has.conversions) {
            (true, false, _) => operation::FCTIWZ,
            (true, true, _) => operation::FCTIDZ,
            (false, false, true) => operation::FCTIWUZ,
            (false, true, true) => operation::FCTIDUZ,
            // The wider conversion does not raise "invalid operation" for all that this one must.
            (false, false, false) if self.is_64_bit && !node.flags.contains(Flags::STRICT) => operation::FCTIDZ,
            (false, ..) => return None,
        };
        let converted = builder.add(Node::new(conversion, Type::F64, [node.operands[0]]).with_flags(node.flags));
        let taken = Node::new(operation::TAKE_INTEGER, node.ty, [converted]);
        Some(builder.add(taken.with_immediate((node.opcode == Opcode::FP_TO_SINT).into())))
    }

    /// If `node` converts what a float was just converted to, that integer as 64 bits in a float register.
    fn still_in_float_register(&self, builder: &mut Builder<'_>, node: &Node) -> Option<Value> {
        let taken = builder.node(node.operands[0]);
        if taken.opcode != operation::TAKE_INTEGER || (taken.immediate != 0) != (node.opcode == Opcode::SINT_TO_FP) {
            return None;
        }
        let converted = builder.node(taken.operands[0]);
        if taken.ty == Type::I64 {
            return Some(taken.operands[0]);
        }
        // A number that does not fit in 32 bits may give anything, so a wider conversion serves.
        let wide = Node::new(operation::FCTIDZ, Type::F64, [converted.operands[0]]);
        (!converted.flags.contains(Flags::STRICT)).then(|| builder.add(wide))
    }

    pub(super) fn integer_to_float(&self, builder: &mut Builder<'_>, node: &Node) -> Option<Value> {
        let (source, is_signed) = (node.operands[0], node.opcode == Opcode::SINT_TO_FP);
        let is_wide = builder.type_of(source) == Type::I64;
        let flagged = |opcode, ty, value| Node::new(opcode, ty, [value]).with_flags(node.flags);
        let narrowed = |builder: &mut Builder<'_>, value| {
            if builder.type_of(value) == node.ty {
                value
            } else {
                builder.add(flagged(Opcode::FPTRUNC, node.ty, value))
            }
        };
        if !self.is_64_bit {
            // Under the exponent of 2^52, the low word of a double counts in ones.
            let magic = 0x4330_0000_0000_0000 | i64::from(is_signed) << 31;
            let (low, high) = (
                builder.apply_constant(Opcode::XOR, source, i64::from(magic as i32)),
                builder.constant(Type::I32, magic >> 32),
            );
            let bits = builder.join(Type::I64, &[low, high]);
            let (biased, bias) =
                (builder.convert(Opcode::BITCAST, Type::F64, bits), builder.float_bits(Type::F64, magic as u64));
            let mut exact = builder.apply(Opcode::FSUB, [biased, bias]);
            if node.flags.contains(Flags::STRICT) {
                // When rounding down, the difference of equals is -0.
                let (zero, none) = (builder.float_bits(Type::F64, 0), builder.constant(Type::I32, 0));
                let is_zero = builder.compare(Condition::EQ, source, none);
                exact = builder.select(is_zero, zero, exact);
            }
            return Some(narrowed(builder, exact));
        }
        if is_wide && !is_signed && !self.has.conversions {
            return None;
        }
        let direct = if self.has.conversions { node.ty } else { Type::F64 };
        let bits = self.still_in_float_register(builder, node).unwrap_or_else(|| {
            let bits = builder.convert(if is_signed { Opcode::SEXT } else { Opcode::ZEXT }, Type::I64, source);
            let bits = if is_wide && direct != node.ty { round_to_odd(builder, bits) } else { bits };
            builder.convert(Opcode::BITCAST, Type::F64, bits)
        });
        let converted = builder.add(flagged(
            if is_wide && !is_signed { operation::FCFIDU } else { operation::FCFID },
            direct,
            bits,
        ));
        Some(narrowed(builder, converted))
    }
}

/// Folds the 11 bits that a double may not hold into the bit above them, so that going on to `f32` rounds only once.
fn round_to_odd(builder: &mut Builder<'_>, bits: Value) -> Value {
    let low = builder.apply_constant(Opcode::AND, bits, 2047);
    let sticky = builder.apply_constant(Opcode::ADD, low, 2047);
    let odd = builder.apply(Opcode::OR, [bits, sticky]);
    let odd = builder.apply_constant(Opcode::AND, odd, -2048);
    let (biased, limit) = (builder.apply_constant(Opcode::ADD, bits, 1 << 53), builder.constant(Type::I64, 1 << 54));
    let is_exact = builder.compare(Condition::ULT, biased, limit);
    builder.select(is_exact, bits, odd)
}
