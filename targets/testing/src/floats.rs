//! Floating-point operations on awkward numbers: their bits and exceptions, against software arithmetic.

use std::fmt::Write;

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended as Extended};
use rustc_apfloat::{Float, FloatConvert, Round, Status, StatusAnd};

use crate::Bench;

/// The rounding modes, in the driver's order.
const MODES: [Round; 4] = [Round::NearestTiesToEven, Round::TowardZero, Round::TowardPositive, Round::TowardNegative];
const CONSTRAINED: &str = "@llvm.experimental.constrained";
const STRICT: &str = r#"metadata !"fpexcept.strict") strictfp"#;
const ROUNDED: &str = r#"metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp"#;

const DRIVER: &str = r#"
    #include <fenv.h>
    #include <stdio.h>
    typedef unsigned long long Bits[2];
    typedef void Function(Bits, const Bits, const Bits);
    struct Row { const char *name; Function *function; int mode, cared; Bits a, b; };
    static void run(const struct Row *row) {
        static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD};
        static const int flags[] = {FE_INVALID, FE_DIVBYZERO, FE_OVERFLOW, FE_UNDERFLOW, FE_INEXACT};
        Bits out;
        int raised = 0;
        fesetround(modes[row->mode]);
        feclearexcept(FE_ALL_EXCEPT);
        row->function(out, row->a, row->b);
        for (int bit = 0; bit < 5; bit++) raised |= !!fetestexcept(flags[bit]) << bit;
        printf("%s %d %llx%016llx %llx%016llx: %llx%016llx %x\n", row->name, row->mode, row->a[1], row->a[0], row->b[1],
               row->b[0], out[1], out[0], raised & row->cared);
    }
"#;

/// Functions of IR, the calls of them, and what those must give.
#[derive(Default)]
struct Trials {
    ir: String,
    declarations: String,
    rows: String,
    expected: String,
    name: String,
    count: usize,
}

impl Trials {
    /// Starts on a function whose `body` makes `%r` of `%a` and `%b`. Each type comes with its width.
    fn function(
        &mut self,
        (ty, width): (&str, usize),
        (result, result_width): (&str, usize),
        attributes: &str,
        body: &str,
    ) {
        self.count += 1;
        self.name = format!("{ty} {}", body.replace('"', "").replace('\n', ";"));
        let (ir, number) = (&mut self.ir, self.count);
        writeln!(ir, "define void @f{number}(ptr %out, ptr %pa, ptr %pb) {attributes} {{").unwrap();
        for name in ["a", "b"] {
            writeln!(
                ir,
                "%{name}0 = load i64, ptr %p{name}
                 %p{name}1 = getelementptr i64, ptr %p{name}, i32 1
                 %{name}1 = load i64, ptr %p{name}1
                 %{name}2 = zext i64 %{name}0 to i256
                 %{name}3 = zext i64 %{name}1 to i256
                 %{name}4 = shl i256 %{name}3, 64
                 %{name}5 = or i256 %{name}2, %{name}4
                 %{name}6 = trunc i256 %{name}5 to i{width}
                 %{name} = bitcast i{width} %{name}6 to {ty}"
            )
            .unwrap();
        }
        writeln!(
            ir,
            "{body}
             %r0 = bitcast {result} %r to i{result_width}
             %r1 = zext i{result_width} %r0 to i256
             %low = trunc i256 %r1 to i64
             %r2 = lshr i256 %r1, 64
             %high = trunc i256 %r2 to i64
             store i64 %low, ptr %out
             %out1 = getelementptr i64, ptr %out, i32 1
             store i64 %high, ptr %out1
             ret void
            }}"
        )
        .unwrap();
        writeln!(self.declarations, "Function f{number}; static const char n{number}[] = \"{}\";", self.name).unwrap();
    }

    /// Calls the latest function in one of the `MODES`. Exceptions are compared if a `status` is given.
    fn call(&mut self, mode: usize, [a, b]: [u128; 2], result: u128, status: Option<Status>) {
        let [a_words, b_words] = [a, b].map(|bits| format!("{{{:#x}, {:#x}}}", bits as u64, bits >> 64));
        let (number, cared, raised) = (self.count, status.map_or(0, |_| 31), status.map_or(0, |status| status.bits()));
        writeln!(self.rows, "{{n{number}, f{number}, {mode}, {cared}, {a_words}, {b_words}}},").unwrap();
        writeln!(self.expected, "{} {mode} {a:017x} {b:017x}: {result:017x} {raised:x}", self.name).unwrap();
    }

    fn run(self, bench: &Bench) {
        let Self { ir, declarations, rows, expected, .. } = self;
        let driver = format!(
            "{DRIVER}{declarations} static const struct Row rows[] = {{ {rows} }};
             int main(void) {{ for (unsigned i = 0; i < sizeof rows / sizeof *rows; i++) run(&rows[i]); }}"
        );
        bench.expect(&bench.write("ll", ir), &[&bench.gcc(&bench.write("c", driver), "")], &expected);
    }
}

