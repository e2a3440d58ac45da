//! The records of debug nodes: which field each operand is, in each version.

use super::metadata::Nodes;
use super::signed;
use crate::Field::{self, *};
use crate::debug::operation;
use crate::{DebugNode, MetadataId, NodeKind};

const EXPRESSION: u64 = 29;

/// What one operand is.
#[derive(Clone, Copy)]
enum Slot {
    Unused,
    Number(Field),
    Signed(Field),
    /// One more than a number, or zero for none.
    Optional(Field),
    Reference(Field),
    /// A reference in newer records, and a number in older ones.
    Extent(Field),
}

use Slot::{Extent as E, Number as N, Reference as R, Unused as U};

/// The kind of node that a record is, and its operands after the first, which has its version. Sets of fields have a bit for each.
struct Layout {
    kind: NodeKind,
    count: usize,
    positions: [u8; Field::ALL.len()],
    numbers: u64,
    references: u64,
    extents: u64,
    /// The fields in the first so many operands.
    first: [u64; DebugNode::MOST_FIELDS],
    /// The one operand, if any, that is not its number as it stands.
    encoded: Slot,
}

impl Layout {
    const fn new(kind: NodeKind, slots: &[Slot]) -> Self {
        let (positions, first) = ([0; _], [0; _]);
        let mut layout = Self { kind, count: 0, positions, numbers: 0, references: 0, extents: 0, first, encoded: U };
        while layout.count < slots.len() {
            let (slot, mut bit) = (slots[layout.count], 0);
            if let N(field) | R(field) | E(field) | Slot::Signed(field) | Slot::Optional(field) = slot {
                (bit, layout.positions[field as usize]) = (1 << field as u8, layout.count as u8);
            }
            match slot {
                R(_) => layout.references |= bit,
                E(_) => layout.extents |= bit,
                N(_) | U => layout.numbers |= bit,
                Slot::Signed(_) | Slot::Optional(_) => (layout.numbers, layout.encoded) = (layout.numbers | bit, slot),
            }
            layout.first[layout.count + 1] = layout.first[layout.count] | bit;
            layout.count += 1;
        }
        layout
    }
}

macro_rules! layout {
    ($kind:ident: $($slot:expr),* $(,)?) => {
        &const { Layout::new(NodeKind::$kind, &[$($slot),*]) }
    };
}

#[rustfmt::skip]
fn layout(code: u64, version: u64, count: usize) -> Option<&'static Layout> {
    Some(match code {
        13 if version >> 1 == 0 => layout!(Subrange: N(Count), Slot::Signed(LowerBound)),
        13 if version >> 1 == 1 => layout!(Subrange: R(Count), Slot::Signed(LowerBound)),
        13 => layout!(Subrange: R(Count), R(LowerBound), R(UpperBound), R(Stride)),
        14 => layout!(Enumerator: U, R(Name)),
        15 => layout!(BasicType: N(Tag), R(Name), E(Size), N(Align), N(Encoding), N(Flags)),
        16 => layout!(File: R(Name), R(Directory)),
        17 => layout!(DerivedType:
            N(Tag), R(Name), R(File), N(Line), R(Scope), R(Type), E(Size), N(Align), E(Offset), N(Flags), R(Value),
            Slot::Optional(AddressSpace),
        ),
        18 => layout!(CompositeType:
            N(Tag), R(Name), R(File), N(Line), R(Scope), R(Type), E(Size), N(Align), U, N(Flags), R(Elements), U,
            R(ContainingType), R(TemplateParameters), U, R(Discriminator), R(DataLocation), R(Associated), R(Allocated),
            R(Rank),
        ),
        19 => layout!(SubroutineType: N(Flags), R(Elements), N(Encoding)),
        20 => layout!(CompileUnit:
            N(Language), R(File), R(Name), N(IsOptimized), U, U, U, N(EmissionKind), R(Enums), R(RetainedTypes), U,
            R(Globals), R(Imports),
        ),
        21 if version & 4 != 0 => layout!(Subprogram:
            R(Scope), R(Name), R(LinkageName), R(File), N(Line), R(Type), N(ScopeLine), R(ContainingType),
            N(SubprogramFlags), N(Index), N(Flags), R(Unit), R(TemplateParameters), R(Declaration), R(Elements),
        ),
        21 if version & 2 != 0 => layout!(Subprogram:
            R(Scope), R(Name), R(LinkageName), R(File), N(Line), R(Type), N(IsLocal), N(IsDefinition), N(ScopeLine),
            R(ContainingType), N(SubprogramFlags), N(Index), N(Flags), N(IsOptimized), R(Unit), R(TemplateParameters),
            R(Declaration), R(Elements),
        ),
        22 => layout!(LexicalBlock: R(Scope), R(File), N(Line), N(Column)),
        23 => layout!(LexicalBlockFile: R(Scope), R(File)),
        24 if count == 5 => layout!(Namespace: R(Scope), U, R(Name)),
        24 => layout!(Namespace: R(Scope), R(Name)),
        25 => layout!(TemplateType: R(Name), R(Type), N(IsDefault)),
        26 if count == 5 => layout!(TemplateValue: N(Tag), R(Name), R(Type), R(Value)),
        26 => layout!(TemplateValue: N(Tag), R(Name), R(Type), N(IsDefault), R(Value)),
        27 if version >> 1 >= 2 => layout!(GlobalVariable:
            R(Scope), R(Name), R(LinkageName), R(File), N(Line), R(Type), N(IsLocal), N(IsDefinition), R(Declaration),
            R(TemplateParameters), N(Align),
        ),
        27 => layout!(GlobalVariable:
            R(Scope), R(Name), R(LinkageName), R(File), N(Line), R(Type), N(IsLocal), N(IsDefinition), U, R(Declaration),
        ),
        28 => layout!(LocalVariable: R(Scope), R(Name), R(File), N(Line), R(Type), N(Index), N(Flags), N(Align)),
        EXPRESSION => layout!(Expression:),
        31 => layout!(ImportedEntity: N(Tag), R(Scope), R(Entity), N(Line), R(Name), R(File), R(Elements)),
        32 if count >= 8 => layout!(Module: R(File), R(Scope), R(Name), U, U, U, N(Line), N(IsDefault)),
        32 => layout!(Module: R(Scope), R(Name)),
        37 => layout!(GlobalVariableExpression: R(Entity), R(Value)),
        40 => layout!(Label: R(Scope), R(Name), R(File), N(Line), N(Column)),
        41 if count == 8 => layout!(StringType: N(Tag), R(Name), R(Count), R(LengthExpression), N(Size), N(Align), N(Encoding)),
        41 => layout!(StringType:
            N(Tag), R(Name), R(Count), R(LengthExpression), R(DataLocation), E(Size), N(Align), N(Encoding),
        ),
        44 => layout!(CommonBlock: R(Scope), R(Declaration), R(Name), R(File), N(Line)),
        45 => layout!(GenericSubrange: R(Count), R(LowerBound), R(UpperBound), R(Stride)),
        _ => return None,
    })
}

