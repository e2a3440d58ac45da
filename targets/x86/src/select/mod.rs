//! Selection: the Rust that the rules call.

/// The 32-bit or the 64-bit form of a row.
macro_rules! sized {
    ($ty:expr, $narrow:ident | $wide:ident ($($operand:expr),*)) => {
        if $ty == tenon_sdk::Type::I64 { $crate::table::make::$wide($($operand),*) } else { $crate::table::make::$narrow($($operand),*) }
    };
}

mod addresses;
mod arithmetic;
mod atomics;
mod combine;
mod compare;
mod floats;
mod sse;
mod symbols;
mod vectors;
mod x87;

use tenon_sdk::{Builder, Graph, KnownBits, Result, Select, Selector, Value};

pub(crate) use self::combine::COMBINED;
pub(crate) use self::compare::{BELOW, EQUAL, NOT_EQUAL, ORDERED_EQUAL, PARITY, SIGN, UNORDERED_OR_UNEQUAL};
use crate::X86;
use crate::packed::Packed;
use crate::table::operation;

impl Select for X86 {
    fn combine(&self, builder: &mut Builder<'_>, value: Value) -> Option<Value> {
        let node = builder.node(value);
        combine::combine(builder, node)
    }

    fn known_bits(&self, graph: &mut Graph<'_>, value: Value) -> KnownBits {
        let node = graph.node(value);
        match node.opcode {
            operation::PACKED_UNARY | operation::PACKED_BINARY if node.ty.is_integer() => {
                Packed::of(node).known_bits(node.ty)
            }
            operation::OVERFLOWS => KnownBits { zeros: 0xffff_fffe, ones: 0, sign_bits: 31 },
            operation::INTRINSIC => self.intrinsic_bits(graph, value),
            _ => KnownBits::UNKNOWN,
        }
    }

    fn select(&self, selector: &mut Selector<'_>, value: Value) -> Result<bool> {
        Ok(self.select_by_rules(selector, value)?
            || self.select_intrinsic(selector, value)
            || self.select_undefined(selector, value))
    }
}