fn number<F: Float>(text: &str) -> F {
    F::from_str_r(text, Round::NearestTiesToEven).unwrap().value
}

/// The bits of a vector with `value` in each lane.
fn splat<F: Float>(value: F, lanes: usize) -> u128 {
    (0..lanes).map(|lane| value.to_bits() << (lane * F::BITS)).sum()
}

fn vector_of(element: &str, lanes: usize) -> String {
    if lanes == 1 { element.into() } else { format!("<{lanes} x {element}>") }
}

/// Whether a predicate of `fcmp` holds.
fn holds<F: Float>(predicate: &str, a: F, b: F) -> bool {
    let Some(order) = a.partial_cmp(&b) else { return predicate.starts_with('u') };
    match &predicate[1..] {
        "eq" => order.is_eq(),
        "ne" => order.is_ne(),
        "lt" => order.is_lt(),
        "ge" => order.is_ge(),
        _ => predicate == "ord",
    }
}

/// `width` is more than the format's for a pair of doubles, whose smaller half is then zero.
fn comparisons<F: Float>(trials: &mut Trials, element: &str, lanes: usize, width: usize) {
    let (ty, mask, one) = (vector_of(element, lanes), vector_of("i1", lanes), number::<F>("1"));
    for kind in ["fcmp", "fcmps"] {
        let call = |predicate| {
            format!("call {mask} {CONSTRAINED}.{kind}({ty} %a, {ty} %b, metadata !\"{predicate}\", {STRICT}")
        };
        for predicate in ["oeq", "one", "olt", "uge", "uno", "unused"] {
            let body = match predicate {
                "unused" => format!("%unused = {}\n%r = and {mask} zeroinitializer, zeroinitializer", call("ole")),
                _ => format!("%r = {}", call(predicate)),
            };
            trials.function((&ty, width * lanes), (&mask, lanes), "strictfp", &body);
            for (a, b) in [(one, one), (-one, one), (F::NAN, one), (one, F::NAN), (one, F::snan(None))] {
                let is_invalid = [a, b].iter().any(|x| x.is_signaling() || x.is_nan() && kind == "fcmps");
                let result = if predicate != "unused" && holds(predicate, a, b) { (1 << lanes) - 1 } else { 0 };
                let status = if is_invalid { Status::INVALID_OP } else { Status::OK };
                trials.call(0, [a, b].map(|x| splat(x, lanes)), result, Some(status));
            }
        }
    }
}

/// Only `fcmps` raises "invalid" for a quiet NaN, and both kinds do for a signalling one, even if nothing uses them.
pub fn strict_comparisons_raise_just_their_exceptions(bench: &Bench) {
    let mut trials = Trials::default();
    comparisons::<Half>(&mut trials, "half", 1, 16);
    for lanes in [1, 3, 4] {
        comparisons::<Single>(&mut trials, "float", lanes, 32);
    }
    for lanes in [1, 2] {
        comparisons::<Double>(&mut trials, "double", lanes, 64);
    }
    comparisons::<Quad>(&mut trials, "fp128", 1, 128);
    if bench.architecture.starts_with("powerpc") {
        comparisons::<Double>(&mut trials, "ppc_fp128", 1, 128);
    } else if bench.architecture == "x86_64" {
        comparisons::<Extended>(&mut trials, "x86_fp80", 1, 80);
    }
    trials.run(bench);
}

