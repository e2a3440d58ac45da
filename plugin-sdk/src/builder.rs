//! Adding nodes and blocks to a function's graph.

use std::ops::{Deref, DerefMut};

use abi_stable::std_types::RSlice;

use crate::{
    Access, Block, Condition, Graph, Instruction, Node, Opcode, Operand, Properties, Register, Slot, Symbol, Type,
    Value, error::answered,
};

/// Adds nodes where the node being replaced stood. Each is folded, shared and, from legalizing on, made legal at once,
/// so the value that comes back may be another node than the one asked for.
pub struct Builder<'a>(pub(crate) Graph<'a>);

impl<'a> Deref for Builder<'a> {
    type Target = Graph<'a>;

    fn deref(&self) -> &Graph<'a> {
        &self.0
    }
}

impl DerefMut for Builder<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl Builder<'_> {
    /// Adds a node of at most four operands.
    pub fn add(&mut self, node: Node) -> Value {
        self.add_list(node, &[])
    }

    /// Adds a node with `operands`, of any number, in place of its own.
    pub fn add_list(&mut self, node: Node, operands: &[Value]) -> Value {
        answered(self.0.0.add(node, operands.into(), RSlice::EMPTY))
    }

    /// An integer constant, in every lane of a vector.
    pub fn constant(&mut self, ty: Type, value: i64) -> Value {
        self.add(Node::new(Opcode::CONSTANT, ty, []).with_immediate(value))
    }

    /// The floating-point constant with these bits, in every lane of a vector.
    pub fn float_bits(&mut self, ty: Type, bits: u64) -> Value {
        self.add(Node::new(Opcode::FLOAT_CONSTANT, ty, []).with_immediate(bits as i64))
    }

    /// Any bits at all.
    pub fn undefined(&mut self, ty: Type) -> Value {
        self.add(Node::new(Opcode::UNDEFINED, ty, []))
    }

    /// An operation whose result has the type of its first operand.
    pub fn apply<const COUNT: usize>(&mut self, opcode: Opcode, operands: [Value; COUNT]) -> Value {
        let ty = self.type_of(operands[0]);
        self.add(Node::new(opcode, ty, operands))
    }

    /// A binary operation whose second operand is a constant.
    pub fn apply_constant(&mut self, opcode: Opcode, value: Value, constant: i64) -> Value {
        let ty = self.type_of(value);
        let constant = self.constant(ty, constant);
        self.add(Node::new(opcode, ty, [value, constant]))
    }

    /// A conversion to `ty`. To the value's own type it does nothing, and an extension to a narrower one truncates.
    pub fn convert(&mut self, opcode: Opcode, ty: Type, value: Value) -> Value {
        self.add(Node::new(opcode, ty, [value]))
    }

    /// Compares two values, giving an `i1` or a vector of them.
    pub fn compare(&mut self, condition: Condition, left: Value, right: Value) -> Value {
        let ty = self.type_of(left).with_element(Type::I1);
        self.add(Node::new(Opcode::SETCC, ty, [left, right]).with_condition(condition))
    }

    /// Chooses between two values.
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        let ty = self.type_of(if_true);
        self.add(Node::new(Opcode::SELECT, ty, [condition, if_true, if_false]))
    }

    /// Takes the given lanes of `first` followed by `second`; -1 takes any.
    pub fn shuffle(&mut self, first: Value, second: Value, lanes: &[i32]) -> Value {
        let ty = self.type_of(first).vector(lanes.len() as u32);
        answered(self.0.0.add(Node::new(Opcode::SHUFFLE, ty, [first, second]), RSlice::EMPTY, lanes.into()))
    }

    /// One lane of a vector.
    pub fn lane(&mut self, vector: Value, lane: u32) -> Value {
        let (element, index_type) = (self.type_of(vector).element(), self.pointer_type(0));
        let index = self.constant(index_type, lane.into());
        self.add(Node::new(Opcode::EXTRACT_ELEMENT, element, [vector, index]))
    }

    /// A vector of these lanes.
    pub fn vector(&mut self, ty: Type, lanes: &[Value]) -> Value {
        self.add_list(Node::new(Opcode::BUILD_VECTOR, ty, []), lanes)
    }

    /// The address of `symbol`, in its own address space.
    pub fn address(&mut self, symbol: Symbol) -> Value {
        let space = self.symbol_facts(symbol).address_space;
        let ty = self.pointer_type(space);
        self.add(Node::new(Opcode::ADDRESS, ty, []).with_extra(symbol.0))
    }

    /// The address of `slot`, in the stack's address space.
    pub fn slot_address(&mut self, slot: Slot) -> Value {
        self.add(Node::new(Opcode::FRAME_SLOT, Type::VOID, []).with_extra(slot.0))
    }

    /// An address in space `from` as one in space `to`.
    pub fn cast_address(&mut self, address: Value, from: u32, to: u32) -> Value {
        let ty = self.pointer_type(to);
        self.add(Node::new(Opcode::ADDRESS_SPACE_CAST, ty, [address]).with_extra(from).with_immediate(to.into()))
    }

    /// Loads a value of the access's type.
    pub fn load(&mut self, address: Value, access: Access) -> Value {
        self.add(Node::new(Opcode::LOAD, access.ty, [address]).with_access(access))
    }

    /// Stores a value, truncating an integer that is wider than the access.
    pub fn store(&mut self, value: Value, address: Value, access: Access) -> Value {
        let opcode = if self.type_of(value) == access.ty { Opcode::STORE } else { Opcode::TRUNC_STORE };
        self.add(Node::new(opcode, Type::VOID, [value, address]).with_access(access))
    }

    /// Copies `bytes` bytes between two addresses, each with its alignment and address space.
    pub fn copy(&mut self, destination: (Value, Access), source: (Value, Access), bytes: u64) -> Value {
        let ty = self.type_of(destination.0);
        let length = self.constant(ty, bytes as i64);
        let node = Node::new(Opcode::MEMCPY, Type::VOID, [destination.0, source.0, length]);
        self.add(node.with_access(destination.1).with_source(source.1))
    }

    /// What `register` holds on entry to the function or landing pad.
    pub fn live_in(&mut self, register: Register, ty: Type) -> Value {
        self.add(Node::new(Opcode::LIVE_IN, ty, []).with_extra(register.0.into()))
    }

    /// Adds an instruction that is already selected. Its uses name graph values; its definitions name
    /// [`Value::NONE`] and give `results`, in order. With one result the node is that value, and with more they are
    /// its [`Builder::result`]s. It is an effect unless its properties show it to be pure or a plain load.
    pub fn machine(
        &mut self,
        instruction: Instruction,
        properties: Properties,
        operands: &[Operand],
        results: &[Type],
    ) -> Value {
        answered(self.0.0.machine(instruction, properties, operands.into(), results.into()))
    }

    /// Value number `position` of a node that gives several; or of one that gives one, the node itself.
    pub fn result(&mut self, value: Value, position: usize) -> Value {
        self.add(Node::new(Opcode::RESULT, Type::VOID, [value]).with_immediate(position as i64))
    }

    /// Several values, to replace a node that gives several.
    pub fn tuple(&mut self, values: &[Value]) -> Value {
        self.add_list(Node::new(Opcode::TUPLE, Type::TUPLE, []), values)
    }

    /// The legal values that hold `value`, as [`Graph::registers`] counts them: least significant, or lowest lanes,
    /// first. The bits beyond the value's own are unspecified.
    pub fn split(&mut self, value: Value) -> Vec<Value> {
        let parts = answered(self.0.0.split(value));
        self.operands(parts)
    }

    /// The value of type `ty` that these legal values hold; the inverse of [`Builder::split`].
    pub fn join(&mut self, ty: Type, parts: &[Value]) -> Value {
        answered(self.0.0.join(ty, parts.into()))
    }

    /// Calls a runtime function in the C convention. Narrow integers are passed as unsigned.
    pub fn call_runtime(&mut self, name: &str, result: Type, arguments: &[Value]) -> Value {
        answered(self.0.0.call_runtime(name.into(), result, arguments.into()))
    }

    /// A new block, and its parameters (phis) of these types.
    pub fn block(&mut self, parameters: &[Type]) -> (Block, Vec<Value>) {
        let (block, parameters) = answered(self.0.0.block(parameters.into())).into_tuple();
        (block, self.operands(parameters))
    }

    /// Ends the current block with a jump that gives the target's parameters their values.
    pub fn jump(&mut self, target: Block, arguments: &[Value]) {
        answered(self.0.0.jump(target, arguments.into()));
    }

    /// Leaves for `target` if the boolean is true, and otherwise goes on.
    pub fn branch_if(&mut self, condition: Value, target: Block, arguments: &[Value]) {
        answered(self.0.0.branch_if(condition, target, arguments.into()));
    }

    /// Goes on in a new block, once the current one has ended. What followed the node being replaced goes in the
    /// block that is current when the hook returns.
    pub fn switch_to(&mut self, block: Block) {
        answered(self.0.0.switch_to(block));
    }
}
