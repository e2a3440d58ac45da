//! What a function's attributes, and the user, ask of its frame.

use tenon_ir::{Attribute, Attributes, View};
use tenon_machine::{FramePointerPolicy, FrameRequests, USUAL_STACK_ALIGNMENT};

use crate::FramePointer;

/// `default` holds for a function that has no `frame-pointer` attribute.
pub(crate) fn requests(view: &View<'_>, default: Option<FramePointer>) -> Result<FrameRequests, String> {
    let header = view.module.global(view.body.function()).function();
    let attributes = header.map_or(&Attributes::NONE, |header| header.attributes().function());
    let kind = match view.string_attribute(attributes, "frame-pointer") {
        None => default.unwrap_or(FramePointer::None),
        Some("all") => FramePointer::All,
        Some("non-leaf") => FramePointer::NonLeaf,
        Some("non-leaf-no-reserve") => FramePointer::NonLeafNoReserve,
        Some("reserved") => FramePointer::Reserved,
        Some("none") => FramePointer::None,
        Some(other) => {
            return Err(format!("the attribute `frame-pointer` has the unknown value `{}`", other.escape_debug()));
        }
    };
    let frame_pointer = FramePointerPolicy {
        in_callers: !matches!(kind, FramePointer::None | FramePointer::Reserved),
        in_leaves: kind == FramePointer::All,
        is_reserved: matches!(kind, FramePointer::NonLeaf | FramePointer::Reserved),
    };
    let stated = attributes.stack_alignment().or(view.string_attribute(attributes, "stackrealign").map(|_| 1));
    // A target aligns only a frame that needs more than its ABI promises.
    let least = 2 * view.module.layout().stack_alignment().unwrap_or(USUAL_STACK_ALIGNMENT);
    Ok(FrameRequests {
        frame_pointer,
        forced_alignment: stated.map(|alignment| alignment.max(least)),
        is_naked: attributes.has(Attribute::NAKED),
        has_no_red_zone: attributes.has(Attribute::NO_RED_ZONE),
    })
}