/// The value of an enumerator. A newer record has its width, and its words after its name.
fn enumerator(version: u64, operands: &[u64]) -> Option<u128> {
    let (width, bits) = match *operands {
        [value, ..] if version & 4 == 0 => (64, signed(value) as u128),
        [width, _, ref words @ ..] => {
            (width, words.iter().take(2).rev().fold(0, |bits, &word| bits << 64 | u128::from(signed(word) as u64)))
        }
        _ => return None,
    };
    let unused = 128 - width.clamp(1, 128) as u32;
    Some(if version & 2 != 0 { bits << unused >> unused } else { ((bits << unused) as i128 >> unused) as u128 })
}

impl Nodes<'_, '_> {
    pub fn node(&mut self, id: MetadataId) -> Option<DebugNode> {
        let (code, operands, numbers) = self.record(id)?;
        let (&version, fields) = operands.split_first()?;
        let layout @ &Layout { kind, positions, .. } = layout(code, version, operands.len())?;
        let has_extent_nodes = version & if kind == NodeKind::CompositeType { 4 } else { 2 } != 0;
        let (count, extent_nodes) = (fields.len().min(layout.count), if has_extent_nodes { layout.extents } else { 0 });
        let mut node = DebugNode {
            kind,
            numbers: (layout.numbers | layout.extents & !extent_nodes) & layout.first[count],
            references: (layout.references | extent_nodes) & layout.first[count],
            positions,
            count: count as u8,
            values: [0; _],
            ids: numbers,
        };
        node.values[..count].copy_from_slice(&fields[..count]);
        match layout.encoded {
            Slot::Signed(field) if let Some(operand) = node.stated(field) => {
                node.set_number(field, signed(operand) as u64)
            }
            Slot::Optional(field) if let Some(operand @ 1..) = node.stated(field) => {
                node.set_number(field, operand - 1)
            }
            Slot::Optional(field) => node.numbers &= !(1 << field as u8),
            _ => {}
        }
        match kind {
            NodeKind::Enumerator => {
                let value = enumerator(version, fields)?;
                node.set_number(IsUnsigned, version >> 1 & 1);
                node.set_number(Value, value as u64);
                node.set_number(UpperBound, (value >> 64) as u64);
            }
            NodeKind::Namespace => node.set_number(IsDefault, version >> 1 & 1),
            _ => {}
        }
        Some(node)
    }

    pub fn expression(&mut self, id: MetadataId, words: &mut Vec<u64>) -> Option<()> {
        let (EXPRESSION, [version, elements @ ..], _) = self.record(id)? else { return None };
        // Before version 3, some operations had other meanings.
        words.extend_from_slice(if version >> 1 >= 3 || elements.is_empty() {
            elements
        } else {
            &[operation::UNKNOWN]
        });
        Some(())
    }
}
