//! The intrinsics that become operations of the graph or constants, among them older and NVVM-only spellings.

use tenon_sdk::{
    Access, Builder, Call, Condition, Description, Flags, Node, Opcode as Op, Ordering, Properties, Result, Scope,
    Type, Value,
};

use super::{family, first_pointer, mismatch, operand_list, pattern::captures, result_types};
use crate::{
    Nvptx,
    legalize::atomics::MAY_FLUSH,
    select::memory::{BLOCK_SCOPE, DEVICE_SCOPE},
    subtarget::{space, variable},
};

/// For each type, the ending of an intrinsic's name.
type Endings = &'static [(&'static str, Type)];

/// The intrinsics that are just an operation, by the stem of their names.
const OPERATIONS: &[(&str, Op, Endings)] = {
    const FLOAT: Endings = &[("f", Type::F32), ("d", Type::F64)];
    const SIGNED: Endings = &[("s", Type::I16), ("i", Type::I32), ("ll", Type::I64)];
    const UNSIGNED: Endings = &[("us", Type::I16), ("ui", Type::I32), ("ull", Type::I64)];
    &[
        ("fma.rn.", Op::FMA, FLOAT),
        ("mul.rn.", Op::FMUL, FLOAT),
        ("add.rn.", Op::FADD, FLOAT),
        ("fabs.", Op::FABS, &[("d", Type::F64), ("f64", Type::F64)]),
        ("abs.", Op::ABS, &[("i", Type::I32), ("ll", Type::I64)]),
        ("min.", Op::SMIN, SIGNED),
        ("max.", Op::SMAX, SIGNED),
        ("min.", Op::UMIN, UNSIGNED),
        ("max.", Op::UMAX, UNSIGNED),
        ("mulhi.", Op::SMUL_HIGH, SIGNED),
        ("mulhi.", Op::UMUL_HIGH, UNSIGNED),
        ("brev", Op::BITREVERSE, &[("32", Type::I32), ("64", Type::I64)]),
    ]
};

pub(crate) fn describe_operations(description: &mut Description<'_>) {
    for &(stem, opcode, endings) in OPERATIONS {
        for &(ending, ty) in endings {
            description.intrinsic(&["llvm.nvvm.", stem, ending].concat(), opcode, ty);
        }
    }
}

const ATOMICS: &[(&str, Op)] = &[
    ("add", Op::ATOMIC_ADD),
    ("and", Op::ATOMIC_AND),
    ("or", Op::ATOMIC_OR),
    ("xor", Op::ATOMIC_XOR),
    ("min", Op::ATOMIC_SMIN),
    ("max", Op::ATOMIC_SMAX),
    ("exch", Op::ATOMIC_SWAP),
    ("cas", Op::COMPARE_SWAP),
    ("inc", Op::ATOMIC_INCREMENT_WRAP),
    ("dec", Op::ATOMIC_DECREMENT_WRAP),
];

/// The space that a generic address came from.
fn known_space(builder: &mut Builder<'_>, address: Value) -> Option<u32> {
    let node = builder.node(address);
    if node.opcode == Op::ADDRESS_SPACE_CAST && node.immediate == space::GENERIC.into() {
        return Some(node.extra);
    }
    (builder.variable(variable::FIRST_GLOBAL_POINTER + address.0) != 0).then_some(space::GLOBAL)
}

/// The answer of an `isspacep`, if an address's `known` space decides it.
fn lies_in(known: u32, name: &str) -> Option<bool> {
    let asked = match name.strip_prefix("isspacep.")? {
        "global" => space::GLOBAL,
        "shared" => space::SHARED,
        "shared.cluster" => space::CLUSTER,
        "const" => space::CONSTANT,
        "local" => space::LOCAL,
        _ => return None,
    };
    // A block's shared memory is part of its cluster's, and parameters lie within other spaces.
    match (known, asked) {
        (space::SHARED, space::CLUSTER) => Some(true),
        (space::CLUSTER, space::SHARED) => None,
        (space::GLOBAL | space::SHARED | space::CLUSTER | space::CONSTANT | space::LOCAL, _) => Some(known == asked),
        _ => None,
    }
}

impl Nvptx {
    /// Answers `__nvvm_reflect`. A question that it does not know gets zero.
    pub(crate) fn reflect(&self, builder: &mut Builder<'_>, call: &Call<'_>) -> Result<Vec<Value>> {
        let (&[mut address], &[ty]) = (call.arguments, &result_types(call)[..]) else {
            return Err(mismatch("reflect"));
        };
        while let Node { opcode: Op::ADDRESS_SPACE_CAST, operands, .. } = builder.node(address) {
            address = operands[0];
        }
        let answer = match &builder.constant_string(address).ok_or("__nvvm_reflect takes a constant string")?[..] {
            b"__CUDA_ARCH" => i64::from(self.sm) * 10,
            b"__CUDA_FTZ" => builder.module_flag("nvvm-reflect-ftz").unwrap_or(0),
            b"__CUDA_PREC_SQRT" => builder.module_flag("nvvm-reflect-prec-sqrt").unwrap_or(0),
            _ => 0,
        };
        Ok(vec![builder.constant(ty, answer)])
    }

