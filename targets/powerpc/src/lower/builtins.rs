//! The scalar intrinsics: those behind XL C's builtins, GCC's, and transactional memory.

use tenon_sdk::table::Kind;
use tenon_sdk::{Access, Builder, Condition, Instruction, Node, Opcode, Operand, Properties, Result, Type, Value};

use crate::PowerPc;
use crate::legalize::{float_status, quadword_access, set_rounding};
use crate::select::{CLEAR, EQUAL, GREATER, LESS, UNORDERED};
use crate::table::instruction::*;
use crate::table::{TABLE, class, make, operation, register};

/// Where an instruction gets one of its inputs.
#[derive(Clone, Copy)]
enum Input {
    /// The intrinsic's argument at this position.
    Argument(usize),
    /// A number, or the `r0` that stands for zero in an address.
    Fixed(i64),
}

use Input::{Argument, Fixed};

const IN_ORDER: &[Input] = &[Argument(0), Argument(1), Argument(2)];
const ADDRESS: &[Input] = &[Fixed(0), Argument(0), Argument(1)];
/// For an intrinsic that takes an address and then a value.
const STORE: &[Input] = &[Argument(1), Fixed(0), Argument(0)];

/// What an intrinsic gives of the condition field that its instruction sets.
#[derive(Clone, Copy)]
enum Field {
    Whole,
    /// 1 if a branch with this test would be taken, and else 0.
    Test(i64),
}

/// The instruction that an intrinsic is, and its inputs. The table has no use for those beyond its own.
fn row_for(words: &[&str]) -> Option<(Instruction, Vec<Input>)> {
    let plain = |row| (row, IN_ORDER.to_vec());
    let cache = |row, hint| (row, vec![Fixed(0), Argument(0), Fixed(hint)]);
    let transaction_register = |name| ["tfhar", "tfiar", "texasr", "texasru"].iter().position(|&known| known == name);
    Some(match *words {
        ["dcbt", "with", "hint"] => (DCBT_HINT, ADDRESS.into()),
        ["dcbtst", "with", "hint"] => (DCBTST_HINT, ADDRESS.into()),
        ["get", name] => (MFSPR, vec![Fixed(128 + transaction_register(name)? as i64)]),
        ["set", name] => (MTSPR, vec![Fixed(128 + transaction_register(name)? as i64), Argument(0)]),
        ["extract", "exp"] => plain(EXTRACT_EXPONENT),
        ["extract", "sig"] => plain(EXTRACT_SIGNIFICAND),
        ["compare", "exp", _] => plain(COMPARE_EXPONENTS),
        ["test", "data", "class", "f32"] | ["test", "data", "class", "f"] => plain(TEST_SINGLE_CLASS),
        ["test", "data", "class", "f64"] | ["test", "data", "class", "d"] => plain(TEST_DOUBLE_CLASS),
        ["amo", "lwat"] => plain(LWAT),
        ["amo", "ldat"] => plain(LDAT),
        ["iospace", name] | [name, ..] => match name {
            "dcbtt" => cache(DCBT_HINT, 16),
            "dcbtstt" => cache(DCBTST_HINT, 16),
            "dcbfl" => cache(DCBF_HINT, 1),
            "dcbflp" => cache(DCBF_HINT, 3),
            "dcbfps" => cache(DCBF_HINT, 4),
            "dcbstps" => cache(DCBF_HINT, 6),
            "icbt" => (ICBT, vec![Fixed(0), Fixed(0), Argument(0)]),
            "stfiw" => (STFIWX, STORE.into()),
            "tw" => (TW, vec![Argument(2), Argument(0), Argument(1)]),
            "tdw" => (TD, vec![Argument(2), Argument(0), Argument(1)]),
            "trap" => (TWI, vec![Fixed(24), Argument(0), Fixed(0)]),
            "trapd" => (TDI, vec![Fixed(24), Argument(0), Fixed(0)]),
            "darn32" => (DARN, vec![Fixed(0)]),
            "darn" => (DARN, vec![Fixed(1)]),
            "darnraw" => (DARN, vec![Fixed(2)]),
            "mftbu" => (MFSPR, vec![Fixed(269)]),
            "tendall" => (TEND, vec![Fixed(1)]),
            "tsuspend" => (TSR, vec![Fixed(0)]),
            "tresume" => (TSR, vec![Fixed(1)]),
            "ttest" => (TABORTWCI, vec![Fixed(0); 3]),
            "fence" => plain(COMPILER_BARRIER),
            "cfence" => plain(LWSYNC),
            "readflm" => plain(MFFS),
            "fcfud" => plain(FCFIDU),
            "fctudz" => plain(FCTIDUZ),
            "fctuwz" => plain(FCTIWUZ),
            "stbcx" | "sthcx" | "stwcx" | "stdcx" => (named(&format!("{name}field"))?, STORE.into()),
            "dcba" | "dcbf" | "dcbi" | "dcbst" | "dcbt" | "dcbtst" | "dcbz" | "dcbzl" | "lbarx" | "lharx" | "lwarx"
            | "ldarx" => (named(name)?, ADDRESS.into()),
            // These differ from their namesakes only in their types.
            "addg6sd" | "cbcdtdd" | "cdtbcdd" | "fnabss" | "fsels" => plain(named(&name[..name.len() - 1])?),
            _ if NAMESAKES.split_whitespace().any(|known| known == name) => plain(named(name)?),
            _ => return None,
        },
        [] => return None,
    })
}

