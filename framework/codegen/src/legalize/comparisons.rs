//! Comparisons, selects and branches: on illegal types, in terms of each other, and with unsupported conditions.

use std::cmp::Ordering;

use tenon_abi::{Action, Condition, Node, Opcode, Type, Value};

use crate::{editor::Editor, graph::Values, target::TypeAction};

impl Editor<'_> {
    /// Legalizes the scalar types of a node that compares or chooses. Vector comparisons are left to their own module.
    pub(super) fn legalize_choice(&mut self, node: &Node) -> Option<Value> {
        let (first, operands) = (self.ty(node.operands[0]), self.operands(node));
        if first.is_vector() {
            return None;
        }
        if !self.target.is_legal(first) {
            if matches!(node.opcode, Opcode::SELECT | Opcode::BRANCH) {
                let boolean = self.part(operands[0]);
                return Some(self.rebuild(node, node.ty, &[&[boolean], &operands[1..]].concat()));
            }
            return Some(match self.target.type_action(first) {
                TypeAction::Promote(wide) => self.compare_wider(node, wide),
                TypeAction::Split(_) => self.compare_pairs(node),
                _ => self.compare_soft(node)?,
            });
        }
        if node.opcode == Opcode::SETCC {
            let boolean = self.insert(Node { ty: self.target.boolean(), ..*node });
            return Some(self.wrap(node.ty, &[boolean]));
        }
        let (test, choices) = operands.split_at(operands.len() - 2);
        let [mut if_true, mut if_false] = [Values::new(), Values::new()];
        self.unwrap_registers(choices[0], &mut if_true);
        self.unwrap_registers(choices[1], &mut if_false);
        let choose = |(first, second)| self.rebuild(node, self.ty(first), &[test, &[first, second]].concat());
        let chosen: Values = if_true.into_iter().zip(if_false).map(choose).collect();
        Some(self.wrap_registers(node.ty, &chosen))
    }

    /// `node` with another comparison in place of its own.
    pub fn with_comparison(&mut self, node: &Node, (left, condition, right): (Value, Condition, Value)) -> Value {
        let mut changed = node.with_condition(condition);
        (changed.operands[0], changed.operands[1]) = (left, right);
        self.insert(changed)
    }

    pub(super) fn compare_wider(&mut self, node: &Node, wide: Type) -> Value {
        let (condition, operands) = (node.condition(), [node.operands[0], node.operands[1]]);
        let bits = self.ty(operands[0]).bits();
        let is_sign_extended = |editor: &Self, operand: Value| {
            let node = editor.graph.node(operand);
            let known =
                (node.opcode == crate::graph::internal::PARTS).then(|| editor.graph.bits(node.operands[0])).flatten();
            node.opcode == Opcode::CONSTANT || known.is_some_and(|known| known.signed_significant() <= bits)
        };
        let extension = match () {
            () if wide.is_float() => Opcode::FPEXT,
            // Sign extension keeps the unsigned order too, so it serves where it is free.
            () if condition.is_signed()
                || bits > 1 && operands.iter().all(|&operand| is_sign_extended(self, operand)) =>
            {
                Opcode::SEXT
            }
            () => Opcode::ZEXT,
        };
        let [left, right] = operands.map(|operand| self.convert(extension, wide, operand));
        self.with_comparison(node, (left, condition, right))
    }

    pub(super) fn select_wider(&mut self, node: &Node, wide: Type) -> Value {
        let mut operands = self.operands(node);
        operands.iter_mut().rev().take(2).for_each(|operand| *operand = self.resize(wide, *operand));
        let chosen = self.rebuild(node, wide, &operands);
        self.resize(node.ty, chosen)
    }

    fn compare_pairs(&mut self, node: &Node) -> Value {
        let (condition, left, right) = (node.condition(), self.halves(node.operands[0]), self.halves(node.operands[1]));
        let zero = self.constant(self.ty(left.0), 0);
        if condition.is_equality() {
            let differences = [self.xor(left.0, right.0), self.xor(left.1, right.1)];
            let any = self.apply(Opcode::OR, differences);
            return self.with_comparison(node, (any, condition, zero));
        }
        if right.0 == zero && matches!(condition.unsigned(), Condition::ULT | Condition::UGE) {
            return self.with_comparison(node, (left.1, condition, right.1));
        }
        // Two steps fold to one where a half decides nothing.
        let is_extreme = |low| matches!(self.constant_of(low), Some(0 | -1));
        let folds = left.1 == right.1 || is_extreme(left.0) || is_extreme(right.0);
        if !folds && let Some(holds) = self.compare_by_borrow(node) {
            return self.use_boolean(node, holds);
        }
        let holds = self.compare_in_two_steps(
            (left.1, right.1),
            (left.0, condition.unsigned(), right.0),
            condition,
            Condition::EQ,
        );
        self.use_boolean(node, holds)
    }

    /// The order of two wide integers, if the target can tell by itself whether their difference borrows.
    fn compare_by_borrow(&mut self, node: &Node) -> Option<Value> {
        let (condition, ty) = (node.condition(), self.ty(node.operands[0]));
        let mut borrow = Node::new(Opcode::USUB_OVERFLOWS, Type::I1, [node.operands[0], node.operands[1]]);
        if self.action_on_illegal_type(&borrow) != Action::CUSTOM {
            return None;
        }
        let operands = &mut borrow.operands[..2];
        if condition.is_signed() {
            let sign = self.single_bit(ty, ty.bits() - 1);
            operands.iter_mut().for_each(|operand| *operand = self.xor(*operand, sign));
        }
        if matches!(condition.unsigned(), Condition::UGT | Condition::ULE) {
            operands.reverse();
        }
        let borrows = self.ask_for_custom(&borrow)??;
        Some(if condition.accepts(Some(Ordering::Equal)) { self.not(borrows) } else { borrows })
    }

    /// The relation of the `major` parts, unless they are `equal`, when it is that of the minor ones.
    pub fn compare_in_two_steps(
        &mut self,
        major: (Value, Value),
        minor: (Value, Condition, Value),
        condition: Condition,
        equal: Condition,
    ) -> Value {
        let (is_tied, by_minor) = (self.compare(equal, major.0, major.1), self.compare(minor.1, minor.0, minor.2));
        let by_major = self.compare(Condition(condition.0 & !1), major.0, major.1);
        let decided = self.and(is_tied, by_minor);
        self.or(by_major, decided)
    }

    /// Expands a node of legal types that compares or chooses.
    pub(super) fn expand_choice(&mut self, node: &Node) -> Option<Value> {
        let (ty, [first, second, third, fourth]) = (node.ty, node.operands);
        let (compared, key) = (self.ty(first), self.key(node));
        if compared.is_vector() && node.opcode == Opcode::SETCC && self.is_supported(node) {
            // The condition is not at fault, so the target has declined the node itself, if it has the operation.
            return self.unroll(node);
        }
        if self.target.has_pair(node.opcode, key.ty, key.second) {
            return self.change_condition(node);
        }
        let test = |editor: &mut Self| {
            editor.insert(
                Node::new(Opcode::SETCC, editor.target.boolean(), [first, second])
                    .with_condition(node.condition())
                    .with_flags(node.flags),
            )
        };
        let as_integer = |editor: &mut Self| {
            let wide = editor.target.integers().find(|wide| wide.bits() > 1).unwrap_or(compared);
            let value = if compared == Type::I1 { editor.zero_extend(wide, first) } else { first };
            (value, editor.constant(editor.ty(value), 0))
        };
        let has_compare = self.target.has(Opcode::SETCC, compared);
        Some(match node.opcode {
            Opcode::SETCC | Opcode::SELECT if compared.is_vector() => return self.expand_vector_choice(node),
            Opcode::SETCC | Opcode::BRANCH_CC | Opcode::SELECT_CC
                if !has_compare && !self.target.has(Opcode::BRANCH_CC, compared) =>
            {
                if let Some(wide) = self.target.types.iter().copied().find(|wide| {
                    wide.is_float() == compared.is_float() && !wide.is_vector() && wide.bits() > compared.bits()
                }) {
                    self.compare_wider(node, wide)
                } else {
                    return self.compare_soft(node).filter(|_| compared.is_float());
                }
            }
            Opcode::SETCC => {
                let (one, zero) = (self.constant(ty, 1), self.constant(ty, 0));
                self.insert(
                    Node::new(Opcode::SELECT_CC, ty, [first, second, one, zero])
                        .with_condition(node.condition())
                        .with_flags(node.flags),
                )
            }
            Opcode::BRANCH if self.target.offers(Opcode::BRANCH_CC) => {
                let (value, zero) = as_integer(self);
                self.insert(Node::new(Opcode::BRANCH_CC, ty, [value, zero]).with_condition(Condition::NE))
            }
            Opcode::BRANCH_CC => {
                let boolean = test(self);
                self.insert(Node::new(Opcode::BRANCH, ty, [boolean]))
            }
            Opcode::SELECT if ty == Type::I1 => {
                let (difference, otherwise) = (self.xor(second, third), third);
                let chosen = self.and(first, difference);
                self.xor(otherwise, chosen)
            }
            Opcode::SELECT if compared != Type::I1 => {
                let zero = self.constant(compared, 0);
                self.insert(
                    Node::new(Opcode::SELECT_CC, ty, [first, zero, second, third]).with_condition(Condition::NE),
                )
            }
            Opcode::SELECT_CC if has_compare && self.target.has_pair(Opcode::SELECT, ty, self.target.boolean()) => {
                let boolean = test(self);
                self.select(boolean, third, fourth)
            }
            Opcode::SELECT => self.select_by_branch(Node::new(Opcode::BRANCH, Type::VOID, [first]), second, third),
            Opcode::SELECT_CC => {
                let branch = Node::new(Opcode::BRANCH_CC, Type::VOID, [first, second]).with_condition(node.condition());
                self.select_by_branch(branch.with_flags(node.flags), third, fourth)
            }
            _ => return None,
        })
    }

    fn select_by_branch(&mut self, branch: Node, if_true: Value, if_false: Value) -> Value {
        let ((join, phis), otherwise) = (self.new_block(&[self.ty(if_true)]), self.new_block(&[]).0);
        let edges = [self.edge(join, &[if_true]), self.edge(otherwise, &[])];
        self.terminate(branch, &edges);
        self.switch_to(otherwise);
        self.jump(join, &[if_false]);
        self.switch_to(join);
        phis[0]
    }

    /// Rewrites a supported operation whose condition is not.
    fn change_condition(&mut self, node: &Node) -> Option<Value> {
        let (condition, [left, right, if_true, if_false]) = (node.condition(), node.operands);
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
        if let Some((left, inverse, right)) = direct(condition.inverted()) {
            let inverted = node.with_condition(inverse);
            return Some(match node.opcode {
                Opcode::SETCC => {
                    let boolean = self.with_comparison(node, (left, inverse, right));
                    self.xor_constant(boolean, self.truth(node.ty))
                }
                Opcode::SELECT_CC => self.rebuild(&inverted, node.ty, &[left, right, if_false, if_true]),
                _ => self.terminate(
                    Node { operands: [left, right, Value::NONE, Value::NONE], ..inverted },
                    &[self.exit(1), self.exit(0)],
                ),
            });
        }
        // Without NaNs, ordered and unordered are the same.
        if node.flags.contains(tenon_abi::Flags::NO_NANS)
            && !condition.is_integer()
            && reachable(Condition(condition.0 ^ 8))
        {
            return Some(self.with_comparison(node, (left, Condition(condition.0 ^ 8), right)));
        }
        if condition.is_integer() && !condition.is_equality() && reachable(Condition(condition.0 ^ 32)) {
            // Flipping the sign bits turns each order into the other.
            let sign = self.single_bit(compared, compared.element_bits() - 1);
            let (left, right) = (self.xor(left, sign), self.xor(right, sign));
            return Some(self.with_comparison(node, (left, Condition(condition.0 ^ 32), right)));
        }
        let family = if condition.is_integer() { 16 | condition.0 & 32 } else { 0 };
        let relation =
            |outcomes: u8| if outcomes == 1 && family != 0 { Condition::EQ } else { Condition(family | outcomes) };
        let outcomes = condition.0 & 15;
        let halves =
            (1..outcomes).filter(|part| part & !outcomes == 0).map(|part| [part, outcomes & !part].map(relation));
        let tests = match halves.clone().find(|pair| pair.iter().all(|&half| reachable(half))).or(halves.clone().next())
        {
            _ if condition == Condition::UNO && reachable(Condition::UNE) => {
                [(left, Condition::UNE, left), (right, Condition::UNE, right)]
            }
            _ if condition == Condition::EQ && reachable(Condition::ULT) | reachable(Condition::SLT) => {
                let differs = self.with_comparison(
                    &Node::new(Opcode::SETCC, compared.with_element(Type::I1), [left, right]),
                    (left, Condition::NE, right),
                );
                let same = self.not(differs);
                return Some(self.use_boolean(node, same));
            }
            Some(pair) => pair.map(|half| (left, half, right)),
            None => return None,
        };
        Some(self.either(node, tests))
    }

    /// `node`, on whether either of two comparisons holds.
    fn either(&mut self, node: &Node, [first, second]: [(Value, Condition, Value); 2]) -> Value {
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
                let edges = [crate::graph::Edge { weight: 0.0, ..self.exit(0) }, self.edge(next, &[])];
                let early =
                    Node { operands: [first.0, first.2, Value::NONE, Value::NONE], ..node.with_condition(first.1) };
                self.terminate(early, &edges);
                self.switch_to(next);
                self.with_comparison(node, second)
            }
        }
    }
}
