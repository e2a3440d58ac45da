//! Comparisons, selects and branches: on illegal types, and in terms of each other.

use std::cmp::Ordering;

use tenon_abi::{Action, Condition, Node, Opcode, Type, Value};
use tenon_graph::{TypeAction, Values};

use super::Legalizer;

impl Legalizer<'_, '_> {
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
            let boolean = self.editor.insert(Node { ty: self.target.boolean(), ..*node });
            return Some(self.wrap(node.ty, &[boolean]));
        }
        let (test, choices) = operands.split_at(operands.len() - 2);
        let [mut if_true, mut if_false] = [Values::new(), Values::new()];
        self.unwrap_registers(choices[0], &mut if_true);
        self.unwrap_registers(choices[1], &mut if_false);
        let choose = |(first, second)| self.editor.rebuild(node, self.ty(first), &[test, &[first, second]].concat());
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
                (node.opcode == tenon_graph::internal::PARTS).then(|| editor.graph.bits(node.operands[0])).flatten();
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
        let zero = self.editor.constant(self.ty(left.0), 0);
        if condition.is_equality() {
            let differences = [self.xor(left.0, right.0), self.xor(left.1, right.1)];
            let any = self.apply(Opcode::OR, differences);
            return self.with_comparison(node, (any, condition, zero));
        }
        if right.0 == zero && matches!(condition.unsigned(), Condition::ULT | Condition::UGE) {
            return self.with_comparison(node, (left.1, condition, right.1));
        }
        if self.is_long(self.ty(node.operands[0])) {
            let holds = self.order_words(node.operands[0], condition, node.operands[1]);
            return self.use_boolean(node, holds);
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
            editor.editor.insert(
                Node::new(Opcode::SETCC, editor.target.boolean(), [first, second])
                    .with_condition(node.condition())
                    .with_flags(node.flags),
            )
        };
        let as_integer = |editor: &mut Self| {
            let wide = editor.target.integers().find(|wide| wide.bits() > 1).unwrap_or(compared);
            let value = if compared == Type::I1 { editor.zero_extend(wide, first) } else { first };
            (value, editor.editor.constant(editor.ty(value), 0))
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
        let ((join, phis), otherwise) = (self.editor.new_block(&[self.ty(if_true)]), self.new_block(&[]).0);
        let edges = [self.edge(join, &[if_true]), self.edge(otherwise, &[])];
        self.terminate(branch, &edges);
        self.switch_to(otherwise);
        self.jump(join, &[if_false]);
        self.switch_to(join);
        phis[0]
    }
}
