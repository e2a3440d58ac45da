//! Strength reduction of innermost loops that call nothing: addresses that follow from an induction variable become
//! induction variables themselves, and the hardware counts the trips where it can.
//!
//! A later optimizer does most of this itself, but unrolls a loop with a constant stride only if its addresses are induction
//! variables, and cannot make them so without knowing that the index does not wrap. In a loop that stays rolled it is the
//! scaled indices that step, and the trips are counted down.
//!
//! Each loop is planned before the stage's walk, which then carries the plan out as it meets the loop's entry, its
//! accesses and its latch. The old induction variable goes if nothing else needs it.

mod affine;
mod entries;
mod survey;

use smallvec::SmallVec;
use tenon_abi::{Block, Condition, Node, Opcode, Setting, Type, Value};
use tenon_graph::{Edge, Values};
use tenon_machine::{LoopId, Span};

use super::demand::Wants;
use crate::improve::Improver;
use affine::{Forms, Invariant};
use survey::{Access, Count, Shape, Survey, address_position};

pub(super) use entries::merge_entries;

/// A loop gets at most this many new pointers and distances, since each takes a register.
const REGISTERS: usize = 16;
/// Accesses that are further apart than this do not share a pointer by displacements.
const REACH: u64 = 1 << 14;
/// In place of the number of a [`Rewrite`]: a branch that enters or closes a planned loop.
const BRANCH: u16 = u16::MAX;

/// A value that is computed before the loop.
struct Prepared {
    sum: Invariant,
    value: Value,
}

struct Pointer {
    phi: Value,
    start: Invariant,
    step: Prepared,
    /// The phi, or its sum with the step once that is made.
    current: Value,
}

/// How one access gets its address.
struct Rewrite {
    plan: usize,
    pointer: usize,
    /// It is the first to use the pointer, and increments it as it does.
    steps: bool,
    distance: Distance,
}

#[derive(Clone, Copy)]
enum Distance {
    Constant(i64),
    /// A position in [`Plan::distances`].
    Prepared(usize),
}

struct Plan {
    header: Block,
    entry: Block,
    latch: Block,
    pointers: Vec<Pointer>,
    distances: Vec<(Prepared, Type)>,
    count: Option<Count>,
    /// The phi of the trips that remain, unless the hardware counts them.
    remaining: Option<Value>,
}

/// The plans for one function, and memory that is reused between functions.
#[derive(Default)]
pub(super) struct Loops {
    plans: Vec<Plan>,
    /// For each loop, the position of its plan.
    plan_of: Vec<Option<usize>>,
    rewrites: Vec<Rewrite>,
    is_innermost: Vec<bool>,
    members: Vec<(LoopId, Block)>,
    forms: Forms,
}

impl Prepared {
    fn new(sum: Invariant) -> Self {
        Self { sum, value: Value::NONE }
    }
}

impl Loops {
    /// Plans each loop, gives its header the new phis, and notes in `wants` the nodes that take part. Says whether any
    /// has a plan.
    pub fn plan(&mut self, improver: &mut Improver<'_, '_>, wants: &mut [Wants]) -> bool {
        let flow = &improver.flow;
        if flow.loops().is_empty() || flow.is_irreducible() || !improver.target.wants(Setting::STEP_POINTERS) {
            return false;
        }
        self.plans.clear();
        self.rewrites.clear();
        self.plan_of.clear();
        self.plan_of.resize(flow.loops().len(), None);
        self.is_innermost.clear();
        self.is_innermost.resize(flow.loops().len(), true);
        flow.loops().iter().filter_map(|inner| inner.parent).for_each(|id| self.is_innermost[id.index()] = false);
        let mut members = std::mem::take(&mut self.members);
        members.clear();
        let looped = flow.order().iter().filter_map(|&block| Some((flow.loop_of(block)?, block)));
        members.extend(looped.filter(|member| self.is_innermost[member.0.index()]));
        members.sort_by_key(|member| member.0.index());
        for members in members.chunk_by(|a, b| a.0 == b.0) {
            let (flow, (id, header)) = (&improver.flow, members[0]);
            let &[first, second] = flow.predecessors(header) else { continue };
            let (entry, latch) = if flow.loop_contains(id, first) { (second, first) } else { (first, second) };
            let blocks: SmallVec<[Block; 8]> = members.iter().map(|member| member.1).collect();
            let steps_indices =
                improver.target.wants(Setting::OPTIMIZED_LATER) && !improver.may_be_unrolled(header, latch);
            let shape = Shape { id, header, entry, latch, blocks: &blocks, steps_indices };
            if let Some(survey) = improver.survey(&shape, &mut self.forms) {
                self.plan_loop(improver, &shape, survey, wants);
            }
        }
        self.members = members;
        !self.plans.is_empty()
    }

