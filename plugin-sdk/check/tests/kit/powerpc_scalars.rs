//! Cases for those of PowerPC's scalar rules that the kit's own do not reach.

use tenon_check::{Case, Type};

pub(crate) fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for ty in [Type::I32, Type::I64] {
        for (logic, first, second) in [("and", "slt", "ne"), ("or", "ugt", "sle")] {
            let tests = format!("%x = icmp {first} $a, %b; %y = icmp {second} $b, %c");
            cases.push(Case::new(ty, ty, &format!("{tests}; %t = {logic} i1 %x, %y; %r = select i1 %t, $a, $c")));
        }
        for result in [Type::I8, Type::I32, Type::I64] {
            for sign in ["s", "u"] {
                cases.push(Case::new(ty, result, &format!("%r = call $R @llvm.{sign}cmp.$r.$t($a, $b)")));
            }
        }
        for condition in ["slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"] {
            for result in ["select i1 %t, $b, $T 0", "select i1 %t, $T 0, $b", "sext i1 %t to $R", "zext i1 %t to $R"] {
                cases.push(Case::new(ty, ty, &format!("%t = icmp {condition} $a, 2; %r = {result}")));
            }
        }
    }
    for shift in ["shl $a, %n", "lshr $a, %n", "ashr $a, %n", "call $T @llvm.fshl.$t($a, $a, $T %n)"] {
        let amount = "%x = trunc $b to i32; %y = urem i32 %x, 61; %n = zext i32 %y to $T";
        cases.push(Case::new(Type::I64, Type::I64, &format!("{amount}; %r = {shift}")));
    }
    for (passed, extension) in [("signext", "sext"), ("zeroext", "zext"), ("signext", "zext"), ("zeroext", "sext")] {
        let helper = format!(
            "define i64 @$F.widen(i32 {passed} %n, i1 %t) noinline {{; %m = select i1 %t, i32 %n, i32 7; \
            %r = {extension} i32 %m to i64; ret i64 %r; }}"
        );
        let call = format!("%t = icmp ne $a, %b; %r = call i64 @$F.widen(i32 {passed} %a, i1 %t)");
        let meaning = format!("%t = icmp ne $a, %b; %m = select i1 %t, $a, i32 7; %r = {extension} i32 %m to i64");
        cases.push(Case::new(Type::I32, Type::I64, &call).with_helpers(&helper).meaning(&meaning));
    }
    for writes in [0, 1] {
        let prefetch = format!("call void @llvm.prefetch.p0(ptr %p, i32 {writes}, i32 3, i32 1)");
        let body = format!("%p = getelementptr i8, ptr @c, $a; {prefetch}; %r = add $a, %b");
        cases.push(Case::new(Type::I64, Type::I64, &body).meaning("%r = add $a, %b"));
    }
    for ty in [Type::F32, Type::F64] {
        for condition in ["ogt", "olt", "ule", "uge"] {
            for choices in ["$a, $b", "$b, $a"] {
                cases.push(Case::new(ty, ty, &format!("%t = fcmp {condition} $a, %b; %r = select i1 %t, {choices}")));
                let choices = choices.replace("$b", "$T 1.0");
                cases.push(Case::new(ty, ty, &format!("%t = fcmp {condition} $a, 1.0; %r = select i1 %t, {choices}")));
            }
        }
    }
    cases
}
