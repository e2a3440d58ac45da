//! Seeded shuffles, and chains of operations on vectors.

use std::fmt::Display;

use fastrand::Rng;
use tenon_check::{Case, Type};

const ELEMENTS: [Type; 6] = [Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64];
/// No vector register lives through a call, so what is needed afterwards is spilled.
pub(crate) const CALL: &str = "call void @$F.nothing(); ";

/// The names of the instructions that convert `from` to `to`, with spaces between them.
pub(crate) fn conversions_between(from: Type, to: Type) -> &'static str {
    match (from.is_float(), to.is_float(), from.bits() < to.bits()) {
        _ if from == to => "bitcast",
        (false, false, true) => "zext sext",
        (false, false, false) => "trunc",
        (false, true, _) => "sitofp uitofp",
        (true, false, _) => "fptosi fptoui",
        (true, true, true) => "fpext",
        (true, true, false) => "fptrunc",
    }
}

/// A type as IR spells it.
pub(crate) fn spell(ty: Type) -> String {
    match ty {
        Type::F16 => "half".into(),
        Type::F32 => "float".into(),
        Type::F64 => "double".into(),
        _ if ty.is_vector() => format!("<{} x {}>", ty.lanes(), spell(ty.element())),
        _ => ty.to_string(),
    }
}

/// A constant vector.
pub(crate) fn list(element: &str, lanes: impl Iterator<Item = impl Display>) -> String {
    format!("<{}>", lanes.map(|lane| format!("{element} {lane}")).collect::<Vec<_>>().join(", "))
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Mostly an element that vector registers hold.
fn element(random: &mut Rng) -> Type {
    let others = [Type::I1, Type::I1, Type::F16, Type::integer(24), Type::I128];
    if random.u8(..6) == 0 { pick(random, &others) } else { pick(random, &ELEMENTS) }
}

fn word<'a>(random: &mut Rng, words: &'a str) -> &'a str {
    pick(random, &words.split(' ').collect::<Vec<_>>())
}

/// The mask that takes `count` lanes from two of `ty`. One drawn lane by lane would hardly ever suit an instruction, so
/// this moves units of several lanes by some pattern, which may repeat in groups.
fn mask(random: &mut Rng, ty: Type, count: u32) -> String {
    let lanes = ty.lanes();
    let group = pick(random, &[lanes, lanes, 128 / ty.element_bits(), 64 / ty.element_bits()]).clamp(1, lanes);
    let unit = (1 << random.u32(..=group.ilog2()).min(random.u32(..5))).min((group / 2).max(1));
    let (units, kind) = (group / unit, random.u8(..12));
    let (step, side) = (random.u32(..units), random.u32(..2));
    let pattern = |place: u32| match kind {
        0 => (0, random.u32(..units)),
        1 | 2 => (random.u32(..2), random.u32(..units)),
        3 => (random.u32(..2), place),
        4 => (place % 2, place / 2 + side * units / 2),
        5 => ((place + step) / units, place + step),
        6 => (u32::from(place < step), place + units - step),
        7 => (0, step),
        8 => (2 * place / units, 2 * place + side),
        9 => (0, place ^ step),
        10 => (u32::from(place == step * side), place),
        _ => (2 * place / units, random.u32(..units)),
    };
    let pattern: Vec<_> = (0..units.max(count)).map(pattern).collect();
    let (is_exchanged, first_group, gaps) = (random.u8(..4) == 0, random.u32(..4) / 3, pick(random, &[0, 0, 1, 5]));
    let lane = |place: u32| {
        let (input, from) = pattern[(if place < lanes { place % group } else { place } / unit) as usize];
        let within = ((place / group + first_group) * group + from % units * unit + place % unit) % lanes;
        let lane = (input + u32::from(is_exchanged)) % 2 * lanes + within;
        if random.u8(..8) < gaps { "poison".into() } else { lane.to_string() }
    };
    format!("<{count} x i32> {}", list("i32", (0..count).map(lane)))
}

/// Defines `%name` from the operand of that letter: in a register, or by a load that may fold, aligned or not.
fn operand(random: &mut Rng, name: &str) -> String {
    let at = format!("ptr @{}", &name[1..]);
    match random.u8(..4) {
        0 => format!("%{name} = load $T, {at}, align 16; "),
        1 => format!("%{name} = load $T, ptr getelementptr (i8, {at}, i32 1), align 1; "),
        _ => format!("%{name} = load volatile $T, {at}, align 16; "),
    }
}

/// A case whose body may have calls, which change nothing.
pub(crate) fn with_calls(input: Type, output: Type, body: &str) -> Case {
    let own = Case::new(input, output, body);
    own.with_helpers("define weak void @$F.nothing() {; ret void; }").meaning(&body.replace(CALL, ""))
}

