//! Addresses, stack variables, loads, stores and atomics.

use tenon_abi::{Access, Condition, Flags, Node, Opcode, Ordering, Scope, Setting, Type, Value};
use tenon_graph::{FunctionGraph, Values};
use tenon_ir::{self as ir, AtomicOperation, TypeId};

use super::Builder;

/// The largest stack variable with a slot of its own; a larger one is allocated at run time.
const LARGEST_SLOT: u64 = 1 << 40;

fn graph_ordering(ordering: ir::Ordering) -> Ordering {
    match ordering {
        ir::Ordering::NotAtomic => Ordering::NONE,
        ir::Ordering::Unordered | ir::Ordering::Monotonic => Ordering::RELAXED,
        ir::Ordering::Acquire => Ordering::ACQUIRE,
        ir::Ordering::Release => Ordering::RELEASE,
        ir::Ordering::AcquireRelease => Ordering::ACQUIRE_RELEASE,
        ir::Ordering::SequentiallyConsistent => Ordering::SEQUENTIAL,
    }
}

impl Builder<'_, '_> {
    /// `getelementptr`. The constant part of the offset is added last, where an access can absorb it.
    pub(super) fn element_address(
        &mut self,
        ty: Type,
        indexed: TypeId,
        base: ir::Value,
        indices: &[ir::Value],
        flags: Flags,
        is_in_bounds: bool,
    ) -> Value {
        let view = self.view;
        let widen = |builder: &mut Self, value: Value| {
            let own = builder.ty(value);
            if ty.is_vector() && !own.is_vector() { builder.splat(ty.with_element(own), value) } else { value }
        };
        let base = self.operand(base);
        let (mut address, mut offset, mut current) = (widen(self, base), 0_i64, indexed);
        for (position, &index) in indices.iter().enumerate() {
            let constant = view.signed(index);
            if position != 0 {
                if let ir::Type::Struct { fields, .. } = view.ty(current) {
                    let field =
                        constant.or_else(|| Some(self.operand(index)).and_then(|index| self.constant_of(index)));
                    let field = field.unwrap_or(0) as usize;
                    offset = offset.wrapping_add(view.field_offsets(current)[field] as i64);
                    current = fields[field];
                    continue;
                }
                current = view.element_type(current).unwrap_or(current);
            }
            let stride = view.allocation_size(current) as i64;
            if let Some(constant) = constant {
                offset = offset.wrapping_add(constant.wrapping_mul(stride));
                continue;
            }
            let index = self.operand(index);
            let index = widen(self, index);
            let mut index = self.sign_extend(ty, index);
            if self.target.setting(Setting::VECTORIZE_BYTES).is_some() {
                let object = (is_in_bounds && stride > 0).then_some(base);
                let (variable, constant) = self.separate_constant(index, object);
                (index, offset) = (variable, offset.wrapping_add(constant.wrapping_mul(stride)));
                if let Some((inner, constant)) = self.constant_offset(address) {
                    (address, offset) = (inner, offset.wrapping_add(constant));
                }
            }
            let scaled = self.multiply_constant(index, stride);
            address = self.pointer_add(address, scaled);
        }
        // A loop that steps a pointer to its end can be counted only if it knows that the step does not wrap.
        if flags.contains(Flags::NO_UNSIGNED_WRAP) && offset > 0 && indices.len() == 1 && !self.follows_pointers() {
            let step = self.constant(ty, offset);
            return self.insert(Node::new(Opcode::ADD, ty, [address, step]).with_flags(Flags::NO_UNSIGNED_WRAP));
        }
        self.offset(address, offset as u64)
    }

    /// The size of the slot for an `alloca` in the entry block, if it gets one.
    pub(super) fn slot_size(&self, allocated: TypeId, count: ir::Value) -> Option<u64> {
        let total = self.view.unsigned(count)?.checked_mul(self.view.allocation_size(allocated))?;
        // Distinct variables have distinct addresses, even empty ones.
        (total <= LARGEST_SLOT).then_some(total.max(1))
    }

