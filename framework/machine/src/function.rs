//! A function of machine instructions.
//!
//! Until allocation it is in SSA form, with phis as block parameters, and its blocks are all reachable and numbered
//! in reverse post-order. A block may end in one terminator: a `CONDITIONAL_BRANCH` that names edge 0 and otherwise
//! takes the last edge, a `JUMP` or a `RETURN`. A block with one edge and no terminator just goes there. A block with
//! several edges whose last instruction is no branch (an invoke, an `asm goto`) goes on to edge 0, and reaches the
//! others abnormally. The last instruction may define values, and its edges may pass them on.
//!
//! Everything lives in a few arenas, so blocks can be filled in any order and a pass can rewrite one by appending.

use std::hash::Hasher;

use rustc_hash::FxHasher;
use tenon_abi::{Block, Instruction, Operand, OperandKind, Properties, Register, RegisterClass, Symbol, Value};

use crate::{ControlFlow, Description, Kinds, Span, Tables, renew};

/// Where an instruction came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// Its source location; zero is none.
    pub location: u32,
    /// The rule that selected it; zero is none.
    pub rule: u16,
}

/// One machine instruction.
#[derive(Clone, Copy, Debug)]
pub struct InstructionData {
    /// Its row in the table.
    pub opcode: Instruction,
    /// What its operands are.
    pub kinds: Kinds,
    /// The row's properties together with its own.
    pub properties: Properties,
    /// Its part of [`Function::operands`].
    pub operands: Span,
    /// Where it came from.
    pub origin: Origin,
}

impl InstructionData {
    /// Whether it is a branch, a jump or a return.
    #[inline]
    pub fn is_terminator(&self) -> bool {
        self.properties.intersects(Properties::CONDITIONAL_BRANCH | Properties::JUMP | Properties::RETURN)
    }
}

/// A hash of `seed` and `operands`, two words for each.
#[inline]
pub(crate) fn hash_operands(seed: u64, operands: &[Operand]) -> u64 {
    let mut hasher = FxHasher::default();
    hasher.write_u64(seed);
    for &Operand { kind, tag, detail, id, value } in operands {
        hasher.write_u64(u64::from(kind.0) | u64::from(tag) << 8 | u64::from(detail) << 16 | u64::from(id) << 32);
        hasher.write_i64(value);
    }
    hasher.finish()
}

/// What is special about a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BlockFlags {
    /// The unwinder enters it.
    pub landing_pad: bool,
    /// It belongs out of line.
    pub cold: bool,
    /// It heads a loop that must not be unrolled.
    pub rolled: bool,
    /// The frame is in place on entry to it; frame layout sets this.
    pub framed: bool,
    /// It comes first in a hot loop; block layout sets this.
    pub tops_loop: bool,
}

/// One basic block.
#[derive(Clone, Copy, Debug)]
pub struct BlockData {
    /// Its part of [`Function::instructions`].
    pub instructions: Span,
    /// Its part of [`Function::edges`].
    pub edges: Span,
    /// Its phis, as a part of [`Function::value_lists`].
    pub parameters: Span,
    /// How often it runs for each entry to the function.
    pub frequency: f32,
    /// The `BLOCK_ADDRESS` symbol that names it, or `Symbol::NONE`. A `JUMP` that reaches such a block without
    /// naming an edge or owning a jump table is an indirect branch, whose edges cannot be split.
    pub address: Symbol,
    /// What is special about it.
    pub flags: BlockFlags,
}

/// One way out of a block.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// Where it leads.
    pub target: Block,
    /// The share of the block's runs that leave this way.
    pub probability: f32,
    /// A value for each of the target's parameters, as a part of [`Function::value_lists`].
    pub arguments: Span,
}

