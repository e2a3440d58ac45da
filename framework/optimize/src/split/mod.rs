//! Scalar replacement: a variable whose address only leads to accesses at constant offsets is cut into slices, and each
//! slice that can be a scalar becomes an SSA value. The others stay where they are.
//!
//! Any way of cutting is right, since an access that does not match its slices is put together from their bytes.

mod rewrite;
mod slices;

use smallvec::SmallVec;
use tenon_ir::draft::ByValue;
use tenon_ir::{InstructionId, Intrinsic, Opcode, TypeId, Value};

use self::slices::Slice;
use crate::function::{Function, borrows_function};
use crate::promote::promote;

/// A variable, and a number of bytes into it.
type Origin = (usize, u64);

/// A load or a store, or a part of a copy that one on its other side suggests.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Access {
    start: u64,
    end: u64,
    ty: TypeId,
    is_store: bool,
}

struct Variable {
    alloca: InstructionId,
    size: u64,
    escapes: bool,
    /// Whether it is only ever loaded and stored whole, as one type.
    is_scalar: bool,
    accesses: SmallVec<[Access; 1]>,
    /// The bytes that copies and fills touch.
    filled: Vec<(u64, u64)>,
    /// In order. Unless it is empty, it covers all that is accessed.
    slices: Vec<Slice>,
}

struct Splitter<'f, 'm> {
    function: &'f mut Function<'m>,
    variables: Vec<Variable>,
    /// For each instruction that is an address in a variable, the variable's number and the offset.
    origins: ByValue<Option<(u32, u32)>>,
    /// The loads, stores, copies, fills and lifetime markers that name a variable.
    users: Vec<InstructionId>,
}

borrows_function!(Splitter);

pub(crate) fn split_variables(function: &mut Function<'_>) -> bool {
    let allocas = function.instructions(crate::function::ENTRY).filter(|&id| function.is_static_variable(id));
    let variable = |alloca: InstructionId| {
        let size =
            tenon_values::object_size(&function.view(), alloca.into()).filter(|&size| size <= u32::MAX.into())?;
        let (accesses, filled, slices) = Default::default();
        Some(Variable { alloca, size, escapes: false, is_scalar: true, accesses, filled, slices })
    };
    let variables: Vec<_> = allocas.filter_map(variable).collect();
    if variables.is_empty() {
        return false;
    }
    let mut splitter = Splitter { origins: ByValue::new(function, None), variables, users: Vec::new(), function };
    let has_changed = splitter.survey();
    if splitter.variables.iter().all(|variable| variable.escapes) {
        return has_changed;
    }
    splitter.share_accesses();
    let (mut scalars, first_new) = (Vec::new(), splitter.id_count());
    for number in 0..splitter.variables.len() {
        match splitter.variables[number] {
            Variable { escapes: true, .. } => {}
            Variable { is_scalar: true, alloca, .. } => scalars.push(alloca),
            _ => splitter.cut(number, &mut scalars),
        }
    }
    if splitter.variables.iter().any(|variable| !variable.slices.is_empty()) {
        splitter.split_records();
        splitter.rewrite();
    }
    let users = splitter.users.into_iter().chain((first_new..function.id_count()).map(InstructionId::new));
    promote(function, &scalars, users);
    has_changed || !scalars.is_empty()
}

impl Splitter<'_, '_> {
    #[inline]
    fn origin(&self, address: Value) -> Option<Origin> {
        let (number, offset) = self.origins.get(address)?;
        Some((number as usize, offset.into()))
    }

    #[inline]
    fn escape(&mut self, value: Value) {
        if let Some((number, _)) = self.origin(value) {
            self.variables[number].escapes = true;
        }
    }

    /// Finds all uses of the variables. Says whether it removed a step that goes nowhere.
    fn survey(&mut self) -> bool {
        for (number, variable) in self.variables.iter().enumerate() {
            *self.origins.entry(variable.alloca) = Some((number as u32, 0));
        }
        let (mut phis, mut has_changed) = (Vec::new(), false);
        for position in 0..self.order.len() {
            let mut cursor = self.cursor(self.order[position]);
            while let Some(id) = cursor.next(self) {
                if self[id].opcode == Opcode::Phi {
                    phis.push(id);
                } else if self.operands(id).iter().fold(false, |any, &operand| any | self.origin(operand).is_some()) {
                    has_changed |= self.note_use(id);
                }
            }
        }
        for phi in phis {
            (0..self.operands(phi).len()).for_each(|index| self.escape(self.operands(phi)[index]));
        }
        has_changed
    }

