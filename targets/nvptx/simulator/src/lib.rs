//! A PTX simulator for tests. It shares no code with the compiler whose output it runs.
//!
//! ```
//! use ptx_run::{Grid, Machine};
//!
//! let mut machine = Machine::load(
//!     ".entry number(.param .u64 out) {
//!          .reg .b64 %rd<2>;
//!          .reg .b32 %id;
//!          ld.param.u64 %rd0, [out];
//!          mov.u32 %id, %tid.x;
//!          mad.wide.u32 %rd1, %id, 1, %rd0;
//!          st.global.u8 [%rd1], %id;
//!          ret;
//!      }",
//! )?;
//! let out = machine.allocate(&[0; 4])?;
//! machine.launch("number", Grid::linear(1, 4), &[&out.to_le_bytes()])?;
//! assert_eq!(machine.read(out, 4)?, [0, 1, 2, 3]);
//! # Ok::<(), ptx_run::Error>(())
//! ```
//!
//! # The model
//! - Runs are deterministic. Blocks run one after another. A block's threads take turns, each until it waits or has
//!   taken some branches, so a missing barrier shows and a spin lock still makes progress.
//! - Memory is sequentially consistent. Every variable and buffer has its own bounds and no more alignment than it
//!   declares. As on the hardware, global addresses are generic ones; every other space needs its `cvta`.
//! - Registers, local and shared memory and `malloc`'s blocks start out filled with [`POISON`].
//! - Approximate instructions give the host's nearest result, and `mul` is never fused with `add`.
//! - Each block is a cluster of its own, and a texture has one level of detail.
//! - `mma` sums its products in double precision, where a tensor core may round each.
//! - `wmma`, `wgmma`, `tcgen05`, sparse and scaled `mma`, tensor maps, cube maps and stochastic rounding load, and are an
//!   error when executed.

mod decode;
mod image;
mod memory;
mod program;
mod read;
mod run;
mod softfloat;
mod types;

use image::Object;
pub use image::{Channel, Image, Outside, Sampler};
use memory::{Memory, Space};
use program::{Function, Program};

/// The byte that fills whatever the program has not initialized.
pub const POISON: u8 = 0xA5;

/// Why a module did not load or a run stopped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{cause}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct Error {
    /// The line of the PTX text, where one is to blame.
    pub line: Option<u32>,
    /// What went wrong.
    pub cause: String,
}

impl From<String> for Error {
    fn from(cause: String) -> Self {
        Self { line: None, cause }
    }
}

/// A result whose error is a cause that has yet to be given its line.
type Fallible<T = ()> = Result<T, String>;

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// Blocks along x, y and z.
    pub blocks: [u32; 3],
    /// Threads of a block along x, y and z.
    pub threads: [u32; 3],
    /// The size of each block's `.extern .shared` array.
    pub shared_bytes: u32,
}

impl Grid {
    /// A one-dimensional grid with no dynamic shared memory.
    pub fn linear(blocks: u32, threads: u32) -> Self {
        Self { blocks: [blocks, 1, 1], threads: [threads, 1, 1], shared_bytes: 0 }
    }
}

/// A loaded module and its device memory, which lasts from one launch to the next.
pub struct Machine {
    program: Program,
    memory: Memory,
    output: Vec<u8>,
    branch_limit: u64,
}

impl Machine {
    /// Decodes a module and initializes its variables.
    pub fn load(text: &str) -> Result<Self, Error> {
        let (program, memory) = read::module(text)?;
        Ok(Self { program, memory, output: Vec::new(), branch_limit: 1 << 32 })
    }

    /// Makes a run stop with an error after this many taken branches and calls. The default is 2^32.
    pub fn set_branch_limit(&mut self, limit: u64) {
        self.branch_limit = limit;
    }

    /// Makes a global buffer with these contents, aligned to 256 bytes, and returns its address.
    pub fn allocate(&mut self, contents: &[u8]) -> Result<u64, Error> {
        let address = self.memory.global.allocate(contents.len() as u64, 256, 0)?;
        self.write(address, contents)?;
        Ok(address)
    }

    /// The generic address of a `.global` or `.const` variable.
    pub fn global(&self, name: &str) -> Result<u64, Error> {
        Ok(*self.program.variables.get(name).ok_or_else(|| format!("no global or constant variable `{name}`"))?)
    }

    /// The handle of a texture. Writing it to a `.texref` variable binds that, and likewise for the two below.
    pub fn texture(&mut self, image: Image, sampler: Sampler) -> u64 {
        self.memory.add_object(Object::Texture(image, sampler))
    }

    /// The handle of a sampler, which overrules a texture's own.
    pub fn sampler(&mut self, sampler: Sampler) -> u64 {
        self.memory.add_object(Object::Sampler(sampler))
    }

    /// The handle of a surface.
    pub fn surface(&mut self, image: Image) -> u64 {
        self.memory.add_object(Object::Surface(image))
    }

    /// Copies bytes out of a buffer or variable.
    pub fn read(&mut self, address: u64, length: usize) -> Result<Vec<u8>, Error> {
        Ok(self.host_bytes(address, length)?.to_vec())
    }

    /// Copies bytes into a buffer or variable.
    pub fn write(&mut self, address: u64, contents: &[u8]) -> Result<(), Error> {
        self.host_bytes(address, contents.len())?.copy_from_slice(contents);
        Ok(())
    }

    /// Runs a kernel to its end. Each argument has exactly its parameter's size.
    pub fn launch(&mut self, kernel: &str, grid: Grid, arguments: &[&[u8]]) -> Result<(), Error> {
        if !self.program.defined(kernel)?.is_kernel {
            return Err(format!("`{kernel}` is not a kernel").into());
        }
        run::grid(self, kernel, grid, arguments).map(drop)
    }

    /// Runs a function or kernel on one thread and returns the bytes of its result.
    pub fn call(&mut self, function: &str, arguments: &[&[u8]]) -> Result<Vec<u8>, Error> {
        run::grid(self, function, Grid::linear(1, 1), arguments)
    }

    /// The size in bytes of each parameter of a function or kernel.
    pub fn parameter_sizes(&self, function: &str) -> Result<Vec<usize>, Error> {
        let Function { parameters, .. } = self.program.defined(function)?;
        Ok(parameters.iter().map(|place| place.size()).collect())
    }

    /// What `vprintf` has printed since the last call of this method, in failed runs too.
    pub fn take_output(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.output)
    }

    fn host_bytes(&mut self, address: u64, length: usize) -> Fallible<&mut [u8]> {
        let bytes = match Space::of_generic(address) {
            (Space::Const, inner) => self.memory.constant.bytes(inner, length),
            _ => self.memory.global.bytes(address, length),
        };
        bytes.ok_or_else(|| format!("out-of-range host access of {length} bytes at {address:#x}"))
    }
}
