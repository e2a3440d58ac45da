//! The layout of stack frames. A target states its policy, and writes only the instructions of the prologue and epilogue.
//!
//! From the incoming stack pointer down, a frame holds:
//!
//! ```text
//! the registers that hold variadic arguments, or the return address that a call pushed
//! the saved registers
//! locals and spills
//! what dynamic allocation takes
//! the arguments of calls
//! the linkage area, if the policy has one
//! ```

use std::sync::Arc;

use crate::{Anchor, Context, FrameFlags, FrameLayout, FrameNeeds, Graph, Register, Result};

/// What an ABI says about frames.
#[derive(Clone, Copy, Debug)]
pub struct FramePolicy {
    stack_pointer: Register,
    alignment: u64,
    /// The frame pointer, and the base pointer that a realigned frame may need too.
    pointers: Option<(Register, Register)>,
    /// The size of the linkage area, if frames are linked by a back chain.
    linkage: Option<u64>,
    red_zone: u64,
    /// The size of the return address, if a call pushes it.
    pushed: u64,
}

/// A function's frame, as [`FramePolicy::lay_out`] made it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Frame {
    /// What [`Emit::lay_out_frame`](crate::Emit::lay_out_frame) should give. It is `movable`.
    pub layout: FrameLayout,
    /// Each saved register, and its offset from the incoming stack pointer.
    pub saves: Vec<(Register, i64)>,
    /// The bytes at the top that hold variadic arguments.
    pub variadic_bytes: u64,
    /// The bytes at the top that hold those and the saved registers.
    pub saved_bytes: u64,
    /// Whether the prologue must set the frame pointer.
    pub has_frame_pointer: bool,
    /// Whether the stack pointer moves while the function runs.
    pub is_dynamic: bool,
    /// The alignment that the prologue must give the stack pointer, if the stack's own is not enough.
    pub realignment: Option<u64>,
    /// What [`Graph::probe_interval`] gave.
    pub probe_interval: Option<u64>,
    /// The bytes below the stack pointer that nothing else overwrites.
    pub red_zone: u64,
}

/// What the SDK knows of a function's frame.
#[derive(Default)]
pub(crate) struct FrameState {
    pub probe_interval: Option<u64>,
    /// The offset of the first variadic argument from the incoming stack pointer.
    pub variadic_start: Option<i64>,
    call_alignment: u64,
    frame: Option<Arc<Frame>>,
}

impl FramePolicy {
    /// Frames that the stack pointer alone reaches. It is always a multiple of `alignment`, and no local may need more.
    pub const fn new(stack_pointer: Register, alignment: u64) -> Self {
        Self { stack_pointer, alignment, pointers: None, linkage: None, red_zone: 0, pushed: 0 }
    }

    /// Where a frame needs it, `frame` points just above the saved registers. In one that is both realigned and
    /// dynamic, `base` holds the stack pointer as the prologue leaves it.
    pub const fn with_frame_pointer(self, frame: Register, base: Register) -> Self {
        Self { pointers: Some((frame, base)), ..self }
    }

    /// Each frame ends in a linkage area of so many bytes, which points to the caller's. Where a frame needs it, `frame`
    /// holds the stack pointer as the prologue leaves it. In one that is realigned, `base` holds the incoming one.
    pub const fn with_back_chain(self, linkage_bytes: u64, frame: Register, base: Register) -> Self {
        Self { pointers: Some((frame, base)), linkage: Some(linkage_bytes), ..self }
    }

    /// A function that calls nothing may use so many bytes below the stack pointer in place of a frame.
    pub const fn with_red_zone(self, bytes: u64) -> Self {
        Self { red_zone: bytes, ..self }
    }

    /// A call pushes a return address of so many bytes, which the frame's size and `saved_bytes` include. The prologue
    /// pushes the saved registers, so only locals use the red zone. A frame pointer is saved first, and points there.
    pub const fn with_pushed_return_address(self, bytes: u64) -> Self {
        Self { pushed: bytes, ..self }
    }

