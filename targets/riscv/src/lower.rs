//! The lp64d calling convention, thread-local addresses and the constraints of inline assembly.
//!
//! The front end has already turned C's structures into scalars, so only those are left to place.

use tenon_sdk::{
    ArgumentRegisters, ArgumentStack, Assignment, Builder, Call, CallFlags, Constraint, Graph, Lower, Opcode, Operand,
    Parameter, ParameterFlags, Part, Register, Result, Signature, SlotKind, Symbol, SymbolFlags, ThreadLocalModel,
    Type, Value,
};

use crate::RiscV;
use crate::assembly::{numbered, register_named};
use crate::emit::frame::STACK_ALIGNMENT;
use crate::emit::modifier::Modifier;
use crate::extensions::is_among;
use crate::table::register::*;
use crate::table::{class, instruction, make};

const INTEGER_ARGUMENTS: [Register; 8] = [A0, A1, A2, A3, A4, A5, A6, A7];
const FLOAT_ARGUMENTS: [Register; 8] = [FA0, FA1, FA2, FA3, FA4, FA5, FA6, FA7];
/// LLVM's `fastcc` goes on into the temporary registers.
const FAST_INTEGER_ARGUMENTS: [Register; 12] = [A0, A1, A2, A3, A4, A5, A6, A7, T3, T4, T5, T6];
const FAST_FLOAT_ARGUMENTS: [Register; 20] =
    [FA0, FA1, FA2, FA3, FA4, FA5, FA6, FA7, FT0, FT1, FT2, FT3, FT4, FT5, FT6, FT7, FT8, FT9, FT10, FT11];
const STATIC_CHAIN: Register = T2;

/// Marks an operand of inline assembly that is the address of a memory operand.
pub(crate) const MEMORY_TAG: u8 = 1;

/// The registers of each kind, and the stack, that the arguments so far have taken.
struct Taken {
    integers: ArgumentRegisters<'static>,
    floats: ArgumentRegisters<'static>,
    stack: ArgumentStack,
}

impl Taken {
    fn new(integers: &'static [Register], floats: &'static [Register]) -> Self {
        let [integers, floats] = [integers, floats].map(ArgumentRegisters::new);
        Self { integers, floats, stack: ArgumentStack::default() }
    }

    fn word(&mut self) -> Part {
        self.integers.take(Type::I64).unwrap_or_else(|| self.stack.take(Type::I64))
    }

    /// A float goes in a float register while there is one, and from then on like an integer.
    fn scalar(&mut self, ty: Type, is_variadic: bool) -> Part {
        float_register(ty).filter(|_| !is_variadic).and_then(|ty| self.floats.take(ty)).unwrap_or_else(|| self.word())
    }

    /// In `fastcc`, each part takes a register of its own kind, or else just its own size on the stack.
    fn fast(&mut self, ty: Type) -> Part {
        let Some(ty) = float_register(ty) else { return self.word() };
        self.floats.take(ty).unwrap_or_else(|| self.stack.take(ty))
    }

    /// A value of two words is aligned on the stack, and if it is variadic, in registers too.
    fn align_pair(&mut self, is_variadic: bool) {
        if is_variadic {
            self.integers.align(2);
        }
        if self.integers.left().is_empty() {
            self.stack.take_bytes(0, 16);
        }
    }
}

/// The type in which a float register holds `ty`, if one can.
fn float_register(ty: Type) -> Option<Type> {
    (ty.is_float() && ty.bits() <= 64).then_some(if ty == Type::F64 { ty } else { Type::F32 })
}

/// Places the parameters of `signature`, or its result.
fn assign(graph: &mut Graph<'_>, signature: &Signature<'_>, parameters: &[Parameter]) -> (Assignment, Taken) {
    let (mut assignment, mut taken) = (Assignment::default(), Taken::new(&INTEGER_ARGUMENTS, &FLOAT_ARGUMENTS));
    for parameter in parameters {
        let is_variadic = parameter.flags.contains(ParameterFlags::VARIADIC);
        for piece in signature.pieces_of(parameter) {
            match graph.registers(piece.ty) {
                _ if parameter.flags.contains(ParameterFlags::NEST) => {
                    assignment.push(parameter, piece, [Part::Register(Type::I64, STATIC_CHAIN)]);
                }
                (ty, count) if piece.ty.is_vector() => {
                    assignment.push(parameter, piece, (0..count).map(|_| taken.scalar(ty, is_variadic)));
                }
                (_, 1) => assignment.push(parameter, piece, [taken.scalar(piece.ty, is_variadic)]),
                (_, 2) => {
                    taken.align_pair(is_variadic);
                    assignment.push(parameter, piece, [taken.word(), taken.word()]);
                }
                _ => assignment.push_by_reference(piece, STACK_ALIGNMENT, taken.word()),
            }
        }
    }
    (assignment, taken)
}

