//! Shuffles within 128 bits, as the fewest instructions that are easy to find. With AVX2, the same instructions do the
//! same in both halves of 256 bits.
//!
//! A shuffle is described byte by byte, whatever its type, so that it finds the widest lanes that will do. Each way that
//! breaks one up leads to shuffles of fewer inputs or of wider lanes, so the recursion ends.

use tenon_sdk::Operand;
use tenon_x86_code::{Mnemonic, op};

use super::{Steps, Vector};
use crate::subtarget::Feature;
use crate::table::class;

/// For each byte of the result: its place among the 32 bytes of the two inputs, or one of the two below.
pub(super) type Picks = [i8; 16];
pub(super) const ANY: i8 = -1;
pub(super) const ZERO: i8 = -2;

fn picks(pick: impl Fn(i8) -> i8) -> Picks {
    std::array::from_fn(|byte| pick(byte as i8))
}

/// Whether `wanted` is the shuffle whose byte `n` is `pick(n)`.
fn is(wanted: &Picks, pick: impl Fn(i8) -> i8) -> bool {
    (0..).zip(wanted).all(|(byte, &own)| own == ANY || own == pick(byte))
}

/// The same shuffle in `COUNT` lanes, if it moves those whole. It has no zeros.
pub(super) fn widened<const COUNT: usize>(bytes: &[i8]) -> Option<[i8; COUNT]> {
    let (size, mut lanes) = ((bytes.len() / COUNT) as i8, [ANY; COUNT]);
    for (byte, &pick) in (0..).zip(bytes).filter(|(_, pick)| **pick != ANY) {
        let lane = &mut lanes[(byte / size) as usize];
        if pick == ZERO || pick % size != byte % size || (*lane != ANY && *lane != pick / size) {
            return None;
        }
        *lane = pick / size;
    }
    Some(lanes)
}

/// The immediate that picks four lanes, each by two bits. A lane that may be any stays in place.
pub(super) fn selector_of(lanes: &[i8]) -> Option<u8> {
    Some(
        (0..)
            .zip(lanes)
            .fold(0, |bits, (place, &lane)| bits | (if lane == ANY { place } else { lane as u8 % 4 }) << (2 * place)),
    )
}

/// The immediate that has a bit set for each lane that comes from the second input.
pub(super) fn blend_of(lanes: &[i8]) -> Option<u8> {
    Some((0..).zip(lanes).fold(0, |bits, (place, &lane)| bits | u8::from(lane >= lanes.len() as i8) << place))
}

impl Steps<'_, '_> {
    pub(super) fn permute(&mut self, inputs: [Vector; 2], wanted: Picks, is_float: bool) -> Vector {
        let wanted =
            if inputs[0] == inputs[1] { wanted.map(|pick| if pick < 0 { pick } else { pick % 16 }) } else { wanted };
        let exchanged = wanted.map(|pick| if pick < 0 { pick } else { pick ^ 16 });
        match [0..16, 16..32].map(|range| wanted.iter().any(|pick| range.contains(pick))) {
            [false, false] => self.constant(&[0; 16]),
            [false, true] => self.permute([inputs[1]; 2], exchanged, is_float),
            [true, false] => self.permute_one(inputs[0], wanted, is_float),
            _ if wanted.contains(&ZERO) => {
                let moved = self.permute(inputs, wanted.map(|pick| pick.max(ANY)), is_float);
                self.keep(moved, &wanted, |pick| pick != ZERO)
            }
            _ => {
                let at_once = self
                    .permute_at_once(inputs, wanted, is_float)
                    .or_else(|| self.permute_at_once([inputs[1], inputs[0]], exchanged, is_float));
                at_once.unwrap_or_else(|| self.permute_two(inputs, wanted, is_float))
            }
        }
    }

    /// `vector`, with zeros for the bytes whose picks are not `kept`.
    fn keep(&mut self, vector: Vector, wanted: &Picks, kept: impl Fn(i8) -> bool) -> Vector {
        let mask = self.constant(&wanted.map(|pick| if kept(pick) { 0xff } else { 0 }));
        self.binary(op!(pand), vector, mask, None)
    }

    /// The instruction that interleaves lanes as `wanted` does. `other` gives the pick for a byte of the second input.
    fn interleaving(wanted: &Picks, is_float: bool, other: impl Fn(i8) -> i8) -> Option<Mnemonic> {
        let rows = [
            (8, if is_float { [op!(unpcklpd), op!(unpckhpd)] } else { [op!(punpcklqdq), op!(punpckhqdq)] }),
            (4, if is_float { [op!(unpcklps), op!(unpckhps)] } else { [op!(punpckldq), op!(punpckhdq)] }),
            (2, [op!(punpcklwd), op!(punpckhwd)]),
            (1, [op!(punpcklbw), op!(punpckhbw)]),
        ];
        rows.into_iter().flat_map(|(size, pair)| [(size, 0, pair[0]), (size, 8, pair[1])]).find_map(
            |(size, start, mnemonic)| {
                let own = |byte: i8| start + byte / (2 * size) * size + byte % size;
                is(wanted, |byte| if byte / size % 2 == 0 { own(byte) } else { other(own(byte)) }).then_some(mnemonic)
            },
        )
    }

