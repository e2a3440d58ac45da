//! The target-independent intrinsics: their names, and the signatures that the verifier holds them to.
//!
//! A signature is `result:parameters`, a letter for each type. `verify::intrinsics` defines the letters.

macro_rules! intrinsics {
    ($($member:ident $name:literal $signature:literal,)*) => {
        /// A target-independent intrinsic, whatever types it is overloaded on.
        ///
        /// Calls have the arguments of LLVM 22, whichever version wrote them: `lifetime.start` takes only a pointer,
        /// and the alignment of `memcpy` or `masked.load` is an attribute of the pointer argument. Calls to the `dbg`
        /// intrinsics are dropped. `Predicated` stands for every `llvm.vp.*` that has no member of its own.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Intrinsic {
            $(#[doc = concat!("`llvm.", $name, "`")] $member,)*
        }

        impl Intrinsic {
            /// The name without `llvm.` and without overload suffixes.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$member => $name,)* }
            }

            pub(crate) const fn signature(self) -> &'static str {
                match self { $(Self::$member => $signature,)* }
            }

            pub(crate) fn from_base_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$member),)*
                    _ => None,
                }
            }
        }
    };
}

intrinsics! {
    SMax "smax" "I:II",
    SMin "smin" "I:II",
    UMax "umax" "I:II",
    UMin "umin" "I:II",
    SAddSat "sadd.sat" "I:II",
    UAddSat "uadd.sat" "I:II",
    SSubSat "ssub.sat" "I:II",
    USubSat "usub.sat" "I:II",
    SShlSat "sshl.sat" "I:II",
    UShlSat "ushl.sat" "I:II",
    Clmul "clmul" "I:II",
    Expect "expect" "I:II",
    Abs "abs" "I:I!b",
    Ctlz "ctlz" "I:I!b",
    Cttz "cttz" "I:I!b",
    Ctpop "ctpop" "I:I",
    BitReverse "bitreverse" "I:I",
    Bswap "bswap" "I:I",
    Fshl "fshl" "I:III",
    Fshr "fshr" "I:III",
    SCmp "scmp" "j:II",
    UCmp "ucmp" "j:II",
    SAddWithOverflow "sadd.with.overflow" "O:II",
    UAddWithOverflow "uadd.with.overflow" "O:II",
    SSubWithOverflow "ssub.with.overflow" "O:II",
    USubWithOverflow "usub.with.overflow" "O:II",
    SMulWithOverflow "smul.with.overflow" "O:II",
    UMulWithOverflow "umul.with.overflow" "O:II",
    SMulFix "smul.fix" "I:II!w",
    UMulFix "umul.fix" "I:II!w",
    SMulFixSat "smul.fix.sat" "I:II!w",
    UMulFixSat "umul.fix.sat" "I:II!w",
    SDivFix "sdiv.fix" "I:II!w",
    UDivFix "udiv.fix" "I:II!w",
    SDivFixSat "sdiv.fix.sat" "I:II!w",
    UDivFixSat "udiv.fix.sat" "I:II!w",
    Sqrt "sqrt" "F:F",
    Sin "sin" "F:F",
    Cos "cos" "F:F",
    Tan "tan" "F:F",
    Asin "asin" "F:F",
    Acos "acos" "F:F",
    Atan "atan" "F:F",
    Sinh "sinh" "F:F",
    Cosh "cosh" "F:F",
    Tanh "tanh" "F:F",
    Exp "exp" "F:F",
    Exp2 "exp2" "F:F",
    Log "log" "F:F",
    Log2 "log2" "F:F",
    Log10 "log10" "F:F",
    Floor "floor" "F:F",
    Ceil "ceil" "F:F",
    Trunc "trunc" "F:F",
    Rint "rint" "F:F",
    NearbyInt "nearbyint" "F:F",
    Round "round" "F:F",
    RoundEven "roundeven" "F:F",
    Exp10 "exp10" "F:F",
    FAbs "fabs" "F:F",
    Canonicalize "canonicalize" "F:F",
    ArithmeticFence "arithmetic.fence" "F:F",
    Pow "pow" "F:FF",
    Atan2 "atan2" "F:FF",
    MinNum "minnum" "F:FF",
    MaxNum "maxnum" "F:FF",
    Minimum "minimum" "F:FF",
    Maximum "maximum" "F:FF",
    MinimumNum "minimumnum" "F:FF",
    MaximumNum "maximumnum" "F:FF",
    CopySign "copysign" "F:FF",
    Fma "fma" "F:FFF",
    FMulAdd "fmuladd" "F:FFF",
    Powi "powi" "F:Fi",
    Ldexp "ldexp" "F:Fj",
    Frexp "frexp" "X:F",
    SinCos "sincos" "D:F",
    SinCosPi "sincospi" "D:F",
    Modf "modf" "D:F",
    Lrint "lrint" "j:F",
    Llrint "llrint" "j:F",
    Lround "lround" "j:F",
    Llround "llround" "j:F",
    FpToSiSat "fptosi.sat" "j:F",
    FpToUiSat "fptoui.sat" "j:F",
    IsFpClass "is.fpclass" "M:F!w",
    FpTruncRound "fptrunc.round" "g:Fm",
    ConvertToFp16 "convert.to.fp16" "i:F",
    ConvertFromFp16 "convert.from.fp16" "F:i",
    GetRounding "get.rounding" "w:",
    SetRounding "set.rounding" "v:w",
    GetFpenv "get.fpenv" "i:",
    GetFpmode "get.fpmode" "i:",
    SetFpenv "set.fpenv" "v:i",
    SetFpmode "set.fpmode" "v:i",
    ResetFpenv "reset.fpenv" "v:",
    ResetFpmode "reset.fpmode" "v:",
    ConstrainedFAdd "experimental.constrained.fadd" "F:FF+",
    ConstrainedFSub "experimental.constrained.fsub" "F:FF+",
    ConstrainedFMul "experimental.constrained.fmul" "F:FF+",
    ConstrainedFDiv "experimental.constrained.fdiv" "F:FF+",
    ConstrainedFRem "experimental.constrained.frem" "F:FF+",
    ConstrainedPow "experimental.constrained.pow" "F:FF+",
    ConstrainedAtan2 "experimental.constrained.atan2" "F:FF+",
    ConstrainedMinNum "experimental.constrained.minnum" "F:FF+",
    ConstrainedMaxNum "experimental.constrained.maxnum" "F:FF+",
    ConstrainedMinimum "experimental.constrained.minimum" "F:FF+",
    ConstrainedMaximum "experimental.constrained.maximum" "F:FF+",
    ConstrainedFma "experimental.constrained.fma" "F:FFF+",
    ConstrainedFMulAdd "experimental.constrained.fmuladd" "F:FFF+",
    ConstrainedSqrt "experimental.constrained.sqrt" "F:F+",
    ConstrainedSin "experimental.constrained.sin" "F:F+",
    ConstrainedCos "experimental.constrained.cos" "F:F+",
    ConstrainedTan "experimental.constrained.tan" "F:F+",
    ConstrainedAsin "experimental.constrained.asin" "F:F+",
    ConstrainedAcos "experimental.constrained.acos" "F:F+",
    ConstrainedAtan "experimental.constrained.atan" "F:F+",
    ConstrainedSinh "experimental.constrained.sinh" "F:F+",
    ConstrainedCosh "experimental.constrained.cosh" "F:F+",
    ConstrainedTanh "experimental.constrained.tanh" "F:F+",
    ConstrainedExp "experimental.constrained.exp" "F:F+",
    ConstrainedExp2 "experimental.constrained.exp2" "F:F+",
    ConstrainedLog "experimental.constrained.log" "F:F+",
    ConstrainedLog2 "experimental.constrained.log2" "F:F+",
    ConstrainedLog10 "experimental.constrained.log10" "F:F+",
    ConstrainedFloor "experimental.constrained.floor" "F:F+",
    ConstrainedCeil "experimental.constrained.ceil" "F:F+",
    ConstrainedTrunc "experimental.constrained.trunc" "F:F+",
    ConstrainedRint "experimental.constrained.rint" "F:F+",
    ConstrainedNearbyInt "experimental.constrained.nearbyint" "F:F+",
    ConstrainedRound "experimental.constrained.round" "F:F+",
    ConstrainedRoundEven "experimental.constrained.roundeven" "F:F+",
    ConstrainedPowi "experimental.constrained.powi" "F:Fi+",
    ConstrainedLdexp "experimental.constrained.ldexp" "F:Fj+",
    ConstrainedLrint "experimental.constrained.lrint" "j:F+",
    ConstrainedLlrint "experimental.constrained.llrint" "j:F+",
    ConstrainedLround "experimental.constrained.lround" "j:F+",
    ConstrainedLlround "experimental.constrained.llround" "j:F+",
    ConstrainedFpToSi "experimental.constrained.fptosi" "j:F+",
    ConstrainedFpToUi "experimental.constrained.fptoui" "j:F+",
    ConstrainedSiToFp "experimental.constrained.sitofp" "g:I+",
    ConstrainedUiToFp "experimental.constrained.uitofp" "g:I+",
    ConstrainedFpTrunc "experimental.constrained.fptrunc" "g:F+",
    ConstrainedFpExt "experimental.constrained.fpext" "g:F+",
    ConstrainedFCmp "experimental.constrained.fcmp" "M:FFmm",
    ConstrainedFCmpSignaling "experimental.constrained.fcmps" "M:FFmm",
    ReduceAdd "vector.reduce.add" "E:I",
    ReduceMul "vector.reduce.mul" "E:I",
    ReduceAnd "vector.reduce.and" "E:I",
    ReduceOr "vector.reduce.or" "E:I",
    ReduceXor "vector.reduce.xor" "E:I",
    ReduceSMax "vector.reduce.smax" "E:I",
    ReduceSMin "vector.reduce.smin" "E:I",
    ReduceUMax "vector.reduce.umax" "E:I",
    ReduceUMin "vector.reduce.umin" "E:I",
    ReduceFAdd "vector.reduce.fadd" "E:EF",
    ReduceFMul "vector.reduce.fmul" "E:EF",
    ReduceFMax "vector.reduce.fmax" "E:F",
    ReduceFMin "vector.reduce.fmin" "E:F",
    ReduceFMaximum "vector.reduce.fmaximum" "E:F",
    ReduceFMinimum "vector.reduce.fminimum" "E:F",
    VectorInsert "vector.insert" "V:V*!i",
    VectorExtract "vector.extract" "*:V!i",
    VectorReverse "vector.reverse" "V:V",
    VectorSplice "vector.splice" "V:VV!w",
    VectorSpliceLeft "vector.splice.left" "V:VVw",
    VectorSpliceRight "vector.splice.right" "V:VVw",
    VectorInterleave "vector.interleave" "V:*.",
    VectorDeinterleave "vector.deinterleave" "*:V",
    PartialReduceAdd "vector.partial.reduce.add" "I:I*",
    PartialReduceFAdd "vector.partial.reduce.fadd" "F:F*",
    ExtractLastActive "experimental.vector.extract.last.active" "E:VME",
    GetVectorLength "experimental.get.vector.length" "w:i!w!b",
    Predicated "vp" "*:.",
    VpSelect "vp.select" "V:MVVw",
    VpMerge "vp.merge" "V:MVVw",
    VpLoad "vp.load" "V:pMw",
    VpLoadFirstFault "vp.load.ff" "*:pVw",
    VpStore "vp.store" "v:VpMw",
    VpGather "vp.gather" "V:qMw",
    VpScatter "vp.scatter" "v:VqMw",
    VpStridedLoad "experimental.vp.strided.load" "V:piMw",
    VpStridedStore "experimental.vp.strided.store" "v:VpiMw",
    VpReverse "experimental.vp.reverse" "V:VMw",
    VpSplice "experimental.vp.splice" "V:VV!wMww",
    VpSplat "experimental.vp.splat" "V:EMw",
    VpCttzElts "vp.cttz.elts" "i:V!bMw",
    StepVector "stepvector" "I:",
    VectorCompress "experimental.vector.compress" "V:VMV",
    GetActiveLaneMask "get.active.lane.mask" "V:ii",
    CttzElts "experimental.cttz.elts" "i:V!b",
    MaskedLoad "masked.load" "V:pMV",
    MaskedExpandLoad "masked.expandload" "V:pMV",
    MaskedStore "masked.store" "v:VpM",
    MaskedCompressStore "masked.compressstore" "v:VpM",
    MaskedGather "masked.gather" "V:qMV",
    MaskedScatter "masked.scatter" "v:VqM",
    Memcpy "memcpy" "v:ppi!b",
    MemcpyInline "memcpy.inline" "v:ppi!b",
    Memmove "memmove" "v:ppi!b",
    Memset "memset" "v:pci!b",
    MemsetInline "memset.inline" "v:pci!b",
    MemsetPattern "experimental.memset.pattern" "v:p*i!b",
    VaStart "va_start" "v:p",
    VaEnd "va_end" "v:p",
    StackRestore "stackrestore" "v:p",
    LifetimeStart "lifetime.start" "v:p",
    LifetimeEnd "lifetime.end" "v:p",
    EhSjljLongjmp "eh.sjlj.longjmp" "v:p",
    VaCopy "va_copy" "v:pp",
    ClearCache "clear_cache" "v:pp",
    StackSave "stacksave" "p:",
    AddressOfReturnAddress "addressofreturnaddress" "p:",
    SpOnEntry "sponentry" "p:",
    ThreadPointer "thread.pointer" "p:",
    StackGuard "stackguard" "p:",
    EhSjljLsda "eh.sjlj.lsda" "p:",
    StackAddress "stackaddress" "p:",
    StackProtector "stackprotector" "v:pp",
    GetDynamicAreaOffset "get.dynamic.area.offset" "i:",
    ReadCycleCounter "readcyclecounter" "i:",
    ReadSteadyCounter "readsteadycounter" "i:",
    Vscale "vscale" "i:",
    FrameAddress "frameaddress" "p:!w",
    ReturnAddress "returnaddress" "p:!w",
    EhDwarfCfa "eh.dwarf.cfa" "p:w",
    EhSjljSetjmp "eh.sjlj.setjmp" "w:p",
    EhTypeIdFor "eh.typeid.for" "w:p",
    EhReturn "eh.return" "v:ip",
    Trap "trap" "v:",
    DebugTrap "debugtrap" "v:",
    DoNothing "donothing" "v:",
    SideEffect "sideeffect" "v:",
    UbsanTrap "ubsantrap" "v:!c",
    ThreadLocalAddress "threadlocal.address" "T:T",
    LaunderInvariantGroup "launder.invariant.group" "T:T",
    StripInvariantGroup "strip.invariant.group" "T:T",
    SsaCopy "ssa.copy" "T:T",
    PtrMask "ptrmask" "T:Tk",
    LoadRelative "load.relative" "p:pi",
    InitTrampoline "init.trampoline" "v:ppp",
    AdjustTrampoline "adjust.trampoline" "p:p",
    ReadRegister "read_register" "i:m",
    ReadVolatileRegister "read_volatile_register" "i:m",
    WriteRegister "write_register" "v:mi",
    Prefetch "prefetch" "v:p!w!w!w",
    Assume "assume" "v:b",
    ExpectWithProbability "expect.with.probability" "I:II*",
    ObjectSize "objectsize" "i:p!b!b!b",
    IsConstant "is.constant" "b:*",
    InvariantStart "invariant.start" "p:!ip",
    InvariantEnd "invariant.end" "v:p!ip",
    NoAliasScopeDecl "experimental.noalias.scope.decl" "v:m",
    Annotation "annotation" "T:T.",
    PtrAnnotation "ptr.annotation" "T:T.",
    VarAnnotation "var.annotation" "v:.",
    FakeUse "fake.use" "v:.",
    PseudoProbe "pseudoprobe" "v:.",
    CodeViewAnnotation "codeview.annotation" "v:.",
    AllowRuntimeCheck "allow.runtime.check" "b:.",
    AllowUbsanCheck "allow.ubsan.check" "b:.",
    WidenableCondition "experimental.widenable.condition" "b:.",
    TypeTest "type.test" "b:.",
    PublicTypeTest "public.type.test" "b:.",
    ConvergenceEntry "experimental.convergence.entry" "*:.",
    ConvergenceAnchor "experimental.convergence.anchor" "*:.",
    ConvergenceLoop "experimental.convergence.loop" "*:.",
    DbgDeclare "dbg.declare" "v:.",
    DbgValue "dbg.value" "v:.",
    DbgAssign "dbg.assign" "v:.",
    DbgLabel "dbg.label" "v:.",
    DbgAddr "dbg.addr" "v:.",
}

