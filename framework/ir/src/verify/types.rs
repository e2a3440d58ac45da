//! The typing rule of each instruction and constant expression.

use smallvec::SmallVec;

use super::intrinsics;
use crate::error::{bail, ensure};
use crate::{
    AtomicOperation, Attribute, Attributes, Call, Callee, Constant, Error, InlineAsm, Instruction, InstructionId,
    Opcode, Operation, Ordering, Result, Tables, Type, TypeId, Value, View,
};

#[cold]
fn wrong_type(tables: &Tables<'_>, ty: TypeId, expected: impl std::fmt::Display) -> Error {
    Error::new(format!("expected {expected}, found {}", tables.display_type(ty)))
}

#[inline]
fn require(tables: &Tables<'_>, ty: TypeId, holds: bool, expected: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(wrong_type(tables, ty, expected)) }
}

#[inline]
fn same(tables: &Tables<'_>, found: TypeId, expected: TypeId) -> Result<()> {
    if found == expected { Ok(()) } else { Err(wrong_type(tables, found, tables.display_type(expected))) }
}

#[inline]
fn pointer(tables: &Tables<'_>, ty: TypeId) -> Result<()> {
    require(tables, ty, ty == TypeId::PTR || matches!(tables.shape(ty), Type::Pointer(_)), "a pointer")
}

#[inline]
fn integer(tables: &Tables<'_>, ty: TypeId) -> Result<()> {
    require(tables, ty, ty.is_usual_integer() || matches!(tables.shape(ty), Type::Integer(_)), "an integer")
}

#[inline]
fn sized(tables: &Tables<'_>, ty: TypeId) -> Result<()> {
    require(tables, ty, ty.is_usual_scalar() || tables.is_sized(ty), "a type that has a size")
}

#[inline]
fn lane<'a>(tables: &Tables<'a>, ty: TypeId) -> &'a Type<'a> {
    lanes(tables, ty).1
}

/// The length of a vector, and the type of its lanes or else the type itself.
#[inline]
fn lanes<'a>(tables: &Tables<'a>, ty: TypeId) -> (Option<u32>, &'a Type<'a>) {
    match tables.shape(ty) {
        &Type::Vector { element, length, .. } => (Some(length), tables.shape(element)),
        scalar => (None, scalar),
    }
}

#[inline]
fn integers(tables: &Tables<'_>, ty: TypeId) -> Result<()> {
    let is_integer = ty.is_usual_integer() || matches!(lane(tables, ty), Type::Integer(_));
    require(tables, ty, is_integer, "an integer or a vector of them")
}

#[inline]
fn floats(tables: &Tables<'_>, ty: TypeId) -> Result<()> {
    require(tables, ty, matches!(lane(tables, ty), Type::Float(_)), "a floating-point number or a vector of them")
}

fn vector(tables: &Tables<'_>, ty: TypeId) -> Result<u32> {
    tables.vector_length(ty).ok_or_else(|| wrong_type(tables, ty, "a vector"))
}

/// The type that the indices of an `extractvalue` or `insertvalue` lead to.
pub(crate) fn indexed_member(tables: &Tables<'_>, aggregate: TypeId, indices: &[u32]) -> Result<TypeId> {
    ensure!(!indices.is_empty(), "expected an index into {}", tables.display_type(aggregate));
    indices.iter().try_fold(aggregate, |ty, &index| {
        let member = tables.member_type(ty, index.into()).filter(|_| tables.vector_length(ty).is_none());
        member.ok_or_else(|| Error::new(format!("{} has no member {index}", tables.display_type(ty))))
    })
}