    fn plan_loop(
        &mut self,
        improver: &mut Improver<'_, '_>,
        shape: &Shape<'_>,
        mut survey: Survey,
        wants: &mut [Wants],
    ) {
        let &Shape { header, entry, latch, .. } = shape;
        let mut plan =
            Plan { header, entry, latch, pointers: Vec::new(), distances: Vec::new(), count: None, remaining: None };
        // A family is the accesses that move together. The sort keeps their order.
        survey
            .accesses
            .sort_by_key(|access| (access.varying.phi, access.varying.factor, access.varying.times, access.ty.0));
        let families = survey.accesses.chunk_by(|a, b| (a.varying, a.ty) == (b.varying, b.ty));
        let is_alone = families.clone().count() == 1;
        for family in families {
            if self.rewrites.len() + family.len() < usize::from(BRANCH) {
                self.plan_family(improver, &mut plan, (shape, &survey, is_alone), family, wants);
            }
        }
        let is_freed = |count: &Count| {
            let mut accesses = survey.accesses.iter().filter(|access| access.varying.phi == count.phi).peekable();
            survey.inductions[count.phi].as_ref().is_some_and(|induction| induction.is_replaceable)
                && accesses.peek().is_some()
                && accesses.all(|access| wants[access.node.index()].part_in_loop != 0)
        };
        plan.count = survey.count.filter(|count| !shape.steps_indices || is_freed(count));
        if plan.pointers.is_empty() && plan.count.is_none() {
            return;
        }
        let mut phis = Values::from_slice(improver.graph.parameters_of(header));
        phis.extend(plan.pointers.iter().map(|pointer| pointer.phi));
        let counted = plan.count.as_ref().filter(|_| shape.steps_indices);
        plan.remaining = counted.map(|count| improver.new_phi(count.compared, &mut phis));
        improver.graph.set_parameters(header, &phis);
        for block in [entry, latch] {
            improver.graph.nodes_of(block).last().inspect(|last| wants[last.index()].part_in_loop = BRANCH);
        }
        self.plan_of[shape.id.index()] = Some(self.plans.len());
        self.plans.push(plan);
    }

