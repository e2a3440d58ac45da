//! Writes the constants, the instruction constructors and the static table that the SDK prints and encodes from.

use heck::{ToShoutySnakeCase, ToSnakeCase};

use crate::{
    instruction::{Instruction, Kind, Role, Syntax},
    model::{Model, Names},
};

const QUIET: &str = "#[allow(unused, non_snake_case, clippy::all)]";
/// The field that keeps authors from relying on a list of the others.
const MORE: &str = "non_exhaustive: ()";

fn joined<T>(items: impl IntoIterator<Item = T>, each: impl FnMut(T) -> String) -> String {
    items.into_iter().map(each).collect::<Vec<_>>().join(", ")
}

fn registers(members: &[usize]) -> String {
    format!("&[{}]", joined(members, |member| format!("sdk::Register({member})")))
}

pub(crate) fn write(
    model: &Model,
    target: &str,
    rules: &[String],
    spaces: &std::collections::BTreeSet<i64>,
    out: &mut String,
) {
    put!(out, "use ::tenon_sdk as sdk;");
    constants("register", "Register", 0, &model.registers, out);
    constants("class", "RegisterClass", 0, &model.classes, out);
    constants("set", "RegisterSet", 0, &model.sets, out);
    constants("operation", "Opcode", tenon_abi::Opcode::FIRST_TARGET.0.into(), &model.operations, out);
    constants("attribute", "Attribute", tenon_abi::Attribute::FIRST_TARGET.0 as usize, &model.attributes, out);
    constants("instruction", "Instruction", 0, &model.instructions, out);

    put!(out, "{QUIET}\npub(crate) mod immediate {{\nuse super::sdk;");
    for (name, range) in model.immediates.0.iter().chain([&("Any".to_owned(), crate::model::Range::ANY)]) {
        let fields =
            format!("name: {name:?}, least: {}, greatest: {}, step: {}", range.least, range.greatest, range.step);
        put!(
            out,
            "pub const {}: sdk::table::Immediate = sdk::table::Immediate {{ {fields}, {MORE} }};",
            name.to_shouty_snake_case()
        );
    }
    put!(out, "}}\n{QUIET}\npub(crate) mod format {{");
    for (name, format) in &model.formats.0 {
        let parameters = joined(&format.parameters, |parameter| format!("{parameter}: i64"));
        put!(out, "pub const fn r#{}({parameters}) -> u64 {{\n0", name.to_snake_case());
        let mut shift = format.bits();
        for (source, low, width) in &format.fields {
            shift -= width;
            put!(out, "| (({source} >> {low}) as u64 & {:#x}) << {shift}", (1_u64 << width) - 1);
        }
        put!(out, "}}");
    }
    put!(out, "}}\n{QUIET}\npub(crate) mod make {{\nuse super::sdk;");
    for (index, (name, row)) in model.instructions.0.iter().enumerate() {
        constructor(index, name, row, out);
    }
    put!(out, "}}");
    table(model, rules, out);

    let sizes =
        joined(&model.classes.0, |(_, class)| format!("({}, {}, {})", class.size, class.alignment, class.requires));
    put!(
        out,
        "{QUIET}\nimpl {target} {{\n/// Describes the registers, classes, sets, operations, instructions and rules."
    );
    put!(out, "pub(crate) fn describe_table(&self, description: &mut sdk::Description<'_>) {{");
    for space in spaces {
        put!(out, "description.set(sdk::Setting::ACCESSIBLE_SPACE, {space});");
    }
    put!(out, "TABLE.describe(description, &[{sizes}]);\n}}");
    put!(out, "/// Whether this subtarget meets what `instruction` requires.");
    put!(out, "pub(crate) fn has_instruction(&self, instruction: sdk::Instruction) -> bool {{\nmatch instruction.0 {{");
    for (index, (_, row)) in model.instructions.0.iter().enumerate() {
        if let Some(condition) = &row.requires {
            put!(out, "{index} => {condition},");
        }
    }
    put!(out, "_ => true,\n}}\n}}");
    encoder(model, out);
    put!(out, "}}");
}

/// Writes the method that runs the encodings given as Rust, if there are any.
fn encoder(model: &Model, out: &mut String) {
    let mut arms = String::new();
    for (index, (_, row)) in model.instructions.0.iter().enumerate() {
        let Some(code) = &row.encoder else { continue };
        let names: String = row
            .operands
            .iter()
            .map(|operand| match operand.kind {
                Kind::List => format!("ref {} @ ", operand.name),
                _ => format!("{}, ", operand.name),
            })
            .collect();
        put!(arms, "({index}, &[{names}..]) => {{ let bytes = {code}; output.data(bytes.as_ref()); }}");
    }
    if !arms.is_empty() {
        put!(out, "/// Appends an instruction whose encoding is given as Rust, and says whether it is one.");
        put!(out, "pub(crate) fn encode_by_rules(&self, output: &mut sdk::Output<'_>, instruction: sdk::Instruction,");
        put!(out, "operands: &[sdk::Operand]) -> sdk::Result<bool> {{");
        put!(out, "match (instruction.0, operands) {{\n{arms}_ => return Ok(false),\n}}\nOk(true)\n}}");
    }
}

fn constants<T>(module: &str, ty: &str, first: usize, names: &Names<T>, out: &mut String) {
    put!(out, "{QUIET}\npub(crate) mod {module} {{\nuse super::sdk;");
    for (index, (name, _)) in names.0.iter().enumerate() {
        put!(out, "pub const {}: sdk::{ty} = sdk::{ty}({});", name.to_shouty_snake_case(), first + index);
    }
    put!(out, "}}");
}

