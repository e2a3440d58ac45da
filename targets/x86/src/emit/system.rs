//! The rows of `system.rules` that stand for several instructions, or have prefixes.

use tenon_sdk::{Code, Instruction, Operand, Register, Result};
use tenon_x86_code::{Mnemonic, Prefixes, op};

use super::frame::{self, read, written};
use super::lines::{Line, Sink, put};
use crate::X86;
use crate::general::General;
use crate::operands::{Address, Modifier};
use crate::select::{BELOW, EQUAL, NOT_EQUAL};
use crate::table::register::{RAX, RBP, RCX, RDI, RDX, RSP};
use crate::table::{class, instruction, make};

/// The words of the buffer of `__builtin_setjmp`.
const FRAME_POINTER: i64 = 0;
const RESUMPTION: i64 = 8;
const STACK_POINTER: i64 = 16;
const SHADOW_STACK_POINTER: i64 = 24;

const DATA16: u8 = 0x66;
const REX64: u8 = 0x48;

fn address_line<'o>(sink: &mut impl Sink<'o>, to: Operand, at: Address) -> Line {
    let mut line = Line::new(op!(lea));
    line.push_plain(sink.output(), to);
    line.push_memory(sink.output(), at, 0);
    line
}

fn load_address<'o>(sink: &mut impl Sink<'o>, to: Operand, at: Address) -> Result<()> {
    let line = address_line(sink, to, at);
    sink.put(&line)
}

/// Calls a symbol, or through its entry in the global offset table.
pub(super) fn call<'o>(sink: &mut impl Sink<'o>, callee: Operand) -> Result<()> {
    let mut line = Line::new(op!(call));
    if Modifier::on(callee) == Modifier::Got {
        line.push_memory(sink.output(), Address::of(callee), 8);
    } else {
        line.push_target(callee);
    }
    sink.put(&line)
}

pub(super) fn write<'o>(sink: &mut impl Sink<'o>, row: Instruction, operands: &[Operand]) -> Result<()> {
    match row {
        // The prefixes of the general model make room for what a linker may put in its place.
        instruction::THREAD_CALL => {
            let (variable, callee) = (operands[1], operands[2]);
            let (first, second): (_, &[u8]) = match (Modifier::on(variable), Modifier::on(callee)) {
                (Modifier::LocalDynamic, _) => (Prefixes::NONE, &[]),
                (_, Modifier::Got) => (Prefixes::DATA16, &[DATA16, REX64]),
                _ => (Prefixes::DATA16, &[DATA16, DATA16, REX64]),
            };
            // As data, the first would lie before its line, and a breakpoint there would break the instruction.
            let mut line = address_line(sink, written(RDI), Address::of(variable));
            line.prefixes = first;
            sink.put(&line)?;
            sink.bytes(second);
            call(sink, callee)
        }
        instruction::FAR_TABLE => {
            let (here, table) = (sink.output().label(), sink.output().external("_GLOBAL_OFFSET_TABLE_"));
            load_address(sink, operands[0], Address::relative(here, 0))?;
            sink.define(here);
            put(sink, op!(movabs), &[operands[1], Modifier::Table.of(Operand::symbol(table, 0))])
        }
        instruction::CHECK_FAILED => {
            let mut line = Line::new(op!(ud1));
            line.prefixes = Prefixes::ADDR32;
            line.push_plain(sink.output(), Operand::allocated(RAX, class::GPR32, false));
            line.push_memory(sink.output(), Address::from(RAX, operands[0].value), 4);
            sink.put(&line)
        }
        _ => {
            let mut line = Line::new(if row == instruction::CALL_UNTRACKED { op!(call) } else { op!(jmp) });
            line.prefixes = Prefixes::NOTRACK;
            line.push_plain(sink.output(), operands[0]);
            sink.put(&line)
        }
    }
}

