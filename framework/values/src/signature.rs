//! IR types and function signatures in the boundary's terms: scalars and vectors, with aggregates flattened.

use tenon_abi::{CallFlags, Parameter, ParameterFlags, Piece, Signature, Type};
use tenon_ir::{self as ir, Attribute, AttributeList, Attributes, FloatKind, GlobalId, TypeId, View};

/// The most scalars and vectors in one aggregate value.
const MOST_PIECES: u64 = 1 << 16;

/// The type of a scalar or vector; `None` for any other.
#[inline(always)]
pub fn value_type(view: &View<'_>, ty: TypeId) -> Option<Type> {
    match ty {
        TypeId::I1 => Some(Type::I1),
        TypeId::I32 => Some(Type::I32),
        TypeId::I64 => Some(Type::I64),
        TypeId::I8 => Some(Type::I8),
        TypeId::PTR => Some(Type::integer(view.module.layout().pointer_bits(0))),
        TypeId::FLOAT => Some(Type::F32),
        TypeId::DOUBLE => Some(Type::F64),
        _ => look_up_type(view, ty),
    }
}

fn look_up_type(view: &View<'_>, ty: TypeId) -> Option<Type> {
    Some(match view.ty(ty) {
        ir::Type::Integer(bits) => Type::integer(bits),
        ir::Type::Pointer(space) => Type::integer(view.module.layout().pointer_bits(space)),
        ir::Type::Float(FloatKind::Half) => Type::F16,
        ir::Type::Float(FloatKind::BFloat) => Type::BF16,
        ir::Type::Float(FloatKind::Float) => Type::F32,
        ir::Type::Float(FloatKind::Double) => Type::F64,
        ir::Type::Float(FloatKind::X86Fp80) => Type::F80,
        ir::Type::Float(FloatKind::Fp128) => Type::F128,
        ir::Type::Float(FloatKind::PpcFp128) => Type::DOUBLE_DOUBLE,
        ir::Type::Vector { element, length, .. } => value_type(view, element)?.vector(length),
        _ => return None,
    })
}

/// How many scalars and vectors a value of type `ty` is made of.
pub fn piece_count(view: &View<'_>, ty: TypeId) -> u64 {
    match view.ty(ty) {
        ir::Type::Array { element, length } => piece_count(view, element).saturating_mul(length),
        // Nested structures can name exponentially many fields, so stop counting once there are too many.
        ir::Type::Struct { .. } if view.is_sized(ty) && view.allocation_size(ty) == 0 => 0,
        ir::Type::Struct { fields, .. } => {
            let mut total: u64 = 0;
            for &field in fields {
                total = total.saturating_add(piece_count(view, field));
                if total > MOST_PIECES {
                    break;
                }
            }
            total
        }
        _ => value_type(view, ty).is_some().into(),
    }
}

/// Appends the scalars and vectors that a value of type `ty` is made of.
pub fn flatten(view: &View<'_>, ty: TypeId, pieces: &mut Vec<Piece>) -> Result<(), String> {
    fn walk(view: &View<'_>, ty: TypeId, offset: u64, pieces: &mut Vec<Piece>) {
        match view.ty(ty) {
            _ if !view.is_sized(ty) || view.allocation_size(ty) == 0 => {}
            ir::Type::Array { element, length } => {
                let stride = view.allocation_size(element);
                (0..length).for_each(|index| walk(view, element, offset + index * stride, pieces));
            }
            ir::Type::Struct { fields, .. } => {
                for (&field, &start) in fields.iter().zip(view.field_offsets(ty)) {
                    walk(view, field, offset + start, pieces);
                }
            }
            _ => pieces.extend(value_type(view, ty).map(|ty| Piece { ty, offset })),
        }
    }
    match value_type(view, ty) {
        Some(ty) => pieces.push(Piece { ty, offset: 0 }),
        None if piece_count(view, ty) > MOST_PIECES => {
            return Err(format!("a value of type {} has more than {MOST_PIECES} members", view.display_type(ty)));
        }
        None => walk(view, ty, 0, pieces),
    }
    Ok(())
}

/// A [`Signature`] that owns its lists. Refill it to reuse them.
#[derive(Clone, Debug, Default)]
pub struct OwnedSignature {
    /// LLVM's number for the calling convention.
    pub convention: u32,
    /// What else is known.
    pub flags: CallFlags,
    /// The result.
    pub result: Parameter,
    /// The parameters.
    pub parameters: Vec<Parameter>,
    /// The pieces of the parameters, then those of the result.
    pub pieces: Vec<Piece>,
}

