//! `mma`, `ldmatrix` and `stmatrix`, whose matrices are spread over the registers of a warp.
//!
//! Each group of four lanes has one row of eight, and divides it in order. A further register has the row eight below,
//! if there are sixteen, and after that the next stretch of columns. B is spread as its transpose would be.

use super::Decoder;
use super::narrow::{E4M3, E5M2};
use super::operand::Fit;
use crate::memory::{Memory, Space, little_endian};
use crate::program::{Operation, Slot, WARP_SIZE};
use crate::types::{Kind, Mode, Type};
use crate::{Fallible, softfloat};

/// The width of an element, and the number that its bits stand for.
type Element = (usize, fn(u64) -> f64);

fn element(name: &str) -> Option<Element> {
    Some(match name {
        "f16" => (16, |bits| softfloat::widen(Type::new(Kind::Float, 16), bits)),
        "bf16" => (16, |bits| softfloat::widen(Type::new(Kind::BrainFloat, 16), bits)),
        "tf32" => (32, |bits| softfloat::widen(Type::F32, bits & !0x1FFF)),
        "f32" => (32, |bits| softfloat::widen(Type::F32, bits)),
        "f64" => (64, f64::from_bits),
        "e4m3" => (8, |bits| E4M3.value(bits)),
        "e5m2" => (8, |bits| E5M2.value(bits)),
        "s32" => (32, |bits| (bits as i32).into()),
        "s8" => (8, |bits| (bits as i8).into()),
        "u8" => (8, |bits| (bits as u8).into()),
        "s4" => (4, |bits| ((bits as i8) << 4 >> 4).into()),
        "u4" => (4, |bits| (bits as u8 & 15).into()),
        "b1" => (1, |bits| (bits as u8 & 1).into()),
        _ => return None,
    })
}

struct Fragment {
    slots: Vec<Slot>,
    element: Element,
    rows: usize,
    /// How many neighbours in a row a lane has.
    run: usize,
}

impl Fragment {
    /// The lane and the register that hold an element, and its position in that.
    fn place(&self, row: usize, column: usize) -> (usize, usize, usize) {
        let (bits, stretch) = (self.element.0, 4 * self.run);
        let index = (column / stretch * (self.rows / 8) + row / 8) * self.run + column % self.run;
        let word = bits.max(32);
        (row % 8 * 4 + column % stretch / self.run, self.slots[index * bits / word] as usize, index * bits % word)
    }

    fn get(&self, lanes: &[&mut [u64]], row: usize, column: usize) -> f64 {
        let (lane, slot, shift) = self.place(row, column);
        (self.element.1)(lanes[lane][slot] >> shift)
    }
}

fn insert(register: &mut u64, shift: usize, bits: usize, value: u64) {
    let mask = u64::MAX >> (64 - bits) << shift;
    *register = *register & !mask | value << shift & mask;
}

impl Decoder<'_, '_> {
    fn warp_routine(
        &mut self,
        routine: impl Fn(&mut [&mut [u64]], &mut Memory) -> Fallible + Send + Sync + 'static,
    ) -> Fallible {
        self.require(&["sync"])?;
        self.require(&["aligned"])?;
        self.reader.emit(Operation::WarpRoutine(Box::new(routine)));
        Ok(())
    }

    /// A matrix of `rows` by `columns`. A lane has a register's worth of a factor's row, and two elements of a sum's.
    fn fragment(&mut self, element: Element, [rows, columns]: [usize; 2], is_sum: bool) -> Fallible<Fragment> {
        let word = element.0.max(32);
        let (run, count) = (if is_sum { 2 } else { word / element.0 }, rows * columns * element.0 / word / WARP_SIZE);
        if !columns.is_multiple_of(4 * run) {
            return Err("the shape does not suit the types".into());
        }
        let slots = self.vector(Type::new(Kind::Bits, word as u8), count as u32, Self::fitting_source)?;
        Ok(Fragment { slots, element, rows, run })
    }

