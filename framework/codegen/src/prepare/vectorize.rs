//! Merging neighbouring loads, or stores, of one block into vector accesses.
//!
//! A merged load stands where the first of its loads did, and a merged store where the last did, so nothing between
//! them may touch the same memory.

use rustc_hash::FxHashMap;
use tenon_abi::{Access, CallFlags, Flags, Node, Opcode, Setting, Traits, Type, Value};
use tenon_graph::{Values, internal};

use super::Preparer;

/// The most groups that are open at once, and the most accesses in one, which keeps a long block linear.
const OPEN_GROUPS: usize = 16;
const GROUP_SIZE: usize = 128;

#[derive(Clone, Copy)]
struct Member {
    value: Value,
    /// Its position in the block.
    position: usize,
    offset: i64,
    access: Access,
}

/// Accesses of one kind off one base, which could all be made at any place among them.
struct Group {
    /// The opcode and flags, the base, the element type and the address space.
    kind: (Opcode, Flags, (Opcode, u32), Type, u32),
    members: Vec<Member>,
}

/// Accesses that become one, in order of address.
struct Merger {
    members: Vec<Member>,
    /// The one that the merged access replaces.
    anchor: Value,
    /// For loads the merged vector, once it is made.
    loaded: Value,
}

#[derive(Default)]
struct Plan {
    mergers: Vec<Merger>,
    merger_of: FxHashMap<Value, usize>,
}

pub(super) fn merge_accesses(preparer: &mut Preparer<'_, '_>, widest: u64) {
    preparer.begin_walk();
    let mut plan = Plan::default();
    for &block in preparer.flow.order() {
        let mut open = Vec::new();
        for (position, &value) in
            preparer.graph.nodes_of(block).iter().enumerate().filter(|(_, value)| preparer.uses(**value) != 0)
        {
            if preparer.graph.facts(value).traits.intersects(Traits::EFFECT | Traits::READS | Traits::TERMINATOR) {
                preparer.note_access(&mut open, value, position).into_iter().for_each(|group| plan.add(group, widest));
            }
        }
    }
    if !plan.mergers.is_empty() {
        preparer.walk(|preparer, value| plan.visit(preparer, value));
    }
}

impl Preparer<'_, '_> {
    /// Whether two address spaces have no byte in common. Of those that no setting names, one may hold another, as a
    /// cluster's shared memory holds a block's.
    fn are_apart(&self, first: u32, second: u32) -> bool {
        let is_either = |setting| self.target.space(setting).is_some_and(|space| space == first || space == second);
        first != second
            && !is_either(Setting::FLAT_SPACE)
            && [Setting::GLOBAL_SPACE, Setting::STACK_SPACE, Setting::PARAMETER_SPACE].into_iter().any(is_either)
    }

    /// Adds a node that is not pure to the open groups, and gives those that it closes.
    fn note_access(&self, open: &mut Vec<Group>, value: Value, position: usize) -> Vec<Group> {
        let node = self.graph.node(value);
        if node.opcode == internal::CALL && self.graph.calls[node.extra as usize].flags.contains(CallFlags::READ_ONLY) {
            return open.extract_if(.., |group| group.kind.0 == Opcode::STORE).collect();
        }
        if !matches!(node.opcode, Opcode::LOAD | Opcode::STORE) || node.flags.contains(Flags::VOLATILE) {
            return std::mem::take(open);
        }
        let access = node.access();
        let (base, offset) = self.base_and_offset(node.operands[usize::from(node.opcode == Opcode::STORE)]);
        let overlaps = |member: &Member| {
            i128::from(offset) < i128::from(member.offset) + i128::from(member.access.ty.bytes())
                && i128::from(member.offset) < i128::from(offset) + i128::from(access.ty.bytes())
        };
        let conflicts = |group: &mut Group| {
            let (opcode, flags, own_base, _, space) = group.kind;
            let is_apart = self.are_apart(space, access.address_space);
            // A later load of the group would move above this store, and nothing says yet where that load reads.
            let is_disjoint = opcode == Opcode::STORE && own_base == base && !group.members.iter().any(overlaps);
            let is_harmless = opcode == Opcode::LOAD && node.opcode == Opcode::LOAD
                || (flags | node.flags).contains(Flags::INVARIANT);
            !(is_apart || is_disjoint || is_harmless) || group.members.len() == GROUP_SIZE
        };
        let mut closed: Vec<Group> = open.extract_if(.., conflicts).collect();
        if matches!(access.ty.element_bits(), 8 | 16 | 32 | 64) {
            let (kind, member) = (
                (node.opcode, node.flags, base, access.ty.element(), access.address_space),
                Member { value, position, offset, access },
            );
            match open.iter_mut().find(|group| group.kind == kind) {
                Some(group) => group.members.push(member),
                None => open.push(Group { kind, members: vec![member] }),
            }
        }
        closed.extend((open.len() > OPEN_GROUPS).then(|| open.remove(0)));
        closed
    }
}

