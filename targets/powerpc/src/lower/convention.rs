//! Where arguments and results go, in the three conventions.
//!
//! A value is first cut into *parts* that each fit a register, in memory order. In the 64-bit conventions every part
//! has a place in an image of the parameter save area, whose first eight doublewords travel in `r3` to `r10`.
//!
//! LLVM defines two variants. In 64-bit `fastcc`, a part takes the next register of its kind, and has a place in memory
//! only if none is left. `coldcc` has one register of each kind for its result, and preserves nearly all others.

use tenon_sdk::{
    ArgumentRegisters, ArgumentStack, CallFlags, Graph, Parameter, ParameterFlags, Register, RegisterClass, Signature,
    Type,
};

use crate::PowerPc;
use crate::subtarget::{Abi, WORDS};
use crate::table::{class, register};

pub(super) const ARGUMENT_GPRS: u64 = 8;
pub(super) const SVR4_FPRS: u64 = 8;

const GPRS: [Register; ARGUMENT_GPRS as usize] = sequence(register::R3);
const FPRS: [Register; 13] = sequence(register::F1);
const VRS: [Register; 12] = sequence(register::V2);

/// A list that most calls have room for without allocating.
pub(super) type List<T> = smallvec::SmallVec<[T; 12]>;

/// One register's worth of a piece, or the bytes of a `byval` parameter.
#[derive(Clone, Copy, Debug)]
pub(super) struct Part {
    pub ty: Type,
    /// For a `byval` parameter, the first of the GPRs that carry its start.
    pub register: Option<Register>,
    /// Its offset among the parameters in memory, if it is there, or in the part of the image that GPRs carry.
    pub offset: Option<u64>,
}

#[derive(Debug)]
pub(super) struct Assignment {
    pub parts: List<Part>,
    pub stack: ArgumentStack,
    pub gprs: ArgumentRegisters<'static>,
    pub fprs: ArgumentRegisters<'static>,
    vrs: ArgumentRegisters<'static>,
    /// Whether a caller must make the parameter area.
    pub uses_memory: bool,
    /// The bytes at the start of the parameters in memory that GPRs carry instead.
    pub in_gprs: u64,
}

pub(super) fn class_of(ty: Type) -> RegisterClass {
    match ty {
        _ if ty.is_vector() => class::VR,
        Type::F32 | Type::F64 => class::FPR,
        _ => class::GPR,
    }
}

/// The argument register at `position` in the sequence that starts at `first`.
pub(super) const fn nth(first: Register, position: u64) -> Register {
    Register(first.0 + position as u16)
}

const fn sequence<const COUNT: usize>(first: Register) -> [Register; COUNT] {
    let (mut registers, mut position) = ([first; COUNT], 0);
    while position < COUNT {
        registers[position] = nth(first, position as u64);
        position += 1;
    }
    registers
}

impl Assignment {
    /// With so many GPRs, FPRs and VRs to give.
    fn new(gprs: usize, fprs: usize, vrs: usize) -> Self {
        let [gprs, fprs, vrs] = [&GPRS[..gprs], &FPRS[..fprs], &VRS[..vrs]].map(ArgumentRegisters::new);
        Self { parts: List::new(), stack: ArgumentStack::default(), gprs, fprs, vrs, uses_memory: false, in_gprs: 0 }
    }

    fn take_register(&mut self, ty: Type) -> Option<Register> {
        match class_of(ty) {
            class::VR => self.vrs.take_register(),
            class::FPR => self.fprs.take_register(),
            _ => self.gprs.take_register(),
        }
    }
}

