//! The operations on vectors that take one instruction. Legalizing declares them, and selection looks them up.

use tenon_sdk::{Builder, KnownBits, Node, Opcode, Type, Value};
use tenon_x86_code::{Mnemonic, op};

use crate::X86;
use crate::subtarget::Feature::{self, Sse2, Sse41, Ssse3};
use crate::table::operation;

/// For lanes of `i8`, `i16`, `i32`, `i64`, `f32` and `f64`: the mnemonic, and the feature that brings it.
type Row = [Option<(Mnemonic, Feature)>; 6];

macro_rules! table {
    (@cell -) => { None };
    (@cell ($name:ident $feature:ident)) => { Some((op!($name), $feature)) };
    (@cell $name:ident) => { Some((op!($name), Sse2)) };
    ($($opcode:ident [$($cell:tt)*])*) => { &[$((Opcode::$opcode, [$(table!(@cell $cell)),*])),*] };
}

pub(crate) const LANEWISE: &[(Opcode, Row)] = table! {
    ADD        [paddb paddw paddd paddq - -]
    SUB        [psubb psubw psubd psubq - -]
    MUL        [- pmullw (pmulld Sse41) - - -]
    AND        [pand pand pand pand - -]
    OR         [por por por por - -]
    XOR        [pxor pxor pxor pxor - -]
    SMIN       [(pminsb Sse41) pminsw (pminsd Sse41) - - -]
    SMAX       [(pmaxsb Sse41) pmaxsw (pmaxsd Sse41) - - -]
    UMIN       [pminub (pminuw Sse41) (pminud Sse41) - - -]
    UMAX       [pmaxub (pmaxuw Sse41) (pmaxud Sse41) - - -]
    SADD_SAT   [paddsb paddsw - - - -]
    UADD_SAT   [paddusb paddusw - - - -]
    SSUB_SAT   [psubsb psubsw - - - -]
    USUB_SAT   [psubusb psubusw - - - -]
    SMUL_HIGH  [- pmulhw - - - -]
    UMUL_HIGH  [- pmulhuw - - - -]
    ABS        [(pabsb Ssse3) (pabsw Ssse3) (pabsd Ssse3) - - -]
    FADD       [- - - - addps addpd]
    FSUB       [- - - - subps subpd]
    FMUL       [- - - - mulps mulpd]
    FDIV       [- - - - divps divpd]
    FSQRT      [- - - - sqrtps sqrtpd]
    FFLOOR     [- - - - (roundps Sse41) (roundpd Sse41)]
    FCEIL      [- - - - (roundps Sse41) (roundpd Sse41)]
    FTRUNC     [- - - - (roundps Sse41) (roundpd Sse41)]
    FRINT      [- - - - (roundps Sse41) (roundpd Sse41)]
    FNEARBYINT [- - - - (roundps Sse41) (roundpd Sse41)]
    FROUNDEVEN [- - - - (roundps Sse41) (roundpd Sse41)]
    SINT_TO_FP [- - - - cvtdq2ps -]
    FP_TO_SINT [- - cvttps2dq - - -]
};

/// The immediate of `roundps` and its relatives. Bit 2 takes the current mode, and bit 3 does not raise "inexact".
pub(crate) fn rounding_mode(opcode: Opcode) -> Option<i64> {
    Some(match opcode {
        Opcode::FROUNDEVEN => 8,
        Opcode::FFLOOR => 9,
        Opcode::FCEIL => 10,
        Opcode::FTRUNC => 11,
        Opcode::FRINT => 4,
        Opcode::FNEARBYINT => 12,
        _ => return None,
    })
}

/// The position of a vector's lanes among 8, 16, 32 and 64 bits.
pub(crate) fn size_index(ty: Type) -> usize {
    ty.element_bits().ilog2() as usize - 3
}

impl X86 {
    /// Whether `ty` is an integer vector that a register holds, but that instructions work on only by halves.
    pub(crate) fn works_by_halves(&self, ty: Type) -> bool {
        ty.bits() == 256 && ty.is_integer() && !self.has(Feature::Avx2)
    }

    /// The mnemonic in `row` for a result of type `ty`, if the subtarget has it for 128 bits.
    pub(crate) fn mnemonic_in(&self, row: &Row, ty: Type) -> Option<Mnemonic> {
        row[size_index(ty) + if ty.is_float() { 2 } else { 0 }].filter(|cell| self.has(cell.1)).map(|cell| cell.0)
    }
}

/// How the operands of a packed operation go into its instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    Plain,
    Commutative,
    /// A shift by an immediate, which without VEX overwrites its input.
    Shift,
    /// Its input must be in a register.
    InRegister,
}

/// What a `packed_unary` or `packed_binary` node does.
#[derive(Clone, Copy)]
pub(crate) struct Packed {
    pub mnemonic: Mnemonic,
    pub shape: Shape,
    pub immediate: Option<u8>,
    /// The bytes that it reads of its one input, if that is less than all.
    pub bytes: Option<u8>,
    /// How many leading bits of each lane of the result are zeros, and how many equal the first.
    pub zeros: u8,
    pub sign_bits: u8,
}

impl Packed {
    pub const fn new(mnemonic: Mnemonic) -> Self {
        Self { mnemonic, shape: Shape::Plain, immediate: None, bytes: None, zeros: 0, sign_bits: 1 }
    }

    pub const fn shaped(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    pub fn of(node: Node) -> Self {
        let [low, high, shape, has_immediate, immediate, bytes, zeros, sign_bits] = node.immediate.to_le_bytes();
        Self {
            mnemonic: Mnemonic(u16::from_le_bytes([low, high])),
            shape: [Shape::Plain, Shape::Commutative, Shape::Shift, Shape::InRegister][usize::from(shape)],
            immediate: (has_immediate != 0).then_some(immediate),
            bytes: (bytes != 0).then_some(bytes),
            zeros,
            sign_bits,
        }
    }

    /// Adds the node, which gives a `ty` and has one or two inputs of any legal vector types.
    pub fn build(self, builder: &mut Builder<'_>, ty: Type, inputs: &[Value]) -> Value {
        let (opcode, [low, high]) = (
            if inputs.len() == 1 { operation::PACKED_UNARY } else { operation::PACKED_BINARY },
            self.mnemonic.0.to_le_bytes(),
        );
        let (has_immediate, immediate) = (self.immediate.is_some().into(), self.immediate.unwrap_or(0));
        let facts = [
            low,
            high,
            self.shape as u8,
            has_immediate,
            immediate,
            self.bytes.unwrap_or(0),
            self.zeros,
            self.sign_bits,
        ];
        builder.add_list(Node::new(opcode, ty, []).with_immediate(i64::from_le_bytes(facts)), inputs)
    }

    pub fn known_bits(self, ty: Type) -> KnownBits {
        let all = u64::MAX >> (64 - ty.element_bits());
        KnownBits {
            zeros: all & !all.unbounded_shr(self.zeros.into()),
            ones: 0,
            sign_bits: self.sign_bits.max(self.zeros).into(),
        }
    }
}
