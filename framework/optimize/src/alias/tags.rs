//! Type-based alias analysis, from the `!tbaa` of accesses.
//!
//! A tag names a type that is accessed at an offset in an outer one. Going from the outer type to the member at that offset,
//! and on from each scalar type to its parent, gives a path that ends at a root. Two accesses under one root may alias
//! only if the path of one passes through the start of the other's.

use rustc_hash::FxHashMap;
use tenon_ir::{InstructionId, Metadata, MetadataId, View};

use crate::function::Function;

/// A path that is longer than this says nothing.
const LONGEST: usize = 32;

/// The number of a type, and an offset in it.
type Step = (u32, u64);

/// A type's number, and its members with their offsets. A scalar's one member is its parent.
type Described = (u32, Vec<(MetadataId, u64)>);

/// The tags that one thread has decoded.
#[derive(Default)]
pub(crate) struct Tags {
    numbers: FxHashMap<MetadataId, Option<u32>>,
    /// For each tag, its path, and where the accessed type is in that.
    paths: Vec<(Vec<Step>, usize)>,
    types: FxHashMap<MetadataId, Option<Described>>,
    /// Types of one name get one number, which can only make more accesses alias.
    names: FxHashMap<Vec<u8>, u32>,
}

impl Tags {
    fn ty(&mut self, view: &View<'_>, id: MetadataId) -> Option<&Described> {
        let names = &mut self.names;
        let decode = || {
            let Ok(Metadata::Tuple(elements)) = view.metadata(id) else { return None };
            let Ok(Metadata::String(name)) = view.metadata((*elements.first()?)?) else { return None };
            let member = |pair: &[Option<MetadataId>]| match pair.get(1).map(|offset| view.metadata((*offset)?).ok()) {
                Some(Some(Metadata::Integer { value, .. })) => Some((pair[0]?, value)),
                Some(_) => None,
                None => Some((pair[0]?, 0)),
            };
            let (members, count) = (elements[1..].chunks(2).map(member).collect::<Option<_>>()?, names.len() as u32);
            Some((*names.entry(name).or_insert(count), members))
        };
        self.types.entry(id).or_insert_with(decode).as_ref()
    }

    fn decode(&mut self, view: &View<'_>, tag: MetadataId) -> Option<u32> {
        let Ok(Metadata::Tuple(elements)) = view.metadata(tag) else { return None };
        let &[Some(mut ty), Some(accessed), Some(offset), ..] = &elements[..] else { return None };
        let Ok(Metadata::Integer { value: mut offset, .. }) = view.metadata(offset) else { return None };
        let (mut path, mut position) = (Vec::new(), None);
        while path.len() < LONGEST {
            let (number, members) = self.ty(view, ty)?;
            position = position.or((ty == accessed).then_some(path.len()));
            path.push((*number, offset));
            let Some(&(member, start)) = members.iter().rfind(|member| member.1 <= offset) else {
                let position = position.filter(|_| members.is_empty())?;
                self.paths.push((path, position));
                return Some(self.paths.len() as u32 - 1);
            };
            (ty, offset) = (member, offset - start);
        }
        None
    }

    pub fn may_alias(&self, first: u32, second: u32) -> bool {
        let (first, second) = (&self.paths[first as usize], &self.paths[second as usize]);
        // An access of a whole structure covers any offset in it.
        let passes = |(path, accessed): &(Vec<Step>, usize), (other, other_accessed): &(Vec<Step>, usize)| {
            let matches = |(position, step): (usize, &Step)| {
                step.0 == other[0].0 && (step.1 == other[0].1 || position >= *accessed || *other_accessed == 0)
            };
            path.iter().enumerate().any(matches)
        };
        first.0.last() != second.0.last() || passes(first, second) || passes(second, first)
    }
}

impl Function<'_> {
    /// The number of the tag of a load or a store.
    pub fn tag_of(&mut self, id: InstructionId) -> Option<u32> {
        let (tag, view) = (self.alias_tag(id)?, self.module.view());
        if let Some(&known) = self.tags.numbers.get(&tag) {
            return known;
        }
        let number = self.tags.decode(&view, tag);
        self.tags.numbers.insert(tag, number);
        number
    }
}
