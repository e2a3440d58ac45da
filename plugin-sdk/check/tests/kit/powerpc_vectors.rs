//! The cases for the rules of POWER9's and POWER10's vector unit that the kit's own do not reach.

use tenon_check::{Case, Type};

use crate::targets::ty;

fn vectors() -> Vec<Case> {
    let mut cases = Vec::new();
    for ty in ["v16i8", "v8i16", "v4i32"].map(ty) {
        let extremes = "%x = call $T @llvm.umax.$t($a, $b); %y = call $T @llvm.umin.$t($a, $b)";
        cases.push(Case::new(ty, ty, &format!("{extremes}; %r = sub $T %x, %y")));
    }
    for (ty, kept) in
        [("v4i32", 8), ("v4i32", 16), ("v2i64", 8), ("v2i64", 16), ("v2i64", 32)].map(|row| (ty(row.0), row.1))
    {
        let amount = format!("splat ($E {})", ty.element_bits() - kept);
        cases.push(Case::new(ty, ty, &format!("%x = shl $a, {amount}; %r = ashr $T %x, {amount}")));
    }
    for ty in ["v16i8", "v8i16", "v4i32", "v2i64"].map(ty) {
        let lanes: Vec<_> = (0..ty.lanes()).rev().map(|lane| format!("i32 {lane}")).collect();
        let reverse =
            |name| format!("shufflevector $T %{name}, $T poison, <{} x i32> <{}>", lanes.len(), lanes.join(", "));
        cases.push(Case::new(ty, ty, &format!("%r = {}", reverse("a"))));
        cases.push(Case::new(ty, ty, &format!("%x = load $T, ptr @a; %y = {}; %r = add $T %y, %b", reverse("x"))));
    }
    for ty in ["v4f32", "v2f64"].map(ty) {
        cases.push(Case::new(ty, ty, "%r = call $T @llvm.fma.$t($a, $b, $T splat ($E 1.5))"));
    }
    let quadword = ty("v1i128");
    let operations =
        "add sub and or xor shl lshr ashr sdiv udiv srem urem".split(' ').map(|name| format!("%r = {name} $a, %b"));
    let others = ["%r = call $T @llvm.bswap.$t($a)", "%r = call $T @llvm.fshl.$t($a, $a, $b)"].map(String::from);
    cases.extend(operations.chain(others).map(|body| Case::new(quadword, quadword, &body)));
    cases
}

fn quads() -> Vec<Case> {
    let fused = |addend: &str| format!("%n = fneg $c; %x = call $T @llvm.fma.$t($a, $b, $T {addend})");
    let mut bodies = vec![
        format!("{}; %r = bitcast $T %x to $R", fused("%n")),
        format!("{}; %r = fneg $T %x", fused("%n")),
        format!("{}; %r = fneg $T %x", fused("%c")),
        "%x = call $T @llvm.fabs.$t($a); %r = fneg $T %x".into(),
        "%r = fadd $a, 0xL123456789abcdef03fff800000000000".into(),
    ];
    let roundings = "floor ceil trunc rint nearbyint round roundeven".split(' ');
    bodies.extend(roundings.map(|name| format!("%r = call $T @llvm.{name}.$t($a)")));
    let mut cases: Vec<_> = bodies.iter().map(|body| Case::new(Type::F128, Type::F128, body)).collect();
    let bits = "%x = add $a, %b; %y = bitcast $T %x to $R; %r = fneg $R %y";
    cases.push(Case::new(ty("v4i32"), Type::F128, bits));
    let parts = "%x = bitcast $a to $R; %e = trunc $b to i64";
    let inserted = format!("{parts}; %r = call $R @llvm.ppc.scalar.insert.exp.qp($R %x, i64 %e)");
    let fields = "%k = and $a, u0x8000ffffffffffffffffffffffffffff; %e = and $b, 32767; %s = shl $T %e, 112";
    let meaning = format!("{fields}; %o = or $T %k, %s; %r = bitcast $T %o to $R");
    cases.push(Case::new(Type::I128, Type::F128, &inserted).meaning(&meaning));
    // The square of a word is exact.
    let root = "%x = uitofp $a to $R; %y = fmul $R %x, %x; %r = call $R @llvm.sqrt.$r($R %y)";
    cases.push(Case::new(Type::I32, Type::F128, root).meaning("%r = uitofp $a to $R"));
    cases
}

/// What `<256 x i1>` and `<512 x i1>` mean in any module holds where registers hold them.
fn bit_vectors() -> Vec<Case> {
    let (pair, accumulator) = (ty("v256i1"), ty("v512i1"));
    let index = "%w = load i8, ptr @b; %i = zext i8 %w to i32";
    let zero = Case::new(accumulator, accumulator, "%r = call $R @llvm.ppc.mma.xxsetaccz()");
    let mut cases = vec![
        zero.meaning("%r = bitcast $T zeroinitializer to $R"),
        Case::new(pair, pair, "%r = xor $a, %b"),
        Case::new(pair, Type::I1, &format!("{index}; %r = extractelement $a, i32 %i")),
        Case::new(
            pair,
            pair,
            &format!("{index}; %e = extractelement $c, i32 77; %r = insertelement $a, i1 %e, i32 %i"),
        ),
        Case::new(pair, ty("v4i1"), "%r = shufflevector $a, $b, <4 x i32> <i32 3, i32 300, i32 255, i32 8>"),
        Case::new(ty("v32i8"), pair, "%r = bitcast $a to $R"),
    ];
    for ty in [pair, accumulator] {
        let choice = "%w = load i1, ptr @c; %r = select i1 %w, $a, $T zeroinitializer";
        cases.extend([
            Case::new(ty, ty, choice),
            Case::new(ty, Type::I64.vector(ty.bits() / 64), "%r = bitcast $a to $R"),
        ]);
    }
    cases
}

pub(crate) fn cases() -> Vec<Case> {
    [vectors(), quads(), bit_vectors()].concat()
}
