//! The operations of the graph that those of the IR are.

use tenon_abi::{Condition, Opcode};
use tenon_ir::{self as ir, Intrinsic};

/// The operation of an arithmetic instruction or a cast.
#[inline]
pub fn graph_opcode(opcode: ir::Opcode) -> Opcode {
    use ir::Opcode as Ir;
    match opcode {
        Ir::Add => Opcode::ADD,
        Ir::Sub => Opcode::SUB,
        Ir::Mul => Opcode::MUL,
        Ir::UDiv => Opcode::UDIV,
        Ir::SDiv => Opcode::SDIV,
        Ir::URem => Opcode::UREM,
        Ir::SRem => Opcode::SREM,
        Ir::Shl => Opcode::SHL,
        Ir::LShr => Opcode::LSHR,
        Ir::AShr => Opcode::ASHR,
        Ir::And => Opcode::AND,
        Ir::Or => Opcode::OR,
        Ir::Xor => Opcode::XOR,
        Ir::FAdd => Opcode::FADD,
        Ir::FSub => Opcode::FSUB,
        Ir::FMul => Opcode::FMUL,
        Ir::FDiv => Opcode::FDIV,
        Ir::FRem => Opcode::FREM,
        Ir::Trunc => Opcode::TRUNC,
        Ir::ZExt | Ir::PtrToInt | Ir::PtrToAddr | Ir::IntToPtr => Opcode::ZEXT,
        Ir::SExt => Opcode::SEXT,
        Ir::FpToUi => Opcode::FP_TO_UINT,
        Ir::FpToSi => Opcode::FP_TO_SINT,
        Ir::UiToFp => Opcode::UINT_TO_FP,
        Ir::SiToFp => Opcode::SINT_TO_FP,
        Ir::FpTrunc => Opcode::FPTRUNC,
        Ir::FpExt => Opcode::FPEXT,
        _ => Opcode::BITCAST,
    }
}

/// The condition of an `icmp`.
#[inline]
pub fn integer_condition(predicate: ir::IntPredicate) -> Condition {
    use Condition as Is;
    [Is::EQ, Is::NE, Is::UGT, Is::UGE, Is::ULT, Is::ULE, Is::SGT, Is::SGE, Is::SLT, Is::SLE][predicate as usize]
}

/// The operation of an intrinsic whose leading arguments are that operation's operands.
#[inline]
pub fn intrinsic_opcode(intrinsic: Intrinsic) -> Option<Opcode> {
    macro_rules! table {
        ($($intrinsic:ident $opcode:ident,)*) => {
            match intrinsic {
                $(Intrinsic::$intrinsic => Some(Opcode::$opcode),)*
                _ => None,
            }
        };
    }
    table! {
        SMax SMAX, SMin SMIN, UMax UMAX, UMin UMIN, Abs ABS, SCmp SCMP, UCmp UCMP,
        SAddSat SADD_SAT, UAddSat UADD_SAT, SSubSat SSUB_SAT, USubSat USUB_SAT, SShlSat SSHL_SAT, UShlSat USHL_SAT,
        Ctlz CTLZ, Cttz CTTZ, Ctpop CTPOP, BitReverse BITREVERSE, Bswap BSWAP, Fshl FSHL, Fshr FSHR,
        Sqrt FSQRT, Sin FSIN, Cos FCOS, Tan FTAN, Asin FASIN, Acos FACOS, Atan FATAN, Atan2 FATAN2,
        Sinh FSINH, Cosh FCOSH, Tanh FTANH, Exp FEXP, Exp2 FEXP2, Exp10 FEXP10, Log FLOG, Log2 FLOG2, Log10 FLOG10,
        Pow FPOW, Floor FFLOOR, Ceil FCEIL, Trunc FTRUNC, Rint FRINT, NearbyInt FNEARBYINT, Round FROUND,
        RoundEven FROUNDEVEN, FAbs FABS, Canonicalize FCANONICALIZE, CopySign FCOPYSIGN, Fma FMA,
        MinNum FMINNUM, MaxNum FMAXNUM, Minimum FMINIMUM, Maximum FMAXIMUM, MinimumNum FMINIMUMNUM, MaximumNum FMAXIMUMNUM,
        FpToSiSat FP_TO_SINT_SAT, FpToUiSat FP_TO_UINT_SAT, GetRounding GET_ROUNDING, SetRounding SET_ROUNDING,
        ConstrainedFAdd FADD, ConstrainedFSub FSUB, ConstrainedFMul FMUL, ConstrainedFDiv FDIV, ConstrainedFRem FREM,
        ConstrainedFpToSi FP_TO_SINT, ConstrainedFpToUi FP_TO_UINT, ConstrainedSiToFp SINT_TO_FP,
        ConstrainedUiToFp UINT_TO_FP, ConstrainedFpTrunc FPTRUNC, ConstrainedFpExt FPEXT,
        VaStart VA_START, VaCopy VA_COPY, EhSjljSetjmp SETJMP, EhSjljLongjmp LONGJMP, InitTrampoline INIT_TRAMPOLINE,
        AdjustTrampoline ADJUST_TRAMPOLINE, ThreadPointer THREAD_POINTER,
        ClearCache CLEAR_CACHE, ReadSteadyCounter STEADY_COUNTER,
        GetDynamicAreaOffset DYNAMIC_AREA_OFFSET, ReadCycleCounter CYCLE_COUNTER, Trap TRAP,
        DebugTrap DEBUG_TRAP, ArithmeticFence FREEZE, PtrMask AND,
    }
}
