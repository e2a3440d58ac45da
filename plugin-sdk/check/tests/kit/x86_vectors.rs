//! Vectors on x86, at each level that has code of its own. Most operations take another sequence for each width of lane
//! and of vector, so the cases go through them all.

use tenon::FileType;
use tenon_check::{Case, Check, Type};

use crate::random_vectors::{CALL, chain, conversions_between, list, shuffle, spell, with_calls};
use crate::{load, options, passes};

const INTEGERS: [Type; 4] = [Type::I8, Type::I16, Type::I32, Type::I64];
const FLOATS: [Type; 2] = [Type::F32, Type::F64];

/// The vectors of these elements that are half a register, a short one and a long one.
fn vectors(elements: &[Type]) -> Vec<Type> {
    let of = |&element: &Type| [64, 128, 256].map(|bits| element.vector((bits / element.bits()).max(2)));
    let mut all: Vec<_> = elements.iter().flat_map(of).collect();
    all.dedup();
    all
}

/// One case for each of `names`, which stands for `OP` in `body`.
fn each(input: Type, output: Type, names: &str, body: &str) -> Vec<Case> {
    names.split(' ').map(|name| Case::new(input, output, &body.replace("OP", name))).collect()
}

fn conversions() -> Vec<Case> {
    let (mut cases, elements) = (Vec::new(), [&INTEGERS[..], &FLOATS].concat());
    let pairs = elements.iter().flat_map(|&from| elements.iter().map(move |&to| (from, to)));
    for ((from, to), lanes) in pairs.flat_map(|pair| [2, 3, 4, 8, 16, 32].map(|lanes| (pair, lanes))) {
        if from == to || (lanes == 32 && (from.is_float() || to.is_float())) {
            continue;
        }
        let names = conversions_between(from, to);
        let (input, output) = (from.vector(lanes), to.vector(lanes));
        cases.extend(each(input, output, names, "%r = OP $a to $R"));
        // The instruction may read memory, or a spill slot.
        if [2, 4, 8].contains(&lanes) {
            let spilled = |name| with_calls(input, output, &format!("{CALL}%r = {name} $a to $R"));
            cases.extend(names.split(' ').map(spilled));
            cases.extend(each(input, output, names, "%x = load $T, ptr @a, align 1; %r = OP $T %x to $R"));
        }
        // What is known of the upper bits chooses how to pack. Each amount is on one side of a limit.
        if names == "trunc" && input.bits() >= 256 && lanes <= 16 {
            for amount in [from.bits() - to.bits() - 1, from.bits() - to.bits()] {
                let body = format!("%x = OP $a, splat ($E {amount}); %r = trunc $T %x to $R");
                cases.extend(each(input, output, "lshr ashr", &body));
            }
        }
    }
    cases
}

fn shifts(ty: Type) -> Vec<Case> {
    let (bits, lanes) = (ty.element_bits(), ty.lanes());
    let within = format!("%w = and $b, splat ($E {})", bits - 1);
    let amounts = [
        format!("{within}; %n = bitcast $T %w to $T"),
        format!("{within}; %n = shufflevector $T %w, $T poison, <{lanes} x i32> zeroinitializer"),
        format!(
            "{within}; %e = extractelement $T %w, i32 1; %f = insertelement $T poison, $E %e, i32 0; \
            %n = shufflevector $T %f, $T poison, <{lanes} x i32> zeroinitializer"
        ),
        format!("%n = bitcast $T {} to $T", list("$E", (0..lanes).map(|lane| (bits - 1 + 5 * lane) % bits))),
        "%n = bitcast $T splat ($E 3) to $T".into(),
    ];
    let with = |amount: &String| {
        let plain = each(ty, ty, "shl lshr ashr", &format!("{amount}; %r = OP $a, %n"));
        [plain, each(ty, ty, "fshl fshr", &format!("{amount}; %r = call $T @llvm.OP.$t($a, $a, $T %n)"))].concat()
    };
    amounts.iter().flat_map(with).collect()
}

