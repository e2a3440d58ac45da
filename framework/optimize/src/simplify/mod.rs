//! One walk down the dominator tree that folds constants, applies identities, shares equal operations, and decides the
//! branches that constants or earlier branches decide. A block that only decided branches lead to is not visited.
//!
//! Each rule looks a fixed distance into operands that were simplified before it. It gives another value, or the
//! instruction's own if it changed that in place.
//!
//! Most passes edit a few instructions of a function that was simplified before them. The walk that follows passes over
//! those that no edit reaches and no branch says anything of. That is always right: such an instruction has no known bits.

mod addresses;
mod arithmetic;
mod bits;
mod calls;
mod choices;
mod comparisons;
mod control;
mod conversions;
mod idioms;
pub(crate) mod relations;
mod unwinding;

use std::hash::BuildHasher;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use tenon_ir::draft::Position;
use tenon_ir::{BlockId, Flags, Instruction, InstructionId, IntPredicate, Intrinsic, Opcode, TypeId, Value};

use self::bits::Bits;
use self::relations::Facts;
use crate::effects::{Effects, is_arithmetic};
use crate::function::{ENTRY, Function, borrows_function, is_constant, node};

/// How often one instruction is changed in place, and how deep the instructions that rules make may nest.
const ROUNDS: usize = 6;
const DEEPEST: u32 = 8;

struct Simplifier<'f, 'm> {
    function: &'f mut Function<'m>,
    /// Whether no later pass can learn more, so that questions get their final answers.
    is_last: bool,
    /// The pure instructions so far, with their hashes.
    shared: HashTable<(u32, InstructionId)>,
    /// By instruction. They follow from no flag and no branch, so they hold wherever the instruction is.
    known: Vec<Bits>,
    facts: Facts,
    /// The blocks that an edge which may be taken leads to.
    is_reached: Vec<bool>,
    /// The instruction ahead of which new ones go.
    at: InstructionId,
    depth: u32,
    has_changed: bool,
}

borrows_function!(Simplifier);

/// What holds for any of the operands of an instruction.
#[derive(Default)]
struct Operands {
    is_edited: bool,
    /// Whether there is a fact about it.
    is_tested: bool,
}

/// Which instructions a walk visits.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    All,
    Edits,
    /// As `Edits`, but all are shared.
    Copies,
}

pub(crate) fn simplify(function: &mut Function<'_>) -> bool {
    run(function, Scope::All, false)
}

/// Simplifies what was edited since the last walk, and what follows from that.
pub(crate) fn simplify_edits(function: &mut Function<'_>) -> bool {
    run(function, Scope::Edits, false)
}

/// The same where code was copied to ahead of its original, which the copy may then stand for.
pub(crate) fn simplify_copies(function: &mut Function<'_>) -> bool {
    run(function, Scope::Copies, false)
}

/// Also answers `llvm.is.constant` and `llvm.objectsize` for good, and drops assumptions.
pub(crate) fn settle(function: &mut Function<'_>) -> bool {
    run(function, Scope::Edits, true)
}

fn run(function: &mut Function<'_>, scope: Scope, is_last: bool) -> bool {
    let mut simplifier = Simplifier {
        is_last,
        shared: HashTable::with_capacity(function.length() / if scope == Scope::Edits { 4 } else { 2 }),
        known: vec![Bits::UNKNOWN; function.id_count()],
        facts: Facts::new(function),
        is_reached: vec![false; function.block_count()],
        at: InstructionId::new(0),
        depth: 0,
        has_changed: false,
        function,
    };
    simplifier.is_reached[ENTRY.index()] = true;
    for position in 0..simplifier.order.len() {
        let block = simplifier.order[position];
        // A cycle with several entries may yet be entered through a later block.
        simplifier.is_reached[block.index()] |= simplifier.flow.is_irreducible()
            && simplifier
                .predecessors(block)
                .any(|from| simplifier.is_later(from, block) && !simplifier.dominates(block, from));
        if simplifier.is_reached[block.index()] {
            simplifier.visit_block(block, scope);
        }
    }
    simplifier.forget_edits();
    simplifier.has_changed
}

impl Simplifier<'_, '_> {
    /// Whether a block is visited no sooner than another.
    fn is_later(&self, block: BlockId, than: BlockId) -> bool {
        self.flow.tree_position(node(block)) >= self.flow.tree_position(node(than))
    }

    fn visit_block(&mut self, block: BlockId, scope: Scope) {
        self.enter(block);
        let mut cursor = self.cursor(block);
        while let Some(id) = cursor.next(self) {
            let Operands { is_edited, is_tested } = self.examine(id);
            if scope == Scope::All {
                self.visit(id, is_tested);
            } else if is_edited | is_tested | self.is_edited(id) | self.is_always_visited(id) {
                if is_edited && is_arithmetic(self[id].opcode) {
                    self.note_edit(id);
                }
                self.visit(id, is_tested);
            } else if scope == Scope::Copies
                && let Some(earlier) = self.share(id)
            {
                self.replace(id, earlier);
                self.has_changed = true;
            }
        }
        for target in self.function.successors(block) {
            self.is_reached[target.index()] = true;
        }
    }

