//! The function that the passes work on, and the state that each finds it in and leaves it in.
//!
//! A pass finds a function *tidy*: all its blocks can be reached, each phi has just the inputs that its block has
//! predecessors, its analyses are up to date, all operands are resolved, and nothing without an effect is unused. A pass may
//! leave all of that undone. [`Function::note`] sees to the first three at once, as far as the pass's [`Change`] calls for.
//! The last two take a walk, [`Function::sweep`], which waits for a pass that needs it.

mod tidy;

use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;
use tenon_flow::{Block, ControlFlow, LoopId};
use tenon_ir::draft::{Draft, Position};
use tenon_ir::{
    Attribute, AttributeList, BlockId, Constant, Flags, Instruction, InstructionId, Intrinsic, Module, Opcode, Type,
    TypeId, Value,
};

pub(crate) use self::tidy::Change;
use self::tidy::Tidiness;
use crate::alias::Tags;
use crate::program::Program;

pub(crate) const ENTRY: BlockId = BlockId::new(0);

/// A function's body, with its analyses and what is known of the rest of the module.
pub(crate) struct Function<'m> {
    draft: Draft<'m>,
    pub program: &'m Program,
    /// The summaries of the functions that rank below this may be used.
    pub rank: u32,
    /// Whether it is past the first phase, in which it knows no other function.
    pub has_callees: bool,
    /// Whether the passes may change it. Otherwise it only gets the calls inlined that must be.
    pub is_optimized: bool,
    pub personality: Option<Value>,
    /// How deep the calls that were inlined into it nest.
    pub inlining_depth: u32,
    pub flow: ControlFlow,
    /// The blocks, each after its dominator and after all of its predecessors but those that close a cycle.
    pub order: Vec<BlockId>,
    pub tags: Tags,
    tidiness: Tidiness,
}

impl<'m> Deref for Function<'m> {
    type Target = Draft<'m>;

    #[inline]
    fn deref(&self) -> &Draft<'m> {
        &self.draft
    }
}

impl DerefMut for Function<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.draft
    }
}

/// Lets a pass's own type stand for the function in its field `function`.
macro_rules! borrows_function {
    ($pass:ident) => {
        impl<'m> std::ops::Deref for $pass<'_, 'm> {
            type Target = $crate::function::Function<'m>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                self.function
            }
        }

        impl std::ops::DerefMut for $pass<'_, '_> {
            #[inline]
            fn deref_mut(&mut self) -> &mut Self::Target {
                self.function
            }
        }
    };
}
pub(crate) use borrows_function;

#[inline]
pub(crate) fn node(block: BlockId) -> Block {
    Block(block.index() as u32)
}

#[inline]
pub(crate) fn block(node: Block) -> BlockId {
    BlockId::new(node.index())
}

/// Whether a value is the same wherever it is used.
#[inline]
pub(crate) fn is_constant(value: Value) -> bool {
    value.as_constant().is_some() || value.as_global().is_some()
}

impl<'m> Function<'m> {
    pub fn new(module: &'m Module<'m>, program: &'m Program) -> Self {
        let (flow, order, tags, tidiness) = Default::default();
        let draft = Draft::new(module);
        Self {
            draft,
            program,
            rank: 0,
            has_callees: false,
            is_optimized: false,
            personality: None,
            inlining_depth: 0,
            flow,
            order,
            tags,
            tidiness,
        }
    }

    /// GCC's `__builtin_setjmp` promises that variables keep their values, which they do only in memory.
    pub fn may_be_optimized(&self) -> bool {
        let all = || (0..self.block_count()).flat_map(|block| self.instructions(BlockId::new(block)));
        let is_setjmp = |id| self.intrinsic(id) == Some(Intrinsic::EhSjljSetjmp);
        self.program.settings.is_full
            && !self.has(Attribute::OPTIMIZE_NONE | Attribute::NAKED)
            && !(self.program.declares_setjmp && all().any(is_setjmp))
    }

