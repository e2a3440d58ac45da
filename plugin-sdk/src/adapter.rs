//! Maps the traits that authors write onto the frozen interfaces, guarding every call.

use std::sync::Arc;

use abi_stable::{
    sabi_trait::TD_Opaque,
    std_types::{ROption, RSlice, RStr, RVec},
};
use tenon_abi::{
    self as abi, DescribeHandle, DwarfBox, EmitBox, EncodeBox, Extension, FinishBox, GraphHandle, HonourBox,
    LegalizeBox, LowerBox, Outcome, RawCall, RawSignature, RelocateBox, SelectBox, SubtargetBox,
};

use crate::{
    Actions, Builder, Call, Constraint, ConstraintKind, Description, Graph, KnownBits, Register, RegisterClass, Result,
    Selector, Target, Type, Value, error::guard,
};

/// One interface's view of a target.
pub(crate) struct Adapter<T>(pub(crate) Arc<T>);

/// A configured target, and the interfaces that it owns.
struct Subtarget<T> {
    target: Arc<T>,
    lower: LowerBox,
    legalize: LegalizeBox,
    select: SelectBox,
    emit: EmitBox,
    encode: Option<EncodeBox>,
    honour: Option<HonourBox>,
    finish: Option<FinishBox>,
    dwarf: Option<DwarfBox>,
    relocate: Option<RelocateBox>,
}

pub(crate) fn subtarget<T: Target>(target: T) -> SubtargetBox {
    let target = Arc::new(target);
    let adapter = || Adapter(Arc::clone(&target));
    let subtarget = Subtarget {
        lower: LowerBox::from_value(adapter(), TD_Opaque),
        legalize: LegalizeBox::from_value(adapter(), TD_Opaque),
        select: SelectBox::from_value(adapter(), TD_Opaque),
        emit: EmitBox::from_value(adapter(), TD_Opaque),
        encode: target.encoder().map(|_| EncodeBox::from_value(adapter(), TD_Opaque)),
        honour: target.honours().map(|_| HonourBox::from_value(adapter(), TD_Opaque)),
        finish: target.finisher().map(|_| FinishBox::from_value(adapter(), TD_Opaque)),
        dwarf: target.dwarf().map(|_| DwarfBox::from_value(adapter(), TD_Opaque)),
        relocate: target.relocator().map(|_| RelocateBox::from_value(adapter(), TD_Opaque)),
        target,
    };
    SubtargetBox::from_value(subtarget, TD_Opaque)
}

impl<T: Target> abi::Subtarget for Subtarget<T> {
    fn describe(&self, description: DescribeHandle<'_>) -> Outcome<()> {
        guard(|| {
            let mut description = Description(description);
            description.set(crate::Setting::ORDINARY_SPACES, 1);
            self.target.describe(&mut description);
            Ok(())
        })
    }

    fn query(&self, id: RStr<'_>) -> ROption<Extension> {
        let id = id.as_str();
        Extension::offer(id, &self.lower)
            .or_else(|| Extension::offer(id, &self.legalize))
            .or_else(|| Extension::offer(id, &self.select))
            .or_else(|| Extension::offer(id, &self.emit))
            .or_else(|| Extension::offer(id, self.encode.as_ref()?))
            .or_else(|| Extension::offer(id, self.honour.as_ref()?))
            .or_else(|| Extension::offer(id, self.finish.as_ref()?))
            .or_else(|| Extension::offer(id, self.dwarf.as_ref()?))
            .or_else(|| Extension::offer(id, self.relocate.as_ref()?))
            .into()
    }
}

impl<T: Target> abi::Honour for Adapter<T> {
    fn names(&self) -> Outcome<RVec<RStr<'static>>> {
        guard(|| Ok(self.0.honours().unwrap_or_default().into_iter().map(RStr::from).collect()))
    }
}

