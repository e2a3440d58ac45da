//! The operations of the graph, and what each means.

use abi_stable::StableAbi;

flag_set! {
    /// How an operation may be shared, moved or deleted.
    Traits(u16) {
        /// Its first two operands may be swapped.
        COMMUTATIVE = 0,
        /// It keeps its place among the block's effects, and is never shared or deleted.
        EFFECT = 1,
        /// It keeps its place and is never shared, but is deleted when nothing uses it.
        READS = 2,
        /// It may trap, so it never moves to where it would run more often.
        TRAPS = 3,
        /// It ends its block.
        TERMINATOR = 4,
        /// It is unpinned if all its operands are (or it has none): it has no home block, and is rematerialized at each use.
        FLOATS = 5,
        /// Its node describes a memory access; see [`Node::access`](crate::Node::access).
        MEMORY = 6,
        /// The host deals with it; a rule never has it as its root.
        HOST = 7,
        /// It is a second result of the instruction that computes its first operand, such as the carry of a sum. A node
        /// that folds it may take that operand over.
        SECOND_RESULT = 8,
    }
}

flag_set! {
    /// Kinds of operation. Ask [`Opcode::is_in`]: the numbers of a family's members need not be neighbours.
    Family(u32) {
        /// A scalar constant, or an undefined value.
        SCALAR_LITERAL = 0,
        /// Gives its operand, and says something of it.
        IDENTITY = 1,
        /// Integer arithmetic.
        INTEGER = 2,
        /// An integer quotient or remainder, by itself.
        DIVISION = 3,
        /// Rotates, counts, reverses or extends the bits of an integer.
        BIT_MANIPULATION = 4,
        /// A sum, difference or shift that is clamped.
        SATURATING = 5,
        /// Says whether a sum, difference or product overflows.
        OVERFLOW = 6,
        /// A fixed-point product or quotient.
        FIXED_POINT = 7,
        /// Floating-point arithmetic, with the operations on a number's sign and class.
        FLOAT = 8,
        /// A floating-point minimum or maximum.
        EXTREMUM = 9,
        /// Rounds to a whole floating-point number.
        ROUNDING = 10,
        /// A trigonometric, hyperbolic, exponential or logarithmic function.
        TRANSCENDENTAL = 11,
        /// Gives its operand as another type, or in another address space.
        CONVERSION = 12,
        /// Converts a number to or from a floating-point format.
        FLOAT_CONVERSION = 13,
        /// A load or store that is not atomic, and leaves its address alone.
        PLAIN_ACCESS = 14,
        /// An atomic access. A fence is none.
        ATOMIC = 15,
        /// An atomic access that both reads and writes.
        READ_MODIFY_WRITE = 16,
        /// Works with the stack, the frames, varargs or the state of the machine.
        SYSTEM = 17,
        /// Builds a vector, or works across its lanes.
        VECTOR = 18,
    }
}

/// How an operation's operands and result are typed, and so which types key its row of the action table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shape {
    /// This many operands, all of the result's type, which is the key.
    Uniform(u8),
    /// This many operands of one type and a result of another. Keyed by the result's type, then the operands'.
    Convert(u8),
    /// This many operands of one type, which is the key; the result is a boolean, a tuple or nothing.
    Test(u8),
    /// This many operands of differing types. Keyed by the result's type, or by none if it has no result.
    Mixed(u8),
    /// This many operands. Keyed by the type of the value loaded or stored, then its type in memory.
    Access(u8),
    /// Any number of operands. Keyed by the result's type.
    List,
}

/// An operation. Values below [`Opcode::FIRST_TARGET`] are the host's, and the rest a target's own.
///
/// # What holds for all of them
/// - Arithmetic wraps, and works lane by lane on vectors. A shift's amount has the type of the shifted value; an
///   amount of the width or more gives an unspecified value and never traps.
/// - A *boolean* is an `i1`. Where `i1` is not a register type, legalizing makes it the narrowest integer register
///   type, holding exactly 0 or 1; a vector of booleans becomes the integer vector with the lane width of the values
///   compared or selected, each lane all ones or all zeros.
/// - The upper bits of any other promoted integer are unspecified; the legalizer extends it where they matter.
/// - A scalar that enters or leaves a vector may be a wider integer than the lane: it is truncated on the way in, and
///   zero-extended on the way out.
/// - Canonical forms: a constant is the second operand of a commutative operation or a comparison; subtracting a
///   constant is an `ADD`; `not` is `XOR` with -1; negation is `SUB` from 0; zero-extension in a register is `AND`.
#[repr(transparent)]
#[derive(StableAbi, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Opcode(pub u16);

