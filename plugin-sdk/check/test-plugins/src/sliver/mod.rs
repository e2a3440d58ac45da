//! A sliver of x86-64, whose code runs natively. It carries the planted mistakes and faults. Unlike the x86 target, it
//! keeps its flags in a register class, encodes by rules, and has the host choose between short and long jumps.

mod emit;
mod encode;

mod table {
    use tenon_sdk::Operand;

    use super::Sliver;
    use super::encode::{REX, REX_WIDE, access};

    include!(concat!(env!("OUT_DIR"), "/sliver.rs"));
}

use tenon_sdk::{
    Action, Actions, ArgumentRegisters, ArgumentStack, Assignment, Builder, Call, CallFlags, Description, Graph,
    Legalize, Lower, Opcode, Operand, Options, ParameterFlags, Register, Result, Select, Selector, Signature, SlotKind,
    Target, Type, Value,
};

use table::{TABLE, class, immediate, make, register::*, set};
pub(crate) use table::{instruction, register};

tenon_sdk::register_target!(
    Sliver,
    r#"
    format = 1
    name = "sliver"
    version = "1.0.0"
    triples = ["sliver-unknown-linux-gnu"]
    interfaces = ["lower.1", "legalize.1", "select.1", "emit.1"]
    options = ["mistake"]
    "#
);

const ARGUMENTS: [Register; 6] = [RDI, RSI, RDX, RCX, R8, R9];

/// The option `mistake` plants one for the conformance kit to find.
pub struct Sliver {
    has_wrong_rule: bool,
    lacks_rule: bool,
}

impl Target for Sliver {
    fn new(options: &Options<'_>) -> Result<Self> {
        let mistake = options.get("mistake");
        Ok(Self { has_wrong_rule: mistake == Some("wrong-rule"), lacks_rule: mistake == Some("missing-rule") })
    }

    fn describe(&self, description: &mut Description<'_>) {
        self.describe_table(description);
        description.data_layout("e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128", &[]);
        description.reserve(&[RSP]);
        description.callee_saved(TABLE.set(set::PRESERVED));
        description.register_type(Type::I64, class::GPR);
        for ty in [Type::I16, Type::I32, Type::I64] {
            description.access_alignment(ty, 1);
        }
    }
}

fn result_of(graph: &mut Graph<'_>, signature: &Signature<'_>) -> Assignment {
    Assignment::in_words(graph, signature, &[signature.result], &[RAX, RDX])
}

fn parameters_of(graph: &mut Graph<'_>, signature: &Signature<'_>) -> Result<Assignment> {
    if signature.flags.contains(CallFlags::VARIADIC) {
        return Err("the sliver has no variadic functions".into());
    }
    let (mut registers, mut stack) = (ArgumentRegisters::new(&ARGUMENTS), ArgumentStack::default());
    let mut assignment = Assignment::default();
    for parameter in signature.parameters {
        for piece in signature.pieces_of(parameter) {
            if parameter.flags.contains(ParameterFlags::BY_VALUE) {
                let offset = stack.take_bytes(parameter.size, parameter.pointee_alignment.max(8));
                assignment.push_in_stack(parameter, piece, offset);
            } else {
                let word = |_| registers.take(Type::I64).unwrap_or_else(|| stack.take(Type::I64));
                assignment.push(parameter, piece, (0..graph.registers(piece.ty).1).map(word));
            }
        }
    }
    Ok(assignment)
}

impl Lower for Sliver {
    fn returns_directly(&self, graph: &mut Graph<'_>, signature: &Signature<'_>) -> bool {
        result_of(graph, signature).stack_size() == 0
    }

    fn arguments(&self, builder: &mut Builder<'_>, signature: &Signature<'_>) -> Result<Vec<Value>> {
        Ok(parameters_of(builder, signature)?.receive(builder))
    }

    fn call(&self, builder: &mut Builder<'_>, call: &Call<'_>) -> Result<Vec<Value>> {
        let arguments = parameters_of(builder, &call.signature)?.pass(builder, call.arguments, SlotKind::OUTGOING);
        let made = match builder.symbol_of(call.callee) {
            Some((symbol, offset)) => make::call(Operand::symbol(symbol, offset), &arguments),
            None => make::call_register(call.callee, &arguments),
        };
        Ok(result_of(builder, &call.signature).call(builder, made, call.properties))
    }

    fn leave(&self, builder: &mut Builder<'_>, signature: &Signature<'_>, values: &[Value]) -> Result<()> {
        let mut results = result_of(builder, signature).pass(builder, values, SlotKind::INCOMING);
        results.extend(Assignment::return_result_pointer(builder, RAX));
        builder.push(make::ret(&results), &[]);
        Ok(())
    }
}

impl Legalize for Sliver {
    fn actions(&self, actions: &mut Actions<'_>) {
        use Opcode as O;
        let arithmetic = [O::ADD, O::SUB, O::MUL, O::UMUL_DOUBLE, O::UDIV_REM];
        let logic = [O::AND, O::OR, O::XOR, O::SHL, O::LSHR, O::ASHR];
        let others = [O::BRANCH_CC, O::SELECT_CC, O::LOAD, O::STORE];
        actions.set(Action::LEGAL, &[&arithmetic[..], &logic, &others].concat(), &[Type::I64]);
        let narrow = [Type::I8, Type::I16, Type::I32];
        actions.set_pairs(Action::LEGAL, &[O::ZEXT_LOAD, O::TRUNC_STORE], &[Type::I64], &narrow);
        if self.lacks_rule {
            actions.set(Action::LEGAL, &[O::CTPOP], &[Type::I64]);
        }
    }
}

impl Sliver {
    fn address(&self, selector: &mut Selector<'_>, address: Value) -> (i64, Value) {
        let (base, offset) = selector.base_and_offset(address);
        if immediate::S32.fits(offset) { (offset, base) } else { (0, address) }
    }
}

impl Select for Sliver {
    fn select(&self, selector: &mut Selector<'_>, value: Value) -> Result<bool> {
        self.select_by_rules(selector, value)
    }
}
