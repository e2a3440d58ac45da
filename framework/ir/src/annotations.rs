//! Restates the annotations of older GPU front ends as what newer ones write.
//!
//! A node `!{ptr @global, !"key", i32 1}` in the named metadata `!prefix.annotations` becomes the attribute
//! `"prefix.key"="1"`. A tuple for a value lists the parameters that get the attribute, counting from one, and the key
//! `kernel` is the calling convention `ptx_kernel`.

use crate::pool::Pool;
use crate::{AttributeList, Attributes, CallingConvention, GlobalId, GlobalKind, Metadata, Module, Result};

const PTX_KERNEL: CallingConvention = CallingConvention(71);

pub(crate) fn upgrade(module: &mut Module<'_>) -> Result<()> {
    let (view, mut found) = (module.view(), Vec::new());
    for (name, nodes) in &module.named_metadata {
        let Some(prefix) = name.strip_suffix(b".annotations").map(String::from_utf8_lossy) else { continue };
        for &node in nodes {
            let [Metadata::Global(global), pairs @ ..] = &view.tuple(node)?[..] else { continue };
            let parameters = view.function_type(module.global(*global).value_type).map_or(0, |ty| ty.parameters.len());
            for pair in pairs.chunks(2) {
                let [Metadata::String(key), value] = pair else { continue };
                let key = format!("{prefix}.{}", String::from_utf8_lossy(key));
                match value {
                    Metadata::Integer { value, .. } => found.push((*global, AttributeList::FUNCTION, key, *value)),
                    Metadata::Tuple(elements) => {
                        for &element in elements.iter().flatten() {
                            if let Metadata::Integer { value, .. } = view.metadata(element)?
                                && (1..=parameters as u64).contains(&value)
                            {
                                found.push((*global, AttributeList::PARAMETERS + value as usize - 1, key.clone(), 1));
                            }
                        }
                    }
                    _ => {}
                }
            }
        }
    }
    found.into_iter().try_for_each(|(global, slot, key, value)| annotate(module, global, slot, key, value))
}

fn annotate(module: &mut Module<'_>, global: GlobalId, slot: usize, key: String, value: u64) -> Result<()> {
    let attributes = match &mut module.globals.list[global.index()].kind {
        GlobalKind::Function(function) if key.ends_with(".kernel") && value == 1 => {
            function.calling_convention = PTX_KERNEL;
            return Ok(());
        }
        GlobalKind::Function(function) => {
            function.attributes.resize(function.attributes.len().max(slot + 1), Attributes::NONE);
            &mut function.attributes[slot]
        }
        GlobalKind::Variable(variable) => &mut variable.attributes,
        _ => return Ok(()),
    };
    let mut interner =
        crate::pool::Interner { shared: &Pool::default(), local: &mut module.pool, layout: &module.layout };
    interner.add_string_attributes(attributes, vec![(key.into(), value.to_string().into())])
}
