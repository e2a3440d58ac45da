//! Floating-point operations by way of their bits, of comparisons, or of simpler arithmetic.

use tenon_abi::{Condition, Family, Flags, Node, Opcode, Setting, Type, Value};
use tenon_graph::evaluate::Format;

use crate::legalize::Legalizer;

impl Legalizer<'_, '_> {
    pub(super) fn expand_float(&mut self, node: &Node) -> Option<Value> {
        let [first, second, ..] = node.operands;
        let (ty, format) = (self.ty(first), Format::of(self.ty(first)));
        let on_bits = |editor: &mut Self, change: &dyn Fn(&mut Self, Value, Value) -> Value| {
            let (bits, sign) = (editor.as_integer(first), editor.single_bit(ty.as_integer(), ty.element_bits() - 1));
            let changed = change(editor, bits, sign);
            editor.bitcast(ty, changed)
        };
        let is_soft = !self.target.is_legal(ty);
        let prefers_library = self.has_runtime() && ty.bits() > 16;
        Some(match node.opcode {
            Opcode::FNEG => on_bits(self, &|editor, bits, sign| editor.xor(bits, sign)),
            Opcode::FABS | Opcode::FCOPYSIGN => on_bits(self, &|editor, bits, sign| {
                let magnitude = editor.zero_extend_in_register(bits, ty.element_bits() - 1);
                if node.opcode == Opcode::FABS {
                    return magnitude;
                }
                let other = editor.as_integer(second);
                let sign = editor.and(other, sign);
                editor.or(magnitude, sign)
            }),
            Opcode::IS_FPCLASS => {
                let number = self.for_classifying(first);
                let format = Format::of(self.ty(number))?;
                let holds = self.test_class(number, node.immediate, format);
                self.extend(ty.is_vector(), node.ty, holds)
            }
            _ if ty.bits() == 16 => return self.in_wider_format(node, ty, Type::F32),
            Opcode::FSUB if self.target.has(Opcode::FADD, ty) => {
                let negated = self.apply(Opcode::FNEG, [second]);
                self.insert(Node::new(Opcode::FADD, ty, [first, negated]).with_flags(node.flags))
            }
            Opcode::FCANONICALIZE => {
                let one = self.float(ty, 1.0);
                self.apply(Opcode::FMUL, [first, one])
            }
            opcode if opcode.is_in(Family::EXTREMUM) => self.expand_extremum(node),
            Opcode::FSINCOS if !self.target.wants(Setting::SINCOS) => {
                let results = [Opcode::FSIN, Opcode::FCOS].map(|opcode| self.insert(Node { opcode, ty, ..*node }));
                self.tuple(&results)
            }
            _ if prefers_library => return self.library_call(node),
            opcode if opcode.is_in(Family::ROUNDING) && !is_soft => self.expand_rounding(opcode, first, format?),
            Opcode::FMODF => {
                let (whole, zero) = (self.apply(Opcode::FTRUNC, [first]), self.float(ty, 0.0));
                let difference = self.apply(Opcode::FSUB, [first, whole]);
                let fraction = self.select_if((first, Condition::OEQ, whole), zero, difference);
                let fraction = self.apply(Opcode::FCOPYSIGN, [fraction, first]);
                self.tuple(&[fraction, whole])
            }
            Opcode::FMA if ty == Type::F32 && self.target.is_legal(Type::F64) => {
                return self.in_wider_format(node, ty, Type::F64);
            }
            Opcode::FREM => self.exact_remainder(first, second, format?),
            Opcode::FLDEXP => self.scale(first, second, format?),
            Opcode::FFREXP => self.fraction_and_exponent(first, format?),
            Opcode::FPOWI => self.integer_power(first, second),
            _ => return self.library_call(node),
        })
    }

    /// The six minima and maxima, by comparing.
    fn expand_extremum(&mut self, node: &Node) -> Value {
        let (ty, [left, right, ..]) = (node.ty, node.operands);
        let is_minimum = matches!(node.opcode, Opcode::FMINNUM | Opcode::FMINIMUM | Opcode::FMINIMUMNUM);
        let mut result =
            self.select_if((left, if is_minimum { Condition::OLT } else { Condition::OGT }, right), left, right);
        if !matches!(node.opcode, Opcode::FMINNUM | Opcode::FMAXNUM) && !node.flags.contains(Flags::NO_SIGNED_ZEROS) {
            // Equal numbers differ at most in the sign of a zero.
            let larger = if ty == Type::DOUBLE_DOUBLE { self.convert(Opcode::FPTRUNC, Type::F64, left) } else { left };
            let bits = self.as_integer(larger);
            let wins = self.compare_constant(if is_minimum { Condition::SLT } else { Condition::SGE }, bits, 0);
            let of_equals = self.select(wins, left, right);
            result = self.select_if((left, Condition::OEQ, right), of_equals, result);
        }
        if node.flags.contains(Flags::NO_NANS) {
            return result;
        }
        let quiet = self.float(ty, f64::NAN);
        if matches!(node.opcode, Opcode::FMINIMUM | Opcode::FMAXIMUM) {
            return self.select_if((left, Condition::UNO, right), quiet, result);
        }
        let number = self.select_if((left, Condition::UNO, left), quiet, left);
        self.select_if((right, Condition::UNO, right), number, result)
    }

