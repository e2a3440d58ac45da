//! The object that each address points into, and whether the address of an object gets out of sight.

use tenon_ir::draft::ByValue;
use tenon_ir::{Attribute, Constant, GlobalId, InstructionId, Intrinsic, Opcode, Operation, Value, ValueKind};

use crate::effects::Effects;
use crate::function::Function;

/// What an object is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// An `alloca`, or a `byval` parameter.
    Variable,
    /// The `noalias` result of a call.
    Allocation,
    /// A `noalias` parameter.
    Restricted,
    /// A global, or a `noalias` parameter, that nothing writes.
    Constant,
    /// A global whose address only leads to its own loads and stores.
    Private,
    /// Any other global variable.
    Global,
    /// Any other parameter.
    Parameter,
    /// An address that was loaded, or given by a call.
    Found,
    /// One of several objects, or anything else.
    Unknown,
}

/// What an instruction does with an address.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Use {
    Read,
    Written,
    /// A call may read through it, and keeps no copy.
    Lent,
    /// A call may also write through it.
    LentForWriting,
    Escapes,
}

pub(crate) struct Objects {
    /// By instruction. One that was made since points into an object of its own, of an unknown kind.
    objects: Vec<Value>,
    /// By parameter, and then by instruction. Only those that may be objects of their own are counted.
    uses: Vec<Uses>,
    parameters: usize,
}

/// All that is done with the addresses in one object.
#[derive(Clone, Copy, Default)]
pub(crate) struct Uses {
    /// A bit for each kind of [`Use`].
    kinds: u8,
    /// How many loads, stores and copies there are, or fewer.
    pub accesses: u8,
}

impl Uses {
    #[inline]
    pub fn has(self, how: Use) -> bool {
        self.kinds >> how as u8 & 1 != 0
    }

    pub fn is_only_written(self) -> bool {
        self.kinds & !(1 << Use::Written as u8) == 0
    }
}

impl Objects {
    /// Those of a tidy function.
    pub fn of(function: &Function<'_>) -> Self {
        Self::with_globals(function, None)
    }

    /// The same, and lists each use of an address in a global.
    pub fn with_globals(function: &Function<'_>, mut globals: Option<&mut Vec<(GlobalId, Use)>>) -> Self {
        let parameters = function.parameters().len();
        let uses = vec![Uses::default(); parameters + function.id_count()];
        let mut objects = Self { objects: Vec::new(), uses, parameters };
        let (mut all, mut pointers) = (Vec::with_capacity(function.length()), Vec::with_capacity(function.length()));
        for id in function.all() {
            all.push(id);
            pointers.extend(function.is_pointer(function[id].ty).then_some(id));
        }
        objects.trace(function, &pointers);
        let is_counted = |object: Value| match object.kind() {
            ValueKind::Instruction(own) => {
                matches!(function[own].opcode, Opcode::Alloca | Opcode::Call | Opcode::Invoke)
            }
            ValueKind::Global(_) => globals.is_some(),
            kind => matches!(kind, ValueKind::Argument(_)),
        };
        let mut may_count = ByValue::new(function, false);
        may_count.set_shared(globals.is_some());
        for (index, &ty) in (0..).zip(function.parameters()) {
            may_count.set(Value::argument(index), function.is_pointer(ty));
        }
        pointers.iter().for_each(|&id| *may_count.entry(id) = is_counted(objects.objects[id.index()]));
        for id in all {
            for (index, &operand) in function.operands(id).iter().enumerate().filter(|(_, own)| may_count.get(**own)) {
                let object = objects.object(function, operand);
                if objects.slot(object).is_none()
                    && (object.as_global().is_none() || !function.is_pointer(function.type_of(operand)))
                {
                    continue;
                }
                let Some(how) = objects.use_of(function, id, index, object) else { continue };
                match (objects.slot(object), object.as_global().zip(globals.as_mut())) {
                    (Some(slot), _) => {
                        let uses = &mut objects.uses[slot];
                        uses.kinds |= 1 << how as u8;
                        uses.accesses = uses.accesses.saturating_add((how <= Use::Written).into());
                    }
                    (_, listed) => listed.into_iter().for_each(|(global, list)| list.push((global, how))),
                }
            }
        }
        objects
    }

