//! The intrinsics that the host leaves to the target. Nearly all are one instruction of the same name, with the same
//! operands in order.

use tenon_sdk::table::Kind;
use tenon_sdk::{Access, Builder, Call, Instruction, Node, Opcode, Operand, Properties, Result, Type, Value};

use crate::PowerPc;
use crate::subtarget::WORDS;
use crate::table::{TABLE, class, instruction, make, operation, register};

fn complement(builder: &mut Builder<'_>, vector: Value) -> Value {
    builder.apply_constant(Opcode::XOR, vector, -1)
}

impl PowerPc {
    pub(super) fn lower_intrinsic(
        &self,
        builder: &mut Builder<'_>,
        name: &str,
        call: &Call<'_>,
    ) -> Result<Option<Vec<Value>>> {
        if name == "llvm.eh.unwind.init" {
            builder.push(make::save_all(self.preserved_clobber()), &[]);
            return Ok(Some(Vec::new()));
        }
        let Some(name) = name.strip_prefix("llvm.ppc.") else { return Ok(None) };
        let result = call.signature.pieces_of(&call.signature.result).first().map(|piece| piece.ty);
        let words: Vec<&str> = name.split('.').collect();
        if let Some(values) = self.lower_builtin(builder, &words, call.arguments, result)? {
            return Ok(Some(values));
        }
        let unaligned = |ty| Access::new(ty, 1);
        let value = match (&words[..], call.arguments, result) {
            (["vsx", "lxvw4x" | "lxvd2x"], &[address], Some(ty)) => builder.load(address, unaligned(ty)),
            (["vsx", "stxvw4x" | "stxvd2x"], &[stored, address], None) => {
                let ty = builder.type_of(stored);
                builder.store(stored, address, unaligned(ty))
            }
            (["fnmsub", ..], &[a, b, c], Some(_)) => {
                let negated = builder.apply(Opcode::FNEG, [c]);
                let sum = builder.apply(Opcode::FMA, [a, b, negated]);
                builder.apply(Opcode::FNEG, [sum])
            }
            // Each format has numbers that the other lacks.
            (["convert", _, "to", _], &[number], Some(ty)) => builder.convert(Opcode::FPTRUNC, ty, number),
            (["pack", "longdouble"], halves @ [_, _], Some(ty)) => builder.join(ty, halves),
            (["unpack", "longdouble"], &[pair, position], Some(_)) => {
                let position = builder.constant_of(position).ok_or("the half of a long double must be a constant")?;
                builder.split(pair)[usize::from(position != 0)]
            }
            (["vsx", "xxleqv"], &[a, b], Some(_)) => {
                let difference = builder.apply(Opcode::XOR, [a, b]);
                complement(builder, difference)
            }
            // Its plain form numbers the bytes in memory order.
            (["altivec", "crypto", "vpermxor"], &[a, b, picks], _) if !self.is_big_endian => {
                let Some(row) = self.row_named("vpermxor") else { return Ok(None) };
                let picks = complement(builder, picks);
                self.as_instruction(builder, row, &[a, b, picks], result)?
            }
            ([name @ ("bcdadd" | "bcdsub"), "p"], &[kind, a, b], Some(ty)) => {
                let Some(row) = self.row_named(&format!("{name}p")) else { return Ok(None) };
                let field = self.decimal_field(builder, row, [a, b]);
                self.field_predicate(builder, ty, kind, field)?
            }
            // Hints at streams of data, which no later processor heeds.
            (["altivec", "dss" | "dssall" | "dst" | "dstt" | "dstst" | "dststt"], _, None) => {
                return Ok(Some(Vec::new()));
            }
            (["altivec" | "vsx", name, "p"], &[kind, a, b], Some(ty)) if self.has.altivec && name.contains("vcmp") => {
                let Some(row) = self.row_named(name) else { return Ok(None) };
                let mask = self.lane_mask(builder, row, [a, b]);
                let field = builder.add(Node::new(operation::LANES_FIELD, Type::I32, [mask]));
                self.field_predicate(builder, ty, kind, field)?
            }
            (["altivec" | "vsx", name], &[a, b], Some(ty)) if self.has.altivec && name.contains("vcmp") => {
                let Some(row) = self.row_named(name) else { return Ok(None) };
                let mask = self.lane_mask(builder, row, [a, b]);
                builder.convert(Opcode::BITCAST, ty, mask)
            }
            _ => {
                let row = match words[..] {
                    ["altivec" | "vsx", name] | ["altivec", "crypto", name, ..] | ["vsx", name, "be"]
                        if self.has.altivec =>
                    {
                        self.row_named(name)
                    }
                    [name @ ("bcdadd" | "bcdsub")] => self.row_named(name),
                    _ => None,
                };
                let Some(row) = row else { return Ok(None) };
                self.as_instruction(builder, row, call.arguments, result)?
            }
        };
        Ok(Some(result.map(|_| value).into_iter().collect()))
    }

    fn row_named(&self, name: &str) -> Option<Instruction> {
        let position =
            TABLE.rows.iter().position(|row| row.name.eq_ignore_ascii_case(name) && row.encoding.is_some())?;
        Some(Instruction(position as u16)).filter(|&row| self.has_instruction(row))
    }

    fn as_instruction(
        &self,
        builder: &mut Builder<'_>,
        row: Instruction,
        arguments: &[Value],
        result: Option<Type>,
    ) -> Result<Value> {
        let (facts, mut arguments) = (TABLE.row(row), arguments.iter().copied());
        let mismatch =
            || format!("the arguments of the intrinsic do not fit the instruction {}", facts.name.to_lowercase());
        // Any 16 bytes travel as words; an instruction that takes an address has room for two registers.
        let held = |ty: Type| if ty.bits() == 128 { WORDS } else { ty };
        let holds = |class, ty: Type| match class {
            class::GPR => self.integers().contains(&ty),
            class::FPR => matches!(ty, Type::F32 | Type::F64),
            class::CR => ty == Type::I32,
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
                    Operand::read(builder.convert(Opcode::BITCAST, ty, argument), class)
                }
                Kind::Immediate(range) => {
                    let number = arguments.next().and_then(|argument| builder.constant_of(argument));
                    Operand::immediate(number.filter(|&number| range.fits(number)).ok_or_else(mismatch)?)
                }
                _ => return Err(mismatch().into()),
            });
        }
        operands
            .extend(matches!(row, instruction::BCDADD | instruction::BCDSUB).then(|| Operand::clobber(register::CR6)));
        let made = builder.machine(row, Properties::NONE, &operands, result.map(held).as_slice());
        Ok(result.map_or(made, |ty| builder.convert(Opcode::BITCAST, ty, made)))
    }
}