fn conversions<From: FloatConvert<To>, To: Float>(trials: &mut Trials, from: &str, to: &str, lanes: usize) {
    let (from, to) = (vector_of(from, lanes), vector_of(to, lanes));
    let (operation, rest) = if From::BITS < To::BITS { ("fpext", STRICT) } else { ("fptrunc", ROUNDED) };
    let body = format!("%r = call {to} {CONSTRAINED}.{operation}({from} %a, {rest}");
    trials.function((&from, From::BITS * lanes), (&to, To::BITS * lanes), "strictfp", &body);
    let numbers =
        ["0", "1", "0.1", "2049", "2051", "65519", "65520", "1e-6", "0x1p-24", "0x1p-25", "1e-30", "1e-44", "inf"];
    for value in numbers.into_iter().map(number::<From>).flat_map(|value| [value, -value]) {
        for (mode, &round) in MODES.iter().enumerate() {
            let StatusAnd { status, value: result } = value.convert_r(round, &mut false);
            trials.call(mode, [splat(value, lanes), 0], splat(result, lanes), Some(status));
        }
    }
    for (mode, &round) in MODES.iter().enumerate().filter(|_| From::BITS > To::BITS && From::MAX_EXP > To::MAX_EXP) {
        let result = From::largest().convert_r(round, &mut false).value;
        let status = Status::OVERFLOW | Status::INEXACT;
        trials.call(mode, [splat(From::largest(), lanes), 0], splat(result, lanes), Some(status));
    }
    // Targets differ in the NaN that they give.
    let body = format!("%unused = call {to} {CONSTRAINED}.{operation}({from} %a, {rest}\n%r = and i8 0, 0");
    trials.function((&from, From::BITS * lanes), ("i8", 8), "strictfp", &body);
    trials.call(0, [splat(From::snan(None), lanes), 0], 0, Some(Status::INVALID_OP));
    trials.call(0, [splat(From::NAN, lanes), 0], 0, Some(Status::OK));
}

fn integer_conversions<F: Float>(trials: &mut Trials, element: &str, width: usize, lanes: usize) {
    let (float, integer) = (vector_of(element, lanes), vector_of(&format!("i{width}"), lanes));
    let fill = |number: i128| {
        (0..lanes).map(|lane| (number as u128) << (128 - width) >> (128 - width) << (lane * width)).sum()
    };
    let body = format!("%r = call {float} {CONSTRAINED}.sitofp({integer} %a, {ROUNDED}");
    trials.function((&integer, width * lanes), (&float, F::BITS * lanes), "strictfp", &body);
    for value in [0, 5, (1 << (width - 2)) + 1, -(1 << (width - 2)) - 1] {
        for (mode, &round) in MODES.iter().enumerate() {
            let StatusAnd { status, value: result } = F::from_i128_r(value, round);
            trials.call(mode, [fill(value), 0], splat(result, lanes), Some(status));
        }
    }
    let call = format!("call {integer} {CONSTRAINED}.fptosi({float} %a, {STRICT}");
    trials.function((&float, F::BITS * lanes), (&integer, width * lanes), "strictfp", &format!("%r = {call}"));
    for (value, result, status) in [("-3", -3, Status::OK), ("2.5", 2, Status::INEXACT)] {
        trials.call(0, [splat(number::<F>(value), lanes), 0], fill(result), Some(status));
    }
    trials.function((&float, F::BITS * lanes), ("i8", 8), "strictfp", &format!("%unused = {call}\n%r = and i8 0, 0"));
    trials.call(0, [splat(F::NAN, lanes), 0], 0, Some(Status::INVALID_OP));
}

