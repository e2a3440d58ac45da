//! Declarations of registers, variables and parameters, and the scopes that hold their names.

use rustc_hash::FxHashMap;

use super::{Reader, Token};
use crate::image::{Object, Outside, Sampler};
use crate::memory::{LOCAL_LIMIT, Space};
use crate::program::{POISON_WORD, Place, Slot};
use crate::types::Type;
use crate::{Fallible, POISON};

/// The size of the largest variable, in bytes.
const SIZE_LIMIT: u64 = 1 << 28;

#[derive(Clone, Copy)]
pub enum Symbol {
    /// A 128-bit register also has the next slot.
    Register { slot: Slot, ty: Type },
    /// A function, or a variable whose address is known on loading.
    Fixed { space: Space, address: u64 },
    /// A `.local` variable or a function's `.param`.
    Frame { space: Space, offset: u64, size: u64 },
}

#[derive(Default)]
pub struct Scope<'a> {
    pub symbols: FxHashMap<&'a str, Symbol>,
    /// The prefix, type and count of each `%r<count>`. A member gets its slot when first used.
    families: FxHashMap<&'a str, (Type, u64)>,
    pub labels: FxHashMap<&'a str, u32>,
    /// Labels that were used and not yet found: each one's name, its index in the function and the line of the use.
    pub label_uses: Vec<(&'a str, u32, u32)>,
    pub branch_tables: FxHashMap<&'a str, Vec<&'a str>>,
    /// The frame's size so far. Sibling scopes share their bytes.
    pub frame_top: u64,
}

/// What stands between a state space and a name.
#[derive(Clone, Copy)]
struct Element {
    ty: Type,
    vector_length: u64,
    align: u64,
}

impl<'a> Reader<'a> {
    pub(super) fn scope(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("the module's scope is never closed")
    }

    pub fn lookup(&mut self, name: &'a str) -> Option<Symbol> {
        let (prefix, digits) = name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        for depth in (0..self.scopes.len()).rev() {
            if let Some(&symbol) = self.scopes[depth].symbols.get(name) {
                return Some(symbol);
            }
            if let Some(&(ty, count)) = self.scopes[depth].families.get(prefix)
                && digits.parse().is_ok_and(|number: u64| number < count)
            {
                let symbol = Symbol::Register { slot: self.new_register(ty), ty };
                self.scopes[depth].symbols.insert(name, symbol);
                return Some(symbol);
            }
        }
        None
    }

    pub fn new_slot(&mut self, value: u64) -> Slot {
        self.function.registers.push(value);
        self.function.registers.len() as Slot - 1
    }

    fn new_register(&mut self, ty: Type) -> Slot {
        let slot = self.new_slot(POISON_WORD);
        if ty.bits > 64 {
            self.new_slot(POISON_WORD);
        }
        slot
    }

    fn element(&mut self) -> Fallible<Element> {
        let (mut ty, mut vector_length, mut align, mut describes_pointee) = (None, 1, None, false);
        while let Some(word) = self.tokens.dotted() {
            match word {
                "align" => {
                    let value = self.integer()?;
                    if !value.is_power_of_two() || value > 1 << 16 {
                        return Err(format!("bad alignment {value}"));
                    }
                    align = if describes_pointee { align } else { Some(value) };
                }
                "v2" => vector_length = 2,
                "v4" => vector_length = 4,
                "ptr" => describes_pointee = true,
                "attribute" => self.tokens.skip_past(')')?,
                // An opaque variable holds a handle.
                "texref" | "samplerref" | "surfref" => ty = Some(Type::U64),
                _ if describes_pointee && Space::parse(word).is_some() => {}
                _ => ty = Some(Type::parse(word).ok_or_else(|| format!("unknown type `.{word}`"))?),
            }
        }
        let ty = ty.ok_or_else(|| self.tokens.unexpected("a type"))?;
        Ok(Element { ty, vector_length, align: align.unwrap_or(0).max(u64::from(ty.bytes()) * vector_length) })
    }

    /// An array's dimensions, 0 for one left open, and its size in bytes.
    fn shape(&mut self, element: Element) -> Fallible<(Vec<u64>, u64)> {
        let mut shape = Vec::new();
        while self.tokens.eat('[') {
            shape.push(if self.tokens.peek() == Token::Mark(']') { 0 } else { self.integer()? });
            self.tokens.expect(']')?;
        }
        shape.extend((element.vector_length > 1).then_some(element.vector_length));
        let bytes = u64::from(element.ty.bytes());
        if shape.iter().fold(bytes, |size, &length| size.saturating_mul(length.max(1))) > SIZE_LIMIT {
            return Err(format!("a variable is larger than {SIZE_LIMIT} bytes"));
        }
        let size = shape.iter().product::<u64>() * bytes;
        Ok((shape, size))
    }

    fn register(&mut self, element: Element) -> Fallible<Option<Slot>> {
        let (name, ty) = (self.tokens.name()?, element.ty);
        if element.vector_length > 1 {
            return Err("vector registers are not supported".into());
        }
        if self.tokens.eat('<') {
            let count = self.integer()?;
            self.scope().families.insert(name, (ty, count));
            return self.tokens.expect('>').map(|()| None);
        }
        let slot = self.new_register(ty);
        self.scope().symbols.insert(name, Symbol::Register { slot, ty });
        Ok(Some(slot))
    }

