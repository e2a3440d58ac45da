//! Small functions that read `%a`, `%b` and `%c` and leave one result, for every operation and a spread of types.

use tenon_abi::Type;
use tenon_graph::evaluate::{Format, convert_float, truncate};

/// The body of one function.
#[derive(Clone, Debug)]
pub struct Case {
    /// The type of `%a`, `%b` and `%c`.
    pub input: Type,
    /// The type of `%r`.
    pub output: Type,
    /// IR that defines `%r`.
    pub body: String,
    /// Whether it needs floating-point arithmetic, which has no expansion in integers.
    pub needs_floats: bool,
}

/// A type as LLVM IR spells it.
pub fn spell(ty: Type) -> String {
    let names = [
        (Type::F16, "half"),
        (Type::BF16, "bfloat"),
        (Type::F32, "float"),
        (Type::F64, "double"),
        (Type::F80, "x86_fp80"),
        (Type::F128, "fp128"),
        (Type::DOUBLE_DOUBLE, "ppc_fp128"),
    ];
    let element =
        names.iter().find(|name| name.0 == ty.element()).map_or(ty.element().to_string(), |name| name.1.into());
    if ty.is_vector() { format!("<{} x {element}>", ty.lanes()) } else { element }
}

impl Case {
    /// In `body`, `$T` is the input's type, `$R` the output's and `$B` a boolean of the input's shape. `$t` and `$r`
    /// are those as an intrinsic's name spells them, and `$a` is `$T %a`.
    pub fn new(input: Type, output: Type, body: &str) -> Self {
        let mut body = body.replace("; ", "\n");
        for name in ["a", "b", "c"] {
            body = body.replace(&format!("${name}"), &format!("$T %{name}"));
        }
        let pairs = [
            ("$T", spell(input)),
            ("$R", spell(output)),
            ("$B", spell(input.with_element(Type::I1))),
            ("$E", spell(input.element())),
        ];
        let body = pairs.iter().fold(body, |body, (name, ty)| body.replace(name, ty));
        Self {
            input,
            output,
            body: body.replace("$t", &input.to_string()).replace("$r", &output.to_string()),
            needs_floats: false,
        }
    }

    #[cfg(test)]
    pub(crate) fn function(&self, name: &str) -> String {
        let (input, output) = (spell(self.input), spell(self.output));
        let loads = ["a", "b", "c"].map(|name| format!("%{name} = load {input}, ptr @{name}, align 16\n")).concat();
        format!(
            "define void @{name}() {{\nentry:\n{loads}{}\nstore {output} %r, ptr @r, align 16\nret void\n}}\n",
            self.body
        )
    }
}

#[cfg(test)]
pub(crate) const GLOBALS: &str =
    "@a = global [256 x i8] zeroinitializer, align 256\n@b = global [256 x i8] zeroinitializer, align 256
@c = global [256 x i8] zeroinitializer, align 256\n@r = global [256 x i8] zeroinitializer, align 256\n";

/// The types in a list such as `i8 v4f32`.
pub fn types(names: &str) -> impl Iterator<Item = Type> + Clone {
    names.split(' ').map(|name| name.parse().unwrap())
}

/// An integer constant, in every lane of a case's input.
pub fn constant(ty: Type, value: i64) -> String {
    let value = tenon_graph::sign_extend(value, ty.element_bits());
    if ty.is_vector() { format!("splat ($E {value})") } else { value.to_string() }
}

