//! How each type is made of the target's legal ones.

use tenon_abi::Type;

use super::TargetTables;

/// One step from a type towards legal ones. The types that it gives may need further steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeAction {
    Legal,
    /// The low bits of this wider integer.
    Promote(Type),
    /// The low and the high half, each of this type.
    Split(Type),
    /// A floating-point number's bits, as this integer.
    Soften(Type),
    /// The larger and the smaller double of a double-double.
    Pair,
    /// One scalar for each lane.
    Scalarize,
    /// As many of this legal vector as it takes; lanes to spare in the last are unspecified.
    Vectors(Type),
    /// A vector of booleans, as an integer vector of all-ones and zeros. It is of this type where a choice is needed.
    Mask(Type),
}

/// Finds a type among the legal ones, which every stage does for every node: a hash table with open addressing.
pub(super) struct TypePositions(Box<[(Type, u32); 256]>);

impl Default for TypePositions {
    fn default() -> Self {
        Self(Box::new([(Type::VOID, 0); 256]))
    }
}

impl TypePositions {
    pub fn of(types: &[Type]) -> Result<Self, String> {
        let mut table = Self::default();
        if types.len() >= table.0.len() {
            return Err(format!("it has more than {} register types", table.0.len() - 1));
        }
        for (position, &ty) in types.iter().enumerate() {
            table.0[table.slot(ty)] = (ty, position as u32);
        }
        Ok(table)
    }

    /// The slot that holds `ty`, or else an empty one.
    #[inline]
    fn slot(&self, ty: Type) -> usize {
        let mut slot = (ty.0.wrapping_mul(0x9e37_79b1) >> 24) as u8;
        while self.0[usize::from(slot)].0 != ty && self.0[usize::from(slot)].0 != Type::VOID {
            slot = slot.wrapping_add(1);
        }
        slot.into()
    }
}

impl TargetTables {
    /// The type of the parts of a value, unless its own is legal.
    pub fn part_type(&self, ty: Type) -> Option<Type> {
        match self.type_action(ty) {
            TypeAction::Legal => None,
            TypeAction::Promote(part) | TypeAction::Soften(part) | TypeAction::Split(part) => Some(part),
            TypeAction::Vectors(part) | TypeAction::Mask(part) => Some(part),
            TypeAction::Pair => Some(Type::F64),
            TypeAction::Scalarize => Some(ty.element()),
        }
    }

    #[inline]
    pub(super) fn type_index(&self, ty: Type) -> Option<usize> {
        let (found, position) = self.positions.0[self.positions.slot(ty)];
        (found != Type::VOID).then_some(position as usize)
    }

    /// Whether one register holds `ty`.
    #[inline]
    pub fn is_legal(&self, ty: Type) -> bool {
        self.type_index(ty).is_some()
    }

    /// Whether `ty` is a vector of booleans that a register holds as it is in memory, one bit for each.
    #[inline]
    pub fn is_bit_vector(&self, ty: Type) -> bool {
        ty.is_vector() && ty.element() == Type::I1 && self.is_legal(ty)
    }

    /// The legal scalar integers, narrowest first.
    pub fn integers(&self) -> impl DoubleEndedIterator<Item = Type> {
        self.types.iter().copied().filter(|ty| ty.is_integer() && !ty.is_vector())
    }

    /// The legal vector of `element` that best holds `lanes` of them.
    pub fn vector_of(&self, element: Type, lanes: u32) -> Option<Type> {
        let vectors = || self.types.iter().copied().filter(|ty| ty.is_vector() && ty.element() == element);
        vectors().find(|ty| ty.lanes() >= lanes).or_else(|| vectors().next_back())
    }

    /// The legal type of a scalar boolean.
    #[inline]
    pub fn boolean(&self) -> Type {
        self.integers().next().unwrap_or(Type::I1)
    }

    /// The widest legal integer.
    pub fn word(&self) -> Type {
        self.integers().next_back().unwrap_or(Type::I1)
    }

    pub fn type_action(&self, ty: Type) -> TypeAction {
        if self.is_legal(ty) || ty == Type::VOID || ty == Type::TUPLE {
            TypeAction::Legal
        } else if ty.is_vector() {
            self.vector_action(ty)
        } else if ty == Type::DOUBLE_DOUBLE {
            TypeAction::Pair
        } else if ty.is_float() {
            TypeAction::Soften(ty.as_integer())
        } else if let Some(wider) = self.integers().find(|legal| legal.bits() > ty.bits()) {
            TypeAction::Promote(wider)
        } else if ty.bits().is_power_of_two() {
            TypeAction::Split(Type::integer(ty.bits() / 2))
        } else {
            TypeAction::Promote(Type::integer(ty.bits().next_power_of_two()))
        }
    }

    fn vector_action(&self, ty: Type) -> TypeAction {
        if ty.lanes() == 1 {
            return TypeAction::Scalarize;
        }
        if ty.element() == Type::I1 && !self.is_legal(Type::I1) {
            let vectors = self
                .types
                .iter()
                .filter(|legal| legal.is_vector() && legal.is_integer() && legal.element() != Type::I1);
            let closest = vectors.min_by_key(|legal| (legal.lanes() < ty.lanes(), legal.lanes().abs_diff(ty.lanes())));
            return closest.map_or(TypeAction::Scalarize, |legal| TypeAction::Mask(ty.with_element(legal.element())));
        }
        self.vector_of(ty.element(), ty.lanes()).map_or(TypeAction::Scalarize, TypeAction::Vectors)
    }

    /// The legal type that holds `ty` in the end, and how many of it.
    pub fn registers(&self, ty: Type) -> (Type, u32) {
        let (part, count) = match self.type_action(ty) {
            TypeAction::Legal => return (ty, 1),
            TypeAction::Promote(part) | TypeAction::Soften(part) | TypeAction::Mask(part) => (part, 1),
            TypeAction::Split(half) => (half, 2),
            TypeAction::Pair => (Type::F64, 2),
            TypeAction::Scalarize => (ty.element(), ty.lanes()),
            TypeAction::Vectors(register) => (register, ty.lanes().div_ceil(register.lanes())),
        };
        let (register, each) = self.registers(part);
        (register, each * count)
    }
}
