//! Fetches from textures, loads and stores of surfaces, and questions about both.

use super::Decoder;
use crate::Fallible;
use crate::image::{Channel, Image, Object, Outside, Sampler};
use crate::memory::{Memory, little_endian};
use crate::program::Slot;
use crate::read::Token;
use crate::types::Type;

/// The bracketed operand of an instruction.
struct Place {
    handle: Slot,
    sampler: Option<Slot>,
    layer: Option<Slot>,
    coordinates: Vec<Slot>,
}

impl Place {
    /// The coordinates as integers, with any layer as the third.
    fn point(&self, registers: &[u64]) -> [i64; 3] {
        let slots =
            [self.coordinates.first(), self.coordinates.get(1), self.coordinates.get(2).or(self.layer.as_ref())];
        slots.map(|slot| slot.map_or(0, |&slot| (registers[slot as usize] as i32).into()))
    }

    fn texture(&self, registers: &[u64], memory: &mut Memory) -> Fallible<(Image, Sampler)> {
        let sampler = self.sampler.map(|slot| memory.object(registers[slot as usize])).transpose()?;
        let (image, mut sampler) = match (memory.object(registers[self.handle as usize])?, sampler) {
            (Object::Texture(image, sampler), None) | (Object::Texture(image, _), Some(Object::Sampler(sampler))) => {
                (image, sampler)
            }
            _ => return Err("the handles are not those of a texture and a sampler".into()),
        };
        for (axis, outside) in sampler.outside.iter_mut().enumerate() {
            if axis >= self.coordinates.len() || !sampler.is_normalized && *outside != Outside::Border {
                *outside = Outside::Edge;
            }
        }
        Ok((image, sampler))
    }

    /// The texel at or before floating-point coordinates less `shift`, and how far they lie beyond it, in eight bits.
    fn corner(&self, registers: &[u64], image: Image, sampler: Sampler, shift: f64) -> ([i64; 3], [f64; 3]) {
        let (mut point, mut fractions) = (self.point(registers), [0.0; 3]);
        for (axis, &slot) in self.coordinates.iter().enumerate() {
            let scale = if sampler.is_normalized { image.extent[axis].into() } else { 1.0 };
            let exact = f64::from(f32::from_bits(registers[slot as usize] as u32)) * scale - shift;
            (point[axis], fractions[axis]) =
                ((exact.floor() as i32).into(), ((exact - exact.floor()) * 256.0).round() / 256.0);
        }
        (point, fractions)
    }

    fn sample(&self, registers: &[u64], memory: &mut Memory) -> Fallible<[u32; 4]> {
        let (image, sampler) = self.texture(registers, memory)?;
        let (point, fractions) = self.corner(registers, image, sampler, if sampler.is_linear { 0.5 } else { 0.0 });
        if !sampler.is_linear {
            return image.texel(memory, point, sampler.outside);
        }
        if matches!(image.channel, Channel::Unsigned(_) | Channel::Signed(_)) {
            return Err("integers cannot be blended".into());
        }
        let mut sums = [0.0; 4];
        for corner in 0..1 << self.coordinates.len() {
            let steps = [0, 1, 2].map(|axis| corner >> axis & 1);
            let weight: f64 =
                (0..3).map(|axis| if steps[axis] == 1 { fractions[axis] } else { 1.0 - fractions[axis] }).product();
            let texel = image.texel(memory, [0, 1, 2].map(|axis| point[axis] + steps[axis]), sampler.outside)?;
            sums.iter_mut().zip(texel).for_each(|(sum, bits)| *sum += weight * f64::from(f32::from_bits(bits)));
        }
        Ok(sums.map(|sum| (sum as f32).to_bits()))
    }

    /// One channel of the four texels that blending would read, counter-clockwise from the lower left.
    fn gather(&self, registers: &[u64], memory: &mut Memory, channel: usize) -> Fallible<[u32; 4]> {
        let (image, sampler) = self.texture(registers, memory)?;
        let ([x, y, z], mut found) = (self.corner(registers, image, sampler, 0.5).0, [0; 4]);
        for (found, point) in found.iter_mut().zip([[x, y + 1, z], [x + 1, y + 1, z], [x + 1, y, z], [x, y, z]]) {
            *found = image.texel(memory, point, sampler.outside)?[channel];
        }
        Ok(found)
    }
}

impl Decoder<'_, '_> {
    pub fn image(&mut self) -> Fallible {
        match self.opcode {
            "tex" | "tld4" => self.fetch(),
            "suld" | "sust" => self.access_surface(),
            "istypep" => {
                let kind = self.require(&["texref", "samplerref", "surfref"])?;
                let (result, handle) = (self.result(Type::PREDICATE)?, self.source(Type::U64)?);
                self.routine(move |registers, memory| {
                    let found = (kind, memory.object(registers[handle as usize])?);
                    let is_same =
                        matches!(found, (0, Object::Texture(..)) | (1, Object::Sampler(_)) | (2, Object::Surface(_)));
                    registers[result as usize] = is_same.into();
                    Ok(())
                })
            }
            _ => self.query(),
        }
    }

