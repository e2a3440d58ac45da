//! The rules of control flow: phis match their edges, landing pads stand where unwinding leads, and every definition
//! dominates its uses.

use tenon_flow::ControlFlow;

use super::blame;
use crate::error::{bail, ensure};
use crate::{BlockId, Body, InstructionId, Opcode, Result, Value, View};

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Block {
    /// Where its incoming edges end in `Flow::predecessors`.
    edges_end: u32,

    /// The incoming edges that are not back edges, if an invoke returns to it.
    forward_edges: u32,
    /// The block for which `edges_to` counts this block's edges.
    counted_for: u32,
    edges_to: u32,
    /// The phi for which `inputs` counts the inputs from this block, and the value of the first.
    seen_by: u32,
    inputs: u32,
    input: Value,
}

/// Scratch memory that is kept between bodies.
#[derive(Default)]
pub(crate) struct Flow {
    blocks: Vec<Block>,
    predecessors: Vec<BlockId>,
    pub analyses: ControlFlow,
    /// The block of each instruction.
    homes: Vec<BlockId>,
}

fn node(block: BlockId) -> tenon_flow::Block {
    tenon_flow::Block(block.0)
}

impl Flow {
    pub(super) fn check(&mut self, view: &View<'_>) -> Result<()> {
        let body = view.body;
        let exists = |block: &BlockId| (1..body.block_count()).contains(&block.index());
        ensure!(body.address_taken_blocks().iter().all(exists), "a blockaddress names the entry block, or no block");
        self.find_edges(body)?;
        self.analyses.compute(body.block_count(), |block| body.successors(BlockId(block.0)).map(node));
        self.count_forward_edges(body);
        self.homes.clear();
        for block in body.blocks() {
            self.homes.resize(body.terminator(block).index() + 1, block);
        }
        body.blocks().try_for_each(|block| self.check_block(body, block))
    }

    fn edges_into(&self, block: BlockId) -> std::ops::Range<usize> {
        let start = block.index().checked_sub(1).map_or(0, |previous| self.blocks[previous].edges_end);
        start as usize..self.blocks[block.index()].edges_end as usize
    }

    fn find_edges(&mut self, body: &Body) -> Result<()> {
        let blank = Block {
            edges_end: 0,
            forward_edges: NONE,
            counted_for: NONE,
            edges_to: 0,
            seen_by: NONE,
            inputs: 0,
            input: Value::NONE,
        };
        self.blocks.clear();
        self.blocks.resize(body.block_count(), blank);
        for block in body.blocks() {
            let terminator = body.terminator(block);
            let mut check_edges = || {
                let is_invoke = body.instruction(terminator).opcode == Opcode::Invoke;
                for (index, successor) in body.successors(block).enumerate() {
                    ensure!(successor.index() != 0, "it leads to the entry block");
                    self.blocks[successor.index()].edges_end += 1;
                    if is_invoke && index == 1 {
                        let first = first_opcode(body, successor);
                        let is_pad = matches!(first, Opcode::LandingPad | Opcode::CatchSwitch | Opcode::CleanupPad);
                        ensure!(is_pad, "it unwinds to a block that does not start with a landing pad");
                    }
                }
                Ok(())
            };
            check_edges().map_err(|error| blame(body, terminator, error))?;
        }
        // Turn the counts into starts, which filling in the edges then moves to the ends.
        let mut total = 0;
        for block in &mut self.blocks {
            total += std::mem::replace(&mut block.edges_end, total);
        }
        self.predecessors.resize(total as usize, BlockId(0));
        for block in body.blocks() {
            for successor in body.successors(block) {
                let end = &mut self.blocks[successor.index()].edges_end;
                self.predecessors[*end as usize] = block;
                *end += 1;
            }
        }
        Ok(())
    }

    fn count_forward_edges(&mut self, body: &Body) {
        let invokes = body.blocks().filter(|&block| body.instruction(body.terminator(block)).opcode == Opcode::Invoke);
        for normal in invokes.filter_map(|block| body.successors(block).next()) {
            if self.blocks[normal.index()].forward_edges == NONE {
                let edges = self.predecessors[self.edges_into(normal)].iter();
                self.blocks[normal.index()].forward_edges =
                    edges.filter(|&&from| !self.dominates(normal, from)).count() as u32;
            }
        }
    }

    #[inline]
    fn is_reachable(&self, block: BlockId) -> bool {
        self.analyses.is_reachable(node(block))
    }

