//! The targets that ship pass the kit, with their code run, and the code of each of their rules is run.

use std::{collections::BTreeSet, fs, os::unix::process::ExitStatusExt, path::Path, process::Command};

use tenon::{Compiler, FileType, Input, Options};
use tenon_check::{Case, Check, Report, Type};

use crate::{load, options, passes, powerpc_scalars, powerpc_vectors};

/// No case can run these and go on. `traps_end_the_program` runs the traps, and nothing reaches `unreachable`.
const ENDINGS: [&str; 3] = ["trap", "debug_trap", "unreachable"];

#[track_caller]
pub(crate) fn each_rule_has_run(target: &str, reports: &[Report]) {
    let unrun = reports.iter().map(|report| report.unrun_rules().collect::<BTreeSet<_>>());
    let mut missed = Vec::new();
    for name in unrun.reduce(|all, next| &all & &next).unwrap() {
        let (file, line) = name.split(' ').next().unwrap().split_once(':').unwrap();
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../targets").join(target).join(file);
        let text = fs::read_to_string(path).unwrap();
        let rule = text.lines().nth(line.parse::<usize>().unwrap() - 1).unwrap().trim();
        let has_fired = reports.iter().any(|report| report.unused_rules().all(|unused| unused != name));
        if !(has_fired && ENDINGS.contains(&rule.split([' ', '(', '.', '[']).nth(1).unwrap())) {
            missed.push(format!("{name}: {rule}"));
        }
    }
    assert!(missed.is_empty(), "no case runs these rules:\n{}", missed.join("\n"));
}

pub(crate) fn ty(name: &str) -> Type {
    name.parse().unwrap()
}

/// A later reading of a counter is no less than an earlier one.
pub(crate) fn counter(name: &str) -> Case {
    let body = format!("%x = call i64 @llvm.{name}(); %y = call i64 @llvm.{name}(); %r = icmp ule i64 %x, %y");
    Case::new(Type::I8, Type::I1, &body).meaning("%r = icmp eq i8 0, 0")
}

/// Two variables of the local-dynamic model.
pub(crate) fn thread_locals() -> Case {
    let variables = "@$F.x = internal thread_local(localdynamic) global $T 0; \
        @$F.y = internal thread_local(localdynamic) global $T 0";
    let body = "store volatile $a, ptr @$F.x; store volatile $b, ptr @$F.y; %r = load volatile $T, ptr @$F.x";
    Case::new(Type::I32, Type::I32, body).with_helpers(variables).meaning("%r = bitcast $a to $R")
}

/// The thread pointer is within a few pages of the program's own variables.
fn thread_pointer() -> Case {
    let body = "%p = call ptr @llvm.thread.pointer.p0(); %x = ptrtoint ptr %p to i64; %y = ptrtoint ptr @$F.own to i64; \
        %d = sub i64 %y, %x; %r = icmp ult i64 %d, 16384";
    Case::new(Type::I8, Type::I1, body)
        .with_helpers("@$F.own = thread_local global i8 0")
        .meaning("%r = icmp eq i8 0, 0")
}

pub(crate) fn long_jump() -> Case {
    let leave = "define void @$F.leave(ptr %p) noinline {; call void @llvm.eh.sjlj.longjmp(ptr %p); unreachable; }";
    let body = "%f = call ptr @llvm.frameaddress.p0(i32 0); store ptr %f, ptr @c; %s = call ptr @llvm.stacksave.p0(); \
        store ptr %s, ptr getelementptr (ptr, ptr @c, i32 2); %j = call i32 @llvm.eh.sjlj.setjmp(ptr @c); \
        %t = icmp eq i32 %j, 0; br i1 %t, label %x, label %y; x:; call void @$F.leave(ptr @c); br label %y; y:; \
        %r = phi $T [%a, %x], [%b, %entry]";
    Case::new(Type::I32, Type::I32, body).with_helpers(leave).meaning("%r = bitcast $b to $R")
}

fn under_qemu<'a>(compiler: &'a Compiler, options: Options, qemu: &str) -> Check<'a> {
    let link = "{arch}-linux-gnu-gcc -static {file} -lm -latomic -o {program}";
    Check::new(compiler).options(options).command(&format!("{link} && {qemu} {{program}}"))
}

