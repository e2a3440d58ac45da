//! Branches, switches and loops.

use tenon_abi::Type;

use super::{Case, each};
use crate::probe::cases::types;

const INTEGER_CONDITIONS: &str = "eq ne ult ule ugt uge slt sle sgt sge";
const FLOAT_CONDITIONS: &str = "oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une";
/// Follows a comparison `%t`. The store keeps the branch from becoming a select.
pub(super) const BRANCH: &str =
    "br i1 %t, label %x, label %y; x:; store volatile i8 0, ptr @r; br label %y; y:; %r = phi i8 [1, %x], [2, %entry]";

/// What the loops that run the other cases need.
pub(super) fn basic(word: Type) -> Vec<Case> {
    let mut cases = vec![Case::new(Type::I8, Type::I8, "%r = bitcast $a to $R")];
    cases.extend(each(word, word, "%b 1", "%r = add $a, OP"));
    cases.extend(each(word, Type::I8, "%b 5", &format!("%t = icmp eq $a, OP; {BRANCH}")));
    cases.into_iter().map(|case| Case { is_basic: true, ..case }).collect()
}

/// Each comparison as a value, a branch and a choice between values of other types. Vectors branch on all lanes.
pub(super) fn branches(ty: Type) -> Vec<Case> {
    let (compare, conditions) = if ty.is_float() { ("fcmp", FLOAT_CONDITIONS) } else { ("icmp", INTEGER_CONDITIONS) };
    if ty.is_vector() {
        let (lanes, conditions) = (ty.lanes(), if ty.is_float() { "oeq une olt" } else { "eq ne sgt ult" });
        let test =
            |all| format!("%m = {compare} OP $a, %b; %n = bitcast $B %m to i{lanes}; %t = icmp eq i{lanes} %n, {all}");
        return [0, -1]
            .iter()
            .flat_map(|all| each(ty, Type::I8, conditions, &format!("{}; {BRANCH}", test(all))))
            .collect();
    }
    let mut cases = Vec::new();
    for right in ["%b", "zeroinitializer"] {
        cases.extend(each(ty, Type::I8, conditions, &format!("%t = {compare} OP $a, {right}; {BRANCH}")));
        cases.extend(each(ty, Type::I32, conditions, &format!("%t = {compare} OP $a, {right}; %r = zext i1 %t to $R")));
    }
    let both = format!("%u = {compare} ult $a, %b; %v = {compare} ult $b, %c");
    cases.extend(each(ty, Type::I8, "and or xor", &format!("{both}; %t = OP i1 %u, %v; {BRANCH}")));
    for chosen in types("i32 i64 f32 f64") {
        let choice = "%y = load volatile $R, ptr @c; %r = select i1 %t, $R %y, $R zeroinitializer";
        cases.push(Case::new(ty, chosen, &format!("%t = {compare} ult $a, %b; {choice}")));
    }
    cases
}

/// Booleans that come from memory, a switch that deserves a table, and loops whose trips can be counted.
pub(super) fn flow() -> Vec<Case> {
    let mut cases = each(Type::I1, Type::I8, "false true", &format!("%t = xor $a, OP; {BRANCH}"));
    let constant = "br $a, label %x, label %y; x:; store volatile i8 0, ptr @r; br label %y; y:; %r = phi i1 [true, %x], [%b, %entry]";
    cases.push(Case::new(Type::I1, Type::I1, constant));
    for effect in ["fence seq_cst", "fence acquire", "fence release"]
        .into_iter()
        .map(String::from)
        .chain([0, 1].map(|writes| format!("call void @llvm.prefetch.p0(ptr @c, i32 {writes}, i32 3, i32 1)")))
    {
        let body = format!("store $a, ptr @c; {effect}; %r = load $T, ptr @c");
        cases.push(Case::new(Type::I32, Type::I32, &body).meaning("%r = bitcast $a to $R"));
    }
    for ty in types("i8 i16 i32 i64") {
        let all = |part: fn(i32) -> String| (-3..21).map(part).collect::<String>();
        let arms = all(|key| format!("$T {key}, label %arm{key} "));
        let blocks = all(|key| format!("arm{key}:; store volatile i8 {key}, ptr @r; br label %end; "));
        let results = all(|key| format!(", [{}, %arm{key}]", key * key % 101));
        let switch = format!("switch $a, label %end [{arms}]; {blocks}end:; %r = phi i8 [-1, %entry]{results}");
        cases.push(Case::new(ty, Type::I8, &switch));

        let start = "%m = and $b, 7; %n = add $T %m, 1; br label %x; x:; %s = phi $R [0, %entry], [%r, %x]";
        let step = "%p = getelementptr $R, ptr @c, $T %i; %v = load $R, ptr %p; %w = add $R %s, %s; %r = add $R %w, %v";
        for (first, by, last) in [("0", 1, "%n"), ("%m", -1, "-1")] {
            let end = format!("%j = add $T %i, {by}; %t = icmp OP $T %j, {last}; br i1 %t, label %x, label %y; y:");
            let body = format!("{start}; %i = phi $T [{first}, %entry], [%j, %x]; {step}; {end}");
            for element in types("i8 i32") {
                cases.extend(each(ty, element, if by == 1 { "ne ult slt" } else { "ne sgt" }, &body));
            }
        }
    }
    cases
}
