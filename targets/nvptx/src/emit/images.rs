//! Declares the variables that are textures, samplers and surfaces, and the mode in which textures are read.

use tenon_sdk::{Context, Result, Symbol};

use super::properties::is_marked;
use crate::{Nvptx, subtarget::variable};

const KINDS: [(&str, &str); 3] =
    [("nvvm.texture", ".texref"), ("nvvm.surface", ".surfref"), ("nvvm.sampler", ".samplerref")];

/// The fields of a sampler. The low three bits of its `code` say what lies outside the image, the next whether
/// coordinates are normalized, and the two after that how texels are filtered.
fn sampler_fields(code: u8) -> Option<String> {
    let outside = ["wrap", "clamp_to_border", "clamp_to_edge", "wrap", "mirror"].get(usize::from(code & 7))?;
    let filter = ["nearest", "linear"].get(usize::from(code >> 4 & 3))?;
    let axes = [0, 1, 2].map(|axis| format!("addr_mode_{axis} = {outside}, ")).concat();
    let coordinates = if code & 8 == 0 { ", force_unnormalized_coords = 1" } else { "" };
    Some(format!("{axes}filter_mode = {filter}{coordinates}"))
}

/// The declaration of a variable, if it is one of those.
pub(super) fn declaration(
    context: &mut Context<'_>,
    symbol: Symbol,
    name: &str,
    linkage: &str,
) -> Result<Option<String>> {
    let Some(&(_, kind)) = KINDS.iter().find(|(key, _)| is_marked(context, symbol, key)) else { return Ok(None) };
    let start = format!("{linkage}.global {kind} {name}");
    context.raise(variable::HAS_SAMPLERS, (kind == ".samplerref").into());
    if kind != ".samplerref" || linkage == ".extern " {
        return Ok(Some(start + ";"));
    }
    let code = context.contents(symbol).bytes.first().copied().unwrap_or(0);
    let fields = sampler_fields(code).ok_or_else(|| format!("the sampler `{name}` has a mode that PTX lacks"))?;
    Ok(Some(format!("{start} = {{ {fields} }};")))
}

impl Nvptx {
    /// What `.target` says of textures. Without it, ptxas would take a sampler for the coordinates.
    pub(super) fn texture_mode(&self, context: &mut Context<'_>) -> Result<&'static str> {
        if !self.is_opencl && context.raise(variable::HAS_SAMPLERS, 0) == 0 {
            return Ok("");
        }
        if context.raise(variable::HAS_UNIFIED_TEXTURES, 0) != 0 {
            return Err(
                "a `unified` texture intrinsic takes no sampler, so it cannot be in OpenCL or beside a sampler".into(),
            );
        }
        Ok(", texmode_independent")
    }
}
