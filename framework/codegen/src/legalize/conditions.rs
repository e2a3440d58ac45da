//! Conditions that the target lacks, in terms of those that it has.
//!
//! A condition is the set of outcomes for which it holds: equal, greater, less and unordered are its low four bits.
//! Swapping, inverting and joining sets gives every condition if one that the target has tells less from greater, and
//! one tells equal from unordered. Without the second, comparing with the infinities finds a NaN.

use tenon_abi::{Condition, Flags, Node, Opcode, Value};
use tenon_graph::Edge;

use super::Legalizer;

type Test = (Value, Condition, Value);

/// The bits of a condition that say that it is on integers, that it is signed, and that it holds for a NaN.
const INTEGER: u8 = 16;
const SIGNED: u8 = 32;
const UNORDERED: u8 = 8;

/// The cost of a set of outcomes that cannot be tested.
const NEVER: u8 = 100;

/// The pairs of smaller sets that join to `outcomes`, the disjoint ones first.
fn covers(outcomes: u8) -> impl Iterator<Item = [u8; 2]> {
    let parts = move || (1..outcomes).filter(move |part| part & !outcomes == 0);
    let any = parts().flat_map(move |first| parts().map(move |second| [first, second]));
    parts()
        .map(move |part| [part, outcomes & !part])
        .chain(any.filter(move |[first, second]| first | second == outcomes))
}

/// The fewest comparisons that test each set of floating-point outcomes, given those that take one.
fn costs(takes_one: impl Fn(Condition) -> bool) -> [u8; 16] {
    let mut costs: [u8; 16] =
        std::array::from_fn(|set| if set % 15 != 0 && takes_one(Condition(set as u8)) { 1 } else { NEVER });
    loop {
        let before = costs;
        for set in 1..15 {
            let joined = covers(set as u8).map(|parts| parts.map(|part| costs[usize::from(part)]).iter().sum());
            costs[set] = joined.fold(costs[set].min(costs[15 - set]), u8::min);
        }
        if costs == before {
            return costs;
        }
    }
}

impl Legalizer<'_, '_> {
    /// Rewrites a supported operation whose condition is not. Each step leads to conditions that cost less.
    pub(super) fn change_condition(&mut self, node: &Node) -> Option<Value> {
        let (condition, [left, right, ..]) = (node.condition(), node.operands);
        let (target, compared) = (self.target, self.ty(left));
        let supports = |condition| target.has_condition(node.opcode, compared, condition);
        let direct = |condition: Condition| {
            let swapped = supports(condition.swapped()).then_some((right, condition.swapped(), left));
            supports(condition).then_some((left, condition, right)).or(swapped)
        };
        let reachable = |condition: Condition| direct(condition).or(direct(condition.inverted())).is_some();
        if let Some(test) = direct(condition) {
            return Some(self.with_comparison(node, test));
        }
        if let Some(test) = direct(condition.inverted()) {
            return Some(self.unless(node, |editor, node| editor.with_comparison(node, test)));
        }
        if condition.is_equality() && condition.is_integer() {
            let less = [Condition::ULT, Condition::SLT].into_iter().find(|&less| reachable(less))?;
            let differs =
                |editor: &mut Self, node: &Node| editor.either(node, [(left, less, right), (right, less, left)]);
            return Some(if condition == Condition::NE { differs(self, node) } else { self.unless(node, differs) });
        }
        if condition.0 & INTEGER != 0 {
            // Flipping the sign bits turns each order into the other.
            let other = Some(Condition(condition.0 ^ SIGNED)).filter(|&other| reachable(other))?;
            let sign = self.single_bit(compared, compared.element_bits() - 1);
            let (left, right) = (self.xor(left, sign), self.xor(right, sign));
            return Some(self.with_comparison(node, (left, other, right)));
        }
        // Without NaNs, ordered and unordered are the same.
        if node.flags.contains(Flags::NO_NANS) && reachable(Condition(condition.0 ^ UNORDERED)) {
            return Some(self.with_comparison(node, (left, Condition(condition.0 ^ UNORDERED), right)));
        }
        if condition == Condition::UNO && reachable(Condition::UNE) {
            return Some(self.either(node, [left, right].map(|value| (value, Condition::UNE, value))));
        }
        let tests = |parts: [u8; 2]| parts.map(|part| (left, Condition(part), right));
        if let Some(parts) = covers(condition.0).find(|parts| parts.iter().all(|&part| reachable(Condition(part)))) {
            return Some(self.either(node, tests(parts)));
        }
        let costs = costs(reachable);
        let cheapest = |set: u8| {
            let cost = |set: u8| costs[usize::from(set)];
            covers(set).find(|&[first, second]| cost(first) + cost(second) == cost(set)).map(tests)
        };
        if costs[usize::from(condition.0)] == NEVER {
            return reachable(Condition::OLT).then(|| self.compare_by_less(node));
        }
        Some(match cheapest(condition.0) {
            Some(tests) => self.either(node, tests),
            None => {
                let tests = cheapest(condition.inverted().0)?;
                self.unless(node, |editor, node| editor.either(node, tests))
            }
        })
    }