    /// Every block dominates an unreachable one.
    #[inline]
    fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        !self.is_reachable(below) || self.analyses.dominates(node(above), node(below))
    }

    /// Whether the result of an instruction in another block can be used in `block`.
    #[inline]
    fn reaches(&self, body: &Body, definition: InstructionId, block: BlockId) -> bool {
        let home = self.homes[definition.index()];
        if body.instruction(definition).opcode != Opcode::Invoke {
            return self.dominates(home, block);
        }
        // The result exists only along the normal edge.
        let only_by_that_edge = |normal: BlockId| {
            self.dominates(normal, block)
                && self.blocks[normal.index()].forward_edges == 1
                && !self.dominates(normal, home)
        };
        !self.is_reachable(block) || body.successors(home).next().is_some_and(only_by_that_edge)
    }

    fn check_block(&mut self, body: &Body, block: BlockId) -> Result<()> {
        let is_reachable = self.is_reachable(block);
        let mut phis_only = true;
        for id in body.block(block) {
            let opcode = body.instruction(id).opcode;
            let mut check = || {
                match opcode {
                    Opcode::Phi | Opcode::LandingPad if !phis_only => {
                        bail!("only phis may come before it in its block")
                    }
                    Opcode::Phi => return self.check_phi(body, block, id),
                    Opcode::LandingPad => self.check_landing_pad(body, block)?,
                    _ => {}
                }
                for (index, operand) in body.operands(id).iter().enumerate() {
                    let Some(definition) = operand.as_instruction().filter(|_| is_reachable) else { continue };
                    let is_local = self.homes[definition.index()] == block;
                    let dominates = if is_local { definition < id } else { self.reaches(body, definition, block) };
                    ensure!(dominates, "the definition of operand {} does not dominate this use", index + 1);
                }
                Ok(())
            };
            check().map_err(|error| blame(body, id, error))?;
            phis_only &= opcode == Opcode::Phi;
        }
        Ok(())
    }

    fn check_landing_pad(&self, body: &Body, block: BlockId) -> Result<()> {
        let unwinds_here = |&from: &BlockId| {
            body.instruction(body.terminator(from)).opcode == Opcode::Invoke
                && body.successors(from).next() != Some(block)
        };
        let only_unwinding = block.index() != 0 && self.predecessors[self.edges_into(block)].iter().all(unwinds_here);
        ensure!(only_unwinding, "its block can be reached other than by unwinding from an invoke");
        Ok(())
    }

    fn check_phi(&mut self, body: &Body, block: BlockId, phi: InstructionId) -> Result<()> {
        let edges = &self.predecessors[self.edges_into(block)];
        let (inputs, _) = body.operands(phi).as_chunks();
        ensure!(
            inputs.len() == edges.len(),
            "it has {} inputs, but {} edges lead to its block",
            inputs.len(),
            edges.len()
        );
        if body.block(block).next() == Some(phi) {
            for predecessor in edges {
                let predecessor = &mut self.blocks[predecessor.index()];
                predecessor.edges_to = if predecessor.counted_for == block.0 { predecessor.edges_to + 1 } else { 1 };
                predecessor.counted_for = block.0;
            }
        }
        for (index, &[value, from]) in inputs.iter().enumerate() {
            let (number, from) = (index + 1, BlockId(from.payload()));
            let predecessor = &mut self.blocks[from.index()];
            if predecessor.seen_by != phi.0 {
                (predecessor.seen_by, predecessor.inputs, predecessor.input) = (phi.0, 0, value);
            }
            predecessor.inputs += 1;
            let has_edge = predecessor.counted_for == block.0 && predecessor.inputs <= predecessor.edges_to;
            ensure!(has_edge, "input {number} has no edge from its block");
            ensure!(predecessor.input == value, "input {number} differs from an earlier one from the same block");
            let Some(definition) = value.as_instruction() else { continue };
            let dominates = match self.homes[definition.index()] == from {
                true if body.instruction(definition).opcode == Opcode::Invoke => {
                    body.successors(from).next() == Some(block)
                }
                true => true,
                false => self.reaches(body, definition, from),
            };
            ensure!(dominates, "the definition of input {number} does not dominate its edge");
        }
        Ok(())
    }
}

/// The opcode of the first instruction of a block that is no phi.
fn first_opcode(body: &Body, block: BlockId) -> Opcode {
    let ids = body.block(block);
    let end = body.terminator(block).index() + 1;
    let instructions = &body.instructions()[end - ids.len()..end];
    // Phis come first in a valid block, and one with a stray phi is refused whatever this finds.
    let first = instructions.partition_point(|instruction| instruction.opcode == Opcode::Phi);
    instructions.get(first).map_or(Opcode::Phi, |instruction| instruction.opcode)
}
