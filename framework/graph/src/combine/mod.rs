//! Folds and identities, applied to each node as it is inserted, on both sides of legalizing.
//!
//! Each looks only a fixed distance into operands that were simplified before it. While legalizing, one forms an
//! operation only if the target has it, since the expansion would otherwise undo the fold without end.

mod arithmetic;
mod comparisons;
mod conversions;
mod freeze;
pub mod subnormals;
mod vectors;

use smallvec::SmallVec;
use tenon_abi::{Family, Flags, Node, Opcode, Shape, Traits, Type, Value};

use crate::{
    editor::Editor,
    evaluate::evaluate,
    graph::{Values, internal},
};

/// The editor, with the rules that fold a node.
pub(crate) struct Combiner<'e, 'a> {
    pub editor: &'e mut Editor<'a>,
}

crate::borrows_editor!(Combiner);

impl Combiner<'_, '_> {
    /// A simpler way to the value of `node`, if there is one. Otherwise `node` is left in its canonical form.
    #[inline]
    pub fn simplify(&mut self, node: &mut Node) -> Option<Value> {
        match node.opcode {
            Opcode::SETCC | Opcode::SELECT_CC | Opcode::BRANCH_CC => self.simplify_comparison(node),
            Opcode::SELECT => self.simplify_select(node),
            Opcode::BRANCH => self.simplify_branch(node),
            Opcode::BUILD_VECTOR
            | Opcode::SPLAT
            | Opcode::EXTRACT_ELEMENT
            | Opcode::INSERT_ELEMENT
            | Opcode::SHUFFLE => self.simplify_vector(node),
            opcode if opcode.is_in(Family::IDENTITY | Family::INTEGER | Family::FLOAT | Family::CONVERSION) => {
                self.simplify_pure(node)
            }
            internal::POINTER_ADD => self.simplify_pointer_add(node),
            _ => None,
        }
    }

    fn simplify_pure(&mut self, node: &mut Node) -> Option<Value> {
        if node.operand_count == 0 || node.flags.contains(Flags::STRICT) {
            return None;
        }
        if self.is_literal(self.graph.node(node.operands[0])) {
            if let Some(folded) = self.fold(node) {
                return Some(folded);
            }
            if node.opcode.traits().contains(Traits::COMMUTATIVE) && !self.is_literal(self.graph.node(node.operands[1]))
            {
                node.operands.swap(0, 1);
            }
        }
        if node.opcode.is_in(Family::CONVERSION) {
            self.simplify_conversion(node)
        } else if node.ty.is_integer() && matches!(node.opcode.shape(), Shape::Uniform(_)) {
            self.simplify_integer(node)
        } else {
            self.simplify_float(node)
        }
    }

    /// Evaluates a node whose operands are all constants.
    fn fold(&mut self, node: &Node) -> Option<Value> {
        let (operands, source) = (self.operands(node), self.ty(node.operands[0]));
        if node.ty.lanes() != source.lanes() || node.ty.is_vector() != source.is_vector() {
            return None;
        }
        if source.is_float() && self.awaits_zeroing(node) {
            return None;
        }
        if let Some(bits) = operands.iter().map(|&operand| self.bits_of(operand)).collect::<Option<SmallVec<[_; 4]>>>()
        {
            return evaluate(node, source, &bits).map(|bits| self.constant_bits(node.ty, bits));
        }
        if !node.ty.is_vector() || !operands.iter().all(|&operand| self.is_literal(self.graph.node(operand))) {
            return None;
        }
        let mut lanes = Values::new();
        for lane in 0..node.ty.lanes() {
            let scalars: Values = operands.iter().map(|&operand| self.lane(operand, lane)).collect();
            let bits: SmallVec<[_; 4]> = scalars.iter().map(|&scalar| self.bits_of(scalar).unwrap_or(0)).collect();
            let bits = evaluate(node, source, &bits)?;
            lanes.push(self.constant_bits(node.ty.element(), bits));
        }
        Some(self.vector(node.ty, &lanes))
    }

    /// Whether a fold may form this operation now.
    #[inline]
    fn may_form(&self, opcode: Opcode, ty: Type, second: Type) -> bool {
        !self.is_legalizing() || self.target.has_pair(opcode, ty, second)
    }

    /// What `value` is the negation of.
    fn negated(&self, value: Value) -> Option<Value> {
        self.matching(Opcode::SUB, value)
            .filter(|node| self.constant_of(node.operands[0]) == Some(0))
            .map(|node| node.operands[1])
    }

    fn simplify_float(&mut self, node: &Node) -> Option<Value> {
        let [first, second, ..] = node.operands;
        let inner = self.node(first);
        match (node.opcode, inner.opcode) {
            (Opcode::FREEZE, _) => self.simplify_freeze(first),
            (Opcode::FNEG, Opcode::FNEG) => Some(inner.operands[0]),
            (Opcode::FABS, Opcode::FNEG | Opcode::FABS) => Some(self.rebuild(node, node.ty, &inner.operands[..1])),
            (Opcode::FDIV, _) => {
                // Dividing by a power of two is exactly multiplying by its reciprocal.
                let format = crate::evaluate::Format::of(node.ty)?;
                let bits = self.bits_of(second)?;
                let exponent = (bits >> format.fraction) as i64 - format.bias;
                (exponent.abs() < format.bias && bits == format.power_of_two(exponent)).then(|| {
                    let reciprocal = self.constant_bits(node.ty, format.power_of_two(-exponent));
                    self.insert(Node::new(Opcode::FMUL, node.ty, [first, reciprocal]).with_flags(node.flags))
                })
            }
            _ => None,
        }
    }
}
