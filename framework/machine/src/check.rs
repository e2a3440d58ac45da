//! An independent proof that allocation kept a function's meaning.
//!
//! It shares nothing with the allocator. It runs the allocated code symbolically, tracking the set of original values
//! that each register and slot is known to hold, and intersects those sets where paths meet until nothing changes.
//! An original instruction is recognised by its place in the operand arena, and must find the right value in each
//! register that it reads and meet all its constraints. Constants that are made the same way count as one value.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tenon_abi::{Block, Instruction, Operand, OperandKind, Properties, Register, RegisterClass, Symbol, Value};

use crate::description::positions;
use crate::{Description, Edge, Function, InstructionData};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Location {
    Register(Register),
    Slot(u32),
    Virtual(u16, u32),
}

type Values = SmallVec<[Value; 2]>;
type State = BTreeMap<Location, Values>;

struct Checker<'a> {
    before: &'a Function,
    after: &'a Function,
    description: &'a Description,
    /// The value that stands for each recipe, and for each value that has one.
    recipes: FxHashMap<(Instruction, &'a [Operand]), Value>,
    constants: FxHashMap<Value, Value>,
}

/// Checks `after` against `before`. Both still have their block parameters.
pub(crate) fn check(before: &Function, after: &Function, description: &Description) -> Result<(), String> {
    let mut checker =
        Checker { before, after, description, recipes: FxHashMap::default(), constants: FxHashMap::default() };
    for instruction in before.block_ids().flat_map(|block| before.instructions_of(block)) {
        if let Some(value) = before.rematerializes(instruction) {
            let recipe = (instruction.opcode, &before.operands_of(instruction)[1..]);
            let name = *checker.recipes.entry((description.keeping_flags(recipe.0), recipe.1)).or_insert(value);
            checker.constants.insert(value, name);
        }
    }
    before
        .block_ids()
        .try_for_each(|block| checker.check_shape(block).map_err(|fault| format!("block{}: {fault}", block.0)))?;
    let mut states: Vec<Option<State>> = vec![None; after.blocks.len()];
    states[0] = Some(State::new());
    // A block on an edge is visited right after its source, so that a sweep meets all ways into a join in time.
    let mut ranks: Vec<u32> = (0..after.blocks.len() as u32).collect();
    for block in before.block_ids() {
        let added = after.edges_of(block).iter().filter(|edge| edge.target.index() >= before.blocks.len());
        added.for_each(|edge| ranks[edge.target.index()] = block.0);
    }
    let (mut pending, mut last) = (BTreeSet::from([(0, Block(0))]), (0, Block(0)));
    while let Some(&next) = pending.range(last..).next().or(pending.first()) {
        pending.remove(&next);
        last = next;
        let block = next.1;
        let mut state = states[block.index()].clone().unwrap_or_default();
        for instruction in after.instructions_of(block) {
            checker.step(instruction, &mut state).map_err(|fault| {
                format!("block{}: `{}`: {fault}", block.0, after.show_instruction(description, instruction))
            })?;
        }
        for edge in after.edges_of(block) {
            if meet(&mut states[edge.target.index()], checker.cross(edge, &state)) {
                pending.insert((ranks[edge.target.index()], edge.target));
            }
        }
    }
    Ok(())
}

/// Keeps in `known` only what `arriving` agrees with, and says whether that changed it.
fn meet(known: &mut Option<State>, arriving: State) -> bool {
    let Some(known) = known else { return known.replace(arriving).is_none() };
    let mut changed = false;
    known.retain(|location, values| {
        let count = values.len();
        values.retain(|value| arriving.get(location).is_some_and(|others| others.contains(value)));
        changed |= values.len() != count;
        !values.is_empty()
    });
    changed
}

fn location(operand: Operand) -> Location {
    match operand.kind {
        OperandKind::REGISTER => Location::Register(Register(operand.id as u16)),
        OperandKind::SLOT => Location::Slot(operand.id),
        _ => Location::Virtual(operand.detail, operand.id),
    }
}

