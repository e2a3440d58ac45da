//! The tensor-core intrinsics `wmma.*` and `mma.*`. Their names spell the shape, layouts and types in another order
//! than PTX does, and their fragments arrive as one flat list of arguments.

use tenon_sdk::{Builder, Call, Opcode, Result, Value};

use super::{EFFECT, first_pointer, mismatch, operand_list, result_types};
use crate::{Nvptx, subtarget::space};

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
                "f16" | "f32" | "f64" | "bf16" | "tf32" | "s32" | "s8" | "u8" | "s4" | "u4" | "b1" | "e4m3"
                | "e5m2" => {
                    words.types.push(word);
                }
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

    /// `{d}, {a}, {b}, {c}`, given the sizes of D and of the other three together.
    fn product_operands(&self, is_wmma: bool, d: usize, inputs: usize) -> Option<String> {
        let types = self.product_types()?;
        let c = match (types[0], types[3]) {
            ("f32", "f16") => d / 2,
            ("f16", "f32") => d * 2,
            _ => d,
        };
        let mut sizes = self.shape[1..].split(['n', 'k']).map(|size| size.parse::<u8>().ok().filter(|&size| size != 0));
        let (rows, columns) = (usize::from(sizes.next()??), usize::from(sizes.next()??));
        // A is m by k and B is k by n, except that wmma always gives each of them eight registers of halves.
        let factors = inputs.checked_sub(c)?;
        let a = if is_wmma && types[1] == "f16" { factors / 2 } else { factors * rows / (rows + columns) };
        let fragments = [(0, d), (d, a), (d + a, factors - a), (d + factors, c)];
        Some(fragments.map(|(first, count)| format!("{{{}}}", operand_list(first, count))).join(", "))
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
        let (sm, version) = words.requirement(is_wmma);
        self.require(builder, sm, version, format_args!("llvm.nvvm.{name}"))?;

        if is_wmma && !words.saturation.is_empty() && words.types[0].starts_with('f') {
            return Err(format!("llvm.nvvm.{name}: PTX 6.5 removed saturation from floating-point wmma").into());
        }

        let Words { shape, action, layouts, bit_operation, rounding, saturation, .. } = &words;
        let (outputs, inputs) = (results.len(), call.arguments.len());
        let mut arguments = call.arguments.to_vec();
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
            let product = words.product_types().zip(words.product_operands(is_wmma, outputs, inputs));
            let (types, operands) = product.ok_or_else(|| mismatch(name))?;
            if is_wmma {
                let types = if types[1] == "f16" { [types[0], types[3]].join(".") } else { types.join(".") };
                format!(
                    "wmma.mma{bit_operation}.sync.aligned{layouts}.{shape}{rounding}.{types}{saturation} {operands}"
                )
            } else {
                format!(
                    "mma.sync.aligned.{shape}{layouts}{rounding}{saturation}.{}{bit_operation} {operands}",
                    types.join(".")
                )
            }
        };
        self.add_template(builder, name, &text, EFFECT, &arguments, &results).map(Some)
    }
}
