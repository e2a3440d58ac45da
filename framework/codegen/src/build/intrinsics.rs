//! The target-independent intrinsics on scalars and memory. Most are one node; the hints are nothing at all.

use tenon_abi::{Access, Condition, Flags, Node, Opcode, Setting, Type, Value};
use tenon_graph::Values;
use tenon_ir::{self as ir, Constant, FloatPredicate, Intrinsic, TypeId};

use super::Builder;

fn operand_count(opcode: Opcode) -> usize {
    use tenon_abi::Shape::{Access, Convert, Mixed, Test, Uniform};
    match opcode.shape() {
        Uniform(count) | Convert(count) | Test(count) | Mixed(count) | Access(count) => count.into(),
        _ => 0,
    }
}

/// Memory that a global is, or that a call such as `mmap` gives, is for its owner to make executable.
fn may_be_on_stack(view: &ir::View<'_>, mut address: ir::Value) -> bool {
    while let Some(id) = address.as_instruction() {
        match view.operation(id) {
            ir::Operation::GetElementPtr { base, .. } => address = base,
            _ => return !view.body.instruction(id).opcode.is_call(),
        }
    }
    matches!(address.kind(), ir::ValueKind::Argument(_))
}

impl<'a> Builder<'_, 'a> {
    pub(super) fn intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        call: &ir::Call<'a>,
        result: TypeId,
        flags: Flags,
    ) -> Value {
        use Intrinsic as Is;
        let ty = self.graph_type(result);
        match intrinsic {
            Is::LifetimeStart
            | Is::LifetimeEnd
            | Is::Assume
            | Is::DoNothing
            | Is::SideEffect
            | Is::VaEnd
            | Is::InvariantStart
            | Is::InvariantEnd
            | Is::NoAliasScopeDecl
            | Is::VarAnnotation
            | Is::FakeUse
            | Is::PseudoProbe
            | Is::CodeViewAnnotation => self.undefined(ty),
            Is::ConvergenceEntry | Is::ConvergenceAnchor | Is::ConvergenceLoop => self.tuple(&[]),
            Is::Expect
            | Is::ExpectWithProbability
            | Is::ThreadLocalAddress
            | Is::LaunderInvariantGroup
            | Is::StripInvariantGroup
            | Is::SsaCopy
            | Is::Annotation
            | Is::PtrAnnotation => self.operand(call.arguments[0]),
            Is::AllowRuntimeCheck | Is::AllowUbsanCheck | Is::WidenableCondition => self.constant(ty, 1),
            Is::IsConstant => {
                // An address is a constant of the IR too, but only the linker knows it.
                let pieces = call.arguments[0].as_constant().map(|_| self.unpacked(call.arguments[0]));
                let is_manifest =
                    pieces.is_some_and(|all| all.iter().all(|&piece| self.is_literal(self.graph.node(piece))));
                self.constant(ty, is_manifest.into())
            }
            Is::ObjectSize if let Some(size) = tenon_values::bytes_left(&self.view, call.arguments[0]) => {
                self.constant(ty, size as i64)
            }
            Is::ObjectSize => {
                let wants_most = self.view.unsigned(call.arguments[1]) == Some(0);
                // Null points to no bytes, unless the call or the address space makes it an address like any other.
                let (address, space) =
                    (self.operand(call.arguments[0]), self.space_of(self.view.type_of(call.arguments[0])));
                let is_empty = self.constant_of(address) == Some(0)
                    && space == 0
                    && self.view.unsigned(call.arguments[2]) == Some(0);
                self.constant(ty, -i64::from(wants_most && !is_empty))
            }
            Is::StackGuard => self.secret(),
            Is::ReadRegister | Is::ReadVolatileRegister | Is::WriteRegister => {
                let written = call.arguments.get(1).map(|&value| self.operand(value));
                self.named_register(self.metadata_argument(call.arguments[0]).unwrap_or_default(), ty, written)
            }
            Is::Vscale => self.editor.constant(ty, self.view.body.vscale().into()),
            Is::Predicated => self.predicated(call, result, flags),
            Is::Trap | Is::DebugTrap | Is::UbsanTrap
                if let Some(name) = self.view.string_attribute(call.attributes.function(), "trap-func-name")
                    && !name.is_empty() =>
            {
                let (word, kind) =
                    (self.pointer_type(0), call.arguments.first().and_then(|&kind| self.view.unsigned(kind)));
                let kind = kind.map(|kind| self.constant(word, kind as i64));
                self.call_by_name(name, kind.as_slice());
                self.nothing()
            }
            Is::EhTypeIdFor => {
                let view = self.view;
                let types = self.exception_types.get_or_insert_with(|| tenon_values::CaughtTypes::of(&view));
                let selector = types.selector_for(&view, call.arguments[0]);
                self.constant(ty, selector as i64)
            }
            _ => {
                let arguments: Values = call.arguments.iter().map(|&argument| self.operand(argument)).collect();
                self.set_strict(intrinsic.is_constrained());
                let plain = intrinsic.unconstrained().unwrap_or(intrinsic);
                let value = self
                    .arithmetic_intrinsic(plain, call, ty, &arguments, flags)
                    .or_else(|| self.memory_intrinsic(plain, call, result, &arguments))
                    .or_else(|| self.vector_intrinsic(plain, call, result, &arguments, flags))
                    .or_else(|| self.masked_access(plain, call, result, &arguments))
                    .or_else(|| self.length_intrinsic(plain, ty, &arguments));
                self.set_strict(false);
                value.unwrap_or_else(|| self.refuse(ty, format!("llvm.{} is not supported", intrinsic.name())))
            }
        }
    }

    fn metadata_argument(&self, argument: ir::Value) -> Option<&'a str> {
        if let Constant::Metadata(text) = self.view.constant(argument.as_constant()?) { Some(text) } else { None }
    }

    fn arithmetic_intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        call: &ir::Call<'a>,
        ty: Type,
        arguments: &[Value],
        flags: Flags,
    ) -> Option<Value> {
        use Intrinsic as Is;
        let build = |builder: &mut Self, opcode, ty, operands: &[Value]| {
            builder.rebuild(&Node::new(opcode, ty, []).with_flags(flags), ty, operands)
        };
        if let Some(opcode) = tenon_values::intrinsic_opcode(intrinsic) {
            if matches!(opcode, Opcode::VA_START | Opcode::VA_COPY) {
                call.arguments.iter().for_each(|&list| _ = self.accessed_space(list));
            }
            self.machine.tables.frame.calls_returns_twice |= opcode == Opcode::SETJMP;
            self.machine.tables.frame.has_stack_trampoline |=
                opcode == Opcode::INIT_TRAMPOLINE && may_be_on_stack(&self.view, call.arguments[0]);
            let value = build(self, opcode, ty, &arguments[..operand_count(opcode)]);
            self.pair_sine_and_cosine(value);
            return Some(value);
        }
        let first = *arguments.first()?;
        let source = self.ty(first);
        let with_overflow = |builder: &mut Self, operation, test| {
            let values = [
                build(builder, operation, source, arguments),
                build(builder, test, source.with_element(Type::I1), arguments),
            ];
            builder.tuple(&values)
        };
        let fixed = |builder: &mut Self, opcode, saturates: bool| {
            let node = Node::new(opcode, ty, [first, arguments[1]]).with_extra(saturates.into());
            let scale =
                builder.constant_of(arguments[2]).filter(|scale| (0..=ty.element_bits().into()).contains(scale))?;
            Some(builder.insert(node.with_immediate(scale)))
        };
        let both = |builder: &mut Self, opcode| {
            let value = build(builder, opcode, Type::TUPLE, &[first]);
            [builder.result(value, 0), builder.result(value, 1)]
        };
        Some(match intrinsic {
            Is::SAddWithOverflow => with_overflow(self, Opcode::ADD, Opcode::SADD_OVERFLOWS),
            Is::UAddWithOverflow => with_overflow(self, Opcode::ADD, Opcode::UADD_OVERFLOWS),
            Is::SSubWithOverflow => with_overflow(self, Opcode::SUB, Opcode::SSUB_OVERFLOWS),
            Is::USubWithOverflow => with_overflow(self, Opcode::SUB, Opcode::USUB_OVERFLOWS),
            Is::SMulWithOverflow => with_overflow(self, Opcode::MUL, Opcode::SMUL_OVERFLOWS),
            Is::UMulWithOverflow => with_overflow(self, Opcode::MUL, Opcode::UMUL_OVERFLOWS),
            Is::SMulFix | Is::SMulFixSat => fixed(self, Opcode::SMUL_FIXED, intrinsic == Is::SMulFixSat)?,
            Is::UMulFix | Is::UMulFixSat => fixed(self, Opcode::UMUL_FIXED, intrinsic == Is::UMulFixSat)?,
            Is::SDivFix | Is::SDivFixSat => fixed(self, Opcode::SDIV_FIXED, intrinsic == Is::SDivFixSat)?,
            Is::UDivFix | Is::UDivFixSat => fixed(self, Opcode::UDIV_FIXED, intrinsic == Is::UDivFixSat)?,
            Is::Clmul if ty.element_bits() > 128 => {
                let start =
                    [self.constant(ty, 0), first, arguments[1], self.constant(Type::I32, ty.element_bits().into())];
                self.repeat(start, |editor, [sum, addend, rest, count]| {
                    let bit = editor.and_constant(rest, 1);
                    let mask = editor.negate(bit);
                    let (term, count) = (editor.and(addend, mask), editor.add_constant(count, -1));
                    let next =
                        [editor.xor(sum, term), editor.shl_constant(addend, 1), editor.lshr_constant(rest, 1), count];
                    (editor.compare_constant(Condition::NE, count, 0), next)
                })[0]
            }
            Is::Clmul => (0..ty.element_bits()).fold(self.constant(ty, 0), |sum, position| {
                let bit = self.single_bit(ty, position);
                let bit = self.and(arguments[1], bit);
                let term = self.multiply(first, bit);
                self.xor(sum, term)
            }),
            Is::FMulAdd if self.options.contract == Some(false) => {
                let flags = flags.without(Flags::CONTRACT);
                let product = self.insert(Node::new(Opcode::FMUL, ty, [first, arguments[1]]).with_flags(flags));
                self.insert(Node::new(Opcode::FADD, ty, [product, arguments[2]]).with_flags(flags))
            }
            Is::FMulAdd if self.fuses(ty) => build(self, Opcode::FMA, ty, &arguments[..3]),
            Is::FMulAdd => {
                let product = build(self, Opcode::FMUL, ty, &arguments[..2]);
                build(self, Opcode::FADD, ty, &[product, arguments[2]])
            }
            Is::Powi | Is::Ldexp => {
                let mut exponent = arguments[1];
                if self.ty(exponent).element_bits() > 32 {
                    exponent = self.apply_constant(Opcode::SMIN, exponent, i32::MAX.into());
                    exponent = self.apply_constant(Opcode::SMAX, exponent, i32::MIN.into());
                }
                let exponent_type = self.ty(exponent).with_element(Type::I32);
                exponent = self.sign_extend(exponent_type, exponent);
                if ty.is_vector() && !exponent_type.is_vector() {
                    exponent = self.splat(ty.with_element(Type::I32), exponent);
                }
                build(self, if intrinsic == Is::Powi { Opcode::FPOWI } else { Opcode::FLDEXP }, ty, &[first, exponent])
            }
            Is::Frexp => {
                let [fraction, exponent] = both(self, Opcode::FFREXP);
                let wanted =
                    self.graph_type(self.view.member_type(self.view.function_type(call.function_type)?.result, 1)?);
                let exponent = self.sign_extend(wanted, exponent);
                self.tuple(&[fraction, exponent])
            }
            Is::SinCos | Is::Modf => {
                let values = both(self, if intrinsic == Is::SinCos { Opcode::FSINCOS } else { Opcode::FMODF });
                self.tuple(&values)
            }
            Is::Lrint | Is::Llrint | Is::Lround | Is::Llround => {
                let rounding = if matches!(intrinsic, Is::Lrint | Is::Llrint) { Opcode::FRINT } else { Opcode::FROUND };
                let whole = build(self, rounding, source, &[first]);
                self.convert(Opcode::FP_TO_SINT, ty, whole)
            }
            Is::IsFpClass => {
                let classes = self.constant_of(arguments[1])? & 0x3ff;
                self.insert(Node::new(Opcode::IS_FPCLASS, ty, [first]).with_immediate(classes))
            }
            Is::FpTruncRound if self.metadata_argument(call.arguments[1])? == "round.tonearest" => {
                self.convert(Opcode::FPTRUNC, ty, first)
            }
            Is::ConvertToFp16 => {
                let half = self.convert(Opcode::FPTRUNC, Type::F16, first);
                self.as_integer(half)
            }
            Is::ConvertFromFp16 => {
                let half = self.bitcast(Type::F16, first);
                self.convert(Opcode::FPEXT, ty, half)
            }
            Is::ConstrainedFCmp | Is::ConstrainedFCmpSignaling => {
                let predicate = FloatPredicate::from_name(self.metadata_argument(call.arguments[2])?)?;
                let (condition, operands) = (Condition(predicate as u8), [first, arguments[1]]);
                if self.metadata_argument(*call.arguments.get(3)?)? == "fpexcept.ignore" {
                    // No rounding mode changes a comparison.
                    self.set_strict(false);
                    return Some(self.compare(condition, first, arguments[1]));
                }
                self.compare_strictly(condition, operands, intrinsic == Is::ConstrainedFCmpSignaling)
            }
            _ => return None,
        })
    }

    /// The access through a call's pointer argument, as aligned as its attribute says.
    pub(super) fn argument_access(&mut self, call: &ir::Call<'_>, position: usize, ty: Type) -> Access {
        let alignment = call.attributes.parameter(position).alignment().unwrap_or(1);
        Access::new(ty, alignment).in_space(self.accessed_space(call.arguments[position]))
    }

    fn memory_intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        call: &ir::Call<'a>,
        result: TypeId,
        arguments: &[Value],
    ) -> Option<Value> {
        use Intrinsic as Is;
        let (ty, stack) = (self.graph_type(result), self.stack_space());
        Some(match (intrinsic, arguments) {
            (
                Is::Memcpy | Is::MemcpyInline | Is::Memmove | Is::Memset | Is::MemsetInline,
                &[destination, source, length, volatile],
            ) => {
                let word = self.pointer_type(0);
                let length = self.zero_extend(word, length);
                let access = self.argument_access(call, 0, Type::I8);
                let node = |opcode| Node::new(opcode, ty, [destination, source, length]).with_access(access);
                let node = match intrinsic {
                    Is::Memset | Is::MemsetInline => node(Opcode::MEMSET),
                    Is::Memmove => node(Opcode::MEMMOVE).with_source(self.argument_access(call, 1, Type::I8)),
                    _ => node(Opcode::MEMCPY).with_source(self.argument_access(call, 1, Type::I8)),
                };
                // A volatile copy is never a call, and neither may an inline one be.
                let is_inline =
                    self.constant_of(volatile) != Some(0) || matches!(intrinsic, Is::MemcpyInline | Is::MemsetInline);
                self.insert(node.with_flags(Flags::VOLATILE.when(is_inline)))
            }
            (Is::MemsetPattern, &[destination, pattern, count, _]) => {
                let (stride, access) = (
                    self.view.allocation_size(self.view.type_of(call.arguments[1])),
                    self.argument_access(call, 0, self.ty(pattern)),
                );
                let any = self.compare_constant(Condition::NE, count, 0);
                self.when(any, [], |editor| {
                    editor.repeat([destination, count], |editor, [address, count]| {
                        editor.store(pattern, address, access.part(access.ty, stride), Flags::VOLATILE);
                        let left = editor.add_constant(count, -1);
                        (editor.compare_constant(Condition::NE, left, 0), [editor.offset(address, stride), left])
                    });
                    []
                });
                self.nothing()
            }
            (Is::StackSave | Is::StackAddress, _) => {
                let node = Node::new(Opcode::STACK_SAVE, self.pointer_type(stack), []);
                let (saved, wanted) = (self.insert(node), self.space_of(result));
                self.cast_address(saved, stack, wanted)
            }
            (Is::StackRestore, &[pointer]) => {
                let space = self.space_of(self.view.type_of(call.arguments[0]));
                let pointer = self.cast_address(pointer, space, stack);
                self.machine.tables.frame.has_dynamic_alloca = true;
                self.insert(Node::new(Opcode::STACK_RESTORE, ty, [pointer]))
            }
            (Is::FrameAddress | Is::ReturnAddress, &[depth]) => {
                let (depth, frame) = (self.unsigned_of(depth)?, &mut self.editor.machine.tables.frame);
                frame.return_address_taken |= intrinsic == Is::ReturnAddress;
                frame.frame_address_taken |= intrinsic == Is::FrameAddress || depth != 0;
                let opcode = if intrinsic == Is::FrameAddress { Opcode::FRAME_ADDRESS } else { Opcode::RETURN_ADDRESS };
                self.insert(Node::new(opcode, ty, []).with_immediate(depth as i64))
            }
            (Is::EhDwarfCfa, &[offset]) => {
                self.machine.tables.frame.frame_address_taken = true;
                let (base, offset) =
                    (self.insert(Node::new(Opcode::CALL_FRAME_ADDRESS, ty, [])), self.sign_extend(ty, offset));
                self.add(base, offset)
            }
            (Is::AddressOfReturnAddress, _) => {
                self.machine.tables.frame.return_address_taken = true;
                self.insert(Node::new(Opcode::RETURN_ADDRESS_PLACE, ty, []))
            }
            (Is::UbsanTrap, &[check]) => {
                let check = self.unsigned_of(check).unwrap_or(0) as i64;
                self.insert(Node::new(Opcode::TRAP, ty, []).with_extra(1).with_immediate(check))
            }
            (Is::Prefetch, &[address, writes, locality, is_data]) if self.constant_of(is_data) == Some(1) => {
                let (writes, locality) = (self.constant_of(writes) == Some(1), self.constant_of(locality).unwrap_or(3));
                self.insert(
                    Node::new(Opcode::PREFETCH, ty, [address]).with_extra(writes.into()).with_immediate(locality),
                )
            }
            (Is::Prefetch, _) => self.nothing(),
            (Is::LoadRelative, &[table, offset]) => {
                self.accessed_space(call.arguments[0]);
                let offset = self.sign_extend(ty, offset);
                let entry = self.add(table, offset);
                let distance = self.load(entry, Access::new(Type::I32, 4), Flags::NONE);
                let distance = self.sign_extend(ty, distance);
                self.add(table, distance)
            }
            _ => return None,
        })
    }

    /// A comparison that raises "invalid operation" for any NaN if it `signals`, and else for a signalling one.
    fn compare_strictly(&mut self, condition: Condition, operands: [Value; 2], signals: bool) -> Value {
        let ty = self.ty(operands[0]);
        if ty.is_vector() {
            // Vector units mostly have just one kind of comparison for each condition.
            let compare = |lane| {
                let scalars = operands.map(|operand| self.lane(operand, lane));
                self.compare_strictly(condition, scalars, signals)
            };
            let lanes: Values = (0..ty.lanes()).map(compare).collect();
            return self.vector(ty.with_element(Type::I1), &lanes);
        }
        if signals {
            self.insert(Node::new(Opcode::SIGNAL_UNORDERED, Type::VOID, operands).with_flags(Flags::STRICT));
        }
        self.insert(Node::new(Opcode::SETCC, Type::I1, operands).with_condition(condition).with_flags(Flags::STRICT))
    }

    /// Notes a sine or cosine that has just been built, if its block has the other of the same angle and one call
    /// gives both.
    fn pair_sine_and_cosine(&mut self, value: Value) {
        let node = self.node(value);
        let opposite = match node.opcode {
            Opcode::FSIN => Opcode::FCOS,
            Opcode::FCOS => Opcode::FSIN,
            _ => return,
        };
        if self.target.wants(Setting::SINCOS)
            && !self.target.has(node.opcode, node.ty)
            && !node.flags.contains(Flags::STRICT)
            && let Some(other) = self.find_equal(&Node { opcode: opposite, ..node })
            && self.graph.facts(other).block == self.current()
        {
            self.own.paired.extend([value, other]);
        }
    }
}
