//! Where the System V ABI puts each piece. The front end has already classified aggregates.

use tenon_sdk::table::Made;
use tenon_sdk::{
    ArgumentRegisters, ArgumentStack, Assignment, Builder, Graph, Opcode, Operand, Parameter, ParameterFlags, Part,
    Piece, Properties, Register, Signature, SlotKind, Type, Value,
};

use super::carriers::Carrier;
use crate::X86;
use crate::table::register::*;
use crate::table::{TABLE, set};

pub(super) const INTEGER_ARGUMENTS: [Register; 6] = [RDI, RSI, RDX, RCX, R8, R9];
pub(super) const VECTOR_ARGUMENTS: [Register; 8] = [XMM0, XMM1, XMM2, XMM3, XMM4, XMM5, XMM6, XMM7];
/// LLVM returns more than C ever does. Only the first two vector registers take a `float` or anything larger that is
/// no vector, though `fastcc` gives a `float` or `double` the third too. Those two types go on into the x87's registers.
const INTEGER_RESULTS: [Register; 3] = [RAX, RDX, RCX];
const VECTOR_RESULTS: [Register; 4] = [XMM0, XMM1, XMM2, XMM3];
const SCALAR_RESULTS: usize = 2;
const X87_RESULTS: [Register; 2] = [FP0, FP1];
const STATIC_CHAIN: Register = R10;

/// `preserve_none` starts with the registers that its own calls of C keep.
const UNPRESERVED_ARGUMENTS: [Register; 12] = [R12, R13, R14, R15, RDI, RSI, RDX, RCX, R8, R9, R11, RAX];
/// In Windows' convention an argument takes the register of its position in both lists, and a word of the stack.
pub(super) const WINDOWS_ARGUMENTS: [Register; 4] = [RCX, RDX, R8, R9];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Convention {
    #[default]
    SystemV,
    PreserveMost,
    PreserveNone,
    Windows,
}

impl Convention {
    /// The names of those that are honoured. LLVM takes those of 32-bit x86 for System V's.
    pub const NAMES: [&str; 9] = [
        "fastcc",
        "coldcc",
        "x86_64_sysvcc",
        "x86_stdcallcc",
        "x86_fastcallcc",
        "x86_thiscallcc",
        "preserve_mostcc",
        "preserve_nonecc",
        "win64cc",
    ];

    pub fn of(signature: &Signature<'_>) -> Self {
        match signature.convention {
            14 => Self::PreserveMost,
            21 => Self::PreserveNone,
            79 => Self::Windows,
            _ => Self::SystemV,
        }
    }

    /// The registers that a function keeps for its caller, unless they hold its result.
    pub fn preserved(self) -> impl Iterator<Item = Register> {
        let usual = TABLE.set(set::PRESERVED);
        let (usual, more): (_, &[_]) = match self {
            Self::SystemV => (usual, &[]),
            Self::PreserveMost => (usual, &[RAX, RCX, RDX, RSI, RDI, R8, R9, R10]),
            Self::PreserveNone => (&[RBP][..], &[]),
            Self::Windows => (usual, &[RSI, RDI, XMM6, XMM7, XMM8, XMM9, XMM10, XMM11, XMM12, XMM13, XMM14, XMM15]),
        };
        usual.iter().chain(more).copied()
    }
}

/// Where the pieces of some parameters or of a result travel, and what they have taken.
pub(super) struct Places<'a> {
    target: &'a X86,
    pieces: &'a [Piece],
    is_result: bool,
    is_windows: bool,
    is_fast: bool,
    /// The places of the pieces' carriers.
    pub assignment: Assignment,
    has_carriers: bool,
    /// The carriers so far.
    count: usize,
    /// The positions and types of those that travel as `f80`.
    extended: Vec<(usize, Type)>,
    pub integers: ArgumentRegisters<'static>,
    pub vectors: ArgumentRegisters<'static>,
    pub x87: ArgumentRegisters<'static>,
    pub stack: ArgumentStack,
    /// What those on the stack need.
    pub alignment: u64,
}

impl<'a> Places<'a> {
    #[inline(always)]
    fn new(target: &'a X86, pieces: &'a [Piece], is_result: bool) -> Self {
        let registers: [&'static [Register]; 3] = if is_result {
            [&INTEGER_RESULTS, &VECTOR_RESULTS, &X87_RESULTS]
        } else {
            [&INTEGER_ARGUMENTS, &VECTOR_ARGUMENTS, &[]]
        };
        let [integers, vectors, x87] = registers.map(ArgumentRegisters::new);
        let (assignment, has_carriers, count, extended, stack) = Default::default();
        Self {
            target,
            pieces,
            is_result,
            is_windows: false,
            is_fast: false,
            assignment,
            has_carriers,
            count,
            extended,
            integers,
            vectors,
            x87,
            stack,
            alignment: 8,
        }
    }