    /// Resolves the operands of an instruction.
    #[inline]
    fn examine(&mut self, id: InstructionId) -> Operands {
        let (Self { function, facts, .. }, mut all) = (self, Operands::default());
        function.resolve_operands_and(id, |operand, is_edited| {
            all.is_edited |= is_edited;
            all.is_tested |= facts.has_any_about(operand);
        });
        all
    }

    /// Whether it takes no edit to give an instruction a new answer: edges may have gone, or this walk may be the last.
    #[inline]
    fn is_always_visited(&self, id: InstructionId) -> bool {
        let (opcode, count) = (self[id].opcode, self.operands(id).len());
        (opcode == Opcode::Phi) | opcode.is_terminator() & (count > 1) | self.is_unsettled(id)
    }

    /// Simplifies an instruction that was examined, and gives what stands for it.
    fn visit(&mut self, id: InstructionId, is_tested: bool) -> Value {
        let outer = std::mem::replace(&mut self.at, id);
        if is_tested && self[id].opcode != Opcode::Phi {
            self.substitute_known(id);
        }
        let mut result = id.into();
        for _ in 0..if self.depth < DEEPEST { ROUNDS } else { 0 } {
            let Some(value) = self.rewrite(id) else { break };
            (result, self.has_changed) = (value, true);
            self.note_edit(id);
            if result != id.into() || self.is_removed(id) {
                break;
            }
        }
        if result == id.into() && !self.is_removed(id) {
            result = self.note_bits(id).or_else(|| self.share(id)).unwrap_or(result);
        }
        if result != id.into() {
            self.replace(id, result);
            self.has_changed = true;
        }
        self.at = outer;
        result
    }

    fn rewrite(&mut self, id: InstructionId) -> Option<Value> {
        let opcode = self[id].opcode;
        if (Opcode::Add..=Opcode::FCmp).contains(&opcode)
            && self.operands(id).iter().all(|operand| operand.as_constant().is_some())
        {
            let operands = SmallVec::<[_; 2]>::from_slice(self.operands(id));
            if let Some(folded) = self.fold(id, &operands) {
                return Some(folded);
            }
        }
        match opcode {
            Opcode::Br => self.simplify_branch(id),
            Opcode::Switch => self.simplify_switch(id),
            Opcode::Phi => self.simplify_phi(id),
            Opcode::Select => self.simplify_select(id),
            Opcode::ICmp => self.simplify_comparison(id),
            Opcode::GetElementPtr => self.simplify_address(id),
            Opcode::Load => self.simplify_load(id),
            Opcode::Store if self[id].is_plain() && self.is_undefined(self.operands(id)[0]) => self.delete(id),
            Opcode::Call | Opcode::Invoke => self.simplify_call(id),
            Opcode::ExtractValue => self.simplify_member(id),
            Opcode::ExtractElement => self.simplify_lane(id),
            _ if (Opcode::Add..=Opcode::Xor).contains(&opcode) => self.simplify_integer(id),
            _ if (Opcode::FAdd..=Opcode::FRem).contains(&opcode) => self.simplify_float(id),
            _ if opcode.is_cast() => self.simplify_conversion(id),
            _ => None,
        }
    }

