//! Property tests of the graph stages. Each case is run as built and again once it is legal for a made-up machine, on
//! the same edge and random inputs, and must give the same result.

mod conditions;
mod evaluator;
mod machines;

use tenon_abi::{Action, Opcode, Type};
use tenon_codegen::{GraphStages, Workspace};
use tenon_graph::GraphOptions;
use tenon_ir::{Body, LayoutTolerance, Module};
use tenon_machine::Function;

use crate::probe::{
    CORE, Interpreter, REGION, agrees,
    cases::{self, Case, types},
};
use machines::{Loaded, Machine};

type Inputs = [Vec<Option<u128>>; 3];
type Lanes = Vec<Option<u128>>;

fn module_text(functions: &str) -> String {
    format!("{}{functions}", cases::GLOBALS)
}

/// Builds the graph of `case`, and lets `test` take it further.
fn with_graph<T>(case: &Case, loaded: &Loaded, optimize: bool, test: impl FnOnce(&mut GraphStages<'_>) -> T) -> T {
    let text = module_text(&case.function("f"));
    let mut module = Module::read("case", text.as_bytes()).unwrap_or_else(|error| panic!("{error}\n{text}"));
    module.set_target_layout(&loaded.target.layout, LayoutTolerance { address_spaces: &[] }).unwrap();
    let (mut body, mut workspace, mut machine) = (Body::default(), Workspace::default(), Function::default());
    module.read_body(module.definitions().next().unwrap(), &mut body).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let (options, target) =
        (GraphOptions { optimize, verify: true, ..GraphOptions::default() }, (&loaded.target, loaded.interfaces()));
    let mut stages = workspace.start(body.view(&module), target, options, &mut machine);
    stages.build().unwrap();
    test(&mut stages)
}

fn make_legal(stages: &mut GraphStages<'_>) -> Result<(), String> {
    let later = [GraphStages::prepare, GraphStages::lower, GraphStages::legalize, GraphStages::improve];
    later.iter().try_for_each(|stage| stage(stages)).map_err(|failure| failure.message)
}

/// The result for each set of inputs; empty where the behaviour is undefined.
fn run(stages: &mut GraphStages<'_>, case: &Case, inputs: &[Inputs]) -> Vec<Lanes> {
    let mut interpreter = Interpreter::new(stages.inspect());
    let run = |inputs: &Inputs| {
        interpreter.memory[..3 * REGION].fill(Some(0x5a));
        for (position, lanes) in inputs.iter().enumerate() {
            let bytes = interpreter.order.encode(case.input, lanes);
            interpreter.memory[position * REGION..][..bytes.len()].copy_from_slice(&bytes);
        }
        interpreter
            .run()
            .map(|()| interpreter.order.decode(case.output, &interpreter.memory[3 * REGION..]).to_vec())
            .unwrap_or_default()
    };
    inputs.iter().map(run).collect()
}

fn random_inputs(case: &Case, count: usize) -> Vec<Inputs> {
    let mut random = fastrand::Rng::with_seed(case.body.len() as u64);
    let mut lanes =
        |_| (0..case.input.lanes()).map(|_| Some(cases::sample(case.input, &mut random))).collect::<Vec<_>>();
    let mut inputs: Vec<Inputs> =
        (0..count.div_ceil(case.input.lanes().min(8) as usize)).map(|_| std::array::from_fn(&mut lanes)).collect();
    inputs.iter_mut().step_by(8).for_each(|inputs| inputs[1] = inputs[0].clone());
    inputs
}

/// Checks the cases on the machines, and reports all failures.
fn check(machines: Vec<Machine>, cases: impl IntoIterator<Item = Case>, inputs: impl Fn(&Case) -> Vec<Inputs>) {
    let (machines, mut failures): (Vec<_>, _) = (machines.into_iter().map(Loaded::new).collect(), Vec::new());
    for (number, case) in cases.into_iter().enumerate() {
        let (inputs, mut expected) = (inputs(&case), [None, None]);
        // Each case meets the bare core and every third machine besides.
        let suits = |&(position, loaded): &(usize, &Loaded)| {
            (position == 0 || (number + position) % 3 == 0) && (loaded.machine.has_floats() || !case.needs_floats)
        };
        for (position, loaded) in machines.iter().enumerate().filter(suits) {
            let outcome = with_graph(&case, loaded, (number + position) % 4 != 0, |stages| {
                let expected =
                    expected[usize::from(loaded.machine.big_endian)].get_or_insert_with(|| run(stages, &case, &inputs));
                make_legal(stages)?;
                let actual = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run(stages, &case, &inputs)));
                let actual =
                    actual.map_err(|panic| format!("{}\n{}", tenon_abi::panic_message(&*panic), stages.listing()))?;
                match (0..inputs.len()).find(|&index| !agrees(case.output, &expected[index], &actual[index])) {
                    Some(index) => Err(format!(
                        "{:x?} gives {:x?}, not {:x?}\n{}",
                        inputs[index],
                        actual[index],
                        expected[index],
                        stages.listing()
                    )),
                    None => Ok(()),
                }
            });
            failures
                .extend(outcome.err().map(|failure| format!("{:?} on {}: {failure}", case.body, loaded.machine.name)));
        }
    }
    let summaries: Vec<_> =
        failures.iter().map(|failure| failure.lines().next().unwrap().chars().take(300).collect::<String>()).collect();
    assert!(
        failures.is_empty(),
        "{} failures:\n{}\n\nThe first: {}",
        failures.len(),
        summaries.join("\n"),
        failures[0]
    );
}

