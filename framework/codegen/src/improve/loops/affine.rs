//! Values of a loop as linear functions of one of its header's phis. All of it is arithmetic modulo the type's width,
//! so whether a sum wraps matters only where it is extended. A phi or a term that is narrower than its form stands for
//! its extension by the sign.

use smallvec::SmallVec;
use tenon_abi::{Flags, Node, Opcode, Type, Value};
use tenon_graph::sign_extend;
use tenon_machine::LoopId;

use crate::improve::Improver;

/// A sum with more terms than this is not followed.
const TERMS: usize = 4;

/// A number times up to two values from outside the loop; the second is `NONE` first.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Term {
    factors: [Value; 2],
    times: i64,
}

/// What does not change while the loop runs.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Invariant {
    /// Sorted by their factors, so that equal sums are equal lists.
    terms: SmallVec<[Term; TERMS]>,
    pub constant: i64,
}

/// A phi, by its position, times a number and perhaps a value from outside the loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Varying {
    pub phi: usize,
    pub factor: Value,
    pub times: i64,
}

#[derive(Clone, Default)]
pub(super) struct Affine {
    pub varying: Option<Varying>,
    pub rest: Invariant,
    /// Whether it may have wrapped as a signed number, so that the extension of its value has another form.
    pub may_wrap: bool,
}

impl Invariant {
    pub fn of(value: Value) -> Self {
        Self { terms: [Term { factors: [value, Value::NONE], times: 1 }][..].into(), constant: 0 }
    }

    pub fn number(constant: i64) -> Self {
        Self { constant, ..Self::default() }
    }

    pub fn as_number(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// Whether it is one value as it is, plus the constant.
    pub fn is_one_value(&self) -> bool {
        matches!(self.terms[..], [Term { factors: [_, Value::NONE], times: 1 }])
    }

    /// Whether the two differ only in their constants.
    pub fn is_parallel(&self, other: &Self) -> bool {
        self.terms == other.terms
    }

    /// This plus `times` the `other`.
    pub fn plus(mut self, other: &Self, times: i64) -> Self {
        self.constant = self.constant.wrapping_add(other.constant.wrapping_mul(times));
        for term in &other.terms {
            let times = term.times.wrapping_mul(times);
            match self.terms.binary_search_by_key(&term.factors, |own| own.factors) {
                Ok(at) => self.terms[at].times = self.terms[at].times.wrapping_add(times),
                Err(at) => self.terms.insert(at, Term { times, ..*term }),
            }
        }
        self.terms.retain(|term| term.times != 0);
        self
    }

    /// This times a value, if any, unless that makes a product of three.
    pub fn times(&self, factor: Value) -> Option<Self> {
        if factor == Value::NONE {
            return Some(self.clone());
        }
        self.terms.iter().try_fold(Self::default().plus(&Self::of(factor), self.constant), |sum, term| {
            let [first, Value::NONE] = term.factors else { return None };
            let product = Term { factors: [first.min(factor), first.max(factor)], times: 1 };
            Some(sum.plus(&Self { terms: [product][..].into(), constant: 0 }, term.times))
        })
    }

    /// Computes it in the current block, from what its values have been replaced by.
    pub fn build(&self, improver: &mut Improver<'_, '_>, ty: Type) -> Value {
        let mut sum = improver.constant(ty, 0);
        let (added, subtracted) = (|term: &&Term| term.times > 0, |term: &&Term| term.times < 0);
        for term in self.terms.iter().filter(added).chain(self.terms.iter().filter(subtracted)) {
            let mut product = improver.latest(term.factors[0], ty);
            if term.factors[1] != Value::NONE {
                let factor = improver.latest(term.factors[1], ty);
                product = improver.apply(Opcode::MUL, [product, factor]);
            }
            let product = improver.multiply_constant(product, term.times.wrapping_abs());
            sum = improver.apply(if term.times > 0 { Opcode::ADD } else { Opcode::SUB }, [sum, product]);
        }
        improver.add_constant(sum, self.constant)
    }
}

impl Affine {
    fn plus(self, other: &Self, times: i64) -> Option<Self> {
        let added = other.varying.map(|varying| Varying { times: varying.times.wrapping_mul(times), ..varying });
        let varying = match (self.varying, added) {
            (Some(own), Some(added)) if (own.phi, own.factor) != (added.phi, added.factor) => return None,
            (Some(own), Some(added)) => Some(Varying { times: own.times.wrapping_add(added.times), ..own }),
            (own, added) => own.or(added),
        };
        Some(Self { varying, rest: self.rest.plus(&other.rest, times), may_wrap: false })
    }

