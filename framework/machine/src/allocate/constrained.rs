//! Instructions with fixed, tied or early operands, clobbers, or several results.
//!
//! A search first finds a register for every operand, the most constrained first, whatever the registers hold now.
//! The values in the way then move or go to memory, all in one parallel move.
//!
//! A target may use a reserved register for any spill or reload. So an operand that is fixed in one is allocated as if
//! it were free, and is *relayed*: copied there right before the instruction, or from there right after it.
//!
//! Invariants:
//! - The search changes nothing until every demand has a register.
//! - No value that outlives the instruction is left only in a register that the instruction writes or clobbers.

use tenon_abi::{Operand, OperandKind, Properties, Register, Value};

use super::NONE;
use super::moves::{Move, Place};
use super::walk::{Resident, Walk};
use crate::{InstructionData, Mask};

/// The search gives up after this many retreats. Only an instruction that cannot be satisfied comes near it.
const RETREATS: u32 = 100_000;

const UNSATISFIABLE: &str = "needs more registers than there are, or the same register twice";

/// One register that an instruction needs: for a use, a definition, or a tied pair of them.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    /// Positions in the operand arena, or `NONE`.
    use_operand: u32,
    def_operand: u32,
    read: Value,
    written: Value,
    is_early_def: bool,
    allowed: Mask,
    /// The reserved register that the operand is fixed in, or `NONE`. A constant is made right there.
    relay: Register,
    /// The state of the search: what is left to try, the choice, and what the demands before it have taken.
    untried: Mask,
    register: Register,
    early_taken: Mask,
    late_taken: Mask,
}

impl Demand {
    /// The demand of the operand at `index`, which has `register` already, or else `NONE`.
    #[inline]
    pub fn new(index: u32, operand: Operand, register: Register) -> Self {
        let (this, none) = ((index, Value(operand.id)), (NONE, Value::NONE));
        let ((use_operand, read), (def_operand, written)) = if operand.is_def() { (none, this) } else { (this, none) };
        Self {
            use_operand,
            def_operand,
            read,
            written,
            is_early_def: operand.kind == OperandKind::EARLY_DEF,
            allowed: Mask::EMPTY,
            relay: Register::NONE,
            untried: Mask::EMPTY,
            register,
            early_taken: Mask::EMPTY,
            late_taken: Mask::EMPTY,
        }
    }

    fn is_early(&self) -> bool {
        self.read != Value::NONE || self.is_early_def
    }

    fn is_late(&self) -> bool {
        self.written != Value::NONE
    }

    fn is_relayed(&self) -> bool {
        self.relay != Register::NONE
    }

    /// Whether one register can serve both on the way in.
    fn can_share(&self, other: &Self) -> bool {
        self.read == other.read && !self.is_early_def && !other.is_early_def
    }
}

