//! The tensor-core intrinsics `wmma.*` and `mma.*`. Their names spell the shape, layouts and types in another order
//! than PTX does, and their fragments arrive as one flat list of arguments.

use tenon_sdk::{Builder, Call, Opcode, Result, Value};

use super::{EFFECT, first_pointer, mismatch, operand_list, result_types, when};
use crate::{
    Nvptx,
    subtarget::{Variants, space},
};

/// The words of a name, by kind. Each but `types` is a run of PTX modifiers.
#[derive(Default)]
struct Words<'a> {
    shape: &'a str,
    /// `.load.a`, `.store.d` or `.mma`.
    action: String,
    layouts: String,
    /// `.xor.popc` or `.and.popc`.
    bit_operation: String,
    rounding: String,
    saturation: &'static str,
    has_stride: bool,
    /// `.sp` or `.sp::ordered_metadata`.
    sparsity: &'static str,
    /// The formats that its narrow factors may have, such as `f8f6f4`. Those that start with `mx` have block scales.
    kind: &'a str,
    /// How many scales a row has, and their type.
    scale_count: &'static str,
    scale_type: &'a str,
    types: Vec<&'a str>,
}

impl<'a> Words<'a> {
    fn of(name: &'a str) -> Option<Self> {
        let mut words = Self::default();
        for word in name.split('.').skip(1) {
            match word {
                "load" | "store" | "mma" | "a" | "b" | "c" | "d" => words.action.extend([".", word]),
                "row" | "col" => words.layouts.extend([".", word]),
                "xor" | "and" | "popc" => words.bit_operation.extend([".", word]),
                "rn" | "rz" | "rm" | "rp" => words.rounding.extend([".", word]),
                "satfinite" => words.saturation = ".satfinite",
                "stride" => words.has_stride = true,
                "sp" => words.sparsity = ".sp",
                "ordered" => words.sparsity = ".sp::ordered_metadata",
                "metadata" | "kind" | "block" | "scale" => {}
                "f8f6f4" | "mxf8f6f4" | "mxf4" | "mxf4nvf4" => words.kind = word,
                "1x" => words.scale_count = ".scale_vec::1X",
                "2x" => words.scale_count = ".scale_vec::2X",
                "4x" => words.scale_count = ".scale_vec::4X",
                "ue8m0" | "ue4m3" => words.scale_type = word,
                "f16" | "f32" | "f64" | "bf16" | "tf32" | "s32" | "s8" | "u8" | "s4" | "u4" | "b1" | "e4m3"
                | "e5m2" | "e3m2" | "e2m3" | "e2m1" => words.types.push(word),
                _ if word.starts_with('m') && words.shape.is_empty() => words.shape = word,
                // The type of the pointer, which overloads the name.
                _ if word.starts_with('p') => {}
                _ => return None,
            }
        }
        Some(words)
    }

    /// The types of D, A, B and C. A name gives only those that tell it from the others.
    fn product_types(&self) -> Option<[&'a str; 4]> {
        Some(match self.types[..] {
            [d @ ("f16" | "f32"), c] => [d, "f16", "f16", c],
            [a @ ("bf16" | "tf32")] => ["f32", a, a, "f32"],
            ["f64"] => ["f64"; 4],
            [a] => ["s32", a, a, "s32"],
            [a, b] => ["s32", a, b, "s32"],
            [d, a, b, c] => [d, a, b, c],
            _ => return None,
        })
    }

    /// The architecture and PTX version that it needs.
    fn requirement(&self, is_wmma: bool) -> (u32, u32) {
        let has = |types: &[&str]| self.types.iter().any(|ty| types.contains(ty));
        match self.shape {
            _ if !self.kind.is_empty() => (120, 87),
            _ if !self.sparsity.is_empty() => {
                let (sm, version) = if has(&["e4m3", "e5m2"]) { (89, 84) } else { (80, 71) };
                (sm, if self.sparsity == ".sp" { version } else { 85 })
            }
            _ if has(&["e4m3", "e5m2"]) => (89, if self.shape == "m16n8k32" && !has(&["f16"]) { 84 } else { 87 }),
            _ if self.bit_operation.starts_with(".and") => (80, 71),
            "m16n8k4" | "m16n8k8" | "m16n8k16" if has(&["f64"]) => (90, 78),
            _ if has(&["bf16", "tf32", "f64"]) => (80, 70),
            "m16n16k8" => (80, 70),
            "m8n8k32" | "m8n8k128" if is_wmma => (75, 63),
            _ if is_wmma => (if has(&["s8", "u8", "s32"]) { 72 } else { 70 }, 63),
            "m8n8k4" => (70, 64),
            "m16n8k8" | "m8n8k16" | "m8n8k32" => (75, 65),
            "m8n8k128" => (75, 70),
            _ => (80, 70),
        }
    }

    /// Removes the constant that says which threads hold a sparse product's metadata.
    fn take_selector(&self, builder: &mut Builder<'_>, name: &str, arguments: &mut Vec<Value>) -> Result<Option<i64>> {
        if self.sparsity.is_empty() {
            return Ok(None);
        }
        let position = arguments.len().checked_sub(if self.scale_type.is_empty() { 1 } else { 7 });
        match builder.constant_of(arguments.remove(position.ok_or_else(|| mismatch(name))?)) {
            Some(selector @ 0..4) => Ok(Some(selector)),
            _ => Err(format!("the selector of llvm.nvvm.{name} must be a constant from 0 to 3").into()),
        }
    }

