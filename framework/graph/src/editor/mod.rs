//! Adds nodes to a graph. Every stage, expansion and plugin builds through [`Editor::insert`], which folds a node,
//! legalizes it if the stage has come that far, and shares it with an equal one that dominates it.
//!
//! The first failure is kept and later insertions do nothing, so the code that builds nodes needs no error paths.

mod blocks;
mod borrow;
mod constants;
mod context;
mod legality;
mod parts;
mod patches;
mod rewrite;
mod shared;
mod shorthand;
pub(crate) mod symbols;

use std::{cell::Cell, mem::take};

use smallvec::SmallVec;
use tenon_abi::{
    Block, CallFlags, Family, Flags, KnownBits, Node, Opcode, Properties, Symbol, SymbolFacts, SymbolKind, Traits,
    Type, Value,
};
use tenon_ir::View;
use tenon_machine::{ControlFlow, Failure, Function, Span};

use crate::{
    GraphOptions, Interfaces, TargetTables,
    combine::Combiner,
    graph::{Bits, Facts, FunctionGraph, UseScratch, Values, internal, tracked_width},
};

/// What inserting a node needs of the stages. Neither of the first two is called for an ordinary legal node.
pub trait Hooks {
    /// The legal nodes that replace `node`, which the target's tables do not accept; `None` if it stays after all.
    fn legalize(&self, editor: &mut Editor<'_>, node: &Node) -> Option<Value>;

    /// What the target knows of the bits of one of its own operations.
    fn known_bits(&self, editor: &mut Editor<'_>, value: Value) -> Option<KnownBits>;

    /// The outermost operation that `legalize` is at work on.
    fn expanding(&self) -> Option<(Opcode, Type)>;
}

/// How far the graph has come, which decides what an inserted node may become. It only ever advances.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// Calls are whole, and an addition may say which operand is the pointer.
    Built,
    /// Pointers are plain integers.
    Lowered,
    /// Every node is made legal as it is inserted, but older ones may not be legal yet.
    Legalizing,
    /// The older nodes are legal too.
    Legal,
}

/// The editor's own records.
#[derive(Default)]
struct Scratch {
    /// The use counts when the walk began.
    uses: Vec<u32>,
    counting: UseScratch,
    /// What stands for each value that the walk began with; `NONE` until it is known.
    replacements: Vec<Value>,
    /// For each of those, whether a user may have to change: it has been replaced, or is unpinned and yet to be visited.
    /// One more entry at the end is always false.
    is_unsettled: Vec<bool>,
    /// For each phi, what the edges made so far agree on: a value or `NONE`, and bits.
    arrivals: Vec<Option<(Value, KnownBits)>>,
    /// For each block, where its phis start among those.
    first_arrivals: Vec<u32>,
    /// For each block, how many of the edges made so far lead to it, up to 255.
    reached: Vec<u8>,
    /// Whether the graph has not been walked since `flow` and `uses` were found.
    is_analyzed: bool,
    shared: shared::SharedNodes,
}

/// Memory that an editor takes, and gives back for the next function.
#[derive(Default)]
pub struct EditorMemory {
    graph: FunctionGraph,
    flow: ControlFlow,
    scratch: Scratch,
}

pub struct Editor<'a> {
    pub graph: FunctionGraph,
    /// The blocks as they were when the walk began.
    pub flow: ControlFlow,
    /// The output of selection, whose frame and symbols all stages fill.
    pub machine: &'a mut Function,
    pub target: &'a TargetTables,
    pub plugin: Interfaces<'a>,
    pub view: View<'a>,
    pub options: GraphOptions,
    /// The type of a pointer into address space 0, and the same if it is legal.
    pointer: Type,
    legal_pointer: Option<Type>,
    /// The global that was last asked about, since questions come in runs.
    recent_global: Cell<(Symbol, SymbolFacts)>,
    // What a new node is given besides what it says; see `context.rs`.
    region: Block,
    exits: Span,
    location: u32,
    strict: Flags,
    /// The block being filled; `NONE` once it has ended.
    current: Block,
    /// How many blocks the walk began with.
    regions: usize,
    /// How many walks have begun, counting the one that built the graph.
    walk: u8,
    form: Form,
    failure: Option<Failure>,
    hooks: &'a dyn Hooks,
    scratch: Scratch,
    /// Where the memory goes back to. The editor holds it meanwhile, which spares each access a pointer.
    home: &'a mut EditorMemory,
}

/// The traits of nodes that are never shared.
const UNIQUE: Traits = Traits::EFFECT.with(Traits::READS).with(Traits::TERMINATOR);