/// A function of machine instructions. Clear and reuse it.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// The blocks by number; the entry is first.
    pub blocks: Vec<BlockData>,
    /// The instructions of all blocks, and some of none.
    pub instructions: Vec<InstructionData>,
    /// The operands of all instructions.
    pub operands: Vec<Operand>,
    /// The edges of all blocks.
    pub edges: Vec<Edge>,
    /// The parameters of all blocks and the arguments of all edges.
    pub value_lists: Vec<Value>,
    /// Each value's class; `NONE` for a number that is not in use.
    pub classes: Vec<RegisterClass>,
    /// The frame, symbols, strings and variables.
    pub tables: Tables,
    /// Whether its code is to be good, rather than quickly made. Without that, its blocks have no frequencies and no analyses.
    pub is_optimized: bool,
    /// From selection to the first machine stage, which takes it: the analyses of its blocks.
    pub selected_flow: ControlFlow,
    /// From allocation on: its frame.
    pub frame_plan: crate::FramePlan,
    /// From layout on: its final instructions.
    pub code: crate::FinalCode,
    /// From selection on, if it has debug information: what that needs.
    pub debug: Option<Box<crate::debug::DebugTables>>,
    /// Whether each virtual register that an operand names is known to have a class.
    pub(crate) has_classes: bool,
    /// Where the instructions that belong to no block yet begin, and where the last group of them does.
    block_start: usize,
    group_start: usize,
}

impl Function {
    /// Forgets the code of the last function and makes room for that of a graph of so many `nodes` and `blocks`. [`Self::tables`]
    /// is cleared separately.
    pub fn clear_code(&mut self, nodes: usize, blocks: usize) {
        renew(&mut self.blocks, blocks * 5 / 4);
        renew(&mut self.instructions, nodes * 5 / 8);
        renew(&mut self.operands, 2 * nodes);
        renew(&mut self.edges, 2 * blocks);
        self.value_lists.clear();
        renew(&mut self.classes, nodes * 5 / 4);
        self.frame_plan.clear();
        self.code.clear();
        self.debug = None;
        self.has_classes = false;
        self.block_start = 0;
        self.group_start = 0;
    }

    /// Adds an empty block.
    pub fn add_block(&mut self, frequency: f32) -> Block {
        let empty = Span::default();
        self.blocks.push(BlockData {
            instructions: empty,
            edges: empty,
            parameters: empty,
            frequency,
            address: Symbol::NONE,
            flags: BlockFlags::default(),
        });
        Block(self.blocks.len() as u32 - 1)
    }

    /// Gives `block` its phis. Each needs a class.
    pub fn set_parameters(&mut self, block: Block, parameters: impl IntoIterator<Item = Value>) {
        self.blocks[block.index()].parameters = Span::append(&mut self.value_lists, parameters);
    }

    /// After allocation: drops the phis, which moves have taken the place of.
    pub(crate) fn forget_parameters(&mut self) {
        self.blocks.iter_mut().for_each(|block| block.parameters = Span::default());
        self.edges.iter_mut().for_each(|edge| edge.arguments = Span::default());
    }

    /// Adds the next edge out of `block`. The edges of one block are added together.
    #[inline]
    pub fn add_edge(
        &mut self,
        block: Block,
        target: Block,
        probability: f32,
        arguments: impl IntoIterator<Item = Value>,
    ) {
        let edges = &mut self.blocks[block.index()].edges;
        if edges.is_empty() {
            *edges = Span::new(self.edges.len(), self.edges.len());
        }
        debug_assert_eq!(edges.end as usize, self.edges.len());
        edges.end += 1;
        self.edges.push(Edge { target, probability, arguments: Span::append(&mut self.value_lists, arguments) });
    }

    /// Sets the class of `value`. A value that an operand with a class defines needs no such call.
    #[inline]
    pub fn set_class(&mut self, value: Value, class: RegisterClass) {
        if value.index() >= self.classes.len() {
            self.classes.resize(value.index() + 1, RegisterClass::NONE);
        }
        self.classes[value.index()] = class;
    }

    /// A value with a number above all that have a class.
    #[inline]
    pub fn add_value(&mut self, class: RegisterClass) -> Value {
        self.classes.push(class);
        Value(self.classes.len() as u32 - 1)
    }

    /// Appends an instruction to the current group, with `extra` properties beyond those of its row.
    #[inline]
    pub fn push(
        &mut self,
        description: &Description,
        opcode: Instruction,
        operands: &[Operand],
        extra: Properties,
        origin: Origin,
    ) {
        let start = self.operands.len();
        operands.iter().for_each(|&operand| self.push_operand(operand));
        self.push_from(description, opcode, (start, Kinds::summarize(operands)), extra, origin);
    }

