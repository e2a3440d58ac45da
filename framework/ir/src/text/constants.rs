//! Constants and constant expressions in text.

use smallvec::SmallVec;

use super::token::{Kind, Token};
use super::{Parser, numbers};
use crate::constants::{Form, Payload};
use crate::{
    Flags, FloatKind, FloatPredicate, GlobalId, Instruction, IntPredicate, Opcode, Result, Type, TypeId, Value, limits,
};

/// Whether a word is a number: `f0x3F800000`, `u0x1F`, or an infinity or NaN without a sign.
fn is_number_word(word: &[u8]) -> bool {
    matches!(word, [b'f' | b'u' | b's', b'0', b'x', ..] | b"inf" | b"nan" | b"qnan" | b"snan")
}

/// Whether a word starts a constant.
#[inline]
pub(super) fn is_constant_keyword(word: &[u8]) -> bool {
    match word {
        b"noundef" | b"nonnull" | b"align" => false,
        b"null" | b"true" | b"false" | b"undef" | b"poison" | b"zeroinitializer" | b"none" | b"c" | b"splat" => true,
        b"blockaddress" | b"dso_local_equivalent" | b"no_cfi" | b"ptrauth" | b"asm" => true,
        _ => is_number_word(word) || Opcode::from_name(word).is_some(),
    }
}

fn flag(word: &[u8]) -> Option<Flags> {
    Some(match word {
        b"nuw" => Flags::NO_UNSIGNED_WRAP,
        b"nsw" | b"nusw" => Flags::NO_SIGNED_WRAP,
        b"inbounds" => Flags::IN_BOUNDS | Flags::NO_SIGNED_WRAP,
        b"exact" => Flags::EXACT,
        b"disjoint" => Flags::DISJOINT,
        b"nneg" => Flags::NON_NEGATIVE,
        b"samesign" => Flags::SAME_SIGN,
        b"fast" => Flags::FAST,
        b"nnan" => Flags::NO_NANS,
        b"ninf" => Flags::NO_INFINITIES,
        b"nsz" => Flags::NO_SIGNED_ZEROS,
        b"arcp" => Flags::ALLOW_RECIPROCAL,
        b"contract" => Flags::ALLOW_CONTRACT,
        b"afn" => Flags::APPROXIMATE_FUNCTIONS,
        b"reassoc" => Flags::ALLOW_REASSOCIATION,
        _ => return None,
    })
}

/// The text of a token that is to be read as a number.
#[inline]
fn literal(token: Token<'_>) -> Result<&[u8]> {
    let limit = limits::NUMBER_LENGTH;
    if token.text.len() > limit {
        return Err(token.error(format!("a number is longer than the limit of {limit} characters")));
    }
    Ok(token.text)
}

#[inline]
pub(super) fn integer_words(token: Token<'_>) -> Result<numbers::Words> {
    numbers::integer(literal(token)?).ok_or_else(|| token.unexpected("an integer"))
}

impl Parser<'_, '_> {
    /// Parses the flags and the predicate that follow an opcode.
    #[inline(always)]
    pub(super) fn modifiers(&mut self, instruction: &mut Instruction) -> Result<()> {
        let allowed = instruction.opcode.allowed_flags();
        while !allowed.is_empty()
            && self.common_type().is_none()
            && let Some(flag) = self.lexer.eat_keyword(|word| flag(word).filter(|&flag| allowed.contains(flag)))
        {
            instruction.flags |= flag;
        }
        instruction.variant = match instruction.opcode {
            Opcode::ICmp => self.lexer.expect_keyword("a predicate", IntPredicate::from_name)? as u8,
            Opcode::FCmp => self.lexer.expect_keyword("a predicate", FloatPredicate::from_name)? as u8,
            _ => instruction.variant,
        };
        Ok(())
    }

    pub(super) fn typed_constant(&mut self) -> Result<Value> {
        let ty = self.ty()?;
        self.constant(ty)
    }

