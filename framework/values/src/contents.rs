//! The bytes and addresses that a constant lays down in memory.
//!
//! This recurses on the constant, whose depth the reader limits.

use tenon_ir::{BlockId, Constant, FloatKind, GlobalId, Opcode, Operation, Type, TypeId, Value, ValueKind, View};

/// The furthest into a variable that a byte other than zero may lie.
const LIMIT: u64 = 1 << 31;

/// What an address in a constant is counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Global(GlobalId),
    /// A block of a function, whose address is taken.
    Block(GlobalId, BlockId),
}

/// An address within data.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub offset: u64,
    pub size: u32,
    /// The address space of the pointer that it is or was made from.
    pub space: u32,
    pub symbol: Base,
    pub minus: Option<Base>,
    pub addend: i64,
}

/// A constant in memory.
#[derive(Debug, Default)]
pub struct Contents {
    pub size: u64,
    /// The bytes up to the last that is not zero.
    pub bytes: Vec<u8>,
    pub addresses: Vec<Address>,
}

/// The value of a scalar constant: `symbol - minus + addend`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sum {
    pub symbol: Option<Base>,
    pub minus: Option<Base>,
    pub addend: i64,
    space: u32,
}

impl Contents {
    pub fn is_zero(&self) -> bool {
        self.bytes.is_empty() && self.addresses.is_empty()
    }

    /// Whether the loader must fill in an address.
    pub fn needs_relocation(&self) -> bool {
        self.addresses.iter().any(|address| address.minus.is_none())
    }

    pub fn of(view: &View<'_>, value: Value) -> Result<Self, String> {
        let mut contents = Self { size: view.allocation_size(view.type_of(value)), ..Self::default() };
        contents.place(view, value, 0)?;
        let end = contents.bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        contents.bytes.truncate(end);
        Ok(contents)
    }

    fn span(&mut self, offset: u64, size: u64) -> Result<&mut [u8], String> {
        let end = offset.checked_add(size).filter(|&end| end <= LIMIT);
        let end = end.ok_or_else(|| format!("it has data beyond the limit of {LIMIT} bytes"))? as usize;
        if self.bytes.len() < end {
            self.bytes.resize(end, 0);
        }
        Ok(&mut self.bytes[offset as usize..end])
    }

    /// Stores the low `size` bytes of a number that is given least significant byte first.
    fn place_number(
        &mut self,
        view: &View<'_>,
        offset: u64,
        size: u64,
        bytes: impl IntoIterator<Item = u8>,
    ) -> Result<(), String> {
        let span = self.span(offset, size)?;
        span.iter_mut().zip(bytes).for_each(|(to, byte)| *to = byte);
        if view.module.layout().is_big_endian() {
            span.reverse();
        }
        Ok(())
    }

    fn place(&mut self, view: &View<'_>, value: Value, offset: u64) -> Result<(), String> {
        let ty = view.type_of(value);
        let size = view.store_size(ty);
        let Some(constant) = value.as_constant().map(|id| view.constant(id)) else {
            return self.place_sum(view, value, offset);
        };
        let element = view.member_type(ty, 0).unwrap_or(TypeId::VOID);
        let is_vector = view.vector_length(ty).is_some();
        match constant {
            Constant::Zero | Constant::Undef | Constant::Poison => Ok(()),
            _ if view.is_zero(value) => Ok(()),
            Constant::Integer(words) => {
                self.place_number(view, offset, size, words.iter().flat_map(|word| word.to_le_bytes()))
            }
            // The two halves of a double-double lie in the same order on either kind of machine.
            Constant::Float(bits) if view.ty(ty) == Type::Float(FloatKind::PpcFp128) => {
                self.place_number(view, offset, 8, bits.to_le_bytes())?;
                self.place_number(view, offset + 8, 8, (bits >> 64).to_le_bytes())
            }
            Constant::Float(bits) => self.place_number(view, offset, size, bits.to_le_bytes()),
            Constant::Data(bytes) => {
                let span = self.span(offset, bytes.len() as u64)?;
                span.copy_from_slice(bytes);
                if view.module.layout().is_big_endian() {
                    span.chunks_mut(view.store_size(element) as usize).for_each(<[u8]>::reverse);
                }
                Ok(())
            }
            Constant::Splat(lane) => self.place_lanes(view, ty, offset, |_| lane),
            Constant::Aggregate(lanes) if is_vector => self.place_lanes(view, ty, offset, |lane| lanes[lane]),
            Constant::Aggregate(members) => members.iter().enumerate().try_for_each(|(index, &member)| {
                let within = match view.ty(ty) {
                    Type::Struct { .. } => view.field_offsets(ty)[index],
                    _ => index as u64 * view.allocation_size(element),
                };
                self.place(view, member, offset + within)
            }),
            Constant::Expression { operation: Operation::Cast { opcode: Opcode::Bitcast, value }, .. } => {
                self.place(view, value, offset)
            }
            _ => self.place_sum(view, value, offset),
        }
    }

