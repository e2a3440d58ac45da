//! The module as a graph of globals: which are needed, how each is used, and in what order to optimize the functions.

use rustc_hash::FxHashSet;
use tenon_ir::{Attribute, Constant, GlobalId, GlobalKind, Linkage, Module, Operation, Tables, Value, ValueKind};

use crate::alias::{Objects, Use};
use crate::function::{Function, is_constant};

/// Calls `found` for each global that these values name, perhaps several times.
fn find_globals(tables: Tables<'_>, values: impl IntoIterator<Item = Value>, mut found: impl FnMut(GlobalId)) {
    let (mut pending, mut seen) = (Vec::new(), FxHashSet::default());
    for first in values {
        let mut next = Some(first);
        while let Some(value) = next.take().or_else(|| pending.pop()) {
            let id = match value.kind() {
                ValueKind::Global(global) => {
                    found(global);
                    continue;
                }
                ValueKind::Constant(id) => id,
                _ => continue,
            };
            match tables.constant(id) {
                Constant::BlockAddress { function, .. } | Constant::DsoLocalEquivalent(function) => found(function),
                Constant::Splat(lane) => pending.push(lane),
                Constant::Aggregate(members) if seen.insert(id) => pending.extend(members),
                Constant::Expression { operation, .. } => match operation {
                    Operation::GetElementPtr { base, indices, .. } => pending.extend(indices.iter().chain([&base])),
                    Operation::Cast { value, .. } | Operation::FNeg(value) | Operation::Freeze(value) => {
                        pending.push(value)
                    }
                    Operation::Binary { left, right, .. }
                    | Operation::ICmp { left, right, .. }
                    | Operation::FCmp { left, right, .. }
                    | Operation::ShuffleVector { left, right, .. }
                    | Operation::ExtractElement { vector: left, index: right } => pending.extend([left, right]),
                    Operation::Select { condition: first, if_true: second, if_false: third }
                    | Operation::InsertElement { vector: first, element: second, index: third } => {
                        pending.extend([first, second, third])
                    }
                    _ => {}
                },
                _ => {}
            }
        }
    }
}

/// The globals that a global names outside any body.
pub(crate) fn header_references(module: &Module<'_>, id: GlobalId, mut found: impl FnMut(GlobalId)) {
    let values = match &module.global(id).kind {
        GlobalKind::Variable(variable) => [variable.initializer, None, None],
        GlobalKind::Function(function) => [function.personality, function.prefix, function.prologue],
        &(GlobalKind::Alias(value) | GlobalKind::IFunc(value)) => [Some(value), None, None],
    };
    find_globals(*module.view(), values.into_iter().flatten(), &mut found);
    module.global(id).marks().associated.into_iter().for_each(found);
}

/// How a body uses globals.
#[derive(Default)]
pub(crate) struct Uses {
    /// One for each direct call.
    pub callees: Vec<GlobalId>,
    pub written: Vec<GlobalId>,
    /// Those whose addresses lead to more than their own loads, stores and calls.
    pub escaped: Vec<GlobalId>,
}

impl Function<'_> {
    /// Calls `found` for each global that an instruction names, perhaps several times, and says whether it calls that.
    fn visit_globals(&self, mut found: impl FnMut(GlobalId, bool)) {
        let mut constants = Vec::new();
        for id in self.search(|_| true) {
            for (index, &operand) in self.operands(id).iter().enumerate() {
                if let Some(global) = operand.as_global() {
                    found(global, index == 0 && self[id].opcode.is_call());
                } else if operand.as_constant().is_some() && self.unsigned(operand).is_none() {
                    constants.push(operand);
                }
            }
        }
        find_globals(self.tables(), constants, |global| found(global, false));
    }

    /// The globals that the body names.
    pub fn references(&self) -> Vec<GlobalId> {
        let mut all = Vec::new();
        self.visit_globals(|global, _| all.push(global));
        self.complete_references(all)
    }

    fn complete_references(&self, mut all: Vec<GlobalId>) -> Vec<GlobalId> {
        let others = self.personality.into_iter().chain(self.marks().associated.map(Value::from));
        find_globals(self.tables(), others, |global| all.push(global));
        all.sort_unstable();
        all.dedup();
        all
    }

    /// The same, and how it uses them.
    pub fn uses_of_globals(&self) -> (Vec<GlobalId>, Uses) {
        let (mut all, mut escaped) = (Vec::new(), Vec::new());
        self.visit_globals(|global, is_called| {
            all.push(global);
            escaped.extend((!is_called).then_some(global));
        });
        // Only a variable that may turn out to be private is worth following its addresses for.
        let may_be_private = |&id: &GlobalId| {
            let global = self.module.global(id);
            !self.program.facts(id).is_constant && global.linkage.is_local() && global.variable().is_some()
        };
        let mut uses =
            if escaped.iter().any(may_be_private) { self.trace_globals() } else { Uses { escaped, ..Uses::default() } };
        uses.callees = self.all().filter_map(|id| self.defined_callee(id)).collect();
        (self.complete_references(all), uses)
    }

    fn trace_globals(&self) -> Uses {
        let (mut uses, mut all) = (Uses::default(), Vec::new());
        let objects = Objects::with_globals(self, Some(&mut all));
        uses.written.extend(all.iter().filter(|used| used.1 == Use::Written).map(|used| used.0));
        uses.escaped.extend(all.iter().filter(|used| used.1 >= Use::Lent).map(|used| used.0));
        let mut hidden = Vec::new();
        for id in self.all() {
            // The objects say nothing of a global within a constant of another kind.
            let is_opaque =
                |operand: Value| operand.as_constant().is_some() && objects.object(self, operand).as_global().is_none();
            let is_compared = self[id].opcode == tenon_ir::Opcode::ICmp;
            let may_name = |&&operand: &&Value| is_constant(operand) && (is_compared || is_opaque(operand));
            hidden.extend(self.operands(id).iter().filter(may_name));
        }
        find_globals(self.tables(), hidden, |global| uses.escaped.push(global));
        uses
    }
}

