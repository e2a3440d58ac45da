//! The `nvvm.*` attributes and annotations of functions and variables: a kernel's directives, and what is refused.

use std::fmt::Write;

use tenon_sdk::{Context, Result, Symbol};

use crate::{Nvptx, subtarget::variable};

/// What a variable or a function may be marked with that changes its meaning or its convention, and is not supported.
pub(crate) const VARIABLE_REFUSALS: &[&str] = &["nvvm.unified"];
#[rustfmt::skip]
pub(crate) const FUNCTION_REFUSALS: &[&str] = &[
    "nvvm.unified", "nvvm.local_maxnreg",
    "nvvm.preserve_n_data", "nvvm.preserve_n_control", "nvvm.preserve_n_uniform", "nvvm.preserve_n_after",
    "nvvm.preserve_reg_abi", "nvvm.full_custom_abi",
];

pub(crate) fn refuse(context: &mut Context<'_>, global: Symbol, keys: &[&str]) -> Result<()> {
    let Some(key) = keys.iter().find(|key| context.attribute(global, key).is_some()) else { return Ok(()) };
    Err(format!("{key} on `{}` is not supported", String::from_utf8_lossy(&context.symbol_name(global))).into())
}

/// Whether a global has a property whose value is 1 or nothing.
pub(crate) fn is_marked(context: &mut Context<'_>, global: Symbol, key: &str) -> bool {
    context.attribute(global, key).is_some_and(|value| value != "0")
}

/// A number in decimal, or in hexadecimal after `0x`.
fn parse(text: &str) -> Option<u32> {
    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u32::from_str_radix(digits, 16)).ok()
}

/// An upper or lower bound. Zero states none.
fn bound(context: &mut Context<'_>, kernel: Symbol, key: &str) -> Result<Option<u32>> {
    let Some(text) = context.attribute(kernel, key) else { return Ok(None) };
    let number = parse(text.trim()).ok_or_else(|| format!("{key} is {text:?}, which is no number"))?;
    Ok((number != 0).then_some(number))
}

/// Sizes in up to three dimensions. Older front ends state each apart, under a key that `separator` and the axis end.
fn sizes(context: &mut Context<'_>, kernel: Symbol, key: &str, separator: &str) -> Result<Option<Vec<u32>>> {
    let text = context.attribute(kernel, key).or_else(|| {
        let sizes = ["x", "y", "z"].map(|axis| context.attribute(kernel, &[key, separator, axis].concat()));
        sizes.iter().any(Option::is_some).then(|| sizes.map(|size| size.unwrap_or("1".into())).join(","))
    });
    let Some(text) = text else { return Ok(None) };
    let sizes: Option<Vec<_>> = text.split(',').map(|size| parse(size.trim())).collect();
    // A cluster whose first size is zero gets its shape at the launch.
    let is_valid = |sizes: &Vec<u32>| sizes.len() <= 3 && (!sizes.contains(&0) || key == CLUSTER && sizes[0] == 0);
    Ok(Some(sizes.filter(is_valid).ok_or_else(|| format!("{key} is {text:?}, not one to three positive numbers"))?))
}

const CLUSTER: &str = "nvvm.cluster_dim";
const BLOCKS_ARE_CLUSTERS: &str = "nvvm.blocksareclusters";

fn directive(text: &mut String, name: &str, numbers: &[u32]) {
    for (position, number) in numbers.iter().enumerate() {
        _ = if position == 0 { write!(text, "\n{name} {number}") } else { write!(text, ", {number}") };
    }
}

impl Nvptx {
    /// Appends a kernel's launch bounds to its header.
    pub(crate) fn kernel_directives(&self, context: &mut Context<'_>, kernel: Symbol, text: &mut String) -> Result<()> {
        let threads = sizes(context, kernel, "nvvm.reqntid", "")?;
        match (&threads, sizes(context, kernel, "nvvm.maxntid", "")?) {
            // ptxas refuses both, and the exact size is the stronger promise.
            (Some(exact), _) => directive(text, ".reqntid", exact),
            (None, most) => directive(text, ".maxntid", &most.unwrap_or_default()),
        }
        directive(text, ".minnctapersm", bound(context, kernel, "nvvm.minctasm")?.as_slice());
        directive(text, ".maxnreg", bound(context, kernel, "nvvm.maxnreg")?.as_slice());

        let cluster = sizes(context, kernel, CLUSTER, "_")?;
        let shape = cluster.as_deref().filter(|sizes| sizes[0] != 0);
        if is_marked(context, kernel, BLOCKS_ARE_CLUSTERS) {
            self.check(90, 90, BLOCKS_ARE_CLUSTERS)?;
            if threads.and(shape).is_none() {
                return Err(format!("{BLOCKS_ARE_CLUSTERS} needs nvvm.reqntid and {CLUSTER}").into());
            }
            context.raise(variable::VERSION, 90);
            text.push_str("\n.blocksareclusters");
        } else if cluster.is_some() {
            self.check(90, 78, CLUSTER)?;
            text.push_str("\n.explicitcluster");
        }
        let ranks =
            [bound(context, kernel, "nvvm.maxclusterrank")?, bound(context, kernel, "nvvm.cluster_max_blocks")?];
        let most = ranks.into_iter().flatten().min();
        match shape {
            // PTX forbids the bound beside the shape, which makes it needless.
            Some(shape) => {
                let blocks = shape.iter().fold(1_u32, |product, &size| product.saturating_mul(size));
                if let Some(most) = most.filter(|&most| most < blocks) {
                    return Err(format!("{CLUSTER} has {blocks} blocks, and nvvm.maxclusterrank allows {most}").into());
                }
                directive(text, ".reqnctapercluster", shape);
            }
            None if self.sm >= 90 => directive(text, ".maxclusterrank", most.as_slice()),
            // The bound holds where there are no clusters.
            None => {}
        }
        Ok(())
    }
}
