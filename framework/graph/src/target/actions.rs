//! The action table: what the legalizer does with each operation and type.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHashMap;
use tenon_abi::{Action, Condition, Family, Opcode, Shape, Type};

use super::{HOST_OPCODES, TargetTables};

/// What an action depends on. A type that does not apply is `VOID`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub opcode: Opcode,
    pub ty: Type,
    pub second: Type,
    pub space: Option<u32>,
}

impl Key {
    #[inline]
    pub fn new(opcode: Opcode, ty: Type, second: Type) -> Self {
        Self { opcode, ty, second, space: None }
    }
}

#[derive(Default)]
pub struct ActionTable {
    pub entries: FxHashMap<Key, Action>,
    pub conditions: FxHashMap<(Opcode, Type), u64>,
    /// For each opcode and legal type, its action in address space 0 if no further key matters.
    dense: Vec<Option<Action>>,
    /// For each opcode, whether it is legal or custom on any type.
    offered: Vec<bool>,
    /// For each opcode and legal type, whether a node of them is legal whatever else it says.
    plain: Vec<bool>,
    /// For each opcode, whether an entry names address space 0, and whether one names another.
    names_spaces: Vec<[bool; 2]>,
    /// For each opcode, the `type_bit`s of the types that its `CUSTOM` entries name and no register holds.
    custom_types: Vec<u64>,
    /// What searches have found, by a hash of what they were for: that key, above the action.
    found: Vec<AtomicU64>,
}

const REMEMBERED: usize = 256;
/// These leave room for any key.
const ACTION_BITS: u32 = 6;

/// One of 64 bits, which many types share.
#[inline]
fn type_bit(ty: Type) -> u64 {
    1 << (ty.0.wrapping_mul(0x9e37_79b1) >> 26)
}

impl ActionTable {
    /// Derives the quick paths, once all entries are in.
    pub fn finish(&mut self, types: &[Type], position_of: impl Fn(Type) -> Option<usize>) {
        let width = types.len();
        self.offered = vec![false; HOST_OPCODES];
        self.dense = vec![Some(Action::EXPAND); HOST_OPCODES * width];
        self.names_spaces = vec![[false; 2]; HOST_OPCODES];
        self.custom_types = vec![0; HOST_OPCODES];
        self.found.resize_with(REMEMBERED, AtomicU64::default);
        // An entry for a type overrules one for any type, and one with a further key sends both to the search.
        let mut ranks = vec![0_u8; self.dense.len()];
        for (key, &action) in &self.entries {
            let row = usize::from(key.opcode.0);
            self.offered[row] |= matches!(action, Action::LEGAL | Action::CUSTOM);
            if action == Action::CUSTOM {
                let illegal =
                    [key.ty, key.second].into_iter().filter(|&ty| ty != Type::VOID && position_of(ty).is_none());
                illegal.for_each(|ty| self.custom_types[row] |= type_bit(ty));
            }
            if let Some(space) = key.space {
                self.names_spaces[row][usize::from(space != 0)] = true;
                if space != 0 {
                    continue;
                }
            }
            let is_keyed = key.second != Type::VOID || key.space.is_some();
            let rank = if is_keyed { 2 } else { u8::from(key.ty != Type::VOID) };
            let columns =
                if key.ty == Type::VOID { 0..width } else { position_of(key.ty).map_or(0..0, |at| at..at + 1) };
            for cell in columns.map(|column| row * width + column) {
                if ranks[cell] <= rank {
                    (ranks[cell], self.dense[cell]) = (rank, (!is_keyed).then_some(action));
                }
            }
        }
        self.plain = vec![false; self.dense.len()];
        for (row, (plain, actions)) in self.plain.chunks_mut(width).zip(self.dense.chunks(width)).enumerate() {
            let cells = plain.iter_mut().zip(actions);
            match Opcode(row as u16) {
                Opcode::CONSTANT => cells.for_each(|(plain, _)| *plain = true),
                Opcode::FLOAT_CONSTANT | Opcode::FRAME_SLOT | Opcode::ADDRESS => {
                    cells.for_each(|(plain, action)| *plain = action.is_some_and(|action| action != Action::CUSTOM));
                }
                // Division by a constant is expanded even where it is legal, and the table has a second key for the other.
                opcode if opcode.is_in(Family::DIVISION) || opcode == Opcode::SEXT_IN_REGISTER => {}
                opcode if self.offered[row] && matches!(opcode.shape(), Shape::Uniform(1..)) => {
                    cells.for_each(|(plain, action)| *plain = *action == Some(Action::LEGAL));
                }
                _ => {}
            }
        }
    }

