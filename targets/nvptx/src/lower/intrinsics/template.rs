//! Makes the machine instruction of an intrinsic from a template, in which `$0` stands for its first operand.

use std::{borrow::Cow, ops::Range};

use tenon_sdk::{Builder, Call, Opcode, Operand, Properties, Result, Type, Value};

use super::{mismatch, result_types};
use crate::{
    Nvptx,
    lower::parameters::Name,
    subtarget::{Variants, types::class_of},
    table::{instruction, operation},
};

/// `$first, ...`, for `count` operands.
pub(super) fn operand_list(first: usize, count: usize) -> Cow<'static, str> {
    const FEW: &str = "$0, $1, $2, $3, $4, $5, $6, $7, $8, $9";
    match FEW.get(4 * first..(4 * (first + count)).saturating_sub(2)) {
        Some(list) => list.into(),
        None => (first..first + count).map(|position| format!("${position}")).collect::<Vec<_>>().join(", ").into(),
    }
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

/// The start of an instruction's operands: its template and its results.
fn begin(builder: &mut Builder<'_>, text: &str, results: &[Type], sources: usize) -> Vec<Operand> {
    let end = if text.ends_with("; }") { "" } else { ";" };
    let mut operands = Vec::with_capacity(1 + results.len() + sources);
    operands.push(Operand::text(builder.text(&[text, end].concat())));
    operands.extend(results.iter().map(|&ty| Operand::write(Value::NONE, class_of(ty))));
    operands
}

fn place(builder: &mut Builder<'_>, properties: Properties, operands: &[Operand], results: &[Type]) -> Vec<Value> {
    let node = builder.machine(instruction::INTRINSIC, properties, operands, results);
    (0..results.len()).map(|position| builder.result(node, position)).collect()
}

impl Nvptx {
    /// Adds an instruction whose operands are its results, then `arguments`.
    pub(crate) fn add_template(
        &self,
        builder: &mut Builder<'_>,
        name: &str,
        text: &str,
        properties: Properties,
        arguments: &[Value],
        results: &[Type],
    ) -> Result<Vec<Value>> {
        if !results.iter().all(|&ty| self.is_legal(ty))
            || !arguments.iter().all(|&argument| self.is_legal(builder.type_of(argument)))
        {
            return Err(mismatch(name));
        }
        let mut operands = begin(builder, text, results, arguments.len());
        // An address and the members of a vector must be registers, as must a half of `cvt` and a scale of `mma`.
        let takes_immediates = |position: usize| !matches!(&text[..3], "cvt" | "mma") && !is_enclosed(text, position);
        for (position, &argument) in (results.len()..).zip(arguments) {
            let source = self.source(builder, argument);
            let is_kept = source.is_use() || takes_immediates(position);
            operands.push(if is_kept { source } else { Operand::read(argument, class_of(builder.type_of(argument))) });
        }
        Ok(place(builder, properties, &operands, results))
    }
}

/// A call whose arguments are read in order, by a family of intrinsics that has a grammar.
///
/// A method that takes arguments checks their types, and most give the text that stands for them in the template.
pub(super) struct Arguments<'a, 'b> {
    target: &'a Nvptx,
    pub builder: &'a mut Builder<'b>,
    name: &'a str,
    rest: &'a [Value],
    /// The results as they are declared, and the registers that hold them.
    declared: Vec<Type>,
    results: Vec<Type>,
    sources: Vec<Operand>,
}

impl<'a, 'b> Arguments<'a, 'b> {
    pub fn new(target: &'a Nvptx, builder: &'a mut Builder<'b>, name: &'a str, call: &'a Call<'_>) -> Self {
        let declared = result_types(call);
        let results = match declared[..] {
            [vector] if vector.element() == Type::I32 => vec![Type::I32; vector.lanes() as usize],
            _ => declared.clone(),
        };
        Self { target, builder, name, rest: call.arguments, declared, results, sources: Vec::new() }
    }

    /// Checks that the architecture and the PTX version have the instruction.
    pub fn require(&mut self, sm: u32, version: u32) -> Result<()> {
        self.target.require(self.builder, sm, version, format_args!("llvm.nvvm.{}", self.name))
    }

