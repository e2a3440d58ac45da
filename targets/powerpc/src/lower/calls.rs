//! Receiving arguments, making calls and returning.

use tenon_sdk::{
    Access, Builder, Call, CallFlags, Opcode, Operand, Parameter, ParameterFlags, Properties, Result, Signature,
    SlotKind, SymbolFlags, Type, Value,
};

use super::convention::{ARGUMENT_GPRS, Assignment, Part, class_of, nth};
use crate::PowerPc;
use crate::modifier::Modifier;
use crate::table::{class, instruction, register, set};
use crate::vector::WORDS;

/// The bits of a call's `form` operand.
pub(crate) mod form {
    /// The callee may use another TOC, so the linker needs room to restore ours.
    pub const FOREIGN: i64 = 1;
    /// A 32-bit variadic callee learns from bit 6 of the condition register whether floats are in registers.
    pub const WITH_FLOATS: i64 = 2;
    pub const WITHOUT_FLOATS: i64 = 4;
    /// `r11` holds a static chain, which the one in a function descriptor must not replace.
    pub const NESTED: i64 = 8;
}

/// The bytes of the parameter image that GPRs carry.
const IN_GPRS: u64 = 8 * ARGUMENT_GPRS;

fn fixed_use(value: Value, part: &Part) -> Option<Operand> {
    part.register.map(|register| Operand::read(value, class_of(part.ty)).fixed(register))
}

/// Whether `ty` travels as one `part`, without being split.
fn is_whole(ty: Type, part: Type) -> bool {
    let is_narrow = ty.is_integer() && !ty.is_vector() && ty.bits() < part.bits();
    part == ty || is_narrow || (part == WORDS && ty.bits() == 128 && ty.element_bits() >= 64)
}

impl PowerPc {
    /// Cuts `value` into its parts.
    fn cut(&self, builder: &mut Builder<'_>, value: Value, ty: Type, flags: ParameterFlags, parts: &mut Vec<Value>) {
        let (part, _) = self.parts_of(builder, ty);
        if is_whole(ty, part) {
            parts.push(builder.widen(value, part, flags));
        } else if part == WORDS && ty.element_bits() == 128 {
            for lane in 0..ty.lanes() {
                let lane = builder.lane(value, lane);
                parts.push(builder.convert(Opcode::BITCAST, part, lane));
            }
        } else {
            let mut registers = builder.split(value);
            self.reorder(ty, part, &mut registers);
            parts.extend(registers.into_iter().map(|register| builder.convert(Opcode::ANYEXT, part, register)));
        }
    }

    /// Changes between memory order and the host's, in which the low word of an integer or of a lane comes first.
    fn reorder(&self, ty: Type, part: Type, registers: &mut [Value]) {
        if self.is_big_endian && class_of(part) == class::GPR {
            registers.chunks_mut(registers.len() / ty.lanes() as usize).for_each(<[Value]>::reverse);
        }
    }