    pub(super) fn allocate(
        &mut self,
        id: ir::InstructionId,
        allocated: TypeId,
        count: ir::Value,
        alignment: u64,
    ) -> Value {
        let (size, space) = (self.view.allocation_size(allocated), self.stack_space());
        let address = match (
            self.shared_slots.get(&id),
            self.slot_size(allocated, count).filter(|_| self.region() == FunctionGraph::ENTRY),
        ) {
            (Some(&slot), _) => self.slot_address(slot),
            (_, Some(total)) => {
                let slot = self.machine.tables.frame.add_local(total, alignment);
                let exposure = self.exposure(id);
                self.machine.tables.frame.guarded.extend(exposure.map(|exposure| (slot, exposure)));
                self.slot_address(slot)
            }
            _ => {
                let (count, ty) = (self.operand(count), self.pointer_type(space));
                let count = self.zero_extend(ty, count);
                let bytes = self.multiply_constant(count, size as i64);
                self.machine.tables.frame.has_dynamic_alloca = true;
                self.insert(Node::new(Opcode::DYNAMIC_ALLOCA, ty, [bytes]).with_immediate(alignment as i64))
            }
        };
        let wanted = self.space_of(self.view.body.instruction(id).ty);
        self.cast_address(address, space, wanted)
    }

    fn scope(&mut self, name: &str) -> Scope {
        match name {
            "" => Scope::SYSTEM,
            "singlethread" => Scope::SINGLE_THREAD,
            _ if self.target.scopes.is_empty() => Scope::SYSTEM,
            _ => match self.target.scopes.iter().position(|scope| scope == name) {
                Some(position) => Scope(Scope::FIRST_TARGET.0 + position as u8),
                None => {
                    self.fail(format!("the target has no synchronization scope \"{}\"", name.escape_debug()));
                    Scope::SYSTEM
                }
            },
        }
    }

    #[inline]
    fn access(&mut self, ty: Type, address: ir::Value, access: ir::Access<'_>) -> Access {
        self.graph.has_atomics |= access.ordering != ir::Ordering::NotAtomic;
        let plain = Access::new(ty, access.alignment).in_space(self.accessed_space(address));
        let plain = match access.ordering {
            ir::Ordering::NotAtomic if matches!(address.kind(), ir::ValueKind::Constant(_)) => {
                plain.part(ty, self.offset_in_global(address))
            }
            _ => plain,
        };
        plain.atomic(graph_ordering(access.ordering), self.scope(access.scope))
    }

    /// How far a constant address lies into its global. C that points at a member of a packed structure claims more
    /// alignment than this allows, and would fault on a strict target.
    fn offset_in_global(&mut self, address: ir::Value) -> u64 {
        let (mut address, mut total) = (self.operand(address), 0_i64);
        loop {
            let node = self.node(address);
            let (inner, offset) = match node.opcode {
                Opcode::ADDRESS => return total.wrapping_add(node.immediate) as u64,
                Opcode::ADDRESS_SPACE_CAST => (node.operands[0], 0),
                _ => match self.constant_offset(address) {
                    Some(step) => step,
                    None => return 0,
                },
            };
            (address, total) = (inner, total.wrapping_add(offset));
        }
    }

    pub(super) fn load_value(
        &mut self,
        ir_type: TypeId,
        address: ir::Value,
        access: ir::Access<'_>,
        flags: Flags,
    ) -> Value {
        let ty = self.graph_type(ir_type);
        let (access, address) = (self.access(ty, address, access), self.operand(address));
        if ty == Type::TUPLE {
            let pieces = self.pieces(ir_type).into_iter();
            let pieces: Values =
                pieces.map(|piece| self.load_part((address, access, flags), piece.ty, piece.offset)).collect();
            return self.tuple(&pieces);
        }
        let load = |opcode| Node::new(opcode, ty, [address]).with_access(access).with_flags(flags);
        match access.ordering {
            Ordering::NONE => self.insert_access(load(Opcode::LOAD)),
            _ => self.insert(load(Opcode::ATOMIC_LOAD)),
        }
    }

