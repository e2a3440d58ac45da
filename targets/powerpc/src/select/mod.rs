//! Selection: the rules, and the Rust that they call.

mod atomics;
mod bits;
mod compare;
mod memory;
mod records;
mod vectors;

use tenon_sdk::{Opcode, Result, Select, Selector, Value};

pub(crate) use bits::is_short;
pub(crate) use compare::{CLEAR, EQUAL, GREATER, LESS, UNORDERED};
pub(crate) use memory::indexed;

use crate::PowerPc;

impl Select for PowerPc {
    fn select(&self, selector: &mut Selector<'_>, value: Value) -> Result<bool> {
        if self.exchanges_doublewords() && self.select_twin(selector, value)?
            || self.select_by_rules(selector, value)?
        {
            return Ok(true);
        }
        let node = selector.node(value);
        match node.opcode {
            Opcode::SPLAT | Opcode::BUILD_VECTOR => self.build(selector, value, node.ty),
            Opcode::UPDATE_LOAD | Opcode::UPDATE_STORE => return Ok(memory::update_access(selector, value, &node)),
            _ => return Ok(false),
        }
        Ok(true)
    }
}
