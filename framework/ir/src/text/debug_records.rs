//! Debug records in text, and the calls of intrinsics that older text has in their place.

use super::token::Kind;
use super::{Nodes, Parser, metadata};
use crate::debug::{Assignment, operation};
use crate::ids::Span;
use crate::{DebugRecord, InstructionId, Intrinsic, LocationId, MetadataId, Result};

impl Parser<'_, '_> {
    /// Parses `#dbg_value(...)` or one of its kind, after its `name`.
    pub(super) fn debug_record(&mut self, name: &[u8], source: &[u8]) -> Result<()> {
        let intrinsic = match name {
            b"dbg_value" | b"dbg_declare_value" => Intrinsic::DbgValue,
            b"dbg_declare" => Intrinsic::DbgDeclare,
            b"dbg_assign" => Intrinsic::DbgAssign,
            b"dbg_label" => Intrinsic::DbgLabel,
            _ => return self.lexer.skip_group().map(drop),
        };
        self.debug_arguments(intrinsic, source)
    }

    /// Parses the arguments of a record or of a call. A call lacks the last, its location.
    pub(super) fn debug_arguments(&mut self, intrinsic: Intrinsic, source: &[u8]) -> Result<()> {
        self.lexer.expect(b'(')?;
        let (mut operands, mut expression) = Default::default();
        if intrinsic != Intrinsic::DbgLabel {
            operands = self.debug_operands()?;
            self.lexer.expect(b',')?;
        }
        // Before LLVM 6, a value had an offset.
        if self.lexer.eat_word("i64") {
            self.lexer.unsigned()?;
            self.lexer.expect(b',')?;
        }
        let variable = self.debug_node()?;
        if self.lexer.is(b',') && intrinsic != Intrinsic::DbgLabel {
            expression = self.debug_expression(source)?;
        }
        if intrinsic == Intrinsic::DbgAssign {
            self.lexer.expect(b',')?;
            let link = self.debug_node()?;
            self.lexer.expect(b',')?;
            let (address, expression) = (self.debug_operands()?, self.debug_expression(source)?);
            let debug = &mut self.builder.code.debug;
            debug.assignments.push(Assignment { record: debug.records.len(), link, address, expression });
        }
        let location = if self.lexer.eat(b',') { Some(LocationId(self.debug_node()?.0)) } else { None };
        let (before, kind) = (InstructionId::new(self.builder.code.instructions.len()), intrinsic.record_kind());
        self.builder.code.debug.records.push(DebugRecord { before, kind, variable, location, expression, operands });
        self.lexer.expect(b')')
    }

    fn debug_node(&mut self) -> Result<MetadataId> {
        self.lexer.eat_word("metadata");
        metadata::reference(&mut self.lexer, self.symbols)
    }

    /// Parses a comma and an expression.
    fn debug_expression(&mut self, source: &[u8]) -> Result<Span> {
        self.lexer.expect(b',')?;
        let (id, words) = (self.debug_node()?, &mut self.builder.code.debug.words);
        let start = words.len();
        if (Nodes { source, symbols: self.symbols }).expression(id, words).is_none() {
            words.push(operation::UNKNOWN);
        }
        Ok(Span::since(start, words))
    }

    /// Parses a value, a list of values, or a node that stands for none.
    fn debug_operands(&mut self) -> Result<Span> {
        self.lexer.eat_word("metadata");
        let (start, token) = (self.builder.code.debug.operands.len(), self.lexer.token());
        let operand = |parser: &mut Self| {
            let ty = parser.ty()?;
            let value = parser.value(ty)?;
            parser.builder.code.debug.operands.push(value);
            Ok(())
        };
        if token.kind == Kind::Metadata && token.text == b"DIArgList" {
            self.lexer.advance();
            self.lexer.expect(b'(')?;
            self.list(b')', operand)?;
        } else if token.kind == Kind::Metadata || token.is(b'!') {
            self.debug_node()?;
        } else {
            operand(self)?;
        }
        Ok(Span::since(start, &self.builder.code.debug.operands))
    }
}
