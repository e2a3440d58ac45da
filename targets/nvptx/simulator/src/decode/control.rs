//! Branches, calls and the ways to stop.

use super::Decoder;
use crate::Fallible;
use crate::memory::Space;
use crate::program::{Call, Operation, Place, Slot};
use crate::read::Symbol;
use crate::types::Type;

impl Decoder<'_, '_> {
    pub fn branch(&mut self, guard: Option<(Slot, bool)>) -> Fallible {
        self.take("uni");
        let (condition, when) = guard.unwrap_or_else(|| (self.reader.constant_slot(1), true));
        let name = self.reader.tokens.name()?;
        let label = self.reader.use_label(name);
        self.reader.emit(Operation::Branch { condition, when, label });
        Ok(())
    }

    pub fn control(&mut self) -> Fallible {
        self.take("uni");
        let operation = match self.opcode {
            "call" => Operation::Call(Box::new(self.call()?)),
            "ret" => Operation::Return,
            "exit" => Operation::Exit,
            "trap" | "brkpt" => Operation::Fail(self.opcode.into()),
            "brx" => {
                self.require(&["idx"])?;
                let (index, table) = (self.source(Type::U32)?, self.reader.tokens.name()?);
                Operation::BranchIndexed { index, labels: self.reader.use_branch_table(table)? }
            }
            // The rest concern timing and resources only.
            _ => {
                self.skip_rest();
                return Ok(());
            }
        };
        self.reader.emit(operation);
        Ok(())
    }

    fn call(&mut self) -> Fallible<Call> {
        let (results, callee, arguments) = (self.places()?, self.source(Type::U64)?, self.places()?);
        if self.has_operand() {
            // The prototype or list of targets.
            self.reader.tokens.name()?;
        }
        Ok(Call { callee, arguments, results })
    }

    fn places(&mut self) -> Fallible<Vec<Place>> {
        let mut places = Vec::new();
        if !self.reader.tokens.eat('(') {
            return Ok(places);
        }
        while !self.reader.tokens.eat(')') {
            places.push(match self.symbol_ahead(0) {
                Some(Symbol::Frame { space: Space::Param, offset, size }) => {
                    self.reader.tokens.advance();
                    self.end_operand(Place::Frame { offset: offset as usize, size: size as usize })?
                }
                Some(Symbol::Register { ty, .. }) if ty.bits <= 64 => {
                    Place::Register { slot: self.source(ty)?, size: ty.bytes() as usize }
                }
                _ => return Err(self.reader.tokens.unexpected("a `.param` variable or a register")),
            });
        }
        self.end_operand(places)
    }
}
