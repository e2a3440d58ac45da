//! What the editor gives each new node: its place, its source location, its strictness, and a terminator's edges.
//!
//! A walk sets these from the node that it visits. Each setter gives back what it replaced, for the caller to restore.

use tenon_abi::{Block, Flags};
use tenon_machine::Span;

use super::Editor;

impl Editor<'_> {
    /// The block, of those that the walk began with, that the current one is a part of.
    #[inline]
    pub fn region(&self) -> Block {
        self.region
    }

    #[inline]
    pub fn set_region(&mut self, region: Block) -> Block {
        std::mem::replace(&mut self.region, region)
    }

    /// The edges that the next terminator takes.
    #[inline]
    pub fn exits(&self) -> Span {
        self.exits
    }

    #[inline]
    pub fn set_exits(&mut self, exits: Span) -> Span {
        std::mem::replace(&mut self.exits, exits)
    }

    /// One more than the index of the instruction that is being compiled, or 0.
    #[inline]
    pub fn location(&self) -> u32 {
        self.location
    }

    #[inline]
    pub fn set_location(&mut self, location: u32) -> u32 {
        std::mem::replace(&mut self.location, location)
    }

    /// Whether a strict operation is being built or expanded, so that the nodes which it becomes are strict too.
    #[inline]
    pub fn is_strict(&self) -> bool {
        self.strict != Flags::NONE
    }

    #[inline]
    pub fn set_strict(&mut self, is_strict: bool) -> bool {
        std::mem::replace(&mut self.strict, Flags::STRICT.when(is_strict)) != Flags::NONE
    }
}
