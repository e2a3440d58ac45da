//! Making vectors from scalars, taking lanes out, and shuffling.

use tenon_sdk::{Family, Instruction, Node, Opcode, Operand, Selector, Type, Value};

use crate::PowerPc;
use crate::subtarget::{DOUBLES, SINGLES};
use crate::table::instruction::*;
use crate::table::{TABLE, class, make};

/// For each byte in register order: which byte it takes of two registers side by side, if that matters.
type Picks = [Option<usize>; 16];

/// An instruction that rearranges the bytes of two registers, its immediate, and which byte it puts at each place.
type Permutation = (Instruction, Option<i64>, fn(usize, usize, usize) -> usize, usize);

/// Every permutation that needs no control vector. The functions take a place, the immediate, and a lane size.
fn permutations() -> impl Iterator<Item = Permutation> {
    let high: fn(_, _, _) -> _ =
        |place: usize, _: usize, size: usize| place / size % 2 * 16 + place / (2 * size) * size + place % size;
    let low: fn(_, _, _) -> _ =
        |place: usize, _: usize, size: usize| place / size % 2 * 16 + 8 + place / (2 * size) * size + place % size;
    let pack: fn(_, _, _) -> _ = |place: usize, _: usize, size: usize| place / size * 2 * size + size + place % size;
    let alternate: fn(_, _, _) -> _ =
        |place: usize, _: usize, odd: usize| place / 4 % 2 * 16 + place / 8 * 8 + odd + place % 4;
    let reverse: fn(_, _, _) -> _ = |place: usize, _: usize, size: usize| place ^ (size - 1);
    let plain = [
        (VMRGHB, high, 1),
        (VMRGHH, high, 2),
        (VMRGHW, high, 4),
        (VMRGLB, low, 1),
        (VMRGLH, low, 2),
        (VMRGLW, low, 4),
        (VPKUHUM, pack, 1),
        (VPKUWUM, pack, 2),
        (VPKUDUM, pack, 4),
        (VMRGEW, alternate, 0),
        (VMRGOW, alternate, 4),
        (XXBRH, reverse, 2),
        (XXBRW, reverse, 4),
        (XXBRD, reverse, 8),
        (XXBRQ, reverse, 16),
    ];
    let splat: fn(_, _, _) -> _ = |place: usize, lane: usize, size: usize| lane * size + place % size;
    let halves: fn(_, _, _) -> _ =
        |place: usize, halves: usize, _: usize| place / 8 * 16 + (halves >> (1 - place / 8) & 1) * 8 + place % 8;
    let shift: fn(_, _, _) -> _ = |place: usize, bytes: usize, _: usize| place + bytes;
    let insert: fn(_, _, _) -> _ = |place: usize, at: usize, size: usize| {
        if (at..at + size).contains(&place) { 24 - size + place - at } else { place }
    };
    let counted = [
        (XXPERMDI, halves, 0, 4),
        (VSLDOI, shift, 0, 16),
        (VSPLTW, splat, 4, 4),
        (VSPLTH, splat, 2, 8),
        (VSPLTB, splat, 1, 16),
        (VINSERTW, insert, 4, 13),
        (VINSERTH, insert, 2, 15),
        (VINSERTB, insert, 1, 16),
    ];
    let counted = counted
        .into_iter()
        .flat_map(|(row, pick, size, count)| (0..count).map(move |number| (row, Some(number), pick, size)));
    plain.into_iter().map(|(row, pick, size)| (row, None, pick, size)).chain(counted)
}

/// The distance at which the bytes of `value` are known to repeat.
pub(super) fn period(selector: &mut Selector<'_>, value: Value) -> usize {
    let mut node = selector.node(value);
    if node.opcode == Opcode::BITCAST {
        node = selector.node(node.operands[0]);
    }
    match node.opcode {
        Opcode::UNDEFINED => 1,
        Opcode::SPLAT if matches!(selector.constant_of(node.operands[0]), Some(0 | -1)) => 1,
        Opcode::SPLAT => node.ty.element().bytes() as usize,
        _ => 16,
    }
}

impl PowerPc {
    /// The position in register order of a lane of `ty`.
    pub(super) fn place(&self, ty: Type, lane: usize) -> usize {
        if self.is_big_endian { lane } else { ty.lanes() as usize - 1 - lane }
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

    pub(crate) fn shuffle(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        let (ty, sources) = (node.ty, [node.operands[0], node.operands[1]]);
        let (size, count) = (ty.element().bytes() as usize, ty.lanes() as usize);
        let mut picks: Picks = [None; 16];
        for (lane, pick) in selector.data(value).into_iter().enumerate() {
            let Some(pick) = usize::try_from(pick)
                .ok()
                .filter(|pick| selector.node(sources[pick / count]).opcode != Opcode::UNDEFINED)
            else {
                continue;
            };
            for byte in 0..size {
                picks[self.place(ty, lane) * size + byte] =
                    Some(pick / count * 16 + self.place(ty, pick % count) * size + byte);
            }
        }
        let periods = sources.map(|source| period(selector, source));
        // The operands for which `pick` gives the wanted bytes.
        let operands_for = |pick: &dyn Fn(usize) -> usize| {
            let is_right = |order: [usize; 2], place: usize, wanted: usize| {
                let (given, period) = (pick(place), periods[wanted / 16]);
                sources[order[given / 16]] == sources[wanted / 16] && given % period == wanted % period
            };
            let fits = |&order: &[usize; 2]| {
                (0..16).all(|place| picks[place].is_none_or(|wanted| is_right(order, place, wanted)))
            };
            [[0, 0], [1, 1], [0, 1], [1, 0]].into_iter().find(fits).map(|order| order.map(|source| sources[source]))
        };
        if let Some([same, _]) = operands_for(&|place| place) {
            return selector.alias(value, same);
        }
        for (row, number, pick, size) in permutations().filter(|permutation| self.has_instruction(permutation.0)) {
            if let Some(sources) = operands_for(&|place| pick(place, number.unwrap_or(0) as usize, size)) {
                let inputs = TABLE.row(row).operands[1..].iter().filter(|operand| operand.kind.range().is_none());
                let inputs = inputs.zip(sources).map(|(declared, source)| match declared.tied {
                    Some(result) => Operand::tied(source, class::VR, result),
                    None => Operand::read(source, class::VR),
                });
                let operands = [Operand::write(value, class::VR)].into_iter().chain(inputs);
                return selector.emit(row, &operands.chain(number.map(Operand::immediate)).collect::<Vec<_>>());
            }
        }
        let control = selector.temporary();
        self.constant_vector(selector, control, picks.map(|pick| pick.unwrap_or(0) as u8));
        let used = |source: usize| {
            sources[if picks.iter().flatten().any(|pick| pick / 16 == source) { source } else { 1 - source }]
        };
        selector.push(make::vperm(value, used(0), used(1), control));
    }
}
