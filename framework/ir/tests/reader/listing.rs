//! Prints all that the public API says about a module, in a form that does not depend on the ids of types, constants
//! or metadata. Equal listings mean that a back end cannot tell two modules apart. The fuzz targets use it too.

use std::fmt::Write;

use tenon_ir::{
    Attribute, AttributeList, Attributes, Body, Call, Constant, Field, Global, GlobalId, GlobalKind, InstructionId,
    Metadata, MetadataId, Module, Operation, Quantity, Result, Value, ValueKind, View,
};

/// Sharing lets a small file hold an enormous tree, so a listing stops growing at this many bytes for each in the file.
const GROWTH: usize = 2000;

struct Printer<'a> {
    view: View<'a>,
    text: &'a mut String,
    limit: usize,
}

macro_rules! put {
    ($printer:expr, $($format:tt)*) => {
        write!($printer.text, $($format)*).expect("a string takes any text")
    };
}

/// Reads and verifies a whole file, and lists it.
pub fn read(name: &str, source: &[u8]) -> Result<String> {
    list(&Module::read(name, source)?, source.len() * GROWTH)
}

pub fn list(module: &Module<'_>, limit: usize) -> Result<String> {
    let layout = module.layout();
    let mut text = format!("{:?} \"{layout}\" \"{}\"\n", module.triple, module.assembly.escape_ascii());
    let mut body = Body::default();
    for (id, global) in module.global_ids().zip(module.globals()) {
        // Whether an intrinsic is declared, and how, depends on the version of LLVM that wrote the file.
        if global.is_reserved() && global.function().is_some() {
            continue;
        }
        Printer { view: module.view(), text: &mut text, limit }.global(id, global);
        if global.function().is_some_and(|function| function.has_body()) {
            module.read_body(id, &mut body)?;
            Printer { view: body.view(module), text: &mut text, limit }.body();
        }
    }
    let mut printer = Printer { view: module.view(), text: &mut text, limit };
    for name in ["llvm.module.flags", "nvvm.annotations"] {
        for node in module.named_metadata(name) {
            put!(printer, "!{name} ");
            printer.metadata(node, 3)?;
            put!(printer, "\n");
        }
    }
    for unit in module.named_metadata("llvm.dbg.cu") {
        printer.debug_node(unit, 4);
        put!(printer, "\n");
    }
    Ok(text)
}

