//! The warnings and errors that a module asks for: calls that must not be left in the code, and frames that are too large.

use std::fmt;

use tenon_abi::Properties;
use tenon_ir::{GlobalId, InstructionId, Module, Operation, View};
use tenon_machine::{Failure, Function};

use crate::{Place, error::Site};

/// What a [`Warning`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WarningKind {
    /// The code calls a function that has the attribute `dontcall-warn`.
    DiscouragedCall,
    /// A function's frame is larger than its attribute `warn-stack-size`.
    LargeFrame,
}

/// Something that did not stop a compilation, and that its user should hear of. Its text is for people, and may change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    kind: WarningKind,
    site: Site,
    message: String,
}

impl Warning {
    fn new(kind: WarningKind, view: &View<'_>, location: u32, cause: &str) -> Self {
        let (site, message) = Site::of_instruction(view, location, cause);
        Self { kind, site, message }
    }

    /// What it is about.
    pub fn kind(&self) -> WarningKind {
        self.kind
    }

    /// The name of the function that it is in.
    pub fn function(&self) -> &str {
        self.site.function.as_deref().unwrap_or_default()
    }

    /// Where it is in the input.
    pub fn place(&self) -> Option<&Place> {
        self.site.place.as_ref()
    }

    /// Where it is in the program's source, if the input's debug information says.
    pub fn source_place(&self) -> Option<&Place> {
        self.site.source.as_ref()
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

const DONT_CALL: [&str; 2] = ["dontcall-error", "dontcall-warn"];

fn attribute<'m>(module: &'m Module<'m>, function: GlobalId, key: &str) -> Option<&'m str> {
    module.view().string_attribute(module.global(function).function()?.attributes().function(), key)
}

/// Whether any function of the module must not be called. Few modules have one, and only they pay for [`check_calls`].
pub(crate) fn forbids_calls(module: &Module<'_>) -> bool {
    let lists = module.globals().iter().filter_map(|global| Some(global.function()?.attributes().function()));
    let view = module.view();
    lists.flat_map(|attributes| view.string_attributes(attributes)).any(|(key, _)| DONT_CALL.contains(&key))
}

/// Checks the calls that were selected. Those that constants rule out are gone by then, and compile-time assertions count
/// on that.
pub(crate) fn check_calls(view: &View<'_>, code: &Function, warnings: &mut Vec<Warning>) -> Result<(), Failure> {
    let all = code.block_ids().flat_map(|block| code.instructions_of(block));
    // A tail call need say only that it returns.
    let calls = all.filter(|instruction| instruction.properties.intersects(Properties::CALL | Properties::RETURN));
    let mut locations: Vec<u32> = calls.map(|call| call.origin.location).filter(|&location| location != 0).collect();
    locations.sort_unstable();
    locations.dedup();
    for location in locations {
        let id = InstructionId::new(location as usize - 1);
        let (Operation::Call(call) | Operation::Invoke { call, .. }) = view.operation(id) else { continue };
        let Some(callee) = call.target.as_global() else { continue };
        let [error, warning] = DONT_CALL.map(|key| {
            let reason = attribute(view.module, callee, key)?.replace(char::is_control, " ");
            let separator = if reason.is_empty() { "" } else { ": " };
            Some(format!(
                "a call of {}, which is marked `{key}`{separator}{reason}",
                view.module.global(callee).display_name()
            ))
        });
        if let Some(message) = error {
            return Err(Failure::from(message).at(location));
        }
        warnings.extend(warning.map(|cause| Warning::new(WarningKind::DiscouragedCall, view, location, &cause)));
    }
    Ok(())
}

/// Warns if the function's frame, of `size` bytes, is larger than it asks to be told of.
pub(crate) fn check_frame(view: &View<'_>, size: u64) -> Option<Warning> {
    let limit: u64 = attribute(view.module, view.body.function(), "warn-stack-size")?.parse().ok()?;
    let message = || format!("the stack frame size ({size}) exceeds the limit ({limit}) of `warn-stack-size`");
    (size > limit).then(|| Warning::new(WarningKind::LargeFrame, view, 0, &message()))
}
