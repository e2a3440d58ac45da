//! Constants in halves, and the rotate-and-mask instructions.
//!
//! A chain of shifts, masks and extensions by constants is one [`Field`] of its innermost value. The longest chain
//! that a single instruction computes is chosen.

use tenon_sdk::{Instruction, Node, Opcode, Operand, Selector, Type, Value};

use crate::PowerPc;
use crate::emit::modifier;
use crate::table::{class, immediate, instruction, make};

const LOW_WORD: u64 = 0xffff_ffff;
/// How many operations a chain may have.
const CHAIN: usize = 4;

/// `source`, shifted left by `shift` (right if that is negative), and masked.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub source: Value,
    pub shift: i32,
    pub mask: u64,
}

/// How one instruction computes a field. Bit numbers count from the most significant, as the ISA's do.
#[derive(Clone, Copy)]
pub(super) enum Form {
    Word { rotation: i64, first: i64, last: i64 },
    ClearLeft { rotation: i64, first: i64 },
    ClearRight { rotation: i64, last: i64 },
    ClearBoth { rotation: i64, first: i64 },
}

fn shifted(bits: u64, shift: i32) -> u64 {
    if shift < 0 { bits.unbounded_shr(shift.unsigned_abs()) } else { bits.unbounded_shl(shift as u32) }
}

pub(super) fn width_mask(ty: Type) -> u64 {
    if ty == Type::I64 { u64::MAX } else { LOW_WORD }
}

/// Whether `value` is a constant that an instruction can hold.
pub(crate) fn is_short(selector: &mut Selector<'_>, value: Value) -> bool {
    selector.constant_of(value).is_some_and(|constant| immediate::S16.fits(constant))
}

/// The lowest and the highest bit of a mask that is one run of ones.
fn run(mask: u64) -> Option<(i64, i64)> {
    let (low, high) = (mask.trailing_zeros(), 63u32.checked_sub(mask.leading_zeros())?);
    (mask.count_ones() == high - low + 1).then_some((low.into(), high.into()))
}

impl Field {
    fn whole(value: Value, ty: Type) -> Self {
        Self { source: value, shift: 0, mask: width_mask(ty) }
    }

    /// The same bits as a field of what `node`, the source, is made from.
    fn deeper(self, selector: &mut Selector<'_>, node: &Node) -> Option<Self> {
        let width = width_mask(node.ty);
        let (kept, shift) = match node.opcode {
            Opcode::ZEXT | Opcode::TRUNC => (LOW_WORD, 0),
            Opcode::AND => (selector.constant_of(node.operands[1])? as u64 & width, 0),
            Opcode::SHL | Opcode::LSHR => {
                let amount = selector.constant_of(node.operands[1]).filter(|amount| (0..64).contains(amount))? as i32;
                let shift = if node.opcode == Opcode::SHL { amount } else { -amount };
                (shifted(width, shift) & width, shift)
            }
            _ => return None,
        };
        Some(Self { source: node.operands[0], shift: self.shift + shift, mask: self.mask & shifted(kept, self.shift) })
    }

    fn form(self, is_64_bit: bool) -> Option<Form> {
        let (low, high) = run(self.mask)?;
        let rotation = i64::from(self.shift & 63);
        if high < 32 && shifted(self.mask, -self.shift) <= LOW_WORD {
            Some(Form::Word { rotation: rotation & 31, first: 31 - high, last: 31 - low })
        } else if !is_64_bit {
            None
        } else if low == 0 {
            Some(Form::ClearLeft { rotation, first: 63 - high })
        } else if low == rotation {
            Some(Form::ClearBoth { rotation, first: 63 - high })
        } else {
            (high == 63).then_some(Form::ClearRight { rotation, last: 63 - low })
        }
    }
}

impl PowerPc {
    /// The deepest field of the chain at `node` that `accept` finds a form for.
    fn longest_chain(
        &self,
        selector: &mut Selector<'_>,
        value: Value,
        mut node: Node,
        accept: impl Fn(Field) -> Option<Form>,
    ) -> Option<(Field, Form)> {
        let (mut field, mut best) = (Field::whole(value, node.ty), None);
        for _ in 0..CHAIN {
            let Some(deeper) = field.deeper(selector, &node) else { break };
            field = deeper;
            best = accept(field).map(|form| (field, form)).or(best);
            node = selector.node(field.source);
        }
        best
    }