impl Checker<'_> {
    fn is_original(&self, instruction: &InstructionData) -> bool {
        instruction.operands.end as usize <= self.before.operands.len()
    }

    fn name(&self, value: Value) -> Value {
        self.constants.get(&value).copied().unwrap_or(value)
    }

    /// The original instructions are all there in order, a branch is still last, and the edges lead where they did.
    fn check_shape(&self, block: Block) -> Result<(), String> {
        let (before, after) = (self.before, self.after);
        let mut kept =
            after.instructions_of(block).iter().filter(|instruction| self.is_original(instruction)).peekable();
        for old in before.instructions_of(block) {
            let found = kept.next_if(|new| (new.opcode, new.operands) == (old.opcode, old.operands));
            if found.is_none() && before.rematerializes(old).is_none() {
                return Err(format!("`{}` is lost", before.show_instruction(self.description, old)));
            }
        }
        let mut flags_are_live = false;
        for instruction in after.instructions_of(block) {
            if self.is_original(instruction) {
                flags_are_live = instruction.properties.contains(Properties::FLAGS_ARE_READ);
            } else if flags_are_live && self.description.keeping_flags(instruction.opcode) != instruction.opcode {
                return Err("a constant overwrites flags that are yet to be read".into());
            }
        }
        let last = |function: &Function| function.instructions_of(block).last().map(|last| last.operands);
        if kept.next().is_some() || (before.ends_in_branch(block) && last(before) != last(after)) {
            return Err("an instruction is out of place".into());
        }
        let is_indirect = before.jumps_indirectly(block);
        for (position, (old, new)) in before.edges_of(block).iter().zip(after.edges_of(block)).enumerate() {
            let is_split = new.target.index() >= before.blocks.len();
            let onward = if is_split { &after.edges_of(new.target)[0] } else { new };
            let address = before.block(old.target).address;
            let is_repeat = || before.edges_of(block)[..position].iter().any(|earlier| earlier.target == old.target);
            if (onward.target, onward.arguments) != (old.target, old.arguments)
                || (is_indirect
                    && address != Symbol::NONE
                    && after.block(new.target).address != address
                    && !is_repeat())
            {
                return Err(format!("edge {position} leads astray"));
            }
        }
        Ok(())
    }

    fn overlap(&self, a: Location, b: Location) -> bool {
        match (a, b) {
            (Location::Register(a), Location::Register(b)) => {
                self.description.register(a).units.intersects(&self.description.register(b).units)
            }
            _ => a == b,
        }
    }

    fn write(&self, state: &mut State, to: Location, values: Values) {
        if let Location::Register(register) = to {
            self.description
                .register(register)
                .aliases
                .registers()
                .for_each(|alias| _ = state.remove(&Location::Register(alias)));
        }
        state.insert(to, values);
    }

    fn step(&self, instruction: &InstructionData, state: &mut State) -> Result<(), String> {
        if self.is_original(instruction) {
            return self.step_original(instruction, state);
        }
        let operands = self.after.operands_of(instruction);
        let (to, from) = match instruction.opcode {
            Instruction::COPY | Instruction::RELOAD => (operands[0], operands[1]),
            Instruction::SPILL => (operands[1], operands[0]),
            opcode => {
                let recipe = (self.description.keeping_flags(opcode), &operands[1..]);
                let value = self.recipes.get(&recipe).ok_or("it is no copy and no constant")?;
                self.write(state, location(operands[0]), Values::from_slice(&[*value]));
                return Ok(());
            }
        };
        for (slot, register) in [(to, from), (from, to)].into_iter().filter(|pair| pair.0.kind == OperandKind::SLOT) {
            let size = self.description.class(RegisterClass(register.detail)).spill_size;
            if self.after.tables.frame.slots[slot.id as usize].size < size.into() {
                return Err("the slot is too small".into());
            }
        }
        let values = state.get(&location(from)).cloned().unwrap_or_default();
        self.write(state, location(to), values);
        Ok(())
    }

    fn step_original(&self, instruction: &InstructionData, state: &mut State) -> Result<(), String> {
        let (old, new) = (self.before.operands_of(instruction), self.after.operands_of(instruction));
        let is_tuple = instruction.properties.contains(Properties::SUB_REGISTERS) && self.description.allocates();
        if is_tuple && !self.parts_fill_whole(old, new) {
            return Err("the parts are not the sub-registers of the whole".into());
        }
        for (position, (&operand, &allocated)) in old.iter().zip(new).enumerate() {
            let holds = |values: &Values| values.contains(&self.name(Value(operand.id)));
            if operand.is_use() && !state.get(&location(allocated)).is_some_and(holds) {
                return Err(format!("operand {position} does not hold %{}", operand.id));
            }
            let is_right = if operand.is_use() && allocated.kind == OperandKind::SLOT {
                let mask = self.description.freedom(instruction.opcode).folds_reload;
                let size = self.description.class(RegisterClass(allocated.detail)).spill_size;
                positions(mask, old.len())
                    .filter(|&other| old[other] != new[other] && new[other].kind == OperandKind::SLOT)
                    .eq([position])
                    && self.after.tables.frame.slots[allocated.id as usize].size >= size.into()
            } else if operand.is_use() || operand.is_def() {
                self.meets_constraints(old, new, position, is_tuple)
            } else {
                operand == allocated
            };
            if !is_right {
                return Err(format!("operand {position} breaks a constraint"));
            }
        }
        let returns_twice = instruction.properties.contains(Properties::RETURNS_TWICE);
        for &operand in old {
            self.description
                .clobbers(operand)
                .registers()
                .for_each(|register| _ = state.remove(&Location::Register(register)));
        }
        if returns_twice {
            state.retain(|location, _| !matches!(location, Location::Register(_)));
        }
        for (&operand, &allocated) in old.iter().zip(new).filter(|pair| pair.0.is_def()) {
            self.write(state, location(allocated), Values::from_slice(&[self.name(Value(operand.id))]));
        }
        Ok(())
    }

    /// Whether the parts of a tuple lie within its whole, in rising order.
    fn parts_fill_whole(&self, old: &[Operand], new: &[Operand]) -> bool {
        let splits = old.get(1).is_some_and(|second| second.is_def());
        let Some((whole, parts)) = (if splits { new.split_last() } else { new.split_first() }) else { return false };
        let units = |operand: &Operand| self.description.register(operand.as_register()).units;
        parts.iter().all(|part| (units(part) - units(whole)).is_empty()) && parts.is_sorted_by(|a, b| a.id < b.id)
    }

    fn meets_constraints(&self, old: &[Operand], new: &[Operand], position: usize, is_tuple: bool) -> bool {
        let (operand, place) = (old[position], location(new[position]));
        let tie = (operand.kind == OperandKind::TIED_USE && !is_tuple).then_some(operand.value as usize);
        if tie.is_some_and(|def| location(new[def]) != place) {
            return false;
        }
        let Location::Register(register) = place else { return !self.description.allocates() };
        let fixed = tie.map_or(operand, |def| old[def]).fixed_register();
        let class = Some(RegisterClass(operand.detail)).filter(|&class| class != RegisterClass::NONE);
        let class = self.description.class(class.unwrap_or(self.before.classes[operand.id as usize]));
        let clashes = |(other_position, &other): (usize, &Operand)| {
            if other_position == position || tie == Some(other_position) {
                return false;
            }
            let overlaps = || self.overlap(place, location(new[other_position]));
            match other.kind {
                OperandKind::DEF => operand.is_def() && overlaps(),
                OperandKind::EARLY_DEF => overlaps(),
                _ => {
                    (other.kind == OperandKind::EARLY_CLOBBER || operand.is_def())
                        && fixed.is_none()
                        && self.description.clobbers(other).contains(register.index())
                }
            }
        };
        fixed.map_or(class.members.contains(register.index()), |fixed| fixed == register)
            && !old.iter().enumerate().any(clashes)
    }

    /// The state on the far side of `edge`, where whatever holds an argument holds its parameter.
    fn cross(&self, edge: &Edge, state: &State) -> State {
        let mut state = state.clone();
        let parameters = self.after.parameters_of(edge.target);
        if parameters.is_empty() {
            return state;
        }
        let mut renames = FxHashMap::<Value, (bool, Values)>::default();
        for (&parameter, &argument) in parameters.iter().zip(self.after.arguments_of(edge)) {
            renames.entry(parameter).or_default().0 = true;
            renames.entry(self.name(argument)).or_default().1.push(parameter);
        }
        for values in state.values_mut() {
            let gained: Values =
                values.iter().filter_map(|value| renames.get(value)).flat_map(|rename| rename.1.clone()).collect();
            values.retain(|value| !renames.get(value).is_some_and(|rename| rename.0));
            values.extend(gained);
        }
        state
    }
}
