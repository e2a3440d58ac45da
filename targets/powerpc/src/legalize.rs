//! Which operations the hardware has, and how the rest that are particular to it are made.

use tenon_sdk::{
    Access, Action, Actions, Builder, Condition, Description, Legalize, Node, Opcode, Operand, Result, SlotKind, Type,
    Value,
};

use crate::PowerPc;
use crate::table::{make, operation, register};

const FLOATS: &[Type] = &[Type::F32, Type::F64];
/// A stack that is probed grows by at most this much at a time.
pub(crate) const PAGE: i64 = 4096;

/// On PowerPC the `tf` of libgcc is the pair of doubles, and binary128 is `kf`.
pub(crate) fn name_runtime(description: &mut Description<'_>) {
    let names = "addtf3 subtf3 multf3 divtf3 eqtf2 netf2 lttf2 letf2 gttf2 getf2 unordtf2 extendsftf2 extenddftf2 \
        trunctfsf2 trunctfdf2 fixtfsi fixtfdi fixtfti fixunstfsi fixunstfdi fixunstfti floatsitf floatditf floattitf \
        floatunsitf floatunditf floatuntitf powitf2";
    for name in names.split_whitespace() {
        let at = name.rfind("tf").unwrap_or(0);
        description.rename_runtime(&format!("__{name}"), &format!("__{}k{}", &name[..at], &name[at + 1..]));
    }
}

impl Legalize for PowerPc {
    fn actions(&self, actions: &mut Actions<'_>) {
        use Opcode as O;
        let (integers, any, has) = (self.integers(), &[Type::VOID], self.has);
        let mut legal = |condition: bool, opcodes: &[Opcode], types: &[Type], seconds: &[Type]| {
            if condition {
                actions.set_pairs(Action::LEGAL, opcodes, types, seconds);
            }
        };
        legal(
            true,
            &[O::CONSTANT, O::ADDRESS, O::FRAME_SLOT, O::TABLE_BRANCH, O::INDIRECT_BRANCH, O::BRANCH],
            integers,
            any,
        );
        legal(true, &[O::ADD, O::SUB, O::MUL, O::SDIV, O::UDIV, O::SMUL_HIGH, O::UMUL_HIGH], integers, any);
        legal(true, &[O::AND, O::OR, O::XOR, O::SHL, O::LSHR, O::ASHR, O::ROTL, O::CTLZ, O::BSWAP], integers, any);
        legal(has.population_count, &[O::CTPOP], integers, any);
        legal(true, &[O::TRUNC, O::ZEXT, O::SEXT, O::ANYEXT], integers, integers);
        legal(true, &[O::SEXT_IN_REGISTER], integers, &[Type::I8, Type::I16, Type::I32]);
        legal(true, &[O::ZEXT_LOAD, O::TRUNC_STORE], integers, &[Type::I8, Type::I16, Type::I32]);
        legal(true, &[O::SEXT_LOAD], integers, &[Type::I16, Type::I32]);
        for types in [integers, FLOATS] {
            legal(
                true,
                &[O::LOAD, O::STORE, O::UPDATE_LOAD, O::UPDATE_STORE, O::SETCC, O::SELECT, O::SELECT_CC, O::BRANCH_CC],
                types,
                any,
            );
        }
        legal(
            true,
            &[O::TRAP, O::DEBUG_TRAP, O::FENCE, O::PREFETCH, O::STACK_SAVE, O::STACK_RESTORE, O::SETJMP, O::LONGJMP],
            any,
            any,
        );

        let updates = [
            O::COMPARE_SWAP,
            O::ATOMIC_SWAP,
            O::ATOMIC_ADD,
            O::ATOMIC_SUB,
            O::ATOMIC_AND,
            O::ATOMIC_NAND,
            O::ATOMIC_OR,
            O::ATOMIC_XOR,
        ];
        legal(true, &[O::ATOMIC_LOAD, O::ATOMIC_STORE], integers, any);
        legal(true, &updates, integers, integers);
        legal(has.partword_atomics, &updates, integers, &[Type::I8, Type::I16]);

        legal(true, &[O::FLOAT_CONSTANT, O::FADD, O::FSUB, O::FMUL, O::FDIV, O::FMA, O::FNEG, O::FABS], FLOATS, any);
        legal(true, &[O::FPEXT, O::FPTRUNC], FLOATS, FLOATS);
        legal(has.square_root, &[O::FSQRT], FLOATS, any);
        legal(has.float_rounding, &[O::FFLOOR, O::FCEIL, O::FTRUNC, O::FROUND], FLOATS, any);
        legal(has.copy_sign, &[O::FCOPYSIGN], FLOATS, any);
        legal(has.vsx, &[O::FRINT], FLOATS, any);
        for (integer, float) in [(Type::I64, Type::F64), (Type::I32, Type::F32)] {
            legal(has.direct_move, &[O::BITCAST], &[integer], &[float]);
            legal(has.direct_move, &[O::BITCAST], &[float], &[integer]);
        }

        self.vector_actions(actions);
        actions.set_pairs(Action::CUSTOM, &[O::FP_TO_SINT, O::FP_TO_UINT], integers, FLOATS);
        actions.set_pairs(Action::CUSTOM, &[O::SINT_TO_FP, O::UINT_TO_FP], FLOATS, integers);
        actions.set(Action::CUSTOM, &[O::ADD, O::SUB, O::SHL, O::LSHR], &[Type::integer(2 * self.word().bits())]);
        actions.set(
            Action::CUSTOM,
            &[O::GET_ROUNDING, O::SET_ROUNDING, O::LANDING_PAD, O::THREAD_POINTER, O::STACK_GUARD],
            any,
        );
        actions.set(
            Action::CUSTOM,
            &[O::DYNAMIC_ALLOCA, O::DYNAMIC_AREA_OFFSET, O::FRAME_ADDRESS, O::RETURN_ADDRESS],
            any,
        );
        actions.set(
            Action::CUSTOM,
            &[O::CALL_FRAME_ADDRESS, O::CYCLE_COUNTER, O::INIT_TRAMPOLINE, O::ADJUST_TRAMPOLINE],
            any,
        );
    }