fn cast(tables: &Tables<'_>, opcode: Opcode, from: TypeId, to: TypeId) -> Result<()> {
    use Type::{Float, Integer, Pointer};
    let ((from_length, from_lane), (to_length, to_lane)) = (lanes(tables, from), lanes(tables, to));
    let valid = match (opcode, from_lane, to_lane) {
        (Opcode::Bitcast, Pointer(first), Pointer(second)) => {
            first == second && from_length.unwrap_or(1) == to_length.unwrap_or(1)
        }
        (Opcode::Bitcast, Integer(_) | Float(_), Integer(_) | Float(_)) => {
            tables.size_in_bits(from) == tables.size_in_bits(to)
        }
        _ if from_length != to_length => false,
        (Opcode::Trunc, Integer(wide), Integer(narrow))
        | (Opcode::ZExt | Opcode::SExt, Integer(narrow), Integer(wide)) => narrow < wide,
        (Opcode::FpTrunc, Float(wide), Float(narrow)) | (Opcode::FpExt, Float(narrow), Float(wide)) => {
            narrow.bits() < wide.bits()
        }
        (Opcode::FpToUi | Opcode::FpToSi, Float(_), Integer(_))
        | (Opcode::UiToFp | Opcode::SiToFp, Integer(_), Float(_))
        | (Opcode::PtrToInt | Opcode::PtrToAddr, Pointer(_), Integer(_))
        | (Opcode::IntToPtr, Integer(_), Pointer(_)) => true,
        (Opcode::AddrSpaceCast, Pointer(first), Pointer(second)) => first != second,
        _ => false,
    };
    ensure!(valid, "it cannot turn {} into {}", tables.display_type(from), tables.display_type(to));
    Ok(())
}

/// The type that one index of a `getelementptr` leads to.
#[inline]
fn step(tables: &Tables<'_>, ty: TypeId, index: Value) -> Result<TypeId> {
    match *tables.shape(ty) {
        Type::Array { element, .. } | Type::Vector { element, .. } => Ok(element),
        Type::Struct { .. } => {
            let field = tables.unsigned(index).or_else(|| match tables.constant(index.as_constant()?) {
                Constant::Splat(lane) => tables.unsigned(lane),
                Constant::Zero => Some(0),
                _ => None,
            });
            let member = field.and_then(|field| tables.members(ty).get(usize::try_from(field).ok()?).copied());
            member.ok_or_else(|| {
                Error::new(format!("an index is not the number of a field of {}", tables.display_type(ty)))
            })
        }
        _ => bail!("there is no indexing into {}", tables.display_type(ty)),
    }
}

#[inline(always)]
fn element_pointer(
    tables: &Tables<'_>,
    type_of: impl Fn(Value) -> TypeId,
    indexed: TypeId,
    base: Value,
    indices: &[Value],
    ty: TypeId,
) -> Result<()> {
    if type_of(base) != TypeId::PTR {
        pointer(tables, tables.scalar_type(type_of(base)))?;
    }
    sized(tables, indexed)?;
    for index in indices.iter().map(|&index| type_of(index)).filter(|&ty| !ty.is_usual_integer()) {
        integers(tables, index)?;
        let fits = tables.vector_length(index).is_none_or(|length| Some(length) == tables.vector_length(ty));
        require(tables, index, fits, "an index for each lane")?;
    }
    indices.iter().skip(1).try_fold(indexed, |ty, &index| step(tables, ty, index)).map(drop)
}

#[inline(always)]
fn binary(tables: &Tables<'_>, opcode: Opcode, left: TypeId, right: TypeId, ty: TypeId) -> Result<()> {
    if opcode >= Opcode::FAdd { floats(tables, ty) } else { integers(tables, ty) }?;
    same(tables, left, ty).and_then(|()| same(tables, right, ty))
}

#[inline(always)]
fn comparison(tables: &Tables<'_>, left: TypeId, right: TypeId) -> Result<()> {
    let is_usual = left.is_usual_integer() || left == TypeId::PTR;
    let comparable = is_usual || matches!(lane(tables, left), Type::Integer(_) | Type::Pointer(_));
    require(tables, left, comparable, "integers or pointers").and_then(|()| same(tables, right, left))
}

