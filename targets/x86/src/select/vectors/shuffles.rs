//! Shuffles of whole registers, of 128 or 256 bits on either side. Few instructions move anything between the two halves
//! of 256 bits, so most shuffles are made half by half.

use tenon_sdk::{Node, Opcode, Operand, Selector, Value};
use tenon_x86_code::op;

use super::permute::{ANY, Picks, ZERO, blend_of, selector_of, widened};
use super::{Steps, Vector, is_filled_with};
use crate::X86;
use crate::general::Source;
use crate::subtarget::Feature;
use crate::table::class;

impl Steps<'_, '_> {
    /// The low or the high 128 bits of `vector`. The low ones are the same register.
    pub(super) fn half(&mut self, vector: Vector, half: u8) -> Vector {
        let node = self.selector.node(vector.0);
        if node.opcode == Opcode::SHUFFLE
            && vector.1 == class::YMM
            && self.selector.type_of(node.operands[0]).bits() == 128
        {
            // It was joined from two halves.
            let (lanes, count) = (self.selector.data(vector.0), node.ty.lanes() as usize / 2);
            let own = &lanes[usize::from(half) * count..][..count];
            if let Some(input) =
                (0..2).find(|input| (input * count..).zip(own).all(|(place, &lane)| lane < 0 || lane as usize == place))
            {
                return self.of(node.operands[input]);
            }
        }
        if half == 0 {
            return vector;
        }
        let mut short = self.in_class(class::XMM);
        if node.opcode == Opcode::LOAD && short.selector.can_fold(vector.0) {
            let at = short.target.address(short.selector, node.operands[0]);
            let at = short.target.further(short.selector, at, 16);
            return short.with_source(op!(movups), Source::Memory(at, 16), None);
        }
        short.emit(
            |steps, result| steps.target.sse(op!(vextractf128)).write(result, class::XMM).read(vector.0, class::YMM),
            Some(1),
        )
    }

    /// The 256 bits of `whole`, with `new` as one half.
    pub(super) fn with_half(&mut self, whole: Vector, new: Vector, half: u8) -> Vector {
        let source = self.in_class(class::XMM).source(new);
        self.in_class(class::YMM).combined(op!(vinsertf128), whole, source, Some(half))
    }

    /// 128 bits, whose picks count through the four halves of two 256-bit inputs.
    fn gather(&mut self, inputs: [Vector; 2], wanted: &[i8], is_float: bool) -> Vector {
        let sources: Vec<i8> =
            (0..4).filter(|&half| wanted.iter().any(|&pick| pick >= 0 && pick / 16 == half)).collect();
        let pair = |steps: &mut Self, pair: &[i8], zero: i8| {
            let halves: Vec<_> =
                pair.iter().map(|&half| steps.half(inputs[half as usize / 2], half as u8 % 2)).collect();
            let own = |pick: i8| {
                pair.iter().position(|&half| pick / 16 == half).map_or(ANY, |input| 16 * input as i8 + pick % 16)
            };
            let picks = std::array::from_fn(|byte| match wanted[byte] {
                ZERO => zero,
                ANY => ANY,
                pick => own(pick),
            });
            steps.permute([halves[0], halves[halves.len() - 1]], picks, is_float)
        };
        match sources[..] {
            [] if wanted.contains(&ZERO) => self.constant(&[0; 16]),
            [] => self.undefined(),
            [_] | [_, _] => pair(self, &sources, ZERO),
            _ => {
                let parts = [&sources[..2], &sources[2..]].map(|sources| pair(self, sources, ANY));
                let merged = std::array::from_fn(|byte| {
                    if wanted[byte] < 0 {
                        wanted[byte]
                    } else {
                        byte as i8 + 16 * i8::from(wanted[byte] / 16 > sources[1])
                    }
                });
                self.permute(parts, merged, is_float)
            }
        }
    }

    /// The picks of both halves, if each stays in its half of the inputs and does as the other does.
    fn repeated(wanted: &[i8]) -> Option<Picks> {
        let mut picks = [ANY; 16];
        for (byte, &pick) in wanted.iter().enumerate().filter(|(_, pick)| **pick != ANY) {
            let own = if pick == ZERO {
                ZERO
            } else {
                Some(pick / 32 * 16 + pick % 16).filter(|_| (pick / 16 % 2) as usize == byte / 16)?
            };
            if ![ANY, own].contains(&std::mem::replace(&mut picks[byte % 16], own)) {
                return None;
            }
        }
        Some(picks)
    }

