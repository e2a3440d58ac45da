//! Entries, calls, jumps in place of calls, and returns.

use tenon_sdk::table::Made;
use tenon_sdk::{
    Assignment, Builder, Call, CallFlags, Graph, Operand, ParameterFlags, Properties, Register, RegisterClass, Result,
    Signature, SlotKind, Symbol, SymbolFlags, SymbolKind, Type, Value,
};

use super::convention::{Convention, Places, WINDOWS_ARGUMENTS};
use super::variadic;
use crate::X86;
use crate::emit::frame::{Demands, FAR_POINTER, HUGE_FRAME, STACK_ALIGNMENT};
use crate::emit::x87;
use crate::operands::{ABSENT, Modifier};
use crate::subtarget::{CodeModel, Feature};
use crate::table::register::{RAX, XMM0};
use crate::table::{make, set};

/// The stack that a caller in Windows' convention leaves for the arguments in registers.
const HOME_BYTES: u64 = 8 * WINDOWS_ARGUMENTS.len() as u64;

/// What a jump to another function must know of the current one.
#[derive(Default)]
struct Own {
    /// The bytes of its arguments in memory, which it may overwrite.
    stack_size: u64,
    has_result: bool,
    is_fastcc: bool,
    convention: Convention,
    /// If it takes `...`: what arrived in the registers that no parameter has.
    unnamed: Vec<(Register, Value)>,
}

fn fixed(value: Value, register: Register) -> Operand {
    Operand::read(value, RegisterClass::NONE).fixed(register)
}

/// A variadic function in Windows' convention looks for a float in the general register of its position.
fn repeat_floats(builder: &mut Builder<'_>, arguments: &mut Vec<Operand>) {
    for argument in arguments.clone() {
        if let Some(position) = argument.fixed_register().and_then(|register| register.0.checked_sub(XMM0.0)) {
            let bits = builder.widen(Value(argument.id), Type::I64, ParameterFlags::NONE);
            arguments.push(fixed(bits, WINDOWS_ARGUMENTS[usize::from(position)]));
        }
    }
}

impl X86 {
    /// Replaces a `va_start`, `va_arg` or `va_copy`. In Windows' convention the list is a pointer to words.
    pub(super) fn on_list(&self, builder: &mut Builder<'_>, value: Value) -> Result<Option<Value>> {
        if builder.state::<Own>().convention == Convention::Windows {
            return Ok(builder.start_variadic(value));
        }
        variadic::replace(builder, value).map(Some)
    }

    /// A vector of the signature that LLVM would pass in the registers of AVX-512.
    pub(super) fn avx512_vector(&self, signature: &Signature<'_>) -> Option<Type> {
        let is_too_wide = |ty: &Type| {
            ty.is_vector() && ty.element_bits() <= 64 && ty.lanes() * ty.element_bits().max(8).next_power_of_two() > 256
        };
        self.has(Feature::Avx512).then(|| signature.pieces.iter().map(|piece| piece.ty).find(is_too_wide))?
    }

    /// Both sides of a call are ours for an internal `fastcc` function, whose address is never taken.
    fn check(&self, graph: &mut Graph<'_>, signature: &Signature<'_>, function: Option<Symbol>) -> Result<()> {
        if let Some(ty) = self.avx512_vector(signature) {
            let is_internal = function.is_some_and(|it| graph.symbol_facts(it).flags.contains(SymbolFlags::INTERNAL));
            if !(signature.is_fastcc() && is_internal)
                || Places::of_result(self, graph, signature, false).stack.size() != 0
            {
                return Err(format!("passing {ty:#} in the registers of AVX-512 is not supported").into());
            }
        }
        let convention = Convention::of(signature);
        let is_split = |ty: &Type| *ty == Type::F128 || (ty.is_vector() && graph.registers(*ty).1 > 1);
        let mut parameters = signature.pieces[..signature.result.first_piece as usize].iter().map(|piece| piece.ty);
        if convention == Convention::Windows
            && let Some(ty) = parameters.find(is_split)
        {
            return Err(format!("`win64cc` cannot pass {ty:#}").into());
        } else if convention == Convention::PreserveNone && signature.flags.contains(CallFlags::VARIADIC) {
            return Err("`preserve_nonecc` cannot have `...`".into());
        }
        if !self.has(Feature::X87) {
            let is_extended = signature.pieces.iter().any(|piece| piece.ty.element() == Type::F80);
            if is_extended || Places::of_result(self, graph, signature, false).x87.taken() != 0 {
                return Err("these arguments or results need the x87, which is switched off".into());
            }
        }
        Ok(())
    }