/// The intrinsics that are the instruction of their name, with the same operands in order.
const NAMESAKES: &str = "sync lwsync isync eieio bpermd cmpb divwe divweu divde divdeu mulhd mulhdu mulhw mulhwu maddhd \
    maddhdu maddld addex addg6s cbcdtd cdtbcd popcntb cfuged pdepd pextd cntlzdm cnttzdm cmpeqb cmprb mfspr mtspr mfmsr \
    mtmsr fsel fctid fctidz fctiw fctiwz fcfid fmsub fmsubs fnmadd fnmadds fnabs fre fres frsqrte frsqrtes mffs mffsl \
    mtfsf mtfsfi mtfsb0 mtfsb1 tbegin tend tsr tabort treclaim trechkpt tcheck tabortwc tabortwci tabortdc tabortdci";

fn named(name: &str) -> Option<Instruction> {
    TABLE.rows.iter().position(|row| row.name.eq_ignore_ascii_case(name)).map(|position| Instruction(position as u16))
}

fn wanted_of_field(words: &[&str], row: Instruction) -> Field {
    match (row, words.last()) {
        (COMPARE_EXPONENTS, Some(&"lt")) => Field::Test(LESS),
        (COMPARE_EXPONENTS, Some(&"gt")) | (CMPEQB | CMPRB, _) => Field::Test(GREATER),
        (COMPARE_EXPONENTS, Some(&"uo")) => Field::Test(UNORDERED),
        (COMPARE_EXPONENTS | TEST_SINGLE_CLASS | TEST_DOUBLE_CLASS, _) => Field::Test(EQUAL),
        (STBCX_FIELD | STHCX_FIELD | STWCX_FIELD | STDCX_FIELD, _) => Field::Test(EQUAL),
        (TBEGIN, _) => Field::Test(EQUAL + CLEAR),
        _ => Field::Whole,
    }
}

/// The greatest or least of `numbers`. The order of the comparisons is llc's, which decides what a NaN does.
fn extremum(builder: &mut Builder<'_>, condition: Condition, numbers: &[Value]) -> Option<Value> {
    let (last, others) = numbers.split_last()?;
    others.iter().rev().chain([last]).copied().reduce(|best, next| {
        let stays = builder.compare(condition, best, next);
        builder.select(stays, best, next)
    })
}

fn quadword_operation(name: &str) -> Option<Opcode> {
    Some(match name {
        "xchg" => Opcode::ATOMIC_SWAP,
        "add" => Opcode::ATOMIC_ADD,
        "sub" => Opcode::ATOMIC_SUB,
        "and" => Opcode::ATOMIC_AND,
        "nand" => Opcode::ATOMIC_NAND,
        "or" => Opcode::ATOMIC_OR,
        "xor" => Opcode::ATOMIC_XOR,
        _ => return None,
    })
}

