//! Types, with their members, bounds and template parameters.

use gimli::constants::{self as dw, DwAt};
use tenon_ir::{DebugNode, Field, MetadataId, NodeKind, Quantity};

use super::{flag, has, tag};
use crate::expression::Expression;
use crate::stream::{Hole, Mark, Stream, Writer};

impl Writer<'_, '_> {
    fn constant_field(&mut self, node: &DebugNode, field: Field) -> u64 {
        if let Some(Quantity::Constant(number)) = self.decoder.quantity(node, field) { number as u64 } else { 0 }
    }

    /// An attribute that is a number, the value of a variable, or what an expression gives.
    fn dynamic(&mut self, name: DwAt, node: &DebugNode, field: Field) {
        let id = match self.decoder.quantity(node, field) {
            None => return,
            Some(Quantity::Constant(number)) => return self.constant(name, number.into(), 64, number >= 0),
            Some(Quantity::Node(id)) => id,
        };
        let Some(words) = self.decoder.expression(id) else {
            self.needs(id);
            return self.attribute(name, dw::DW_FORM_ref4).hole(Hole::InstanceOf(id), 4);
        };
        let mut stream = Stream::default();
        if Expression::new(&words, true).translate(self.info.format, &mut stream, |_, _| None).is_some() {
            self.expression(name, &stream, stream.since(Mark::default()));
        }
    }

    pub(super) fn basic_type(&mut self, node: &DebugNode) {
        let is_string = node.kind == NodeKind::StringType;
        let tag = tag(node, if is_string { dw::DW_TAG_string_type } else { dw::DW_TAG_base_type });
        self.begin(tag);
        self.string(dw::DW_AT_name, node.reference(Field::Name));
        self.number_unless_zero(dw::DW_AT_encoding, node.number(Field::Encoding));
        let size = self.constant_field(node, Field::Size);
        match [Field::Count, Field::LengthExpression].into_iter().find(|&field| node.reference(field).is_some()) {
            Some(length) => self.dynamic(dw::DW_AT_string_length, node, length),
            None if tag != dw::DW_TAG_unspecified_type => self.number(dw::DW_AT_byte_size, size.div_ceil(8)),
            None => {}
        }
        self.dynamic(dw::DW_AT_data_location, node, Field::DataLocation);
        if has(node, flag::BIG_ENDIAN | flag::LITTLE_ENDIAN) {
            let order = if has(node, flag::BIG_ENDIAN) { dw::DW_END_big } else { dw::DW_END_little };
            self.number(dw::DW_AT_endianity, order.0.into());
        }
    }

    pub(super) fn derived_type(&mut self, node: &DebugNode) {
        let tag = tag(node, dw::DW_TAG_typedef);
        self.begin(tag);
        self.name_and_line(node);
        self.reference(
            if tag == dw::DW_TAG_friend { dw::DW_AT_friend } else { dw::DW_AT_type },
            node.reference(Field::Type),
        );
        self.access(node);
        self.flag(dw::DW_AT_artificial, has(node, flag::ARTIFICIAL) && tag != dw::DW_TAG_pointer_type);
        self.alignment(node);
        if let Some(space) = node.stated(Field::AddressSpace).filter(|&space| space != 0) {
            self.number(dw::DW_AT_address_class, space);
        }
        match tag {
            _ if has(node, flag::STATIC_MEMBER) => {
                self.flag(dw::DW_AT_external, true);
                self.flag(dw::DW_AT_declaration, true);
                self.typed_constant(dw::DW_AT_const_value, node.reference(Field::Value), node.reference(Field::Type));
            }
            dw::DW_TAG_member | dw::DW_TAG_inheritance => self.member_place(node),
            dw::DW_TAG_ptr_to_member_type => self.reference(dw::DW_AT_containing_type, node.reference(Field::Value)),
            dw::DW_TAG_template_alias => self.template_parameters(node, Field::Value),
            _ => {}
        }
    }

