//! Types and their sizes. Types are structural: a struct's name is dropped, and every pointer is opaque.

use std::fmt;

use smallvec::SmallVec;

use crate::error::ensure;
use crate::ids::Span;
use crate::pool::{Index, Interner, Pool};
use crate::{DataLayout, Result, Tables, TypeId, limits};

/// A floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatKind {
    /// IEEE binary16.
    Half,
    /// The upper half of a binary32.
    BFloat,
    /// IEEE binary32.
    Float,
    /// IEEE binary64.
    Double,
    /// The 80-bit extended format.
    X86Fp80,
    /// IEEE binary128.
    Fp128,
    /// A pair of doubles. In a constant's bits, the larger double is the low 64 bits.
    PpcFp128,
}

impl FloatKind {
    /// The width of the format.
    pub const fn bits(self) -> u32 {
        match self {
            Self::Half | Self::BFloat => 16,
            Self::Float => 32,
            Self::Double => 64,
            Self::X86Fp80 => 80,
            Self::Fp128 | Self::PpcFp128 => 128,
        }
    }

    /// The keyword of the type.
    pub const fn name(self) -> &'static str {
        ["half", "bfloat", "float", "double", "x86_fp80", "fp128", "ppc_fp128"][self as usize]
    }
}

/// The signature of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FunctionType<'a> {
    /// What it returns.
    pub result: TypeId,
    /// The fixed parameters.
    pub parameters: &'a [TypeId],
    /// Whether more arguments may follow.
    pub variadic: bool,
}

/// The structure of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type<'a> {
    /// No value.
    Void,
    /// The type of a block.
    Label,
    /// The type of an intrinsic's metadata argument.
    Metadata,
    /// A value that only intrinsics handle.
    Token,
    /// A struct without a body, or a target extension type. It has no size.
    Opaque,
    /// An integer of so many bits.
    Integer(u32),
    /// A floating-point number.
    Float(FloatKind),
    /// A pointer into this address space.
    Pointer(u32),
    /// A vector of integers, floats or pointers.
    Vector {
        /// The type of a lane.
        element: TypeId,
        /// The number of lanes, at least 1.
        length: u32,
        /// For a scalable vector, the [`vscale`](crate::Body::vscale) that `length` is a multiple of; else zero.
        vscale: u16,
    },
    /// An array.
    Array {
        /// The type of an element.
        element: TypeId,
        /// The number of elements.
        length: u64,
    },
    /// A struct. [`Tables::field_offsets`] says where the fields are.
    Struct {
        /// The types of the fields.
        fields: &'a [TypeId],
        /// Whether there is no padding.
        packed: bool,
    },
    /// A function.
    Function(FunctionType<'a>),
}

