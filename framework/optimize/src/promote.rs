//! Turns variables into SSA values. It is the only place that makes phis for them: a pass that breaks SSA form puts the
//! values concerned into variables, and calls this.
//!
//! Phis go in the iterated dominance frontier of the stores (Cytron and others, 1991), and one walk down the dominator
//! tree then gives each load its value. Liveness would take a walk for each variable. Instead, a variable whose first
//! access is a store that dominates all others gets no phi beyond what that store dominates, and tidying removes the rest.

use tenon_ir::draft::Position;
use tenon_ir::{BlockId, Flags, InstructionId, Intrinsic, Opcode, TypeId, Value};

use crate::function::{ENTRY, Function, block, node};

const NONE: u32 = u32::MAX;
/// Marks a load that only a debug record uses. No other load has this flag.
pub(crate) const FOR_RECORD: Flags = Flags::WEAK;

#[derive(Clone, Copy)]
struct Variable {
    /// `VOID` if it is never loaded or stored.
    ty: TypeId,
    /// Outside the blocks that this one dominates, its value is never used.
    scope: Option<BlockId>,
    /// The last block that was seen to store it.
    stored_in: Option<BlockId>,
    /// Whether a block may load what another stored.
    crosses_blocks: bool,
    value: Option<Value>,
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Load,
    /// A load for the sake of a debug record. It causes no phi, and finds the value only if others have.
    Peek,
    Store,
    /// From here on its value is undefined.
    Start,
    End,
}

struct Promoter<'f, 'm> {
    function: &'f mut Function<'m>,
    variables: Vec<Variable>,
    /// For each `alloca`, the number of its variable.
    numbers: Vec<u32>,
    /// Every access, in the order of the blocks.
    accesses: Vec<(InstructionId, u32, Access)>,
    /// The new phis with their variables, sorted by block.
    phis: Vec<(BlockId, InstructionId, u32)>,
}

crate::function::borrows_function!(Promoter);

/// Removes these `alloca`s. Each is used only by lifetime markers, and as the address of plain loads and stores that all
/// have one type. Each block with such a use has one of `users` in it. The function's analyses are up to date.
pub(crate) fn promote(
    function: &mut Function<'_>,
    allocas: &[InstructionId],
    users: impl Iterator<Item = InstructionId>,
) {
    if allocas.is_empty() {
        return;
    }
    let mut has_accesses = vec![false; function.block_count()];
    users.filter(|&id| !function.is_removed(id)).for_each(|id| has_accesses[function.block_of(id).index()] = true);
    let mut numbers = vec![NONE; function.id_count()];
    allocas.iter().enumerate().for_each(|(number, id)| numbers[id.index()] = number as u32);
    let unseen = Variable { ty: TypeId::VOID, scope: None, stored_in: None, crosses_blocks: false, value: None };
    let (variables, accesses, phis) = (vec![unseen; allocas.len()], Vec::new(), Vec::new());
    let mut promoter = Promoter { function, variables, numbers, accesses, phis };
    let stores = promoter.find_accesses(&has_accesses);
    promoter.place_phis(stores);
    promoter.rename();
    allocas.iter().for_each(|&id| promoter.remove(id));
}

impl Promoter<'_, '_> {
    /// Gives each variable and block such that the block stores the variable.
    fn find_accesses(&mut self, has_accesses: &[bool]) -> Vec<(u32, BlockId)> {
        let mut stores = Vec::new();
        for position in 0..self.order.len() {
            let block = self.order[position];
            if !has_accesses[block.index()] {
                continue;
            }
            let mut cursor = self.cursor(block);
            while let Some(id) = cursor.next(self) {
                let (access, operand) = match self[id].opcode {
                    Opcode::Load if self[id].flags.contains(FOR_RECORD) => (Access::Peek, 0),
                    Opcode::Load => (Access::Load, 0),
                    Opcode::Store => (Access::Store, 1),
                    Opcode::Call if self.intrinsic(id) == Some(Intrinsic::LifetimeStart) => (Access::Start, 1),
                    Opcode::Call if self.intrinsic(id) == Some(Intrinsic::LifetimeEnd) => (Access::End, 1),
                    _ => continue,
                };
                let address = self.operands(id)[operand];
                let Some(address) = self.resolve(address).as_instruction() else { continue };
                let number = self.numbers[address.index()];
                let Some(variable) = self.variables.get_mut(number as usize) else { continue };
                self.accesses.push((id, number, access));
                match access {
                    Access::End | Access::Peek => continue,
                    Access::Load => variable.ty = self.function[id].ty,
                    Access::Store => variable.ty = self.function.type_of(self.function.operands(id)[0]),
                    Access::Start => {}
                }
                variable.scope = Some(match variable.scope {
                    None if access != Access::Load => block,
                    Some(scope) if self.function.dominates(scope, block) => scope,
                    _ => ENTRY,
                });
                if variable.stored_in != Some(block) {
                    variable.crosses_blocks |= access == Access::Load;
                    if access != Access::Load {
                        variable.stored_in = Some(block);
                        stores.push((number, block));
                    }
                }
            }
        }
        stores
    }

