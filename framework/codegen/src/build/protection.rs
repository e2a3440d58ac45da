//! The checks that a function asks the back end to add: the stack protector, and the type of an indirect call's callee.

use rustc_hash::FxHashMap;
use tenon_abi::{Access, Condition, Flags, Node, Opcode, Setting, Type, Value};
use tenon_ir::{self as ir, Attribute, InstructionId, Metadata, Operation, TypeId, View};
use tenon_machine::Exposure;

use super::Builder;

/// The size from which an array is large, unless `stack-protector-buffer-size` gives another.
const BUFFER_SIZE: u64 = 8;

/// Finds the arrays in the types of a function's variables.
struct Arrays<'a> {
    view: View<'a>,
    buffer_size: u64,
    /// Whether all arrays count, and not only those of characters.
    is_strong: bool,
    /// Nested structures can name exponentially many fields.
    known: FxHashMap<TypeId, Exposure>,
}

impl Arrays<'_> {
    fn of_size(&self, bytes: u64) -> Exposure {
        if bytes >= self.buffer_size { Exposure::LargeArray } else { Exposure::SmallArray }
    }

    fn within(&mut self, ty: TypeId) -> Exposure {
        if let Some(&known) = self.known.get(&ty) {
            return known;
        }
        let exposure = match self.view.ty(ty) {
            ir::Type::Array { element, .. } => {
                let inner = self.within(element);
                if self.is_strong || self.holds_only_characters(element) {
                    self.of_size(self.view.allocation_size(ty))
                } else {
                    inner
                }
            }
            ir::Type::Struct { fields, .. } => {
                fields.iter().map(|&field| self.within(field)).max().unwrap_or(Exposure::Scalar)
            }
            _ => Exposure::Scalar,
        };
        *self.known.entry(ty).or_insert(exposure)
    }

    fn holds_only_characters(&self, mut ty: TypeId) -> bool {
        while let ir::Type::Array { element, .. } = self.view.ty(ty) {
            ty = element;
        }
        ty == TypeId::I8
    }

    fn of_variable(&mut self, allocated: TypeId, count: ir::Value) -> Exposure {
        match self.view.unsigned(count) {
            Some(1) => self.within(allocated),
            Some(count) => self.of_size(count.saturating_mul(self.view.allocation_size(allocated))),
            None => Exposure::LargeArray,
        }
    }
}

impl Builder<'_, '_> {
    /// The layer of each variable, if the function's attributes and variables call for a guard.
    pub(super) fn find_exposures(&self) -> Option<FxHashMap<InstructionId, Exposure>> {
        let (view, flags) = (self.view, self.own_flags());
        let is_strong = flags.intersects(Attribute::STACK_PROTECT_STRONG | Attribute::STACK_PROTECT_REQUIRED);
        if !(is_strong || flags.contains(Attribute::STACK_PROTECT)) || flags.contains(Attribute::NAKED) {
            return None;
        }
        let stated = self.own_attribute("stack-protector-buffer-size").and_then(|size| size.parse().ok());
        let mut arrays =
            Arrays { view, buffer_size: stated.unwrap_or(BUFFER_SIZE), is_strong, known: FxHashMap::default() };
        let ids = (0..view.body.instructions().len()).map(InstructionId::new);
        let variable = |id| match view.operation(id) {
            Operation::Alloca { allocated, count, .. } => Some((id, arrays.of_variable(allocated, count))),
            _ => None,
        };
        let exposures: FxHashMap<_, _> =
            ids.filter(|&id| view.body.instruction(id).opcode == ir::Opcode::Alloca).filter_map(variable).collect();
        // A variable that the optimizer has left in memory has its address taken.
        let is_at_risk = exposures.values().any(|&exposure| is_strong || exposure == Exposure::LargeArray);
        (is_at_risk || flags.contains(Attribute::STACK_PROTECT_REQUIRED)).then_some(exposures)
    }

    pub(super) fn exposure(&self, variable: InstructionId) -> Option<Exposure> {
        self.exposures.as_ref()?.get(&variable).copied()
    }