    fn custom(&self, builder: &mut Builder<'_>, value: Value) -> Result<Option<Value>> {
        let (node, word) = (builder.node(value), self.word());
        let first = node.operands[0];
        Ok(Some(match node.opcode {
            Opcode::FP_TO_SINT | Opcode::FP_TO_UINT => return Ok(self.float_to_integer(builder, &node)),
            Opcode::SINT_TO_FP | Opcode::UINT_TO_FP => return Ok(self.integer_to_float(builder, &node)),
            Opcode::SPLAT | Opcode::BUILD_VECTOR | Opcode::STORE => {
                return Ok(self.custom_vector(builder, value, &node));
            }
            Opcode::SHL | Opcode::LSHR => return Ok(self.shift_pair(builder, &node)),
            Opcode::ADD | Opcode::SUB => self.add_pair(builder, &node),
            Opcode::GET_ROUNDING => {
                let status = self.float_status(builder);
                let mode = builder.convert(Opcode::TRUNC, node.ty, status);
                swap_rounding_modes(builder, mode)
            }
            Opcode::SET_ROUNDING => {
                let (mode, status) = (swap_rounding_modes(builder, first), self.float_status(builder));
                let (mode, others) =
                    (builder.convert(Opcode::ZEXT, Type::I64, mode), builder.apply_constant(Opcode::AND, status, !3));
                let status = builder.apply(Opcode::OR, [others, mode]);
                let status = builder.convert(Opcode::BITCAST, Type::F64, status);
                builder.push(make::mtfsf(1, status), &[])
            }
            Opcode::LANDING_PAD => {
                let values = [builder.live_in(register::R3, word), builder.live_in(register::R4, Type::I32)];
                builder.tuple(&values)
            }
            Opcode::THREAD_POINTER => builder.push(make::mr(Value::NONE, self.thread_pointer()), &[word]),
            // The C library keeps the secret in the thread control block.
            Opcode::STACK_GUARD if self.is_64_bit => {
                self.effect(builder, make::ld(Value::NONE, -0x7010, register::R13))
            }
            Opcode::STACK_GUARD => self.effect(builder, make::lwz(Value::NONE, -0x7008, register::R2)),
            Opcode::DYNAMIC_ALLOCA => self.dynamic_alloca(builder, first, node.immediate),
            Opcode::DYNAMIC_AREA_OFFSET => {
                let (area, bottom) =
                    (builder.push(make::dynamic_area(Value::NONE), &[word]), self.frame_up(builder, 0));
                let offset = builder.apply(Opcode::SUB, [area, bottom]);
                builder.convert(Opcode::ZEXT, node.ty, offset)
            }
            Opcode::FRAME_ADDRESS if node.immediate == 0 => builder.push(make::frame_address(Value::NONE), &[word]),
            Opcode::FRAME_ADDRESS => self.frame_up(builder, node.immediate),
            Opcode::RETURN_ADDRESS => {
                let frame = self.frame_up(builder, node.immediate + 1);
                let address = builder.apply_constant(Opcode::ADD, frame, self.return_address_offset());
                builder.load(address, self.word_access())
            }
            Opcode::CALL_FRAME_ADDRESS => {
                let slot = builder.slot(SlotKind::INCOMING, 0, 0, 16);
                builder.slot_address(slot)
            }
            Opcode::CYCLE_COUNTER => self.time_base(builder),
            Opcode::INIT_TRAMPOLINE => {
                let size = builder.constant(word, if self.is_64_bit { 48 } else { 40 });
                builder.call_runtime(
                    "__trampoline_setup",
                    Type::VOID,
                    &[first, size, node.operands[1], node.operands[2]],
                )
            }
            Opcode::ADJUST_TRAMPOLINE => first,
            _ => return Ok(None),
        }))
    }
}

