//! What pseudo-instructions become after allocation. `r0` is free for any of them.

use tenon_sdk::{Anchor, Code, FrameFlags, Instruction, Operand, OperandKind, Register, Result};

use super::atomics::{expand_atomic, expand_quadword};
use super::constants::make_constant;
use super::got::find_got;
use super::modifier::Modifier;
use super::moves::{add_offset, copy, first_bit};
use crate::PowerPc;
use crate::lower::form;
use crate::select::{CLEAR, EQUAL, indexed};
use crate::subtarget::{Abi, FunctionState};
use crate::table::instruction::*;
use crate::table::register::{R0, R1, R2, R3, R11, R12, R13, R29, R30, R31};
use crate::table::{immediate, make};

impl PowerPc {
    pub(super) fn expand_one(&self, code: &mut Code<'_>, row: Instruction, operands: &[Operand]) -> Result<bool> {
        let register = |position: usize| Register(operands[position].id as u16);
        let number = |position: usize| operands[position].value;
        match row {
            Instruction::COPY => copy(code, register(0), register(1))?,
            Instruction::SPILL | Instruction::RELOAD => {
                let at = code.slot_address(operands[1]);
                self.spill_or_reload(code, row == Instruction::SPILL, register(0), at)?;
            }
            // Inline assembly wants it in `r0`, which cannot be a base. So `r12` waits there, and the two are exchanged.
            DIRECT_ADDRESS | GOT_ADDRESS | POOL_CONSTANT | LOCAL_EXEC_ADDRESS | INITIAL_EXEC_ADDRESS
                if register(0) == R0 =>
            {
                code.push(make::mr(R0, R12));
                self.expand_one(code, row, &[&[Operand::register(R12)], &operands[1..]].concat())?;
                [R0, R12, R0].into_iter().for_each(|to| code.push(make::xor(to, R0, R12)));
            }
            POOL_CONSTANT if self.has.pc_relative => {
                code.push(make::pld(register(0), Modifier::Relative.of(operands[2]), R0));
            }
            CONSTANT => make_constant(code, register(0), number(1), self.has_long_immediates()),
            SLOT_ADDRESS => {
                let at = code.slot_address(operands[1]);
                if self.has_long_immediates() && !immediate::S16.fits(at.offset) && immediate::S34.fits(at.offset) {
                    code.push(make::paddi(register(0), at.base, at.offset));
                } else {
                    add_offset(code, register(0), at);
                }
            }
            DIRECT_ADDRESS | GOT_ADDRESS | INITIAL_EXEC_ADDRESS | DYNAMIC_TLS_ADDRESS | MODULE_TLS_BLOCK
                if self.has.pc_relative =>
            {
                expand_relative_address(code, row, register(0), operands[2]);
            }
            ADDRESS_HIGH | DIRECT_ADDRESS | GOT_ADDRESS | INITIAL_EXEC_ADDRESS | DYNAMIC_TLS_ADDRESS
            | MODULE_TLS_BLOCK | POOL_CONSTANT => {
                self.expand_address(code, row, register(0), register(1), operands[2]);
            }
            LOCAL_EXEC_ADDRESS if self.has.pc_relative => {
                code.push(make::paddi(register(0), R13, Modifier::Thread.of(operands[1])));
            }
            LOCAL_EXEC_ADDRESS => {
                code.push(make::addis(register(0), self.thread_pointer(), Modifier::ThreadHigh.of(operands[1])));
                code.push(make::addi(register(0), register(0), Modifier::ThreadLow.of(operands[1])));
            }
            CALL | TAIL_CALL => self.expand_call(code, operands[0], number(1), row == TAIL_CALL),
            JUMP_TO => {
                code.push(make::mtctr(register(0)));
                code.push(make::bctr());
            }
            SAVE_ALL | COMPILER_BARRIER | JOIN_PAIR | SPLIT_PAIR => {}
            CONDITION_FIELD => copy(code, register(0), register(1))?,
            SET_JUMP | LONG_JUMP => self.expand_jump_buffer(code, row),
            FCMPU_EITHER | XSCMPUQP_EITHER => {
                let first = first_bit(register(0));
                code.emit(if row == FCMPU_EITHER { FCMPU } else { XSCMPUQP }, &operands[..3]);
                code.push(make::cror(first + EQUAL, first + number(3), first + number(4)));
            }
            CONDITION_BIT => {
                code.push(make::mfcr(register(0)));
                code.push(make::rlwinm(
                    register(0),
                    register(0),
                    (first_bit(register(1)) + number(2) + 1) & 31,
                    31,
                    31,
                ));
            }
            SELECT_GPR | SELECT_FPR | SELECT_VR => {
                let (to, done) = (register(0), code.label());
                let (first, second, test) =
                    if to == register(2) { (2, 1, number(4) + CLEAR) } else { (1, 2, number(4)) };
                copy(code, to, register(first))?;
                code.push(make::branch_if(test, register(3), Operand::symbol(done, 0)));
                copy(code, to, register(second))?;
                code.place(done);
            }
            ADD_PAIR => {
                code.push(make::addc(register(0), register(2), register(4)));
                code.push(make::adde(register(1), register(3), register(5)));
            }
            SUBTRACT_PAIR => {
                code.push(make::subfc(register(0), register(4), register(2)));
                code.push(make::subfe(register(1), register(5), register(3)));
            }
            ATOMIC_UPDATE | ATOMIC_COMPARE_SWAP => expand_atomic(code, row, operands),
            QUAD_LOAD | QUAD_STORE | QUAD_UPDATE | QUAD_COMPARE_SWAP => expand_quadword(code, row, operands),
            GROW_STACK => {
                self.load_register(code, R0, Anchor { base: R1, offset: 0 });
                code.emit(indexed(self.word_row(STWU, STDU)), &[R0, R1, register(0)].map(Operand::register));
            }
            DYNAMIC_AREA => {
                let offset = self.frame_policy().outgoing_bytes(code) as i64;
                add_offset(code, register(0), Anchor { base: R1, offset });
            }
            RESTORE_STACK => {
                self.load_register(code, R0, Anchor { base: R1, offset: 0 });
                self.store_register(code, R0, Anchor { base: register(0), offset: 0 });
                code.push(make::mr(R1, register(0)));
            }
            FRAME_ADDRESS => {
                let moves = code.frame_needs().flags.contains(FrameFlags::DYNAMIC_ALLOCA);
                code.push(make::mr(register(0), if moves { R31 } else { R1 }));
            }
            _ if operands.get(2).is_some_and(|base| base.kind == OperandKind::SLOT) => {
                let at = code.slot_address(operands[2]);
                self.memory(code, row, register(0), at);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn expand_address(&self, code: &mut Code<'_>, row: Instruction, to: Register, base: Register, symbol: Operand) {
        use Modifier as M;
        if self.has_own_table && row == GOT_ADDRESS {
            return self.use_entry(code, LWZ, to, symbol.as_symbol());
        } else if self.tabulates_thread_locals && row == INITIAL_EXEC_ADDRESS {
            self.use_entry(code, LWZ, to, symbol.as_symbol());
            return code.push(make::add(to, to, self.thread_pointer()));
        } else if self.tabulates_thread_locals && row == DYNAMIC_TLS_ADDRESS {
            self.use_entry(code, ADDI, to, symbol.as_symbol());
            let helper = code.external("__tls_get_addr");
            return code.push(make::bl(self.through_plt(helper)));
        }
        let (high, low, whole) = match row {
            GOT_ADDRESS => (M::GotHigh, M::GotLow, M::Got),
            INITIAL_EXEC_ADDRESS => (M::GotThreadHigh, M::GotThreadLow, M::GotThread),
            DYNAMIC_TLS_ADDRESS => (M::GotDynamicHigh, M::GotDynamicLow, M::GotDynamic),
            MODULE_TLS_BLOCK => (M::GotModuleHigh, M::GotModuleLow, M::GotModule),
            _ if self.is_64_bit => (M::TocHigh, M::TocLow, M::None),
            _ => (M::High, M::Low, M::None),
        };
        // The 32-bit GOT is within one displacement of its pointer.
        let (low, base) = if self.is_64_bit || whole == M::None {
            code.push(make::addis(to, base, high.of(symbol)));
            (low.of(symbol), to)
        } else if self.has_own_table {
            find_got(code, to);
            (whole.of(symbol), to)
        } else {
            (whole.of(symbol), base)
        };
        match row {
            ADDRESS_HIGH => {}
            DIRECT_ADDRESS | DYNAMIC_TLS_ADDRESS | MODULE_TLS_BLOCK => code.push(make::addi(to, base, low)),
            _ => code.emit(self.word_row(LWZ, LD), &[Operand::register(to), low, Operand::register(base)]),
        }
        if row == INITIAL_EXEC_ADDRESS {
            code.push(make::add_tls(to, to, M::ThreadMarker.of(symbol)));
        } else if matches!(row, DYNAMIC_TLS_ADDRESS | MODULE_TLS_BLOCK) {
            let marker = if row == MODULE_TLS_BLOCK { M::ModuleMarker } else { M::DynamicMarker };
            let helper = code.external("__tls_get_addr");
            let helper = if self.is_64_bit { Operand::symbol(helper, 0) } else { self.through_plt(helper) };
            code.push(make::bl_tls(helper, marker.of(symbol)));
            if self.is_64_bit {
                code.push(make::nop());
            }
        }
    }

    /// The buffer in `r3` holds five words. The front end fills in the frame address and the stack pointer.
    fn expand_jump_buffer(&self, code: &mut Code<'_>, row: Instruction) {
        let word = |position: i64| Anchor { base: R3, offset: position * i64::from(self.word_bytes()) };
        let bases = [(if self.is_64_bit { R2 } else { R30 }, 3), (R29, 4)];
        if row == LONG_JUMP {
            for (register, position) in [(R31, 0), (R0, 1), (R1, 2)].into_iter().chain(bases) {
                self.load_register(code, register, word(position));
            }
            code.push(make::mtctr(R0));
            return code.push(make::bctr());
        }
        let (first_time, done) = (code.label(), code.label());
        code.push(make::bl(Operand::symbol(first_time, 0)));
        code.push(make::li(R3, 1));
        code.push(make::b(Operand::symbol(done, 0)));
        code.place(first_time);
        code.push(make::mflr(R0));
        for (register, position) in bases.into_iter().chain([(R0, 1)]) {
            self.store_register(code, register, word(position));
        }
        code.push(make::li(R3, 0));
        code.place(done);
    }

    fn expand_call(&self, code: &mut Code<'_>, callee: Operand, bits: i64, is_tail: bool) {
        if bits & form::WITH_FLOATS != 0 {
            code.push(make::creqv(6, 6, 6));
        } else if bits & form::WITHOUT_FLOATS != 0 {
            code.push(make::crxor(6, 6, 6));
        }
        if callee.kind == OperandKind::SYMBOL {
            code.emit(if is_tail { B } else { BL }, &[callee]);
            if self.is_64_bit && bits & form::FOREIGN != 0 {
                code.push(make::nop());
            }
            return;
        }
        let target = Register(callee.id as u16);
        let toc = self.toc_offset();
        let keeps_toc = self.is_64_bit && !self.has.pc_relative;
        if keeps_toc && !code.state::<FunctionState>().saves_toc_once {
            code.push(make::std(R2, toc, R1));
        }
        if self.abi == Abi::ElfV1 {
            code.push(make::ld(R0, 0, target));
            code.push(make::ld(R2, 8, target));
            if bits & form::NESTED == 0 {
                code.push(make::ld(R11, 16, target));
            }
        }
        code.push(make::mtctr(if self.abi == Abi::ElfV1 { R0 } else { target }));
        code.emit(if is_tail { BCTR } else { BCTRL }, &[]);
        if keeps_toc {
            code.push(make::ld(R2, toc, R1));
        }
    }
}

fn expand_relative_address(code: &mut Code<'_>, row: Instruction, to: Register, symbol: Operand) {
    use Modifier as M;
    let (entry, marker) = match row {
        DIRECT_ADDRESS => return code.push(make::paddi(to, R0, M::Relative.of(symbol))),
        GOT_ADDRESS => return code.push(make::pld(to, M::GotRelative.of(symbol), R0)),
        INITIAL_EXEC_ADDRESS => {
            code.push(make::pld(to, M::GotThreadRelative.of(symbol), R0));
            return code.push(make::add_tls(to, to, M::RelativeThreadMarker.of(symbol)));
        }
        DYNAMIC_TLS_ADDRESS => (M::GotDynamicRelative, M::DynamicMarker),
        _ => (M::GotModuleRelative, M::ModuleMarker),
    };
    let helper = Operand::symbol(code.external("__tls_get_addr"), 0);
    code.push(make::paddi(to, R0, entry.of(symbol)));
    code.push(make::bl_tls(M::NoToc.of(helper), marker.of(symbol)));
}
