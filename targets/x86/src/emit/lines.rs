//! From a row and its allocated operands to the machine's instructions. Text and bytes both come this way.
//!
//! Some choices wait until here because they depend on the registers: whether a two-address instruction needs a move,
//! which way round a commutative one goes, and whether a sum is `add` or `lea`.

use tenon_sdk::{Anchor, Instruction, Operand, OperandKind, Output, RegisterClass, Result};
use tenon_x86_code::{Argument, Bank, Base, Memory, Mnemonic, Prefixes, Register, Segment, op};

use super::frame::FAR_POINTER;
use super::plans::{PLANS, Plan, Role};
use crate::X86;
use crate::operands::{ABSENT, Address, Modifier, tag};
use crate::select::{EQUAL, NOT_EQUAL, ORDERED_EQUAL, PARITY, UNORDERED_OR_UNEQUAL};
use crate::subtarget::Feature;
use crate::table::instruction::*;
use crate::table::{class, register};

/// One instruction of the machine.
pub(super) struct Line {
    pub mnemonic: Mnemonic,
    pub prefixes: Prefixes,
    arguments: [Argument; 4],
    count: usize,
    /// The symbol of its address or its target, and that of its immediate.
    pub displacement: Operand,
    pub immediate: Operand,
    /// The slot that its address is in, if that is too far into the frame for a displacement.
    far: Option<Anchor>,
}

/// Where lines go.
pub(super) trait Sink<'o> {
    fn output(&mut self) -> &mut Output<'o>;

    /// Writes just this instruction.
    fn write(&mut self, line: &Line) -> Result<()>;

    /// Writes an instruction, behind those that its address needs.
    #[inline]
    fn put(&mut self, line: &Line) -> Result<()>
    where
        Self: Sized,
    {
        if let Some(anchor) = line.far {
            super::frame::reach_far(self, anchor)?;
        }
        self.write(line)
    }

    /// Writes prefixes that the next instruction does not need.
    fn bytes(&mut self, bytes: &[u8]);

    /// Defines a label between two lines.
    fn define(&mut self, label: tenon_sdk::Symbol);
}

/// The register and the bytes of an operand in `class`. A vector instruction may read less than its register has.
#[inline]
fn view(class: u16) -> (Bank, u8) {
    match RegisterClass(class) {
        class::GPR8 => (Bank::Byte, 1),
        class::GPR16 => (Bank::Word, 2),
        class::GPR32 => (Bank::Double, 4),
        class::GPR64 | class::SCRATCH | class::LETTERED | class::LEGACY => (Bank::Quad, 8),
        class::YMM => (Bank::Ymm, 32),
        class::STACK | class::SHALLOW => (Bank::Stack, 10),
        _ => (Bank::Xmm, 0),
    }
}

#[inline]
fn register_of(operand: Operand) -> Register {
    Register { bank: view(operand.detail).0, number: operand.id as u8 % 16 }
}

fn in_class(operand: Operand, class: RegisterClass) -> Operand {
    Operand { detail: class.0, ..operand }
}

#[inline]
fn is_same_register(first: Operand, second: Operand) -> bool {
    second.kind == OperandKind::REGISTER && first.id == second.id
}

impl Line {
    #[inline]
    pub fn new(mnemonic: Mnemonic) -> Self {
        let arguments = [Argument::Symbolic; 4];
        Self {
            mnemonic,
            prefixes: Prefixes::NONE,
            arguments,
            count: 0,
            displacement: ABSENT,
            immediate: ABSENT,
            far: None,
        }
    }

