//! Holds a call to an intrinsic to the signature in the intrinsics' table.
//!
//! A signature is `result:parameters`. Its main type is the first one with the letter `I`, `F`, `V` or `T`.
//!
//! | Letter | Type |
//! |---|---|
//! | `I`, `F`, `V`, `T` | the main type: integers, floats, a vector, anything |
//! | `j`, `g`, `q`, `M` | integers, floats, pointers or `i1`s, as many as the main type has lanes |
//! | `k` | the same as `j`, for a main type of pointers |
//! | `E` | a lane of the main type, which is a vector |
//! | `O`, `X`, `D` | a struct of the main type and `M`, `j` or itself |
//! | `i`, `b`, `c`, `w` | any integer, `i1`, `i8`, `i32` |
//! | `p`, `m`, `v`, `*` | a pointer, metadata, `void`, anything with a size |
//! | `+`, `.` | one or two metadata arguments; any more arguments |
//!
//! `!` before a letter means that the argument must be an integer constant.

use crate::error::ensure;
use crate::intrinsic::base_name;
use crate::{Call, Constant, Intrinsic, Operation, Result, Type, TypeId, Unpredicated, View};

fn fits(view: &View<'_>, letter: u8, ty: TypeId, main: TypeId) -> bool {
    let lane = view.ty(view.scalar_type(ty));
    let same_shape = view.vector_length(ty) == view.vector_length(main);
    match (letter, view.ty(ty)) {
        (b'I', _) => ty == main && matches!(lane, Type::Integer(_)),
        (b'F', _) => ty == main && matches!(lane, Type::Float(_)),
        (b'V', Type::Vector { .. }) => ty == main,
        (b'T', _) => ty == main && view.is_sized(ty),
        (b'j', _) => same_shape && matches!(lane, Type::Integer(_)),
        (b'k', _) => fits(view, b'j', ty, main) && fits(view, b'q', main, main),
        (b'g', _) => same_shape && matches!(lane, Type::Float(_)),
        (b'q', _) => same_shape && matches!(lane, Type::Pointer(_)),
        (b'M', _) => same_shape && lane == Type::Integer(1),
        (b'E', _) => ty != main && ty == view.scalar_type(main),
        (b'O', Type::Struct { fields: &[first, second], .. }) => first == main && fits(view, b'M', second, main),
        (b'X', Type::Struct { fields: &[first, second], .. }) => first == main && fits(view, b'j', second, main),
        (b'D', Type::Struct { fields, .. }) => fields == [main, main],
        (b'*', _) => view.is_sized(ty) || ty == TypeId::TOKEN,
        (b'i', Type::Integer(_)) | (b'b', Type::Integer(1)) | (b'c', Type::Integer(8)) | (b'w', Type::Integer(32)) => {
            true
        }
        (b'p', Type::Pointer(_)) | (b'm', Type::Metadata) | (b'v', Type::Void) => true,
        _ => false,
    }
}

fn is_predicated_right<'a>(view: &View<'a>, call: &Call<'a>, result: TypeId) -> bool {
    let (Some(plain), &[first, .., mask, length]) = (view.unpredicated(call), call.arguments) else { return false };
    let (vector, holds) = match plain {
        Unpredicated::Operation(operation) => {
            let is_result_right = match operation {
                Operation::FNeg(_) => result == view.type_of(first),
                Operation::ICmp { .. } | Operation::FCmp { .. } => fits(view, b'M', result, view.type_of(first)),
                _ => true,
            };
            (first, is_result_right && super::pure(view, |value| view.type_of(value), &operation, result).is_ok())
        }
        Unpredicated::Intrinsic(intrinsic, call) => (first, check(view, intrinsic, &call, result).is_ok()),
        Unpredicated::Reduction(intrinsic) => {
            let has_start = matches!(intrinsic, Intrinsic::ReduceFAdd | Intrinsic::ReduceFMul);
            let plain = Call { arguments: &call.arguments[usize::from(!has_start)..2], ..*call };
            (call.arguments[1], view.type_of(first) == result && check(view, intrinsic, &plain, result).is_ok())
        }
    };
    let vector = view.type_of(vector);
    holds
        && fits(view, b'V', vector, vector)
        && fits(view, b'M', view.type_of(mask), vector)
        && view.type_of(length) == TypeId::I32
}

