//! Restates the accesses of variables that were cut as accesses of their slices.

use smallvec::SmallVec;
use tenon_ir::draft::Position;
use tenon_ir::{Instruction, InstructionId, Intrinsic, Opcode, TypeId, Value};

use super::slices::Slice;
use super::{Origin, Splitter};
use crate::pieces::alignment_at;

/// A debugger is told of no more slices of one variable than this.
const MOST_DESCRIBED: usize = 64;

/// The start of what a copy reads or writes.
#[derive(Clone, Copy)]
struct Side {
    address: Value,
    alignment: u64,
    /// Its variable, if that was cut.
    origin: Option<Origin>,
}

/// The bytes that an access has in common with a scalar slice.
struct Overlap {
    /// The type of the slice, and its variable.
    own: TypeId,
    alloca: Value,
    /// The type of the bytes, and how far into the slice and into the access they begin.
    common: TypeId,
    in_slice: u64,
    in_access: u64,
}

impl Splitter<'_, '_> {
    pub(super) fn rewrite(&mut self) {
        for position in 0..self.users.len() {
            let id = self.users[position];
            match (self[id].opcode, self.operands(id)) {
                (Opcode::Load, &[address])
                    if let Some(at) = self.cut_origin(address).filter(|&at| self.is_scalar(at)) =>
                {
                    let value = self.read(id, at, self[id].ty);
                    self.replace(id, value);
                }
                (Opcode::Store, &[value, address])
                    if let Some(at) = self.cut_origin(address).filter(|&at| self.is_scalar(at)) =>
                {
                    self.write(id, at, value);
                    self.remove(id);
                }
                (Opcode::Call, &[_, address]) if let Some((number, _)) = self.cut_origin(address) => {
                    self.rewrite_marker(id, number)
                }
                (Opcode::Call, &[_, to, from, size, _]) if self.cut_origin(to).or(self.cut_origin(from)).is_some() => {
                    let side = |(index, address)| {
                        let alignment = self.call(id).attributes.parameter(index).alignment().unwrap_or(1);
                        Side { address, alignment, origin: self.cut_origin(address) }
                    };
                    self.rewrite_fill(id, [(0, to), (1, from)].map(side), size);
                    self.remove(id);
                }
                _ => {}
            }
        }
    }

    /// Restates the debug records that name an address in a variable that was cut.
    pub(super) fn split_records(&mut self) {
        let names_cut = |id, _: &_| self.operands(id).iter().any(|&operand| self.cut_origin(operand).is_some());
        for (id, record) in self.records_where(names_cut) {
            let Some((number, _)) = self.operands(id).iter().find_map(|&operand| self.cut_origin(operand)) else {
                continue;
            };
            let variable = &self.variables[number];
            let part = |slice: &Slice| (slice.start..slice.end, slice.scalar.map(|scalar| scalar.1));
            let parts: Vec<_> = variable.slices.iter().take(MOST_DESCRIBED).map(part).collect();
            self.function.split_record((id, record), (variable.alloca, variable.size), &parts);
        }
    }

    fn cut_origin(&self, address: Value) -> Option<Origin> {
        self.origin(address).filter(|&(number, _)| !self.variables[number].slices.is_empty())
    }

    fn slice(&self, (number, offset): Origin) -> Slice {
        let slices = &self.variables[number].slices;
        slices[slices.partition_point(|slice| slice.end <= offset)]
    }

    fn is_scalar(&self, at: Origin) -> bool {
        self.slice(at).scalar.is_some()
    }

    fn rewrite_marker(&mut self, id: InstructionId, number: usize) {
        let mut is_needed = false;
        for position in 0..self.variables[number].slices.len() {
            match self.variables[number].slices[position].scalar {
                Some((_, alloca)) if self.intrinsic(id) == Some(Intrinsic::LifetimeStart) => {
                    let marker = self.copy(id, Position::Before(id));
                    self.operands_mut(marker)[1] = alloca.into();
                }
                scalar => is_needed |= scalar.is_none(),
            }
        }
        if !is_needed {
            self.remove(id);
        }
    }