    /// Reads the stack protector's secret from where the module's flags, or else the system, have it.
    pub(super) fn secret(&mut self) -> Value {
        let (ty, flags) = (self.pointer_type(0), self.view.module.flags().unwrap_or_default());
        let flag = |suffix: &str| {
            flags.iter().find(|flag| flag.0.strip_prefix("stack-protector-guard") == Some(suffix)).map(|flag| &flag.1)
        };
        let text = |suffix| match flag(suffix) {
            Some(Metadata::String(text)) => Some(String::from_utf8_lossy(text)).filter(|text| !text.is_empty()),
            _ => None,
        };
        let offset = match flag("-offset") {
            Some(&Metadata::Integer { value, bits }) => Some((value << (64 - bits)).cast_signed() >> (64 - bits)),
            _ => None,
        };
        let is_foreign = self.options.is_foreign_system && self.target.wants(Setting::RUNTIME_LIBRARY);
        let (thread_space, mut access) = (self.target.space(Setting::THREAD_SPACE), Access::new(ty, ty.bytes().into()));
        let address = match (text("").as_deref(), text("-symbol"), offset) {
            (None | Some("tls"), Some(name), _) if let Some(space) = thread_space => {
                access = access.in_space(space);
                let symbol = self.external(&name);
                self.address(symbol)
            }
            (None | Some("tls"), None, Some(offset)) if let Some(space) = thread_space => {
                access = access.in_space(space);
                self.constant(ty, offset)
            }
            (None | Some("tls"), None, Some(offset)) => {
                let thread = self.insert(Node::new(Opcode::THREAD_POINTER, ty, []));
                self.add_constant(thread, offset)
            }
            (None | Some("tls"), None, None) if !is_foreign => {
                return self.insert(Node::new(Opcode::STACK_GUARD, ty, []));
            }
            (None, None, None) | (Some("global"), _, _) => {
                let symbol = self.external(text("-symbol").as_deref().unwrap_or("__stack_chk_guard"));
                self.address(symbol)
            }
            (place, ..) => {
                let place = place.unwrap_or("tls").escape_debug();
                return self
                    .refuse(ty, format!("the module flag `stack-protector-guard` = `{place}` is not supported here"));
            }
        };
        self.load(address, access, Flags::VOLATILE)
    }

    /// Stores the secret on entry.
    pub(super) fn set_stack_guard(&mut self) {
        let ty = self.pointer_type(0);
        let (slot, access) = self.temporary_slot(ty);
        self.editor.machine.tables.frame.guarded.insert(self.editor.graph.node(slot).slot(), Exposure::Guard);
        let secret = self.secret();
        self.store(secret, slot, access, Flags::VOLATILE);
        self.guard = Some(slot);
    }

    pub(super) fn check_stack_guard(&mut self) {
        let Some(slot) = self.guard else { return };
        let (ty, space) = (self.pointer_type(0), self.stack_space());
        let stored = self.load(slot, Access::new(ty, ty.bytes().into()).in_space(space), Flags::VOLATILE);
        let secret = self.secret();
        self.stop_unless_equal(stored, secret, |builder| builder.call_by_name("__stack_chk_fail", &[]));
    }

    /// Traps unless the word in front of `callee` is the number of the type that it is called with.
    pub(super) fn check_callee_type(&mut self, callee: ir::Value, ty: u32) {
        let callee = self.operand(callee);
        let before = self.add_constant(callee, -4);
        let found = self.load(before, Access::new(Type::I32, 1), Flags::VOLATILE);
        let wanted = self.constant(Type::I32, ty.cast_signed().into());
        self.stop_unless_equal(found, wanted, |builder| {
            builder.insert(Node::new(Opcode::TRAP, Type::VOID, []));
        });
    }

    fn stop_unless_equal(&mut self, left: Value, right: Value, stop: impl FnOnce(&mut Self)) {
        let (is_equal, onward) = (self.compare(Condition::EQ, left, right), self.new_block(&[]).0);
        self.branch_if(is_equal, onward, &[]);
        stop(self);
        self.terminate(Node::new(Opcode::UNREACHABLE, Type::VOID, []), &[]);
        self.switch_to(onward);
    }
}