    /// Whether a `CUSTOM` entry may name one of the illegal types of `key`. Mostly none does, which spares searching.
    #[inline]
    pub fn may_customize(&self, key: Key) -> bool {
        let named = self.custom_types.get(usize::from(key.opcode.0));
        named.is_some_and(|named| named & (type_bit(key.ty) | type_bit(key.second)) != 0)
    }

    /// Whether an entry for `opcode` may name `space`.
    #[inline]
    fn may_name(&self, opcode: Opcode, space: u32) -> bool {
        self.names_spaces.get(usize::from(opcode.0)).is_some_and(|names| names[usize::from(space != 0)])
    }

    /// As `search`, for a key whose type is the legal one at `position`, and that names no space but 0.
    fn recall(&self, key: Key, position: usize) -> Action {
        let row = u64::from(key.opcode.0) << 10 | (position as u64) << 2 | u64::from(key.space.is_some()) << 1 | 1;
        let code = row << 32 | u64::from(key.second.0);
        let entry = &self.found[(code.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - REMEMBERED.ilog2())) as usize];
        match entry.load(Relaxed) {
            found if found >> ACTION_BITS == code => Action((found % (1 << ACTION_BITS)) as u8),
            _ => {
                let action = self.search(key);
                entry.store(code << ACTION_BITS | u64::from(action.0), Relaxed);
                action
            }
        }
    }

    fn search(&self, key: Key) -> Action {
        let in_space = |space| {
            let keys = [(key.ty, key.second), (key.ty, Type::VOID), (Type::VOID, key.second), (Type::VOID, Type::VOID)];
            keys.into_iter().find_map(|(ty, second)| self.entries.get(&Key { opcode: key.opcode, ty, second, space }))
        };
        let specific =
            key.space.filter(|&space| self.may_name(key.opcode, space)).and_then(|space| in_space(Some(space)));
        specific.or_else(|| in_space(None)).copied().unwrap_or(Action::EXPAND)
    }
}

impl TargetTables {
    #[inline]
    pub fn action(&self, key: Key) -> Action {
        let row = usize::from(key.opcode.0) * self.types.len();
        let is_apart = key.space.is_some_and(|space| space != 0 && self.actions.may_name(key.opcode, space));
        let Some(index) = self.type_index(key.ty).filter(|_| !is_apart) else { return self.actions.search(key) };
        match self.actions.dense.get(row + index) {
            Some(&Some(action)) => action,
            _ if key.space.is_some_and(|space| space != 0) => self.actions.search(key),
            _ => self.actions.recall(key, index),
        }
    }

    /// Whether every node of this operation and type is legal, which spares the legalizer a look at most.
    #[inline(always)]
    pub fn always_has(&self, opcode: Opcode, ty: Type) -> bool {
        let row = usize::from(opcode.0) * self.types.len();
        self.type_index(ty).is_some_and(|index| self.actions.plain.get(row + index) == Some(&true))
    }

    /// Whether a plain access of this type to address space 0 is legal if it is aligned.
    #[inline(always)]
    pub fn always_accesses(&self, opcode: Opcode, ty: Type) -> bool {
        let row = usize::from(opcode.0) * self.types.len();
        self.type_index(ty).is_some_and(|index| self.actions.dense.get(row + index) == Some(&Some(Action::LEGAL)))
    }

    /// Whether the target has the operation on any type.
    #[inline]
    pub fn offers(&self, opcode: Opcode) -> bool {
        self.actions.offered.get(usize::from(opcode.0)).is_some_and(|&offered| offered)
    }

    /// Whether the target does the operation on this legal type by itself.
    #[inline]
    pub fn has(&self, opcode: Opcode, ty: Type) -> bool {
        self.has_pair(opcode, ty, Type::VOID)
    }

    #[inline]
    pub fn has_pair(&self, opcode: Opcode, ty: Type, second: Type) -> bool {
        self.is_legal(ty) && matches!(self.action(Key::new(opcode, ty, second)), Action::LEGAL | Action::CUSTOM)
    }

    /// Whether the target shuffles registers of one length into a register of another. It must name both types.
    pub fn shuffles_across(&self, ty: Type, source: Type) -> bool {
        matches!(
            self.actions.entries.get(&Key::new(Opcode::SHUFFLE, ty, source)),
            Some(&(Action::LEGAL | Action::CUSTOM))
        )
    }

    /// Whether a comparing operation supports `condition` on operands of type `ty`.
    #[inline]
    pub fn has_condition(&self, opcode: Opcode, ty: Type, condition: Condition) -> bool {
        self.actions.conditions.get(&(opcode, ty)).is_none_or(|supported| supported >> (condition.0 & 63) & 1 != 0)
    }
}
