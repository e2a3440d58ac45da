//! The fixed-size instruction record, and the small enumerations in it with their spellings.

use crate::ids::Span;
use crate::{LocationId, TypeId};

/// Defines an enumeration whose members have keywords. Members are numbered from 0 in the order given.
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($member:ident $keyword:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum $name {
            $(#[doc = concat!("`", $keyword, "`")] $member,)*
        }

        impl $name {
            /// Every member, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$member),*];

            /// The keyword in LLVM IR.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$member => $keyword,)* }
            }

            /// The member with this keyword.
            #[inline]
            pub fn from_name(name: impl AsRef<[u8]>) -> Option<Self> {
                $(if name.as_ref() == $keyword.as_bytes() {
                    return Some(Self::$member);
                })*
                None
            }
        }
    };
}
pub(crate) use keywords;

keywords! {
    /// The kind of an instruction or of a constant expression.
    Opcode {
        Ret "ret", Br "br", Switch "switch", IndirectBr "indirectbr", Invoke "invoke", CallBr "callbr",
        Resume "resume", Unreachable "unreachable", CleanupRet "cleanupret", CatchRet "catchret",
        CatchSwitch "catchswitch",
        Add "add", Sub "sub", Mul "mul", UDiv "udiv", SDiv "sdiv", URem "urem", SRem "srem",
        Shl "shl", LShr "lshr", AShr "ashr", And "and", Or "or", Xor "xor",
        FAdd "fadd", FSub "fsub", FMul "fmul", FDiv "fdiv", FRem "frem",
        Trunc "trunc", ZExt "zext", SExt "sext", FpToUi "fptoui", FpToSi "fptosi", UiToFp "uitofp", SiToFp "sitofp",
        FpTrunc "fptrunc", FpExt "fpext", PtrToInt "ptrtoint", IntToPtr "inttoptr", Bitcast "bitcast",
        AddrSpaceCast "addrspacecast", PtrToAddr "ptrtoaddr",
        FNeg "fneg", Freeze "freeze", ICmp "icmp", FCmp "fcmp", Select "select", Phi "phi", Call "call",
        Alloca "alloca", Load "load", Store "store", GetElementPtr "getelementptr", Fence "fence",
        CmpXchg "cmpxchg", AtomicRmw "atomicrmw",
        ExtractElement "extractelement", InsertElement "insertelement", ShuffleVector "shufflevector",
        ExtractValue "extractvalue", InsertValue "insertvalue", VaArg "va_arg", LandingPad "landingpad",
        CatchPad "catchpad", CleanupPad "cleanuppad",
    }
}

impl Opcode {
    /// Whether it ends a block.
    #[inline]
    pub fn is_terminator(self) -> bool {
        self <= Self::CatchSwitch
    }

    /// Whether it is integer or floating-point arithmetic on two operands.
    #[inline]
    pub fn is_binary(self) -> bool {
        (Self::Add..=Self::FRem).contains(&self)
    }

    /// Whether it converts one operand to another type.
    #[inline]
    pub fn is_cast(self) -> bool {
        (Self::Trunc..=Self::PtrToAddr).contains(&self)
    }

    /// The flags that may be written after the keyword.
    #[inline]
    pub(crate) fn allowed_flags(self) -> Flags {
        let wrap = Flags::NO_UNSIGNED_WRAP | Flags::NO_SIGNED_WRAP;
        match self {
            Self::Add | Self::Sub | Self::Mul | Self::Shl | Self::Trunc => wrap,
            Self::UDiv | Self::SDiv | Self::LShr | Self::AShr => Flags::EXACT,
            Self::Or => Flags::DISJOINT,
            Self::ZExt => Flags::NON_NEGATIVE,
            Self::UiToFp => Flags::NON_NEGATIVE | Flags::FAST,
            Self::ICmp => Flags::SAME_SIGN,
            Self::GetElementPtr => wrap | Flags::IN_BOUNDS,
            Self::FAdd | Self::FSub | Self::FMul | Self::FDiv | Self::FRem | Self::FNeg | Self::FCmp => Flags::FAST,
            Self::FpTrunc | Self::FpExt | Self::SiToFp | Self::Select | Self::Phi | Self::Call => Flags::FAST,
            _ => Flags::empty(),
        }
    }

    /// Whether it is `call`, `invoke` or `callbr`.
    #[inline]
    pub fn is_call(self) -> bool {
        matches!(self, Self::Call | Self::Invoke | Self::CallBr)
    }
}

keywords! {
    /// The condition of an `icmp`.
    IntPredicate {
        Eq "eq", Ne "ne", Ugt "ugt", Uge "uge", Ult "ult", Ule "ule", Sgt "sgt", Sge "sge", Slt "slt", Sle "sle",
    }
}

