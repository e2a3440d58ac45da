//! What the branches and assumptions that dominate a place say of its values, and the comparisons that this decides.

use tenon_ir::draft::ByValue;
use tenon_ir::{Attribute, BlockId, InstructionId, IntPredicate, Intrinsic, Linkage, Opcode, TypeId, Value, ValueKind};

use super::{Simplifier, mask, sign_extend};
use crate::function::{Function, is_constant};

/// How many of the facts about a value are consulted, and how deep a condition or an address is looked into.
const CONSULTED: usize = 8;
const DEEPEST: u32 = 4;

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;

/// The orders of its operands in which a predicate holds.
fn orders(predicate: IntPredicate) -> u8 {
    use IntPredicate as Is;
    match predicate {
        Is::Eq => EQUAL,
        Is::Ne => LESS | GREATER,
        Is::Ugt | Is::Sgt => GREATER,
        Is::Uge | Is::Sge => GREATER | EQUAL,
        Is::Ult | Is::Slt => LESS,
        Is::Ule | Is::Sle => LESS | EQUAL,
    }
}

pub(crate) fn is_signed(predicate: IntPredicate) -> bool {
    predicate >= IntPredicate::Sgt
}

pub(crate) fn is_equality(predicate: IntPredicate) -> bool {
    predicate <= IntPredicate::Ne
}

pub(crate) fn inverted(predicate: IntPredicate) -> IntPredicate {
    use IntPredicate as Is;
    [Is::Ne, Is::Eq, Is::Ule, Is::Ult, Is::Uge, Is::Ugt, Is::Sle, Is::Slt, Is::Sge, Is::Sgt][predicate as usize]
}

pub(crate) fn swapped(predicate: IntPredicate) -> IntPredicate {
    use IntPredicate as Is;
    [Is::Eq, Is::Ne, Is::Ult, Is::Ule, Is::Ugt, Is::Uge, Is::Slt, Is::Sle, Is::Sgt, Is::Sge][predicate as usize]
}

pub(crate) fn unsigned(predicate: IntPredicate) -> IntPredicate {
    IntPredicate::ALL[predicate as usize - if is_signed(predicate) { 4 } else { 0 }]
}

/// How a minimum or a maximum compares with its operands.
pub(crate) fn order_of_extremum(intrinsic: Intrinsic) -> Option<IntPredicate> {
    Some(match intrinsic {
        Intrinsic::UMin => IntPredicate::Ule,
        Intrinsic::UMax => IntPredicate::Uge,
        Intrinsic::SMin => IntPredicate::Sle,
        Intrinsic::SMax => IntPredicate::Sge,
        _ => return None,
    })
}

/// Whether a comparison with a constant holds for some integers, and not for others.
pub(crate) fn is_open(predicate: IntPredicate, constant: u64, width: u32) -> bool {
    let mut relation = Relation::ANY;
    relation.learn_bounds(Bounds::any(width), Bounds::exactly(constant, width));
    relation.decide(predicate).is_none()
}

/// The orders that two values may stand in, as unsigned and as signed numbers.
#[derive(Clone, Copy)]
pub(crate) struct Relation([u8; 2]);

impl Relation {
    pub const ANY: Self = Self([LESS | EQUAL | GREATER; 2]);

    pub fn learn(&mut self, predicate: IntPredicate) {
        self.restrict(is_signed(predicate), orders(predicate));
    }

    fn restrict(&mut self, is_signed: bool, orders: u8) {
        let own = usize::from(is_signed);
        self.0[own] &= orders;
        self.0[1 - own] &= match self.0[own] {
            EQUAL => EQUAL,
            orders => LESS | GREATER | orders & EQUAL,
        };
    }

    /// What the bounds of the two values allow.
    pub fn learn_bounds(&mut self, left: Bounds, right: Bounds) {
        fn possible<T: Ord>(left: [T; 2], right: [T; 2]) -> u8 {
            let overlap = left[0] <= right[1] && right[0] <= left[1];
            u8::from(left[0] < right[1]) * LESS + u8::from(overlap) * EQUAL + u8::from(left[1] > right[0]) * GREATER
        }
        self.restrict(false, possible(left.unsigned, right.unsigned));
        self.restrict(true, possible(left.signed, right.signed));
    }

