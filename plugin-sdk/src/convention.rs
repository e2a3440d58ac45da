//! What calling conventions have in common. A target says where each value goes, and this module moves it there.
//!
//! A signature's parameters are made of [`Piece`]s, and a piece travels in one or more [`Part`]s, each a register or a
//! place on the stack. The caller and the callee compute the same [`Assignment`] from the signature.

use smallvec::SmallVec;

use crate::table::Made;
use crate::{
    Access, Builder, Condition, Graph, Node, Opcode, Operand, Parameter, ParameterFlags, Piece, Properties, Register,
    RegisterClass, Signature, SlotKind, Type, Value,
};

/// One register's worth of a piece, and where it travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// In a register, as a value of this legal type.
    Register(Type, Register),
    /// In memory, as a value of this legal type, this many bytes above the stack pointer. It is aligned to its size.
    Stack(Type, u64),
}

impl Part {
    fn ty(self) -> Type {
        let (Self::Register(ty, _) | Self::Stack(ty, _)) = self;
        ty
    }
}

/// How one piece is passed.
#[derive(Clone, Copy, Debug)]
struct Passed {
    ty: Type,
    flags: ParameterFlags,
    part_count: usize,
    /// The size and alignment of the caller's copy, if its address travels in its place.
    copy: Option<(u64, u64)>,
    /// For a `byval` parameter whose bytes travel among the arguments in memory: where. It has no parts.
    in_stack: Option<StackBytes>,
}

#[derive(Clone, Copy, Debug)]
struct StackBytes {
    offset: u64,
    size: u64,
    /// The alignment of the caller's own object, which the offset has too.
    alignment: u64,
}

/// The pointer to where the current function's result goes.
#[derive(Default)]
struct ResultPointer(Option<Value>);

/// For each piece of the current function's parameters that its caller has copied in memory: the address of the copy.
#[derive(Default)]
struct IncomingCopies(Vec<Value>);

/// Where the pieces of a signature's parameters, or of its result, travel.
#[derive(Clone, Debug, Default)]
pub struct Assignment {
    pieces: SmallVec<[Passed; 4]>,
    parts: SmallVec<[Part; 6]>,
}

impl Assignment {
    /// The simplest convention: everything travels in pointer-sized words, in `registers` while they last and then on
    /// the stack. `parameters` are those of `signature`, or its result alone. No register type may be wider than a word.
    pub fn in_words(
        graph: &mut Graph<'_>,
        signature: &Signature<'_>,
        parameters: &[Parameter],
        registers: &[Register],
    ) -> Self {
        let (word, mut assignment) = (graph.pointer_type(0), Self::default());
        let on_stack = (0..).step_by(word.bytes() as usize).map(|offset| Part::Stack(word, offset));
        let mut words = registers.iter().map(|&register| Part::Register(word, register)).chain(on_stack);
        for parameter in parameters {
            for piece in signature.pieces_of(parameter) {
                let count = graph.registers(piece.ty).1;
                assignment.push(parameter, piece, words.by_ref().take(count as usize));
            }
        }
        assignment
    }

    /// Assigns the next piece, which belongs to `parameter`. It has one part for each of its
    /// [`registers`](Graph::registers), least significant first, converted as [`Builder::widen`] says. For a `byval`
    /// parameter, the caller makes a copy and passes the address of that.
    #[inline]
    pub fn push(&mut self, parameter: &Parameter, piece: &Piece, parts: impl IntoIterator<Item = Part>) {
        let (first, flags) = (self.parts.len(), parameter.flags);
        parts.into_iter().for_each(|part| self.parts.push(part));
        let alignment = parameter.alignment.max(parameter.pointee_alignment);
        let copy = flags.contains(ParameterFlags::BY_VALUE).then_some((parameter.size, alignment));
        self.pieces.push(Passed { ty: piece.ty, flags, part_count: self.parts.len() - first, copy, in_stack: None });
    }

    /// Assigns the next piece, which the caller stores at a multiple of `alignment` bytes. `part` is its address.
    pub fn push_by_reference(&mut self, piece: &Piece, alignment: u64, part: Part) {
        let copy = Some((piece.ty.bytes().into(), alignment));
        self.parts.push(part);
        self.pieces.push(Passed { ty: piece.ty, flags: ParameterFlags::NONE, part_count: 1, copy, in_stack: None });
    }

