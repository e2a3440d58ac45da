//! Signatures and calls, as lowering sees them: every aggregate is flattened into scalar and vector pieces.

use abi_stable::StableAbi;

use crate::{Flags, Properties, Register, RegisterClass, Type, Value};

/// One scalar or vector within a parameter.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    /// Its type, which need not be legal.
    pub ty: Type,
    /// Where it lies in the parameter, in bytes.
    pub offset: u64,
}

flag_set! {
    /// The attributes and kind of a parameter or result.
    ParameterFlags(u32) {
        /// A narrow integer is passed sign-extended.
        SIGN_EXTEND = 0,
        /// A narrow integer is passed zero-extended.
        ZERO_EXTEND = 1,
        /// `byval`: its one piece points to the bytes that are passed, and its size and alignment are theirs.
        BY_VALUE = 2,
        /// `sret`: it points to where the result goes.
        RESULT_POINTER = 3,
        /// `inreg`.
        IN_REGISTER = 4,
        /// `nest`: the static chain.
        NEST = 5,
        /// Its type is a pointer.
        POINTER = 6,
        /// Its type is an array.
        ARRAY = 7,
        /// Its type is a structure.
        STRUCTURE = 8,
        /// It is one of the arguments that `...` stands for.
        VARIADIC = 9,
        /// `noalias`.
        NO_ALIAS = 10,
        /// The function does not write through it.
        READ_ONLY = 11,
        /// A `BY_VALUE` parameter that the function only loads from, at addresses derived from it, so it needs no
        /// copy. Set only for targets that ask for it; see [`Setting::PARAMETER_SPACE`](crate::Setting).
        IN_PLACE = 12,
    }
}

/// A parameter or result. A `void` result and an empty aggregate have no pieces.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Parameter {
    /// Its attributes and kind.
    pub flags: ParameterFlags,
    /// The position of its first piece among the signature's.
    pub first_piece: u32,
    /// How many pieces it has.
    pub piece_count: u32,
    /// The address space of a pointer.
    pub address_space: u32,
    /// Its size in memory, padding included.
    pub size: u64,
    /// The alignment of its type.
    pub alignment: u64,
    /// The `align` attribute of a pointer, or zero.
    pub pointee_alignment: u64,
    /// The `alignstack` attribute, or zero.
    pub stack_alignment: u64,
}

impl Parameter {
    /// The positions of its pieces.
    pub fn pieces(&self) -> std::ops::Range<usize> {
        self.first_piece as usize..(self.first_piece + self.piece_count) as usize
    }
}

flag_set! {
    /// What is known of a function or of one call.
    CallFlags(u32) {
        /// The function takes `...`.
        VARIADIC = 0,
        /// The call is marked `tail` and the caller returns its result at once, so lowering may jump instead.
        TAIL = 1,
        /// Lowering must jump, or refuse.
        MUST_TAIL = 2,
        /// It never returns.
        NO_RETURN = 3,
        /// It may return twice, like `setjmp`.
        RETURNS_TWICE = 4,
        /// The set of threads that reach it together must not change.
        CONVERGENT = 5,
        /// It touches no memory and has no other effect.
        PURE = 6,
        /// It writes no memory and has no other effect.
        READ_ONLY = 7,
        /// `nocf_check`: the function need not start with the mark that the targets of indirect branches have.
        UNTRACKED = 8,
    }
}

/// The shape of a function or of one call.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Signature<'a> {
    /// LLVM's number for the calling convention: 0 is C, 8 `fastcc`, 9 `coldcc`, 71 `ptx_kernel`.
    pub convention: u32,
    /// What else is known.
    pub flags: CallFlags,
    /// The result.
    pub result: Parameter,
    /// The parameters, and at a call the variadic arguments too.
    pub parameters: &'a [Parameter],
    /// The pieces of the parameters in order, then those of the result.
    pub pieces: &'a [Piece],
}

impl<'a> Signature<'a> {
    /// A signature made of these parts, for the host and the SDK.
    #[doc(hidden)]
    pub fn new(
        convention: u32,
        flags: CallFlags,
        result: Parameter,
        parameters: &'a [Parameter],
        pieces: &'a [Piece],
    ) -> Self {
        Self { convention, flags, result, parameters, pieces }
    }

    /// Whether its convention is C's, or is `fastcc` or `coldcc`. A target may treat those two as C, unless LLVM gives
    /// them rules of their own on its machine: code from LLVM can call such a function, and be called by it.
    pub fn follows_c(&self) -> bool {
        matches!(self.convention, 0 | 8 | 9)
    }