fn assign_fast(graph: &mut Graph<'_>, signature: &Signature<'_>) -> (Assignment, Taken) {
    let (mut assignment, mut taken) =
        (Assignment::default(), Taken::new(&FAST_INTEGER_ARGUMENTS, &FAST_FLOAT_ARGUMENTS));
    for parameter in signature.parameters {
        for piece in signature.pieces_of(parameter) {
            let (register, count) = graph.registers(piece.ty);
            let ty = if piece.ty.is_vector() { register } else { piece.ty };
            assignment.push(parameter, piece, (0..count).map(|_| taken.fast(ty)));
        }
    }
    (assignment, taken)
}

fn assign_parameters(graph: &mut Graph<'_>, signature: &Signature<'_>) -> Result<(Assignment, Taken)> {
    if !signature.follows_c() {
        return Err(format!("calling convention {} is not supported on RISC-V", signature.convention).into());
    }
    Ok(if signature.is_fastcc() {
        assign_fast(graph, signature)
    } else {
        assign(graph, signature, signature.parameters)
    })
}

fn assign_result(graph: &mut Graph<'_>, signature: &Signature<'_>) -> Assignment {
    assign(graph, signature, &[signature.result]).0
}

fn first_vector(signature: &Signature<'_>) -> Option<Type> {
    signature.pieces.iter().map(|piece| piece.ty).find(|ty| ty.is_vector())
}

/// A vector of the signature that `returns_directly` last saw. The next hook may see only a pointer in its place.
#[derive(Default)]
struct VectorResult(Option<Type>);

impl RiscV {
    /// Vectors always travel in scalar registers here. Where LLVM would use vector registers, both sides of a call must
    /// therefore be ours. They are for an internal `fastcc` function, a convention that the optimizer gives only to
    /// functions whose address is never taken.
    fn check_vectors(&self, graph: &mut Graph<'_>, signature: &Signature<'_>, function: Option<Symbol>) -> Result<()> {
        if !self.has_vector_registers {
            return Ok(());
        }
        let Some(ty) = graph.state::<VectorResult>().0.take().or(first_vector(signature)) else { return Ok(()) };
        let is_internal = |function| graph.symbol_facts(function).flags.contains(SymbolFlags::INTERNAL);
        if signature.is_fastcc() && function.is_some_and(is_internal) {
            return Ok(());
        }
        Err(format!("passing {ty} between modules in the registers of a vector extension is not supported").into())
    }
}

impl Lower for RiscV {
    fn returns_directly(&self, graph: &mut Graph<'_>, signature: &Signature<'_>) -> bool {
        if self.has_vector_registers {
            graph.state::<VectorResult>().0 = first_vector(signature);
        }
        let result = assign_result(graph, signature);
        result.parts().len() <= 2 && !result.has_copies()
    }

    fn arguments(&self, builder: &mut Builder<'_>, signature: &Signature<'_>) -> Result<Vec<Value>> {
        let function = builder.function();
        if builder.function_attribute(function, "interrupt").is_some() {
            return Err("interrupt handlers are not supported on RISC-V".into());
        }
        self.check_vectors(builder, signature, Some(function))?;
        builder.probe_interval(STACK_ALIGNMENT)?;
        let (parameters, taken) = assign_parameters(builder, signature)?;
        if signature.flags.contains(CallFlags::VARIADIC) {
            builder.save_variadic_words(taken.integers.left(), taken.stack.size());
        }
        Ok(parameters.receive(builder))
    }

