//! The interface through which the host has a target finish and print its code, and what the host offers it meanwhile.
//!
//! The SDK's `Emit` trait, and its `Code` and `Output`, say what each hook and service does.

use abi_stable::{
    RMut, StableAbi, sabi_trait,
    std_types::{RBox, ROption, RSlice, RStr, RString, RVec, Tuple2},
};

use crate::{
    Answer, Declaration, Instruction, Interface, Operand, Outcome, RawSignature, Register, RegisterClass, Relocation,
    Symbol, SymbolFacts, SymbolKind, Text, Type,
};

open_set! {
    /// A key under which a target states a fact about a row of its instruction table.
    Attribute(u32) {
        /// The most bytes that it takes, if that is not [`Style::instruction_size`]; -1 to be asked each time.
        SIZE = 0,
        /// A branch reaches labels less than this many bytes away. Without it, it reaches any.
        BRANCH_RANGE = 1,
        /// Its first result is the sign extension of this many of its own low bits.
        SIGN_EXTENDED = 2,
        /// Its first result is the zero extension of this many of its own low bits.
        ZERO_EXTENDED = 3,
        /// All it does is to sign-extend this many low bits of its one input.
        SIGN_EXTENDS = 4,
        /// All it does is to zero-extend this many low bits of its one input.
        ZERO_EXTENDS = 5,
        /// A mask of operand positions. Its first result is extended in any way that all those operands are.
        KEEPS_EXTENSION = 6,
        /// Its first result is, as 64 bits, the immediate at this operand position.
        CONSTANT = 7,
        /// 1 if it only states the facts above about its one input, and is otherwise a copy. The host removes it.
        ASSERTION = 8,
        /// It has no operands, and the host puts it at the head of each loop that must not be unrolled.
        FORBIDS_UNROLLING = 9,
        /// It has no operands and does nothing. The host fills the room of a patchable entry with it.
        NO_OPERATION = 10,
        /// A mask of operand positions. Its first result saves a move, or some bytes, in the register of any of those.
        SOFT_TIES = 11,
        /// A mask of operand positions. Any one of those uses may become the `SLOT` that its value is spilled in, with
        /// the operand's class as its `detail`, if that class is no larger than the value's own.
        FOLDS_RELOAD = 12,
        /// It is rematerializable but overwrites the condition flags. The row with this number has the same operands
        /// and result, and stands in for it where the flags are yet to be read.
        KEEPING_FLAGS = 13,
        /// A mask of bits. Its last two operands are an offset and a base, and it takes any offset whose magnitude has
        /// only those bits. The host puts a `SLOT` that is so near in as its register and offset, and calls no `expand`.
        SLOT_OFFSETS = 14,
    }
}

impl Attribute {
    /// The first of the keys that a target uses for facts of its own. No host gives these a meaning.
    pub const FIRST_TARGET: Self = Self(1 << 31);
}

flag_set! {
    /// How a target's output differs from GNU assembly for ELF.
    StyleFlags(u32) {
        /// The target prints the whole module: the host adds only labels, `.file` and `.loc`.
        OWN_SYNTAX = 0,
        /// Functions have no unwind records.
        NO_UNWIND_RECORDS = 1,
        /// Of GCC's alternatives `{first|second}` in inline assembly, the assembler takes the second.
        SECOND_DIALECT = 2,
        /// A function's constants and jump tables follow it in its own section, so they are near wherever that lies.
        TABLES_WITH_CODE = 3,
        /// A variable of more bytes than the module flag `Large Data Threshold`, or else 65,536, goes in a `LARGE` section.
        LARGE_DATA = 4,
        /// In text, `start_module` prints the module's own assembly, and the host does not.
        OWN_MODULE_ASSEMBLY = 8,
        /// The bytes of an instruction that has only registers, numbers and slots depend on nothing but its row, those
        /// operands and the slots' addresses, unless `encode` does more for it than to append them. The host may then repeat them
        /// without asking.
        REPEATABLE_CODE = 9,
    }
}

