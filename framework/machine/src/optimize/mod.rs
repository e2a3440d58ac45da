//! Improvements to machine code in SSA form, between selection and allocation. Each is one sweep or a few.

mod arguments;
mod extensions;
mod sharing;
mod sinking;
mod stepping;

pub(crate) use extensions::ExtensionFacts;
pub use extensions::FREEZES;

use tenon_abi::{Block, Instruction, OperandKind, Properties, Value};

use crate::{ControlFlow, Description, Function, InstructionData, Span, renew};

/// What keeps an instruction in its place, whether or not its results are used.
const EFFECTS: Properties = Properties::STORES
    .with(Properties::EFFECT)
    .with(Properties::CALL)
    .with(Properties::HAS_EDGES)
    .with(Properties::FLAGS_ARE_READ)
    .with(Properties::CONDITIONAL_BRANCH)
    .with(Properties::JUMP)
    .with(Properties::RETURN);

/// The machine passes before allocation, with the scratch memory that they reuse between functions.
#[derive(Default)]
pub struct Optimizer {
    extensions: extensions::Extensions,
    sharing: sharing::Sharing,
    sinking: sinking::Sinking,
    spare: Vec<InstructionData>,
}

impl Optimizer {
    /// Removes redundant extensions and copies, shares equal instructions, moves invariant ones out of loops and
    /// others to the paths that need them, deletes dead ones, and steps phis late.
    ///
    /// Unoptimized code, and code that keeps its virtual registers, gets only the first of those.
    pub fn run(&mut self, function: &mut Function, description: &Description, flow: &ControlFlow) {
        if function.is_optimized || description.has_assertions() {
            self.extensions.remove_redundant(function, description);
        }
        if description.allocates() && function.is_optimized {
            arguments::mark_loads(function);
            self.sharing.run(function, description, flow);
            self.sharing.hoisted.sort_by_key(|hoisted| flow.position(hoisted.0));
            self.sinking.run(function, flow, &mut self.sharing.hoisted);
            self.compact(function, flow);
            stepping::delay_steps(function, flow);
        }
    }

    /// Rebuilds the blocks with the instructions that have moved, and without those that are gone.
    fn compact(&mut self, function: &mut Function, flow: &ControlFlow) {
        let Self { spare, sharing, sinking, .. } = self;
        sinking.sunk.reverse();
        sinking.sunk.sort_by_key(|sunk| flow.position(sunk.0));
        let (mut hoisted, mut sunk) = (&sharing.hoisted[..], &sinking.sunk[..]);
        renew(spare, function.instructions.len() * 5 / 4);
        for &block in flow.order() {
            let (start, own) = (spare.len(), function.instructions_of(block));
            let mut keep = |instruction: &InstructionData| {
                if instruction.opcode != Instruction::NONE {
                    spare.push(*instruction);
                }
            };
            take_moved(&mut sunk, block).iter().for_each(|moved| keep(&moved.1));
            let hoisted = take_moved(&mut hoisted, block);
            let (body, branch) =
                own.split_at(own.len() - if hoisted.is_empty() { 0 } else { function.branch_length(block) });
            body.iter().for_each(&mut keep);
            hoisted.iter().map(|moved| &moved.1).chain(branch).for_each(keep);
            function.blocks[block.index()].instructions = Span::new(start, spare.len());
        }
        std::mem::swap(&mut function.instructions, spare);
    }
}

/// An instruction, and the block that it has moved to.
type Moved = (Block, InstructionData);

/// Takes those that have moved to `block` from the front of `moved`.
#[inline]
fn take_moved<'a>(moved: &mut &'a [Moved], block: Block) -> &'a [Moved] {
    let taken;
    (taken, *moved) = moved.split_at(moved.iter().take_while(|moved| moved.0 == block).count());
    taken
}

/// Whether all that `instruction` does is to define values.
#[inline]
fn is_removable(function: &Function, instruction: &InstructionData) -> bool {
    !instruction.properties.intersects(EFFECTS)
        && function.operands_of(instruction).iter().any(|operand| operand.is_def())
}

/// The one value that `instruction` defines, if that depends on nothing but its operands.
#[inline]
fn pure_result(function: &Function, instruction: &InstructionData) -> Option<Value> {
    if instruction.properties.intersects(EFFECTS | Properties::LOADS | Properties::READS_FLAGS) {
        return None;
    }
    let (first, rest) = function.operands_of(instruction).split_first()?;
    let is_input = |operand: &tenon_abi::Operand| {
        !operand.is_def() && operand.kind != OperandKind::REGISTER && operand.fixed_register().is_none()
    };
    (first.is_def() && first.value < 0 && rest.iter().all(is_input)).then_some(Value(first.id))
}