    pub fn decide(self, predicate: IntPredicate) -> Option<bool> {
        let (possible, wanted) = (self.0[usize::from(is_signed(predicate))], orders(predicate));
        if possible & wanted == 0 { Some(false) } else { (possible & !wanted == 0).then_some(true) }
    }
}

/// The least and the greatest that an integer may be. Where no execution gets, they may be in any order.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub unsigned: [u64; 2],
    pub signed: [i64; 2],
    width: u32,
}

impl Bounds {
    pub fn any(width: u32) -> Self {
        let most = (mask(width) >> 1) as i64;
        Self { unsigned: [0, mask(width)], signed: [!most, most], width }
    }

    pub fn exactly(bits: u64, width: u32) -> Self {
        Self { unsigned: [bits; 2], signed: [sign_extend(bits, width); 2], width }
    }

    fn restrict_unsigned(&mut self, least: u64, most: u64) {
        self.unsigned = [self.unsigned[0].max(least), self.unsigned[1].min(most)];
        let [least, most] = self.unsigned.map(|bound| sign_extend(bound, self.width));
        if (least < 0) == (most < 0) {
            self.signed = [self.signed[0].max(least), self.signed[1].min(most)];
        }
    }

    fn restrict_signed(&mut self, least: i64, most: i64) {
        self.signed = [self.signed[0].max(least), self.signed[1].min(most)];
        if (self.signed[0] < 0) == (self.signed[1] < 0) {
            let [least, most] = self.signed.map(|bound| bound as u64 & mask(self.width));
            self.unsigned = [self.unsigned[0].max(least), self.unsigned[1].min(most)];
        }
    }

    /// Takes in that the value stands in a relation to one that has the bounds `other`.
    pub fn learn(&mut self, predicate: IntPredicate, other: Self) {
        let orders = orders(predicate);
        let gap = u8::from(orders & EQUAL == 0);
        if predicate == IntPredicate::Ne {
            if other.unsigned[0] == other.unsigned[1] {
                let ([least, most], excluded) = (self.unsigned, other.unsigned[0]);
                self.restrict_unsigned(
                    least.saturating_add((least == excluded).into()),
                    most.saturating_sub((most == excluded).into()),
                );
            }
        } else if is_signed(predicate) {
            let least = if orders & LESS == 0 { other.signed[0].saturating_add(gap.into()) } else { i64::MIN };
            let most = if orders & GREATER == 0 { other.signed[1].saturating_sub(gap.into()) } else { i64::MAX };
            self.restrict_signed(least, most);
        } else {
            let least = if orders & LESS == 0 { other.unsigned[0].saturating_add(gap.into()) } else { 0 };
            let most = if orders & GREATER == 0 { other.unsigned[1].saturating_sub(gap.into()) } else { u64::MAX };
            self.restrict_unsigned(least, most);
        }
    }
}

/// A value stands in a relation to `other`.
#[derive(Clone, Copy)]
struct Fact {
    value: Value,
    predicate: IntPredicate,
    other: Value,
    /// One more than the position of the fact before it about the same value.
    earlier: u32,
}

/// The facts that hold at the place that the walk has got to.
pub(super) struct Facts {
    stack: Vec<Fact>,
    /// For each value, one more than the position of the latest fact about it.
    latest: ByValue<u32>,
    /// The blocks that dominate the current one, and how many facts held ahead of each.
    scopes: Vec<(BlockId, usize)>,
    /// How many instructions have entries of their own there.
    covered: usize,
}

impl Facts {
    pub fn new(function: &Function<'_>) -> Self {
        let (stack, scopes) = (Vec::with_capacity(32), Vec::with_capacity(16));
        Self { stack, latest: ByValue::new(function, 0), scopes, covered: function.id_count() }
    }

