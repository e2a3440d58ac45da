//! The frame: what the function needs of it, the registers that it keeps, and its layout, which is the target's.

mod placement;

use tenon_abi::{Anchor, FrameFlags, FrameLayout, FrameNeeds, Operand, OperandKind, Register, SlotKind};

use crate::{ControlFlow, Description, Failure, Function, Hooks, Mask};

/// The alignment of the stack in most ABIs.
pub const USUAL_STACK_ALIGNMENT: u64 = 16;

/// Which functions keep a frame pointer.
#[derive(Clone, Copy, Debug, Default)]
pub struct FramePointerPolicy {
    /// Those that make calls.
    pub in_callers: bool,
    /// Those that make none.
    pub in_leaves: bool,
    /// Whether those that have none must leave their caller's in its register, for a profiler to find.
    pub is_reserved: bool,
}

/// What a function's attributes ask of its frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameRequests {
    /// Whether it keeps a frame pointer.
    pub frame_pointer: FramePointerPolicy,
    /// The alignment that the prologue must give the stack pointer, whatever the caller has left it at.
    pub forced_alignment: Option<u64>,
    /// It has no prologue or epilogue.
    pub is_naked: bool,
    /// It must keep nothing below the stack pointer.
    pub has_no_red_zone: bool,
}

/// What has been decided of a function's frame and registers, for the target's hooks to read.
#[derive(Clone, Debug, Default)]
pub struct FramePlan {
    /// What the function needs of its frame.
    pub needs: FrameNeeds,
    /// Where the target has put the parts of it.
    pub layout: FrameLayout,
    /// The registers that the code or the frame uses.
    pub mentioned: Mask,
    /// For a target that keeps virtual registers: how many there are of each class.
    pub virtual_counts: Vec<u32>,
}

impl FramePlan {
    pub(crate) fn clear(&mut self) {
        (self.needs, self.layout, self.mentioned) = Default::default();
        self.virtual_counts.clear();
    }

    /// The callee-saved registers that the function must preserve.
    pub fn saved_registers(&self, description: &Description) -> impl Iterator<Item = Register> {
        description.callee_saved().iter().copied().filter(|register| self.mentioned.contains(register.index()))
    }

    /// The most bytes that the frame takes of the stack, once it is laid out.
    pub fn size(&self) -> u64 {
        let realignment = self.needs.locals_alignment.saturating_sub(USUAL_STACK_ALIGNMENT);
        self.layout.size.max(self.needs.locals_size).saturating_add(realignment)
    }
}

impl Function {
    /// The address that a `SLOT` operand names, once the frame is laid out.
    #[inline]
    pub fn anchor_of(&self, operand: Operand) -> Option<Anchor> {
        let slot = self.tables.frame.slots.get(operand.id as usize).filter(|_| operand.kind == OperandKind::SLOT)?;
        let layout = &self.frame_plan.layout;
        let anchor = match slot.kind {
            SlotKind::INCOMING => layout.incoming,
            SlotKind::OUTGOING => layout.outgoing,
            _ => layout.locals,
        };
        Some(Anchor { offset: anchor.offset.wrapping_add(slot.offset).wrapping_add(operand.value), ..anchor })
    }
}

pub(crate) struct FrameBuilder<'a, H> {
    pub function: &'a mut Function,
    pub description: &'a Description,
    pub hooks: &'a mut H,
    pub requests: FrameRequests,
}

