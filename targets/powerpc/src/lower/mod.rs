//! Lowering: the calling conventions, thread-local addresses, intrinsics and inline assembly.

mod builtins;
mod calls;
mod constraints;
mod convention;
mod intrinsics;
mod tail_copies;
mod threads;
mod variadic;
mod vector_intrinsics;

use tenon_sdk::{Builder, Call, Constraint, Graph, Lower, Opcode, Result, Signature, Type, Value};

pub(crate) use calls::form;
pub(crate) use constraints::{BIT_TAG, MEMORY_TAG};

use crate::PowerPc;
use crate::subtarget::{ACCUMULATOR, Abi, FunctionState, PAIR};

impl Lower for PowerPc {
    fn returns_directly(&self, graph: &mut Graph<'_>, signature: &Signature<'_>) -> bool {
        self.assign_result(graph, signature).is_some()
    }

    fn arguments(&self, builder: &mut Builder<'_>, signature: &Signature<'_>) -> Result<Vec<Value>> {
        self.check_convention(signature)?;
        builder.probe_interval(16)?;
        if signature.is_coldcc() {
            builder.state::<FunctionState>().is_cold = true;
        } else if signature.is_fastcc() && self.abi == Abi::ElfV1 {
            builder.state::<FunctionState>().lacks_parameter_area = true;
        }
        let values = self.receive(builder, signature);
        tail_copies::note_incoming_copies(builder, signature, &values);
        Ok(values)
    }

    fn call(&self, builder: &mut Builder<'_>, call: &Call<'_>) -> Result<Vec<Value>> {
        self.check_convention(&call.signature)?;
        self.make_call(builder, call)
    }

    fn leave(&self, builder: &mut Builder<'_>, signature: &Signature<'_>, values: &[Value]) -> Result<()> {
        self.give_back(builder, signature, values)
    }

    fn variadic(&self, builder: &mut Builder<'_>, value: Value) -> Result<Option<Value>> {
        if self.is_64_bit { Ok(builder.start_variadic(value)) } else { self.lower_record(builder, value).map(Some) }
    }

    fn symbol(&self, builder: &mut Builder<'_>, value: Value) -> Result<Option<Value>> {
        let node = builder.node(value);
        let address = self.thread_local_address(builder, node.symbol());
        Ok(Some(builder.apply_constant(Opcode::ADD, address, node.immediate)))
    }

    fn intrinsic(&self, builder: &mut Builder<'_>, name: &str, call: &Call<'_>) -> Result<Option<Vec<Value>>> {
        self.lower_intrinsic(builder, name, call)
    }

    fn constraint(&self, code: &str, ty: Type) -> Option<Constraint> {
        self.meet(code, ty)
    }
}

impl PowerPc {
    fn check_convention(&self, signature: &Signature<'_>) -> Result<()> {
        let is_tuple = |ty: Type| ty == PAIR || ty == ACCUMULATOR && self.has_accumulators();
        if self.has_pairs()
            && let Some(piece) = signature.pieces.iter().find(|piece| is_tuple(piece.ty))
        {
            return Err(format!("no calling convention of POWER10 passes or returns a {:#}", piece.ty).into());
        }
        let refusal = || format!("calling convention {} is not supported on PowerPC", signature.convention).into();
        signature.follows_c().then_some(()).ok_or_else(refusal)
    }
}
