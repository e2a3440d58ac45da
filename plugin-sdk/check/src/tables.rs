//! Checks of a manifest and of a subtarget's tables, beyond those that every load makes.

use std::collections::BTreeSet;

use tenon::{Compiler, ErrorKind, Manifest, Options, internal::Inspection};
use tenon_abi::{EmitBox, Instruction, Interface, LegalizeBox, LowerBox, Properties, SelectBox, Setting, Type};
use tenon_graph::TargetTables;

use crate::Report;

fn repeated<'a>(names: impl IntoIterator<Item = &'a String>) -> Option<&'a String> {
    let mut seen = BTreeSet::new();
    names.into_iter().find(|&name| !seen.insert(name))
}

/// Checks the lists, and configures the target with each CPU and feature that they offer.
pub(crate) fn check_manifest(compiler: &Compiler, manifest: &Manifest, options: &Options, report: &mut Report) {
    let name = &manifest.name;
    let lists = [
        ("triple", &manifest.triples),
        ("CPU", &manifest.cpus),
        ("feature", &manifest.features),
        ("option", &manifest.options),
    ];
    for (kind, names) in lists {
        if let Some(twice) = repeated(names) {
            report.fault(format!("the manifest of {name} lists the {kind} {twice} twice"));
        }
        for bad in
            names.iter().filter(|name| name.is_empty() || name.starts_with(['+', '-']) || name.contains([',', ' ']))
        {
            report.fault(format!("the manifest of {name} lists the {kind} `{bad}`, which no flag can spell"));
        }
    }
    for id in [LowerBox::ID, LegalizeBox::ID, SelectBox::ID, EmitBox::ID] {
        if !manifest.interfaces.iter().any(|listed| listed == id) {
            report.fault(format!("the manifest of {name} does not list the interface {id}, which every target needs"));
        }
    }

    let cpus = manifest.cpus.iter().map(|cpu| (Some(cpu.clone()), String::new()));
    let features =
        manifest.features.iter().flat_map(|feature| ['+', '-'].map(|sign| (None, format!("{sign}{feature}"))));
    let mut refused = Vec::new();
    for (cpu, features) in cpus.chain(features) {
        let choice = cpu.clone().unwrap_or_else(|| features.clone());
        let mut options = options.clone();
        (options.cpu, options.features) = (cpu, features);
        let mut is_accepted = false;
        for triple in &manifest.triples {
            options.triple = Some(triple.clone());
            match Inspection::new(compiler, &options) {
                Ok(_) => is_accepted = true,
                Err(error) if error.kind() == ErrorKind::Options => {}
                Err(error) => return report.fault(format!("{triple} with {choice}: {error}")),
            }
        }
        refused.extend((!is_accepted).then_some(choice));
    }
    if !refused.is_empty() {
        report.note(format!("{name}: listed in the manifest, but refused for every triple: {}", refused.join(" ")));
    }
}

/// What is wrong with a subtarget's tables.
pub(crate) fn faults_of(target: &TargetTables) -> Vec<String> {
    let (description, mut faults) = (&target.description, Vec::new());
    let pointer = Type::integer(target.layout.pointer_bits(0));
    if target.register_types().all(|(ty, _)| ty != pointer) {
        faults.push(format!("pointers are {pointer}, which is no register type"));
    }
    for (ty, class) in target.register_types().filter(|_| description.allocates()) {
        let class = description.class(class);
        if class.order.is_empty() {
            faults.push(format!("{ty} is held in class {}, which has no register that is not reserved", class.name));
        }
        if class.spill_size < ty.bytes() {
            faults
                .push(format!("{ty} does not fit in the {} bytes of a spill slot of {}", class.spill_size, class.name));
        }
    }
    if let Some(twice) = repeated(description.registers().iter().map(|register| &register.name)) {
        faults.push(format!("two registers are named {twice}"));
    }
    let ends = [Properties::CONDITIONAL_BRANCH, Properties::JUMP];
    let acts = Properties::STORES | Properties::EFFECT | Properties::CALL | Properties::RETURN | ends[0] | ends[1];
    for row in (0..description.instruction_count() as u16).map(Instruction) {
        let (name, properties) = (description.instruction_name(row), description.properties(row));
        let is_repeatable = properties.contains(Properties::REMATERIALIZABLE);
        if is_repeatable && properties.intersects(acts) || properties.contains(ends[0] | ends[1]) {
            faults.push(format!("the instruction {name} cannot be all of: {properties:?}"));
        }
    }
    let rows = 0..description.instruction_count() as i64;
    if let Some(row) = target.setting(Setting::INLINE_ASSEMBLY).filter(|row| !rows.contains(row)) {
        faults.push(format!("inline assembly is given row {row}, which the instruction table lacks"));
    }
    faults
}