    fn note_use(&mut self, id: InstructionId) -> bool {
        let instruction = self[id];
        match (instruction.opcode, self.operands(id)) {
            (Opcode::Load, &[address]) if instruction.is_plain() => self.note_access(id, address, instruction.ty),
            (Opcode::Store, &[value, address]) if instruction.is_plain() => {
                self.escape(value);
                self.note_access(id, address, self.type_of(value));
            }
            (Opcode::GetElementPtr | Opcode::Bitcast, &[base, ref indices @ ..])
                if instruction.ty == self.type_of(base)
                    && let Some((number, start)) = self.origin(base)
                    && let Some(step) = tenon_values::constant_offset(&self.view(), instruction.element(), indices)
                    && let Some(offset) =
                        start.checked_add_signed(step).filter(|&at| at <= self.variables[number].size) =>
            {
                *self.origins.entry(id) = Some((number as u32, offset as u32));
                if offset == 0 {
                    let alloca = self.variables[number].alloca;
                    self.replace(id, alloca.into());
                    return true;
                }
            }
            (Opcode::Call, &[_, address])
                if self.is_lifetime_marker(id) && self.origin(address).is_some_and(|at| at.1 == 0) =>
            {
                self.users.push(id);
            }
            (Opcode::Call, &[_, to, from, size, _])
                if let (Some(_), Some(size)) = (self.fill(id), self.unsigned(size)) =>
            {
                let origins = [to, from].map(|address| self.origin(address));
                let is_within_one = origins[0].map(|at| at.0) == origins[1].map(|at| at.0);
                for (number, start) in origins.into_iter().flatten() {
                    let variable = &mut self.variables[number];
                    variable.escapes |= is_within_one || size > variable.size - start;
                    variable.is_scalar = false;
                    variable.filled.push((start, start.saturating_add(size)));
                }
                self.users.push(id);
            }
            _ => (0..self.operands(id).len()).for_each(|index| self.escape(self.operands(id)[index])),
        }
        false
    }

    fn note_access(&mut self, id: InstructionId, address: Value, ty: TypeId) {
        let Some((number, start)) = self.origin(address) else { return };
        let (size, is_store) = (self.tables().store_size(ty), self[id].opcode == Opcode::Store);
        let variable = &mut self.variables[number];
        let access = Access { start, end: start + size, ty, is_store };
        variable.escapes |= access.end > variable.size || size == 0;
        // A scalar has only its first access listed.
        variable.is_scalar &= start == 0 && variable.accesses.first().is_none_or(|first| first.ty == ty);
        if !variable.is_scalar || variable.accesses.is_empty() {
            variable.accesses.push(access);
        }
        self.users.push(id);
    }

    /// Tells each variable how those that it is copied from or to are accessed, so that both are cut alike.
    fn share_accesses(&mut self) {
        const SWEEPS: usize = 2;
        /// A variable that has more different accesses than this takes no part.
        const MOST_SHARED: usize = 128;
        let copy = |&id: &InstructionId| {
            self.fill(id).filter(|&kind| kind != Intrinsic::Memset)?;
            let operands = self.operands(id);
            let sides = [self.origin(operands[1])?, self.origin(operands[2])?];
            (!sides.iter().all(|side| self.variables[side.0].escapes)).then_some((sides, self.unsigned(operands[3])?))
        };
        let copies: Vec<_> = self.users.iter().filter_map(copy).collect();
        if copies.is_empty() {
            return;
        }
        let shape = |access: &Access| (access.start, access.end, access.ty);
        let mut shapes = vec![Vec::new(); self.variables.len()];
        for (number, _) in copies.iter().flat_map(|copy| copy.0) {
            let own = &mut shapes[number];
            if !own.is_empty() {
                continue;
            }
            own.extend(self.variables[number].accesses.iter().map(shape));
            own.sort_by_key(|shape| (shape.0, shape.1));
            own.dedup();
        }
        for &(sides, size) in (0..SWEEPS).flat_map(|_| copies.iter().chain(copies.iter().rev())) {
            for [(from, source), (to, target)] in [sides, [sides[1], sides[0]]] {
                if self.variables[to].escapes || shapes[from].len().max(shapes[to].len()) > MOST_SHARED {
                    continue;
                }
                for position in 0..shapes[from].len() {
                    let (start, end, ty) = shapes[from][position];
                    if start < source || end - source > size {
                        continue;
                    }
                    let (start, end) = (start - source + target, end - source + target);
                    if !shapes[to].iter().any(|shape| (shape.0, shape.1) == (start, end)) {
                        shapes[to].push((start, end, ty));
                        self.variables[to].accesses.push(Access { start, end, ty, is_store: false });
                    }
                }
            }
        }
    }
}