macro_rules! fixed_types {
    ($($name:ident = $index:literal $ty:expr,)*) => {
        impl TypeId {
            $(
                #[doc = concat!("`", stringify!($ty), "`, in every module.")]
                pub const $name: Self = Self($index);
            )*
        }
        const FIXED_TYPES: &[Type<'static>] = &[$($ty),*];
    };
}

fixed_types! {
    VOID = 0 Type::Void,
    LABEL = 1 Type::Label,
    METADATA = 2 Type::Metadata,
    TOKEN = 3 Type::Token,
    OPAQUE = 4 Type::Opaque,
    I1 = 5 Type::Integer(1),
    I8 = 6 Type::Integer(8),
    I16 = 7 Type::Integer(16),
    I32 = 8 Type::Integer(32),
    I64 = 9 Type::Integer(64),
    I128 = 10 Type::Integer(128),
    HALF = 11 Type::Float(FloatKind::Half),
    BFLOAT = 12 Type::Float(FloatKind::BFloat),
    FLOAT = 13 Type::Float(FloatKind::Float),
    DOUBLE = 14 Type::Float(FloatKind::Double),
    X86_FP80 = 15 Type::Float(FloatKind::X86Fp80),
    FP128 = 16 Type::Float(FloatKind::Fp128),
    PPC_FP128 = 17 Type::Float(FloatKind::PpcFp128),
    PTR = 18 Type::Pointer(0),
}

#[derive(Clone)]
pub(crate) struct TypeRecord {
    /// The type with its list of members left empty.
    shape: Type<'static>,
    members: Span,
    depth: u32,
    is_scalable: bool,
    /// `None` for a type without a size.
    size: Option<Size>,
}

#[derive(Clone, Copy)]
struct Size {
    bits: u64,
    allocated: u64,
    alignment: u64,
    preferred_alignment: u64,
}

impl<'a> Type<'a> {
    pub(crate) fn members(self) -> &'a [TypeId] {
        match self {
            Self::Struct { fields: members, .. } | Self::Function(FunctionType { parameters: members, .. }) => members,
            _ => &[],
        }
    }

    /// The same type over the translations of those that it is made of. `members` gets those of its members.
    pub(crate) fn translated(
        self,
        members: &mut SmallVec<[TypeId; 8]>,
        mut translate: impl FnMut(TypeId) -> Result<TypeId>,
    ) -> Result<Type<'_>> {
        *members = self.members().iter().copied().map(&mut translate).collect::<Result<_>>()?;
        Ok(match self.with_members(members) {
            Type::Vector { element, length, vscale } => Type::Vector { element: translate(element)?, length, vscale },
            Type::Array { element, length } => Type::Array { element: translate(element)?, length },
            Type::Function(signature) => {
                Type::Function(FunctionType { result: translate(signature.result)?, ..signature })
            }
            other => other,
        })
    }

    /// The same type over other members.
    #[inline]
    pub(crate) fn with_members(self, members: &[TypeId]) -> Type<'_> {
        match self {
            Self::Void => Type::Void,
            Self::Label => Type::Label,
            Self::Metadata => Type::Metadata,
            Self::Token => Type::Token,
            Self::Opaque => Type::Opaque,
            Self::Integer(bits) => Type::Integer(bits),
            Self::Float(kind) => Type::Float(kind),
            Self::Pointer(space) => Type::Pointer(space),
            Self::Vector { element, length, vscale } => Type::Vector { element, length, vscale },
            Self::Array { element, length } => Type::Array { element, length },
            Self::Struct { packed, .. } => Type::Struct { fields: members, packed },
            Self::Function(FunctionType { result, variadic, .. }) => {
                Type::Function(FunctionType { result, parameters: members, variadic })
            }
        }
    }
}

impl TypeId {
    /// Whether it is one of the scalars that have a fixed id, and so are known without being looked up.
    #[inline]
    pub(crate) fn is_usual_scalar(self) -> bool {
        (Self::I1..=Self::PTR).contains(&self)
    }

    /// Whether it is one of the integers among those.
    #[inline]
    pub(crate) fn is_usual_integer(self) -> bool {
        (Self::I1..=Self::I128).contains(&self)
    }
}

impl<'a> Tables<'a> {
    #[inline]
    fn type_record(&self, ty: TypeId) -> (&'a TypeRecord, &'a Pool) {
        self.entry(ty.index(), |pool| &pool.types)
    }

    /// One more than the largest [`TypeId`]. A body's own types follow the module's.
    pub fn type_count(&self) -> usize {
        self.shared.types.len() + self.local.types.len()
    }

