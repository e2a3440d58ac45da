//! Rotates, funnel shifts, bit counts and reversals.

use tenon_abi::{Node, Opcode, Type, Value};

use crate::legalize::Legalizer;

impl Legalizer<'_, '_> {
    pub(super) fn expand_bits(&mut self, node: &Node) -> Value {
        let (ty, width, [first, second, third, _]) = (node.ty, node.ty.element_bits(), node.operands);
        match node.opcode {
            Opcode::ROTL | Opcode::ROTR => {
                let is_left = node.opcode == Opcode::ROTL;
                let (opposite, funnel) =
                    if is_left { (Opcode::ROTR, Opcode::FSHL) } else { (Opcode::ROTL, Opcode::FSHR) };
                if self.target.has(opposite, ty) {
                    let amount = self.negate(second);
                    self.apply(opposite, [first, amount])
                } else if self.target.has(funnel, ty) {
                    self.apply(funnel, [first, first, second])
                } else {
                    self.funnel(is_left, first, first, second)
                }
            }
            Opcode::FSHL | Opcode::FSHR => self.funnel(node.opcode == Opcode::FSHL, first, second, third),
            Opcode::SEXT_IN_REGISTER => {
                let narrow = ty.with_element(Type::integer(node.immediate as u32));
                if self.target.is_legal(narrow) && self.target.has_pair(Opcode::SEXT, ty, narrow) && narrow != Type::I1
                {
                    let truncated = self.resize(narrow, first);
                    return self.sign_extend(ty, truncated);
                }
                let spare = width - node.immediate as u32;
                let raised = self.shl_constant(first, spare);
                self.ashr_constant(raised, spare)
            }
            Opcode::CTPOP => self.count_ones(first),
            Opcode::CTLZ => {
                // Every bit below the highest one is set, and the rest are counted.
                let shifts = (0..).map(|step| 1_u32 << step).take_while(|&shift| shift < width);
                let smeared = shifts.fold(first, |value, shift| {
                    let shifted = self.lshr_constant(value, shift);
                    self.or(value, shifted)
                });
                let above = self.not(smeared);
                self.apply(Opcode::CTPOP, [above])
            }
            Opcode::CTTZ if self.target.has(Opcode::BITREVERSE, ty) && self.target.has(Opcode::CTLZ, ty) => {
                let reversed = self.apply(Opcode::BITREVERSE, [first]);
                self.apply(Opcode::CTLZ, [reversed])
            }
            Opcode::CTTZ => {
                let (complement, less) = (self.not(first), self.add_constant(first, -1));
                let below = self.and(less, complement);
                if self.target.has(Opcode::CTPOP, ty) || !self.target.has(Opcode::CTLZ, ty) {
                    return self.apply(Opcode::CTPOP, [below]);
                }
                let above = self.apply(Opcode::CTLZ, [below]);
                self.subtract_from(width, above)
            }
            Opcode::BSWAP => {
                let bytes = Type::I8.vector(ty.bytes());
                if ty.is_vector() && self.target.has(Opcode::SHUFFLE, bytes) {
                    let (view, last) = (self.bitcast(bytes, first), width as i32 / 8 - 1);
                    let swapped =
                        self.shuffle(view, view, &(0..ty.bytes() as i32).map(|byte| byte ^ last).collect::<Vec<_>>());
                    return self.bitcast(ty, swapped);
                }
                self.swap_groups(first, 8..width)
            }
            _ if width < 8 => self.swap_groups(first, 1..width),
            _ => {
                let swapped = self.apply(Opcode::BSWAP, [first]);
                self.swap_groups(swapped, 1..8)
            }
        }
    }

    /// Exchanges neighbouring groups of bits, for each power of two in `sizes`. The width is a power of two.
    fn swap_groups(&mut self, value: Value, sizes: std::ops::Range<u32>) -> Value {
        let (ty, width) = (self.ty(value), self.ty(value).element_bits());
        sizes.filter(|size| size.is_power_of_two()).fold(value, |value, size| {
            if size * 2 == width {
                return self.apply_constant(Opcode::ROTL, value, size.into());
            }
            let lower = self.constant_with(ty, |bit| bit & size == 0);
            let (down, up) = (self.lshr_constant(value, size), self.and(value, lower));
            let halves = [self.and(down, lower), self.shl_constant(up, size)];
            self.apply(Opcode::OR, halves)
        })
    }

    fn funnel(&mut self, is_left: bool, high: Value, low: Value, amount: Value) -> Value {
        let width = self.ty(high).element_bits();
        if width == 1 {
            return if is_left { high } else { low };
        }
        let amount = self.apply_constant(Opcode::UREM, amount, width.into());
        let halves = match self.unsigned_of(amount).map(|amount| amount as u32) {
            Some(0) => return if is_left { high } else { low },
            Some(amount) => {
                let left = if is_left { amount } else { width - amount };
                [self.shl_constant(high, left), self.lshr_constant(low, width - left)]
            }
            None => {
                // The other half shifts in two steps, since its whole amount may be the width.
                let rest = if width.is_power_of_two() {
                    self.xor_constant(amount, width - 1)
                } else {
                    self.subtract_from(width - 1, amount)
                };
                if is_left {
                    let low = self.lshr_constant(low, 1);
                    [self.shl(high, amount), self.lshr(low, rest)]
                } else {
                    let high = self.shl_constant(high, 1);
                    [self.shl(high, rest), self.lshr(low, amount)]
                }
            }
        };
        self.apply(Opcode::OR, halves)
    }

    /// Adds neighbouring counts in ever wider fields.
    fn count_ones(&mut self, value: Value) -> Value {
        let (ty, width) = (self.ty(value), self.ty(value).element_bits());
        let sizes = (0..).map(|step| 1_u32 << step).take_while(|&size| size < width);
        let summed = sizes.fold(value, |counts, size| {
            let (upper, lower) = (self.lshr_constant(counts, size), self.constant_with(ty, |bit| bit & size == 0));
            match size {
                1 | 2 => {
                    let fields = [self.and(counts, lower), self.and(upper, lower)];
                    self.apply(Opcode::ADD, fields)
                }
                // From here on a field has room for the sum, and from bytes on no carry reaches the lowest.
                4 => {
                    let sum = self.add(counts, upper);
                    self.and(sum, lower)
                }
                _ => self.add(counts, upper),
            }
        });
        self.zero_extend_in_register(summed, width.min(8))
    }
}