    pub(super) fn store_value(&mut self, value: ir::Value, address: ir::Value, access: ir::Access<'_>, flags: Flags) {
        let ir_type = self.view.type_of(value);
        let ty = self.graph_type(ir_type);
        let (access, address) = (self.access(ty, address, access), self.operand(address));
        if ty == Type::TUPLE {
            for (piece, value) in self.pieces(ir_type).into_iter().zip(self.unpacked(value)) {
                if !self.is_undefined(value) || flags.contains(Flags::VOLATILE) {
                    self.store_part((address, access, flags), value, piece.offset);
                }
            }
            return;
        }
        let value = self.operand(value);
        let store = |opcode| Node::new(opcode, Type::VOID, [value, address]).with_access(access).with_flags(flags);
        match access.ordering {
            Ordering::NONE => self.insert_access(store(Opcode::STORE)),
            _ => self.insert(store(Opcode::ATOMIC_STORE)),
        };
    }

    pub(super) fn fence(&mut self, ordering: ir::Ordering, scope: &str) -> Value {
        let access = Access::new(Type::VOID, 1).atomic(graph_ordering(ordering), self.scope(scope));
        self.insert(Node::new(Opcode::FENCE, Type::VOID, []).with_access(access))
    }

    pub(super) fn compare_exchange(
        &mut self,
        operands: [ir::Value; 3],
        access: ir::Access<'_>,
        failure: ir::Ordering,
    ) -> Value {
        let values = self.values(operands);
        let ty = self.ty(values[1]);
        let mut access = self.access(ty, operands[0], access);
        access.ordering = match (access.ordering, graph_ordering(failure)) {
            (Ordering::RELEASE, Ordering::ACQUIRE) => Ordering::ACQUIRE_RELEASE,
            (success, failure) => success.max(failure),
        };
        let old = self.insert(Node::new(Opcode::COMPARE_SWAP, ty, values).with_access(access));
        let succeeded = self.compare(Condition::EQ, old, values[1]);
        self.tuple(&[old, succeeded])
    }

    pub(super) fn read_modify_write(
        &mut self,
        operation: AtomicOperation,
        address: ir::Value,
        value: ir::Value,
        access: ir::Access<'_>,
    ) -> Value {
        let opcode = match operation {
            AtomicOperation::Xchg => Opcode::ATOMIC_SWAP,
            AtomicOperation::Add => Opcode::ATOMIC_ADD,
            AtomicOperation::Sub => Opcode::ATOMIC_SUB,
            AtomicOperation::And => Opcode::ATOMIC_AND,
            AtomicOperation::Nand => Opcode::ATOMIC_NAND,
            AtomicOperation::Or => Opcode::ATOMIC_OR,
            AtomicOperation::Xor => Opcode::ATOMIC_XOR,
            AtomicOperation::Max => Opcode::ATOMIC_SMAX,
            AtomicOperation::Min => Opcode::ATOMIC_SMIN,
            AtomicOperation::UMax => Opcode::ATOMIC_UMAX,
            AtomicOperation::UMin => Opcode::ATOMIC_UMIN,
            AtomicOperation::FAdd => Opcode::ATOMIC_FADD,
            AtomicOperation::FSub => Opcode::ATOMIC_FSUB,
            AtomicOperation::FMax => Opcode::ATOMIC_FMAXNUM,
            AtomicOperation::FMin => Opcode::ATOMIC_FMINNUM,
            AtomicOperation::UIncWrap => Opcode::ATOMIC_INCREMENT_WRAP,
            AtomicOperation::UDecWrap => Opcode::ATOMIC_DECREMENT_WRAP,
            AtomicOperation::USubCond => Opcode::ATOMIC_USUB_IF_ABLE,
            AtomicOperation::USubSat => Opcode::ATOMIC_USUB_SAT,
            AtomicOperation::FMaximum => Opcode::ATOMIC_FMAXIMUM,
            AtomicOperation::FMinimum => Opcode::ATOMIC_FMINIMUM,
        };
        let values = self.values([address, value]);
        let ty = self.ty(values[1]);
        let access = self.access(ty, address, access);
        self.insert(Node::new(opcode, ty, values).with_access(access))
    }

    pub(super) fn next_argument(&mut self, ir_type: TypeId, list: ir::Value) -> Value {
        self.accessed_space(list);
        let (ty, list) = (self.graph_type(ir_type), self.operand(list));
        if ty == Type::TUPLE {
            return self.refuse(ty, "va_arg of an aggregate is not supported");
        }
        let alignment = self.view.alignment(ir_type);
        self.insert(Node::new(Opcode::VA_ARG, ty, [list]).with_immediate(alignment as i64))
    }
}