    /// The inverse of [`Self::cut`], which takes as many of `parts` as it needs.
    fn mend(
        &self,
        builder: &mut Builder<'_>,
        ty: Type,
        flags: ParameterFlags,
        parts: &mut dyn FnMut(&mut Builder<'_>) -> Value,
    ) -> Value {
        let (part, count) = self.parts_of(builder, ty);
        if is_whole(ty, part) {
            let whole = parts(builder);
            return builder.narrow(whole, ty, flags);
        }
        let (register, _) = builder.registers(ty);
        let mut registers: Vec<_> = (0..count).map(|_| parts(builder)).collect();
        if part == WORDS && ty.element_bits() == 128 {
            registers.iter_mut().for_each(|value| *value = builder.convert(Opcode::BITCAST, ty.element(), *value));
            return builder.vector(ty, &registers);
        }
        registers.iter_mut().for_each(|value| *value = builder.convert(Opcode::TRUNC, register, *value));
        self.reorder(ty, part, &mut registers);
        builder.join(ty, &registers)
    }

    /// The address of, and an access to, `size` bytes at `offset` among the parameters in memory.
    pub(super) fn parameter_slot(
        &self,
        builder: &mut Builder<'_>,
        kind: SlotKind,
        offset: u64,
        ty: Type,
        size: u64,
    ) -> (Value, Access) {
        let offset = self.linkage_bytes() + offset;
        let access = Access::new(ty, 16).part(ty, offset);
        let slot = builder.slot(kind, offset as i64, size, access.alignment);
        (builder.slot_address(slot), access)
    }

    /// How far up its doubleword's register lie `size` bytes at `offset`.
    fn shift_in_word(&self, offset: u64, size: u64) -> i64 {
        8 * if self.is_big_endian { 8 - offset % 8 - size } else { offset % 8 } as i64
    }

    /// The pieces, each within one doubleword, of the part of `size` bytes at `offset` that GPRs carry.
    fn carried(offset: u64, size: u64) -> impl Iterator<Item = (u64, u64)> {
        let end = (offset + size).min(IN_GPRS);
        let starts = std::iter::successors(Some(offset), |start| Some(start / 8 * 8 + 8));
        starts.take_while(move |&start| start < end).map(move |start| (start, (start / 8 * 8 + 8).min(end) - start))
    }

    pub(super) fn receive(&self, builder: &mut Builder<'_>, signature: &Signature<'_>) -> Vec<Value> {
        let assignment = self.assign_parameters(builder, signature);
        let has_area = self.parameter_area(signature, &assignment) != 0;
        let (mut parts, mut values) = (assignment.parts.iter(), Vec::with_capacity(signature.pieces.len()));
        for parameter in signature.parameters {
            if parameter.flags.contains(ParameterFlags::BY_VALUE) && self.is_64_bit {
                let offset = parts.next().and_then(|part| part.offset).expect("a byval parameter has a place");
                values.push(self.receive_bytes(builder, parameter, offset, has_area));
                continue;
            }
            for piece in signature.pieces_of(parameter) {
                let next = &mut |builder: &mut Builder<'_>| {
                    self.receive_part(builder, parts.next().expect("every part is assigned"))
                };
                values.push(self.mend(builder, piece.ty, parameter.flags, next));
            }
        }
        if signature.flags.contains(CallFlags::VARIADIC) {
            self.save_variadic_registers(builder, &assignment);
        }
        values
    }

    fn receive_part(&self, builder: &mut Builder<'_>, &Part { ty, register, offset }: &Part) -> Value {
        let (offset, size) = (offset.unwrap_or(0), u64::from(ty.bytes()));
        if let Some(register) = register {
            builder.live_in(register, ty)
        } else if self.is_64_bit && offset < IN_GPRS {
            // Only a float of an aggregate, once the FPRs have run out.
            let word = builder.live_in(nth(register::R3, offset / 8), Type::I64);
            let bits = builder.apply_constant(Opcode::LSHR, word, self.shift_in_word(offset, size));
            let bits = builder.convert(Opcode::TRUNC, ty.as_integer(), bits);
            builder.convert(Opcode::BITCAST, ty, bits)
        } else {
            let (address, access) = self.parameter_slot(builder, SlotKind::INCOMING, offset, ty, size);
            builder.load(address, access)
        }
    }

    /// Stores the registers of a `byval` parameter next to the rest of it, and gives its address.
    fn receive_bytes(&self, builder: &mut Builder<'_>, parameter: &Parameter, offset: u64, has_area: bool) -> Value {
        let (start, size) = (offset / 8 * 8, parameter.size.next_multiple_of(8));
        let base = if has_area {
            self.parameter_slot(builder, SlotKind::INCOMING, start, Type::I64, size).0
        } else {
            let slot = builder.slot(SlotKind::LOCAL, 0, size, parameter.pointee_alignment.max(8));
            builder.slot_address(slot)
        };
        for (at, _) in Self::carried(start, size) {
            let word = builder.live_in(nth(register::R3, at / 8), Type::I64);
            let address = builder.apply_constant(Opcode::ADD, base, (at - start) as i64);
            builder.store(word, address, self.word_access());
        }
        builder.apply_constant(Opcode::ADD, base, (offset - start) as i64)
    }

    pub(super) fn give_back(
        &self,
        builder: &mut Builder<'_>,
        signature: &Signature<'_>,
        values: &[Value],
    ) -> Result<()> {
        let parts = self.assign_result(builder, signature).ok_or("the result does not fit in registers")?;
        let mut cut = Vec::new();
        for (piece, &value) in signature.pieces_of(&signature.result).iter().zip(values) {
            self.cut(builder, value, piece.ty, signature.result.flags, &mut cut);
        }
        let operands: Vec<_> = cut.into_iter().zip(&parts).filter_map(|(value, part)| fixed_use(value, part)).collect();
        builder.machine(instruction::BLR, Properties::NONE, &operands, &[]);
        Ok(())
    }

