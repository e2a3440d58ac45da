//! A `byval` parameter that is written becomes a variable with a copy of it, so that promotion can keep it in registers.

use rustc_hash::FxHashSet;
use tenon_abi::{Access, Node, Opcode, ParameterFlags, Setting, Type, Value};
use tenon_ir::{self as ir, InstructionId, Operation, ValueKind};

use super::Builder;
use crate::prepare::LARGEST_SLOT;

impl Builder<'_, '_> {
    /// The address by which the function's code reaches the parameter at `index`, which arrived at `address`.
    pub(super) fn own_copy(&mut self, index: usize, address: Value) -> Value {
        let (parameter, stack) = (self.graph.signature.parameters[index], self.stack_space());
        if !(parameter.flags.contains(ParameterFlags::BY_VALUE)
            && self.options.optimize
            && self.target.wants(Setting::PROMOTE_ALLOCAS)
            && parameter.size <= LARGEST_SLOT
            && Some(parameter.address_space) == self.target.space(Setting::FLAT_SPACE)
            && is_written_at_constant_offsets(&self.view, index))
        {
            return address;
        }
        let alignment =
            if parameter.pointee_alignment == 0 { parameter.alignment } else { parameter.pointee_alignment };
        let (slot, word) = (self.stack_slot(parameter.size, alignment), self.ty(address));
        let (copy, size) = (self.cast_address(slot, stack, parameter.address_space), parameter.size as i64);
        let (access, size) =
            (Access::new(Type::I8, alignment).in_space(parameter.address_space), self.constant(word, size));
        self.insert(
            Node::new(Opcode::MEMCPY, Type::VOID, [copy, address, size]).with_access(access).with_source(access),
        );
        copy
    }
}

/// Whether a parameter is stored to, and serves for nothing but plain loads and stores at constant offsets.
fn is_written_at_constant_offsets(view: &ir::View<'_>, index: usize) -> bool {
    let (mut derived, mut is_written) = (FxHashSet::default(), false);
    for id in (0..view.body.instructions().len()).map(InstructionId::new) {
        let is_within = |value: &ir::Value| match value.kind() {
            ValueKind::Argument(position) => position as usize == index,
            _ => derived.contains(value),
        };
        if !view.body.operands(id).iter().any(is_within) {
            continue;
        }
        match view.operation(id) {
            Operation::Load { access, .. } if !access.volatile => {}
            Operation::Store { value, access, .. } if !access.volatile && !is_within(&value) => is_written = true,
            Operation::GetElementPtr { indices, .. } if indices.iter().all(|index| index.as_constant().is_some()) => {
                derived.insert(ir::Value::from(id));
            }
            _ => return false,
        }
    }
    is_written
}
