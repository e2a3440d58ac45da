//! Promoting allocas: a frame slot that is only loaded, stored, copied and filled at constant offsets becomes values.
//!
//! The slot is cut wherever an access begins or ends, and each segment is one variable.

use tenon_abi::{Access, Block, Family, Flags, Node, Opcode, Type, Value};
use tenon_graph::Values;

use super::{Preparer, variables::Variables};

/// A larger slot stays in memory, since copying it would take a great many values.
pub(crate) const LARGEST_SLOT: u64 = 1024;

/// A part of a slot that no access divides.
#[derive(Clone, Copy)]
struct Segment {
    start: u64,
    ty: Type,
    variable: usize,
}

impl Segment {
    fn end(self) -> u64 {
        self.start + u64::from(self.ty.bytes())
    }
}

/// One access to a slot. A copy or fill has the type `VOID`.
#[derive(Clone, Copy)]
struct Touch {
    start: u64,
    end: u64,
    ty: Type,
    /// Where it writes, if it does.
    writes: Option<Block>,
}

/// For each slot, its segments in order; none if it stays in memory.
struct Promotion {
    segments: Vec<Vec<Segment>>,
    variables: Variables,
}

/// Says whether any slot was promoted.
pub(super) fn promote(preparer: &mut Preparer<'_, '_>) -> bool {
    if preparer.machine.tables.frame.slots.is_empty()
        || preparer.machine.tables.frame.calls_returns_twice
        || preparer.has_failed()
    {
        return false;
    }
    preparer.begin_walk();
    let mut promotion = Promotion { segments: Vec::new(), variables: Variables::default() };
    for (slot, touches) in preparer.find_touches().into_iter().enumerate() {
        let segments = touches.map(|touches| cut(&touches, &mut promotion.variables)).unwrap_or_default();
        if !segments.is_empty() {
            preparer.machine.tables.frame.slots[slot].size = 0;
        }
        promotion.segments.push(segments);
    }
    if promotion.segments.iter().all(Vec::is_empty) {
        return false;
    }
    promotion.variables.place_phis(preparer);
    preparer.walk(|preparer, value| promotion.visit(preparer, value));
    true
}

/// Makes a variable of each stretch between two boundaries that some access covers.
fn cut(touches: &[Touch], variables: &mut Variables) -> Vec<Segment> {
    let mut boundaries: Vec<u64> = touches.iter().flat_map(|touch| [touch.start, touch.end]).collect();
    boundaries.sort_unstable();
    boundaries.dedup();
    let mut stretches = vec![(false, Type::VOID, Vec::new()); boundaries.len()];
    for touch in touches {
        let range =
            boundaries.partition_point(|&at| at < touch.start)..boundaries.partition_point(|&at| at < touch.end);
        // A type such as `i1` would lose the rest of its byte, which another access may want.
        let is_exact = range.len() == 1 && touch.ty != Type::VOID && touch.ty.bits().is_multiple_of(8);
        for (is_covered, ty, writers) in &mut stretches[range] {
            (*is_covered, *ty) =
                (true, if is_exact && (*ty == Type::VOID || touch.writes.is_some()) { touch.ty } else { *ty });
            writers.extend(touch.writes.filter(|&block| writers.last() != Some(&block)));
        }
    }
    let mut segments = Vec::new();
    for (bounds, (_, ty, writers)) in boundaries.windows(2).zip(stretches).filter(|(_, stretch)| stretch.0) {
        let mut start = bounds[0];
        while start < bounds[1] {
            // What no access gives a type is held in aligned words.
            let bytes = 1 << (bounds[1] - start).ilog2().min((start | 8).trailing_zeros());
            let ty = if ty == Type::VOID { Type::integer(bytes * 8) } else { ty };
            segments.push(Segment { start, ty, variable: variables.declare(ty, writers.clone()) });
            start += u64::from(ty.bytes());
        }
    }
    segments
}