/// The operations on two integers, and on one.
pub fn binary_integer(ty: Type) -> Vec<Case> {
    let (mut cases, width) = (Vec::new(), ty.element_bits());
    let mut add = |output, names: &str, body: &str| {
        cases.extend(names.split(' ').map(|name| Case::new(ty, output, &body.replace("OP", name))))
    };
    add(ty, "add sub mul sdiv udiv srem urem and or xor shl lshr ashr", "%r = OP $a, %b");
    add(
        ty,
        "smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat sshl.sat ushl.sat",
        "%r = call $T @llvm.OP.$t($a, $b)",
    );
    add(ty, "ctpop bitreverse", "%r = call $T @llvm.OP.$t($a)");
    add(ty, "ctlz cttz abs", "%r = call $T @llvm.OP.$t($a, i1 false)");
    add(ty, "fshl fshr", "%r = call $T @llvm.OP.$t($a, $a, $b)");
    add(ty.with_element(Type::I8), "scmp ucmp", "%r = call $R @llvm.OP.$r.$t($a, $b)");
    add(ty, "eq ne ult ule ugt uge slt sle sgt sge", "%t = icmp OP $a, %b; %r = select $B %t, $c, $b");
    let overflow = "%p = call {$T, $B} @llvm.OP.with.overflow.$t($a, $b); %r = extractvalue {$T, $B} %p, 1";
    add(ty.with_element(Type::I1), "sadd uadd ssub usub smul umul", overflow);
    if width.is_multiple_of(16) {
        add(ty, "bswap", "%r = call $T @llvm.OP.$t($a)");
    }
    if (8..=64).contains(&width) {
        let fixed = "smul.fix umul.fix smul.fix.sat umul.fix.sat sdiv.fix udiv.fix sdiv.fix.sat udiv.fix.sat";
        add(ty, fixed, &format!("%r = call $T @llvm.OP.$t($a, $b, i32 {})", width / 2 + 1));
    }
    cases
}

/// All operations on integers, some with constant operands.
pub fn integer(ty: Type) -> Vec<Case> {
    let mut cases = binary_integer(ty);
    let mut add = |output, names: &str, body: &str| {
        cases.extend(names.split(' ').map(|name| Case::new(ty, output, &body.replace("OP", name))))
    };
    add(ty, "fshl fshr", "%r = call $T @llvm.OP.$t($a, $b, $c)");
    add(
        ty,
        "eq slt uge",
        "%t = icmp OP $a, %b; %r = zext $B %t to $T"
            .replace("zext", if ty.element() == Type::I1 { "bitcast" } else { "sext" })
            .as_str(),
    );
    for value in [1, 3, 7, 10, 14, 16, -1, -8, -7, 641, i64::MIN] {
        add(ty, "sdiv udiv srem urem mul", &format!("%r = OP $a, {}", constant(ty, value)));
    }
    for value in [0, 1, -1, 5] {
        add(ty.with_element(Type::I1), "eq ult ugt slt sgt", &format!("%r = icmp OP $a, {}", constant(ty, value)));
    }
    for amount in [1, ty.element_bits() / 2, ty.element_bits() - 1].map(|amount| constant(ty, amount.into())) {
        add(ty, "shl lshr ashr", &format!("%r = OP $a, {amount}"));
        add(ty, "fshl fshr", &format!("%r = call $T @llvm.OP.$t($a, $b, $T {amount})"));
    }
    for other in
        types("i1 i8 i16 i24 i32 i64 i96 i128").map(|other| ty.with_element(other)).filter(|&other| other != ty)
    {
        add(other, if other.bits() < ty.bits() { "trunc" } else { "zext sext" }, "%r = OP $a to $R");
    }
    cases
}