fn shuffle_mask(tables: &Tables<'_>, mask: Value, mask_type: TypeId, lanes: u32) -> Result<()> {
    vector(tables, mask_type)?;
    same(tables, tables.scalar_type(mask_type), TypeId::I32)?;
    let content = |value: Value| value.as_constant().map(|constant| tables.constant(constant));
    let plain =
        |&value: &Value| matches!(content(value), Some(Constant::Integer(_) | Constant::Undef | Constant::Poison));
    let (is_plain, distinct_lanes) = match content(mask) {
        Some(Constant::Zero | Constant::Undef | Constant::Poison) => (true, 1),
        Some(Constant::Splat(lane)) => (plain(&lane), 1),
        Some(Constant::Data(_)) => (true, usize::MAX),
        Some(Constant::Aggregate(members)) => (members.iter().all(plain), usize::MAX),
        _ => (false, 0),
    };
    ensure!(is_plain, "the mask is not a vector of constants");
    let in_range = tables.shuffle_mask(mask).take(distinct_lanes).flatten().all(|index| index < 2 * lanes);
    ensure!(in_range, "the mask names a lane above {}", 2 * lanes - 1);
    Ok(())
}

/// Checks an operation that may also be a constant expression. Its type `ty` is stated for a cast, and else derived.
#[inline(always)]
pub(crate) fn pure(
    tables: &Tables<'_>,
    type_of: impl Fn(Value) -> TypeId,
    operation: &Operation<'_>,
    ty: TypeId,
) -> Result<()> {
    match *operation {
        Operation::Binary { opcode, left, right } => binary(tables, opcode, type_of(left), type_of(right), ty),
        Operation::Cast { opcode, value } => cast(tables, opcode, type_of(value), ty),
        Operation::FNeg(_) => floats(tables, ty),
        Operation::Freeze(_) => sized(tables, ty),
        Operation::ICmp { left, right, .. } => comparison(tables, type_of(left), type_of(right)),
        Operation::FCmp { left, right, .. } => {
            floats(tables, type_of(left)).and_then(|()| same(tables, type_of(right), type_of(left)))
        }
        Operation::Select { condition, if_false, .. } => {
            let condition = type_of(condition);
            let lanewise = || {
                tables.scalar_type(condition) == TypeId::I1
                    && tables.vector_length(condition) == tables.vector_length(ty)
            };
            require(tables, condition, condition == TypeId::I1 || lanewise(), "i1, or one for each lane")?;
            sized(tables, ty).and_then(|()| same(tables, type_of(if_false), ty))
        }
        Operation::GetElementPtr { indexed, base, indices } => {
            element_pointer(tables, type_of, indexed, base, indices, ty)
        }
        Operation::ExtractElement { vector: source, index } => {
            vector(tables, type_of(source)).and_then(|_| integer(tables, type_of(index)))
        }
        Operation::InsertElement { element, index, .. } => {
            vector(tables, ty)?;
            same(tables, type_of(element), tables.scalar_type(ty)).and_then(|()| integer(tables, type_of(index)))
        }
        Operation::ShuffleVector { left, right, mask } => {
            same(tables, type_of(right), type_of(left))?;
            shuffle_mask(tables, mask, type_of(mask), vector(tables, type_of(left))?)
        }
        _ => bail!("it cannot be a constant expression with these operands"),
    }
}

/// Checks an access to memory. `forbidden` lists the orderings that make no sense for it.
#[inline(always)]
fn access(view: &View<'_>, address: TypeId, ty: TypeId, ordering: Ordering, forbidden: &[Ordering]) -> Result<()> {
    pointer(view, address)?;
    sized(view, ty)?;
    ensure!(!forbidden.contains(&ordering), "it cannot have the ordering {}", ordering.name());
    if ordering != Ordering::NotAtomic {
        let bits = view.size_in_bits(ty);
        let is_plain = !matches!(view.ty(ty), Type::Struct { .. } | Type::Array { .. });
        require(view, ty, is_plain && bits >= 8 && bits.is_power_of_two(), "a scalar or vector of 2^n bytes")?;
    }
    Ok(())
}

/// Checks the attributes of a parameter or an argument against its type.
#[inline]
pub(super) fn parameter_attributes(tables: &Tables<'_>, attributes: &Attributes, ty: TypeId) -> Result<()> {
    if attributes.has(Attribute::BY_VALUE) {
        pointer(tables, ty).map_err(|error| error.within("byval"))?;
        ensure!(attributes.ty.is_some_and(|ty| tables.is_sized(ty)), "byval needs a type that has a size");
    }
    let extensions = Attribute::SIGN_EXTEND | Attribute::ZERO_EXTEND;
    if attributes.has(extensions) {
        ensure!(!attributes.flags.contains(extensions), "signext and zeroext contradict each other");
        integers(tables, ty).map_err(|error| error.within("signext or zeroext"))?;
    }
    Ok(())
}

