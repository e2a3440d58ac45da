//! What the host knows of one subtarget's registers and instructions.
//!
//! A plugin builds it once, by calls that each check their arguments; [`Description::finish`] then derives the
//! tables that the passes read. Two registers overlap when they share a unit. Where a call destroys only part of a
//! register, that part is described as a register of its own, in no class, and the call clobbers it.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use tenon_abi::{
    Attribute, Instruction, Operand, OperandKind, Properties, Register, RegisterClass, RegisterSet, Setting,
};

use crate::optimize::ExtensionFacts;
use crate::{Mask, Span};

/// One physical register.
#[derive(Clone, Debug)]
pub struct RegisterFacts {
    /// Its name in listings and inline assembly.
    pub name: String,
    /// Its number in unwind records.
    pub dwarf: Option<u16>,
    /// The units that it occupies.
    pub units: Mask,
    /// The registers that share a unit with it, itself included.
    pub aliases: Mask,
    /// The others among those that are members of classes, as a list.
    pub(crate) alias_list: Box<[Register]>,
}

/// One register class.
#[derive(Clone, Debug)]
pub struct ClassFacts {
    /// Its name in listings.
    pub name: String,
    /// The members that are not reserved, in the order that allocation tries them.
    pub order: Vec<Register>,
    /// The same members as a set.
    pub members: Mask,
    /// The bytes that a spilled value takes.
    pub spill_size: u32,
    /// The alignment of a spill slot, in bytes.
    pub spill_alignment: u32,
    /// Whether its members are tuples: each holds several registers of other classes.
    pub(crate) has_tuples: bool,
}

/// One row of the instruction table. It owns nothing, since a table of a thousand is made and copied at each start.
#[derive(Clone, Copy, Debug)]
struct Row {
    /// Its part of [`Description::names`].
    name: Span,
    properties: Properties,
    size: Option<i32>,
    branch_range: Option<u64>,
    keeping_flags: Option<Instruction>,
    slot_offsets: u32,
    extension: ExtensionFacts,
    freedom: Freedom,
}

/// The choices that a row leaves to the allocator, each as a mask of operand positions.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Freedom {
    pub soft_ties: u8,
    pub folds_reload: u8,
}

/// The positions that `mask` names, among so many operands.
#[inline]
pub(crate) fn positions(mut mask: u8, count: usize) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (mask != 0).then_some(mask.trailing_zeros() as usize).filter(|&position| position < count)?;
        mask &= mask - 1;
        Some(position)
    })
}

/// The registers and instructions of one subtarget.
#[derive(Clone, Debug, Default)]
pub struct Description {
    has_assertions: bool,
    registers: Vec<RegisterFacts>,
    classes: Vec<ClassFacts>,
    sets: Vec<Mask>,
    /// For each set, the registers that overlap one of its members.
    set_aliases: Vec<Mask>,
    callee_saved: Vec<Register>,
    callee_saved_aliases: Mask,
    reserved: Mask,
    /// The registers that overlap a member of some class.
    allocatable: Mask,
    instructions: Vec<Row>,
    names: String,
    keeps_virtual_registers: bool,
    unrolling_ban: Option<Instruction>,
    no_operation: Option<Instruction>,
    shortest_branch_range: Option<u64>,
    has_final_moves: bool,
    callee_saved_percent: Option<u16>,
    loop_alignment: Option<u8>,
    /// How registers and slots hold values, for debuggers.
    pub formats: crate::debug::Formats,
    /// This description with further registers reserved, for each such set that has been asked for.
    variants: Arc<Mutex<FxHashMap<Mask, Arc<Description>>>>,
}

impl Description {
    /// Describes the next register.
    pub fn add_register(&mut self, name: &str, units: &[u16], dwarf: Option<u16>) -> Result<Register, String> {
        let limit = Mask::CAPACITY;
        if self.registers.len() == limit {
            return Err(format!("register {name} is one more than the {limit} that this host supports"));
        }
        if units.is_empty() || units.iter().any(|&unit| usize::from(unit) >= limit) {
            return Err(format!("register {name} needs at least one overlap unit, and all below {limit}"));
        }
        let units = units.iter().map(|&unit| usize::from(unit)).collect();
        self.registers.push(RegisterFacts {
            name: name.into(),
            dwarf,
            units,
            aliases: Mask::EMPTY,
            alias_list: Box::default(),
        });
        Ok(Register(self.registers.len() as u16 - 1))
    }