const CONSTRAINED: &str = "experimental.constrained.";

/// Whether one dotted part of a name is a mangled type, such as `i32`, `v4f32` or `p0`.
fn is_overload_suffix(part: &str) -> bool {
    let numbered =
        |prefix| part.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    ["i", "f", "bf", "ppcf", "p", "v", "nxv", "a"].into_iter().any(numbered)
        || ["s_", "sl_"].into_iter().any(|prefix| part.starts_with(prefix))
}

/// The name of an intrinsic without `llvm.` and without overload suffixes.
pub(crate) fn base_name(name: &[u8]) -> Option<String> {
    let name = str::from_utf8(name.strip_prefix(b"llvm.")?).ok()?.replace("reduce.v2.", "reduce.");
    Some(name.split('.').take_while(|part| !is_overload_suffix(part)).collect::<Vec<_>>().join("."))
}

impl Intrinsic {
    /// The intrinsic that a function of this name declares, under its present name or an older one.
    pub fn recognize(name: &[u8]) -> Option<Self> {
        match base_name(name)?.as_str() {
            "flt.rounds" => Some(Self::GetRounding),
            "invariant.group.barrier" => Some(Self::LaunderInvariantGroup),
            base => {
                // The number of vectors that are interleaved is also in the signature.
                let base =
                    base.strip_suffix(|last| matches!(last, '2'..='8') && base.contains("interleave")).unwrap_or(base);
                Self::from_base_name(base)
                    .or_else(|| Self::from_base_name(base.strip_prefix("experimental.")?))
                    .or(base.starts_with("vp.").then_some(Self::Predicated))
            }
        }
    }

    /// Whether it is a strict floating-point operation. Its last arguments are metadata strings.
    pub fn is_constrained(self) -> bool {
        self.name().starts_with(CONSTRAINED)
    }

    /// The plain intrinsic that a constrained one is the strict form of. `ConstrainedFAdd` and the other strict forms
    /// of instructions have none.
    pub fn unconstrained(self) -> Option<Self> {
        Self::from_base_name(self.name().strip_prefix(CONSTRAINED)?)
    }

    /// The kind of record that a call of a debug intrinsic is.
    pub(crate) fn record_kind(self) -> crate::RecordKind {
        match self {
            Self::DbgDeclare | Self::DbgAddr => crate::RecordKind::Declare,
            Self::DbgLabel => crate::RecordKind::Label,
            _ => crate::RecordKind::Value,
        }
    }

    /// Whether it only describes variables to a debugger.
    pub(crate) fn is_debug(self) -> bool {
        matches!(self, Self::DbgDeclare | Self::DbgValue | Self::DbgAssign | Self::DbgLabel | Self::DbgAddr)
    }
}
