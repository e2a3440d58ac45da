//! What a target can ask while it finishes code, and how it appends instructions.

use std::ops::{Deref, DerefMut};

use tenon_abi::EmissionHandle;

use crate::{
    Anchor, CallFlags, DataAddress, FrameLayout, FrameNeeds, GlobalFacts, Instruction, Operand, Parameter, Piece,
    Register, RegisterClass, Signature, Symbol, SymbolFacts, SymbolKind, Text, UnwindRule, error::answered,
};

/// The module and the current function, from register allocation on.
pub struct Context<'a>(pub(crate) EmissionHandle<'a>);

/// The signature of a function of the module.
#[derive(Clone, Debug)]
pub struct FunctionSignature {
    convention: u32,
    flags: CallFlags,
    result: Parameter,
    parameters: Vec<Parameter>,
    pieces: Vec<Piece>,
}

impl FunctionSignature {
    /// The signature in the form that lowering sees.
    pub fn get(&self) -> Signature<'_> {
        Signature::new(self.convention, self.flags, self.result, &self.parameters, &self.pieces)
    }
}

/// The first value of a variable, or the contents of a pool entry.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Contents {
    /// The bytes in memory order. What lies beyond them, or under an address, is zero or undefined.
    pub bytes: Vec<u8>,
    /// The addresses, by rising offset.
    pub addresses: Vec<DataAddress>,
}

impl Context<'_> {
    /// The function being emitted.
    pub fn function(&mut self) -> Symbol {
        answered(self.0.function())
    }

    /// Every symbol of a kind: the module's globals, or the current function's own symbols.
    pub fn symbols(&mut self, kind: SymbolKind) -> impl Iterator<Item = Symbol> + use<> {
        (0..answered(self.0.symbol_count(kind))).map(move |index| Symbol::new(kind, index as usize))
    }

    /// What is known of a symbol.
    pub fn symbol_facts(&mut self, symbol: Symbol) -> SymbolFacts {
        answered(self.0.symbol_facts(symbol))
    }

    /// The name of a symbol, as the output spells it.
    pub fn symbol_name(&mut self, symbol: Symbol) -> Vec<u8> {
        answered(self.0.symbol_name(symbol)).into()
    }

    /// What is known of a global.
    pub fn global(&mut self, symbol: Symbol) -> GlobalFacts {
        answered(self.0.global(symbol))
    }

    /// The signature of a global function, as the input states it.
    pub fn signature(&mut self, function: Symbol) -> FunctionSignature {
        let Signature { convention, flags, result, parameters, pieces, .. } =
            answered(self.0.signature(function)).into();
        FunctionSignature { convention, flags, result, parameters: parameters.to_vec(), pieces: pieces.to_vec() }
    }

    /// The value of a string attribute of a function or variable.
    pub fn attribute(&mut self, global: Symbol, key: &str) -> Option<String> {
        answered(self.0.attribute(global, None.into(), key.into())).into_option().map(String::from)
    }

    /// The value of a string attribute of a function's parameter.
    pub fn parameter_attribute(&mut self, function: Symbol, position: u32, key: &str) -> Option<String> {
        answered(self.0.attribute(function, Some(position).into(), key.into())).into_option().map(String::from)
    }

    /// The first value of a variable, or the contents of a pool entry.
    pub fn contents(&mut self, symbol: Symbol) -> Contents {
        let (bytes, addresses) = answered(self.0.contents(symbol)).into();
        Contents { bytes: bytes.into(), addresses: addresses.into() }
    }

    /// The labels of a jump table, once the function is being printed. In GNU assembly the host prints the table
    /// itself, as 32-bit distances from the table to each label.
    pub fn jump_table(&mut self, table: Symbol) -> Vec<Symbol> {
        answered(self.0.jump_table(table)).into()
    }

    /// The value of an integer module flag.
    pub fn module_flag(&mut self, key: &str) -> Option<i64> {
        answered(self.0.module_flag(key.into())).into()
    }

    /// The module-level assembly. In GNU assembly the host prints it itself.
    pub fn module_assembly(&mut self) -> Vec<u8> {
        answered(self.0.module_assembly()).into()
    }

    /// A string that was kept for an operand.
    pub fn text(&mut self, text: Text) -> String {
        answered(self.0.text(text)).into()
    }

    /// One of the target's variables for this function; zero until it is set.
    pub fn variable(&mut self, key: u32) -> i64 {
        answered(self.0.variable(key))
    }

    /// Sets one of the target's variables for this function.
    pub fn set_variable(&mut self, key: u32, value: i64) {
        answered(self.0.set_variable(key, value));
    }

    /// Raises a number of the target's, which starts at zero, to at least `value`, and gives it. The start and the
    /// end of the module see the highest that any function reached.
    pub fn raise(&mut self, key: u32, value: i64) -> i64 {
        answered(self.0.raise(key, value))
    }

    /// The symbol with a name that the module may or may not mention.
    pub fn external(&mut self, name: &str) -> Symbol {
        answered(self.0.external(name.into()))
    }

    /// While printing or encoding: a number that no other instruction of the module has.
    pub fn unique(&mut self) -> u64 {
        answered(self.0.unique())
    }

    /// A new label.
    pub fn label(&mut self) -> Symbol {
        answered(self.0.label())
    }

    /// How many virtual registers of `class` the function keeps.
    pub fn virtual_count(&mut self, class: RegisterClass) -> u32 {
        answered(self.0.virtual_count(class))
    }

    /// Whether the function's allocated code names or clobbers `register`, or one that overlaps it.
    pub fn mentions(&mut self, register: Register) -> bool {
        answered(self.0.mentions(register))
    }

    /// What the function needs of its frame.
    pub fn frame_needs(&mut self) -> FrameNeeds {
        answered(self.0.frame()).0
    }

    /// What [`Emit::lay_out_frame`](crate::Emit::lay_out_frame) gave.
    pub fn frame_layout(&mut self) -> FrameLayout {
        answered(self.0.frame()).1
    }

    /// The callee-saved registers that the function must preserve, in the order that they were described. Its
    /// [`frame_registers`](crate::Emit::frame_registers) count as used.
    pub fn saved_registers(&mut self) -> Vec<Register> {
        answered(self.0.saved_registers()).into()
    }

    /// The address that a `SLOT` operand stands for, its own offset included.
    #[inline]
    pub fn slot_address(&mut self, operand: Operand) -> Anchor {
        answered(self.0.slot_address(operand))
    }
}

/// Appends final instructions to the current function.
pub struct Code<'a>(pub(crate) Context<'a>);

impl<'a> Deref for Code<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        &self.0
    }
}

impl DerefMut for Code<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl Code<'_> {
    /// Appends an instruction.
    #[inline]
    pub fn emit(&mut self, instruction: Instruction, operands: &[Operand]) {
        answered(self.0.0.append(instruction, operands.into()));
    }

    /// Defines `label` here.
    pub fn place(&mut self, label: Symbol) {
        self.emit(Instruction::LABEL, &[Operand::symbol(label, 0)]);
    }

    /// Tells unwinders what holds from here on.
    pub fn unwind(&mut self, rule: UnwindRule, register: Register, number: i64) {
        answered(self.0.0.unwind(rule, register, number));
    }
}
