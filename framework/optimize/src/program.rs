//! What the functions of a module share: facts about the globals, the order in which functions are optimized, and the results.

use std::sync::{Mutex, OnceLock};

use tenon_ir::draft::Saved;
use tenon_ir::{Attribute, GlobalId, Intrinsic, Module, Value};

use crate::Settings;
use crate::effects::Effects;
use crate::summary::{Summary, is_exact};

/// The intrinsics that passes make calls of.
#[rustfmt::skip]
const MADE: [Intrinsic; 15] = {
    use Intrinsic::*;
    [
        Memcpy, Memmove, Memset, LifetimeStart, LifetimeEnd, StackSave, StackRestore, SMin, SMax, UMin, UMax, Abs, Fshl, Fshr,
        Bswap,
    ]
};

#[derive(Clone, Copy)]
pub(crate) struct Facts {
    /// What a call of it may do, by its declaration.
    pub effects: Effects,
    pub intrinsic: Option<Intrinsic>,
    /// The attributes that it has as a function.
    pub flags: Attribute,
    pub is_interposable: bool,
    /// Whether it is a function that the input has a body for.
    pub has_body: bool,
    /// Whether the program runs this very definition.
    pub is_exact: bool,
    /// Whether it is a variable that always holds its initializer.
    pub is_constant: bool,
    /// Whether it is a variable whose address only leads to its own loads and stores.
    pub is_private: bool,
    /// Whether it is a function that is dropped if its one call is inlined.
    pub is_called_once: bool,
    /// Its position in the order, or `u32::MAX` if it has none.
    pub rank: u32,
}

/// A function as a phase left it.
pub(crate) struct Finished {
    pub body: Box<Saved>,
    pub summary: Summary,
    /// The globals that it names, without repeats.
    pub references: Vec<GlobalId>,
    /// Whether it differs from the input.
    pub is_changed: bool,
    /// False if the passes that follow inlining were left to its only caller.
    pub is_reduced: bool,
}

pub(crate) struct Program {
    pub settings: Settings,
    pub facts: Vec<Facts>,
    /// By global: the `alwaysinline` functions as they were before inlining, for the callers that cannot wait for them.
    pub early: Vec<OnceLock<Box<Finished>>>,
    /// By rank. A function that failed has none.
    pub results: Vec<OnceLock<Option<Finished>>>,
    /// `false` and `true`.
    pub truths: [Value; 2],
    pub declares_expect: bool,
    pub declares_setjmp: bool,
    /// How many steps were asked for, and what the one at the limit was.
    pub steps: Mutex<(u64, String)>,
    intrinsics: Vec<GlobalId>,
}

impl Program {
    pub fn new(module: &mut Module<'_>, settings: Settings) -> tenon_ir::Result<Self> {
        let intrinsics = MADE.iter().map(|&intrinsic| module.declare_intrinsic(intrinsic)).collect::<Result<_, _>>()?;
        let truths = module.declare_truths()?;
        let facts = |id| {
            let (global, is_interposable) = (module.global(id), tenon_values::is_interposable(module, id));
            let is_query = settings.queries.iter().any(|query| *query.as_bytes() == *global.name);
            let is_fixed =
                global.variable().is_some_and(|variable| variable.is_constant && !variable.externally_initialized);
            let flags = global.function().map_or(Attribute::empty(), |own| own.attributes().function().flags);
            let is_opaque = is_interposable || flags.contains(Attribute::NO_INTERPROCEDURAL_ANALYSIS);
            Facts {
                effects: if is_query { Effects::RETURNS } else { Effects::declared(module, id) },
                intrinsic: module.intrinsic(id),
                flags,
                is_interposable,
                has_body: global.function().is_some_and(|function| function.has_body()),
                is_exact: is_exact(global.linkage) && !is_opaque && settings.is_full,
                is_constant: is_fixed && !is_interposable,
                is_private: false,
                is_called_once: false,
                rank: u32::MAX,
            }
        };
        let is_expect = |id| matches!(module.intrinsic(id), Some(Intrinsic::Expect | Intrinsic::ExpectWithProbability));
        Ok(Self {
            facts: module.global_ids().map(facts).collect(),
            early: module.global_ids().map(|_| OnceLock::new()).collect(),
            results: Vec::new(),
            truths,
            declares_expect: module.global_ids().any(is_expect),
            declares_setjmp: module.global_ids().any(|id| module.intrinsic(id) == Some(Intrinsic::EhSjljSetjmp)),
            steps: Mutex::default(),
            intrinsics,
            settings,
        })
    }

    #[inline]
    pub fn facts(&self, id: GlobalId) -> &Facts {
        &self.facts[id.index()]
    }

    pub fn intrinsic(&self, intrinsic: Intrinsic) -> Value {
        self.intrinsics[MADE.iter().position(|&made| made == intrinsic).expect("it is declared for the passes")].into()
    }

    /// A function that ranks below `rank`, once it is optimized. Functions are started in order, so the first that is not
    /// finished never waits; and what one may ask does not depend on how far the others have got.
    #[inline]
    pub fn finished(&self, id: GlobalId, rank: u32) -> Option<&Finished> {
        let own = self.facts(id).rank;
        (own < rank).then(|| self.results[own as usize].wait().as_ref())?
    }

    pub fn early(&self, id: GlobalId) -> Option<&Finished> {
        self.early[id.index()].get().map(|early| &**early)
    }
}
