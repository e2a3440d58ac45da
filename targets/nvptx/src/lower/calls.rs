//! Arguments, calls, returns and varargs in PTX's `.param` convention.
//!
//! A piece is an ordinary load or store in the parameter space, so the legalizer takes odd types apart, and selection
//! finds the variable's name and a constant offset in every address.

use tenon_sdk::{
    Access, Builder, Call, CallFlags, Node, Opcode, Operand, Parameter, ParameterFlags, Result, Signature, SlotKind,
    SymbolFlags, Type, Value,
};

use crate::{
    Nvptx,
    lower::parameters::{Name, Shape, image_parameters, prototype},
    subtarget::{KERNEL, space, types::class_of, variable},
    table::make,
};

/// An address, with its alignment and address space.
#[derive(Clone, Copy)]
struct Place(Value, Access);

impl Place {
    fn new(address: Value, space: u32, alignment: u64) -> Self {
        Self(address, Access::new(Type::I8, alignment.max(1)).in_space(space))
    }

    fn parameter(builder: &mut Builder<'_>, name: Name, shape: Shape) -> Self {
        Self::new(name.address(builder), space::PARAMETER, shape.alignment())
    }

    fn slot(builder: &mut Builder<'_>, size: u64, alignment: u64) -> Self {
        let slot = builder.slot(SlotKind::LOCAL, 0, size, alignment);
        Self::new(builder.slot_address(slot), space::LOCAL, alignment)
    }

    fn at(self, builder: &mut Builder<'_>, ty: Type, offset: u64) -> Self {
        Self(builder.apply_constant(Opcode::ADD, self.0, offset as i64), self.1.part(ty, offset))
    }

    /// Loads the pieces of a parameter.
    fn read(
        self,
        builder: &mut Builder<'_>,
        signature: &Signature<'_>,
        parameter: &Parameter,
        values: &mut Vec<Value>,
    ) {
        for piece in signature.pieces_of(parameter) {
            let Self(address, access) = self.at(builder, container(piece.ty), piece.offset);
            let value = builder.load(address, access);
            values.push(if access.ty == piece.ty { value } else { builder.convert(Opcode::TRUNC, piece.ty, value) });
        }
    }

    /// Stores the pieces of a parameter, or copies the bytes of one that is passed by value.
    fn write(self, builder: &mut Builder<'_>, signature: &Signature<'_>, parameter: &Parameter, values: &[Value]) {
        if parameter.flags.contains(ParameterFlags::BY_VALUE) {
            let alignment =
                if parameter.pointee_alignment == 0 { parameter.alignment } else { parameter.pointee_alignment };
            return self.copy_from(builder, Self::new(values[0], parameter.address_space, alignment), parameter.size);
        }
        let extension = if parameter.flags.contains(ParameterFlags::SIGN_EXTEND) { Opcode::SEXT } else { Opcode::ZEXT };
        for (piece, &value) in signature.pieces_of(parameter).iter().zip(values) {
            let ty = match Shape::of(signature, parameter) {
                Shape::Bits(bits) if piece.ty.is_integer() && self.1.address_space == space::PARAMETER => {
                    Type::integer(bits)
                }
                _ => container(piece.ty),
            };
            let value = if ty == piece.ty { value } else { builder.convert(extension, ty, value) };
            let Self(address, access) = self.at(builder, ty, piece.offset);
            builder.store(value, address, access);
        }
    }

    /// Copies bytes without a loop, since the offset into a call's argument must be a constant.
    fn copy_from(self, builder: &mut Builder<'_>, mut source: Self, size: u64) {
        let cast = builder.node(source.0);
        if cast.opcode == Opcode::ADDRESS_SPACE_CAST && source.1.address_space == space::GENERIC {
            source = Self::new(cast.operands[0], cast.extra, source.1.alignment);
        }
        let mut offset = 0;
        while offset < size {
            let bytes = self.1.alignment.min(source.1.alignment).min(16).min(1 << (size - offset).ilog2());
            let ty = if bytes == 16 { Type::I32.vector(4) } else { Type::integer(8 * bytes as u32) };
            let (from, to) = (source.at(builder, ty, offset), self.at(builder, ty, offset));
            let value = builder.load(from.0, from.1);
            builder.store(value, to.0, to.1);
            offset += bytes;
        }
    }
}

