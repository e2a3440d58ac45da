//! Atomic operations in terms of compare-and-swap, narrow ones in terms of words, and wide ones as library calls.

use tenon_abi::{Condition, Flags, Node, Opcode, Ordering, Scope, Setting, Type, Value};
use tenon_graph::{Editor, Key, TypeAction, Values};
use tenon_ir::limits::INTEGER_WIDTH;

use super::Legalizer;
use crate::lower;

/// An ordering as the `__atomic` functions number it.
fn library_order(ordering: Ordering) -> i64 {
    if ordering <= Ordering::RELAXED { 0 } else { ordering.0.into() }
}

impl Legalizer<'_, '_> {
    /// Legalizes an atomic node of any type.
    pub(super) fn legalize_atomic(&mut self, node: &Node) -> Option<Value> {
        let (access, mut operands) = (node.access(), self.operands(node));
        if access.ty.bits() > INTEGER_WIDTH {
            return None;
        }
        let is_store = node.opcode == Opcode::ATOMIC_STORE;
        let (address, ty) = (usize::from(is_store), if is_store { self.ty(operands[0]) } else { node.ty });
        if self.target.space(Setting::PRIVATE_SPACE) == Some(access.address_space) {
            let address = operands.remove(address);
            return Some(self.private_atomic(node, address, &operands));
        }
        let is_move = matches!(
            node.opcode,
            Opcode::ATOMIC_LOAD | Opcode::ATOMIC_STORE | Opcode::COMPARE_SWAP | Opcode::ATOMIC_SWAP
        );
        let mut retype = |editor: &mut Self, conversion, new: Type, memory| {
            for (_, operand) in operands.iter_mut().enumerate().filter(|(position, _)| *position != address) {
                *operand = editor.convert(conversion, new, *operand);
            }
            let result = editor.rebuild(
                &node.with_access(access.part(memory, 0)),
                if is_store { Type::VOID } else { new },
                &operands,
            );
            if is_store { result } else { editor.convert(conversion, ty, result) }
        };
        if is_move && (ty.is_float() || ty.is_vector()) {
            return Some(retype(self, Opcode::BITCAST, Type::integer(ty.bits()), Type::integer(ty.bits())));
        }
        if let TypeAction::Promote(wide) = self.target.type_action(ty) {
            return Some(retype(self, Opcode::ANYEXT, wide, access.ty));
        }
        let has = |editor: &Self, opcode| {
            editor.target.action(Key { opcode, ..editor.key(node) }) != tenon_abi::Action::EXPAND
        };
        let is_native = self.is_lock_free(access) && (self.target.is_legal(ty) || has(self, Opcode::COMPARE_SWAP));
        let [first, second, ..] = node.operands;
        let other =
            |editor: &mut Self, opcode, operands: &[Value]| editor.rebuild(&Node { opcode, ..*node }, ty, operands);
        Some(match node.opcode {
            _ if !is_native && !self.is_library_memory(access) => return None,
            _ if is_move && !is_native => self.call_atomic(node, ty),
            Opcode::ATOMIC_LOAD => {
                let zero = self.constant(ty, 0);
                other(self, Opcode::COMPARE_SWAP, &[first, zero, zero])
            }
            Opcode::ATOMIC_STORE => other(self, Opcode::ATOMIC_SWAP, &[second, first]),
            Opcode::ATOMIC_SUB if is_native && has(self, Opcode::ATOMIC_ADD) => {
                let negated = self.negate(second);
                other(self, Opcode::ATOMIC_ADD, &[first, negated])
            }
            _ => return self.atomic_loop(node, is_native),
        })
    }

