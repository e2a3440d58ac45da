//! The copies that stand for phis, where virtual registers are kept.
//!
//! The tool that allocates those registers removes copies, but not the blocks that hold them: a block on an edge changes
//! the shape of a loop. So a copy goes before its edge's branch wherever the other edges cannot tell. Where they could,
//! and the edge closes a loop, the phi is *isolated*: its edges write a register of their own, which its block copies first.
//!
//! Invariants:
//! - The copies on an edge act as if they happened at once.
//! - A copy before a branch writes a register that is dead there, and that no other such copy writes. The source of every
//!   copy is live there, so their order does not matter.

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_abi::{Block, RegisterClass, Value};

use super::liveness::{BlockFacts, Liveness};
use super::renumber::{Name, copy};
use super::webs::Webs;
use crate::{Function, Span};

pub(super) struct PhiCopies<'a> {
    liveness: &'a Liveness,
    webs: &'a Webs,
    names: &'a [Name],
    /// The register that the edges write for each isolated phi.
    isolated: FxHashMap<Value, Name>,
    /// For a constant that a branch passes, the first such that is made in the same way.
    equal_constants: FxHashMap<Value, Value>,
}

impl<'a> PhiCopies<'a> {
    /// Looks at `function` while it still has its values.
    pub fn plan(
        function: &Function,
        liveness: &'a Liveness,
        webs: &'a Webs,
        names: &'a [Name],
        fresh: &mut impl FnMut(RegisterClass) -> Name,
    ) -> Self {
        let mut plan =
            Self { liveness, webs, names, isolated: FxHashMap::default(), equal_constants: FxHashMap::default() };
        let mut recipes = FxHashMap::default();
        for source in liveness.blocks.iter().filter(|source| has_plain_branch(function, source.block)) {
            for edge in function.edges_of(source.block) {
                for (&phi, &argument) in function.parameters_of(edge.target).iter().zip(function.arguments_of(edge)) {
                    let name = names[phi.index()];
                    if name != names[argument.index()]
                        && plan.leads_back(source.block, edge.target)
                        && plan.is_taken_at_branch(phi, source)
                    {
                        plan.isolated.entry(phi).or_insert_with(|| fresh(name.0));
                    }
                    let definition = liveness.definition(function, argument);
                    if let Some(constant) = definition.filter(|made| function.rematerializes(made).is_some()) {
                        let recipe = (constant.opcode, &function.operands_of(constant)[1..]);
                        plan.equal_constants.insert(argument, *recipes.entry(recipe).or_insert(argument));
                    }
                }
            }
        }
        plan
    }

    fn leads_back(&self, source: Block, target: Block) -> bool {
        self.liveness.positions[target.index()] <= self.liveness.positions[source.index()]
    }

    /// Whether the branch that ends `source`, or anything after it, may read what the web of `phi` holds before it.
    fn is_taken_at_branch(&self, phi: Value, source: &BlockFacts) -> bool {
        let branch = Span { start: source.points.end - 2, end: source.points.end };
        self.webs.webs.get(self.webs.id(phi) as usize).is_none_or(|web| web.overlaps(branch))
    }

    /// The register that the edges write for `phi`.
    fn destination(&self, phi: Value) -> Name {
        self.isolated.get(&phi).copied().unwrap_or(self.names[phi.index()])
    }

    fn content(&self, value: Value) -> Value {
        self.equal_constants.get(&value).copied().unwrap_or(value)
    }

    /// Appends the copies with which `block` starts.
    pub fn enter(&self, function: &mut Function, block: Block) {
        for index in function.block(block).parameters.range() {
            let phi = function.value_lists[index];
            if let Some(&incoming) = self.isolated.get(&phi) {
                copy(function, self.names[phi.index()], incoming);
            }
        }
    }

    /// Places the copies for the edges of `source`, whose instructions must be the last of all.
    pub fn leave(&self, function: &mut Function, source: &BlockFacts, fresh: &mut impl FnMut(RegisterClass) -> Name) {
        let block = source.block;
        let differs = |(&phi, argument): (&Value, &Value)| self.destination(phi) != self.names[argument.index()];
        let needs_copies = |edge: &crate::Edge| {
            function.parameters_of(edge.target).iter().zip(function.arguments_of(edge)).any(differs)
        };
        if !function.edges_of(block).iter().any(needs_copies) {
            return;
        }
        let contents = if has_plain_branch(function, block) {
            self.copy_before_branch(function, source)
        } else {
            FxHashMap::default()
        };
        let by_address = function.jumps_indirectly(block);
        let mut copies = Vec::new();
        for edge in function.block(block).edges.range() {
            let data = &function.edges[edge];
            for (&phi, &argument) in function.parameters_of(data.target).iter().zip(function.arguments_of(data)) {
                let (to, from) = (self.destination(phi), self.names[argument.index()]);
                if to != from && contents.get(&to) != Some(&self.content(argument)) {
                    copies.push((to, from));
                }
            }
            if copies.is_empty() {
                continue;
            }
            let (mut holder, mut start) = (block, function.block(block).instructions.start as usize);
            if function.ends_in_branch(block) {
                (holder, start) = (function.split_edge(block, edge, by_address), function.instructions.len());
            }
            // A source that an earlier copy would overwrite is set aside first.
            let mut written = FxHashSet::default();
            for (to, from) in &mut copies {
                if written.contains(from) {
                    let aside = fresh(from.0);
                    copy(function, aside, std::mem::replace(from, aside));
                }
                written.insert(*to);
            }
            copies.drain(..).for_each(|(to, from)| copy(function, to, from));
            function.blocks[holder.index()].instructions = Span::new(start, function.instructions.len());
        }
    }

    /// Makes the copies that can go before the branch of `source`, and says what the edges then find in registers.
    fn copy_before_branch(&self, function: &mut Function, source: &BlockFacts) -> FxHashMap<Name, Value> {
        let edges = function.edges_of(source.block);
        let arguments = edges.iter().flat_map(|edge| function.arguments_of(edge));
        let mut contents: FxHashMap<_, _> =
            arguments.map(|&argument| (self.names[argument.index()], self.content(argument))).collect();
        let mut copies = Vec::new();
        // Of two edges that want one register, the one that closes a loop gets it.
        for backward in [true, false] {
            for edge in edges.iter().filter(|edge| self.leads_back(source.block, edge.target) == backward) {
                for (&phi, &argument) in function.parameters_of(edge.target).iter().zip(function.arguments_of(edge)) {
                    let to = self.destination(phi);
                    if !contents.contains_key(&to)
                        && (self.isolated.contains_key(&phi) || !self.is_taken_at_branch(phi, source))
                    {
                        contents.insert(to, self.content(argument));
                        copies.push((to, self.names[argument.index()]));
                    }
                }
            }
        }
        let branch = function.instructions.len() - 1;
        copies.into_iter().for_each(|(to, from)| copy(function, to, from));
        function.instructions[branch..].rotate_left(1);
        function.blocks[source.block.index()].instructions.end = function.instructions.len() as u32;
        contents
    }
}

/// Whether `block` ends in a branch or jump that defines nothing, so that all its edges pass is known before that.
fn has_plain_branch(function: &Function, block: Block) -> bool {
    function.terminator(block).is_some_and(|last| !function.operands_of(last).iter().any(|operand| operand.is_def()))
}