impl Preparer<'_, '_> {
    /// The slot and offset that an address is, if it is within one.
    fn slot_at(&self, address: Value) -> Option<(usize, u64)> {
        let inner = self.matching(Opcode::ADDRESS_SPACE_CAST, address).map_or(address, |cast| cast.operands[0]);
        self.matching(Opcode::FRAME_SLOT, inner).map(|node| (node.slot().index(), node.immediate as u64))
    }

    /// The size and type of the access that `node` makes through the operand at `position`, and whether it writes.
    fn touch_through(&self, node: &Node, position: usize) -> Option<(u64, Type, bool)> {
        let ty = node.access().ty;
        match (node.opcode, position) {
            _ if node.flags.contains(Flags::VOLATILE) => None,
            (Opcode::LOAD, 0) | (Opcode::STORE, 1) => Some((ty.bytes().into(), ty, position == 1)),
            (Opcode::MEMCPY | Opcode::MEMMOVE, 0 | 1) | (Opcode::MEMSET, 0) => {
                Some((self.unsigned_of(node.operands[2])?, Type::VOID, position == 0))
            }
            _ => None,
        }
    }

    /// For each slot, its accesses, unless its address is put to any other use.
    fn find_touches(&self) -> Vec<Option<Vec<Touch>>> {
        let slots = &self.machine.tables.frame.slots;
        let mut found: Vec<_> = slots.iter().map(|slot| (slot.size <= LARGEST_SLOT).then(Vec::new)).collect();
        let escape = |found: &mut Vec<Option<_>>, value: Value| {
            if self.graph.node(value).opcode.is_in(Family::SCALAR_LITERAL) || !self.graph.is_unpinned(value) {
                return;
            }
            let mut pending: Values = [value][..].into();
            while let Some(node) =
                pending.pop().filter(|&value| self.graph.is_unpinned(value)).map(|value| self.graph.node(value))
            {
                if node.opcode == Opcode::FRAME_SLOT {
                    found[node.slot().index()] = None;
                }
                pending.extend_from_slice(self.graph.operands(node));
            }
        };
        for &block in self.flow.order() {
            for node in self
                .graph
                .nodes_of(block)
                .iter()
                .filter(|&&value| self.uses(value) != 0)
                .map(|&value| self.graph.node(value))
            {
                for (position, &operand) in self.graph.operands(node).iter().enumerate() {
                    let touch = self.slot_at(operand).and_then(|(slot, start)| {
                        let (size, ty, writes) = self.touch_through(node, position)?;
                        let end = start.checked_add(size).filter(|&end| end <= slots[slot].size)?;
                        Some((slot, Touch { start, end, ty, writes: writes.then_some(block) }))
                    });
                    match touch {
                        Some((slot, touch)) => found[slot].iter_mut().for_each(|touches| touches.push(touch)),
                        None => escape(&mut found, operand),
                    }
                }
            }
            let arguments = self.graph.edges_of(block).iter().flat_map(|edge| self.graph.arguments_of(edge));
            arguments.for_each(|&argument| escape(&mut found, argument));
        }
        found
    }

    /// A value as the integer that memory would hold.
    fn stored_bits(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        let bits = self.bitcast(Type::integer(ty.bits()), value);
        self.zero_extend(Type::integer(ty.bytes() * 8), bits)
    }

    /// The `ty` that lies `offset` bytes into the memory that `value` fills.
    fn bytes_of(&mut self, value: Value, offset: u64, ty: Type) -> Value {
        let own = self.ty(value);
        if own == ty {
            return value;
        }
        if own.element() == ty && ty.bits().is_multiple_of(8) && offset.is_multiple_of(ty.bytes().into()) {
            return self.lane(value, offset as u32 / ty.bytes());
        }
        let (bits, offset) = (self.stored_bits(value), offset as u32);
        let field = self.editor.field(
            Type::integer(ty.bits()),
            bits,
            8 * if self.is_big_endian() { own.bytes() - offset - ty.bytes() } else { offset },
        );
        self.bitcast(ty, field)
    }
}

