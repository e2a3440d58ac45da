//! The graph of one function.
//!
//! Nodes live in one arena for all stages, and a value is its node's index. A block lists its nodes in an order that
//! keeps effects as the source had them and definitions before uses, and ends in a terminator. Some nodes are in no
//! list: unpinned ones such as constants, phis (a block's parameters), and the `RESULT`s that follow a node of several
//! values.

mod draw;
mod known;
mod print;
mod uses;

pub use print::Printer;
pub use uses::Incoming;
pub(crate) use uses::UseScratch;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tenon_abi::{
    Block, CallFlags, Instruction, KnownBits, Node, Opcode, Operand, Parameter, Piece, Properties, Symbol, Traits,
    Value,
};
use tenon_machine::{BlockFlags, Span, renew};
use tenon_values::OwnedSignature;

pub use known::{Bits, low_mask, sign_extend, tracked_width};

/// A short list of values.
pub type Values = SmallVec<[Value; 8]>;

/// The operations that no plugin ever sees.
pub mod internal {
    use tenon_abi::Opcode;

    /// The pieces of the function's parameters, until lowering.
    pub const ARGUMENTS: Opcode = Opcode(0x4000);
    /// `(callee, arguments...)`, described by call site `extra`. It ends its block if it has abnormal edges, and edge
    /// 0 then has no arguments.
    pub const CALL: Opcode = Opcode(0x4001);
    /// `(pieces...)`: returns.
    pub const RETURN: Opcode = Opcode(0x4002);
    /// `(value, cases...)`: takes edge `n + 1` for case `n`, and otherwise edge 0.
    pub const SWITCH: Opcode = Opcode(0x4003);
    /// `(base, offset)`: an `ADD` that knows which operand is the pointer. Only preparing needs that.
    pub const POINTER_ADD: Opcode = Opcode(0x4004);
    /// While legalizing, a value of an illegal type as the parts that its `TypeAction` says.
    pub const PARTS: Opcode = Opcode(0x4005);
    /// `(list)`: a stretch of a long `TUPLE` or `PARTS`, with some of its members changed.
    pub const PATCHED: Opcode = Opcode(0x4006);

    pub const NAMES: [&str; 7] = ["arguments", "call", "return", "switch", "pointer_add", "parts", "patched"];
}

/// What the stages know of a node besides its meaning.
#[derive(Clone, Copy)]
pub struct Facts {
    /// Its known bits, kept apart so that two nodes' facts fill a cache line.
    zeros: u64,
    ones: u64,
    sign_bits: u8,
    /// Its home.
    pub block: Block,
    /// One more than the index of the input instruction that it came from; zero for none.
    pub location: u32,
    /// Its operation's, adjusted for its flags. `FLOATS` means that this very node is unpinned.
    pub traits: Traits,
    /// The last walk that put it in a block.
    pub(crate) walk: u8,
    /// Whether it or its known bits have changed in place, so that its users may fold further than they did.
    pub(crate) is_revised: bool,
}

const _: () = assert!(size_of::<Facts>() == 32);

impl Facts {
    /// Those of a node that is in no block yet.
    #[inline]
    pub(crate) fn new(KnownBits { zeros, ones, sign_bits }: KnownBits, location: u32, traits: Traits) -> Self {
        let sign_bits = sign_bits as u8;
        Self { zeros, ones, sign_bits, block: Block::NONE, location, traits, walk: 0, is_revised: false }
    }

    #[inline]
    pub fn known(&self) -> KnownBits {
        KnownBits { zeros: self.zeros, ones: self.ones, sign_bits: self.sign_bits.into() }
    }

    #[inline]
    pub fn set_known(&mut self, known: KnownBits) {
        (self.zeros, self.ones, self.sign_bits) = (known.zeros, known.ones, known.sign_bits as u8);
    }
}

#[derive(Clone, Copy)]
pub struct BlockData {
    /// A part of `FunctionGraph::order`.
    pub nodes: Span,
    /// A part of `FunctionGraph::lists`.
    pub parameters: Span,
    /// A part of `FunctionGraph::edges`.
    pub edges: Span,
    /// The symbol of a block whose address is taken.
    pub address: Symbol,
    pub flags: BlockFlags,
}

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub target: Block,
    /// A part of `FunctionGraph::lists`.
    pub arguments: Span,
    /// How often it is taken, relative to the block's other edges; zero if nothing says.
    pub weight: f32,
    /// Whether the weight comes from the input, and so overrules any rule of thumb.
    pub is_measured: bool,
}

/// The instruction of a `MACHINE` node. Its uses take the node's operands in order, and its definitions its results.
#[derive(Clone, Copy)]
pub struct Selected {
    pub instruction: Instruction,
    pub properties: Properties,
    /// A part of `FunctionGraph::machine_operands`.
    pub operands: Span,
}

/// The signature of a `CALL` node.
#[derive(Clone, Copy)]
pub struct CallSite {
    pub convention: u32,
    pub flags: CallFlags,
    pub result: Parameter,
    /// A part of `FunctionGraph::parameters`.
    pub parameters: Span,
    /// A part of `FunctionGraph::pieces`.
    pub pieces: Span,
    pub has_edges: bool,
    /// The input instruction, if it is inline assembly.
    pub assembly: Option<tenon_ir::InstructionId>,
}