    /// Appends an operand for the instruction that [`Self::push_from`] appends next, and notes its class.
    #[inline(always)]
    pub fn push_operand(&mut self, operand: Operand) {
        if operand.is_def() && operand.detail != RegisterClass::NONE.0 {
            self.set_class(Value(operand.id), RegisterClass(operand.detail));
        }
        self.operands.push(operand);
    }

    /// As [`Self::push`], with the operands from position `start` on, which have these `kinds`.
    #[inline]
    pub fn push_from(
        &mut self,
        description: &Description,
        opcode: Instruction,
        (start, kinds): (usize, Kinds),
        extra: Properties,
        origin: Origin,
    ) {
        let operands = Span::new(start, self.operands.len());
        let properties = description.properties(opcode) | extra;
        if properties.contains(Properties::READS_FLAGS)
            && let Some(setter) = self.instructions[self.group_start..].last_mut()
        {
            setter.properties |= Properties::FLAGS_ARE_READ;
        }
        self.instructions.push(InstructionData { opcode, kinds, properties, operands, origin });
    }

    /// Appends the instruction that defines the values which arrive in registers. It must end up first in the entry
    /// block or in a landing pad.
    pub fn push_live_ins(&mut self, description: &Description, live_ins: &[(Value, RegisterClass, Register)]) {
        let define = |&(value, class, register)| Operand::write(value, class).fixed(register);
        let operands: smallvec::SmallVec<[Operand; 8]> = live_ins.iter().map(define).collect();
        self.push(description, Instruction::LIVE_IN, &operands, Properties::NONE, Origin::default());
    }

    /// Ends a group of instructions. A group keeps its own order, and goes *before* the groups ended so far.
    #[inline]
    pub fn end_group(&mut self) {
        self.instructions[self.group_start..].reverse();
        self.group_start = self.instructions.len();
    }

    /// Ends the last group, and gives `block` all instructions pushed since the last block was ended.
    pub fn end_block(&mut self, block: Block) {
        self.end_group();
        self.instructions[self.block_start..].reverse();
        self.blocks[block.index()].instructions = Span::new(self.block_start, self.instructions.len());
        self.block_start = self.instructions.len();
    }

    /// Has all that reads a value without a class, which no instruction defines, read the value that `aliases` leads to.
    pub fn resolve_aliases(&mut self, aliases: &mut [Value]) {
        // One more entry answers for all larger numbers, which spares a branch that cannot be predicted.
        let last = self.add_value(RegisterClass::NONE).index();
        let lacks_class = |value: u32| self.classes[last.min(value as usize)] == RegisterClass::NONE;
        let mut resolve = |value: &mut u32| {
            let start = *value as usize;
            // A plugin could make a ring of aliases.
            for _ in 0..aliases.len() {
                let Some(&same) = aliases.get(*value as usize).filter(|&&same| same != Value::NONE) else { break };
                (*value, aliases[start]) = (same.0, same);
            }
        };
        self.has_classes = true;
        for operand in &mut self.operands {
            if (operand.is_use() | operand.is_def()) & lacks_class(operand.id) {
                if operand.is_use() {
                    resolve(&mut operand.id);
                }
                self.has_classes &= !lacks_class(operand.id);
            }
        }
        self.value_lists.iter_mut().filter(|value| lacks_class(value.0)).for_each(|value| resolve(&mut value.0));
        self.classes.pop();
    }

    /// Brings `flow` up to date with the blocks.
    pub fn analyze_flow(&self, flow: &mut ControlFlow) {
        flow.compute(self.blocks.len(), |block| self.edges_of(block).iter().map(|edge| edge.target));
    }

    /// The number of every block.
    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = Block> + use<> {
        (0..self.blocks.len() as u32).map(Block)
    }

    /// One block.
    #[inline]
    pub fn block(&self, block: Block) -> &BlockData {
        &self.blocks[block.index()]
    }

    /// The instructions of `block`.
    #[inline]
    pub fn instructions_of(&self, block: Block) -> &[InstructionData] {
        &self.instructions[self.block(block).instructions.range()]
    }

    /// The edges out of `block`.
    #[inline]
    pub fn edges_of(&self, block: Block) -> &[Edge] {
        &self.edges[self.block(block).edges.range()]
    }

