//! Global register variables: the registers that a program names, which must be ones that are never allocated.

use tenon_abi::{ConstraintKind, Instruction, Operand, Properties, Type, Value};

use super::Builder;
use crate::services::CallPlugin;

impl Builder<'_, '_> {
    /// Reads the register `name` as a `ty`, or else writes a value to it. The name is that of inline assembly.
    pub(super) fn named_register(&mut self, name: &str, ty: Type, written: Option<Value>) -> Value {
        let (lower, code) = (self.plugin.lower, format!("{{{name}}}"));
        let held = written.map_or(ty, |value| self.ty(value));
        let constraint = self.call_plugin(|_| lower.constraint(code.as_str().into(), held));
        let Some(constraint) = constraint.filter(|constraint| constraint.kind == ConstraintKind::REGISTER) else {
            return self.refuse(ty, format!("the target has no register \"{}\"", name.escape_debug()));
        };
        if !self.target.description.is_reserved(constraint.register) {
            return self.refuse(ty, format!("the register {name} is allocated, so it cannot be a global variable"));
        } else if !self.target.is_legal(held) || self.target.class_of(held) != Some(constraint.class) {
            return self.refuse(ty, format!("the register {name} does not hold a value of type {held:#}"));
        }
        let register = Operand::allocated(constraint.register, constraint.class, written.is_some());
        let (operands, results) = match written {
            Some(value) => ([register, Operand::read(value, constraint.class)], None),
            None => ([Operand::write(Value::NONE, constraint.class), register], Some(ty)),
        };
        self.machine_node(Instruction::COPY, Properties::EFFECT, &operands, results.as_slice())
    }
}