    /// The shift of the whole register, or of its lanes, that does `wanted`.
    fn shifted(&mut self, input: Vector, wanted: &Picks) -> Option<Vector> {
        let (place, &pick) = (0..).zip(wanted).find(|(_, pick)| **pick >= 0)?;
        let distance: i8 = pick - place;
        let rows = [
            (16, 1, [op!(pslldq), op!(psrldq)]),
            (8, 8, [op!(psllq), op!(psrlq)]),
            (4, 8, [op!(pslld), op!(psrld)]),
            (2, 8, [op!(psllw), op!(psrlw)]),
        ];
        let fits = |size: i8| {
            is(wanted, |byte| if (0..size).contains(&(byte % size + distance)) { byte + distance } else { ZERO })
        };
        let (_, unit, pair) = rows.into_iter().find(|row| distance != 0 && fits(row.0))?;
        Some(self.shift(pair[usize::from(distance > 0)], input, unit * distance.unsigned_abs()))
    }

    fn permute_one(&mut self, input: Vector, wanted: Picks, is_float: bool) -> Vector {
        if is(&wanted, |byte| byte) {
            return input;
        }
        if let Some(lanes) = widened::<4>(&wanted) {
            return self.unary(
                if is_float && self.has(Feature::Avx) { op!(vpermilps) } else { op!(pshufd) },
                input,
                selector_of(&lanes),
            );
        }
        let words = widened::<8>(&wanted);
        let stays_in_half =
            |words: &[i8; 8]| (0..).zip(words).all(|(place, &lane)| lane == ANY || lane / 4 == place / 4);
        let moves = |words: &[i8], start: i8| (start..).zip(words).any(|(place, &lane)| lane != ANY && lane != place);
        if let Some(words) = words.filter(|words| {
            stays_in_half(words) && !(self.has(Feature::Ssse3) && moves(&words[..4], 0) && moves(&words[4..], 4))
        }) {
            let halves = [(op!(pshuflw), &words[..4], 0), (op!(pshufhw), &words[4..], 4)];
            return halves
                .into_iter()
                .filter(|half| moves(half.1, half.2))
                .fold(input, |vector, half| self.unary(half.0, vector, selector_of(half.1)));
        }
        if let Some(shifted) = self.shifted(input, &wanted) {
            return shifted;
        }
        if let Some(mnemonic) = Self::interleaving(&wanted, is_float, |byte| byte) {
            return self.binary(mnemonic, input, input, None);
        }
        if let Some(mnemonic) = Self::interleaving(&wanted, is_float, |_| ZERO) {
            let zero = self.constant(&[0; 16]);
            return self.binary(mnemonic, input, zero, None);
        }
        if (0..).zip(&wanted).all(|(place, &pick)| pick < 0 || pick == place) {
            return self.keep(input, &wanted, |pick| pick >= 0);
        }
        if self.has(Feature::Ssse3) {
            let control = self.constant(&wanted.map(|pick| if pick < 0 { 0x80 } else { pick as u8 }));
            return self.binary(op!(pshufb), input, control, None);
        }
        if wanted.contains(&ZERO) {
            let moved = self.permute_one(input, wanted.map(|pick| pick.max(ANY)), is_float);
            return self.keep(moved, &wanted, |pick| pick != ZERO);
        }
        match words {
            Some(words) => self.permute_words(input, words),
            None => self.permute_bytes(input, wanted),
        }
    }

    /// Without `pshufb`: words that cross between the halves.
    fn permute_words(&mut self, input: Vector, words: [i8; 8]) -> Vector {
        // If each half of the result draws on two doublewords at most, bring those there and then sort the words out.
        let (mut doubles, mut within, mut fits) = ([ANY; 4], [ANY; 8], true);
        for (place, &word) in words.iter().enumerate().filter(|(_, word)| **word != ANY) {
            let own = place / 4 * 2..place / 4 * 2 + 2;
            match own.clone().find(|&at| doubles[at] == word / 2).or(own.clone().find(|&at| doubles[at] == ANY)) {
                Some(at) => (doubles[at], within[place]) = (word / 2, 2 * at as i8 + word % 2),
                None => fits = false,
            }
        }
        if fits {
            let near = self.unary(op!(pshufd), input, selector_of(&doubles));
            return self.permute_one(
                near,
                picks(|byte| {
                    Some(within[byte as usize / 2]).filter(|&word| word != ANY).map_or(ANY, |word| 2 * word + byte % 2)
                }),
                false,
            );
        }
        (0..).zip(words).filter(|&(place, word)| word != ANY && word != place).fold(input, |vector, (place, word)| {
            let moved = self.selector.temporary();
            self.target
                .sse(op!(pextrw))
                .write(moved, class::GPR32)
                .read(input.0, class::XMM)
                .immediate(word.into())
                .select(self.selector);
            self.emit(
                |steps, result| {
                    steps.target.combining(op!(pinsrw), result, vector.0, class::XMM).read(moved, class::GPR32)
                },
                Some(place as u8),
            )
        })
    }