impl Scratch {
    fn clear(&mut self, instructions: usize) {
        self.shared.reset(instructions);
        self.uses.clear();
        self.reached.clear();
        self.first_arrivals.clear();
        self.is_analyzed = false;
    }
}

impl<'a> Editor<'a> {
    /// An editor of an empty graph.
    #[inline]
    pub fn new(
        home: &'a mut EditorMemory,
        hooks: &'a dyn Hooks,
        machine: &'a mut Function,
        (target, plugin): (&'a TargetTables, Interfaces<'a>),
        view: View<'a>,
        options: GraphOptions,
    ) -> Self {
        home.graph.clear(view.body.instructions().len());
        home.scratch.clear(view.body.instructions().len());
        machine.tables.clear();
        let pointer = Type::integer(view.module.layout().pointer_bits(0));
        Self {
            graph: take(&mut home.graph),
            flow: take(&mut home.flow),
            machine,
            target,
            plugin,
            view,
            options,
            pointer,
            legal_pointer: Some(pointer).filter(|&ty| target.is_legal(ty)),
            recent_global: Cell::new((Symbol::NONE, SymbolFacts::default())),
            region: Block(0),
            exits: Span::default(),
            location: 0,
            strict: Flags::NONE,
            current: Block::NONE,
            regions: 0,
            walk: 0,
            form: Form::Built,
            failure: None,
            hooks,
            scratch: take(&mut home.scratch),
            home,
        }
    }
}

impl Drop for Editor<'_> {
    fn drop(&mut self) {
        std::mem::swap(&mut self.home.graph, &mut self.graph);
        std::mem::swap(&mut self.home.flow, &mut self.flow);
        std::mem::swap(&mut self.home.scratch, &mut self.scratch);
    }
}

