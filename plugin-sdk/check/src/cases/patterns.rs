//! Constants at the edges of instruction fields, pairs of operations, and addresses.

use tenon_abi::Type;
use tenon_graph::evaluate::convert_float;

use super::{Case, control::BRANCH, each};
use crate::probe::cases::{constant, types};

/// Numbers on both sides of the limits of common fields, and masks.
fn edges(ty: Type) -> Vec<i64> {
    let limits = [4, 5, 7, 8, 11, 12, 15, 16, 31, 32, 63].into_iter().filter(|&bits| bits < ty.element_bits());
    let limits = limits
        .map(|bits| 1_i64 << bits)
        .flat_map(|limit| [limit.wrapping_sub(1), limit, limit.wrapping_neg(), limit.wrapping_neg().wrapping_sub(1)]);
    let others =
        [0, 1, -1, 2, -2, 0xff0, 0x7fff_0000, 0x7fff_f800, 0x1234_8765, 0xff_ffff_0000, !0x3fc0, 0x0123_4567_89ab_cdef];
    if ty.is_vector() { vec![0, 1, -1, 15, 16, -16, -17, 0x1234_8765] } else { limits.chain(others).collect() }
}

/// Constant operands and pairs of operations, on an integer register type.
pub(super) fn integer(ty: Type) -> Vec<Case> {
    let (mut cases, width) = (Vec::new(), ty.element_bits());
    for number in edges(ty).into_iter().map(|number| constant(ty, number)) {
        cases.extend(each(ty, ty, "add and or xor mul", &format!("%r = OP $a, {number}")));
        cases.push(Case::new(ty, ty, &format!("%r = sub $T {number}, %a")));
        cases.push(Case::new(ty, ty, &format!("%r = bitcast $T {number} to $R")));
        if !ty.is_vector() {
            cases.extend(each(ty, Type::I1, "eq ult sgt", &format!("%r = icmp OP $a, {number}")));
            cases.extend(each(ty, Type::I8, "ne ugt slt", &format!("%t = icmp OP $a, {number}; {BRANCH}")));
        }
    }
    let with = |name: &str, number: i64| format!("%OUT = {name} $T %IN, {}", constant(ty, number));
    let mut steps: Vec<_> =
        "add sub mul and or xor".split(' ').map(|name| format!("%OUT = {name} $T %IN, %OTHER")).collect();
    steps.extend([with("xor", -1), format!("%OUT = sub $T {}, %IN", constant(ty, 0))]);
    if !ty.is_vector() {
        let half = i64::from(width / 2);
        steps.extend([with("shl", 2), with("shl", half), with("lshr", 3), with("lshr", half), with("ashr", half)]);
        steps.extend([with("and", 0x3fc), "%OUT = sub $T %OTHER, %IN".into()]);
        steps.extend(width.is_multiple_of(16).then(|| "%OUT = call $T @llvm.bswap.$t($T %IN)".into()));
        for (bits, extension) in [(8, "sext"), (32, "sext"), (32, "zext")].into_iter().filter(|narrow| narrow.0 < width)
        {
            steps.push(format!("%OUT.0 = trunc $T %IN to i{bits}; %OUT = {extension} i{bits} %OUT.0 to $T"));
        }
    }
    cases.extend(pairs(ty, &steps));
    for amount in [1, width - 3].map(|amount| constant(ty, amount.into())) {
        cases.extend(each(ty, ty, "fshl fshr", &format!("%r = call $T @llvm.OP.$t($a, $a, $T {amount})")));
    }
    for bits in [8, 16, 32].into_iter().filter(|&bits| bits < width && !ty.is_vector()) {
        cases.push(Case::new(ty, ty, &format!("%x = shl $a, {0}; %r = ashr $T %x, {0}", width - bits)));
        let widen = format!("%x = OP i{bits} %a to $R; %y = OP i{bits} %b to $R");
        for rest in ["%r = mul $R %x, %y", "%r = shl $R %x, 3", &format!("%z = shl $R %x, {bits}; %r = or $R %z, %y")] {
            cases.extend(each(Type::integer(bits), ty, "sext zext", &format!("{widen}; {rest}")));
        }
    }
    if !ty.is_vector() {
        let wide = format!("i{}", 2 * width);
        let high = format!("%z = mul {wide} %x, %y; %h = lshr {wide} %z, {width}; %r = trunc {wide} %h to $R");
        cases.extend(each(ty, ty, "sext zext", &format!("%x = OP $a to {wide}; %y = OP $b to {wide}; {high}")));
        cases.extend(each(ty, ty, "shl lshr ashr", &format!("%n = and $b, {}; %r = OP $a, %n", width - 1)));
        cases.extend(each(ty, ty, "s u", "%x = OPdiv $a, %b; %y = OPrem $a, %b; %r = xor $T %x, %y"));
    }
    cases
}

