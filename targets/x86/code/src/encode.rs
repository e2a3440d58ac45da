//! The bytes of an instruction.

use crate::form::{Form, Place, flag};
use crate::{Argument, Bank, Base, Error, Instruction, Memory, Prefixes, Segment};

/// Bytes of an instruction that are left zero for a relocation to fill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub offset: u8,
    pub size: u8,
    /// Whether the machine extends its sign to 64 bits.
    pub is_signed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoded {
    pub bytes: [u8; 16],
    pub length: u8,
    pub has_rex: bool,
    /// Of a symbolic `Memory`, or of a `Target`.
    pub displacement: Option<Field>,
    /// Of a `Symbolic`.
    pub immediate: Option<Field>,
}

impl Encoded {
    pub const EMPTY: Self = Self { bytes: [0; 16], length: 0, has_rex: false, displacement: None, immediate: None };

    #[inline]
    pub fn as_slice(&self) -> &[u8] {
        &self.bytes[..self.length as usize]
    }

    /// Wraps round in an instruction that is too long, which is refused at the end.
    #[inline]
    fn push(&mut self, byte: u8) {
        self.bytes[self.length as usize % 16] = byte;
        self.length += 1;
    }

    #[inline]
    fn push_number(&mut self, value: i64, size: u8) {
        let kept = value as u64 & !u64::MAX.unbounded_shl(8 * u32::from(size));
        match self.bytes.get_mut(self.length as usize..).and_then(<[u8]>::first_chunk_mut) {
            Some(room) => (*room, self.length) = (kept.to_le_bytes(), self.length + size),
            None => (0..size).for_each(|at| self.push((value >> (8 * at)) as u8)),
        }
    }

    #[inline]
    fn push_field(&mut self, size: u8, is_signed: bool) -> Option<Field> {
        self.length += size;
        Some(Field { offset: self.length - size, size, is_signed })
    }

    /// The ModR/M byte and what follows from it. `reg` is in its place.
    #[inline]
    fn push_address(&mut self, reg: u8, memory: &Memory) {
        let scaled = memory.index.map(|index| (memory.scale.trailing_zeros() as u8) << 6 | (index.number & 7) << 3);
        let size = match memory.base {
            Base::Rip => {
                self.push(reg | 5);
                4
            }
            Base::None => {
                self.push(reg | 4);
                self.push(scaled.unwrap_or(4 << 3) | 5);
                4
            }
            Base::Register(base) => {
                let base = base & 7;
                let (mode, size) = match memory.displacement {
                    _ if memory.is_symbolic => (0x80, 4),
                    0 if base != 5 => (0, 0),
                    -128..=127 => (0x40, 1),
                    _ => (0x80, 4),
                };
                if scaled.is_some() || base == 4 {
                    self.push(mode | reg | 4);
                    self.push(scaled.unwrap_or(4 << 3) | base);
                } else {
                    self.push(mode | reg | base);
                }
                size
            }
        };
        match memory.is_symbolic {
            true => self.displacement = self.push_field(4, true),
            false => self.push_number(memory.displacement.into(), size),
        }
    }

    /// In the order of GNU as.
    fn push_prefixes(&mut self, form: &Form, prefixes: Prefixes, segment: Segment) {
        let has = |flag| form.has(flag) && !form.has(flag::VEX);
        let all = [
            (has(flag::WAIT), 0x9b),
            (prefixes.contains(Prefixes::NOTRACK), 0x3e),
            (segment != Segment::None, segment.prefix()),
            (prefixes.contains(Prefixes::ADDR32) || has(flag::PREFIX_67), 0x67),
            (prefixes.contains(Prefixes::DATA16), 0x66),
            (has(flag::PREFIX_66), 0x66),
            (prefixes.contains(Prefixes::REP), 0xf3),
            (prefixes.contains(Prefixes::REPNE), 0xf2),
            (has(flag::PREFIX_F3), 0xf3),
            (has(flag::PREFIX_F2), 0xf2),
            (prefixes.contains(Prefixes::LOCK), 0xf0),
        ];
        for (is_present, byte) in all {
            if is_present {
                self.push(byte);
            }
        }
    }

    /// `extensions` are the bits W, R, X and B, as in a REX prefix.
    #[inline]
    fn push_vex(&mut self, form: &Form, extensions: u8, vvvv: u8) {
        let prefix =
            form.has(flag::PREFIX_66) as u8 + 2 * form.has(flag::PREFIX_F3) as u8 + 3 * form.has(flag::PREFIX_F2) as u8;
        let last = (!vvvv & 15) << 3 | (form.has(flag::LONG) as u8) << 2 | prefix;
        if form.map == 1 && extensions & 0b1011 == 0 {
            self.push(0xc5);
            self.push((!extensions & 4) << 5 | last);
        } else {
            self.push(0xc4);
            self.push((!extensions & 7) << 5 | form.map);
            self.push((extensions & 8) << 4 | last);
        }
    }
}

