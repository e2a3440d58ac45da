//! The extractors and helpers that the arithmetic rules call.

pub(crate) mod memory;

use tenon_sdk::{Flags, Graph, Node, Opcode, Operand, Result, Select, Selector, Type, Value};

use crate::{
    Nvptx,
    emit::print::{FLUSH, ROUND, tag},
    subtarget::{
        Division,
        types::{V2BF16, V2F16, class_of},
        variable,
    },
    table::{class, instruction, make},
};

impl Select for Nvptx {
    fn select(&self, selector: &mut Selector<'_>, value: Value) -> Result<bool> {
        let is_selected = self.select_by_rules(selector, value)?;
        if self.sm < 70 {
            self.end_access(selector, value)?;
        }
        Ok(is_selected)
    }
}

/// The lanes of a `BUILD_VECTOR` or `SPLAT`.
pub(crate) fn lanes(graph: &mut Graph<'_>, value: Value) -> Vec<Value> {
    match graph.node(value) {
        Node { opcode: Opcode::SPLAT, ty, operands, .. } => vec![operands[0]; ty.lanes() as usize],
        _ => graph.operands(value),
    }
}

fn spell(value: Value, node: Node) -> Operand {
    match (node.opcode, node.ty) {
        (Opcode::CONSTANT, Type::I16 | Type::I32 | Type::I64) => Operand::immediate(node.immediate),
        (Opcode::FLOAT_CONSTANT, Type::F32) => Operand::immediate(node.immediate).tagged(tag::SINGLE),
        (Opcode::FLOAT_CONSTANT, Type::F64) => Operand::immediate(node.immediate).tagged(tag::DOUBLE),
        _ => Operand::read(value, class_of(node.ty)),
    }
}

/// The register of a number, computed by `neg` or `abs` if it is a change of sign. A machine instruction absorbs two.
fn with_sign(selector: &mut Selector<'_>, value: Value, node: Node, depth: u32) -> Operand {
    use instruction::*;
    let class = class_of(node.ty);
    if !matches!(node.opcode, Opcode::FNEG | Opcode::FABS) || depth == 2 {
        return Operand::read(value, class);
    }
    let choices = match node.ty {
        Type::F16 => [NEG_F16, ABS_F16],
        Type::BF16 => [NEG_BF16, ABS_BF16],
        V2F16 => [NEG_V2F16, ABS_V2F16],
        V2BF16 => [NEG_V2BF16, ABS_V2BF16],
        Type::F32 => [NEG_F32, ABS_F32],
        _ => [NEG_F64, ABS_F64],
    };
    let (inner, result) = (selector.node(node.operands[0]), selector.temporary());
    let operands = [Operand::write(result, class), with_sign(selector, node.operands[0], inner, depth + 1)];
    selector.emit(choices[usize::from(node.opcode == Opcode::FABS)], &operands);
    Operand::read(result, class)
}

/// Whether an `f32` operation stands in for one on `bfloat`, whose subnormals are subnormal in `f32` too.
fn is_promoted(graph: &mut Graph<'_>, node: Node) -> bool {
    node.operands[..node.operand_count as usize].iter().all(|&operand| match graph.node(operand) {
        Node { opcode: Opcode::FPEXT, operands, .. } => graph.type_of(operands[0]).element() == Type::BF16,
        operand => operand.opcode == Opcode::FLOAT_CONSTANT,
    })
}

impl Nvptx {
    /// A value as an immediate if PTX can spell it, and else in its register.
    pub(crate) fn source(&self, graph: &mut Graph<'_>, value: Value) -> Operand {
        spell(value, graph.node(value))
    }

    /// A source of floating-point arithmetic, which cannot tell one NaN from another.
    pub(crate) fn number(&self, selector: &mut Selector<'_>, value: Value) -> Operand {
        let node = selector.node(value);
        if node.opcode == Opcode::FLOAT_CONSTANT { spell(value, node) } else { with_sign(selector, value, node, 0) }
    }

    /// The same, in a register.
    pub(crate) fn number_register(&self, selector: &mut Selector<'_>, value: Value) -> Operand {
        let node = selector.node(value);
        with_sign(selector, value, node, 0)
    }

    /// A shift's amount, which is 32 bits wide whatever is shifted.
    pub(crate) fn amount(&self, selector: &mut Selector<'_>, value: Value) -> Operand {
        let node = selector.node(value);
        if let Some(amount) = node.constant() {
            return Operand::immediate(amount & 0xff);
        }
        if node.ty == Type::I32 {
            return Operand::read(value, class::B32);
        }
        if let Some(word) = self.unsigned_word(selector, value) {
            return word;
        }
        let word = selector.temporary();
        match node.ty {
            Type::I16 => selector.push(make::zext16_to32(word, value)),
            _ => selector.push(make::trunc64_to32(word, value)),
        }
        Operand::read(word, class::B32)
    }