    /// What the current function needs, with the alignment that its calls want.
    fn needs(&self, context: &mut Context<'_>) -> FrameNeeds {
        let needs = context.frame_needs();
        let wanted = if needs.outgoing_size == 0 { 1 } else { context.state::<FrameState>().call_alignment };
        FrameNeeds { locals_alignment: needs.locals_alignment.max(wanted), ..needs }
    }

    fn is_realigned(&self, needs: &FrameNeeds) -> bool {
        needs.locals_alignment > self.alignment
    }

    /// The frame pointer, if a function with these needs has one.
    pub fn frame_pointer(&self, needs: &FrameNeeds) -> Option<Register> {
        let is_asked_for = needs.flags.intersects(FrameFlags::FRAME_POINTER | FrameFlags::DYNAMIC_ALLOCA);
        let finds_caller =
            needs.flags.intersects(FrameFlags::FRAME_ADDRESS | FrameFlags::RETURN_ADDRESS) || self.is_realigned(needs);
        self.pointers.filter(|_| is_asked_for || (finds_caller && self.linkage.is_none())).map(|pointers| pointers.0)
    }

    /// The base pointer, if a function with these needs has one.
    pub fn base_pointer(&self, needs: &FrameNeeds) -> Option<Register> {
        let is_wanted = self.linkage.is_some() || needs.flags.contains(FrameFlags::DYNAMIC_ALLOCA);
        self.pointers.filter(|_| is_wanted && self.is_realigned(needs)).map(|pointers| pointers.1)
    }

    /// What [`Emit::frame_registers`](crate::Emit::frame_registers) should give.
    pub fn registers(&self, context: &mut Context<'_>) -> Vec<Register> {
        let needs = self.needs(context);
        self.frame_pointer(&needs).into_iter().chain(self.base_pointer(&needs)).collect()
    }

    /// The bytes just above the stack pointer that calls use. Dynamic allocations lie above them.
    pub fn outgoing_bytes(&self, context: &mut Context<'_>) -> u64 {
        context.frame_needs().outgoing_size.max(self.linkage.unwrap_or(0)).next_multiple_of(self.alignment)
    }

