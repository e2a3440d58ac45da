//! What an address points into, as far as constants say.

use tenon_ir::{Constant, GlobalId, Linkage, Module, Opcode, Operation, Type, TypeId, Value, ValueKind, View};

/// How many steps an address is followed back.
const STEPS: usize = 32;

/// The bytes that a `getelementptr` adds, if its indices are all constants.
pub fn constant_offset(view: &View<'_>, indexed: TypeId, indices: &[Value]) -> Option<i64> {
    let (mut offset, mut current) = (0_i64, indexed);
    for (position, &index) in indices.iter().enumerate() {
        let index = view.signed(index)?;
        if position != 0 {
            if let Type::Struct { fields, .. } = view.ty(current) {
                offset = offset.wrapping_add(*view.field_offsets(current).get(index as usize)? as i64);
                current = fields[index as usize];
                continue;
            }
            current = view.element_type(current)?;
        }
        offset = offset.wrapping_add(index.wrapping_mul(view.allocation_size(current) as i64));
    }
    Some(offset)
}

/// The address that `address` lies a constant number of bytes from, and that number.
pub fn base_and_offset(view: &View<'_>, mut address: Value) -> (Value, i64) {
    let mut offset = 0_i64;
    for _ in 0..STEPS {
        let operation = match address.kind() {
            ValueKind::Instruction(id)
                if matches!(view.body.instruction(id).opcode, Opcode::GetElementPtr | Opcode::Bitcast) =>
            {
                view.operation(id)
            }
            ValueKind::Constant(id) if let Constant::Expression { operation, .. } = view.constant(id) => operation,
            _ => break,
        };
        (address, offset) = match operation {
            Operation::GetElementPtr { indexed, base, indices }
                if let Some(step) = constant_offset(view, indexed, indices) =>
            {
                (base, offset.wrapping_add(step))
            }
            Operation::Cast { opcode: Opcode::Bitcast, value } => (value, offset),
            _ => break,
        };
    }
    (address, offset)
}

/// Whether the program may use another definition of a global than the module's, and one that means something else.
pub fn is_interposable(module: &Module<'_>, id: GlobalId) -> bool {
    let global = module.global(id);
    matches!(global.linkage, Linkage::LinkOnce | Linkage::Weak | Linkage::ExternWeak | Linkage::Common)
        || !global.dso_local && module.integer_flag("SemanticInterposition").is_ok_and(|flag| flag.unwrap_or(0) != 0)
}

/// The size of the object that starts at `base`, if that is a variable or a copy made for a call.
pub fn object_size(view: &View<'_>, base: Value) -> Option<u64> {
    match base.kind() {
        ValueKind::Instruction(id) => match view.operation(id) {
            Operation::Alloca { allocated, count, .. } => {
                view.unsigned(count)?.checked_mul(view.allocation_size(allocated))
            }
            _ => None,
        },
        ValueKind::Global(id) => {
            let global = view.module.global(id);
            let is_final = global.variable()?.initializer.is_some() && !is_interposable(view.module, id);
            is_final.then(|| view.allocation_size(global.value_type))
        }
        ValueKind::Argument(index) => {
            let attributes = view.module.global(view.body.function()).function()?.attributes();
            Some(view.allocation_size(attributes.parameter(index as usize).by_value()?))
        }
        _ => None,
    }
}

/// The bytes from `address` to the end of its object, which is what `llvm.objectsize` asks for.
pub fn bytes_left(view: &View<'_>, address: Value) -> Option<u64> {
    let (base, offset) = base_and_offset(view, address);
    Some(object_size(view, base)?.saturating_sub(offset as u64))
}
