//! Printing assembly text and placing data.

use std::fmt;
use std::ops::{Deref, DerefMut};

use crate::{Context, SectionFlags, Symbol, error::answered};

/// The text of the current function, or of the start or end of the module. `write!` works on it, and cannot fail.
pub struct Output<'a>(pub(crate) Context<'a>);

impl<'a> Deref for Output<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        &self.0
    }
}

impl DerefMut for Output<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl fmt::Write for Output<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.write(text);
        Ok(())
    }
}

impl Output<'_> {
    /// Appends text.
    #[inline]
    pub fn write(&mut self, text: impl AsRef<[u8]>) {
        answered(self.0.0.write(text.as_ref().into()));
    }

    /// Appends formatted text; this is what `write!` calls.
    pub fn write_fmt(&mut self, arguments: fmt::Arguments<'_>) {
        fmt::write(self, arguments).expect("a value refused to be formatted");
    }

    /// Appends a number in decimal.
    #[inline]
    pub fn integer(&mut self, number: i64) {
        self.write(itoa::Buffer::new().format(number));
    }

    /// Appends the name of `symbol`, and `offset` with its sign unless that is zero.
    #[inline]
    pub fn symbol(&mut self, symbol: Symbol, offset: i64) {
        answered(self.0.0.write_symbol(symbol));
        if offset != 0 {
            self.write(if offset > 0 { "+" } else { "" });
            self.integer(offset);
        }
    }

    /// Puts `text` after the start of the module and ahead of all functions, unless the same text is there already.
    pub fn write_once(&mut self, text: impl AsRef<[u8]>) {
        answered(self.0.0.write_once(text.as_ref().into()));
    }

    /// Goes on in the named section, at a multiple of `alignment` bytes.
    pub fn section(&mut self, name: &str, flags: SectionFlags, alignment: u64) {
        answered(self.0.0.section(name.into(), flags, alignment));
    }

    /// Goes back to the current function's own section.
    pub fn function_section(&mut self) {
        self.section("", SectionFlags::CODE, 1);
    }

    /// Defines `symbol` here.
    pub fn define(&mut self, symbol: Symbol) {
        answered(self.0.0.define(symbol));
    }

    /// Appends data.
    pub fn data(&mut self, bytes: &[u8]) {
        answered(self.0.0.data(bytes.into()));
    }

    /// Appends `symbol - minus + addend` as data of `size` bytes.
    pub fn address(&mut self, size: u32, symbol: Symbol, minus: Option<Symbol>, addend: i64) {
        answered(self.0.0.address(size, symbol, minus.unwrap_or(Symbol::NONE), addend));
    }
}