/// The fixed facts about a target's output.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug)]
pub struct Style {
    /// How it differs from GNU assembly for ELF.
    pub flags: StyleFlags,
    private_prefix: RStr<'static>,
    comment: RStr<'static>,
    /// The least alignment of a function, in bytes.
    pub function_alignment: u32,
    /// The most bytes that an instruction without [`Attribute::SIZE`] takes.
    pub instruction_size: u32,
}

impl Style {
    /// GNU assembly, for instructions of at most `instruction_size` bytes. Comments start with `#`, and labels with `.L`.
    pub const fn gnu(instruction_size: u32, function_alignment: u32) -> Self {
        let (private_prefix, comment) = (RStr::from_str(".L"), RStr::from_str("#"));
        Self { flags: StyleFlags::NONE, private_prefix, comment, function_alignment, instruction_size }
    }

    /// A syntax of the target's own, whose branches reach any label.
    pub const fn own(private_prefix: &'static str, comment: &'static str) -> Self {
        let flags = StyleFlags::OWN_SYNTAX.with(StyleFlags::NO_UNWIND_RECORDS);
        let (private_prefix, comment) = (RStr::from_str(private_prefix), RStr::from_str(comment));
        Self { flags, private_prefix, comment, function_alignment: 1, instruction_size: 0 }
    }

    /// This style with another start for comments.
    pub const fn with_comment(self, comment: &'static str) -> Self {
        Self { comment: RStr::from_str(comment), ..self }
    }

    /// This style with another start for the names that stay within the file.
    pub const fn with_private_prefix(self, private_prefix: &'static str) -> Self {
        Self { private_prefix: RStr::from_str(private_prefix), ..self }
    }

    /// This style with further flags.
    pub const fn with_flags(self, flags: StyleFlags) -> Self {
        Self { flags: self.flags.with(flags), ..self }
    }

    /// What starts a comment.
    pub fn comment(&self) -> &'static str {
        self.comment.as_str()
    }

    /// What the names of labels and of other symbols that stay within the file begin with.
    pub fn private_prefix(&self) -> &'static str {
        self.private_prefix.as_str()
    }
}

flag_set! {
    /// What a function does that its frame must allow for.
    FrameFlags(u32) {
        /// It makes a call that is no tail call.
        CALLS = 0,
        /// Its stack pointer moves while it runs.
        DYNAMIC_ALLOCA = 1,
        /// It calls a function that returns twice.
        RETURNS_TWICE = 2,
        /// It reads the address of its own frame.
        FRAME_ADDRESS = 3,
        /// It reads its own return address.
        RETURN_ADDRESS = 4,
        /// It takes `...`.
        VARIADIC = 5,
        /// The user, or its `frame-pointer` attribute, asks for a frame pointer.
        FRAME_POINTER = 6,
        /// It must keep nothing below the stack pointer.
        NO_RED_ZONE = 7,
    }
}

/// What a function needs of its frame.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default)]
pub struct FrameNeeds {
    /// What it does.
    pub flags: FrameFlags,
    /// The size of the one block that holds all local and spill slots.
    pub locals_size: u64,
    /// The alignment of that block.
    pub locals_alignment: u64,
    /// The most bytes above the stack pointer that a call needs for itself.
    pub outgoing_size: u64,
}

/// An address, as a register plus an offset.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Anchor {
    /// The register.
    pub base: Register,
    /// The offset in bytes.
    pub offset: i64,
}

/// Where a target has put the parts of a frame, between its prologue and its epilogue.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default)]
pub struct FrameLayout {
    /// How far the prologue moves the stack pointer, before any realignment.
    pub size: u64,
    /// The start of the block of locals.
    pub locals: Anchor,
    /// The stack pointer as it was on entry; where a call pushes its return address, as it was before the call.
    pub incoming: Anchor,
    /// The stack pointer as it is at a call.
    pub outgoing: Anchor,
    /// Whether the prologue and the epilogue change no register that allocation hands out, other than to restore it.
    /// They can then be left off the paths that need no frame.
    pub movable: bool,
}