/// A step with the names of its result and operands.
fn fill(step: &str, out: &str, input: &str, other: &str) -> String {
    step.replace("OUT", out).replace("IN", input).replace("OTHER", other)
}

/// Each step on the result of each, and alone on operands that it may fold the loads of.
fn pairs(ty: Type, steps: &[String]) -> Vec<Case> {
    let mut cases: Vec<_> = steps.iter().map(|step| Case::new(ty, ty, &fill(step, "r", "a", "b")).folding()).collect();
    for inner in steps.iter().map(|inner| fill(inner, "x", "a", "b")) {
        cases.extend(steps.iter().map(|outer| Case::new(ty, ty, &format!("{inner}; {}", fill(outer, "r", "x", "c")))));
    }
    cases
}

/// Constants, fused and negated forms, and what else only a unit or a library can do.
pub(super) fn float(ty: Type) -> Vec<Case> {
    let mut steps = vec!["%OUT = fneg $T %IN".to_owned(), "%OUT = call $T @llvm.fabs.$t($T %IN)".into()];
    steps.extend(["fadd", "fsub", "fdiv"].map(|name| format!("%OUT = {name} $T %IN, %OTHER")));
    steps.extend(
        ["$T %IN, $b, $c", "$b, $c, $T %IN"].map(|operands| format!("%OUT = call $T @llvm.fma.$t({operands})")),
    );
    if ty.element() == Type::F128 {
        steps.push("%OUT = fmul $T %IN, %OTHER".into());
        return steps.iter().map(|step| Case::new(ty, ty, &fill(step, "r", "a", "b"))).collect();
    }
    let mut cases = pairs(ty, &steps);
    let negated = "%x = fneg $c; %y = call $T @llvm.fma.$t($a, $b, $T %x); %r = fneg $T %y";
    let both = "%x = fneg $a; %y = fneg $c; %r = call $T @llvm.fma.$t($T %x, $b, $T %y)";
    cases.extend([negated, both, "%r = call $T @llvm.sqrt.$t($a)"].map(|body| Case::new(ty, ty, body)));
    for number in [0.0, -0.0, 1.0, -2.5_f64] {
        let number = match ty {
            Type::F80 => format!("0xK{:020X}", convert_float(Type::F64, number.to_bits().into(), ty)),
            _ if ty.is_vector() => format!("splat ($E {number:?})"),
            _ => format!("{number:?}"),
        };
        cases.push(Case::new(ty, ty, &format!("%r = bitcast $T {number} to $R")));
        cases.extend(each(ty, ty, "fadd fmul fdiv", &format!("%r = OP $T {number}, %a")));
        let join =
            format!("x:; store volatile i8 0, ptr @r; br label %y; y:; %r = phi $T [{number}, %x], [%a, %entry]");
        cases.push(Case::new(ty, ty, &format!("%t = load i1, ptr @b; br i1 %t, label %x, label %y; {join}")));
    }
    // Adding zero hides the sign of a zero, which the flag leaves open.
    let unsigned = |flag| {
        format!("%x = fneg $a; %y = call {flag} $T @llvm.fma.$t($T %x, $b, $c); %r = fadd $T %y, zeroinitializer")
    };
    cases.push(Case::new(ty, ty, &unsigned("nsz")).meaning(&unsigned("")));
    // The arithmetic keeps a bitcast from becoming a load or a store of the other type.
    let bits = ty.as_integer();
    cases.push(Case::new(ty, bits, "%x = fneg $a; %y = bitcast $T %x to $R; %r = add $R %y, %y"));
    // With these two bits set, any others are an `x86_fp80`.
    let first = if ty == Type::F80 { "or $a, u0x18000000000000000" } else { "add $a, %b" };
    cases.push(Case::new(bits, ty, &format!("%x = {first}; %y = bitcast $T %x to $R; %r = fadd $R %y, %y")));
    for integer in types("i16 i32 i64").map(|integer| ty.with_element(integer)) {
        cases.extend(each(ty, integer, "fptosi fptoui", "%r = OP $a to $R").into_iter().map(Case::folding));
        cases.extend(each(ty, integer, "fptosi fptoui", "%r = call $R @llvm.OP.sat.$r.$t($a)"));
        cases.extend(each(integer, ty, "sitofp uitofp", "%r = OP $a to $R").into_iter().map(Case::folding));
    }
    cases
}