/// Runs a hook that may give a replacement.
fn replace(graph: GraphHandle<'_>, hook: impl FnOnce(&mut Builder<'_>) -> Result<Option<Value>>) -> Outcome<Value> {
    guard(|| Ok(hook(&mut Builder(Graph(graph)))?.unwrap_or(Value::NONE)))
}

/// Runs a hook that may give several values.
fn tuple(graph: GraphHandle<'_>, hook: impl FnOnce(&mut Builder<'_>) -> Result<Option<Vec<Value>>>) -> Outcome<Value> {
    replace(graph, |builder| Ok(hook(builder)?.map(|values| builder.tuple(&values))))
}

fn unpack(RawCall { signature, callee, arguments, flags, properties }: RawCall<'_>) -> Call<'_> {
    Call { signature: signature.into(), callee, arguments: arguments.into(), flags, properties }
}

impl<T: Target> abi::Lower for Adapter<T> {
    fn returns_directly(&self, graph: GraphHandle<'_>, signature: RawSignature<'_>) -> Outcome<bool> {
        guard(|| Ok(self.0.returns_directly(&mut Graph(graph), &signature.into())))
    }

    fn arguments(&self, graph: GraphHandle<'_>, signature: RawSignature<'_>) -> Outcome<Value> {
        tuple(graph, |builder| self.0.arguments(builder, &signature.into()).map(Some))
    }

    fn call(&self, graph: GraphHandle<'_>, call: RawCall<'_>) -> Outcome<Value> {
        tuple(graph, |builder| self.0.call(builder, &unpack(call)).map(Some))
    }

    fn leave(&self, graph: GraphHandle<'_>, signature: RawSignature<'_>, values: RSlice<'_, Value>) -> Outcome<()> {
        guard(|| self.0.leave(&mut Builder(Graph(graph)), &signature.into(), &values))
    }

    fn variadic(&self, graph: GraphHandle<'_>, value: Value) -> Outcome<Value> {
        replace(graph, |builder| self.0.variadic(builder, value))
    }

    fn symbol(&self, graph: GraphHandle<'_>, value: Value) -> Outcome<Value> {
        replace(graph, |builder| self.0.symbol(builder, value))
    }

    fn intrinsic(&self, graph: GraphHandle<'_>, name: RStr<'_>, call: RawCall<'_>) -> Outcome<Value> {
        tuple(graph, |builder| self.0.intrinsic(builder, name.as_str(), &unpack(call)))
    }

    fn constraint(&self, code: RStr<'_>, ty: Type) -> Outcome<Constraint> {
        let unknown = Constraint {
            kind: ConstraintKind::UNKNOWN,
            tag: 0,
            class: RegisterClass::NONE,
            register: Register::NONE,
            ty,
        };
        guard(|| Ok(self.0.constraint(code.as_str(), ty).unwrap_or(unknown)))
    }
}

impl<T: Target> abi::Legalize for Adapter<T> {
    fn actions(&self, description: DescribeHandle<'_>) -> Outcome<()> {
        guard(|| {
            self.0.actions(&mut Actions(description));
            Ok(())
        })
    }

    fn custom(&self, graph: GraphHandle<'_>, value: Value) -> Outcome<Value> {
        replace(graph, |builder| self.0.custom(builder, value))
    }
}

impl<T: Target> abi::Select for Adapter<T> {
    fn combine(&self, graph: GraphHandle<'_>, value: Value) -> Outcome<Value> {
        replace(graph, |builder| Ok(self.0.combine(builder, value)))
    }

    fn known_bits(&self, graph: GraphHandle<'_>, value: Value) -> Outcome<KnownBits> {
        guard(|| Ok(self.0.known_bits(&mut Graph(graph), value)))
    }

    fn select(&self, graph: GraphHandle<'_>, value: Value) -> Outcome<bool> {
        guard(|| self.0.select(&mut Selector { graph: Graph(graph), rule: 0, renamed: Vec::new() }, value))
    }
}