    /// The phis of `block`.
    #[inline]
    pub fn parameters_of(&self, block: Block) -> &[Value] {
        &self.value_lists[self.block(block).parameters.range()]
    }

    /// The values that `edge` passes.
    #[inline]
    pub fn arguments_of(&self, edge: &Edge) -> &[Value] {
        &self.value_lists[edge.arguments.range()]
    }

    /// The operands of `instruction`.
    #[inline]
    pub fn operands_of(&self, instruction: &InstructionData) -> &[Operand] {
        &self.operands[instruction.operands.range()]
    }

    /// Makes an instruction that belongs to no block yet.
    #[inline]
    pub fn make(&mut self, opcode: Instruction, operands: &[Operand], origin: Origin) -> InstructionData {
        let (start, mut kinds) = (self.operands.len(), Kinds::default());
        for (position, operand) in operands.iter().enumerate() {
            kinds |= Kinds::at(position, operand);
            self.operands.push(Operand { ..*operand });
        }
        let operands = Span::new(start, self.operands.len());
        InstructionData { opcode, kinds, properties: Properties::NONE, operands, origin }
    }

    /// The branch, jump or return that ends `block`.
    #[inline]
    pub fn terminator(&self, block: Block) -> Option<&InstructionData> {
        self.instructions_of(block).last().filter(|last| last.is_terminator())
    }

    /// Whether the last instruction of `block` must stay last.
    #[inline]
    pub(crate) fn ends_in_branch(&self, block: Block) -> bool {
        self.block(block).edges.len() > 1 || self.terminator(block).is_some()
    }

    /// How many instructions must stay at the end of `block`: its branch, and those that hand it the flags.
    #[inline]
    pub(crate) fn branch_length(&self, block: Block) -> usize {
        let Some((_, earlier)) = self.instructions_of(block).split_last().filter(|_| self.ends_in_branch(block)) else {
            return 0;
        };
        1 + earlier.iter().rev().take_while(|setter| setter.properties.contains(Properties::FLAGS_ARE_READ)).count()
    }

    /// Whether `block` ends in a jump to a computed block address.
    #[inline]
    pub fn jumps_indirectly(&self, block: Block) -> bool {
        !self.tables.block_addresses.is_empty()
            && self.terminator(block).is_some_and(|last| {
                last.properties.contains(Properties::JUMP)
                    && self.operands_of(last).iter().all(|operand| operand.kind != OperandKind::EDGE)
                    && self.edges_of(block).iter().any(|edge| self.block(edge.target).address != Symbol::NONE)
                    && self.tables.jump_tables.iter().all(|table| table.block != block)
            })
    }

    /// Puts a new, empty block on the edge at `edge` in [`Self::edges`], which leaves `source`. If the source
    /// reaches the target by its address, the new block takes the address over.
    pub(crate) fn split_edge(&mut self, source: Block, edge: usize, by_address: bool) -> Block {
        let Edge { target, probability, arguments } = self.edges[edge];
        let middle = self.add_block(self.block(source).frequency * probability);
        let cold = self.block(source).flags.cold || self.block(target).flags.cold;
        self.blocks[middle.index()].flags = BlockFlags { cold, rolled: false, ..self.block(target).flags };
        if by_address {
            self.blocks[middle.index()].address =
                std::mem::replace(&mut self.blocks[target.index()].address, Symbol::NONE);
        }
        self.blocks[middle.index()].edges =
            Span::append(&mut self.edges, [Edge { target, probability: 1.0, arguments }]);
        self.edges[edge] = Edge { target: middle, probability, arguments: Span::default() };
        middle
    }

    /// The value that `instruction` defines, if it can be repeated anywhere.
    #[inline]
    pub(crate) fn rematerializes(&self, instruction: &InstructionData) -> Option<Value> {
        if !instruction.properties.contains(Properties::REMATERIALIZABLE) {
            return None;
        }
        let (first, rest) = self.operands_of(instruction).split_first()?;
        let is_constant = |operand: &Operand| {
            matches!(
                operand.kind,
                OperandKind::REGISTER
                    | OperandKind::IMMEDIATE
                    | OperandKind::SYMBOL
                    | OperandKind::SLOT
                    | OperandKind::TEXT
            )
        };
        (first.is_def() && first.value < 0 && rest.iter().all(is_constant)).then_some(Value(first.id))
    }
}
