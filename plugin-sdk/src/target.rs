//! The traits that a target implements.
//!
//! One value of the target's type serves all threads for one CPU and feature set, so every method takes `&self`. What
//! one hook must tell another about a function goes in [`Graph::state`].

use crate::{
    Actions, Assignment, Builder, CallFlags, Constraint, Description, Emit, Flags, Graph, KnownBits, Options,
    Properties, Result, Selector, Signature, Type, Value,
};

/// A machine that Tenon can compile for.
pub trait Target: Lower + Legalize + Select + Emit + Send + Sync + Sized + 'static {
    /// Configures the target, or says why it cannot be.
    fn new(options: &Options<'_>) -> Result<Self>;

    /// States the data layout, registers, instructions, register types and settings.
    fn describe(&self, description: &mut Description<'_>);

    /// Which of the attributes, module flags, calling conventions and systems that the host leaves to a target this one
    /// honours, each as `name` or `name=value`. The host refuses the others by name.
    ///
    /// With no list, the hooks are given every calling convention, and the target is taken to honour a quoted attribute or
    /// a module flag if it reads it while it compiles the function.
    fn honours(&self) -> Option<Vec<&'static str>> {
        None
    }
}

/// One call.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Call<'a> {
    /// The types and attributes of what is passed and returned.
    pub signature: Signature<'a>,
    /// The address called; an `ADDRESS` node for a direct call.
    pub callee: Value,
    /// One value for each piece of the parameters.
    pub arguments: &'a [Value],
    /// The call's fast-math flags.
    pub flags: Flags,
    /// To be given to the instruction that makes the call. They tell the host of unwinding and of `setjmp`.
    pub properties: Properties,
}

impl Call<'_> {
    /// Whether this call, with its `parameters` so assigned, can be a jump. It can if it is marked `tail` and passes
    /// nothing in memory, or is marked `musttail`, when its parameters and copies in memory replace the caller's own. One
    /// that must pass the caller's `...` on cannot, since no assignment holds those.
    pub fn may_jump(&self, parameters: &Assignment) -> bool {
        let flags = self.signature.flags;
        (flags.contains(CallFlags::MUST_TAIL) || (flags.contains(CallFlags::TAIL) && parameters.stack_size() == 0))
            && !flags.contains(CallFlags::MUST_TAIL | CallFlags::VARIADIC)
            && (flags.contains(CallFlags::MUST_TAIL) || !parameters.has_copies())
            && !self.properties.intersects(Properties::HAS_EDGES | Properties::RETURNS_TWICE)
    }
}

/// The calling convention, symbols and intrinsics.
///
/// These hooks may build nodes of any type and operation, which are legalized afterwards. Only the operands and
/// results of [`Builder::machine`] and the target's own operations must have legal types; [`Builder::split`] and
/// [`Builder::join`] convert to and from those.
pub trait Lower {
    /// Whether this signature's result comes back without a hidden pointer. If not, the host adds one as the first
    /// parameter, and the other hooks see no result.
    fn returns_directly(&self, _graph: &mut Graph<'_>, _signature: &Signature<'_>) -> bool {
        true
    }

    /// Receives the function's arguments at its entry. Gives one value for each piece of the parameters.
    fn arguments(&self, builder: &mut Builder<'_>, signature: &Signature<'_>) -> Result<Vec<Value>>;

    /// Makes a call. Gives one value for each piece of the result, or none after a tail call, which is an
    /// instruction with the `RETURN` property.
    fn call(&self, builder: &mut Builder<'_>, call: &Call<'_>) -> Result<Vec<Value>>;

    /// Returns one value for each piece of the result, ending with an instruction that has the `RETURN` property.
    fn leave(&self, builder: &mut Builder<'_>, signature: &Signature<'_>, values: &[Value]) -> Result<()>;

    /// Replaces a `VA_START`, `VA_ARG` or `VA_COPY`. By default a `va_list` is a pointer to arguments that each take
    /// whole pointer-sized words, which `arguments` lines up with [`Builder::save_variadic_words`]. A node with no
    /// result is replaced by any value.
    fn variadic(&self, builder: &mut Builder<'_>, value: Value) -> Result<Option<Value>> {
        Ok(builder.start_variadic(value))
    }

    /// Replaces a `THREAD_LOCAL_ADDRESS`, or an `ADDRESS` whose action is `CUSTOM`. `None` leaves it for selection.
    fn symbol(&self, _builder: &mut Builder<'_>, _value: Value) -> Result<Option<Value>> {
        Ok(None)
    }

    /// Replaces a call of an `llvm.*` function that the host does not know. `None` means that it is unknown here too.
    fn intrinsic(&self, _builder: &mut Builder<'_>, _name: &str, _call: &Call<'_>) -> Result<Option<Vec<Value>>> {
        Ok(None)
    }

    /// Says how an operand of type `ty` meets an inline-assembly constraint code, such as `r` or `{r3}`. A clobber
    /// has the type `VOID`. The host knows `i`, `n`, `g` and `X`, and the clobber `{memory}`.
    fn constraint(&self, _code: &str, _ty: Type) -> Option<Constraint> {
        None
    }
}

/// The action table and custom expansions.
pub trait Legalize {
    /// Says what the target does with each operation and type. Whatever it leaves out is expanded.
    fn actions(&self, actions: &mut Actions<'_>);

    /// Replaces a node whose action is `CUSTOM`; what it builds is legalized in turn. Giving back `value` keeps the
    /// node as it is, and `None` asks for the shared expansion. A node with no result is replaced by any other value.
    fn custom(&self, _builder: &mut Builder<'_>, _value: Value) -> Result<Option<Value>> {
        Ok(None)
    }
}

/// The target's own combines, and nodes to machine instructions.
pub trait Select {
    /// Replaces a legal node by a better one. It is called once for each node whose operation was given to
    /// [`Description::combine`], after the node's operands.
    fn combine(&self, _builder: &mut Builder<'_>, _value: Value) -> Option<Value> {
        None
    }

    /// What is known of the result of one of the target's own operations.
    fn known_bits(&self, _graph: &mut Graph<'_>, _value: Value) -> KnownBits {
        KnownBits::UNKNOWN
    }

    /// Emits the instructions that compute `value`, and says whether it could. Users are selected before what they
    /// use, and a node is selected only if it is an effect or some instruction reads it.
    fn select(&self, selector: &mut Selector<'_>, value: Value) -> Result<bool>;
}