/// Expands `AtomicLoop`. A narrow `cmpxchg` leaves the zeros above its part of `old` alone.
pub(super) fn atomic_loop(code: &mut Code<'_>, operands: &[Operand]) {
    let &[old, new, base, index, offset, other, how] = operands else { unreachable!("the row has these operands") };
    let (at, again) = (Address(base, index, offset), code.label());
    let bytes = [class::GPR8, class::GPR16, class::GPR32].iter().position(|class| class.0 == other.detail);
    let bytes = bytes.map_or(8, |log| 1 << log);
    let sized = |operand| Operand { detail: other.detail, ..operand };
    let whole = |operand| if bytes == 8 { operand } else { Operand { detail: class::GPR32.0, ..operand } };
    let load = General::new(if bytes < 4 { op!(movzx) } else { op!(mov) });
    code.push(load.operand(whole(old)).memory(at, bytes).made());
    code.place(again);
    code.push(General::new(op!(mov)).operand(whole(new)).operand(whole(old)).made());
    code.push(General::new(Mnemonic(how.value as u16)).operand(whole(new)).operand(whole(other)).made());
    code.push(General::new(op!(cmpxchg)).locked().memory(at, bytes).operand(sized(new)).made());
    code.push(make::branch(NOT_EQUAL, Operand::symbol(again, 0)));
}

fn save(code: &mut Code<'_>, word: i64, register: Register) {
    code.push(General::new(op!(mov)).memory(Address::from(RCX, word), 8).operand(read(register)).made());
}

fn restore(code: &mut Code<'_>, word: i64, register: Register) {
    code.push(General::new(op!(mov)).operand(written(register)).memory(Address::from(RCX, word), 8).made());
}

/// Puts the shadow stack's pointer in `rax`, or zero if there is none.
fn read_shadow_stack_pointer(code: &mut Code<'_>) {
    code.push(make::zero(RAX, 0));
    code.push(General::new(op!(rdsspq)).operand(written(RAX)).made());
}

impl X86 {
    /// Expands `SetJump`. The front end has saved what it takes for the stack pointer, which may lie above that.
    pub(super) fn set_jump(&self, code: &mut Code<'_>) {
        let (resumption, done) = (code.label(), code.label());
        let at = Address::relative(resumption, 0);
        code.push(make::place(RAX, at.0, at.1, at.2));
        for (word, register) in [(RESUMPTION, RAX), (FRAME_POINTER, RBP), (STACK_POINTER, RSP)] {
            save(code, word, register);
        }
        if self.protection.has_shadow_stack {
            read_shadow_stack_pointer(code);
            save(code, SHADOW_STACK_POINTER, RAX);
        }
        code.push(make::zero(RAX, 0));
        code.push(make::jump(Operand::symbol(done, 0)));
        code.place(resumption);
        if self.protection.tracks_branches {
            code.push(make::branch_target());
        }
        frame::recover_base_pointer(code);
        code.push(make::constant32(RAX, 1));
        code.place(done);
    }

    /// Expands `LongJump`.
    pub(super) fn long_jump(&self, code: &mut Code<'_>) {
        if self.protection.has_shadow_stack {
            let (again, done) = (code.label(), code.label());
            code.push(make::constant32(RDX, 1));
            code.place(again);
            read_shadow_stack_pointer(code);
            code.push(make::test_itself(RAX));
            code.push(make::branch(EQUAL, Operand::symbol(done, 0)));
            code.push(
                General::new(op!(cmp)).operand(read(RAX)).memory(Address::from(RCX, SHADOW_STACK_POINTER), 8).made(),
            );
            code.push(make::branch(BELOW ^ 1, Operand::symbol(done, 0)));
            code.push(General::new(op!(incsspq)).operand(read(RDX)).made());
            code.push(make::jump(Operand::symbol(again, 0)));
            code.place(done);
        }
        // The buffer may lie in a frame that this frees, so the stack pointer comes last.
        for (word, register) in [(RESUMPTION, RAX), (FRAME_POINTER, RBP), (STACK_POINTER, RSP)] {
            restore(code, word, register);
        }
        code.push(make::tail_register(RAX, &[]));
    }
}
