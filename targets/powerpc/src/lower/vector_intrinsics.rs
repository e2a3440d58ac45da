//! The intrinsics of the vector unit: AltiVec, VSX, decimal numbers, binary128 and MMA. Nearly all are one instruction
//! of the same name, with the same operands in order.

use tenon_sdk::table::{Kind, Syntax};
use tenon_sdk::{Access, Builder, Instruction, Node, Opcode, Operand, Properties, Result, Type, Value};

use crate::PowerPc;
use crate::select::{EQUAL, LESS};
use crate::subtarget::{ACCUMULATOR, BYTES, DOUBLES, DOUBLEWORDS, PAIR, WORDS};
use crate::table::{TABLE, class, operation, register};

/// The decimal intrinsics, each with its instruction.
const DECIMAL: [(&str, &str); 8] = [
    ("bcdadd", "bcdadd"),
    ("bcdsub", "bcdsub"),
    ("bcdcopysign", "bcdcpsgn"),
    ("bcdsetsign", "bcdsetsgn"),
    ("national2packed", "bcdcfn"),
    ("packed2national", "bcdctn"),
    ("zoned2packed", "bcdcfz"),
    ("packed2zoned", "bcdctz"),
];

/// Whether a program may read from the VSCR that this instruction has saturated, as LLVM has it.
fn records_saturation(name: &str) -> bool {
    ["vpk", "vsum", "vmh", "vmsum"].iter().any(|family| name.starts_with(family)) && name.ends_with('s')
}

fn complement(builder: &mut Builder<'_>, vector: Value) -> Value {
    builder.apply_constant(Opcode::XOR, vector, -1)
}

impl PowerPc {
    /// Lowers the intrinsic whose name, after `llvm.ppc.`, has these `words`, if it is one of the vector unit's.
    pub(super) fn lower_vector_intrinsic(
        &self,
        builder: &mut Builder<'_>,
        words: &[&str],
        arguments: &[Value],
        results: &[Type],
    ) -> Result<Option<Vec<Value>>> {
        macro_rules! row {
            ($($name:tt)*) => {
                match self.vector_row(&format!($($name)*)) {
                    Some(row) => row,
                    None => return Ok(None),
                }
            };
        }
        let types: Vec<Type> = arguments.iter().map(|&argument| builder.type_of(argument)).collect();
        let is_missing = |ty: &Type| *ty == PAIR && !self.has_pairs() || *ty == ACCUMULATOR && !self.has_accumulators();
        if !self.has.altivec || types.iter().chain(results).any(is_missing) {
            return Ok(None);
        }
        let (result, unaligned) = (results.first().copied(), |ty| Access::new(ty, 1));
        let value = match (words, arguments, results) {
            (["vsx", "lxvw4x" | "lxvd2x" | "lxvp"], &[address], &[ty]) => builder.load(address, unaligned(ty)),
            (["vsx", "stxvw4x" | "stxvd2x" | "stxvp"], &[stored, address], []) => {
                builder.store(stored, address, unaligned(types[0]))
            }
            (["vsx" | "mma", "assemble", _], _, &[ty @ (PAIR | ACCUMULATOR)])
                if types == [BYTES; 4][..ty.bits() as usize / 128] =>
            {
                self.join_vectors(builder, ty, arguments)
            }
            (["vsx" | "mma", "disassemble", _], &[whole], _)
                if matches!(types[0], PAIR | ACCUMULATOR)
                    && *results == [BYTES; 4][..types[0].bits() as usize / 128] =>
            {
                return Ok(Some(self.split_vectors(builder, whole)));
            }
            (["mma", "xxsetaccz"], [], [ACCUMULATOR]) => {
                builder.add(Node::new(operation::ZERO_ACCUMULATOR, ACCUMULATOR, []))
            }
            // An accumulator is primed whenever it is in a register.
            (["mma", "xxmtacc" | "xxmfacc"], &[accumulator], [ACCUMULATOR]) => accumulator,
            (["vsx", "xxleqv"], &[a, b], [_]) => {
                let difference = builder.apply(Opcode::XOR, [a, b]);
                complement(builder, difference)
            }
            // Its plain form numbers the bytes in memory order.
            (["altivec", "crypto", "vpermxor"], &[a, b, picks], _) if !self.is_big_endian => {
                let picks = complement(builder, picks);
                self.as_vector_instruction(builder, row!("vpermxor"), &[a, b, picks], result)?
            }
            // These read all of the register.
            (["altivec", name @ ("vclrlb" | "vclrrb")], &[vector, kept], _) => {
                let kept = builder.convert(Opcode::ZEXT, self.word(), kept);
                self.as_vector_instruction(builder, row!("{name}"), &[vector, kept], result)?
            }
            // Hints at streams of data, which no later processor heeds.
            (["altivec", "dss" | "dssall" | "dst" | "dstt" | "dstst" | "dststt"], _, []) => {
                return Ok(Some(Vec::new()));
            }
            (["altivec" | "vsx", name, "p"], &[kind, a, b], &[ty]) if name.contains("vcmp") => {
                row!("{name}p");
                let mask = self.lane_mask(builder, row!("{name}"), [a, b]);
                let field = builder.add(Node::new(operation::LANES_FIELD, Type::I32, [mask]));
                self.field_predicate(builder, ty, kind, field)?
            }
            (["altivec" | "vsx", name], &[a, b], &[ty]) if name.contains("vcmp") => {
                row!("{name}p");
                let mask = self.lane_mask(builder, row!("{name}"), [a, b]);
                builder.convert(Opcode::BITCAST, ty, mask)
            }
            ([name @ ("bcdadd" | "bcdsub"), "p"], &[kind, _, _], &[ty])
            | (["altivec", name @ ("vstribl" | "vstribr" | "vstrihl" | "vstrihr"), "p"], &[kind, _], &[ty]) => {
                let field = self.recorded_field(builder, row!("{name}p"), &arguments[1..]);
                self.field_predicate(builder, ty, kind, field)?
            }
            (["vsx", "xvtlsbb"], &[vector, ones], &[ty]) => {
                let ones = builder.constant_of(ones).ok_or("the bit that `xvtlsbb` looks for must be a constant")?;
                let field = self.as_vector_instruction(builder, row!("xvtlsbb"), &[vector], result)?;
                builder.add(Node::new(operation::PREDICATE, ty, [field]).with_immediate(if ones == 0 {
                    EQUAL
                } else {
                    LESS
                }))
            }
            (["test", "data", "class", ..], [_, _], &[ty]) if types[0] == Type::F128 => {
                let field = self.as_vector_instruction(builder, row!("xststdcqp"), arguments, result)?;
                builder.add(Node::new(operation::PREDICATE, ty, [field]).with_immediate(EQUAL))
            }
            // The scalar of each of these is the more significant doubleword.
            (["truncf128", "round", "to", "odd"], _, [Type::F64]) => {
                let both = self.as_vector_instruction(builder, row!("xscvqpdpo"), arguments, Some(DOUBLES))?;
                builder.lane(both, (!self.is_big_endian).into())
            }
            (["scalar", "extract", "expq"], _, [Type::I64]) => {
                let both = self.as_vector_instruction(builder, row!("xsxexpqp"), arguments, Some(DOUBLEWORDS))?;
                builder.lane(both, (!self.is_big_endian).into())
            }
            (["scalar", "insert", "exp", "qp"], &[number, exponent], _) if types[1] == Type::I64 => {
                let both = builder.add(Node::new(Opcode::SPLAT, DOUBLEWORDS, [exponent]));
                self.as_vector_instruction(builder, row!("xsiexpqp"), &[number, both], result)?
            }
            _ => {
                let row = match *words {
                    ["altivec" | "vsx" | "mma", name] | ["altivec", "crypto", name, ..] | ["vsx", name, "be"] => {
                        row!("{name}")
                    }
                    ["fmaf128", "round", "to", "odd"] => row!("xsmaddqpo"),
                    [name, "round", "to", "odd"] => row!("xs{}qpo", name.trim_end_matches("f128")),
                    [name] if let Some((_, name)) = DECIMAL.iter().find(|row| row.0 == name) => row!("{name}"),
                    _ => return Ok(None),
                };
                self.as_vector_instruction(builder, row, arguments, result)?
            }
        };
        Ok(Some(result.map(|_| value).into_iter().collect()))
    }