macro_rules! opcodes {
    ($(
        $(#[$meta:meta])*
        $name:ident = $value:literal, $shape:ident $(($count:literal))? $(, $trait:ident)* $(=> $($family:ident)|+)?;
    )*) => {
        impl Opcode {
            $($(#[$meta])* pub const $name: Self = Self($value);)*

            /// Every operation that this release names.
            pub const NAMED: &[(&str, Self)] = &[$((stringify!($name), Self::$name)),*];

            /// The name of one of the host's operations.
            pub const fn name(self) -> Option<&'static str> {
                match self {
                    $(Self::$name => Some(stringify!($name)),)*
                    _ => None,
                }
            }

            /// How it is typed. A target's own operations are lists.
            #[inline]
            pub const fn shape(self) -> Shape {
                match self {
                    $(Self::$name => Shape::$shape $(($count))?,)*
                    _ => Shape::List,
                }
            }

            /// The traits of one of the host's operations.
            #[inline]
            pub const fn traits(self) -> Traits {
                match self {
                    $(Self::$name => Traits(0 $(| Traits::$trait.0)*),)*
                    _ => Traits::NONE,
                }
            }

            /// Whether it is in one of these families. A target's own operations are in none.
            #[inline]
            pub const fn is_in(self, families: Family) -> bool {
                const TABLE: &[Family; 256] = &{
                    let mut table = [Family::NONE; 256];
                    $(table[$value] = Family(0 $($(| Family::$family.0)+)?);)*
                    table
                };
                (self.0 as usize) < TABLE.len() && TABLE[self.0 as usize].intersects(families)
            }
        }
    };
}

impl Opcode {
    /// The first of a target's own operations, which are numbered in the order that it described them.
    pub const FIRST_TARGET: Self = Self(0x8000);

    /// Whether it is one of a target's own.
    #[inline]
    pub const fn is_target(self) -> bool {
        self.0 >= Self::FIRST_TARGET.0
    }
}

impl std::fmt::Debug for Opcode {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.name() {
            Some(name) => formatter.write_str(&name.to_lowercase()),
            None => write!(formatter, "opcode{:#x}", self.0),
        }
    }
}

opcodes! {
    /// Any bits at all. A target whose registers must be written before they are read makes it `LEGAL`, and selects it.
    UNDEFINED = 0, Mixed(0), FLOATS, HOST => SCALAR_LITERAL;
    /// The scalar integer `immediate`, which is sign-extended from the type's width, so `true` as an `i1` is -1.
    CONSTANT = 1, Mixed(0), FLOATS => SCALAR_LITERAL;
    /// The scalar floating-point number, of at most 64 bits, whose bits are `immediate`.
    FLOAT_CONSTANT = 2, Mixed(0), FLOATS => SCALAR_LITERAL;
    /// A scalar that does not fit in `immediate`; its data is its bits, 32 to a word, least significant first.
    WIDE_CONSTANT = 3, Mixed(0), FLOATS => SCALAR_LITERAL;
    /// The address of symbol `extra` plus `immediate`: a global, an external name, a constant-pool entry, a jump
    /// table or a block, as the symbol's kind says.
    ADDRESS = 4, Mixed(0), FLOATS;
    /// The address of the current thread's copy of symbol `extra`.
    THREAD_LOCAL_ADDRESS = 5, Mixed(0), READS;
    /// The address of frame slot `extra` plus `immediate`.
    FRAME_SLOT = 6, Mixed(0), FLOATS;
    /// A parameter of its block, to which each incoming edge gives a value.
    PHI = 7, Mixed(0), READS, HOST;
    /// What register `extra` holds on entry to the function or landing pad.
    LIVE_IN = 8, Mixed(0), READS, HOST;
    /// Value number `immediate` of a node that gives several.
    RESULT = 9, Mixed(1), HOST;
    /// Several values standing in for a node that gave several.
    TUPLE = 10, List, HOST;
    /// An instruction that is already selected.
    MACHINE = 11, List, HOST;
    /// A virtual register that selection made.
    TEMPORARY = 12, Mixed(0), HOST;
    /// Its operand, as one fixed value.
    FREEZE = 13, Uniform(1), HOST => IDENTITY;
    /// Its operand, which is known to be zero-extended from its low `immediate` bits.
    ASSERT_ZEXT = 14, Uniform(1), HOST => IDENTITY;
    /// Its operand, which is known to be sign-extended from its low `immediate` bits.
    ASSERT_SEXT = 15, Uniform(1), HOST => IDENTITY;

    /// The sum.
    ADD = 16, Uniform(2), COMMUTATIVE => INTEGER;
    /// The difference.
    SUB = 17, Uniform(2) => INTEGER;
    /// The low half of the product.
    MUL = 18, Uniform(2), COMMUTATIVE => INTEGER;
    /// The signed quotient, rounded towards zero.
    SDIV = 19, Uniform(2), TRAPS => INTEGER | DIVISION;
    /// The unsigned quotient.
    UDIV = 20, Uniform(2), TRAPS => INTEGER | DIVISION;
    /// The signed remainder, with the dividend's sign.
    SREM = 21, Uniform(2), TRAPS => INTEGER | DIVISION;
    /// The unsigned remainder.
    UREM = 22, Uniform(2), TRAPS => INTEGER | DIVISION;
    /// The signed quotient and remainder.
    SDIV_REM = 23, Test(2), TRAPS => INTEGER;
    /// The unsigned quotient and remainder.
    UDIV_REM = 24, Test(2), TRAPS => INTEGER;
    /// The high half of the signed product.
    SMUL_HIGH = 25, Uniform(2), COMMUTATIVE => INTEGER;
    /// The high half of the unsigned product.
    UMUL_HIGH = 26, Uniform(2), COMMUTATIVE => INTEGER;
    /// The low and high halves of the signed product.
    SMUL_DOUBLE = 27, Test(2), COMMUTATIVE => INTEGER;
    /// The low and high halves of the unsigned product.
    UMUL_DOUBLE = 28, Test(2), COMMUTATIVE => INTEGER;
    /// Bitwise and.
    AND = 29, Uniform(2), COMMUTATIVE => INTEGER;
    /// Bitwise or.
    OR = 30, Uniform(2), COMMUTATIVE => INTEGER;
    /// Bitwise exclusive or.
    XOR = 31, Uniform(2), COMMUTATIVE => INTEGER;
    /// Shifts left.
    SHL = 32, Uniform(2) => INTEGER;
    /// Shifts right, bringing in zeros.
    LSHR = 33, Uniform(2) => INTEGER;
    /// Shifts right, bringing in copies of the sign.
    ASHR = 34, Uniform(2) => INTEGER;
    /// Rotates left by the amount modulo the width.
    ROTL = 35, Uniform(2) => INTEGER | BIT_MANIPULATION;
    /// Rotates right by the amount modulo the width.
    ROTR = 36, Uniform(2) => INTEGER | BIT_MANIPULATION;
    /// `(high, low, amount)`: the high half of the pair shifted left by the amount modulo the width.
    FSHL = 37, Uniform(3) => INTEGER | BIT_MANIPULATION;
    /// `(high, low, amount)`: the low half of the pair shifted right by the amount modulo the width.
    FSHR = 38, Uniform(3) => INTEGER | BIT_MANIPULATION;
    /// The magnitude; the least value stays itself.
    ABS = 39, Uniform(1) => INTEGER;
    /// The signed minimum.
    SMIN = 40, Uniform(2), COMMUTATIVE => INTEGER;
    /// The signed maximum.
    SMAX = 41, Uniform(2), COMMUTATIVE => INTEGER;
    /// The unsigned minimum.
    UMIN = 42, Uniform(2), COMMUTATIVE => INTEGER;
    /// The unsigned maximum.
    UMAX = 43, Uniform(2), COMMUTATIVE => INTEGER;
    /// The number of one bits.
    CTPOP = 44, Uniform(1) => INTEGER | BIT_MANIPULATION;
    /// The number of leading zeros; the width for zero.
    CTLZ = 45, Uniform(1) => INTEGER | BIT_MANIPULATION;
    /// The number of trailing zeros; the width for zero.
    CTTZ = 46, Uniform(1) => INTEGER | BIT_MANIPULATION;
    /// Reverses the bytes.
    BSWAP = 47, Uniform(1) => INTEGER | BIT_MANIPULATION;
    /// Reverses the bits.
    BITREVERSE = 48, Uniform(1) => INTEGER | BIT_MANIPULATION;
    /// Sign-extends the low `immediate` bits. Its second key is the integer of that width.
    SEXT_IN_REGISTER = 49, Uniform(1) => INTEGER | BIT_MANIPULATION;
    /// The signed sum, clamped.
    SADD_SAT = 50, Uniform(2), COMMUTATIVE => INTEGER | SATURATING;
    /// The unsigned sum, clamped.
    UADD_SAT = 51, Uniform(2), COMMUTATIVE => INTEGER | SATURATING;
    /// The signed difference, clamped.
    SSUB_SAT = 52, Uniform(2) => INTEGER | SATURATING;
    /// The unsigned difference, clamped.
    USUB_SAT = 53, Uniform(2) => INTEGER | SATURATING;
    /// The signed left shift, clamped.
    SSHL_SAT = 54, Uniform(2) => INTEGER | SATURATING;
    /// The unsigned left shift, clamped.
    USHL_SAT = 55, Uniform(2) => INTEGER | SATURATING;
    /// Whether the signed sum overflows.
    SADD_OVERFLOWS = 56, Test(2), COMMUTATIVE => INTEGER | OVERFLOW;
    /// Whether the unsigned sum carries.
    UADD_OVERFLOWS = 57, Test(2), COMMUTATIVE => INTEGER | OVERFLOW;
    /// Whether the signed difference overflows.
    SSUB_OVERFLOWS = 58, Test(2) => INTEGER | OVERFLOW;
    /// Whether the unsigned difference borrows.
    USUB_OVERFLOWS = 59, Test(2) => INTEGER | OVERFLOW;
    /// Whether the signed product overflows.
    SMUL_OVERFLOWS = 60, Test(2), COMMUTATIVE => INTEGER | OVERFLOW;
    /// Whether the unsigned product overflows.
    UMUL_OVERFLOWS = 61, Test(2), COMMUTATIVE => INTEGER | OVERFLOW;
    /// The signed product with `immediate` fraction bits, rounded down; clamped if `extra` is 1.
    SMUL_FIXED = 62, Uniform(2), COMMUTATIVE => INTEGER | FIXED_POINT;
    /// The unsigned product with `immediate` fraction bits, rounded down; clamped if `extra` is 1.
    UMUL_FIXED = 63, Uniform(2), COMMUTATIVE => INTEGER | FIXED_POINT;
    /// The signed quotient with `immediate` fraction bits, rounded down; clamped if `extra` is 1.
    SDIV_FIXED = 64, Uniform(2), TRAPS => INTEGER | FIXED_POINT;
    /// The unsigned quotient with `immediate` fraction bits, rounded down; clamped if `extra` is 1.
    UDIV_FIXED = 65, Uniform(2), TRAPS => INTEGER | FIXED_POINT;
    /// -1, 0 or 1 as the first is below, equal to or above the second, signed.
    SCMP = 66, Convert(2) => INTEGER;
    /// -1, 0 or 1 as the first is below, equal to or above the second, unsigned.
    UCMP = 67, Convert(2) => INTEGER;

    /// The sum. Floating-point operations round to nearest, ties to even, unless they are strict.
    FADD = 80, Uniform(2), COMMUTATIVE => FLOAT;
    /// The difference.
    FSUB = 81, Uniform(2) => FLOAT;
    /// The product.
    FMUL = 82, Uniform(2), COMMUTATIVE => FLOAT;
    /// The quotient.
    FDIV = 83, Uniform(2) => FLOAT;
    /// The exact remainder, as C's `fmod`.
    FREM = 84, Uniform(2) => FLOAT;
    /// Flips the sign bit.
    FNEG = 85, Uniform(1) => FLOAT;
    /// Clears the sign bit.
    FABS = 86, Uniform(1) => FLOAT;
    /// The first with the sign of the second.
    FCOPYSIGN = 87, Uniform(2) => FLOAT;
    /// `a * b + c`, rounded once.
    FMA = 88, Uniform(3), COMMUTATIVE => FLOAT;
    /// The square root.
    FSQRT = 89, Uniform(1) => FLOAT;
    /// The minimum; a NaN loses, and either zero may win.
    FMINNUM = 90, Uniform(2), COMMUTATIVE => FLOAT | EXTREMUM;
    /// The maximum; a NaN loses, and either zero may win.
    FMAXNUM = 91, Uniform(2), COMMUTATIVE => FLOAT | EXTREMUM;
    /// The minimum; a NaN wins, and -0 is below +0.
    FMINIMUM = 92, Uniform(2), COMMUTATIVE => FLOAT | EXTREMUM;
    /// The maximum; a NaN wins, and -0 is below +0.
    FMAXIMUM = 93, Uniform(2), COMMUTATIVE => FLOAT | EXTREMUM;
    /// The minimum; a NaN loses, and -0 is below +0.
    FMINIMUMNUM = 94, Uniform(2), COMMUTATIVE => FLOAT | EXTREMUM;
    /// The maximum; a NaN loses, and -0 is below +0.
    FMAXIMUMNUM = 95, Uniform(2), COMMUTATIVE => FLOAT | EXTREMUM;
    /// Rounds down to a whole number.
    FFLOOR = 96, Uniform(1) => FLOAT | ROUNDING;
    /// Rounds up to a whole number.
    FCEIL = 97, Uniform(1) => FLOAT | ROUNDING;
    /// Rounds towards zero to a whole number.
    FTRUNC = 98, Uniform(1) => FLOAT | ROUNDING;
    /// Rounds to a whole number in the current mode.
    FRINT = 99, Uniform(1) => FLOAT | ROUNDING;
    /// As `FRINT`, but never signals that the result is inexact.
    FNEARBYINT = 100, Uniform(1) => FLOAT | ROUNDING;
    /// Rounds to the nearest whole number, ties away from zero.
    FROUND = 101, Uniform(1) => FLOAT | ROUNDING;
    /// Rounds to the nearest whole number, ties to even.
    FROUNDEVEN = 102, Uniform(1) => FLOAT | ROUNDING;
    /// The canonical encoding: a signalling NaN becomes quiet.
    FCANONICALIZE = 103, Uniform(1) => FLOAT;
    /// Whether the number is in one of the classes that `immediate` lists, in `llvm.is.fpclass`'s bits.
    IS_FPCLASS = 104, Test(1) => FLOAT;
    /// `(number, exponent)`: the number times two to the `i32` exponent.
    FLDEXP = 105, Mixed(2) => FLOAT;
    /// The fraction and the `i32` exponent, as C's `frexp`.
    FFREXP = 106, Test(1) => FLOAT;
    /// `(number, exponent)`: the number to the power of the `i32` exponent.
    FPOWI = 107, Mixed(2) => FLOAT;
    /// The fractional and whole parts, as C's `modf`.
    FMODF = 108, Test(1) => FLOAT;
    /// The sine and the cosine.
    FSINCOS = 109, Test(1) => FLOAT | TRANSCENDENTAL;
    /// The sine.
    FSIN = 110, Uniform(1) => FLOAT | TRANSCENDENTAL;
    /// The cosine.
    FCOS = 111, Uniform(1) => FLOAT | TRANSCENDENTAL;
    /// The tangent.
    FTAN = 112, Uniform(1) => FLOAT | TRANSCENDENTAL;
    /// The inverse sine.
    FASIN = 113, Uniform(1) => FLOAT | TRANSCENDENTAL;
    /// The inverse cosine.
    FACOS = 114, Uniform(1) => FLOAT | TRANSCENDENTAL;
    /// The inverse tangent.
    FATAN = 115, Uniform(1) => FLOAT | TRANSCENDENTAL;
    /// The inverse tangent of a quotient.
    FATAN2 = 116, Uniform(2) => FLOAT | TRANSCENDENTAL;
    /// The hyperbolic sine.
    FSINH = 117, Uniform(1) => FLOAT | TRANSCENDENTAL;
    /// The hyperbolic cosine.
    FCOSH = 118, Uniform(1) => FLOAT | TRANSCENDENTAL;
    /// The hyperbolic tangent.
    FTANH = 119, Uniform(1) => FLOAT | TRANSCENDENTAL;
    /// e to the power.
    FEXP = 120, Uniform(1) => FLOAT | TRANSCENDENTAL;
    /// 2 to the power.
    FEXP2 = 121, Uniform(1) => FLOAT | TRANSCENDENTAL;
    /// 10 to the power.
    FEXP10 = 122, Uniform(1) => FLOAT | TRANSCENDENTAL;
    /// The natural logarithm.
    FLOG = 123, Uniform(1) => FLOAT | TRANSCENDENTAL;
    /// The binary logarithm.
    FLOG2 = 124, Uniform(1) => FLOAT | TRANSCENDENTAL;
    /// The decimal logarithm.
    FLOG10 = 125, Uniform(1) => FLOAT | TRANSCENDENTAL;
    /// The first to the power of the second.
    FPOW = 126, Uniform(2) => FLOAT | TRANSCENDENTAL;
    /// The rounding mode: 0 towards zero, 1 to nearest, 2 up, 3 down.
    GET_ROUNDING = 127, Mixed(0), READS;
    /// Sets the rounding mode, numbered as `GET_ROUNDING` gives it.
    SET_ROUNDING = 128, Mixed(1), EFFECT;

    /// Drops upper bits.
    TRUNC = 136, Convert(1) => CONVERSION;
    /// Extends with zeros.
    ZEXT = 137, Convert(1) => CONVERSION;
    /// Extends with copies of the sign.
    SEXT = 138, Convert(1) => CONVERSION;
    /// Extends with unspecified bits.
    ANYEXT = 139, Convert(1) => CONVERSION;
    /// The same bits as another type.
    BITCAST = 140, Convert(1), FLOATS => CONVERSION;
    /// The same number in a wider format.
    FPEXT = 141, Convert(1) => CONVERSION | FLOAT_CONVERSION;
    /// The nearest number of a narrower format.
    FPTRUNC = 142, Convert(1) => CONVERSION | FLOAT_CONVERSION;
    /// Rounds towards zero to a signed integer; unspecified out of range.
    FP_TO_SINT = 143, Convert(1) => CONVERSION | FLOAT_CONVERSION;
    /// Rounds towards zero to an unsigned integer; unspecified out of range.
    FP_TO_UINT = 144, Convert(1) => CONVERSION | FLOAT_CONVERSION;
    /// As `FP_TO_SINT`, but clamped, and zero for a NaN.
    FP_TO_SINT_SAT = 145, Convert(1) => CONVERSION | FLOAT_CONVERSION;
    /// As `FP_TO_UINT`, but clamped, and zero for a NaN.
    FP_TO_UINT_SAT = 146, Convert(1) => CONVERSION | FLOAT_CONVERSION;
    /// The number nearest to a signed integer.
    SINT_TO_FP = 147, Convert(1) => CONVERSION | FLOAT_CONVERSION;
    /// The number nearest to an unsigned integer.
    UINT_TO_FP = 148, Convert(1) => CONVERSION | FLOAT_CONVERSION;
    /// An address in space `extra` as one in space `immediate`.
    ADDRESS_SPACE_CAST = 149, Convert(1), FLOATS => CONVERSION;

    /// Whether the operands stand in the relation [`Node::condition`](crate::Node::condition). A strict one is of
    /// scalars, and quiet: only a signalling NaN raises "invalid operation".
    SETCC = 152, Test(2);
    /// `(boolean, if_true, if_false)`. A vector is chosen whole by a scalar boolean, and by lanes by a vector of
    /// them; the second key is the boolean's type.
    SELECT = 153, Mixed(3);
    /// `(a, b, if_true, if_false)`: `SELECT` of a scalar `SETCC`. The second key is the type compared.
    SELECT_CC = 154, Mixed(4);
    /// Takes the block's only edge.
    JUMP = 155, Mixed(0), TERMINATOR, HOST;
    /// Takes edge 0 if the boolean is true, else edge 1.
    BRANCH = 156, Test(1), TERMINATOR;
    /// `(a, b)`: `BRANCH` on a `SETCC`.
    BRANCH_CC = 157, Test(2), TERMINATOR;
    /// Takes the edge that jump table `extra` gives for the index, which is in range.
    TABLE_BRANCH = 158, Test(1), TERMINATOR;
    /// Takes the edge to the block whose address it is given.
    INDIRECT_BRANCH = 159, Test(1), TERMINATOR;
    /// Control never gets here.
    UNREACHABLE = 160, Mixed(0), TERMINATOR;
    /// Stops the program. If `extra` is 1, a sanitizer's check has failed, whose number is `immediate`.
    TRAP = 161, Mixed(0), EFFECT;
    /// Stops in the debugger, and may go on.
    DEBUG_TRAP = 162, Mixed(0), EFFECT;
    /// The exception's address and its `i32` selector, at the start of a landing pad.
    LANDING_PAD = 163, Mixed(0), EFFECT;
    /// Sets the loop counter to a word, just before a loop that a `LOOP_BRANCH` closes. That loop has no other in it,
    /// and no call, inline assembly, table or indirect branch, nor any operation of the target's that is an effect or
    /// traps; all else must leave the counter alone.
    SET_LOOP_COUNT = 164, Mixed(1), EFFECT;
    /// Subtracts one from the loop counter. Takes edge 0 if it is then not zero, else edge 1.
    LOOP_BRANCH = 165, Mixed(0), TERMINATOR;
    /// Raises "invalid operation" if either scalar is a NaN. Beside a strict `SETCC`, this makes a signalling comparison.
    SIGNAL_UNORDERED = 166, Test(2), EFFECT;

    /// `(address)`.
    LOAD = 168, Access(1), READS, MEMORY => PLAIN_ACCESS;
    /// `(address)`: loads a narrower integer and extends it with zeros.
    ZEXT_LOAD = 169, Access(1), READS, MEMORY => PLAIN_ACCESS;
    /// `(address)`: loads a narrower integer and extends its sign.
    SEXT_LOAD = 170, Access(1), READS, MEMORY => PLAIN_ACCESS;
    /// `(value, address)`.
    STORE = 171, Access(2), EFFECT, MEMORY => PLAIN_ACCESS;
    /// `(value, address)`: stores the low bits of an integer.
    TRUNC_STORE = 172, Access(2), EFFECT, MEMORY => PLAIN_ACCESS;
    /// `(base, offset)`: loads from their sum, extending a narrow integer with zeros to the narrowest register type.
    /// Gives the value and the sum. The offset is a constant multiple of the access's size, from -256 to 256.
    UPDATE_LOAD = 173, Access(2), READS, MEMORY;
    /// `(value, base, offset)`: stores to their sum, truncating an integer. Gives the sum. The offset is as above.
    UPDATE_STORE = 174, Access(3), EFFECT, MEMORY;
    /// `(destination, source, length)`: copies bytes between places that are apart or the same.
    MEMCPY = 175, Mixed(3), EFFECT, MEMORY;
    /// `(destination, source, length)`: copies bytes between places that may overlap.
    MEMMOVE = 176, Mixed(3), EFFECT, MEMORY;
    /// `(destination, byte, length)`: fills bytes with the low byte of an integer.
    MEMSET = 177, Mixed(3), EFFECT, MEMORY;
    /// `(address)`: hints at a read, or if `extra` is 1 at a write. `immediate` is the locality, from 0 to 3.
    PREFETCH = 178, Mixed(1), EFFECT;
    /// Orders memory accesses as its access's ordering and scope say.
    FENCE = 179, Mixed(0), EFFECT, MEMORY;
    /// `(address)`. An atomic operation on an integer narrower than its register ignores the upper bits of its
    /// operands, and extends its result with zeros.
    ATOMIC_LOAD = 180, Access(1), EFFECT, MEMORY => ATOMIC;
    /// `(value, address)`.
    ATOMIC_STORE = 181, Access(2), EFFECT, MEMORY => ATOMIC;
    /// `(address, expected, new)`: stores `new` if memory holds `expected`, and never fails otherwise. This and the
    /// operations that follow give what memory held before.
    COMPARE_SWAP = 182, Access(3), EFFECT, MEMORY => ATOMIC | READ_MODIFY_WRITE;
    /// `(address, value)`: stores the value.
    ATOMIC_SWAP = 183, Access(2), EFFECT, MEMORY => ATOMIC | READ_MODIFY_WRITE;
    /// `(address, value)`: adds.
    ATOMIC_ADD = 184, Access(2), EFFECT, MEMORY => ATOMIC | READ_MODIFY_WRITE;
    /// `(address, value)`: subtracts.
    ATOMIC_SUB = 185, Access(2), EFFECT, MEMORY => ATOMIC | READ_MODIFY_WRITE;
    /// `(address, value)`: bitwise and.
    ATOMIC_AND = 186, Access(2), EFFECT, MEMORY => ATOMIC | READ_MODIFY_WRITE;
    /// `(address, value)`: the complement of bitwise and.
    ATOMIC_NAND = 187, Access(2), EFFECT, MEMORY => ATOMIC | READ_MODIFY_WRITE;
    /// `(address, value)`: bitwise or.
    ATOMIC_OR = 188, Access(2), EFFECT, MEMORY => ATOMIC | READ_MODIFY_WRITE;
    /// `(address, value)`: bitwise exclusive or.
    ATOMIC_XOR = 189, Access(2), EFFECT, MEMORY => ATOMIC | READ_MODIFY_WRITE;
    /// `(address, value)`: the signed minimum.
    ATOMIC_SMIN = 190, Access(2), EFFECT, MEMORY => ATOMIC | READ_MODIFY_WRITE;
    /// `(address, value)`: the signed maximum.
    ATOMIC_SMAX = 191, Access(2), EFFECT, MEMORY => ATOMIC | READ_MODIFY_WRITE;
    /// `(address, value)`: the unsigned minimum.
    ATOMIC_UMIN = 192, Access(2), EFFECT, MEMORY => ATOMIC | READ_MODIFY_WRITE;
    /// `(address, value)`: the unsigned maximum.
    ATOMIC_UMAX = 193, Access(2), EFFECT, MEMORY => ATOMIC | READ_MODIFY_WRITE;
    /// `(address, value)`: `FADD`.
    ATOMIC_FADD = 194, Access(2), EFFECT, MEMORY => ATOMIC | READ_MODIFY_WRITE;
    /// `(address, value)`: `FSUB`.
    ATOMIC_FSUB = 195, Access(2), EFFECT, MEMORY => ATOMIC | READ_MODIFY_WRITE;
    /// `(address, value)`: `FMINNUM`.
    ATOMIC_FMINNUM = 196, Access(2), EFFECT, MEMORY => ATOMIC | READ_MODIFY_WRITE;
    /// `(address, value)`: `FMAXNUM`.
    ATOMIC_FMAXNUM = 197, Access(2), EFFECT, MEMORY => ATOMIC | READ_MODIFY_WRITE;
    /// `(address, value)`: `FMINIMUM`.
    ATOMIC_FMINIMUM = 198, Access(2), EFFECT, MEMORY => ATOMIC | READ_MODIFY_WRITE;
    /// `(address, value)`: `FMAXIMUM`.
    ATOMIC_FMAXIMUM = 199, Access(2), EFFECT, MEMORY => ATOMIC | READ_MODIFY_WRITE;
    /// `(address, limit)`: adds one, or stores zero if memory holds the limit or more.
    ATOMIC_INCREMENT_WRAP = 200, Access(2), EFFECT, MEMORY => ATOMIC | READ_MODIFY_WRITE;
    /// `(address, limit)`: subtracts one, or stores the limit if memory holds zero or more than it.
    ATOMIC_DECREMENT_WRAP = 201, Access(2), EFFECT, MEMORY => ATOMIC | READ_MODIFY_WRITE;
    /// `(address, value)`: subtracts unless that would borrow.
    ATOMIC_USUB_IF_ABLE = 202, Access(2), EFFECT, MEMORY => ATOMIC | READ_MODIFY_WRITE;
    /// `(address, value)`: `USUB_SAT`.
    ATOMIC_USUB_SAT = 203, Access(2), EFFECT, MEMORY => ATOMIC | READ_MODIFY_WRITE;

    /// `(size)`: takes that many bytes of stack, aligned to `immediate`, and gives their address.
    DYNAMIC_ALLOCA = 208, Mixed(1), EFFECT => SYSTEM;
    /// The stack pointer.
    STACK_SAVE = 209, Mixed(0), EFFECT => SYSTEM;
    /// `(pointer)`: frees what was taken since `STACK_SAVE` gave the pointer.
    STACK_RESTORE = 210, Mixed(1), EFFECT => SYSTEM;
    /// The distance from the stack pointer to the latest dynamic allocation.
    DYNAMIC_AREA_OFFSET = 211, Mixed(0), READS => SYSTEM;
    /// The address of the frame `immediate` calls up.
    FRAME_ADDRESS = 212, Mixed(0), READS => SYSTEM;
    /// The return address of the frame `immediate` calls up.
    RETURN_ADDRESS = 213, Mixed(0), READS => SYSTEM;
    /// The canonical frame address of the unwind tables.
    CALL_FRAME_ADDRESS = 214, Mixed(0), READS => SYSTEM;
    /// `(list)`: starts the `va_list` at that address.
    VA_START = 215, Mixed(1), EFFECT => SYSTEM;
    /// `(list)`: takes the next argument, whose alignment is `immediate`.
    VA_ARG = 216, Mixed(1), EFFECT => SYSTEM;
    /// `(destination, source)`: copies a `va_list`.
    VA_COPY = 217, Mixed(2), EFFECT => SYSTEM;
    /// `(buffer)`: `llvm.eh.sjlj.setjmp`. Gives 0, and 1 when it returns again.
    SETJMP = 218, Mixed(1), EFFECT => SYSTEM;
    /// `(buffer)`: `llvm.eh.sjlj.longjmp`.
    LONGJMP = 219, Mixed(1), EFFECT => SYSTEM;
    /// `(trampoline, function, nest)`: writes code that calls the function with that `nest` argument.
    INIT_TRAMPOLINE = 220, Mixed(3), EFFECT => SYSTEM;
    /// The function pointer that calls a trampoline.
    ADJUST_TRAMPOLINE = 221, Uniform(1) => SYSTEM;
    /// The thread pointer.
    THREAD_POINTER = 222, Mixed(0), READS => SYSTEM;
    /// The stack protector's secret, read afresh.
    STACK_GUARD = 223, Mixed(0), EFFECT => SYSTEM;
    /// A count of cycles, or zero.
    CYCLE_COUNTER = 224, Mixed(0), EFFECT => SYSTEM;
    /// `(start, end)`: makes the code that was written between two addresses fit to run.
    CLEAR_CACHE = 225, Mixed(2), EFFECT => SYSTEM;
    /// The count of a clock whose frequency never changes, or zero.
    STEADY_COUNTER = 226, Mixed(0), EFFECT => SYSTEM;
    /// The address at which the function's return address is kept.
    RETURN_ADDRESS_PLACE = 227, Mixed(0), READS => SYSTEM;

    /// A vector of one scalar for each lane.
    BUILD_VECTOR = 232, List, FLOATS => VECTOR;
    /// A vector with one scalar in every lane.
    SPLAT = 233, Mixed(1), FLOATS => VECTOR;
    /// `(vector, index)`: one lane. Keyed by the vector's type; the index has a pointer's width. It is a constant in
    /// range, unless the action is `CUSTOM`.
    EXTRACT_ELEMENT = 234, Mixed(2) => VECTOR;
    /// `(vector, scalar, index)`: the vector with one lane replaced. The index is as for `EXTRACT_ELEMENT`.
    INSERT_ELEMENT = 235, Mixed(3) => VECTOR;
    /// `(a, b)`: its data gives, for each lane, a lane of `a` followed by `b`, or -1 for any. Before legalizing, the
    /// result may be longer or shorter than the operands, so this also joins vectors and takes parts of them.
    /// Afterwards it may only if the target has an entry that names both types, the result's first.
    SHUFFLE = 236, Mixed(2) => VECTOR;
    /// Combines all lanes, in any order, by the operation whose number is `immediate`.
    REDUCE = 237, Convert(1) => VECTOR;
}
