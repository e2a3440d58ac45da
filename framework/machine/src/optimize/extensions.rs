//! Turns an extension into a copy where its input is extended already, across blocks and around loops.
//!
//! The target says what each instruction's result is like, by the attributes of its row. Phis start out assumed
//! extended in every way and are weakened until nothing changes.

use tenon_abi::{Attribute, Block, Instruction, Operand, OperandKind, Properties};

use crate::{Description, Function, InstructionData};

/// Marks the copy that a `freeze` becomes. An assertion may be false of poison, so what rests on one ends there.
pub const FREEZES: Properties = Properties::CHEAP;

/// After this many sweeps the assumptions are dropped. Each level of loops can need one.
const SWEEPS: usize = 6;

/// The fewest low bits of which a register is known to be the sign extension, and the zero extension.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Widths {
    signed: u8,
    unsigned: u8,
    /// Whether that rests on an assertion, rather than on what instructions compute.
    is_asserted: bool,
}

impl Widths {
    const UNKNOWN: Self = Self { signed: u8::MAX, unsigned: u8::MAX, is_asserted: false };
    const ANY: Self = Self { signed: 0, unsigned: 0, is_asserted: false };

    fn or(self, other: Self) -> Self {
        Self {
            signed: self.signed.max(other.signed),
            unsigned: self.unsigned.max(other.unsigned),
            is_asserted: self.is_asserted | other.is_asserted,
        }
    }

    fn and(self, other: Self) -> Self {
        let unsigned = self.unsigned.min(other.unsigned);
        Self {
            signed: self.signed.min(other.signed).min(unsigned.saturating_add(1)),
            unsigned,
            is_asserted: self.is_asserted | other.is_asserted,
        }
    }

    fn of_constant(value: i64) -> Self {
        let signed = 65 - (value ^ value >> 63).leading_zeros() as u8;
        Self { signed, unsigned: if value < 0 { u8::MAX } else { signed - 1 }, is_asserted: false }
    }
}

/// What one row of the instruction table does to extensions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ExtensionFacts {
    /// Whether the row states any of these.
    is_stated: bool,
    signed: Option<u8>,
    unsigned: Option<u8>,
    /// It does nothing but establish the above.
    only_extends: bool,
    is_assertion: bool,
    keeps: u8,
    constant: Option<u8>,
}

impl ExtensionFacts {
    pub(crate) const NONE: Self = Self {
        is_stated: false,
        signed: None,
        unsigned: None,
        only_extends: false,
        is_assertion: false,
        keeps: 0,
        constant: None,
    };

    pub(crate) fn note(&mut self, key: Attribute, value: i64) {
        let small = u8::try_from(value).ok();
        match key {
            Attribute::SIGN_EXTENDED | Attribute::SIGN_EXTENDS => self.signed = small,
            Attribute::ZERO_EXTENDED | Attribute::ZERO_EXTENDS => self.unsigned = small,
            Attribute::KEEPS_EXTENSION => self.keeps = small.unwrap_or(0),
            Attribute::CONSTANT => self.constant = small,
            Attribute::ASSERTION => self.is_assertion = value != 0,
            _ => return,
        }
        self.is_stated = true;
        self.only_extends |= matches!(key, Attribute::SIGN_EXTENDS | Attribute::ZERO_EXTENDS);
    }

    fn stated(self) -> Widths {
        Widths::UNKNOWN.and(Widths {
            signed: self.signed.unwrap_or(u8::MAX),
            unsigned: self.unsigned.unwrap_or(u8::MAX),
            is_asserted: self.is_assertion,
        })
    }

    fn is_met_by(self, input: Widths) -> bool {
        let stated = self.stated();
        input.signed <= stated.signed && input.unsigned <= stated.unsigned
    }
}

#[derive(Default)]
pub(super) struct Extensions {
    widths: Vec<Widths>,
    /// The positions of the extensions and assertions.
    candidates: Vec<usize>,
}

