//! Calls of `bcmp` and `memcmp` on a few bytes, which loads and comparisons do sooner.

use tenon_abi::{Access, Condition, Flags, Opcode, Setting, Type, Value};
use tenon_ir::{self as ir, Attribute, TailKind, TypeId};

use super::Builder;

/// The most loads from each side, for a test of equality and for one of order.
const EQUALITY_LOADS: u64 = 4;
const ORDER_LOADS: u64 = 2;

impl<'a> Builder<'_, 'a> {
    /// What `call` gives, if it compares a few bytes. `attributes` are its own and its callee's.
    pub(super) fn compare_memory(
        &mut self,
        call: &ir::Call<'a>,
        result: TypeId,
        attributes: Attribute,
    ) -> Option<Value> {
        let (view, &[left, right, length]) = (self.view, call.arguments) else { return None };
        let callee = view.module.global(call.target.as_global()?);
        let (wants_order, waiver) = match &*callee.name {
            b"bcmp" => (false, "no-builtin-bcmp"),
            b"memcmp" => (true, "no-builtin-memcmp"),
            _ => return None,
        };
        let bytes = view.unsigned(length).filter(|&bytes| bytes != 0)?;
        let size = u64::from(self.target.word().bytes()).min(1 << bytes.ilog2());
        let (ty, count) = (Type::integer(8 * size as u32), bytes.div_ceil(size));
        let is_pointer = |value| matches!(view.ty(view.type_of(value)), ir::Type::Pointer(0));
        let needs_swap = wants_order && size > 1 && !self.is_big_endian();
        if !(self.options.optimize && self.target.wants(Setting::RUNTIME_LIBRARY))
            || count > if wants_order { ORDER_LOADS } else { EQUALITY_LOADS }
            || self.target.access_alignment(ty) != 1
            || (needs_swap && !self.target.has(Opcode::BSWAP, self.promoted(ty)))
            || !(callee.is_declaration()
                && is_pointer(left)
                && is_pointer(right)
                && self.graph_type(result) == Type::I32)
            || call.tail == TailKind::MustTail
            || attributes.contains(Attribute::NO_BUILTIN)
            || ["no-builtins", waiver].iter().any(|key| self.own_attribute(key).is_some())
        {
            return None;
        }
        let addresses = [self.operand(left), self.operand(right)];
        // The last loads may overlap those before them.
        let loads = |builder: &mut Self, index: u64| {
            let offset = (index * size).min(bytes - size);
            addresses.map(|address| builder.load_part((address, Access::new(ty, 1), Flags::NONE), ty, offset))
        };
        let mut pair = loads(self, 0);
        for index in 1..count {
            let next = loads(self, index);
            pair = if wants_order {
                let differs = self.compare(Condition::NE, pair[0], pair[1]);
                [0, 1].map(|side| self.select(differs, pair[side], next[side]))
            } else {
                let differences = [pair, next].map(|pair| self.apply(Opcode::XOR, pair));
                [self.apply(Opcode::OR, differences), self.constant(ty, 0)]
            };
        }
        if !wants_order {
            let differs = self.compare(Condition::NE, pair[0], pair[1]);
            return Some(self.zero_extend(Type::I32, differs));
        }
        let pair = pair.map(|side| if needs_swap { self.apply(Opcode::BSWAP, [side]) } else { side });
        Some(self.insert(tenon_abi::Node::new(Opcode::UCMP, Type::I32, pair)))
    }
}
