//! Receiving arguments, making calls and returning.

use tenon_sdk::{
    Access, Builder, Call, CallFlags, Opcode, Operand, Parameter, ParameterFlags, Properties, Result, Signature,
    SlotKind, Symbol, SymbolFlags, Type, Value,
};

use super::convention::{ARGUMENT_GPRS, Assignment, List, Part, class_of, nth};
use crate::PowerPc;
use crate::emit::modifier::Modifier;
use crate::subtarget::{Abi, FunctionState, WORDS, is_power10};
use crate::table::{TABLE, class, instruction, register, set};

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

/// Where a `byval` parameter lies in memory, and where it does among the bytes that GPRs carry.
fn places_of_bytes(part: Option<&Part>) -> (u64, u64) {
    let Some(&Part { register, offset: Some(offset), .. }) = part else { panic!("a byval parameter has a place") };
    (offset, register.map_or(IN_GPRS, |first| 8 * u64::from(first.0 - register::R3.0)) + offset % 8)
}

/// Whether `ty` travels as one `part`, without being split.
fn is_whole(ty: Type, part: Type) -> bool {
    let is_narrow = ty.is_integer() && !ty.is_vector() && ty.bits() < part.bits();
    part == ty || is_narrow || (part == WORDS && ty.bits() == 128 && ty.element_bits() >= 64)
}

/// Whether a tail call leaves the registers that the caller preserves as they were, which is in doubt only for `coldcc`.
fn jump_keeps_promise(builder: &mut Builder<'_>, callee: &Signature<'_>, assignment: &Assignment) -> bool {
    let is_preserved =
        |part: &Part| part.register.is_some_and(|register| TABLE.set(set::COLD_PRESERVED).contains(&register));
    if !builder.state::<FunctionState>().is_cold || callee.is_coldcc() && !assignment.parts.iter().any(is_preserved) {
        return true;
    }
    // The calls that are compiled here count on no more than C preserves, so the promise is only to other modules.
    let function = builder.function();
    let is_excused = callee.flags.contains(CallFlags::MUST_TAIL)
        && builder.symbol_facts(function).flags.contains(SymbolFlags::INTERNAL);
    if is_excused {
        builder.state::<FunctionState>().is_cold = false;
    }
    is_excused
}

impl PowerPc {
    /// Cuts `value` into its parts.
    fn cut(&self, builder: &mut Builder<'_>, value: Value, ty: Type, flags: ParameterFlags, parts: &mut List<Value>) {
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

    /// The bytes that precede, in its register, a piece of a `byval` parameter beyond what its offset says. In its own
    /// conventions LLVM puts a short last piece at the low-order end, which the ABI does not.
    fn tail_padding(&self, signature: &Signature<'_>, offset: u64, size: u64) -> u64 {
        if self.is_big_endian && (signature.is_fastcc() || signature.is_coldcc()) { 8 - offset % 8 - size } else { 0 }
    }

    pub(super) fn receive(&self, builder: &mut Builder<'_>, signature: &Signature<'_>) -> Vec<Value> {
        let assignment = self.assign_parameters(builder, signature);
        let has_area = self.parameter_area(signature, &assignment) != 0;
        let (mut parts, mut values) = (assignment.parts.iter(), Vec::with_capacity(signature.pieces.len()));
        for parameter in signature.parameters {
            if parameter.flags.contains(ParameterFlags::BY_VALUE) && self.is_64_bit {
                let (offset, position) = places_of_bytes(parts.next());
                // A `fastcc` caller need make no area for what fits in registers.
                let is_in_area = if signature.is_fastcc() { position + parameter.size > IN_GPRS } else { has_area };
                values.push(self.receive_bytes(builder, signature, parameter, (offset, position), is_in_area));
                continue;
            }
            for piece in signature.pieces_of(parameter) {
                let next = &mut |builder: &mut Builder<'_>| {
                    self.receive_part(builder, parts.next().expect("every part is assigned"), assignment.in_gprs)
                };
                values.push(self.mend(builder, piece.ty, parameter.flags, next));
            }
        }
        if signature.flags.contains(CallFlags::VARIADIC) {
            self.save_variadic_registers(builder, &assignment);
        }
        values
    }