    /// Assigns the one piece of a `byval` parameter whose bytes travel `offset` bytes above the stack pointer. The
    /// offset must be as aligned as the parameter's `pointee_alignment`, and the stack must be too.
    pub fn push_in_stack(&mut self, parameter: &Parameter, piece: &Piece, offset: u64) {
        let bytes = StackBytes { offset, size: parameter.size, alignment: parameter.pointee_alignment.max(1) };
        assert!(offset.is_multiple_of(bytes.alignment), "a `byval` parameter is placed at less than its alignment");
        self.pieces.push(Passed {
            ty: piece.ty,
            flags: parameter.flags,
            part_count: 0,
            copy: None,
            in_stack: Some(bytes),
        });
    }

    /// The parts so far, in order.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// How far above the stack pointer the parts in memory reach.
    pub fn stack_size(&self) -> u64 {
        let end = |part: &Part| match *part {
            Part::Stack(ty, offset) => offset + u64::from(ty.bytes()),
            Part::Register(..) => 0,
        };
        let bytes = self.pieces.iter().filter_map(|piece| piece.in_stack);
        self.parts.iter().map(end).chain(bytes.map(|bytes| bytes.offset + bytes.size)).max().unwrap_or(0)
    }

    /// Whether the caller copies a parameter in memory, which rules out any tail call but a `musttail` one.
    pub fn has_copies(&self) -> bool {
        self.pieces.iter().any(|piece| piece.copy.is_some() || piece.in_stack.is_some())
    }

    /// At a function's entry: gives the value of each piece.
    pub fn receive(&self, builder: &mut Builder<'_>) -> Vec<Value> {
        let (values, copies) = self.collect(builder, |builder, _, part| match part {
            Part::Register(ty, register) => builder.live_in(register, ty),
            Part::Stack(ty, offset) => {
                let (address, access) = stack_place(builder, SlotKind::INCOMING, ty, offset);
                builder.load(address, access)
            }
        });
        if !copies.is_empty() {
            builder.state::<IncomingCopies>().0 = copies;
        }
        if let Some(position) =
            self.pieces.iter().position(|piece| piece.flags.contains(ParameterFlags::RESULT_POINTER))
        {
            builder.state::<ResultPointer>().0 = Some(values[position]);
        }
        values
    }

    /// For a convention in which a function gives its `sret` pointer back in `register`: the operand to add to the
    /// instruction that returns, if [`Assignment::receive`] received such a pointer.
    pub fn return_result_pointer(builder: &mut Builder<'_>, register: Register) -> Option<Operand> {
        Some(Operand::read(builder.state::<ResultPointer>().0?, RegisterClass::NONE).fixed(register))
    }

    /// Passes one value for each piece: stores the parts that go in memory, and gives the others as operands for the
    /// instruction that calls or returns. `area` is `OUTGOING` for a call, and `INCOMING` for a tail call or a return.
    pub fn pass(&self, builder: &mut Builder<'_>, values: &[Value], area: SlotKind) -> Vec<Operand> {
        // Making a copy may take a call, so all are made before anything is stored where a call would overwrite it.
        let mut registers = SmallVec::<[_; 8]>::new();
        let is_jump = area == SlotKind::INCOMING && self.has_copies();
        let mut reused = if is_jump { self.refill_incoming_copies(builder, values) } else { Vec::new() }.into_iter();
        for (piece, &value) in self.pieces.iter().zip(values) {
            match piece.copy {
                _ if piece.in_stack.is_some() => _ = reused.next(),
                Some(copy) => {
                    let address = reused.next().unwrap_or_else(|| make_copy(builder, piece, value, copy));
                    registers.push((address, ParameterFlags::NONE));
                }
                None if piece.is_whole() => registers.push((value, piece.flags)),
                None => registers.extend(builder.split(value).into_iter().map(|part| (part, ParameterFlags::NONE))),
            }
        }
        assert_eq!(registers.len(), self.parts.len(), "each piece needs one part for each of its registers");
        if area == SlotKind::OUTGOING {
            builder.reserve_outgoing(self.stack_size());
        }
        for (piece, &value) in self.pieces.iter().zip(values) {
            if let Some(bytes) = piece.in_stack.filter(|_| !is_jump) {
                let destination = bytes.address(builder, area);
                copy_without_call(builder, destination, value, bytes);
            }
        }
        let mut operands = Vec::with_capacity(self.parts.len());
        for (&(value, flags), &part) in registers.iter().zip(&self.parts) {
            let value = builder.widen(value, part.ty(), flags);
            match part {
                Part::Register(_, register) => operands.push(Operand::read(value, RegisterClass::NONE).fixed(register)),
                Part::Stack(ty, offset) => {
                    let (address, access) = stack_place(builder, area, ty, offset);
                    builder.store(value, address, access);
                }
            }
        }
        operands
    }

