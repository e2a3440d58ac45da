//! A number that is put together from neighbouring bytes of memory, loaded at once.

use smallvec::SmallVec;
use tenon_abi::{Flags, Node, Opcode, Traits, Type, Value};

use super::Improver;

/// How deep the search goes, and how far back the loads may stand.
const DEPTH: u32 = 12;
const DISTANCE: usize = 48;

/// For each byte of a value from the lowest, the offset that it was loaded from. `None` stands for zero.
type Bytes = [Option<i64>; 8];

impl Improver<'_, '_> {
    /// One load, with a byte swap if need be, that gives what the `OR` `node` does.
    pub(super) fn gather_loads(&mut self, node: &Node) -> Option<Value> {
        let mut loads = SmallVec::new();
        let bytes = self.bytes_of(node, DEPTH, &mut loads)?;
        let count = bytes.iter().take_while(|byte| byte.is_some()).count();
        let (ty, start) = (Type::integer(8 * count.max(1) as u32), *bytes.iter().flatten().min()?);
        let is_at = |(byte, distance): (&Option<i64>, i64)| *byte == start.checked_add(distance);
        let (rises, falls) =
            (bytes[..count].iter().zip(0..).all(is_at), bytes[..count].iter().rev().zip(0..).all(is_at));
        let is_swapped = rises == self.is_big_endian();
        let first =
            loads.iter().map(|&load| self.node(load)).find(|load| self.base_and_offset(load.operands[0]).1 == start)?;
        let (access, held) = (first.access().part(ty, 0), self.promoted(ty));
        let opcode = if held == ty { Opcode::LOAD } else { Opcode::ZEXT_LOAD };
        let suits = rises != falls
            && count.is_power_of_two()
            && bytes[count..].iter().all(Option::is_none)
            && (!is_swapped || (held == ty && self.target.has(Opcode::BSWAP, ty)))
            && access.alignment >= self.target.access_alignment(ty)
            && self.has_access(opcode, held, &first, ty);
        if !suits || !self.are_current(&loads) {
            return None;
        }
        let whole = self.insert(Node::new(opcode, held, [first.operands[0]]).with_access(access));
        let whole = if is_swapped { self.apply(Opcode::BSWAP, [whole]) } else { whole };
        Some(self.zero_extend(node.ty, whole))
    }

    /// Adds the loads that it finds to `loads`. They have one base, and nothing else uses them.
    fn bytes_of(&self, node: &Node, depth: u32, loads: &mut SmallVec<[Value; 8]>) -> Option<Bytes> {
        let size =
            Some(node.ty.bytes() as usize).filter(|&size| size <= 8 && node.ty == Type::integer(8 * size as u32))?;
        let mut operand = |position: usize| {
            let value = Some(node.operands[position]).filter(|&value| self.uses(value) == 1)?;
            let inner = self.graph.node(value);
            match inner.opcode {
                Opcode::LOAD | Opcode::ZEXT_LOAD => self.loaded_bytes(value, loads),
                _ => self.bytes_of(inner, depth.checked_sub(1)?, loads),
            }
        };
        let mut bytes = [None; 8];
        match node.opcode {
            Opcode::OR => {
                for (byte, (left, right)) in bytes.iter_mut().zip(operand(0)?.into_iter().zip(operand(1)?)) {
                    *byte = left.zip(right).is_none().then_some(left.or(right))?;
                }
            }
            Opcode::SHL => {
                let amount = self.unsigned_of(node.operands[1]).filter(|bits| bits % 8 == 0)? as usize / 8;
                bytes.get_mut(amount..size)?.copy_from_slice(&operand(0)?[..size - amount]);
            }
            Opcode::ZEXT => bytes = operand(0)?,
            Opcode::BSWAP => {
                bytes = operand(0)?;
                bytes[..size].reverse();
            }
            _ => return None,
        }
        Some(bytes)
    }

    fn loaded_bytes(&self, load: Value, loads: &mut SmallVec<[Value; 8]>) -> Option<Bytes> {
        let place = |load: Value| {
            let node = self.graph.node(load);
            let (base, offset) = self.base_and_offset(node.operands[0]);
            ((base, node.access().address_space), offset)
        };
        let (node, (base, offset)) = (self.graph.node(load), place(load));
        let (memory, size) = (node.access().ty, i64::from(node.access().ty.bytes()));
        if node.flags.contains(Flags::VOLATILE)
            || !matches!(memory, Type::I8 | Type::I16 | Type::I32)
            || loads.first().is_some_and(|&first| place(first).0 != base)
            || offset.checked_add(8).is_none()
        {
            return None;
        }
        loads.push(load);
        let distance = |byte: i64| if self.is_big_endian() { size - 1 - byte } else { byte };
        Some(std::array::from_fn(|byte| ((byte as i64) < size).then(|| offset + distance(byte as i64))))
    }

    /// Whether memory is still as these loads found it.
    fn are_current(&self, loads: &[Value]) -> bool {
        let earlier = &self.graph.order[self.graph.block(self.current()).nodes.start as usize..];
        let is_quiet = |value: &&Value| !self.graph.facts(**value).traits.contains(Traits::EFFECT);
        let recent = earlier.iter().rev().take(DISTANCE).take_while(is_quiet);
        recent.filter(|value| loads.contains(value)).count() == loads.len()
    }
}