    pub(super) fn lower_generic(
        &self,
        builder: &mut Builder<'_>,
        name: &str,
        call: &Call<'_>,
        results: &[Type],
    ) -> Result<Option<Vec<Value>>> {
        let types: Vec<_> = call.arguments.iter().map(|&argument| builder.type_of(argument)).collect();
        let is = |pattern| captures(pattern, name).is_some();
        let value = match (call.arguments, &types[..], results) {
            _ if name == "reflect" => return self.reflect(builder, call).map(Some),
            // These are messages for NVIDIA's own compiler, which llc drops too.
            ([_], _, []) if is("compiler.(warn|error)*") => return Ok(Some(Vec::new())),
            (&[.., variable], _, [Type::I64]) if is("texsurf.handle*") => match builder.node(variable) {
                Node { opcode: Op::ADDRESS_SPACE_CAST, extra: space::GLOBAL, operands, .. } => operands[0],
                _ => builder.cast_address(variable, first_pointer(call).0, space::GLOBAL),
            },
            (&[a], &[from], &[to]) if from == to && is("internal.addrspace.wrap*") => a,
            ([mask, mode, rest @ ..], _, [_, _]) if matches!(name, "shfl.sync.i32" | "vote.sync") => {
                return self.lower_by_mode(builder, name, call, *mode, &[&[*mask], rest].concat());
            }
            (&[a], [Type::F64], [Type::I32]) if matches!(name, "d2i.hi" | "d2i.lo") => {
                let bits = builder.convert(Op::BITCAST, Type::I64, a);
                let half = builder.apply_constant(Op::LSHR, bits, if name == "d2i.hi" { 32 } else { 0 });
                builder.convert(Op::TRUNC, Type::I32, half)
            }
            (&[a], [Type::F32], [Type::F32]) if name == "sqrt.f" => builder.apply(Op::FSQRT, [a]),
            (&[low, high], [Type::I32, Type::I32], [Type::F64]) if name == "lohi.i2d" => {
                let [low, high] = [low, high].map(|half| builder.convert(Op::ZEXT, Type::I64, half));
                let high = builder.apply_constant(Op::SHL, high, 32);
                let bits = builder.apply(Op::OR, [high, low]);
                builder.convert(Op::BITCAST, Type::F64, bits)
            }
            (&[a], &[from], &[to]) if from.bits() == to.bits() && matches!(family(name), "bitcast" | "move") => {
                builder.convert(Op::BITCAST, to, a)
            }
            (&[a], [Type::I64], [Type::I64]) if name == "swap.lo.hi.b64" => builder.apply_constant(Op::ROTL, a, 32),
            (&[a, amount], &[ty, Type::I32], [Type::I32 | Type::I64]) if is("rotate(.right|).b(32|64)") => {
                let amount = builder.convert(Op::ZEXT, ty, amount);
                builder.apply(if name.contains("right") { Op::ROTR } else { Op::ROTL }, [a, amount])
            }
            (&[address], _, [Type::I1]) if family(name) == "isspacep" => {
                let Some(answer) = known_space(builder, address).and_then(|known| lies_in(known, name)) else {
                    return Ok(None);
                };
                builder.constant(Type::I1, answer.into())
            }
            (&[a], _, [_]) if is("ptr.(gen|global|shared|constant|local|param).to*") => {
                builder.cast_address(a, first_pointer(call).0, call.signature.result.address_space)
            }
            (&[address, alignment], _, &[ty]) if is("(ldg|ldu).global.(i|f|p)*") => {
                let alignment =
                    builder.constant_of(alignment).map(|bytes| bytes as u64).filter(|bytes| bytes.is_power_of_two());
                let address = builder.cast_address(address, first_pointer(call).0, space::GLOBAL);
                let access = Access::new(ty, alignment.ok_or_else(|| mismatch(name))?).in_space(space::GLOBAL);
                match name.starts_with("ldu").then(|| self.load_uniform(builder, name, address, access)).flatten() {
                    Some(loaded) => loaded?,
                    None => {
                        builder.add(Node::new(Op::LOAD, ty, [address]).with_access(access).with_flags(Flags::INVARIANT))
                    }
                }
            }
            ([_, _, ..], [_, rest @ ..], &[ty])
                if name.starts_with("atomic.") && rest.iter().all(|&operand| operand == ty) =>
            {
                return self.lower_atomic(builder, name, call, ty);
            }
            (&[a], &[ty @ (Type::I32 | Type::I64)], &[result @ (Type::I32 | Type::I64)]) if is("(clz|popc).(i|ll)") => {
                let count = builder.apply(if name.starts_with("clz") { Op::CTLZ } else { Op::CTPOP }, [a]);
                if result == ty { count } else { builder.convert(Op::ZEXT, result, count) }
            }
            _ => return Ok(None),
        };
        Ok(Some(vec![value]))
    }