    fn member_place(&mut self, node: &DebugNode) {
        let (offset, mut place) = (self.constant_field(node, Field::Offset), Stream::default());
        if has(node, flag::VIRTUAL) {
            // The offset of a virtual base lies so many bytes below where the object's first word points.
            self.number(dw::DW_AT_virtuality, dw::DW_VIRTUALITY_virtual.0.into());
            place.bytes.extend([dw::DW_OP_dup.0, dw::DW_OP_deref.0]);
            place.push_constant(offset as i64);
            place.bytes.extend([dw::DW_OP_minus.0, dw::DW_OP_deref.0, dw::DW_OP_plus.0]);
        } else if has(node, flag::BIT_FIELD) {
            let size = self.constant_field(node, Field::Size);
            self.number(dw::DW_AT_bit_size, size);
            return self.number(dw::DW_AT_data_bit_offset, offset);
        } else if self.info.format.version >= 4 {
            return self.number(dw::DW_AT_data_member_location, offset / 8);
        } else {
            place.op(dw::DW_OP_plus_uconst);
            place.unsigned(offset / 8);
        }
        self.expression(dw::DW_AT_data_member_location, &place, place.since(Mark::default()));
    }

    pub(super) fn composite_type(&mut self, node: &DebugNode) {
        let tag = tag(node, dw::DW_TAG_structure_type);
        self.begin(tag);
        self.name_and_line(node);
        self.ty(node);
        let size = self.constant_field(node, Field::Size).div_ceil(8);
        if tag == dw::DW_TAG_array_type {
            self.flag(dw::DW_AT_GNU_vector, has(node, flag::VECTOR));
            self.number_unless_zero(dw::DW_AT_byte_size, if has(node, flag::VECTOR) { size } else { 0 });
        } else if !has(node, flag::DECLARATION) || tag == dw::DW_TAG_enumeration_type && size != 0 {
            self.number(dw::DW_AT_byte_size, size);
        }
        self.flag(dw::DW_AT_declaration, has(node, flag::DECLARATION));
        self.flag(dw::DW_AT_enum_class, has(node, flag::ENUM_CLASS));
        self.flag(dw::DW_AT_export_symbols, has(node, flag::EXPORTS_SYMBOLS));
        if has(node, flag::PASS_BY_VALUE | flag::PASS_BY_REFERENCE) {
            let convention =
                if has(node, flag::PASS_BY_VALUE) { dw::DW_CC_pass_by_value } else { dw::DW_CC_pass_by_reference };
            self.number(dw::DW_AT_calling_convention, convention.0.into());
        }
        self.reference(dw::DW_AT_containing_type, node.reference(Field::ContainingType));
        self.access(node);
        self.alignment(node);
        self.dynamic(dw::DW_AT_data_location, node, Field::DataLocation);
        self.dynamic(dw::DW_AT_associated, node, Field::Associated);
        self.dynamic(dw::DW_AT_allocated, node, Field::Allocated);
        self.dynamic(dw::DW_AT_rank, node, Field::Rank);
        self.template_parameters(node, Field::TemplateParameters);
        self.for_each(node, Field::Elements, Self::element);
    }

    fn element(&mut self, id: MetadataId, node: &DebugNode) {
        match node.kind {
            NodeKind::DerivedType if !has(node, flag::STATIC_MEMBER) && is_member(node) => self.derived_type(node),
            NodeKind::CompositeType if tag(node, dw::DW_TAG_null) == dw::DW_TAG_variant_part => self.variant_part(node),
            NodeKind::Enumerator => {
                self.begin(dw::DW_TAG_enumerator);
                self.string(dw::DW_AT_name, node.reference(Field::Name));
                let value =
                    i128::from(node.number(Field::UpperBound) as i64) << 64 | i128::from(node.number(Field::Value));
                self.constant(dw::DW_AT_const_value, value, 128, node.number(Field::IsUnsigned) != 0);
            }
            NodeKind::Subrange | NodeKind::GenericSubrange => {
                let is_generic = node.kind == NodeKind::GenericSubrange;
                self.begin(if is_generic { dw::DW_TAG_generic_subrange } else { dw::DW_TAG_subrange_type });
                self.dynamic(dw::DW_AT_lower_bound, node, Field::LowerBound);
                if self.decoder.quantity(node, Field::Count) != Some(Quantity::Constant(-1)) {
                    self.dynamic(dw::DW_AT_count, node, Field::Count);
                }
                self.dynamic(dw::DW_AT_upper_bound, node, Field::UpperBound);
                self.dynamic(dw::DW_AT_byte_stride, node, Field::Stride);
            }
            // Others may name it too.
            _ => return self.needs(id),
        }
        self.end();
    }

