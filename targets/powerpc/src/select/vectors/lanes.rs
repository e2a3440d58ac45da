//! Making vectors from scalars, and taking lanes out.

use tenon_sdk::{Family, Node, Opcode, Selector, Type, Value};

use crate::PowerPc;
use crate::subtarget::{DOUBLES, SINGLES};
use crate::table::make;

impl PowerPc {
    /// The position in register order of a lane of `ty`.
    pub(super) fn place(&self, ty: Type, lane: usize) -> usize {
        if self.is_big_endian { lane } else { ty.lanes() as usize - 1 - lane }
    }

    /// Whether an instruction that overwrites `vector` is likely to need no copy of it.
    pub(crate) fn is_spare(&self, selector: &mut Selector<'_>, vector: Value) -> bool {
        selector.uses(vector) == 1 && !matches!(selector.node(vector).opcode, Opcode::SPLAT | Opcode::BUILD_VECTOR)
    }

    /// Selects a `SPLAT` or a `BUILD_VECTOR`.
    pub(crate) fn build(&self, selector: &mut Selector<'_>, value: Value, ty: Type) {
        let lanes = selector.operands(value);
        let nodes: Vec<Node> = lanes.iter().map(|&lane| selector.node(lane)).collect();
        let size = ty.element().bytes() as usize;
        if nodes.iter().all(|node| node.opcode.is_in(Family::SCALAR_LITERAL)) {
            let mut bytes = [None; 16];
            for lane in 0..ty.lanes() as usize {
                let node = nodes[lane % nodes.len()];
                let known = node.immediate.to_be_bytes().map(|byte| (node.opcode != Opcode::UNDEFINED).then_some(byte));
                bytes[self.place(ty, lane) * size..][..size].copy_from_slice(&known[8 - size..]);
            }
            return self.literal(selector, value, bytes);
        }
        let [first, last] = [0, 1].map(|place| lanes[self.place(DOUBLES, place) % lanes.len()]);
        if ty == DOUBLES {
            return selector.push(make::join_doubles(value, first, last, 0));
        }
        let moved = selector.temporary();
        if ty == SINGLES {
            selector.push(make::put_single(moved, first));
            return selector.push(make::vspltw(value, moved, 0));
        }
        match size {
            4 if self.has.power9_vector => return selector.push(make::mtvsrws(value, first)),
            8 if self.has.power9_vector => return selector.push(make::mtvsrdd(value, first, last)),
            _ => selector.push(make::mtvrd(moved, first)),
        }
        match size {
            1 => selector.push(make::vspltb(value, moved, 7)),
            2 => selector.push(make::vsplth(value, moved, 3)),
            4 => selector.push(make::vspltw(value, moved, 1)),
            _ if first == last => selector.push(make::xxpermdi(value, moved, moved, 0)),
            _ => {
                let other = selector.temporary();
                selector.push(make::mtvrd(other, last));
                selector.push(make::xxpermdi(value, moved, other, 0));
            }
        }
    }

    pub(crate) fn extract(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        let [mut source, index, ..] = node.operands;
        let ty = selector.type_of(source);
        let (bits, lane) = (i64::from(ty.element_bits()), selector.constant_of(index).unwrap_or(0));
        let start = self.place(ty, lane as usize) as i64 * bits;
        if ty == DOUBLES {
            return selector.push(make::take_double(value, source, source, start / 32));
        }
        let rotation = if ty == SINGLES { start / 8 } else { start / 64 * 8 };
        let takes_second = rotation != 0 && ty != SINGLES && self.has.power9_vector;
        if rotation != 0 && !takes_second {
            let whole = std::mem::replace(&mut source, selector.temporary());
            selector.push(make::vsldoi(source, whole, whole, rotation));
        }
        if ty == SINGLES {
            return selector.push(make::take_single(value, source));
        }
        let doubleword = if bits == 64 { value } else { selector.temporary() };
        selector.push(if takes_second { make::mfvsrld(doubleword, source) } else { make::mfvrd(doubleword, source) });
        if bits < 64 {
            selector.push(make::rldicl(value, doubleword, (start + bits) % 64, 64 - bits));
        }
    }
}
