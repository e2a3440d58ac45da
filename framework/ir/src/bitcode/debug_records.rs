//! Debug records in a function block, and the calls of intrinsics that older bitcode has in their place.
//!
//! A record may name a value that is defined later, so its operands are value numbers until the body's end.

use super::function::Reader;
use super::metadata::{Nodes, VALUE};
use crate::debug::{Assignment, operation};
use crate::ids::Span;
use crate::{DebugRecord, InstructionId, Intrinsic, LocationId, RecordKind, Value};

pub(super) const FIRST: u64 = 61;
const DECLARE: u64 = 62;
const ASSIGN: u64 = 63;
const SIMPLE_VALUE: u64 = 64;
const LABEL: u64 = 65;
pub(super) const LAST: u64 = 66;
const ARGUMENT_LIST: u64 = 46;

impl<'a> Reader<'a> {
    pub fn nodes(&mut self) -> Nodes<'_, 'a> {
        Nodes { module: self.module, numbering: self.numbering, scratch: &mut self.metadata }
    }

    /// Reads a record, which follows the instruction that it stands before.
    pub fn debug_record(&mut self, code: u64, operands: &[u64]) {
        let Some(before) = self.builder.code.instructions.len().checked_sub(1).map(InstructionId::new) else { return };
        let (kind, location, variable, rest) = match (code, operands) {
            (LABEL, &[location, label]) => (RecordKind::Label, location, label, &[][..]),
            (DECLARE, &[location, variable, ref rest @ ..]) => (RecordKind::Declare, location, variable, rest),
            (_, &[location, variable, ref rest @ ..]) => (RecordKind::Value, location, variable, rest),
            _ => return,
        };
        let (expression, operands) = match *rest {
            [expression, distance] if code == SIMPLE_VALUE => {
                let number = Value(self.number(distance));
                (self.debug_expression(expression), Span::push(&mut self.builder.code.debug.operands, &[number]))
            }
            [expression, value, ..] => (self.debug_expression(expression), self.debug_operands(value)),
            _ => Default::default(),
        };
        if let (ASSIGN, &[_, _, link, expression, address]) = (code, rest) {
            self.assignment(link, address, expression);
        }
        let (variable, location) = (self.numbers.id(variable), Some(LocationId(self.numbers.id(location).0)));
        self.builder.code.debug.records.push(DebugRecord { before, kind, variable, location, expression, operands });
    }

    /// Reads the arguments of a call to a debug intrinsic. The location that follows is the record's.
    pub fn debug_call(&mut self, intrinsic: Intrinsic, arguments: &[u64]) {
        let number = |reader: &Self, distance: u64| u64::from(reader.number(distance));
        let before = InstructionId::new(self.builder.code.instructions.len());
        let (variable, expression, operands) = match (intrinsic, arguments) {
            (Intrinsic::DbgLabel, &[label]) => (label, Span::default(), Span::default()),
            (Intrinsic::DbgValue, &[value, _, variable, expression]) | (_, &[value, variable, expression, ..]) => {
                (variable, self.debug_expression(number(self, expression)), self.debug_operands(number(self, value)))
            }
            // The record still takes the location.
            _ => (u64::MAX, Span::default(), Span::default()),
        };
        if let (Intrinsic::DbgAssign, &[_, _, _, link, address, expression]) = (intrinsic, arguments) {
            self.assignment(number(self, link), number(self, address), number(self, expression));
        }
        let (kind, variable) = (intrinsic.record_kind(), self.numbers.id(number(self, variable)));
        let record = DebugRecord { before, kind, variable, location: None, expression, operands };
        self.builder.code.debug.records.push(record);
    }

    fn assignment(&mut self, link: u64, address: u64, expression: u64) {
        let (address, expression) = (self.debug_operands(address), self.debug_expression(expression));
        let debug = &mut self.builder.code.debug;
        debug.assignments.push(Assignment {
            record: debug.records.len(),
            link: self.numbers.id(link),
            address,
            expression,
        });
    }

    fn debug_expression(&mut self, number: u64) -> Span {
        let (id, words) = (self.numbers.id(number), &mut self.builder.code.debug.words);
        *self.locals.expressions.entry(id).or_insert_with(|| {
            let start = words.len();
            let mut nodes = Nodes { module: self.module, numbering: self.numbering, scratch: &mut self.metadata };
            if nodes.expression(id, words).is_none() {
                words.push(operation::UNKNOWN);
            }
            Span::since(start, words)
        })
    }

    /// The values of a piece of metadata, which wraps one or lists several.
    fn debug_operands(&mut self, number: u64) -> Span {
        let (id, numbers) = (self.numbers.id(number), self.numbers);
        let mut values = smallvec::SmallVec::<[Value; 4]>::new();
        match self.nodes().record(id) {
            Some((VALUE, &[_, number], _)) => values.push(Value(number as u32)),
            Some((ARGUMENT_LIST, members, _)) => {
                for member in smallvec::SmallVec::<[u64; 4]>::from_slice(members) {
                    let Some((VALUE, &[_, number], _)) = self.nodes().record(numbers.id(member)) else {
                        return Span::default();
                    };
                    values.push(Value(number as u32));
                }
            }
            _ => {}
        }
        Span::push(&mut self.builder.code.debug.operands, &values)
    }

    /// Replaces the value numbers by values. A record that names none loses its operands.
    pub fn resolve_debug_operands(&mut self) {
        let debug = &mut self.builder.code.debug;
        for operand in &mut debug.operands {
            *operand = self.locals.value(self.numbering, operand.0.into()).unwrap_or(Value::NONE);
        }
        let records = debug.records.iter_mut().map(|record| &mut record.operands);
        for operands in records.chain(debug.assignments.iter_mut().map(|assignment| &mut assignment.address)) {
            if debug.operands[operands.range()].contains(&Value::NONE) {
                *operands = Span::default();
            }
        }
    }
}
