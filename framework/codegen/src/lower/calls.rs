//! Arguments, calls and returns. The target assigns them; a result too large for that goes through a hidden pointer.

use tenon_abi::{
    Access, Block, CallFlags, Flags, Node, Opcode, Parameter, ParameterFlags, Piece, Properties, RawCall, Setting,
    Signature, SymbolFlags, Type, Value,
};
use tenon_graph::{Editor, Values};
use tenon_values::OwnedSignature;

use super::Lowerer;
use crate::services::CallPlugin;

impl Lowerer<'_, '_> {
    fn returns_directly(&mut self, signature: Signature<'_>) -> bool {
        let (lower, pieces) = (self.plugin.lower, signature.pieces_of(&signature.result));
        match pieces {
            [] => true,
            [only] if self.target.is_legal(only.ty) => true,
            _ => self.call_plugin(|graph| lower.returns_directly(graph, signature.into())).unwrap_or(true),
        }
    }

    /// `signature` with a pointer to its result in place of the result.
    fn with_result_pointer(&self, signature: Signature<'_>) -> OwnedSignature {
        let ty = self.pointer_type(0);
        let size = u64::from(ty.bytes());
        let flags = ParameterFlags::RESULT_POINTER | ParameterFlags::POINTER;
        let pointer = Parameter { flags, piece_count: 1, size, alignment: size, ..Parameter::default() };
        let shifted = signature
            .parameters
            .iter()
            .map(|parameter| Parameter { first_piece: parameter.first_piece + 1, ..*parameter });
        let pieces = &signature.pieces[..signature.result.first_piece as usize];
        OwnedSignature {
            convention: signature.convention,
            flags: signature.flags.without(CallFlags::TAIL),
            result: Parameter { first_piece: signature.result.first_piece + 1, alignment: 1, ..Parameter::default() },
            parameters: [pointer].into_iter().chain(shifted).collect(),
            pieces: [Piece { ty, offset: 0 }].iter().chain(pieces).copied().collect(),
        }
    }

    pub(super) fn lower_arguments(&mut self) -> Value {
        let (lower, own) = (self.plugin.lower, std::mem::take(&mut self.graph.signature));
        self.machine.tables.frame.is_variadic = own.flags.contains(CallFlags::VARIADIC);
        let indirect = (!self.returns_directly(own.borrow())).then(|| self.with_result_pointer(own.borrow()));
        let received =
            self.ask_plugin(|graph| lower.arguments(graph, indirect.as_ref().unwrap_or(&own).borrow().into()));
        let mut received = received.unwrap_or_else(|| self.nothing());
        if indirect.is_some() {
            *self.result_pointer = Some(self.result(received, 0));
            let rest: Values =
                (1..=own.result.first_piece as usize).map(|position| self.result(received, position)).collect();
            received = self.tuple(&rest);
        }
        self.graph.signature = own;
        received
    }

    pub(super) fn lower_return(&mut self, values: &[Value]) -> Value {
        let (lower, own) = (self.plugin.lower, std::mem::take(&mut self.graph.signature));
        if let Some(pointer) = *self.result_pointer {
            let place = (pointer, Access::new(Type::VOID, own.result.alignment), Flags::NONE);
            for (piece, &value) in own.pieces[own.result.pieces()].iter().zip(values) {
                self.store_part(place, value, piece.offset);
            }
            let indirect = self.with_result_pointer(own.borrow());
            self.call_plugin(|graph| lower.leave(graph, indirect.borrow().into(), [][..].into()));
        } else {
            self.call_plugin(|graph| lower.leave(graph, own.borrow().into(), values.into()));
        }
        if self.current() != Block::NONE {
            self.blame_plugin("it left a function without an instruction that returns");
        }
        self.graph.signature = own;
        self.nothing()
    }

    pub(super) fn lower_call_node(&mut self, node: &Node, value: Value) -> Value {
        let (site, operands) = (self.graph.calls[node.extra as usize], self.operands(node));
        // Lowering adds to neither list, so they can be lent out while it runs.
        let (parameters, pieces) = (std::mem::take(&mut self.graph.parameters), std::mem::take(&mut self.graph.pieces));
        let may_jump = site.flags.contains(CallFlags::MUST_TAIL)
            || self.result_pointer.is_none() && !self.machine.tables.frame.calls_returns_twice;
        let flags = if may_jump { site.flags } else { site.flags.without(CallFlags::TAIL) };
        let signature = Signature::new(
            site.convention,
            flags,
            site.result,
            &parameters[site.parameters.range()],
            &pieces[site.pieces.range()],
        );
        let normal = site.has_edges.then(|| self.exit(0));
        let properties = Properties::HAS_EDGES.when(site.has_edges)
            | Properties::RETURNS_TWICE.when(flags.contains(CallFlags::RETURNS_TWICE));
        let call = RawCall {
            signature: signature.into(),
            callee: operands[0],
            arguments: operands[1..].into(),
            flags: node.flags,
            properties,
        };

        let callee = self.matching(Opcode::ADDRESS, operands[0]).and_then(|callee| self.global_of(callee.symbol()));
        let results = match (site.assembly, callee.filter(|callee| callee.is_reserved())) {
            (Some(id), _) => self.lower_assembly((id, value), signature, &operands[1..], properties),
            (_, Some(intrinsic)) => {
                let (lower, name) = (self.plugin.lower, str::from_utf8(&intrinsic.name).unwrap_or_default());
                let lowered = self.ask_plugin(|graph| lower.intrinsic(graph, name.into(), call));
                self.set_exits(Default::default());
                lowered.unwrap_or_else(|| {
                    self.refuse(Type::TUPLE, format!("the target does not support {}", intrinsic.display_name()))
                })
            }
            _ => self.lower_call(call),
        };
        (self.graph.parameters, self.graph.pieces) = (parameters, pieces);
        if flags.contains(CallFlags::MUST_TAIL) && self.current() != Block::NONE {
            self.fail("the target cannot make this a tail call");
        }
        if let Some(normal) = normal {
            if !self.exits().is_empty() {
                self.fail("the target does not support exceptions");
            }
            self.take(normal);
        }
        if matches!(node.ty, Type::TUPLE | Type::VOID) { results } else { self.result(results, 0) }
    }

