//! Leaving SSA form for a target that keeps virtual registers: each web becomes one register of its class.
//!
//! Invariants:
//! - The values of a web are never live together, so giving them one name changes no result.

use tenon_abi::{Instruction, Operand, OperandKind, RegisterClass, Value};

use super::NONE;
use super::liveness::Liveness;
use super::phis::PhiCopies;
use super::webs::Webs;
use crate::{Description, Function, InstructionData, Origin, Span};

/// A virtual register after renumbering.
pub(super) type Name = (RegisterClass, u32);

pub(super) fn run(
    function: &mut Function,
    description: &Description,
    liveness: &Liveness,
    webs: &Webs,
    counts: &mut Vec<u32>,
) {
    counts.clear();
    counts.resize(description.classes().len(), 0);
    let mut fresh = |class: RegisterClass| {
        counts[class.index()] += 1;
        (class, counts[class.index()] - 1)
    };
    let (mut names, mut web_names) =
        (vec![(RegisterClass::NONE, NONE); liveness.values.len()], vec![None; webs.webs.len()]);
    for &value in &liveness.defined {
        let class = function.classes[value.index()];
        names[value.index()] = match web_names.get_mut(webs.id(value) as usize) {
            Some(name) => *name.get_or_insert_with(|| fresh(class)),
            None => fresh(class),
        };
    }
    let phis = PhiCopies::plan(function, liveness, webs, &names, &mut fresh);
    let room = Vec::with_capacity(function.instructions.capacity());
    let old = std::mem::replace(&mut function.instructions, room);
    for facts in &liveness.blocks {
        let (block, start) = (facts.block, function.instructions.len());
        phis.enter(function, block);
        for &instruction in &old[function.block(block).instructions.range()] {
            rename(function, instruction, &names, &mut fresh);
        }
        function.blocks[block.index()].instructions = Span::new(start, function.instructions.len());
        phis.leave(function, facts, &mut fresh);
    }
}

/// Appends `instruction` under the new names, with the copies that its ties need.
fn rename(
    function: &mut Function,
    instruction: InstructionData,
    names: &[Name],
    fresh: &mut impl FnMut(RegisterClass) -> Name,
) {
    let set = |operand: &mut Operand, (class, number): Name| (operand.detail, operand.id) = (class.0, number);
    let get = |operand: Operand| (RegisterClass(operand.detail), operand.id);
    let range = instruction.operands.range();
    let mut has_ties = false;
    for operand in function.operands[range.clone()].iter_mut().filter(|operand| operand.is_use() || operand.is_def()) {
        set(operand, names[operand.id as usize]);
        has_ties |= operand.kind == OperandKind::TIED_USE;
    }
    if !has_ties {
        return function.instructions.push(instruction);
    }
    let mut results = Vec::new();
    for index in range.clone() {
        let operand = function.operands[index];
        if operand.kind != OperandKind::TIED_USE {
            continue;
        }
        let def = range.start + operand.value as usize;
        let (mut to, from) = (get(function.operands[def]), get(operand));
        if to == from {
            continue;
        }
        if function.operands[range.clone()].iter().any(|&other| other.is_use() && get(other) == to) {
            let aside = fresh(to.0);
            results.push((std::mem::replace(&mut to, aside), aside));
        }
        copy(function, to, from);
        [def, index].into_iter().for_each(|index| set(&mut function.operands[index], to));
    }
    function.instructions.push(instruction);
    results.into_iter().for_each(|(to, from)| copy(function, to, from));
}

pub(super) fn copy(function: &mut Function, to: Name, from: Name) {
    let operands = [Operand::write(Value(to.1), to.0), Operand::read(Value(from.1), from.0)];
    let instruction = function.make(Instruction::COPY, &operands, Origin::default());
    function.instructions.push(instruction);
}
