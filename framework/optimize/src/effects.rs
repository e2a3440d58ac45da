//! What an instruction may do besides giving its result, and what it costs.

use tenon_ir::{Attribute, AttributeList, Attributes, Callee, GlobalId, InstructionId, Intrinsic, Module, Opcode};

use crate::function::Function;

bitflags::bitflags! {
    /// What an instruction or a function may do. Of two true statements, the intersection is true as well.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Effects: u8 {
        /// It may read what its pointer operands point into.
        const READS_OPERANDS = 1;
        const WRITES_OPERANDS = 1 << 1;
        /// It may read any other memory that it can find.
        const READS_OTHERS = 1 << 2;
        const WRITES_OTHERS = 1 << 3;
        const UNWINDS = 1 << 4;
        /// It may run forever, or end the program.
        const STAYS = 1 << 5;
        /// It may go on to the next instruction.
        const RETURNS = 1 << 6;

        const READS = Self::READS_OPERANDS.bits() | Self::READS_OTHERS.bits();
        const WRITES = Self::WRITES_OPERANDS.bits() | Self::WRITES_OTHERS.bits();
        const MEMORY = Self::READS.bits() | Self::WRITES.bits();
        /// It may not get to the next instruction.
        const LEAVES = Self::UNWINDS.bits() | Self::STAYS.bits();
    }
}

impl Effects {
    /// What attributes leave possible.
    fn allowed_by(attributes: &Attributes) -> Self {
        let mut effects = Self::all();
        for (is_promised, excluded) in [
            (attributes.memory.never_reads, Self::READS),
            (attributes.memory.never_writes, Self::WRITES),
            (attributes.memory.only_arguments, Self::READS_OTHERS | Self::WRITES_OTHERS),
            (attributes.has(Attribute::NO_UNWIND), Self::UNWINDS),
            (attributes.has(Attribute::WILL_RETURN), Self::STAYS),
            (attributes.has(Attribute::NO_RETURN), Self::RETURNS),
        ] {
            effects -= if is_promised { excluded } else { Self::empty() };
        }
        effects
    }

    /// What a call of a global may do, going by its declaration. Older front ends give an intrinsic no attributes.
    pub fn declared(module: &Module<'_>, id: GlobalId) -> Self {
        use Intrinsic as Is;
        let global = module.global(id);
        let Some(function) = global.function() else { return Self::all() };
        match function.intrinsic {
            Some(intrinsic) if is_pure(intrinsic) => Self::RETURNS,
            Some(Is::Assume | Is::DoNothing | Is::NoAliasScopeDecl) => Self::RETURNS,
            Some(Is::LifetimeStart | Is::LifetimeEnd | Is::Memset | Is::MemsetInline) => {
                Self::RETURNS | Self::WRITES_OPERANDS
            }
            Some(Is::Memcpy | Is::MemcpyInline | Is::Memmove | Is::VaStart | Is::VaCopy | Is::VaEnd) => {
                Self::RETURNS | Self::READS_OPERANDS | Self::WRITES_OPERANDS
            }
            Some(Is::Trap | Is::UbsanTrap) => Self::MEMORY | Self::STAYS,
            // Their answers depend on where they stand.
            Some(Is::StackSave | Is::StackRestore | Is::EhSjljSetjmp | Is::ReadRegister | Is::FakeUse) => {
                Self::all() - Self::UNWINDS
            }
            _ if global.is_reserved() => match Self::allowed_by(function.attributes().function()) - Self::UNWINDS {
                // It is from before `willreturn`.
                effects if effects == Self::RETURNS | Self::STAYS => Self::RETURNS,
                effects => effects,
            },
            _ => Self::allowed_by(function.attributes().function()),
        }
    }
}

/// Whether an intrinsic is a function of its arguments alone, and may be called with any.
pub(crate) fn is_pure(intrinsic: Intrinsic) -> bool {
    use Intrinsic as Is;
    // The integer and floating-point operations come first, and only the divisions among them can trap.
    let is_among = |first: Is, last: Is| (first as u8..=last as u8).contains(&(intrinsic as u8));
    is_among(Is::SMax, Is::UMulFixSat)
        || is_among(Is::Sqrt, Is::ConvertFromFp16)
        || is_among(Is::ReduceAdd, Is::ReduceFMinimum)
        || matches!(intrinsic, Is::ExpectWithProbability | Is::ObjectSize | Is::IsConstant | Is::PtrMask)
        || matches!(intrinsic, Is::ThreadLocalAddress | Is::EhTypeIdFor | Is::Vscale)
}

/// Whether an intrinsic leaves no code.
pub(crate) fn is_marker(intrinsic: Intrinsic) -> bool {
    use Intrinsic as Is;
    matches!(intrinsic, Is::LifetimeStart | Is::LifetimeEnd | Is::Assume | Is::IsConstant | Is::ObjectSize | Is::VaEnd)
}