    /// Any floating-point comparison from `OLT` alone. A number is above one infinity or below the other.
    fn compare_by_less(&mut self, node: &Node) -> Value {
        let (outcomes, [left, right, ..]) = (node.condition().0, node.operands);
        let [least, greatest] =
            [f64::NEG_INFINITY, f64::INFINITY].map(|infinity| self.editor.float(self.ty(left), infinity));
        let boolean = self.ty(left).with_element(tenon_abi::Type::I1);
        let less = Node::new(Opcode::SETCC, boolean, [left, right]).with_flags(node.flags);
        let mut is_less = |left, right| self.with_comparison(&less, (left, Condition::OLT, right));
        let bounds = [left, right].map(|value| [is_less(least, value), is_less(value, greatest)]);
        let (below, above) = (is_less(left, right), is_less(right, left));
        let numbers = bounds.map(|sides| self.apply(Opcode::OR, sides));
        let (ordered, differs) = (self.apply(Opcode::AND, numbers), self.or(below, above));
        let each = [self.xor(ordered, differs), above, below, self.not(ordered)];
        let wanted = (0..4).filter(|bit| outcomes >> bit & 1 != 0).map(|bit| each[bit]);
        let holds = wanted.fold(self.constant(boolean, 0), |any, outcome| self.or(any, outcome));
        self.use_boolean(node, holds)
    }

    /// `node`, on the opposite of the comparison that `build` gives it.
    fn unless(&mut self, node: &Node, build: impl FnOnce(&mut Self, &Node) -> Value) -> Value {
        let mut node = *node;
        match node.opcode {
            Opcode::SETCC => {
                let boolean = build(self, &node);
                self.editor.xor_constant(boolean, self.truth(node.ty))
            }
            Opcode::SELECT_CC => {
                node.operands.swap(2, 3);
                build(self, &node)
            }
            _ => {
                let swapped = [self.exit(1), self.exit(0)];
                let swapped = tenon_machine::Span::append(&mut self.graph.edges, swapped);
                let outer = self.set_exits(swapped);
                let branch = build(self, &node);
                self.set_exits(outer);
                branch
            }
        }
    }

    /// `node`, on whether either of two comparisons holds.
    fn either(&mut self, node: &Node, [first, second]: [Test; 2]) -> Value {
        match node.opcode {
            Opcode::SETCC => {
                let booleans = [first, second].map(|test| self.with_comparison(node, test));
                self.apply(Opcode::OR, booleans)
            }
            Opcode::SELECT_CC => {
                let mut outer = *node;
                outer.operands[3] = self.with_comparison(node, second);
                self.with_comparison(&outer, first)
            }
            _ => {
                let next = self.new_block(&[]).0;
                let edges = [Edge { weight: 0.0, ..self.exit(0) }, self.edge(next, &[])];
                let early =
                    Node { operands: [first.0, first.2, Value::NONE, Value::NONE], ..node.with_condition(first.1) };
                self.terminate(early, &edges);
                self.switch_to(next);
                self.with_comparison(node, second)
            }
        }
    }
}
