//! Where the System V ABI puts each piece. The front end has already classified aggregates.

use tenon_sdk::{
    ArgumentRegisters, ArgumentStack, Assignment, Graph, Parameter, ParameterFlags, Part, Register, Signature, Type,
};

use crate::table::register::*;

pub(super) const INTEGER_ARGUMENTS: [Register; 6] = [RDI, RSI, RDX, RCX, R8, R9];
pub(super) const VECTOR_ARGUMENTS: [Register; 8] = [XMM0, XMM1, XMM2, XMM3, XMM4, XMM5, XMM6, XMM7];
/// LLVM returns more than C ever does.
const INTEGER_RESULTS: [Register; 3] = [RAX, RDX, RCX];
const VECTOR_RESULTS: [Register; 4] = [XMM0, XMM1, XMM2, XMM3];
const STATIC_CHAIN: Register = R10;

/// What the pieces so far have taken.
pub(super) struct Taken {
    pub integers: ArgumentRegisters<'static>,
    pub vectors: ArgumentRegisters<'static>,
    pub stack: ArgumentStack,
}

impl Taken {
    fn in_stack(&mut self, ty: Type) -> Part {
        let size = u64::from(ty.bytes()).max(8);
        Part::Stack(ty, self.stack.take_bytes(size, size))
    }

    /// The place for one value of a register type.
    fn next(&mut self, ty: Type) -> Part {
        let registers = if ty.is_vector() || ty.is_float() { &mut self.vectors } else { &mut self.integers };
        registers.take(ty).unwrap_or_else(|| self.in_stack(ty))
    }

    fn assign(&mut self, graph: &mut Graph<'_>, signature: &Signature<'_>, parameters: &[Parameter]) -> Assignment {
        let mut assignment = Assignment::default();
        for parameter in parameters {
            for piece in signature.pieces_of(parameter) {
                match piece.ty {
                    _ if parameter.flags.contains(ParameterFlags::BY_VALUE) => {
                        let offset = self
                            .stack
                            .take_bytes(parameter.size.next_multiple_of(8), parameter.pointee_alignment.max(8));
                        assignment.push_in_stack(parameter, piece, offset);
                    }
                    _ if parameter.flags.contains(ParameterFlags::NEST) => {
                        assignment.push(parameter, piece, [Part::Register(Type::I64, STATIC_CHAIN)]);
                    }
                    ty @ (Type::I32 | Type::I64 | Type::F64) => assignment.push(parameter, piece, [self.next(ty)]),
                    Type::F16 | Type::BF16 | Type::F32 => assignment.push(parameter, piece, [self.next(Type::F32)]),
                    Type::F128 => assignment.push(parameter, piece, [self.next(Type::I64.vector(2))]),
                    // It is never split between the registers and the stack.
                    Type::I128 if self.integers.left().len() < 2 => {
                        self.stack.take_bytes(0, 16);
                        assignment.push(parameter, piece, [Type::I64; 2].map(|half| self.in_stack(half)));
                    }
                    ty => {
                        let (register, count) = graph.registers(ty);
                        assignment.push(parameter, piece, (0..count).map(|_| self.next(register)));
                    }
                }
            }
        }
        assignment
    }
}

fn taking(integers: &'static [Register], vectors: &'static [Register]) -> Taken {
    Taken {
        integers: ArgumentRegisters::new(integers),
        vectors: ArgumentRegisters::new(vectors),
        stack: ArgumentStack::default(),
    }
}

pub(super) fn assign_parameters(graph: &mut Graph<'_>, signature: &Signature<'_>) -> (Assignment, Taken) {
    let mut taken = taking(&INTEGER_ARGUMENTS, &VECTOR_ARGUMENTS);
    (taken.assign(graph, signature, signature.parameters), taken)
}

/// Neither GCC nor LLVM extends a narrow result, except a boolean to one byte. So a caller may rely on nothing.
pub(super) fn assign_result(graph: &mut Graph<'_>, signature: &Signature<'_>, is_own: bool) -> Assignment {
    let mut result = signature.result;
    if !(is_own && matches!(signature.pieces_of(&result), [only] if only.ty.bits() < 8)) {
        result.flags = result.flags.without(ParameterFlags::SIGN_EXTEND | ParameterFlags::ZERO_EXTEND);
    }
    taking(&INTEGER_RESULTS, &VECTOR_RESULTS).assign(graph, signature, &[result])
}
