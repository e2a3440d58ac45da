//! Inferring address spaces: an access through a flat address moves to the space that the address was cast from.
//!
//! One optimistic analysis finds the space of every phi. After it, casts are pushed down through additions and
//! selects until an access absorbs them. A kernel's pointer parameters count as cast from the target's global space, as
//! do its integers that serve only as flat addresses, and a `byval` parameter that is only read as cast from its
//! parameter space.

use tenon_abi::{Block, Flags, Node, Opcode, ParameterFlags, Setting, Shape, SymbolFlags, Traits, Value};
use tenon_graph::{FunctionGraph, Values, internal};
use tenon_machine::Span;

use super::{Preparer, launch_data, pointer_uses};

/// Where a flat address points.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Undecided,
    /// Into this space; and if `is_constant`, at memory that nothing writes while the kernel runs.
    Space {
        space: u32,
        is_constant: bool,
    },
    Anywhere,
}

impl Origin {
    fn meet(self, other: Self) -> Self {
        match (self, other) {
            (Self::Undecided, either) | (either, Self::Undecided) => either,
            (Self::Space { space, is_constant }, Self::Space { space: other, is_constant: also }) if space == other => {
                Self::Space { space, is_constant: is_constant && also }
            }
            _ => Self::Anywhere,
        }
    }
}

struct Inference {
    flat: u32,
    origins: Vec<Origin>,
    /// The values that are known to point into a space though no cast says so, and that space.
    sources: Vec<(Value, u32)>,
}

pub(super) fn infer(preparer: &mut Preparer<'_, '_>, flat: u32) {
    preparer.analyze();
    let is_kernel =
        preparer.target.setting(Setting::KERNEL_CONVENTION) == Some(preparer.graph.signature.convention.into());
    let tells_origin = |(index, (node, &uses)): (usize, (&Node, &u32))| match node.opcode {
        Opcode::ADDRESS_SPACE_CAST => uses != 0,
        Opcode::ADDRESS => uses != 0 && is_in_constant_variable(preparer, Value(index as u32)),
        _ => false,
    };
    let has_origins = preparer.graph.nodes.iter().zip(preparer.use_counts()).enumerate().any(tells_origin);
    if !is_kernel && !has_origins {
        return;
    }
    preparer.begin_walk();
    let mut inference =
        Inference { flat, origins: vec![Origin::Undecided; preparer.graph.nodes.len()], sources: Vec::new() };
    if is_kernel {
        inference.seed_parameters(preparer);
    }
    if inference.sources.is_empty() && !has_origins {
        return;
    }
    inference.solve(preparer);
    for position in 0..preparer.flow.order().len() {
        inference.convert_phis(preparer, preparer.flow.order()[position]);
    }
    preparer.walk(|preparer, value| inference.visit(preparer, value));
}

/// The needed nodes of all blocks, definitions before uses.
pub(super) fn needed<'a>(preparer: &'a Preparer<'_, '_>) -> impl Iterator<Item = Value> + 'a {
    let nodes = preparer.flow.order().iter().flat_map(|&block| preparer.graph.nodes_of(block));
    nodes.copied().filter(|&value| preparer.uses(value) != 0)
}

/// The position of the address among the operands of an access.
pub(super) fn address_position(node: &Node) -> Option<usize> {
    let is_store = matches!(node.opcode, Opcode::STORE | Opcode::TRUNC_STORE | Opcode::ATOMIC_STORE);
    matches!(node.opcode.shape(), Shape::Access(_)).then_some(is_store.into())
}

impl Inference {
    fn seed(&mut self, value: Value, space: u32, is_constant: bool) {
        self.origins[value.index()] = Origin::Space { space, is_constant };
        self.sources.push((value, space));
    }