impl OwnedSignature {
    /// The borrowed form.
    pub fn borrow(&self) -> Signature<'_> {
        Signature::new(self.convention, self.flags, self.result, &self.parameters, &self.pieces)
    }

    /// Becomes the signature of a function of the module.
    pub fn set_function(&mut self, view: &View<'_>, id: GlobalId) -> Result<(), String> {
        let global = view.module.global(id);
        let (Some(function), Some(ty)) = (global.function(), view.function_type(global.value_type)) else {
            return Err(format!("{} is not a function", global.display_name()));
        };
        self.convention = function.calling_convention.0;
        self.fill(view, ty, ty.parameters.iter().copied(), [function.attributes(), AttributeList::default()])
    }

    /// Becomes the signature of a call. A direct callee of the same type adds its own attributes.
    pub fn set_call(&mut self, view: &View<'_>, call: &ir::Call<'_>) -> Result<(), String> {
        let ty = view.function_type(call.function_type).ok_or("the callee has no function type")?;
        let callee = call.target.as_global().map(|id| view.module.global(id));
        let callee =
            callee.filter(|callee| callee.value_type == call.function_type).and_then(|callee| callee.function());
        let lists = [call.attributes, callee.map(|callee| callee.attributes()).unwrap_or_default()];
        self.convention = call.calling_convention.0;
        self.fill(view, ty, call.arguments.iter().map(|&argument| view.type_of(argument)), lists)
    }

    fn fill(
        &mut self,
        view: &View<'_>,
        ty: ir::FunctionType<'_>,
        types: impl Iterator<Item = TypeId>,
        lists: [AttributeList<'_>; 2],
    ) -> Result<(), String> {
        self.parameters.clear();
        self.pieces.clear();
        for (index, parameter_type) in types.enumerate() {
            let mut parameter = self.describe(view, parameter_type, lists.map(|list| list.parameter(index)))?;
            parameter.flags |= ParameterFlags::VARIADIC.when(index >= ty.parameters.len());
            self.parameters.push(parameter);
        }
        self.result = self.describe(view, ty.result, lists.map(|list| list.result()))?;

        let [first, second] = lists.map(|list| list.function());
        let has = |attribute| first.has(attribute) || second.has(attribute);
        let harmless = has(Attribute::NO_UNWIND)
            && has(Attribute::WILL_RETURN)
            && (first.memory.never_writes || second.memory.never_writes);
        self.flags = CallFlags::VARIADIC.when(ty.variadic)
            | CallFlags::NO_RETURN.when(has(Attribute::NO_RETURN))
            | CallFlags::RETURNS_TWICE.when(has(Attribute::RETURNS_TWICE))
            | CallFlags::CONVERGENT.when(has(Attribute::CONVERGENT))
            | CallFlags::UNTRACKED.when(has(Attribute::NO_BRANCH_CHECK))
            | CallFlags::READ_ONLY.when(harmless)
            | CallFlags::PURE.when(harmless && (first.memory.never_reads || second.memory.never_reads));
        Ok(())
    }

    fn describe(
        &mut self,
        view: &View<'_>,
        ty: TypeId,
        [first, second]: [&Attributes; 2],
    ) -> Result<Parameter, String> {
        const FLAGS: [(Attribute, ParameterFlags); 8] = [
            (Attribute::SIGN_EXTEND, ParameterFlags::SIGN_EXTEND),
            (Attribute::ZERO_EXTEND, ParameterFlags::ZERO_EXTEND),
            (Attribute::BY_VALUE, ParameterFlags::BY_VALUE),
            (Attribute::STRUCT_RETURN, ParameterFlags::RESULT_POINTER),
            (Attribute::IN_REGISTER, ParameterFlags::IN_REGISTER),
            (Attribute::NEST, ParameterFlags::NEST),
            (Attribute::NO_ALIAS, ParameterFlags::NO_ALIAS),
            (Attribute::READ_ONLY.union(Attribute::READ_NONE), ParameterFlags::READ_ONLY),
        ];
        let attributes = first.flags | second.flags;
        if attributes.intersects(Attribute::IN_ALLOCA | Attribute::PREALLOCATED | Attribute::SWIFT_ERROR) {
            return Err("inalloca, preallocated and swifterror parameters are not supported".into());
        }
        let mut parameter = Parameter { first_piece: self.pieces.len() as u32, alignment: 1, ..Parameter::default() };
        flatten(view, ty, &mut self.pieces)?;
        parameter.piece_count = self.pieces.len() as u32 - parameter.first_piece;
        if !attributes.is_empty() {
            for (attribute, flag) in FLAGS {
                parameter.flags |= flag.when(attributes.intersects(attribute));
            }
        }
        match view.ty(ty) {
            ir::Type::Pointer(space) => {
                parameter.flags |= ParameterFlags::POINTER;
                parameter.address_space = space;
            }
            ir::Type::Array { .. } => parameter.flags |= ParameterFlags::ARRAY,
            ir::Type::Struct { .. } => parameter.flags |= ParameterFlags::STRUCTURE,
            _ => {}
        }
        let passed = first.by_value().or(second.by_value()).unwrap_or(ty);
        if view.is_sized(passed) {
            (parameter.size, parameter.alignment) = (view.allocation_size(passed), view.alignment(passed));
        }
        parameter.pointee_alignment = first.alignment().or(second.alignment()).unwrap_or(0);
        parameter.stack_alignment = first.stack_alignment().or(second.stack_alignment()).unwrap_or(0);
        Ok(parameter)
    }
}