keywords! {
    /// The condition of an `fcmp`. The bits of its number mean equal (1), greater (2), less (4) and unordered (8).
    FloatPredicate {
        False "false", Oeq "oeq", Ogt "ogt", Oge "oge", Olt "olt", Ole "ole", One "one", Ord "ord",
        Uno "uno", Ueq "ueq", Ugt "ugt", Uge "uge", Ult "ult", Ule "ule", Une "une", True "true",
    }
}

keywords! {
    /// The ordering of a memory access.
    Ordering {
        NotAtomic "notatomic", Unordered "unordered", Monotonic "monotonic", Acquire "acquire", Release "release",
        AcquireRelease "acq_rel", SequentiallyConsistent "seq_cst",
    }
}

keywords! {
    /// The operation of an `atomicrmw`.
    AtomicOperation {
        Xchg "xchg", Add "add", Sub "sub", And "and", Nand "nand", Or "or", Xor "xor", Max "max", Min "min",
        UMax "umax", UMin "umin", FAdd "fadd", FSub "fsub", FMax "fmax", FMin "fmin", UIncWrap "uinc_wrap",
        UDecWrap "udec_wrap", USubCond "usub_cond", USubSat "usub_sat", FMaximum "fmaximum", FMinimum "fminimum",
    }
}

keywords! {
    /// The marker in front of a `call`. An unmarked call is `None`.
    TailKind { None "call", Tail "tail", MustTail "musttail", NoTail "notail", }
}

bitflags::bitflags! {
    /// The flags of an instruction or of a constant expression.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        /// `nuw`
        const NO_UNSIGNED_WRAP = 1;
        /// `nsw`; on `getelementptr`, `nusw`, which `inbounds` implies.
        const NO_SIGNED_WRAP = 1 << 1;
        /// `exact`
        const EXACT = 1 << 2;
        /// `disjoint`
        const DISJOINT = 1 << 3;
        /// `nneg`
        const NON_NEGATIVE = 1 << 4;
        /// `samesign`
        const SAME_SIGN = 1 << 5;
        /// `inbounds`
        const IN_BOUNDS = 1 << 6;
        /// `volatile`
        const VOLATILE = 1 << 7;
        /// `nnan`
        const NO_NANS = 1 << 8;
        /// `ninf`
        const NO_INFINITIES = 1 << 9;
        /// `nsz`
        const NO_SIGNED_ZEROS = 1 << 10;
        /// `arcp`
        const ALLOW_RECIPROCAL = 1 << 11;
        /// `contract`
        const ALLOW_CONTRACT = 1 << 12;
        /// `afn`
        const APPROXIMATE_FUNCTIONS = 1 << 13;
        /// `reassoc`
        const ALLOW_REASSOCIATION = 1 << 14;
        /// `fast`: all seven fast-math flags.
        const FAST = 0x7f << 8;
        /// `weak`, on `cmpxchg`.
        const WEAK = 1 << 15;
        /// `cleanup`, on `landingpad`.
        const CLEANUP = 1 << 16;
        /// `!invariant.load`
        const INVARIANT_LOAD = 1 << 17;
        /// `!nontemporal`
        const NON_TEMPORAL = 1 << 18;
        /// `!unpredictable`
        const UNPREDICTABLE = 1 << 19;
    }
}

/// One instruction. [`View::operation`](crate::View::operation) gives its operands by name.
#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    /// What it does.
    pub opcode: Opcode,
    /// The type of its result, which is `void` if it has none.
    pub ty: TypeId,
    /// Its flags.
    pub flags: Flags,
    /// Its debug location, which [`View::location`](crate::View::location) decodes.
    pub location: Option<LocationId>,
    /// The number of the predicate, atomic operation, failure ordering or tail kind.
    pub(crate) variant: u8,
    pub(crate) ordering: Ordering,
    pub(crate) alignment_log2: u8,
    pub(crate) operands: Span,
    /// By opcode: the type allocated or indexed, the call's record, the start of the indices, or the constant that
    /// names the synchronization scope.
    pub(crate) extra: u32,
    /// The byte offset in the file.
    pub(crate) offset: u32,
}

impl Instruction {
    /// The `extra` of an access in the system's synchronization scope.
    pub(crate) const SYSTEM_SCOPE: u32 = u32::MAX;
    /// The `alignment_log2` that the builder replaces with the type's own.
    pub(crate) const UNSTATED_ALIGNMENT: u8 = u8::MAX;

    #[inline]
    pub(crate) fn new(opcode: Opcode, offset: usize) -> Self {
        Self {
            opcode,
            ty: TypeId::VOID,
            flags: Flags::empty(),
            location: None,
            variant: 0,
            ordering: Ordering::NotAtomic,
            alignment_log2: Self::UNSTATED_ALIGNMENT,
            operands: Span::default(),
            extra: Self::SYSTEM_SCOPE,
            offset: offset as u32,
        }
    }
}
