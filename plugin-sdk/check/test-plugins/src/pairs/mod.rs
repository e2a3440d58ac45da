//! A made-up machine with 16-bit pointers and registers, pairs of those for 32-bit values, and no floating-point unit.
//!
//! This is also the plugin that stands for all that were written for release 1.0. Nothing in this folder may change:
//! if it stops building or passing, then so do they.

mod emit;

mod table {
    use tenon_sdk::Operand;

    use super::Pairs;

    include!(concat!(env!("OUT_DIR"), "/pairs.rs"));
}

use tenon_sdk::{
    Action, Actions, Assignment, Builder, Call, Condition, Description, Graph, Legalize, Lower, Opcode, Options,
    Parameter, Part, Result, Select, Selector, Setting, Signature, SlotKind, Target, Type, Value,
};

use table::{TABLE, class, make, register::*, set};

tenon_sdk::register_target!(
    Pairs,
    r#"
    format = 1
    name = "pairs"
    version = "1.0.0"
    triples = ["pairs-unknown-none"]
    features = ["runtime"]
    interfaces = ["lower.1", "legalize.1", "select.1", "emit.1"]
    "#
);

pub struct Pairs {
    /// Whether there is a library for floating-point arithmetic.
    has_runtime: bool,
}

impl Target for Pairs {
    fn new(options: &Options<'_>) -> Result<Self> {
        Ok(Self { has_runtime: options.feature("runtime") == Some(true) })
    }

    fn describe(&self, description: &mut Description<'_>) {
        self.describe_table(description);
        description
            .data_layout("e-p:16:16-i32:16-i64:16-i128:16-f32:16-f64:16-f128:16-v64:16-v128:16-a:8-n16:32-S16", &[]);
        description.reserve(&[SP]);
        description.callee_saved(TABLE.set(set::PRESERVED));
        description.register_type(Type::I16, class::WORD);
        description.register_type(Type::I32, class::PAIR);
        description.access_alignment(Type::I32, 2);
        description.set(Setting::RUNTIME_LIBRARY, self.has_runtime.into());
    }
}

/// Values take `r0` to `r3` and then the stack, and one of 32 bits starts at an even word.
fn assign(graph: &mut Graph<'_>, signature: &Signature<'_>, parameters: &[Parameter]) -> Assignment {
    let (mut assignment, mut taken) = (Assignment::default(), 0_usize);
    for parameter in parameters {
        for piece in signature.pieces_of(parameter) {
            let (ty, count) = graph.registers(piece.ty);
            let (words, registers) = if ty == Type::I32 { (2, &[P0, P1][..]) } else { (1, &[R0, R1, R2, R3][..]) };
            let part = |_| {
                let first = taken.next_multiple_of(words);
                taken = first + words;
                registers
                    .get(first / words)
                    .map_or_else(|| Part::Stack(ty, 2 * first as u64 - 8), |&at| Part::Register(ty, at))
            };
            assignment.push(parameter, piece, (0..count).map(part));
        }
    }
    assignment
}

impl Lower for Pairs {
    fn returns_directly(&self, graph: &mut Graph<'_>, signature: &Signature<'_>) -> bool {
        assign(graph, signature, &[signature.result]).stack_size() == 0
    }

    fn arguments(&self, builder: &mut Builder<'_>, signature: &Signature<'_>) -> Result<Vec<Value>> {
        Ok(assign(builder, signature, signature.parameters).receive(builder))
    }

    fn call(&self, builder: &mut Builder<'_>, call: &Call<'_>) -> Result<Vec<Value>> {
        let signature = &call.signature;
        let arguments =
            assign(builder, signature, signature.parameters).pass(builder, call.arguments, SlotKind::OUTGOING);
        Ok(assign(builder, signature, &[signature.result]).call(
            builder,
            make::call(call.callee, &arguments),
            call.properties,
        ))
    }

    fn leave(&self, builder: &mut Builder<'_>, signature: &Signature<'_>, values: &[Value]) -> Result<()> {
        let results = assign(builder, signature, &[signature.result]).pass(builder, values, SlotKind::INCOMING);
        builder.push(make::r#return(&results), &[]);
        Ok(())
    }
}

impl Legalize for Pairs {
    fn actions(&self, actions: &mut Actions<'_>) {
        use Opcode as O;
        let (word, pair, both) = (&[Type::I16], &[Type::I32], &[Type::I16, Type::I32]);
        actions.set(Action::LEGAL, &[O::ADD, O::SUB, O::AND, O::OR, O::XOR, O::SHL, O::LSHR, O::ASHR], both);
        actions.set(Action::LEGAL, &[O::LOAD, O::STORE, O::BRANCH_CC], both);
        actions.conditions(&[O::BRANCH_CC], both, &[Condition::EQ, Condition::SLT, Condition::ULT]);
        actions.set(Action::LEGAL, &[O::MUL, O::UMUL_HIGH, O::TRUNC], word);
        actions.set(Action::LEGAL, &[O::ZEXT], pair);
        actions.set_pairs(Action::LEGAL, &[O::ZEXT_LOAD, O::TRUNC_STORE], both, &[Type::I8, Type::I16]);
    }
}

impl Pairs {
    fn address(&self, selector: &mut Selector<'_>, address: Value) -> Option<(i64, Value)> {
        let (base, offset) = selector.base_and_offset(address);
        Some((offset, base))
    }
}

impl Select for Pairs {
    fn select(&self, selector: &mut Selector<'_>, value: Value) -> Result<bool> {
        self.select_by_rules(selector, value)
    }
}
