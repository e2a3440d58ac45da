//! The `llvm.nvvm.*` intrinsics. Most are a row of a table; those that the graph has an operation for become that, so
//! that the optimizer sees them.

mod generic;
mod matrix;
mod pattern;
mod table;

use std::borrow::Cow;

use tenon_sdk::{Builder, Call, Node, Opcode, Operand, ParameterFlags, Properties, Result, Type, Value};

pub(crate) use self::generic::describe_operations;
use crate::{
    Nvptx,
    subtarget::{
        space,
        types::{PACKED, SCALARS, class_of},
    },
    table::{instruction, operation},
};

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

/// `$first, ...`, for `count` operands.
fn operand_list(first: usize, count: usize) -> Cow<'static, str> {
    const FEW: &str = "$0, $1, $2, $3, $4, $5, $6, $7, $8, $9";
    match FEW.get(4 * first..(4 * (first + count)).saturating_sub(2)) {
        Some(list) => list.into(),
        None => (first..first + count).map(|position| format!("${position}")).collect::<Vec<_>>().join(", ").into(),
    }
}

/// The part of a name before its first dot.
fn family(name: &str) -> &str {
    &name[..name.bytes().position(|byte| byte == b'.').unwrap_or(name.len())]
}

/// Whether an operand of a template stands within brackets or braces.
fn is_enclosed(template: &str, position: usize) -> bool {
    let (bytes, mut is_inside) = (template.as_bytes(), false);
    for (at, byte) in bytes.iter().enumerate() {
        match byte {
            b'[' | b'{' => is_inside = true,
            b']' | b'}' => is_inside = false,
            b'$' if leading_number(&bytes[at + 1..]).0 == position => break,
            _ => {}
        }
    }
    is_inside
}

/// The number of an operand, which follows a `$` in a template, and the text after it.
pub(crate) fn leading_number(text: &[u8]) -> (usize, &[u8]) {
    let (digits, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    (digits.iter().fold(0, |number, digit| 10 * number + usize::from(digit - b'0')), rest)
}

impl Nvptx {
    /// Lowers `llvm.nvvm.NAME`.
    pub(crate) fn lower_intrinsic(
        &self,
        builder: &mut Builder<'_>,
        name: &str,
        call: &Call<'_>,
    ) -> Result<Option<Vec<Value>>> {
        if let Some(values) = self.lower_generic(builder, name, call)? {
            return Ok(Some(values));
        }
        match family(name) {
            "wmma" | "mma" => self.lower_matrix(builder, name, call),
            "tex" | "tld4" | "txq" | "suld" | "sust" | "suq" | "texsurf" | "istypep" => {
                Err(format!("llvm.nvvm.{name}: textures and surfaces are not supported").into())
            }
            _ => self.lower_row(builder, name, call, call.arguments, &result_types(call)),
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
        let Some((&(_, template, sm, version), has_effect, captured)) = table::find(name) else { return Ok(None) };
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
        let count = results.len() + arguments.len();
        if !text.bytes().any(|byte| byte == b' ') {
            text.extend([" ", &operand_list(0, count)]);
        } else if text.matches('$').count() != count {
            return Err(mismatch(name));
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

    /// The requirements that are not "this architecture or later".
    fn check_special_cases(&self, builder: &mut Builder<'_>, name: &str) -> Result<()> {
        let refuse =
            |needs: &str| Err(format!("llvm.nvvm.{name} needs {needs}, and the target is {}", self.cpu).into());
        match family(name) {
            "wgmma" if self.cpu != "sm_90a" => refuse("sm_90a"),
            "setmaxnreg" if !self.cpu.ends_with(['a', 'f']) => refuse("an architecture such as sm_90a"),
            "redux"
                if name.starts_with("redux.sync.f")
                    && !(self.cpu.ends_with(['a', 'f']) && matches!(self.sm, 100 | 103)) =>
            {
                refuse("sm_100a")
            }
            "shfl" | "vote" if self.sm >= 70 && !name.contains(".sync") => refuse("an architecture before sm_70"),
            "mbarrier" if name.contains(".relaxed") => self.require(builder, 90, 86, format_args!("llvm.nvvm.{name}")),
            _ => Ok(()),
        }
    }

    /// Adds an instruction whose operands are its results, then `arguments`.
    fn add_template(
        &self,
        builder: &mut Builder<'_>,
        name: &str,
        text: &str,
        properties: Properties,
        arguments: &[Value],
        results: &[Type],
    ) -> Result<Vec<Value>> {
        let is_legal = |ty: &Type| *ty == Type::I1 || SCALARS.contains(ty) || PACKED.contains(ty);
        if !results.iter().all(is_legal) || !arguments.iter().all(|&argument| is_legal(&builder.type_of(argument))) {
            return Err(mismatch(name));
        }
        let end = if text.ends_with("; }") { "" } else { ";" };
        let mut operands = Vec::with_capacity(1 + results.len() + arguments.len());
        operands.push(Operand::text(builder.text(&[text, end].concat())));
        operands.extend(results.iter().map(|&ty| Operand::write(Value::NONE, class_of(ty))));
        // An address and the members of a vector must be registers, as must what `cvt` takes as a half.
        let takes_immediates = |position: usize| !text.starts_with("cvt") && !is_enclosed(text, position);
        for (position, &argument) in (results.len()..).zip(arguments) {
            let source = self.source(builder, argument);
            let is_kept = source.is_use() || takes_immediates(position);
            operands.push(if is_kept { source } else { Operand::read(argument, class_of(builder.type_of(argument))) });
        }
        let node = builder.machine(instruction::INTRINSIC, properties, &operands, results);
        Ok((0..results.len()).map(|position| builder.result(node, position)).collect())
    }
}