    fn place(&mut self) -> Fallible<Place> {
        let (axes, layers) =
            [(1, 0), (2, 0), (3, 0), (1, 1), (2, 1)][self.require(&["1d", "2d", "3d", "a1d", "a2d"])?];
        self.reader.tokens.expect('[')?;
        let handle = self.source(Type::U64)?;
        let sampler = (self.reader.tokens.peek() != Token::Mark('{')
            && self.reader.tokens.ahead(1) == Token::Mark(','))
        .then(|| self.source(Type::U64))
        .transpose()?;
        let members = self.vector(Type::U32, u32::next_power_of_two(axes + layers), Self::fitting_source)?;
        self.reader.tokens.expect(']')?;
        let (layer, coordinates) = members[..(axes + layers) as usize].split_at(layers as usize);
        self.end_operand(Place { handle, sampler, layer: layer.first().copied(), coordinates: coordinates.to_vec() })
    }

    fn fetch(&mut self) -> Fallible {
        self.require(&["v4"])?;
        let (ty, is_indexed) = (self.main_type()?, !self.next_type()?.is_float());
        let gathered = (self.opcode == "tld4").then(|| self.require(&["r", "g", "b", "a"])).transpose()?;
        let (results, place) = (self.vector(ty, 4, Self::fitting_result)?, self.place()?);
        // Every level of detail is the only one.
        match self.take_any(&["level", "grad", "base"]) {
            Some(0) => _ = self.source(Type::U32)?,
            Some(1) => {
                for _ in 0..2 {
                    self.vector(Type::F32, place.coordinates.len().next_power_of_two() as u32, Self::fitting_source)?;
                }
            }
            _ => {}
        }
        self.routine(move |registers, memory| {
            let texel = match gathered {
                Some(channel) => place.gather(registers, memory, channel)?,
                None if is_indexed => {
                    let (image, sampler) = place.texture(registers, memory)?;
                    image.texel(memory, place.point(registers), sampler.outside)?
                }
                None => place.sample(registers, memory)?,
            };
            results.iter().zip(texel).for_each(|(&slot, bits)| registers[slot as usize] = bits.into());
            Ok(())
        })
    }

    /// The first coordinate counts bytes, unless the store is a formatted one.
    fn access_surface(&mut self) -> Fallible {
        let (ty, is_formatted) = (self.main_type()?, self.require(&["b", "p"])? == 1);
        let (length, outside) =
            (self.take_any(&["v2", "v4"]).map_or(1, |index| 2 << index), self.require(&["trap", "clamp", "zero"])?);
        let is_load = self.opcode == "suld";
        let (slots, place) = if is_load {
            (self.vector(ty, length, Self::fitting_result)?, self.place()?)
        } else {
            let place = self.place()?;
            (self.vector(ty, length, Self::fitting_source)?, place)
        };
        self.routine(move |registers, memory| {
            let Object::Surface(image) = memory.object(registers[place.handle as usize])? else {
                return Err("the handle is not that of a surface".into());
            };
            let (mut point, size) = (place.point(registers), (ty.bytes() * length) as usize);
            if is_formatted {
                if image.channel_bytes() != 4 || image.texel_bytes() != size {
                    return Err("a store that converts is not simulated".into());
                }
                point[0] *= size as i64;
            }
            let [width, height, depth] = image.extent.map(i64::from);
            let last = [width * image.texel_bytes() as i64 - size as i64, height - 1, depth - 1];
            let inside = [0, 1, 2].map(|axis| point[axis].min(last[axis]).max(0));
            let mut nowhere = vec![0; size];
            let bytes = match outside {
                0 if inside != point => return Err(format!("{point:?} is outside the surface")),
                2 if inside != point => &mut nowhere,
                _ => image.bytes(memory, inside, size)?,
            };
            for (&slot, bytes) in slots.iter().zip(bytes.chunks_mut(ty.bytes() as usize)) {
                if is_load {
                    registers[slot as usize] = little_endian(bytes);
                } else {
                    bytes.copy_from_slice(&registers[slot as usize].to_le_bytes()[..bytes.len()]);
                }
            }
            Ok(())
        })
    }

    fn query(&mut self) -> Fallible {
        let ty = self.main_type()?;
        let property = self.require(&["width", "height", "depth", "array_size", "num_mipmap_levels", "num_samples"])?;
        let result = self.result(ty)?;
        self.reader.tokens.expect('[')?;
        let handle = self.source(Type::U64)?;
        self.reader.tokens.expect(']')?;
        self.routine(move |registers, memory| {
            let (Object::Texture(image, _) | Object::Surface(image)) = memory.object(registers[handle as usize])?
            else {
                return Err("a sampler has no size".into());
            };
            let [width, height, depth] = image.extent;
            registers[result as usize] = [width, height, depth, depth, 1, 1][property].into();
            Ok(())
        })
    }
}