    /// The structure of a type.
    #[inline]
    pub fn ty(&self, ty: TypeId) -> Type<'a> {
        let (record, pool) = self.type_record(ty);
        match record.members.len {
            0 => record.shape,
            _ => record.shape.with_members(&pool.members[record.members.range()]),
        }
    }

    /// The same without its fields or parameters.
    #[inline]
    pub(crate) fn shape(&self, ty: TypeId) -> &'a Type<'static> {
        &self.type_record(ty).0.shape
    }

    /// The fields of a struct or the parameters of a function.
    #[inline]
    pub(crate) fn members(&self, ty: TypeId) -> &'a [TypeId] {
        let (record, pool) = self.type_record(ty);
        &pool.members[record.members.range()]
    }

    /// The signature, if this is a function type.
    #[inline]
    pub fn function_type(&self, ty: TypeId) -> Option<FunctionType<'a>> {
        match *self.shape(ty) {
            Type::Function(signature) => Some(FunctionType { parameters: self.members(ty), ..signature }),
            _ => None,
        }
    }

    /// The lane type of a vector, or else the type itself.
    #[inline]
    pub fn scalar_type(&self, ty: TypeId) -> TypeId {
        match self.type_record(ty).0.shape {
            Type::Vector { element, .. } => element,
            _ => ty,
        }
    }

    /// The number of lanes, if this is a vector.
    #[inline]
    pub fn vector_length(&self, ty: TypeId) -> Option<u32> {
        match self.type_record(ty).0.shape {
            Type::Vector { length, .. } => Some(length),
            _ => None,
        }
    }

    /// Whether it is a scalable vector, or an aggregate or a signature that holds one.
    #[inline]
    pub fn is_scalable(&self, ty: TypeId) -> bool {
        self.type_record(ty).0.is_scalable
    }

    /// What an index that counts in vectors of this type is multiplied by.
    pub fn scale_of(&self, ty: TypeId) -> u32 {
        if let Type::Vector { vscale, .. } = self.ty(ty) { vscale.max(1).into() } else { 1 }
    }

    /// The type of field or element `index`, if this is a struct, array or vector that has one.
    pub fn member_type(&self, ty: TypeId, index: u64) -> Option<TypeId> {
        match self.ty(ty) {
            Type::Struct { fields, .. } => fields.get(usize::try_from(index).ok()?).copied(),
            Type::Array { element, length } => (index < length).then_some(element),
            Type::Vector { element, length, .. } => (index < u64::from(length)).then_some(element),
            _ => None,
        }
    }

    /// The type of the elements of an array or vector, even of an array that has none, such as a flexible member.
    pub fn element_type(&self, ty: TypeId) -> Option<TypeId> {
        match self.ty(ty) {
            Type::Array { element, .. } | Type::Vector { element, .. } => Some(element),
            _ => None,
        }
    }

    /// Whether the type has a size. The verifier sees to it wherever a size is needed.
    #[inline]
    pub fn is_sized(&self, ty: TypeId) -> bool {
        self.type_record(ty).0.size.is_some()
    }

    #[inline]
    fn size(&self, ty: TypeId) -> Size {
        self.type_record(ty).0.size.unwrap_or(Size { bits: 0, allocated: 0, alignment: 1, preferred_alignment: 1 })
    }

    /// The bits that hold the value: 33 for `i33`, 3 for `<3 x i1>`. An aggregate's include its padding.
    #[inline]
    pub fn size_in_bits(&self, ty: TypeId) -> u64 {
        self.size(ty).bits
    }

    /// The bytes that a store writes: 5 for `i33`.
    #[inline]
    pub fn store_size(&self, ty: TypeId) -> u64 {
        self.size(ty).bits.div_ceil(8)
    }

    /// The bytes from one array element to the next: 8 for `i33`. It is 0 for a type without a size.
    #[inline]
    pub fn allocation_size(&self, ty: TypeId) -> u64 {
        self.size(ty).allocated
    }

    /// The ABI alignment, in bytes.
    #[inline]
    pub fn alignment(&self, ty: TypeId) -> u64 {
        self.size(ty).alignment
    }

    /// The alignment for a variable that states none, in bytes.
    #[inline]
    pub fn preferred_alignment(&self, ty: TypeId) -> u64 {
        self.size(ty).preferred_alignment
    }

    /// The byte offset of each field of a struct.
    #[inline]
    pub fn field_offsets(&self, ty: TypeId) -> &'a [u64] {
        let (record, pool) = self.type_record(ty);
        &pool.offsets[record.members.range()]
    }

    /// The type as LLVM IR writes it. A very long one is cut short with `...`.
    pub fn display_type(&self, ty: TypeId) -> impl fmt::Display + use<> {
        let mut text = String::new();
        self.write_type(ty, &mut text);
        text
    }

    fn write_type(&self, ty: TypeId, text: &mut String) {
        const LONGEST: usize = 200;
        let list = |open, members: &[TypeId], close, text: &mut String| {
            text.push_str(open);
            for (index, &member) in members.iter().enumerate() {
                text.push_str(if index == 0 { "" } else { ", " });
                if text.len() > LONGEST {
                    text.push_str("...");
                    break;
                }
                self.write_type(member, text);
            }
            text.push_str(close);
        };
        match self.ty(ty) {
            Type::Void => text.push_str("void"),
            Type::Label => text.push_str("label"),
            Type::Metadata => text.push_str("metadata"),
            Type::Token => text.push_str("token"),
            Type::Opaque => text.push_str("opaque"),
            Type::Integer(bits) => text.push_str(&format!("i{bits}")),
            Type::Float(kind) => text.push_str(kind.name()),
            Type::Pointer(0) => text.push_str("ptr"),
            Type::Pointer(space) => text.push_str(&format!("ptr addrspace({space})")),
            Type::Vector { element, length, vscale: 0 } => list(&format!("<{length} x "), &[element], ">", text),
            Type::Vector { element, length, vscale } => {
                list(&format!("<vscale x {} x ", length / u32::from(vscale)), &[element], ">", text)
            }
            Type::Array { element, length } => list(&format!("[{length} x "), &[element], "]", text),
            Type::Struct { fields: [], packed } => text.push_str(if packed { "<{}>" } else { "{}" }),
            Type::Struct { fields, packed: true } => list("<{ ", fields, " }>", text),
            Type::Struct { fields, packed: false } => list("{ ", fields, " }", text),
            Type::Function(FunctionType { result, parameters, variadic }) => {
                self.write_type(result, text);
                let close = match (variadic, parameters) {
                    (false, _) => ")",
                    (true, []) => "...)",
                    (true, _) => ", ...)",
                };
                list(" (", parameters, close, text);
            }
        }
    }

    /// Sizes a type whose members are sized already, and appends the offsets of a struct's fields.
    fn measure(&self, ty: Type<'_>, layout: &DataLayout, offsets: &mut Vec<u64>) -> Option<Size> {
        let (bits, (alignment, preferred_alignment)) = match ty {
            Type::Integer(bits) => (u64::from(bits), layout.integer_alignments(bits)),
            Type::Float(kind) => (u64::from(kind.bits()), layout.float_alignments(kind.bits())),
            Type::Pointer(space) => (u64::from(layout.pointer_bits(space)), layout.pointer_alignments(space)),
            Type::Vector { element, length, .. } => {
                let bits = self.size_in_bits(element) * u64::from(length);
                (bits, layout.vector_alignments(bits))
            }
            Type::Array { element, length } => {
                let element = self.type_record(element).0.size?;
                let bytes = element.allocated.checked_mul(length).filter(|&bytes| bytes <= limits::TYPE_SIZE)?;
                (bytes * 8, (element.alignment, element.preferred_alignment))
            }
            Type::Struct { fields, packed } => {
                let (mut end, mut alignment) = (0u64, 1);
                for &field in fields {
                    let field = self.type_record(field).0.size?;
                    let field_alignment = if packed { 1 } else { field.alignment };
                    alignment = alignment.max(field_alignment);
                    let offset = end.next_multiple_of(field_alignment);
                    offsets.push(offset);
                    end = Some(offset + field.allocated).filter(|&end| end <= limits::TYPE_SIZE)?;
                }
                let (least, preferred) = layout.aggregate_alignments();
                let abi = if packed { 1 } else { alignment.max(least) };
                (end.next_multiple_of(alignment) * 8, (abi, alignment.max(preferred)))
            }
            _ => return None,
        };
        Some(Size { bits, allocated: bits.div_ceil(8).next_multiple_of(alignment), alignment, preferred_alignment })
    }
}

