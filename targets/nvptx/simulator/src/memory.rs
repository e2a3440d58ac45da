//! The state spaces and their addresses.
//!
//! No two spaces share an address, and the generic windows lie apart from all of them, so an address used in the
//! wrong space is always out of range. Only global addresses need more than 32 bits.

use crate::image::Object;
use crate::{Fallible, POISON};

pub const LOCAL_BASE: u64 = 0x1000_0000;
/// The most local memory that one thread may have.
pub const LOCAL_LIMIT: u64 = 1 << 26;
pub const FUNCTION_BASE: u64 = 0x0F00_0000_0000;
const WINDOW_BASE: u64 = 0x7F00_0000_0000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Local,
    Shared,
    Const,
    /// A kernel's parameters. A function's parameters are in its frame, in local memory.
    Param,
    Global,
    Generic,
}

impl Space {
    pub fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "local" => Self::Local,
            // Each block is a cluster of its own.
            "shared" | "shared::cta" | "shared::cluster" => Self::Shared,
            "const" => Self::Const,
            "param" | "param::entry" | "param::func" => Self::Param,
            "global" => Self::Global,
            _ => return None,
        })
    }

    /// What `cvta` adds to an address of this space.
    pub fn window(self) -> u64 {
        match self {
            Self::Global | Self::Generic => 0,
            _ => WINDOW_BASE + ((self as u64) << 32),
        }
    }

    pub fn of_generic(address: u64) -> (Self, u64) {
        let windows = [Self::Local, Self::Shared, Self::Const, Self::Param];
        let space = *windows.get((address.wrapping_sub(WINDOW_BASE) >> 32) as usize).unwrap_or(&Self::Global);
        (space, address - space.window())
    }
}

/// A space in which each allocation has a segment of addresses to itself.
pub struct Segments {
    base: u64,
    /// The logarithm of a segment's size.
    shift: u32,
    capacity: usize,
    /// Each allocation's offset in its segment, and its contents.
    allocations: Vec<(u64, Vec<u8>)>,
}

impl Segments {
    fn new(base: u64, shift: u32, capacity: usize) -> Self {
        Self { base, shift, capacity, allocations: Vec::new() }
    }

    /// The address is an odd multiple of `align`, which exposes code that assumes more than it declared.
    pub fn allocate(&mut self, size: u64, align: u64, fill: u8) -> Fallible<u64> {
        if size.saturating_add(align) > 1 << self.shift || self.allocations.len() == self.capacity {
            return Err(format!("no room for {size} more bytes in this state space"));
        }
        let address = self.base + ((self.allocations.len() as u64) << self.shift) + align;
        self.allocations.push((align, vec![fill; size as usize]));
        Ok(address)
    }

    /// The allocation whose segment holds `address`, and the address's offset from its start.
    #[inline]
    fn find(&mut self, address: u64) -> Option<(&mut Vec<u8>, usize)> {
        let relative = address.wrapping_sub(self.base);
        let (start, contents) = self.allocations.get_mut((relative >> self.shift) as usize)?;
        Some((contents, (relative & ((1 << self.shift) - 1)).checked_sub(*start)? as usize))
    }

    #[inline]
    pub fn bytes(&mut self, address: u64, length: usize) -> Option<&mut [u8]> {
        let (contents, offset) = self.find(address)?;
        contents.get_mut(offset..)?.get_mut(..length)
    }

    /// The contents of the allocation that starts at `address`.
    pub fn allocation(&mut self, address: u64) -> Option<&mut Vec<u8>> {
        self.find(address).and_then(|(contents, offset)| (offset == 0).then_some(contents))
    }
}

/// All memory but the threads' own.
pub struct Memory {
    pub global: Segments,
    pub constant: Segments,
    pub shared: Segments,
    /// Allocation `n` is the running kernel's parameter `n`.
    pub parameters: Segments,
    /// The address of every `.extern .shared` array.
    pub dynamic_shared: u64,
    pub in_flight: Vec<BulkCopy>,
    /// What the handles of textures, samplers and surfaces stand for.
    pub objects: Vec<Object>,
}

/// Bytes on their way to shared memory. They arrive when a thread asks the barrier, so that a missing wait shows.
pub struct BulkCopy {
    pub barrier: u64,
    pub to: u64,
    pub bytes: Vec<u8>,
}

/// The most dynamic shared memory of any card.
pub const DYNAMIC_SHARED_LIMIT: u32 = 227 << 10;

impl Memory {
    pub fn new() -> Fallible<Self> {
        let mut shared = Segments::new(0x6000_0000, 18, 1 << 11);
        Ok(Self {
            global: Segments::new(0x1000_0000_0000, 28, 1 << 18),
            constant: Segments::new(0x4000_0000, 17, 1 << 12),
            dynamic_shared: shared.allocate(0, 1024, POISON)?,
            shared,
            parameters: Self::no_parameters(),
            in_flight: Vec::new(),
            objects: Vec::new(),
        })
    }

    pub fn no_parameters() -> Segments {
        Segments::new(0x2000_0000, 16, 1 << 13)
    }

    /// Gives the next block fresh shared memory.
    pub fn reset_shared(&mut self, dynamic_bytes: u32) {
        self.in_flight.clear();
        self.shared.allocations[0].1.resize(dynamic_bytes as usize, POISON);
        self.shared.allocations.iter_mut().for_each(|(_, contents)| contents.fill(POISON));
    }

    /// Bytes that are no thread's own.
    pub fn span(&mut self, space: Space, address: u64, size: usize, align: u64) -> Fallible<&mut [u8]> {
        self.access(&mut [], Access { space, address, size, align, is_write: false })
    }

    /// The bytes that an access touches, for the thread whose local memory is `stack`.
    #[inline(always)]
    pub fn access<'a>(&'a mut self, stack: &'a mut [u8], access: Access) -> Fallible<&'a mut [u8]> {
        let Access { size, is_write, .. } = access;
        if access.address & (access.align - 1) != 0 {
            return Err(access.fault("misaligned"));
        }
        let (space, address) = match access.space {
            Space::Generic => Space::of_generic(access.address),
            space => (space, access.address),
        };
        let bytes = match space {
            Space::Local => {
                stack.get_mut(address.wrapping_sub(LOCAL_BASE) as usize..).and_then(|rest| rest.get_mut(..size))
            }
            Space::Shared => self.shared.bytes(address, size),
            Space::Const | Space::Param if is_write => return Err(access.fault("read-only memory:")),
            Space::Const => self.constant.bytes(address, size),
            Space::Param => self.parameters.bytes(address, size),
            Space::Global | Space::Generic => self.global.bytes(address, size),
        };
        bytes.ok_or_else(|| access.fault("out-of-range"))
    }
}

#[derive(Clone, Copy)]
pub struct Access {
    pub space: Space,
    pub address: u64,
    pub size: usize,
    pub align: u64,
    pub is_write: bool,
}

impl Access {
    pub fn read(space: Space, address: u64, size: usize) -> Self {
        Self { space, address, size, align: size as u64, is_write: false }
    }

    #[cold]
    fn fault(self, problem: &str) -> String {
        let (space, verb) = (format!("{:?}", self.space).to_lowercase(), if self.is_write { "write" } else { "read" });
        format!("{problem} {verb} of {} bytes at {space} address {:#x}", self.size, self.address)
    }
}

/// Up to eight little-endian bytes as a number.
#[inline(always)]
pub fn little_endian(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
    }
}