/// The type that a piece is passed as: an integer of odd width fills one that PTX has.
fn container(ty: Type) -> Type {
    if ty.is_integer() && !ty.is_vector() && ty.bits() < 64 {
        Type::integer(ty.bits().next_power_of_two().max(8))
    } else {
        ty
    }
}

/// Lays the variadic arguments out in local memory, each at its own alignment, and gives their generic address.
fn pack_variadic(builder: &mut Builder<'_>, call: &Call<'_>) -> Value {
    let (mut size, mut alignment, mut placed) = (0_u64, 8, Vec::new());
    for parameter in
        call.signature.parameters.iter().filter(|parameter| parameter.flags.contains(ParameterFlags::VARIADIC))
    {
        let offset = size.next_multiple_of(parameter.alignment);
        placed.push((parameter, offset));
        (size, alignment) = (offset + parameter.size, alignment.max(parameter.alignment));
    }
    if placed.is_empty() {
        return builder.constant(Type::I64, 0);
    }
    let buffer = Place::slot(builder, size, alignment);
    for (parameter, offset) in placed {
        let place = buffer.at(builder, Type::I8, offset);
        place.write(builder, &call.signature, parameter, &call.arguments[parameter.pieces()]);
    }
    builder.cast_address(buffer.0, space::LOCAL, space::GENERIC)
}

impl Nvptx {
    /// The address of a parameter that is passed by value.
    fn receive_bytes(&self, builder: &mut Builder<'_>, place: Place, position: usize, parameter: &Parameter) -> Value {
        let to = parameter.address_space;
        if parameter.flags.contains(ParameterFlags::IN_PLACE) {
            return place.0;
        }
        if builder.variable(variable::IS_KERNEL) == 0 {
            // PTX moves a function's parameter to local memory when its address is taken.
            let ty = builder.pointer_type(space::LOCAL);
            let address = builder.node(place.0);
            let address = builder.add(Node { ty, ..address }.with_immediate(1));
            return builder.cast_address(address, space::LOCAL, to);
        }
        let is_constant = builder.parameter_attribute(position as u32, "nvvm.grid_constant").is_some();
        if is_constant && self.sm >= 70 && self.allows(77) {
            return builder.cast_address(place.0, space::PARAMETER, to);
        }
        let copy = Place::slot(builder, parameter.size, place.1.alignment.max(parameter.pointee_alignment));
        builder.copy((copy.0, copy.1), (place.0, place.1), parameter.size);
        builder.cast_address(copy.0, space::LOCAL, to)
    }

    pub(super) fn lower_arguments(&self, builder: &mut Builder<'_>, signature: &Signature<'_>) -> Result<Vec<Value>> {
        let (function, is_kernel) = (builder.function(), signature.convention == KERNEL);
        if is_kernel && (signature.result.piece_count != 0 || signature.flags.contains(CallFlags::VARIADIC)) {
            return Err("a kernel can neither return a value nor take `...`".into());
        }
        let mode = ["denormal-fp-math-f32", "denormal-fp-math"]
            .iter()
            .find_map(|key| builder.function_attribute(function, key));
        // `.ftz` flushes operands and results alike. The host sees to the other modes.
        let flushes = matches!(mode.as_deref(), Some("preserve-sign" | "preserve-sign,preserve-sign"));
        builder.set_variable(variable::FLUSHES, flushes.into());
        builder.set_variable(variable::IS_KERNEL, is_kernel.into());
        builder.set_variable(variable::VARIADIC, signature.parameters.len() as i64);
        let mut values = Vec::with_capacity(signature.pieces.len());
        // OpenCL's images have no bytes to load: the parameter itself is the handle.
        let images =
            image_parameters(signature, |key| self.is_opencl.then(|| builder.function_attribute(function, key))?)?;
        for (position, parameter) in signature.parameters.iter().enumerate() {
            let place = Place::parameter(builder, Name::Incoming(position), Shape::of(signature, parameter));
            if images.contains_key(&position) {
                let name = builder.node(place.0);
                values.push(builder.add(Node { ty: Type::I64, ..name }));
            } else if parameter.flags.contains(ParameterFlags::BY_VALUE) {
                values.push(self.receive_bytes(builder, place, position, parameter));
            } else {
                place.read(builder, signature, parameter, &mut values);
                let is_generic =
                    parameter.flags.contains(ParameterFlags::POINTER) && parameter.address_space == space::GENERIC;
                if let Some(pointer) = values.last().filter(|_| is_generic && is_kernel && !self.is_opencl) {
                    builder.set_variable(variable::FIRST_GLOBAL_POINTER + pointer.0, 1);
                }
            }
        }
        Ok(values)
    }