/// The hardware's rounding modes 0 and 1 are the other way round from C's.
fn swap_rounding_modes(builder: &mut Builder<'_>, mode: Value) -> Value {
    let (mode, inverse) = (builder.apply_constant(Opcode::AND, mode, 3), builder.apply_constant(Opcode::XOR, mode, -1));
    let high_is_clear = builder.apply_constant(Opcode::AND, inverse, 2);
    let flip = builder.apply_constant(Opcode::LSHR, high_is_clear, 1);
    builder.apply(Opcode::XOR, [mode, flip])
}

impl PowerPc {
    pub(crate) fn word_access(&self) -> Access {
        Access::new(self.word(), self.word_bytes().into())
    }

    /// Adds an instruction that gives a word and stays where it is.
    fn effect(&self, builder: &mut Builder<'_>, made: tenon_sdk::table::Made<impl AsRef<[Operand]>>) -> Value {
        builder.machine(made.instruction, tenon_sdk::Properties::EFFECT, made.operands.as_ref(), &[self.word()])
    }

    fn float_status(&self, builder: &mut Builder<'_>) -> Value {
        let status = builder.push(make::mffs(Value::NONE), &[Type::F64]);
        builder.convert(Opcode::BITCAST, Type::I64, status)
    }

    /// The stack pointer of the function `depth` calls up, by the back chain.
    fn frame_up(&self, builder: &mut Builder<'_>, depth: i64) -> Value {
        let own = self.effect(builder, make::mr(Value::NONE, register::R1));
        (0..depth).fold(own, |frame, _| builder.load(frame, self.word_access()))
    }