/// What the letters cannot say.
fn special_rule_holds<'a>(view: &View<'a>, intrinsic: Intrinsic, call: &Call<'a>, result: TypeId) -> bool {
    use Intrinsic::*;
    let argument = |index: usize| view.type_of(call.arguments[index]);
    let lane_bits = |ty| view.size_in_bits(view.scalar_type(ty));
    let lanes = |ty| view.vector_length(ty).map_or(0, u64::from);
    let part_fits = |part: TypeId, whole: TypeId, index: usize| {
        let end = view.unsigned(call.arguments[index]).and_then(|start| start.checked_add(lanes(part)));
        lanes(part) > 0
            && view.scalar_type(part) == view.scalar_type(whole)
            // Whether it lies within a scalable vector may depend on `vscale`.
            && end.is_some_and(|end| end <= lanes(whole) || view.is_scalable(whole) || view.is_scalable(part))
    };
    let is_share = |part, whole, count: usize| {
        lanes(part) * count as u64 == lanes(whole) && view.scalar_type(part) == view.scalar_type(whole)
    };
    match intrinsic {
        Bswap => lane_bits(result) % 16 == 0,
        SCmp | UCmp => lane_bits(result) >= 2,
        SMulFix | SMulFixSat | SDivFix | SDivFixSat => view.unsigned(call.arguments[2]) < Some(lane_bits(result)),
        UMulFix | UMulFixSat | UDivFix | UDivFixSat => view.unsigned(call.arguments[2]) <= Some(lane_bits(result)),
        ConstrainedFpTrunc | FpTruncRound => lane_bits(result) < lane_bits(argument(0)),
        ConstrainedFpExt => lane_bits(result) > lane_bits(argument(0)),
        VectorInsert => part_fits(argument(1), result, 2),
        VectorExtract => part_fits(result, argument(0), 1),
        VectorSplice => view.signed(call.arguments[2]).is_some_and(|offset| offset.unsigned_abs() <= lanes(result)),
        VectorInterleave => {
            let count = call.arguments.len();
            (1..count).all(|index| argument(index) == argument(0)) && is_share(argument(0), result, count)
        }
        VectorDeinterleave => matches!(view.ty(result), Type::Struct { fields, .. } if !fields.is_empty()
            && fields.iter().all(|&field| field == fields[0] && is_share(field, argument(0), fields.len()))),
        PartialReduceAdd | PartialReduceFAdd => {
            let count = lanes(argument(1)).checked_div(lanes(result));
            count.is_some_and(|count| count > 0 && is_share(result, argument(1), count as usize))
        }
        VpLoadFirstFault => matches!(view.ty(result), Type::Struct { fields: &[vector, TypeId::I32], .. }
            if fits(view, b'M', argument(1), vector)),
        Predicated => is_predicated_right(view, call, result),
        _ => true,
    }
}

pub(super) fn check<'a>(view: &View<'a>, intrinsic: Intrinsic, call: &Call<'a>, result: TypeId) -> Result<()> {
    let signature = intrinsic.signature().as_bytes();
    let types = || std::iter::once(result).chain(call.arguments.iter().map(|&argument| view.type_of(argument)));
    let letters = || signature.iter().copied().filter(|letter| !b":!".contains(letter));
    let main = letters().zip(types()).find(|(letter, _)| b"IFVT".contains(letter)).map_or(TypeId::VOID, |pair| pair.1);
    let mut valid = fits(view, signature[0], result, main);
    let mut arguments = call.arguments;
    for (&before, &letter) in signature[1..].iter().zip(&signature[2..]) {
        match letter {
            b'!' => {}
            b'.' => arguments = &[],
            b'+' => {
                let is_metadata = |&argument| view.type_of(argument) == TypeId::METADATA;
                valid &= (1..=2).contains(&arguments.len()) && arguments.iter().all(is_metadata);
                arguments = &[];
            }
            _ => match arguments.split_off_first() {
                Some(&argument) => {
                    valid &= fits(view, letter, view.type_of(argument), main);
                    let content = argument.as_constant().map(|constant| view.constant(constant));
                    let is_immediate = before != b'!' || matches!(content, Some(Constant::Integer(_)));
                    let number = call.arguments.len() - arguments.len();
                    ensure!(
                        !valid || is_immediate,
                        "argument {number} of llvm.{} must be a constant",
                        intrinsic.name()
                    );
                }
                None => valid = false,
            },
        }
    }
    ensure!(
        valid && arguments.is_empty() && special_rule_holds(view, intrinsic, call, result),
        "llvm.{} cannot be called as {} with these arguments",
        call.target.as_global().and_then(|id| base_name(&view.module.global(id).name)).unwrap_or_default(),
        view.display_type(call.function_type)
    );
    Ok(())
}
