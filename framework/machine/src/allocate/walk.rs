//! The walk that assigns registers, block by block in dominance order.
//!
//! At each point a live value is in at most one register. One that is in none is in its web's slot, or can be
//! rematerialized. One that is in a register is *clean* if that holds as well.
//!
//! Invariants:
//! - No two occupied registers overlap. `holders` and each value's `register` always say the same.
//! - A value is clean before it loses its register, unless it is dead.
//! - Every block is walked after its dominators, so a value has been defined before any use of it is met.

use tenon_abi::{Block, Instruction, Operand, OperandKind, Properties, Register, RegisterClass, Value};

use super::NONE;
use super::constrained::Demand;
use super::joins::Vote;
use super::liveness::{BlockFacts, Liveness};
use super::loops::LoopScratch;
use super::moves::Move;
use super::plan::Plan;
use super::webs::Webs;
use crate::{Description, Function, InstructionData, Mask, Origin, Span, renew};

/// A value in a register, at one end of a block. The value is `NONE` once it has been struck out.
#[derive(Clone, Copy)]
pub(super) struct Resident {
    pub value: Value,
    pub register: Register,
    pub clean: bool,
}

#[derive(Clone, Copy)]
pub(super) struct ValueState {
    pub register: Register,
    pub clean: bool,
    /// The register that it died in, for the other operands of the instruction that read it last.
    pub last_register: Register,
    /// The register that it was defined in, and the place in the code where it could be stored at once.
    pub def_register: Register,
    pub def_site: u32,
    /// The summed frequency of the places where it was pushed out of its register.
    pub disturbance: f32,
    /// Its entry in whichever short list is being built; `NONE` between uses.
    pub entry: u32,
}

/// A store that is needed unless the value is stored where it is defined.
#[derive(Clone, Copy)]
pub(super) struct Store {
    pub value: Value,
    pub site: u32,
    pub frequency: f32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct BlockState {
    /// Parts of [`Scratch::residents`]. A block that just continues its one predecessor has no entry state.
    pub entry: Option<Span>,
    pub exit: Span,
    /// Parts of [`Scratch::code`]: its own code, and the moves of one edge that need no block of their own.
    pub code: Span,
    pub tail: Span,
}

#[derive(Default)]
pub(super) struct Scratch {
    pub values: Vec<ValueState>,
    pub blocks: Vec<BlockState>,
    pub residents: Vec<Resident>,
    /// The new code. A dropped instruction has the opcode `NONE`.
    pub code: Vec<InstructionData>,
    pub stores: Vec<Store>,
    /// The operands that have become slots, by their places in the arena.
    pub folded: Vec<usize>,
    pub demands: Vec<Demand>,
    pub displaced: Vec<Resident>,
    pub moves: Vec<Move>,
    pub votes: Vec<Vote>,
    pub loops: LoopScratch,
    /// The blocks made on edges, with their code.
    pub edge_blocks: Vec<(Block, Span)>,
}

pub(super) struct Walk<'a> {
    pub function: &'a mut Function,
    pub description: &'a Description,
    pub liveness: &'a Liveness,
    pub webs: &'a mut Webs,
    pub plan: &'a mut Plan,
    pub scratch: &'a mut Scratch,
    /// The operands from here on are the allocator's own.
    pub first_new_operand: usize,
    /// The value in each register of `occupied`.
    pub holders: [Value; Mask::CAPACITY],
    pub occupied: Mask,
    /// The registers that overlap an occupied one, and with how many.
    pub blocked: Mask,
    pub blockers: [u8; Mask::CAPACITY],
    pub block: BlockFacts,
    /// The even point of the current instruction.
    pub point: u32,
    pub frequency: f32,
    pub origin: Origin,
    /// Whether the current instruction has yet to read the condition flags.
    pub flags_are_live: bool,
}