    /// Gives a family pointers of its own, if that saves work. The first access leads. Those that lie a constant
    /// apart share a pointer, and one that has no such neighbour is reached by its distance from the leader.
    fn plan_family(
        &mut self,
        improver: &mut Improver<'_, '_>,
        plan: &mut Plan,
        (shape, survey, is_alone): (&Shape<'_>, &Survey, bool),
        family: &[Access],
        wants: &mut [Wants],
    ) -> Option<()> {
        let (leader, varying) = (&family[0], family[0].varying);
        let induction = survey.inductions[varying.phi].as_ref()?;
        let (ty, is_extended) = (leader.ty, leader.ty != induction.ty);
        if is_extended && induction.may_wrap {
            return None;
        }
        let scaled = |sum: &Invariant| Some(Invariant::default().plus(&sum.times(varying.factor)?, varying.times));
        let (origin, step) = (scaled(&induction.start)?, scaled(&induction.step)?);
        let is_optimized_later = improver.target.wants(Setting::OPTIMIZED_LATER);
        if is_optimized_later && !(step.as_number().is_some() && (is_extended || shape.steps_indices)) {
            return None;
        }
        let updates = |improver: &Improver<'_, '_>, access: &Access, wants: &[Wants]| {
            let (node, wants) = (improver.graph.node(access.node), wants[access.node.index()]);
            if shape.steps_indices {
                return false;
            }
            // An update form does not extend the sign, which another load may do for nothing.
            let is_extended = wants.sign_extensions > wants.zero_extensions
                && improver.target.has_pair(Opcode::SEXT_LOAD, wants.widest, node.access().ty);
            access.is_on_every_trip
                && !is_extended
                && step.as_number().is_some_and(|step| improver.can_update(node, step))
        };
        // An address is free if it is the induction variable, old or incremented, plus one register or one constant.
        let is_free = |access: &Access| {
            let is_indexed = access.rest.is_one_value() && [0, step.constant].contains(&access.rest.constant);
            (varying.factor, varying.times) == (Value::NONE, 1)
                && !is_extended
                && (is_indexed || access.rest.as_number().is_some())
        };
        let saves_sums = family.iter().any(|access| access.is_on_every_trip && !is_free(access));
        let saves_counter = induction.is_replaceable && (updates(improver, leader, wants) || !is_alone);
        if !saves_sums && !saves_counter {
            return None;
        }

        // Each group is named by its first access, and says whether any other is at another address.
        let mut groups = SmallVec::<[(&Access, bool); REGISTERS]>::new();
        let is_near = |first: &Access, access: &Access| {
            first.rest.is_parallel(&access.rest) && first.rest.constant.abs_diff(access.rest.constant) < REACH
        };
        for access in family {
            match groups.iter().position(|group| is_near(group.0, access)) {
                Some(at) => groups[at].1 |= groups[at].0.rest != access.rest,
                None if groups.len() + plan.pointers.len() + plan.distances.len() < REGISTERS => {
                    groups.push((access, false));
                }
                None => return None,
            }
        }
        let leading = plan.pointers.len();
        let mut places = SmallVec::<[_; REGISTERS]>::new();
        for (position, &(first, is_spread)) in groups.iter().enumerate() {
            if position != 0 && !is_spread && !is_optimized_later {
                places.push((leading, false, Some(Distance::Prepared(plan.distances.len()))));
                plan.distances.push((Prepared::new(first.rest.clone().plus(&leader.rest, -1)), ty));
                continue;
            }
            let (steps, phi) = (updates(improver, first, wants), improver.new_phi(ty, &mut Values::new()));
            let start = origin.clone().plus(&first.rest, 1).plus(&step, -i64::from(steps));
            places.push((plan.pointers.len(), steps, None));
            plan.pointers.push(Pointer { phi, start, step: Prepared::new(step.clone()), current: phi });
        }
        for access in family {
            let at = groups.iter().position(|group| is_near(group.0, access))?;
            let (first, (pointer, steps, distance)) = (groups[at].0, places[at]);
            let distance = distance.unwrap_or(Distance::Constant(access.rest.constant - first.rest.constant));
            let steps = steps && access.node == first.node;
            self.rewrites.push(Rewrite { plan: self.plans.len(), pointer, steps, distance });
            wants[access.node.index()].part_in_loop = self.rewrites.len() as u16;
        }
        Some(())
    }

    /// Does the part of the plans that falls to `value`. Gives its replacement, or `None` if it has only been changed.
    pub fn rewrite(&mut self, improver: &mut Improver<'_, '_>, value: Value, part: u16) -> Option<Value> {
        if part == BRANCH {
            return Some(self.rewrite_branch(improver, value));
        }
        let (rewrite, node) = (&self.rewrites[usize::from(part) - 1], improver.node(value));
        let plan = &mut self.plans[rewrite.plan];
        let pointer = &mut plan.pointers[rewrite.pointer];
        if rewrite.steps {
            let (value, sum) = improver.updating_access(&node, pointer.phi, pointer.step.value);
            pointer.current = sum;
            return Some(value);
        }
        let address = match rewrite.distance {
            Distance::Constant(offset) => improver.add_constant(pointer.current, offset),
            Distance::Prepared(position) => improver.add(pointer.current, plan.distances[position].0.value),
        };
        let Some(position) = address_position(&node) else { return Some(improver.rebuild(&node, node.ty, &[address])) };
        improver.graph.nodes[value.index()].operands[position] = address;
        None
    }

    /// A branch may close one loop and enter others.
    fn rewrite_branch(&mut self, improver: &mut Improver<'_, '_>, branch: Value) -> Value {
        let (mut entered, mut counted) = (SmallVec::<[_; 2]>::new(), None);
        for position in improver.exits().range() {
            let edge = improver.graph.edges[position];
            let planned = improver.flow.loop_headed_by(edge.target).and_then(|id| self.plan_of[id.index()]);
            let Some((number, plan)) = planned.map(|number| (number, &self.plans[number])) else { continue };
            if plan.entry == improver.region() {
                let block = improver.new_block(&[]).0;
                improver.graph.edges[position] = Edge { target: block, arguments: Span::default(), ..edge };
                entered.push((block, edge, number));
            } else if plan.latch == improver.region() {
                let mut arguments = Values::from_slice(improver.graph.arguments_of(&edge));
                for &Pointer { phi, ref step, current, .. } in &plan.pointers {
                    arguments.push(if current == phi { improver.add(phi, step.value) } else { current });
                }
                let remaining = plan.remaining.map(|phi| improver.add_constant(phi, -1));
                arguments.extend(remaining);
                improver.graph.edges[position].arguments = improver.graph.list(&arguments);
                counted = plan.count.is_some().then_some((position - improver.exits().start as usize, remaining));
            }
        }
        let branch = match counted {
            Some((back, remaining)) => {
                let edges = [improver.exit(back), improver.exit(1 - back)];
                match remaining.map(|remaining| improver.compare_constant(Condition::NE, remaining, 0)) {
                    Some(goes_on) => improver.branch(goes_on, edges[0], edges[1]),
                    None => improver.terminate(Node::new(Opcode::LOOP_BRANCH, Type::VOID, []), &edges),
                }
            }
            None => improver.refresh(branch),
        };
        for (block, edge, number) in entered {
            improver.switch_to(block);
            self.plans[number].enter(improver, edge);
        }
        branch
    }
}

impl Plan {
    /// Fills the block before the loop, and ends it by taking `edge`.
    fn enter(&mut self, improver: &mut Improver<'_, '_>, edge: Edge) {
        let mut arguments = Values::from_slice(improver.graph.arguments_of(&edge));
        for Pointer { phi, start, step, .. } in &mut self.pointers {
            let ty = improver.ty(*phi);
            arguments.push(start.build(improver, ty));
            step.value = step.sum.build(improver, ty);
        }
        for (distance, ty) in &mut self.distances {
            distance.value = distance.sum.build(improver, *ty);
        }
        match (&self.count, self.remaining) {
            (Some(count), Some(_)) => arguments.push(count.build(improver, count.compared)),
            (Some(count), None) => {
                let trips = count.build(improver, improver.target.word());
                improver.insert(Node::new(Opcode::SET_LOOP_COUNT, Type::VOID, [trips]));
            }
            (None, _) => {}
        }
        improver.jump(self.header, &arguments);
    }
}
