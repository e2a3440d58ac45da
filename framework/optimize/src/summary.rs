//! What the callers of a function need to know of it, once it is optimized.

use tenon_ir::draft::ByValue;
use tenon_ir::{Attribute, GlobalId, Linkage, Opcode, TailKind, Value, ValueKind};

use crate::alias::{Kind, Objects, Use};
use crate::effects::{Effects, is_arithmetic};
use crate::function::{Function, block, node};

#[derive(Clone, Copy)]
pub(crate) struct Parameter {
    /// What a call does with an address that it is given here.
    pub address: Use,
    /// About how much of the cost goes if the argument is a constant, and if it is the address of a variable.
    pub saved_by_constant: u32,
    pub saved_by_variable: u32,
}

#[derive(Clone)]
pub(crate) struct Summary {
    pub effects: Effects,
    pub parameters: Vec<Parameter>,
    pub is_convergent: bool,
    /// Whether it may call itself, or a function that may.
    pub may_recurse: bool,
    pub cost: u32,
    /// The number of its instructions.
    pub length: u32,
    pub has_branches: bool,
    /// The bytes of its variables.
    pub frame: u64,
    pub has_dynamic_frame: bool,
    /// Whether its body would mean something else in another function.
    pub is_tied: bool,
    /// Whether it passes vectors to other functions, in a way that may depend on the CPU's features.
    pub passes_vectors: bool,
    pub inlining_depth: u32,
    pub personality: Option<Value>,
}