pub(crate) fn passed(check: Check<'_>, cases_run: usize) -> Report {
    let report = check.run();
    passes(&report, cases_run);
    report
}

fn altivec_cases() -> Vec<Case> {
    let (words, floats) = (ty("v4i32"), ty("v4f32"));
    let mask = Case::new(words, words, "%r = call $T @llvm.ppc.altivec.vcmpgtsw($a, $b)");
    let any = Case::new(words, Type::I32, "%r = call i32 @llvm.ppc.altivec.vcmpgtsw.p(i32 1, $a, $b)");
    let mut cases = vec![
        mask.meaning("%m = icmp sgt $a, %b; %r = sext $B %m to $T"),
        any.meaning("%m = icmp sgt $a, %b; %n = bitcast $B %m to i4; %t = icmp ne i4 %n, 0; %r = zext i1 %t to i32"),
    ];
    // AltiVec's own arithmetic flushes, so its operands are sixteenths, from which no subnormal comes.
    let operands = ["a", "b", "c"].map(|name| {
        format!(
            "%i{name} = ashr ${name}, splat (i32 24); %f{name} = sitofp $T %i{name} to <4 x float>; \
            %x{name} = fmul <4 x float> %f{name}, splat (float 0.0625)"
        )
    });
    let mut bodies: Vec<_> = ["fadd", "fsub", "fmul"].map(|name| format!("%r = {name} $R %xa, %xb")).into();
    bodies.push("%r = call $R @llvm.fma.$r($R %xa, $R %xb, $R %xc)".into());
    bodies.extend(["ceil", "floor"].map(|name| format!("%r = call $R @llvm.{name}.$r($R %xa)")));
    let select = "%r = select <4 x i1> %m, $R %xc, $R %xa";
    bodies.extend(["oeq", "ogt", "oge"].map(|condition| format!("%m = fcmp {condition} $R %xa, %xb; {select}")));
    for body in bodies.iter().map(|body| format!("{}; {body}", operands.join("; "))) {
        let flushing = format!(
            "define $R @$F.flushing($a, $b, $c) \"denormal-fp-math\"=\"preserve-sign\" {{; {body}; ret $R %r; }}"
        );
        let call = "%r = call $R @$F.flushing($a, $b, $c)";
        cases.push(Case::new(words, floats, call).with_helpers(&flushing).meaning(&body));
    }
    cases
}

#[test]
fn powerpc_passes() {
    let compiler = load("powerpc");
    let little = options("powerpc64le-unknown-linux-gnu", FileType::Object);
    let big = options("powerpc64-unknown-linux-gnu", FileType::Assembly);
    let mut narrow = options("powerpc-unknown-linux-gnu", FileType::Object);
    narrow.cpu = Some("g4".into());
    let (mut little10, mut big10) = (little.clone(), big.clone());
    (little10.cpu, big10.cpu) = (Some("pwr10".into()), Some("pwr10".into()));
    let mut little9 = little.clone();
    little9.cpu = Some("pwr9".into());
    let later_cases = || powerpc_vectors::cases().into_iter().chain(powerpc_scalars::cases());
    // The libraries of big-endian PowerPC do not have fp128.
    let reports = [
        passed(under_qemu(&compiler, little9, "qemu-ppc64le -cpu power9").cases(powerpc_scalars::cases()), 7000),
        passed(under_qemu(&compiler, little10, "qemu-ppc64le -cpu power10").cases(later_cases()), 7000),
        passed(
            under_qemu(&compiler, big10, "qemu-ppc64 -cpu power10").cases(powerpc_vectors::cases()).only(" x "),
            1000,
        ),
        passed(
            under_qemu(&compiler, little, "qemu-ppc64le -cpu power8")
                .cases(altivec_cases())
                .cases([thread_locals(), long_jump()]),
            7000,
        ),
        passed(under_qemu(&compiler, big, "qemu-ppc64 -cpu power8").skip("fp128"), 6000),
        passed(under_qemu(&compiler, narrow, "qemu-ppc -cpu g4").skip("fp128").cases(altivec_cases()), 5000),
    ];
    each_rule_has_run("powerpc", &reports);
}

