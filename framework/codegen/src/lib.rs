//! Tenon's code generator, from one function's IR to selected machine instructions. It is internal to the framework.
//!
//! [`GraphStages`] has its stages. They all work on one graph, through one editor, and ask the target
//! for everything that depends on the machine.

mod build;
mod combine;
mod editor;
mod evaluate;
mod graph;
mod improve;
mod legalize;
mod lower;
mod prepare;
pub mod probe;
mod select;
mod target;
#[cfg(test)]
mod tests;

use tenon_ir::View;
use tenon_machine::{Failure, Function};

use editor::{Editor, Scratch};
pub use target::{Interfaces, Target};

/// The choices that are not the target's.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether to run the stages that only make the code better.
    pub optimize: bool,
    /// Whether the code may end up in a shared library.
    pub shared_library: bool,
    /// Whether the operating system is another than the target was written for.
    pub is_foreign_system: bool,
    /// Whether to check the graph after legalizing and after improving it.
    pub verify: bool,
    /// Overrules the `contract` flag of every floating-point operation.
    pub contract: Option<bool>,
}

/// What one worker reuses from function to function.
#[derive(Default)]
pub struct Workspace {
    graph: graph::Graph,
    scratch: Scratch,
    build: build::BuildScratch,
    improve: improve::ImproveScratch,
}

impl Workspace {
    /// Starts on the body that `view` shows, whose selected instructions will be in `machine`.
    pub fn start<'a>(
        &'a mut self,
        view: View<'a>,
        target: (&'a Target, Interfaces<'a>),
        options: Options,
        machine: &'a mut Function,
    ) -> GraphStages<'a> {
        let Self { graph, scratch, build, improve } = self;
        GraphStages { editor: Editor::new(graph, scratch, machine, target, view, options), build, improve }
    }
}

/// The graph stages of one function. Call each once, in the order that they stand here.
pub struct GraphStages<'a> {
    editor: Editor<'a>,
    build: &'a mut build::BuildScratch,
    improve: &'a mut improve::ImproveScratch,
}

impl GraphStages<'_> {
    /// Makes the graph.
    pub fn build(&mut self) -> Result<(), Failure> {
        build::build(&mut self.editor, self.build);
        self.outcome()
    }

    /// Runs the passes that need whole arguments, and pointers with their address spaces.
    pub fn prepare(&mut self) -> Result<(), Failure> {
        prepare::prepare(&mut self.editor);
        self.outcome()
    }

    /// Hands arguments, calls and intrinsics to the target, and turns switches into branches.
    pub fn lower(&mut self) -> Result<(), Failure> {
        lower::lower(&mut self.editor);
        self.outcome()
    }

    /// Leaves only the types and operations that the target declared.
    pub fn legalize(&mut self) -> Result<(), Failure> {
        legalize::legalize(&mut self.editor);
        self.verified_outcome()
    }

    /// Runs the combines that need to know a value's users.
    pub fn improve(&mut self) -> Result<(), Failure> {
        improve::improve(&mut self.editor, self.improve);
        self.verified_outcome()
    }

    /// Turns the graph into machine instructions in SSA form.
    pub fn select(mut self) -> Result<(), Failure> {
        select::select(&mut self.editor);
        self.outcome()
    }

    /// The graph as text.
    pub fn listing(&mut self) -> String {
        self.editor.listing()
    }

    /// The graph as a Graphviz picture.
    pub fn picture(&mut self) -> String {
        self.editor.picture()
    }

    fn verified_outcome(&mut self) -> Result<(), Failure> {
        if self.editor.options.verify && self.editor.failure.is_none() {
            legalize::verify(&mut self.editor);
        }
        self.outcome()
    }

    fn outcome(&mut self) -> Result<(), Failure> {
        self.editor.failure.take().map_or(Ok(()), Err)
    }
}
