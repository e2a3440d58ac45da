//! Makes a counter as wide as the addresses that are computed from it, so that no trip has to extend it.

use tenon_ir::draft::Position;
use tenon_ir::{Flags, Instruction, InstructionId, Opcode, TypeId, Value};

use super::Loop;
use crate::function::Function;
use crate::simplify::relations::{is_equality, is_signed};

pub(crate) fn widen_counters(function: &mut Function<'_>) -> bool {
    if function.module.layout().index_bits(0) != 64 || function.program.settings.is_parallel {
        return false;
    }
    // For each instruction, whether it is extended by the sign and by zeros. One that is not negative counts as both.
    let (mut extensions, mut tests) = (vec![[false; 2]; function.id_count()], Vec::new());
    for id in function.all() {
        let Instruction { opcode, ty, flags, .. } = function[id];
        if let (Opcode::SExt | Opcode::ZExt, TypeId::I64) = (opcode, ty)
            && let Some(narrow) = function.operands(id)[0].as_instruction()
        {
            extensions[narrow.index()][0] |= opcode == Opcode::SExt || flags.contains(Flags::NON_NEGATIVE);
            extensions[narrow.index()][1] |= opcode == Opcode::ZExt;
        }
        tests.extend((opcode == Opcode::ICmp).then_some(id));
    }
    // The wide value, its extension and its loop.
    let mut widened: Vec<Option<(Value, Opcode, Loop)>> = vec![None; function.id_count()];
    let (mut replaced, loops) = (Vec::new(), function.formed_loops());
    for (own, phi) in
        loops.into_iter().flat_map(|own| function.phis(own.header).map(move |phi| (own, phi))).collect::<Vec<_>>()
    {
        let Some((next, step)) = function.increment(&own, phi).filter(|_| function[phi].ty == TypeId::I32) else {
            continue;
        };
        let is_wanted = |kind: usize| extensions[phi.index()][kind] || extensions[next.index()][kind];
        let (extension, flag, step) = match function[next].flags {
            flags if flags.contains(Flags::NO_SIGNED_WRAP) && is_wanted(0) => {
                (Opcode::SExt, Flags::NO_SIGNED_WRAP, step as u64)
            }
            flags
                if is_wanted(1)
                    && step > 0
                    && (flags.contains(Flags::NO_UNSIGNED_WRAP) || stops_in_time(function, &own, phi, next, step)) =>
            {
                (Opcode::ZExt, Flags::NO_UNSIGNED_WRAP, step as u64)
            }
            _ => continue,
        };
        let (start, end) = (function.input(phi, own.preheader), function.terminator(own.preheader));
        let (start, step) =
            (function.add(end, Instruction::of(extension, TypeId::I64), &[start]), function.integer(TypeId::I64, step));
        let wide = function.add_phi(own.header, TypeId::I64, &[start, own.preheader.into()]);
        let sum = Instruction::of(Opcode::Add, TypeId::I64).with_flags(flag | Flags::NO_SIGNED_WRAP);
        let wide_next = function.add(next, sum, &[wide.into(), step]);
        function.add_input(wide, wide_next, own.latch);
        let truncation = Instruction::of(Opcode::Trunc, TypeId::I32).with_flags(flag);
        for (old, new, position) in
            [(phi, wide.into(), function.after_phis(own.header)), (next, wide_next, Position::Before(next))]
        {
            widened[old.index()] = Some((new, extension, own));
            replaced.push((old, function.insert_for(next, position, truncation, &[new])));
        }
    }
    for test in tests {
        let (predicate, operands) = (function[test].predicate(), [0, 1].map(|side| function.operands(test)[side]));
        for side in 0..2 {
            let Some((wide, extension, own)) = operands[side].as_instruction().and_then(|id| widened[id.index()])
            else {
                continue;
            };
            // Extending by the sign keeps both orders.
            let keeps_order = extension == Opcode::SExt || is_equality(predicate) || !is_signed(predicate);
            if keeps_order && function.is_invariant(own.id, operands[1 - side]) {
                let end = function.terminator(own.preheader);
                let is_there = operands[1 - side]
                    .as_instruction()
                    .is_none_or(|id| function.dominates(function.block_of(id), own.preheader));
                if is_there {
                    let limit = function.add(end, Instruction::of(extension, TypeId::I64), &[operands[1 - side]]);
                    (function.operands_mut(test)[side], function.operands_mut(test)[1 - side]) = (wide, limit);
                    break;
                }
            }
        }
    }
    replaced.iter().for_each(|&(old, new)| function.replace(old, new.into()));
    !replaced.is_empty()
}

/// Whether an unsigned counter is only incremented while it is below some number, so that it cannot wrap.
fn stops_in_time(function: &Function<'_>, own: &Loop, phi: InstructionId, next: InstructionId, step: i64) -> bool {
    let is_below = |block, counter: InstructionId| {
        function.branch(block).is_some_and(|(test, [stay, leave])| {
            function.pair(Opcode::ICmp, test).is_some_and(|operands| operands[0] == counter.into())
                && test.as_instruction().is_some_and(|test| function[test].predicate() == tenon_ir::IntPredicate::Ult)
                && function.is_in_loop(own.id, stay)
                && !function.is_in_loop(own.id, leave)
        })
    };
    let starts_low = function.unsigned(function.input(phi, own.preheader)).is_some_and(|start| start < u32::MAX.into());
    step == 1
        && (is_below(own.header, phi) && function.block_of(next) != own.header
            || starts_low && is_below(own.latch, next))
}
