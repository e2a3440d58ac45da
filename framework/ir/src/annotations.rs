//! Restates the annotations of older GPU front ends as what newer ones write.
//!
//! A node `!{ptr @global, !"key", i32 1}` in the named metadata `!prefix.annotations` becomes the attribute
//! `"prefix.key"="1"`. The key `kernel` is the calling convention `ptx_kernel`, and `grid_constant` lists the parameters
//! that get the attribute, counting from one. The key `align` and a call's `!callalign` are `alignstack`.
//! The keys that mark a parameter as an image or a sampler may repeat, so their values are joined by commas.

use crate::body::Attachment;
use crate::builder::alignment_log2;
use crate::error::ensure;
use crate::ids::Span;
use crate::pool::Pool;
use crate::{AttributeList, Attributes, Body, CallingConvention, GlobalId, GlobalKind, Metadata, Module, Result};

const PTX_KERNEL: CallingConvention = CallingConvention(71);
const LISTED_KEYS: [&str; 4] = [".rdoimage", ".wroimage", ".rdwrimage", ".sampler"];

pub(crate) fn upgrade(module: &mut Module<'_>) -> Result<()> {
    let (view, mut found, mut alignments) = (module.view(), Vec::new(), Vec::new());
    for (name, nodes) in &module.named_metadata {
        let Some(prefix) = name.strip_suffix(b".annotations").map(String::from_utf8_lossy) else { continue };
        for &node in nodes {
            let [Metadata::Global(global), pairs @ ..] = &view.tuple(node)?[..] else { continue };
            let parameters = view.function_type(module.global(*global).value_type).map_or(0, |ty| ty.parameters.len());
            for pair in pairs.chunks(2) {
                let [Metadata::String(key), value] = pair else { continue };
                let name = format!("{prefix}.{}", String::from_utf8_lossy(key));
                match value {
                    Metadata::Integer { value, .. } if key == b"align" => {
                        alignments.push((*global, stack_alignment(*value, parameters)?));
                    }
                    Metadata::Integer { value, .. } => found.push((*global, AttributeList::FUNCTION, name, *value)),
                    Metadata::Tuple(elements) if key == b"grid_constant" => {
                        for &element in elements.iter().flatten() {
                            if let Metadata::Integer { value, .. } = view.metadata(element)?
                                && (1..=parameters as u64).contains(&value)
                            {
                                found.push((*global, AttributeList::PARAMETERS + value as usize - 1, name.clone(), 1));
                            }
                        }
                    }
                    // A target can still see that it is there.
                    _ => found.push((*global, AttributeList::FUNCTION, name, 1)),
                }
            }
        }
    }
    for (global, alignment) in alignments {
        if let GlobalKind::Function(function) = &mut module.globals.list[global.index()].kind {
            let mut slots = function.attributes.to_vec();
            align(&mut slots, alignment);
            function.attributes = slots.into();
        }
    }
    found.into_iter().try_for_each(|(global, slot, key, value)| annotate(module, global, slot, key, value))
}

/// The slot of an attribute list, and the logarithm of its alignment. Above its low 16 bits, `packed` has the position
/// of a parameter, counting from one, or zero for the result.
fn stack_alignment(packed: u64, parameters: usize) -> Result<(usize, u8)> {
    let position = packed >> 16;
    ensure!(position <= parameters as u64, "an alignment is given for parameter {position} of {parameters}");
    Ok((AttributeList::RESULT + position as usize, alignment_log2(packed & 0xffff)?))
}

fn align(list: &mut Vec<Attributes>, (slot, log2): (usize, u8)) {
    list.resize(list.len().max(slot + 1), Attributes::NONE);
    list[slot].stack_alignment_log2.get_or_insert(log2);
}

/// Gives the calls of a verified body the alignments that their `!callalign` states.
pub(crate) fn upgrade_calls(module: &Module<'_>, body: &mut Body) -> Result<()> {
    for index in 0..body.code.attachments.len() {
        let (id, Attachment::CallAlignment, node) = body.code.attachments[index] else { continue };
        let (view, instruction) = (body.view(module), body.instruction(id));
        if !instruction.opcode.is_call() {
            continue;
        }
        // A function's own declaration says how it is called.
        let (call, record) = (view.call(id), instruction.extra as usize);
        if call.target.as_global().is_some_and(|callee| module.global(callee).value_type == call.function_type) {
            continue;
        }
        let mut list = call.attributes.0.to_vec();
        for element in view.tuple(node)? {
            if let Metadata::Integer { value, .. } = element {
                align(&mut list, stack_alignment(value, call.arguments.len())?);
            }
        }
        body.code.calls[record].attributes = Span::push(&mut body.code.attributes, &list);
    }
    Ok(())
}

fn annotate(module: &mut Module<'_>, global: GlobalId, slot: usize, key: String, value: u64) -> Result<()> {
    let earlier = module.global(global).function().filter(|_| LISTED_KEYS.iter().any(|listed| key.ends_with(listed)));
    let earlier = earlier.and_then(|function| module.view().string_attribute(function.attributes().function(), &key));
    let text = earlier.map_or_else(|| value.to_string(), |earlier| format!("{earlier},{value}"));
    match &mut module.globals.list[global.index()].kind {
        GlobalKind::Function(function) if key.ends_with(".kernel") && value != 0 => {
            function.calling_convention = PTX_KERNEL
        }
        _ => add_attribute(module, global, slot, key, text)?,
    }
    Ok(())
}

pub(crate) fn add_attribute(
    module: &mut Module<'_>,
    global: GlobalId,
    slot: usize,
    key: String,
    text: String,
) -> Result<()> {
    let attributes = match &mut module.globals.list[global.index()].kind {
        GlobalKind::Function(function) => {
            let more = std::iter::repeat_n(&Attributes::NONE, (slot + 1).saturating_sub(function.attributes.len()));
            function.attributes = function.attributes.iter().chain(more).copied().collect();
            &mut std::sync::Arc::make_mut(&mut function.attributes)[slot]
        }
        GlobalKind::Variable(variable) => &mut variable.attributes,
        _ => return Ok(()),
    };
    let mut interner =
        crate::pool::Interner { shared: &Pool::default(), local: &mut module.pool, layout: &module.layout };
    interner.add_string_attributes(attributes, vec![(key.into(), text.into())])
}