/// Checks that the constraints of inline assembly count as many operands as the call has.
fn constraints(view: &View<'_>, asm: InlineAsm<'_>, given: usize, ty: TypeId) -> Result<()> {
    let (mut results, mut arguments) = (0, 0);
    for constraint in asm.constraints.split(',').filter(|_| !asm.constraints.is_empty()) {
        match constraint.as_bytes() {
            [] => bail!("the inline assembly has an empty constraint"),
            [b'~' | b'!', ..] => {}
            [b'=', b'*', ..] => arguments += 1,
            [b'=', ..] => results += 1,
            _ => arguments += 1,
        }
    }
    let returned = match view.ty(ty) {
        Type::Void => 0,
        Type::Struct { fields, .. } if results != 1 => fields.len(),
        _ => 1,
    };
    ensure!(
        (results, arguments) == (returned, given),
        "the constraints have {results} results and {arguments} arguments, but the call has {returned} and {given}"
    );
    Ok(())
}

#[inline(never)]
fn call(view: &View<'_>, id: InstructionId) -> Result<()> {
    let Call { callee, target, function_type, arguments, attributes, .. } = view.call(id);
    let signature =
        view.function_type(function_type).ok_or_else(|| wrong_type(view, function_type, "a function type"))?;

    let (given, wanted) = (arguments.len(), signature.parameters.len());
    ensure!(
        given == wanted || (signature.variadic && given > wanted),
        "it has {given} arguments for {wanted} parameters"
    );
    let is_intrinsic = || target.as_global().is_some_and(|callee| view.module.global(callee).is_reserved());
    let passable = |ty: TypeId| if ty.is_usual_scalar() || is_intrinsic() { Ok(()) } else { sized(view, ty) };
    for (index, &argument) in arguments.iter().enumerate() {
        let ty = view.type_of(argument);
        signature.parameters.get(index).map_or(Ok(()), |&parameter| same(view, ty, parameter))?;
        passable(ty)?;
        parameter_attributes(view, attributes.parameter(index), ty)?;
    }
    if signature.result != TypeId::VOID {
        passable(signature.result)?;
    }
    match callee {
        Callee::Intrinsic(intrinsic) => intrinsics::check(view, intrinsic, &view.call(id), signature.result),
        Callee::Asm(asm) => constraints(view, asm, given, signature.result),
        _ => pointer(view, view.type_of(target)),
    }
}

fn switch(view: &View<'_>, value: Value, cases: crate::Pairs<'_>) -> Result<()> {
    integer(view, view.type_of(value))?;
    let mut constants = SmallVec::<[_; 64]>::new();
    for (case, _) in cases {
        same(view, view.type_of(case), view.type_of(value))?;
        let constant = case.as_constant().filter(|&case| matches!(view.constant(case), Constant::Integer(_)));
        constants.push(constant.ok_or_else(|| Error::new("a case is not an integer constant"))?);
    }
    constants.sort_unstable();
    ensure!(constants.array_windows().all(|[first, second]| first != second), "two cases have the same value");
    Ok(())
}

fn atomic_operation(view: &View<'_>, operation: AtomicOperation, ty: TypeId) -> Result<()> {
    use AtomicOperation::*;
    match operation {
        Xchg => Ok(()),
        FAdd | FSub | FMax | FMin | FMaximum | FMinimum => floats(view, ty),
        _ => integer(view, ty),
    }
}

