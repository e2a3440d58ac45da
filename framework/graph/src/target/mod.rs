//! What the host knows of one subtarget: its tables, and the interfaces through which it calls the plugin.

mod actions;
mod describe;
mod types;

use rustc_hash::FxHashMap;
use tenon_abi::{Action, LegalizeBox, LowerBox, Opcode, RegisterClass, SelectBox, Setting, SubtargetBox, Traits, Type};
use tenon_ir::DataLayout;
use tenon_machine::Description;

use actions::ActionTable;

pub use actions::Key;
pub use types::TypeAction;

/// The interfaces that code generation needs of a subtarget, already checked.
#[derive(Clone, Copy)]
pub struct Interfaces<'a> {
    /// The calling convention, symbols and intrinsics.
    pub lower: &'a LowerBox,
    /// The action table and custom expansions.
    pub legalize: &'a LegalizeBox,
    /// Combines and instruction selection.
    pub select: &'a SelectBox,
}

/// The tables that a subtarget states once.
#[derive(Default)]
pub struct TargetTables {
    /// Its registers and instructions.
    pub description: Description,
    /// Its data layout.
    pub layout: DataLayout,
    /// The address spaces whose pointer size a module may choose.
    pub flexible_spaces: Vec<u32>,
    /// The names of its selection rules in one string, and where each ends.
    rule_names: String,
    rule_ends: Vec<usize>,
    /// The legal types, narrowest first, and beside them their classes.
    pub types: Vec<Type>,
    classes: Vec<RegisterClass>,
    positions: types::TypePositions,
    alignments: Vec<(Type, u64)>,
    pub actions: ActionTable,
    operations: Vec<(String, Traits)>,
    /// For each of the host's operations, then each of the target's, whether the target combines it.
    combines: Vec<bool>,
    pub scopes: Vec<String>,
    /// The functions whose calls are lowered as they are built.
    pub queries: Vec<String>,
    /// The intrinsics that are just an operation on one type.
    pub intrinsics: FxHashMap<Box<[u8]>, (Opcode, Type)>,
    runtime_names: FxHashMap<String, String>,
    settings: Vec<Option<i64>>,
    /// The address spaces that its settings and actions name.
    named_spaces: Vec<u32>,
}

/// One more than the highest of the host's public opcodes.
const HOST_OPCODES: usize = 256;

/// An opcode's row in tables that list the host's operations and then the target's.
#[inline]
fn row(opcode: Opcode) -> usize {
    if opcode.is_target() { HOST_OPCODES + usize::from(opcode.0 - Opcode::FIRST_TARGET.0) } else { opcode.0.into() }
}

impl TargetTables {
    /// Has a subtarget state its tables.
    pub fn new(subtarget: &SubtargetBox, legalize: &LegalizeBox) -> Result<Self, String> {
        describe::collect(subtarget, legalize)
    }

    /// The name of a selection rule. They are numbered from 1.
    pub fn rule_name(&self, rule: u16) -> Option<&str> {
        let index = usize::from(rule).checked_sub(1)?;
        let (start, end) =
            (index.checked_sub(1).map_or(Some(&0), |at| self.rule_ends.get(at))?, self.rule_ends.get(index)?);
        Some(&self.rule_names[*start..*end])
    }

    /// The names of all selection rules, in order.
    pub fn rules(&self) -> impl Iterator<Item = &str> {
        (1..).map_while(|rule| self.rule_name(rule))
    }

    /// The value of a setting, if the target gave one.
    #[inline]
    pub fn setting(&self, setting: Setting) -> Option<i64> {
        self.settings.get(usize::from(setting.0)).copied().flatten()
    }

    /// Whether any register holds a floating-point type.
    pub fn has_float_registers(&self) -> bool {
        self.types.iter().any(|ty| ty.is_float())
    }

    /// Whether a setting is on.
    #[inline]
    pub fn wants(&self, setting: Setting) -> bool {
        self.setting(setting).is_some_and(|value| value != 0)
    }

    /// The address space that a setting names.
    #[inline]
    pub fn space(&self, setting: Setting) -> Option<u32> {
        self.setting(setting).map(|space| space as u32)
    }

    /// Whether the target has declared `space`. One that does not count its ordinary spaces judges each access itself.
    pub fn can_access(&self, space: u32) -> bool {
        self.setting(Setting::ORDINARY_SPACES).is_none_or(|count| i64::from(space) < count)
            || self.named_spaces.contains(&space)
            || self.flexible_spaces.contains(&space)
    }

    /// The class that holds a legal type.
    #[inline]
    pub fn class_of(&self, ty: Type) -> Option<RegisterClass> {
        self.type_index(ty).map(|index| self.classes[index])
    }

    /// The alignment that an access of `ty` needs.
    pub fn access_alignment(&self, ty: Type) -> u64 {
        let stated = self.alignments.iter().find(|entry| entry.0 == ty);
        stated.map_or(u64::from(ty.bytes()).next_power_of_two(), |entry| entry.1)
    }

    /// The name and traits of one of the target's own operations.
    #[inline]
    pub fn operation(&self, opcode: Opcode) -> Option<&(String, Traits)> {
        self.operations.get(usize::from(opcode.0.checked_sub(Opcode::FIRST_TARGET.0)?))
    }

    #[inline]
    pub fn combines(&self, opcode: Opcode) -> bool {
        self.combines.get(row(opcode)).is_some_and(|&wanted| wanted)
    }

    pub fn runtime_name<'a>(&'a self, usual: &'a str) -> &'a str {
        self.runtime_names.get(usual).map_or(usual, String::as_str)
    }

    /// The legal types, narrowest first, and their classes.
    pub fn register_types(&self) -> impl Iterator<Item = (Type, RegisterClass)> {
        self.types.iter().filter_map(|&ty| Some((ty, self.class_of(ty)?)))
    }

    /// The entries of the action table that are `LEGAL` on a type that a register holds, or on any.
    pub fn legal_entries(&self) -> Vec<(Opcode, Type, Type)> {
        let applies = |key: &Key| key.ty == Type::VOID || self.is_legal(key.ty);
        let legal = self.actions.entries.iter().filter(|&(key, &action)| action == Action::LEGAL && applies(key));
        legal.map(|(key, _)| (key.opcode, key.ty, key.second)).collect()
    }

    /// The name of an operation, which may be the target's own.
    pub fn name_of(&self, opcode: Opcode) -> String {
        self.operation(opcode).map_or_else(|| format!("{opcode:?}"), |operation| operation.0.clone())
    }
}