    /// The rest of a `.reg` statement.
    pub(super) fn registers(&mut self) -> Fallible {
        let element = self.element()?;
        self.list(';', |reader| reader.register(element)).map(drop)
    }

    fn frame_variable(&mut self, name: &'a str, space: Space, size: u64, align: u64) -> Fallible<u64> {
        let offset = self.scope().frame_top.next_multiple_of(align);
        if self.scopes.len() == 1 || offset + size > LOCAL_LIMIT {
            return Err(format!("`{name}` must fit in a function's frame"));
        }
        self.scope().frame_top = offset + size;
        self.scope().symbols.insert(name, Symbol::Frame { space, offset, size });
        self.function.frame_size = self.function.frame_size.max(offset + size);
        self.function.frame_align = self.function.frame_align.max(align);
        Ok(offset)
    }

    /// A formal parameter or result.
    pub(super) fn parameter(&mut self) -> Fallible<Place> {
        if self.tokens.eat_token(Token::Dotted("reg")) {
            let element = self.element()?;
            let slot = self.register(element)?.filter(|_| element.ty.bits <= 64 && !self.function.is_kernel);
            return Ok(Place::Register { slot: slot.ok_or("bad register parameter")?, size: element.ty.bytes() as _ });
        }
        if !self.tokens.eat_token(Token::Dotted("param")) {
            return Err(self.tokens.unexpected("`.param`"));
        }
        let (element, name) = (self.element()?, self.tokens.name()?);
        let (size, align) = (self.shape(element)?.1, element.align);
        if self.function.is_kernel {
            let address = self.memory.parameters.allocate(size, align, 0)?;
            self.scope().symbols.insert(name, Symbol::Fixed { space: Space::Param, address });
            return Ok(Place::Kernel { size: size as usize, align });
        }
        Ok(Place::Frame { offset: self.frame_variable(name, Space::Param, size, align)? as usize, size: size as usize })
    }

    /// The rest of a statement that declares variables.
    pub(super) fn variables(&mut self, space: Space, is_extern: bool) -> Fallible {
        let element = self.element()?;
        self.list(';', |reader| reader.variable(space, is_extern, element)).map(drop)
    }

    /// The handle of the sampler whose fields follow.
    fn sampler(&mut self) -> Fallible<u64> {
        let mut sampler = Sampler { is_normalized: true, ..Sampler::default() };
        self.tokens.expect('{')?;
        self.list('}', |reader| {
            let field = reader.tokens.name()?;
            reader.tokens.expect('=')?;
            let axis = ["addr_mode_0", "addr_mode_1", "addr_mode_2"].iter().position(|&name| name == field);
            match (field, axis, reader.tokens.advance()) {
                (_, Some(axis), Token::Name("wrap")) => sampler.outside[axis] = Outside::Wrap,
                (_, Some(axis), Token::Name("mirror")) => sampler.outside[axis] = Outside::Mirror,
                (_, Some(axis), Token::Name("clamp_to_edge")) => sampler.outside[axis] = Outside::Edge,
                (_, Some(axis), Token::Name("clamp_to_border")) => sampler.outside[axis] = Outside::Border,
                ("filter_mode", _, Token::Name(mode @ ("nearest" | "linear"))) => sampler.is_linear = mode == "linear",
                ("force_unnormalized_coords", _, Token::Number(flag)) => sampler.is_normalized = flag == "0",
                _ => return Err(format!("bad field `{field}` of a sampler")),
            }
            Ok(())
        })?;
        Ok(self.memory.add_object(Object::Sampler(sampler)))
    }

    fn variable(&mut self, space: Space, is_extern: bool, element: Element) -> Fallible {
        let (name, (shape, size)) = (self.tokens.name()?, self.shape(element)?);
        let earlier = self.scope().symbols.get(name).copied();
        // An undefined variable has an address and no bytes.
        let size = if is_extern { 0 } else { size };
        let address = match (space, earlier) {
            (Space::Local | Space::Param, _) => return self.frame_variable(name, space, size, element.align).map(drop),
            (_, Some(_)) if is_extern => return Ok(()),
            (_, Some(Symbol::Fixed { space: declared, address })) if declared == space => address,
            (Space::Shared, _) if is_extern => self.memory.dynamic_shared,
            (Space::Shared, _) => self.memory.shared.allocate(size, element.align, POISON)?,
            (Space::Const, _) => self.memory.constant.allocate(size, element.align, 0)?,
            _ => self.memory.global.allocate(size, element.align, 0)?,
        };
        self.scope().symbols.insert(name, Symbol::Fixed { space, address });
        if space == Space::Shared {
            return Ok(());
        }
        self.program.variables.insert(name.into(), address + space.window());
        let mut contents = match self.tokens.eat('=') {
            true if self.tokens.ahead(2) == Token::Mark('=') => self.sampler()?.to_le_bytes().into(),
            true => self.initializer(element.ty, &shape)?,
            false => Vec::new(),
        };
        if size > 0 && contents.len() as u64 > size {
            return Err(format!("too many initial values for `{name}`"));
        }
        contents.resize(contents.len().max(size as usize), 0);
        let segments = if space == Space::Const { &mut self.memory.constant } else { &mut self.memory.global };
        *segments.allocation(address).expect("a variable starts its allocation") = contents;
        Ok(())
    }
}
