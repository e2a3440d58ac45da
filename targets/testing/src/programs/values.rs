//! The types and values of a program, and the ways from one type to another.

use std::fmt::{self, Display, Write};

use fastrand::Rng;

/// An integer, or a vector of them.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Shape {
    pub bits: u32,
    pub lanes: Option<u32>,
}

impl Shape {
    pub const fn scalar(bits: u32) -> Self {
        Self { bits, lanes: None }
    }

    pub fn with_bits(self, bits: u32) -> Self {
        Self { bits, ..self }
    }

    /// The type that has as many lanes of `element`.
    pub fn of(self, element: &str) -> String {
        self.lanes.map_or(element.into(), |lanes| format!("<{lanes} x {element}>"))
    }

    /// The constant whose lanes are what `lane` gives for each position.
    pub fn constant(self, mut lane: impl FnMut(u32) -> String) -> Value {
        let Some(lanes) = self.lanes else { return Value { shape: self, name: lane(0) } };
        let lanes: Vec<String> = (0..lanes).map(|position| format!("i{} {}", self.bits, lane(position))).collect();
        Value { shape: self, name: format!("<{}>", lanes.join(", ")) }
    }

    /// The low bits of `number`, in every lane.
    pub fn splat(self, number: i64) -> Value {
        let spare = 64_u32.saturating_sub(self.bits);
        self.constant(|_| (number << spare >> spare).to_string())
    }
}

impl Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.of(&format!("i{}", self.bits)))
    }
}

/// It is shown with its type.
#[derive(Clone)]
pub(super) struct Value {
    pub shape: Shape,
    pub name: String,
}

impl Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.shape, self.name)
    }
}

pub(super) struct Writer {
    pub random: Rng,
    /// The functions that are complete.
    pub module: String,
    /// The block being written.
    pub text: String,
    /// The values that it may use, and the checksum so far.
    pub available: Vec<Value>,
    pub checksum: Value,
    names: u32,
}

impl Writer {
    pub fn new(random: Rng) -> Self {
        let (module, text, available) = Default::default();
        Self { random, module, text, available, checksum: Shape::scalar(64).splat(0), names: 0 }
    }

