//! The one handle through which a module and a body are read together.

use std::ops::Deref;

use crate::{Body, InstructionId, Module, Position, Tables, TypeId, Value, ValueKind};

/// A module, with or without one of its bodies. It dereferences to [`Tables`] for types and constants.
#[derive(Clone, Copy)]
pub struct View<'a> {
    /// The module.
    pub module: &'a Module<'a>,
    /// The body, which is empty in the view of a module alone.
    pub body: &'a Body,
    tables: Tables<'a>,
}

impl<'a> Deref for View<'a> {
    type Target = Tables<'a>;

    #[inline]
    fn deref(&self) -> &Tables<'a> {
        &self.tables
    }
}

impl<'a> View<'a> {
    #[inline]
    pub(crate) fn new(module: &'a Module<'a>, body: &'a Body) -> Self {
        Self { module, body, tables: Tables { shared: &module.pool, local: &body.pool } }
    }

    /// The type of any value.
    #[inline(always)]
    pub fn type_of(&self, value: Value) -> TypeId {
        match value.kind() {
            ValueKind::Instruction(id) => self.body.instruction(id).ty,
            ValueKind::Argument(index) => self.body.parameters()[index as usize],
            _ => self.static_type(value),
        }
    }

    /// Where an instruction is in the module's file. It counts lines, so keep it for messages.
    pub fn position(&self, id: InstructionId) -> Position {
        match self.body.instruction(id).offset {
            0 => Position::File,
            offset => Position::of(self.module.text(), offset as usize),
        }
    }

    /// An instruction for a message: its line for text, as in `` `%x = add i33 %a, %b` (f.ll:7:3) ``, and otherwise
    /// its opcode and type.
    pub fn describe(&self, id: InstructionId) -> String {
        const LONGEST: usize = 160;
        let instruction = self.body.instruction(id);
        let summary = match self.module.text().filter(|_| instruction.offset != 0) {
            Some(text) => {
                let line = text[instruction.offset as usize..].iter().take_while(|&&byte| byte != b'\n').take(LONGEST);
                String::from_utf8_lossy(&line.copied().collect::<Vec<_>>()).replace(char::is_control, " ")
            }
            None => format!("{} {}", instruction.opcode.name(), self.display_type(instruction.ty)),
        };
        format!("`{}` ({}{})", summary.trim_end(), self.module.name(), self.position(id))
    }
}
