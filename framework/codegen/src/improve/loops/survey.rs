//! What one innermost loop does: its induction variables, what it accesses, and how often it runs.

use smallvec::SmallVec;
use tenon_abi::{Block, Condition, Flags, Node, Opcode, Properties, Setting, Traits, Type, Value};
use tenon_machine::LoopId;

use super::affine::{Affine, Forms, Invariant, Varying, is_linear, is_scalar};
use crate::improve::Improver;

/// A loop with more phis than this is left alone.
const PHIS: usize = 48;
/// The greatest step of a counted loop, which keeps a 64-bit one from ever wrapping around.
const COUNTED_STEP: u64 = 1 << 12;

/// An induction variable: a phi that grows by the same amount on each trip.
pub(super) struct Induction {
    pub start: Invariant,
    pub step: Invariant,
    pub ty: Type,
    /// Whether it may wrap as a signed number, so that its extension is no induction variable.
    pub may_wrap: bool,
    /// Whether it serves for nothing but addresses and the count of trips.
    pub is_replaceable: bool,
}

/// A load or store whose address is affine, or the extension of an affine index.
pub(super) struct Access {
    pub node: Value,
    /// The type of the address.
    pub ty: Type,
    pub varying: Varying,
    pub rest: Invariant,
    pub is_on_every_trip: bool,
}

/// How a loop counts its trips: until a value that starts at `first` and grows by `step` is `limit`.
pub(super) struct Count {
    limit: Invariant,
    first: Invariant,
    step: i64,
    /// The type of `first`, and the perhaps narrower one of `limit`.
    induction: Type,
    pub compared: Type,
    /// The position of the phi that it follows from.
    pub phi: usize,
    /// Whether all the steps together stay below the range of `compared`, or as good as.
    cannot_wrap: bool,
}

impl Count {
    /// Computes the number of trips, modulo the range of `ty`, which is no narrower than `compared`.
    pub fn build(&self, improver: &mut Improver<'_, '_>, ty: Type) -> Value {
        let from = self.first.clone().plus(&Invariant::number(self.step), -i64::from(self.cannot_wrap));
        let distance = if self.induction == self.compared {
            let distance = Invariant::default().plus(&self.limit.clone().plus(&from, -1), self.step.signum());
            distance.build(improver, self.compared)
        } else {
            let (limit, from) = (self.limit.build(improver, self.compared), from.build(improver, self.induction));
            let from = improver.resize(self.compared, from);
            if self.step > 0 { improver.subtract(limit, from) } else { improver.subtract(from, limit) }
        };
        let steps = improver.lshr_constant(distance, self.step.trailing_zeros());
        let steps = improver.zero_extend(ty, steps);
        improver.add_constant(steps, !self.cannot_wrap)
    }
}

pub(super) struct Survey {
    /// For each phi of the header.
    pub inductions: SmallVec<[Option<Induction>; 4]>,
    /// In the order in which they are rewritten.
    pub accesses: Vec<Access>,
    pub count: Option<Count>,
}

/// An innermost loop with one way in and one way back.
pub(super) struct Shape<'a> {
    pub id: LoopId,
    pub header: Block,
    pub entry: Block,
    pub latch: Block,
    pub blocks: &'a [Block],
    /// Whether its indices are stepped before they are extended, and not its addresses. An index takes fewer registers.
    pub steps_indices: bool,
}

/// The position of the address among the operands of a plain load or store.
pub(super) fn address_position(node: &Node) -> Option<usize> {
    match node.opcode {
        Opcode::LOAD | Opcode::ZEXT_LOAD | Opcode::SEXT_LOAD => Some(0),
        Opcode::STORE | Opcode::TRUNC_STORE => Some(1),
        _ => None,
    }
}

impl Improver<'_, '_> {
    pub(super) fn ends_plainly(&self, block: Block) -> bool {
        let last = self.graph.terminator(block).map(|node| node.opcode);
        matches!(last, Some(Opcode::JUMP | Opcode::BRANCH | Opcode::BRANCH_CC))
    }

    /// The node with the operands and the condition on which `block` takes its first edge.
    fn comparison_that_ends(&self, block: Block) -> Option<Node> {
        match *self.graph.terminator(block)? {
            branch @ Node { opcode: Opcode::BRANCH_CC, .. } => Some(branch),
            Node { opcode: Opcode::BRANCH, operands: [test, ..], .. } if self.uses(test) == 1 => {
                self.matching(Opcode::SETCC, test)
            }
            _ => None,
        }
    }