/// Checks an instruction. The commonest are taken apart here, since decoding one and then telling what it is would take two
/// jumps that are hard to predict.
#[inline(always)]
pub(super) fn instruction(
    view: &View<'_>,
    type_of: impl Fn(Value) -> TypeId,
    id: InstructionId,
    instruction: &Instruction,
    operands: &[Value],
) -> Result<()> {
    use Opcode::*;
    use Ordering::{Acquire, AcquireRelease, Release};
    let &Instruction { opcode, ty, ordering, .. } = instruction;
    match (opcode, operands) {
        (Load, &[address]) => access(view, type_of(address), ty, ordering, &[Release, AcquireRelease]),
        (Store, &[value, address]) => {
            access(view, type_of(address), type_of(value), ordering, &[Acquire, AcquireRelease])
        }
        (Br, [_]) => Ok(()),
        (Br, &[condition, _, _]) => same(view, type_of(condition), TypeId::I1),
        (Call | Invoke | CallBr, _) => call(view, id),
        (Phi, _) => {
            sized(view, ty)?;
            operands.as_chunks().0.iter().try_for_each(|&[value, _]| same(view, type_of(value), ty))
        }
        (Alloca, &[count]) => sized(view, TypeId(instruction.extra)).and_then(|()| integer(view, type_of(count))),
        (GetElementPtr, &[base, ref indices @ ..]) => {
            element_pointer(view, type_of, TypeId(instruction.extra), base, indices, ty)
        }
        (ICmp, &[left, right]) => comparison(view, type_of(left), type_of(right)),
        (_, &[left, right]) if opcode.is_binary() => binary(view, opcode, type_of(left), type_of(right), ty),
        (_, &[value]) if opcode.is_cast() => cast(view, opcode, type_of(value), ty),
        _ => rarer_instruction(view, id),
    }
}

#[inline(never)]
fn rarer_instruction(view: &View<'_>, id: InstructionId) -> Result<()> {
    use Ordering::*;
    let ty = view.body.instruction(id).ty;
    let function = view.module.global(view.body.function());
    let type_of = |value| view.type_of(value);
    let needs_personality = || {
        ensure!(
            view.body.code.inherits_personality
                || function.function().is_some_and(|header| header.personality.is_some()),
            "the function has no personality"
        );
        Ok(())
    };
    match view.operation(id) {
        Operation::Return(value) => {
            let result = view.function_type(function.value_type).map_or(TypeId::VOID, |signature| signature.result);
            same(view, value.map_or(TypeId::VOID, type_of), result)
        }
        Operation::Unreachable => Ok(()),
        Operation::Switch { value, cases, .. } => switch(view, value, cases),
        Operation::IndirectBranch { address, .. } => pointer(view, type_of(address)),
        Operation::Resume(value) => needs_personality().and_then(|()| sized(view, type_of(value))),
        Operation::Funclet { .. } => needs_personality(),
        Operation::LandingPad { cleanup, clauses } => {
            ensure!(cleanup || !clauses.is_empty(), "it has neither a clause nor `cleanup`");
            for &clause in clauses {
                let is_constant = clause.as_constant().is_some() || clause.as_global().is_some();
                let is_clause =
                    is_constant && matches!(view.ty(type_of(clause)), Type::Pointer(_) | Type::Array { .. });
                require(view, type_of(clause), is_clause, "a constant pointer or array as a clause")?;
            }
            needs_personality().and_then(|()| sized(view, ty))
        }
        Operation::Fence { ordering, .. } => {
            ensure!(ordering >= Acquire, "it cannot have the ordering {}", ordering.name());
            Ok(())
        }
        Operation::CmpXchg { address, expected, replacement, access: how, failure, .. } => {
            let compared = type_of(expected);
            let comparable = matches!(view.ty(compared), Type::Integer(_) | Type::Pointer(_));
            require(view, compared, comparable, "an integer or a pointer")?;
            same(view, type_of(replacement), compared)?;
            let is_load_ordering = matches!(failure, Monotonic | Acquire | SequentiallyConsistent);
            ensure!(is_load_ordering, "it cannot fail with the ordering {}", failure.name());
            access(view, type_of(address), compared, how.ordering, &[NotAtomic, Unordered])
        }
        Operation::AtomicRmw { operation, address, access: how, .. } => atomic_operation(view, operation, ty)
            .and_then(|()| access(view, type_of(address), ty, how.ordering, &[NotAtomic, Unordered])),
        Operation::ExtractValue { .. } => Ok(()),
        Operation::InsertValue { element, indices, .. } => {
            same(view, type_of(element), indexed_member(view, ty, indices)?)
        }
        Operation::VaArg(list) => pointer(view, type_of(list)).and_then(|()| sized(view, ty)),
        operation => pure(view, type_of, &operation, ty),
    }
}