impl Editor<'_> {
    pub fn advance(&mut self, form: Form) {
        debug_assert!(form > self.form);
        self.form = form;
    }

    /// Whether every node is made legal as it is inserted.
    #[inline]
    pub fn is_legalizing(&self) -> bool {
        self.form >= Form::Legalizing
    }

    #[inline]
    pub(crate) fn has_lowered(&self) -> bool {
        self.form >= Form::Lowered
    }

    /// The block being filled; `NONE` once it has ended.
    #[inline]
    pub fn current(&self) -> Block {
        self.current
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// The first failure since the last call.
    pub fn outcome(&mut self) -> Result<(), Failure> {
        self.failure.take().map_or(Ok(()), Err)
    }

    #[cold]
    pub fn blame_plugin(&mut self, complaint: &str) {
        self.fail(Failure::plugin(complaint));
    }

    #[inline]
    pub fn node(&self, value: Value) -> Node {
        *self.graph.node(value)
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.graph.node(value).ty
    }

    #[inline]
    pub fn operands(&self, node: &Node) -> Values {
        // A copy of a fixed length needs no call.
        match (node.operand_count as usize, node.operands) {
            (count @ ..=4, [a, b, c, d]) => Values::from_buf_and_len([a, b, c, d, a, b, c, d], count),
            _ => Values::from_slice(self.graph.operands(node)),
        }
    }

    /// The node of `value`, if it is an `opcode`.
    #[inline]
    pub fn matching(&self, opcode: Opcode, value: Value) -> Option<Node> {
        Some(self.graph.node(value)).filter(|node| node.opcode == opcode).copied()
    }

    /// How many uses `value` had when the walk began. A newer value counts as having one.
    #[inline]
    pub fn uses(&self, value: Value) -> u32 {
        self.scratch.uses.get(value.index()).copied().unwrap_or(1)
    }

    /// Refuses the function, unless that has happened already.
    #[cold]
    pub fn fail(&mut self, failure: impl Into<Failure>) {
        self.failure.get_or_insert(failure.into().at(self.location));
    }

    /// Refuses the function, and gives a stand-in of type `ty`.
    #[cold]
    pub fn refuse(&mut self, ty: Type, failure: impl Into<Failure>) -> Value {
        self.fail(failure);
        self.undefined(ty)
    }

    /// The value of `node`, by whatever nodes give it best.
    #[inline]
    pub fn insert(&mut self, mut node: Node) -> Value {
        if self.failure.is_some() {
            return self.create(Node::new(Opcode::UNDEFINED, node.ty, []), Traits::FLOATS);
        }
        if self.strict != Flags::NONE && self.uses_float_environment(&node) {
            node.flags |= self.strict;
        }
        if node.operand_count != 0
            && let Some(simpler) = (Combiner { editor: self }).simplify(&mut node)
        {
            return simpler;
        }
        if self.is_legalizing()
            && let Some(legal) = self.legalize(&node)
        {
            return legal;
        }
        self.intern(node)
    }

    /// As `insert`, for a load or a store while the graph is built, which nothing folds or equals.
    #[inline(always)]
    pub fn insert_access(&mut self, node: Node) -> Value {
        debug_assert!(self.form == Form::Built && self.traits_of(&node).intersects(UNIQUE));
        let value = self.create(node, self.traits_of(&node));
        self.place(value);
        value
    }

    fn uses_float_environment(&self, node: &Node) -> bool {
        node.opcode.is_in(Family::FLOAT)
            && !matches!(node.opcode, Opcode::FNEG | Opcode::FABS | Opcode::FCOPYSIGN | Opcode::IS_FPCLASS)
            || node.opcode.is_in(Family::FLOAT_CONVERSION)
            || node.opcode == Opcode::SETCC && !node.condition().is_integer()
    }

    /// Adds `node` as it is, or finds its equal.
    pub fn intern(&mut self, node: Node) -> Value {
        let traits = self.traits_of(&node);
        let next = Value(self.graph.nodes.len() as u32);
        if !traits.intersects(UNIQUE)
            && let Some(equal) = self.share(&node, next)
        {
            return equal;
        }
        let value = self.create(node, traits);
        if node.ty == Type::TUPLE {
            self.create_results(value, &self.result_types(&node));
        }
        self.place(value);
        value
    }

    /// The latest node equal to `node`, wherever it is.
    pub fn find_equal(&self, node: &Node) -> Option<Value> {
        Some(self.scratch.shared.find(&self.graph, node).equal).filter(|&equal| equal != Value::NONE)
    }

    /// The equal of `node` that is available here. If there is none, later nodes will find `node` as the value `own`.
    #[inline(always)]
    fn share(&mut self, node: &Node, own: Value) -> Option<Value> {
        let found = self.scratch.shared.find(&self.graph, node);
        if let Some(facts) = self.graph.facts.get(found.equal.index()) {
            let dominates = || {
                facts.block == self.current
                    || facts.block.index() < self.regions && self.flow.dominates(facts.block, self.region)
            };
            if facts.traits.contains(Traits::FLOATS) || facts.walk == self.walk && dominates() {
                let flags = &mut self.graph.nodes[found.equal.index()].flags;
                *flags = *flags & node.flags;
                return Some(found.equal);
            }
        }
        self.scratch.shared.enter(found, own);
        None
    }

    /// Adds a node to the arena, but to no block.
    #[inline]
    pub fn create(&mut self, node: Node, traits: Traits) -> Value {
        let value = Value(self.graph.nodes.len() as u32);
        self.graph.nodes.push(node);
        let is_opaque = tracked_width(node.ty).is_none() || node.opcode == Opcode::LOAD;
        let known = if is_opaque { KnownBits::UNKNOWN } else { self.find_known_bits(value) };
        self.graph.facts.push(Facts::new(known, self.location, traits));
        if node.opcode.is_target() {
            let known = self.ask_for_known_bits(value);
            self.graph.facts[value.index()].set_known(known);
        }
        value
    }

    /// Adds the `RESULT`s of the node that was just created.
    pub fn create_results(&mut self, value: Value, types: &[Type]) {
        for (position, &ty) in types.iter().enumerate() {
            self.create(Node::new(Opcode::RESULT, ty, [value]).with_immediate(position as i64), Traits::HOST);
        }
    }

    /// The types of the values that a node gives, where its operation says.
    pub fn result_types(&self, node: &Node) -> SmallVec<[Type; 4]> {
        let pieces = |pieces: &[tenon_abi::Piece]| pieces.iter().map(|piece| piece.ty).collect();
        let operand = || self.ty(node.operands[0]);
        match node.opcode {
            internal::ARGUMENTS => {
                let signature = &self.graph.signature;
                pieces(&signature.pieces[..signature.result.first_piece as usize])
            }
            internal::CALL => {
                let site = &self.graph.calls[node.extra as usize];
                pieces(&self.graph.pieces[site.pieces.range()][site.result.pieces()])
            }
            Opcode::LANDING_PAD => [self.pointer_type(0), Type::I32][..].into(),
            Opcode::FFREXP => [operand(), operand().with_element(Type::I32)][..].into(),
            Opcode::UPDATE_LOAD => [self.promoted(node.access().ty), operand()][..].into(),
            _ => [operand(); 2][..].into(),
        }
    }

    fn update_known_bits(&mut self, value: Value) {
        let node = self.graph.node(value);
        let known = if node.opcode.is_target() { self.ask_for_known_bits(value) } else { self.find_known_bits(value) };
        self.graph.revise_known_bits(value, known);
    }

    /// What the host can tell of the bits of `value`, whose type has them tracked.
    #[inline(never)]
    fn find_known_bits(&self, value: Value) -> KnownBits {
        let node = self.graph.node(value);
        match node.opcode {
            Opcode::ADDRESS | Opcode::FRAME_SLOT => {
                KnownBits { zeros: self.alignment_of(node) - 1, ..KnownBits::UNKNOWN }
            }
            _ => self.graph.derive_known_bits(node),
        }
    }

    #[inline(never)]
    fn ask_for_known_bits(&mut self, value: Value) -> KnownBits {
        let Some(width) = tracked_width(self.ty(value)) else { return KnownBits::UNKNOWN };
        let stated = self.hooks.known_bits(self, value).unwrap_or(KnownBits::UNKNOWN);
        Bits::new(stated, width).finish()
    }

    #[inline]
    pub fn operation_traits(&self, opcode: Opcode) -> Traits {
        match opcode {
            internal::ARGUMENTS | internal::CALL => Traits::EFFECT,
            internal::RETURN | internal::SWITCH => Traits::TERMINATOR,
            _ if opcode.is_target() => self.target.operation(opcode).map_or(Traits::NONE, |operation| operation.1),
            _ => opcode.traits(),
        }
    }

    #[inline(always)]
    pub fn traits_of(&self, node: &Node) -> Traits {
        let traits = self.operation_traits(node.opcode);
        let varies = node.flags.intersects(Flags::STRICT | Flags::VOLATILE)
            || matches!(node.opcode, internal::CALL | Opcode::MACHINE)
            || traits.contains(Traits::FLOATS) && node.operand_count != 0;
        if varies { self.own_traits(node, traits) } else { traits }
    }

    /// The `traits` of a node's operation, adjusted for its flags and operands.
    fn own_traits(&self, node: &Node, mut traits: Traits) -> Traits {
        if node.flags.intersects(Flags::STRICT | Flags::VOLATILE) {
            traits = traits.without(Traits::READS | Traits::FLOATS) | Traits::EFFECT;
        }
        if traits.contains(Traits::FLOATS) {
            // One level of operands is enough for addresses and vectors, and keeps the depth of unpinned trees bounded.
            let is_shallow = |&operand: &Value| {
                let inner = self.graph.operands(self.graph.node(operand));
                self.graph.is_unpinned(operand) && inner.iter().all(|&leaf| self.graph.node(leaf).operand_count == 0)
            };
            return if self.graph.operands(node).iter().all(is_shallow) {
                traits
            } else {
                traits.without(Traits::FLOATS)
            };
        }
        match node.opcode {
            internal::CALL => match self.graph.calls[node.extra as usize] {
                site if site.has_edges => Traits::EFFECT | Traits::TERMINATOR,
                site if site.flags.contains(CallFlags::READ_ONLY) && !site.flags.contains(CallFlags::CONVERGENT) => {
                    Traits::READS
                }
                _ => traits,
            },
            Opcode::MACHINE => {
                let properties = self.graph.selected[node.extra as usize].properties;
                let ends =
                    Properties::CONDITIONAL_BRANCH | Properties::JUMP | Properties::RETURN | Properties::HAS_EDGES;
                let acts = Properties::STORES | Properties::EFFECT | Properties::CALL;
                let is_effect = properties.intersects(acts) || node.ty == Type::VOID;
                Traits::TERMINATOR.when(properties.intersects(ends))
                    | if is_effect { Traits::EFFECT } else { Traits::READS }
            }
            _ => traits,
        }
    }

    /// The alignment of what an `ADDRESS` or `FRAME_SLOT` gives.
    pub fn alignment_of(&self, node: &Node) -> u64 {
        let base = match node.opcode {
            Opcode::FRAME_SLOT => self.machine.tables.frame.slots[node.slot().index()].alignment,
            _ if matches!(node.symbol().kind(), SymbolKind::GLOBAL | SymbolKind::POOL) => {
                self.symbol_facts(node.symbol()).map_or(1, |facts| facts.alignment)
            }
            _ => 1,
        };
        1 << (base.max(1) | node.immediate as u64).trailing_zeros()
    }
}