    /// Whether a later optimizer may unroll a loop. One that runs up to a constant is short, or was unrolled before.
    pub(super) fn may_be_unrolled(&self, header: Block, latch: Block) -> bool {
        let test = self.comparison_that_ends(latch);
        !self.graph.block(header).flags.rolled && test.is_some_and(|test| self.constant_of(test.operands[1]).is_none())
    }

    /// What `from`, which ends in a plain branch, passes to `header` by its only edge there.
    fn passed(&self, from: Block, header: Block) -> Option<SmallVec<[Value; 8]>> {
        let mut edges = self.graph.edges_of(from).iter().filter(|edge| edge.target == header);
        let edge = edges.next().filter(|_| self.ends_plainly(from))?;
        edges.next().is_none().then(|| self.graph.arguments_of(edge).into())
    }

    /// Whether a node calls, or may otherwise need the loop counter or most of the registers.
    pub(super) fn disturbs_loops(&self, value: Value) -> bool {
        let node = self.graph.node(value);
        match node.opcode {
            Opcode::MACHINE => {
                let selected = self.graph.selected[node.extra as usize];
                selected.properties.contains(Properties::CALL)
                    || self.target.setting(Setting::INLINE_ASSEMBLY) == Some(selected.instruction.0.into())
            }
            Opcode::TABLE_BRANCH | Opcode::INDIRECT_BRANCH | Opcode::SETJMP | Opcode::LONGJMP => true,
            opcode => opcode.is_target() && self.graph.facts(value).traits.intersects(Traits::EFFECT | Traits::TRAPS),
        }
    }

    pub(super) fn survey(&mut self, shape: &Shape<'_>, forms: &mut Forms) -> Option<Survey> {
        let (starts, nexts) = (self.passed(shape.entry, shape.header)?, self.passed(shape.latch, shape.header)?);
        let mut nodes = shape.blocks.iter().flat_map(|&block| self.graph.nodes_of(block));
        if nexts.len() > PHIS
            || !nexts.iter().any(|&next| is_linear(self.graph.node(next)))
            || nodes.any(|&value| self.disturbs_loops(value))
        {
            return None;
        }
        forms.reset(self.graph.nodes.len());
        for (position, &phi) in self.graph.parameters_of(shape.header).iter().enumerate() {
            if is_scalar(self.ty(phi)) {
                let varying = Varying { phi: position, factor: Value::NONE, times: 1 };
                forms.note(phi, Affine { varying: Some(varying), ..Affine::default() });
            }
        }
        // For each phi, how many uses of what follows from it would remain, were all that is surveyed rewritten.
        let mut other_uses = [0_i64; PHIS];
        let mut account = |forms: &Forms, value: Value| {
            forms.get(value).and_then(|form| form.varying).inspect(|varying| other_uses[varying.phi] -= 1);
        };
        let mut accesses = Vec::new();
        for &block in shape.blocks {
            let is_on_every_trip = self.flow.dominates(block, shape.latch);
            for index in self.graph.block(block).nodes.range() {
                let (value, node) = (self.graph.order[index], self.node(self.graph.order[index]));
                if self.uses(value) == 0 {
                    continue;
                }
                let position = match shape.steps_indices {
                    true => matches!(node.opcode, Opcode::SEXT | Opcode::ZEXT).then_some(0),
                    false => address_position(&node),
                };
                if let Some(address) = position.map(|position| node.operands[position]) {
                    if let Some(&Affine { varying: Some(varying), ref rest, .. }) = forms.get(address) {
                        accesses.push(Access {
                            node: value,
                            ty: self.ty(address),
                            varying,
                            rest: rest.clone(),
                            is_on_every_trip,
                        });
                        account(forms, address);
                    }
                } else if is_linear(&node)
                    && let Some(form) = forms.derive(self, shape.id, &node)
                {
                    node.operands[..2].iter().for_each(|&operand| account(forms, operand));
                    forms.note(value, form);
                } else if let Some(form) = forms.extend(&node) {
                    account(forms, node.operands[0]);
                    forms.note(value, form);
                }
            }
        }

        let induction = |(phi, (&start, &next)): (usize, (&Value, &Value))| {
            let form =
                forms.get(next).filter(|form| form.varying == Some(Varying { phi, factor: Value::NONE, times: 1 }));
            let Affine { rest: step, may_wrap, .. } = form.filter(|_| self.is_outside(shape.id, start))?.clone();
            let (ty, may_wrap) = (self.ty(next), may_wrap || self.may_wrap(start));
            account(forms, next);
            Some(Induction { start: self.invariant(start), step, ty, may_wrap, is_replaceable: false })
        };
        let mut inductions: SmallVec<_> = starts.iter().zip(&nexts).enumerate().map(induction).collect();
        let count = self.count_trips(shape, forms, &inductions, &starts);
        count.iter().for_each(|(_, counter)| account(forms, *counter));
        for (value, form) in forms.all() {
            form.varying.inspect(|varying| other_uses[varying.phi] += i64::from(self.uses(*value)));
        }
        for (induction, uses) in inductions.iter_mut().zip(other_uses) {
            induction.iter_mut().for_each(|induction| induction.is_replaceable = uses == 0);
        }
        Some(Survey { inductions, accesses, count: count.map(|count| count.0) })
    }

