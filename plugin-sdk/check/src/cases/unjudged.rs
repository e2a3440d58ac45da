//! Operations whose results the evaluator does not fix. They are compiled, and not run.

use tenon_abi::Type;

use super::{Case, each};

/// Library functions, relaxed arithmetic, and atomics on a floating-point type.
pub(super) fn float(ty: Type) -> impl Iterator<Item = Case> {
    let unary = "sin cos tan asin acos atan sinh cosh tanh exp exp2 exp10 log log2 log10 sqrt canonicalize";
    let mut cases = each(ty, ty, unary, "%r = call $T @llvm.OP.$t($a)");
    cases.extend(each(ty, ty, "sin cos exp2 log2 sqrt", "%r = call fast $T @llvm.OP.$t($a)"));
    cases.extend(each(ty, ty, "pow atan2", "%r = call $T @llvm.OP.$t($a, $b)"));
    cases.extend(each(ty, ty, "fmuladd", "%r = call $T @llvm.OP.$t($a, $b, $c)"));
    cases.extend(each(ty, ty, "fadd fsub fdiv", "%x = fmul fast $a, %b; %r = OP fast $c, %x"));
    cases.extend(each(ty, ty, "sincos modf", "%x = call {$T, $T} @llvm.OP.$t($a); %r = extractvalue {$T, $T} %x, 0"));
    if !ty.is_vector() {
        cases.extend(each(ty, ty, "powi ldexp", "%n = load i32, ptr @b; %r = call $T @llvm.OP.$t.i32($a, i32 %n)"));
        cases.extend(each(
            ty,
            ty,
            "frexp",
            "%x = call {$T, i32} @llvm.OP.$t.i32($a); %r = extractvalue {$T, i32} %x, 0",
        ));
    }
    if !ty.is_vector() && ty.bits().is_power_of_two() {
        cases.extend(each(
            ty,
            ty,
            "xchg fadd fsub fmin fmax fminimum fmaximum",
            "%r = atomicrmw OP ptr @c, $a monotonic",
        ));
    }
    if [Type::F32, Type::F64].contains(&ty) {
        cases.push(Case::new(ty, ty, "%r = fdiv fast $T 1.0, %a"));
        cases.push(Case::new(ty, ty, "%x = call fast $T @llvm.sqrt.$t($a); %r = fdiv fast $T 1.0, %x"));
    }
    cases.into_iter().map(Case::unjudged)
}

/// Operations on the state of the machine.
pub(super) fn effects(word: Type) -> impl Iterator<Item = Case> {
    let effects = [
        "call void @llvm.trap()",
        "call void @llvm.debugtrap()",
        "call void @llvm.ubsantrap(i8 7)",
        "%t = icmp eq $a, %b; br i1 %t, label %x, label %y; x:; call void @llvm.trap(); unreachable; y:",
        "%x = call i32 @llvm.get.rounding(); call void @llvm.set.rounding(i32 %x)",
        "%x = call i64 @llvm.readcyclecounter(); store i64 %x, ptr @c",
        "%x = call i64 @llvm.readsteadycounter(); store i64 %x, ptr @c",
        "%x = call ptr @llvm.frameaddress.p0(i32 0); store ptr %x, ptr @c",
        "%x = call ptr @llvm.returnaddress(i32 0); store ptr %x, ptr @c",
        "%x = call ptr @llvm.eh.dwarf.cfa(i32 0); store ptr %x, ptr @c",
        "%x = call ptr @llvm.thread.pointer.p0(); store ptr %x, ptr @c",
        "%x = call ptr @llvm.stackguard(); store ptr %x, ptr @c",
        "%x = call i32 @llvm.eh.sjlj.setjmp(ptr @c); store i32 %x, ptr @b",
        "call void @llvm.eh.sjlj.longjmp(ptr @c)",
        "call void @llvm.va_copy.p0(ptr @b, ptr @c)",
    ];
    effects.into_iter().map(move |effect| Case::new(word, word, &format!("{effect}; %r = bitcast $a to $R")).unjudged())
}