impl Promotion {
    /// The segments that overlap `size` bytes at `address`, and the offset of that in its slot, if the slot is promoted.
    fn covering(&self, preparer: &Preparer<'_, '_>, address: Value, size: u64) -> Option<(Vec<Segment>, u64)> {
        let (slot, start) = preparer.slot_at(address)?;
        let segments = self.segments.get(slot).filter(|segments| !segments.is_empty())?;
        let later = &segments[segments.partition_point(|segment| segment.end() <= start)..];
        Some((later.iter().copied().take_while(|segment| segment.start < start + size).collect(), start))
    }

    /// The `ty` at `offset` bytes past `address`, from the slot's variables or else from memory.
    fn read(
        &mut self,
        preparer: &mut Preparer<'_, '_>,
        (address, access): (Value, Access),
        offset: u64,
        ty: Type,
    ) -> Value {
        let (part, size) = (preparer.offset(address, offset), u64::from(ty.bytes()));
        let Some((segments, start)) = self.covering(preparer, part, size) else {
            return preparer.load(part, access.part(ty, offset), Flags::NONE);
        };
        let values: Values = segments.iter().map(|segment| self.variables.read(preparer, segment.variable)).collect();
        if let [only] = segments[..] {
            return preparer.bytes_of(values[0], start - only.start, ty);
        }
        if segments.iter().all(|segment| segment.ty == ty.element())
            && segments.len() == ty.lanes() as usize
            && segments[0].start == start
        {
            return preparer.vector(ty, &values);
        }
        let whole = Type::integer(ty.bytes() * 8);
        let mut bits = preparer.constant(whole, 0);
        for (segment, value) in segments.into_iter().zip(values) {
            let (from, to) = (segment.start.max(start), segment.end().min(start + size));
            let piece = preparer.bytes_of(value, from - segment.start, Type::integer((to - from) as u32 * 8));
            let (piece, position) = (
                preparer.zero_extend(whole, piece),
                if preparer.is_big_endian() { start + size - to } else { from - start },
            );
            let piece = preparer.shl_constant(piece, position as i64 * 8);
            bits = preparer.or(bits, piece);
        }
        preparer.bytes_of(bits, 0, ty)
    }

    fn visit(&mut self, preparer: &mut Preparer<'_, '_>, value: Value) -> Option<Value> {
        let node = preparer.node(value);
        self.variables.pass_along_exits(preparer, value);
        let (first, second) = (node.operands[0], node.operands[1]);
        let (size, ..) = preparer.touch_through(&node, usize::from(node.opcode == Opcode::STORE))?;
        let (segments, start) = match node.opcode {
            Opcode::LOAD => {
                return self
                    .covering(preparer, first, size)
                    .map(|_| self.read(preparer, (first, node.access()), 0, node.ty));
            }
            Opcode::STORE => self.covering(preparer, second, size)?,
            Opcode::MEMSET => self.covering(preparer, first, size)?,
            _ => self.covering(preparer, first, size).or_else(|| self.covering(preparer, second, size))?,
        };
        let fetch = |segment: &Segment| match node.opcode {
            Opcode::STORE => preparer.bytes_of(first, segment.start - start, segment.ty),
            Opcode::MEMSET => {
                let bits = preparer.repeat_byte(second, Type::integer(segment.ty.bytes() * 8));
                preparer.bytes_of(bits, 0, segment.ty)
            }
            _ => self.read(preparer, (second, node.source()), segment.start - start, segment.ty),
        };
        let values: Values = segments.iter().map(fetch).collect();
        let is_promoted = node.opcode == Opcode::STORE || self.covering(preparer, first, size).is_some();
        for (segment, value) in segments.into_iter().zip(values) {
            if is_promoted {
                self.variables.write(preparer, segment.variable, value);
            } else if !preparer.is_undefined(value) {
                preparer.store_part((first, node.access(), Flags::NONE), value, segment.start - start);
            }
        }
        Some(preparer.nothing())
    }
}