    /// Describes the next class, with its members in the order that allocation should try them.
    pub fn add_class(
        &mut self,
        name: &str,
        members: &[Register],
        spill_size: u32,
        spill_alignment: u32,
    ) -> Result<RegisterClass, String> {
        if !spill_alignment.is_power_of_two() {
            return Err(format!("the spill alignment of class {name} is not a power of two"));
        }
        if self.classes.len() == RegisterClass::NONE.index() {
            return Err("too many register classes".into());
        }
        let (order, members) = (members.to_vec(), self.mask_of(members)?);
        self.classes.push(ClassFacts {
            name: name.into(),
            order,
            members,
            spill_size,
            spill_alignment,
            has_tuples: false,
        });
        Ok(RegisterClass(self.classes.len() as u16 - 1))
    }

    /// Describes the next register set.
    pub fn add_set(&mut self, members: &[Register]) -> Result<RegisterSet, String> {
        if self.sets.len() == RegisterSet::NONE.index() {
            return Err("too many register sets".into());
        }
        self.sets.push(self.mask_of(members)?);
        Ok(RegisterSet(self.sets.len() as u16 - 1))
    }

    /// Names registers that a function must restore if it writes any of their units.
    pub fn add_callee_saved(&mut self, registers: &[Register]) -> Result<(), String> {
        self.mask_of(registers)?;
        self.callee_saved.extend_from_slice(registers);
        Ok(())
    }

    /// Keeps `registers`, and all that overlap them, from allocation.
    pub fn reserve(&mut self, registers: &[Register]) -> Result<(), String> {
        self.reserved |= self.mask_of(registers)?;
        Ok(())
    }

    /// Describes the next row of the instruction table.
    pub fn add_instruction(&mut self, name: &str, properties: Properties) -> Result<Instruction, String> {
        if self.instructions.len() == Instruction::FIRST_HOST.index() {
            return Err("too many instructions".into());
        }
        self.names.push_str(name);
        self.instructions.push(Row {
            name: Span::new(self.names.len() - name.len(), self.names.len()),
            properties,
            size: None,
            branch_range: None,
            keeping_flags: None,
            slot_offsets: 0,
            extension: ExtensionFacts::NONE,
            freedom: Freedom::default(),
        });
        Ok(Instruction(self.instructions.len() as u16 - 1))
    }

    /// States one further fact about `instruction`.
    pub fn add_attribute(&mut self, instruction: Instruction, key: u32, value: i64) -> Result<(), String> {
        self.has_assertions |= Attribute(key) == Attribute::ASSERTION;
        let facts = self.instructions.get_mut(instruction.index());
        let facts = facts.ok_or_else(|| format!("there is no instruction {}", instruction.0))?;
        facts.extension.note(Attribute(key), value);
        match Attribute(key) {
            Attribute::FORBIDS_UNROLLING => self.unrolling_ban = Some(instruction),
            Attribute::NO_OPERATION => self.no_operation = Some(instruction),
            Attribute::SIZE => facts.size = facts.size.or(Some(value.clamp(-1, i32::MAX.into()) as i32)),
            Attribute::KEEPING_FLAGS => facts.keeping_flags = value.try_into().ok().map(Instruction),
            Attribute::SLOT_OFFSETS => facts.slot_offsets = value as u32,
            Attribute::BRANCH_RANGE => {
                facts.branch_range = facts.branch_range.or(Some(value as u64));
                self.shortest_branch_range = Some(self.shortest_branch_range.unwrap_or(u64::MAX).min(value as u64));
            }
            Attribute::SOFT_TIES => facts.freedom.soft_ties = value as u8,
            Attribute::FOLDS_RELOAD => facts.freedom.folds_reload = value as u8,
            _ => {}
        }
        Ok(())
    }

    /// Takes note of a setting, if it is one for the machine stages.
    pub fn set(&mut self, setting: Setting, value: i64) {
        match setting {
            Setting::CALLEE_SAVED_COST => self.callee_saved_percent = value.try_into().ok(),
            Setting::NARROW_FLOATS => {
                (self.formats.floats_are_low, self.formats.floats_are_widened) = (value == 1, value == 2)
            }
            Setting::FINAL_MOVES => self.has_final_moves = value == 1,
            Setting::PLAIN_VECTOR_SLOTS => self.formats.vectors_are_plain = value == 1,
            Setting::LOOP_ALIGNMENT => {
                self.loop_alignment = matches!(value, 2 | 4 | 8 | 16 | 32 | 64).then_some(value as u8);
            }
            _ => {}
        }
    }

