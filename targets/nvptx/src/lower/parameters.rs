//! How parameters and results are declared in `.param` space. Calls, prototypes and definitions all ask here, and agree
//! with llc and nvcc.

use std::{
    collections::BTreeMap,
    fmt::{self, Display},
};

use tenon_sdk::{Builder, CallFlags, Node, Operand, Parameter, ParameterFlags, Result, Signature, Type, Value};

use crate::{
    emit::print::tag,
    subtarget::{KERNEL, space},
    table::operation,
};

/// A `.param` variable. Its name is a plain one with the prefix of escaped names, which no symbol has.
#[derive(Clone, Copy)]
pub(crate) enum Name {
    /// One of the current function's parameters.
    Incoming(usize),
    /// Its result.
    Outgoing,
    /// An argument of the call being made.
    Argument(usize),
    /// That call's result.
    Returned,
}

impl Name {
    fn pack(self) -> u32 {
        match self {
            Self::Outgoing => 0,
            Self::Returned => 1,
            Self::Incoming(position) => 2 + 2 * position as u32,
            Self::Argument(position) => 3 + 2 * position as u32,
        }
    }

    pub fn unpack(packed: i64) -> Self {
        match packed as usize {
            0 => Self::Outgoing,
            1 => Self::Returned,
            packed if packed % 2 == 0 => Self::Incoming(packed / 2 - 1),
            packed => Self::Argument(packed / 2 - 1),
        }
    }

    /// Its name, and the number that ends it.
    pub fn parts(self) -> (&'static str, Option<usize>) {
        match self {
            Self::Incoming(position) => ("_$_param", Some(position)),
            Self::Outgoing => ("_$_result", None),
            Self::Argument(position) => ("_$_argument", Some(position)),
            Self::Returned => ("_$_returned", None),
        }
    }

    /// Its address, in the parameter space.
    pub fn address(self, builder: &mut Builder<'_>) -> Value {
        let ty = builder.pointer_type(space::PARAMETER);
        builder.add(Node::new(operation::PARAMETER, ty, []).with_extra(self.pack()))
    }

    /// The operand that names the variable whose address `node` is.
    pub fn operand_of(node: &Node) -> Operand {
        Operand::immediate(node.extra.into()).tagged(tag::PARAMETER)
    }
}

impl Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (stem, position) = self.parts();
        formatter.write_str(stem)?;
        position.map_or(Ok(()), |position| position.fmt(formatter))
    }
}

/// The type of a `.param` variable.
#[derive(Clone, Copy)]
pub(crate) enum Shape {
    /// A function's scalar, of 32 or 64 bits.
    Bits(u32),
    /// A kernel's scalar: PTX's letter for its type, and its width.
    Typed(char, u32),
    /// A kernel's pointer.
    Pointer {
        bits: u32,
        space: u32,
        alignment: u64,
    },
    Bytes {
        size: u64,
        alignment: u64,
    },
}

/// PTX allows no `.param` more alignment than this.
const MOST_ALIGNMENT: u64 = 128;

impl Shape {
    pub fn of(signature: &Signature<'_>, parameter: &Parameter) -> Self {
        let has = |flags| parameter.flags.intersects(flags);
        let is_aggregate = has(ParameterFlags::BY_VALUE | ParameterFlags::ARRAY | ParameterFlags::STRUCTURE);
        let is_scalar =
            |ty: Type| !is_aggregate && !ty.is_vector() && ty.bits() <= 64 && (ty.is_integer() || ty.bits() >= 32);
        match *signature.pieces_of(parameter) {
            [only] if is_scalar(only.ty) => {
                let bits = only.ty.bits().next_power_of_two();
                if signature.convention != KERNEL {
                    Self::Bits(bits.max(32))
                } else if has(ParameterFlags::POINTER) {
                    Self::Pointer {
                        bits,
                        space: parameter.address_space,
                        alignment: parameter.pointee_alignment.max(1),
                    }
                } else {
                    Self::Typed(if only.ty.is_float() { 'f' } else { 'u' }, bits.max(8))
                }
            }
            _ => {
                let alignment = match parameter.stack_alignment {
                    // The body may rely on the alignment of what it is given the address of.
                    stated if has(ParameterFlags::BY_VALUE) => {
                        parameter.alignment.max(parameter.pointee_alignment).max(stated)
                    }
                    0 => parameter.alignment,
                    stated => stated,
                };
                Self::Bytes { size: parameter.size.max(1), alignment: alignment.min(MOST_ALIGNMENT) }
            }
        }
    }

