//! The tables that a target fills in once for each subtarget.

use tenon_abi::DescribeHandle;

use crate::{
    Action, Attribute, Condition, Instruction, Opcode, Properties, Register, RegisterClass, RegisterSet, Scope,
    Setting, Traits, Type, error::answered,
};

/// Receives a subtarget's registers, instructions, types and settings. Things of each kind are numbered in the order
/// that they are described.
pub struct Description<'a>(pub(crate) DescribeHandle<'a>);

impl Description<'_> {
    /// States the data layout in LLVM's spelling. A module's own must agree with it, except in the pointer size of
    /// `flexible_spaces`.
    pub fn data_layout(&mut self, layout: &str, flexible_spaces: &[u32]) {
        answered(self.0.data_layout(layout.into(), flexible_spaces.into()));
    }

    /// Describes a register. Two registers overlap when they share a unit.
    pub fn register(&mut self, name: &str, units: &[u16], dwarf: Option<u16>) -> Register {
        answered(self.0.register(name.into(), units.into(), dwarf.into()))
    }

    /// Describes a class: its members in the order that allocation tries them, and a spill slot's size and alignment.
    pub fn class(&mut self, name: &str, members: &[Register], size: u32, alignment: u32) -> RegisterClass {
        answered(self.0.class(name.into(), members.into(), size, alignment))
    }

    /// Describes a set of registers for [`Operand::clobber_set`](crate::Operand::clobber_set).
    pub fn register_set(&mut self, members: &[Register]) -> RegisterSet {
        answered(self.0.register_set(members.into()))
    }

    /// Names registers that a function must preserve.
    pub fn callee_saved(&mut self, registers: &[Register]) {
        answered(self.0.callee_saved(registers.into()));
    }

    /// Keeps registers, and those that overlap them, from allocation.
    pub fn reserve(&mut self, registers: &[Register]) {
        answered(self.0.reserve(registers.into()));
    }

    /// Turns allocation off: virtual registers reach the emitter.
    pub fn keep_virtual_registers(&mut self) {
        answered(self.0.keep_virtual_registers());
    }

    /// Describes a row of the instruction table.
    pub fn instruction(&mut self, name: &str, properties: Properties) -> Instruction {
        answered(self.0.instruction(name.into(), properties))
    }

    /// States a further fact about an instruction.
    pub fn attribute(&mut self, instruction: Instruction, key: Attribute, value: i64) {
        answered(self.0.attribute(instruction, key.0, value));
    }

    /// Names a selection rule for listings, and gives its number.
    pub fn rule(&mut self, name: &str) -> u16 {
        answered(self.0.rule(name.into()))
    }

    /// Makes `ty` legal: one register of `class` holds it. Every other type is made of the legal ones.
    pub fn register_type(&mut self, ty: Type, class: RegisterClass) {
        answered(self.0.register_type(ty, class));
    }

    /// Says that a load or store of `ty` needs only this alignment. By default it needs its size, and a less aligned
    /// access is taken apart.
    pub fn access_alignment(&mut self, ty: Type, bytes: u64) {
        answered(self.0.access_alignment(ty, bytes));
    }

    /// Describes one of the target's own operations, which are always legal.
    pub fn operation(&mut self, name: &str, traits: Traits) -> Opcode {
        answered(self.0.operation(name.into(), traits))
    }

    /// Asks for [`Select::combine`](crate::Select::combine) on an operation.
    pub fn combine(&mut self, opcode: Opcode) {
        answered(self.0.combine(opcode));
    }

    /// Names a synchronization scope, as `syncscope` spells it.
    pub fn scope(&mut self, name: &str) -> Scope {
        answered(self.0.scope(name.into()))
    }

    /// Gives a function of libgcc or the C library the name that it has on this target.
    pub fn rename_runtime(&mut self, usual: &str, actual: &str) {
        answered(self.0.rename_runtime(usual.into(), actual.into()));
    }

    /// Names a function or intrinsic that takes one constant string, and that [`Lower`](crate::Lower) answers with an
    /// integer constant. The host lowers such a call as soon as it reads it, and skips the code that the answer rules
    /// out. That may be before [`Lower::arguments`](crate::Lower::arguments).
    pub fn query(&mut self, name: &str) {
        answered(self.0.query(name.into()));
    }

    /// Says that the intrinsic `name` is just `opcode` on `ty`, which must be the type of all that operation's operands.
    /// Every stage then sees the operation. A call with other types goes to [`Lower::intrinsic`](crate::Lower::intrinsic),
    /// as does a floating-point one in a function whose `denormal-fp-math` attributes are not IEEE's.
    pub fn intrinsic(&mut self, name: &str, opcode: Opcode, ty: Type) {
        answered(self.0.intrinsic(name.into(), opcode, ty));
    }

    /// Tunes shared code.
    pub fn set(&mut self, setting: Setting, value: i64) {
        answered(self.0.set(setting, value));
    }
}

/// Receives the action table. An operation's [`Shape`](crate::Shape) says which types key it; `Type::VOID` stands
/// for any. A later entry replaces an earlier one with the same key, and a more specific key wins.
pub struct Actions<'a>(pub(crate) DescribeHandle<'a>);

impl Actions<'_> {
    /// Sets the action of each operation on each type, whatever its second key.
    pub fn set(&mut self, action: Action, opcodes: &[Opcode], types: &[Type]) {
        self.set_pairs(action, opcodes, types, &[Type::VOID]);
    }

    /// Sets the action of each operation on each pair of a first and a second key.
    pub fn set_pairs(&mut self, action: Action, opcodes: &[Opcode], types: &[Type], seconds: &[Type]) {
        self.fill(None, action, opcodes, types, seconds);
    }

    /// As [`Actions::set_pairs`], for memory operations in one address space only.
    pub fn set_in_space(&mut self, space: u32, action: Action, opcodes: &[Opcode], types: &[Type], seconds: &[Type]) {
        self.fill(Some(space), action, opcodes, types, seconds);
    }

    /// Lists the only conditions that `SETCC`, `SELECT_CC` or `BRANCH_CC` supports when it compares these types. The
    /// others are swapped, inverted or split into those.
    pub fn conditions(&mut self, opcodes: &[Opcode], types: &[Type], conditions: &[Condition]) {
        for &opcode in opcodes {
            for &ty in types {
                answered(self.0.conditions(opcode, ty, conditions.into()));
            }
        }
    }

    fn fill(&mut self, space: Option<u32>, action: Action, opcodes: &[Opcode], types: &[Type], seconds: &[Type]) {
        for &opcode in opcodes {
            for &ty in types {
                for &second in seconds {
                    answered(self.0.action(opcode, ty, second, space.into(), action));
                }
            }
        }
    }
}
