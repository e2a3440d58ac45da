//! Known bits and sign bits, computed once for each node from those of its operands.
//!
//! They hold for every value but poison, for which a target may compute other bits. So none passes a `FREEZE`.

use tenon_abi::{Family, KnownBits, Node, Opcode, Type};

use super::FunctionGraph;

/// The lowest `bits` bits.
#[inline]
pub const fn low_mask(bits: u32) -> u64 {
    if bits >= 64 { u64::MAX } else { (1 << bits) - 1 }
}

/// `value` as the signed number that its low `bits` bits make.
#[inline]
pub const fn sign_extend(value: i64, bits: u32) -> i64 {
    if bits >= 64 { value } else { value << (64 - bits) >> (64 - bits) }
}

/// Known bits together with their width, which is at most 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bits {
    pub zeros: u64,
    pub ones: u64,
    pub signs: u32,
    pub width: u32,
}

impl Bits {
    #[inline]
    pub fn new(known: KnownBits, width: u32) -> Self {
        Self { zeros: known.zeros, ones: known.ones, signs: known.sign_bits, width }
    }

    #[inline]
    fn unknown(width: u32) -> Self {
        Self::new(KnownBits::UNKNOWN, width)
    }

    #[inline]
    fn constant(value: i64, width: u32) -> Self {
        Self { zeros: !value as u64, ones: value as u64, signs: 1, width }
    }

    /// A value with nothing above its low `bits` bits.
    #[inline]
    fn at_most(bits: u32, width: u32) -> Self {
        Self { zeros: !low_mask(bits), ..Self::unknown(width) }
    }

    /// Trims the masks to the width, and lets them raise the count of sign bits.
    #[inline]
    pub fn finish(self) -> KnownBits {
        let (zeros, ones) = (self.zeros & self.mask(), self.ones & self.mask());
        // Of two masks, the greater has at least as many leading ones.
        let top = zeros.max(ones) << (64 - self.width);
        // Mostly there are none, and counting is slow on CPUs without an instruction for it.
        let leading = if top >> 62 == 3 { top.leading_ones() } else { 1 };
        KnownBits { zeros, ones, sign_bits: self.signs.max(leading).min(self.width) }
    }

    #[inline]
    pub fn mask(self) -> u64 {
        low_mask(self.width)
    }

    /// The bits that may be one, which is also the greatest unsigned value.
    #[inline]
    pub fn possible(self) -> u64 {
        !self.zeros & self.mask()
    }

    /// How many low bits may be one.
    #[inline]
    pub fn significant(self) -> u32 {
        64 - self.possible().leading_zeros()
    }

    #[inline]
    pub fn is_non_negative(self) -> bool {
        self.significant() < self.width
    }

    /// How many low bits it is the sign extension of.
    #[inline]
    pub fn signed_significant(self) -> u32 {
        self.width - self.signs + 1
    }

    #[inline]
    fn trailing_zeros(self) -> u32 {
        self.zeros.trailing_ones().min(self.width)
    }

    /// What holds of both.
    #[inline]
    pub fn meet(self, other: Self) -> Self {
        Self {
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
            signs: self.signs.min(other.signs),
            ..self
        }
    }

    fn truncate(self, width: u32) -> Self {
        Self { signs: self.signs.saturating_sub(self.width - width), width, ..self }
    }

    fn sign_extend(self, width: u32) -> Self {
        let extend = |bits: u64| sign_extend(bits as i64, self.width) as u64;
        Self {
            zeros: extend(self.zeros),
            ones: extend(self.ones),
            signs: self.signs.max(1) + width - self.width,
            width,
        }
    }

    /// The sum, with a carry in. A bit is known where both operands' bits and the carry into it are.
    #[inline]
    fn add(self, other: Self, carry: u64) -> Self {
        let most = (!self.zeros).wrapping_add(!other.zeros).wrapping_add(carry);
        let least = self.ones.wrapping_add(other.ones).wrapping_add(carry);
        let carries_known = !(most ^ self.zeros ^ other.zeros) | (least ^ self.ones ^ other.ones);
        let known = (self.zeros | self.ones) & (other.zeros | other.ones) & carries_known;
        Self { zeros: !most & known, ones: least & known, signs: self.signs.min(other.signs) - 1, ..self }
    }
}

impl FunctionGraph {
    /// The facts of a value, if they are kept for its type.
    #[inline]
    pub fn bits(&self, value: tenon_abi::Value) -> Option<Bits> {
        let width = tracked_width(self.node(value).ty)?;
        Some(Bits::new(self.facts(value).known(), width))
    }

    /// Changes what is known of a value that may have users already.
    #[inline]
    pub fn revise_known_bits(&mut self, value: tenon_abi::Value, known: KnownBits) {
        let facts = &mut self.facts[value.index()];
        facts.is_revised |= facts.known() != known;
        facts.set_known(known);
    }

    /// What follows for one of the host's operations from its operands.
    #[inline]
    pub fn derive_known_bits(&self, node: &Node) -> KnownBits {
        tracked_width(node.ty).and_then(|width| self.derive(node, width)).map_or(KnownBits::UNKNOWN, Bits::finish)
    }

