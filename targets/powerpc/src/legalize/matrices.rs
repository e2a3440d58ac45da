//! Pairs and accumulators as a whole, and as their vectors. Those are in register order, the most significant first.

use tenon_sdk::{Action, Actions, Builder, Node, Opcode, Type, Value};

use crate::PowerPc;
use crate::subtarget::{ACCUMULATOR, BYTES, PAIR};
use crate::table::{make, operation};

impl PowerPc {
    pub(super) fn matrix_actions(&self, actions: &mut Actions<'_>) {
        let accesses = &[Opcode::LOAD, Opcode::STORE];
        actions.set(Action::LEGAL, accesses, if self.has_pairs() { &[PAIR] } else { &[] });
        actions.set(Action::CUSTOM, accesses, if self.has_accumulators() { &[ACCUMULATOR] } else { &[] });
    }

    /// The pair or accumulator of type `ty` that is made of these vectors.
    pub(crate) fn join_vectors(&self, builder: &mut Builder<'_>, ty: Type, vectors: &[Value]) -> Value {
        if ty == PAIR {
            builder.push(make::join_pair(Value::NONE, vectors[0], vectors[1]), &[PAIR])
        } else {
            builder.add_list(Node::new(operation::ACCUMULATOR, ty, []), vectors)
        }
    }

    /// The vectors of a pair or an accumulator, in memory order.
    pub(crate) fn split_vectors(&self, builder: &mut Builder<'_>, whole: Value) -> Vec<Value> {
        let (none, count) = (Value::NONE, builder.type_of(whole).bits() as usize / 128);
        let parts = if count == 2 {
            builder.push(make::split_pair(none, none, whole), &[BYTES; 2])
        } else {
            builder.push(make::xxmfacc(none, none, none, none, whole), &[BYTES; 4])
        };
        (0..count).map(|at| builder.result(parts, if self.is_big_endian { at } else { count - 1 - at })).collect()
    }

    /// Loads or stores an accumulator row by row.
    pub(super) fn access_accumulator(&self, builder: &mut Builder<'_>, node: &Node) -> Value {
        let stored = (node.opcode == Opcode::STORE).then(|| self.split_vectors(builder, node.operands[0]));
        let mut rows = [0, 1, 2, 3].map(|row| {
            let offset = 16 * row as u64;
            let address =
                builder.apply_constant(Opcode::ADD, node.operands[usize::from(stored.is_some())], offset as i64);
            let part = match &stored {
                Some(rows) => Node::new(Opcode::STORE, Type::VOID, [rows[row], address]),
                None => Node::new(Opcode::LOAD, BYTES, [address]),
            };
            builder.add(part.with_access(node.access().part(BYTES, offset)).with_flags(node.flags))
        });
        if !self.is_big_endian {
            rows.reverse();
        }
        if stored.is_some() { rows[0] } else { self.join_vectors(builder, ACCUMULATOR, &rows) }
    }
}