/// Strict operations, which give what the plain ones do in the default mode.
pub(super) fn strict(ty: Type) -> Vec<Case> {
    let (mut cases, call) = (Vec::new(), "%r = call $R @llvm.experimental.constrained");
    let end = "metadata !\"fpexcept.strict\") strictfp";
    for name in ["fadd", "fsub", "fmul", "fdiv"] {
        let body = format!("{call}.{name}.$t($a, $b, metadata !\"round.dynamic\", {end}");
        cases.push(Case::new(ty, ty, &body).meaning(&format!("%r = {name} $a, %b")));
    }
    for (name, condition) in ["fcmp", "fcmps"].into_iter().flat_map(|name| ["oeq", "olt", "ole"].map(|c| (name, c))) {
        let body = format!("{call}.{name}.$t($a, $b, metadata !\"{condition}\", {end}");
        cases.push(Case::new(ty, ty.with_element(Type::I1), &body).meaning(&format!("%r = fcmp {condition} $a, %b")));
    }
    if ty.element_bits() < 64 {
        let body = format!("{call}.fpext.$r.$t($a, {end}");
        cases.push(Case::new(ty, ty.with_element(Type::F64), &body).meaning("%r = fpext $a to $R"));
    }
    cases
}

/// Loads and stores of `ty`: at offsets, indexed, extending, reversed and in loops.
pub(super) fn memory(ty: Type, word: Type) -> Vec<Case> {
    let (mut cases, size) = (Vec::new(), i64::from(ty.bytes().next_power_of_two()));
    let align = format!("align {}", size.min(16));
    let whole = Type::I64.vector(4);
    let accesses = [
        (ty, format!("%r = load $T, ptr %p, {align}")),
        (whole, format!("store $a, ptr %p, {align}; %r = load volatile $R, ptr @c, align 16")),
    ];
    let fits = |offset: &i64| word.bits() >= 64 || offset.unsigned_abs() < 1 << (word.bits() - 1);
    let offsets = [0, 2, -size, 127, 128, -129, 2047, 2048, -2049, 32764, 32768, -32769, 1 << 31];
    for (output, access) in accesses.iter().filter(|_| size <= 16) {
        for offset in offsets.into_iter().filter(fits) {
            // The base goes through memory, so that the offset is not folded into a symbol's address.
            let base = format!("store volatile ptr getelementptr (i8, ptr @c, i64 {}), ptr @b", size - offset);
            let address = format!("%q = load volatile ptr, ptr @b; %p = getelementptr i8, ptr %q, i64 {offset}");
            cases.push(Case::new(ty, *output, &format!("{base}; {address}; {access}")));
        }
        let indexed = "%w = load i8, ptr @b; %m = and i8 %w, 1; %p = getelementptr $T, ptr @c, i8 %m";
        cases.push(Case::new(ty, *output, &format!("{indexed}; {access}")));
        let walk = format!(
            "br label %x; x:; %q = phi ptr [getelementptr (i8, ptr @c, i32 -{size}), %entry], [%p, %x]; %n = phi i8 [0, %entry], [%m, %x]; \
            %p = getelementptr i8, ptr %q, i32 {size}; STEP; %m = add i8 %n, 1; %t = icmp eq i8 %m, 2; br i1 %t, label %y, label %x; y:"
        );
        let (step, rest) = access.split_once("; ").unwrap_or((access, ""));
        cases.push(Case::new(ty, *output, &format!("{}; {rest}", walk.replace("STEP", step))));
    }
    if ty.is_vector() {
        let splat = format!(
            "%y = insertelement $T poison, $E %x, i32 0; %r = shufflevector $T %y, $T poison, <{} x i32> zeroinitializer",
            ty.lanes()
        );
        let lanes: Vec<_> =
            (1..=ty.lanes()).map(|lane| format!("$E {lane}{}", if ty.is_float() { ".0" } else { "" })).collect();
        cases.push(Case::new(
            ty,
            ty,
            &format!("%t = load i1, ptr @b; %r = select i1 %t, $a, $T <{}>", lanes.join(", ")),
        ));
        cases.extend(
            ["load", "load volatile"].map(|load| Case::new(ty, ty, &format!("%x = {load} $E, ptr @a; {splat}"))),
        );
    } else if ty.is_integer() {
        cases.extend(integer_memory(ty));
    }
    cases
}

fn integer_memory(ty: Type) -> Vec<Case> {
    let mut cases = Vec::new();
    for wide in types("i16 i32 i64").filter(|wide| wide.bits() > ty.bits()) {
        cases.extend(each(ty, wide, "zext sext", "%r = OP $a to $R"));
        cases.push(Case::new(wide, ty, "%x = add $a, %b; %r = trunc $T %x to $R"));
    }
    if ty.bits() > 8 {
        cases.push(Case::new(ty, ty, "%x = call $T @llvm.bswap.$t($a); %r = add $T %x, %b"));
        cases.push(Case::new(ty, ty, "%x = add $a, %b; %r = call $T @llvm.bswap.$t($T %x)"));
    }
    cases.into_iter().map(Case::folding).collect()
}