    /// The scalar slices that a value of type `ty` lies in.
    fn overlaps(&mut self, (number, start): Origin, ty: TypeId) -> SmallVec<[Overlap; 2]> {
        let (end, mut offset, mut all) = (start + self.tables().store_size(ty), start, SmallVec::new());
        while offset < end {
            let slice = self.slice((number, offset));
            let (own, alloca) = slice.scalar.expect("accesses that overlap are all scalars, or none is");
            let limit = end.min(slice.end);
            let common = match (offset, limit) {
                range if range == (start, end) => ty,
                range if range == (slice.start, slice.end) => own,
                _ => self.integer_type(8 * (limit - offset) as u32),
            };
            all.push(Overlap {
                own,
                alloca: alloca.into(),
                common,
                in_slice: offset - slice.start,
                in_access: offset - start,
            });
            offset = limit;
        }
        all
    }

    fn read(&mut self, anchor: InstructionId, at: Origin, ty: TypeId) -> Value {
        let mut result = self.undefined(ty);
        for Overlap { own, alloca, common, in_slice, in_access } in self.overlaps(at, ty) {
            let whole = self.add(anchor, Instruction::of(Opcode::Load, own), &[alloca]);
            let piece = self.extract(anchor, whole, in_slice, common);
            result = self.combine(anchor, result, in_access, piece);
        }
        result
    }

    fn write(&mut self, anchor: InstructionId, at: Origin, value: Value) {
        for Overlap { own, alloca, common, in_slice, in_access } in self.overlaps(at, self.type_of(value)) {
            let piece = self.extract(anchor, value, in_access, common);
            let whole = match self.tables().store_size(common) == self.tables().store_size(own) {
                true => self.reinterpret(anchor, piece, own),
                false => {
                    let old = self.add(anchor, Instruction::of(Opcode::Load, own), &[alloca]);
                    self.combine(anchor, old, in_slice, piece)
                }
            };
            self.add(anchor, Instruction::of(Opcode::Store, TypeId::VOID), &[whole, alloca]);
        }
    }

    /// The two sides are different objects, so the order of the pieces does not matter.
    fn rewrite_fill(&mut self, id: InstructionId, [to, from]: [Side; 2], size_value: Value) {
        let (Some(kind), Some(size)) = (self.fill(id), self.unsigned(size_value)) else { return };
        let mut done = 0;
        while done < size {
            let origins = [to, from].map(|side| side.origin.map(|(number, start)| (number, start + done)));
            let slices = origins.map(|at| at.map(|at| (self.slice(at), at.1)));
            let length = slices.iter().flatten().map(|(slice, offset)| slice.end - offset).fold(size - done, u64::min);
            let [target, source] = origins.map(|at| at.filter(|&at| self.is_scalar(at)));
            let [to_alignment, from_alignment] = [to, from].map(|side| alignment_at(side.alignment, done));
            if target.or(source).is_none() {
                let address = self.add_offset(id, to.address, done);
                let source =
                    if kind == Intrinsic::Memset { from.address } else { self.add_offset(id, from.address, done) };
                let ty = self.type_of(size_value);
                let (size, alignments) = (self.integer(ty, length), [to_alignment, from_alignment]);
                self.add_fill(
                    id,
                    kind,
                    [address, source, size],
                    &alignments[..if kind == Intrinsic::Memset { 1 } else { 2 }],
                );
                done += length;
                continue;
            }
            let mut whole = slices.iter().flatten().filter(|(slice, _)| slice.end - slice.start == length);
            let ty = whole
                .find_map(|(slice, _)| Some(slice.scalar?.0))
                .unwrap_or_else(|| self.integer_type(8 * length as u32));
            let value = match source {
                Some(at) => self.read(id, at, ty),
                None if kind == Intrinsic::Memset => self.repeat_byte(id, from.address, ty),
                None => {
                    let address = self.add_offset(id, from.address, done);
                    self.add(id, Instruction::of(Opcode::Load, ty).with_alignment(from_alignment), &[address])
                }
            };
            match target {
                Some(at) => self.write(id, at, value),
                None => {
                    let address = self.add_offset(id, to.address, done);
                    self.add(
                        id,
                        Instruction::of(Opcode::Store, TypeId::VOID).with_alignment(to_alignment),
                        &[value, address],
                    );
                }
            }
            done += length;
        }
    }
}