    fn receive_part(&self, builder: &mut Builder<'_>, &Part { ty, register, offset }: &Part, in_gprs: u64) -> Value {
        let (offset, size) = (offset.unwrap_or(0), u64::from(ty.bytes()));
        if let Some(register) = register {
            builder.live_in(register, ty)
        } else if offset < in_gprs {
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
    fn receive_bytes(
        &self,
        builder: &mut Builder<'_>,
        signature: &Signature<'_>,
        parameter: &Parameter,
        (offset, position): (u64, u64),
        is_in_area: bool,
    ) -> Value {
        let (start, size) = (position / 8 * 8, parameter.size.next_multiple_of(8));
        let (base, access) = if is_in_area {
            self.parameter_slot(builder, SlotKind::INCOMING, offset / 8 * 8, Type::I64, size)
        } else {
            let access = Access::new(Type::I64, parameter.pointee_alignment.max(8));
            let slot = builder.slot(SlotKind::LOCAL, 0, size, access.alignment);
            (builder.slot_address(slot), access)
        };
        for (at, bytes) in Self::carried(position, parameter.size) {
            let word = builder.live_in(nth(register::R3, at / 8), Type::I64);
            let word = builder.apply_constant(Opcode::SHL, word, 8 * self.tail_padding(signature, at, bytes) as i64);
            let address = builder.apply_constant(Opcode::ADD, base, (at / 8 * 8 - start) as i64);
            builder.store(word, address, self.word_access());
        }
        let address = builder.apply_constant(Opcode::ADD, base, (offset % 8) as i64);
        let place = access.part(Type::I8, offset % 8);
        if place.alignment >= parameter.pointee_alignment {
            return address;
        }
        // The convention has put it at less than its own alignment.
        let slot = builder.slot(SlotKind::LOCAL, 0, parameter.size, parameter.pointee_alignment);
        let copy = builder.slot_address(slot);
        builder.copy((copy, Access::new(Type::I8, parameter.pointee_alignment)), (address, place), parameter.size);
        copy
    }

    pub(super) fn give_back(
        &self,
        builder: &mut Builder<'_>,
        signature: &Signature<'_>,
        values: &[Value],
    ) -> Result<()> {
        let parts = self.assign_result(builder, signature).ok_or("the result does not fit in registers")?;
        let mut cut = List::new();
        for (piece, &value) in signature.pieces_of(&signature.result).iter().zip(values) {
            self.cut(builder, value, piece.ty, signature.result.flags, &mut cut);
        }
        let operands: List<_> =
            cut.into_iter().zip(&parts).filter_map(|(value, part)| fixed_use(value, part)).collect();
        builder.machine(instruction::BLR, Properties::NONE, &operands, &[]);
        Ok(())
    }

    pub(super) fn make_call(&self, builder: &mut Builder<'_>, call: &Call<'_>) -> Result<Vec<Value>> {
        let signature = &call.signature;
        let assignment = self.assign_parameters(builder, signature);
        let has = |flag| signature.parameters.iter().any(|parameter| parameter.flags.contains(flag));
        let (callee, mut bits) = self.callee(builder, call.callee);
        if !self.is_64_bit && signature.flags.contains(CallFlags::VARIADIC) {
            bits |= if assignment.fprs.taken() > 0 { form::WITH_FLOATS } else { form::WITHOUT_FLOATS };
        }
        if has(ParameterFlags::NEST) {
            bits |= form::NESTED;
        }

        // A tail call may use only the parameter area that our own caller is sure to have made. An epilogue may need
        // `r11`, and restores the `r30` that the PLT needs.
        let area = self.parameter_area(signature, &assignment);
        let fits = |builder: &mut Builder<'_>| {
            area == 0
                || self.abi == Abi::ElfV1 && area <= IN_GPRS && !builder.state::<FunctionState>().lacks_parameter_area
        };
        let is_tail = (signature.flags.contains(CallFlags::MUST_TAIL)
            || (signature.flags.contains(CallFlags::TAIL) && fits(builder)))
            && bits & (form::FOREIGN | form::NESTED) == 0
            && (signature.flags.contains(CallFlags::MUST_TAIL) || !has(ParameterFlags::BY_VALUE))
            && !signature.flags.contains(CallFlags::MUST_TAIL | CallFlags::VARIADIC)
            && !call.properties.intersects(Properties::HAS_EDGES | Properties::RETURNS_TWICE)
            && jump_keeps_promise(builder, signature, &assignment);
        let mut operands = List::new();
        operands.extend([callee, Operand::immediate(bits)]);
        let moved = (is_tail && has(ParameterFlags::BY_VALUE)).then(|| self.move_tail_copies(builder, call));
        self.pass(
            builder,
            (signature, moved.as_deref().unwrap_or(call.arguments)),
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
        if callee.is_use() && self.is_64_bit && !self.has.pc_relative {
            builder.state::<FunctionState>().restores_toc = true;
        }
        let results = self.assign_result(builder, signature).ok_or("the result does not fit in registers")?;
        operands.push(Operand::clobber_set(set::VOLATILE));
        operands.extend(
            results
                .iter()
                .filter_map(|part| Some(Operand::write(Value::NONE, class_of(part.ty)).fixed(part.register?))),
        );
        let types: List<_> = results.iter().map(|part| part.ty).collect();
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
                if self.is_64_bit && !self.has.pc_relative { form::FOREIGN } else { 0 },
            );
        };
        let symbol = Operand::symbol(node.symbol(), 0);
        if self.has.pc_relative {
            (Modifier::NoToc.of(symbol), 0)
        } else if self.is_64_bit {
            let shares_toc = flags.contains(SymbolFlags::LOCAL | SymbolFlags::DEFINED)
                && !flags.contains(SymbolFlags::WEAK)
                && (flags.contains(SymbolFlags::SAME_ATTRIBUTES) || !self.may_lose_toc(builder, node.symbol()));
            (symbol, if shares_toc { 0 } else { form::FOREIGN })
        } else if self.is_position_independent && !flags.contains(SymbolFlags::LOCAL) {
            (self.through_plt(node.symbol()), form::FOREIGN)
        } else {
            (symbol, 0)
        }
    }