    /// `{d}, {a}, {b}, {c}` and any metadata and scales, given the number of results and of arguments in registers.
    fn product_operands(&self, is_wmma: bool, d: usize, inputs: usize, selector: Option<i64>) -> Option<String> {
        let (is_sparse, is_scaled) = (!self.sparsity.is_empty(), !self.scale_type.is_empty());
        let inputs = inputs.checked_sub(usize::from(is_sparse) + 6 * usize::from(is_scaled))?;
        let types = self.product_types()?;
        let c = match (types[0], types[3]) {
            ("f32", "f16") => d / 2,
            ("f16", "f32") => d * 2,
            _ => d,
        };
        let mut sizes = self.shape[1..].split(['n', 'k']).map(|size| size.parse::<u8>().ok().filter(|&size| size != 0));
        let (rows, columns) = (usize::from(sizes.next()??), usize::from(sizes.next()??));
        // A is m by k and B is k by n, except that wmma always gives each of them eight registers of halves.
        // A sparse A has half of its elements.
        let (factors, rows) = (inputs.checked_sub(c)?, if is_sparse { rows / 2 } else { rows });
        let a = if is_wmma && types[1] == "f16" { factors / 2 } else { factors * rows / (rows + columns) };
        let fragments = [(0, d), (d, a), (d + a, factors - a), (d + factors, c)];
        let mut text = fragments.map(|(first, count)| format!("{{{}}}", operand_list(first, count))).join(", ");
        let mut next = d + inputs;
        if let Some(selector) = selector {
            text += &format!(", ${next}, {selector}");
            next += 1;
        }
        for scale in [next, next + 3].into_iter().filter(|_| is_scaled) {
            text += &format!(", ${scale}, {{{}}}", operand_list(scale + 1, 2));
        }
        Some(text)
    }
}

/// Undoes the cast of a global or shared address to a generic one, and gives the space that it is then in.
fn narrow(builder: &mut Builder<'_>, address: &mut Value, given: u32) -> u32 {
    let node = builder.node(*address);
    if node.opcode != Opcode::ADDRESS_SPACE_CAST || !matches!(node.extra, space::GLOBAL | space::SHARED) {
        return given;
    }
    *address = node.operands[0];
    node.extra
}

impl Nvptx {
    pub(super) fn lower_matrix(
        &self,
        builder: &mut Builder<'_>,
        name: &str,
        call: &Call<'_>,
    ) -> Result<Option<Vec<Value>>> {
        let Some(words) = Words::of(name).filter(|words| !words.shape.is_empty() && !words.types.is_empty()) else {
            return Ok(None);
        };
        let (is_wmma, results) = (name.starts_with("wmma"), result_types(call));
        if !words.kind.is_empty() {
            let is_specific = !words.sparsity.is_empty() && words.kind.starts_with("mxf4");
            let variants = if is_specific { Variants::only(&[120, 121]) } else { Variants::families(&[120, 121]) };
            self.check_variant(variants, format_args!("llvm.nvvm.{name}"))?;
        }
        let (sm, version) = words.requirement(is_wmma);
        self.require(builder, sm, version, format_args!("llvm.nvvm.{name}"))?;

        if is_wmma && !words.saturation.is_empty() && words.types[0].starts_with('f') && self.version.0 >= 65 {
            return Err(format!("llvm.nvvm.{name}: PTX 6.5 removed saturation from floating-point wmma").into());
        }

        let Words { shape, action, layouts, bit_operation, rounding, saturation, .. } = &words;
        let mut arguments = call.arguments.to_vec();
        let selector = words.take_selector(builder, name, &mut arguments)?;
        let (outputs, inputs) = (results.len(), arguments.len());
        let text = if action.starts_with(".load") || action.starts_with(".store") {
            let stored = inputs.checked_sub(1 + usize::from(words.has_stride)).ok_or_else(|| mismatch(name))?;
            let space = space::suffix(narrow(builder, &mut arguments[0], first_pointer(call).0))?;
            let last = outputs + inputs - 1;
            let stride = if words.has_stride { format!(", ${last}") } else { String::new() };
            let operands = match outputs {
                0 => format!("[$0], {{{}}}", operand_list(1, stored)),
                _ => format!("{{{}}}, [${outputs}]", operand_list(0, outputs)),
            };
            format!("wmma{action}.sync.aligned{layouts}.{shape}{space}.{} {operands}{stride}", words.types[0])
        } else {
            let product = words.product_types().zip(words.product_operands(is_wmma, outputs, inputs, selector));
            let (types, operands) = product.ok_or_else(|| mismatch(name))?;
            if is_wmma {
                let types = if types[1] == "f16" { [types[0], types[3]].join(".") } else { types.join(".") };
                format!(
                    "wmma.mma{bit_operation}.sync.aligned{layouts}.{shape}{rounding}.{types}{saturation} {operands}"
                )
            } else {
                let Words { sparsity, kind, scale_count, scale_type, .. } = words;
                let (scaled, dot) = (when(!scale_type.is_empty(), ".block_scale"), when(!scale_type.is_empty(), "."));
                let kind = [when(!kind.is_empty(), ".kind::"), kind, scaled, scale_count].concat();
                let types = [&types.join("."), dot, scale_type].concat();
                format!(
                    "mma{sparsity}.sync.aligned.{shape}{layouts}{kind}{rounding}{saturation}.{types}{bit_operation} {operands}"
                )
            }
        };
        self.add_template(builder, name, &text, EFFECT, &arguments, &results).map(Some)
    }
}
