//! Subnormal operands that a function's denormal mode says are zero, on a machine that has no such mode.
//!
//! The mode is `"output,input"`. An input mode of `preserve-sign` or `positive-zero` must be obeyed, where an output mode
//! only permits flushing. Under `dynamic` the machine's own behaviour holds, which here is IEEE's.

use tenon_abi::{Family, Flags, Node, Opcode, Setting, Type};

use crate::{combine::Combiner, editor::Editor, evaluate::Format, graph::Values};

/// What becomes of the subnormal operands of one type.
#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    Kept,
    PositiveZero,
    SignedZero,
    /// They are signed zeros and results may be too, which the target has instructions for.
    Flushed,
}

/// The input mode of `f32`, and that of the other types.
#[derive(Clone, Copy, PartialEq)]
pub struct Modes {
    single: Input,
    other: Input,
}

impl Modes {
    /// `None` if operands are left as they are.
    pub fn of(editor: &Editor<'_>) -> Option<Self> {
        let flushing = Type(editor.target.setting(Setting::FLUSHING_TYPE)? as u32);
        let input = |mode: Option<&str>, ty: Type| match mode.map(|mode| mode.split_once(',').unwrap_or((mode, mode))) {
            Some(("preserve-sign", "preserve-sign")) if ty == flushing => Input::Flushed,
            Some((_, "preserve-sign")) => Input::SignedZero,
            Some((_, "positive-zero")) => Input::PositiveZero,
            _ => Input::Kept,
        };
        let general = editor.own_attribute("denormal-fp-math");
        let single = input(editor.own_attribute("denormal-fp-math-f32").or(general), Type::F32);
        let other = input(general, Type::VOID);
        (single != Input::Kept || other != Input::Kept).then_some(Self { single, other })
    }

    fn of_type(self, ty: Type) -> Input {
        if ty.element() == Type::F32 { self.single } else { self.other }
    }

    /// What the host must do to an operand of `node` that has type `ty`.
    pub fn of_operand(self, node: &Node, ty: Type, is_literal: bool) -> Input {
        match self.of_type(ty) {
            Input::Flushed if is_literal || !has_flushing_form(node) => Input::SignedZero,
            Input::Flushed => Input::Kept,
            // A `bfloat` operation is mostly done in `f32`, and must not flush there. A target can tell it by its
            // extended operands only if the program's own extensions give no subnormals.
            Input::Kept if ty.element() == Type::BF16 && self.of_type(node.ty) == Input::Flushed => Input::SignedZero,
            input => input,
        }
    }
}

/// Whether `node` takes its operands as numbers rather than as bits, and can tell a subnormal one from zero.
fn reads_numbers(node: &Node) -> bool {
    match node.opcode {
        Opcode::FNEG | Opcode::FABS | Opcode::FCOPYSIGN | Opcode::IS_FPCLASS => false,
        Opcode::SETCC | Opcode::SELECT_CC | Opcode::BRANCH_CC | Opcode::FPEXT | Opcode::FPTRUNC | Opcode::REDUCE => {
            true
        }
        opcode => opcode.is_in(Family::FLOAT),
    }
}

/// Whether `node` stays arithmetic in its own type, rather than becoming a call or work on bits.
fn has_flushing_form(node: &Node) -> bool {
    match node.opcode {
        Opcode::FREM | Opcode::FLDEXP | Opcode::FFREXP | Opcode::FMODF | Opcode::FROUND | Opcode::FTANH => false,
        Opcode::FPTRUNC => node.ty.element() != Type::BF16,
        opcode if opcode.is_in(Family::TRANSCENDENTAL) => node.flags.contains(Flags::APPROXIMATE),
        _ => true,
    }
}

/// How many of the leading operands of `node` are numbers.
pub fn number_count(node: &Node) -> usize {
    match node.opcode {
        _ if !reads_numbers(node) => 0,
        Opcode::SELECT_CC => 2,
        _ => node.operand_count as usize,
    }
}

impl Combiner<'_, '_> {
    /// Whether `node` has a constant operand that preparing is yet to make zero, so that it cannot be folded.
    pub(super) fn awaits_zeroing(&mut self, node: &Node) -> bool {
        if self.has_lowered() || self.target.setting(Setting::FLUSHING_TYPE).is_none() {
            return false;
        }
        node.operands[..number_count(node)].iter().any(|&operand| {
            let (ty, is_literal) = (self.ty(operand), self.is_literal(self.graph.node(operand)));
            let Some(format) = Format::of(ty).filter(|_| is_literal) else { return false };
            let lanes = if ty.is_vector() { self.lanes(operand) } else { Values::from_slice(&[operand]) };
            let is_subnormal = |bits: u128| bits & format.infinity() == 0 && bits << (129 - format.width) != 0;
            lanes.iter().any(|&lane| self.bits_of(lane).is_some_and(is_subnormal))
                && Modes::of(self).is_some_and(|modes| modes.of_type(ty) != Input::Kept)
        })
    }
}
