//! What a function does on entry and as it leaves: its arguments, its stack guard and the hooks of profilers.

use tenon_abi::{Access, CallFlags, Flags, Node, Opcode, Setting, Type, Value};
use tenon_graph::{Values, internal};
use tenon_ir::Attribute;

use super::Builder;

/// The attributes that name the hooks, outermost first.
const ENTRY_HOOKS: [&str; 2] = ["instrument-function-entry-inlined", "instrument-function-entry"];
const EXIT_HOOKS: [&str; 2] = ["instrument-function-exit", "instrument-function-exit-inlined"];

impl<'a> Builder<'_, 'a> {
    /// The plain attributes of the function being built.
    pub(super) fn own_flags(&self) -> Attribute {
        let function = self.view.module.global(self.view.body.function()).function();
        function.map_or(Attribute::empty(), |function| function.attributes().function().flags)
    }

    pub(super) fn enter_function(&mut self) {
        if let Err(message) =
            self.editor.graph.signature.set_function(&self.editor.view, self.editor.view.body.function())
        {
            return self.fail(message);
        }
        if self.own_flags().contains(Attribute::NAKED) {
            return self.leave_arguments_in_place();
        }
        let body = self.view.body;
        let arguments = self.insert(Node::new(internal::ARGUMENTS, Type::TUPLE, []));
        for (index, &ty) in body.parameters().iter().enumerate() {
            let pieces: Values =
                self.graph.signature.parameters[index].pieces().map(|piece| self.result(arguments, piece)).collect();
            self.own.values[body.instructions().len() + index] = self.pack(ty, &pieces);
        }
        for index in 0..body.parameters().len() {
            let position = body.instructions().len() + index;
            self.own.values[position] = self.own_copy(index, self.own.values[position]);
        }
        if self.exposures.is_some() {
            self.set_stack_guard();
        }
        ENTRY_HOOKS.map(|key| self.own_attribute(key)).into_iter().flatten().for_each(|hook| self.call_hook(hook));
        self.exit_hooks = EXIT_HOOKS.map(|key| self.own_attribute(key));
    }

    /// Only the assembly of a naked function may touch its arguments, so the target must not save or move any.
    fn leave_arguments_in_place(&mut self) {
        let body = self.view.body;
        let mut ids = (0..body.instructions().len()).map(tenon_ir::InstructionId::new);
        let is_argument = |value: &tenon_ir::Value| matches!(value.kind(), tenon_ir::ValueKind::Argument(_));
        if let Some(user) = ids.find(|&id| body.operands(id).iter().any(is_argument)) {
            self.editor.set_location(user.index() as u32 + 1);
            return self.fail("a `naked` function cannot use its arguments");
        }
        let signature = &mut self.editor.graph.signature;
        signature.parameters.clear();
        signature.pieces.drain(..signature.result.first_piece as usize);
        (signature.result.first_piece, signature.flags) = (0, signature.flags.without(CallFlags::VARIADIC));
        self.insert(Node::new(internal::ARGUMENTS, Type::TUPLE, []));
    }

    /// What comes before a return, or before a call that takes its place.
    pub(super) fn leave_function(&mut self) {
        self.exit_hooks.into_iter().flatten().for_each(|hook| self.call_hook(hook));
        self.check_stack_guard();
    }

    fn own_return_address(&mut self) -> Value {
        self.machine.tables.frame.return_address_taken = true;
        self.editor.insert(Node::new(Opcode::RETURN_ADDRESS, self.pointer_type(0), []))
    }

    fn call_hook(&mut self, name: &'a str) {
        // This byte only keeps a name from being decorated, which ELF never does.
        let name = name.strip_prefix('\x01').unwrap_or(name);
        let arguments: &[Value] = match name {
            "" => return,
            "__cyg_profile_func_enter_bare" => &[],
            "__cyg_profile_func_enter" | "__cyg_profile_func_exit" => {
                &[self.operand(self.view.body.function().into()), self.own_return_address()]
            }
            "mcount" | "_mcount" | "__mcount" | ".mcount"
                if let Some(count) = self.target.setting(Setting::PROFILER_ARGUMENTS) =>
            {
                if let Some(offset) = self.target.setting(Setting::PROFILER_RETURN_OFFSET) {
                    let (address, word) = (self.own_return_address(), self.pointer_type(0));
                    let stack = self.insert(Node::new(Opcode::STACK_SAVE, word, []));
                    let place = self.offset(stack, offset as u64);
                    self.store(address, place, Access::new(word, word.bytes().into()), Flags::VOLATILE);
                }
                if count == 0 { &[] } else { &[self.own_return_address()] }
            }
            _ => {
                return self.fail(format!(
                    "the hook `{}` of an attribute such as `instrument-function-entry-inlined` is not supported",
                    name.escape_debug()
                ));
            }
        };
        self.call_by_name(name, arguments);
    }
}