    /// A phi is first taken to point where its earlier inputs do. One that proves not to is an object of its own from
    /// then on, and after a few tries all are.
    fn trace(&mut self, function: &Function<'_>, pointers: &[InstructionId]) {
        const TRIES: usize = 3;
        let (mut is_mixed, mut is_traced) = (vec![false; function.id_count()], vec![false; function.id_count()]);
        self.objects = (0..function.id_count()).map(|id| InstructionId::new(id).into()).collect();
        let phis: Vec<_> = pointers.iter().copied().filter(|&id| function[id].opcode == Opcode::Phi).collect();
        for attempt in 0..=TRIES {
            for &id in pointers {
                let operands = function.operands(id);
                let merged = |sources: &[Value]| {
                    let is_known = |source: &&Value| {
                        source.as_block().is_none() && source.as_instruction().is_none_or(|id| is_traced[id.index()])
                    };
                    let mut objects = sources.iter().filter(is_known).map(|&source| self.object(function, source));
                    objects.next().filter(|&first| objects.all(|other| other == first))
                };
                let object = match function[id].opcode {
                    Opcode::GetElementPtr => Some(self.object(function, operands[0])),
                    Opcode::Bitcast | Opcode::AddrSpaceCast => merged(operands),
                    Opcode::Call if function.intrinsic(id) == Some(Intrinsic::ThreadLocalAddress) => {
                        merged(&operands[1..])
                    }
                    Opcode::Select => merged(&operands[1..]),
                    Opcode::Phi if attempt != TRIES && !is_mixed[id.index()] => merged(operands),
                    _ => None,
                };
                (self.objects[id.index()], is_traced[id.index()]) = (object.unwrap_or(id.into()), true);
            }
            let mut is_settled = true;
            for &phi in &phis {
                let object = self.objects[phi.index()];
                if object != phi.into() && function.inputs(phi).any(|input| self.object(function, input.0) != object) {
                    (is_mixed[phi.index()], is_settled) = (true, false);
                }
            }
            if is_settled {
                break;
            }
            is_traced.fill(false);
        }
    }

    #[inline]
    pub fn object(&self, function: &Function<'_>, mut address: Value) -> Value {
        loop {
            address = match address.kind() {
                ValueKind::Instruction(id) => return self.objects.get(id.index()).copied().unwrap_or(address),
                ValueKind::Constant(id) => match function.tables().constant(id) {
                    Constant::Expression {
                        operation:
                            Operation::GetElementPtr { base, .. }
                            | Operation::Cast { opcode: Opcode::AddrSpaceCast, value: base },
                        ..
                    } => base,
                    _ => return address,
                },
                _ => return address,
            };
        }
    }

    /// What an instruction does with its operand at `index`, an address in `object`. To compute or compare addresses is no use.
    pub fn use_of(&self, function: &Function<'_>, id: InstructionId, index: usize, object: Value) -> Option<Use> {
        Some(match function[id].opcode {
            _ if self.objects[id.index()] == object && object != id.into() => return None,
            Opcode::ICmp => return None,
            Opcode::Load if function[id].is_plain() => Use::Read,
            Opcode::Store if index == 1 && function[id].is_plain() => Use::Written,
            opcode if opcode.is_call() && index == 0 => Use::Read,
            Opcode::Call if function.fill(id).is_some() || function.is_lifetime_marker(id) => {
                if index == 1 {
                    Use::Written
                } else {
                    Use::Read
                }
            }
            opcode if opcode.is_call() => function.argument_use(id, index - 1),
            _ => Use::Escapes,
        })
    }

    #[inline]
    fn slot(&self, object: Value) -> Option<usize> {
        match object.kind() {
            ValueKind::Instruction(id) => Some(self.parameters + id.index()),
            ValueKind::Argument(index) => Some(index as usize),
            _ => None,
        }
    }

    /// What is done with a variable, an allocation or a parameter.
    #[inline]
    pub fn uses(&self, object: Value) -> Uses {
        let unknown = Uses { kinds: u8::MAX, accesses: 0 };
        self.slot(object).and_then(|slot| self.uses.get(slot).copied()).unwrap_or(unknown)
    }

