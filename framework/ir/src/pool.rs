//! Interned types, constants and string attributes.
//!
//! A module has one pool, which is frozen once the module is read. Each body has a second, laid over it, whose ids
//! start where the module's end. An entry is added to the overlay only if the module lacks it, so equal things have
//! equal ids. An entry refers only to entries before it.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use crate::attributes::StringAttribute;
use crate::constants::ConstantRecord;
use crate::types::TypeRecord;
use crate::{DataLayout, TypeId, Value};

#[derive(Clone, Default)]
pub(crate) struct Pool {
    pub types: Vec<TypeRecord>,
    pub type_index: Index,
    /// The fields of structs and the parameters of functions.
    pub members: Vec<TypeId>,
    /// Parallel to `members`: the offset of each field.
    pub offsets: Vec<u64>,
    pub constants: Vec<ConstantRecord>,
    pub constant_index: Index,
    pub words: Vec<u64>,
    pub bytes: Vec<u8>,
    pub values: Vec<Value>,
    pub string_attributes: Vec<Vec<StringAttribute>>,
    /// The memory that `string_attributes` takes.
    pub string_bytes: usize,
    /// The pointer type of each global. Empty in an overlay.
    pub global_types: Vec<TypeId>,
    /// What the length of a scalable vector is multiplied by. Zero in an overlay.
    pub vscale: u16,
    /// Whether any type is scalable, or the module declares `llvm.vscale`.
    pub mentions_vscale: bool,
}

impl Pool {
    pub fn clear(&mut self) {
        self.types.clear();
        self.type_index.0.clear();
        self.members.clear();
        self.offsets.clear();
        self.constants.clear();
        self.constant_index.0.clear();
        self.words.clear();
        self.bytes.clear();
        self.values.clear();
        self.string_attributes.clear();
        self.string_bytes = 0;
        self.mentions_vscale = false;
    }
}

/// Finds an entry by its content. It holds each entry's id and hash, so growing it reads no entry.
#[derive(Default)]
pub(crate) struct Index(HashTable<(u32, u32)>);

/// A copy has no more room than it needs, whatever the original once held.
impl Clone for Index {
    fn clone(&self) -> Self {
        let mut copy = Self(HashTable::with_capacity(self.0.len()));
        self.0.iter().for_each(|&(id, hash)| copy.insert(hash, id));
        copy
    }
}

impl Index {
    #[inline]
    pub fn hash(key: impl Hash) -> u32 {
        FxBuildHasher.hash_one(key) as u32
    }

    #[inline]
    fn spread(hash: u32) -> u64 {
        u64::from(hash) << 32 | u64::from(hash)
    }

    #[inline]
    pub fn find(&self, hash: u32, mut matches: impl FnMut(u32) -> bool) -> Option<u32> {
        self.0.find(Self::spread(hash), |&(id, other)| other == hash && matches(id)).map(|&(id, _)| id)
    }

    #[inline]
    pub fn insert(&mut self, hash: u32, id: u32) {
        self.0.insert_unique(Self::spread(hash), (id, hash), |&(_, hash)| Self::spread(hash));
    }

    /// Empties it, with room for about `count` entries. Clearing costs as much as it is large, so it may shrink too.
    pub fn reset(&mut self, count: usize) {
        if (count..=8 * count.max(256)).contains(&self.0.capacity()) {
            self.0.clear()
        } else {
            self.0 = HashTable::with_capacity(count)
        }
    }
}

/// The types, constants and string attributes of a module and of one body. A [`View`](crate::View) dereferences to it.
#[derive(Clone, Copy)]
pub struct Tables<'a> {
    pub(crate) shared: &'a Pool,
    pub(crate) local: &'a Pool,
}

impl<'a> Tables<'a> {
    /// Entry `index` of the table that `table` picks, and the pool that holds it.
    #[inline]
    pub(crate) fn entry<T>(&self, index: usize, table: impl Fn(&'a Pool) -> &'a [T]) -> (&'a T, &'a Pool) {
        let shared = table(self.shared);
        match shared.get(index) {
            Some(entry) => (entry, self.shared),
            None => (&table(self.local)[index - shared.len()], self.local),
        }
    }
}

/// Adds to `local` what neither pool has. While a module is read, `shared` is empty and `local` is the module's pool.
pub(crate) struct Interner<'a> {
    pub shared: &'a Pool,
    pub local: &'a mut Pool,
    pub layout: &'a DataLayout,
}

impl Interner<'_> {
    #[inline]
    pub fn tables(&self) -> Tables<'_> {
        Tables { shared: self.shared, local: self.local }
    }
}