impl Pool {
    /// A module's pool, holding the types that have fixed ids.
    pub fn for_module(layout: &DataLayout, vscale: u16) -> Self {
        let mut pool = Self { vscale, ..Self::default() };
        let mut interner = Interner { shared: &Self::default(), local: &mut pool, layout };
        for &ty in FIXED_TYPES {
            interner.push_type(ty, Index::hash(ty), 0);
        }
        pool
    }

    /// Sizes every type of a module's pool anew.
    pub fn apply_layout(&mut self, layout: &DataLayout) {
        let empty = Self::default();
        let mut offsets = Vec::new();
        for index in 0..self.types.len() {
            offsets.clear();
            let tables = Tables { shared: self, local: &empty };
            self.types[index].size = tables.measure(tables.ty(TypeId::new(index)), layout, &mut offsets);
            self.offsets[self.types[index].members.start as usize..][..offsets.len()].copy_from_slice(&offsets);
        }
    }
}

impl Interner<'_> {
    /// The id of a type, which is checked the first time it is met.
    pub fn ty(&mut self, ty: Type<'_>) -> Result<TypeId> {
        let hash = Index::hash(ty);
        let tables = self.tables();
        let matches = |id| tables.ty(TypeId(id)) == ty;
        match self.shared.type_index.find(hash, matches).or_else(|| self.local.type_index.find(hash, matches)) {
            Some(id) => Ok(TypeId(id)),
            None => self.check_type(ty).map(|depth| self.push_type(ty, hash, depth)),
        }
    }

    /// The pointer type for an address space that has not been checked.
    #[inline]
    pub fn pointer_type(&mut self, space: u64) -> Result<TypeId> {
        if space == 0 { Ok(TypeId::PTR) } else { self.ty(Type::Pointer(space.try_into().unwrap_or(u32::MAX))) }
    }

    /// `element`, or a vector of it as long as the vector `shape`.
    #[inline]
    pub fn shaped_like(&mut self, shape: TypeId, element: TypeId) -> Result<TypeId> {
        match self.tables().ty(shape) {
            Type::Vector { length, vscale, .. } => self.ty(Type::Vector { element, length, vscale }),
            _ => Ok(element),
        }
    }

    /// The vector type that the input states with this `length`.
    pub fn vector_type(&mut self, element: TypeId, length: u64, is_scalable: bool) -> Result<TypeId> {
        let vscale = if is_scalable { self.shared.vscale.max(self.local.vscale) } else { 0 };
        let length = length.saturating_mul(vscale.max(1).into()).try_into().unwrap_or(u32::MAX);
        self.ty(Type::Vector { element, length, vscale })
    }

    /// Checks that a type is well formed and within the limits, and returns its depth.
    fn check_type(&self, ty: Type<'_>) -> Result<u32> {
        let tables = self.tables();
        let mut depth = 0;
        let mut member = |member: TypeId, allowed: fn(Type<'_>) -> bool, role: &str| {
            ensure!(allowed(tables.ty(member)), "{} cannot be {role}", tables.display_type(member));
            depth = depth.max(tables.type_record(member).0.depth + 1);
            ensure!(depth <= limits::NESTING_DEPTH, "a type nests deeper than the limit of {}", limits::NESTING_DEPTH);
            Ok(())
        };
        let storable = |ty: Type<'_>| !matches!(ty, Type::Void | Type::Label | Type::Metadata | Type::Function(_));
        match ty {
            Type::Integer(bits) => {
                let limit = limits::INTEGER_WIDTH;
                ensure!((1..=limit).contains(&bits), "an integer's width must be from 1 to the limit of {limit} bits");
            }
            Type::Pointer(space) => {
                let limit = limits::ADDRESS_SPACE;
                ensure!(space <= limit, "an address space is above the limit of {limit}");
            }
            Type::Vector { element, length, .. } => {
                let limit = limits::VECTOR_LENGTH;
                ensure!((1..=limit).contains(&length), "a vector's length must be from 1 to the limit of {limit}");
                let scalar = |ty: Type<'_>| matches!(ty, Type::Integer(_) | Type::Float(_) | Type::Pointer(_));
                member(element, scalar, "a vector's element")?;
            }
            Type::Array { element, .. } => member(element, storable, "an array's element")?,
            Type::Struct { fields, .. } => fields.iter().try_for_each(|&field| member(field, storable, "a field"))?,
            Type::Function(FunctionType { result, parameters, .. }) => {
                member(result, |ty| !matches!(ty, Type::Label | Type::Metadata | Type::Function(_)), "returned")?;
                for &parameter in parameters {
                    member(parameter, |ty| !matches!(ty, Type::Void | Type::Label | Type::Function(_)), "a parameter")?;
                }
            }
            _ => {}
        }
        Ok(depth)
    }

    fn push_type(&mut self, ty: Type<'_>, hash: u32, depth: u32) -> TypeId {
        let id = TypeId::new(self.tables().type_count());
        let is_scalable = match ty {
            Type::Vector { vscale, .. } => vscale != 0,
            Type::Array { element: inner, .. } | Type::Function(FunctionType { result: inner, .. }) => {
                self.tables().is_scalable(inner)
            }
            _ => false,
        } || ty.members().iter().any(|&member| self.tables().is_scalable(member));
        self.local.mentions_vscale |= is_scalable;
        let mut offsets = std::mem::take(&mut self.local.offsets);
        let size = self.tables().measure(ty, self.layout, &mut offsets);
        let members = Span::push(&mut self.local.members, ty.members());
        offsets.resize(self.local.members.len(), 0);
        self.local.offsets = offsets;
        self.local.types.push(TypeRecord { shape: ty.with_members(&[]), members, depth, is_scalable, size });
        self.local.type_index.insert(hash, id.0);
        id
    }
}
