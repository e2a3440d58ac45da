//! A target for Tenon: a small, integer-only part of 64-bit RISC-V. Change it into your own machine.
//!
//! `machine.rules` has the registers, the instructions and the selection rules. This file says which types and
//! operations those rules handle, and the host rewrites everything else in terms of them.

mod calls;
mod emit;

/// What `build.rs` generates from `machine.rules`. Rust in the rules sees what this module imports.
mod table {
    use tenon_sdk::Operand;

    use crate::Machine;

    include!(concat!(env!("OUT_DIR"), "/rules.rs"));
}

use tenon_sdk::{
    Action, Actions, Condition, Description, Legalize, Opcode, Options, Result, Select, Selector, Target, Type, Value,
};

use table::{TABLE, class, set};

tenon_sdk::register_target!(Machine, include_str!("../manifest.toml"));
tenon_sdk::export_plugin!();

/// The machine, as one CPU and one set of features make it.
struct Machine;

impl Target for Machine {
    fn new(_options: &Options<'_>) -> Result<Self> {
        Ok(Self)
    }

    fn honours(&self) -> Option<Vec<&'static str>> {
        // The host refuses all else that it leaves to a target, such as stack probes.
        Some(vec!["fastcc", "coldcc"])
    }

    fn describe(&self, description: &mut Description<'_>) {
        self.describe_table(description);
        description.data_layout("e-m:e-p:64:64-i64:64-i128:128-n32:64-S128", &[]);
        description.register_type(Type::I64, class::GPR);
        description.reserve(TABLE.set(set::RESERVED));
        description.callee_saved(TABLE.set(set::PRESERVED));
    }
}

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

impl Select for Machine {
    fn select(&self, selector: &mut Selector<'_>, value: Value) -> Result<bool> {
        self.select_by_rules(selector, value)
    }
}