    /// Parses a constant or a global of the given type.
    #[inline(never)]
    pub(super) fn constant(&mut self, ty: TypeId) -> Result<Value> {
        let start = self.lexer.start;
        if ty.is_usual_integer()
            && let Some(value) = self.lexer.eat_short_number(None)
        {
            self.builder.interner.integer(ty, &[value.into()], false)
        } else if self.lexer.is_at(Kind::Global) {
            self.global_address(ty).map(Value::from)
        } else {
            self.other_constant(ty)
        }
        .map_err(|error| error.at(start))
    }

    #[inline(never)]
    fn other_constant(&mut self, ty: TypeId) -> Result<Value> {
        if let Some(token) = self.lexer.eat_kind(Kind::Number) {
            return self.number(ty, token);
        }
        self.nested(|parser| {
            let value = parser.compound_constant(ty)?;
            parser.builder.expect_type(parser.builder.type_of(value), ty).map(|()| value)
        })
    }

    #[inline]
    fn global(&mut self) -> Result<GlobalId> {
        self.symbols.global(self.builder.globals, self.lexer.expect_kind(Kind::Global, "a global")?)
    }

    #[inline(never)]
    fn global_address(&mut self, ty: TypeId) -> Result<GlobalId> {
        let global = self.global()?;
        let interner = &mut self.builder.interner;
        // A global that is defined further down takes its type from this use, and its definition is held to it.
        if interner.local.global_types.get(global.index()) == Some(&TypeId::VOID)
            && matches!(interner.tables().ty(ty), Type::Pointer(_))
        {
            interner.local.global_types[global.index()] = ty;
        }
        match self.builder.type_of(global.into()) {
            TypeId::VOID => self.builder.expect_type(TypeId::PTR, ty),
            found => self.builder.expect_type(found, ty),
        }
        .map(|()| global)
    }

    #[inline]
    fn number(&mut self, ty: TypeId, token: Token<'_>) -> Result<Value> {
        if let Type::Float(kind) = self.builder.interner.tables().ty(ty) {
            let bits = self.float_bits(kind, token)?;
            return self.builder.interner.float(ty, bits);
        }
        let (words, negative) = integer_words(token)?;
        self.builder.interner.integer(ty, &words, negative)
    }

    fn float_bits(&mut self, kind: FloatKind, token: Token<'_>) -> Result<u128> {
        let text = literal(token)?;
        let mut payload = None;
        if text.ends_with(b"nan") && self.lexer.eat(b'(') {
            payload = Some(literal(self.lexer.advance())?);
            self.lexer.expect(b')')?;
        }
        numbers::float(kind, text, payload)
            .ok_or_else(|| token.error(format!("{token} is not a constant of type {}", kind.name())))
    }

    #[inline(never)]
    fn compound_constant(&mut self, ty: TypeId) -> Result<Value> {
        let token = self.lexer.advance();
        if is_number_word(token.word()) {
            return self.number(ty, token);
        }
        let interner = &mut self.builder.interner;
        match (token.kind, token.text, interner.tables().ty(ty)) {
            (Kind::Word, b"true" | b"false", _) => {
                interner.integer(TypeId::I1, &[(token.text == b"true").into()], false)
            }
            (Kind::Word, b"null", Type::Pointer(_))
            | (Kind::Word, b"none", Type::Token)
            | (Kind::Word, b"zeroinitializer", _) => interner.filler(ty, Form::Zero),
            (Kind::Word, b"undef", _) => interner.filler(ty, Form::Undef),
            (Kind::Word, b"poison", _) => interner.filler(ty, Form::Poison),
            (Kind::Word, b"c", Type::Array { element: TypeId::I8, .. }) => interner.data(ty, &self.lexer.string()?),
            (Kind::Word, b"splat", _) => {
                self.lexer.expect(b'(')?;
                let lane = self.typed_constant()?;
                self.lexer.expect(b')')?;
                self.builder.interner.splat(ty, lane)
            }
            (Kind::Word, b"blockaddress", Type::Pointer(_)) => self.block_address(ty),
            (Kind::Word, b"no_cfi", _) => self.global_address(ty).map(Value::from),
            (Kind::Word, b"dso_local_equivalent", _) => {
                let global = self.global_address(ty)?;
                self.builder.interner.constant(ty, Form::DsoLocalEquivalent, Payload::Values(&[global.into()]))
            }
            (Kind::Word, b"ptrauth", _) => Err(token.error("signed pointers (`ptrauth`) are not supported")),
            (Kind::Punctuation, b"[", Type::Array { element, .. }) => self.sequence_constant(ty, element, b']'),
            (Kind::Punctuation, b"<", Type::Vector { element, .. }) => self.sequence_constant(ty, element, b'>'),
            (Kind::Punctuation, b"{", Type::Struct { packed: false, .. }) => self.members(ty, b'}'),
            (Kind::Punctuation, b"<", Type::Struct { packed: true, .. }) => {
                self.lexer.expect(b'{')?;
                let value = self.members(ty, b'}')?;
                self.lexer.expect(b'>').map(|()| value)
            }
            _ => match Opcode::from_name(token.word()) {
                Some(opcode) => self.expression(opcode),
                None => Err(token.unexpected(&format!("a value of type {}", interner.tables().display_type(ty)))),
            },
        }
    }

