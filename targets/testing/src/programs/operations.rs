//! Random arithmetic, with operands kept within what each operation defines.

use super::values::{Shape, Value, Writer};

const PREDICATES: [&str; 10] = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];

impl Writer {
    /// Adds one random operation, and makes its result available.
    pub fn step(&mut self) {
        let shape = self.shape();
        let value = match self.random.u8(..24) {
            0..4 => self.plain(shape),
            4..6 => self.shift(shape),
            6 => self.division(shape),
            7..9 => self.choice(shape),
            9..12 => self.intrinsic(shape),
            12 => self.with_overflow(shape),
            13..16 => self.lanes(),
            16 => self.floating_point(shape),
            17 => self.frozen(shape),
            18 => self.through_memory(shape),
            19 => self.masked(),
            20 => self.atomic(),
            21 => self.aggregate(),
            _ => self.call(),
        };
        if self.random.u8(..4) != 0 {
            self.observe(&value);
        }
        self.available.push(value);
    }

    fn plain(&mut self, shape: Shape) -> Value {
        let (left, right) = (self.variable(shape), self.operand(shape));
        let operation = self.pick(&["add", "sub", "mul", "and", "or", "xor"]);
        self.binary(operation, &left, &right)
    }

    /// An amount that is less than the width.
    fn amount(&mut self, shape: Shape) -> Value {
        if self.random.bool() || shape.bits == 1 {
            return shape.splat(self.random.u32(..shape.bits).into());
        }
        let word = shape.with_bits(16);
        let any = self.variable(word);
        let amount = self.binary("urem", &any, &word.splat(shape.bits.into()));
        self.resize(&amount, shape.bits, "zext")
    }

    fn shift(&mut self, shape: Shape) -> Value {
        let (value, amount) = (self.variable(shape), self.amount(shape));
        match self.pick(&["shl", "shl", "lshr", "lshr", "ashr", "ashr", "fshl", "fshr", "ushl.sat", "sshl.sat"]) {
            plain @ ("shl" | "lshr" | "ashr") => self.binary(plain, &value, &amount),
            funnel @ ("fshl" | "fshr") => {
                let low = if self.random.bool() { value.clone() } else { self.operand(shape) };
                let mut amount = if self.random.bool() { amount } else { self.variable(shape) };
                // LLVM cannot reduce a variable amount modulo such a width.
                if shape.bits > 128 && !shape.bits.is_power_of_two() {
                    amount = shape.splat(self.random.u32(..2 * shape.bits).into());
                }
                self.emit(shape, format!("call {shape} @llvm.{funnel}({value}, {low}, {amount})"))
            }
            // LLVM cannot compile these on every vector.
            _ if shape.lanes.is_some() => self.binary("shl", &value, &amount),
            saturating => self.emit(shape, format!("call {shape} @llvm.{saturating}({value}, {amount})")),
        }
    }

    fn division(&mut self, shape: Shape) -> Value {
        let shape = shape.with_bits(shape.bits.max(3));
        let (dividend, operation) = (self.variable(shape), self.pick(&["udiv", "urem", "sdiv", "srem"]));
        if shape.bits <= 32 && shape.lanes.is_none() && self.random.u8(..5) == 0 {
            return self.fixed_point(&dividend);
        }
        let constant: i64 = self.pick(&[2, 3, 7, 10, 16, 641, 1_000_000_007, -3, -8, -10]);
        if self.random.bool() && shape.bits > 32 || constant.abs() <= 16 && shape.bits > 5 && self.random.bool() {
            return self.binary(operation, &dividend, &shape.splat(constant));
        }
        let divisor = self.divisor(shape);
        self.binary(operation, &dividend, &divisor)
    }

    /// With bit 1 set and bit 0 clear it is neither 0 nor -1.
    fn divisor(&mut self, shape: Shape) -> Value {
        let (any, amount) = (self.variable(shape), self.amount(shape));
        let smaller = self.binary("ashr", &any, &amount);
        let even = self.binary("and", &smaller, &shape.splat(-2));
        self.binary("or", &even, &shape.splat(2))
    }

    /// The rounding is the compiler's choice, and both round down.
    fn fixed_point(&mut self, left: &Value) -> Value {
        let (shape, operation) = (left.shape, self.pick(&["smul", "umul", "sdiv", "udiv"]));
        let (right, scale) = (self.divisor(shape), self.random.u32(..shape.bits));
        self.emit(shape, format!("call {shape} @llvm.{operation}.fix.sat({left}, {right}, i32 {scale})"))
    }

    pub fn condition(&mut self, shape: Shape) -> Value {
        let (left, right, predicate) = (self.variable(shape), self.operand(shape), self.pick(&PREDICATES));
        self.compare(predicate, &left, &right)
    }

    fn choice(&mut self, shape: Shape) -> Value {
        let mut compared = self.scalar_shape();
        if shape.lanes.is_some() && self.random.u8(..4) != 0 {
            compared = shape.with_bits(self.pick(&[shape.bits, shape.bits, 8, 32]));
        }
        let (condition, if_true, if_false) = (self.condition(compared), self.operand(shape), self.operand(shape));
        self.available.push(condition.clone());
        self.emit(shape, format!("select {condition}, {if_true}, {if_false}"))
    }

