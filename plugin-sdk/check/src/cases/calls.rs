//! Calls, frames and spills. Both sides of each call are the target's own code, so these show that it agrees with
//! itself, and not that it follows its platform's convention.

use tenon_abi::Type;

use super::{Case, each};

const SECOND: &str = "%r = bitcast $b to $R";
/// More values than any class has registers.
const LIVE_VALUES: usize = 40;

fn list(count: usize, item: impl Fn(usize) -> String, separator: &str) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

/// Passes, returns and keeps values of one type.
pub(super) fn of_type(ty: Type) -> Vec<Case> {
    let mut cases = Vec::new();
    let mut add = |helpers: &str, body: &str| cases.push(Case::new(ty, ty, body).with_helpers(helpers).meaning(SECOND));
    for (count, chosen) in [(1, 0), (3, 1), (9, 8), (18, 7), (18, 17)] {
        let parameters = list(count, |position| format!("$T %p{position}"), ", ");
        let arguments = list(count, |position| if position == chosen { "$b" } else { "$a" }.into(), ", ");
        let callee = format!("define $T @$F.pick({parameters}) {{; ret $T %p{chosen}; }}");
        add(&callee, &format!("%r = call $T @$F.pick({arguments})"));
    }
    let second = "define $T @$F.second($T %x, $T %y) {; ret $T %y; }";
    add(second, "store volatile ptr @$F.second, ptr @c; %f = load volatile ptr, ptr @c; %r = call $T %f($a, $b)");
    let swap = "define $T @$F.swap($T %x, $T %y) {; %z = tail call $T @$F.second($T %y, $T %x); ret $T %z; }";
    add(&format!("{second}; {swap}"), "%r = call $T @$F.swap($b, $a)");
    for count in [2, 9] {
        let whole = format!("[{count} x $T]");
        let make = format!(
            "define {whole} @$F.make($T %x) {{; %y = insertvalue {whole} zeroinitializer, $T %x, 1; ret {whole} %y; }}"
        );
        add(&make, &format!("%x = call {whole} @$F.make($b); %r = extractvalue {whole} %x, 1"));
    }
    let (pair, field) = ("{i8, $T}", "%p = getelementptr {i8, $T}, ptr %s, i32 0, i32 1");
    let read =
        format!("define $T @$F.read(ptr byval({pair}) align 16 %s) {{; {field}; %x = load $T, ptr %p; ret $T %x; }}");
    add(
        &read,
        &format!(
            "%s = alloca {pair}, align 16; {field}; store $b, ptr %p; %r = call $T @$F.read(ptr byval({pair}) align 16 %s)"
        ),
    );
    if [Type::I32, Type::I64, Type::F64].contains(&ty) {
        let take = list(12, |position| format!("%v{position} = va_arg ptr %list, $T"), "; ");
        let start = "%list = alloca [64 x i8], align 16; call void @llvm.va_start.p0(ptr %list)";
        for chosen in [0, 11] {
            let arguments = list(12, |position| if position == chosen { "$b" } else { "$a" }.into(), ", ");
            let callee = format!("define $T @$F.nth(i32 %n, ...) {{; {start}; {take}; ret $T %v{chosen}; }}");
            add(&callee, &format!("%r = call $T (i32, ...) @$F.nth(i32 0, {arguments})"));
        }
    }
    cases.push(pressure(ty));
    cases
}

/// Many values that live across a call of a function that needs many registers too.
fn pressure(ty: Type) -> Case {
    let source = |position: usize| ["a", "b", "c"][position % 3];
    let loads =
        list(LIVE_VALUES, |position| format!("%v{position} = load volatile $T, ptr @{}", source(position)), "; ");
    let stores = list(LIVE_VALUES, |position| format!("store volatile $T %v{position}, ptr @r"), "; ");
    let busy =
        format!("define void @$F.busy() {{; {}; {stores}; ret void; }}", loads.replace("@a", "@r").replace("@b", "@r"));
    // Each value is compared, as bits, with what it was loaded from.
    let bits = Type::integer(ty.bits());
    let step = |n: usize| {
        let again = format!(
            "%w{n} = load volatile $T, ptr @{}; %x{n} = bitcast $T %v{n} to $R; %y{n} = bitcast $T %w{n} to $R",
            source(n)
        );
        format!("{again}; %z{n} = xor $R %x{n}, %y{n}; %s{} = or $R %s{n}, %z{n}", n + 1)
    };
    let sum =
        format!("%s0 = bitcast $R 0 to $R; {}; %r = bitcast $R %s{LIVE_VALUES} to $R", list(LIVE_VALUES, step, "; "));
    Case::new(ty, bits, &format!("{loads}; call void @$F.busy(); {sum}"))
        .with_helpers(&busy)
        .meaning("%r = bitcast $R 0 to $R")
}

/// Frames that are large, over-aligned or grow, long branches, and addresses of other kinds.
pub(super) fn frames(word: Type) -> Vec<Case> {
    let (mut cases, is_small) = (Vec::new(), word.bits() < 32);
    let fill = "define void @$F.fill(ptr %p, $T %x) {; store $T %x, ptr %p; ret void; }";
    let mut add =
        |helpers: &str, body: &str| cases.push(Case::new(word, word, body).with_helpers(helpers).meaning(SECOND));
    let through = "call void @$F.fill(ptr %p, $b); call void @$F.fill(ptr %s, $a); %r = load $T, ptr %p";
    for count in [2, 40, 600, 20_000].into_iter().filter(|&count| !is_small || count < 1000) {
        add(fill, &format!("%s = alloca [{count} x $T]; %p = getelementptr $T, ptr %s, i32 {}; {through}", count - 1));
    }
    let misalignment =
        "%i = ptrtoint ptr %p to $T; store volatile $T %i, ptr @c; %j = load volatile $T, ptr @c; %k = and $T %j, 63";
    add(
        fill,
        &format!(
            "%p = alloca $T, align 64; {misalignment}; %x = add $b, %k; call void @$F.fill(ptr %p, $T %x); %r = load $T, ptr %p"
        ),
    );
    let grow = "%m = and $a, 15; %n = add $T %m, 2; %k = call ptr @llvm.stacksave.p0(); %s = alloca $T, $T %n";
    add(
        fill,
        &format!("{grow}; %p = getelementptr $T, ptr %s, i32 1; {through}; call void @llvm.stackrestore.p0(ptr %k)"),
    );
    let variable = "store volatile $b, ptr %p; %r = load volatile $T, ptr %p";
    add(
        "@$F.own = thread_local global $T 0",
        &format!("%p = call ptr @llvm.threadlocal.address.p0(ptr @$F.own); {variable}"),
    );
    add(
        "@$F.own = global $T 0; @$F.pointer = global ptr @$F.own",
        &format!("%p = load volatile ptr, ptr @$F.pointer; {variable}"),
    );
    let jump = "%f = load volatile ptr, ptr @c; indirectbr ptr %f, [label %x, label %y]; x:; br label %y; y:";
    add("", &format!("store volatile ptr blockaddress(@$F, %y), ptr @c; {jump}; %r = phi $T [%a, %x], [%b, %entry]"));
    let long = "store volatile i8 0, ptr @r; ".repeat(if is_small { 200 } else { 2500 });
    let far = format!(
        "%t = icmp OP $a, %b; br i1 %t, label %x, label %y; x:; {long}br label %y; y:; %r = phi i8 [1, %x], [2, %entry]"
    );
    cases.extend(each(word, Type::I8, "slt", &far));
    cases
}
