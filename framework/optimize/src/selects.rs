//! Turns short branches into selects, and two tests of one value against constants into one.

use smallvec::SmallVec;
use tenon_ir::draft::Position;
use tenon_ir::{BlockId, Instruction, InstructionId, Opcode, TypeId, Value};

use crate::function::{Function, block};

/// The most that the instructions of both arms and the selects may cost together.
const LARGEST: u32 = 4;
/// A branch is predictable if it goes one way this many times as often as the other.
const PREDICTABLE_ODDS: u32 = 100;
/// The phis of a block with more predecessors than this are not searched.
const MOST_PREDECESSORS: usize = 64;

pub(crate) fn form_selects(function: &mut Function<'_>) -> bool {
    let mut has_changed = false;
    for position in (0..function.order.len()).rev() {
        let own = block(function.flow.order()[position]);
        has_changed |= flatten(function, own).or_else(|| merge_tests(function, own)).is_some();
    }
    has_changed
}

/// What it costs to execute all of a block but its terminator in its only predecessor, if that may be done.
fn cost_of_speculating(function: &Function<'_>, arm: BlockId) -> Option<u32> {
    function.only_predecessor(arm).filter(|_| !function.is_address_taken(arm))?;
    let mut total = 0;
    for (count, id) in function.instructions(arm).take_while(|&id| id != function.terminator(arm)).enumerate() {
        let instruction = &function[id];
        let is_slow = matches!(
            instruction.opcode,
            Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem | Opcode::FDiv | Opcode::FRem
        );
        let is_scalar = function.width(instruction.ty).is_some() || function.is_pointer(instruction.ty);
        let is_cheap = is_scalar || matches!(instruction.opcode, Opcode::FNeg | Opcode::Bitcast);
        if is_slow || !is_cheap || !function.may_speculate(id) || count as u32 > 2 * LARGEST {
            return None;
        }
        total += function.cost(id).max((instruction.opcode == Opcode::GetElementPtr).into());
    }
    Some(total)
}

fn speculate(function: &mut Function<'_>, arm: BlockId, anchor: InstructionId) {
    let mut cursor = function.cursor(arm);
    while let Some(id) = cursor.next(function).filter(|&id| id != function.terminator(arm)) {
        function.move_to(id, Position::Before(anchor));
        function[id].location = function[anchor].location;
    }
}

fn is_predictable(function: &Function<'_>, branch: InstructionId) -> bool {
    let weights = function.hint(branch).map_or(&[][..], |hint| &hint.weights);
    matches!(*weights, [first, second] if first.max(second) / PREDICTABLE_ODDS > first.min(second))
}

/// Removes a branch whose two ways meet again at once.
fn flatten(function: &mut Function<'_>, own: BlockId) -> Option<()> {
    let ((condition, targets), branch) = (function.branch(own)?, function.terminator(own));
    let onward = targets.map(|target| function.only_predecessor(target).and_then(|_| function.jump_target(target)));
    let (join, sources) = match onward {
        [Some(first), Some(second)] if first == second => (first, targets),
        [Some(join), _] if join == targets[1] => (join, [targets[0], own]),
        [_, Some(join)] if join == targets[0] => (join, [own, targets[1]]),
        _ => return None,
    };
    if is_predictable(function, branch)
        || function.predecessors(join).len() > MOST_PREDECESSORS
        || function.is_header(join)
    {
        return None;
    }
    let arms = || sources.into_iter().filter(|&source| source != own);
    let mut cost: u32 = arms().map(|arm| cost_of_speculating(function, arm)).sum::<Option<_>>()?;
    let mut choices = SmallVec::<[(InstructionId, [Value; 2]); 4]>::new();
    for phi in function.phis(join) {
        let (values, ty) = (sources.map(|source| function.input(phi, source)), function[phi].ty);
        if values[0] != values[1] && !values.iter().any(|&value| function.is_undefined(value)) {
            let is_scalar =
                function.width(ty).is_some() || function.is_pointer(ty) || matches!(ty, TypeId::FLOAT | TypeId::DOUBLE);
            cost = Some(cost + 1).filter(|_| is_scalar)?;
        }
        choices.push((phi, values));
    }
    if cost > LARGEST {
        return None;
    }
    for arm in arms() {
        speculate(function, arm, branch);
        function.forget_assignments(arm, Position::Before(branch));
    }
    for (phi, [if_true, if_false]) in choices {
        let select = Instruction::of(Opcode::Select, function[phi].ty).with_flags(function[phi].flags);
        let value =
            if if_true == if_false { if_true } else { function.add(branch, select, &[condition, if_true, if_false]) };
        function.retain_inputs(phi, |from| !sources.contains(&from));
        function.add_input(phi, value, own);
    }
    function.make_jump(branch, join);
    Some(())
}

/// Of `c >= '0' && c <= '9'`, which is two branches, makes one on a condition that becomes one comparison.
fn merge_tests(function: &mut Function<'_>, own: BlockId) -> Option<()> {
    let ((first, targets), branch) = (function.branch(own)?, function.terminator(own));
    let tested = |function: &Function<'_>, test: Value| {
        let (value, _) = function.with_constant(Opcode::ICmp, test)?;
        let is_order = !crate::simplify::relations::is_equality(function[test.as_instruction()?].predicate());
        is_order.then_some(value)
    };
    let value = tested(function, first)?;
    let (side, (second, onward)) = (0..2).find_map(|side| {
        let (second, onward) = function.only_predecessor(targets[side]).and_then(|_| function.branch(targets[side]))?;
        let is_alike = onward.contains(&targets[1 - side]) && tested(function, second) == Some(value);
        (is_alike && cost_of_speculating(function, targets[side]) == Some(1)).then_some((side, (second, onward)))
    })?;
    let (middle, common) = (targets[side], targets[1 - side]);
    let other = *onward.iter().find(|&&target| target != common)?;
    let is_small = |block| function.predecessors(block).len() <= MOST_PREDECESSORS;
    let agrees = |phi| function.input(phi, own) == function.input(phi, middle);
    if !is_small(common) || !is_small(other) || function.hint(branch).is_some() || !function.phis(common).all(agrees) {
        return None;
    }
    speculate(function, middle, branch);
    function.forget_assignments(middle, Position::Before(branch));
    function.pass_on_loop_hint(middle, own);
    let conditions = [(first, side == 0), (second, onward[0] == other)].map(|(condition, is_wanted)| {
        let flip = function.integer(TypeId::I1, (!is_wanted).into());
        function.add(branch, Instruction::of(Opcode::Xor, TypeId::I1), &[condition, flip])
    });
    let both = function.add(branch, Instruction::of(Opcode::And, TypeId::I1), &conditions);
    function.set_operands(branch, &[both, other.into(), common.into()]);
    function.rename_inputs(other.index()..other.index() + 1, |from| (from == middle).then_some(own));
    Some(())
}
