//! What a module can ask of a back end that Tenon does not do. Leaving any of it out would change the program, or drop
//! a protection without a word, so each is refused.

use tenon_ir::{Attribute, Attributes, GlobalKind, Metadata, Module};

use crate::{ErrorKind, Result, error::invalid};

const PLAIN: [(Attribute, &str); 3] = [
    (Attribute::SAFE_STACK, "safestack"),
    (Attribute::SHADOW_CALL_STACK, "shadowcallstack"),
    (Attribute::NO_IMPLICIT_FLOAT, "noimplicitfloat"),
];

/// Whether a quoted attribute of a function or variable asks for something.
fn is_demand(key: &str, value: &str) -> bool {
    match key {
        "instrument-function-entry-inlined" | "instrument-function-exit-inlined" | "split-stack" => true,
        "xray-instruction-threshold" | "implicit-section-name" => true,
        "bss-section" | "data-section" | "rodata-section" | "relro-section" => true,
        "patchable-function-entry" | "patchable-function-prefix" => value != "0",
        "fentry-call" => value == "true",
        "function-instrument" => value == "xray-always",
        "zero-call-used-regs" => value != "skip",
        _ => false,
    }
}

pub(crate) fn check(module: &Module<'_>) -> Result<()> {
    let refuse = |what: String| Err(ErrorKind::Refused.error(format!("{}: {what} is not supported", module.name())));
    let (view, mut passed) = (module.view(), &Attributes::NONE);
    for global in module.globals().iter().filter(|global| !global.is_declaration()) {
        let attributes = match &global.kind {
            GlobalKind::Function(function) => function.attributes().function(),
            GlobalKind::Variable(variable) => &variable.attributes,
            _ => continue,
        };
        // Neighbours mostly have the same.
        if std::mem::replace(&mut passed, attributes) == attributes {
            continue;
        }
        let plain = PLAIN.iter().find(|plain| attributes.has(plain.0)).map(|plain| plain.1);
        let quoted =
            || view.string_attributes(attributes).find(|&(key, value)| is_demand(key, value)).map(|pair| pair.0);
        if let Some(name) = plain.or_else(quoted) {
            return refuse(format!("the attribute `{name}` of {}", global.display_name()));
        }
    }
    let moves_guard = |flag: &&(String, Metadata)| flag.0.starts_with("stack-protector-guard");
    match module.flags().map_err(invalid)?.iter().find(moves_guard) {
        Some((name, _)) => refuse(format!("the module flag `{name}`")),
        None => Ok(()),
    }
}