    fn members(&mut self, ty: TypeId, close: u8) -> Result<Value> {
        let mut members = SmallVec::<[Value; 16]>::new();
        self.list(close, |parser| parser.typed_constant().map(|member| members.push(member)))?;
        self.builder.interner.aggregate(ty, &members)
    }

    /// Parses an array or a vector. A table of plain numbers goes straight to bytes, with no constant for each.
    fn sequence_constant(&mut self, ty: TypeId, element: TypeId, close: u8) -> Result<Value> {
        let start = self.lexer.start;
        if let Some(size) = self.builder.interner.tables().packed_size(element) {
            let mut bytes = SmallVec::<[u8; 64]>::new();
            while !self.lexer.is(close)
                && self.ty()? == element
                && let Some(token) = self.lexer.eat_kind(Kind::Number)
            {
                let bits = match self.builder.interner.tables().ty(element) {
                    Type::Float(kind) => self.float_bits(kind, token)? as u64,
                    _ => integer_words(token)?.0[0],
                };
                bytes.extend_from_slice(&bits.to_le_bytes()[..size]);
                if !self.lexer.eat(b',') {
                    self.lexer.expect(close)?;
                    return self.builder.interner.data(ty, &bytes);
                }
            }
            self.lexer.seek(start);
        }
        self.members(ty, close)
    }

    fn block_address(&mut self, ty: TypeId) -> Result<Value> {
        self.lexer.expect(b'(')?;
        let function = self.global()?;
        self.lexer.expect(b',')?;
        let label = self.lexer.expect_kind(Kind::Local, "a label")?;
        self.lexer.expect(b')')?;
        let block = self.symbols.labels.get(&function).and_then(|labels| labels.get(&label.name()));
        let block = *block.ok_or_else(|| label.error(format!("the function has no label {label}")))?;
        self.builder.interner.constant(ty, Form::BlockAddress(block), Payload::Values(&[function.into()]))
    }

    pub(super) fn expression(&mut self, opcode: Opcode) -> Result<Value> {
        let mut shape = Instruction::new(opcode, 0);
        self.modifiers(&mut shape)?;
        if self.lexer.eat_word("inrange") {
            self.lexer.skip_parentheses()?;
        }
        self.lexer.expect(b'(')?;
        if opcode == Opcode::GetElementPtr {
            shape.extra = self.ty()?.0;
            self.lexer.expect(b',')?;
        }
        let mut operands = SmallVec::<[Value; 4]>::new();
        self.list(b')', |parser| {
            parser.lexer.eat_word("inrange");
            operands.push(parser.typed_constant()?);
            if opcode.is_cast() {
                parser.lexer.expect_word("to")?;
                shape.ty = parser.ty()?;
            }
            Ok(())
        })?;
        self.builder.interner.expression(shape, &operands)
    }
}
