//! Tenon's code generator, from one function's IR to selected machine instructions. It is internal to the framework.
//!
//! [`GraphStages`] has its stages. Each is a type of its own, which borrows the one editor of `tenon-graph`, and asks
//! the target for everything that depends on the machine.

mod build;
mod debug;
mod improve;
mod legalize;
mod lower;
mod prepare;
mod select;
mod services;
mod trace;

use tenon_abi::{KnownBits, Node, Opcode, Type, Value};
use tenon_graph::{Editor, EditorMemory, GraphOptions, Hooks, Interfaces, Printer, TargetTables};
use tenon_ir::View;
use tenon_machine::{Failure, Function};

use services::CallPlugin;
pub use trace::{Entry, Trace};

/// What one worker reuses from function to function.
#[derive(Default)]
pub struct Workspace {
    memory: EditorMemory,
    hooks: StageHooks,
    build: build::BuildScratch,
    improve: improve::ImproveScratch,
    select: select::Selection,
}

/// What the editor needs of the stages as it inserts a node.
#[derive(Default)]
struct StageHooks(legalize::Legalization);

impl Hooks for StageHooks {
    fn legalize(&self, editor: &mut Editor<'_>, node: &Node) -> Option<Value> {
        self.0.replace(editor, node)
    }

    fn known_bits(&self, editor: &mut Editor<'_>, value: Value) -> Option<KnownBits> {
        let select = editor.plugin.select;
        editor.call_plugin(|graph| select.known_bits(graph, value))
    }

    fn expanding(&self) -> Option<(Opcode, Type)> {
        self.0.outermost()
    }
}

impl Workspace {
    /// Starts on the body that `view` shows, whose selected instructions will be in `machine`.
    #[inline]
    pub fn start<'a>(
        &'a mut self,
        view: View<'a>,
        target: (&'a TargetTables, Interfaces<'a>),
        options: GraphOptions,
        machine: &'a mut Function,
    ) -> GraphStages<'a> {
        let Self { memory, hooks, build, improve, select } = self;
        *hooks = StageHooks::default();
        GraphStages {
            editor: Editor::new(memory, hooks, machine, target, view, options),
            build,
            improve,
            select,
            history: None,
        }
    }
}

/// The graph stages of one function. Call each once, in the order that they stand here.
pub struct GraphStages<'a> {
    editor: Editor<'a>,
    build: &'a mut build::BuildScratch,
    improve: &'a mut improve::ImproveScratch,
    select: &'a mut select::Selection,
    /// Kept only for a function that has debug information.
    history: Option<Box<debug::History>>,
}

impl<'a> GraphStages<'a> {
    /// Makes the graph.
    pub fn build(&mut self) -> Result<(), Failure> {
        build::build(&mut self.editor, self.build);
        self.history =
            self.editor.view.body.subprogram().map(|_| debug::History::new(&self.editor, &self.build.values).into());
        self.editor.outcome()
    }

    /// Runs the passes that need whole arguments, and pointers with their address spaces.
    pub fn prepare(&mut self) -> Result<(), Failure> {
        prepare::prepare(&mut self.editor);
        self.note_walk();
        self.editor.outcome()
    }

    /// Hands arguments, calls and intrinsics to the target, and turns switches into branches.
    pub fn lower(&mut self) -> Result<(), Failure> {
        lower::lower(&mut self.editor, &self.build.paired);
        self.note_walk();
        self.editor.outcome()
    }

    /// Leaves only the types and operations that the target declared.
    pub fn legalize(&mut self) -> Result<(), Failure> {
        legalize::legalize(&mut self.editor);
        self.note_walk();
        self.verified_outcome()
    }

    /// Runs the combines that need to know a value's users.
    pub fn improve(&mut self) -> Result<(), Failure> {
        self.history.iter_mut().for_each(|history| history.before_improving(&self.editor));
        improve::improve(&mut self.editor, self.improve);
        self.history.iter_mut().for_each(|history| history.after_improving(&self.editor, self.improve.wanted_bits()));
        self.verified_outcome()
    }

    /// Turns the graph into machine instructions in SSA form.
    #[inline]
    pub fn select(mut self) -> Result<(), Failure> {
        select::select(&mut self.editor, self.select);
        self.editor.outcome()?;
        self.editor.machine.debug =
            self.history.map(|history| history.describe(&self.editor, &self.select.aliases).into());
        Ok(())
    }

    /// Checks that the graph is well formed, and has only what the target declared.
    pub fn verify(&mut self) -> Result<(), Failure> {
        legalize::verify(&mut self.editor);
        self.editor.outcome()
    }

    /// The graph as the last stage left it, with its uses counted.
    pub fn inspect(&mut self) -> &Editor<'a> {
        self.editor.analyze();
        &self.editor
    }

    /// The graph as text.
    pub fn listing(&mut self) -> String {
        Printer { editor: &mut self.editor }.listing()
    }

    /// The graph as a Graphviz picture.
    pub fn picture(&mut self) -> String {
        Printer { editor: &mut self.editor }.picture()
    }

    /// Every walk before `improve` is followed by this.
    fn note_walk(&mut self) {
        self.history.iter_mut().for_each(|history| history.follow(&self.editor));
    }

    fn verified_outcome(&mut self) -> Result<(), Failure> {
        self.editor.outcome()?;
        if self.editor.options.verify { self.verify() } else { Ok(()) }
    }
}
