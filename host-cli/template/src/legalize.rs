//! The operations that the rules handle. The host rewrites all others in terms of them.

use tenon_sdk::{Action, Actions, Condition, Legalize, Opcode, Type};

use crate::Machine;

impl Legalize for Machine {
    fn actions(&self, actions: &mut Actions<'_>) {
        use {Condition as C, Opcode as O};
        let (word, narrow) = (&[Type::I64], &[Type::I8, Type::I16, Type::I32]);
        actions.set(Action::LEGAL, &[O::ADD, O::AND, O::OR, O::XOR, O::SHL, O::LSHR, O::ASHR], word);
        actions.set(Action::LEGAL, &[O::LOAD, O::STORE, O::BRANCH_CC], word);
        actions.set_pairs(Action::LEGAL, &[O::ZEXT_LOAD, O::TRUNC_STORE], word, narrow);
        actions.set(Action::LEGAL, &[O::TRAP], &[Type::VOID]);
        actions.conditions(&[O::BRANCH_CC], word, &[C::EQ, C::NE, C::SLT, C::SGE, C::ULT, C::UGE]);
    }
}
