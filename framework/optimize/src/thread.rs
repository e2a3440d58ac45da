//! Jump threading: where the way into a small block decides the way out, that way gets a copy of the block without the
//! branch. Loop headers are left alone, so no cycle gets a second entry.

use smallvec::SmallVec;
use tenon_ir::{BlockId, InstructionId, IntPredicate, Opcode, TypeId, Value};

use crate::duplicate::Duplicator;
use crate::effects::Copies;
use crate::function::{Function, is_constant};
use crate::simplify::relations::{Bounds, Relation, inverted, swapped};

/// The most that a block may cost, apart from its branch.
const LARGEST: u32 = 6;
/// How deep a condition is evaluated, and how many branches ahead of an edge are consulted.
const DEEPEST: u32 = 4;
const CONSULTED: usize = 4;

/// Sources that get one copy, and if they decide where that leads, which operand of its terminator says so.
type Group = (Option<usize>, SmallVec<[BlockId; 2]>);

pub(crate) fn thread_jumps(function: &mut Function<'_>) -> bool {
    let mut plans = Vec::new();
    for position in 1..function.order.len() {
        let block = function.order[position];
        plans.extend(plan(function, block).map(|groups| ([block], groups)));
    }
    if plans.is_empty() {
        return false;
    }
    let mut duplicator = Duplicator::new(function, plans.iter().map(|plan| &plan.0[..]));
    // Later blocks go first, so that the copy of an earlier one leads to where its original then does.
    for (block, groups) in plans.iter().rev() {
        for (_, sources) in groups.iter().filter(|group| group.0.is_none()) {
            duplicator.duplicate(function, block, sources);
        }
        for (edge, sources) in groups.iter().filter_map(|group| Some((group.0?, &group.1))) {
            let copy = duplicator.duplicate(function, block, sources);
            let id = function.terminator(copy);
            let target = function.operands(id)[edge].as_block().expect("it is a successor");
            function.make_jump(id, target);
        }
    }
    duplicator.finish(function);
    true
}

fn plan(function: &mut Function<'_>, block: BlockId) -> Option<SmallVec<[Group; 2]>> {
    let id = function.terminator(block);
    let is_conditional = function.branch(block).is_some() || function[id].opcode == Opcode::Switch;
    if !is_conditional || function.predecessors(block).len() < 2 || function.is_header(block) {
        return None;
    }
    let cost = function.cost_of_copy(block, LARGEST + function.cost(id), Copies::OnOtherPaths)?;
    let (condition, mut groups) = (function.operands(id)[0], SmallVec::<[Group; 2]>::new());
    let own_phi = function.made_by(Opcode::Phi, condition).filter(|&phi| function.block_of(phi) == block);
    for source in function.distinct_predecessors(block) {
        if !function.may_lead_to_copy(source) {
            continue;
        }
        let edge = Edge { source, block };
        let Some(value) = edge.evaluate(function, condition, 0) else {
            // A comparison that only feeds the branch may as well have its own.
            let is_test = |phi| function.made_by(Opcode::ICmp, function.input(phi, source)).is_some();
            if cost == 1 && own_phi.is_some_and(is_test) && function.jump_target(source).is_some() {
                groups.push((None, [source][..].into()));
            }
            continue;
        };
        let operands = function.operands(id);
        let position = match function[id].opcode {
            Opcode::Br => 1 + usize::from(function.unsigned(value)? == 0),
            _ => operands[2..].iter().position(|&case| case == value).map_or(1, |position| position + 3),
        };
        let first = operands.iter().position(|&target| target == operands[position]);
        match groups.iter_mut().find(|group| group.0 == first) {
            Some(group) => group.1.push(source),
            None => groups.push((first, [source][..].into())),
        }
    }
    (!groups.is_empty()).then_some(groups)
}

#[derive(Clone, Copy)]
struct Edge {
    source: BlockId,
    block: BlockId,
}

impl Edge {
    fn own(self, function: &Function<'_>, value: Value) -> Option<InstructionId> {
        value.as_instruction().filter(|&id| function.block_of(id) == self.block)
    }

    /// What a value of the block is called at the end of the source, if it exists there.
    fn translate(self, function: &Function<'_>, value: Value) -> Option<Value> {
        match self.own(function, value) {
            Some(id) => (function[id].opcode == Opcode::Phi).then(|| function.input(id, self.source)),
            None => Some(value),
        }
    }

    /// The last edges on the way here, as far as there is only one way.
    fn path(self, function: &Function<'_>) -> impl Iterator<Item = Self> {
        let earlier = |edge: &Self| Some(Self { source: function.only_predecessor(edge.source)?, block: edge.source });
        std::iter::successors(Some(self), earlier).take(CONSULTED)
    }

