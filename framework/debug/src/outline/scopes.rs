//! The tree of a function's lexical blocks and inlined calls, and the code that each covers.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tenon_ir::{Body, Decoder, LocationId, MetadataId, NodeKind};
use tenon_machine::Span;

use super::Site;
use crate::heads::Heads;

/// Code that is nested deeper than this, or in a cycle, counts as lying further out.
const DEEPEST: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub(crate) enum ScopeKind {
    Function,
    Block,
    /// An inlined call, and where it is made.
    Call(Site),
}

/// A function or a lexical block, in one inlined call or in none.
#[derive(Debug)]
pub(crate) struct Scope {
    pub node: MetadataId,
    pub kind: ScopeKind,
    pub parent: u32,
    pub is_inlined: bool,
    /// Whether it or a block in it has a variable or a label.
    pub has_locals: bool,
    depth: u32,
    /// Its spots, in order.
    pub ranges: SmallVec<[Span; 2]>,
}

impl Scope {
    /// Whether it gets an entry.
    pub fn is_shown(&self) -> bool {
        !self.ranges.is_empty() && (self.has_locals || !matches!(self.kind, ScopeKind::Block))
    }
}

type Key = (MetadataId, Option<LocationId>);

/// A table of one function's nodes, each in one inlined call or in none.
pub(super) struct InCalls<T>(FxHashMap<u64, T>);

impl<T> Default for InCalls<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T: Copy> InCalls<T> {
    #[inline]
    fn pack((node, inlined_at): Key) -> u64 {
        inlined_at.map_or(0, |call| u64::from(call.bits()) + 1) << 32 | node.index() as u64
    }

    /// Empties it for the next function. That is seldom larger, and must not pay for the room of a much larger one.
    pub fn clear(&mut self) {
        let used = self.0.len();
        self.0.clear();
        self.0.shrink_to((4 * used).max(256));
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<T> {
        self.0.get(&Self::pack(key)).copied()
    }

    #[inline]
    pub fn get_or_insert_with(&mut self, key: Key, make: impl FnOnce() -> T) -> T {
        *self.0.entry(Self::pack(key)).or_insert_with(make)
    }

    #[inline]
    fn insert(&mut self, key: Key, value: T) {
        self.0.insert(Self::pack(key), value);
    }
}

pub(super) struct Scopes<'a> {
    pub list: Vec<Scope>,
    pub heads: &'a mut Heads,
    body: &'a Body,
    /// The scope that each node stands for, and its file.
    known: &'a mut InCalls<(u32, Option<MetadataId>)>,
    /// The last of them that was asked for.
    recent: (Key, (u32, Option<MetadataId>)),
    /// The innermost scope whose last range has not ended.
    current: u32,
}

impl<'a> Scopes<'a> {
    pub fn new(
        node: MetadataId,
        file: MetadataId,
        body: &'a Body,
        heads: &'a mut Heads,
        known: &'a mut InCalls<(u32, Option<MetadataId>)>,
    ) -> Self {
        let ranges = SmallVec::from_slice(&[Span::default()]);
        let own = Scope {
            node,
            kind: ScopeKind::Function,
            parent: 0,
            is_inlined: false,
            has_locals: false,
            depth: 0,
            ranges,
        };
        known.clear();
        let recent = ((node, None), (0, Some(file)));
        known.insert(recent.0, recent.1);
        Self { list: vec![own], heads, body, known, recent, current: 0 }
    }

    pub fn site(&mut self, decoder: &mut Decoder<'_>, id: LocationId) -> Option<Site> {
        let location = decoder.location(self.body, id)?;
        let key = (location.scope, location.inlined_at);
        if key != self.recent.0 {
            self.recent = (key, self.known.get(key).unwrap_or_else(|| self.add(decoder, key)));
        }
        let (scope, file) = self.recent.1;
        Some(Site { file, line: location.line, column: location.column, scope })
    }

