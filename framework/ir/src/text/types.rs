//! Types in text, typed pointers included.

use smallvec::SmallVec;

use super::Parser;
use super::lexer::{Kind, decimal};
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
    #[inline]
    pub(super) fn ty(&mut self) -> Result<TypeId> {
        let (start, simple) = (self.lexer.token.start, primitive(self.lexer.token.word()));
        if let Some(ty) = simple {
            self.lexer.advance();
            if !self.at_type_suffix() {
                return Ok(ty);
            }
        }
        self.any_type(simple).map_err(|error| error.at(start))
    }

    /// Parses a type, or the rest of one whose `primitive` start has been taken.
    #[inline(never)]
    fn any_type(&mut self, primitive: Option<TypeId>) -> Result<TypeId> {
        self.nested(|parser| parser.compound_type(primitive))
    }

    #[inline(always)]
    fn at_type_suffix(&self) -> bool {
        let token = self.lexer.token;
        token.is(b'*') || token.is(b'(') || token.word() == b"addrspace"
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
    pub(super) fn parameter_list(&mut self, mut parameter: impl FnMut(&mut Self) -> Result<()>) -> Result<bool> {
        let mut variadic = false;
        self.list(b')', |parser| {
            if variadic {
                return Err(parser.lexer.token.error("nothing may follow `...`"));
            }
            variadic = parser.lexer.eat_word("...");
            if variadic { Ok(()) } else { parameter(parser) }
        })?;
        Ok(variadic)
    }
}