    pub(super) fn make_call(&self, builder: &mut Builder<'_>, call: &Call<'_>) -> Result<Vec<Value>> {
        let signature = &call.signature;
        let assignment = self.assign_parameters(builder, signature);
        let has = |flag| signature.parameters.iter().any(|parameter| parameter.flags.contains(flag));
        let (callee, mut bits) = self.callee(builder, call.callee);
        if !self.is_64_bit && signature.flags.contains(CallFlags::VARIADIC) {
            bits |= if assignment.fprs > 0 { form::WITH_FLOATS } else { form::WITHOUT_FLOATS };
        }
        if has(ParameterFlags::NEST) {
            bits |= form::NESTED;
        }

        // A tail call may use only the parameter area that our own caller is sure to have made. An epilogue may need
        // `r11`, and restores the `r30` that the PLT needs.
        let area = self.parameter_area(signature, &assignment);
        let fits = area <= if self.abi == crate::subtarget::Abi::ElfV1 { IN_GPRS } else { 0 };
        let is_tail = (signature.flags.contains(CallFlags::MUST_TAIL)
            || (signature.flags.contains(CallFlags::TAIL) && fits))
            && bits & (form::FOREIGN | form::NESTED) == 0
            && !has(ParameterFlags::BY_VALUE)
            && !signature.flags.contains(CallFlags::MUST_TAIL | CallFlags::VARIADIC)
            && !call.properties.intersects(Properties::HAS_EDGES | Properties::RETURNS_TWICE);
        let mut operands = Vec::with_capacity(assignment.parts.len() + 6);
        operands.extend([callee, Operand::immediate(bits)]);
        self.pass(
            builder,
            call,
            &assignment,
            if is_tail { SlotKind::INCOMING } else { SlotKind::OUTGOING },
            &mut operands,
        );
        if self.is_64_bit || bits & form::FOREIGN != 0 {
            operands.push(Operand::register(self.table_pointer(builder)));
        }
        if is_tail {
            builder.machine(instruction::TAIL_CALL, call.properties, &operands, &[]);
            return Ok(Vec::new());
        }
        builder.reserve_outgoing(self.linkage_bytes() + area);
        let results = self.assign_result(builder, signature).ok_or("the result does not fit in registers")?;
        operands.push(Operand::clobber_set(set::VOLATILE));
        operands.extend(
            results
                .iter()
                .filter_map(|part| Some(Operand::write(Value::NONE, class_of(part.ty)).fixed(part.register?))),
        );
        let types: Vec<_> = results.iter().map(|part| part.ty).collect();
        let made = builder.machine(instruction::CALL, call.properties, &operands, &types);
        let mut position = 0..;
        let next = &mut |builder: &mut Builder<'_>| builder.result(made, position.next().unwrap_or(0));
        Ok(signature
            .pieces_of(&signature.result)
            .iter()
            .map(|piece| self.mend(builder, piece.ty, signature.result.flags, next))
            .collect())
    }

    /// The operand that names what is called, and whether that is `FOREIGN`.
    fn callee(&self, builder: &mut Builder<'_>, address: Value) -> (Operand, i64) {
        let node = builder.node(address);
        let flags =
            (node.opcode == Opcode::ADDRESS && node.immediate == 0).then(|| builder.symbol_facts(node.symbol()).flags);
        let Some(flags) = flags.filter(|flags| flags.contains(SymbolFlags::FUNCTION) && !self.has.long_calls) else {
            // ELFv2 code finds its TOC from its own address in `r12`.
            return (
                Operand::read(address, class::GPR).fixed(register::R12),
                if self.is_64_bit { form::FOREIGN } else { 0 },
            );
        };
        let symbol = Operand::symbol(node.symbol(), 0);
        if self.is_64_bit {
            let shares_toc =
                flags.contains(SymbolFlags::LOCAL | SymbolFlags::DEFINED) && !flags.contains(SymbolFlags::WEAK);
            (symbol, if shares_toc { 0 } else { form::FOREIGN })
        } else if self.is_position_independent && !flags.contains(SymbolFlags::LOCAL) {
            (Modifier::Plt.of(symbol), form::FOREIGN)
        } else {
            (symbol, 0)
        }
    }