impl Printer<'_> {
    fn metadata(&mut self, id: MetadataId, depth: u32) -> Result<()> {
        match self.view.metadata(id)? {
            _ if depth == 0 || self.text.len() > self.limit => {}
            Metadata::Tuple(elements) => {
                put!(self, "{{ ");
                elements.into_iter().flatten().try_for_each(|element| self.metadata(element, depth - 1))?;
                put!(self, "}} ");
            }
            Metadata::String(bytes) => put!(self, "\"{}\" ", bytes.escape_ascii()),
            Metadata::Integer { value, bits } => put!(self, "i{bits} {value} "),
            Metadata::Global(global) => put!(self, "{} ", self.name(global)),
            Metadata::Other => put!(self, "other "),
        }
        Ok(())
    }

    fn name(&self, id: GlobalId) -> String {
        match (self.view.module.intrinsic(id), self.view.module.global(id)) {
            (Some(intrinsic), _) => format!("@llvm.{}", intrinsic.name()),
            (_, global) if global.name.is_empty() => format!("@{}", id.index()),
            (_, global) => global.display_name(),
        }
    }

    fn global(&mut self, id: GlobalId, global: &Global<'_>) {
        let Global { value_type, address_space, linkage, visibility, dso_local, unnamed_address, .. } = global;
        let comdat = global.comdat.map(|id| self.view.module.comdat(id));
        put!(self, "{} {} {} {visibility:?} ", self.name(id), self.view.display_type(*value_type), linkage.name());
        put!(self, "space {address_space} local {dso_local} {unnamed_address:?} {:?} ", global.thread_local);
        put!(self, "section {:?} ", global.section.as_deref().map(String::from_utf8_lossy));
        put!(self, "align {:?} ", global.alignment);
        put!(self, "comdat {:?} ", comdat.map(|comdat| (String::from_utf8_lossy(&comdat.name), comdat.selection)));
        match &global.kind {
            GlobalKind::Variable(variable) => {
                put!(self, "constant {} outside {} ", variable.is_constant, variable.externally_initialized);
                self.attributes("variable", &variable.attributes);
                self.values(variable.initializer.as_slice());
            }
            GlobalKind::Function(function) => {
                put!(self, "cc{} gc {} ", function.calling_convention.0, function.has_garbage_collector);
                let count = self.view.function_type(*value_type).map_or(0, |signature| signature.parameters.len());
                self.attribute_list(function.attributes(), count);
                for value in [function.personality, function.prefix, function.prologue] {
                    self.values(value.as_slice());
                }
            }
            GlobalKind::Alias(target) | GlobalKind::IFunc(target) => {
                put!(self, "{} ", if matches!(global.kind, GlobalKind::Alias(_)) { "alias" } else { "ifunc" });
                self.values(&[*target]);
            }
        }
        put!(self, "\n");
    }

    fn attributes(&mut self, slot: &str, attributes: &Attributes) {
        if *attributes == Attributes::NONE || self.text.len() > self.limit {
            return;
        }
        put!(self, "{slot}[");
        for (name, _) in Attribute::iter_names(&attributes.flags) {
            put!(self, " {name}");
        }
        let memory = attributes.memory;
        let facts = [
            attributes.ty.map(|ty| self.view.display_type(ty).to_string()),
            attributes.alignment().map(|bytes| format!("align {bytes}")),
            attributes.stack_alignment().map(|bytes| format!("alignstack {bytes}")),
            attributes.range.map(|range| format!("{}..{}", range.low, range.high)),
            memory.never_reads.then(|| "never-reads".into()),
            memory.never_writes.then(|| "never-writes".into()),
            memory.only_arguments.then(|| "only-arguments".into()),
        ];
        let strings = self.view.string_attributes(attributes).map(|(key, value)| format!("{key:?}={value:?}"));
        for fact in facts.into_iter().flatten().chain(strings) {
            put!(self, " {fact}");
        }
        put!(self, " ] ");
    }

    fn attribute_list(&mut self, list: AttributeList<'_>, count: usize) {
        self.attributes("function", list.function());
        self.attributes("result", list.result());
        (0..count).for_each(|index| self.attributes(&index.to_string(), list.parameter(index)));
    }

    fn values(&mut self, values: &[Value]) {
        put!(self, "(");
        for (index, &value) in values.iter().enumerate() {
            if self.text.len() <= self.limit {
                put!(self, "{}", if index == 0 { "" } else { ", " });
                self.value(value);
            }
        }
        put!(self, ")");
    }

    fn value(&mut self, value: Value) {
        let constant = match value.kind() {
            ValueKind::Instruction(id) => return put!(self, "%{}", id.index()),
            ValueKind::Argument(index) => return put!(self, "argument{index}"),
            ValueKind::Block(block) => return put!(self, "block{}", block.index()),
            ValueKind::Global(global) => return put!(self, "{}", self.name(global)),
            ValueKind::Constant(constant) => self.view.constant(constant),
        };
        put!(self, "{} ", self.view.display_type(self.view.type_of(value)));
        match constant {
            Constant::Integer(words) => put!(self, "{words:x?}"),
            Constant::Float(bits) => put!(self, "{bits:#x}"),
            Constant::Data(bytes) => put!(self, "\"{}\"", bytes.escape_ascii()),
            Constant::Aggregate(members) => self.values(members),
            Constant::Splat(lane) => {
                put!(self, "splat");
                self.values(&[lane]);
            }
            Constant::Expression { operation, flags } => {
                put!(self, "{flags:?} ");
                self.details(operation);
                self.expression_operands(operation);
            }
            Constant::BlockAddress { function, block } => put!(self, "{} block{}", self.name(function), block.index()),
            Constant::DsoLocalEquivalent(global) => put!(self, "local {}", self.name(global)),
            other => put!(self, "{other:?}"),
        }
    }

    fn expression_operands(&mut self, operation: Operation<'_>) {
        use Operation::*;
        match operation {
            Cast { value, .. } | FNeg(value) | Freeze(value) => self.values(&[value]),
            Binary { left, right, .. }
            | ICmp { left, right, .. }
            | FCmp { left, right, .. }
            | ExtractElement { vector: left, index: right } => self.values(&[left, right]),
            Select { condition: first, if_true: second, if_false: third }
            | InsertElement { vector: first, element: second, index: third }
            | ShuffleVector { left: first, right: second, mask: third } => self.values(&[first, second, third]),
            GetElementPtr { base, indices, .. } => self.values(&[&[base], indices].concat()),
            other => panic!("{other:?} is no constant expression"),
        }
    }

    fn call(&mut self, call: Call<'_>) {
        put!(self, "{} cc{} {:?} ", self.view.display_type(call.function_type), call.calling_convention.0, call.tail);
        call.bundle.iter().for_each(|tag| put!(self, "bundle {tag:?} "));
        self.attribute_list(call.attributes, call.arguments.len());
    }

    /// Prints what an operation has beside its operands.
    fn details(&mut self, operation: Operation<'_>) {
        use Operation::*;
        match operation {
            Call(call) | Invoke { call, .. } | CallBranch { call, .. } => self.call(call),
            Binary { opcode, .. } | Cast { opcode, .. } => put!(self, "{opcode:?} "),
            ICmp { predicate, .. } => put!(self, "{} ", predicate.name()),
            FCmp { predicate, .. } => put!(self, "{} ", predicate.name()),
            Alloca { allocated, alignment, .. } => {
                put!(self, "{} align {alignment} ", self.view.display_type(allocated))
            }
            GetElementPtr { indexed, .. } => put!(self, "{} ", self.view.display_type(indexed)),
            Load { access, .. } | Store { access, .. } => put!(self, "{access:?} "),
            CmpXchg { access, failure, .. } => put!(self, "{access:?} {failure:?} "),
            AtomicRmw { access, operation, .. } => put!(self, "{access:?} {operation:?} "),
            Fence { ordering, scope } => put!(self, "{ordering:?} {scope:?} "),
            ExtractValue { indices, .. } | InsertValue { indices, .. } => put!(self, "{indices:?} "),
            ShuffleVector { mask, .. } => {
                put!(self, "{:?} ", self.view.shuffle_mask(mask).take(64).collect::<Vec<_>>())
            }
            _ => {}
        }
    }

    fn hints(&mut self, id: InstructionId) {
        let view = self.view;
        view.branch_weights(id).iter().for_each(|weights| put!(self, " weights {weights:?}"));
        view.range(id).iter().for_each(|range| put!(self, " range {}..{}", range.low, range.high));
        put!(self, "{}", if view.is_unrolling_disabled(id) { " no-unroll" } else { "" });
        let first = view.body.instruction(id).location.and_then(|id| view.location(id));
        for location in std::iter::successors(first, |location| view.location(location.inlined_at?)).take(4) {
            let file = view.source_file(location.scope).unwrap_or_default();
            put!(self, " at {}/{}", file.directory.escape_ascii(), file.name.escape_ascii());
            put!(self, ":{}:{}", location.line, location.column);
            self.debug_node(location.scope, 0);
        }
    }

    /// A node with what it refers to, so far down. Flags are left out, since text drops those that mean nothing here.
    fn debug_node(&mut self, id: MetadataId, depth: u32) {
        let mut decoder = self.view.module.decoder();
        let Some(node) = decoder.node(id) else {
            put!(self, "{}", decoder.string(id).escape_ascii());
            let elements = decoder.elements(id).into_iter().flatten();
            return elements.filter(|_| depth > 0).for_each(|element| self.debug_node(element, depth - 1));
        };
        put!(self, " {}(", node.kind.name());
        for &field in
            Field::ALL.iter().filter(|field| !matches!(field, Field::Flags | Field::Tag | Field::Discriminator))
        {
            match decoder.quantity(&node, field) {
                None | Some(Quantity::Constant(0)) => {}
                Some(Quantity::Constant(number)) => put!(self, "{field:?} {number} "),
                Some(Quantity::Node(id)) if depth > 0 || field == Field::Name => self.debug_node(id, depth.max(1) - 1),
                Some(Quantity::Node(_)) => {}
            }
        }
        put!(self, ")");
    }

    fn body(&mut self) {
        let body = self.view.body;
        put!(self, "taken {:?}", body.address_taken_blocks().iter().map(|block| block.index()).collect::<Vec<_>>());
        body.subprogram().into_iter().for_each(|id| self.debug_node(id, 2));
        for record in body.debug_records().iter().filter(|record| record.location.is_some()) {
            put!(self, "\n{:?} before %{} {:?}", record.kind, record.before.index(), body.debug_expression(record));
            self.values(body.debug_operands(record));
            self.debug_node(record.variable, 2);
        }
        for block in body.blocks() {
            put!(self, "\nblock{}:", block.index());
            for id in body.block(block) {
                let instruction = body.instruction(id);
                put!(
                    self,
                    "\n  %{} = {} {} ",
                    id.index(),
                    instruction.opcode.name(),
                    self.view.display_type(instruction.ty)
                );
                instruction.flags.iter_names().for_each(|(name, _)| put!(self, "{name} "));
                self.details(self.view.operation(id));
                self.values(body.operands(id));
                self.hints(id);
            }
        }
        put!(self, "\n");
    }
}
