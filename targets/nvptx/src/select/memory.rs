//! Addressing modes, and the modifiers of loads, stores, atomics and fences.
//!
//! Orderings map to PTX's memory model as its manual suggests: a sequentially consistent access is `fence.sc` and then
//! an acquiring or releasing one. Before sm_70 there are only volatile accesses and `membar`.

use tenon_sdk::{
    Access, Builder, Family, Flags, Graph, Node, Opcode, Operand, Ordering, Output, Properties, Result, Scope,
    Selector, Type, Value,
};

use crate::{
    Nvptx,
    emit::print::tag,
    lower::parameters::Name,
    subtarget::{space, types::class_of, variable},
    table::{class, make, operation},
};

/// The target's synchronization scopes: LLVM's name, and PTX's.
pub(crate) const SCOPES: [(&str, &str); 3] = [("block", ".cta"), ("cluster", ".cluster"), ("device", ".gpu")];
pub(crate) const BLOCK_SCOPE: Scope = Scope(Scope::FIRST_TARGET.0);
const CLUSTER_SCOPE: Scope = Scope(Scope::FIRST_TARGET.0 + 1);
pub(crate) const DEVICE_SCOPE: Scope = Scope(Scope::FIRST_TARGET.0 + 2);

fn scope_suffix(scope: Scope) -> &'static str {
    match scope {
        Scope::SYSTEM => ".sys",
        Scope::SINGLE_THREAD => ".cta",
        _ => SCOPES[usize::from(scope.0 - Scope::FIRST_TARGET.0)].1,
    }
}

/// The modifiers of an access or fence. They travel to the printer in one immediate.
#[derive(Clone, Copy, Default)]
pub(crate) struct Modifiers {
    ordering: Ordering,
    scope: Option<Scope>,
    space: u8,
    is_volatile: bool,
    /// Through the read-only cache.
    is_invariant: bool,
    lanes: u8,
    /// The width of a lane; zero if the instruction spells its own type.
    bits: u8,
}

impl Modifiers {
    fn pack(self) -> i64 {
        let Self { ordering, scope, space, is_volatile, is_invariant, lanes, bits } = self;
        let scope = scope.map_or(0, |scope| scope.0 + 1);
        i64::from_le_bytes([ordering.0, scope, space, is_volatile.into(), is_invariant.into(), lanes, bits, 0])
    }

    pub fn unpack(packed: i64) -> Self {
        let [ordering, scope, space, volatile, invariant, lanes, bits, _] = packed.to_le_bytes();
        let (ordering, scope) = (Ordering(ordering), scope.checked_sub(1).map(Scope));
        Self { ordering, scope, space, is_volatile: volatile != 0, is_invariant: invariant != 0, lanes, bits }
    }

    pub fn print(self, output: &mut Output<'_>) -> Result<()> {
        let ordering = match self.ordering {
            Ordering::NONE if self.is_volatile => ".volatile",
            Ordering::NONE => "",
            Ordering::RELAXED => ".relaxed",
            Ordering::ACQUIRE => ".acquire",
            Ordering::RELEASE => ".release",
            _ => ".acq_rel",
        };
        let cache = if self.is_invariant { ".nc" } else { "" };
        let lanes = ["", ".v2", ".v4", ".v8"][self.lanes.max(1).ilog2() as usize];
        let parts = [ordering, self.scope.map_or("", scope_suffix), space::suffix(self.space.into())?, cache, lanes];
        parts.iter().filter(|part| !part.is_empty()).for_each(|part| output.write(part));
        if self.bits != 0 {
            output.write(".b");
            output.integer(self.bits.into());
        }
        Ok(())
    }

    pub fn print_fence(self, output: &mut Output<'_>) {
        match (self.ordering, self.scope.map_or("", scope_suffix)) {
            (Ordering::NONE, ".gpu") => output.write("membar.gl"),
            (Ordering::NONE, scope) => write!(output, "membar{scope}"),
            (Ordering::SEQUENTIAL, scope) => write!(output, "fence.sc{scope}"),
            (_, scope) => write!(output, "fence.acq_rel{scope}"),
        }
    }
}

/// The most additions of constants that an address is searched through.
const OFFSET_DEPTH: usize = 4;

impl Nvptx {
    /// An address as a register, symbol, slot or parameter, and an offset.
    pub(crate) fn address(&self, graph: &mut Graph<'_>, mut value: Value) -> Option<(Operand, i64)> {
        let (mut node, mut offset) = (graph.node(value), 0_i32);
        for _ in 0..OFFSET_DEPTH {
            let more = node.is_sum().then(|| graph.constant_of(node.operands[1])).flatten();
            let Some(sum) = more.and_then(|more| offset.checked_add(more.try_into().ok()?)) else { break };
            (value, offset) = (node.operands[0], sum);
            node = graph.node(value);
        }
        let is_near = i32::try_from(node.immediate.saturating_add(offset.into())).is_ok();
        let base = match node.opcode {
            Opcode::ADDRESS if is_near => Operand::symbol(node.symbol(), node.immediate),
            Opcode::FRAME_SLOT if is_near => Operand::slot(node.slot(), node.immediate),
            operation::PARAMETER if node.immediate == 0 => Name::operand_of(&node),
            _ => Operand::read(value, class_of(node.ty)),
        };
        Some((base, offset.into()))
    }

