//! The cases: every operation on a spread of types, and the shapes that selection rules tend to look for.

mod atomics;
mod calls;
mod control;
mod patterns;
mod unjudged;

use tenon_abi::{Opcode, Setting, Type};
use tenon_graph::TargetTables;

use crate::probe::{
    REGION,
    cases::{self as operations, spell, types},
};

/// How many random chains of operations there are.
const CHAINS: u64 = 200;

/// A function that reads `%a`, `%b` and `%c` from `@a`, `@b` and `@c`, and stores `%r` in `@r`.
#[derive(Clone)]
pub struct Case {
    pub(crate) test: operations::Case,
    /// Further definitions. `$F` in their names, there and in the body, is the function's own.
    helpers: String,
    /// A body that gives the same `%r`, where the interpreter cannot run the real one.
    reference: Option<String>,
    /// Whether the operands are plain loads, which a rule may fold, and not volatile ones.
    folds: bool,
    /// Whether its result can be judged.
    pub(crate) runs: bool,
    /// Whether it needs something that no declaration of a target promises, such as variadic functions.
    is_optional: bool,
    /// Whether the target's author gave it.
    is_own: bool,
    /// Whether the programs that run the other cases rest on what it tests.
    pub(crate) is_basic: bool,
}

impl From<operations::Case> for Case {
    fn from(test: operations::Case) -> Self {
        let runs = test.input.bytes().max(test.output.bytes()) as usize <= REGION;
        Self {
            test,
            helpers: String::new(),
            reference: None,
            folds: false,
            runs,
            is_optional: false,
            is_own: false,
            is_basic: false,
        }
    }
}

impl Case {
    /// The case whose `body` computes `%r`, of the type `output`, from operands of the type `input`.
    ///
    /// In the IR, `; ` ends a line, `$T` and `$R` are the two types, `$t` and `$r` are those as an intrinsic's name
    /// spells them, `$E` is the input's element, `$B` is a boolean of the input's shape, and `$a` is `$T %a`.
    pub fn new(input: Type, output: Type, body: &str) -> Self {
        operations::Case::new(input, output, body).into()
    }

    fn expand(&self, text: &str) -> String {
        operations::Case::new(self.test.input, self.test.output, text).body
    }

    /// This case, which gives the same `%r` as the body `reference`. The evaluator runs that in its place, since it knows
    /// no calls and no intrinsics of a target.
    #[must_use]
    pub fn meaning(self, reference: &str) -> Self {
        Self { reference: Some(self.expand(reference)), is_optional: true, ..self }
    }

    /// This case, with further functions and variables. Their names start with `@$F.`, which keeps them apart from
    /// those of other cases.
    #[must_use]
    pub fn with_helpers(self, helpers: &str) -> Self {
        Self { helpers: self.expand(helpers) + "\n", ..self }
    }

    fn folding(self) -> Self {
        Self { folds: true, ..self }
    }

    /// This case, which a target may refuse, and which is only compiled.
    fn unjudged(self) -> Self {
        Self { runs: false, is_optional: true, ..self }
    }

    /// Whether the declarations of `target` cover it, so that a refusal is a fault. They cover all integers, the
    /// floating-point types that registers hold, and atomics if any is declared.
    pub(crate) fn is_covered_by(&self, target: &TargetTables) -> bool {
        let is_held = |ty: Type| ty.is_integer() || target.register_types().any(|held| held.0 == ty.element());
        let has_atomics = || target.legal_entries().iter().any(|entry| entry.0 == Opcode::COMPARE_SWAP);
        let words = || self.test.body.split([' ', '\n', '>', ',']);
        let mut named = types("f16 bf16 f32 f64 f80 f128").filter(|&ty| words().any(|word| word == spell(ty)));
        self.is_own
            || !self.is_optional
                && [self.test.input, self.test.output].into_iter().all(is_held)
                && named.all(is_held)
                && (!words().any(|word| word.starts_with("atomic") || word == "cmpxchg") || has_atomics())
    }

    /// Whether its frame may be too large, or too strictly aligned, for a target to lay out.
    pub(crate) fn strains_frame(&self) -> bool {
        self.test.body.contains("alloca") || !self.helpers.is_empty() && self.test.input.is_vector()
    }

    fn mentions(body: &str, name: &str) -> bool {
        let ends = |at: usize| !body[at + name.len()..].starts_with(char::is_alphanumeric);
        body.match_indices(name).any(|found| ends(found.0))
    }

    /// How many bytes of `@a`, `@b` and `@c` it may read.
    pub(crate) fn extents(&self) -> [usize; 3] {
        let (input, output) = (self.test.input.bytes() as usize, self.test.output.bytes() as usize);
        ["a", "b", "c"].map(|name| {
            match ['@', '%'].map(|sigil| Self::mentions(&self.test.body, &format!("{sigil}{name}"))) {
                [true, _] => input.max(output).max(32),
                [_, true] => input,
                _ => 0,
            }
        })
    }

