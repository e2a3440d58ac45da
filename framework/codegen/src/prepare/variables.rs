//! Variables in SSA form: phis at the iterated dominance frontier of their writes (Cytron and others, TOPLAS 1991).

use rustc_hash::FxHashMap;
use tenon_abi::{Block, Traits, Type, Value};
use tenon_graph::Values;

use super::Preparer;

#[derive(Default)]
pub(super) struct Variables {
    /// Each one's type, and the blocks that write it.
    declared: Vec<(Type, Vec<Block>)>,
    /// For each block, the variables whose phis follow its own.
    merged: Vec<Vec<usize>>,
    /// The latest value that a variable has in a block.
    values: FxHashMap<(Block, usize), Value>,
}

impl Variables {
    pub fn declare(&mut self, ty: Type, writers: Vec<Block>) -> usize {
        self.declared.push((ty, writers));
        self.declared.len() - 1
    }

    /// Adds the phis, before the graph is rewritten. Those that nothing reads are dropped by the next stage.
    pub fn place_phis(&mut self, preparer: &mut Preparer<'_, '_>) {
        let (flow, count) = (&preparer.flow, preparer.graph.blocks.len());
        let mut frontiers = vec![Vec::new(); count];
        for &join in flow.order().iter().filter(|&&block| flow.predecessors(block).len() > 1) {
            for &from in flow.predecessors(join) {
                for runner in std::iter::successors(Some(from), |&block| flow.dominator(block)) {
                    if Some(runner) == flow.dominator(join) || frontiers[runner.index()].last() == Some(&join) {
                        break;
                    }
                    frontiers[runner.index()].push(join);
                }
            }
        }
        self.merged = vec![Vec::new(); count];
        for (variable, (_, writers)) in self.declared.iter_mut().enumerate() {
            while let Some(writer) = writers.pop() {
                for &join in &frontiers[writer.index()] {
                    if self.merged[join.index()].last() != Some(&variable) {
                        self.merged[join.index()].push(variable);
                        writers.push(join);
                    }
                }
            }
        }
        for (block, variables) in (0..).map(Block).zip(&self.merged).filter(|(_, variables)| !variables.is_empty()) {
            let mut phis = Values::from_slice(preparer.graph.parameters_of(block));
            for &variable in variables {
                self.values.insert((block, variable), preparer.new_phi(self.declared[variable].0, &mut phis));
            }
            preparer.graph.set_parameters(block, &phis);
        }
    }

    pub fn write(&mut self, preparer: &Preparer<'_, '_>, variable: usize, value: Value) {
        self.values.insert((preparer.region(), variable), value);
    }

    /// The value that reaches the place being rewritten.
    pub fn read(&mut self, preparer: &mut Preparer<'_, '_>, variable: usize) -> Value {
        let flow = &preparer.flow;
        let dominators = std::iter::successors(Some(preparer.region()), |&block| flow.dominator(block));
        let passed: Vec<Block> =
            dominators.clone().take_while(|&block| !self.values.contains_key(&(block, variable))).collect();
        let found = dominators.skip(passed.len()).find_map(|block| self.values.get(&(block, variable)).copied());
        let value = found.unwrap_or_else(|| preparer.undefined(self.declared[variable].0));
        self.values.extend(passed.into_iter().map(|block| ((block, variable), value)));
        value
    }

    /// If `value` ends its block, gives its edges the arguments for the new phis.
    pub fn pass_along_exits(&mut self, preparer: &mut Preparer<'_, '_>, value: Value) {
        if !preparer.graph.facts(value).traits.contains(Traits::TERMINATOR) {
            return;
        }
        for position in preparer.exits().range() {
            let edge = preparer.graph.edges[position];
            let mut arguments = Values::from_slice(preparer.graph.arguments_of(&edge));
            for index in 0..self.merged[edge.target.index()].len() {
                arguments.push(self.read(preparer, self.merged[edge.target.index()][index]));
            }
            preparer.graph.edges[position].arguments = preparer.graph.list(&arguments);
        }
    }
}