/// How the copies of a block run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Copies {
    /// Threads that ran the block together may take different ones.
    OnOtherPaths,
    /// Each is one trip of a loop.
    InSequence,
}

/// What a call costs beyond its arguments, in instructions.
pub(crate) const CALL_COST: u32 = 6;

impl Function<'_> {
    /// What an instruction may do. A volatile or atomic access orders all others, so it counts as touching everything.
    #[inline]
    pub fn effects(&self, id: InstructionId) -> Effects {
        let instruction = &self[id];
        Effects::RETURNS
            | match instruction.opcode {
                Opcode::Load if instruction.is_plain() => Effects::READS_OPERANDS,
                Opcode::Store if instruction.is_plain() => Effects::WRITES_OPERANDS,
                // The program may stop at a volatile access.
                Opcode::Load | Opcode::Store | Opcode::CmpXchg | Opcode::AtomicRmw => Effects::MEMORY | Effects::STAYS,
                Opcode::Fence | Opcode::VaArg => Effects::MEMORY,
                Opcode::Resume => Effects::UNWINDS,
                Opcode::Call | Opcode::Invoke | Opcode::CallBr => return self.call_effects(id),
                _ => Effects::empty(),
            }
    }

    fn call_effects(&self, id: InstructionId) -> Effects {
        let callee = self.operands(id)[0].as_global().map(|callee| (callee, self.program.facts(callee)));
        if let Some((_, facts)) = callee.filter(|callee| callee.1.intrinsic.is_some()) {
            return if self.is_volatile_fill(id) { Effects::all() - Effects::UNWINDS } else { facts.effects };
        }
        let attributes = self.call_attributes(id);
        let mut effects = Effects::allowed_by(attributes.function());
        if let Some((callee, facts)) = callee {
            effects &= facts.effects & self.exact_summary(callee).map_or(Effects::all(), |summary| summary.effects);
        } else if let Callee::Asm(assembly) = self.call(id).callee {
            effects = if assembly.has_side_effects { Effects::all() } else { effects };
            return if assembly.can_unwind { effects } else { effects - Effects::UNWINDS };
        }
        // The call itself reads what it copies.
        if !effects.contains(Effects::READS_OPERANDS) && attributes.all_flags().contains(Attribute::BY_VALUE) {
            effects |= Effects::READS_OPERANDS;
        }
        effects
    }

    fn is_volatile_fill(&self, id: InstructionId) -> bool {
        use Intrinsic as Is;
        matches!(self.intrinsic(id), Some(Is::Memcpy | Is::MemcpyInline | Is::Memmove | Is::Memset | Is::MemsetInline))
            && self.unsigned(self.operands(id)[4]) != Some(0)
    }

    /// The kind of a `memcpy`, `memmove` or `memset` that is not volatile.
    #[inline]
    pub fn fill(&self, id: InstructionId) -> Option<Intrinsic> {
        let kind = self
            .intrinsic(id)
            .filter(|kind| matches!(kind, Intrinsic::Memcpy | Intrinsic::Memmove | Intrinsic::Memset))?;
        (!self.is_volatile_fill(id)).then_some(kind)
    }

    /// Whether an instruction is `llvm.lifetime.start` or `end`.
    #[inline]
    pub fn is_lifetime_marker(&self, id: InstructionId) -> bool {
        matches!(self.intrinsic(id), Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd))
    }

    /// Whether an instruction must stay even if its result is unused.
    #[inline]
    pub fn is_needed(&self, id: InstructionId) -> bool {
        match self[id].opcode {
            opcode if is_always_needed(opcode) => true,
            Opcode::Call if self.intrinsic(id) == Some(Intrinsic::Assume) => true,
            _ => self.effects(id).intersects(Effects::WRITES | Effects::LEAVES),
        }
    }

    /// The attributes of the function that a call names, if it is called with its own type.
    #[inline]
    fn callee_attributes(&self, id: InstructionId) -> AttributeList<'_> {
        let callee = self.operands(id)[0].as_global().map(|callee| self.module.global(callee));
        let callee =
            callee.filter(|callee| callee.value_type == self.call_type(id)).and_then(|callee| callee.function());
        callee.map(|callee| callee.attributes()).unwrap_or_default()
    }

    /// The attributes that a call or its callee has.
    #[inline]
    pub fn call_flags(&self, id: InstructionId) -> Attribute {
        let callee =
            self.operands(id)[0].as_global().map_or(Attribute::empty(), |callee| self.program.facts(callee).flags);
        self.call_attributes(id).function().flags | callee
    }

    /// The attributes that an argument of a call, or its callee's parameter, has.
    pub fn argument_flags(&self, id: InstructionId, index: usize) -> Attribute {
        self.call_attributes(id).parameter(index).flags | self.callee_attributes(id).parameter(index).flags
    }

    /// The attributes that the result of a call has.
    pub fn result_flags(&self, id: InstructionId) -> Attribute {
        self.call_attributes(id).result().flags | self.callee_attributes(id).result().flags
    }

    /// Whether it matters which threads execute an instruction together. Front ends do not always say so of a target's
    /// intrinsics, or of what calls them.
    pub fn is_convergent(&self, id: InstructionId) -> bool {
        if !self[id].opcode.is_call() || self.intrinsic(id).is_some() {
            return false;
        }
        let callee = self.operands(id)[0].as_global();
        self.call_flags(id).intersects(Attribute::CONVERGENT | Attribute::NO_DUPLICATE)
            || callee.and_then(|callee| self.summary(callee)).is_some_and(|summary| summary.is_convergent)
            || self.program.settings.is_parallel
                && callee.is_none_or(|callee| self.module.global(callee).is_reserved())
                && self.effects(id).intersects(Effects::MEMORY)
    }

    /// Whether a call may return twice.
    pub fn returns_twice(&self, id: InstructionId) -> bool {
        self[id].opcode.is_call()
            && (self.call_flags(id).contains(Attribute::RETURNS_TWICE)
                || self.intrinsic(id) == Some(Intrinsic::EhSjljSetjmp))
    }

    /// Whether there may be several of an instruction.
    pub fn may_duplicate(&self, id: InstructionId, copies: Copies) -> bool {
        match self[id].opcode {
            Opcode::Alloca | Opcode::IndirectBr | Opcode::CallBr | Opcode::Invoke | Opcode::LandingPad => false,
            _ if self[id].ty == tenon_ir::TypeId::TOKEN => false,
            Opcode::Call if copies == Copies::InSequence && self.program.settings.is_parallel => {
                !self.call_flags(id).intersects(Attribute::NO_DUPLICATE | Attribute::RETURNS_TWICE)
            }
            // Assembly text may define a label.
            Opcode::Call => {
                !(self.is_convergent(id) || self.returns_twice(id) || matches!(self.call(id).callee, Callee::Asm(_)))
            }
            _ => true,
        }
    }

    /// Whether an instruction may be executed where it would not have been.
    pub fn may_speculate(&self, id: InstructionId) -> bool {
        match self[id].opcode {
            Opcode::UDiv | Opcode::URem | Opcode::SDiv | Opcode::SRem => {
                self.signed(self.operands(id)[1]).is_some_and(|divisor| divisor != 0 && divisor != -1)
            }
            Opcode::Call => self.intrinsic(id).is_some_and(is_pure),
            opcode => is_arithmetic(opcode),
        }
    }

    /// About how many machine instructions an instruction becomes.
    pub fn cost(&self, id: InstructionId) -> u32 {
        let operands = self.operands(id);
        match self[id].opcode {
            Opcode::Phi | Opcode::Ret | Opcode::Unreachable | Opcode::Alloca | Opcode::Freeze => 0,
            Opcode::Trunc | Opcode::Bitcast | Opcode::PtrToInt | Opcode::IntToPtr => 0,
            Opcode::ExtractValue | Opcode::InsertValue => 0,
            Opcode::ZExt | Opcode::SExt => u32::from(self.made_by(Opcode::Load, operands[0]).is_none()),
            Opcode::GetElementPtr => u32::from(operands[1..].iter().any(|index| index.as_constant().is_none())),
            Opcode::Br => u32::from(operands.len() > 1),
            Opcode::Switch => 2 + operands.len() as u32 / 2,
            Opcode::Call if let Some(intrinsic) = self.intrinsic(id) => match self.fill(id) {
                Some(_) => 4,
                None => u32::from(!is_marker(intrinsic)),
            },
            Opcode::Call if operands[0].as_global().is_some_and(|callee| self.module.global(callee).is_reserved()) => 1,
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => CALL_COST + self.call(id).arguments.len() as u32,
            _ => 1,
        }
    }
}

/// Whether all instructions with an opcode must stay, even if their results are unused.
#[inline]
pub(crate) fn is_always_needed(opcode: Opcode) -> bool {
    opcode.is_terminator() | (opcode == Opcode::Store) | (Opcode::LandingPad..=Opcode::CleanupPad).contains(&opcode)
}

/// Whether the result of an instruction depends only on its operands, and it has no effect but perhaps to trap.
#[inline]
pub(crate) fn is_arithmetic(opcode: Opcode) -> bool {
    (Opcode::Add..=Opcode::Select).contains(&opcode)
        || opcode == Opcode::GetElementPtr
        || (Opcode::ExtractElement..=Opcode::InsertValue).contains(&opcode)
}
