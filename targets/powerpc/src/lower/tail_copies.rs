//! The `byval` arguments of a `musttail` call, which take the places of the current function's own.

use tenon_sdk::{Access, Builder, Call, Parameter, ParameterFlags, Signature, SlotKind, Type, Value};

use crate::PowerPc;

/// The address of each of the current function's `byval` parameters.
#[derive(Default)]
struct IncomingCopies(Vec<Value>);

fn by_value<'s>(signature: &Signature<'s>) -> impl Iterator<Item = &'s Parameter> + use<'s> {
    signature.parameters.iter().filter(|parameter| parameter.flags.contains(ParameterFlags::BY_VALUE))
}

/// Follows receiving the function's arguments, whose pieces are `values`.
pub(super) fn note_incoming_copies(builder: &mut Builder<'_>, signature: &Signature<'_>, values: &[Value]) {
    for parameter in by_value(signature) {
        builder.state::<IncomingCopies>().0.push(values[parameter.first_piece as usize]);
    }
}

impl PowerPc {
    /// The arguments of `call`, with each `byval` one copied out of the way, since it may lie where another is to go.
    /// The 32-bit convention passes addresses, so there each goes on to the function's own copy, which outlives its frame.
    pub(super) fn move_tail_copies(&self, builder: &mut Builder<'_>, call: &Call<'_>) -> Vec<Value> {
        let (mut arguments, homes) = (call.arguments.to_vec(), builder.state::<IncomingCopies>().0.clone());
        let mut copy = |builder: &mut Builder<'_>, parameter: &Parameter, to: Value| {
            let access = Access::new(Type::I8, parameter.pointee_alignment.max(1));
            let from = std::mem::replace(&mut arguments[parameter.first_piece as usize], to);
            builder.copy((to, access), (from, access), parameter.size);
        };
        for parameter in by_value(&call.signature) {
            let slot = builder.slot(SlotKind::LOCAL, 0, parameter.size, parameter.pointee_alignment.max(1));
            let spare = builder.slot_address(slot);
            copy(builder, parameter, spare);
        }
        for (parameter, home) in by_value(&call.signature).zip(homes).filter(|_| !self.is_64_bit) {
            copy(builder, parameter, home);
        }
        arguments
    }
}