    /// The conditions of the branches on the way here, and whether each held.
    fn conditions(self, function: &Function<'_>) -> impl Iterator<Item = (Value, bool)> {
        self.path(function).filter_map(|edge| {
            let (condition, targets) = function.branch(edge.source).filter(|branch| branch.1[0] != branch.1[1])?;
            Some((condition, targets[0] == edge.block))
        })
    }

    /// What `value` stands in a relation to on the way here.
    fn relations(self, function: &Function<'_>, value: Value) -> impl Iterator<Item = (IntPredicate, Value)> {
        let tests = self.conditions(function).filter_map(move |(condition, holds)| {
            let ([left, right], predicate) =
                (function.pair(Opcode::ICmp, condition)?, function[condition.as_instruction()?].predicate());
            let predicate = if holds { predicate } else { inverted(predicate) };
            if left == value { Some((predicate, right)) } else { (right == value).then(|| (swapped(predicate), left)) }
        });
        let cases = self
            .path(function)
            .filter(move |edge| function.operands(function.terminator(edge.source)).first() == Some(&value));
        tests.chain(cases.filter_map(|edge| Some((IntPredicate::Eq, function.only_case(edge.source, edge.block)?.1))))
    }

    /// The number that a value of the block is, after this edge.
    fn evaluate(self, function: &mut Function<'_>, value: Value, depth: u32) -> Option<Value> {
        let Some(outer) = self.translate(function, value) else {
            return self.compute(function, value.as_instruction().filter(|_| depth < DEEPEST)?, depth);
        };
        if is_constant(outer) {
            return function.bits_of(outer).map(|_| outer);
        }
        let tested = self.conditions(function).find(|condition| condition.0 == outer);
        if let Some((_, holds)) = tested {
            return Some(function.integer(TypeId::I1, holds.into()));
        }
        if let Some(operands) = function.pair(Opcode::ICmp, outer) {
            return self.compare(function, function[outer.as_instruction()?].predicate(), operands);
        }
        let mut equals = self.relations(function, outer).filter(|relation| relation.0 == IntPredicate::Eq);
        equals.find(|relation| function.bits_of(relation.1).is_some()).map(|relation| relation.1)
    }

    fn compute(self, function: &mut Function<'_>, id: InstructionId, depth: u32) -> Option<Value> {
        let (opcode, operands) = (function[id].opcode, SmallVec::<[_; 3]>::from_slice(function.operands(id)));
        if !(Opcode::Add..=Opcode::Select).contains(&opcode) {
            return None;
        }
        let numbers: SmallVec<[_; 3]> =
            operands.iter().map(|&operand| self.evaluate(function, operand, depth + 1)).collect();
        if let Some(numbers) = numbers.iter().copied().collect::<Option<SmallVec<[_; 3]>>>() {
            return function.fold(id, &numbers);
        }
        match opcode {
            Opcode::And | Opcode::Or if function[id].ty == TypeId::I1 => numbers
                .into_iter()
                .flatten()
                .find(|&number| function.unsigned(number) == Some((opcode == Opcode::Or).into())),
            Opcode::Select => numbers[if function.unsigned(numbers[0]?)? == 0 { 2 } else { 1 }],
            Opcode::ICmp => {
                let [left, right] =
                    [0, 1].map(|index| numbers[index].or_else(|| self.translate(function, operands[index])));
                self.compare(function, function[id].predicate(), [left?, right?])
            }
            _ => None,
        }
    }

    /// The answer of a comparison of values that exist at the end of the source.
    fn compare(self, function: &mut Function<'_>, predicate: IntPredicate, [left, right]: [Value; 2]) -> Option<Value> {
        let (mut relation, ty) = (Relation::ANY, function.type_of(left));
        if function.is_undefined(left) || function.is_undefined(right) || function.tables().vector_length(ty).is_some()
        {
            return None;
        }
        if left == right {
            relation.learn(IntPredicate::Eq);
        }
        self.relations(function, left).filter(|known| known.1 == right).for_each(|known| relation.learn(known.0));
        if let (Some(width), Some(limit)) = (function.width(ty), function.unsigned(right)) {
            let mut bounds = Bounds::any(width);
            for (predicate, other) in self.relations(function, left) {
                function
                    .unsigned(other)
                    .into_iter()
                    .for_each(|other| bounds.learn(predicate, Bounds::exactly(other, width)));
            }
            relation.learn_bounds(bounds, Bounds::exactly(limit, width));
        } else if function.bits_of(right) == Some(0) {
            let is_tested = |value| self.relations(function, value).any(|known| known == (IntPredicate::Ne, right));
            if function.is_never_null(left, &is_tested) {
                relation.learn(IntPredicate::Ugt);
            }
        }
        relation.decide(predicate).map(|holds| function.integer(TypeId::I1, holds.into()))
    }
}