fn arithmetic(ty: Type) -> Vec<Case> {
    let (half, wide) = (ty.element_bits() / 2, spell(ty.with_element(Type::integer(2 * ty.element_bits()))));
    let high = format!(
        "%x = OP $a to {wide}; %y = OP $b to {wide}; %p = mul {wide} %x, %y; \
        %h = lshr {wide} %p, splat (i{} {}); %r = trunc {wide} %h to $T",
        4 * half,
        2 * half
    );
    let shorter = |amount| format!("%x = OP $a, splat ($E {amount}); %y = OP $b, splat ($E {amount})");
    let binary = "smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat";
    [
        each(ty, ty, "mul", "%r = OP $a, %b"),
        each(ty, ty, "zext sext", &high),
        each(ty, ty, "lshr ashr", &format!("{}; %r = mul $T %x, %y", shorter(half))),
        each(ty, ty, "lshr ashr", &format!("{}; %r = mul $T %x, %y", shorter(half - 1))),
        each(ty, ty, "%a %b", &format!("%x = lshr $a, splat ($E {half}); %r = mul $T %x, OP")),
        each(ty, ty, "sdiv udiv", "%r = OP $a, splat ($E 7)"),
        each(ty, ty, binary, "%r = call $T @llvm.OP.$t($a, $b)"),
        each(ty, ty, "abs", "%r = call $T @llvm.OP.$t($a, i1 false)"),
        each(ty, ty, if half == 4 { "ctpop" } else { "ctpop bswap" }, "%r = call $T @llvm.OP.$t($a)"),
        each(ty, ty, "eq ne ult uge sle sgt", "%m = icmp OP $a, %b; %r = select $B %m, $c, $b"),
        each(ty, ty, "eq ne", "%m = icmp OP $a, %b; %r = select $B %m, $c, $T zeroinitializer"),
        each(ty, ty, "and", "%n = xor $b, splat ($E -1); %r = OP $a, %n"),
    ]
    .concat()
}

fn floats(ty: Type) -> Vec<Case> {
    let conditions = "oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une";
    let mut cases = [
        each(ty, ty, conditions, "%m = fcmp OP $a, %b; %r = select $B %m, $c, $b"),
        each(ty, ty, "fadd fsub fmul fdiv", "%r = OP $a, %b"),
        each(ty, ty, "olt ogt ole ult", "%m = fcmp OP $a, %b; %r = select $B %m, $a, $b"),
        each(ty, ty, "floor ceil trunc rint nearbyint roundeven", "%r = call $T @llvm.OP.$t($a)"),
    ]
    .concat();
    // The square of a byte is exact.
    let root = "%x = uitofp $a to $R; %y = fmul $R %x, %x; %r = call $R @llvm.sqrt.$r($R %y)";
    cases.push(Case::new(ty.with_element(Type::I8), ty, root).meaning("%r = uitofp $a to $R"));
    // Each way to negate, with each operand in memory in turn.
    for (negated, loaded) in (0..4).flat_map(|negated| (0..4).map(move |loaded| (negated, loaded))) {
        let mut body = String::new();
        for (position, name) in ["a", "b", "c"].into_iter().enumerate() {
            let volatile = if position == loaded { "" } else { "volatile" };
            body += &format!("%l{name} = load {volatile} $T, ptr @{name}, align 16; %n{name} = fneg $T %l{name}; ");
        }
        let [factor, addend] = [1, 2].map(|bit| if negated & bit == 0 { 'l' } else { 'n' });
        body += &format!("%r = call $T @llvm.fma.$t($T %{factor}a, $T %lb, $T %{addend}c)");
        cases.push(Case::new(ty, ty, &body));
    }
    cases
}

fn masks(ty: Type) -> Vec<Case> {
    let (bits, boolean) = (Type::integer(ty.lanes()), ty.with_element(Type::I1));
    let compare = if ty.is_float() { "%m = fcmp olt $a, %b" } else { "%m = icmp slt $a, %b" };
    // Random lanes would seldom be all true or all false.
    let nearly = "%e = extractelement $c, i32 0; %x = insertelement $a, $E %e, i32 1";
    let reduce = |test: &str| {
        let compare = if ty.is_float() { format!("fcmp u{test}") } else { format!("icmp {test}") };
        format!("{nearly}; %m = {compare} $a, %x; %r = call i1 @llvm.vector.reduce.OP.{boolean}($B %m)")
    };
    let mut cases = [
        each(ty, bits, "bitcast", &format!("{compare}; %r = OP $B %m to $R")),
        each(ty, Type::I1, "and xor", &reduce("eq")),
        each(ty, Type::I1, "or", &reduce("ne")),
        each(
            ty,
            ty,
            "bitcast",
            &format!("%w = load {bits}, ptr @c; %m = OP {bits} %w to $B; %r = select $B %m, $a, $b"),
        ),
    ]
    .concat();
    for other in INTEGERS.map(|element| ty.with_element(element)).into_iter().filter(|other| other.bits() <= 512) {
        cases.extend(each(ty, other, "sext zext", &format!("{compare}; %r = OP $B %m to $R")));
    }
    cases
}

