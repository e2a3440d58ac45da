//! Vector accesses under a mask and a length. A lane that is disabled may not be touched, so each has its own branch.

use tenon_abi::{Access, Condition, Flags, Opcode, Type, Value};
use tenon_graph::Editor;
use tenon_ir::{self as ir, Intrinsic, TypeId};

use super::Builder;

#[derive(Clone, Copy)]
struct Masked {
    /// What is stored, or what a load gives in the disabled lanes.
    vector: Value,
    /// The address of the first lane, or a vector of every lane's.
    address: Value,
    mask: Value,
    /// The number of leading lanes that may be enabled.
    length: Option<Value>,
    /// The access to one lane.
    access: Access,
    is_store: bool,
    /// Whether a disabled lane takes no room in memory.
    is_packed: bool,
}

impl Builder<'_, '_> {
    pub(super) fn masked_access(
        &mut self,
        intrinsic: Intrinsic,
        call: &ir::Call<'_>,
        result: TypeId,
        arguments: &[Value],
    ) -> Option<Value> {
        use Intrinsic as Is;
        let ty = self.graph_type(result);
        let (vector, address, mask, length) = match (intrinsic, arguments) {
            (Is::MaskedLoad | Is::MaskedExpandLoad | Is::MaskedGather, &[address, mask, rest]) => {
                (rest, address, mask, None)
            }
            (Is::MaskedStore | Is::MaskedCompressStore | Is::MaskedScatter, &[vector, address, mask]) => {
                (vector, address, mask, None)
            }
            (Is::VpLoad | Is::VpGather, &[address, mask, length]) => (self.undefined(ty), address, mask, Some(length)),
            (Is::VpStore | Is::VpScatter, &[vector, address, mask, length]) => (vector, address, mask, Some(length)),
            (Is::VpStridedLoad, &[base, stride, mask, length]) => {
                (self.undefined(ty), self.strided(base, stride, mask), mask, Some(length))
            }
            (Is::VpStridedStore, &[vector, base, stride, mask, length]) => {
                (vector, self.strided(base, stride, mask), mask, Some(length))
            }
            // It may stop after any lane, and only the first is known not to fault.
            (Is::VpLoadFirstFault, &[address, mask, length]) => {
                let vector = self.graph_type(self.view.member_type(result, 0)?);
                (self.undefined(vector), address, mask, Some(self.apply_constant(Opcode::UMIN, length, 1)))
            }
            _ => return None,
        };
        let (vector_type, is_store) = (self.ty(vector), ty == Type::VOID);
        let (element, is_scattered) = (vector_type.element(), self.ty(address).is_vector());
        if !is_scattered && !element.bits().is_multiple_of(8) {
            return None;
        }
        let first = self.argument_access(call, is_store.into(), element);
        let access = if is_scattered { first } else { first.part(element, element.bytes().into()) };
        let is_packed = matches!(intrinsic, Is::MaskedExpandLoad | Is::MaskedCompressStore);
        let masked = Masked { vector, address, mask, length, access, is_store, is_packed };
        let is_unmasked = self.constant_of(mask).is_some_and(|lane| lane != 0);
        let value = match length.filter(|_| is_unmasked && !is_scattered) {
            // All trips of a loop but its last have the full length.
            Some(length) => {
                let is_partial = self.compare_constant(Condition::ULT, length, vector_type.lanes());
                masked.whole_unless(self, is_partial, first.part(vector_type, 0))
            }
            None => masked.by_lanes(self),
        };
        Some(match length {
            _ if is_store => self.nothing(),
            Some(length) if ty == Type::TUPLE => self.tuple(&[value, length]),
            _ => value,
        })
    }

    /// The address of each lane of a vector as long as `mask`.
    fn strided(&mut self, base: Value, stride: Value, mask: Value) -> Value {
        let word = self.ty(base);
        let (ty, stride) = (self.ty(mask).with_element(word), self.sign_extend(word, stride));
        let mut addresses = vec![base];
        for lane in 1..ty.lanes() as usize {
            addresses.push(self.pointer_add(addresses[lane - 1], stride));
        }
        self.vector(ty, &addresses)
    }
}

impl Masked {
    /// Accesses all lanes at once unless `is_partial` holds.
    fn whole_unless(self, editor: &mut Editor<'_>, is_partial: Value, whole: Access) -> Value {
        let (partial, _) = editor.new_block(&[]);
        let (join, phis) = editor.new_block(&[whole.ty][..usize::from(!self.is_store)]);
        editor.branch_if(is_partial, partial, &[]);
        let value = self.touch(editor, self.vector, self.address, whole);
        editor.jump(join, &[value][..phis.len()]);
        editor.switch_to(partial);
        let value = self.by_lanes(editor);
        editor.jump(join, &[value][..phis.len()]);
        editor.switch_to(join);
        phis.first().copied().unwrap_or(value)
    }

    fn by_lanes(self, editor: &mut Editor<'_>) -> Value {
        let (mut lanes, mut next) = (editor.lanes(self.vector), self.address);
        let is_scattered = editor.ty(self.address).is_vector();
        for (value, lane) in lanes.iter_mut().zip(0..) {
            let mut is_set = editor.lane(self.mask, lane);
            if let Some(length) = self.length {
                let is_within = editor.compare_constant(Condition::UGT, length, lane);
                is_set = editor.and(is_set, is_within);
            }
            let (given, place) = (*value, if is_scattered { editor.lane(self.address, lane) } else { next });
            [*value] = editor.when(is_set, [given], |editor| [self.touch(editor, given, place, self.access)]);
            if !is_scattered {
                let after = editor.offset(next, self.access.ty.bytes().into());
                next = if self.is_packed { editor.select(is_set, after, next) } else { after };
            }
        }
        editor.vector(editor.ty(self.vector), &lanes)
    }

    /// Stores `given` and gives it back, or else loads.
    fn touch(self, editor: &mut Editor<'_>, given: Value, address: Value, access: Access) -> Value {
        if !self.is_store {
            return editor.load(address, access, Flags::NONE);
        }
        editor.store(given, address, access, Flags::NONE);
        given
    }
}
