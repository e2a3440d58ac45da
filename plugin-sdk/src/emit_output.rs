//! Printing assembly text and placing data.

use std::fmt;
use std::ops::{Deref, DerefMut};

use tenon_abi::EmissionHandle;

use crate::{Context, Result, SectionFlags, Symbol, error::answered};

/// The text of the current function, or of the start or end of the module. `write!` works on it, and cannot fail.
pub struct Output<'a> {
    context: Context<'a>,
    /// An instruction is printed in many small pieces, which cross the boundary together.
    pending: [u8; 96],
    pending_length: usize,
}

impl<'a> Deref for Output<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        &self.context
    }
}

impl DerefMut for Output<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.context
    }
}

impl fmt::Write for Output<'_> {
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.write(text);
        Ok(())
    }
}

impl<'a> Output<'a> {
    /// Lends the host's output to `hook`.
    #[inline]
    pub(crate) fn lend(host: EmissionHandle<'a>, hook: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let mut output = Self { context: Context(host), pending: [0; _], pending_length: 0 };
        hook(&mut output).map(|()| output.flush())
    }

    #[inline]
    fn flush(&mut self) {
        if self.pending_length != 0 {
            let text = &self.pending[..std::mem::take(&mut self.pending_length)];
            answered(self.context.0.write(text.into()));
        }
    }

    /// The host's services, once it has all text so far.
    #[inline]
    pub(crate) fn host(&mut self) -> &mut EmissionHandle<'a> {
        self.flush();
        &mut self.context.0
    }

    /// Appends text.
    #[inline]
    pub fn write(&mut self, text: impl AsRef<[u8]>) {
        let (text, start) = (text.as_ref(), self.pending_length);
        match self.pending.get_mut(start..start + text.len()) {
            Some(room) => {
                room.copy_from_slice(text);
                self.pending_length += text.len();
            }
            None => self.write_through(text),
        }
    }

    #[cold]
    fn write_through(&mut self, text: &[u8]) {
        answered(self.host().write(text.into()));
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
        answered(self.host().write_symbol(symbol));
        if offset != 0 {
            self.write(if offset > 0 { "+" } else { "" });
            self.integer(offset);
        }
    }

    /// Puts `text` after the start of the module and ahead of all functions, unless the same text is there already.
    pub fn write_once(&mut self, text: impl AsRef<[u8]>) {
        answered(self.host().write_once(text.as_ref().into()));
    }

    /// Goes on in the named section, at a multiple of `alignment` bytes.
    pub fn section(&mut self, name: &str, flags: SectionFlags, alignment: u64) {
        answered(self.host().section(name.into(), flags, alignment));
    }

    /// Goes back to the current function's own section.
    pub fn function_section(&mut self) {
        self.section("", SectionFlags::CODE, 1);
    }

    /// Defines `symbol` here.
    pub fn define(&mut self, symbol: Symbol) {
        answered(self.host().define(symbol));
    }

    /// Appends data.
    pub fn data(&mut self, bytes: &[u8]) {
        answered(self.host().data(bytes.into()));
    }

    /// Appends `symbol - minus + addend` as data of `size` bytes.
    pub fn address(&mut self, size: u32, symbol: Symbol, minus: Option<Symbol>, addend: i64) {
        answered(self.host().address(size, symbol, minus.unwrap_or(Symbol::NONE), addend));
    }
}
