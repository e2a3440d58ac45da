//! Receives a subtarget's tables, checking each entry as it comes.

use abi_stable::{
    sabi_trait::TD_Opaque,
    std_types::{ROption, RSlice, RStr},
};
use tenon_abi::{
    Action, Answer, Condition, Describe, DescribeHandle, Instruction, LegalizeBox, Opcode, Outcome, Properties,
    Register, RegisterClass, RegisterSet, Scope, Setting, Shape, SubtargetBox, Traits, Type,
};
use tenon_ir::DataLayout;

use super::{HOST_OPCODES, Key, TargetTables, row, types::TypePositions};

const NAME_A_SPACE: [Setting; 7] = [
    Setting::PRIVATE_SPACE,
    Setting::ACCESSIBLE_SPACE,
    Setting::FLAT_SPACE,
    Setting::GLOBAL_SPACE,
    Setting::KERNEL_POINTER_SPACE,
    Setting::PARAMETER_SPACE,
    Setting::STACK_SPACE,
];

#[derive(Default)]
struct Collector {
    target: TargetTables,
    has_layout: bool,
    failure: Option<String>,
}

pub(super) fn collect(subtarget: &SubtargetBox, legalize: &LegalizeBox) -> Result<TargetTables, String> {
    let mut collector = Collector::default();
    // Growing the table step by step costs more than compiling a small function.
    collector.target.actions.entries.reserve(1024);
    collector.receive(|handle| subtarget.describe(handle))?;
    collector.receive(|handle| legalize.actions(handle))?;
    let mut target = collector.target;
    if !collector.has_layout {
        return Err("it states no data layout".into());
    }
    if target.word().bits() < 8 {
        return Err("it has no integer register type".into());
    }
    target.description.finish();
    let mut actions = std::mem::take(&mut target.actions);
    actions.finish(&target.types, |ty| target.type_index(ty));
    target.actions = actions;
    Ok(target)
}

impl Collector {
    fn receive(&mut self, call: impl FnOnce(DescribeHandle<'_>) -> Outcome<()>) -> Result<(), String> {
        let outcome = call(DescribeHandle::from_ptr(&mut *self, TD_Opaque));
        self.failure.take().map_or(outcome.into_result().map_err(String::from), Err)
    }

    fn serve<T>(&mut self, work: impl FnOnce(&mut TargetTables) -> Result<T, String>) -> Answer<T> {
        work(&mut self.target).map_err(|failure| self.failure = Some(failure)).ok().into()
    }
}

fn set_at<T: Default + Clone>(table: &mut Vec<T>, index: usize, value: T) {
    table.resize(table.len().max(index + 1), T::default());
    table[index] = value;
}

/// Whether the operation is one that a later host added, whose entries this one ignores.
fn is_unknown(opcode: Opcode) -> bool {
    !opcode.is_target() && usize::from(opcode.0) >= HOST_OPCODES
}

impl Describe for Collector {
    fn data_layout(&mut self, layout: RStr<'_>, flexible_spaces: RSlice<'_, u32>) -> Answer<()> {
        self.has_layout = true;
        self.serve(|target| {
            target.layout = DataLayout::parse(layout.as_str()).map_err(|error| error.message().to_owned())?;
            target.flexible_spaces = flexible_spaces.to_vec();
            Ok(())
        })
    }

    fn register(&mut self, name: RStr<'_>, units: RSlice<'_, u16>, dwarf: ROption<u16>) -> Answer<Register> {
        self.serve(|target| target.description.add_register(name.as_str(), &units, dwarf.into()))
    }

    fn class(
        &mut self,
        name: RStr<'_>,
        members: RSlice<'_, Register>,
        size: u32,
        alignment: u32,
    ) -> Answer<RegisterClass> {
        self.serve(|target| target.description.add_class(name.as_str(), &members, size, alignment))
    }

    fn register_set(&mut self, members: RSlice<'_, Register>) -> Answer<RegisterSet> {
        self.serve(|target| target.description.add_set(&members))
    }

    fn callee_saved(&mut self, registers: RSlice<'_, Register>) -> Answer<()> {
        self.serve(|target| target.description.add_callee_saved(&registers))
    }

    fn reserve(&mut self, registers: RSlice<'_, Register>) -> Answer<()> {
        self.serve(|target| target.description.reserve(&registers))
    }

    fn keep_virtual_registers(&mut self) -> Answer<()> {
        self.target.description.keep_virtual_registers();
        Answer::RSome(())
    }

