//! What this crate's tests and the conformance kit share: small cases for every operation, an interpreter that gives
//! their right results, and a record of what selection did.

mod bytes;
pub mod cases;
mod interpreter;

use tenon_abi::{Action, Opcode, RegisterClass, Type};
use tenon_ir::View;
use tenon_machine::{Failure, Function};

pub use bytes::{ByteOrder, Lanes, agrees};
pub use interpreter::{Interpreter, REGION};

use crate::{GraphStages, Interfaces, Options, Target, Workspace, editor::Editor, target::Key};

/// The operations that have no expansion.
pub const CORE: &[Opcode] = &[
    Opcode::ADD,
    Opcode::AND,
    Opcode::OR,
    Opcode::XOR,
    Opcode::SHL,
    Opcode::LSHR,
    Opcode::ASHR,
    Opcode::LOAD,
    Opcode::STORE,
    Opcode::ZEXT_LOAD,
    Opcode::TRUNC_STORE,
    Opcode::TRUNC,
    Opcode::ZEXT,
    Opcode::BRANCH_CC,
    Opcode::COMPARE_SWAP,
];

/// An operation, and the two types that key it in the action table.
pub type Entry = (Opcode, Type, Type);

/// What selection did for one function.
#[derive(Default)]
pub struct Trace {
    /// The nodes that the target was asked to select, in order.
    pub asked: Vec<Entry>,
    /// Whether no rule matched the last of those.
    pub is_stuck: bool,
    /// The numbers of the rules that it used, with repeats; zero stands for none.
    pub rules: Vec<u16>,
}

impl Workspace {
    /// Runs every graph stage, and says what selection did.
    pub fn trace(
        &mut self,
        view: View<'_>,
        target: (&Target, Interfaces<'_>),
        options: Options,
        machine: &mut Function,
    ) -> (Trace, Result<(), Failure>) {
        self.scratch.selection.trace = Some(Box::default());
        let mut stages = self.start(view, target, options, machine);
        let earlier =
            [GraphStages::build, GraphStages::prepare, GraphStages::lower, GraphStages::legalize, GraphStages::improve];
        let outcome = earlier.iter().try_for_each(|stage| stage(&mut stages)).and_then(|()| stages.select());
        let mut trace = *self.scratch.selection.trace.take().unwrap_or_default();
        if outcome.is_ok() {
            trace.rules.extend(machine.instructions.iter().map(|instruction| instruction.origin.rule));
        }
        (trace, outcome)
    }

    /// Lets `work` run the body that `view` shows, as it is before any stage has changed it.
    pub fn interpret<T>(
        &mut self,
        view: View<'_>,
        target: (&Target, Interfaces<'_>),
        machine: &mut Function,
        work: impl FnOnce(&mut Interpreter<'_, '_>) -> T,
    ) -> Result<T, Failure> {
        let editor = &mut Editor::new(&mut self.graph, &mut self.scratch, machine, target, view, Options::default());
        crate::build::build(editor, &mut self.build);
        editor.failure.take().map_or(Ok(()), Err)?;
        editor.analyze();
        Ok(work(&mut Interpreter::new(editor)))
    }
}

impl Target {
    /// The legal types, narrowest first, and their classes.
    pub fn register_types(&self) -> impl Iterator<Item = (Type, RegisterClass)> {
        self.types.iter().filter_map(|&ty| Some((ty, self.class_of(ty)?)))
    }

    /// The entries of the action table that are `LEGAL` on a type that a register holds, or on any.
    pub fn legal_entries(&self) -> Vec<Entry> {
        let applies = |key: &Key| key.ty == Type::VOID || self.is_legal(key.ty);
        let legal = self.actions.entries.iter().filter(|&(key, &action)| action == Action::LEGAL && applies(key));
        legal.map(|(key, _)| (key.opcode, key.ty, key.second)).collect()
    }

    /// The name of an operation, which may be the target's own.
    pub fn name_of(&self, opcode: Opcode) -> String {
        self.operation(opcode).map_or_else(|| format!("{opcode:?}"), |operation| operation.0.clone())
    }
}
