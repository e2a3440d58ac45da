//! A function's body: dense arrays of instructions, operands and blocks, which a worker refills for each function.

use crate::builder::Forward;
use crate::debug::DebugCode;
use crate::ids::Span;
use crate::marks::MarkKind;
use crate::metadata::Hints;
use crate::pool::Pool;
use crate::{
    AttributeList, Attributes, BlockId, CallingConvention, ConstantId, GlobalId, Instruction, InstructionId, Marks,
    MetadataId, Module, TypeId, Value, View,
};

/// What a call has beyond its operands.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CallRecord {
    pub function_type: TypeId,
    pub calling_convention: CallingConvention,
    pub argument_count: u32,
    pub attributes: Span,
    pub bundle: Option<BundleRecord>,
}

/// A [`Bundle`](crate::Bundle), whose tag is a constant.
#[derive(Clone, Copy, Debug)]
pub(crate) enum BundleRecord {
    Kcfi(u32),
    Other(ConstantId),
}

/// The attachments that are kept, undecoded, beside the instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Attachment {
    Profile,
    Range,
    Loop,
    CallAlignment,
    AliasTag,
    NonNull,
}

/// The part of a body that the readers build.
#[derive(Clone, Default)]
pub(crate) struct Code {
    pub function: GlobalId,
    pub parameters: Vec<TypeId>,
    pub instructions: Vec<Instruction>,
    pub operands: Vec<Value>,
    /// For each block, one more than the index of its terminator.
    pub block_ends: Vec<u32>,
    pub calls: Vec<CallRecord>,
    pub attributes: Vec<Attributes>,
    /// The indices of `extractvalue` and `insertvalue`, each list after its length.
    pub indices: Vec<u32>,
    /// Sorted by instruction.
    pub attachments: Vec<(InstructionId, Attachment, MetadataId)>,
    /// What the attachments said, in a body taken from a library. Sorted by instruction.
    pub hints: Vec<Hints>,
    /// Sorted, without repeats.
    pub address_taken: Vec<BlockId>,
    pub debug: DebugCode,
    pub marks: Marks,
    /// The attachments that `marks` come from, until the body is read to its end.
    pub undecoded_marks: Vec<(MarkKind, MetadataId)>,
    pub forwards: Vec<Forward>,
    pub vscale: u16,
    pub mentions_vscale: bool,
    /// Whether inlining has brought it a personality routine, which its function is yet to be given.
    pub inherits_personality: bool,
    /// Whether the readers keep the attachments that only an optimizer needs. Clearing leaves it.
    pub keeps_promises: bool,
}

impl Code {
    pub fn clear(&mut self) {
        self.parameters.clear();
        self.instructions.clear();
        self.operands.clear();
        self.block_ends.clear();
        self.calls.clear();
        self.attributes.clear();
        self.indices.clear();
        self.attachments.clear();
        self.hints.clear();
        self.address_taken.clear();
        self.debug.clear();
        self.marks = Marks::NONE;
        self.undecoded_marks.clear();
        self.forwards.clear();
        (self.mentions_vscale, self.inherits_personality) = (false, false);
    }
}

/// One verified function body, filled by [`Module::read_body`]. Reuse it: it keeps its memory.
///
/// Blocks and instructions are numbered in input order. Unreachable blocks are kept, and in them alone a use need not
/// be dominated by its definition.
#[derive(Default)]
pub struct Body {
    pub(crate) code: Code,
    pub(crate) pool: Pool,
    pub(crate) text: crate::text::Locals,
    pub(crate) bitcode: crate::bitcode::Locals,
    pub(crate) flow: crate::verify::Flow,
}

impl Body {
    /// The view of this body and of the module that it was read from.
    #[inline]
    pub fn view<'a>(&'a self, module: &'a Module<'a>) -> View<'a> {
        View::new(module, self)
    }

    /// The function that this is the body of.
    #[inline]
    pub fn function(&self) -> GlobalId {
        self.code.function
    }

    /// The value of `llvm.vscale` that its types were read with: the least that all functions of its module allow.
    pub fn vscale(&self) -> u16 {
        self.code.vscale
    }

    /// False if it has no scalable vector, and does not call `llvm.vscale`.
    #[inline]
    pub fn may_use_vscale(&self) -> bool {
        self.code.mentions_vscale
    }

    /// The types of the parameters.
    #[inline]
    pub fn parameters(&self) -> &[TypeId] {
        &self.code.parameters
    }

    /// All instructions, block after block, indexed by [`InstructionId`].
    #[inline]
    pub fn instructions(&self) -> &[Instruction] {
        &self.code.instructions
    }

    /// One instruction.
    #[inline]
    pub fn instruction(&self, id: InstructionId) -> &Instruction {
        &self.code.instructions[id.index()]
    }

    /// Every operand of an instruction, with a call's callee and the blocks of a phi or a terminator.
    #[inline]
    pub fn operands(&self, id: InstructionId) -> &[Value] {
        &self.code.operands[self.instruction(id).operands.range()]
    }

    /// The operands of all instructions.
    pub fn all_operands(&self) -> &[Value] {
        &self.code.operands
    }

    pub(crate) fn indices(&self, instruction: &Instruction) -> &[u32] {
        let start = instruction.extra as usize;
        &self.code.indices[start + 1..][..self.code.indices[start] as usize]
    }

    /// Whether each stage should free its memory for the next to use, rather than keep it for the next function.
    pub fn is_large(&self) -> bool {
        self.instructions().len() > 2_000
    }

    /// The number of blocks.
    #[inline]
    pub fn block_count(&self) -> usize {
        self.code.block_ends.len()
    }

    /// All blocks, the entry block first.
    #[inline]
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = BlockId> + ExactSizeIterator + use<> {
        (0..self.block_count() as u32).map(BlockId)
    }

    /// The instructions of a block: its phis first, its terminator last.
    #[inline]
    pub fn block(&self, block: BlockId) -> impl DoubleEndedIterator<Item = InstructionId> + ExactSizeIterator + use<> {
        let ends = &self.code.block_ends;
        (block.index().checked_sub(1).map_or(0, |previous| ends[previous])..ends[block.index()]).map(InstructionId)
    }

    /// The last instruction of a block.
    #[inline]
    pub fn terminator(&self, block: BlockId) -> InstructionId {
        InstructionId(self.code.block_ends[block.index()] - 1)
    }

    /// The target of each edge out of a block, with repeats.
    #[inline]
    pub fn successors(&self, block: BlockId) -> impl DoubleEndedIterator<Item = BlockId> {
        self.operands(self.terminator(block)).iter().filter_map(|operand| operand.as_block())
    }

    /// The order, dominators and loops of the blocks, as the verifier found them.
    pub fn flow(&self) -> &tenon_flow::ControlFlow {
        &self.flow.analyses
    }

    /// The blocks that a `blockaddress` anywhere in the module names, in ascending order.
    pub fn address_taken_blocks(&self) -> &[BlockId] {
        &self.code.address_taken
    }

    /// What the attachments of the function say.
    pub fn marks(&self) -> &Marks {
        &self.code.marks
    }

    /// The convention and the attributes of each call, in no order.
    pub fn call_sites(&self) -> impl Iterator<Item = (CallingConvention, AttributeList<'_>)> {
        let attributes = |call: &CallRecord| AttributeList(&self.code.attributes[call.attributes.range()]);
        self.code.calls.iter().map(move |call| (call.calling_convention, attributes(call)))
    }
}