/// Converts the bits of each number strictly. It must give its integer and status, or raise "invalid" if it has none.
fn truncations(
    trials: &mut Trials,
    (element, bits): (&str, usize),
    lanes: usize,
    (is_signed, width): (bool, usize),
    numbers: &[(u128, Option<(u128, Status)>)],
) {
    let (float, integer) = (vector_of(element, lanes), vector_of(&format!("i{width}"), lanes));
    let operation = if is_signed { "fptosi" } else { "fptoui" };
    let call = format!("call {integer} {CONSTRAINED}.{operation}({float} %a, {STRICT}");
    let fill =
        |value: u128, size: usize| (0..lanes).map(|lane| value << (128 - size) >> (128 - size) << (lane * size)).sum();
    trials.function((&float, bits * lanes), ("i8", 8), "strictfp", &format!("%unused = {call}\n%r = and i8 0, 0"));
    for &(number, answer) in numbers {
        trials.call(0, [fill(number, bits), 0], 0, Some(answer.map_or(Status::INVALID_OP, |(_, status)| status)));
    }
    trials.function((&float, bits * lanes), (&integer, width * lanes), "strictfp", &format!("%r = {call}"));
    for (position, &(number, answer)) in numbers.iter().enumerate() {
        if let Some((whole, status)) = answer {
            trials.call(position % MODES.len(), [fill(number, bits), 0], fill(whole, width), Some(status));
        }
    }
}

fn ranges<F: Float>(trials: &mut Trials, element: &str, lanes: usize, width: usize) {
    for is_signed in [true, false] {
        let (one, half) = (number::<F>("1"), number::<F>("0.5"));
        let bound = one.scalbn((width - usize::from(is_signed)) as i32);
        let least = if is_signed { -bound } else { F::ZERO };
        let near = |edge: F| [edge.next_down(), edge.next_up(), edge - half, edge + half, edge - one, edge + F::ZERO];
        let edges = near(bound).into_iter().chain(near(least)).map(|number| number.value);
        let others = ["3", "-3", "2.5", "0x100000001p0", "0x100000001.8p0", "-0x10000000000001p12", "inf", "-inf"];
        let numbers = edges.chain(others.map(number)).chain([F::SMALLEST, F::NAN]).map(|value| {
            let StatusAnd { status, value: whole } = value.round_to_integral(Round::TowardZero);
            let magnitude = whole.abs().to_u128(128).value;
            let integer = if whole.is_negative() { magnitude.wrapping_neg() } else { magnitude };
            (value.to_bits(), (whole.is_finite() && least <= whole && whole < bound).then_some((integer, status)))
        });
        truncations(trials, (element, F::BITS), lanes, (is_signed, width), &numbers.collect::<Vec<_>>());
    }
}

/// Pairs of doubles whose smaller half decides the result, or whether there is one.
fn double_double_ranges(trials: &mut Trials, width: usize, is_little_endian: bool) {
    let (exact, inexact) = (|whole| Some((whole, Status::OK)), |whole| Some((whole, Status::INEXACT)));
    for is_signed in [true, false] {
        let magnitude = width - usize::from(is_signed);
        let (bound, greatest, tiny) = (2_f64.powi(magnitude as i32), u128::MAX >> (128 - magnitude), 1e-300);
        let mut numbers = vec![
            (0.0, 0.0, exact(0)),
            (tiny, 0.0, inexact(0)),
            (3.0, 0.0, exact(3)),
            (3.0, tiny, inexact(3)),
            (3.0, -tiny, inexact(2)),
            (2.5, -tiny, inexact(2)),
            (-1.0, tiny, inexact(0)),
            (-3.0, 0.0, exact(3_u128.wrapping_neg()).filter(|_| is_signed)),
            (bound, -tiny, inexact(greatest)),
            (bound, 0.0, None),
            (4.0 * bound, 0.0, None),
            (-bound, -tiny, inexact(!greatest).filter(|_| is_signed)),
            (f64::NEG_INFINITY, 0.0, None),
            (f64::NAN, 0.0, None),
        ];
        if width >= 64 {
            numbers.extend([
                (bound, -1.0, exact(greatest)),
                (bound, -1.5, inexact(greatest - 1)),
                (-bound, -1.0, None),
            ]);
        }
        // The larger half is the first in memory.
        let bits = |half: f64, is_low: bool| u128::from(half.to_bits()) << if is_low { 0 } else { 64 };
        let numbers = numbers.into_iter().map(|(larger, smaller, answer)| {
            (bits(larger, is_little_endian) | bits(smaller, !is_little_endian), answer)
        });
        truncations(trials, ("ppc_fp128", 128), 1, (is_signed, width), &numbers.collect::<Vec<_>>());
    }
}