    /// An atomic operation on memory that no other thread sees.
    fn private_atomic(&mut self, node: &Node, address: Value, given: &[Value]) -> Value {
        let (access, flags) = (node.access().atomic(Ordering::NONE, Scope::SYSTEM), node.flags & Flags::VOLATILE);
        let is_integer = access.ty.is_integer();
        let operands: Values =
            given.iter().map(|&operand| if is_integer { self.resize(access.ty, operand) } else { operand }).collect();
        if node.opcode == Opcode::ATOMIC_STORE {
            return self.store(operands[0], address, access, flags);
        }
        let old = self.load(address, access, flags);
        if node.opcode != Opcode::ATOMIC_LOAD {
            let new = self.atomic_update(node.opcode, old, &operands);
            self.store(new, address, access, flags);
        }
        if is_integer { self.zero_extend(node.ty, old) } else { old }
    }

    /// What an atomic operation stores, given what was there.
    fn atomic_update(&mut self, opcode: Opcode, old: Value, operands: &[Value]) -> Value {
        let (value, zero) = (operands[0], self.editor.constant_bits(self.ty(old), 0));
        let plain = match opcode {
            Opcode::COMPARE_SWAP => return self.select_if((old, Condition::EQ, value), operands[1], old),
            Opcode::ATOMIC_SWAP => return value,
            Opcode::ATOMIC_NAND => {
                let both = self.and(old, value);
                return self.not(both);
            }
            Opcode::ATOMIC_INCREMENT_WRAP => {
                let next = self.add_constant(old, 1);
                return self.select_if((old, Condition::UGE, value), zero, next);
            }
            Opcode::ATOMIC_DECREMENT_WRAP => {
                let previous = self.add_constant(old, -1);
                return self.select_if((previous, Condition::UGE, value), value, previous);
            }
            Opcode::ATOMIC_USUB_IF_ABLE => {
                let difference = self.subtract(old, value);
                return self.select_if((old, Condition::UGE, value), difference, old);
            }
            Opcode::ATOMIC_ADD => Opcode::ADD,
            Opcode::ATOMIC_SUB => Opcode::SUB,
            Opcode::ATOMIC_AND => Opcode::AND,
            Opcode::ATOMIC_OR => Opcode::OR,
            Opcode::ATOMIC_XOR => Opcode::XOR,
            Opcode::ATOMIC_SMIN => Opcode::SMIN,
            Opcode::ATOMIC_SMAX => Opcode::SMAX,
            Opcode::ATOMIC_UMIN => Opcode::UMIN,
            Opcode::ATOMIC_UMAX => Opcode::UMAX,
            Opcode::ATOMIC_FADD => Opcode::FADD,
            Opcode::ATOMIC_FSUB => Opcode::FSUB,
            Opcode::ATOMIC_FMINNUM => Opcode::FMINNUM,
            Opcode::ATOMIC_FMAXNUM => Opcode::FMAXNUM,
            Opcode::ATOMIC_FMINIMUM => Opcode::FMINIMUM,
            Opcode::ATOMIC_FMAXIMUM => Opcode::FMAXIMUM,
            _ => Opcode::USUB_SAT,
        };
        self.apply(plain, [old, value])
    }

