//! Barriers, and the instructions that the lanes of a warp execute together.

use super::Decoder;
use crate::Fallible;
use crate::program::{Barrier, Collective, FRAME, Formula, Lanes, Operation, WarpFormula};
use crate::read::{Symbol, Token};
use crate::types::{Mode, Type};

impl Lanes<'_> {
    /// The members whose value passes a test.
    fn ballot(&self, test: impl Fn(u64) -> bool) -> u32 {
        self.members & (0..).zip(self.values).fold(0, |ballot, (lane, &value)| ballot | u32::from(test(value)) << lane)
    }

    fn matching(&self, ty: Type) -> u32 {
        self.ballot(|value| ty.truncate(value ^ self.sources[0]) == 0)
    }
}

fn shuffle(mode: &Mode, lanes: &Lanes) -> (u64, bool) {
    let [own, b, c] = lanes.sources;
    let (lane, distance, clamp, segment) = (lanes.lane as i32, b as i32 & 31, c as i32 & 31, c as i32 >> 8 & 31);
    let bound = lane & segment | clamp & !segment;
    let from = [lane - distance, lane + distance, lane ^ distance, lane & segment | distance & !segment];
    let from = from[usize::from(mode.choice)];
    let is_inside = if mode.choice == 0 { from >= bound } else { from <= bound };
    (if is_inside { lanes.values[from as usize] } else { own }, is_inside)
}

fn vote(mode: &Mode, lanes: &Lanes) -> (u64, bool) {
    let ballot = lanes.ballot(|value| value & 1 == 1);
    let (all, any) = (ballot == lanes.members, ballot != 0);
    ([all.into(), any.into(), (all || !any).into(), ballot.into()][usize::from(mode.choice)], false)
}

fn match_all(mode: &Mode, lanes: &Lanes) -> (u64, bool) {
    let agree = lanes.matching(mode.ty) == lanes.members;
    (if agree { lanes.members.into() } else { 0 }, agree)
}

fn reduce(mode: &Mode, lanes: &Lanes) -> (u64, bool) {
    let values = (0..).zip(lanes.values).filter(|(lane, _)| lanes.members >> lane & 1 == 1).map(|(_, &value)| value);
    (values.reduce(|a, b| (lanes.reduction)(mode, [a, b, 0, 0])).unwrap_or(0), false)
}

fn elect(_: &Mode, lanes: &Lanes) -> (u64, bool) {
    let leader = lanes.members.trailing_zeros();
    (leader.into(), leader == lanes.lane)
}

impl Decoder<'_, '_> {
    pub fn collective(&mut self) -> Fallible {
        let is_barrier = matches!(self.opcode, "bar" | "barrier");
        if is_barrier && !self.take("warp") {
            return self.barrier();
        }
        let has_mask = self.take("sync");
        let ty = if is_barrier || self.opcode == "elect" { Type::U32 } else { self.main_type()? };
        let mut reduction: Formula = |_, _| 0;
        let (result_type, source_types, formula): (Type, &[Type], WarpFormula) = match self.opcode {
            "shfl" => {
                self.mode.choice = self.require(&["up", "down", "bfly", "idx"])? as u8;
                (ty, &[Type::U32; 3], shuffle)
            }
            "vote" => {
                self.mode.choice = self.require(&["all", "any", "uni", "ballot"])? as u8;
                (ty, &[Type::PREDICATE], vote)
            }
            "match" => match self.require(&["any", "all"])? {
                0 => (Type::U32, &[ty], |mode, lanes| (lanes.matching(mode.ty).into(), false)),
                _ => (Type::U32, &[ty], match_all),
            },
            "redux" => {
                reduction = self.take_reduction()?;
                (ty, &[ty], reduce)
            }
            "elect" => (ty, &[], elect),
            _ => (ty, &[], |_, lanes| (lanes.members.into(), false)),
        };
        let result = if is_barrier { self.scratch() } else { self.result(result_type)? };
        let results = [result, self.second_result()?.unwrap_or_else(|| self.scratch())];
        let given = self.sources(source_types)?;
        let sources = std::array::from_fn(|index| given.get(index).copied().unwrap_or(FRAME));
        let mask = has_mask.then(|| self.source(Type::U32)).transpose()?;
        let (spelling, mode) = (self.spelling.clone(), self.mode);
        let collective = Collective { spelling, formula, reduction, mode, results, sources, mask };
        self.reader.emit(Operation::Collective(Box::new(collective)));
        Ok(())
    }

    fn barrier(&mut self) -> Fallible {
        self.take("cta");
        self.take("aligned");
        let kind = self.require(&["sync", "arrive", "red"])?;
        let mut reduction = None;
        if kind == 2 {
            let formulas: [Formula; 3] = [
                |_, [tally, ..]| tally,
                |_, [tally, ..]| (tally >> 32 == 0).into(),
                |_, [tally, ..]| (tally as u32 != 0).into(),
            ];
            let (formula, ty) = (formulas[self.require(&["popc", "and", "or"])?], self.main_type()?);
            reduction = Some((self.result(ty)?, formula));
        }
        let id = self.source(Type::U32)?;
        let is_predicate_next = self.reader.tokens.peek() == Token::Mark('!')
            || matches!(self.symbol_ahead(0), Some(Symbol::Register { ty: Type::PREDICATE, .. }));
        let thread_count = (self.has_operand() && !is_predicate_next).then(|| self.source(Type::U32)).transpose()?;
        let predicate = if reduction.is_some() { self.source(Type::PREDICATE)? } else { FRAME };
        let tally = self.scratch();
        self.reader.emit(Operation::Barrier(Box::new(Barrier {
            id,
            thread_count,
            waits: kind != 1,
            predicate,
            tally,
        })));
        if let Some((result, formula)) = reduction {
            self.compute(result, &[tally], formula);
        }
        Ok(())
    }
}