    #[inline(always)]
    pub fn of_parameters(target: &'a X86, graph: &mut Graph<'_>, signature: &Signature<'a>) -> Self {
        let mut places = Self::new(target, &signature.pieces[..signature.result.first_piece as usize], false);
        match Convention::of(signature) {
            Convention::PreserveNone => places.integers = ArgumentRegisters::new(&UNPRESERVED_ARGUMENTS),
            Convention::Windows => {
                places.integers = ArgumentRegisters::new(&WINDOWS_ARGUMENTS);
                places.is_windows = true;
            }
            _ => {}
        }
        for parameter in signature.parameters {
            signature.pieces_of(parameter).iter().for_each(|piece| places.place(graph, parameter, piece.ty));
        }
        places
    }

    /// Neither GCC nor LLVM extends a narrow result, except a boolean to one byte. So a caller may rely on nothing.
    #[inline(always)]
    pub fn of_result(target: &'a X86, graph: &mut Graph<'_>, signature: &Signature<'a>, is_own: bool) -> Self {
        let (mut result, pieces) = (signature.result, signature.pieces_of(&signature.result));
        if !(is_own && matches!(pieces, [only] if only.ty.bits() < 8)) {
            result.flags = result.flags.without(ParameterFlags::SIGN_EXTEND | ParameterFlags::ZERO_EXTEND);
        }
        let mut places = Self::new(target, pieces, true);
        places.is_fast = signature.is_fastcc();
        pieces.iter().for_each(|piece| places.place(graph, &result, piece.ty));
        places
    }

    pub fn takes(&self, register: Register) -> bool {
        self.assignment.parts().iter().any(|part| matches!(part, Part::Register(_, taken) if *taken == register))
    }

    fn take_bytes(&mut self, size: u64, alignment: u64) -> u64 {
        self.alignment = self.alignment.max(alignment);
        self.stack.take_bytes(size.max(1).next_multiple_of(8), alignment)
    }

    fn in_stack(&mut self, ty: Type) -> Part {
        let size = u64::from(ty.bytes()).next_power_of_two().max(8);
        Part::Stack(ty, self.take_bytes(size, size))
    }

    /// The place for one value of a register type.
    #[inline]
    fn next(&mut self, ty: Type) -> Part {
        if self.is_windows {
            let (offset, integer, vector) = (self.take_bytes(8, 8), self.integers.take(ty), self.vectors.take(ty));
            return integer.and(if ty.is_float() { vector } else { integer }).unwrap_or(Part::Stack(ty, offset));
        }
        let registers = match ty {
            Type::F80 => &mut self.x87,
            _ if ty.is_vector() || ty.is_float() => &mut self.vectors,
            _ => &mut self.integers,
        };
        registers.take(ty).unwrap_or_else(|| self.in_stack(ty))
    }

    fn place(&mut self, graph: &mut Graph<'_>, parameter: &Parameter, ty: Type) {
        let is_special = parameter.flags.intersects(ParameterFlags::BY_VALUE | ParameterFlags::NEST);
        if matches!(ty, Type::I32 | Type::I64) && !is_special {
            let part = self.next(ty);
            return self.push(parameter, ty, part);
        }
        let carrier = self.target.carrier(ty);
        self.has_carriers |= carrier.is_some();
        match carrier {
            None => self.place_carrier(graph, parameter, ty),
            Some(Carrier::Vector(vector)) => self.place_carrier(graph, parameter, vector),
            Some(Carrier::Lanes) => {
                let flags = parameter.flags.without(ParameterFlags::SIGN_EXTEND | ParameterFlags::ZERO_EXTEND);
                let lanes = Parameter { flags: flags | ParameterFlags::ARRAY, ..*parameter };
                (0..ty.lanes()).for_each(|_| self.place(graph, &lanes, ty.element()));
            }
            Some(Carrier::Words) => {
                // An `i128` is never split between the registers and the stack.
                let is_pair =
                    ty == Type::I128 && !parameter.flags.intersects(ParameterFlags::ARRAY | ParameterFlags::STRUCTURE);
                let is_in_stack = is_pair && !self.is_windows && self.integers.left().len() < 2;
                if is_in_stack {
                    self.stack.take_bytes(0, 16);
                }
                for _ in 0..ty.bits().div_ceil(64) {
                    let part = if is_in_stack { self.in_stack(Type::I64) } else { self.next(Type::I64) };
                    self.push(parameter, Type::I64, part);
                }
            }
        }
    }

