//! Units, namespaces, imports, functions and variables, as the source declares them.

use gimli::constants as dw;
use tenon_ir::{DebugNode, EmissionKind, Field, MetadataId, NodeKind};

use super::{flag, has, size_of, tag};
use crate::expression::Expression;
use crate::heads::Head;
use crate::stream::{Hole, Mark, Stream, Writer};

/// The bits of [`Field::SubprogramFlags`].
const VIRTUALITY: u64 = 3;
const LOCAL: u64 = 1 << 2;
const DEFINITION: u64 = 1 << 3;
const PROPERTIES: [(u64, dw::DwAt); 5] = [
    (1 << 5, dw::DW_AT_pure),
    (1 << 6, dw::DW_AT_elemental),
    (1 << 7, dw::DW_AT_recursive),
    (1 << 8, dw::DW_AT_main_subprogram),
    (1 << 9, dw::DW_AT_deleted),
];

fn is_definition(subprogram: &DebugNode) -> bool {
    subprogram.number(Field::SubprogramFlags) & DEFINITION != 0 || subprogram.number(Field::IsDefinition) != 0
}

impl Writer<'_, '_> {
    pub(super) fn unit(&mut self, id: MetadataId, node: &DebugNode) {
        let format = self.info.format;
        self.begin(dw::DW_TAG_compile_unit);
        self.string(dw::DW_AT_producer, node.reference(Field::Name));
        self.attribute(dw::DW_AT_language, dw::DW_FORM_data2).fixed(format, node.number(Field::Language).into(), 2);
        if let Some(file) = node.reference(Field::File).and_then(|file| self.decoder.node(file)) {
            self.string(dw::DW_AT_name, file.reference(Field::Name));
            self.string(dw::DW_AT_comp_dir, file.reference(Field::Directory));
        }
        self.offset(dw::DW_AT_stmt_list, Hole::UnitLines);
        if format.version >= 4 {
            self.attribute(dw::DW_AT_low_pc, dw::DW_FORM_addr).fixed(format, 0, format.address_size.into());
            self.offset(dw::DW_AT_ranges, Hole::UnitRanges);
        }
        if self.info.unit_numbers.get(&id).is_none_or(|&number| self.info.units[number].1 != EmissionKind::FullDebug) {
            return;
        }
        self.for_each(node, Field::Globals, |writer, _, global| {
            global.reference(Field::Entity).into_iter().for_each(|variable| writer.needs(variable));
        });
        for field in [Field::Enums, Field::RetainedTypes, Field::Imports] {
            self.list(node, field).into_iter().flatten().for_each(|id| self.needs(id));
        }
    }

    pub(super) fn namespace(&mut self, node: &DebugNode) {
        let (tag, flag) = match node.kind {
            NodeKind::Namespace => (dw::DW_TAG_namespace, dw::DW_AT_export_symbols),
            NodeKind::Module => (dw::DW_TAG_module, dw::DW_AT_declaration),
            _ => (dw::DW_TAG_common_block, dw::DW_AT_declaration),
        };
        self.begin(tag);
        self.name_and_line(node);
        self.flag(flag, node.number(Field::IsDefault) != 0);
    }

    /// An import of a module may list the names that it changes.
    pub(super) fn import(&mut self, node: &DebugNode, may_list: bool) {
        self.begin(tag(node, dw::DW_TAG_imported_declaration));
        self.name_and_line(node);
        self.reference(dw::DW_AT_import, node.reference(Field::Entity));
        if may_list {
            self.for_each(node, Field::Elements, |writer, _, element| {
                writer.import(element, false);
                writer.end();
            });
        }
    }

