//! Floating-point types that no register holds. The 16-bit formats compute in a wider one, a double-double is a pair
//! of doubles, and the rest are bits for integer code and the runtime library.

use tenon_abi::{Condition, Flags, Node, Opcode, Shape, Type, Value};
use tenon_graph::{Values, evaluate::Format};
use tenon_ir::limits::INTEGER_WIDTH;

use super::Legalizer;

impl Legalizer<'_, '_> {
    pub(super) fn soften(&mut self, node: &Node) -> Option<Value> {
        let source = self.graph.operands(node).first().map_or(Type::VOID, |&operand| self.ty(operand));
        let soft = if node.ty.is_float() && !self.target.is_legal(node.ty) { node.ty } else { source };
        let is_double_double = [node.ty, source].contains(&Type::DOUBLE_DOUBLE);
        if [node.ty, source].contains(&Type::F80) && (is_double_double || !self.target.is_legal(Type::F80)) {
            return None;
        }
        if is_double_double {
            return self.on_double_double(node, source);
        }
        match node.opcode {
            Opcode::FNEG | Opcode::FABS | Opcode::FCOPYSIGN | Opcode::IS_FPCLASS | Opcode::FPEXT | Opcode::FPTRUNC => {
                self.expand(node)
            }
            Opcode::SINT_TO_FP | Opcode::UINT_TO_FP => self.expand(node),
            _ if soft.bits() == 16 => self.in_wider_format(node, soft, Type::F32),
            _ => self.expand(node),
        }
    }

    /// Does an operation on `narrow` numbers in a wider format, with no error from rounding twice.
    pub(super) fn in_wider_format(&mut self, node: &Node, narrow: Type, mut wide: Type) -> Option<Value> {
        if matches!(
            node.opcode,
            Opcode::FNEG | Opcode::FABS | Opcode::FCOPYSIGN | Opcode::IS_FPCLASS | Opcode::FPEXT | Opcode::FPTRUNC
        ) || matches!(node.opcode.shape(), Shape::Access(_))
        {
            return self.expand(node);
        }
        // The wide format must hold an exact product, or every power of two that scaling can reach.
        if matches!(node.opcode, Opcode::FMA | Opcode::FLDEXP) && wide.element_bits() < 64 {
            wide = wide.with_element(Type::F64);
        }
        let given = self.operands(node);
        let extend =
            |operand| if self.ty(operand) == narrow { self.convert(Opcode::FPEXT, wide, operand) } else { operand };
        let operands: Values = given.into_iter().map(extend).collect();
        let result = match node.opcode {
            Opcode::FMA if narrow.element_bits() < wide.element_bits() => self.fused_rounding_to_odd(&operands),
            _ => self.rebuild(node, if node.ty == narrow { wide } else { node.ty }, &operands),
        };
        let round = |editor: &mut Self, value| {
            if editor.ty(value) == wide { editor.convert(Opcode::FPTRUNC, narrow, value) } else { value }
        };
        if node.ty != Type::TUPLE {
            return Some(if node.ty == narrow { round(self, result) } else { result });
        }
        let results = [0, 1].map(|position| self.result(result, position)).map(|value| round(self, value));
        Some(self.tuple(&results))
    }

    /// `a * b + c`, where the product is exact, rounded to an odd significand if it is inexact. Rounding that again to a
    /// much narrower format gives what rounding once would.
    fn fused_rounding_to_odd(&mut self, operands: &[Value]) -> Value {
        let (product, addend) = (self.apply(Opcode::FMUL, [operands[0], operands[1]]), operands[2]);
        let sum = self.apply(Opcode::FADD, [product, addend]);
        // Knuth's two-sum gives the exact error.
        let addend_share = self.apply(Opcode::FSUB, [sum, product]);
        let product_share = self.apply(Opcode::FSUB, [sum, addend_share]);
        let errors = [[product, product_share], [addend, addend_share]].map(|pair| self.apply(Opcode::FSUB, pair));
        let error = self.apply(Opcode::FADD, errors);
        self.round_to_odd(sum, error)
    }