    /// Whether `callee`, a function of this module, may be PC-relative though the current one is not.
    fn may_lose_toc(&self, builder: &mut Builder<'_>, callee: Symbol) -> bool {
        if self.abi != Abi::ElfV2 || self.is_large {
            return false;
        }
        let choice = |builder: &mut Builder<'_>, function| {
            ["target-cpu", "target-features"].map(|key| builder.function_attribute(function, key))
        };
        let theirs = choice(builder, callee);
        let [cpu, features] = theirs.each_ref().map(Option::as_deref);
        if cpu.is_none_or(|cpu| cpu.is_empty() || is_power10(cpu))
            || features.is_some_and(|list| list.contains("pcrel"))
        {
            let own = builder.function();
            return choice(builder, own) != theirs;
        }
        false
    }

    /// Stores the arguments that go in memory, and adds those that go in registers to `operands`.
    fn pass(
        &self,
        builder: &mut Builder<'_>,
        (signature, values): (&Signature<'_>, &[Value]),
        assignment: &Assignment,
        kind: SlotKind,
        operands: &mut List<Operand>,
    ) {
        let (mut parts, mut cut) = (assignment.parts.iter(), List::new());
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
        for parameter in signature.parameters {
            let mut arguments = &values[parameter.pieces()];
            let copy;
            if parameter.flags.contains(ParameterFlags::BY_VALUE) {
                let (source, access) = (arguments[0], Access::new(Type::I8, parameter.pointee_alignment.max(1)));
                if self.is_64_bit {
                    let (offset, position) = places_of_bytes(parts.next());
                    let mut done = 0;
                    for (start, size) in Self::carried(position, parameter.size) {
                        let address = builder.apply_constant(Opcode::ADD, source, done as i64);
                        let bits = builder.load(address, access.part(Type::integer(8 * size as u32), done));
                        carry(builder, bits, start + self.tail_padding(signature, start, size), size);
                        done += size;
                    }
                    if done < parameter.size {
                        let to = self.parameter_slot(builder, kind, offset + done, Type::I8, parameter.size - done);
                        let from = builder.apply_constant(Opcode::ADD, source, done as i64);
                        builder.copy(to, (from, access.part(Type::I8, done)), parameter.size - done);
                    }
                    continue;
                }
                // In the 32-bit convention the caller makes a copy and passes its address. A tail call has made it.
                if kind == SlotKind::OUTGOING {
                    let alignment = access.alignment.max(parameter.alignment).max(4);
                    let slot = builder.slot(SlotKind::LOCAL, 0, parameter.size, alignment);
                    copy = [builder.slot_address(slot)];
                    builder.copy((copy[0], Access::new(Type::I8, alignment)), (source, access), parameter.size);
                    arguments = &copy;
                }
            }
            for (piece, &argument) in signature.pieces_of(parameter).iter().zip(arguments) {
                self.cut(builder, argument, piece.ty, parameter.flags, &mut cut);
            }
            for (value, part) in cut.drain(..).zip(&mut parts) {
                operands.extend(fixed_use(value, part));
                let Some(offset) = part.offset else { continue };
                if offset >= assignment.in_gprs {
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
