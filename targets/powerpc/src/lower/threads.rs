//! The addresses of thread-local variables, in the four models.

use tenon_sdk::{Builder, Graph, Node, Operand, Register, Selector, Symbol, ThreadLocalModel, Value};

use crate::PowerPc;
use crate::emit::modifier::Modifier;
use crate::subtarget::FunctionState;
use crate::table::{make, operation};

impl PowerPc {
    pub(super) fn thread_local_address(&self, builder: &mut Builder<'_>, symbol: Symbol) -> Value {
        let (operand, word) = (Operand::symbol(symbol, 0), &[self.word()]);
        match builder.symbol_facts(symbol).thread_local {
            ThreadLocalModel::LOCAL_EXEC => builder.push(make::local_exec_address(Value::NONE, operand), word),
            ThreadLocalModel::INITIAL_EXEC => {
                let table = self.table_pointer(builder);
                builder.push(make::initial_exec_address(Value::NONE, table, operand), word)
            }
            ThreadLocalModel::LOCAL_DYNAMIC => {
                // Any of the module's variables finds its block, so all ask by the first, and share the call.
                let first = builder.state::<FunctionState>().module_tls_symbol.get_or_insert(symbol).0;
                let block = builder.add(Node::new(operation::MODULE_TLS_BLOCK, self.word(), []).with_extra(first));
                if self.has.pc_relative {
                    return builder.push(make::paddi(Value::NONE, block, Modifier::Module.of(operand)), word);
                }
                let near = builder.push(make::addis(Value::NONE, block, Modifier::ModuleHigh.of(operand)), word);
                builder.push(make::addi(Value::NONE, near, Modifier::ModuleLow.of(operand)), word)
            }
            _ => {
                let table = self.prepare_lookup(builder);
                builder.push(make::dynamic_tls_address(Value::NONE, table, operand), word)
            }
        }
    }

    pub(crate) fn module_tls_block(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        let table = self.prepare_lookup(selector);
        selector.push(make::module_tls_block(value, table, Operand::symbol(node.symbol(), 0)));
    }

    /// Makes room for a call of `__tls_get_addr`, and gives the register from which its argument is found.
    fn prepare_lookup(&self, graph: &mut Graph<'_>) -> Register {
        graph.reserve_outgoing(self.linkage_bytes() + if self.is_64_bit { 64 } else { 0 });
        self.table_pointer(graph)
    }
}