open_set! {
    /// What an unwind record says from its place on. The canonical frame address is DWARF's.
    UnwindRule(u8) {
        /// The canonical frame address is the register plus the number.
        FRAME_ADDRESS = 0,
        /// The caller's value of the register is at the canonical frame address plus the number.
        SAVED_AT = 1,
        /// The caller's value of the register is in the register with that number.
        SAVED_IN = 2,
        /// The register is as it was on entry.
        RESTORED = 3,
    }
}

open_set! {
    /// What a global is.
    GlobalKind(u8) {
        /// A variable.
        VARIABLE = 0,
        /// A function.
        FUNCTION = 1,
        /// Another name for an address.
        ALIAS = 2,
        /// A function that a resolver picks at load time.
        IFUNC = 3,
        /// An `llvm.*` name, which is no symbol.
        RESERVED = 4,
    }
}

open_set! {
    /// How the linker treats a global.
    Linkage(u8) {
        /// Other modules see it, or define it.
        EXTERNAL = 0,
        /// Other modules do not see it.
        INTERNAL = 1,
        /// Another definition may replace it; a declaration may stay undefined.
        WEAK = 2,
        /// Zeroed, and merged with others of its name.
        COMMON = 3,
    }
}

/// What a target that prints its own declarations needs to know of a global.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug)]
pub struct GlobalFacts {
    /// What it is.
    pub kind: GlobalKind,
    /// How the linker treats it.
    pub linkage: Linkage,
    /// Its flags, size, alignment and address space.
    pub symbol: SymbolFacts,
    /// A variable's type if that is a scalar or a vector, and else `VOID`.
    pub ty: Type,
    /// What an alias names, or an ifunc's resolver; else `NONE`.
    pub target: Symbol,
    /// Whether the code of some function names it. This is known at the start and the end of the module.
    pub referenced: bool,
}

/// An address within initialized data: `symbol - minus + addend`.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataAddress {
    /// Where it lies in the data, in bytes.
    pub offset: u64,
    /// How many bytes it takes.
    pub size: u32,
    /// The address space of the pointer. If that is not the symbol's own, the address is cast.
    pub address_space: u32,
    /// What it points into.
    pub symbol: Symbol,
    /// What is subtracted, or `NONE`.
    pub minus: Symbol,
    /// What is added.
    pub addend: i64,
}

flag_set! {
    /// What a section holds. With none of these it is read-only data.
    SectionFlags(u32) {
        /// The program may write it.
        WRITABLE = 0,
        /// It holds code.
        CODE = 1,
        /// It is all zeros, and takes no room in the file.
        ZEROED = 2,
        /// Each thread has its own.
        THREAD_LOCAL = 3,
        /// It holds strings, which the linker may merge.
        STRINGS = 4,
        /// It is not loaded.
        UNLOADED = 5,
        /// The linker keeps it even if nothing refers to it.
        RETAINED = 6,
        /// The linker leaves it out of a program.
        EXCLUDED = 7,
        /// The linker puts it beyond the others, which then stay within reach of each other.
        LARGE = 8,
    }
}