    /// What a callee-saved register must save, in runs of the entry block, to be worth its own save and restore.
    pub(crate) fn callee_saved_cost(&self) -> f32 {
        f32::from(self.callee_saved_percent.unwrap_or(100)) / 100.0
    }

    #[inline]
    pub(crate) fn has_final_moves(&self) -> bool {
        self.has_final_moves
    }

    pub(crate) fn loop_alignment(&self) -> Option<u8> {
        self.loop_alignment
    }

    #[inline]
    pub(crate) fn freedom(&self, instruction: Instruction) -> Freedom {
        self.instructions.get(instruction.index()).map_or_else(Freedom::default, |facts| facts.freedom)
    }

    /// The row that makes the same constant as `instruction`, and leaves the condition flags alone.
    pub(crate) fn keeping_flags(&self, instruction: Instruction) -> Instruction {
        let other = self.instructions.get(instruction.index()).and_then(|row| row.keeping_flags);
        other.filter(|other| other.index() < self.instructions.len()).unwrap_or(instruction)
    }

    /// The attribute `SLOT_OFFSETS` of `instruction`, or zero.
    #[inline]
    pub(crate) fn slot_offsets(&self, instruction: Instruction) -> u32 {
        self.instructions.get(instruction.index()).map_or(0, |row| row.slot_offsets)
    }

    /// The attribute `BRANCH_RANGE` of `instruction`.
    #[inline]
    pub(crate) fn branch_range(&self, instruction: Instruction) -> Option<u64> {
        self.instructions.get(instruction.index())?.branch_range
    }

    /// The least range of a branch, if any has a limited one.
    pub fn shortest_branch_range(&self) -> Option<u64> {
        self.shortest_branch_range
    }

    /// The attribute `SIZE` of `instruction`.
    #[inline]
    pub(crate) fn size(&self, instruction: Instruction) -> Option<i32> {
        self.instructions.get(instruction.index())?.size
    }

    /// The instruction that keeps the assembler from unrolling a loop, if it has one.
    pub fn unrolling_ban(&self) -> Option<Instruction> {
        self.unrolling_ban
    }

    /// The instruction that does nothing, if the target names one.
    pub fn no_operation(&self) -> Option<Instruction> {
        self.no_operation
    }

    /// Turns allocation off: virtual registers reach the target's emitter.
    pub fn keep_virtual_registers(&mut self) {
        self.keeps_virtual_registers = true;
    }

    /// Derives what the passes need. Nothing may be described after this.
    pub fn finish(&mut self) {
        let mut holders = [Mask::EMPTY; Mask::CAPACITY];
        for (number, register) in self.registers.iter().enumerate() {
            register.units.iter().for_each(|unit| holders[unit].insert(number));
        }
        let members = self.classes.iter().fold(Mask::EMPTY, |all, class| all | class.members);
        for (number, register) in self.registers.iter_mut().enumerate() {
            register.aliases = register.units.iter().fold(Mask::EMPTY, |all, unit| all | holders[unit]);
            register.alias_list = ((register.aliases & members) - Mask::from_iter([number])).registers().collect();
        }
        for class in 0..self.classes.len() {
            let first = self.classes[class].order.first();
            self.classes[class].has_tuples = first.is_some_and(|&first| self.sub_registers(first, members).len() > 1);
        }
        self.set_aliases = self.sets.iter().map(|&set| self.aliases_of(set)).collect();
        self.callee_saved_aliases = self.aliases_of(self.callee_saved.iter().map(|saved| saved.index()).collect());
        let reserved = self.aliases_of(self.reserved);
        for class in &mut self.classes {
            class.members -= reserved;
            class.order.retain(|register| class.members.contains(register.index()));
        }
        self.allocatable = self.aliases_of(self.classes.iter().fold(Mask::EMPTY, |all, class| all | class.members));
    }

    /// This description with `registers` reserved as well.
    pub fn reserving(&self, registers: &[Register]) -> Result<Arc<Self>, String> {
        let mask = self.mask_of(registers)?;
        let mut variants = self.variants.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = variants.get(&mask) {
            return Ok(known.clone());
        }
        let mut variant = Self { reserved: self.reserved | mask, variants: Arc::default(), ..self.clone() };
        variant.finish();
        let variant = Arc::new(variant);
        variants.insert(mask, variant.clone());
        Ok(variant)
    }

