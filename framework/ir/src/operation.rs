//! An instruction's operands by name. The order of the operands in the shared pool is this:
//!
//! | Opcode | Operands |
//! |---|---|
//! | `br` | target; or condition, if true, if false |
//! | `switch` | value, default, then each case's value and block |
//! | `phi` | each incoming value and its block |
//! | `store` | value, address |
//! | calls | callee, arguments, successors |
//! | the rest | as the text writes them |

use crate::body::BundleRecord;
use crate::{
    AtomicOperation, AttributeList, BlockId, CallingConvention, Constant, ConstantId, Flags, FloatPredicate, GlobalId,
    InlineAsm, Instruction, InstructionId, IntPredicate, Intrinsic, Opcode, Ordering, TailKind, TypeId, Value,
    ValueKind, View,
};

fn block(value: Value) -> BlockId {
    BlockId(value.payload())
}

/// An iterator over a list of blocks.
#[derive(Clone, Copy, Debug)]
pub struct Blocks<'a>(&'a [Value]);

impl Iterator for Blocks<'_> {
    type Item = BlockId;

    #[inline]
    fn next(&mut self) -> Option<BlockId> {
        self.0.split_off_first().map(|&first| block(first))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.len(), Some(self.0.len()))
    }
}

impl ExactSizeIterator for Blocks<'_> {}

/// An iterator over the inputs of a phi or the cases of a switch.
#[derive(Clone, Copy, Debug)]
pub struct Pairs<'a>(&'a [[Value; 2]]);

impl Iterator for Pairs<'_> {
    type Item = (Value, BlockId);

    #[inline]
    fn next(&mut self) -> Option<(Value, BlockId)> {
        self.0.split_off_first().map(|&[value, target]| (value, block(target)))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.len(), Some(self.0.len()))
    }
}

impl ExactSizeIterator for Pairs<'_> {}

/// How memory is accessed.
#[derive(Clone, Copy, Debug)]
pub struct Access<'a> {
    /// The alignment in bytes, which is the type's if the input states none.
    pub alignment: u64,
    /// Whether it is `volatile`.
    pub volatile: bool,
    /// The ordering; for `cmpxchg`, on success.
    pub ordering: Ordering,
    /// The `syncscope`, which is empty for the whole system.
    pub scope: &'a str,
}

/// What a call calls.
#[derive(Clone, Copy, Debug)]
pub enum Callee<'a> {
    /// A target-independent intrinsic, whose signature has been verified.
    Intrinsic(Intrinsic),
    /// Any other global. Its own type may differ from the call's.
    Direct(GlobalId),
    /// A computed address.
    Indirect(Value),
    /// Inline assembly.
    Asm(InlineAsm<'a>),
}

/// What `call`, `invoke` and `callbr` have in common.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// What is called.
    pub callee: Callee<'a>,
    /// The callee as a value.
    pub target: Value,
    /// The function type that it is called with.
    pub function_type: TypeId,
    /// The arguments.
    pub arguments: &'a [Value],
    /// The calling convention.
    pub calling_convention: CallingConvention,
    /// The `tail` marker.
    pub tail: TailKind,
    /// The attributes at the call site. A direct callee may have more of its own.
    pub attributes: AttributeList<'a>,
    /// The operand bundle that code generation cannot ignore, if there is one.
    pub bundle: Option<Bundle<'a>>,
}

/// An operand bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bundle<'a> {
    /// `kcfi`: the callee must have this `!kcfi_type`.
    Kcfi(u32),
    /// The tag of any other, such as `deopt`.
    Other(&'a str),
}

