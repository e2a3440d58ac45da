//! Register tuples: the instructions that join sub-registers into a whole, or split one.
//!
//! A tuple and its sub-registers are separate values, which overlap and so are never in their registers at once. Such an
//! instruction hands the same bits from the one side to the other, like a tie: its parts are in the sub-registers of its
//! whole. The plan gives both sides homes that fit, and the walk moves whatever is elsewhere or lives on.
//!
//! Invariants:
//! - Part `n` of an instruction is in the `n`th sub-register, within the part's class, of its whole.
//! - A function without such an instruction never comes here.

use std::ops::Range;

use tenon_abi::{OperandKind, Register, RegisterClass, Value};

use super::constrained::Demand;
use super::liveness::Liveness;
use super::plan::Plan;
use super::walk::Walk;
use super::webs::{Web, Webs};
use crate::{Description, Function, InstructionData, Mask};

/// The operands of an instruction that joins or splits, as positions in the operand arena.
struct Tuple<'a> {
    function: &'a Function,
    description: &'a Description,
    whole: usize,
    parts: Range<usize>,
}

impl<'a> Tuple<'a> {
    fn of(function: &'a Function, description: &'a Description, instruction: &InstructionData) -> Option<Self> {
        let (Range { start, end }, operands) = (instruction.operands.range(), function.operands_of(instruction));
        let defs = operands.iter().take_while(|operand| operand.kind == OperandKind::DEF).count();
        let (whole, parts) = match (defs, operands.len() - defs) {
            _ if operands[defs..].iter().any(|operand| operand.kind != OperandKind::TIED_USE) => return None,
            _ if operands.iter().any(|operand| operand.fixed_register().is_some()) => return None,
            (1, 2..) => (start, start + 1..end),
            (2.., 1) => (end - 1, start..end - 1),
            _ => return None,
        };
        Some(Self { function, description, whole, parts })
    }

    fn value(&self, operand: usize) -> Value {
        Value(self.function.operands[operand].id)
    }

    fn allowed(&self, operand: usize) -> Mask {
        let asked = Some(RegisterClass(self.function.operands[operand].detail));
        let class = asked.filter(|&class| class != RegisterClass::NONE);
        self.description.class(class.unwrap_or(self.function.classes[self.value(operand).index()])).members
    }

    fn sub_registers(&self, whole: Register) -> Mask {
        let allowed = self.parts.clone().map(|part| self.allowed(part));
        self.description.sub_registers(whole, allowed.reduce(|all, next| all & next).unwrap_or_default())
    }

    /// The registers for the whole that have a sub-register for each part.
    fn candidates(&self) -> Mask {
        let fits = |&whole: &Register| self.sub_registers(whole).len() == self.parts.len();
        self.allowed(self.whole).registers().filter(fits).map(Register::index).collect()
    }

    /// Each part's operand and register, if the whole is in `whole`.
    fn places(&self, whole: Register) -> impl Iterator<Item = (usize, Register)> + use<> {
        self.parts.clone().zip(self.sub_registers(whole).registers())
    }
}

impl Plan {
    /// Gives the values that are joined or split homes that need no move, where they cross no call. They go first, since
    /// one other value in the wrong place spoils a whole tuple.
    #[cold]
    pub fn house_tuples(
        &mut self,
        function: &Function,
        description: &Description,
        liveness: &Liveness,
        webs: &mut Webs,
    ) {
        let mut hottest = liveness.tuples.clone();
        hottest.sort_by(|a, b| b.1.total_cmp(&a.1));
        for tuple in hottest.iter().filter_map(|entry| Tuple::of(function, description, &entry.0)) {
            for operand in tuple.parts.clone().chain([tuple.whole]) {
                webs.ensure(function, liveness, tuple.value(operand));
            }
            let id = |webs: &Webs, operand| webs.id(tuple.value(operand)) as usize;
            let (whole, candidates) = (&webs.webs[id(webs, tuple.whole)], tuple.candidates());
            let score = |&home: &Register| {
                let part = |(operand, register)| self.fit(description, &webs.webs[id(webs, operand)], register);
                let is_fresh = self.untouched.intersects(&description.register(home).aliases);
                (tuple.places(home).filter_map(part).sum::<u32>(), !is_fresh)
            };
            // Of equals the last wins, and short-lived values start with the first.
            let order = description.class(whole.class).order.iter().copied();
            let open =
                order.filter(|&home| candidates.contains(home.index()) && self.fit(description, whole, home).is_some());
            let Some(home) = open.max_by_key(score) else { continue };
            for (operand, register) in [(tuple.whole, home)].into_iter().chain(tuple.places(home)) {
                let id = id(webs, operand);
                if webs.webs[id].home == Register::NONE && self.fit(description, &webs.webs[id], register).is_some() {
                    self.give_home(description, &mut webs.webs[id], register);
                }
            }
        }
    }

    /// How well `register` would do as the home of `web`, if at all: best if it is that already.
    fn fit(&self, description: &Description, web: &Web, register: Register) -> Option<u32> {
        if web.home != Register::NONE {
            return (web.home == register).then_some(2);
        }
        let is_free = web.ranges.iter().all(|&range| !self.occupancy.query(range).contains(register.index()));
        (is_free && web.calls == 0.0 && description.class(web.class).members.contains(register.index())).then_some(1)
    }
}

impl Walk<'_> {
    /// Lists the demands of an instruction that joins or splits, each with its register.
    #[cold]
    pub fn place_tuple(&self, instruction: InstructionData, demands: &mut Vec<Demand>) -> Option<()> {
        let tuple = Tuple::of(self.function, self.description, &instruction)?;
        let (whole, candidates) = (tuple.value(tuple.whole), Some(tuple.candidates()).filter(|set| !set.is_empty())?);
        let register = if tuple.whole < tuple.parts.start {
            let stays = |&register: &usize| self.liveness.is_live(self.holders[register], self.point + 1);
            let blocked = self.description.aliases_of(self.occupied.iter().filter(stays).collect());
            let in_place = |&register: &Register| {
                tuple.places(register).filter(|&(part, place)| self.register(tuple.value(part)) == place).count()
            };
            let nearest = (candidates - blocked).registers().max_by_key(in_place);
            let has_home = (candidates - blocked).contains(self.webs.home(whole).index());
            (nearest.filter(|nearest| !has_home && in_place(nearest) > 0))
                .unwrap_or_else(|| self.choose(whole, candidates, blocked, self.point + 1))
        } else if candidates.contains(self.register(whole).index()) {
            self.register(whole)
        } else {
            self.choose(whole, candidates, self.blocked, self.point)
        };
        let places = [(tuple.whole, register)].into_iter().chain(tuple.places(register));
        demands.clear();
        demands
            .extend(places.map(|(index, register)| Demand::new(index as u32, self.function.operands[index], register)));
        Some(())
    }
}