    #[inline]
    pub fn instruction(&self) -> tenon_x86_code::Instruction<'_> {
        tenon_x86_code::Instruction {
            mnemonic: self.mnemonic,
            prefixes: self.prefixes,
            arguments: &self.arguments[..self.count],
        }
    }

    #[inline]
    pub fn push(&mut self, argument: Argument) {
        self.arguments[self.count] = argument;
        self.count += 1;
    }

    #[inline(always)]
    pub fn push_plain(&mut self, output: &mut Output<'_>, operand: Operand) {
        match operand.kind {
            OperandKind::REGISTER => self.push(Argument::Register(register_of(operand))),
            OperandKind::SLOT => self.push_memory(output, Address(operand, ABSENT, ABSENT), view(operand.detail).1),
            OperandKind::SYMBOL => {
                self.immediate = operand;
                self.push(Argument::Symbolic);
            }
            _ => self.push(Argument::Immediate(operand.value)),
        }
    }

    #[inline]
    pub fn push_memory(&mut self, output: &mut Output<'_>, Address(base, index, offset): Address, bytes: u8) {
        let mut memory = Memory { bytes, displacement: offset.value as i32, ..Memory::ABSOLUTE };
        if base.kind == OperandKind::REGISTER {
            memory.base = Base::Register(base.id as u8);
        } else if base.kind == OperandKind::SLOT {
            let anchor = output.slot_address(base);
            let anchor = Anchor { offset: anchor.offset + offset.value, ..anchor };
            self.far = i32::try_from(anchor.offset).is_err().then_some(anchor);
            let (base, offset) = if self.far.is_some() { (FAR_POINTER, 0) } else { (anchor.base, anchor.offset) };
            (memory.base, memory.displacement) = (Base::Register(base.0 as u8), offset as i32);
        }
        if index.kind == OperandKind::REGISTER {
            (memory.index, memory.scale) = (Some(register_of(index)), index.tag);
        }
        if offset.kind == OperandKind::SYMBOL {
            (self.displacement, memory.is_symbolic) = (offset, true);
            if Modifier::on(offset).is_relative() {
                memory.base = Base::Rip;
            }
        }
        memory.segment = match offset.tag {
            tag::FS => Segment::Fs,
            tag::GS => Segment::Gs,
            _ => Segment::None,
        };
        self.push(Argument::Memory(memory));
    }

    pub fn push_target(&mut self, target: Operand) {
        self.displacement = target;
        self.push(Argument::Target);
    }
}

/// Writes an instruction whose operands are all plain.
#[inline]
pub(super) fn put<'o>(sink: &mut impl Sink<'o>, mnemonic: Mnemonic, operands: &[Operand]) -> Result<()> {
    let mut line = Line::new(mnemonic);
    operands.iter().for_each(|&operand| line.push_plain(sink.output(), operand));
    sink.put(&line)
}

fn branch<'o>(sink: &mut impl Sink<'o>, code: i64, target: Operand) -> Result<()> {
    let mut line = Line::new(op!(jo).on(code as u8));
    line.push_target(target);
    sink.put(&line)
}

/// The line of a general instruction, without the operand at position `skipped`.
fn general_line(output: &mut Output<'_>, operands: &[Operand], skipped: usize) -> Line {
    let (mut line, mut position) = (Line::new(op!(nop)), 0);
    while let Some(&operand) = operands.get(position) {
        match operand.tag {
            tag::MNEMONIC => {
                line.mnemonic = Mnemonic(operand.value as u16);
                line.prefixes = if operand.value & tag::LOCKED != 0 { Prefixes::LOCK } else { Prefixes::NONE };
                break;
            }
            tag::HIDDEN => {}
            mark @ tag::ADDRESS.. => {
                line.push_memory(
                    output,
                    Address(operand, operands[position + 1], operands[position + 2]),
                    mark - tag::ADDRESS,
                );
                position += 2;
            }
            _ if position == skipped => {}
            _ => line.push_plain(output, operand),
        }
        position += 1;
    }
    line
}

impl X86 {
    fn vex(&self, mnemonic: Mnemonic) -> Mnemonic {
        if self.has(Feature::Avx) { mnemonic.vex() } else { mnemonic }
    }