    /// Without `pshufb`: bytes are moved as words, and packed again.
    fn permute_bytes(&mut self, input: Vector, wanted: Picks) -> Vector {
        if let Some(&only) = wanted.iter().find(|&&pick| pick != ANY).filter(|&&only| is(&wanted, |_| only)) {
            let doubled = self.binary(if only < 8 { op!(punpcklbw) } else { op!(punpckhbw) }, input, input, None);
            return self.permute_one(doubled, picks(|byte| only % 8 * 2 + byte % 2), false);
        }
        if is(&wanted, |byte| byte ^ 1) {
            let [up, down] = [op!(psllw), op!(psrlw)].map(|mnemonic| self.shift(mnemonic, input, 8));
            return self.binary(op!(por), up, down, None);
        }
        let zero = self.constant(&[0; 16]);
        let words = [op!(punpcklbw), op!(punpckhbw)].map(|mnemonic| self.binary(mnemonic, input, zero, None));
        let [low, high] = [0, 8].map(|start| {
            let pick = |byte: i8| {
                Some(wanted[start + byte as usize / 2])
                    .filter(|&pick| pick != ANY)
                    .map_or(ANY, |pick| 2 * pick + byte % 2)
            };
            self.permute(words, picks(pick), false)
        });
        self.binary(op!(packuswb), low, high, None)
    }

    /// The one instruction that takes `inputs` in this order, if there is one.
    fn permute_at_once(&mut self, [first, second]: [Vector; 2], wanted: Picks, is_float: bool) -> Option<Vector> {
        if let Some(mnemonic) = Self::interleaving(&wanted, is_float, |byte| byte + 16) {
            return Some(self.binary(mnemonic, first, second, None));
        }
        let (is_in_place, doubles) =
            ((0..).zip(&wanted).all(|(place, &pick)| pick == ANY || pick % 16 == place), widened::<4>(&wanted));
        if is_in_place && self.has(Feature::Sse41) {
            if let Some(lanes) = doubles {
                return Some(self.binary(
                    op!(blendps),
                    first,
                    second,
                    blend_of(&lanes).map(|bits| if self.class == class::YMM { bits * 0x11 } else { bits }),
                ));
            } else if let Some(words) = widened::<8>(&wanted) {
                return Some(self.binary(op!(pblendw), first, second, blend_of(&words)));
            }
        }
        if is(&wanted, |byte| if byte < 4 { byte + 16 } else { byte }) {
            // From memory it would clear the other lanes.
            return Some(self.emit(
                |steps, result| {
                    steps
                        .target
                        .combining(op!(movss), result, first.0, class::XMM)
                        .operand(Operand::read(second.0, class::XMM))
                },
                None,
            ));
        }
        if let Some(lanes) = doubles.filter(|lanes| {
            lanes[..2].iter().all(|&lane| lane < 4) && lanes[2..].iter().all(|&lane| lane == ANY || lane >= 4)
        }) {
            return Some(self.binary(op!(shufps), first, second, selector_of(&lanes)));
        }
        let (place, &pick) = (0..).zip(&wanted).find(|(_, pick)| **pick != ANY)?;
        let distance: i8 = pick - place;
        (self.has(Feature::Ssse3) && (1..16).contains(&distance) && is(&wanted, |byte| byte + distance))
            .then(|| self.binary(op!(palignr), second, first, Some(distance as u8)))
    }

    fn permute_two(&mut self, inputs: [Vector; 2], wanted: Picks, is_float: bool) -> Vector {
        if let Some(lanes) = widened::<4>(&wanted) {
            // Each pair of lanes is gathered in one register, from which `shufps` then takes it.
            let [low, high] = [[lanes[0], lanes[1]], [lanes[2], lanes[3]]].map(|pair| {
                match pair.map(|lane| (lane != ANY).then_some(lane as usize / 4)) {
                    [Some(first), Some(second)] if first != second => (
                        self.binary(
                            op!(shufps),
                            inputs[first],
                            inputs[second],
                            selector_of(&[pair[0], ANY, pair[1], ANY]),
                        ),
                        [0, 2],
                    ),
                    [first, second] => (inputs[first.or(second).unwrap_or(0)], pair),
                }
            });
            return self.binary(op!(shufps), low.0, high.0, selector_of(&[low.1, high.1].concat()));
        }
        if let Some(start) = [0, 1].into_iter().find(|&start| is(&wanted, |byte| 2 * byte + start)) {
            let [low, high] = inputs.map(|input| {
                if start == 0 {
                    self.keep(input, &picks(|byte| byte), |byte| byte % 2 == 0)
                } else {
                    self.shift(op!(psrlw), input, 8)
                }
            });
            return self.binary(op!(packuswb), low, high, None);
        }
        let [first, second] = [0, 1].map(|input| {
            let own = wanted.map(|pick| {
                if pick == ANY {
                    ANY
                } else if pick / 16 == input {
                    pick % 16
                } else {
                    ZERO
                }
            });
            self.permute_one(inputs[input as usize], own, is_float)
        });
        self.binary(op!(por), first, second, None)
    }
}
