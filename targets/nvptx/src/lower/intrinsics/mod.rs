//! The `llvm.nvvm.*` intrinsics. Most are a row of a table, and the large families have a grammar each. Those that the
//! graph has an operation for become that, so that the optimizer sees them.

mod bulk;
mod generic;
mod matrix;
mod pattern;
mod specific;
mod table;
mod template;
mod tensor_memory;
mod textures;

use std::borrow::Cow;

use tenon_sdk::{Builder, Call, Node, Opcode, ParameterFlags, Properties, Result, Type, Value};

pub(crate) use self::{generic::describe_operations, template::leading_number};
use self::{
    pattern::{Captures, captures},
    template::{Arguments, operand_list},
};
use crate::{Nvptx, subtarget::space, table::operation};

/// A family of names, and what lowers a call given the parts of its name.
type Grammar = (&'static str, fn(Arguments<'_, '_>, &Captures) -> Result<Vec<Value>>);

/// Reads and writes anything, so that no access moves past it.
const EFFECT: Properties = Properties::EFFECT.with(Properties::LOADS).with(Properties::STORES);

fn result_types(call: &Call<'_>) -> Vec<Type> {
    call.signature.pieces_of(&call.signature.result).iter().map(|piece| piece.ty).collect()
}

fn mismatch(name: &str) -> tenon_sdk::Error {
    format!("llvm.nvvm.{name} is declared with the wrong type").into()
}

/// The address space and width of the first pointer argument.
fn first_pointer(call: &Call<'_>) -> (u32, u64) {
    let pointer = call.signature.parameters.iter().find(|parameter| parameter.flags.contains(ParameterFlags::POINTER));
    pointer.map_or((space::GENERIC, 64), |pointer| (pointer.address_space, pointer.size * 8))
}

/// The part of a name before its first dot.
fn family(name: &str) -> &str {
    &name[..name.bytes().position(|byte| byte == b'.').unwrap_or(name.len())]
}

/// `text` if `condition` holds, and else nothing.
fn when(condition: bool, text: &str) -> &str {
    if condition { text } else { "" }
}

/// The operands that an argument is, in a row that lists the parts of a wide one.
fn parts(builder: &mut Builder<'_>, argument: Value) -> Vec<Value> {
    match builder.type_of(argument) {
        Type::I128 => builder.split(argument),
        ty if ty == Type::F32.vector(4) => (0..4).map(|lane| builder.lane(argument, lane)).collect(),
        _ => vec![argument],
    }
}

impl Nvptx {
    /// Lowers `llvm.nvvm.NAME`.
    pub(crate) fn lower_intrinsic(
        &self,
        builder: &mut Builder<'_>,
        name: &str,
        call: &Call<'_>,
    ) -> Result<Option<Vec<Value>>> {
        let results = result_types(call);
        if let Some(values) = self.lower_generic(builder, name, call, &results)? {
            return Ok(Some(values));
        }
        let grammars = match family(name) {
            "wmma" | "mma" => return self.lower_matrix(builder, name, call),
            "tex" | "tld4" | "txq" | "suld" | "sust" | "suq" => textures::GRAMMARS,
            "cp" if name.starts_with("cp.async.bulk.") => bulk::COPIES,
            "tensormap" => bulk::TENSOR_MAPS,
            "tcgen05" => tensor_memory::GRAMMARS,
            _ => &[],
        };
        match grammars.iter().find_map(|(pattern, lower)| Some((captures(pattern, name)?, lower))) {
            Some((parts, lower)) => lower(Arguments::new(self, builder, name, call), &parts).map(Some),
            None => self.lower_row(builder, name, call, call.arguments, &results),
        }
    }

    fn lower_row(
        &self,
        builder: &mut Builder<'_>,
        name: &str,
        call: &Call<'_>,
        arguments: &[Value],
        results: &[Type],
    ) -> Result<Option<Vec<Value>>> {
        let Some((&(_, template, sm, version), section, captured)) = table::find(name) else { return Ok(None) };
        let has_effect = section.has_effect;
        if let Some(variants) = section.variants {
            self.check_variant(variants, format_args!("llvm.nvvm.{name}"))?;
        }
        self.check_special_cases(builder, name)?;
        self.require(builder, sm, version, format_args!("llvm.nvvm.{name}"))?;

        let mut text = captured.fill(template);
        if text.bytes().any(|byte| matches!(byte, b'@' | b'^')) {
            let (space, bits) = first_pointer(call);
            text = text.replace('@', space::suffix(space)?).replace('^', &bits.to_string());
        }
        let mut arguments = Cow::Borrowed(arguments);
        if text.bytes().any(|byte| byte == b'~') {
            let choice = arguments
                .iter()
                .position(|&argument| builder.type_of(argument) == Type::I1)
                .ok_or_else(|| mismatch(name))?;
            let is_set = builder.constant_of(arguments.to_mut().remove(choice)).ok_or_else(|| mismatch(name))? != 0;
            let modifiers = if name.starts_with("flo") { ["", ".shiftamt"] } else { [".lo", ".hi"] };
            text = text.replace('~', modifiers[usize::from(is_set)]);
        }
        if !has_effect {
            for position in 0..arguments.len() {
                if let Some(number) = self.as_number(builder, arguments[position]) {
                    arguments.to_mut()[position] = number;
                }
            }
        }
        if !text.bytes().any(|byte| byte == b' ') {
            text.extend([" ", &operand_list(0, results.len() + arguments.len())]);
        } else {
            let wanted = text.matches('$').count();
            if wanted > results.len() + arguments.len() {
                arguments = arguments.iter().flat_map(|&argument| parts(builder, argument)).collect();
            }
            if wanted != results.len() + arguments.len() {
                return Err(mismatch(name));
            }
        }
        self.add_template(builder, name, text.trim_end(), EFFECT.when(has_effect), &arguments, results).map(Some)
    }

    /// A change of sign in the form that arithmetic absorbs.
    fn as_number(&self, builder: &mut Builder<'_>, value: Value) -> Option<Value> {
        let node = builder.node(value);
        let opcode = match node.opcode {
            Opcode::FNEG => operation::NEGATED_NUMBER,
            Opcode::FABS => operation::ABSOLUTE_NUMBER,
            _ => return None,
        };
        matches!(node.ty, Type::F32 | Type::F64).then(|| builder.add(Node::new(opcode, node.ty, [node.operands[0]])))
    }

    /// The requirements that a row does not state.
    fn check_special_cases(&self, builder: &mut Builder<'_>, name: &str) -> Result<()> {
        match family(name) {
            "shfl" | "vote" if self.sm >= 70 && !name.contains(".sync") => {
                Err(format!("llvm.nvvm.{name} needs an architecture before sm_70, and the target is {}", self.cpu)
                    .into())
            }
            "mbarrier" if name.contains(".relaxed") => self.require(builder, 90, 86, format_args!("llvm.nvvm.{name}")),
            _ => Ok(()),
        }
    }
}