    fn times(&self, other: &Self) -> Option<Self> {
        match (other.varying, &other.rest.terms[..], other.rest.constant) {
            (None, [], number) => Self::default().plus(self, number),
            (None, &[Term { factors: [factor, Value::NONE], times }], 0)
                if self.varying.is_none_or(|varying| varying.factor == Value::NONE) =>
            {
                let varying = self.varying.map(|varying| Varying { factor, ..varying });
                Self::default().plus(&Self { varying, rest: self.rest.times(factor)?, may_wrap: false }, times)
            }
            _ => None,
        }
    }
}

/// The values of one loop that are known to be affine.
#[derive(Default)]
pub(super) struct Forms {
    /// For each value, a position in `known`, which is stale unless that entry names the value.
    positions: Vec<u32>,
    known: Vec<(Value, Affine)>,
}

impl Forms {
    pub fn reset(&mut self, values: usize) {
        self.known.clear();
        self.positions.resize(values.max(self.positions.len()), 0);
    }

    pub fn note(&mut self, value: Value, form: Affine) {
        self.positions[value.index()] = self.known.len() as u32;
        self.known.push((value, form));
    }

    /// The form of a value that is computed in the loop.
    pub fn get(&self, value: Value) -> Option<&Affine> {
        let entry = self.known.get(*self.positions.get(value.index())? as usize)?;
        (entry.0 == value).then_some(&entry.1)
    }

    pub fn all(&self) -> &[(Value, Affine)] {
        &self.known
    }

    /// The form of `node`, if it extends one that cannot have wrapped by what is its sign.
    pub fn extend(&self, node: &Node) -> Option<Affine> {
        let is_by_sign =
            node.opcode == Opcode::SEXT || node.opcode == Opcode::ZEXT && node.flags.contains(Flags::NON_NEGATIVE);
        (is_by_sign && is_scalar(node.ty)).then(|| self.get(node.operands[0]))?.filter(|form| !form.may_wrap).cloned()
    }

    /// The form of `node`, which is in the loop `id`, from those of its operands.
    pub fn derive(&self, improver: &mut Improver<'_, '_>, id: LoopId, node: &Node) -> Option<Affine> {
        let [left, right, ..] = node.operands;
        let is_known = |value| self.get(value).is_some() || improver.is_outside(id, value);
        if !is_known(left) || !is_known(right) {
            return None;
        }
        let mut operand = |value| {
            self.get(value).cloned().unwrap_or_else(|| Affine {
                varying: None,
                rest: improver.invariant(value),
                may_wrap: improver.may_wrap(value),
            })
        };
        let (left, right) = (operand(left), operand(right));
        let left_wraps = left.may_wrap;
        let mut form = match node.opcode {
            Opcode::SUB => left.plus(&right, -1),
            Opcode::MUL => left.times(&right).or_else(|| right.times(&left)),
            Opcode::SHL => {
                let amount = improver.constant_of(node.operands[1]).filter(|amount| (0..32).contains(amount))?;
                Affine::default().plus(&left, 1 << amount)
            }
            _ => left.plus(&right, 1),
        }?;
        let constant = sign_extend(form.rest.constant, node.ty.bits());
        let is_exact = node.flags.intersects(Flags::NO_SIGNED_WRAP | Flags::DISJOINT) && constant == form.rest.constant;
        (form.rest.constant, form.may_wrap) = (constant, left_wraps || right.may_wrap || !is_exact);
        (form.rest.terms.len() <= TERMS).then_some(form)
    }
}

/// Whether the operation is one that [`Forms::derive`] follows.
pub(super) fn is_linear(node: &Node) -> bool {
    (node.is_sum() || matches!(node.opcode, Opcode::SUB | Opcode::MUL | Opcode::SHL)) && is_scalar(node.ty)
}

pub(super) fn is_scalar(ty: Type) -> bool {
    matches!(ty, Type::I32 | Type::I64)
}

impl Improver<'_, '_> {
    pub(super) fn is_outside(&self, id: LoopId, value: Value) -> bool {
        let node = self.graph.node(value);
        let home = if node.opcode == Opcode::RESULT { node.operands[0] } else { value };
        if self.graph.is_unpinned(home) {
            return node.operand_count == 0;
        }
        !self.flow.loop_contains(id, self.graph.facts(home).block)
    }

    /// A value from outside the loop, with its constant part set apart.
    pub(super) fn invariant(&mut self, value: Value) -> Invariant {
        let node = self.node(value);
        let (base, constant) = match node.opcode {
            Opcode::CONSTANT => return Invariant::number(node.immediate),
            Opcode::ADDRESS | Opcode::FRAME_SLOT => (self.intern(node.with_immediate(0)), node.immediate),
            _ => self.with_constant(Opcode::ADD, value).unwrap_or((value, 0)),
        };
        Invariant { constant, ..Invariant::of(base) }
    }

    /// Whether the sum that [`Self::invariant`] takes apart may have wrapped.
    pub(super) fn may_wrap(&self, value: Value) -> bool {
        let node = self.graph.node(value);
        matches!(node.opcode, Opcode::ADDRESS | Opcode::FRAME_SLOT)
            || self.with_constant(Opcode::ADD, value).is_some() && !node.flags.contains(Flags::NO_SIGNED_WRAP)
    }

    /// What stands for a value that the stage has passed, as a `ty`.
    fn latest(&mut self, value: Value, ty: Type) -> Value {
        let latest = self.replacements().get(value.index()).copied().filter(|&new| new != Value::NONE).unwrap_or(value);
        self.sign_extend(ty, latest)
    }
}