    fn push(&mut self, value: Value, predicate: IntPredicate, other: Value) {
        if let Some(id) = value.as_instruction().filter(|id| id.index() >= self.covered) {
            self.latest.grow(id.index() + 1 - self.covered);
            self.covered = id.index() + 1;
        }
        let Some(latest) = self.latest.own_entry(value) else { return };
        self.stack.push(Fact { value, predicate, other, earlier: *latest });
        *latest = self.stack.len() as u32;
    }

    #[inline]
    pub fn has_any_about(&self, value: Value) -> bool {
        self.latest.get(value) != 0
    }

    #[inline]
    fn about(&self, value: Value) -> impl Iterator<Item = &Fact> {
        let at = |position: u32| self.stack.get((position as usize).wrapping_sub(1));
        std::iter::successors(at(self.latest.get(value)), move |fact| at(fact.earlier)).take(CONSULTED)
    }
}

impl Simplifier<'_, '_> {
    /// Forgets what does not hold in a block, and learns what the edge into it says.
    pub(super) fn enter(&mut self, block: BlockId) {
        let Self { facts, function, .. } = self;
        while let Some((_, count)) = facts.scopes.pop_if(|scope| !function.dominates(scope.0, block)) {
            facts.stack.drain(count..).rev().for_each(|fact| *facts.latest.entry(fact.value) = fact.earlier);
        }
        facts.scopes.push((block, facts.stack.len()));
        let Some(from) = self.only_predecessor(block) else { return };
        if let Some((condition, targets)) = self.branch(from).filter(|branch| branch.1[0] != branch.1[1]) {
            self.assume(condition, targets[0] == block, 0);
        } else if let Some((value, case)) = self.only_case(from, block) {
            self.facts.push(value, IntPredicate::Eq, case);
        }
    }

    /// Learns that a condition is true, or false.
    pub(super) fn assume(&mut self, condition: Value, holds: bool, depth: u32) {
        let truth = self.truth(holds);
        self.facts.push(condition, IntPredicate::Eq, truth);
        let Some(id) = condition.as_instruction().filter(|_| depth < DEEPEST) else { return };
        match (self[id].opcode, self.operands(id)) {
            (Opcode::ICmp, &[left, right]) if !self.is_undefined(right) && !self.is_undefined(left) => {
                let predicate = if holds { self[id].predicate() } else { inverted(self[id].predicate()) };
                self.facts.push(left, predicate, right);
                self.facts.push(right, swapped(predicate), left);
            }
            (opcode @ (Opcode::And | Opcode::Or), &[left, right]) if holds == (opcode == Opcode::And) => {
                self.assume(left, holds, depth + 1);
                self.assume(right, holds, depth + 1);
            }
            (Opcode::Select, &[first, if_true, if_false]) => {
                let excludes = |arm| self.unsigned(arm) == Some((!holds).into());
                if let Some(side) = [if_false, if_true].into_iter().position(excludes) {
                    self.assume(first, side == 0, depth + 1);
                    self.assume([if_true, if_false][side], holds, depth + 1);
                }
            }
            (Opcode::Xor, &[inner, one]) if self.unsigned(one) == Some(1) => self.assume(inner, !holds, depth + 1),
            (Opcode::Trunc, &[wide]) if self[id].flags.contains(tenon_ir::Flags::NO_UNSIGNED_WRAP) => {
                let ty = self.type_of(wide);
                let number = self.integer(ty, holds.into());
                self.facts.push(wide, IntPredicate::Eq, number);
            }
            _ => {}
        }
    }

    /// Puts numbers in place of the operands that are known to equal them.
    #[inline]
    pub(super) fn substitute_known(&mut self, id: InstructionId) {
        for index in 0..self.operands(id).len() {
            let latest = self.facts.about(self.operands(id)[index]).next().copied();
            if let Some(fact) =
                latest.filter(|fact| fact.predicate == IntPredicate::Eq && self.bits_of(fact.other).is_some())
            {
                (self.function.operands_mut(id)[index], self.has_changed) = (fact.other, true);
                self.note_edit(id);
            }
        }
    }