    /// Lanes are packed without padding, down to the bit, as if the vector were one integer.
    fn place_lanes(
        &mut self,
        view: &View<'_>,
        ty: TypeId,
        offset: u64,
        lane: impl Fn(usize) -> Value,
    ) -> Result<(), String> {
        let (count, width) =
            (view.vector_length(ty).unwrap_or(0) as usize, view.size_in_bits(view.scalar_type(ty)) as usize);
        if width.is_multiple_of(8) {
            return (0..count).try_for_each(|index| self.place(view, lane(index), offset + (index * width / 8) as u64));
        }
        let mut packed = vec![0; self.span(offset, view.store_size(ty))?.len()];
        for index in 0..count {
            let first = width * if view.module.layout().is_big_endian() { count - 1 - index } else { index };
            match lane(index).as_constant().map(|id| view.constant(id)) {
                Some(Constant::Integer(words)) => (0..width).for_each(|bit| {
                    packed[(first + bit) / 8] |= ((words[bit / 64] >> (bit % 64)) as u8 & 1) << ((first + bit) % 8);
                }),
                Some(Constant::Undef | Constant::Poison) => {}
                _ => return Err(unsupported(view, ty)),
            }
        }
        self.place_number(view, offset, packed.len() as u64, packed)
    }

    fn place_sum(&mut self, view: &View<'_>, value: Value, offset: u64) -> Result<(), String> {
        let (sum, ty) = (Sum::of(view, value)?, view.type_of(value));
        match (sum.symbol, sum.minus, view.store_size(ty)) {
            (None, None, size) => self.place_number(view, offset, size, sum.addend.to_le_bytes()),
            (Some(symbol), minus, size @ (1 | 2 | 4 | 8)) => {
                self.addresses.push(Address {
                    offset,
                    size: size as u32,
                    space: sum.space,
                    symbol,
                    minus,
                    addend: sum.addend,
                });
                Ok(())
            }
            _ => Err(unsupported(view, ty)),
        }
    }
}

fn unsupported(view: &View<'_>, ty: TypeId) -> String {
    format!("it holds a constant expression of type {} that no linker can compute", view.display_type(ty))
}

impl Sum {
    pub fn of(view: &View<'_>, value: Value) -> Result<Self, String> {
        let ty = view.type_of(value);
        let mut sum = Self::evaluate(view, value)
            .filter(|_| view.size_in_bits(ty) <= 64 && view.vector_length(ty).is_none())
            .ok_or_else(|| unsupported(view, ty))?;
        if sum.symbol == sum.minus {
            (sum.symbol, sum.minus) = (None, None);
            let unused = 64 - view.size_in_bits(ty);
            sum.addend = ((sum.addend as u64) << unused >> unused) as i64;
        }
        if let Type::Pointer(space) = view.ty(ty) {
            sum.space = space;
        }
        Ok(sum)
    }

    fn evaluate(view: &View<'_>, value: Value) -> Option<Self> {
        let named = |name| Some(Self { symbol: Some(name), ..Self::default() });
        let number = |addend| Some(Self { addend, ..Self::default() });
        let part = |value| Self::of(view, value).ok();
        let constant = match value.kind() {
            ValueKind::Global(global) => return named(Base::Global(global)),
            _ => view.constant(value.as_constant()?),
        };
        let operation = match constant {
            Constant::Integer(_) => return number(view.signed(value)?),
            Constant::Zero | Constant::Undef | Constant::Poison => return number(0),
            Constant::DsoLocalEquivalent(global) => return named(Base::Global(global)),
            Constant::BlockAddress { function, block } => {
                return named(Base::Block(function, block));
            }
            Constant::Expression { operation, .. } => operation,
            _ => return None,
        };
        match operation {
            Operation::Cast {
                opcode:
                    Opcode::Trunc
                    | Opcode::PtrToInt
                    | Opcode::PtrToAddr
                    | Opcode::IntToPtr
                    | Opcode::Bitcast
                    | Opcode::AddrSpaceCast,
                value,
            } => part(value),
            Operation::GetElementPtr { indexed, base, indices } => {
                let (mut sum, mut ty) = (part(base)?, indexed);
                for (position, &index) in indices.iter().enumerate() {
                    let index = view.signed(index)?;
                    let (outer, is_field) = (ty, position > 0 && matches!(view.ty(ty), Type::Struct { .. }));
                    if position > 0 {
                        ty = if is_field { view.member_type(ty, index as u64) } else { view.element_type(ty) }?;
                    }
                    let step = if is_field {
                        view.field_offsets(outer)[index as usize] as i64
                    } else {
                        index.wrapping_mul(view.allocation_size(ty) as i64)
                    };
                    sum.addend = sum.addend.wrapping_add(step);
                }
                Some(sum)
            }
            Operation::Binary { opcode, left, right } => {
                let signed = |value| view.signed(value).map_or_else(|| part(value), number);
                let (left, mut right) = (signed(left)?, signed(right)?);
                if opcode == Opcode::Sub {
                    right =
                        Self { symbol: right.minus, minus: right.symbol, addend: right.addend.wrapping_neg(), ..right };
                }
                let one = |a: Option<_>, b: Option<_>| (a.is_none() || b.is_none()).then_some(a.or(b));
                let (symbol, minus) = (one(left.symbol, right.symbol)?, one(left.minus, right.minus)?);
                let addend = match opcode {
                    Opcode::Add | Opcode::Sub => left.addend.wrapping_add(right.addend),
                    Opcode::Xor if symbol.or(minus).is_none() => left.addend ^ right.addend,
                    Opcode::Mul if symbol.or(minus).is_none() => left.addend.wrapping_mul(right.addend),
                    _ => return None,
                };
                Some(Self { symbol, minus, addend, space: left.space.max(right.space) })
            }
            _ => None,
        }
    }
}