impl PowerPc {
    /// The type of the parts of `ty`, and how many there are. Integers fill their registers.
    pub(super) fn parts_of(&self, graph: &mut Graph<'_>, ty: Type) -> (Type, u32) {
        match ty {
            _ if ty.element() == Type::F128 && self.has.vsx && self.is_64_bit => (WORDS, ty.lanes()),
            _ if ty.element() == Type::I128 && ty.is_vector() && self.has.power8_altivec => (WORDS, ty.lanes()),
            _ if ty == Type::I64.vector(2) && self.has.power8_altivec && !self.has.vsx => (WORDS, 1),
            Type::I1 | Type::I8 | Type::I16 | Type::I32 => (self.word(), 1),
            _ if ty == self.word() => (ty, 1),
            _ => match graph.registers(ty) {
                (Type::I32, count) => (self.word(), count),
                parts => parts,
            },
        }
    }

    /// Assigns the parts of the result, unless there are too many for the registers.
    pub(super) fn assign_result(&self, graph: &mut Graph<'_>, signature: &Signature<'_>) -> Option<List<Part>> {
        let (gprs, others) = if signature.is_coldcc() { (1, 1) } else { (if self.is_64_bit { 4 } else { 8 }, 8) };
        let mut assignment = Assignment::new(gprs, others, others);
        for piece in signature.pieces_of(&signature.result) {
            let (ty, count) = self.parts_of(graph, piece.ty);
            for _ in 0..count {
                let register = assignment.take_register(ty)?;
                assignment.parts.push(Part { ty, register: Some(register), offset: None });
            }
        }
        Some(assignment.parts)
    }

    pub(super) fn assign_parameters(&self, graph: &mut Graph<'_>, signature: &Signature<'_>) -> Assignment {
        let mut assignment =
            Assignment::new(GPRS.len(), if self.is_64_bit { FPRS.len() } else { SVR4_FPRS as usize }, VRS.len());
        let is_fast = self.is_64_bit && signature.is_fastcc();
        assignment.in_gprs = if self.is_64_bit && !is_fast { 8 * ARGUMENT_GPRS } else { 0 };
        for parameter in signature.parameters {
            if parameter.flags.contains(ParameterFlags::NEST) {
                assignment.parts.push(Part { ty: self.word(), register: Some(register::R11), offset: None });
            } else if parameter.flags.contains(ParameterFlags::BY_VALUE) && self.is_64_bit {
                // LLVM heeds no greater alignment, which in C's convention the ABI overrules.
                let is_packed = parameter.size == 0 || is_fast || signature.is_coldcc();
                let alignment = if is_packed { 8 } else { parameter.pointee_alignment.max(8) };
                let start = assignment.stack.take_bytes(parameter.size.next_multiple_of(8), alignment);
                // A small aggregate is at the low-order end of its doubleword.
                let padding =
                    if self.is_big_endian && (1..8).contains(&parameter.size) { 8 - parameter.size } else { 0 };
                let register =
                    if is_fast { assignment.gprs.left().first() } else { GPRS.get(start as usize / 8) }.copied();
                assignment.gprs.skip(parameter.size.div_ceil(8) as usize);
                assignment.parts.push(Part { ty: Type::VOID, register, offset: Some(start + padding) });
                assignment.uses_memory |= is_fast || assignment.stack.size() > 8 * ARGUMENT_GPRS;
            } else {
                for piece in signature.pieces_of(parameter) {
                    let (ty, count) = self.parts_of(graph, piece.ty);
                    if is_fast {
                        self.assign_fast(&mut assignment, parameter, piece.ty, (ty, count));
                    } else if self.is_64_bit {
                        self.assign_elf(&mut assignment, signature, parameter, piece.ty, (ty, count));
                    } else {
                        assign_svr4(&mut assignment, parameter, piece.ty, (ty, count));
                    }
                }
                assignment.stack.take_bytes(0, self.word_bytes().into());
            }
        }
        assignment
    }