impl<'a> Walk<'a> {
    pub fn new(
        function: &'a mut Function,
        description: &'a Description,
        liveness: &'a Liveness,
        webs: &'a mut Webs,
        plan: &'a mut Plan,
        scratch: &'a mut Scratch,
    ) -> Self {
        let nowhere = Register::NONE;
        scratch.values.clear();
        scratch.values.resize(
            liveness.values.len(),
            ValueState {
                register: nowhere,
                clean: true,
                last_register: nowhere,
                def_register: nowhere,
                def_site: NONE,
                disturbance: 0.0,
                entry: NONE,
            },
        );
        scratch.blocks.clear();
        scratch.blocks.resize(liveness.blocks.len(), BlockState::default());
        scratch.residents.clear();
        renew(&mut scratch.code, function.instructions.len() * 5 / 4);
        scratch.stores.clear();
        scratch.folded.clear();
        scratch.moves.clear();
        scratch.edge_blocks.clear();
        scratch.loops.reset(webs.webs.len());
        Self {
            first_new_operand: function.operands.len(),
            function,
            description,
            liveness,
            webs,
            plan,
            scratch,
            holders: [Value::NONE; Mask::CAPACITY],
            occupied: Mask::EMPTY,
            blocked: Mask::EMPTY,
            blockers: [0; Mask::CAPACITY],
            block: liveness.blocks[0],
            point: 0,
            frequency: 0.0,
            origin: Origin::default(),
            flags_are_live: false,
        }
    }

    /// Allocates the function. Nothing is in a register on entry to the blocks of `shared_targets`.
    pub fn run(mut self, shared_targets: &[Block]) -> Result<(), String> {
        let is_shared = |block: Block| shared_targets.binary_search(&block).is_ok();
        // The position of the block whose exit state is the current one.
        let mut current = NONE;
        for (position, &block) in (0..).zip(&self.liveness.blocks) {
            (self.block, self.point, self.frequency) = (block, block.points.start, block.frequency);
            let start = self.scratch.code.len();
            self.enter_block(position, current, is_shared(block.block));
            let flushes = !shared_targets.is_empty()
                && self.function.edges_of(block.block).iter().any(|edge| is_shared(edge.target));
            let instructions = self.function.block(block.block).instructions.range();
            let branch = if self.function.ends_in_branch(block.block) { instructions.end } else { usize::MAX };
            for index in instructions {
                self.point += 2;
                if flushes && index + 1 == branch {
                    self.occupied.iter().for_each(|register| self.store(self.holders[register]));
                }
                self.instruction(index, index + 1 == branch)?;
            }
            self.flags_are_live = false;
            let exit = self.save_state();
            let state = &mut self.scratch.blocks[position as usize];
            (state.exit, state.code) = (exit, Span::new(start, self.scratch.code.len()));
            current = if self.leave_loops(position + 1) { NONE } else { position };
        }
        self.release_all();
        self.reconcile_edges();
        self.finish();
        Ok(())
    }

    #[inline]
    fn instruction(&mut self, index: usize, ends_block: bool) -> Result<(), String> {
        let mut instruction = self.function.instructions[index];
        (self.origin, self.flags_are_live) =
            (instruction.origin, instruction.properties.contains(Properties::READS_FLAGS));
        // A constant without a home is rematerialized where it is needed.
        if self.function.rematerializes(&instruction).is_some_and(|value| self.webs.home(value) == Register::NONE) {
            return Ok(());
        }
        let freedom = self.description.freedom(instruction.opcode);
        if freedom.folds_reload != 0 {
            self.fold_reload(&mut instruction, freedom.folds_reload);
        }
        if self.plain(instruction, freedom.soft_ties, ends_block) {
            return Ok(());
        }
        self.constrained(instruction, ends_block)
            .map_err(|fault| format!("`{}` {fault}", self.function.show_instruction(self.description, &instruction)))
    }

    /// Handles an instruction that moves nothing between registers, or leaves it untouched and says so.
    #[inline]
    fn plain(&mut self, instruction: InstructionData, soft_ties: u8, ends_block: bool) -> bool {
        if instruction.properties.intersects(Properties::RETURNS_TWICE | Properties::SUB_REGISTERS) {
            return false;
        }
        let (mut def, mut all_present, mut clobbers) = (None, true, None);
        // The positions of the uses, as bits.
        let (mut tied, mut uses) = (None, 0_u32);
        let Some(operands) = Some(self.function.operands_of(&instruction)).filter(|all| all.len() <= 32) else {
            return false;
        };
        for (position, &operand) in operands.iter().enumerate() {
            match operand.kind {
                OperandKind::REGISTER | OperandKind::IMMEDIATE | OperandKind::SYMBOL | OperandKind::SLOT => {}
                OperandKind::EDGE | OperandKind::TEXT => {}
                OperandKind::USE if operand.value < 0 => {
                    all_present &= self.allowed(operand).contains(self.register(Value(operand.id)).index());
                    uses |= 1 << position;
                }
                OperandKind::DEF if operand.value < 0 && def.is_none() => def = Some((position, operand)),
                OperandKind::TIED_USE if tied.is_none() && self.can_overwrite(operand) => {
                    tied = Some(self.register(Value(operand.id)));
                    uses |= 1 << position;
                }
                OperandKind::CLOBBER => *clobbers.get_or_insert_default() |= self.description.clobbers(operand),
                _ => return false,
            }
        }
        if !(all_present || self.load_uses(instruction)) || clobbers.is_some_and(|all| self.occupied.intersects(&all)) {
            return false;
        }
        let start = instruction.operands.start as usize;
        let Some((position, def)) = def else {
            self.read_in_place(start, uses, 0);
            self.scratch.code.push(instruction);
            return true;
        };
        let (value, allowed) = (Value(def.id), *self.allowed(def));
        let candidates = clobbers.map_or(allowed, |clobbers| allowed - clobbers);
        if tied.map_or(candidates.is_empty(), |tied| !candidates.contains(tied.index())) {
            return false;
        }
        let preferred = self.read_in_place(start, uses, soft_ties);
        let in_place = tied.or_else(|| (soft_ties != 0).then(|| self.follow_tie(value, preferred & candidates))?);
        let register = in_place.unwrap_or_else(|| self.take(value, candidates, self.point + 1));
        self.rewrite(start + position, register);
        self.scratch.code.push(instruction);
        self.define(value, register, !ends_block);
        true
    }

