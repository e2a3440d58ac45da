//! Blocks of constants, and the numbers of opcodes and flags, which instructions share with constant expressions.

use smallvec::SmallVec;

use super::stream::{Extent, Fields, Record};
use super::{Numbering, attributes, bytes, check_room, entry, signed};
use crate::constants::{Form, Payload};
use crate::dependencies::define_in_order;
use crate::error::{bail, ensure};
use crate::pool::Interner;
use crate::{BlockId, Error, Flags, FloatKind, GlobalId, Instruction, Opcode, Result, Tables, Type, TypeId, Value};

const SET_TYPE: u64 = 1;
const NULL: u64 = 2;
const UNDEF: u64 = 3;
const INTEGER: u64 = 4;
const WIDE_INTEGER: u64 = 5;
const FLOAT: u64 = 6;
const AGGREGATE: u64 = 7;
const STRING: u64 = 8;
const C_STRING: u64 = 9;
const BINARY: u64 = 10;
const CAST: u64 = 11;
const OLD_GEP: u64 = 12;
const SELECT: u64 = 13;
const EXTRACT_ELEMENT: u64 = 14;
const INSERT_ELEMENT: u64 = 15;
const SHUFFLE: u64 = 16;
const COMPARE: u64 = 17;
const RESIZING_SHUFFLE: u64 = 19;
const OLD_IN_BOUNDS_GEP: u64 = 20;
pub(super) const BLOCK_ADDRESS: u64 = 21;
const DATA: u64 = 22;
const OLDER_INLINE_ASM: u64 = 23;
const OLD_IN_RANGE_GEP: u64 = 24;
const UNARY: u64 = 25;
const POISON: u64 = 26;
const DSO_LOCAL_EQUIVALENT: u64 = 27;
const OLD_INLINE_ASM: u64 = 28;
const NO_CFI: u64 = 29;
const INLINE_ASM: u64 = 30;
const IN_RANGE_GEP: u64 = 31;
const GEP: u64 = 32;
const OLD_SIGNED_POINTER: u64 = 33;
const SIGNED_POINTER: u64 = 34;

/// The opcode with a number, counting from `first` to `last`.
#[inline]
fn opcode_from(first: Opcode, last: Opcode, number: u64) -> Result<Opcode> {
    entry(&Opcode::ALL[first as usize..=last as usize], number, "operation").copied()
}

#[inline]
pub(super) fn cast_opcode(number: u64) -> Result<Opcode> {
    opcode_from(Opcode::Trunc, Opcode::PtrToAddr, number)
}

#[inline]
pub(super) fn binary_opcode(tables: &Tables<'_>, number: u64, ty: TypeId) -> Result<Opcode> {
    let is_float = matches!(tables.ty(tables.scalar_type(ty)), Type::Float(_));
    Ok(match (opcode_from(Opcode::Add, Opcode::Xor, number)?, is_float) {
        (Opcode::Add, true) => Opcode::FAdd,
        (Opcode::Sub, true) => Opcode::FSub,
        (Opcode::Mul, true) => Opcode::FMul,
        (Opcode::SDiv, true) => Opcode::FDiv,
        (Opcode::SRem, true) => Opcode::FRem,
        (opcode, _) => opcode,
    })
}

/// The opcode and the variant of a comparison.
#[inline]
pub(super) fn comparison(predicate: u64) -> Result<(Opcode, u8)> {
    match predicate {
        0..=15 => Ok((Opcode::FCmp, predicate as u8)),
        32..=41 => Ok((Opcode::ICmp, predicate as u8 - 32)),
        _ => bail!("unknown predicate {predicate}"),
    }
}

#[inline]
pub(super) fn flags(opcode: Opcode, bits: u64) -> Flags {
    let allowed = opcode.allowed_flags();
    let bit = |index: u32, flag: Flags| if bits >> index & 1 != 0 { flag } else { Flags::empty() };
    match opcode {
        _ if bits == 0 => Flags::empty(),
        Opcode::GetElementPtr => {
            bit(0, Flags::IN_BOUNDS | Flags::NO_SIGNED_WRAP)
                | bit(1, Flags::NO_SIGNED_WRAP)
                | bit(2, Flags::NO_UNSIGNED_WRAP)
        }
        Opcode::UiToFp => bit(0, Flags::NON_NEGATIVE),
        // Bit 0 is the old `fast`. The others are in the order of `Flags`.
        _ if allowed == Flags::FAST => bit(0, Flags::FAST) | Flags::from_bits_retain((bits as u32) << 7) & Flags::FAST,
        _ if allowed.contains(Flags::NO_SIGNED_WRAP) => bit(0, Flags::NO_UNSIGNED_WRAP) | bit(1, Flags::NO_SIGNED_WRAP),
        _ => bit(0, allowed),
    }
}