    /// The attributes of a function but for its code. Gives its parent, and its result and parameter types.
    ///
    /// A `symbol` stands in for the linkage name. ptxas finds a function by that, and only if it comes before the name.
    pub(crate) fn function(
        &mut self,
        node: &DebugNode,
        symbol: Option<&[u8]>,
    ) -> (Option<MetadataId>, Vec<Option<MetadataId>>) {
        self.begin(dw::DW_TAG_subprogram);
        let declaration = node.reference(Field::Declaration).and_then(|id| self.decoder.node(id));
        let is_full = self.info.unit_of(node).is_none_or(|unit| unit.1 == EmissionKind::FullDebug);
        let linkage_name =
            if self.info.format.version >= 4 { dw::DW_AT_linkage_name } else { dw::DW_AT_MIPS_linkage_name };
        if let Some(symbol) = symbol {
            self.attribute(linkage_name, dw::DW_FORM_string).text(symbol);
        } else if !is_full || declaration.as_ref().is_none_or(|it| it.reference(Field::LinkageName).is_none()) {
            self.string(linkage_name, node.reference(Field::LinkageName));
        }
        if !is_full {
            self.name_and_line(node);
            return (None, Vec::new());
        }
        let signature = node.reference(Field::Type).and_then(|ty| self.decoder.node(ty));
        let types = signature.as_ref().map_or_else(Vec::new, |signature| self.list(signature, Field::Elements));
        self.reference(dw::DW_AT_type, types.first().copied().flatten());
        if declaration.is_some() {
            self.reference(dw::DW_AT_specification, node.reference(Field::Declaration));
            self.line(node);
            return (None, types);
        }
        self.name_and_line(node);
        let flags = node.number(Field::SubprogramFlags);
        self.flag(dw::DW_AT_external, flags & LOCAL == 0 && node.number(Field::IsLocal) == 0);
        self.flag(dw::DW_AT_declaration, !is_definition(node));
        PROPERTIES.into_iter().for_each(|(bit, name)| self.flag(name, flags & bit != 0));
        for (bit, name) in [
            (flag::PROTOTYPED, dw::DW_AT_prototyped),
            (flag::ARTIFICIAL, dw::DW_AT_artificial),
            (flag::EXPLICIT, dw::DW_AT_explicit),
            (flag::NO_RETURN, dw::DW_AT_noreturn),
            (flag::REFERENCE, dw::DW_AT_reference),
            (flag::RVALUE_REFERENCE, dw::DW_AT_rvalue_reference),
        ] {
            self.flag(name, has(node, bit));
        }
        self.number_unless_zero(dw::DW_AT_calling_convention, signature.map_or(0, |ty| ty.number(Field::Encoding)));
        self.access(node);
        if flags & VIRTUALITY != 0 {
            self.number(dw::DW_AT_virtuality, flags & VIRTUALITY);
            let mut index = Stream::default();
            index.op(dw::DW_OP_constu);
            index.unsigned(node.number(Field::Index));
            self.expression(dw::DW_AT_vtable_elem_location, &index, index.since(Mark::default()));
            self.reference(dw::DW_AT_containing_type, node.reference(Field::ContainingType));
        }
        (node.reference(Field::Scope), types)
    }

    /// A declaration, or what all inlined calls of a function share. Gives its parent.
    pub(super) fn abstract_function(&mut self, node: &DebugNode) -> Option<MetadataId> {
        let (parent, types) = self.function(node, None);
        if is_definition(node) {
            self.number(dw::DW_AT_inline, dw::DW_INL_inlined.0.into());
        } else {
            self.parameter_types(&types);
        }
        if self.info.unit_of(node).is_none_or(|unit| unit.1 == EmissionKind::FullDebug) {
            self.template_parameters(node, Field::TemplateParameters);
        }
        if self.info.unit_of(node).is_some_and(|unit| unit.1 == EmissionKind::FullDebug) {
            self.list(node, Field::Elements).into_iter().flatten().for_each(|retained| self.needs(retained));
        }
        parent
    }

    /// Begins a parameter, a variable or a label, with all but its location.
    pub(crate) fn local(&mut self, head: &Head) {
        self.begin(local_tag(head.kind, head.rank));
        self.string(dw::DW_AT_name, head.name);
        self.declared_at(head.file, head.line.into());
        self.reference(dw::DW_AT_type, head.ty);
        self.flag(dw::DW_AT_artificial, head.is_artificial);
        self.aligned_to(head.alignment.into());
    }