    pub fn multiply_matrices(&mut self) -> Fallible {
        let shape = |word: &str| {
            let sizes: Option<Vec<u16>> =
                word.strip_prefix('m')?.split(['n', 'k']).map(|size| size.parse().ok()).collect();
            let [m @ (8 | 16), 8, k] = sizes?[..] else { return None };
            Some((usize::from(m), usize::from(k)))
        };
        let (m, k) = self.take_with(shape).ok_or("missing shape")?;
        let elements: Vec<_> = self.spelling.split('.').filter_map(element).collect();
        let [d, a, b, c] = elements[..] else { return Err("expected four types".into()) };
        let ty = self.main_type()?;
        self.types.clear();
        self.modifiers.retain(|word| element(word).is_none());
        self.require(&["row"])?;
        self.require(&["col"])?;
        self.take_rounding();
        let (saturates, differs, mode) = (self.take("satfinite"), self.take("xor"), self.mode);
        _ = (self.take("and"), self.take("popc"));
        let (d, a) = (self.fragment(d, [m, 8], true)?, self.fragment(a, [m, k], false)?);
        let (b, c) = (self.fragment(b, [8, k], false)?, self.fragment(c, [m, 8], true)?);
        self.warp_routine(move |lanes, _| {
            let wide = Mode { rounding: mode.rounding, ..Mode::new(Type::F64) };
            let add = |sum: f64, (x, y): (f64, f64)| match differs {
                true => sum + (x - y).abs(),
                false => f64::from_bits(softfloat::multiply_add(&wide, [x, y, sum, 0.0].map(f64::to_bits))),
            };
            let sum = |index: usize| {
                let factors = (0..k).map(|step| (a.get(lanes, index / 8, step), b.get(lanes, index % 8, step)));
                factors.fold(c.get(lanes, index / 8, index % 8), add)
            };
            for (index, sum) in (0..8 * m).map(sum).collect::<Vec<_>>().into_iter().enumerate() {
                let bits = match ty.is_float() {
                    true => mode.result(sum),
                    false if saturates => ty.clamp(sum as i128),
                    false => sum as i64 as u64,
                };
                let (lane, slot, shift) = d.place(index / 8, index % 8);
                insert(&mut lanes[lane][slot], shift, d.element.0, bits);
            }
            Ok(())
        })
    }

    /// Loads or stores up to four matrices of 8 by 8 halves. Each eight lanes give the addresses of the rows of one.
    pub fn move_matrices(&mut self) -> Fallible {
        self.require(&["m8n8"])?;
        self.main_type()?;
        let (count, is_transposed) = (1 << self.require(&["x1", "x2", "x4"])?, self.take("trans"));
        let (space, is_load) = (self.take_with(Space::parse).unwrap_or(Space::Generic), self.opcode == "ldmatrix");
        let operand: fn(&mut Self, Type, Fit) -> _ = if is_load { Self::fitting_result } else { Self::fitting_source };
        let (slots, address) = if is_load {
            (self.vector(Type::U32, count, operand)?, self.address(space, 16)?)
        } else {
            let address = self.address(space, 16)?;
            (self.vector(Type::U32, count, operand)?, address)
        };
        self.warp_routine(move |lanes, memory| {
            let rows: Vec<_> = lanes[..8 * slots.len()].iter().map(|registers| address.locate(registers)).collect();
            for (index, start) in rows.into_iter().enumerate() {
                for (column, half) in memory.span(address.space, start, 16, 16)?.chunks_mut(2).enumerate() {
                    let (row, column) = if is_transposed { (column, index % 8) } else { (index % 8, column) };
                    let (register, shift) =
                        (&mut lanes[4 * row + column / 2][slots[index / 8] as usize], column % 2 * 16);
                    if is_load {
                        insert(register, shift, 16, little_endian(half));
                    } else {
                        half.copy_from_slice(&((*register >> shift) as u16).to_le_bytes());
                    }
                }
            }
            Ok(())
        })
    }
}
