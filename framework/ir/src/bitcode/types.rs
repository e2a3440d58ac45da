//! The type table.

use super::stream::{Extent, Record};
use super::{Numbering, check_room, entry};
use crate::dependencies::define_in_order;
use crate::error::bail;
use crate::pool::Interner;
use crate::{Error, FunctionType, Result, Type, TypeId};

const COUNT: u64 = 1;
const VOID: u64 = 2;
const FLOAT: u64 = 3;
const DOUBLE: u64 = 4;
const LABEL: u64 = 5;
const OPAQUE_STRUCT: u64 = 6;
const INTEGER: u64 = 7;
const TYPED_POINTER: u64 = 8;
const HALF: u64 = 10;
const ARRAY: u64 = 11;
const VECTOR: u64 = 12;
const X86_FP80: u64 = 13;
const FP128: u64 = 14;
const PPC_FP128: u64 = 15;
const METADATA: u64 = 16;
const X86_MMX: u64 = 17;
const LITERAL_STRUCT: u64 = 18;
const STRUCT_NAME: u64 = 19;
const NAMED_STRUCT: u64 = 20;
const FUNCTION: u64 = 21;
const TOKEN: u64 = 22;
const BFLOAT: u64 = 23;
const X86_AMX: u64 = 24;
const POINTER: u64 = 25;
const TARGET_EXTENSION: u64 = 26;

/// Reads the types. With typed pointers, one may hold another that comes later.
pub(super) fn read(
    numbering: &Numbering,
    source: &[u8],
    extent: Extent,
    interner: &mut Interner<'_>,
) -> Result<Vec<TypeId>> {
    let mut records = Vec::new();
    numbering.block_info.records(source, extent, "type", &mut Record::default(), |record| {
        records.extend((!matches!(record.code, COUNT | STRUCT_NAME)).then(|| record.clone()));
        check_room(records.len(), "types")
    })?;
    let mut types = vec![None; records.len()];
    let mut define = |index: usize| {
        let record = &records[index];
        let member_numbers = match (record.code, &record.operands[..]) {
            (ARRAY | VECTOR, [_, element, ..]) => std::slice::from_ref(element),
            (LITERAL_STRUCT | NAMED_STRUCT | FUNCTION, [_, members @ ..]) => members,
            _ => &[],
        };
        let (mut members, mut awaited) = (Vec::new(), Vec::new());
        for &number in member_numbers {
            match entry(&types, number, "type")? {
                Some(member) => members.push(*member),
                None => awaited.push(number as usize),
            }
        }
        if awaited.is_empty() {
            types[index] = Some(decode(record, &members, interner)?);
        }
        Ok(awaited)
    };
    define_in_order(
        records.len(),
        |index| define(index).map_err(|error| records[index].blame("type", error)),
        |index| records[index].blame("type", Error::new("the type contains itself")),
    )?;
    Ok(types.into_iter().flatten().collect())
}

fn decode(record: &Record, members: &[TypeId], interner: &mut Interner<'_>) -> Result<TypeId> {
    let narrow = |number: u64| u32::try_from(number).unwrap_or(u32::MAX);
    Ok(match (record.code, &record.operands[..], members) {
        (VOID, ..) => TypeId::VOID,
        (LABEL, ..) => TypeId::LABEL,
        (METADATA, ..) => TypeId::METADATA,
        (TOKEN, ..) => TypeId::TOKEN,
        (HALF, ..) => TypeId::HALF,
        (BFLOAT, ..) => TypeId::BFLOAT,
        (FLOAT, ..) => TypeId::FLOAT,
        (DOUBLE, ..) => TypeId::DOUBLE,
        (X86_FP80, ..) => TypeId::X86_FP80,
        (FP128, ..) => TypeId::FP128,
        (PPC_FP128, ..) => TypeId::PPC_FP128,
        (OPAQUE_STRUCT | X86_AMX | TARGET_EXTENSION, ..) => TypeId::OPAQUE,
        (X86_MMX, ..) => interner.vector_type(TypeId::I64, 1, false)?,
        (INTEGER, &[bits, ..], _) => interner.ty(Type::Integer(narrow(bits)))?,
        (TYPED_POINTER, [_], _) => TypeId::PTR,
        (TYPED_POINTER, &[_, space], _) | (POINTER, &[space], _) => interner.pointer_type(space)?,
        (ARRAY, &[length, _], &[element]) => interner.ty(Type::Array { element, length })?,
        (VECTOR, &[length, _, ref scalable @ ..], &[element]) => {
            interner.vector_type(element, length, !matches!(scalable, [] | [0]))?
        }
        (LITERAL_STRUCT | NAMED_STRUCT, &[packed, ..], fields) => {
            interner.ty(Type::Struct { fields, packed: packed != 0 })?
        }
        (FUNCTION, &[variadic, ..], &[result, ref parameters @ ..]) => {
            interner.ty(Type::Function(FunctionType { result, parameters, variadic: variadic != 0 }))?
        }
        _ => bail!("unknown or malformed type"),
    })
}