pub(crate) fn shuffle(seed: u64) -> Case {
    let random = &mut Rng::with_seed(seed);
    let element = pick(random, &[&ELEMENTS[..], &ELEMENTS[..2]].concat());
    let lanes = (pick(random, &[64, 128, 128, 128, 256, 256, 256, 512]) / element.bits()).max(2);
    let (ty, count) = (element.vector(lanes), pick(random, &[lanes, lanes, lanes, lanes / 2, 2 * lanes]).max(2));
    let start = operand(random, "xa") + &operand(random, "xb") + pick(random, &["", "", "", CALL]);
    let second = word(random, "%xb %xb %xb %xb %xa zeroinitializer zeroinitializer poison");
    let mask = mask(random, ty, count);
    with_calls(ty, element.vector(count), &format!("{start}%r = shufflevector $T %xa, $T {second}, {mask}"))
}

/// The IR so far, and its vectors.
struct Chain {
    random: Rng,
    body: String,
    values: Vec<(String, Type)>,
    /// Whether any NaN may have been computed. Its bits are unspecified.
    has_computed_floats: bool,
}

impl Chain {
    fn add(&mut self, text: &str) -> String {
        let name = format!("%v{}", self.body.len());
        self.body += &format!("{name} = {text}; ");
        name
    }

    fn constant(&mut self, ty: Type, below: Option<u32>) -> String {
        let (random, bits) = (&mut self.random, ty.element_bits());
        let is_splat = random.bool();
        let mut lane = |_| match below {
            Some(limit) => random.u32(..limit).to_string(),
            None if ty.is_float() => format!("{}.0", random.i8(-2..4)),
            None if bits == 1 => random.bool().to_string(),
            None => ((1_i64 << random.u32(..bits.min(64) - 1)) * random.i64(-1..=1) - random.i64(0..=1)).to_string(),
        };
        let element = spell(ty.element());
        if is_splat { format!("splat ({element} {})", lane(0)) } else { list(&element, (0..ty.lanes()).map(lane)) }
    }

    /// Some vector of this type.
    fn any(&mut self, ty: Type) -> String {
        let own: Vec<_> = self.values.iter().filter(|value| value.1 == ty).collect();
        match self.random.u8(..8) {
            0 => self.constant(ty, None),
            1 => "zeroinitializer".into(),
            2..=4 if !own.is_empty() => own[self.random.usize(..own.len())].0.clone(),
            _ => {
                let at = word(&mut self.random, "@a @b @c");
                self.add(&format!("load {}, ptr {at}, align 16", spell(ty)))
            }
        }
    }

    fn index(&mut self, ty: Type) -> String {
        if self.random.u8(..5) != 0 {
            return self.random.u32(..ty.lanes()).to_string();
        }
        let any = self.add("load volatile i32, ptr @b");
        self.add(&format!("urem i32 {any}, {}", ty.lanes()))
    }

    /// One lane of `vector`.
    fn lane(&mut self, ty: Type, vector: &str) -> String {
        let lane = self.index(ty);
        self.add(&format!("extractelement {} {vector}, i32 {lane}", spell(ty)))
    }

    fn splat(&mut self, ty: Type, vector: &str) -> String {
        let (scalar, text) = (self.lane(ty, vector), spell(ty));
        let first = self.add(&format!("insertelement {text} poison, {} {scalar}, i32 0", spell(ty.element())));
        format!("shufflevector {text} {first}, {text} poison, <{} x i32> zeroinitializer", ty.lanes())
    }

    /// An instruction that suits any vector.
    fn movement(&mut self, left: &str, ty: Type) -> (String, Type) {
        let (right, text, lanes) = (self.any(ty), spell(ty), ty.lanes());
        match self.random.u8(..9) {
            0 => {
                let (scalar, lane) = (self.lane(ty, left), self.index(ty));
                (format!("insertelement {text} {right}, {} {scalar}, i32 {lane}", spell(ty.element())), ty)
            }
            1 => (self.splat(ty, left), ty),
            2 => {
                let (test, name) = (self.add("load volatile i1, ptr @c"), self.body.len());
                self.body += &format!("br i1 {test}, label %t{name}, label %f{name}; t{name}:; br label %j{name}; ");
                self.body += &format!("f{name}:; br label %j{name}; j{name}:; ");
                (format!("phi {text} [{left}, %t{name}], [{right}, %f{name}]"), ty)
            }
            3 if !(ty.is_float() && self.has_computed_floats) => {
                let element = pick(&mut self.random, &ELEMENTS);
                let fits = ty.bits().is_multiple_of(element.bits()) && ty.bits() > element.bits();
                let other = if fits { element.vector(ty.bits() / element.bits()) } else { ty };
                (format!("bitcast {text} {left} to {}", spell(other)), other)
            }
            4 if ty.is_integer() => {
                let (name, element) = (word(&mut self.random, "add mul and or xor smin umax"), ty.element());
                let all = self.add(&format!("call {element} @llvm.vector.reduce.{name}.{ty}({text} {left})"));
                (format!("insertelement {text} {right}, {element} {all}, i32 0"), ty)
            }
            5 => (format!("select i1 {}, {text} {left}, {text} {right}", self.add("load volatile i1, ptr @b")), ty),
            _ => {
                let count = pick(&mut self.random, &[lanes, lanes, lanes / 2, 2 * lanes, lanes - 1]).clamp(2, 32);
                let mask = mask(&mut self.random, ty, count);
                (format!("shufflevector {text} {left}, {text} {right}, {mask}"), ty.vector(count))
            }
        }
    }

