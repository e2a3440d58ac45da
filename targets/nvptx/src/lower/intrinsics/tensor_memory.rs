//! The `tcgen05` intrinsics that no row describes: loads and stores of tensor memory, and products in it.

use tenon_sdk::{Result, Type, Value};

use super::{Arguments, Captures, EFFECT, Grammar, when};
use crate::subtarget::{Variants, space};

#[rustfmt::skip]
pub(super) const GRAMMARS: &[Grammar] = &[
    ("tcgen05.(ld|st).(16x64b|16x128b|16x256b|32x32b|16x32bx2).x(1|2|4|8|16|32|64|128)", access),
    ("tcgen05.commit(.mc=.multicast::cluster|)(.shared|).cg(1|2)", commit),
    ("tcgen05.mma(.sp|).(shared|tensor)(.scale_d|)(.disable_output_lane.cg1=1|.disable_output_lane.cg2=2|)(.ashift|)", multiply),
    ("tcgen05.mma(.sp|).(shared|tensor).(mxf8f6f4|mxf4|mxf4nvf4).block_scale(.block16|.block32|)", multiply_scaled),
    ("tcgen05.mma.ws(.sp|).(shared|tensor)(.zero_col_mask|)", multiply_stationary),
];

const KINDS: [&str; 4] = ["f16", "tf32", "f8f6f4", "i8"];
/// What a product does with the buffer that keeps one of its factors.
const COLLECTING: [&str; 4] = ["discard", "lastuse", "fill", "use"];

fn access(mut arguments: Arguments<'_, '_>, parts: &Captures) -> Result<Vec<Value>> {
    let [action, shape, repeats] = parts.get();
    arguments.require_variant(Variants::TENSOR_MEMORY, 86)?;
    let words = match shape {
        "16x128b" => 2,
        "16x256b" => 4,
        _ => 1,
    };
    let count: u32 = words * repeats.parse::<u32>().unwrap_or(0);
    let mut place = format!("[{}]", arguments.register(Type::I32)?);
    if shape == "16x32bx2" {
        place += &format!(", {}", arguments.constant(Type::I64, i32::MIN.into()..1 << 32)?);
    }
    let (operands, packing) = match action {
        "ld" => (format!("{{{}}}, {place}", arguments.results(Type::I32, count as usize)?), ".pack::16b"),
        _ => (format!("{place}, {{{}}}", arguments.words(count)?), ".unpack::16b"),
    };
    let packing = when(arguments.flag()?, packing);
    arguments.finish(&format!("tcgen05.{action}.sync.aligned.{shape}.x{repeats}{packing}.b32 {operands}"), EFFECT)
}

fn commit(mut arguments: Arguments<'_, '_>, parts: &Captures) -> Result<Vec<Value>> {
    let [multicast, shared, group] = parts.get();
    arguments.require_variant(Variants::TENSOR_MEMORY, 86)?;
    let mut barrier = arguments.value(&[Type::I32, Type::I64])?;
    if shared.is_empty() {
        barrier = arguments.builder.cast_address(barrier, space::GENERIC, space::CLUSTER);
    }
    let mut operands = format!("[{}]", arguments.pass(barrier));
    if !multicast.is_empty() {
        operands.extend([", ", &arguments.register(Type::I16)?]);
    }
    let instruction = format!("tcgen05.commit.cta_group::{group}.mbarrier::arrive::one.shared::cluster{multicast}.b64");
    arguments.finish(&format!("{instruction} {operands}"), EFFECT)
}

/// The operands that start every product, and the predicate that says whether it adds to D.
fn factors(arguments: &mut Arguments<'_, '_>, sparse: &str, home: &str) -> Result<(String, String)> {
    arguments.require_variant(Variants::TENSOR_MEMORY, 86)?;
    let d = arguments.register(Type::I32)?;
    let a = if home == "tensor" {
        format!("[{}]", arguments.register(Type::I32)?)
    } else {
        arguments.register(Type::I64)?
    };
    let (b, descriptor) = (arguments.register(Type::I64)?, arguments.register(Type::I32)?);
    let accumulates = arguments.register(Type::I1)?;
    let metadata = if sparse.is_empty() { String::new() } else { format!("[{}], ", arguments.register(Type::I32)?) };
    Ok((format!("[{d}], {a}, {b}, {metadata}{descriptor}"), accumulates))
}

fn kind(arguments: &mut Arguments<'_, '_>, kinds: &[&'static str]) -> Result<&'static str> {
    let kind = arguments.choice(kinds)?;
    if kind == "i8" {
        arguments.require_variant(Variants::only(&[100, 101, 110]), 86)?;
    }
    Ok(kind)
}

fn multiply(mut arguments: Arguments<'_, '_>, parts: &Captures) -> Result<Vec<Value>> {
    let [sparse, home, scaled, masked_group, shift] = parts.get();
    let (mut operands, mut last) = factors(&mut arguments, sparse, home)?;
    if !scaled.is_empty() {
        arguments.require_variant(Variants::families(&[100, 103]), 86)?;
        last += &format!(", {}", arguments.constant(Type::I64, 0..16)?);
    }
    let masked_group: Option<u32> = masked_group.parse().ok();
    if let Some(blocks) = masked_group {
        operands += &format!(", {{{}}}", arguments.words(4 * blocks)?);
    }
    let kind = kind(&mut arguments, if scaled.is_empty() { &KINDS } else { &KINDS[..2] })?;
    let group = masked_group.map_or_else(|| arguments.constant(Type::I32, 1..3), |blocks| Ok(blocks.into()))?;
    let collecting = arguments.choice(if shift.is_empty() { &COLLECTING } else { &COLLECTING[..2] })?;
    let instruction = format!("tcgen05.mma{sparse}.cta_group::{group}.kind::{kind}.collector::a::{collecting}{shift}");
    arguments.finish(&format!("{instruction} {operands}, {last}"), EFFECT)
}

fn multiply_scaled(mut arguments: Arguments<'_, '_>, parts: &Captures) -> Result<Vec<Value>> {
    let [sparse, home, kind, block] = parts.get();
    let (operands, accumulates) = factors(&mut arguments, sparse, home)?;
    if !sparse.is_empty() && kind != "mxf8f6f4" {
        arguments.require_variant(Variants::only(&[100, 101, 103, 110]), 86)?;
    }
    arguments.require(0, 88)?;
    let scales = arguments.registers(Type::I32, 2)?.join("], [");
    let (group, collecting) = (arguments.constant(Type::I32, 1..3)?, arguments.choice(&COLLECTING)?);
    let modifiers = format!("cta_group::{group}.kind::{kind}.block_scale{block}.collector::a::{collecting}");
    arguments.finish(&format!("tcgen05.mma{sparse}.{modifiers} {operands}, [{scales}], {accumulates}"), EFFECT)
}

/// A product whose weights, which are B, stay in one of four buffers.
fn multiply_stationary(mut arguments: Arguments<'_, '_>, parts: &Captures) -> Result<Vec<Value>> {
    let [sparse, home, masked] = parts.get();
    let (operands, mut last) = factors(&mut arguments, sparse, home)?;
    if !masked.is_empty() {
        last.extend([", ", &arguments.register(Type::I64)?]);
    }
    let (kind, buffer) = (kind(&mut arguments, &KINDS)?, arguments.constant(Type::I32, 0..4)?);
    let modifiers = format!("cta_group::1.kind::{kind}.collector::b{buffer}::{}", arguments.choice(&COLLECTING)?);
    arguments.finish(&format!("tcgen05.mma.ws{sparse}.{modifiers} {operands}, {last}"), EFFECT)
}