    /// The address of a load or store. A generic one that was cast from a local one gives that, with a mark: inference
    /// does not see such casts when lowering makes them, or when nothing is optimized.
    pub(crate) fn plain_address(&self, graph: &mut Graph<'_>, value: Value) -> Option<(Operand, i64)> {
        let (base, offset) = self.address(graph, value)?;
        match base.is_use().then(|| graph.node(Value(base.id))) {
            Some(Node { opcode: Opcode::ADDRESS_SPACE_CAST, extra: space::LOCAL, immediate: 0, operands, .. }) => {
                let (local, more) = self.address(graph, operands[0])?;
                let is_near =
                    [offset + more, offset + more + local.value].iter().all(|&sum| i32::try_from(sum).is_ok());
                Some(if is_near { (local.tagged(tag::LOCAL), offset + more) } else { (base, offset) })
            }
            _ => Some((base, offset)),
        }
    }

    fn check_scope(&self, graph: &mut Graph<'_>, scope: Scope) -> Result<()> {
        if scope == CLUSTER_SCOPE { self.require(graph, 90, 78, "the cluster scope") } else { Ok(()) }
    }

    /// The modifiers of a fence.
    pub(crate) fn fence(&self, graph: &mut Graph<'_>, access: Access) -> Result<i64> {
        self.check_scope(graph, access.scope)?;
        let ordering = if self.sm >= 70 { access.ordering } else { Ordering::NONE };
        Ok(Modifiers { ordering, scope: Some(access.scope), ..Modifiers::default() }.pack())
    }

    /// The modifiers of an access of `lanes` registers, but for its ordering.
    fn modifiers(&self, graph: &mut Graph<'_>, node: Node, base: Operand, lanes: u32) -> Result<Modifiers> {
        let (access, is_load) = (node.access(), is_load(node));
        let mut space = access.address_space;
        space::suffix(space)?;
        match space {
            space::GENERIC if base.tag == tag::LOCAL => space = space::LOCAL,
            space::CONSTANT if !is_load => return Err("constant memory cannot be written".into()),
            space::CLUSTER => self.require(graph, 90, 78, "cluster shared memory")?,
            // Taking the address of a function's parameter, unlike a kernel's, moves it to local memory.
            space::PARAMETER if base.is_use() && graph.variable(variable::IS_KERNEL) == 0 => space = space::LOCAL,
            _ => {}
        }
        let mut modifiers = Modifiers { space: space as u8, ..Modifiers::default() };
        if is_load || is_store(node) {
            (modifiers.lanes, modifiers.bits) = (lanes as u8, (access.ty.bits() / lanes) as u8);
            modifiers.is_volatile =
                is_shared(space) && (node.flags.contains(Flags::VOLATILE) || access.ordering != Ordering::NONE);
            modifiers.is_invariant =
                is_load && space == space::GLOBAL && node.flags.contains(Flags::INVARIANT) && !modifiers.is_volatile;
        }
        Ok(modifiers)
    }

    /// An access with the ordering and scope that it is to have. CUDA's relaxed functions reach as far as the device.
    fn ordered_access(&self, node: Node) -> Access {
        let access = node.access();
        let is_update = !is_load(node) && !is_store(node) && node.opcode != Opcode::COMPARE_SWAP;
        if !(self.relaxes_atomics && is_update && access.ordering == Ordering::SEQUENTIAL) {
            return access;
        }
        access.atomic(Ordering::RELAXED, if access.scope == Scope::SYSTEM { DEVICE_SCOPE } else { access.scope })
    }

    /// Emits any fence that must come before an access, and gives the access's modifiers.
    pub(crate) fn begin_access(&self, selector: &mut Selector<'_>, node: Node, base: Operand) -> Result<i64> {
        let (fence, how) = self.plan_access(selector, node, base)?;
        fence.into_iter().for_each(|fence| selector.push(make::fence(fence)));
        Ok(how)
    }

