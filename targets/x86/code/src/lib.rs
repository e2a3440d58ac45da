//! The x86-64 instruction set as one table, and the text and bytes that follow from it.

mod argument;
mod encode;
mod form;
mod mnemonic;
mod print;
pub mod read;
mod select;
#[cfg(test)]
mod tests;

pub use argument::{Argument, Bank, Base, Memory, Prefixes, Register, Segment};
pub use encode::{Encoded, Field, pad};
pub use mnemonic::Mnemonic;

mod table {
    use crate::form::{Entry, Form, Name, Operand, Place::*};
    include!(concat!(env!("OUT_DIR"), "/table.rs"));
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    pub mnemonic: Mnemonic,
    pub prefixes: Prefixes,
    /// The explicit operands, in Intel's order.
    pub arguments: &'a [Argument],
}

/// Why the machine has no such instruction.
#[derive(Clone, Debug)]
pub struct Error(Box<(Mnemonic, Vec<Argument>, &'static str)>);

impl Instruction<'_> {
    #[cold]
    fn error(&self, cause: &'static str) -> Error {
        Error(Box::new((self.mnemonic, self.arguments.to_vec(), cause)))
    }
}

impl Error {
    pub fn cause(&self) -> &'static str {
        self.0.2
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (mnemonic, arguments, cause) = &*self.0;
        write!(out, "`{}", mnemonic.name())?;
        for (at, argument) in arguments.iter().enumerate() {
            write!(out, "{}{argument}", if at == 0 { " " } else { ", " })?;
        }
        write!(out, "`: {cause}")
    }
}

impl std::error::Error for Error {}