    /// Gives a tuple of the result's pieces.
    fn lower_call(&mut self, call: RawCall<'_>) -> Value {
        let (lower, signature) = (self.plugin.lower, Signature::from(call.signature));
        if self.returns_directly(signature) {
            return self.ask_plugin(|graph| lower.call(graph, call)).unwrap_or_else(|| self.nothing());
        }
        let (indirect, result, space) = (self.with_result_pointer(signature), signature.result, self.stack_space());
        // The callee of a jump returns straight to our own caller, so it fills that one's place for the result.
        if let Some(pointer) = self.result_pointer.filter(|_| signature.flags.contains(CallFlags::MUST_TAIL)) {
            let arguments: Values = [pointer].into_iter().chain(call.arguments.iter().copied()).collect();
            let call = RawCall { signature: indirect.borrow().into(), arguments: arguments[..].into(), ..call };
            return self.ask_plugin(|graph| lower.call(graph, call)).unwrap_or_else(|| self.nothing());
        }
        let slot = self.stack_slot(result.size, result.alignment);
        let arguments: Values =
            [self.cast_address(slot, space, 0)].into_iter().chain(call.arguments.iter().copied()).collect();
        self.ask_plugin(|graph| {
            lower.call(graph, RawCall { signature: indirect.borrow().into(), arguments: arguments[..].into(), ..call })
        });
        let place = (slot, Access::new(Type::VOID, result.alignment).in_space(space), Flags::NONE);
        let pieces: Values =
            signature.pieces_of(&result).iter().map(|piece| self.load_part(place, piece.ty, piece.offset)).collect();
        self.tuple(&pieces)
    }

    pub(super) fn call_external(&mut self, name: &str, result: Type, arguments: &[Value], signed: bool) -> Value {
        let symbol = self.external(name);
        let is_defined = self.symbol_facts(symbol).is_some_and(|facts| facts.flags.contains(SymbolFlags::DEFINED));
        if !is_defined && !self.target.wants(Setting::RUNTIME_LIBRARY) {
            let operation = self.expanding().map(|(opcode, ty)| format!("{opcode:?} on {ty:#}"));
            let operation = operation.unwrap_or_else(|| "this".into());
            return self.refuse(
                result,
                format!("{operation} needs the library function `{name}`, which the module does not define"),
            );
        }
        let (signature, callee) = (runtime_signature(self, result, arguments, signed), self.address(symbol));
        let call = RawCall {
            signature: signature.borrow().into(),
            callee,
            arguments: arguments.into(),
            flags: Flags::NONE,
            properties: Properties::NONE,
        };
        let outer = (self.set_strict(false), self.set_exits(Default::default()));
        let results = self.lower_call(call);
        self.set_strict(outer.0);
        self.set_exits(outer.1);
        if result == Type::VOID || self.has_failed() { self.undefined(result) } else { self.result(results, 0) }
    }
}

/// The C signature of a runtime function. Its narrow integers are `signed` or not.
pub(crate) fn runtime_signature(
    editor: &Editor<'_>,
    result: Type,
    arguments: &[Value],
    signed: bool,
) -> OwnedSignature {
    let mut signature = OwnedSignature::default();
    let convention = editor.target.setting(Setting::EXTEND_RUNTIME_ARGUMENTS).unwrap_or(0);
    for ty in arguments.iter().map(|&argument| editor.ty(argument)).chain([result]) {
        let is_narrow = convention != 0 && ty.is_integer() && ty.bits() < editor.target.word().bits();
        let is_signed = signed || convention == 2 && ty == Type::I32;
        let flags = if is_signed { ParameterFlags::SIGN_EXTEND } else { ParameterFlags::ZERO_EXTEND }.when(is_narrow);
        let (first_piece, size) = (signature.pieces.len() as u32, u64::from(ty.bytes()).next_power_of_two());
        signature.pieces.extend((ty != Type::VOID).then_some(Piece { ty, offset: 0 }));
        let piece_count = signature.pieces.len() as u32 - first_piece;
        let (size, alignment) = (size * u64::from(piece_count), size.min(16));
        signature.parameters.push(Parameter {
            flags,
            first_piece,
            piece_count,
            size,
            alignment,
            ..Parameter::default()
        });
    }
    signature.result = signature.parameters.pop().unwrap_or_default();
    // Nothing is assumed of a result's upper bits, since the helper's own type may differ in sign or width.
    signature.result.flags = ParameterFlags::NONE;
    signature
}
