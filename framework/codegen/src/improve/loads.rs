//! Extensions, truncations and address updates folded into memory accesses.

use tenon_abi::{Flags, Node, Opcode, Type, Value};
use tenon_graph::{Key, low_mask};

use super::{Improver, demand::Wants};

/// The greatest step that an update form must take.
const UPDATE_STEP: u64 = 256;

impl Improver<'_, '_> {
    pub(super) fn has_access(&self, opcode: Opcode, ty: Type, node: &Node, memory: Type) -> bool {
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

    /// Whether the target has a form of the access `node` that first adds `step` to its base.
    pub(super) fn can_update(&self, node: &Node, step: i64) -> bool {
        let memory = node.access().ty;
        let (opcode, ty) = match node.opcode {
            Opcode::STORE | Opcode::TRUNC_STORE => (Opcode::UPDATE_STORE, self.ty(node.operands[0])),
            Opcode::LOAD | Opcode::ZEXT_LOAD if node.ty == self.promoted(memory) => (Opcode::UPDATE_LOAD, node.ty),
            _ => return false,
        };
        self.target.offers(opcode)
            && step.unsigned_abs() <= UPDATE_STEP
            && step % i64::from(memory.bytes()) == 0
            && self.has_access(opcode, ty, node, memory)
    }

    /// The access `node` at the sum of `base` and `step`. Gives its value, and the sum.
    pub(super) fn updating_access(&mut self, node: &Node, base: Value, step: Value) -> (Value, Value) {
        if node.ty == Type::VOID {
            let store = Node { opcode: Opcode::UPDATE_STORE, ..*node };
            let sum = self.editor.rebuild(&store, self.ty(base), &[node.operands[0], base, step]);
            return (self.nothing(), sum);
        }
        let both = self.rebuild(&Node { opcode: Opcode::UPDATE_LOAD, ..*node }, Type::TUPLE, &[base, step]);
        let value = self.result(both, 0);
        let known = self.graph.derive_known_bits(node);
        self.graph.facts[value.index()].set_known(known);
        (value, self.result(both, 1))
    }

    /// Has an access compute its own address, the operand at `position`, where that steps a pointer which is used again.
    pub(super) fn update_address(&mut self, node: &Node, position: usize) -> Option<Value> {
        let address = node.operands[position];
        let [base, offset, ..] = self.matching(Opcode::ADD, address)?.operands;
        // The sum then replaces the base in its register, so nothing else may need the base, nor have needed the sum.
        let is_step = self.uses(address) > 1 && self.uses(base) == 1 && !self.graph.is_unpinned(base);
        if !is_step || !self.can_update(node, self.constant_of(offset)?) {
            return None;
        }
        let is_recent = self.graph.order[self.graph.block(self.current()).nodes.start as usize..]
            .iter()
            .rev()
            .take(8)
            .take_while(|&&earlier| !self.graph.operands(self.graph.node(earlier)).contains(&address))
            .any(|&earlier| earlier == address);
        let is_own = self.replacements().get(address.index()) == Some(&Value::NONE)
            && (position == 0 || node.operands[0] != address);
        (is_recent && is_own).then(|| {
            let (value, sum) = self.updating_access(node, base, offset);
            self.replace(address, sum);
            value
        })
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