/// The operations on floating-point numbers whose results are fixed bit for bit.
pub fn float(ty: Type) -> Vec<Case> {
    let mut cases = Vec::new();
    let mut add = |output, needs_floats, names: &str, body: &str| {
        cases.extend(
            names.split(' ').map(|name| Case { needs_floats, ..Case::new(ty, output, &body.replace("OP", name)) }),
        );
    };
    let (boolean, is_half) = (ty.with_element(Type::I1), ty.element_bits() == 16);
    if ty.element() != Type::F128 {
        add(ty, true, "fadd fsub fmul fdiv", "%r = OP $a, %b");
        add(ty, true, "floor ceil trunc rint nearbyint round roundeven", "%r = call $T @llvm.OP.$t($a)");
    }
    if ty.element_bits() < 64 {
        add(ty, true, "fma", "%r = call $T @llvm.OP.$t($a, $b, $c)");
    }
    add(ty, is_half, "frem", "%r = OP $a, %b");
    add(ty, false, "fneg", "%r = OP $a");
    add(ty, false, "fabs", "%r = call $T @llvm.OP.$t($a)");
    add(ty, false, "copysign minnum maxnum minimum maximum minimumnum maximumnum", "%r = call $T @llvm.OP.$t($a, $b)");
    let conditions = "oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une";
    add(boolean, false, conditions, "%r = fcmp OP $a, %b");
    add(ty, false, conditions, "%t = fcmp OP $a, %b; %r = select $B %t, $c, $b");
    add(boolean, false, "1 2 3 4 24 96 144 264 504 516 519 682 1020", "%r = call $B @llvm.is.fpclass.$t($a, i32 OP)");
    if !ty.is_vector() {
        add(
            ty,
            false,
            "-17000 -1080 -150 -20 -1 0 3 200 2000 2147483647",
            "%r = call $T @llvm.ldexp.$t.i32($a, i32 OP)",
        );
    }
    for other in
        types("f16 bf16 f32 f64 f128").map(|other| ty.with_element(other)).filter(|other| other.bits() != ty.bits())
    {
        add(other, false, if other.bits() < ty.bits() { "fptrunc" } else { "fpext" }, "%r = OP $a to $R");
    }
    let integers = types("i1 i8 i32 i33 i64 i128").map(|other| ty.with_element(other));
    for integer in integers.clone() {
        add(integer, false, "fptosi fptoui", "%r = OP $a to $R");
        add(integer, false, "fptosi fptoui", "%r = call $R @llvm.OP.sat.$r.$t($a)");
    }
    cases.extend(
        integers.flat_map(|integer| {
            ["sitofp", "uitofp"].map(|name| Case::new(integer, ty, &format!("%r = {name} $a to $R")))
        }),
    );
    cases
}

/// Lanes, shuffles, reductions and bitcasts.
pub fn vector(ty: Type) -> Vec<Case> {
    let (lanes, element) = (ty.lanes(), ty.element());
    let mut random = fastrand::Rng::with_seed(ty.0.into());
    let index = format!("%w = load i8, ptr @b; %i = urem i8 %w, {lanes}");
    let mut cases = vec![
        Case::new(ty, element, &format!("%r = extractelement $a, i32 {}", lanes - 1)),
        Case::new(ty, element, &format!("{index}; %r = extractelement $a, i8 %i")),
        Case::new(ty, ty, &format!("%e = extractelement $c, i32 0; %r = insertelement $a, $E %e, i32 {}", lanes / 2)),
        Case::new(ty, ty, &format!("{index}; %e = extractelement $c, i32 0; %r = insertelement $a, $E %e, i8 %i")),
        Case::new(
            ty,
            ty,
            "%w = load i8, ptr @c; %t = trunc i8 %w to i1; br i1 %t, label %x, label %y; x:; br label %y; y:; %r = phi $T [%a, %entry], [%b, %x]",
        ),
        Case::new(ty, ty, "%w = load i8, ptr @c; %t = trunc i8 %w to i1; %r = select i1 %t, $a, $b"),
        Case::new(
            ty,
            ty,
            "%p = getelementptr i8, ptr @c, i32 1; store $a, ptr %p, align 1; %r = load volatile $T, ptr %p, align 1",
        ),
    ];
    for count in [1, 2, 3, lanes, 2 * lanes + 1] {
        let mask: Vec<_> = (0..count).map(|_| format!("i32 {}", random.u32(..2 * lanes))).collect();
        cases.push(Case::new(
            ty,
            ty.vector(count),
            &format!("%r = shufflevector $a, $b, <{count} x i32> <{}>", mask.join(", ")),
        ));
    }
    let reductions = if ty.is_float() { "fminimum fmaximum" } else { "add mul and or xor smin smax umin umax" };
    cases.extend(
        reductions
            .split(' ')
            .map(|name| Case::new(ty, element, &format!("%r = call $R @llvm.vector.reduce.{name}.$t($a)"))),
    );
    for other in types("i1 i8 i16 i24 f32 i64 f64 i128").filter(|other| ty.bits().is_multiple_of(other.bits())) {
        let other = if other.bits() == ty.bits() { other } else { other.vector(ty.bits() / other.bits()) };
        cases.extend([(ty, other), (other, ty)].map(|(from, to)| Case::new(from, to, "%r = bitcast $a to $R")));
    }
    if element.bits().is_multiple_of(8) {
        let mask = "%m = load $B, ptr @b";
        cases.push(Case::new(
            ty,
            ty,
            &format!("{mask}; %r = call $T @llvm.masked.load.$t.p0(ptr align 1 @a, $B %m, $c)"),
        ));
        cases.push(Case::new(
            ty,
            ty,
            &format!("{mask}; call void @llvm.masked.compressstore.$t($a, ptr @c, $B %m); %r = load $T, ptr @c"),
        ));
    }
    cases
}