    fn time_base(&self, builder: &mut Builder<'_>) -> Value {
        let read = |builder: &mut Builder<'_>, number| self.effect(builder, make::mfspr(Value::NONE, number));
        if self.is_64_bit {
            return read(builder, 268);
        }
        // The upper half is read twice, in case the lower one wraps in between.
        let (again, _) = builder.block(&[]);
        builder.jump(again, &[]);
        builder.switch_to(again);
        let (high, low, later) = (read(builder, 269), read(builder, 268), read(builder, 269));
        let wrapped = builder.compare(Condition::NE, high, later);
        builder.branch_if(wrapped, again, &[]);
        builder.join(Type::I64, &[low, high])
    }

    fn dynamic_alloca(&self, builder: &mut Builder<'_>, size: Value, alignment: i64) -> Value {
        let (word, slack) = (self.word(), (alignment - 16).max(0));
        let size = builder.apply_constant(Opcode::ADD, size, slack + 15);
        let (size, zero) = (builder.apply_constant(Opcode::AND, size, -16), builder.constant(word, 0));
        let mut change = builder.apply(Opcode::SUB, [zero, size]);
        let function = builder.function();
        if builder.function_attribute(function, "probe-stack").is_some() {
            let ((head, left), (done, last)) = (builder.block(&[word]), builder.block(&[word]));
            builder.jump(head, &[change]);
            builder.switch_to(head);
            let page = builder.constant(word, -PAGE);
            let fits = builder.compare(Condition::SGE, left[0], page);
            builder.branch_if(fits, done, &left);
            builder.push(make::grow_stack(page), &[]);
            let rest = builder.apply_constant(Opcode::ADD, left[0], PAGE);
            builder.jump(head, &[rest]);
            builder.switch_to(done);
            change = last[0];
        }
        builder.push(make::grow_stack(change), &[]);
        let area = builder.push(make::dynamic_area(Value::NONE), &[word]);
        if slack == 0 {
            return area;
        }
        let area = builder.apply_constant(Opcode::ADD, area, slack);
        builder.apply_constant(Opcode::AND, area, -alignment)
    }

    fn add_pair(&self, builder: &mut Builder<'_>, node: &Node) -> Value {
        let (a, b, none) = (builder.split(node.operands[0]), builder.split(node.operands[1]), Value::NONE);
        let pair = match node.opcode {
            Opcode::ADD => builder.push(make::add_pair(none, none, a[0], a[1], b[0], b[1]), &[self.word(); 2]),
            _ => builder.push(make::subtract_pair(none, none, a[0], a[1], b[0], b[1]), &[self.word(); 2]),
        };
        let halves = [builder.result(pair, 0), builder.result(pair, 1)];
        builder.join(node.ty, &halves)
    }

    /// A logical shift of a pair by a variable amount, which needs no choice since long shifts give zero.
    fn shift_pair(&self, builder: &mut Builder<'_>, node: &Node) -> Option<Value> {
        let (word, bits) = (self.word(), i64::from(self.word().bits()));
        let amount = builder.split(node.operands[1])[0];
        if builder.constant_of(amount).is_some() {
            return None;
        }
        let mut halves = builder.split(node.operands[0]);
        let (onward, back, from, to) = match node.opcode {
            Opcode::SHL => (operation::SHIFT_LEFT, operation::SHIFT_RIGHT, 0, 1),
            _ => (operation::SHIFT_RIGHT, operation::SHIFT_LEFT, 1, 0),
        };
        let width = builder.constant(word, bits);
        let (rest, excess) =
            (builder.apply(Opcode::SUB, [width, amount]), builder.apply_constant(Opcode::ADD, amount, -bits));
        let parts = [(onward, to, amount), (back, from, rest), (onward, from, excess), (onward, from, amount)];
        let [own, crossing, beyond, leaving] =
            parts.map(|(shift, half, amount)| builder.apply(shift, [halves[half], amount]));
        let near = builder.apply(Opcode::OR, [own, crossing]);
        (halves[to], halves[from]) = (builder.apply(Opcode::OR, [near, beyond]), leaving);
        Some(builder.join(node.ty, &halves))
    }

