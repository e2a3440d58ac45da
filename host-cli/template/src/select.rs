//! Instruction selection. The rules do all of it; methods that they call go here.

use tenon_sdk::{Result, Select, Selector, Value};

use crate::Machine;

impl Select for Machine {
    fn select(&self, selector: &mut Selector<'_>, value: Value) -> Result<bool> {
        self.select_by_rules(selector, value)
    }
}
