//! Types in text, typed pointers included.

use smallvec::SmallVec;

use super::Parser;
use super::token::{ENDING_BYTES, Kind, decimal};
use crate::{FunctionType, Result, Type, TypeId};

#[inline(always)]
fn primitive(word: &[u8]) -> Option<TypeId> {
    Some(match word {
        b"ptr" => TypeId::PTR,
        b"i32" => TypeId::I32,
        b"i64" => TypeId::I64,
        b"i8" => TypeId::I8,
        b"i1" => TypeId::I1,
        b"i16" => TypeId::I16,
        b"void" => TypeId::VOID,
        b"label" => TypeId::LABEL,
        b"float" => TypeId::FLOAT,
        b"double" => TypeId::DOUBLE,
        b"half" => TypeId::HALF,
        b"bfloat" => TypeId::BFLOAT,
        b"fp128" => TypeId::FP128,
        b"ppc_fp128" => TypeId::PPC_FP128,
        b"x86_fp80" => TypeId::X86_FP80,
        b"metadata" => TypeId::METADATA,
        b"token" => TypeId::TOKEN,
        b"opaque" | b"x86_amx" => TypeId::OPAQUE,
        _ => return None,
    })
}

fn integer_width(word: &[u8]) -> Option<u32> {
    let digits =
        word.strip_prefix(b"i").filter(|digits| digits.iter().all(u8::is_ascii_digit) && !digits.is_empty())?;
    Some(decimal(digits).and_then(|bits| bits.try_into().ok()).unwrap_or(u32::MAX))
}

/// Whether a word starts a type.
#[inline]
pub(super) fn is_type_keyword(word: &[u8]) -> bool {
    primitive(word).is_some() || integer_width(word).is_some() || matches!(word, b"target" | b"x86_mmx")
}

impl Parser<'_, '_> {
    /// The type of the current token and its end, if it is one of the commonest. Near the end it may miss one.
    #[inline(always)]
    pub(super) fn common_type(&self) -> Option<(TypeId, usize)> {
        let bytes = self.lexer.ahead()?;
        let (ty, length) = match bytes {
            [b'p', b't', b'r', ..] => (TypeId::PTR, 3),
            [b'i', b'3', b'2', ..] => (TypeId::I32, 3),
            [b'i', b'6', b'4', ..] => (TypeId::I64, 3),
            [b'i', b'8', ..] => (TypeId::I8, 2),
            [b'i', b'1', ..] => (TypeId::I1, 2),
            [b'f', b'l', b'o', b'a', b't', ..] => (TypeId::FLOAT, 5),
            [b'd', b'o', b'u', b'b', b'l', b'e', ..] => (TypeId::DOUBLE, 6),
            [b'v', b'o', b'i', b'd', ..] => (TypeId::VOID, 4),
            _ => return None,
        };
        ENDING_BYTES[usize::from(bytes[length])].then_some((ty, self.lexer.start + length))
    }

    #[inline(always)]
    pub(super) fn ty(&mut self) -> Result<TypeId> {
        let start = self.lexer.start;
        let Some((ty, end)) = self.common_type() else { return self.any_type(start, None) };
        self.lexer.seek(end);
        if self.at_type_suffix() { self.any_type(start, Some(ty)) } else { Ok(ty) }
    }

    /// Parses the type at `start`, of which a `common` first token may have been taken.
    #[inline(never)]
    fn any_type(&mut self, start: usize, common: Option<TypeId>) -> Result<TypeId> {
        match common.or_else(|| self.lexer.eat_keyword(primitive)) {
            Some(ty) if !self.at_type_suffix() => Ok(ty),
            primitive => self.nested(|parser| parser.compound_type(primitive)).map_err(|error| error.at(start)),
        }
    }

    #[inline(always)]
    fn at_type_suffix(&self) -> bool {
        self.lexer.is(b'*') || self.lexer.is(b'(') || self.lexer.is_word("addrspace")
    }