/// Atomics, copies, stack variables and switches.
pub fn memory() -> Vec<Case> {
    let (mut cases, block) = (Vec::new(), Type::I8.vector(96));
    for ty in types("i8 i16 i32") {
        let at = format!("%p = getelementptr i8, ptr @c, i32 {}", 8 - ty.bytes());
        let both = "store $T %old, ptr @c; %r = load $R, ptr @c";
        let names = "xchg add sub and nand or xor max min umax umin uinc_wrap udec_wrap usub_cond usub_sat";
        let updates = names.split(' ').map(|name| format!("%old = atomicrmw {name} ptr %p, $b seq_cst"));
        let others = [
            "%x = cmpxchg ptr %p, $a, $b acquire monotonic; %old = extractvalue {$T, i1} %x, 0".into(),
            format!(
                "store atomic $b, ptr %p release, align {0}; %old = load atomic $T, ptr %p acquire, align {0}",
                ty.bytes()
            ),
        ];
        cases.extend(
            updates
                .chain(others)
                .map(|update| Case::new(ty, Type::I64, &format!("{at}; store $a, ptr %p; {update}; {both}"))),
        );
    }
    for (length, alignment) in [("0", 1), ("7", 1), ("15", 8), ("24", 8), ("33", 4), ("80", 8), ("%n", 1)] {
        let start =
            "%w = load i8, ptr @b; %m = and i8 %w, 63; %n = zext i8 %m to i32; %p = getelementptr i8, ptr @a, i32 8";
        for call in [
            "memcpy.p0.p0.i32(A %p, A @c",
            "memmove.p0.p0.i32(A %p, A @a",
            "memmove.p0.p0.i32(A @a, A %p",
            "memset.p0.i32(A %p, i8 %w",
        ] {
            let call = call.replace('A', &format!("ptr align {alignment}"));
            cases.push(Case::new(
                block,
                block,
                &format!("{start}; call void @llvm.{call}, i32 {length}, i1 false); %r = load $T, ptr @a, align 16"),
            ));
        }
    }
    let variable = "%s = alloca [24 x i8], align 8; %q = getelementptr i8, ptr %s, i32 4; call void @llvm.memcpy.p0.p0.i32(ptr %s, ptr @c, i32 24, i1 false)";
    for ty in types("i16 i32 f32 v2i16 v3i32 i64") {
        let body = "%w = load i1, ptr @b; br i1 %w, label %x, label %y; x:; store $a, ptr %q, align 4; br label %y; y:; %r = load $R, ptr %s, align 8";
        cases.extend(types("i8 i64 v4i32 v24i8").map(|output| Case::new(ty, output, &format!("{variable}; {body}"))));
    }
    for (ty, seed) in types("i8 i16 i32 i64 i128").flat_map(|ty| (0..6).map(move |seed| (ty, seed))) {
        let mut random = fastrand::Rng::with_seed(seed);
        let keys = (-128..128)
            .filter(|key: &i32| random.u32(..[2, 9, 30][seed as usize % 3]) == 0 && (seed < 3 || key.abs() < 16));
        let arms: String = keys.map(|key| format!("$T {key}, label %b{} ", key.rem_euclid(3))).collect();
        let ends = "b0:; br label %e; b1:; br label %e; b2:; br label %e; e:; %r = phi i8 [0, %b0], [1, %b1], [2, %b2], [3, %entry]";
        cases.push(Case::new(ty, Type::I8, &format!("switch $a, label %e [{arms}]; {ends}")));
    }
    cases
}