    /// Whether an address in such an object may be found other than through the object itself.
    #[inline]
    pub fn escapes(&self, object: Value) -> bool {
        self.uses(object).has(Use::Escapes)
    }

    pub fn kind(&self, function: &Function<'_>, object: Value) -> Kind {
        match object.kind() {
            ValueKind::Instruction(id) if id.index() < self.objects.len() => match function[id].opcode {
                Opcode::Alloca => Kind::Variable,
                Opcode::Load => Kind::Found,
                Opcode::Call | Opcode::Invoke if function.intrinsic(id).is_none() => {
                    if function.result_flags(id).contains(Attribute::NO_ALIAS) { Kind::Allocation } else { Kind::Found }
                }
                _ => Kind::Unknown,
            },
            ValueKind::Argument(index) => match function.attributes().parameter(index as usize).flags {
                flags if flags.contains(Attribute::BY_VALUE) => Kind::Variable,
                flags
                    if flags.contains(Attribute::NO_ALIAS | Attribute::READ_ONLY)
                        && !function.program.settings.is_parallel =>
                {
                    Kind::Constant
                }
                flags if flags.contains(Attribute::NO_ALIAS) => Kind::Restricted,
                _ => Kind::Parameter,
            },
            ValueKind::Global(id) => match (function.module.global(id).variable(), function.program.facts(id)) {
                (Some(variable), facts) if variable.is_constant || facts.is_constant => Kind::Constant,
                (Some(_), facts) if facts.is_private => Kind::Private,
                // All such arrays of a kernel begin at one address.
                (Some(variable), _)
                    if variable.initializer.is_none() && function.module.global(id).address_space != 0 =>
                {
                    Kind::Unknown
                }
                (Some(_), _) => Kind::Global,
                _ => Kind::Unknown,
            },
            _ => Kind::Unknown,
        }
    }

    /// Whether two objects may be one, as far as it matters where one of them is written.
    #[inline]
    pub fn may_be_same(&self, first: (Value, Kind), second: (Value, Kind)) -> bool {
        let excludes = |(own, kind): (Value, Kind), (other, other_kind): (Value, Kind)| match (kind, other_kind) {
            (Kind::Constant, _) => true,
            (Kind::Variable | Kind::Allocation | Kind::Restricted, Kind::Found | Kind::Unknown) => {
                // An address that was made after the objects were traced may point anywhere.
                !self.escapes(own) && other.as_instruction().is_none_or(|id| id.index() < self.objects.len())
            }
            (Kind::Variable | Kind::Allocation | Kind::Restricted, _) => true,
            (Kind::Private, _) => other_kind != Kind::Unknown,
            (Kind::Global, Kind::Global) => true,
            _ => false,
        };
        first.0 == second.0 || !(excludes(first, second) || excludes(second, first))
    }
}

impl Function<'_> {
    /// What a call does with an address that it is given.
    pub fn argument_use(&self, id: InstructionId, index: usize) -> Use {
        let (flags, effects, callee) =
            (self.argument_flags(id, index), self.effects(id), self.operands(id)[0].as_global());
        let callee = callee.filter(|&callee| self.module.global(callee).value_type == self.call_type(id));
        let inferred = callee
            .and_then(|callee| self.exact_summary(callee)?.parameters.get(index))
            .map(|parameter| parameter.address);
        let only_reads = !effects.intersects(Effects::WRITES);
        let is_lent = flags.contains(Attribute::NO_CAPTURE)
            || only_reads && !effects.contains(Effects::UNWINDS) && self[id].ty == tenon_ir::TypeId::VOID
            || matches!(self.intrinsic(id), Some(Intrinsic::ObjectSize | Intrinsic::IsConstant));
        let stated = match is_lent {
            _ if flags.contains(Attribute::BY_VALUE) => Use::Lent,
            true if only_reads || flags.intersects(Attribute::READ_ONLY | Attribute::READ_NONE) => Use::Lent,
            true => Use::LentForWriting,
            false => Use::Escapes,
        };
        inferred.map_or(stated, |inferred| inferred.min(stated))
    }
}
