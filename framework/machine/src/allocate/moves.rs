//! Parallel moves between registers, which may overlap, and slots.
//!
//! Invariants:
//! - A place is written only once no pending move reads it or a register that overlaps it.
//! - A register that is borrowed for a move holds its old value again afterwards.

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_abi::{Instruction, Operand, Register, RegisterClass, Slot};

use super::walk::Walk;
use crate::{InstructionData, Mask, Span};

/// Up to this many moves are ordered in rounds, each of which looks at all that are left.
const FEW_MOVES: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Register(Register),
    /// The slot of a web.
    Slot(u32),
    /// Only a source: the instruction that rematerializes the value.
    Recipe(u32),
}

impl Place {
    fn register(self) -> Option<Register> {
        if let Self::Register(register) = self { Some(register) } else { None }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Move {
    pub to: Place,
    pub from: Place,
    pub class: RegisterClass,
}

impl Walk<'_> {
    /// Emits the pending moves as if they happened at once. Afterwards, the registers that `kept` gives matter.
    #[inline]
    pub fn resolve_moves(&mut self, kept: impl FnOnce(&Self) -> Mask) {
        if self.scratch.moves.is_empty() {
            return;
        }
        let mut moves = std::mem::take(&mut self.scratch.moves);
        if self.are_in_order(&moves) {
            moves.drain(..).for_each(|step| self.emit_move(step));
        } else {
            self.order_moves(&mut moves, kept(self));
        }
        self.scratch.moves = moves;
    }

    /// Whether all `moves` go to registers that none reads, as they mostly do.
    fn are_in_order(&self, moves: &[Move]) -> bool {
        let read = moves.iter().fold(Mask::EMPTY, |read, step| read | self.overlapped(step.from));
        moves.iter().all(|step| step.to.register().is_some_and(|to| !read.contains(to.index())))
    }

    fn order_moves(&mut self, moves: &mut Vec<Move>, kept: Mask) {
        let registers = |end: fn(&Move) -> Place| -> Mask {
            moves.iter().filter_map(|step| end(step).register()).map(Register::index).collect()
        };
        let sources = registers(|step| step.from);
        // The registers that hold something now, and those that ever do.
        let mut full = (kept - registers(|step| step.to)) | sources;
        let mut busy = self.description.aliases_of(kept | sources);
        if moves.len() > FEW_MOVES {
            self.write_slots(moves, &mut full);
        }
        let writes_slots = moves.iter().any(|step| matches!(step.to, Place::Slot(_)));
        let mut slots_read = FxHashSet::default();
        while !moves.is_empty() {
            // The registers that at least one pending move reads, and that at least two do.
            let (mut read, mut read_twice) = (Mask::EMPTY, Mask::EMPTY);
            slots_read.clear();
            for step in moves.iter() {
                read_twice |= read & self.overlapped(step.from);
                read |= self.overlapped(step.from);
                if let (Place::Slot(web), true) = (step.from, writes_slots) {
                    slots_read.insert(web);
                }
            }

            let pending = moves.len();
            moves.retain(|&step| {
                let waits = match step.to {
                    Place::Register(to) => (read_twice | (read - self.overlapped(step.from))).contains(to.index()),
                    Place::Slot(web) | Place::Recipe(web) => slots_read.contains(&web),
                };
                if !waits {
                    self.transfer(step, &mut full);
                }
                waits
            });
            if moves.len() == pending {
                self.break_cycle(moves, &mut busy, &mut full);
            }
        }
    }

    /// Emits all moves to slots in linear time, and leaves those to registers, which are few.
    ///
    /// A slot is written once no pending move reads it, and that may free its source in turn. When none is free, each
    /// that is left lies on a cycle or on a chain that ends in a register; copying one slot aside frees all of that.
    fn write_slots(&mut self, moves: &mut Vec<Move>, full: &mut Mask) {
        let slot = |place: Place| if let Place::Slot(web) = place { Some(web) } else { None };
        let mut writers: FxHashMap<u32, Move> = moves.iter().filter_map(|&step| Some((slot(step.to)?, step))).collect();
        let (mut readers, mut aside) = (FxHashMap::<u32, u32>::default(), FxHashMap::<u32, Place>::default());
        moves.iter().filter_map(|step| slot(step.from)).for_each(|web| *readers.entry(web).or_default() += 1);
        let written = || moves.iter().filter_map(|step| slot(step.to));
        let unread: Vec<u32> = written().filter(|web| !readers.contains_key(web)).collect();
        let chain_ends = moves.iter().filter(|step| step.to.register().is_some()).filter_map(|step| slot(step.from));
        for mut web in unread.into_iter().chain(chain_ends).chain(written()) {
            if let Some(&Move { to: from, class, .. }) = writers.get(&web).filter(|_| readers.contains_key(&web)) {
                let to = self.spare_slot(class);
                self.transfer(Move { to, from, class }, full);
                aside.insert(web, to);
            }
            while let Some(step) = writers.remove(&web) {
                let from = slot(step.from).and_then(|source| aside.get(&source)).copied().unwrap_or(step.from);
                self.transfer(Move { from, ..step }, full);
                let Some(source) = slot(step.from) else { break };
                let count = readers.entry(source).or_insert(1);
                *count -= 1;
                if *count != 0 {
                    break;
                }
                web = source;
            }
        }
        moves.retain(|step| step.to.register().is_some());
        for step in moves {
            step.from = slot(step.from).and_then(|source| aside.get(&source)).copied().unwrap_or(step.from);
        }
    }

    /// Copies a source that some move waits for to a place that none writes.
    fn break_cycle(&mut self, moves: &mut [Move], busy: &mut Mask, full: &mut Mask) {
        let waiting = moves[0].to;
        let blocks = |step: &&Move| {
            step.from == waiting
                || matches!(waiting, Place::Register(to) if self.overlapped(step.from).contains(to.index()))
        };
        let Move { from, class, .. } = *moves[1..].iter().find(blocks).expect("a move waits for another");

        let to = self.spare_register(class, *busy).map_or_else(|| self.spare_slot(class), Place::Register);
        *busy |= self.overlapped(to);
        self.transfer(Move { to, from, class }, full);
        moves.iter_mut().filter(|step| step.from == from).for_each(|step| step.from = to);
    }

    fn overlapped(&self, place: Place) -> Mask {
        place.register().map_or(Mask::EMPTY, |register| self.aliases(register))
    }

    fn spare_register(&self, class: RegisterClass, busy: Mask) -> Option<Register> {
        let free = self.description.class(class).members - busy - self.plan.untouched;
        self.description.class(class).order.iter().copied().find(|register| free.contains(register.index()))
    }

    fn spare_slot(&mut self, class: RegisterClass) -> Place {
        Place::Slot(self.webs.add(class, &[Span { start: self.point, end: self.point + 2 }]))
    }

    /// Emits one move, through a scratch register where it needs one.
    fn transfer(&mut self, step: Move, full: &mut Mask) {
        let Move { to, from, class } = step;
        if let Place::Register(to) = to {
            *full -= self.aliases(to);
            full.insert(to.index());
        }
        if let (Place::Slot(web), Place::Recipe(recipe)) = (to, from)
            && self.function.instructions[recipe as usize].opcode == Instruction::UNDEFINED
        {
            let instruction = self.function.make(Instruction::UNDEFINED, &[Operand::slot(Slot(web), 0)], self.origin);
            return self.scratch.code.push(instruction);
        }
        if to.register().or(from.register()).is_some() {
            return self.emit_move(step);
        }
        let spare = self.spare_register(class, self.description.aliases_of(*full));
        let scratch = spare.unwrap_or(self.description.class(class).order[0]);
        // With no register to spare, borrow one.
        let mut borrowed = smallvec::SmallVec::<[Move; 2]>::new();
        for register in (self.aliases(scratch) & *full).registers() {
            let classes = (0..).map(RegisterClass).zip(self.description.classes());
            let holding = classes.filter(|(_, facts)| facts.members.contains(register.index()));
            if let Some((class, _)) = holding.max_by_key(|(_, facts)| facts.spill_size) {
                borrowed.push(Move { to: self.spare_slot(class), from: Place::Register(register), class });
            }
        }
        borrowed.iter().for_each(|&save| self.emit_move(save));
        self.emit_move(Move { to: Place::Register(scratch), ..step });
        self.emit_move(Move { from: Place::Register(scratch), ..step });
        borrowed.iter().for_each(|&save| self.emit_move(Move { to: save.from, from: save.to, ..save }));
    }

    /// Emits a move that has a register at one end at least. Until the end, a slot operand names a web.
    pub fn emit_move(&mut self, Move { to, from, class }: Move) {
        let read = |register| Operand::allocated(register, class, false);
        let write = |register| Operand::allocated(register, class, true);
        match (to, from) {
            (Place::Register(to), Place::Register(from)) => self.emit(Instruction::COPY, [write(to), read(from)]),
            (Place::Register(to), Place::Slot(web)) => {
                self.emit(Instruction::RELOAD, [write(to), Operand::slot(Slot(web), 0)])
            }
            (Place::Slot(web), Place::Register(from)) => {
                self.emit(Instruction::SPILL, [read(from), Operand::slot(Slot(web), 0)])
            }
            (Place::Register(to), Place::Recipe(recipe)) => {
                let recipe = self.function.instructions[recipe as usize];
                let start = self.function.operands.len();
                self.function.operands.extend_from_within(recipe.operands.range());
                self.function.operands[start] = write(to).tagged(self.function.operands[start].tag);
                let operands = Span::new(start, self.function.operands.len());
                let opcode =
                    if self.flags_are_live { self.description.keeping_flags(recipe.opcode) } else { recipe.opcode };
                self.scratch.code.push(InstructionData { opcode, operands, ..recipe });
            }
            _ => unreachable!("a move without a register"),
        }
    }
}