    /// The row with this name, if the subtarget has it.
    fn vector_row(&self, name: &str) -> Option<Instruction> {
        let position =
            TABLE.rows.iter().position(|row| row.name.eq_ignore_ascii_case(name) && row.encoding.is_some())?;
        Some(Instruction(position as u16)).filter(|&row| self.has_instruction(row))
    }

    fn as_vector_instruction(
        &self,
        builder: &mut Builder<'_>,
        row: Instruction,
        arguments: &[Value],
        result: Option<Type>,
    ) -> Result<Value> {
        let (facts, mut arguments) = (TABLE.row(row), arguments.iter().copied());
        let Some(&Syntax::Text(mnemonic)) = facts.syntax.first() else { unreachable!("it has an encoding") };
        let mnemonic = mnemonic.trim_end();
        let mismatch = || format!("the arguments of the intrinsic do not fit the instruction {mnemonic}");
        // Any 16 bytes travel as words; an instruction that takes an address has room for two registers.
        let held = |ty: Type| if ty.bits() == 128 { WORDS } else { ty };
        let holds = |class, ty: Type| match class {
            class::GPR => self.integers().contains(&ty),
            class::FPR => matches!(ty, Type::F32 | Type::F64),
            class::CR => ty == Type::I32,
            class::PAIR => ty == PAIR,
            class::ACC => ty == ACCUMULATOR,
            _ => ty == WORDS,
        };
        let takes_address = facts.operands.iter().filter(|operand| !operand.written).count() == arguments.len() + 1;
        let mut operands = Vec::new();
        for (position, declared) in facts.operands.iter().enumerate() {
            operands.push(match declared.kind {
                Kind::Register(class) if declared.written && result.is_some_and(|ty| holds(class, held(ty))) => {
                    Operand::write(Value::NONE, class)
                }
                Kind::Register(class::GPR) if takes_address && position + 2 == facts.operands.len() => {
                    Operand::register(register::R0)
                }
                Kind::Register(class) if !declared.written => {
                    let argument = arguments.next().ok_or_else(mismatch)?;
                    let ty =
                        Some(held(builder.type_of(argument))).filter(|&ty| holds(class, ty)).ok_or_else(mismatch)?;
                    let argument = builder.convert(Opcode::BITCAST, ty, argument);
                    declared
                        .tied
                        .map_or(Operand::read(argument, class), |result| Operand::tied(argument, class, result))
                }
                Kind::Immediate(range) => {
                    let number = arguments.next().and_then(|argument| builder.constant_of(argument));
                    Operand::immediate(number.filter(|&number| range.fits(number)).ok_or_else(mismatch)?)
                }
                _ => return Err(mismatch().into()),
            });
        }
        operands.extend(mnemonic.starts_with("bcd").then(|| Operand::clobber(register::CR6)));
        let properties = Properties::EFFECT.when(records_saturation(mnemonic));
        let made = builder.machine(row, properties, &operands, result.map(held).as_slice());
        Ok(result.map_or(made, |ty| builder.convert(Opcode::BITCAST, ty, made)))
    }
}