    /// Each class is a range of the bits, read as an unsigned integer.
    fn test_class(&mut self, value: Value, classes: i64, format: Format) -> Value {
        let (bits, integer) = (self.as_integer(value), self.ty(value).as_integer());
        let magnitude = self.zero_extend_in_register(bits, format.width - 1);
        let (sign, infinity, normal) = (1_u128 << (format.width - 1), format.infinity(), 1_u128 << format.fraction);
        // Each row has the bits for its positive and its negative class, and where its magnitudes begin.
        let rows = [
            (6, 5, 0),
            (7, 4, 1),
            (8, 3, normal),
            (9, 2, infinity),
            (0, 0, infinity + 1),
            (1, 1, infinity + format.quiet()),
        ];
        let signs = |row: &(i32, i32, u128)| (classes >> row.0 & 1 != 0, classes >> row.1 & 1 != 0);
        let (mut holds, mut passed) = (self.constant(integer.with_element(Type::I1), 0), 0);
        for run in rows.chunk_by(|first, second| signs(first) == signs(second)) {
            passed += run.len();
            let (start, end) = (run[0].2, rows.get(passed).map_or(sign, |next| next.2));
            let (tested, first) = match signs(&run[0]) {
                (false, false) => continue,
                (true, true) => (magnitude, start),
                (true, false) => (bits, start),
                (false, true) => (bits, sign | start),
            };
            let (first, count) = (self.constant_bits(integer, first), self.constant_bits(integer, end - start));
            let offset = self.subtract(tested, first);
            let is_within = self.compare(Condition::ULT, offset, count);
            holds = self.or(holds, is_within);
        }
        holds
    }

    /// Adding and subtracting the least power of two that has no fraction bits rounds to a whole number.
    fn expand_rounding(&mut self, opcode: Opcode, value: Value, format: Format) -> Value {
        let ty = self.ty(value);
        let (magnitude, big) =
            (self.apply(Opcode::FABS, [value]), self.constant_bits(ty, format.power_of_two(format.fraction.into())));
        let (one, half) = (self.float(ty, 1.0), self.float(ty, 0.5));
        let step = |editor: &mut Self, test, opcode, whole| {
            let stepped = editor.apply(opcode, [whole, one]);
            editor.select_if(test, stepped, whole)
        };
        let rounded = if matches!(opcode, Opcode::FRINT | Opcode::FNEARBYINT | Opcode::FROUNDEVEN | Opcode::FTRUNC) {
            let raised = self.apply(Opcode::FADD, [magnitude, big]);
            let nearest = self.apply(Opcode::FSUB, [raised, big]);
            if opcode == Opcode::FTRUNC {
                step(self, (nearest, Condition::OGT, magnitude), Opcode::FSUB, nearest)
            } else {
                nearest
            }
        } else if opcode == Opcode::FROUND {
            let whole = self.apply(Opcode::FTRUNC, [magnitude]);
            let fraction = self.apply(Opcode::FSUB, [magnitude, whole]);
            step(self, (fraction, Condition::OGE, half), Opcode::FADD, whole)
        } else {
            let whole = self.apply(Opcode::FTRUNC, [value]);
            let (condition, direction) =
                if opcode == Opcode::FFLOOR { (Condition::OGT, Opcode::FSUB) } else { (Condition::OLT, Opcode::FADD) };
            step(self, (whole, condition, value), direction, whole)
        };
        let signed = self.apply(Opcode::FCOPYSIGN, [rounded, value]);
        self.select_if((magnitude, Condition::OLT, big), signed, value)
    }

    /// By repeated squaring.
    fn integer_power(&mut self, base: Value, exponent: Value) -> Value {
        let (one, magnitude) = (self.editor.float(self.ty(base), 1.0), self.apply(Opcode::ABS, [exponent]));
        let [power, ..] = self.repeat([one, base, magnitude], |editor, [power, square, rest]| {
            let (is_odd, product) = (editor.resize(Type::I1, rest), editor.apply(Opcode::FMUL, [power, square]));
            let rest = editor.lshr_constant(rest, 1);
            (
                editor.compare_constant(Condition::NE, rest, 0),
                [editor.select(is_odd, product, power), editor.apply(Opcode::FMUL, [square, square]), rest],
            )
        });
        let (is_negative, reciprocal) =
            (self.compare_constant(Condition::SLT, exponent, 0), self.apply(Opcode::FDIV, [one, power]));
        self.select(is_negative, reciprocal, power)
    }
}