    /// The shapes of a signature's parameters. Variadic arguments lie in memory, and a last parameter points to them.
    pub fn of_parameters(signature: &Signature<'_>) -> impl Iterator<Item = Self> {
        let fixed = signature.parameters.iter().filter(|parameter| !parameter.flags.contains(ParameterFlags::VARIADIC));
        let pointer = signature.flags.contains(CallFlags::VARIADIC).then_some(Self::Bits(64));
        fixed.map(|parameter| Self::of(signature, parameter)).chain(pointer)
    }

    pub fn of_result(signature: &Signature<'_>) -> Option<Self> {
        (signature.result.piece_count != 0).then(|| Self::of(signature, &signature.result))
    }

    pub fn alignment(self) -> u64 {
        match self {
            Self::Bits(bits) | Self::Typed(_, bits) | Self::Pointer { bits, .. } => (bits / 8).into(),
            Self::Bytes { alignment, .. } => alignment,
        }
    }

    pub fn declare(self, name: impl Display) -> impl Display {
        fmt::from_fn(move |text| match self {
            Self::Bits(bits) => write!(text, ".param .b{bits} {name}"),
            Self::Typed(letter, bits) => write!(text, ".param .{letter}{bits} {name}"),
            Self::Pointer { bits, space, alignment } => {
                let space = if space <= space::LOCAL { space::suffix(space).unwrap_or("") } else { "" };
                let gap = if space.is_empty() { "" } else { " " };
                write!(text, ".param .u{bits} .ptr{gap}{space} .align {alignment} {name}")
            }
            Self::Bytes { size, alignment } => write!(text, ".param .align {alignment} .b8 {name}[{size}]"),
        })
    }
}

/// The parameters of a kernel that are textures, surfaces and samplers: PTX's type for each, by its position.
pub(crate) fn image_parameters(
    signature: &Signature<'_>,
    mut attribute: impl FnMut(&str) -> Option<String>,
) -> Result<BTreeMap<usize, &'static str>> {
    const KINDS: [(&str, &str); 4] = [
        ("nvvm.rdoimage", ".texref"),
        ("nvvm.wroimage", ".surfref"),
        ("nvvm.rdwrimage", ".surfref"),
        ("nvvm.sampler", ".samplerref"),
    ];
    let is_handle = |position: &usize| {
        let shape = signature.parameters.get(*position).map(|parameter| Shape::of(signature, parameter));
        matches!(shape, Some(Shape::Typed('u', 64) | Shape::Pointer { bits: 64, .. }))
    };
    let mut images = BTreeMap::new();
    for (key, kind) in KINDS.into_iter().filter(|_| signature.convention == KERNEL) {
        for listed in attribute(key).iter().flat_map(|list| list.split(',')) {
            let position = listed.parse().ok().filter(is_handle);
            images.insert(
                position.ok_or_else(|| format!("{key} names parameter {listed}, which is no 64-bit handle"))?,
                kind,
            );
        }
    }
    Ok(images)
}

/// What follows `.callprototype`.
pub(crate) fn prototype(signature: &Signature<'_>) -> String {
    let result = Shape::of_result(signature).map_or(String::new(), |shape| shape.declare('_').to_string());
    let parameters: Vec<_> = Shape::of_parameters(signature).map(|shape| shape.declare('_').to_string()).collect();
    format!("({result}) _ ({})", parameters.join(", "))
}