/// The range is that of the result's type, whichever instruction or helper converts.
pub fn strict_conversions_raise_invalid_outside_their_range(bench: &Bench) {
    let mut trials = Trials::default();
    for width in [1, 8, 16, 24, 32, 40, 64, 120, 128] {
        ranges::<Half>(&mut trials, "half", 1, width);
        ranges::<Single>(&mut trials, "float", 1, width);
        ranges::<Double>(&mut trials, "double", 1, width);
        if bench.architecture.starts_with("powerpc") && width > 1 {
            double_double_ranges(&mut trials, width, bench.architecture.ends_with("le"));
        } else if bench.architecture == "x86_64" {
            ranges::<Extended>(&mut trials, "x86_fp80", 1, width);
        }
    }
    for width in [8, 32] {
        ranges::<Single>(&mut trials, "float", 4, width);
        ranges::<Double>(&mut trials, "double", 2, width);
    }
    trials.run(bench);
}

pub fn strict_operations_see_the_rounding_mode(bench: &Bench) {
    let mut trials = Trials::default();
    conversions::<Single, Half>(&mut trials, "float", "half", 1);
    conversions::<Double, Half>(&mut trials, "double", "half", 1);
    conversions::<Single, BFloat>(&mut trials, "float", "bfloat", 1);
    conversions::<Half, Single>(&mut trials, "half", "float", 1);
    conversions::<BFloat, Double>(&mut trials, "bfloat", "double", 1);
    for lanes in [1, 2] {
        conversions::<Single, Double>(&mut trials, "float", "double", lanes);
    }
    integer_conversions::<Single>(&mut trials, "float", 32, 4);
    integer_conversions::<BFloat>(&mut trials, "bfloat", 32, 1);
    if bench.architecture == "powerpc" {
        integer_conversions::<Double>(&mut trials, "double", 128, 1);
    } else if bench.architecture == "x86_64" {
        conversions::<Extended, Half>(&mut trials, "x86_fp80", "half", 1);
        conversions::<Extended, Single>(&mut trials, "x86_fp80", "float", 1);
        conversions::<Double, Extended>(&mut trials, "double", "x86_fp80", 1);
        integer_conversions::<Extended>(&mut trials, "x86_fp80", 64, 1);
    }
    let (ty, one, tiny) = ("<4 x float>", number::<Single>("1"), number::<Single>("1e-9"));
    let body = format!("%r = call {ty} {CONSTRAINED}.fadd({ty} %a, {ty} %b, {ROUNDED}");
    trials.function((ty, 128), (ty, 128), r#"strictfp "denormal-fp-math"="preserve-sign""#, &body);
    for (mode, &round) in MODES.iter().enumerate() {
        let sum = one.add_r(tiny, round);
        trials.call(mode, [one, tiny].map(|x| splat(x, 4)), splat(sum.value, 4), Some(sum.status));
    }
    trials.run(bench);
}

pub fn vector_arithmetic_keeps_subnormal_numbers(bench: &Bench) {
    let (mut trials, tiny) = (Trials::default(), f32::from_bits(3));
    for lanes in [3, 4] {
        let (ty, fill) = (vector_of("float", lanes), |x: f32| splat(Single::from_bits(x.to_bits().into()), lanes));
        let (one, two) = (format!("({ty} %a)"), format!("({ty} %a, {ty} %b)"));
        let choose =
            |predicate| format!("%c = fcmp {predicate} {ty} %a, %b\n%r = select <{lanes} x i1> %c, {ty} %a, {ty} %b");
        for (body, a, b, result) in [
            (format!("%r = fadd {ty} %a, %b"), tiny, tiny, tiny + tiny),
            (format!("%r = fsub {ty} %a, %b"), 1.5 * f32::MIN_POSITIVE, f32::MIN_POSITIVE, f32::MIN_POSITIVE / 2.0),
            (format!("%r = fmul {ty} %a, %b"), tiny, 1e10, tiny * 1e10),
            (format!("%r = fdiv {ty} %a, %b"), tiny, 0.5, tiny + tiny),
            (format!("%r = call {ty} @llvm.fma({ty} %a, {ty} %b, {ty} %a)"), tiny, 2.0, 3.0 * tiny),
            (format!("%r = call {ty} @llvm.ceil{one}"), tiny, 0.0, 1.0),
            (format!("%r = call {ty} @llvm.floor{one}"), -tiny, 0.0, -1.0),
            (format!("%r = call {ty} @llvm.trunc{one}"), -tiny, 0.0, -0.0),
            (format!("%r = call {ty} @llvm.canonicalize{one}"), tiny, 0.0, tiny),
            (format!("%r = call {ty} @llvm.maxnum{two}"), tiny, 0.0, tiny),
            (format!("%r = call {ty} @llvm.minimum{two}"), -tiny, 0.0, -tiny),
            (choose("ogt"), tiny, 0.0, tiny),
            (choose("one"), tiny, 0.0, tiny),
            (choose("oeq"), tiny, 0.0, 0.0),
            (choose("ule"), tiny, 0.0, 0.0),
        ] {
            trials.function((&ty, 32 * lanes), (&ty, 32 * lanes), "", &body);
            trials.call(0, [a, b].map(fill), fill(result), None);
        }
    }
    trials.run(bench);
}

fn moves<F: Float>(trials: &mut Trials, ty: &str, lanes: usize, constant: &str) {
    let (vector, nan, one) = (format!("<{lanes} x {ty}>"), F::snan(Some(1)), number::<F>("1"));
    let pass = format!("@pass.{ty}");
    writeln!(trials.ir, "define {ty} {pass}({ty} %x) noinline {{ ret {ty} %x }}").unwrap();
    let argument = format!("%x = call {ty} {pass}({ty} %a)\n");
    let mut build = String::new();
    for lane in 0..lanes {
        let (next, scalar) = (lane + 1, if lane % 2 == 0 { "%x" } else { "%b" });
        let start = if lane == 0 { "poison".into() } else { format!("%v{lane}") };
        writeln!(build, "%v{next} = insertelement {vector} {start}, {ty} {scalar}, i32 {lane}").unwrap();
    }
    let through_memory = |made: &str| {
        format!(
            "{argument}{made}\n%slot = alloca {vector}\nstore volatile {vector} %v, ptr %slot
             %w = load volatile {vector}, ptr %slot\n%e = extractelement {vector} %w, i32 0\n%r = call {ty} {pass}({ty} %e)"
        )
    };
    let single = format!("%s = insertelement {vector} poison, {ty} %x, i32 0\n");
    for (body, result) in [
        (through_memory(&format!("{build}%v = freeze {vector} %v{lanes}")), nan),
        (through_memory(&format!("{build}%v = fneg {vector} %v{lanes}")), -nan),
        (
            through_memory(&format!(
                "{single}%v = shufflevector {vector} %s, {vector} poison, <{lanes} x i32> zeroinitializer"
            )),
            nan,
        ),
        (through_memory(&format!("%v = insertelement {vector} zeroinitializer, {ty} %x, i32 0")), nan),
        (through_memory(&format!("%v = insertelement {vector} splat ({ty} {constant}), {ty} %b, i32 1")), nan),
        (format!("{argument}%r = fneg {ty} %x"), -nan),
        (format!("{argument}%n = fneg {ty} %x\n%r = call {ty} @llvm.fabs({ty} %n)"), nan),
        (format!("{argument}%n = fneg {ty} %b\n%r = call {ty} @llvm.copysign({ty} %x, {ty} %n)"), -nan),
        (format!("{argument}%c = fcmp oge {ty} %b, zeroinitializer\n%r = select i1 %c, {ty} %x, {ty} %b"), nan),
        (format!("%r = call {ty} {pass}({ty} {constant})"), nan),
    ] {
        trials.function((ty, F::BITS), (ty, F::BITS), "", &body);
        trials.call(0, [nan.to_bits(), one.to_bits()], result.to_bits(), None);
    }
}

pub fn moves_keep_a_signalling_nan(bench: &Bench) {
    let mut trials = Trials::default();
    moves::<Half>(&mut trials, "half", 8, "0xH7C01");
    moves::<BFloat>(&mut trials, "bfloat", 8, "0xR7F81");
    moves::<Single>(&mut trials, "float", 4, "0x7FF0000020000000");
    moves::<Double>(&mut trials, "double", 2, "0x7FF0000000000001");
    trials.run(bench);
}