    /// Moves between two registers or a register and a slot, and keeps the flags.
    fn copy<'o>(&self, sink: &mut impl Sink<'o>, to: Operand, from: Operand) -> Result<()> {
        let (is_spill, is_reload) = (to.kind == OperandKind::SLOT, from.kind == OperandKind::SLOT);
        let [to_class, from_class] =
            [if is_spill { from } else { to }, if is_reload { to } else { from }].map(|end| RegisterClass(end.detail));
        if matches!(to_class, class::STACK | class::SHALLOW) {
            return super::x87::copy(sink, to, from);
        }
        let is_vector = |class| matches!(class, class::SCALAR | class::XMM | class::YMM);
        let (mnemonic, class) = match (is_vector(to_class), is_vector(from_class)) {
            // A slot is always written whole, since a wider value may take it over through a phi.
            (false, false) if is_spill || [to_class, from_class].iter().all(|class| view(class.0).1 == 8) => {
                (op!(mov), class::GPR64)
            }
            (false, false) => (op!(mov), class::GPR32),
            (true, true) => match to_class {
                class::SCALAR if is_spill || is_reload => (self.vex(op!(movsd)), to_class),
                class::YMM if is_spill || is_reload => (op!(vmovups), to_class),
                _ => (self.vex(op!(movaps)), to_class),
            },
            (true, false) => {
                return put(sink, self.vex(op!(movq)), &[in_class(to, class::XMM), in_class(from, class::GPR64)]);
            }
            (false, true) => {
                return put(sink, self.vex(op!(movq)), &[in_class(to, class::GPR64), in_class(from, class::XMM)]);
            }
        };
        put(sink, mnemonic, &[in_class(to, class), in_class(from, class)])
    }

    fn clear_vector<'o>(&self, sink: &mut impl Sink<'o>, register: Operand) -> Result<()> {
        let operands = [in_class(register, class::XMM); 3];
        put(sink, self.vex(op!(xorps)), &operands[..2 + usize::from(self.has(Feature::Avx))])
    }

    #[inline]
    pub(super) fn write_lines<'o>(
        &self,
        sink: &mut impl Sink<'o>,
        row: Instruction,
        operands: &[Operand],
    ) -> Result<()> {
        match (row, operands) {
            _ if let Some(plan) = PLANS.get(row.index()).filter(|plan| plan.has_text || plan.is_general)
                && row != GENERAL_MERGING =>
            {
                self.write_planned(sink, plan, operands)
            }
            (Instruction::COPY | Instruction::RELOAD, &[to, from]) | (Instruction::SPILL, &[from, to]) => {
                self.copy(sink, to, from)
            }
            (CONSTANT32, &[to, number]) if number.kind == OperandKind::IMMEDIATE => {
                put(sink, op!(mov), &[to, Operand::immediate((number.value as i32).into())])
            }
            (CONSTANT32, _) => put(sink, op!(mov), operands),
            (SUM32 | SUM64, &[to, left, right]) => self.write_sum(sink, to, left, right),
            (SEXT32, &[to, from]) if to.as_register() == register::RAX && is_same_register(to, from) => {
                put(sink, op!(cdqe), &[])
            }
            (SEXT32, _) => put(sink, op!(movsxd), operands),
            (TEST_ITSELF, &[only]) if only.kind == OperandKind::SLOT => put(sink, op!(cmp), &[only, ABSENT]),
            (TEST_ITSELF, &[only]) => put(sink, op!(test), &[only, only]),
            (BOOLEAN, &[to, code]) => {
                put(sink, op!(seto).on(code.value as u8), &[in_class(to, class::GPR8)])?;
                put(sink, op!(movzx), &[to, in_class(to, class::GPR8)])
            }
            (CMOV32 | CMOV64, &[to, if_false, if_true, code]) => {
                let is_inverted = is_same_register(to, if_true);
                let (kept, moved) = if is_inverted { (if_true, if_false) } else { (if_false, if_true) };
                if !is_same_register(to, kept) {
                    self.copy(sink, to, kept)?;
                }
                put(sink, op!(cmovo).on(code.value as u8 ^ u8::from(is_inverted)), &[to, moved])
            }
            (BRANCH, &[code, target]) => match code.value {
                UNORDERED_OR_UNEQUAL => branch(sink, NOT_EQUAL, target).and_then(|()| branch(sink, PARITY, target)),
                ORDERED_EQUAL => {
                    let after = sink.output().label();
                    branch(sink, PARITY, Operand::symbol(after, 0))?;
                    branch(sink, EQUAL, target).map(|()| sink.define(after))
                }
                code => branch(sink, code, target),
            },
            (
                STACK_LOAD | STACK_STORE | STACK_CONSTANT | STACK_TRUNCATE | STACK_UNARY | STACK_BINARY | STACK_COMPARE,
                _,
            ) => super::x87::write(sink, row, operands),
            (THREAD_CALL | FAR_TABLE | CALL_UNTRACKED | JUMP_UNTRACKED | CHECK_FAILED, _) => {
                super::system::write(sink, row, operands)
            }
            (CARRYING, _) => super::carry::write(sink, operands),
            (ZERO_VECTOR, &[to]) => self.clear_vector(sink, to),
            (ONES_VECTOR, &[to]) => {
                put(sink, self.vex(op!(pcmpeqd)), &[to; 3][..2 + usize::from(self.has(Feature::Avx))])
            }
            (RECAST, &[to, from]) => self.copy(sink, in_class(to, class::XMM), in_class(from, class::XMM)),
            (FUSED, &[to, first, second, addend, forms]) => {
                self.write_fused(sink, to, [first, second, addend], forms.value)
            }
            (GENERAL_MERGING, &[to, from, ..]) => {
                // The lanes that it keeps come from its input, or else from a register that has just been cleared.
                let is_in_vector = from.kind == OperandKind::REGISTER && from.tag == 0 && from.detail == to.detail;
                let kept = if is_in_vector && (self.has(Feature::Avx) || from.id == to.id) {
                    from
                } else {
                    self.clear_vector(sink, to).map(|()| to)?
                };
                let mut line = general_line(sink.output(), operands, usize::MAX);
                if self.has(Feature::Avx) {
                    line.push(Argument::Register(register_of(kept)));
                    line.arguments[1..line.count].rotate_right(1);
                }
                sink.put(&line)
            }
            _ => unreachable!("row {} has no instruction", row.0),
        }
    }

    #[inline]
    fn write_planned<'o>(&self, sink: &mut impl Sink<'o>, plan: &Plan, operands: &[Operand]) -> Result<()> {
        let (mut swapped, mut operands) = ([ABSENT; 5], operands);
        if plan.commutes
            && if plan.is_two_address {
                is_same_register(operands[0], operands[2])
            } else {
                operands[1].kind == OperandKind::SLOT
            }
        {
            swapped[..operands.len()].copy_from_slice(operands);
            swapped.swap(1, 2);
            operands = &swapped[..operands.len()];
        }
        if plan.is_two_address && !is_same_register(operands[0], operands[1]) {
            self.copy(sink, operands[0], operands[1])?;
        }
        if plan.is_general {
            let line = general_line(sink.output(), operands, if plan.is_two_address { 1 } else { usize::MAX });
            return sink.put(&line);
        }
        let mut line = Line::new(plan.mnemonic);
        for &(position, role) in &plan.arguments[..plan.count.into()] {
            let at = &operands[position.into()..];
            match role {
                Role::Plain => line.push_plain(sink.output(), at[0]),
                Role::Memory(bytes) => line.push_memory(sink.output(), Address(at[0], at[1], at[2]), bytes),
                Role::Target => line.push_target(at[0]),
                Role::Condition => line.mnemonic = line.mnemonic.on(at[0].value as u8),
            }
        }
        sink.put(&line)
    }

    /// Each form overwrites one input, and can take its last from memory.
    fn write_fused<'o>(
        &self,
        sink: &mut impl Sink<'o>,
        to: Operand,
        mut inputs: [Operand; 3],
        forms: i64,
    ) -> Result<()> {
        let is_slot = |input: Operand| input.kind == OperandKind::SLOT;
        if !inputs.iter().any(|&input| is_same_register(to, input)) {
            let moved = inputs.iter().position(|&input| is_slot(input)).unwrap_or(2);
            self.copy(sink, to, std::mem::replace(&mut inputs[moved], to))?;
        }
        let [first, second, addend] = inputs;
        let (own, other) =
            if is_same_register(to, second) || is_slot(first) { (second, first) } else { (first, second) };
        let (form, operands) = match () {
            () if is_same_register(to, addend) => (2, [to, own, other]),
            () if is_slot(other) => (0, [to, addend, other]),
            () => (1, [to, other, addend]),
        };
        put(sink, Mnemonic((forms >> (16 * form)) as u16), &operands)
    }

    fn write_sum<'o>(&self, sink: &mut impl Sink<'o>, to: Operand, left: Operand, right: Operand) -> Result<()> {
        let (left, right) = if is_same_register(to, right) { (right, left) } else { (left, right) };
        if !is_same_register(to, left) {
            if left.kind == OperandKind::REGISTER && right.kind != OperandKind::SLOT {
                let (mut line, index) = (Line::new(op!(lea)), in_class(right, class::GPR64).tagged(1));
                line.push_plain(sink.output(), to);
                let at = if right.kind == OperandKind::REGISTER {
                    Address(left, index, ABSENT)
                } else {
                    Address(left, ABSENT, right)
                };
                line.push_memory(sink.output(), at, 0);
                return sink.put(&line);
            }
            self.copy(sink, to, left)?;
        }
        match (right.kind, right.value) {
            (OperandKind::IMMEDIATE, 1) => put(sink, op!(inc), &[to]),
            (OperandKind::IMMEDIATE, -1) => put(sink, op!(dec), &[to]),
            (OperandKind::IMMEDIATE, 128) => put(sink, op!(sub), &[to, Operand::immediate(-128)]),
            _ => put(sink, op!(add), &[to, right]),
        }
    }
}