    /// The 32-bit value that `value` is the sign extension of.
    pub(crate) fn signed_word(&self, graph: &mut Graph<'_>, value: Value) -> Option<Operand> {
        self.word(graph, value, Opcode::SEXT, |constant| i32::try_from(constant).is_ok())
    }

    /// The 32-bit value that `value` is the zero extension of.
    pub(crate) fn unsigned_word(&self, graph: &mut Graph<'_>, value: Value) -> Option<Operand> {
        self.word(graph, value, Opcode::ZEXT, |constant| u32::try_from(constant).is_ok())
    }

    fn word(&self, graph: &mut Graph<'_>, value: Value, extension: Opcode, fits: fn(i64) -> bool) -> Option<Operand> {
        let node = graph.node(value);
        if let Some(constant) = node.constant() {
            return fits(constant).then_some(Operand::immediate(constant));
        }
        let is_word = node.opcode == extension && graph.type_of(node.operands[0]) == Type::I32;
        is_word.then_some(Operand::read(node.operands[0], class::B32))
    }

    /// Whether a 64-bit product has 32-bit factors.
    pub(crate) fn is_widening(&self, graph: &mut Graph<'_>, product: Value) -> bool {
        let [a, b, ..] = graph.node(product).operands;
        [Self::signed_word, Self::unsigned_word]
            .iter()
            .any(|word| word(self, graph, a).and(word(self, graph, b)).is_some())
    }

    /// The bits of a packed vector whose lanes are all constants or undefined.
    pub(crate) fn packed_constant(&self, graph: &mut Graph<'_>, value: Value) -> Option<i64> {
        let bits = graph.type_of(value).element_bits();
        lanes(graph, value).into_iter().try_rfold(0, |higher, lane| {
            let lane = graph.node(lane);
            let is_known = matches!(lane.opcode, Opcode::CONSTANT | Opcode::FLOAT_CONSTANT | Opcode::UNDEFINED);
            is_known.then_some(higher << bits | lane.immediate & ((1 << bits) - 1))
        })
    }

    /// The selector that makes `prmt` do a shuffle.
    pub(crate) fn shuffled_bytes(&self, graph: &mut Graph<'_>, shuffle: Value) -> i64 {
        let lanes = graph.data(shuffle);
        let width = 4 / lanes.len();
        (0..4)
            .rfold(0, |higher, byte| higher << 4 | (lanes[byte / width].max(0) as usize * width + byte % width) as i64)
    }

    fn flushing_type(&self, graph: &mut Graph<'_>, ty: Type) -> i64 {
        if ty.element() == Type::F32 { graph.variable(variable::FLUSHES) * FLUSH } else { 0 }
    }

    /// The mode of an operation that ptxas never fuses.
    pub(crate) fn flushing(&self, graph: &mut Graph<'_>, node: Node) -> i64 {
        let mode = self.flushing_type(graph, node.ty);
        if mode != 0 && is_promoted(graph, node) { 0 } else { mode }
    }

    pub(crate) fn flushing_division(&self, graph: &mut Graph<'_>, node: Node) -> i64 {
        if self.division == Some(Division::Unflushed) { 0 } else { self.flushing(graph, node) }
    }

    /// The precision of a division. An option overrules `afn`, but not a constrained operation.
    pub(crate) fn precision(&self, node: Node) -> Division {
        let by_flags = if node.flags.contains(Flags::APPROXIMATE) { Division::Approximate } else { Division::Exact };
        self.division.filter(|_| !node.flags.contains(Flags::STRICT)).unwrap_or(by_flags)
    }

    pub(crate) fn is_fast_root(&self, node: Node) -> bool {
        let is_exact = self.has_exact_roots.filter(|_| !node.flags.contains(Flags::STRICT));
        !is_exact.unwrap_or(!node.flags.contains(Flags::APPROXIMATE))
    }

    /// Whether a division by a square root is approximate in both.
    pub(crate) fn is_fast_inverse_root(&self, graph: &mut Graph<'_>, node: Node) -> bool {
        self.precision(node) < Division::Exact && self.is_fast_root(graph.node(node.operands[1]))
    }

    pub(crate) fn flushing_comparison(&self, graph: &mut Graph<'_>, node: Node) -> i64 {
        let ty = graph.type_of(node.operands[0]);
        self.flushing(graph, Node { ty, ..node })
    }

    /// The mode of an operation whose result has another type than its operand.
    pub(crate) fn flushing_operand(&self, graph: &mut Graph<'_>, operand: Value) -> i64 {
        let ty = graph.type_of(operand);
        self.flushing_type(graph, ty)
    }

    /// The mode of an addition or multiplication.
    pub(crate) fn rounding(&self, graph: &mut Graph<'_>, node: Node) -> i64 {
        let may_fuse = node.flags.contains(Flags::CONTRACT) && !node.flags.contains(Flags::STRICT);
        self.flushing(graph, node) | if may_fuse { 0 } else { ROUND }
    }
}