    /// The attributes of the function itself.
    pub fn attributes(&self) -> AttributeList<'m> {
        self.module.global(self.function()).function().map(|function| function.attributes()).unwrap_or_default()
    }

    /// Whether the function has any of these attributes.
    pub fn has(&self, attribute: Attribute) -> bool {
        self.program.facts(self.function()).flags.intersects(attribute)
    }

    /// A quoted attribute of the function.
    pub fn quoted(&self, key: &str) -> Option<&'m str> {
        self.module.view().string_attribute(self.attributes().function(), key)
    }

    /// All instructions, in the order of the blocks.
    pub fn all(&self) -> impl Iterator<Item = InstructionId> {
        self.order.iter().flat_map(|&block| self.instructions(block))
    }

    /// Visits each instruction with its operands resolved, in the order of the blocks.
    #[inline]
    pub fn walk(&mut self, mut visit: impl FnMut(&mut Self, InstructionId)) {
        for position in 0..self.order.len() {
            let mut cursor = self.cursor(self.order[position]);
            while let Some(id) = cursor.next(self) {
                self.resolve_operands(id);
                visit(self, id);
            }
        }
    }

    /// The source of each edge into a block, with repeats next to each other.
    #[inline]
    pub fn predecessors(&self, of: BlockId) -> impl ExactSizeIterator<Item = BlockId> + Clone {
        self.flow.predecessors(node(of)).iter().map(|&from| block(from))
    }

    /// The blocks that have an edge into a block.
    pub fn distinct_predecessors(&self, of: BlockId) -> SmallVec<[BlockId; 4]> {
        let mut all: SmallVec<_> = self.predecessors(of).collect();
        all.dedup();
        all
    }

    /// The source of the only edge into a block.
    #[inline]
    pub fn only_predecessor(&self, of: BlockId) -> Option<BlockId> {
        if let &[only] = self.flow.predecessors(node(of)) { Some(block(only)) } else { None }
    }

    #[inline]
    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        self.flow.dominates(node(above), node(below))
    }

    #[inline]
    pub fn is_header(&self, block: BlockId) -> bool {
        self.flow.loop_headed_by(node(block)).is_some()
    }

    #[inline]
    pub fn is_in_loop(&self, id: LoopId, block: BlockId) -> bool {
        self.flow.loop_contains(id, node(block))
    }

    /// Where a block leads, if it ends with a jump.
    #[inline]
    pub fn jump_target(&self, block: BlockId) -> Option<BlockId> {
        let id = self.terminator(block);
        if let (Opcode::Br, &[target]) = (self[id].opcode, self.operands(id)) { target.as_block() } else { None }
    }

    /// The condition and the targets, if a block ends with a conditional branch.
    #[inline]
    pub fn branch(&self, block: BlockId) -> Option<(Value, [BlockId; 2])> {
        let id = self.terminator(block);
        match (self[id].opcode, self.operands(id)) {
            (Opcode::Br, &[condition, if_true, if_false]) => {
                Some((condition, [if_true.as_block()?, if_false.as_block()?]))
            }
            _ => None,
        }
    }

    /// Whether the edges out of a block may be led elsewhere.
    #[inline]
    pub fn has_plain_edges(&self, block: BlockId) -> bool {
        matches!(self[self.terminator(block)].opcode, Opcode::Br | Opcode::Switch | Opcode::Invoke)
    }

    /// Makes a terminator a jump.
    pub fn make_jump(&mut self, terminator: InstructionId, target: BlockId) {
        self.change(terminator, Instruction::of(Opcode::Br, TypeId::VOID), &[target.into()]);
    }

    /// Ends a block with a jump, for the sake of `origin`.
    pub fn append_jump(&mut self, origin: InstructionId, from: BlockId, target: BlockId) -> InstructionId {
        self.insert_for(origin, Position::End(from), Instruction::of(Opcode::Br, TypeId::VOID), &[target.into()])
    }

    /// Leads the edges from `source` to `old` to `new` instead. No phi is changed.
    pub fn redirect(&mut self, source: BlockId, old: BlockId, new: BlockId) {
        let id = self.terminator(source);
        self.operands_mut(id)
            .iter_mut()
            .filter(|operand| **operand == old.into())
            .for_each(|operand| *operand = new.into());
    }

    /// The values of a phi, and the blocks that they come from.
    #[inline]
    pub fn inputs(&self, phi: InstructionId) -> impl Iterator<Item = (Value, BlockId)> {
        self.operands(phi).as_chunks().0.iter().filter_map(|&[value, from]| Some((value, from.as_block()?)))
    }

    /// The input of a phi from a predecessor.
    pub fn input(&self, phi: InstructionId, from: BlockId) -> Value {
        self.inputs(phi).find(|input| input.1 == from).expect("a phi has an input for each predecessor").0
    }

    pub fn add_input(&mut self, phi: InstructionId, value: Value, from: BlockId) {
        self.push_operand(phi, value);
        self.push_operand(phi, from.into());
    }

    pub fn add_phi(&mut self, block: BlockId, ty: TypeId, operands: &[Value]) -> InstructionId {
        self.insert(Position::Start(block), Instruction::of(Opcode::Phi, ty), operands)
    }

    /// Has the phis of these blocks take their inputs from the blocks that `renamed` gives.
    pub fn rename_inputs(&mut self, blocks: std::ops::Range<usize>, renamed: impl Fn(BlockId) -> Option<BlockId>) {
        for block in blocks.map(BlockId::new) {
            let mut cursor = self.cursor(block);
            while let Some(phi) = cursor.next(self).filter(|&id| self[id].opcode == Opcode::Phi) {
                for label in self.operands_mut(phi) {
                    *label = label.as_block().and_then(&renamed).map_or(*label, Value::from);
                }
            }
        }
    }

    /// Adds an instruction ahead of `anchor`, for its sake.
    #[inline]
    pub fn add(&mut self, anchor: InstructionId, instruction: Instruction, operands: &[Value]) -> Value {
        self.insert_for(anchor, Position::Before(anchor), instruction, operands).into()
    }

    /// Adds a variable to the entry block.
    pub fn add_variable(&mut self, ty: TypeId, alignment: u64) -> InstructionId {
        let space = self.module.layout().alloca_address_space();
        let pointer = if space == 0 { TypeId::PTR } else { self.intern_type(Type::Pointer(space)) };
        let alloca = Instruction::of(Opcode::Alloca, pointer).with_element(ty).with_alignment(alignment);
        let one = self.integer(TypeId::I32, 1);
        self.insert(Position::Start(ENTRY), alloca, &[one])
    }

    /// Adds a call of one of the intrinsics that the program declares for the passes.
    pub fn add_intrinsic(
        &mut self,
        (origin, position): (InstructionId, Position),
        (intrinsic, result): (Intrinsic, TypeId),
        arguments: &[Value],
        alignments: &[u64],
    ) -> InstructionId {
        let operands: SmallVec<[_; 5]> = [self.program.intrinsic(intrinsic)].iter().chain(arguments).copied().collect();
        let call = self.intrinsic_call(result, &operands, alignments);
        self.insert_for(origin, position, call, &operands)
    }

    /// Adds a `memcpy`, `memmove` or `memset` ahead of `anchor`.
    pub fn add_fill(
        &mut self,
        anchor: InstructionId,
        kind: Intrinsic,
        [to, from, size]: [Value; 3],
        alignments: &[u64],
    ) {
        let arguments = [to, from, size, self.integer(TypeId::I1, 0)];
        self.add_intrinsic((anchor, Position::Before(anchor)), (kind, TypeId::VOID), &arguments, alignments);
    }

    /// The integer type in which offsets from a pointer are computed.
    #[inline]
    pub fn index_type(&mut self, pointer: Value) -> TypeId {
        let space = match self.type_of(pointer) {
            ty if ty != TypeId::PTR
                && let Type::Pointer(space) = self.tables().ty(ty) =>
            {
                space
            }
            _ => 0,
        };
        let bits = self.module.layout().index_bits(space);
        self.integer_type(bits)
    }

    /// The address that lies `offset` bytes from `base` within one object, made ahead of `anchor`.
    pub fn add_offset(&mut self, anchor: InstructionId, base: Value, offset: u64) -> Value {
        if offset == 0 {
            return base;
        }
        let ty = self.index_type(base);
        let (offset, step) = (self.integer(ty, offset), Instruction::of(Opcode::GetElementPtr, self.type_of(base)));
        self.add(
            anchor,
            step.with_element(TypeId::I8).with_flags(Flags::IN_BOUNDS | Flags::NO_SIGNED_WRAP),
            &[base, offset],
        )
    }

    /// The instruction that gives a value, if it has this opcode.
    #[inline]
    pub fn made_by(&self, opcode: Opcode, value: Value) -> Option<InstructionId> {
        value.as_instruction().filter(|&id| self[id].opcode == opcode)
    }

    /// The operands of the instruction that gives a value, if it has this opcode and two operands.
    #[inline]
    pub fn pair(&self, opcode: Opcode, value: Value) -> Option<[Value; 2]> {
        self.operands(self.made_by(opcode, value)?).try_into().ok()
    }

    /// The same, if the second operand is an integer constant.
    #[inline]
    pub fn with_constant(&self, opcode: Opcode, value: Value) -> Option<(Value, u64)> {
        let [left, right] = self.pair(opcode, value)?;
        Some((left, self.unsigned(right)?))
    }

    /// The operand of the cast that gives a value, if it has this opcode.
    #[inline]
    pub fn source(&self, opcode: Opcode, value: Value) -> Option<Value> {
        Some(self.operands(self.made_by(opcode, value)?)[0])
    }

    /// The intrinsic that an instruction calls.
    #[inline]
    pub fn intrinsic(&self, id: InstructionId) -> Option<Intrinsic> {
        if self[id].opcode == Opcode::Call {
            self.program.facts(self.operands(id)[0].as_global()?).intrinsic
        } else {
            None
        }
    }

    /// An integer constant that fits 64 bits, zero-extended.
    #[inline]
    pub fn unsigned(&self, value: Value) -> Option<u64> {
        self.tables().unsigned(value)
    }

    /// An integer constant of at most 64 bits, sign-extended.
    #[inline]
    pub fn signed(&self, value: Value) -> Option<i64> {
        self.tables().signed(value)
    }

    /// Whether a value is `undef` or `poison`. Both stand for any bits here: neither spreads to what is computed from it.
    #[inline]
    pub fn is_undefined(&self, value: Value) -> bool {
        value.as_constant().is_some_and(|id| matches!(self.tables().constant(id), Constant::Undef | Constant::Poison))
    }

    /// The width of an integer type of at most 64 bits.
    #[inline]
    pub fn width(&self, ty: TypeId) -> Option<u32> {
        /// For the types that all modules have. Zero stands for none.
        const FIXED: [u8; TypeId::PTR.index() + 1] = {
            let mut all = [0; TypeId::PTR.index() + 1];
            (all[TypeId::I1.index()], all[TypeId::I8.index()], all[TypeId::I16.index()]) = (1, 8, 16);
            (all[TypeId::I32.index()], all[TypeId::I64.index()]) = (32, 64);
            all
        };
        match FIXED.get(ty.index()) {
            Some(&bits) => (bits != 0).then_some(bits.into()),
            None if let Type::Integer(bits @ ..=64) = self.tables().ty(ty) => Some(bits),
            None => None,
        }
    }

    #[inline]
    pub fn is_pointer(&self, ty: TypeId) -> bool {
        ty == TypeId::PTR || ty > TypeId::PTR && matches!(self.tables().ty(ty), Type::Pointer(_))
    }

    /// The address that another lies a constant number of bytes from, and that number.
    #[inline]
    pub fn base_and_offset(&self, address: Value) -> (Value, i64) {
        let may_go_on = |address: Value| match address.as_instruction() {
            Some(id) => matches!(self[id].opcode, Opcode::GetElementPtr | Opcode::Bitcast),
            None => address.as_constant().is_some(),
        };
        if !may_go_on(address) {
            return (address, 0);
        }
        // Most addresses have been simplified to one displacement, which needs no decoding.
        if let Some(id) = self.made_by(Opcode::GetElementPtr, address)
            && let &[base, index] = self.operands(id)
        {
            match self.signed(index) {
                None => return (address, 0),
                Some(offset) if self[id].element() == TypeId::I8 && !may_go_on(base) => return (base, offset),
                _ => {}
            }
        }
        tenon_values::base_and_offset(&self.view(), address)
    }

    /// Whether an instruction allocates a variable once, with a slot of its own.
    pub fn is_static_variable(&self, id: InstructionId) -> bool {
        self[id].opcode == Opcode::Alloca && self.block_of(id) == ENTRY && self.unsigned(self.operands(id)[0]).is_some()
    }
}