#[test]
fn riscv_passes() {
    let (compiler, options) = (load("riscv"), options("riscv64-unknown-linux-gnu", FileType::Object));
    let cases = [counter("readcyclecounter"), counter("readsteadycounter"), thread_locals(), thread_pointer()];
    let base = passed(under_qemu(&compiler, options.clone(), "qemu-riscv64").cases(cases), 5000);
    let emulator = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../targets/riscv/tests/cases/zicond_emulator.c");
    let link = format!("riscv64-linux-gnu-gcc -static {{file}} '{}' -lm -latomic -o {{program}}", emulator.display());
    let mut extended = options;
    extended.features = "+b,+zicond,+relax".into();
    let check = Check::new(&compiler).options(extended).command(&format!("{link} && qemu-riscv64 {{program}}"));
    let check = ["float", "double", "half", "fp128", " x i"].into_iter().fold(check, Check::skip);
    each_rule_has_run("riscv", &[base, passed(check.cases(bit_cases()), 2000)]);
}

/// Scaled indices, and operations on one bit.
fn bit_cases() -> Vec<Case> {
    let mut bodies = vec!["%x = and $a, 4294967295; %r = add $T %x, %b".to_owned()];
    for shift in 1..4 {
        bodies.push(format!("%x = shl $a, {shift}; %r = add $T %x, %b"));
        bodies
            .push(format!("%w = trunc $a to i32; %y = zext i32 %w to $T; %x = shl $T %y, {shift}; %r = add $T %x, %b"));
        bodies.extend([1, 8].map(|scale| format!("%r = mul $a, {}", ((1 << shift) + 1) * scale)));
    }
    bodies.extend(["or $a, 65536", "xor $a, 4294967296", "and $a, -4097"].map(|operation| format!("%r = {operation}")));
    bodies.push("%n = and $b, 47; %r = shl $T 1, %n".into());
    let mut cases: Vec<_> = bodies.iter().map(|body| Case::new(Type::I64, Type::I64, body)).collect();
    for ty in [Type::I32, Type::I64] {
        let bit = format!("%n = and $b, {}; %x = shl $T 1, %n", ty.bits() - 1);
        let uses = ["or $a, %x", "xor $a, %x", "add $a, %x"].map(|operation| format!("%r = {operation}"));
        let others = [
            "%y = xor $T %x, -1; %r = and $a, %y",
            "%y = lshr $a, %n; %r = and $T %y, 1",
            "%y = lshr $a, 20; %r = and $T %y, 1",
        ];
        cases.extend(
            uses.iter().map(String::as_str).chain(others).map(|rest| Case::new(ty, ty, &format!("{bit}; {rest}"))),
        );
    }
    let bytes = "%x = load volatile i8, ptr @a; %y = zext i8 %x to $T; %r = shl $T %y, 23";
    cases.push(Case::new(Type::I32, Type::I32, bytes));
    cases
}