    fn seed_parameters(&mut self, preparer: &mut Preparer<'_, '_>) {
        let arguments = preparer.graph.nodes_of(FunctionGraph::ENTRY)[0];
        let (flat, address_type) = (self.flat, preparer.pointer_type(self.flat));
        let (mut pointers, mut integers, mut structures) = (Vec::new(), Vec::new(), Vec::new());
        for index in 0..preparer.graph.signature.parameters.len() {
            let parameter = preparer.graph.signature.parameters[index];
            let is_pointer = parameter.flags.contains(ParameterFlags::POINTER);
            if parameter.piece_count != 1 || is_pointer && parameter.address_space != flat {
                continue;
            }
            let value = preparer.result(arguments, parameter.first_piece as usize);
            if !is_pointer {
                integers.push(value);
            } else if parameter.flags.contains(ParameterFlags::BY_VALUE) {
                structures.push((index, value));
            } else {
                pointers.push((value, parameter.flags.contains(ParameterFlags::NO_ALIAS | ParameterFlags::READ_ONLY)));
            }
        }
        // The pointers within a structure are as much the kernel's parameters as the others are.
        let mut loads = self.read_in_place(preparer, &structures);
        loads.extend(self.written_copies(preparer, &structures));
        for load in loads {
            if loads_pointer(preparer, load, flat) {
                pointers.push((load, false));
            } else {
                integers.push(load);
            }
        }
        if let Some(global) = preparer.target.space(Setting::KERNEL_POINTER_SPACE) {
            integers.retain(|&integer| preparer.ty(integer) == address_type);
            pointer_uses::keep_addresses(preparer, &mut integers, flat);
            pointers.extend(integers.into_iter().map(|integer| (integer, false)));
            pointers.into_iter().for_each(|(value, is_constant)| self.seed(value, global, is_constant));
        }
        self.sources.sort_unstable();
    }

    /// Leaves in the parameter space those of the `byval` parameters that are only read, and gives the loads from them.
    /// Each is a position and a value. They are tried together first, since a select or a phi may choose between them.
    fn read_in_place(&mut self, preparer: &mut Preparer<'_, '_>, structures: &[(usize, Value)]) -> Vec<Value> {
        let space = preparer.target.space(Setting::PARAMETER_SPACE);
        let Some(space) = space.filter(|_| !structures.is_empty()) else { return Vec::new() };
        // Until lowering, such a parameter has a flat address's type, which a phi in its own space must then share.
        let may_merge = preparer.pointer_type(space) == preparer.pointer_type(self.flat);
        let mut attempt = |group: &[(usize, Value)]| {
            let loads = pointer_uses::only_loads(preparer, group.iter().map(|entry| entry.1), may_merge)?;
            for &(index, value) in group {
                preparer.graph.signature.parameters[index].flags |= ParameterFlags::IN_PLACE;
                self.seed(value, space, false);
            }
            Some(loads)
        };
        let together = (structures.len() > 1).then(|| attempt(structures)).flatten();
        together.unwrap_or_else(|| structures.chunks(1).filter_map(attempt).flatten().collect())
    }

    /// Puts in the stack's space those of the `byval` parameters that are written, which only a copy can be. Gives the
    /// loads from them that still read what the kernel was launched with, or what was computed from that.
    fn written_copies(&mut self, preparer: &Preparer<'_, '_>, structures: &[(usize, Value)]) -> Vec<Value> {
        let function = preparer.view.module.global(preparer.view.body.function()).function();
        // An attribute of the target's own may say that there is no copy, and the store then never runs.
        let is_copied = |&&(index, _): &&(usize, Value)| {
            let attributes = function.map(|function| function.attributes().parameter(index));
            attributes.is_some_and(|attributes| preparer.view.string_attributes(attributes).next().is_none())
                && !preparer.graph.signature.parameters[index].flags.contains(ParameterFlags::IN_PLACE)
        };
        let mut loads = Vec::new();
        for &(_, value) in structures.iter().filter(is_copied) {
            let Some(own) = launch_data::loads_from_written(preparer, value) else { continue };
            self.seed(value, preparer.stack_space(), false);
            loads.extend(own);
        }
        loads
    }

    fn origin(&self, preparer: &Preparer<'_, '_>, value: Value) -> Origin {
        let node = preparer.graph.node(value);
        match (node.opcode, self.origins[value.index()]) {
            (Opcode::ADDRESS_SPACE_CAST, _) if node.immediate == self.flat.into() && !node.ty.is_vector() => {
                Origin::Space { space: node.extra, is_constant: is_in_constant_variable(preparer, node.operands[0]) }
            }
            (Opcode::UNDEFINED | Opcode::PHI | Opcode::SELECT | internal::POINTER_ADD, origin)
            | (_, origin @ Origin::Space { .. }) => origin,
            _ => Origin::Anywhere,
        }
    }