    fn instruction(&mut self, name: RStr<'_>, properties: Properties) -> Answer<Instruction> {
        self.serve(|target| target.description.add_instruction(name.as_str(), properties))
    }

    fn attribute(&mut self, instruction: Instruction, key: u32, value: i64) -> Answer<()> {
        self.serve(|target| target.description.add_attribute(instruction, key, value))
    }

    fn rule(&mut self, name: RStr<'_>) -> Answer<u16> {
        self.serve(|target| {
            target.rule_names.push_str(name.as_str());
            target.rule_ends.push(target.rule_names.len());
            u16::try_from(target.rule_ends.len()).map_err(|_| "too many rules".into())
        })
    }

    fn register_type(&mut self, ty: Type, class: RegisterClass) -> Answer<()> {
        self.serve(|target| {
            if class.index() >= target.description.classes().len() {
                return Err(format!("type {ty} is given class {}, which does not exist", class.0));
            }
            if !(ty.bits().is_power_of_two() || ty == Type::F80) || target.is_legal(ty) {
                return Err(format!("register type {ty} is given twice, or its width is no power of two"));
            }
            let position = target.types.partition_point(|legal| legal.bits() <= ty.bits());
            target.types.insert(position, ty);
            target.classes.insert(position, class);
            target.positions = TypePositions::of(&target.types)?;
            Ok(())
        })
    }

    fn access_alignment(&mut self, ty: Type, bytes: u64) -> Answer<()> {
        self.target.alignments.insert(0, (ty, bytes));
        Answer::RSome(())
    }

    fn operation(&mut self, name: RStr<'_>, traits: Traits) -> Answer<Opcode> {
        self.serve(|target| {
            let number = u16::try_from(usize::from(Opcode::FIRST_TARGET.0) + target.operations.len());
            target.operations.push((name.into(), traits.without(Traits::HOST)));
            number.map(Opcode).map_err(|_| "too many operations".into())
        })
    }

    fn combine(&mut self, opcode: Opcode) -> Answer<()> {
        if !is_unknown(opcode) {
            set_at(&mut self.target.combines, row(opcode), true);
        }
        Answer::RSome(())
    }

    fn scope(&mut self, name: RStr<'_>) -> Answer<Scope> {
        self.serve(|target| {
            let number = u8::try_from(usize::from(Scope::FIRST_TARGET.0) + target.scopes.len());
            target.scopes.push(name.into());
            number.map(Scope).map_err(|_| "too many scopes".into())
        })
    }

    fn rename_runtime(&mut self, usual: RStr<'_>, actual: RStr<'_>) -> Answer<()> {
        self.target.runtime_names.insert(usual.into(), actual.into());
        Answer::RSome(())
    }

    fn query(&mut self, name: RStr<'_>) -> Answer<()> {
        self.target.queries.push(name.into());
        Answer::RSome(())
    }

    fn intrinsic(&mut self, name: RStr<'_>, opcode: Opcode, ty: Type) -> Answer<()> {
        self.serve(|target| {
            if !matches!(opcode.shape(), Shape::Uniform(1..)) || ty.element_bits() == 0 {
                return Err(format!("{name} cannot stand for {opcode:?} on {ty}"));
            }
            target.intrinsics.insert(name.as_bytes().into(), (opcode, ty));
            Ok(())
        })
    }

    fn set(&mut self, setting: Setting, value: i64) -> Answer<()> {
        if NAME_A_SPACE.contains(&setting) {
            self.target.named_spaces.push(value as u32);
        }
        self.target.description.set(setting, value);
        set_at(&mut self.target.settings, setting.0.into(), Some(value));
        Answer::RSome(())
    }

    fn action(&mut self, opcode: Opcode, ty: Type, second: Type, space: ROption<u32>, action: Action) -> Answer<()> {
        self.serve(|target| {
            if opcode.is_target() || action.name().is_none() {
                return Err(format!("{opcode:?} on {ty} cannot have the action {action:?}"));
            }
            target.named_spaces.extend(space.into_option().filter(|space| !target.named_spaces.contains(space)));
            if !is_unknown(opcode) {
                target.actions.entries.insert(Key { opcode, ty, second, space: space.into() }, action);
            }
            Ok(())
        })
    }

    fn conditions(&mut self, opcode: Opcode, ty: Type, conditions: RSlice<'_, Condition>) -> Answer<()> {
        let supported = conditions.iter().fold(0, |all, condition| all | 1 << (condition.0 & 63));
        self.target.actions.conditions.insert((opcode, ty), supported);
        Answer::RSome(())
    }
}
