//! The interfaces through which the host has a target lower, legalize and select.
//!
//! Where a hook gives several values, it gives one `TUPLE` node of them. The SDK's traits of the same names say what
//! each hook must do.

use abi_stable::{
    sabi_trait,
    std_types::{RBox, RSlice, RStr, RVec},
};

use crate::{
    Constraint, DescribeHandle, GraphHandle, Interface, KnownBits, Outcome, RawCall, RawSignature, Type, Value,
};

/// The calling convention, symbols and intrinsics.
#[sabi_trait]
pub trait Lower: Send + Sync {
    /// Whether a result of this signature comes back without a hidden pointer.
    fn returns_directly(&self, graph: GraphHandle<'_>, signature: RawSignature<'_>) -> Outcome<bool>;

    /// Receives the function's arguments. Gives a tuple of the parameters' pieces.
    fn arguments(&self, graph: GraphHandle<'_>, signature: RawSignature<'_>) -> Outcome<Value>;

    /// Makes a call. Gives a tuple of the result's pieces.
    fn call(&self, graph: GraphHandle<'_>, call: RawCall<'_>) -> Outcome<Value>;

    /// Returns the result's pieces, which ends the block.
    fn leave(&self, graph: GraphHandle<'_>, signature: RawSignature<'_>, values: RSlice<'_, Value>) -> Outcome<()>;

    /// Replaces a `VA_START`, `VA_ARG` or `VA_COPY`; `NONE` asks for the default.
    fn variadic(&self, graph: GraphHandle<'_>, value: Value) -> Outcome<Value>;

    /// Replaces a `THREAD_LOCAL_ADDRESS`, or an `ADDRESS` whose action is `CUSTOM`; `NONE` keeps it.
    fn symbol(&self, graph: GraphHandle<'_>, value: Value) -> Outcome<Value>;

    /// Replaces a call of an intrinsic that the host does not know. Gives a tuple, or `NONE` if it is unknown here too.
    fn intrinsic(&self, graph: GraphHandle<'_>, name: RStr<'_>, call: RawCall<'_>) -> Outcome<Value>;

    /// Says what an inline-assembly constraint code asks for. A clobber has the type `VOID`.
    fn constraint(&self, code: RStr<'_>, ty: Type) -> Outcome<Constraint>;
}

/// An owned [`Lower`].
pub type LowerBox = Lower_TO<'static, RBox<()>>;

impl Interface for LowerBox {
    const ID: &'static str = "lower.1";
}

/// The action table and custom expansions.
#[sabi_trait]
pub trait Legalize: Send + Sync {
    /// States the action table. Called once, after the subtarget has described itself.
    fn actions(&self, description: DescribeHandle<'_>) -> Outcome<()>;

    /// Replaces a node whose action is `CUSTOM`. The node itself means that it is legal, and `NONE` that it expands.
    fn custom(&self, graph: GraphHandle<'_>, value: Value) -> Outcome<Value>;
}

/// An owned [`Legalize`].
pub type LegalizeBox = Legalize_TO<'static, RBox<()>>;

impl Interface for LegalizeBox {
    const ID: &'static str = "legalize.1";
}

/// The target's own combines, and nodes to machine instructions.
#[sabi_trait]
pub trait Select: Send + Sync {
    /// Replaces a legal node, of an operation that the target asked to see, by a better one; `NONE` keeps it.
    fn combine(&self, graph: GraphHandle<'_>, value: Value) -> Outcome<Value>;

    /// What is known of the result of one of the target's own operations.
    fn known_bits(&self, graph: GraphHandle<'_>, value: Value) -> Outcome<KnownBits>;

    /// Emits the instructions that compute a node. Gives false, having emitted nothing, if no rule matches.
    fn select(&self, graph: GraphHandle<'_>, value: Value) -> Outcome<bool>;
}

/// An owned [`Select`].
pub type SelectBox = Select_TO<'static, RBox<()>>;

impl Interface for SelectBox {
    const ID: &'static str = "select.1";
}

/// Which of the things that a module may ask for, and that only a target can do, this one does.
#[sabi_trait]
pub trait Honour: Send + Sync {
    /// The attributes, module flags, calling conventions and systems, each as `name` or `name=value`. Called once.
    fn names(&self) -> Outcome<RVec<RStr<'static>>>;
}

/// An owned [`Honour`].
pub type HonourBox = Honour_TO<'static, RBox<()>>;

impl Interface for HonourBox {
    const ID: &'static str = "honour.1";
}