    /// The scope that `node` is in an inlined call, if any code lies in it.
    pub fn find(&self, node: MetadataId, inlined_at: Option<LocationId>) -> Option<u32> {
        self.known.get((node, inlined_at)).map(|known| known.0)
    }

    /// The same, for a node that may only change the file of the block around it.
    pub fn find_block(
        &mut self,
        decoder: &mut Decoder<'_>,
        node: MetadataId,
        inlined_at: Option<LocationId>,
    ) -> Option<u32> {
        self.find(node, inlined_at).or_else(|| {
            let head = self.heads.get(decoder, node).filter(|head| head.kind == NodeKind::LexicalBlockFile)?;
            self.find(head.scope?, inlined_at)
        })
    }

    /// Adds a scope and those around it.
    fn add(&mut self, decoder: &mut Decoder<'_>, key: Key) -> (u32, Option<MetadataId>) {
        let (mut chain, mut next, mut outer) = (SmallVec::<[_; 8]>::new(), Some(key), (0, None));
        while let Some(key @ (node, inlined_at)) = next.filter(|_| chain.len() < DEEPEST) {
            if let Some(known) = self.known.get(key) {
                outer = known;
                break;
            }
            let head = self.heads.get(decoder, node);
            let is_function = head.is_some_and(|head| head.kind == NodeKind::Subprogram);
            let call = inlined_at.filter(|_| is_function).and_then(|call| decoder.location(self.body, call));
            next = match call {
                Some(call) => Some((call.scope, call.inlined_at)),
                None => head.and_then(|head| head.scope).filter(|_| !is_function).map(|outer| (outer, inlined_at)),
            };
            chain.push((key, head, call));
        }
        for (key @ (node, inlined_at), head, call) in chain.into_iter().rev() {
            let (parent, depth) = (outer.0, self.list[outer.0 as usize].depth + 1);
            let kind = match call {
                Some(call) => {
                    Some(ScopeKind::Call(Site { file: outer.1, line: call.line, column: call.column, scope: parent }))
                }
                None => head.filter(|head| head.kind == NodeKind::LexicalBlock).map(|_| ScopeKind::Block),
            };
            outer.1 = head.and_then(|head| head.file);
            if let Some(kind) = kind.filter(|_| (depth as usize) < DEEPEST) {
                outer.0 = self.list.len() as u32;
                let (is_inlined, ranges) = (inlined_at.is_some(), SmallVec::new());
                self.list.push(Scope { node, kind, parent, is_inlined, has_locals: false, depth, ranges });
            }
            self.known.insert(key, outer);
        }
        outer
    }

    /// The innermost scope that both lie in.
    pub fn common(&self, mut first: u32, mut second: u32) -> u32 {
        while first != second {
            let later = if first > second { &mut first } else { &mut second };
            *later = self.list[*later as usize].parent;
        }
        first
    }

    /// Says that the code from `spot` on lies in `scope`.
    #[inline]
    pub fn enter(&mut self, scope: u32, spot: u32) {
        let (mut left, mut entered) = (std::mem::replace(&mut self.current, scope), scope);
        while left != entered {
            if left > entered {
                let scope = &mut self.list[left as usize];
                scope.ranges.last_mut().into_iter().for_each(|range| range.end = spot);
                left = scope.parent;
            } else {
                let scope = &mut self.list[entered as usize];
                scope.ranges.push(Span { start: spot, end: spot });
                entered = scope.parent;
            }
        }
    }

    pub fn finish(&mut self, end: u32) {
        self.enter(0, end);
        self.list[0].ranges[0].end = end;
    }

    /// Says that a scope has a variable or a label.
    pub fn note_local(&mut self, mut scope: u32) {
        while let Scope { has_locals: has_locals @ false, kind: ScopeKind::Block, parent, .. } =
            &mut self.list[scope as usize]
        {
            (*has_locals, scope) = (true, *parent);
        }
    }
}