impl PowerPc {
    /// Lowers the intrinsic whose name, after `llvm.ppc.`, has these words, if it is a scalar one that the CPU has.
    pub(super) fn lower_builtin(
        &self,
        builder: &mut Builder<'_>,
        words: &[&str],
        arguments: &[Value],
        result: Option<Type>,
    ) -> Result<Option<Vec<Value>>> {
        let types: Vec<Type> = arguments.iter().map(|&argument| builder.type_of(argument)).collect();
        if words.last() == Some(&"i128") && self.has.quadword_atomics && types.iter().all(|&ty| ty == Type::I64) {
            let (opcode, at, halves) = match (words, arguments) {
                (["atomic", "load", _], &[at]) => (Some(Opcode::ATOMIC_LOAD), at, &[][..]),
                (["atomic", "store", _], &[_, _, at]) => (Some(Opcode::ATOMIC_STORE), at, &arguments[..2]),
                (["cmpxchg", _], &[at, _, _, _, _]) => (Some(Opcode::COMPARE_SWAP), at, &arguments[1..]),
                (["atomicrmw", name, _], &[at, _, _]) => (quadword_operation(name), at, &arguments[1..]),
                _ => return Ok(None),
            };
            return Ok(opcode.map(|opcode| quadword_access(builder, opcode, at, halves)));
        }
        let value = match self.as_operations(builder, words, arguments, (&types, result))? {
            Some(value) => value,
            None => {
                // Before POWER9 there is no lighter way to read the status.
                let words = if words == ["mffsl"] && !self.has.isa_3_0 { &["mffs"] } else { words };
                let Some((row, inputs)) = row_for(words).filter(|found| self.has_row(found.0)) else { return Ok(None) };
                self.as_row(builder, (row, &inputs), arguments, result, wanted_of_field(words, row))?
            }
        };
        Ok(Some(result.map(|_| value).into_iter().collect()))
    }

    fn has_row(&self, row: Instruction) -> bool {
        match row {
            LBARX | LHARX => self.has.partword_atomics,
            FCFIDU | FCTIDUZ | FCTIWUZ => self.has.conversions,
            _ => self.has_instruction(row),
        }
    }

    /// Lowers an intrinsic that is not just one instruction.
    fn as_operations(
        &self,
        builder: &mut Builder<'_>,
        words: &[&str],
        arguments: &[Value],
        (types, result): (&[Type], Option<Type>),
    ) -> Result<Option<Value>> {
        let is_uniform = types.iter().all(|&ty| Some(ty) == result);
        let reversed = |name: &str| {
            let bytes = name.chars().find_map(|letter| letter.to_digit(10)).unwrap_or(8);
            Access::new(Type::integer(8 * bytes), 1)
        };
        Ok(Some(match (words, arguments, result) {
            ([name @ ("load2r" | "load4r" | "load8r")], &[address], Some(ty)) => {
                let loaded = builder.load(address, reversed(name));
                let swapped = builder.apply(Opcode::BSWAP, [loaded]);
                builder.convert(Opcode::ZEXT, ty, swapped)
            }
            ([name @ ("store2r" | "store4r" | "store8r")], &[stored, address], None) => {
                let narrow = builder.convert(Opcode::ZEXT, reversed(name).ty, stored);
                let swapped = builder.apply(Opcode::BSWAP, [narrow]);
                builder.store(swapped, address, reversed(name))
            }
            (["rlwnm"], &[bits, amount, mask], _) if is_uniform => {
                let rotated = builder.apply(Opcode::FSHL, [bits, bits, amount]);
                builder.apply(Opcode::AND, [rotated, mask])
            }
            (["rlwimi" | "rldimi"], &[bits, into, amount, mask], Some(ty))
                if [0, 1, 3].iter().all(|&at| types[at] == ty) =>
            {
                let (amount, others) =
                    (builder.convert(Opcode::ZEXT, ty, amount), builder.apply_constant(Opcode::XOR, mask, -1));
                let rotated = builder.apply(Opcode::FSHL, [bits, bits, amount]);
                let parts = [[rotated, mask], [into, others]].map(|pair| builder.apply(Opcode::AND, pair));
                builder.apply(Opcode::OR, parts)
            }
            (["setb"], &[a, b], _) if is_uniform => builder.apply(Opcode::SCMP, [a, b]),
            (["maxfe" | "maxfl" | "maxfs"], ..) if is_uniform => {
                return Ok(extremum(builder, Condition::OGT, arguments));
            }
            (["minfe" | "minfl" | "minfs"], ..) if is_uniform => {
                return Ok(extremum(builder, Condition::OLT, arguments));
            }
            (["insert", "exp"], &[number, exponent], Some(Type::F64))
                if types == [Type::F64, Type::I64] && self.has.power9_vector && self.is_64_bit =>
            {
                let bits = builder.convert(Opcode::BITCAST, Type::I64, number);
                builder.push(make::insert_exponent(Value::NONE, bits, exponent), &[Type::F64])
            }
            (["fixed", "addr", "ld"], &[word], Some(Type::I32)) => self.processor_word(builder, word)?,
            (["setflm"], &[status], Some(Type::F64)) => {
                let old = builder.push(make::mffs(Value::NONE), &[Type::F64]);
                builder.push(make::mtfsf(0xff, status), &[]);
                old
            }
            (["setrnd"], &[mode], Some(Type::F64)) => {
                let (mode, old) = (builder.apply_constant(Opcode::AND, mode, 3), float_status(builder));
                set_rounding(builder, old, mode);
                builder.convert(Opcode::BITCAST, Type::F64, old)
            }
            _ => return Ok(None),
        }))
    }