    pub(super) fn enter(&self, builder: &mut Builder<'_>, signature: &Signature<'_>) -> Result<Vec<Value>> {
        let function = builder.function();
        self.check(builder, signature, Some(function))?;
        builder.probe_interval(STACK_ALIGNMENT)?;
        let parameters = Places::of_parameters(self, builder, signature);
        if parameters.stack.size() >= HUGE_FRAME {
            return Err("the arguments take 1 GiB or more of the stack".into());
        }
        let (mut unnamed, convention) = (Vec::new(), Convention::of(signature));
        if convention != Convention::SystemV {
            let result = Places::of_result(self, builder, signature, true);
            let demands = builder.state::<Demands>();
            demands.preserved = Some(convention.preserved().filter(|&register| !result.takes(register)).collect());
            demands.needs_far_pointer = parameters.takes(FAR_POINTER);
        }
        if signature.flags.contains(CallFlags::VARIADIC) && convention == Convention::Windows {
            builder.save_variadic_words(parameters.integers.left(), parameters.stack.size().max(HOME_BYTES));
        } else if signature.flags.contains(CallFlags::VARIADIC) {
            let integers = parameters.integers.left().iter().map(|&register| (register, Type::I64));
            let vectors = parameters.vectors.left().iter().map(|&register| (register, Type::F32.vector(4)));
            let all = integers.chain(vectors).chain([(RAX, Type::I32)]);
            unnamed.extend(all.map(|(register, ty)| (register, builder.live_in(register, ty))));
            variadic::save_registers(builder, &parameters);
        }
        *builder.state() = Own {
            stack_size: parameters.stack.size(),
            has_result: signature.result.piece_count != 0,
            is_fastcc: signature.is_fastcc(),
            convention,
            unnamed,
        };
        Ok(parameters.receive(builder))
    }

    /// The operand of a call of `symbol`: itself, or its entry in the global offset table.
    pub(super) fn callee(&self, graph: &mut Graph<'_>, symbol: Symbol) -> Operand {
        let flags = graph.symbol_facts(symbol).flags;
        let modifier = match symbol.kind() {
            _ if flags.contains(SymbolFlags::LOCAL) => Modifier::None,
            _ if flags.contains(SymbolFlags::BOUND_AT_LOAD) => Modifier::Got,
            SymbolKind::EXTERNAL if graph.module_flag("RtLibUseGOT").is_some_and(|value| value != 0) => Modifier::Got,
            _ => Modifier::Plt,
        };
        modifier.of(Operand::symbol(symbol, 0))
    }

    fn may_jump(
        &self,
        builder: &mut Builder<'_>,
        call: &Call<'_>,
        parameters: &Places<'_>,
        result: &Places<'_>,
    ) -> bool {
        let signature = &call.signature;
        if !signature.flags.contains(CallFlags::TAIL)
            || call.properties.intersects(Properties::HAS_EDGES | Properties::RETURNS_TWICE)
        {
            return false;
        }
        // The callee must keep all that the caller's caller counts on, and the epilogue must restore no argument.
        match (builder.state::<Own>().convention, Convention::of(signature)) {
            (Convention::SystemV, Convention::SystemV | Convention::PreserveMost) => {}
            (Convention::PreserveNone, Convention::SystemV | Convention::PreserveNone) => {}
            _ => return false,
        }
        if signature.flags.contains(CallFlags::MUST_TAIL) {
            return true;
        }
        // A function that returns its `sret` pointer can leave that only to a callee that is given it.
        let given = signature.parameters.iter().find(|it| it.flags.contains(ParameterFlags::RESULT_POINTER));
        let given = given.map(|pointer| call.arguments[pointer.first_piece as usize].0);
        let returns_pointer = Assignment::return_result_pointer(builder, RAX).is_none_or(|own| Some(own.id) == given);
        let own = builder.state::<Own>();
        returns_pointer
            && !parameters.assignment.has_copies()
            && parameters.stack.size() <= own.stack_size
            && parameters.alignment <= STACK_ALIGNMENT
            // Nobody would pop a result that is dropped.
            && (own.has_result || result.x87.taken() == 0)
            && (own.is_fastcc == signature.is_fastcc() || result.vectors.taken() + result.x87.taken() <= 2)
            && !self.is_untracked(call)
    }