    /// Of `value` and its neighbour on the side of `error`, the one whose significand is odd.
    fn round_to_odd(&mut self, value: Value, error: Value) -> Value {
        let (ty, zero) = (self.ty(value), self.editor.float(self.ty(value), 0.0));
        let (bits, error_bits) = (self.as_integer(value), self.as_integer(error));
        let signs = self.xor(bits, error_bits);
        let step = self.sign_mask(signs);
        let truncated = self.add(bits, step);
        let odd = self.or_constant(truncated, 1);
        let chosen = self.select_if((error, Condition::ONE, zero), odd, bits);
        self.bitcast(ty, chosen)
    }

    fn on_double_double(&mut self, node: &Node, source: Type) -> Option<Value> {
        let (ty, first) = (node.ty, node.operands[0]);
        let flip_to = |editor: &mut Self, larger: Value| {
            let (old, smaller) = editor.halves(first);
            let [old, new, smaller] = [old, larger, smaller].map(|half| editor.as_integer(half));
            let flipped = editor.xor(old, new);
            let smaller = editor.xor(smaller, flipped);
            let smaller = editor.bitcast(Type::F64, smaller);
            editor.wrap(ty, &[larger, smaller])
        };
        let exactly = |editor: &mut Self, larger: Value| {
            let zero = editor.float(Type::F64, 0.0);
            editor.wrap(ty, &[larger, zero])
        };
        Some(match node.opcode {
            Opcode::FNEG => {
                let halves: Values =
                    self.parts(first).into_iter().map(|half| self.apply(Opcode::FNEG, [half])).collect();
                self.wrap(ty, &halves)
            }
            Opcode::FABS | Opcode::FCOPYSIGN => {
                let larger: Values = self.operands(node).into_iter().map(|operand| self.part(operand)).collect();
                let larger = self.rebuild(node, Type::F64, &larger);
                flip_to(self, larger)
            }
            Opcode::FCANONICALIZE => first,
            Opcode::IS_FPCLASS => {
                let larger = self.part(first);
                self.rebuild(node, ty, &[larger])
            }
            Opcode::FPEXT | Opcode::FPTRUNC if [ty, source].contains(&Type::F128) => return self.library_call(node),
            Opcode::FPEXT => {
                let mut larger = self.convert(Opcode::FPEXT, Type::F64, first);
                if source == Type::F64 && node.flags.contains(Flags::STRICT) {
                    larger = self.apply(Opcode::FCANONICALIZE, [larger]);
                }
                exactly(self, larger)
            }
            Opcode::FPTRUNC if ty == Type::F64 && node.flags.contains(Flags::STRICT) => {
                // The larger half is the sum only when rounding to nearest.
                let (larger, smaller) = self.halves(first);
                let sum = self.apply(Opcode::FADD, [larger, smaller]);
                self.apply(Opcode::FCOPYSIGN, [sum, larger])
            }
            Opcode::FPTRUNC => {
                let (larger, smaller) = self.halves(first);
                let double = if ty == Type::F64 { larger } else { self.round_to_odd(larger, smaller) };
                self.convert(Opcode::FPTRUNC, ty, double)
            }
            Opcode::SINT_TO_FP | Opcode::UINT_TO_FP if source.bits() <= 53 => {
                let larger = self.convert(node.opcode, Type::F64, first);
                exactly(self, larger)
            }
            // The two expansions below need two bits to spare.
            _ if ty.bits().max(source.bits()) > INTEGER_WIDTH - 2 => return None,
            Opcode::FP_TO_SINT | Opcode::FP_TO_UINT => {
                let called = if self.shuns_conversion_helper(source) { None } else { self.library_call(node) };
                return called.or_else(|| self.double_double_to_integer(node));
            }
            Opcode::SINT_TO_FP | Opcode::UINT_TO_FP => {
                self.library_call(node).unwrap_or_else(|| self.double_double_from_integer(node))
            }
            _ => return self.library_call(node).or_else(|| self.expand(node)),
        })
    }

