//! The rules of control flow: phis match their edges, landing pads stand where unwinding leads, and every definition
//! dominates its uses.
//!
//! Instructions are checked in input order, and the types of later ones have not been checked by then.

use tenon_flow::ControlFlow;

use super::blame;
use crate::error::{bail, ensure};
use crate::{BlockId, Body, InstructionId, Opcode, Result, Value};

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Block {
    /// The incoming edges that are not back edges, once the result of an invoke that returns to it is used.
    forward_edges: u32,
    /// The block for which `edges_to` counts this block's edges.
    counted_for: u32,
    edges_to: u32,
    /// The phi for which `inputs` counts the inputs from this block, and the value of the first.
    seen_by: u32,
    inputs: u32,
    input: Value,
}

/// A subtree of the dominator tree, as a run of positions in its preorder.
#[derive(Clone, Copy)]
struct Scope {
    start: u32,
    size: u32,
}

impl Scope {
    const NOWHERE: Self = Self { start: 0, size: 0 };
    const EVERYWHERE: Self = Self { start: 0, size: u32::MAX };
}

/// A block, and those that it dominates.
#[derive(Clone, Copy)]
pub(super) struct Place {
    block: BlockId,
    scope: Scope,
}

/// Scratch memory that is kept between bodies.
#[derive(Default)]
pub(crate) struct Flow {
    blocks: Vec<Block>,
    pub analyses: ControlFlow,
    /// The target and the source of each edge from an unreachable block, which `analyses` leaves out. Sorted.
    stray_edges: Vec<(BlockId, BlockId)>,
    /// For each instruction, blocks in which it is sure to dominate what is yet to be checked; then one entry for all other
    /// values. An instruction has none until it is checked, and a terminator never has any.
    scopes: Vec<Scope>,
}

fn node(block: BlockId) -> tenon_flow::Block {
    tenon_flow::Block(block.0)
}

/// The source of each edge into a block.
#[inline]
fn predecessors<'a>(
    analyses: &'a ControlFlow,
    stray_edges: &'a [(BlockId, BlockId)],
    block: BlockId,
) -> impl Iterator<Item = BlockId> {
    let stray = stray_edges[stray_edges.partition_point(|edge| edge.0 < block)..].iter();
    let stray = stray.take_while(move |edge| edge.0 == block).map(|edge| edge.1);
    analyses.predecessors(node(block)).iter().map(|from| BlockId(from.0)).chain(stray)
}

impl Flow {
    /// Finds and checks the edges.
    pub(super) fn analyze(&mut self, body: &Body) -> Result<()> {
        self.analyses.compute(body.block_count(), |block| body.successors(BlockId(block.0)).map(node));
        self.stray_edges.clear();
        if self.analyses.order().len() < body.block_count() {
            for from in body.blocks().filter(|&block| !self.analyses.is_reachable(node(block))) {
                self.stray_edges.extend(body.successors(from).map(|to| (to, from)));
            }
            self.stray_edges.sort_unstable();
        }
        let blank =
            Block { forward_edges: NONE, counted_for: NONE, edges_to: 0, seen_by: NONE, inputs: 0, input: Value::NONE };
        self.blocks.clear();
        self.blocks.resize(body.block_count(), blank);
        self.scopes.clear();
        self.scopes.resize(body.instructions().len(), Scope::NOWHERE);
        self.scopes.push(Scope::EVERYWHERE);

        let exists = |block: &BlockId| (1..body.block_count()).contains(&block.index());
        ensure!(body.address_taken_blocks().iter().all(exists), "a blockaddress names the entry block, or no block");
        let is_entry_a_target = self.predecessors(BlockId(0)).next().is_some();
        for block in body.blocks() {
            let terminator = body.terminator(block);
            let is_invoke = body.instruction(terminator).opcode == Opcode::Invoke;
            if is_invoke || is_entry_a_target {
                check_edges(body, block, is_invoke).map_err(|error| blame(body, terminator, error))?;
            }
        }
        Ok(())
    }

    #[inline]
    fn predecessors(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        predecessors(&self.analyses, &self.stray_edges, block)
    }