    fn call(&self, builder: &mut Builder<'_>, call: &Call<'_>) -> Result<Vec<Value>> {
        let callee = builder.symbol_of(call.callee).map(|(symbol, _)| symbol);
        self.check_vectors(builder, &call.signature, callee)?;
        let (parameters, taken) = assign_parameters(builder, &call.signature)?;
        // The PLT and the dynamic linker overwrite the temporary registers, so arguments in those must go around them.
        let uses_temporaries =
            taken.integers.taken() > INTEGER_ARGUMENTS.len() || taken.floats.taken() > FLOAT_ARGUMENTS.len();
        let symbol = builder.symbol_of(call.callee).filter(|&(symbol, offset)| {
            offset == 0 && (!uses_temporaries || builder.symbol_facts(symbol).flags.contains(SymbolFlags::LOCAL))
        });
        let symbol = symbol.map(|(symbol, _)| Operand::symbol(symbol, 0));
        if call.may_jump(&parameters) {
            let arguments = parameters.pass(builder, call.arguments, SlotKind::INCOMING);
            let jump = match symbol {
                Some(to) => make::tail(to, &arguments),
                None if uses_temporaries => make::fast_tail_register(call.callee, &arguments),
                None => make::tail_register(call.callee, &arguments),
            };
            builder.push(jump, &[]);
            return Ok(Vec::new());
        }
        let arguments = parameters.pass(builder, call.arguments, SlotKind::OUTGOING);
        let made = symbol.map_or_else(|| make::call_register(call.callee, &arguments), |to| make::call(to, &arguments));
        Ok(assign_result(builder, &call.signature).call(builder, made, call.properties))
    }

    fn leave(&self, builder: &mut Builder<'_>, signature: &Signature<'_>, values: &[Value]) -> Result<()> {
        let results = assign_result(builder, signature).pass(builder, values, SlotKind::INCOMING);
        builder.push(make::ret(&results), &[]);
        Ok(())
    }

    fn symbol(&self, builder: &mut Builder<'_>, value: Value) -> Result<Option<Value>> {
        let (node, none, word) = (builder.node(value), Value::NONE, &[Type::I64]);
        let symbol = Operand::symbol(node.symbol(), 0);
        let address = match builder.symbol_facts(node.symbol()).thread_local {
            ThreadLocalModel::LOCAL_EXEC => builder.push(make::local_exec_address(none, symbol), word),
            ThreadLocalModel::INITIAL_EXEC => {
                let offset =
                    builder.push(make::relative(none, Modifier::InitialExec.of(symbol), instruction::LD), word);
                builder.push(make::add(none, offset, TP), word)
            }
            _ => {
                let entry = make::relative(none, Modifier::GeneralDynamic.of(symbol), instruction::ADDI);
                let entry = builder.push(entry, word);
                builder.call_runtime("__tls_get_addr", Type::I64, &[entry])
            }
        };
        Ok(Some(builder.apply_constant(Opcode::ADD, address, node.immediate)))
    }

    fn intrinsic(&self, builder: &mut Builder<'_>, name: &str, call: &Call<'_>) -> Result<Option<Vec<Value>>> {
        self.lower_intrinsic(builder, name, call)
    }

    fn constraint(&self, code: &str, ty: Type) -> Option<Constraint> {
        let integer = Constraint::register(class::GPR, Type::I64);
        let float = Constraint::register(class::FPR, if ty.bits() == 32 { Type::F32 } else { Type::F64 });
        Some(match code {
            "r" => integer,
            // No float register holds a half in a form that the text could expect.
            "f" if ty.bits() != 16 => float,
            "m" | "o" | "A" => Constraint::memory(class::GPR, Type::I64).tagged(MEMORY_TAG),
            "I" | "J" | "K" | "S" | "s" => Constraint::IMMEDIATE,
            _ => {
                let name = code.strip_prefix('{')?.strip_suffix('}')?;
                // Compiled code keeps nothing in these, so it has nothing to save.
                let is_idle = is_among(name, "cc fcsr fflags frm vcsr vl vstart vtype vxrm vxsat")
                    || numbered(name, "v").is_some();
                if is_idle && ty == Type::VOID {
                    return Some(Constraint::IGNORED);
                }
                let register = register_named(name)?;
                if register < FT0 { integer } else { float }.fixed(register)
            }
        })
    }
}