    /// The sum of the halves' whole parts. If the larger half is whole, a fraction of the other sign in the smaller
    /// takes that one step towards zero.
    fn double_double_to_integer(&mut self, node: &Node) -> Option<Value> {
        let (ty, format, (larger, smaller)) = (node.ty, Format::of(Type::F64)?, self.halves(node.operands[0]));
        // The larger half alone may be just out of range.
        let wide = Type::integer(ty.bits() + 2);
        let parts = [self.integer_from_float(wide, larger)?, self.integer_from_float(wide, smaller)?];
        let fractions = [larger, smaller].map(|half| self.has_fraction(half, format));
        let signs = [larger, smaller].map(|half| {
            let bits = self.as_integer(half);
            self.compare_constant(Condition::SLT, bits, 0)
        });
        let (is_whole, are_opposed) = (self.not(fractions[0]), self.apply(Opcode::XOR, signs));
        let steps = self.and(is_whole, are_opposed);
        let steps = self.and(steps, fractions[1]);
        let (up, down) = (self.zero_extend(wide, steps), self.sign_extend(wide, steps));
        let (sum, step) = (self.apply(Opcode::ADD, parts), self.select(signs[0], up, down));
        let sum = self.add(sum, step);
        let result = self.resize(ty, sum);
        if self.sees_float_environment() {
            let (size, bound) =
                (self.apply(Opcode::FABS, [larger]), self.float(Type::F64, 2_f64.powi(ty.bits() as i32 + 1)));
            let extended = self.extend(node.opcode == Opcode::FP_TO_SINT, wide, result);
            let fits = [self.compare(Condition::OLT, size, bound), self.compare(Condition::EQ, extended, sum)];
            let (is_valid, has_fraction) = (self.apply(Opcode::AND, fits), self.apply(Opcode::OR, fractions));
            self.signal_truncation(is_valid, has_fraction);
        }
        Some(result)
    }

    /// The nearest double, and the nearest to what that leaves.
    fn double_double_from_integer(&mut self, node: &Node) -> Value {
        let integer = node.operands[0];
        let wide = Type::integer(self.ty(integer).bits() + 2);
        let larger = self.convert(node.opcode, Type::F64, integer);
        let (exact, rounded) = (
            self.extend(node.opcode == Opcode::SINT_TO_FP, wide, integer),
            self.convert(Opcode::FP_TO_SINT, wide, larger),
        );
        let rest = self.subtract(exact, rounded);
        let smaller = self.convert(Opcode::SINT_TO_FP, Type::F64, rest);
        self.wrap(node.ty, &[larger, smaller])
    }

    /// Legalizes a comparison of numbers that the target cannot compare.
    pub(super) fn compare_soft(&mut self, node: &Node) -> Option<Value> {
        let (condition, [left, right, ..]) = (node.condition(), node.operands);
        let ty = self.ty(left);
        if ty == Type::DOUBLE_DOUBLE {
            let (left, right) = (self.halves(left), self.halves(right));
            let holds =
                self.compare_in_two_steps((left.0, right.0), (left.1, condition, right.1), condition, Condition::OEQ);
            return Some(self.use_boolean(node, holds));
        }
        let format = Format::of(ty)?;
        self.signal_on_signalling_nans(&[left, right]);
        if ty.bits() == 16 && self.target.is_legal(Type::F32) && self.target.has_pair(Opcode::FPEXT, Type::F32, ty) {
            return Some(self.compare_wider(node, Type::F32));
        }
        // Sign and magnitude, turned into two's complement, order as the numbers do.
        let integer = ty.as_integer();
        let (magnitude_mask, infinity) =
            (self.low_bits(integer, format.width - 1), self.constant_bits(integer, format.infinity()));
        let [left, right] = [left, right].map(|operand| {
            let bits = self.as_integer(operand);
            let (magnitude, sign) = (self.and(bits, magnitude_mask), self.sign_mask(bits));
            let flipped = self.xor(magnitude, sign);
            (self.subtract(flipped, sign), self.compare(Condition::UGT, magnitude, infinity))
        });
        let is_unordered = self.or(left.1, right.1);
        let by_order = match condition.0 & 7 {
            0 => self.constant(Type::I1, 0),
            7 => self.constant(Type::I1, 1),
            outcomes => self.compare(Condition(16 | outcomes).signed(), left.0, right.0),
        };
        let if_unordered = self.constant(Type::I1, condition.accepts(None).into());
        let holds = self.select(is_unordered, if_unordered, by_order);
        Some(self.use_boolean(node, holds))
    }
}
