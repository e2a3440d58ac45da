//! The four models of thread-local storage.

use tenon_sdk::{Builder, Node, Opcode, Operand, ThreadLocalModel, Type, Value};

use crate::X86;
use crate::operands::{ABSENT, Modifier, tag};
use crate::table::{make, operation};

impl X86 {
    pub(super) fn thread_local_address(&self, builder: &mut Builder<'_>, node: Node) -> Value {
        let (symbol, none, word) = (Operand::symbol(node.symbol(), 0), Value::NONE, &[Type::I64]);
        let in_thread = |builder: &mut Builder<'_>, offset| {
            builder.add(Node::new(operation::SEGMENTED, Type::I64, [offset]).with_immediate(tag::FS.into()))
        };
        let ask = |builder: &mut Builder<'_>, modifier: Modifier| {
            let callee = builder.external("__tls_get_addr");
            let callee = self.callee(builder, callee);
            builder.push(make::thread_call(none, modifier.of(symbol), callee), word)
        };
        let address = match builder.symbol_facts(node.symbol()).thread_local {
            ThreadLocalModel::LOCAL_EXEC => {
                let offset = builder.add(Node::new(operation::THREAD_OFFSET, Type::I64, []).with_extra(node.extra));
                in_thread(builder, offset)
            }
            ThreadLocalModel::INITIAL_EXEC => {
                let offset = builder.push(make::entry(none, ABSENT, ABSENT, Modifier::InitialExec.of(symbol)), word);
                in_thread(builder, offset)
            }
            ThreadLocalModel::LOCAL_DYNAMIC => {
                let start = ask(builder, Modifier::LocalDynamic);
                builder.push(make::lea64(none, start, ABSENT, Modifier::InImage.of(symbol)), word)
            }
            _ => ask(builder, Modifier::GeneralDynamic),
        };
        builder.apply_constant(Opcode::ADD, address, node.immediate)
    }
}