fn lanes(ty: Type) -> Vec<Case> {
    let (count, mut cases) = (ty.lanes(), Vec::new());
    let mut places = vec![0, 1, count / 2, count - 1];
    places.dedup();
    for lane in places {
        cases.push(Case::new(ty, ty.element(), &format!("%r = extractelement $a, i32 {lane}")));
        cases.extend(["load", "load volatile"].map(|load| {
            Case::new(ty, ty, &format!("%e = {load} $E, ptr @b; %r = insertelement $a, $E %e, i32 {lane}"))
        }));
    }
    for (start, step) in [("poison", 1), ("poison", 3), ("zeroinitializer", 2), ("zeroinitializer", 64)] {
        let mut body = format!("%r0 = bitcast $T {start} to $T");
        let places: Vec<_> = (0..count).step_by(step).collect();
        for (number, lane) in places.iter().enumerate() {
            let offset = (count - 1 - lane) * ty.element().bytes();
            body += &format!(
                "; %e{lane} = load volatile $E, ptr getelementptr (i8, ptr @a, i32 {offset}); \
                %r{} = insertelement $T %r{number}, $E %e{lane}, i32 {lane}",
                number + 1
            );
        }
        cases.push(Case::new(ty, ty, &format!("{body}; %r = bitcast $T %r{} to $T", places.len())));
    }
    let spread = format!("%r = shufflevector $T %f, $T poison, <{count} x i32> zeroinitializer");
    cases.extend(["load", "load volatile"].map(|load| {
        Case::new(ty, ty, &format!("%e = {load} $E, ptr @b; %f = insertelement $T poison, $E %e, i32 0; {spread}"))
    }));
    cases
}

fn masked_accesses(ty: Type) -> Vec<Case> {
    let (count, mask) = (ty.lanes(), "%m = load $B, ptr @b");
    let (pointers, name) = (format!("<{count} x ptr>"), format!("$t.v{count}p0"));
    let places = list("i32", (0..count).map(|lane| (3 * lane + 1) % count));
    let at = format!("{mask}; %p = getelementptr $E, ptr @c, <{count} x i32> {places}");
    let stored = "%r = load $T, ptr @c, align 1";
    [
        format!("{mask}; %r = call $T @llvm.masked.load.$t.p0(ptr align 1 @c, $B %m, $a)"),
        format!("{mask}; call void @llvm.masked.store.$t.p0($a, ptr align 1 @c, $B %m); {stored}"),
        format!("{at}; %r = call $T @llvm.masked.gather.{name}({pointers} align 1 %p, $B %m, $a)"),
        format!("{at}; call void @llvm.masked.scatter.{name}($a, {pointers} align 1 %p, $B %m); {stored}"),
    ]
    .map(|body| Case::new(ty, ty, &body))
    .into()
}

fn cases() -> Vec<Case> {
    let (integers, all) = (vectors(&INTEGERS), vectors(&[&INTEGERS[..], &FLOATS].concat()));
    let mut cases = conversions();
    cases.extend(integers.iter().flat_map(|&ty| [shifts(ty), arithmetic(ty)].concat()));
    cases.extend(vectors(&FLOATS).into_iter().flat_map(floats));
    cases.extend(all.iter().flat_map(|&ty| [masks(ty), lanes(ty)].concat()));
    cases.extend(masks(Type::I8.vector(64)));
    cases.extend(all.iter().filter(|ty| ty.lanes() <= 8).flat_map(|&ty| masked_accesses(ty)));
    cases.extend((0..900).map(shuffle));
    cases.extend((0..400).map(chain));
    cases
}

/// This machine would run an instruction that `level` lacks, so the program also runs in qemu, as the oldest such CPU.
fn passes_at(level: &str, oldest: &str, optimization: u8, file_type: FileType) {
    let (compiler, mut options) = (load("x86"), options("x86_64-unknown-linux-gnu", file_type));
    (options.cpu, options.optimization) = (Some(level.into()), optimization);
    let command =
        format!("gcc {{file}} -lm -o {{program}} && qemu-x86_64 -cpu {oldest} {{program}} > /dev/null && {{program}}");
    // A random case may give nothing but poison.
    let (cases, check) = (cases(), Check::new(&compiler).options(options).samples(64).command(&command));
    let least = cases.len() * 9 / 10;
    passes(&check.cases(cases).only_own().run(), least);
}

#[test]
fn sse2() {
    passes_at("x86-64", "qemu64,-pni", 2, FileType::Object);
}

#[test]
fn ssse3_unoptimized() {
    passes_at("core2", "core2duo", 0, FileType::Assembly);
}

#[test]
fn sse4() {
    passes_at("x86-64-v2", "Nehalem", 2, FileType::Object);
}

#[test]
fn avx() {
    passes_at("sandybridge", "SandyBridge", 2, FileType::Assembly);
}

#[test]
fn avx2() {
    passes_at("x86-64-v3", "Haswell", 2, FileType::Object);
}