    /// The bounds that hold wherever the value is.
    fn own_bounds(&self, value: Value, width: u32) -> Bounds {
        if let Some(bits) = self.unsigned(value) {
            return Bounds::exactly(bits, width);
        }
        let (mut bounds, bits) = (Bounds::any(width), self.bits(value));
        bounds.restrict_unsigned(bits.ones, !bits.zeros);
        if let Some(range) = self.stated_range(value) {
            let last = range.high.wrapping_sub(1) & mask(width);
            if range.low <= last {
                bounds.restrict_unsigned(range.low, last);
            } else if sign_extend(range.low, width) <= sign_extend(last, width) {
                bounds.restrict_signed(sign_extend(range.low, width), sign_extend(last, width));
            }
        }
        bounds
    }

    /// The bounds of an integer at the current place.
    pub(super) fn bounds(&self, value: Value, width: u32) -> Bounds {
        self.bounds_within(value, width, 2)
    }

    fn bounds_within(&self, value: Value, width: u32, depth: u32) -> Bounds {
        let mut bounds = self.own_bounds(value, width);
        if let Some(id) = value.as_instruction().filter(|_| depth != 0) {
            let of = |operand| Some(self.bounds_within(operand, self.width(self.type_of(operand))?, depth - 1));
            match (self[id].opcode, self.operands(id)) {
                (Opcode::ZExt, &[narrow]) if let Some(Bounds { unsigned: [least, most], .. }) = of(narrow) => {
                    bounds.restrict_unsigned(least, most);
                }
                (Opcode::SExt, &[narrow]) if let Some(Bounds { signed: [least, most], .. }) = of(narrow) => {
                    bounds.restrict_signed(least, most);
                }
                (Opcode::Add, &[left, right]) if let (Some(step), Some(inner)) = (self.signed(right), of(left)) => {
                    let fits = |sum: &u64| *sum <= mask(width);
                    if let [Some(least), Some(most)] =
                        inner.unsigned.map(|bound| bound.checked_add_signed(step).filter(fits))
                    {
                        bounds.restrict_unsigned(least, most);
                    }
                }
                (Opcode::URem, &[_, divisor]) if let Some(divisor @ 1..) = self.unsigned(divisor) => {
                    bounds.restrict_unsigned(0, divisor - 1);
                }
                (Opcode::Call, &[_, _, limit]) if let Some(limit) = self.unsigned(limit) => {
                    let predicate = self.intrinsic(id).and_then(order_of_extremum);
                    predicate.into_iter().for_each(|predicate| bounds.learn(predicate, Bounds::exactly(limit, width)));
                }
                _ => {}
            }
        }
        for fact in self.facts.about(value) {
            bounds.learn(fact.predicate, self.own_bounds(fact.other, width));
        }
        bounds
    }

    pub(super) fn is_non_negative(&self, value: Value, width: u32) -> bool {
        self.bounds(value, width).signed[0] >= 0
    }

    /// The answer of a comparison of scalars at the current place, if that is certain.
    pub(super) fn decide(&self, predicate: IntPredicate, left: Value, right: Value) -> Option<bool> {
        let mut relation = Relation::ANY;
        if left == right {
            relation.learn(IntPredicate::Eq);
        }
        self.facts.about(left).filter(|fact| fact.other == right).for_each(|fact| relation.learn(fact.predicate));
        if let Some(width) = self.width(self.type_of(left)) {
            self.order_by_extremum(left, right).into_iter().for_each(|order| relation.learn(order));
            self.order_by_extremum(right, left).into_iter().for_each(|order| relation.learn(swapped(order)));
            relation.learn_bounds(self.bounds(left, width), self.bounds(right, width));
            let (first, second) = (self.bits(left), self.bits(right));
            if first.zeros & second.ones | first.ones & second.zeros != 0 {
                relation.learn(IntPredicate::Ne);
            }
        } else if self.bits_of(right) == Some(0) && self.is_never_null(left, &|value| self.is_tested_non_null(value)) {
            relation.learn(IntPredicate::Ugt);
        }
        relation.decide(predicate)
    }