    #[inline]
    pub(super) fn place(&self, block: BlockId) -> Place {
        let (start, size) = (self.analyses.tree_position(node(block)), self.analyses.tree_size(node(block)));
        Place { block, scope: Scope { start, size } }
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

    /// Settles nearly every use, with no branch on the kind of value. If it is false, the value may yet be usable.
    #[inline(always)]
    fn is_in_scope(&self, value: Value, place: Place) -> bool {
        let scope = self.scopes[(value.0 as usize).min(self.scopes.len() - 1)];
        place.scope.start.wrapping_sub(scope.start) < scope.size
    }

    /// Whether the result of an instruction in `home` can be used in another `block`.
    fn reaches(&mut self, body: &Body, definition: InstructionId, home: BlockId, block: BlockId) -> bool {
        if body.instruction(definition).opcode != Opcode::Invoke || !self.is_reachable(block) {
            return self.dominates(home, block);
        }
        // The result exists only along the normal edge.
        body.successors(home).next().is_some_and(|normal| {
            self.dominates(normal, block) && self.forward_edges(normal) == 1 && !self.dominates(normal, home)
        })
    }

    fn forward_edges(&mut self, block: BlockId) -> u32 {
        if self.blocks[block.index()].forward_edges == NONE {
            let count = self.predecessors(block).filter(|&from| !self.dominates(block, from)).count();
            self.blocks[block.index()].forward_edges = count as u32;
        }
        self.blocks[block.index()].forward_edges
    }

    /// Checks the instruction after the one that was checked last.
    #[inline(always)]
    pub(super) fn check(
        &mut self,
        body: &Body,
        place: Place,
        id: InstructionId,
        opcode: Opcode,
        operands: &[Value],
    ) -> Result<()> {
        if matches!(opcode, Opcode::Phi | Opcode::LandingPad) {
            self.check_start(body, place.block, id)?;
        }
        if opcode != Opcode::Phi && !operands.iter().all(|&operand| self.is_in_scope(operand, place)) {
            self.check_operands(body, place.block, id)?;
        }
        self.scopes[id.index()] = if opcode.is_terminator() { Scope::NOWHERE } else { place.scope };
        Ok(())
    }

    #[inline(never)]
    fn check_operands(&mut self, body: &Body, block: BlockId, id: InstructionId) -> Result<()> {
        for (index, operand) in body.operands(id).iter().enumerate() {
            let Some(definition) = operand.as_instruction().filter(|_| self.is_reachable(block)) else { continue };
            let home = home(body, definition, block);
            let dominates = if home == block { definition < id } else { self.reaches(body, definition, home, block) };
            ensure!(dominates, "the definition of operand {} does not dominate this use", index + 1);
        }
        Ok(())
    }

    /// Checks a phi or a landing pad.
    #[inline(never)]
    fn check_start(&mut self, body: &Body, block: BlockId, id: InstructionId) -> Result<()> {
        let is_first = body.block(block).next() == Some(id);
        let follows_phis = is_first || body.instructions()[id.index() - 1].opcode == Opcode::Phi;
        ensure!(follows_phis, "only phis may come before it in its block");
        if body.instruction(id).opcode == Opcode::Phi {
            return self.check_phi(body, block, id, is_first);
        }
        let unwinds_here = |from: BlockId| {
            body.instruction(body.terminator(from)).opcode == Opcode::Invoke
                && body.successors(from).next() != Some(block)
        };
        let only_unwinding = block.index() != 0 && self.predecessors(block).all(unwinds_here);
        ensure!(only_unwinding, "its block can be reached other than by unwinding from an invoke");
        Ok(())
    }

    fn check_phi(&mut self, body: &Body, block: BlockId, phi: InstructionId, is_first: bool) -> Result<()> {
        let (inputs, _) = body.operands(phi).as_chunks();
        let edges = self.predecessors(block).count();
        ensure!(inputs.len() == edges, "it has {} inputs, but {edges} edges lead to its block", inputs.len());
        if is_first {
            predecessors(&self.analyses, &self.stray_edges, block).for_each(|predecessor| {
                let predecessor = &mut self.blocks[predecessor.index()];
                predecessor.edges_to = if predecessor.counted_for == block.0 { predecessor.edges_to + 1 } else { 1 };
                predecessor.counted_for = block.0;
            });
        }
        for (index, &[value, from]) in inputs.iter().enumerate() {
            let number = index + 1;
            let Some(from) = from.as_block() else { bail!("input {number} has no block") };
            let predecessor = &mut self.blocks[from.index()];
            if predecessor.seen_by != phi.0 {
                (predecessor.seen_by, predecessor.inputs, predecessor.input) = (phi.0, 0, value);
            }
            predecessor.inputs += 1;
            let has_edge = predecessor.counted_for == block.0 && predecessor.inputs <= predecessor.edges_to;
            ensure!(has_edge, "input {number} has no edge from its block");
            ensure!(predecessor.input == value, "input {number} differs from an earlier one from the same block");
            if self.is_in_scope(value, self.place(from)) {
                continue;
            }
            let Some(definition) = value.as_instruction() else { continue };
            let dominates = match home(body, definition, from) {
                home if home != from => self.reaches(body, definition, home, from),
                _ => {
                    body.instruction(definition).opcode != Opcode::Invoke || body.successors(from).next() == Some(block)
                }
            };
            ensure!(dominates, "the definition of input {number} does not dominate its edge");
        }
        Ok(())
    }
}

fn check_edges(body: &Body, block: BlockId, is_invoke: bool) -> Result<()> {
    for (index, successor) in body.successors(block).enumerate() {
        ensure!(successor.index() != 0, "it leads to the entry block");
        if is_invoke && index == 1 {
            let first = first_opcode(body, successor);
            let is_pad = matches!(first, Opcode::LandingPad | Opcode::CatchSwitch | Opcode::CleanupPad);
            ensure!(is_pad, "it unwinds to a block that does not start with a landing pad");
        }
    }
    Ok(())
}

/// The block of an instruction, which is often the `likely` one.
fn home(body: &Body, id: InstructionId, likely: BlockId) -> BlockId {
    if id <= body.terminator(likely) && body.block(likely).next() <= Some(id) {
        return likely;
    }
    BlockId::new(body.code.block_ends.partition_point(|&end| end <= id.0))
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
