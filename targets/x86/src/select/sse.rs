//! The shapes of SSE and AVX instructions, for scalars and vectors alike. Each method takes the SSE mnemonic, and uses
//! the VEX form if the subtarget has AVX.

use tenon_sdk::{Node, Opcode, Operand, Properties, RegisterClass, Selector, SymbolKind, Type, Value};
use tenon_x86_code::{Mnemonic, op};

use super::vectors::{sole_lane, without_recast};
use crate::X86;
use crate::general::{General, Source};
use crate::operands::{Address, class_of};
use crate::subtarget::Feature;
use crate::table::{class, instruction, make};

impl X86 {
    #[inline]
    pub(crate) fn sse(&self, mnemonic: Mnemonic) -> General {
        General::new(if self.has(Feature::Avx) { mnemonic.vex() } else { mnemonic })
    }

    /// The address of read-only bytes.
    pub(crate) fn pooled(&self, selector: &mut Selector<'_>, bytes: &[u8]) -> Address {
        Address::relative(selector.pool(bytes, bytes.len() as u64), 0)
    }

    /// `value` as the input that may be in memory. The instruction must read no more than its type has.
    pub(crate) fn vector_source(&self, selector: &mut Selector<'_>, value: Value) -> Source {
        let node = selector.node(value);
        let bytes = node.ty.bytes();
        if node.opcode == Opcode::FLOAT_CONSTANT && node.immediate != 0 {
            return Source::Constant(self.pooled(selector, &node.immediate.to_le_bytes()[..bytes as usize]));
        }
        self.low_bytes(selector, value, bytes, class_of(node.ty))
    }

    /// The same for an instruction that reads only the first `bytes` of a register of `class`.
    pub(super) fn low_bytes(
        &self,
        selector: &mut Selector<'_>,
        value: Value,
        bytes: u32,
        class: RegisterClass,
    ) -> Source {
        let mut inner = value;
        loop {
            let node = selector.node(inner);
            // Without VEX, a whole vector in memory must be aligned.
            let is_aligned = || bytes < 16 || node.access().alignment >= 16 || self.has(Feature::Avx);
            inner = match node.opcode {
                _ if node.ty.bytes() < bytes || node.opcode == Opcode::TEMPORARY || !selector.can_fold(inner) => break,
                Opcode::LOAD if is_aligned() => return Source::Memory(self.address(selector, node.operands[0]), bytes),
                Opcode::BITCAST if node.ty.is_vector() => node.operands[0],
                _ if let Some(lane) =
                    sole_lane(selector, inner, node).filter(|_| node.ty.element().bytes() >= bytes) =>
                {
                    lane
                }
                _ => break,
            };
        }
        Source::Operand(Operand::read(without_recast(selector, value, bytes), class))
    }

    /// The start of an instruction that puts in `value` what it makes of `first` and of the operands that follow.
    pub(crate) fn combining(&self, mnemonic: Mnemonic, value: Value, first: Value, class: RegisterClass) -> General {
        let general = self.sse(mnemonic).write(value, class);
        if self.has(Feature::Avx) { general.read(first, class) } else { general.tied(first, class) }
    }

    pub(crate) fn binary(
        &self,
        selector: &mut Selector<'_>,
        value: Value,
        mnemonic: Mnemonic,
        left: Value,
        right: Value,
    ) {
        let (class, right) = (class_of(selector.type_of(left)), self.vector_source(selector, right));
        self.combining(mnemonic, value, left, class).source(right).select(selector);
    }

    pub(crate) fn commutative(
        &self,
        selector: &mut Selector<'_>,
        value: Value,
        mnemonic: Mnemonic,
        left: Value,
        right: Value,
    ) {
        let class = class_of(selector.type_of(left));
        for (first, second) in [(left, right), (right, left)] {
            let source = self.vector_source(selector, second);
            if !matches!(source, Source::Operand(_)) {
                return self.combining(mnemonic, value, first, class).source(source).select(selector);
            }
        }
        let row = if self.has(Feature::Avx) {
            instruction::GENERAL_COMMUTATIVE
        } else {
            instruction::GENERAL_COMMUTATIVE_TWO_ADDRESS
        };
        self.sse(mnemonic).write(value, class).read(left, class).read(right, class).as_row(row).select(selector);
    }

    /// An instruction that writes all of its result.
    pub(crate) fn unary(&self, selector: &mut Selector<'_>, value: Value, mnemonic: Mnemonic, input: Value) {
        let (class, source) = (class_of(selector.type_of(value)), self.vector_source(selector, input));
        self.sse(mnemonic).write(value, class).source(source).select(selector);
    }

    /// The move of so many bytes. The float forms are the shortest, and no slower for integers.
    pub(crate) fn vector_move(&self, bytes: u32) -> General {
        self.sse(match bytes {
            4 => op!(movss),
            8 => op!(movsd),
            _ => op!(movups),
        })
    }

    pub(crate) fn load_vector(&self, selector: &mut Selector<'_>, value: Value, address: Value, node: Node) {
        let is_constant = selector.symbol_of(address).is_some_and(|(symbol, _)| symbol.kind() == SymbolKind::POOL);
        let (at, properties) = (
            self.address(selector, address),
            if is_constant { Properties::REMATERIALIZABLE } else { Properties::LOADS },
        );
        self.vector_move(node.ty.bytes())
            .write(value, class_of(node.ty))
            .memory(at, 0)
            .with(properties)
            .select(selector);
    }

    pub(crate) fn store_vector(
        &self,
        selector: &mut Selector<'_>,
        _: Value,
        stored: Value,
        address: Value,
        node: Node,
    ) {
        let (ty, at, constant) = (node.access().ty, self.address(selector, address), selector.node(stored));
        let stored = without_recast(selector, stored, ty.bytes());
        match (constant.opcode, ty) {
            (Opcode::FLOAT_CONSTANT, Type::F32) => {
                selector.push(make::store32(at.0, at.1, at.2, i64::from(constant.immediate as i32)))
            }
            (Opcode::FLOAT_CONSTANT, _) if constant.immediate == 0 => selector.push(make::store64(at.0, at.1, at.2, 0)),
            _ => self
                .vector_move(ty.bytes())
                .memory(at, 0)
                .read(stored, class_of(ty))
                .with(Properties::STORES)
                .select(selector),
        }
    }

    /// Puts a constant of 4 to 32 bytes in `value`.
    pub(crate) fn load_constant(&self, selector: &mut Selector<'_>, value: Value, bytes: &[u8]) {
        let class = match bytes.len() {
            ..=8 => class::SCALAR,
            16 => class::XMM,
            _ => class::YMM,
        };
        if bytes.iter().all(|&byte| byte == 0) {
            return selector.push(make::zero_vector(Operand::write(value, class)));
        }
        if bytes.iter().all(|&byte| byte == 0xff) && (class != class::YMM || self.has(Feature::Avx2)) {
            return selector.push(make::ones_vector(Operand::write(value, class)));
        }
        let at = self.pooled(selector, bytes);
        self.vector_move(bytes.len() as u32)
            .write(value, class)
            .memory(at, 0)
            .with(Properties::REMATERIALIZABLE)
            .select(selector);
    }
}