    /// Lays the current function's frame out, and keeps it for [`Context::frame`].
    ///
    /// `saves` are the registers to save from the top down, each with its size; one of size zero shares the place of
    /// the one before. With `needs_frame`, the function does not make do with the red zone.
    pub fn lay_out(
        &self,
        context: &mut Context<'_>,
        saves: impl IntoIterator<Item = (Register, u64)>,
        needs_frame: bool,
    ) -> Result<Arc<Frame>> {
        let (needs, outgoing_bytes) = (self.needs(context), self.outgoing_bytes(context));
        let (frame_pointer, base_pointer) = (self.frame_pointer(&needs), self.base_pointer(&needs));
        let is_dynamic = needs.flags.contains(FrameFlags::DYNAMIC_ALLOCA);
        let realignment = self.is_realigned(&needs).then_some(needs.locals_alignment);
        match (self.pointers, realignment) {
            (None, Some(bytes)) => return Err(format!("a stack variable cannot be aligned to {bytes} bytes").into()),
            (None, _) if is_dynamic => return Err("a frame whose size varies needs a frame pointer".into()),
            _ => {}
        }
        let state = context.state::<FrameState>();
        let variadic_bytes = state.variadic_start.unwrap_or(0).min(0).unsigned_abs().next_multiple_of(self.alignment);
        let mut saved_bytes = variadic_bytes + self.pushed;
        let place = |(register, size): (Register, u64)| {
            saved_bytes = (saved_bytes + size).next_multiple_of(size.max(1));
            (register, -(saved_bytes as i64))
        };
        let saves = saves.into_iter().map(place).collect();

        // With a back chain the stack pointer is realigned first, so the size must keep it aligned.
        let alignment = realignment.unwrap_or(self.alignment);
        let rounding = if self.linkage.is_some() { alignment } else { self.alignment };
        let used = (saved_bytes + needs.locals_size).next_multiple_of(rounding);
        let red_zone = if needs.flags.contains(FrameFlags::NO_RED_ZONE) { 0 } else { self.red_zone };
        // What stays of the frame if the rest goes in the red zone.
        let kept = if self.pushed == 0 { 0 } else { saved_bytes };
        let used = if needs.locals_size == 0 && !needs.flags.contains(FrameFlags::CALLS) && kept != 0 && !is_dynamic {
            kept
        } else {
            used
        };
        let is_frameless = !needs_frame
            && !needs.flags.intersects(FrameFlags::CALLS | FrameFlags::FRAME_ADDRESS)
            && (self.linkage.is_some() || needs.outgoing_size == 0)
            && (frame_pointer, realignment) == (None, None)
            && used - kept <= red_zone.min(state.probe_interval.unwrap_or(u64::MAX));
        let bottom = outgoing_bytes.next_multiple_of(alignment);
        let (size, locals) = if is_frameless {
            (kept as i64, kept as i64 - used as i64)
        } else {
            ((bottom + used) as i64, bottom as i64)
        };

        let at = |base, offset| Anchor { base, offset };
        let (stack, above) = (self.stack_pointer, (variadic_bytes + 2 * self.pushed) as i64);
        let (locals, incoming) = match (self.linkage, frame_pointer) {
            (Some(_), _) => {
                let bottom = frame_pointer.unwrap_or(stack);
                (at(bottom, locals), base_pointer.map_or(at(bottom, size), |base| at(base, 0)))
            }
            (None, Some(frame)) if is_dynamic => {
                (base_pointer.map_or(at(frame, above - size + locals), |base| at(base, locals)), at(frame, above))
            }
            (None, Some(frame)) => (at(stack, locals), at(frame, above)),
            (None, None) => (at(stack, locals), at(stack, size)),
        };
        let frame = Frame {
            layout: FrameLayout { size: size as u64, locals, incoming, outgoing: at(stack, 0), movable: true },
            saves,
            variadic_bytes,
            saved_bytes,
            has_frame_pointer: frame_pointer.is_some(),
            is_dynamic,
            realignment,
            probe_interval: state.probe_interval,
            red_zone,
        };
        Ok(state.frame.insert(Arc::new(frame)).clone())
    }
}

impl Context<'_> {
    /// The frame that [`FramePolicy::lay_out`] made for the current function.
    pub fn frame(&mut self) -> Arc<Frame> {
        self.state::<FrameState>().frame.clone().expect("`lay_out_frame` should call `FramePolicy::lay_out`")
    }
}

impl Graph<'_> {
    /// Raises the alignment that the current function's calls need of their arguments in memory to at least `bytes`,
    /// and gives it. [`FramePolicy`] realigns the stack pointer for it; a dynamic allocation must keep it so.
    pub fn align_calls(&mut self, bytes: u64) -> u64 {
        let alignment = &mut self.state::<FrameState>().call_alignment;
        *alignment = bytes.max(*alignment);
        *alignment
    }

    /// If the current function has the `probe-stack` attribute: how many bytes its stack may grow by without being
    /// touched. This is a power of two, no more than `stack-probe-size` unless it is the stack's `alignment`.
    /// A target that probes calls this in [`Lower::arguments`](crate::Lower::arguments), so that its [`Frame`] knows.
    pub fn probe_interval(&mut self, alignment: u64) -> Result<Option<u64>> {
        const PAGE: u64 = 4096;
        let function = self.function();
        if self.function_attribute(function, "probe-stack").is_none() {
            return Ok(None);
        }
        let size = match self.function_attribute(function, "stack-probe-size") {
            Some(text) => text.parse().map_err(|_| format!("the `stack-probe-size` {text:?} is no number of bytes"))?,
            None => PAGE,
        };
        Ok(Some(*self.state::<FrameState>().probe_interval.insert(1 << size.clamp(alignment, 1 << 30).ilog2())))
    }
}
