//! The intrinsics `llvm.x86.*`, from a table.
//!
//! One that only computes becomes the operation `intrinsic`, which is shared and hoisted like any other, and whose loads
//! and flags selection can fold. The others become instructions at once.

pub(crate) mod carry;
mod table;

use tenon_sdk::{
    Builder, Call, Graph, KnownBits, Node, Opcode, Operand, Properties, Register, Result, Selector, Type, Value,
};

use self::table::{Code, INTRINSICS, Part, Row};
use crate::X86;
use crate::assembly::mark;
use crate::general::{General, Source};
use crate::legalize::vectors::{concatenate, lanes_from};
use crate::operands::{ABSENT, Address, class_of, gpr};
use crate::subtarget::Feature;
use crate::table::{class, instruction, operation, set};

/// An argument or a result, and the bytes of it that the instruction takes.
#[derive(Clone, Copy)]
struct Held {
    value: Value,
    ty: Type,
}

impl Held {
    /// The type of its register.
    fn register_type(self) -> Type {
        if self.ty.bits() < 32 { Type::I32 } else { self.ty }
    }

    fn class(self) -> tenon_sdk::RegisterClass {
        if self.ty.is_vector() { class_of(self.ty) } else { gpr(self.ty.bytes()) }
    }

    fn read(self) -> Operand {
        Operand::read(self.value, self.class())
    }
}

fn at(operand: Operand, register: Option<Register>) -> Operand {
    register.map_or(operand, |register| operand.fixed(register))
}

/// These work on each 128 bits alone, so the halves of a 512-bit one are the 256-bit one. Libraries of checksums and ciphers
/// have them in code that they choose at run time.
fn is_cryptography(name: &str) -> bool {
    ["aesni.", "pclmulqdq.", "vgf2p8"].iter().any(|family| name.starts_with(family))
}

impl Row {
    fn condition(&self) -> Option<i64> {
        self.parts.iter().find_map(|part| if let Part::Condition(code) = *part { Some(code) } else { None })
    }

    /// The position of each argument that it names, with whether that must be a constant.
    fn arguments(&self) -> impl Iterator<Item = (usize, bool)> {
        let named = |part: &Part| match *part {
            Part::Byte(constant) => [Some((constant, true)), None, None],
            Part::Gathered { base, index, scale } => [Some((base, false)), Some((index, false)), Some((scale, true))],
            Part::Argument(value, _)
            | Part::Source(value)
            | Part::Tied(value)
            | Part::TiedWithoutAvx(value)
            | Part::Overwritten(value)
            | Part::Memory(value) => [Some((value, false)), None, None],
            _ => [None; 3],
        };
        self.parts.iter().flat_map(named).flatten()
    }

    /// How many results a call has.
    fn result_count(&self) -> usize {
        let count = self.parts.iter().filter(|part| matches!(part, Part::Result(_) | Part::Condition(_))).count();
        count - usize::from(self.has_halves) + usize::from(matches!(self.parts[..], [Part::Overwritten(_), ..]))
    }

    fn clobbers(&self) -> impl Iterator<Item = Operand> {
        self.parts.iter().filter_map(|part| match *part {
            Part::Clobber(register) => Some(Operand::clobber(register)),
            Part::ClobberVectors => Some(Operand::clobber_set(set::VECTORS)),
            Part::ClobberX87 => Some(Operand::clobber_set(set::X87)),
            _ => None,
        })
    }
}