    /// With AVX2: any doublewords of one input.
    fn permute_doubles(&mut self, input: Vector, wanted: &[i8]) -> Option<Vector> {
        let lanes = widened::<8>(wanted)?;
        Some(match widened::<4>(wanted) {
            _ if (0..).zip(lanes).all(|(place, lane)| lane == ANY || lane == place) => input,
            Some(quads) => self.unary(op!(vpermq), input, selector_of(&quads)),
            None => {
                let control = self.constant(&lanes.map(|lane| i32::from(lane.max(0)).to_le_bytes()).concat());
                self.binary(op!(vpermd), control, input, None)
            }
        })
    }

    /// A shuffle into 256 bits that need not be made half by half.
    fn permute_whole(&mut self, inputs: [Vector; 2], wanted: &[i8], is_float: bool) -> Option<Vector> {
        if let Some([low, high]) = widened::<2>(wanted) {
            let [first, second] = [low, high].map(|half| inputs[half as usize / 2 % 2]);
            return Some(match (low % 2, high % 2) {
                (0 | ANY, 0) => self.with_half(if low == ANY { second } else { first }, second, 1),
                _ => self.binary(op!(vperm2f128), inputs[0], inputs[1], Some(low.max(0) as u8 | (high as u8) << 4)),
            });
        }
        if !self.has(Feature::Avx2) {
            return None;
        }
        if let Some(picks) = Self::repeated(wanted) {
            return Some(self.permute(inputs, picks, is_float));
        }
        let broadcasts =
            [(8, op!(vpbroadcastq)), (4, op!(vpbroadcastd)), (2, op!(vpbroadcastw)), (1, op!(vpbroadcastb))];
        if let Some((_, mnemonic)) = broadcasts
            .into_iter()
            .find(|row| (0..).zip(wanted).all(|(byte, &pick)| pick == ANY || pick == byte % row.0))
        {
            return Some(self.with_source(mnemonic, Source::Operand(Operand::read(inputs[0].0, class::XMM)), None));
        }
        let of_input = |input: i8| {
            wanted.iter().map(|&pick| if pick >= 0 && pick / 32 == input { pick % 32 } else { ANY }).collect::<Vec<_>>()
        };
        if let Some(lanes) = widened::<8>(wanted) {
            let first = self.permute_doubles(inputs[0], &of_input(0))?;
            if lanes.iter().all(|&lane| lane < 8) {
                return Some(first);
            }
            let second = self.permute_doubles(inputs[1], &of_input(1))?;
            return Some(self.binary(op!(vpblendd), first, second, blend_of(&lanes)));
        }
        (0..).zip(wanted).all(|(byte, &pick)| pick < 0 || pick / 16 == byte / 16).then(|| {
            let control = self.constant(
                &wanted.iter().map(|&pick| if pick < 0 { 0x80 } else { pick as u8 % 16 }).collect::<Vec<_>>(),
            );
            self.binary(op!(pshufb), inputs[0], control, None)
        })
    }
}

impl X86 {
    pub(crate) fn shuffle(&self, selector: &mut Selector<'_>, value: Value, node: Node) {
        let (size, count) = (node.ty.element().bytes() as i32, selector.type_of(node.operands[0]).lanes() as i32);
        let (is_zero, is_float) =
            ([0, 1].map(|input| is_filled_with(selector, node.operands[input], 0)), node.ty.is_float());
        let pick = |lane: i32, byte: i32| match lane {
            ..0 => ANY,
            _ if is_zero[(lane / count) as usize] => ZERO,
            _ => (lane / count * 32 + lane % count * size + byte) as i8,
        };
        let wanted: Vec<i8> =
            selector.data(value).into_iter().flat_map(|lane| (0..size).map(move |byte| pick(lane, byte))).collect();
        let mut steps = self.steps(selector, node.ty);
        let inputs = [0, 1].map(|input| steps.of(node.operands[input]));
        let (low, high) = wanted.split_at(16);
        let result = match high.iter().any(|&pick| pick != ANY) {
            false => steps.in_class(class::XMM).gather(inputs, low, is_float),
            true => steps.permute_whole(inputs, &wanted, is_float).unwrap_or_else(|| {
                let [low, high] = [low, high].map(|half| steps.in_class(class::XMM).gather(inputs, half, is_float));
                steps.with_half(low, high, 1)
            }),
        };
        steps.finish(value, result);
    }
}