    /// Has the `uses` among the operands from `start` on read their values where they are, and frees the registers of
    /// those that die. Gives the ones among `soft_ties`. Both are positions as bits.
    #[inline(always)]
    fn read_in_place(&mut self, start: usize, mut uses: u32, soft_ties: u8) -> Mask {
        let mut freed = Mask::EMPTY;
        while uses != 0 {
            let position = uses.trailing_zeros();
            uses &= uses - 1;
            let index = start + position as usize;
            let value = Value(self.function.operands[index].id);
            // An earlier use of the same value may have freed it already.
            let state = self.scratch.values[value.index()];
            let register = if state.register == Register::NONE { state.last_register } else { state.register };
            self.rewrite(index, register);
            if !self.liveness.is_live(value, self.point + 1) {
                self.scratch.values[value.index()].last_register = register;
                self.release(value);
                if u32::from(soft_ties) >> position & 1 != 0 {
                    freed.insert(register.index());
                }
            }
        }
        freed
    }

    /// Loads the operands that are in no register. Fails if one is in a register that will not do.
    fn load_uses(&mut self, instruction: InstructionData) -> bool {
        let mut pinned = Mask::EMPTY;
        for &operand in self.function.operands_of(&instruction).iter().filter(|operand| operand.is_use()) {
            if self.register(Value(operand.id)) != Register::NONE {
                pinned |= self.aliases(self.register(Value(operand.id)));
            }
        }
        for index in instruction.operands.range() {
            let operand = self.function.operands[index];
            let value = Value(operand.id);
            if !operand.is_use() || self.allowed(operand).contains(self.register(value).index()) {
                continue;
            }
            let candidates = (*self.allowed(operand) & self.members(value)) - pinned;
            if self.register(value) != Register::NONE || candidates.is_empty() {
                return false;
            }
            let register = self.take(value, candidates, self.point);
            self.load(value, register);
            pinned |= self.aliases(register);
        }
        true
    }

    /// The class that `operand` asks for.
    #[inline]
    pub fn class_of(&self, operand: Operand) -> RegisterClass {
        let class = RegisterClass(operand.detail);
        if class == RegisterClass::NONE { self.function.classes[operand.id as usize] } else { class }
    }

    #[inline]
    pub fn allowed(&self, operand: Operand) -> &'a Mask {
        &self.description.class(self.class_of(operand)).members
    }

    #[inline(always)]
    pub fn rewrite(&mut self, index: usize, register: Register) {
        let operand = self.function.operands[index];
        let class = self.class_of(operand);
        self.function.operands[index] = Operand::allocated(register, class, operand.is_def()).tagged(operand.tag);
    }

    /// Notes that the code so far has put the new `value` in `register`.
    #[inline]
    pub fn define(&mut self, value: Value, register: Register, can_store: bool) {
        let facts = self.liveness.value(value);
        self.release(value);
        if facts.uses.is_empty() {
            return;
        }
        self.assign(value, register, facts.recipe != NONE);
        if can_store {
            let state = &mut self.scratch.values[value.index()];
            (state.def_register, state.def_site) = (register, self.scratch.code.len() as u32);
        }
    }

    #[inline]
    pub fn emit(&mut self, opcode: Instruction, operands: [Operand; 2]) {
        let instruction = self.function.make(opcode, &operands, self.origin);
        self.scratch.code.push(instruction);
    }
}