fn constructor(index: usize, name: &str, row: &Instruction, out: &mut String) {
    let parameters = joined(&row.operands, |operand| match operand.kind {
        Kind::List => format!("{}: &[sdk::Operand]", operand.name),
        _ => format!("{}: impl sdk::table::Argument", operand.name),
    });
    let mut list = None;
    let mut operands = Vec::new();
    for operand in &row.operands {
        let class = match operand.kind {
            Kind::Register(class, _) => format!("sdk::RegisterClass({class})"),
            Kind::Immediate(..) => "sdk::RegisterClass::NONE".to_owned(),
            Kind::List => {
                list = Some(&operand.name);
                continue;
            }
        };
        let none = "sdk::Value::NONE";
        let shape = match operand.role {
            Role::Input => format!("read({none}, {class})"),
            Role::Tied(position) => format!("tied({none}, {class}, {position})"),
            Role::Output => format!("write({none}, {class})"),
            Role::Early | Role::Scratch => format!("write({none}, {class}).early()"),
        };
        let fixed = operand.fixed.map_or(String::new(), |register| format!(".fixed(sdk::Register({register}))"));
        operands.push(format!("{}.operand(sdk::Operand::{shape}{fixed})", operand.name));
    }
    let (ty, operands) = match list {
        Some(list) => {
            let parts =
                format!("sdk::table::joined([&[{}], {list}, &[{}]])", operands.join(", "), row.clobbers.join(", "));
            ("Vec<sdk::Operand>".to_owned(), parts)
        }
        None => {
            operands.extend(row.clobbers.clone());
            (format!("[sdk::Operand; {}]", operands.len()), format!("[{}]", operands.join(", ")))
        }
    };
    put!(out, "#[inline]\npub fn r#{}({parameters}) -> sdk::table::Made<{ty}> {{", name.to_snake_case());
    put!(out, "sdk::table::Made {{ instruction: sdk::Instruction({index}), operands: {operands} }}\n}}");
}

fn table(model: &Model, rules: &[String], out: &mut String) {
    put!(out, "{QUIET}\npub(crate) static TABLE: sdk::table::Table = {{");
    put!(out, "use sdk::table::{{Class, Encoding, Kind, OperandRow, RegisterRow, Row, Syntax, Table}};");
    put!(out, "Table {{\nregisters: &[");
    for (name, register) in &model.registers.0 {
        let crate::model::Register { number, dwarf, units, numeric } = register;
        put!(
            out,
            "RegisterRow {{ name: {name:?}, number: {number}, dwarf: {dwarf:?}, units: &{units:?}, numeric: {numeric}, {MORE} }},"
        );
    }
    put!(out, "],\nclasses: &[");
    for (name, class) in &model.classes.0 {
        let number = |register| class.numbers.iter().position(|&member| member == register);
        let numbers = model.registers.0.iter().enumerate();
        let numbers =
            joined(numbers, |(index, known)| number(index).map_or(known.1.number, |at| at as i64).to_string());
        put!(out, "Class {{ name: {name:?}, members: {}, numbers: &[{numbers}], {MORE} }},", registers(&class.members));
    }
    put!(out, "],\nsets: &[{}],", joined(&model.sets.0, |set| registers(&set.1)));
    let operations =
        joined(&model.operations.0, |(name, (_, traits))| format!("({name:?}, sdk::Traits({}))", traits.0));
    put!(out, "operations: &[{operations}],\nrules: &{rules:?},\nrows: &[");
    for (name, row) in &model.instructions.0 {
        let operands = joined(&row.operands, |operand| {
            let kind = match &operand.kind {
                Kind::Register(class, _) => format!("Register(sdk::RegisterClass({class}))"),
                Kind::Immediate(kind, _) => format!("Immediate(&immediate::{})", kind.to_shouty_snake_case()),
                Kind::List => "List".to_owned(),
            };
            let tied = if let Role::Tied(position) = operand.role { Some(position) } else { None };
            format!(
                "OperandRow {{ name: {:?}, kind: Kind::{kind}, written: {}, tied: {tied:?}, {MORE} }}",
                operand.name,
                !operand.is_input()
            )
        });
        let syntax = joined(&row.syntax, |piece| match piece {
            Syntax::Text(text) => format!("Syntax::Text(\"{text}\")"),
            Syntax::Operand(position, style) => format!("Syntax::Operand({position}, {style:?})"),
        });
        let encoding = row.encoding.as_ref().map_or("None".to_owned(), |(name, arguments)| {
            let bytes = model.formats.get(name).map_or(0, |format| format.bits() / 8);
            let names: String = row.operands.iter().map(|operand| format!("{}, ", operand.name)).collect();
            let bits = format!("|&[{names}..]| format::r#{}({})", name.to_snake_case(), arguments.join(", "));
            format!("Some(Encoding {{ bytes: {bytes}, bits: {bits}, {MORE} }})")
        });
        let attributes = joined(&row.attributes, |(key, value)| format!("(sdk::Attribute({}), {value})", key.0));
        put!(out, "Row {{ name: {name:?}, properties: sdk::Properties({}), operands: &[{operands}],", row.properties.0);
        put!(out, "syntax: &[{syntax}], encoding: {encoding}, attributes: &[{attributes}], {MORE} }},");
    }
    put!(out, "],\n{MORE}\n}}\n}};");
}