    pub fn require_variant(&mut self, variants: Variants, version: u32) -> Result<()> {
        self.target.check_variant(variants, format_args!("llvm.nvvm.{}", self.name))?;
        self.require(0, version)
    }

    /// The list of the results, which must be `count` registers of one type.
    pub fn results(&self, ty: Type, count: usize) -> Result<String> {
        let fits = self.results.len() == count && self.results.iter().all(|&result| result == ty);
        if fits { Ok(operand_list(0, count).into()) } else { Err(mismatch(self.name)) }
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// The next argument, which must have one of these types.
    pub fn value(&mut self, types: &[Type]) -> Result<Value> {
        let value = self.rest.split_off_first().filter(|&&value| types.contains(&self.builder.type_of(value)));
        value.copied().ok_or_else(|| mismatch(self.name))
    }

    fn name_operand(&mut self, operand: Operand) -> String {
        self.sources.push(operand);
        format!("${}", self.results.len() + self.sources.len() - 1)
    }

    /// Makes a value an operand.
    pub fn pass(&mut self, value: Value) -> String {
        let class = class_of(self.builder.type_of(value));
        self.name_operand(Operand::read(value, class))
    }

    pub fn register(&mut self, ty: Type) -> Result<String> {
        self.value(&[ty]).map(|value| self.pass(value))
    }

    pub fn registers(&mut self, ty: Type, count: usize) -> Result<Vec<String>> {
        (0..count).map(|_| self.register(ty)).collect()
    }

    pub fn pointer(&mut self) -> Result<String> {
        self.value(&[Type::I32, Type::I64]).map(|value| self.pass(value))
    }

    /// The lanes of one argument of `count` words.
    pub fn words(&mut self, count: u32) -> Result<String> {
        let vector = self.value(&[if count == 1 { Type::I32 } else { Type::I32.vector(count) }])?;
        Ok(self.builder.split(vector).into_iter().map(|word| self.pass(word)).collect::<Vec<_>>().join(", "))
    }

    /// A texture, sampler or surface. A variable or a parameter is named, which spares the hardware an indirection.
    pub fn handle(&mut self) -> Result<String> {
        let handle = self.value(&[Type::I64])?;
        let node = self.builder.node(handle);
        Ok(match (node.opcode, node.immediate) {
            (Opcode::ADDRESS, 0) => self.name_operand(Operand::symbol(node.symbol(), 0)),
            (operation::PARAMETER, 0) => self.name_operand(Name::operand_of(&node)),
            _ => self.pass(handle),
        })
    }

    pub fn constant(&mut self, ty: Type, range: Range<i64>) -> Result<i64> {
        let value = self.value(&[ty])?;
        let constant = self.builder.constant_of(value).map(|value| if ty == Type::I1 { value & 1 } else { value });
        let (name, first, last) = (self.name, range.start, range.end - 1);
        let complaint = || format!("an argument of llvm.nvvm.{name} must be a constant from {first} to {last}").into();
        constant.filter(|constant| range.contains(constant)).ok_or_else(complaint)
    }

    pub fn flag(&mut self) -> Result<bool> {
        Ok(self.constant(Type::I1, 0..2)? == 1)
    }

    /// The one of `words` that a constant argument numbers.
    pub fn choice(&mut self, words: &[&'static str]) -> Result<&'static str> {
        Ok(words[self.constant(Type::I32, 0..words.len() as i64)? as usize])
    }

    /// Adds the instruction, and gives the call's results.
    pub fn finish(self, text: &str, properties: Properties) -> Result<Vec<Value>> {
        if !self.rest.is_empty() || !self.results.is_empty() && !text.contains(" $0") && !text.contains("{$0") {
            return Err(mismatch(self.name));
        }
        let mut operands = begin(self.builder, text, &self.results, self.sources.len());
        operands.extend(self.sources);
        let values = place(self.builder, properties, &operands, &self.results);
        Ok(if self.declared == self.results { values } else { vec![self.builder.vector(self.declared[0], &values)] })
    }
}