    fn assign_elf(
        &self,
        assignment: &mut Assignment,
        signature: &Signature<'_>,
        parameter: &Parameter,
        whole: Type,
        (ty, count): (Type, u32),
    ) {
        // The members of an array are packed, and aligned as they are in memory.
        let is_member = parameter.flags.contains(ParameterFlags::ARRAY);
        if is_member && matches!(whole, Type::I128 | Type::F128) {
            assignment.stack.take_bytes(0, 16);
        }
        let (is_named, is_variadic) =
            (!parameter.flags.contains(ParameterFlags::VARIADIC), signature.flags.contains(CallFlags::VARIADIC));
        for _ in 0..count {
            let size = if ty == Type::F32 && !is_member { 8 } else { ty.bytes().into() };
            let start = assignment.stack.take_bytes(size, size);
            let offset = start + if self.is_big_endian { size - u64::from(ty.bytes()) } else { 0 };
            let register = match class_of(ty) {
                class::VR if !is_named => None,
                class::VR | class::FPR => assignment.take_register(ty),
                _ => GPRS.get(start as usize / 8).copied(),
            };
            // A callee that takes `...`, or has no prototype, may look for a float in either place.
            let is_in_image = register.is_none() || (is_variadic && class_of(ty) == class::FPR);
            assignment.uses_memory |= is_in_image && assignment.stack.size() > 8 * ARGUMENT_GPRS;
            // When the FPRs run out in the middle of a doubleword, all of it is passed as an integer.
            if let (true, 4, Some(previous)) = (is_in_image, start % 8, assignment.parts.last_mut()) {
                previous.offset = Some(start - 4);
            }
            assignment.parts.push(Part { ty, register, offset: is_in_image.then_some(offset) });
        }
    }

    fn assign_fast(&self, assignment: &mut Assignment, parameter: &Parameter, whole: Type, (ty, count): (Type, u32)) {
        let is_member = parameter.flags.contains(ParameterFlags::ARRAY);
        for position in 0..count {
            let register = assignment.take_register(ty);
            let offset = register.is_none().then(|| {
                let size = if ty == Type::F32 && !is_member { 8 } else { ty.bytes().into() };
                let starts_pair = is_member && position == 0 && matches!(whole, Type::I128 | Type::F128);
                let start = assignment.stack.take_bytes(size, if starts_pair { 16 } else { size });
                start + if self.is_big_endian { size - u64::from(ty.bytes()) } else { 0 }
            });
            assignment.uses_memory |= offset.is_some();
            assignment.parts.push(Part { ty, register, offset });
        }
    }

    /// The bytes of parameter area that a caller provides.
    pub(super) fn parameter_area(&self, signature: &Signature<'_>, assignment: &Assignment) -> u64 {
        match self.abi {
            Abi::Svr4 => assignment.stack.size(),
            _ if signature.is_fastcc() && !assignment.uses_memory => 0,
            Abi::ElfV2 if !assignment.uses_memory && !signature.flags.contains(CallFlags::VARIADIC) => 0,
            _ => assignment.stack.size().max(8 * ARGUMENT_GPRS),
        }
    }
}

fn assign_svr4(assignment: &mut Assignment, parameter: &Parameter, whole: Type, (ty, count): (Type, u32)) {
    // What takes several GPRs starts at an odd one. A pair is never divided between registers and memory.
    let is_split = whole == Type::DOUBLE_DOUBLE || (count > 1 && class_of(ty) == class::GPR);
    match class_of(ty) {
        class::GPR if is_split => assignment.gprs.align(2),
        class::FPR if is_split && assignment.fprs.left().len() == 1 => assignment.fprs.skip(1),
        _ => {}
    }
    for position in 0..count {
        let register = match class_of(ty) {
            class::VR if parameter.flags.contains(ParameterFlags::VARIADIC) => None,
            _ => assignment.take_register(ty),
        };
        let size = u64::from(ty.bytes());
        let offset = register.is_none().then(|| {
            // The area starts 8 bytes into a frame, which is aligned to 16.
            let alignment = if is_split && position == 0 { 8 } else { size };
            let padding = (assignment.stack.size() + 8).wrapping_neg() % alignment;
            assignment.stack.take_bytes(padding + size, 1) + padding
        });
        assignment.uses_memory |= offset.is_some();
        assignment.parts.push(Part { ty, register, offset });
    }
}