    /// Tries a compare-and-swap until it succeeds, on the smallest unit around the access that the target can swap.
    fn atomic_loop(&mut self, node: &Node, is_native: bool) -> Option<Value> {
        let (access, given) = (node.access(), self.operands(node));
        let (memory, bits) = (access.ty, Type::integer(access.ty.bits()));
        let swaps = |unit: Type| {
            let key = Key {
                opcode: Opcode::COMPARE_SWAP,
                ty: self.promoted(unit),
                second: unit,
                space: Some(access.address_space),
            };
            self.target.action(key) != tenon_abi::Action::EXPAND
                && (unit != memory || node.opcode != Opcode::COMPARE_SWAP)
        };
        let mut units = [8, 16, 32, 64, 128].map(Type::integer).into_iter().filter(|unit| unit.bits() >= bits.bits());
        let unit = if is_native || self.is_lock_free(access) && !memory.is_integer() {
            units.find(|&unit| swaps(unit))?
        } else {
            bits
        };
        let operands: Values = given[1..]
            .iter()
            .map(|&operand| if memory.is_integer() { self.resize(memory, operand) } else { operand })
            .collect();

        let (mut address, mut shift, mut whole) = (given[0], self.constant(unit, 0), access.part(unit, 0));
        if unit != bits {
            let (within, last) = (self.and_constant(address, unit.bytes() - 1), unit.bytes() - bits.bytes());
            let byte = self.editor.xor_constant(within, if self.is_big_endian() { last } else { 0 });
            let byte = self.resize(unit, byte);
            (address, shift) = (self.and_constant(address, -i64::from(unit.bytes())), self.shl_constant(byte, 3));
            whole.alignment = unit.bytes().into();
        }
        let field = self.low_bits(unit, bits.bits());
        let mask = self.shl(field, shift);
        let (others, guess) =
            (self.not(mask), self.load(address, whole.atomic(Ordering::NONE, access.scope), Flags::VOLATILE));
        let extract = |editor: &mut Editor<'_>, word| {
            let shifted = editor.lshr(word, shift);
            let narrow = editor.resize(bits, shifted);
            editor.bitcast(memory, narrow)
        };
        let [seen] = self.repeat([guess], |editor, [expected]| {
            let old = extract(editor, expected);
            let new = editor.atomic_update(node.opcode, old, &operands);
            let new = editor.bitcast(bits, new);
            let new = editor.zero_extend(unit, new);
            let (placed, kept) = (editor.shl(new, shift), editor.and(expected, others));
            let merged = editor.or(placed, kept);
            let seen =
                editor.insert(Node::new(Opcode::COMPARE_SWAP, unit, [address, expected, merged]).with_access(whole));
            (editor.compare(Condition::NE, seen, expected), [seen])
        });
        let old = extract(self, seen);
        Some(if memory.is_integer() { self.zero_extend(node.ty, old) } else { old })
    }

    /// Calls the form of an `__atomic` function that takes its size and passes values by address.
    fn call_atomic(&mut self, node: &Node, ty: Type) -> Value {
        let (access, [first, second, third, _]) = (node.access(), node.operands);
        let (name, address, inputs, has_output): (_, _, &[Value], _) = match node.opcode {
            Opcode::ATOMIC_LOAD => ("__atomic_load", first, &[], true),
            Opcode::ATOMIC_STORE => ("__atomic_store", second, &[first], false),
            Opcode::ATOMIC_SWAP => ("__atomic_exchange", first, &[second], true),
            _ => ("__atomic_compare_exchange", first, &[second, third], false),
        };
        let size = self.editor.constant(self.pointer_type(0), access.ty.bytes().into());
        let mut arguments: Values = [size, self.cast_address(address, access.address_space, 0)][..].into();
        let slots: Vec<_> =
            (0..inputs.len() + usize::from(has_output)).map(|_| self.temporary_slot(access.ty)).collect();
        for (&input, &(slot, access)) in inputs.iter().zip(&slots) {
            self.store(input, slot, access, Flags::NONE);
        }
        arguments.extend(slots.iter().map(|&(slot, access)| self.cast_address(slot, access.address_space, 0)));
        arguments.push(self.constant(Type::I32, library_order(access.ordering)));
        if node.opcode == Opcode::COMPARE_SWAP {
            let on_failure = match access.ordering {
                Ordering::RELEASE => Ordering::RELAXED,
                Ordering::ACQUIRE_RELEASE => Ordering::ACQUIRE,
                ordering => ordering,
            };
            arguments.push(self.constant(Type::I32, library_order(on_failure)));
        }
        lower::call_runtime(self, name, Type::VOID, &arguments, true);
        // A failed exchange overwrites the expected value with the one that it found.
        let (slot, access) = slots[if has_output { slots.len() - 1 } else { 0 }];
        let old = self.load(slot, access, Flags::NONE);
        self.zero_extend(ty, old)
    }
}