/// An instruction or a constant expression, with its operands named. The result's type is kept beside it.
#[derive(Clone, Copy, Debug)]
pub enum Operation<'a> {
    /// `ret`
    Return(Option<Value>),
    /// `br` without a condition.
    Jump(BlockId),
    /// `br` with a condition.
    Branch { condition: Value, if_true: BlockId, if_false: BlockId },
    /// `switch`. The cases are distinct integer constants.
    Switch { value: Value, default: BlockId, cases: Pairs<'a> },
    /// `indirectbr`
    IndirectBranch { address: Value, targets: Blocks<'a> },
    /// `invoke`
    Invoke { call: Call<'a>, normal: BlockId, unwind: BlockId },
    /// `callbr`
    CallBranch { call: Call<'a>, default: BlockId, targets: Blocks<'a> },
    /// `resume`
    Resume(Value),
    /// `unreachable`
    Unreachable,
    /// Integer or floating-point arithmetic.
    Binary { opcode: Opcode, left: Value, right: Value },
    /// A conversion to the result's type. A `bitcast` may leave the type as it is.
    Cast { opcode: Opcode, value: Value },
    /// `fneg`
    FNeg(Value),
    /// `freeze`
    Freeze(Value),
    /// `icmp`
    ICmp { predicate: IntPredicate, left: Value, right: Value },
    /// `fcmp`
    FCmp { predicate: FloatPredicate, left: Value, right: Value },
    /// `select`
    Select { condition: Value, if_true: Value, if_false: Value },
    /// `phi`, with one input for each edge into its block.
    Phi(Pairs<'a>),
    /// `call`
    Call(Call<'a>),
    /// `alloca` of `count` values of type `allocated`, aligned to so many bytes.
    Alloca { allocated: TypeId, count: Value, alignment: u64 },
    /// `load`
    Load { address: Value, access: Access<'a> },
    /// `store`
    Store { value: Value, address: Value, access: Access<'a> },
    /// `getelementptr` into an array of `indexed`. The index of a struct's field is a constant, or a splat of one.
    GetElementPtr { indexed: TypeId, base: Value, indices: &'a [Value] },
    /// `fence`
    Fence { ordering: Ordering, scope: &'a str },
    /// `cmpxchg`
    CmpXchg { address: Value, expected: Value, replacement: Value, access: Access<'a>, failure: Ordering, weak: bool },
    /// `atomicrmw`
    AtomicRmw { operation: AtomicOperation, address: Value, value: Value, access: Access<'a> },
    /// `extractelement`
    ExtractElement { vector: Value, index: Value },
    /// `insertelement`
    InsertElement { vector: Value, element: Value, index: Value },
    /// `shufflevector`. [`Tables::shuffle_mask`](crate::Tables::shuffle_mask) reads the mask.
    ShuffleVector { left: Value, right: Value, mask: Value },
    /// `extractvalue`
    ExtractValue { aggregate: Value, indices: &'a [u32] },
    /// `insertvalue`
    InsertValue { aggregate: Value, element: Value, indices: &'a [u32] },
    /// `va_arg`, with the address of the list.
    VaArg(Value),
    /// `landingpad`. A clause of array type is a `filter`; any other is a `catch`.
    LandingPad { cleanup: bool, clauses: &'a [Value] },
    /// `catchswitch`, `catchpad`, `catchret`, `cleanuppad` or `cleanupret`, with their operands in text order.
    Funclet { opcode: Opcode, operands: &'a [Value] },
}

impl<'a> Operation<'a> {
    /// Decodes the opcodes that need nothing of a body.
    #[inline]
    pub(crate) fn pure(opcode: Opcode, variant: u8, indexed: TypeId, operands: &'a [Value]) -> Self {
        let variant = usize::from(variant);
        match (opcode, operands) {
            (_, &[left, right]) if opcode.is_binary() => Self::Binary { opcode, left, right },
            (_, &[value]) if opcode.is_cast() => Self::Cast { opcode, value },
            (Opcode::GetElementPtr, &[base, ref indices @ ..]) => Self::GetElementPtr { indexed, base, indices },
            (Opcode::ICmp, &[left, right]) => Self::ICmp { predicate: IntPredicate::ALL[variant], left, right },
            (Opcode::FCmp, &[left, right]) => Self::FCmp { predicate: FloatPredicate::ALL[variant], left, right },
            (Opcode::Select, &[condition, if_true, if_false]) => Self::Select { condition, if_true, if_false },
            (Opcode::FNeg, &[value]) => Self::FNeg(value),
            (Opcode::Freeze, &[value]) => Self::Freeze(value),
            (Opcode::ExtractElement, &[vector, index]) => Self::ExtractElement { vector, index },
            (Opcode::InsertElement, &[vector, element, index]) => Self::InsertElement { vector, element, index },
            (Opcode::ShuffleVector, &[left, right, mask]) => Self::ShuffleVector { left, right, mask },
            _ => Self::Funclet { opcode, operands },
        }
    }
}

impl<'a> View<'a> {
    /// An instruction with its operands named.
    #[inline]
    pub fn operation(&self, id: InstructionId) -> Operation<'a> {
        let instruction = self.body.instruction(id);
        let operands = self.body.operands(id);
        let variant = usize::from(instruction.variant);
        match (instruction.opcode, operands) {
            (Opcode::Ret, _) => Operation::Return(operands.first().copied()),
            (Opcode::Br, &[target]) => Operation::Jump(block(target)),
            (Opcode::Br, &[condition, if_true, if_false]) => {
                Operation::Branch { condition, if_true: block(if_true), if_false: block(if_false) }
            }
            (Opcode::Switch, &[value, default, ref cases @ ..]) => {
                Operation::Switch { value, default: block(default), cases: Pairs(cases.as_chunks().0) }
            }
            (Opcode::IndirectBr, &[address, ref targets @ ..]) => {
                Operation::IndirectBranch { address, targets: Blocks(targets) }
            }
            (Opcode::Invoke | Opcode::CallBr, _) => self.call_with_edges(id),
            (Opcode::Resume, &[value]) => Operation::Resume(value),
            (Opcode::Unreachable, _) => Operation::Unreachable,
            (Opcode::Phi, _) => Operation::Phi(Pairs(operands.as_chunks().0)),
            (Opcode::Call, _) => Operation::Call(self.call(id)),
            (Opcode::Alloca, &[count]) => Operation::Alloca {
                allocated: TypeId(instruction.extra),
                count,
                alignment: 1 << instruction.alignment_log2,
            },
            (Opcode::Load, &[address]) => Operation::Load { address, access: self.access(instruction) },
            (Opcode::Store, &[value, address]) => Operation::Store { value, address, access: self.access(instruction) },
            (Opcode::Fence, _) => {
                Operation::Fence { ordering: instruction.ordering, scope: self.name(instruction.extra) }
            }
            (Opcode::CmpXchg, &[address, expected, replacement]) => Operation::CmpXchg {
                address,
                expected,
                replacement,
                access: self.access(instruction),
                failure: Ordering::ALL[variant],
                weak: instruction.flags.contains(Flags::WEAK),
            },
            (Opcode::AtomicRmw, &[address, value]) => {
                let operation = AtomicOperation::ALL[variant];
                Operation::AtomicRmw { operation, address, value, access: self.access(instruction) }
            }
            (Opcode::ExtractValue, &[aggregate]) => {
                Operation::ExtractValue { aggregate, indices: self.body.indices(instruction) }
            }
            (Opcode::InsertValue, &[aggregate, element]) => {
                Operation::InsertValue { aggregate, element, indices: self.body.indices(instruction) }
            }
            (Opcode::VaArg, &[list]) => Operation::VaArg(list),
            (Opcode::LandingPad, clauses) => {
                Operation::LandingPad { cleanup: instruction.flags.contains(Flags::CLEANUP), clauses }
            }
            (opcode, _) => Operation::pure(opcode, instruction.variant, TypeId(instruction.extra), operands),
        }
    }

    #[inline(never)]
    fn call_with_edges(&self, id: InstructionId) -> Operation<'a> {
        let (call, operands) = (self.call(id), self.body.operands(id));
        match (self.body.instruction(id).opcode, &operands[1 + call.arguments.len()..]) {
            (Opcode::Invoke, &[.., normal, unwind]) => {
                Operation::Invoke { call, normal: block(normal), unwind: block(unwind) }
            }
            (_, blocks) => Operation::CallBranch { call, default: block(blocks[0]), targets: Blocks(&blocks[1..]) },
        }
    }

    /// The string in a constant that names a scope or a bundle.
    #[inline]
    fn name(&self, constant: u32) -> &'a str {
        match (constant != Instruction::SYSTEM_SCOPE).then(|| self.constant(ConstantId(constant))) {
            Some(Constant::Metadata(name)) => name,
            _ => "",
        }
    }

    #[inline]
    fn access(&self, instruction: &Instruction) -> Access<'a> {
        Access {
            alignment: 1 << instruction.alignment_log2,
            volatile: instruction.flags.contains(Flags::VOLATILE),
            ordering: instruction.ordering,
            scope: self.name(instruction.extra),
        }
    }

    #[inline(always)]
    pub(crate) fn call(&self, id: InstructionId) -> Call<'a> {
        let instruction = self.body.instruction(id);
        let operands = self.body.operands(id);
        let record = &self.body.code.calls[instruction.extra as usize];
        let target = operands[0];
        let callee = match target.kind() {
            ValueKind::Global(global) => match self.module.intrinsic(global) {
                Some(intrinsic) => Callee::Intrinsic(intrinsic),
                None => Callee::Direct(global),
            },
            ValueKind::Constant(constant) => match self.constant(constant) {
                Constant::InlineAsm(asm) => Callee::Asm(asm),
                _ => Callee::Indirect(target),
            },
            _ => Callee::Indirect(target),
        };
        Call {
            callee,
            target,
            function_type: record.function_type,
            arguments: &operands[1..][..record.argument_count as usize],
            calling_convention: record.calling_convention,
            tail: TailKind::ALL[usize::from(instruction.variant)],
            attributes: AttributeList(&self.body.code.attributes[record.attributes.range()]),
            bundle: record.bundle.map(|bundle| match bundle {
                BundleRecord::Kcfi(ty) => Bundle::Kcfi(ty),
                BundleRecord::Other(tag) => Bundle::Other(self.name(tag.0)),
            }),
        }
    }
}