impl X86 {
    /// The instruction of a row. `number` gives the constant at a position, and `source` what may be in memory.
    fn intrinsic_instruction(
        &self,
        row: &Row,
        (arguments, results): (&[Held], &[Held]),
        number: impl Fn(usize) -> i64,
        mut source: impl FnMut(Held) -> Source,
    ) -> General {
        let Code::Instruction(mnemonic) = row.code else { unreachable!("a template is no instruction") };
        let (mut general, mut results) = (self.sse(mnemonic).with(row.properties), results.iter());
        let mut result = || results.next().map_or(ABSENT, |held| Operand::write(held.value, held.class()));
        for &part in &row.parts {
            general = match part {
                Part::Result(None) => general.operand(result()),
                Part::Result(fixed) => general.hidden(at(result(), fixed)),
                Part::Argument(position, None) => general.operand(arguments[position].read()),
                Part::Argument(position, fixed) => general.hidden(at(arguments[position].read(), fixed)),
                Part::Source(position) => general.source(source(arguments[position])),
                Part::TiedWithoutAvx(position) if self.has(Feature::Avx) => general.operand(arguments[position].read()),
                Part::Tied(position) | Part::TiedWithoutAvx(position) => {
                    general.tied(arguments[position].value, arguments[position].class())
                }
                Part::Overwritten(position) => {
                    let (held, own) = (arguments[position], general.as_ref().len() - 1);
                    general.operand(result().early()).hidden(Operand::tied(held.value, held.class(), own))
                }
                Part::Byte(position) => general.immediate(number(position) & 0xff),
                Part::Memory(position) => general.memory(Address::at(arguments[position].value, 0), 0),
                Part::Gathered { base, index, scale } => general.memory(
                    Address(arguments[base].read(), arguments[index].read().tagged(number(scale) as u8), ABSENT),
                    0,
                ),
                _ => general,
            };
        }
        row.clobbers().fold(general, General::hidden)
    }

    /// The operands of the inline assembly of a row, after its template.
    fn template_operands(row: &Row, arguments: &[Held], results: &[Held]) -> Vec<Operand> {
        let (mut results, write) = (results.iter(), Operand::write(Value::NONE, class::GPR64));
        let operand = |part: &Part| match *part {
            Part::Result(fixed) => Some(at(write, fixed).tagged(results.next()?.ty.bytes() as u8)),
            Part::Condition(code) => results.next().map(|_| write.tagged(mark::FLAG + code as u8)),
            Part::Argument(position, fixed) => Some(
                at(Operand::read(arguments[position].value, class::GPR64), fixed)
                    .tagged(arguments[position].ty.bytes() as u8),
            ),
            _ => None,
        };
        // The x87's stack is emptied for any inline assembly.
        row.parts.iter().filter_map(operand).chain(row.clobbers()).chain([Operand::clobber_set(set::X87)]).collect()
    }

    /// The number of the row for the intrinsic `llvm.x86.name`.
    fn find_intrinsic(&self, name: &str) -> Result<Option<u32>> {
        let Some(numbers) = INTRINSICS.by_name.get(name) else {
            let is_evex = name.starts_with("avx512") || name.starts_with("avx10") || name.ends_with(".512");
            return if is_evex {
                Err(format!("llvm.x86.{name} is an intrinsic of AVX-512, which is not supported").into())
            } else {
                Ok(None)
            };
        };
        let lacking =
            |number: u32| INTRINSICS.rows[number as usize].features.iter().find(|&&feature| !self.has(feature));
        match numbers.iter().find(|&&number| lacking(number).is_none()) {
            Some(&number) => Ok(Some(number)),
            None => {
                let feature = numbers.last().and_then(|&number| lacking(number)).map_or("", |feature| feature.name());
                Err(format!("llvm.x86.{name} needs the feature {feature}, which the function does not have").into())
            }
        }
    }

    pub(super) fn lower_intrinsic(
        &self,
        builder: &mut Builder<'_>,
        name: &str,
        call: &Call<'_>,
    ) -> Result<Option<Vec<Value>>> {
        let Some(name) = name.strip_prefix("llvm.x86.") else { return Ok(None) };
        let types: Vec<Type> = call.signature.pieces_of(&call.signature.result).iter().map(|piece| piece.ty).collect();
        let narrower = name.strip_suffix(".512").map(|stem| format!("{stem}.256"));
        match (narrower.filter(|half| is_cryptography(half) && INTRINSICS.by_name.contains_key(half)), &types[..]) {
            (Some(half), &[ty]) if ty.is_vector() && ty.bits() == 512 => {
                self.lower_by_halves(builder, &half, call.arguments, ty)
            }
            _ => self.lower_by_table(builder, name, call.arguments, types),
        }
    }