impl<H: Hooks> FrameBuilder<'_, H> {
    /// Before allocation: the registers that it must not hand out.
    pub fn reserve_registers(&mut self) -> Result<Vec<Register>, Failure> {
        self.note_needs(self.function.estimate_frame(self.description));
        let used = self.frame_registers(FrameFlags::NONE)?;
        let is_reserved = self.requests.frame_pointer.is_reserved;
        let reserved = is_reserved.then(|| self.frame_registers(FrameFlags::FRAME_POINTER)).transpose()?;
        let count = self.description.registers().len();
        if let Some(unknown) = used.iter().find(|register| register.index() >= count) {
            return Err(Failure::plugin(format_args!("there is no register {}", unknown.0)));
        }
        if self.function.tables.has_text() {
            used.iter().try_for_each(|&register| self.check_assembly_keeps(register))?;
        }
        self.function.frame_plan.mentioned |=
            self.description.aliases_of(used.iter().map(|used| used.index()).collect());
        Ok(reserved.unwrap_or(used))
    }

    /// The registers that the target would keep for the frame if the function needed this much more.
    fn frame_registers(&mut self, more: FrameFlags) -> Result<Vec<Register>, Failure> {
        let flags = self.function.frame_plan.needs.flags;
        self.function.frame_plan.needs.flags |= more;
        let registers = self.hooks.call(self.function, |emit, host| emit.frame_registers(host));
        self.function.frame_plan.needs.flags = flags;
        registers.map(Vec::from)
    }

    /// Refuses inline assembly that clobbers one of the frame's registers, or that takes an input in it.
    fn check_assembly_keeps(&self, register: Register) -> Result<(), Failure> {
        let (function, facts) = (&*self.function, self.description.register(register));
        let overwrites = |operand: &Operand| match operand.kind {
            OperandKind::EARLY_CLOBBER => facts.aliases.contains(operand.id as usize),
            OperandKind::USE => operand.fixed_register().is_some_and(|fixed| facts.aliases.contains(fixed.index())),
            _ => false,
        };
        let all = function.block_ids().flat_map(|block| function.instructions_of(block));
        for instruction in all.filter(|instruction| instruction.kinds.has(OperandKind::TEXT)) {
            if let [template, operands @ ..] = function.operands_of(instruction)
                && template.kind == OperandKind::TEXT
                && operands.iter().any(overwrites)
            {
                let message = format!("inline assembly clobbers {}, which this function's frame needs", facts.name);
                return Err(Failure::from(message).at(instruction.origin.location));
            }
        }
        Ok(())
    }

    fn note_needs(&mut self, used: placement::FrameUse) {
        let FrameRequests { frame_pointer, forced_alignment, is_naked, has_no_red_zone } = self.requests;
        let has_frame_pointer =
            !is_naked && if used.calls { frame_pointer.in_callers } else { frame_pointer.in_leaves };
        let (frame, plan) = (&self.function.tables.frame, &mut self.function.frame_plan);
        let flags = FrameFlags::CALLS.when(used.calls)
            | FrameFlags::DYNAMIC_ALLOCA.when(frame.has_dynamic_alloca)
            | FrameFlags::RETURNS_TWICE.when(frame.calls_returns_twice)
            | FrameFlags::FRAME_ADDRESS.when(frame.frame_address_taken)
            | FrameFlags::RETURN_ADDRESS.when(frame.return_address_taken)
            | FrameFlags::VARIADIC.when(frame.is_variadic)
            | FrameFlags::FRAME_POINTER.when(has_frame_pointer)
            | FrameFlags::NO_RED_ZONE.when(has_no_red_zone);
        let locals_alignment = used.locals_alignment.max(forced_alignment.unwrap_or(1));
        plan.needs =
            FrameNeeds { flags, locals_size: used.locals_size, locals_alignment, outgoing_size: frame.outgoing_bytes };
        plan.mentioned |= used.registers;
    }

    /// After allocation: has the target lay the frame out, and places the prologue and the epilogues.
    pub fn lay_out(&mut self, flow: &mut ControlFlow) -> Result<(), Failure> {
        let description = self.description;
        let used = self.function.pack_frame(description)?;
        self.note_needs(used);
        let layout = self.hooks.call(self.function, |emit, host| emit.lay_out_frame(host))?;
        self.function.frame_plan.layout = layout;
        let plan = &self.function.frame_plan;
        let flags = plan.needs.flags;
        // Where registers stay virtual, a later tool makes the frame.
        if self.requests.is_naked && description.allocates() {
            let has_slots = plan.needs.locals_size != 0 || flags.contains(FrameFlags::DYNAMIC_ALLOCA);
            return if has_slots { Err("a `naked` function has no frame to keep anything in".into()) } else { Ok(()) };
        }
        let pinned = FrameFlags::DYNAMIC_ALLOCA
            | FrameFlags::RETURNS_TWICE
            | FrameFlags::FRAME_ADDRESS
            | FrameFlags::RETURN_ADDRESS;
        // A leaf may have no path that needs the frame, and would then lose the frame pointer that it asks for.
        let is_framed_leaf = flags.contains(FrameFlags::FRAME_POINTER) && !flags.contains(FrameFlags::CALLS);
        let may_shrink_wrap = self.function.is_optimized
            && layout.movable
            && !flags.intersects(pinned)
            && !is_framed_leaf
            && self.requests.forced_alignment.is_none();
        let registers = may_shrink_wrap.then(|| {
            let bases = [layout.locals, layout.incoming, layout.outgoing].map(|anchor| anchor.base);
            let registers = plan.saved_registers(description).chain(bases).map(Register::index);
            description.aliases_of(registers.filter(|&register| register < description.registers().len()).collect())
        });
        self.function.place_frame(description, flow, registers);
        Ok(())
    }
}