    /// The dominance frontiers (Cooper, Harvey and Kennedy, 2001), as linked lists: where that of each block begins, and
    /// each member with where the next is.
    fn frontiers(&self) -> (Vec<u32>, Vec<(BlockId, u32)>) {
        let (mut heads, mut members) = (vec![NONE; self.block_count()], Vec::with_capacity(self.order.len()));
        let mut latest = vec![ENTRY; self.block_count()];
        for &join in self.order.iter().filter(|&&join| self.predecessors(join).len() > 1) {
            let end = self.flow.dominator(node(join)).map(block);
            for from in self.predecessors(join) {
                let mut runner = Some(from);
                while let Some(at) = runner.filter(|&at| runner != end && latest[at.index()] != join) {
                    latest[at.index()] = join;
                    members.push((join, heads[at.index()]));
                    heads[at.index()] = members.len() as u32 - 1;
                    runner = self.flow.dominator(node(at)).map(block);
                }
            }
        }
        (heads, members)
    }

    fn place_phis(&mut self, mut stores: Vec<(u32, BlockId)>) {
        stores.retain(|&(number, block)| {
            let variable = &self.variables[number as usize];
            variable.crosses_blocks && variable.scope != Some(block)
        });
        if stores.is_empty() {
            return;
        }
        stores.sort_unstable();
        let ((heads, members), mut has_phi, mut pending) =
            (self.frontiers(), vec![NONE; self.block_count()], Vec::new());
        for own in stores.chunk_by(|first, second| first.0 == second.0) {
            let number = own[0].0;
            let Variable { ty, scope, .. } = self.variables[number as usize];
            let scope = scope.unwrap_or(ENTRY);
            pending.extend(own.iter().map(|store| store.1));
            while let Some(from) = pending.pop() {
                let member = |position: u32| members.get(position as usize);
                for &(join, _) in std::iter::successors(member(heads[from.index()]), |earlier| member(earlier.1)) {
                    if has_phi[join.index()] != number && join != scope && self.dominates(scope, join) {
                        has_phi[join.index()] = number;
                        let phi = self.add_phi(join, ty, &[]);
                        self.phis.push((join, phi, number));
                        pending.push(join);
                    }
                }
            }
        }
        self.phis.sort_unstable();
    }

    fn value_of(&mut self, number: u32) -> Value {
        let Variable { value, ty, .. } = self.variables[number as usize];
        value.unwrap_or_else(|| self.undefined(ty))
    }

    fn rename(&mut self) {
        let firsts = firsts(self.block_count(), self.phis.iter().map(|phi| phi.0));
        let phis_of = |block: BlockId| firsts[block.index()]..firsts[block.index() + 1];
        let Self { function, numbers, variables, .. } = self;
        let declared = function.take_declarations(|alloca| {
            let number = numbers[alloca.index()];
            Some((number, variables.get(number as usize)?.ty))
        });
        // The values that assignments have replaced, and for each dominating block how many there were ahead of it.
        let (mut replaced, mut scopes) = (Vec::<(u32, Option<Value>)>::new(), Vec::<(BlockId, usize)>::new());
        let (mut accesses, mut fed_by) =
            (std::mem::take(&mut self.accesses).into_iter().peekable(), vec![None; self.block_count()]);
        for position in 0..self.order.len() {
            let own = self.order[position];
            let has_phis = |&target: &_| !phis_of(block(target)).is_empty();
            if accesses.peek().is_none_or(|access| self.block_of(access.0) != own)
                && phis_of(own).is_empty()
                && !self.flow.successors(node(own)).iter().any(has_phis)
            {
                continue;
            }
            while let Some((_, count)) = scopes.pop_if(|scope| !self.dominates(scope.0, own)) {
                replaced.drain(count..).rev().for_each(|(number, value)| self.variables[number as usize].value = value);
            }
            scopes.push((own, replaced.len()));
            let mut assign = |variables: &mut [Variable], number: u32, value| {
                replaced.push((number, std::mem::replace(&mut variables[number as usize].value, value)));
            };
            let mut after_phis = None;
            for &(_, phi, number) in &self.phis[phis_of(own)] {
                assign(&mut self.variables, number, Some(phi.into()));
                if declared.describes(number) {
                    let position = *after_phis.get_or_insert_with(|| self.function.after_phis(own));
                    declared.assign(self.function, number, position, phi.into());
                }
            }
            while let Some((id, number, access)) = accesses.next_if(|access| self.block_of(access.0) == own) {
                match access {
                    Access::Load => {
                        let value = self.value_of(number);
                        self.forward(id, value);
                    }
                    Access::Store | Access::Start => {
                        let value = (access == Access::Store).then(|| self.operands(id)[0]);
                        assign(&mut self.variables, number, value);
                        if let Some(value) = value.filter(|_| declared.describes(number)) {
                            declared.assign(self.function, number, Position::Before(id), value);
                        }
                    }
                    Access::Peek => {
                        let Variable { crosses_blocks, scope, .. } = self.variables[number as usize];
                        if crosses_blocks && scope.is_some_and(|scope| self.dominates(scope, own)) {
                            let value = self.value_of(number);
                            self.forward(id, value);
                        }
                    }
                    Access::End => {}
                }
                self.remove(id);
            }
            for index in 0..self.flow.successors(node(own)).len() {
                let target = block(self.flow.successors(node(own))[index]);
                if fed_by[target.index()].replace(own) != Some(own) {
                    for position in phis_of(target) {
                        let (_, phi, number) = self.phis[position];
                        let value = self.value_of(number);
                        self.add_input(phi, value, own);
                    }
                }
            }
        }
    }
}

/// Where the entries of each block begin in a list that is sorted by block, and last where the list ends.
fn firsts(count: usize, blocks: impl Iterator<Item = BlockId>) -> Vec<usize> {
    let mut firsts = vec![0; count + 1];
    blocks.for_each(|block| firsts[block.index() + 1] += 1);
    (0..count).for_each(|block| firsts[block + 1] += firsts[block]);
    firsts
}