    pub(super) fn lower_call(&self, builder: &mut Builder<'_>, call: &Call<'_>) -> Result<Vec<Value>> {
        let (signature, target) = (&call.signature, builder.node(call.callee));
        let is_direct = target.opcode == Opcode::ADDRESS
            && target.immediate == 0
            && builder.symbol_facts(target.symbol()).flags.contains(SymbolFlags::FUNCTION);
        if is_direct && matches!(&builder.symbol_name(target.symbol())[..], b"__nvvm_reflect" | b"__nvvm_reflect_ocl") {
            return self.reflect(builder, call);
        }
        if signature.convention == KERNEL {
            return Err("a kernel cannot be called".into());
        }
        let variadic = signature.flags.contains(CallFlags::VARIADIC).then(|| pack_variadic(builder, call));
        let (shapes, result): (Vec<_>, _) = (Shape::of_parameters(signature).collect(), Shape::of_result(signature));

        let arguments = shapes.iter().enumerate().map(|(position, shape)| shape.declare(Name::Argument(position)));
        let declarations = arguments.chain(result.map(|shape| shape.declare(Name::Returned)));
        let declarations =
            builder.text(&declarations.map(|declaration| format!("\n\t{declaration};")).collect::<String>());
        builder.push(make::open_call(Operand::text(declarations)), &[]);
        for (position, &shape) in shapes.iter().enumerate() {
            let place = Place::parameter(builder, Name::Argument(position), shape);
            match variadic.filter(|_| position + 1 == shapes.len()) {
                Some(pointer) => _ = builder.store(pointer, place.0, place.1.part(Type::I64, 0)),
                None => {
                    let parameter = &signature.parameters[position];
                    place.write(builder, signature, parameter, &call.arguments[parameter.pieces()]);
                }
            }
        }
        let callee = if is_direct {
            Operand::symbol(target.symbol(), 0)
        } else {
            Operand::read(call.callee, class_of(target.ty))
        };
        let prototype = Operand::text(builder.text(&prototype(signature)));
        builder.push(make::call(prototype, callee, shapes.len() as i64, i64::from(result.is_some())), &[]);
        let mut values = Vec::new();
        if let Some(shape) = result {
            Place::parameter(builder, Name::Returned, shape).read(builder, signature, &signature.result, &mut values);
        }
        builder.push(make::close_call(), &[]);
        Ok(values)
    }

    pub(super) fn lower_return(
        &self,
        builder: &mut Builder<'_>,
        signature: &Signature<'_>,
        values: &[Value],
    ) -> Result<()> {
        if let Some(shape) = Shape::of_result(signature) {
            Place::parameter(builder, Name::Outgoing, shape).write(builder, signature, &signature.result, values);
        }
        builder.push(make::r#return(), &[]);
        Ok(())
    }

    pub(super) fn lower_variadic(&self, builder: &mut Builder<'_>, value: Value) -> Result<Option<Value>> {
        let (node, pointer) = (builder.node(value), Access::new(Type::I64, 8));
        let list = node.operands[0];
        Ok(match node.opcode {
            Opcode::VA_START => {
                let address = Name::Incoming(builder.variable(variable::VARIADIC) as usize).address(builder);
                let first = builder.load(address, pointer.in_space(space::PARAMETER));
                Some(builder.store(first, list, pointer))
            }
            Opcode::VA_ARG => {
                let (next, alignment) = (builder.load(list, pointer), node.immediate.max(1));
                let beyond = builder.apply_constant(Opcode::ADD, next, alignment - 1);
                let address = builder.apply_constant(Opcode::AND, beyond, -alignment);
                let size = node.ty.bytes().next_multiple_of(alignment as u32);
                let after = builder.apply_constant(Opcode::ADD, address, size.into());
                builder.store(after, list, pointer);
                Some(builder.load(address, Access::new(node.ty, alignment as u64)))
            }
            _ => None,
        })
    }
}