    /// How a minimum or a maximum compares with `other`, if that is one of its operands.
    fn order_by_extremum(&self, value: Value, other: Value) -> Option<IntPredicate> {
        let id = value.as_instruction()?;
        order_of_extremum(self.intrinsic(id)?).filter(|_| self.operands(id).contains(&other))
    }

    fn is_tested_non_null(&self, value: Value) -> bool {
        self.facts.about(value).any(|fact| fact.predicate == IntPredicate::Ne && self.bits_of(fact.other) == Some(0))
    }
}

impl Function<'_> {
    /// The value that a small switch tests and the case that it then is, if `target` has just one edge, from `from`.
    pub fn only_case(&self, from: BlockId, target: BlockId) -> Option<(Value, Value)> {
        const SEARCHED: usize = 512;
        let id = Some(self.terminator(from)).filter(|&id| self[id].opcode == Opcode::Switch)?;
        let [value, _, cases @ ..] = self.operands(id) else { return None };
        let mut matching = cases.as_chunks::<2>().0.iter().filter(|case| case[1] == target.into());
        let is_only = cases.len() <= SEARCHED && self.operands(id)[1] != target.into();
        is_only.then(|| matching.next().filter(|_| matching.next().is_none()).map(|case| (*value, case[0])))?
    }

    /// Whether a pointer is not null. `is_tested` says so of those that a branch has tested.
    pub fn is_never_null(&self, value: Value, is_tested: &dyn Fn(Value) -> bool) -> bool {
        self.type_of(value) == TypeId::PTR
            && !self.has(Attribute::NULL_IS_VALID)
            && self.points_somewhere(value, is_tested, None, 0)
    }

    /// `assumed` is a phi whose own inputs are being asked about.
    fn points_somewhere(
        &self,
        value: Value,
        is_tested: &dyn Fn(Value) -> bool,
        assumed: Option<Value>,
        depth: u32,
    ) -> bool {
        const MOST_INPUTS: usize = 4;
        let promises = Attribute::NON_NULL | Attribute::DEREFERENCEABLE | Attribute::BY_VALUE;
        let id = match value.kind() {
            _ if Some(value) == assumed || is_tested(value) => return true,
            ValueKind::Instruction(id) if depth < DEEPEST => id,
            ValueKind::Argument(index) => return self.attributes().parameter(index as usize).has(promises),
            _ if is_constant(value) => {
                let (base, offset) = self.base_and_offset(value);
                let is_object = |id| {
                    let global = self.module.global(id);
                    let size = self.tables().allocation_size(global.value_type);
                    global.linkage != Linkage::ExternWeak
                        && !global.marks().is_absolute
                        && (global.function().is_some() || global.variable().is_some())
                        && offset as u64 <= size
                };
                return base.as_global().is_some_and(is_object);
            }
            _ => return false,
        };
        let operands = self.operands(id);
        let of = |operand| self.points_somewhere(operand, is_tested, assumed, depth + 1);
        match self[id].opcode {
            Opcode::Alloca => true,
            Opcode::Load => self.hint(id).is_some_and(|hint| hint.is_non_null),
            Opcode::Call | Opcode::Invoke => self.result_flags(id).intersects(promises),
            Opcode::GetElementPtr => self[id].flags.contains(tenon_ir::Flags::IN_BOUNDS) && of(operands[0]),
            Opcode::Select => of(operands[1]) && of(operands[2]),
            // A test says nothing of an input, which may be from an earlier trip around a loop.
            Opcode::Phi => {
                operands.len() <= 2 * MOST_INPUTS
                    && self.inputs(id).all(|input| self.points_somewhere(input.0, &|_| false, Some(value), depth + 1))
            }
            _ => false,
        }
    }
}
