//! Shuffles, as the bytes that they move.

use tenon_sdk::{Instruction, Opcode, Operand, Selector, Value};

use crate::PowerPc;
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

/// The bytes that a shuffle takes of its two sources.
#[derive(Clone, Copy)]
pub(super) struct Shuffle {
    sources: [Value; 2],
    pub picks: Picks,
}

/// How a shuffle is done with no control vector: by an instruction with these sources and immediate, or by nothing.
type Way = (Option<Instruction>, [Value; 2], Option<i64>);

impl PowerPc {
    pub(super) fn bytes_of_shuffle(&self, selector: &mut Selector<'_>, value: Value) -> Shuffle {
        let node = selector.node(value);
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
        Shuffle { sources, picks }
    }

    pub(super) fn direct_way(&self, selector: &mut Selector<'_>, Shuffle { sources, picks }: Shuffle) -> Option<Way> {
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
        operands_for(&|place| place).map(|same| (None, same, None)).or_else(|| {
            let mut available = permutations().filter(|permutation| self.has_instruction(permutation.0));
            available.find_map(|(row, number, pick, size)| {
                Some((Some(row), operands_for(&|place| pick(place, number.unwrap_or(0) as usize, size))?, number))
            })
        })
    }

    pub(super) fn permute(&self, selector: &mut Selector<'_>, value: Value, shuffle: Shuffle) {
        match self.direct_way(selector, shuffle) {
            Some((None, [same, _], _)) => selector.alias(value, same),
            Some((Some(row), sources, number)) => {
                let inputs = TABLE.row(row).operands[1..].iter().filter(|operand| operand.kind.range().is_none());
                let inputs = inputs.zip(sources).map(|(declared, source)| match declared.tied {
                    Some(result) => Operand::tied(source, class::VR, result),
                    None => Operand::read(source, class::VR),
                });
                let operands = [Operand::write(value, class::VR)].into_iter().chain(inputs);
                selector.emit(row, &operands.chain(number.map(Operand::immediate)).collect::<Vec<_>>());
            }
            None => {
                let (Shuffle { sources, picks }, control) = (shuffle, selector.temporary());
                self.constant_vector(selector, control, picks.map(|pick| pick.unwrap_or(0) as u8));
                let used = |source: usize| {
                    sources[if picks.iter().flatten().any(|pick| pick / 16 == source) { source } else { 1 - source }]
                };
                selector.push(make::vperm(value, used(0), used(1), control));
            }
        }
    }

    pub(crate) fn shuffle(&self, selector: &mut Selector<'_>, value: Value, shuffled: Value) {
        let shuffle = self.bytes_of_shuffle(selector, shuffled);
        self.permute(selector, value, shuffle);
    }

    /// Whether a shuffle puts the lanes of its first source in reverse order, as POWER9's big-endian accesses do on a
    /// little-endian machine.
    pub(crate) fn reverses(&self, selector: &mut Selector<'_>, shuffle: Value) -> bool {
        self.has.power9_vector
            && !self.is_big_endian
            && selector.data(shuffle).into_iter().rev().zip(0..).all(|(pick, lane)| pick == lane)
    }
}
