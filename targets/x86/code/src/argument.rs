//! What an instruction is given.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bank {
    Byte,
    Word,
    Double,
    Quad,
    Xmm,
    Ymm,
    /// `st(i)`.
    Stack,
    /// `ah`, `ch`, `dh` and `bh`, as 4 to 7 or as 0 to 3.
    HighByte,
    Mmx,
    Segment,
    Control,
    Debug,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register {
    pub bank: Bank,
    /// The number that the machine knows it by.
    pub number: u8,
}

/// Names in cells of 6 bytes, which takes no pointers.
const fn cells(names: &str) -> [u8; 96] {
    let (mut cells, mut from, mut to) = ([0; 96], 0, 0);
    while from < names.len() {
        match names.as_bytes()[from] {
            b' ' => to = (to / 6 + 1) * 6,
            letter => {
                cells[to] = letter;
                to += 1;
            }
        }
        from += 1;
    }
    cells
}

/// In the order of `Bank`.
static REGISTER_NAMES: [[u8; 96]; 12] = [
    cells("al cl dl bl spl bpl sil dil r8b r9b r10b r11b r12b r13b r14b r15b"),
    cells("ax cx dx bx sp bp si di r8w r9w r10w r11w r12w r13w r14w r15w"),
    cells("eax ecx edx ebx esp ebp esi edi r8d r9d r10d r11d r12d r13d r14d r15d"),
    cells("rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15"),
    cells("xmm0 xmm1 xmm2 xmm3 xmm4 xmm5 xmm6 xmm7 xmm8 xmm9 xmm10 xmm11 xmm12 xmm13 xmm14 xmm15"),
    cells("ymm0 ymm1 ymm2 ymm3 ymm4 ymm5 ymm6 ymm7 ymm8 ymm9 ymm10 ymm11 ymm12 ymm13 ymm14 ymm15"),
    cells("st(0) st(1) st(2) st(3) st(4) st(5) st(6) st(7)"),
    cells("ah ch dh bh ah ch dh bh"),
    cells("mm0 mm1 mm2 mm3 mm4 mm5 mm6 mm7"),
    cells("es cs ss ds fs gs"),
    cells("cr0 cr1 cr2 cr3 cr4 cr5 cr6 cr7 cr8 cr9 cr10 cr11 cr12 cr13 cr14 cr15"),
    cells("dr0 dr1 dr2 dr3 dr4 dr5 dr6 dr7"),
];

impl Register {
    /// The register with this name, in either case and without `%`.
    pub fn named(name: &str) -> Option<Self> {
        use Bank::*;
        let name = if name.eq_ignore_ascii_case("st") { "st(0)" } else { name };
        let mut cell = [0; 6];
        cell.get_mut(..name.len()).filter(|cell| !cell.is_empty())?.copy_from_slice(name.as_bytes());
        cell.make_ascii_lowercase();
        [Quad, Double, Word, Byte, Xmm, Ymm, Stack, HighByte, Mmx, Segment, Control, Debug].into_iter().find_map(
            |bank| {
                let number = REGISTER_NAMES[bank as usize].chunks(6).rposition(|known| known == cell)?;
                Some(Self { bank, number: number as u8 })
            },
        )
    }

    /// Without `%`. Empty if there is no such register.
    pub fn name(self) -> &'static str {
        let cell = REGISTER_NAMES[self.bank as usize].chunks(6).nth(self.number as usize).unwrap_or(&[]);
        let length = cell.iter().position(|&letter| letter == 0).unwrap_or(0);
        std::str::from_utf8(&cell[..length]).unwrap_or("")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    None,
    Register(u8),
    Rip,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Segment {
    None,
    Fs,
    Gs,
    Es,
    Cs,
    Ss,
    Ds,
}

impl Segment {
    /// With its colon.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::None => "",
            _ => &"fs:gs:es:cs:ss:ds:"[3 * (self as usize - 1)..][..3],
        }
    }

    #[inline]
    pub(crate) fn prefix(self) -> u8 {
        [0, 0x64, 0x65, 0x26, 0x2e, 0x36, 0x3e][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    /// The size of the access. With 0, any form matches.
    pub bytes: u8,
    pub base: Base,
    /// A 64-bit register, or a vector register for gathers.
    pub index: Option<Register>,
    /// 1, 2, 4 or 8.
    pub scale: u8,
    pub displacement: i32,
    /// A relocation fills a 32-bit displacement, and `displacement` is ignored.
    pub is_symbolic: bool,
    pub segment: Segment,
}

impl Memory {
    pub const ABSOLUTE: Self = Self {
        bytes: 0,
        base: Base::None,
        index: None,
        scale: 1,
        displacement: 0,
        is_symbolic: false,
        segment: Segment::None,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    Register(Register),
    Memory(Memory),
    /// Signed or unsigned at the operation's size.
    Immediate(i64),
    /// An immediate that a relocation fills. It takes the widest field, short of the 64 bits that only `movabs` gives.
    Symbolic,
    /// Where a branch or call goes, as a 32-bit distance.
    Target,
    /// Where a branch goes, as an 8-bit distance.
    ShortTarget,
}

/// Intel's syntax, with `symbol` for what a relocation fills.
impl fmt::Display for Argument {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let memory = match *self {
            Self::Register(register) => return out.write_str(register.name()),
            Self::Immediate(value) => return write!(out, "{value}"),
            Self::Symbolic => return out.write_str("offset symbol"),
            Self::Target | Self::ShortTarget => return out.write_str("symbol"),
            Self::Memory(memory) => memory,
        };
        if let Some((name, _)) = ACCESS_SIZES.iter().find(|size| size.1 == memory.bytes) {
            write!(out, "{name} ptr ")?;
        }
        write!(out, "{}[", memory.segment.name())?;
        match memory.base {
            Base::None => {}
            Base::Register(number) => write!(out, "{} + ", Register { bank: Bank::Quad, number }.name())?,
            Base::Rip => out.write_str("rip + ")?,
        }
        if let Some(index) = memory.index {
            write!(out, "{}*{} + ", index.name(), memory.scale)?;
        }
        match memory.is_symbolic {
            true => out.write_str("symbol]"),
            false => write!(out, "{}]", memory.displacement),
        }
    }
}

/// What Intel's syntax calls accesses.
pub(crate) const ACCESS_SIZES: [(&str, u8); 7] =
    [("byte", 1), ("word", 2), ("dword", 4), ("qword", 8), ("tbyte", 10), ("xmmword", 16), ("ymmword", 32)];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Prefixes(u8);

impl Prefixes {
    pub const NONE: Self = Self(0);
    pub const LOCK: Self = Self(1);
    pub const REP: Self = Self(2);
    pub const REPNE: Self = Self(4);
    pub const NOTRACK: Self = Self(8);
    pub const DATA16: Self = Self(16);
    pub const REX64: Self = Self(32);
    /// The address is computed in 32 bits.
    pub const ADDR32: Self = Self(64);

    #[inline]
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

impl std::ops::BitOr for Prefixes {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
