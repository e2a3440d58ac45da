//! The calling convention: words in `a0` to `a7` and then on the stack, which is C's for integers and pointers.

use tenon_sdk::{Assignment, Builder, Call, Graph, Lower, Result, Signature, SlotKind, Value};

use crate::Machine;
use crate::table::make;
use crate::table::register::{A0, A1, A2, A3, A4, A5, A6, A7};

fn parameters(graph: &mut Graph<'_>, signature: &Signature<'_>) -> Result<Assignment> {
    if signature.pieces.iter().any(|piece| piece.ty.is_float()) {
        return Err("floating-point arguments and results are not supported".into());
    }
    Ok(Assignment::in_words(graph, signature, signature.parameters, &[A0, A1, A2, A3, A4, A5, A6, A7]))
}

fn result(graph: &mut Graph<'_>, signature: &Signature<'_>) -> Assignment {
    Assignment::in_words(graph, signature, &[signature.result], &[A0, A1])
}

impl Lower for Machine {
    fn returns_directly(&self, graph: &mut Graph<'_>, signature: &Signature<'_>) -> bool {
        result(graph, signature).stack_size() == 0
    }

    fn arguments(&self, builder: &mut Builder<'_>, signature: &Signature<'_>) -> Result<Vec<Value>> {
        Ok(parameters(builder, signature)?.receive(builder))
    }

    fn call(&self, builder: &mut Builder<'_>, call: &Call<'_>) -> Result<Vec<Value>> {
        let arguments = parameters(builder, &call.signature)?.pass(builder, call.arguments, SlotKind::OUTGOING);
        Ok(result(builder, &call.signature).call(builder, make::call(call.callee, &arguments), call.properties))
    }

    fn leave(&self, builder: &mut Builder<'_>, signature: &Signature<'_>, values: &[Value]) -> Result<()> {
        let results = result(builder, signature).pass(builder, values, SlotKind::INCOMING);
        builder.push(make::ret(&results), &[]);
        Ok(())
    }
}