    /// An equal instruction that dominates this one.
    fn share(&mut self, id: InstructionId) -> Option<Value> {
        let (instruction, function) = (self[id], &*self.function);
        let is_shared = match instruction.opcode {
            Opcode::Phi => true,
            Opcode::Call => {
                function.effects(id) == Effects::RETURNS
                    && instruction.ty != TypeId::VOID
                    && instruction.tail() != tenon_ir::TailKind::MustTail
                    && !function.is_convergent(id)
            }
            opcode => is_arithmetic(opcode),
        };
        if !is_shared {
            return None;
        }
        // The sum does not depend on the order of the operands.
        let operands =
            function.operands(id).iter().fold(0, |sum: u64, operand| sum.wrapping_add(FxBuildHasher.hash_one(operand)));
        let hash = FxBuildHasher.hash_one((instruction.opcode, instruction.ty, operands)) as u32;
        let spread = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let is_equal = |entry: &(u32, _)| entry.0 == hash && are_equal(function, entry.1, id);
        let entry = match self.shared.entry(spread(hash), is_equal, |entry| spread(entry.0)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert((hash, id));
                return None;
            }
        };
        // The walk never comes back to where an instruction that does not dominate this one is available.
        if function.is_removed(entry.1) || !function.dominates(function.block_of(entry.1), function.block_of(id)) {
            entry.1 = id;
            return None;
        }
        let earlier = entry.1;
        self[earlier].flags &= instruction.flags;
        Some(earlier.into())
    }

    /// Removes an instruction that has no result.
    fn delete(&mut self, id: InstructionId) -> Option<Value> {
        self.remove(id);
        Some(id.into())
    }

    /// Gives an instruction other operands, for which its flags no longer speak.
    fn with_operands(&mut self, id: InstructionId, operands: &[Value]) -> Option<Value> {
        self[id].flags = Flags::empty();
        self.set_operands(id, operands);
        Some(id.into())
    }

    /// The value of a new instruction, simplified.
    fn make(&mut self, instruction: Instruction, operands: &[Value]) -> Value {
        let id = self.function.insert_for(self.at, Position::Before(self.at), instruction, operands);
        self.visit_new(id)
    }

    fn visit_new(&mut self, id: InstructionId) -> Value {
        self.depth += 1;
        let is_tested = self.examine(id).is_tested;
        let value = self.visit(id, is_tested);
        self.depth -= 1;
        value
    }

    fn binary(&mut self, opcode: Opcode, left: Value, right: Value) -> Value {
        self.make(Instruction::of(opcode, self.type_of(left)), &[left, right])
    }

    fn binary_constant(&mut self, opcode: Opcode, left: Value, right: u64, flags: Flags) -> Value {
        let ty = self.type_of(left);
        let right = self.integer(ty, right);
        self.make(Instruction::of(opcode, ty).with_flags(flags), &[left, right])
    }

    fn cast(&mut self, opcode: Opcode, ty: TypeId, value: Value) -> Value {
        self.make(Instruction::of(opcode, ty), &[value])
    }

    /// An integer, truncated or extended by `extension` as its type needs.
    fn resize(&mut self, extension: Opcode, ty: TypeId, value: Value) -> Value {
        match self.tables().size_in_bits(self.type_of(value)).cmp(&self.tables().size_in_bits(ty)) {
            std::cmp::Ordering::Less => self.cast(extension, ty, value),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.cast(Opcode::Trunc, ty, value),
        }
    }

    fn compare(&mut self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        self.make(Instruction::comparison(predicate), &[left, right])
    }

    fn compare_constant(&mut self, predicate: IntPredicate, left: Value, right: u64) -> Value {
        let ty = self.type_of(left);
        let right = self.integer(ty, right);
        self.compare(predicate, left, right)
    }

    fn not(&mut self, value: Value) -> Value {
        self.binary_constant(Opcode::Xor, value, u64::MAX, Flags::empty())
    }

    fn negate(&mut self, value: Value) -> Value {
        let ty = self.type_of(value);
        let zero = self.integer(ty, 0);
        self.binary(Opcode::Sub, zero, value)
    }

    fn truth(&self, holds: bool) -> Value {
        self.program.truths[usize::from(holds)]
    }

    /// A call of an intrinsic whose result has the type of its first argument.
    fn apply(&mut self, intrinsic: Intrinsic, arguments: &[Value]) -> Value {
        let (place, ty) = ((self.at, Position::Before(self.at)), self.type_of(arguments[0]));
        let id = self.add_intrinsic(place, (intrinsic, ty), arguments, &[]);
        self.visit_new(id)
    }

    fn has_one_use(&self, value: Value) -> bool {
        self.use_count(value) == 1
    }

    /// The flags of the instruction that gives a value.
    fn flags_of(&self, value: Value) -> Flags {
        value.as_instruction().map_or(Flags::empty(), |id| self[id].flags)
    }

    /// Puts a constant operand of a commutative instruction second.
    fn put_constant_last(&mut self, id: InstructionId) -> Option<Value> {
        let &[left, right] = self.operands(id) else { return None };
        (is_constant(left) && !is_constant(right)).then(|| {
            self.operands_mut(id).swap(0, 1);
            id.into()
        })
    }
}

fn is_commutative(opcode: Opcode) -> bool {
    matches!(opcode, Opcode::Add | Opcode::Mul | Opcode::And | Opcode::Or | Opcode::Xor | Opcode::FAdd | Opcode::FMul)
}

/// Whether two instructions compute the same, but for their flags.
fn are_equal(function: &Function<'_>, first: InstructionId, second: InstructionId) -> bool {
    let (one, other, operands) = (&function[first], &function[second], function.operands(second));
    let is_swapped = || is_commutative(one.opcode) && function.operands(first) == [operands[1], operands[0]];
    (one.opcode, one.ty) == (other.opcode, other.ty)
        && (function.operands(first) == operands || is_swapped())
        && match one.opcode {
            Opcode::ICmp | Opcode::FCmp => one.variant() == other.variant(),
            Opcode::GetElementPtr => one.element() == other.element(),
            Opcode::ExtractValue | Opcode::InsertValue => function.indices(first) == function.indices(second),
            Opcode::Phi => function.block_of(first) == function.block_of(second),
            _ => true,
        }
}

/// The low `width` bits.
#[inline]
pub(crate) fn mask(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

/// The signed number that the low `width` bits make.
#[inline]
pub(crate) fn sign_extend(bits: u64, width: u32) -> i64 {
    (bits << (64 - width)) as i64 >> (64 - width)
}