    /// `ldu`, if it can load this type at once. Otherwise the read-only cache serves as well.
    fn load_uniform(
        &self,
        builder: &mut Builder<'_>,
        name: &str,
        address: Value,
        access: Access,
    ) -> Option<Result<Value>> {
        let (register, count) = builder.registers(access.ty);
        let (bits, count) = (access.ty.bits() / count, count as usize);
        let is_whole = bits == register.bits() && bits > 1 || access.ty == Type::I8;
        if !is_whole || !matches!(count, 1 | 2 | 4) || u64::from(access.ty.bytes()) > access.alignment.min(16) {
            return None;
        }
        let text = match count {
            1 => format!("ldu.global.b{bits} $0, [$1]"),
            _ => format!("ldu.global.v{count}.b{bits} {{{}}}, [${count}]", operand_list(0, count)),
        };
        let parts = self.add_template(builder, name, &text, Properties::LOADS, &[address], &vec![register; count]);
        Some(parts.map(|parts| builder.join(access.ty, &parts)))
    }

    /// `atomic.OP.gen.TYPE.SCOPE`, and the older `atomic.load.OP`. Both are relaxed, as CUDA's atomic functions are.
    fn lower_atomic(
        &self,
        builder: &mut Builder<'_>,
        name: &str,
        call: &Call<'_>,
        ty: Type,
    ) -> Result<Option<Vec<Value>>> {
        let (operation, scope) = match name.split('.').collect::<Vec<_>>()[1..] {
            ["load", operation, ..] => (operation, DEVICE_SCOPE),
            [operation, "gen", _, "cta", ..] => (operation, BLOCK_SCOPE),
            [operation, "gen", _, "sys", ..] => (operation, Scope::SYSTEM),
            _ => return Ok(None),
        };
        let Some(&(_, opcode)) = ATOMICS.iter().find(|row| row.0 == operation) else { return Ok(None) };
        let opcode = if opcode == Op::ATOMIC_ADD && ty.is_float() { Op::ATOMIC_FADD } else { opcode };
        if call.arguments.len() != 2 + usize::from(opcode == Op::COMPARE_SWAP)
            || ty.is_float() != (opcode == Op::ATOMIC_FADD)
        {
            return Err(mismatch(name));
        }
        if scope != DEVICE_SCOPE {
            self.require(builder, 60, 50, format_args!("llvm.nvvm.{name}"))?;
        }
        let access = Access::new(ty, ty.bytes().next_power_of_two().into()).in_space(first_pointer(call).0);
        let node = Node::new(opcode, ty, []).with_access(access.atomic(Ordering::RELAXED, scope));
        // The scoped addition stands for the instruction itself, where the older one is an `atomicrmw`.
        let node = node.with_flags(MAY_FLUSH.when(opcode == Op::ATOMIC_FADD && scope != DEVICE_SCOPE));
        Ok(Some(vec![builder.add_list(node, call.arguments)]))
    }

    /// NVVM's shuffle and vote, whose second argument says which one is meant. Each gives a word and a predicate.
    fn lower_by_mode(
        &self,
        builder: &mut Builder<'_>,
        name: &str,
        call: &Call<'_>,
        mode: Value,
        arguments: &[Value],
    ) -> Result<Option<Vec<Value>>> {
        let Some(mode @ 0..=3) = builder.constant_of(mode) else {
            return Err(format!("the mode of llvm.nvvm.{name} must be a constant from 0 to 3").into());
        };
        if name != "vote.sync" {
            let name = format!("shfl.sync.{}.i32p", ["idx", "up", "down", "bfly"][mode as usize]);
            return self.lower_row(builder, &name, call, arguments, &result_types(call));
        }
        let (name, ty) =
            [("all", Type::I1), ("any", Type::I1), ("uni", Type::I1), ("ballot", Type::I32)][mode as usize];
        let voted = self.lower_row(builder, &format!("vote.{name}.sync"), call, arguments, &[ty])?;
        Ok(voted.map(|voted| {
            let (word, zero) = (builder.convert(Op::ZEXT, Type::I32, voted[0]), builder.constant(Type::I32, 0));
            vec![word, builder.compare(Condition::NE, word, zero)]
        }))
    }
}
