//! The types that a function's landing pads catch, and their selectors.

use rustc_hash::FxHashMap;
use tenon_ir::{Constant, GlobalId, Operation, Type, Value, View};

use crate::{Base, Sum};

/// The type infos that a function's landing pads name; `None` catches everything.
#[derive(Default)]
pub struct CaughtTypes {
    /// In order. The selector for the one at position `n` is `n + 1`.
    pub list: Vec<Option<GlobalId>>,
    selectors: FxHashMap<Option<GlobalId>, usize>,
}

impl CaughtTypes {
    /// Those of the function in `view`.
    pub fn of(view: &View<'_>) -> Self {
        let Self { mut list, mut selectors } = Self::default();
        for block in view.body.blocks() {
            for &clause in landing_pad(view, block).map_or(&[][..], |pad| pad.1) {
                for info in filter(view, clause).unwrap_or_else(|| vec![type_info(view, clause)]) {
                    selectors.entry(info).or_insert_with(|| {
                        list.push(info);
                        list.len()
                    });
                }
            }
        }
        Self { list, selectors }
    }

    /// What `llvm.eh.typeid.for` gives for `info`.
    pub fn selector_for(&self, view: &View<'_>, info: Value) -> usize {
        self.selector(type_info(view, info))
    }

    /// Zero is the selector of a cleanup, so a type that no pad catches gets a number that none gives.
    pub fn selector(&self, info: Option<GlobalId>) -> usize {
        self.selectors.get(&info).copied().unwrap_or(self.list.len() + 1)
    }
}

/// Whether the landing pad that starts `block` has a cleanup, and its clauses.
pub fn landing_pad<'a>(view: &View<'a>, block: tenon_ir::BlockId) -> Option<(bool, &'a [Value])> {
    match view.body.block(block).map(|id| view.operation(id)).find(|operation| !matches!(operation, Operation::Phi(_)))
    {
        Some(Operation::LandingPad { cleanup, clauses }) => Some((cleanup, clauses)),
        _ => None,
    }
}

/// The global that a clause or a personality names.
pub fn type_info(view: &View<'_>, value: Value) -> Option<GlobalId> {
    match Sum::of(view, value).ok()?.symbol? {
        Base::Global(global) => Some(global),
        Base::Block(..) => None,
    }
}

/// The types that a clause lets through, if it is a filter.
pub fn filter(view: &View<'_>, clause: Value) -> Option<Vec<Option<GlobalId>>> {
    let Type::Array { length, .. } = view.ty(view.type_of(clause)) else { return None };
    Some(match view.constant(clause.as_constant()?) {
        Constant::Aggregate(members) => members.iter().map(|&member| type_info(view, member)).collect(),
        _ => vec![None; length.min(1) as usize],
    })
}