    /// The intrinsic `name`, on each half of the vectors among `arguments`, whose result is a `ty`.
    fn lower_by_halves(
        &self,
        builder: &mut Builder<'_>,
        name: &str,
        arguments: &[Value],
        ty: Type,
    ) -> Result<Option<Vec<Value>>> {
        let (count, mut halves) = (ty.lanes() / 2, Vec::new());
        for start in [0, count] {
            let half = |&value: &Value| {
                if builder.type_of(value) == ty { lanes_from(builder, value, start, count) } else { value }
            };
            let arguments: Vec<Value> = arguments.iter().map(half).collect();
            let Some(results) = self.lower_by_table(builder, name, &arguments, vec![ty.vector(count)])? else {
                return Ok(None);
            };
            halves.extend(results);
        }
        Ok(Some(vec![concatenate(builder, &halves)]))
    }

    fn lower_by_table(
        &self,
        builder: &mut Builder<'_>,
        name: &str,
        given: &[Value],
        types: Vec<Type>,
    ) -> Result<Option<Vec<Value>>> {
        let mismatch = || format!("llvm.x86.{name} is not known with this signature");
        if let Some((stem @ ("addcarry" | "subborrow"), _)) = name.split_once('.') {
            return Ok(Some(carry::lower(builder, stem == "subborrow", given, &types).ok_or_else(mismatch)?));
        }
        let Some(mut number) = self.find_intrinsic(name)? else { return Ok(None) };
        let mut values = given.to_vec();
        if let (true, [_, count]) = (INTRINSICS.rows[number as usize].shifts, &mut values[..]) {
            match builder.constant_of(*count) {
                Some(constant) => *count = builder.constant(Type::I32, (constant as u32).min(255).into()),
                None if builder.type_of(*count) != Type::I32 => return Err(mismatch().into()),
                None => {
                    let (zero, rest) = (builder.constant(Type::I32, 0), builder.undefined(Type::I32));
                    *count = builder.vector(Type::I32.vector(4), &[*count, zero, rest, rest]);
                    number = self.find_intrinsic(&name.replace("i.", "."))?.ok_or_else(mismatch)?;
                }
            }
        }

        let row = &INTRINSICS.rows[number as usize];
        let mut arguments: Vec<Held> = values.iter().map(|&value| Held { value, ty: builder.type_of(value) }).collect();
        let mut results: Vec<Held> = types.iter().map(|&ty| Held { value: Value::NONE, ty }).collect();
        let is_held = |held: &Held| {
            [Type::I8, Type::I16, Type::I32, Type::I64].contains(&held.ty) || self.vector_types().contains(&held.ty)
        };
        if row.arguments().map(|argument| argument.0 + 1).max().unwrap_or(0) != arguments.len()
            || row.result_count() != results.len()
            || !arguments.iter().chain(&results).all(is_held)
        {
            return Err(mismatch().into());
        }
        let mut numbers = vec![None; arguments.len()];
        for (position, _) in row.arguments().filter(|argument| argument.1) {
            let constant = builder.constant_of(values[position]);
            numbers[position] = Some(
                constant.ok_or_else(|| format!("argument {} of llvm.x86.{name} must be a constant", position + 1))?,
            );
        }
        for held in &mut arguments {
            held.value = builder.convert(Opcode::ANYEXT, held.register_type(), held.value);
        }

        let is_narrow = |(held, number): (&Held, &Option<i64>)| number.is_none() && held.ty.bits() < 32;
        let constants: Vec<i64> = numbers.iter().flatten().copied().collect();
        if row.properties == Properties::NONE && constants.len() < 2 && !arguments.iter().zip(&numbers).any(is_narrow) {
            // The constant is the last argument.
            let operands: Vec<Value> =
                arguments[..arguments.len() - constants.len()].iter().map(|held| held.value).collect();
            let node = Node::new(operation::INTRINSIC, types[0], []).with_extra(number);
            return Ok(Some(vec![
                builder.add_list(node.with_immediate(constants.first().copied().unwrap_or(0)), &operands),
            ]));
        }

        if row.has_halves {
            results.splice(..1, [Held { value: Value::NONE, ty: Type::I64 }; 2]);
        } else if let [Part::Overwritten(_), .., Part::Overwritten(mask)] = row.parts[..] {
            results.push(Held { value: Value::NONE, ..arguments[mask] });
        }
        let held: Vec<Type> = results.iter().map(|held| held.register_type()).collect();
        let node = match row.code {
            Code::Template(text) => {
                let operands =
                    [vec![Operand::text(builder.text(text))], Self::template_operands(row, &arguments, &results)];
                builder.machine(instruction::ASSEMBLY, row.properties, &operands.concat(), &held)
            }
            Code::Instruction(_) => {
                let (number, source) =
                    (|position: usize| numbers[position].unwrap_or(0), |held: Held| Source::Operand(held.read()));
                self.intrinsic_instruction(row, (&arguments, &results), number, source).build(builder, &held)
            }
        };
        let mut values: Vec<Value> = (0..results.len()).map(|position| builder.result(node, position)).collect();
        if row.has_halves {
            // The machine clears the upper half of both registers.
            let (high, low) = (values.remove(1), values[0]);
            let high = builder.apply_constant(Opcode::SHL, high, 32);
            values[0] = builder.apply(Opcode::OR, [low, high]);
        }
        Ok(Some(values.into_iter().zip(types).map(|(value, ty)| builder.convert(Opcode::TRUNC, ty, value)).collect()))
    }