    /// How often the latch runs, if it leaves just when an induction variable, which this gives too, reaches a limit.
    fn count_trips(
        &mut self,
        shape: &Shape<'_>,
        forms: &Forms,
        inductions: &[Option<Induction>],
        starts: &[Value],
    ) -> Option<(Count, Value)> {
        let (test, edges) = (self.comparison_that_ends(shape.latch)?, self.graph.edges_of(shape.latch));
        let stays_if = if edges[0].target == shape.header { Condition::NE } else { Condition::EQ };
        let can_count = shape.steps_indices || self.target.offers(Opcode::LOOP_BRANCH);
        if !can_count || test.condition() != stays_if {
            return None;
        }
        let [left, right, ..] = test.operands;
        let (tested, limit) = if self.is_outside(shape.id, right) { (left, right) } else { (right, left) };
        let counter = self.matching(Opcode::TRUNC, tested).map_or(tested, |narrowed| narrowed.operands[0]);
        let form = forms.get(counter).filter(|_| self.is_outside(shape.id, limit))?;
        let varying = form.varying.filter(|varying| (varying.factor, varying.times) == (Value::NONE, 1))?;
        let induction = inductions[varying.phi].as_ref().filter(|induction| induction.ty == self.ty(counter))?;
        let step = induction.step.as_number()?;
        let (compared, word) = (self.ty(tested), self.target.word());
        if !step.unsigned_abs().is_power_of_two() || step.unsigned_abs() > COUNTED_STEP || !is_scalar(compared) {
            return None;
        }

        // A larger step could pass the limit by, unless both are multiples of it, or nothing else ends the loop and
        // the step may not wrap.
        let flow = &self.flow;
        let leaves = |&&block: &&Block| flow.successors(block).iter().any(|&next| !flow.loop_contains(shape.id, next));
        let has_one_exit = shape.blocks.iter().filter(leaves).eq([&shape.latch]);
        let increment = self.graph.node(counter);
        let never_wraps = has_one_exit
            && counter == tested
            && increment.opcode == Opcode::ADD
            && increment.operands[0] == self.graph.parameters_of(shape.header)[varying.phi]
            && form.rest == induction.step
            && increment.flags.intersects(Flags::NO_UNSIGNED_WRAP | Flags::NO_SIGNED_WRAP);
        let low = step.unsigned_abs() - 1;
        let is_multiple = |value: Value| self.graph.facts(value).known().zeros & low == low;
        let meets_limit = low == 0
            || never_wraps
            || is_multiple(limit)
                && is_multiple(starts[varying.phi])
                && form.rest.as_number().is_some_and(|offset| offset as u64 & low == 0);
        let can_leave = leaves(&&shape.latch);
        let count = Count {
            limit: self.invariant(limit),
            first: induction.start.clone().plus(&form.rest, 1),
            induction: self.ty(counter),
            compared,
            phi: varying.phi,
            step,
            cannot_wrap: never_wraps || compared == word && (low == 0 || word == Type::I64),
        };
        (meets_limit && can_leave && compared.bits() <= word.bits()).then_some((count, counter))
    }
}
