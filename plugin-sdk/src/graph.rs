//! Reading a function's graph, and the symbols, slots and variables that go with it.

use tenon_abi::GraphHandle;

use crate::{
    KnownBits, Node, Opcode, Slot, SlotFacts, SlotKind, Symbol, SymbolFacts, Text, Type, Value, error::answered,
};

/// The function being compiled. Nodes are read by value.
pub struct Graph<'a>(pub(crate) GraphHandle<'a>);

impl Graph<'_> {
    /// The node that gives `value`.
    #[inline]
    pub fn node(&mut self, value: Value) -> Node {
        answered(self.0.node(value))
    }

    /// The type of `value`.
    #[inline]
    pub fn type_of(&mut self, value: Value) -> Type {
        self.node(value).ty
    }

    /// The value of an integer constant, sign-extended.
    #[inline]
    pub fn constant_of(&mut self, value: Value) -> Option<i64> {
        self.node(value).constant()
    }

    /// The symbol and the offset, if `value` is an `ADDRESS`.
    #[inline]
    pub fn symbol_of(&mut self, value: Value) -> Option<(Symbol, i64)> {
        let node = self.node(value);
        (node.opcode == Opcode::ADDRESS).then(|| (node.symbol(), node.immediate))
    }

    /// An address as a base and a constant that is added to it, which is zero if there is none.
    #[inline]
    pub fn base_and_offset(&mut self, address: Value) -> (Value, i64) {
        let node = self.node(address);
        let offset = node.is_sum().then(|| self.constant_of(node.operands[1])).flatten();
        offset.map_or((address, 0), |offset| (node.operands[0], offset))
    }

    /// Every operand of a node, however many it has.
    pub fn operands(&mut self, value: Value) -> Vec<Value> {
        (0..self.node(value).operand_count).map(|position| answered(self.0.operand(value, position))).collect()
    }

    /// The lanes that a `SHUFFLE` takes, or the words of a `WIDE_CONSTANT`.
    pub fn data(&mut self, value: Value) -> Vec<i32> {
        answered(self.0.data(value)).into_vec()
    }

    /// How many operands and edges used `value` when this stage began. While selecting it is exact, since the graph
    /// no longer changes. In earlier stages it is a guide to profit, not to correctness.
    #[inline]
    pub fn uses(&mut self, value: Value) -> u32 {
        answered(self.0.uses(value))
    }

    /// Whether the node being selected or combined may compute `value` as a part of itself, and gains by it: `value`
    /// floats, or nothing else uses it and it is pure, or is a plain load with no effect between the two.
    #[inline]
    pub fn can_fold(&mut self, value: Value) -> bool {
        answered(self.0.can_fold(value))
    }

    /// What is known of the bits of an integer.
    #[inline]
    pub fn known_bits(&mut self, value: Value) -> KnownBits {
        answered(self.0.known_bits(value))
    }

    /// The legal type that holds `ty`, and how many of it.
    pub fn registers(&mut self, ty: Type) -> (Type, u32) {
        answered(self.0.registers(ty)).into_tuple()
    }

    /// The integer type of pointers into an address space.
    pub fn pointer_type(&mut self, address_space: u32) -> Type {
        answered(self.0.pointer_type(address_space))
    }

    /// The function being compiled.
    pub fn function(&mut self) -> Symbol {
        answered(self.0.function())
    }

    /// What is known of a symbol.
    pub fn symbol_facts(&mut self, symbol: Symbol) -> SymbolFacts {
        answered(self.0.symbol_facts(symbol))
    }

    /// The name of a global or external symbol as the input spells it, which need not be UTF-8.
    pub fn symbol_name(&mut self, symbol: Symbol) -> Vec<u8> {
        answered(self.0.symbol_name(symbol)).into_vec()
    }

    /// The value of a string attribute of a function.
    pub fn function_attribute(&mut self, function: Symbol, key: &str) -> Option<String> {
        answered(self.0.function_attribute(function, key.into())).into_option().map(String::from)
    }

    /// The value of a string attribute of one of the current function's parameters, numbered as the input has them.
    pub fn parameter_attribute(&mut self, position: u32, key: &str) -> Option<String> {
        answered(self.0.parameter_attribute(position, key.into())).into_option().map(String::from)
    }

    /// The value of an integer module flag.
    pub fn module_flag(&mut self, key: &str) -> Option<i64> {
        answered(self.0.module_flag(key.into())).into_option()
    }

    /// The C string that `address` points to, without its terminator, if it lies in a constant global.
    pub fn constant_string(&mut self, address: Value) -> Option<Vec<u8>> {
        answered(self.0.constant_string(address)).into_option().map(Vec::from)
    }

    /// The symbol of a runtime function: the module's own if it has one of that name.
    pub fn external(&mut self, name: &str) -> Symbol {
        answered(self.0.external(name.into()))
    }

    /// The symbol of read-only bytes. Equal bytes share one.
    pub fn pool(&mut self, bytes: &[u8], alignment: u64) -> Symbol {
        answered(self.0.pool(bytes.into(), alignment))
    }

    /// A new label, for [`Instruction::LABEL`](crate::Instruction::LABEL) to define.
    pub fn label(&mut self) -> Symbol {
        answered(self.0.label())
    }

    /// Keeps a string for [`Operand::text`](crate::Operand::text).
    pub fn text(&mut self, text: &str) -> Text {
        answered(self.0.text(text.into()))
    }

    /// A new frame slot. A local one ignores `offset`.
    pub fn slot(&mut self, kind: SlotKind, offset: i64, size: u64, alignment: u64) -> Slot {
        answered(self.0.slot(SlotFacts { kind, offset, size, alignment }))
    }

    /// The size and place of a slot.
    pub fn slot_facts(&mut self, slot: Slot) -> SlotFacts {
        answered(self.0.slot_facts(slot))
    }

    /// Says that a call needs this many bytes just above the stack pointer.
    pub fn reserve_outgoing(&mut self, bytes: u64) {
        answered(self.0.reserve_outgoing(bytes));
    }

    /// One of the target's own variables for this function; zero until it is set.
    pub fn variable(&mut self, key: u32) -> i64 {
        answered(self.0.variable(key))
    }

    /// Sets one of the target's own variables for this function. Later hooks, the emitter's too, can read it.
    /// [`Graph::state`] keeps more than numbers. The key `0xff53_444b` is the SDK's.
    pub fn set_variable(&mut self, key: u32, value: i64) {
        answered(self.0.set_variable(key, value));
    }
}