impl Walk<'_> {
    /// Allocates and emits `instruction`, or says what is wrong with it.
    #[inline(never)]
    pub fn constrained(&mut self, instruction: InstructionData, ends_block: bool) -> Result<(), &'static str> {
        let mut demands = std::mem::take(&mut self.scratch.demands);
        let mut clobbers = Mask::EMPTY;
        if instruction.properties.contains(Properties::SUB_REGISTERS) {
            self.place_tuple(instruction, &mut demands).ok_or("does not tie a tuple to each of its sub-registers")?;
        } else {
            clobbers = self.gather(instruction, &mut demands).ok_or(UNSATISFIABLE)?;
            if !self.are_fixed_apart(&demands) {
                self.search(&mut demands).ok_or(UNSATISFIABLE)?;
            }
        }
        self.make_room(&demands, clobbers, instruction.properties);
        for demand in &demands {
            for operand in [demand.use_operand, demand.def_operand].into_iter().filter(|&operand| operand != NONE) {
                self.rewrite(operand as usize, if demand.is_relayed() { demand.relay } else { demand.register });
            }
        }
        if demands.iter().any(Demand::is_relayed) {
            self.emit_relayed(instruction, &demands, ends_block)?;
        } else {
            self.scratch.code.push(instruction);
        }
        for demand in demands.iter().filter(|demand| demand.is_late()) {
            self.define(demand.written, demand.register, !ends_block);
        }
        // A result that arrives outside its class cannot stay there.
        for &Demand { written, register, .. } in demands.iter().filter(|demand| demand.is_late() && !ends_block) {
            if self.register(written) == register && !self.members(written).contains(register.index()) {
                let candidates = Some(self.members(written) - self.aliases(register)).filter(|set| !set.is_empty());
                let better = self.take(written, candidates.ok_or(UNSATISFIABLE)?, self.point + 1);
                let class = self.function.classes[written.index()];
                self.emit_move(Move { to: Place::Register(better), from: Place::Register(register), class });
                self.define(written, better, true);
            }
        }
        self.scratch.demands = demands;
        Ok(())
    }

    /// Emits `instruction` between the copies to and from its reserved registers.
    #[cold]
    fn emit_relayed(
        &mut self,
        instruction: InstructionData,
        demands: &[Demand],
        ends_block: bool,
    ) -> Result<(), &'static str> {
        let relayed: Vec<&Demand> = demands.iter().filter(|demand| demand.is_relayed()).collect();
        for (position, demand) in relayed.iter().enumerate() {
            let overlaps = |other: &&&Demand| self.aliases(demand.relay).contains(other.relay.index());
            let clashes = |other: &&Demand| {
                demand.is_late() && other.is_late() || demand.is_early() && other.is_early() && !demand.can_share(other)
            };
            if relayed[..position].iter().filter(overlaps).any(clashes) {
                return Err(UNSATISFIABLE);
            }
        }
        for &&Demand { read, register, relay, .. } in relayed.iter().filter(|demand| demand.read != Value::NONE) {
            let from = if register == relay {
                Place::Recipe(self.liveness.value(read).recipe)
            } else {
                Place::Register(register)
            };
            self.emit_move(Move { to: Place::Register(relay), from, class: self.function.classes[read.index()] });
        }
        self.scratch.code.push(instruction);
        for &&Demand { written, register, relay, .. } in relayed.iter().filter(|demand| demand.is_late()) {
            if self.liveness.value(written).uses.is_empty() {
                continue;
            }
            if ends_block {
                return Err("branches, and so cannot give a result in a reserved register");
            }
            let class = self.function.classes[written.index()];
            self.emit_move(Move { to: Place::Register(register), from: Place::Register(relay), class });
        }
        Ok(())
    }

    /// Lists the demands, and returns the registers that the instruction clobbers.
    fn gather(&self, instruction: InstructionData, demands: &mut Vec<Demand>) -> Option<Mask> {
        let operands = self.function.operands_of(&instruction);
        let (mut clobbers, mut early_clobbers, mut has_ties, mut has_choice) = (Mask::EMPTY, Mask::EMPTY, false, false);
        demands.clear();
        for (index, &operand) in (instruction.operands.start..).zip(operands) {
            match operand.kind {
                OperandKind::USE | OperandKind::DEF | OperandKind::EARLY_DEF => {
                    let relay = operand.fixed_register().filter(|&fixed| self.description.is_reserved(fixed));
                    let is_constant = || operand.is_use() && self.liveness.value(Value(operand.id)).recipe != NONE;
                    let fixed = operand.fixed_register().filter(|_| relay.is_none() || is_constant());
                    has_choice |= fixed.is_none();
                    demands.push(Demand {
                        allowed: fixed.map_or_else(|| *self.allowed(operand), |fixed| Mask::from_iter([fixed.index()])),
                        relay: relay.unwrap_or(Register::NONE),
                        ..Demand::new(index, operand, fixed.unwrap_or(Register::NONE))
                    });
                }
                OperandKind::TIED_USE => has_ties = true,
                OperandKind::EARLY_CLOBBER => early_clobbers |= self.description.clobbers(operand),
                OperandKind::CLOBBER | OperandKind::CLOBBER_SET => clobbers |= self.description.clobbers(operand),
                _ => {}
            }
        }
        if has_ties {
            for (index, &operand) in (instruction.operands.start..).zip(operands) {
                if operand.kind == OperandKind::TIED_USE {
                    let def = i64::from(instruction.operands.start) + operand.value;
                    let demand = demands
                        .iter_mut()
                        .find(|demand| i64::from(demand.def_operand) == def && demand.use_operand == NONE)?;
                    (demand.use_operand, demand.read) = (index, Value(operand.id));
                    if demand.register == Register::NONE {
                        demand.allowed = demand.allowed & *self.allowed(operand);
                    }
                }
            }
        }
        if has_choice {
            for demand in demands.iter_mut().filter(|demand| demand.register == Register::NONE && !demand.is_relayed())
            {
                demand.allowed -= if demand.is_late() { clobbers | early_clobbers } else { early_clobbers };
            }
            demands.sort_by_key(|demand| {
                (demand.allowed.len().min(2), !(demand.is_early() && demand.is_late()), demand.allowed.len())
            });
        }
        Some(clobbers | early_clobbers)
    }

    /// Whether there is nothing to search for, as with most calls: each has its register, and none is in another's way.
    fn are_fixed_apart(&self, demands: &[Demand]) -> bool {
        let mut taken = [Mask::EMPTY; 2];
        demands.iter().all(|demand| {
            let taken = &mut taken[usize::from(demand.is_late())];
            let is_free = demand.register != Register::NONE
                && demand.is_early() != demand.is_late()
                && !taken.contains(demand.register.index());
            is_free.then(|| *taken |= self.aliases(demand.register)).is_some()
        })
    }

    fn search(&self, demands: &mut [Demand]) -> Option<()> {
        let (mut early, mut late) = (Mask::EMPTY, Mask::EMPTY);
        let (mut next, mut retreats, mut is_retry) = (0, 0, false);
        while next < demands.len() {
            let (before, rest) = demands.split_at_mut(next);
            let demand = &mut rest[0];
            if is_retry {
                (early, late) = (demand.early_taken, demand.late_taken);
            } else {
                (demand.early_taken, demand.late_taken) = (early, late);
                demand.untried = candidates(demand, before);
            }
            is_retry = demand.untried.is_empty();
            if is_retry {
                retreats += 1;
                next = next.checked_sub(1).filter(|_| retreats < RETREATS)?;
                continue;
            }
            demand.register = self.prefer(demand, before);
            demand.untried.remove(demand.register.index());
            if demand.is_early() {
                early |= self.aliases(demand.register);
            }
            if demand.is_late() {
                late |= self.aliases(demand.register);
            }
            next += 1;
        }
        Some(())
    }

    /// The untried register that costs `demand` least.
    fn prefer(&self, demand: &Demand, before: &[Demand]) -> Register {
        let untried = demand.untried;
        let mut registers = untried.registers();
        if let (Some(only), None) = (registers.next(), registers.next()) {
            return only;
        }
        let dies = |value| !self.liveness.is_live(value, self.point + 1);
        if demand.read != Value::NONE {
            let current = self.register(demand.read);
            let shared =
                before.iter().find(|other| other.read == demand.read && untried.contains(other.register.index()));
            if let Some(other) = shared {
                return other.register;
            } else if untried.contains(current.index()) && (!demand.is_late() || dies(demand.read)) {
                return current;
            }
        }
        let mut blocked = self.blocked;
        if !demand.is_early() {
            for register in self.occupied.registers().filter(|register| dies(self.holders[register.index()])) {
                blocked -= self.aliases(register);
            }
        }
        let (value, point) =
            if demand.is_late() { (demand.written, self.point + 1) } else { (demand.read, self.point) };
        self.choose(value, untried, blocked, point)
    }

    /// Brings the uses into place, and saves the live values from the registers that are about to be written.
    fn make_room(&mut self, demands: &[Demand], clobbers: Mask, properties: Properties) {
        let mut destroyed = clobbers;
        if properties.contains(Properties::RETURNS_TWICE) {
            destroyed = (0..self.description.registers().len()).collect();
        }
        let (mut taken, mut written) = (destroyed, destroyed);
        let mut filled = Mask::EMPTY;
        for demand in demands {
            let aliases = self.aliases(demand.register);
            taken |= aliases;
            if demand.is_late() {
                destroyed |= aliases;
                written |= aliases;
            }
            if demand.read != Value::NONE
                && ![self.register(demand.read), demand.relay].contains(&demand.register)
                && !filled.contains(demand.register.index())
            {
                filled.insert(demand.register.index());
                written |= aliases;
                let (from, class) = (self.source(demand.read), self.function.classes[demand.read.index()]);
                self.scratch.moves.push(Move { to: Place::Register(demand.register), from, class });
            }
        }
        let reads = || demands.iter().filter(|demand| demand.read != Value::NONE);
        for demand in reads() {
            if !self.liveness.is_live(demand.read, self.point + 1) {
                self.release(demand.read);
            }
        }
        let mut displaced = std::mem::take(&mut self.scratch.displaced);
        for register in (self.occupied & written).registers() {
            let value = self.holders[register.index()];
            if self.liveness.is_live(value, self.point + 1) {
                displaced.push(Resident { value, register, clean: self.scratch.values[value.index()].clean });
                self.scratch.values[value.index()].disturbance += self.frequency;
            }
            self.release(value);
        }
        // A use that outlives the instruction can stay where it is read.
        for &Demand { read, register, .. } in reads() {
            if self.register(read) == Register::NONE
                && (self.members(read) - destroyed - self.blocked).contains(register.index())
                && self.liveness.is_live(read, self.point + 1)
            {
                let old =
                    displaced.iter().position(|resident| resident.value == read).map(|at| displaced.swap_remove(at));
                self.assign(read, register, old.is_none_or(|old| old.clean));
            }
        }
        displaced.retain(|&resident| {
            let home = self.webs.home(resident.value);
            let fits = (self.members(resident.value) - taken - self.blocked).contains(home.index());
            if fits {
                self.relocate(resident, home);
            }
            !fits
        });
        for resident in displaced.drain(..) {
            match self.refuge(resident, taken, properties.contains(Properties::CALL)) {
                Some(register) => self.relocate(resident, register),
                None if resident.clean => {}
                None => self.store_from(resident.value, resident.register),
            }
        }
        self.scratch.displaced = displaced;
        self.resolve_moves(|walk| walk.occupied | reads().map(|demand| demand.register.index()).collect());
    }

    /// A free register to move a displaced value to, if that beats memory.
    fn refuge(&self, resident: Resident, taken: Mask, is_call: bool) -> Option<Register> {
        let value = resident.value;
        let mut free = self.members(value) - taken - self.blocked - self.plan.untouched;
        if free.is_empty() || self.liveness.value(value).recipe != NONE {
            return None;
        }
        if is_call {
            // It pays only if the value is read again before control flow could make it give the register up.
            self.liveness
                .next_use(value, self.point + 1)
                .filter(|&next| next < self.block.points.end && !resident.clean)?;
            free -= self.promised(value, self.point + 1);
        }
        self.choose_free(value, free, self.point + 1)
    }

    fn relocate(&mut self, resident: Resident, register: Register) {
        let class = self.function.classes[resident.value.index()];
        self.scratch.moves.push(Move {
            to: Place::Register(register),
            from: Place::Register(resident.register),
            class,
        });
        self.assign(resident.value, register, resident.clean);
    }
}

/// The registers that `demand` may have, given the choices `before` it. Uses of one value may share a register.
fn candidates(demand: &Demand, before: &[Demand]) -> Mask {
    let mut candidates = demand.allowed;
    if demand.is_early() && candidates.intersects(&demand.early_taken) {
        let shared: Mask =
            before.iter().filter(|other| demand.can_share(other)).map(|other| other.register.index()).collect();
        candidates -= demand.early_taken - shared;
    }
    if demand.is_late() { candidates - demand.late_taken } else { candidates }
}
