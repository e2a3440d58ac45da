//! What the host does for a plugin while it describes itself, and while it works on a function's graph.
//!
//! The SDK's wrappers say what each service does.

use abi_stable::{
    RMut, sabi_trait,
    std_types::{ROption, RSlice, RStr, RString, RVec, Tuple2},
};

use crate::{
    Action, Block, Condition, Instruction, KnownBits, Node, Opcode, Operand, Properties, Register, RegisterClass,
    RegisterSet, Scope, Setting, Slot, SlotFacts, Symbol, SymbolFacts, Text, Traits, Type, Value,
};

/// What every host service returns. On `None` the host has recorded why, and the plugin should give up.
pub type Answer<T> = ROption<T>;

/// Receives a subtarget's tables.
#[sabi_trait]
pub trait Describe {
    /// States the data layout, and the address spaces whose pointer size a module may choose.
    fn data_layout(&mut self, layout: RStr<'_>, flexible_spaces: RSlice<'_, u32>) -> Answer<()>;
    /// Describes the next register.
    fn register(&mut self, name: RStr<'_>, units: RSlice<'_, u16>, dwarf: ROption<u16>) -> Answer<Register>;
    /// Describes the next register class.
    fn class(
        &mut self,
        name: RStr<'_>,
        members: RSlice<'_, Register>,
        size: u32,
        alignment: u32,
    ) -> Answer<RegisterClass>;
    /// Describes the next register set.
    fn register_set(&mut self, members: RSlice<'_, Register>) -> Answer<RegisterSet>;
    /// Names registers that a function must preserve.
    fn callee_saved(&mut self, registers: RSlice<'_, Register>) -> Answer<()>;
    /// Keeps registers from allocation.
    fn reserve(&mut self, registers: RSlice<'_, Register>) -> Answer<()>;
    /// Turns allocation off.
    fn keep_virtual_registers(&mut self) -> Answer<()>;
    /// Describes the next row of the instruction table.
    fn instruction(&mut self, name: RStr<'_>, properties: Properties) -> Answer<Instruction>;
    /// States a further fact about an instruction.
    fn attribute(&mut self, instruction: Instruction, key: u32, value: i64) -> Answer<()>;
    /// Names the next selection rule; they count from one.
    fn rule(&mut self, name: RStr<'_>) -> Answer<u16>;
    /// Makes a type legal, held in a class.
    fn register_type(&mut self, ty: Type, class: RegisterClass) -> Answer<()>;
    /// Lowers the alignment that an access of a type needs from its size.
    fn access_alignment(&mut self, ty: Type, bytes: u64) -> Answer<()>;
    /// Describes the next of the target's own operations.
    fn operation(&mut self, name: RStr<'_>, traits: Traits) -> Answer<Opcode>;
    /// Asks for `Select::combine` on an operation.
    fn combine(&mut self, opcode: Opcode) -> Answer<()>;
    /// Names the next of the target's synchronization scopes.
    fn scope(&mut self, name: RStr<'_>) -> Answer<Scope>;
    /// Gives a runtime function another name.
    fn rename_runtime(&mut self, usual: RStr<'_>, actual: RStr<'_>) -> Answer<()>;
    /// Names a function whose calls on a constant string lowering answers with a constant.
    fn query(&mut self, name: RStr<'_>) -> Answer<()>;
    /// Names an intrinsic that is just an operation, when its arguments and its result all have the given type.
    fn intrinsic(&mut self, name: RStr<'_>, opcode: Opcode, ty: Type) -> Answer<()>;
    /// Sets a setting. One that the host does not know is ignored.
    fn set(&mut self, setting: Setting, value: i64) -> Answer<()>;
    /// Sets one entry of the action table.
    fn action(&mut self, opcode: Opcode, ty: Type, second: Type, space: ROption<u32>, action: Action) -> Answer<()>;
    /// Lists the only conditions that a comparing operation supports on a type.
    fn conditions(&mut self, opcode: Opcode, ty: Type, conditions: RSlice<'_, Condition>) -> Answer<()>;
}

/// A borrowed [`Describe`].
pub type DescribeHandle<'a> = Describe_TO<'a, RMut<'a, ()>>;

/// Reads and extends one function's graph.
#[sabi_trait]
pub trait Graph {
    /// A node, by value.
    fn node(&mut self, value: Value) -> Answer<Node>;
    /// One operand of a node, however many it has.
    fn operand(&mut self, value: Value, position: u32) -> Answer<Value>;
    /// The data of a shuffle or a wide constant.
    fn data(&mut self, value: Value) -> Answer<RVec<i32>>;
    /// How many operands and edges used a value when the stage began.
    fn uses(&mut self, value: Value) -> Answer<u32>;
    /// Whether computing a value as a part of the current node spares computing it elsewhere, and is safe.
    fn can_fold(&mut self, value: Value) -> Answer<bool>;
    /// What is known of a value's bits.
    fn known_bits(&mut self, value: Value) -> Answer<KnownBits>;
    /// The legal type that holds a type, and how many of it.
    fn registers(&mut self, ty: Type) -> Answer<Tuple2<Type, u32>>;
    /// The integer type of pointers into an address space.
    fn pointer_type(&mut self, address_space: u32) -> Answer<Type>;

    /// The function being compiled.
    fn function(&mut self) -> Answer<Symbol>;
    /// What is known of a symbol.
    fn symbol_facts(&mut self, symbol: Symbol) -> Answer<SymbolFacts>;
    /// The name of a global or external symbol, as the input spells it.
    fn symbol_name(&mut self, symbol: Symbol) -> Answer<RVec<u8>>;
    /// The value of a function's string attribute.
    fn function_attribute(&mut self, function: Symbol, key: RStr<'_>) -> Answer<ROption<RString>>;
    /// The value of a string attribute of one of the current function's parameters.
    fn parameter_attribute(&mut self, position: u32, key: RStr<'_>) -> Answer<ROption<RString>>;
    /// The value of an integer module flag.
    fn module_flag(&mut self, key: RStr<'_>) -> Answer<ROption<i64>>;
    /// The bytes of the constant C string at an address.
    fn constant_string(&mut self, address: Value) -> Answer<ROption<RVec<u8>>>;
    /// The symbol of a function that the module may or may not mention.
    fn external(&mut self, name: RStr<'_>) -> Answer<Symbol>;
    /// The symbol of read-only bytes.
    fn pool(&mut self, bytes: RSlice<'_, u8>, alignment: u64) -> Answer<Symbol>;
    /// A new label.
    fn label(&mut self) -> Answer<Symbol>;
    /// Keeps a string for an operand.
    fn text(&mut self, text: RStr<'_>) -> Answer<Text>;
    /// A new frame slot.
    fn slot(&mut self, facts: SlotFacts) -> Answer<Slot>;
    /// The size and place of a slot.
    fn slot_facts(&mut self, slot: Slot) -> Answer<SlotFacts>;
    /// Makes room for a call's own use of the stack.
    fn reserve_outgoing(&mut self, bytes: u64) -> Answer<()>;
    /// One of the target's variables for this function.
    fn variable(&mut self, key: u32) -> Answer<i64>;
    /// Sets one of the target's variables for this function.
    fn set_variable(&mut self, key: u32, value: i64) -> Answer<()>;

    /// Adds a node, folded and legalized as the stage requires. A `list` that is not empty replaces its operands.
    fn add(&mut self, node: Node, list: RSlice<'_, Value>, data: RSlice<'_, i32>) -> Answer<Value>;
    /// Adds an instruction that is already selected. Its definitions give `results`, in order.
    fn machine(
        &mut self,
        instruction: Instruction,
        properties: Properties,
        operands: RSlice<'_, Operand>,
        results: RSlice<'_, Type>,
    ) -> Answer<Value>;
    /// A tuple of the legal values that hold a value, least significant or lowest lanes first.
    fn split(&mut self, value: Value) -> Answer<Value>;
    /// The inverse of `split`.
    fn join(&mut self, ty: Type, parts: RSlice<'_, Value>) -> Answer<Value>;
    /// Calls a runtime function.
    fn call_runtime(&mut self, name: RStr<'_>, result: Type, arguments: RSlice<'_, Value>) -> Answer<Value>;
    /// A new block with parameters of these types, and a tuple of them.
    fn block(&mut self, parameters: RSlice<'_, Type>) -> Answer<Tuple2<Block, Value>>;
    /// Ends the current block with a jump.
    fn jump(&mut self, target: Block, arguments: RSlice<'_, Value>) -> Answer<()>;
    /// Leaves the current block for `target` if the boolean is true, and goes on in a new block.
    fn branch_if(&mut self, condition: Value, target: Block, arguments: RSlice<'_, Value>) -> Answer<()>;
    /// Goes on in a new block, once the current one has ended.
    fn switch_to(&mut self, block: Block) -> Answer<()>;

    /// While selecting: a new virtual register.
    fn temporary(&mut self) -> Answer<Value>;
    /// While selecting: appends an instruction.
    fn emit(
        &mut self,
        instruction: Instruction,
        properties: Properties,
        operands: RSlice<'_, Operand>,
        rule: u16,
    ) -> Answer<()>;
    /// While selecting: `value` is whatever register holds `same`.
    fn alias(&mut self, value: Value, same: Value, rule: u16) -> Answer<()>;
    /// While selecting: asks to define an earlier value as a part of the current node.
    fn take_over(&mut self, value: Value) -> Answer<bool>;
}

/// A borrowed [`Graph`].
pub type GraphHandle<'a> = Graph_TO<'a, RMut<'a, ()>>;