    fn mask_of(&self, registers: &[Register]) -> Result<Mask, String> {
        match registers.iter().find(|register| register.index() >= self.registers.len()) {
            Some(register) => Err(format!("there is no register {}", register.0)),
            None => Ok(registers.iter().map(|register| register.index()).collect()),
        }
    }

    /// The registers that overlap any of `registers`.
    #[inline]
    pub fn aliases_of(&self, registers: Mask) -> Mask {
        registers.iter().fold(Mask::EMPTY, |all, register| all | self.registers[register].aliases)
    }

    /// Those of the registers `among` that are a proper part of `whole`.
    pub(crate) fn sub_registers(&self, whole: Register, among: Mask) -> Mask {
        let whole = self.register(whole);
        let is_inside = |units: Mask| units != whole.units && (units - whole.units).is_empty();
        (whole.aliases & among).iter().filter(|&part| is_inside(self.registers[part].units)).collect()
    }

    /// Whether allocation keeps clear of `register`.
    #[inline]
    pub fn is_reserved(&self, register: Register) -> bool {
        !self.allocatable.contains(register.index())
    }

    /// Whether registers are allocated at all.
    pub fn allocates(&self) -> bool {
        !self.keeps_virtual_registers
    }

    /// Every register, by number.
    #[inline]
    pub fn registers(&self) -> &[RegisterFacts] {
        &self.registers
    }

    /// One register.
    #[inline]
    pub fn register(&self, register: Register) -> &RegisterFacts {
        &self.registers[register.index()]
    }

    /// Every class, by number.
    #[inline]
    pub fn classes(&self) -> &[ClassFacts] {
        &self.classes
    }

    /// One class.
    #[inline]
    pub fn class(&self, class: RegisterClass) -> &ClassFacts {
        &self.classes[class.index()]
    }

    /// The members of every set, by number.
    pub fn sets(&self) -> &[Mask] {
        &self.sets
    }

    /// The registers that `operand` destroys; none unless it is a clobber.
    #[inline]
    pub fn clobbers(&self, operand: Operand) -> Mask {
        match operand.kind {
            OperandKind::CLOBBER | OperandKind::EARLY_CLOBBER => self.registers[operand.id as usize].aliases,
            OperandKind::CLOBBER_SET => self.set_aliases[operand.id as usize],
            _ => Mask::EMPTY,
        }
    }

    /// The registers that overlap one that a function must preserve.
    #[inline]
    pub fn callee_saved_aliases(&self) -> Mask {
        self.callee_saved_aliases
    }

    /// The registers that a function must preserve.
    pub fn callee_saved(&self) -> &[Register] {
        &self.callee_saved
    }

    /// How many rows the target's instruction table has.
    #[inline]
    pub fn instruction_count(&self) -> usize {
        self.instructions.len()
    }

    /// What every use of `instruction` does.
    #[inline]
    pub fn properties(&self, instruction: Instruction) -> Properties {
        match self.instructions.get(instruction.index()) {
            Some(facts) => facts.properties,
            None => match instruction {
                Instruction::COPY => Properties::NONE,
                Instruction::UNDEFINED => Properties::REMATERIALIZABLE | Properties::CHEAP,
                _ => Properties::EFFECT,
            },
        }
    }

    /// Whether any row only asserts that its input is extended.
    pub fn has_assertions(&self) -> bool {
        self.has_assertions
    }

    #[inline]
    pub(crate) fn extension_facts(&self, instruction: Instruction) -> &ExtensionFacts {
        self.instructions.get(instruction.index()).map_or(&ExtensionFacts::NONE, |facts| &facts.extension)
    }

    /// The name of `instruction` in listings.
    pub fn instruction_name(&self, instruction: Instruction) -> &str {
        match instruction {
            Instruction::COPY => "copy",
            Instruction::UNDEFINED => "undefined",
            Instruction::LABEL => "label",
            Instruction::LIVE_IN => "live_in",
            Instruction::SPILL => "spill",
            Instruction::RELOAD => "reload",
            Instruction::PROLOGUE => "prologue",
            Instruction::EPILOGUE => "epilogue",
            Instruction::UNWIND => "unwind",
            Instruction::ALIGN => "align",
            _ => self.instructions.get(instruction.index()).map_or("?", |row| &self.names[row.name.range()]),
        }
    }
}