    /// What `__builtin_cpu_supports` and `__builtin_cpu_is` test. glibc keeps both words of capabilities, as one
    /// doubleword, and then the processor's number, in the thread control block.
    fn processor_word(&self, builder: &mut Builder<'_>, word: Value) -> Result<Value> {
        let capabilities = if self.is_64_bit { -0x7068 } else { -0x7040 };
        let offset = match builder.constant_of(word) {
            Some(word @ (1 | 2)) => capabilities + if (word == 1) == self.is_big_endian { 0 } else { 4 },
            Some(3) => capabilities + 12,
            _ => return Err("no such word describes the processor".into()),
        };
        Ok(builder.push(make::lwz(Value::NONE, offset, self.thread_pointer()), &[Type::I32]))
    }

    fn as_row(
        &self,
        builder: &mut Builder<'_>,
        (row, inputs): (Instruction, &[Input]),
        arguments: &[Value],
        result: Option<Type>,
        field: Field,
    ) -> Result<Value> {
        let (facts, mut inputs) = (TABLE.row(row), inputs.iter().copied());
        let mismatch =
            || format!("the arguments of the intrinsic do not fit the instruction {}", facts.name.to_lowercase());
        let holds = |class, ty: Type| match class {
            class::FPR => matches!(ty, Type::F32 | Type::F64),
            _ => self.integers().contains(&ty),
        };
        let (mut operands, mut written) = (Vec::new(), None);
        for declared in facts.operands {
            let input = if declared.written { None } else { inputs.next() };
            let argument = |position| arguments.get(position).copied().ok_or_else(mismatch);
            operands.push(match (declared.kind, input) {
                (Kind::Register(class), None) if result.is_some_and(|ty| holds(class, ty)) => {
                    written = Some(class);
                    Operand::write(Value::NONE, class)
                }
                (Kind::Register(_), Some(Fixed(_))) => Operand::register(register::R0),
                (Kind::Register(class), Some(Argument(position)))
                    if holds(class, builder.type_of(argument(position)?)) =>
                {
                    Operand::read(arguments[position], class)
                }
                (Kind::Immediate(_), Some(Fixed(number))) => Operand::immediate(number),
                (Kind::Immediate(range), Some(Argument(position))) => {
                    let number = builder.constant_of(argument(position)?);
                    let is_known = |&number: &i64| range.fits(number) && (row != MFSPR || (0..1024).contains(&number));
                    Operand::immediate(number.filter(is_known).ok_or_else(mismatch)?)
                }
                _ => return Err(mismatch().into()),
            });
        }
        match row {
            LWAT | LDAT => {
                (operands[0], operands[2]) = (operands[0].early().fixed(register::R8), operands[2].fixed(register::R9));
            }
            MTSPR if operands[0].value == 8 => operands.push(Operand::clobber(register::LR)),
            // These name their field. All others are record forms.
            COMPARE_EXPONENTS | TEST_SINGLE_CLASS | TEST_DOUBLE_CLASS | CMPEQB | CMPRB | TCHECK => {}
            _ if written == Some(class::CR) => operands[0] = operands[0].fixed(register::CR0),
            _ => {}
        }
        let (Some(ty), Some(class::CR)) = (result, written) else {
            if result.is_some() && written.is_none() {
                return Err(mismatch().into());
            }
            return Ok(builder.machine(row, Properties::NONE, &operands, result.as_slice()));
        };
        let made = builder.machine(row, Properties::NONE, &operands, &[Type::I32]);
        let narrow = match field {
            Field::Whole => builder.push(make::condition_field(Value::NONE, made), &[Type::I32]),
            Field::Test(test) => builder.add(Node::new(operation::PREDICATE, Type::I32, [made]).with_immediate(test)),
        };
        Ok(builder.convert(Opcode::ZEXT, ty, narrow))
    }
}
