//! Blocks that several indirect branches reach.
//!
//! A block has one address, so moves for one incoming indirect edge have no place of their own. Where only one block
//! branches to it, a block on the edge can take the address over. Where several do, everything arrives in memory.

use rustc_hash::FxHashMap;
use tenon_abi::{Block, Instruction, Operand, Properties, RegisterClass, Slot, Symbol};

use crate::{Description, Function, InstructionData, Origin, Span};

/// Gives the address of each such block to a new one without phis, which only indirect branches reach and which loads
/// the phis' values from slots of their own. Returns the new blocks, in rising order.
pub(super) fn isolate_shared_targets(function: &mut Function, description: &Description) -> Vec<Block> {
    if function.blocks.iter().all(|block| block.address == Symbol::NONE) {
        return Vec::new();
    }
    let sources: Vec<Block> = function.block_ids().filter(|&block| function.jumps_indirectly(block)).collect();
    if sources.len() < 2 {
        return Vec::new();
    }
    let (mut first_source, mut entrances) = (FxHashMap::default(), FxHashMap::default());
    for &source in &sources {
        for edge in function.block(source).edges.range() {
            let target = function.edges[edge].target;
            if *first_source.entry(target).or_insert(source) != source {
                entrances.entry(target).or_insert_with(|| add_entrance(function, description, target));
            }
        }
    }
    for source in sources {
        let mut code = function.instructions_of(source).to_vec();
        for edge in function.block(source).edges.range() {
            let Some((entrance, slots)) = entrances.get(&function.edges[edge].target) else { continue };
            function.edges[edge].target = *entrance;
            for (argument, &slot) in std::mem::take(&mut function.edges[edge].arguments).range().zip(slots) {
                let value = Operand::read(function.value_lists[argument], RegisterClass::NONE);
                code.insert(code.len() - 1, access(function, Instruction::SPILL, value, slot));
            }
        }
        function.blocks[source.index()].instructions = Span::append(&mut function.instructions, code);
    }
    let mut entrances: Vec<Block> = entrances.into_values().map(|(entrance, _)| entrance).collect();
    entrances.sort_unstable();
    entrances
}

fn add_entrance(function: &mut Function, description: &Description, target: Block) -> (Block, Vec<Slot>) {
    let entrance = function.add_block(function.block(target).frequency);
    let (mut code, mut slots, mut arguments) = (Vec::new(), Vec::new(), Vec::new());
    for parameter in function.block(target).parameters.range() {
        let class = function.classes[function.value_lists[parameter].index()];
        let facts = description.class(class);
        let slot = function.tables.frame.add_local(facts.spill_size.into(), facts.spill_alignment.into());
        let value = function.add_value(class);
        code.push(access(function, Instruction::RELOAD, Operand::write(value, class), slot));
        slots.push(slot);
        arguments.push(value);
    }
    function.add_edge(entrance, target, 1.0, arguments);
    function.blocks[entrance.index()].instructions = Span::append(&mut function.instructions, code);
    function.blocks[entrance.index()].address =
        std::mem::replace(&mut function.blocks[target.index()].address, Symbol::NONE);
    (entrance, slots)
}

fn access(function: &mut Function, opcode: Instruction, value: Operand, slot: Slot) -> InstructionData {
    let instruction = function.make(opcode, &[value, Operand::slot(slot, 0)], Origin::default());
    InstructionData { properties: Properties::EFFECT, ..instruction }
}