fn check_everywhere(cases: impl IntoIterator<Item = Case>) {
    check(Machine::all(), cases, |case| random_inputs(case, 32));
}

#[test]
fn integer_operations_keep_their_meaning() {
    check_everywhere(types("i1 i5 i8 i16 i32 i33 i64 i96 i128").flat_map(cases::integer));
}

#[test]
fn integer_vector_operations_keep_their_meaning() {
    check_everywhere(types("v4i1 v4i8 v16i8 v3i16 v4i32 v5i32 v2i64").flat_map(cases::integer));
}

#[test]
fn float_operations_keep_their_meaning() {
    check_everywhere(types("f16 bf16 f32 f64 f128 v3f32 v2f64 v2f16").flat_map(cases::float));
}

#[test]
fn lanes_and_shuffles_keep_their_meaning() {
    check_everywhere(
        types("v1i32 v2i1 v13i1 v16i1 v3i8 v4i8 v32i8 v2i16 v3i24 v4i32 v13i32 v2i64 v2i128 v3f32 v4f64 v4f16")
            .flat_map(cases::vector),
    );
}

#[test]
fn memory_and_control_keep_their_meaning() {
    check_everywhere(cases::memory());
}

/// Checks a case on every machine that it suits, with and without optimizing.
fn check_in_every_way(case: Case) {
    check_everywhere(vec![case; 12]);
}

#[test]
fn a_choice_of_masks_ignores_the_lanes_that_it_does_not_choose() {
    let body = "%k = icmp slt $a, zeroinitializer; %t = icmp slt $b, zeroinitializer; %u = icmp slt $c, zeroinitializer
        %f = shufflevector $B %u, $B poison, <8 x i32> <i32 3, i32 2, i32 1, i32 0, i32 poison, i32 poison, i32 poison, i32 poison>
        %s = select $B %k, $B %t, $B %f; %r = sext $B %s to $T";
    check_in_every_way(Case::new(Type::I32.vector(8), Type::I32.vector(8), body));
}

#[test]
fn a_variable_may_hold_a_byte_and_later_a_boolean() {
    let body = "%s = alloca i8; store $a, ptr %s; %r = load i8, ptr %s; store i1 true, ptr %s";
    check_in_every_way(Case::new(Type::I8, Type::I8, body));
}

