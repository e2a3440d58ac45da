//! Bulk copies, copies through a tensor map, and changes to a tensor map.
//!
//! A copy's last arguments are optional operands, and then the constant flags that say which of them count.

use tenon_sdk::{Result, Type, Value};

use super::{Arguments, Captures, EFFECT, Grammar, when};
use crate::subtarget::Variants;

#[rustfmt::skip]
pub(super) const COPIES: &[Grammar] = &[
    ("cp.async.bulk.global.to.shared.(cluster|cta)", load),
    ("cp.async.bulk.shared.cta.to.cluster", share),
    ("cp.async.bulk.shared.cta.to.global(.bytemask=.cp_mask|)", store),
    ("cp.async.bulk.prefetch.L2", prefetch),
    ("cp.async.bulk.tensor.g2s(.cta=cta|=cluster).(tile|tile.gather4=tile::gather4|im2col|im2col.w=im2col::w|im2col.w.128=im2col::w::128).(1|2|3|4|5)d", load_tensor),
    ("cp.async.bulk.tensor.(prefetch).(tile|tile.gather4=tile::gather4|im2col|im2col.w=im2col::w|im2col.w.128=im2col::w::128).(1|2|3|4|5)d", prefetch_tensor),
    ("cp.async.bulk.tensor.(s2g=).(tile|tile.scatter4=tile::scatter4|im2col=im2col_no_offs).(1|2|3|4|5)d", store_tensor),
    ("cp.async.bulk.tensor.reduce(.add|.min|.max|.inc|.dec|.and|.or|.xor).(tile|im2col=im2col_no_offs).(1|2|3|4|5)d", store_tensor),
];

#[rustfmt::skip]
pub(super) const TENSOR_MAPS: &[Grammar] = &[
    ("tensormap.replace.(global.address=global_address|global.dim=global_dim|global.stride=global_stride|box.dim=box_dim|element.stride=element_stride|rank|elemtype|fill.mode=fill_mode|interleave.layout=interleave_layout|swizzle.mode=swizzle_mode|swizzle.atomicity=swizzle_atomicity).p(1=global|3=shared::cta)", replace),
];

/// How a copy into shared memory says that it is done.
const COMPLETION: &str = "mbarrier::complete_tx::bytes";

/// The modifiers and operands that end a copy: a mask of blocks if it `may_multicast`, and a cache policy.
fn options(arguments: &mut Arguments<'_, '_>, may_multicast: bool) -> Result<(String, String)> {
    let mask = may_multicast.then(|| arguments.value(&[Type::I16])).transpose()?;
    let policy = arguments.value(&[Type::I64])?;
    let (mut modifiers, mut operands) = (String::new(), String::new());
    for (modifier, value) in [(".multicast::cluster", mask), (".L2::cache_hint", Some(policy))] {
        if let Some(value) = value
            && arguments.flag()?
        {
            modifiers.push_str(modifier);
            operands.extend([", ", &arguments.pass(value)]);
        }
    }
    Ok((modifiers, operands))
}

fn load(mut arguments: Arguments<'_, '_>, parts: &Captures) -> Result<Vec<Value>> {
    let [space] = parts.get();
    arguments.require(90, if space == "cta" { 86 } else { 80 })?;
    let (to, barrier, from) = (arguments.pointer()?, arguments.pointer()?, arguments.pointer()?);
    let (size, (modifiers, rest)) = (arguments.register(Type::I32)?, options(&mut arguments, space == "cluster")?);
    let operands = format!("[{to}], [{from}], {size}, [{barrier}]{rest}");
    arguments.finish(&format!("cp.async.bulk.shared::{space}.global.{COMPLETION}{modifiers} {operands}"), EFFECT)
}

fn share(mut arguments: Arguments<'_, '_>, _: &Captures) -> Result<Vec<Value>> {
    arguments.require(90, 80)?;
    let (to, barrier, from) = (arguments.pointer()?, arguments.pointer()?, arguments.pointer()?);
    let operands = format!("[{to}], [{from}], {}, [{barrier}]", arguments.register(Type::I32)?);
    arguments.finish(&format!("cp.async.bulk.shared::cluster.shared::cta.{COMPLETION} {operands}"), EFFECT)
}

fn store(mut arguments: Arguments<'_, '_>, parts: &Captures) -> Result<Vec<Value>> {
    let [masked] = parts.get();
    arguments.require(90, 80)?;
    let (to, from, size) = (arguments.pointer()?, arguments.pointer()?, arguments.register(Type::I32)?);
    let (modifiers, mut rest) = options(&mut arguments, false)?;
    if !masked.is_empty() {
        arguments.require(100, 86)?;
        rest.extend([", ", &arguments.register(Type::I16)?]);
    }
    let operands = format!("[{to}], [{from}], {size}{rest}");
    arguments.finish(&format!("cp.async.bulk.global.shared::cta.bulk_group{modifiers}{masked} {operands}"), EFFECT)
}

fn prefetch(mut arguments: Arguments<'_, '_>, _: &Captures) -> Result<Vec<Value>> {
    arguments.require(90, 80)?;
    let (from, size) = (arguments.pointer()?, arguments.register(Type::I32)?);
    let (modifiers, rest) = options(&mut arguments, false)?;
    arguments.finish(&format!("cp.async.bulk.prefetch.L2.global{modifiers} [{from}], {size}{rest}"), EFFECT)
}