    fn float_to_integer(&self, builder: &mut Builder<'_>, node: &Node) -> Option<Value> {
        let conversion = match (node.opcode == Opcode::FP_TO_SINT, node.ty == Type::I64, self.has.conversions) {
            (true, false, _) => operation::FCTIWZ,
            (true, true, _) => operation::FCTIDZ,
            (false, false, true) => operation::FCTIWUZ,
            (false, true, true) => operation::FCTIDUZ,
            (false, false, false) if self.is_64_bit => operation::FCTIDZ,
            (false, ..) => return None,
        };
        let converted = builder.add(Node::new(conversion, Type::F64, [node.operands[0]]).with_flags(node.flags));
        let bits = builder.convert(Opcode::BITCAST, Type::I64, converted);
        Some(builder.convert(Opcode::TRUNC, node.ty, bits))
    }

    fn integer_to_float(&self, builder: &mut Builder<'_>, node: &Node) -> Option<Value> {
        let (source, is_signed) = (node.operands[0], node.opcode == Opcode::SINT_TO_FP);
        let is_wide = builder.type_of(source) == Type::I64;
        let flagged = |opcode, ty, value| Node::new(opcode, ty, [value]).with_flags(node.flags);
        let narrowed = |builder: &mut Builder<'_>, value| {
            if builder.type_of(value) == node.ty {
                value
            } else {
                builder.add(flagged(Opcode::FPTRUNC, node.ty, value))
            }
        };
        if !self.is_64_bit {
            // Under the exponent of 2^52, the low word of a double counts in ones.
            let magic = 0x4330_0000_0000_0000 | i64::from(is_signed) << 31;
            let (low, high) = (
                builder.apply_constant(Opcode::XOR, source, i64::from(magic as i32)),
                builder.constant(Type::I32, magic >> 32),
            );
            let bits = builder.join(Type::I64, &[low, high]);
            let (biased, bias) =
                (builder.convert(Opcode::BITCAST, Type::F64, bits), builder.float_bits(Type::F64, magic as u64));
            let mut exact = builder.apply(Opcode::FSUB, [biased, bias]);
            if node.flags.contains(tenon_sdk::Flags::STRICT) {
                // When rounding down, the difference of equals is -0.
                let (zero, none) = (builder.float_bits(Type::F64, 0), builder.constant(Type::I32, 0));
                let is_zero = builder.compare(Condition::EQ, source, none);
                exact = builder.select(is_zero, zero, exact);
            }
            return Some(narrowed(builder, exact));
        }
        if is_wide && !is_signed && !self.has.conversions {
            return None;
        }
        let mut bits = builder.convert(if is_signed { Opcode::SEXT } else { Opcode::ZEXT }, Type::I64, source);
        let direct = if self.has.conversions { node.ty } else { Type::F64 };
        if is_wide && direct != node.ty {
            bits = round_to_odd(builder, bits);
        }
        let bits = builder.convert(Opcode::BITCAST, Type::F64, bits);
        let converted = builder.add(flagged(
            if is_wide && !is_signed { operation::FCFIDU } else { operation::FCFID },
            direct,
            bits,
        ));
        Some(narrowed(builder, converted))
    }
}

/// Folds the 11 bits that a double may not hold into the bit above them, so that going on to `f32` rounds only once.
fn round_to_odd(builder: &mut Builder<'_>, bits: Value) -> Value {
    let low = builder.apply_constant(Opcode::AND, bits, 2047);
    let sticky = builder.apply_constant(Opcode::ADD, low, 2047);
    let odd = builder.apply(Opcode::OR, [bits, sticky]);
    let odd = builder.apply_constant(Opcode::AND, odd, -2048);
    let (biased, limit) = (builder.apply_constant(Opcode::ADD, bits, 1 << 53), builder.constant(Type::I64, 1 << 54));
    let is_exact = builder.compare(Condition::ULT, biased, limit);
    builder.select(is_exact, bits, odd)
}