    /// For a `musttail` call, whose parameters are those of the current function: puts the copies where that function's
    /// own were, which outlive its frame, and gives their addresses.
    fn refill_incoming_copies(&self, builder: &mut Builder<'_>, values: &[Value]) -> Vec<Value> {
        let homes = builder.state::<IncomingCopies>().0.clone();
        let copied = self.pieces.iter().zip(values).filter_map(|(piece, &value)| Some((piece, value, piece.extent()?)));
        assert_eq!(copied.clone().count(), homes.len(), "a tail call passes copies that `receive` did not receive");
        // One argument may lie in the home of another, so all are read before any is written.
        let mut writes = Vec::new();
        for ((piece, value, extent), &home) in copied.zip(&homes) {
            match piece.flags.contains(ParameterFlags::BY_VALUE) {
                true if value == home => {}
                true => writes.push((piece, make_copy(builder, piece, value, extent), extent, home)),
                false => writes.push((piece, value, extent, home)),
            }
        }
        writes.into_iter().for_each(|(piece, value, extent, home)| fill_copy(builder, piece, value, extent, home));
        homes
    }

    /// For the assignment of a result: adds the instruction that makes the call, with the [`Call`](crate::Call)'s
    /// `properties`, and gives the value of each piece.
    pub fn call(&self, builder: &mut Builder<'_>, made: Made<Vec<Operand>>, properties: Properties) -> Vec<Value> {
        let (mut operands, mut types) = (made.operands, SmallVec::<[Type; 4]>::new());
        for &part in &self.parts {
            let Part::Register(ty, register) = part else { panic!("a result must come back in registers") };
            operands.push(Operand::write(Value::NONE, RegisterClass::NONE).fixed(register));
            types.push(ty);
        }
        let results = builder.machine(made.instruction, properties, &operands, &types);
        self.collect(builder, |builder, position, _| builder.result(results, position)).0
    }

    /// Puts each piece together from its parts, which `fetch` gives. Also gives the address of each copy in memory.
    fn collect(
        &self,
        builder: &mut Builder<'_>,
        fetch: impl Fn(&mut Builder<'_>, usize, Part) -> Value,
    ) -> (Vec<Value>, Vec<Value>) {
        let (mut positions, mut copies) = (0.., Vec::new());
        let mut next = |builder: &mut Builder<'_>| {
            let position = positions.next().unwrap_or_default();
            fetch(builder, position, self.parts[position])
        };
        let collect_piece = |piece: &Passed| match piece.extent() {
            Some((_, alignment)) if piece.part_count <= 1 => {
                let in_stack = piece.in_stack.map(|bytes| bytes.address(builder, SlotKind::INCOMING));
                let address = in_stack.unwrap_or_else(|| next(builder));
                let is_pointer = piece.flags.contains(ParameterFlags::BY_VALUE);
                let address = if is_pointer { builder.narrow(address, piece.ty, piece.flags) } else { address };
                copies.push(address);
                if is_pointer { address } else { builder.load(address, Access::new(piece.ty, alignment)) }
            }
            _ if piece.is_whole() => {
                let part = next(builder);
                builder.narrow(part, piece.ty, piece.flags)
            }
            _ => {
                let register = builder.registers(piece.ty).0;
                let narrow = |_| {
                    let part = next(builder);
                    builder.narrow(part, register, ParameterFlags::NONE)
                };
                let registers: Vec<_> = (0..piece.part_count).map(narrow).collect();
                builder.join(piece.ty, &registers)
            }
        };
        (self.pieces.iter().map(collect_piece).collect(), copies)
    }
}

impl Passed {
    /// The size and alignment of the caller's copy in memory, if it makes one.
    fn extent(&self) -> Option<(u64, u64)> {
        self.copy.or(self.in_stack.map(|bytes| (bytes.size, bytes.alignment)))
    }

    /// Whether it converts to its one part without being split.
    fn is_whole(&self) -> bool {
        self.part_count == 1 && !self.ty.is_vector()
    }
}

impl StackBytes {
    fn address(self, builder: &mut Builder<'_>, area: SlotKind) -> Value {
        let slot = builder.slot(area, self.offset as i64, self.size, self.alignment);
        builder.slot_address(slot)
    }
}

