//! A loop that is entered by several edges gets one block in front, where they meet and where it can be prepared.

use smallvec::SmallVec;
use tenon_abi::{Block, Setting, Traits};
use tenon_graph::{Edge, Values};
use tenon_machine::LoopId;

use crate::improve::Improver;

/// The positions of edges.
type Entries = SmallVec<[usize; 4]>;

pub(in crate::improve) fn merge_entries(improver: &mut Improver<'_, '_>) {
    if !improver.target.wants(Setting::STEP_POINTERS) {
        return;
    }
    for index in 0..improver.flow.loops().len() {
        let id = LoopId(index as u32);
        if let Some(entries) = improver.entries_to_merge(id) {
            improver.merge(improver.flow.loops()[index].header, &entries);
        }
    }
}

impl Improver<'_, '_> {
    /// The edges into the loop, if they are several, unless its header or its latch shows that it gets no plan anyway.
    fn entries_to_merge(&self, id: LoopId) -> Option<Entries> {
        let flow = &self.flow;
        let header = flow.loops()[id.index()].header;
        let sources = Some(flow.predecessors(header)).filter(|sources| sources.len() > 2)?;
        let (inside, mut outside): (SmallVec<[Block; 4]>, _) =
            sources.iter().copied().partition(|&source| flow.loop_contains(id, source));
        let [latch] = inside[..] else { return None };
        let mut nodes = [header, latch].into_iter().flat_map(|block| self.graph.nodes_of(block));
        if nodes.any(|&value| self.disturbs_loops(value)) || !outside.iter().all(|&source| self.ends_plainly(source)) {
            return None;
        }
        outside.dedup();
        let edges = outside.iter().flat_map(|&source| self.graph.block(source).edges.range());
        Some(edges.filter(|&edge| self.graph.edges[edge].target == header).collect())
    }

    fn merge(&mut self, header: Block, entries: &[usize]) {
        let passed = |improver: &Self, edge: usize, position: usize| {
            improver.graph.arguments_of(&improver.graph.edges[edge])[position]
        };
        let (mut arguments, mut phis) = (Values::new(), Values::new());
        let mut differing = SmallVec::<[usize; 8]>::new();
        for position in 0..self.graph.parameters_of(header).len() {
            let mut argument = passed(self, entries[0], position);
            if entries.iter().any(|&edge| passed(self, edge, position) != argument) {
                argument = self.editor.create(self.node(self.graph.parameters_of(header)[position]), Traits::READS);
                phis.push(argument);
                differing.push(position);
            }
            arguments.push(argument);
        }
        let edge = self.edge(header, &arguments);
        let block = self.block_for(header, edge);
        self.graph.set_parameters(block, &phis);
        for &edge in entries {
            let kept: Values = differing.iter().map(|&position| passed(self, edge, position)).collect();
            let arguments = self.graph.list(&kept);
            self.graph.edges[edge] = Edge { target: block, arguments, ..self.graph.edges[edge] };
        }
        self.forget_analysis();
    }
}