    #[inline]
    fn push(&mut self, parameter: &Parameter, ty: Type, part: Part) {
        self.assignment.push(parameter, &Piece { ty, offset: 0 }, [part]);
        self.count += 1;
    }

    fn place_carrier(&mut self, graph: &mut Graph<'_>, parameter: &Parameter, ty: Type) {
        let scalar_results = SCALAR_RESULTS + usize::from(self.is_fast && ty != Type::F128);
        let is_late_result = self.is_result && self.vectors.taken() >= scalar_results;
        let part = match ty {
            _ if self.is_windows && (ty.is_vector() || ty.bits() > 64) => {
                let (address, alignment) = (self.next(Type::I64), ty.bytes().next_power_of_two().into());
                self.count += 1;
                return self.assignment.push_by_reference(&Piece { ty, offset: 0 }, alignment, address);
            }
            _ if parameter.flags.contains(ParameterFlags::BY_VALUE) && !self.is_windows => {
                let own =
                    if parameter.pointee_alignment == 0 { parameter.alignment } else { parameter.pointee_alignment };
                let offset = self.take_bytes(parameter.size, own.max(parameter.stack_alignment).max(8));
                self.count += 1;
                return self.assignment.push_in_stack(parameter, &Piece { ty, offset: 0 }, offset);
            }
            _ if parameter.flags.contains(ParameterFlags::NEST) => Part::Register(Type::I64, STATIC_CHAIN),
            Type::F32 | Type::F64 if is_late_result => {
                self.extended.push((self.count, ty));
                let part = self.next(Type::F80);
                return self.push(parameter, Type::F80, part);
            }
            Type::F128 if is_late_result => self.in_stack(Type::I64.vector(2)),
            Type::I32 | Type::I64 | Type::F64 | Type::F80 => self.next(ty),
            Type::F16 | Type::BF16 | Type::F32 => self.next(Type::F32),
            Type::F128 => self.next(Type::I64.vector(2)),
            _ => {
                let (register, count) = graph.registers(ty);
                // `va_arg` finds only the low halves of the vector registers.
                let is_in_stack = register.bits() == 256 && parameter.flags.contains(ParameterFlags::VARIADIC);
                let parts: Vec<_> = (0..count)
                    .map(|_| if is_in_stack { self.in_stack(register) } else { self.next(register) })
                    .collect();
                self.count += 1;
                return self.assignment.push(parameter, &Piece { ty, offset: 0 }, parts);
            }
        };
        self.push(parameter, ty, part);
    }

    fn pieces_from(&self, builder: &mut Builder<'_>, mut carried: Vec<Value>) -> Vec<Value> {
        for &(position, ty) in &self.extended {
            carried[position] = builder.convert(Opcode::FPTRUNC, ty, carried[position]);
        }
        if !self.has_carriers {
            return carried;
        }
        let mut carried = carried.into_iter();
        self.pieces.iter().map(|piece| self.target.put_together(builder, piece.ty, &mut carried)).collect()
    }

    /// As [`Assignment::receive`].
    pub fn receive(&self, builder: &mut Builder<'_>) -> Vec<Value> {
        let carried = self.assignment.receive(builder);
        self.pieces_from(builder, carried)
    }

    /// As [`Assignment::call`].
    pub fn call(&self, builder: &mut Builder<'_>, made: Made<Vec<Operand>>, properties: Properties) -> Vec<Value> {
        let carried = self.assignment.call(builder, made, properties);
        self.pieces_from(builder, carried)
    }

    /// As [`Assignment::pass`].
    pub fn pass(&self, builder: &mut Builder<'_>, values: &[Value], area: SlotKind) -> Vec<Operand> {
        if !self.has_carriers && self.extended.is_empty() {
            return self.assignment.pass(builder, values, area);
        }
        let mut carried = Vec::with_capacity(self.count);
        values.iter().for_each(|&value| self.target.take_apart(builder, value, &mut carried));
        for &(position, _) in &self.extended {
            carried[position] = builder.convert(Opcode::FPEXT, Type::F80, carried[position]);
        }
        self.assignment.pass(builder, &carried, area)
    }
}
