//! The rules for global values.

use super::types::parameter_attributes;
use crate::error::{bail, ensure};
use crate::{Constant, Global, GlobalId, GlobalKind, Linkage, Module, Operation, Result, Type, TypeId, Value, View};

pub(crate) fn module(module: &Module<'_>) -> Result<()> {
    let view = module.view();
    // For each alias, the alias from which a walk first reached it.
    let mut reached_from = vec![None; module.globals().len()];
    for (id, global) in module.global_ids().zip(module.globals()) {
        let checked = check(&view, global).and_then(|()| check_alias_chain(&view, id, &mut reached_from));
        checked.map_err(|error| error.within(global.display_name()).at(global.offset as usize))?;
    }
    for &(function, _) in &module.address_taken {
        let global = module.global(function);
        let has_body = global.function().is_some_and(|function| function.has_body());
        ensure!(has_body, "a blockaddress names {}, which has no body", global.display_name());
    }
    Ok(())
}

fn check(view: &View<'_>, global: &Global<'_>) -> Result<()> {
    let allowed = match (global.linkage, &global.kind) {
        (Linkage::External, _) => true,
        (Linkage::ExternWeak, _) => global.is_declaration(),
        (Linkage::Common | Linkage::Appending, GlobalKind::Variable(variable)) => variable.initializer.is_some(),
        (Linkage::Common | Linkage::Appending, _) => false,
        _ => !global.is_declaration(),
    };
    let role = if global.is_declaration() { "declaration" } else { "definition" };
    ensure!(allowed, "this {role} cannot have {} linkage", global.linkage.name());
    let value_type = || view.display_type(global.value_type);
    match &global.kind {
        GlobalKind::Variable(variable) => {
            let is_data =
                !matches!(view.ty(global.value_type), Type::Void | Type::Label | Type::Metadata | Type::Function(_));
            ensure!(
                is_data && !view.is_scalable(global.value_type),
                "a variable cannot have the type {}",
                value_type()
            );
            if let Some(initializer) = variable.initializer {
                ensure!(view.type_of(initializer) == global.value_type, "the initializer is not a {}", value_type());
                ensure!(view.is_sized(global.value_type), "{} has no size, or one above the limit", value_type());
                ensure!(
                    global.linkage != Linkage::Common || view.is_zero(initializer),
                    "a common variable must be zero"
                );
            }
        }
        GlobalKind::Function(function) => {
            let Some(signature) = view.function_type(global.value_type) else {
                bail!("a function cannot have the type {}", value_type());
            };
            ensure!(!(global.is_reserved() && function.has_body()), "an intrinsic cannot have a body");
            for (index, &parameter) in signature.parameters.iter().enumerate() {
                parameter_attributes(view, function.attributes().parameter(index), parameter)?;
            }
            let mut passed = signature.parameters.iter().chain([&signature.result]);
            let all_sized = passed.all(|&ty| ty == TypeId::VOID || view.is_sized(ty));
            ensure!(all_sized || !function.has_body(), "a parameter or the result of {} has no size", value_type());
        }
        &GlobalKind::Alias(target) | &GlobalKind::IFunc(target) => {
            ensure!(matches!(view.ty(view.type_of(target)), Type::Pointer(_)), "it must stand for a pointer");
            let is_defined = base(view, target).is_none_or(|base| !view.module.global(base).is_declaration());
            ensure!(is_defined, "it must stand for a definition");
            let is_variable = base(view, target).is_some_and(|base| view.module.global(base).variable().is_some());
            ensure!(!(is_variable && matches!(global.kind, GlobalKind::IFunc(_))), "its resolver must be a function");
        }
    }
    Ok(())
}

/// The global that an address is computed from.
fn base(view: &View<'_>, mut address: Value) -> Option<GlobalId> {
    while let Some(constant) = address.as_constant() {
        address = match view.constant(constant) {
            Constant::Expression { operation: Operation::Cast { value: first, .. }, .. }
            | Constant::Expression { operation: Operation::GetElementPtr { base: first, .. }, .. }
            | Constant::Expression { operation: Operation::Binary { left: first, .. }, .. } => first,
            _ => return None,
        };
    }
    address.as_global()
}

fn check_alias_chain(view: &View<'_>, start: GlobalId, reached_from: &mut [Option<GlobalId>]) -> Result<()> {
    let mut next = Some(start);
    while let Some(id) = next
        && let GlobalKind::Alias(target) = view.module.global(id).kind
    {
        if let Some(origin) = reached_from[id.index()] {
            ensure!(origin != start, "it leads to a cycle of aliases");
            break;
        }
        reached_from[id.index()] = Some(start);
        next = base(view, target);
    }
    Ok(())
}