/// A chain of random operations, in which folds and known bits meet each other.
pub fn chain(seed: u64) -> Case {
    let mut random = fastrand::Rng::with_seed(seed);
    let widths = [1, 8, 16, 24, 32, 32, 64, 64, 128];
    let input = Type::integer(widths[random.usize(1..widths.len())]);
    let (mut values, mut body) = (["%a", "%b", "%c"].map(|name| (name.to_owned(), input)).to_vec(), String::new());
    for step in 0..random.usize(2..14) {
        let (left, ty) = values[values.len() - 1 - random.usize(..2)].clone();
        let alike = |random: &mut fastrand::Rng| match random.u8(..3) {
            0 => random.choice(values.iter().filter(|value| value.1 == ty).collect::<Vec<_>>()).unwrap().0.clone(),
            1 => constant(ty, random.i64(-2..9)),
            _ => constant(ty, (1_i64 << random.u32(..63)) - random.i64(..2).max(0)),
        };
        let (right, third, other) =
            (alike(&mut random), alike(&mut random), Type::integer(widths[random.usize(..widths.len())]));
        let condition = random.choice("eq ne ult ugt ule slt sgt sge".split(' ').collect::<Vec<_>>()).unwrap();
        let mut result = ty;
        let text = match random.u8(..10) {
            0..=3 => format!(
                "{} {ty} {left}, {right}",
                ["add", "sub", "and", "and", "or", "xor", "mul", "udiv", "srem"][random.usize(..9)]
            ),
            4 | 5 => format!(
                "{} {ty} {left}, {}",
                ["shl", "lshr", "ashr"][random.usize(..3)],
                [ty.bits() / 2, random.u32(..ty.bits())][random.usize(..2)]
            ),
            6 | 7 if other != ty => {
                result = other;
                format!(
                    "{} {ty} {left} to {other}",
                    if other < ty { "trunc" } else { ["zext", "sext"][random.usize(..2)] }
                )
            }
            8 => {
                result = Type::I1;
                format!("icmp {condition} {ty} {left}, {right}")
            }
            _ => {
                body += &format!("%t{step} = icmp {condition} {ty} {left}, {right}; ");
                format!("select i1 %t{step}, {ty} {third}, {ty} {}", alike(&mut random))
            }
        };
        body += &format!("%v{step} = {text}; ");
        values.push((format!("%v{step}"), result));
    }
    let (last, output) = values.pop().unwrap();
    Case::new(input, output, &format!("{body}%r = bitcast $R {last} to $R"))
}

/// A lane's worth of bits, more often than not at some edge.
pub fn sample(ty: Type, random: &mut fastrand::Rng) -> u128 {
    let (width, any) = (ty.element_bits(), random.u128(..));
    let near_power = (1_u128 << random.u32(..width)).wrapping_add(random.i8(-1..=1) as u128);
    if ty.element() == Type::F80 {
        // It stores its leading one, so not all bits are a number.
        return convert_float(Type::F128, sample(Type::F128, random), Type::F80);
    }
    let bits = match (Format::of(ty), random.u8(..8)) {
        (_, 0) => any,
        (None, 1 | 2) => random.i8(-3..4) as u128,
        (None, 3) => random.u32(..width).into(),
        (None, 4) => (1_u128 << (width - 1)).wrapping_add(random.i8(-1..=1) as u128),
        (None, 5) => near_power,
        (None, 6) => near_power.wrapping_neg(),
        (None, _) => (any >> (128 - width) >> random.u32(..width)) & !(near_power >> 8) | random.u128(..2),
        (Some(format), kind) => {
            let number = |number: f64| convert_float(Type::F64, number.to_bits().into(), ty.element());
            let magnitude = match kind {
                1 => [
                    0,
                    1,
                    format.infinity(),
                    format.infinity() - 1,
                    format.infinity() + 1,
                    format.infinity() | format.quiet(),
                ][random.usize(..6)],
                2 | 3 => number(f64::from(random.u8(..20)) / 4.0),
                4 => number(2_f64.powi([7, 8, 23, 31, 32, 52, 63, 64, 127][random.usize(..9)]))
                    .wrapping_add(random.i8(-1..=1) as u128),
                5 => truncate(any, format.fraction + 1) >> random.u32(..format.fraction),
                // Near a tie in a narrower format, at that one's least exponents too.
                6 => {
                    number(2_f64.powi([0, 15, -14, -24, -126, -133, -149][random.usize(..7)]))
                        | truncate(near_power, format.fraction)
                }
                _ => number(random.f64() * 2_f64.powi(random.i32(-4..70))),
            };
            magnitude | u128::from(random.bool()) << (width - 1)
        }
    };
    truncate(bits, width)
}