/// Clear and reuse it.
#[derive(Default)]
pub struct FunctionGraph {
    /// A node of more than four operands keeps them in `lists`, from the position in its first.
    pub nodes: Vec<Node>,
    pub facts: Vec<Facts>,
    pub lists: Vec<Value>,
    pub order: Vec<Value>,
    pub blocks: Vec<BlockData>,
    pub edges: Vec<Edge>,
    pub selected: Vec<Selected>,
    pub machine_operands: Vec<Operand>,
    pub calls: Vec<CallSite>,
    pub parameters: Vec<Parameter>,
    pub pieces: Vec<Piece>,
    /// The branches of the tries that `PATCHED` nodes name.
    pub patches: Vec<[u32; 4]>,
    /// The function's own signature.
    pub signature: OwnedSignature,
    /// Whether the function has an atomic access.
    pub has_atomics: bool,
    /// Whether it has inline assembly, or calls an intrinsic of the target.
    pub has_special_calls: bool,
    data: Vec<std::sync::Arc<[i32]>>,
    data_index: FxHashMap<std::sync::Arc<[i32]>, u32>,
}

impl FunctionGraph {
    pub const ENTRY: Block = Block(0);

    /// Empties it, with room for what a function of so many `instructions` mostly needs.
    pub fn clear(&mut self, instructions: usize) {
        renew(&mut self.nodes, instructions * 7 / 4);
        renew(&mut self.facts, instructions * 7 / 4);
        renew(&mut self.order, 3 * instructions);
        self.lists.clear();
        self.blocks.clear();
        self.edges.clear();
        self.selected.clear();
        self.machine_operands.clear();
        self.calls.clear();
        self.parameters.clear();
        self.pieces.clear();
        self.patches.clear();
        (self.has_atomics, self.has_special_calls) = (false, false);
        self.data.clear();
        self.data_index.clear();
    }

    #[inline]
    pub fn node(&self, value: Value) -> &Node {
        &self.nodes[value.index()]
    }

    #[inline]
    pub fn facts(&self, value: Value) -> &Facts {
        &self.facts[value.index()]
    }

    /// Whether `value` has no home block, as a constant has none, and so is rematerialized at each use.
    #[inline]
    pub fn is_unpinned(&self, value: Value) -> bool {
        self.facts(value).traits.contains(Traits::FLOATS)
    }

    #[inline]
    pub fn operands<'a>(&'a self, node: &'a Node) -> &'a [Value] {
        let count = node.operand_count as usize;
        if count <= 4 { &node.operands[..count] } else { &self.lists[node.operands[0].index()..][..count] }
    }

    /// Visits the operands of `node`, and perhaps `absent` too. Most nodes have one or two, and which is hard to predict.
    #[inline(always)]
    pub fn visit_operands_or(&self, node: &Node, absent: Value, mut visit: impl FnMut(usize, Value)) {
        if node.operand_count > 2 {
            return self.operands(node).iter().enumerate().for_each(|(position, &operand)| visit(position, operand));
        }
        for position in 0..2 {
            let is_there = position < node.operand_count as usize;
            visit(position, std::hint::select_unpredictable(is_there, node.operands[position], absent));
        }
    }

    #[inline]
    pub fn operands_mut(&mut self, value: Value) -> &mut [Value] {
        let node = &mut self.nodes[value.index()];
        let count = node.operand_count as usize;
        if count <= 4 { &mut node.operands[..count] } else { &mut self.lists[node.operands[0].index()..][..count] }
    }

    /// `node` with `operands`, of any number, in place of its own.
    #[inline]
    pub fn with_operands(&mut self, mut node: Node, operands: &[Value]) -> Node {
        node.operand_count = operands.len() as u32;
        node.operands = if operands.len() <= 4 {
            std::array::from_fn(|position| operands.get(position).copied().unwrap_or(Value::NONE))
        } else {
            [Value(self.list(operands).start), Value::NONE, Value::NONE, Value::NONE]
        };
        node
    }

    #[inline]
    pub fn list(&mut self, values: &[Value]) -> Span {
        Span::append(&mut self.lists, values.iter().copied())
    }

    /// Keeps a shuffle's lanes or a wide constant's words. Equal data gets one number, the node's `extra`.
    pub fn add_data(&mut self, data: &[i32]) -> u32 {
        self.data_index.get(data).copied().unwrap_or_else(|| {
            let number = self.data.len() as u32;
            self.data.push(data.into());
            self.data_index.insert(self.data[number as usize].clone(), number);
            number
        })
    }

    pub fn data(&self, node: &Node) -> std::sync::Arc<[i32]> {
        self.data[node.extra as usize].clone()
    }

    /// How many `RESULT` nodes follow `value`.
    pub fn result_count(&self, value: Value) -> usize {
        let is_result = |node: &&Node| node.opcode == Opcode::RESULT && node.operands[0] == value;
        self.nodes[value.index() + 1..].iter().take_while(is_result).count()
    }

    pub fn add_block(&mut self) -> Block {
        let (empty, flags) = (Span::default(), BlockFlags::default());
        self.blocks.push(BlockData { nodes: empty, parameters: empty, edges: empty, address: Symbol::NONE, flags });
        Block(self.blocks.len() as u32 - 1)
    }

    #[inline]
    pub fn block(&self, block: Block) -> &BlockData {
        &self.blocks[block.index()]
    }

    #[inline]
    pub fn nodes_of(&self, block: Block) -> &[Value] {
        &self.order[self.block(block).nodes.range()]
    }

    #[inline]
    pub fn edges_of(&self, block: Block) -> &[Edge] {
        &self.edges[self.block(block).edges.range()]
    }

    #[inline]
    pub fn parameters_of(&self, block: Block) -> &[Value] {
        &self.lists[self.block(block).parameters.range()]
    }

    #[inline]
    pub fn arguments_of(&self, edge: &Edge) -> &[Value] {
        &self.lists[edge.arguments.range()]
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> Option<&Node> {
        self.nodes_of(block).last().map(|&last| self.node(last))
    }
}
