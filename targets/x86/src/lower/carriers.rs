//! The types that C lacks, as those that LLVM passes in their place.

use tenon_sdk::{Builder, Opcode, Type, Value};

use crate::X86;
use crate::subtarget::Feature;

/// What a value travels as, if that is not just the registers that hold it.
#[derive(Clone, Copy)]
pub(super) enum Carrier {
    /// Each lane by itself.
    Lanes,
    /// As many words as it has bits for.
    Words,
    /// A vector of as many lanes, with the value's in their low bits.
    Vector(Type),
}

impl X86 {
    fn fills_register(&self, bits: u32) -> bool {
        bits == 128 || (bits == 256 && self.has(Feature::Avx))
    }

    /// An `i128` has a rule of its own, unless it is only a part of an argument.
    pub(super) fn carrier(&self, ty: Type) -> Option<Carrier> {
        let (element, lanes) = (ty.element(), ty.lanes());
        if !ty.is_vector() {
            return (ty.is_integer() && ty.bits() > 64).then_some(Carrier::Words);
        }
        let is_half = element.is_float() && element.bits() == 16;
        let is_whole = lanes.is_power_of_two() || self.fills_register(lanes.next_power_of_two() * element.bits());
        let promoted = || {
            let is_fit = |bits: &u32| *bits > element.bits() && self.fills_register(lanes * bits);
            [8, 16, 32, 64].into_iter().find(is_fit).map(|bits| Carrier::Vector(Type::integer(bits).vector(lanes)))
        };
        match element.bits() {
            _ if lanes == 1 => Some(Carrier::Lanes),
            _ if is_half && (is_whole || lanes < 8) => Some(Carrier::Vector(ty.as_integer())),
            8 | 16 | 32 | 64 if is_whole => None,
            _ if element.is_integer() && lanes.is_power_of_two() => promoted().or(Some(Carrier::Lanes)),
            _ => Some(Carrier::Lanes),
        }
    }

    /// Appends the values that carry `value`.
    pub(super) fn take_apart(&self, builder: &mut Builder<'_>, value: Value, carried: &mut Vec<Value>) {
        let ty = builder.type_of(value);
        match self.carrier(ty) {
            None => carried.push(value),
            Some(Carrier::Words) => carried.extend(&builder.split(value)[..ty.bits().div_ceil(64) as usize]),
            Some(Carrier::Vector(vector)) => {
                carried.push(builder.convert(
                    if ty.is_float() { Opcode::BITCAST } else { Opcode::SEXT },
                    vector,
                    value,
                ));
            }
            Some(Carrier::Lanes) => (0..ty.lanes()).for_each(|lane| {
                let lane = builder.lane(value, lane);
                self.take_apart(builder, lane, carried);
            }),
        }
    }

    /// The value of type `ty` that the next of `carried` carry.
    pub(super) fn put_together(
        &self,
        builder: &mut Builder<'_>,
        ty: Type,
        carried: &mut std::vec::IntoIter<Value>,
    ) -> Value {
        match self.carrier(ty) {
            Some(Carrier::Words) => {
                let mut words: Vec<_> = carried.take(ty.bits().div_ceil(64) as usize).collect();
                words.resize(builder.registers(ty).1 as usize, builder.undefined(Type::I64));
                builder.join(ty, &words)
            }
            Some(Carrier::Lanes) => {
                let lanes: Vec<_> =
                    (0..ty.lanes()).map(|_| self.put_together(builder, ty.element(), carried)).collect();
                builder.vector(ty, &lanes)
            }
            _ => {
                let value = carried.next().expect("each piece has its carriers");
                builder.convert(if ty.is_float() { Opcode::BITCAST } else { Opcode::TRUNC }, ty, value)
            }
        }
    }
}