/// The host's services from register allocation on.
#[sabi_trait]
pub trait Emission {
    /// The function being emitted.
    fn function(&mut self) -> Answer<Symbol>;
    /// How many symbols there are of a kind.
    fn symbol_count(&mut self, kind: SymbolKind) -> Answer<u32>;
    /// What is known of a symbol.
    fn symbol_facts(&mut self, symbol: Symbol) -> Answer<SymbolFacts>;
    /// The name of a symbol, as the output spells it.
    fn symbol_name(&mut self, symbol: Symbol) -> Answer<RVec<u8>>;
    /// What is known of a global.
    fn global(&mut self, symbol: Symbol) -> Answer<GlobalFacts>;
    /// The signature of a global function.
    fn signature(&mut self, symbol: Symbol) -> Answer<RawSignature<'_>>;
    /// The value of a string attribute of a global, or of one of a function's parameters.
    fn attribute(&mut self, symbol: Symbol, parameter: ROption<u32>, key: RStr<'_>) -> Answer<ROption<RString>>;
    /// The contents of a variable or a pool entry: bytes, after which all is zero, and the addresses in it.
    fn contents(&mut self, symbol: Symbol) -> Answer<Tuple2<RVec<u8>, RVec<DataAddress>>>;
    /// The labels of a jump table.
    fn jump_table(&mut self, symbol: Symbol) -> Answer<RVec<Symbol>>;
    /// The value of an integer module flag.
    fn module_flag(&mut self, key: RStr<'_>) -> Answer<ROption<i64>>;
    /// The module-level assembly.
    fn module_assembly(&mut self) -> Answer<RVec<u8>>;
    /// A string that was kept for an operand.
    fn text(&mut self, text: Text) -> Answer<RStr<'_>>;
    /// One of the target's variables for this function.
    fn variable(&mut self, key: u32) -> Answer<i64>;
    /// Sets one of the target's variables for this function.
    fn set_variable(&mut self, key: u32, value: i64) -> Answer<()>;
    /// Raises a number of the target's for the whole module to at least `value`, and gives it.
    fn raise(&mut self, key: u32, value: i64) -> Answer<i64>;
    /// The symbol with a name that the module may or may not mention.
    fn external(&mut self, name: RStr<'_>) -> Answer<Symbol>;
    /// A new label.
    fn label(&mut self) -> Answer<Symbol>;
    /// How many virtual registers of a class the function keeps.
    fn virtual_count(&mut self, class: RegisterClass) -> Answer<u32>;
    /// Whether the function's allocated code names or clobbers a register, or one that overlaps it.
    fn mentions(&mut self, register: Register) -> Answer<bool>;
    /// What the function needs of its frame, and how that was laid out.
    fn frame(&mut self) -> Answer<Tuple2<FrameNeeds, FrameLayout>>;
    /// The callee-saved registers that the function must preserve.
    fn saved_registers(&mut self) -> Answer<RVec<Register>>;
    /// The address that a `SLOT` operand stands for.
    fn slot_address(&mut self, operand: Operand) -> Answer<Anchor>;

    /// While expanding: appends an instruction.
    fn append(&mut self, instruction: Instruction, operands: RSlice<'_, Operand>) -> Answer<()>;
    /// While expanding: appends an unwind record.
    fn unwind(&mut self, rule: UnwindRule, register: Register, number: i64) -> Answer<()>;

    /// While printing: appends text.
    fn write(&mut self, text: RSlice<'_, u8>) -> Answer<()>;
    /// While printing: appends the name of a symbol.
    fn write_symbol(&mut self, symbol: Symbol) -> Answer<()>;
    /// While printing: puts text ahead of all functions, unless the same text is there already.
    fn write_once(&mut self, text: RSlice<'_, u8>) -> Answer<()>;
    /// While printing: a number that no other instruction of the module has.
    fn unique(&mut self) -> Answer<u64>;
    /// While printing: goes on in a section, or with an empty name in the function's own.
    fn section(&mut self, name: RStr<'_>, flags: SectionFlags, alignment: u64) -> Answer<()>;
    /// While printing: defines a symbol here.
    fn define(&mut self, symbol: Symbol) -> Answer<()>;
    /// While printing: appends data.
    fn data(&mut self, bytes: RSlice<'_, u8>) -> Answer<()>;
    /// While printing: appends `symbol - minus + addend` as data of `size` bytes.
    fn address(&mut self, size: u32, symbol: Symbol, minus: Symbol, addend: i64) -> Answer<()>;

    /// Whether an object is being written. It takes all that can be printed but text.
    fn is_object(&mut self) -> Answer<bool>;
    /// In an object: has a field of what is appended next await `symbol - minus + addend`.
    fn relocate(&mut self, relocation: Relocation, symbol: Symbol, minus: Symbol, addend: i64) -> Answer<()>;
    /// In an object: states a fact about a symbol.
    fn declare(&mut self, symbol: Symbol, fact: Declaration, second: Symbol, number: i64) -> Answer<()>;
    /// In an object: goes on in a section, which is in a comdat group unless `group` is empty.
    fn object_section(&mut self, name: RStr<'_>, flags: SectionFlags, entry_size: u64, group: RStr<'_>) -> Answer<()>;
    /// In an object: pads to a multiple of `alignment` bytes, and gives the offset that the section has then reached,
    /// from where the current function or the module first wrote to it.
    fn align(&mut self, alignment: u64) -> Answer<u64>;
    /// In an object: starts or ends an unwind record for code that is no function's. Gives DWARF's stack pointer.
    fn unwind_record(&mut self, starts: bool) -> Answer<u16>;
    /// In an object: adds to the current unwind record, with DWARF's numbers for registers.
    fn unwind_rule(&mut self, rule: UnwindRule, register: u16, number: i64) -> Answer<()>;
}

/// A borrowed [`Emission`].
pub type EmissionHandle<'a> = Emission_TO<'a, RMut<'a, ()>>;

/// Frames, branches, expansions after allocation, and assembly text.
#[sabi_trait]
pub trait Emit: Send + Sync {
    /// The fixed facts about the output.
    fn style(&self) -> Outcome<Style>;
    /// In a syntax of the target's own: spells a name from the input.
    fn mangle(&self, name: RSlice<'_, u8>, linkage: Linkage) -> Outcome<RVec<u8>>;

    /// The registers that this function's frame keeps from allocation.
    fn frame_registers(&self, host: EmissionHandle<'_>) -> Outcome<RVec<Register>>;
    /// Lays the frame out.
    fn lay_out_frame(&self, host: EmissionHandle<'_>) -> Outcome<FrameLayout>;
    /// Appends the code that sets the frame up.
    fn prologue(&self, host: EmissionHandle<'_>) -> Outcome<()>;
    /// Appends the code that takes the frame down.
    fn epilogue(&self, host: EmissionHandle<'_>) -> Outcome<()>;
    /// Appends what replaces a pseudo-instruction, a copy, a spill, a reload, or an instruction with a `SLOT` operand.
    /// Gives false, having appended nothing, to keep it.
    fn expand(
        &self,
        host: EmissionHandle<'_>,
        instruction: Instruction,
        operands: RSlice<'_, Operand>,
    ) -> Outcome<bool>;
    /// Appends a jump to a label; a `far` one must reach any.
    fn jump(&self, host: EmissionHandle<'_>, label: Symbol, far: bool) -> Outcome<()>;
    /// Appends a branch on the opposite condition. Gives false, having appended nothing, if there is none.
    fn invert(
        &self,
        host: EmissionHandle<'_>,
        instruction: Instruction,
        operands: RSlice<'_, Operand>,
    ) -> Outcome<bool>;
    /// The most bytes that an instruction takes whose [`Attribute::SIZE`] is -1.
    fn size(&self, host: EmissionHandle<'_>, instruction: Instruction, operands: RSlice<'_, Operand>) -> Outcome<u32>;

    /// Prints what comes first in the file. It is called once all functions are done.
    fn start_module(&self, host: EmissionHandle<'_>) -> Outcome<()>;
    /// Defines the function's symbol, and prints what comes before its first instruction.
    fn start_function(&self, host: EmissionHandle<'_>) -> Outcome<()>;
    /// Prints one instruction, without indentation or a line's end.
    fn print(&self, host: EmissionHandle<'_>, instruction: Instruction, operands: RSlice<'_, Operand>) -> Outcome<()>;
    /// Prints what follows the function's last instruction.
    fn end_function(&self, host: EmissionHandle<'_>) -> Outcome<()>;
    /// Prints what comes last in the file.
    fn end_module(&self, host: EmissionHandle<'_>) -> Outcome<()>;
}

/// An owned [`Emit`].
pub type EmitBox = Emit_TO<'static, RBox<()>>;

impl Interface for EmitBox {
    const ID: &'static str = "emit.1";
}
