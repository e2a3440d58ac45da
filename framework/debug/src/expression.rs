//! DWARF expressions, and LLVM's translated into them.
//!
//! DWARF's stack holds integers as wide as an address. A narrower value may have anything in its upper bits, so it is
//! extended before any operation that looks at them.

use gimli::constants::{self as dw, DwOp};
use tenon_ir::debug_operation as operation;

use crate::Format;
use crate::stream::Stream;

const STACK_VALUE: u64 = dw::DW_OP_stack_value.0 as u64;
const CONSTANT: u64 = dw::DW_OP_constu.0 as u64;
const SWAP: u64 = dw::DW_OP_swap.0 as u64;
const LOAD_FROM_SPACE: u64 = dw::DW_OP_xderef.0 as u64;

impl Stream {
    #[inline]
    pub fn op(&mut self, op: DwOp) {
        self.byte(op.0);
    }

    /// One of 32 operations that have a register's number in their code, or the one that is followed by it.
    pub fn register_op(&mut self, first: DwOp, extended: DwOp, number: u16) {
        if number < 32 {
            return self.byte(first.0 + number as u8);
        }
        self.op(extended);
        self.unsigned(number.into());
    }

    pub fn register(&mut self, number: u16) {
        self.register_op(dw::DW_OP_reg0, dw::DW_OP_regx, number);
    }

    pub fn push_register(&mut self, number: u16, offset: i64) {
        self.register_op(dw::DW_OP_breg0, dw::DW_OP_bregx, number);
        self.signed(offset);
    }

    pub fn push_constant(&mut self, number: i64) {
        if let 0..32 = number {
            return self.byte(dw::DW_OP_lit0.0 + number as u8);
        }
        self.op(dw::DW_OP_consts);
        self.signed(number);
    }

    pub fn add_offset(&mut self, bytes: u64) {
        if bytes != 0 {
            self.op(dw::DW_OP_plus_uconst);
            self.unsigned(bytes);
        }
    }

    /// Extends the low `bits` bits of the top of the stack.
    pub fn extend(&mut self, format: Format, bits: u64, is_signed: bool) {
        let unused = (8 * u64::from(format.address_size)).saturating_sub(bits) as i64;
        if unused != 0 && is_signed {
            for shift in [dw::DW_OP_shl, dw::DW_OP_shra] {
                self.push_constant(unused);
                self.op(shift);
            }
        } else if unused != 0 {
            self.push_constant(!(-1 << bits));
            self.op(dw::DW_OP_and);
        }
    }

    /// Says that the value is this constant of so many bits.
    pub fn constant_value(&mut self, format: Format, number: u128, bits: u32) {
        let unused = 128 - bits.clamp(1, 128);
        if bits <= 8 * u32::from(format.address_size) {
            self.push_constant(if bits.is_multiple_of(8) {
                ((number << unused) as i128 >> unused) as i64
            } else {
                (number << unused >> unused) as i64
            });
            return self.op(dw::DW_OP_stack_value);
        }
        let size = (128 - unused).div_ceil(8);
        self.op(dw::DW_OP_implicit_value);
        self.unsigned(size.into());
        self.fixed(format, number, size as usize);
    }

    /// Ends the location of so many bits.
    pub fn piece(&mut self, bits: u64) {
        if bits.is_multiple_of(8) {
            self.op(dw::DW_OP_piece);
            return self.unsigned(bits / 8);
        }
        self.op(dw::DW_OP_bit_piece);
        self.unsigned(bits);
        self.unsigned(0);
    }
}

/// An expression of LLVM's, taken apart.
#[derive(Clone, Copy)]
pub(crate) struct Expression<'a> {
    /// Its operations, without those that the other fields stand for.
    pub words: &'a [u64],
    /// The offset and the size of the bits that it describes, unless it describes all.
    pub fragment: Option<[u64; 2]>,
    /// Whether it gives the value, and not its address.
    pub is_value: bool,
    /// Whether it names its operands. Otherwise it starts with its one operand on the stack.
    pub is_variadic: bool,
}