/// Reads a block of constants to the end of `values`, whose numbers follow those of `numbering`.
pub(super) struct Reader<'a, 'pool> {
    pub numbering: &'a Numbering,
    pub interner: &'a mut Interner<'pool>,
    pub values: &'a mut Vec<Value>,
    /// Receives the block of each `blockaddress`.
    pub block_addresses: &'a mut Vec<(GlobalId, BlockId)>,
}

impl Reader<'_, '_> {
    pub fn read(&mut self, source: &[u8], extent: Extent, record: &mut Record) -> Result<()> {
        let mut ty = TypeId::I32;
        // The constants that refer to later ones, each with its index in `values`.
        let mut deferred = Vec::new();
        self.numbering.block_info.records(source, extent, "constant", record, |record| {
            if record.code == SET_TYPE {
                ty = self.numbering.ty(record.fields().required()?)?;
                return Ok(());
            }
            let value = self.decode(ty, record, &mut Vec::new())?;
            if value == Value::NONE {
                deferred.push((self.values.len(), ty, record.clone()));
            }
            self.values.push(value);
            check_room(self.values.len(), "constants")
        })?;
        let mut define = |(index, ty, record): &(usize, TypeId, Record)| {
            let mut awaited = Vec::new();
            self.values[*index] = self.decode(*ty, record, &mut awaited)?;
            let position = |&index: &usize| deferred.binary_search_by_key(&index, |entry| entry.0).ok();
            let positions = awaited.iter().map(position).collect::<Option<_>>();
            positions.ok_or_else(|| Error::new("an operand is never defined"))
        };
        define_in_order(
            deferred.len(),
            |position| define(&deferred[position]).map_err(|error| deferred[position].2.blame("constant", error)),
            |position| deferred[position].2.blame("constant", Error::new("the constant contains itself")),
        )
    }

    /// The constant of a record, or `Value::NONE` and in `awaited` the indices in `values` of the operands it lacks.
    fn decode(&mut self, ty: TypeId, record: &Record, awaited: &mut Vec<usize>) -> Result<Value> {
        let mut fields = record.fields();
        let interner = &mut *self.interner;
        let lane = interner.tables().scalar_type(ty);
        let scalar = match record.code {
            NULL => return interner.filler(ty, Form::Zero),
            UNDEF => return interner.filler(ty, Form::Undef),
            POISON => return interner.filler(ty, Form::Poison),
            STRING | C_STRING | DATA => return self.data(ty, record),
            OLDER_INLINE_ASM | OLD_INLINE_ASM | INLINE_ASM => {
                fields.take((record.code == INLINE_ASM).into())?;
                let options = fields.required()? as u8 & 15;
                return interner.inline_asm(&bytes(fields.counted()?), &bytes(fields.counted()?), options);
            }
            INTEGER => {
                let value = signed(fields.required()?);
                interner.integer(lane, &[value as u64], value < 0)?
            }
            WIDE_INTEGER => {
                let words: SmallVec<[u64; 4]> = fields.0.iter().map(|&word| signed(word) as u64).collect();
                interner.integer(lane, &words, false)?
            }
            FLOAT => {
                let (first, second) = (u128::from(fields.required()?), u128::from(fields.optional()));
                let is_extended = interner.tables().ty(lane) == Type::Float(FloatKind::X86Fp80);
                interner.float(lane, if is_extended { first << 16 | second & 0xffff } else { second << 64 | first })?
            }
            _ => return self.composite(ty, record, awaited),
        };
        if lane == ty { Ok(scalar) } else { interner.splat(ty, scalar) }
    }

    fn data(&mut self, ty: TypeId, record: &Record) -> Result<Value> {
        let tables = self.interner.tables();
        let size = tables.member_type(ty, 0).and_then(|element| tables.packed_size(element)).unwrap_or(1);
        let mut data = match size {
            1 => bytes(&record.operands),
            _ => record.operands.iter().flat_map(|element| element.to_le_bytes().into_iter().take(size)).collect(),
        };
        data.extend((record.code == C_STRING).then_some(0));
        self.interner.data(ty, &data)
    }