impl<'m> Function<'m> {
    /// The summary of a function that is optimized before this one. It waits for that.
    #[inline]
    pub fn summary(&self, id: GlobalId) -> Option<&'m Summary> {
        self.program.finished(id, self.rank).map(|finished| &finished.summary)
    }

    /// The same, if the program runs that very body. Another copy of an inline function may be optimized less.
    #[inline]
    pub fn exact_summary(&self, id: GlobalId) -> Option<&'m Summary> {
        self.program.facts(id).is_exact.then(|| self.summary(id))?
    }

    pub fn summarize(&mut self) -> Summary {
        let objects = self.objects();
        let parameter = |index: u32| {
            let uses = objects.uses(Value::argument(index));
            let address = match uses.has(Use::Written) || uses.has(Use::LentForWriting) {
                _ if uses.has(Use::Escapes) => Use::Escapes,
                true => Use::LentForWriting,
                false => Use::Lent,
            };
            let saved_by_variable = if address == Use::Escapes { 0 } else { uses.accesses.into() };
            Parameter { address, saved_by_constant: 0, saved_by_variable }
        };
        let parameters = (0..self.parameters().len() as u32).map(parameter).collect();
        let has_cycles = !self.flow.loops().is_empty() || self.flow.is_irreducible();
        let mut summary = Summary {
            effects: if has_cycles { Effects::STAYS } else { Effects::empty() },
            parameters,
            is_convergent: false,
            may_recurse: false,
            cost: 0,
            length: 0,
            has_branches: self.order.len() > 1,
            frame: 0,
            has_dynamic_frame: false,
            is_tied: self.marks().has_pc_sections || self.order.iter().any(|&block| self.is_address_taken(block)),
            passes_vectors: false,
            inlining_depth: self.inlining_depth,
            personality: self.personality,
        };
        // For each block, the cost of those that it dominates.
        let mut below = vec![0; self.block_count()];
        for id in self.all() {
            let instruction = &self[id];
            below[self.block_of(id).index()] += self.cost(id);
            summary.length += 1;
            if !summary.effects.contains(Effects::MEMORY | Effects::LEAVES) {
                summary.effects |= self.seen_by_caller(&objects, id);
            }
            match instruction.opcode {
                Opcode::Alloca if self.is_static_variable(id) => {
                    let size = tenon_values::object_size(&self.view(), id.into());
                    summary.frame = summary.frame.saturating_add(size.unwrap_or(u64::MAX));
                }
                Opcode::Alloca => summary.has_dynamic_frame = true,
                Opcode::Ret => summary.effects |= Effects::RETURNS,
                Opcode::IndirectBr | Opcode::CatchPad | Opcode::CleanupPad => summary.is_tied = true,
                Opcode::Call if self.is_lifetime_marker(id) && instruction.tail() != TailKind::MustTail => {}
                opcode if opcode.is_call() => {
                    summary.is_convergent |= self.is_convergent(id);
                    summary.is_tied |=
                        self.returns_twice(id) || self.is_tied_to_frame(id) || instruction.tail() == TailKind::MustTail;
                    summary.is_tied |= self.call_flags(id).contains(Attribute::NO_DUPLICATE);
                    let callee = self.operands(id)[0].as_global();
                    let is_defined = |&callee: &GlobalId| !self.module.global(callee).is_declaration();
                    summary.may_recurse |= callee
                        .filter(is_defined)
                        .is_some_and(|callee| self.summary(callee).is_none_or(|own| own.may_recurse));
                    let is_vector = |ty| self.tables().vector_length(ty).is_some();
                    summary.passes_vectors |= callee.is_none_or(|callee| !self.module.global(callee).is_reserved())
                        && (is_vector(instruction.ty)
                            || self.operands(id).iter().any(|&operand| is_vector(self.type_of(operand))));
                }
                _ => {}
            }
        }
        for &own in self.order.iter().skip(1).rev() {
            below[self.flow.dominator(node(own)).map_or(0, |above| block(above).index())] += below[own.index()];
        }
        summary.cost = below[0];
        self.estimate_folding(&mut summary.parameters, &below);
        if self.has(Attribute::NAKED | Attribute::OPTIMIZE_NONE)
            || self.quoted("instrument-function-entry-inlined").is_some()
        {
            summary.effects = Effects::all();
            summary.parameters.iter_mut().for_each(|parameter| parameter.address = Use::Escapes);
        }
        summary
    }

    fn seen_by_caller(&self, objects: &Objects, id: tenon_ir::InstructionId) -> Effects {
        let own = self.effects(id) - Effects::RETURNS;
        let mut seen = own - Effects::READS_OPERANDS - Effects::WRITES_OPERANDS;
        if own.intersects(Effects::READS_OPERANDS | Effects::WRITES_OPERANDS) {
            let skipped =
                usize::from(self[id].opcode.is_call() || self[id].opcode == Opcode::Store && self[id].is_plain());
            for &operand in &self.operands(id)[skipped..] {
                if !self.is_pointer(self.tables().scalar_type(self.type_of(operand))) {
                    continue;
                }
                let object = objects.object(self, operand);
                seen |= match (object.kind(), objects.kind(self, object)) {
                    (_, Kind::Variable) | (ValueKind::Global(_), Kind::Constant) => Effects::empty(),
                    (ValueKind::Argument(_), _) => own,
                    _ => own | Effects::from_bits_retain(own.bits() << 2) & Effects::MEMORY,
                };
            }
        }
        // Any memory may be that of the arguments.
        seen | Effects::from_bits_retain((seen & Effects::MEMORY).bits() >> 2)
    }

    /// Counts for each parameter what is computed from it and constants alone, and the branches that this decides.
    fn estimate_folding(&self, parameters: &mut [Parameter], below: &[u32]) {
        let mut sources = ByValue::new(self, None);
        (0..parameters.len() as u32).for_each(|index| sources.set(Value::argument(index), Some(index)));
        for id in self.all() {
            let source = |operand: Value| sources.get(operand);
            let (opcode, operands) = (self[id].opcode, self.operands(id));
            let Some(index) = operands.iter().find_map(|&operand| source(operand)) else { continue };
            let is_known = |&operand: &Value| {
                source(operand) == Some(index)
                    || !matches!(operand.kind(), ValueKind::Argument(_) | ValueKind::Instruction(_))
            };
            parameters[index as usize].saved_by_constant += match opcode {
                Opcode::Br | Opcode::Switch => {
                    let arms = self.successors(self.block_of(id)).filter(|&arm| self.only_predecessor(arm).is_some());
                    let (total, most) = arms
                        .fold((0, 0), |(total, most), arm| (total + below[arm.index()], below[arm.index()].max(most)));
                    self.cost(id) + total - most
                }
                _ if opcode.is_call() && source(operands[0]).is_some() => crate::effects::CALL_COST * 2,
                _ if (is_arithmetic(opcode) || self.intrinsic(id).is_some()) && operands.iter().all(is_known) => {
                    sources.set(id, Some(index));
                    self.cost(id)
                }
                _ => 0,
            };
        }
    }
}

/// Whether a definition with this linkage is the one that the program runs.
pub(crate) fn is_exact(linkage: Linkage) -> bool {
    matches!(linkage, Linkage::External | Linkage::Internal | Linkage::Private)
}
