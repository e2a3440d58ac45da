//! Tenon's code generator, from one function's IR to selected machine instructions. It is internal to the framework.
//!
//! [`Workspace::compile`] is the pipeline. Its stages all work on one graph, through one editor, and ask the target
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
use tenon_machine::Function;

use editor::{Editor, Scratch};
pub use target::{Interfaces, Target};

/// Why a function was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The cause.
    pub message: String,
    /// One more than the index of the instruction at fault; zero for none.
    pub location: u32,
}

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
    /// The stage after which to draw the graph and stop.
    pub draw_after: Option<&'static str>,
}

/// Told of each stage as it ends.
pub trait Observer {
    /// `listing` prints the graph as the stage left it.
    fn stage_ended(&mut self, stage: &'static str, listing: &mut dyn FnMut() -> String);

    /// `picture` draws the graph that [`Options::draw_after`] asked for.
    fn drawn(&mut self, picture: &mut dyn FnMut() -> String);
}

type Stage<'s> = &'s mut dyn FnMut(&mut Editor<'_>);

/// What one worker reuses from function to function.
#[derive(Default)]
pub struct Workspace {
    graph: graph::Graph,
    scratch: Scratch,
    build: build::BuildScratch,
    improve: improve::ImproveScratch,
}

impl Workspace {
    /// Compiles the body that `view` shows into `machine`, which is left in SSA form.
    pub fn compile(
        &mut self,
        view: View<'_>,
        (target, plugin): (&Target, Interfaces<'_>),
        options: Options,
        machine: &mut Function,
        observer: &mut dyn Observer,
    ) -> Result<(), Failure> {
        let Self { graph, scratch, build, improve } = self;
        let editor = &mut Editor::new(graph, scratch, machine, (target, plugin), view, options);
        let stages: [(_, Stage<'_>); 5] = [
            ("build", &mut |editor| build::build(editor, build)),
            ("prepare", &mut prepare::prepare),
            ("lower", &mut lower::lower),
            ("legalize", &mut legalize::legalize),
            ("improve", &mut |editor| improve::improve(editor, improve)),
        ];
        for (name, stage) in stages {
            stage(editor);
            if options.verify && editor.legalizing && editor.failure.is_none() {
                legalize::verify(editor);
            }
            editor.failure.take().map_or(Ok(()), Err)?;
            observer.stage_ended(name, &mut || editor.listing());
            if options.draw_after == Some(name) {
                observer.drawn(&mut || editor.picture());
                return Ok(());
            }
        }
        select::select(editor);
        editor.failure.take().map_or(Ok(()), Err)
    }
}