    pub(super) fn global_variable(&mut self, id: MetadataId, node: &DebugNode) {
        self.begin(dw::DW_TAG_variable);
        self.ty(node);
        if let Some(declaration) = node.reference(Field::Declaration) {
            self.reference(dw::DW_AT_specification, Some(declaration));
        } else {
            self.name_and_line(node);
            self.flag(dw::DW_AT_external, node.number(Field::IsLocal) == 0);
        }
        self.flag(dw::DW_AT_declaration, node.stated(Field::IsDefinition) == Some(0));
        self.string(dw::DW_AT_linkage_name, node.reference(Field::LinkageName));
        self.alignment(node);
        self.global_location(id, node);
        self.template_parameters(node, Field::TemplateParameters);
    }

    /// The optimizer may have split a variable into several globals, and have replaced some by constants.
    fn global_location(&mut self, id: MetadataId, node: &DebugNode) {
        let (info, format) = (self.info, self.info.format);
        let words = |(global, expression): &crate::GlobalPlace| {
            Some((*global, expression.map_or(Some(Vec::new()), |id| self.decoder.expression(id))?))
        };
        let places: Vec<_> = info.globals.get(&id).into_iter().flatten().filter_map(words).collect();
        let mut places: Vec<_> = places.iter().map(|(global, words)| (*global, Expression::new(words, true))).collect();
        places.retain(|(global, expression)| global.is_some() || expression.is_constant());
        places.sort_by_key(|place| place.1.fragment);
        let (mut out, mut done, mut space) = (Stream::default(), 0, None);
        for (global, expression) in places {
            let (start, [offset, size]) = (out.mark(), expression.fragment.unwrap_or([0, u64::MAX]));
            if offset < done {
                continue;
            }
            if offset > done {
                out.piece(offset - done);
            }
            let is_thread_local = global.is_some_and(|global| info.module.global(global).thread_local.is_some());
            match global {
                Some(global) if is_thread_local => {
                    out.op(if format.address_size == 8 { dw::DW_OP_const8u } else { dw::DW_OP_const4u });
                    out.hole(Hole::ThreadOffset(global), format.address_size);
                    out.op(if format.version >= 5 {
                        dw::DW_OP_form_tls_address
                    } else {
                        dw::DW_OP_GNU_push_tls_address
                    });
                }
                Some(global) => {
                    out.op(dw::DW_OP_addr);
                    out.hole(Hole::Global(global), format.address_size);
                    space = Some(info.module.global(global).address_space);
                }
                None => {}
            }
            if is_thread_local && !info.output.has_thread_offsets
                || expression.translate(format, &mut out, |_, _| None).is_none()
            {
                out.truncate(start);
                continue;
            }
            out.bytes.extend(expression.is_value.then_some(dw::DW_OP_stack_value.0));
            expression.fragment.into_iter().for_each(|_| out.piece(size));
            done = offset.saturating_add(size);
        }
        if done == 0 {
            return;
        }
        if let Some(rest @ 1..) = (done != u64::MAX)
            .then(|| size_of(&mut self.decoder, node.reference(Field::Type))?.checked_sub(done))
            .flatten()
        {
            out.piece(rest);
        }
        self.expression(dw::DW_AT_location, &out, out.since(Mark::default()));
        if let Some(class) = space.and_then(|space| info.address_class(space)) {
            self.attribute(dw::DW_AT_address_class, dw::DW_FORM_data1).byte(class);
        }
    }
}

/// The tag of a label, or of a variable of this [`Head::rank`].
pub(crate) fn local_tag(kind: NodeKind, rank: u16) -> dw::DwTag {
    match (kind, rank) {
        (NodeKind::Label, _) => dw::DW_TAG_label,
        (_, u16::MAX) => dw::DW_TAG_variable,
        _ => dw::DW_TAG_formal_parameter,
    }
}