#[test]
fn accesses_keep_their_order_across_address_spaces_that_may_overlap() {
    let body = "%p = addrspacecast ptr @c to ptr addrspace(3); %q = addrspacecast ptr @c to ptr addrspace(7)
        %n = getelementptr i8, ptr addrspace(3) %p, i32 4; store $a, ptr addrspace(3) %p, align 8
        %r = load $T, ptr addrspace(7) %q; store $b, ptr addrspace(3) %n";
    check_in_every_way(Case::new(Type::I32, Type::I32, body));
}

#[test]
fn random_chains_keep_their_meaning() {
    check_everywhere((0..1500).map(cases::chain));
}

#[test]
fn the_bare_core_is_right_for_every_pair_of_bytes() {
    let pairs = |case: &Case| {
        let count = if case.body.contains("%b") { 1 << 16 } else { 1 << 8 };
        (0..count).map(|bits: u128| [bits & 255, bits >> 8, 99].map(|lane| vec![Some(lane)])).collect()
    };
    check(vec![Machine::bare()], cases::binary_integer(Type::I8), pairs);
}

#[test]
fn a_table_that_loops_is_refused_by_name() {
    let extra = [Opcode::SMIN, Opcode::SMAX].map(|opcode| (opcode, Type::I32, Action::CUSTOM)).into();
    let case = Case::new(Type::I32, Type::I32, "%r = call $T @llvm.smin.$t($a, $b)");
    let message = with_graph(&case, &Loaded::new(Machine { extra, ..Machine::bare() }), true, make_legal).unwrap_err();
    assert!(
        message.contains("loops") && message.contains("smin on i32") && message.contains("smax on i32"),
        "{message}"
    );
}

#[test]
fn each_core_operation_is_needed_and_named_when_missing() {
    let body = "%p = atomicrmw add ptr @c, i32 1 monotonic; %q = load i8, ptr @a; store volatile i8 %q, ptr @b; %s = sdiv $a, %b; %t = trunc $T %s to i32; store volatile i32 %t, ptr @b; %r = zext i32 %p to $T";
    let machine = Machine { types: vec![Type::I32, Type::I64], ..Machine::bare() };
    for &missing in CORE {
        let legal = CORE.iter().copied().filter(|&opcode| opcode != missing).collect();
        let outcome = with_graph(
            &Case::new(Type::I64, Type::I64, body),
            &Loaded::new(Machine { legal, ..machine.clone() }),
            true,
            make_legal,
        );
        let message = outcome.expect_err(missing.name().unwrap());
        let named = match missing {
            Opcode::COMPARE_SWAP => Opcode::ATOMIC_ADD,
            Opcode::BRANCH_CC => Opcode::SETCC,
            _ => missing,
        };
        assert!(message.contains(&format!("{named:?}")), "{missing:?}: {message}");
    }
}

#[test]
fn the_verifier_rejects_what_the_target_did_not_declare() {
    let case = Case::new(Type::I32, Type::I32, "%r = mul $a, %b");
    let failure = with_graph(&case, &Loaded::new(Machine::bare()), true, |stages| {
        stages.lower().unwrap();
        stages.verify().err()
    });
    assert!(failure.unwrap().message.contains("mul i32 (i32, i32) is not legal"));
}

#[test]
fn the_manual_lists_the_core_and_accounts_for_every_operation() {
    let manual = include_str!("../../../../../docs/legalizing.md");
    let is_in = |text: &str, opcode: Opcode| text.contains(&format!("`{}`", opcode.name().unwrap()));
    let core_rows = manual.split("## ").find(|section| section.starts_with("The core")).unwrap().lines();
    let core: String = core_rows.filter_map(|row| row.split('|').nth(1)).collect();
    for &(name, opcode) in Opcode::NAMED {
        let is_hosts = opcode.traits().contains(tenon_abi::Traits::HOST) || name.ends_with("_CONSTANT");
        assert!(is_hosts || is_in(manual, opcode), "{name} is not in the manual");
        assert_eq!(is_in(&core, opcode), CORE.contains(&opcode), "{name}");
    }
}