    /// Whether its convention is `fastcc`, which no function that takes `...` has.
    pub fn is_fastcc(&self) -> bool {
        self.convention == 8 && !self.flags.contains(CallFlags::VARIADIC)
    }

    /// Whether its convention is `coldcc`.
    pub fn is_coldcc(&self) -> bool {
        self.convention == 9
    }

    /// The pieces of one of its parameters, or of its result.
    pub fn pieces_of(&self, parameter: &Parameter) -> &'a [Piece] {
        &self.pieces[parameter.pieces()]
    }
}

/// A [`Signature`] as it crosses the boundary.
#[repr(C)]
#[derive(StableAbi, Clone, Copy)]
pub struct RawSignature<'a> {
    convention: u32,
    flags: CallFlags,
    result: Parameter,
    parameters: abi_stable::std_types::RSlice<'a, Parameter>,
    pieces: abi_stable::std_types::RSlice<'a, Piece>,
}

impl<'a> From<Signature<'a>> for RawSignature<'a> {
    fn from(Signature { convention, flags, result, parameters, pieces }: Signature<'a>) -> Self {
        Self { convention, flags, result, parameters: parameters.into(), pieces: pieces.into() }
    }
}

impl<'a> From<RawSignature<'a>> for Signature<'a> {
    fn from(RawSignature { convention, flags, result, parameters, pieces }: RawSignature<'a>) -> Self {
        Self { convention, flags, result, parameters: parameters.into(), pieces: pieces.into() }
    }
}

/// A call as it crosses the boundary.
#[repr(C)]
#[derive(StableAbi, Clone, Copy)]
pub struct RawCall<'a> {
    /// The types and attributes of what is passed and returned.
    pub signature: RawSignature<'a>,
    /// The address called; an `ADDRESS` node for a direct call.
    pub callee: Value,
    /// One value for each piece of the parameters.
    pub arguments: abi_stable::std_types::RSlice<'a, Value>,
    /// The call's fast-math flags.
    pub flags: Flags,
    /// To be given to the instruction that makes the call.
    pub properties: Properties,
}

open_set! {
    /// How an inline-assembly constraint is met.
    ConstraintKind(u8) {
        /// The target does not know it, or it cannot hold the type.
        UNKNOWN = 0,
        /// In a register.
        REGISTER = 1,
        /// As a constant or a symbol's address.
        IMMEDIATE = 2,
        /// In memory, whose address is in a register.
        MEMORY = 3,
        /// A clobber that means nothing to the allocator.
        IGNORED = 4,
    }
}

/// What one alternative of an inline-assembly constraint asks for.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constraint {
    /// How it is met.
    pub kind: ConstraintKind,
    /// The target's own mark for the operand.
    pub tag: u8,
    /// The class of the register that holds the value or its address.
    pub class: RegisterClass,
    /// The one register that it must be, or `NONE`.
    pub register: Register,
    /// The legal type that the register holds. The host converts the operand's bits to and from it, and gives a wider
    /// operand several registers.
    pub ty: Type,
}

impl Constraint {
    /// A constant, or a symbol's address.
    pub const IMMEDIATE: Self = Self::new(ConstraintKind::IMMEDIATE, RegisterClass::NONE, Type::VOID);
    /// A clobber that means nothing to the allocator.
    pub const IGNORED: Self = Self::new(ConstraintKind::IGNORED, RegisterClass::NONE, Type::VOID);

    const fn new(kind: ConstraintKind, class: RegisterClass, ty: Type) -> Self {
        Self { kind, tag: 0, class, register: Register::NONE, ty }
    }

    /// Any register of `class`, which holds the legal type `ty`.
    pub const fn register(class: RegisterClass, ty: Type) -> Self {
        Self::new(ConstraintKind::REGISTER, class, ty)
    }

    /// Memory whose address, of type `ty`, is in a register of `class`.
    pub const fn memory(class: RegisterClass, ty: Type) -> Self {
        Self::new(ConstraintKind::MEMORY, class, ty)
    }

    /// This constraint, which only `register` meets.
    pub const fn fixed(self, register: Register) -> Self {
        Self { register, ..self }
    }

    /// This constraint with the target's own mark, which its operand will carry.
    pub const fn tagged(self, tag: u8) -> Self {
        Self { tag, ..self }
    }
}
