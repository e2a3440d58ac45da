//! Extensions and truncations folded into memory accesses.

use tenon_abi::{Flags, Node, Opcode, Type, Value};

use super::demand::Wants;
use crate::{editor::Editor, graph::low_mask, target::Key};

impl Editor<'_> {
    fn has_access(&self, opcode: Opcode, ty: Type, node: &Node, memory: Type) -> bool {
        let key = Key { opcode, ty, second: memory, space: Some(node.access().address_space) };
        self.target.action(key) == tenon_abi::Action::LEGAL
    }

    /// Loads the value as its users extend it. They then find the extension already done, and the others truncate it.
    pub(super) fn improve_load(&mut self, node: &Node, wants: Wants) -> Option<Value> {
        let (ty, memory) = (node.ty, node.access().ty);
        if wants.zero_extensions == 0 && wants.sign_extensions == 0
            || ty.is_vector()
            || node.flags.contains(Flags::VOLATILE)
        {
            return None;
        }
        let is_upper_free =
            node.opcode == Opcode::LOAD || wants.bits & low_mask(ty.bits()) & !low_mask(memory.bits()) == 0;
        let opcode = match node.opcode {
            _ if is_upper_free && wants.sign_extensions > wants.zero_extensions => Opcode::SEXT_LOAD,
            Opcode::LOAD => Opcode::ZEXT_LOAD,
            extension => extension,
        };
        // A wider load serves the other users only where truncating is free.
        let is_free = |wide: Type| self.target.class_of(wide) == self.target.class_of(ty);
        let is_sole = u32::from(wants.zero_extensions) + u32::from(wants.sign_extensions) == 1;
        let wide = if is_free(wants.widest) || is_sole { wants.widest.max(ty) } else { ty };
        if (opcode, wide) == (node.opcode, ty) || wide == memory || !self.has_access(opcode, wide, node, memory) {
            return None;
        }
        let loaded = self.insert(Node { opcode, ty: wide, ..*node });
        Some(self.resize(ty, loaded))
    }

    pub(super) fn improve_store(&mut self, node: &Node) -> Option<Value> {
        let (memory, value) = (node.access().ty, self.node(node.operands[0]));
        let source = match value.opcode {
            Opcode::TRUNC | Opcode::ZEXT | Opcode::SEXT | Opcode::ANYEXT if !value.ty.is_vector() => value.operands[0],
            Opcode::BITCAST if node.opcode == Opcode::STORE => value.operands[0],
            _ => return None,
        };
        let ty = self.ty(source);
        let memory = if value.opcode == Opcode::BITCAST { ty } else { memory };
        let opcode = if ty == memory { Opcode::STORE } else { Opcode::TRUNC_STORE };
        let access = node.access().part(memory, 0);
        (ty.bits() >= memory.bits()
            && self.has_access(opcode, ty, node, memory)
            && access.alignment >= self.target.access_alignment(memory))
        .then(|| self.store(source, node.operands[1], access, node.flags))
    }
}
