//! Constants. Each has one canonical form however the input spelled it, so equal constants have equal ids.

use crate::error::{bail, ensure};
use crate::ids::Span;
use crate::pool::{Index, Interner, Pool};
use crate::{
    BlockId, ConstantId, Flags, GlobalId, Opcode, Operation, Result, Tables, Type, TypeId, Value, ValueKind, limits,
};

/// A piece of inline assembly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InlineAsm<'a> {
    /// The template, with `$0` and the like for operands.
    pub text: &'a [u8],
    /// The constraints, separated by commas.
    pub constraints: &'a str,
    /// `sideeffect`
    pub has_side_effects: bool,
    /// `alignstack`
    pub aligns_stack: bool,
    /// `inteldialect`
    pub intel_dialect: bool,
    /// `unwind`
    pub can_unwind: bool,
}

/// The content of a constant. [`Tables::constant_type`] gives its type.
#[derive(Clone, Copy, Debug)]
pub enum Constant<'a> {
    /// An integer, zero included: its 64-bit words, least significant first, with the bits above its width clear.
    Integer(&'a [u64]),
    /// The bits of a floating-point number, zero included.
    Float(u128),
    /// A null pointer, or a vector or aggregate whose bits are all zero.
    Zero,
    /// `undef`
    Undef,
    /// `poison`
    Poison,
    /// An array or vector of 8-, 16-, 32- or 64-bit integers or floats, packed and always little-endian.
    Data(&'a [u8]),
    /// A vector whose lanes are all this value.
    Splat(Value),
    /// Any other struct, array or vector, member by member.
    Aggregate(&'a [Value]),
    /// An operation on constants: a cast, `getelementptr`, arithmetic, a comparison, `select` or a vector operation.
    Expression {
        /// The operation, as for an instruction.
        operation: Operation<'a>,
        /// Its flags.
        flags: Flags,
    },
    /// The address of a block.
    BlockAddress {
        /// The function that has the block.
        function: GlobalId,
        /// The block.
        block: BlockId,
    },
    /// A function in this shared object that behaves like the given one.
    DsoLocalEquivalent(GlobalId),
    /// The callee of an inline assembly call, which [`Callee::Asm`](crate::Callee::Asm) unwraps.
    InlineAsm(InlineAsm<'a>),
    /// A metadata argument: the string of `!"round.dynamic"` or `!{!"r1"}`, and empty for any other metadata.
    Metadata(&'a str),
}

/// What kind of constant a record holds, and the part of its content that has a fixed size.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    Integer,
    Float,
    Zero,
    Undef,
    Poison,
    Data,
    Splat,
    Aggregate,
    Expression {
        opcode: Opcode,
        variant: u8,
        flags: Flags,
        indexed: TypeId,
    },
    /// The one value is the function.
    BlockAddress(BlockId),
    DsoLocalEquivalent,
    /// The bytes are the text and then the constraints. The options are bits, as in bitcode.
    InlineAsm {
        text_length: u32,
        options: u8,
    },
    Metadata,
}

/// The part of a constant's content that varies in size.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Payload<'a> {
    Words(&'a [u64]),
    Bytes(&'a [u8]),
    Values(&'a [Value]),
}

#[derive(Clone)]
pub(crate) struct ConstantRecord {
    pub ty: TypeId,
    pub form: Form,
    payload: Span,
    depth: u16,
    /// The number of operations in an expression, counting a shared one at each use.
    operations: u16,
}

impl ConstantRecord {
    #[inline]
    pub fn payload<'a>(&self, pool: &'a Pool) -> Payload<'a> {
        match self.form {
            Form::Integer | Form::Float => Payload::Words(&pool.words[self.payload.range()]),
            Form::Data | Form::InlineAsm { .. } | Form::Metadata => Payload::Bytes(&pool.bytes[self.payload.range()]),
            _ => Payload::Values(&pool.values[self.payload.range()]),
        }
    }
}

impl<'a> Tables<'a> {
    #[inline]
    pub(crate) fn constant_record(&self, constant: ConstantId) -> (&'a ConstantRecord, &'a Pool) {
        self.entry(constant.index(), |pool| &pool.constants)
    }

    /// One more than the largest [`ConstantId`]. A body's own constants follow the module's.
    pub fn constant_count(&self) -> usize {
        self.shared.constants.len() + self.local.constants.len()
    }

    /// The type of a constant.
    #[inline]
    pub fn constant_type(&self, constant: ConstantId) -> TypeId {
        self.constant_record(constant).0.ty
    }

    /// The type of a constant or of a global's address, and `label` for anything else.
    #[inline]
    pub(crate) fn static_type(&self, value: Value) -> TypeId {
        match value.kind() {
            ValueKind::Constant(constant) => self.constant_type(constant),
            ValueKind::Global(global) => *self.entry(global.index(), |pool| &pool.global_types).0,
            _ => TypeId::LABEL,
        }
    }

    /// The content of a constant.
    #[inline]
    pub fn constant(&self, constant: ConstantId) -> Constant<'a> {
        let (record, pool) = self.constant_record(constant);
        let words = || &pool.words[record.payload.range()];
        let bytes = || &pool.bytes[record.payload.range()];
        let values = || &pool.values[record.payload.range()];
        let text = |bytes| str::from_utf8(bytes).unwrap_or_default();
        match record.form {
            Form::Integer => Constant::Integer(words()),
            Form::Float => Constant::Float(words().iter().rev().fold(0, |bits, &word| bits << 64 | u128::from(word))),
            Form::Zero => Constant::Zero,
            Form::Undef => Constant::Undef,
            Form::Poison => Constant::Poison,
            Form::Data => Constant::Data(bytes()),
            Form::Splat => Constant::Splat(values()[0]),
            Form::Aggregate => Constant::Aggregate(values()),
            Form::Expression { opcode, variant, flags, indexed } => {
                Constant::Expression { operation: Operation::pure(opcode, variant, indexed, values()), flags }
            }
            Form::BlockAddress(block) => Constant::BlockAddress { function: GlobalId(values()[0].payload()), block },
            Form::DsoLocalEquivalent => Constant::DsoLocalEquivalent(GlobalId(values()[0].payload())),
            Form::InlineAsm { text_length, options } => {
                let (template, constraints) = bytes().split_at(text_length as usize);
                Constant::InlineAsm(InlineAsm {
                    text: template,
                    constraints: text(constraints),
                    has_side_effects: options & 1 != 0,
                    aligns_stack: options & 2 != 0,
                    intel_dialect: options & 4 != 0,
                    can_unwind: options & 8 != 0,
                })
            }
            Form::Metadata => Constant::Metadata(text(bytes())),
        }
    }

    /// The value of an integer constant, zero-extended, if this is one and it fits.
    #[inline]
    pub fn unsigned(&self, value: Value) -> Option<u64> {
        let (record, pool) = self.constant_record(value.as_constant()?);
        match record.payload(pool) {
            Payload::Words([low, rest @ ..]) if record.form == Form::Integer => {
                rest.iter().all(|&word| word == 0).then_some(*low)
            }
            _ => None,
        }
    }

    /// The value of an integer constant of at most 64 bits, sign-extended, if this is one.
    #[inline]
    pub fn signed(&self, value: Value) -> Option<i64> {
        let bits = self.unsigned(value)?;
        let unused = 64u64.checked_sub(self.size_in_bits(self.static_type(value)))?;
        Some((bits << unused) as i64 >> unused)
    }

    /// The lanes of a `shufflevector` mask. An undefined lane is `None`.
    pub fn shuffle_mask(&self, mask: Value) -> impl Iterator<Item = Option<u32>> + use<'a> {
        let tables = *self;
        let constant = mask.as_constant().map_or(Constant::Undef, |mask| self.constant(mask));
        (0..self.vector_length(self.static_type(mask)).unwrap_or(0) as usize).map(move |lane| match constant {
            Constant::Zero => Some(0),
            Constant::Data(bytes) => bytes.as_chunks().0.get(lane).map(|&bytes| u32::from_le_bytes(bytes)),
            Constant::Splat(value) => tables.unsigned(value).map(|index| index as u32),
            Constant::Aggregate(lanes) => tables.unsigned(lanes[lane]).map(|index| index as u32),
            _ => None,
        })
    }

    /// The bytes per element, if arrays of this type are stored as [`Constant::Data`].
    pub(crate) fn packed_size(&self, element: TypeId) -> Option<usize> {
        match element {
            TypeId::I8 => Some(1),
            TypeId::I16 | TypeId::HALF | TypeId::BFLOAT => Some(2),
            TypeId::I32 | TypeId::FLOAT => Some(4),
            TypeId::I64 | TypeId::DOUBLE => Some(8),
            _ => None,
        }
    }

    /// The form and payload of a constant, or `None` for any other value.
    #[inline]
    pub(crate) fn parts(&self, value: Value) -> Option<(Form, Payload<'a>)> {
        let (record, pool) = self.constant_record(value.as_constant()?);
        Some((record.form, record.payload(pool)))
    }

    /// Whether this is a constant whose bits are all zero.
    pub fn is_zero(&self, value: Value) -> bool {
        match self.parts(value) {
            Some((_, Payload::Words(words))) => words.iter().all(|&word| word == 0),
            Some((form, _)) => form == Form::Zero,
            None => false,
        }
    }
}

impl Interner<'_> {
    /// The id of a constant that is in its canonical form already.
    #[inline]
    pub fn constant(&mut self, ty: TypeId, form: Form, payload: Payload<'_>) -> Result<Value> {
        let hash = match payload {
            Payload::Words(&[word]) => Index::hash((ty, word)),
            _ => Index::hash((ty, form, payload)),
        };
        let tables = self.tables();
        let matches = |id| {
            let (record, pool) = tables.constant_record(ConstantId(id));
            record.ty == ty && record.form == form && record.payload(pool) == payload
        };
        match self.local.constant_index.find(hash, matches).or_else(|| self.shared.constant_index.find(hash, matches)) {
            Some(id) => Ok(ConstantId(id).into()),
            None => self.push_constant(ty, form, payload, hash),
        }
    }

    fn push_constant(&mut self, ty: TypeId, form: Form, payload: Payload<'_>, hash: u32) -> Result<Value> {
        let id = ConstantId::new(self.tables().constant_count());
        let (mut depth, mut operations) = (0, 0u16);
        let payload = match payload {
            Payload::Words(words) => Span::push(&mut self.local.words, words),
            Payload::Bytes(bytes) => Span::push(&mut self.local.bytes, bytes),
            Payload::Values(values) => {
                for member in values.iter().filter_map(|value| value.as_constant()) {
                    let member = self.tables().constant_record(member).0;
                    depth = depth.max(member.depth + 1);
                    operations = operations.saturating_add(member.operations);
                }
                Span::push(&mut self.local.values, values)
            }
        };
        operations = if matches!(form, Form::Expression { .. }) { operations.saturating_add(1) } else { 0 };
        let limit = limits::EXPRESSION_SIZE;
        ensure!(operations <= limit, "a constant expression has more than the limit of {limit} operations");
        ensure!(
            u32::from(depth) <= limits::NESTING_DEPTH,
            "a constant nests deeper than the limit of {}",
            limits::NESTING_DEPTH
        );
        let stored = self.local.words.len() * 8 + self.local.bytes.len() + self.local.values.len() * 4;
        let limit = limits::CONSTANT_BYTES;
        ensure!(stored + id.index() * 32 <= limit, "the constants take more than the limit of {limit} bytes");
        self.local.constants.push(ConstantRecord { ty, form, payload, depth, operations });
        self.local.constant_index.insert(hash, id.0);
        Ok(id.into())
    }

    /// An integer from its low words, extended with ones if it is negative, and cut to the type.
    #[inline]
    pub fn integer(&mut self, ty: TypeId, words: &[u64], negative: bool) -> Result<Value> {
        let Type::Integer(bits) = self.tables().ty(ty) else {
            bail!("an integer constant cannot have the type {}", self.tables().display_type(ty));
        };
        let top_mask = u64::MAX >> (bits.wrapping_neg() % 64);
        if let (..=64, [low, ..]) = (bits, words) {
            return self.constant(ty, Form::Integer, Payload::Words(&[low & top_mask]));
        }
        let count = bits.div_ceil(64) as usize;
        let mut words = smallvec::SmallVec::<[u64; 4]>::from_slice(words);
        words.resize(count, if negative { u64::MAX } else { 0 });
        words[count - 1] &= top_mask;
        self.constant(ty, Form::Integer, Payload::Words(&words))
    }

    /// A floating-point number from its bits.
    pub fn float(&mut self, ty: TypeId, bits: u128) -> Result<Value> {
        let Type::Float(kind) = self.tables().ty(ty) else {
            bail!("a floating-point constant cannot have the type {}", self.tables().display_type(ty));
        };
        let bits = bits & u128::MAX >> (128 - kind.bits());
        let words = [bits as u64, (bits >> 64) as u64];
        self.constant(ty, Form::Float, Payload::Words(&words[..kind.bits().div_ceil(64) as usize]))
    }

    /// `zeroinitializer`, `undef` or `poison` of any type that has values.
    pub fn filler(&mut self, ty: TypeId, form: Form) -> Result<Value> {
        match self.tables().ty(ty) {
            Type::Void | Type::Label | Type::Metadata | Type::Function(_) => {
                bail!("there are no constants of type {}", self.tables().display_type(ty))
            }
            Type::Integer(_) if form == Form::Zero => self.integer(ty, &[0], false),
            Type::Float(_) if form == Form::Zero => self.float(ty, 0),
            _ => self.constant(ty, form, Payload::Values(&[])),
        }
    }

    /// A vector with `lane` in every lane.
    pub fn splat(&mut self, ty: TypeId, lane: Value) -> Result<Value> {
        let tables = self.tables();
        let fits = tables.vector_length(ty).is_some() && tables.scalar_type(ty) == tables.static_type(lane);
        ensure!(fits, "a splat of this value cannot have the type {}", tables.display_type(ty));
        match tables.parts(lane) {
            Some((form @ (Form::Undef | Form::Poison), _)) => self.filler(ty, form),
            _ if tables.is_zero(lane) => self.filler(ty, Form::Zero),
            _ => self.constant(ty, Form::Splat, Payload::Values(&[lane])),
        }
    }

    /// An array or vector from its packed, little-endian elements.
    pub fn data(&mut self, ty: TypeId, bytes: &[u8]) -> Result<Value> {
        let tables = self.tables();
        let (element, length) = match tables.ty(ty) {
            Type::Array { element, length } => (element, length),
            Type::Vector { element, length, .. } => (element, length.into()),
            _ => (TypeId::VOID, 0),
        };
        let size =
            tables.packed_size(element).filter(|&size| length.checked_mul(size as u64) == Some(bytes.len() as u64));
        let Some(size) = size else {
            bail!("{} bytes of data do not match the type {}", bytes.len(), tables.display_type(ty));
        };
        if bytes.iter().all(|&byte| byte == 0) {
            self.filler(ty, Form::Zero)
        } else if tables.vector_length(ty).is_some() && bytes[size..] == bytes[..bytes.len() - size] {
            let bits = bytes[..size].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let form = if matches!(tables.ty(element), Type::Float(_)) { Form::Float } else { Form::Integer };
            let lane = self.constant(element, form, Payload::Words(&[bits]))?;
            self.splat(ty, lane)
        } else {
            self.constant(ty, Form::Data, Payload::Bytes(bytes))
        }
    }

    /// A struct, array or vector from its members.
    pub fn aggregate(&mut self, ty: TypeId, members: &[Value]) -> Result<Value> {
        let tables = self.tables();
        let (element, length) = match tables.ty(ty) {
            Type::Array { element, length } => (element, length),
            Type::Vector { element, length, .. } => (element, length.into()),
            Type::Struct { fields, .. } => (TypeId::VOID, fields.len() as u64),
            _ => bail!("a list of constants cannot have the type {}", tables.display_type(ty)),
        };
        let count = members.len();
        ensure!(count as u64 == length, "a constant of type {} has {count} members", tables.display_type(ty));
        for (index, &member) in members.iter().enumerate() {
            let found = tables.static_type(member);
            ensure!(
                tables.member_type(ty, index as u64) == Some(found),
                "member {index} of a constant of type {} has the type {}",
                tables.display_type(ty),
                tables.display_type(found)
            );
        }
        let all = |forms: &[Form]| members.iter().all(|&m| tables.parts(m).is_some_and(|(f, _)| forms.contains(&f)));
        if members.iter().all(|&member| tables.is_zero(member)) {
            self.filler(ty, Form::Zero)
        } else if let Some(form) = [Form::Undef, Form::Poison].into_iter().find(|&form| all(&[form])) {
            self.filler(ty, form)
        } else if tables.vector_length(ty).is_some() && members.iter().all(|&member| member == members[0]) {
            self.splat(ty, members[0])
        } else if let Some(size) = tables.packed_size(element).filter(|_| all(&[Form::Integer, Form::Float])) {
            let mut bytes = Vec::with_capacity(count * size);
            for &member in members {
                if let Some((_, Payload::Words([word]))) = tables.parts(member) {
                    bytes.extend_from_slice(&word.to_le_bytes()[..size]);
                }
            }
            self.constant(ty, Form::Data, Payload::Bytes(&bytes))
        } else {
            self.constant(ty, Form::Aggregate, Payload::Values(members))
        }
    }

    /// Inline assembly. The options are `sideeffect`, `alignstack`, `inteldialect` and `unwind`, from bit 0 up.
    pub fn inline_asm(&mut self, text: &[u8], constraints: &[u8], options: u8) -> Result<Value> {
        ensure!(constraints.is_ascii(), "the constraints of inline assembly must be ASCII");
        let form = Form::InlineAsm { text_length: text.len() as u32, options };
        // With a type that has no size, it passes the verifier only as a callee.
        self.constant(TypeId::OPAQUE, form, Payload::Bytes(&[text, constraints].concat()))
    }

    /// A metadata argument, or the name of a synchronization scope.
    pub fn metadata_string(&mut self, text: &[u8]) -> Result<Value> {
        self.constant(TypeId::METADATA, Form::Metadata, Payload::Bytes(String::from_utf8_lossy(text).as_bytes()))
    }
}
