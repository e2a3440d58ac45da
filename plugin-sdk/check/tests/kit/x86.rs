//! The x86 target passes the kit, natively.

use tenon::FileType;
use tenon_check::{Case, Check, Type};

use crate::targets::{counter, each_rule_has_run, long_jump, passed, thread_locals};
use crate::{load, options};

/// Operations on one bit, on the lowest and the highest that is set, and on the bits below a position.
fn bit_cases(ty: Type) -> impl Iterator<Item = Case> {
    let bodies = [
        "%r = or $a, %bit",
        "%r = xor $a, %bit",
        "%x = xor $T %bit, -1; %r = and $a, %x",
        "%x = add $T %bit, -1; %r = and $a, %x",
        "%x = shl $T -1, %n; %y = xor $T %x, -1; %r = and $a, %y",
        "%x = add $a, -1; %r = and $a, %x",
        "%x = add $a, -1; %r = xor $a, %x",
        "%x = sub $T 0, %a; %r = and $a, %x",
        "%x = call $T @llvm.ctlz.$t($a, i1 false); %r = xor $T %x, TOP",
    ];
    let (bit, top) = ("%n = and $b, TOP; %bit = shl $T 1, %n", (ty.bits() - 1).to_string());
    bodies.into_iter().map(move |body| Case::new(ty, ty, &format!("{bit}; {body}").replace("TOP", &top)))
}

fn jump_through_memory() -> Case {
    let helpers = "@$F.labels = global [2 x ptr] [ptr blockaddress(@$F.go, %x), ptr blockaddress(@$F.go, %y)]; \
        define $T @$F.go(i64 %n, $a, $b) {; %p = getelementptr ptr, ptr @$F.labels, i64 %n; %to = load ptr, ptr %p; \
        indirectbr ptr %to, [label %x, label %y]; x:; ret $a; y:; ret $b; }";
    Case::new(Type::I64, Type::I64, "%n = and $c, 1; %r = call $T @$F.go(i64 %n, $a, $b)")
        .with_helpers(helpers)
        .meaning("%t = trunc $c to i1; %r = select i1 %t, $b, $a")
}

/// The thread pointer is a few pages above the program's own variables.
fn thread_pointer() -> Case {
    let body = "%p = call ptr @llvm.thread.pointer.p0(); %x = ptrtoint ptr %p to i64; %y = ptrtoint ptr @$F.own to i64; \
        %d = sub i64 %x, %y; %r = icmp ult i64 %d, 16384";
    let own = "@$F.own = internal thread_local(localexec) global i8 0";
    Case::new(Type::I8, Type::I1, body).with_helpers(own).meaning("%r = icmp eq i8 0, 0")
}

fn cases() -> Vec<Case> {
    let root = "%x = uitofp $a to $R; %y = fmul $R %x, %x; %r = call $R @llvm.sqrt.$r($R %y)";
    let root = Case::new(Type::I32, Type::F80, root).meaning("%r = uitofp $a to $R");
    let mut cases =
        vec![counter("readcyclecounter"), thread_locals(), thread_pointer(), long_jump(), jump_through_memory(), root];
    cases.extend([Type::I32, Type::I64].into_iter().flat_map(bit_cases));
    cases
}

#[test]
fn x86_passes() {
    let compiler = load("x86");
    let reports = [("x86-64", FileType::Assembly), ("x86-64-v3", FileType::Object)].map(|(cpu, file_type)| {
        let mut options = options("x86_64-unknown-linux-gnu", file_type);
        options.cpu = Some(cpu.into());
        let check = Check::new(&compiler).options(options).cases(cases());
        passed(check.command("gcc {file} -lm -latomic -o {program} && {program}"), 7000)
    });
    each_rule_has_run("x86", &reports);
}
