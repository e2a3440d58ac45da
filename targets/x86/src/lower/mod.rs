//! Arguments, calls and returns.

mod calls;
mod carriers;
mod convention;
mod intrinsics;
mod threads;
mod variadic;

use tenon_sdk::{Builder, Call, Constraint, Graph, Lower, Result, Signature, Type, Value};

pub(crate) use self::convention::Convention;
use self::convention::Places;
pub(crate) use self::intrinsics::carry;
use crate::X86;

impl Lower for X86 {
    /// A result for the registers of AVX-512 stays in sight, to be refused.
    fn returns_directly(&self, graph: &mut Graph<'_>, signature: &Signature<'_>) -> bool {
        Places::of_result(self, graph, signature, false).stack.size() == 0 || self.avx512_vector(signature).is_some()
    }

    fn arguments(&self, builder: &mut Builder<'_>, signature: &Signature<'_>) -> Result<Vec<Value>> {
        self.enter(builder, signature)
    }

    fn call(&self, builder: &mut Builder<'_>, call: &Call<'_>) -> Result<Vec<Value>> {
        self.make_call(builder, call)
    }

    fn leave(&self, builder: &mut Builder<'_>, signature: &Signature<'_>, values: &[Value]) -> Result<()> {
        self.make_return(builder, signature, values);
        Ok(())
    }

    fn symbol(&self, builder: &mut Builder<'_>, value: Value) -> Result<Option<Value>> {
        let node = builder.node(value);
        Ok(Some(self.thread_local_address(builder, node)))
    }

    fn intrinsic(&self, builder: &mut Builder<'_>, name: &str, call: &Call<'_>) -> Result<Option<Vec<Value>>> {
        self.lower_intrinsic(builder, name, call)
    }

    fn constraint(&self, code: &str, ty: Type) -> Option<Constraint> {
        self.meet(code, ty)
    }

    fn variadic(&self, builder: &mut Builder<'_>, value: Value) -> Result<Option<Value>> {
        self.on_list(builder, value)
    }
}