    /// The modifiers of the fence that must come before an access, if any must, and those of the access.
    pub(crate) fn plan_access(&self, graph: &mut Graph<'_>, node: Node, base: Operand) -> Result<(Option<i64>, i64)> {
        let (access, mut modifiers) = (self.ordered_access(node), self.modifiers(graph, node, base, 1)?);
        if !is_shared(modifiers.space.into()) || access.ordering == Ordering::NONE {
            return Ok((None, modifiers.pack()));
        }
        self.check_scope(graph, access.scope)?;
        let needs_fence = access.ordering == Ordering::SEQUENTIAL || self.sm < 70 && access.ordering.releases();
        let fence = needs_fence.then(|| self.fence(graph, access)).transpose()?;
        if self.sm >= 70 {
            modifiers.ordering = match access.ordering {
                Ordering::SEQUENTIAL if is_store(node) => Ordering::RELEASE,
                Ordering::SEQUENTIAL => Ordering::ACQUIRE,
                ordering => ordering,
            };
        }
        let has_scopes = self.sm >= if is_load(node) || is_store(node) { 70 } else { 60 };
        modifiers.scope = has_scopes.then_some(access.scope);
        Ok((fence, modifiers.pack()))
    }

    /// Emits the `membar` that makes the access just selected acquire, where no modifier can.
    pub(crate) fn end_access(&self, selector: &mut Selector<'_>, value: Value) -> Result<()> {
        let node = selector.node(value);
        let is_read = node.opcode.is_in(Family::ATOMIC) && node.opcode != Opcode::ATOMIC_STORE;
        if is_read && self.ordered_access(node).ordering.acquires() {
            let fence = self.fence(selector, node.access())?;
            selector.push(make::fence(fence));
        }
        Ok(())
    }

    /// A load or store of several registers as one access, if it is aligned for that.
    pub(crate) fn access_vector(&self, builder: &mut Builder<'_>, node: Node) -> Result<Option<Value>> {
        let access = node.access();
        if access.ty.bits() > 128 && access.address_space != space::GLOBAL {
            return Ok(None);
        }
        let address = self.plain_address(builder, node.operands[usize::from(is_store(node))]);
        let Some((base, offset)) = address.filter(|_| access.alignment >= access.ty.bytes().into()) else {
            return Ok(None);
        };
        let (register, count) = builder.registers(access.ty);
        let (how, class) = (self.modifiers(builder, node, base, count)?.pack(), class_of(register));
        if is_store(node) {
            let values: Vec<_> =
                builder.split(node.operands[0]).into_iter().map(|part| Operand::read(part, class)).collect();
            return Ok(Some(builder.push(make::store_vector(how, base, offset, &values), &[])));
        }
        let load = make::load_vector(how, base, offset, &vec![Operand::write(Value::NONE, class); count as usize]);
        let properties = Properties::EFFECT.when(node.flags.contains(Flags::VOLATILE));
        let load = builder.machine(load.instruction, properties, &load.operands, &vec![register; count as usize]);
        let parts: Vec<_> = (0..count as usize).map(|position| builder.result(load, position)).collect();
        Ok(Some(builder.join(access.ty, &parts)))
    }

    /// Converts an address by way of the generic space, where it is 64 bits wide.
    pub(crate) fn cast_address(&self, selector: &mut Selector<'_>, value: Value, node: Node) -> Result<()> {
        let (from, to, mut address) = (node.extra, node.immediate as u32, node.operands[0]);
        for space in [from, to] {
            space::suffix(space)?;
            match space {
                space::PARAMETER => self.require(selector, 70, 77, "the generic address of a kernel parameter")?,
                space::CLUSTER => self.require(selector, 90, 78, "cluster shared memory")?,
                _ => {}
            }
        }
        let is_short = selector.type_of(address) == Type::I32;
        let mut step = |is_needed: bool, emit: &dyn Fn(&mut Selector<'_>, Value, Value)| {
            if is_needed {
                let next = selector.temporary();
                emit(selector, next, std::mem::replace(&mut address, next));
            }
        };
        step(is_short, &|selector, next, last| selector.push(make::zext32_to64(next, last)));
        step(from != space::GENERIC, &|selector, next, last| {
            selector.push(make::to_generic(next, i64::from(from), last))
        });
        step(to != space::GENERIC, &|selector, next, last| {
            selector.push(make::from_generic(next, i64::from(to), last))
        });
        step(class_of(node.ty) == class::B32, &|selector, next, last| selector.push(make::trunc64_to32(next, last)));
        selector.alias(value, address);
        Ok(())
    }

    pub(crate) fn require_stack(&self, graph: &mut Graph<'_>) -> Result<()> {
        self.require(graph, 52, 73, "a dynamic stack allocation")
    }
}

fn is_load(node: Node) -> bool {
    matches!(node.opcode, Opcode::LOAD | Opcode::ZEXT_LOAD | Opcode::ATOMIC_LOAD)
}

fn is_store(node: Node) -> bool {
    matches!(node.opcode, Opcode::STORE | Opcode::TRUNC_STORE | Opcode::ATOMIC_STORE)
}

/// Whether another thread can write memory in this space.
fn is_shared(space: u32) -> bool {
    matches!(space, space::GENERIC | space::GLOBAL | space::SHARED | space::CLUSTER)
}
