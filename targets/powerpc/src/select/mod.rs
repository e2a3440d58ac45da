//! Selection: the rules, and the Rust that they call.

mod bits;
mod compare;
mod memory;

use tenon_sdk::{Result, Select, Selector, Value};

pub(crate) use compare::{CLEAR, EQUAL};
pub(crate) use memory::indexed;

use crate::PowerPc;

impl Select for PowerPc {
    fn select(&self, selector: &mut Selector<'_>, value: Value) -> Result<bool> {
        self.select_by_rules(selector, value)
    }
}