    /// Emits the instruction of an `intrinsic` node, which puts its result, if that is not in the flags, in `value`.
    fn emit_intrinsic(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        let held = |&value: &Value| Held { value, ty: selector.type_of(value) };
        let arguments: Vec<Held> = node.operands[..node.operand_count as usize].iter().map(held).collect();
        let source = |held: Held| match self.vector_source(selector, held.value) {
            // A scalar instruction reads only the first lane.
            Source::Memory(at, _) if held.ty.is_vector() => Source::Memory(at, 0),
            Source::Constant(_) if !held.ty.is_vector() => Source::Operand(held.read()),
            source => source,
        };
        let (row, result) = (&INTRINSICS.rows[node.extra as usize], Held { value, ty: node.ty });
        self.intrinsic_instruction(row, (&arguments, &[result]), |_| node.immediate, source).select(selector);
    }

    /// If the `intrinsic` `node` gives a boolean: sets the flags, and gives the condition code that it stands for.
    pub(crate) fn intrinsic_flags(&self, selector: &mut Selector<'_>, node: Node) -> Option<i64> {
        INTRINSICS.rows[node.extra as usize].condition().inspect(|_| self.emit_intrinsic(selector, Value::NONE, node))
    }

    pub(crate) fn select_intrinsic(&self, selector: &mut Selector<'_>, value: Value) -> bool {
        let node = selector.node(value);
        if node.opcode != operation::INTRINSIC {
            return false;
        }
        match self.intrinsic_flags(selector, node) {
            Some(code) => self.boolean(selector, value, code),
            None => self.emit_intrinsic(selector, value, node),
        }
        true
    }

    pub(crate) fn intrinsic_bits(&self, graph: &mut Graph<'_>, value: Value) -> KnownBits {
        let node = graph.node(value);
        let row = &INTRINSICS.rows[node.extra as usize];
        let bits =
            if row.has_signs { graph.type_of(node.operands[0]).lanes() } else { row.condition().map_or(32, |_| 1) };
        match bits {
            ..32 if node.ty == Type::I32 => {
                KnownBits { zeros: (u32::MAX << bits).into(), ones: 0, sign_bits: 32 - bits }
            }
            _ => KnownBits::UNKNOWN,
        }
    }
}