/// Copies bytes to the arguments in memory. A call of `memcpy` could overwrite those with its own.
fn copy_without_call(builder: &mut Builder<'_>, destination: Value, source: Value, bytes: StackBytes) {
    const UNROLLED_WORDS: u64 = 8;
    let word = builder.type_of(destination);
    let step = u64::from(word.bytes());
    let copy = |builder: &mut Builder<'_>, offset: Value, size: u64| {
        let access = Access::new(Type::integer(8 * size as u32), bytes.alignment.min(size));
        let [from, to] = [source, destination].map(|base| builder.apply(Opcode::ADD, [base, offset]));
        let value = builder.load(from, access);
        builder.store(value, to, access);
    };
    let mut done = 0;
    if bytes.size / step > UNROLLED_WORDS {
        done = bytes.size / step * step;
        let ((head, offset), zero) = (builder.block(&[word]), builder.constant(word, 0));
        builder.jump(head, &[zero]);
        builder.switch_to(head);
        copy(builder, offset[0], step);
        let (next, end) =
            (builder.apply_constant(Opcode::ADD, offset[0], step as i64), builder.constant(word, done as i64));
        let goes_on = builder.compare(Condition::NE, next, end);
        builder.branch_if(goes_on, head, &[next]);
    }
    while done < bytes.size {
        let (offset, size) = (builder.constant(word, done as i64), step.min(1 << (bytes.size - done).ilog2()));
        copy(builder, offset, size);
        done += size;
    }
}

fn stack_place(builder: &mut Builder<'_>, area: SlotKind, ty: Type, offset: u64) -> (Value, Access) {
    let size = u64::from(ty.bytes());
    let slot = builder.slot(area, offset as i64, size, size.next_power_of_two());
    (builder.slot_address(slot), Access::new(ty, size.next_power_of_two()))
}

/// Copies `value`, or for a `byval` parameter what it points to, into the frame. Gives the address of the copy.
fn make_copy(builder: &mut Builder<'_>, piece: &Passed, value: Value, (size, alignment): (u64, u64)) -> Value {
    let slot = builder.slot(SlotKind::LOCAL, 0, size, alignment);
    let address = builder.slot_address(slot);
    fill_copy(builder, piece, value, (size, alignment), address);
    address
}

fn fill_copy(builder: &mut Builder<'_>, piece: &Passed, value: Value, (size, alignment): (u64, u64), address: Value) {
    if piece.flags.contains(ParameterFlags::BY_VALUE) {
        builder.copy((address, Access::new(Type::I8, alignment)), (value, Access::new(Type::I8, 1)), size);
    } else {
        builder.store(value, address, Access::new(piece.ty, alignment));
    }
}

impl Builder<'_> {
    /// The bits of `value` as a `part`, which is at least as wide. A narrower integer is extended as `flags` say. In a
    /// wider floating-point type the upper bits are ones, which makes it a NaN.
    #[inline]
    pub fn widen(&mut self, value: Value, part: Type, flags: ParameterFlags) -> Value {
        let ty = self.type_of(value);
        if ty == part { value } else { self.widen_from(ty, value, part, flags) }
    }

    fn widen_from(&mut self, ty: Type, value: Value, part: Type, flags: ParameterFlags) -> Value {
        assert!(ty.bits() <= part.bits(), "a value of type {ty} does not fit in a part of type {part}");
        if ty.bits() == part.bits() {
            return self.convert(Opcode::BITCAST, part, value);
        }
        let extension = match flags {
            _ if flags.contains(ParameterFlags::SIGN_EXTEND) => Opcode::SEXT,
            _ if flags.contains(ParameterFlags::ZERO_EXTEND) => Opcode::ZEXT,
            _ => Opcode::ANYEXT,
        };
        let bits = self.convert(Opcode::BITCAST, Type::integer(ty.bits()), value);
        let mut bits = self.convert(extension, Type::integer(part.bits()), bits);
        if part.is_float() {
            bits = self.apply_constant(Opcode::OR, bits, (-1_i64).unbounded_shl(ty.bits()));
        }
        self.convert(Opcode::BITCAST, part, bits)
    }

    /// The inverse of [`Builder::widen`]: the `ty` in the low bits of `part`, which were extended as `flags` say.
    pub fn narrow(&mut self, part: Value, ty: Type, flags: ParameterFlags) -> Value {
        let held = self.type_of(part);
        if held == ty {
            return part;
        }
        let wide = Type::integer(held.bits());
        assert!(ty.bits() <= wide.bits(), "a value of type {ty} does not fit in a part of {} bits", wide.bits());
        if ty.bits() == wide.bits() {
            return self.convert(Opcode::BITCAST, ty, part);
        }
        let mut bits = self.convert(Opcode::BITCAST, wide, part);
        for (flag, assertion) in
            [(ParameterFlags::SIGN_EXTEND, Opcode::ASSERT_SEXT), (ParameterFlags::ZERO_EXTEND, Opcode::ASSERT_ZEXT)]
        {
            if flags.contains(flag) {
                bits = self.add(Node::new(assertion, wide, [bits]).with_immediate(ty.bits().into()));
            }
        }
        let bits = self.convert(Opcode::TRUNC, Type::integer(ty.bits()), bits);
        self.convert(Opcode::BITCAST, ty, bits)
    }
}