impl Plan {
    /// Takes from a group the longest runs that are contiguous, a power of two in size, and aligned to it.
    fn add(&mut self, mut group: Group, widest: u64) {
        group.members.sort_by_key(|member| member.offset);
        let mut rest = &group.members[..];
        while let [first, ..] = rest {
            // Any member's alignment says something of the first's.
            let implied = |other: &Member| other.access.part(Type::VOID, other.offset.abs_diff(first.offset)).alignment;
            let alignment = group.members.iter().map(implied).max().unwrap_or(1);
            let (mut size, mut count) = (0, 1);
            for (index, member) in rest.iter().enumerate() {
                if member.offset.abs_diff(first.offset) != size {
                    break;
                }
                size += u64::from(member.access.ty.bytes());
                if size.is_power_of_two() && size <= alignment.min(widest) {
                    count = index + 1;
                }
            }
            let mut members = rest[..count].to_vec();
            rest = &rest[count..];
            members[0].access.alignment = alignment;
            let by_position = members.iter().map(|member| (member.position, member.value));
            let anchor = if group.kind.0 == Opcode::LOAD { by_position.min() } else { by_position.max() };
            if let Some((_, anchor)) = anchor.filter(|_| count > 1) {
                self.merger_of.extend(members.iter().map(|member| (member.value, self.mergers.len())));
                self.mergers.push(Merger { members, anchor, loaded: Value::NONE });
            }
        }
    }

    fn visit(&mut self, preparer: &mut Preparer<'_, '_>, value: Value) -> Option<Value> {
        let merger = &mut self.mergers[*self.merger_of.get(&value)?];
        let (node, first): (Node, Member) = (preparer.node(value), merger.members[0]);
        let own = merger.members.iter().find(|member| member.value == value)?;
        let ty = first.access.ty.vector(merger.members.iter().map(|member| member.access.ty.lanes()).sum());
        let (distance, is_store) = (own.offset - first.offset, node.opcode == Opcode::STORE);
        if value == merger.anchor {
            let (address, access) = (
                preparer.offset(node.operands[usize::from(is_store)], distance.wrapping_neg() as u64),
                first.access.part(ty, 0),
            );
            if is_store {
                let lanes_of = |member: &Member| match preparer.node(member.value).operands[0] {
                    stored if member.access.ty.is_vector() => preparer.lanes(stored),
                    stored => [stored][..].into(),
                };
                let lanes: Values = merger.members.iter().flat_map(lanes_of).collect();
                let vector = preparer.vector(ty, &lanes);
                return Some(preparer.store(vector, address, access, node.flags));
            }
            merger.loaded = preparer.load(address, access, node.flags);
        }
        let lane = distance as u32 / ty.element().bytes();
        Some(match node.ty {
            Type::VOID => preparer.nothing(),
            own if own.is_vector() => preparer.subvector(merger.loaded, lane, own.lanes()),
            _ => preparer.lane(merger.loaded, lane),
        })
    }
}
