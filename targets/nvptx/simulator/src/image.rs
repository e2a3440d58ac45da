//! Images, and the textures, samplers and surfaces through which a kernel sees them.

use crate::memory::{Memory, Space, little_endian};
use crate::types::{Kind, Type};
use crate::{Fallible, softfloat};

/// The handle of the first object. No address lies here.
const FIRST_HANDLE: u64 = 0x0E00_0000_0000;

/// What a channel of a texel holds, and in how many bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    /// An integer that is zero-extended.
    Unsigned(u8),
    /// An integer that is sign-extended.
    Signed(u8),
    /// An unsigned integer that is read as a number from 0 to 1.
    Normalized(u8),
    /// A number in half or single precision.
    Float(u8),
}

/// Texels in a global buffer, row after row with no padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image {
    /// The buffer's address.
    pub address: u64,
    /// Its width, height and depth, none of them zero. An array's layers count as depth.
    pub extent: [u32; 3],
    /// How many channels a texel has: 1, 2 or 4.
    pub channels: u8,
    /// What each of them holds.
    pub channel: Channel,
}

/// What a texture gives beyond its edges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outside {
    /// The nearest texel.
    #[default]
    Edge,
    /// Zeros.
    Border,
    /// The image again. Like `Mirror`, it needs normalized coordinates, and is otherwise `Edge`.
    Wrap,
    /// The image again, every other time reversed.
    Mirror,
}

/// How a texture is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sampler {
    /// What lies beyond the edges, along each axis.
    pub outside: [Outside; 3],
    /// Whether neighbouring texels are blended, with weights of eight bits.
    pub is_linear: bool,
    /// Whether the image spans the coordinates from 0 to 1.
    pub is_normalized: bool,
}

#[derive(Clone, Copy)]
pub enum Object {
    Texture(Image, Sampler),
    Sampler(Sampler),
    Surface(Image),
}

impl Memory {
    pub fn add_object(&mut self, object: Object) -> u64 {
        self.objects.push(object);
        FIRST_HANDLE + self.objects.len() as u64 - 1
    }

    /// What a handle stands for. The address of an opaque variable or parameter stands for the handle that it holds.
    pub fn object(&mut self, handle: u64) -> Fallible<Object> {
        let held = self.global.bytes(handle, 8).or(self.parameters.bytes(handle, 8));
        let index = held.map_or(handle, |bytes| little_endian(bytes)).wrapping_sub(FIRST_HANDLE);
        self.objects
            .get(index as usize)
            .copied()
            .ok_or_else(|| format!("{handle:#x} is no texture, sampler or surface"))
    }
}

impl Image {
    pub(crate) fn channel_bytes(self) -> usize {
        let (Channel::Unsigned(bits) | Channel::Signed(bits) | Channel::Normalized(bits) | Channel::Float(bits)) =
            self.channel;
        usize::from(bits / 8)
    }

    pub(crate) fn texel_bytes(self) -> usize {
        self.channel_bytes() * usize::from(self.channels)
    }

    /// The bytes at `x` bytes into a row, which must lie within the image.
    pub(crate) fn bytes(self, memory: &mut Memory, [x, y, z]: [i64; 3], size: usize) -> Fallible<&mut [u8]> {
        let [width, height, _] = self.extent.map(i64::from);
        let offset = (z * height + y) * width * self.texel_bytes() as i64 + x;
        memory.span(Space::Global, self.address + offset as u64, size, size as u64)
    }

    /// The channels of a texel, as integers or as the bits of single-precision numbers.
    pub(crate) fn texel(self, memory: &mut Memory, point: [i64; 3], outside: [Outside; 3]) -> Fallible<[u32; 4]> {
        let mut place = [0; 3];
        for axis in 0..3 {
            let (index, size) = (point[axis], i64::from(self.extent[axis]));
            place[axis] = match outside[axis] {
                Outside::Border if !(0..size).contains(&index) => return Ok([0; 4]),
                Outside::Edge | Outside::Border => index.clamp(0, size - 1),
                Outside::Wrap => index.rem_euclid(size),
                Outside::Mirror => index.rem_euclid(2 * size).min((!index).rem_euclid(2 * size)),
            };
        }
        place[0] *= self.texel_bytes() as i64;
        let mut channels =
            self.bytes(memory, place, self.texel_bytes())?.chunks(self.channel_bytes()).map(little_endian);
        Ok(std::array::from_fn(|_| match (channels.next().unwrap_or(0), self.channel) {
            (stored, Channel::Unsigned(_)) => stored as u32,
            (stored, Channel::Signed(bits)) => Type::new(Kind::Signed, bits).extend(stored) as u32,
            (stored, Channel::Normalized(bits)) => (stored as f32 / ((1_u64 << bits) - 1) as f32).to_bits(),
            (stored, Channel::Float(bits)) => (softfloat::widen(Type::new(Kind::Float, bits), stored) as f32).to_bits(),
        }))
    }
}