    fn compound_type(&mut self, primitive: Option<TypeId>) -> Result<TypeId> {
        let awaited = self.awaited_types.len();
        let mut ty = match primitive {
            Some(TypeId::PTR) => {
                let space = self.address_space()?.unwrap_or(0);
                self.builder.interner.pointer_type(space)?
            }
            Some(ty) => ty,
            None => self.base_type()?,
        };
        while self.at_type_suffix() {
            if self.lexer.eat(b'(') {
                ty = self.function_type(ty)?;
            } else {
                let space = self.address_space()?.unwrap_or(0);
                self.lexer.expect(b'*')?;
                // A pointer needs nothing of what it points to.
                self.awaited_types.truncate(awaited);
                self.pointee = Some(ty);
                ty = self.builder.interner.pointer_type(space)?;
            }
        }
        Ok(ty)
    }

    fn base_type(&mut self) -> Result<TypeId> {
        let token = self.lexer.advance();
        let ty = match (token.kind, token.text) {
            (Kind::Word, b"target") if self.lexer.skip_parentheses()? => Type::Opaque,
            (Kind::Word, b"x86_mmx") => Type::Vector { element: TypeId::I64, length: 1, vscale: 0 },
            (Kind::Word, word) => {
                Type::Integer(integer_width(word).ok_or_else(|| token.error(format!("unknown type {token}")))?)
            }
            (Kind::Local, _) => {
                let index = self.symbols.type_names.get(&token.name());
                let index = *index.ok_or_else(|| token.error(format!("the type {token} is never defined")))?;
                // The type that stands in is thrown away, with all that is built on it.
                return Ok(self.symbols.types[index].unwrap_or_else(|| {
                    self.awaited_types.push(index);
                    TypeId::I8
                }));
            }
            (Kind::Punctuation, b"{") => return self.struct_type(false),
            (Kind::Punctuation, b"<") if self.lexer.eat(b'{') => {
                let ty = self.struct_type(true)?;
                return self.lexer.expect(b'>').map(|()| ty);
            }
            (Kind::Punctuation, b"<") => {
                let is_scalable = self.lexer.eat_word("vscale");
                if is_scalable {
                    self.lexer.expect_word("x")?;
                }
                let (length, element) = self.sequence(b'>')?;
                return self.builder.interner.vector_type(element, length, is_scalable);
            }
            (Kind::Punctuation, b"[") => {
                let (length, element) = self.sequence(b']')?;
                Type::Array { element, length }
            }
            _ => return Err(token.unexpected("a type")),
        };
        self.builder.interner.ty(ty)
    }

    fn sequence(&mut self, close: u8) -> Result<(u64, TypeId)> {
        let length = self.lexer.unsigned()?;
        self.lexer.expect_word("x")?;
        let element = self.ty()?;
        self.lexer.expect(close).map(|()| (length, element))
    }

    fn struct_type(&mut self, packed: bool) -> Result<TypeId> {
        let mut fields = SmallVec::<[TypeId; 16]>::new();
        self.list(b'}', |parser| parser.ty().map(|field| fields.push(field)))?;
        self.builder.interner.ty(Type::Struct { fields: &fields, packed })
    }

    fn function_type(&mut self, result: TypeId) -> Result<TypeId> {
        let mut parameters = SmallVec::<[TypeId; 16]>::new();
        let variadic = self.parameter_list(|parser| parser.ty().map(|parameter| parameters.push(parameter)))?;
        self.builder.interner.ty(Type::Function(FunctionType { result, parameters: &parameters, variadic }))
    }

    /// Parses the rest of a parenthesized list, and returns whether it ends in `...`.
    #[inline]
    pub(super) fn parameter_list(&mut self, mut parameter: impl FnMut(&mut Self) -> Result<()>) -> Result<bool> {
        let mut variadic = false;
        self.list(b')', |parser| {
            if variadic {
                return Err(parser.lexer.token().error("nothing may follow `...`"));
            }
            variadic = parser.lexer.eat_word("...");
            if variadic { Ok(()) } else { parameter(parser) }
        })?;
        Ok(variadic)
    }
}