    fn is_untracked(&self, call: &Call<'_>) -> bool {
        self.protection.tracks_branches && call.signature.flags.contains(CallFlags::UNTRACKED)
    }

    pub(super) fn make_call(&self, builder: &mut Builder<'_>, call: &Call<'_>) -> Result<Vec<Value>> {
        let (signature, symbol) = (&call.signature, builder.symbol_of(call.callee));
        self.check(builder, signature, symbol.map(|(symbol, _)| symbol))?;
        let parameters = Places::of_parameters(self, builder, signature);
        let result = Places::of_result(self, builder, signature, false);
        let jumps = self.may_jump(builder, call, &parameters, &result);
        if !jumps && parameters.alignment > STACK_ALIGNMENT {
            builder.align_calls(parameters.alignment);
        }
        let mut arguments =
            parameters.pass(builder, call.arguments, if jumps { SlotKind::INCOMING } else { SlotKind::OUTGOING });
        let convention = Convention::of(signature);
        if convention == Convention::PreserveNone {
            arguments.push(Operand::clobber_set(set::UNPRESERVED));
            let demands = builder.state::<Demands>();
            demands.needs_base_pointer = true;
            demands.needs_far_pointer |= parameters.takes(FAR_POINTER);
        } else if convention == Convention::Windows {
            builder.reserve_outgoing(HOME_BYTES);
            if signature.flags.contains(CallFlags::VARIADIC) {
                repeat_floats(builder, &mut arguments);
            }
        } else if signature.flags.contains(CallFlags::VARIADIC | CallFlags::MUST_TAIL) {
            arguments.extend(builder.state::<Own>().unnamed.iter().map(|&(register, value)| fixed(value, register)));
        } else if signature.flags.contains(CallFlags::VARIADIC) {
            arguments.push(fixed(builder.constant(Type::I32, parameters.vectors.taken() as i64), RAX));
        }
        let direct = symbol.filter(|&(_, offset)| offset == 0 && self.code_model != CodeModel::Large);
        let direct = direct.map(|(symbol, _)| self.callee(builder, symbol));
        let entry = direct.filter(|&to| Modifier::on(to) == Modifier::Got);
        let made: Made<Vec<Operand>> = match (jumps, entry, direct) {
            (true, Some(entry), _) => make::tail_memory(ABSENT, ABSENT, entry, &arguments),
            (true, None, Some(to)) => make::tail(to, &arguments),
            (true, None, None) => make::tail_register(call.callee, &arguments),
            (false, Some(entry), _) => {
                arguments.push(Operand::clobber_set(set::VOLATILE));
                make::call_memory(ABSENT, ABSENT, entry, &arguments)
            }
            (false, None, Some(to)) => make::call(to, &arguments),
            (false, None, None) if self.is_untracked(call) => make::call_untracked(call.callee, &arguments),
            (false, None, None) => make::call_register(call.callee, &arguments),
        };
        if jumps {
            builder.push(made, &[]);
            return Ok(Vec::new());
        }
        if result.x87.taken() != 0 {
            builder.set_variable(x87::IS_USED, 1);
        }
        Ok(result.call(builder, made, call.properties))
    }

    pub(super) fn make_return(&self, builder: &mut Builder<'_>, signature: &Signature<'_>, values: &[Value]) {
        let mut results = Places::of_result(self, builder, signature, true).pass(builder, values, SlotKind::INCOMING);
        if values.is_empty() {
            results.extend(Assignment::return_result_pointer(builder, RAX));
        }
        builder.push(make::ret(&results), &[]);
    }
}