    /// An origin only ever falls, at most three times, so going round until nothing changes ends soon.
    fn solve(&mut self, preparer: &mut Preparer<'_, '_>) {
        let graph = &preparer.graph;
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &block in preparer.flow.order() {
                for &value in graph.nodes_of(block) {
                    let node = graph.node(value);
                    self.origins[value.index()] = match node.opcode {
                        internal::POINTER_ADD => self.origin(preparer, node.operands[0]),
                        Opcode::SELECT => {
                            self.origin(preparer, node.operands[1]).meet(self.origin(preparer, node.operands[2]))
                        }
                        _ => continue,
                    };
                }
                for edge in graph.edges_of(block) {
                    let is_backward = preparer.flow.position(edge.target) <= preparer.flow.position(block);
                    for (phi, &argument) in graph.parameters_of(edge.target).iter().zip(graph.arguments_of(edge)) {
                        let met = self.origins[phi.index()].meet(self.origin(preparer, argument));
                        has_changed |= is_backward && met != self.origins[phi.index()];
                        self.origins[phi.index()] = met;
                    }
                }
            }
        }
        let is_constant = |&value: &Value| {
            let node = graph.node(value);
            node.opcode == Opcode::LOAD
                && !node.flags.contains(Flags::VOLATILE)
                && match self.origin(preparer, node.operands[0]) {
                    Origin::Space { is_constant, .. } => is_constant,
                    _ => is_in_constant_variable(preparer, node.operands[0]),
                }
        };
        for load in needed(preparer).filter(is_constant).collect::<Vec<_>>() {
            preparer.graph.nodes[load.index()].flags |= Flags::INVARIANT;
        }
    }

    /// Gives each phi that points into one space an address of that space. The old phi becomes a cast of the new.
    fn convert_phis(&mut self, preparer: &mut Preparer<'_, '_>, block: Block) {
        let (mut phis, mut nodes) = (Values::new(), Vec::new());
        for old in Values::from_slice(preparer.graph.parameters_of(block)) {
            let Origin::Space { space, .. } = self.origins[old.index()] else {
                phis.push(old);
                continue;
            };
            let new = preparer.editor.new_phi(preparer.pointer_type(space), &mut phis);
            self.origins.resize(new.index(), Origin::Anywhere);
            self.origins.push(self.origins[old.index()]);
            preparer.graph.nodes[old.index()] = cast(preparer, new, space, self.flat);
            preparer.graph.facts[old.index()].traits = Traits::NONE;
            nodes.push(old);
        }
        if !nodes.is_empty() {
            preparer.graph.set_parameters(block, &phis);
            nodes.extend_from_slice(preparer.graph.nodes_of(block));
            preparer.graph.blocks[block.index()].nodes = Span::append(&mut preparer.graph.order, nodes);
        }
    }

    /// The address in its own space, and that space, if `value` is a cast to the flat one.
    fn specific(&self, preparer: &Preparer<'_, '_>, value: Value) -> Option<(Value, u32)> {
        let cast = preparer
            .matching(Opcode::ADDRESS_SPACE_CAST, value)
            .filter(|cast| cast.immediate == self.flat.into() && !cast.ty.is_vector())?;
        Some((cast.operands[0], cast.extra))
    }

    /// `value` as a cast from the space that `source` is known to point into.
    fn expose(&self, preparer: &mut Preparer<'_, '_>, source: Value, value: Value) -> Value {
        let Ok(position) = self.sources.binary_search_by_key(&source, |entry| entry.0) else { return value };
        let space = self.sources[position].1;
        // Lowering gives a parameter that is read in place its address in its own space already.
        let is_own = Some(space) == preparer.target.space(Setting::PARAMETER_SPACE);
        let specific = if is_own { value } else { preparer.cast_address(value, self.flat, space) };
        preparer.editor.intern(cast(preparer, specific, space, self.flat))
    }

    fn visit(&self, preparer: &mut Preparer<'_, '_>, value: Value) -> Option<Value> {
        let mut node = preparer.node(value);
        let [first, second, third, _] = node.operands;
        match node.opcode {
            internal::ARGUMENTS if !self.sources.is_empty() => {
                preparer.place(value);
                for position in 0..preparer.graph.result_count(value) {
                    let argument = preparer.result(value, position);
                    let exposed = self.expose(preparer, argument, argument);
                    preparer.substitute(argument, exposed);
                }
                Some(value)
            }
            internal::POINTER_ADD => {
                let (base, space) = self.specific(preparer, first)?;
                let offset = preparer.editor.sign_extend(preparer.ty(base), second);
                let sum = preparer.pointer_add(base, offset);
                Some(preparer.cast_address(sum, space, self.flat))
            }
            Opcode::SELECT | Opcode::SETCC => {
                let pair = if node.opcode == Opcode::SELECT { [second, third] } else { [first, second] };
                let ((left, space), (right, _)) = self
                    .specific(preparer, pair[0])
                    .zip(self.specific(preparer, pair[1]))
                    .filter(|(a, b)| a.1 == b.1)?;
                if node.opcode == Opcode::SETCC {
                    return Some(preparer.rebuild(&node, node.ty, &[left, right]));
                }
                let chosen = preparer.select(first, left, right);
                Some(preparer.cast_address(chosen, space, self.flat))
            }
            Opcode::MEMCPY | Opcode::MEMMOVE | Opcode::MEMSET => {
                let (mut destination, mut source) = (node.access(), node.source());
                for (position, access) in [&mut destination, &mut source]
                    .into_iter()
                    .enumerate()
                    .take(if node.opcode == Opcode::MEMSET { 1 } else { 2 })
                {
                    if let Some((address, space)) = self.specific(preparer, node.operands[position]) {
                        (node.operands[position], *access) = (address, access.in_space(space));
                    }
                }
                node = node.with_access(destination);
                Some(preparer.insert(if node.opcode == Opcode::MEMSET { node } else { node.with_source(source) }))
            }
            _ if preparer.graph.facts(value).traits.contains(Traits::TERMINATOR) => {
                self.convert_exits(preparer);
                None
            }
            _ => {
                let position = address_position(&node)?;
                let (address, space) = self.specific(preparer, node.operands[position])?;
                node.operands[position] = address;
                let moved = preparer.insert(node.with_access(node.access().in_space(space)));
                Some(self.expose(preparer, value, moved))
            }
        }
    }

    fn convert_exits(&self, preparer: &mut Preparer<'_, '_>) {
        for position in preparer.exits().range() {
            let edge = preparer.graph.edges[position];
            let mut arguments = Values::from_slice(preparer.graph.arguments_of(&edge));
            for (index, argument) in arguments.iter_mut().enumerate() {
                let phi = preparer.graph.parameters_of(edge.target)[index];
                if let Some(&Origin::Space { space, .. }) = self.origins.get(phi.index()) {
                    let ty = preparer.ty(phi);
                    *argument = if preparer.is_undefined(*argument) {
                        preparer.undefined(ty)
                    } else {
                        preparer.cast_address(*argument, self.flat, space)
                    };
                }
            }
            preparer.graph.edges[position].arguments = preparer.graph.list(&arguments);
        }
    }
}

fn cast(preparer: &Preparer<'_, '_>, address: Value, from: u32, to: u32) -> Node {
    Node::new(Opcode::ADDRESS_SPACE_CAST, preparer.pointer_type(to), [address])
        .with_extra(from)
        .with_immediate(to.into())
}

fn loads_pointer(preparer: &Preparer<'_, '_>, load: Value, space: u32) -> bool {
    let id =
        preparer.graph.facts(load).location.checked_sub(1).map(|index| tenon_ir::InstructionId::new(index as usize));
    id.is_some_and(|id| preparer.view.ty(preparer.view.body.instruction(id).ty) == tenon_ir::Type::Pointer(space))
}

/// Whether `address` is within a constant variable in global memory.
fn is_in_constant_variable(preparer: &Preparer<'_, '_>, address: Value) -> bool {
    preparer.base_variable(address).is_some_and(|facts| {
        facts.flags.contains(SymbolFlags::CONSTANT)
            && Some(facts.address_space) == preparer.target.space(Setting::GLOBAL_SPACE)
    })
}