impl Extensions {
    pub fn remove_redundant(&mut self, function: &mut Function, description: &Description) {
        let facts = |instruction: &InstructionData| description.extension_facts(instruction.opcode);
        self.candidates.clear();
        let mut extends = false;
        for (index, facts) in function.instructions.iter().map(facts).enumerate() {
            if facts.only_extends | facts.is_assertion {
                self.candidates.push(index);
                extends |= facts.only_extends;
            }
        }
        if extends {
            self.widths.clear();
            self.widths.resize(function.classes.len(), Widths::UNKNOWN);
            self.assume(function, Widths::ANY);
            if (0..SWEEPS).try_fold(Block(0), |start, _| self.sweep(function, description, start)).is_some() {
                self.assume(function, Widths::UNKNOWN);
                self.sweep(function, description, Block(0));
            }
        }
        for &index in &self.candidates {
            let instruction = &mut function.instructions[index];
            let facts = facts(instruction);
            let operands = &mut function.operands[instruction.operands.range()];
            if let Some(input) = operands.iter().position(|operand| operand.is_use()).filter(|_| operands[0].is_def())
                && (facts.is_assertion || facts.is_met_by(self.widths[operands[input].id as usize]))
            {
                operands[1] = Operand { kind: OperandKind::USE, value: -1, ..operands[input] };
                instruction.operands.end = instruction.operands.start + 2;
                (instruction.opcode, instruction.properties) =
                    (Instruction::COPY, description.properties(Instruction::COPY));
            }
        }
    }

    /// Takes every phi to be extended thus.
    fn assume(&mut self, function: &Function, widths: Widths) {
        for block in function.blocks.iter().filter(|block| !block.parameters.is_empty()) {
            function.value_lists[block.parameters.range()].iter().for_each(|phi| self.widths[phi.index()] = widths);
        }
    }

    /// Goes through the blocks from `start` on. Gives the first with a phi that was weakened after it had been read.
    fn sweep(&mut self, function: &Function, description: &Description, start: Block) -> Option<Block> {
        let mut changed: Option<Block> = None;
        for block in function.block_ids().skip(start.index()) {
            for instruction in function.instructions_of(block) {
                let facts = description.extension_facts(instruction.opcode);
                if facts.is_stated || instruction.opcode == Instruction::COPY {
                    let operands = function.operands_of(instruction);
                    if let Some(first) = operands.iter().find(|operand| operand.is_def()) {
                        self.widths[first.id as usize] = self.result(facts, instruction, operands);
                    }
                }
            }
            for edge in function.edges_of(block).iter().filter(|edge| !edge.arguments.is_empty()) {
                for (phi, argument) in function.parameters_of(edge.target).iter().zip(function.arguments_of(edge)) {
                    let widths = self.widths[phi.index()].or(self.widths[argument.index()]);
                    if std::mem::replace(&mut self.widths[phi.index()], widths) != widths && edge.target <= block {
                        changed = Some(changed.map_or(edge.target, |first| first.min(edge.target)));
                    }
                }
            }
        }
        changed
    }

    #[inline]
    fn result(&self, facts: &ExtensionFacts, instruction: &InstructionData, operands: &[Operand]) -> Widths {
        let of = |operand: &Operand| match operand.kind {
            OperandKind::IMMEDIATE => Widths::of_constant(operand.value),
            _ if operand.is_use() => self.widths[operand.id as usize],
            _ => Widths::UNKNOWN,
        };
        let input = || operands.iter().find(|operand| operand.is_use()).map_or(Widths::UNKNOWN, of);
        let derived = if let Some(position) = facts.constant {
            operands.get(usize::from(position)).map_or(Widths::UNKNOWN, of)
        } else if facts.keeps != 0 {
            let kept = operands.iter().take(8).enumerate().filter(|(position, _)| facts.keeps >> position & 1 != 0);
            kept.fold(Widths::ANY, |widths, (_, operand)| widths.or(of(operand)))
        } else if facts.is_assertion || (facts.only_extends && facts.is_met_by(input())) {
            input()
        } else if instruction.opcode == Instruction::COPY && instruction.properties.contains(FREEZES) {
            Some(input()).filter(|input| !input.is_asserted).unwrap_or(Widths::UNKNOWN)
        } else {
            Widths::UNKNOWN
        };
        derived.and(facts.stated())
    }
}
