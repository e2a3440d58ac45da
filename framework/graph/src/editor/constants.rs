//! Making and reading constants of any width. A constant asked for in a vector type fills every lane.

use smallvec::SmallVec;
use tenon_abi::{Family, Node, Opcode, Type, Value};

use super::Editor;
use crate::{
    evaluate,
    graph::{low_mask, sign_extend},
};

/// A scalar's bits, 32 to a word, least significant first.
pub type Words = SmallVec<[i32; 4]>;

impl Editor<'_> {
    pub fn undefined(&mut self, ty: Type) -> Value {
        self.insert(Node::new(Opcode::UNDEFINED, ty, []))
    }

    fn in_every_lane(&mut self, ty: Type, scalar: Node) -> Value {
        let scalar = self.insert(scalar);
        if ty.is_vector() { self.splat(ty, scalar) } else { scalar }
    }

    /// An integer, which is sign-extended if the type is wider than 64 bits.
    #[inline]
    pub fn constant(&mut self, ty: Type, value: i64) -> Value {
        let scalar =
            Node::new(Opcode::CONSTANT, ty.element(), []).with_immediate(sign_extend(value, ty.element_bits()));
        self.in_every_lane(ty, scalar)
    }

    /// The integer or floating-point constant with these bits.
    pub fn constant_bits(&mut self, ty: Type, bits: u128) -> Value {
        match ty.element_bits() {
            ..=64 if ty.is_integer() => self.constant(ty, bits as i64),
            width @ ..=64 => {
                let scalar = Node::new(Opcode::FLOAT_CONSTANT, ty.element(), []);
                self.in_every_lane(ty, scalar.with_immediate((bits as u64 & low_mask(width)) as i64))
            }
            _ => self.constant_with(ty, |bit| bit < 128 && bits >> bit & 1 != 0),
        }
    }

    /// The constant whose bit number `n` is `is_set(n)`.
    pub fn constant_with(&mut self, ty: Type, is_set: impl Fn(u32) -> bool) -> Value {
        let width = ty.element_bits();
        let gather = |start: u32, count: u32| {
            (start..width.min(start + count)).fold(0, |word, bit| word | u64::from(is_set(bit)) << (bit - start))
        };
        if width <= 64 {
            return self.constant_bits(ty, gather(0, 64).into());
        }
        if ty.is_integer() && (64..width).all(|bit| is_set(bit) == is_set(63)) {
            return self.constant(ty, gather(0, 64) as i64);
        }
        let words: Words = (0..width).step_by(32).map(|start| gather(start, 32) as i32).collect();
        let scalar = Node::new(Opcode::WIDE_CONSTANT, ty.element(), []).with_extra(self.graph.add_data(&words));
        self.in_every_lane(ty, scalar)
    }

    /// The integer whose lowest `count` bits are set.
    pub fn low_bits(&mut self, ty: Type, count: u32) -> Value {
        if ty.element_bits() <= 64 {
            return self.constant(ty, low_mask(count) as i64);
        }
        self.constant_with(ty, |bit| bit < count)
    }

    /// The integer with only bit number `position` set.
    pub fn single_bit(&mut self, ty: Type, position: u32) -> Value {
        self.constant_with(ty, |bit| bit == position)
    }

    /// The floating-point constant nearest to `number`.
    pub fn float(&mut self, ty: Type, number: f64) -> Value {
        self.constant_bits(ty, evaluate::convert_float(Type::F64, number.to_bits().into(), ty.element()))
    }

    /// The scalar that fills every lane of `value`, or the scalar `value` itself.
    #[inline]
    fn lane_node(&self, value: Value) -> &Node {
        let node = self.graph.node(value);
        if node.opcode == Opcode::SPLAT { self.graph.node(node.operands[0]) } else { node }
    }

    /// The integer constant in `value` or in all its lanes, sign-extended.
    #[inline]
    pub fn constant_of(&self, value: Value) -> Option<i64> {
        let node = self.graph.node(value);
        match node.opcode {
            Opcode::CONSTANT => Some(node.immediate),
            Opcode::SPLAT => Some(sign_extend(self.lane_node(value).constant()?, node.ty.element_bits())),
            _ => None,
        }
    }

    /// The integer constant in `value` or in all its lanes, zero-extended, if that fits.
    #[inline]
    pub fn unsigned_of(&self, value: Value) -> Option<u64> {
        let (constant, width) = (self.constant_of(value)?, self.ty(value).element_bits());
        (width <= 64 || constant >= 0).then_some(constant as u64 & low_mask(width))
    }

    /// The bits of the constant of at most 128 bits in `value` or in all its lanes.
    #[inline]
    pub fn bits_of(&self, value: Value) -> Option<u128> {
        let node = self.lane_node(value);
        let bits = match node.opcode {
            Opcode::CONSTANT => node.immediate as u128,
            Opcode::FLOAT_CONSTANT => (node.immediate as u64).into(),
            Opcode::WIDE_CONSTANT => {
                self.graph.data(node).iter().take(4).rev().fold(0, |bits, &word| bits << 32 | u128::from(word as u32))
            }
            _ => return None,
        };
        let width = self.ty(value).element_bits();
        (width <= 128).then(|| evaluate::truncate(bits, width))
    }

    /// The bits of a scalar constant of any width, by number.
    pub fn bit_reader(&self, value: Value) -> Option<impl Fn(u32) -> bool + use<>> {
        let node = *self.graph.node(value);
        let words = match node.opcode {
            Opcode::CONSTANT | Opcode::FLOAT_CONSTANT => None,
            Opcode::WIDE_CONSTANT => Some(self.graph.data(&node)),
            _ => return None,
        };
        Some(move |bit: u32| match &words {
            None => node.immediate >> bit.min(63) & 1 != 0,
            Some(words) => words.get(bit as usize / 32).is_some_and(|word| word >> (bit % 32) & 1 != 0),
        })
    }

    #[inline]
    pub fn is_undefined(&self, value: Value) -> bool {
        self.graph.node(value).opcode == Opcode::UNDEFINED
    }

    /// Whether `node` is a constant or undefined, or a vector of such.
    #[inline]
    pub fn is_literal(&self, node: &Node) -> bool {
        let is_scalar = |node: &Node| node.opcode.is_in(Family::SCALAR_LITERAL);
        is_scalar(node)
            || matches!(node.opcode, Opcode::SPLAT | Opcode::BUILD_VECTOR)
                && self.graph.operands(node).iter().all(|&lane| is_scalar(self.graph.node(lane)))
    }

    /// The bytes that a literal has in memory. Its lanes must be whole bytes.
    pub fn literal_bytes(&self, value: Value) -> Vec<u8> {
        let node = self.node(value);
        let size = node.ty.element().bytes();
        let mut bytes = Vec::with_capacity(node.ty.bytes() as usize);
        for lane in 0..node.ty.lanes() as usize {
            let scalar = match node.opcode {
                Opcode::SPLAT => node.operands[0],
                Opcode::BUILD_VECTOR => self.graph.operands(&node)[lane],
                _ => value,
            };
            let is_set = self.bit_reader(scalar);
            let is_set = |bit| is_set.as_ref().is_some_and(|is_set| is_set(bit));
            let start = bytes.len();
            bytes
                .extend((0..size).map(|byte| (0..8).fold(0, |all, bit| all | u8::from(is_set(byte * 8 + bit)) << bit)));
            if self.is_big_endian() {
                let unit = if node.ty.element() == Type::DOUBLE_DOUBLE { 8 } else { size as usize };
                bytes[start..].chunks_mut(unit).for_each(<[u8]>::reverse);
            }
        }
        bytes
    }

    /// The constant that a true boolean of this type is.
    pub fn truth(&self, ty: Type) -> i64 {
        if ty.is_vector() { -1 } else { sign_extend(1, ty.bits()) }
    }

    /// The first operand and the constant second one of `value`, if it is an `opcode` of that form.
    #[inline]
    pub fn with_constant(&self, opcode: Opcode, value: Value) -> Option<(Value, i64)> {
        let node = self.graph.node(value);
        if node.opcode == opcode { Some((node.operands[0], self.constant_of(node.operands[1])?)) } else { None }
    }
}
