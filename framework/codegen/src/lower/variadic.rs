//! The default `va_list`: a pointer to arguments that each take whole words.

use tenon_abi::{Access, Flags, Node, Opcode, Value};

use super::Lowerer;

impl Lowerer<'_, '_> {
    pub(super) fn lower_variadic(&mut self, node: &Node) -> Option<Value> {
        let (list, word) = (node.operands[0], u64::from(self.pointer_type(0).bytes()));
        let pointer = Access::new(self.pointer_type(0), word);
        match node.opcode {
            Opcode::VA_COPY => {
                let next = self.load(node.operands[1], pointer, Flags::NONE);
                Some(self.store(next, list, pointer, Flags::NONE))
            }
            Opcode::VA_ARG => {
                let (size, alignment) = (u64::from(node.ty.bytes()), node.immediate);
                let mut next = self.load(list, pointer, Flags::NONE);
                if alignment as u64 > word {
                    next = self.add_constant(next, alignment - 1);
                    next = self.and_constant(next, -alignment);
                }
                let after = self.offset(next, size.next_multiple_of(word));
                self.store(after, list, pointer, Flags::NONE);
                let padding = if self.is_big_endian() { word.saturating_sub(size) } else { 0 };
                Some(self.load_part(
                    (next, Access::new(node.ty, word.max(alignment as u64)), Flags::NONE),
                    node.ty,
                    padding,
                ))
            }
            _ => None,
        }
    }
}
