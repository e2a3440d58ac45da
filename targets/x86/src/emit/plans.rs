//! Reads the text of each row while the plugin is compiled, so that writing an instruction looks nothing up by name.

use tenon_sdk::Attribute;
use tenon_sdk::table::{Row, Syntax};
use tenon_x86_code::{Mnemonic, op};

use crate::table::{TABLE, attribute};

/// What an operand is to the machine's instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// A register, the slot that stands for one, or an immediate.
    Plain,
    /// The base of an address of so many bytes.
    Memory(u8),
    Target,
    /// A condition code, which is added to the mnemonic.
    Condition,
}

#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub mnemonic: Mnemonic,
    /// The first `count` are the operands that the text names, each with its position.
    pub arguments: [(u8, Role); 3],
    pub count: u8,
    pub has_text: bool,
    pub is_general: bool,
    pub is_two_address: bool,
    pub commutes: bool,
}

const fn has(row: &Row, key: Attribute) -> bool {
    let mut rest = row.attributes;
    while let [first, others @ ..] = rest {
        if first.0.0 == key.0 {
            return true;
        }
        rest = others;
    }
    false
}

const fn role(style: &str) -> Role {
    match style.as_bytes() {
        b"" => Role::Plain,
        b"target" => Role::Target,
        b"condition" => Role::Condition,
        b"any" => Role::Memory(0),
        _ => match u8::from_str_radix(style, 10) {
            Ok(bits) => Role::Memory(bits / 8),
            Err(_) => panic!("an operand has an unknown style"),
        },
    }
}

const fn plan(row: &Row) -> Plan {
    let mut plan = Plan {
        mnemonic: op!(nop),
        arguments: [(0, Role::Plain); 3],
        count: 0,
        has_text: false,
        is_general: has(row, attribute::GENERAL),
        is_two_address: has(row, attribute::TWO_ADDRESS),
        commutes: has(row, attribute::COMMUTES),
    };
    let [Syntax::Text(name), rest @ ..] = row.syntax else { return plan };
    plan.mnemonic = if let b"set" = name.as_bytes() { op!(seto) } else { Mnemonic::named(name.trim_ascii()) };
    plan.has_text = true;
    let mut rest = rest;
    while let [first, others @ ..] = rest {
        if let Syntax::Operand(position, style) = *first {
            plan.arguments[plan.count as usize] = (position as u8, role(style));
            plan.count += 1;
        }
        rest = others;
    }
    plan
}

pub(super) static PLANS: [Plan; TABLE.rows.len()] = {
    let mut plans = [plan(&TABLE.rows[0]); _];
    let mut row = 0;
    while row < TABLE.rows.len() {
        plans[row] = plan(&TABLE.rows[row]);
        row += 1;
    }
    plans
};