    fn statements(&self, body: &str) -> String {
        let (input, output) = (spell(self.test.input), spell(self.test.output));
        let volatile = if self.folds { "" } else { "volatile " };
        let operands = ["a", "b", "c"].into_iter().filter(|name| Self::mentions(body, &format!("%{name}")));
        let loads: String =
            operands.map(|name| format!("%{name} = load {volatile}{input}, ptr @{name}, align 16\n")).collect();
        format!("{loads}{body}\nstore {output} %r, ptr @r, align 16")
    }

    /// Its function under this name, and the helpers.
    pub(crate) fn functions(&self, name: &str) -> String {
        let statements = self.statements(&self.test.body);
        format!("{}define void @$F() {{\nentry:\n{statements}\nret void\n}}\n", self.helpers).replace("$F", name)
    }

    /// The function that the interpreter runs.
    pub(crate) fn reference_function(&self) -> String {
        let statements = self.statements(self.reference.as_ref().unwrap_or(&self.test.body));
        format!("define void @reference() {{\nentry:\n{statements}\nret void\n}}\n")
    }

    /// The case as a report shows it.
    pub(crate) fn listing(&self) -> String {
        const LINES: usize = 24;
        let text = (self.helpers.clone() + &self.statements(&self.test.body)).replace("$F", "case");
        let lines: Vec<_> = text.lines().collect();
        if lines.len() > LINES { format!("{}\n...", lines[..LINES].join("\n")) } else { text }
    }
}

/// One case for each of `names`, which stands for `OP` in `body`.
fn each(input: Type, output: Type, names: &str, body: &str) -> Vec<Case> {
    names.split(' ').map(|name| Case::new(input, output, &body.replace("OP", name))).collect()
}

/// The cases for a target whose pointers are as wide as `word`: on its own types, and on some that it must make of those.
pub(crate) fn all(target: &TargetTables, word: Type, own_cases: &[Case]) -> Vec<Case> {
    // Lane by lane, the cases on a bit vector would be huge. Its target's own cases serve.
    let own: Vec<Type> = target.register_types().map(|(ty, _)| ty).filter(|&ty| !target.is_bit_vector(ty)).collect();
    let with_own = |names: &str, is_wanted: fn(Type) -> bool| {
        let mut all: Vec<Type> = types(names).collect();
        let more: Vec<_> = own.iter().filter(|&&ty| is_wanted(ty) && !all.contains(&ty)).collect();
        all.extend(more);
        all
    };
    let integers = with_own("i1 i8 i16 i32 i33 i64 i128 v3i16", Type::is_integer);
    let floats = with_own("f16 bf16 f32 f64 f128", |ty| ty.is_float() && ty.element() != Type::DOUBLE_DOUBLE);
    let vectors = with_own("v4i1 v3i32 v2f64", Type::is_vector);

    let mut shared: Vec<_> = integers.iter().copied().flat_map(operations::integer).collect();
    shared.extend(floats.iter().copied().flat_map(operations::float));
    shared.extend(vectors.iter().copied().flat_map(operations::vector));
    shared.extend(operations::memory());
    let mut cases = control::basic(word);
    cases.extend(shared.into_iter().map(Case::from));
    cases.extend((0..CHAINS).map(|seed| Case::from(operations::chain(seed)).folding()));

    for &ty in own.iter().filter(|ty| ty.is_integer() && ty.element_bits() >= 8) {
        cases.extend(patterns::integer(ty));
    }
    cases.extend(integers.iter().chain(&floats).flat_map(|&ty| control::branches(ty)));
    cases.extend(control::flow());
    cases.extend(floats.iter().flat_map(|&ty| patterns::float(ty)));
    let stored = with_own("i8 i16 i32 i64 f32 f64", |ty| ty.element_bits() >= 8);
    cases.extend(stored.iter().flat_map(|&ty| patterns::memory(ty, word)));
    cases.extend(with_own("i1 i8 i16 i32 i64 i128 f32 f64 f128 v3i32", |_| true).into_iter().flat_map(calls::of_type));
    cases.extend(calls::frames(word));
    cases.extend(floats.iter().flat_map(|&ty| unjudged::float(ty)));
    if target.setting(Setting::LONG_DOUBLE) == Some(Type::DOUBLE_DOUBLE.0.into()) {
        let arithmetic = operations::float(Type::DOUBLE_DOUBLE).into_iter().filter(|case| case.needs_floats);
        cases.extend(arithmetic.map(|case| Case::from(case).unjudged()));
    }
    cases.extend(unjudged::effects(word));
    cases.extend(types("i32 i64").flat_map(atomics::orderings));
    cases.extend(floats.iter().flat_map(|&ty| atomics::float(ty)));
    cases.extend(floats.iter().flat_map(|&ty| patterns::strict(ty)));
    cases.extend(own_cases.iter().map(|case| Case { is_own: true, ..case.clone() }));
    cases
}
