//! What the CPU and features choose, and the facts that the host needs about the machine.

use tenon_sdk::{Description, Options, Result, Target, Type};

use crate::table::{TABLE, class, set};

/// The machine, as one CPU and one set of features make it.
pub(crate) struct Machine;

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