    fn variant_part(&mut self, node: &DebugNode) {
        self.begin(dw::DW_TAG_variant_part);
        let discriminator = node.reference(Field::Discriminator).and_then(|id| Some((id, self.decoder.node(id)?)));
        if let Some((id, member)) = &discriminator {
            self.attribute(dw::DW_AT_discr, dw::DW_FORM_ref4).hole(Hole::InstanceOf(*id), 4);
            self.batch.stream.hole(Hole::Instance(*id), 0);
            self.derived_type(member);
            self.end();
        }
        let ty = discriminator.and_then(|(_, member)| member.reference(Field::Type));
        self.for_each(node, Field::Elements, |writer, _, member| {
            writer.begin(dw::DW_TAG_variant);
            writer.typed_constant(dw::DW_AT_discr_value, member.reference(Field::Value), ty);
            writer.derived_type(member);
            writer.end();
            writer.end();
        });
    }

    pub(super) fn subroutine_type(&mut self, node: &DebugNode) {
        self.begin(dw::DW_TAG_subroutine_type);
        let types = self.list(node, Field::Elements);
        self.reference(dw::DW_AT_type, types.first().copied().flatten());
        self.flag(dw::DW_AT_prototyped, types.get(1..) != Some(&[None]));
        self.number_unless_zero(dw::DW_AT_calling_convention, node.number(Field::Encoding));
        self.flag(dw::DW_AT_reference, has(node, flag::REFERENCE));
        self.flag(dw::DW_AT_rvalue_reference, has(node, flag::RVALUE_REFERENCE));
        self.parameter_types(&types);
    }

    /// The parameters of a function that has no code here. The first of `types` is its result.
    pub(super) fn parameter_types(&mut self, types: &[Option<MetadataId>]) {
        for (position, &ty) in types.iter().enumerate().skip(1) {
            self.begin(if ty.is_some() { dw::DW_TAG_formal_parameter } else { dw::DW_TAG_unspecified_parameters });
            self.reference(dw::DW_AT_type, ty);
            // Only `this` is artificial in a type.
            let first = ty.filter(|_| position == 1).and_then(|ty| self.heads.get(&mut self.decoder, ty));
            self.flag(dw::DW_AT_artificial, first.is_some_and(|first| first.is_artificial));
            self.end();
        }
    }

    pub(crate) fn template_parameters(&mut self, node: &DebugNode, field: Field) {
        self.for_each(node, field, |writer, _, parameter| {
            if writer.template_parameter(parameter) == dw::DW_TAG_GNU_template_parameter_pack {
                writer.for_each(parameter, Field::Value, |writer, _, member| {
                    writer.template_parameter(member);
                    writer.end();
                });
            }
            writer.end();
        });
    }

    fn template_parameter(&mut self, node: &DebugNode) -> dw::DwTag {
        let is_type = node.kind == NodeKind::TemplateType;
        let tag =
            tag(node, if is_type { dw::DW_TAG_template_type_parameter } else { dw::DW_TAG_template_value_parameter });
        self.begin(tag);
        self.string(dw::DW_AT_name, node.reference(Field::Name));
        self.ty(node);
        self.flag(dw::DW_AT_default_value, node.number(Field::IsDefault) != 0 && self.info.format.version >= 5);
        match tag {
            dw::DW_TAG_GNU_template_template_param => {
                self.string(dw::DW_AT_GNU_template_name, node.reference(Field::Value))
            }
            _ => self.typed_constant(dw::DW_AT_const_value, node.reference(Field::Value), node.reference(Field::Type)),
        }
        tag
    }
}

fn is_member(node: &DebugNode) -> bool {
    matches!(tag(node, dw::DW_TAG_null), dw::DW_TAG_member | dw::DW_TAG_inheritance | dw::DW_TAG_friend)
}