    /// How one instruction computes the chain at `node`, if it can.
    pub(super) fn field_of(&self, selector: &mut Selector<'_>, value: Value, node: Node) -> Option<(Field, Form)> {
        self.longest_chain(selector, value, node, |field| field.form(self.is_64_bit))
    }

    /// A shift or an `AND` by a constant, or a zero extension.
    pub(crate) fn bit_field(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        let Some((Field { source, shift, mask }, form)) = self.field_of(selector, value, node) else {
            return self.scattered_mask(selector, value, node);
        };
        match (shift, mask, form) {
            (0, 0xff, _) => selector.push(make::clear_to_byte(value, source)),
            (0, 0xffff, _) => selector.push(make::clear_to_halfword(value, source)),
            (0, LOW_WORD, _) if self.is_64_bit => selector.push(make::clear_to_word(value, source)),
            (.., Form::Word { rotation, first: 0, last }) => {
                selector.push(make::rlwinm(value, source, rotation, 0, last))
            }
            (.., Form::Word { rotation, first, last }) => {
                selector.push(make::rlwinm_positive(value, source, rotation, first, last))
            }
            (.., Form::ClearLeft { rotation, first }) => selector.push(make::rldicl(value, source, rotation, first)),
            (.., Form::ClearRight { rotation, last }) => selector.push(make::rldicr(value, source, rotation, last)),
            (.., Form::ClearBoth { rotation, first }) => selector.push(make::rldic(value, source, rotation, first)),
        }
    }

    /// An `AND` whose mask is no single run, or a shift that leaves nothing.
    fn scattered_mask(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        let [source, constant, ..] = node.operands;
        if node.opcode != Opcode::AND {
            return selector.push(make::li(value, 0));
        }
        let mask = selector.constant_of(constant).unwrap_or(-1) as u64 & width_mask(node.ty);
        if mask <= 0xffff {
            selector.push(make::andi(value, source, mask as i64));
        } else if mask & !0xffff_0000 == 0 {
            selector.push(make::andis(value, source, mask as i64 >> 16));
        } else if let (Type::I32, Some((low, high))) = (node.ty, run(!mask & LOW_WORD)) {
            selector.push(make::rlwinm_wrapping(value, source, 0, (32 - low) & 31, (30 - high) & 31));
        } else {
            selector.push(make::and(value, source, constant));
        }
    }

    /// An `OR`, which inserts a field if the other side has room for it.
    pub(crate) fn or(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        let [left, right, ..] = node.operands;
        for (mut into, inserted) in [(left, right), (right, left)] {
            let inner = selector.node(inserted);
            if !matches!(inner.opcode, Opcode::AND | Opcode::SHL | Opcode::LSHR)
                || !selector.can_fold(inserted)
                || selector.uses(into) > 1
            {
                continue;
            }
            let accept = |field: Field| match field.form(self.is_64_bit)? {
                Form::ClearLeft { rotation: 0, first } => Some(Form::ClearBoth { rotation: 0, first }),
                form => matches!(form, Form::Word { .. } | Form::ClearBoth { .. }).then_some(form),
            };
            let Some((field, mut form)) = self.longest_chain(selector, inserted, inner, accept) else { continue };
            let outer = selector.node(into);
            let cleared = (outer.opcode == Opcode::AND).then(|| selector.constant_of(outer.operands[1])).flatten();
            if cleared.is_some_and(|kept| !kept as u64 & width_mask(node.ty) == field.mask) {
                into = outer.operands[0];
            } else if outer.opcode == Opcode::CONSTANT {
                continue;
            } else if let room = selector.known_bits(into).zeros
                && field.mask & !room != 0
            {
                // The field may have room all the same, if its upper bits are zeros.
                let unused = (field.mask & !selector.known_bits(inserted).zeros).leading_zeros();
                let mask = field.mask & u64::MAX.unbounded_shr(unused);
                let Some(narrower) = accept(Field { mask, ..field }).filter(|_| mask & !room == 0) else { continue };
                form = narrower;
            }
            return match form {
                Form::Word { rotation, first, last } => {
                    selector.push(make::rlwimi(value, into, field.source, rotation, first, last))
                }
                Form::ClearBoth { rotation, first }
                | Form::ClearLeft { rotation, first }
                | Form::ClearRight { rotation, last: first } => {
                    selector.push(make::rldimi(value, into, field.source, rotation, first));
                }
            };
        }
        selector.push(make::or(value, left, right));
    }

