//! The limits on input. Each is far above real use; past one, the reader refuses the file and names the limit.

/// The widest integer type, in bits.
pub const INTEGER_WIDTH: u32 = 32768;

/// The most elements in a vector type.
pub const VECTOR_LENGTH: u32 = 32768;

/// The deepest nesting of a type or a constant. Code that walks either may recurse this deep.
pub const NESTING_DEPTH: u32 = 256;

/// The largest input file, in bytes. Offsets and indices are 32 bits wide.
pub const FILE_SIZE: usize = 1 << 30;

/// The largest type, in bytes. A larger one has no size, like an opaque struct.
pub const TYPE_SIZE: u64 = 1 << 60;

/// The largest alignment, in bytes.
pub const ALIGNMENT: u64 = 1 << 32;

/// The largest address space number.
pub const ADDRESS_SPACE: u32 = (1 << 24) - 1;

/// The most memory that the constants of a module, or of one body, may take, in bytes. Quoted attributes have as
/// much again.
pub const CONSTANT_BYTES: usize = 1 << 28;

/// The most operations in one constant expression.
pub const EXPRESSION_SIZE: u16 = 4096;

/// The longest number in text, in characters. The widest integer has 9865 digits.
pub const NUMBER_LENGTH: usize = 12000;

/// The most operands in one bitcode record, and in the instructions of one function in bitcode.
pub const RECORD_OPERANDS: usize = 1 << 25;

/// The most entries in one table of bitcode: its types, its globals, its constants, or one function's instructions.
pub const TABLE_ENTRIES: usize = 1 << 22;