    pub fn finish(self) -> String {
        self.module
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    pub fn fresh_number(&mut self) -> u32 {
        self.names += 1;
        self.names
    }

    pub fn statement(&mut self, instruction: String) {
        writeln!(self.text, "  {instruction}").unwrap();
    }

    /// Adds an instruction, and gives the name of its result.
    pub fn named(&mut self, instruction: String) -> String {
        let name = format!("%v{}", self.fresh_number());
        self.statement(format!("{name} = {instruction}"));
        name
    }

    pub fn emit(&mut self, shape: Shape, instruction: String) -> Value {
        Value { shape, name: self.named(instruction) }
    }

    pub fn binary(&mut self, operation: &str, left: &Value, right: &Value) -> Value {
        self.emit(left.shape, format!("{operation} {left}, {}", right.name))
    }

    pub fn compare(&mut self, predicate: &str, left: &Value, right: &Value) -> Value {
        self.emit(left.shape.with_bits(1), format!("icmp {predicate} {left}, {}", right.name))
    }

    pub fn scalar_shape(&mut self) -> Shape {
        Shape::scalar(match self.random.u8(..16) {
            0..8 => self.pick(&[1, 8, 16, 32, 32, 64, 64]),
            8..12 => self.random.u32(2..=64),
            12..15 => self.pick(&[65, 96, 127, 128, 128, 129, 200, 256]),
            _ => self.pick(&[257, 320, 512, 513, 777, 1024, 1100]),
        })
    }

    pub fn vector_shape(&mut self) -> Shape {
        let bits = self.pick(&[1, 8, 8, 16, 16, 32, 32, 32, 64, 64, 3, 24, 33, 128]);
        let lanes = match self.random.u8(..8) {
            _ if bits > 64 => self.random.u32(1..4),
            0..3 => (128 / bits).min(16),
            3..7 => self.random.u32(1..10),
            _ => self.random.u32(10..if bits > 16 { 18 } else { 40 }),
        };
        Shape { bits, lanes: Some(lanes) }
    }

    /// A new shape, or more often one that is in use.
    pub fn shape(&mut self) -> Shape {
        match self.random.u8(..8) {
            0..4 if !self.available.is_empty() => self.recent().shape,
            0..7 => self.scalar_shape(),
            _ => self.vector_shape(),
        }
    }

    pub fn constant(&mut self, shape: Shape) -> Value {
        let random = &mut self.random;
        if random.bool() {
            return shape.splat([0, 1, -1, 2, 3, 7, 10, 255, -128, 1 << 31, i64::MIN][random.usize(..11)]);
        }
        shape.constant(|_| {
            let (kind, edge) = (random.u8(..5), random.u32(..shape.bits));
            let mut is_set = |bit: u32| match kind {
                0 => bit == edge,
                1 => bit < edge,
                2 => bit >= edge,
                _ => random.bool(),
            };
            let mut digit = |start: u32| {
                (start..shape.bits.min(start + 4)).map(|bit| u8::from(is_set(bit)) << (bit % 4)).sum::<u8>()
            };
            (0..shape.bits).step_by(4).rev().fold("u0x".to_owned(), |text, start| format!("{text}{:X}", digit(start)))
        })
    }

    /// Any available value, with a liking for the latest.
    pub fn recent(&mut self) -> Value {
        let start = if self.random.bool() { self.available.len().saturating_sub(4) } else { 0 };
        self.available[self.random.usize(start..self.available.len())].clone()
    }

    /// A value of this shape that is no constant.
    pub fn variable(&mut self, shape: Shape) -> Value {
        let alike: Vec<Value> = self.available.iter().filter(|value| value.shape == shape).cloned().collect();
        if !alike.is_empty() && self.random.u8(..4) != 0 {
            return self.pick(&alike);
        }
        let source = self.recent();
        self.convert(&source, shape)
    }

    pub fn operand(&mut self, shape: Shape) -> Value {
        if self.random.u8(..4) == 0 { self.constant(shape) } else { self.variable(shape) }
    }

    pub fn resize(&mut self, value: &Value, bits: u32, extension: &str) -> Value {
        let (shape, operation) =
            (value.shape.with_bits(bits), if bits < value.shape.bits { "trunc" } else { extension });
        if shape == value.shape { value.clone() } else { self.emit(shape, format!("{operation} {value} to {shape}")) }
    }

    /// Random lanes of two vectors, or a pattern that a target may have an instruction for.
    pub fn shuffle(&mut self, first: &Value, second: &Value, lanes: u32) -> Value {
        let (count, random) = (first.shape.lanes.unwrap(), &mut self.random);
        let (kind, start) = (random.u8(..7), random.u32(..count));
        let mask = Shape { bits: 32, lanes: Some(lanes) }.constant(|lane| {
            let picked = match kind {
                0 => start,
                1 => start + lane,
                2 => lane % 2 * count + lane / 2,
                3 => 2 * lane + start % 2,
                4 => lanes - 1 - lane,
                _ => random.u32(..2 * count),
            };
            (picked % (2 * count)).to_string()
        });
        self.emit(Shape { lanes: Some(lanes), ..first.shape }, format!("shufflevector {first}, {second}, {mask}"))
    }

    pub fn lane_index(&mut self, lanes: u32) -> Value {
        let word = Shape::scalar(32);
        if self.random.bool() {
            return word.splat(self.random.u32(..lanes).into());
        }
        let any = self.resize(&self.checksum.clone(), 32, "zext");
        self.binary("urem", &any, &word.splat(lanes.into()))
    }

    pub fn convert(&mut self, value: &Value, shape: Shape) -> Value {
        let (extension, element) = (self.pick(&["zext", "sext"]), Shape::scalar(value.shape.bits));
        let reshaped = match (value.shape.lanes, shape.lanes) {
            (from, to) if from == to => value.clone(),
            (Some(_), Some(lanes)) => self.shuffle(value, value, lanes),
            (Some(lanes), None) if self.random.bool() => {
                let index = self.lane_index(lanes);
                self.emit(element, format!("extractelement {value}, {index}"))
            }
            (Some(_), None) => {
                let step = self.pick(&["add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"]);
                self.emit(element, format!("call {element} @llvm.vector.reduce.{step}({value})"))
            }
            (None, _) => {
                let (lane, mask) = (self.resize(value, shape.bits, extension), shape.of("i32"));
                let first = self.emit(shape, format!("insertelement {shape} poison, {lane}, i32 0"));
                let filled = self.emit(shape, format!("shufflevector {first}, {shape} poison, {mask} zeroinitializer"));
                let (operation, variety) = (self.pick(&["add", "mul", "xor"]), self.constant(shape));
                self.binary(operation, &filled, &variety)
            }
        };
        let mut resized = self.resize(&reshaped, shape.bits, extension);
        // An extension leaves the upper part dull, so the value is spread over it.
        let mut filled = reshaped.shape.bits.max(8);
        while filled < shape.bits && self.random.u8(..8) != 0 {
            let raised = self.binary("shl", &resized, &shape.splat((filled - 1).into()));
            resized = self.binary("sub", &raised, &resized);
            filled *= 2;
        }
        resized
    }

    /// Makes the checksum depend on every bit of `value`.
    pub fn observe(&mut self, value: &Value) {
        let mut value = value.clone();
        while value.shape.bits > 64 {
            let half = value.shape.bits.div_ceil(2);
            let upper = self.binary("lshr", &value, &value.shape.splat(half.into()));
            let (low, high) = (self.resize(&value, half, "zext"), self.resize(&upper, half, "zext"));
            let doubled = self.binary("add", &low, &low);
            let tripled = self.binary("add", &doubled, &low);
            value = self.binary("add", &tripled, &high);
        }
        let (word, extension) = (Shape::scalar(64), self.pick(&["zext", "sext"]));
        value = self.resize(&value, 64, extension);
        if value.shape.lanes.is_some() {
            let weighted = self.binary("mul", &value, &value.shape.constant(|lane| (2 * lane + 1).to_string()));
            value = self.emit(word, format!("call i64 @llvm.vector.reduce.add({weighted})"));
        }
        let mixed = self.binary("mul", &self.checksum.clone(), &word.splat(0x2545_f491_4f6c_dd1d));
        let turned = self.emit(word, format!("call i64 @llvm.fshl({mixed}, {mixed}, i64 27)"));
        self.checksum = self.binary("add", &turned, &value);
    }
}
