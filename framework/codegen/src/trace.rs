//! A record of what selection did, for the conformance kit.

use tenon_abi::{Opcode, Type};
use tenon_graph::{GraphOptions, Interfaces, TargetTables};
use tenon_ir::View;
use tenon_machine::{Failure, Function};

use crate::{GraphStages, Workspace};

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
        target: (&TargetTables, Interfaces<'_>),
        options: GraphOptions,
        machine: &mut Function,
    ) -> (Trace, Result<(), Failure>) {
        self.select.trace = Some(Box::default());
        let mut stages = self.start(view, target, options, machine);
        let earlier =
            [GraphStages::build, GraphStages::prepare, GraphStages::lower, GraphStages::legalize, GraphStages::improve];
        let outcome = earlier.iter().try_for_each(|stage| stage(&mut stages)).and_then(|()| stages.select());
        let mut trace = *self.select.trace.take().unwrap_or_default();
        if outcome.is_ok() {
            trace.rules.extend(machine.instructions.iter().map(|instruction| instruction.origin.rule));
        }
        (trace, outcome)
    }
}