    /// Stores the arguments that go in memory, and adds those that go in registers to `operands`.
    fn pass(
        &self,
        builder: &mut Builder<'_>,
        call: &Call<'_>,
        assignment: &Assignment,
        kind: SlotKind,
        operands: &mut Vec<Operand>,
    ) {
        let (mut parts, mut cut) = (assignment.parts.iter(), Vec::new());
        // The doublewords of the image that are put together from floats, vectors and aggregates.
        let mut words = [None; ARGUMENT_GPRS as usize];
        let mut carry = |builder: &mut Builder<'_>, bits: Value, offset: u64, size: u64| {
            let bits = builder.convert(Opcode::ZEXT, Type::I64, bits);
            let bits = builder.apply_constant(Opcode::SHL, bits, self.shift_in_word(offset, size));
            let word: &mut Option<Value> = &mut words[offset as usize / 8];
            *word = Some(word.map_or(bits, |others| builder.apply(Opcode::OR, [others, bits])));
        };
        // A copy may become a call, which must not come between the stores of other arguments and their use.
        let mut stores = Vec::new();
        for parameter in call.signature.parameters {
            let mut arguments = &call.arguments[parameter.pieces()];
            let copy;
            if parameter.flags.contains(ParameterFlags::BY_VALUE) {
                let (source, access) = (arguments[0], Access::new(Type::I8, parameter.pointee_alignment.max(1)));
                if self.is_64_bit {
                    let offset = parts.next().and_then(|part| part.offset).expect("a byval parameter has a place");
                    let mut done = 0;
                    for (start, size) in Self::carried(offset, parameter.size) {
                        let address = builder.apply_constant(Opcode::ADD, source, done as i64);
                        let bits = builder.load(address, access.part(Type::integer(8 * size as u32), done));
                        carry(builder, bits, start, size);
                        done += size;
                    }
                    if done < parameter.size {
                        let to = self.parameter_slot(builder, kind, offset + done, Type::I8, parameter.size - done);
                        let from = builder.apply_constant(Opcode::ADD, source, done as i64);
                        builder.copy(to, (from, access.part(Type::I8, done)), parameter.size - done);
                    }
                    continue;
                }
                // In the 32-bit convention the caller makes a copy and passes its address.
                let alignment = access.alignment.max(parameter.alignment).max(4);
                let slot = builder.slot(SlotKind::LOCAL, 0, parameter.size, alignment);
                copy = [builder.slot_address(slot)];
                builder.copy((copy[0], Access::new(Type::I8, alignment)), (source, access), parameter.size);
                arguments = &copy;
            }
            for (piece, &argument) in call.signature.pieces_of(parameter).iter().zip(arguments) {
                self.cut(builder, argument, piece.ty, parameter.flags, &mut cut);
            }
            for (value, part) in cut.drain(..).zip(&mut parts) {
                operands.extend(fixed_use(value, part));
                let Some(offset) = part.offset else { continue };
                if !self.is_64_bit || offset >= IN_GPRS {
                    stores.push((value, part.ty, offset));
                    continue;
                }
                let bits = builder.convert(Opcode::BITCAST, Type::integer(part.ty.bits()), value);
                for (start, size) in Self::carried(offset, part.ty.bytes().into()) {
                    let skipped = if self.is_big_endian {
                        u64::from(part.ty.bytes()) - size - (start - offset)
                    } else {
                        start - offset
                    };
                    let moved = builder.apply_constant(Opcode::LSHR, bits, 8 * skipped as i64);
                    let piece = builder.convert(Opcode::TRUNC, Type::integer(8 * size as u32), moved);
                    carry(builder, piece, start, size);
                }
            }
        }
        for (value, ty, offset) in stores {
            let (address, access) = self.parameter_slot(builder, kind, offset, ty, ty.bytes().into());
            builder.store(value, address, access);
        }
        let carried = (0..)
            .zip(words)
            .filter_map(|(position, word)| Some(Operand::read(word?, class::GPR).fixed(nth(register::R3, position))));
        operands.extend(carried);
    }
}