    /// The numbers of a record's operands, and for an expression what it does with them.
    fn shape(&self, ty: TypeId, record: &Record) -> Result<(Option<Instruction>, SmallVec<[u64; 8]>)> {
        let of = |opcode| Instruction { ty, ..Instruction::new(opcode, 0) };
        let (shape, numbers): (_, &[u64]) = match (record.code, &record.operands[..]) {
            (AGGREGATE, members) => (None, members),
            (BLOCK_ADDRESS, &[_, global, _]) | (DSO_LOCAL_EQUIVALENT | NO_CFI, &[_, global]) => (None, &[global]),
            (BINARY, &[opcode, left, right, ref rest @ ..]) => {
                let opcode = binary_opcode(&self.interner.tables(), opcode, ty)?;
                (Some(Instruction { flags: flags(opcode, Fields(rest).optional()), ..of(opcode) }), &[left, right])
            }
            (UNARY, &[0, value]) => (Some(of(Opcode::FNeg)), &[value]),
            (CAST, &[opcode, _, value]) => (Some(of(cast_opcode(opcode)?)), &[value]),
            (SELECT, operands @ [_, _, _]) => (Some(of(Opcode::Select)), operands),
            (EXTRACT_ELEMENT, &[_, vector, .., index]) => (Some(of(Opcode::ExtractElement)), &[vector, index]),
            (INSERT_ELEMENT, &[vector, lane, .., index]) => (Some(of(Opcode::InsertElement)), &[vector, lane, index]),
            (SHUFFLE | RESIZING_SHUFFLE, &[.., left, right, mask]) => {
                (Some(of(Opcode::ShuffleVector)), &[left, right, mask])
            }
            (COMPARE, &[_, left, right, predicate]) => {
                let (opcode, variant) = comparison(predicate)?;
                (Some(Instruction { variant, ..of(opcode) }), &[left, right])
            }
            (OLD_GEP | OLD_IN_BOUNDS_GEP | OLD_IN_RANGE_GEP | IN_RANGE_GEP | GEP, _) => {
                let mut fields = record.fields();
                let extra = self.numbering.ty(fields.required()?)?.0;
                let bits = match record.code {
                    OLD_GEP | OLD_IN_BOUNDS_GEP => (record.code == OLD_IN_BOUNDS_GEP).into(),
                    OLD_IN_RANGE_GEP => fields.required()? & 1,
                    _ => fields.required()?,
                };
                if record.code == IN_RANGE_GEP {
                    let width = fields.required()?;
                    attributes::range(&mut fields, width)?;
                }
                let (typed, []) = fields.0.as_chunks() else { bail!("the operands do not come in pairs") };
                let shape =
                    Instruction { extra, flags: flags(Opcode::GetElementPtr, bits), ..of(Opcode::GetElementPtr) };
                return Ok((Some(shape), typed.iter().map(|&[_, number]| number).collect()));
            }
            (OLD_SIGNED_POINTER | SIGNED_POINTER, _) => bail!("signed pointers (`ptrauth`) are not supported"),
            _ => bail!("unknown or malformed constant"),
        };
        Ok((shape, SmallVec::from_slice(numbers)))
    }

    fn composite(&mut self, ty: TypeId, record: &Record, awaited: &mut Vec<usize>) -> Result<Value> {
        let (shape, numbers) = self.shape(ty, record)?;
        let shared = &self.numbering.values;
        let mut operands = SmallVec::<[Value; 8]>::new();
        for number in numbers.into_iter().map(|number| number as usize) {
            match shared.get(number).or_else(|| self.values.get(number - shared.len())) {
                None | Some(&Value::NONE) => awaited.push(number - shared.len()),
                Some(&value) if value.as_constant().is_some() || value.as_global().is_some() => operands.push(value),
                Some(_) => bail!("an operand is no constant"),
            }
        }
        if !awaited.is_empty() {
            return Ok(Value::NONE);
        }
        let global = operands.first().and_then(|first| first.as_global());
        let value = match (shape, record.code, global) {
            (Some(shape), ..) => self.interner.expression(shape, &operands)?,
            (_, AGGREGATE, _) => return self.interner.aggregate(ty, &operands),
            (_, NO_CFI, Some(global)) => global.into(),
            (_, code, Some(global)) if self.interner.tables().static_type(global.into()) == ty => {
                let mut form = Form::DsoLocalEquivalent;
                if code == BLOCK_ADDRESS {
                    let block = BlockId(record.operands[2].min((Value::INDEX_LIMIT - 1).into()) as u32);
                    self.block_addresses.push((global, block));
                    form = Form::BlockAddress(block);
                }
                self.interner.constant(ty, form, Payload::Values(&operands))?
            }
            _ => bail!("the operand is not a global of the constant's type"),
        };
        let tables = self.interner.tables();
        ensure!(tables.static_type(value) == ty, "the constant is not of its stated type {}", tables.display_type(ty));
        Ok(value)
    }
}
