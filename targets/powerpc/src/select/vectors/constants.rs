//! Constants in vector registers. Their bytes are given in register order.

use tenon_sdk::{Node, Opcode, Operand, Selector, Value};

use crate::PowerPc;
use crate::table::instruction::{VSPLTISB, VSPLTISH, VSPLTISW};
use crate::table::{class, immediate, make};

/// The lane that fills a vector, of which some bytes do not matter.
fn repeated<const SIZE: usize>(bytes: &[Option<u8>; 16]) -> Option<[u8; SIZE]> {
    let lane = std::array::from_fn(|at| bytes.iter().skip(at).step_by(SIZE).flatten().next().copied().unwrap_or(0));
    (0..16).all(|place| bytes[place].is_none_or(|byte| byte == lane[place % SIZE])).then_some(lane)
}

impl PowerPc {
    /// Loads constant bytes from the pool.
    pub(super) fn constant_vector(&self, selector: &mut Selector<'_>, value: Value, mut bytes: [u8; 16]) {
        if !self.is_big_endian {
            bytes.reverse();
        }
        let symbol = selector.pool(&bytes, 16);
        if !self.has.power9_vector || !self.is_64_bit {
            let address = selector.temporary();
            self.address_of(selector, address, symbol, 0);
            selector.push(make::lvx_constant(value, address));
        } else if let Some([displacement, base]) = self.relative_mode(selector, symbol, 0) {
            selector.push(make::plxv_constant(value, displacement, base));
        } else {
            let [displacement, base] = self.symbol_mode(selector, symbol, 0, immediate::DQ.step);
            selector.push(make::lxv_constant(value, displacement, base));
        }
    }

    pub(super) fn literal(&self, selector: &mut Selector<'_>, value: Value, bytes: [Option<u8>; 16]) {
        for (row, size) in [(VSPLTISW, 4), (VSPLTISH, 2), (VSPLTISB, 1)] {
            let number =
                bytes.iter().skip(size - 1).step_by(size).flatten().next().map_or(0, |&low| i64::from(low as i8));
            let splat = |place: usize| number.to_be_bytes()[8 - size + place % size];
            if immediate::S5.fits(number) && (0..16).all(|place| bytes[place].is_none_or(|byte| byte == splat(place))) {
                return selector.emit(row, &[Operand::write(value, class::VR), Operand::immediate(number)]);
            }
        }
        // The hardware does not widen a subnormal number.
        let single = repeated(&bytes).map(f64::from_be_bytes).filter(|&double| f64::from(double as f32) == double);
        let single = single.map(|double| double as f32).filter(|single| !single.is_subnormal());
        match (repeated::<1>(&bytes), repeated(&bytes), single) {
            (Some([byte]), ..) if self.has.power9_vector => selector.push(make::xxspltib(value, i64::from(byte))),
            (_, Some(word), _) if self.has_prefixed_vectors() => {
                selector.push(make::xxspltiw(value, i64::from(u32::from_be_bytes(word))));
            }
            (.., Some(single)) if self.has_prefixed_vectors() => {
                selector.push(make::xxspltidp(value, i64::from(single.to_bits())));
            }
            _ => self.constant_vector(selector, value, bytes.map(|byte| byte.unwrap_or(0))),
        }
    }

    pub(crate) fn quad_constant(&self, selector: &mut Selector<'_>, value: Value, _: Node) {
        let bits = selector.data(value).iter().rev().fold(0, |bits, &word| bits << 32 | u128::from(word as u32));
        self.literal(selector, value, bits.to_be_bytes().map(Some));
    }

    /// A shift reads only the low bits of each lane's last byte, so a splat of bytes often serves.
    pub(crate) fn shift_amount(&self, selector: &mut Selector<'_>, amount: Value) -> Value {
        let node = selector.node(amount);
        let constant = (node.opcode == Opcode::SPLAT).then(|| selector.constant_of(node.operands[0])).flatten();
        let width = i64::from(node.ty.element_bits());
        let Some(constant) = constant.map(|constant| constant & (width - 1)) else { return amount };
        let small = [constant, constant - width].into_iter().find(|&number| immediate::S5.fits(number));
        let Some(number) = small.or(self.has.power9_vector.then_some(constant)) else { return amount };
        let splat = selector.temporary();
        selector.push(if small.is_some() { make::vspltisb(splat, number) } else { make::xxspltib(splat, number) });
        splat
    }
}