    #[inline]
    fn derive(&self, node: &Node, width: u32) -> Option<Bits> {
        let same = |position: usize| Bits::new(self.facts(node.operands[position]).known(), width);
        let other = |position: usize| self.bits(node.operands[position]);
        let amount = || Some(same(1)).filter(|bits| bits.ones == bits.possible() && bits.ones < width.into());
        let amount = || amount().map(|bits| bits.ones as u32);
        Some(match node.opcode {
            Opcode::CONSTANT => Bits::constant(node.immediate, width),
            Opcode::AND => {
                let (left, right) = (same(0), same(1));
                Bits { zeros: left.zeros | right.zeros, ..left.meet(right) }
            }
            Opcode::OR => {
                let (left, right) = (same(0), same(1));
                Bits { ones: left.ones | right.ones, ..left.meet(right) }
            }
            Opcode::XOR => {
                let (left, right) = (same(0), same(1));
                let zeros = left.zeros & right.zeros | left.ones & right.ones;
                Bits { zeros, ones: left.zeros & right.ones | left.ones & right.zeros, ..left.meet(right) }
            }
            Opcode::ADD | super::internal::POINTER_ADD => same(0).add(same(1), 0),
            Opcode::SUB => same(0).add(Bits { zeros: same(1).ones, ones: same(1).zeros, ..same(1) }, 1),
            Opcode::MUL => {
                let (left, right) = (same(0), same(1));
                let low = low_mask(left.trailing_zeros() + right.trailing_zeros());
                let signs = (width + 1).saturating_sub(left.signed_significant() + right.signed_significant());
                Bits { zeros: low | !low_mask(left.significant() + right.significant()), ones: 0, signs, width }
            }
            Opcode::SHL => {
                let (value, amount) = (same(0), amount()?);
                let signs = value.signs.saturating_sub(amount);
                Bits { zeros: value.zeros << amount | low_mask(amount), ones: value.ones << amount, signs, width }
            }
            Opcode::LSHR => {
                let (value, amount) = (same(0), amount()?);
                Bits { zeros: !(value.possible() >> amount), ones: value.ones >> amount, signs: 1, width }
            }
            Opcode::ASHR => {
                let (value, amount) = (same(0).sign_extend(64), amount()?);
                let shift = |bits: u64| (bits as i64 >> amount) as u64;
                Bits { zeros: shift(value.zeros), ones: shift(value.ones), signs: same(0).signs + amount, width }
            }
            Opcode::UDIV => Bits::at_most(same(0).significant(), width),
            Opcode::UREM | Opcode::UMIN => Bits::at_most(same(0).significant().min(same(1).significant()), width),
            Opcode::UMAX | Opcode::SMIN | Opcode::SMAX => same(0).meet(same(1)),
            Opcode::CTPOP | Opcode::CTLZ | Opcode::CTTZ => Bits::at_most(width.ilog2() + 1, width),
            Opcode::SELECT => same(1).meet(same(2)),
            Opcode::SELECT_CC => same(2).meet(same(3)),
            Opcode::SETCC if node.ty.is_vector() => Bits { signs: width, ..Bits::unknown(width) },
            Opcode::SETCC => Bits::at_most(1, width),
            Opcode::TRUNC => other(0)?.truncate(width),
            Opcode::SEXT => other(0)?.sign_extend(width),
            Opcode::ANYEXT => Bits { signs: 1, width, ..other(0)? },
            Opcode::ZEXT => Bits { zeros: !other(0)?.possible(), signs: 1, width, ..other(0)? },
            Opcode::SEXT_IN_REGISTER => same(0).truncate(node.immediate as u32).sign_extend(width),
            Opcode::ASSERT_ZEXT => Bits { zeros: same(0).zeros | !low_mask(node.immediate as u32), ..same(0) },
            Opcode::ASSERT_SEXT => Bits { signs: same(0).signs.max(width + 1 - node.immediate as u32), ..same(0) },
            // A phi's immediate is the number of bits that its incoming values are zero-extended from, if any.
            Opcode::PHI if node.immediate != 0 => Bits::at_most(node.immediate as u32, width),
            Opcode::SEXT_LOAD => Bits { signs: width + 1 - node.access().ty.element_bits(), ..Bits::unknown(width) },
            Opcode::ZEXT_LOAD => Bits::at_most(node.access().ty.element_bits(), width),
            opcode if opcode.is_in(Family::ATOMIC) => Bits::at_most(node.access().ty.element_bits(), width),
            Opcode::EXTRACT_ELEMENT => Bits::at_most(self.node(node.operands[0]).ty.element_bits(), width),
            Opcode::SPLAT => other(0)?.truncate(width),
            _ => return None,
        })
    }
}

/// The width of a lane, if known bits are kept for `ty`.
#[inline]
pub fn tracked_width(ty: Type) -> Option<u32> {
    let element = ty.element().0;
    (1..=64).contains(&element).then_some(element)
}