impl<'a> Expression<'a> {
    /// `is_address` says that its operand is an address, as that of a declaration or a global variable is.
    pub fn new(words: &'a [u64], is_address: bool) -> Self {
        let (mut words, fragment) = operation::without_fragment(words);
        // A GPU's front end states the address class so. The address space tells it too.
        if let [rest @ .., CONSTANT, _, SWAP, LOAD_FROM_SPACE] = words
            && is_address
        {
            words = rest;
        }
        let arguments = operation::split(words).filter(|op| op.0 == operation::ARGUMENT).count();
        let without_first = words.strip_prefix(&[operation::ARGUMENT, 0]).filter(|_| arguments == 1);
        let is_variadic = arguments != 0 && without_first.is_none();
        words = without_first.unwrap_or(words);
        let (is_value, dropped) = match operation::split(words).last() {
            Some((STACK_VALUE, _)) => (true, 1),
            // What is loaded last is in memory, where a debugger can change it too.
            Some((operation::DEREF, _)) if !is_address => (false, 1),
            None | Some((operation::CONVERT | operation::SIGNED_BITS | operation::UNSIGNED_BITS, _)) => {
                (!is_address, 0)
            }
            Some(_) => (false, 0),
        };
        Self { words: &words[..words.len() - dropped], fragment, is_value, is_variadic }
    }

    /// Whether it is a number, and so needs no operand.
    pub fn is_constant(&self) -> bool {
        let is_number = |op| matches!(u8::try_from(op).map(DwOp), Ok(dw::DW_OP_constu | dw::DW_OP_consts));
        self.is_value && matches!(*self.words, [op, _] if is_number(op))
    }

    /// Whether the operands must be extended, and then whether with their signs.
    pub fn extension(&self) -> Option<bool> {
        let codes = || operation::split(self.words).filter_map(|op| u8::try_from(op.0).ok()).map(DwOp);
        let is_signed = |op| matches!(op, dw::DW_OP_shra | dw::DW_OP_div | dw::DW_OP_mod | dw::DW_OP_abs);
        let compares = |op: DwOp| (dw::DW_OP_eq.0..=dw::DW_OP_ne.0).contains(&op.0);
        let looks_up = codes().any(|op| is_signed(op) || compares(op) || op == dw::DW_OP_shr);
        let has_signed_constant = codes().any(|op| op == dw::DW_OP_consts) && codes().any(compares);
        looks_up.then(|| has_signed_constant || codes().any(is_signed))
    }

    /// Appends the operations, and has `push` append the operand with each number that they name.
    pub fn translate(
        &self,
        format: Format,
        out: &mut Stream,
        mut push: impl FnMut(&mut Stream, usize) -> Option<()>,
    ) -> Option<()> {
        let word = 8 * u64::from(format.address_size);
        for (code, arguments) in operation::split(self.words) {
            match (code, arguments, u8::try_from(code).map(DwOp)) {
                (operation::ARGUMENT, &[number], _) => push(out, number as usize)?,
                (operation::TAG_OFFSET, ..) => {}
                (operation::CONVERT, &[bits @ 1..=u64::MAX, encoding], _) if bits <= word => {
                    let is_signed = match dw::DwAte(encoding.try_into().ok()?) {
                        dw::DW_ATE_signed => true,
                        dw::DW_ATE_unsigned => false,
                        _ => return None,
                    };
                    out.extend(format, bits, is_signed);
                }
                (operation::SIGNED_BITS | operation::UNSIGNED_BITS, &[offset, bits @ 1..=u64::MAX], _)
                    if self.is_value && offset.saturating_add(bits) <= word =>
                {
                    out.push_constant(offset as i64);
                    out.op(dw::DW_OP_shr);
                    out.extend(format, bits, code == operation::SIGNED_BITS);
                }
                (_, &[number], Ok(dw::DW_OP_constu | dw::DW_OP_consts)) => out.push_constant(number as i64),
                (_, &[number], Ok(dw::DW_OP_plus_uconst)) => out.add_offset(number),
                (_, &[number], Ok(op)) => out.bytes.extend([op.0, number.try_into().ok()?]),
                (_, [], Ok(op)) if takes_no_argument(op) => out.op(op),
                _ => return None,
            }
        }
        Some(())
    }
}

/// Whether an operation is one of the stack's that is a single byte.
fn takes_no_argument(op: DwOp) -> bool {
    let within = |first: DwOp, last: DwOp| (first.0..=last.0).contains(&op.0);
    matches!(op, dw::DW_OP_deref | dw::DW_OP_push_object_address)
        || within(dw::DW_OP_dup, dw::DW_OP_xor)
        || within(dw::DW_OP_eq, dw::DW_OP_ne)
        || within(dw::DW_OP_lit0, dw::DW_OP_lit31)
}