/// Whether a definition may be left out if nothing in the module needs it.
pub(crate) fn is_discardable(module: &Module<'_>, id: GlobalId, is_full: bool) -> bool {
    let global = module.global(id);
    if !is_full {
        return module.is_linked(id) && is_always_inlined(module, id);
    }
    let is_kernel = global
        .function()
        .is_some_and(|function| function.calling_convention.name().is_some_and(|name| name.ends_with("_kernel")));
    // The linker keeps what is `!associated` for another's sake.
    !(global.is_declaration() || is_kernel || global.is_reserved() || global.marks().associated.is_some())
        && (global.linkage.is_local()
            || matches!(global.linkage, Linkage::LinkOnce | Linkage::LinkOnceOdr | Linkage::AvailableExternally))
}

pub(crate) fn is_always_inlined(module: &Module<'_>, id: GlobalId) -> bool {
    module.global(id).function().is_some_and(|function| function.attributes().function().has(Attribute::ALWAYS_INLINE))
}

/// For each global, whether it is needed. `body_references` gives what a function's body names, as far as that counts.
pub(crate) fn find_needed<'r>(
    module: &Module<'_>,
    is_full: bool,
    body_references: impl Fn(GlobalId) -> &'r [GlobalId],
) -> Vec<bool> {
    let mut members = vec![Vec::new(); module.comdats().len()];
    for id in module.global_ids() {
        module.global(id).comdat.into_iter().for_each(|comdat| members[comdat.index()].push(id));
    }
    let mut pending: Vec<_> = module.global_ids().filter(|&id| !is_discardable(module, id, is_full)).collect();
    let mut is_needed = vec![false; module.globals().len()];
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_needed[id.index()], true) {
            header_references(module, id, |other| pending.push(other));
            pending.extend(body_references(id));
            // The linker keeps or drops a group as a whole.
            module.global(id).comdat.into_iter().for_each(|comdat| pending.append(&mut members[comdat.index()]));
        }
    }
    is_needed
}

/// The functions, each after those that it calls, but for the calls that close a cycle. They go by height above the leaves,
/// so that a thread seldom has to wait for a callee that another has just started on.
pub(crate) fn callees_first<'r>(
    count: usize,
    roots: impl Iterator<Item = GlobalId>,
    callees: impl Fn(GlobalId) -> &'r [GlobalId],
) -> Vec<GlobalId> {
    let (mut heights, mut is_seen) = (vec![0_u32; count], vec![false; count]);
    let (mut order, mut stack) = (Vec::new(), Vec::new());
    for root in roots {
        if !std::mem::replace(&mut is_seen[root.index()], true) {
            stack.push((root, callees(root).iter()));
        }
        while let Some((caller, rest)) = stack.last_mut() {
            match rest.next() {
                Some(&callee) if !std::mem::replace(&mut is_seen[callee.index()], true) => {
                    stack.push((callee, callees(callee).iter()))
                }
                Some(_) => {}
                None => {
                    heights[caller.index()] =
                        1 + callees(*caller).iter().map(|callee| heights[callee.index()]).max().unwrap_or(0);
                    order.push(*caller);
                    stack.pop();
                }
            }
        }
    }
    order.sort_by_key(|id| heights[id.index()]);
    order
}