/// A tensor map with the coordinates of a box in it, and the offsets that an `im2col` mode adds as a further operand.
fn tensor(arguments: &mut Arguments<'_, '_>, mode: &str, rank: &str) -> Result<(String, String)> {
    arguments.require(90, 80)?;
    let rank: usize = rank.parse().unwrap_or(0);
    let (coordinates, offsets) = match mode {
        // One column and four rows.
        "tile::gather4" | "tile::scatter4" => (5, 0),
        "im2col" => (rank, rank.saturating_sub(2)),
        "im2col::w" | "im2col::w::128" => (rank, 2),
        _ => (rank, 0),
    };
    let place = format!("[{}, {{{}}}]", arguments.pointer()?, arguments.registers(Type::I32, coordinates)?.join(", "));
    let offsets = arguments.registers(Type::I16, offsets)?.join(", ");
    Ok((place, if offsets.is_empty() { offsets } else { format!(", {{{offsets}}}") }))
}

/// Checks for the modes that came with Blackwell. All its architectures have those that `is_general` says.
fn require_mode(arguments: &mut Arguments<'_, '_>, mode: &str, is_general: bool) -> Result<()> {
    match mode.contains("::") {
        true if is_general => arguments.require(100, 86),
        true => arguments.require_variant(Variants::TENSOR_MEMORY, 86),
        false => Ok(()),
    }
}

fn load_tensor(mut arguments: Arguments<'_, '_>, parts: &Captures) -> Result<Vec<Value>> {
    let [space, mode, rank] = parts.get();
    arguments.require(90, if space == "cta" { 86 } else { 80 })?;
    require_mode(&mut arguments, mode, space == "cta" && mode != "im2col::w::128")?;
    let (to, barrier) = (arguments.pointer()?, arguments.pointer()?);
    let (from, offsets) = tensor(&mut arguments, mode, rank)?;
    let (modifiers, rest) = options(&mut arguments, space == "cluster")?;
    // LLVM 20 and earlier have no argument for the group.
    let has_group = space == "cluster" && !arguments.is_empty();
    let group = if has_group { arguments.choice(&["", ".cta_group::1", ".cta_group::2"])? } else { "" };
    if !group.is_empty() {
        arguments.require_variant(Variants::TENSOR_MEMORY, 86)?;
    }
    let instruction =
        format!("cp.async.bulk.tensor.{rank}d.shared::{space}.global.{mode}.{COMPLETION}{modifiers}{group}");
    arguments.finish(&format!("{instruction} [{to}], {from}, [{barrier}]{offsets}{rest}"), EFFECT)
}

fn prefetch_tensor(mut arguments: Arguments<'_, '_>, parts: &Captures) -> Result<Vec<Value>> {
    let [_, mode, rank] = parts.get();
    require_mode(&mut arguments, mode, false)?;
    let ((from, offsets), (modifiers, rest)) = (tensor(&mut arguments, mode, rank)?, options(&mut arguments, false)?);
    let instruction = format!("cp.async.bulk.prefetch.tensor.{rank}d.L2.global.{mode}{modifiers}");
    arguments.finish(&format!("{instruction} {from}{offsets}{rest}"), EFFECT)
}

fn store_tensor(mut arguments: Arguments<'_, '_>, parts: &Captures) -> Result<Vec<Value>> {
    let [operation, mode, rank] = parts.get();
    require_mode(&mut arguments, mode, false)?;
    let (from, (to, _)) = (arguments.pointer()?, tensor(&mut arguments, mode, rank)?);
    let (reduce, (modifiers, rest)) = (when(!operation.is_empty(), ".reduce"), options(&mut arguments, false)?);
    let instruction = format!("cp{reduce}.async.bulk.tensor.{rank}d.global.shared::cta{operation}.{mode}.bulk_group");
    arguments.finish(&format!("{instruction}{modifiers} {to}, [{from}]{rest}"), EFFECT)
}

fn replace(mut arguments: Arguments<'_, '_>, parts: &Captures) -> Result<Vec<Value>> {
    let [field, space] = parts.get();
    arguments.require_variant(Variants::FROM_HOPPER, 83)?;
    let ty = if matches!(field, "global_address" | "global_stride") { Type::I64 } else { Type::I32 };
    let map = arguments.pointer()?;
    let mut code = |count: i64| -> Result<String> {
        let code = arguments.constant(ty, 0..count)?;
        match (field, code) {
            ("elemtype", 13..) => arguments.require_variant(Variants::BLACKWELL, 87)?,
            ("swizzle_mode", 4) => arguments.require_variant(Variants::only(&[103]), 88)?,
            ("swizzle_atomicity", _) => arguments.require_variant(Variants::BLACKWELL, 86)?,
            _ => {}
        }
        Ok(code.to_string())
    };
    let value = match field {
        "elemtype" => code(16)?,
        "swizzle_mode" => code(5)?,
        "swizzle_atomicity" => code(4)?,
        "interleave_layout" => code(3)?,
        "fill_mode" => code(2)?,
        "global_address" | "rank" => arguments.register(ty)?,
        _ => format!("{}, {}", arguments.constant(Type::I32, 0..5)?, arguments.register(ty)?),
    };
    arguments.finish(&format!("tensormap.replace.tile.{field}.{space}.b1024.b{} [{map}], {value}", ty.bits()), EFFECT)
}
