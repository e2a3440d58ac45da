//! Atomic operations in each ordering. One thread runs them, so only their results are judged.

use tenon_abi::Type;

use super::{Case, each};

/// Gives what `update` leaves in `@c`, followed by its `%old`.
fn on_variable(ty: Type, update: &str) -> String {
    let both = format!("store $T %old, ptr getelementptr (i8, ptr @c, i32 {}); %r = load $R, ptr @c", ty.bytes());
    format!("store $a, ptr @c; {update}; {both}")
}

pub(super) fn orderings(ty: Type) -> Vec<Case> {
    let (mut cases, pair) = (Vec::new(), Type::integer(2 * ty.bits()));
    for ordering in ["monotonic", "acquire", "release", "seq_cst"] {
        let update = on_variable(ty, &format!("%old = atomicrmw OP ptr @c, $b {ordering}"));
        cases.extend(each(ty, pair, "xchg add sub and nand or xor max min umax umin", &update));
        let swap = format!("%x = cmpxchg ptr @c, $b, $T 7 {ordering} monotonic; %old = extractvalue {{$T, i1}} %x, 0");
        cases.push(Case::new(ty, pair, &on_variable(ty, &swap)));
    }
    let moves = "store atomic $a, ptr @c seq_cst, align 8; %r = load atomic $T, ptr @c seq_cst, align 8";
    cases.push(Case::new(ty, ty, moves));
    cases.into_iter().map(Case::folding).collect()
}

pub(super) fn float(ty: Type) -> Vec<Case> {
    let sum = "store $a, ptr @c; %old = atomicrmw fadd ptr @c, $b monotonic; %r = load $T, ptr @c";
    if ty.bits() <= 64 { vec![Case::new(ty, ty, sum).meaning("%r = fadd $a, %b")] } else { Vec::new() }
}