fn ptx_cases() -> Vec<Case> {
    let mut cases = vec![counter("readcyclecounter"), counter("readsteadycounter")];
    for (ty, suffix) in [(Type::F32, "f"), (Type::F64, "d")] {
        for sign in ["fneg $a", "call $T @llvm.fabs.$t($a)"] {
            let body = format!("%x = {sign}; %r = call $T @llvm.nvvm.add.rz.{suffix}($T %x, $T -0.0)");
            cases.push(Case::new(ty, ty, &body).meaning(&format!("%x = {sign}; %r = fadd $T %x, -0.0")));
        }
    }
    // An approximation at one half is near the true value.
    let call = |name: &str| format!("%y = call fast float @llvm.{name}.f32(float %x)");
    let half = 0.5_f32;
    let approximations = [
        (call("sin"), half.sin()),
        (call("cos"), half.cos()),
        (call("tanh"), half.tanh()),
        (call("exp2"), half.exp2()),
        (call("log2"), half.log2()),
        (call("sqrt"), half.sqrt()),
        ("%y = fdiv fast float 3.0, %x".into(), 6.0),
        ("%y = fdiv fast float 1.0, %x".into(), 2.0),
        ("%s = call fast float @llvm.sqrt.f32(float %x); %y = fdiv fast float 1.0, %s".into(), half.sqrt().recip()),
    ];
    for (body, exact) in approximations {
        let error =
            format!("%d = fsub float %y, {:#x}; %e = call float @llvm.fabs.f32(float %d)", f64::from(exact).to_bits());
        let operand = "store volatile float 0.5, ptr @c; %x = load volatile float, ptr @c";
        let body = format!("{operand}; {body}; {error}; %r = fcmp olt float %e, 0x3f10000000000000");
        cases.push(Case::new(Type::I8, Type::I1, &body).meaning("%r = icmp eq i8 0, 0"));
    }
    // The pointer goes through memory, so that only a test at run time tells its space.
    let hidden = "store volatile ptr %s, ptr @c; %p = load volatile ptr, ptr @c";
    let update = format!(
        "%s = alloca $T; store $a, ptr %s; {hidden}; %o = atomicrmw add ptr %p, $b monotonic; %r = load $T, ptr %s"
    );
    cases.push(Case::new(Type::I32, Type::I32, &update).meaning("%r = add $a, %b"));
    let shared = format!(
        "%s = addrspacecast ptr addrspace(3) @$F.shared to ptr; {hidden}; store $a, ptr %p; %r = load volatile $T, ptr %s"
    );
    let variable = "@$F.shared = internal addrspace(3) global $T undef";
    cases.push(Case::new(Type::I32, Type::I32, &shared).with_helpers(variable).meaning("%r = bitcast $a to $R"));
    cases
}

#[test]
fn nvptx_passes() {
    let simulate = |_: &str, file: &[u8]| {
        let mut machine = ptx_run::Machine::load(&String::from_utf8_lossy(file)).map_err(|error| error.to_string())?;
        machine.call("main", &[]).map_err(|error| error.to_string())?;
        Ok(machine.take_output())
    };
    let compiler = load("nvptx");
    let check = |cpu: &str, own: &[(&str, &str)]| {
        let mut options = options("nvptx64-nvidia-cuda", FileType::Assembly);
        (options.cpu, options.features) = (Some(cpu.into()), "+ptx88".into());
        options.target_options = own.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        Check::new(&compiler).options(options).cases(ptx_cases()).runner(simulate)
    };
    let reports = [
        passed(check("sm_100", &[]), 7000),
        passed(check("sm_80", &[]).only("bfloat"), 500),
        passed(check("sm_90", &[("nvptx-short-ptr", "1")]).only("ptr"), 500),
        passed(check("sm_90", &[("nvptx-prec-divf32", "1")]).only("fdiv fast"), 2),
    ];
    each_rule_has_run("nvptx", &reports);
}

#[test]
fn traps_end_the_program() {
    for name in ["trap", "debugtrap"] {
        let source = format!("define i32 @main() {{\n call void @llvm.{name}()\n ret i32 0\n}}");
        let compile = |target, triple: &str| {
            let input = Input::new("trap.ll", source.as_bytes());
            load(target).compile(&input, &options(triple, FileType::Assembly)).unwrap().bytes
        };
        for (target, arch, qemu) in
            [("powerpc", "powerpc64le", "qemu-ppc64le"), ("riscv", "riscv64", "qemu-riscv64"), ("x86", "x86_64", "")]
        {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join("trap.s"), compile(target, &format!("{arch}-unknown-linux-gnu"))).unwrap();
            let script = format!("{arch}-linux-gnu-gcc -static trap.s && ulimit -c 0 && exec {qemu} ./a.out");
            let output = Command::new("sh").args(["-c", &script]).current_dir(&folder).output().unwrap();
            assert!(matches!(output.status.signal(), Some(4 | 5)), "{name} on {arch}: {output:?}");
        }
        let text = String::from_utf8(compile("nvptx", "nvptx64-nvidia-cuda")).unwrap();
        let error = ptx_run::Machine::load(&text).unwrap().call("main", &[]).unwrap_err().to_string();
        assert!(error.contains("trap") || error.contains("brkpt"), "{error}");
    }
}