    fn intrinsic(&mut self, shape: Shape) -> Value {
        let (first, second) = (self.variable(shape), self.operand(shape));
        let call = match self.random.u8(..10) {
            0..2 => format!("{}({first}, {second})", self.pick(&["smin", "smax", "umin", "umax"])),
            2..4 => format!("{}.sat({first}, {second})", self.pick(&["sadd", "uadd", "ssub", "usub"])),
            4..6 => format!("{}({first}, i1 false)", self.pick(&["abs", "ctlz", "cttz"])),
            6 if shape.bits.is_multiple_of(16) => format!("bswap({first})"),
            7 if shape.bits > 1 => format!("{}({first}, {second})", self.pick(&["scmp", "ucmp"])),
            _ => format!("{}({first})", self.pick(&["ctpop", "bitreverse"])),
        };
        self.emit(shape, format!("call {shape} @llvm.{call}"))
    }

    fn with_overflow(&mut self, shape: Shape) -> Value {
        let shape = shape.with_bits(shape.bits.max(2));
        let (first, second, flag) = (self.variable(shape), self.operand(shape), shape.with_bits(1));
        let (operation, pair) =
            (self.pick(&["sadd", "uadd", "ssub", "usub", "smul", "umul"]), format!("{{{shape}, {flag}}}"));
        let both = self.named(format!("call {pair} @llvm.{operation}.with.overflow({first}, {second})"));
        let overflows = self.emit(flag, format!("extractvalue {pair} {both}, 1"));
        self.observe(&overflows);
        self.emit(shape, format!("extractvalue {pair} {both}, 0"))
    }

    fn lanes(&mut self) -> Value {
        let shape = Some(self.recent().shape).filter(|shape| shape.lanes.is_some());
        let shape = shape.unwrap_or_else(|| self.vector_shape());
        let (first, second, lanes) = (self.variable(shape), self.operand(shape), shape.lanes.unwrap());
        match self.random.u8(..6) {
            0 | 1 => self.shuffle(&first, &second, lanes),
            2 => {
                let count = self.random.u32(1..=(2 * lanes).min(20));
                self.shuffle(&first, &second, count)
            }
            3 => {
                let (lane, index) = (self.operand(Shape::scalar(shape.bits)), self.lane_index(lanes));
                self.emit(shape, format!("insertelement {first}, {lane}, {index}"))
            }
            4 => self.convert(&first, Shape::scalar(shape.bits)),
            // A bitwise operation gives the same lanes whichever way round they lie in an integer.
            _ => {
                let whole = Shape::scalar(shape.bits * lanes);
                let [left, right] =
                    [first, second].map(|vector| self.emit(whole, format!("bitcast {vector} to {whole}")));
                let mixed = self.binary("xor", &left, &right);
                self.emit(shape, format!("bitcast {mixed} to {shape}"))
            }
        }
    }

    /// The operands are small whole numbers, so all but a conversion is exact, and that rounds to nearest.
    fn floating_point(&mut self, shape: Shape) -> Value {
        let (element, bits) = self.pick(&[("float", 32), ("double", 64)]);
        let (ty, result) = (shape.of(element), shape.with_bits(bits));
        if shape.bits < 128 && self.random.u8(..3) == 0 {
            let (value, conversion) = (self.variable(shape), self.pick(&["sitofp", "uitofp"]));
            let rounded = self.named(format!("{conversion} {value} to {ty}"));
            return self.emit(result, format!("bitcast {ty} {rounded} to {result}"));
        }
        let [left, right] = [(); 2].map(|()| {
            let small = self.variable(shape.with_bits(11));
            self.named(format!("sitofp {small} to {ty}"))
        });
        let exact = match self.pick(&["fadd", "fsub", "fmul", "minnum", "maximum", "copysign", "fma", "fcmp"]) {
            "fcmp" => {
                let predicate = self.pick(&["oeq", "one", "olt", "oge", "ueq", "une", "ugt", "ule"]);
                return self.emit(shape.with_bits(1), format!("fcmp {predicate} {ty} {left}, {right}"));
            }
            "fma" => format!("call {ty} @llvm.fmuladd({ty} {left}, {ty} {right}, {ty} {left})"),
            plain @ ("fadd" | "fsub" | "fmul") => format!("{plain} {ty} {left}, {right}"),
            intrinsic => format!("call {ty} @llvm.{intrinsic}({ty} {left}, {ty} {right})"),
        };
        let (exact, whole) = (self.named(exact), shape.with_bits(shape.bits.max(24)));
        self.emit(whole, format!("fptosi {ty} {exact} to {whole}"))
    }

    /// Flags that hold, and `freeze` of what is not poison, change nothing.
    fn frozen(&mut self, shape: Shape) -> Value {
        let mut value = if self.random.bool() { self.variable(shape) } else { self.condition(shape) };
        if value.shape.bits > 2 && value.shape.bits < 64 && self.random.bool() {
            let half = self.binary("lshr", &value, &value.shape.splat(2));
            let sum = self.binary("add nuw nsw", &half, &half);
            let odd = self.binary("or disjoint", &sum, &value.shape.splat(1));
            value = self.resize(&odd, 64, "zext nneg");
        }
        self.emit(value.shape, format!("freeze {value}"))
    }
}
