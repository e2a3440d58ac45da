//! Textures and surfaces.

use tenon_sdk::{Properties, Result, Type, Value};

use super::{Arguments, Captures, EFFECT, Grammar, when};
use crate::subtarget::variable;

#[rustfmt::skip]
pub(super) const GRAMMARS: &[Grammar] = &[
    ("tex(.unified|).(1d|2d|3d|cube)(.array=a|)(.level|.grad|).v4(f32|s32|u32).(f32|s32)", fetch),
    ("tld4(.unified|).(r|g|b|a).2d.v4(f32|s32|u32).f32", gather),
    ("su(ld).(1d|2d|3d)(.array=a|).(v2|v4|)i(8|16|32|64).(clamp|trap|zero)", access_surface),
    ("su(st.b=b|st.p=p).(1d|2d|3d)(.array=a|).(v2|v4|)i(8|16|32|64).(clamp|trap|zero)", access_surface),
    ("(txq|suq).(width|height|depth|array.size=array_size|channel.order=channel_order|channel.data.type=channel_data_type)", query),
    ("(txq).(num.samples=num_samples|num.mipmap.levels=num_mipmap_levels)", query),
];

fn type_named(name: &str) -> Type {
    if name == "f32" { Type::F32 } else { Type::I32 }
}

/// A texture, and its sampler unless it is `unified` with that.
fn sampled(arguments: &mut Arguments<'_, '_>, unified: &str) -> Result<String> {
    let mode = if unified.is_empty() { variable::HAS_SAMPLERS } else { variable::HAS_UNIFIED_TEXTURES };
    arguments.builder.set_variable(mode, 1);
    arguments.require(0, if unified.is_empty() { 43 } else { 0 })?;
    let texture = arguments.handle()?;
    Ok(if unified.is_empty() { format!("{texture}, {}", arguments.handle()?) } else { texture })
}

/// A vector of coordinates, after the layer if `array` is not empty. PTX has no vector of three, so the last repeats.
fn coordinates(arguments: &mut Arguments<'_, '_>, geometry: &str, array: &str, ty: Type) -> Result<String> {
    let mut members = arguments.registers(Type::I32, array.len())?;
    members.extend(arguments.registers(ty, geometry[..1].parse().unwrap_or(3))?);
    members.extend(members.get(2).filter(|_| members.len() == 3).cloned());
    Ok(format!("{{{}}}", members.join(", ")))
}

fn fetch(mut arguments: Arguments<'_, '_>, parts: &Captures) -> Result<Vec<Value>> {
    let [unified, geometry, array, detail, texel, index] = parts.get();
    let (results, texture) = (arguments.results(type_named(texel), 4)?, sampled(&mut arguments, unified)?);
    let point = coordinates(&mut arguments, geometry, array, type_named(index))?;
    let mut text = format!("tex{detail}.{array}{geometry}.v4.{texel}.{index} {{{results}}}, [{texture}, {point}]");
    if detail == ".level" {
        text.extend([", ", &arguments.register(Type::F32)?]);
    } else if detail == ".grad" {
        arguments.require(0, if geometry == "cube" { 43 } else { 0 })?;
        for _ in 0..2 {
            text.extend([", ", &coordinates(&mut arguments, geometry, "", Type::F32)?]);
        }
    }
    arguments.finish(&text, Properties::LOADS)
}

fn gather(mut arguments: Arguments<'_, '_>, parts: &Captures) -> Result<Vec<Value>> {
    let [unified, channel, texel] = parts.get();
    let (results, texture) = (arguments.results(type_named(texel), 4)?, sampled(&mut arguments, unified)?);
    let point = coordinates(&mut arguments, "2d", "", Type::F32)?;
    arguments
        .finish(&format!("tld4.{channel}.2d.v4.{texel}.f32 {{{results}}}, [{texture}, {point}]"), Properties::LOADS)
}

fn access_surface(mut arguments: Arguments<'_, '_>, parts: &Captures) -> Result<Vec<Value>> {
    let [action, geometry, array, vector, bits, outside] = parts.get();
    if action == "p" && bits != "32" {
        return Err(format!("llvm.nvvm.sust.p cannot store i{bits}: PTX formats only 32-bit values").into());
    }
    let (ty, count) = (Type::integer(bits.parse().unwrap_or(0).max(16)), vector.replace('v', "").parse().unwrap_or(1));
    let place = format!("[{}, {}]", arguments.handle()?, coordinates(&mut arguments, geometry, array, Type::I32)?);
    let modifiers = format!("{array}{geometry}{}{vector}.b{bits}.{outside}", when(count > 1, "."));
    if action == "ld" {
        let results = arguments.results(ty, count)?;
        return arguments.finish(&format!("suld.b.{modifiers} {{{results}}}, {place}"), Properties::LOADS);
    }
    let values = arguments.registers(ty, count)?.join(", ");
    arguments.finish(&format!("sust.{action}.{modifiers} {place}, {{{values}}}"), EFFECT)
}

fn query(mut arguments: Arguments<'_, '_>, parts: &Captures) -> Result<Vec<Value>> {
    let [instruction, property] = parts.get();
    arguments.require(0, if property.starts_with(['a', 'n']) { 41 } else { 0 })?;
    let (result, handle) = (arguments.results(Type::I32, 1)?, arguments.handle()?);
    arguments.finish(&format!("{instruction}.{property}.b32 {result}, [{handle}]"), Properties::NONE)
}