    fn conversion(&mut self, left: &str, ty: Type) -> (String, Type) {
        let other = ty.with_element(element(&mut self.random));
        let names = conversions_between(ty, other);
        self.has_computed_floats |= ty.is_float();
        (format!("{} {} {left} to {}", word(&mut self.random, names), spell(ty), spell(other)), other)
    }

    fn computation(&mut self, left: &str, ty: Type) -> (String, Type) {
        let (right, text, boolean) = (self.any(ty), spell(ty), ty.with_element(Type::I1));
        let (operands, random) = (format!("{text} {left}, {right}"), &mut self.random);
        self.has_computed_floats |= ty.is_float();
        let instruction = match (ty.element(), random.u8(..10)) {
            (Type::I1, 0..=2) => format!("{} {operands}", word(random, "and or xor")),
            (Type::I1, 3) => {
                let bits = self.add(&format!("bitcast {text} {left} to i{}", ty.lanes()));
                let changed = self.add(&format!("add i{} {bits}, 1", ty.lanes()));
                format!("bitcast i{} {changed} to {text}", ty.lanes())
            }
            (Type::I1, _) => {
                let other = ty.with_element(element(random));
                let [first, second] = [(); 2].map(|()| format!("{} {}", spell(other), self.any(other)));
                return (format!("select {text} {left}, {first}, {second}"), other);
            }
            (_, 0..=2) if ty.is_float() => {
                return (format!("fcmp {} {operands}", word(random, "oeq olt oge one ult une uno")), boolean);
            }
            (_, 3) if ty.is_float() => format!("fneg {text} {left}"),
            (_, 4) if ty.is_float() => format!("call {text} @llvm.{}.{ty}({text} {left})", word(random, "fabs floor")),
            (_, 5) if ty.is_float() => {
                let name = word(random, "minimum maximumnum");
                format!("call {text} @llvm.{name}.{ty}({text} {left}, {text} {right})")
            }
            _ if ty.is_float() => format!("{} {operands}", word(random, "fadd fsub fmul fdiv")),
            (_, 0 | 1) => return (format!("icmp {} {operands}", word(random, "eq ne slt sge ult ugt")), boolean),
            (_, 2) => {
                let name = word(random, "smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat");
                format!("call {text} @llvm.{name}.{ty}({text} {left}, {text} {right})")
            }
            (_, 3 | 4) => {
                let (name, bits) = (word(random, "shl lshr ashr"), ty.element_bits());
                let amount = match random.u8(..4) {
                    0 | 1 => self.constant(ty, Some(bits)),
                    kind => {
                        let each = self.add(&format!("and {text} {right}, splat (i{bits} {})", bits - 1));
                        let all = (kind == 2).then(|| self.splat(ty, &each));
                        all.map_or(each, |all| self.add(&all))
                    }
                };
                format!("{name} {text} {left}, {amount}")
            }
            (_, 5) => match word(random, "sdiv udiv srem urem abs ctlz cttz ctpop bitreverse") {
                name @ ("abs" | "ctlz" | "cttz") => format!("call {text} @llvm.{name}.{ty}({text} {left}, i1 false)"),
                name @ ("ctpop" | "bitreverse") => format!("call {text} @llvm.{name}.{ty}({text} {left})"),
                name => format!("{name} {text} {left}, splat ({} {})", ty.element(), random.u8(2..17)),
            },
            _ => format!("{} {operands}", word(random, "add sub mul mul and or xor")),
        };
        (instruction, ty)
    }
}

/// Random operations, in which folds, known bits, masks and spills meet each other.
pub(crate) fn chain(seed: u64) -> Case {
    let mut random = Rng::with_seed(seed);
    let (element, lanes) =
        (pick(&mut random, &ELEMENTS), pick(&mut random, &[2, 2, 3, 4, 4, 4, 6, 8, 8, 8, 12, 16, 16, 32]));
    let input = element.vector(lanes.min(512 / element.bits()));
    let body = operand(&mut random, "xa");
    let mut chain = Chain { random, body, values: vec![("%xa".into(), input)], has_computed_floats: false };
    for _ in 0..chain.random.u8(2..9) {
        let (left, ty) = chain.values.last().unwrap().clone();
        chain.body += pick(&mut chain.random, &["", "", "", "", CALL]);
        let (text, result) = match chain.random.u8(..7) {
            0 | 1 => chain.movement(&left, ty),
            2 | 3 => chain.conversion(&left, ty),
            _ => chain.computation(&left, ty),
        };
        // A case has room for no more.
        if result.bytes() <= 128 {
            let name = chain.add(&text);
            chain.values.push((name, result));
        }
    }
    let (last, output) = chain.values.last().unwrap();
    // Operands of other types are read from the same memory, so the input is as long as any.
    let body = format!("{}%r = bitcast $R {last} to $R", chain.body.replace("$T", &spell(input)));
    with_calls(element.vector(1024 / element.bits()), *output, &body)
}
