//! Arguments, calls and returns.

mod convention;
mod intrinsics;
mod variadic;

use tenon_sdk::{
    Assignment, Builder, Call, CallFlags, Constraint, Graph, Lower, Operand, RegisterClass, Result, Signature,
    SlotKind, SymbolFlags, Type, Value,
};

use self::convention::{assign_parameters, assign_result};
pub(crate) use self::intrinsics::carry;
use crate::X86;
use crate::operands::Modifier;
use crate::table::make;
use crate::table::register::RAX;

impl X86 {
    /// The operand of a direct call of `callee`, if it can have one.
    fn direct_callee(&self, graph: &mut Graph<'_>, callee: Value) -> Option<Operand> {
        let (symbol, _) = graph.symbol_of(callee).filter(|&(_, offset)| offset == 0)?;
        let is_local = graph.symbol_facts(symbol).flags.contains(SymbolFlags::LOCAL);
        Some(if is_local { Modifier::None } else { Modifier::Plt }.of(Operand::symbol(symbol, 0)))
    }
}

impl Lower for X86 {
    fn returns_directly(&self, graph: &mut Graph<'_>, signature: &Signature<'_>) -> bool {
        assign_result(graph, signature, false).stack_size() == 0
    }

    fn arguments(&self, builder: &mut Builder<'_>, signature: &Signature<'_>) -> Result<Vec<Value>> {
        let (parameters, taken) = assign_parameters(builder, signature);
        if signature.flags.contains(CallFlags::VARIADIC) {
            variadic::save_registers(builder, &taken);
        }
        Ok(parameters.receive(builder))
    }

    fn call(&self, builder: &mut Builder<'_>, call: &Call<'_>) -> Result<Vec<Value>> {
        let (parameters, taken) = assign_parameters(builder, &call.signature);
        // A function that returns its `sret` pointer cannot leave that to its callee.
        let jumps = call.may_jump(&parameters)
            && (call.signature.flags.contains(CallFlags::MUST_TAIL)
                || Assignment::return_result_pointer(builder, RAX).is_none());
        let mut arguments =
            parameters.pass(builder, call.arguments, if jumps { SlotKind::INCOMING } else { SlotKind::OUTGOING });
        if call.signature.flags.contains(CallFlags::VARIADIC) {
            let count = builder.constant(Type::I32, taken.vectors.taken() as i64);
            arguments.push(Operand::read(count, RegisterClass::NONE).fixed(RAX));
        }
        let direct = self.direct_callee(builder, call.callee);
        if jumps {
            builder.push(
                direct.map_or_else(|| make::tail_register(call.callee, &arguments), |to| make::tail(to, &arguments)),
                &[],
            );
            return Ok(Vec::new());
        }
        let made = direct.map_or_else(|| make::call_register(call.callee, &arguments), |to| make::call(to, &arguments));
        Ok(assign_result(builder, &call.signature, false).call(builder, made, call.properties))
    }

    fn leave(&self, builder: &mut Builder<'_>, signature: &Signature<'_>, values: &[Value]) -> Result<()> {
        let mut results = assign_result(builder, signature, true).pass(builder, values, SlotKind::INCOMING);
        if values.is_empty() {
            results.extend(Assignment::return_result_pointer(builder, RAX));
        }
        builder.push(make::ret(&results), &[]);
        Ok(())
    }

    fn intrinsic(&self, builder: &mut Builder<'_>, name: &str, call: &Call<'_>) -> Result<Option<Vec<Value>>> {
        self.lower_intrinsic(builder, name, call)
    }

    fn constraint(&self, code: &str, ty: Type) -> Option<Constraint> {
        self.meet(code, ty)
    }

    fn variadic(&self, builder: &mut Builder<'_>, value: Value) -> Result<Option<Value>> {
        variadic::replace(builder, value).map(Some)
    }
}