impl Instruction<'_> {
    #[inline(always)]
    pub fn encode(&self) -> Result<Encoded, Error> {
        self.encode_as(self.form()?)
    }

    /// As `encode`, into an `EMPTY` one. A copy of bytes that have just been written one by one would wait for them.
    #[inline(always)]
    pub fn encode_into(&self, out: &mut Encoded) -> Result<(), Error> {
        self.write(self.form()?, out)
    }

    pub(crate) fn encode_as(&self, form: &Form) -> Result<Encoded, Error> {
        let mut out = Encoded::EMPTY;
        self.write(form, &mut out).map(|()| out)
    }

    #[inline(always)]
    fn write(&self, form: &Form, out: &mut Encoded) -> Result<(), Error> {
        let (mut reg, mut rm, mut vvvv, mut opcode) = (form.extension & 7, None, 0, form.opcode);
        let mut memory = None;
        let mut rex = ((form.has(flag::WIDE) || self.prefixes.contains(Prefixes::REX64)) as u8) << 3;
        let (mut has_high_byte, mut has_tail) = (false, false);
        for (at, argument) in self.arguments.iter().enumerate() {
            match argument {
                Argument::Register(register) => {
                    let mut number = register.number;
                    match register.bank {
                        Bank::Byte if number >= 4 => rex |= 0x40,
                        Bank::HighByte => (number, has_high_byte) = (number | 4, true),
                        _ => {}
                    }
                    match form.operand(at).place {
                        Place::Reg => (reg, rex) = (number & 7, rex | number >> 3 << 2),
                        Place::Rm => (rm, rex) = (Some(number & 7), rex | number >> 3),
                        Place::Opcode => (opcode, rex) = (opcode + (number & 7), rex | number >> 3),
                        Place::Vvvv => vvvv = number,
                        Place::Trailing => has_tail = true,
                        _ => {}
                    }
                }
                Argument::Memory(address) => {
                    if let Base::Register(base) = address.base {
                        rex |= base >> 3;
                    }
                    rex |= address.index.map_or(0, |index| index.number >> 3 << 1);
                    memory = Some(address);
                }
                _ => has_tail = true,
            }
        }

        let segment = memory.map_or(Segment::None, |memory| memory.segment);
        let has_prefix = form.has(flag::PREFIX_66 | flag::PREFIX_F3 | flag::PREFIX_F2 | flag::PREFIX_67 | flag::WAIT);
        if has_prefix || self.prefixes != Prefixes::NONE || segment != Segment::None {
            out.push_prefixes(form, self.prefixes, segment);
        }
        if form.has(flag::VEX) {
            out.push_vex(form, rex, vvvv);
        } else {
            if rex != 0 {
                if has_high_byte {
                    return Err(self.error("ah, bh, ch and dh cannot be used with a REX prefix"));
                }
                out.has_rex = true;
                out.push(0x40 | rex);
            }
            if form.map != 0 {
                out.push(0x0f);
                if form.map != 1 {
                    out.push(if form.map == 2 { 0x38 } else { 0x3a });
                }
            }
        }
        out.push(opcode);
        match (rm, memory) {
            (Some(rm), _) => out.push(0xc0 | reg << 3 | rm),
            (_, Some(memory)) => out.push_address(reg << 3, memory),
            _ if form.has(flag::SECOND_BYTE) => out.push(form.extension),
            _ => {}
        }
        if has_tail {
            for (at, argument) in self.arguments.iter().enumerate() {
                let operand = form.operand(at);
                match *argument {
                    Argument::Immediate(value) => out.push_number(value, operand.bytes),
                    Argument::Symbolic => {
                        out.immediate = out.push_field(operand.bytes, operand.place == Place::SignedImmediate);
                    }
                    Argument::Target | Argument::ShortTarget => out.displacement = out.push_field(operand.bytes, true),
                    Argument::Register(register) if operand.place == Place::Trailing => out.push(register.number << 4),
                    _ => {}
                }
            }
        }
        match out.length {
            ..16 => Ok(()),
            _ => Err(self.error("the instruction is longer than 15 bytes")),
        }
    }
}

/// Fills `bytes` with the fewest instructions that do nothing, of at most 10 bytes each.
pub fn pad(bytes: &mut [u8]) {
    for nop in bytes.chunks_mut(10) {
        let start: &[u8] = match nop.len() {
            1 => &[0x90],
            2 => &[0x66, 0x90],
            3 => &[0x0f, 0x1f, 0x00],
            4 => &[0x0f, 0x1f, 0x40],
            5 => &[0x0f, 0x1f, 0x44],
            6 => &[0x66, 0x0f, 0x1f, 0x44],
            7 => &[0x0f, 0x1f, 0x80],
            8 => &[0x0f, 0x1f, 0x84],
            9 => &[0x66, 0x0f, 0x1f, 0x84],
            _ => &[0x66, 0x2e, 0x0f, 0x1f, 0x84],
        };
        nop.fill(0);
        nop[..start.len()].copy_from_slice(start);
    }
}
