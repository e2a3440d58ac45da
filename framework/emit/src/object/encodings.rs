//! The bytes of instructions that a worker has met before. Unoptimized code repeats the same few loads and stores,
//! and finding one here takes a third of the time that encoding it does. Optimized code varies too much to gain.

use tenon_abi::{Instruction, Operand, OperandKind};
use tenon_machine::{Failure, InstructionData, Kinds};

use crate::services::Host;

const MOST_OPERANDS: usize = 5;
const MOST_ENTRIES: usize = 1 << 10;
const UNREPEATABLE: Kinds =
    Kinds::CLOBBERS.with(Kinds::of(&[OperandKind::SYMBOL, OperandKind::EDGE, OperandKind::TEXT]));

/// The row and the subtarget, then each operand. A slot stands as its address.
type Key = [u64; 1 + MOST_OPERANDS];

const FACTORS: Key = [
    0x9e37_79b9_7f4a_7c15,
    0xc2b2_ae3d_27d4_eb4f,
    0x1656_67b1_9e37_79f9,
    0x85eb_ca77_c2b2_ae63,
    0x27d4_eb2f_1656_67c5,
    0xd6e8_feb8_6659_fd93,
];

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Entry {
    key: Key,
    /// The last byte is the length.
    bytes: [u8; 16],
}

/// A table in which each instruction has one place. A worker keeps it from function to function.
#[derive(Default)]
pub(crate) struct Encodings {
    entries: Vec<Entry>,
    /// How many instructions it has been made ready for.
    demand: usize,
}

impl Encodings {
    /// Grows with the code, so that a small module touches few pages.
    pub(crate) fn expect(&mut self, instructions: usize) {
        self.demand += instructions;
        let size = (self.demand / 2).clamp(1, MOST_ENTRIES).next_power_of_two();
        if size > self.entries.len() {
            self.entries.clear();
            self.entries.resize((4 * size).min(MOST_ENTRIES), Entry::default());
        }
    }
}

impl Host<'_> {
    /// As `write_instruction`, for a target that has `REPEATABLE_CODE`.
    #[inline(always)]
    pub(crate) fn write_repeatable(
        &mut self,
        encodings: &mut Encodings,
        instruction: &InstructionData,
        operands: &[Operand],
    ) -> Result<(), Failure> {
        let mut key = Key::default();
        if instruction.kinds.intersects(UNREPEATABLE) || !self.fill_key(&mut key, instruction.opcode, operands) {
            return self.write_instruction(instruction.opcode, operands);
        }
        // The products do not wait for each other.
        let hash = key.iter().zip(FACTORS).fold(0, |hash, (word, factor)| hash ^ word.wrapping_mul(factor));
        let index = (hash >> (64 - MOST_ENTRIES.ilog2())) as usize & (encodings.entries.len() - 1);
        let entry = &mut encodings.entries[index];
        let is_known = entry.key.iter().zip(&key).fold(0, |differences, (own, wanted)| differences | own ^ wanted) == 0;
        if is_known && !self.emitter.options.checks_encodings {
            self.encoder()?.short_bytes(&entry.bytes, entry.bytes[15].into());
            return Ok(());
        }
        let (start, requests) = (self.encoder()?.contents().len(), self.requests);
        self.write_instruction(instruction.opcode, operands)?;
        let is_plain = self.requests == requests;
        let bytes = self.encoder()?.contents().get(start..).filter(|bytes| is_plain && (1..16).contains(&bytes.len()));
        if is_known && bytes != Some(&entry.bytes[..entry.bytes[15].into()]) {
            return Err(Failure::plugin("it has `REPEATABLE_CODE`, but encoded one instruction in two ways"));
        }
        if let Some(bytes) = bytes {
            entry.bytes[..bytes.len()].copy_from_slice(bytes);
            (entry.key, entry.bytes[15]) = (key, bytes.len() as u8);
        }
        Ok(())
    }

    /// Says whether all fits.
    #[inline(always)]
    fn fill_key(&self, key: &mut Key, row: Instruction, operands: &[Operand]) -> bool {
        let [head, words @ ..] = key;
        *head = (std::ptr::from_ref(self.description).addr() as u64) << 16 ^ u64::from(row.0);
        let mut excess = (operands.len() > MOST_OPERANDS) as u64;
        for (word, &operand) in words.iter_mut().zip(operands) {
            let Operand { kind, tag, detail, mut id, mut value } = operand;
            if kind == OperandKind::SLOT {
                let Some(anchor) = self.function.anchor_of(operand) else { return false };
                (id, value) = (anchor.base.0.into(), anchor.offset);
            }
            excess |= u64::from((u32::from(detail) | id) >> 8) | (value as u64).wrapping_add(1 << 31) >> 32;
            *word = (value as u64) << 32
                | u64::from(id << 24 | u32::from(detail) << 16 | u32::from(tag) << 8 | u32::from(kind.0));
        }
        excess == 0
    }
}