    pub(crate) fn reverse_doubleword(&self, selector: &mut Selector<'_>, value: Value, source: Value) {
        let high = selector.temporary();
        selector.push(make::rldicl(high, source, 32, 32));
        let [new_high, new_low] = [source, high].map(|word| {
            let [rotated, partly, reversed] = [(); 3].map(|()| selector.temporary());
            selector.push(make::rlwinm(rotated, word, 8, 0, 31));
            selector.push(make::rlwimi(partly, rotated, word, 24, 0, 7));
            selector.push(make::rlwimi(reversed, partly, word, 24, 16, 23));
            reversed
        });
        selector.push(make::rldimi(value, new_low, new_high, 32, 0));
    }

    /// Matches an argument or a result that is known to fit in a word, and gives the row that says how.
    pub(crate) fn promise(&self, selector: &mut Selector<'_>, value: Value) -> Option<Instruction> {
        let node = selector.node(value);
        match (node.opcode, node.immediate) {
            (Opcode::ASSERT_SEXT, ..=32) => Some(instruction::ASSERT_SIGNED),
            (Opcode::ASSERT_ZEXT, 32) => Some(instruction::ASSERT_UNSIGNED),
            (Opcode::ASSERT_ZEXT, ..32) => Some(instruction::ASSERT_POSITIVE),
            _ => None,
        }
    }

    pub(crate) fn assert_extension(&self, selector: &mut Selector<'_>, value: Value, row: Instruction, whole: Value) {
        selector.emit(row, &[Operand::write(value, class::GPR), Operand::read(whole, class::GPR)]);
    }

    /// Matches a constant that `addis` and `addi` add, and `addi` alone does not.
    pub(crate) fn halves(&self, selector: &mut Selector<'_>, value: Value) -> Option<(i64, i64)> {
        let node = selector.node(value);
        let (constant, low) = (node.constant()?, i64::from(node.immediate as i16));
        let wrapped = (node.ty == Type::I32).then_some((i64::from((constant.wrapping_sub(low) >> 16) as i16), low));
        wrapped.or_else(|| modifier::halves(constant)).filter(|&(high, _)| high != 0)
    }

    pub(crate) fn add_halves(&self, selector: &mut Selector<'_>, value: Value, source: Value, high: i64, low: i64) {
        if low != 0 && self.has_long_immediates() {
            return selector.push(make::paddi(value, source, (high << 16) + low));
        }
        let partial = if low == 0 { value } else { selector.temporary() };
        selector.push(make::addis(partial, source, high));
        if low != 0 {
            selector.push(make::addi(value, partial, low));
        }
    }

    /// Matches a constant of 32 bits that is not -1.
    pub(crate) fn unsigned_halves(&self, selector: &mut Selector<'_>, value: Value) -> Option<(i64, i64)> {
        let node = selector.node(value);
        let bits = node.constant().filter(|&constant| constant != -1)? as u64 & width_mask(node.ty);
        (bits <= LOW_WORD).then_some((bits as i64 >> 16, bits as i64 & 0xffff))
    }

    pub(crate) fn logic_halves(
        &self,
        selector: &mut Selector<'_>,
        value: Value,
        rows: [Instruction; 2],
        mut source: Value,
        high: i64,
        low: i64,
    ) {
        let mut step = |selector: &mut Selector<'_>, row, result, half| {
            selector.emit(
                row,
                &[Operand::write(result, class::GPR), Operand::read(source, class::GPR), Operand::immediate(half)],
            );
            source = result;
        };
        if high != 0 {
            let partial = if low == 0 { value } else { selector.temporary() };
            step(selector, rows[1], partial, high);
        }
        if low != 0 || high == 0 {
            step(selector, rows[0], value, low);
        }
    }
}
